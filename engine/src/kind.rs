//! What it takes to write a kind of node, which [`LoadOptions::register`](crate::LoadOptions::register) then adds.
//!
//! A kind is a struct of settings that implements [`Kind`]. Building it gives one of four behaviours: a [`Source`], a
//! stateless [`Transform`], a stateful [`Operator`] or a [`Sink`]. The manual's page `docs/embedding.md` has an example
//! of each.

pub use weir_core::{
    event::{Batch, Column, EventRef, GroupKey, GroupKeys, Key, Micros, Moment, Phase, Value},
    expr::{Evaluated, EventExpr, Failures, Selection},
};
pub use weir_node::{
    Arrival, At, AtEnd, Backlog, Behaviour, Build, Cause, ERRORS, Encoded, Feed, Filled, Finding, Forward, Grouping,
    Input, Inputs, Keyed, Keys, Kind, LATE, Link, Location, MAIN, Made, Operator, Output, Port, Profile, Sink,
    SinkContext, SinkWriter, Source, SourceContext, StateShape, StateTable, Supply, TimerUse, Transform, WritesTo,
};

#[doc(no_inline)]
pub use weir_node::{Margin, form};

pub use crate::{Category, Field, Happening, Origin, Purpose, RunError, Schema, Takes, Type};

/// Types for settings, which the checker and the studio's forms understand.
pub mod setting {
    pub use weir_node::setting::{ConnectionText, Duration, Expression, FieldName, FilePath, RegexText, SecretText};
}

/// The tables in which an [`Operator`] keeps its state, so that the runtime can save it and move it to disk.
pub mod state {
    pub use weir_node::state::{Declare, ExpiringTable, Queue, State, Stored, Table, Tables};
}
