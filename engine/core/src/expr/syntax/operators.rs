//! The operators of SQL's dialects that stand for calls: `//`, `^`, `->>`, `~`, `= any (…)` and their like.

use super::{Ast, Comparison, Dialect, Node, Parser, TokenKind, grammar::Level};
use crate::{
    event::{Type, Value},
    fault::TextError,
};

/// How an operator's sides become a call's arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Plain,
    Negated,
    Swapped,
}

pub(super) struct Infix {
    spelling: &'static [&'static str],
    pub level: Level,
    function: &'static str,
    form: Form,
}

const fn infix(spelling: &'static [&'static str], level: Level, function: &'static str, form: Form) -> Infix {
    Infix { spelling, level, function, form }
}

const INFIXES: &[Infix] = &[
    infix(&["^"], Level::Power, "power", Form::Plain),
    infix(&["**"], Level::Power, "power", Form::Plain),
    infix(&["//"], Level::Product, "divide", Form::Plain),
    infix(&["&"], Level::Concat, "bitand", Form::Plain),
    infix(&["|"], Level::Concat, "bitor", Form::Plain),
    infix(&["<<"], Level::Concat, "shift_left", Form::Plain),
    infix(&[">>"], Level::Concat, "shift_right", Form::Plain),
    infix(&["^@"], Level::Test, "starts_with", Form::Plain),
    infix(&["@>"], Level::Test, "list_has_all", Form::Plain),
    infix(&["<@"], Level::Test, "list_has_all", Form::Swapped),
    infix(&["~"], Level::Test, "regexp_matches", Form::Plain),
    infix(&["!~"], Level::Test, "regexp_matches", Form::Negated),
    infix(&["~*"], Level::Test, "CaselessMatch", Form::Plain),
    infix(&["!~*"], Level::Test, "CaselessMatch", Form::Negated),
    infix(&["~~"], Level::Test, "like", Form::Plain),
    infix(&["!~~"], Level::Test, "like", Form::Negated),
    infix(&["~~*"], Level::Test, "ilike", Form::Plain),
    infix(&["!~~*"], Level::Test, "ilike", Form::Negated),
    infix(&["similar", "to"], Level::Test, "regexp_full_match", Form::Plain),
    infix(&["not", "similar", "to"], Level::Test, "regexp_full_match", Form::Negated),
    infix(&["glob"], Level::Test, "glob", Form::Plain),
    infix(&["not", "glob"], Level::Test, "glob", Form::Negated),
];

const EPL_INFIXES: &[Infix] = &[
    infix(&["&"], Level::Concat, "bitand", Form::Plain),
    infix(&["|"], Level::Concat, "bitor", Form::Plain),
    infix(&["^"], Level::Concat, "bitxor", Form::Plain),
];

impl Parser<'_> {
    pub(super) fn next_infix(&self) -> Option<&'static Infix> {
        let all = if self.dialect == Dialect::Sql { INFIXES } else { EPL_INFIXES };
        all.iter().find(|infix| self.are_next(infix.spelling))
    }

    pub(super) fn infix(&mut self, infix: &Infix, left: Ast) -> Result<Node, TextError> {
        let start = left.range.start;
        self.eat_all(infix.spelling);
        let mut args = vec![left, self.binding(infix.level.tighter())?];
        if infix.form == Form::Swapped {
            args.reverse();
        }
        let call = Ast::call(infix.function, args, &self.range_from(start));
        Ok(if infix.form == Form::Negated { Node::Not(Box::new(call)) } else { call.node })
    }

    /// Whether `->` or `->>` comes next. Before anything but a constant, `->` belongs to a pattern or a lambda.
    pub(super) fn is_arrow_next(&self) -> bool {
        let is_constant = matches!(self.peek_ahead(1).kind, TokenKind::Literal(_) | TokenKind::Symbol("-"));
        self.dialect == Dialect::Sql && (self.is("->>") || (self.is("->") && is_constant))
    }

    /// `->` or `->>`, and then a member's name, an index or a path.
    pub(super) fn arrow(&mut self, value: Ast) -> Result<Node, TextError> {
        let start = value.range.start;
        let gives_text = self.advance().kind == TokenKind::Symbol("->>");
        let key_start = self.offset();
        let is_negative = self.eat("-");
        let mut key = self.primary()?;
        if is_negative {
            key = self.finish(Node::Negate(Box::new(key)), key_start)?;
        }
        let range = self.range_from(start);
        let is_path = matches!(&key.node, Node::Literal(Value::String(text))
            if text == "$" || text.starts_with("$.") || text.starts_with("$[") || text.starts_with('/'));
        let part = match is_path {
            true => Ast::call("json_extract", vec![value, key], &range),
            false => Ast::new(Node::Index(Box::new(value.cast(Type::Json, false)), Box::new(key)), range),
        };
        Ok(if gives_text { part.cast(Type::String, false) } else { part }.node)
    }

    /// `any (list)` or `all (list)` after a comparison, if that is what comes.
    pub(super) fn quantified(&mut self, comparison: Comparison, left: &Ast) -> Result<Option<Node>, TextError> {
        let needs_all = self.is("all");
        if self.is_query_ahead(1) && ["any", "some", "all"].iter().any(|word| self.eat(word)) {
            return self.compared_with_rows(left.clone(), comparison, needs_all).map(Some);
        }
        if self.dialect != Dialect::Sql || !["any", "some", "all"].iter().any(|word| self.eat_all(&[word, "("])) {
            return Ok(None);
        }
        let list = self.expression()?;
        self.expect(")")?;
        let range = self.range_from(left.range.start);
        // No field has this name, so the left side cannot mention it by accident.
        let element = Ast::new(Node::Name("\0".to_owned()), list.range.clone());
        let test =
            Ast::new(Node::Compare(comparison, Box::new(left.clone()), Box::new(element.clone())), range.clone());
        let args = vec![Ast::for_each(list, element, test), Ast::literal(!needs_all, &range)];
        Ok(Some(Ast::call("Quantified", args, &range).node))
    }
}
