//! Finding a rule: profiles and queries of a wire, templates of its text, and sweeps, marks and repairs of a rule.
//!
//! All of it is replaying. Many editions of a pipeline are merged into one plan, so they read the input once.

mod amount;
mod cards;
mod change;
mod filters;
mod goal;
mod knobs;
mod labels;
mod profile;
mod query;
mod repair;
mod replay;
mod results;
mod score;
mod sweep;
mod templates;
#[cfg(test)]
mod tests;

pub use amount::Amount;
pub use cards::{CARD_COLUMNS, CardPlace, card_places, settle_cards};
pub use change::Change;
pub use filters::{Facet, all_of, literal, sql_name};
pub use goal::Goal;
pub use knobs::Knob;
pub use labels::{Label, Labels, Verdict};
pub use profile::{FieldProfile, Histogram, Profile};
pub use query::{Answer, query_node};
pub use repair::Repair;
pub use replay::Replayable;
pub use results::{Alert, leaves};
pub use score::Score;
pub use sweep::{Trial, values_in};
pub use templates::{TemplateGroup, grok_for};
pub use weir_core::event::Value as FieldValue;

pub use crate::plan::Narrowing;
