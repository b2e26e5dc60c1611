use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, TimestampSecondArray};
use parquet::{
    arrow::ArrowWriter,
    file::{
        metadata::{ParquetMetaDataReader, ParquetMetaDataWriter},
        properties::WriterProperties,
    },
};
use serde_json::json;

use super::*;

fn parquet<const N: usize>(columns: [(&str, ArrayRef); N]) -> Vec<u8> {
    let rows = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder().set_dictionary_enabled(false).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), Some(properties)).unwrap();
    writer.write(&rows).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn int96_times_and_dates_reach_from_the_year_1_to_9999() {
    let rows = source("a", include_bytes!("../../../../../testdata/tables/int96.parquet"), "time: t").rows("data");
    let first = "0001-01-01T00:00:00Z";
    let last = "9999-12-31T23:59:59Z";
    assert_eq!(rows[0], json!({"t": 1, "valid_to": first, "seen": [first], "day": "0001-01-01"}));
    assert_eq!(rows[1], json!({"t": 2, "valid_to": last, "seen": [last], "day": "9999-12-31"}));
}

#[test]
fn the_last_date_is_found_in_a_lookup_table() {
    let nodes = "out: {kind: lookup, from: events, path: t.csv, match: {k: k}, fields: {until: timestamp}}";
    let case = Case::new(nodes).events("events", r#"{"ts":1,"k":1}"#).file("t.csv", "k,until\n1,9999-12-31\n");
    assert_eq!(case.rows("out")[0]["until"], "9999-12-31T00:00:00Z");
    let emit = json!({"day": "strftime(date_trunc('hour', until + 23h), '%F %H')", "year": "year(until)"});
    let case = case.node("shown", json!({"kind": "map", "from": "out", "emit": emit}));
    assert_eq!(case.rows("shown"), [json!({"day": "9999-12-31 23", "year": 9999})]);
}

#[test]
fn intervals_keep_their_months_and_json_is_json() {
    let rows = source("a", include_bytes!("../../../../../testdata/tables/duckdb.parquet"), "").rows("data");
    assert_eq!(rows[0]["took"], json!({"months": 14, "days": 3, "seconds": 4.5}));
    assert_eq!(rows[0]["waits"][0]["days"], 1);
    assert_eq!((&rows[0]["body"], &rows[0]["nested"]), (&json!({"a": [1, 2]}), &json!({"j": 7})));
}

#[test]
fn json_fields_come_back_as_they_were_written() {
    let lines = "{\"o\":{\"a\":7}}\n{\"o\":\"7\"}\n{\"o\":7}\n";
    let written =
        source("a.jsonl", lines, "").node("out", json!({"kind": "file", "from": "data", "path": "a.parquet"}));
    written.run().unwrap();
    assert_eq!(source("a", std::fs::read(written.folder().join("a.parquet")).unwrap(), "").text("data"), lines);
}

#[test]
fn times_without_a_zone_agree_with_the_event_time() {
    let times = |seconds| Arc::new(TimestampSecondArray::from(vec![seconds])) as ArrayRef;
    let settings = "time: start, timezone: Europe/Berlin";
    let declared = format!("{settings}, fields: {{start: timestamp, stop: timestamp}}");
    let csv = "start,stop\n1970-01-02 00:00,1970-01-02 00:10\n";
    let jsonl = r#"{"start":"1970-01-02 00:00","stop":"1970-01-02 00:10"}"#;
    let emit = json!({"took": "stop - event_time()", "zero": "event_time() - start"});
    for case in [
        source("a", parquet([("start", times(86_400)), ("stop", times(87_000))]), settings),
        source("a", csv, &declared),
        source("a", jsonl, &declared),
        source("a", csv, settings),
        source("a", jsonl, settings),
        source("a", jsonl, &format!("{settings}, fields: {{}}, slack: 0s")),
    ] {
        let rows = case.node("out", json!({"kind": "map", "from": "data", "emit": emit})).timed_rows("out");
        assert_eq!(rows, [json!({"took": 600.0, "zero": 0.0, "_time": 82_800_000})]);
    }
}

#[test]
fn a_sources_text_keeps_its_zone_and_order_until_it_becomes_a_time() {
    let copied = json!({"stop": "trim(stop)", "utc": "strftime(start, '%F %T')"});
    let emit = json!({"took": "cast(stop as timestamp) - event_time()", "zero": "event_time() - utc", "read": "hour(strptime(stop, '%d/%m/%Y %R'))"});
    let case = source(
        "a.csv",
        "start,stop\n13/01/2024 10:00,01/02/2024 10:00\n",
        "time: start, timezone: +2, time_format: day_first",
    )
    .node("copied", json!({"kind": "map", "from": "data", "emit": copied}))
    .node("out", json!({"kind": "map", "from": "copied", "emit": emit}));
    assert_eq!(case.rows("out"), [json!({"took": 19.0 * 86_400.0, "zero": 0.0, "read": 8})]);
}

#[test]
fn a_dictionary_offset_of_0_means_that_there_is_none() {
    let mut bytes = parquet([("v", Arc::new(Int64Array::from(vec![5, 6])))]);
    let mut builder =
        ParquetMetaDataReader::new().parse_and_finish(&bytes::Bytes::from(bytes.clone())).unwrap().into_builder();
    let mut groups = builder.take_row_groups();
    let first = &mut groups[0].columns_mut()[0];
    *first = first.clone().into_builder().set_dictionary_page_offset(Some(0)).build().unwrap();
    ParquetMetaDataWriter::new(&mut bytes, &builder.set_row_groups(groups).build()).finish().unwrap();
    assert_eq!(column(&source("a", bytes, "").rows("data"), "v"), json!([5, 6]));
}

#[test]
fn nan_is_null_as_in_other_formats() {
    let single = Arc::new(arrow_array::Float32Array::from(vec![f32::NAN, 1.5])) as ArrayRef;
    let double = Arc::new(arrow_array::Float64Array::from(vec![f64::NAN, 1.5])) as ArrayRef;
    let map = json!({"kind": "map", "from": "data", "emit": {"v": "[a > 5, b > 5]"}});
    let rows = source("a", parquet([("a", single), ("b", double)]), "").node("out", map).rows("out");
    assert_eq!(column(&rows, "v"), json!([[null, null], [false, false]]));
}
