//! Lets a run read a file once, where a survey would have it read twice.
//!
//! Only the start of the file is surveyed, which gives a [`Guess`]. The run decodes on that guess, and surveys each
//! chunk as it goes. If all chunks together lead to the same conclusions as the start did, the run has done just what it
//! would have done after a whole survey. If not, its results must be thrown away.

use std::sync::Arc;

use weir_core::event::time_text::TimeReader;

use super::{
    DecimalMark, Decoded, Diagnostic, Position, ReadOptions, Span,
    cells::Scrutiny,
    layout::{Body, Layout},
    survey::Survey,
    tally::{Found, Tallies, Tally},
};

/// A sample is this share of a file, within these bounds, so that it costs little beside the run.
const SAMPLED_SHARE: u64 = 100;
const LEAST_SAMPLE_BYTES: u64 = 128 << 10;
const MOST_SAMPLE_BYTES: u64 = 16 << 20;
/// Drawing conclusions takes a while, so a run does it only after this many chunks, and at the end.
const CHUNKS_PER_CHECK: u64 = 16;

/// How many bytes of a file are sampled, or `None` if it had better be surveyed whole.
pub(super) fn sample_bytes(layout: &Layout, file_bytes: u64) -> Option<u64> {
    // A survey reads these otherwise than a run does, so the two would share no work.
    let is_read_alike = layout.sheet.is_none() && !matches!(layout.body, Body::Members(_));
    let bytes = (file_bytes / SAMPLED_SHARE).clamp(LEAST_SAMPLE_BYTES, MOST_SAMPLE_BYTES);
    (is_read_alike && file_bytes > 2 * bytes).then_some(bytes)
}

/// All that a survey decides about how a file is read, and all that it tells the user.
#[derive(PartialEq)]
struct Conclusions {
    /// The fields without their nested members, which only guide completion.
    fields: Vec<Found>,
    marks: Vec<DecimalMark>,
    times: TimeReader,
    has_unlisted: bool,
    warnings: Vec<Diagnostic>,
}

impl Conclusions {
    /// `None` if the survey ends in an error.
    fn of(mut survey: Survey, layout: &Layout, options: &ReadOptions) -> Option<Conclusions> {
        survey.warnings = survey.remarks();
        let (fields, marks) = survey.fields(layout, options).ok()?;
        Some(Conclusions {
            fields: fields.into_iter().map(|found| Found { members: Vec::new(), ..found }).collect(),
            marks,
            times: survey.evidence.settle(&options.times).ok()?,
            has_unlisted: survey.tallies.has_unlisted,
            warnings: survey.warnings,
        })
    }
}

/// What the start of a file suggests about all of it.
pub struct Guess {
    /// The times of the sample's events.
    pub span: Option<Span>,
    conclusions: Conclusions,
    /// What a run's survey starts from: those parts of the sample's that seeing the sample again cannot falsify.
    start: Survey,
    /// For each column of a table, how closely the run must look at its cells.
    pub(super) scrutiny: Vec<Scrutiny>,
    sampled_lines: u64,
    layout: Layout,
    options: ReadOptions,
}

impl Guess {
    /// `None` if the sample is too odd to go by.
    pub(super) fn of(sample: &Survey, sampled_lines: u64, layout: &Layout, options: &ReadOptions) -> Option<Guess> {
        let conclusions = Conclusions::of(sample.clone(), layout, options)?;
        let mut start = Survey::new(layout, sample.timing.clone(), sample.calendar);
        start.tallies = sample.tallies.clone();
        let mut scrutiny = Vec::new();
        for (column, (name, tally)) in start.tallies.fields.iter_mut().enumerate() {
            if let (Tally::Cells(cells), Some(table)) = (tally, layout.table()) {
                scrutiny.push(cells.restart(options.declared(name).or(table.heading(column).ty)));
            }
        }
        let has_one_header = layout.frame().is_none_or(|frame| !frame.has_sections() && frame.headers.len() <= 1);
        (has_one_header && sample.summary.events > 0).then(|| Guess {
            span: sample.summary.span,
            conclusions,
            start,
            scrutiny,
            sampled_lines,
            layout: layout.clone(),
            options: options.clone(),
        })
    }

    /// What the sample has shown of each JSON field.
    pub(super) fn tallies(&self) -> &Tallies {
        &self.start.tallies
    }
}

/// The survey of a file that a run makes as it reads, to test a [`Guess`].
pub struct Trial {
    guess: Arc<Guess>,
    survey: Survey,
    chunks: u64,
}

impl Trial {
    pub fn new(guess: Arc<Guess>) -> Trial {
        Trial { survey: guess.start.clone(), guess, chunks: 0 }
    }

    /// Takes in what the next chunk shows. False if the guess is found to be wrong, which may be some chunks late.
    pub fn add(&mut self, decoded: &mut Decoded, after: Position) -> bool {
        decoded.findings.take().into_iter().for_each(|findings| self.survey.add(*findings));
        self.chunks += 1;
        let is_due = self.chunks.is_multiple_of(CHUNKS_PER_CHECK) && after.lines >= self.guess.sampled_lines;
        !is_due || self.holds()
    }

    /// Whether the chunks so far bear the guess out.
    pub fn holds(&self) -> bool {
        let Guess { conclusions, layout, options, .. } = &*self.guess;
        let needs_second_look = |(tally, scrutiny): (&Tally, &Scrutiny)| {
            *scrutiny != Scrutiny::Full && matches!(tally, Tally::Cells(cells) if cells.needs_second_look())
        };
        !self.survey.headers.iter().any(|header| header.has_new_names())
            && !self.survey.tallies.fields.values().zip(&self.guess.scrutiny).any(needs_second_look)
            && Conclusions::of(self.survey.clone(), layout, options).as_ref() == Some(conclusions)
    }
}
