//! A report in Prometheus's text format.

use std::time::Duration;

use weir_engine::{
    Latency, NodeReport, Report, SendingReport,
    studio::{Exhibit, ProbeReport},
};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// One line of a metric: what follows its name, a label beside those of the node, and the value.
struct Sample(&'static str, Option<(&'static str, String)>, f64);

struct Page<'a> {
    report: &'a Report,
    text: String,
}

pub fn text(report: &Report) -> String {
    let mut page = Page { report, text: String::new() };
    page.of_run("events_read_total", "Events read by all sources.", Some(report.events_read as f64));
    page.of_run("elapsed_seconds", "Time since the run began.", Some(report.elapsed.as_secs_f64()));
    page.of_run("event_time_seconds", "The event clock, since 1970.", report.event_time.map(|time| time as f64 / 1e6));
    page.of_run("progress_ratio", "The share of the input that has been read.", report.progress);

    page.of_nodes("node_events_in_total", "Events that reached a node.", |node| Some(node.events_in as f64));
    page.of_nodes("node_events_out_total", "A node's results.", |node| Some(node.events_out() as f64));
    page.of_nodes("node_busy_seconds_total", "Time that threads spent on a node.", |node| {
        Some(node.busy.as_secs_f64())
    });
    page.of_nodes("node_bottleneck", "1 for the node that has taken the most time.", |node| {
        Some(report.bottleneck().is_some_and(|slowest| slowest.id == node.id).into())
    });
    page.of_nodes("node_state_entries", "Keys, windows, events or partial matches that a node holds.", |node| {
        node.state_entries.map(|entries| entries as f64)
    });
    page.of_nodes("node_lag_seconds", "How far a node's latest event is behind the event clock.", |node| {
        report.lag(node).map(|lag| lag.as_secs_f64())
    });
    page.of_nodes("node_connected", "1 while a node's connection is up.", |node| {
        node.link.as_ref().map(|link| link.is_up.into())
    });
    page.of_nodes("node_out_of_order_total", "Events that a live source passed on out of time order.", |node| {
        (node.link.is_some() && !node.ports.is_empty()).then_some(node.displaced as f64)
    });
    page.of_nodes("node_held_events", "Events that a live source holds back to put them in order.", |node| {
        node.held_back.map(|held| held.events as f64)
    });
    page.of_nodes("node_wait_seconds", "How long a live source waits for late events.", |node| {
        node.held_back.map(|held| held.wait as f64 / 1e6)
    });
    page.of_nodes("node_shed_total", "Records that a live source dropped under overload.", |node| {
        (node.link.is_some() && !node.ports.is_empty()).then_some(node.shed as f64)
    });
    page.of_nodes("node_holds_time_back", "1 for a live source that others are waiting for.", |node| {
        (node.link.is_some() && !node.ports.is_empty()).then(|| node.holds_time_back.into())
    });
    page.of_nodes("node_unhandled_total", "Events that reached a late or errors port with no wire.", |node| {
        let unwired = node.ports.iter().filter(|port| port.is_for_trouble() && !port.is_wired);
        unwired.map(|port| port.events as f64).reduce(|a, b| a + b)
    });
    page.family("port_events_total", "counter", "Events that left by a port. The main port has no name.", |node| {
        node.ports.iter().map(|port| Sample("", Some(("port", port.name.clone())), port.events as f64)).collect()
    });
    page.family("node_figure", "gauge", "A count that a node keeps of its own.", |node| {
        node.figures.iter().map(|(name, count)| Sample("", Some(("figure", name.clone())), *count as f64)).collect()
    });
    page.family("node_latency_seconds", "summary", "Time from reaching a node to leaving it.", |node| {
        quantiles(node.latency)
    });
    page.family("node_event_latency_seconds", "histogram", "The same time, in buckets.", |node| {
        buckets(&node.latency_histogram, node.latency)
    });
    page.family(
        "sink_end_to_end_seconds",
        "summary",
        "Time from leaving a source to being written or delivered.",
        |node| quantiles(node.end_to_end),
    );

    page.of_senders("sink_delivered_total", "Events that a sink's destination has taken.", |of| of.delivered as f64);
    page.of_senders("sink_rejected_total", "Events that it has refused for good.", |of| of.rejected as f64);
    page.of_senders("sink_backlog_events", "Events that wait to be sent.", |of| of.backlog as f64);
    page.of_senders("sink_backlog_bytes", "The room that they take on disk.", |of| of.backlog_bytes as f64);
    page.of_senders("sink_backlog_age_seconds", "Time since the first of them left its source.", |of| {
        of.backlog_age.as_secs_f64()
    });
    page.family("sink_delivery_seconds", "histogram", "Time from leaving a source to being delivered.", |node| {
        node.sending.iter().flat_map(|sending| buckets(&sending.latency_histogram, sending.latency)).collect()
    });
    page.text
}

/// The probe's figures, and the columns of tables that have been chosen as gauges.
pub fn values(
    report: &Report,
    probe: Option<&ProbeReport>,
    chosen: &[(String, String)],
    exhibits: &[Exhibit],
) -> String {
    let mut page = Page { report, text: String::new() };
    let latency = probe.and_then(|probe| probe.latency).map(|latency| latency.as_secs_f64());
    page.of_run("probe_latency_seconds", "How long the last probe took along the whole path.", latency);
    page.of_run("probe_age_seconds", "Time since a probe last arrived.", probe.map(|probe| probe.age.as_secs_f64()));
    let mut lines = String::new();
    for (table, field) in chosen.iter().collect::<std::collections::BTreeSet<_>>() {
        for gauge in exhibits.iter().filter(|exhibit| exhibit.node == *table).flat_map(|exhibit| exhibit.gauges(field))
        {
            let own = gauge.labels.iter().map(|(name, value)| label(&label_name(name), value));
            let labels: Vec<String> = [label("table", table), label("field", field)].into_iter().chain(own).collect();
            lines += &format!("weir_value{{{}}} {}\n", labels.join(","), gauge.value);
        }
    }
    page.add("value", "gauge", "A value in a table of the dashboard.", &lines);
    page.text
}

/// A field's name as a label's, which has only letters, digits and `_`, and must differ from the usual ones.
fn label_name(field: &str) -> String {
    let name = field.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let is_free = name.starts_with(|c: char| c.is_ascii_alphabetic()) && !["table", "field"].contains(&name.as_str());
    if is_free { name } else { format!("by_{name}") }
}

impl Page<'_> {
    fn of_run(&mut self, name: &str, help: &str, value: Option<f64>) {
        let line = value.map(|value| format!("weir_{name} {value}\n"));
        self.add(name, plain_type(name), help, &line.unwrap_or_default());
    }

    fn of_nodes(&mut self, name: &str, help: &str, value: impl Fn(&NodeReport) -> Option<f64>) {
        self.family(name, plain_type(name), help, |node| {
            Vec::from_iter(value(node).map(|value| Sample("", None, value)))
        });
    }

    fn of_senders(&mut self, name: &str, help: &str, value: impl Fn(&SendingReport) -> f64) {
        self.of_nodes(name, help, |node| node.sending.as_ref().map(&value));
    }

    fn family(&mut self, name: &str, ty: &str, help: &str, samples: impl Fn(&NodeReport) -> Vec<Sample>) {
        let mut lines = String::new();
        for node in &self.report.nodes {
            for Sample(suffix, extra, value) in samples(node) {
                let labels = [("node", node.id.clone()), ("kind", node.kind.name.to_owned())].into_iter().chain(extra);
                let labels: Vec<String> = labels.map(|(name, value)| label(name, &value)).collect();
                lines += &format!("weir_{name}{suffix}{{{}}} {value}\n", labels.join(","));
            }
        }
        self.add(name, ty, help, &lines);
    }

    fn add(&mut self, name: &str, ty: &str, help: &str, lines: &str) {
        if !lines.is_empty() {
            self.text += &format!("# HELP weir_{name} {help}\n# TYPE weir_{name} {ty}\n{lines}");
        }
    }
}

fn plain_type(name: &str) -> &'static str {
    if name.ends_with("_total") { "counter" } else { "gauge" }
}

fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

fn quantiles(latency: Option<Latency>) -> Vec<Sample> {
    let times = latency.into_iter().flat_map(|of| [("0.5", of.p50), ("0.9", of.p90), ("0.99", of.p99), ("1", of.max)]);
    let samples = times.map(|(quantile, time)| Sample("", Some(("quantile", quantile.to_owned())), time.as_secs_f64()));
    samples.chain(latency.into_iter().flat_map(|latency| totals(Some(latency)))).collect()
}

/// Every node has every bound, so that buckets can be summed across nodes and compared over time.
fn buckets(counts: &[(Duration, u64)], latency: Option<Latency>) -> Vec<Sample> {
    let bucket = |bound: String, events: u64| Sample("_bucket", Some(("le", bound)), events as f64);
    let up_to = |bound| counts.iter().filter(|(own, _)| *own <= bound).map(|(_, events)| events).sum();
    let bounded = Latency::bounds().map(|bound| bucket((bound.as_micros() as f64 / 1e6).to_string(), up_to(bound)));
    let all = bucket("+Inf".to_owned(), latency.map_or(0, |latency| latency.events));
    bounded.chain([all]).chain(totals(latency)).collect()
}

fn totals(latency: Option<Latency>) -> [Sample; 2] {
    let (total, events) = latency.map(|latency| (latency.total, latency.events)).unwrap_or_default();
    [Sample("_sum", None, total.as_secs_f64()), Sample("_count", None, events as f64)]
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_label_cannot_break_out_of_its_quotes() {
        assert_eq!(super::label("node", "a\"} 1\n\\"), r#"node="a\"} 1\n\\""#);
    }
}
