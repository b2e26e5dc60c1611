//! The `alarm` node: a threshold with hysteresis, and a watch for silence.

mod announce;
mod message;
mod operator;
mod quiet;
#[cfg(test)]
mod tests;
mod watch;

use indexmap::IndexMap;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{event::time::HOUR, expr::Condition, fault::did_you_mean};
use weir_node::{
    At, Behaviour, Build, Category, ERRORS, Happening, Input, Kind, MAIN, Takes,
    setting::{Duration, Expression, FieldName, Zone},
};

use self::{
    announce::Announcer,
    operator::{Alarming, Inlet, Purpose},
    quiet::QuietHours,
    watch::Timing,
};

const MUTED: &str = "muted";
const CONTROLS: [(&str, Purpose); 2] = [("acknowledge", Purpose::Acknowledge), ("mute", Purpose::Mute)];

/// Alerts once when a value crosses a limit or a sender falls silent, and once when that is over.
///
/// A result is the event with a `status`: `raised`, `cleared`, `stale` or `resumed`, and if you ask for them
/// `escalated`, `reminder` and `acknowledged`. Beside its events, `from` may name the inputs `acknowledge` and `mute`.
/// What happens during a mute or in quiet hours leaves by the port `muted`.
#[derive(Deserialize, JsonSchema)]
pub struct Alarm {
    /// Events with other values in these fields have alarms of their own.
    #[serde(default)]
    by: Vec<FieldName>,
    /// The condition that raises the alarm, such as `temp > 80`.
    raise: Option<Expression>,
    /// The condition that clears it, such as `temp < 75`. By default it clears when `raise` is false.
    clear: Option<Expression>,
    /// How long `raise` must hold before the alarm is raised.
    #[serde(rename = "for")]
    hold: Option<Duration>,
    /// A key that sends nothing for this long is stale, and is resumed by its next event.
    stale: Option<Duration>,
    /// A word for the field `severity` of each result, such as `warning`.
    severity: Option<String>,
    /// Higher severities in rising order, each with its condition, such as `critical: temp > 100`.
    #[serde(default)]
    escalate: IndexMap<String, Expression>,
    /// The text of the field `message`, with expressions in braces: `{sensor} is {status} at {round(temp)}`.
    message: Option<String>,
    /// How often to remind of an alarm that is open and has not been acknowledged.
    remind: Option<Duration>,
    /// Times at which results are held back, such as `22:00-07:00`, `sat-sun` or `mon-fri 12:00-13:00`.
    #[serde(default)]
    quiet: Vec<String>,
    /// The time zone of `quiet`. By default UTC.
    timezone: Option<Zone>,
    /// How long an event on the input `mute` holds back its key's results, unless it has a field `for`. By default 1h.
    mute_for: Option<Duration>,
}

impl Kind for Alarm {
    const NAME: &'static str = "alarm";
    const CATEGORY: Category = Category::Rule;
    const ICON: &'static str = "bell-ringing";
    const TAKES: Takes = Takes::OneOrNamed;
    const PORTS: &'static [&'static str] = &[MAIN, MUTED, ERRORS];
    const HAPPENINGS: &'static [Happening] = &[Happening::Dropped];
    const EXAMPLE: &'static str = "big_spender:
  kind: alarm
  from: events
  by: [user]
  raise: amount > 600
  clear: amount < 300
  for: 2s
  stale: 20s
  message: '{user} is {status} at {amount}'";

    fn summary(&self) -> String {
        let raise = self.raise.as_ref().map(|raise| raise.split_whitespace().collect::<Vec<_>>().join(" "));
        let by = self.by.iter().map(|name| name.0.as_str()).collect::<Vec<_>>().join(", ");
        let or = if raise.is_some() { "or " } else { "" };
        let parts = [
            raise,
            self.hold.map(|hold| format!("for {hold}")),
            self.stale.map(|stale| format!("{or}silent for {stale}")),
            (!by.is_empty()).then(|| format!("by {by}")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let severities = self.severities();
        let announcer = Announcer::build(cx, severities, self.message.as_deref());
        let inlets = self.inlets(cx);
        self.check_combination(cx);
        let raise = optional(&self.raise, |text| cx.explained_condition("raise", text));
        let clear = optional(&self.clear, |text| cx.explained_condition("clear", text));
        let escalations: Vec<Option<Condition>> =
            self.escalate.iter().map(|(name, text)| cx.explained_condition(("escalate", name), text)).collect();
        let timing = self.timing(cx);
        // An alarm stays open for as long as its cause lasts, so any earlier event may matter.
        cx.state().remembers(None).ignores(&["severity", "message"]);
        cx.state()
            .holds_whole_events(true)
            .is_tuned_by(&["raise", "clear", "for", "stale", "remind", "quiet", "timezone", "mute_for"]);
        Some(Behaviour::operator(Alarming {
            inlets: inlets?,
            raise: raise?,
            clear: clear?,
            escalations: escalations.into_iter().collect::<Option<_>>()?,
            timing: timing?,
            announcer: announcer?,
        }))
    }
}

/// What `build` makes of a setting that may be left out. The outer `None` means that it is wrong.
fn optional<S, T>(setting: &Option<S>, build: impl FnOnce(&S) -> Option<T>) -> Option<Option<T>> {
    setting.as_ref().map_or(Some(None), |setting| build(setting).map(Some))
}

impl Alarm {
    /// From the lowest up; none if results have no severity.
    fn severities(&self) -> Vec<String> {
        let lowest = self.severity.clone().or_else(|| (!self.escalate.is_empty()).then(|| "warning".to_owned()));
        lowest.into_iter().chain(self.escalate.keys().cloned()).collect()
    }

    fn check_combination(&self, cx: &mut Build<'_>) {
        if self.raise.is_none() && self.stale.is_none() {
            cx.error(At::NODE, "an alarm needs `raise`, `stale` or both")
                .help("write a condition such as `raise: temp > 80`, or a silence such as `stale: 5m`".to_owned());
        }
        let dependent =
            [("clear", self.clear.is_some()), ("for", self.hold.is_some()), ("escalate", !self.escalate.is_empty())];
        for (name, _) in dependent.into_iter().filter(|(_, is_given)| *is_given && self.raise.is_none()) {
            cx.error(name, format!("`{name}` means nothing without `raise`"));
        }
    }

    fn timing(&self, cx: &mut Build<'_>) -> Option<Timing> {
        let mut length =
            |name: &str, setting: Option<Duration>| optional(&setting, |length| cx.positive(name, *length));
        let hold = length("for", self.hold.filter(|hold| hold.0 != 0));
        let stale = length("stale", self.stale);
        let remind = length("remind", self.remind);
        let mute = length("mute_for", self.mute_for);
        let zone = self.timezone.clone().map_or(TimeZone::UTC, |zone| zone.0);
        let quiet = QuietHours::build(cx, &self.quiet, zone)?;
        Some(Timing { hold: hold?, stale: stale?, remind: remind?, mute: mute?.unwrap_or(HOUR), quiet })
    }

    fn inlets(&self, cx: &mut Build<'_>) -> Option<Vec<Inlet>> {
        let inputs = cx.inputs();
        let inlet = |(index, input): (usize, &Input)| {
            let control = CONTROLS.iter().find(|(name, _)| *name == input.name).map(|(_, purpose)| *purpose);
            if control.is_some() == (index == 0) {
                let help = did_you_mean(&input.name, CONTROLS.map(|(name, _)| name)).filter(|_| index > 0);
                let message = "the events come first in `from`, and any other input is `acknowledge` or `mute`";
                let example = || "write from: {events: readings, acknowledge: acks, mute: mutes}".to_owned();
                cx.error(("from", &input.name), message).help(help.unwrap_or_else(example));
                return None;
            }
            let has_length =
                control == Some(Purpose::Mute) && (input.schema.open || input.schema.index_of("for").is_some());
            let length = has_length.then(|| cx.field("from", &FieldName("for".to_owned()), &input.schema)).flatten();
            let grouping = cx.grouping("by", &self.by, &input.schema)?;
            Some(Inlet { purpose: control.unwrap_or(Purpose::Watch), grouping, length })
        };
        let inlets: Vec<Option<Inlet>> = inputs.iter().enumerate().map(inlet).collect();
        inlets.into_iter().collect()
    }
}
