//! The keys that `every-distinct` has let through.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use weir_core::event::{GroupKey, KeyMap, Micros, Moment};
use weir_node::Happening;

use super::{Alarm, Turn, arena::RunId};
use crate::pattern::{binding::Binding, plan::Distinct};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Seen {
    keys: KeyMap<()>,
    /// When each key lapses, earliest first.
    lapses: VecDeque<(Micros, GroupKey)>,
}

impl Seen {
    pub fn last_lapse(&self) -> Option<Micros> {
        self.lapses.back().map(|(time, _)| *time)
    }

    fn forget_lapsed(&mut self, now: Micros) {
        while let Some((_, key)) = self.lapses.pop_front_if(|(time, _)| *time <= now) {
            self.keys.remove(key.bytes());
        }
    }
}

impl Turn<'_> {
    /// Whether a match's key is new to this round, which from now on has seen it.
    pub(super) fn admit(&mut self, distinct: &Distinct, round: RunId, binding: &Binding) -> bool {
        let now = self.clock.now;
        let run = &self.state.runs[round];
        let every = run.parent;
        let partition = run.partition;
        let reading = self.state.reading(binding, now);
        let key = match distinct.keys.iter().map(|key| key.value(&reading)).collect::<Result<Vec<_>, _>>() {
            Ok(values) => GroupKey::of(values),
            Err(reason) => {
                self.listener.failed(self.state.found(partition, binding), &reason);
                return false;
            }
        };
        let lapse = distinct.lapse.as_ref().and_then(|length| self.length(every, length));
        let seen = self.state.runs[round].seen.get_or_insert_default();
        seen.forget_lapsed(now);
        if seen.keys.get(key.bytes()).is_some() {
            if self.is_tracing {
                let reason = format!("every-distinct has seen `{key}` already");
                self.listener.note(Happening::MatchKilled, binding.event_refs(), reason);
            }
            return false;
        }
        seen.keys.insert(key.bytes(), ());
        if let Some(time) = lapse.map(|length| now.saturating_add(length.max(0))) {
            seen.lapses.push_back((time, key));
            self.state.alarms.set(Moment::due(time), Alarm::Lapse(self.state.handle(every)));
        }
        true
    }

    /// Frees the memory of a quiet `every-distinct`. One with several rounds forgets as each of them matches.
    pub(super) fn forget_lapsed_keys(&mut self, every: RunId) {
        let Some(round) = self.state.children(every).next() else { return };
        self.state.runs[round].seen.take_if(|seen| {
            seen.forget_lapsed(self.clock.now);
            seen.keys.is_empty()
        });
    }
}
