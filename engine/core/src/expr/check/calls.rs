//! Checks calls against the signatures of the built-in functions.

use super::{ALWAYS_FAILS, Checker, Scope, SpannedTerm, months::months, terms, text_times, walk_of};
use crate::{
    event::{Type, Value, zone},
    expr::{
        Ast, Call, Dialect, Node,
        eval::Conversion,
        functions::{self, Function, Kind},
        term::{BOOL, BYTES, DECIMAL, FLOAT, INT, JSON, Op, STRING, TIMESTAMP, Term, Ty},
    },
    fault::{TextError, did_you_mean},
};

impl Checker {
    pub(super) fn call(&mut self, call: &Call, ast: &Ast, scope: &mut dyn Scope) -> Option<SpannedTerm> {
        let name = match (call.name.as_str(), self.dialect) {
            ("min", Dialect::Epl) if call.args.len() > 1 => "Math.min",
            ("max", Dialect::Epl) if call.args.len() > 1 => "Math.max",
            ("typeof", Dialect::Epl) => "Class.getSimpleName",
            (name, _) => name,
        };
        if functions::named(name).next().is_none() {
            return self.unknown_function(call, scope);
        }
        if let Some(count) = call.args.first().filter(|_| name == "time_bucket").and_then(months) {
            let args = self.check_all([&count].into_iter().chain(&call.args[1..]), scope)?;
            return self.builtin("MonthBucket", args, ast);
        }
        if let ([a, b], true) = (&call.args[..], functions::is_interval_relation(name)) {
            return self.between_events(name, [a, b], ast, scope);
        }
        if let Some(walk) = walk_of(name) {
            return self.lambda_call(walk, call, ast, scope);
        }
        let warnings = self.warnings.len();
        let args = self.check_all(&call.args, scope);
        if name == "typeof" && args.iter().flatten().any(|arg| arg.term.ty == BYTES) {
            return self.builtin("TypeOfBytes", args?, ast);
        }
        if name == "try" {
            let of_argument = self.warnings.split_off(warnings);
            self.warnings.extend(of_argument.into_iter().filter(|warning| !warning.message.starts_with(ALWAYS_FAILS)));
        }
        self.plain(call, ast)?;
        if name == "Class.getSimpleName" && args.iter().flatten().any(|arg| arg.term.ty == INT) {
            let message = "`typeof` tells an Integer from a Long only for a field that a `create schema` declares";
            return self.fail(ast.range.clone(), message, None);
        }
        if matches!(name, "least" | "greatest" | "SortKey") && !call.args.iter().any(text_times::is_cast_to_text) {
            return self.in_time_order(name, args?, ast, scope);
        }
        self.builtin(name, args?, ast)
    }

    /// Applies a function that orders its arguments, among which text may spell times.
    fn in_time_order(
        &mut self,
        name: &str,
        mut args: Vec<SpannedTerm>,
        ast: &Ast,
        scope: &mut dyn Scope,
    ) -> Option<SpannedTerm> {
        let is_text = args.iter().all(|arg| matches!(arg.term.ty, STRING | JSON | Ty::Null));
        let is_constant = args.iter().all(|arg| arg.term.as_constant().is_some());
        if name == "SortKey" || (is_text && !is_constant) {
            args = args.into_iter().map(|arg| self.time_key(arg)).collect();
            args.iter_mut().for_each(|arg| text_times::give_event_time(&mut arg.term, scope));
        }
        let result = self.builtin(name, args, ast)?;
        Some(if is_text && !is_constant { self.minding_times(result) } else { result })
    }

    /// Java's `Math.abs(x)` and `text.length()`. Any other function may be called on its first argument too.
    pub(super) fn method(
        &mut self,
        receiver: &Ast,
        call: &Call,
        ast: &Ast,
        scope: &mut dyn Scope,
    ) -> Option<SpannedTerm> {
        if let Some(walk) = walk_of(&call.name) {
            let args = [receiver].into_iter().chain(&call.args).cloned().collect();
            return self.lambda_call(walk, &Call { args, ..call.clone() }, ast, scope);
        }
        let is_static = receiver.as_name() == Some("Math");
        let own = self.check_all((!is_static).then_some(receiver), scope)?;
        if let (Dialect::Epl, [receiver]) = (self.dialect, &own[..])
            && let Some(checked) = self.epl_method(receiver, call, ast, scope)
        {
            return checked;
        }
        let args = self.check_all(&call.args, scope).map(|args| [own, args].concat());
        let java_name = format!("{}.{}", if is_static { "Math" } else { "String" }, call.name);
        let mut names = [java_name.as_str(), &call.name];
        if !is_static && self.dialect == Dialect::Sql {
            names.reverse();
        }
        let Some(name) = names.into_iter().find(|name| functions::named(name).next().is_some()) else {
            return self.unknown_function(call, scope);
        };
        self.plain(call, ast)?;
        self.builtin(name, args?, ast)
    }

    /// `during(a, b)` is short for `during(event_start(a), event_time(a), event_start(b), event_time(b))`.
    fn between_events(
        &mut self,
        relation: &str,
        events: [&Ast; 2],
        ast: &Ast,
        scope: &mut dyn Scope,
    ) -> Option<SpannedTerm> {
        let bounds = events.map(|event| {
            let call = |name| Node::Call(Call::plain(name, event.range.clone(), vec![event.clone()]));
            ["event_start", "event_time"].map(|name| Ast::new(call(name), event.range.clone()))
        });
        let args = bounds.as_flattened().iter().map(|bound| self.check(bound, scope)).collect::<Option<_>>()?;
        self.builtin(relation, args, ast)
    }

    fn plain(&mut self, call: &Call, ast: &Ast) -> Option<()> {
        if call.is_plain() {
            return Some(());
        }
        let message = format!("`*`, `distinct` and `filter` are for aggregates, and `{}` is not one", call.name);
        self.fail(ast.range.clone(), message, None)
    }

    fn unknown_function(&mut self, call: &Call, scope: &dyn Scope) -> Option<SpannedTerm> {
        let name = call.name.as_str();
        let range = call.name_range.clone();
        if self.dialect == Dialect::Epl
            && call.args.len() <= 1
            && crate::expr::aggregate::find_aggregate(name).is_some()
        {
            let help = "an aggregate goes in `select`, `having` or `order by`, and not inside another aggregate";
            return self.fail(range, format!("`{name}` cannot be used here"), help.to_owned());
        }
        if let Some(help) = functions::elsewhere(name, call.args.len()) {
            return self.fail(range, format!("`{name}` cannot be used here"), help.to_owned());
        }
        let added = scope.functions();
        let help = did_you_mean(
            name,
            added.iter().map(String::as_str).chain(functions::public_names().map(|name| -> &str { name })),
        );
        self.fail(range, format!("there is no function `{name}`"), help)
    }

    /// Applies the first function of this name that suits the arguments.
    pub(super) fn builtin(&mut self, name: &str, mut args: Vec<SpannedTerm>, ast: &Ast) -> Option<SpannedTerm> {
        let range = ast.range.clone();
        let fitting: Vec<_> = functions::named(name).filter(|function| function.takes(args.len())).collect();
        let suits = |function: &&&Function| {
            args.iter().enumerate().all(|(index, arg)| is_natural(arg.term.ty, function.parameter(index).kind))
        };
        let Some(function) = fitting
            .iter()
            .find(suits)
            .or(fitting.iter().find(|function| !function.help().is_empty()))
            .or(fitting.first())
            .copied()
        else {
            let usage: Vec<_> = functions::named(name)
                .filter(|function| !function.help().is_empty())
                .map(|function| function.usage(name))
                .collect();
            let plural = if args.len() == 1 { "" } else { "s" };
            let message = format!("`{name}` does not take {} argument{plural}", args.len());
            return self.fail(range, message, (!usage.is_empty()).then(|| format!("write {}", usage.join(" or "))));
        };
        if name == "epoch_ms" && args[0].term.ty == JSON {
            let message = "this value's type is not known in advance, so it is read as a time and gives milliseconds";
            let help = "write epoch_ms(x::timestamp) for that, or epoch_ms(x::int) to make a time of milliseconds";
            self.warnings.push(TextError::new(range.clone(), message).with_help(help.to_owned()));
        }
        // A source's text is read in that source's zone, unless another is given.
        if matches!((function.name(), args.len()), ("to_timestamp", 1) | ("strptime" | "try_strptime", 2))
            && function.takes(args.len() + 1)
            && let Some(zone) = self.take_times(&args[0].range).and_then(|times| zone::name_of(times.zone()))
        {
            args.push(SpannedTerm { term: Term::constant(zone.into()), range: range.clone() });
        }
        match function.name() {
            "if" => {
                let otherwise = if args.len() == 3 { args.pop() } else { None };
                self.case(None, args, otherwise, ast)
            }
            "try" => {
                let value = args.pop()?.term;
                let ty = value.ty;
                Some(self.place(Op::Try(Box::new(value)), ty, range))
            }
            "to_months" => {
                let help = "add it to a time or subtract it from one, as in t + interval '1' month".to_owned();
                self.fail(range, "months and years vary in length, so this cannot stand alone", help)
            }
            "coalesce" => {
                let (parts, ty) = self.unify(args)?;
                Some(self.place(Op::Coalesce(terms(parts)), ty, range))
            }
            _ => self.apply(function, args, ast),
        }
    }

    fn apply(&mut self, function: &'static Function, args: Vec<SpannedTerm>, ast: &Ast) -> Option<SpannedTerm> {
        let mut kinds = (0..).map(|index| function.parameter(index).kind);
        let (args, shared) = match function.parameters.first().map(|parameter| parameter.kind) {
            Some(Kind::Comparable) => (self.comparable(args)?, Ty::Null),
            Some(Kind::Same) => self.unify(args)?,
            _ => {
                let args = self.each(args, |checker, arg| checker.argument(arg, kinds.next()?))?;
                let numbers =
                    args.iter().enumerate().filter(|(index, _)| function.parameter(*index).kind == Kind::Number);
                let has = |ty: Ty| numbers.clone().any(|(_, arg)| arg.term.ty == ty);
                let widest = [FLOAT, JSON].into_iter().find(|ty| has(*ty)).unwrap_or(INT);
                (args, widest)
            }
        };
        let constant = |index: usize| args.get(index).map_or(Some(&Value::Null), |arg| arg.term.as_constant());
        let prepared = match function.prepare(&constant, &[]) {
            Ok(prepared) => prepared,
            Err((index, reason)) => return self.fail(args[index].range.clone(), reason, None),
        };
        let ty = match function.returns {
            Kind::Of(ty) => ty,
            Kind::Number | Kind::Same => shared,
            _ => JSON,
        };
        let args: Vec<Term> = terms(args);
        Some(self.place(Op::Call { function, args, prepared }, ty, ast.range.clone()))
    }

    fn argument(&mut self, arg: SpannedTerm, kind: Kind) -> Option<SpannedTerm> {
        match (kind, arg.term.ty) {
            (Kind::Of(JSON), STRING) => self.required(arg, Conversion::To(Type::Json), JSON),
            (Kind::Of(JSON), JSON) => Some(self.converted(arg, Conversion::IfPossible(Type::Json), JSON)),
            (Kind::Of(ty), _) => self.coerce(arg, ty),
            (Kind::Number, _) => {
                let arg = if arg.term.ty == Ty::Duration { self.storable(arg) } else { arg };
                self.number(arg)
            }
            (Kind::List, _) => self.list(arg),
            (Kind::Prepared(preparation), _) if preparation.reads_text() => self.coerce(arg, STRING),
            _ => Some(self.storable(arg)),
        }
    }
}

/// Whether an argument of this type picks an overload with this kind of parameter.
fn is_natural(ty: Ty, kind: Kind) -> bool {
    match (kind, ty) {
        (_, Ty::Null) | (Kind::Of(FLOAT), INT | DECIMAL) | (Kind::Of(TIMESTAMP), STRING) => true,
        (Kind::Of(STRING | INT | FLOAT | BOOL | TIMESTAMP), JSON) => true,
        (Kind::Of(wanted), _) => wanted == ty,
        (Kind::Number, _) => matches!(ty, INT | FLOAT | JSON),
        (Kind::List | Kind::ListOrText, _) => ty == JSON,
        (Kind::Prepared(preparation), _) if preparation.reads_text() => matches!(ty, STRING | JSON),
        _ => true,
    }
}
