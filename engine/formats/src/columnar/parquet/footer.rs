//! Reads a Parquet file's footer so that what Arrow's reader would drop or wrap around is kept.

use std::{fs::File, sync::Arc};

use arrow_schema::{DataType, FieldRef, Schema, TimeUnit};
use parquet::{
    arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions},
    basic::{ConvertedType, LogicalType, Type as Physical},
    errors::Result,
    file::metadata::{ParquetMetaData, ParquetStatisticsPolicy},
    schema::types::{ColumnDescPtr, SchemaDescriptor, Type, TypePtr},
};

use crate::columnar::values::{EXTENSION, INTERVAL, JSON};

/// The file begins with `PAR1`, so no page can begin before this.
const FIRST_PAGE: i64 = 4;

pub fn metadata(file: &File) -> Result<ArrowReaderMetadata> {
    let without_statistics = ArrowReaderOptions::new()
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let mut found = ArrowReaderMetadata::load(file, without_statistics.clone())?;
    let leaves = found.parquet_schema().columns().to_vec();
    if leaves.iter().any(|leaf| leaf.converted_type() == ConvertedType::INTERVAL) {
        let schema = SchemaDescriptor::new(with_intervals_as_bytes(&found.parquet_schema().root_schema_ptr())?);
        found = ArrowReaderMetadata::load(file, without_statistics.with_parquet_schema(Arc::new(schema)))?;
    }
    let mut leaves = leaves.into_iter();
    let fields: Vec<FieldRef> = found.schema().fields().iter().map(|field| marked(field, &mut leaves)).collect();
    let mut options = ArrowReaderOptions::new();
    if fields[..] != found.schema().fields()[..] {
        options = options.with_schema(Arc::new(Schema::new(fields)));
    }
    let metadata = found.metadata().clone();
    drop(found);
    ArrowReaderMetadata::try_new(Arc::new(without_false_dictionaries(Arc::unwrap_or_clone(metadata))?), options)
}

/// Rewrites a schema so that intervals are read as raw bytes, because Arrow's reader would drop their months.
fn with_intervals_as_bytes(ty: &TypePtr) -> Result<TypePtr> {
    Ok(Arc::new(match &**ty {
        Type::GroupType { basic_info, fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(with_intervals_as_bytes).collect::<Result<_>>()?,
        },
        Type::PrimitiveType { basic_info, type_length, .. }
            if basic_info.converted_type() == ConvertedType::INTERVAL =>
        {
            let bytes = Type::primitive_type_builder(ty.name(), Physical::FIXED_LEN_BYTE_ARRAY);
            bytes.with_length(*type_length).with_repetition(basic_info.repetition()).build()?
        }
        Type::PrimitiveType { .. } => return Ok(ty.clone()),
    }))
}

/// The field with what its Parquet columns, the next among `leaves`, say beyond their Arrow types.
fn marked(field: &FieldRef, leaves: &mut impl Iterator<Item = ColumnDescPtr>) -> FieldRef {
    let typed = |data_type| Arc::new((**field).clone().with_data_type(data_type));
    let extended = |name: &str| {
        let mut metadata = field.metadata().clone();
        metadata.insert(EXTENSION.to_owned(), name.to_owned());
        Arc::new((**field).clone().with_metadata(metadata))
    };
    match field.data_type() {
        DataType::Struct(members) => {
            typed(DataType::Struct(members.iter().map(|member| marked(member, leaves)).collect()))
        }
        DataType::List(item) => typed(DataType::List(marked(item, leaves))),
        DataType::LargeList(item) => typed(DataType::LargeList(marked(item, leaves))),
        DataType::ListView(item) => typed(DataType::ListView(marked(item, leaves))),
        DataType::LargeListView(item) => typed(DataType::LargeListView(marked(item, leaves))),
        DataType::FixedSizeList(item, size) => typed(DataType::FixedSizeList(marked(item, leaves), *size)),
        DataType::Map(entries, is_sorted) => typed(DataType::Map(marked(entries, leaves), *is_sorted)),
        data_type => match (leaves.next(), data_type) {
            // As nanoseconds, a time before 1677 or after 2262 would wrap around.
            (Some(leaf), DataType::Timestamp(_, zone)) if leaf.physical_type() == Physical::INT96 => {
                typed(DataType::Timestamp(TimeUnit::Microsecond, zone.clone()))
            }
            (Some(leaf), _) if leaf.converted_type() == ConvertedType::INTERVAL => extended(INTERVAL),
            (Some(leaf), _)
                if leaf.converted_type() == ConvertedType::JSON
                    || leaf.logical_type_ref() == Some(&LogicalType::Json) =>
            {
                extended(JSON)
            }
            // Views point into the pages, so no text is copied.
            (Some(leaf), data_type) if leaf.converted_type() == ConvertedType::UTF8 && is_text(data_type) => {
                typed(DataType::Utf8View)
            }
            _ => field.clone(),
        },
    }
}

fn is_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_text(values),
        _ => data_type.is_string(),
    }
}

/// Corrects the metadata of writers that give a dictionary page's offset as 0 where they mean that there is no such
/// page.
fn without_false_dictionaries(metadata: ParquetMetaData) -> Result<ParquetMetaData> {
    let mut builder = metadata.into_builder();
    let mut groups = builder.take_row_groups();
    for column in groups.iter_mut().flat_map(|group| group.columns_mut()) {
        if column.dictionary_page_offset().is_some_and(|offset| offset < FIRST_PAGE) {
            *column = column.clone().into_builder().set_dictionary_page_offset(None).build()?;
        }
    }
    Ok(builder.set_row_groups(groups).build())
}
