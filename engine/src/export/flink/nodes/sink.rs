//! Sinks. Each event is spelled as one line of text, so that times and nested JSON come out as Weir writes them.

use weir_core::event::{Value, json};

use super::reading::path_option;
use crate::export::flink::{
    context::Context,
    sql::{self, LINE, TIME},
    stream::{Fields, Stream, Unlisted},
    values::{Repr, Sql, times},
    verdict::{FlinkResult, refuse},
};

pub const SPELLING: [&str; 5] = ["format", "time_field", "time_format", "separator", "escape_formulas"];
/// Flink writes a folder of files, which must not take the place of the file that Weir writes.
const FOLDER_ENDING: &str = ".parts";

pub fn file(cx: &Context<'_>, input: &Stream) -> FlinkResult<()> {
    cx.knows(&[&SPELLING[..], &["path", "final"]].concat())?;
    if input.is_changing() {
        return refuse(
            "Flink cannot write a table's changes to a file",
            "set `final: true`, or write them to `stdout`, or to Kafka with a `key`",
        );
    }
    if cx.paths.first().is_some_and(|used| {
        used.location.shown.replace("${", "").contains('{') || used.location.shown.starts_with("s3://")
    }) {
        return refuse("the export writes only to one folder on disk", "give the sink a plain path");
    }
    let ending = cx.paths.first().and_then(|used| used.location.path.extension());
    let ending = ending.unwrap_or_default().to_string_lossy().to_lowercase();
    let usual = match ending.as_str() {
        "gz" | "zst" => return refuse("Flink writes its files uncompressed", "remove the path's last ending"),
        "csv" | "tsv" => "csv",
        "parquet" | "pq" => "parquet",
        other @ ("avro" | "pb" | "binpb" | "msgpack" | "mpk" | "cbor" | "xml" | "cef") => other,
        _ => "jsonl",
    };
    let line = line(cx, input, usual, if ending == "tsv" { "\t" } else { "," })?;
    let folder = path_option(cx, |path| format!("{}{FOLDER_ENDING}", path.display()))?;
    let mut options = vec![("connector", "'filesystem'".to_owned()), ("path", folder), ("format", "'raw'".to_owned())];
    // Flink takes no checkpoint while some of a sink's tasks have ended and others have not.
    options.extend(input.ends_unevenly.then(|| ("sink.parallelism", "'1'".to_owned())));
    cx.insert(&cx.table("", &["line STRING".to_owned()], &options), &sql::select(&[line], &input.view));
    Ok(())
}

pub fn stdout(cx: &Context<'_>, input: &Stream) -> FlinkResult<()> {
    cx.knows(&[&SPELLING[..], &["final"]].concat())?;
    let line = line(cx, input, "jsonl", ",")?;
    let options = [("connector", "'print'".to_owned()), ("print-identifier", sql::text(&sql::harmless(&cx.node.id)))];
    cx.insert(&cx.table("", &["line STRING".to_owned()], &options), &sql::select(&[line], &input.view));
    Ok(())
}

/// An event as text, in the sink's format.
pub fn line(cx: &Context<'_>, input: &Stream, usual_format: &str, usual_separator: &str) -> FlinkResult<String> {
    let format = cx.text("format").unwrap_or_else(|| usual_format.to_owned());
    let time_field = cx.text("time_field");
    if time_field.is_some() {
        input.check_timed("`time_field`")?;
    }
    let mut fields = input.fields.clone();
    fields.extend(time_field.clone().map(|name| (name, Sql::new(TIME, Repr::Time))));
    let has_times = fields.values().any(|value| value.repr == Repr::Time);
    if format == "jsonl" && input.unlisted == Unlisted::InWholeLine && !has_times {
        return Ok(LINE.to_owned());
    }
    if input.unlisted != Unlisted::Absent {
        let suggestion =
            "declare every field in the source's `fields`, and choose the result's with `emit` in a `map` node";
        cx.differs(
            "Flink writes only the fields that are known before the run, and the events may have more",
            suggestion,
        );
    }
    for value in fields.values_mut().filter(|value| value.repr == Repr::Time) {
        *value = spelled(value, cx.text("time_format").as_deref())?;
    }
    match format.as_str() {
        "jsonl" => Ok(json_line(&fields)),
        "csv" => csv_line(cx, &fields, usual_separator),
        _ => refuse(format!("Flink needs a further library to write {format}"), "write JSON Lines or CSV"),
    }
}

fn spelled(time: &Sql, format: Option<&str>) -> FlinkResult<Sql> {
    let number = match format.unwrap_or("rfc3339") {
        "rfc3339" => return Ok(Sql::new(times::rfc3339(time), Repr::Text)),
        "epoch_s" => sql::floor_div(&time.text, 1_000_000),
        "epoch_ms" => sql::floor_div(&time.text, 1_000),
        "epoch_us" => time.text.clone(),
        "epoch_ns" => format!("({time} * 1000)"),
        _ => return refuse("Flink cannot write times by a strftime format", "use `rfc3339` or an epoch unit"),
    };
    Ok(Sql::new(number, Repr::Int))
}

fn json_line(fields: &Fields) -> String {
    let member = |(index, (name, value)): (usize, (&String, &Sql))| {
        let key = format!("{}{}:", if index == 0 { "" } else { "," }, json::text_of(&Value::from(name.as_str())));
        format!("\n    {}, COALESCE({}, 'null'),", sql::text(&key), value.to_json())
    };
    format!("CONCAT('{{',{} '}}')", fields.iter().enumerate().map(member).collect::<String>())
}

fn csv_line(cx: &Context<'_>, fields: &Fields, usual_separator: &str) -> FlinkResult<String> {
    let names: Vec<&str> = fields.keys().map(String::as_str).collect();
    cx.differs(format!("Flink writes CSV without a header; the columns are {}", names.join(", ")), "write JSON Lines");
    let separator = cx.text("separator").unwrap_or_else(|| usual_separator.to_owned());
    let separator = if matches!(separator.as_str(), "tab" | "\\t") { "\t" } else { &separator };
    let escapes_formulas = cx.node.settings["escape_formulas"] != false;
    let cell = |value: &Sql| {
        if !matches!(value.repr, Repr::Text | Repr::Json) {
            return Ok(format!("COALESCE({}, '')", value.to_json()));
        }
        let mut text = value.to(Repr::Text)?.text;
        let needs_quotes = format!("REGEXP({text}, {})", sql::text(&format!(r#"[{separator}"\n\r]|\A\z|\A | \z"#)));
        if escapes_formulas {
            let number = r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\z";
            let formula = format!(
                r"\A(?=(?U:\s)*([=@\x{{ff1d}}\x{{ff20}}\x{{ff0b}}\x{{ff0d}}]|[-+](?!\z|{number}))|[\t\r](?!\s*[-+]))"
            );
            text = format!("REGEXP_REPLACE({text}, '{formula}', '''')");
        }
        Ok(format!(
            r#"COALESCE(CASE WHEN {needs_quotes} THEN '"' || REPLACE({text}, '"', '""') || '"' ELSE {text} END, '')"#
        ))
    };
    let cells = fields.values().map(cell).collect::<FlinkResult<Vec<_>>>()?;
    Ok(format!("CONCAT_WS({},\n    {})", sql::text(separator), cells.join(",\n    ")))
}
