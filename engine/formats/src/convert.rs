//! Makes a value the type that its field is declared to have.

use weir_core::event::{
    Column, ColumnBuilder, Field, Type, Value, bytes, decimal,
    time_text::{Calendar, TimeReader, shortened},
};

use super::{DecimalMark, cells};

/// Text is read as a table's cell would be. The error says what the value is not.
pub fn convert<'a>(value: Value<'a>, field: &Field, times: &TimeReader) -> Result<Value<'a>, String> {
    let converted = match (field.ty, &value) {
        (_, Value::Null) | (Type::Json, _) => return Ok(value),
        (Type::Bytes, _) => bytes::converted(&value),
        (Type::String, Value::Json(_)) if value.as_f64().is_none() => None,
        (Type::String, _) | (Type::Timestamp, Value::Timestamp(_)) => return Ok(value),
        (Type::Timestamp, _) => {
            let explained = |why| format!("the field `{}` should be a timestamp, but {why}", field.name);
            return timestamp(&value.to_string(), times).map_err(explained);
        }
        (ty, Value::String(text)) => cells::typed(text, ty, DecimalMark::Point).map(Value::into_owned),
        (Type::Int, Value::Float(float)) => {
            (float.fract() == 0.0 && float.abs() < 9e15).then_some(Value::Int(*float as i64))
        }
        (Type::Decimal, _) => decimal::of(&value).map(Value::Decimal),
        (Type::Float, _) => value.as_f64().map(Value::Float),
        (ty, _) => (value.ty() == Some(ty)).then(|| value.clone()),
    };
    converted.ok_or_else(|| misfit(field, &value.to_string()))
}

/// Reads a timestamp in the source's time format if the text fits it, or else in any usual spelling.
fn timestamp(text: &str, times: &TimeReader) -> Result<Value<'static>, String> {
    if cells::is_missing(text.trim()) {
        return Ok(Value::Null);
    }
    let reading = times.read_leniently(text)?;
    Ok(Value::Timestamp(Calendar::default().settle(reading, times.zone())))
}

pub fn misfit(field: &Field, text: &str) -> String {
    let article = if field.ty == Type::Int { "an" } else { "a" };
    format!("the field `{}` should be {article} {}, but is `{}`", field.name, field.ty, shortened(text))
}

/// The values as a column of the field's type. Rows that don't fit are added to `failed`.
pub fn converted_column<'a>(
    values: impl ExactSizeIterator<Item = Value<'a>>,
    field: &Field,
    times: &TimeReader,
    failed: &mut Vec<(u32, String)>,
) -> Column {
    let mut column = ColumnBuilder::new(field.ty, values.len());
    for (row, value) in values.enumerate() {
        column.push(&convert(value, field, times).unwrap_or_else(|reason| {
            failed.push((row as u32, reason));
            Value::Null
        }));
    }
    column.finish()
}
