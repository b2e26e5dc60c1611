//! Numbers, which Sigma's rules and events may both write as text.

use weir_core::{event::Value, expr::Comparison};

pub fn number(text: &str) -> Option<Value<'static>> {
    let text = text.trim();
    let float = || text.parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float);
    text.parse().ok().map(Value::Int).or_else(float)
}

/// The one spelling that equal numbers share.
pub fn plain_number(number: &Value<'_>) -> Option<String> {
    match number {
        Value::Int(int) => Some(int.to_string()),
        Value::Float(float) => Some(float.to_string()),
        _ => None,
    }
}

/// The comparison that Sigma calls by this word.
pub fn comparison(word: &str) -> Option<Comparison> {
    Some(match word {
        "lt" => Comparison::Less,
        "lte" => Comparison::LessOrEqual,
        "gt" => Comparison::Greater,
        "gte" => Comparison::GreaterOrEqual,
        "eq" => Comparison::Equal,
        "neq" => Comparison::NotEqual,
        _ => return None,
    })
}

pub fn compare(number: &Value<'_>, comparison: Comparison, limit: &Value<'_>) -> bool {
    number.compare(limit).is_some_and(|order| comparison.holds(order))
}
