//! Finds the detection rules that an event sets off.
//!
//! Every rule is a [`Test`] of marks, which are facts such as "this field ends with that text". Reading an event sets
//! its marks. Each rule names beforehand some marks of which it needs at least one, and runs only if one was set, so an
//! event's cost hardly grows with the number of rules.

mod catalog;
mod event;
mod explain;
mod literals;
mod wildcard;

use self::event::Reader;
pub use self::{
    catalog::{Catalog, Check, FieldId, Mark, Sign, TimePart},
    event::Scan,
    literals::Anchor,
    wildcard::{Piece, Wildcard, fold},
};

/// A condition on one event.
#[derive(Clone)]
pub enum Test {
    Mark(Mark),
    /// An index into the catalog's checks, which are worked out only when they are asked for.
    Check(u32),
    All(Vec<Test>),
    Any(Vec<Test>),
    Not(Box<Test>),
    /// The same, with what an explanation calls it.
    Labelled(Box<(Label, Test)>),
}

#[derive(Clone)]
pub enum Label {
    /// A selection or a filter, as in "`selection_image`".
    Part(String),
    /// One field of a selection, and that entry in a few words.
    Item(FieldId, String),
    /// That the event is of this log source.
    Source(String),
}

impl Test {
    pub fn labelled(self, label: Label) -> Test {
        Test::Labelled(Box::new((label, self)))
    }

    pub fn negated_if(self, is_negated: bool) -> Test {
        if is_negated { Test::Not(Box::new(self)) } else { self }
    }

    /// Whether it holds, given whether each mark and check does.
    pub fn holds(&self, leaf: &impl Fn(&Test) -> bool) -> bool {
        match self {
            Test::Mark(_) | Test::Check(_) => leaf(self),
            Test::All(parts) => parts.iter().all(|part| part.holds(leaf)),
            Test::Any(parts) => parts.iter().any(|part| part.holds(leaf)),
            Test::Not(part) => !part.holds(leaf),
            Test::Labelled(labelled) => labelled.1.holds(leaf),
        }
    }

    /// Marks of which one must be set for the test to come out as `wanted`, and a guess at how often one is.
    fn triggers(&self, wanted: bool, catalog: &Catalog) -> Option<(Vec<Mark>, f64)> {
        match self {
            Test::Mark(mark) => wanted.then(|| (vec![*mark], catalog.commonness(*mark))),
            Test::Check(_) => None,
            Test::Not(part) => part.triggers(!wanted, catalog),
            Test::Labelled(labelled) => labelled.1.triggers(wanted, catalog),
            Test::All(parts) | Test::Any(parts) => {
                let mut of_parts = parts.iter().map(|part| part.triggers(wanted, catalog));
                if matches!(self, Test::All(_)) == wanted {
                    return of_parts.flatten().min_by(|a, b| a.1.total_cmp(&b.1));
                }
                of_parts.try_fold((Vec::new(), 0.0), |(mut marks, commonness), part| {
                    let part = part?;
                    marks.extend(part.0);
                    Some((marks, commonness + part.1))
                })
            }
        }
    }
}

/// One decision of a rule. A rule's steps lie side by side, which a tree's nodes would not.
struct Step {
    is_check: bool,
    index: u32,
    /// Where to go on if it is false, and if it is true.
    next: [u32; 2],
}

const REJECT: u32 = u32::MAX - 1;
const ACCEPT: u32 = u32::MAX;

pub struct Matcher {
    catalog: Catalog,
    reader: Reader,
    /// By rule.
    tests: Vec<Test>,
    first_steps: Vec<u32>,
    steps: Vec<Step>,
    /// By mark, the rules that it may set off.
    triggered: Vec<Vec<u32>>,
    /// The rules that need no mark, such as one that is only a `not`.
    untriggered: Vec<u32>,
}

impl Matcher {
    pub fn new(catalog: Catalog, tests: Vec<Test>) -> Matcher {
        let mut steps = Vec::new();
        let first_steps = tests.iter().map(|test| add_steps(test, [REJECT, ACCEPT], &mut steps)).collect();
        let mut triggered = vec![Vec::new(); catalog.marks.len()];
        let mut untriggered = Vec::new();
        for (rule, test) in (0..).zip(&tests) {
            match test.triggers(true, &catalog) {
                Some((marks, _)) => marks.into_iter().for_each(|mark| triggered[mark as usize].push(rule)),
                None => untriggered.push(rule),
            }
        }
        Matcher { reader: Reader::new(&catalog), catalog, tests, first_steps, steps, triggered, untriggered }
    }

    pub fn new_scan(&self) -> Scan {
        Scan::new(self.catalog.marks.len())
    }

    /// Reads an event, given as a JSON object, that is of these log sources. In a row of a table, a null is no member.
    pub fn read(&self, event: &str, is_of_table: bool, sources: impl Iterator<Item = usize>, scan: &mut Scan) {
        scan.is_of_table = is_of_table;
        self.reader.read(event, sources, scan);
    }

    /// Sets `rules` to those that hold for the event that has been read, in ascending order.
    pub fn find_hits(&self, scan: &Scan, rules: &mut Vec<u32>) {
        self.find_candidates(scan, rules);
        rules.retain(|rule| {
            let mut at = self.first_steps[*rule as usize];
            while let Some(step) = self.steps.get(at as usize) {
                let holds = if step.is_check { self.check(step.index, scan) } else { scan.has(step.index) };
                at = step.next[usize::from(holds)];
            }
            at == ACCEPT
        });
    }

    fn find_candidates(&self, scan: &Scan, rules: &mut Vec<u32>) {
        rules.clone_from(&self.untriggered);
        for mark in scan.marks() {
            rules.extend_from_slice(&self.triggered[*mark as usize]);
        }
        rules.sort_unstable();
        rules.dedup();
    }

    fn check(&self, index: u32, scan: &Scan) -> bool {
        let (field, check) = &self.catalog.checks[index as usize];
        scan.values(*field).any(|value| check.passes(value, scan))
    }
}

/// Adds the steps of a test that goes on to `next`, and gives the first.
fn add_steps(test: &Test, next: [u32; 2], steps: &mut Vec<Step>) -> u32 {
    let [no, yes] = next;
    match test {
        Test::Mark(index) | Test::Check(index) => {
            steps.push(Step { is_check: matches!(test, Test::Check(_)), index: *index, next });
            steps.len() as u32 - 1
        }
        Test::All(parts) => parts.iter().rev().fold(yes, |rest, part| add_steps(part, [no, rest], steps)),
        Test::Any(parts) => parts.iter().rev().fold(no, |rest, part| add_steps(part, [rest, yes], steps)),
        Test::Not(part) => add_steps(part, [yes, no], steps),
        Test::Labelled(labelled) => add_steps(&labelled.1, next, steps),
    }
}
