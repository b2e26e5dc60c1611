//! The `parse` node.

pub mod grok;
mod members;
mod parts;
mod patterns;
#[cfg(test)]
mod tests;

use indexmap::IndexMap;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{Batch, Field, Type, time_text::TimeReader},
    expr::EventExpr,
};
use weir_formats::{LineForm, TimePlace};
use weir_node::{
    At, Behaviour, Build, Category, ERRORS, Forward, Kind, MAIN, Port, Takes, Transform,
    setting::{FieldName, Zone},
};

use self::patterns::Written;

const REST: &str = "rest";

/// Takes a text field apart into new fields.
///
/// Events whose text doesn't fit leave by `rest`, unchanged. A parsed field replaces one of the same name.
#[derive(Deserialize, JsonSchema)]
pub struct Parse {
    /// The field with the text.
    field: FieldName,
    /// A regular expression whose named groups, such as `(?P<user>\w+)`, become fields. It may match anywhere.
    /// Of a list, the first that matches counts.
    #[serde(default)]
    #[schemars(title = "Regular expression")]
    regex: Written,
    /// A grok pattern such as `%{IP:client} took %{INT:ms:int}`, or a list of them. They are tried after `regex`.
    #[serde(default)]
    #[schemars(title = "Grok pattern")]
    grok: Written,
    /// Whether events whose text doesn't fit stay on the main port, without the new fields.
    #[serde(default)]
    #[schemars(title = "Keep what doesn't match")]
    keep_unmatched: bool,
    /// Grok patterns of your own, by name.
    #[serde(default)]
    #[schemars(title = "Own grok patterns", extend("x-when" = {"grok": [true]}))]
    define: IndexMap<String, String>,
    /// The text's format, in place of `regex`.
    #[serde(rename = "as")]
    #[schemars(title = "Or a known format")]
    format: Option<TextFormat>,
    /// The types of parsed fields. A group is otherwise a string. An event that doesn't fit goes to `errors`.
    #[serde(default)]
    #[schemars(title = "Field types", extend("x-group" = "Types and times"))]
    fields: IndexMap<String, Type>,
    /// How the fields of type `timestamp` are written, where detection isn't enough.
    #[schemars(extend("x-group" = "Types and times"))]
    #[schemars(extend("examples" = ["epoch_s", "epoch_ms", "epoch_us", "epoch_ns", "day_first", "month_first", "year_first", "excel"]))]
    time_format: Option<String>,
    /// The zone of timestamps that name none. By default UTC.
    #[schemars(extend("x-group" = "Types and times"))]
    timezone: Option<Zone>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum TextFormat {
    /// A JSON object, whose members become fields.
    Json,
    /// Pairs such as `user=ann took=12`.
    Logfmt,
    /// A syslog line: `time`, `host`, `app`, `pid`, `message`, `facility`, `severity`, `message_id` and `data`.
    Syslog,
    /// A web server's line: `time`, `client`, `user`, `method`, `path`, `protocol`, `status`, `bytes`, `referer`,
    /// `user_agent` and `extra`.
    AccessLog,
    /// A program's log record: `time`, `level` and `message`.
    Log,
    /// A line of Amazon's Classic or Application Load Balancer.
    Elb,
    /// A line of HAProxy's HTTP or TCP log.
    Haproxy,
    /// A line of Envoy's or Istio's access log.
    Envoy,
}

impl TextFormat {
    fn name(self) -> &'static str {
        match self {
            TextFormat::Json => "json",
            TextFormat::Logfmt => "logfmt",
            TextFormat::Syslog => "syslog",
            TextFormat::AccessLog => "access_log",
            TextFormat::Log => "log",
            TextFormat::Elb => "elb",
            TextFormat::Haproxy => "haproxy",
            TextFormat::Envoy => "envoy",
        }
    }

    /// The form of a text with fixed parts, and the last part that always becomes a field. The rarer ones after it do
    /// so only if they are declared, as they would mostly replace an event's own field with null.
    fn line_form(self) -> Option<(LineForm, &'static str)> {
        Some(match self {
            TextFormat::Json | TextFormat::Logfmt => return None,
            TextFormat::Syslog => (LineForm::Syslog, "data"),
            TextFormat::AccessLog => (LineForm::AccessLog, "extra"),
            TextFormat::Log => (LineForm::Log(TimePlace::Anywhere), "message"),
            TextFormat::Elb => (LineForm::Elb, "extra"),
            TextFormat::Haproxy => (LineForm::Haproxy, "extra"),
            TextFormat::Envoy => (LineForm::Envoy, "extra"),
        })
    }
}

impl Kind for Parse {
    const NAME: &'static str = "parse";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "brackets-curly";
    const SEARCH_WORDS: &'static str = "regex extract grok json text";
    const TAKES: Takes = Takes::One;
    const TAKES_UNCERTAIN: bool = true;
    const TAKES_CHANGES: bool = true;
    const PORTS: &'static [&'static str] = &[MAIN, REST, ERRORS];
    const EXAMPLE: &'static str = r"timed:
  kind: parse
  from: events
  field: line
  regex: 'took=(?P<took>\d+)ms'
  fields: {took: int}";

    fn summary(&self) -> String {
        match (self.format, &self.regex.0.iter().chain(&self.grok.0).collect::<Vec<_>>()[..]) {
            (Some(format), _) => format!("{} as {}", self.field, format.name()),
            (None, []) => self.field.to_string(),
            (None, [only]) => format!("{} by {only}", self.field),
            (None, all) => format!("{} by {} patterns", self.field, all.len()),
        }
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let rest = cx.output_extending(REST, &[]);
        let text = cx.field("field", &self.field, cx.input());
        if let Some(ty) = text.as_ref().map(EventExpr::ty).filter(|ty| !matches!(ty, Type::String | Type::Json)) {
            cx.error("field", format!("`{}` is of type {ty}, and only text can be parsed", self.field));
        }
        let zone = self.timezone.as_ref().map_or(TimeZone::UTC, |zone| zone.0.clone());
        let times = TimeReader::with_format(self.time_format.as_deref().unwrap_or("auto"), zone);
        let times = times.map_err(|why| cx.error("time_format", why)).ok();
        let declared: Vec<Field> = self.fields.iter().map(|(name, ty)| Field::new(name, *ty)).collect();
        let has_patterns = !self.regex.0.is_empty() || !self.grok.0.is_empty();
        let way = match (self.format, has_patterns) {
            (Some(format), false) => match format.line_form() {
                Some((form, last_usual)) => Way::Parts(parts::Parts::of_form(cx, form, last_usual, &declared)),
                None => Way::Members(members::Members::declare(cx, format == TextFormat::Logfmt, declared)),
            },
            (None, true) => {
                let (patterns, fields) =
                    patterns::compile(cx, [("regex", &self.regex), ("grok", &self.grok)], &self.define)?;
                Way::Parts(parts::Parts::of_patterns(cx, patterns, fields, &declared))
            }
            (Some(_), true) => {
                cx.error("as", "give either patterns or `as`, not both");
                return None;
            }
            (None, false) => {
                cx.error(At::NODE, "say how to parse the field, with `regex` or `as`, or with `grok`");
                return None;
            }
        };
        Some(Behaviour::transform(Parser {
            text: text?,
            name: self.field.0,
            way,
            times: times?,
            rest,
            keeps_unmatched: self.keep_unmatched,
        }))
    }
}

enum Way {
    /// The fields are known beforehand.
    Parts(parts::Parts),
    /// Each event's text names its own fields.
    Members(members::Members),
}

struct Parser {
    text: EventExpr,
    name: String,
    way: Way,
    times: TimeReader,
    rest: Port,
    keeps_unmatched: bool,
}

/// The events whose text fits, with their parsed fields.
struct Parsed<'a> {
    port: &'a Port,
    events: Batch,
    /// The input row of each parsed event.
    rows: Vec<u32>,
    /// Places in `events` that have a value of the wrong type.
    misfits: Vec<(u32, String)>,
}

impl Transform for Parser {
    fn apply(&self, input: &Batch, out: &mut Forward<'_>) {
        let texts = self.text.evaluate(input).column;
        let Parsed { port, mut events, mut rows, misfits } = match &self.way {
            Way::Parts(parts) => parts.parse(input, &texts, &self.times, self.keeps_unmatched),
            Way::Members(members) => members.parse(input, &texts, &self.times, self.keeps_unmatched),
        };
        let mut parsed = rows.iter().peekable();
        let searched = if rows.len() == input.len() { 0..0 } else { 0..input.len() as u32 };
        let unfit: Vec<u32> = searched.filter(|row| parsed.next_if_eq(&row).is_none()).collect();
        out.pass(&self.rest, &unfit);
        out.dropped(&unfit, |row| match texts.get(row).is_null() {
            true => format!("`{}` has no value", self.name),
            false => format!("`{}` doesn't fit: it is {}", self.name, weir_core::expr::quoted(&texts.get(row))),
        });
        if !misfits.is_empty() {
            let mut fits = vec![true; rows.len()];
            for (place, reason) in misfits {
                fits[place as usize] = false;
                out.fail(rows[place as usize], reason);
            }
            let kept: Vec<u32> = (0..rows.len() as u32).filter(|place| fits[*place as usize]).collect();
            events = events.take(&kept);
            rows = kept.iter().map(|place| rows[*place as usize]).collect();
        }
        out.send(port, events, &rows);
    }
}
