//! Tests of whole expressions, from text to value.

mod meaning;
mod mistakes;
mod random;

use std::sync::Arc;

use super::{Checker, Dialect, EventExpr, Params, parse};
use crate::{
    event::{Batch, Field, Key, Record, Schema, Type, Value, json},
    fault::TextError,
};

const EVENT: &str = r#"{"i":7,"z":0,"n":null,"x":2.5,"s":"héllo","b":true,"at":"2024-03-10 06:30:00","end":3,"a.b":4,
"big":123456789012345678901234567890,"digits":"12","j":{"k":5,"l":[1,"two",{"m":3.5}],"t":"007"}}"#;

fn sample() -> Batch {
    let typed = [
        (Type::Int, &["i", "z", "n", "end", "a.b"][..]),
        (Type::Float, &["x"]),
        (Type::String, &["s", "at"]),
        (Type::Bool, &["b"]),
        (Type::Json, &["big", "digits", "j"]),
    ];
    let fields = typed.into_iter().flat_map(|(ty, names)| names.iter().map(move |name| Field::new(*name, ty)));
    let record = Record::of_json(Key::of_event(1_700_000_000_000_000, 0, 0), EVENT.replace('\n', ""));
    Batch::from_records(&Arc::new(Schema::closed(fields.collect())), &[record])
}

fn params() -> Params {
    let entries = [("who", "x' or '1'='1".into()), ("limit", 5.into()), ("ids", Value::Json("[7,8]".into()))];
    entries.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn compile(text: &str, dialect: Dialect, schema: &Arc<Schema>) -> Result<EventExpr, Vec<TextError>> {
    let ast = parse(text, dialect, &params()).map_err(|error| vec![error])?;
    let mut checker = Checker::new(dialect);
    let compiled = EventExpr::compile(&ast, schema, &mut checker);
    assert_eq!(compiled.is_some(), checker.errors.is_empty(), "{text}");
    compiled.ok_or(checker.errors)
}

/// The value on the sample as JSON, or `!` and why it failed.
fn value(text: &str, dialect: Dialect) -> String {
    let batch = sample();
    let compiled = compile(text, dialect, batch.schema()).unwrap_or_else(|errors| panic!("{text}: {errors:?}"));
    compiled.evaluate(&batch).get(0).map_or_else(|reason| format!("!{reason}"), |value| json::text_of(&value))
}

/// Each line is an expression, ` → `, and its value.
#[track_caller]
fn assert_values(dialect: Dialect, lines: &str) {
    let cases = lines.lines().filter_map(|line| line.trim().split_once(" → "));
    let results = cases.map(|(text, expected)| (text, value(text, dialect), expected));
    let wrong: Vec<_> = results.filter(|(_, got, expected)| got != expected).collect();
    assert!(wrong.is_empty(), "(expression, got, expected): {wrong:#?}");
}
