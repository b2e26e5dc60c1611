//! Compares random pipelines on uncertain events with running them, on certain ones, in every possible world.
//!
//! All the worlds go through one run, told apart by the key `w`. A row's probabilities must add up to the number of
//! times that it appears in a world, on average.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::testing::{Case, Schedule};

/// Its probability, and the events that happened in it with their true values.
type World = (f64, Vec<Value>);

struct Input {
    events: Vec<Value>,
    settings: Value,
    worlds: Vec<World>,
}

fn event(id: usize, second: u32, kind: &str, k: u8, x: u8) -> Value {
    json!({"ts": second * 1000, "id": id.to_string(), "type": kind, "w": 0, "k": k, "x": x, "p": 1.0, "v": null, "g": null})
}

/// Nine events between two certain ones, which are independent, alternatives or a Markov chain, and some noisy.
fn input(random: &mut Rng) -> Input {
    let style = random.u8(..4);
    let mut second = 1;
    let has_noise = random.u8(..3) == 0;
    let mut events = vec![event(0, 0, "Z", 2, 0)];
    let mut worlds: Vec<World> = vec![(1.0, events.clone())];
    for id in 1..=9 {
        second += random.u32(..3);
        let kind = ["C", "A", "B"][if random.u8(..3) > 0 { id % 3 } else { random.usize(..3) }];
        let mut new = event(id, second, kind, u8::from(random.u8(..8) == 0), u8::from(random.u8(..4) > 0));
        let p = match (id, style) {
            (4 | 9, _) => 1.0,
            (_, 0) => [0.25, 0.25, 0.125][random.usize(..3)],
            _ => [0.3, 0.5, 0.6, 0.8, 1.0][random.usize(..5)],
        };
        new["p"] = p.into();
        let group = [0, 1, 1, 2, 4, 2, 1, 3, 3, 5][id];
        new["g"] = group.into();
        let is_noisy = has_noise && id % 4 == 2;
        new["v"] = if is_noisy { random.u8(1..3).into() } else { Value::Null };
        let previous = events[id - 1].clone();
        let chance_in = |happened: &[Value]| match style {
            0 if happened.iter().any(|other| other["g"] == group) => 0.0,
            0 => p / (1.0 - events.iter().filter(|other| other["g"] == group).map(probability).sum::<f64>()),
            1 => {
                let both = 0.4 * p * probability(&previous) + 0.6 * p.min(probability(&previous));
                match happened.iter().any(|other| other["id"] == previous["id"]) {
                    true => both / probability(&previous),
                    false => (p - both) / (1.0 - probability(&previous)),
                }
            }
            _ => p,
        };
        let grow = |(weight, happened): &World| {
            let chance = chance_in(happened);
            let errors = if is_noisy { &[-0.5, 0.5][..] } else { &[0.0] };
            let with = errors.iter().map(|error| {
                let mut truth = new.clone();
                truth["v"] = new["v"].as_f64().map(|reading| reading + error).into();
                (weight * chance / errors.len() as f64, [&happened[..], &[truth]].concat())
            });
            with.chain([(weight * (1.0 - chance), happened.clone())]).collect::<Vec<World>>()
        };
        worlds = worlds.iter().flat_map(grow).filter(|(weight, _)| *weight > 1e-14).collect();
        events.push(new);
    }
    events.push(event(10, second + 12, "Z", 2, 0));
    worlds.iter_mut().for_each(|(_, happened)| happened.push(events[10].clone()));
    let mut settings = match style {
        0 => json!({"alternatives": "g"}),
        1 => json!({"markov": {"persistence": 0.6}}),
        _ => json!({}),
    };
    settings["probability"] = "p".into();
    if has_noise {
        settings["noise"] = json!({"v": {"uniform": 1}});
    }
    Input { events, settings, worlds }
}

fn probability(event: &Value) -> f64 {
    event["p"].as_f64().unwrap()
}

struct Writer<'r> {
    random: &'r mut Rng,
    tags: usize,
    /// Whether `t0` is one event that every later step can read.
    has_anchor: bool,
}

impl Writer<'_> {
    fn event(&mut self, is_tagged: bool) -> String {
        let conditions = [
            "",
            "",
            "",
            "",
            "(x = 1)",
            "(v > 1 or v is null)",
            "(v is null or not v between 1 and 2)",
            "(x = t0.x)",
            "(x >= t0.x)",
        ];
        let condition = conditions[self.random.usize(..if self.has_anchor { 9 } else { 7 })];
        let tag = if is_tagged { format!("t{}=", self.tags) } else { String::new() };
        self.tags += usize::from(is_tagged);
        format!("{tag}{}{condition}", ["A", "B", "A", "B", "C"][self.random.usize(..5)])
    }

    fn part(&mut self, depth: u8) -> String {
        let seconds = self.random.u8(1..5);
        match if depth == 0 { 0 } else { self.random.u8(..14) } {
            0..4 => self.event(true),
            4 => format!("({} or {})", self.part(depth - 1), self.part(depth - 1)),
            5 => format!("({} and {})", self.part(depth - 1), self.part(depth - 1)),
            6 => format!("({} and not {})", self.part(depth - 1), self.event(false)),
            7 => format!("([2] {})", self.part(depth - 1)),
            8 => format!("([1:2] {} until {})", self.event(true), self.event(true)),
            9 => format!("(timer:interval({seconds}s) and not {})", self.event(false)),
            10 => format!("({} where timer:within({seconds}s))", self.part(depth - 1)),
            11 => format!("(every {})", self.part(depth - 1)),
            12 => format!("({} -> {})", self.part(depth - 1), self.part(depth - 1)),
            _ => self.event(false),
        }
    }
}

/// A rule whose results are events like the source's, so that rules can be stacked.
fn rule(random: &mut Rng, from: Value, by: &Value) -> Value {
    let mut writer = Writer { random, tags: 0, has_anchor: false };
    let shape = writer.random.u8(..8);
    let mut steps = vec![match shape {
        0..5 => format!("every {}", writer.event(true)),
        5 => format!("every ({})", writer.part(2)),
        _ => writer.part(2),
    }];
    writer.has_anchor = shape < 5;
    for _ in 0..u8::from(shape < 5) + u8::from(writer.random.u8(..4) == 0) {
        steps.push(writer.part([0, 0, 1, 1, 2, 1, 1, 1][usize::from(shape)]));
    }
    let tags = writer.tags;
    let has_anchor = writer.has_anchor;
    // Leaving tags out makes different matches give the same result.
    let shown =
        (0..tags).filter(|_| random.u8(..4) > 0).map(|tag| format!(" || coalesce(string_agg(t{tag}.id, '+'), '-')"));
    let id = format!("'('{} || ')'", shown.collect::<String>());
    let key = |name: &str| if by.as_array().unwrap().contains(&name.into()) { name.to_owned() } else { "0".to_owned() };
    let (x, v) = if has_anchor { ("t0.x", "3 - t0.v") } else { ("count(*) % 2", "2.5") };
    let emit = json!({"id": id, "w": key("w"), "k": key("k"), "x": x, "v": v});
    let mut rule = json!({"kind": "pattern", "from": from, "by": by, "pattern": steps.join(" -> "), "emit": emit});
    if random.u8(..3) > 0 {
        rule["within"] = format!("{}s", random.u8(3..12)).into();
    }
    rule
}

fn join(random: &mut Rng, from: [&str; 2]) -> Value {
    let style = ["inner", "left", "right", "full", "asof"][random.usize(..5)];
    let condition = ["", " and l.x = r.x", " and l.x <= r.x", " and (r.v < 2 or l.x = 0)"][random.usize(..4)];
    let emit = json!({
        "id": "coalesce(l.id, '-') || '&' || coalesce(r.id, '-')",
        "w": "coalesce(l.w, r.w)", "k": "coalesce(l.k, r.k)", "x": "coalesce(l.x, r.x)", "v": "r.v",
    });
    let within = format!("{}s", random.u8(..4));
    json!({"kind": "join", "type": style, "from": {"l": from[0], "r": from[1]}, "where": format!("l.w = r.w{condition}"), "within": within, "emit": emit})
}

/// The nodes and the port to compare. For the oracle, every rule is also keyed by the world.
fn pipeline(seed: u64, is_oracle: bool) -> (Map<String, Value>, &'static str) {
    let random = &mut Rng::with_seed(seed);
    let is_keyed = random.u8(..3) == 0;
    let by: Value =
        [("w", is_oracle), ("k", is_keyed)].into_iter().filter(|(_, is_used)| *is_used).map(|(name, _)| name).collect();
    let routes = json!({"a": "type = 'A'", "b": "type = 'B'", "c": "type = 'C' or 2 * v > 4", "z": "type = 'Z'"});
    let mut nodes =
        Map::from_iter([("split".to_owned(), json!({"kind": "route", "from": "events", "routes": routes}))]);
    let inputs = |a, b, c| json!({"A": a, "B": b, "C": c, "Z": "split.z"});
    let plain = inputs("split.a", "split.b", "split.c");
    let mut add = |id: &str, node| _ = nodes.insert(id.to_owned(), node);
    let port = match random.u8(..10) {
        0..4 => {
            add("last", rule(random, plain, &by));
            ["last", "last", "last.expired"][random.usize(..3)]
        }
        4 => {
            add("first", rule(random, plain, &by));
            add("last", join(random, ["first", "split.b"]));
            "last"
        }
        5 => {
            add("first", join(random, ["split.a", "split.c"]));
            add("last", rule(random, inputs("first", "split.b", "split.rest"), &by));
            "last"
        }
        _ => {
            add("first", rule(random, plain.clone(), &by));
            add("second", rule(random, plain, &by));
            add("last", rule(random, inputs("first", "second", "split.b"), &by));
            "last"
        }
    };
    (nodes, port)
}

fn case(nodes: Map<String, Value>, port: &str, events: &[Value], settings: &Value) -> Case {
    let fields = json!({"ts": "int", "id": "string", "type": "string", "w": "int", "k": "int", "x": "int", "v": "float", "p": "float"});
    let mut source = json!({"kind": "file", "path": "events.jsonl", "time": "ts", "time_format": "epoch_ms", "fields": fields, "at_end": "hold"});
    source.as_object_mut().unwrap().extend(settings.as_object().cloned().unwrap_or_default());
    let emit = json!({"id": "id", "w": "w", "k": "k", "p": "probability()", "low": "probability_low()", "high": "probability_high()"});
    let case = Case::new("")
        .file("events.jsonl", events.iter().map(|event| format!("{event}\n")).collect::<String>())
        .node("events", source)
        .node("shown", json!({"kind": "map", "from": port, "emit": emit}))
        .node("print", json!({"kind": "stdout", "from": "shown", "time_field": "at", "time_format": "epoch_ms"}));
    nodes.into_iter().fold(case, |case, (id, node)| case.node(&id, node))
}

fn rows(text: &str) -> impl Iterator<Item = (String, Value)> {
    text.lines()
        .map(|line| line.parse::<Value>().unwrap())
        .map(|row| (format!("{} {} {}", row["at"], row["k"], row["id"]), row))
}

/// How often each row appears in a world, on average.
fn oracle(nodes: Map<String, Value>, port: &str, worlds: &[World]) -> BTreeMap<String, f64> {
    let mut events = Vec::new();
    for (w, (_, happened)) in worlds.iter().enumerate() {
        happened.iter().for_each(|event| events.push_mut(event.clone())["w"] = w.into());
    }
    let mut expected = BTreeMap::new();
    for (name, row) in rows(&case(nodes, port, &events, &Value::Null).run().unwrap().0) {
        *expected.entry(name).or_default() += worlds[row["w"].as_u64().unwrap() as usize].0;
    }
    expected
}

/// `WEIR_SEEDS` asks for more.
#[test]
fn probabilities_are_those_of_the_possible_worlds() {
    let seeds = std::env::var("WEIR_SEEDS").map_or(40, |count| count.parse().unwrap());
    let mut exact = 0;
    let mut wrong = Vec::new();
    for seed in 0..seeds {
        let input = input(&mut Rng::with_seed(!seed));
        let (nodes, port) = pipeline(seed, false);
        let uncertain = case(nodes.clone(), port, &input.events, &input.settings);
        let checked = uncertain.pipeline();
        if let Some(error) = checked.problems().iter().find(|problem| problem.severity == crate::Severity::Error) {
            assert!(error.message.contains("matches at once"), "seed {seed}: {error}");
            continue;
        }
        let text = Schedule::PLAIN.run(&checked).unwrap().0;
        let restored = Schedule { threads: 1, batch_size: 1, restore_every: Some(2), memory: None };
        assert_eq!(restored.run(&checked).unwrap().0, text, "seed {seed}");
        let mut missing = oracle(pipeline(seed, true).0, port, &input.worlds);
        let mut margin = 1e-9;
        for (name, row) in rows(&text) {
            *missing.entry(name).or_default() -= probability(&row);
            margin += row["high"].as_f64().unwrap() - row["low"].as_f64().unwrap();
            exact += usize::from(row["high"] == row["low"]);
        }
        missing.retain(|_, by| by.abs() > margin);
        if !missing.is_empty() {
            let events: Vec<String> = input.events.iter().map(Value::to_string).collect();
            wrong.push(format!(
                "seed {seed}, {port}: {missing:?}\n{}\n{}\n{}",
                Value::from(nodes),
                input.settings,
                events.join("\n")
            ));
        }
    }
    println!("{exact} exact probabilities from {seeds} pipelines");
    assert!(wrong.is_empty(), "{} are wrong:\n{}", wrong.len(), wrong.join("\n\n"));
    assert!(exact as u64 > seeds);
}

/// The true times are drawn at random here, so both sides are estimates.
#[test]
fn imprecise_times_give_the_probabilities_of_the_true_orders() {
    const WORLDS: usize = 500;
    let steps = [
        "t1=B",
        "t1=B(x = t0.x) -> t2=C",
        "every t1=B -> (t2=A or t2=C)",
        "(t1=B and not C)",
        "[2] t1=B",
        "t1=B -> (timer:interval(2s) and not C)",
    ];
    for (seed, later) in (0..).zip(steps) {
        let random = &mut Rng::with_seed(seed);
        let mut events: Vec<Value> = (0..)
            .zip("ABABCBC".chars())
            .map(|(id, kind)| event(id, 5 + id as u32, &kind.to_string(), 0, random.u8(..2)))
            .collect();
        events.iter_mut().step_by(2).for_each(|event| event["p"] = 0.7.into());
        events.push(event(9, 30, "Z", 0, 0));
        let mut world = || {
            let mut happened: Vec<Value> =
                events.iter().filter(|event| random.f64() < probability(event)).cloned().collect();
            happened
                .iter_mut()
                .for_each(|event| event["ts"] = (event["ts"].as_i64().unwrap() + random.i64(-1200..=1200)).into());
            (1.0 / WORLDS as f64, happened)
        };
        let worlds: Vec<World> = (0..WORLDS).map(|_| world()).collect();
        let id = format!("t0.id || string_agg(t1.id, '+'){}", if later.contains("t2") { " || t2.id" } else { "" });
        let rule = json!({"kind": "pattern", "from": "events", "type_field": "type", "by": ["w"], "within": "4s",
            "pattern": format!("every t0=A -> {later}"), "emit": {"id": id, "w": "w", "k": 0}});
        let nodes = Map::from_iter([("last".to_owned(), rule)]);
        let uncertain = case(nodes.clone(), "last", &events, &json!({"probability": "p", "time_error": "1200ms"}));
        let mut missing = BTreeMap::<String, f64>::new();
        let text = uncertain.run().unwrap().0;
        assert_eq!(
            Schedule { threads: 1, batch_size: 1, restore_every: Some(2), memory: None }
                .run(&uncertain.pipeline())
                .unwrap()
                .0,
            text
        );
        let found = rows(&text).map(|(name, row)| (name, -probability(&row)));
        for (name, share) in oracle(nodes, "last", &worlds).into_iter().chain(found) {
            *missing.entry(name.rsplit(' ').next().unwrap().to_owned()).or_default() += share;
        }
        assert!(missing.len() > 2 && missing.values().all(|by| by.abs() < 0.07), "{later}: {missing:?}");
    }
}
