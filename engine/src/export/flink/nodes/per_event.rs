//! Windows that are worked out at each event: sliding and global ones, and those that count.

use weir_core::event::Micros;

use super::{
    join::within_reach,
    window::{Outside, Report},
};
use crate::export::flink::{
    context::Context,
    sql::{self, CLOCK},
    stream::{Fields, Stream, Unlisted},
    values::aggregate::Frame,
    verdict::FlinkResult,
};

/// Over all the events so far, or the last so many.
pub fn running(cx: &Context<'_>, input: &Stream, size: Option<u64>) -> FlinkResult<Stream> {
    let frame = if size.is_some() { Frame::Moving } else { Frame::Growing };
    let report = Report::of(cx, input, frame, Outside::Event, |keys| over(keys, size))?;
    let sorted = sorted_rows(cx, input, &report, input.columns());
    Ok(extended(cx, input, &report, &totals(cx, &report, &sorted)))
}

/// Tumbling and hopping windows of events.
pub fn counted(cx: &Context<'_>, input: &Stream, size: u64, every: u64) -> FlinkResult<Stream> {
    let mut report = Report::of(cx, input, Frame::Moving, Outside::Keys, |keys| over(keys, Some(size)))?;
    let output = Stream { unlisted: Unlisted::Absent, ..input.clone() };
    let sorted = sorted_rows(cx, input, &report, output.hidden());
    let count = format!("COUNT(*) {} AS weir_count", sql::over_rows(&report.keys.names(), None));
    let counted = cx.view("counted", &sql::select(&["*".to_owned(), count], &sorted));
    report.conditions.insert(0, format!("weir_count >= {size} AND MOD(weir_count - {size}, {every}) = 0"));
    let fields: Fields = report.by.clone().into_iter().chain(report.results.clone()).collect();
    Ok(cx.events("", &output, &fields, &[], &report.passing(&totals(cx, &report, &counted))))
}

/// Over a length of time. Flink's own RANGE would take in the later events of the same instant, so each event is
/// joined with those in its window.
pub fn sliding(cx: &Context<'_>, input: &Stream, size: Micros) -> FlinkResult<Stream> {
    cx.needs_order(input);
    let report = Report::of(cx, input, Frame::Growing, Outside::Event, |_| String::new())?;
    let groups: Vec<String> = cx.by(input)?.values().map(|key| key.to_group()).collect();
    let named = groups.iter().enumerate().map(|(index, group)| format!("{group} AS weir_group{index}"));
    let rows = report.prepared(cx, input, input.columns().into_iter().chain(named).collect());
    let mut conditions: Vec<String> =
        (0..groups.len()).map(|index| format!("l.weir_group{index} = r.weir_group{index}")).collect();
    conditions.extend([within_reach("size", 1 - size, 0)?, format!("{} <= {}", sql::stamp("r."), sql::stamp("l."))]);
    let own = input.columns().into_iter().map(|column| format!("l.{column}"));
    let columns: Vec<String> = own.chain(report.arguments.names().iter().map(|name| format!("r.{name}"))).collect();
    let pairs = cx.view(
        "pairs",
        &sql::select(&columns, &format!("{rows} AS l\nJOIN {rows} AS r ON {}", conditions.join("\n  AND "))),
    );
    let from = format!(
        "{}\nGROUP BY window_start, window_end, window_time, {}",
        sql::instants(&pairs),
        input.plain_columns().join(", ")
    );
    let columns = [input.plain_columns(), vec![sql::column("window_time", CLOCK)], report.folds.columns()].concat();
    Ok(extended(cx, input, &report, &cx.view("totals", &sql::select(&columns, &from))))
}

fn over(keys: &[String], size: Option<u64>) -> String {
    format!(" {}", sql::over_rows(keys, size.map(|size| size - 1)))
}

fn sorted_rows(cx: &Context<'_>, input: &Stream, report: &Report, columns: Vec<String>) -> String {
    cx.needs_order(input);
    let rows = report.prepared(cx, input, columns.clone());
    cx.sorted(&rows, &[columns, report.arguments.names()].concat(), &report.keys.names())
}

fn totals(cx: &Context<'_>, report: &Report, rows: &str) -> String {
    let beside = |part, columns: Vec<String>, from: &str| {
        cx.view(part, &sql::select(&[vec!["*".to_owned()], columns].concat(), from))
    };
    match report.centred.columns() {
        centred if centred.is_empty() => beside("totals", report.folds.columns(), rows),
        centred => beside("totals", report.folds.columns(), &beside("centred", centred, rows)),
    }
}

fn extended(cx: &Context<'_>, input: &Stream, report: &Report, totals: &str) -> Stream {
    let mut output = input.changed();
    output.fields.extend(report.results.clone());
    cx.events("", &output, &output.fields, &[], &report.passing(totals))
}
