//! An analyst's first jobs, each from a dropped file and within a number of gestures: clicks, drags, keys and typed strings.

use std::fs;

use egui::{Key, Modifiers, PointerButton, vec2};
use serde_json::json;
use weir_engine::studio::{ChartMark, ChartView, DashboardItem};

use super::{CTRL, User};

/// A user whose gestures are counted.
struct Analyst {
    user: User,
    gestures: usize,
}

impl Analyst {
    fn dropping(name: &str, text: String) -> Analyst {
        let mut user = User::editing("weir: 1\nnodes: {}\n");
        fs::write(user.path(name), text).unwrap();
        user.drop_file(user.path(name));
        Analyst { user, gestures: 1 }
    }

    #[track_caller]
    fn click(&mut self, names: &[&str]) {
        self.gestures += names.len();
        for name in names {
            self.user.click(name);
        }
    }

    fn exhibit(&self, id: &str) -> &DashboardItem {
        &self.user.editor().run.snapshot().unwrap().exhibits.iter().find(|(own, _)| own == id).unwrap().1
    }

    /// All the words in a chart.
    fn words(&self, id: &str) -> String {
        let DashboardItem::Chart(chart) = self.exhibit(id) else { panic!("{id} is no chart") };
        let marks = chart.draw(&ChartView { size: [600.0, 400.0], ..ChartView::default() }).marks;
        marks
            .into_iter()
            .filter_map(|mark| if let ChartMark::Text { text, .. } = mark { Some(text + "|") } else { None })
            .collect()
    }
}

/// Four hosts have 404s a minute apart: five, four, three and two of them. Each of twenty others has a 200.
fn web_log() -> String {
    let mut rows: Vec<(usize, String, u16)> =
        (0..20).map(|host| (host * 200 + 7, format!("ok{host}.example"), 200)).collect();
    for (place, count) in [5, 4, 3, 2].into_iter().enumerate() {
        rows.extend((0..count).map(|minute| (place * 900 + minute * 60, format!("lost{count}.example"), 404)));
    }
    rows.sort();
    let line = |(time, host, status): &(usize, String, u16)| {
        format!("{host}\t-\t{}\tGET\t/a/\t{status}\t6245\n", 804_571_200 + time)
    };
    format!("host\tlogname\ttime\tmethod\turl\tresponse\tbytes\n{}", rows.iter().map(line).collect::<String>())
}

fn with_404_rule() -> Analyst {
    let mut analyst = Analyst::dropping("web.tsv", web_log());
    analyst.click(&["Explore", "response 404", "Keep", "More about host", "Alert when a value repeats"]);
    analyst
}

#[test]
fn top_hosts_status_shares_and_traffic_take_at_most_12_gestures() {
    let mut analyst = Analyst::dropping("web.tsv", web_log());
    analyst.click(&[
        "Explore",
        "Chart host",
        "Chart response",
        "Chart the traffic",
        "Per minute",
        "Dashboard",
        "Play the pipeline",
    ]);
    assert!(analyst.words("top_host").starts_with("lost5.example|5"), "{}", analyst.words("top_host"));
    assert!(analyst.words("response_shares").contains("404|14  ·  41.2%"));
    assert!(analyst.words("events_per_minute").contains("Per 1m"));
    analyst.user.expect("Chart: Events per minute");
    assert!(analyst.gestures <= 12, "{}", analyst.gestures);
}

#[test]
fn a_rule_is_made_swept_and_repaired_in_at_most_20_gestures() {
    let mut analyst = with_404_rule();
    ["Set it to 2: 10 results", "Set it to 3: 6 results", "Set it to 4: 3 results"]
        .iter()
        .for_each(|bar| analyst.user.expect(bar));
    analyst.click(&["Set it to 4: 3 results"]);
    assert_eq!(analyst.user.node("host_repeats")["having"], "repeats >= 4");
    analyst.click(&["Set it to 3: 6 results", "Near misses"]);
    analyst.user.expect("lost2.example: repeats is 2, not at least 3");
    analyst.click(&["Make miss 4 fire"]);
    analyst.user.expect("gains 4 and loses 0");
    analyst.click(&["Apply proposal 1"]);
    assert_eq!(analyst.user.node("host_repeats")["having"], "repeats >= 2");
    analyst.user.expect("Alerts (10)");
    assert!(analyst.gestures <= 20, "{}", analyst.gestures);
}

#[test]
fn the_hourly_top_five_is_on_a_dashboard_in_at_most_15_gestures() {
    let trips = (1..=7).flat_map(|area| {
        (0..area * 2).map(move |trip| format!("2019-03-23 2{}:{:02}:09,{},7.5\n", trip % 2, 59 - trip, 100 + area))
    });
    let mut analyst = Analyst::dropping(
        "trips.csv",
        format!("tpep_pickup_datetime,PULocationID,fare_amount\n{}", trips.collect::<String>()),
    );
    analyst.click(&["Explore", "More about PULocationID", "Top five each hour", "Dashboard", "Play the pipeline"]);
    let DashboardItem::Table(table) = analyst.exhibit("top_pulocationid_table") else { panic!() };
    assert_eq!(table.rows.len(), 10);
    assert!(
        table.rows.iter().any(|(_, row)| row.ends_with(r#"21:00:00Z","rank":1,"PULocationID":107,"events":7}"#)),
        "{table:?}"
    );
    analyst.user.expect("Top five PULocationID each hour");
    assert!(analyst.gestures <= 15, "{}", analyst.gestures);
}

fn error_log() -> String {
    let line = |minute: usize, message: String| {
        format!("[Sun Dec 04 {:02}:{:02}:44 2005] [error] {message}\n", 4 + minute / 60, minute % 60)
    };
    let steady = |minute: usize| {
        line(minute, format!("jk2_init() Found child {} in scoreboard slot {}", 6700 + minute, minute % 9))
    };
    let spike = |minute: usize| {
        (0..12 * usize::from(minute == 70))
            .map(move |state| line(minute, format!("mod_jk child in error state {state}")))
    };
    (0..150).flat_map(|minute| [steady(minute)].into_iter().chain(spike(minute))).collect()
}

#[test]
fn a_log_is_parsed_and_has_an_alert_on_spikes_in_at_most_15_gestures() {
    let mut analyst = Analyst::dropping("error.log", error_log());
    analyst.click(&["Explore", "Templates", "mod_jk child in error state <*>"]);
    analyst.user.expect("12 of 162 match");
    analyst.click(&["Choose all", "Add the parse node"]);
    ["162 events", "Chart child", "Chart state"].iter().for_each(|name| analyst.user.expect(name));
    analyst.click(&["Alert on spikes"]);
    ["Alerts (1)", "events=13"].iter().for_each(|name| analyst.user.expect(name));
    assert_eq!(analyst.user.node("spikes")["from"], "parsed");
    assert!(analyst.gestures <= 15, "{}", analyst.gestures);
}

#[test]
fn highlighting_part_of_a_line_makes_a_pattern() {
    let Analyst { mut user, .. } = Analyst::dropping("error.log", error_log());
    ["Explore", "Templates"].into_iter().for_each(|name| user.click(name));
    let left = user.rect("Example line").left_center();
    let width = user.harness.ctx.fonts_mut(|fonts| fonts.glyph_width(&crate::theme::mono(crate::theme::CODE), 'x'));
    user.drag_between(left + vec2(width * 23.0, 0.0), left + vec2(width * 27.5, 0.0));
    user.click("Add the parse node");
    assert_eq!(user.node("parsed")["grok"], "child %{INT:child:int}");
}

#[test]
fn a_query_runs_on_what_is_kept_and_becomes_a_node() {
    let Analyst { mut user, .. } = Analyst::dropping("web.tsv", web_log());
    ["Explore", "response 200", "Exclude"].into_iter().for_each(|name| user.click(name));
    user.fill("Query", "select nope from web");
    user.expect("No answer");
    user.fill("Query", "select host, count(*) as n from web group by host order by n desc limit 2");
    assert!(user.sees("2 rows") && user.sees("lost4.example") && !user.sees("lost3.example"));
    user.click("Make the query a node");
    assert_eq!(user.node("query")["from"], json!({"web": "selected"}));
    assert_eq!(user.node("selected")["where"], "response is distinct from 200");
    assert_eq!(user.editor().checks.error_count(), 0);
}

#[test]
fn marks_are_kept_in_the_file_score_the_rule_and_are_its_tests() {
    let Analyst { mut user, .. } = with_404_rule();
    ["Mark alert 1 as right", "Mark alert 6 as wrong"].into_iter().for_each(|name| user.click(name));
    assert_eq!(user.file()["labels"]["wrong"][0]["key"], json!({"host": "lost3.example"}));
    ["precision 75%, recall 100%", "Tests (1 failing)"].into_iter().for_each(|words| user.expect(words));
    user.click("Alert 6 shouldn't fire");
    user.expect("only if host is distinct from 'lost3.example'");
    user.click("Apply proposal 1");
    ["precision 100%, recall 100%", "Tests (2)"].into_iter().for_each(|words| user.expect(words));
    user.click("Explore");
    user.drag_by("Events over time", vec2(200.0, 0.0));
    user.click("Mark as an incident");
    assert_eq!(user.file()["labels"]["incidents"].as_array().unwrap().len(), 1);
}

#[test]
fn cards_move_resize_and_share_a_filter_and_a_bar_leads_to_why() {
    let mut analyst = Analyst::dropping("web.tsv", web_log());
    analyst.click(&["Explore", "Chart host", "Chart response", "Dashboard", "Play the pipeline"]);
    let mut user = analyst.user;
    let [hosts, shares] = ["Chart: Top host", "Chart: Shares of response"];
    user.drag_by("Resize top_host", vec2(-user.rect(hosts).width() / 3.0, 0.0));
    assert_eq!(user.file()["dashboard"]["top_host"], json!([0, 0, 4, 12]));
    user.drag_by("Move response_shares", vec2(-user.rect(shares).width() / 3.0, 0.0));
    assert_eq!(user.file()["dashboard"]["response_shares"], json!([4, 0, 6, 12]));
    let first_bar = |user: &User, chart: &str| user.rect(chart).center_top() + vec2(0.0, 20.0);
    user.click_at(first_bar(&user, shares), PointerButton::Primary, Modifiers::NONE);
    user.expect("Remove response = 200");
    user.click_at(first_bar(&user, hosts), PointerButton::Secondary, Modifiers::NONE);
    user.expect("Keep only host = ok0.example");
    user.click("Why is it here?");
    user.expect("web.tsv:3: ok0.example");
    user.click("Maximise top_host");
    assert!(!user.sees(shares));
    user.press(CTRL, Key::S);
    assert!(user.on_disk("main.weir.yaml").contains("top_host: [0, 0, 4, 12]"));
}
