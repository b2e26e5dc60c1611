//! A `join` without a limit in time, as one of Flink's regular joins.

use weir_core::{
    event::Type,
    expr::{Ast, Node},
};

use crate::export::flink::{
    context::{Context, within},
    nodes::{
        Input,
        join::{ALIASES, Own, Reader, of_pair, order_of_pair, results},
    },
    sql::{self, ORDER, TIME},
    stream::{Clock, Rows, Stream, Unlisted},
    values::{Repr, Sql},
    verdict::FlinkResult,
};

const MATCHED: &str = "matched";

pub fn join(cx: &Context<'_>, sides: [&Input; 2], style: &str) -> FlinkResult<Stream> {
    super::knows(cx, &["type", "where", "emit"])?;
    let [left, right] = sides.map(|side| &side.stream);
    let mut read = |side: usize, ast: &Ast| sides[side].stream.resolve(ast, ALIASES[side]);
    let matched = (MATCHED, Sql::new("l.weir_matched", Repr::Bool));
    let condition = condition(cx, sides, &matched, &mut read).map_err(within("where"))?;
    let gives_pairs = matches!(style, "inner" | "left" | "right" | "full");
    let mut fields = results(cx, sides, 1 + usize::from(gives_pairs), &matched, &mut read)?;
    if style == "mark" && cx.entries("emit").is_empty() {
        fields.insert(MATCHED.to_owned(), matched.1);
    }

    let l = cx.view("left", &sql::select(&left.plain_columns(), &left.view));
    let r = cx.view(
        "right",
        &sql::select(&[right.plain_columns(), vec!["TRUE AS weir_is_there".to_owned()]].concat(), &right.view),
    );
    let joined = |l: &str, style: &str| format!("{l} AS l\n{} JOIN {r} AS r ON {condition}", style.to_uppercase());
    let mut key = left.key_among(&fields, ALIASES[0]);
    let from = if gives_pairs {
        // In a full join, a lone row of each side can have the same nulls.
        key = key.zip(right.key_among(&fields, ALIASES[1])).filter(|_| style != "full").map(|(l, r)| [l, r].concat());
        joined(&l, style)
    } else {
        format!("{} AS l", left_rows(cx, style, (&l, &left.plain_columns()), joined))
    };
    let mut like = Stream { unlisted: Unlisted::Absent, ..left.as_table(super::rows(cx, key)) };
    // A pair of events comes with the later one. On a live source, that need not be the one with the later time.
    if style == "inner" && cx.job.is_bounded && left.rows == Rows::Events && right.rows == Rows::Events {
        like.rows = Rows::Events;
        like.clock = Clock::Lost(format!("the pairs of `{}`, which has no `within` or `between`", cx.node.id));
        like.order = cx.loose_order();
    }
    let hidden = [(TIME, format!("GREATEST(l.{TIME}, r.{TIME})")), (ORDER, order_of_pair(true))];
    Ok(cx.events("", &like, &fields, &hidden, &from))
}

/// A view of the left rows that a semi, an anti or a mark join gives. `joined` joins a left view in a style.
///
/// EXISTS will not do: once its condition has an OR, Flink 2.3.0 finds no partner for a row with a null that it reads.
fn left_rows(
    cx: &Context<'_>,
    style: &str,
    (left, columns): (&str, &[String]),
    joined: impl Fn(&str, &str) -> String,
) -> String {
    if !cx.node.ports[0].schema().is_changing && !cx.is_batch() {
        // No row may be withdrawn, so each is given with its first pair. Equal rows are numbered to tell them apart.
        let numbered = super::counted(cx, left, columns, &[("COUNT(*)", "weir_copy")]);
        let identity = [columns, &["weir_copy".to_owned()]].concat();
        let own: Vec<String> = identity.iter().map(|column| format!("l.{column}")).collect();
        let numbered = cx.view("numbered", &sql::select(&identity, &numbered));
        let pairs = cx.view("pairs", &sql::select(&own, &joined(&numbered, "inner")));
        let counted = super::counted(cx, &pairs, &identity, &[("COUNT(*)", "weir_count")]);
        return cx.view("paired", &sql::select(columns, &format!("{counted}\nWHERE weir_count = 1")));
    }
    let lone = cx.view("lone", &format!("SELECT l.*\nFROM {}\nWHERE r.weir_is_there IS NULL", joined(left, "left")));
    if style == "anti" {
        return lone;
    }
    let paired = cx.view("paired", &format!("SELECT * FROM {left}\nEXCEPT ALL\nSELECT * FROM {lone}"));
    if style == "semi" {
        return paired;
    }
    let marked =
        [("TRUE", paired), ("FALSE", lone)].map(|(mark, view)| format!("SELECT *, {mark} AS weir_matched FROM {view}"));
    cx.view("marked", &sql::union(&marked))
}

/// `where`, with `is not distinct from` as an equality, so that Flink can share the rows out by it.
fn condition(cx: &Context<'_>, sides: [&Input; 2], own: &Own, read: Reader<'_>) -> FlinkResult<String> {
    let Some(text) = cx.text("where") else { return Ok("TRUE".to_owned()) };
    let mut parts = Vec::new();
    for part in cx.parse(&text)?.conjuncts() {
        let mut holds = of_pair(sides, part, Some(Type::Bool), own, read)?.text;
        if let Node::Is(a, b) = &part.node {
            let [a, b] = [of_pair(sides, a, None, own, read)?, of_pair(sides, b, None, own, read)?];
            if a.repr == b.repr && a.ty == b.ty {
                holds = format!("{} = {}", a.to_group(), b.to_group());
            }
        }
        parts.push(holds);
    }
    Ok(parts.join("\n  AND "))
}
