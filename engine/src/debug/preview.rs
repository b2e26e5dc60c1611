//! What an edit would do to a run, worked out before it is applied.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::Value;
use weir_core::{event::json, expr::placeholders, fault::RunError};
use weir_node::{Behaviour, Category};

use super::edition::{Edition, stamps_now};
use crate::{
    plan::{LoadedFrom, Pipeline, Plan, PlanNode, PortName, Wire},
    runtime::{Checkpoint, Fate, InputHistory, Rules},
};

/// What applying an edit does to one node.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct NodeEdit {
    pub node: String,
    /// The id that it had, if that was another.
    pub renamed_from: Option<String>,
    pub category: Category,
    pub verb: Verb,
    /// Those that differ. Wires count as the setting `from`, and a parameter as `${name}`.
    pub settings: Vec<SettingEdit>,
    pub effects: Vec<Effect>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Verb {
    Added,
    Removed,
    Bypassed,
    Edited,
    /// It has another id, and may be edited too.
    Renamed,
    /// It is written as before, though an edit elsewhere may affect it.
    Unchanged,
}

/// A setting as text, which is `None` where it is left out.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct SettingEdit {
    pub name: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Effect {
    KeepsState,
    /// Its state is made anew from the input that is kept, as if the node had always been as it is now.
    IsRebuilt,
    /// The same, but the input that is kept is less than it would remember.
    IsRebuiltInPart,
    /// What it holds is dropped: open windows, partial matches, or a chart's points.
    StartsAfresh,
    /// It is removed, with what it holds.
    LosesState,
    StaysConnected,
    Connects,
    Reconnects,
    Disconnects,
    /// A finite source gives all its events, from the first.
    ReadsFromStart,
    /// Its file or its database is read anew.
    ReadsTable,
    /// A sink is closed and opened again, if it is armed.
    Reopens,
}

impl NodeEdit {
    /// Whether anything happens to the node, beyond going on as it is.
    pub fn is_touched(&self) -> bool {
        let goes_on = |effect: &Effect| [Effect::KeepsState, Effect::StaysConnected].contains(effect);
        self.verb != Verb::Unchanged || !self.effects.iter().all(goes_on)
    }
}

impl Verb {
    pub fn word(self) -> &'static str {
        match self {
            Verb::Added => "added",
            Verb::Removed => "removed",
            Verb::Bypassed => "bypassed",
            Verb::Edited => "edited",
            Verb::Renamed => "renamed",
            Verb::Unchanged => "affected",
        }
    }
}

impl Effect {
    pub fn sentence(self) -> &'static str {
        match self {
            Effect::KeepsState => "It keeps its state.",
            Effect::IsRebuilt => "Its state is rebuilt from the earlier input.",
            Effect::IsRebuiltInPart => "It starts afresh from where the kept input begins.",
            Effect::StartsAfresh => "It starts afresh: what it holds now is dropped.",
            Effect::LosesState => "What it holds now is dropped.",
            Effect::StaysConnected => "It stays connected.",
            Effect::Connects => "It connects.",
            Effect::Reconnects => "It disconnects, and connects again.",
            Effect::Disconnects => "It disconnects.",
            Effect::ReadsFromStart => "It gives all its events, from the first.",
            Effect::ReadsTable => "Its table is read anew.",
            Effect::Reopens => "It is closed and opened again, and stays armed.",
        }
    }
}

/// Every node of the edited pipeline, then those that it lacks. `checkpoint` is of the running one.
pub fn edits(
    running: &Edition,
    edited: &Pipeline,
    checkpoint: &Checkpoint,
    history: &InputHistory,
) -> Result<Vec<NodeEdit>, RunError> {
    let old = running.pipeline.runnable_plan()?;
    let new = with_known_tables(edited, &running.pipeline)?.runnable_plan()?;
    let carried = checkpoint.carried_to(&new, Rules::Current);
    let fates = carried.expected_fates(&new, history);
    let successors: BTreeMap<&str, &str> =
        carried.by_id().filter_map(|(id, node)| Some((node.predecessor.as_deref()?, id))).collect();
    // Wires are shown by their new names, so that a rename is not also an edit to every node after it.
    let written_before = |node: &PlanNode| written(node, &old, &successors);
    let stamps = stamps_now(edited);
    let mut edits = Vec::new();
    let mut is_listed = vec![false; old.nodes.len()];
    for ((node, carried), fate) in new.nodes.iter().zip(&carried.nodes).zip(fates) {
        // A node whose kind was changed has no predecessor, and is still shown as an edit of the one with its id.
        let namesake = Some(&node.id).filter(|id| !successors.contains_key(id.as_str()));
        let before = carried.predecessor.as_ref().or(namesake).and_then(|id| old.index_of(id));
        let before = before.inspect(|index| is_listed[*index] = true).map(|index| &old.nodes[index]);
        let renamed_from = before.map(|before| before.id.clone()).filter(|id| *id != node.id);
        let settings = differing(before.map(written_before), Some(written(node, &new, &BTreeMap::new())));
        let has_new_file = before.is_some_and(|before| stamps.get(&node.id) != running.stamps.get(&before.id));
        let mut effects = effects(before, node, fate);
        effects.extend((has_new_file || node.fetch.is_some()).then_some(Effect::ReadsTable));
        let verb = match before {
            None => Verb::Added,
            Some(_) if renamed_from.is_some() => Verb::Renamed,
            Some(_) if settings.is_empty() => Verb::Unchanged,
            Some(_) => Verb::Edited,
        };
        edits.push(NodeEdit {
            node: node.id.clone(),
            renamed_from,
            category: node.kind.category,
            verb,
            settings,
            effects,
        });
    }
    for (node, _) in old.nodes.iter().zip(is_listed).filter(|(_, is_listed)| !is_listed) {
        let is_bypassed = edited.nodes().iter().any(|info| info.id == node.id && info.is_bypassed);
        let loses_state = matches!(node.behaviour, Behaviour::Operator(_)).then_some(Effect::LosesState);
        edits.push(NodeEdit {
            node: node.id.clone(),
            renamed_from: None,
            category: node.kind.category,
            verb: if is_bypassed { Verb::Bypassed } else { Verb::Removed },
            settings: differing(Some(written_before(node)), None),
            effects: node.edge().map(|_| Effect::Disconnects).into_iter().chain(loses_state).collect(),
        });
    }
    Ok(edits)
}

/// A lookup's fields come from its database's answer, so one that is unchanged is given the answer that the run has.
fn with_known_tables(edited: &Pipeline, running: &Pipeline) -> Result<Pipeline, RunError> {
    let old = running.runnable_plan()?;
    let new = edited.runnable_plan()?;
    let is_unchanged = |node: &&PlanNode| {
        node.fetch.is_some() && old.index_of(&node.id).is_some_and(|at| old.nodes[at].fingerprint == node.fingerprint)
    };
    let unchanged = new.nodes.iter().filter(is_unchanged);
    let known: BTreeMap<_, _> = unchanged
        .filter_map(|node| Some((node.id.clone(), running.loaded_from.stand_ins.get(&node.id)?.clone())))
        .collect();
    Ok(if known.is_empty() {
        edited.clone()
    } else {
        Pipeline::of(LoadedFrom { stand_ins: known, ..LoadedFrom::clone(&edited.loaded_from) })
    })
}

fn effects(before: Option<&PlanNode>, node: &PlanNode, fate: Fate) -> Vec<Effect> {
    let before = before.filter(|before| before.kind.category == node.kind.category);
    let is_same = before.is_some_and(|before| before.fingerprint == node.fingerprint);
    let means_the_same =
        before.is_some_and(|before| before.kind.name == node.kind.name && before.meaning == node.meaning);
    match (&node.behaviour, before) {
        (Behaviour::Source(_), None) if node.edge().is_some() => vec![Effect::Connects],
        (Behaviour::Source(_), Some(_)) if node.edge().is_some() => {
            vec![if means_the_same { Effect::StaysConnected } else { Effect::Reconnects }]
        }
        (Behaviour::Source(_), _) if fate != Fate::Kept => vec![Effect::ReadsFromStart],
        (Behaviour::Operator(_), _) => match fate {
            Fate::Unaffected => Vec::new(),
            Fate::Kept => vec![Effect::KeepsState],
            Fate::Rebuilt => vec![Effect::IsRebuilt],
            Fate::RebuiltSince(_) => vec![Effect::IsRebuiltInPart],
            Fate::StartsAfresh => vec![Effect::StartsAfresh],
        },
        (Behaviour::Sink(sink), Some(before)) => {
            let reopens = !sink.is_standard_output() && (!is_same || fields(before) != fields(node));
            let is_emptied = sink.collector().is_some() && !(means_the_same && keeps_its_fields(before, node));
            reopens.then_some(Effect::Reopens).into_iter().chain(is_emptied.then_some(Effect::StartsAfresh)).collect()
        }
        (_, Some(PlanNode { behaviour: Behaviour::Operator(_), .. })) => vec![Effect::LosesState],
        _ => Vec::new(),
    }
}

/// The names and types of each input's fields.
fn fields(node: &PlanNode) -> Vec<Vec<(&str, weir_core::event::Type)>> {
    let schemas = node.inputs.iter().map(|input| &input.schema);
    schemas.map(|schema| schema.fields.iter().map(|field| (field.name.as_str(), field.ty)).collect()).collect()
}

/// Whether each input has the fields that it had, in the same places, whatever it has gained after them.
pub fn keeps_its_fields(before: &PlanNode, now: &PlanNode) -> bool {
    std::iter::zip(fields(before), fields(now)).all(|(before, now)| now.starts_with(&before))
}

/// A node's kind, its wires, its settings with maps opened up, and the parameters that those use.
/// `new_ids` gives the ids to show for the nodes that feed it.
fn written(node: &PlanNode, plan: &Plan, new_ids: &BTreeMap<&str, &str>) -> IndexMap<String, String> {
    let mut all = IndexMap::from([("kind".to_owned(), node.kind.name.to_owned())]);
    let name_of = |wire: &Wire| {
        let PortName { node, port } = plan.name_of(*wire);
        PortName::new(new_ids.get(node.as_str()).unwrap_or(&node.as_str()), &port).to_string()
    };
    for input in &node.inputs {
        let name = if input.name.is_empty() { "from".to_owned() } else { format!("from.{}", input.name) };
        all.insert(name, input.wires.iter().map(name_of).collect::<Vec<_>>().join(", "));
    }
    flatten("", &node.settings, &mut all);
    for (_, name) in placeholders(&node.settings.to_string()) {
        all.extend(node.params.get(name).map(|value| (format!("${{{name}}}"), json::text_of(value))));
    }
    all
}

fn flatten(name: &str, value: &Value, all: &mut IndexMap<String, String>) {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match value {
        Value::Object(members) => {
            let dot = if name.is_empty() { "" } else { "." };
            members.iter().for_each(|(key, member)| flatten(&format!("{name}{dot}{key}"), member, all));
        }
        Value::Array(items) => _ = all.insert(name.to_owned(), items.iter().map(text).collect::<Vec<_>>().join(", ")),
        Value::Null => {}
        other => _ = all.insert(name.to_owned(), text(other)),
    }
}

fn differing(before: Option<IndexMap<String, String>>, after: Option<IndexMap<String, String>>) -> Vec<SettingEdit> {
    let before = before.unwrap_or_default();
    let after = after.unwrap_or_default();
    let names = after.keys().chain(before.keys().filter(|name| !after.contains_key(*name)));
    let edit = |name: &String| SettingEdit {
        name: name.clone(),
        before: before.get(name).cloned(),
        after: after.get(name).cloned(),
    };
    names.map(edit).filter(|edit| edit.before != edit.after).collect()
}
