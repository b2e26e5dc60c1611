//! The window as a whole: its panels, the palette, tabs, Help and scaling.

use egui::{Key, vec2};

use super::{CHAIN, CTRL, User};
use crate::{command::Command, graph::NODE_WIDTH};

#[test]
fn twelve_nodes_are_legible_in_a_laptops_window_with_events_showing() {
    let mut text = "weir: 1\nnodes:\n  n0: {kind: file, path: events.jsonl, time: ts}\n".to_owned();
    for (node, from) in (1..).zip([0, 1, 2, 3, 4, 5, 1, 7, 8, 2, 10]) {
        text += &format!("  n{node}: {{kind: filter, from: n{from}, where: amount > {node}}}\n");
    }
    let mut user = User::start_sized(User::editing(&text).folder, Some("main.weir.yaml"), vec2(1440.0, 900.0));
    ["Play", "Node n0"].into_iter().for_each(|name| user.click(name));
    user.key(Key::Home);
    let canvas = user.rect("Pipeline canvas");
    for rect in (0..12).map(|node| user.rect(&format!("Node n{node}"))) {
        assert!(canvas.contains_rect(rect) && rect.width() >= 0.8 * NODE_WIDTH, "{rect:?} in {canvas:?}");
    }
    user.expect("Sort by amount");
}

#[test]
fn the_palette_is_grouped_by_purpose_and_found_by_everyday_words() {
    let mut user = User::editing(CHAIN);
    user.click("Nodes to read");
    assert!(!user.sees("Add mqtt source") && user.sees("Nodes to detect"));
    for (word, first) in [
        ("spike", "anomaly operator"),
        ("regex", "parse operator"),
        ("enrich", "lookup operator"),
        ("webhook", "http sink"),
        ("threshold", "filter operator"),
    ] {
        user.click("Search nodes");
        user.tap(CTRL, Key::A);
        user.type_text(word);
        let found = user.names().into_iter().find(|name| name.starts_with("Add "));
        assert_eq!(found, Some(format!("Add {first}")), "{word}");
    }
}

#[test]
fn panels_give_way_and_remember_their_sizes() {
    let mut user = User::editing(CHAIN);
    let edge = user.rect("Pipeline canvas").right_center() + vec2(2.0, 0.0);
    user.drag_between(edge, edge - vec2(120.0, 0.0));
    let canvas = user.rect("Pipeline canvas");
    assert!((edge.x - canvas.right() - 120.0).abs() < 5.0, "{edge:?} {canvas:?}");
    let mut user = User::start(user.folder.clone(), Some("main.weir.yaml"));
    assert_eq!(user.rect("Pipeline canvas"), canvas);

    user.click("Dashboard");
    assert!(!user.sees("Search nodes") && !user.sees("Add to params"));
    user.click("Node palette");
    user.expect("Search nodes");
    user.press(CTRL, Key::N);
    assert!(user.rect("Pipeline canvas").height() > canvas.height() + 200.0, "an empty pipeline has no events to show");
}

#[test]
fn tabs_that_do_not_fit_are_in_a_list_and_a_running_one_says_so() {
    let mut user = User::editing("weir: 1\nnodes:\n  beat: {kind: clock, every: 1h}\n");
    user.poke("Play");
    (0..12).for_each(|_| user.order(Command::New));
    user.wait_until(|user| user.sees("All tabs") && !user.sees("Tab main"));
    ["All tabs", "Go to main.weir.yaml"].into_iter().for_each(|name| user.poke(name));
    user.wait_until(|user| user.sees("Tab main.weir.yaml, running"));
}

#[test]
fn help_has_the_manual_and_the_functions() {
    let mut user = User::new();
    ["Help", "Manual", "Read Debugging"].into_iter().for_each(|name| user.click(name));
    user.expect("A puzzle");
    user.click("Search the manual");
    user.type_text("distance");
    user.expect("in metres");
    ["Close", "Help", "Functions"].into_iter().for_each(|name| user.click(name));
    user.expect("upper(");
}

#[test]
fn scaling_is_remembered_and_leaves_the_canvas_its_room() {
    let mut user = User::editing(CHAIN);
    for _ in 0..3 {
        user.order(Command::ScaleUp);
    }
    user.settle();
    assert_eq!(user.harness.ctx.zoom_factor(), 1.5);
    assert_eq!(User::start(user.folder.clone(), None).harness.ctx.zoom_factor(), 1.5);
    user.press(CTRL, Key::Num0);
    // This is what a window of 1440 by 900 has at 150%.
    user.resize(960.0, 600.0);
    assert!(user.rect("Pipeline canvas").width() > 900.0 && user.sees("Tab main.weir.yaml"));
    user.click("Menu");
    user.expect("View");
}

#[test]
fn nodes_stay_where_they_are_when_selecting_one_opens_the_dock() {
    let mut user = User::editing("weir: 1\nnodes:\n  events: {kind: file, path: events.jsonl, time: ts}\n");
    let (before, canvas) = (user.rect("Node events"), user.rect("Pipeline canvas"));
    user.click("Node events");
    assert!(user.rect("Pipeline canvas").height() < canvas.height());
    assert!((user.rect("Node events").min - before.min).length() < 1.0);
}
