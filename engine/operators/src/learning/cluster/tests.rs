use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::learning::tests::{normal, results};

/// An event from one of five round groups, whose `y` is in far smaller units than its `x`.
fn member(group: usize, random: &mut fastrand::Rng) -> Value {
    let (x, y) = [(0.0, 0.0), (14.0, 0.0), (0.0, 14.0), (14.0, 14.0), (28.0, 7.0)][group];
    json!({"group": group, "x": x + normal(random), "y": 1e4 * (y + normal(random))})
}

#[track_caller]
fn assert_one_cluster_per_group(rows: &[Value], groups: usize) {
    let number = |row: &Value, name: &str| row[name].as_u64().unwrap();
    let pairs: BTreeSet<_> = rows.iter().map(|row| (number(row, "cluster"), number(row, "group"))).collect();
    let clusters: Vec<u64> = pairs.iter().map(|(cluster, _)| *cluster).collect();
    assert_eq!(clusters, (1..=groups as u64).collect::<Vec<_>>(), "{pairs:?}");
}

#[test]
fn groups_are_found_whichever_events_come_first() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let events: Vec<_> = (0..400).map(|_| member(random.usize(..5), &mut random)).collect();
        assert_one_cluster_per_group(&results("kind: cluster, features: [x, y], k: 5", events)[300..], 5);
    }
}

#[test]
fn a_group_that_appears_late_gets_a_cluster_and_a_stray_event_does_not() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut events: Vec<_> = (0..1500).map(|step| member(random.usize(..2 + step / 500), &mut random)).collect();
    events[1250]["x"] = json!(-60.0);
    let rows = results("kind: cluster, features: [x, y], k: 4", events);
    assert_one_cluster_per_group(&rows[1251..], 4);
    assert!(rows[1250]["distance"].as_f64().unwrap() > 5.0);
}

#[test]
fn distances_are_from_the_centre_before_it_moves() {
    let events = [json!(0), json!(0), json!(100), json!(null), json!(6), json!(90)].map(|x| json!({"x": x}));
    let rows = results("kind: cluster, features: x, k: 2, scale: false", events);
    let pairs: Vec<Value> = rows.iter().map(|row| json!([row["cluster"], row["distance"]])).collect();
    assert_eq!(json!(pairs), json!([[1, 0.0], [1, 0.0], [2, 0.0], [null, null], [1, 6.0], [2, 10.0]]));
}
