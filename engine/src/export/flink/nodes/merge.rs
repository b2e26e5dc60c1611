//! A list of wires, as one stream.

use weir_core::event::Schema;

use crate::export::flink::{
    context::{Context, select},
    sql::{self, LINE, ORDER},
    stream::{Clock, Fields, Rows, Stream, Unlisted},
    values::{Repr, Sql},
    verdict::FlinkResult,
};

/// For each wire, the schema's fields in the forms that hold the values of all wires.
pub fn common_fields(wires: &[&Stream], schema: &Schema) -> FlinkResult<Vec<Fields>> {
    let mut fields = vec![Fields::new(); wires.len()];
    for (_, field) in schema.row_fields() {
        let values = wires.iter().map(|wire| wire.field(&field.name, "")).collect::<FlinkResult<Vec<Sql>>>()?;
        let repr = Repr::common(values.iter().map(|value| value.repr));
        for (fields, value) in fields.iter_mut().zip(values) {
            fields.insert(field.name.clone(), Sql::new(value.widened(repr).text, repr).typed(field.ty));
        }
    }
    Ok(fields)
}

pub fn merged(cx: &Context<'_>, wires: &[&Stream], schema: &Schema) -> FlinkResult<Stream> {
    if let [only] = wires {
        return Ok((*only).clone());
    }
    let fields = common_fields(wires, schema)?;
    let untimed = wires.iter().map(|wire| &wire.rows).find(|rows| **rows != Rows::Events);
    let rows = if schema.is_changing { Rows::Changing { key: None } } else { untimed.cloned().unwrap_or(Rows::Events) };
    let lost = wires.iter().map(|wire| &wire.clock).find(|clock| matches!(clock, Clock::Lost(_)));
    let clock = lost.or(wires.iter().map(|wire| &wire.clock).find(|clock| **clock == Clock::Unwanted));
    let unlisted = match wires.iter().map(|wire| wire.unlisted).max().unwrap_or(Unlisted::Absent) {
        Unlisted::InWholeLine if wires.iter().any(|wire| !wire.has_line()) => Unlisted::InOldLine,
        worst => worst,
    };
    let like = Stream {
        view: String::new(),
        fields: Fields::new(),
        rows,
        clock: clock.cloned().unwrap_or(Clock::Kept),
        order: cx.order_of_merge(wires),
        unlisted,
        remainder: wires[0].remainder.filter(|_| wires.iter().all(|wire| wire.remainder == wires[0].remainder)),
        ends_unevenly: wires.iter().any(|wire| wire.ends_unevenly),
    };
    let part = |(index, (wire, fields)): (usize, (&&Stream, &Fields))| {
        // An event that comes by several wires comes in the order of `from`.
        let mut hidden = vec![(ORDER, format!("{ORDER} || ' {index:04}'"))];
        hidden.extend((!wire.has_line()).then(|| (LINE, Sql::null(Repr::Json).text)));
        select(&like, fields, &hidden, &wire.view)
    };
    let parts: Vec<String> = wires.iter().zip(&fields).enumerate().map(part).collect();
    Ok(cx.events_of("from", &like, &fields[0], &sql::union(&parts)))
}
