//! Which settings a form shows, and in which groups. It all comes from the kind's schema.

use serde_json::Value;

use super::schema;
use crate::graph::value::{entries, items, text_of};

/// A longer form puts its least likely settings in a group.
const MOST_UNGROUPED: usize = 7;
const OVERFLOW: &str = "More settings";
/// The settings that a builder edits are also there in their plain form.
const BUILT: &str = "Steps as a list";

#[derive(Clone, Copy)]
pub struct Setting<'a> {
    /// Its place among all the schema's settings.
    pub position: usize,
    pub key: &'a str,
    pub schema: &'a Value,
    pub is_required: bool,
}

#[derive(Default)]
pub struct Outline<'a> {
    pub main: Vec<Setting<'a>>,
    pub groups: Vec<(&'a str, Vec<Setting<'a>>)>,
}

impl<'a> Outline<'a> {
    /// `implied` gives what stands for a setting that is left out. A setting that is set is shown even where it doesn't
    /// apply, so that it can be cleared.
    pub fn of(schema: &'a Value, settings: &Value, example: &str, implied: impl Fn(&str) -> Value) -> Outline<'a> {
        let value_of = |key: &str| {
            let known = [settings[key].clone(), implied(key), schema["properties"][key]["default"].clone()];
            known.into_iter().find(|value| !value.is_null()).unwrap_or_default()
        };
        let mut outline = Outline::default();
        for (position, (key, property)) in entries(&schema["properties"]).enumerate() {
            let is_required = items(&schema["required"]).iter().any(|name| name == key);
            let setting = Setting { position, key, schema: property, is_required };
            let is_built = matches!(property["x-role"].as_str(), Some("before" | "absent" | "definitions"));
            let group = property["x-group"].as_str().or(is_built.then_some(BUILT)).filter(|_| !is_required);
            let applies = |(other, wanted): (String, Value)| match (value_of(&other), wanted) {
                (value, Value::Bool(_)) => !value.is_null() && value != false,
                // What may turn out to apply is worth a place only in a closed group.
                (Value::Null, _) => group.is_some(),
                (value, wanted) => items(&wanted).contains(&value) || text_of(&value).contains("${"),
            };
            if is_required || settings.get(key).is_some() || condition(schema, property).is_none_or(applies) {
                outline.add(group, setting);
            }
        }
        outline.shorten(example);
        outline
    }

    fn add(&mut self, group: Option<&'a str>, setting: Setting<'a>) {
        match group.map(|title| (title, self.groups.iter().position(|(known, _)| *known == title))) {
            None => self.main.push(setting),
            Some((_, Some(place))) => self.groups[place].1.push(setting),
            Some((title, None)) => self.groups.push((title, vec![setting])),
        }
    }

    /// What stays doesn't depend on what is set, so that no setting moves when it is filled in.
    fn shorten(&mut self, example: &str) {
        if self.main.len() > MOST_UNGROUPED {
            self.main.sort_by_key(|setting| (!setting.is_required, !example.contains(&format!(" {}:", setting.key))));
            let mut rest = self.main.split_off(MOST_UNGROUPED - 1);
            [&mut self.main, &mut rest].into_iter().for_each(|part| part.sort_by_key(|setting| setting.position));
            self.groups.insert(0, (OVERFLOW, rest));
        }
    }
}

/// The setting that this one depends on, and the values that it must have, or `true` for any.
fn condition(schema: &Value, property: &Value) -> Option<(String, Value)> {
    if let Some((key, wanted)) = entries(&property["x-when"]).next() {
        return Some((key.clone(), wanted.clone()));
    }
    let help = property["description"].as_str()?;
    let (named, _) = ["For `", "With `"].iter().find_map(|start| help.strip_prefix(start))?.split_once("`:")?;
    if schema["properties"].get(named).is_some() {
        return Some((named.to_owned(), true.into()));
    }
    let offers = |(_, other): &(&String, &Value)| schema::choices(other).iter().any(|(name, _)| *name == named);
    entries(&schema["properties"]).find(offers).map(|(key, _)| (key.clone(), vec![named].into()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_kind_that_declares_nothing_gets_conditions_from_its_help_and_a_short_form() {
        let mut schema = json!({"required": ["z"], "properties": {
            "mode": {"enum": ["fast", "slow"]},
            "delay": {"description": "For `slow`: how long."},
        }});
        "abcdefghz".chars().for_each(|key| schema["properties"][key.to_string()] = json!({}));
        let keys = |settings: &[Setting<'_>]| settings.iter().map(|setting| setting.key).collect::<Vec<_>>().join(" ");
        let shown = |settings: Value| {
            let outline = Outline::of(&schema, &settings, "n: {kind: k, h: 1}", |_| Value::Null);
            [keys(&outline.main), keys(&outline.groups[0].1)]
        };
        assert_eq!(shown(json!({"mode": "fast"})), ["mode a b c h z", "d e f g"]);
        assert_eq!(shown(json!({"mode": "slow"})), ["mode delay a b h z", "c d e f g"]);
    }
}
