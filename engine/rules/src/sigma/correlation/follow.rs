//! Hands the hits of one event to the correlations that follow them, and their hits on to those that follow them.

use std::collections::BTreeMap;

use weir_core::event::{
    Batch, EventRef, GroupKey, Micros, Moment, Value, json,
    time::{format_duration, format_instant},
};
use weir_node::{Cause, Happening, Output};

use super::{Correlation, Hit, Window};
use crate::sigma::{
    operator::{Detections, Detector},
    read::Rule,
};

/// A correlation's hit names at most this many of its events to one that follows it, since it may hit on every event.
const MOST_HANDED_ON: usize = 100;

/// The event whose hits are being followed.
pub struct Occurrence {
    id: EventRef,
    /// A batch of just that event.
    event: Batch,
    json: String,
}

impl Occurrence {
    pub fn new(id: EventRef, event: Batch) -> Occurrence {
        Occurrence { id, json: event.json(0), event }
    }
}

/// A hit on its way to a correlation.
struct Arrived {
    /// Which of the correlation's rules it is of, in ascending order. The first says what the fields are called.
    parts: Vec<usize>,
    /// The log source whose names for fields apply.
    source: Option<usize>,
    hit: Hit,
}

/// By the index of the correlation, which comes after that of any rule that it follows.
type Queue = BTreeMap<usize, Vec<Arrived>>;

impl Detector {
    /// `detections` are the rules that the event has set off, each with its log source. Says whether there was a result.
    pub fn follow_detections(
        &self,
        detections: &[(&Rule, Option<usize>)],
        occurrence: &Occurrence,
        state: &mut Detections,
        out: &mut Output<'_>,
    ) -> bool {
        let mut queue = Queue::new();
        for (rule, source) in detections {
            let hit = Hit { time: out.time(), events: [occurrence.id].into() };
            self.hand_on(rule, *source, true, || hit.clone(), &mut queue);
        }
        self.follow(queue, occurrence, state, out)
    }

    /// A hit that isn't new only tells the temporal correlations that its rule still holds.
    fn hand_on(&self, rule: &Rule, source: Option<usize>, is_new: bool, hit: impl Fn() -> Hit, queue: &mut Queue) {
        for (follower, part) in rule.followers.iter().copied() {
            if is_new || self.correlation(follower).1.measure.counts_rules() {
                queue.entry(follower).or_default().push(Arrived { parts: vec![part], source, hit: hit() });
            }
        }
    }

    fn correlation(&self, index: usize) -> (&Rule, &Correlation) {
        let rule = &self.library.rules[index];
        (rule, rule.correlation.as_ref().expect("only a correlation follows rules"))
    }

    fn follow(&self, mut queue: Queue, occurrence: &Occurrence, state: &mut Detections, out: &mut Output<'_>) -> bool {
        let mut has_result = false;
        while let Some((index, mut arrived)) = queue.pop_first() {
            let (rule, correlation) = self.correlation(index);
            arrived.sort_by_key(|one| one.parts[0]);
            // An event that several of the rules have found counts once in each of its groups.
            let mut groups = BTreeMap::<GroupKey, Arrived>::new();
            for one in arrived {
                let part = one.parts[0];
                let key = window_key(correlation, &self.group(correlation, part, one.source, occurrence));
                groups.entry(key).and_modify(|first| first.parts.push(part)).or_insert(one);
            }
            for group in groups {
                let is_new = self.add_hit((rule, correlation), state, group, occurrence, &mut queue, out);
                if is_new {
                    state.count(rule, out.time());
                }
                has_result |= is_new && rule.gives_results();
            }
        }
        has_result
    }

    fn group<'o>(
        &self,
        correlation: &Correlation,
        part: usize,
        source: Option<usize>,
        occurrence: &'o Occurrence,
    ) -> Vec<Value<'o>> {
        correlation.values(&correlation.group_by, part, &occurrence.json, source, &self.environment)
    }

    /// Says whether the correlation has a new hit of its own.
    fn add_hit(
        &self,
        (rule, correlation): (&Rule, &Correlation),
        state: &mut Detections,
        (key, Arrived { parts, source, hit }): (GroupKey, Arrived),
        occurrence: &Occurrence,
        queue: &mut Queue,
        out: &mut Output<'_>,
    ) -> bool {
        let now = out.time();
        let part = parts[0];
        let ends_at = now + correlation.timespan;
        let open = || {
            let mut window = Window::default();
            window.ends_at = ends_at;
            (window, Some(Moment::end_of(ends_at)))
        };
        let window = state.windows.entry(key.bytes(), open);
        let values = correlation.values(&correlation.fields, part, &occurrence.json, source, &self.environment);
        window.add(correlation, &parts, hit, &values);
        let mut note = |window: &Window, verdict: &dyn Fn() -> String| {
            out.note(Happening::Dropped, || {
                let found = self.matched(correlation, window, (part, source), occurrence);
                let span = format_duration(correlation.timespan);
                (vec![occurrence.id], format!("{} has {found} within {span}, {}", rule.named(), verdict()))
            });
        };
        if correlation.is_judged_at_close {
            window.last = Some((occurrence.id, occurrence.event.record(0), part, source));
            note(window, &|| format!("and is judged at {}", format_instant(window.ends_at)));
            return false;
        }
        window.ends_at = ends_at;
        if !correlation.holds(window) {
            note(window, &|| "which doesn't meet its condition".to_owned());
            return false;
        }
        let earlier = window.reported_at.filter(|reported| now - reported <= correlation.timespan);
        self.hand_on(rule, source, earlier.is_none(), || hit_of(correlation, window, now), queue);
        if let Some(reported) = earlier {
            note(window, &|| format!("and has reported that at {}", format_instant(reported)));
            return false;
        }
        window.reported_at = Some(now);
        self.report((rule, correlation), window, (part, source), occurrence, out);
        true
    }

    /// A window's timespan is over.
    pub fn close(&self, key: &GroupKey, window: &Window, state: &mut Detections, out: &mut Output<'_>) {
        let Some((id, event, part, source)) = window.last.clone() else { return };
        let digest = key.values().next();
        let mut correlations =
            self.library.rules.iter().rev().map_while(|rule| Some((rule, rule.correlation.as_ref()?)));
        let Some((rule, correlation)) = correlations.find(|(_, own)| digest == Some(digest_value(own))) else { return };
        let occurrence = Occurrence::new(id, Batch::from_records(&self.input, &[event]));
        let now = out.time();
        let opened = now - correlation.timespan;
        let may_lack_events = out.outages().overlap(opened, now) || out.outages().misses_events_since(opened);
        if may_lack_events || !correlation.holds(window) {
            let verdict =
                if may_lack_events { "but events may have been missed" } else { "which doesn't meet its condition" };
            return out.note(Happening::Dropped, || {
                let found = self.matched(correlation, window, (part, source), &occurrence);
                (
                    window.events(correlation.measure, usize::MAX),
                    format!("{} ended with {found}, {verdict}", rule.named()),
                )
            });
        }
        state.count(rule, now);
        self.report((rule, correlation), window, (part, source), &occurrence, out);
        let mut queue = Queue::new();
        self.hand_on(rule, source, true, || hit_of(correlation, window, now), &mut queue);
        self.follow(queue, &occurrence, state, out);
    }

    fn report(
        &self,
        (rule, correlation): (&Rule, &Correlation),
        window: &Window,
        origin: (usize, Option<usize>),
        occurrence: &Occurrence,
        out: &mut Output<'_>,
    ) {
        let matched = self.matched(correlation, window, origin, occurrence);
        let events = || window.events(correlation.measure, usize::MAX);
        let now = out.time();
        out.note(Happening::MatchFired, || (events(), format!("{} matched {matched}", rule.named())));
        if rule.gives_results() {
            out.release(&self.port, occurrence.event.record(0), rule.added(matched)).because(|| {
                let what = format!("other hit of {}", correlation.rules.join(" or "));
                let absence = correlation.is_judged_at_close.then(|| Cause::Absence {
                    what,
                    from: now - correlation.timespan,
                    to: now,
                });
                events().into_iter().map(Cause::Event).chain(absence).collect()
            });
        }
    }

    /// An object of a window's group and its measure.
    fn matched(
        &self,
        correlation: &Correlation,
        window: &Window,
        (part, source): (usize, Option<usize>),
        occurrence: &Occurrence,
    ) -> Value<'static> {
        let group =
            correlation.group_by.iter().map(String::as_str).zip(self.group(correlation, part, source, occurrence));
        json::object_of([
            ("group", json::object_of(group)),
            (correlation.measure.name(), window.measured(correlation.measure)),
        ])
    }
}

fn hit_of(correlation: &Correlation, window: &Window, time: Micros) -> Hit {
    Hit { time, events: window.events(correlation.measure, MOST_HANDED_ON).into() }
}

fn digest_value(correlation: &Correlation) -> Value<'static> {
    Value::Int(correlation.digest.cast_signed())
}

/// Values are compared as text, since one log may have a number where another has its digits.
fn window_key(correlation: &Correlation, group: &[Value<'_>]) -> GroupKey {
    let as_text = |value: &Value<'_>| Value::from((!value.is_null()).then(|| value.to_string()));
    GroupKey::of([digest_value(correlation)].into_iter().chain(group.iter().map(as_text)))
}
