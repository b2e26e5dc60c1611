//! Compares `match` with SQL's definition, carried out by plain backtracking, on random rules and streams.

use fastrand::Rng;
use serde_json::{Value, json};
use weir_engine::testing::{
    Case,
    traced::{contributors, traced},
};

const NAMES: [&str; 3] = ["A", "B", "C"];

enum PatternTree {
    Row(usize),
    Then(Box<PatternTree>, Box<PatternTree>),
    Or(Box<PatternTree>, Box<PatternTree>),
    Repeat(Box<PatternTree>, u32, Option<u32>, bool),
}

impl PatternTree {
    fn random(rng: &mut Rng, depth: u32) -> PatternTree {
        let part = |rng: &mut Rng| Box::new(PatternTree::random(rng, depth - 1));
        match if depth == 0 { 0 } else { rng.u8(..8) } {
            0 => PatternTree::Row(rng.usize(..3)),
            1..=3 => PatternTree::Then(part(rng), part(rng)),
            4 => PatternTree::Or(part(rng), part(rng)),
            _ => {
                let min = rng.u32(..3);
                PatternTree::Repeat(part(rng), min, rng.bool().then(|| min + rng.u32(..3)), rng.u8(..3) > 0)
            }
        }
    }

    fn text(&self) -> String {
        match self {
            PatternTree::Row(variable) => NAMES[*variable].to_owned(),
            PatternTree::Then(a, b) => format!("{} {}", a.text(), b.text()),
            PatternTree::Or(a, b) => format!("({} | {})", a.text(), b.text()),
            PatternTree::Repeat(part, min, max, is_greedy) => {
                let quantifier = match (min, max) {
                    (0, None) => "*".to_owned(),
                    (1, None) => "+".to_owned(),
                    (0, Some(1)) => "?".to_owned(),
                    (min, None) => format!("{{{min},}}"),
                    (min, Some(max)) => format!("{{{min},{max}}}"),
                };
                format!("({}){quantifier}{}", part.text(), if *is_greedy { "" } else { "?" })
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Event {
    id: u64,
    time: i64,
    v: i64,
}

/// The rows of a partition, and the variables given so far to those from `start` on.
struct Try<'a> {
    rows: &'a [Event],
    start: usize,
    variables: Vec<usize>,
}

impl Try<'_> {
    fn rows_of(&self, variable: usize) -> Vec<usize> {
        (self.start..).zip(&self.variables).filter(|(_, own)| **own == variable).map(|(row, _)| row).collect()
    }

    fn of(&self, variable: usize) -> Vec<i64> {
        self.rows_of(variable).into_iter().map(|row| self.rows[row].v).collect()
    }

    fn back(&self, rows: usize) -> Option<i64> {
        Some(self.rows[(self.start + self.variables.len() - 1).checked_sub(rows)?].v)
    }
}

/// A condition about some variable `Y`, and what it means, given the current `v`.
type Condition = (&'static str, fn(&Try<'_>, usize, i64) -> bool);

const CONDITIONS: [Condition; 14] = [
    ("true", |_, _, _| true),
    ("v < 2", |_, _, v| v < 2),
    ("v > 0", |_, _, v| v > 0),
    ("v != 2", |_, _, v| v != 2),
    ("v >= prev(v)", |at, _, v| at.back(1).is_some_and(|other| v >= other)),
    ("v != prev(v, 2)", |at, _, v| at.back(2).is_some_and(|other| v != other)),
    ("v >= Y.v", |at, y, v| at.of(y).last().is_some_and(|other| v >= *other)),
    ("v != coalesce(last(Y.v, 1), 0)", |at, y, v| v != *at.of(y).iter().nth_back(1).unwrap_or(&0)),
    ("v <= coalesce(first(Y.v), 2)", |at, y, v| v <= *at.of(y).first().unwrap_or(&2)),
    ("v <= coalesce(first(Y.v, 1), 3)", |at, y, v| v <= *at.of(y).get(1).unwrap_or(&3)),
    ("v > 0 and coalesce(sum(Y.v), 0) <= 5", |at, y, v| v > 0 && at.of(y).iter().sum::<i64>() <= 5),
    ("count(*) <= 3", |at, _, _| at.variables.len() <= 3),
    ("v >= first(v)", |at, _, v| v >= at.rows[at.start].v),
    ("coalesce(prev(Y.v), 1) > 0", |at, y, _| {
        at.rows_of(y).last().and_then(|row| row.checked_sub(1)).is_none_or(|row| at.rows[row].v > 0)
    }),
];

struct Reference {
    shape: PatternTree,
    conditions: [(Condition, usize); 3],
    within: Option<i64>,
    skip: (&'static str, usize),
}

impl Reference {
    fn random(rng: &mut Rng) -> Reference {
        // Rules that look at single rows are the ones whose partial matches merge the most.
        let kinds = if rng.bool() { 6 } else { CONDITIONS.len() };
        let shape = PatternTree::Then(Box::new(PatternTree::random(rng, 2)), Box::new(PatternTree::random(rng, 3)));
        let used: Vec<usize> = (0..3).filter(|variable| shape.text().contains(NAMES[*variable])).collect();
        let skips = ["past last row", "past last row", "to next row", "to first Y", "to last Y"];
        Reference {
            conditions: [0; 3].map(|_| (CONDITIONS[rng.usize(..kinds)], used[rng.usize(..used.len())])),
            within: (rng.u8(..3) == 0).then(|| rng.i64(1..8)),
            skip: (skips[rng.usize(..skips.len())], used[rng.usize(..used.len())]),
            shape,
        }
    }

    fn settings(&self) -> Value {
        let pattern = self.shape.text();
        let mut settings =
            json!({"kind": "match", "from": "events", "by": ["k"], "pattern": pattern, "emit": {"n": "count(*)"}});
        settings["after_match"] = format!("skip {}", self.skip.0.replace('Y', NAMES[self.skip.1])).into();
        if let Some(within) = self.within {
            settings["within"] = format!("{within}ms").into();
        }
        for (name, ((text, _), y)) in NAMES.iter().zip(self.conditions).filter(|(name, _)| pattern.contains(**name)) {
            settings["define"][name] = text.replace('Y', NAMES[y]).into();
            settings["emit"][name] = format!("collect({name}.id)").into();
        }
        settings
    }

    /// Tries the ways to match `shape` in order of preference, until `rest` accepts one.
    fn matches(&self, shape: &PatternTree, at: &mut Try<'_>, rest: &dyn Fn(&mut Try<'_>) -> bool) -> bool {
        match shape {
            PatternTree::Row(variable) => {
                let Some(row) = at.rows.get(at.start + at.variables.len()).copied() else { return false };
                let ((_, holds), y) = self.conditions[*variable];
                at.variables.push(*variable);
                let is_in_time = self.within.is_none_or(|within| row.time - at.rows[at.start].time < within);
                let is_match = is_in_time && holds(at, y, row.v) && rest(at);
                if !is_match {
                    at.variables.pop();
                }
                is_match
            }
            PatternTree::Then(a, b) => self.matches(a, at, &|at| self.matches(b, at, rest)),
            PatternTree::Or(a, b) => self.matches(a, at, rest) || self.matches(b, at, rest),
            PatternTree::Repeat(..) => self.repeats(shape, 0, at, rest),
        }
    }

    fn repeats(&self, shape: &PatternTree, done: u32, at: &mut Try<'_>, rest: &dyn Fn(&mut Try<'_>) -> bool) -> bool {
        let PatternTree::Repeat(part, min, max, is_greedy) = shape else { unreachable!() };
        let before = at.variables.len();
        let again = |at: &mut Try<'_>| {
            // An optional round that takes no row is the last.
            let is_last = |at: &Try<'_>| done >= *min && at.variables.len() == before;
            self.matches(part, at, &|at| if is_last(at) { rest(at) } else { self.repeats(shape, done + 1, at, rest) })
        };
        match (done < *min, Some(done) == *max, is_greedy) {
            (true, ..) => again(at),
            (_, true, _) => rest(at),
            (.., true) => again(at) || rest(at),
            (.., false) => rest(at) || again(at),
        }
    }

    /// Each match as its result and the ids of its rows.
    fn results(&self, key: usize, rows: &[Event]) -> Vec<(Value, Vec<u64>)> {
        let mut results = Vec::new();
        let mut start = 0;
        while start < rows.len() {
            let mut at = Try { rows, start, variables: Vec::new() };
            if !self.matches(&self.shape, &mut at, &|_| true) {
                start += 1;
                continue;
            }
            let end = start + at.variables.len();
            let mut result = json!({"k": key, "n": end - start});
            for (variable, name) in NAMES.iter().enumerate().filter(|(_, name)| self.shape.text().contains(**name)) {
                let ids: Vec<u64> = at.rows_of(variable).into_iter().map(|row| rows[row].id).collect();
                result[name] = if ids.is_empty() { Value::Null } else { ids.into() };
            }
            results.push((result, rows[start..end].iter().map(|row| row.id).collect()));
            let resume = match self.skip.0 {
                "past last row" => end,
                "to first Y" => *at.rows_of(self.skip.1).first().unwrap_or(&end),
                "to last Y" => *at.rows_of(self.skip.1).last().unwrap_or(&end),
                _ => start,
            };
            start = resume.max(start + 1);
        }
        results
    }
}

#[test]
fn random_rules_agree_with_backtracking() {
    let mut matches = 0;
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let mut partitions = [Vec::new(), Vec::new()];
        let mut lines = String::new();
        let mut time = 0;
        for id in 0..20 {
            time += rng.i64(0..3);
            let key = rng.usize(..2);
            let v = rng.i64(0..4);
            partitions[key].push(Event { id, time, v });
            lines += &format!("{}\n", json!({"ts": time, "id": id, "k": key, "v": v}));
        }
        let rules: Vec<Reference> = (0..20).map(|_| Reference::random(rng)).collect();
        let numbered = || rules.iter().enumerate().map(|(number, rule)| (format!("rule{number}"), rule));
        let case =
            numbered().fold(Case::new("").events("events", lines), |case, (id, rule)| case.node(&id, rule.settings()));
        let mut nodes = traced(&case, 64);
        for (id, rule) in numbered() {
            let rows = nodes.remove(&id).unwrap().rows;
            let mut got: Vec<_> = rows.into_iter().map(|(row, causes)| (row, contributors(&causes))).collect();
            let mut expected = [0, 1].map(|key| rule.results(key, &partitions[key])).concat();
            [&mut got, &mut expected].into_iter().for_each(|rows| rows.sort_by_cached_key(|(row, _)| row.to_string()));
            assert_eq!(got, expected, "seed {seed}: {}", rule.settings());
            matches += expected.len();
        }
    }
    assert!(matches > 2000, "only {matches} matches were compared");
}
