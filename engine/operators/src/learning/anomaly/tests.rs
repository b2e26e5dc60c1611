use std::f64::consts::TAU;

use serde_json::json;

use crate::learning::tests::{flagged, normal, numbers, results, traced};

type Curve = fn(f64) -> f64;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

#[test]
fn scores_agree_with_their_definitions() {
    let mut random = fastrand::Rng::with_seed(1);
    let values: Vec<f64> = (0..200).map(|_| (normal(&mut random) * 40.0).round() + 1e6).collect();
    for (settings, held) in [
        ("zscore", 200),
        ("zscore, window: 12 events", 12),
        ("zscore, window: 12s", 11),
        ("robust, window: 12 events", 12),
        ("robust, window: 12s", 11),
    ] {
        let rows = results(&format!("kind: anomaly, value: x, warmup: 4, method: {settings}"), numbers(values.clone()));
        assert!(rows[3]["score"].is_null());
        for (index, row) in rows.iter().enumerate().skip(4) {
            let before = &values[index.saturating_sub(held)..index];
            let (centre, spread) = if settings.starts_with("robust") {
                let centre = median(before.to_vec());
                (centre, 1.4826022185 * median(before.iter().map(|value| (value - centre).abs()).collect()))
            } else {
                let centre = before.iter().sum::<f64>() / before.len() as f64;
                let squares: f64 = before.iter().map(|value| (value - centre).powi(2)).sum();
                (centre, (squares / (before.len() - 1) as f64).sqrt())
            };
            let score = (values[index] - centre) / spread;
            assert!((row["score"].as_f64().unwrap() - score).abs() < 1e-6, "{settings}: {row} is not {score}");
            assert_eq!(row["anomaly"], score.abs() > 3.0);
        }
    }
}

#[test]
fn spikes_are_found_on_top_of_trends_and_seasons() {
    let wave = |step: f64| 30.0 * (step * TAU / 24.0).sin();
    let shapes: [(&str, &dyn Fn(f64) -> f64); 5] = [
        ("", &|_| 50.0),
        ("", &|step| step * 2.0),
        (", method: ewma", &|step| 5.0 * (step / 300.0).sin()),
        (", season: 24 events", &|step| wave(step) + step / 2.0),
        (", season: 24s", &|step| wave(step) + step / 2.0),
    ];
    for (settings, shape) in shapes {
        let mut random = fastrand::Rng::with_seed(2);
        let spikes = [200, 450, 700];
        let value = |step| shape(step as f64) + normal(&mut random) + if spikes.contains(&step) { -9.0 } else { 0.0 };
        let rows = results(&format!("kind: anomaly, value: x{settings}"), numbers((0..900).map(value)));
        let found = flagged(&rows, "anomaly");
        assert!(spikes.iter().all(|at| found.contains(at) && !found.contains(&(at + 1))), "{settings}: {found:?}");
        assert!(found.len() <= 3 + 9, "{settings}: {found:?}");
    }
}

#[test]
fn series_without_noise_raise_no_alarm_until_they_break() {
    let shapes: [(&str, Curve); 5] = [
        ("", |_| 0.0),
        (", method: robust", |_| 0.1),
        (", method: ewma", |_| 0.1),
        ("", |step| step * 0.1 - 7.0),
        (", season: 12 events", |step| (step * TAU / 12.0).sin()),
    ];
    for (settings, shape) in shapes {
        let values = (0..200).map(|step| shape(f64::from(step)) + if step == 199 { 0.01 } else { 0.0 });
        let rows = results(&format!("kind: anomaly, value: x{settings}"), numbers(values));
        assert_eq!(flagged(&rows, "anomaly"), [199], "{settings}");
        assert!(rows[199]["score"].is_f64());
    }
}

#[test]
fn a_forecast_settles_after_a_jump_and_still_sees_spikes() {
    let mut random = fastrand::Rng::with_seed(3);
    let value = |step| normal(&mut random) + if step < 200 { 0.0 } else { 1000.0 } + f64::from(step == 300) * 15.0;
    let found = flagged(&results("kind: anomaly, value: x, season: 4 events", numbers((0..400).map(value))), "anomaly");
    assert!(found.contains(&200) && found.contains(&300), "{found:?}");
    assert!(found.iter().filter(|step| **step > 230).count() <= 4, "{found:?}");
}

#[test]
fn an_early_burst_neither_hides_a_later_spike_nor_makes_its_own_end_an_anomaly() {
    let bursts: [&[f64]; 3] = [
        &[40.0, 50.0, 60.0, 55.0, 62.0, 58.0, 50.0, 60.0],
        &[30.0, 200.0, 20.0, 150.0, 90.0, 240.0, 10.0, 180.0, 170.0, 160.0],
        &[80.0; 15],
    ];
    for (burst, start) in bursts.into_iter().flat_map(|burst| [(burst, 10), (burst, 25), (burst, 40)]) {
        let mut values: Vec<f64> = (0..150).map(|step| f64::from(step % 7 == 3)).collect();
        values[start..start + burst.len()].copy_from_slice(burst);
        values[110] = 25.0;
        let found = flagged(&results("kind: anomaly, value: x", numbers(values)), "anomaly");
        let after_burst: Vec<_> = found.into_iter().filter(|step| *step >= start + burst.len()).collect();
        assert_eq!(after_burst, [110], "{burst:?} from {start}");
    }
}

#[test]
fn a_spike_that_builds_up_is_found_long_after_a_larger_burst() {
    let mut values: Vec<f64> = (0..200).map(|step| if step % 25 < 5 { 7.0 } else { 0.0 }).collect();
    values[..12].fill(24.0);
    values[160..165].copy_from_slice(&[2.0, 6.0, 8.0, 10.0, 16.0]);
    let found = flagged(&results("kind: anomaly, value: x", numbers(values)), "anomaly");
    assert!(found.contains(&164) && !found.contains(&165) && !found.contains(&166), "{found:?}");
}

#[test]
fn one_side_can_be_watched_alone() {
    let values =
        || {
            numbers((0..60).map(|step| {
                [(40, 9.0), (50, -9.0)].iter().find(|at| at.0 == step).map_or(f64::from(step % 2), |at| at.1)
            }))
        };
    for (side, wanted) in [("above", [40]), ("below", [50])] {
        assert_eq!(flagged(&results(&format!("kind: anomaly, value: x, only: {side}"), values()), "anomaly"), wanted);
    }
}

#[test]
fn half_space_trees_find_what_no_single_field_shows() {
    let mut random = fastrand::Rng::with_seed(4);
    let event = |step| {
        let side = if random.bool() { 5.0 } else { -5.0 };
        let other = if step == 600 { -side } else { side };
        let y = if step == 700 { 1e9 } else { 1e6 + 1000.0 * (other + normal(&mut random)) };
        json!({"x": side + normal(&mut random), "y": y, "still": if step == 740 { 2 } else { 1 }})
    };
    let found = flagged(&results("kind: anomaly, features: [x, y, still]", (0..750).map(event)), "anomaly");
    assert!([600, 700, 740].iter().all(|step| found.contains(step)) && found.len() <= 3 + 10, "{found:?}");
}

#[test]
fn an_anomaly_rests_on_its_window_and_the_others_say_why_not() {
    let values = [json!(1), json!(3), json!(1), json!(2), json!(3), json!(null), json!(50)].map(|x| json!({"x": x}));
    let traced = traced("kind: anomaly, value: x, method: zscore, window: 3 events", values);
    assert_eq!(traced.spans, [(2, 6)]);
    assert_eq!(traced.reasons[&2], "not scored: fewer than 3 values to compare with, which `warmup` asks for");
    assert_eq!(
        traced.reasons[&4],
        "`x` is 3.0: 1.00 standard deviations of 1.0 above the mean of the last 3 events, 2.0; an anomaly is more than 3"
    );
    assert_eq!(traced.reasons[&5], "`x` is null");
}
