use serde_json::{Value, json};

use super::Document;

const BLOCK: &str = "\
# What this does
weir: 1
nodes:
  # The input
  log:
    kind: file   # a comment
    path: 'a.log'

  big: {kind: filter, from: log, where: v > 1}  # inline

  rule:
    kind: epl
    from:
    - log
    - big
    statements: |
      # not a comment
      select 1
    empty:
notes:
  - text: hi
    at: [0, 0]
";
const JSON: &str = "{\n  \"weir\": 1,\n  \"nodes\": {\n    \"a\": {\"kind\": \"file\"},\n    \"b\": {\n      \"from\": [\"a\"]\n    }\n  }\n}";
const FLOW: &str = "{weir: 1, nodes: {\n  a: {kind: x, by: [p, q,], }, # one\n  b: {kind: y}  # two\n}}\n";
const ALIASES: &str = "nodes:\n  a: &base\n    kind: x\n    within: &w 1m\n  b:\n    <<: *base\n    size: *w\n  c: *base\n  d: {by: [*w]}\n";

fn edited(text: &str, change: impl FnOnce(&mut Value)) -> String {
    let mut document = Document::new(text);
    document.update(change).unwrap();
    document.text().to_owned()
}

fn remove(map: &mut Value, key: &str) {
    map.as_object_mut().unwrap().shift_remove(key);
}

#[test]
fn the_diff_is_the_one_setting() {
    for text in [BLOCK.to_owned(), format!("\u{feff}{}", BLOCK.replace('\n', "\r\n")), BLOCK.trim_end().to_owned()] {
        assert_eq!(edited(&text, |v| v["nodes"]["log"]["kind"] = json!("stdin")), text.replace("file ", "stdin "));
        assert_eq!(edited(&text, |v| v["nodes"]["log"]["path"] = json!("b")), text.replace("'a.log'", "'b'"));
        assert_eq!(edited(&text, |v| v["notes"][0]["at"][1] = json!(40)), text.replace("[0, 0]", "[0, 40]"));
        assert_eq!(edited(&text, |v| v["nodes"]["rule"]["empty"] = json!(1)), text.replace("empty:", "empty: 1"));
    }
}

#[test]
fn quotes_are_added_only_where_needed() {
    let set = |value: &str| edited(BLOCK, |v| v["nodes"]["big"]["where"] = json!(value));
    assert_eq!(set("f(a, b)"), BLOCK.replace("v > 1", "'f(a, b)'"));
    assert_eq!(set("a in ('x', 'y')"), BLOCK.replace("v > 1", "\"a in ('x', 'y')\""));
    assert_eq!(set("a = 'x'"), BLOCK.replace("v > 1", "a = 'x'"));
    assert_eq!(set("true"), BLOCK.replace("v > 1", "'true'"));
    assert_eq!(edited(&set(""), |v| v["nodes"]["big"]["where"] = json!("v > 1")), BLOCK);
}

#[test]
fn additions_follow_their_neighbours() {
    let added = edited(BLOCK, |v| v["nodes"]["out"] = json!({"kind": "stdout", "by": ["a"], "emit": {"x": "y"}}));
    let node = "\n  out:\n    kind: stdout\n    by: [a]\n    emit:\n      x: y\nnotes:";
    assert_eq!(added, BLOCK.replace("notes:", node));
    let listed = edited(BLOCK, |v| v["nodes"]["rule"]["from"] = json!(["log", "big", "more"]));
    assert_eq!(listed, BLOCK.replace("    - big\n", "    - big\n    - more\n"));
    assert_eq!(edited(FLOW, |v| v["nodes"]["c"] = json!(1)), FLOW.replace("}  # two", "},  # two\n  c: 1"));
    assert_eq!(edited("# mine\n", |v| v["weir"] = json!(1)), "# mine\nweir: 1\n");
    assert_eq!(edited("nodes: {}  # c\n", |v| v["nodes"]["a"] = json!({"k": 1})), "nodes:  # c\n  a:\n    k: 1\n");
}

#[test]
fn removing_and_renaming_keep_other_comments() {
    let line = "  big: {kind: filter, from: log, where: v > 1}  # inline\n\n";
    assert_eq!(edited(BLOCK, |v| remove(&mut v["nodes"], "big")), BLOCK.replace(line, ""));
    assert_eq!(edited(BLOCK, |v| remove(&mut v["nodes"]["big"], "where")), BLOCK.replace(", where: v > 1", ""));
    let renamed = edited(BLOCK, |v| {
        let nodes = v["nodes"].as_object_mut().unwrap();
        let node = nodes.shift_remove("log").unwrap();
        nodes.shift_insert(0, "input".into(), node);
    });
    assert_eq!(renamed, BLOCK.replace("  log:", "  input:"));
}

#[test]
fn changing_or_removing_an_anchor_leaves_its_aliases_their_values() {
    let changed = Document::new(edited(ALIASES, |v| v["nodes"]["a"]["within"] = json!("2m")));
    assert_eq!(changed.value()["nodes"]["b"], json!({"size": "1m", "kind": "x", "within": "1m"}));
    let removed = Document::new(edited(ALIASES, |v| remove(&mut v["nodes"], "a")));
    assert_eq!(removed.value()["nodes"]["c"], json!({"kind": "x", "within": "1m"}));
}

#[test]
fn broken_text_is_kept_and_refuses_other_edits() {
    let mut document = Document::new(BLOCK);
    document.set_text("nodes: [".into());
    assert!(!document.is_yaml() && document.value()["weir"] == 1);
    assert!(document.update(|v| v["weir"] = json!(2)).unwrap_err().contains("syntax"));
    assert_eq!(document.text(), "nodes: [");
}

#[test]
fn merging_keeps_both_sides_or_names_the_conflict() {
    let theirs = BLOCK.replace("'a.log'", "'b.log'  # moved");
    let mut document = Document::new(BLOCK.replace("v > 1", "v > 2"));
    document.merge(BLOCK, &theirs).unwrap();
    assert_eq!(document.text(), theirs.replace("v > 1", "v > 2"));
    let mut document = Document::new(BLOCK.replace("a.log", "c.log"));
    assert_eq!(document.merge(BLOCK, &theirs).unwrap_err(), ["nodes.log.path"]);
    let mut document = Document::new(BLOCK.replace("# inline", "# mine"));
    assert_eq!(document.merge(BLOCK, &theirs).unwrap_err(), ["the comments"]);
}

fn random_text(rng: &mut fastrand::Rng) -> String {
    let pieces = [
        "a", "b1", " ", ": ", "#", " #", ",", "'", "\"", "\\", "\n", "\r", "\t", "é日", "- ", "-", "[", "}", "*", "&",
        "1", "true", "~", "|", "?", ":", "${p}", "\u{85}", "---", "...",
    ];
    (0..rng.usize(0..4)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

fn random_value(rng: &mut fastrand::Rng, depth: usize) -> Value {
    match rng.usize(..if depth == 0 { 5 } else { 7 }) {
        0 => json!([null, true, -3, 1.5])[rng.usize(..4)].clone(),
        1..5 => random_text(rng).into(),
        5 => (0..rng.usize(..3)).map(|_| random_value(rng, depth - 1)).collect(),
        _ => (0..rng.usize(..3)).map(|_| (random_text(rng), random_value(rng, depth - 1))).collect(),
    }
}

fn random_edit(rng: &mut fastrand::Rng, value: &mut Value, is_root: bool) {
    match (value, rng.usize(..8)) {
        (Value::Object(map), 0) if map.len() > 1 => drop(map.shift_remove(&rng.choice(map.keys()).unwrap().clone())),
        (Value::Object(map), 1) => {
            drop(map.shift_insert(rng.usize(..map.len().max(1)), random_text(rng) + "k", random_value(rng, 2)));
        }
        (Value::Object(map), choice) if !map.is_empty() && (choice > 2 || is_root) => {
            let child = rng.choice(map.values_mut()).unwrap();
            random_edit(rng, child, false);
        }
        (Value::Array(items), 0 | 1) if !items.is_empty() => drop(items.remove(rng.usize(..items.len()))),
        (Value::Array(items), 2 | 3) => items.insert(rng.usize(..=items.len()), random_value(rng, 1)),
        (Value::Array(items), 4..7) if !items.is_empty() => {
            let child = rng.choice(items.iter_mut()).unwrap();
            random_edit(rng, child, false);
        }
        (value, _) => *value = random_value(rng, 2),
    }
}

#[test]
fn any_run_of_edits_takes_effect_and_undoes_to_the_same_bytes() {
    let windows = format!("\u{feff}{}", BLOCK.replace('\n', "\r\n"));
    for seed in 0..150 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let start = [BLOCK, JSON, FLOW, ALIASES, &windows][seed as usize % 5];
        let mut document = Document::new(start);
        for _ in 0..10 {
            let mut wanted = document.value().clone();
            let revision = document.revision();
            (0..rng.usize(1..3)).for_each(|_| random_edit(rng, &mut wanted, true));
            let result = document.update(|value| *value = wanted.clone());
            assert_eq!((result, document.value()), (Ok(()), &wanted), "seed {seed}:\n{}", document.text());
            if document.revision() > revision && rng.usize(..4) == 0 {
                document.join_last_steps();
            }
        }
        let end = document.text().to_owned();
        assert!(start != JSON || serde_json::from_str::<Value>(&end).is_ok(), "seed {seed}:\n{end}");
        assert!(start != windows || !end.replace("\r\n", "").contains('\n'), "seed {seed}:\n{end}");
        while document.can_undo() {
            document.undo();
        }
        assert_eq!(document.text(), start, "seed {seed}");
        while document.can_redo() {
            document.redo();
        }
        assert_eq!(document.text(), end, "seed {seed}");
    }
}
