//! Reads a correlation rule.

use weir_core::{
    event::{
        Micros, Value,
        time::{DAY, HOUR, MAX_DURATION, MINUTE, SECOND},
    },
    expr::Comparison,
    fault::{TextError, did_you_mean},
    yaml::Yaml,
};

use super::{condition, mistake, number, numbers::comparison, optional, required, scalar, texts};
use crate::sigma::{
    correlation::{Alias, Correlation, Measure},
    matching::Test,
};

const TYPES: [(&str, Measure); 8] = [
    ("event_count", Measure::Events),
    ("value_count", Measure::Values),
    ("temporal", Measure::Rules),
    ("temporal_ordered", Measure::RulesInOrder),
    ("value_sum", Measure::Sum),
    ("value_avg", Measure::Average),
    ("value_median", Measure::Percentile(50.0)),
    ("value_percentile", Measure::Percentile(f64::NAN)),
];

/// The mean length of a year, which is what Sigma's `1y` is.
const YEAR: Micros = 31_556_952 * SECOND;

pub fn read(rule: &Yaml) -> Result<Correlation, TextError> {
    let body = required(rule, "correlation")?;
    // A misspelt `group-by` would count everyone's events together.
    const KEYS: [&str; 7] = ["type", "rules", "group-by", "timespan", "condition", "aliases", "generate"];
    if let Some(entry) = body.entries().iter().find(|entry| !KEYS.contains(&entry.key.as_str())) {
        let error = TextError::new(entry.key_span.clone(), format!("a correlation has no `{}`", entry.key));
        return Err(error.with_help(did_you_mean(&entry.key, KEYS)));
    }
    let condition = optional(body, "condition");
    let measure = measure(body)?;
    let mut rules = optional(body, "rules").map(texts).transpose()?.unwrap_or_default();
    let formula = condition.filter(|condition| !condition.is_map());
    let logic = formula.map(|formula| logic(formula, measure, &mut rules)).transpose()?;
    if rules.is_empty() {
        return Err(mistake(body, "`rules` is missing"));
    }
    let bounds = match condition {
        _ if logic.is_some() => Vec::new(),
        None if measure.counts_rules() => vec![(Comparison::GreaterOrEqual, Value::Int(rules.len() as i64))],
        _ => bounds(required(body, "condition")?)?,
    };
    let has_fields = !measure.counts_rules() && measure != Measure::Events;
    let fields =
        has_fields.then(|| texts(required(required(body, "condition")?, "field")?)).transpose()?.unwrap_or_default();
    if has_fields && (fields.is_empty() || (fields.len() > 1 && measure != Measure::Values)) {
        return Err(mistake(condition.unwrap_or(body), "the condition needs one `field`"));
    }
    let is_floor =
        |(comparison, _): &(Comparison, _)| matches!(comparison, Comparison::Greater | Comparison::GreaterOrEqual);
    let grows = !matches!(measure, Measure::Average | Measure::Percentile(_));
    let has_not = formula
        .and_then(Yaml::text)
        .is_some_and(|text| condition::words(&text.to_lowercase()).contains(&"not".to_owned()));
    let timespan = timespan(required(body, "timespan")?)?;
    let identity = ["id", "name", "title"].into_iter().find_map(|key| optional(rule, key)?.text());
    Ok(Correlation {
        digest: xxhash_rust::xxh3::xxh3_64(format!("{identity:?} {}", body.to_json()).as_bytes()),
        is_judged_at_close: has_not || (grows && !bounds.iter().all(is_floor)),
        generates: [body, rule].into_iter().any(|map| map.get("generate").is_some_and(|value| value.to_json() == true)),
        group_by: optional(body, "group-by").map(texts).transpose()?.unwrap_or_default(),
        aliases: aliases(body)?,
        // A result silences its group for one more timespan.
        memory: 2 * timespan,
        measure,
        rules,
        fields,
        timespan,
        bounds,
        logic,
    })
}

fn measure(body: &Yaml) -> Result<Measure, TextError> {
    let written = required(body, "type")?;
    let name = scalar(written)?;
    match TYPES.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
        Some((_, Measure::Percentile(rank))) if rank.is_nan() => {
            let rank = required(required(body, "condition")?, "percentile")?;
            let known =
                number(scalar(rank)?).and_then(|rank| rank.as_f64()).filter(|rank| (0.0..=100.0).contains(rank));
            known.map(Measure::Percentile).ok_or_else(|| mistake(rank, "a percentile is a number from 0 to 100"))
        }
        Some((_, measure)) => Ok(measure),
        None => Err(mistake(written, format!("`{name}` is no type of correlation"))
            .with_help(did_you_mean(name, TYPES.map(|(known, _)| known)))),
    }
}

/// A condition such as `a and not b`, whose marks are indexes into `rules`. It lists those itself if the rule doesn't.
fn logic(formula: &Yaml, measure: Measure, rules: &mut Vec<String>) -> Result<Test, TextError> {
    if measure != Measure::Rules {
        return Err(mistake(formula, "this type of correlation takes a condition such as `gte: 10`"));
    }
    if rules.is_empty() {
        let is_name = |word: &String| !["and", "or", "not", "(", ")"].contains(&word.to_lowercase().as_str());
        let names: indexmap::IndexSet<String> =
            condition::words(scalar(formula)?).into_iter().filter(is_name).collect();
        rules.extend(names);
    }
    let names: Vec<&str> = rules.iter().map(String::as_str).collect();
    condition::read(formula, &names, &mut |index| Ok(Test::Mark(index as u32)))
}

fn bounds(condition: &Yaml) -> Result<Vec<(Comparison, Value<'static>)>, TextError> {
    let mut bounds = Vec::new();
    for entry in condition.entries().iter().filter(|entry| !matches!(entry.key.as_str(), "field" | "percentile")) {
        let refuse = |message: String| mistake(&entry.value, message);
        let comparison = comparison(&entry.key)
            .ok_or_else(|| refuse(format!("`{}` is none of gt, gte, lt, lte, eq and neq", entry.key)))?;
        let text = scalar(&entry.value)?;
        bounds.push((comparison, number(text).ok_or_else(|| refuse(format!("`{text}` is no number")))?));
    }
    if bounds.is_empty() {
        Err(mistake(condition, "the condition needs a limit such as `gte: 10`"))
    } else {
        Ok(bounds)
    }
}

fn timespan(written: &Yaml) -> Result<Micros, TextError> {
    let text = scalar(written)?;
    let units = [('s', SECOND), ('m', MINUTE), ('h', HOUR), ('d', DAY), ('w', 7 * DAY), ('M', YEAR / 12), ('y', YEAR)];
    let length =
        units.into_iter().find_map(|(unit, length)| text.strip_suffix(unit)?.parse::<i64>().ok()?.checked_mul(length));
    let length = length.filter(|length| (1..=MAX_DURATION).contains(length));
    length.ok_or_else(|| mistake(written, format!("`{text}` is no timespan such as 30s, 5m, 1h or 7d")))
}

fn aliases(body: &Yaml) -> Result<Vec<Alias>, TextError> {
    let mut aliases = Vec::new();
    for alias in optional(body, "aliases").map_or(&[][..], Yaml::entries) {
        for entry in alias.value.entries() {
            let field = scalar(&entry.value)?.to_owned();
            aliases.push(Alias { name: alias.key.clone(), rule: entry.key.clone(), field });
        }
    }
    Ok(aliases)
}
