//! Makes one plan of parts of several, in which what they have in common runs only once.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use weir_core::{fault::Severity, pool::Pool};
use weir_node::{Build, FileContext, Input, Kind};

use super::{Plan, PlanInput, PlanNode, Wire, selection::share_indexes};
use crate::kinds::find_kind;

/// A condition that is put on a plan's events without an edit to its text.
#[derive(Clone, Debug, PartialEq)]
pub struct Narrowing {
    /// It goes on the first wires that have this field, or with `None` on the sources'.
    pub field: Option<String>,
    pub condition: String,
}

/// Two nodes give the same events if their ids, their settings, their wires and the use of their ports are the same.
type Identity = (String, [u64; 2], Vec<Vec<Wire>>, Vec<bool>);

#[derive(Default)]
pub struct Merger {
    plan: Plan,
    known: HashMap<Identity, usize>,
}

impl Merger {
    /// Adds the nodes that lead to `wanted`, and gives those wires as they are in the merged plan.
    pub fn add(&mut self, plan: &Plan, wanted: &[Wire], narrowings: &[Narrowing]) -> Result<Vec<Wire>, String> {
        let mut is_needed = vec![false; plan.nodes.len()];
        wanted.iter().for_each(|wire| is_needed[wire.node] = true);
        plan.mark_upstream(&mut is_needed);
        // A live source's journal goes by its rank among all the sources.
        (0..plan.nodes.len()).for_each(|node| is_needed[node] |= plan.is_live() && plan.nodes[node].source().is_some());
        self.plan.replay.clone_from(&plan.replay);
        let mut places = vec![0; plan.nodes.len()];
        let mut moved: HashMap<Wire, (Wire, Vec<bool>)> = HashMap::new();
        let mut loops = Vec::new();
        for (index, node) in plan.nodes.iter().enumerate().filter(|(index, _)| is_needed[*index]) {
            let mut copy = PlanNode { selection: None, ..node.clone() };
            copy.inputs.iter_mut().flat_map(|input| &mut input.wires).for_each(|wire| *wire = moved[wire].0);
            // These depend on more than their own settings and wires: on a later node, or on parameters in a file.
            let is_alone = node.fed_back_by.is_some() || node.is_retimed;
            let unseen = if node.reads.is_some() && !node.inputs.is_empty() {
                format!("{:?}", node.params)
            } else {
                String::new()
            };
            places[index] = self.place(copy, &unseen, is_alone);
            loops.extend(node.fed_back_by.map(|(holder, feedback)| (places[index], holder, feedback)));
            for wire in plan.ports_of(index) {
                let mut end = Wire { node: places[index], ..wire };
                let mut are_applied = Vec::new();
                for (number, narrowing) in narrowings.iter().enumerate() {
                    let is_done = node.wires().any(|input| moved[&input].1[number]);
                    let schema = node.ports[wire.port].schema();
                    let is_listed = |name: &str| {
                        plan.nodes
                            .iter()
                            .flat_map(|node| &node.ports)
                            .any(|port| port.schema().index_of(name).is_some())
                    };
                    // A field that no schema lists may come of any stateless node, so it is sought after the last of those.
                    let is_last = || {
                        wanted.contains(&wire)
                            || plan.nodes.iter().any(|next| next.state.is_some() && next.wires().any(|own| own == wire))
                    };
                    let has_field = narrowing.field.as_ref().map_or(node.source().is_some(), |name| {
                        schema.index_of(name).is_some() || schema.open && !is_listed(name) && is_last()
                    });
                    if has_field && !is_done && (node.is_wired[wire.port] || wanted.contains(&wire)) {
                        end = self.filtered(end, &narrowing.condition)?;
                    }
                    are_applied.push(is_done || has_field);
                }
                moved.insert(wire, (end, are_applied));
            }
        }
        for (outlet, holder, feedback) in loops {
            self.plan.nodes[outlet].fed_back_by = Some((places[holder], feedback));
        }
        Ok(wanted.iter().map(|wire| moved[wire].0).collect())
    }

    fn place(&mut self, node: PlanNode, unseen: &str, is_alone: bool) -> usize {
        let wires = node.inputs.iter().map(|input| input.wires.clone()).collect();
        let identity =
            (format!("{} {unseen}", node.id), [node.fingerprint, node.meaning], wires, node.is_wired.clone());
        let new = self.plan.nodes.len();
        let place = if is_alone { new } else { *self.known.entry(identity).or_insert(new) };
        self.plan.nodes.extend((place == new).then_some(node));
        place
    }

    /// Adds a filter on a wire of the merged plan, and gives its output.
    pub fn filtered(&mut self, wire: Wire, condition: &str) -> Result<Wire, String> {
        let before = &self.plan.nodes[wire.node];
        let kind = find_kind(weir_operators::Filter::NAME, true).ok_or("there is no filter")?;
        let settings = serde_json::json!({"where": condition});
        let schema = before.ports[wire.port].schema().clone();
        let around = FileContext {
            params: before.params.clone(),
            folder: PathBuf::new(),
            param_folders: Default::default(),
            pool: Pool::new(1),
            samples_files: false,
        };
        let inputs = [Input::new("", schema.clone())];
        let port_names = kind.ports(&settings);
        let mut cx = Build::new(&around, &inputs, &port_names);
        let (_, behaviour) = kind.build(settings.clone(), &mut cx).map_err(|error| error.to_string())?;
        let declared = cx.into_declared();
        let mistake = declared.findings.iter().find(|finding| finding.severity == Severity::Error);
        let Some(behaviour) = behaviour.filter(|_| mistake.is_none()) else {
            let help = mistake.and_then(|mistake| mistake.help.as_ref()).map(|help| format!("; {help}"));
            return Err(format!(
                "in `{condition}`: {}{}",
                mistake.map_or("", |one| &one.message),
                help.unwrap_or_default()
            ));
        };
        let filter = PlanNode {
            id: format!("{}/filter", before.id),
            kind,
            settings,
            behaviour,
            inputs: vec![PlanInput { name: String::new(), schema, wires: vec![wire] }],
            is_wired: vec![false; port_names.len()],
            port_names,
            ports: declared.ports.into_iter().flatten().collect(),
            expressions: Vec::new(),
            params: around.params,
            fingerprint: 0,
            meaning: 0,
            state: None,
            reads: None,
            fetch: None,
            selection: None,
            change_use: declared.change_use,
            takes_late_events: false,
            is_retimed: false,
            fed_back_by: None,
        };
        Ok(Wire { node: self.place(filter, condition, false), port: 0 })
    }

    /// Whether it has two editions of one source, which cannot share a run.
    pub fn has_rival_sources(&self) -> bool {
        let mut ids = std::collections::HashSet::new();
        !self.plan.nodes.iter().filter(|node| node.source().is_some()).all(|node| ids.insert(&node.id))
    }

    /// The plan. It makes the events of the wires that are `read`, and only counts those of other ports with no wire.
    pub fn finish(mut self, read: impl Iterator<Item = Wire>) -> Arc<Plan> {
        let nodes = &mut self.plan.nodes;
        nodes.iter_mut().for_each(|node| node.is_wired.fill(false));
        let wires: Vec<Wire> = nodes.iter().flat_map(PlanNode::wires).chain(read).collect();
        wires.into_iter().for_each(|wire| nodes[wire.node].is_wired[wire.port] = true);
        self.plan.indexes = share_indexes(nodes);
        Arc::new(self.plan)
    }
}
