//! Grok: regular expressions with named building blocks, as in `%{IP:client} took %{NUMBER:seconds:float}`.

use indexmap::IndexMap;
use weir_core::{
    event::{Field, Type},
    fault::did_you_mean,
};

/// One block a line: its name, a space, and its expression. The names and fields are those that Logstash made usual.
const BLOCKS: &str = include_str!("grok.txt");
const DEEPEST: usize = 16;
const LONGEST: usize = 1 << 20;

/// A grok pattern as a regular expression.
pub struct Expanded {
    pub regex: String,
    /// The fields of the groups that are named `grok0`, `grok1` and so on. A field may have any name, unlike a group.
    pub fields: Vec<Field>,
}

pub fn group_name(number: usize) -> String {
    format!("grok{number}")
}

fn blocks<'a>() -> impl Iterator<Item = (&'a str, &'a str)> {
    BLOCKS.lines().filter_map(|line| line.split_once(' '))
}

pub fn expand(pattern: &str, definitions: &IndexMap<String, String>) -> Result<Expanded, String> {
    let mut expanded = Expanded { regex: String::new(), fields: Vec::new() };
    expanded.append(pattern, definitions, 0).map(|()| expanded)
}

impl Expanded {
    fn append(
        &mut self,
        mut pattern: &str,
        definitions: &IndexMap<String, String>,
        depth: usize,
    ) -> Result<(), String> {
        while let Some((before, rest)) = pattern.split_once("%{") {
            self.regex += before;
            let is_escaped = before.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1;
            if is_escaped || rest.starts_with(|c: char| c.is_ascii_digit()) {
                self.regex += if is_escaped { r"%\{" } else { "%{" };
                pattern = rest;
                continue;
            }
            let (call, after) = rest.split_once('}').ok_or("a `%{` is never closed")?;
            let mut parts = call.splitn(3, ':');
            let name = parts.next().unwrap_or_default();
            let own = definitions.iter().map(|(name, body)| (name.as_str(), body.as_str()));
            let known = || own.clone().chain(blocks());
            let Some((_, body)) = known().find(|(known, _)| *known == name) else {
                let help = did_you_mean(&name.to_uppercase(), known().map(|(name, _)| name));
                return Err(format!(
                    "there is no grok pattern `{name}`; {}",
                    help.unwrap_or("add it to `define`".into())
                ));
            };
            if depth == DEEPEST || self.regex.len() > LONGEST {
                return Err(format!("`{name}` is defined by itself, or is too large"));
            }
            match parts.next().filter(|field| !field.is_empty()) {
                Some(field) => {
                    self.regex += &format!("(?P<{}>", group_name(self.fields.len()));
                    let name = field.replace("][", ".").replace(['[', ']'], "");
                    self.fields.push(Field::new(name, type_named(parts.next().unwrap_or("string"))?));
                }
                None => self.regex += "(?:",
            }
            self.append(body, definitions, depth + 1)?;
            self.regex += ")";
            pattern = after;
        }
        self.regex += pattern;
        Ok(())
    }
}

fn type_named(name: &str) -> Result<Type, String> {
    match name {
        "long" | "integer" => Ok(Type::Int),
        "double" => Ok(Type::Float),
        "boolean" => Ok(Type::Bool),
        _ => serde_json::from_value(name.into())
            .map_err(|_| format!("`{name}` is no type; write int, float or timestamp")),
    }
}

#[test]
fn every_block_is_a_regular_expression() {
    for (name, _) in blocks() {
        let expanded = expand(&format!("%{{{name}}}"), &IndexMap::new()).unwrap();
        assert!(regex::Regex::new(&expanded.regex).is_ok(), "{name}");
    }
}
