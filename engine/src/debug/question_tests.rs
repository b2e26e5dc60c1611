//! Questions about the nodes that hold events back, and the breakpoints that pick events out.

use serde_json::json;
use weir_node::Happening;

use super::*;
use crate::testing::Case;

const SECOND: i64 = 1_000_000;

/// A session of these nodes on events of a second, a key `k` and a number `v`.
fn session(nodes: &str, events: &[(i64, &str, i64)]) -> (Case, Session) {
    let lines = events.iter().map(|(second, k, v)| json!({"ts": second * 1000, "k": k, "v": v}).to_string());
    let case = Case::new(nodes).events("events", lines.collect::<Vec<_>>().join("\n"));
    let mut options = SessionOptions::default();
    options.run.batch_size = Some(2);
    let session = Session::start(&case.pipeline(), options);
    (case, session)
}

fn nearest(nodes: &str, events: &[(i64, &str, i64)], key: &str) -> String {
    let (_case, session) = session(nodes, events);
    session.misses(Some("n"), Some(key), i64::MIN..i64::MAX, 5).unwrap()[0].nearest[0].reason.clone()
}

const EVENTS: [(i64, &str, i64); 6] = [(0, "a", 1), (1, "a", 5), (2, "b", 9), (3, "a", 2), (20, "a", 3), (21, "b", 1)];
const TUMBLING: &str =
    "n: {kind: window, from: events, type: tumbling, size: 10s, by: k, aggregate: {hits: count(*)}, having: hits >= 4}";

#[test]
fn each_node_that_holds_events_back_gives_its_nearest_miss_with_the_margin() {
    for (nodes, reason) in [
        (TUMBLING, "hits is 3, not at least 4 (1 short), so the window from 1970-01-01T00:00:00Z to"),
        (&TUMBLING.replace("tumbling", "sliding"), "hits is 3, not at least 4 (1 short)"),
        ("n: {kind: filter, from: events, where: v > 7}", "v is 5, not more than 7 (2 short)"),
        ("n: {kind: state, from: events, by: k, where: v - lag(v) > 6}", "v - lag(v) is 4, not more than 6 (2 short)"),
        ("n: {kind: dedup, from: events, by: k, within: 5s}", "3s earlier; 2s later it would have passed"),
    ] {
        let found = nearest(nodes, &EVENTS, "a");
        assert!(found.contains(reason), "{nodes}: {found}");
    }
}

#[test]
fn a_pattern_names_the_condition_that_a_waiting_match_found_unmet() {
    let pattern = "n: {kind: pattern, from: events, by: k, within: 10s,
        pattern: every a=events(v = 1) -> b=events(v > 100 and v != a.v + 200)}";
    let found = |later: i64| nearest(pattern, &[(0, "a", 1), (1, "a", 7), (2, "a", later), (30, "a", 5)], "a");
    assert!(found(99).ends_with("but v is 99, not more than 100 (1 short)"), "{}", found(99));
    assert!(found(99).starts_with("a partial match was waiting at b=events("), "{}", found(99));
    let refused = nearest(pattern, &[(0, "a", 1), (1, "a", 201)], "a");
    assert!(refused.ends_with("v is 201, not different from a.v + 200 (201)"), "{refused}");
    // Only an event that fits a step counts as having come too late.
    let late = nearest(pattern, &[(0, "a", 1), (11, "a", 5), (14, "a", 500)], "a");
    assert!(late.ends_with("the key's next event came 4s after that"), "{late}");
}

#[test]
fn a_join_says_how_near_a_partner_came() {
    let join = |more: &str| {
        format!(
            "l: {{kind: filter, from: events, where: v = 1}}\nr: {{kind: filter, from: events, where: v > 1}}
n: {{kind: join, from: {{l: l, r: r}}, where: l.k = r.k{more}, within: 5s, emit: {{k: l.k}}}}"
        )
    };
    let events = [(0, "a", 1), (9, "a", 2), (20, "b", 1), (21, "b", 2), (30, "c", 1)];
    assert!(nearest(&join(""), &events, "a").starts_with("the nearest partner came 4s too late"));
    assert!(nearest(&join(""), &events, "c").starts_with("no event of that input has its key"));
    let ruled_out = [(0, "a", 1), (6, "a", 2), (12, "a", 3)];
    let (_case, ruling) = session(&join(" and r.v > 2"), &ruled_out);
    let journey = ruling.follow(ruling.event_at_line(None, 1).unwrap(), 100).unwrap();
    assert!(journey.stages.iter().any(|stage| stage.reason.starts_with("the nearest partner came 7s too late")));
    let refused = nearest(&join(" and r.v - l.v > 3"), &events, "b");
    assert_eq!(refused, "a partner came in time, but r.v - l.v is 1, not more than 3 (2 short)");
    assert!(nearest(&join(" and r.v > 2"), &events, "b").ends_with("r.v is 2, not more than 2"));

    let (_case, session) = session(&join(""), &events);
    let journey = session.follow(session.event_at_line(None, 2).unwrap(), 100).unwrap();
    assert!(journey.stages.iter().any(|stage| stage.reason.starts_with("the nearest partner came 4s too early")));
}

#[test]
fn a_key_is_followed_across_the_pipeline() {
    let nodes = format!("big: {{kind: filter, from: events, where: v > 1}}\n{}", TUMBLING.replace("events", "big"));
    let (_case, session) = session(&nodes, &EVENTS);
    let answers = session.misses(None, Some("a"), i64::MIN..i64::MAX, 5).unwrap();
    let counts: Vec<_> = answers.iter().map(|one| (one.node.as_str(), one.events, one.results, one.missed)).collect();
    assert_eq!(counts, [("events", 4, 4, 0), ("big", 4, 3, 1), ("n", 3, 0, 2)]);
}

#[test]
fn an_event_in_the_middle_of_a_window_hears_why_the_window_gave_nothing() {
    let (_case, session) = session(TUMBLING, &EVENTS);
    let journey = session.follow(session.event_at_line(None, 2).unwrap(), 100).unwrap();
    let reasons: Vec<_> = journey.stages.iter().filter(|stage| stage.node == "n").map(|stage| &stage.reason).collect();
    assert!(matches!(reasons[..], [only] if only.starts_with("hits is 3")), "{reasons:?}");
}

#[test]
fn an_explanation_leads_with_the_deciding_event_and_sums_up_the_rest() {
    let events: Vec<_> = (0..40).map(|second| (second, "a", second)).collect();
    let nodes =
        "n: {kind: window, from: events, type: sliding, size: 1h, by: k, aggregate: {top: max(v)}, having: top >= 39}";
    let (_case, session) = session(nodes, &events);
    let explanation = session.why(session.nth_event("n", "", 1).unwrap(), 0..3).unwrap();
    let result = &explanation.links[0];
    let times: Vec<_> = result.inputs_by_importance().iter().map(|link| explanation.links[*link].event.time).collect();
    assert_eq!(times, [39 * SECOND, 38 * SECOND, 37 * SECOND]);
    assert_eq!(result.deciding, result.inputs.last().copied());
    let summary = "40 events in all, from 1970-01-01T00:00:00Z to 1970-01-01T00:00:39Z, v from 0 to 39";
    assert_eq!(result.summary.as_deref(), Some(summary));
}

#[test]
fn every_breakpoint_takes_a_condition_and_a_key() {
    let stop = |on: Target, condition: Option<&str>, key: Option<&str>, from: i64| {
        let (_case, session) = session(TUMBLING, &EVENTS);
        let breakpoint = Breakpoint { on, condition: condition.map(Into::into), key: key.map(Into::into), hit: None };
        session.seek(from * SECOND);
        session.wait();
        assert_eq!(session.set_breakpoints(&[breakpoint]), [None]);
        session.go(Move::Continue);
        session.wait().focus.as_ref().map(|focus| focus.time / SECOND)
    };
    let closes = || Target::Happening { node: "n".into(), what: Happening::WindowClosed };
    assert_eq!(stop(Target::Node("n".into()), None, Some("b"), 0), Some(2));
    assert_eq!(stop(closes(), Some("v = 3"), None, 0), Some(29), "a window closes in its last instant");
    assert_eq!(stop(closes(), Some("v = 9"), Some("b"), 5), Some(9), "its events came before the breakpoint was set");
    assert_eq!(stop(closes(), Some("v = 9"), Some("a"), 0), None);
    assert_eq!(stop(Target::Time(3 * SECOND), None, Some("b"), 0), Some(21));
}

#[test]
fn a_question_shows_its_progress_and_can_be_cancelled() {
    let (_case, session) = session(TUMBLING, &EVENTS);
    let progress = Progress::default();
    let ask = || progress.watch(|| session.misses(None, None, i64::MIN..i64::MAX, 5));
    assert!(ask().is_ok() && progress.share() > Some(0.0));
    progress.cancel();
    assert_eq!(ask().unwrap_err().message(), "the question was cancelled");
    assert!(session.misses(None, None, i64::MIN..i64::MAX, 5).is_ok());
}

#[test]
fn charted_events_are_no_firings_and_each_node_has_a_lane() {
    let nodes = "big: {kind: filter, from: events, where: v > 2}\nplot: {kind: chart, from: big, y: v}";
    let (_case, session) = session(nodes, &EVENTS);
    session.play();
    assert_eq!(session.wait().state, SessionState::Finished);
    assert!(session.timeline().buckets.iter().all(|bucket| bucket.firings == 0));
    assert_eq!(session.lane("big").buckets.iter().map(|bucket| bucket.events).sum::<u64>(), 3);
}
