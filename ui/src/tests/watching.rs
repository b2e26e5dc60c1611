//! Watching a run: figures, the timeline, event tables, the dashboard, and what an edit changes.

use egui::{Event, Key, Modifiers, PointerButton, Pos2, vec2};
use serde_json::json;
use weir_engine::studio::DashboardItem;

use super::{CHAIN, User};

const START: i64 = 1_700_000_000_000_000;
const SECOND: i64 = 1_000_000;

const DASHBOARD: &str = "\
weir: 1
nodes:
  events: {kind: file, path: events.jsonl, time: ts}
  big: {kind: filter, from: events, where: amount > 25}
  plot: {kind: chart, from: {values: events, big: big}, y: amount, title: Amounts, path: plot.svg}
  latest: {kind: table, from: events, by: user, columns: [user, type]}
";

impl User {
    fn playing(text: &str) -> User {
        let mut user = User::editing(text);
        user.click("Play");
        user
    }

    fn taken(&self, node: &str) -> u64 {
        self.editor().run.figures(node).unwrap().events_in
    }

    /// The point this many seconds into the three that the events span.
    fn on_timeline(&self, seconds: f32) -> Pos2 {
        self.rect("Timeline").shrink(8.0).lerp_inside(vec2(seconds / 3.0, 0.5))
    }

    pub(super) fn exported(&mut self, name: &str) -> String {
        self.click("Export all these events…");
        self.fill("Path", &self.path(name).display().to_string());
        self.on_disk(name)
    }
}

#[test]
fn the_inspector_accounts_for_every_event_and_one_node_is_the_bottleneck() {
    let mut user =
        User::playing(&CHAIN.replace("amount > 10", "amount > 10 and (user = 'ann' or cast(user as int) > 0)"));
    user.click("Node big");
    for line in ["Events in: 4", "Came out: 2", "Filtered out: 1", "Failed: 1", "Share of CPU", "Latency histogram"] {
        assert!(user.sees(line), "{line}");
    }
    let nodes = ["events", "big", "out"].map(|id| user.editor().run.figures(id).unwrap());
    assert!(nodes.iter().max_by_key(|node| node.busy).unwrap().is_bottleneck);
    assert_eq!(nodes.iter().filter(|node| node.is_bottleneck).count(), 1);
}

#[test]
fn the_timeline_goes_to_any_moment_and_from_firing_to_firing() {
    let mut user = User::playing(CHAIN);
    user.click_at(user.on_timeline(1.5), PointerButton::Primary, Modifiers::NONE);
    assert!(user.sees("Paused at 2 events") && user.sees("1 event") && !user.sees("Payment"));
    user.drag_between(user.on_timeline(2.9), user.on_timeline(0.4));
    assert_eq!((user.taken("big"), user.taken("out")), (1, 0));
    for (button, second) in [("Next firing", 1), ("Next firing", 2), ("Previous firing", 1)] {
        user.click(button);
        assert_eq!(user.editor().run.clock(), Some(START + second * SECOND), "{button}");
    }
    user.click("Play");
    assert_eq!(user.taken("out"), 3);
}

#[test]
fn a_loop_keeps_playing_inside_its_range_until_it_is_ended() {
    let mut user = User::playing(CHAIN);
    user.drag_with(user.on_timeline(0.5), user.on_timeline(2.5), PointerButton::Primary, Modifiers::SHIFT);
    let (from, to) = user.editor().run.looped().unwrap();
    assert_eq!([from, to].map(|time| (time - START + 50_000) / 100_000), [5, 25]);
    user.harness.key_press(Key::Space);
    user.wait_until(|user| user.editor().run.is_playing() && user.taken("big") < 4);
    user.click("Loop");
    assert_eq!((user.editor().run.looped(), user.taken("big")), (None, 4));
}

#[test]
fn skipping_silences_crosses_years_in_real_time() {
    let mut user = User::editing(CHAIN);
    let far_apart = "{\"ts\":1700000000000,\"amount\":1}\n{\"ts\":1800000000000,\"amount\":11}\n";
    std::fs::write(user.path("events.jsonl"), far_apart).unwrap();
    user.send(Event::WindowFocused(true));
    ["Speed", "Real time", "Skip silences", "Play"].into_iter().for_each(|name| user.click(name));
    assert_eq!(user.taken("out"), 1);
}

#[test]
fn events_are_searched_sorted_opened_and_exported() {
    let mut user = User::playing(CHAIN);
    user.click("Node events");
    user.fill("Search events", "BOB");
    assert!(user.sees("1 found in the 4 events"));
    user.fill("Search events", "amount >");
    assert!(user.sees("Not searched"));
    user.fill("Search events", "user = 'ann' and type != 'Payment'");
    ["Sort by amount", "Sort by amount"].into_iter().for_each(|name| user.click(name));
    assert_eq!(
        user.exported("found.csv"),
        "event_time,ts,type,user,amount\n2023-11-14T22:13:21Z,1700000001000,Order,ann,20\n2023-11-14T22:13:20Z,1700000000000,Login,ann,5\n"
    );
    user.click("Login");
    assert!(user.sees("Close the event") && user.sees("Copy as JSON"));
}

#[test]
fn a_rules_events_are_spread_over_columns_and_ports_that_do_not_fit_become_a_list() {
    let rule = "kind: pattern\n    from: {E: events}\n    pattern: every a=E -> b=E\n    within: 1m\n";
    let filter = "kind: filter  # only the big ones\n    from: events\n    where: amount > 10\n";
    let mut user = User::playing(&CHAIN.replace(filter, rule));
    ["Node big", "Sort by b.amount", "Sort by b.amount"].into_iter().for_each(|name| user.click(name));
    assert!(user.exported("pairs.jsonl").lines().next().unwrap().ends_with(r#""amount":30}}"#));
    user.harness.set_size(vec2(1200.0, 900.0));
    user.settle();
    ["Port", "Events of events"].into_iter().for_each(|name| user.click(name));
    assert!(user.sees("Sort by amount"));
}

#[test]
fn a_chart_of_every_event_does_not_count_as_firings_beside_another_sink() {
    let mut user = User::editing(&format!("{DASHBOARD}  out: {{kind: stdout, from: big}}\n"));
    ["Play", "Previous firing", "Previous firing", "Next firing"].into_iter().for_each(|name| user.click(name));
    assert_eq!(user.editor().run.clock(), Some(START + 2 * SECOND));
    assert_eq!(user.editor().run.timeline().unwrap().buckets.iter().map(|bucket| bucket.firings).sum::<u64>(), 1);
}

#[test]
fn playing_again_keeps_the_changes_until_the_next_edit() {
    let mut user = User::playing(CHAIN);
    user.click("Node big");
    user.fill("where", "amount > 25");
    user.click("Play");
    assert!(user.sees("0 gained, 2 lost"));
    user.fill("where", "amount > 0");
    assert!(user.sees("3 gained, 0 lost"));
}

#[test]
fn an_edit_replays_to_the_same_moment_and_shows_what_was_gained_and_lost() {
    let mut user = User::playing(CHAIN);
    user.click_at(user.on_timeline(2.5), PointerButton::Primary, Modifiers::NONE);
    let moment = user.editor().run.clock();
    user.click("Node big");
    user.fill("where", "amount > 0");
    user.fill("where", "user = 'ann'");
    assert_eq!((user.editor().run.clock(), user.taken("big")), (moment, 3));
    user.click("1 gained, 1 lost");
    assert!(user.sees(r#"Gained at out: {"ts":1700000000000"#) && user.sees(r#"Lost at out: {"ts":1700000002000"#));
    user.click("Play");
    user.fill("where", "amount > 25");
    assert!(user.sees("1 gained, 3 lost"), "at a new moment, the comparison starts afresh");
}

#[test]
fn edits_are_not_replayed_into_armed_sinks() {
    let mut user = User::editing(&CHAIN.replace("kind: stdout", "kind: file\n    path: out.jsonl"));
    user.arm("out");
    ["Play", "Node big"].into_iter().for_each(|name| user.click(name));
    user.fill("where", "false");
    assert!(user.sees("Edited since this run"));
    assert_eq!(user.on_disk("out.jsonl").lines().count(), 3);
}

#[test]
fn the_dashboard_fills_once_while_muted_and_its_charts_hover_zoom_and_seek() {
    let mut user = User::editing(DASHBOARD);
    ["Dashboard", "Play the pipeline"].into_iter().for_each(|name| user.click(name));
    assert!(!user.path("plot.svg").exists());
    let chart = user.rect("Chart: Amounts");
    let at = |share: f32| chart.lerp_inside(vec2(share, 0.5));
    user.click_at(at(0.36), PointerButton::Primary, Modifiers::NONE);
    assert!(user.sees("amount: 20"));
    assert_eq!(user.editor().run.clock(), Some(START + SECOND));
    user.drag_between(at(0.6), at(0.75));
    user.send(Event::PointerMoved(at(0.1)));
    user.settle();
    assert!(user.sees("amount: 30"), "nothing else is left to point at");
    ["Show all", "Play"].into_iter().for_each(|name| user.click(name));
    let snapshot = user.editor().run.snapshot().unwrap();
    let Some((_, DashboardItem::Table(table))) = snapshot.exhibits.iter().find(|(id, _)| id == "latest") else {
        panic!()
    };
    let rows: Vec<&str> = table.rows.iter().map(|(_, json)| &**json).collect();
    assert_eq!(
        (table.total, rows),
        (4, vec![r#"{"user":"ann","type":"Payment"}"#, r#"{"user":"bob","type":"Order"}"#])
    );
}

#[test]
fn events_are_typed_into_a_table() {
    let mut user = User::editing("weir: 1\nnodes:\n  tried: {kind: events}\n");
    user.click("Node tried");
    for (column, text) in [("user", "ann"), ("amount", "2.5")] {
        user.fill("New column", column);
        user.enter(text);
    }
    user.click("Add a row to rows");
    user.enter("+90s");
    user.fill("Row 2 user", "\"007\"");
    assert_eq!(
        user.node("tried")["rows"],
        json!([{"user": "ann", "amount": 2.5}, {"at": "+90s", "user": "007", "amount": 2.5}])
    );
    assert!(user.sees("2025-01-01 00:01:30"));
    user.fill("Row 1 at", "soon");
    assert!(user.sees("Row 1: "));
    user.click("Remove row 1");
    user.fill("Column amount", "total");
    assert_eq!(user.node("tried")["rows"], json!([{"at": "+90s", "user": "007", "total": 2.5}]));
}

#[test]
fn an_export_holds_every_event_with_its_time_from_a_preview_and_from_a_run() {
    let mut user = User::editing(
        "weir: 1\nnodes:\n  ticks: {kind: generator, count: 12000}\n  ids: {kind: map, from: ticks, emit: {id: id}}\n",
    );
    user.click("Node ids");
    assert!(user.sees("Preview"));
    let of_preview = user.exported("preview.csv");
    user.click("Play");
    let lines: Vec<&str> = of_preview.lines().collect();
    assert_eq!((lines.len(), lines[0]), (12_001, "event_time,id"));
    assert!(lines[12_000].starts_with("2025-01-01T03:19:59Z,"), "{}", lines[12_000]);
    assert!(user.exported("run.csv") == of_preview && user.notice().starts_with("Wrote 12,000 events"));
}

#[test]
fn a_filter_that_is_added_and_tightened_shows_what_it_loses() {
    let mut user = User::playing("weir: 1\nnodes:\n  events: {kind: file, path: events.jsonl, time: ts}\n");
    ["Node events", "Add filter operator"].into_iter().for_each(|name| user.click(name));
    user.fill("where", "amount > 10");
    user.fill("where", "amount > 25");
    user.click("0 gained, 3 lost");
    assert!(user.sees(r#"Lost at filter: {"ts":1700000003000"#) && !user.sees("The same results"));
}

#[test]
fn a_side_port_shows_only_when_it_is_wired_or_its_node_is_pointed_at() {
    let window = "weir: 1\nnodes:\n  events: {kind: file, path: events.jsonl, time: ts}
  count: {kind: window, from: events, type: tumbling, size: 1s, aggregate: {n: count(*)}}
  failed: {kind: stdout, from: count.errors}\n";
    let mut user = User::playing(window);
    assert!(!user.sees("Output count.late") && !user.sees("Output events.late") && user.sees("Output count.errors"));
    user.point_at("Node count");
    user.drag("Output count.late", "Node failed");
    user.click("Node events");
    assert!(user.sees("Output count.late") && user.node("failed")["from"] == json!(["count.errors", "count.late"]));
}
