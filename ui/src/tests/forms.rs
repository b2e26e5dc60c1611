//! Forms: their groups, labels and pickers, their steadiness, and the builders of rules.

use egui::{Event, Key, Modifiers, accesskit::Role};
use egui_kittest::kittest::{NodeT, Queryable};
use serde_json::{Value, json};

use super::{CHAIN, User, inspector::with_big};
use crate::graph::{Item, value::entries};

const MOST_CONTROLS: usize = 8;

impl User {
    fn replace_big(&mut self, settings: Value) {
        let editor = &mut self.harness.state_mut().as_mut().unwrap().tab_mut().unwrap().editor;
        let set = entries(&settings).filter(|(_, value)| !value.is_null());
        editor.edit(|file| file["nodes"]["big"] = set.map(|(key, value)| (key.clone(), value.clone())).collect());
        editor.select([]);
        self.harness.step();
        self.harness.state_mut().as_mut().unwrap().tab_mut().unwrap().editor.select([Item::Node("big".into())]);
        self.settle();
    }

    fn open_groups(&mut self) {
        let groups: Vec<_> =
            self.names().into_iter().filter(|name| name.starts_with("Group ") && name != "Group by").collect();
        // From the bottom, so that none moves before its turn.
        for name in groups.iter().rev() {
            self.harness.query_all_by_label(name).last().into_iter().for_each(|group| group.click_accesskit());
            self.harness.step();
        }
        self.harness.step();
    }

    /// The settings of a kind that have a control on screen.
    fn settings_shown<'a>(&self, properties: &'a Value) -> Vec<&'a String> {
        let controls =
            self.harness.query_all_by_label_contains("").filter(|node| node.accesskit_node().role() != Role::Label);
        let names: Vec<_> = controls.filter_map(|node| node.accesskit_node().label()).collect();
        let is_of = |name: &str, key: &str| {
            name.trim_start_matches("Add to ").trim_start_matches("Add a row to ").split(' ').next() == Some(key)
        };
        entries(properties).map(|(key, _)| key).filter(|key| names.iter().any(|name| is_of(name, key))).collect()
    }
}

#[test]
fn every_kind_shows_at_most_eight_settings_until_a_group_is_opened_and_then_all_that_apply() {
    let mut user = User::editing(CHAIN);
    for kind in weir_engine::kinds() {
        let example = weir_engine::studio::Document::new(kind.example);
        let (_, settings) = entries(example.value()).last().unwrap();
        let properties = &kind.settings["properties"];
        for settings in [json!({"kind": kind.name, "from": settings["from"]}), settings.clone()] {
            user.replace_big(settings.clone());
            let before = user.text().to_owned();
            let shown = user.settings_shown(properties);
            assert!(shown.len() <= MOST_CONTROLS, "{} shows {shown:?}", kind.name);
            user.open_groups();
            user.harness.check_accessibility();
            let shown = user.settings_shown(properties);
            for (key, schema) in entries(properties) {
                let help = schema["description"].as_str().unwrap_or_default();
                let may_not_apply =
                    schema.get("x-when").is_some() || help.starts_with("For `") || help.starts_with("With `");
                let may_be_hidden = may_not_apply && settings.get(key).is_none()
                    || matches!(schema["x-role"].as_str(), Some("parameters" | "trigger"));
                assert!(may_be_hidden || shown.contains(&key), "{} lacks {key}", kind.name);
            }
            assert_eq!(user.text(), before, "looking at {} changed it", kind.name);
        }
    }
}

#[test]
fn settings_are_labelled_for_people_and_shown_only_where_they_apply() {
    let mut user = with_big("kind: mqtt\nbroker: mqtts://localhost\ntopic: a");
    assert!(!user.sees("TLS authority"));
    user.open_groups();
    user.expect("TLS authority");
    user.click("Node events");
    user.open_groups();
    assert!(!user.sees("Sheet") && !user.sees("Delimiter"));
    assert_eq!(user.harness.get_by_label("format").value().as_deref(), Some("jsonl (automatic)"));
    user.click("Choose timezone");
    user.expect("Use UTC");
}

#[test]
fn nothing_moves_when_an_error_comes_or_goes() {
    let mut user =
        with_big("kind: window\nfrom: events\ntype: tumbling\nsize: 1m\naggregate: {n: count(*)}\nhaving: n > 1");
    let places =
        |user: &User| ["size", "aggregate n", "having", "Group Extra results", "Play"].map(|name| user.rect(name));
    let before = places(&user);
    for (setting, wrong, right) in [("size", "soon", "1m"), ("having", "amuont > 1", "n > 1")] {
        user.fill(setting, wrong);
        assert_eq!((user.editor().checks.error_count(), places(&user)), (1, before), "{setting}");
        user.fill(setting, right);
        assert_eq!((user.editor().checks.error_count(), places(&user)), (0, before), "{setting}");
    }
}

#[test]
fn a_node_from_the_palette_takes_typing_at_once_and_stray_typing_does_nothing() {
    let mut user = User::editing(CHAIN);
    ["Node big", "Add filter operator"].into_iter().for_each(|name| user.click(name));
    user.type_text("amount > 25");
    assert_eq!(user.node("filter")["where"], "amount > 25");
    user.click("Node big");
    let before = (user.text().to_owned(), user.rect("Node big"));
    for (key, text) in
        [(Key::M, "m"), (Key::N, "n"), (Key::Space, " "), (Key::Minus, "-"), (Key::W, "w"), (Key::Backspace, "")]
    {
        user.tap(Modifiers::NONE, key);
        user.send(Event::Text(text.to_owned()));
    }
    user.settle();
    assert_eq!((user.text().to_owned(), user.rect("Node big")), before);
    assert!(user.editor().run.snapshot().is_none());
}

#[test]
fn a_fields_values_complete() {
    let mut user = with_big("kind: filter\nfrom: events");
    user.fill("where", "type = 'Pay");
    assert_eq!(user.node("big")["where"], "type = 'Payment'");
}

#[test]
fn a_match_is_built_from_steps_and_their_conditions() {
    let mut user = with_big("kind: match\nfrom: events");
    ["A start, a run, then an end", "Step 2"].into_iter().for_each(|name| user.click(name));
    user.fill("define RUN", "amount > 10");
    ["How often", "Twice or more"].into_iter().for_each(|name| user.click(name));
    user.fill("Step name", "BIG");
    assert_eq!(user.node("big")["pattern"], "START BIG{2,} STOP");
    assert_eq!(user.node("big")["define"], json!({"BIG": "amount > 10"}));
}

#[test]
fn a_correlation_is_built_from_a_trigger_and_what_came_before() {
    let mut user = with_big("kind: correlate\nfrom: {order: events, login: events}");
    ["when", "order", "Add a step", "Not preceded by login"].into_iter().for_each(|name| user.click(name));
    user.fill("unless login within", "5m");
    assert_eq!(user.node("big")["when"], "order");
    assert_eq!(user.node("big")["unless"], json!({"login": {"within": "5m"}}));
}

#[test]
fn code_opens_in_a_full_size_editor() {
    let mut user = with_big("kind: epl\nfrom: {E: events}\nstatements: select * from E");
    user.click("Edit statements at full size");
    assert!(user.rect("Full-size editor").width() > 900.0);
    user.type_text(" where amount > 10");
    user.click("Done");
    assert_eq!(user.node("big")["statements"], "select * from E where amount > 10");
}
