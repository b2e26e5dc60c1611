use serde_json::json;

use super::*;

fn rows(text: impl AsRef<[u8]>, settings: &str) -> Vec<Value> {
    source("a.csv", text, settings).rows("data")
}

#[test]
fn one_table_reads_the_same_however_it_was_saved() {
    let plain = "ts,city,v\n1,Zürich,1234.5\n2,Nice,-7\n";
    let utf16 = |unit: fn(u16) -> [u8; 2], text: &str| text.encode_utf16().flat_map(unit).collect::<Vec<u8>>();
    let mut forms: Vec<Vec<u8>> = [
        plain,
        plain.trim_end(),
        &plain.replace(',', "\t"),
        &plain.replace(',', "|"),
        &plain.replace(',', ", "),
        &plain.replace(',', "   "),
        &plain.replace('\n', "\r\n"),
        &plain.replace('\n', "\r"),
        &plain.replace('\n', ",\n\n,,\n"),
        &format!("\u{feff}{plain}"),
        &format!("sep=,\n{plain}"),
        &format!("Readings\nmade by,Ann\n\n{plain}"),
        &format!("Readings,,\n# note\n{plain}# end\n"),
        "ts,city,v\n1,Zürich,1234.5\nts,city,v\n2,Nice,-7\n",
        "\"ts\",\" city \",\"v\"\n\"1\",\"Zürich\",\"1,234.5\"\n\"2\",\"Nice\",\"(7)\"\n",
        "ts;city;v\n1;Zürich;1.234,5\n2;Nice;7-\n",
        "ts;city;v\n1;Zürich;1\u{a0}234,50\n2;Nice; −7 \n",
    ]
    .map(Vec::from)
    .into();
    forms.extend([
        utf16(u16::to_le_bytes, &format!("\u{feff}{plain}")),
        utf16(u16::to_be_bytes, &format!("\u{feff}{plain}")),
    ]);
    forms.push(encoding_rs::WINDOWS_1252.encode(plain).0.into());
    forms.push([gzip(&plain[..20]), gzip(&plain[20..])].concat());
    forms.push(zstd::encode_all(plain.as_bytes(), 1).unwrap());
    for form in forms {
        let expected = [json!({"ts": 1, "city": "Zürich", "v": 1234.5}), json!({"ts": 2, "city": "Nice", "v": -7.0})];
        assert_eq!(source("export", &form, "time: TS").rows("data"), expected, "{}", String::from_utf8_lossy(&form));
    }
}

#[test]
fn codes_and_long_numbers_keep_their_digits() {
    assert_eq!(column(&rows("id\n01\n\"01\"\n1", ""), "id"), json!(["01", "01", "1"]));
    let text = "long,huge,phone,ip\n228930314431312345,123456789012345678901234,+4915112345678,192.168.100.200\n";
    let expected = r#"{"long":228930314431312345,"huge":123456789012345678901234,"phone":"+4915112345678","ip":"192.168.100.200"}"#;
    assert_eq!(source("a.csv", text, "").text("data").trim(), expected);
}

#[test]
fn missing_values_are_null_among_numbers_and_text_among_text() {
    let case = source("a.csv", "n,name,ok,none\n1,NA,TRUE,\nNA,-,n/a,\n-,Bo,false,\n#N/A,,,\nNaN,x,true,\n", "");
    assert_eq!(types(&case), "n:int name:string ok:bool none:json");
    assert_eq!(column(&case.rows("data"), "n"), json!([1, null, null, null, null]));
    assert_eq!(column(&case.rows("data"), "name"), json!(["NA", "-", "Bo", null, "x"]));
}

#[test]
fn headers_may_be_missing_repeated_or_short() {
    assert_eq!(types(&source("a.csv", "1,x,2.5\n2,y,3\n", "")), "column_1:int column_2:string column_3:float");
    assert_eq!(types(&source("a.csv", "a,a,a_2,,a\n1,2,3,4,5\n", "")), "a:int a_3:int a_2:int column_4:int a_4:int");
    assert_eq!(types(&source("a.csv", "land,2019,2020\nfr,1,2\n", "")), "land:string 2019:int 2020:int");
    assert_eq!(types(&source("a.csv", "Unit Price,n\n1,2\n", "fields: {unit_price: float}")), "unit_price:float n:int");
    assert_eq!(rows("x,y\nz,w\n", "header_line: 0").len(), 2);
    let ragged = source("a.csv", "a,b\n1\n1,2\n1,2\n1,2,3\n", "");
    assert_eq!(column(&ragged.rows("data"), "column_3"), json!([null, null, null, 3]));
    assert_problem(&ragged, "they are kept as `column_3`");
}

#[test]
fn quotes_hold_line_ends_and_a_stray_one_spoils_only_its_row() {
    let text = "n,t\n1,\"a\n\"\"b\"\",\"\n2,5\" pipe\n3,\"open\n4,\"x\"\n5,\"Hi\" she said\n6,\"cut";
    let case = source("a.csv", text, "");
    assert_eq!(column(&case.rows("data"), "t"), json!(["a\n\"b\",", "5\" pipe", "x", "\"Hi\" she said"]));
    assert_eq!(column(&case.rows("data.errors"), "line"), json!([5, 8]));
}

#[test]
fn a_number_that_can_be_read_both_ways_needs_a_setting_or_another_column() {
    let text = "a;b\n1,234;x\n5,678;y\n";
    assert_problem(&source("a.csv", text, ""), "`1,234` in the column `a`, line 2, could have a decimal comma");
    assert_eq!(rows(text, "decimal: point")[0]["a"], 1234);
    assert_eq!(rows("a;b\n1,234;0,5\n", "")[0]["a"], 1.234);
    assert_eq!(rows("a;b\n1.234;0,5\n", "")[0]["a"], 1234);
}

#[test]
fn an_odd_cell_is_pointed_out_and_a_declared_type_refuses_its_row() {
    let text = "ts,v,more\n1,1,x\n2,2,007\n3,3,1.5\n4,4,\n5,12 kg,\nTotal,ten,\n";
    assert_problem(&source("a.csv", text, "time: ts"), "the column `v` is read as text, because line 6 has `12 kg`");
    let case = source("a.csv", text, "time: ts, fields: {v: int}, slack: 0s");
    assert_eq!(column(&case.rows("data"), "more"), json!(["x", "007", 1.5, null]));
    assert_eq!(case.rows("data.errors")[0]["error"], "the field `v` should be an int, but is `12 kg`");
}

#[test]
fn another_encoding_is_pointed_out_and_can_be_named() {
    let text = encoding_rs::SHIFT_JIS.encode("n,city\n1,東京\n").0;
    assert_problem(&source("a.csv", &text, ""), "line 2 is not UTF-8");
    assert_eq!(rows(&text, "encoding: shift_jis")[0]["city"], "東京");
    assert_problem(&source("a.csv", b"n,city\n1,a\n2,\x93\n", "encoding: shift_jis"), "line 3 is not valid Shift_JIS");
    let unmarked: Vec<u8> = "n,city\n1,東京\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_problem(&source("a.csv", &unmarked, ""), "set `encoding` to `utf-16le`");
    assert_eq!(rows(&unmarked, "encoding: utf-16le")[0]["city"], "東京");
}

#[test]
fn a_line_in_a_western_code_page_is_read_and_decides_for_no_other() {
    let cells = ["£12.50", "25 °C µg/m³", "Crème brûlée", "MÜLLER", "São João", "“a” – 5 €", "è", "Øre"];
    let mut text = encoding_rs::WINDOWS_1252.encode(&format!("what\n{}\n", cells.join("\n"))).0.into_owned();
    text.extend("Łódź\n".as_bytes());
    assert_eq!(column(&rows(text, ""), "what"), json!([&cells[..], &["Łódź"]].concat()));
}

#[test]
fn any_jumble_reads_the_same_wherever_chunks_are_cut() {
    let pieces = [",", ",", "\n", "\n", "\"", "\"", " ", "\r\n", "a", "1", "é", "\u{feff}", "\\"];
    for seed in 0..25 {
        let mut random = fastrand::Rng::with_seed(seed);
        let jumble: String = (0..400).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let case = source("a.csv", format!("a,b\nx,y\n{jumble}"), "separator: ',', header_line: 1, decimal: point");
        let escaped = source(
            "a.csv",
            format!("a,b\nx,y\n{jumble}"),
            "quotes: escaped, header_line: 1, separator: ',', decimal: point",
        );
        assert!(escaped.printed("from: [data, data.errors]").0.starts_with("{\"a\":\"x\""), "seed {seed}");
        let tabbed = format!("a,b\n{}{jumble}", "\"x\",y\n".repeat(200)).replace(',', "\t");
        assert!(source("a.tsv", tabbed, "decimal: point").printed("from: [data, data.errors]").0.contains("\"x\""));
        assert!(case.printed("from: [data, data.errors]").0.starts_with("{\"a\":\"x\""), "seed {seed}");
    }
}
