//! The numbers and durations in a pipeline's settings, and changes to them.

use std::ops::Range;

use serde_json::{Value, json};
use weir_core::{
    event::time::{DAY, HOUR, MILLISECOND, MINUTE, SECOND, parse_duration},
    expression::{self, Token},
    fault::{RunError, did_you_mean},
};
use weir_node::{Category, Kind};

use super::Replayable;
use crate::{
    document::plain_value,
    plan::{COMMON_KEYS, NodeInfo},
};

/// The formats of settings whose text is a program, which may have numbers anywhere in it.
const PROGRAMS: [&str; 5] = ["expression", "pattern", "row-pattern", "epl", "sql"];
const LENGTHS: [&str; 3] = ["duration", "extent", "period"];
const UNITS: [(i64, &str, &str); 6] = [
    (DAY, "d", "days"),
    (HOUR, "h", "hours"),
    (MINUTE, "m", "minutes"),
    (SECOND, "s", "seconds"),
    (MILLISECOND, "ms", "milliseconds"),
    (1, "us", "microseconds"),
];

/// A number or a duration, as a whole number of its smallest steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amount {
    pub(super) steps: i64,
    unit: Unit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unit {
    Decimals(u32),
    /// A step of this many microseconds, and whether units are written as words.
    Time(i64, bool),
}

impl Amount {
    pub fn parse(text: &str) -> Option<Amount> {
        let text = text.trim();
        if let Ok(number) = text.parse::<f64>() {
            let plain = if text.contains(['e', 'E']) { number.to_string() } else { text.to_owned() };
            let decimals = plain.split_once('.').map_or(0, |(_, decimals)| decimals.len().max(1));
            let steps = plain.replace('.', "").parse().ok().filter(|steps: &i64| steps.unsigned_abs() < 1 << 56)?;
            let steps = if plain.ends_with('.') { steps * 10 } else { steps };
            return (decimals <= 15).then_some(Amount { steps, unit: Unit::Decimals(decimals as u32) });
        }
        let length = parse_duration(text).ok().filter(|length| length.unsigned_abs() < 1 << 56)?;
        let step = [SECOND, MILLISECOND].into_iter().find(|step| length % step == 0 && (length > *step || length == 0));
        let step = step.unwrap_or(1);
        Some(Amount { steps: length / step, unit: Unit::Time(step, text.contains(' ')) })
    }

    pub(super) fn with_steps(self, steps: i64) -> Amount {
        Amount { steps, ..self }
    }

    /// The steps of this amount's unit that come nearest to a number, or to so many microseconds.
    pub(super) fn steps_of(self, number: f64) -> i64 {
        (number / self.with_steps(1).as_f64()).round().clamp(-1e17, 1e17) as i64
    }

    /// The same amount with one more decimal, unless it is whole or a duration.
    pub(super) fn finer(self) -> Amount {
        match self.unit {
            Unit::Decimals(decimals @ 1..4) if self.steps.abs() < 100 => {
                Amount { steps: self.steps * 10, unit: Unit::Decimals(decimals + 1) }
            }
            _ => self,
        }
    }

    /// Its microseconds, if it is a duration.
    pub fn length(self) -> Option<i64> {
        if let Unit::Time(step, _) = self.unit { Some(self.steps.saturating_mul(step)) } else { None }
    }

    /// The number, or the microseconds.
    pub fn as_f64(self) -> f64 {
        match self.unit {
            Unit::Decimals(decimals) => self.steps as f64 / 10_u64.pow(decimals) as f64,
            Unit::Time(step, _) => self.steps as f64 * step as f64,
        }
    }

    pub fn text(self) -> String {
        match self.unit {
            Unit::Decimals(0) => self.steps.to_string(),
            Unit::Decimals(_) if self.as_f64().fract() == 0.0 => format!("{:.1}", self.as_f64()),
            Unit::Decimals(_) => self.as_f64().to_string(),
            Unit::Time(step, has_words) => {
                let length = self.steps.saturating_mul(step);
                let fits = |(unit, ..): &(i64, &str, &str)| length % unit == 0 && (length != 0 || *unit == SECOND);
                let (unit, short, word) = UNITS.into_iter().find(fits).unwrap_or(UNITS[5]);
                if has_words { format!("{} {word}", length / unit) } else { format!("{}{short}", length / unit) }
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Place {
    Setting,
    /// These bytes of the setting's text.
    Within(Range<usize>),
    Parameter(String),
}

/// Something in a pipeline that can be given another value.
#[derive(Clone, Debug, PartialEq)]
pub struct Knob {
    /// What `weir tune --vary` calls it.
    pub name: String,
    pub node: String,
    pub(super) path: Vec<String>,
    place: Place,
    /// What a reader knows it by: its setting, or the words before it, such as `n >=`.
    pub title: String,
    /// `None` if it is no number or duration, or is left out.
    pub amount: Option<Amount>,
    /// Whether it says which events are meant, as the 404 of `status = 404` does, rather than how much.
    pub is_code: bool,
}

impl Knob {
    pub(super) fn parameter(&self) -> Option<&str> {
        if let Place::Parameter(name) = &self.place { Some(name) } else { None }
    }
}

/// One edit to a pipeline.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Set(Knob, String),
    /// Adds a condition to the one that a setting of a node has.
    Narrow {
        node: String,
        setting: String,
        condition: String,
    },
    /// Puts a filter with this id before a node.
    FilterBefore {
        node: String,
        id: String,
        condition: String,
    },
}

impl Change {
    pub fn apply(changes: &[Change], file: &mut Value) {
        // Later parts of a text go first, so that the places of earlier ones stay right.
        let mut changes: Vec<&Change> = changes.iter().collect();
        changes.sort_by_key(|change| match change {
            Change::Set(Knob { place: Place::Within(range), .. }, _) => std::cmp::Reverse(range.start),
            _ => std::cmp::Reverse(0),
        });
        changes.into_iter().for_each(|change| _ = change.apply_one(file));
    }

    fn apply_one(&self, file: &mut Value) -> Option<()> {
        match self {
            Change::Set(Knob { place: Place::Parameter(name), .. }, text) => {
                *file.get_mut("params")?.get_mut(name)? = plain_value(text)
            }
            Change::Set(Knob { node, path, place, .. }, text) => {
                let mut setting = file.get_mut("nodes")?.get_mut(node)?;
                for key in path {
                    setting = match setting {
                        Value::Array(items) => items.get_mut(key.parse::<usize>().ok()?)?,
                        other => other.as_object_mut()?.entry(key).or_insert(Value::Null),
                    };
                }
                match (place, setting) {
                    (Place::Within(range), Value::String(whole)) => {
                        // Two dashes would begin a comment.
                        let gap =
                            if text.starts_with('-') && whole.get(..range.start)?.ends_with('-') { " " } else { "" };
                        whole.get(range.clone())?;
                        whole.replace_range(range.clone(), &format!("{gap}{text}"));
                    }
                    (_, setting) => *setting = plain_value(text),
                }
            }
            Change::Narrow { node, setting, condition } => {
                let setting = file.get_mut("nodes")?.get_mut(node)?.get_mut(setting)?;
                let old = setting.as_str()?.trim_end();
                let tokens = expression::tokens(old, "expression");
                let has_or = tokens.iter().any(|(range, _)| old[range.clone()].eq_ignore_ascii_case("or"));
                let end = if matches!(tokens.last(), Some((_, Token::Comment))) { "\n" } else { "" };
                *setting = if has_or {
                    format!("({old}{end}) and {condition}")
                } else {
                    format!("{old}{end} and {condition}")
                }
                .into();
            }
            Change::FilterBefore { node, id, condition } => {
                let nodes = file.get_mut("nodes")?.as_object_mut()?;
                let place = nodes.keys().position(|key| key == node)?;
                let from = match nodes[node].get_mut("from")? {
                    Value::Object(inputs) => inputs.values_mut().next()?,
                    from => from,
                };
                let from = std::mem::replace(from, id.as_str().into());
                nodes.shift_insert(
                    place,
                    id.clone(),
                    json!({"kind": weir_operators::Filter::NAME, "from": from, "where": condition}),
                );
            }
        }
        Some(())
    }

    pub(super) fn parameter(&self) -> Option<(String, String)> {
        if let Change::Set(knob, text) = self { Some((knob.parameter()?.to_owned(), text.clone())) } else { None }
    }

    /// The edit in a few words.
    pub fn describe(&self) -> String {
        match self {
            Change::Set(Knob { node, title, amount: Some(old), .. }, new) => {
                format!("{node}: {title} {} → {new}", old.text())
            }
            Change::Set(Knob { node, title, .. }, new) => format!("{node}: {title} {new}"),
            Change::Narrow { node, condition, .. } => format!("{node}: only if {condition}"),
            Change::FilterBefore { node, condition, .. } => format!("before {node}: only if {condition}"),
        }
    }
}

/// A schema, and each that it offers a choice of.
fn alternatives(schema: &Value) -> Vec<&Value> {
    let listed = ["anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema[key].as_array()).flatten();
    [schema].into_iter().chain(listed.flat_map(alternatives)).collect()
}

fn inner_schema<'s>(schema: &'s Value, key: &str) -> &'s Value {
    let inner = |one: &'s Value| [&one["properties"][key], &one["additionalProperties"], &one["items"]];
    alternatives(schema).into_iter().flat_map(inner).find(|inner| inner.is_object()).unwrap_or(&Value::Null)
}

struct Finder<'a> {
    node: &'a str,
    parameter: &'a dyn Fn(&str) -> Option<Amount>,
    found: Vec<Knob>,
}

impl Finder<'_> {
    fn add(&mut self, path: &[String], place: Place, title: String, amount: Option<Amount>) -> Option<&mut Knob> {
        let name = if let Place::Parameter(name) = &place { name.clone() } else { path.join(".") };
        let (node, path) = (self.node.to_owned(), path.to_vec());
        Some(self.found.push_mut(Knob { name, node, path, place, title, amount: Some(amount?), is_code: false }))
    }

    fn walk(&mut self, value: &Value, schema: &Value, path: &[String]) {
        let inner: Vec<(String, &Value)> = match value {
            Value::Object(members) => members.iter().map(|(key, value)| (key.clone(), value)).collect(),
            Value::Array(items) => items.iter().enumerate().map(|(at, item)| (at.to_string(), item)).collect(),
            _ => return self.scalar(value, schema, path),
        };
        for (key, value) in
            inner.into_iter().filter(|(key, _)| !path.is_empty() || !COMMON_KEYS.contains(&key.as_str()))
        {
            self.walk(value, inner_schema(schema, &key), &[path, std::slice::from_ref(&key)].concat());
        }
    }

    fn scalar(&mut self, value: &Value, schema: &Value, path: &[String]) {
        let formats = alternatives(schema).into_iter().flat_map(|one| [&one["format"], &one["items"]["format"]]);
        let format = formats.filter_map(Value::as_str).next().unwrap_or_default();
        let title = path.join(".");
        match value.as_str() {
            Some(text) if PROGRAMS.contains(&format) => self.program(text, format, path),
            Some(text) if let Some(name) = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')) => {
                self.add(path, Place::Parameter(name.to_owned()), name.to_owned(), (self.parameter)(name));
            }
            Some(text) if let Some((count, "events" | "event")) = text.split_once(' ') => {
                self.add(path, Place::Within(0..count.len()), title, Amount::parse(count));
            }
            Some(text) if LENGTHS.contains(&format) => _ = self.add(path, Place::Setting, title, Amount::parse(text)),
            None if value.is_number() => _ = self.add(path, Place::Setting, title, Amount::parse(&value.to_string())),
            _ => {}
        }
    }

    fn program(&mut self, text: &str, format: &str, path: &[String]) {
        let tokens = expression::tokens(text, format);
        let word = |at: Option<usize>| at.and_then(|at| tokens.get(at)).map_or("", |(range, _)| &text[range.clone()]);
        let first = self.found.len();
        let mut is_in_list = false;
        for (at, (range, token)) in tokens.iter().enumerate() {
            let back = |count: usize| word(at.checked_sub(count));
            is_in_list = back(1) == "(" && back(2).eq_ignore_ascii_case("in") || is_in_list && back(1) != ")";
            let is_index =
                back(1) == "[" && at > 1 && tokens[at - 2].1 == Token::Field && tokens[at - 2].0.end + 1 == range.start;
            let mut range = range.clone();
            let mut begins = at;
            match token {
                Token::Number if is_index || back(1).eq_ignore_ascii_case("by") => continue,
                Token::Number if at > 0 && tokens[at - 1].1 == Token::Number => continue,
                Token::Number => {
                    let rest = tokens[at..].iter().take_while(|(_, token)| *token == Token::Number);
                    range.end = rest.last().map_or(range.end, |(last, _)| last.end);
                    let follows_value =
                        at > 1 && (!matches!(tokens[at - 2].1, Token::Symbol | Token::Keyword) || back(2) == ")");
                    if back(1) == "-" && !follows_value {
                        begins -= 1;
                        range.start = tokens[begins].0.start;
                    }
                }
                Token::Text if back(1).eq_ignore_ascii_case("interval") && range.len() > 2 => {
                    range = range.start + 1..range.end - 1
                }
                Token::Parameter => {}
                _ => continue,
            }
            let is_break = |at: &usize| {
                ["and", "or", ",", "->", "where", "having", ";"].contains(&&*word(Some(*at)).to_lowercase())
            };
            let context =
                (begins.saturating_sub(5)..begins).rfind(is_break).map_or(begins.saturating_sub(5), |at| at + 1);
            let before =
                text[tokens[context].0.start..tokens[begins].0.start].split_whitespace().collect::<Vec<_>>().join(" ");
            let title = if before.contains(['<', '>', '=']) {
                before
            } else {
                format!("{} {before}", path.join(".")).trim().to_owned()
            };
            let is_equality = ["=", "==", "!=", "<>", "from"].contains(&word(begins.checked_sub(1)));
            let knob = match text[range.clone()].strip_prefix("${").and_then(|rest| rest.strip_suffix('}')) {
                Some(name) => {
                    self.add(path, Place::Parameter(name.to_owned()), name.to_owned(), (self.parameter)(name))
                }
                None => self.add(path, Place::Within(range.clone()), title, Amount::parse(&text[range])),
            };
            // In `having`, an equality is about a count.
            knob.into_iter().for_each(|knob| knob.is_code = is_in_list || is_equality && path[0] != "having");
        }
        let mut own: Vec<&mut Knob> =
            self.found[first..].iter_mut().filter(|knob| knob.parameter().is_none()).collect();
        if own.len() > 1 {
            own.iter_mut().zip(1..).for_each(|(knob, number)| knob.name += &format!("#{number}"));
        }
    }
}

impl Replayable {
    /// The file's own nodes that lead to a node or a port, the nearest first.
    pub(super) fn lineage(&self, port: &str) -> Vec<&NodeInfo> {
        let node = |id: &str| self.pipeline.nodes().iter().find(|node| node.id == id);
        let mut lineage = Vec::from_iter(port.split(['.', '/']).next().and_then(node));
        let mut next = 0;
        while let Some(reached) = lineage.get(next).copied() {
            for before in reached.inputs.iter().flat_map(|input| &input.from).filter_map(|wire| node(&wire.node)) {
                lineage.extend(lineage.iter().all(|known| known.id != before.id).then_some(before));
            }
            next += 1;
        }
        lineage
    }

    fn parameter(&self, name: &str) -> Option<Amount> {
        let given = self.pipeline.loaded_from.recorded_params().chain(&self.pipeline.options.params);
        match (given.filter(|(own, _)| own == name).last(), &self.file()["params"][name]) {
            (Some((_, text)), _) | (None, Value::String(text)) => Amount::parse(text),
            (None, other) => Amount::parse(&other.to_string()),
        }
    }

    /// The numbers and durations that bear on a node's results: its own first, and then those of the nodes before it.
    pub fn knobs(&self, port: &str) -> Vec<Knob> {
        let mut all: Vec<Knob> = Vec::new();
        for node in self.lineage(port).into_iter().filter(|node| !node.is_bypassed) {
            let Some(kind) = node.kind.filter(|kind| matches!(kind.category, Category::Operator | Category::Rule))
            else {
                continue;
            };
            let mut settings = self.file()["nodes"][&node.id].clone();
            for (key, schema) in kind.settings["properties"].as_object().into_iter().flatten() {
                let applies = schema.get("x-when").is_none() && !key.starts_with("max_");
                if applies && schema["default"].is_number() && settings.is_object() && settings.get(key).is_none() {
                    settings[key] = schema["default"].clone();
                }
            }
            let mut finder = Finder { node: &node.id, parameter: &|name| self.parameter(name), found: Vec::new() };
            finder.walk(&settings, &kind.settings, &[]);
            for mut knob in finder.found {
                if knob.parameter().is_none() {
                    knob.name = format!("{}.{}", node.id, knob.name);
                }
                all.extend(all.iter().all(|known| known.name != knob.name).then_some(knob));
            }
        }
        all
    }

    /// The knob of this name: a parameter, a number in a setting, or a whole setting. A node's id may be left out.
    pub fn knob(&self, port: &str, name: &str) -> Result<Knob, RunError> {
        let knobs = self.knobs(port);
        let whole = |node: &str, path: Vec<String>, place| {
            let (name, node) = (name.to_owned(), node.to_owned());
            Knob { title: name.clone(), name, node, path, place, amount: None, is_code: false }
        };
        let find = |full: &str| knobs.iter().find(|knob| knob.name == full).cloned();
        if self.file()["params"].get(name).is_some() {
            return Ok(find(name).unwrap_or_else(|| whole("", Vec::new(), Place::Parameter(name.to_owned()))));
        }
        for node in self.lineage(port) {
            let key = name.strip_prefix(&format!("{}.", node.id)).unwrap_or(name);
            let full = format!("{}.{key}", node.id);
            if let Some(knob) = find(&full) {
                return Ok(knob);
            } else if find(&format!("{full}#1")).is_some() {
                break;
            } else if node.kind.is_some_and(|kind| kind.settings["properties"].get(key).is_some()) {
                return Ok(whole(&node.id, vec![key.to_owned()], Place::Setting));
            }
        }
        let short = knobs.iter().filter_map(|knob| knob.name.rsplit('.').next());
        let listed: Vec<String> = knobs
            .iter()
            .map(|knob| format!("{} ({})", knob.name, knob.amount.map(Amount::text).unwrap_or_default()))
            .collect();
        let known = if listed.is_empty() {
            "there are no numbers to vary".to_owned()
        } else {
            format!("there are: {}", listed.join(", "))
        };
        let help = did_you_mean(name, short.filter(|short| !short.contains('#'))).unwrap_or(known);
        Err(RunError::new(format!("`{name}` is no parameter, and no one number in `{port}` or before it; {help}")))
    }
}
