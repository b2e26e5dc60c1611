//! `window`: its results, and the windows of time that give one event each.

use jiff::Timestamp;
use weir_core::{
    event::{
        Micros,
        time::{MILLISECOND, SECOND, parse_zone},
    },
    expr::{Ast, Node},
};
use weir_node::setting::Extent;

use super::per_event;
use crate::export::flink::{
    context::{Context, millis, within},
    sql::{self, CLOCK, Computed, ORDER, TIME},
    stream::{Clock, Fields, Order, Stream, Unlisted},
    values::{
        Repr, Sql,
        aggregate::{Fold, Frame, aggregate, as_aggregate},
        times, translate,
    },
    verdict::{FlinkResult, KEEP_IN_WEIR, refuse},
};

const START: &str = "weir_start";
const END: &str = "weir_end";
const SESSION: &str = "weir_session";
/// The most windows that Flink may work out for each one that is kept.
const MOST_SURPLUS: i64 = 1000;

pub fn window(cx: &Context<'_>, input: &Stream) -> FlinkResult<Stream> {
    if cx.text("revise").is_some() {
        let message = "Flink's windows give each result once, and drop the events that would revise it";
        return refuse(message, "use an `aggregate` node, by a field with `time_bucket(…, event_time())`");
    }
    cx.knows(&["type", "size", "every", "gap", "by", "aggregate", "having", "timezone", "offset"])?;
    cx.needs_clock(input)?;
    let extent = |key: &str| serde_json::from_value::<Extent>(cx.node.settings[key].clone()).ok();
    match (cx.text("type").unwrap_or_default().as_str(), extent("size"), extent("every").or(extent("size"))) {
        ("tumbling" | "hopping", Some(Extent::Time(size)), Some(Extent::Time(every))) => {
            aligned(cx, input, size, every)
        }
        ("tumbling" | "hopping", Some(Extent::Events(size)), Some(Extent::Events(every))) => {
            per_event::counted(cx, input, size, every)
        }
        ("cumulating", Some(Extent::Time(size)), _) if let Some(Extent::Time(every)) = extent("every") => {
            cumulating(cx, input, size, every)
        }
        ("session", ..) if let Some(gap) = cx.duration("gap") => sessions(cx, input, gap),
        ("sliding", Some(Extent::Time(size)), _) => per_event::sliding(cx, input, size),
        ("sliding", Some(Extent::Events(size)), _) => per_event::running(cx, input, Some(size)),
        ("global", ..) => per_event::running(cx, input, None),
        ("tumbling" | "hopping", None, _) | ("cumulating", ..) => {
            refuse("Flink has no windows of months", KEEP_IN_WEIR)
        }
        (shape, ..) => refuse(format!("Flink has no {shape} window"), KEEP_IN_WEIR),
    }
}

/// A window's `by`, `aggregate` and `having`, taken apart into what is computed for each row, over the rows, and last.
pub struct Report {
    pub keys: Computed,
    pub arguments: Computed,
    /// A null for each of `arguments`.
    pub blanks: Vec<Sql>,
    /// Arguments less their group's first value. OVER finds a variance from the sum of squares, which leaves no right
    /// digit if the values are far from zero.
    pub centred: Computed,
    pub folds: Computed,
    /// By name; each is a column of `keys`.
    pub by: Fields,
    pub results: Fields,
    pub conditions: Vec<String>,
}

/// What names mean outside an aggregate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outside {
    Event,
    Keys,
    KeysAndBounds,
}

impl Report {
    /// `over` makes the text that follows each fold, from the keys.
    pub fn of(
        cx: &Context<'_>,
        input: &Stream,
        frame: Frame,
        outside: Outside,
        over: impl Fn(&[String]) -> String,
    ) -> FlinkResult<Report> {
        let mut keys = Computed::new("key");
        let mut arguments = Computed::new("value");
        let mut blanks = Vec::new();
        let mut folds = Computed::new("total");
        let by: Fields =
            cx.by(input)?.into_iter().map(|(name, key)| (name, key.at(keys.add(key.text.clone())))).collect();
        let paths: Vec<Ast> = by.keys().map(|name| cx.field_path(input, name)).collect();
        let over = over(&keys.names());
        let mut centred = Computed::new("centred");
        let so_far = sql::over_rows(&keys.names(), None);
        let mut resolve = |ast: &Ast, named: &Fields| {
            if let Some(call) = as_aggregate(ast) {
                let mut place = |fold: Fold| {
                    let mut argument = arguments.add(fold.argument.clone());
                    blanks.resize(arguments.names().len(), Sql::null(fold.repr));
                    if fold.is_spread() && !over.is_empty() {
                        argument = centred.add(format!("{argument} - FIRST_VALUE({argument}) {so_far}"));
                    }
                    folds.add(fold.of(&argument) + &over)
                };
                return aggregate(cx, input, call, frame, &mut |part| input.resolve(part, ""), &mut place).map(Some);
            }
            let key = paths.iter().position(|path| path == ast).map(|index| &by[index]);
            match (ast.as_name().and_then(|name| named.get(name)), outside, &ast.node) {
                (Some(result), ..) => Ok(Some(result.clone())),
                (_, Outside::Event, _) | (_, _, Node::Call(_)) => input.resolve(ast, ""),
                (_, Outside::KeysAndBounds, _) if key.is_none() => {
                    Ok(ast.as_name().and_then(|name| bounds().get(name).cloned()))
                }
                _ => Ok(key.or(ast.as_name().and_then(|name| by.get(name))).cloned()),
            }
        };
        let results =
            cx.expressions("aggregate", |ast| translate(ast, None, &mut |part| resolve(part, &Fields::new())))?;
        let mut conditions = Vec::new();
        if let Some(having) = cx.text("having") {
            let holds = translate(&cx.parse(&having)?, Some(crate::Type::Bool), &mut |part| resolve(part, &results));
            conditions.push(holds.map_err(within("having"))?.text);
        }
        Ok(Report { keys, arguments, blanks, centred, folds, by, results, conditions })
    }

    /// A view with these columns of the input, the keys and the arguments.
    pub fn prepared(&self, cx: &Context<'_>, input: &Stream, columns: Vec<String>) -> String {
        cx.view("rows", &sql::select(&[columns, self.keys.columns(), self.arguments.columns()].concat(), &input.view))
    }

    /// The results in `view` that `having` lets pass.
    pub fn passing(&self, view: &str) -> String {
        if self.conditions.is_empty() {
            view.to_owned()
        } else {
            format!("{view}\nWHERE {}", self.conditions.join(" AND "))
        }
    }
}

fn bounds() -> Fields {
    [("window_start", START), ("window_end", END)]
        .map(|(name, column)| (name.to_owned(), Sql::new(column, Repr::Time)))
        .into()
}

fn aligned(cx: &Context<'_>, input: &Stream, size: Micros, every: Micros) -> FlinkResult<Stream> {
    let offset = cx.duration("offset").unwrap_or(0) - zone_lead(cx)?;
    let length = millis("size", size)?;
    let spacing = millis("every", every)?;
    // Flink's windows must be whole steps long, so it makes them at a step that divides both, and some are dropped.
    let step = greatest_divisor(length, spacing);
    if spacing / step > MOST_SURPLUS {
        return refuse(
            "Flink needs `size` and `every` to have a larger common divisor",
            "make one a multiple of the other",
        );
    }
    let shift = millis("offset", (offset + cx.job.clock_lead).rem_euclid(step * MILLISECOND))?;
    let mut report = Report::of(cx, input, Frame::Growing, Outside::KeysAndBounds, |_| String::new())?;
    if step < spacing {
        report.conditions.insert(0, format!("MOD({}, {every}) = 0", sql::plus(START, -offset)));
    }
    let rows = report.prepared(cx, input, input.hidden());
    let lengths = [(step < length).then_some(step), Some(length), (shift > 0).then_some(shift)];
    let lengths: Vec<String> = lengths.into_iter().flatten().map(sql::interval).collect();
    let function = if step < length { "HOP" } else { "TUMBLE" };
    let windows = format!("TABLE({function}(TABLE {rows}, DESCRIPTOR({CLOCK}), {}))", lengths.join(", "));
    let start = sql::plus(&times::micros_of("window_start"), -cx.job.clock_lead);
    Ok(per_window(cx, input, &report, &windows, None, [start.clone(), sql::plus(&start, size)], Some(MILLISECOND - 1)))
}

fn cumulating(cx: &Context<'_>, input: &Stream, size: Micros, every: Micros) -> FlinkResult<Stream> {
    if size % every != 0 {
        return refuse("Flink's cumulating windows are whole steps long", "make `size` a multiple of `every`");
    }
    let offset = cx.duration("offset").unwrap_or(0) - zone_lead(cx)?;
    let mut lengths = vec![millis("every", every)?, millis("size", size)?];
    lengths.extend(Some(millis("offset", (offset + cx.job.clock_lead).rem_euclid(size))?).filter(|shift| *shift > 0));
    let lengths: Vec<String> = lengths.into_iter().map(sql::interval).collect();
    let report = Report::of(cx, input, Frame::Growing, Outside::KeysAndBounds, |_| String::new())?;
    let rows = report.prepared(cx, input, input.hidden());
    let windows = format!("TABLE(CUMULATE(TABLE {rows}, DESCRIPTOR({CLOCK}), {}))", lengths.join(", "));
    let bounds = ["window_start", "window_end"].map(|bound| sql::plus(&times::micros_of(bound), -cx.job.clock_lead));
    Ok(per_window(cx, input, &report, &windows, None, bounds, Some(MILLISECOND - 1)))
}

fn greatest_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { greatest_divisor(b, a % b) }
}

/// How far the window's zone is ahead of UTC. Flink's own local windows lose rows, so the zone must keep one offset.
fn zone_lead(cx: &Context<'_>) -> FlinkResult<Micros> {
    let Some((name, zone)) = cx.text("timezone").and_then(|name| Some((name.clone(), parse_zone(&name).ok()?))) else {
        return Ok(0);
    };
    let reach = 2 * cx.duration("size").unwrap_or(0);
    let since = cx
        .job
        .span
        .and_then(|(first, _)| Timestamp::from_microsecond(first - reach).ok())
        .unwrap_or(Timestamp::UNIX_EPOCH);
    if zone.following(since).next().is_some() {
        let message = format!("the clocks change in {name}, and Flink's windows cannot follow that");
        return refuse(message, "give a fixed offset, as in `timezone: \"-05:00\"`");
    }
    Ok(Micros::from(zone.to_offset(since).seconds()) * SECOND)
}

fn sessions(cx: &Context<'_>, input: &Stream, gap: Micros) -> FlinkResult<Stream> {
    cx.measures_millis(input);
    let length = sql::interval(millis("gap", gap)?);
    let report = Report::of(cx, input, Frame::Growing, Outside::KeysAndBounds, |_| String::new())?;
    let rows = report.prepared(cx, input, input.hidden());
    // Flink joins events that are exactly a gap apart, so each session is first told by its start.
    let keys = report.keys.names();
    let all = "*".to_owned();
    let so_far = sql::over_rows(&keys, None);
    let spaced = cx.view(
        "spaced",
        &sql::select(&[all.clone(), format!("MIN({TIME}) {} AS weir_before", sql::over_rows(&keys, Some(1)))], &rows),
    );
    let start = format!(
        "MAX(CASE WHEN {TIME} - weir_before >= {gap} THEN {TIME} ELSE -2000000000000000000 END) {so_far} AS weir_since"
    );
    let marked = cx.view("marked", &sql::select(&[all.clone(), start], &spaced));
    // In a view, Flink cannot partition sessions by several columns.
    let parts = keys.iter().map(|key| format!("{key}, ")).collect::<String>();
    let named = format!("JSON_ARRAY({parts}weir_since NULL ON NULL) AS {SESSION}");
    let named = cx.view("named", &sql::select(&[all, named], &marked));
    let windows = format!("TABLE(SESSION(TABLE {named} PARTITION BY {SESSION}, DESCRIPTOR({CLOCK}), {length}))");
    let remainder = input.remainder.map(|remainder| (remainder - 1).rem_euclid(MILLISECOND));
    let bounds = [format!("MIN({TIME})"), format!("(MAX({TIME}) + {gap})")];
    let mut output = per_window(cx, input, &report, &windows, Some(SESSION), bounds, remainder);
    if input.remainder.is_some_and(|remainder| remainder > 0) && output.clock == Clock::Kept {
        output.clock = Clock::Lost(format!("the sessions that `{}` makes of other windows", cx.node.id));
    }
    Ok(output)
}

fn per_window(
    cx: &Context<'_>,
    input: &Stream,
    report: &Report,
    windows: &str,
    partition: Option<&str>,
    [start, end]: [String; 2],
    remainder: Option<Micros>,
) -> Stream {
    let output = Stream { order: cx.order_after(&[input]), unlisted: Unlisted::Absent, remainder, ..input.clone() };
    let mut columns = vec![sql::column(&start, START), sql::column(&end, END), format!("{end} - 1 AS {TIME}")];
    columns.push(sql::column("window_time", CLOCK));
    // The results of one instant come in the order of their first events.
    columns.extend((output.order != Order::Unwanted).then(|| format!("MIN({}) AS {ORDER}", sql::stamp(""))));
    let mut groups = vec!["window_start", "window_end", "window_time"];
    let keys = report.keys.names();
    if let Some(partition) = partition {
        groups.push(partition);
        columns.extend(keys.iter().map(|key| format!("MIN({key}) AS {key}")));
    } else {
        groups.extend(keys.iter().map(String::as_str));
        columns.extend(keys.clone());
    }
    let from = format!("{windows}\nGROUP BY {}", groups.join(", "));
    let totals = cx.view("totals", &sql::select(&[columns, report.folds.columns()].concat(), &from));
    let fields: Fields = bounds().into_iter().chain(report.by.clone()).chain(report.results.clone()).collect();
    cx.events("", &output, &fields, &[], &report.passing(&totals))
}
