//! Matches a pattern without alternatives in one pass, where the library takes three to find its groups.
//!
//! It knows only ASCII classes and does only so much work for each byte. Beyond that it gives up, and the library answers.

use memchr::memmem::Finder;
use regex_syntax::hir::{Class, Hir, HirKind, Look};

use crate::event::are_same_bytes;

/// Matching recurses once for each step at most.
const MOST_STEPS: usize = 200;
const WORK_PER_BYTE: usize = 4;

/// Literal text and runs of characters, one after another.
#[derive(Debug)]
pub struct Straight {
    steps: Vec<Step>,
    opening: Opening,
    pub groups: usize,
}

#[derive(Debug)]
enum Step {
    Literal(Box<[u8]>),
    Run(Box<Run>),
    /// A group starts or ends here. The number is its place among the bounds.
    Bound(usize),
    Start,
    End,
}

/// Where a match can start.
#[derive(Debug)]
enum Opening {
    AtStart,
    /// This many bytes before the end.
    BeforeEnd(usize),
    AtLiteral(Box<Finder<'static>>),
    /// At the bytes for which this is true.
    AtByte(Box<[bool; 256]>),
}

/// Some characters of one class.
#[derive(Debug)]
struct Run {
    takes: [bool; 256],
    takes_beyond_ascii: bool,
    least: usize,
    most: usize,
    is_greedy: bool,
    /// Whether what follows can fit only after the longest run.
    must_be_longest: bool,
}

pub struct GaveUp;

impl Straight {
    pub fn of(syntax: &Hir, groups: usize) -> Option<Straight> {
        let mut steps = Vec::new();
        add_steps(syntax, &mut steps).filter(|()| steps.len() <= MOST_STEPS)?;
        for index in 0..steps.len() {
            if let [Step::Run(run), later @ ..] = &mut steps[index..] {
                run.must_be_longest = run.least == run.most
                    || match later.iter().find(|step| !matches!(step, Step::Bound(_))) {
                        None => run.is_greedy,
                        Some(Step::End) => true,
                        Some(Step::Literal(text)) => text[0].is_ascii() && !run.takes[usize::from(text[0])],
                        Some(Step::Run(next)) => next.least > 0 && !run.overlaps(next),
                        Some(_) => false,
                    };
            }
        }
        let tests: Vec<&Step> = steps.iter().filter(|step| !matches!(step, Step::Bound(_))).collect();
        let opening = match tests[..] {
            [Step::Start, ..] => Opening::AtStart,
            [Step::Literal(text), Step::End] => Opening::BeforeEnd(text.len()),
            [Step::Literal(text), ..] => Opening::AtLiteral(Box::new(Finder::new(text).into_owned())),
            [Step::Run(run), ..] if run.least > 0 => {
                Opening::AtByte(Box::new(std::array::from_fn(|byte| run.takes[byte] || byte > 127)))
            }
            _ => return None,
        };
        Some(Straight { steps, opening, groups })
    }

    /// Whether it needn't try byte after byte, at which the library is quicker.
    #[inline]
    pub fn knows_where_to_start(&self) -> bool {
        !matches!(self.opening, Opening::AtByte(_))
    }

    /// Whether a match starts at `from` or later. `bounds` gets as many of its groups' bounds as it has room for.
    #[inline]
    pub fn find(&self, text: &[u8], mut from: usize, bounds: &mut [usize]) -> Result<bool, GaveUp> {
        let mut attempt = Attempt { text, bounds, work_left: WORK_PER_BYTE * (text.len() - from) + MOST_STEPS };
        while let Some(rest) = text.get(from..) {
            let skipped = match &self.opening {
                Opening::AtStart => (from == 0).then_some(0),
                Opening::BeforeEnd(length) => rest.len().checked_sub(*length),
                Opening::AtLiteral(finder) => finder.find(rest),
                Opening::AtByte(opens) => rest.iter().position(|byte| opens[usize::from(*byte)]),
            };
            let Some(start) = skipped.map(|skipped| from + skipped) else { break };
            if let Some(end) = attempt.follow(&self.steps, start)? {
                attempt.bound(0, start);
                attempt.bound(1, end);
                return Ok(true);
            }
            from = start + 1;
        }
        Ok(false)
    }
}

fn add_steps(syntax: &Hir, steps: &mut Vec<Step>) -> Option<()> {
    match syntax.kind() {
        HirKind::Empty => {}
        HirKind::Literal(literal) => steps.push(Step::Literal(literal.0.clone())),
        HirKind::Class(_) => steps.push(Step::Run(Box::new(Run::of_one(syntax)?))),
        HirKind::Look(Look::Start) => steps.push(Step::Start),
        HirKind::Look(Look::End) => steps.push(Step::End),
        HirKind::Repetition(repeated) => steps.push(Step::Run(Box::new(Run {
            least: repeated.min as usize,
            most: repeated.max.map_or(usize::MAX, |most| most as usize),
            is_greedy: repeated.greedy,
            ..Run::of_one(&repeated.sub)?
        }))),
        HirKind::Capture(group) => {
            steps.push(Step::Bound(2 * group.index as usize));
            add_steps(&group.sub, steps)?;
            steps.push(Step::Bound(2 * group.index as usize + 1));
        }
        HirKind::Concat(parts) => parts.iter().try_for_each(|part| add_steps(part, steps))?,
        HirKind::Look(_) | HirKind::Alternation(_) => return None,
    }
    Some(())
}

impl Run {
    /// The run of just one character, if the pattern is a class or a character.
    fn of_one(syntax: &Hir) -> Option<Run> {
        let ranges: Vec<[u32; 2]> = match syntax.kind() {
            HirKind::Class(Class::Unicode(class)) => {
                class.iter().map(|range| [range.start(), range.end()].map(u32::from)).collect()
            }
            HirKind::Class(Class::Bytes(class)) => {
                class.iter().map(|range| [range.start(), range.end()].map(u32::from)).collect()
            }
            HirKind::Literal(literal) if let [byte] = *literal.0 => vec![[byte.into(); 2]],
            _ => return None,
        };
        let mut takes = [false; 256];
        ranges.iter().flat_map(|[first, last]| *first..=*last.min(&127)).for_each(|code| takes[code as usize] = true);
        let takes_beyond_ascii = ranges.iter().any(|[_, last]| *last > 127);
        Some(Run { takes, takes_beyond_ascii, least: 1, most: 1, is_greedy: true, must_be_longest: true })
    }

    fn overlaps(&self, other: &Run) -> bool {
        self.takes.iter().zip(other.takes).any(|(own, other)| *own && other)
    }

    /// How many bytes of the text it takes, up to `most`.
    #[inline(always)]
    fn length(&self, text: &[u8], most: usize) -> Result<usize, GaveUp> {
        let text = &text[..text.len().min(most)];
        match text.iter().position(|byte| !self.takes[usize::from(*byte)]) {
            Some(length) if self.takes_beyond_ascii && !text[length].is_ascii() => Err(GaveUp),
            length => Ok(length.unwrap_or(text.len())),
        }
    }
}

struct Attempt<'a> {
    text: &'a [u8],
    bounds: &'a mut [usize],
    work_left: usize,
}

impl Attempt<'_> {
    #[inline(always)]
    fn bound(&mut self, place: usize, at: usize) {
        if let Some(bound) = self.bounds.get_mut(place) {
            *bound = at;
        }
    }

    #[inline(always)]
    fn spend(&mut self, work: usize) -> Result<(), GaveUp> {
        self.work_left = self.work_left.checked_sub(work).ok_or(GaveUp)?;
        Ok(())
    }

    /// Where the steps end if they fit from `at`.
    fn follow(&mut self, steps: &[Step], mut at: usize) -> Result<Option<usize>, GaveUp> {
        for (index, step) in steps.iter().enumerate() {
            let rest = &self.text[at..];
            match step {
                Step::Bound(place) => self.bound(*place, at),
                Step::Start if at == 0 => {}
                Step::End if rest.is_empty() => {}
                Step::Literal(text) if starts_with(rest, text) => {
                    self.spend(1)?;
                    at += text.len();
                }
                Step::Run(run) if run.must_be_longest => {
                    let length = run.length(rest, run.most)?;
                    self.spend(length)?;
                    if length < run.least {
                        return Ok(None);
                    }
                    at += length;
                }
                Step::Run(run) => return self.try_lengths(run, &steps[index + 1..], at),
                Step::Start | Step::End | Step::Literal(_) => return Ok(None),
            }
        }
        Ok(Some(at))
    }

    /// Tries the later steps after each length of a run, in the order that the run prefers.
    fn try_lengths(&mut self, run: &Run, later: &[Step], at: usize) -> Result<Option<usize>, GaveUp> {
        let rest = &self.text[at..];
        let next_byte = match later.iter().find(|step| !matches!(step, Step::Bound(_))) {
            Some(Step::Literal(text)) => text.first(),
            _ => None,
        };
        let mut length = run.length(rest, if run.is_greedy { run.most } else { run.least })?;
        self.spend(length)?;
        while length >= run.least {
            self.spend(1)?;
            if (next_byte.is_none() || rest.get(length) == next_byte)
                && let Some(end) = self.follow(later, at + length)?
            {
                return Ok(Some(end));
            }
            length = match run.is_greedy {
                true if length > 0 => length - 1,
                false if length < run.most && run.length(&rest[length..], 1)? == 1 => length + 1,
                _ => break,
            };
        }
        Ok(None)
    }
}

#[inline(always)]
fn starts_with(text: &[u8], start: &[u8]) -> bool {
    match text.get(..start.len()) {
        Some(head) if head.len() < 4 => head.iter().zip(start).all(|(own, other)| own == other),
        head => head.is_some_and(|head| are_same_bytes(head, start)),
    }
}
