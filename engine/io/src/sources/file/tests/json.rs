use serde_json::json;

use super::*;

#[test]
fn long_ids_keep_every_digit() {
    let case = Case::new(
        "data: {kind: file, path: ids.jsonl}
counts: {kind: window, from: data, type: global, by: [id], aggregate: {n: count(*)}}",
    );
    let case = case.file("ids.jsonl", "{\"id\":228930314431312345}\n{\"id\":228930314431312346}\n");
    assert_eq!(case.text("counts"), "{\"id\":228930314431312345,\"n\":1}\n{\"id\":228930314431312346,\"n\":1}\n");
}

#[test]
fn a_field_may_change_its_type_or_first_appear_late() {
    let text = "{\"a\":1}\n".repeat(60_000) + "{\"a\":\"007\"}\n{\"a\":1.5,\"extra\":\"x\"}\n";
    let case = Case::new("data: {kind: file, path: a.jsonl}\nout: {kind: stdout, from: data}").file("a.jsonl", &text);
    assert_eq!(types(&case), "a:json extra:string");
    assert!(case.run().unwrap().0 == text);
}

#[test]
fn a_late_field_survives_in_json_and_in_csv() {
    let case = source("a.jsonl", "{\"id\":1}\n{\"id\":2,\"extra\":\"x\"}", "");
    assert_eq!(case.text("data"), "{\"id\":1}\n{\"id\":2,\"extra\":\"x\"}\n");
    assert_eq!(case.printed("from: data, format: csv").0, "id,extra\n1,\n2,x\n");
}

#[test]
fn numbers_are_floats_only_if_no_digit_is_lost() {
    let text = r#"{"f":1,"long":9007199254740993,"huge":123456789012345678901,"none":null,"o":{"k":{"n":1}}}
{"f":1.5,"long":0.5}"#;
    let case = source("a.jsonl", text, "");
    assert_eq!(types(&case), "f:float long:json huge:json none:json o:json");
    let schema = case.pipeline().nodes()[0].outputs[0].schema.clone();
    assert!(!schema.open && schema.fields[4].members[0].members[0].name == "n");
}

#[test]
fn lists_are_found_bare_wrapped_and_pretty() {
    let list = json!([{"at": {"ms": 2}, "items": [{"n": 1}]}, {"at": {"ms": 1}, "items": []}]);
    let wrapped = json!({"total": 2, "result": {"rows": list}});
    let in_a_row = format!("{:#}\n{:#}", list[0], list[1]);
    let lines = format!("{}\n{}", list[0], list[1]);
    for text in
        [list.to_string(), format!("\u{feff}{list:#}"), wrapped.to_string(), format!("{wrapped:#}"), in_a_row, lines]
    {
        assert_eq!(source("a", &text, "time: at.ms").rows("data"), [list[1].clone(), list[0].clone()], "{text}");
    }
    assert_eq!(source("a", list[0].to_string(), "time: at.ms").rows("data"), [list[0].clone()]);
    assert_eq!(source("a", list[0].to_string(), "records: items").rows("data"), [json!({"n": 1})]);
}

#[test]
fn bad_lines_leave_by_errors_with_their_place_and_the_time_so_far() {
    let text = "oops\n{\"ts\":5,\"v\":1}\n\n{\"ts\":\n{\"v\":2}\n{\"ts\":6,\"v\":\"x\"}\n{\"ts\":7,\"v\":3}\n[1]";
    for slack in ["auto", "0s"] {
        let case =
            source("a.jsonl", text, &format!("time: ts, time_format: epoch_ms, fields: {{v: int}}, slack: {slack}"));
        assert_eq!(column(&case.rows("data"), "v"), json!([1, 3]));
        let errors = case.timed_rows("data.errors");
        assert_eq!(column(&errors, "line"), json!([1, 4, 5, 6, 8]));
        assert_eq!(column(&errors, "_time"), json!([5, 5, 5, 5, 7]));
        let reason = "no time in `ts`: it has no value";
        assert_eq!(errors[2], json!({"raw": "{\"v\":2}", "file": "a.jsonl", "line": 5, "error": reason, "_time": 5}));
    }
}

#[test]
fn a_declared_timestamp_is_read_but_written_as_it_came() {
    let case = Case::new(
        "data: {kind: file, path: a.jsonl, fields: {due: timestamp}, slack: 0s}
ms: {kind: map, from: data, set: {ms: epoch_ms(due), more: other + 1}}",
    );
    let case = case.file("a.jsonl", r#"{"due":"2 Jan 1970","other":1}"#);
    assert_eq!(case.rows("ms"), [json!({"due": "2 Jan 1970", "other": 1, "ms": 86_400_000, "more": 2})]);
}

#[test]
fn mistakes_in_the_settings_are_named() {
    let case = |settings| source("a.jsonl", r#"{"stamp":1,"name":"x"}"#, settings);
    assert_problem(&case("time: stmap"), "there is no field `stmap`; did you mean `stamp`?");
    assert_problem(&case("time: name"), "at line 1, no time in `name`: `x` is not a time");
    assert_problem(&case("format: parquet"), "the data is not parquet");
    assert_problem(&case("format: csv, regex: x"), "`regex` belongs to `format: lines`");
    assert_problem(&case("regex: '('"), "not a regular expression: unclosed group");
    assert_problem(&case("slack: soon"), "`soon` is not a duration");
    assert_problem(&case("fields: {nmae: string}"), "did you mean `name`?");
    assert_problem(&Case::new("data: {kind: file, path: gone.csv}"), "cannot read gone.csv: there is no such file");
    assert_problem(&Case::new("data: {kind: file, path: '*.csv'}"), "no file matches *.csv");
    assert_eq!(case("time: Stamp").timed_rows("data")[0]["_time"], 1000);
    assert_eq!(source("empty", "", "time: ts").text("data"), "");
}

#[test]
fn infinity_stays_the_largest_value_and_valid_json() {
    let case = Case::new("data: {kind: file, path: a.jsonl}\nlarge: {kind: filter, from: data, where: v > 100}");
    let case = case.file("a.jsonl", "{\"v\": -Infinity}\n{\"v\": NaN}\n{\"v\": Infinity}\n{\"v\": 1.5}");
    assert_eq!(types(&case), "v:float");
    assert_eq!(case.text("large"), "{\"v\": 1e999}\n");
    assert_eq!(case.text("large.rest"), "{\"v\": -1e999}\n{\"v\": null}\n{\"v\": 1.5}\n");
}

#[test]
fn a_list_that_is_passed_over_is_named_however_late_it_comes() {
    let hourly = vec![json!({"t": 1, "note": "x".repeat(1000)}); 1100];
    let text = format!(r#"{{"hourly":{},"daily":[{{"t":2,"most":3}}]}}"#, json!(hourly));
    assert_problem(&source("a.json", &text, "time: t"), "taken from `hourly`, and not from `daily`");
    let both = source("a.json", &text, "time: t, records: '*'");
    assert!(both.problems().is_empty());
    assert_eq!(types(&both), "t:int note:string list:string most:int");
}
