//! `weir inspect`'s profiles, `weir tune` and `weir repair`.

use serde_json::{Value, json};

use super::Folder;

const EVENTS: &str = "time,host,ms
2025-01-01T00:00:00Z,a,10
2025-01-01T00:00:10Z,a,30
2025-01-01T00:00:20Z,b,
2025-01-01T00:00:30Z,a,50
";

const PIPELINE: &str = "weir: 1
params: {limit: 40}  # in milliseconds
nodes:
  in: {kind: file, path: in.csv, time: time}
  slow: {kind: filter, from: in, where: 'ms > ${limit}'}
";

fn folder() -> Folder {
    let incidents = r#"[["2025-01-01T00:00:05Z", "2025-01-01T00:00:15Z"]]"#;
    Folder::with(&[("in.csv", EVENTS), ("p.yaml", PIPELINE), ("incidents.json", incidents)])
}

fn printed(folder: &Folder, arguments: &str) -> Value {
    let (status, printed, said) = folder.weir(arguments);
    assert_eq!(status, 0, "{said}");
    serde_json::from_str(&printed).unwrap()
}

#[test]
fn a_file_and_a_wire_have_profiles() {
    let folder = folder();
    let ms = &printed(&folder, "inspect in.csv --json")["fields"][2];
    assert_eq!([&ms["nulls"], &ms["distinct"], &ms["min"], &ms["max"]], [1, 3, 10, 50]);
    let host = &printed(&folder, "inspect p.yaml --node slow.rest --json")["fields"][1];
    assert_eq!(host["commonest"], json!([{"value": "a", "count": 2}, {"value": "b", "count": 1}]));
    assert!(folder.weir("inspect in.csv").1.contains("a (3), b (1)"));
}

#[test]
fn a_sweep_gives_each_value_s_results_and_its_score() {
    let folder = folder();
    assert_eq!(
        printed(&folder, "tune p.yaml --node slow --vary limit=5,20.5 --json"),
        json!([{"set": {"limit": 5}, "results": 3}, {"set": {"limit": 20.5}, "results": 2}])
    );
    let scored = &printed(&folder, "tune p.yaml --node slow --vary limit=20 --labels incidents.json --json")[0];
    assert_eq!([&scored["precision"], &scored["recall"], &scored["time_to_detect"]], [0.5, 1.0, 5.0]);
    for (arguments, words) in [
        ("--node slw", "did you mean `slow`"),
        ("--node slow --vary limt=1", "did you mean `limit`"),
        ("--node slow --vary limit=9..1", "must rise"),
        ("--node slow --labels", "has no marks"),
    ] {
        let (status, _, said) = folder.weir(&format!("tune p.yaml {arguments}"));
        assert!(status == 2 && said.contains(words), "{arguments}: {said}");
    }
}

#[test]
fn a_repair_changes_only_its_number() {
    let repaired = folder().weir("repair p.yaml --node slow --fire --pipeline 1").1;
    assert_eq!(repaired, PIPELINE.replace("40", "29"));
}
