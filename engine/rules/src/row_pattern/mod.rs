//! The row matcher behind the `match` node and EPL's `match_recognize`.
//!
//! A [`Rule`] is the fixed plan and a [`Matcher`] its state, for any number of keys. A host builds the
//! rule with a [`Compiler`], or from EPL with [`MatchRecognize`], and then drives it:
//!
//! ```text
//! let clause = MatchRecognize::read(&mut parser)?;                  // after the word `match_recognize`
//! let rule = clause.compile(text, &mut event_scope, has_window, limit, &mut checker)?;
//! let fields = rule.fields();                                       // of the measures
//! let mut emit = |found: &Match, out: &mut Output| { found.measures(); found.causes(); found.since(); };
//!
//! // For each event, with `key` the bytes of a `GroupKey` of `clause.partition_by`:
//! let fill = |input: usize, cell: &mut _| *cell = rule.inputs()[input].eval(&event).map(Value::into_owned);
//! let failure = rule.push(&mut matcher, key, (RowInfo { event, time, since, serial }, fill), out, &mut emit)?;
//!
//! rule.leave(&mut matcher, key, serial, out);                       // when that event leaves a data window
//! rule.fire(&mut matcher, moment, out, &mut emit);                  // when `matcher.next_deadline()` has come
//! rule.finish(&mut matcher, out, &mut emit);                        // at the end of the input; SQL only
//! ```
//!
//! A rule of SQL that [is ordered](Rule::is_ordered) is driven by the methods in [`ordered`] instead.

mod automaton;
mod clause;
mod compile;
mod explain;
mod followers;
mod matcher;
mod measure;
mod memory;
mod navigation;
mod ordered;
mod partition;
mod report;
mod rule;
mod scope;
mod step;
mod syntax;
#[cfg(test)]
mod tests;

pub use clause::MatchRecognize;
pub use compile::Compiler;
pub use matcher::Matcher;
pub use ordered::Outcome;
pub use partition::RowInfo;
pub use report::Match;
pub use rule::{Policy, Reporting, RowsPerMatch, Rule, Skip, USUAL_MAX_PARTIAL_MATCHES};
pub use scope::WHOLE_ROW;
pub use syntax::{RowPattern, Term as RowTerm};
