//! What names mean in a statement's expressions.

use std::{collections::BTreeMap, ops::Range};

use weir_core::{
    event::{Field, Type, Value},
    expr::{
        Ast, Binding, Call, Checker, Expr, Node, Scope,
        aggregate::{AggregateCalls, find_aggregate},
    },
    fault::TextError,
};

use crate::{
    epl::plan::{Edge, Look, Source},
    pattern::{Draft, Formula, Place},
};

/// How far back `prev` and `prior` may look.
const MAX_DISTANCE: i64 = 1_000_000;

/// Esper's aggregates, of those that Weir has.
const AGGREGATES: [&str; 9] = ["count", "sum", "avg", "min", "max", "median", "stddev", "first", "last"];

/// One stream of a `from` clause.
#[derive(Default)]
pub struct Side {
    /// What may stand before a dot to mean this side.
    pub qualifier: Option<String>,
    pub fields: Vec<Field>,
    pub pattern: Option<PatternSide>,
    pub has_window: bool,
    pub looks: Vec<Look>,
}

/// A pattern's matches have a field for each thing that the statement reads of them.
pub struct PatternSide {
    pub draft: Draft,
    pub read: Vec<(Ast, Formula)>,
}

/// By name, the Java class of the int fields of `create schema`, unless two schemas disagree about it.
pub type IntClasses = BTreeMap<String, Option<&'static str>>;

/// All that one statement's expressions have bound.
#[derive(Default)]
pub struct Names {
    pub sides: Vec<Side>,
    pub sources: Vec<Source>,
    pub int_classes: IntClasses,
}

impl Names {
    /// The scope of a whole row.
    pub fn of_row(&mut self) -> RowScope<'_> {
        RowScope { visible: 0..self.sides.len(), names: self, may_look_back: true }
    }

    /// The scope of one side's event, before any window.
    pub fn of_event(&mut self, side: usize) -> RowScope<'_> {
        RowScope { visible: side..side + 1, names: self, may_look_back: false }
    }

    pub fn slot(&mut self, source: Source, ty: Type) -> Binding {
        Binding::shared_slot(&mut self.sources, source, ty)
    }

    /// The one side whose events an expression reads, if it reads nothing else.
    pub fn side_of(&self, expr: &Expr) -> Option<usize> {
        let mut sides = expr.slots().iter().map(|slot| match self.sources[*slot] {
            Source::Field { side, .. } => Some(side),
            _ => None,
        });
        let first = sides.next()??;
        sides.all(|side| side == Some(first)).then_some(first)
    }
}

pub struct RowScope<'a> {
    pub names: &'a mut Names,
    visible: Range<usize>,
    may_look_back: bool,
}

impl RowScope<'_> {
    fn has(&self, side: usize, ast: &Ast) -> bool {
        let Side { fields, pattern, .. } = &self.names.sides[side];
        match pattern {
            Some(pattern) => pattern.draft.tags.is_reference(ast),
            None => fields.iter().any(|field| Some(field.name.as_str()) == ast.as_name()),
        }
    }

    fn field(&mut self, side: usize, ast: &Ast, checker: &mut Checker) -> Binding {
        let Side { fields, pattern, .. } = &mut self.names.sides[side];
        let found = match pattern {
            Some(PatternSide { draft, read }) => {
                let known = read.iter().position(|(known, _)| known == ast);
                let index = known.or_else(|| {
                    read.push((ast.clone(), draft.tags.value(ast, Place::default(), checker)?));
                    Some(read.len() - 1)
                });
                index.map(|index| (index, read[index].1.ty()))
            }
            None => {
                let name = ast.as_name().unwrap_or_default();
                let found = fields.iter().position(|field| field.name == name).map(|index| (index, fields[index].ty));
                if found.is_none() {
                    let known: Vec<String> = fields.iter().map(|field| field.name.clone()).collect();
                    checker.errors.push(weir_core::expr::unknown_field(name, ast.range.clone(), &known));
                }
                found
            }
        };
        found.map_or(Binding::Refused, |(index, ty)| self.names.slot(Source::Field { side, index }, ty))
    }

    /// `alias.field`
    fn qualified(&mut self, ast: &Ast, checker: &mut Checker) -> Option<Binding> {
        let Node::Member(object, name) = &ast.node else { return None };
        let qualifier = object.as_name()?;
        let side = self.visible.clone().find(|side| self.names.sides[*side].qualifier.as_deref() == Some(qualifier))?;
        Some(self.field(side, &Ast::new(Node::Name(name.clone()), ast.range.clone()), checker))
    }

    /// What `typeof` gives for an int field, which only its declaration tells.
    fn declared_class(&mut self, call: &Call, checker: &Checker) -> Option<Ast> {
        let [field @ Ast { node: Node::Name(name) | Node::Member(_, name), range, .. }] = &call.args[..] else {
            return None;
        };
        let class = (*self.names.int_classes.get(name)?)?;
        Checker::new(checker.dialect).compile(field, self).filter(|value| value.ty() == Type::Int)?;
        let null = || Ast::literal(Value::Null, range);
        let is_null = Ast::new(Node::Is(Box::new(field.clone()), Box::new(null())), range.clone());
        Some(Ast::call("if", vec![is_null, null(), Ast::literal(class, range)], range))
    }

    fn look_back(&mut self, call: &Call, ast: &Ast, checker: &mut Checker) -> Binding {
        let refuse = |checker: &mut Checker, why: &str| {
            checker.refuse(TextError::new(ast.range.clone(), format!("`{}` {why}", call.name)))
        };
        let distance = |ast: &Ast| match ast.node {
            Node::Literal(Value::Int(distance @ 0..=MAX_DISTANCE)) => Some(distance as usize),
            _ => None,
        };
        let (distance, value) = match &call.args[..] {
            _ if !self.may_look_back => return refuse(checker, "cannot be used here"),
            [value] if call.name == "prev" => (1, value),
            [count, value] if let Some(distance) = distance(count) => (distance, value),
            [value, count] if let Some(distance) = distance(count) => (distance, value),
            _ => return refuse(checker, &format!("takes a fixed count up to {MAX_DISTANCE} and then a value")),
        };
        let mut inner = RowScope { names: self.names, visible: self.visible.clone(), may_look_back: false };
        let Some(value) = checker.compile(value, &mut inner) else { return Binding::Refused };
        let Some(side) = self.names.side_of(&value) else { return refuse(checker, "reads the fields of one stream") };
        let is_prior = call.name == "prior";
        let ty = value.ty();
        let Side { looks, has_window, .. } = &mut self.names.sides[side];
        if !is_prior && !*has_window {
            return refuse(checker, "looks into a data window, and this stream has none; `prior` needs none");
        }
        looks.push(Look { is_prior, distance, value });
        let index = looks.len() - 1;
        self.names.slot(Source::Look { side, index }, ty)
    }
}

impl Scope for RowScope<'_> {
    fn bind(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        let owners: Vec<usize> = self.visible.clone().filter(|side| self.has(*side, ast)).collect();
        match (&ast.node, &owners[..]) {
            (_, [side]) => self.field(*side, ast, checker),
            (_, [_, _]) => {
                let error = TextError::new(ast.range.clone(), "both streams have this field");
                checker.refuse(error.with_help("give the streams names with `as`, and write name.field".to_owned()))
            }
            (Node::Name(name), _) if name.eq_ignore_ascii_case("current_timestamp") => {
                self.names.slot(Source::Now, Type::Int)
            }
            (Node::Call(call), _) => match call.name.as_str() {
                "current_timestamp" if call.args.is_empty() => self.names.slot(Source::Now, Type::Int),
                "typeof" if let Some(class) = self.declared_class(call, checker) => Binding::Rewrite(class),
                "prev" | "prior" if call.is_plain() => self.look_back(call, ast, checker),
                _ => Binding::Pass,
            },
            _ => self.qualified(ast, checker).unwrap_or(Binding::Pass),
        }
    }

    fn names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for side in &self.names.sides[self.visible.clone()] {
            names.extend(side.fields.iter().map(|field| field.name.clone()));
            names.extend(side.pattern.iter().flat_map(|pattern| pattern.draft.tags.names()).map(str::to_owned));
        }
        names
    }

    fn functions(&self) -> Vec<String> {
        ["prev", "prior"].map(str::to_owned).into()
    }
}

/// The scope of `select`, `having` and `order by`, which may aggregate.
pub struct ResultScope<'a> {
    pub row: RowScope<'a>,
    pub calls: AggregateCalls,
    pub edges: Vec<Edge>,
    /// The selected columns, once they may be named.
    pub columns: Vec<Field>,
}

impl ResultScope<'_> {
    fn edge(&mut self, call: &Call, ast: &Ast, checker: &mut Checker) -> Binding {
        let ([value], true) = (&call.args[..], call.is_plain()) else {
            let message = format!("`{}` is supported with one value, and without an index or a filter", call.name);
            return checker.refuse(TextError::new(ast.range.clone(), message));
        };
        let Some(value) = checker.compile(value, &mut self.row) else { return Binding::Refused };
        let ty = self.edges.push_mut(Edge { is_last: call.name == "last", value }).value.ty();
        self.row.names.slot(Source::Edge(self.edges.len() - 1), ty)
    }
}

impl Scope for ResultScope<'_> {
    fn bind(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        match &ast.node {
            Node::Name(name) if let Some(index) = self.columns.iter().position(|column| column.name == *name) => {
                self.row.names.slot(Source::Column(index), self.columns[index].ty)
            }
            Node::Call(call) if matches!(call.name.as_str(), "first" | "last") => self.edge(call, ast, checker),
            Node::Call(call) if AGGREGATES.contains(&call.name.as_str()) => {
                let binding = self.calls.bind(ast, checker, &mut self.row);
                binding.map_slot(|index, ty| self.row.names.slot(Source::Aggregate(index), ty))
            }
            Node::Call(call) if find_aggregate(&call.name).is_some() => {
                let error = TextError::new(call.name_range.clone(), format!("`{}` is not supported in EPL", call.name));
                checker.refuse(error.with_help("a `window` node has it".to_owned()))
            }
            _ => self.row.bind(ast, checker),
        }
    }

    fn names(&self) -> Vec<String> {
        self.row.names().into_iter().chain(self.columns.iter().map(|column| column.name.clone())).collect()
    }

    fn functions(&self) -> Vec<String> {
        self.row.functions().into_iter().chain(AGGREGATES.map(str::to_owned)).collect()
    }
}
