//! Checks EPL's enumeration and date-time methods, by rewriting each as calls of plain functions.

use super::{Checker, Scope, SpannedTerm};
use crate::{
    event::{Type, Value},
    expr::{
        Ast, Binding, Call, Comparison, Expr, Node,
        functions::epl_times::{RELATIONS, is_time_field},
        term::{INT, JSON, TIMESTAMP, Ty},
    },
};

/// The methods that look at a value of each element, which a lambda may give. Each has the type of its result.
const OF_VALUES: [(&str, &str); 21] = [
    ("allof", "bool"),
    ("anyof", "bool"),
    ("arrayof", "json"),
    ("average", "float"),
    ("distinctof", "json"),
    ("groupby", "json"),
    ("leastfrequent", "json"),
    ("max", "json"),
    ("maxby", "json"),
    ("min", "json"),
    ("minby", "json"),
    ("mostfrequent", "json"),
    ("orderby", "json"),
    ("orderbydesc", "json"),
    ("selectfrom", "json"),
    ("sumof", "json"),
    ("takewhile", "json"),
    ("takewhilelast", "json"),
    ("where", "json"),
    ("window", "json"),
    ("tomap", "json"),
];

/// The other methods of a list, by name and number of arguments. `IT` is the list, and `A` and `B` are the arguments.
const OF_LISTS: [(&str, usize, &str); 22] = [
    ("countof", 0, "list_length(IT)"),
    ("countevents", 0, "list_length(IT)"),
    ("size", 0, "list_length(IT)"),
    ("isempty", 0, "list_length(IT) = 0"),
    ("firstof", 0, "IT[0]"),
    ("first", 0, "IT[0]"),
    ("minby", 0, "IT[0]"),
    ("lastof", 0, "IT[-1]"),
    ("last", 0, "IT[-1]"),
    ("maxby", 0, "IT[-1]"),
    ("sorted", 0, "IT"),
    ("listreference", 0, "IT"),
    ("get", 1, "IT[A]"),
    ("containskey", 1, "list_contains(json_keys(IT), A)"),
    ("reverse", 0, "list_reverse(IT)"),
    ("take", 1, "Items.take(IT, A, false)"),
    ("takelast", 1, "Items.take(IT, A, true)"),
    ("union", 1, "list_concat(IT, A)"),
    ("intersect", 1, "Items.among(IT, A, true)"),
    ("except", 1, "Items.among(IT, A, false)"),
    ("sequenceequal", 1, "IT = A"),
    ("aggregate", 2, "list_reduce(IT, B, A)"),
];

/// The methods that first narrow a list by a lambda, or take a value of each element.
const AFTER_LAMBDA: [(&str, &str); 5] =
    [("countof", "where"), ("firstof", "where"), ("lastof", "where"), ("first", "window"), ("last", "window")];

const TIME_GETTERS: [(&str, &str); 11] = [
    ("getyear", "year"),
    ("getmonthofyear", "month"),
    ("getweekyear", "week"),
    ("getdayofmonth", "day"),
    ("getdayofweek", "dayofweek"),
    ("getdayofyear", "dayofyear"),
    ("gethourofday", "hour"),
    ("getminuteofhour", "minute"),
    ("getsecondofminute", "second"),
    ("getmillisofsecond", "millisecond"),
    ("getera", "era"),
];

/// The methods of a time, by name and number of arguments, each with whether it gives another time.
const OF_TIMES: [(&str, usize, &str, bool); 19] = [
    ("get", 1, "Time.get(IT, A)", false),
    ("format", 0, "Time.format(IT, 'M/d/yy, h:mm a')", false),
    ("format", 1, "Time.format(IT, A)", false),
    ("tomillisec", 0, "IT", false),
    ("gettime", 0, "IT", false),
    ("between", 2, "Time.between(IT, A, B, true, true)", false),
    ("between", 4, "Time.between(IT, A, B, C, D)", false),
    ("todate", 0, "IT", true),
    ("tocalendar", 0, "IT", true),
    ("plus", 1, "Time.plus(IT, A, 1)", true),
    ("minus", 1, "Time.plus(IT, A, -1)", true),
    ("set", 2, "Time.set(IT, A, B)", true),
    ("withdate", 3, "Time.withdate(IT, A, B, C)", true),
    ("withtime", 4, "Time.set(Time.set(Time.set(Time.set(IT, 'hour', A), 'min', B), 'sec', C), 'msec', D)", true),
    ("withmax", 1, "Time.adjust(IT, A, 'withmax')", true),
    ("withmin", 1, "Time.adjust(IT, A, 'withmin')", true),
    ("roundfloor", 1, "Time.adjust(IT, A, 'roundfloor')", true),
    ("roundceiling", 1, "Time.adjust(IT, A, 'roundceiling')", true),
    ("roundhalf", 1, "Time.adjust(IT, A, 'roundhalf')", true),
];

/// Whether this is the name, in lower case, of a method that goes through a list.
pub fn is_enumeration_method(name: &str) -> bool {
    OF_VALUES.iter().any(|(known, _)| *known == name) || OF_LISTS.iter().any(|(known, ..)| *known == name)
}

/// Whether this is the name, in lower case, of a method that relates two intervals.
pub fn is_interval_method(name: &str) -> bool {
    RELATIONS.contains(&name)
}

/// A scope in which one more name stands for a method's receiver, so that a chain of methods checks each link once.
struct WithReceiver<'a> {
    inner: &'a mut dyn Scope,
    name: &'a Ast,
    receiver: Expr,
}

impl Scope for WithReceiver<'_> {
    fn bind(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        match ast.any(|part| part == self.name) {
            true if ast == self.name => Binding::Expr(self.receiver.clone()),
            true => Binding::Pass,
            false => self.inner.bind(ast, checker),
        }
    }

    fn names(&self) -> Vec<String> {
        self.inner.names()
    }

    fn functions(&self) -> Vec<String> {
        self.inner.functions()
    }
}

impl Checker {
    /// The outer `None` says that the method is not one of these.
    pub(super) fn epl_method(
        &mut self,
        receiver: &SpannedTerm,
        call: &Call,
        ast: &Ast,
        scope: &mut dyn Scope,
    ) -> Option<Option<SpannedTerm>> {
        let name = Ast::new(Node::Name(format!("\0receiver {}", call.name_range.start)), receiver.range.clone());
        let ty = receiver.term.ty;
        let names_field = |arg: &Ast| matches!(&arg.node, Node::Literal(Value::String(text)) if is_time_field(text));
        let is_of_time = call.name == "get" && call.args.first().is_some_and(names_field);
        let of_list = || of_list(&name, call, ast).filter(|_| ty == JSON && !is_of_time);
        let of_time = || of_time(&name, ty, call, ast).filter(|_| matches!(ty, INT | TIMESTAMP | JSON));
        let rewritten = of_list().or_else(of_time)?;
        let takes_field = matches!(ty, INT | TIMESTAMP) && (call.name.starts_with("round") || call.name.len() == 3);
        if let Some(field @ Ast { node: Node::Literal(Value::String(text)), .. }) = call.args.first()
            && takes_field
            && !is_time_field(text)
        {
            let help = "the fields are year, month, week, day, hour, minute, second and millisecond".to_owned();
            return Some(self.fail(field.range.clone(), format!("a time has no field `{text}`"), help));
        }
        let receiver = Expr::new(receiver.term.clone());
        Some(self.check(&rewritten, &mut WithReceiver { inner: scope, name: &name, receiver }))
    }

    /// Rewrites `x > all (a, b)` and `x in (a, b)`, where any of the values may be a list that stands for its elements.
    pub(super) fn epl_quantified(&mut self, ast: &Ast, scope: &mut dyn Scope) -> Option<Ast> {
        let (comparison, left, values, needs_all) = match &ast.node {
            Node::Compare(comparison, left, right)
                if let Node::Call(call) = &right.node
                    && matches!(call.name.as_str(), "all" | "any" | "some") =>
            {
                (*comparison, left, &call.args, call.name == "all")
            }
            Node::In(left, values) if values.iter().any(|value| self.may_be_list(value, scope)) => {
                (Comparison::Equal, left, values, false)
            }
            _ => return None,
        };
        let list = Ast::call("Items.spread", values.clone(), &ast.range);
        let element = Ast::new(Node::Name("\0element".to_owned()), ast.range.clone());
        let test = Ast::new(Node::Compare(comparison, left.clone(), Box::new(element.clone())), ast.range.clone());
        let args = vec![Ast::for_each(list, element, test), Ast::literal(!needs_all, &ast.range)];
        Some(Ast::call("Quantified", args, &ast.range))
    }

    fn may_be_list(&mut self, value: &Ast, scope: &mut dyn Scope) -> bool {
        let errors = self.errors.len();
        let warnings = self.warnings.len();
        // The value is checked again later, so it must be of a kind for which a scope doesn't count each use.
        let is_tried = match &value.node {
            Node::Call(call) => matches!(call.name.as_str(), "list_value" | "window" | "prevwindow" | "SubqueryRows"),
            node => matches!(node, Node::Name(_) | Node::Member(..) | Node::Literal(_) | Node::Method(..)),
        };
        let is_json = is_tried
            && !value.any(|part| matches!(part.node, Node::In(..)))
            && self.check(value, scope).is_some_and(|value| value.term.ty == JSON);
        self.errors.truncate(errors);
        self.warnings.truncate(warnings);
        is_json
    }
}

fn filled(template: &str, receiver: &Ast, args: &[Ast], ast: &Ast) -> Ast {
    let holes: Vec<_> = [("IT", receiver)].into_iter().chain(["A", "B", "C", "D"].into_iter().zip(args)).collect();
    Ast::template(template, &holes, &ast.range)
}

fn of_list(list: &Ast, call: &Call, ast: &Ast) -> Option<Ast> {
    let name = call.name.as_str();
    let fixed = |count: usize| OF_LISTS.iter().find(|known| (known.0, known.1) == (name, count));
    match (&call.args[..], AFTER_LAMBDA.iter().find(|(known, _)| *known == name)) {
        (args, _) if let Some((.., template)) = fixed(args.len()) => Some(filled(template, list, args, ast)),
        ([_], Some((_, first))) => Some(filled(fixed(0)?.2, &of_values(list, first, &call.args, ast)?, &[], ast)),
        (args, _) => of_values(list, name, args, ast),
    }
}

/// Gives `Items.summary` a list with an entry for each element: the element, and then what each lambda makes of it.
fn of_values(list: &Ast, name: &str, lambdas: &[Ast], ast: &Ast) -> Option<Ast> {
    let (_, ty) = OF_VALUES.iter().find(|(known, _)| *known == name)?;
    let range = &ast.range;
    let parameter = |role| Ast::new(Node::Name(format!("\0{role} {} {}", range.start, range.end)), range.clone());
    let element = parameter("element");
    let place = parameter("place");
    let meanings = [element.clone(), filled("IT - 1", &place, &[], ast), filled("list_length(IT)", list, &[], ast)];
    let mut entry = vec![element.clone()];
    for lambda in lambdas {
        entry.push(match &lambda.node {
            Node::Lambda(parameters, body) if parameters.len() <= meanings.len() => {
                with_arguments(body, parameters, &meanings)
            }
            // A table's list of events is asked for a field by its bare name.
            _ if name == "window" => lambda.replaced(&mut |part| {
                let member = Node::Member(Box::new(element.clone()), part.as_name()?.to_owned());
                Some(Ast::new(member, part.range.clone()))
            }),
            _ => return None,
        });
    }
    if lambdas.len() > if matches!(name, "groupby" | "tomap") { 2 } else { 1 } {
        return None;
    }
    let each = Node::Lambda(vec![element, place], Box::new(Ast::call("list_value", entry, range)));
    let entries = Ast::call("list_transform", vec![list.clone(), Ast::new(each, range.clone())], range);
    let summary = Ast::call("Items.summary", vec![entries, Ast::literal(name.to_owned(), range)], range);
    Some(match *ty {
        "bool" => summary.cast(Type::Bool, false),
        "float" => summary.cast(Type::Float, false),
        _ => summary,
    })
}

/// A lambda's body with each parameter replaced, except inside a lambda that has a parameter of the same name.
fn with_arguments(body: &Ast, parameters: &[Ast], arguments: &[Ast]) -> Ast {
    body.replaced(&mut |part| match &part.node {
        Node::Lambda(own, inner) => {
            let visible = parameters.iter().cloned().zip(arguments.iter().cloned());
            let (parameters, arguments): (Vec<_>, Vec<_>) = visible.filter(|(name, _)| !own.contains(name)).unzip();
            let inner = with_arguments(inner, &parameters, &arguments);
            Some(Ast::new(Node::Lambda(own.clone(), Box::new(inner)), part.range.clone()))
        }
        _ => {
            let argument = &arguments[parameters.iter().position(|parameter| parameter == part)?];
            Some(Ast::new(argument.node.clone(), part.range.clone()))
        }
    })
}

fn of_time(time: &Ast, ty: Ty, call: &Call, ast: &Ast) -> Option<Ast> {
    let name = call.name.as_str();
    let millis = if ty == TIMESTAMP { filled("epoch_ms(IT)", time, &[], ast) } else { time.clone() };
    // With three times, a timestamp's relation is Weir's own function of that name.
    if is_interval_method(name) && !call.args.is_empty() && (ty != TIMESTAMP || call.args.len() != 3) {
        let args = [Ast::literal(name.to_owned(), &ast.range), millis].into_iter().chain(call.args.iter().cloned());
        return Some(Ast::call("Time.relate", args.collect(), &ast.range));
    }
    if let Some((_, field)) = TIME_GETTERS.iter().find(|(known, _)| *known == name && call.args.is_empty()) {
        return Some(filled("Time.get(IT, A)", &millis, &[Ast::literal(*field, &ast.range)], ast));
    }
    let (.., template, gives_time) = OF_TIMES.iter().find(|known| (known.0, known.1) == (name, call.args.len()))?;
    let result = filled(template, &millis, &call.args, ast);
    Some(if *gives_time && ty == TIMESTAMP { filled("make_timestamp_ms(IT)", &result, &[], ast) } else { result })
}
