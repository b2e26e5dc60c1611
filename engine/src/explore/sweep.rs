//! Runs a rule with many values of its numbers, in one reading of the input.

use serde_json::{Value, json};
use weir_core::{
    event::{
        Key,
        time::{DAY, HOUR, MINUTE, SECOND},
    },
    expression::{self, AGGREGATES_GROUP, Token},
    fault::{RunError, Severity},
};
use weir_node::Kind;

use super::{
    Amount, Change, Knob, Labels, Replayable, Score,
    replay::{Branch, Extent},
    score::Judge,
};
use crate::Pipeline;

const MOST_TRIALS: usize = 10_000;
/// More editions than this in one run would hold too much state at once.
pub(super) const MOST_AT_ONCE: usize = 256;
/// A node with only these settings gives the same results with `having` as with a filter after it.
const PLAIN_SETTINGS: [&str; 12] =
    ["kind", "from", "description", "type", "size", "every", "gap", "by", "aggregate", "having", "timezone", "offset"];

/// What a rule gives with one choice of values.
#[derive(Clone, Debug, PartialEq)]
pub struct Trial {
    /// One for each knob.
    pub values: Vec<String>,
    /// The number of results, or why the pipeline cannot run so.
    pub results: Result<u64, String>,
    /// Set if there are marks to judge it by.
    pub score: Option<Score>,
}

/// The values that a text lists: `2,3,4`, or a range with an optional step, such as `2..20` or `1m..1h:5m`.
pub fn values_in(text: &str) -> Result<Vec<String>, String> {
    let mut values = Vec::new();
    for part in text.split(',').map(str::trim) {
        let range = part.split_once("..").map(|(from, rest)| (from, rest.split_once(':').unwrap_or((rest, ""))));
        let Some((Some(from), (to, step))) = range.map(|(from, rest)| (Amount::parse(from), rest)) else {
            values.push(Some(part.to_owned()).filter(|part| !part.is_empty()).ok_or("a value is missing")?);
            continue;
        };
        let amount = |text: &str| {
            let amount = Amount::parse(text).filter(|amount| amount.length().is_some() == from.length().is_some());
            amount.ok_or_else(|| format!("`{part}` is no range; write one like 2..20, 0.1..0.9:0.2 or 1m..1h:5m"))
        };
        let to = amount(to)?;
        let step = if step.is_empty() { None } else { Some(amount(step)?) };
        let finest = [from, to]
            .into_iter()
            .chain(step)
            .min_by(|a, b| a.with_steps(1).as_f64().total_cmp(&b.with_steps(1).as_f64()));
        let unit = finest.unwrap_or(from);
        let [from, to] = [from, to].map(|end| unit.steps_of(end.as_f64()));
        let whole = [DAY, HOUR, MINUTE, SECOND].map(|length| unit.steps_of(length as f64));
        let usual =
            whole.into_iter().find(|step| unit.length().is_some() && *step > 0 && from % step == 0 && to % step == 0);
        let step = step.map_or(usual.unwrap_or(1), |step| unit.steps_of(step.as_f64()));
        if step <= 0 || to < from || (to - from) / step >= MOST_TRIALS as i64 {
            return Err(format!("`{part}` must rise, in at most {MOST_TRIALS} steps"));
        }
        values.extend((from..=to).step_by(step as usize).map(|steps| unit.with_steps(steps).text()));
    }
    Ok(values)
}

impl Knob {
    /// About a dozen round values around its own, which is among them.
    pub fn usual_values(&self) -> Vec<String> {
        let Some(own) = self.amount.map(Amount::finer) else { return Vec::new() };
        let mut steps: Vec<i64> = match own.length() {
            Some(length) => {
                let seconds = [1, 2, 5, 10, 15, 30].into_iter().flat_map(|count| [count * SECOND, count * MINUTE]);
                let longer = [1, 2, 3, 6, 12, 24, 48, 168, 336, 720].into_iter().map(|hours| hours * HOUR);
                let shorter = [1, 2, 5].into_iter().flat_map(|count| [1000, 10_000, 100_000].map(|unit| count * unit));
                let length = if length == 0 { MINUTE } else { length };
                let near = seconds
                    .chain(longer)
                    .chain(shorter)
                    .filter(|other| (length / 20..=length.saturating_mul(20)).contains(other));
                near.map(|length| own.steps_of(length as f64)).filter(|steps| *steps > 0).collect()
            }
            None if self.is_code => (own.steps - 5..=own.steps + 5).collect(),
            None => {
                let round = (0..17).flat_map(|power| [1, 2, 5].map(|times| times * 10_i64.pow(power)));
                let step = round.into_iter().find(|step| step * 12 >= own.steps.abs()).unwrap_or(1);
                let first = (own.steps / step - 7).max(if own.steps > 0 { 1 } else { i64::MIN });
                (first..first + 14)
                    .map(|count| count * step)
                    .take_while(|steps| own.steps <= 0 || *steps <= own.steps * 2 + 4)
                    .collect()
            }
        };
        steps.push(own.steps);
        steps.sort_unstable();
        steps.dedup();
        steps.into_iter().map(|steps| own.with_steps(steps).text()).collect()
    }
}

/// Makes a node's `having` a filter after it, so that editions that differ only there share the node's work.
fn move_having_out(file: &mut Value, id: &str) -> Option<()> {
    let mut node = file["nodes"][id].as_object()?.clone();
    node.keys().all(|key| PLAIN_SETTINGS.contains(&key.as_str())).then_some(())?;
    let mut condition = node.shift_remove("having")?.as_str()?.to_owned();
    let is_aggregate = |name: &str| {
        let mut aggregates = expression::functions().iter().filter(|function| function.group == AGGREGATES_GROUP);
        aggregates.any(|function| function.name == name || function.aliases.contains(&name))
    };
    for number in 0.. {
        let tokens = expression::tokens(&condition, "expression");
        let word = |at: usize| condition[tokens[at].0.clone()].to_lowercase();
        let Some(call) = (0..tokens.len()).find(|at| tokens[*at].1 == Token::Function && is_aggregate(&word(*at)))
        else {
            break;
        };
        let mut depth = 0;
        let end = (call + 1..tokens.len()).find(|at| {
            depth += i32::from(word(*at) == "(") - i32::from(word(*at) == ")");
            depth == 0
        })?;
        let range = tokens[call].0.start..tokens[end].0.end;
        let name = format!("swept_{number}");
        let aggregates = node.entry("aggregate").or_insert(json!({})).as_object_mut()?;
        aggregates.insert(name.clone(), condition[range.clone()].into());
        condition.replace_range(range, &name);
    }
    let unfiltered = format!("{id}_unfiltered");
    file["nodes"].get(&unfiltered).is_none().then_some(())?;
    file["nodes"][&unfiltered] = node.into();
    file["nodes"][id] = json!({"kind": weir_operators::Filter::NAME, "from": unfiltered, "where": condition});
    Some(())
}

pub(super) fn first_error(pipeline: &Pipeline) -> Option<String> {
    let problem = pipeline.problems().iter().find(|problem| problem.severity == Severity::Error)?;
    Some(problem.node.iter().fold(problem.message.clone(), |message, node| format!("`{node}`: {message}")))
}

impl Replayable {
    /// The results of a node for each combination of values, with the last knob's changing fastest.
    pub fn sweep(&self, port: &str, knobs: &[(Knob, Vec<String>)], labels: &Labels) -> Result<Vec<Trial>, RunError> {
        let count = knobs.iter().fold(1, |count: usize, (_, values)| count.saturating_mul(values.len()));
        if count > MOST_TRIALS {
            return Err(RunError::new(format!("these are {count} combinations, and at most {MOST_TRIALS} are tried")));
        }
        let mut choices: Vec<Vec<String>> = vec![Vec::new()];
        for (_, values) in knobs {
            let longer = |choice: &Vec<String>| {
                values.iter().map(|value| [&choice[..], std::slice::from_ref(value)].concat()).collect::<Vec<_>>()
            };
            choices = choices.iter().flat_map(longer).collect();
        }
        let labels = self.labels_about(port, labels);
        self.ask(|this| {
            Branch::of(&this.pipeline, port)?;
            let chunks = choices.chunks(MOST_AT_ONCE).map(|choices| this.try_all(port, knobs, choices, &labels));
            Ok(chunks.collect::<Result<Vec<_>, _>>()?.concat())
        })
    }

    /// The node whose `having` is swept, if moving that out changes none of the results.
    fn swept_having(&self, port: &str, knobs: &[(Knob, Vec<String>)]) -> Option<&str> {
        let is_in_having = |knob: &Knob, id: &str| match (knob.parameter(), self.file()["nodes"][id]["having"].as_str())
        {
            (Some(name), Some(text)) => text.contains(&format!("${{{name}}}")),
            _ => knob.node == id && knob.path == ["having"],
        };
        let lineage = self.lineage(port);
        let is_swept = |id: &str| knobs.iter().any(|(knob, values)| values.len() > 2 && is_in_having(knob, id));
        let place = lineage.iter().position(|node| is_swept(&node.id))?;
        // The fields that are added for its aggregates must not show in what later nodes do, nor its errors be missed.
        let is_last = lineage[..place].iter().all(|node| node.outputs.is_empty()) && !port.contains('.');
        let has_calls = self.file()["nodes"][&lineage[place].id]["having"].as_str()?.contains('(');
        let takes_errors = lineage
            .iter()
            .flat_map(|node| &node.inputs)
            .flat_map(|input| &input.from)
            .any(|wire| wire.node == lineage[place].id && !wire.port.is_empty());
        ((is_last || !has_calls && place > 0) && !takes_errors).then_some(&lineage[place].id)
    }

    fn try_all(
        &self,
        port: &str,
        knobs: &[(Knob, Vec<String>)],
        choices: &[Vec<String>],
        labels: &Labels,
    ) -> Result<Vec<Trial>, RunError> {
        let swept = self.swept_having(port, knobs);
        let mut branches = Vec::new();
        let mut trials = Vec::new();
        for values in choices {
            let changes: Vec<Change> =
                knobs.iter().zip(values).map(|((knob, _), value)| Change::Set(knob.clone(), value.clone())).collect();
            let edition = self.edition(&changes, |_| {});
            let results = first_error(&edition).map_or(Ok(0), Err);
            if results.is_ok() {
                let shared = swept.map(|id| self.edition(&changes, |file| _ = move_having_out(file, id)));
                branches.push(Branch::of(&shared.filter(Pipeline::is_runnable).unwrap_or(edition), port)?);
            } else if self.pipeline.rests_on_samples() {
                return Err(RunError::new("the start of a file is not enough to tell"));
            }
            trials.push(Trial { values: values.clone(), results, score: None });
        }
        let extent = Extent { until: Key::MAX, reads_events: !labels.0.is_empty() };
        let gathered = self.gather(&branches, extent, &|| Judge::new(labels), &Judge::see)?;
        for (trial, gathered) in trials.iter_mut().filter(|trial| trial.results.is_ok()).zip(gathered) {
            match gathered {
                Ok((count, judge)) => {
                    trial.results = Ok(count);
                    trial.score = extent.reads_events.then(|| judge.finish());
                }
                Err(error) => trial.results = Err(error.to_string()),
            }
        }
        Ok(trials)
    }
}
