//! From text to a syntax tree. Pattern rules and EPL embed the same parser in their own grammars.

mod aggregates;
mod ast;
mod calls;
mod canonical;
mod casts;
mod declared;
mod extension;
mod grammar;
mod lexer;
mod lists;
mod operators;
mod parser;
mod queries;
mod times;

pub use aggregates::SortKey;
pub use ast::{Arithmetic, Ast, Call, Comparison, Node};
pub use canonical::canonical_tokens;
pub use declared::{DeclaredFunction, DeclaredFunctions};
pub use extension::Extension;
pub use lexer::{Token, TokenKind, tokenize};
pub use parser::Parser;
pub use queries::QueryPart;
pub(super) use times::{period_tree, read_interval};

use super::Params;
use crate::fault::TextError;

/// Whose spelling and rules an expression follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Sql,
    /// Esper's: `"text"` is a string, division by zero is infinite, and `between` takes its bounds in any order.
    Epl,
}

/// Reads a text that is one expression and nothing else.
pub fn parse(text: &str, dialect: Dialect, params: &Params) -> Result<Ast, TextError> {
    let mut parser = Parser::new(text, dialect, params);
    let ast = parser.expression()?;
    parser.expect_end()?;
    Ok(ast)
}
