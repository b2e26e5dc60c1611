//! `filter`, `route` and `map`.

use weir_node::MAIN;

use super::Ports;
use crate::export::flink::{
    context::{Context, within},
    sql::{self, Computed},
    stream::{Fields, Rows, Stream, Unlisted},
    values::listed,
    verdict::{FlinkResult, KEEP_IN_WEIR, refuse},
};

pub fn filter(cx: &Context<'_>, input: &Stream) -> FlinkResult<Ports> {
    cx.knows(&["where"])?;
    let holds = input.condition(&cx.parse(&cx.text("where").unwrap_or_default())?).map_err(within("where"))?;
    Ok(split(
        cx,
        input,
        vec![(MAIN.to_owned(), holds.text.clone()), ("rest".to_owned(), format!("{holds} IS NOT TRUE"))],
    ))
}

pub fn route(cx: &Context<'_>, input: &Stream) -> FlinkResult<Ports> {
    cx.knows(&["routes"])?;
    let routes = cx.expressions("routes", |ast| input.condition(ast))?;
    let any = listed(&routes.values().cloned().collect::<Vec<_>>(), " OR ");
    let rest = ("rest".to_owned(), if any.is_empty() { "TRUE".to_owned() } else { format!("({any}) IS NOT TRUE") });
    // Weir reports an event for which any condition fails, even if nothing reads that one.
    let mut unread = Computed::new("route");
    for (_, holds) in routes.iter().filter(|(port, holds)| !cx.uses(port) && sql::may_stop(&holds.text)) {
        unread.add(holds.text.clone());
    }
    let mut input = input.clone();
    if !unread.names().is_empty() {
        let query = sql::select(&[input.columns(), unread.columns()].concat(), &input.view);
        input.view = cx.fenced("tested", &query, &input.columns(), &unread.names());
    }
    Ok(split(cx, &input, routes.into_iter().map(|(port, holds)| (port, holds.text)).chain([rest]).collect()))
}

fn split(cx: &Context<'_>, input: &Stream, conditions: Vec<(String, String)>) -> Ports {
    let used = conditions.into_iter().filter(|(port, _)| cx.uses(port));
    used.map(|(port, condition)| (port.clone(), cx.filtered(&port, input, &condition))).collect()
}

/// What the rows are once they have these fields.
fn rows_of(input: &Stream, fields: &Fields) -> Rows {
    if input.is_changing() { Rows::Changing { key: input.key_among(fields, "") } } else { input.rows.clone() }
}

pub fn map(cx: &Context<'_>, input: &Stream) -> FlinkResult<Stream> {
    cx.knows(&["set", "emit", "drop"])?;
    let emitted = cx.expressions("emit", |ast| input.value(ast))?;
    if !emitted.is_empty() {
        let like = Stream { unlisted: Unlisted::Absent, rows: rows_of(input, &emitted), ..input.clone() };
        return Ok(cx.events("", &like, &emitted, &[], &input.view));
    }
    let mut output = input.changed();
    let dropped = cx.list("drop");
    let is_path = |name: &String| name.contains(['.', '[', '"']) && !input.fields.contains_key(name);
    let set = cx.expressions("set", |ast| input.value(ast))?;
    if let Some(path) = dropped.iter().chain(set.keys()).find(|name| is_path(name)) {
        return refuse(format!("Flink cannot change `{path}` inside its field"), KEEP_IN_WEIR);
    }
    output.fields.retain(|name, _| !dropped.contains(name));
    output.fields.extend(set);
    output.rows = rows_of(input, &output.fields);
    // The line still has the dropped fields.
    if output.has_line() && !dropped.is_empty() {
        output.unlisted = Unlisted::Lost;
    }
    Ok(cx.events("", &output, &output.fields, &[], &input.view))
}
