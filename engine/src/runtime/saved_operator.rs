//! One operator's state in a checkpoint.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_core::{event::Micros, fault::RunError};
use weir_node::{
    AnyOperator, Behaviour, GroupState,
    state::{Records, Segment},
};

use super::stateful::Tally;
use crate::plan::PlanNode;

/// Cloning it copies no state.
#[derive(Clone, Serialize, Deserialize)]
pub struct SavedOperator {
    /// The kind's own version of what it stores.
    pub version: u32,
    pub groups: Vec<Arc<SavedGroup>>,
    pub tally: Tally,
    /// How many things it held. Version 1 didn't say.
    pub entries: Option<u64>,
}

/// The state of one key group.
#[derive(Serialize, Deserialize)]
pub struct SavedGroup {
    /// The state apart from its tables' records.
    pub fields: Vec<u8>,
    /// In the order that the state declares them. In version 1 the tables were among the fields.
    pub tables: Vec<SavedTable>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedTable {
    pub name: String,
    pub rows: u64,
    pub records: Records,
}

impl SavedGroup {
    /// Encodes only what has changed since the state was last saved.
    pub(super) fn of(operator: &dyn AnyOperator, state: &mut GroupState) -> Result<SavedGroup, RunError> {
        let mut tables = Vec::new();
        operator.tables(state, &mut |name, table| {
            table.flush();
            tables.push(SavedTable { name: name.to_owned(), rows: table.rows(), records: table.records().clone() });
        });
        let fields = operator.save_fields(state);
        Ok(SavedGroup {
            fields: fields.map_err(|error| RunError::new(format!("cannot save its state: {error}")))?,
            tables,
        })
    }

    /// The tables share their records with the checkpoint, and decode them only as events need them.
    pub(super) fn restore(&self, operator: &dyn AnyOperator, version: u32) -> Option<GroupState> {
        let mut state = operator.restore_fields(version, &self.fields)?;
        if version == 1 {
            return Some(state);
        }
        let mut saved = self.tables.iter();
        let mut fits = true;
        operator.tables(&mut state, &mut |_, table| match saved.next() {
            Some(saved) => *table.records() = saved.records.clone(),
            None => fits = false,
        });
        (fits && saved.next().is_none()).then_some(state)
    }
}

impl SavedOperator {
    /// Lets it take more input after the end at this time. False if it must start afresh, because it has gone past that
    /// time to give its last results, or has wound itself up.
    pub(super) fn reopen(&mut self, node: &PlanNode, ended_at: Option<Micros>) -> bool {
        let goes_on = matches!(&node.behaviour, Behaviour::Operator(operator) if !operator.profile().finishes_for_good);
        self.tally.busy_until.take().is_none_or(|until| goes_on && Some(until) <= ended_at)
    }

    /// The size of what is not in tables.
    pub fn field_bytes(&self) -> usize {
        self.groups.iter().map(|group| group.fields.len()).sum()
    }

    /// The tables of all its key groups.
    pub fn tables(&self) -> impl Iterator<Item = &SavedTable> {
        self.groups.iter().flat_map(|group| &group.tables)
    }

    pub fn segments(&self) -> impl Iterator<Item = &Arc<Segment>> {
        self.tables().flat_map(|table| table.records.segments())
    }
}
