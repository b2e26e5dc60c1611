//! What the top level of a file declares, and what its functions do with that.

use std::{collections::BTreeSet, ops::Range};

use super::lexer::{Token, assigns};

const CHANGING_METHODS: &str = "push pop shift unshift splice fill add set delete clear";
const STATEMENTS: [&str; 8] = [";", "const", "let", "var", "import", "export", "if", "for"];

/// A name that the top level declares.
pub struct Declaration<'a> {
    pub name: &'a str,
    /// `const`, `let`, `var`, `class` or `function`.
    pub keyword: &'a str,
    /// The number of the keyword's token.
    pub start: usize,
    /// The tokens of its parameters and its body, if it is a function or an arrow function.
    pub function: Option<Range<usize>>,
}

pub struct Outline<'a> {
    pub tokens: Vec<Token<'a>>,
    pub declarations: Vec<Declaration<'a>>,
    has_pattern: bool,
}

/// How much of its arguments `process` can see.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// Whether it uses neither `state` nor `context`.
    pub is_stateless: bool,
    /// The only fields of the event that it can read or change, if those are known.
    pub fields: Option<BTreeSet<String>>,
    /// Whether it may return the other fields.
    pub passes_event_on: bool,
}

impl<'a> Outline<'a> {
    pub fn of(tokens: Vec<Token<'a>>) -> Outline<'a> {
        let mut outline = Outline { tokens, declarations: Vec::new(), has_pattern: false };
        for index in 0..outline.tokens.len() {
            if outline.tokens[index].depth == 0 && !outline.is_member(index) {
                outline.declare(index);
            }
        }
        outline
    }

    /// The text of a token, which is empty beyond either end.
    pub fn text(&self, index: usize) -> &'a str {
        self.tokens.get(index).map_or("", |token| token.text)
    }

    fn before(&self, index: usize) -> &'a str {
        self.text(index.wrapping_sub(1))
    }

    pub fn is_member(&self, index: usize) -> bool {
        matches!(self.before(index), "." | "?.")
    }

    /// The token that closes this bracket.
    pub fn closing(&self, open: usize) -> usize {
        let is_outside = |index: &usize| self.tokens[*index].depth <= self.tokens[open].depth;
        (open + 1..self.tokens.len()).find(is_outside).unwrap_or(self.tokens.len())
    }

    fn is_word(&self, index: usize) -> bool {
        self.tokens.get(index).is_some_and(Token::is_word)
    }

    fn begins_statement(&self, index: usize) -> bool {
        match self.before(index) {
            "" | ";" | "export" | "default" => true,
            "async" => self.begins_statement(index - 1),
            _ => self.tokens[index - 1].ends_operand(),
        }
    }

    fn declare(&mut self, start: usize) {
        let keyword = self.text(start);
        match keyword {
            "function" | "class" if self.begins_statement(start) => {
                let name = start + 1 + usize::from(self.text(start + 1) == "*");
                if self.is_word(name) && self.text(name) != "extends" {
                    let end = (self.closing(self.closing(name + 1) + 1) + 1).min(self.tokens.len());
                    let function = (keyword == "function").then_some(name + 1..end);
                    self.declarations.push(Declaration { name: self.text(name), keyword, start, function });
                }
            }
            "const" | "let" | "var" => self.declare_variables(start),
            _ => {}
        }
    }

    fn declare_variables(&mut self, start: usize) {
        let keyword = self.text(start);
        let is_top = |index: &usize| self.tokens[*index].depth == 0;
        let is_end = |index: &usize| match self.text(*index) {
            "function" | "class" => self.begins_statement(*index),
            text => STATEMENTS.contains(&text) && !self.is_member(*index),
        };
        let end = (start + 1..self.tokens.len()).filter(is_top).find(is_end).unwrap_or(self.tokens.len());
        let commas = (start..end).filter(is_top).filter(|index| self.text(*index) == ",");
        let cuts: Vec<usize> = [start].into_iter().chain(commas).chain([end]).collect();
        for cut in cuts.windows(2) {
            let name = cut[0] + 1;
            if self.is_word(name) {
                let value = name + 2;
                let arrow = 1 + if self.text(value) == "(" { self.closing(value) } else { value };
                let function = (self.text(arrow) == "=>").then_some(value..cut[1]);
                self.declarations.push(Declaration { name: self.text(name), keyword, start, function });
                continue;
            }
            self.has_pattern = true;
            for index in name..self.closing(name) {
                if self.is_word(index) && self.before(index) != "=" && self.text(index + 1) != ":" {
                    self.declarations.push(Declaration { name: self.text(index), keyword, start, function: None });
                }
            }
        }
    }

    pub fn find(&self, name: &str) -> Option<&Declaration<'a>> {
        self.declarations.iter().find(|declaration| declaration.name == name)
    }

    fn is_in_function(&self, index: usize) -> bool {
        self.declarations.iter().filter_map(|one| one.function.as_ref()).any(|tokens| tokens.contains(&index))
    }

    /// The tokens that are this name, other than as a member.
    fn uses(&self, name: &str, within: Range<usize>) -> impl Iterator<Item = usize> {
        within.filter(move |index| self.text(*index) == name && !self.is_member(*index))
    }

    /// Whether no top-level name can ever get another value. If the values can be frozen too, the file keeps nothing
    /// from one event to the next, and need run only once.
    pub fn has_only_constants(&self, is_erased: impl Fn(usize) -> bool) -> bool {
        let is_only_read = |index: usize| match self.text(index + 1) {
            "(" | "." | ":" => true,
            ")" => {
                matches!(self.before(index), "(" | ",") && matches!(self.text(index + 2), ")" | ";" | "." | "}" | "")
            }
            _ => is_erased(index),
        };
        let functions: BTreeSet<&str> =
            self.declarations.iter().filter(|one| one.keyword == "function").map(|one| one.name).collect();
        let is_doubtful = |index: usize| match self.text(index) {
            "var" => !self.is_in_function(index),
            name if functions.contains(name) && !self.is_member(index) => !is_only_read(index),
            // With another prototype, a map could pass for a plain object.
            text => matches!(text, "eval" | "setPrototypeOf" | "__proto__" | "Reflect"),
        };
        !self.has_pattern
            && self.declarations.iter().all(|one| matches!(one.keyword, "const" | "function"))
            && !(0..self.tokens.len()).any(is_doubtful)
    }

    /// A place where a function that handles events plainly changes a top-level variable.
    pub fn changed_variable(&self) -> Option<&Token<'a>> {
        let is_called_at_start = |function: &Declaration<'_>| {
            let own_name = function.function.as_ref().map_or(0, |tokens| tokens.start);
            let mut uses = self
                .uses(function.name, own_name..self.tokens.len())
                .chain(self.uses(function.name, 0..function.start));
            uses.any(|index| !self.is_in_function(index) && self.text(index + 1) == "(")
        };
        let names: BTreeSet<&str> = self.declarations.iter().map(|one| one.name).collect();
        let changes =
            |index: &usize| names.contains(self.text(*index)) && !self.is_member(*index) && self.is_changed_at(*index);
        let found = self.declarations.iter().find_map(|function| {
            let body = function.function.clone()?;
            let change = body.clone().filter(changes).find(|index| !self.is_shadowed(self.text(*index), &body));
            change.filter(|_| !is_called_at_start(function))
        });
        found.map(|index| &self.tokens[index])
    }

    fn is_shadowed(&self, name: &str, function: &Range<usize>) -> bool {
        let parameters = function.start..=self.closing(function.start);
        self.uses(name, function.clone()).any(|index| {
            let depth = self.tokens[index].depth;
            let around = (index..function.end).find(|later| self.tokens[*later].depth < depth).unwrap_or(index);
            parameters.contains(&index)
                || matches!(self.before(index), "let" | "const" | "var")
                || self.before(index) == "," && self.text(index + 1) == "="
                || self.text(index + 1) == "=>"
                || self.text(around + 1) == "=>"
        })
    }

    fn is_changed_at(&self, index: usize) -> bool {
        let mut next = index + 1;
        loop {
            match self.text(next) {
                "." if self.text(next + 2) == "(" => {
                    return CHANGING_METHODS.split(' ').any(|method| method == self.text(next + 1));
                }
                "." => next += 2,
                "[" => next = self.closing(next) + 1,
                sign => return assigns(sign) || matches!(self.before(index), "++" | "--" | "delete"),
            }
        }
    }

    /// What `process` can see. Whatever is not plain counts as seeing everything.
    pub fn usage(&self) -> Usage {
        let declared = self.find("process").filter(|process| process.keyword == "function");
        let Some(tokens) = declared.and_then(|process| process.function.clone()) else { return Usage::default() };
        let list_end = self.closing(tokens.start);
        // The event may be taken apart, as in `process({amount})`.
        let is_taken_apart = self.text(tokens.start + 1) == "{";
        let first = if is_taken_apart { self.closing(tokens.start + 1) } else { tokens.start + 1 };
        let parameters: Vec<usize> = (first..list_end).filter(|index| self.text(*index) != ",").collect();
        let body = list_end + 1..tokens.end;
        let has = |words: &[&str]| body.clone().any(|index| words.contains(&self.text(index)));
        let is_named_again = self.uses("process", 0..self.tokens.len()).count() > 1;
        if is_named_again
            || self.uses("arguments", tokens.clone()).chain(self.uses("eval", tokens.clone())).count() > 0
            || !parameters.iter().skip(is_taken_apart.into()).all(|index| self.is_word(*index))
        {
            return Usage::default();
        }
        let is_stateless =
            parameters.iter().skip(1).all(|index| self.uses(self.text(*index), body.clone()).count() == 0);
        if is_taken_apart {
            return Usage { is_stateless, ..Usage::default() };
        }
        let event = parameters.first().map_or("", |index| self.text(*index));
        let is_field = |index: &usize| self.text(index + 1) == "." && self.text(index + 3) != "(";
        let whole: Vec<usize> = self.uses(event, body.clone()).filter(|index| !is_field(index)).collect();
        let has_own_functions = has(&["=>", "function", "this", "class", "get", "set", "toJSON"]);
        let is_known = (whole.is_empty() || !has_own_functions) && whole.iter().all(|index| self.is_returned(*index));
        let words =
            self.tokens[body].iter().filter_map(|token| token.quoted().or(token.is_word().then_some(token.text)));
        let fields: BTreeSet<String> = words.map(str::to_owned).collect();
        let is_known = is_known && !fields.iter().any(|name| name.contains('\\'));
        Usage { is_stateless, fields: is_known.then_some(fields), passes_event_on: !whole.is_empty() }
    }

    /// Whether this name is what a `return` gives: as it is, or spread at the start of an object with plain keys.
    fn is_returned(&self, index: usize) -> bool {
        let (first, last) = match (self.text(index.wrapping_sub(2)), self.before(index)) {
            ("{", "...") => (index - 2, self.closing(index - 2)),
            _ => (index, index),
        };
        let is_inside = |at: &usize| self.tokens[*at].depth == self.tokens[index].depth;
        let is_plain_key = |at: usize| {
            self.text(at) != "," || self.text(at + 1) == "}" || self.is_word(at + 1) && self.text(at + 2) != "("
        };
        let depth = self.tokens[first].depth;
        let earlier = (0..first).rev().filter(|at| self.tokens[*at].depth <= depth);
        let mut starts = earlier.filter(|at| {
            self.tokens[*at].depth < depth || matches!(self.text(*at), "return" | ";") || assigns(self.text(*at))
        });
        (first == index
            || matches!(self.text(index + 1), "," | "}") && (index..last).filter(is_inside).all(is_plain_key))
            && matches!(self.before(first), "return" | "?" | ":")
            && matches!(self.text(last + 1), ";" | "}" | ":")
            && starts.next().is_some_and(|at| self.text(at) == "return")
    }
}
