//! Finds the partner that came nearest for an event which a join gave up on.
//!
//! The join itself cannot say, since it has forgotten the partners that came too early and has yet to meet the late ones.

use std::collections::HashMap;

use weir_core::{
    event::{
        GroupKey, Key, Micros,
        time::{format_instant, format_margin},
    },
    expr::Shortfall,
    fault::RunError,
};
use weir_node::Margin;

use super::scan;
use crate::debug::{position::possible_partners, replay::Replays};

/// The partner that one event waited for.
pub struct Awaited {
    node: usize,
    input: usize,
    group: GroupKey,
    from: Micros,
    to: Micros,
}

impl Awaited {
    pub fn of(node: usize, group: &GroupKey, margin: Option<Margin>) -> Option<Awaited> {
        let Margin::Partner { input, from, to } = margin? else { return None };
        Some(Awaited { node, input, group: group.clone(), from, to })
    }

    /// `times` are those of its key's events on the other input, in order.
    fn shortfall(&self, times: &[Micros]) -> Shortfall {
        let next = times.partition_point(|time| *time < self.from);
        if let Some(time) = times.get(next).filter(|time| **time <= self.to) {
            return format!("one came at {}, but failed the rest of the condition", format_instant(*time)).into();
        }
        let late = times.get(next).map(|time| (time - self.to, "late"));
        let early = times[..next].last().map(|time| (self.from - time, "early"));
        let Some((by, side)) = late.into_iter().chain(early).min() else {
            return Shortfall {
                reason: "no event of that input has its key and could be a partner".to_owned(),
                gap: 2.0,
            };
        };
        let allowed = (self.to - self.from).max(1) as f64;
        let reason = format!("the nearest partner came {} too {side}", format_margin(by));
        Shortfall::of_number(reason, allowed + by as f64, allowed)
    }
}

/// How near a partner came for each, found in one replay.
pub fn nearest(replays: &Replays, awaited: &[&Awaited]) -> Result<Vec<Shortfall>, RunError> {
    let Some(latest) = awaited.iter().map(|one| one.to).max() else { return Ok(Vec::new()) };
    let mut times: HashMap<(usize, usize), HashMap<GroupKey, Vec<Micros>>> = HashMap::new();
    for one in awaited {
        times.entry((one.node, one.input)).or_default().entry(one.group.clone()).or_default();
    }
    let mut keys_left: usize = times.values().map(HashMap::len).sum();
    scan(&mut replays.run_short_of(Key::MIN, None)?, Key::MAX, |step| {
        for ((node, input), by_group) in times.iter_mut().filter(|((node, _), _)| step.outcome(*node).is_some()) {
            for (key, group) in possible_partners(&replays.plan, step, *node, *input) {
                // One partner beyond the last wait is all that a key still needs.
                if let Some(times) = by_group.get_mut(&group).filter(|times| times.last() <= Some(&latest)) {
                    times.push(key.time);
                    keys_left -= usize::from(key.time > latest);
                }
            }
        }
        keys_left == 0
    })?;
    Ok(awaited.iter().map(|one| one.shortfall(&times[&(one.node, one.input)][&one.group])).collect())
}
