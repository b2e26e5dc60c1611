//! Calls, including those to which SQL gives a syntax of their own.

use std::ops::Range;

use super::{
    Ast, Call, Node, Parser,
    grammar::{Level, Parsed},
};
use crate::{
    event::Type,
    expr::check::walk_of,
    fault::{TextError, did_you_mean},
};

const TYPE_NAMES: [(Type, &[&str]); 6] = [
    (Type::Int, &["int", "integer", "bigint", "long", "smallint"]),
    (Type::Float, &["float", "double", "real"]),
    (Type::Bool, &["bool", "boolean"]),
    (Type::String, &["string", "text", "varchar"]),
    (Type::Timestamp, &["timestamp", "timestamptz", "datetime"]),
    (Type::Json, &["json"]),
];

impl Parser<'_> {
    /// What follows `name(`.
    pub(super) fn call(&mut self, name: &str, range: Range<usize>) -> Result<Node, TextError> {
        let node = match name {
            "cast" | "try_cast" => {
                let value = self.expression()?;
                if !self.eat(",") {
                    self.expect("as")?;
                }
                self.cast_to(value, name == "try_cast")?
            }
            "extract" if self.is_ahead(1, "from") => self.after_unit("date_part", range)?,
            "timestampadd" | "timestampdiff" if self.peek_word().is_some() => self.after_unit(name, range)?,
            "position" => {
                let part = self.binding(Level::Concat)?;
                self.expect("in")?;
                Node::Call(Call::plain("strpos", range, vec![self.expression()?, part]))
            }
            "trim" => Node::Call(self.trim(range)?),
            _ => return self.arguments(name, range, false).map(Node::Call),
        };
        self.expect(")")?;
        Ok(node)
    }

    /// The arguments after `(`, the `)`, and any `filter (where …)`.
    pub(super) fn arguments(&mut self, name: &str, range: Range<usize>, is_method: bool) -> Result<Call, TextError> {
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
        if matches!(call.name.as_str(), "substring" | "substr") && call.args.len() == 1 {
            self.substring_bounds(&mut call)?;
        }
        if !self.eat(")") {
            return Err(self.expected("`,` or `)`"));
        }
        if self.eat_all(&["filter", "("]) {
            self.expect("where")?;
            call.filter = Some(Box::new(self.expression()?));
            self.expect(")")?;
        }
        Ok(call)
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

    /// Reads a type's name.
    pub fn type_name(&mut self) -> Result<Type, TextError> {
        let (name, range) = self.name("a type")?;
        let found = TYPE_NAMES.iter().find(|(_, names)| names.iter().any(|known| known.eq_ignore_ascii_case(&name)));
        if name.eq_ignore_ascii_case("double") {
            self.eat("precision");
        }
        found.map(|(ty, _)| *ty).ok_or_else(|| {
            let help = did_you_mean(&name, TYPE_NAMES.iter().flat_map(|(_, names)| names.iter().copied()));
            let all = "the types are int, float, bool, string, timestamp and json";
            TextError::new(range, format!("there is no type `{name}`")).with_help(help.unwrap_or(all.to_owned()))
        })
    }

    pub(super) fn cast_to(&mut self, value: Ast, or_null: bool) -> Result<Node, TextError> {
        if self.is("date") {
            let range = self.advance().range;
            let value = Ast::new(Node::Cast { value: Box::new(value), to: Type::Timestamp, or_null }, range.clone());
            return Ok(Node::Call(Call::plain("date", range, vec![value])));
        }
        Ok(Node::Cast { value: Box::new(value), to: self.type_name()?, or_null })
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
