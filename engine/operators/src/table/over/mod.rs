//! The `over` kind: its settings.

mod binding;
mod frame;
mod partition;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{Direction, RowLayout, Schema, Type},
    expr::{Dialect, EventExpr, EventScope, Parser},
};
use weir_node::{
    Behaviour, Build, Category, ERRORS, Kind, MAIN, Takes,
    setting::{Duration, Expression, FieldName},
};

use self::{binding::OverScope, frame::Frame, partition::Partitions};
use super::{
    ordering::Order,
    per_key,
    rows::{Gives, RowPort, SlotLayout},
};
use crate::{keys::by_text, top::parse_order};

/// Adds SQL's window functions to the rows of a table: ranks, neighbours and running aggregates, in any order.
///
/// A row changes when one that comes before it does. To go by event time, a `window` or a `state` node takes less memory.
#[derive(Deserialize, JsonSchema)]
pub struct Over {
    /// The fields to add, such as `so_far: sum(amount)`, `place: rank()` or `before: lag(price)`.
    set: IndexMap<String, Expression>,
    /// The fields whose values make a partition.
    #[serde(default)]
    by: Vec<FieldName>,
    /// What the rows of a partition are sorted by, as in `day, id desc`.
    order: Option<Expression>,
    /// The rows that aggregates see, as in `rows between 2 preceding and current row`. By default, all up to the current
    /// one and those that tie with it.
    frame: Option<String>,
    /// Withdraws and forgets a partition after this much silence.
    ttl: Option<Duration>,
}

impl Kind for Over {
    const NAME: &'static str = "over";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Summarise;
    const SEARCH_WORDS: &'static str = "lag lead row_number running partition";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "sigma";
    const TAKES: Takes = Takes::One;
    const TAKES_CHANGES: bool = true;
    const PORTS: &'static [&'static str] = &[MAIN, ERRORS];
    const EXAMPLE: &'static str = "\
compared:
  kind: over
  from: events
  by: [user]
  order: amount
  frame: rows between 1 preceding and 1 following
  set: {nearby: avg(amount), gap: amount - lag(amount)}
  ttl: 10s
";

    fn summary(&self) -> String {
        format!("{}{}", self.set.keys().map(String::as_str).collect::<Vec<_>>().join(", "), by_text(&self.by))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let input = cx.input();
        let mut scope = OverScope { fields: EventScope::saved(input), calls: Default::default(), sources: Vec::new() };
        let (added, results) = cx.named_expressions("set", &self.set, &mut scope);
        let port = RowPort::declare(cx, input, &added, Gives::Changes);
        let grouping = cx.grouping("by", &self.by, input);
        let order = Order::compile(cx, self.order.as_deref());
        let frame = self.frame.as_ref().map_or(Ok(Frame::USUAL), |text| Frame::parse(text, cx.params()));
        let frame = frame.map_err(|error| cx.text_error("frame", error)).ok()?;
        let ttl = per_key::checked_ttl(cx, self.ttl, Some("the number of rows"));
        let order = order?;
        let position = if frame.needs_values() { Some(self.position(frame, cx)?) } else { None };
        let port = port?;
        port.describe_state(cx);
        cx.state().depends_on("slots", scope.fields.layout()).depends_on("added", Vec::from_iter(self.set.keys()));
        let OverScope { fields, mut calls, sources } = scope;
        calls.replace_sketches_by_values();
        let node = Partitions {
            grouping: grouping?,
            order,
            position,
            frame,
            slots: SlotLayout::of(&fields, input),
            fields,
            calls,
            sources,
            results: results?,
            added: RowLayout::of(&Schema::closed(added), &[]),
            port,
        };
        Some(per_key::behaviour(node, ttl?))
    }
}

impl Over {
    /// The number or the time in which a `range` frame measures distances.
    fn position(&self, frame: Frame, cx: &mut Build<'_>) -> Option<(EventExpr, Direction)> {
        let parsed =
            self.order.as_ref().and_then(|text| parse_order(&mut Parser::new(text, Dialect::Sql, cx.params())).ok());
        let Some((mut asts, directions)) = parsed.filter(|(asts, _)| asts.len() == 1) else {
            cx.error("frame", "a `range` with a distance needs exactly one value in `order`");
            return None;
        };
        let ast = asts.remove(0);
        let mut scope = EventScope::new(cx.input());
        let expr = cx.checked("order", |checker| match frame.is_in_time {
            true => checker.compile(&ast.cast(Type::Timestamp, false), &mut scope),
            false => checker.compile_number(&ast, &mut scope),
        })?;
        Some((EventExpr { expr, scope }, directions[0]))
    }
}
