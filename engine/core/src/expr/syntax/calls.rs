//! Calls, including those to which SQL gives a syntax of their own.

use std::ops::Range;

use super::{
    Arithmetic, Ast, Call, Dialect, Node, Parser,
    aggregates::{SortKey, plain_form},
    grammar::{Level, Parsed},
    times::at_time_zone,
};
use crate::{event::Value, expr::check::walk_of, fault::TextError};

impl Parser<'_> {
    /// Parses the rest of a call, after `name(`.
    pub(super) fn call(&mut self, name: &str, range: Range<usize>) -> Result<Node, TextError> {
        let node = match name {
            "cast" | "try_cast" => self.cast(name == "try_cast"),
            "extract" if self.is_ahead(1, "from") => self.after_unit("date_part", range),
            "timestampadd" | "timestampdiff" if self.peek_word().is_some() => self.after_unit(name, range),
            "position" => self.position(range),
            "trim" => self.trim(range).map(Node::Call),
            "overlay" => self.overlay(range),
            "struct_pack" => self.members(&[":", "="], range.start),
            _ => {
                return self.arguments(name, range, false).and_then(|(call, order)| match self.dialect {
                    _ if let Some(body) = self.declared(&call).filter(|_| order.is_empty()) => body,
                    Dialect::Sql if order.is_empty() && call.is_plain() => plain_form(call, order).map(other_spelling),
                    Dialect::Sql => plain_form(call, order),
                    Dialect::Epl => Ok(Node::Call(call)),
                });
            }
        };
        node.and_then(|node| self.expect(")").map(|()| other_spelling(node)))
    }

    /// What a call that has just been read stands for, if the pipeline declares its function.
    fn declared(&self, call: &Call) -> Option<Result<Node, TextError>> {
        let range = self.range_from(call.name_range.start);
        let body = self.functions.expand(call, range.clone())?;
        // A query's planner takes conditions apart by their text, which the parts of a body don't have.
        Some(body.map(|body| if self.is_in_query { Ast::call("coalesce", vec![body], &range) } else { body }.node))
    }

    /// `value as type`, or in EPL also `value, type`.
    fn cast(&mut self, or_null: bool) -> Result<Node, TextError> {
        let value = self.expression()?;
        if !self.eat(",") {
            self.expect("as")?;
        }
        self.cast_to(value, or_null)
    }

    /// `part in text`
    fn position(&mut self, range: Range<usize>) -> Result<Node, TextError> {
        let part = self.binding(Level::Concat)?;
        self.expect("in")?;
        Ok(Node::Call(Call::plain("strpos", range, vec![self.expression()?, part])))
    }

    /// The arguments after `(`, the `)`, and any `filter (where …)`. With them come the keys of any `order by`.
    pub(super) fn arguments(
        &mut self,
        name: &str,
        range: Range<usize>,
        is_method: bool,
    ) -> Result<(Call, Vec<SortKey>), TextError> {
        let mut call = Call::plain(name, range, Vec::new());
        call.distinct = !self.is_ahead(1, ")") && !self.is_ahead(1, ",") && self.eat("distinct");
        call.star = self.eat("*");
        if if call.star { self.eat(",") } else { !self.is(")") } {
            let takes_lambda = walk_of(&call.name).is_some();
            call.args.push(self.argument(takes_lambda && is_method)?);
            while self.eat(",") {
                call.args.push(self.argument(takes_lambda)?);
            }
        }
        self.closing(call, is_method)
    }

    /// Parses the rest of a call, after its list of arguments.
    fn closing(&mut self, mut call: Call, is_method: bool) -> Result<(Call, Vec<SortKey>), TextError> {
        if matches!(call.name.as_str(), "substring" | "substr") && call.args.len() == 1 {
            self.substring_bounds(&mut call)?;
        }
        let may_order = self.dialect == Dialect::Sql && !is_method;
        let picks_a_row = ["lag", "lead", "first_value", "last_value", "nth_value"].contains(&call.name.as_str());
        // Aggregates ignore nulls anyway, so only a window function's argument is marked.
        if may_order && call.name != "list" && self.eat_all(&["ignore", "nulls"]) {
            let marked = call.args.first_mut().filter(|_| picks_a_row);
            marked
                .into_iter()
                .for_each(|value| *value = Ast::call(Ast::IGNORE_NULLS, vec![value.clone()], &value.range));
        } else if may_order && picks_a_row {
            self.eat_all(&["respect", "nulls"]);
        }
        let mut order = if may_order && self.eat_all(&["order", "by"]) { self.sort_keys()? } else { Vec::new() };
        if !self.eat(")") {
            return Err(self.expected("`,` or `)`"));
        }
        if may_order && order.is_empty() && self.eat_all(&["within", "group"]) {
            ["(", "order", "by"].into_iter().try_for_each(|word| self.expect(word))?;
            order = self.sort_keys()?;
            self.expect(")")?;
        }
        if self.eat_all(&["filter", "("]) {
            self.eat("where");
            call.filter = Some(Box::new(self.expression()?));
            self.expect(")")?;
        }
        Ok((call, order))
    }

    /// `text placing new from start for length`, where the length may be left out.
    fn overlay(&mut self, range: Range<usize>) -> Result<Node, TextError> {
        let mut args = self.expressions()?;
        for keyword in ["placing", "from", "for"] {
            if self.eat(keyword) {
                args.push(self.expression()?);
            }
        }
        Ok(Node::Call(Call::plain("overlay", range, args)))
    }

    /// `from start`, `for length` or both, in either order.
    fn substring_bounds(&mut self, call: &mut Call) -> Result<(), TextError> {
        let mut bound = |keyword| self.eat(keyword).then(|| self.expression()).transpose();
        let start = bound("from")?;
        let length = bound("for")?;
        let first = length.as_ref().map(|length| Ast::new(Node::Literal(1.into()), length.range.clone()));
        call.args.extend(start.or(bound("from")?).or(first).into_iter().chain(length));
        Ok(())
    }

    /// `hour from t` or `hour, a, b`, whose unit is a bare word.
    fn after_unit(&mut self, name: &str, range: Range<usize>) -> Result<Node, TextError> {
        let mut args = vec![self.word_as_text()?];
        if !self.eat("from") {
            self.expect(",")?;
        }
        args.extend(self.expressions()?);
        Ok(Node::Call(Call::plain(name, range, args)))
    }

    fn word_as_text(&mut self) -> Parsed {
        if self.peek_word().is_none() {
            return self.primary();
        }
        let (word, range) = self.name("a unit of time")?;
        Ok(Ast::new(Node::Literal(word.into()), range))
    }

    /// `text`, `text, characters` or `[both | leading | trailing] [characters] from text`.
    fn trim(&mut self, range: Range<usize>) -> Result<Call, TextError> {
        let is_field = self.is_ahead(1, ")") || self.is_ahead(1, ",");
        let sides = [("both", "trim"), ("leading", "ltrim"), ("trailing", "rtrim")];
        let name = sides.into_iter().find(|(side, _)| !is_field && self.eat(side)).map_or("trim", |(_, name)| name);
        let mut args = if self.is("from") && !is_field { Vec::new() } else { self.expressions()? };
        if self.eat("from") {
            args.insert(0, self.expression()?);
        }
        Ok(Call::plain(name, range, args))
    }
}

/// The operator or the function that a call is another spelling of, or else the call.
fn other_spelling(node: Node) -> Node {
    let Node::Call(mut call) = node else { return node };
    let range = call.name_range.clone();
    let is_epoch =
        |part: &Ast| matches!(&part.node, Node::Literal(Value::String(name)) if name.eq_ignore_ascii_case("epoch"));
    match (call.name.as_str(), &call.args[..]) {
        ("date_part" | "datepart" | "extract", [part, _]) if is_epoch(part) => {
            Ast::call("epoch", call.args.split_off(1), &range).node
        }
        ("date_add", [_, _]) => {
            Node::Arithmetic(Box::new(call.args.remove(0)), vec![(Arithmetic::Add, call.args.remove(0))])
        }
        ("timezone", [_, _]) => at_time_zone(call.args.remove(1), call.args.remove(0), &range),
        _ => Node::Call(call),
    }
}
