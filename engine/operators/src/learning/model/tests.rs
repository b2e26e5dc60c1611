//! The models here are written by `testdata/onnx/make_models.py`.

use serde_json::json;
use weir_engine::testing::Case;

use crate::learning::tests::case;

fn scoring(model: &str, features: &str) -> Case {
    let events = [
        json!({"a": 1, "b": 0.5}),
        json!({"a": 2, "b": null}),
        json!({"a": -3, "b": 2.0}),
        json!({"a": 0.5, "b": 1.0}),
    ];
    let bytes = std::fs::read(format!("{}/../testdata/onnx/{model}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    case(&format!("kind: model, path: m.onnx, features: [{features}]"), events).file("m.onnx", bytes)
}

#[cfg(not(feature = "onnx"))]
#[test]
fn a_build_without_onnx_says_how_to_get_it() {
    let help = "this build of Weir cannot run ONNX models; build it with `cargo build --release --features onnx`";
    assert_eq!(scoring("risk.onnx", "a, b").problems(), [help]);
}

#[cfg(feature = "onnx")]
#[test]
fn a_network_gives_single_values_and_lists() {
    let rows = scoring("risk.onnx", "a, b").rows("out");
    assert_eq!((&rows[0]["hidden"], &rows[2]["hidden"]), (&json!([2.0, 0.0]), &json!([1.0, 4.0])));
    for (row, sum) in [(0, 1.0), (2, -0.5_f64)] {
        assert!((rows[row]["risk"].as_f64().unwrap() - 1.0 / (1.0 + (-sum).exp())).abs() < 1e-6, "{}", rows[row]);
    }
    assert_eq!(rows[1], json!({"a": 2, "b": null, "ts": 1000, "risk": null, "hidden": null}));
}

#[cfg(feature = "onnx")]
#[test]
fn features_fill_several_inputs_in_order() {
    let case = scoring("two_inputs.onnx", "a, b");
    let rows: Vec<_> = case.rows("out").iter().map(|row| json!([row["twice"], row["is_more"]])).collect();
    assert_eq!(json!(rows), json!([[2, true], [null, null], [-6, false]]));
    assert_eq!(case.rows("out.errors")[0]["error"], "`a` is 0.5, and the model needs a whole number");
}

#[cfg(feature = "onnx")]
#[test]
fn a_classifier_in_the_form_that_scikit_learn_exports_gives_its_label_and_chances() {
    let rows = scoring("classifier.onnx", "a, b").rows("out");
    assert_eq!((&rows[0]["label"], &rows[2]["label"]), (&json!(20), &json!(10)));
    assert!((rows[0]["chances"][1].as_f64().unwrap() - 1.0 / (1.0 + (-1.0_f64).exp())).abs() < 1e-6, "{}", rows[0]);
}

#[cfg(feature = "onnx")]
#[test]
fn a_model_that_cannot_be_used_is_refused_with_the_reason() {
    assert_eq!(scoring("risk.onnx", "a").problems(), ["m.onnx takes 2 numbers per event, and `features` lists 1"]);
    assert!(scoring("random.onnx", "a").problems()[0].contains("draws random numbers with RandomNormalLike"));
    assert_eq!(scoring("make_models.py", "a").problems(), ["m.onnx is not an ONNX model"]);

    let case = scoring("risk.onnx", "a, b");
    let whole = std::fs::read(case.folder().join("m.onnx")).unwrap();
    let mut unknown = whole.clone();
    unknown[memchr::memmem::find(&whole, b"Relu").unwrap()] = b'X';
    let mut case = case.file("m.onnx", unknown);
    assert_eq!(case.problems(), ["m.onnx uses the operator Xelu, which is not supported"]);
    for length in (0..whole.len() - 30).step_by(23) {
        case = case.file("m.onnx", &whole[..length]);
        assert!(case.problems()[0].starts_with("m.onnx "), "{:?}", case.problems());
    }
}
