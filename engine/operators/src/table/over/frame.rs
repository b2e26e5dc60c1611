//! Which rows of a partition a window function sees from each row.

use std::ops::Range;

use weir_core::{
    event::{Type, Value},
    expr::{Ast, Checker, Dialect, Node, Params, Parser},
    fault::TextError,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Rows,
    /// The value of `order`.
    Range,
    /// Groups of rows that tie in `order`.
    Groups,
}

/// Its bounds are distances from the current row, negative before it, and infinite where there is no bound.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub unit: Unit,
    pub start: f64,
    pub end: f64,
    /// Whether the distances are microseconds.
    pub is_in_time: bool,
}

/// Where a row stands in its partition, in each unit.
#[derive(Clone, Copy)]
pub struct Place {
    pub group: u32,
    /// Its value of `order`, negated if that descends. It is set only for a frame that [needs it](Frame::needs_values).
    pub value: f64,
}

impl Frame {
    /// SQL's default: all rows up to the current one and those that tie with it.
    pub const USUAL: Frame = Frame { unit: Unit::Range, start: f64::NEG_INFINITY, end: 0.0, is_in_time: false };

    pub fn parse(text: &str, params: &Params) -> Result<Frame, TextError> {
        let mut parser = Parser::new(text, Dialect::Sql, params);
        let units = [("rows", Unit::Rows), ("range", Unit::Range), ("groups", Unit::Groups)];
        let (_, unit) = units
            .into_iter()
            .find(|(word, _)| parser.eat(word))
            .ok_or_else(|| parser.expected("`rows`, `range` or `groups`"))?;
        let mut frame = Frame { unit, ..Frame::USUAL };
        let has_both = parser.eat("between");
        frame.start = frame.bound(&mut parser)?;
        if has_both {
            parser.expect("and")?;
            frame.end = frame.bound(&mut parser)?;
        }
        if !parser.is_at_end() {
            return Err(parser.expected("the end of the frame"));
        }
        if frame.start > frame.end || frame.start == f64::INFINITY || frame.end == f64::NEG_INFINITY {
            return Err(TextError::new(0..text.len(), "this frame ends before it begins"));
        }
        Ok(frame)
    }

    fn bound(&mut self, parser: &mut Parser<'_>) -> Result<f64, TextError> {
        if parser.eat_all(&["current", "row"]) {
            return Ok(0.0);
        }
        let distance = if parser.eat("unbounded") { f64::INFINITY } else { self.distance(&parser.expression()?)? };
        match () {
            _ if parser.eat("preceding") => Ok(-distance),
            _ if parser.eat("following") => Ok(distance),
            _ => Err(parser.expected("`preceding` or `following`")),
        }
    }

    fn distance(&mut self, ast: &Ast) -> Result<f64, TextError> {
        let mut checker = Checker::new(Dialect::Sql);
        self.is_in_time |= ast.any(|part| matches!(part.node, Node::Duration(_)));
        let expr = if self.is_in_time { checker.duration(ast, &mut ()) } else { checker.compile(ast, &mut ()) };
        let fits = |value: &&Value<'_>| self.unit == Unit::Range || (value.ty() == Some(Type::Int) && !self.is_in_time);
        let distance = expr.as_ref().and_then(|expr| expr.as_constant().filter(fits)?.as_f64());
        let wanted = if self.unit == Unit::Range { "number or duration" } else { "whole number" };
        let refusal = || {
            TextError::new(ast.range.clone(), format!("a frame's bound must be a constant {wanted}, not below zero"))
        };
        distance.filter(|distance| *distance >= 0.0).ok_or_else(refusal)
    }

    /// Whether it measures distances in the value of `order`.
    pub fn needs_values(&self) -> bool {
        self.unit == Unit::Range && [self.start, self.end].iter().any(|bound| bound.is_finite() && *bound != 0.0)
    }

    /// The frame of row number `current`. Frames only move forwards, so that of the row before saves a search.
    #[inline]
    pub fn of<R>(
        &self,
        rows: &[R],
        place: impl Fn(&R) -> Place,
        current: usize,
        before: Option<&Range<usize>>,
    ) -> Range<usize> {
        let own = place(&rows[current]);
        let edge = |distance: f64, is_end: bool, from: Option<usize>| {
            if self.unit == Unit::Rows || distance.is_infinite() {
                return (current as f64 + distance + f64::from(u8::from(is_end))).clamp(0.0, rows.len() as f64)
                    as usize;
            }
            let by_value = self.unit == Unit::Range && distance != 0.0;
            let measure = |place: Place| if by_value { place.value } else { f64::from(place.group) };
            let limit = measure(own) + distance;
            let is_before = |row: &R| if is_end { measure(place(row)) <= limit } else { measure(place(row)) < limit };
            from.map_or_else(
                || rows.partition_point(is_before),
                |from| from + rows[from..].iter().take_while(|row| is_before(row)).count(),
            )
        };
        edge(self.start, false, before.map(|frame| frame.start))..edge(self.end, true, before.map(|frame| frame.end))
    }
}
