use serde_json::{Value, json};

use crate::learning::tests::{case, normal, results, traced};

fn share_right(rows: &[Value]) -> f64 {
    rows.iter().filter(|row| row["prediction"] == row["y"]).count() as f64 / rows.len() as f64
}

/// Which sign of `x` is risky depends on the country, which naive Bayes alone cannot learn.
fn payments(count: usize) -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed(1);
    let event = |_| {
        let country = ["de", "fr", "it"][random.usize(..3)];
        let x = normal(&mut random);
        let is_risky = if country == "fr" { x < 0.8 } else { x > 0.8 };
        json!({"country": country, "x": x, "noise": random.f64(), "y": if is_risky { "risky" } else { "safe" }})
    };
    (0..count).map(event).collect()
}

const SETTINGS: &str = "kind: classify, label: y, features: [noise, x, country]";

#[test]
fn the_tree_learns_a_rule_over_text_and_numbers() {
    let rows = results(SETTINGS, payments(3000));
    assert!(share_right(&rows[2000..]) > 0.95, "{}", share_right(&rows[2000..]));
    assert_eq!(rows[2999]["accuracy"], share_right(&rows[1..]));
    assert!(rows[1..].iter().all(|row| (0.5..=1.0).contains(&row["confidence"].as_f64().unwrap())));
    assert!(share_right(&results(&format!("{SETTINGS}, max_leaves: 1"), payments(1500))[500..]) < 0.85);
    let table = traced(SETTINGS, payments(1500)).table;
    assert!(table.rows[0][0].to_string().starts_with("country = 'fr' and x <= "), "{table:?}");
}

#[test]
fn a_prediction_never_sees_its_own_label() {
    let mut random = fastrand::Rng::with_seed(2);
    let event = |id| json!({"noise": random.f64(), "x": id, "country": format!("only {id}"), "y": random.bool()});
    let rows = results(SETTINGS, (0..1500).map(event));
    assert!(rows[0]["prediction"].is_null() && rows[0]["accuracy"].is_null());
    assert!((0.45..0.55).contains(&rows[1499]["accuracy"].as_f64().unwrap()), "{}", rows[1499]);
}

#[test]
fn an_event_without_a_label_is_predicted_and_teaches_nothing() {
    let labelled = payments(600);
    let unlabelled = |event: &Value| json!({"country": "new", "x": event["noise"], "noise": null, "y": null});
    let rows = results(SETTINGS, labelled.iter().flat_map(|event| [event.clone(), unlabelled(event)]));
    assert!(rows[1..].iter().all(|row| row["prediction"].is_string()));
    let confidence = |row: &Value| row["confidence"].clone();
    assert!(rows.iter().step_by(2).map(confidence).eq(results(SETTINGS, labelled).iter().map(confidence)));
}

#[test]
fn a_label_of_too_many_classes_fails_its_event() {
    let case = case("kind: classify, label: y, features: x", (0..1002).map(|y| json!({"x": 1, "y": y % 1001})));
    let (errors, _) = case.node("print", json!({"kind": "stdout", "from": "out.errors"})).run().unwrap();
    assert_eq!(errors.parse::<Value>().unwrap()["error"], "the label 1000 would be one more than 1000 classes");
}

#[test]
fn hundreds_of_features_do_not_overflow_the_odds() {
    let mut random = fastrand::Rng::with_seed(3);
    let names: Vec<String> = (0..300).map(|index| format!("f{index}")).collect();
    let event = |step: u32| {
        let mut event = json!({"y": step % 3});
        names.iter().for_each(|name| event[name] = json!(f64::from(step % 3) + random.f64() / 1e6));
        event
    };
    let rows = results(&format!("kind: classify, label: y, features: {names:?}"), (0..60).map(event));
    assert!(rows[30..].iter().all(|row| row["prediction"] == row["y"] && row["confidence"] == 1.0), "{}", rows[59]);
}
