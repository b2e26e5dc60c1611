//! What names mean in a statement's expressions.

use std::ops::Range;

use weir_core::{
    event::{Type, Value},
    expr::{Ast, Binding, Call, Checker, Node, Scope, is_interval_method, unknown_field},
    fault::TextError,
};

use super::{
    catalog::{Catalog, Column, DYNAMIC},
    member_tree, name_tree,
    names::{Names, PatternSide, Side, side_tree},
    subquery::{self, Host},
};
use crate::{
    epl::{
        plan::{Look, Reach, Source},
        syntax::arguments_of,
    },
    pattern::Place,
    row_pattern::WHOLE_ROW,
};

/// How far back `prev` and `prior` may look.
const MAX_DISTANCE: i64 = 1_000_000;

const NEEDS_WINDOW: &str = "looks into a data window in the order of arrival, which `sort`, `rank` and a stream without one lack; `prior` needs none";

/// A call whose argument means what it does in the statement around a subquery.
pub const OUTER: &str = "Outer";
/// A member of any side, which is the number of its event.
const NUMBER: &str = "\0number";

pub struct RowScope<'a> {
    pub names: &'a mut Names,
    pub visible: Range<usize>,
    /// Whether it is after the windows and the join.
    pub is_row: bool,
    /// In a subquery, the scope in which that stands.
    pub outer: Option<&'a mut dyn Scope>,
}

impl RowScope<'_> {
    fn has(&self, side: usize, ast: &Ast) -> bool {
        let Side { columns, pattern, .. } = &self.names.sides[side];
        match pattern {
            // An argument may read more than the pattern has.
            Some(_) if matches!(&ast.node, Node::Method(_, call) if !call.args.is_empty()) => false,
            Some(_) if matches!(&ast.node, Node::Member(_, name) if name == "*") => false,
            Some(pattern) => pattern.draft.tags.is_reference(ast),
            None => columns.iter().any(|column| Some(column.field.name.as_str()) == ast.as_name()),
        }
    }

    /// The side that a tree names.
    pub fn side_named(&self, ast: &Ast) -> Option<usize> {
        let name = ast.as_name()?;
        let is_named = |side: &usize| {
            self.names.sides[*side].qualifier.as_deref() == Some(name) || *ast == side_tree(*side, &ast.range)
        };
        self.visible.clone().find(is_named)
    }

    fn of_side(&mut self, source: Source, ty: Type) -> Binding {
        let sides = self.names.sides.len();
        let source = match (source, self.names.joined.as_mut().filter(|_| self.is_row)) {
            (Source::Number(side), Some(_)) => Source::Field { side: 0, index: side },
            (_, Some(joined)) => {
                let Binding::Slot(place, _) = Binding::shared_slot(joined, source, ty) else { return Binding::Refused };
                Source::Field { side: 0, index: sides + place }
            }
            // A row has room for two events, so every later side's event stands second while it is alone.
            (Source::Field { side, index }, None) => Source::Field { side: side.min(1), index },
            (Source::Number(side), None) => Source::Number(side.min(1)),
            (source, None) => source,
        };
        self.names.slot(source, ty)
    }

    fn field(&mut self, side: usize, ast: &Ast, checker: &mut Checker) -> Binding {
        let own = &mut self.names.sides[side];
        let found = match &mut own.pattern {
            _ if ast.as_name() == Some(NUMBER) => return self.of_side(Source::Number(side), Type::Int),
            Some(PatternSide { draft, read, .. }) => {
                let known = read.iter().position(|(known, _)| known == ast);
                let index = known.or_else(|| {
                    read.push((ast.clone(), draft.tags.value(ast, Place::default(), checker)?));
                    Some(read.len() - 1)
                });
                index.map(|index| (index, read[index].1.ty()))
            }
            None => {
                let name = ast.as_name().unwrap_or_default();
                let found = own.columns.iter().position(|column| column.field.name == name);
                if found.is_none() {
                    checker.errors.push(unknown_field(name, ast.range.clone(), &own.names()));
                }
                found.map(|index| (index, own.columns[index].field.ty))
            }
        };
        found.map_or(Binding::Refused, |(index, ty)| self.of_side(Source::Field { side, index }, ty))
    }

    /// A side's event as an object.
    fn whole(&self, side: usize, range: &Range<usize>) -> Ast {
        let own = side_tree(side, range);
        let members = self.names.sides[side].names().into_iter().flat_map(|name| {
            let value = member_tree(&own, &name);
            [Ast::literal(name, range), value]
        });
        let holes =
            [("number", &member_tree(&own, NUMBER)), ("fields", &Ast::call("json_object", members.collect(), range))];
        Ast::template("if(number is null, null, fields)", &holes, range)
    }

    /// The stream of the event or the events that a tree stands for, if that is known.
    pub fn record_of(&self, ast: &Ast) -> Option<usize> {
        let among = |columns: &[Column], name: &str| columns.iter().find(|column| column.field.name == name)?.record;
        let of_side = |side: usize, name: &str| {
            let Side { columns, pattern, .. } = &self.names.sides[side];
            let mut tags = pattern.iter().flat_map(|pattern| &pattern.tags);
            tags.find(|(tag, _)| tag == name).map(|(_, stream)| *stream).or_else(|| among(columns, name))
        };
        match &ast.node {
            Node::Name(name) if let Some(side) = self.visible.clone().find(|side| self.has(*side, ast)) => {
                of_side(side, name)
            }
            _ if let Some(side) = self.side_named(ast) => self.names.sides[side].stream,
            _ if let Some((_, property)) = self.property(ast) => property.record,
            Node::Member(object, name) if name == "*" => self.record_of(object),
            Node::Member(object, name) if let Some(side) = self.side_named(object) => of_side(side, name),
            Node::Member(object, name) => among(&self.names.catalog.borrow().columns(self.record_of(object)?), name),
            Node::Index(list, _) => self.record_of(list),
            Node::Method(list, call) if matches!(call.name.as_str(), "firstof" | "lastof") => self.record_of(list),
            _ => None,
        }
    }

    /// `alias.field`, or a field of a nested event.
    fn member(&mut self, object: &Ast, name: &str, ast: &Ast, checker: &mut Checker) -> Option<Binding> {
        if name == "*" {
            return Some(Binding::Rewrite(object.clone()));
        }
        if let Some(side) = self.side_named(object) {
            return Some(self.field(side, &name_tree(name, &ast.range), checker));
        }
        if name.ends_with(DYNAMIC) {
            return None;
        }
        let schema =
            self.record_of(object).map(|record| self.names.catalog.borrow().plan.streams[record].schema.clone())?;
        let Some(index) = schema.index_of(name) else {
            return Some(checker.refuse(unknown_field(
                name,
                ast.range.clone(),
                &schema.names().map(str::to_owned).collect::<Vec<_>>(),
            )));
        };
        let value = Ast::new(
            Node::Index(Box::new(object.clone()), Box::new(Ast::literal(name.to_owned(), &ast.range))),
            ast.range.clone(),
        );
        Some(Binding::Rewrite(match schema.fields[index].ty {
            Type::Json => value,
            ty => value.cast(ty, false),
        }))
    }

    /// What `typeof` gives for an int field, which only its declaration tells.
    fn declared_class(&mut self, call: &Call, checker: &Checker) -> Option<Ast> {
        let [field @ Ast { node: Node::Name(name) | Node::Member(_, name), range, .. }] = &call.args[..] else {
            return None;
        };
        let class = (*self.names.catalog.borrow().int_classes.get(name)?)?;
        Checker::new(checker.dialect).compile(field, self).filter(|value| value.ty() == Type::Int)?;
        Some(Ast::template(
            "if(field is null, null, class)",
            &[("field", field), ("class", &Ast::literal(class, range))],
            range,
        ))
    }

    fn look_back(&mut self, call: &Call, ast: &Ast, checker: &mut Checker) -> Binding {
        let refuse = |checker: &mut Checker, why: &str| {
            checker.refuse(TextError::new(ast.range.clone(), format!("`{}` {why}", call.name)))
        };
        let distance = |ast: &Ast| match ast.node {
            Node::Literal(Value::Int(distance @ 0..=MAX_DISTANCE)) => Some(distance as usize),
            _ => None,
        };
        let reaches = [("prevtail", Reach::FromOldest), ("prevwindow", Reach::All), ("prevcount", Reach::Count)];
        let reach =
            reaches.into_iter().find(|(name, _)| *name == call.name).map_or(Reach::FromNewest, |(_, reach)| reach);
        let is_prior = call.name == "prior";
        let (distance, value) = match &call.args[..] {
            _ if !self.is_row || self.outer.is_some() => return refuse(checker, "cannot be used here"),
            [value] if !is_prior => (usize::from(reach == Reach::FromNewest), value),
            _ if matches!(reach, Reach::All | Reach::Count) => return refuse(checker, "takes one value"),
            [count, value] if let Some(distance) = distance(count) => (distance, value),
            [value, count] if let Some(distance) = distance(count) => (distance, value),
            [count, value] if !is_prior => {
                let Some(own) = checker.compile(value, self) else { return Binding::Refused };
                if self.names.side_of(&own).is_some_and(|side| !self.names.sides[side].has_window) {
                    return refuse(checker, NEEDS_WINDOW);
                }
                let ty = own.ty();
                let list =
                    if reach == Reach::FromOldest { "list_reverse(prevwindow(value))" } else { "prevwindow(value)" };
                let picked =
                    Ast::template(&format!("if(n >= 0, {list}[n])"), &[("n", count), ("value", value)], &ast.range);
                return Binding::Rewrite(picked.cast(ty, false));
            }
            _ => return refuse(checker, &format!("takes a fixed count up to {MAX_DISTANCE} and then a value")),
        };
        let Some(in_row) = checker.compile(value, self) else { return Binding::Refused };
        let Some(side) = self.names.side_of(&in_row) else { return refuse(checker, "reads the fields of one stream") };
        let Some(value) = checker.compile(value, &mut self.names.of_event(side)) else { return Binding::Refused };
        let ty = match reach {
            Reach::All => Type::Json,
            Reach::Count => Type::Int,
            _ => value.ty(),
        };
        let Side { looks, has_window, .. } = &mut self.names.sides[side];
        if !is_prior && !*has_window {
            return refuse(checker, NEEDS_WINDOW);
        }
        looks.push(Look { is_prior, reach, distance, value });
        let index = looks.len() - 1;
        self.of_side(Source::Look { side, index }, ty)
    }

    /// Reads a tree in the statement around this subquery.
    fn correlated(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        let Some(outer) = &mut self.outer else { return Binding::Pass };
        if !self.names.outer.iter().any(|(known, _)| known == ast) {
            let Some(value) = checker.compile(ast, *outer) else { return Binding::Refused };
            self.names.outer.push((ast.clone(), value));
        }
        let index = self.names.outer.iter().position(|(known, _)| known == ast).unwrap_or_default();
        self.names.slot(Source::Outer(index), self.names.outer[index].1.ty())
    }

    fn call(&mut self, call: &Call, ast: &Ast, checker: &mut Checker) -> Binding {
        match call.name.as_str() {
            "current_timestamp" if call.args.is_empty() => self.names.slot(Source::Now, Type::Int),
            "istream" if call.args.is_empty() => self.names.slot(Source::IsEntering, Type::Bool),
            "typeof" if call.args.iter().any(|value| self.record_of(value).is_some()) => {
                checker.refuse(TextError::new(ast.range.clone(), "`typeof` of an event is not supported"))
            }
            "typeof" if let Some(class) = self.declared_class(call, checker) => Binding::Rewrite(class),
            "prev" | "prior" | "prevtail" | "prevwindow" | "prevcount" if call.is_plain() => {
                self.look_back(call, ast, checker)
            }
            _ => Binding::Pass,
        }
    }

    /// Whether a name is that of a side, or of a side's field.
    pub fn is_own(&self, ast: &Ast) -> bool {
        self.side_named(ast).is_some() || self.visible.clone().any(|side| self.has(side, ast))
    }

    /// All that this scope binds besides subqueries.
    pub fn bind_plainly(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        let owners: Vec<usize> = self.visible.clone().filter(|side| self.has(*side, ast)).collect();
        let fact = |name: &str| self.names.facts.iter().position(|fact| fact.name == name);
        let is_of_pattern = owners.iter().any(|side| self.names.sides[*side].pattern.is_some());
        match (&ast.node, &owners[..]) {
            _ if !is_of_pattern && let Some(binding) = self.uncommon_property(ast, checker) => binding,
            (Node::Name(name), _) if name == WHOLE_ROW => Binding::Rewrite(self.whole(self.visible.start, &ast.range)),
            (_, [side]) => self.field(*side, ast, checker),
            (_, [_, _]) if let Some(side) = self.names.preferred => self.field(side, ast, checker),
            (_, [_, _, ..]) => {
                let which = if owners.len() == 2 { "both" } else { "several" };
                let error = TextError::new(ast.range.clone(), format!("{which} streams have this field"));
                checker.refuse(error.with_help("give the streams names with `as`, and write name.field".to_owned()))
            }
            _ if let Some(side) = self.side_named(ast) => Binding::Rewrite(self.whole(side, &ast.range)),
            _ if let Some([inner]) = arguments_of(OUTER, ast) => self.correlated(inner, checker),
            _ if let Some(index) = path_of(ast).and_then(|path| fact(&path)) => {
                self.names.slot(Source::Column(index), self.names.facts[index].ty)
            }
            (Node::Name(name), _) if name.eq_ignore_ascii_case("current_timestamp") => {
                self.names.slot(Source::Now, Type::Int)
            }
            (Node::Call(call), _) => self.call(call, ast, checker),
            (Node::Method(..), _)
                if let Some(timed) =
                    with_intervals(ast, &self.names.catalog.borrow(), &|event| self.record_of(event)) =>
            {
                Binding::Rewrite(timed)
            }
            _ if let Some(binding) = self.shared_name(ast, checker) => binding,
            (Node::Member(object, name), _) if let Some(binding) = self.member(object, name, ast, checker) => binding,
            (Node::Member(object, _), _) if object.as_name().is_some() && !self.is_own(object) => {
                self.correlated(ast, checker)
            }
            (Node::Name(_), _) => self.correlated(ast, checker),
            _ => Binding::Pass,
        }
    }
}

/// `a` or `a.b` as text.
fn path_of(ast: &Ast) -> Option<String> {
    match &ast.node {
        Node::Member(object, name) => Some(format!("{}.{name}", object.as_name()?)),
        _ => ast.as_name().map(str::to_owned),
    }
}

/// A method such as `a.during(b)` or `a.get('hour')`, with each event that has a `starttimestamp` replaced by its times.
pub fn with_intervals(ast: &Ast, catalog: &Catalog, record_of: &dyn Fn(&Ast) -> Option<usize>) -> Option<Ast> {
    let Node::Method(receiver, call) = &ast.node else { return None };
    let ends = |event: &Ast| {
        Some(catalog.facts[record_of(event)?].interval.as_ref()?.each_ref().map(|end| member_tree(event, end)))
    };
    let mut call = call.clone();
    let receiver = if is_interval_method(&call.name) {
        let interval = |event: &Ast| ends(event).map(|ends| Ast::call("list_value", ends.into(), &event.range));
        let own = interval(receiver);
        let other = call.args.first().and_then(interval);
        (own.is_some() || other.is_some()).then_some(())?;
        other.into_iter().for_each(|other| call.args[0] = other);
        own.unwrap_or_else(|| (**receiver).clone())
    } else {
        let [start, _] =
            ends(receiver).filter(|_| call.name == "get" || !weir_core::expr::is_enumeration_method(&call.name))?;
        start
    };
    Some(Ast::new(Node::Method(Box::new(receiver), call), ast.range.clone()))
}

impl<'a> Host<'a> for RowScope<'a> {
    fn row(&mut self) -> &mut RowScope<'a> {
        self
    }
}

impl Scope for RowScope<'_> {
    fn bind(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        subquery::bind(self, ast, checker).unwrap_or_else(|| self.bind_plainly(ast, checker))
    }

    fn names(&self) -> Vec<String> {
        let catalog = self.names.catalog.borrow();
        let variables = catalog.plan.variables.iter().map(|one| &one.field.name).chain(catalog.constants.keys());
        self.names.sides[self.visible.clone()].iter().flat_map(Side::names).chain(variables.cloned()).collect()
    }

    fn functions(&self) -> Vec<String> {
        ["prev", "prior", "prevtail", "prevwindow", "prevcount", "istream"].map(str::to_owned).into()
    }
}
