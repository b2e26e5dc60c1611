//! Reads each node's `from`, and follows it through sub-pipelines and bypassed nodes to the ports that really feed it.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
};

use weir_core::fault::{Severity, did_you_mean};
use weir_node::{At, MAIN, Takes};

use super::{
    Wire,
    builder::FedInput,
    file::Problems,
    outline::{Outline, finding},
};
use crate::document::Yaml;

const MAX_WIRES_PER_INPUT: usize = 10_000;
const MAX_HOPS: usize = 200;

/// What one name in `from` or `outputs` refers to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Link {
    /// A port of a declared node, which may stand for others.
    Port(Wire),
    /// An input of the file with this scope.
    Input(usize, String),
    /// Something wrong, which has been reported.
    Broken,
}

pub struct WrittenInput {
    pub name: String,
    /// Each link with its text.
    pub links: Vec<(String, Link)>,
}

/// Where events really come from. Wires hold indices of declarations.
#[derive(Clone, Default)]
pub struct Feed {
    pub wires: Vec<Wire>,
    /// Whether more than these wires may be meant, so that the events' fields aren't known.
    pub is_partial: bool,
}

pub struct Wiring<'a> {
    outline: &'a Outline,
    /// By node.
    pub inputs: Vec<Vec<WrittenInput>>,
    /// By scope and output.
    outputs: Vec<Vec<Vec<Link>>>,
    /// `None` while a link is being followed.
    followed: HashMap<Link, Option<Feed>>,
}

impl<'a> Wiring<'a> {
    pub fn new(outline: &'a Outline, problems: &mut Problems) -> Self {
        let inputs = (0..outline.nodes.len()).map(|node| read_from(outline, node, problems)).collect();
        let outputs = (0..outline.scopes.len()).map(|scope| read_outputs(outline, scope, problems)).collect();
        Wiring { outline, inputs, outputs, followed: HashMap::new() }
    }

    /// Whether the node only stands for other nodes' ports.
    pub fn is_stand_in(&self, node: usize) -> bool {
        let declaration = &self.outline.nodes[node];
        let parent = self.outline.scopes[declaration.scope].parent;
        declaration.is_bypassed || declaration.is_sub_pipeline() || parent.is_some_and(|parent| self.is_muted(parent))
    }

    fn is_muted(&self, node: usize) -> bool {
        let declaration = &self.outline.nodes[node];
        declaration.is_bypassed || self.outline.scopes[declaration.scope].parent.is_some_and(|up| self.is_muted(up))
    }

    pub fn fed_inputs(&mut self, node: usize, problems: &mut Problems) -> Vec<FedInput> {
        let count = self.inputs[node].len();
        let fed = |input: usize| {
            let feed = self.follow_all(self.links(node, input), 0, problems);
            let WrittenInput { name, links } = &self.inputs[node][input];
            FedInput { name: name.clone(), from: links.iter().map(|(text, _)| text.clone()).collect(), feed }
        };
        (0..count).map(fed).collect()
    }

    /// What each of a node's ports stands for.
    pub fn feeds_of_ports(&mut self, node: usize, problems: &mut Problems) -> Vec<Feed> {
        let ports = self.outline.nodes[node].ports.as_ref().map_or(0, Vec::len);
        (0..ports).map(|port| self.follow(Link::Port(Wire { node, port }), 0, problems)).collect()
    }

    fn links(&self, node: usize, input: usize) -> Vec<Link> {
        self.inputs[node].get(input).into_iter().flat_map(|input| &input.links).map(|(_, link)| link.clone()).collect()
    }

    fn follow_all(&mut self, links: Vec<Link>, hops: usize, problems: &mut Problems) -> Feed {
        let mut all = Feed::default();
        for link in links {
            let feed = self.follow(link, hops, problems);
            all.is_partial |= feed.is_partial;
            all.wires.extend(feed.wires);
            if let Some(excess) = all.wires.get(MAX_WIRES_PER_INPUT) {
                let message = format!("more than the limit of {MAX_WIRES_PER_INPUT} wires from here meet in one input");
                self.outline.report(excess.node, finding(Severity::Error, At::NODE, message, None), problems);
                return Feed { wires: Vec::new(), is_partial: true };
            }
        }
        all
    }

    fn follow(&mut self, link: Link, hops: usize, problems: &mut Problems) -> Feed {
        let unknown = Feed { wires: Vec::new(), is_partial: true };
        let (node, next) = match &link {
            Link::Broken => return unknown,
            Link::Port(wire) if !self.is_stand_in(wire.node) => return Feed { wires: vec![*wire], is_partial: false },
            Link::Port(wire) => match &self.outline.nodes[wire.node] {
                // A bypassed node's first port carries its first input, and its other ports carry nothing.
                node if node.is_bypassed && wire.port == 0 => (wire.node, self.links(wire.node, 0)),
                node if let Some(scope) = node.expansion.filter(|_| !self.is_muted(wire.node)) => {
                    (wire.node, self.outputs[scope][wire.port].clone())
                }
                _ => return unknown,
            },
            Link::Input(scope, name) => {
                let Some(parent) = self.outline.scopes[*scope].parent else { return unknown };
                let input = self.inputs[parent].iter().position(|input| input.name == *name || input.name.is_empty());
                let Some(input) = input else { return unknown };
                (parent, self.links(parent, input))
            }
        };
        match self.followed.get(&link) {
            Some(Some(feed)) => return feed.clone(),
            None if hops < MAX_HOPS => {}
            seen => {
                let message = match seen {
                    Some(_) => format!("`{}` is fed by its own output", self.outline.id(node)),
                    None => format!("a wire may pass at most {MAX_HOPS} bypassed nodes and sub-pipelines in a row"),
                };
                self.outline.report(node, finding(Severity::Error, "from", message, None), problems);
                return unknown;
            }
        }
        self.followed.insert(link.clone(), None);
        let feed = self.follow_all(next, hops + 1, problems);
        self.followed.insert(link, Some(feed.clone()));
        feed
    }
}

/// The nodes in an order that puts each after those that feed it, and otherwise as written. A loop is reported and cut.
pub fn in_feeding_order(outline: &Outline, feeds: &mut [Vec<Feed>], problems: &mut Problems) -> Vec<usize> {
    let upstream = |feeds: &[Vec<Feed>], node: usize| -> Vec<usize> {
        feeds[node].iter().flat_map(|feed| &feed.wires).map(|wire| wire.node).collect()
    };
    let mut consumers = vec![Vec::new(); feeds.len()];
    let mut unmet: Vec<usize> = (0..feeds.len()).map(|node| upstream(feeds, node).len()).collect();
    (0..feeds.len()).for_each(|node| upstream(feeds, node).into_iter().for_each(|from| consumers[from].push(node)));
    let mut ready: BinaryHeap<_> = (0..feeds.len()).filter(|node| unmet[*node] == 0).map(Reverse).collect();
    let mut order = Vec::new();
    loop {
        while let Some(Reverse(node)) = ready.pop() {
            order.push(node);
            for consumer in &consumers[node] {
                if unmet[*consumer] == 1 {
                    ready.push(Reverse(*consumer));
                }
                unmet[*consumer] = unmet[*consumer].saturating_sub(1);
            }
        }
        let Some(mut node) = unmet.iter().position(|count| *count > 0) else { return order };
        let mut path = Vec::new();
        while !path.contains(&node) {
            path.push(node);
            node = upstream(feeds, node).into_iter().find(|from| unmet[*from] > 0).unwrap_or(node);
        }
        let round = path.iter().rev().take_while(|step| **step != node).copied();
        let names: Vec<String> = [node].into_iter().chain(round).chain([node]).map(|step| outline.id(step)).collect();
        let message = format!("events would go round in a loop: {}", names.join(" → "));
        let help = "a loop must go through a `delay` node".to_owned();
        outline.report(node, finding(Severity::Error, "from", message, Some(help)), problems);
        feeds[node].iter_mut().for_each(|feed| *feed = Feed { wires: Vec::new(), is_partial: true });
        unmet[node] = 0;
        ready.push(Reverse(node));
    }
}

fn read_from(outline: &Outline, node: usize, problems: &mut Problems) -> Vec<WrittenInput> {
    let declaration = &outline.nodes[node];
    let mut error = |at: At, message, help| outline.report(node, finding(Severity::Error, at, message, help), problems);
    let mut read = |name: &str, wires: &Yaml, at: At| {
        let links = wires.items().iter().enumerate().map(|(index, wire)| {
            let text = wire.text().unwrap_or_default();
            let link = find(outline, declaration.scope, text).unwrap_or_else(|(message, help)| {
                error(if wires.text().is_some() { at.clone() } else { at.clone().and(index) }, message, help);
                Link::Broken
            });
            (text.to_owned(), link)
        });
        WrittenInput { name: name.to_owned(), links: links.collect() }
    };
    let inputs: Vec<WrittenInput> = match &declaration.from {
        Some(from) if from.is_map() => {
            from.entries().iter().map(|entry| read(&entry.key, &entry.value, ("from", &entry.key).into())).collect()
        }
        Some(from) if !from.items().is_empty() => vec![read("", from, "from".into())],
        _ => Vec::new(),
    };
    if !declaration.is_bypassed {
        misfits(outline, node, &inputs).into_iter().for_each(|(at, message, help)| error(at, message, help));
    }
    inputs
}

/// How the inputs differ from what the node takes.
fn misfits(outline: &Outline, node: usize, inputs: &[WrittenInput]) -> Vec<(At, String, Option<String>)> {
    let declaration = &outline.nodes[node];
    let name = &declaration.name;
    let kind = &declaration.kind_name;
    let is_named = declaration.from.as_ref().is_some_and(Yaml::is_map);
    let wanted: Option<Vec<&str>> =
        declaration.expansion.map(|scope| outline.scopes[scope].file.input_names().collect());
    let takes = match wanted.as_deref() {
        Some([]) => Takes::Nothing,
        Some([_]) => Takes::OneOrNamed,
        Some(_) => Takes::Named,
        None if let Some(kind) = declaration.kind.filter(|_| !declaration.is_sub_pipeline()) => kind.takes,
        None => return Vec::new(),
    };
    let whole = |message, help: &str| vec![(At::from("from"), message, Some(help.to_owned()))];
    match takes {
        Takes::Nothing if inputs.is_empty() => return Vec::new(),
        Takes::Nothing => return whole(format!("`{name}` takes no input"), "remove `from`"),
        _ if inputs.is_empty() => return whole(format!("`{name}` has no input"), "wire a node to it with `from`"),
        Takes::One if is_named => {
            return whole(format!("a `{kind}` has no named inputs"), "write `from: [a, b]` to merge");
        }
        Takes::Named if !is_named => {
            return whole(format!("`{name}` needs named inputs"), "write `from: {a: x, b: y}`");
        }
        _ => {}
    }
    let mut misfits = Vec::new();
    for input in inputs.iter().filter(|_| is_named) {
        let at = At::from(("from", &input.name));
        if let Some(wanted) = wanted.as_ref().filter(|wanted| !wanted.contains(&input.name.as_str())) {
            let help =
                did_you_mean(&input.name, wanted.iter().copied()).or(Some(format!("it has: {}", wanted.join(", "))));
            misfits.push((at, format!("the sub-pipeline has no input `{}`", input.name), help));
        } else if input.links.is_empty() {
            misfits.push((at, format!("nothing is wired to the input `{}`", input.name), None));
        }
    }
    let missing =
        wanted.iter().flatten().filter(|wanted| is_named && inputs.iter().all(|input| input.name != **wanted));
    misfits.extend(missing.map(|name| (At::from("from"), format!("nothing is wired to the input `{name}`"), None)));
    misfits
}

fn read_outputs(outline: &Outline, scope: usize, problems: &mut Problems) -> Vec<Vec<Link>> {
    let file = &outline.scopes[scope].file;
    let mut link = |wire: &Yaml| {
        find(outline, scope, wire.text().unwrap_or_default()).unwrap_or_else(|(message, help)| {
            problems.error(file, wire.span.clone(), message).help = help;
            Link::Broken
        })
    };
    file.entries_of("outputs").iter().map(|output| output.value.items().iter().map(&mut link).collect()).collect()
}

/// What `node` or `node.port` refers to, or a message and help.
fn find(outline: &Outline, scope: usize, text: &str) -> Result<Link, (String, Option<String>)> {
    let file = &outline.scopes[scope].file;
    if file.input_names().any(|input| input == text) {
        return Ok(Link::Input(scope, text.to_owned()));
    }
    if text.is_empty() {
        return Err(("expected a node's id here, or `id.port`".to_owned(), None));
    }
    let (name, port) = text.split_once('.').unwrap_or((text, MAIN));
    let Some(node) = outline.scopes[scope].nodes_by_name.get(name).copied() else {
        let names = file.entries_of("nodes").iter().map(|entry| entry.key.as_str()).chain(file.input_names());
        return Err((format!("there is no node `{name}`"), did_you_mean(name, names)));
    };
    let Some(ports) = &outline.nodes[node].ports else { return Ok(Link::Broken) };
    if let Some(port) = ports.iter().position(|known| known == port) {
        return Ok(Link::Port(Wire { node, port }));
    }
    let spelt: Vec<String> = ports.iter().map(|port| super::PortName::new(name, port).to_string()).collect();
    let near = did_you_mean(port, ports.iter().map(String::as_str));
    let help = near.or(Some(format!("use one of: {}", spelt.join(", "))));
    Err(match port {
        _ if ports.is_empty() => (format!("`{name}` has no output"), None),
        MAIN => (format!("`{name}` has no main port"), help),
        _ => (format!("`{name}` has no port `{port}`"), help),
    })
}
