//! `aggregate`, as a GROUP BY without a window.

use crate::export::flink::{
    context::Context,
    nodes::window::{Outside, Report},
    sql,
    stream::{Fields, Stream, Unlisted},
    values::aggregate::Frame,
    verdict::FlinkResult,
};

pub fn aggregate(cx: &Context<'_>, input: &Stream) -> FlinkResult<Stream> {
    super::knows(cx, &["by", "aggregate", "having"])?;
    let frame = if input.is_changing() && !cx.is_batch() { Frame::Moving } else { Frame::Growing };
    let report = Report::of(cx, input, frame, Outside::Keys, |_| String::new())?;
    // A select needs a column, even if there is nothing to group by or to add up.
    let rows = report.prepared(cx, input, vec!["TRUE AS weir_row".to_owned()]);
    let keys = report.keys.names();
    let from = if keys.is_empty() {
        // A stream of no rows gives no result in Flink. One row of nulls, which no aggregate counts, keeps it there.
        let blanks: String = report.blanks.iter().map(|blank| format!(", {blank}")).collect();
        cx.view("standing", &sql::union(&[format!("SELECT * FROM {rows}"), format!("SELECT FALSE{blanks}")]))
    } else {
        format!("{rows}\nGROUP BY {}", keys.join(", "))
    };
    let mut columns = [keys, report.folds.columns()].concat();
    if columns.is_empty() {
        columns.push("COUNT(*) AS weir_rows".to_owned());
    }
    let totals = cx.view("totals", &sql::select(&columns, &from));
    let key = report.by.keys().cloned().collect();
    let like = Stream { unlisted: Unlisted::Absent, ..input.as_table(super::rows(cx, Some(key))) };
    let fields: Fields = report.by.clone().into_iter().chain(report.results.clone()).collect();
    Ok(cx.events("", &like, &fields, &[], &report.passing(&totals)))
}
