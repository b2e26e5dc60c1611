//! A breakpoint's condition and key.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use weir_core::{
    event::{GroupKey, Key, Micros},
    expr::EventExpr,
};

use super::{
    Breakpoint,
    position::{Incoming, group_keys, has_key, incoming},
    trigger::compile,
};
use crate::{
    plan::{Plan, Wire},
    runtime::Step,
};

/// Picks the events that a breakpoint is about.
#[derive(Clone)]
pub struct Filter {
    plan: Arc<Plan>,
    /// The condition as each wire's fields make it. A wire whose events lack its fields has none, and never meets it.
    conditions: Option<HashMap<Wire, Arc<EventExpr>>>,
    key: Option<String>,
    /// No event from before this time fits.
    pub since: Micros,
    /// The arrivals that fit, at the node whose notes are watched. A note may come long after its events.
    fitting: HashSet<u64>,
    /// All arrivals up to here have been looked at.
    pub seen_through: Key,
}

impl Filter {
    /// It is `None` for a breakpoint that takes every event. The condition must fit at least one of the wires.
    pub fn of(breakpoint: &Breakpoint, wires: Vec<Wire>, plan: &Arc<Plan>) -> Result<Option<Filter>, String> {
        let given =
            |text: &Option<String>| text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned);
        let compile_all = |text: String| {
            let mut problem = "no event comes here, so there is nothing for a condition to test".to_owned();
            let compile_one = |wire: Wire| {
                let node = &plan.nodes[wire.node];
                let compiled = compile(&text, node.ports[wire.port].schema(), &node.params, true);
                Some((wire, Arc::new(compiled.map_err(|message| problem = message).ok()?)))
            };
            let compiled: HashMap<_, _> = wires.into_iter().filter_map(compile_one).collect();
            if compiled.is_empty() { Err(problem) } else { Ok(compiled) }
        };
        let conditions = given(&breakpoint.condition).map(compile_all).transpose()?;
        let key = given(&breakpoint.key);
        Ok((conditions.is_some() || key.is_some()).then(|| Filter {
            plan: plan.clone(),
            conditions,
            key,
            since: Micros::MIN,
            fitting: HashSet::new(),
            seen_through: Key::MIN,
        }))
    }

    /// The rows of a wire's batch that fit, in order. `at` is the node that takes them, whose key then counts.
    pub fn rows(&self, step: &Step, wire: Wire, at: Option<usize>) -> Vec<usize> {
        let Some(batch) = step.batch(wire) else { return Vec::new() };
        let mut rows: Vec<usize> = match self.conditions.as_ref().map(|conditions| conditions.get(&wire)) {
            None => (0..batch.len()).collect(),
            Some(None) => Vec::new(),
            Some(Some(condition)) => {
                condition.evaluate(batch).true_rows().into_iter().map(|row| row as usize).collect()
            }
        };
        rows.retain(|row| batch.keys()[*row].time >= self.since);
        let Some(key) = &self.key else { return rows };
        let mut groups = vec![GroupKey::default(); batch.len()];
        if let Some(node) = at {
            let arrived = incoming(&self.plan, step, node).into_iter().zip(group_keys(&self.plan, step, node));
            arrived.filter(|(event, _)| event.wire == wire).for_each(|(event, group)| groups[event.row] = group);
        }
        rows.retain(|&row| has_key(Incoming { wire, batch, row }, &groups[row], key));
        rows
    }

    /// All the arrivals at `node` that fit, as far as this traced step.
    pub fn arrivals(&mut self, step: &Step, node: usize) -> &HashSet<u64> {
        let wires = self.plan.nodes[node].wires();
        let rows: HashMap<Wire, Vec<usize>> = wires.map(|wire| (wire, self.rows(step, wire, Some(node)))).collect();
        let arrived = incoming(&self.plan, step, node).into_iter().zip(step.first_arrival(node)..);
        let fitting = arrived.filter(|(event, _)| rows[&event.wire].binary_search(&event.row).is_ok());
        self.fitting.extend(fitting.map(|(_, arrival)| arrival));
        &self.fitting
    }
}
