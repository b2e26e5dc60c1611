//! Data windows.

use weir_core::{event::Micros, expr::Expr};

use super::Statement;

/// Several data windows in a row. An event stays until any of them lets it go.
#[derive(Default)]
pub struct Window {
    /// `groupwin`: each key has a pane of its own.
    pub pane_by: Vec<Expr>,
    pub time: Option<Micros>,
    pub length: Option<usize>,
    pub unique: Vec<Unique>,
    pub batch: Option<Batching>,
    /// The windows that decide by rules of their own, and then tell the pane.
    pub views: Vec<View>,
    /// `retain-union`: an event stays while any of these holds it.
    pub union: Vec<Window>,
}

pub struct Unique {
    pub keys: Vec<Expr>,
    pub keeps_first: bool,
}

#[derive(Clone, Copy)]
pub enum Batching {
    Length(usize),
    Time {
        period: Micros,
        anchor: Option<Micros>,
        forces_update: bool,
        starts_eagerly: bool,
    },
    /// The only view says when a batch ends.
    ByView,
}

/// An event's own timestamp is in milliseconds, and so is a length of time that is compared with it.
pub enum View {
    FirstLength(usize),
    FirstTime(Micros),
    /// `length`, with a count that is worked out for each event.
    Length(Expr),
    ExternallyTimed {
        time: Expr,
        span: i64,
    },
    Accumulating(Micros),
    /// An event leaves this many microseconds after its timestamp, or else after it came.
    Lasting {
        from: Option<Expr>,
        length: Expr,
    },
    Sorted {
        size: usize,
        keys: Vec<Expr>,
        descends: Vec<bool>,
    },
    /// See [`WINDOW_FACTS`] for the statement.
    While(Box<Statement>),
    TimeLengthBatch {
        period: Micros,
        size: usize,
        forces_update: bool,
        starts_eagerly: bool,
    },
    ExternallyTimedBatch {
        time: Expr,
        period: i64,
        anchor: Option<i64>,
    },
    BatchWhen {
        statement: Box<Statement>,
        has_trigger: bool,
    },
}

/// What the condition of `expr` and `expr_batch` may read as columns. It is its statement's `having`, in which side 0
/// is the newest event and side 1 the oldest.
pub const WINDOW_FACTS: [&str; 4] = ["current_count", "expired_count", "newest_timestamp", "oldest_timestamp"];

impl Window {
    /// The longest that a row stays, if time takes it out.
    pub(super) fn span(&self) -> Option<Micros> {
        match self.batch {
            Some(Batching::Time { period, .. }) => Some(period),
            _ => self.time,
        }
    }

    #[inline]
    pub fn has_views(&self) -> bool {
        !self.views.is_empty() || !self.union.is_empty()
    }

    /// The period at which it goes on giving steps without any event.
    pub fn tick(&self) -> Option<Micros> {
        match (self.batch, &self.views[..]) {
            (Some(Batching::Time { period, forces_update: true, .. }), _)
            | (_, &[View::TimeLengthBatch { period, forces_update: true, .. }]) => Some(period),
            _ => None,
        }
    }
}
