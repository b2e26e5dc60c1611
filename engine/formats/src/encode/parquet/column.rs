//! One column of a row group: gathers its values, chooses its encoding, and encodes it.

use std::{hash::Hash, io, sync::Arc};

use arrow_array::{
    Array, ArrayRef,
    builder::{BooleanBuilder, Decimal128Builder, Float64Builder, Int64Builder, LargeStringBuilder},
    cast::AsArray,
    make_array,
    types::{Float64Type, Int64Type},
};
use arrow_schema::{DataType, Field, Schema};
use parquet::{
    arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves},
    basic::{self, Encoding, LogicalType, Repetition},
    errors::Result,
    file::{properties::WriterProperties, writer::SerializedFileWriter},
    schema::types::{Type as ParquetType, TypePtr},
};
use weir_core::event::{Column, Type, Value, decimal};

/// Whether a column gets a dictionary is judged by this many of its values.
const SAMPLED_VALUES: usize = 4096;

/// A decimal column has one number of decimals. This many leaves 20 digits before the point.
const DECIMALS: u32 = 18;
const DECIMAL_DIGITS: u32 = 38;

/// A decimal as Parquet has it, if it fits.
pub fn scaled(value: &Value<'_>) -> Option<i128> {
    let exact = decimal::of(value)?.normalize();
    let digits = exact.mantissa().checked_mul(10_i128.pow(DECIMALS.checked_sub(exact.scale())?))?;
    (digits.unsigned_abs() < 10_u128.pow(DECIMAL_DIGITS)).then_some(digits)
}

pub fn leaf(name: &str, ty: Type) -> Result<ParquetType> {
    let (physical, logical) = match ty {
        Type::Int => (basic::Type::INT64, None),
        Type::Float => (basic::Type::DOUBLE, None),
        Type::Bool => (basic::Type::BOOLEAN, None),
        Type::Timestamp => (basic::Type::INT64, Some(LogicalType::timestamp(true, basic::TimeUnit::MICROS))),
        Type::String | Type::Bytes => (basic::Type::BYTE_ARRAY, Some(LogicalType::String)),
        Type::Json => (basic::Type::BYTE_ARRAY, Some(LogicalType::Json)),
        Type::Decimal => {
            let [digits, decimals] = [DECIMAL_DIGITS, DECIMALS].map(u32::cast_signed);
            let leaf = ParquetType::primitive_type_builder(name, basic::Type::FIXED_LEN_BYTE_ARRAY).with_length(16);
            let leaf = leaf.with_precision(digits).with_scale(decimals).with_repetition(Repetition::OPTIONAL);
            return leaf.with_logical_type(Some(LogicalType::decimal(decimals, digits))).build();
        }
    };
    let leaf = ParquetType::primitive_type_builder(name, physical);
    leaf.with_repetition(Repetition::OPTIONAL).with_logical_type(logical).build()
}

pub fn root(leaves: Vec<TypePtr>) -> Result<TypePtr> {
    ParquetType::group_type_builder("events").with_fields(leaves).build().map(Arc::new)
}

/// Copies of values, which hold on to no batch and bear no mark of how the batches were cut.
pub enum Gathered {
    Bools(BooleanBuilder),
    Ints(Int64Builder),
    Floats(Float64Builder),
    Texts(LargeStringBuilder),
    Decimals(Decimal128Builder),
}

impl Gathered {
    pub fn new(ty: Type) -> Gathered {
        match ty {
            Type::Bool => Gathered::Bools(BooleanBuilder::new()),
            Type::Int | Type::Timestamp => Gathered::Ints(Int64Builder::new()),
            Type::Float => Gathered::Floats(Float64Builder::new()),
            Type::String | Type::Json | Type::Bytes => Gathered::Texts(LargeStringBuilder::new()),
            Type::Decimal => Gathered::Decimals(
                Decimal128Builder::new().with_data_type(DataType::Decimal128(DECIMAL_DIGITS as u8, DECIMALS as i8)),
            ),
        }
    }

    pub fn add(&mut self, column: &Column) {
        match self {
            Gathered::Bools(bools) => bools.append_array(column.array().as_boolean()),
            Gathered::Ints(ints) => ints.append_array(column.array().as_primitive()),
            Gathered::Floats(floats) => floats.append_array(column.array().as_primitive()),
            Gathered::Texts(texts) => texts.extend(column.array().as_string_view()),
            Gathered::Decimals(decimals) => decimals.extend(column.values().map(|value| scaled(&value))),
        }
    }

    /// Takes the values out, and leaves room for as many again.
    pub fn take(&mut self) -> Gathered {
        let empty = match self {
            Gathered::Decimals(_) => Gathered::new(Type::Decimal),
            Gathered::Bools(_) => Gathered::Bools(BooleanBuilder::new()),
            Gathered::Ints(ints) => Gathered::Ints(Int64Builder::with_capacity(ints.values_slice().len())),
            Gathered::Floats(floats) => Gathered::Floats(Float64Builder::with_capacity(floats.values_slice().len())),
            Gathered::Texts(texts) => Gathered::Texts(LargeStringBuilder::with_capacity(
                texts.offsets_slice().len(),
                texts.values_slice().len() * 9 / 8,
            )),
        };
        std::mem::replace(self, empty)
    }

    fn into_array(self) -> ArrayRef {
        let array: ArrayRef = match self {
            Gathered::Bools(mut bools) => Arc::new(bools.finish()),
            Gathered::Ints(mut ints) => Arc::new(ints.finish()),
            Gathered::Floats(mut floats) => Arc::new(floats.finish()),
            Gathered::Texts(mut texts) => Arc::new(texts.finish()),
            Gathered::Decimals(mut decimals) => Arc::new(decimals.finish()),
        };
        // This drops a list of nulls that has none in it.
        make_array(array.to_data())
    }

    pub fn encode(self, leaf: TypePtr) -> Result<ArrowColumnChunk> {
        let values = self.into_array();
        let field = Field::new(leaf.name(), values.data_type().clone(), true);
        // The library takes a column's settings from its file, so each column has a file of its own that goes nowhere.
        let file = SerializedFileWriter::new(io::sink(), root(vec![leaf])?, Arc::new(settings(&values)))?;
        let factory = ArrowRowGroupWriterFactory::try_new(&file, Arc::new(Schema::new([Arc::new(field.clone())])))?;
        let mut writer = factory.create_column_writers(0)?.remove(0);
        compute_leaves(&field, &values)?.iter().try_for_each(|leaf| writer.write(leaf))?;
        writer.close()
    }
}

fn settings(values: &dyn Array) -> WriterProperties {
    let (has_dictionary, otherwise) = match values.data_type() {
        DataType::Int64 => (repeats(values.as_primitive::<Int64Type>().iter()), Encoding::DELTA_BINARY_PACKED),
        DataType::Float64 => {
            (repeats(values.as_primitive::<Float64Type>().iter().map(|float| float.map(f64::to_bits))), Encoding::PLAIN)
        }
        DataType::LargeUtf8 => (repeats(values.as_string::<i64>().iter()), Encoding::PLAIN),
        _ => (false, Encoding::PLAIN),
    };
    WriterProperties::builder()
        .set_compression(basic::Compression::ZSTD(basic::ZstdLevel::default()))
        .set_dictionary_enabled(has_dictionary)
        .set_encoding(otherwise)
        .build()
}

/// Whether enough values come again for a dictionary to pay.
fn repeats<T: Hash + Eq>(values: impl Iterator<Item = Option<T>>) -> bool {
    let sample: Vec<T> = values.flatten().take(SAMPLED_VALUES).collect();
    4 * sample.iter().collect::<foldhash::HashSet<_>>().len() <= 3 * sample.len()
}
