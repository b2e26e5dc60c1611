//! Splits text into records of one or more lines, and those into cells.

use std::borrow::Cow;

use memchr::{memchr, memrchr};
use regex::Regex;
use weir_core::event::Type;

use super::{Heading, grid::Grid};
use crate::{
    logs::{
        Cells, access,
        application::{self, TimePlace},
        balancers,
        containers::{self, Runtime},
        syslog::{self, Syslog},
    },
    text::{repaired, without_colours, without_mark},
};

/// Which lines begin a record. The others continue the record above them.
#[derive(Clone, Debug)]
pub enum RecordStart {
    EveryLine,
    Matching(Regex),
    WithTime(TimePlace),
    /// Any line but an indented one.
    AtMargin,
    /// Any line that is plainly syslog's. One message may have line ends inside.
    WithSyslogHeader,
    /// Any line of Docker Compose but one that goes on with the same container's stack trace.
    InContainer,
    /// Any line that no unfinished piece of a container's output comes before.
    AfterPieces(Runtime),
}

/// A line without its byte order mark, carriage return and terminal colour codes.
fn plain(line: &str) -> Cow<'_, str> {
    let line = without_mark(line).trim_end_matches('\r');
    match without_colours(line.as_bytes()) {
        Cow::Borrowed(_) => line.into(),
        Cow::Owned(plain) => repaired(&plain).into(),
    }
}

impl RecordStart {
    fn begins(&self, line: &str, above: &str) -> bool {
        let line = plain(line);
        match self {
            RecordStart::EveryLine | RecordStart::AfterPieces(_) => true,
            RecordStart::Matching(regex) => regex.is_match(&line),
            RecordStart::WithTime(place) => place.stamp(&line).is_some(),
            RecordStart::AtMargin => !line.starts_with([' ', '\t']),
            RecordStart::WithSyslogHeader => Syslog::parse(&line).is_some_and(|parts| parts.is_unmistakable()),
            RecordStart::InContainer => !containers::continues(&line, &plain(above)),
        }
    }

    /// The length of the whole records at the start of `bytes`.
    pub fn whole_records(&self, bytes: &[u8]) -> usize {
        let line_start = |before: usize| memrchr(b'\n', &bytes[..before]).map_or(0, |feed| feed + 1);
        let mut end = line_start(bytes.len());
        if let RecordStart::AfterPieces(runtime) = self {
            let lines = runtime.join(&repaired(&bytes[..end]), |_, _| {});
            return memchr::memchr_iter(b'\n', bytes).take(lines).last().map_or(0, |feed| feed + 1);
        }
        // A record of several lines is known to be whole only when the next has begun.
        while end > 0 && !matches!(self, RecordStart::EveryLine) {
            let start = line_start(end - 1);
            let above = start.checked_sub(1).map_or(&[][..], |feed| &bytes[line_start(feed)..feed]);
            if self.begins(&repaired(&bytes[start..end - 1]), &repaired(above)) {
                return start;
            }
            end = start;
        }
        end
    }

    /// Calls `record` with each record's place and the number of lines before it. Blank ones are left out.
    fn for_each(&self, text: &str, mut record: impl FnMut(usize, usize, u32)) {
        let line_end = |from: usize| memchr(b'\n', &text.as_bytes()[from..]).map_or(text.len(), |length| from + length);
        let mut start = 0;
        let mut index = 0;
        while start < text.len() {
            let mut end = line_end(start);
            let mut lines = 1;
            let mut last_start = start;
            while end + 1 < text.len() && !matches!(self, RecordStart::EveryLine) {
                let next_end = line_end(end + 1);
                if self.begins(&text[end + 1..next_end], &text[last_start..end]) {
                    break;
                }
                last_start = end + 1;
                end = next_end;
                lines += 1;
            }
            let from_text = without_mark(&text[start..end]);
            // Blank lines after a record are no part of it.
            let last_line_end = memchr(b'\n', &from_text.as_bytes()[from_text.trim_end().len()..]);
            let trimmed = last_line_end.map_or(from_text, |blanks| &from_text[..from_text.trim_end().len() + blanks]);
            let trimmed = trimmed.trim_end_matches('\r');
            if !trimmed.trim_start().is_empty() {
                record(end - from_text.len(), end - from_text.len() + trimmed.len(), index);
            }
            start = end + 1;
            index += lines;
        }
    }
}

/// What a record of text is made of.
#[derive(Clone, Debug)]
pub enum LineForm {
    /// The text as `line`, then the named groups.
    Text(Option<Regex>),
    Syslog,
    AccessLog,
    Log(TimePlace),
    Elb,
    Haproxy,
    Envoy,
    Compose,
}

impl LineForm {
    pub fn headings(&self) -> Vec<Heading> {
        let fixed = |columns: &[(&str, Type)], required: usize| {
            let heading = |(index, (name, ty)): (usize, &(&str, Type))| Heading {
                name: (*name).to_owned(),
                ty: Some(*ty),
                is_optional: index >= required,
            };
            columns.iter().enumerate().map(heading).collect::<Vec<_>>()
        };
        match self {
            LineForm::Syslog => fixed(&syslog::COLUMNS, 5),
            LineForm::AccessLog => fixed(&access::COLUMNS, 8),
            LineForm::Log(_) => fixed(&application::COLUMNS, 4),
            LineForm::Elb => fixed(&balancers::ELB, 16),
            LineForm::Haproxy => fixed(&balancers::HAPROXY, 24),
            LineForm::Envoy => fixed(&balancers::ENVOY, 15),
            LineForm::Compose => fixed(&containers::COMPOSE, containers::COMPOSE.len()),
            LineForm::Text(regex) => {
                let groups = regex.iter().flat_map(|regex| regex.capture_names().flatten());
                let mut headings = fixed(&[("line", Type::String)][..usize::from(self.has_line())], 1);
                headings.extend(groups.map(|name| Heading { name: name.to_owned(), ty: None, is_optional: false }));
                headings
            }
        }
    }

    /// A group named `line` takes the place of the whole text.
    fn has_line(&self) -> bool {
        !matches!(self, LineForm::Text(Some(regex)) if regex.capture_names().any(|name| name == Some("line")))
    }

    pub(super) fn split(&self, starts: &RecordStart, grid: &mut Grid<'_>) {
        let text = grid.text;
        let has_line = self.has_line();
        // The regex is cloned so that this thread has scratch space of its own.
        let mut matcher = match self {
            LineForm::Text(Some(regex)) => {
                let named: Vec<usize> =
                    regex.capture_names().enumerate().filter_map(|(at, name)| name.map(|_| at)).collect();
                Some((regex.clone(), regex.capture_locations(), named))
            }
            _ => None,
        };
        let has_returns = memchr(b'\r', text.as_bytes()).is_some();
        starts.for_each(text, |start, end, index| {
            // A record of several lines is the same whatever its file's line ends are.
            let record = &text[start..end];
            let with_feeds = (has_returns && record.contains('\r')).then(|| record.replace("\r\n", "\n"));
            let record = with_feeds.as_deref().unwrap_or(record);
            let mut push_all = |cells: &[&str]| cells.iter().for_each(|cell| grid.push(cell));
            let pushed = match (self, &mut matcher) {
                (LineForm::Text(_), Some((regex, groups, named))) => {
                    regex.captures_read(groups, record).ok_or(self.refusal()).map(|_| {
                        push_all(&[record][..usize::from(has_line)]);
                        named
                            .iter()
                            .for_each(|at| push_all(&[groups.get(*at).map_or("", |(from, to)| &record[from..to])]));
                    })
                }
                (LineForm::Text(_), None) => {
                    push_all(&[record]);
                    Ok(())
                }
                (form, _) => {
                    let cells = form.cells(record).ok_or_else(|| form.refusal());
                    cells.map(|cells| cells.iter().for_each(|cell| grid.push(cell)))
                }
            };
            match pushed {
                Ok(()) => grid.end_row(start, end, index),
                Err(reason) => grid.refuse(record, index, reason),
            }
        });
    }

    /// One text's cells under [`LineForm::headings`], for a form that has fixed ones. An empty cell has no value.
    /// Empty cells at the end may be left out.
    pub fn cells<'a>(&self, text: &'a str) -> Option<Cells<'a>> {
        match self {
            LineForm::Syslog => Syslog::parse(text).map(Syslog::into_cells),
            LineForm::AccessLog => access::record(text),
            LineForm::Log(place) => application::record(text, *place),
            LineForm::Elb => balancers::elb(text),
            LineForm::Haproxy => balancers::haproxy(text),
            LineForm::Envoy => balancers::envoy(text),
            LineForm::Compose => containers::compose(text),
            LineForm::Text(_) => None,
        }
    }

    /// Why a record has no cells.
    fn refusal(&self) -> &'static str {
        match self {
            LineForm::Syslog => "not a syslog line",
            LineForm::AccessLog => "not an access log line",
            LineForm::Log(_) => "the line has no time, and no record above it to belong to",
            LineForm::Elb => "not a line of an Elastic Load Balancer's log",
            LineForm::Haproxy => "not a line of HAProxy's log",
            LineForm::Envoy => "not a line of Envoy's access log",
            LineForm::Compose => "the line doesn't begin with a container's name",
            LineForm::Text(_) => "the line doesn't match `regex`",
        }
    }
}
