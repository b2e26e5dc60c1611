//! The `file` source.

use weir_core::event::{Value, json};
use weir_formats::{Dataset, Plain};
use weir_node::{AtEnd, Source};

use super::{
    Ports,
    reading::{Disorder, PART, Records, Timing, option, path_option, spelling},
};
use crate::export::flink::{
    context::Context,
    stream::Rows,
    values::{
        Sql,
        times::{REWRITE_TIMES, Spelling},
    },
    verdict::{FlinkResult, KEEP_IN_WEIR, reason, refuse},
};

const REWRITE: &str = "rewrite the data as JSON Lines first, through a `file` sink";

pub fn source(cx: &Context<'_>) -> FlinkResult<Ports> {
    cx.knows(&[
        "path",
        "format",
        "time",
        "time_format",
        "timezone",
        "slack",
        "fields",
        "separator",
        "header_line",
        "decimal",
        "at_end",
    ])?;
    let source = cx.node.source();
    let dataset = source.and_then(Source::dataset).ok_or_else(|| reason("Flink cannot follow a file", KEEP_IN_WEIR))?;
    if source.is_some_and(|source| source.at_end() == AtEnd::Hold) {
        return refuse("Flink always lets time run on when its input ends", "remove `at_end: hold`");
    }
    let first = &dataset.files[0];
    let is_single = dataset.files.len() == 1;
    let mut records = match common_form(dataset)? {
        Plain::JsonLines => Records::json(cx, &dataset.schema)?,
        Plain::Csv { separator, names, has_header } => {
            Records::csv(cx, &dataset.schema, separator, &names, has_header)?
        }
    };
    records.options.splice(0..0, place(cx, dataset)?);
    if !is_single {
        records.columns.push(format!("{PART} STRING METADATA FROM 'file.name' VIRTUAL"));
    }

    let spelling = spelling(cx, Some(&first.timing.reader))?;
    let mut time = records.time(cx, &first.timing.fields, spelling)?;
    if time.is_none() && cx.is_batch() {
        // Counting events takes their order of arrival, which batch mode doesn't keep.
        records.stream.rows = Rows::Untimed(cx.node.id.clone());
        time = Some(Sql::constant(&Value::Timestamp(0)));
    }
    let first_time = first_time(dataset);
    if let Some(text) = first_time.as_ref().filter(|text| !spelling.reads(text)) {
        let zoned = if spelling.is_utc { "" } else { " with a zone" };
        return refuse(format!("Flink reads epoch numbers and ISO 8601 times{zoned}, but not `{text}`"), REWRITE_TIMES);
    }
    let slack = cx.duration("slack").filter(|_| time.is_some());
    if !is_single && (slack.is_some() || time.is_none()) {
        let message =
            "Flink reads several files in any order, so it can neither count their events nor tell which are late";
        return refuse(message, "give `time`, and leave out `slack`");
    }
    let span = first.summary.as_ref().and_then(|summary| summary.span).filter(|_| is_single);
    let measured = span.map_or(Disorder::Unbounded, |span| Disorder::Measured(span.disorder));
    records.stream.remainder = (time.is_some() && has_whole_millis(dataset, spelling, first_time)).then_some(0);
    records.stream.ends_unevenly = true;
    let disorder = slack.map_or(measured, Disorder::Slack);
    records.into_ports(cx, &Timing { time, disorder, has_parts: !is_single, is_numbered: false })
}

/// The one form that all the files have.
fn common_form(dataset: &Dataset) -> FlinkResult<Plain> {
    let first = &dataset.files[0];
    let this = if dataset.files.len() == 1 { "the file" } else { "a file" };
    let form = |file: &weir_formats::DataFile| {
        file.plain()
            .map_err(|oddity| reason(format!("Flink reads plain JSON Lines and CSV, and {this} {oddity}"), REWRITE))
    };
    if dataset.warnings.iter().any(|warning| warning.setting == "encoding") {
        return refuse(format!("{this} is not UTF-8 text"), REWRITE);
    }
    for file in &dataset.files {
        if form(file)? != form(first)? || file.timing != first.timing {
            return refuse(
                "the files differ in their format, columns or times",
                "read each sort with a source of its own",
            );
        }
        if file.unreadable_records() > 0 {
            return refuse(
                format!("{this} has records that go to `errors`, and Flink would stop at the first"),
                REWRITE,
            );
        }
        if file.path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(['.', '_'])) {
            return refuse("Flink passes over files whose names begin with `.` or `_`", "rename the file");
        }
    }
    form(first)
}

/// The options that say where the files are.
fn place(cx: &Context<'_>, dataset: &Dataset) -> FlinkResult<Vec<(&'static str, String)>> {
    let connector = ("connector", "'filesystem'".to_owned());
    let Some(pattern) = cx.paths.first().map(|used| &used.location).filter(|used| used.path != dataset.files[0].path)
    else {
        return Ok(vec![connector, ("path", path_option(cx, |path| path.display().to_string())?)]);
    };
    let name = pattern.path.file_name().unwrap_or_default().to_string_lossy();
    let folder = pattern.path.parent().filter(|folder| folder.is_dir() || folder.as_os_str().is_empty());
    let Some(folder) = folder.filter(|_| !pattern.is_secret && !name.contains('[') && !name.contains("**")) else {
        let suggestion = "use only `*` and `?`, only in the file's name, and nothing from the environment";
        return refuse("Flink cannot find files by this pattern", suggestion);
    };
    let folder =
        std::path::absolute(folder.join(".")).map_err(|error| reason(error.to_string(), "give a whole path"))?;
    let folder = folder.components().collect::<std::path::PathBuf>();
    let last = folder.file_name().unwrap_or_default().to_string_lossy();
    let name = regex::escape(&name).replace(r"\*", "[^/]*").replace(r"\?", "[^/]");
    let files = if last.is_empty() { format!("/{name}") } else { format!(".*/{}/{name}", regex::escape(&last)) };
    let folder = option("path", &format!("file://{}", folder.display()), false)?;
    Ok(vec![connector, ("path", folder), ("source.path.regex-pattern", option("path", &files, false)?)])
}

/// The first event's time, as it is written.
fn first_time(dataset: &Dataset) -> Option<String> {
    let file = &dataset.files[0];
    let name = file.timing.fields.first()?;
    let event = dataset.first_event(file)?;
    let nested = || name.split('.').try_fold(event.as_str(), json::member);
    json::member(&event, name).or_else(nested).map(|text| json::value(text).to_string())
}

fn has_whole_millis(dataset: &Dataset, spelling: Spelling, first_time: Option<String>) -> bool {
    let is_declared = spelling.counts_millis() && first_time.is_some_and(|text| text.parse::<i64>().is_ok());
    dataset.files.iter().all(|file| file.summary.as_ref().map_or(is_declared, |summary| !summary.has_micros))
}
