//! All that the rules ask about an event: its fields, the marks that reading it sets, and the checks of single values.

use std::net::IpAddr;

use indexmap::{IndexMap, IndexSet};
use ipnet::IpNet;
use jiff::tz::TimeZone;
use regex::Regex;
use weir_core::{
    event::{Value, zone::clock_reading},
    expr::{Comparison, read_time},
};

use super::{
    Anchor, Test, Wildcard,
    event::{Scan, Text},
};
use crate::sigma::read::{compare, number};

/// An index into [`Catalog::fields`].
pub type FieldId = u32;
/// An index into [`Catalog::marks`].
pub type Mark = u32;

/// A fact about an event.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Sign {
    /// It has the field, even if that is null.
    Exists(FieldId),
    HasValue(FieldId),
    /// One of the field's values has this text, when both are in lower case.
    Text(FieldId, Anchor, String),
    /// It is of the node's log source with this index.
    Source(usize),
}

#[derive(Default)]
pub struct Catalog {
    /// Each as the names that it may have in an event. The one with no names has all values, and serves for keywords.
    pub fields: IndexSet<Vec<String>>,
    /// Each with how often rules use it.
    pub marks: IndexMap<Sign, u32, foldhash::fast::RandomState>,
    pub checks: Vec<(FieldId, Check)>,
}

impl Catalog {
    pub fn field(&mut self, names: Vec<String>) -> FieldId {
        self.fields.insert_full(names).0 as FieldId
    }

    pub fn mark(&mut self, sign: Sign) -> Test {
        let entry = self.marks.entry(sign);
        let mark = entry.index() as Mark;
        *entry.or_default() += 1;
        Test::Mark(mark)
    }

    /// A check that is made only if the field has one of the `clues`, or any value if there are none.
    pub fn check(&mut self, field: FieldId, clues: Vec<(Anchor, String)>, check: Check) -> Test {
        let gate = match clues.is_empty() {
            true => self.mark(Sign::HasValue(field)),
            false => {
                Test::Any(clues.into_iter().map(|(anchor, text)| self.mark(Sign::Text(field, anchor, text))).collect())
            }
        };
        self.checks.push((field, check));
        Test::All(vec![gate, Test::Check(self.checks.len() as u32 - 1)])
    }

    /// A guess at how often events have a mark, to compare with other guesses. Text that is short is common, and so is
    /// text that many rules name, such as `\powershell.exe`.
    pub fn commonness(&self, mark: Mark) -> f64 {
        match self.marks.get_index(mark as usize) {
            Some((Sign::Text(_, _, text), uses)) => f64::from(*uses) / (text.len().clamp(1, 12) as f64).powi(2),
            _ => 1e6,
        }
    }
}

#[derive(Clone, Copy)]
pub enum TimePart {
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Year,
}

impl TimePart {
    fn of(self, text: &str) -> Option<Value<'static>> {
        let clock = clock_reading(read_time(&text.into())?, &TimeZone::UTC)?;
        Some(Value::Int(match self {
            TimePart::Minute => clock.minute().into(),
            TimePart::Hour => clock.hour().into(),
            TimePart::Day => clock.day().into(),
            TimePart::Week => clock.iso_week_date().week().into(),
            TimePart::Month => clock.month().into(),
            TimePart::Year => clock.year().into(),
        }))
    }
}

/// A test of one value that the search for literals cannot decide.
pub enum Check {
    /// Unless it is cased, the pattern is in lower case.
    Wildcard {
        pattern: Wildcard,
        is_cased: bool,
    },
    Regex(Regex),
    Network(IpNet),
    Compare(Option<TimePart>, Comparison, Value<'static>),
    /// The value has that of another field at this place.
    Reference {
        other: FieldId,
        anchor: Anchor,
        is_cased: bool,
    },
}

/// A link-local address is logged with its interface, as in `fe80::1%4`.
fn without_zone(address: &str) -> &str {
    address.split_once('%').filter(|(address, _)| address.contains(':')).map_or(address, |(address, _)| address)
}

impl Check {
    pub fn passes(&self, value: Text<'_>, scan: &Scan) -> bool {
        match self {
            Check::Wildcard { pattern, is_cased } => pattern.matches(value.as_compared(*is_cased)),
            Check::Regex(regex) => regex.is_match(value.written),
            Check::Network(network) => without_zone(value.written).parse::<IpAddr>().is_ok_and(|address| {
                // Windows logs an IPv4 peer as `::ffff:10.0.0.1`.
                network.contains(&address) || network.contains(&address.to_canonical())
            }),
            Check::Compare(part, comparison, limit) => {
                let own = part.map_or_else(|| number(value.written), |part| part.of(value.written));
                own.is_some_and(|own| compare(&own, *comparison, limit))
            }
            Check::Reference { other, anchor, is_cased } => scan
                .values(*other)
                .any(|other| anchor.finds(other.as_compared(*is_cased), value.as_compared(*is_cased))),
        }
    }
}
