mod correlations;

use std::collections::BTreeMap;

use serde_json::{Value, json};
use weir_engine::testing::{Case, data, traced::traced};
use weir_node::Happening;

/// A node called `out` with these rules, on events that are numbered in `n` and a second apart unless they have a `ts`.
fn case(rules: &str, settings: &str, events: &[Value]) -> Case {
    let line = |(n, event): (usize, &Value)| {
        let mut event = event.clone();
        event["n"] = n.into();
        event["ts"] = event.get("ts").cloned().unwrap_or((n * 1000).into());
        format!("{event}\n")
    };
    let case = Case::new(&format!("out: {{kind: sigma, from: events, rules: rules.yml, {settings}}}"));
    case.events("events", events.iter().enumerate().map(line).collect::<String>()).file("rules.yml", rules)
}

/// Each result as `title:n`.
fn hits(case: &Case) -> Vec<String> {
    case.rows("out").iter().map(|row| format!("{}:{}", row["rule_title"].as_str().unwrap(), row["n"])).collect()
}

/// The events that one selection finds.
fn found(selection: &str, events: &[Value]) -> Vec<u64> {
    let case = case(&format!("title: t\ndetection: {{s: {selection}, condition: s}}"), "", events);
    assert_eq!(case.problems(), [""; 0]);
    case.rows("out").iter().map(|row| row["n"].as_u64().unwrap()).collect()
}

/// `scripts/sigma/record_pysigma.py` wrote the rules, the events and the answers.
#[test]
fn every_modifier_and_condition_gives_the_hits_of_pysigma() {
    let node = json!({"kind": "sigma", "from": "events", "rules": data("sigma/rules.yml"),
        "placeholders": {"admins": ["root", "adm*"], "drive": ["C:", "D:"]}});
    let case = Case::new("").node("events", json!({"kind": "file", "path": data("sigma/events.jsonl"), "time": "n"}));
    let case = case.node("out", node).node("print", json!({"kind": "stdout", "from": "out"}));
    assert_eq!(case.problems(), [""; 0]);
    let mut got = BTreeMap::<String, Vec<u64>>::new();
    for row in case.run().unwrap().0.lines().map(|line| line.parse::<Value>().unwrap()) {
        got.entry(row["rule_title"].as_str().unwrap().to_owned()).or_default().push(row["n"].as_u64().unwrap());
    }
    let answers = std::fs::read_to_string(data("sigma/hits.jsonl")).unwrap();
    assert!(answers.lines().count() > 100);
    for (title, expected) in answers.lines().map(|line| serde_json::from_str::<(String, Vec<u64>)>(line).unwrap()) {
        assert_eq!(got.remove(&title).unwrap_or_default(), expected, "{title}");
    }
}

#[test]
fn fields_are_found_nested_flat_and_in_lists() {
    let events = [
        json!({"a": {"b": "x"}}),
        json!({"a.b": "X"}),
        json!({"a": [{"b": "y"}, {"b": ["z", "x"]}]}),
        json!({"a": {"b": null}}),
        json!({"a": {"c": "x"}, "b": "x"}),
    ];
    assert_eq!(found("{a.b: x}", &events), [0, 1, 2]);
    assert_eq!(found("{a.b|all: [x, y]}", &events), [2]);
    assert_eq!(found("{a.b: null}", &events), [3, 4]);
    assert_eq!(found("{a.b|exists: true}", &events), [0, 1, 2, 3]);
    assert_eq!(found(r#"{a|contains: '"c"'}"#, &events), [4]);
    assert_eq!(found("[z, b]", &events), [2]);
}

#[test]
fn values_match_in_any_case_and_spelling() {
    let events = [json!("ÉCOLE"), json!(4688), json!("4688"), json!(4688.0), json!(true), json!("0x17"), json!(23)];
    let events = events.map(|v| json!({"v": v}));
    assert_eq!(found("{v: '?cole'}", &events), [0]);
    assert_eq!(found("{v|startswith: éc}", &events), [0]);
    assert_eq!(found("{v: 4688}", &events), [1, 2, 3]);
    assert_eq!(found("{v|gt: 100}", &events), [1, 2, 3]);
    assert_eq!(found("{v: True}", &events), [4]);
    assert_eq!(found("{v: 0x17}", &events), [5, 6]);
    let events = ["fe80::1", "::ffff:10.0.0.1", "10.0.0.x", "a\0b\0"].map(|v| json!({"v": v}));
    assert_eq!(found("{v|cidr: ['fe80::/10', 10.0.0.0/8]}", &events), [0, 1]);
    assert_eq!(found("{v|utf16le: ab}", &events), [3]);
}

#[test]
fn an_empty_cell_of_a_table_is_a_field_that_does_not_exist() {
    let case = Case::new("events: {kind: file, path: a.csv}\nout: {kind: sigma, from: events, rules: rules.yml}");
    let case = case
        .file("a.csv", "n,v\n0,x\n1,\n")
        .file("rules.yml", "title: t\ndetection: {s: {v|exists: false}, condition: s}");
    assert_eq!(hits(&case), ["t:1"]);
}

const BY_SOURCE: &str = "
title: process
logsource: {product: windows, category: process_creation}
detection: {s: {Image: a}, condition: s}
---
title: security
logsource: {product: windows, service: security}
detection: {s: {Image: a}, condition: s}
---
title: linux
logsource: {product: linux, category: process_creation}
detection: {s: {Image: a}, condition: s}
";

#[test]
fn a_rule_sees_its_log_source_under_that_sources_names() {
    let events =
        [json!({"id": 1, "exe": "a"}), json!({"id": 4688, "New": "a", "exe": "b"}), json!({"id": 3, "exe": "a"})];
    let settings =
        "fields: {Image: [Image, exe]}, logsources: [{product: windows, category: process_creation, where: id = 1},
        {product: windows, category: process_creation, where: id = 4688, fields: {Image: New}}]";
    assert_eq!(hits(&case(BY_SOURCE, settings, &events)), ["process:0", "process:1"]);
    let of_windows = case(BY_SOURCE, "fields: {Image: exe}, logsources: [{product: Windows}]", &events[..1]);
    assert_eq!(hits(&of_windows), ["process:0", "security:0"]);
    assert!(case(BY_SOURCE, "", &events).problems()[0].contains("each sees every event"));
}

#[test]
fn filters_and_collections_change_their_rules() {
    let rules = "
action: global
level: high
detection: {condition: s}
---
{title: a, name: a, detection: {s: {v: 1}}}
---
{action: repeat, title: b, name: b}
---
action: reset
---
{title: not for root, filter: {rules: [a], root: {user: root}, condition: not root}}";
    let case = case(rules, "", &[json!({"v": 1, "user": "root"}), json!({"v": 1})]);
    assert_eq!(hits(&case), ["b:0", "a:1", "b:1"]);
    assert_eq!(case.rows("out")[0]["rule_level"], "high");
}

#[test]
fn a_bad_rule_is_reported_at_its_line_and_the_others_run() {
    let good = "title: good\ndetection: {s: {v: 1}, condition: s}";
    let detection = |body: &str| format!("title: bad\ndetection:\n  {}", body.replace('\n', "\n  "));
    let correlation = |body: &str| format!("title: bad\nname: bad\ncorrelation: {{{body}}}");
    for (bad, line, expected) in [
        (detection("s:\n  v|contians: a\ncondition: s"), 4, "did you mean `contains`"),
        (detection("s:\n  v|re:\n   - a\n   - (?=b)\ncondition: s"), 6, "look-around"),
        (detection("s: {v|cidr: 10.0.0.0/40}\ncondition: s"), 3, "no network"),
        (detection("s: {v|gt: many}\ncondition: s"), 3, "no number"),
        (detection("s: {v|cidr|contains: a}\ncondition: s"), 3, "doesn't go with"),
        (detection("s: {v|base64: 'a*'}\ncondition: s"), 3, "wildcard"),
        (detection("s: {v|expand: '%hosts%'}\ncondition: s"), 3, "`%hosts%`"),
        (detection("s: {}\ncondition: s"), 3, "empty"),
        (detection("s: {v: 1}\ncondition: s and t"), 4, "names `t`"),
        (detection("s: {v: 1}\ncondition: (s"), 4, "needs `)`"),
        (detection("s: {v: 1}\ncondition: all of x*"), 4, "fits `x*`"),
        (detection("s: {v: 1}\ncondition: s | count() > 5"), 4, "correlation rule"),
        (detection(&format!("s: {{v: 1}}\ncondition: {}s", "not ".repeat(999))), 4, "nested"),
        (detection("s: {v: 1}\ns: {v: 2}"), 4, "given twice"),
        (detection("s: a: b"), 3, "not valid YAML"),
        (correlation("type: temporal, rules: [bad], timespan: 1m"), 3, "id or name `bad`"),
        (correlation("type: event_count, rules: [a], timespan: 1m"), 3, "`condition` is missing"),
        (correlation("type: temporal, rules: [a], timespan: soon"), 3, "no timespan"),
    ] {
        let case = case(&format!("{good}\n---\n{bad}\n---\n{good}"), "", &[json!({"v": 1})]);
        let problems = case.problems();
        let is_named =
            |problem: &String| problem.starts_with(&format!("rules.yml:{}: ", line + 3)) && problem.contains(expected);
        assert!(problems.len() == 1 && is_named(&problems[0]), "{bad}: {problems:?}");
        assert_eq!(case.run().unwrap().1.nodes[1].events_out(), 2);
    }
}

#[test]
fn a_folder_is_read_at_any_depth_in_the_order_of_its_paths() {
    let case = Case::new("out: {kind: sigma, from: events, rules: .}").events("events", r#"{"ts":1,"n":0}"#);
    for (path, title) in [("b.yaml", "b"), ("a/deep/x.yml", "a"), (".git/c.yml", "hidden"), ("d.txt", "text")] {
        let path = case.folder().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("\u{feff}title: {title}\r\ndetection: {{s: {{n: 0}}, condition: s}}\r\n---\r\n"))
            .unwrap();
    }
    assert_eq!(hits(&case), ["a:0", "b:0"]);
}

#[test]
fn results_and_notes_say_what_matched_and_what_failed() {
    let rule = "title: Shell
id: s1
tags: [attack.t1059]
detection:
  selection: {Image|endswith: [/sh, /bash]}
  words: [curl, wget]
  filter: {User: root}
  condition: selection and words and not filter";
    let event = |image, user| json!({"Image": image, "User": user, "line": "CURL x"});
    let out = traced(&case(rule, "", &[event("/bin/sh", "ann"), event("/bin/ls", "ann"), event("/bin/sh", "root")]), 2)
        .remove("out")
        .unwrap();
    let [(result, _)] = &out.rows[..] else { panic!("one result") };
    assert_eq!(result["rule_matched"], json!({"Image": "/bin/sh", "keywords": "curl"}));
    assert_eq!([&result["rule_id"], &result["rule_tags"]], [&json!("s1"), &json!(["attack.t1059"])]);
    let expected = [
        "“Shell” (rules.yml:1): `selection` fails: Image is '/bin/ls', which doesn't fit `Image|endswith: /sh, /bash`",
        "“Shell” (rules.yml:1): `filter` rules it out: User is 'root', which fits `User: root`",
    ];
    assert_eq!(out.reasons(Happening::Dropped), expected);
    assert_eq!(out.last_table.rows[0][2].to_string(), "1");
}

#[test]
fn mutated_rules_never_panic() {
    let mut rng = fastrand::Rng::with_seed(2);
    let originals = std::fs::read_to_string(data("sigma/rules.yml")).unwrap();
    let pieces =
        ["\\\\", "*", "?", "|", "é", "[", "{", "(", ")", "%", "-", " not ", "|re", "|all", "|wide", "|expand", ""];
    let mutated = originals.lines().cycle().take(600).map(|rule| {
        let detection = rule.find("\"detection").unwrap() + 15;
        let at = rule.floor_char_boundary(rng.usize(detection..rule.len()));
        format!(
            "{}{}{}\n",
            &rule[..at],
            pieces[rng.usize(..pieces.len())],
            &rule[rule.ceil_char_boundary(at + rng.usize(..2))..]
        )
    });
    let events = [json!({"User": "é", "Command": "a\\", "Port": [1, {}]}), json!({})];
    let out = traced(&case(&mutated.collect::<String>(), "", &events), 2).remove("out").unwrap();
    assert!((50..550).contains(&out.last_table.rows.len()), "{} rules ran", out.last_table.rows.len());
}

#[test]
fn names_that_fit_no_rule_are_reported() {
    let rules = "{title: a, name: a, logsource: {product: linux}, detection: {s: {v: 1}, condition: s}}
---
{title: quiet, filter: {rules: [aa], root: {user: root}, condition: not root}}";
    let problems =
        case(rules, "logsources: [{product: linux}, {product: windws}]", &[json!({"v": 1})]).problems().join("\n");
    assert!(problems.contains("names `aa`") && problems.contains("no rule is for"), "{problems}");
}

#[test]
fn matched_values_keep_their_types_and_an_address_may_have_a_zone() {
    let rule = "title: t\ndetection: {s: {id: 4688, size: 1, code: 7, peer|cidr: 'fe80::/10'}, condition: s}";
    let event = json!({"id": 4688, "size": 1.0, "code": "7", "peer": "fe80::1%4"});
    assert_eq!(case(rule, "", std::slice::from_ref(&event)).rows("out")[0]["rule_matched"], event);
}

#[test]
fn a_name_that_two_rules_have_and_a_mapping_to_no_field_are_warned_of() {
    let rule = "title: t\nname: twin\ndetection: {s: {Image: a}, condition: s}\n";
    let event = [json!({"image": "a", "user": {"name": "x"}})];
    let twins = case(&format!("{rule}---\n{rule}"), "", &event).problems();
    assert!(twins.len() == 1 && twins[0].contains("are both called `twin`"), "{twins:?}");
    let misspelt = case(rule, "fields: {Image: imgae, User: user.name}", &event).problems();
    assert!(misspelt.len() == 1 && misspelt[0].contains("no field `imgae`"), "{misspelt:?}");
}
