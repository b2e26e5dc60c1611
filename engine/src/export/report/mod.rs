//! A run as one HTML page: the graph, the dashboard, and the alerts with their explanations.
//!
//! The page has no script and loads nothing, and its own policy forbids both. All text from events is escaped.

use std::fmt::Write;

use base64::{Engine, engine::general_purpose::STANDARD};
use weir_core::{
    event::{row_of_change, time::format_instant},
    fault::{RunError, harmless},
};
use weir_node::{
    DashboardItem, LatestEvents, WritesTo,
    chart::{ChartView, Colours, figure},
};

use crate::{
    Event, Explanation, Pipeline, PortName, Session, SessionOptions, SessionState,
    explore::{Labels, Replayable, card_places, leaves},
    studio::cells_of,
    suite::End,
};

const STYLE: &str = include_str!("style.css");
const MOST_LISTED: usize = 500;
/// Each explanation costs a replay.
const MOST_EXPLAINED: usize = 100;
const INPUTS_SHOWN: usize = 10;
const MOST_LINKS: usize = 200;
const LONGEST_VALUE: usize = 300;
/// The size of a cell of the dashboard's grid on a wide page, with its gap.
const CELL: [f32; 2] = [98.0, 52.0];

fn escaped(text: &str) -> String {
    harmless(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

fn shortened(text: &str) -> String {
    escaped(&text.char_indices().nth(LONGEST_VALUE).map_or(text.to_owned(), |(end, _)| format!("{}…", &text[..end])))
}

fn clock(time: i64) -> String {
    format_instant(time).replace('T', " ").replace('Z', "")
}

fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", figure(count as f64, 1), if count == 1 { "" } else { "s" })
}

/// An event's first fields, each with its name.
fn fields(json: &str) -> String {
    let field = |(name, value): (String, weir_core::event::Value<'_>)| {
        format!("<span><i>{}</i> {}</span> ", escaped(&name), shortened(&value.to_string()))
    };
    leaves(json).into_iter().filter(|(_, value)| !value.is_null()).take(24).map(field).collect()
}

fn table(events: &LatestEvents) -> String {
    let rows: Vec<_> = events.rows.iter().map(|(_, json)| cells_of(json)).collect();
    let names: indexmap::IndexSet<&String> = rows.iter().flatten().map(|(name, _)| name).collect();
    let mut html = String::from("<div class=\"rows\"><table><tr>");
    html.extend(names.iter().map(|name| format!("<th>{}</th>", escaped(name))));
    for row in &rows {
        let cell = |name: &&String| {
            row.iter().find(|(own, _)| own == *name).map(|(_, text)| shortened(text)).unwrap_or_default()
        };
        html += "</tr>\n<tr>";
        html.extend(names.iter().map(|name| format!("<td>{}</td>", cell(name))));
    }
    html += "</tr></table></div>";
    if events.is_partial {
        let _ = write!(
            html,
            "<p class=\"note\">{} of {}</p>",
            counted(rows.len() as u64, "row"),
            counted(events.total, "event")
        );
    }
    html
}

fn dashboard(file: &serde_json::Value, exhibits: &[(String, DashboardItem)]) -> String {
    let mut colours = Colours::default();
    colours.cover(
        exhibits
            .iter()
            .filter_map(|(_, item)| if let DashboardItem::Chart(chart) = item { Some(&**chart) } else { None }),
    );
    let places = card_places(file, &exhibits.iter().map(|(id, _)| id.as_str()).collect::<Vec<_>>());
    let card = |((_, item), [column, row, width, height]): (&(String, DashboardItem), [u32; 4])| {
        let (title, body) = match item {
            DashboardItem::Chart(chart) => {
                let size = [CELL[0] * width as f32 - 14.0, CELL[1] * height as f32 - 50.0];
                (
                    chart.title(),
                    chart.draw(&ChartView { size, colours: colours.clone(), ..ChartView::default() }).to_svg(),
                )
            }
            DashboardItem::Table(events) => (events.title.as_str(), table(events)),
        };
        let area = format!("{} / {} / span {height} / span {width}", row + 1, column + 1);
        format!("<section class=\"card\" style=\"grid-area: {area}\"><h3>{}</h3>\n{body}</section>\n", escaped(title))
    };
    format!(
        "<h2>Dashboard</h2>\n<div class=\"cards\">\n{}</div>\n",
        exhibits.iter().zip(places).map(card).collect::<String>()
    )
}

/// One link of an explanation with all that it was made from, as an item of a list.
fn link(explanation: &Explanation, index: usize, role: &str, shown: &mut Vec<usize>) -> String {
    let own = &explanation.links[index];
    let place = own.origin.as_ref().map_or(clock(own.event.time), |origin| {
        let file = origin.file.as_deref().and_then(|file| file.rsplit(['/', '\\']).next());
        format!("{}line {}", file.map(|file| format!("{file}, ")).unwrap_or_default(), origin.line)
    });
    let head =
        format!("<li><b>{}</b> <small>{}{}</small> ", escaped(&own.port.to_string()), escaped(role), escaped(&place));
    if shown.contains(&index) || shown.len() >= MOST_LINKS {
        return format!("{head}<small>{}</small></li>", if shown.contains(&index) { "as above" } else { "…" });
    }
    shown.push(index);
    let is_passed_on = matches!(own.inputs[..], [only] if explanation.links[only].event.json == own.event.json);
    let mut inner: String =
        own.inputs_by_importance().into_iter().map(|input| link(explanation, input, "", shown)).collect();
    inner.extend(own.context.iter().map(|(context, role)| link(explanation, *context, &format!("{role}: "), shown)));
    let more = own.has_more_inputs.then(|| format!("… {}", own.summary.as_deref().unwrap_or("and more")));
    inner.extend(
        more.into_iter().chain(own.remarks()).map(|remark| format!("<li><small>{}</small></li>", escaped(&remark))),
    );
    let content = if is_passed_on || index == 0 && !inner.is_empty() { String::new() } else { fields(&own.event.json) };
    format!("{head}{content}<ul>{inner}</ul></li>\n")
}

fn alerts(session: &Session, input: &Replayable, labels: &Labels, port: &PortName) -> Result<String, RunError> {
    let mut events: Vec<Event> = Vec::new();
    let mut total = session.count(&port.node, &port.port);
    if input.pipeline().port(&port.node, &port.port).is_some_and(|port| port.schema.is_changing) {
        events = session.standing_rows(&port.node, &port.port, || true)?.latest;
        total = events.len() as u64;
    } else {
        session.read_through(&port.node, &port.port, |more| {
            events.extend(more);
            events.len() >= MOST_LISTED
        })?;
    }
    events.truncate(MOST_LISTED);
    let name = port.to_string();
    let judged =
        if labels.0.is_empty() { None } else { input.sweep(&name, &[], labels)?.pop().and_then(|trial| trial.score) };
    let judged = judged.map(|score| format!(" · {}", score.summary())).unwrap_or_default();
    let mut html = format!(
        "<h3>{} <small>{}{judged}</small></h3>\n<div class=\"alerts\">",
        escaped(&name),
        counted(total, "result")
    );
    for (number, event) in events.iter().enumerate() {
        let line =
            format!("<time>{}</time> {}", clock(event.time), fields(&row_of_change(&event.with_probability()).1));
        if number < MOST_EXPLAINED {
            let why = link(&session.why(event.id, 0..INPUTS_SHOWN)?, 0, "", &mut Vec::new());
            let open = if number == 0 { " open" } else { "" };
            let _ = writeln!(html, "<details{open}><summary>{line}</summary><ul>{why}</ul></details>");
        } else {
            let _ = writeln!(html, "<p>{line}</p>");
        }
    }
    html += "</div>\n";
    if total > MOST_EXPLAINED as u64 {
        let _ = writeln!(
            html,
            "<p class=\"note\">The first {} are listed, and the first {MOST_EXPLAINED} explained.</p>",
            events.len()
        );
    }
    Ok(html)
}

impl Pipeline {
    /// The ports whose events are the pipeline's results: all that it ends in, apart from what is only drawn.
    fn result_ports(&self) -> Vec<PortName> {
        let mut ports = indexmap::IndexSet::new();
        for end in End::all(self).iter().filter(|end| !end.name.contains('/')) {
            match self.nodes().iter().find(|node| node.id == end.name && node.outputs.is_empty()) {
                // A chart's later inputs are its markers, which are a rule's firings.
                Some(sink) => {
                    let is_chart = sink.kind.is_some_and(|kind| kind.writes_to == Some(WritesTo::Picture));
                    ports.extend(sink.inputs.iter().skip(usize::from(is_chart)).flat_map(|input| input.from.clone()));
                }
                None => ports.extend([PortName::from(end.name.as_str())]),
            }
        }
        let is_source =
            |port: &PortName| self.nodes().iter().any(|node| node.id == port.node && node.inputs.is_empty());
        ports.into_iter().filter(|port| !is_source(port)).collect()
    }

    /// Runs the pipeline with its sinks muted, and describes the run in one HTML page that needs nothing else.
    pub fn to_report(&self) -> Result<String, RunError> {
        let input = Replayable::of(self)?;
        let session = Session::start(input.pipeline(), SessionOptions::default());
        session.seek(i64::MAX);
        let snapshot = session.wait();
        if let SessionState::Failed(error) = &snapshot.state {
            return Err(error.clone());
        }
        let file = input.file();
        let stem = self.options.path.as_deref().and_then(|path| path.file_name()?.to_str()?.split('.').next());
        let title = escaped(self.name().or(stem).unwrap_or("A Weir pipeline"));
        let mut html = format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}</title>\n<style>\n{STYLE}</style>\n<main>\n<h1>{title}</h1>\n"
        );
        html.extend(file["description"].as_str().map(|text| format!("<p>{}</p>\n", escaped(text))));
        let span = session.timeline().span.map(|(from, to)| format!(" from {} to {} UTC", clock(from), clock(to)));
        let _ = writeln!(
            html,
            "<p class=\"note\">{}{}</p>",
            counted(snapshot.report.events_read, "event"),
            span.unwrap_or_default()
        );
        for (node, port) in snapshot.report.unhandled() {
            let place = escaped(&format!("{}.{}", node.id, port.name));
            let _ = writeln!(
                html,
                "<p class=\"trouble\">{} left by <b>{place}</b>, which has no wire.</p>",
                counted(port.events, "event")
            );
        }
        let graph = STANDARD.encode(self.to_svg()?);
        let _ = writeln!(
            html,
            "<h2>Pipeline</h2>\n<img class=\"graph\" alt=\"The pipeline's graph\" src=\"data:image/svg+xml;base64,{graph}\">"
        );
        html.extend((!snapshot.exhibits.is_empty()).then(|| dashboard(file, &snapshot.exhibits)));
        let labels = input.labels()?;
        let ports = self.result_ports();
        html.extend((!ports.is_empty()).then_some("<h2>Alerts and results</h2>\n"));
        for port in &ports {
            html += &alerts(&session, &input, &labels, port)?;
        }
        Ok(html + "</main>\n</html>\n")
    }
}
