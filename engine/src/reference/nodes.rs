//! The page of node kinds. The shared harness runs its examples.

use serde_json::Value;
use weir_node::{Category, NodeKind, Takes};

use super::{link, table_head, table_row};
use crate::kinds;

const INTRODUCTION: &str = "\
# Nodes

Every node has a `kind`, and all but sources have `from`. Where a setting is a list, a single value will do.
The examples read `events`, which have `ts`, `type`, `id`, `user`, `amount`, `ok`, `tags` and `line`.
";

fn heading(kind: &NodeKind) -> String {
    let is_shared = kinds().iter().filter(|other| other.name == kind.name).count() > 1;
    if is_shared { format!("{} ({})", kind.name, category(kind.category)) } else { kind.name.to_owned() }
}

fn category(category: Category) -> String {
    format!("{category:?}").to_lowercase()
}

pub fn page() -> String {
    let mut page = format!("{INTRODUCTION}\n{}", table_head(["kind", "category", "what it does"]));
    for kind in kinds() {
        let summary = kind.help().split("\n\n").next().unwrap_or_default();
        page += &table_row([&link(&heading(kind)), &category(kind.category), summary]);
    }
    kinds().iter().fold(page, |page, kind| page + &section(kind))
}

fn section(kind: &NodeKind) -> String {
    let mut text = format!("\n## {}\n\n{}\n\n", heading(kind), kind.help());
    text += &format!("```yaml\n{}\n```\n", kind.example.trim_matches('\n'));
    let mut rows = Vec::new();
    settings(&kind.settings, "", &mut rows);
    if !rows.is_empty() {
        text += &format!("\n{}{}", table_head(["setting", "value", "meaning"]), rows.concat());
    }
    let input = match kind.takes {
        Takes::Nothing => "",
        Takes::One => "`from` is a wire or a list of wires. ",
        Takes::Named => "`from` is a map of named inputs. ",
        Takes::OneOrNamed => "`from` is a wire, a list of wires or a map of named inputs. ",
    };
    let port = |name: String| if name.is_empty() { "the main one".to_owned() } else { format!("`{name}`") };
    let ports: Vec<String> = kind.ports(&Value::Null).into_iter().map(port).collect();
    let ports = if ports.is_empty() { String::new() } else { format!("Ports: {}.", ports.join(", ")) };
    format!("{text}\n{}\n", format!("{input}{ports}").trim_end())
}

/// The schema itself and its alternatives, other than null.
fn forms(schema: &Value) -> Vec<&Value> {
    let alternatives = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    [schema].into_iter().chain(alternatives.flat_map(forms)).filter(|form| form["type"] != "null").collect()
}

/// A row for each setting, and for each setting inside it.
fn settings(schema: &Value, prefix: &str, rows: &mut Vec<String>) {
    for form in forms(schema) {
        for (name, setting) in form["properties"].as_object().into_iter().flatten() {
            let is_required = form["required"].as_array().is_some_and(|names| names.iter().any(|known| known == name));
            let remark = match &setting["default"] {
                _ if is_required => ", required".to_owned(),
                Value::String(default) if !default.is_empty() => format!("; `{default}` by default"),
                default @ (Value::Number(_) | Value::Bool(_)) => format!("; `{default}` by default"),
                _ => String::new(),
            };
            let meaning = setting["description"].as_str().unwrap_or_default().to_owned() + &choice_meanings(setting);
            rows.push(table_row([&format!("`{prefix}{name}`"), &(value(setting) + &remark), &meaning]));
            settings(setting, &format!("{prefix}{name}."), rows);
        }
        if form["additionalProperties"].is_object() {
            settings(&form["additionalProperties"], &format!("{prefix}NAME."), rows);
        }
        if form["items"].is_object() {
            settings(&form["items"], prefix, rows);
        }
    }
}

fn choice_meanings(setting: &Value) -> String {
    let meaning = |form: &Value| Some(format!("<br>`{}`: {}", form["const"].as_str()?, form["description"].as_str()?));
    forms(setting).into_iter().filter_map(meaning).collect()
}

/// What may be written for a setting, in words.
fn value(schema: &Value) -> String {
    let mut options = Vec::new();
    for form in forms(schema) {
        let choices = form["enum"].as_array().into_iter().flatten().chain(form.get("const"));
        let choices: Vec<String> = choices.filter_map(Value::as_str).map(|choice| format!("`{choice}`")).collect();
        let ty = form["type"].as_str().or(form["type"][0].as_str());
        options.push(match (ty, form["format"].as_str()) {
            _ if !choices.is_empty() => choices.join(", "),
            (Some("string"), Some("extent")) => "duration or count".to_owned(),
            (Some("string"), Some("period")) => "duration".to_owned(),
            (Some("string"), format) => format.unwrap_or("text").to_owned(),
            (Some("integer"), _) => "whole number".to_owned(),
            (Some("boolean"), _) => "true or false".to_owned(),
            (Some("array"), _) => format!("list, each {}", value(&form["items"])),
            (Some("object"), _) if form["additionalProperties"].is_object() => {
                format!("map of name to {}", value(&form["additionalProperties"]))
            }
            (Some("object"), _) => "map".to_owned(),
            (Some(other), _) => other.to_owned(),
            (None, _) => continue,
        });
    }
    options.dedup();
    if options.is_empty() { "value".to_owned() } else { options.join(", ") }
}
