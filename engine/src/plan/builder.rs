//! Builds each node against the schemas of its inputs, carrying on past errors so that all are found at once.

use std::{collections::HashSet, sync::Arc};

use weir_core::{
    event::Schema,
    expr::{Params, placeholders},
    fault::Severity,
};
use weir_node::{At, Behaviour, Build, Declared, Input, Takes, meaning_of};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    InputInfo, NodeInfo, Plan, PlanNode, PortInfo, Wire,
    file::Problems,
    graph::PlanInput,
    inventory::NodeFiles,
    outline::{Declaration, Outline, finding},
    safety,
    selection::share_indexes,
    wiring::{Feed, Wiring, in_feeding_order},
};

/// What building one declared node gave.
#[derive(Default)]
pub struct Built {
    pub declared: Declared,
    summary: Option<String>,
    behaviour: Option<Behaviour>,
    inputs: Vec<Input>,
    /// Whether its ports may have fields beyond those declared, because it was built from wrong settings.
    is_doubtful: bool,
    /// A source upstream that has no event time.
    pub untimed_source: Option<usize>,
}

/// Every node's description, and the plan if nothing is wrong.
pub fn build(outline: &Outline, problems: &mut Problems) -> (Vec<NodeInfo>, Option<Plan>) {
    let mut wiring = Wiring::new(outline, problems);
    let mut feeds: Vec<Vec<Feed>> = (0..outline.nodes.len())
        .map(|node| (0..wiring.inputs[node].len()).map(|input| wiring.feed_of_input(node, input, problems)).collect())
        .collect();
    let order = in_feeding_order(outline, &mut feeds, problems);
    let mut built: Vec<Built> = outline.nodes.iter().map(|_| Built::default()).collect();
    let wired: HashSet<Wire> = feeds.iter().flatten().flat_map(|feed| feed.wires.iter().copied()).collect();
    for node in order.iter().copied() {
        let named = wiring.inputs[node].iter().zip(&feeds[node]);
        let inputs = named.map(|(input, feed)| Input { name: input.name.clone(), schema: schema_of(feed, &built) });
        let inputs = inputs.collect();
        built[node] = match wiring.is_stand_in(node) {
            true => Built { inputs, ..Built::default() },
            false => build_node(outline, node, inputs, &wired, problems),
        };
        let upstream = feeds[node].iter().flat_map(|feed| &feed.wires).find_map(|wire| built[wire.node].untimed_source);
        built[node].untimed_source = built[node].declared.lacks_event_time.then_some(node).or(upstream);
    }
    safety::check(outline, &built, problems);

    let running: Vec<usize> = order.into_iter().filter(|node| !wiring.is_stand_in(*node)).collect();
    let mut places = vec![0; outline.nodes.len()];
    running.iter().enumerate().for_each(|(place, node)| places[*node] = place);
    let in_plan = |feed: &Feed| feed.wires.iter().map(|wire| Wire { node: places[wire.node], ..*wire }).collect();
    let describe = |node| describe(outline, &mut wiring, &built, node, &in_plan, problems);
    let descriptions = (0..outline.nodes.len()).map(describe).collect();

    let plan_node = |node: &usize| {
        let declaration = &outline.nodes[*node];
        let built = &built[*node];
        let inputs = built.inputs.iter().zip(&feeds[*node]);
        let kind = declaration.kind?;
        let settings = declaration.settings.as_ref()?;
        let params = &outline.file_of(*node).around.params;
        let signature = || built.declared.state.signature(settings, &kind.settings, params, &built.inputs);
        Some(PlanNode {
            id: outline.id(*node),
            kind,
            settings: settings.clone(),
            behaviour: built.behaviour.clone()?,
            inputs: inputs
                .map(|(input, feed)| PlanInput {
                    name: input.name.clone(),
                    schema: input.schema.clone(),
                    wires: in_plan(feed),
                })
                .collect(),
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
        })
    };
    if problems.0.iter().any(|problem| problem.severity == Severity::Error) {
        return (descriptions, None);
    }
    let mut nodes: Vec<PlanNode> = Vec::new();
    for node in &running {
        let Some(planned) = plan_node(node) else {
            let message = "this node could not be set up, which is a fault in Weir".to_owned();
            outline.report(*node, finding(Severity::Error, At::NODE, message, None), problems);
            return (descriptions, None);
        };
        planned.wires().for_each(|wire| nodes[wire.node].is_wired[wire.port] = true);
        nodes.push(planned);
    }
    (descriptions, Some(Plan { indexes: share_indexes(&mut nodes), nodes, replay: outline.loaded_from.replay() }))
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
    let placeholder = [Input { name: String::new(), schema: Arc::new(Schema::unknown()) }];
    let given = match kind.takes {
        Takes::Nothing => &[][..],
        _ if is_wired => &inputs,
        _ => &placeholder,
    };
    let wired: Vec<bool> = (0..ports.len()).map(|port| wired.contains(&Wire { node, port })).collect();
    let mut stand_in = outline.loaded_from.stand_ins.get(&outline.id(node)).cloned().unwrap_or_default();
    stand_in.outputs = outline.loaded_from.outputs().filter(|_| kind.writes_files());
    let mut cx = Build::new(&outline.file_of(node).around, given, ports)
        .reading(stand_in)
        .placed(&outline.id(node), &wired)
        .with_resources(outline.loaded_from.options.resources.clone());
    let replaced =
        super::Replaced { id: outline.id(node), kind, settings, ports, around: &outline.file_of(node).around };
    let double = |cx: &mut Build<'_>| outline.loaded_from.doubles.as_ref()?.build(&replaced, cx);
    cx.double = Some(&double);
    let result = kind.build(settings.clone(), &mut cx);
    let mut declared = cx.into_declared();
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
    Built { declared, summary, behaviour, inputs, is_doubtful, untimed_source: None }
}

fn describe(
    outline: &Outline,
    wiring: &mut Wiring<'_>,
    built: &[Built],
    node: usize,
    in_plan: &dyn Fn(&Feed) -> Vec<Wire>,
    problems: &mut Problems,
) -> NodeInfo {
    let declaration = &outline.nodes[node];
    let prefix = &outline.file_of(node).prefix;
    let outputs = declaration.ports.iter().flatten().enumerate().map(|(port, name)| {
        let feed = wiring.feed_of_port(Wire { node, port }, problems);
        PortInfo { name: name.clone(), schema: schema_of(&feed, built), wires: in_plan(&feed) }
    });
    let outputs = outputs.collect();
    let inputs = wiring.inputs[node].iter().zip(&built[node].inputs).map(|(written, input)| InputInfo {
        name: input.name.clone(),
        from: written.links.iter().map(|(text, _)| format!("{prefix}{text}").as_str().into()).collect(),
        schema: input.schema.clone(),
    });
    // A recording has no answer for a lookup that was added to it later.
    let is_recorded = outline.loaded_from.recording.is_some()
        && outline.loaded_from.stand_ins.get(&outline.id(node)).is_some_and(|stand_in| stand_in.table.is_some());
    let asks_database = built[node].declared.fetch.is_some() && !is_recorded;
    let params = declaration.expansion.iter().flat_map(|scope| outline.scopes[*scope].file.entries_of("params"));
    let defaults =
        params.map(|entry| (format!("params.{}", entry.key), entry.value.text().unwrap_or_default().to_owned()));
    NodeInfo {
        implied: built[node].declared.implied.iter().cloned().chain(defaults).collect(),
        id: outline.id(node),
        kind_name: declaration.kind_name.clone(),
        kind: declaration.kind,
        summary: built[node].summary.clone().unwrap_or_else(|| declaration.summary.clone()),
        is_bypassed: declaration.is_bypassed,
        is_live: outline.loaded_from.recording.is_none() && built[node].is_live() || asks_database,
        rests_on_sample: built[node].declared.rests_on_sample,
        inputs: inputs.collect(),
        outputs,
        files: NodeFiles {
            file: declaration.scope,
            name: declaration.name.clone(),
            paths: [&declaration.paths[..], &built[node].declared.paths].concat(),
            read: built[node].declared.files_read.clone(),
            written: built[node].declared.files_written.iter().map(|(_, path)| path.clone()).collect(),
            uses: built[node].declared.uses.clone(),
        },
    }
}
