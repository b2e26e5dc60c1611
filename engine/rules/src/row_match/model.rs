//! Compares `match` with SQL's definition, carried out by plain backtracking, on random rules and streams.

use fastrand::Rng;
use serde_json::{Value, json};
use weir_engine::testing::{
    Case, Schedule,
    traced::{contributors, traced},
};

/// Three variables, and a subset of some of them.
const NAMES: [&str; 4] = ["A", "B", "C", "U"];
const SUBSET: usize = 3;
const ROWS: [&str; 4] = ["one", "all", "all omit empty matches", "all with unmatched rows"];

enum PatternTree {
    Row(usize),
    Then(Box<PatternTree>, Box<PatternTree>),
    Or(Box<PatternTree>, Box<PatternTree>),
    Repeat(Box<PatternTree>, u32, Option<u32>, bool),
    /// `^`, `$` or `()`.
    NoRow(&'static str),
    Excluded(Box<PatternTree>),
}

impl PatternTree {
    fn random(rng: &mut Rng, depth: u32) -> PatternTree {
        let part = |rng: &mut Rng| Box::new(PatternTree::random(rng, depth - 1));
        match if depth == 0 { 0 } else { rng.u8(..9) } {
            0 if rng.u8(..10) == 0 => PatternTree::NoRow(["^", "$", "()"][rng.usize(..3)]),
            8 => PatternTree::Excluded(part(rng)),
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
            PatternTree::NoRow(text) => (*text).to_owned(),
            PatternTree::Excluded(part) => format!("{{- {} -}}", part.text()),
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
#[derive(Clone)]
struct Try<'a> {
    rows: &'a [Event],
    start: usize,
    variables: Vec<usize>,
    /// For each of those rows, whether it is excluded.
    excluded: Vec<bool>,
    subset: &'a [usize],
    number: i64,
}

impl Try<'_> {
    fn rows_of(&self, variable: usize) -> Vec<usize> {
        let is_covered = |own: &usize| *own == variable || (variable == SUBSET && self.subset.contains(own));
        (self.start..).zip(&self.variables).filter(|(_, own)| is_covered(own)).map(|(row, _)| row).collect()
    }

    fn end(&self) -> usize {
        self.start + self.variables.len()
    }

    fn newest(&self) -> Option<usize> {
        (self.start..self.end()).next_back()
    }

    /// The variable of the row that lies `ahead` of another.
    fn classifier(&self, row: Option<&usize>, ahead: isize) -> Option<&'static str> {
        Some(NAMES[*self.variables.get(row?.checked_add_signed(ahead)?.checked_sub(self.start)?)?])
    }

    fn ahead(&self, row: Option<&usize>, rows: usize) -> Option<i64> {
        Some(self.rows.get(row? + rows)?.v)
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

const CONDITIONS: [Condition; 25] = [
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
    ("v <= next(v)", |at, _, v| at.ahead(at.newest().as_ref(), 1).is_some_and(|other| v <= other)),
    ("coalesce(next(v, 2), 1) > 0", |at, _, _| at.ahead(at.newest().as_ref(), 2) != Some(0)),
    ("coalesce(next(first(Y.v), 2), 1) > 0", |at, y, _| at.ahead(at.rows_of(y).first(), 2) != Some(0)),
    ("v != match_number() % 4", |at, _, v| v != at.number % 4),
    ("sum(match_number()) < 9", |at, _, _| at.number * (at.variables.len() as i64) < 9),
    ("prev(classifier()) is distinct from classifier()", |at, _, _| {
        at.classifier(at.newest().as_ref(), -1) != at.classifier(at.newest().as_ref(), 0)
    }),
    ("last(classifier(), 2) is distinct from 'B'", |at, _, _| at.classifier(at.newest().as_ref(), -2) != Some("B")),
    ("first(classifier(), 1) is distinct from 'A'", |at, _, _| at.classifier(Some(&at.start), 1) != Some("A")),
    ("last(classifier(U), 1) is distinct from 'A'", |at, _, _| {
        at.classifier(at.rows_of(SUBSET).iter().nth_back(1), 0) != Some("A")
    }),
    ("prev(first(classifier(Y)), 2) is distinct from 'B'", |at, y, _| {
        at.classifier(at.rows_of(y).first(), -2) != Some("B")
    }),
    ("next(classifier(Y)) is distinct from 'C'", |at, y, _| at.classifier(at.rows_of(y).last(), 1) != Some("C")),
];

/// A measure about some variable `Y`, and what it means, given the match so far and the whole match.
type Measure = (&'static str, fn(&Try<'_>, &Try<'_>, usize) -> Value);

const MEASURES: [Measure; 12] = [
    ("classifier()", |at, _, _| json!(at.classifier(at.newest().as_ref(), 0))),
    ("classifier(U)", |at, _, _| json!(at.classifier(at.rows_of(SUBSET).last(), 0))),
    ("next(classifier())", |at, all, _| json!(all.classifier(at.newest().as_ref(), 1))),
    ("prev(final last(classifier(Y)))", |_, all, y| json!(all.classifier(all.rows_of(y).last(), -1))),
    ("first(lower(classifier()) || Y.v, 1)", |at, _, y| {
        json!(at.rows_of(y).get(1).map(|row| format!(
            "{}{}",
            at.classifier(Some(row), 0).unwrap().to_lowercase(),
            at.rows[*row].v
        )))
    }),
    ("string_agg(classifier(), '')", |at, _, _| {
        json!(at.newest().map(|_| at.variables.iter().map(|own| NAMES[*own]).collect::<String>()))
    }),
    ("running last(Y.v, 1)", |at, _, y| json!(at.of(y).iter().nth_back(1))),
    ("final last(Y.v)", |_, all, y| json!(all.of(y).last())),
    ("final count(Y.*) - running count(Y.*)", |at, all, y| json!(all.of(y).len() - at.of(y).len())),
    ("final first(Y.v)", |_, all, y| json!(all.of(y).first())),
    ("next(Y.v, 2)", |at, _, y| json!(at.ahead(at.rows_of(y).last(), 2))),
    ("match_number()", |at, _, _| json!(at.number)),
];

struct Reference {
    rows: &'static str,
    subset: Vec<usize>,
    measure: (Measure, usize),
    shape: PatternTree,
    conditions: [(Condition, usize); 3],
    within: Option<i64>,
    skip: (&'static str, usize),
}

impl Reference {
    fn random(rng: &mut Rng) -> Reference {
        // Rules that look at single rows are the ones whose partial matches merge the most.
        let kinds = [6, 14, CONDITIONS.len()][rng.usize(..3)];
        let shape = PatternTree::Then(Box::new(PatternTree::random(rng, 2)), Box::new(PatternTree::random(rng, 3)));
        let mut used: Vec<usize> = (0..3).filter(|variable| shape.text().contains(NAMES[*variable])).collect();
        if used.is_empty() {
            return Reference::random(rng);
        }
        let subset = rng.choose_multiple(used.iter().copied(), 2);
        used.push(SUBSET);
        let forms = ROWS.len() - usize::from(shape.text().contains("{-"));
        let skips = ["past last row", "past last row", "to next row", "to first Y", "to last Y"];
        Reference {
            rows: if rng.bool() { "one" } else { ROWS[rng.usize(1..forms)] },
            subset,
            measure: (MEASURES[rng.usize(..MEASURES.len())], used[rng.usize(..used.len())]),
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
        settings["rows"] = self.rows.into();
        settings["subset"]["U"] = self.subset.iter().map(|variable| NAMES[*variable]).collect();
        settings["emit"]["m"] = self.measure.0.0.replace('Y', NAMES[self.measure.1]).into();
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
                at.excluded.push(false);
                let is_in_time = self.within.is_none_or(|within| row.time - at.rows[at.start].time < within);
                let is_match = is_in_time && holds(at, y, row.v) && rest(at);
                if !is_match {
                    at.variables.pop();
                    at.excluded.pop();
                }
                is_match
            }
            PatternTree::Then(a, b) => self.matches(a, at, &|at| self.matches(b, at, rest)),
            PatternTree::Or(a, b) => self.matches(a, at, rest) || self.matches(b, at, rest),
            PatternTree::NoRow("^") => at.end() == 0 && rest(at),
            PatternTree::NoRow("$") => at.end() == at.rows.len() && rest(at),
            PatternTree::NoRow(_) => rest(at),
            PatternTree::Excluded(part) => {
                let from = at.variables.len();
                self.matches(part, at, &|at| {
                    let until = at.variables.len();
                    rest(at) && {
                        at.excluded[from..until].fill(true);
                        true
                    }
                })
            }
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

    /// The fields of `emit`, for some of a match's rows.
    fn measures(&self, so_far: &Try<'_>, whole: &Try<'_>) -> Value {
        let ((_, measure), y) = self.measure;
        let mut result = json!({"n": so_far.variables.len(), "m": measure(so_far, whole, y)});
        for (variable, name) in NAMES.iter().enumerate().filter(|(_, name)| self.shape.text().contains(**name)) {
            let ids: Vec<u64> = so_far.rows_of(variable).into_iter().map(|row| whole.rows[row].id).collect();
            result[name] = if ids.is_empty() { Value::Null } else { ids.into() };
        }
        result
    }

    /// Each result in order, and the ids of the rows that it names one by one as its causes.
    fn results(&self, key: usize, rows: &[Event]) -> Vec<(Value, Vec<u64>)> {
        let of_row = |mut result: Value, row: usize| {
            let Event { id, time, v } = rows[row];
            [("ts", time), ("id", id as i64), ("v", v)]
                .into_iter()
                .for_each(|(name, value)| result[name] = value.into());
            (result, vec![id])
        };
        let mut results = Vec::new();
        let mut start = 0;
        let mut matched_until = 0;
        let mut number = 1;
        while start < rows.len() {
            let mut at = Try { rows, start, variables: Vec::new(), excluded: Vec::new(), subset: &self.subset, number };
            if !self.matches(&self.shape, &mut at, &|_| true) {
                if self.rows.contains("unmatched") && start >= matched_until {
                    let mut nulls = self.measures(&at, &at);
                    nulls.as_object_mut().unwrap().values_mut().for_each(|value| *value = Value::Null);
                    results.push(of_row(nulls, start));
                }
                start += 1;
                continue;
            }
            let end = at.end();
            if self.rows == "one" {
                results.push((self.measures(&at, &at), rows[start..end].iter().map(|row| row.id).collect()));
            } else if end == start && !self.rows.contains("omit") {
                results.push(of_row(self.measures(&at, &at), start));
            }
            for row in (start..end).filter(|row| self.rows != "one" && !at.excluded[row - start]) {
                let so_far = Try { variables: at.variables[..=row - start].to_vec(), ..at.clone() };
                results.push(of_row(self.measures(&so_far, &at), row));
            }
            matched_until = matched_until.max(end);
            number += 1;
            let resume = match self.skip.0 {
                "past last row" => end,
                "to first Y" => *at.rows_of(self.skip.1).first().unwrap_or(&end),
                "to last Y" => *at.rows_of(self.skip.1).last().unwrap_or(&end),
                _ => start,
            };
            start = resume.max(start + 1);
        }
        results.iter_mut().for_each(|(result, _)| result["k"] = key.into());
        results
    }
}

#[test]
fn random_rules_agree_with_backtracking() {
    let mut matches = 0;
    let seeds = std::env::var("WEIR_SEEDS").map_or(40, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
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
            got.sort_by_key(|(row, _)| row["k"].as_u64());
            if rule.rows == "one" && rule.skip.0 == "to next row" {
                // These matches don't wait for one another.
                let order = |(row, ids): &(Value, Vec<u64>)| (ids.clone(), row["k"].as_u64(), row["m"].to_string());
                [&mut got, &mut expected].into_iter().for_each(|rows| rows.sort_by_cached_key(order));
            }
            assert_eq!(got, expected, "seed {seed}: {}", rule.settings());
            matches += expected.len();
        }
        if seed % 8 == 0 {
            let all: Vec<String> = numbered().map(|(id, _)| id).collect();
            let case = case.node("print", json!({"kind": "stdout", "from": all, "time_field": "_time"}));
            let restored = Schedule { threads: 2, batch_size: 1, restore_every: Some(1), memory: Some(0) };
            let [plain, restored] =
                [Schedule::PLAIN, restored].map(|schedule| schedule.run(&case.pipeline()).unwrap().0);
            assert_eq!(plain, restored, "seed {seed}");
        }
    }
    assert!(matches > 2000, "only {matches} matches were compared");
}
