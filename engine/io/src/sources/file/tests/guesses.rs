//! A guess about a table loses nothing, rests on more than one odd cell, or stops with its cause.

use serde_json::json;
use weir_formats::{ReadOptions, transcribe_message};

use super::*;

fn values(text: &str, settings: &str, name: &str) -> Value {
    column(&source("a.csv", text, settings).rows("data"), name)
}

/// The table's rows as a live source would write them down.
fn streamed(text: &str) -> Vec<Value> {
    let records = transcribe_message(text.as_bytes(), &ReadOptions::default(), 1 << 20);
    records.json_lines.lines().filter(|line| !line.is_empty()).map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn text_stays_text_where_a_number_would_lose_a_difference() {
    for cells in
        [&["1.1", "1.10", "1.9"][..], &["32E0134", "4471002"], &["12e34", "7"], &["INF", "INF"], &["1e-400", "0"]]
    {
        assert_eq!(values(&format!("v\n{}", cells.join("\n")), "header_line: 1", "v"), json!(cells));
    }
    assert_problem(&source("a.csv", "v\n1.1\n1.10", ""), "text, because `1.1` and `1.10` would be the same number");
    let apart = format!("v,w\n1.1,\n{}1.10,\n", format!("1.2,{}\n", "x".repeat(50_000)).repeat(20));
    assert_eq!(types(&source("a.csv", apart, "")), "v:string w:string");
    let long = "v\n12345678901234567.89\n0.12345678901234567891\n";
    assert_eq!(
        source("a.csv", long, "").text("data"),
        "{\"v\":12345678901234567.89}\n{\"v\":0.12345678901234567891}\n"
    );
}

#[test]
fn numbers_stay_numbers_however_programs_print_them() {
    let columns = [
        "1.50 2.25 3.10",
        "1.5 1.50 2.05",
        "1e3 2E+4",
        "1.5 2E4 inf",
        "0.30000000000000004 1710513005.1234567",
        "5 5.0",
    ];
    for cells in columns {
        assert_eq!(types(&source("a.csv", format!("v\n{}", cells.replace(' ', "\n")), "")), "v:float", "{cells}");
    }
    assert_problem(&source("a.csv", "v\n1.5\n1.50\n2.05", ""), "so `1.5` and `1.50` are the same");
}

#[test]
fn a_few_cells_with_a_comma_decide_for_no_other_column() {
    let text = "price,sizes\n1.250,3\n2.375,\"1,2\"\n1.125,4\n";
    assert_eq!(values(text, "", "price"), json!([1.25, 2.375, 1.125]));
    assert_eq!(values(text, "", "sizes"), json!(["3", "1,2", "4"]));
    assert_eq!(values(&format!("{text}1.500,\"2,3\"\n1.750,5\n"), "", "price")[4], 1.75);
    assert_eq!(values("price\tsizes\n1.250\t3\n2.375\t1,2\n1.125\t4\n", "", "price")[0], 1.25);
    assert_eq!(values("v,n\n\"1,5\",a\n\"2,25\",b\n3,c\n", "", "v"), json!([1.5, 2.25, 3.0]));
    for unclear in
        ["a,b\n1.250,\"1,2\"\n2.375,\"3,4\"\n", "a;b\n1.250;3\n2.375;1,2\n1.125;4\n", "a;b\n1.250;x\n980;y\n"]
    {
        assert_problem(&source("a.csv", unclear, ""), "`1.250` in the column `a`, line 2, could have a decimal point");
        assert_eq!(values(unclear, "decimal: comma", "a")[0], 1250);
    }
}

#[test]
fn a_stream_weighs_its_rows_as_a_file_does() {
    assert_eq!(column(&streamed("t;v\n1;1.234,5\n2;2.500\n3;NA\n"), "v"), json!([1234.5, 2500.0, null]));
    assert_eq!(column(&streamed("t,v\n1,007\n2,123\n"), "v"), json!(["007", "123"]));
    assert_eq!(column(&streamed("t;v\n1;1,250\n2;2,500\n"), "v"), json!(["1,250", "2,500"]));
    let rows = streamed("t,a,b\n1,2,3\nt,b,c\n4,5,6\nt,a,b\n7,8,9\n");
    assert_eq!(column(&rows, "b"), json!([3, 5, 9]));
}

#[test]
fn quotes_after_a_backslash_are_found_early_or_late() {
    let text = "t,body,v\n1,\"{\\\"a\\\":1,\\\"b\\\":\\\"\\\\\\\\\\\"}\",5\n2,\"5\\\", or 6\\\"\",6\n";
    assert_eq!(values(text, "", "body"), json!([r#"{"a":1,"b":"\\"}"#, "5\", or 6\""]));
    let late = format!("t,body\n{}2,\"a \\\"b\\\", c\"\n", format!("1,{}\n", "x".repeat(60_000)).repeat(20));
    assert_eq!(values(&late, "", "body")[20], "a \"b\", c");
    let doubled = "t,body\n1,\"C:\\temp\\\"\n2,\"{\"\"a\"\":\"\"\\\"\"\"\"}\"\n";
    assert_eq!(values(doubled, "", "body"), json!(["C:\\temp\\", r#"{"a":"\""}"#]));
    assert_eq!(values("a,b,c\nC:\\,1,D:\\\nx,2\ny,3,E:\\\n", "", "a"), json!(["C:\\", "x", "y"]));
    assert_eq!(values("t,v\n1,a\\,b\n2,c\n3,d\n", "", "v"), json!(["a,b", "c", "d"]));
    assert_eq!(values("t,body\n1,\"a\"\n", "quotes: none", "body"), json!(["\"a\""]));
}

#[test]
fn between_tabs_a_quote_swallows_no_rows() {
    let text = "t\tquery\n1\t\"best tv\n2\tradio\n3\ttv 32\"\n4\t\"lamp\"\n";
    assert_eq!(values(text, "", "query"), json!(["\"best tv", "radio", "tv 32\"", "\"lamp\""]));
    let quoted = "t\tnote\n1\t\"boom\n\tat a\n\tat b\"\n2\t\"two\nlines\"\n3\t\"5\"\" pipe\"\n";
    assert_eq!(values(quoted, "", "note"), json!(["boom\n\tat a\n\tat b", "two\nlines", "5\" pipe"]));
    let late = format!("t\tquery\n{}1\t\"best\n2\ttv\"\n", "0\t\"x\"\n".repeat(5));
    assert_eq!(source("a.tsv", late, "").rows("data").len(), 7);
}

#[test]
fn rows_follow_the_header_above_them() {
    let text = "t,a,b\n1,10,x\nT,b,new,a\n2,y,true,20\n3,z,false,30\nT,b,new,a\n4,w,true,40\nt,a,b\n5,50,v\n";
    for settings in ["time: t", ""] {
        let case = source("a.csv", text, settings);
        assert_eq!(types(&case), "t:int a:int b:string new:bool");
        assert_eq!(column(&case.rows("data"), "a"), json!([10, 20, 30, 40, 50]));
        assert_eq!(column(&case.rows("data"), "new"), json!([null, true, false, true, null]));
        assert!(case.rows("data.errors").is_empty());
    }
    let unsurveyed = source("a.csv", text, "time: t, fields: {}, slack: 0s").run();
    assert!(unsurveyed.unwrap_err().to_string().contains("the header changes at line 3"));
    assert_eq!(values("name,type\nid,int\nname,type_name\n", "", "type"), json!(["int", "type_name"]));
}

#[test]
fn a_header_that_is_one_name_short_leaves_the_first_column_to_row_names() {
    let text = "t,v\na,1,5\nb,2,6\n";
    assert_eq!(source("a.csv", text, "time: t").rows("data")[1], json!({"row_name": "b", "t": 2, "v": 6}));
    assert_problem(&source("a.csv", text, ""), "`row_names` confirms or denies that");
    assert_eq!(values(text, "row_names: false", "t"), json!(["a", "b"]));
    assert_eq!(values("t,v\n1,5,\n2,6,\n", "", "v"), json!([5, 6]));
    assert_eq!(values("t,v\n2024-01-01,5,x\n2024-01-02,6,y\n", "time: t", "v"), json!([5, 6]));
}

#[test]
fn a_zone_may_be_an_offset_in_any_spelling() {
    for zone in ["UTC+2", "GMT+02:00", "+0200", "+2", "Etc/GMT-2"] {
        let rows = source("a.csv", "t\n1970-01-01 12:00\n", &format!("time: t, timezone: {zone}")).timed_rows("data");
        assert_eq!(rows[0]["_time"], 10 * 3_600_000, "{zone}");
    }
}

#[test]
fn a_zero_that_is_no_padding_makes_versions_of_decimals() {
    for cells in [&["3.9", "3.10", "3.11"][..], &["2.7", "3.10"], &["1.1", "1.10", "2"], &["1.99", "1.100"]] {
        let table: String = cells.iter().map(|cell| format!("a,{cell}\n")).collect();
        let pairs: String = cells.iter().map(|cell| format!("k=a n=1 v={cell}\n")).collect();
        for text in [format!("k,v\n{table}"), pairs] {
            let case = source("a", &text, "");
            assert_eq!(column(&case.rows("data"), "v"), json!(cells));
            assert_problem(&case, "`v` is read as text");
            assert_eq!(column(&streamed(&text), "v"), json!(cells));
        }
    }
    for cells in ["3.10 3.25 4", "9.50 12.5", "3.5 3.10 3.05"] {
        assert_eq!(types(&source("a.csv", format!("v\n{}", cells.replace(' ', "\n")), "")), "v:float", "{cells}");
        let pairs: String = cells.split(' ').map(|cell| format!("k=a v={cell}\n")).collect();
        assert_eq!(types(&source("a", pairs, "format: logfmt")), "k:string v:float", "{cells}");
    }
}

#[test]
fn digits_are_months_if_all_spell_one_and_years_get_a_warning() {
    let case = |times: &str, settings: &str| {
        source("a.csv", format!("t,v\n{},1\n", times.replace(' ', ",1\n")), &format!("time: t, {settings}"))
    };
    let first = |case: Case| case.timed_rows("data")[0]["_time"].clone();
    assert_eq!(first(case("202401 202402 202412", "")), 1_704_067_200_000_i64);
    assert_eq!(case("202401 202402", "").problems().len(), 0);
    assert_eq!(first(case("202412 202413 202414", "")), 202_412_000);
    assert_eq!(first(case("202401 202402", "time_format: epoch_s")), 202_401_000);
    assert_problem(&case("202401 202402 202413", ""), "`'%Y%m'` if they are months");
    assert_problem(&case("2021 2022", ""), "`'%Y'` if they are years");
    assert_eq!(first(case("2024 2025", "time_format: '%Y'")), 1_704_067_200_000_i64);
    assert_eq!(first(case("202401 202402", "time_format: '%Y%m'")), 1_704_067_200_000_i64);
    assert_eq!(case("1 2021 2022", "").problems().len(), 0);
}

#[test]
fn a_stream_warns_of_surplus_cells_and_doubtful_times() {
    let options = ReadOptions { time: vec!["t".to_owned()], ..ReadOptions::default() };
    let warnings = |text: &str| format!("{:?}", transcribe_message(text.as_bytes(), &options, 1 << 20).warnings);
    assert!(warnings("t,user,ip\n1,bob,a\n2,smith, j,b\n3,al,c\n").contains("they are kept as `column_4`"));
    assert!(warnings("t,v\n202401,1\n202402,2\n").contains("if they are months"));
    assert_eq!(warnings("t,v\n1,a\n2,b,\n3,c\n"), "[]");
}
