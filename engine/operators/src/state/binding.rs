//! What the names in a `state` node's expressions mean.

use std::sync::Arc;

use weir_core::{
    event::{Field, Schema, Type, Value},
    expr::{Ast, Binding, Call, Checker, Dialect, EventScope, Expr, Node, Scope},
    fault::TextError,
};

const MAX_LAG: i64 = 100_000;

/// Where a slot's value comes from. A slot's number holds its place and its index there.
#[derive(Clone, Copy)]
pub enum Place {
    Event,
    Before,
    After,
    Set,
    Lag,
}

impl Place {
    const ALL: [Place; 5] = [Place::Event, Place::Before, Place::After, Place::Set, Place::Lag];

    fn slot(self, index: usize) -> usize {
        index * Place::ALL.len() + self as usize
    }

    #[inline]
    pub fn of(slot: usize) -> (Place, usize) {
        (Place::ALL[slot % Place::ALL.len()], slot / Place::ALL.len())
    }
}

/// Which setting is being compiled. Each sees the results of those before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// The default of a `lag`, which sees only the event.
    Default,
    Update,
    Set,
    Where,
}

#[derive(Clone)]
pub struct Remembered {
    pub name: String,
    /// `None` while it is only known to be null.
    ty: Option<Type>,
    pub initial: Option<Expr>,
}

impl Remembered {
    pub fn ty(&self) -> Type {
        self.ty.unwrap_or(Type::Json)
    }
}

#[derive(Clone)]
pub struct Lag {
    pub written: (Call, Stage),
    pub value: Expr,
    pub distance: usize,
    pub default: Option<Expr>,
}

#[derive(Clone)]
pub struct StateScope {
    pub event: EventScope,
    pub values: Vec<Remembered>,
    pub set: Vec<Field>,
    pub lags: Vec<Lag>,
    pub stage: Stage,
}

fn known_type(expr: &Expr) -> Option<Type> {
    Some(expr.ty()).filter(|ty| *ty != Type::Json || expr.as_constant() != Some(&Value::Null))
}

impl StateScope {
    pub fn new(schema: &Arc<Schema>) -> StateScope {
        let event = EventScope::new(schema);
        StateScope { event, values: Vec::new(), set: Vec::new(), lags: Vec::new(), stage: Stage::Update }
    }

    pub fn declare(&mut self, name: &str, initial: Option<&Expr>) {
        self.values.push(Remembered { name: name.to_owned(), ty: initial.and_then(known_type), initial: None });
    }

    /// Widens each value's type until it holds whatever its update gives. Types only ever widen, so this ends.
    pub fn infer_types(&mut self, updates: &[Option<&Ast>]) {
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            let mut trial = self.clone();
            for (value, update) in self.values.iter_mut().zip(updates) {
                let expr = update.and_then(|ast| Checker::new(Dialect::Sql).compile(ast, &mut trial));
                let widened = match (value.ty, expr.as_ref().and_then(known_type)) {
                    (None, given)
                    | (_, given @ Some(Type::Json))
                    | (Some(Type::Int), given @ Some(Type::Float))
                    | (Some(Type::String), given @ Some(Type::Timestamp)) => given,
                    (known, _) => known,
                };
                has_changed |= std::mem::replace(&mut value.ty, widened) != widened;
            }
        }
        self.values.iter_mut().for_each(|value| value.ty = Some(value.ty()));
    }

    fn named(&self, name: &str, ast: &Ast) -> Option<Binding> {
        if let Some(index) = self.set.iter().position(|field| field.name == name && self.stage == Stage::Where) {
            return Some(Binding::Slot(Place::Set.slot(index), self.set[index].ty));
        }
        let index = self.values.iter().position(|value| value.name == name && self.stage != Stage::Default)?;
        let place = if self.stage == Stage::Update { Place::Before } else { Place::After };
        Some(match self.values[index].ty {
            Some(ty) => Binding::Slot(place.slot(index), ty),
            None => Binding::Rewrite(Ast::new(Node::Literal(Value::Null), ast.range.clone())),
        })
    }

    fn lag(&mut self, call: &Call, ast: &Ast, checker: &mut Checker) -> Option<Binding> {
        if !call.is_plain() || !(1..=3).contains(&call.args.len()) {
            let error = TextError::new(ast.range.clone(), "`lag` takes one to three arguments");
            return Some(checker.refuse(error.with_help("write lag(x), lag(x, 2) or lag(x, 1, default)".to_owned())));
        }
        let written = (call.clone(), self.stage);
        if let Some(index) = self.lags.iter().position(|lag| lag.written == written) {
            return Some(Binding::Slot(Place::Lag.slot(index), self.lags[index].value.ty()));
        }
        let value = checker.compile(&call.args[0], self)?;
        if known_type(&value).is_none() && call.args.len() < 3 {
            return Some(Binding::Expr(value));
        }
        let distance = call.args.get(1).map_or(Some(1), |distance| read_distance(distance, checker))?;
        let default = match call.args.get(2) {
            Some(default) => {
                self.stage = Stage::Default;
                let default = checker.compile_as(default, value.ty(), self);
                self.stage = written.1;
                Some(default?)
            }
            None => {
                let named = self.values.iter().find(|value| call.args[0].as_name() == Some(&value.name));
                named.and_then(|value| value.initial.clone())
            }
        };
        let binding = Binding::Slot(Place::Lag.slot(self.lags.len()), value.ty());
        self.lags.push(Lag { written, value, distance, default });
        Some(binding)
    }
}

fn read_distance(ast: &Ast, checker: &mut Checker) -> Option<usize> {
    if let Some(distance @ 1..=MAX_LAG) = Checker::constant_int(Dialect::Sql, ast) {
        return Some(distance as usize);
    }
    let message = format!("how far `lag` looks back must be a constant from 1 to {MAX_LAG}");
    checker.refuse(TextError::new(ast.range.clone(), message));
    None
}

impl Scope for StateScope {
    fn bind(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        match &ast.node {
            Node::Name(name) if let Some(binding) = self.named(name, ast) => binding,
            Node::Name(name) if !self.event.can_read(name) => Binding::Pass,
            Node::Call(call) if call.name == "lag" && self.stage != Stage::Default => {
                self.lag(call, ast, checker).unwrap_or(Binding::Refused)
            }
            _ => self.event.bind(ast, checker).map_slot(|index, ty| Binding::Slot(Place::Event.slot(index), ty)),
        }
    }

    fn names(&self) -> Vec<String> {
        let values = self.values.iter().map(|value| &value.name).filter(|_| self.stage != Stage::Default);
        let set = self.set.iter().map(|field| &field.name).filter(|_| self.stage == Stage::Where);
        values.chain(set).cloned().chain(self.event.names()).collect()
    }

    fn functions(&self) -> Vec<String> {
        self.event.functions().into_iter().chain(["lag".to_owned()]).collect()
    }
}
