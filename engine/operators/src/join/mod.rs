//! The `join` kind: its settings, and the choice of the operator that suits them.

mod asof;
mod binding;
mod buffer;
mod doubt;
mod interval;
mod pairing;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::event::{Micros, Timing};
use weir_node::{
    At, Behaviour, Build, Category, ERRORS, Kind, MAIN, Takes,
    setting::{Duration, Expression},
};

use self::{asof::AsofJoin, interval::IntervalJoin, pairing::Pairing};

/// Pairs the events of two streams that belong together and are close in time.
///
/// `from` names two inputs, the left one first. Expressions read their fields as `name.field`.
#[derive(Deserialize, JsonSchema)]
pub struct Join {
    /// Which pairs are given, and what becomes of events without a partner.
    #[serde(rename = "type", default)]
    style: Style,
    /// What two events must satisfy to be a pair, such as `o.customer = p.customer`.
    #[serde(rename = "where")]
    condition: Option<Expression>,
    /// How far apart the two may be, in either direction. In an `asof` join, how old the right one may be.
    within: Option<Duration>,
    /// The least and the most that the right event's time minus the left one's may be, as in `[0s, 10m]`.
    between: Option<Vec<Duration>>,
    /// The fields of each result. By default, those of both events.
    #[serde(default)]
    emit: IndexMap<String, Expression>,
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
}

impl Kind for Join {
    const NAME: &'static str = "join";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "intersect";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Combine;
    const SEARCH_WORDS: &'static str = "merge pair enrich asof";
    const TAKES: Takes = Takes::Named;
    const TAKES_UNCERTAIN: bool = true;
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
        let between = self.read_between(cx);
        let mut pairing = binding::bind(&self, cx)?;
        let between = self.allow_for_doubts(between?, &mut pairing, cx);
        self.describe_state(&pairing, between.as_ref(), cx);
        let is_outer = match self.style {
            Style::Inner => [false, false],
            Style::Left => [true, false],
            Style::Right => [false, true],
            Style::Full => [true, true],
            Style::Asof => return self.asof(pairing, between, cx),
        };
        Some(Behaviour::operator(IntervalJoin { pairing, between: between?, is_outer }))
    }
}

impl Join {
    /// The bounds of the right time minus the left, which only an `asof` join may lack.
    fn read_between(&self, cx: &mut Build<'_>) -> Option<Option<RangeInclusive<Micros>>> {
        let is_asof = self.style == Style::Asof;
        let (at, fault): (At, _) = match (self.within, self.between.as_deref()) {
            (None, None) if is_asof => return Some(None),
            (None, None) => (At::NODE, "a join needs a limit in time, as in `within: 5m` or `between: [0s, 10m]`"),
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
