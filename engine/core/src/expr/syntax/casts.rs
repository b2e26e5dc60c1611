//! The names of types, and casts to them.

use super::{
    Ast, Node, Parser, TokenKind,
    times::{period_tree, read_interval},
};
use crate::{
    event::{Type, Value},
    fault::{TextError, did_you_mean},
};

const TYPE_NAMES: [(Type, &str); 8] = [
    (
        Type::Int,
        "int integer bigint long smallint tinyint hugeint int1 int2 int4 int8 int16 int32 int64 utinyint usmallint \
         uinteger ubigint short",
    ),
    (Type::Float, "float double real float4 float8 float64"),
    (Type::Decimal, "decimal numeric"),
    (Type::Bool, "bool boolean"),
    (Type::String, "string text varchar char character nvarchar"),
    (Type::Timestamp, "timestamp timestamptz datetime"),
    (Type::Json, "json jsonb"),
    (Type::Bytes, "bytes blob bytea binary varbinary"),
];

impl Parser<'_> {
    /// Reads a type's name.
    pub fn type_name(&mut self) -> Result<Type, TextError> {
        let (name, range) = self.name("a type")?;
        let name = name.to_lowercase();
        _ = (name == "double" && self.eat("precision")) || (name == "character" && self.eat("varying"));
        let found = TYPE_NAMES.iter().find(|(_, names)| names.split(' ').any(|known| known == name));
        found.map(|(ty, _)| *ty).ok_or_else(|| {
            let help = match name.as_str() {
                "time" => Some("strftime(t, '%H:%M:%S') gives the time of day as text, which sorts rightly".to_owned()),
                _ => did_you_mean(&name, TYPE_NAMES.iter().flat_map(|(_, names)| names.split(' '))),
            };
            let all = "the types are int, float, decimal, bool, string, bytes, timestamp and json";
            TextError::new(range, format!("there is no type `{name}`")).with_help(help.unwrap_or(all.to_owned()))
        })
    }

    /// Reads a type, and gives the value's cast to it.
    pub(super) fn cast_to(&mut self, value: Ast, or_null: bool) -> Result<Node, TextError> {
        let start = self.mark();
        let element = Ast::new(Node::Name("element".to_owned()), value.range.clone());
        let of_element = self.single_cast(element.clone(), or_null)?;
        if self.eat_all(&["[", "]"]) {
            return Ok(Ast::for_each(value, element, of_element).node);
        }
        self.rewind(start);
        Ok(self.single_cast(value, or_null)?.node)
    }

    fn single_cast(&mut self, value: Ast, or_null: bool) -> Result<Ast, TextError> {
        let range = self.peek().range.clone();
        if self.eat("date") {
            return Ok(Ast::call("date", vec![value.cast(Type::Timestamp, or_null)], &range));
        }
        if self.eat("interval") {
            return Ok(match &value.node {
                Node::Literal(Value::String(text)) if let Ok(period) = read_interval(text) => {
                    period_tree(period, &range)
                }
                _ => Ast::call("Interval", vec![value, Ast::literal(or_null, &range)], &range),
            });
        }
        let is_decimal = self.is("decimal") || self.is("numeric");
        let cast = value.cast(self.type_name()?, or_null);
        let sizes = self.sizes()?;
        self.eat_zone_clause();
        Ok(match sizes[..] {
            [_] | [_, _] if is_decimal => {
                let decimals = Ast::literal(sizes.get(1).copied().unwrap_or(0), &range);
                Ast::call("WithDecimals", vec![cast, decimals], &range)
            }
            _ => cast,
        })
    }

    /// The numbers of `varchar(10)` or `decimal(10, 2)`.
    fn sizes(&mut self) -> Result<Vec<i64>, TextError> {
        let mut sizes = Vec::new();
        while sizes.len() < 2 && self.eat(if sizes.is_empty() { "(" } else { "," }) {
            let TokenKind::Literal(Value::Int(size)) = self.peek().kind else { return Err(self.expected("a number")) };
            self.advance();
            sizes.push(size);
        }
        if !sizes.is_empty() {
            self.expect(")")?;
        }
        Ok(sizes)
    }
}
