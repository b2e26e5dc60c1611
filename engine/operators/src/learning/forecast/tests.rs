use serde_json::{Value, json};

use crate::learning::tests::{case, normal, numbers, results};

const SEASON: [f64; 6] = [4.0, 9.0, -2.0, -7.0, -5.0, 1.0];

fn exact(step: usize) -> f64 {
    100.0 + 0.5 * step as f64 + SEASON[step % 6]
}

#[track_caller]
fn assert_near(got: &Value, wanted: f64) {
    assert!(got.as_f64().is_some_and(|got| (got / wanted - 1.0).abs() < 1e-9), "{got} is not {wanted}");
}

#[test]
fn given_rates_follow_the_textbook_equations() {
    let mut random = fastrand::Rng::with_seed(1);
    let values: Vec<f64> =
        (0..80).map(|step| exact(step) + if step < 12 { 0.0 } else { normal(&mut random) }).collect();
    let settings = "kind: forecast, value: x, season: 6 events, alpha: 0.4, beta: 0.3, gamma: 0.25, horizon: 2 events";
    let rows = results(settings, numbers(values.clone()));
    assert!(rows[11]["expected"].is_null() && rows[10]["forecast"].is_null());
    let mut level = 105.5;
    let mut trend = 0.5;
    let mut season = SEASON;
    for step in 12..80 {
        assert_near(&rows[step]["expected"], level + trend + season[step % 6]);
        let next = 0.4 * (values[step] - season[step % 6]) + 0.6 * (level + trend);
        trend = 0.3 * (next - level) + 0.7 * trend;
        level = next;
        season[step % 6] = 0.25 * (values[step] - level) + 0.75 * season[step % 6];
        assert_near(&rows[step]["forecast"], level + 2.0 * trend + season[(step + 2) % 6]);
    }
}

#[test]
fn a_season_keeps_its_phase_through_gaps_nulls_and_jitter() {
    let present = || (0..90).filter(|step| ![4, 30, 31, 32, 33, 60].contains(step));
    let timed = present().map(|step| json!({"ts": step * 60_000 + step * step % 7 * 900, "x": exact(step)}));
    let rows = results("kind: forecast, value: x, season: 6m, horizon: 3m", timed);
    present().zip(rows).skip(12).for_each(|(step, row)| assert_near(&row["forecast"], exact(step + 3)));

    let counted = (0..90).map(|step| json!({"x": present().any(|known| known == step).then(|| exact(step))}));
    let rows = results("kind: forecast, value: x, season: 6 events", counted);
    (12..90).for_each(|step| assert_near(&rows[step]["expected"], exact(step)));
}

#[test]
fn growth_by_a_share_is_followed_when_multiplicative() {
    let value = |step: usize| 1.05_f64.powi(step as i32) * (10.0 + SEASON[step % 6]);
    let settings = "kind: forecast, value: x, season: 6 events, multiplicative: true";
    assert_near(&results(settings, numbers((0..40).map(value)))[39]["forecast"], value(40));
    let errors = case(settings, numbers([1.0, 0.0])).rows("out.errors");
    assert_eq!(errors[0]["error"], "`x` is 0, and `multiplicative` needs values above zero");
}

#[test]
fn the_rates_suit_the_series_and_the_interval_holds_most_outcomes() {
    // The least possible squared miss, four steps ahead, is 1 for noise and 4 for a random walk.
    for (memory, least) in [(0.0, 1.0), (1.0, 4.0)] {
        let mut random = fastrand::Rng::with_seed(2);
        let mut last = 0.0;
        let next = |_| {
            last = memory * last + normal(&mut random);
            last
        };
        let values: Vec<f64> = (0..1500).map(next).collect();
        let rows = results("kind: forecast, value: x, horizon: 4 events", numbers(values.clone()));
        let pairs = || rows.iter().zip(&values[4..]).skip(96);
        let get = |row: &Value, name: &str| row[name].as_f64().unwrap();
        let squared = pairs().map(|(row, value)| (value - get(row, "forecast")).powi(2)).sum::<f64>() / 1400.0;
        let held = pairs().filter(|(row, value)| (get(row, "forecast_low")..get(row, "forecast_high")).contains(value));
        let share = held.count() as f64 / 1400.0;
        assert!(squared < 1.25 * least && (0.92..0.98).contains(&share), "{squared}, {share}");
    }
}

#[test]
fn unstable_rates_begin_again_rather_than_overflow() {
    let values = (0..3000).map(|step| 1e99 * f64::from(step * step % 7));
    let rows = results("kind: forecast, value: x, season: 12 events, alpha: 0.3, beta: 1, gamma: 1", numbers(values));
    let unknown: Vec<bool> = rows[24..].iter().map(|row| row["expected"].is_null()).collect();
    let longest = unknown.chunk_by(|a, b| a == b).filter(|run| run[0]).map(<[bool]>::len).max();
    assert_eq!(longest, Some(24));
}
