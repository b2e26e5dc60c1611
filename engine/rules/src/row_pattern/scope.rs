//! What names and calls mean in a condition or measure: `A.price`, `prev(price, 2)`, `first(A.price)`, `sum(A.price)`.
//!
//! Whatever concerns a single row becomes an input, which the host works out once for each event.

use weir_core::{
    event::Type,
    expr::{
        Ast, Binding, Call, Checker, Dialect, Node, Scope,
        aggregate::AggregateCalls,
        paths,
        scope::{OptionalQualifier, field_or_star, split_qualifier},
    },
    fault::TextError,
};

use super::{
    compile::Compiler,
    navigation::ROW_EXISTS,
    rule::{Fold, Pick, Read},
    syntax::{RowPattern, Variable},
};

/// The largest `n` in `prev(x, n)`, `first(x, n)`, `last(x, n)` and `A[n]`.
const MAX_OFFSET: i64 = 10_000;
/// In EPL, a field that cannot be typed, for which the host gives the whole event as an object.
pub const WHOLE_ROW: &str = "\0row";
const FUNCTIONS: [&str; 8] = ["prev", "next", "first", "last", "classifier", "match_number", "running", "final"];

/// What an expression is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Condition(Variable),
    Measure,
    /// The argument of an aggregate over the rows of this variable, or over all.
    Argument(Option<Variable>),
}

pub(super) struct MatchScope<'c, 'h> {
    pub compiler: &'c mut Compiler<'h>,
    pub role: Role,
    /// Whether the expression is, or is part of, a condition.
    pub is_in_condition: bool,
    /// Whether it stands after `final`.
    pub is_final: bool,
    /// Inside a call such as `prev(lower(classifier()))`, the pick and how far before it the row lies that is read.
    pub navigated: Option<(Pick, i64)>,
    /// How far back each `prev` and `next` has looked.
    backs: Vec<i64>,
}

/// A value of one row of a variable: `A.price`, `A[0].price`, `A.*`, `event_time(A)`, `classifier(A)`.
struct Qualified<'a> {
    variable: Variable,
    /// The `0` of `A[0]`.
    index: Option<&'a Ast>,
    /// The same without the variable.
    bare: Ast,
}

fn qualified<'a>(pattern: &RowPattern, ast: &'a Ast) -> Option<Qualified<'a>> {
    let row = |ast: &'a Ast| match &ast.node {
        Node::Index(name, index) => Some((pattern.variable(name.as_name()?)?, Some(&**index))),
        _ => Some((pattern.variable(ast.as_name()?)?, None)),
    };
    let ((variable, index), bare) = match &ast.node {
        Node::Call(call)
            if matches!(call.name.as_str(), "event_time" | "event_start" | "classifier") && call.args.len() == 1 =>
        {
            let bare = Call::plain(&call.name, call.name_range.clone(), Vec::new());
            (row(&call.args[0])?, Ast::new(Node::Call(bare), ast.range.clone()))
        }
        _ => split_qualifier(ast, &row, field_or_star)?,
    };
    Some(Qualified { variable, index, bare })
}

/// A binding, or `None` after its error has been recorded.
pub(super) type Bound = Option<Binding>;

pub(super) fn refuse<T>(checker: &mut Checker, ast: &Ast, message: impl Into<String>, help: &str) -> Option<T> {
    checker.errors.push(TextError::new(ast.range.clone(), message).with_help(help.to_owned()));
    None
}

pub(super) fn offset(ast: &Ast, checker: &mut Checker) -> Option<u64> {
    match Checker::constant_int(checker.dialect, ast) {
        Some(offset @ 0..=MAX_OFFSET) => Some(offset as u64),
        _ => refuse(
            checker,
            ast,
            "this must be a number of rows",
            &format!("write a whole number from 0 to {MAX_OFFSET}"),
        ),
    }
}

/// Whether a tree is a call that looks at more than one row.
pub(super) fn spans_rows(ast: &Ast) -> bool {
    let is_ours = |call: &Call| FUNCTIONS.contains(&call.name.as_str());
    matches!(&ast.node, Node::Call(call) if is_ours(call)) || AggregateCalls::is_call(ast)
}

impl Scope for MatchScope<'_, '_> {
    fn bind(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        self.try_bind(ast, checker).unwrap_or(Binding::Refused)
    }

    fn names(&self) -> Vec<String> {
        self.compiler.host.names()
    }

    fn functions(&self) -> Vec<String> {
        FUNCTIONS.into_iter().map(str::to_owned).chain(self.compiler.host.functions()).collect()
    }
}

impl<'c, 'h> MatchScope<'c, 'h> {
    pub fn new(compiler: &'c mut Compiler<'h>, role: Role) -> Self {
        let is_in_condition = matches!(role, Role::Condition(_));
        MatchScope { compiler, role, is_in_condition, is_final: false, navigated: None, backs: Vec::new() }
    }

    fn pattern(&self) -> &RowPattern {
        &self.compiler.rule.pattern
    }

    /// The variable that the newest row is known to have.
    pub fn own(&self) -> Option<Variable> {
        match self.role {
            Role::Condition(variable) => Some(variable),
            Role::Argument(variable) => variable,
            Role::Measure => None,
        }
    }

    fn try_bind(&mut self, ast: &Ast, checker: &mut Checker) -> Bound {
        if let Some(Qualified { variable, index, bare }) = qualified(self.pattern(), ast) {
            let pick = match index {
                Some(index) => Pick { variable: Some(variable), from_end: false, offset: offset(index, checker)? },
                None => Pick { variable: Some(variable), ..Pick::NEWEST },
            };
            if spans_rows(&bare) {
                return self.classifier(pick, ast, checker);
            }
            let is_star = matches!(bare.node, Node::Literal(_));
            if is_star && !matches!(self.role, Role::Argument(_)) {
                return refuse(checker, ast, "`.*` is only for counting", "write count(A.*), or name a field");
            }
            return self.cell(pick, 0, ast, checker);
        }
        match &ast.node {
            Node::Name(_) | Node::Member(..) if paths::names_of(ast).is_some() => self.field(ast, checker),
            Node::Call(call) if call.name == ROW_EXISTS => {
                self.cell(Pick::NEWEST, 0, &Ast::literal(true, &ast.range), checker)
            }
            Node::Call(call) if spans_rows(ast) => self.call(call, ast, checker),
            Node::Call(call) if self.compiler.host.functions().contains(&call.name) && call.args.is_empty() => {
                self.cell(Pick::NEWEST, 0, ast, checker)
            }
            Node::Method(rows, call) if call.name == "countof" && call.args.is_empty() && self.is_variable(rows) => {
                // Esper has no list for a variable without rows, so that count is null.
                let part = |node| Ast::new(node, ast.range.clone());
                let call = |name, args| part(Node::Call(Call::plain(name, call.name_range.clone(), args)));
                let count = call("count", vec![part(Node::Member(rows.clone(), "*".to_owned()))]);
                Some(Binding::Rewrite(call("nullif", vec![count, part(Node::Literal(0.into()))])))
            }
            Node::Compare(..) | Node::In(..) | Node::Between { .. } | Node::And(_) | Node::Or(_) | Node::Not(_)
                if self.role != Role::Measure && self.is_of_newest_row(ast) =>
            {
                self.cell(Pick::NEWEST, 0, ast, checker)
            }
            _ => Some(Binding::Pass),
        }
    }

    fn is_variable(&self, ast: &Ast) -> bool {
        ast.as_name().is_some_and(|name| self.pattern().variable(name).is_some())
    }

    fn is_of_newest_row(&self, ast: &Ast) -> bool {
        !ast.any(|part| match (&part.node, qualified(self.pattern(), part)) {
            (Node::Call(_), _) if spans_rows(part) => true,
            (_, Some(value)) => Some(value.variable) != self.own() || value.index.is_some(),
            (Node::Method(receiver, _), _) => self.is_variable(receiver),
            _ => false,
        })
    }

    /// A field without a variable is the newest row's.
    fn field(&mut self, ast: &Ast, checker: &mut Checker) -> Bound {
        let is_field = |name: &str| self.compiler.host.names().iter().any(|field| field == name);
        if let Some(name) = ast.as_name().filter(|name| self.is_variable(ast) && !is_field(name)) {
            if checker.dialect == Dialect::Epl {
                let row = Ast::new(Node::Member(Box::new(ast.clone()), WHOLE_ROW.to_owned()), ast.range.clone());
                let is_list = self.pattern().variable(name).is_some_and(|own| self.pattern().term.repeats(own, false));
                return Some(Binding::Rewrite(if is_list { Ast::call("collect", vec![row], &ast.range) } else { row }));
            }
            return refuse(
                checker,
                ast,
                format!("`{name}` stands for rows, not a value"),
                &format!("write {name}.field"),
            );
        }
        if let Node::Member(object, _) = &ast.node
            && let Some(name) = object.as_name().filter(|name| !is_field(name))
            && Checker::new(checker.dialect).compile(ast, self.compiler.host).is_none()
        {
            checker.errors.extend(self.pattern().known_variable(name, object.range.clone()).err());
            return None;
        }
        self.cell(Pick::NEWEST, 0, ast, checker)
    }

    /// The one variable whose fields a call's arguments read, if any.
    pub fn variable_of(&self, ast: &Ast, checker: &mut Checker) -> Option<Option<Variable>> {
        let mut found = None;
        let is_mixed = ast.any(|part| {
            qualified(self.pattern(), part)
                .is_some_and(|value| value.index.is_some() || *found.get_or_insert(value.variable) != value.variable)
        });
        if is_mixed {
            return refuse(checker, ast, "this must be about the rows of one variable", "write a call for each");
        }
        Some(found)
    }

    /// The row that a value is read from, as its pick, how far before that it lies, and where the pick is tracked.
    pub fn locate(&mut self, pick: Pick, back: i64, value: &Ast, checker: &mut Checker) -> Option<(Pick, i64, usize)> {
        let (mut pick, back) = self.navigated.unwrap_or((pick, back));
        if pick == (Pick { variable: self.own(), ..Pick::NEWEST }) {
            pick = Pick::NEWEST;
        } else if matches!(self.role, Role::Argument(_)) && pick != Pick::NEWEST {
            let help = "use only fields, `prev` and `next` in it";
            return refuse(checker, value, "an aggregate reads its rows one by one", help);
        }
        let rule = &mut self.compiler.rule;
        if !matches!(self.role, Role::Condition(_)) || pick.variable.is_none() {
            return Some((pick, back, 0));
        }
        if !rule.tracked.contains(&pick) {
            rule.tracked.push(pick);
        }
        Some((pick, back, rule.tracked_at(pick)))
    }

    pub fn cell(&mut self, pick: Pick, back: i64, value: &Ast, checker: &mut Checker) -> Bound {
        let (pick, back, tracked_at) = self.locate(pick, back, value, checker)?;
        let input = self.input(value, checker)?;
        let anchor = if pick == Pick::NEWEST { self.own() } else { pick.variable };
        let rows_before = anchor.and_then(|variable| self.compiler.rows_before[variable as usize]).unwrap_or(0);
        let rule = &mut self.compiler.rule;
        match u64::try_from(back) {
            Ok(back) => rule.reach = rule.reach.max(back.saturating_sub(rows_before)),
            Err(_) => rule.lookahead = rule.lookahead.max(back.unsigned_abs()),
        }
        self.backs.extend((back != 0).then_some(back));
        let ty = rule.inputs[input].ty();
        Some(self.slot(Read::Cell { pick, back, input, tracked_at }, ty))
    }

    fn input(&mut self, value: &Ast, checker: &mut Checker) -> Option<usize> {
        let Compiler { rule, host, input_sources, .. } = &mut *self.compiler;
        // An input is a value of one row, so a variable before a field is only a label.
        let strip = |ast: &Ast| qualified(&rule.pattern, ast).map(|value| value.bare);
        let source = strip(value).unwrap_or_else(|| value.clone());
        if let Some(known) = input_sources.iter().position(|known| *known == source) {
            return Some(known);
        }
        rule.inputs.push(checker.compile(value, &mut OptionalQualifier { inner: *host, strip })?);
        input_sources.push(source);
        Some(input_sources.len() - 1)
    }

    pub fn aggregate(&mut self, ast: &Ast, checker: &mut Checker) -> Bound {
        if matches!(self.role, Role::Argument(_)) {
            return Some(Binding::Pass);
        }
        let variable = self.variable_of(ast, checker)?;
        let mut call = AggregateCalls::default();
        let mut arguments = MatchScope::new(self.compiler, Role::Argument(variable));
        arguments.is_in_condition = self.is_in_condition;
        let Binding::Slot(_, ty) = call.bind(ast, checker, &mut arguments) else { return None };
        let fold = Fold { call, variable, backs: arguments.backs };
        let rule = &mut self.compiler.rule;
        let (folds, read): (_, fn(usize) -> Read) = if self.role == Role::Measure {
            (&mut rule.totals, Read::Total)
        } else {
            (&mut rule.running, Read::Running)
        };
        folds.push(fold);
        let read = read(folds.len() - 1);
        Some(self.slot(read, ty))
    }

    pub fn slot(&mut self, read: Read, ty: Type) -> Binding {
        let read = if self.is_final { Read::Final(Box::new(read)) } else { read };
        Binding::shared_slot(&mut self.compiler.rule.reads, read, ty)
    }
}
