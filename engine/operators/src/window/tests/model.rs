//! Every type of window against a slow one that follows the definition.

use serde_json::{Value, json};

use super::{over, picked};

const AGGREGATES: &str =
    "aggregate: {ids: collect(id), n: count(*), total: sum(v), low: min(v), kinds: count(distinct v), mid: median(v)}";
const FIELDS: [&str; 10] = ["_time", "window_start", "window_end", "k", "ids", "n", "total", "low", "kinds", "mid"];

#[derive(Clone, Copy)]
struct Event {
    id: usize,
    ts: i64,
    k: Option<u8>,
    v: Option<i64>,
}

/// A result's time, its window's bounds, and the events in it.
type WindowResult = (i64, Option<(i64, i64)>, Vec<Event>);

fn row(k: Option<u8>, (time, bounds, events): WindowResult) -> Value {
    let ids: Option<Vec<usize>> = (!events.is_empty()).then(|| events.iter().map(|event| event.id).collect());
    let mut values: Vec<i64> = events.iter().filter_map(|event| event.v).collect();
    values.sort();
    let low = values.first().copied();
    let count = values.len();
    let total = low.map(|_| values.iter().sum::<i64>());
    let middle = low.map(|_| (values[(count - 1) / 2] + values[count / 2]) as f64 / 2.0);
    values.dedup();
    json!([time, bounds.map(|b| b.0), bounds.map(|b| b.1), k, ids, events.len(), total, low, values.len(), middle])
}

/// Runs random events through the window that `choose` picks, and through its model of one group.
fn agrees<M: Fn(&[Event]) -> Vec<WindowResult>>(seed: u64, choose: impl Fn(&mut fastrand::Rng) -> (String, M)) {
    let mut random = fastrand::Rng::with_seed(seed);
    for _ in 0..8 {
        let mut ts = -30;
        let event = |id| {
            ts += [0, 0, 1, 1, 2, 3, 17][random.usize(..7)];
            Event { id, ts, k: random.u8(..4).checked_sub(1), v: (random.u8(..5) > 0).then(|| random.i64(-3..4)) }
        };
        let events: Vec<Event> = (0..50).map(event).collect();
        let lines = events.iter().map(|e| format!("{}\n", json!({"ts": e.ts, "id": e.id, "k": e.k, "v": e.v})));
        let (settings, model) = choose(&mut random);
        let case = over(&format!("type: {settings}, by: k, {AGGREGATES}"), &lines.collect::<String>());
        let mut expected = Vec::new();
        for k in [None, Some(0), Some(1), Some(2)] {
            let group: Vec<Event> = events.iter().copied().filter(|event| event.k == k).collect();
            expected.extend(model(&group).into_iter().map(|outcome| row(k, outcome)));
        }
        let Value::Array(mut got) = picked(&case, &FIELDS) else { unreachable!() };
        assert!(got.is_sorted_by_key(|row| row[0].as_i64()), "{settings}");
        [&mut got, &mut expected].into_iter().for_each(|rows| rows.sort_by_cached_key(Value::to_string));
        assert_eq!(got, expected, "{settings}");
    }
}

fn between(events: &[Event], start: i64, end: i64) -> Vec<Event> {
    events.iter().copied().filter(|event| (start..end).contains(&event.ts)).collect()
}

#[test]
fn tumbling_and_hopping_by_time() {
    agrees(1, |random| {
        let size = random.i64(1..20);
        let every = if random.u8(..4) == 0 { size } else { random.i64(1..15) };
        let model = move |events: &[Event]| {
            let starts = (-60..1000).filter(|start| start % every == 0);
            let windows = starts.map(|at| (at + size - 1, Some((at, at + size)), between(events, at, at + size)));
            windows.filter(|window| !window.2.is_empty()).collect()
        };
        let shape = if size == every { "tumbling".to_owned() } else { format!("hopping, every: {every}ms") };
        (format!("{shape}, size: {size}ms"), model)
    });
}

#[test]
fn hopping_by_count() {
    agrees(2, |random| {
        let size = random.usize(1..7);
        let every = random.usize(1..5);
        let model = move |events: &[Event]| {
            events.windows(size).step_by(every).map(|window| (window[size - 1].ts, None, window.to_vec())).collect()
        };
        (format!("hopping, size: {size} events, every: {every} events"), model)
    });
}

#[test]
fn sessions() {
    agrees(3, |random| {
        let gap = random.i64(1..20);
        let longest = random.i64(1..60);
        let model = move |events: &[Event]| {
            let end = |session: &[Event]| (session[session.len() - 1].ts + gap).min(session[0].ts + longest);
            let mut sessions: Vec<Vec<Event>> = Vec::new();
            for event in events {
                match sessions.last_mut().filter(|session| event.ts < end(session)) {
                    Some(session) => session.push(*event),
                    None => sessions.push(vec![*event]),
                }
            }
            sessions.into_iter().map(|all| (end(&all) - 1, Some((all[0].ts, end(&all))), all)).collect()
        };
        (format!("session, gap: {gap}ms, max_length: {longest}ms"), model)
    });
}

#[test]
fn sliding_by_time() {
    agrees(4, |random| {
        let size = random.i64(1..40);
        let on_expiry = random.bool();
        let model = move |events: &[Event]| {
            let arrivals = events.iter().enumerate();
            let arrivals = arrivals.map(|(n, e)| (e.ts, None, between(&events[..=n], e.ts - size + 1, e.ts + 1)));
            let mut expiries: Vec<i64> = events.iter().filter(|_| on_expiry).map(|event| event.ts + size).collect();
            expiries.dedup();
            arrivals.chain(expiries.into_iter().map(|at| (at, None, between(events, at - size + 1, at)))).collect()
        };
        (format!("sliding, size: {size}ms, on_expiry: {on_expiry}"), model)
    });
}

#[test]
fn sliding_by_count_and_global() {
    agrees(5, |random| {
        let size = (random.u8(..4) > 0).then(|| random.usize(1..8));
        let model = move |events: &[Event]| {
            let last = |n: usize| events[size.map_or(0, |size| (n + 1).saturating_sub(size))..=n].to_vec();
            events.iter().enumerate().map(|(n, event)| (event.ts, None, last(n))).collect()
        };
        (size.map_or("global".to_owned(), |size| format!("sliding, size: {size} events")), model)
    });
}
