use fastrand::Rng;
use serde_json::{Value, json};
use weir_engine::testing::{
    Case,
    traced::{contributors, traced},
};
use weir_node::Happening;

fn lines(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("{event}\n")).collect()
}

/// An alarm called `out` on readings of one key, each a second and a value.
fn case(settings: &str, readings: &[(i64, Option<i64>)]) -> Case {
    let events = readings.iter().map(|(second, v)| json!({"ts": second * 1000, "k": "x", "v": v}));
    Case::new(&format!("out: {{kind: alarm, by: k, {settings}}}")).events("events", lines(events))
}

/// Each result as `status@second`.
fn told(case: &Case, port: &str) -> Vec<String> {
    let brief = |row: &Value| format!("{}@{}", row["status"].as_str().unwrap(), row["_time"].as_i64().unwrap() / 1000);
    case.timed_rows(port).iter().map(brief).collect()
}

fn each_second(values: &[i64]) -> Vec<(i64, Option<i64>)> {
    (0..).zip(values.iter().copied().map(Some)).collect()
}

const LIMITS: &str = "from: events, raise: v > 80, clear: v < 75";

#[test]
fn a_value_that_hovers_at_the_limit_raises_one_alarm() {
    let readings = each_second(&[70, 81, 79, 82, 74, 79, 90]);
    assert_eq!(told(&case(LIMITS, &readings), "out"), ["raised@1", "cleared@4", "raised@6"]);
    let without_clear = told(&case("from: events, raise: v > 80", &readings), "out");
    assert_eq!(without_clear, ["raised@1", "cleared@2", "raised@3", "cleared@4", "raised@6"]);
}

#[test]
fn a_missing_value_neither_clears_an_alarm_nor_ends_its_wait() {
    let readings = [(0, Some(90)), (1, None), (5, None), (6, Some(1))];
    let case = case("from: events, raise: v > 80, for: 3s", &readings);
    assert_eq!(told(&case, "out"), ["raised@3", "cleared@6"]);
    assert_eq!(case.rows("out")[0]["v"], 90);
}

#[test]
fn the_end_of_a_file_raises_nothing() {
    let settings = format!("{LIMITS}, for: 5s, stale: 10s, remind: 1s");
    assert_eq!(told(&case(&settings, &[(0, Some(90)), (1, Some(90))]), "out"), [""; 0]);
}

#[test]
fn severity_only_rises_within_an_episode() {
    let settings = format!(
        "{LIMITS}, escalate: {{major: v > 90, critical: v > 100}}, message: '{{k}} {{{{{{severity}}}}}} {{v * 2}}'"
    );
    let case = case(&settings, &each_second(&[81, 101, 91, 101, 0, 95]));
    assert_eq!(told(&case, "out"), ["raised@0", "escalated@1", "cleared@4", "raised@5"]);
    let messages: Vec<Value> = case.rows("out").iter().map(|row| row["message"].clone()).collect();
    assert_eq!(messages, ["x {warning} 162", "x {critical} 202", "x {critical} 0", "x {major} 190"]);
}

#[test]
fn an_events_own_status_is_kept() {
    let node = "out: {kind: alarm, from: events, raise: status >= 500, message: '{status}: {event_status}'}";
    let case = Case::new(node).events("events", r#"{"ts":1,"status":503,"message":"down"}"#);
    let expected =
        json!({"ts": 1, "status": "raised", "message": "raised: 503", "event_status": 503, "event_message": "down"});
    assert_eq!(case.rows("out"), [expected]);
}

fn with_controls(settings: &str, readings: &[(i64, Option<i64>)], acknowledged: &[i64], mutes: &[(i64, &str)]) -> Case {
    let from = "from: {events: events, acknowledge: acks, mute: mutes}, raise: v > 80";
    // Each file begins with an event of another key, so that none is empty.
    let other = [json!({"ts": 0, "k": "other", "for": "1s"})];
    let acks = acknowledged.iter().map(|second| json!({"ts": second * 1000, "k": "x"}));
    let mutes = mutes.iter().map(|(second, length)| json!({"ts": second * 1000, "k": "x", "for": length}));
    let case =
        case(&format!("{from}, {settings}"), readings).events("acks", lines(other.clone().into_iter().chain(acks)));
    case.events("mutes", lines(other.into_iter().chain(mutes)))
}

#[test]
fn reminders_stop_at_an_acknowledgement_and_return_with_the_next_episode() {
    let readings = [(0, Some(90)), (50, Some(0)), (51, Some(90)), (65, Some(90))];
    let case = with_controls("remind: 10s", &readings, &[25, 26], &[]);
    let expected =
        ["raised@0", "reminder@10", "reminder@20", "acknowledged@25", "cleared@50", "raised@51", "reminder@61"];
    assert_eq!(told(&case, "out"), expected);
}

#[test]
fn a_mute_holds_results_back_and_its_end_tells_what_is_still_so() {
    let readings = [(2, Some(90)), (3, Some(0)), (4, Some(90)), (21, Some(0)), (40, Some(0))];
    let case = with_controls("mute_for: 1d", &readings, &[], &[(1, "10s"), (20, "1h"), (30, "0s"), (31, "soon")]);
    assert_eq!(told(&case, "out"), ["raised@11", "cleared@30"]);
    assert_eq!(told(&case, "out.muted"), ["raised@2", "cleared@3", "raised@4", "cleared@21"]);
    assert_eq!(case.rows("out.errors").len(), 1);
}

#[test]
fn quiet_hours_go_by_the_local_clock_and_run_into_one_another() {
    let raised_at = |quiet: &str, time: &str| {
        let node = format!("out: {{kind: alarm, from: events, raise: v > 0, quiet: {quiet}, timezone: Europe/Berlin}}");
        let events = lines([time, "2026-01-01T00:00:00Z"].map(|ts| json!({"ts": ts, "v": 1})));
        let time = Case::new(&node).events("events", events).timed_rows("out")[0]["_time"].clone();
        time.as_str()
            .map_or_else(|| weir_core::event::time::format_instant(time.as_i64().unwrap() * 1000), str::to_owned)
    };
    assert_eq!(raised_at("22:00-07:00", "2025-03-14T20:59:59Z"), "2025-03-14T20:59:59Z");
    assert_eq!(raised_at("22:00-07:00", "2025-03-14T21:00:00Z"), "2025-03-15T06:00:00Z");
    // The clocks go forward on that Sunday.
    assert_eq!(raised_at("['22:00-07:00', sat-sun]", "2025-03-28T23:30:30Z"), "2025-03-31T05:00:00Z");
    assert_eq!(raised_at("'fri 22:00-07:00'", "2025-03-14T03:00:00Z"), "2025-03-14T03:00:00Z");
    // The clocks go back, and show 02:15 for the second time.
    assert_eq!(raised_at("01:00-02:30", "2025-10-26T01:15:00Z"), "2025-10-26T01:30:00Z");
}

#[test]
fn tracing_says_why_an_event_gave_nothing_and_the_table_lists_what_is_open() {
    let case = case(&format!("{LIMITS}, for: 2s, severity: low"), &each_second(&[70, 81, 82, 78]));
    let out = traced(&case, 1).remove("out").unwrap();
    assert_eq!(contributors(&out.rows.first().map(|row| row.1.clone()).unwrap()), [1, 2]);
    let expected = [
        "the alarm for k x is not raised: v is 70, not more than 80 (10 short)",
        "the alarm for k x waits: `raise` has held for 0s of 2s",
        "the alarm for k x waits: `raise` has held for 1s of 2s",
        "the alarm for k x began at 1970-01-01T00:00:01Z, and stays raised: v is 78, not less than 75 (3 over)",
    ];
    assert_eq!(out.reasons(Happening::Dropped), expected);
    let cells: Vec<String> = out.last_table.rows[0].iter().map(ToString::to_string).collect();
    assert_eq!(cells, ["x", "raised", "low", "1970-01-01T00:00:01Z", "false", "null", "null"]);
}

#[test]
fn mistakes_are_named() {
    for (settings, expected) in [
        ("from: events", "needs `raise`, `stale` or both"),
        ("from: events, stale: 1s, for: 1s", "nothing without `raise`"),
        ("from: events, stale: 0s", "more than zero"),
        ("from: events, stale: 1s, message: 'a {v'", "no partner"),
        ("from: events, stale: 1s, message: 'a {v +}'", "expected a value"),
        ("from: events, stale: 1s, quiet: 25:00-07:00", "no time of the day"),
        ("from: events, stale: 1s, quiet: mon-sun", "the whole week"),
        ("from: {a: events, acknowlege: events}, stale: 1s", "did you mean `acknowledge`"),
    ] {
        let problems = case(settings, &[(0, Some(1))]).problems();
        assert!(problems.len() == 1 && problems[0].contains(expected), "{settings}: {problems:?}");
    }
}

/// The statuses of one key, found by looking at it every second.
fn naive(readings: &[(i64, Option<i64>)], hold: i64, stale: i64) -> Vec<String> {
    let mut told = Vec::new();
    let mut held_since = None;
    let mut last_heard = None;
    let mut is_raised = false;
    let mut is_stale = false;
    for now in 0..=readings[readings.len() - 1].0 {
        let mut set = |flag: &mut bool, to: bool, word: &str| {
            told.extend((std::mem::replace(flag, to) != to).then(|| format!("{word}@{now}")));
        };
        if held_since == Some(now - hold) {
            set(&mut is_raised, true, "raised");
        }
        if last_heard == Some(now - stale) {
            set(&mut is_stale, true, "stale");
        }
        for (_, value) in readings.iter().filter(|(second, _)| *second == now) {
            last_heard = Some(now);
            set(&mut is_stale, false, "resumed");
            match value {
                Some(81..) if hold == 0 => set(&mut is_raised, true, "raised"),
                Some(81..) => held_since = held_since.or(Some(now)),
                Some(value) => {
                    held_since = None;
                    let stays_raised = is_raised && *value >= 75;
                    set(&mut is_raised, stays_raised, "cleared");
                }
                None => {}
            }
        }
    }
    told
}

#[test]
fn random_readings_agree_with_a_look_at_every_second() {
    for seed in 0..25 {
        let mut rng = Rng::with_seed(seed);
        let mut second = 0;
        let mut reading = || {
            second += [0, 1, 1, 1, 2, 6][rng.usize(..6)];
            (second, [Some(70), Some(78), Some(85), Some(85), Some(90), None][rng.usize(..6)])
        };
        let readings: Vec<_> = (0..60).map(|_| reading()).collect();
        let hold = rng.i64(0..5);
        let stale = rng.i64(2..8);
        let case = case(&format!("{LIMITS}, for: {hold}s, stale: {stale}s"), &readings);
        assert_eq!(told(&case, "out"), naive(&readings, hold, stale), "seed {seed}");
    }
}
