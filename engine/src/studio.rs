//! What only Weir's own studio and command line need. It is no part of the API, and may change in any release.

pub use weir_core::{
    event::time::parse_wall_duration as parse_duration,
    expr::readable,
    expression,
    fault::{harmless, is_command},
};
pub use weir_formats::{Inspection, TimeRange, glance_at, inspect};
#[cfg(feature = "network")]
pub use weir_io::connectors::{Response, serve_pages};
pub use weir_node::{
    DashboardItem, LatestEvents,
    chart::{Chart, ChartHover, ChartMark, ChartView, Colours, Drawing, figure, spans},
    setting::{parse_size, zone_names},
};
pub use weir_rules::{PatternEvent, PatternStart, PatternStep, PatternSteps, describe_pattern};

pub use crate::{
    debug::{Bucket, Effect, NodeEdit, SettingEdit, Stopped, Timeline, Verb},
    document::Document,
    export::{Bundle, FlinkExport, FlinkReason, FlinkStatus, FlinkVerdict},
    journal::RECORDED_PIPELINE,
    kinds::find_kind,
    layout::{COLUMN, HEAD_HEIGHT, MAIN_PORT_Y, NODE_WIDTH, PORT_ROW, columns, row_y},
    messages::SampleMessage,
    plan::{Disclosure, Recorded, SinkEffect},
    service::{NodeContents, StateContents},
    suite::{Changes, Difference, Excerpt, Tally},
};

pub use crate::{
    control::{Change, Client, ControlOptions, Credentials, Preview, RunStatus, ShadowStatus, figures_as_json},
    debug::{Found, Query, Start},
    history::{Cause, Comparison, History, LogLine},
    service::{Exhibit, Gauge, ProbeReport, Standby},
};

/// Profiles, queries, templates, sweeps, marks and repairs.
pub mod explore {
    pub use crate::explore::*;
}

pub use weir_sql::{QueriedFile, queried_files};

/// The members of a JSON object, each with its value as a table shows it.
pub fn cells_of(object: &str) -> Vec<(String, String)> {
    use weir_core::event::json;
    let shown = |text: &str| if text.starts_with('"') { json::unquote(text).into_owned() } else { text.to_owned() };
    json::members(object).map(|(name, value)| (shown(name), shown(value))).collect()
}

/// The nodes that a node is planned as, in the form of a sub-pipeline's file whose inputs are named as the node's are.
pub fn expansion_of(node: &crate::NodeInfo) -> Option<serde_json::Value> {
    use serde_json::{Map, Value, json};
    use weir_node::InnerWire;
    let expansion = node.expansion.as_ref()?;
    let inputs: Vec<&str> =
        node.inputs.iter().map(|input| if input.name.is_empty() { "input" } else { &input.name }).collect();
    let id_of = |inner: &weir_node::InnerNode| format!("{}_{}", node.id, inner.name);
    let wires = |wires: &[InnerWire]| {
        let name = |wire: &InnerWire| match *wire {
            InnerWire::Input(number) => inputs[number].to_owned(),
            InnerWire::Node(number) => id_of(&expansion.nodes[number]),
        };
        if let [only] = wires { json!(name(only)) } else { wires.iter().map(name).collect() }
    };
    let declaration = |inner: &weir_node::InnerNode| {
        let from = match &inner.from[..] {
            [] => None,
            [(name, only)] if name.is_empty() => Some(wires(only)),
            named => Some(named.iter().map(|(name, own)| (name.clone(), wires(own))).collect()),
        };
        let head =
            [("kind".to_owned(), json!(inner.kind))].into_iter().chain(from.map(|from| ("from".to_owned(), from)));
        (id_of(inner), head.chain(inner.settings.as_object().cloned().unwrap_or_default()).collect::<Value>())
    };
    let mut outputs = Map::from_iter([("main".to_owned(), wires(&expansion.output))]);
    for port in node.outputs.iter().map(|port| &port.name).filter(|name| !name.is_empty()) {
        let has_it = |inner: &&weir_node::InnerNode| {
            crate::kinds::find_kind(inner.kind, !inner.from.is_empty())
                .is_some_and(|kind| kind.ports(&inner.settings).contains(port))
        };
        outputs.insert(
            port.clone(),
            expansion.nodes.iter().filter(has_it).map(|inner| format!("{}.{port}", id_of(inner))).collect(),
        );
    }
    Some(
        json!({"inputs": inputs, "nodes": expansion.nodes.iter().map(declaration).collect::<Value>(), "outputs": outputs}),
    )
}
