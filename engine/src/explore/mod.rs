//! Finding a rule: profiles and queries of a wire, templates of its text, and sweeps, marks and repairs of a rule.
//!
//! All of it is replaying. Many editions of a pipeline are merged into one plan, so they read the input once.

mod cards;
mod filters;
mod knobs;
mod labels;
mod profile;
mod query;
mod repair;
mod replay;
mod results;
mod sweep;
mod templates;
#[cfg(test)]
mod tests;

pub use cards::{CARD_COLUMNS, CardPlace, card_places, settle_cards};
pub use filters::{Facet, all_of, literal, sql_name};
pub use knobs::{Amount, Change, Knob};
pub use labels::{Label, Labels, Score, Verdict};
pub use profile::{FieldProfile, Histogram, Profile};
pub use query::{Answer, query_node};
pub use repair::{Goal, Repair};
pub use replay::Replayable;
pub use results::{Alert, leaves};
pub use sweep::{Trial, values_in};
pub use templates::{TemplateGroup, grok_for};
pub use weir_core::event::Value as FieldValue;

pub use crate::plan::Narrowing;
