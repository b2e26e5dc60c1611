//! Tells an input's format from its first bytes. Settings and a file's ending go before what [`candidates`] finds.

use super::{
    Diagnostic, Format, ReadOptions, archive,
    candidates::{self, is_record},
    cells::{self, LineForm, RecordStart, Splitter, Table},
    json,
    layout::{Body, Layout},
    logs::{MemberForm, cef, containers::Runtime, influx::Point},
    options::find_name,
    stream::Storage,
};

/// How much of a file is looked at.
pub const HEAD_BYTES: usize = 1 << 20;
/// The format is detected from this many lines, not counting blank ones.
pub const LINES_SAMPLED: usize = 100;

/// The start of a text.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub text: &'a str,
    /// The file name's extension, in lower case.
    pub ending: &'a str,
    pub is_whole: bool,
    /// Whether more may follow at any time, after lines that are whole.
    pub is_live: bool,
}

impl<'a> Sample<'a> {
    /// The sample's text, without its last line if that is cut short.
    fn whole_lines(self) -> &'a str {
        self.text.rfind('\n').filter(|_| !self.is_whole && !self.is_live).map_or(self.text, |end| &self.text[..end])
    }

    fn lines(self) -> impl Iterator<Item = &'a str> + Clone {
        self.whole_lines().lines().filter(|line| !line.trim().is_empty()).take(LINES_SAMPLED)
    }

    /// Whether the sample has all the lines that detection looks at, so that more text could not change the format.
    pub fn is_full(self) -> bool {
        self.lines().count() == LINES_SAMPLED
    }

    /// The sampled lines that can begin a record: those that aren't indented, or all of them if all are indented.
    pub fn margin_lines(self) -> impl Iterator<Item = &'a str> {
        let is_indented = |line: &&str| line.starts_with([' ', '\t']);
        let has_margin = self.lines().any(|line| !is_indented(&line));
        self.lines().filter(move |line| !has_margin || !is_indented(line)).map(str::trim_start)
    }

    /// The text as far as the sampled lines go.
    pub fn first_lines(self) -> &'a str {
        let end = |last: &str| last.as_ptr().addr() + last.len() - self.text.as_ptr().addr();
        &self.text[..self.lines().last().map_or(0, end)]
    }

    pub fn starts_like_json(self) -> bool {
        let starts = |opening: char, next: &[char]| {
            let rest = self.text.trim_start().strip_prefix(opening).map(str::trim_start);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(next))
        };
        starts('{', &['"', '}']) || starts('[', &['{', ']'])
    }
}

/// The format, if the first bytes or the settings say that it isn't text.
pub fn binary_format(start: &[u8], options: &ReadOptions) -> Result<Option<Format>, Diagnostic> {
    let refuse =
        |what: &str, advice: &str| Err(Diagnostic::new("path", format!("this is {what}")).with_help(advice.to_owned()));
    let found = match start {
        [b'P', b'A', b'R', b'1', ..0x20, ..] => Some(Format::Parquet),
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => Some(Format::Arrow),
        [b'P', b'K', 3, 4, ..] => Some(Format::Xlsx),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => return refuse("an old or encrypted Excel file", "save it as .xlsx or CSV"),
        [b'7', b'z', 0xbc, 0xaf, ..]
        | [b'R', b'a', b'r', b'!', 0x1a, ..]
        | [4, 0x22, 0x4d, 0x18, ..]
        | [0x1f, 0x9d, ..] => {
            return refuse("compressed in a way that cannot be read", "unpack it, or use zip, gzip, zstd, bzip2 or xz");
        }
        _ if archive::is_tar(start) => return refuse("a tar archive", "a `file` source reads it"),
        _ => None,
    };
    match options.format {
        Some(given)
            if Some(given) != found
                && (found.is_some() || matches!(given, Format::Parquet | Format::Arrow | Format::Xlsx)) =>
        {
            let help =
                found.map_or("leave `format` out to have it detected".to_owned(), |found| format!("it is {found}"));
            Err(Diagnostic::new("format", format!("the data is not {given}")).with_help(help))
        }
        _ => Ok(found),
    }
}

pub fn text_layout(sample: Sample<'_>, options: &ReadOptions) -> Result<Layout, Diagnostic> {
    if (3..=5).contains(&sample.text.bytes().take(10).filter(|byte| *byte == 0).count())
        && options.format != Some(Format::Lines)
    {
        let help = "if it is UTF-16 without a byte order mark, set `encoding` to `utf-16le` or `utf-16be`";
        return Err(
            Diagnostic::new("encoding", "line 1 has zero bytes, so it is not UTF-8 text").with_help(help.to_owned())
        );
    }
    let mut format = match given_format(sample, options).or_else(|| candidates::best(sample, options)) {
        Some(Format::Csv) if options.format.is_none() && options.record_start.is_some() => Format::Lines,
        Some(format) => format,
        None if sample.text.bytes().filter(|byte| *byte < 9).count() * 50 > sample.text.len() => {
            let help =
                "Protobuf and bare Avro need a `schema`; `format: lines` reads any text, and `format: bytes` anything";
            return Err(Diagnostic::new("path", "this is neither text nor a known format").with_help(help.to_owned()));
        }
        None if sample.text.trim().is_empty() || matches!(sample.ending, "jsonl" | "ndjson" | "json") => Format::Json,
        None => Format::Lines,
    };
    let lines = |form: LineForm, usual: RecordStart| {
        let start = match &options.record_start {
            Some(regex) if regex.as_str().is_empty() => RecordStart::EveryLine,
            Some(regex) => RecordStart::Matching(regex.clone()),
            None => usual,
        };
        let mut headings = form.headings();
        if matches!(form, LineForm::Syslog | LineForm::Compose) {
            let times = || sample.lines().filter_map(|line| Some(!form.cells(line)?[0].is_empty()));
            headings[0].is_optional = times().next().is_some() && !times().any(|has_time| has_time);
        }
        Body::Cells(Table { headings, splitter: Splitter::Lines(form, start) })
    };
    let mut warnings = Vec::new();
    let body = match format {
        Format::Jsonl => Body::JsonLines,
        Format::Json => {
            let (body, warning) = json::find_records(sample, options);
            warnings.extend(warning);
            body
        }
        Format::Logfmt => Body::Members(MemberForm::Logfmt),
        Format::Influx => {
            let is_timed = sample.lines().filter_map(Point::parse).any(|point| point.time.is_some());
            Body::Members(MemberForm::Influx { is_timed })
        }
        Format::Cef => {
            let is_timed = sample.lines().filter_map(cef::Record::parse).any(|record| record.time().is_some());
            Body::Members(MemberForm::Cef { is_timed })
        }
        Format::Avro
        | Format::Protobuf
        | Format::Msgpack
        | Format::Cbor
        | Format::Xml
        | Format::Evtx
        | Format::Bytes => {
            return Err(Diagnostic::new("format", format!("the data is not {format}")));
        }
        Format::Cri => Body::Members(MemberForm::Container(Runtime::Cri)),
        Format::Docker => Body::Members(MemberForm::Container(Runtime::Docker)),
        Format::Syslog => lines(LineForm::Syslog, RecordStart::AtMargin),
        Format::AccessLog => lines(LineForm::AccessLog, RecordStart::EveryLine),
        Format::Elb => lines(LineForm::Elb, RecordStart::EveryLine),
        Format::Haproxy => lines(LineForm::Haproxy, RecordStart::EveryLine),
        Format::Envoy => lines(LineForm::Envoy, RecordStart::EveryLine),
        Format::Compose => lines(LineForm::Compose, RecordStart::InContainer),
        Format::Log => {
            let place = candidates::time_place(sample);
            lines(LineForm::Log(place), RecordStart::WithTime(place))
        }
        Format::Lines => lines(LineForm::Text(options.regex.clone()), RecordStart::EveryLine),
        Format::Csv | Format::Parquet | Format::Arrow | Format::Xlsx => {
            let (dialect, _) = cells::find_dialect(sample.whole_lines(), options);
            let (table, warning) = cells::csv_table(sample.whole_lines(), dialect, options)?;
            warnings.extend(warning);
            Body::Cells(table)
        }
    };
    if matches!(body, Body::JsonLines) {
        format = Format::Jsonl;
    }
    Ok(Layout { format, storage: Storage::PLAIN, body, sheet: None, splitter: None, warnings })
}

/// The format that the settings or the file's ending imply. JSON is known whatever a file is called.
pub fn given_format(sample: Sample<'_>, options: &ReadOptions) -> Option<Format> {
    options.format.or(match sample.ending {
        _ if options.regex.is_some() => Some(Format::Lines),
        _ if options.separator.is_some() || options.header_line.is_some() => Some(Format::Csv),
        _ if options.records.is_some() => Some(Format::Json),
        _ if options.quotes.is_some() || options.row_names.is_some() || cells::has_directives(sample.text) => {
            Some(Format::Csv)
        }
        "csv" | "tsv" if !sample.starts_like_json() && !sample.text.trim().is_empty() => Some(Format::Csv),
        _ => None,
    })
}

/// How strongly the first lines of a stream confirm a layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confidence {
    /// The bytes so far are the start of something, such as a header, and hold no record yet.
    Unfinished,
    /// The bytes so far are plain lines, which may turn out to be a title or a banner above another format.
    Open,
    /// Further lines would tell more, such as the types of a table's columns.
    Likely,
    Certain,
}

pub fn confidence(sample: Sample<'_>, layout: &Layout, options: &ReadOptions) -> Confidence {
    let is_given = given_format(sample, options).is_some();
    let first = sample.lines().next().unwrap_or_default().trim();
    let is_alone = sample.lines().count() < 2;
    let is_every_line = |format| sample.margin_lines().all(|line| is_record(format, line));
    match &layout.body {
        _ if first.is_empty() => Confidence::Unfinished,
        Body::Cells(table @ Table { splitter: Splitter::Csv { frame, .. }, .. }) => {
            let rows = table.split(sample.text, 1);
            let names = table.headings.iter().map(|heading| heading.name.as_str());
            let has_time = options.time.first().map(|time| find_name(time, names).is_some());
            match has_time.unwrap_or(options.header_line.is_some() || candidates::has_numbers(&rows)) {
                _ if rows.len() == 0 || (is_alone && frame.headers.is_empty() && options.header_line.is_none()) => {
                    Confidence::Unfinished
                }
                true => Confidence::Likely,
                false => Confidence::Open,
            }
        }
        Body::JsonDocument(path) if path.is_empty() && first.starts_with('[') && first.len() > 1 => Confidence::Certain,
        Body::JsonDocument(_) if json::whole_values(sample.text.as_bytes()) == 0 => Confidence::Unfinished,
        Body::JsonDocument(_) => Confidence::Certain,
        // One object with a list in it is an event if others follow, and otherwise holds the events.
        Body::JsonLines if is_alone && options.format != Some(Format::Jsonl) && !json::has_time(first, options) => {
            match json::is_event(first) {
                true if first.contains("[{") || first.starts_with(r#"{"log":"#) => Confidence::Likely,
                true => Confidence::Certain,
                false => Confidence::Unfinished,
            }
        }
        _ if layout.format == Format::Lines && !is_given => {
            let may_be_header = (first.contains([',', ';', '\t', '|']) && !first.contains(", "))
                || first.split([' ', ',']).any(|word| options.mentions(word));
            if is_alone && may_be_header { Confidence::Unfinished } else { Confidence::Open }
        }
        _ if is_given || is_every_line(layout.format) => Confidence::Certain,
        _ => Confidence::Likely,
    }
}
