//! `lookup`. The table is written into the export as Weir read it, so any format will do.

use indexmap::IndexMap;
use weir_core::event::{Column, Type, Value, json};
use weir_node::{Behaviour, LookupTable, MAIN};

use super::Ports;
use crate::export::flink::{
    context::Context,
    sql::{self, CLOCK, ORDER},
    stream::{Fields, Order, Stream},
    values::{Repr, Sql, refuse_decimal},
    verdict::{FlinkResult, KEEP_IN_WEIR, reason, refuse},
};

pub fn lookup(cx: &Context<'_>, input: &Stream) -> FlinkResult<Ports> {
    cx.knows(&["path", "match", "type", "table", "format", "fields", "decimal"])?;
    let table = if let Behaviour::Transform(transform) = &cx.node.behaviour { transform.table() } else { None };
    let table = table.ok_or_else(|| reason("Flink can only look into a table that is read once", KEEP_IN_WEIR))?;
    cx.needs_clock(input)?;
    let mut sought = Vec::new();
    let mut key_reprs = Vec::new();
    for (index, ((name, _), column)) in cx.entries("match").iter().zip(&table.keys).enumerate() {
        let key = key(input.value(&cx.field_path(input, name))?, column)?;
        sought.push(sql::column(&key.stored(), &format!("weir_key{index}")));
        key_reprs.push(key.repr);
    }
    let rows = rows_by_key(table);
    let repeats = rows.values().any(|rows| rows.len() > 1);
    let rows = create_table(cx, table, &key_reprs, &rows);

    // Of Flink's joins, only this one keeps the events' clock and never takes a result back.
    let keyed = cx.view("keyed", &sql::select(&[input.columns(), sought].concat(), &input.view));
    let equal: Vec<String> = (0..key_reprs.len()).map(|index| format!("e.weir_key{index} = t.key{index}")).collect();
    let from =
        format!("{keyed} AS e\nLEFT JOIN {rows} FOR SYSTEM_TIME AS OF e.{CLOCK} AS t ON {}", equal.join(" AND "));
    let columns = input
        .columns()
        .into_iter()
        .map(|column| format!("e.{column}"))
        .chain(["t.partners AS weir_matches".to_owned()]);
    let found = cx.view("found", &sql::select(&columns.collect::<Vec<_>>(), &from));

    let mut enriched = input.changed();
    let is_inner = cx.text("type").as_deref() == Some("inner");
    let mut from = found.clone();
    let mut cell_of: fn(usize) -> String = |index| format!("weir_matches[1].cell{index}");
    let mut hidden = Vec::new();
    if repeats {
        from = format!(
            "{found}\nLEFT JOIN UNNEST(weir_matches) AS m({}) ON TRUE",
            cells(table, |_, name| format!("weir_{name}"))
        );
        cell_of = |index| format!("weir_cell{index}");
        hidden.push((ORDER, format!("{ORDER} || ' ' || COALESCE(weir_place, '')")));
        enriched.order = if enriched.order == Order::OfSource { Order::Derived } else { enriched.order };
    }
    let added = table.fields.iter().enumerate();
    let added: Fields =
        added.map(|(index, field)| (field.name.clone(), Sql::new(cell_of(index), Repr::of(field.ty)))).collect();
    enriched.fields.extend(added);
    let only_found = if is_inner { "\nWHERE weir_matches IS NOT NULL" } else { "" };
    let main = cx.events(MAIN, &enriched, &enriched.fields, &hidden, &format!("{from}{only_found}"));
    let unmatched = if is_inner { "weir_matches IS NULL" } else { "FALSE" };
    let rest = cx
        .uses("rest")
        .then(|| ("rest".to_owned(), cx.filtered("rest", &Stream { view: found, ..input.clone() }, unmatched)));
    Ok([(MAIN.to_owned(), main)].into_iter().chain(rest).collect())
}

/// The event's side of a match, in the form of the table's.
fn key(value: Sql, column: &Column) -> FlinkResult<Sql> {
    match (value.repr, Repr::of(column.ty())) {
        _ if column.ty() == Type::Decimal => refuse_decimal("a column in `match`"),
        (Repr::Int, Repr::Float) => value.to(Repr::Float),
        (Repr::Float, Repr::Int) => Ok(value.to_key()),
        (Repr::Float, Repr::Text) => {
            refuse("Flink writes floats as other text than Weir does", "cast the field to an int")
        }
        (_, repr) => value.to_key().to(repr),
    }
}

/// The rows of each key, which is given as the members of a JSON object. A null matches nothing.
fn rows_by_key(table: &LookupTable) -> IndexMap<String, Vec<usize>> {
    let mut rows: IndexMap<String, Vec<usize>> = IndexMap::new();
    for row in (0..table.keys[0].len()).filter(|row| table.keys.iter().all(|column| !column.get(*row).is_null())) {
        let members =
            table.keys.iter().enumerate().map(|(index, column)| format!("\"key{index}\":{},", stored(column, row)));
        rows.entry(members.collect()).or_default().push(row);
    }
    rows
}

/// A cell as JSON that Flink reads into its [`Repr`].
fn stored(column: &Column, row: usize) -> String {
    json::text_of(&match column.get(row) {
        Value::Timestamp(time) => Value::Int(time),
        // An event's key is never -0.
        Value::Float(float) => Value::Float(float + 0.0),
        value if Repr::of(column.ty()) == Repr::Json && !value.is_null() => json::text_of(&value).into(),
        value => value,
    })
}

/// A list with an entry for each member of a stored row, made from its type and its name.
fn cells(table: &LookupTable, entry: impl Fn(Repr, String) -> String) -> String {
    let added = table.fields.iter().enumerate().map(|(index, field)| entry(Repr::of(field.ty), format!("cell{index}")));
    [entry(Repr::Text, "place".to_owned())].into_iter().chain(added).collect::<Vec<_>>().join(", ")
}

/// A versioned table with one version, older than every event.
fn create_table(cx: &Context<'_>, table: &LookupTable, keys: &[Repr], rows: &IndexMap<String, Vec<usize>>) -> String {
    let row = |row: &usize| {
        let cells =
            table.added.iter().enumerate().map(|(index, column)| format!(",\"cell{index}\":{}", stored(column, *row)));
        format!("{{\"place\":\"{row:010}\"{}}}", cells.collect::<String>())
    };
    let lines = rows
        .iter()
        .map(|(key, rows)| format!("{{{key}\"partners\":[{}]}}\n", rows.iter().map(row).collect::<Vec<_>>().join(",")));
    let file = format!("tables/{}.jsonl", cx.job.plan.index_of(&cx.node.id).unwrap_or_default());
    cx.written.borrow_mut().files.push((file.clone().into(), lines.collect()));

    let names: Vec<String> = (0..keys.len()).map(|index| format!("key{index}")).collect();
    let mut columns: Vec<String> =
        names.iter().zip(keys).map(|(name, repr)| format!("{name} {}", repr.sql_type())).collect();
    columns.extend([
        format!("partners ARRAY<ROW<{}>>", cells(table, |repr, name| format!("{name} {}", repr.sql_type()))),
        "since AS CAST(TO_TIMESTAMP_LTZ(0, 3) AS TIMESTAMP(3))".to_owned(),
        "WATERMARK FOR since AS since".to_owned(),
        format!("PRIMARY KEY ({}) NOT ENFORCED", names.join(", ")),
    ]);
    let options = [
        ("connector", "'filesystem'".to_owned()),
        ("path", format!("'${{export}}/{file}'")),
        ("format", "'json'".to_owned()),
    ];
    cx.table("table", &columns, &options)
}
