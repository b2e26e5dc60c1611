//! Profiles and templates, as `weir inspect` prints them.

use indicatif::HumanCount;
use serde_json::{Value, json};
use weir_engine::{
    format_instant,
    studio::explore::{FieldProfile, FieldValue, Histogram, Profile, TemplateGroup},
};

use crate::console;

const VALUES_SHOWN: usize = 5;
const VALUE_CHARACTERS: usize = 40;

fn short(value: &FieldValue<'_>) -> String {
    let text = console::printable(&value.to_string());
    text.char_indices().nth(VALUE_CHARACTERS).map_or(text.clone(), |(end, _)| format!("{}…", &text[..end]))
}

/// A line of bars, of which an empty bin has none.
fn bars(histogram: &Histogram, most: usize) -> String {
    let counts: Vec<u64> =
        histogram.counts.chunks(histogram.counts.len().div_ceil(most)).map(|bins| bins.iter().sum()).collect();
    let tallest = counts.iter().copied().max().unwrap_or(1).max(1);
    let bars: String = counts
        .iter()
        .map(|count| ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][(count * 8).div_ceil(tallest) as usize])
        .collect();
    format!("{} {bars} {}", histogram.edges[0], histogram.edges[histogram.counts.len()])
}

pub fn text(profile: &Profile) -> String {
    let mut rows = Vec::from_iter(profile.times.iter().map(|times| vec!["over time".to_owned(), bars(times, 60)]));
    for field in &profile.fields {
        let about = if field.is_estimate { "about " } else { "" };
        let range = field.range.as_ref().map(|[low, high]| format!(", from {} to {}", short(low), short(high)));
        let figures = format!(
            "{} null, {about}{} distinct{}",
            HumanCount(field.nulls),
            HumanCount(field.distinct),
            range.unwrap_or_default()
        );
        rows.push(vec![console::printable(&field.name), figures]);
        let least = if field.is_estimate { "at least " } else { "" };
        let common = field
            .commonest
            .iter()
            .take(VALUES_SHOWN)
            .filter(|(_, count)| *count > 1 || field.distinct <= VALUES_SHOWN as u64);
        let common: Vec<String> =
            common.map(|(value, count)| format!("{} ({least}{})", short(value), HumanCount(*count))).collect();
        rows.extend((!common.is_empty()).then(|| vec![String::new(), common.join(", ")]));
        let histogram = field.histogram.as_ref().filter(|_| field.distinct > VALUES_SHOWN as u64);
        rows.extend(histogram.map(|histogram| vec![String::new(), bars(histogram, 30)]));
    }
    console::columns(&rows, 0..0)
}

fn value(value: &FieldValue<'_>) -> Value {
    match value {
        FieldValue::Bool(flag) => json!(flag),
        FieldValue::Int(number) => json!(number),
        FieldValue::Float(number) if number.is_finite() => json!(number),
        other => json!(other.to_string()),
    }
}

fn histogram(histogram: &Histogram) -> Value {
    let bin = |(edges, count): (&[FieldValue<'_>], &u64)| json!({"from": value(&edges[0]), "to": value(&edges[1]), "count": count});
    histogram.edges.windows(2).zip(&histogram.counts).map(bin).collect()
}

pub fn as_json(profile: &Profile) -> Value {
    let field = |field: &FieldProfile| {
        json!({
            "name": field.name,
            "type": field.ty,
            "nulls": field.nulls,
            "distinct": field.distinct,
            "min": field.range.as_ref().map(|[low, _]| value(low)),
            "max": field.range.as_ref().map(|[_, high]| value(high)),
            "commonest": field.commonest.iter().map(|(own, count)| json!({"value": value(own), "count": count})).collect::<Value>(),
            "histogram": field.histogram.as_ref().map(histogram),
            "estimates": if field.is_estimate { json!(["distinct", "commonest"]) } else { json!([]) },
        })
    };
    json!({"events": profile.events, "times": profile.times.as_ref().map(histogram), "fields": profile.fields.iter().map(field).collect::<Value>()})
}

pub fn templates(groups: &[TemplateGroup], as_json: bool) -> String {
    if as_json {
        let entry = |group: &TemplateGroup| json!({"template": group.template, "count": group.count, "first": format_instant(group.first), "example": group.example, "grok": group.grok});
        return crate::tune::json_list(groups.iter().map(entry));
    }
    let row = |group: &TemplateGroup| vec![HumanCount(group.count).to_string(), console::printable(&group.template)];
    console::columns(&groups.iter().map(row).collect::<Vec<_>>(), 0..1)
}
