//! A cursor over tokens, on which expressions and the grammars that embed them are written.

use std::ops::Range;

use super::{Arithmetic, Ast, Dialect, Node, Token, TokenKind, lexer::tokenize};
use crate::{
    event::{Micros, time::unit_length},
    expr::Params,
    fault::TextError,
};

/// How deep anything may nest. It keeps every recursion over a tree well inside a thread's stack.
const MAX_DEPTH: usize = 64;

/// Reads a text token by token. Wherever a method takes a spelling, it is a symbol or a keyword in any case.
pub struct Parser<'t> {
    text: &'t str,
    pub(super) dialect: Dialect,
    tokens: Vec<Token>,
    next: usize,
    nesting: usize,
    pub(super) is_in_query: bool,
    pub(super) functions: super::DeclaredFunctions,
    pub(super) extension: Option<std::rc::Rc<dyn super::Extension>>,
}

impl<'t> Parser<'t> {
    pub fn new(text: &'t str, dialect: Dialect, params: &Params) -> Parser<'t> {
        let mut tokens = tokenize(text, dialect, params);
        tokens.retain(|token| token.kind != TokenKind::Comment);
        Parser {
            text,
            dialect,
            tokens,
            next: 0,
            nesting: 0,
            is_in_query: false,
            functions: params.functions.clone(),
            extension: None,
        }
    }

    pub fn text(&self) -> &'t str {
        self.text
    }

    pub fn peek(&self) -> &Token {
        self.peek_ahead(0)
    }

    /// The token `ahead` places after the next; `End` beyond the last.
    pub fn peek_ahead(&self, ahead: usize) -> &Token {
        &self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    /// The text of the next token, if it is an unquoted word.
    pub fn peek_word(&self) -> Option<&'t str> {
        (self.peek().kind == TokenKind::Word).then(|| &self.text[self.peek().range.clone()])
    }

    pub fn advance(&mut self) -> Token {
        let token = self.peek().clone();
        self.next = (self.next + 1).min(self.tokens.len() - 1);
        token
    }

    pub fn is_at_end(&self) -> bool {
        self.peek().kind == TokenKind::End
    }

    pub fn is(&self, spelling: &str) -> bool {
        self.is_ahead(0, spelling)
    }

    pub fn is_ahead(&self, ahead: usize, spelling: &str) -> bool {
        let token = self.peek_ahead(ahead);
        matches!(token.kind, TokenKind::Word | TokenKind::Symbol(_))
            && token.range.len() == spelling.len()
            && self.text[token.range.clone()].eq_ignore_ascii_case(spelling)
    }

    pub(super) fn are_next(&self, spellings: &[&str]) -> bool {
        spellings.iter().enumerate().all(|(ahead, spelling)| self.is_ahead(ahead, spelling))
    }

    /// Takes the next token if it is this one.
    pub fn eat(&mut self, spelling: &str) -> bool {
        self.eat_all(&[spelling])
    }

    /// Takes the next tokens if they are all of these, as in `["group", "by"]`.
    pub fn eat_all(&mut self, spellings: &[&str]) -> bool {
        let found = self.are_next(spellings);
        self.next += if found { spellings.len() } else { 0 };
        found
    }

    pub fn expect(&mut self, spelling: &str) -> Result<(), TextError> {
        if self.eat(spelling) { Ok(()) } else { Err(self.expected(&format!("`{spelling}`"))) }
    }

    pub fn expect_end(&self) -> Result<(), TextError> {
        if self.is_at_end() { Ok(()) } else { Err(self.expected("an operator or the end")) }
    }

    /// Takes a word or a quoted name. `what` completes "expected …".
    pub fn name(&mut self, what: &str) -> Result<(String, Range<usize>), TextError> {
        let name = match (&self.peek().kind, self.peek_word()) {
            (TokenKind::QuotedName(name), _) => name.clone(),
            (_, Some(word)) => word.to_owned(),
            _ => return Err(self.expected(what)),
        };
        Ok((name, self.advance().range))
    }

    /// The error for a next token that is not `what`.
    pub fn expected(&self, what: &str) -> TextError {
        let token = self.peek();
        match &token.kind {
            TokenKind::Invalid(error) => (**error).clone(),
            TokenKind::End => {
                let last = self.next.checked_sub(1).map_or(0..0, |last| self.tokens[last].range.clone());
                TextError::new(last, format!("expected {what}, but the text ends here"))
            }
            _ => {
                let found: String = self.text[token.range.clone()].chars().take(40).collect();
                let help = match found.as_str() {
                    "&&" => Some("write `and`, or list_has_any(a, b)"),
                    "!" => Some("write `not`"),
                    "|" => Some("write `or`, or `||` to join text"),
                    "^" => Some("write power(x, y)"),
                    "?" => Some("write if(condition, a, b)"),
                    "over" => Some("leave it out: the node's `by` and event time take its place"),
                    "->" => Some("a nested field is written a.b"),
                    "@" | "#" | "$" => {
                        Some("a name with odd characters goes in quotes, as in `@name` with its backticks")
                    }
                    _ => None,
                };
                TextError::new(token.range.clone(), format!("expected {what}, not `{found}`"))
                    .with_help(help.map(str::to_owned))
            }
        }
    }

    /// Where the next token begins.
    pub fn offset(&self) -> usize {
        self.peek().range.start
    }

    /// From `start` to the end of the last token taken.
    pub fn range_from(&self, start: usize) -> Range<usize> {
        start..self.next.checked_sub(1).map_or(0, |last| self.tokens[last].range.end).max(start)
    }

    /// A place to [`rewind`](Self::rewind) to.
    pub fn mark(&self) -> usize {
        self.next
    }

    pub fn rewind(&mut self, mark: usize) {
        self.next = mark;
    }

    /// Runs one level of a recursive grammar, refusing to go too deep.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, TextError>) -> Result<T, TextError> {
        if self.nesting >= MAX_DEPTH {
            return Err(too_deep(self.peek().range.clone()));
        }
        self.nesting += 1;
        let result = read(self);
        self.nesting -= 1;
        result
    }

    /// The tree of a node that began at `start` and has just been read.
    pub(super) fn finish(&self, node: Node, start: usize) -> Result<Ast, TextError> {
        let ast = Ast::new(node, self.range_from(start));
        if ast.depth > MAX_DEPTH { Err(too_deep(ast.range)) } else { Ok(ast) }
    }

    /// Takes a unit of time, such as `sec`, and gives its length.
    pub fn unit(&mut self) -> Option<Micros> {
        let length = unit_length(self.peek_word()?)?;
        self.advance();
        Some(length)
    }

    /// A length of time in either dialect: `10 sec`, `1 sec 500 msec`, `a.v sec`, `5m`, or an expression with no
    /// unit. [`Checker::duration`](crate::expr::Checker::duration) compiles it.
    pub fn period(&mut self) -> Result<Ast, TextError> {
        let start = self.offset();
        let mut parts = Vec::new();
        loop {
            let amount = self.expression()?;
            let part_start = amount.range.start;
            let unit_range = self.peek().range.clone();
            let Some(length) = self.unit() else {
                return if parts.is_empty() { Ok(amount) } else { Err(self.expected("a unit of time")) };
            };
            let times_unit = vec![(Arithmetic::Multiply, Ast::new(Node::Duration(length), unit_range))];
            parts.push((Arithmetic::Add, self.finish(Node::Arithmetic(Box::new(amount), times_unit), part_start)?));
            if !matches!(self.peek().kind, TokenKind::Literal(_)) {
                let (_, first) = parts.remove(0);
                return self.finish(Node::Arithmetic(Box::new(first), parts), start);
            }
        }
    }
}

fn too_deep(range: Range<usize>) -> TextError {
    TextError::new(range, format!("this is nested more than {MAX_DEPTH} levels deep"))
}
