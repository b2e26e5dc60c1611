//! The functions that Flink can be made to answer as Weir does. Any other is refused.

use weir_core::{
    event::{
        Micros, Type, Value,
        time::{DAY, HOUR, MINUTE, SECOND},
    },
    expr::{Arithmetic, Comparison, Term, functions::Prepared},
};

use super::{
    Repr, Sql,
    expression::{Operand, Terms, choice, compare, divisor},
    listed, regex, times,
};
use crate::export::flink::{
    sql,
    verdict::{FlinkResult, KEEP_IN_WEIR, reason, refuse},
};

struct Call<'a> {
    name: &'a str,
    terms: &'a [Term],
    args: Vec<Sql>,
}

pub(super) fn call(scope: &Terms<'_>, name: &str, terms: &[Term], prepared: &[(usize, Prepared)]) -> FlinkResult<Sql> {
    let call = Call { name, terms, args: scope.all(terms)? };
    for group in [Call::general, Call::of_text, Call::of_numbers, Call::of_times] {
        if let Some(value) = group(&call)? {
            return Ok(value);
        }
    }
    call.of_pattern(prepared)?.ok_or_else(|| call.unknown())
}

fn some(text: String, repr: Repr) -> FlinkResult<Option<Sql>> {
    Ok(Some(Sql::new(text, repr)))
}

fn int(text: String) -> FlinkResult<Option<Sql>> {
    some(format!("CAST({text} AS BIGINT)"), Repr::Int)
}

impl Call<'_> {
    fn unknown(&self) -> crate::export::FlinkReason {
        reason(format!("Flink has no function that answers as `{}` does here", self.name), KEEP_IN_WEIR)
    }

    fn constant(&self, index: usize) -> Option<&Value<'static>> {
        self.terms.get(index)?.as_constant()
    }

    /// An argument that must be a constant within a range.
    fn count(&self, index: usize, least: i64, most: i64) -> FlinkResult<i64> {
        match self.constant(index) {
            Some(Value::Int(count)) if (least..=most).contains(count) => Ok(*count),
            _ => refuse(
                format!("Flink's `{}` agrees with Weir's only for some values of argument {}", self.name, index + 1),
                format!("write a constant from {least} to {most} there"),
            ),
        }
    }

    fn general(&self) -> FlinkResult<Option<Sql>> {
        let truth = |text: String| Sql::new(text, Repr::Bool);
        Ok(Some(match (self.name, &self.args[..]) {
            ("Is", [a, b]) => {
                truth(format!("({} IS TRUE OR ({a} IS NULL AND {b} IS NULL))", compare(Comparison::Equal, a, b)?))
            }
            ("Between", [value, low, high, ..]) => {
                let flag = |index| self.constant(index) == Some(&Value::Bool(true));
                let below = |index| if flag(index) { Comparison::LessOrEqual } else { Comparison::Less };
                let inside = format!("({} AND {})", compare(below(3), low, value)?, compare(below(4), value, high)?);
                truth(if flag(5) { format!("(NOT {inside})") } else { inside })
            }
            ("Index", [value, _]) => match self.constant(1) {
                Some(Value::Int(index)) => value.element(*index),
                Some(Value::String(name)) => value.member(name)?,
                _ => return refuse("Flink's JSON paths are constant", "use `case` to choose among constant indexes"),
            },
            ("nullif", [a, b]) => choice(&[compare(Comparison::Equal, a, b)?], vec![Sql::null(a.repr), a.clone()]),
            ("greatest" | "least", values) => {
                let beats = if self.name == "least" { Comparison::LessOrEqual } else { Comparison::GreaterOrEqual };
                let is_best = |(index, value): (usize, &Sql)| {
                    let rival = |other| Ok(format!(" AND {} IS NOT FALSE", compare(beats, value, other)?));
                    let rivals = values[index + 1..].iter().map(rival).collect::<FlinkResult<String>>()?;
                    Ok(truth(format!("{value} IS NOT NULL{rivals}")))
                };
                let tests = values.iter().enumerate().map(is_best).collect::<FlinkResult<Vec<_>>>()?;
                choice(&tests, values.to_vec())
            }
            _ => return Ok(None),
        }))
    }

    fn of_text(&self) -> FlinkResult<Option<Sql>> {
        const MOST: i64 = 1 << 30;
        let as_text = |values: &[Sql]| values.iter().map(|value| value.to(Repr::Text)).collect::<FlinkResult<Vec<_>>>();
        let text = match (self.name, &self.args[..]) {
            ("Concat", parts) => format!("({})", listed(&as_text(parts)?, " || ")),
            ("concat", parts) => format!("CONCAT_WS('', {})", listed(&as_text(parts)?, ", ")),
            ("concat_ws", parts) => format!("CONCAT_WS({})", listed(&as_text(parts)?, ", ")),
            (_, [first, ..]) if first.repr != Repr::Text => return Ok(None),
            ("length", [text]) => return int(format!("CHAR_LENGTH({text})")),
            ("upper" | "lower" | "md5" | "sha256" | "sha512", [text]) => {
                format!("{}({text})", self.name.to_uppercase())
            }
            ("trim" | "ltrim" | "rtrim", [text, ..]) => {
                let class = match (self.args.len(), self.constant(1).and_then(Value::as_str)) {
                    (1, _) => r"\s".to_owned(),
                    (_, Some(characters)) => format!("[{}]", ::regex::escape(characters)),
                    _ => return Ok(None),
                };
                let ends = [("rtrim", format!(r"\A{class}+")), ("ltrim", format!(r"{class}+\z"))];
                let ends =
                    ends.into_iter().filter(|(other, _)| *other != self.name).map(|(_, end)| regex::for_java(&end, ""));
                format!("REGEXP_REPLACE({text}, {}, '')", sql::text(&ends.collect::<FlinkResult<Vec<_>>>()?.join("|")))
            }
            ("substring", [text, _]) => format!("SUBSTRING({text}, {})", self.count(1, 1, MOST)?),
            ("substring", [text, _, _]) => {
                format!("SUBSTRING({text}, {}, {})", self.count(1, 1, MOST)?, self.count(2, 1, MOST - 1)?)
            }
            ("left", [text, _]) => format!("SUBSTRING({text}, 1, {})", self.count(1, 1, MOST)?),
            ("right", [text, _]) => format!("RIGHT({text}, {})", self.count(1, 1, MOST)?),
            ("replace", [text, old, new]) => {
                format!("CASE WHEN {old} = '' AND {new} IS NOT NULL THEN {text} ELSE REPLACE({text}, {old}, {new}) END")
            }
            ("strpos", [text, part]) => return int(format!("POSITION({part} IN {text})")),
            ("contains", [text, part]) => return some(format!("(POSITION({part} IN {text}) > 0)"), Repr::Bool),
            ("starts_with", [text, part]) => return some(format!("STARTSWITH({text}, {part})"), Repr::Bool),
            ("ends_with", [text, part]) => return some(format!("ENDSWITH({text}, {part})"), Repr::Bool),
            _ => return Ok(None),
        };
        some(text, Repr::Text)
    }

    fn of_pattern(&self, prepared: &[(usize, Prepared)]) -> FlinkResult<Option<Sql>> {
        let (Some((_, Prepared::Regex(pattern))), [text, ..]) = (prepared.first(), &self.args[..]) else {
            return Ok(None);
        };
        let flags =
            |index| if index < self.args.len() { self.constant(index).and_then(Value::as_str) } else { Some("") };
        let flags = match self.name {
            "like" => Some("s"),
            "ilike" => Some("si"),
            "regexp_matches" | "regexp_full_match" => flags(2),
            "regexp_extract" => flags(3),
            _ => None,
        };
        let Some(flags) = flags else { return Ok(None) };
        let java = sql::text(&regex::for_java(pattern.as_str(), flags)?);
        if self.name != "regexp_extract" {
            return some(format!("REGEXP({text}, {java})"), Repr::Bool);
        }
        let group = if self.args.len() > 2 { self.count(2, 0, pattern.group_count() as i64 - 1)? } else { 0 };
        some(format!("REGEXP_EXTRACT({text}, {java}, {group})"), Repr::Text)
    }

    fn of_numbers(&self) -> FlinkResult<Option<Sql>> {
        let Some(x) = self.args.first().filter(|first| first.repr.is_number()) else { return Ok(None) };
        let real = |text: String| {
            let value = Sql::new(text, Repr::Float);
            let fault = format!("{value} IS NOT NULL AND CAST({value} AS STRING) IN ('NaN', 'Infinity', '-Infinity')");
            Ok(Some(value.unless(&fault, &format!("{} has no result", self.name))))
        };
        let float = |text: String| some(text, Repr::Float);
        let operand = |value: &Sql| Operand { value: value.clone(), estimate: None };
        match (self.name, &self.args[1..]) {
            ("abs", []) if x.repr == Repr::Int => {
                Ok(Some(x.at(format!("ABS({x})")).unless(&format!("{x} < -9223372036854775807"), "an int overflows")))
            }
            ("floor" | "ceil" | "round" | "trunc", []) if x.repr == Repr::Int => Ok(Some(x.clone())),
            ("round", [_]) if x.repr == Repr::Int => self.count(1, 0, 308).map(|_| Some(x.clone())),
            ("round", []) => float(format!("ROUND({x}, 0)")),
            ("round", [_]) => float(rounded(x, self.count(1, 0, 7)?)),
            ("trunc", []) => float(format!("CASE WHEN {x} < 0 THEN CEIL({x}) ELSE FLOOR({x}) END")),
            ("sign", []) => int(format!("SIGN({x})")),
            ("mod", [y]) => Ok(Some(operand(x).apply(Arithmetic::Remainder, operand(y))?.checked())),
            ("divide", [y]) if x.repr == Repr::Float || y.repr == Repr::Float => {
                Ok(Some(operand(x).apply(Arithmetic::Divide, operand(y))?.value))
            }
            ("div" | "divide", [y]) if y.repr == Repr::Int || self.name == "div" => {
                int(format!("{} / {}", x.stored(), divisor(y)))
            }
            ("abs" | "floor" | "ceil" | "sin" | "cos" | "tan" | "atan" | "tanh" | "degrees" | "radians", []) => {
                float(format!("{}({x})", self.name.to_uppercase()))
            }
            ("sqrt" | "exp" | "ln" | "log10" | "log2" | "asin" | "acos", []) => {
                real(format!("{}({x})", self.name.to_uppercase()))
            }
            ("power" | "atan2", [y]) => real(format!("{}({x}, {y})", self.name.to_uppercase())),
            _ => Ok(None),
        }
    }

    fn of_times(&self) -> FlinkResult<Option<Sql>> {
        let is_time = |index: usize| self.args[index].ty == Type::Timestamp;
        let (part, time) = match (self.name, &self.args[..]) {
            ("epoch_us", [time]) if is_time(0) => return some(time.text.clone(), Repr::Int),
            ("epoch_ms", [time]) if is_time(0) => return some(sql::floor_div(&time.text, 1000), Repr::Int),
            ("epoch_ms", [millis]) if millis.repr == Repr::Int => {
                return some(format!("({} * 1000)", millis.stored()), Repr::Time);
            }
            ("epoch", [length]) => return some(format!("({length} / 1E6)"), Repr::Float),
            ("time_bucket", [_, time]) => {
                let size = self
                    .constant(0)
                    .and_then(Value::as_f64)
                    .filter(|size| (1.0..1E18).contains(size) && size.fract() == 0.0);
                let size = size.ok_or_else(|| self.unknown())? as i64;
                return some(format!("({} * {size})", sql::floor_div(&time.text, size)), Repr::Time);
            }
            ("date_part", [_, time]) => (self.constant(0).and_then(Value::as_str).unwrap_or_default(), time),
            (name, [time]) if is_time(0) => (name, time),
            _ => return Ok(None),
        };
        // Before 1970, Flink's EXTRACT is right only at midnight.
        let of_date = |part: &str| int(format!("EXTRACT({part} FROM {})", times::calendar(time, DAY)));
        let of_cycle = |unit: Micros, length: i64, at_1970: i64| {
            let count = sql::floor_div(&time.text, unit);
            format!("MOD(MOD({count}, {length}) + {}, {length})", length + at_1970)
        };
        match part {
            "year" | "quarter" | "month" | "week" | "day" => of_date(&part.to_uppercase()),
            "dayofyear" | "doy" => of_date("DOY"),
            "hour" => int(of_cycle(HOUR, 24, 0)),
            "minute" => int(of_cycle(MINUTE, 60, 0)),
            "second" => int(of_cycle(SECOND, 60, 0)),
            "dayofweek" | "dow" => int(of_cycle(DAY, 7, 4)),
            "isodow" => int(of_cycle(DAY, 7, 3) + " + 1"),
            _ => Ok(None),
        }
    }
}

/// Flink rounds a float's shortest digits, and Weir its exact value: 1.005 lies just below the half.
fn rounded(x: &Sql, decimals: i64) -> String {
    if decimals == 0 {
        return format!("ROUND({x}, 0)");
    }
    let scale = format!("1E{decimals}");
    let product = format!("({x} * 1E{decimals})");
    // Dekker's split gives the product's rounding error exactly.
    let high = format!("({x} * 1.34217729E8 - ({x} * 1.34217729E8 - {x}))");
    let error = format!("({high} * {scale} - {product} + ({x} - {high}) * {scale})");
    let is_false_half = format!("{product} - FLOOR({product}) = 5E-1 AND {error} * {x} < 0");
    format!("(ROUND({product} - CASE WHEN {is_false_half} THEN SIGN({x}) * 5E-1 ELSE 0E0 END, 0) / {scale})")
}
