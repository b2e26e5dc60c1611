//! Reads a condition such as `all of selection_* and not (filter or 1 of noise*)`.

use weir_core::{
    fault::{TextError, did_you_mean},
    yaml::Yaml,
};

use super::{mistake, scalar};
use crate::sigma::matching::{Test, Wildcard};

const MAX_DEPTH: usize = 64;

/// The words and parentheses of a condition.
pub fn words(text: &str) -> Vec<String> {
    text.replace('(', " ( ").replace(')', " ) ").split_whitespace().map(str::to_owned).collect()
}

/// `test_of` gives the test that the name with some index stands for.
pub fn read(
    condition: &Yaml,
    names: &[&str],
    test_of: &mut dyn FnMut(usize) -> Result<Test, TextError>,
) -> Result<Test, TextError> {
    let text = scalar(condition)?;
    if text.contains('|') {
        return Err(mistake(condition, "an aggregation after `|` is no longer part of Sigma")
            .with_help("write a correlation rule of the type `event_count`, `value_count` or `temporal`".to_owned()));
    }
    let words = words(text);
    let mut parser = Parser { condition, words: &words, names, test_of };
    let test = parser.either(0)?;
    if parser.words.is_empty() { Ok(test) } else { Err(parser.expected("`and` or `or`")) }
}

struct Parser<'p> {
    condition: &'p Yaml,
    /// Those that are left.
    words: &'p [String],
    names: &'p [&'p str],
    test_of: &'p mut dyn FnMut(usize) -> Result<Test, TextError>,
}

impl Parser<'_> {
    fn eat(&mut self, word: &str) -> bool {
        let is_next = self.words.first().is_some_and(|next| next.eq_ignore_ascii_case(word));
        self.words = &self.words[usize::from(is_next)..];
        is_next
    }

    fn expected(&self, what: &str) -> TextError {
        let found = self.words.first().map_or_else(|| "its end".to_owned(), |word| format!("`{word}`"));
        mistake(self.condition, format!("the condition needs {what} before {found}"))
    }

    fn either(&mut self, depth: usize) -> Result<Test, TextError> {
        let mut alternatives = Vec::new();
        while alternatives.is_empty() || self.eat("or") {
            let mut parts = Vec::new();
            while parts.is_empty() || self.eat("and") {
                parts.push(self.operand(depth)?);
            }
            alternatives.push(Test::All(parts));
        }
        Ok(Test::Any(alternatives))
    }

    fn operand(&mut self, depth: usize) -> Result<Test, TextError> {
        if depth > MAX_DEPTH {
            return Err(mistake(self.condition, format!("the condition is nested more than {MAX_DEPTH} deep")));
        }
        if self.eat("not") {
            return Ok(self.operand(depth + 1)?.negated_if(true));
        }
        if self.eat("(") {
            let inner = self.either(depth + 1)?;
            return if self.eat(")") { Ok(inner) } else { Err(self.expected("`)`")) };
        }
        match self.words {
            [quantity, of, pattern, rest @ ..] if of.eq_ignore_ascii_case("of") => {
                self.words = rest;
                self.several(quantity, pattern)
            }
            [name, rest @ ..] if name != ")" => {
                self.words = rest;
                let index = self.names.iter().position(|known| known == name).ok_or_else(|| {
                    mistake(self.condition, format!("the condition names `{name}`, which the rule doesn't have"))
                        .with_help(did_you_mean(name, self.names.iter().copied()))
                });
                (self.test_of)(index?)
            }
            _ => Err(self.expected("a name")),
        }
    }

    fn several(&mut self, quantity: &str, written: &str) -> Result<Test, TextError> {
        let pattern = Wildcard::parse(if written.eq_ignore_ascii_case("them") { "*" } else { written });
        // A name that begins with `_` is left out, unless it is asked for.
        let is_meant = |name: &str| pattern.matches(name) && (written.starts_with('_') || !name.starts_with('_'));
        let meant = (0..self.names.len()).filter(|index| is_meant(self.names[*index]));
        let tests: Vec<Test> = meant.map(&mut self.test_of).collect::<Result<_, _>>()?;
        match quantity.to_lowercase().as_str() {
            _ if tests.is_empty() => Err(mistake(self.condition, format!("no name in the rule fits `{written}`"))),
            "1" | "any" => Ok(Test::Any(tests)),
            "all" => Ok(Test::All(tests)),
            _ => Err(mistake(self.condition, format!("Sigma has `1 of` and `all of`, but no `{quantity} of`"))),
        }
    }
}
