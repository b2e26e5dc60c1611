//! Each way of saving work must give what the long way does.

use std::collections::BTreeMap;

use serde_json::json;
use weir_node::Behaviour;

use crate::{
    Report, Run, RunOptions, Status,
    testing::{Case, Schedule},
};

/// Orders, payments and refunds of a dozen accounts. Some lack their account or their amount.
fn with_payments(case: Case) -> Case {
    let mut random = fastrand::Rng::with_seed(1);
    let event = |id: u32| {
        let kind = ["Order", "Payment", "Refund"][random.usize(..3)];
        let account = random.u8(..13);
        let account = Some(account).filter(|account| *account < 12);
        format!(
            "{}\n",
            json!({"ts": id / 3, "id": id, "type": kind, "account": account, "amount": Some(random.u8(..10)).filter(|amount| *amount < 9)})
        )
    };
    case.events("events", (0..600).map(event).collect::<String>())
}

fn counts(report: &Report) -> Vec<(&str, u64, Vec<u64>)> {
    let nodes = report.nodes.iter();
    nodes.map(|node| (&*node.id, node.events_in, node.ports.iter().map(|port| port.events).collect())).collect()
}

#[test]
fn rules_that_share_an_index_give_and_count_what_a_trace_of_every_event_does() {
    let mut case = with_payments(Case::new(""));
    let mut outputs = Vec::new();
    for key in 0..10 {
        let bounds = ["true", "amount > 2", "3 <= amount and amount < 8.5 and id > 20", "amount <= 7"][key % 4];
        let filter = format!("account in ({key}, {}) and {bounds} and 9223372036854775800 + amount > 0", key + 1);
        let same = if key % 2 == 0 { key.to_string() } else { "a.account".to_owned() };
        let first = format!("account = {key} and {bounds}");
        let later = ["true", "amount >= 1", "id < 500"][key % 3];
        let pattern =
            format!("every a=Order({first}) -> b=Payment(account = {same} and {later} and amount > a.amount)");
        let rule =
            json!({"kind": "pattern", "from": "events", "type_field": "type", "pattern": pattern, "within": "20s"});
        case = case.node(&format!("f{key}"), json!({"kind": "filter", "from": "events", "where": filter}));
        case = case.node(&format!("p{key}"), rule);
        outputs.extend([format!("f{key}"), format!("f{key}.errors"), format!("p{key}"), format!("p{key}.expired")]);
    }
    let searches = [
        "$ like '%rd%' and amount > 3",
        "contains($, 'pay') or $ ilike 'REF%D'",
        "id > 9 and regexp_matches($, '[a-z]ment') and 9223372036854775800 + amount > 0",
        "starts_with($, 'x') and 9223372036854775800 + amount > 0",
    ];
    for (number, search) in searches.iter().enumerate() {
        let filter = search.replace('$', "nullif(lower(type), 'refund')");
        case = case.node(&format!("s{number}"), json!({"kind": "filter", "from": "events", "where": filter}));
        outputs.extend([format!("s{number}"), format!("s{number}.errors")]);
    }
    let case = case.node("print", json!({"kind": "stdout", "from": outputs, "time_field": "_time"}));
    let pipeline = case.pipeline();
    let plan = pipeline.plan.as_ref().unwrap_or_else(|| panic!("{:?}", pipeline.problems()));
    assert_eq!(plan.nodes.iter().filter(|node| node.selection.is_some()).count(), 24);

    let mut traced =
        Run::start(&pipeline, RunOptions { muted: true, is_tracing: true, ..RunOptions::default() }).unwrap();
    while traced.advance_observed(&mut |_| {}).unwrap() == Status::Running {}
    let expected = Schedule::PLAIN.run_traced(&pipeline);
    assert!(expected.lines().count() > 400);
    for schedule in [Schedule::PLAIN, Schedule { threads: 3, batch_size: 17, restore_every: Some(5), memory: None }] {
        let (printed, report) = schedule.run(&pipeline).unwrap();
        assert_eq!(printed, expected, "{schedule:?}");
        assert_eq!(counts(&report), counts(&traced.report()), "{schedule:?}");
    }
}

#[test]
fn a_pattern_is_spread_over_threads_only_where_its_steps_imply_a_key() {
    let patterns = [
        ("every a=Order -> b=Payment(account = a.account) -> c=Refund(account = b.account and amount > 3)", true),
        (
            "every a=Order -> (b=Payment(account = a.account) or Refund(account = a.account)) -> Order(account = b.account)",
            true,
        ),
        ("every a=Order -> b=Payment(account = a.account and amount = a.amount) -> Refund(account = a.account)", true),
        ("every a=Order -> every b=Payment(account = a.account)", true),
        ("every a=Order -> ([2] b=Payment(account = a.account) and not Refund(account = a.account))", true),
        ("every a=Order -> (b=Payment(account = a.account) and not Refund(amount = 1))", false),
        ("every a=Order -> b=Payment(amount = a.account)", false),
        ("every (a=Order -> b=Payment(account = a.account))", false),
    ];
    for (pattern, is_spread) in patterns {
        // A limit of its own keeps a pattern in one piece.
        let [free, whole] = [2_000_000, 1_000_000].map(|limit| {
            let rule = json!({
                "kind": "pattern", "from": "events", "type_field": "type", "pattern": pattern, "within": "15s",
                "max_partial_matches": limit,
            });
            with_payments(Case::new("")).node("rule", rule)
        });
        let plan = free.pipeline().plan.unwrap();
        let Behaviour::Operator(rule) = &plan.nodes[plan.index_of("rule").unwrap()].behaviour else { panic!() };
        assert_eq!(rule.key_groups() > 1, is_spread, "{pattern}");
        assert!(!whole.text("rule").is_empty(), "{pattern}");
        assert_eq!(free.text("[rule, rule.expired]"), whole.text("[rule, rule.expired]"), "{pattern}");
    }
}

/// So many matches wait that their memory is fetched ahead, and so many keys come and go that the index is swept.
#[test]
fn a_rule_over_very_many_keys_finds_what_a_plain_search_does() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut account =
        |id: usize| if random.u8(..4) == 0 { id / 10 + random.usize(..200) } else { random.usize(..1 << 30) };
    let events: Vec<(&str, usize)> =
        (0..60_000).map(|id| (["Order", "Order", "Payment"][id % 3], account(id))).collect();
    let mut waiting = BTreeMap::<usize, Vec<usize>>::new();
    let mut expected = String::new();
    for (id, (kind, account)) in events.iter().enumerate() {
        if *kind == "Order" {
            waiting.entry(*account).or_default().push(id);
            continue;
        }
        for order in waiting.remove(account).into_iter().flatten().filter(|order| id - order < 16_000) {
            expected += &format!("{}\n", json!({"order": order, "payment": id}));
        }
    }
    let line =
        |(id, (kind, account))| format!("{}\n", json!({"ts": id, "type": kind, "account": format!("a{account}")}));
    let nodes = "
rule:
  kind: pattern
  from: events
  type_field: type
  pattern: every a=Order -> b=Payment(account = a.account)
  within: 16s
  emit: {order: a.ts, payment: b.ts}
print: {kind: stdout, from: rule}";
    let case = Case::new(nodes).events("events", events.iter().copied().enumerate().map(line).collect::<String>());
    let (printed, _) =
        Schedule { threads: 2, batch_size: 5_000, restore_every: None, memory: None }.run(&case.pipeline()).unwrap();
    assert!(expected.lines().count() > 1_000 && printed == expected);
}

#[test]
fn an_inner_join_that_frees_its_events_late_pairs_what_a_traced_one_does() {
    for between in ["[0s, 5ms]", "[-3ms, 2ms]", "[4ms, 9ms]", "[-6ms, -1ms]"] {
        let nodes = format!(
            "
split: {{kind: route, from: events, routes: {{orders: type = 'Order', others: type != 'Order'}}}}
pairs: {{kind: join, from: {{l: split.orders, r: split.others}}, where: l.account = r.account, between: {between}}}
print: {{kind: stdout, from: pairs, time_field: _time}}"
        );
        let case = with_payments(Case::new(&nodes));
        let pipeline = case.pipeline();
        let expected = Schedule::PLAIN.run_traced(&pipeline);
        assert!(expected.lines().count() > 50);
        for schedule in
            [Schedule::PLAIN, Schedule { threads: 2, batch_size: 100, restore_every: Some(2), memory: None }]
        {
            assert_eq!(schedule.run(&pipeline).unwrap().0, expected, "{between} {schedule:?}");
        }
    }
}

#[test]
fn ports_that_nobody_reads_count_their_events_all_the_same() {
    let nodes = "
orders: {kind: filter, from: events, where: type != 'Refund'}
once: {kind: dedup, from: events, by: [account], within: 30s}
rising: {kind: state, from: events, by: [account], where: amount > lag(amount), ttl: 1h}
rule:
  kind: pattern
  from: orders
  type_field: type
  pattern: every a=Order -> b=Payment(account = a.account)
  within: 5s
  emit: {sum: 9223372036854775800 + a.amount}";
    let case = with_payments(Case::new(nodes));
    let pipeline = case.pipeline();
    let mut observed = Run::start(&pipeline, RunOptions::default()).unwrap();
    while observed.advance_observed(&mut |_| {}).unwrap() == Status::Running {}
    let unobserved = Run::start(&pipeline, RunOptions::default()).unwrap().finish().unwrap();
    assert_eq!(counts(&unobserved), counts(&observed.report()));
    assert!(counts(&unobserved).iter().any(|(id, _, ports)| *id == "rule" && ports.iter().all(|events| *events > 0)));
}

/// Events 10 ms apart of two types and three accounts, with a whole number `x`, a fraction `y` and a few nulls.
fn with_crowds(nodes: &str) -> Case {
    let mut random = fastrand::Rng::with_seed(3);
    let event = |id: u64| {
        let x = Some(random.i32(0..2_000)).filter(|x| x % 97 != 0);
        let kind = ["A", "B"][random.usize(..2)];
        let event = json!({
            "ts": 1_700_000_000_000 + id * 10, "id": id, "type": kind, "account": random.u8(..3), "x": x, "y": random.f64(),
        });
        format!("{event}\n")
    };
    let nodes = format!(
        "
split: {{kind: route, from: events, routes: {{a: type = 'A', b: type = 'B'}}}}
out: {nodes}
print: {{kind: stdout, from: [out, out.errors], time_field: _time}}"
    );
    Case::new(&nodes).events("events", (0..2_400).map(event).collect::<String>())
}

const WHOLE: Schedule = Schedule { threads: 1, batch_size: 1_000, restore_every: None, memory: None };
const RESTORED: Schedule = Schedule { threads: 2, batch_size: 170, restore_every: Some(3), memory: None };

fn printed(case: &Case, schedule: Schedule) -> String {
    schedule.run(&case.pipeline()).unwrap().0
}

#[test]
fn an_index_of_ranges_finds_what_testing_every_pair_does() {
    let pair = "from: {a: split.a, b: split.b}, emit: {a: a.id, b: b.id}";
    let look_back = |entry: &str| format!("{{kind: correlate, {pair}, when: b, with: {{a: {entry}}}}}");
    let nodes = [
        format!("{{kind: join, {pair}, type: full, within: 12s, where: 'NEAR'}}"),
        format!("{{kind: join, {pair}, between: [1s, 9s], where: 'a.account = b.account and NEAR'}}"),
        format!("{{kind: join, {pair}, type: asof, between: [-15s, -1s], where: 'NEAR'}}"),
        look_back("{within: 15s, where: 'NEAR'}"),
        look_back("{within: 15s, select: first 2, where: 'NEAR'}"),
        look_back("{within: 15s, select: last, where: 'NEAR'}"),
        "{kind: pattern, from: {A: split.a, B: split.b}, within: 15s, pattern: 'every a=A -> b=B(NEAR)'}".to_owned(),
    ];
    let conditions =
        ["b.x between a.x - 3 and a.x + 2", "abs(a.y - b.y) < 0.004 and a.x < b.x + 900", "b.x > a.x + 1800"];
    for (node, condition) in nodes.iter().zip(conditions.iter().cycle()) {
        // No bounds are sought inside a function.
        let expected = printed(&with_crowds(&node.replace("NEAR", &format!("coalesce({condition}, false)"))), WHOLE);
        assert!(expected.lines().count() > 50, "{node}");
        for schedule in [WHOLE, RESTORED] {
            assert!(printed(&with_crowds(&node.replace("NEAR", condition)), schedule) == expected, "{node}");
        }
    }
}

#[test]
fn a_window_that_adds_runs_of_events_gives_what_a_traced_one_does() {
    let few = "n: count(x), total: sum(y)";
    let overflowing = "n: count(*), total: sum(x * 4000000000000000)";
    let many = "low: 'min(x) filter (where y > 0.5)', kinds: count(distinct x), middle: median(y), newest: last(type)";
    for (shape, aggregates) in [
        ("type: tumbling, size: 3s, by: [account]", few),
        ("type: tumbling, size: 700ms", overflowing),
        ("type: tumbling, size: 5s, by: [type, account], empty: true", many),
        ("type: hopping, size: 5s, every: 2s, by: [type]", many),
        ("type: hopping, size: 1s, every: 3s", few),
    ] {
        let case = with_crowds(&format!("{{kind: window, from: events, {shape}, aggregate: {{{aggregates}}}}}"));
        let expected = Schedule::PLAIN.run_traced(&case.pipeline());
        assert!(expected.lines().count() > 5, "{shape}");
        for schedule in [WHOLE, RESTORED] {
            assert_eq!(printed(&case, schedule), expected, "{shape}");
        }
    }
}

#[test]
fn early_results_are_the_same_with_totals_as_from_copies() {
    let case = with_crowds(
        "{kind: window, from: events, type: hopping, size: 10s, every: 4s, early: 100ms, by: [type],
          aggregate: {n: count(distinct x), middle: median(y), total: sum(y), once: sum(distinct y)}}",
    );
    // A restored group has no totals until it has been read several times.
    let expected = printed(&case, Schedule { batch_size: 40, restore_every: Some(1), ..WHOLE });
    assert!(expected.lines().count() > 1_000 && printed(&case, WHOLE) == expected);
}

#[test]
fn aggregates_that_slide_from_trigger_to_trigger_equal_those_made_afresh() {
    let rule = |condition: &str, emit: &str| {
        with_crowds(&format!(
            "{{kind: correlate, from: {{a: split.a, b: split.b}}, when: b, by: [account],
               with: {{a: {{within: 7s, select: all {condition}}}}}, emit: {{{emit}}}}}"
        ))
    };
    let exact = "n: count(a.*), total: sum(a.x), high: max(a.y), middle: median(a.x), kinds: count(distinct a.x)";
    let expected = printed(&rule(", where: a.id < b.id", exact), WHOLE);
    assert!(expected.lines().count() > 1_000 && printed(&rule("", exact), WHOLE) == expected);
    let rounded = rule("", "mean: avg(a.y), spread: stddev(a.y)");
    assert!(printed(&rounded, WHOLE) == printed(&rounded, RESTORED));
}
