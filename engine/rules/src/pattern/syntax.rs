//! Reads Esper's pattern grammar. From the tightest: guards; `every` and `not`; `[n]` and `until`; `and`; `or`; `->`.

use std::ops::Range;

use weir_core::{
    event::Value,
    expr::{Ast, Checker, Dialect, Node, Params, Parser, TokenKind, placeholders},
    fault::{TextError, did_you_mean},
};

use super::calendar::Calendar;

/// How deep a pattern's operators may nest.
const MAX_DEPTH: usize = 32;
/// How many events, timers and operators a pattern may have.
const MAX_PARTS: usize = 256;

const KEYWORDS: [&str; 7] = ["and", "or", "not", "every", "until", "where", "while"];

/// A pattern or a part of one, as it was written.
#[derive(Clone, Debug)]
pub struct Syntax {
    pub form: Form,
    pub parts: Vec<Syntax>,
    pub range: Range<usize>,
}

#[derive(Clone, Debug)]
pub enum Form {
    Event(EventSyntax),
    Interval(Ast),
    At(Calendar),
    Every,
    Distinct {
        keys: Vec<Ast>,
        lapse: Option<Ast>,
    },
    Sequence,
    And,
    Or,
    Not,
    /// A second part is what follows `until`.
    Repeat {
        low: Option<Ast>,
        high: Option<Ast>,
    },
    Within {
        length: Ast,
        max: Option<Ast>,
    },
    While(Ast),
}

/// `tag=Name(condition, condition)`
#[derive(Clone, Debug)]
pub struct EventSyntax {
    pub tag: Option<String>,
    pub name: String,
    pub name_range: Range<usize>,
    pub conditions: Vec<Ast>,
}

/// What only EPL can write in a pattern. Each number comes with the offset at which its part begins.
#[derive(Clone, Debug, Default)]
pub struct Marks {
    /// `-[n]>`: how many matches may wait for the part after it.
    pub limits: Vec<(usize, u32)>,
    /// `@consume(n)`: the level of an event's step.
    pub levels: Vec<(usize, u32)>,
}

impl Syntax {
    /// Reads a text that is one pattern and nothing else.
    pub fn parse(text: &str, params: &Params) -> Result<Syntax, TextError> {
        let mut parser = Parser::new(text, Dialect::Sql, params);
        let syntax = Syntax::read(&mut parser)?;
        if parser.is_at_end() { Ok(syntax) } else { Err(parser.expected("`->`, `and`, `or` or the end")) }
    }

    /// Reads a pattern for its shape alone, without knowing its parameters' values.
    pub fn outline(text: &str) -> Option<Syntax> {
        Syntax::parse(text, &placeholders(text).map(|(_, name)| (name.to_owned(), Value::Int(1))).collect()).ok()
    }

    /// Reads a pattern, and stops at the first token that cannot continue it.
    pub fn read(parser: &mut Parser<'_>) -> Result<Syntax, TextError> {
        Syntax::read_marked(parser, None)
    }

    /// Like [`Syntax::read`]. With `marks` it also takes what only EPL has.
    pub fn read_marked(parser: &mut Parser<'_>, marks: Option<&mut Marks>) -> Result<Syntax, TextError> {
        let syntax = Reader { parser, marks, parts: 0, depth: 0 }.sequence()?;
        if syntax.depth() > MAX_DEPTH { Err(too_deep(syntax.range)) } else { Ok(syntax) }
    }

    /// Replaces each expression in this pattern by what `change` makes of it.
    pub fn change_expressions(&mut self, change: &mut impl FnMut(&Ast) -> Ast) {
        let own: Vec<&mut Ast> = match &mut self.form {
            Form::Event(event) => event.conditions.iter_mut().collect(),
            Form::Interval(ast) | Form::While(ast) => vec![ast],
            Form::Distinct { keys, lapse } => keys.iter_mut().chain(lapse).collect(),
            Form::Repeat { low, high } => low.iter_mut().chain(high).collect(),
            Form::Within { length, max } => [length].into_iter().chain(max).collect(),
            _ => Vec::new(),
        };
        own.into_iter().for_each(|ast| *ast = change(ast));
        self.parts.iter_mut().for_each(|part| part.change_expressions(change));
    }

    /// Its steps that wait for an event, in the order they are written.
    pub fn events(&self) -> Vec<&EventSyntax> {
        match &self.form {
            Form::Event(event) => vec![event],
            _ => self.parts.iter().flat_map(Syntax::events).collect(),
        }
    }

    fn depth(&self) -> usize {
        1 + self.parts.iter().map(Syntax::depth).max().unwrap_or(0)
    }

    pub fn source<'t>(&self, text: &'t str) -> &'t str {
        text.get(self.range.clone()).unwrap_or_default()
    }

    pub fn is_every(&self) -> bool {
        matches!(self.form, Form::Every | Form::Distinct { .. })
    }

    /// Whether `test` holds for this pattern or any part of it.
    pub fn any(&self, test: &impl Fn(&Syntax) -> bool) -> bool {
        test(self) || self.parts.iter().any(|part| part.any(test))
    }
}

/// Whether a tag or an event's name can be written without quotes.
pub fn is_plain_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(name))
}

fn too_deep(range: Range<usize>) -> TextError {
    TextError::new(range, format!("this pattern is nested more than {MAX_DEPTH} levels deep"))
}

type Read = Result<Syntax, TextError>;

struct Reader<'p, 't> {
    parser: &'p mut Parser<'t>,
    marks: Option<&'p mut Marks>,
    parts: usize,
    depth: usize,
}

impl Reader<'_, '_> {
    fn finish(&mut self, form: Form, parts: Vec<Syntax>, start: usize) -> Read {
        let range = self.parser.range_from(start);
        self.parts += 1;
        if self.parts > MAX_PARTS {
            let help = "split it into rules that feed one another".to_owned();
            return Err(TextError::new(range, format!("a pattern may have at most {MAX_PARTS} parts")).with_help(help));
        }
        Ok(Syntax { form, parts, range })
    }

    fn nested(&mut self, read: fn(&mut Self) -> Read) -> Read {
        if self.depth >= MAX_DEPTH {
            return Err(too_deep(self.parser.peek().range.clone()));
        }
        self.depth += 1;
        let syntax = read(self);
        self.depth -= 1;
        syntax
    }

    fn chain(&mut self, operator: &str, form: Form, read: fn(&mut Self) -> Read) -> Read {
        let start = self.parser.offset();
        let mut parts = vec![read(self)?];
        while self.parser.eat(operator) || (operator == "->" && self.marks.is_some() && self.parser.is("-")) {
            let limit = self.parser.eat_all(&["-", "["]).then(|| self.number(&["]", ">"])).transpose()?;
            let part = parts.push_mut(read(self)?);
            if let Some((marks, limit)) = self.marks.as_mut().zip(limit) {
                marks.limits.push((part.range.start, limit));
            }
        }
        if parts.len() == 1 { Ok(parts.remove(0)) } else { self.finish(form, parts, start) }
    }

    /// Reads a whole number and the symbols that close it.
    fn number(&mut self, closing: &[&str]) -> Result<u32, TextError> {
        let ast = self.parser.expression()?;
        let number = Checker::constant_int(Dialect::Epl, &ast).and_then(|number| u32::try_from(number).ok());
        closing.iter().try_for_each(|symbol| self.parser.expect(symbol))?;
        number.ok_or_else(|| TextError::new(ast.range, "this must be a fixed whole number, 0 or more"))
    }

    fn sequence(&mut self) -> Read {
        let sequence = self.chain("->", Form::Sequence, |reader| {
            reader.chain("or", Form::Or, |reader| reader.chain("and", Form::And, Reader::repetition))
        })?;
        if self.parser.is("-") && self.parser.is_ahead(1, "[") {
            let help = "write `->`; `max_partial_matches` limits how many matches wait".to_owned();
            return Err(TextError::new(self.parser.peek().range.clone(), "`-[n]>` is not supported").with_help(help));
        }
        Ok(sequence)
    }

    fn repetition(&mut self) -> Read {
        let start = self.parser.offset();
        let bounds = self.bounds()?;
        let mut parts = vec![self.qualified()?];
        if self.parser.eat("until") {
            parts.push(self.qualified()?);
        } else if bounds.is_none() {
            return Ok(parts.remove(0));
        }
        let [low, high] = bounds.unwrap_or_default();
        self.finish(Form::Repeat { low, high }, parts, start)
    }

    /// `[3]`, `[2:4]`, `[2:]` or `[:4]`, if one comes.
    fn bounds(&mut self) -> Result<Option<[Option<Ast>; 2]>, TextError> {
        if !self.parser.eat("[") {
            return Ok(None);
        }
        let low = (!self.parser.is(":")).then(|| self.parser.expression()).transpose()?;
        let high = match self.parser.eat(":") {
            true => (!self.parser.is("]") || low.is_none()).then(|| self.parser.expression()).transpose()?,
            false => low.clone(),
        };
        self.parser.expect("]")?;
        Ok(Some([low, high]))
    }

    fn qualified(&mut self) -> Read {
        let start = self.parser.offset();
        let form = if self.parser.eat_all(&["every", "-", "distinct"]) {
            self.distinct()?
        } else if self.parser.eat("every") {
            Form::Every
        } else if self.parser.eat("not") {
            Form::Not
        } else {
            return self.guarded();
        };
        let inner_start = self.parser.offset();
        let bounds = self.bounds()?;
        let mut inner = self.nested(Reader::qualified)?;
        if let Some([low, high]) = bounds {
            inner = self.finish(Form::Repeat { low, high }, vec![inner], inner_start)?;
        }
        self.finish(form, vec![inner], start)
    }

    fn distinct(&mut self) -> Result<Form, TextError> {
        self.parser.expect("(")?;
        let mut keys = vec![self.parser.expression()?];
        let mut lapse = None;
        while lapse.is_none() && self.parser.eat(",") {
            let mark = self.parser.mark();
            let key = self.parser.expression()?;
            if self.parser.unit().is_some() || matches!(key.node, Node::Duration(_) | Node::Literal(_)) {
                self.parser.rewind(mark);
                lapse = Some(self.parser.period()?);
            } else {
                keys.push(key);
            }
        }
        self.parser.expect(")")?;
        Ok(Form::Distinct { keys, lapse })
    }

    fn guarded(&mut self) -> Read {
        let start = self.parser.offset();
        let mut inner = self.atom()?;
        loop {
            let form = if self.parser.eat("where") {
                self.time_guard()?
            } else if self.parser.eat("while") {
                self.parser.expect("(")?;
                Form::While(self.parser.expression()?)
            } else {
                return Ok(inner);
            };
            self.parser.expect(")")?;
            inner = self.finish(form, vec![inner], start)?;
        }
    }

    fn time_guard(&mut self) -> Result<Form, TextError> {
        if !self.parser.eat_all(&["timer", ":"]) {
            let help = "a condition on an event goes in brackets after its name, as in a=Order(amount > 5)".to_owned();
            return Err(self.parser.expected("`timer:within` after `where`").with_help(help));
        }
        let has_max = self.timer_name(["within", "withinmax"], "after `where`")? == 1;
        let length = self.parser.period()?;
        let max = has_max.then(|| self.parser.expect(",").and_then(|()| self.parser.expression())).transpose()?;
        Ok(Form::Within { length, max })
    }

    /// Reads `name(`, and gives the name's place among those that may stand here.
    fn timer_name(&mut self, names: [&str; 2], place: &str) -> Result<usize, TextError> {
        let (name, range) = self.parser.name("a timer's name")?;
        let found = names.iter().position(|known| known.eq_ignore_ascii_case(&name)).ok_or_else(|| {
            let choices = format!("the timers {place} are timer:{} and timer:{}", names[0], names[1]);
            TextError::new(range, format!("`timer:{name}` is not supported {place}"))
                .with_help(did_you_mean(&name, names).unwrap_or(choices))
        })?;
        self.parser.expect("(")?;
        Ok(found)
    }

    fn atom(&mut self) -> Read {
        let start = self.parser.offset();
        if self.parser.eat("(") {
            let inner = self.nested(Reader::sequence)?;
            return if self.parser.eat(")") {
                Ok(inner)
            } else {
                Err(self.parser.expected("`->`, `and`, `or` or `)`"))
            };
        }
        let form = if self.parser.eat_all(&["timer", ":"]) {
            let form = match self.timer_name(["interval", "at"], "as a step")? {
                0 => Form::Interval(self.parser.period()?),
                _ => Form::At(Calendar::read(self.parser)?),
            };
            self.parser.expect(")")?;
            form
        } else {
            Form::Event(self.event()?)
        };
        self.finish(form, Vec::new(), start)
    }

    fn event(&mut self) -> Result<EventSyntax, TextError> {
        let tag = self.parser.is_ahead(1, "=").then(|| self.parser.name("a tag")).transpose()?.map(|(tag, _)| tag);
        self.parser.eat("=");
        let start = self.parser.offset();
        let name = self.event_name()?;
        let name_range = self.parser.range_from(start);
        let mut conditions = Vec::new();
        if self.parser.eat("(") && !self.parser.eat(")") {
            conditions = self.parser.expressions()?;
            if !self.parser.eat(")") {
                return Err(self.parser.expected("`,` or `)`"));
            }
        }
        if self.marks.is_some() && self.parser.eat_all(&["@", "consume"]) {
            let level = if self.parser.eat("(") { self.number(&[")"])? } else { 1 };
            self.marks.iter_mut().for_each(|marks| marks.levels.push((start, level)));
        }
        if self.parser.is("@") || self.parser.is(":") {
            let construct = if self.parser.is("@") { "`@consume`" } else { "an observer other than `timer:`" };
            return Err(TextError::new(self.parser.peek().range.clone(), format!("{construct} is not supported")));
        }
        Ok(EventSyntax { tag, name, name_range, conditions })
    }

    /// A name, which may be dotted, or any text in quotes.
    fn event_name(&mut self) -> Result<String, TextError> {
        const WANTED: &str = "the name of an event";
        if let TokenKind::Literal(value) = &self.parser.peek().kind {
            let name = value.to_string();
            self.parser.advance();
            return Ok(name);
        }
        if KEYWORDS.iter().any(|keyword| self.parser.is(keyword)) {
            return Err(self.parser.expected(WANTED));
        }
        let (mut name, _) = self.parser.name(WANTED)?;
        while self.parser.eat(".") {
            name = format!("{name}.{}", self.parser.name(WANTED)?.0);
        }
        Ok(name)
    }
}
