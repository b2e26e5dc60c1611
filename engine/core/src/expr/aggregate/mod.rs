//! Aggregates: their definitions, the state that they fold values into, and queues of that state for moving windows.

mod accumulator;
mod arguments;
mod calls;
mod catalog;
mod definition;
mod distinct;
mod exact;
mod fold;
mod numeric;
mod packed;
mod quantile;
mod queue;
mod ranks;
mod removable;
mod sketch;
mod tally;
#[cfg(test)]
mod tests;
mod trie;
mod view;

pub use accumulator::Accumulator;
pub use arguments::Arguments;
pub use calls::AggregateCalls;
pub use catalog::EXAMPLE_EVENTS;
pub use catalog::{AGGREGATES, find_aggregate};
pub use definition::{Aggregate, Argument, Definition};
pub use numeric::{Moments, Sum};
pub use packed::Packed;
pub use queue::AggregateQueue;
pub use removable::Removable;
