//! The `join` kind: its settings, and the choice of the operator that suits them.

mod asof;
mod bag;
mod binding;
mod buffer;
mod doubt;
mod interval;
mod pairing;
mod tables;
#[cfg(test)]
mod tests;
mod threshold;

use std::ops::RangeInclusive;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::event::{Micros, Timing};
use weir_node::{
    At, Behaviour, Build, Category, ERRORS, Kind, MAIN, Takes,
    setting::{Duration, Expression},
};

use self::{
    asof::AsofJoin,
    interval::IntervalJoin,
    pairing::{LEFT, Pairing, RIGHT, Source},
    tables::TableJoin,
};
use crate::table::{per_key, rows::SlotLayout};

/// Pairs the events of two streams that belong together.
///
/// `from` names two inputs, the left one first. Expressions read their fields as `name.field`. Without `within` or
/// `between` it joins the two as tables, which may change.
#[derive(Deserialize, JsonSchema)]
pub struct Join {
    /// Which pairs are given, and what becomes of events without a partner.
    #[serde(rename = "type", default)]
    #[schemars(extend("default" = "inner"))]
    style: Style,
    /// What two events must satisfy to be a pair, such as `o.customer = p.customer`.
    #[serde(rename = "where")]
    condition: Option<Expression>,
    /// How far apart the two may be, in either direction. In an `asof` join, how old the right one may be.
    within: Option<Duration>,
    /// The least and the most that the right event's time minus the left one's may be, as in `[0s, 10m]`.
    #[schemars(length(max = 2))]
    between: Option<Vec<Duration>>,
    /// The fields of each result. By default, those of both events.
    #[serde(default)]
    emit: IndexMap<String, Expression>,
    /// In a join of tables, forgets each event this long after it came.
    ttl: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Style {
    /// Every pair.
    #[default]
    Inner,
    /// Every pair, and each left event that found no partner.
    Left,
    /// Every pair, and each right event that found no partner.
    Right,
    /// Every pair, and each event that found no partner.
    Full,
    /// Each left event with the latest right one at or before its time, or with nulls.
    Asof,
    /// Each left row that has a partner, once.
    Semi,
    /// Each left row that has none.
    Anti,
    /// Each left row, with whether it has a partner in `matched`. `emit` reads that as `matched()`.
    Mark,
}

impl Style {
    fn gives_left_alone(self) -> bool {
        matches!(self, Style::Semi | Style::Anti | Style::Mark)
    }
}

impl Kind for Join {
    const NAME: &'static str = "join";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "intersect";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Combine;
    const SEARCH_WORDS: &'static str = "merge pair enrich asof";
    const TAKES: Takes = Takes::Named;
    const TAKES_UNCERTAIN: bool = true;
    const TAKES_CHANGES: bool = true;
    const PORTS: &'static [&'static str] = &[MAIN, ERRORS];
    const EXAMPLE: &'static str = "\
orders: {kind: filter, from: events, where: type = 'Order'}
payments: {kind: filter, from: events, where: type = 'Payment'}
paid:
  kind: join
  from: {o: orders, p: payments}
  where: o.user = p.user
  between: [0s, 10s]
  type: left
  emit: {order: o.id, payment: p.id, waited_ms: p.ts - o.ts}
";

    fn summary(&self) -> String {
        let style = match self.style {
            Style::Inner => "",
            Style::Left => "left ",
            Style::Right => "right ",
            Style::Full => "full ",
            Style::Asof => "asof ",
            Style::Semi => "semi ",
            Style::Anti => "anti ",
            Style::Mark => "mark ",
        };
        let reach = match (self.within, self.between.as_deref()) {
            (Some(within), _) => format!(" within {within}"),
            (_, Some([least, most])) => format!(" from {least} to {most}"),
            _ => String::new(),
        };
        let words: Vec<&str> = self.condition.as_deref().unwrap_or("every pair").split_whitespace().collect();
        format!("{style}{}{reach}", words.join(" "))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        if cx.inputs().len() != 2 {
            cx.error("from", format!("a join takes two inputs, not {}", cx.inputs().len()))
                .help("name them as in `from: {o: orders, p: payments}`, and chain joins for more".to_owned());
            return None;
        }
        if self.is_of_tables() {
            return self.of_tables(binding::bind(&self, cx)?, cx);
        }
        if cx.has_changing_input() {
            cx.refuse_changes("from", "a join by time");
        }
        let between = self.read_between(cx);
        let mut pairing = binding::bind(&self, cx)?;
        let between = self.allow_for_doubts(between?, &mut pairing, cx);
        self.describe_state(&pairing, between.as_ref(), cx);
        let is_outer = match self.style {
            Style::Inner | Style::Semi | Style::Anti | Style::Mark => [false, false],
            Style::Left => [true, false],
            Style::Right => [false, true],
            Style::Full => [true, true],
            Style::Asof => return self.asof(pairing, between, cx),
        };
        Some(Behaviour::operator(IntervalJoin { pairing, between: between?, is_outer }))
    }
}

impl Join {
    fn is_of_tables(&self) -> bool {
        self.within.is_none() && self.between.is_none() && self.style != Style::Asof
    }

    /// Whether a result can be withdrawn.
    fn is_changing(&self, cx: &Build<'_>) -> bool {
        self.is_of_tables() && (cx.has_changing_input() || !matches!(self.style, Style::Inner | Style::Semi))
    }

    fn of_tables(&self, pairing: Pairing, cx: &mut Build<'_>) -> Option<Behaviour> {
        if cx.has_uncertain_input() {
            cx.refuse_uncertain("from", "a join without `within` or `between`");
        }
        if pairing.sources.iter().any(|source| matches!(source, Source::Time | Source::Probability(_))) {
            let help = format!("name the event, as in event_time({})", cx.inputs()[LEFT].name);
            cx.error(At::NODE, "a row of a table has no time or probability of its own").help(help);
        }
        let ttl = per_key::checked_ttl(cx, self.ttl, Some("the number of events"))?;
        let inputs = cx.inputs();
        // Where only the presence of a right row counts, its repeats take no room.
        let merges = [LEFT, RIGHT].map(|side| {
            inputs[side].schema.is_changing || (side == RIGHT && self.style.gives_left_alone() && ttl.is_none())
        });
        let is_changing = self.is_changing(cx);
        cx.state()
            .depends_on("type", self.style)
            .depends_on("merges", merges)
            .depends_on("kept", pairing.sides.each_ref().map(|side| side.kept.layout()));
        if !is_changing {
            cx.state().remembers(ttl).ignores(&["emit"]);
        }
        let slots = [LEFT, RIGHT].map(|side| SlotLayout::of(&pairing.sides[side].kept, &inputs[side].schema));
        Some(per_key::behaviour(TableJoin { pairing, style: self.style, slots, merges, is_changing, ttl }, ttl))
    }

    /// The bounds of the right time minus the left, which only an `asof` join may lack.
    fn read_between(&self, cx: &mut Build<'_>) -> Option<Option<RangeInclusive<Micros>>> {
        let is_asof = self.style == Style::Asof;
        let (at, fault): (At, _) = match (self.within, self.between.as_deref()) {
            _ if self.ttl.is_some() => {
                ("ttl".into(), "a join by time forgets by `within` or `between`, and takes no `ttl`")
            }
            _ if self.style.gives_left_alone() => {
                ("type".into(), "this type joins tables, so it takes `ttl` in place of `within` or `between`")
            }
            (None, None) => return Some(None),
            (Some(_), Some(_)) => ("within".into(), "give either `within` or `between`, not both"),
            (Some(Duration(..0)), _) => ("within".into(), "`within` cannot be negative"),
            (Some(Duration(within)), _) => return Some(Some(-within..=if is_asof { 0 } else { within })),
            (_, Some([least, most])) if least > most => ("between".into(), "the smaller bound must come first"),
            (_, Some([_, Duration(1..)])) if is_asof => {
                ("between".into(), "an `asof` join only looks back, so its bounds cannot be above 0s")
            }
            (_, Some([least, most])) => return Some(Some(least.0..=most.0)),
            (_, Some(_)) => ("between".into(), "`between` takes two durations, as in `[0s, 10m]`"),
        };
        cx.error(at, fault);
        None
    }

    /// `emit` counts only through the fields that it makes the join keep of each event.
    fn describe_state(&self, pairing: &Pairing, between: Option<&RangeInclusive<Micros>>, cx: &mut Build<'_>) {
        // An event without a partner is known as that at the end of its reach, which may begin before its own time.
        let span = between.map(|between| between.end().max(&0).saturating_sub(*between.start().min(&0)) + 1);
        cx.state()
            .remembers(span)
            .ignores(&["emit", "within"])
            .depends_on("type", self.style)
            .depends_on("between", between)
            .depends_on("kept", pairing.sides.each_ref().map(|side| side.kept.layout()))
            .withholds_results(self.style != Style::Inner && span.is_some());
    }

    /// The bounds on recorded times within which the true ones may meet `between`.
    fn allow_for_doubts(
        &self,
        between: Option<RangeInclusive<Micros>>,
        pairing: &mut Pairing,
        cx: &mut Build<'_>,
    ) -> Option<RangeInclusive<Micros>> {
        match (cx.timing(), &mut pairing.doubts) {
            (Timing::Unknown, _) => cx.refuse_uncertain("from", "a join"),
            (Timing::Within(_), _) if self.style != Style::Inner => {
                cx.refuse_uncertain("type", "a join other than `inner`")
            }
            (Timing::Within(error), Some(doubts)) => {
                doubts.between.clone_from(&between);
                return between.map(|between| between.start() - 2 * error..=between.end() + 2 * error);
            }
            _ if between.is_none() && cx.inputs()[1].schema.uncertainty.of_occurrence => {
                cx.error(
                    "type",
                    "the right events may not have happened, so an `asof` join needs a limit on their age",
                )
                .help("set `within`".to_owned());
            }
            _ => {}
        }
        between
    }

    fn asof(&self, pairing: Pairing, between: Option<RangeInclusive<Micros>>, cx: &mut Build<'_>) -> Option<Behaviour> {
        if between.is_none() && (pairing.compares_pairs() || pairing.is_keyed()) {
            let kept = if pairing.compares_pairs() { "every right event" } else { "the last right event of every key" };
            cx.warning("type", format!("{kept} is remembered for ever, so memory can grow without bound"))
                .help("set `within` to limit how old a partner may be".to_owned());
        }
        let least_age = between.as_ref().map_or(0, |between| -between.end());
        Some(Behaviour::operator(AsofJoin { pairing, least_age, most_age: between.map(|between| -between.start()) }))
    }
}
