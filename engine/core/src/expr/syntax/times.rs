//! Durations, intervals and `at time zone`.

use std::ops::Range;

use super::{Arithmetic, Ast, Node, Parser, TokenKind, grammar::Level};
use crate::{
    event::{
        Type, Value,
        time::{self, Period},
    },
    fault::TextError,
};

/// A period as a duration, as `to_months(n)`, or as the sum of the two.
pub(in crate::expr) fn period_tree(period: Period, range: &Range<usize>) -> Ast {
    let fixed = Ast::new(Node::Duration(period.fixed), range.clone());
    let months = Ast::call("to_months", vec![Ast::literal(period.months, range)], range);
    match period {
        Period { months: 0, .. } => fixed,
        Period { fixed: 0, .. } => months,
        _ => Ast::new(Node::Arithmetic(Box::new(months), vec![(Arithmetic::Add, fixed)]), range.clone()),
    }
}

/// Reads a period that may end like a clock, as `2 days 01:30:00` does.
pub(in crate::expr) fn read_interval(text: &str) -> Result<Period, String> {
    let (before, last) = text.trim().rsplit_once(' ').unwrap_or(("", text.trim()));
    if !last.contains(':') || last.matches(':').count() > 2 {
        return time::parse_period(text);
    }
    let clock: String = last.split(':').zip(["h", "m", "s"]).flat_map(|(amount, unit)| [amount, unit]).collect();
    let clock =
        time::parse_duration(&clock).map_err(|_| format!("`{last}` is not a duration; write it like 01:30:00"))?;
    let period = if before.is_empty() { Period::default() } else { time::parse_period(before)? };
    Ok(Period { fixed: period.fixed + clock, ..period })
}

impl Parser<'_> {
    /// Takes `5m`, `10 min`, `1h 30m` or `3mo`, if that is what comes.
    pub(super) fn duration_literal(&mut self) -> Result<Option<Node>, TextError> {
        let start = self.offset();
        let mut spelled = String::new();
        while let TokenKind::Literal(amount @ (Value::Int(_) | Value::Float(_))) = &self.peek().kind {
            // Digits run on from a unit, so `1h30m` is `1` and `h30m`.
            let word = &self.text()[self.peek_ahead(1).range.clone()];
            // In a query, a word after a space is an alias, as in `x * 2 d`.
            let is_alias = self.is_in_query && self.peek().range.end < self.peek_ahead(1).range.start;
            if is_alias || !time::is_unit(word.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default()) {
                break;
            }
            spelled += &format!("{}{word}", amount.as_f64().unwrap_or_default());
            self.advance();
            self.advance();
        }
        (!spelled.is_empty()).then(|| self.spelled_period(&spelled, start)).transpose()
    }

    fn spelled_period(&self, spelled: &str, start: usize) -> Result<Node, TextError> {
        let range = self.range_from(start);
        read_interval(spelled).map(|period| period_tree(period, &range).node).map_err(|why| TextError::new(range, why))
    }

    /// Parses what follows `interval`: `'5' minute`, `5 minutes`, `'5 minutes'` or `(n) minute`.
    pub(super) fn interval(&mut self) -> Result<Node, TextError> {
        let start = self.offset();
        let amount = self.primary_without_unit()?;
        let unit = self.peek_word().filter(|word| time::is_unit(word));
        match (&amount.node, unit) {
            (Node::Literal(amount), _) if unit.is_none() || amount.to_string().contains(char::is_alphabetic) => {
                self.spelled_period(&amount.to_string(), start)
            }
            (_, None) => Err(self.expected("a unit of time")),
            (Node::Literal(amount), Some(unit)) => {
                self.advance();
                self.spelled_period(&format!("{amount}{unit}"), start)
            }
            (_, Some(unit)) => {
                self.advance();
                let one = self.spelled_period(&format!("1{unit}"), start)?;
                Ok(Node::Arithmetic(Box::new(amount), vec![(Arithmetic::Multiply, self.finish(one, start)?)]))
            }
        }
    }

    fn primary_without_unit(&mut self) -> Result<Ast, TextError> {
        match self.peek().kind.clone() {
            TokenKind::Literal(value) => Ok(Ast::literal(value, &self.advance().range)),
            _ => self.primary(),
        }
    }

    /// Takes the words that may follow the type `timestamp`.
    pub(super) fn eat_zone_clause(&mut self) -> bool {
        self.eat_all(&["with", "time", "zone"]) || self.eat_all(&["without", "time", "zone"])
    }

    /// Parses what follows `timestamp` or `date`.
    pub(super) fn time_literal(&mut self, is_date: bool) -> Result<Node, TextError> {
        let time = self.primary()?.cast(Type::Timestamp, false);
        let range = time.range.clone();
        Ok(if is_date { Ast::call("date", vec![time], &range) } else { time }.node)
    }

    /// Parses the zone that follows a value and `at time zone`.
    pub(super) fn zone_change(&mut self, value: Ast) -> Result<Node, TextError> {
        let start = value.range.start;
        let zone = self.binding(Level::Sign)?;
        Ok(at_time_zone(value, zone, &self.range_from(start)))
    }
}

/// SQL turns an instant into a zone's local time, and a local time into its instant. Weir has one type for both, so
/// the direction follows from how the value was made.
pub(super) fn at_time_zone(value: Ast, zone: Ast, range: &Range<usize>) -> Node {
    let function = if is_local_time(&value, &zone) { "FromZone" } else { "AtZone" };
    let value = match value.node {
        // Whether text names a zone is lost once it is a timestamp.
        Node::Cast { value, to: Type::Timestamp, or_null: false } => *value,
        _ => value,
    };
    Ast::call(function, vec![value, zone], range).node
}

fn is_local_time(value: &Ast, zone: &Ast) -> bool {
    let is_zoneless = |format: &Ast| {
        let names_zone = |text: &str| ["%z", "%Z", "%:z", "%Q", "%s"].iter().any(|part| text.contains(part));
        !format.any(|part| matches!(&part.node, Node::Literal(Value::String(text)) if names_zone(text)))
    };
    match &value.node {
        Node::Cast { value, .. } | Node::Arithmetic(value, _) => is_local_time(value, zone),
        Node::Call(call) => match (call.name.as_str(), &call.args[..]) {
            ("AtZone", [_, earlier]) => earlier == zone,
            ("make_date", _) | ("make_timestamp", [_, _, _] | [_, _, _, _] | [_, _, _, _, _] | [_, _, _, _, _, _]) => {
                true
            }
            ("strptime" | "try_strptime", [_, format]) => is_zoneless(format),
            ("date" | "last_day", [value]) | ("date_trunc" | "datetrunc" | "time_bucket", [_, value]) => {
                is_local_time(value, zone)
            }
            _ => false,
        },
        _ => false,
    }
}
