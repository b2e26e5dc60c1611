use std::collections::BTreeMap;

use crate::{
    LoadOptions, Pipeline, Session, SessionOptions,
    suite::{Changes, Difference},
    testing::Schedule,
};

fn pipeline(least: u32, more: &str) -> Pipeline {
    let text = format!(
        "weir: 1
nodes:
  ticks: {{kind: generator, count: 20000, every: 10ms, fields: {{v: {{type: choice, values: [1, 2, 3]}}}}}}
  kept: {{kind: filter, from: ticks, where: v >= {least}}}
  peaks: {{kind: window, from: kept, type: tumbling, size: 30ms, aggregate: {{peak: max(v), low: min(v)}}}}
  print: {{kind: stdout, from: peaks}}
  {more}"
    );
    Pipeline::parse(&text, &LoadOptions::default())
}

#[test]
fn replaying_side_by_side_agrees_with_comparing_whole_outputs_and_with_sessions() {
    let old = pipeline(1, "");
    let new = pipeline(2, "rest: {kind: filter, from: kept.rest, where: 'true'}");
    let mut shown = Vec::<Difference>::new();
    let tallies = Changes::replay(&old, &new, |difference| {
        shown.push(difference);
        true
    });
    let mut balance = BTreeMap::<String, i32>::new();
    for (pipeline, sign) in [(&old, -1), (&new, 1)] {
        Schedule::PLAIN
            .run(pipeline)
            .unwrap()
            .0
            .lines()
            .for_each(|line| *balance.entry(line.into()).or_default() += sign);
    }
    balance.retain(|_, count| *count != 0);
    let found = shown.iter().map(|one| (one.json.to_string(), if one.is_gained { 1 } else { -1 }));
    assert!(balance.len() > 1000 && shown.len() == balance.len() && shown.is_sorted_by_key(|one| one.time));
    assert_eq!(found.collect::<BTreeMap<_, _>>(), balance);

    let [old, new] = [old, new].map(|pipeline| Session::start(&pipeline, SessionOptions::default()));
    [&old, &new].iter().for_each(|session| _ = (session.play(), session.wait()));
    let changes = Changes::between(&old, &new, || true).unwrap();
    let tallies = tallies.unwrap();
    let listed: Vec<_> = changes.differences.iter().filter(|one| one.node == "print").cloned().collect();
    assert!(changes.tallies[0] == tallies[0] && listed.len() > 1000 && shown.starts_with(&listed));
    assert_eq!((&*tallies[1].node, tallies[1].before, tallies[1].gained), ("rest", None, 0));
}

#[test]
fn a_live_source_is_refused() {
    let error = Changes::replay(&pipeline(1, ""), &pipeline(1, "piped: {kind: stdin}"), |_| true).unwrap_err();
    assert_eq!(error.node(), Some("piped"));
}

/// Each end's name, what it is compared with, and how many results it gains and loses. The events count from 0.
fn edit(before: &str, after: &str) -> Vec<(String, Option<String>, u64, u64)> {
    let [old, new] = [before, after].map(|nodes| {
        let source = "ticks: {kind: generator, count: 12000, fields: {n: {type: sequence, start: 0}}}";
        let pipeline = Pipeline::parse(&format!("weir: 1\nnodes: {{{source}, {nodes}}}"), &LoadOptions::default());
        assert_eq!(pipeline.problems(), []);
        let session = Session::start(&pipeline, SessionOptions::default());
        session.play();
        session.wait();
        session
    });
    let tallies = Changes::between(&old, &new, || true).unwrap().tallies.into_iter();
    let changed = tallies.filter(|tally| tally.gained + tally.lost > 0);
    changed.map(|tally| (tally.node, tally.counterpart, tally.gained, tally.lost)).collect()
}

#[test]
fn no_change_goes_unseen_because_an_end_is_new_renamed_or_removed_or_its_results_are_many() {
    let filter = |name: &str, least: u32| format!("{name}: {{kind: filter, from: ticks, where: n >= {least}}}");
    let only =
        |name: &str, other: Option<&str>, gained, lost| [(name.to_owned(), other.map(str::to_owned), gained, lost)];
    assert_eq!(edit(&filter("big", 1), &filter("big", 3)), only("big", None, 0, 2));
    assert_eq!(edit("", &filter("big", 3)), only("big", Some("ticks"), 0, 3));
    assert_eq!(edit(&filter("big", 3), ""), only("big", Some("ticks"), 3, 0));
    assert_eq!(edit(&filter("big", 3), &filter("large", 4)), only("large", Some("big"), 0, 1));
    let both = format!("{}, {}", filter("big", 3), filter("huge", 11_990));
    assert_eq!(edit(&both, &filter("big", 3)), only("huge", None, 0, 10));
}
