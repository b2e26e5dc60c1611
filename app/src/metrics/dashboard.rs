//! A run's dashboard as a page that only shows. It has no script, and loads itself again every few seconds.

use indicatif::HumanCount;
use weir_engine::{
    NodeReport, Report, format_instant,
    studio::{ChartView, DashboardItem, Exhibit, LatestEvents, cells_of},
};

const MOST_ROWS: usize = 200;

const HEAD: &str = r#"<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="refresh" content="5">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { margin: 24px; font: 14px system-ui, sans-serif; color: #1f2430; background: #f4f5f7 }
h1 { margin: 0; font-size: 22px } h2 { margin: 0 0 8px; font-size: 15px } p { color: #5b6270 } .fault { color: #b3261e }
main { display: grid; gap: 16px; grid-template-columns: repeat(auto-fill, minmax(min(520px, 100%), 1fr)) }
section { max-height: 420px; padding: 14px; overflow: auto; background: white; border: 1px solid #dfe2e8; border-radius: 8px }
section:has(th:nth-child(5)) { grid-column: 1 / -1 }
svg { width: 100%; height: auto; max-height: 380px } table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 4px 12px 4px 0; text-align: left; white-space: nowrap; border-top: 1px solid #eceef2 } th { color: #5b6270; border: 0 }
</style>
"#;

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn table(headings: &[String], rows: impl Iterator<Item = Vec<String>>) -> String {
    let row = |tag: &str, cells: &[String]| {
        format!(
            "<tr>{}</tr>\n",
            cells.iter().map(|cell| format!("<{tag}>{}</{tag}>", escaped(cell))).collect::<String>()
        )
    };
    format!("<table>{}{}</table>", row("th", headings), rows.map(|cells| row("td", &cells)).collect::<String>())
}

fn events(latest: &LatestEvents) -> String {
    let rows: Vec<_> = latest.rows.iter().take(MOST_ROWS).map(|(time, json)| (*time, cells_of(json))).collect();
    if rows.is_empty() {
        return "<p>No events yet.</p>".to_owned();
    }
    let mut names = Vec::new();
    for (name, _) in rows.iter().flat_map(|(_, cells)| cells) {
        if !names.contains(name) {
            names.push(name.clone());
        }
    }
    let row = |(time, cells): &(i64, Vec<(String, String)>)| {
        let cell =
            |name: &String| cells.iter().find(|(own, _)| own == name).map(|(_, text)| text.clone()).unwrap_or_default();
        names.iter().map(cell).chain([format_instant(*time)]).collect()
    };
    let more = if latest.rows.len() > MOST_ROWS {
        format!("<p>The first {MOST_ROWS} of {} rows.</p>", latest.rows.len())
    } else {
        String::new()
    };
    table(&[&names[..], &["event time".to_owned()]].concat(), rows.iter().map(row)) + &more
}

fn nodes(report: &Report) -> String {
    let row = |node: &NodeReport| {
        let [taken, given] = [node.events_in, node.events_out()].map(|count| HumanCount(count).to_string());
        let connection = node.link.as_ref().map(|link| link.detail.clone()).unwrap_or_default();
        vec![node.id.clone(), node.kind.name.to_owned(), taken, given, connection]
    };
    table(&["node", "kind", "in", "out", "connection"].map(str::to_owned), report.nodes.iter().map(row))
}

pub fn page(title: &str, report: &Report, faults: &[String], exhibits: &[Exhibit]) -> String {
    let section = |title: &str, body: String| format!("<section><h2>{}</h2>{body}</section>\n", escaped(title));
    let view = ChartView { size: [640.0, 340.0], ..ChartView::default() };
    let exhibit = |exhibit: &Exhibit| match &exhibit.item {
        DashboardItem::Chart(chart) => section(chart.title(), chart.draw(&view).to_svg()),
        DashboardItem::Table(latest) => section(&latest.title, events(latest)),
    };
    let sections: String = exhibits.iter().map(exhibit).chain([section("Nodes", nodes(report))]).collect();
    let time = report.event_time.map(|time| format!(", up to {}", format_instant(time))).unwrap_or_default();
    let faults: String = faults.iter().map(|fault| format!("<p class=\"fault\">{}</p>\n", escaped(fault))).collect();
    let read = crate::figures::counted(report.events_read, "event");
    format!(
        "{HEAD}<title>{0}</title><h1>{0}</h1><p>{read} read{time}</p>\n{faults}<main>{sections}</main></html>\n",
        escaped(title)
    )
}
