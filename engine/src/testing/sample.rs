//! The input that every kind's example runs on.

use serde_json::json;

use super::Case;

const ABOVE: &str = "
weir: 1
params: {limit: 0}
inputs: [payments]
outputs: {main: above}
nodes:
  above: {kind: filter, from: payments, where: 'amount > ${limit}'}
";

const SIGMA_RULES: &str = "
title: Large order
id: large-order
level: low
detection: {selection: {type: order, amount|gt: 500}, condition: selection}
---
title: Repeated large orders
correlation: {type: event_count, rules: [large-order], group-by: [user], timespan: 1m, condition: {gte: 2}, generate: true}
";

const ASKING: &str = "p: {kind: map, from: s, emit: {id: id, p: probability()}}";
const ASKING_OF_PAIRS: &str =
    "pair: {kind: pattern, from: {A: s}, pattern: every a=A -> b=A, within: 6s, emit: {id: b.id}}
p: {kind: map, from: pair, emit: {id: id, p: probability()}}";

/// Each way for a source `s` with the field `id` to be uncertain, with nodes whose last, `p`, shows the effect.
pub const DOUBTS: [(&str, &str); 5] = [
    ("{probability: '0.25'}", ASKING),
    ("{probability: '0.25', alternatives: id, related_within: 1h}", ASKING_OF_PAIRS),
    ("{probability: '0.25', markov: {persistence: 0.5}, related_within: 1h}", ASKING_OF_PAIRS),
    (
        "{noise: {id: {normal: 50}}}",
        "high: {kind: filter, from: s, where: id > 2}\np: {kind: map, from: high, emit: {p: probability()}}",
    ),
    ("{time_error: 4s}", ASKING_OF_PAIRS),
];

/// Events about a second apart, with ties, nulls and now and then a silence.
pub fn events(seed: u64, count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut time = 1_700_000_000_000_i64;
    let event = |id| {
        time += [0, 0, 250, 500, 1000, 1000, 2000, 3000, 15_000][random.usize(..9)];
        let user = ["ann", "bob", "cyd", "dee"][random.usize(..4)];
        let kind = ["Login", "Order", "Payment"][random.usize(..3)];
        let event = json!({
            "ts": time,
            "type": kind,
            "id": id,
            "user": user,
            "amount": (random.u8(..10) > 0).then(|| f64::from(random.u32(..4000)) / 4.0),
            "ok": random.bool(),
            "tags": (["new", "web", "gift"][random.usize(..3)..]),
            "line": format!("user={user} took={}ms", random.u8(..)),
        });
        format!("{event}\n")
    };
    (1..=count).map(event).collect()
}

/// These nodes beside the source `events`, and the files `events.jsonl`, `users.csv`, `above.weir.yaml`, `risk.onnx` and
/// `rules.yml`.
pub fn case(nodes: &str, seed: u64) -> Case {
    let users = "user,team\nann,red\nbob,blue\ncyd,red\n";
    let case = Case::new(nodes).file("risk.onnx", include_bytes!("../../testdata/onnx/risk.onnx"));
    let case = case.file("rules.yml", SIGMA_RULES);
    case.events("events", events(seed, 200)).file("users.csv", users).file("above.weir.yaml", ABOVE)
}
