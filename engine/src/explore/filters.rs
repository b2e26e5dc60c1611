//! Conditions that are made by pointing at values, written as a user would write them.

use weir_core::{
    event::{Value, time::format_instant},
    expression::{self, Token},
};

/// A field's name as an expression spells it.
pub fn sql_name(name: &str) -> String {
    let is_plain = matches!(&expression::tokens(name, "epl")[..], [(range, Token::Field)] if range.len() == name.len());
    let is_clause = ["table", "union", "using", "with", "window", "over", "array"].contains(&&*name.to_lowercase());
    if is_plain && !is_clause && !name.contains(['"', '`']) {
        name.to_owned()
    } else {
        format!("\"{}\"", name.replace('"', "\"\""))
    }
}

/// A value as an expression spells it.
pub fn literal(value: &Value<'_>) -> String {
    match value {
        Value::String(text) | Value::Json(text) => {
            let quoted = format!("'{}'", text.replace('\'', "''"));
            // Even between quotes, `${` would begin a parameter.
            if text.contains("${") { format!("({})", quoted.replace("${", "$' || '{")) } else { quoted }
        }
        Value::Timestamp(time) => format!("timestamp '{}'", format_instant(*time)),
        Value::Float(number) if !number.is_finite() => format!("cast('{number}' as float)"),
        other => other.to_string(),
    }
}

/// What was pointed at, and whether it is kept or excluded.
#[derive(Clone, Debug, PartialEq)]
pub struct Facet {
    kept: String,
    excluded: String,
    /// A few words for what was pointed at.
    pub title: String,
    pub is_excluded: bool,
}

impl Facet {
    /// The events for which a condition holds. Excluding them keeps those for which it is null.
    pub fn of_condition(title: String, condition: String) -> Facet {
        Facet { excluded: format!("not coalesce({condition}, false)"), kept: condition, title, is_excluded: false }
    }

    /// The events in which an expression, such as a field's name, has this value.
    pub fn of_value(subject: &str, value: &Value<'_>) -> Facet {
        let title = format!("{subject} = {value}");
        let cast =
            if matches!(value, Value::Json(_)) { format!("cast({subject} as string)") } else { subject.to_owned() };
        let [kept, excluded] = match value {
            Value::Null => ["is null", "is not null"].map(|test| format!("{subject} {test}")),
            _ => ["=", "is distinct from"].map(|test| format!("{cast} {test} {}", literal(value))),
        };
        Facet { kept, excluded, title, is_excluded: false }
    }

    /// The events in which it is at least `from`, and below `to`.
    pub fn of_range(subject: &str, from: &Value<'_>, to: &Value<'_>) -> Facet {
        let title = format!("{} {from} to {to}", subject.replace("event_time()", "time"));
        Facet::of_condition(title, format!("{subject} >= {} and {subject} < {}", literal(from), literal(to)))
    }

    /// The events that have this value in any of these fields.
    pub fn of_mention<'a>(subjects: impl Iterator<Item = &'a str>, value: &Value<'_>) -> Facet {
        let text = literal(&value.to_string().into());
        let has_it = |subject| match value {
            Value::String(_) => format!("contains(cast({subject} as string), {text})"),
            _ => format!("cast({subject} as string) = {text}"),
        };
        let tests: Vec<String> = subjects.map(has_it).collect();
        Facet::of_condition(format!("anything with {value}"), format!("({})", tests.join(" or ")))
    }

    pub fn excluding(self) -> Facet {
        Facet { is_excluded: true, ..self }
    }

    pub fn condition(&self) -> &str {
        if self.is_excluded { &self.excluded } else { &self.kept }
    }
}

/// The condition that all facets hold, unless there are none.
pub fn all_of(facets: &[Facet]) -> Option<String> {
    (!facets.is_empty()).then(|| facets.iter().map(Facet::condition).collect::<Vec<_>>().join(" and "))
}
