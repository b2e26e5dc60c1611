//! The operators and literals of expressions, read by precedence climbing.

use super::{Arithmetic, Ast, Call, Comparison, Dialect, Node, Parser, TokenKind};
use crate::{
    event::{Value, json},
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
    Power,
    Zone,
    Sign,
}

impl Level {
    /// The level of the right side of an operator that works from left to right.
    pub(super) fn tighter(self) -> Level {
        match self {
            Level::Or => Level::And,
            Level::And => Level::Not,
            Level::Not => Level::Test,
            Level::Test => Level::Concat,
            Level::Concat => Level::Sum,
            Level::Sum => Level::Product,
            Level::Product => Level::Power,
            Level::Power => Level::Zone,
            Level::Zone | Level::Sign => Level::Sign,
        }
    }
}

const AT_TIME_ZONE: [&str; 3] = ["at", "time", "zone"];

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
                let node = parser.continued(left, level)?;
                left = parser.finish(node, start)?;
            }
            Ok(left)
        })
    }

    /// What an operator of this level makes of its left side and what follows. Like other parts that nesting seldom
    /// passes through, it is a function of its own so that its variables take no stack at each level.
    fn continued(&mut self, left: Ast, level: Level) -> Result<Node, TextError> {
        Ok(match level {
            _ if let Some(infix) = self.next_infix() => self.infix(infix, left)?,
            Level::Zone if self.eat_all(&AT_TIME_ZONE) => self.zone_change(left)?,
            Level::Or => Node::Or(self.run(left, "or", Level::And)?),
            Level::And => Node::And(self.run(left, "and", Level::Not)?),
            Level::Concat => Node::Concat(self.run(left, "||", Level::Sum)?),
            Level::Sum => self.arithmetic(left, &SUMS, Level::Product)?,
            Level::Product => self.arithmetic(left, &PRODUCTS, Level::Power)?,
            _ => self.test(left)?,
        })
    }

    fn next_level(&self) -> Option<Level> {
        match self.peek().kind {
            _ if let Some(infix) = self.next_infix() => Some(infix.level),
            _ if self.are_next(&AT_TIME_ZONE) => Some(Level::Zone),
            _ if self.is("isnull") || self.is("notnull") => Some(Level::Test),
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
            if let Some(quantified) = self.quantified(*comparison, &left)? {
                return Ok(quantified);
            }
            return Ok(Node::Compare(*comparison, Box::new(left), Box::new(self.binding(Level::Concat)?)));
        }
        let is_identity = self.eat("is");
        let mut is_negated = self.eat("not") || self.is("notnull");
        let mut node = if if is_identity { self.eat("unknown") } else { self.eat("isnull") || self.eat("notnull") } {
            Node::Is(Box::new(left), Box::new(Ast::literal(Value::Null, &self.range_from(start))))
        } else if is_identity {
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

    /// Parses what follows `in`: a list, a range, or a field that holds a list.
    fn membership(&mut self, value: Ast) -> Result<Node, TextError> {
        if self.is_query_ahead(0) {
            return self.compared_with_rows(value, Comparison::Equal, false);
        }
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
        } else if self.eat("~") {
            let args = vec![self.binding(Level::Sum)?, Ast::literal(-1, &(start..start + 1))];
            Ast::call("bitxor", args, &(start..start + 1)).node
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
        while self.is(".") || self.is("[") || self.is("::") || self.is_arrow_next() || self.is_dynamic_mark_next() {
            let node = self.suffix(value)?;
            value = self.finish(node, start)?;
        }
        Ok(value)
    }

    /// In EPL, `price?` is a property that an event need not have.
    fn is_dynamic_mark_next(&self) -> bool {
        self.dialect == Dialect::Epl && self.is("?")
    }

    fn suffix(&mut self, mut value: Ast) -> Result<Node, TextError> {
        Ok(if self.is_dynamic_mark_next() {
            self.advance();
            if let Node::Name(name) | Node::Member(_, name) = &mut value.node {
                name.push('?');
            }
            value.node
        } else if self.eat_all(&[".", "*"]) {
            Node::Member(Box::new(value), "*".to_owned())
        } else if self.eat(".") {
            let (name, range) = self.name("a field's name")?;
            if self.eat("(") {
                Node::Method(Box::new(value), self.arguments(&name, range, true)?.0)
            } else {
                Node::Member(Box::new(value), name)
            }
        } else if self.eat_all(&["[", "]"]) || self.eat_all(&["[", "*", "]"]) {
            Node::Each(Box::new(value))
        } else if self.eat("[") {
            let index = if self.is(":") { None } else { Some(self.expression()?) };
            let Some(index) = index.filter(|_| !self.is(":")) else {
                let help =
                    "write slice(list, start, end), list_slice(list, first, last) or substring(text, start, length)";
                return Err(self.expected("one index").with_help(help.to_owned()));
            };
            self.expect("]")?;
            Node::Index(Box::new(value), Box::new(index))
        } else if self.is_arrow_next() {
            self.arrow(value)?
        } else {
            self.expect("::")?;
            self.cast_to(value, false)?
        })
    }

    pub(super) fn primary(&mut self) -> Parsed {
        if let Some(extended) = self.extended_primary() {
            return extended;
        }
        let start = self.offset();
        let node = if let Some(subquery) = self.subquery()? {
            Ok(subquery)
        } else if self.eat("(") {
            self.parenthesised(start)
        } else if self.dialect == Dialect::Sql && self.eat("{") {
            self.members(&[":"], start).and_then(|object| self.expect("}").map(|()| object))
        } else if self.eat("[") {
            self.list(start)
        } else if let TokenKind::Literal(value) = self.peek().kind.clone() {
            self.literal(value)
        } else {
            self.worded()
        };
        self.finish(node?, start)
    }

    /// Parses what follows `(`. Several values make a row, which compares as a list does.
    fn parenthesised(&mut self, start: usize) -> Result<Node, TextError> {
        let mut inner = if self.dialect == Dialect::Sql { self.expressions()? } else { vec![self.expression()?] };
        self.expect(")")?;
        Ok(if inner.len() == 1 { inner.remove(0) } else { Ast::call("list_value", inner, &(start..start + 1)) }.node)
    }

    fn literal(&mut self, value: Value<'static>) -> Result<Node, TextError> {
        let duration = if self.dialect == Dialect::Sql { self.duration_literal()? } else { None };
        Ok(duration.unwrap_or_else(|| {
            self.advance();
            Node::Literal(value)
        }))
    }

    /// Parses a value that starts with a word. Almost any keyword counts as a field's name here.
    fn worded(&mut self) -> Result<Node, TextError> {
        if self.is("and") || self.is("or") {
            return Err(self.expected("a value"));
        }
        let keyword = self.peek_word().map(str::to_lowercase);
        let mark = self.mark();
        let (name, range) = self.name("a value")?;
        let literal_follows = matches!(self.peek().kind, TokenKind::Literal(_));
        Ok(match keyword.as_deref() {
            Some("null") => Node::Literal(Value::Null),
            Some("true") => Node::Literal(true.into()),
            Some("false") => Node::Literal(false.into()),
            Some("case") if self.starts_value() => self.case()?,
            Some("interval") if literal_follows || self.is("(") => self.interval()?,
            Some("array") if self.dialect == Dialect::Sql && !self.is_index_next() && self.eat("[") => {
                self.list(range.start)?
            }
            Some(ty @ ("timestamp" | "timestamptz" | "date")) if literal_follows || self.eat_zone_clause() => {
                self.time_literal(ty == "date")?
            }
            Some("map") if self.dialect == Dialect::Sql && self.is("{") => self.primary()?.node,
            Some(view @ ("running" | "final")) if self.is_call_over_rows_next() => {
                Node::Call(Call::plain(view, range, vec![self.primary()?]))
            }
            Some(function) if self.eat("(") => {
                let call = self.call(function, range.clone())?;
                self.marked_call(call, mark, range.start)?
            }
            _ => Node::Name(name),
        })
    }

    /// Whether a call comes next that `running` or `final` may stand before, as in a row pattern's `final sum(x)`.
    fn is_call_over_rows_next(&self) -> bool {
        let is_aggregate = |word: &str| crate::expr::aggregate::find_aggregate(&word.to_lowercase()).is_some();
        self.dialect == Dialect::Sql && self.is_ahead(1, "(") && self.peek_word().is_some_and(is_aggregate)
    }

    /// Whether `[0]` or `[]` comes next, with which `array` is more likely a field than the start of a list.
    fn is_index_next(&self) -> bool {
        let is_number = |ahead| matches!(self.peek_ahead(ahead).kind, TokenKind::Literal(Value::Int(_)));
        let sign = usize::from(self.is_ahead(1, "-"));
        (is_number(1 + sign) && self.is_ahead(2 + sign, "]")) || self.are_next(&["[", "]", "."])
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
}

/// The elements of a parameter that is a list.
fn listed_by_parameter(ast: &Ast) -> Option<Vec<Ast>> {
    let Node::Literal(Value::Json(list)) = &ast.node else { return None };
    let literal = |text| Ast::new(Node::Literal(json::value(text).into_owned()), ast.range.clone());
    list.starts_with('[').then(|| json::elements(list).map(literal).collect())
}
