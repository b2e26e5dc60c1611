//! `top`, as Flink's Top-N within a window of one millisecond.

use weir_core::{
    event::Direction,
    expr::{Dialect, Parser},
};
use weir_operators::parse_order;

use crate::export::flink::{
    context::{Context, within},
    sql::{self, CLOCK, Computed, ORDER, TIME},
    stream::Stream,
    values::{Repr, Sql},
    verdict::{FlinkResult, KEEP_IN_WEIR, reason, refuse},
};

/// The values of `order`.
pub fn criteria(cx: &Context<'_>, input: &Stream) -> FlinkResult<Vec<(Sql, Direction)>> {
    let Some(order) = cx.text("order") else { return Ok(Vec::new()) };
    let parsed = parse_order(&mut Parser::new(&order, Dialect::Sql, &cx.node.params));
    let (criteria, directions) = parsed.map_err(|error| reason(error.message, KEEP_IN_WEIR))?;
    let values = criteria.iter().map(|criterion| input.value(criterion).map_err(within("order")));
    let values = values.collect::<FlinkResult<Vec<_>>>()?;
    if values.iter().any(|value| value.repr == Repr::Json) {
        return refuse("Flink cannot order values whose type is unknown", "cast the value, as in `x::float desc`");
    }
    Ok(values.into_iter().zip(directions).collect())
}

/// The entries of an ORDER BY, whose columns are added to `computed`.
pub fn sort_keys(criteria: &[(Sql, Direction)], computed: &mut Computed) -> Vec<String> {
    let descending = |is_descending| if is_descending { " DESC" } else { "" };
    let entries = |(value, direction): &(Sql, Direction)| {
        [
            computed.add(format!("{value} IS NULL")) + descending(direction.nulls_first),
            computed.add(value.stored()) + descending(direction.descends),
        ]
    };
    criteria.iter().flat_map(entries).collect()
}

pub fn top(cx: &Context<'_>, input: &Stream) -> FlinkResult<Stream> {
    cx.knows(&["order", "limit", "by"])?;
    cx.needs_clock(input)?;
    let by = cx.by(input)?;
    cx.needs_order(input);

    let mut computed = Computed::new("key");
    let mut groups = ["window_start", "window_end", TIME].map(str::to_owned).to_vec();
    groups.extend(by.values().map(|key| computed.add(key.text.clone())));
    let sorted = sort_keys(&criteria(cx, input)?, &mut computed);
    let keyed = cx.view("keyed", &sql::select(&[input.columns(), computed.columns()].concat(), &input.view));
    let rank =
        format!("ROW_NUMBER() OVER ({}ORDER BY {}, {ORDER}) AS weir_rank", sql::partition(&groups), sorted.join(", "));
    let ranked = cx.view("ranked", &sql::select(&["*".to_owned(), rank], &sql::instants(&keyed)));

    let order = if by.is_empty() { cx.order_after(&[input]) } else { cx.loose_order() };
    let mut output = Stream { order, ..input.changed() };
    output.fields.insert("rank".to_owned(), Sql::new("weir_rank", Repr::Int));
    let hidden =
        [(CLOCK, "window_time".to_owned()), (ORDER, format!("LPAD(CAST(weir_rank AS STRING), 10, '0') || {ORDER}"))];
    let from = format!("{ranked}\nWHERE weir_rank <= {}", cx.text("limit").unwrap_or_default());
    Ok(cx.events("", &output, &output.fields, &hidden, &from))
}
