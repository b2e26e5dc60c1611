//! The debugger's questions about nodes that are not rules, and the timeline's zoom and lanes.

use egui::{Key, Modifiers};

use super::{CHAIN, User};

const BURSTS: &str = "weir: 1
nodes:
  events: {kind: file, path: events.jsonl, time: ts}
  big: {kind: filter, from: events, where: amount > 10}
  burst: {kind: window, from: big, type: tumbling, size: 1m, by: user, aggregate: {n: count(*)}, having: n >= 3}
";

#[test]
fn why_not_is_asked_of_a_window_and_from_any_row_of_a_key_across_the_pipeline() {
    let mut user = User::editing(BURSTS);
    user.choose("Node burst", "Why didn't it fire?");
    user.expect("n is 2");
    ["Events", "Node events"].into_iter().for_each(|name| user.click(name));
    user.choose("Login", "Why didn't it fire?");
    user.click("For user ann");
    ["big, : 3 events, 2 results, 1 miss", "amount is 5", "n is 2"].into_iter().for_each(|text| user.expect(text));
    assert!(!user.sees("n is 1"), "that is bob's window");
}

#[test]
fn why_leads_with_the_deciding_event() {
    let mut user = User::editing(&BURSTS.replace("tumbling", "sliding").replace("n >= 3", "n = 30"));
    user.feed((0..30).map(|n| format!(r#"{{"ts":{},"user":"ann","amount":{}}}"#, 1_700_000_000_000_i64 + n, 100 + n)));
    user.click("Node burst");
    user.choose("ann", "Why is it here?");
    let names = user.names();
    let place =
        |text: &str| names.iter().position(|name| name.contains(text)).unwrap_or_else(|| panic!("{text}: {names:?}"));
    assert!(place("big · deciding") < place("events.jsonl:30") && place("events.jsonl:30") < place("30 events in all"));
}

#[test]
fn a_long_question_can_be_cancelled() {
    let mut user = User::editing(
        "weir: 1\nnodes:\n  ticks: {kind: generator, count: 2000000000}\n  odd: {kind: filter, from: ticks, where: id < 0}\n",
    );
    user.order(crate::command::Command::WhyNot);
    user.wait_until(|user| user.sees("It has reached"));
    user.poke("Cancel the question");
    user.wait_until(|user| user.sees("the question was cancelled") && user.sees("Ask again"));
}

#[test]
fn a_breakpoint_takes_a_key() {
    let mut user = User::editing(BURSTS);
    user.choose("Node burst", "Break at this node");
    user.press(Modifiers::SHIFT, Key::F9);
    user.fill("Key of breakpoint 1", "bob");
    user.click("Play");
    user.rest();
    user.expect("user | bob");
}

#[test]
fn the_timeline_comes_with_the_run_and_zooms_and_has_lanes() {
    let mut user = User::editing(CHAIN);
    let button = user.rect("Play");
    assert!(!user.sees("Timeline"));
    user.click("Play");
    user.choose("Node big", "Lane on the timeline");
    user.expect("Lane of big: 3 results");
    user.click("Zoom the timeline in");
    ["Timeline from 2023-11-14 22:13:22", "Timeline to 2023-11-14 22:13:23"]
        .into_iter()
        .for_each(|name| user.expect(name));
    assert!(!user.sees("Lane of big: 3 results"));
    ["Show the whole timeline", "Lane of big: 3 results"].into_iter().for_each(|name| user.click(name));
    assert!(!user.sees("Lane of big") && user.rect("Play") == button);
}
