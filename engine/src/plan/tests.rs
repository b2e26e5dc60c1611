use serde_json::json;

use crate::{
    LoadOptions, Pipeline,
    testing::{Case, Schedule},
};

const NUMBERS: &str = r#"{"ts": 1, "v": 1}
    {"ts": 2, "v": 5}
    {"ts": 3, "v": 9}"#;

fn load(case: &Case, text: &str, params: &[(&str, &str)]) -> Pipeline {
    let params = params.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    Pipeline::parse(
        text,
        &LoadOptions { path: Some(case.folder().join("p.yaml")), params, threads: Some(1), ..LoadOptions::default() },
    )
}

/// Each problem's line, column, underlined text and help.
fn places<'t>(pipeline: &Pipeline, text: &'t str) -> Vec<(usize, usize, &'t str, String)> {
    let place = |p: &crate::Problem| (p.line(), p.column(), &text[p.span.clone()], p.help.clone().unwrap_or_default());
    pipeline.problems().iter().map(place).collect()
}

fn values(case: &Case, port: &str) -> Vec<i64> {
    case.rows(port).iter().map(|row| row["v"].as_i64().unwrap()).collect()
}

#[test]
fn every_problem_is_reported_at_once_and_in_place() {
    let text = "\
weir: 1
nmae: x
nodes:
  g: {kind: generator}
  a: {kind: fitler, from: g}
  b:
    kind: filter
    from: g
    where: \"'é' = sensro\"
    bypas: true
  c: {kind: stdout, from: [b.rets, bb], format: cvs}
";
    let pipeline = Pipeline::parse(text, &LoadOptions::default());
    let mean = |name: &str| format!("did you mean `{name}`?");
    let expected = [
        (2, 1, "nmae", mean("name")),
        (5, 13, "fitler", mean("filter")),
        (9, 19, "sensro", mean("sensor")),
        (10, 5, "bypas", mean("bypass")),
        (11, 28, "b.rets", mean("rest")),
        (11, 36, "bb", mean("b")),
        (11, 49, "cvs", mean("csv")),
    ];
    assert_eq!(places(&pipeline, text), expected);
    assert!(!pipeline.is_runnable());
    let inside = &pipeline.problems()[2];
    assert_eq!((inside.node.as_deref(), &inside.setting[..]), (Some("b"), &["where".to_owned()][..]));
}

#[test]
fn one_mistake_is_one_problem() {
    let downstream = "b: {kind: filter, from: a, where: made > 1}";
    for wrong in [
        "a: {kind: mpa, from: events, set: {made: 1}}",
        "a: {kind: map, from: events, sett: {made: 1}}",
        "a: {kind: map, from: events, set: {made: nope}}",
        "a: {kind: map, from: evnts, set: {made: v}}",
        "a: {kind: map, set: {made: v}}",
        "a: {kind: filter, from: events, wher: v > 1}",
    ] {
        let problems = Case::new(&format!("{wrong}\n{downstream}")).events("events", NUMBERS).problems();
        assert_eq!(problems.len(), 1, "{wrong}: {problems:?}");
    }
}

#[test]
fn a_half_built_pipeline_still_has_its_ports() {
    let pipeline = Case::new("split: {kind: route, routes: {hot: }}").pipeline();
    let ports: Vec<&str> = pipeline.nodes()[0].outputs.iter().map(|port| port.name.as_str()).collect();
    assert_eq!(ports, ["hot", "rest", "errors"]);
}

#[test]
fn loops_and_outputs_of_sinks_are_refused() {
    let case = Case::new(
        "a: {kind: filter, from: [events, c], where: true}
b: {kind: filter, from: a, where: true}
c: {kind: filter, from: b, where: true}
print: {kind: stdout, from: c}
after: {kind: filter, from: print, where: true}",
    );
    assert_eq!(
        case.events("events", NUMBERS).problems(),
        [
            "events would go round in a loop: a → b → c → a; a loop must go through a `delay` node",
            "`print` has no output"
        ]
    );
    let bypassed = Case::new("a: {kind: filter, from: a, bypass: true}");
    assert_eq!(bypassed.problems(), ["`a` is fed by its own output"]);
}

#[test]
fn a_quoted_number_is_a_number_and_a_no_break_space_is_named() {
    assert_eq!(Case::new("g: {kind: generator, count: '3'}").rows("g").len(), 3);
    assert!(Case::new("g:\n  kind:\u{a0}generator\n  count: 3").problems()[0].contains("no-break space"));
}

#[test]
fn only_known_format_versions_are_read() {
    let problem = |text| Pipeline::parse(text, &LoadOptions::default()).problems()[0].message.clone();
    assert_eq!(problem("weir: 2\nnodes: {a: {kind: new}}"), "this file is in format 2, and this Weir reads format 1");
    assert_eq!(problem("nodes: {g: {kind: generator}}"), "the format version is missing or wrong");
    assert_eq!(problem(""), "this is not a pipeline");
}

#[test]
fn a_parameter_is_a_value_and_never_syntax() {
    let case =
        Case::new("").file("in.jsonl", "{\"who\": \"ann\", \"n\": 7}\n{\"who\": \"x' or '1' = '1\", \"n\": 1}\n");
    let text = "
weir: 1
params: {who: ann, least: 0, file: in.jsonl}
nodes:
  events: {kind: file, path: '${file}'}
  some: {kind: filter, from: events, where: 'who = ${who} and n > ${least}'}
  only: {kind: map, from: some, emit: {n: n}}
  print: {kind: stdout, from: only}";
    let printed = |params| Schedule::PLAIN.run(&load(&case, text, params)).unwrap().0;
    assert_eq!(printed(&[]), "{\"n\":7}\n");
    assert_eq!(printed(&[("who", "x' or '1' = '1")]), "{\"n\":1}\n");
    assert_eq!(printed(&[("least", "7")]), "");
    assert_eq!(load(&case, text, &[("lest", "7")]).problems()[0].help.as_deref(), Some("did you mean `least`?"));
    // Given whole from outside, a path no longer starts at the pipeline's folder.
    assert!(!load(&case, text, &[("file", "in.jsonl")]).is_runnable());
}

#[test]
fn the_environment_is_for_paths_and_never_shown() {
    let home = std::env::var("CARGO_MANIFEST_DIR").unwrap();
    let problems = Case::new("events: {kind: file, path: '${env.CARGO_MANIFEST_DIR}/absent.jsonl'}").problems();
    assert!(
        problems[0].contains("${env.CARGO_MANIFEST_DIR}/absent.jsonl") && !problems[0].contains(&home),
        "{problems:?}"
    );
    let case = Case::new("m: {kind: map, from: events, set: {x: '${env.HOME}'}}").events("events", NUMBERS);
    assert!(case.problems()[0].contains("only in paths"));
}

#[test]
fn a_bypassed_node_passes_its_input_on() {
    let case =
        Case::new("big: {kind: filter, from: events, where: v > nonsense, bypass: true}").events("events", NUMBERS);
    assert_eq!(values(&case, "big"), [1, 5, 9]);
    assert_eq!(values(&case, "big.rest"), [0; 0]);
}

const BAND: &str = "
weir: 1
params: {low: 0, high: 100}
inputs: [readings]
outputs: {main: inside, outside: [inside.rest], all: readings}
nodes:
  inside: {kind: filter, from: readings, where: 'v between ${low} and ${high}'}
";

#[test]
fn sub_pipelines_nest_with_their_own_parameters_and_folders() {
    let outer = "
weir: 1
params: {limit: 1}
inputs: [x]
outputs: {main: band.outside}
nodes:
  band: {kind: pipeline, path: band.yaml, from: x, params: {high: '${limit}'}}";
    let case = Case::new(
        "mid: {kind: pipeline, path: lib/band.yaml, from: {readings: events}, params: {low: 2, high: 6}}
over: {kind: pipeline, path: lib/outer.yaml, from: mid.all, params: {limit: 5}}",
    );
    let case = case.file("lib/band.yaml", BAND).file("lib/outer.yaml", outer).events("events", NUMBERS);
    assert_eq!(values(&case, "mid"), [5]);
    assert_eq!(values(&case, "mid.outside"), [1, 9]);
    assert_eq!(values(&case, "over"), [9]);
    assert!(case.pipeline().nodes().iter().any(|node| node.id == "over/band/inside"));
}

#[test]
fn a_sub_pipeline_is_held_to_what_it_declares() {
    let problems = |node: &str| {
        let itself = "weir: 1\nnodes: {again: {kind: pipeline, path: itself.yaml}}";
        Case::new(node).file("band.yaml", BAND).file("itself.yaml", itself).events("events", NUMBERS).problems()
    };
    assert_eq!(problems("s: {kind: pipeline, path: itself.yaml}"), ["itself.yaml would contain itself"]);
    assert_eq!(
        problems("s: {kind: pipeline, path: band.yaml, from: events, params: {hihg: 1}}"),
        ["the sub-pipeline has no parameter `hihg`; did you mean `high`?"]
    );
    assert!(problems("s: {kind: pipeline, path: band.yaml, from: {reading: events}}")[0].contains("`readings`"));
}

#[test]
fn a_sink_may_not_overwrite_an_input_or_another_sink() {
    let problems = |nodes: &str| Case::new(nodes).events("events", NUMBERS).problems();
    let same = problems("save: {kind: file, from: events, path: sub/../events.jsonl}");
    assert_eq!(same, ["this would overwrite a file that `events` reads"]);
    let twice =
        problems("a: {kind: file, from: events, path: o.jsonl}\nb: {kind: file, from: events, path: ./o.jsonl}");
    assert_eq!(twice, ["this would overwrite a file that `a` writes too"]);
}

#[test]
fn no_output_may_be_where_a_source_would_read_it() {
    for source in ["'d/*.jsonl'", "'d/*.jsonl', follow: true", "d, follow: true", "'**/*.jsonl'"] {
        let problems = |sink: &str| {
            Case::new(&format!("s: {{kind: file, path: {source}}}\no: {{from: s, {sink}}}"))
                .file("d/in.jsonl", NUMBERS)
                .problems()
        };
        for sink in [
            "kind: file, path: d/out.jsonl",
            "kind: file, path: x/../d/out.jsonl, roll_every: 1d",
            "kind: sqlite, table: t, path: d/out.jsonl",
            "kind: sqlite, table: t, path: out.db, rejects: d/rejects.jsonl",
        ] {
            assert!(
                problems(sink).iter().any(|problem| problem.contains("`s` would read this output")),
                "{source} {sink}"
            );
        }
        assert_eq!(problems("kind: file, path: d/more/out.csv"), [""; 0], "{source}");
    }
    let unborn = Case::new("s: {kind: file, path: d, follow: true}\no: {kind: file, from: s, path: d/out.jsonl}");
    assert!(!unborn.pipeline().is_runnable());
}

#[test]
fn only_databases_share_a_file() {
    let is_runnable = |other: &str| {
        let nodes = format!("a: {{kind: sqlite, from: events, path: o.db, table: a}}\nb: {{from: events, {other}}}");
        Case::new(&nodes).events("events", NUMBERS).pipeline().is_runnable()
    };
    assert!(is_runnable("kind: sqlite, path: o.db, table: b"));
    for other in
        ["kind: file, path: ./o.db", "kind: file, path: o.db-wal", "kind: sqlite, path: events.jsonl, table: b"]
    {
        assert!(!is_runnable(other), "{other}");
    }
}

#[cfg(unix)]
#[test]
fn an_input_is_known_through_any_link() {
    let case = Case::new("o: {kind: file, from: events, path: hard}").events("events", NUMBERS);
    let at = |name: &str| case.folder().join(name);
    std::fs::hard_link(at("events.jsonl"), at("hard")).unwrap();
    std::os::unix::fs::symlink("events.jsonl", at("soft")).unwrap();
    assert_eq!(case.problems(), ["this would overwrite a file that `events` reads"]);
    assert!(case.pipeline().check_output(&at("soft")).is_err() && case.pipeline().check_output(&at("other")).is_ok());
}

#[test]
fn durations_without_event_time_get_a_warning() {
    let case = Case::new("once: {kind: dedup, from: events, by: v, within: 1m}").file("in.csv", "v\n1\n");
    let case = case.node("events", json!({"kind": "file", "path": "in.csv"}));
    assert!(case.problems()[0].starts_with("`events` has no event time"), "{:?}", case.problems());
    assert!(case.pipeline().is_runnable());
}

#[test]
fn damaged_text_never_panics_and_every_problem_can_be_shown() {
    let text = "\u{feff}weir: 1\r\nname: é\nparams: &p {n: 3, l: [a]}\nnodes:\n  g: {kind: generator, count: '${n}'}\n  \
        m:\n    kind: map\n    from: [g, g.x]\n    <<: *p\n    set:\n      a: >\n        id +\n        1\n      b: \"'\\u00e9'\"\n";
    let pieces = [
        ":", ",", "{", "}", "[", "]", "'", "\"", "\n", "\r", "  ", "\t", "- ", "? ", "*p", "&p ", "|", "é", "#", "${l}",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1500 {
        let mut damaged = text.to_owned();
        for _ in 0..random.usize(1..4) {
            let start = damaged.floor_char_boundary(random.usize(..=damaged.len()));
            let end = damaged.floor_char_boundary(start + random.usize(..6));
            damaged.replace_range(start..end, pieces[random.usize(..pieces.len())]);
        }
        let pipeline = Pipeline::parse(&damaged, &LoadOptions { threads: Some(1), ..LoadOptions::default() });
        assert!(pipeline.is_runnable() || !pipeline.problems().is_empty(), "{damaged:?}");
        assert!(pipeline.problems().iter().all(|problem| !problem.render(false).is_empty() && problem.column() > 0));
    }
}
