//! From a pipeline's text to a checked graph: reading, expanding sub-pipelines, wiring, and building each node.

mod builder;
mod changes;
mod conform;
mod copies;
#[allow(missing_docs, reason = "only the studio and the command line use it")]
mod disclosure;
mod doubles;
#[allow(missing_docs, reason = "only the studio and the command line use it")]
mod effects;
mod expanding;
mod file;
mod functions;
mod graph;
mod inventory;
mod json_schema;
mod loaded_from;
mod loops;
#[allow(missing_docs, reason = "only the studio and the command line use it")]
mod merged;
mod offline;
mod outline;
mod params;
mod pipeline;
mod retiming;
mod safety;
mod sampling;
mod selection;
mod tables;
#[cfg(test)]
mod tests;
mod wiring;

pub use conform::COMMON_KEYS;
pub use copies::Portion;
pub use disclosure::Disclosure;
pub use doubles::{Doubles, Replaced};
pub use effects::{Recorded, SinkEffect};
pub use graph::{Plan, PlanInput, PlanNode, Wire};
pub use json_schema::json_schema;
pub use loaded_from::LoadedFrom;
pub use merged::{Merger, Narrowing};
pub use pipeline::{InputInfo, LoadOptions, NodeInfo, Pipeline, PortInfo, PortName, read_text};
pub use selection::{Buckets, SharedIndex};
