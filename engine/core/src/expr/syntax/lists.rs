//! Lists and objects, and the lambdas that go through lists.

use super::{Ast, Call, Node, Parser, TokenKind, grammar::Parsed};
use crate::fault::TextError;

impl Parser<'_> {
    /// Parses what follows `[`: some values, or `value for x in list if condition`.
    pub(super) fn list(&mut self, start: usize) -> Result<Node, TextError> {
        let mut items = Vec::new();
        while (items.is_empty() || self.eat(",")) && !self.is("]") {
            items.push(self.expression()?);
        }
        if items.len() != 1 || !self.eat("for") {
            self.expect("]")?;
            return Ok(Node::Call(Call::plain("list_value", start..start + 1, items)));
        }
        let element = self.parameter()?;
        self.expect("in")?;
        let mut list = self.expression()?;
        if self.eat("if") {
            let lambda = Node::Lambda(vec![element.clone()], Box::new(self.expression()?));
            list = Ast::call("list_filter", vec![list, self.finish(lambda, start)?], &self.range_from(start));
        }
        self.expect("]")?;
        Ok(Ast::for_each(list, element, items.remove(0)).node)
    }

    /// The members of `{'a': 1, b: 2}` or `struct_pack(a := 1)`, where `between` follows each name.
    pub(super) fn members(&mut self, between: &[&str], start: usize) -> Result<Node, TextError> {
        let mut args = Vec::new();
        while if args.is_empty() { !self.is("}") } else { self.eat(",") } {
            let (name, range) = match &self.peek().kind {
                TokenKind::Literal(name) => (name.to_string(), self.advance().range),
                _ => self.name("a member's name")?,
            };
            between.iter().try_for_each(|symbol| self.expect(symbol))?;
            args.extend([Ast::literal(name, &range), self.expression()?]);
        }
        Ok(Ast::call("json_object", args, &(start..start + 1)).node)
    }

    /// An expression, or a lambda: `x -> body`, `(x, i) -> body` or `lambda x, i: body`.
    pub(super) fn argument(&mut self, takes_lambda: bool) -> Parsed {
        let start = self.offset();
        let is_name = |ahead| matches!(self.peek_ahead(ahead).kind, TokenKind::Word | TokenKind::QuotedName(_));
        let closing: &[&str] = match () {
            _ if !takes_lambda => return self.plain_argument(),
            _ if is_name(0) && self.is_ahead(1, "->") => &["->"],
            _ if is_name(1) && self.is("lambda") => &[":"],
            _ if is_name(1) && self.is("(") && (self.is_ahead(2, ",") || self.is_ahead(3, "->")) => &[")", "->"],
            _ => return self.expression(),
        };
        if closing != ["->"] {
            self.advance();
        }
        let mut parameters = vec![self.parameter()?];
        while self.eat(",") {
            parameters.push(self.parameter()?);
        }
        closing.iter().try_for_each(|symbol| self.expect(symbol))?;
        let body = self.expression()?;
        self.finish(Node::Lambda(parameters, Box::new(body)), start)
    }

    fn parameter(&mut self) -> Parsed {
        let (name, range) = self.name("a name for the element")?;
        Ok(Ast::new(Node::Name(name), range))
    }
}
