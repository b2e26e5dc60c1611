//! Approximate aggregates in windows.

use serde_json::json;
use weir_engine::testing::Case;

fn window(shape: &str, aggregate: &str) -> Case {
    let mut random = fastrand::Rng::with_seed(4);
    // Small numbers are far commoner than large ones.
    let numbers = (0..400).map(|_| libm::exp(random.f64() * 11.0) as i64).enumerate();
    let lines: String = numbers.map(|(ts, x)| format!("{}\n", json!({"ts": ts, "x": x}))).collect();
    let node = format!("out:\n  kind: window\n  from: events\n  {shape}\n  aggregate:\n    {aggregate}");
    Case::new(&node).events("events", lines)
}

const PAIRS: &str = "n: count(distinct x)
    about_n: approx_count_distinct(x)
    p: percentile(x, 0.9)
    about_p: approx_percentile(x, 0.9)
    m: mode(x)
    top: approx_top_k(x, 2)";

#[test]
fn windows_merge_sketches_across_slices_and_sliding_ones_are_exact() {
    for (shape, error) in [("type: hopping\n  size: 100ms\n  every: 20ms", 0.01), ("type: sliding\n  size: 30ms", 0.0)]
    {
        let rows = window(shape, PAIRS).rows("out");
        assert!(rows.len() > 20);
        for row in rows {
            assert_eq!((&row["about_n"], &row["top"][0]["value"]), (&row["n"], &row["m"]));
            assert!((row["about_p"].as_f64().unwrap() / row["p"].as_f64().unwrap() - 1.0).abs() <= error, "{row}");
        }
    }
}

#[test]
fn constants_out_of_range_are_refused() {
    for (call, wanted) in [
        ("approx_count_distinct(x, 0)", "constant error from 0.001 to 0.2"),
        ("approx_count_distinct(x, x)", "constant error"),
        ("approx_percentile(x, 99)", "constant fraction from 0 to 1"),
        ("approx_percentile(x)", "two or three arguments"),
        ("approx_top_k(x, 0)", "how many values"),
        ("approx_top_k(x, 2.5)", "how many values"),
        ("approx_median('a')", "needs numbers"),
    ] {
        let problems = window("type: global", &format!("a: {call}")).problems();
        assert!(problems[0].contains(wanted), "{call}: {problems:?}");
    }
}
