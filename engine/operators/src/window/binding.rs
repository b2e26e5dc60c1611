//! Compiles a window's `by`, `aggregate` and `having`, and declares its output.

use std::sync::Arc;

use indexmap::IndexMap;
use weir_core::{
    event::{Field, Schema, Type},
    expr::{
        self, Ast, Binding, Checker, Dialect, EventScope, Expr, Node, Scope,
        aggregate::{AGGREGATES, AggregateCalls},
    },
    fault::TextError,
};
use weir_node::{
    At, Build, Port,
    setting::{Expression, FieldName},
};

use super::{
    coverage::Coverage,
    expected,
    report::{Layout, Report, Source},
};

pub const START: &str = "window_start";
pub const END: &str = "window_end";
const PROVISIONAL: &str = "provisional";

/// The settings that say what is computed of a group's events.
pub struct Summary<'a> {
    pub by: &'a [FieldName],
    pub aggregate: &'a IndexMap<String, Expression>,
    pub having: Option<&'a Expression>,
    pub coverage: Coverage,
}

/// `declare` is given the fields that the node supplies. It declares the main port and the one for late events.
pub fn bind(
    window: Summary<'_>,
    layout: Layout,
    cx: &mut Build<'_>,
    declare: impl FnOnce(&mut Build<'_>, Vec<Field>) -> Option<[Port; 2]>,
) -> Option<Report> {
    let grouping = cx.grouping("by", window.by, cx.input());
    let untyped = || window.by.iter().map(|name| Field::new(&name.0, Type::Json)).collect();
    let by: Vec<Field> = grouping.as_ref().map_or_else(untyped, |grouping| grouping.fields.clone());
    let paths = by.iter().map(|field| expr::parse(&field.name, Dialect::Sql, cx.params()).ok()).collect();
    let mut scope = ResultScope {
        layout,
        by: &by,
        paths,
        named: Vec::new(),
        calls: AggregateCalls::default(),
        uncertain: Some(cx.input()).filter(|events| events.is_uncertain()),
        arguments: EventScope::of_means(cx.input()),
        own: EventScope::new(cx.input()),
        sources: Vec::new(),
    };
    let mut results = Vec::new();
    for (name, text) in window.aggregate {
        results.push(cx.named_expression("aggregate", name, text, &mut scope));
    }
    scope.named = results;
    let having = window.having.map(|text| cx.explained_in("having", text, &mut scope));

    let computed = scope.named.iter().map(|(field, _)| field.clone());
    let (fields, are_distinct) = output_fields(layout, &by, computed, cx);
    let [port, late] = declare(cx, fields)?;
    let ResultScope { named, calls, arguments, own, sources, .. } = scope;
    Some(Report {
        results: named.into_iter().map(|(field, expr)| Some((field.name, expr?))).collect::<Option<_>>()?,
        having: match having {
            Some(condition) => Some(condition?),
            None => None,
        },
        grouping: grouping.filter(|_| are_distinct)?,
        layout,
        coverage: window.coverage,
        calls,
        arguments,
        own,
        sources,
        port,
        late,
    })
}

/// The fields that the node supplies, and whether no name was given twice.
fn output_fields(
    layout: Layout,
    by: &[Field],
    computed: impl Iterator<Item = Field>,
    cx: &mut Build<'_>,
) -> (Vec<Field>, bool) {
    let bounds = [START, END].into_iter().filter(|_| layout.has_bounds());
    let bounds = bounds.map(|name| (At::NODE, Field::new(name, Type::Timestamp)));
    let by = by.iter().enumerate().filter(|(index, field)| layout.gives_key() && !by[..*index].contains(field));
    let by = by.map(|(index, field)| (At::from(("by", index)), field.clone()));
    let computed = computed.map(|field| (At::from(("aggregate", &field.name)), field));
    let mark = layout.is_marked().then(|| (At::from("early"), Field::new(PROVISIONAL, Type::Bool)));
    let mut fields = Vec::<Field>::new();
    let mut are_distinct = true;
    for (at, field) in bounds.chain(by).chain(computed).chain(mark) {
        if fields.iter().any(|known| known.name == field.name) {
            are_distinct = false;
            cx.error(at, format!("this window's result already has a field `{}`", field.name))
                .help("give one of the two another name, with a `map` node if it is in `by`".to_owned());
        } else {
            fields.push(field);
        }
    }
    (fields, are_distinct)
}

/// What the names mean outside an aggregate's arguments.
struct ResultScope<'a> {
    layout: Layout,
    by: &'a [Field],
    /// The `by` fields as expressions, to recognise nested ones.
    paths: Vec<Option<Ast>>,
    /// The entries of `aggregate`, once `having` is compiled.
    named: Vec<(Field, Option<Expr>)>,
    calls: AggregateCalls,
    /// The events' schema, while their aggregates are to be expected values.
    uncertain: Option<&'a Arc<Schema>>,
    arguments: EventScope,
    own: EventScope,
    sources: Vec<Source>,
}

impl ResultScope<'_> {
    fn slot(&mut self, source: Source, ty: Type) -> Binding {
        Binding::new_slot(&mut self.sources, source, ty)
    }

    fn bind_without_event(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        match ast.as_name() {
            Some(START) if self.layout.has_bounds() => self.slot(Source::Start, Type::Timestamp),
            Some(END) if self.layout.has_bounds() => self.slot(Source::End, Type::Timestamp),
            Some(name) if self.own.names().iter().any(|field| field == name) => {
                let error =
                    TextError::new(ast.range.clone(), format!("`{name}` must be in `by` or inside an aggregate"));
                checker.refuse(error.with_help(format!("a window has many events; say which, as in last({name})")))
            }
            _ => Binding::Pass,
        }
    }
}

impl Scope for ResultScope<'_> {
    fn bind(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        if let Some((call, events)) = expected::unweighted(ast).zip(self.uncertain) {
            self.uncertain = None;
            let binding = expected::bind(call, ast, events, checker, self);
            self.uncertain = Some(events);
            return binding;
        }
        if AggregateCalls::is_call(ast) {
            let binding = self.calls.bind(ast, checker, &mut self.arguments);
            return binding.map_slot(|index, ty| self.slot(Source::Aggregate(index), ty));
        }
        if let Some((field, expr)) = self.named.iter().find(|(field, _)| ast.as_name() == Some(&field.name)) {
            checker.note_times(field.times.as_ref(), &ast.range);
            return expr.clone().map_or(Binding::Refused, Binding::Expr);
        }
        let is_it = |(field, path): (&Field, &Option<Ast>)| {
            ast.as_name() == Some(&field.name)
                || (matches!(ast.node, Node::Member(..) | Node::Index(..) | Node::Each(_))
                    && path.as_ref() == Some(ast))
        };
        if let Some(index) = self.by.iter().zip(&self.paths).position(is_it).filter(|_| self.layout.gives_key()) {
            checker.note_times(self.by[index].times.as_ref(), &ast.range);
            return self.slot(Source::Key(index), self.by[index].ty);
        }
        if matches!(&ast.node, Node::Call(call) if call.name == "event_time" && call.args.is_empty() && call.is_plain())
        {
            return self.slot(Source::Time, Type::Timestamp);
        }
        match self.layout {
            Layout::PerWindow { .. } => self.bind_without_event(ast, checker),
            Layout::PerEvent { .. } => {
                self.own.bind(ast, checker).map_slot(|slot, ty| self.slot(Source::Own(slot), ty))
            }
        }
    }

    fn names(&self) -> Vec<String> {
        let bounds = [START, END].into_iter().filter(|_| self.layout.has_bounds());
        self.named
            .iter()
            .map(|(field, _)| field.name.as_str())
            .chain(bounds)
            .map(str::to_owned)
            .chain(self.own.names())
            .collect()
    }

    fn functions(&self) -> Vec<String> {
        AGGREGATES.iter().map(|aggregate| aggregate.name.to_owned()).chain(self.own.functions()).collect()
    }
}
