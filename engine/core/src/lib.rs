//! What every other crate of Weir's engine builds on: faults, the thread pool, uncertainty, events and expressions.

pub mod chance;
pub mod clock;
pub mod disk;
pub mod event;
pub mod expr;
pub mod expression;
#[warn(missing_docs)]
pub mod fault;
pub mod pool;
pub mod yaml;
