//! A pattern as places, each taking one row, and for each place those that may come next in order of preference.
//!
//! Counted repetitions are written out, so a partial match's place is all that the pattern knows about it.

use std::collections::VecDeque;

use weir_core::fault::TextError;

use super::syntax::{RowPattern, Term, Variable};

/// The most steps in a pattern whose repetitions are written out.
const MAX_STEPS: usize = 200_000;
/// The most work spent on listing what may follow each place.
const MAX_LINKS: usize = 2_000_000;

/// An index into the automaton's places.
pub type PlaceId = u32;

/// The place of a match that has no row yet.
pub const START: PlaceId = 0;

#[derive(Debug, Default)]
pub struct Place {
    pub variable: Variable,
    pub next: Vec<PlaceId>,
    /// Whether a match may end here.
    pub is_end: bool,
    /// Whether one may end here if this is the key's last row, after which `$` matches.
    pub is_end_on_last_row: bool,
    /// Whether its row is left out of a result of all rows.
    pub is_excluded: bool,
    /// Whether it lies in a repetition with no upper bound.
    pub is_in_loop: bool,
}

#[derive(Debug)]
pub struct Automaton {
    pub places: Vec<Place>,
    /// Takes the place of [`START`] before a key's first row. They differ only if the pattern has a `^`.
    start_of_key: PlaceId,
}

#[derive(Clone, Copy)]
enum Step {
    Take(PlaceId),
    /// Goes on to the next step or jumps, trying one before the other.
    Fork {
        to: usize,
        jumps_first: bool,
    },
    Jump(usize),
    /// An optional round of a repetition begins.
    Enter,
    /// It ends. As in SQL, a round that took no row is the last, and leaves by `exit`.
    Leave {
        exit: usize,
    },
    /// Goes on only at that boundary.
    Anchor(Boundary),
}

/// Where in a key's rows a walk through the steps takes place.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Boundary {
    BeforeFirstRow,
    BetweenRows,
    AfterLastRow,
}

struct TooLarge;

impl Automaton {
    /// With `stops_at_end`, whatever is preferred less than ending the match is left out, as SQL would never try it.
    pub fn new(pattern: &RowPattern, stops_at_end: bool) -> Result<Automaton, TextError> {
        let mut program = Program { places: vec![Place::default()], stops_at_end, ..Program::default() };
        let built = program.add(&pattern.term).and_then(|()| program.link());
        built.map(|start_of_key| Automaton { places: program.places, start_of_key }).map_err(|TooLarge| {
            TextError::new(pattern.range.clone(), "the pattern is too large once its repetitions are written out")
                .with_help("repeat with `+`, and bound the count in a condition: count(A.*) <= 100000".to_owned())
        })
    }

    #[inline]
    pub fn place(&self, id: PlaceId) -> &Place {
        &self.places[id as usize]
    }

    /// The place of a match that is to begin at this row of a key.
    #[inline]
    pub fn start_at(&self, row: u64) -> PlaceId {
        if row == 0 { self.start_of_key } else { START }
    }

    /// The places of a match that has no row yet.
    pub fn starts(&self) -> [PlaceId; 2] {
        [START, self.start_of_key]
    }

    /// The variables that may take the next row, each once, the preferred first.
    pub fn variables_after(&self, id: PlaceId) -> Vec<Variable> {
        let variables = self.place(id).next.iter().map(|next| self.place(*next).variable);
        variables.collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    /// By variable, the fewest rows that come before it in a match. `None` if it never takes a row.
    pub fn rows_before(&self, variables: usize) -> Vec<Option<u64>> {
        let mut fewest = vec![None; variables];
        self.search(|_| true, |place, rows| _ = fewest[place.variable as usize].get_or_insert(rows));
        fewest
    }

    /// Whether there is a match in which the variables that pass this test have no row.
    pub fn can_end_without(&self, is_avoided: impl Fn(Variable) -> bool) -> bool {
        let mut can_end = self.starts().into_iter().any(|start| self.place(start).is_end);
        self.search(
            |place| !is_avoided(place.variable),
            |place, _| can_end |= place.is_end || place.is_end_on_last_row,
        );
        can_end
    }

    /// Visits, nearest first, the places that can be reached through open ones, with the number of rows before each.
    fn search(&self, is_open: impl Fn(&Place) -> bool, mut visit: impl FnMut(&Place, u64)) {
        let mut is_seen = vec![false; self.places.len()];
        let mut queue = VecDeque::from(self.starts().map(|start| (start, 0)));
        while let Some((from, rows)) = queue.pop_front() {
            for id in &self.place(from).next {
                if is_open(self.place(*id)) && !std::mem::replace(&mut is_seen[*id as usize], true) {
                    visit(self.place(*id), rows);
                    queue.push_back((*id, rows + 1));
                }
            }
        }
    }
}

#[derive(Default)]
struct Program {
    steps: Vec<Step>,
    places: Vec<Place>,
    /// How many unbounded repetitions enclose the term being added.
    loops: usize,
    /// How many exclusions do.
    exclusions: usize,
    stops_at_end: bool,
    work: usize,
}

impl Program {
    fn spend(&mut self) -> Result<(), TooLarge> {
        self.work += 1;
        if self.work > MAX_LINKS || self.steps.len() > MAX_STEPS { Err(TooLarge) } else { Ok(()) }
    }

    /// Reserves a step whose target is not known yet.
    fn hole(&mut self) -> usize {
        self.steps.push(Step::Enter);
        self.steps.len() - 1
    }

    fn add(&mut self, term: &Term) -> Result<(), TooLarge> {
        self.spend()?;
        match term {
            Term::Row(variable) => {
                self.steps.push(Step::Take(self.places.len() as PlaceId));
                self.places.push(Place {
                    variable: *variable,
                    is_in_loop: self.loops > 0,
                    is_excluded: self.exclusions > 0,
                    ..Place::default()
                });
                Ok(())
            }
            Term::Empty => Ok(()),
            Term::Start | Term::End => {
                let is_start = matches!(term, Term::Start);
                self.steps.push(Step::Anchor(if is_start { Boundary::BeforeFirstRow } else { Boundary::AfterLastRow }));
                Ok(())
            }
            Term::Excluded(term) => {
                self.exclusions += 1;
                self.add(term).map(|()| self.exclusions -= 1)
            }
            Term::Sequence(terms) => terms.iter().try_for_each(|term| self.add(term)),
            Term::Choice(branches) => self.add_choice(branches.len(), |this, index| this.add(&branches[index])),
            Term::Permutation(parts) => self.add_choice((1..=parts.len()).product(), |this, index| {
                nth_order(parts, index).into_iter().try_for_each(|part| this.add(part))
            }),
            Term::Repeat { term, min, max, is_greedy } => {
                (0..*min).try_for_each(|_| self.add(term))?;
                self.add_optional_rounds(term, max.map(|max| max - min), *is_greedy)
            }
        }
    }

    fn add_choice(
        &mut self,
        branches: usize,
        add_branch: impl Fn(&mut Self, usize) -> Result<(), TooLarge>,
    ) -> Result<(), TooLarge> {
        let mut exits = Vec::new();
        for index in 0..branches - 1 {
            let fork = self.hole();
            add_branch(self, index)?;
            exits.push(self.hole());
            self.steps[fork] = Step::Fork { to: self.steps.len(), jumps_first: false };
        }
        add_branch(self, branches - 1)?;
        exits.into_iter().for_each(|exit| self.steps[exit] = Step::Jump(self.steps.len()));
        Ok(())
    }

    fn add_optional_rounds(&mut self, term: &Term, most: Option<u32>, is_greedy: bool) -> Result<(), TooLarge> {
        let first = self.steps.len();
        let mut rounds = Vec::new();
        self.loops += usize::from(most.is_none());
        for _ in 0..most.unwrap_or(1) {
            let fork = self.hole();
            self.steps.push(Step::Enter);
            self.add(term)?;
            rounds.push((fork, self.hole()));
        }
        if most.is_none() {
            self.loops -= 1;
            self.steps.push(Step::Jump(first));
        }
        let exit = self.steps.len();
        for (fork, leave) in rounds {
            self.steps[fork] = Step::Fork { to: exit, jumps_first: !is_greedy };
            self.steps[leave] = Step::Leave { exit };
        }
        Ok(())
    }

    /// Lists what may follow each place, and gives the place at which a match begins on a key's first row.
    fn link(&mut self) -> Result<PlaceId, TooLarge> {
        let has_anchor = |at| self.steps.iter().any(|step| matches!(step, Step::Anchor(own) if *own == at));
        let [has_start, has_end] = [Boundary::BeforeFirstRow, Boundary::AfterLastRow].map(has_anchor);
        self.link_place(START, 0, Boundary::BetweenRows)?;
        for at in 0..self.steps.len() {
            if let Step::Take(place) = self.steps[at] {
                self.link_place(place, at + 1, Boundary::BetweenRows)?;
                if has_end {
                    self.link_place(place, at + 1, Boundary::AfterLastRow)?;
                }
            }
        }
        if !has_start {
            return Ok(START);
        }
        let start_of_key = self.places.len() as PlaceId;
        self.places.push(Place::default());
        self.link_place(start_of_key, 0, Boundary::BeforeFirstRow).map(|()| start_of_key)
    }

    /// Walks on from a place in backtracking's order, without taking a row.
    fn link_place(&mut self, place: PlaceId, from: usize, boundary: Boundary) -> Result<(), TooLarge> {
        // Each step comes with the number of rounds around it that have taken no row.
        let mut stack = vec![(from, 0_u32)];
        let mut seen = foldhash::HashSet::default();
        while let Some((at, empty_rounds)) = stack.pop() {
            self.spend()?;
            let step = self.steps.get(at).copied();
            if !seen.insert((at, if matches!(step, Some(Step::Take(_))) { 0 } else { empty_rounds })) {
                continue;
            }
            let place = &mut self.places[place as usize];
            match step {
                None if boundary == Boundary::AfterLastRow => place.is_end_on_last_row = true,
                Some(Step::Take(_)) if boundary == Boundary::AfterLastRow => {}
                None => {
                    place.is_end = true;
                    if self.stops_at_end {
                        break;
                    }
                }
                Some(Step::Anchor(wanted)) => stack.extend((wanted == boundary).then_some((at + 1, empty_rounds))),
                Some(Step::Take(next)) => place.next.push(next),
                Some(Step::Fork { to, jumps_first }) => {
                    let last_first = if jumps_first { [at + 1, to] } else { [to, at + 1] };
                    stack.extend(last_first.map(|at| (at, empty_rounds)));
                }
                Some(Step::Jump(to)) => stack.push((to, empty_rounds)),
                Some(Step::Enter) => stack.push((at + 1, empty_rounds + 1)),
                Some(Step::Leave { exit }) if empty_rounds > 0 => stack.push((exit, empty_rounds - 1)),
                Some(Step::Leave { .. }) => stack.push((at + 1, 0)),
            }
        }
        Ok(())
    }
}

/// The parts in the `index`th of their orders, which are sorted as in a dictionary.
fn nth_order(parts: &[Term], mut index: usize) -> Vec<&Term> {
    let mut left: Vec<&Term> = parts.iter().collect();
    let take = |remaining: usize| {
        let orders_of_others: usize = (1..=remaining).product();
        let part = left.remove(index / orders_of_others);
        index %= orders_of_others;
        part
    };
    (0..parts.len()).rev().map(take).collect()
}
