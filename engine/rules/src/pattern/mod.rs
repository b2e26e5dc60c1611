//! The `pattern` kind, and the matcher for Esper's pattern grammar that it shares with `epl`.
//!
//! Text is read into a [`Syntax`], checked into a [`Draft`] and finished as a [`Plan`], which a [`Matcher`] runs.

mod analysis;
mod binding;
mod calendar;
mod compile;
mod formula;
mod kind;
mod matcher;
mod operator;
mod plan;
mod ranges;
mod scope;
mod steps;
mod syntax;
#[cfg(test)]
mod tests;
mod uncertain;
mod words;

pub use binding::{Binding, Lineage, lineage_causes};
pub use calendar::Calendar;
pub use compile::Draft;
pub use formula::{Formula, Reading};
pub use kind::{Pattern, default_max_partial_matches};
pub use matcher::{Candidate, Clock, Found, Listener, Matcher};
pub use plan::{Filter, Plan, Policy};
pub use scope::Place;
pub use steps::{PatternEvent, PatternStart, PatternStep, PatternSteps};
pub use syntax::{EventSyntax, Form, Marks, Syntax};
pub use words::describe_pattern;
