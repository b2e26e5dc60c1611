//! Sub-pipelines opened in place, and ungrouped.

use std::fs;

use egui::{Event, Key};
use serde_json::json;

use super::User;

const OUTER: &str = "weir: 1
nodes:
  events: {kind: file, path: events.jsonl, time: ts}
  sub: {kind: pipeline, from: {orders: events}, path: sub.weir.yaml}
  out: {kind: stdout, from: sub}
";

const INNER: &str = "weir: 1
params: {least: 10}
inputs: [orders]
nodes:
  big: {kind: filter, from: orders, where: 'amount > ${least}'}
  once: {kind: dedup, from: big, by: user, within: 1m}
outputs: {main: once}
";

fn with_sub_pipeline() -> User {
    let mut user = User::editing(OUTER);
    fs::write(user.path("sub.weir.yaml"), INNER).unwrap();
    user.send(Event::WindowFocused(true));
    user.settle();
    user.click("Node sub");
    user
}

#[test]
fn a_sub_pipeline_opens_in_place_with_its_counts_events_breakpoints_and_answers() {
    let mut user = with_sub_pipeline();
    ["Play", "Look inside"].into_iter().for_each(|name| user.click(name));
    assert_eq!(user.studio().tabs.len(), 1);
    ["Wire from events to sub/big", "Wire from sub/once to sub/output.main"]
        .into_iter()
        .for_each(|name| user.expect(name));
    user.click("Node sub/big");
    ["Events in: 4", "3 events", "Payment"].into_iter().for_each(|name| user.expect(name));
    user.key(Key::Delete);
    user.choose("Node sub/big", "Why didn't it fire?");
    user.expect("amount is 5");
    user.choose("Node sub/once", "Break at this node");
    user.click("Play from the start");
    user.rest();
    user.expect("Stopped by a breakpoint: At sub/once");
    user.click("Back to the pipeline");
    user.expect("Node out");
    assert_eq!(user.text(), OUTER);
}

#[test]
fn its_parameters_are_a_form_and_it_can_be_ungrouped() {
    let mut user = with_sub_pipeline();
    user.fill("params least", "25");
    assert_eq!(user.node("sub")["params"], json!({"least": 25}));
    ["Ungroup", "Play"].into_iter().for_each(|name| user.click(name));
    assert!(user.node("sub").is_null() && user.editor().checks.error_count() == 0, "{}", user.text());
    assert_eq!((&user.node("big")["from"], &user.node("out")["from"]), (&json!("events"), &json!("once")));
    assert_eq!(user.editor().run.figures("out").unwrap().events_in, 1);
}
