//! Maps Arrow's many types to the engine's six.

use arrow_array::{Array, Float64Array, Int64Array, builder::StringViewBuilder, cast::AsArray, types::*};
use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use arrow_schema::{DataType, Field as ArrowField, IntervalUnit, TimeUnit};
use base64::Engine;
use jiff::tz::TimeZone;
use weir_core::event::{
    Column, Field, Micros, Type, Value, json,
    time::{DAY, MILLISECOND, SECOND, format_instant},
    zone::{clock_reading, instant_of},
};

use super::nested::{json_rows, nested};
use crate::limits::NESTING;

/// Decimals of up to this many digits survive as floats.
const FLOAT_DIGITS: u8 = 15;

/// The key under which a field names a type that refines its Arrow type, and two such names.
pub const EXTENSION: &str = "ARROW:extension:name";
pub const JSON: &str = "arrow.json";
pub const INTERVAL: &str = "parquet.interval";

fn extension(field: &ArrowField) -> Option<&str> {
    field.metadata().get(EXTENSION).map(String::as_str).filter(|name| [JSON, INTERVAL].contains(name))
}

/// The field for an Arrow field, or `None` if its type has no counterpart in Weir.
pub fn field_of(field: &ArrowField, depth: usize) -> Option<Field> {
    let members = match field.data_type() {
        DataType::Struct(members) if depth < NESTING => {
            members.iter().map(|member| field_of(member, depth + 1)).collect::<Option<_>>()?
        }
        _ => Vec::new(),
    };
    let ty = type_of(field.data_type(), depth)?;
    Some(Field { members, ..Field::new(field.name(), if extension(field).is_some() { Type::Json } else { ty }) })
}

fn type_of(data_type: &DataType, depth: usize) -> Option<Type> {
    use DataType::*;
    let inner = |data_type| type_of(data_type, Some(depth + 1).filter(|depth| *depth < NESTING)?);
    Some(match data_type {
        Boolean => Type::Bool,
        Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 => Type::Int,
        Float16 | Float32 | Float64 | Duration(_) => Type::Float,
        Decimal32(digits, _) | Decimal64(digits, _) | Decimal128(digits, _) if *digits <= FLOAT_DIGITS => Type::Float,
        Null | UInt64 | Interval(_) | Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => Type::Json,
        Timestamp(..) => Type::Timestamp,
        Date32 | Date64 | Time32(_) | Time64(_) => Type::String,
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Type::String,
        Dictionary(_, values) => inner(values)?,
        List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _) => {
            inner(item.data_type()).map(|_| Type::Json)?
        }
        Struct(members) => members.iter().all(|member| inner(member.data_type()).is_some()).then_some(Type::Json)?,
        _ => return None,
    })
}

/// The array as a column of the type that [`field_of`] gives.
///
/// A timestamp without a zone is a reading of the clocks in `zone`.
pub fn column(field: &ArrowField, array: &dyn Array, zone: &TimeZone) -> Column {
    match (extension(field), array.data_type()) {
        (None, _) => plain_column(array, zone),
        (Some(INTERVAL), DataType::FixedSizeBinary(12)) => {
            let read = |bytes: &[u8]| {
                let part = |index: usize| i32::from_le_bytes(bytes.as_chunks().0[index]);
                interval(part(0), part(1), f64::from(part(2) as u32) / 1e3)
            };
            Column::from_values(
                Type::Json,
                array.as_fixed_size_binary().iter().map(|bytes| bytes.map_or(Value::Null, read)),
            )
        }
        _ => Column::from_values(Type::Json, plain_column(array, zone).values().map(parsed)),
    }
}

/// Text that claims to be JSON and isn't stays text.
pub fn parsed(value: Value<'_>) -> Value<'_> {
    match &value {
        Value::String(text) if serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok() => {
            match &*json::compact(text.trim()) {
                "null" => Value::Null,
                compact => Value::Json(compact.to_owned().into()),
            }
        }
        _ => value,
    }
}

/// Months and days have no fixed length, so they are kept apart.
fn interval(months: i32, days: i32, seconds: f64) -> Value<'static> {
    json::object_of([
        ("months", Value::Int(months.into())),
        ("days", Value::Int(days.into())),
        ("seconds", seconds.into()),
    ])
}

/// NaN is null, as it is in CSV and JSON.
fn without_nan(floats: Float64Array) -> Column {
    // No early exit, so that the scan is vectorised.
    let has_nan = floats.values().iter().fold(false, |found, float| found | float.is_nan());
    Column::Float(if has_nan { floats.unary_opt(|float| (!float.is_nan()).then_some(float)) } else { floats })
}

fn plain_column(array: &dyn Array, zone: &TimeZone) -> Column {
    let ty = type_of(array.data_type(), 0).unwrap_or(Type::Json);
    let each = |value: &dyn Fn(usize) -> Value<'static>| {
        Column::from_values(ty, (0..array.len()).map(|row| if array.is_null(row) { Value::Null } else { value(row) }))
    };
    let whole = |value: &dyn Fn(i64) -> Value<'static>| {
        let numbers = whole_numbers(array);
        each(&|row| value(numbers.value(row)))
    };
    match array.data_type() {
        DataType::Boolean => Column::Bool(array.as_boolean().clone()),
        DataType::Int64 => Column::Int(array.as_primitive().clone()),
        DataType::Float64 => without_nan(array.as_primitive().clone()),
        DataType::Utf8View => Column::String(array.as_string_view().clone()),
        DataType::Utf8 => Column::String(array.as_string::<i32>().into()),
        DataType::LargeUtf8 => Column::String(array.as_string::<i64>().into()),
        _ if ty == Type::Int && array.data_type().is_integer() => Column::Int(whole_numbers(array)),
        DataType::UInt64 => json_rows(array, |row, out| {
            let number = array.as_primitive::<UInt64Type>().value(row);
            out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        }),
        DataType::Float16 => without_nan(array.as_primitive::<Float16Type>().unary(|float| float.to_f64())),

        DataType::Float32 => without_nan(array.as_primitive::<Float32Type>().unary(weir_core::event::writing::widened)),
        _ if ty == Type::Float
            && let Some(floats) = short_decimals(array) =>
        {
            Column::Float(floats)
        }
        DataType::Decimal32(..) => each(&|row| decimal(array.as_primitive::<Decimal32Type>().value_as_string(row))),
        DataType::Decimal64(..) => each(&|row| decimal(array.as_primitive::<Decimal64Type>().value_as_string(row))),
        DataType::Decimal128(..) => each(&|row| decimal(array.as_primitive::<Decimal128Type>().value_as_string(row))),
        DataType::Decimal256(..) => each(&|row| decimal(array.as_primitive::<Decimal256Type>().value_as_string(row))),
        DataType::Timestamp(unit, None) if *zone != TimeZone::UTC => whole(&|count| {
            let local = micros(count, *unit);
            Value::Timestamp(
                clock_reading(local, &TimeZone::UTC).and_then(|clock| instant_of(clock, zone)).unwrap_or(local),
            )
        }),
        DataType::Interval(IntervalUnit::YearMonth) => {
            each(&|row| interval(array.as_primitive::<IntervalYearMonthType>().value(row), 0, 0.0))
        }
        DataType::Interval(IntervalUnit::DayTime) => each(&|row| {
            let length = array.as_primitive::<IntervalDayTimeType>().value(row);
            interval(0, length.days, f64::from(length.milliseconds) / 1e3)
        }),
        DataType::Interval(IntervalUnit::MonthDayNano) => each(&|row| {
            let length = array.as_primitive::<IntervalMonthDayNanoType>().value(row);
            interval(length.months, length.days, length.nanoseconds as f64 / 1e9)
        }),
        DataType::Timestamp(TimeUnit::Microsecond, _) => Column::Timestamp(whole_numbers(array)),
        DataType::Timestamp(unit, _) => Column::Timestamp(whole_numbers(array).unary(|count| micros(count, *unit))),
        DataType::Duration(unit) => whole(&|count| Value::Float(micros(count, *unit) as f64 / SECOND as f64)),
        DataType::Date32 => parts_of_instants(array, 0, |days| days.saturating_mul(DAY)),
        DataType::Date64 => parts_of_instants(array, 0, |millis| millis.saturating_mul(MILLISECOND)),
        DataType::Time32(unit) | DataType::Time64(unit) => parts_of_instants(array, 1, |count| micros(count, *unit)),
        DataType::Binary => each(&|row| bytes(array.as_binary::<i32>().value(row))),
        DataType::LargeBinary => each(&|row| bytes(array.as_binary::<i64>().value(row))),
        DataType::BinaryView => each(&|row| bytes(array.as_binary_view().value(row))),
        DataType::FixedSizeBinary(_) => each(&|row| hexadecimal(array.as_fixed_size_binary().value(row))),
        DataType::Dictionary(..) if !array.as_any_dictionary().values().is_empty() => {
            let dictionary = array.as_any_dictionary();
            let values = arrow_select::take::take(dictionary.values(), dictionary.keys(), None);
            values.map_or_else(|_| Column::nulls(ty, array.len()), |values| plain_column(&values, zone))
        }
        _ => nested(array, zone).unwrap_or_else(|| Column::nulls(ty, array.len())),
    }
}

/// Decimals as floats, if their digits and their power of ten are exact as floats. Their quotient is then the float that
/// is nearest to the decimal.
fn short_decimals(array: &dyn Array) -> Option<Float64Array> {
    fn of<T: DecimalType<Native: Into<i128>>>(array: &dyn Array) -> Option<Float64Array> {
        let decimals = array.as_primitive_opt::<T>()?;
        let unit = 10_u64.checked_pow(decimals.scale().try_into().ok()?)? as f64;
        let is_exact = |digits: &T::Native| (*digits).into().unsigned_abs() < 1 << f64::MANTISSA_DIGITS;
        let float = |digits: T::Native| digits.into() as i64 as f64 / unit;
        decimals.values().iter().all(is_exact).then(|| decimals.unary(float))
    }
    of::<Decimal32Type>(array).or_else(|| of::<Decimal64Type>(array)).or_else(|| of::<Decimal128Type>(array))
}

/// The stored numbers of an integer, date or time array.
fn whole_numbers(array: &dyn Array) -> Int64Array {
    fn of<T: ArrowNativeType + Into<i64>>(array: &dyn Array) -> ScalarBuffer<i64> {
        array.to_data().buffer::<T>(0)[..array.len()].iter().map(|number| (*number).into()).collect()
    }
    let numbers = match array.data_type() {
        DataType::Int8 => of::<i8>(array),
        DataType::Int16 => of::<i16>(array),
        DataType::UInt8 => of::<u8>(array),
        DataType::UInt16 => of::<u16>(array),
        DataType::UInt32 => of::<u32>(array),
        DataType::Int32 | DataType::Date32 | DataType::Time32(_) => of::<i32>(array),
        _ => {
            let data = array.to_data();
            ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
        }
    };
    Int64Array::new(numbers, array.nulls().cloned())
}

fn micros(count: i64, unit: TimeUnit) -> Micros {
    match unit {
        TimeUnit::Second => count.saturating_mul(SECOND),
        TimeUnit::Millisecond => count.saturating_mul(MILLISECOND),
        TimeUnit::Microsecond => count,
        TimeUnit::Nanosecond => count.div_euclid(1000),
    }
}

/// The dates (0) or the times of day (1) of the instants that the array's numbers stand for.
fn parts_of_instants(array: &dyn Array, part: usize, instant: impl Fn(i64) -> Micros) -> Column {
    let mut texts = StringViewBuilder::with_capacity(array.len());
    let mut known = foldhash::HashMap::default();
    for number in &whole_numbers(array) {
        let spelled = |number: &i64| format_instant(instant(*number)).split(['T', 'Z']).nth(part).map(str::to_owned);
        texts.append_option(number.and_then(|number| known.entry(number).or_insert_with_key(spelled).as_deref()));
    }
    Column::String(texts.finish())
}

/// A decimal as a JSON number with all of its digits. A `float` column rounds it later.
fn decimal(digits: String) -> Value<'static> {
    if crate::json::is_valid(&digits) { Value::Json(digits.into()) } else { digits.parse::<f64>().ok().into() }
}

/// Old writers store text as bytes. Other bytes become Base64.
fn bytes(bytes: &[u8]) -> Value<'static> {
    str::from_utf8(bytes).map_or_else(|_| base64::prelude::BASE64_STANDARD.encode(bytes), str::to_owned).into()
}

fn hexadecimal(bytes: &[u8]) -> Value<'static> {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into()
}
