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

    let [l, r] = [("left", left), ("right", right)].map(|(part, side)| {
        cx.view(part, &sql::select(&[side.plain_columns(), vec!["0 AS weir_side".to_owned()]].concat(), &side.view))
    });
    let mut key = left.key_among(&fields, ALIASES[0]);
    let from = if gives_pairs {
        // In a full join, a lone row of each side can have the same nulls.
        key = key.zip(right.key_among(&fields, ALIASES[1])).filter(|_| style != "full").map(|(l, r)| [l, r].concat());
        format!("{l} AS l\n{} JOIN {r} AS r ON {condition}", style.to_uppercase())
    } else {
        // Unless the subquery reads both sides, Flink plans it as a count, whose result it takes for a changing table.
        let partners = format!("EXISTS (SELECT * FROM {r} AS r WHERE l.weir_side = r.weir_side AND {condition})");
        let kept = [("anti", "TRUE", ""), ("semi", "FALSE", "NOT ")].into_iter().filter(|(other, ..)| *other != style);
        let parts = kept
            .map(|(_, mark, not)| format!("SELECT l.*, {mark} AS weir_matched\nFROM {l} AS l\nWHERE {not}{partners}"));
        format!("{} AS l", cx.view("tested", &sql::union(&parts.collect::<Vec<_>>())))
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
