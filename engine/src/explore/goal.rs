//! What it means for a near miss to fire, or for an alert to be silenced.

use weir_core::{
    event::{Micros, Value},
    fault::RunError,
};
use weir_node::Category;

use super::{
    Alert, Amount, Change, Replayable,
    replay::Branch,
    results::{AlertKey, has_key, leaves},
};
use crate::{Miss, Session};

/// What an edit is to bring about at one node.
#[derive(Clone, Debug, PartialEq)]
pub struct Goal {
    pub port: String,
    pub is_to_fire: bool,
    pub(super) key: AlertKey,
    /// The time of the alert. For a near miss it is that of the event that it is about, and when the node gave it up.
    pub times: [Micros; 2],
    reach: Micros,
    /// Whether the node may decide some time after the event, as a rule does.
    waits: bool,
    /// Whether the results are the rows of a changing table, which are known by their key alone.
    is_table: bool,
    /// The alert or the event in question, whose numbers are likely thresholds.
    pub(super) json: String,
}

impl Goal {
    /// The stretch of time in which a result of the key is the one in question. A longer time limit stretches it.
    pub(super) fn stretch(&self, changes: &[Change]) -> [Micros; 2] {
        let length =
            |change: &Change| if let Change::Set(_, text) = change { Amount::parse(text)?.length() } else { None };
        let longest = changes.iter().filter_map(length).max();
        let [event, decided] = self.times;
        let reach = longest.unwrap_or(0).max(if self.waits || !self.is_to_fire { self.reach } else { 0 });
        match self.is_to_fire {
            _ if self.is_table => [Micros::MIN, Micros::MAX / 2],
            true => [event.min(decided), decided.max(event.saturating_add(reach))],
            false => [event.saturating_sub((reach - 1).max(0)), event.saturating_add((reach - 1).max(0))],
        }
    }

    /// Both lists are the times of the key's results. An alert that has only been moved is neither won nor silenced.
    pub(super) fn is_met(&self, changes: &[Change], before: &[Micros], after: &[Micros]) -> bool {
        let [from, to] = self.stretch(changes);
        let count = |times: &[Micros]| times.iter().filter(|time| (from..=to).contains(time)).count();
        match self.is_to_fire {
            // Where the key has alerts in any case, one more that comes later says nothing of this miss.
            true if !self.waits && count(before) > 0 => {
                let at_once =
                    |times: &[Micros]| times.iter().filter(|time| (from..=self.times[1]).contains(time)).count();
                at_once(after) > at_once(before) && count(after) > count(before)
            }
            true => count(after) > count(before),
            false => count(after) < count(before) && !after.contains(&self.times[0]),
        }
    }

    pub(super) fn is_about(&self, json: &str) -> bool {
        has_key(&leaves(json), &self.key)
    }
}

impl Replayable {
    /// The nearest misses on the way to a port, each with its node: those of the last node that has any.
    pub fn near_misses(
        &self,
        session: &Session,
        port: &str,
        key: Option<&str>,
        times: std::ops::Range<Micros>,
        most: usize,
    ) -> Result<Vec<(String, Miss)>, RunError> {
        let decides = |kind: &weir_node::NodeKind| matches!(kind.category, Category::Operator | Category::Rule);
        for node in self.lineage(port).into_iter().filter(|node| !node.is_bypassed && node.kind.is_some_and(decides)) {
            let answers = session.misses(Some(&node.id), key, times.clone(), most)?;
            if let Some(last) = answers.into_iter().rfind(|answer| !answer.nearest.is_empty()) {
                return Ok(last.nearest.into_iter().map(|miss| (last.node.clone(), miss)).collect());
            }
        }
        Ok(Vec::new())
    }

    /// That one of a node's results is not given.
    pub fn goal_to_silence(&self, port: &str, alert: &Alert) -> Result<Goal, RunError> {
        let branch = Branch::of(&self.pipeline, port)?;
        let reach = self.reach(port, &branch);
        let key = branch.key_of(&alert.json);
        Ok(Goal {
            port: port.to_owned(),
            is_to_fire: false,
            key,
            times: [alert.time; 2],
            reach,
            waits: false,
            is_table: branch.schema.is_changing,
            json: alert.json.to_string(),
        })
    }

    /// That a near miss of `node`, which `session` has found, becomes a result.
    pub fn goal_to_fire(&self, session: &Session, node: &str, miss: &Miss) -> Result<Goal, RunError> {
        let id = node.split('/').next().unwrap_or(node);
        // A node without a main port, such as a `route`, fires by its first.
        let outputs = self.lineage(id).first().map_or(&[][..], |node| &node.outputs);
        let named = outputs.first().filter(|_| outputs.iter().all(|port| !port.name.is_empty()));
        let port = &named.map_or(id.to_owned(), |port| format!("{id}.{}", port.name));
        let branch = Branch::of(&self.pipeline, port)?;
        let explanation = miss.event.map(|event| session.why(event, 0..0)).transpose()?;
        let json = explanation
            .and_then(|explanation| Some(explanation.links.first()?.event.json.to_string()))
            .unwrap_or_default();
        let fields = branch.key_fields();
        let values: Vec<&str> = miss.key.splitn(fields.len().max(1), ", ").collect();
        let named = |(place, value): (usize, &&str)| {
            (fields.get(place).cloned().unwrap_or("key".to_owned()), Value::from((*value).to_owned()))
        };
        let key =
            if miss.key.is_empty() { branch.key_of(&json) } else { values.iter().enumerate().map(named).collect() };
        let is_rule =
            self.lineage(port).first().and_then(|node| node.kind).is_some_and(|kind| kind.category == Category::Rule);
        let times = [miss.event.map_or(miss.time, crate::EventId::place), miss.time];
        Ok(Goal {
            port: port.to_owned(),
            is_to_fire: true,
            key,
            times,
            reach: self.reach(port, &branch),
            waits: is_rule || miss.is_open,
            is_table: branch.schema.is_changing,
            json,
        })
    }
}
