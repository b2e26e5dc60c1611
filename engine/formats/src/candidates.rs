//! Weighs the text formats against one another, by how much of a sample each explains.
//!
//! A line that a format reads counts 100, and any other about half, since real files have banners, stack traces and
//! broken lines. The average is the format's score. A lead is added for how much the format says about a line: every
//! line of an access log has a time, but few lines with a time are those of an access log.

use weir_core::event::time_text::is_spelled_time;

use super::{
    Format, ReadOptions,
    cells::{self, Grid, Splitter},
    detect::Sample,
    json,
    logs::{
        self, access,
        application::TimePlace,
        balancers,
        containers::{Runtime, compose_line},
        influx::Point,
        logfmt,
        syslog::Syslog,
        time,
    },
    options::find_name,
};

/// The score that a format must reach, before its bonus, to be considered.
const LEAST_SCORE: i32 = 50;
/// The bonus of a format that has a field which the settings name.
const NAMED_LEAD: i32 = 60;
/// A Unix timestamp is looked for in this many of a line's first words.
const EPOCH_WORDS: usize = 8;

/// The formats that can be recognised from a single line, each with the bonus that is added to its score.
const BY_LINE: [(Format, i32); 11] = [
    (Format::Cef, 65),
    (Format::Cri, 55),
    (Format::Docker, 55),
    (Format::Elb, 50),
    (Format::Haproxy, 60),
    (Format::AccessLog, 45),
    (Format::Influx, 45),
    (Format::Compose, 40),
    (Format::Syslog, 35),
    (Format::Envoy, 30),
    (Format::Logfmt, 30),
];

/// Whether a line is plainly a record of this format. A reader that is told the format takes more.
pub fn is_record(format: Format, line: &str) -> bool {
    match format {
        Format::Jsonl => json::is_event(line.trim_end()),
        Format::Cri => Runtime::Cri.piece(line).is_some(),
        Format::Docker => line.starts_with(r#"{"log":"#) && Runtime::Docker.piece(line).is_some(),
        Format::Cef => logs::cef::Record::parse(line).is_some(),
        Format::Elb => balancers::elb(line).is_some(),
        Format::Haproxy => balancers::is_haproxy_request(line),
        Format::Envoy => balancers::envoy(line).is_some(),
        Format::AccessLog => access::record(line).is_some(),
        Format::Influx => {
            let is_named = line.starts_with(char::is_alphabetic);
            is_named && Point::parse(line).is_some_and(|point| point.has_tags || point.time.is_some())
        }
        Format::Compose => compose_line(line).is_some(),
        Format::Syslog => Syslog::parse(line).is_some_and(|parts| parts.is_unmistakable()),
        Format::Logfmt => {
            logfmt::pairs(line).is_some_and(|pairs| pairs.len() > 1 && !pairs[0].0.contains([',', ';', '{']))
        }
        Format::Log => has_time_and_level(line),
        _ => false,
    }
}

fn has_time_and_level(line: &str) -> bool {
    logs::application::record(line, TimePlace::Front).is_some_and(|cells| !cells[1].is_empty())
}

/// How the lines of a sample fit a format.
#[derive(Clone, Copy)]
struct Fit {
    lines: i32,
    records: i32,
    /// How many lines come before the first record.
    banner: i32,
}

impl Fit {
    fn of(lines: &[&str], is_record: impl Fn(&str) -> bool) -> Fit {
        let mut fit = Fit { lines: 0, records: 0, banner: 0 };
        for line in lines {
            let is_record = is_record(line);
            // A comment counts against no format.
            if is_record || !line.starts_with('#') {
                fit.lines += 1;
                fit.records += i32::from(is_record);
                fit.banner += i32::from(fit.records == 0);
            }
        }
        fit
    }

    /// Whether records make up this many percent of the lines, from the first of them on.
    fn has_share(self, percent: i32) -> bool {
        self.records > 0 && self.records * 100 >= (self.lines - self.banner) * percent
    }

    fn score(self) -> Option<i32> {
        // One record doesn't make a banner of all that comes before it.
        let banner = if self.records > 1 { self.banner * 45 } else { 0 };
        let others = self.lines - self.records - self.banner;
        let score = (self.records * 100 + others * 50 + banner).checked_div(self.lines)?;
        (self.records > 0 && score >= LEAST_SCORE).then_some(score)
    }
}

/// The format that explains the sample best. `None` if none explains it.
pub fn best(sample: Sample<'_>, options: &ReadOptions) -> Option<Format> {
    let lines: Vec<&str> = sample.margin_lines().collect();
    // Only Docker's format is made of JSON objects too. Trying the others would cost more than reading a small message.
    let is_object = |line: &&str| line.starts_with("{\"") && line.trim_end().ends_with('}');
    let are_objects = sample.starts_like_json() && lines.iter().all(is_object);
    let rivals = BY_LINE.into_iter().filter(|(format, _)| !are_objects || *format == Format::Docker);
    let by_line = rivals.map(|(format, lead)| {
        let fit = Fit::of(&lines, |line| is_record(format, line));
        let is_likely = fit.has_share(50) && is_borne_out(format, &lines);
        (format, fit.score().filter(|_| is_likely).map(|score| score + lead))
    });
    let by_line: Vec<_> = by_line.collect();
    // Most messages are one line, and no other format could beat one that knows that line.
    let is_settled = lines.len() == 1 && by_line.iter().any(|(_, score)| score.is_some()) && !sample.starts_like_json();
    let others = || {
        [
            (Format::Csv, table_score(sample, &lines, options)),
            (Format::Log, log_score(&lines).map(|(_, score)| score)),
            (Format::Lines, untimed_log_score(&lines)),
        ]
    };
    // The earlier one wins a tie.
    let scores = by_line
        .into_iter()
        .chain((!is_settled).then(|| (Format::Json, json_score(sample, &lines, options))))
        .chain((!is_settled && !are_objects).then(others).into_iter().flatten())
        .filter_map(|(format, score)| Some((format, score?)));
    scores.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(format, _)| format)
}

/// Whether the sample as a whole confirms the format, for formats whose single lines are not distinctive enough.
fn is_borne_out(format: Format, lines: &[&str]) -> bool {
    match format {
        // Shippers write the same three members, but without the line ends that tell whole lines from pieces.
        Format::Docker => lines.iter().any(|line| Runtime::Docker.piece(line).is_some_and(|piece| !piece.is_partial)),
        // Among other syslog messages, which it could not read, CEF stays the text of a message.
        Format::Cef => lines.iter().all(|line| is_record(format, line) || !is_record(Format::Syslog, line)),
        // Compose numbers its containers. Without that, the lines may be a table's or begin with a level.
        Format::Compose => lines.iter().filter_map(|line| compose_line(line)).any(|(name, rest)| {
            let service = name.trim_end_matches(|c: char| c.is_ascii_digit());
            let is_numbered = service.len() < name.len() && service.ends_with(['-', '_']);
            let is_text = rest.trim().contains([' ', '{']) && !rest.contains(" | ");
            is_numbered && service.contains(char::is_alphabetic) && is_text
        }),
        _ => true,
    }
}

fn json_score(sample: Sample<'_>, lines: &[&str], options: &ReadOptions) -> Option<i32> {
    let is_document = sample.starts_like_json();
    let is_json = |line: &str| match is_document {
        true => line.starts_with(['{', '}', ']', '"', ',']) || line.trim() == "[" || line.starts_with("[{"),
        false => line.starts_with("{\"") || is_record(Format::Jsonl, line),
    };
    let fit = Fit::of(lines, is_json);
    // Every log has a field of that name.
    let is_named = options.time != ["time"] && lines.iter().any(|line| json::has_time(line, options));
    let least = (is_document || is_named).then_some(LEAST_SCORE);
    let score = fit.score().filter(|_| is_document || fit.has_share(50)).or(least)?;
    Some(score + 40 + if is_named { NAMED_LEAD } else { 0 })
}

/// Where a log has its times, and its score with them there.
fn log_score(lines: &[&str]) -> Option<(TimePlace, i32)> {
    let fit = |place: TimePlace| Fit::of(lines, |line| !line.starts_with('{') && place.stamp(line).is_some());
    let front = fit(TimePlace::Front);
    let anywhere = fit(TimePlace::Anywhere);
    let stamps = || lines.iter().filter_map(|line| TimePlace::Anywhere.stamp(line));
    // Times with nothing around or between them are a table's only column.
    if lines.iter().skip(1).all(|line| is_spelled_time(line)) && lines.last().is_some_and(|line| is_spelled_time(line))
    {
        return None;
    }
    // A sentence that mentions a time is no log yet.
    let is_sentence = anywhere.records == 1 && stamps().any(|stamp| stamp.before.split_whitespace().count() > 2);
    let is_anywhere = anywhere.has_share(50) && !is_sentence;
    let epochs = (0..EPOCH_WORDS).map(|index| (index, fit(TimePlace::Word(index)))).find(|(index, fit)| {
        fit.has_share(90)
            && (fit.records > 2 || *index == 0 || (*index == 1 && logs::starts_with_level(lines[0])))
            && lines.iter().any(|line| line.trim().contains(' '))
    });
    // A number may be an id, so a spelled time is preferred, unless it has no year.
    let has_year =
        stamps().any(|stamp| stamp.text.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() == 4));
    let scores = [
        epochs.and_then(|(index, fit)| Some((TimePlace::Word(index), fit.score()? - 5))),
        anywhere
            .score()
            .filter(|_| is_anywhere && (has_year || epochs.is_none()))
            .map(|score| (TimePlace::Anywhere, score + 5)),
        front.score().map(|score| (TimePlace::Front, score + 25)),
    ];
    scores.into_iter().flatten().max_by_key(|(_, score)| *score)
}

/// Where the lines have their times, in a text that is known to be a log.
pub fn time_place(sample: Sample<'_>) -> TimePlace {
    let lines: Vec<&str> = sample.margin_lines().collect();
    let is_in_use = |place: &TimePlace| lines.iter().any(|line| place.stamp(line).is_some());
    let any = || [TimePlace::Front, TimePlace::Anywhere].into_iter().find(is_in_use);
    log_score(&lines).map(|(place, _)| place).or_else(any).unwrap_or(TimePlace::Front)
}

/// Lines such as `WARNING:root:slow, retrying` are plain text, whatever commas they have.
fn untimed_log_score(lines: &[&str]) -> Option<i32> {
    let fit = Fit::of(lines, |line| {
        logs::starts_with_level(line)
            && [TimePlace::Anywhere, TimePlace::Word(1)].iter().all(|place| place.stamp(line).is_none())
    });
    fit.score().filter(|_| fit.has_share(60)).map(|score| score + 22)
}

fn table_score(sample: Sample<'_>, lines: &[&str], options: &ReadOptions) -> Option<i32> {
    let text = sample.first_lines();
    let (dialect, is_table) = cells::find_dialect(text, options);
    if !is_table {
        return None;
    }
    // What is wrong with the table is said when it is read.
    let Ok((table, _)) = cells::csv_table(text, dialect, options) else { return Some(LEAST_SCORE) };
    let Splitter::Csv { frame, .. } = &table.splitter else { return None };
    let grid = table.split(text, 1);
    let separator = char::from(dialect.separator);
    let is_timed = |line: &str| TimePlace::Anywhere.stamp(line).is_some();
    let header = frame.headers.first().map(String::as_str);
    // A first line that has what the others have is a record, and would be lost as a header.
    let is_like_the_rest = |test: &dyn Fn(&str) -> bool| header.is_some_and(test) && Fit::of(lines, test).has_share(90);
    let is_header_a_record = is_like_the_rest(&is_timed) || is_like_the_rest(&|line| line.contains('='));
    let names = table.headings.iter().map(|heading| heading.name.as_str());
    let is_named = options.time.first().is_some_and(|time| find_name(time, names.clone()).is_some())
        || names.clone().any(|name| options.declared(name).is_some());
    let is_prose = header.is_some_and(|header| header.contains(", "))
        && names.clone().any(|name| name.split(' ').count() > 2)
        && !has_numbers(&grid);
    // The comma in `14:30:01,123 INFO` is part of the time.
    let cuts_time = |line: &str| {
        time::find(line, line.len()).is_some_and(|stamp| {
            let is_cell_end = stamp.after.is_empty() || stamp.after.starts_with([separator, '.']);
            stamp.text.rsplit_once(separator).is_some_and(|(_, fraction)| fraction.len() >= 3) && !is_cell_end
        })
    };
    let is_log = separator != ' ' && Fit::of(lines, cuts_time).has_share(60);
    let has_times = is_mostly(&grid, |cell| cell.contains(':') && is_spelled_time(cell));
    let has_levels = is_mostly(&grid, |cell| logs::is_level(cell.trim()));
    let has_messages = separator == '|' && is_mostly(&grid, |cell| cell.trim().contains(' ') && !is_spelled_time(cell));
    let lead = match header {
        _ if is_named && !is_header_a_record => NAMED_LEAD,
        _ if is_prose || is_log || is_header_a_record => return None,
        Some(_) if has_times => 45,
        Some(_) => 20,
        None if has_times && !has_levels && !has_messages && !has_padded_levels(&grid) => 30,
        None => 0,
    };
    let regular = (0..grid.len()).filter(|row| grid.row_width(*row) > 1).count();
    let share = (regular * 100).checked_div(grid.len()).map_or(100, |share| share as i32);
    Some(50 + share / 2 + lead)
}

/// Whether most rows have a cell that passes the test.
fn is_mostly(grid: &Grid<'_>, test: impl Fn(&str) -> bool) -> bool {
    (0..grid.len()).filter(|row| grid.row(*row).any(&test)).count() * 2 > grid.len()
}

pub fn has_numbers(grid: &Grid<'_>) -> bool {
    is_mostly(grid, |cell| cell.trim().replace(',', ".").parse::<f64>().is_ok())
}

/// Whether most cells begin with a log level and a space, as in `2016-09-28 04:30:30, Info CBS Loaded`.
fn has_padded_levels(grid: &Grid<'_>) -> bool {
    is_mostly(grid, |cell| cell.trim().split_once(' ').is_some_and(|(first, _)| logs::is_level(first)))
}
