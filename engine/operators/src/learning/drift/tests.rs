use serde_json::json;

use crate::learning::tests::{flagged, normal, numbers, results, traced};

#[test]
fn each_change_is_reported_once_and_soon_in_any_units() {
    for (offset, unit) in [(0.0, 1.0), (1e9, 1e4), (0.0, 1e-6)] {
        let mut random = fastrand::Rng::with_seed(1);
        let value = |step: usize| offset + unit * ([0.0, 2.0, -8.0][step / 500] + normal(&mut random));
        let rows = results("kind: drift, value: x", numbers((0..1500).map(value)));
        let [first, second] = flagged(&rows, "drift")[..] else { panic!("{:?}", flagged(&rows, "drift")) };
        assert!((500..560).contains(&first) && (1000..1020).contains(&second), "{first}, {second}");
        let level = |index: usize, name: &str| (rows[index][name].as_f64().unwrap() - offset) / unit;
        assert!(level(first, "mean_before").abs() < 0.2 && (level(first, "mean") - 2.0).abs() < 0.6);
        assert!((level(1499, "mean") + 8.0).abs() < 0.2);
        assert!(rows[first]["changed_at"].as_str().unwrap().starts_with("1970-01-01T00:08:"));
    }
}

#[test]
fn noise_and_lone_spikes_are_no_change() {
    let mut random = fastrand::Rng::with_seed(2);
    let values = (0..4000).map(|step| if step % 900 == 899 { 1e4 } else { normal(&mut random).exp() });
    assert_eq!(flagged(&results("kind: drift, value: x", numbers(values)), "drift"), [0; 0]);
}

#[test]
fn a_change_in_a_rate_names_the_events_of_both_sides() {
    let event = |step: u32| json!({"ok": !step.is_multiple_of(if step < 400 { 20 } else { 2 })});
    let traced = traced("kind: drift, value: not ok", (0..700).map(event));
    let [(0, noticed @ 400..520)] = traced.spans[..] else { panic!("{:?}", traced.spans) };
    assert!(traced.reasons[&(noticed - 1)].starts_with("nearest to a change: the last "));
    assert!((280.0..320.0).contains(&traced.table.rows[0][0].as_f64().unwrap()), "{:?}", traced.table);
}
