use serde_json::json;
use weir_engine::testing::Case;

const EVENT: &str = r#"{"ts":1000,"s":"a\"<b>&,\n\\c","n":2.5,"o":{"k":[1]},"z":null}"#;

fn case(settings: serde_json::Value) -> Case {
    let mut sink = json!({"kind": "stdout", "from": "events"});
    sink.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    Case::new("").events("events", EVENT).node("out", sink)
}

#[test]
fn a_value_is_escaped_for_its_place() {
    for (settings, expected) in [
        (json!({"body": "ON"}), "ON"),
        (json!({"body": "{s}|{z}|{n * 2}|{o}|${n}\n"}), r#"a"<b>&,\n\c||5.0|{"k":[1]}|$2.5"#),
        (json!({"body": "[{n}] {'}'} {{x y}}"}), "[2.5] } {x y}"),
        (json!({"body": "<13>{n} {s}"}), r#"<13>2.5 a"<b>&,\n\c"#),
        (
            json!({"body": r#"{"a": "\"{s}", "b": {"s": {s}, "z": {z}, "o": {o}}}"#}),
            r#"{"a": "\"a\"<b>&,\n\\c", "b": {"s": "a\"<b>&,\n\\c", "z": null, "o": {"k":[1]}}}"#,
        ),
        (
            json!({"body": {"a": "\"{n}", "b": ["{n}", "{o}", true], "c": "{z}"}}),
            r#"{"a":"\"2.5","b":[2.5,{"k":[1]},true],"c":null}"#,
        ),
        (json!({"body": "<p t='{s}'/>"}), r"<p t='a&#34;&lt;b&gt;&amp;,&#10;\c'/>"),
        (json!({"body": {"a b": "x {s}", "n": 1}, "escape": "form"}), "a%20b=x%20a%22%3Cb%3E%26%2C%0A%5Cc&n=1"),
        (json!({"body": "{n},{s}", "escape": "csv"}), "2.5,\"a\"\"<b>&,\n\\c\""),
        (json!({"body": "{event_time()}", "time_format": "%H:%M", "timezone": "+01:00"}), "01:00"),
        (json!({"body": "a {error('no')} b"}), "a [error: no] b"),
    ] {
        assert_eq!(case(settings.clone()).run().unwrap().0, format!("{expected}\n"), "{settings}");
    }
}

#[test]
fn a_wrong_template_is_explained() {
    for (settings, expected) in [
        (json!({"body": "a {s"}), "this `{` is never closed"),
        (json!({"body": "{{s}}"}), "two braces stand for one"),
        (json!({"body": {"s": null}}), "YAML reads this as a map"),
        (json!({"body": r#"{"a": {s} "b": 1}"#}), "this would not be JSON"),
        (json!({"body": "${env.HOME}"}), "the environment can be read only"),
        (json!({"body": "{s}", "format": "csv"}), "a `body` is written as a line of text"),
        (json!({"escape": "json"}), "`escape` applies only with `body`"),
    ] {
        let problems = case(settings).problems();
        assert!(problems[0].starts_with(expected), "{problems:?}");
    }
}
