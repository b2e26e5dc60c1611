//! Event tables: searching and sorting all events, and their columns.

use egui::{Event, vec2};

use super::{CHAIN, User};

impl User {
    /// The names of the table's columns, from left to right.
    fn columns(&self) -> Vec<String> {
        self.names().iter().filter_map(|name| name.strip_prefix("Sort by ")).map(str::to_owned).collect()
    }
}

#[test]
fn a_table_searches_and_sorts_all_events() {
    let mut user = User::editing(CHAIN);
    user.feed((0..10_005_i64).map(|n| format!(r#"{{"ts":{},"amount":{}}}"#, 1_700_000_000_000 + n, 99_999 - n)));
    ["Play", "Node events"].into_iter().for_each(|name| user.click(name));
    user.expect("last 10,000 of 10,005 events");
    user.fill("Search events", "amount > 99996 or amount = 89995");
    user.expect("4 found in all 10,005 events");
    ["Sort by amount", "Sort by amount"].into_iter().for_each(|name| user.click(name));
    let exported = user.exported("found.csv");
    let amounts: Vec<_> = exported.lines().filter_map(|line| line.rsplit(',').next()).collect();
    assert_eq!(amounts, ["amount", "99999", "99998", "99997", "89995"]);
    user.fill("Search events", " ");
    ["the first 10,000 of all 10,005 events", "99999"].into_iter().for_each(|text| user.expect(text));
}

#[test]
fn columns_are_hidden_moved_and_pinned() {
    let mut user = User::editing(CHAIN);
    user.click("Node events");
    assert_eq!(user.columns(), ["Line", "Event time (UTC)", "ts", "type", "user", "amount"]);
    user.choose("Sort by ts", "Hide this column");
    user.drag("Sort by amount", "Sort by type");
    user.choose("Sort by Line", "Move right");
    user.choose("Sort by user", "Pin this column");
    ["Node big", "Node events"].into_iter().for_each(|name| user.click(name));
    assert_eq!(user.columns(), ["user", "Event time (UTC)", "Line", "amount", "type"]);
    assert_eq!(user.at("bob").y, user.at("30").y);
    user.choose("Sort by type", "Show ts");
    user.expect("Sort by ts");
}

#[test]
fn a_pinned_column_stays_level_with_the_rest_as_they_scroll() {
    let mut user = User::editing(CHAIN);
    user.feed((0..100_i64).map(|n| format!(r#"{{"ts":{},"user":"u{n}","type":"t{n}"}}"#, 1_700_000_000_000 + n)));
    user.click("Node events");
    user.choose("Sort by user", "Pin this column");
    let second_row = |user: &User| {
        let rows = user.names().into_iter().filter_map(|name| name.strip_prefix('u')?.parse::<u32>().ok());
        rows.min().unwrap() + 2
    };
    for over in ["t", "u"] {
        let before = second_row(&user);
        user.point_at(&format!("{over}{before}"));
        let (unit, phase) = (egui::MouseWheelUnit::Point, egui::TouchPhase::Move);
        user.send(Event::MouseWheel {
            unit,
            phase,
            source: egui::MouseWheelSource::Wheel,
            delta: vec2(0.0, -420.0),
            modifiers: Default::default(),
        });
        user.harness.run_steps(6);
        let row = second_row(&user);
        assert!(row > before, "{over}");
        assert_eq!(user.at(&format!("u{row}")).y, user.at(&format!("t{row}")).y);
    }
}

#[test]
fn new_fields_come_first_and_numbers_are_shown_for_reading() {
    let mut user = super::inspector::with_big("kind: map\nfrom: events\nset: {share: amount * 0.07}");
    user.settle();
    assert_eq!(user.columns()[..3], ["Event time (UTC)", "share", "ts"]);
    assert!(user.sees("1.4") && !user.sees("1.40000"));
}
