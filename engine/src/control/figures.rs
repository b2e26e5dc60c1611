//! A run's figures as JSON, for `--stats` and `weir status`.

use serde_json::{Map, Value, json};

use crate::{Latency, NodeReport, Report};

pub fn figures_as_json(report: &Report) -> Value {
    json!({
        "version": 1,
        "events_read": report.events_read,
        "elapsed_seconds": report.elapsed.as_secs_f64(),
        "event_time": report.event_time.map(crate::format_instant),
        "bottleneck": report.bottleneck().map(|node| &node.id),
        "nodes": report.nodes.iter().map(|node| (node.id.clone(), node_json(report, node))).collect::<Map<_, _>>(),
    })
}

fn node_json(report: &Report, node: &NodeReport) -> Value {
    let handled = if node.events_in > 0 { node.events_in } else { node.events_out() };
    let all_busy: f64 = report.nodes.iter().map(|node| node.busy.as_secs_f64()).sum();
    let bucket =
        |(bound, count): &(std::time::Duration, u64)| json!({"up_to_seconds": bound.as_secs_f64(), "events": count});
    let named_ports = node.ports.iter().filter(|port| !port.name.is_empty());
    json!({
        "kind": node.kind.name,
        "events_in": node.events_in,
        "events_out": node.events_out(),
        "ports": named_ports.map(|port| (port.name.clone(), port.events.into())).collect::<Map<_, _>>(),
        "busy_seconds": node.busy.as_secs_f64(),
        "cpu_share": node.busy.as_secs_f64() / all_busy.max(1e-12),
        "events_per_second": handled as f64 / report.elapsed.as_secs_f64().max(1e-9),
        "lag_seconds": report.lag(node).map(|lag| lag.as_secs_f64()),
        "latency_histogram": node.latency_histogram.iter().map(bucket).collect::<Vec<_>>(),
        "latency_seconds": node.latency.map(latency_json),
        "end_to_end_seconds": node.end_to_end.map(latency_json),
        "connection": node.link.as_ref().map(|link| json!({"is_up": link.is_up, "detail": link.detail})),
        "sending": node.sending.as_ref().map(|sending| {
            json!({"delivered": sending.delivered, "rejected": sending.rejected, "backlog": sending.backlog})
        }),
        "shed": node.shed,
        "out_of_order": node.displaced,
        "state_entries": node.state_entries,
        "figures": node.figures.iter().map(|(name, count)| (name.clone(), (*count).into())).collect::<Map<_, _>>(),
    })
}

fn latency_json(latency: Latency) -> Value {
    let [p50, p90, p99, max] = [latency.p50, latency.p90, latency.p99, latency.max].map(|time| time.as_secs_f64());
    json!({"p50": p50, "p90": p90, "p99": p99, "max": max})
}
