//! Casts, with Weir's rules for what converts.

use weir_core::{event::Type, expr::Conversion};

use super::{Repr, Sql, refuse_decimal, times};
use crate::export::flink::verdict::{FlinkResult, refuse};

const WHOLE: &str = r"'\A\s*[-+]?\d{1,18}\s*\z'";
const NUMBER: &str = r"'\A\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*\z'";
/// From here on, a float cannot hold every whole number.
const FIRST_INEXACT: &str = "9.007199254740992E15";

impl Sql {
    pub(super) fn converted(&self, conversion: Conversion) -> FlinkResult<Sql> {
        match conversion {
            Conversion::To(Type::Decimal)
            | Conversion::OrNull(Type::Decimal)
            | Conversion::IfPossible(Type::Decimal) => refuse_decimal("a value"),
            Conversion::To(Type::Bytes) | Conversion::OrNull(Type::Bytes) | Conversion::IfPossible(Type::Bytes) => {
                refuse("Flink cannot work on Weir's bytes", "keep this part in Weir")
            }
            Conversion::To(Type::Json) | Conversion::OrNull(Type::Json) if self.repr == Repr::Text => {
                let parsed = Sql::new(format!("CASE WHEN {self} IS JSON THEN NULLIF({self}, 'null') END"), Repr::Json);
                let is_strict = conversion == Conversion::To(Type::Json);
                let fault = format!("{self} IS NOT NULL AND {self} IS NOT JSON");
                Ok(if is_strict { parsed.unless(&fault, "text is not JSON") } else { parsed })
            }
            Conversion::To(Type::Json) | Conversion::OrNull(Type::Json) => Ok(self.clone()),
            Conversion::Number | Conversion::IfPossible(Type::Float) => self.to_number(),
            Conversion::IfPossible(Type::Json) | Conversion::List => {
                refuse("Flink cannot work on JSON as a whole", "read its parts, as in `a.b` or `a[0]`")
            }
            Conversion::Whole if self.repr != Repr::Int => {
                let number = self.to_number()?;
                Ok(number.to(Repr::Int)?.unless(&format!("{number} <> FLOOR({number})"), "a number is not whole"))
            }
            Conversion::Whole => Ok(self.clone()),
            Conversion::To(ty) | Conversion::IfPossible(ty) => self.to(Repr::of(ty)),
            Conversion::OrNull(ty) => self.cast(Repr::of(ty), false),
        }
    }

    /// An int or a float. What may be either is a float, for as long as that is exact.
    pub fn to_number(&self) -> FlinkResult<Sql> {
        match self.repr {
            Repr::Int | Repr::Float => Ok(self.clone()),
            _ => Ok(self.to(Repr::Float)?.typed(Type::Json).kept_exact()),
        }
    }

    pub(super) fn kept_exact(&self) -> Sql {
        self.unless(&format!("ABS({self}) >= {FIRST_INEXACT}"), "a number of unknown type is too large to be exact")
    }

    /// A value that does not convert stops the job.
    pub fn to(&self, repr: Repr) -> FlinkResult<Sql> {
        self.cast(repr, true)
    }

    /// In a form that [`Repr::common`] gave.
    pub fn widened(&self, repr: Repr) -> Sql {
        match self.repr {
            own if own == repr => self.clone(),
            Repr::Null => Sql::null(repr),
            _ => self.to_json(),
        }
    }

    fn cast(&self, to: Repr, is_strict: bool) -> FlinkResult<Sql> {
        let as_float = format!("CAST({self} AS DOUBLE)");
        let fits_int =
            |float: &str| format!("{float} >= -9.223372036854775808E18 AND {float} < 9.223372036854775808E18");
        let ways: Vec<(String, String)> = match (self.repr, to) {
            (from, _) if from == to => return Ok(self.clone()),
            (Repr::Null, _) => return Ok(Sql::null(to)),
            (_, Repr::Json) => return Ok(self.to_json()),
            (Repr::Json, _) => return self.unquoted().cast(to, is_strict),
            (Repr::Int, Repr::Float) => return Ok(Sql::new(as_float, to)),
            (Repr::Int | Repr::Bool, Repr::Text) => return Ok(Sql::new(self.to_json().text, to)),
            (Repr::Time, Repr::Text) => return Ok(Sql::new(times::rfc3339(self), to)),
            (Repr::Int | Repr::Float, Repr::Bool) => return Ok(Sql::new(format!("({self} <> 0)"), to)),
            (Repr::Bool, Repr::Int | Repr::Float) => {
                let number = format!("CASE WHEN {self} THEN 1 WHEN NOT {self} THEN 0 END");
                return Ok(Sql::new(format!("CAST({number} AS {})", to.sql_type()), to));
            }
            (Repr::Int | Repr::Float | Repr::Text, Repr::Time) if is_strict => {
                return times::read(self, times::Spelling::ANY);
            }
            (Repr::Float, Repr::Int) => vec![(fits_int(&self.text), format!("CAST({self} AS BIGINT)"))],
            (Repr::Text, Repr::Float) => vec![(format!("REGEXP({self}, {NUMBER})"), format!("TRY_{as_float}"))],
            (Repr::Text, Repr::Int) => {
                let float = format!("TRY_CAST({self} AS DOUBLE)");
                let exact = format!("TRY_CAST(TRIM({self}) AS BIGINT)");
                vec![
                    (format!("REGEXP({self}, {WHOLE})"), exact.clone()),
                    (
                        format!("REGEXP({self}, {NUMBER}) AND {}", fits_int(&float)),
                        format!("COALESCE({exact}, CAST({float} AS BIGINT))"),
                    ),
                ]
            }
            (Repr::Text, Repr::Bool) => [("true|t|yes|y|on|1", "TRUE"), ("false|f|no|n|off|0", "FALSE")]
                .map(|(words, truth)| (format!(r"REGEXP({self}, '(?i)\A\s*({words})\s*\z')"), truth.to_owned()))
                .into(),
            (Repr::Float, Repr::Text) => {
                let message = "Flink writes floats as other text than Weir does, such as 1.0E7";
                return refuse(message, "keep the number in a field of its own, or cast it to an int first");
            }
            (_, Repr::Time) if !is_strict => {
                return refuse("Flink cannot try every spelling of a time", "use `cast`, on ISO 8601 or epoch times");
            }
            _ => return refuse("these types cannot be converted in Flink", "declare the field's type in `fields`"),
        };
        let tests: Vec<&str> = ways.iter().map(|(test, _)| test.as_str()).collect();
        let fault = format!("{self} IS NOT NULL AND ({}) IS NOT TRUE", tests.join(" OR "));
        let ways: String = ways.iter().map(|(test, value)| format!(" WHEN {test} THEN {value}")).collect();
        let value = Sql::new(format!("CASE{ways} END"), to);
        Ok(if is_strict { value.unless(&fault, &format!("a value cannot be read as {}", value.ty)) } else { value })
    }
}
