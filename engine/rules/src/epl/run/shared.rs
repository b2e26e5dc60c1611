//! The state that statements share, and how an expression reaches it.

use std::{cell::RefCell, collections::VecDeque};

use serde::{Deserialize, Serialize};
use weir_core::event::{Moment, Value};
use weir_node::state::Tables;

use super::{
    event::Event,
    input::converted,
    provenance::Provenance,
    row::{Item, Step},
    store::StoreState,
};
use crate::epl::plan::{Home, Plan, Realm};

/// The variables and stores of one partition, or those of no context.
///
/// A statement reads them through a shared reference while it changes its own state, so each is in a cell.
#[derive(Default, Serialize, Deserialize)]
pub struct Shared {
    pub variables: RefCell<Vec<(Value<'static>, Provenance)>>,
    pub stores: Vec<RefCell<StoreState>>,
    /// For each statement of a context, how many events and rows all its partitions have had.
    pub counts: RefCell<Vec<[u64; 2]>>,
    #[serde(skip)]
    pub pending: RefCell<Pending>,
    #[serde(skip)]
    pub reads: RefCell<Reads>,
}

/// What waits until all statements have seen an event, in the order in which it is then handled.
#[derive(Default)]
pub struct Pending {
    /// Each with the stream of its named window.
    pub changes: VecDeque<(usize, Step<Item>)>,
    pub has_new_variables: bool,
    /// Each with its named window.
    pub into_windows: VecDeque<(usize, Event)>,
    /// Each with its stream.
    pub inserted: VecDeque<(usize, Event)>,
}

/// What expressions have met in shared state since this was last taken.
#[derive(Default)]
pub struct Reads {
    pub origin: Provenance,
    /// When tracing, the same with every event listed.
    pub traced: Provenance,
    pub failure: Option<String>,
}

impl Shared {
    pub fn new(plan: &Plan, realm: &Realm) -> Shared {
        Shared {
            variables: RefCell::new(vec![Default::default(); realm.variables.len()]),
            stores: realm.stores.iter().map(|store| RefCell::new(StoreState::new(&plan.stores[*store]))).collect(),
            ..Shared::default()
        }
    }

    pub fn declare_tables(&mut self, tables: &mut Tables<'_>) {
        self.stores.iter_mut().for_each(|store| store.get_mut().declare_tables(tables));
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        self.stores.iter().map(|store| store.borrow().next_deadline()).fold(None, Moment::earlier)
    }
}

/// The partition in which a statement runs.
#[derive(Clone, Copy)]
pub struct Local<'a> {
    pub shared: &'a Shared,
    pub properties: &'a [Value<'static>],
    /// The events that opened it.
    pub origin: &'a Provenance,
}

/// All that an expression may read besides its row.
#[derive(Clone, Copy)]
pub struct Env<'a> {
    pub plan: &'a Plan,
    pub global: &'a Shared,
    pub local: Option<&'a Local<'a>>,
    /// In a subquery, the values that it reads of the statement around it.
    pub outer: &'a [Value<'static>],
    pub is_tracing: bool,
}

impl<'a> Env<'a> {
    pub fn shared(&self, home: Home) -> &'a Shared {
        self.local.filter(|_| home.context.is_some()).map_or(self.global, |local| local.shared)
    }

    pub fn store(&self, store: usize) -> &'a RefCell<StoreState> {
        let home = self.plan.stores[store].keeper.home;
        &self.shared(home).stores[home.place]
    }

    /// Records that a value was read which came from `origin`, or when tracing from all that `exact` gives.
    pub fn note_read(&self, origin: &Provenance, exact: impl FnOnce() -> Option<Provenance>) {
        let exact = self.is_tracing.then(exact);
        let mut reads = self.global.reads.borrow_mut();
        reads.origin.absorb(origin);
        exact.inspect(|exact| reads.traced.add(exact.as_ref().unwrap_or(origin)));
    }

    pub fn take_reads(&self) -> Reads {
        self.global.reads.take()
    }

    pub fn property(&self, index: usize) -> Value<'a> {
        let Some(local) = self.local else { return Value::Null };
        self.note_read(local.origin, || None);
        local.properties.get(index).map_or(Value::Null, Value::borrowed)
    }

    pub fn variable(&self, variable: usize) -> Value<'static> {
        let home = self.plan.variables[variable].home;
        let (value, origin) = &self.shared(home).variables.borrow()[home.place];
        self.note_read(origin, || None);
        value.clone()
    }

    pub fn set_variable(&self, variable: usize, value: Value<'_>, origin: Provenance) -> Result<(), String> {
        let plan = &self.plan.variables[variable];
        let value = converted(plan.field.ty, value).map_err(|value| {
            format!("the variable `{}` is declared as {}, but is given {value}", plan.field.name, plan.field.ty)
        })?;
        let shared = self.shared(plan.home);
        let own = &mut shared.variables.borrow_mut()[plan.home.place];
        shared.pending.borrow_mut().has_new_variables |= own.0.total_cmp(&value).is_ne();
        *own = (value.into_owned(), origin);
        Ok(())
    }
}
