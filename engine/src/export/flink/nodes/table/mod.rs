//! The nodes that keep tables, as Flink's updating views.
//!
//! Flink takes rows in any order and nets no instant, so it passes through other tables than Weir does. It reaches the
//! same one once both have seen the same input. Where Weir never withdraws a row, the SQL is such that Flink doesn't.

mod aggregate;
mod join;
mod rank;
mod set;

pub use self::{
    aggregate::aggregate,
    join::join,
    rank::{latest, rank},
    set::set,
};

use crate::export::flink::{
    context::{Context, Mode},
    sql,
    stream::{Rows, Stream},
    verdict::{FlinkResult, refuse},
};

/// As [`Context::knows`], with the reason why `ttl` is never among the settings.
fn knows(cx: &Context<'_>, known: &[&str]) -> FlinkResult<()> {
    if cx.text("ttl").is_some() {
        let message = "Flink's `ttl` goes by the machine's clock, and forgets a row without withdrawing it";
        return refuse(message, "remove `ttl`, and give Flink room for all the state");
    }
    cx.knows(known)
}

/// What the node's rows are, given the key that they have if they change.
fn rows(cx: &Context<'_>, key: Option<Vec<String>>) -> Rows {
    if cx.node.ports[0].schema().is_changing { Rows::Changing { key } } else { Rows::Untimed(cx.node.id.clone()) }
}

/// A view with these named aggregates over the rows that have come so far with the same `keys`. It withdraws nothing.
fn counted(cx: &Context<'_>, view: &str, keys: &[String], counts: &[(&str, &str)]) -> String {
    let arrived = cx.view("arrived", &format!("SELECT *, PROCTIME() AS weir_arrival\nFROM {view}"));
    let so_far = sql::over_arrivals(keys);
    let counts: String = counts.iter().map(|(count, name)| format!(", {count} {so_far} AS {name}")).collect();
    cx.view("counted", &format!("SELECT *{counts}\nFROM {arrived}"))
}

/// In batch mode every view is a final table, so there is nothing left to do.
pub fn final_table(cx: &Context<'_>, input: &Stream) -> FlinkResult<Stream> {
    cx.knows(&["order"])?;
    let suggestion = "leave out `final`, and write the changes to `stdout`, or to Kafka with a `key`";
    match cx.job.mode {
        Mode::BatchBarred(why) if input.is_changing() => {
            return refuse(format!("Flink gives a final table only in batch mode, and {why}"), suggestion);
        }
        Mode::Streaming if !cx.job.is_bounded => {
            return refuse("Flink gives a final table only of files that end", "leave out `final`");
        }
        _ => {}
    }
    if cx.text("order").is_some() || cx.node.wires().any(|wire| cx.job.sorted.contains(&wire)) {
        cx.differs("Flink writes the final rows in any order", "sort them where they are read");
    }
    Ok(Stream { ends_unevenly: input.ends_unevenly, ..input.as_table(rows(cx, None)) })
}
