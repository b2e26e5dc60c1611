use std::sync::Arc;

use arrow_array::{types::*, *};
use parquet::{arrow::ArrowWriter, basic::Compression, file::properties::WriterProperties};
use serde_json::json;

use super::*;
use crate::connectors::tests::Running;

fn typed_rows() -> RecordBatch {
    let inner: ArrayRef = Arc::new(Int16Array::from(vec![1, 2]));
    let columns: [(&str, ArrayRef); 8] = [
        ("at", Arc::new(TimestampNanosecondArray::from(vec![2_000_000_000, 1_000_000_000]))),
        ("day", Arc::new(Date32Array::from(vec![Some(1), None]))),
        ("small", Arc::new(Float32Array::from(vec![0.1, 0.2]))),
        ("price", Arc::new(Decimal128Array::from(vec![150, -5]).with_precision_and_scale(9, 2).unwrap())),
        ("big", Arc::new(UInt64Array::from(vec![u64::MAX, 1]))),
        ("kind", Arc::new(DictionaryArray::<Int8Type>::from_iter([Some("a"), None]))),
        ("list", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), None]), None]))),
        ("inner", Arc::new(StructArray::try_from(vec![("n", inner)]).unwrap())),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

fn parquet(rows: &RecordBatch, compression: Compression) -> Vec<u8> {
    let properties = WriterProperties::builder().set_compression(compression).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), Some(properties)).unwrap();
    writer.write(rows).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn parquet_and_arrow_keep_their_types() {
    let rows = typed_rows();
    let mut file = arrow_ipc::writer::FileWriter::try_new(Vec::new(), &rows.schema()).unwrap();
    let mut stream = arrow_ipc::writer::StreamWriter::try_new(Vec::new(), &rows.schema()).unwrap();
    file.write(&rows).and_then(|()| stream.write(&rows)).unwrap();
    let compressions = [
        Compression::SNAPPY,
        Compression::LZ4_RAW,
        Compression::GZIP(Default::default()),
        Compression::ZSTD(Default::default()),
        Compression::BROTLI(Default::default()),
    ];
    let mut forms = compressions.map(|compression| parquet(&rows, compression)).to_vec();
    forms.extend([
        file.into_inner().unwrap(),
        stream.into_inner().unwrap(),
        zstd::encode_all(&forms[0][..], 1).unwrap(),
    ]);
    let expected = json!({
        "at": "1970-01-01T00:00:02Z", "day": "1970-01-02", "small": 0.1, "price": 1.5, "big": u64::MAX, "kind": "a",
        "list": [1, null], "inner": {"n": 1},
    });
    for form in &forms {
        assert_eq!(source("data", form, "time: at").rows("data")[1], expected);
    }
    let first_time = |settings| source("data", &forms[0], settings).timed_rows("data")[0]["_time"].clone();
    assert_eq!(first_time("time: at, timezone: '-01:00'"), 3_601_000);
    assert_eq!(first_time("time: inner.n"), 1000);
    assert_problem(&source("data", &forms[0][..100], ""), "cannot read data");
}

#[test]
fn a_long_parquet_file_resumes_at_its_row() {
    let times: ArrayRef = Arc::new(Int64Array::from_iter_values(0..100));
    let bytes = parquet(&RecordBatch::try_from_iter([("ts", times)]).unwrap(), Compression::SNAPPY);
    assert_eq!(column(&source("data", bytes, "time: ts").rows("data"), "ts"), json!((0..100).collect::<Vec<_>>()));
}

/// An archive whose members are stored as they are.
pub(super) fn zip(members: &[(&str, String)]) -> Vec<u8> {
    let mut out = Vec::new();
    let mut directory = Vec::new();
    for (name, text) in members {
        let mut crc = flate2::Crc::new();
        crc.update(text.as_bytes());
        let numbers =
            [crc.sum(), text.len() as u32, text.len() as u32, name.len() as u32].map(u32::to_le_bytes).concat();
        let shared = [&[20, 0, 0, 0, 0, 0, 0, 0, 33, 0], &numbers[..]].concat();
        let offset = (out.len() as u32).to_le_bytes();
        directory.extend([b"PK\x01\x02\x14\0", &shared[..], &[0; 10], &offset, name.as_bytes()].concat());
        out.extend([b"PK\x03\x04", &shared[..], name.as_bytes(), text.as_bytes()].concat());
    }
    let count = members.len() as u32;
    let end = [0, count << 16 | count, directory.len() as u32, out.len() as u32].map(u32::to_le_bytes).concat();
    [&out[..], &directory, b"PK\x05\x06", &end, &[0, 0]].concat()
}

fn text(place: &str, text: &str) -> String {
    format!(r#"<c r="{place}" t="inlineStr"><is><t>{text}</t></is></c>"#)
}

/// A sheet of notes, and one named `Data` with these rows.
fn workbook(rows: String) -> Vec<u8> {
    let sheet = |rows: String| format!("<worksheet><sheetData>{rows}</sheetData></worksheet>");
    let link = |n| {
        format!(
            r#"<Relationship Id="r{n}" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/worksheet" Target="worksheets/{n}.xml"/>"#
        )
    };
    zip(&[
        ("_rels/.rels", r#"<Relationships><Relationship Id="r" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument" Target="xl/workbook.xml"/></Relationships>"#.into()),
        ("xl/workbook.xml", r#"<workbook><sheets><sheet name="Notes" sheetId="1" r:id="r1"/><sheet name="Data" sheetId="2" r:id="r2"/></sheets></workbook>"#.into()),
        ("xl/_rels/workbook.xml.rels", format!("<Relationships>{}{}</Relationships>", link(1), link(2))),
        ("xl/styles.xml", r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/><xf numFmtId="46"/></cellXfs></styleSheet>"#.into()),
        ("xl/worksheets/1.xml", sheet(format!(r#"<row r="1">{}</row>"#, text("A1", "hello")))),
        ("xl/worksheets/2.xml", sheet(rows)),
    ])
}

#[test]
fn a_workbook_gives_the_sheet_with_the_time() {
    let data = format!(
        r#"<row r="1">{}</row><row r="3">{}{}{}</row><row r="4"><c r="B4" s="1"><v>25570.5</v></c>{}<c r="D4"><v>1.5</v></c></row>"#,
        text("A1", "Report"),
        text("B3", "When"),
        text("C3", "code"),
        text("D3", "v"),
        text("C4", "a, \"b\"")
    );
    let bytes = workbook(data);
    let expected = json!({"When": "1970-01-02 12:00:00", "code": "a, \"b\"", "v": 1.5, "_time": 129_600_000});
    assert_eq!(source("book.xlsx", &bytes, "time: when").timed_rows("data"), [expected]);
    assert_problem(&source("book.xlsx", &bytes, "sheet: Dta"), "did you mean `Data`?");
}

#[test]
fn a_workbooks_durations_are_hours_minutes_and_seconds_however_long() {
    let row = |(days, n): (f64, usize)| format!(r#"<row r="{n}"><c r="A{n}" s="2"><v>{days}</v></c></row>"#);
    let rows: String = [1.25, 5.0 / 1440.0, 1.0, -0.5].into_iter().zip(2..).map(row).collect();
    let bytes = workbook(format!(r#"<row r="1">{}</row>{rows}"#, text("A1", "took")));
    let rows = source("book.xlsx", &bytes, "sheet: Data, header_line: 1").rows("data");
    assert_eq!(column(&rows, "took"), json!(["30:00:00", "00:05:00", "24:00:00", "-12:00:00"]));
}

#[test]
fn a_workbooks_cells_keep_their_types() {
    let header = ["A1", "B1", "C1", "D1"].into_iter().zip(["zip", "price", "mixed", "typed"]);
    let header: String = header.map(|(place, name)| text(place, name)).collect();
    let row = |n: usize| {
        let mixed = if n == 2 { text("C2", "5") } else { format!(r#"<c r="C{n}"><v>6</v></c>"#) };
        let zip = text(&format!("A{n}"), "12345");
        let typed = text(&format!("D{n}"), "1,5");
        format!(r#"<row r="{n}">{zip}<c r="B{n}"><v>1.125</v></c>{mixed}{typed}</row>"#)
    };
    let bytes = workbook(format!(r#"<row r="1">{header}</row>{}"#, (2..40).map(row).collect::<String>()));
    let case = source("book.xlsx", &bytes, "sheet: Data");
    assert_eq!(case.rows("data")[0], json!({"zip": "12345", "price": 1.125, "mixed": 5, "typed": "1,5"}));
    assert_problem(&case, "the column `zip` is read as text, because the workbook holds its numbers as text");
    let rows = source("book.xlsx", &bytes, "sheet: Data, decimal: comma, fields: {typed: float}").rows("data");
    assert_eq!((rows.len(), &rows[37]["price"], &rows[37]["typed"]), (38, &json!(1.125), &json!(1.5)));
}

#[test]
fn what_is_beyond_the_limits_or_cut_short_is_refused_with_its_place() {
    let endless = zstd::encode_all(format!("{{\"a\":1}}\n{{\"a\":\"{}", "x".repeat(33 << 20)).as_bytes(), 1).unwrap();
    assert_problem(&source("a.jsonl.zst", endless, ""), "the record at line 2 is longer than the limit of 32 MB");
    assert_problem(&source("a.csv", "a,".repeat(20_000), ""), "line 1: the row has more cells than the limit of 16384");
    let packed = gzip(&"a,b\n1,2\n".repeat(100));
    assert_problem(&source("a.csv.gz", &packed[..packed.len() - 12], ""), "cannot read a.csv.gz");
    assert_problem(&source("a.bin", [1, 2, 3, 4].repeat(50), ""), "neither text nor a known format");
}

#[test]
fn inspecting_finds_the_likeliest_time() {
    let inspect = |text: &str| {
        let case = source("data", text, "");
        weir_formats::inspect(&case.folder().join("data"), &[]).unwrap()
    };
    let found = inspect(
        "id;updated;Day;Clock\n1700000001;2024-05-01;14.01.2024;10:00\n1700000002;2024-05-01;13.01.2024;10:00\n",
    );
    assert_eq!((found.format.as_str(), found.events), ("csv", 2));
    assert_eq!(found.source["time"], json!(["Day", "Clock"]));
    assert_eq!(found.times.map(|times| (times.out_of_order, times.disorder)), Some((1, 86_400_000_000)));
    assert_eq!(inspect(r#"{"id":1700000001,"meta":{"sent_at":1700000000000}}"#).time, ["meta.sent_at"]);
    assert!(inspect("day,v\n01/02/2024,1\n03/02/2024,2\n").warnings[0].contains("`day_first`"));
    assert!(inspect("a,b\n1,2\n3,4\n").time.is_empty());
}

#[test]
fn a_followed_folder_takes_parquet_arrow_and_workbooks() {
    let rows = typed_rows();
    let mut arrow = arrow_ipc::writer::FileWriter::try_new(Vec::new(), &rows.schema()).unwrap();
    arrow.write(&rows).unwrap();
    let sheet = format!(r#"<row r="1">{}</row><row r="2"><c r="A2"><v>1.5</v></c></row>"#, text("A1", "v"));
    for (bytes, settings) in
        [(parquet(&rows, Compression::SNAPPY), ""), (arrow.into_inner().unwrap(), ""), (workbook(sheet), "sheet: Data")]
    {
        let expected = source("data", &bytes, settings).rows("data");
        let nodes = format!(
            "log: {{kind: file, path: in, follow: true, {settings}}}\nout: {{kind: file, from: log, path: out/out.jsonl}}"
        );
        let case = Case::new(&nodes).file("in/data", bytes);
        assert_eq!(Running::start(&case).events(expected.len()), expected);
    }
}
