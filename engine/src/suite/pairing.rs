//! Which results of one pipeline are compared with which of another.

use indexmap::IndexSet;

use super::ends::End;
use crate::plan::Pipeline;

/// One end in the old pipeline and in the new.
pub struct Pair {
    pub name: String,
    /// The end in each pipeline, or `None` where a pipeline lacks it.
    pub ends: [Option<End>; 2],
    /// The name of what stands for it in the pipeline that lacks it.
    pub counterpart: Option<String>,
}

/// The ends of either pipeline, the new one's first, each with whatever has its name in the other.
pub fn by_name(pipelines: [&Pipeline; 2]) -> Vec<Pair> {
    let own = pipelines.map(End::all);
    let names: IndexSet<&str> = own.iter().rev().flatten().map(|end| &*end.name).collect();
    let pair = |name: &str| Pair {
        name: name.to_owned(),
        ends: pipelines.map(|pipeline| End::named(pipeline, name)),
        counterpart: None,
    };
    names.into_iter().map(pair).collect()
}

/// The same, but every end is compared with something, so that no change goes unseen for want of a name.
///
/// A new end is compared with a removed one that branched off at the same port, as after a rename, or else with that
/// port itself. A removed end is compared with its port if results now end there. Any other has nothing in its place.
pub fn by_place(pipelines: [&Pipeline; 2]) -> Vec<Pair> {
    let [old, new] = pipelines;
    let (mut removed, mut pairs): (Vec<Pair>, Vec<Pair>) =
        by_name(pipelines).into_iter().partition(|pair| pair.ends[1].is_none());
    for pair in pairs.iter_mut().filter(|pair| pair.ends[0].is_none()) {
        let port = shared_port(&pair.name, new, old);
        let twin = removed.iter().position(|gone| port.is_some() && shared_port(&gone.name, old, new) == port);
        let name = twin.map(|at| removed.remove(at).name).or(port);
        pair.stand_in(0, name, old);
    }
    let last_ports: Vec<String> = End::all(new).into_iter().map(|end| end.name).collect();
    for pair in &mut removed {
        pair.stand_in(1, shared_port(&pair.name, old, new).filter(|port| last_ports.contains(port)), new);
    }
    pairs.extend(removed);
    pairs
}

impl Pair {
    fn stand_in(&mut self, side: usize, name: Option<String>, pipeline: &Pipeline) {
        self.ends[side] = Some(name.as_deref().and_then(|name| End::named(pipeline, name)).unwrap_or_default());
        self.counterpart = name;
    }
}

/// The nearest port upstream of an end of `own` that `other` has too.
fn shared_port(end: &str, own: &Pipeline, other: &Pipeline) -> Option<String> {
    let mut nodes = IndexSet::from([end.split('.').next().unwrap_or(end)]);
    let mut next = 0;
    while let Some(id) = nodes.get_index(next).copied() {
        let inputs = own.nodes().iter().filter(|node| node.id == id).flat_map(|node| &node.inputs);
        for port in inputs.flat_map(|input| &input.from) {
            if other.port(&port.node, &port.port).is_some() {
                return Some(port.to_string());
            }
            nodes.insert(&port.node);
        }
        next += 1;
    }
    None
}
