use std::io::Read;

use weir_engine::{
    Move, Session, SessionOptions, SessionState,
    testing::{Case, Schedule},
};
use weir_node::{DashboardItem, chart::ChartView};

const READINGS: &str = "readings: {kind: generator, count: 9000}
faults: {kind: filter, from: readings, where: \"status = 'fault'\"}\n";

const SALES: &str = "sales: {kind: events, rows: [{shop: a, v: 1}, {shop: b, v: 7}, {shop: a, v: 3}, {shop: a}]}\n";

fn texts(svg: &str) -> Vec<&str> {
    svg.lines().filter_map(|line| line.strip_suffix("</text>")?.split_once('>')).map(|(_, text)| text).collect()
}

fn svg(nodes: &str) -> String {
    let case = Case::new(nodes);
    case.run().unwrap();
    std::fs::read_to_string(case.folder().join("out.svg")).unwrap()
}

#[test]
fn files_are_the_same_whatever_the_threads_and_batches() {
    let case = Case::new(&format!(
        "{READINGS}a: {{kind: chart, from: {{values: readings, faults: faults}}, y: temperature, path: a.svg}}
b: {{kind: chart, type: scatter, from: readings, x: id, y: temperature, path: b.svg}}
c: {{kind: chart, type: bar, from: readings, x: sensor, y: temperature, by: status, path: c.png, width: 300, height: 200}}
d: {{kind: chart, type: histogram, from: readings, x: id, path: d.svg}}
e: {{kind: chart, type: gauge, from: readings, y: temperature, by: id, path: e.svg}}"
    ));
    let files = |schedule: Schedule| {
        schedule.run(&case.pipeline()).unwrap();
        ["a.svg", "b.svg", "c.png", "d.svg", "e.svg"].map(|name| std::fs::read(case.folder().join(name)).unwrap())
    };
    let plain = files(Schedule::PLAIN);
    assert!(files(Schedule { threads: 4, batch_size: 37, restore_every: None, memory: None }) == plain);
    let [line, .., gauge] = [&plain[0], &plain[4]].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(texts(&line).contains(&"faults") && line.matches("<circle").count() > 50, "markers are drawn");
    assert!(texts(&gauge).iter().any(|text| text.ends_with("left out: 991 others or more")));

    let png = &plain[2];
    assert_eq!(png[..24], *b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR\0\0\x01\x2c\0\0\0\xc8");
    let mut pixels = Vec::new();
    flate2::read::ZlibDecoder::new(&png[41..]).read_to_end(&mut pixels).unwrap();
    assert_eq!(pixels.len(), 200 * (1 + 300 * 3));
    assert!(pixels.iter().filter(|byte| **byte < 200).count() > 5000, "bars are painted");
}

#[test]
fn text_stays_text_in_svg() {
    let svg = svg(r#"rows: {kind: events, rows: [{name: "</text><script>&\u0001", v: 1}]}
out: {kind: chart, from: rows, y: v, by: name, title: "a < b", path: out.svg}"#);
    assert!(texts(&svg).starts_with(&["a &lt; b", "&lt;/text&gt;&lt;script&gt;&amp; "]), "{svg}");
}

#[test]
fn bars_are_ranked_and_events_without_a_number_are_counted() {
    let shops = |settings: &str| {
        let svg =
            svg(&format!("{SALES}out: {{kind: chart, type: bar, from: sales, x: shop, path: out.svg, {settings}}}"));
        let names = texts(&svg).into_iter().filter(|text| ["a", "b"].contains(text)).collect::<String>();
        (names, svg.contains("1 without a number left out"))
    };
    assert_eq!(shops(""), ("ab".to_owned(), false));
    assert_eq!(shops("y: v"), ("ba".to_owned(), true));
    assert_eq!(shops("y: 9 - v, combine: min"), ("ab".to_owned(), true));
}

#[test]
fn wrong_settings_say_what_to_do() {
    for (settings, words) in [
        ("from: sales", "needs `y`"),
        ("from: sales, y: shop", "this is text"),
        ("from: sales, x: shop, y: v", "use `type: bar`"),
        ("from: sales, y: v, path: out.jpg", "end the name with .png or .svg"),
        ("from: sales, y: v, min: 2, max: 1", "more than `min`"),
        ("from: {a: sales, b: sales}, type: gauge, y: v", "markers need"),
        ("from: sales, type: histogram, x: v, y: v", "counts one value"),
    ] {
        let problems = Case::new(&format!("{SALES}out: {{kind: chart, {settings}}}")).problems();
        assert!(problems.iter().any(|problem| problem.contains(words)), "{settings}: {problems:?}");
    }
}

#[test]
fn a_muted_session_shows_each_event_once_however_it_moves() {
    let case = Case::new(&format!(
        "{}out: {{kind: chart, from: {{values: readings, faults: faults}}, y: temperature, by: sensor, path: out.svg}}
recent: {{kind: table, from: readings, columns: id, limit: 3}}
latest: {{kind: table, from: readings, columns: [sensor, id], by: sensor, limit: 4}}",
        READINGS.replace("9000", "600")
    ));
    let shown = |batch_size: usize, wanders: bool| {
        let mut options = SessionOptions::default();
        options.run.batch_size = Some(batch_size);
        let session = Session::start(&case.pipeline(), options);
        for second in [200, 50, 400, 399].into_iter().filter(|_| wanders) {
            session.seek((1_735_689_600 + second) * 1_000_000);
            session.wait();
            session.go(Move::NextNode);
            session.wait();
        }
        session.seek(i64::MAX);
        let snapshot = session.wait();
        assert_eq!(snapshot.state, SessionState::Finished);
        let exhibit = |name: &str| snapshot.exhibits.iter().find(|(id, _)| id == name).unwrap().1.clone();
        let [DashboardItem::Chart(chart), DashboardItem::Table(recent), DashboardItem::Table(latest)] =
            ["out", "recent", "latest"].map(exhibit)
        else {
            panic!("wrong exhibits");
        };
        (
            chart.draw(&ChartView { size: [960.0, 540.0], shows_title: true, ..ChartView::default() }).to_svg(),
            recent,
            latest,
        )
    };
    let (svg, recent, latest) = shown(7, true);
    assert!(!case.folder().join("out.svg").exists());
    assert!(shown(8192, false) == (svg.clone(), recent.clone(), latest.clone()));
    assert_eq!((recent.total, recent.rows.len(), recent.is_partial, latest.rows.len()), (600, 3, true, 4));
    assert!(recent.rows.is_sorted_by(|a, b| a.0 > b.0) && latest.rows.is_sorted_by_key(|(_, json)| json.clone()));
    case.run().unwrap();
    assert!(std::fs::read_to_string(case.folder().join("out.svg")).unwrap() == svg);
}

#[test]
fn empty_windows_leave_a_gap_however_few_the_others_are() {
    let rows = [0, 1, 6, 9, 10].map(|hour| format!("{{at: {hour}h, v: {hour}}}")).join(", ");
    let case = Case::new(&format!(
        "rows: {{kind: events, rows: [{rows}]}}
hourly: {{kind: window, from: rows, type: tumbling, size: 1h, aggregate: {{v: max(v)}}}}
out: {{kind: chart, from: hourly, y: v}}"
    ));
    let session = Session::start(&case.pipeline(), SessionOptions::default());
    session.play();
    let DashboardItem::Chart(chart) = session.wait().exhibits[0].1.clone() else { panic!("it is not a chart") };
    let marks = chart.draw(&ChartView { size: [640.0, 360.0], ..ChartView::default() }).marks;
    let slopes = marks.iter().filter_map(|mark| match mark {
        weir_engine::studio::ChartMark::Line { points, .. }
            if points[0][1] != points[1][1] && points[0][0] != points[1][0] =>
        {
            Some(points.len())
        }
        _ => None,
    });
    assert_eq!(slopes.collect::<Vec<_>>(), [2, 2]);
}

#[test]
fn the_other_forms_show_their_numbers_and_are_the_same_on_any_schedule() {
    let squares = r#"{"features": [
        {"properties": {"name": "a"}, "geometry": {"type": "Polygon", "coordinates": [[[0,0],[4,0],[4,4],[0,4],[0,0]]]}},
        {"properties": {"name": "c"}, "geometry": {"type": "Polygon", "coordinates": [[[4,0],[8,0],[8,4],[4,4],[4,0]]]}}]}"#;
    for (settings, words) in [
        ("type: top, x: shop, limit: 1", "3 · 75.0%"),
        ("type: top, x: shop, y: v, limit: 1", "The largest 1 of 2"),
        ("type: area, y: v, by: shop, every: 2s", "Per 2s"),
        ("type: heatmap, y: v, by: shop, every: 1h", "Shaded from 4 to 7, per 1h"),
        ("type: figure, y: v, combine: sum, thresholds: [5, 10]", "at or above 10"),
        ("type: map, x: v, y: v, by: shop, paths: true", "1 without a place left out"),
        ("type: map, regions: squares.json, region: shop", "1 of the 2 names match no region"),
    ] {
        let case = Case::new(&format!("{SALES}c: {{kind: chart, from: sales, {settings}, path: out.svg}}"))
            .file("squares.json", squares);
        let drawn = |schedule: Schedule| {
            schedule.run(&case.pipeline()).unwrap();
            std::fs::read_to_string(case.folder().join("out.svg")).unwrap()
        };
        let plain = drawn(Schedule::PLAIN);
        assert!(
            texts(&plain).iter().any(|text| text.replace("  ", " ").contains(words)),
            "{settings}: {:?}",
            texts(&plain)
        );
        assert_eq!(drawn(Schedule { threads: 4, batch_size: 1, restore_every: None, memory: None }), plain);
    }
}
