use std::collections::BTreeMap;

use super::*;

/// The values in one sketch, and in several slices that are then merged.
fn whole_and_merged(empty: &Sketch, values: &[Value<'_>]) -> [Value<'static>; 2] {
    let fold = |values: &[Value<'_>]| {
        let mut sketch = empty.clone();
        values.iter().for_each(|value| sketch.add(value));
        sketch
    };
    let mut merged = empty.clone();
    values.chunks(values.len() / 7 + 1).for_each(|slice| merged.merge(&fold(slice)));
    [fold(values).result(), merged.result()]
}

/// Whole numbers from 1 up, of which small ones are far commoner.
fn skewed(random: &mut fastrand::Rng, count: usize) -> Vec<i64> {
    (0..count).map(|_| libm::exp(random.f64() * 11.0) as i64).collect()
}

#[test]
fn distinct_counts_stay_within_three_standard_errors() {
    let sizes = [(0.01, 0), (0.01, 100), (0.01, 1600), (0.01, 50_000), (0.05, 700), (0.05, 9000), (0.2, 3000)];
    for (error, distinct) in sizes {
        let values: Vec<Value> = (0..distinct * 5 / 4).map(|n| format!("user {}", n % distinct).into()).collect();
        let [whole, merged] = whole_and_merged(&Sketch::distinct(error).unwrap(), &values);
        assert_eq!(whole, merged, "where slices are cut makes no difference");
        let miss = (whole.as_f64().unwrap() - f64::from(distinct)).abs();
        assert!(miss <= 3.0 * error * f64::from(distinct), "{whole} for {distinct}");
        assert!(distinct > 100 || miss == 0.0);
    }
}

#[test]
fn the_standard_error_of_distinct_counts_is_as_stated() {
    let squared_error = |trial: i64| {
        let mut sketch = Sketch::distinct(0.07).unwrap();
        (0..2000).for_each(|n| sketch.add(&Value::Int(trial * 2000 + n)));
        (sketch.result().as_f64().unwrap() / 2000.0 - 1.0).powi(2)
    };
    let error = ((0..60).map(squared_error).sum::<f64>() / 60.0).sqrt();
    assert!((0.03..0.07).contains(&error), "{error}");
}

#[test]
fn quantiles_stay_within_their_relative_error() {
    let mut random = fastrand::Rng::with_seed(1);
    for trial in 0..60 {
        let sign = [1.0, -1.0][trial % 2];
        let decades = [1.0, 6.0, 500.0][trial % 3];
        let mut number = || if random.u8(..20) == 0 { 0.0 } else { sign * libm::exp10((random.f64() - 0.5) * decades) };
        let mut numbers: Vec<f64> = (0..=trial * trial / 2).map(|_| number()).collect();
        let values: Vec<Value> = numbers.iter().map(|number| Value::Float(*number)).collect();
        numbers.sort_by(f64::total_cmp);
        for (fraction, error) in [(0.0, 0.1), (0.25, 0.0001), (0.5, 0.01), (0.99, 0.01), (1.0, 0.1)] {
            let position = fraction * (numbers.len() - 1) as f64;
            let below = numbers[position.floor() as usize];
            let above = numbers[position.ceil() as usize];
            let exact = below * (1.0 - position.fract()) + above * position.fract();
            let [whole, merged] = whole_and_merged(&Sketch::quantile(fraction, error).unwrap(), &values);
            assert_eq!(whole, merged);
            let allowed = if position.fract() == 0.0 && fraction.fract() == 0.0 { 0.0 } else { error * exact.abs() };
            assert!((whole.as_f64().unwrap() - exact).abs() <= allowed, "{whole} for {exact}");
        }
    }
}

#[test]
fn frequent_values_are_all_found_and_never_overcounted() {
    let numbers = skewed(&mut fastrand::Rng::with_seed(2), 20_000);
    let mut exact = BTreeMap::new();
    numbers.iter().for_each(|number| *exact.entry(*number).or_insert(0.0) += 1.0);
    let values: Vec<Value> = numbers.into_iter().map(Value::Int).collect();
    for (limit, error) in [(25, 0.03), (200, 0.005)] {
        for result in whole_and_merged(&Sketch::frequent(limit, error).unwrap(), &values) {
            let listed: Vec<serde_json::Value> = serde_json::from_str(&result.to_string()).unwrap();
            let count = |value: i64| listed.iter().find(|entry| entry["value"] == value)?["count"].as_f64();
            assert!(count(1).unwrap() < exact[&1], "the table has overflowed");
            for (value, times) in &exact {
                assert!((0.0..=error * 20_000.0).contains(&(times - count(*value).unwrap_or(0.0))), "{value}");
            }
        }
    }
}

#[test]
fn restoring_changes_no_later_result() {
    let mut random = fastrand::Rng::with_seed(3);
    for empty in [Sketch::distinct(0.05), Sketch::quantile(0.9, 0.01), Sketch::frequent(4, 0.2)].map(Result::unwrap) {
        let mut kept = empty.clone();
        let mut restored = empty.clone();
        let reloaded = |sketch: &Sketch| postcard::from_bytes::<Sketch>(&postcard::to_stdvec(sketch).unwrap()).unwrap();
        for turn in 0..300 {
            let mut slice = empty.clone();
            for value in skewed(&mut random, turn % 31).into_iter().map(Value::Int) {
                match turn % 3 {
                    0 => slice.add(&value),
                    _ => [&mut kept, &mut restored].into_iter().for_each(|sketch| sketch.add(&value)),
                }
            }
            kept.merge(&slice);
            restored.merge(&reloaded(&slice));
            restored = reloaded(&restored);
            assert_eq!(restored.result(), kept.result(), "turn {turn}");
        }
    }
}
