//! Takes a probability apart, to show where it comes from.

use super::{
    Chance, Variable,
    diagram::{Edge, FALSE, Node, TRUE},
};

/// One variable's part in a formula.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Factor {
    /// The variable that this factor is about. Its `tie` is the tie of its event's order key.
    pub variable: Variable,
    pub outcome: Requirement,
    /// The probability that the variable has this outcome.
    pub probability: f64,
}

/// What a formula needs of a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Requirement {
    /// The formula needs the variable to be low. For an occurrence, that means that the event happened.
    Low,
    High,
    /// The formula needs the variable to lie in some other part of its range.
    Other,
    /// The formula holds for every value of the variable in some world, so the variable matters only together with
    /// others.
    Open,
}

impl Chance {
    /// One factor per variable, oldest first; none if the formula is a sample. They multiply to the probability
    /// unless some are open or depend on one another.
    pub fn factors(&self) -> Vec<Factor> {
        let Some(nodes) = self.nodes() else { return Vec::new() };
        let mut tests: Vec<&Node> = nodes.iter().collect();
        tests.sort_by_key(|node| node.variable);
        tests.dedup_by_key(|node| node.variable);
        tests.into_iter().map(|test| factor(&nodes, test)).collect()
    }
}

fn factor(nodes: &[Node], test: &Node) -> Factor {
    let own = nodes.iter().filter(|node| node.variable == test.variable);
    let mut cuts: Vec<f64> = own.map(|node| node.cut).chain([0.0, 1.0]).collect();
    cuts.sort_by(f64::total_cmp);
    cuts.dedup();
    let allowed: Vec<bool> = cuts.windows(2).map(|ends| can_hold(nodes, test.variable, ends[0])).collect();
    let lengths =
        cuts.windows(2).zip(&allowed).filter(|(_, is_allowed)| **is_allowed).map(|(ends, _)| ends[1] - ends[0]);
    let outcome = match allowed[..] {
        _ if !allowed.contains(&false) => Requirement::Open,
        [true, false] => Requirement::Low,
        [false, true] => Requirement::High,
        _ => Requirement::Other,
    };
    let tie = test.reading.as_ref().map_or(test.variable.tie, |reading| reading.tie);
    Factor { variable: Variable { tie, ..test.variable }, outcome, probability: lengths.sum() }
}

/// Whether the formula is true in some world where the variable has this value.
fn can_hold(nodes: &[Node], variable: Variable, value: f64) -> bool {
    let mut holds = vec![false; nodes.len()];
    for (index, node) in nodes.iter().enumerate().rev() {
        let beyond = |edge: Edge| edge == TRUE || (edge != FALSE && holds[usize::from(edge)]);
        holds[index] = match node.variable == variable {
            true => beyond(if value < node.cut { node.below } else { node.above }),
            false => beyond(node.below) || beyond(node.above),
        };
    }
    holds[0]
}
