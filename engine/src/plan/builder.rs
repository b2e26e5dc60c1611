//! Builds each node against the schemas of its inputs, carrying on past errors so that all are found at once.

use std::{collections::HashSet, sync::Arc};

use weir_core::{
    event::Schema,
    expr::{Params, placeholders},
    fault::Severity,
};
use weir_node::{At, Behaviour, Build, Declared, Input, Takes, TimeField, meaning_of};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    InputInfo, NodeInfo, Plan, PlanNode, PortInfo, Wire, changes,
    file::Problems,
    graph::PlanInput,
    inventory::NodeFiles,
    outline::{Declaration, Outline, finding},
    retiming, safety,
    selection::share_indexes,
    wiring::{Feed, Wiring, in_feeding_order},
};

/// What building one declared node gave.
#[derive(Default)]
pub struct Built {
    pub declared: Declared,
    summary: Option<String>,
    pub behaviour: Option<Behaviour>,
    pub inputs: Vec<Input>,
    /// Whether its ports may have fields beyond those declared, because it was built from wrong settings.
    is_doubtful: bool,
    /// A source upstream that has no event time.
    pub untimed_source: Option<usize>,
    /// Set if the node is planned as others: the ports that each of its own stands for.
    pub expanded: Option<Vec<Feed>>,
    /// The node that the planner has put before its first input.
    pub preceded_by: Option<usize>,
}

/// One input of a declared node.
#[derive(Clone)]
pub struct FedInput {
    pub name: String,
    /// Its wires as they are written.
    pub from: Vec<String>,
    pub feed: Feed,
}

/// The nodes as far as they have been built. Its lists are by node, and grow with the nodes that the planner makes.
pub struct Builder<'a> {
    pub outline: &'a mut Outline,
    pub inputs: Vec<Vec<FedInput>>,
    pub built: Vec<Built>,
    /// The nodes that run, each after all that feed it.
    pub running: Vec<usize>,
    pub wired: HashSet<Wire>,
    /// Each node that closes a loop, with the node that holds its events meanwhile.
    pub loops: Vec<(usize, usize)>,
    stand_ins: HashSet<usize>,
}

/// Every node's description, and the plan if nothing is wrong.
pub fn build(outline: &mut Outline, problems: &mut Problems) -> (Vec<NodeInfo>, Option<Plan>) {
    let mut wiring = Wiring::new(outline, problems);
    let declared = 0..outline.nodes.len();
    let inputs = declared.clone().map(|node| wiring.fed_inputs(node, problems)).collect();
    let port_feeds: Vec<Vec<Feed>> = declared.clone().map(|node| wiring.feeds_of_ports(node, problems)).collect();
    let stand_ins = declared.clone().filter(|node| wiring.is_stand_in(*node)).collect();
    let built = declared.map(|_| Built::default()).collect();
    let mut builder =
        Builder { outline, inputs, built, running: Vec::new(), wired: HashSet::new(), loops: Vec::new(), stand_ins };
    builder.open_loops();
    let mut feeds: Vec<Vec<Feed>> = (0..builder.inputs.len()).map(|node| builder.written_feeds(node)).collect();
    let order = in_feeding_order(builder.outline, &mut feeds, problems);
    builder
        .inputs
        .iter_mut()
        .zip(feeds)
        .for_each(|(inputs, feeds)| inputs.iter_mut().zip(feeds).for_each(|(input, feed)| input.feed = feed));
    builder.wired = builder.inputs.iter().flatten().flat_map(|input| input.feed.wires.iter().copied()).collect();
    builder.build_until_loops_settle(&order, problems);
    safety::check(builder.outline, &builder.built, problems);

    let mut places = vec![0; builder.built.len()];
    builder.running.iter().enumerate().for_each(|(place, node)| places[*node] = place);
    let mut descriptions: Vec<NodeInfo> =
        (0..places.len()).map(|node| builder.describe(node, port_feeds.get(node), &places)).collect();
    let plan = builder.plan(&places, problems);
    // What a loop's holder does is shown as the work of the node that was written.
    descriptions.retain(|node| builder.loops.iter().all(|(_, holder)| builder.outline.id(*holder) != node.id));
    (descriptions, plan)
}

impl Builder<'_> {
    /// The feeds that must be built before a node. The node that closes a loop has none.
    fn written_feeds(&self, node: usize) -> Vec<Feed> {
        self.inputs[node].iter().filter(|_| self.holder_of(node).is_none()).map(|input| input.feed.clone()).collect()
    }

    pub fn holder_of(&self, node: usize) -> Option<usize> {
        self.loops.iter().find(|(outlet, _)| *outlet == node).map(|(_, holder)| *holder)
    }

    /// The same events, from the ports that really give them now that some nodes are planned as others.
    pub fn resolved(&self, feed: &Feed) -> Feed {
        let mut resolved = Feed { wires: Vec::new(), is_partial: feed.is_partial };
        for wire in &feed.wires {
            match &self.built[wire.node].expanded {
                Some(ports) => {
                    resolved.wires.extend(&ports[wire.port].wires);
                    resolved.is_partial |= ports[wire.port].is_partial;
                }
                None => resolved.wires.push(*wire),
            }
        }
        resolved
    }

    /// What really feeds each input of a node.
    pub fn feeds(&self, node: usize) -> Vec<Feed> {
        let mut feeds: Vec<Feed> = self.written_feeds(node).iter().map(|feed| self.resolved(feed)).collect();
        if let Some(before) = self.built[node].preceded_by {
            feeds[0] = Feed { wires: vec![Wire { node: before, port: 0 }], is_partial: false };
        }
        feeds
    }

    /// The field that the time of a port's events is read from, as far as that can be followed.
    fn time_field(&self, wire: Wire) -> TimeField {
        let built = &self.built[wire.node];
        let port = built.declared.ports.get(wire.port).and_then(Option::as_ref);
        let keeps_time =
            matches!(built.behaviour, Some(Behaviour::Transform(_))) || port.is_some_and(|port| !port.makes_events());
        let inherited = built.inputs.first().filter(|_| keeps_time).map(|input| input.time_field.clone());
        built.declared.time_field.clone().or(inherited).unwrap_or_default()
    }

    pub fn inputs_of(&self, node: usize, feeds: &[Feed]) -> Vec<Input> {
        let input = |(written, feed): (&FedInput, &Feed)| {
            let time_fields = feed.wires.iter().map(|wire| self.time_field(*wire));
            let order = match (&written.feed.wires[..], self.built[node].preceded_by) {
                ([Wire { node: only, port: 0 }], None)
                    if let Some(Behaviour::Expansion(expansion)) = &self.built[*only].behaviour =>
                {
                    expansion.order.clone()
                }
                _ => None,
            };
            Input {
                name: written.name.clone(),
                schema: schema_of(feed, &self.built),
                from: written.from.clone(),
                time_field: time_fields.reduce(|a, b| if a == b { a } else { TimeField::Unknown }).unwrap_or_default(),
                order,
            }
        };
        self.inputs[node].iter().zip(feeds).map(input).collect()
    }

    /// Builds a node whose feeds have been built, and whatever nodes it asks for.
    pub fn build_with(&mut self, node: usize, inputs: Vec<Input>, problems: &mut Problems) {
        if self.stand_ins.contains(&node) {
            self.built[node] = Built { inputs, ..Built::default() };
            return;
        }
        let preceded_by = self.built[node].preceded_by;
        let schema = inputs.first().map(|input| input.schema.clone());
        let sample = || super::sampling::first_events(self, node, schema.as_ref()?);
        self.built[node] = Built {
            preceded_by,
            ..build_node(self.outline, node, inputs, &self.wired, preceded_by.is_some(), &sample, problems)
        };
        let upstream =
            self.feeds(node).iter().flat_map(|feed| &feed.wires).find_map(|wire| self.built[wire.node].untimed_source);
        let built = &mut self.built[node];
        built.untimed_source =
            built.declared.lacks_event_time.then_some(node).or(upstream).filter(|_| built.declared.retiming.is_none());
        match built.behaviour.clone() {
            Some(Behaviour::Expansion(expansion)) => self.expand(node, &expansion, problems),
            Some(Behaviour::Preceded(before)) => self.precede(node, &before, problems),
            _ => self.running.push(node),
        }
    }

    pub fn build_one(&mut self, node: usize, problems: &mut Problems) {
        self.build_with(node, self.inputs_of(node, &self.feeds(node)), problems);
    }

    fn plan_node(&self, node: usize, places: &[usize]) -> Option<PlanNode> {
        let declaration = &self.outline.nodes[node];
        let built = &self.built[node];
        let kind = declaration.kind?;
        let settings = declaration.settings.as_ref()?;
        let params = &self.outline.file_of(node).around.params;
        let signature = || built.declared.state.signature(settings, &kind.settings, params, &built.inputs);
        let input = |(input, feed): (&Input, Feed)| PlanInput {
            name: input.name.clone(),
            schema: input.schema.clone(),
            wires: in_plan(&feed, places),
        };
        Some(PlanNode {
            id: self.outline.id(node),
            kind,
            settings: settings.clone(),
            behaviour: built.behaviour.clone()?,
            inputs: built.inputs.iter().zip(self.feeds(node)).map(input).collect(),
            expressions: declaration.expressions.clone(),
            params: params.clone(),
            fingerprint: fingerprint(declaration, built, params),
            meaning: meaning_of(settings, &kind.settings, params, &built.inputs),
            state: matches!(built.behaviour, Some(Behaviour::Operator(_))).then(signature),
            reads: (built.declared.paths.last().map(|path| (path.location.clone(), built.declared.files_read.clone())))
                .filter(|(_, files)| !files.is_empty() && !built.is_live()),
            fetch: built.declared.fetch.clone(),
            selection: None,
            is_wired: vec![false; built.declared.ports.len()],
            port_names: declaration.ports.clone()?,
            ports: built.declared.ports.iter().cloned().collect::<Option<_>>()?,
            change_use: built.declared.change_use,
            takes_late_events: built.declared.takes_late_events,
            is_retimed: false,
            fed_back_by: self.holder_of(node).map(|holder| places[holder]).zip(built.declared.feedback),
        })
    }

    fn plan(&self, places: &[usize], problems: &mut Problems) -> Option<Plan> {
        let has_errors = |problems: &Problems| problems.0.iter().any(|problem| problem.severity == Severity::Error);
        if has_errors(problems) {
            return None;
        }
        let mut nodes: Vec<PlanNode> = Vec::new();
        for node in &self.running {
            let Some(planned) = self.plan_node(*node, places) else {
                let message = "this node could not be set up, which is a fault in Weir".to_owned();
                self.outline.report(*node, finding(Severity::Error, At::NODE, message, None), problems);
                return None;
            };
            planned.wires().for_each(|wire| nodes[wire.node].is_wired[wire.port] = true);
            nodes.push(planned);
        }
        let retimings: Vec<_> = self.running.iter().map(|node| self.built[*node].declared.retiming.as_ref()).collect();
        let found = [retiming::retime_sources(&mut nodes, &retimings), changes::check(&nodes)].concat();
        found.into_iter().for_each(|(place, finding)| self.outline.report(self.running[place], finding, problems));
        (!has_errors(problems)).then(|| Plan {
            indexes: share_indexes(&mut nodes),
            nodes,
            replay: self.outline.loaded_from.replay(),
        })
    }

    /// `port_feeds` says what each port stands for, if the node was written and not made by the planner.
    fn describe(&self, node: usize, port_feeds: Option<&Vec<Feed>>, places: &[usize]) -> NodeInfo {
        let outline = &*self.outline;
        let built = &self.built[node];
        let declaration = &outline.nodes[node];
        let prefix = &outline.file_of(node).prefix;
        let outputs = declaration.ports.iter().flatten().enumerate().map(|(port, name)| {
            let own = Feed { wires: vec![Wire { node, port }], is_partial: false };
            let feed = self.resolved(port_feeds.map_or(&own, |feeds| &feeds[port]));
            PortInfo { name: name.clone(), schema: schema_of(&feed, &self.built), wires: in_plan(&feed, places) }
        });
        let inputs = self.inputs[node].iter().zip(&built.inputs).map(|(written, input)| InputInfo {
            name: input.name.clone(),
            from: written.from.iter().map(|text| format!("{prefix}{text}").as_str().into()).collect(),
            schema: input.schema.clone(),
        });
        // A recording has no answer for a lookup that was added to it later.
        let is_recorded = outline.loaded_from.recording.is_some()
            && outline.loaded_from.stand_ins.get(&outline.id(node)).is_some_and(|stand_in| stand_in.table.is_some());
        let asks_service = built.behaviour.as_ref().is_some_and(Behaviour::asks);
        let asks_database = built.declared.fetch.is_some() && !is_recorded;
        let params = declaration.expansion.iter().flat_map(|scope| outline.scopes[*scope].file.entries_of("params"));
        let defaults =
            params.map(|entry| (format!("params.{}", entry.key), entry.value.text().unwrap_or_default().to_owned()));
        NodeInfo {
            implied: built.declared.implied.iter().cloned().chain(defaults).collect(),
            id: outline.id(node),
            kind_name: declaration.kind_name.clone(),
            kind: declaration.kind,
            summary: built.summary.clone().unwrap_or_else(|| declaration.summary.clone()),
            is_bypassed: declaration.is_bypassed,
            is_live: outline.loaded_from.recording.is_none() && (built.is_live() || asks_service) || asks_database,
            is_slow: built.declared.is_too_slow_to_sample,
            rests_on_sample: built.declared.rests_on_sample,
            inputs: inputs.collect(),
            outputs: outputs.collect(),
            expansion: if let Some(Behaviour::Expansion(expansion)) = &built.behaviour {
                Some(expansion.clone())
            } else {
                None
            },
            files: NodeFiles {
                file: declaration.scope,
                name: declaration.name.clone(),
                paths: [&declaration.paths[..], &built.declared.paths].concat(),
                read: built.declared.files_read.clone(),
                written: built.declared.files_written.iter().map(|(_, path)| path.clone()).collect(),
                uses: built.declared.uses.clone(),
            },
        }
    }
}

fn in_plan(feed: &Feed, places: &[usize]) -> Vec<Wire> {
    feed.wires.iter().map(|wire| Wire { node: places[wire.node], ..*wire }).collect()
}

impl Built {
    fn is_live(&self) -> bool {
        matches!(&self.behaviour, Some(Behaviour::Source(source)) if source.edge().is_some())
    }
}

/// Checkpoints store this, so what goes into it, and how it is spelled, must stay as it is.
fn fingerprint(declaration: &Declaration, built: &Built, params: &Params) -> u64 {
    let settings = declaration.settings.as_ref().and_then(|settings| settings.as_object());
    let mut settings: Vec<String> =
        settings.into_iter().flatten().map(|(key, value)| format!("{key}={value}")).collect();
    settings.sort();
    let settings = settings.join("\n");
    let used: Vec<String> =
        placeholders(&settings).filter_map(|(_, name)| params.get(name)).map(weir_core::event::json::text_of).collect();
    let used = [used, params.functions.meanings_in(&settings)].concat();
    let inputs: Vec<&str> = built.inputs.iter().map(|input| input.name.as_str()).collect();
    let is_operator = matches!(built.behaviour, Some(Behaviour::Operator(_)));
    let made = built.declared.ports.iter().flatten().filter(|port| is_operator && port.makes_events());
    let fields: Vec<String> =
        made.flat_map(|port| &port.schema().fields).map(|field| format!("{} {}", field.name, field.ty)).collect();
    xxh3_64(serde_json::json!([declaration.kind_name, settings, used, inputs, fields]).to_string().as_bytes())
}

fn schema_of(feed: &Feed, built: &[Built]) -> Arc<Schema> {
    let of_wire = |wire: &Wire| Some(built[wire.node].declared.ports.get(wire.port)?.as_ref()?.schema());
    let known: Vec<&Arc<Schema>> = feed.wires.iter().filter_map(of_wire).collect();
    let is_doubtful = feed.wires.iter().any(|wire| built[wire.node].is_doubtful);
    let is_partial = feed.is_partial || is_doubtful || known.is_empty() || known.len() < feed.wires.len();
    match known[..] {
        [only] if !is_partial => only.clone(),
        _ => {
            let union = Schema::union(&known.iter().map(|schema| &***schema).collect::<Vec<_>>());
            Arc::new(Schema { open: union.open || is_partial, ..union })
        }
    }
}

fn build_node(
    outline: &Outline,
    node: usize,
    inputs: Vec<Input>,
    wired: &HashSet<Wire>,
    is_preceded: bool,
    sample: &dyn Fn() -> Option<weir_core::event::Batch>,
    problems: &mut Problems,
) -> Built {
    let declaration = &outline.nodes[node];
    let (Some(kind), Some(settings), Some(ports)) = (declaration.kind, &declaration.settings, &declaration.ports)
    else {
        return Built { inputs, ..Built::default() };
    };
    // A node that isn't wired as its kind needs is still built, for its summary and ports, but isn't blamed further.
    let is_wired = match (kind.takes, &inputs[..]) {
        (Takes::Nothing, _) => true,
        (_, []) => false,
        (Takes::Named, [first, ..]) => !first.name.is_empty(),
        (Takes::One, [first, ..]) => first.name.is_empty(),
        (Takes::OneOrNamed, _) => true,
    };
    let placeholder = [Input::new("", Arc::new(Schema::unknown()))];
    let given = match kind.takes {
        Takes::Nothing => &[][..],
        _ if is_wired => &inputs,
        _ => &placeholder,
    };
    let wired: Vec<bool> = (0..ports.len()).map(|port| wired.contains(&Wire { node, port })).collect();
    let mut stand_in = outline.loaded_from.stand_ins.get(&outline.id(node)).cloned().unwrap_or_default();
    stand_in.outputs = outline.loaded_from.outputs().filter(|_| kind.writes_files());
    stand_in.is_offline = outline.loaded_from.is_offline();
    let mut cx = Build::new(&outline.file_of(node).around, given, ports)
        .reading(stand_in)
        .placed(&outline.id(node), &wired)
        .with_resources(outline.loaded_from.options.resources.clone());
    let replaced =
        super::Replaced { id: outline.id(node), kind, settings, ports, around: &outline.file_of(node).around };
    let double = |cx: &mut Build<'_>| outline.loaded_from.doubles.as_ref()?.build(&replaced, cx);
    cx.double = Some(&double);
    cx.sample = Some(sample).filter(|_| is_wired);
    cx.is_preceded = is_preceded;
    let mut result = kind.build(settings.clone(), &mut cx);
    let mut declared = cx.into_declared();
    if let Some((_, behaviour)) = result.as_mut().ok().filter(|_| outline.loaded_from.is_offline()) {
        super::offline::do_without_connecting(kind, behaviour, &mut declared);
    }
    if let Err(error) = &result {
        declared.findings.push(finding(Severity::Error, At::NODE, error.to_string(), None));
    }
    // A wrong setting was left out, and its absence is not a second problem.
    let is_echo = |at: &At| {
        declaration
            .wrong
            .iter()
            .any(|wrong| at.0.first().is_none_or(|key| Some(key) == wrong.0.first() && wrong.0.starts_with(&at.0)))
    };
    for finding in declared.findings.drain(..).filter(|finding| is_wired && !is_echo(&finding.at)) {
        outline.report(node, finding, problems);
    }
    let (summary, behaviour) = result.map_or((None, None), |(summary, behaviour)| (Some(summary), behaviour));
    let is_doubtful = !declaration.wrong.is_empty() || behaviour.is_none();
    Built { declared, summary, behaviour, inputs, is_doubtful, ..Built::default() }
}
