//! Works out over whole columns what a statement asks of each input event alone.
//!
//! It only saves work: wherever an answer is missing, as for an expression that fails, the statement finds it by itself.

use weir_core::{
    event::Column,
    expr::{Expr, aggregate::Arguments},
};

use crate::epl::plan::{Feed, Origin, Source, Statement};

/// With a smaller share of the rows left than one in so many, going on row by row costs less.
const SPARSE: usize = 8;

/// How an event fares with the conditions of a statement.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Verdict {
    #[default]
    Unknown,
    /// It changes nothing and gives nothing.
    Useless,
    /// It passes the stream's filter.
    Admitted,
    /// It passes the stream's filter, but not `where`.
    Unselected,
    /// It passes both.
    Selected,
}

/// What is known of one event.
#[derive(Clone, Copy, Default)]
pub struct Known<'a> {
    pub verdict: Verdict,
    /// A bit for each side whose filter it passes, if the filters have been decided.
    pub admitted: Option<u32>,
    /// The arguments of the aggregates, and the event's row among them.
    pub arguments: Option<(&'a Arguments, usize)>,
}

/// What is known of a batch of one stream's events, for one statement.
#[derive(Default)]
pub struct Screening {
    /// By row; or empty.
    verdicts: Vec<Verdict>,
    arguments: Option<Arguments>,
}

impl Screening {
    /// `column` gives the values of a field of the stream.
    pub fn new(statement: &Statement, stream: usize, rows: usize, column: impl Fn(usize) -> Column) -> Screening {
        let mut feeds = statement.feeds.iter().filter(|feed| feed.streams().any(|read| read == stream));
        let (Some(feed @ Feed { origin: Origin::Stream { conditions, .. }, .. }), None) = (feeds.next(), feeds.next())
        else {
            return Screening::default();
        };
        let columns = |slot: usize| match statement.sources[slot] {
            Source::Field { index, .. } => column(index),
            _ => unreachable!("only expressions of fields are evaluated over columns"),
        };
        let mut verdicts = vec![Verdict::Admitted; rows];
        let is_dense = |verdicts: &[Verdict], open| verdicts.iter().filter(|one| **one == open).count() * SPARSE > rows;
        // Gives each admitted row its verdict for a condition that holds, doesn't hold, or is not known to do either.
        let judge = |verdicts: &mut [Verdict], condition: &Expr, [holds, is_refused, is_open]: [Verdict; 3]| {
            let is_worth = statement.reads_only_fields(condition) && is_dense(verdicts, Verdict::Admitted);
            let truths = is_worth.then(|| condition.eval_columns(rows, &columns));
            let mut outcomes = vec![if is_worth { is_refused } else { is_open }; rows];
            if let Some(truths) = truths {
                truths.true_rows().into_iter().for_each(|row| outcomes[row as usize] = holds);
                truths.failures.iter().for_each(|(row, _)| outcomes[row as usize] = is_open);
            }
            for (verdict, outcome) in verdicts.iter_mut().zip(outcomes) {
                *verdict = if *verdict == Verdict::Admitted { outcome } else { *verdict };
            }
        };
        for condition in conditions {
            judge(&mut verdicts, condition, [Verdict::Admitted, Verdict::Useless, Verdict::Unknown]);
        }
        // Otherwise the rows that enter are not the event in hand.
        let is_batched = feed.window.as_ref().is_some_and(|window| window.batch.is_some());
        if statement.join.is_some() || feed.recognize.is_some() || is_batched {
            return Screening { verdicts, arguments: None };
        }
        let mut entering = Verdict::Admitted;
        if let Some(condition) = &statement.condition {
            let is_kept = feed.window.is_some() || !feed.looks.is_empty();
            let refused = if is_kept { Verdict::Unselected } else { Verdict::Useless };
            judge(&mut verdicts, condition, [Verdict::Selected, refused, Verdict::Admitted]);
            entering = Verdict::Selected;
        }
        let calls = &statement.select.calls;
        let is_worth = !calls.aggregates().is_empty()
            && !statement.sources.iter().any(|source| matches!(source, Source::Look { .. } | Source::Now))
            && is_dense(&verdicts, entering);
        Screening { verdicts, arguments: is_worth.then(|| calls.arguments(rows, &columns)) }
    }

    #[inline]
    pub fn of_row(&self, row: usize) -> Known<'_> {
        let arguments = self.arguments.as_ref().filter(|all| all.failures.get(row).is_none());
        Known {
            verdict: self.verdicts.get(row).copied().unwrap_or_default(),
            admitted: None,
            arguments: arguments.map(|all| (all, row)),
        }
    }
}
