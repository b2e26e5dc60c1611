//! The patterns that can be matched when the order of events is itself uncertain.

use weir_core::event::{Micros, Value};

use super::stored::Layout;
use crate::pattern::plan::{Node, NodeId, Op, Plan};

/// The most steps, with each round of a repetition counted.
const MOST_STEPS: usize = 64;
const SHAPES: &str = "after `every a=A`, a step may be `B`, `every B`, `[3] B`, `B or C`, or `B and not C`, \
    and the last may be `timer:interval(10s) and not C`";

/// A pattern as steps that each take one event.
pub struct Chain {
    pub layout: Layout,
    pub steps: Vec<Step>,
    /// A wait after the last step.
    pub wait: Option<(Micros, Step)>,
    pub within: Micros,
    /// The most by which the gap between two events can be off.
    pub slack: Micros,
}

#[derive(Clone, Default)]
pub struct Step {
    /// The filters that take an event, and those whose events end the match instead.
    pub takers: Vec<usize>,
    pub forbidden: Vec<usize>,
    /// Whether it takes each event that fits, and not only the first.
    pub takes_every: bool,
    /// Whether it is a later round of a repetition, whose conditions don't see the rounds before.
    pub repeats: bool,
}

/// A message and its help.
type Refusal = (String, &'static str);

impl Chain {
    /// `error` is the largest `time_error` of the inputs.
    pub fn of(plan: &Plan, error: Micros) -> Result<Chain, Refusal> {
        let root = plan.node(plan.root);
        let parts = if matches!(root.op, Op::Sequence) { &root.children[..] } else { std::slice::from_ref(&plan.root) };
        let mut steps = Vec::new();
        let mut wait = None;
        for (place, part) in parts.iter().enumerate() {
            let node = plan.node(*part);
            let refusal = || (format!("`{}` cannot be matched here on events with a `time_error`", node.text), SHAPES);
            let mut step = Step::default();
            let mut length = None;
            let rounds = step.read(plan, node, &mut length).ok_or_else(refusal)?;
            if (place == 0 && !step.takes_every) || steps.len() + rounds > MOST_STEPS {
                return Err(refusal());
            }
            match length {
                Some(length) if place == parts.len() - 1 && step.takers.is_empty() => wait = Some((length, step)),
                None if !step.takers.is_empty() => {
                    steps.extend((0..rounds).map(|round| Step { repeats: round > 0, ..step.clone() }))
                }
                _ => return Err(refusal()),
            }
        }
        let needs_limit =
            || ("on events with a `time_error`, a pattern needs a limit in time".to_owned(), "set `within`");
        let within = if steps.len() > 1 { plan.policy.within.ok_or_else(needs_limit)? } else { 0 };
        Ok(Chain { layout: Layout::of(plan), steps, wait, within, slack: error.saturating_mul(2) })
    }

    /// How long after the last step's event all that can bear on a match has come.
    pub fn delay(&self) -> Micros {
        self.slack.saturating_add(self.wait.as_ref().map_or(0, |(length, _)| *length))
    }
}

/// The filters of one event, or of a choice between single events.
fn filters(plan: &Plan, id: NodeId) -> Option<Vec<usize>> {
    match plan.node(id).op {
        Op::Filter(filter) => Some(vec![filter]),
        Op::Or => {
            Some(plan.node(id).children.iter().map(|child| filters(plan, *child)).collect::<Option<Vec<_>>>()?.concat())
        }
        _ => None,
    }
}

impl Step {
    /// Reads one part of the sequence, and says how many times it comes. `length` is set if it waits for a timer.
    fn read(&mut self, plan: &Plan, node: &Node, length: &mut Option<Micros>) -> Option<usize> {
        let single = || filters(plan, node.children[0]).filter(|filters| filters.len() == 1);
        let is_first = self.takers.is_empty() && length.is_none();
        match &node.op {
            Op::Filter(filter) if is_first => self.takers.push(*filter),
            Op::Or if is_first => {
                self.takers =
                    node.children.iter().map(|child| filters(plan, *child)).collect::<Option<Vec<_>>>()?.concat();
            }
            Op::Interval(formula) if is_first => match formula.expr.as_constant()? {
                Value::Int(fixed @ 1..) => *length = Some(*fixed),
                _ => return None,
            },
            Op::Every(None) => (self.takers, self.takes_every) = (single()?, true),
            Op::Repeat { low, .. } if node.children.len() == 1 => {
                self.takers = filters(plan, node.children[0])?;
                return Some(*low as usize);
            }
            Op::Not => self.forbidden.extend(filters(plan, node.children[0])?),
            Op::And => {
                for side in node.children.iter().map(|side| plan.node(*side)) {
                    if matches!(side.op, Op::Every(_) | Op::Repeat { .. } | Op::And) {
                        return None;
                    }
                    self.read(plan, side, length)?;
                }
            }
            _ => return None,
        }
        Some(1)
    }

    pub fn listens_to(&self, filter: usize) -> bool {
        self.takers.contains(&filter) || self.forbidden.contains(&filter)
    }
}
