use std::{fs::File, path::Path, sync::Arc};

use arrow_array::{
    Array, ArrayRef, Date32Array, Decimal128Array, Float32Array, Int32Array, Int64Array, ListArray, RecordBatch,
    StringArray, StructArray, TimestampMillisecondArray, types::Int32Type,
};
use jiff::tz::TimeZone;
use parquet::{arrow::ArrowWriter, file::properties::WriterProperties};
use weir_core::{
    event::{Batch, Value},
    fault::guarded,
    pool::Pool,
};

use super::values;
use crate::{Ahead, Dataset, Depth, Placement, Position, ReadOptions};

fn table(count: i32) -> RecordBatch {
    let rows = || (0..count).map(|row| Some(row).filter(|row| row % 7 != 3));
    let ints: ArrayRef = Arc::new(rows().collect::<Int32Array>());
    let texts = rows().map(|row| Some(format!("text number {}", row? % 50)));
    let lists = rows().map(|row| row.map(|row| (0..row % 3).map(move |item| Some(row + item))));
    let columns: [(&str, ArrayRef); 5] = [
        ("t", Arc::new(TimestampMillisecondArray::from_iter_values(0..i64::from(count)))),
        ("n", ints.clone()),
        ("s", Arc::new(texts.collect::<StringArray>())),
        ("l", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists))),
        ("o", Arc::new(StructArray::try_from(vec![("a", ints)]).unwrap())),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

/// What field `index` of a row of [`table`] reads as.
fn expected(index: usize, row: i32) -> String {
    let items: Vec<String> = (0..row % 3).map(|item| (row + item).to_string()).collect();
    match index {
        0 => Value::Timestamp(i64::from(row) * 1_000).to_string(),
        4 if row % 7 == 3 => r#"{"a":null}"#.to_owned(),
        _ if row % 7 == 3 => Value::Null.to_string(),
        1 => row.to_string(),
        2 => format!("text number {}", row % 50),
        3 => format!("[{}]", items.join(",")),
        _ => format!(r#"{{"a":{row}}}"#),
    }
}

fn write(path: &Path, rows: &RecordBatch, group_rows: usize) {
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(group_rows))
        .set_data_page_row_count_limit(20)
        .set_write_batch_size(20);
    let mut writer =
        ArrowWriter::try_new(File::create(path).unwrap(), rows.schema(), Some(properties.build())).unwrap();
    writer.write(rows).unwrap();
    writer.close().unwrap();
}

fn survey(path: &Path, pool: &Pool) -> Result<Arc<Dataset>, crate::Diagnostic> {
    let options = ReadOptions { time: vec!["t".to_owned()], ..ReadOptions::default() };
    Dataset::of(&[path.to_owned()], &options, Depth::Whole, pool)
}

/// Gives each batch to `take` as soon as it is decoded.
fn read(path: &Path, chunk_bytes: usize, lines: u64, pool: &Pool, mut take: impl FnMut(Batch)) {
    let dataset = survey(path, pool).unwrap();
    let (chunks, _) = dataset.files[0].open(chunk_bytes, Position { bytes: 0, lines }).unwrap();
    let decoder = dataset.decoder(&dataset.files[0]).deferring();
    let mut ahead = Ahead::new(chunks, pool, move |chunk| decoder.decode(chunk, Placement::default()));
    while let Some((decoded, _)) = ahead.next(ahead.full_depth()).unwrap() {
        take(decoded.events);
    }
}

#[test]
fn any_rows_of_any_columns_can_be_read_in_any_order() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.parquet");
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..60 {
        let count = random.i32(1..600);
        write(&path, &table(count), [5, 70, 1000][random.usize(..3)]);
        let first = random.u64(..count as u64) * random.u64(..2);
        let pool = Pool::new(random.usize(1..4));
        let mut held = Vec::new();
        let mut next_line = first + 1;
        read(&path, random.usize(1..400), first, &pool, |events| {
            assert_eq!(events.keys()[0].offset(), next_line);
            next_line += events.len() as u64;
            held.push(events.take(&[0; 3].map(|_| random.u32(..events.len() as u32))));
            held.push(events);
            while held.len() > random.usize(..80) {
                let events = held.swap_remove(random.usize(..held.len()));
                for index in (0..5).filter(|index| random.usize(..index * index + 1) == 0) {
                    let rows = events.keys().iter().map(|key| expected(index, key.offset() as i32 - 1));
                    assert!(events.column(index).values().map(|value| value.to_string()).eq(rows));
                }
            }
        });
        assert_eq!(next_line, count as u64 + 1);
    }
}

#[test]
fn a_damaged_column_is_an_error_for_whatever_reads_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.parquet");
    let pool = Pool::new(2);
    let damage = |column: usize| {
        write(&path, &table(100), 1000);
        let footer =
            parquet::file::metadata::ParquetMetaDataReader::new().parse_and_finish(&File::open(&path).unwrap());
        let start = footer.unwrap().row_group(0).column(column).byte_range().0 as usize;
        let mut bytes = std::fs::read(&path).unwrap();
        bytes[start + 4..start + 12].fill(0xff);
        std::fs::write(&path, bytes).unwrap();
    };
    damage(2);
    let mut errors = Vec::new();
    read(&path, 1 << 20, 0, &pool, |events| {
        assert_eq!(events.column(1).get(1), Value::Int(1));
        errors.extend(guarded(|| Ok(events.column(2).len())).err());
    });
    assert!(errors[0].message().starts_with("cannot read the column `s` of a.parquet"), "{errors:?}");
    damage(0);
    assert!(survey(&path, &pool).err().unwrap().to_string().contains("the column `t`"));
}

fn converted(array: &dyn Array) -> Vec<Value<'static>> {
    let field = arrow_schema::Field::new("v", array.data_type().clone(), true);
    values::column(&field, array, &TimeZone::UTC).values().map(Value::into_owned).collect()
}

#[test]
fn a_short_decimal_is_the_float_that_its_digits_spell() {
    let mut random = fastrand::Rng::with_seed(1);
    for scale in -2..=15 {
        let digits = (0..200).map(|_| random.i128(-999_999_999_999_999..=999_999_999_999_999) >> random.u32(..50));
        let decimals = Decimal128Array::from_iter_values(digits).with_precision_and_scale(15, scale).unwrap();
        let spelled = (0..decimals.len()).map(|row| Value::Float(decimals.value_as_string(row).parse().unwrap()));
        assert_eq!(converted(&decimals), spelled.collect::<Vec<_>>());
    }
}

#[test]
fn slices_of_narrow_types_keep_their_values_and_nulls() {
    let floats = Float32Array::from(vec![Some(9.0), Some(0.1), None, Some(f32::INFINITY)]);
    assert_eq!(converted(&floats.slice(1, 3)), [Value::Float(0.1), Value::Null, Value::Float(f64::INFINITY)]);
    let days = Date32Array::from(vec![Some(9), Some(1), None, Some(1)]);
    assert_eq!(converted(&days.slice(1, 3)), ["1970-01-02".into(), Value::Null, "1970-01-02".into()]);
    let times = Int64Array::from(vec![7, 8]).reinterpret_cast::<arrow_array::types::TimestampMicrosecondType>();
    assert_eq!(converted(&times.slice(1, 1)), [Value::Timestamp(8)]);
}
