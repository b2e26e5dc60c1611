//! Compares the matcher with a slow one that follows the grammar's definition, on random rules and streams.

use fastrand::Rng;
use serde_json::{Value, json};
use weir_engine::testing::{Case, Schedule};

#[derive(Clone, Copy, Debug)]
struct Event {
    id: usize,
    time: i64,
    kind: char,
    user: u8,
    k: u8,
    v: u8,
}

#[derive(Clone, Copy)]
enum Condition {
    Any,
    Above(u8),
    SameKey(usize),
    Higher(usize),
}

enum Rule {
    Event {
        tag: usize,
        kind: char,
        condition: Condition,
    },
    Wait(i64),
    Every(Box<Rule>),
    /// By the `k` of this tag.
    Distinct(usize, Box<Rule>),
    Then(Box<[Rule; 2]>),
    And(Box<[Rule; 2]>),
    Or(Box<[Rule; 2]>),
    AndNot(Box<[Rule; 2]>),
    Times(usize, Box<Rule>),
    Until {
        low: usize,
        high: usize,
        parts: Box<[Rule; 2]>,
    },
    Within {
        length: i64,
        max: usize,
        inner: Box<Rule>,
    },
    /// While the `v` of this tag is above 1.
    While(usize, Box<Rule>),
}

/// Tags with their events.
type Bound = Vec<(usize, Event)>;

enum Signal {
    Match(Bound),
    FinalMatch(Bound),
    Failure,
}

/// A running rule. A child knows which of its parent's parts it runs.
#[derive(Clone)]
struct Running<'r> {
    rule: &'r Rule,
    age: usize,
    part: usize,
    bound: Bound,
    due: Option<i64>,
    children: Vec<Running<'r>>,
    /// By part, the matches so far, without what the rule began with.
    matches: [Vec<Bound>; 2],
    seen: Vec<u8>,
}

struct World {
    now: i64,
    started: usize,
}

fn event_of(bound: &Bound, tag: usize) -> Option<Event> {
    bound.iter().find(|(own, _)| *own == tag).map(|(_, event)| *event)
}

impl Rule {
    fn parts(&self) -> &[Rule] {
        match self {
            Rule::Event { .. } | Rule::Wait(_) => &[],
            Rule::Every(inner) | Rule::Distinct(_, inner) | Rule::Times(_, inner) => std::slice::from_ref(inner),
            Rule::Within { inner, .. } | Rule::While(_, inner) => std::slice::from_ref(inner),
            Rule::Then(parts)
            | Rule::And(parts)
            | Rule::Or(parts)
            | Rule::AndNot(parts)
            | Rule::Until { parts, .. } => &**parts,
        }
    }

    fn start(&self, part: usize, bound: &Bound, world: &mut World) -> Running<'_> {
        world.started += 1;
        let age = world.started;
        let bound = bound.clone();
        let (due, parts): (_, &[usize]) = match self {
            Rule::Event { .. } => (None, &[]),
            Rule::Wait(length) => (Some(world.now + length), &[]),
            Rule::Within { length, .. } => (Some(world.now + length), &[0]),
            Rule::And(_) | Rule::Or(_) | Rule::AndNot(_) => (None, &[0, 1]),
            Rule::Until { .. } => (None, &[1, 0]),
            _ => (None, &[0]),
        };
        let children = parts.iter().map(|part| self.parts()[*part].start(*part, &bound, world)).collect();
        Running { rule: self, age, part, bound, due, children, matches: Default::default(), seen: Vec::new() }
    }
}

impl<'r> Running<'r> {
    fn all(&self) -> Vec<&Running<'r>> {
        [self].into_iter().chain(self.children.iter().flat_map(Running::all)).collect()
    }

    fn takes(&self, event: Event) -> bool {
        let Rule::Event { kind, condition, .. } = self.rule else { return false };
        *kind == event.kind
            && match *condition {
                Condition::Any => true,
                Condition::Above(least) => event.v > least,
                Condition::SameKey(tag) => event_of(&self.bound, tag).is_some_and(|earlier| earlier.k == event.k),
                Condition::Higher(tag) => event_of(&self.bound, tag).is_some_and(|earlier| earlier.v < event.v),
            }
    }

    /// Gives an event, or else its timer, to the rule of this age.
    fn wake(&mut self, age: usize, event: Option<Event>, world: &mut World) -> Vec<Signal> {
        match (self.rule, event) {
            _ if self.age != age => {}
            (Rule::Event { tag, .. }, Some(event)) => {
                return vec![Signal::FinalMatch([self.bound.clone(), vec![(*tag, event)]].concat())];
            }
            (Rule::Wait(_), _) => return vec![Signal::FinalMatch(self.bound.clone())],
            _ => return vec![Signal::Failure],
        }
        let woken = (0..self.children.len()).map(|child| (child, self.children[child].wake(age, event, world)));
        let Some((child, signals)) = woken.into_iter().find(|(_, signals)| !signals.is_empty()) else {
            return Vec::new();
        };
        let age = self.children[child].age;
        let mut passed = Vec::new();
        for signal in signals {
            let Some(child) = self.children.iter().position(|child| child.age == age) else { break };
            passed.extend(self.hear(child, signal, world));
            if matches!(passed.last(), Some(Signal::FinalMatch(_) | Signal::Failure)) {
                break;
            }
        }
        passed
    }

    fn start_part(&mut self, part: usize, bound: &Bound, world: &mut World) -> &mut Running<'r> {
        self.children.push_mut(self.rule.parts()[part].start(part, bound, world))
    }

    fn hear(&mut self, index: usize, signal: Signal, world: &mut World) -> Vec<Signal> {
        let mut child = self.children[index].clone();
        let is_over = !matches!(signal, Signal::Match(_));
        if is_over {
            self.children.remove(index);
        }
        let (Signal::Match(found) | Signal::FinalMatch(found)) = signal else {
            return self.hear_failure(child.part, world);
        };
        let passed = |found: Bound, is_final: bool| {
            vec![if is_final { Signal::FinalMatch(found) } else { Signal::Match(found) }]
        };
        let begun = self.bound.clone();
        let own = found[begun.len()..].to_vec();
        self.matches[child.part].push(own.clone());
        let count = self.matches[0].len();
        let gathered = [begun.clone(), self.matches[0].concat(), self.matches[1].concat()].concat();
        match (self.rule, child.part) {
            (Rule::Every(_) | Rule::Distinct(..), _) => {
                let key = if let Rule::Distinct(tag, _) = self.rule {
                    event_of(&found, *tag).map(|event| event.k)
                } else {
                    None
                };
                let is_new = key.is_none_or(|key| !child.seen.contains(&key));
                child.seen.extend(key);
                self.children
                    .iter_mut()
                    .filter(|same| same.age == child.age)
                    .for_each(|same| same.seen = child.seen.clone());
                let next = self.start_part(0, &begun, world);
                next.seen = child.seen;
                if matches!(child.rule, Rule::Event { .. }) {
                    next.age = child.age;
                }
                if is_new { passed(found, false) } else { Vec::new() }
            }
            (Rule::Then(_), 0) => {
                self.start_part(1, &found, world);
                Vec::new()
            }
            (Rule::Then(_), _) => passed(found, self.children.is_empty()),
            (Rule::And(_), part) => {
                let others = &self.matches[1 - part];
                let is_final = |nth: usize| self.children.is_empty() && nth + 1 == others.len();
                let pairs = others.iter().map(|other| [begun.clone(), own.clone(), other.clone()].concat());
                pairs.enumerate().flat_map(|(nth, pair)| passed(pair, is_final(nth))).collect()
            }
            (Rule::AndNot(_), 1) if !is_over => Vec::new(),
            (Rule::AndNot(_), 1) => vec![Signal::Failure],
            (Rule::Times(high, _) | Rule::Until { high, .. }, 0) => {
                let is_exact = !matches!(self.rule, Rule::Until { low, .. } if low != high);
                if count == *high {
                    self.children.retain(|child| child.part == 1);
                } else if is_over {
                    self.start_part(0, &begun, world);
                }
                if count == *high && is_exact { passed(gathered, true) } else { Vec::new() }
            }
            (Rule::Until { low, .. }, _) if count >= *low => passed(gathered, true),
            (Rule::Until { .. }, _) => vec![Signal::Failure],
            (Rule::Within { max, .. }, _) if count > *max => vec![Signal::Failure],
            (Rule::While(tag, _), _) if event_of(&found, *tag).is_none_or(|event| event.v <= 1) => {
                vec![Signal::Failure]
            }
            _ => passed(found, is_over),
        }
    }

    fn hear_failure(&mut self, part: usize, world: &mut World) -> Vec<Signal> {
        let fails = match self.rule {
            Rule::Every(_) | Rule::Distinct(..) => {
                self.start_part(0, &self.bound.clone(), world);
                false
            }
            Rule::Then(_) | Rule::Or(_) => self.children.is_empty(),
            Rule::AndNot(_) => part == 0,
            _ => true,
        };
        fails.then_some(Signal::Failure).into_iter().collect()
    }
}

/// Each match with its time; `None` if the rule multiplies beyond what this slow matcher can follow.
fn matches(rule: &Rule, events: &[Event], end: i64) -> Option<Vec<(i64, Bound)>> {
    let mut world = World { now: events.first().map_or(end + 1, |event| event.time), started: 0 };
    let mut root = rule.start(0, &Vec::new(), &mut world);
    let mut found = Vec::new();
    let mut events = events.iter().copied().peekable();
    while world.started < 400 {
        let timer = root.all().iter().filter_map(|running| Some((running.due?, running.age))).min();
        let timer = timer.filter(|(due, _)| *due <= events.peek().map_or(end, |event| event.time));
        let event = events.next_if(|_| timer.is_none());
        let mut ages: Vec<usize> =
            root.all().iter().filter(|one| event.is_some_and(|event| one.takes(event))).map(|one| one.age).collect();
        ages.extend(timer.map(|(_, age)| age));
        ages.sort_unstable();
        let Some(now) = timer.map(|(due, _)| due).or(event.map(|event| event.time)) else { return Some(found) };
        world.now = now;
        for signal in ages.into_iter().flat_map(|age| root.wake(age, event, &mut world)) {
            match signal {
                Signal::Match(bound) => found.push((now, bound)),
                Signal::FinalMatch(bound) => return Some([found, vec![(now, bound)]].concat()),
                Signal::Failure => return Some(found),
            }
        }
    }
    None
}

/// Makes rules with their text.
struct Dice {
    rng: Rng,
    tags: usize,
    has_timers: bool,
}

impl Dice {
    /// `known` are the single tags that are bound by now; the rule adds those that all its matches bind.
    fn event(&mut self, known: &mut Vec<usize>) -> (Rule, String) {
        let tag = self.tags;
        let kind = self.rng.choice(['A', 'B', 'C']).unwrap();
        let (condition, text) = match (self.rng.u8(..4), self.rng.choice(known.iter().copied())) {
            (0, Some(earlier)) => (Condition::SameKey(earlier), format!("k = t{earlier}.k")),
            (1, Some(earlier)) => (Condition::Higher(earlier), format!("v > t{earlier}.v")),
            (2, _) => (Condition::Above(2), "v > 2".to_owned()),
            _ => (Condition::Any, String::new()),
        };
        self.tags += 1;
        known.push(tag);
        (Rule::Event { tag, kind, condition }, format!("t{tag}={kind}({text})"))
    }

    fn rule(&mut self, depth: u8, known: &mut Vec<usize>) -> (Rule, String) {
        let choice = self.rng.u8(..13);
        let length = self.rng.i64(1..8);
        let count = self.rng.usize(1..4);
        if depth == 0 || choice == 0 {
            let waits = self.has_timers && self.rng.u8(..6) == 0;
            return if waits { (Rule::Wait(length), format!("timer:interval({length}s)")) } else { self.event(known) };
        }
        let before = known.clone();
        let (x, x_text) = self.rule(depth - 1, known);
        let newest = known.last().copied().filter(|tag| !before.contains(tag));
        if let 7..=11 = choice {
            let mut beside = if choice < 9 { known.clone() } else { before.clone() };
            let (y, y_text) = self.rule(depth - 1, &mut beside);
            let parts = Box::new([x, y]);
            let low = self.rng.usize(..=count);
            let (rule, operator, bound) = match (choice, self.rng.bool()) {
                (7 | 8, _) => (Rule::Then(parts), "->", beside),
                (9, true) => (Rule::And(parts), "and", beside),
                (9 | 10, _) => (Rule::AndNot(parts), "and not", known.clone()),
                (_, true) => (Rule::Or(parts), "or", before),
                _ => (Rule::Until { low, high: count, parts }, "until", before),
            };
            *known = bound;
            let bounds = if operator == "until" { format!("[{low}:{count}]") } else { String::new() };
            return (rule, format!("{bounds}({x_text}) {operator} ({y_text})"));
        }
        let inner = Box::new(x);
        match (choice, newest) {
            (1, Some(tag)) => (Rule::Distinct(tag, inner), format!("every-distinct(t{tag}.k) ({x_text})")),
            (2, Some(tag)) => (Rule::While(tag, inner), format!("({x_text}) while (t{tag}.v > 1)")),
            (3, _) if self.has_timers => (
                Rule::Within { length, max: count, inner },
                format!("({x_text}) where timer:withinmax({length}s, {count})"),
            ),
            (4, _) if self.has_timers => {
                (Rule::Within { length, max: usize::MAX, inner }, format!("({x_text}) where timer:within({length}s)"))
            }
            (3..=5, _) => {
                *known = before;
                (Rule::Times(count, inner), format!("[{count}] ({x_text})"))
            }
            _ => (Rule::Every(inner), format!("every ({x_text})")),
        }
    }

    fn events(&mut self) -> Vec<Event> {
        let rng = &mut self.rng;
        let mut time = 0;
        let event = |id| {
            time += rng.i64(0..3);
            Event {
                id,
                time,
                kind: rng.choice(['A', 'B', 'C']).unwrap(),
                user: rng.u8(..2),
                k: rng.u8(..2),
                v: rng.u8(..6),
            }
        };
        (0..30).map(event).collect()
    }
}

fn line(Event { id, time, kind, user, k, v }: &Event) -> String {
    json!({"id": id, "ts": time * 1000, "type": kind, "user": user, "k": k, "v": v}).to_string() + "\n"
}

/// Runs the node and the reference; gives how many matches they agree on.
fn compare(rule: &Rule, text: &str, dice: &mut Dice, within: Option<i64>) -> usize {
    let events = dice.events();
    let is_keyed = dice.rng.bool();
    let mut expected = Vec::new();
    for user in 0..=u8::from(is_keyed) {
        let own: Vec<Event> = events.iter().copied().filter(|event| !is_keyed || event.user == user).collect();
        let Some(found) = matches(rule, &own, events[events.len() - 1].time) else { return 0 };
        for (time, bound) in found {
            let times = || bound.iter().map(|(_, event)| event.time);
            if within.is_none_or(|within| times().max().unwrap() - times().min().unwrap() < within) {
                let ids =
                    |tag| bound.iter().filter(|(own, _)| *own == tag).map(|(_, event)| event.id).collect::<Vec<_>>();
                let row =
                    (0..dice.tags).map(|tag| (format!("t{tag}"), json!(Some(ids(tag)).filter(|ids| !ids.is_empty()))));
                expected.push(row.chain([("at".to_owned(), (time * 1000).into())]).collect::<Value>().to_string());
            }
        }
    }

    let emit = (0..dice.tags).map(|tag| (format!("t{tag}"), format!("collect(t{tag}.id)")));
    let emit: Value = emit.chain([("at".to_owned(), "epoch_ms(event_time())".to_owned())]).collect();
    let mut node = json!({"kind": "pattern", "from": "events", "type_field": "type", "pattern": text, "emit": emit});
    node["by"] = if is_keyed { json!(["user"]) } else { json!([]) };
    within.inspect(|within| node["within"] = format!("{within}s").into());
    let case = Case::new("events: {kind: file, path: e.jsonl, time: ts, time_format: epoch_ms, at_end: hold}");
    let case = case.file("e.jsonl", events.iter().map(line).collect::<String>()).node("rule", node.clone());
    let printed = match dice.rng.u8(..10) {
        0 => case.text("rule"),
        _ => case.node("print", json!({"kind": "stdout", "from": "rule"})).run().unwrap().0,
    };
    let mut got: Vec<&str> = printed.lines().collect();
    got.sort_unstable();
    expected.sort_unstable();
    assert_eq!(got, expected, "{node}\n{events:?}");
    got.len()
}

#[test]
fn random_rules_agree_with_the_reference() {
    let agreed = super::seeds(200).map(|seed| {
        let mut dice = Dice { rng: Rng::with_seed(seed), tags: 0, has_timers: true };
        let (rule, text) = dice.rule(3, &mut Vec::new());
        compare(&rule, &text, &mut dice, None)
    });
    assert!(agreed.filter(|matches| *matches > 0).count() > 90);
}

#[test]
fn within_keeps_exactly_the_matches_that_are_short_enough() {
    let agreed = super::seeds(50).map(|seed| {
        let mut dice = Dice { rng: Rng::with_seed(seed), tags: 0, has_timers: false };
        let mut known = Vec::new();
        let (first, first_text) = dice.event(&mut known);
        let (rest, rest_text) = dice.rule(2, &mut known);
        let rule = Rule::Then(Box::new([Rule::Every(Box::new(first)), rest]));
        let within = dice.rng.i64(1..15);
        compare(&rule, &format!("every {first_text} -> ({rest_text})"), &mut dice, Some(within))
    });
    assert!(agreed.filter(|matches| *matches > 0).count() > 12);
}

/// Whether the node prints anything. It must print the same when all its keys are stored after every step.
fn prints_alike_when_stored(node: Value, events: &[Event]) -> bool {
    let sink = json!({"kind": "stdout", "from": ["rule", "rule.expired"]});
    let case = Case::new("").events("events", events.iter().map(line).collect::<String>());
    let case = case.node("rule", node.clone()).node("print", sink);
    let pipeline = case.pipeline();
    let printed = |schedule: Schedule| schedule.run(&pipeline).map(|(text, _)| text).map_err(|error| error.to_string());
    let plain = printed(Schedule::PLAIN);
    let stored = printed(Schedule { threads: 1, batch_size: 2, restore_every: None, memory: Some(0) });
    assert_eq!(stored, plain, "{node}\n{events:?}");
    plain.is_ok_and(|text| !text.is_empty())
}

#[test]
fn storing_the_keys_of_random_rules_changes_no_byte() {
    let printing = super::seeds(200).filter(|seed| {
        let mut dice = Dice { rng: Rng::with_seed(*seed), tags: 0, has_timers: true };
        let (rule, text) = dice.rule(3, &mut Vec::new());
        let events = dice.events();
        let emit: Value = (0..dice.tags).map(|tag| (format!("t{tag}"), format!("collect(t{tag}.id)"))).collect();
        let node = json!({
            "kind": "pattern", "from": "events", "type_field": "type", "by": ["user"], "pattern": text, "emit": emit,
            "within": format!("{}s", dice.rng.i64(1..12)), "consume": dice.rng.u8(..3) == 0,
        });
        // The reference tells which rules multiply too fast for a test.
        matches(&rule, &events, events[events.len() - 1].time).is_some() && prints_alike_when_stored(node, &events)
    });
    assert!(printing.count() > 90);
}

#[test]
fn storing_implied_keys_changes_no_byte() {
    for rest in [
        "b=B(k = a.k)",
        "every b=B(k = a.k, user = a.user)",
        "b=B(k = a.k) and not C(k = a.k)",
        "every b=B(k = a.k) and C(k = a.k, v > a.v)",
        "every-distinct(b.v, 3s) b=B(k = a.k) -> C(k = b.k)",
    ] {
        let printing = super::seeds(8).filter(|seed| {
            let events = Dice { rng: Rng::with_seed(*seed), tags: 0, has_timers: false }.events();
            let node = json!({
                "kind": "pattern", "from": "events", "type_field": "type", "pattern": format!("every a=A -> ({rest})"),
                "within": "9s", "emit": {"a": "a.id", "b": "b.id"},
            });
            prints_alike_when_stored(node, &events)
        });
        assert!(printing.count() > 4, "{rest}");
    }
}
