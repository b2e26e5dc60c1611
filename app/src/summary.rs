//! What a run says when it ends.

use indicatif::HumanCount;
use weir_engine::{Category, NodeReport, PortName, Report};

use crate::{
    console,
    figures::{counted, rate, time},
};

const HEADINGS: [&str; 8] = ["node", "kind", "in", "out", "events/s", "busy", "p99", "other ports"];
const NUMBER_COLUMNS: std::ops::Range<usize> = 2..7;

/// A row per node, and a line of totals.
pub fn table(report: &Report) -> String {
    let rows = report.nodes.iter().map(|node| row(node, report));
    let mut rows: Vec<Vec<String>> = [HEADINGS.map(str::to_owned)].into_iter().chain(rows).map(Vec::from).collect();
    if rows[1..].iter().all(|row| row[7].is_empty()) {
        rows[0][7].clear();
    }
    let text = console::columns(&rows, NUMBER_COLUMNS);
    let events = counted(report.events_read, "event");
    let speed = rate(report.events_read, report.elapsed);
    text + &format!("{events} in {} ({speed}/s)", time(report.elapsed))
}

fn row(node: &NodeReport, report: &Report) -> [String; 8] {
    let is_source = node.kind.category == Category::Source;
    let count = |events: u64, applies: bool| if applies { HumanCount(events).to_string() } else { "-".to_owned() };
    let ports = node.ports.iter().filter(|port| !port.name.is_empty()).map(|port| (port.name.as_str(), port.events));
    let others = ports.chain([("(out of order)", node.displaced)]).filter(|(_, events)| *events > 0);
    [
        console::printable(&node.id),
        node.kind.name.to_owned(),
        count(node.events_in, !is_source),
        count(node.events_out(), !node.ports.is_empty()),
        rate(if is_source { node.events_out() } else { node.events_in }, report.elapsed),
        time(node.busy),
        node.latency.map_or("-".to_owned(), |latency| time(latency.p99)),
        others.map(|(name, events)| format!("{name} {}", HumanCount(events))).collect::<Vec<_>>().join(", "),
    ]
}

/// Names each `late` and `errors` port whose events went nowhere. True if there was one.
pub fn warn_of_unhandled(report: &Report) -> bool {
    for (node, port) in report.unhandled() {
        let name = PortName::new(&node.id, &port.name);
        console::warn(format_args!("{} reached `{name}`, which nothing is wired to", counted(port.events, "event")));
        port.examples.iter().for_each(|example| console::say(format_args!("  {}", console::printable(example))));
        if port.events > port.examples.len() as u64 {
            let name = name.as_wired();
            console::say(format_args!("  …; a sink with `from: {name}` keeps them all"));
        }
    }
    report.unhandled().next().is_some()
}

pub fn warn_of_shed(report: &Report) {
    for node in report.nodes.iter().filter(|node| node.shed > 0) {
        console::warn(format_args!("`{}` shed {} under overload", node.id, counted(node.shed, "record")));
    }
}

/// Names each sink whose destination refused events that no setting has a file for. True if there was one.
pub fn warn_of_rejects(report: &Report) -> bool {
    let mut has_warned = false;
    for (node, sending) in report.nodes.iter().filter_map(|node| Some((node, node.sending.as_ref()?))) {
        let Some(file) = &sending.default_rejects else { continue };
        let events = counted(sending.rejected, "event");
        console::warn(format_args!("the destination of `{}` refused {events}; see {}", node.id, file.display()));
        has_warned = true;
    }
    has_warned
}
