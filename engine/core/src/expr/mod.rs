//! SQL expressions: parsed, type-checked, then evaluated over columns or one event at a time.
//!
//! A [`Parser`] gives an [`Ast`]. A [`Checker`] compiles it in a [`Scope`], which binds names to numbered slots.
//! The resulting [`Expr`] reads those slots from a [`Row`] or from [`Columns`]. An [`EventExpr`] is the common case,
//! an expression on the fields of one event.

pub mod aggregate;
mod bounds;
mod check;
mod condition;
mod eval;
mod event_scope;
mod facts;
pub mod functions;
mod interest;
mod noisy;
mod params;
pub mod paths;
pub mod pattern;
mod plain;
mod row_values;
pub mod scope;
mod shortfall;
mod syntax;
mod term;
#[cfg(test)]
mod tests;

pub use bounds::{Bounds, IndexedQueue, Measures, Seek};
pub use check::{Checker, is_enumeration_method, is_interval_method, unknown_field};
pub use condition::{Condition, Conditions};
pub use eval::{
    Columns, Conversion, Evaluated, Evaluation, Expr, Exprs, Failures, Row, Selection, quoted, read_time,
    without_time_key,
};
pub use event_scope::{Estimate, EventExpr, EventScope};
pub use interest::{Interest, SoughtText, Span};
pub use noisy::{NoisesOf, Noisy};
pub use params::{Params, is_escaped, placeholders, unknown_param};
pub use row_values::RowValues;
pub use scope::{Binding, Scope};
pub use shortfall::{Explained, Shortfall, readable};
pub use syntax::{
    Arithmetic, Ast, Call, Comparison, Dialect, Extension, Node, Parser, QueryPart, SortKey, Token, TokenKind,
    canonical_tokens, parse, tokenize,
};
pub use syntax::{DeclaredFunction, DeclaredFunctions};
pub use term::{Op, Step, Term, Ty};
