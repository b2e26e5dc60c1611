//! A node's outputs.

use std::sync::Arc;

use weir_core::event::{Batch, Column, Field, Noisiness, Schema, Slot, Type};

use super::Belief;

/// The port that a bare node id in `from` names.
pub const MAIN: &str = "";
/// Events that could not be read or processed. Reaching it unwired makes a run exit with status 3.
pub const ERRORS: &str = "errors";
/// Events that came after their source's slack, or when their window was not open. Reaching it unwired makes a run exit with status 3.
pub const LATE: &str = "late";
/// A rule's partial matches that ran out of time.
pub const EXPIRED: &str = "expired";

/// One declared output of a node.
#[derive(Clone, Debug)]
pub struct Port {
    pub(super) index: usize,
    schema: Arc<Schema>,
    /// Where in the schema the values that the node supplies go.
    pub(super) supplied: Arc<[usize]>,
    /// The schema of the events that this port passes on, if it doesn't make new ones.
    pub(super) extends: Option<Arc<Schema>>,
    /// Set where its events are the matches of a rule with a `confidence`.
    pub(super) belief: Option<Belief>,
}

impl Port {
    pub(super) fn of_new_events(index: usize, schema: Schema) -> Port {
        Port {
            index,
            supplied: (0..schema.fields.len()).collect(),
            schema: Arc::new(schema),
            extends: None,
            belief: None,
        }
    }

    pub(super) fn believed(self, belief: Option<Belief>) -> Port {
        Port { belief, ..self }
    }

    pub(super) fn extending(index: usize, input: Arc<Schema>, added: &[Field]) -> Port {
        let schema = if added.is_empty() { input.clone() } else { Arc::new(input.with(added)) };
        let supplied = added.iter().filter_map(|field| schema.index_of(&field.name)).collect();
        Port { index, schema, supplied, extends: Some(input), belief: None }
    }

    /// Failed events with the reason in `error`, or in `error_` if they have a field of that name already.
    pub(super) fn for_errors(index: usize, input: Arc<Schema>) -> Port {
        let mut name = "error".to_owned();
        while input.index_of(&name).is_some() {
            name.push('_');
        }
        // A change that failed is an event like any other, and is never netted away.
        let input =
            if input.is_changing { Arc::new(Schema { is_changing: false, ..Schema::clone(&input) }) } else { input };
        Port::extending(index, input, &[Field::new(name, Type::String)])
    }

    /// The port's index among its node's ports.
    #[doc(hidden)]
    pub fn index(&self) -> usize {
        self.index
    }

    /// The fields of its events.
    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    /// Whether its events are the node's own, rather than input events passed on.
    #[doc(hidden)]
    pub fn makes_events(&self) -> bool {
        self.extends.is_none()
    }

    /// Input events with one column for each field that this port adds.
    pub fn extend(&self, events: Batch, added: Vec<Column>) -> Batch {
        self.extend_with_slots(events, added.into_iter().map(Slot::Own))
    }

    /// Like [`Port::extend`], for fields in any form.
    #[doc(hidden)]
    pub fn extend_with_slots(&self, mut events: Batch, added: impl Iterator<Item = Slot>) -> Batch {
        let replaced = || self.supplied.iter().filter_map(|index| self.extends.as_ref()?.fields.get(*index));
        if events.has_doubts() && replaced().any(|field| field.noise == Noisiness::Known) {
            events = events.with_noise_of(|name| replaced().all(|field| field.name != name));
        }
        events.with_slots(self.schema.clone(), self.supplied.iter().copied().zip(added))
    }
}
