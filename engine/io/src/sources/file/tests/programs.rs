//! Small tables, each in the manner of a program that people use. Each is read right, or stopped with its cause.

use serde_json::json;

use super::*;

/// Checks the last event's time and some of its fields, and that nothing went to `errors`.
#[track_caller]
fn reads(name: &str, bytes: impl AsRef<[u8]>, settings: &str, events: usize, last: Value) {
    let case = source(name, bytes, settings);
    let printed = case.printed("from: [data, data.errors], time_field: at").0;
    let rows: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((rows.len(), printed.contains("\"error\":")), (events, false), "{printed}");
    for (field, expected) in last.as_object().unwrap() {
        assert_eq!(rows[events - 1].get(field), Some(expected), "`{field}` in {printed}");
    }
}

fn western(text: &str) -> Vec<u8> {
    encoding_rs::WINDOWS_1252.encode(text).0.into_owned()
}

fn wide(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

const AT: &str = "2024-03-15T14:30:00Z";

#[test]
fn excel_in_germany() {
    let text =
        "Datum;Ort;Umsatz;Stück\r\n14.03.2024 09:00;Köln;1.234,50;1.200\r\n15.03.2024 14:30;Gießen;-7,25;980\r\n";
    reads("a.csv", western(text), "time: Datum", 2, json!({"at": AT, "Ort": "Gießen", "Umsatz": -7.25, "Stück": 980}));
}

#[test]
fn excel_in_france() {
    let text = "Date;Libellé;Montant\r\n01/03/2024 09:00;Café;3,5\r\n15/03/2024 14:30;Loyer à payer;1\u{a0}250,00\r\n";
    reads("a.csv", western(text), "time: Date", 2, json!({"at": AT, "Libellé": "Loyer à payer", "Montant": 1250.0}));
}

#[test]
fn excel_in_switzerland() {
    let text = "\u{feff}Datum;Betrag\r\n14.03.24 09:00;12.50\r\n15.03.24 14:30;1’234.55\r\n";
    reads("a.csv", text, "time: Datum", 2, json!({"at": AT, "Betrag": 1234.55}));
}

#[test]
fn excel_in_america() {
    let text = "Date,Zip,Amount,Paid\r\n3/1/2024 9:00,02134,\"1,200.00\",TRUE\r\n3/15/2024 14:30,10001,(45.10),FALSE\r\n,,,\r\n";
    reads("a.csv", text, "time: Date", 2, json!({"at": AT, "Zip": "10001", "Amount": -45.1, "Paid": false}));
}

#[test]
fn excel_in_japan() {
    let text = encoding_rs::SHIFT_JIS.encode("日時,店舗,売上\r\n2024/3/15 23:30,東京本店,\"12,000\"\r\n").0;
    let settings = "time: 日時, timezone: UTC+9, encoding: shift_jis";
    reads("a.csv", text, settings, 1, json!({"at": AT, "店舗": "東京本店", "売上": 12000}));
}

#[test]
fn excel_as_unicode_text() {
    let text = "When\tNote\r\n2024-03-14 09:00\tplain\r\n2024-03-15 14:30\t\"two\nlines, 5\"\" wide\"\r\n";
    reads("a.txt", wide(text), "time: When", 2, json!({"at": AT, "Note": "two\nlines, 5\" wide"}));
}

#[test]
fn psql_as_csv() {
    let text = "id,at_time,tags,valid_to\n1,2024-03-15 15:30:00+01,\"{a,b}\",9999-12-31 23:59:59\n";
    let last = json!({"at": AT, "tags": "{a,b}", "valid_to": "9999-12-31T23:59:59Z"});
    reads("a.csv", text, "time: at_time, fields: {valid_to: timestamp}", 1, last);
}

#[test]
fn psql_lined_up() {
    let text = " id |        made         | name  \n----+---------------------+-------\n  \
                1 | 2024-03-14 09:00:00 | \n 22 | 2024-03-15 14:30:00 | Ann B\n(2 rows)\n\n";
    reads("a.txt", text, "time: made", 2, json!({"at": AT, "id": 22, "name": "Ann B"}));
    reads("a.txt", text, "", 2, json!({"id": 22}));
}

#[test]
fn psql_copy() {
    let text = "1\t2024-03-14 09:00:00\tAnn\t2.5\n2\t2024-03-15 14:30:00\t\\N\t\\N\n";
    reads("a.tsv", text, "time: column_2", 2, json!({"at": AT, "column_3": null, "column_4": null}));
}

#[test]
fn mysql_into_outfile() {
    let text = "1,\"2024-03-14 09:00:00\",\"a\",\\N\n2,\"2024-03-15 14:30:00\",\"say \\\"hi\\\",\\\nC:\\\\\",3\n";
    reads("a.csv", text, "time: column_2", 2, json!({"at": AT, "column_3": "say \"hi\",\nC:\\", "column_4": 3}));
}

#[test]
fn mysql_into_outfile_without_quotes() {
    let text = "1\t2024-03-13 09:00:00\ta\t1\n2\t2024-03-14 09:00:00\tb\t2\n3\t2024-03-15 14:30:00\ttwo\\\nlines\\\tC:\\\\\t\\N\n";
    reads("a.tsv", text, "time: column_2", 3, json!({"at": AT, "column_3": "two\nlines\tC:\\", "column_4": null}));
}

#[test]
fn mysql_in_a_box() {
    let rule = "+----+---------------------+------+\n";
    let rows = "|  1 | 2024-03-14 09:00:00 |  2.5 |\n|  2 | 2024-03-15 14:30:00 | NULL |\n";
    let text = format!("{rule}| id | made                | v    |\n{rule}{rows}{rule}2 rows in set (0.00 sec)\n");
    reads("a.txt", &text, "time: made", 2, json!({"at": AT, "id": 2, "v": null}));
    assert_eq!(source("a.txt", text, "time: made").problems(), [""; 0]);
}

#[test]
fn sqlite_as_a_list_and_as_markdown() {
    reads(
        "a.txt",
        "ts|name|v\n1710400000|a, b|1.0e-05\n1710513000|c|2.0\n",
        "time: ts",
        2,
        json!({"at": AT, "v": 2.0}),
    );
    let text = "|     ts     | v |\n|------------|---|\n| 1710513000 | 7 |\n";
    reads("a.md", text, "time: ts", 1, json!({"at": AT, "v": 7}));
}

#[test]
fn sqlcmd() {
    let text = "id,made\n--,----\n1,2024-03-15 14:30:00.0000000\n\n(1 rows affected)\n";
    reads("a.csv", text, "time: made", 1, json!({"at": AT, "id": 1}));
}

#[test]
fn pandas() {
    let text =
        ",when,x,ok\n0,2024-03-14 09:00:00+00:00,inf,True\n1,2024-03-15 14:30:00+00:00,0.30000000000000004,False\n";
    reads("a.csv", text, "time: when", 2, json!({"at": AT, "column_1": 1, "x": 0.1 + 0.2, "ok": false}));
}

#[test]
fn r_write_table() {
    let text = "\"when\" \"v\" \"note\"\n\"1\" 2024-03-14 NA \"a b\"\n\"2\" 2024-03-15 1e+05 \"5\\\" pipe\"\n";
    let last = json!({"row_name": 2, "when": "2024-03-15", "v": 100_000.0, "note": "5\" pipe"});
    reads("a.txt", text, "time: when", 2, last.clone());
    reads("a.txt", text, "", 2, last);
}

#[test]
fn r_write_csv2() {
    let text = "\"\";\"when\";\"v\"\n\"1\";2024-03-14 09:00:00;NA\n\"2\";2024-03-15 14:30:00;1,5e-04\n";
    reads("a.csv", text, "time: when", 2, json!({"at": AT, "v": 0.000_15}));
}

#[test]
fn spark() {
    let text = "ts,body,n\n2024-03-15T14:30:00.000Z,\"{\\\"a\\\":1,\\\"b\\\":\\\"\\\"}\",1.0E7\n";
    reads("part-0.csv", text, "time: ts", 1, json!({"at": AT, "body": r#"{"a":1,"b":""}"#, "n": 1e7}));
}

#[test]
fn powershell() {
    let text = "#TYPE System.IO.FileInfo\r\n\"Folder\",\"Length\",\"Written\"\r\n\"C:\\Temp\\\",\"1024\",\"3/15/2024 2:30:00 PM\"\r\n";
    reads("a.csv", wide(text), "time: Written", 1, json!({"at": AT, "Folder": "C:\\Temp\\", "Length": 1024}));
}

#[test]
fn a_german_bank() {
    let text = "\"Konto:\";\"DE02120300000000202051\";\n\"Von:\";\"01.03.2024\";\n\n\
                \"Buchungstag\";\"Empfänger\";\"Betrag (EUR)\";\"Referenz\";\n\
                \"15.03.2024\";\"Bäckerei\";\"-3,20\";\"000123\";\n\"01.03.2024\";\"Miete\";\"-1.050,00\";\"4711\";\n";
    reads("a.csv", western(text), "time: Buchungstag", 2, json!({"Betrag (EUR)": -3.2, "Referenz": "000123"}));
}

#[test]
fn a_british_bank() {
    let text = "Date,Details,Paid out\n02/03/24,TESCO,£4.20\n05/03/24,RENT,£900.00\n";
    assert_problem(&source("a.csv", western(text), "time: Date"), "set `time_format` to `day_first` or `month_first`");
    let last = json!({"at": "2024-03-05T00:00:00Z", "Paid out": "£900.00"});
    reads("a.csv", western(text), "time: Date, time_format: day_first", 2, last);
}

#[test]
fn a_weather_service() {
    let text = "STATIONS_ID;MESS_DATUM;TT_TU;eor\n       44;2024031513;   9.1;eor\n       44;2024031514;  -0.4;eor\n";
    reads("a.txt", text, "time: MESS_DATUM", 2, json!({"at": "2024-03-15T14:00:00Z", "TT_TU": -0.4}));
}

#[test]
fn a_data_logger_with_units() {
    let text = "\"TOA5\",\"Hill\",\"CR1000\"\n\"TIMESTAMP\",\"RECORD\",\"AirT\"\n\"TS\",\"RN\",\"Deg C\"\n\
                \"2024-03-15 14:20:00\",0,\"NAN\"\n\"2024-03-15 14:30:00\",1,9.25\n";
    let case = source("a.dat", text, "time: TIMESTAMP");
    assert_eq!(column(&case.rows("data"), "AirT"), json!([null, 9.25]));
    assert_eq!(column(&case.rows("data.errors"), "line"), json!([3]));
}

#[test]
fn a_data_logger_with_short_years() {
    let text = "time,v\n24/03/15 14:20:00,1\n24/03/15 14:30:00,2\n";
    assert_problem(&source("a.csv", text, "time: time"), "could have the year first or last");
    reads("a.csv", text, "time: time, time_format: year_first", 2, json!({"at": AT}));
}

#[test]
fn zeek() {
    let text = "#separator \\x09\n#set_separator\t,\n#unset_field\t-\n#path\thttp\n\
                #fields\tts\tid.orig_p\turi\tversion\tservice\tlocal\n#types\ttime\tport\tstring\tstring\tstring\tbool\n\
                1710512999.250000\t80\t\"open\t1.1\thttp\tF\n1710513000.000000\t443\t/a\"\t1.0\t-\tT\n#close\t2024-03-15-15-00-00\n";
    let last = json!({"at": AT, "id.orig_p": 443, "uri": "/a\"", "version": "1.0", "service": null, "local": true});
    reads("http.log", text, "time: ts", 2, last);
}

#[test]
fn iis_with_fields_that_change() {
    let block = |fields: &str, row: &str| {
        format!(
            "#Software: Microsoft Internet Information Services 10.0\r\n#Version: 1.0\r\n#Fields: date time {fields}\r\n{row}\r\n"
        )
    };
    let text = block("cs-uri-stem sc-status", "2024-03-15 14:29:00 /a,b 200")
        + &block("cs-username sc-status cs-uri-stem cs(Referer)", "2024-03-15 14:30:00 ann 404 /c -");
    let last = json!({"at": AT, "cs-username": "ann", "sc-status": 404, "cs-uri-stem": "/c", "cs(Referer)": null});
    reads("u_ex240315.log", &text, "time: [date, time]", 2, last.clone());
    reads("u_ex240315.log", &text, "time: [date, time], fields: {}, slack: 0s", 2, last);
}

#[test]
fn cloudfront() {
    let text = "#Version: 1.0\n#Fields: date time x-edge-location sc-bytes\n2024-03-15\t14:30:00\tFRA2\t182\n";
    reads("E2.gz", gzip(text), "time: [date, time]", 1, json!({"at": AT, "sc-bytes": 182}));
}
