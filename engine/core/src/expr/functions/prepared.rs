//! Arguments that are costly to read: patterns, zones, networks and the like.

use std::{cell::RefCell, collections::VecDeque, net::IpAddr, sync::Arc};

use jiff::{Timestamp, fmt::strtime, tz::TimeZone};
use regex::Regex;

use super::{
    Args,
    calendar::{self, Part, Unit},
    network::read_ranges,
    objects::read_path,
    places::Area,
};
use crate::{
    event::{Value, json, path::PathStep, time::parse_zone, time_text::TimeReader},
    expr::{eval::quoted, pattern::Pattern},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preparation {
    Regex,
    WholeRegex,
    CaselessRegex,
    Glob,
    Like,
    CaselessLike,
    Zone,
    Unit,
    Part,
    TimeFormat,
    TimeLayout,
    Path,
    Networks,
    Polygon,
}

#[derive(Clone, Debug)]
pub enum Prepared {
    Regex(Arc<Pattern>),
    Zone(TimeZone),
    Unit(Unit),
    Part(Part),
    TimeReaders(Vec<TimeReader>),
    Path(Vec<PathStep>),
    Ranges(Vec<(IpAddr, IpAddr)>),
    Area(Area),
    /// The argument has been validated, and is used as the text that it is.
    Checked,
}

impl Preparation {
    pub(super) fn named(name: &str) -> Preparation {
        match name {
            "regex" => Preparation::Regex,
            "whole regex" => Preparation::WholeRegex,
            "caseless regex" => Preparation::CaselessRegex,
            "glob" => Preparation::Glob,
            "pattern" => Preparation::Like,
            "caseless pattern" => Preparation::CaselessLike,
            "zone" => Preparation::Zone,
            "unit" => Preparation::Unit,
            "part" => Preparation::Part,
            "time format" => Preparation::TimeFormat,
            "time layout" => Preparation::TimeLayout,
            "path" => Preparation::Path,
            "networks" => Preparation::Networks,
            "polygon" => Preparation::Polygon,
            other => unreachable!("a signature names the unknown type {other}"),
        }
    }

    pub fn reads_text(self) -> bool {
        !matches!(self, Preparation::Networks | Preparation::Polygon | Preparation::TimeLayout)
    }

    /// Whether a further argument, flags or an escape, changes how it is read.
    pub(super) fn has_option(self) -> bool {
        matches!(self, Preparation::Regex | Preparation::WholeRegex | Preparation::Like | Preparation::CaselessLike)
    }

    pub(super) fn read(self, value: &Value<'_>, option: Option<&str>) -> Result<Prepared, String> {
        let text = value.as_str().unwrap_or_default();
        let option = option.unwrap_or_default();
        Ok(match self {
            Preparation::Regex => Prepared::Regex(regex(text, option)?),
            Preparation::WholeRegex => {
                // Compile the pattern alone first, so that `a)(b` is refused rather than made valid by the wrapping.
                regex(text, option)?;
                Prepared::Regex(regex(&format!(r"\A(?:{text})\z"), option)?)
            }
            Preparation::CaselessRegex => Prepared::Regex(regex(text, "i")?),
            Preparation::Glob => Prepared::Regex(regex(&glob_as_regex(text), "s")?),
            Preparation::Like => Prepared::Regex(regex(&like_as_regex(text, option)?, "s")?),
            Preparation::CaselessLike => Prepared::Regex(regex(&like_as_regex(text, option)?, "si")?),
            Preparation::Zone => Prepared::Zone(parse_zone(text)?),
            Preparation::Unit => Prepared::Unit(Unit::named(text)?),
            Preparation::Part => Prepared::Part(calendar::part_named(text)?),
            Preparation::TimeFormat => check_time_format(text).map(|()| Prepared::Checked)?,
            Preparation::TimeLayout => Prepared::TimeReaders(time_readers(value)?),
            Preparation::Path => Prepared::Path(read_path(text)?),
            Preparation::Networks => Prepared::Ranges(read_ranges(value)?),
            Preparation::Polygon => Prepared::Area(Area::read(value)?),
        })
    }
}

/// The argument that was prepared as this variant, if it was given.
macro_rules! prepared {
    ($args:ident, $variant:ident) => {
        $args.prepared.into_iter().flatten().find_map(|(_, prepared)| match prepared {
            Prepared::$variant(found) => Some(found),
            _ => None,
        })
    };
}

const REQUIRED: &str = "the function's signature requires this argument";
static UTC: TimeZone = TimeZone::UTC;

impl Args<'_, '_> {
    pub fn pattern(&self) -> &Pattern {
        prepared!(self, Regex).expect(REQUIRED)
    }

    pub fn regex(&self) -> &Regex {
        self.pattern().regex()
    }

    pub fn zone(&self) -> &TimeZone {
        prepared!(self, Zone).unwrap_or(&UTC)
    }

    pub fn unit(&self) -> Unit {
        *prepared!(self, Unit).expect(REQUIRED)
    }

    pub fn date_part(&self) -> Part {
        *prepared!(self, Part).expect(REQUIRED)
    }

    pub fn time_readers(&self) -> &[TimeReader] {
        prepared!(self, TimeReaders).expect(REQUIRED)
    }

    pub fn path(&self) -> &[PathStep] {
        prepared!(self, Path).expect(REQUIRED)
    }

    pub fn ranges(&self) -> &[(IpAddr, IpAddr)] {
        prepared!(self, Ranges).expect(REQUIRED)
    }

    pub fn area(&self) -> &Area {
        prepared!(self, Area).expect(REQUIRED)
    }
}

/// Reads a format, or a list of them.
fn time_readers(formats: &Value<'_>) -> Result<Vec<TimeReader>, String> {
    let reader = |format: &Value<'_>| TimeReader::with_format(&format.to_string(), TimeZone::UTC);
    match formats {
        Value::Json(list) if list.starts_with('[') => {
            json::elements(list).map(|text| reader(&json::value(text))).collect()
        }
        format => Ok(vec![reader(format)?]),
    }
}

fn check_time_format(format: &str) -> Result<(), String> {
    let why = match strtime::format(format, &Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC)) {
        Ok(_) if format.contains('%') => return Ok(()),
        Ok(_) => "write it like '%Y-%m-%d %H:%M:%S'".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(format!("{} is not a time format: {why}", quoted(&format.into())))
}

/// Compiles a regex, with a cache: patterns that come from a field mostly repeat, and compiling one costs far more than
/// using it.
fn regex(pattern: &str, flags: &str) -> Result<Arc<Pattern>, String> {
    const MOST_KEPT: usize = 32;
    thread_local! {
        static RECENT: RefCell<VecDeque<(String, Arc<Pattern>)>> = RefCell::default();
    }
    RECENT.with_borrow_mut(|recent| {
        if let Some((_, known)) = recent.iter().find(|(own, known)| own == flags && known.as_str() == pattern) {
            return Ok(known.clone());
        }
        let compiled = Arc::new(compile_regex(pattern, flags)?);
        recent.truncate(MOST_KEPT - 1);
        recent.push_front((flags.to_owned(), compiled.clone()));
        Ok(compiled)
    })
}

fn compile_regex(pattern: &str, flags: &str) -> Result<Pattern, String> {
    if let Some(flag) = flags.chars().find(|flag| !"cgims".contains(*flag)) {
        return Err(format!("there is no flag `{flag}`; the flags are g, i, m and s"));
    }
    Pattern::new(pattern, flags).map_err(|error| {
        let report = error.to_string();
        let cause = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("{} is not a regular expression: {cause}", quoted(&pattern.into()))
    })
}

fn glob_as_regex(pattern: &str) -> String {
    let mut body = String::new();
    let mut is_in_class = false;
    for next in pattern.chars() {
        match (next, is_in_class) {
            ('*', false) => body += ".*",
            ('?', false) => body += ".",
            ('[', false) | (']', true) => {
                body.push(next);
                is_in_class = !is_in_class;
            }
            ('!', true) if body.ends_with('[') => body += "^",
            ('-', true) => body += "-",
            _ => body += &regex::escape(&next.to_string()),
        }
    }
    format!(r"\A{body}\z")
}

fn like_as_regex(pattern: &str, escape: &str) -> Result<String, String> {
    if escape.chars().count() > 1 {
        return Err(format!("an escape is one character, not {}", quoted(&escape.into())));
    }
    let mut body = String::new();
    let mut chars = pattern.chars();
    let mut start = r"\A";
    let mut end = r"\z";
    while let Some(next) = chars.next() {
        match next {
            _ if escape.starts_with(next) => {
                let escaped = chars.next().ok_or("the pattern ends with its escape character")?;
                body += &regex::escape(&escaped.to_string());
            }
            // Leaving an anchor off lets the search look for the literal text directly.
            '%' if body.is_empty() => start = "",
            '%' if chars.as_str().is_empty() => end = "",
            '%' => body += ".*",
            '_' => body += ".",
            _ => body += &regex::escape(&next.to_string()),
        }
    }
    Ok([start, &body, end].concat())
}
