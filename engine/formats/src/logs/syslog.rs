//! Syslog: RFC 5424, the traditional form, and what network devices make of that.

use std::borrow::Cow;

use weir_core::event::{
    Type::{self, Int, String},
    time_text::is_spelled_time,
};

use super::{
    Cells, cells, is_digits, is_level,
    levels::SEVERITIES,
    logfmt::{self, Setting},
    quoted, take_word, time, unless_dash, word,
};

#[rustfmt::skip]
pub const COLUMNS: [(&str, Type); 11] = [
    ("time", String), ("host", String), ("app", String), ("pid", Int), ("message", String),
    ("facility", String), ("severity", String), ("message_id", String), ("data", String),
    ("sequence", Int), ("process", String),
];

#[rustfmt::skip]
const FACILITIES: [&str; 24] = [
    "kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv", "ftp", "ntp", "audit",
    "alert", "clock", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7",
];

#[derive(Default)]
pub struct Syslog<'a> {
    pub time: Cow<'a, str>,
    pub host: Cow<'a, str>,
    pub app: &'a str,
    /// A number, or in RFC 5424 any name.
    pub process: &'a str,
    pub message: &'a str,
    pub facility: &'a str,
    pub severity: &'a str,
    message_id: &'a str,
    data: &'a str,
    sequence: &'a str,
}

impl<'a> Syslog<'a> {
    /// A line with a priority is syslog whatever follows. One without must start with a time or a sequence number.
    pub fn parse(line: &'a str) -> Option<Syslog<'a>> {
        let Some(rest) = line.strip_prefix('<') else { return Syslog::traditional(line) };
        let (priority, rest) = rest.split_once('>').filter(|(priority, _)| is_digits(priority))?;
        let priority: usize = priority.parse().ok()?;
        let facility = *FACILITIES.get(priority / 8)?;
        let parts = Syslog::of_rfc_5424(rest)
            .or_else(|| Syslog::traditional(rest.trim_start_matches([':', ' '])))
            .or_else(|| Syslog::of_pairs(rest))
            .unwrap_or_else(|| Syslog::default().with_sender(rest));
        Some(Syslog { facility, severity: SEVERITIES[priority % 8], ..parts })
    }

    /// Whether nothing else is written like this. Many other logs also start with a time and a few words.
    pub fn is_unmistakable(&self) -> bool {
        let is_host = self.host.starts_with(char::is_alphanumeric) && !is_level(&self.host);
        let is_syslogs_time = self.time.find(' ') != Some("2024-01-31".len()) && !time::is_clock_alone(&self.time);
        !self.severity.is_empty() || (is_host && is_syslogs_time && !self.app.is_empty() && !is_level(self.app))
    }

    /// The process id, or an empty text if the record's process is not a number.
    pub fn pid(&self) -> &'a str {
        if is_digits(self.process) { self.process } else { "" }
    }

    /// The record's cells, in the order of [`COLUMNS`].
    pub fn into_cells(self) -> Cells<'a> {
        let pid = self.pid();
        let sequence = self.sequence.trim_start_matches('0');
        let sequence = if sequence.is_empty() && !self.sequence.is_empty() { "0" } else { sequence };
        let mut cells = cells(["", "", self.app, pid, self.message, self.facility, self.severity, self.message_id]);
        cells.extend([self.data, sequence, &self.process[pid.len()..]].map(Cow::Borrowed));
        (cells[0], cells[1]) = (self.time, self.host);
        cells
    }

    fn of_rfc_5424(text: &'a str) -> Option<Syslog<'a>> {
        let mut rest = text.strip_prefix("1 ")?;
        let [time, host, app, process, message_id] = [(); 5].map(|()| unless_dash(take_word(&mut rest)));
        // Some senders leave out the dash that stands for no structured data.
        let (data, message) = rest.split_at(structured_data_length(rest).unwrap_or(0));
        let message = message.strip_prefix(' ').unwrap_or(message).trim_start_matches('\u{feff}');
        let is_time = time.is_empty() || time.starts_with(|first: char| first.is_ascii_digit());
        let data = unless_dash(data);
        let time = time.into();
        let host = host.into();
        is_time.then(|| Syslog { time, host, app, process, message, message_id, data, ..Syslog::default() })
    }

    /// Cisco's devices may put a sequence number or two and their name before the time, and mark an unsure clock.
    fn traditional(text: &'a str) -> Option<Syslog<'a>> {
        let mut parts = Syslog::default();
        let mut rest = text;
        for _ in 0..4 {
            let is_numbered = !parts.sequence.is_empty();
            if let Some((time, after)) = time::leading(rest.strip_prefix(['*', '.']).unwrap_or(rest)) {
                let after = after.strip_prefix([':', ',']).unwrap_or(after);
                let is_right =
                    !after.trim().is_empty() && (parts.host.is_empty() || is_numbered || has_mnemonic(after));
                return is_right.then(|| Syslog { time: time.into(), ..parts }.with_sender(after));
            }
            if is_numbered && has_mnemonic(rest) {
                return Some(parts.with_sender(rest));
            }
            match take_word(&mut rest).strip_suffix(':')? {
                number if is_digits(number) && number.len() < 19 => parts.sequence = number,
                host if parts.host.is_empty() => parts.host = host.into(),
                _ => return None,
            }
        }
        None
    }

    /// Firewalls such as Fortinet's and Sophos's send nothing but pairs, among which are the time and their name.
    fn of_pairs(text: &'a str) -> Option<Syslog<'a>> {
        let pairs = logfmt::pairs(text).filter(|pairs| pairs.len() > 1)?;
        let value = |keys: &[&str]| {
            pairs.iter().find(|(key, _)| keys.contains(key)).and_then(|(_, value)| match value {
                Setting::Bare(text) => Some(Cow::Borrowed(*text)),
                Setting::Quoted(text) => Some(text.clone()),
                Setting::Flag => None,
            })
        };
        let parts = [value(&["date"]), value(&["time", "timestamp"]), value(&["tz", "timezone"])];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        // A zone that is not known is left to the setting `timezone`.
        let spellings = (parts.len().min(2)..=parts.len()).rev().map(|count| parts[..count].join(" "));
        let time = spellings.into_iter().find(|time| is_spelled_time(time)).map(Cow::Owned);
        Some(Syslog {
            time: time.or_else(|| value(&["eventtime"]).filter(|time| is_digits(time))).unwrap_or_default(),
            host: value(&["devname", "device_name", "hostname", "host"]).unwrap_or_default(),
            message: text,
            ..Syslog::default()
        })
    }

    /// Reads `host app[pid]: message`, of which only the message must be there.
    fn with_sender(mut self, text: &'a str) -> Syslog<'a> {
        let mut rest = text.trim_start_matches(' ');
        let (first, after) = word(rest);
        // Without a time before it, only a tag after it shows that the first word is a host.
        let is_host = !first.ends_with(':') && self.host.is_empty() && (!self.time.is_empty() || tag(after).is_some());
        if is_host {
            self.host = first.into();
            rest = after.strip_prefix(": ").unwrap_or(after);
        }
        (self.app, self.process, self.message) = tag(rest).unwrap_or(("", "", rest));
        self.severity = mnemonic_severity(self.app).unwrap_or_default();
        self
    }
}

/// `sshd[42]: message` as its three parts.
fn tag(text: &str) -> Option<(&str, &str, &str)> {
    let (tag, message) = word(text);
    let tag = tag.strip_suffix(':')?;
    let numbered = tag.strip_suffix(']').and_then(|tag| tag.rsplit_once('[')).filter(|(_, pid)| is_digits(pid));
    let (app, pid) = numbered.unwrap_or((tag, ""));
    Some((app, pid, message))
}

/// The severity in a tag such as `%LINK-3-UPDOWN`.
fn mnemonic_severity(tag: &str) -> Option<&'static str> {
    let digit = tag.strip_prefix('%')?.split('-').skip(1).find(|part| part.len() == 1)?;
    SEVERITIES.get(digit.parse::<usize>().ok()?).copied()
}

fn has_mnemonic(text: &str) -> bool {
    mnemonic_severity(word(text).0).is_some()
}

fn structured_data_length(text: &str) -> Option<usize> {
    if text.starts_with('-') {
        return Some(1);
    }
    let mut rest = text;
    while let Some(element) = rest.strip_prefix('[') {
        rest = element;
        while !rest.starts_with(']') {
            rest = &rest[rest.find([']', '"'])?..];
            rest = quoted(rest).map(|(_, after)| after).or(rest.starts_with(']').then_some(rest))?;
        }
        rest = &rest[1..];
    }
    Some(text.len() - rest.len())
}
