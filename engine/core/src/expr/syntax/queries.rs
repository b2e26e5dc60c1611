//! The parts of an expression that only a SQL query may have: subqueries, window functions and aggregates.
//!
//! The expression parser only steps over a subquery or an `over` clause, and leaves a marker. The parser of queries
//! comes back to read it.

use super::{Ast, Comparison, Node, Parser};
use crate::{event::Value, expr::aggregate::AggregateCalls, fault::TextError};

/// What a marker in a query's expression stands for. A mark is a place to [rewind](Parser::rewind) to.
#[derive(Clone, Copy, Debug)]
pub enum QueryPart<'a> {
    /// `(select …)`, with the mark after its bracket.
    Scalar(usize),
    /// `exists (select …)`.
    Exists(usize),
    /// `value in (select …)` or `value > any (select …)`. With `all`, it is the negation of the opposite comparison.
    Any(usize, Comparison, &'a Ast),
    /// `call over …`, with the mark at the call's name.
    Window(usize),
    /// A call of an aggregate, which may have been rewritten into several.
    Aggregate(&'a Ast),
}

/// These names cannot be typed, since the parser puts the names of calls in lower case.
const SCALAR: &str = "Subquery";
const EXISTS: &str = "Exists";
const ANY: &str = "AnyRow";
const WINDOW: &str = "Over";
const AGGREGATE: &str = "Aggregate";

impl Ast {
    /// What the tree stands for, if it is a marker.
    pub fn query_part(&self) -> Option<QueryPart<'_>> {
        let Node::Call(call) = &self.node else { return None };
        let mark = match call.args.first()?.node {
            Node::Literal(Value::Int(mark)) => mark as usize,
            _ => 0,
        };
        Some(match (call.name.as_str(), &call.args[..]) {
            (SCALAR, _) => QueryPart::Scalar(mark),
            (EXISTS, _) => QueryPart::Exists(mark),
            (ANY, [_, Ast { node: Node::Compare(comparison, value, _), .. }]) => {
                QueryPart::Any(mark, *comparison, value)
            }
            (WINDOW, _) => QueryPart::Window(mark),
            (AGGREGATE, [call]) => QueryPart::Aggregate(call),
            _ => return None,
        })
    }
}

impl Parser<'_> {
    /// Lets expressions have the [parts](QueryPart) of a query.
    pub fn in_query(mut self) -> Self {
        self.is_in_query = true;
        self
    }

    /// Whether a query in brackets begins this many tokens ahead.
    pub fn is_query_ahead(&self, ahead: usize) -> bool {
        self.is_in_query
            && self.is_ahead(ahead, "(")
            && ["select", "with", "from", "values"].iter().any(|word| self.is_ahead(ahead + 1, word))
    }

    /// Steps over `(`, and all up to its `)`.
    pub fn skip_brackets(&mut self) -> Result<(), TextError> {
        self.expect("(")?;
        let mut depth = 1;
        while depth > 0 {
            if self.is_at_end() || matches!(self.peek().kind, super::TokenKind::Invalid(_)) {
                return Err(self.expected("`)`"));
            }
            depth += i32::from(self.is("(")) - i32::from(self.is(")"));
            self.advance();
        }
        Ok(())
    }

    fn marker(&self, name: &str, mark: usize, more: Option<Ast>, start: usize) -> Node {
        let range = self.range_from(start);
        Ast::call(name, [Ast::literal(mark as i64, &range)].into_iter().chain(more).collect(), &range).node
    }

    /// Takes `(select …)` or `exists (select …)`, if that is what comes.
    pub(super) fn subquery(&mut self) -> Result<Option<Node>, TextError> {
        let start = self.offset();
        let name = if self.is_query_ahead(1) && self.eat("exists") { EXISTS } else { SCALAR };
        if !self.is_query_ahead(0) {
            return Ok(None);
        }
        let mark = self.mark() + 1;
        self.skip_brackets().map(|()| Some(self.marker(name, mark, None, start)))
    }

    /// Takes the subquery with whose rows a value is compared.
    pub(super) fn compared_with_rows(
        &mut self,
        value: Ast,
        comparison: Comparison,
        needs_all: bool,
    ) -> Result<Node, TextError> {
        let range = value.range.clone();
        let mark = self.mark() + 1;
        self.skip_brackets()?;
        let comparison = if needs_all { comparison.opposite() } else { comparison };
        let test = Node::Compare(comparison, Box::new(value), Box::new(Ast::literal(Value::Null, &range)));
        let any = self.marker(ANY, mark, Some(Ast::new(test, range.clone())), range.start);
        Ok(if needs_all { Node::Not(Box::new(self.finish(any, range.start)?)) } else { any })
    }

    /// Reads the call at the mark of a [`QueryPart::Window`], up to its `over`.
    pub fn window_call(&mut self) -> Result<Ast, TextError> {
        let (name, range) = self.name("a function")?;
        self.expect("(")?;
        let call = self.call(&name.to_lowercase(), range.clone())?;
        self.finish(call, range.start)
    }

    /// Marks the call that has just been read, if it is an aggregate or is followed by `over`. Its name is at `mark`.
    pub(super) fn marked_call(&mut self, call: Node, mark: usize, start: usize) -> Result<Node, TextError> {
        if !self.is_in_query {
            return Ok(call);
        }
        if self.eat("over") {
            if self.is("(") {
                self.skip_brackets()?
            } else {
                self.name("a window").map(drop)?
            }
            return Ok(self.marker(WINDOW, mark, None, start));
        }
        let call = self.finish(call, start)?;
        let mut is_aggregate = false;
        call.walk(&mut |part| {
            is_aggregate |= AggregateCalls::is_call(part);
            !matches!(part.query_part(), Some(QueryPart::Aggregate(_)))
        });
        let range = call.range.clone();
        Ok(if is_aggregate { Ast::call(AGGREGATE, vec![call], &range) } else { call }.node)
    }
}
