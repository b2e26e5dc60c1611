use serde_json::{Value, json};
use weir_engine::testing::Case;

/// Events of one key a second apart, with these values of `v`.
fn case(settings: &str, values: Value) -> Case {
    let event = |(n, v)| format!("{}\n", json!({"ts": n * 1000, "k": "a", "v": v}));
    let lines: String = values.as_array().unwrap().iter().enumerate().map(event).collect();
    Case::new(&format!("out: {{kind: state, from: events, {settings}}}")).events("events", lines)
}

fn column(case: &Case, port: &str, field: &str) -> Value {
    case.rows(port).iter().map(|row| row[field].clone()).collect()
}

#[test]
fn hysteresis_reports_each_change_including_the_first() {
    let settings = "initial: {hot: false}, where: hot != lag(hot), \
                    update: {hot: case when v > 30 then true when v < 25 then false else hot end}";
    let case = case(settings, json!([31, 28, 32, 24, 28, 35]));
    assert_eq!(column(&case, "out", "v"), json!([31, 24, 35]));
    assert_eq!(column(&case, "out.rest", "hot"), json!([true, true, false]));
}

#[test]
fn updates_all_read_the_values_from_before_the_event() {
    let case = case("initial: {a: 0, b: 1}, update: {a: b, b: a + b}, set: {c: a * 10}", json!([0, 0, 0, 0, 0]));
    assert_eq!(column(&case, "out", "c"), json!([10, 10, 20, 30, 50]));
}

#[test]
fn a_value_takes_the_type_that_holds_its_updates() {
    let settings =
        "initial: {total: 0}, update: {total: total + v / 2, n: 'coalesce(n, 0) + 1', copy: n, at: event_time()}";
    let case = case(settings, json!([1, 2]));
    let pipeline = case.pipeline();
    let fields = &pipeline.nodes()[0].outputs[0].schema.fields;
    let types: Vec<String> = fields[3..].iter().map(|field| field.ty.to_string()).collect();
    assert_eq!(types, ["float", "int", "int", "timestamp"]);
    assert_eq!(column(&case, "out", "total"), json!([0.5, 1.5]));
}

#[test]
fn lag_looks_back_so_many_events_and_keeps_nulls() {
    let settings =
        "set: {one: lag(v), two: 'lag(v, 2, -1)', nested: lag(lag(v)), gap: event_time() - lag(event_time())}";
    let case = case(settings, json!([1, null, 3, 4]));
    assert_eq!(column(&case, "out", "one"), json!([null, 1, null, 3]));
    assert_eq!(column(&case, "out", "two"), json!([-1, -1, 1, null]));
    assert_eq!(column(&case, "out", "nested"), json!([null, null, 1, null]));
    assert_eq!(column(&case, "out", "gap"), json!([null, 1.0, 1.0, 1.0]));
}

#[test]
fn a_failed_event_changes_nothing() {
    let settings = "initial: {n: 0}, update: {n: n + 1}, set: {x: cast(v as int), before: lag(v)}";
    let case = case(settings, json!(["1", "x", "3"]));
    assert_eq!(column(&case, "out", "n"), json!([1, 2]));
    assert_eq!(column(&case, "out", "before"), json!([null, "1"]));
    assert_eq!(column(&case, "out.errors", "error"), json!(["x: cannot read 'x' as an int"]));
}

#[test]
fn keys_agree_with_a_plain_loop_and_lapse_after_exactly_the_ttl() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut time = 0;
    let mut lines = String::new();
    let mut expected = Vec::new();
    let mut known: [Option<(i64, i64, i64)>; 4] = [None; 4];
    for _ in 0..200 {
        time += random.i64(0..4);
        let key = random.usize(..4);
        let value = random.i64(-9..9);
        lines += &format!("{}\n", json!({"ts": time, "k": (key > 0).then_some(key), "v": value}));
        let before = known[key].filter(|(last, ..)| time - last < 8);
        let total = before.map_or(0, |(_, total, _)| total) + value;
        expected.push(json!([total, before.map(|(.., value)| value)]));
        known[key] = Some((time, total, value));
    }
    let node =
        "out: {kind: state, from: events, by: k, ttl: 8ms, initial: {t: 0}, update: {t: t + v}, set: {p: lag(v)}}";
    let rows = Case::new(node).events("events", lines).rows("out");
    assert_eq!(rows.iter().map(|row| json!([row["t"], row["p"]])).collect::<Vec<_>>(), expected);
}

#[test]
fn mistakes_are_named() {
    for (settings, expected) in [
        ("by: k, set: {p: lag(v)}", "remembered for ever"),
        ("update: {v: v + 1}", "`v` is a field of the input already"),
        ("initial: {totl: 0}, update: {total: v}", "did you mean `total`?"),
        ("initial: {n: v}, update: {n: n + 1}", "there is no field `v`"),
        ("initial: {n: true}, update: {n: v}", "expected a condition"),
        ("update: {n: v}, set: {n: v}", "is in `update` already"),
        ("set: {p: 'lag(v, 0)'}", "a constant from 1 to"),
        ("set: {p: 'lag(v, v)'}", "a constant from 1 to"),
        ("set: {p: lag(v) over (partition by k)}", "`by`"),
        ("ttl: 1s", "needs `update`, `set` or `where`"),
    ] {
        let problems = case(settings, json!([1])).problems();
        assert!(problems.len() == 1 && problems[0].contains(expected), "{settings}: {problems:?}");
    }
}
