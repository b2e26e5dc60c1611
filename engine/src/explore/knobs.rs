//! The numbers and durations in a pipeline's settings.

use std::ops::Range;

use serde_json::Value;
use weir_core::{
    expression::{self, Token},
    fault::{RunError, did_you_mean},
};
use weir_node::Category;

use super::{Amount, Replayable};
use crate::plan::{COMMON_KEYS, NodeInfo};

/// The formats of settings whose text is a program, which may have numbers anywhere in it.
const PROGRAMS: [&str; 5] = ["expression", "pattern", "row-pattern", "epl", "sql"];
const LENGTHS: [&str; 3] = ["duration", "extent", "period"];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Place {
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
    pub(super) place: Place,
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
