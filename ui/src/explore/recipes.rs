//! The nodes that answer the usual questions about a field, or about a wire over time.

use serde_json::{Value, json};
use weir_engine::studio::explore::{FieldProfile, FieldValue, Histogram};

use crate::editor::edits::chain::{Chain, Then};

fn chain<const N: usize>(nodes: [(String, Value); N], then: Then) -> Chain {
    Chain { nodes: nodes.into(), then }
}

/// A field with few values has its shares drawn, a number with many its histogram, and any other its top ten.
pub fn chart(field: &FieldProfile) -> Chain {
    let name = &field.name;
    let (id, style, title) = match field.distinct {
        ..=10 => (format!("{name}_shares"), "top", format!("Shares of {name}")),
        _ if field.ty.is_number() && !is_category(field) => {
            (format!("{name}_histogram"), "histogram", format!("Histogram of {name}"))
        }
        _ => (format!("top_{name}"), "top", format!("Top {name}")),
    };
    chain([(id, json!({"kind": "chart", "type": style, "x": field.expression, "title": title}))], Then::Stay)
}

/// Whether a field's values are names rather than amounts, so that the commonest say more than a histogram.
pub fn is_category(field: &FieldProfile) -> bool {
    let name = field.name.to_lowercase();
    let is_id = field.name.ends_with("ID")
        || field.name.ends_with("Id")
        || ["_id", "code", "port", "status"].iter().any(|end| name.ends_with(end));
    field.histogram.is_none()
        || field.distinct <= 12
        || is_id && field.commonest.first().is_some_and(|(_, count)| *count > 1)
}

pub fn stacked(field: &FieldProfile, style: &str) -> Chain {
    let settings =
        json!({"kind": "chart", "type": style, "by": [field.name], "title": format!("{} over time", field.name)});
    chain([(format!("{}_over_time", field.name), settings)], Then::Stay)
}

pub fn line(field: &FieldProfile) -> Chain {
    chain([(format!("{}_over_time", field.name), json!({"kind": "chart", "y": field.expression}))], Then::Stay)
}

pub fn top_five(field: &FieldProfile, (period, size): (&str, &str)) -> Chain {
    let name = &field.name;
    let counts =
        json!({"kind": "window", "type": "tumbling", "size": size, "by": [name], "aggregate": {"events": "count(*)"}});
    let order = format!("events desc, {}", weir_engine::studio::explore::sql_name(name));
    let title = format!("Top five {name} each {period}");
    let table = json!({"kind": "table", "columns": ["window_start", "rank", name, "events"], "by": ["window_start", "rank"], "limit": 10_000, "title": title});
    let top = json!({"kind": "top", "order": order, "limit": 5});
    chain(
        [(format!("per_{period}"), counts), ("top_five".into(), top), (format!("top_{name}_table"), table)],
        Then::Stay,
    )
}

pub fn repeats(field: &FieldProfile) -> Chain {
    let rule = json!({"kind": "window", "type": "sliding", "size": "10m", "by": [field.name], "aggregate": {"repeats": "count(*)"}, "having": "repeats >= 3"});
    alerting(format!("{}_repeats", field.name), rule, format!("The same {} again and again", field.name))
}

/// An alert on the highest hundredth or so of a number's values.
pub fn high_values(field: &FieldProfile, histogram: &Histogram) -> Chain {
    let mut left = histogram.counts.iter().sum::<u64>() / 100;
    let above =
        histogram.counts.iter().rev().take_while(|count| left.checked_sub(**count).map(|rest| left = rest).is_some());
    let limit = &histogram.edges[histogram.counts.len() - above.count().max(1)];
    let rule = json!({"kind": "filter", "where": format!("{} >= {limit}", field.expression)});
    alerting(format!("high_{}", field.name), rule, format!("High {}", field.name))
}

fn alerting(id: String, rule: Value, title: String) -> Chain {
    chain([(id, rule), ("alerts".into(), json!({"kind": "table", "title": title}))], Then::Tune)
}

pub fn traffic((period, size): (&str, &str)) -> Chain {
    let settings = json!({"kind": "chart", "type": "area", "every": size, "title": format!("Events per {period}")});
    chain([(format!("events_per_{period}"), settings)], Then::Stay)
}

/// The length of a histogram's bins of time.
pub fn bin_length(times: &Histogram) -> String {
    let [FieldValue::Timestamp(from), FieldValue::Timestamp(to), ..] = times.edges[..] else { return "1m".to_owned() };
    weir_engine::studio::explore::Amount::parse(&format!("{}us", to - from))
        .map(|length| length.text())
        .unwrap_or_default()
}

/// An alert on each bin of time that has two standard deviations more events than is usual.
pub fn spikes(times: &Histogram) -> Chain {
    let counts = || times.counts.iter().map(|count| *count as f64);
    let mean = counts().sum::<f64>() / counts().len() as f64;
    let deviation = (counts().map(|count| (count - mean).powi(2)).sum::<f64>() / counts().len() as f64).sqrt();
    let limit = ((mean + 2.0 * deviation).ceil() as u64).max(2);
    let size = bin_length(times);
    let rule = json!({"kind": "window", "type": "tumbling", "size": size, "aggregate": {"events": "count(*)"}, "having": format!("events >= {limit}")});
    alerting("spikes".into(), rule, "Spikes".into())
}
