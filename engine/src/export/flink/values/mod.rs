//! Weir's values and expressions, as Flink SQL.

pub mod aggregate;
mod convert;
mod expression;
mod functions;
mod json;
mod regex;
pub mod times;

pub use expression::{Resolver, compare, translate};

use weir_core::event::{Field, Type, Value, json as json_text};

use super::{
    sql,
    verdict::{FlinkResult, refuse},
};

/// How Flink holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repr {
    /// Always null.
    Null,
    Bool,
    Int,
    Float,
    Text,
    /// Microseconds since 1970, since Flink's own timestamps lose them in most operations.
    Time,
    /// JSON text.
    Json,
}

impl Repr {
    pub fn of(ty: Type) -> Repr {
        match ty {
            Type::Bool => Repr::Bool,
            Type::Int => Repr::Int,
            Type::Float => Repr::Float,
            Type::String => Repr::Text,
            Type::Timestamp => Repr::Time,
            // Whatever makes a decimal is refused, so one is only ever met as its digits inside JSON.
            Type::Json | Type::Decimal | Type::Bytes => Repr::Json,
        }
    }

    pub fn sql_type(self) -> &'static str {
        match self {
            Repr::Bool => "BOOLEAN",
            Repr::Int | Repr::Time => "BIGINT",
            Repr::Float => "DOUBLE",
            Repr::Null | Repr::Text | Repr::Json => "STRING",
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Repr::Int | Repr::Float)
    }

    /// The form that holds values of all these forms.
    pub fn common(reprs: impl IntoIterator<Item = Repr>) -> Repr {
        let wider = |a, b| if a == b { a } else { Repr::Json };
        reprs.into_iter().filter(|repr| *repr != Repr::Null).reduce(wider).unwrap_or(Repr::Null)
    }
}

/// A value in Flink. It displays as SQL that needs no parentheses around it.
#[derive(Clone, Debug)]
pub struct Sql {
    pub text: String,
    pub repr: Repr,
    /// What Weir's checker takes it for. A `json` value has another form wherever more is known about it.
    pub ty: Type,
    /// What a survey found inside it.
    pub members: Vec<Field>,
    /// The JSON text and the path that it was taken from, to read it or its parts in one step.
    origin: Option<(String, String)>,
}

impl Sql {
    pub fn new(text: impl Into<String>, repr: Repr) -> Sql {
        let ty = match repr {
            Repr::Bool => Type::Bool,
            Repr::Int => Type::Int,
            Repr::Float => Type::Float,
            Repr::Text => Type::String,
            Repr::Time => Type::Timestamp,
            Repr::Null | Repr::Json => Type::Json,
        };
        Sql { text: text.into(), repr, ty, members: Vec::new(), origin: None }
    }

    pub fn null(repr: Repr) -> Sql {
        Sql::new(format!("CAST(NULL AS {})", repr.sql_type()), repr)
    }

    pub fn constant(value: &Value<'_>) -> Sql {
        let number = |digits: String| if digits.starts_with('-') { format!("({digits})") } else { digits };
        match value {
            Value::Null => Sql::null(Repr::Null),
            Value::Bool(truth) => Sql::new(if *truth { "TRUE" } else { "FALSE" }, Repr::Bool),
            Value::Int(int) => Sql::new(number(int.to_string()), Repr::Int),
            Value::Float(float) => Sql::new(number(format!("{float:E}")), Repr::Float),
            Value::Timestamp(time) => Sql::new(format!("CAST({time} AS BIGINT)"), Repr::Time),
            Value::String(text) => Sql::new(sql::text(text), Repr::Text),
            Value::Json(_) | Value::Decimal(_) => Sql::new(sql::text(&json_text::text_of(value)), Repr::Json),
        }
    }

    /// A value of the same type that is computed otherwise, or found elsewhere.
    pub fn at(&self, text: impl Into<String>) -> Sql {
        Sql { text: text.into(), origin: None, ..self.clone() }
    }

    pub fn typed(self, ty: Type) -> Sql {
        Sql { ty, ..self }
    }

    /// The value as a column of its own. Left alone, Flink takes a small number for 32 bits and pads short text.
    pub fn stored(&self) -> String {
        match self.text.starts_with(|c: char| c.is_ascii_digit() || c == '\'') || self.text.starts_with("(-") {
            true => format!("CAST({self} AS {})", self.repr.sql_type()),
            false => self.text.clone(),
        }
    }

    /// The value, after making sure that `fault` does not hold.
    pub fn unless(&self, fault: &str, why: &str) -> Sql {
        let stop = match (sql::stop(&[(fault, why)]), self.repr.sql_type()) {
            (stop, "BIGINT") => stop,
            (stop, other) => format!("CAST({stop} AS {other})"),
        };
        self.at(format!("COALESCE({stop}, {self})"))
    }
}

impl std::fmt::Display for Sql {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

pub fn refuse_decimal<T>(what: &str) -> FlinkResult<T> {
    refuse(
        format!(
            "{what} is a `decimal`, whose values each keep their own decimals, and Flink would round them to a fixed number"
        ),
        "count in ints, such as cents, or use `float`",
    )
}

pub fn listed(values: &[Sql], separator: &str) -> String {
    values.iter().map(|value| value.text.as_str()).collect::<Vec<_>>().join(separator)
}
