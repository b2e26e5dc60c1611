//! `weir state`, and `--memory`.

use serde_json::Value;

use crate::Folder;

const PIPELINE: &str = "weir: 1
nodes:
  in: {kind: file, path: in.jsonl, time: t}
  once: {kind: dedup, from: in, by: [user], within: 1d}
  out: {kind: stdout, from: once}
";
const EVENTS: &str = "{\"t\":1700000000,\"user\":\"a\"}\n{\"t\":1700000001,\"user\":\"b\"}\n";

#[test]
fn a_state_folder_shows_its_nodes_and_one_can_be_reset() {
    let folder = Folder::with(&[("p.yaml", PIPELINE), ("in.jsonl", EVENTS)]);
    assert_eq!(folder.weir("run p.yaml --state st --memory 500MB").1, EVENTS);
    let (status, text, _) = folder.weir("state st");
    assert!(status == 0 && text.contains("when it finished") && text.contains("keys: 2, deadlines: 2"), "{text}");
    let entries = || folder.weir("state st --json").1.parse::<Value>().unwrap()["nodes"][1]["entries"].clone();
    assert_eq!(entries(), 2);
    assert_eq!(folder.weir("state st --reset out").0, 1);
    assert_eq!(folder.weir("state st --reset once").0, 0);
    assert_eq!(entries(), Value::Null);
}

#[test]
fn a_folder_without_state_is_left_as_it_is() {
    let folder = Folder::with(&[("data/in.jsonl", EVENTS)]);
    for arguments in ["state data", "state data --reset once", "state absent --reset once"] {
        let (status, _, error) = folder.weir(arguments);
        assert!(status == 1 && error.contains("no state folder"), "{error}");
    }
    assert_eq!(folder.0.path().join("data").read_dir().unwrap().count(), 1);
    assert!(!folder.0.path().join("absent").exists());
}

#[test]
fn a_limit_on_memory_needs_a_usable_size() {
    let folder = Folder::with(&[("p.yaml", PIPELINE), ("in.jsonl", EVENTS)]);
    for size in ["500", "lots", "1MB"] {
        let (status, _, error) = folder.weir(&format!("run p.yaml --memory {size}"));
        assert!(status == 2 && error.contains("at least 50MB"), "{error}");
    }
}
