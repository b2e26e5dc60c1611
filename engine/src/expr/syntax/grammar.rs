//! The operators and literals of expressions, read by precedence climbing.

use super::{Arithmetic, Ast, Call, Comparison, Dialect, Node, Parser, TokenKind};
use crate::{
    event::{Micros, Type, Value, json, time},
    fault::TextError,
};

/// How tightly operators bind, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Or,
    And,
    Not,
    Test,
    Concat,
    Sum,
    Product,
    Sign,
}

const COMPARISONS: [(&str, Comparison); 8] = [
    ("=", Comparison::Equal),
    ("==", Comparison::Equal),
    ("!=", Comparison::NotEqual),
    ("<>", Comparison::NotEqual),
    ("<", Comparison::Less),
    ("<=", Comparison::LessOrEqual),
    (">", Comparison::Greater),
    (">=", Comparison::GreaterOrEqual),
];
const SUMS: [Arithmetic; 2] = [Arithmetic::Add, Arithmetic::Subtract];
const PRODUCTS: [Arithmetic; 3] = [Arithmetic::Multiply, Arithmetic::Divide, Arithmetic::Remainder];
const NEGATABLE: [&str; 6] = ["in", "between", "like", "ilike", "regexp", "rlike"];

pub(super) type Parsed = Result<Ast, TextError>;

impl Parser<'_> {
    /// Reads an expression, and stops at the first token that cannot continue it.
    pub fn expression(&mut self) -> Parsed {
        self.binding(Level::Or)
    }

    /// One or more expressions with commas between.
    pub fn expressions(&mut self) -> Result<Vec<Ast>, TextError> {
        let mut list = vec![self.expression()?];
        while self.eat(",") {
            list.push(self.expression()?);
        }
        Ok(list)
    }

    /// An expression whose operators all bind at least this tightly.
    pub(super) fn binding(&mut self, loosest: Level) -> Parsed {
        self.nested(|parser| {
            let start = parser.offset();
            let mut left = parser.prefixed()?;
            while let Some(level) = parser.next_level().filter(|level| *level >= loosest) {
                let node = match level {
                    Level::Or => Node::Or(parser.run(left, "or", Level::And)?),
                    Level::And => Node::And(parser.run(left, "and", Level::Not)?),
                    Level::Concat => Node::Concat(parser.run(left, "||", Level::Sum)?),
                    Level::Sum => parser.arithmetic(left, &SUMS, Level::Product)?,
                    Level::Product => parser.arithmetic(left, &PRODUCTS, Level::Sign)?,
                    _ => parser.test(left)?,
                };
                left = parser.finish(node, start)?;
            }
            Ok(left)
        })
    }

    fn next_level(&self) -> Option<Level> {
        match self.peek().kind {
            TokenKind::Symbol("+" | "-") => Some(Level::Sum),
            TokenKind::Symbol("*" | "/" | "%") => Some(Level::Product),
            TokenKind::Symbol("||") => Some(Level::Concat),
            TokenKind::Symbol(symbol) => COMPARISONS.iter().any(|(known, _)| *known == symbol).then_some(Level::Test),
            _ if self.is("or") => Some(Level::Or),
            _ if self.is("and") => Some(Level::And),
            _ => {
                let ahead = usize::from(self.is("not"));
                (self.is("is") || NEGATABLE.iter().any(|word| self.is_ahead(ahead, word))).then_some(Level::Test)
            }
        }
    }

    fn run(&mut self, first: Ast, operator: &str, operands: Level) -> Result<Vec<Ast>, TextError> {
        let mut parts = vec![first];
        while self.eat(operator) {
            parts.push(self.binding(operands)?);
        }
        Ok(parts)
    }

    fn arithmetic(&mut self, first: Ast, operators: &[Arithmetic], operands: Level) -> Result<Node, TextError> {
        let mut rest = Vec::new();
        while let Some(operator) = operators.iter().find(|operator| self.eat(operator.symbol())) {
            rest.push((*operator, self.binding(operands)?));
        }
        Ok(Node::Arithmetic(Box::new(first), rest))
    }

    fn test(&mut self, left: Ast) -> Result<Node, TextError> {
        let start = left.range.start;
        if let Some((_, comparison)) = COMPARISONS.iter().find(|(symbol, _)| self.eat(symbol)) {
            return Ok(Node::Compare(*comparison, Box::new(left), Box::new(self.binding(Level::Concat)?)));
        }
        let is_identity = self.eat("is");
        let mut is_negated = self.eat("not");
        let mut node = if is_identity {
            is_negated ^= self.eat_all(&["distinct", "from"]);
            Node::Is(Box::new(left), Box::new(self.binding(Level::Concat)?))
        } else if self.eat("between") {
            let low = self.binding(Level::Concat)?;
            self.expect("and")?;
            let parts = Box::new([left, low, self.binding(Level::Concat)?]);
            Node::Between { parts, includes: [true; 2], is_negated: false }
        } else if self.eat("in") {
            self.membership(left)?
        } else {
            self.text_match(left)?
        };
        // Esper's `not between` is not the opposite of its `between`: both are false on null.
        if let Node::Between { is_negated: inside, .. } = &mut node {
            *inside = std::mem::take(&mut is_negated);
        }
        Ok(if is_negated { Node::Not(Box::new(self.finish(node, start)?)) } else { node })
    }

    /// What follows `in`: a list, a range, or a field that holds a list.
    fn membership(&mut self, value: Ast) -> Result<Node, TextError> {
        let is_square = self.eat("[");
        if !is_square && !self.eat("(") {
            let list = self.binding(Level::Concat)?;
            if let Some(items) = listed_by_parameter(&list) {
                return Ok(Node::In(Box::new(value), items));
            }
            return Ok(Node::Call(Call::plain("list_contains", list.range.clone(), vec![list, value])));
        }
        let mut list = self.expressions()?;
        if list.len() == 1 && self.eat(":") {
            let parts = Box::new([value, list.remove(0), self.expression()?]);
            let includes_high = self.eat("]");
            if !includes_high {
                self.expect(")")?;
            }
            return Ok(Node::Between { parts, includes: [is_square, includes_high], is_negated: false });
        }
        self.expect(if is_square { "]" } else { ")" })?;
        let items = list.into_iter().flat_map(|item| listed_by_parameter(&item).unwrap_or_else(|| vec![item]));
        Ok(Node::In(Box::new(value), items.collect()))
    }

    fn text_match(&mut self, text: Ast) -> Result<Node, TextError> {
        let (operator, range) = self.name("`like`")?;
        let mut args = vec![text, self.binding(Level::Concat)?];
        let name = match operator.to_lowercase().as_str() {
            "like" => "like",
            "ilike" => "ilike",
            _ if self.dialect == Dialect::Epl => "regexp_full_match",
            _ => "regexp_matches",
        };
        if name.ends_with("like") && self.eat("escape") {
            args.push(self.binding(Level::Concat)?);
        } else if name == "like" && self.dialect == Dialect::Epl {
            args.push(Ast::new(Node::Literal("\\".into()), range.clone()));
        }
        Ok(Node::Call(Call::plain(name, range, args)))
    }

    fn prefixed(&mut self) -> Parsed {
        let start = self.offset();
        let node = if self.eat("not") {
            Node::Not(Box::new(self.binding(Level::Not)?))
        } else if self.eat("-") {
            Node::Negate(Box::new(self.binding(Level::Sign)?))
        } else if self.eat("+") {
            return self.binding(Level::Sign);
        } else {
            return self.suffixed();
        };
        self.finish(node, start)
    }

    fn suffixed(&mut self) -> Parsed {
        let start = self.offset();
        let mut value = self.primary()?;
        loop {
            let node = if self.eat_all(&[".", "*"]) {
                Node::Member(Box::new(value), "*".to_owned())
            } else if self.eat(".") {
                let (name, range) = self.name("a field's name")?;
                if self.eat("(") {
                    Node::Method(Box::new(value), self.arguments(&name, range, true)?)
                } else {
                    Node::Member(Box::new(value), name)
                }
            } else if self.eat_all(&["[", "]"]) || self.eat_all(&["[", "*", "]"]) {
                Node::Each(Box::new(value))
            } else if self.eat("[") {
                let index = self.expression()?;
                self.expect("]")?;
                Node::Index(Box::new(value), Box::new(index))
            } else if self.eat("::") {
                self.cast_to(value, false)?
            } else {
                return Ok(value);
            };
            value = self.finish(node, start)?;
        }
    }

    fn primary(&mut self) -> Parsed {
        let start = self.offset();
        let node = if self.eat("(") {
            let inner = self.expression()?;
            self.expect(")")?;
            inner.node
        } else if self.eat("[") {
            self.list(start)?
        } else if let TokenKind::Literal(value) = self.peek().kind.clone() {
            let duration = if self.dialect == Dialect::Sql { self.duration_literal()? } else { None };
            duration.map(Node::Duration).unwrap_or_else(|| {
                self.advance();
                Node::Literal(value)
            })
        } else {
            self.worded()?
        };
        self.finish(node, start)
    }

    /// Almost any keyword is a field's name where a value is due.
    fn worded(&mut self) -> Result<Node, TextError> {
        if self.is("and") || self.is("or") {
            return Err(self.expected("a value"));
        }
        let keyword = self.peek_word().map(str::to_lowercase);
        let (name, range) = self.name("a value")?;
        let literal_follows = matches!(self.peek().kind, TokenKind::Literal(_));
        Ok(match keyword.as_deref() {
            Some("null") => Node::Literal(Value::Null),
            Some("true") => Node::Literal(true.into()),
            Some("false") => Node::Literal(false.into()),
            Some("case") if self.starts_value() => self.case()?,
            Some("interval") if literal_follows => Node::Duration(self.interval()?),
            Some("timestamp" | "date") if literal_follows => {
                Node::Cast { value: Box::new(self.primary()?), to: Type::Timestamp, or_null: false }
            }
            Some(function) if self.eat("(") => self.call(function, range)?,
            _ => Node::Name(name),
        })
    }

    fn starts_value(&self) -> bool {
        match self.peek().kind {
            TokenKind::Symbol(symbol) => symbol == "(",
            TokenKind::End => false,
            _ => self.next_level().is_none(),
        }
    }

    fn case(&mut self) -> Result<Node, TextError> {
        let subject = if self.is("when") { None } else { Some(Box::new(self.expression()?)) };
        let mut branches = Vec::new();
        while branches.is_empty() || self.is("when") {
            self.expect("when")?;
            let when = self.expression()?;
            self.expect("then")?;
            branches.push((when, self.expression()?));
        }
        let otherwise = if self.eat("else") { Some(Box::new(self.expression()?)) } else { None };
        self.expect("end")?;
        Ok(Node::Case { subject, branches, otherwise })
    }

    /// Takes `5m`, `10 min` or `1h 30m`, if that is what comes.
    fn duration_literal(&mut self) -> Result<Option<Micros>, TextError> {
        let (start, mut spelled) = (self.offset(), String::new());
        while let TokenKind::Literal(amount @ (Value::Int(_) | Value::Float(_))) = &self.peek().kind {
            // Digits run on from a unit, so `1h30m` is `1` and `h30m`.
            let word = &self.text()[self.peek_ahead(1).range.clone()];
            let unit = word.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
            if time::unit_length(unit).is_none() && unit != time::DOUBTFUL_UNIT {
                break;
            }
            spelled += &format!("{}{word}", amount.as_f64().unwrap_or_default());
            self.advance();
            self.advance();
        }
        let read = (!spelled.is_empty()).then(|| time::parse_duration(&spelled)).transpose();
        read.map_err(|why| TextError::new(self.range_from(start), why))
    }

    /// What follows `interval`: `'5' minute`, `5 minutes` or `'5 minutes'`.
    fn interval(&mut self) -> Result<Micros, TextError> {
        let start = self.offset();
        let mut spelled = match self.advance().kind {
            TokenKind::Literal(amount) => amount.to_string(),
            _ => String::new(),
        };
        let is_calendar = |text: &str| ["month", "year"].iter().any(|unit| text.to_lowercase().contains(unit));
        if let Some(unit) = self.peek_word().filter(|word| time::unit_length(word).is_some() || is_calendar(word)) {
            spelled += unit;
            self.advance();
        }
        time::parse_duration(&spelled).map_err(|why| {
            let help = is_calendar(&spelled).then(|| "months and years vary; write date_add('month', 1, t)".to_owned());
            TextError::new(self.range_from(start), why).with_help(help)
        })
    }
}

/// The elements of a parameter that is a list.
fn listed_by_parameter(ast: &Ast) -> Option<Vec<Ast>> {
    let Node::Literal(Value::Json(list)) = &ast.node else { return None };
    let literal = |text| Ast::new(Node::Literal(json::value(text).into_owned()), ast.range.clone());
    list.starts_with('[').then(|| json::elements(list).map(literal).collect())
}
