//! Aggregates: their definitions, the state that they fold values into, and queues of that state for moving windows.

mod accumulator;
mod calls;
mod catalog;
mod counted;
mod definition;
mod multiset;
mod numeric;
mod packed;
mod queue;
mod sketch;
#[cfg(test)]
mod tests;

pub use accumulator::Accumulator;
pub use calls::{AggregateCalls, Arguments};
pub use catalog::EXAMPLE_EVENTS;
pub use catalog::{AGGREGATES, find_aggregate};
pub use definition::{Aggregate, Argument, Definition};
pub use numeric::Moments;
pub use packed::Packed;
pub use queue::AggregateQueue;
