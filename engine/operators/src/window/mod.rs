//! The `window` kind: its settings, and the choice of the operator that suits them.

mod aggregate;
mod aligned;
mod binding;
mod changes;
mod contents;
mod counted;
mod coverage;
mod cumulating;
mod early;
mod expected;
mod global;
mod grid;
mod packed;
mod provisional;
mod report;
mod result_row;
mod revising;
mod session;
mod sliding;
#[cfg(test)]
mod tests;
mod tumbling;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{Micros, Schema, Timing, time::DAY},
    expr::aggregate::{Aggregate, Packed},
};
use weir_node::{
    At, Behaviour, Build, Category, ERRORS, Happening, Kind, LATE, MAIN, Takes,
    setting::{CalendarExtent, Duration, Expression, Extent, FieldName, Period, Zone},
};

pub use self::aggregate::Aggregate as Grouped;
use self::{
    aligned::Aligned,
    binding::Summary,
    counted::Counted,
    coverage::Coverage,
    cumulating::Cumulating,
    global::Global,
    grid::{Calendar, Grid, Scale},
    report::{Layout, Report},
    revising::Revising,
    session::Sessions,
    sliding::Sliding,
    tumbling::Tumbling,
};
use super::{
    keys::by_text,
    table::rows::{Gives, RowPort},
};

/// More windows over one instant than a day of seconds is likelier a slip of the unit than a wish.
const SUSPICIOUS_OVERLAP: i64 = 100_000;

/// Counts, sums and other aggregates over stretches of the stream.
///
/// Tumbling, hopping and session windows give one event per window and group when the window ends. Sliding and global
/// windows add their aggregates to every event. An event from a live source that comes when no window is open for its
/// time leaves by the port `late`.
#[derive(Deserialize, JsonSchema)]
pub struct Window {
    /// How the stream is cut into windows.
    #[serde(rename = "type")]
    shape: WindowType,
    /// How long a tumbling, hopping or sliding window is, or the longest cumulating one: a duration, or a count per group such as `100 events`.
    /// Tumbling and hopping windows can also be months of the calendar, such as `1mo`, `1 quarter` or `1y`.
    #[schemars(extend("x-when" = {"type": ["tumbling", "hopping", "cumulating", "sliding"]}))]
    size: Option<CalendarExtent>,
    /// How far apart hopping windows begin, which may be more than `size`, or how far apart cumulating windows end.
    #[schemars(extend("x-when" = {"type": ["hopping", "cumulating"]}))]
    every: Option<CalendarExtent>,
    /// The silence that ends a session.
    #[schemars(extend("x-when" = {"type": ["session"]}))]
    gap: Option<Duration>,
    /// The fields whose values make a group. Each group has windows of its own.
    #[serde(default)]
    by: Vec<FieldName>,
    /// The fields to compute, such as `total: sum(amount)`.
    #[serde(default)]
    aggregate: IndexMap<String, Expression>,
    /// Keeps only the results for which this holds. It sees the names of `aggregate`, and may aggregate too.
    having: Option<Expression>,
    /// Aligns tumbling and hopping windows to this zone's midnight, through daylight saving.
    #[schemars(extend("x-group" = "Alignment", "x-when" = {"type": ["tumbling", "hopping"]}))]
    timezone: Option<Zone>,
    /// Moves tumbling and hopping windows later: `6h` begins days at six, `4d` weeks on Monday, and `3mo` years in April.
    #[schemars(extend("x-group" = "Alignment", "x-when" = {"type": ["tumbling", "hopping"]}))]
    offset: Option<Period>,
    /// Ends a session this long after its first event, even if there is no silence.
    #[schemars(extend("x-group" = "Limits", "x-when" = {"type": ["session"]}))]
    max_length: Option<Duration>,
    /// Also gives the results so far, this often, for windows that have new events. Their `provisional` is true.
    #[schemars(title = "Early results every", extend("x-group" = "Extra results"))]
    early: Option<Duration>,
    /// Also gives results for tumbling and hopping windows without events, for each group seen so far.
    #[serde(default)]
    #[schemars(title = "Empty windows")]
    #[schemars(extend("x-group" = "Extra results"))]
    #[schemars(extend("x-when" = {"type": ["tumbling", "hopping"]}))]
    empty: bool,
    /// Also gives a sliding window's `by` fields and aggregates whenever events leave it.
    #[serde(default)]
    #[schemars(title = "When events leave", extend("x-group" = "Extra results", "x-when" = {"type": ["sliding"]}))]
    on_expiry: bool,
    /// Forgets a group after this much silence, in global windows, windows that count, and with `empty`.
    #[schemars(extend("x-group" = "Limits"))]
    ttl: Option<Duration>,
    /// Corrects a tumbling or hopping window's result for events that come up to this long after its end. The results
    /// are then a changing table.
    #[schemars(extend("x-group" = "Extra results", "x-when" = {"type": ["tumbling", "hopping"]}))]
    revise: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum WindowType {
    /// One after another, each of `size`.
    Tumbling,
    /// Of `size`, with a new one `every` so often.
    Hopping,
    /// From the start of each `size`, ending `every` so often until that is over.
    Cumulating,
    /// A burst of events, ended by a `gap`.
    Session,
    /// The last `size`, at each event.
    Sliding,
    /// Everything so far, at each event.
    Global,
}

impl WindowType {
    fn name(self) -> &'static str {
        match self {
            WindowType::Tumbling => "tumbling",
            WindowType::Hopping => "hopping",
            WindowType::Cumulating => "cumulating",
            WindowType::Session => "session",
            WindowType::Sliding => "sliding",
            WindowType::Global => "global",
        }
    }
}

impl Kind for Window {
    const NAME: &'static str = "window";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "sigma";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Summarise;
    const SEARCH_WORDS: &'static str = "count sum average aggregate group threshold session rate velocity burst";
    const TAKES: Takes = Takes::One;
    const HAPPENINGS: &'static [Happening] = &[Happening::WindowClosed, Happening::Dropped];
    const HAS_OPTIONAL_LATE_PORT: bool = true;
    const TAKES_UNCERTAIN: bool = true;
    const PORTS: &'static [&'static str] = &[MAIN, LATE, ERRORS];
    const EXAMPLE: &'static str = "\
spending:
  kind: window
  from: events
  type: hopping
  size: 10s
  every: 5s
  by: [user]
  aggregate:
    orders: count(*) filter (where type = 'Order')
    total: sum(amount)
  having: orders > 0
";

    fn summary(&self) -> String {
        let extent = match (self.size, self.every, self.gap) {
            (Some(size), Some(every), _) => format!(" {size} every {every}"),
            (Some(size), None, _) => format!(" {size}"),
            (None, _, Some(gap)) => format!(" gap {gap}"),
            _ => String::new(),
        };
        format!("{}{extent}{}", self.shape.name(), by_text(&self.by))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let settings_fit = self.check_settings(cx);
        self.check_uncertain(cx);
        let layout = match self.shape {
            WindowType::Sliding | WindowType::Global => Layout::PerEvent { on_expiry: self.on_expiry },
            _ => Layout::PerWindow { has_bounds: !self.counts(), is_marked: self.early.is_some() },
        };
        let summary = Summary {
            by: &self.by,
            aggregate: &self.aggregate,
            having: self.having.as_ref(),
            coverage: self.coverage(),
        };
        let mut changes = None;
        let report = binding::bind(summary, layout, cx, |cx, fields| {
            let late = cx.output_extending(LATE, &[]);
            let port = match layout {
                Layout::PerEvent { .. } => cx.output_extending(MAIN, &fields),
                _ if self.revise.is_none() => cx.output(MAIN, Schema::closed(fields)),
                _ => changes.insert(RowPort::declare(cx, &Schema::closed(fields), &[], Gives::Changes)?).port.clone(),
            };
            Some([port, late])
        });
        let mut report = report.filter(|_| settings_fit)?;
        if self.shape == WindowType::Sliding {
            report.calls.replace_sketches_by_values();
        }
        self.warn_of_growth(&report, cx);
        self.describe_state(&report, cx);
        if let Some(port) = &changes {
            cx.takes_late_events();
            port.describe_state(cx);
            cx.state().depends_on("results", Vec::from_iter(&self.aggregate)).depends_on("having", &self.having);
        }
        self.operator(report, changes)
    }
}

impl Window {
    fn counts(&self) -> bool {
        matches!(self.size, Some(CalendarExtent::Fixed(Extent::Events(_))))
    }

    fn is_in_months(&self) -> bool {
        matches!(self.size, Some(CalendarExtent::Months(_)))
    }

    /// Refuses settings that are missing, out of range, or meaningless for this type of window.
    fn check_settings(&self, cx: &mut Build<'_>) -> bool {
        use WindowType::{Cumulating, Global, Hopping, Session, Sliding, Tumbling};
        let shape = self.shape;
        let name = self.shape.name();
        let is_aligned = matches!(shape, Tumbling | Hopping);
        let is_timed = !self.counts();
        let aligned = "tumbling and hopping windows of time";
        let forgets = shape == Global || !is_timed || (self.empty && !self.by.is_empty());
        let mut faults: Vec<(At, String)> = Vec::new();
        for (setting, is_given, applies, home) in [
            (
                "size",
                self.size.is_some(),
                is_aligned || matches!(shape, Sliding | Cumulating),
                "windows of a fixed length",
            ),
            ("every", self.every.is_some(), matches!(shape, Hopping | Cumulating), "hopping and cumulating windows"),
            ("gap", self.gap.is_some(), shape == Session, "session windows"),
            ("max_length", self.max_length.is_some(), shape == Session, "session windows"),
            ("timezone", self.timezone.is_some(), (is_aligned || shape == Cumulating) && is_timed, aligned),
            ("offset", self.offset.is_some(), (is_aligned || shape == Cumulating) && is_timed, aligned),
            ("revise", self.revise.is_some(), is_aligned && is_timed, aligned),
            ("empty", self.empty, is_aligned && is_timed, aligned),
            ("early", self.early.is_some(), (is_aligned && is_timed) || shape == Session, "windows that end with time"),
            ("on_expiry", self.on_expiry, shape == Sliding && is_timed, "sliding windows of time"),
            ("ttl", self.ttl.is_some(), forgets, "global windows, windows that count, and `empty` with `by`"),
        ] {
            let counting = if is_timed { "" } else { " that counts events" };
            if is_given && !applies {
                let fault = format!("`{setting}` does not apply to a {name} window{counting}; it is for {home}");
                faults.push((setting.into(), fault));
            } else if !is_given && applies && ["size", "every", "gap"].contains(&setting) {
                faults.push((setting.into(), format!("a {name} window needs `{setting}`, as in `{setting}: 10s`")));
            }
        }
        if shape == Hopping && self.size.zip(self.every).is_some_and(|(size, every)| unit(size) != unit(every)) {
            let fault = "`size` and `every` must both be durations, or both counts, or both months of the calendar";
            faults.push(("every".into(), fault.to_owned()));
        }
        if shape == Cumulating && [self.size, self.every].into_iter().flatten().any(|extent| unit(extent) == "events") {
            faults.push(("size".into(), "a cumulating window goes by time, and cannot count events".to_owned()));
        }
        if self.revise.is_some() && (self.early.is_some() || self.empty) {
            faults.push(("revise".into(), "`revise` cannot go with `early` or `empty`".to_owned()));
        }
        if shape == Sliding && self.is_in_months() {
            faults.push(("size".into(), "a sliding window has a fixed length; write it in days, as in 30d".to_owned()));
        }
        if self.offset.is_some_and(|offset| offset.0.months != 0) && !self.is_in_months() {
            faults.push(("offset".into(), "only windows of months can be moved by months".to_owned()));
        }
        if self.aggregate.is_empty() && self.by.is_empty() && self.having.is_none() {
            faults.push((At::NODE, "a window needs something to compute, as in `aggregate: {n: count(*)}`".to_owned()));
        }
        let mut fits = faults.is_empty();
        faults.into_iter().for_each(|(at, fault)| _ = cx.error(at, fault));
        for (at, duration) in [
            ("gap", self.gap),
            ("max_length", self.max_length),
            ("early", self.early),
            ("ttl", self.ttl),
            ("revise", self.revise),
        ] {
            fits &= duration.is_none_or(|duration| cx.positive(at, duration).is_some());
        }
        fits
    }

    /// Refuses windows whose very bounds would differ from one possible world to another.
    fn check_uncertain(&self, cx: &mut Build<'_>) {
        let may_be_missing = cx.input().uncertainty.of_occurrence;
        if cx.timing() != Timing::Exact {
            cx.refuse_uncertain("from", "a window");
        } else if may_be_missing && self.shape == WindowType::Session {
            cx.refuse_uncertain("type", "a session window");
        } else if self.revise.is_some() && cx.has_uncertain_input() {
            cx.refuse_uncertain("revise", "a window that is revised");
        } else if may_be_missing && self.counts() {
            cx.refuse_uncertain("size", "a window that counts events");
        } else if may_be_missing && self.ttl.is_some() && self.shape == WindowType::Global {
            cx.refuse_uncertain("ttl", "a global window with `ttl`");
        }
    }

    fn warn_of_growth(&self, report: &Report, cx: &mut Build<'_>) {
        let keeps_groups = self.shape == WindowType::Global || self.counts() || self.empty;
        if keeps_groups && !self.by.is_empty() && self.ttl.is_none() {
            cx.warning("by", "every group is remembered for ever, so memory grows with the number of groups")
                .help("set `ttl` to forget a group after that much silence".to_owned());
        }
        let overlap = self.size.zip(self.every).map_or(1, |(size, every)| length(size) / length(every));
        if overlap > SUSPICIOUS_OVERLAP && !self.counts() {
            cx.warning("every", format!("a single event is in {overlap} windows, and gives a result in each"))
                .help("a sliding window gives one result per event".to_owned());
        }
        let remedy = match self.shape {
            WindowType::Global => "a sliding window keeps only recent values, and the `approx_` aggregates keep none",
            WindowType::Session if self.max_length.is_none() => {
                "set `max_length` to end a session that never falls silent"
            }
            _ => return,
        };
        if report.aggregates().iter().any(Aggregate::grows) {
            cx.warning(
                "aggregate",
                "an aggregate here keeps its values, so memory grows for as long as a group is active",
            )
            .help(remedy.to_owned());
        }
    }

    /// The state holds a summary for each aggregate call, including those that only `having` makes, in the order that
    /// they are written. What is computed from the summaries doesn't count.
    fn describe_state(&self, report: &Report, cx: &mut Build<'_>) {
        // A window of the calendar is longer in the night when the clocks go back.
        let shift = if self.timezone.is_some() { DAY / 24 } else { 0 };
        let span = match self.size {
            Some(CalendarExtent::Fixed(Extent::Time(size))) => Some(size.saturating_add(shift)),
            Some(CalendarExtent::Months(months)) => Some(months * 31 * DAY + shift),
            _ => self.gap.zip(self.max_length).map(|(gap, longest)| gap.0 + longest.0),
        };
        let span = span.map(|span| span.saturating_add(self.revise.map_or(0, |revise| revise.0)));
        let offset = self.offset.unwrap_or_default().0;
        let state = cx.state();
        state.remembers(span).ignores(&["aggregate", "having"]).depends_on("offset", (offset.months, offset.fixed));
        state.withholds_results(report.layout.has_bounds() || !matches!(report.coverage, Coverage::Bounds));
        for call in report.calls.written() {
            state.depends_on("summary", call.canonical()).reads(&call);
        }
    }

    /// Which events a result rests on besides those between its bounds.
    fn coverage(&self) -> Coverage {
        match (self.shape, self.size) {
            (WindowType::Session, _) => Coverage::Session { gap: self.gap.map_or(0, |gap| gap.0) },
            (WindowType::Sliding, Some(CalendarExtent::Fixed(Extent::Time(size)))) => Coverage::Recent { size },
            (WindowType::Sliding, Some(CalendarExtent::Fixed(Extent::Events(count)))) => match self.ttl {
                Some(ttl) => Coverage::Latest { count, ttl: ttl.0 },
                None if self.by.is_empty() => Coverage::Latest { count, ttl: Micros::MAX },
                // A new group cannot be told from one whose events were missed, and must not go without results.
                None => Coverage::Bounds,
            },
            _ => Coverage::Bounds,
        }
    }

    /// Windows of this size, one of which begins `every` so often.
    fn calendar(&self, size: CalendarExtent, every: CalendarExtent) -> Calendar {
        let Period(offset) = self.offset.unwrap_or_default();
        let (scale, offset) = match size {
            CalendarExtent::Months(_) => (Scale::Months { offset: offset.fixed }, offset.months),
            CalendarExtent::Fixed(_) => (Scale::Microseconds, offset.fixed),
        };
        let grid = Grid { size: length(size), every: length(every), offset };
        Calendar { grid, scale, zone: self.timezone.clone().map(|zone| zone.0) }
    }

    fn operator(self, report: Report, changes: Option<RowPort>) -> Option<Behaviour> {
        let micros = |duration: Option<Duration>| duration.map(|duration| duration.0);
        let early = micros(self.early);
        let ttl = micros(self.ttl);
        let max_length = micros(self.max_length);
        Some(match self.shape {
            WindowType::Global => Behaviour::operator(Global { report, ttl }),
            WindowType::Session => {
                let empty = Packed::empty(report.aggregates());
                Behaviour::operator(Sessions { report, empty, gap: self.gap?.0, max_length, early })
            }
            WindowType::Sliding => {
                let lifetime = if self.counts() { ttl } else { self.size.map(length) };
                let CalendarExtent::Fixed(size) = self.size? else { return None };
                Behaviour::operator(Sliding { report, size, on_expiry: self.on_expiry, lifetime })
            }
            WindowType::Cumulating => {
                let [periods, steps] = [self.size?, self.every?].map(|extent| self.calendar(extent, extent));
                Behaviour::operator(Cumulating { report, periods, steps })
            }
            WindowType::Tumbling | WindowType::Hopping => {
                let calendar = self.calendar(self.size?, self.every.or(self.size)?);
                if self.counts() {
                    return Some(Behaviour::operator(Counted { report, grid: calendar.grid, ttl }));
                }
                if let Some((port, revise)) = changes.zip(micros(self.revise)) {
                    return Some(Behaviour::operator(Revising { report, port, calendar, revise }));
                }
                let windows = Aligned { report, calendar, early, gives_empty: self.empty, ttl };
                Tumbling::<2>::new(windows)
                    .map(Behaviour::operator)
                    .or_else(|windows| Tumbling::<6>::new(*windows).map(Behaviour::operator))
                    .unwrap_or_else(|windows| Behaviour::operator(*windows))
            }
        })
    }
}

/// What an extent counts.
fn unit(extent: CalendarExtent) -> &'static str {
    match extent {
        CalendarExtent::Fixed(Extent::Time(_)) => "microseconds",
        CalendarExtent::Fixed(Extent::Events(_)) => "events",
        CalendarExtent::Months(_) => "months",
    }
}

/// An extent in its [`unit`].
fn length(extent: CalendarExtent) -> i64 {
    match extent {
        CalendarExtent::Fixed(Extent::Time(length)) | CalendarExtent::Months(length) => length,
        CalendarExtent::Fixed(Extent::Events(count)) => i64::try_from(count).unwrap_or(i64::MAX),
    }
}
