use serde_json::{Value, json};
use weir_engine::testing::Case;

#[derive(Clone, Copy)]
struct Event {
    id: i64,
    ts: i64,
    k: Option<u8>,
    v: i64,
}

type Condition = (&'static str, fn(&Event, &Event) -> bool);

const CONDITIONS: [Condition; 5] = [
    ("l.k = r.k", |l, r| l.k.is_some() && l.k == r.k),
    ("r.k = l.k and l.v < r.v", |l, r| l.k.is_some() && l.k == r.k && l.v < r.v),
    ("l.v + 1 = r.v and l.k = 1 and r.v > 1", |l, r| l.v + 1 == r.v && l.k == Some(1) && r.v > 1),
    ("l.k = r.k or l.v = r.v", |l, r| (l.k.is_some() && l.k == r.k) || l.v == r.v),
    ("true", |_, _| true),
];

fn random_events(random: &mut fastrand::Rng) -> Vec<Event> {
    let mut ts = 0;
    let event = |id| {
        ts += [0, 0, 1, 2, 9][random.usize(..5)];
        Event { id, ts, k: random.u8(..4).checked_sub(1), v: random.i64(0..4) }
    };
    (0..25).map(event).collect()
}

fn join(settings: &str, left: &str, right: &str) -> Case {
    let nodes = format!("out: {{kind: join, from: {{l: lefts, r: rights}}, {settings}}}");
    Case::new(&nodes).events("lefts", left).events("rights", right)
}

/// Compares a join's results with the expected time, left id and right id of each.
fn assert_gives(settings: &str, sides: &[Vec<Event>; 2], mut expected: Vec<(i64, Option<i64>, Option<i64>)>) {
    let line = |e: &Event| format!("{}\n", json!({"ts": e.ts, "id": e.id, "k": e.k, "v": e.v}));
    let [left, right] = sides.each_ref().map(|events| events.iter().map(line).collect::<String>());
    let rows = join(&format!("{settings}, emit: {{l: l.id, r: r.id}}"), &left, &right).timed_rows("out");
    let mut got: Vec<_> =
        rows.iter().map(|row| (row["_time"].as_i64().unwrap(), row["l"].as_i64(), row["r"].as_i64())).collect();
    assert!(got.is_sorted_by_key(|row| row.0), "{settings}");
    got.sort();
    expected.sort();
    assert_eq!(got, expected, "{settings}");
}

#[test]
fn interval_joins_agree_with_comparing_every_pair() {
    let mut random = fastrand::Rng::with_seed(6);
    for (style, (condition, holds)) in
        ["inner", "left", "right", "full"].iter().flat_map(|s| CONDITIONS.map(|c| (s, c)))
    {
        let sides = [random_events(&mut random), random_events(&mut random)];
        let least = random.i64(-8..5);
        let most = least + random.i64(0..9);
        let pairs = |l: &Event, r: &Event| holds(l, r) && (least..=most).contains(&(r.ts - l.ts));
        let [lefts, rights] = &sides;
        let mut expected = Vec::new();
        for l in lefts {
            expected.extend(rights.iter().filter(|r| pairs(l, r)).map(|r| (l.ts.max(r.ts), Some(l.id), Some(r.id))));
            if ["left", "full"].contains(style) && !rights.iter().any(|r| pairs(l, r)) {
                expected.push((l.ts + most.max(0), Some(l.id), None));
            }
        }
        let alone = rights.iter().filter(|r| ["right", "full"].contains(style) && !lefts.iter().any(|l| pairs(l, r)));
        expected.extend(alone.map(|r| (r.ts - least.min(0), None, Some(r.id))));
        assert_gives(&format!("type: {style}, where: {condition}, between: [{least}ms, {most}ms]"), &sides, expected);
    }
}

#[test]
fn asof_joins_agree_with_searching_backwards() {
    let mut random = fastrand::Rng::with_seed(7);
    for (condition, holds) in CONDITIONS {
        for (setting, ages) in [("", 0..=1000), (", within: 4ms", 0..=4), (", between: [-9ms, -2ms]", 2..=9)] {
            let sides = [random_events(&mut random), random_events(&mut random)];
            let partner = |l: &Event| sides[1].iter().rfind(|r| holds(l, r) && ages.contains(&(l.ts - r.ts)));
            let expected = sides[0].iter().map(|l| (l.ts, Some(l.id), partner(l).map(|r| r.id))).collect();
            assert_gives(&format!("type: asof, where: {condition}{setting}"), &sides, expected);
        }
    }
}

#[test]
fn without_emit_a_result_has_the_fields_of_both() {
    let case =
        join("within: 1s, where: l.id = r.ref", "{\"ts\":1,\"id\":7}\n", "{\"ts\":2,\"ref\":7.0,\"a b\":true}\n");
    assert_eq!(case.rows("out"), [json!({"ts": 1, "id": 7, "r_ts": 2, "ref": 7.0, "a b": true})]);
}

#[test]
fn failures_go_to_errors_unless_an_earlier_condition_rules_the_event_out() {
    let lefts = "{\"ts\":1,\"k\":\"x\"}\n{\"ts\":2,\"k\":\"y\"}\n{\"ts\":3,\"k\":\"7\"}\n";
    let settings = "within: 1s, where: l.ts > 1 and cast(l.k as int) = r.k, emit: {at: l.ts}";
    let case = join(settings, lefts, "{\"ts\":4,\"k\":7}\n");
    assert_eq!(case.rows("out"), [json!({"at": 3})]);
    assert_eq!(case.rows("out.errors").iter().map(|row| &row["k"]).collect::<Vec<&Value>>(), ["y"]);
}

#[test]
fn wrong_settings_are_refused_in_plain_words() {
    for (settings, expected) in [
        ("where: l.k = r.k", "nothing is ever forgotten"),
        ("within: 1s, between: [0s, 1s]", "not both"),
        ("between: [1s, 0s]", "smaller bound must come first"),
        ("between: [1s]", "takes two durations"),
        ("type: asof, between: [0s, 1s]", "only looks back"),
        ("type: asof, where: l.k < r.k", "every right event is remembered"),
        ("within: 1s, where: k = 1", "`l.k` or `r.k`"),
        ("within: 1s, where: l.kk = r.k", "did you mean"),
    ] {
        let event = "{\"ts\":1,\"k\":1}\n";
        let found = join(settings, event, event).problems().join("\n");
        assert!(found.contains(expected), "{settings}: {found}");
    }
}
