//! Compares `correlate` with a search of the whole history, on random rules and streams.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};
use weir_engine::testing::{
    Case,
    traced::{contributors, traced},
};
use weir_node::Cause;

/// The trigger, two entries of `with` and one of `unless`. Each reads the events of its own type.
const NAMES: [&str; 4] = ["t", "a", "b", "u"];

#[derive(Clone, Copy)]
struct Event {
    id: usize,
    time: i64,
    kind: usize,
    k: Option<i64>,
    v: i64,
}

/// A condition, and what it means for an event and the other one, `o`.
type Condition = (&'static str, fn(&Event, &Event) -> bool);

const CONDITIONS: [Condition; 6] = [
    ("true", |_, _| true),
    ("k = o.k", |e, o| e.k.is_some() && e.k == o.k),
    ("o.k = k and v > 0", |e, o| e.k.is_some() && e.k == o.k && e.v > 0),
    ("v >= o.v", |e, o| e.v >= o.v),
    ("k + 1 = o.v / 1 and v != o.v", |e, o| e.k.is_some_and(|k| k + 1 == o.v) && e.v != o.v),
    ("k = o.k or v = 0", |e, o| (e.k.is_some() && e.k == o.k) || e.v == 0),
];

struct LookBack {
    select: &'static str,
    kind: usize,
    condition: Condition,
    other: usize,
    within: i64,
    before: usize,
    after: Option<usize>,
    is_consumed: bool,
}

struct Reference {
    look_backs: [LookBack; 3],
    is_by_k: bool,
    sums_b: bool,
}

impl Reference {
    fn random(rng: &mut Rng) -> Reference {
        let look_backs = [1, 2, 3].map(|party| {
            let before = rng.usize(..party);
            LookBack {
                select: ["each", "first", "last", "last 2", "first 2"][rng.usize(..5)],
                kind: if rng.u8(..5) == 0 { rng.usize(..4) } else { party },
                condition: CONDITIONS[rng.usize(..CONDITIONS.len())],
                other: rng.usize(..party),
                within: rng.i64(1..if party == 3 { 6 } else { 25 }),
                before,
                after: Some(rng.usize(..party)).filter(|after| *after > before && rng.bool()),
                is_consumed: party < 3 && rng.bool(),
            }
        });
        Reference { look_backs, is_by_k: rng.u8(..4) == 0, sums_b: rng.bool() }
    }

    fn settings(&self) -> Value {
        let from: Value = NAMES.iter().map(|name| (*name, format!("split.{name}"))).collect();
        let mut settings =
            json!({"kind": "correlate", "from": from, "when": "t", "emit": {"t": "id", "a": "a.id", "b": "b.id"}});
        for (look_back, name) in self.look_backs.iter().zip(&NAMES[1..]) {
            let entry = &mut settings[if *name == "u" { "unless" } else { "with" }][name];
            *entry = json!({
                "input": NAMES[look_back.kind],
                "where": look_back.condition.0.replace("o.", &format!("{}.", NAMES[look_back.other])),
                "within": format!("{}ms", look_back.within),
                "before": NAMES[look_back.before],
            });
            look_back.after.into_iter().for_each(|after| entry["after"] = NAMES[after].into());
            if *name != "u" {
                entry["select"] = look_back.select.into();
            }
        }
        settings["consume"] =
            (1..3).filter(|party| self.look_backs[party - 1].is_consumed).map(|party| NAMES[party]).collect();
        settings["by"] = self.is_by_k.then_some("k").into_iter().collect();
        settings["emit"]["sum"] = if self.sums_b { "sum(b.v)" } else { "null" }.into();
        settings
    }

    /// Every event that fits the next party, and those of them that it selects.
    fn look(&self, history: &[Event], chosen: &[Event], used: &BTreeSet<(usize, usize)>) -> [Vec<Event>; 2] {
        let look_back = &self.look_backs[chosen.len() - 1];
        let before = chosen[look_back.before];
        let fits = |event: &&Event| {
            event.kind == look_back.kind
                && (!self.is_by_k || event.k == chosen[0].k)
                && event.id < before.id
                && before.time - event.time < look_back.within
                && look_back.after.is_none_or(|after| event.id > chosen[after].id)
                && !used.contains(&(chosen.len(), event.id))
                && look_back.condition.1(event, &chosen[look_back.other])
        };
        let fitting: Vec<Event> = history.iter().filter(fits).copied().collect();
        let most = if look_back.select.ends_with('2') { 2 } else { 1 }.min(fitting.len());
        let selected = match look_back.select {
            "each" => fitting.clone(),
            "first" | "first 2" => fitting[..most].to_vec(),
            _ => fitting[fitting.len() - most..].to_vec(),
        };
        [fitting, selected]
    }

    /// Each result, with the ids of the events that made it.
    fn results(&self, history: &[Event]) -> Vec<(Value, BTreeSet<usize>)> {
        let mut results = Vec::new();
        let mut used = BTreeSet::new();
        for t in history.iter().copied().filter(|event| event.kind == 0) {
            let mut newly_used = Vec::new();
            for a in &self.look(history, &[t], &used)[1] {
                let [fitting, selected] = self.look(history, &[t, *a], &used);
                for b in selected.iter().filter(|b| self.look(history, &[t, *a, **b], &used)[0].is_empty()) {
                    let summed = fitting.iter().filter(|_| self.sums_b);
                    let sum = summed.clone().map(|event| event.v).reduce(|x, y| x + y);
                    let mut result = json!({"t": t.id, "a": a.id, "b": b.id, "sum": sum});
                    if self.is_by_k {
                        result["k"] = t.k.into();
                    }
                    results.push((result, summed.chain([&t, a, b]).map(|event| event.id).collect()));
                    newly_used.extend([(1, a.id), (2, b.id)]);
                }
            }
            used.extend(newly_used.into_iter().filter(|(party, _)| self.look_backs[party - 1].is_consumed));
        }
        results
    }
}

#[test]
fn random_rules_agree_with_a_search_of_the_whole_history() {
    let split = "split: {kind: route, from: events, routes: {t: kind = 0, a: kind = 1, b: kind = 2, u: kind = 3}}";
    let mut compared = 0;
    for seed in 0..20 {
        let rng = &mut Rng::with_seed(seed);
        let mut time = 0;
        let event = |id| {
            time += rng.i64(0..2);
            Event { id, time, kind: rng.usize(..7) / 2, k: (rng.u8(..8) > 0).then(|| rng.i64(0..2)), v: rng.i64(0..3) }
        };
        let history: Vec<Event> = (0..90).map(event).collect();
        let line = |e: &Event| format!("{}\n", json!({"ts": e.time, "id": e.id, "kind": e.kind, "k": e.k, "v": e.v}));
        let case = Case::new(split).events("events", history.iter().map(line).collect::<String>());
        let rules: Vec<(String, Reference)> = (0..12).map(|n| (format!("rule{n}"), Reference::random(rng))).collect();
        let mut nodes = traced(&rules.iter().fold(case, |case, (id, rule)| case.node(id, rule.settings())), 32);
        for (id, rule) in &rules {
            // Every event reaches the node once, so its arrival number is its id.
            let ids = |causes: &[Cause]| contributors(causes).into_iter().map(|id| id as usize).collect();
            let got: Vec<_> =
                nodes.remove(id).unwrap().rows.into_iter().map(|(row, causes)| (row, ids(&causes))).collect();
            assert_eq!(got, rule.results(&history), "seed {seed}: {}", rule.settings());
            compared += got.len();
        }
    }
    assert!(compared > 2000, "only {compared} results were compared");
}
