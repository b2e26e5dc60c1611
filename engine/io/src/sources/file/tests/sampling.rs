//! A run on the guess from a file's start either fails, or does just what a run after a whole survey does.

use std::{fs, path::Path};

use weir_engine::{LoadOptions, Pipeline, Run, RunOptions};

/// Enough for a file to be sampled.
const ROWS: usize = 3_000;
const PADDING: &str = "a remark that makes the row long enough for few rows to fill a file";

const PIPELINE: &str = "weir: 1
nodes:
  events: {kind: file, path: 'in*', time: time}
  some: {kind: filter, from: events, where: id % 7 = 0}
  out: {kind: file, from: some, path: out.csv}
  errors: {kind: file, from: events.errors, path: errors.jsonl}
  late: {kind: file, from: events.late, path: late.jsonl}
";

/// The warnings and the results, or `None` if the run fails.
fn outcome(folder: &Path, samples_files: bool) -> Option<Vec<String>> {
    let mut options = LoadOptions::default();
    options.path = Some(folder.join("p.weir.yaml"));
    options.samples_files = samples_files;
    let pipeline = Pipeline::parse(PIPELINE, &options);
    assert_eq!(pipeline.rests_on_samples(), samples_files);
    Run::start(&pipeline, RunOptions::default()).and_then(Run::finish).ok()?;
    let warnings = pipeline.problems().iter().map(ToString::to_string);
    let results = ["out.csv", "errors.jsonl", "late.jsonl"].map(|name| fs::read_to_string(folder.join(name)).unwrap());
    Some(warnings.chain(results).collect())
}

/// Whether the guess holds for files with these lines. If it does, the results are compared.
fn is_borne_out(files: &[(&str, &[String])]) -> bool {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, lines)| fs::write(folder.path().join(name), lines.join("\n")).unwrap());
    // A whole survey is remembered, so it comes second.
    let Some(guessed) = outcome(folder.path(), true) else { return false };
    assert!(Some(guessed) == outcome(folder.path(), false), "the results differ");
    true
}

fn time(row: usize) -> String {
    format!("2024-03-15T10:{:02}:{:02}Z", row / 60, row % 60)
}

/// The columns are of whole numbers, many decimals, few decimals, padded decimals, text and nothing.
fn table() -> Vec<String> {
    let row = |row: usize| {
        let numbers = format!("{},{}.{:02},{}.{},{}.50", row * 3, row, row % 97, row % 9, row % 10, row % 5);
        format!("{},{row},{numbers},{PADDING},", time(row))
    };
    ["time,id,count,amount,level,price,remark,spare".to_owned()].into_iter().chain((0..ROWS).map(row)).collect()
}

#[test]
fn a_late_cell_that_changes_a_columns_type_or_a_warning_is_noticed() {
    let cases = [
        (2, "17", true),
        (2, "NA", true),
        (2, "", true),
        (2, "\"12\"", true),
        (2, "1.5", false),
        (2, "007", false),
        (2, "many", false),
        (2, "\"1,000\"", true),
        (2, "12345678901234567890123", false),
        (3, "1e3", true),
        (3, "1.250", true),
        (3, "1.2.3", false),
        (3, "9007199254740993", false),
        (4, "1.25", true),
        (4, "1.10", false),
        (5, "2.75", true),
        (5, "2.5", false),
        (6, "12", true),
        (7, "5", false),
        (7, "x,y", false),
        (0, "soon", true),
        (0, "01/02/2024 10:00", false),
    ];
    for (column, cell, holds) in cases {
        let mut lines = table();
        let mut cells: Vec<&str> = lines[2_808].split(',').collect();
        cells[column] = cell;
        lines[2_808] = cells.join(",");
        assert_eq!(is_borne_out(&[("in.csv", &lines)]), holds, "`{cell}` in column {column}");
    }
}

#[test]
fn a_later_header_is_noticed_if_it_is_another() {
    for (header, holds) in [(table()[0].as_str(), true), ("id,time,count,amount,level,price,remark,spare", false)] {
        let mut lines = table();
        lines.insert(2_900, header.to_owned());
        assert_eq!(is_borne_out(&[("in.csv", &lines)]), holds, "{header}");
    }
}

fn objects(time: impl Fn(usize) -> String) -> Vec<String> {
    let object = |id| format!(r#"{{"time":{},"id":{id},"level":{id}.5,"spare":null,"remark":"{PADDING}"}}"#, time(id));
    (0..ROWS).map(object).collect()
}

#[test]
fn a_late_member_that_changes_the_fields_is_noticed() {
    let cases = [
        (".5,", ",", true),
        ("\"a remark", "\"an \\\"escaped\\\" remark", true),
        ("\"spare\":null,", "", true),
        ("}", "", true),
        (".5,", "000000000000000,", false),
        (",\"level\"", ".25,\"level\"", false),
        ("null", "true", false),
        ("spare", "other", false),
    ];
    for (old, new, holds) in cases {
        let mut lines = objects(|row| format!("\"{}\"", time(row)));
        lines[2_807] = lines[2_807].replace(old, new);
        assert_eq!(is_borne_out(&[("in.jsonl", &lines)]), holds, "`{new}` for `{old}`");
    }
}

#[test]
fn disorder_of_the_kind_that_the_start_shows_is_sorted_and_any_other_is_noticed() {
    let timed = |millis: &dyn Fn(usize) -> usize| objects(|row| (1_700_000_000_000 + millis(row)).to_string());
    assert!(is_borne_out(&[("in.jsonl", &timed(&|row| row * 10 + row * 7919 % 50))]));
    assert!(is_borne_out(&[("in.jsonl", &timed(&|row| row * 7919 % ROWS))]));
    assert!(is_borne_out(&[("in.jsonl", &timed(&|row| ROWS - row))]));
    assert!(is_borne_out(&[("in.jsonl", &timed(&|row| row / 100))]));
    assert!(is_borne_out(&[("in1.jsonl", &timed(&|row| row * 2 + 500)), ("in2.jsonl", &timed(&|row| row * 3))]));
    assert!(!is_borne_out(&[("in.jsonl", &timed(&|row| if row == 2_900 { 5 } else { row }))]));
    let straggling = timed(&|row| if row == 2_900 { 5 } else { row + 1_000 });
    assert!(!is_borne_out(&[("in1.jsonl", &timed(&|row| row)), ("in2.jsonl", &straggling)]));
}
