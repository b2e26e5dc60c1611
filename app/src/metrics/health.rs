//! What `/health` finds wrong with a run.

use std::time::Duration;

use weir_engine::{NodeReport, Report, studio::ProbeReport};

use crate::console::printable;

/// A run that is only waiting for input still reports, so this much silence means that a node is stuck.
pub const STUCK_AFTER: Duration = Duration::from_secs(30);
/// How long a source may take to connect when the run starts, and a sink to get an answer.
const PATIENCE: Duration = Duration::from_secs(15);

/// A line for each fault. `silence` is the time since the report was taken.
pub fn faults(report: &Report, silence: Duration) -> Vec<String> {
    let stuck = (silence >= STUCK_AFTER).then(|| format!("stuck for {} s", silence.as_secs()));
    let of_node = |node: &NodeReport| Some(printable(&format!("node `{}`: {}", node.id, fault(node, report)?)));
    stuck.into_iter().chain(report.nodes.iter().filter_map(of_node)).collect()
}

/// A run that is held up cannot say that its probe is, so its silence counts too.
pub fn of_probe(probe: &ProbeReport, silence: Duration) -> Option<String> {
    let is_held_up = silence > probe.patience.max(Duration::from_secs(1));
    let held_up = || format!("no probe has arrived for {} s: the run is held up", (probe.age + silence).as_secs());
    probe.fault.as_deref().map(printable).or_else(|| is_held_up.then(held_up))
}

fn fault(node: &NodeReport, report: &Report) -> Option<String> {
    let down = node.link.as_ref().filter(|link| !link.is_up && (!link.is_routine() || report.elapsed >= PATIENCE));
    let why = down.map(|link| link.detail.clone());
    let Some(sending) = node.sending.as_ref().filter(|sending| sending.backlog > 0) else { return why };
    let stalled = || format!("nothing was delivered for {} s", sending.stalled_for.as_secs());
    let why = why.or_else(|| (sending.stalled_for >= PATIENCE).then(stalled))?;
    Some(format!("{why}; {} of its events wait", sending.backlog))
}
