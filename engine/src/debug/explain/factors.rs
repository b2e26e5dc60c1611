//! Where a probability comes from, in words.

use weir_core::{
    chance::{self, Chance, Probability, Requirement, Subject, WORLDS},
    event::Key,
};

use crate::plan::PlanNode;

/// One of the things that a result's probability is the product of.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Factor {
    /// How likely this factor is by itself.
    pub probability: Probability,
    /// As in "sensors line 5 did not happen".
    pub what: String,
}

/// Each source with its rank in event keys.
type Sources<'a> = &'a [(u16, &'a PlanNode)];

/// How many events are named in a factor that is about several.
const MOST_NAMED: usize = 8;

pub fn factors(sources: Sources<'_>, chance: &Chance) -> Vec<Factor> {
    let parts = chance.factors();
    if parts.is_empty() {
        let what = match chance.is_estimate() {
            true => format!("the share of {WORLDS} sampled worlds in which it appears"),
            false => "exact, but not kept as separate factors".to_owned(),
        };
        let is_open = !chance.is_certain() && !chance.is_impossible();
        return Vec::from_iter(is_open.then(|| Factor { probability: chance.into(), what }));
    }
    let (open, needed): (Vec<chance::Factor>, Vec<_>) =
        parts.into_iter().partition(|part| part.outcome == Requirement::Open);
    let factor = |part: &chance::Factor| Factor {
        probability: Probability::exact(part.probability),
        what: describe(sources, part),
    };
    let mut factors: Vec<Factor> = needed.iter().map(factor).collect();
    let rest = chance.probability() / needed.iter().map(|part| part.probability).product::<f64>();
    if (rest - 1.0).abs() > 1e-9 {
        let mut names: Vec<String> = open.iter().map(|part| subject(sources, part)).collect();
        names.dedup();
        let more = if names.len() > MOST_NAMED { " and more" } else { "" };
        let what = match &names[..names.len().min(MOST_NAMED)] {
            [] => "for how these depend on one another".to_owned(),
            names => format!("the ways in which it can come about with {}{more}", names.join(", ")),
        };
        factors.push(Factor { probability: Probability::exact(rest), what });
    }
    factors
}

fn subject(sources: Sources<'_>, part: &chance::Factor) -> String {
    if part.variable.subject == Subject::Confidence {
        return "a rule's confidence".to_owned();
    }
    let (rank, offset) = Key::place_in(part.variable.tie);
    let node = sources.iter().find(|(own, _)| *own == rank).map(|(_, node)| node);
    let Some((node, source)) = node.and_then(|node| Some((node, node.source()?))) else { return "an event".to_owned() };
    let event = format!("{} line {}", node.id, source.origin(offset).line);
    match part.variable.subject {
        Subject::Alternatives => format!("the alternatives that begin at {event}"),
        Subject::Time => format!("the true time of {event}"),
        Subject::Field(index) => {
            let field = node.ports[0].schema().fields.get(usize::from(index));
            format!("the true {} of {event}", field.map_or("value", |field| &field.name))
        }
        _ => event,
    }
}

fn describe(sources: Sources<'_>, part: &chance::Factor) -> String {
    let verb = match (part.variable.subject, part.outcome) {
        (Subject::Confidence, Requirement::Low) => return "the rule's confidence".to_owned(),
        (Subject::Confidence, _) => return "another match does not mean what its rule says".to_owned(),
        (Subject::Alternatives, _) => "turned out as needed",
        (Subject::Time | Subject::Field(_), _) => "fits",
        (_, Requirement::Low) => "happened",
        _ => "did not happen",
    };
    format!("{} {verb}", subject(sources, part))
}
