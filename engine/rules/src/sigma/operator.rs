//! Runs a `sigma` node. Detection needs no state, so it is done while a step is prepared, on any thread.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Batch, GroupKey, JsonWriter, Micros, Moment, RowSet, Schema, Value, json},
    expr::{Condition, Evaluated},
    fault::RunError,
};
use weir_node::{
    Arrival, Happening, Inputs, Keyed, Operator, Output, Port, Profile, StateTable, TimerUse,
    state::{ExpiringTable, State, Table, Tables},
};

use super::{
    correlation::{Occurrence, Window},
    matching::Scan,
    read::{Environment, Library, Rule},
};

/// For how many of the rules that an event missed the debugger is told why.
const MOST_EXPLAINED: usize = 10;

pub struct Detector {
    pub library: Library,
    pub environment: Environment,
    /// For each log source, which events are of it.
    pub conditions: Vec<Condition>,
    pub input: Arc<Schema>,
    pub has_closing_windows: bool,
    pub port: Port,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Count {
    hits: u64,
    last_hit: Micros,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Detections {
    /// By a rule's identity.
    counts: Table<Count>,
    /// By a correlation's digest and then a group's values.
    pub windows: ExpiringTable<Window>,
}

impl State for Detections {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("counts", &mut self.counts);
        tables.add("windows", &mut self.windows);
    }

    fn entries(&self) -> u64 {
        self.windows.len()
    }
}

impl Detections {
    pub fn count(&mut self, rule: &Rule, now: Micros) {
        let count = self.counts.get_or_insert_with(count_key(rule).bytes(), Count::default);
        *count = Count { hits: count.hits + 1, last_hit: now };
    }
}

fn count_key(rule: &Rule) -> GroupKey {
    GroupKey::of([rule.identity().into()])
}

struct Detection {
    row: usize,
    rule: usize,
    /// The values that set it off; null if it gives no result.
    matched: Value<'static>,
}

pub struct Prepared {
    batch: Batch,
    /// For each log source, which events are of it.
    sources: Vec<Evaluated>,
    /// By row and then by rule.
    detections: Vec<Detection>,
    relevant: RowSet,
}

impl Prepared {
    fn sources_of(&self, row: usize) -> impl Iterator<Item = usize> {
        (0..self.sources.len()).filter(move |source| self.sources[*source].is_true(row))
    }
}

impl Keyed for Prepared {
    fn relevant_rows(&self, _: usize) -> Option<&RowSet> {
        Some(&self.relevant)
    }
}

impl Rule {
    /// The fields that its result adds to an event.
    pub fn added<'a>(&'a self, matched: Value<'a>) -> [Value<'a>; 5] {
        [
            self.id.as_deref().into(),
            self.title.as_str().into(),
            self.level.as_deref().into(),
            self.tags.borrowed(),
            matched,
        ]
    }

    /// How a note names it.
    pub fn named(&self) -> String {
        format!("“{}” ({})", self.title, self.place)
    }
}

impl Detector {
    fn read(&self, prepared: &Prepared, row: usize, event: &str, scan: &mut Scan) {
        self.library.matcher.read(event, prepared.batch.raw(row).is_none(), prepared.sources_of(row), scan);
    }

    fn note_misses(&self, prepared: &Prepared, event: Arrival, what: Happening, out: &mut Output<'_>) {
        let Library { matcher, rules } = &self.library;
        let mut scan = matcher.new_scan();
        self.read(prepared, event.row, &prepared.batch.json(event.row), &mut scan);
        let misses = matcher.misses(&scan);
        for rule in misses.iter().take(MOST_EXPLAINED) {
            out.note(what, || (vec![event.id], format!("{}: {}", rules[*rule].named(), matcher.why_not(*rule, &scan))));
        }
        if let Some(others @ 1..) = misses.len().checked_sub(MOST_EXPLAINED) {
            out.note(what, || (vec![event.id], format!("{others} more rules came no closer")));
        }
    }
}

impl Operator for Detector {
    type Prepared = Prepared;
    type State = Detections;

    fn profile(&self) -> Profile {
        Profile::default().with_timers(if self.has_closing_windows { TimerUse::GiveResults } else { TimerUse::Expire })
    }

    fn new_state(&self) -> Detections {
        Detections::default()
    }

    fn prepare(&self, inputs: &Inputs) -> Prepared {
        let Library { matcher, rules } = &self.library;
        let batch = &inputs.batches()[0];
        let sources = self.conditions.iter().map(|condition| condition.evaluate(batch)).collect();
        let mut prepared =
            Prepared { batch: batch.clone(), sources, detections: Vec::new(), relevant: RowSet::none(batch.len()) };
        for (row, _) in prepared.sources.iter().flat_map(|source| source.failures.iter()) {
            prepared.relevant.add(row as usize);
        }
        let writer = JsonWriter::new(batch);
        let mut event = Vec::new();
        let mut scan = matcher.new_scan();
        let mut hits = Vec::new();
        for row in 0..batch.len() {
            event.clear();
            writer.write(row, &mut event);
            self.read(&prepared, row, str::from_utf8(&event).expect("JSON is text"), &mut scan);
            matcher.find_hits(&scan, &mut hits);
            for rule in hits.iter().map(|rule| *rule as usize) {
                let matched = if rules[rule].gives_results() { matcher.matched(rule, &scan) } else { Value::Null };
                prepared.detections.push(Detection { row, rule, matched });
                prepared.relevant.add(row);
            }
        }
        prepared
    }

    fn event(
        &self,
        state: &mut Detections,
        prepared: &Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let row = event.row;
        if let Some(reason) = prepared.sources.iter().find_map(|source| source.failures.get(row)) {
            out.fail(&format!("logsources: {reason}"));
        }
        let from_here = &prepared.detections[prepared.detections.partition_point(|detection| detection.row < row)..];
        let mut followed = Vec::new();
        let mut has_result = false;
        for Detection { rule, matched, .. } in from_here.iter().take_while(|detection| detection.row == row) {
            let rule = &self.library.rules[*rule];
            state.count(rule, event.time());
            if rule.gives_results() {
                has_result = true;
                out.note(Happening::MatchFired, || {
                    (vec![event.id], format!("{} matched {}", rule.named(), json::text_of(matched)))
                });
                out.pass(&self.port, rule.added(matched.borrowed()));
            }
            if !rule.followers.is_empty() {
                followed.push((rule, prepared.sources_of(row).find(|source| rule.sources.contains(source))));
            }
        }
        if !followed.is_empty() {
            let occurrence = Occurrence::new(event.id, prepared.batch.slice(row..row + 1));
            has_result |= self.follow_detections(&followed, &occurrence, state, out);
        }
        if out.is_tracing() {
            // An event that has set off one rule may still be asked about another.
            self.note_misses(
                prepared,
                event,
                if has_result { Happening::MatchKilled } else { Happening::Dropped },
                out,
            );
        }
        Ok(())
    }

    fn next_deadline(&self, state: &Detections) -> Option<Moment> {
        state.windows.next_deadline()
    }

    fn fire(&self, state: &mut Detections, moment: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        while let Some((key, window)) = state.windows.take_expired(moment, |window| Moment::end_of(window.ends_at)) {
            self.close(&key, &window, state, out);
        }
        Ok(())
    }

    fn figures(&self, state: &Detections) -> Vec<(String, u64)> {
        let hits =
            state.counts.sorted(|count| count.hits).into_iter().map(|(key, hits)| (format!("hits of {key}"), hits));
        [("rules".to_owned(), self.library.rules.len() as u64)].into_iter().chain(hits).collect()
    }

    fn table(&self, state: &Detections) -> StateTable {
        let count = |rule: &Rule| state.counts.peek(count_key(rule).bytes()).map(|count| *count);
        let mut counted: Vec<(&Rule, Option<Count>)> =
            self.library.rules.iter().map(|rule| (rule, count(rule))).collect();
        counted.sort_by_key(|(_, count)| std::cmp::Reverse(count.map(|count| count.hits)));
        let row = |(rule, count): (&Rule, Option<Count>)| {
            let hits = Value::Int(count.map_or(0, |count| count.hits as i64));
            let last_hit = count.map(|count| Value::Timestamp(count.last_hit));
            vec![
                rule.title.clone().into(),
                rule.level.clone().into(),
                hits,
                last_hit.into(),
                rule.id.clone().into(),
                rule.place.clone().into(),
            ]
        };
        let columns = ["rule", "level", "hits", "last hit", "id", "file"].map(str::to_owned).into();
        StateTable { columns, rows: counted.into_iter().map(row).collect() }
    }
}
