//! The `alarm` node in the studio.

use egui::Key;
use weir_engine::studio::DashboardItem;

use super::{CHAIN, User};

#[test]
fn a_search_for_alert_offers_the_alarm_first() {
    let mut user = User::editing(CHAIN);
    ["Node big", "Search nodes"].into_iter().for_each(|name| user.click(name));
    user.type_text("alert");
    user.key(Key::Enter);
    assert_eq!(user.node("alarm")["from"]["big"], "big");
}

#[test]
fn the_dashboard_lists_the_open_alarms() {
    let mut user = User::editing(
        "weir: 1
nodes:
  readings:
    kind: events
    rows: [{at: 0s, oven: a, temp: 90}, {at: 1s, oven: b, temp: 95}, {at: 2s, oven: a, temp: 20}]
  hot: {kind: alarm, from: readings, by: oven, raise: temp > 80, message: '{temp} degrees'}
",
    );
    ["Dashboard", "Play"].into_iter().for_each(|name| user.click(name));
    assert!(user.sees("Open alarms of hot"));
    let [(_, DashboardItem::Table(table))] = &user.editor().run.snapshot().unwrap().exhibits[..] else { panic!() };
    let [(_, row)] = &table.rows[..] else { panic!("one alarm is open") };
    assert!(row.starts_with(r#"{"oven":"b","status":"raised""#) && row.contains("95 degrees"), "{row}");
}
