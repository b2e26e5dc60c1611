//! `rank` and `latest`, as Flink's Top-N.

use weir_core::event::Direction;

use crate::export::flink::{
    context::{Context, within},
    nodes::top::{criteria, sort_keys},
    sql::{self, Computed, ORDER, TIME},
    stream::{Rows, Stream},
    values::{Repr, Sql},
    verdict::{FlinkResult, refuse},
};

const RANK: &str = "weir_rank";

/// The rows of each group of `by` whose rank is within the limit, as what follows FROM.
fn first_rows(
    cx: &Context<'_>,
    input: &Stream,
    mut computed: Computed,
    (function, sorted): (&str, &[String]),
    limit: &str,
) -> FlinkResult<String> {
    let groups: Vec<String> = cx.by(input)?.into_values().map(|key| computed.add(key.text)).collect();
    let keyed = cx.view("keyed", &sql::select(&[input.plain_columns(), computed.columns()].concat(), &input.view));
    let rank = format!("{function}() OVER ({}ORDER BY {}) AS {RANK}", sql::partition(&groups), sorted.join(", "));
    let ranked = cx.view("ranked", &sql::select(&["*".to_owned(), rank], &keyed));
    if limit != "1" || cx.is_batch() {
        return Ok(format!("{ranked}\nWHERE {RANK} <= {limit}"));
    }
    // Flink 2.3.0 takes a Top-1 by several columns for one that never changes, and withdraws none of its rows.
    let all = ["*".to_owned()];
    let two = cx.fenced("two", &sql::select(&all, &format!("{ranked}\nWHERE {RANK} <= 2")), &all, &[]);
    Ok(format!("{two}\nWHERE {RANK} = 1"))
}

/// The node's `by`, unless it looks inside a field.
fn plain_by(cx: &Context<'_>, input: &Stream) -> Option<Vec<String>> {
    Some(cx.list("by")).filter(|names| names.iter().all(|name| input.fields.contains_key(name)))
}

pub fn latest(cx: &Context<'_>, input: &Stream) -> FlinkResult<Stream> {
    super::knows(cx, &["by", "delete"])?;
    input.check_timed("`latest`")?;
    cx.needs_order(input);
    let mut computed = Computed::new("key");
    let mut is_kept = String::new();
    if let Some(text) = cx.text("delete") {
        let deletes = input.condition(&cx.parse(&text)?).map_err(within("delete"))?;
        is_kept = format!(" AND {} IS NOT TRUE", computed.add(deletes.text));
    }
    let newest_first = [TIME, ORDER].map(|column| format!("{column} DESC"));
    let from = first_rows(cx, input, computed, ("ROW_NUMBER", &newest_first), "1")? + &is_kept;
    Ok(cx.events("", &input.as_table(super::rows(cx, plain_by(cx, input))), &input.fields, &[], &from))
}

pub fn rank(cx: &Context<'_>, input: &Stream) -> FlinkResult<Stream> {
    super::knows(cx, &["order", "limit", "by", "ties", "as"])?;
    let mut criteria = criteria(cx, input)?;
    let splits_ties = cx.text("ties").is_none_or(|ties| ties == "split");
    let function = match cx.text("ties").as_deref() {
        _ if splits_ties => "ROW_NUMBER",
        _ if !cx.is_batch() => {
            return refuse(
                "on a stream, Flink gives each row a rank of its own",
                "remove `ties`, or set `final: true` on the sink",
            );
        }
        _ if criteria.is_empty() => return refuse("Flink shares ranks only by an order", "set `order`"),
        Some("share") => "RANK",
        _ => "DENSE_RANK",
    };
    let is_criterion = |value: &Sql| criteria.iter().any(|(criterion, _)| criterion.text == value.text);
    let ordered = input.fields.iter().filter(|(_, value)| is_criterion(value)).map(|(name, _)| name.clone());
    let is_settled = input.is_settled_by(&ordered.chain(cx.list("by")).collect::<Vec<_>>());
    let goes_by_arrival = splits_ties && !is_settled && input.rows == Rows::Events && !cx.is_batch();
    if splits_ties && !is_settled && !goes_by_arrival {
        let message = "of rows that are equal in `order`, Flink may put another first";
        cx.differs(message, "end `order` with the fields that tell the rows apart");
    }
    // Flink tells -0 from 0.
    criteria.iter_mut().for_each(|(value, _)| *value = value.to_key());
    if splits_ties && !goes_by_arrival && (!is_settled || criteria.is_empty()) {
        // The result then follows from the table, and not from the order in which Flink happened to see it.
        criteria.extend(input.fields.values().map(|value| (value.clone(), Direction::default())));
    }
    let mut computed = Computed::new("key");
    let mut sorted = sort_keys(&criteria, &mut computed);
    if goes_by_arrival {
        cx.needs_order(input);
        sorted.extend([TIME, ORDER].map(str::to_owned));
    }
    let limit = cx.text("limit").unwrap_or_default();
    let from = first_rows(cx, input, computed, (function, &sorted), &limit)?;

    let mut output = if cx.text("as").is_some() { input.changed() } else { input.clone() };
    output.fields.extend(cx.text("as").map(|name| (name, Sql::new(RANK, Repr::Int))));
    let places = plain_by(cx, input).filter(|by| splits_ties && cx.text("as").is_none_or(|name| !by.contains(&name)));
    let key = match places {
        Some(by) if limit == "1" => Some(by),
        _ => input
            .key_among(&output.fields, "")
            .or(places.zip(cx.text("as")).map(|(by, name)| [by, vec![name]].concat())),
    };
    Ok(cx.events("", &output.as_table(super::rows(cx, key)), &output.fields, &[], &from))
}
