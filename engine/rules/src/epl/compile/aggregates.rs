//! The scope of `select`, `having` and `order by`, which may aggregate.

use weir_core::{
    event::{Field, Type, Value},
    expr::{
        Ast, Binding, Call, Checker, Expr, Node, Scope,
        aggregate::{AggregateCalls, Argument, find_aggregate},
    },
    fault::TextError,
};

use super::{
    each, name_tree,
    names::side_tree,
    scope::RowScope,
    sound,
    subquery::{self, Host},
};
use crate::epl::{
    plan::{Edge, Function, Measure, Source},
    syntax::{DESCENDING, GROUP_BY, arguments_of, with_named_filter},
};

/// The aggregates that are Weir's own of the same name.
const PLAIN: [&str; 7] = ["count", "sum", "avg", "min", "max", "median", "stddev"];

/// The aggregates that are one of Weir's under another name, each with whether it ignores what leaves.
const RENAMED: [(&str, &str, bool); 9] = [
    ("fmin", "min", false),
    ("fmax", "max", false),
    ("minever", "min", true),
    ("maxever", "max", true),
    ("fminever", "min", true),
    ("fmaxever", "max", true),
    ("countever", "count", true),
    ("firstever", "first", true),
    ("lastever", "last", true),
];

const OTHERS: [&str; 12] = [
    "first",
    "last",
    "window",
    "nth",
    "sorted",
    "maxby",
    "minby",
    "maxbyever",
    "minbyever",
    "rate",
    "leaving",
    "avedev",
];

/// The aggregate that `rate` and `leaving` are written with.
const DEPARTED: &str = "Departed";
/// In a `rollup`, the level of the group in hand.
pub const LEVEL: &str = "\0level";

pub fn is_aggregate(call: &Call) -> bool {
    let name = call.name.as_str();
    let values = with_named_filter(call).args.iter().filter(|arg| arguments_of(GROUP_BY, arg).is_none()).count();
    let compares = matches!(name, "min" | "max") && values > 1;
    !compares
        && (PLAIN.contains(&name)
            || OTHERS.contains(&name)
            || name == DEPARTED
            || RENAMED.iter().any(|one| one.0 == name))
}

pub struct ResultScope<'a> {
    pub row: RowScope<'a>,
    pub calls: AggregateCalls,
    pub edges: Vec<Edge>,
    pub measures: Vec<Measure>,
    /// The call of each measure, if calls that are alike share one.
    pub written: Option<Vec<Call>>,
    /// Calls that stand for what has been checked already.
    pub aliases: Vec<(Ast, Expr)>,
    /// Whether every aggregate must be a measure, since the statement has no groups of its own.
    pub only_measures: bool,
    pub rows_leave: bool,
    /// The selected columns, once they may be named.
    pub columns: Vec<Field>,
}

impl<'a> ResultScope<'a> {
    pub fn new(row: RowScope<'a>, only_measures: bool, rows_leave: bool) -> ResultScope<'a> {
        let calls = AggregateCalls::default();
        let written = Some(Vec::new());
        ResultScope {
            row,
            calls,
            edges: Vec::new(),
            measures: Vec::new(),
            written,
            aliases: Vec::new(),
            only_measures,
            rows_leave,
            columns: Vec::new(),
        }
    }

    fn aggregate(&mut self, written: &Call, ast: &Ast, checker: &mut Checker) -> Option<Binding> {
        let mut call = with_named_filter(written);
        let keys = call.args.extract_if(.., |arg| arguments_of(GROUP_BY, arg).is_some()).last();
        let is_usual = keys.is_none() && !self.only_measures;
        if is_usual && PLAIN.contains(&call.name.as_str()) {
            let binding = self.calls.bind(&Ast::new(Node::Call(call), ast.range.clone()), checker, &mut self.row);
            return Some(binding.map_slot(|index, ty| self.row.names.slot(Source::Aggregate(index), ty)));
        }
        if let ("first" | "last", [value], true) = (call.name.as_str(), &call.args[..], is_usual && call.is_plain()) {
            let edge = Edge { is_last: call.name == "last", value: checker.compile(value, &mut self.row)? };
            let ty = self.edges.push_mut(edge).value.ty();
            return Some(self.row.names.slot(Source::Edge(self.edges.len() - 1), ty));
        }
        if let Some(rewritten) = self.in_other_words(&call, keys.as_ref(), ast) {
            return Some(Binding::Rewrite(rewritten));
        }
        let known = self.written.iter().flatten().position(|known| known == written);
        if known.is_none() {
            let mut measure = measure(&call, self.rows_leave, &mut self.row, checker)?;
            measure.keys = sound(keys.map(|keys| each(keys.children(), |key| checker.compile(key, &mut self.row))))?;
            self.measures.push(measure);
            self.written.iter_mut().for_each(|all| all.push(written.clone()));
        }
        let index = known.unwrap_or(self.measures.len() - 1);
        Some(self.row.names.slot(Source::Measure(index), self.measures[index].ty))
    }

    /// `leaving()` and the `rate` of a timestamp, which other aggregates give.
    fn in_other_words(&mut self, call: &Call, keys: Option<&Ast>, ast: &Ast) -> Option<Ast> {
        let over = |name: &str, value: &Ast| {
            let args = [value].into_iter().chain(keys).cloned().collect();
            Ast::new(Node::Call(Call { name: name.to_owned(), args, ..call.clone() }), ast.range.clone())
        };
        let one = Ast::literal(1, &ast.range);
        match (call.name.as_str(), &call.args[..]) {
            ("leaving", []) => Some(Ast::template("left is not null", &[("left", &over(DEPARTED, &one))], &ast.range)),
            ("rate", [time, amount @ ..]) if amount.len() < 2 && rate_span(time, &mut self.row).is_none() => {
                let total = over("sum", amount.first().unwrap_or(&one));
                let holes = [("total", &total), ("newest", &over("lastever", time)), ("left", &over(DEPARTED, time))];
                Some(Ast::template("coalesce(total, 0) * 1000.0 / (newest - left)", &holes, &ast.range))
            }
            _ => None,
        }
    }
}

/// The microseconds of `rate(10)` or `rate(10 sec)`.
fn rate_span(ast: &Ast, row: &mut RowScope<'_>) -> Option<i64> {
    let millis = match arguments_of("list_value", ast) {
        Some([_, millis]) => millis.clone(),
        _ => Ast::template("seconds * 1000", &[("seconds", ast)], &ast.range),
    };
    let millis = Checker::new(weir_core::expr::Dialect::Epl).compile(&millis, row)?.as_constant()?.as_f64()?;
    Some((millis * 1000.0) as i64).filter(|span| *span > 0)
}

/// Checks an aggregate's call that has no `group_by`. `rows_leave` says whether the statement's rows can leave.
pub fn measure(call: &Call, rows_leave: bool, row: &mut RowScope<'_>, checker: &mut Checker) -> Option<Measure> {
    let range = &call.name_range;
    let refuse = |checker: &mut Checker, message: String| {
        checker.refuse(TextError::new(range.clone(), message));
        None
    };
    let renamed = RENAMED.iter().find(|one| one.0 == call.name);
    let name = renamed.map_or(call.name.as_str(), |one| one.1);
    let is_ever = renamed.is_some_and(|one| one.2) || name.ends_with("byever") || name == "rate";
    let orders = name == "sorted" || name.starts_with("maxby") || name.starts_with("minby");
    let mut args = call.args.clone();
    if name == "count" && (call.star || args.is_empty()) {
        args.insert(0, Ast::literal(true, range));
    } else if call.star || args.is_empty() || orders {
        let mut sides = row.visible.clone();
        let ordered_by =
            args.first().filter(|_| orders).map(|key| arguments_of(DESCENDING, key).map_or(key, |inner| &inner[0]));
        let read = ordered_by.and_then(|key| Checker::new(checker.dialect).compile(key, row));
        let side = read
            .and_then(|key| row.names.side_of(&key))
            .or(row.names.preferred)
            .or(sides.next().filter(|_| sides.is_empty()));
        let Some(side) = side else {
            return refuse(checker, format!("say which stream's events are meant, as in {name}(a.*)"));
        };
        args.insert(0, side_tree(side, range));
    }
    let mut filter = call.filter.as_deref().cloned();
    let takes_number = matches!(name, "first" | "last" | "nth") && renamed.is_none();
    if !orders && args.len() == 2 + usize::from(takes_number) && filter.is_none() {
        filter = args.pop();
    }
    let offset = args.get(1).filter(|_| takes_number).map(|offset| Checker::new(checker.dialect).compile(offset, row));
    let offset = match offset.as_ref().map(|offset| offset.as_ref().and_then(Expr::as_constant)) {
        Some(Some(Value::Int(offset @ 0..))) => args.pop().map(|_| *offset as usize),
        Some(_) => return refuse(checker, format!("`{name}` takes a value and then a fixed whole number, 0 or more")),
        None => None,
    };
    if orders == (args.len() == 1) || (name == "nth" && offset.is_none()) {
        return refuse(checker, format!("`{}` does not take these arguments", call.name));
    }
    let descends: Vec<bool> =
        args[1..].iter().map(|key| arguments_of(DESCENDING, key).is_some() || name.starts_with("maxby")).collect();
    let is_numeric = matches!(name, "sum" | "avg" | "median" | "stddev" | "avedev");
    let values = each(&args, |arg| match arguments_of(DESCENDING, arg) {
        Some([key]) if orders => checker.compile(key, row),
        _ if is_numeric => checker.compile_number(arg, row),
        _ => checker.compile(arg, row),
    });
    let filter = sound(filter.map(|filter| checker.condition(&filter, row)))?;
    let values = values?;
    let given = values[0].ty();
    let (function, ty) = match name {
        "first" | "last" if takes_number => {
            (Function::Edge { is_last: name == "last", offset: offset.unwrap_or(0) }, given)
        }
        "nth" => (Function::Nth(offset?), given),
        "window" => (Function::Window, Type::Json),
        "sorted" => (Function::Sorted(descends), Type::Json),
        _ if orders => (Function::Best(descends), Type::Json),
        "rate" if let Some(span) = rate_span(&args[0], row) => (Function::Rate(span), Type::Float),
        "avedev" => (Function::MeanDeviation, Type::Float),
        DEPARTED => (Function::Departed, given),
        _ => {
            let unknown = || Err(format!("`{name}` cannot be used here"));
            let argument = [Argument { ty: given, constant: None }];
            match find_aggregate(name).map_or_else(unknown, |definition| definition.bind(&argument, call.distinct)) {
                Ok(aggregate) => (Function::Plain(aggregate.clone()), aggregate.ty()),
                Err(reason) => return refuse(checker, reason),
            }
        }
    };
    if call.distinct && !matches!(function, Function::Plain(_)) {
        return refuse(checker, format!("`{name}` does not take `distinct`"));
    }
    Some(Measure { function, ty, values, filter, keys: None, rows_leave: rows_leave && !is_ever })
}

/// A tree as it is for the groups of a `rollup`: a key that a level leaves out is null, and `grouping` says so.
pub fn at_levels(ast: &Ast, keys: &[Ast]) -> Ast {
    let left_out = |key: &Ast| {
        let bit = Ast::literal(keys.iter().position(|known| known == key)? as i64, &key.range);
        Some(Ast::template(
            "(level >> bit) & 1",
            &[("level", &name_tree(LEVEL, &key.range)), ("bit", &bit)],
            &key.range,
        ))
    };
    ast.replaced(&mut |part| match &part.node {
        Node::Call(call) if is_aggregate(call) => Some(part.clone()),
        Node::Call(call) if matches!(call.name.as_str(), "grouping" | "grouping_id") => {
            call.args.iter().try_fold(Ast::literal(0, &part.range), |higher, key| {
                Some(Ast::template("higher * 2 + own", &[("higher", &higher), ("own", &left_out(key)?)], &part.range))
            })
        }
        _ => Some(Ast::template(
            "if(absent = 1, null, key)",
            &[("absent", &left_out(part)?), ("key", part)],
            &part.range,
        )),
    })
}

impl<'a> Host<'a> for ResultScope<'a> {
    fn row(&mut self) -> &mut RowScope<'a> {
        &mut self.row
    }
}

impl Scope for ResultScope<'_> {
    fn bind(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        match &ast.node {
            _ if let Some((_, value)) = self.aliases.iter().find(|(known, _)| known == ast) => {
                Binding::Expr(value.clone())
            }
            Node::Name(name) if let Some(index) = self.columns.iter().position(|column| column.name == *name) => {
                self.row.names.slot(Source::Column(index), self.columns[index].ty)
            }
            Node::Name(name) if name == LEVEL => self.row.names.slot(Source::Field { side: 1, index: 0 }, Type::Int),
            Node::Call(call) if is_aggregate(call) => self.aggregate(call, ast, checker).unwrap_or(Binding::Refused),
            Node::Call(call) if matches!(call.name.as_str(), "grouping" | "grouping_id") => {
                let message = format!("`{}` takes keys of a `rollup`, a `cube` or `grouping sets`", call.name);
                checker.refuse(TextError::new(ast.range.clone(), message))
            }
            Node::Call(call) if !PLAIN.contains(&call.name.as_str()) && find_aggregate(&call.name).is_some() => {
                let error = TextError::new(call.name_range.clone(), format!("`{}` is not supported in EPL", call.name));
                checker.refuse(error.with_help("a `window` node has it".to_owned()))
            }
            _ => subquery::bind(self, ast, checker).unwrap_or_else(|| self.row.bind_plainly(ast, checker)),
        }
    }

    fn names(&self) -> Vec<String> {
        self.row.names().into_iter().chain(self.columns.iter().map(|column| column.name.clone())).collect()
    }

    fn functions(&self) -> Vec<String> {
        let own = PLAIN.into_iter().chain(OTHERS).chain(RENAMED.map(|one| one.0));
        self.row.functions().into_iter().chain(own.map(str::to_owned)).collect()
    }
}
