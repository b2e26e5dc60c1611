//! Drives the sink directly, so that the tests choose the batch cuts, whether the run is live, and how it ends.

use std::{collections::BTreeMap, fs, io::Read, path::Path, sync::Arc};

use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::json;
use weir_core::{
    event::{
        Batch, Column, Field, Key, Record, Schema, Type, Value,
        time::{HOUR, SECOND},
    },
    pool::Pool,
};
use weir_engine::studio::find_kind;
use weir_formats::encode::Compression;
use weir_node::{Behaviour, Build, Declared, FileContext, Input, Sink, SinkContext, SinkWriter};

pub(super) fn build(folder: &Path, settings: &serde_json::Value, events: &Batch) -> (Option<Arc<dyn Sink>>, Declared) {
    let around = FileContext {
        samples_files: false,
        params: Default::default(),
        folder: folder.to_owned(),
        param_folders: Default::default(),
        pool: Pool::new(1),
    };
    let inputs = [Input::new("", events.schema().clone())];
    let mut cx = Build::new(&around, &inputs, &[]);
    let sink = match find_kind("file", true).unwrap().build(settings.clone(), &mut cx).unwrap().1 {
        Some(Behaviour::Sink(sink)) => Some(sink),
        _ => None,
    };
    (sink, cx.into_declared())
}

/// The writer after all the events, given in batches of up to `cut` rows.
fn written(
    folder: &Path,
    settings: &serde_json::Value,
    events: &Batch,
    cut: usize,
    is_live: bool,
) -> Box<dyn SinkWriter> {
    let sink = build(folder, settings, events).0.unwrap();
    let mut writer = sink.open(SinkContext { is_live, ..SinkContext::default() }).unwrap().unwrap();
    for start in (0..events.len()).step_by(cut) {
        let batch = events.slice(start..events.len().min(start + cut));
        writer.write(&batch, sink.encode(&batch).unwrap()).unwrap();
    }
    writer
}

fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().flatten();
    entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())).collect()
}

fn run(settings: &serde_json::Value, events: &Batch, cut: usize) -> BTreeMap<String, Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    written(folder.path(), settings, events, cut, false).finish().unwrap();
    files(folder.path())
}

fn text(settings: serde_json::Value, events: &Batch) -> String {
    String::from_utf8(run(&settings, events, 2).into_values().next().unwrap()).unwrap()
}

pub(super) fn unpacked(compression: Compression, bytes: &[u8]) -> String {
    let mut text = String::new();
    compression.reader(bytes).unwrap().read_to_string(&mut text).unwrap();
    text
}

fn table(spacing: i64, columns: Vec<(&str, Type, Vec<Value<'_>>)>) -> Batch {
    let keys = (0..columns[0].2.len() as i64).map(|row| Key::of_event(row * spacing, 0, row as u64)).collect();
    let schema = Schema::closed(columns.iter().map(|(name, ty, _)| Field::new(*name, *ty)).collect());
    let columns = columns.into_iter().map(|(_, ty, values)| Column::from_values(ty, values)).collect();
    Batch::new(Arc::new(schema), keys, columns)
}

pub(super) fn numbers(count: i64, spacing: i64) -> Batch {
    table(spacing, vec![("n", Type::Int, (0..count).map(Value::Int).collect())])
}

fn open_events() -> Batch {
    let schema = Schema::open(vec![Field::new("id", Type::Int), Field::new("v", Type::Float)]);
    let objects = [r#"{"id":228930314431312345,"v":1.50}"#, r#"{"extra":"x","id":2,"more":[1]}"#];
    let records = objects.map(|object| Record::of_json(Key::of_event(0, 0, 0), object.to_owned()));
    Batch::from_records(&Arc::new(schema), &records)
}

#[test]
fn no_file_depends_on_where_batches_are_cut() {
    let mut rng = fastrand::Rng::with_seed(1);
    let texts = (0..9000).map(|row| (row % 7 > 0).then(|| format!("a text of {}", rng.u32(..3000))).into()).collect();
    let floats = (0..9000).map(|row| (row < 8000).then(|| rng.f64()).into()).collect();
    let events = table(SECOND, vec![("text", Type::String, texts), ("x", Type::Float, floats)]);
    for settings in [
        json!({"path": "out.jsonl.gz"}),
        json!({"path": "out.csv.zst"}),
        json!({"path": "out.parquet", "time_field": "at"}),
        json!({"path": "out.csv", "roll_size": "40kB", "roll_every": "1h"}),
        json!({"path": "out.parquet", "roll_size": "100kB"}),
    ] {
        let whole = run(&settings, &events, 9000);
        assert_eq!(whole.len() > 1, settings.get("roll_size").is_some());
        assert!([3, 4097].iter().all(|cut| run(&settings, &events, *cut) == whole), "{settings}");
    }
}

#[test]
fn compressed_files_hold_the_plain_text_even_when_it_is_empty() {
    for events in [numbers(30_000, 1), numbers(0, 1)] {
        let plain = text(json!({"path": "out"}), &events);
        for (name, compression) in [("out.GZ", Compression::Gzip), ("out.zst", Compression::Zstd)] {
            assert_eq!(unpacked(compression, &run(&json!({"path": name}), &events, 999)[name]), plain);
        }
    }
}

#[test]
fn csv_quotes_what_it_must_and_keeps_formulas_as_text() {
    let cells = ["=1+1", "-5", "-5+2", "@a,\"b\"", " =x", "-", "", "two\nlines", "-inf"];
    let texts = cells.into_iter().map(Value::from).chain([Value::Null]).collect();
    let events = table(1, vec![("+h", Type::String, texts), ("n", Type::Int, vec![Value::Int(-1); 10])]);
    let expected = "'+h,n\n'=1+1,-1\n-5,-1\n'-5+2,-1\n\"'@a,\"\"b\"\"\",-1\n\"' =x\",-1\n-,-1\n\"\",-1\n\"two\nlines\",-1\n'-inf,-1\n,-1\n";
    assert_eq!(text(json!({"path": "o.csv"}), &events), expected);
    assert_eq!(text(json!({"path": "o.tsv", "escape_formulas": false}), &events.slice(0..1)), "+h\tn\n=1+1\t-1\n");
    assert_eq!(text(json!({"path": "o.csv"}), &table(1, vec![("a", Type::Int, vec![Value::Null])])), "a\n\"\"\n");
}

#[test]
fn unlisted_fields_survive_in_csv() {
    let settings = json!({"path": "o.csv", "time_field": "at", "time_format": "%d %b, %Y"});
    let expected = r#"id,v,at,_extra
228930314431312345,1.50,"01 Jan, 1970",
2,,"01 Jan, 1970","{""extra"":""x"",""more"":[1]}"
"#;
    assert_eq!(text(settings, &open_events()), expected);
}

#[test]
fn parquet_keeps_types_and_unlisted_fields() {
    let folder = tempfile::tempdir().unwrap();
    let settings = json!({"path": "o.parquet", "time_field": "at", "time_format": "epoch_ms"});
    written(folder.path(), &settings, &open_events(), 1, false).finish().unwrap();
    let reader = SerializedFileReader::new(fs::File::open(folder.path().join("o.parquet")).unwrap()).unwrap();
    let rows: Vec<String> = reader.get_row_iter(None).unwrap().map(|row| row.unwrap().to_string()).collect();
    let second = r#"{id: 2, v: null, at: 0, _extra: "{"extra":"x","more":[1]}"}"#;
    assert_eq!(rows, ["{id: 228930314431312345, v: 1.5, at: 0, _extra: null}", second]);
}

#[test]
fn parts_are_named_after_their_period_in_the_zone() {
    let settings = json!({"path": "o.csv", "roll_every": "1d", "timezone": "-05:00"});
    let parts = run(&settings, &numbers(4, 12 * HOUR), 4);
    let expected = [("o-1969-12-31.csv", "n\n0\n"), ("o-1970-01-01.csv", "n\n1\n2\n"), ("o-1970-01-02.csv", "n\n3\n")];
    assert_eq!(parts, expected.map(|(name, text)| (name.to_owned(), text.into())).into());
}

#[test]
fn a_shorter_run_leaves_no_numbered_part_of_a_longer_one() {
    let folder = tempfile::tempdir().unwrap();
    let settings = json!({"path": "o.csv", "roll_size": 4});
    for count in [8, 3] {
        written(folder.path(), &settings, &numbers(count, 1), 8, false).finish().unwrap();
    }
    assert_eq!(files(folder.path()).into_keys().collect::<Vec<_>>(), ["o-0001.csv", "o-0002.csv"]);
}

#[test]
fn a_finite_run_removes_no_part_that_it_cannot_prove_it_wrote() {
    let folder = tempfile::tempdir().unwrap();
    let settings = json!({"path": "o.csv", "roll_size": 4});
    written(folder.path(), &settings, &numbers(8, 1), 8, false).finish().unwrap();
    fs::write(folder.path().join("o-0003.csv"), "edited by its owner").unwrap();
    fs::write(folder.path().join("o-0005.csv"), "another's").unwrap();
    written(folder.path(), &settings, &numbers(1, 1), 8, false).finish().unwrap();
    assert_eq!(files(folder.path()).into_keys().collect::<Vec<_>>(), ["o-0001.csv", "o-0003.csv", "o-0005.csv"]);
}

#[test]
fn files_with_the_name_of_a_part_are_declared_as_written() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["o-2024-05-01.csv", "o-input.csv", "o-2024.csv", "o.csv"] {
        fs::write(folder.path().join(name), "").unwrap();
    }
    let declared = build(folder.path(), &json!({"path": "o.csv", "roll_every": "1d"}), &numbers(1, 1)).1;
    let names = declared.files_written.iter().map(|(_, path)| path.file_name().unwrap());
    assert_eq!(names.collect::<Vec<_>>(), ["o-2024-05-01.csv", "o-*.csv"]);
}

#[test]
fn a_failed_run_leaves_the_earlier_output_whole() {
    for settings in [json!({"path": "o.csv"}), json!({"path": "o.parquet", "roll_every": "1s"})] {
        let folder = tempfile::tempdir().unwrap();
        written(folder.path(), &settings, &numbers(2, SECOND), 1, false).finish().unwrap();
        let before = files(folder.path());
        drop(written(folder.path(), &settings, &numbers(9, SECOND / 2), 1, false));
        assert_eq!(files(folder.path()), before);
    }
}

#[test]
fn a_live_run_appends_and_shows_what_it_has_flushed() {
    let folder = tempfile::tempdir().unwrap();
    let settings = json!({"path": "new/o.csv.gz"});
    let read = || unpacked(Compression::Gzip, &fs::read(folder.path().join("new/o.csv.gz")).unwrap());
    drop(written(folder.path(), &settings, &numbers(2, 1), 1, true));
    let mut writer = written(folder.path(), &settings, &numbers(1, 1), 1, true);
    writer.flush().unwrap();
    assert_eq!(read(), "n\n0\n1\n0\n");
    let other_columns = build(folder.path(), &settings, &open_events()).0.unwrap();
    let refusal = other_columns.open(SinkContext { is_live: true, ..SinkContext::default() }).err().unwrap();
    assert!(refusal.message().contains("its columns are not id,v,_extra"), "{refusal}");
}

#[test]
fn a_live_run_ends_a_cut_line_and_adds_parquet_as_a_new_part() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("o.jsonl"), "{\"n\":").unwrap();
    for path in ["o.jsonl", "o.parquet", "o.parquet"] {
        drop(written(folder.path(), &json!({"path": path}), &numbers(1, 1), 1, true));
    }
    let files = files(folder.path());
    assert_eq!(files["o.jsonl"], b"{\"n\":\n{\"n\":0}\n");
    assert_eq!(files["o.parquet"], files["o-0002.parquet"]);
}

#[cfg(unix)]
#[test]
fn links_permissions_and_pipes_stay_what_they_were() {
    use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let [link, real, pipe] = ["link.csv", "real.csv", "pipe.csv"].map(|name| folder.path().join(name));
    symlink("real.csv", &link).unwrap();
    written(folder.path(), &json!({"path": "link.csv"}), &numbers(2, 1), 1, false).finish().unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    written(folder.path(), &json!({"path": "link.csv"}), &numbers(1, 1), 1, false).finish().unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::read(&real).unwrap(), b"n\n0\n");
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);

    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| fs::read(&pipe).unwrap());
        written(folder.path(), &json!({"path": "pipe.csv"}), &numbers(1, 1), 1, false).finish().unwrap();
        assert_eq!(reader.join().unwrap(), b"n\n0\n");
    });
    assert!(fs::metadata(&pipe).unwrap().file_type().is_fifo());
}

#[test]
fn wrong_settings_are_named() {
    let folder = tempfile::tempdir().unwrap();
    for (settings, expected) in [
        (json!({"path": "."}), "is a folder"),
        (json!({"path": "o.parquet.gz"}), "compressed inside"),
        (json!({"path": "gs://bucket/o.csv"}), "is a URL"),
        (json!({"path": "out/{user}/o.csv"}), "`user`"),
        (json!({"path": "o.xlsx"}), "does not write .xlsx"),
        (json!({"path": "o", "roll_size": "big"}), "not a size"),
        (json!({"path": "o", "roll_every": "0s"}), "more than zero"),
        (json!({"path": "o.csv", "separator": "::"}), "not a separator"),
        (json!({"path": "o", "time_format": "yyyy"}), "not a time format"),
    ] {
        let (sink, declared) = build(folder.path(), &settings, &numbers(1, 1));
        assert!(sink.is_none() && declared.findings[0].message.contains(expected), "{settings}");
    }
}

#[test]
fn no_value_leaves_its_folder_and_a_source_reads_each_back() {
    let long = "é".repeat(300);
    let values = [json!(".."), json!("/etc"), json!("a\\b"), json!(".hidden"), json!("50%"), json!(null), json!("a=b")];
    let events: Vec<_> = values
        .iter()
        .chain([&json!(long), &json!("")])
        .zip(0..)
        .map(|(who, ts)| json!({"ts": ts, "name": who}).to_string())
        .collect();
    let sink = "out: {kind: file, from: events, path: 'out/who={name}/{date}/part.avro'}";
    let case = weir_engine::testing::Case::new(sink).events("events", events.join("\n"));
    case.run().unwrap();
    let out = case.folder().join("out");
    assert_eq!(weir_core::disk::entries(&out).len(), events.len());
    let source = format!("back: {{kind: file, path: '{}/*/1970-01-01/part.avro', time: ts}}", out.display());
    let rows = weir_engine::testing::Case::new(&source).rows("back");
    assert_eq!(rows.len(), events.len());
    assert!(rows.iter().zip(&values).all(|(row, value)| row["who"] == *value && row["name"] == *value), "{rows:?}");

    let over_input = weir_engine::testing::Case::new("out: {kind: file, from: events, path: '{name}.jsonl'}")
        .events("events", &events[0]);
    assert!(over_input.problems()[0].contains("would overwrite"));
}
