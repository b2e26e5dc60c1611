//! Expressions on the fields of one event.

use std::{ops::Range, sync::Arc};

use arrow_array::Int64Array;
use arrow_buffer::BooleanBuffer;

use super::{Ast, Binding, Checker, Columns, Evaluated, Expr, Node, Scope, check::unknown_field, paths};
use crate::{
    chance::Chance,
    event::{Batch, Column, Micros, Noisiness, Schema, Timing, Type, Value},
    fault::{TextError, did_you_mean},
};

/// Binds an event's fields, `event_time()`, `probability()` and the like to slots from 0 up, and reads them from batches.
///
/// A wider scope can hold one, and hand it whatever it doesn't bind itself.
#[derive(Clone, Debug)]
pub struct EventScope {
    schema: Arc<Schema>,
    reads: Vec<Read>,
    /// Whether a noisy field gives its mean in the worlds where the event happened, and not its reading.
    gives_means: bool,
    /// Whether its slots are saved in state, where a field has one slot however it is read.
    is_saved: bool,
    /// The first name of the path that was just offered, which the checker offers next.
    path_start: Option<String>,
    /// The slots that paths look into, each with whether it is also read as a whole.
    looked_into: Vec<(usize, bool)>,
}

/// What can be asked about a probability.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Estimate {
    Best,
    Low,
    High,
}

impl Estimate {
    const ALL: [Estimate; 3] = [Estimate::Best, Estimate::Low, Estimate::High];

    /// The estimate that the function with this name returns.
    pub fn named(function: &str) -> Option<Estimate> {
        Estimate::ALL.into_iter().find(|estimate| estimate.call().strip_suffix("()") == Some(function))
    }

    fn call(self) -> &'static str {
        match self {
            Estimate::Best => "probability()",
            Estimate::Low => "probability_low()",
            Estimate::High => "probability_high()",
        }
    }

    #[inline]
    pub fn of(self, chance: &Chance) -> f64 {
        match self {
            Estimate::Best => chance.probability(),
            Estimate::Low => chance.interval()[0],
            Estimate::High => chance.interval()[1],
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Read {
    Field(usize),
    Unlisted(String),
    Time,
    Start,
    Probability(Estimate),
}

impl EventScope {
    pub fn new(schema: &Arc<Schema>) -> EventScope {
        EventScope {
            schema: schema.clone(),
            reads: Vec::new(),
            gives_means: false,
            is_saved: false,
            path_start: None,
            looked_into: Vec::new(),
        }
    }

    /// The scope of what a rule or a join keeps of an event.
    pub fn saved(schema: &Arc<Schema>) -> EventScope {
        EventScope { is_saved: true, ..EventScope::new(schema) }
    }

    /// The scope of an expected sum's argument.
    pub fn of_means(schema: &Arc<Schema>) -> EventScope {
        EventScope { gives_means: true, ..EventScope::new(schema) }
    }

    pub fn has_imprecise_times(&self) -> bool {
        self.schema.uncertainty.timing != Timing::Exact
    }

    /// Whether an event may have this field.
    pub fn can_read(&self, name: &str) -> bool {
        self.schema.open || self.schema.index_of(name).is_some()
    }

    /// Binds a field: a slot, or a refusal if a closed schema lacks it.
    pub fn field(&mut self, name: &str, range: Range<usize>, checker: &mut Checker) -> Binding {
        if let Some(index) = self.schema.index_of(name) {
            return self.listed(index, range, checker);
        }
        if !self.schema.open {
            return checker.refuse(unknown_field(name, range, &self.names()));
        }
        checker.note_times(self.schema.times.as_ref(), &range);
        let has_flat_members = self.schema.names().any(|known| paths::below(known, name).is_some());
        if let Some(help) = did_you_mean(name, self.schema.names()).filter(|_| !has_flat_members) {
            checker.warnings.push(TextError::new(range, format!("no field `{name}` is known here")).with_help(help));
        }
        self.slot(Read::Unlisted(name.to_owned()), Type::Json)
    }

    /// A noisy field is a float, as its true value is, however it was written.
    fn listed(&mut self, index: usize, range: Range<usize>, checker: &mut Checker) -> Binding {
        let field = &self.schema.fields[index];
        checker.note_times(field.times.as_ref(), &range);
        checker.note_noise(&field.name, field.noise, range);
        self.slot(Read::Field(index), if field.noise == Noisiness::Known { Type::Float } else { field.ty })
    }

    fn readings(&self, batch: &Batch, index: usize) -> Column {
        let name = &self.schema.fields[index].name;
        let readings = batch.column(index);
        let shift = |row: usize| {
            let noise = batch.noises(row).of_field(name).filter(|_| self.gives_means);
            noise.map_or(0.0, |noise| noise.mean_given(&batch.chance(row)))
        };
        let values =
            readings.values().enumerate().map(|(row, value)| value.as_f64().map(|read| read + shift(row)).into());
        Column::from_values(Type::Float, values)
    }

    fn slot(&mut self, read: Read, ty: Type) -> Binding {
        let name = match &read {
            Read::Field(index) => Some(&self.schema.fields[*index].name),
            Read::Unlisted(name) => Some(name),
            _ => None,
        };
        let may_have_flat_members = |name: &String| {
            ty == Type::Json
                && (self.schema.open || self.schema.names().any(|known| paths::below(known, name).is_some()))
        };
        let is_path = self.path_start.take().is_some_and(|start| Some(&start) == name && may_have_flat_members(&start));
        let is_looked_into = |slot: usize| self.looked_into.iter().any(|(known, _)| *known == slot);
        let fits = |slot: &usize| self.reads[*slot] == read && (self.is_saved || is_looked_into(*slot) == is_path);
        let known = (0..self.reads.len()).find(fits);
        let slot = known.unwrap_or(self.reads.len());
        match self.looked_into.iter_mut().find(|(known, _)| *known == slot) {
            Some((_, is_also_whole)) => *is_also_whole |= !is_path,
            None => self.looked_into.extend(is_path.then_some((slot, known.is_some()))),
        }
        if known.is_none() {
            self.reads.push(read);
        }
        Binding::Slot(slot, ty)
    }

    /// The schema's field that a slot holds just as it is.
    pub fn field_in(&self, slot: usize) -> Option<usize> {
        match self.reads[slot] {
            Read::Field(index) if self.schema.fields[index].noise != Noisiness::Known => Some(index),
            _ => None,
        }
    }

    /// The fields of the schema that its slots hold.
    pub fn fields_read(&self) -> impl Iterator<Item = usize> {
        self.reads.iter().filter_map(|read| if let Read::Field(index) = read { Some(*index) } else { None })
    }

    /// The name of what a slot holds, for display.
    pub fn slot_name(&self, slot: usize) -> &str {
        match &self.reads[slot] {
            Read::Field(index) => &self.schema.fields[*index].name,
            Read::Unlisted(name) => name,
            Read::Time => "event_time()",
            Read::Start => "event_start()",
            Read::Probability(estimate) => estimate.call(),
        }
    }

    /// What each slot holds, and in which type. State that keeps events by slot fits only while this stays the same.
    pub fn layout(&self) -> Vec<String> {
        let describe = |slot: usize| {
            let ty = if let Read::Field(index) = self.reads[slot] { self.schema.fields[index].ty } else { Type::Json };
            let path = self.looked_into.iter().find(|(known, _)| *known == slot).map(|(_, is_whole)| is_whole);
            format!("{} {ty} {path:?}", self.slot_name(slot))
        };
        (0..self.reads.len()).map(describe).collect()
    }

    /// One slot's values for a batch of this schema.
    pub fn column(&self, batch: &Batch, slot: usize) -> Column {
        let column = self.plain_column(batch, slot);
        match self.looked_into.iter().find(|(known, _)| *known == slot) {
            Some((_, is_also_whole)) => paths::with_flat_members(batch, self.slot_name(slot), column, !is_also_whole),
            None => column,
        }
    }

    /// A batch as what an expression in this scope reads.
    pub fn over<'b>(&'b self, batch: &'b Batch) -> impl Columns {
        SlotsOf { scope: self, batch }
    }

    fn plain_column(&self, batch: &Batch, slot: usize) -> Column {
        match &self.reads[slot] {
            Read::Field(index) if self.schema.fields[*index].noise == Noisiness::Known => self.readings(batch, *index),
            Read::Field(index) => batch.column(*index).clone(),
            Read::Unlisted(name) => batch.unlisted_column(name),
            Read::Time => Column::Timestamp(Int64Array::new(batch.times(), None)),
            Read::Start => {
                Column::Timestamp(Int64Array::from_iter_values((0..batch.len()).map(|row| batch.start(row))))
            }
            Read::Probability(estimate) => {
                Column::Float((0..batch.len()).map(|row| estimate.of(&batch.chance(row))).collect())
            }
        }
    }

    /// One slot's value for an event that is held as one value per field.
    pub fn value<'v>(&self, slot: usize, field: impl Fn(usize) -> Value<'v>, start: Micros, time: Micros) -> Value<'v> {
        match self.reads[slot] {
            Read::Field(index) => field(index),
            Read::Unlisted(_) => Value::Null,
            Read::Time => Value::Timestamp(time),
            Read::Start => Value::Timestamp(start),
            Read::Probability(_) => Value::Float(1.0),
        }
    }

    /// Every slot's values.
    pub fn columns(&self, batch: &Batch) -> Vec<Column> {
        (0..self.reads.len()).map(|slot| self.column(batch, slot)).collect()
    }

    /// Binds the field named `a.b.c` itself, as flattened files have, unless there is an `a` to look into.
    fn path(&mut self, names: &[&str], ast: &Ast, checker: &mut Checker) -> Binding {
        let range = ast.range.clone();
        let is_nested = self.schema.index_of(names[0]).is_some_and(|at| self.schema.fields[at].ty == Type::Json);
        let whole = names.join(".");
        if let Some(index) = self.schema.index_of(&whole).filter(|_| !is_nested) {
            return self.listed(index, range, checker);
        }
        let is_known = |count| self.schema.index_of(&names[..count].join(".")).is_some();
        let is_flattened = self.schema.names().any(|known| paths::below(known, names[0]).is_some());
        if !self.schema.open && is_flattened && !(1..names.len()).any(is_known) {
            return checker.refuse(unknown_field(&whole, range, &self.names()));
        }
        checker.warnings.extend(paths::misspelt_member(&self.schema, names, range));
        self.path_start = Some(names[0].to_owned());
        Binding::Pass
    }
}

struct SlotsOf<'b> {
    scope: &'b EventScope,
    batch: &'b Batch,
}

impl Columns for SlotsOf<'_> {
    fn column(&self, slot: usize) -> Column {
        self.scope.column(self.batch, slot)
    }

    fn only_at(&self, slot: usize, rows: &BooleanBuffer) -> Option<Column> {
        let is_plain = self.scope.looked_into.iter().all(|(known, _)| *known != slot);
        self.batch.decode_only(self.scope.field_in(slot).filter(|_| is_plain)?, rows.set_indices_u32())
    }
}

impl Scope for EventScope {
    fn bind(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        match &ast.node {
            Node::Name(name) => self.field(name, ast.range.clone(), checker),
            Node::Member(..) if let Some(names) = paths::names_of(ast) => self.path(&names, ast, checker),
            Node::Call(call)
                if matches!(call.name.as_str(), "event_time" | "event_start")
                    || Estimate::named(&call.name).is_some() =>
            {
                if !call.args.is_empty() || !call.is_plain() {
                    let message = format!("`{}` takes no arguments here", call.name);
                    return checker.refuse(TextError::new(ast.range.clone(), message));
                }
                if let Some(estimate) = Estimate::named(&call.name) {
                    return self.slot(Read::Probability(estimate), Type::Float);
                }
                if self.has_imprecise_times() {
                    checker.note_noise(&format!("{}()", call.name), Noisiness::Unknown, ast.range.clone());
                }
                self.slot(if call.name == "event_time" { Read::Time } else { Read::Start }, Type::Timestamp)
            }
            _ => Binding::Pass,
        }
    }

    fn names(&self) -> Vec<String> {
        self.schema.names().map(str::to_owned).collect()
    }

    fn functions(&self) -> Vec<String> {
        ["event_time", "event_start", "probability"].map(str::to_owned).into()
    }

    fn live_time_slot(&mut self) -> Option<usize> {
        match (self.schema.open && !self.is_saved).then(|| self.slot(Read::Time, Type::Timestamp))? {
            Binding::Slot(slot, _) => Some(slot),
            _ => None,
        }
    }
}

/// An expression on one event, ready to run on batches of its schema.
#[derive(Clone, Debug)]
pub struct EventExpr {
    #[doc(hidden)]
    pub expr: Expr,
    #[doc(hidden)]
    pub scope: EventScope,
}

#[warn(missing_docs)]
impl EventExpr {
    #[doc(hidden)]
    pub fn compile(ast: &Ast, schema: &Arc<Schema>, checker: &mut Checker) -> Option<EventExpr> {
        let mut scope = EventScope::new(schema);
        Some(EventExpr { expr: checker.compile(ast, &mut scope)?, scope })
    }

    /// Compiles an expression whose values are sorted. See [`Checker::sort_key`].
    #[doc(hidden)]
    pub fn sort_key(ast: &Ast, schema: &Arc<Schema>, checker: &mut Checker) -> Option<EventExpr> {
        let EventExpr { expr, mut scope } = EventExpr::compile(ast, schema, checker)?;
        Some(EventExpr { expr: checker.sort_key(expr, ast, &mut scope), scope })
    }

    #[doc(hidden)]
    pub fn condition(ast: &Ast, schema: &Arc<Schema>, checker: &mut Checker) -> Option<EventExpr> {
        let mut scope = EventScope::new(schema);
        Some(EventExpr { expr: checker.condition(ast, &mut scope)?, scope })
    }

    /// The type of its results.
    pub fn ty(&self) -> Type {
        self.expr.ty()
    }

    /// Its result for each event.
    pub fn evaluate(&self, batch: &Batch) -> Evaluated {
        self.expr.eval_columns(batch.len(), &self.scope.over(batch))
    }
}
