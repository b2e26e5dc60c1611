//! What the commands do to the files around them, and to the terminal.

use std::{io::Write, process::Stdio};

use super::{Folder, recovery::eventually};

impl Folder {
    /// The exit status and the standard output of a run that is given this input.
    fn piped(&self, arguments: &str, input: &str) -> (i32, String) {
        let mut child = self.command(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    }
}

#[test]
fn a_state_goes_on_with_each_new_standard_input() {
    let pipeline = "weir: 1
nodes:
  in: {kind: stdin, time: t, time_format: epoch_s}
  new: {kind: dedup, from: in, by: id, within: 1d}
  count: {kind: window, from: new, type: global, aggregate: {n: count(*)}}
  print: {kind: stdout, from: count}
  minutes: {kind: window, from: in, type: tumbling, size: 1m, aggregate: {n: count(*)}}
  out: {kind: file, from: minutes, path: out.jsonl}
";
    let folder = Folder::with(&[("p.yaml", pipeline)]);
    let run = |input: &str| folder.piped("run p.yaml --state state -q", input);
    assert_eq!(run("{\"t\":1,\"id\":1}\n"), (0, "{\"t\":1,\"id\":1,\"n\":1}\n".to_owned()));
    assert_eq!(run(""), (0, String::new()));
    assert_eq!(run("{\"t\":2,\"id\":1}\n{\"t\":70,\"id\":2}\n"), (0, "{\"t\":70,\"id\":2,\"n\":2}\n".to_owned()));
    assert_eq!(folder.read("out.jsonl").matches("\"n\":1}").count(), 3, "{}", folder.read("out.jsonl"));

    let recorded = |input: &str| folder.piped("run p.yaml --state other --record recording -q", input).0;
    assert_eq!([recorded("{\"t\":1}\n"), recorded(""), recorded("{\"t\":2}\n")], [0, 0, 1]);
}

#[test]
fn no_flag_overwrites_an_input() {
    let pipeline = "weir: 1\nnodes:\n  s: {kind: file, path: 'in.*'}\n  o: {kind: file, from: s, path: out.jsonl}\n";
    let tests = "weir_tests: 1\ntests: {}\n";
    let files = [("p.yaml", pipeline), ("p.tests.yaml", tests), ("in.svg", "{\"a\":1}\n")];
    let folder = Folder::with(&files);
    for arguments in [
        "run p.yaml --stats in.svg",
        "run p.yaml --stats in.json",
        "run p.yaml --stats ./p.yaml",
        "run p.yaml --stats out.jsonl",
        "run p.yaml --state in.svg",
        "run p.yaml --record in.svg",
        "run p.yaml --record .",
        "export p.yaml --to svg --out in.svg",
        "export p.yaml --to bundle --out in.svg",
        "test p.yaml --junit in.svg",
        "test p.yaml --junit p.tests.yaml",
    ] {
        let (status, _, said) = folder.weir(arguments);
        assert!(status != 0 && said.contains("error") && !said.contains("no test was found"), "{arguments}: {said}");
        files.iter().for_each(|(name, text)| assert_eq!(folder.read(name), *text, "{arguments}"));
    }
    assert_eq!(folder.weir("run p.yaml --state state --stats stats.json").0, 0);
    assert_eq!(folder.weir("run p.yaml --stats state/stream").0, 2);
}

#[test]
fn no_message_passes_an_events_control_characters_on() {
    let pipeline = "weir: 1
nodes:
  s: {kind: file, path: in.jsonl, time: ts}
  p: {kind: pattern, from: {A: s}, pattern: every A -> A(ts = 0), by: [u], within: 1h, max_partial_matches: 1, emit: {u: u}}
  o: {kind: stdout, from: p}
";
    let event = "{\"ts\":1700000000,\"u\":\"\\u001b[31m\u{9b}\\nerror: forged\",\"name\\u001b[2J\":1}\n";
    let wrong = pipeline.replace("by: [u]", "by: ['name[2J']");
    let folder = Folder::with(&[("p.yaml", pipeline), ("wrong.yaml", &wrong), ("in.jsonl", &event.repeat(3))]);
    assert!(folder.weir("run p.yaml").2.contains("partial matches"));
    for arguments in
        ["run p.yaml", "check wrong.yaml", "inspect in.jsonl", "explain p.yaml --node s --json", "diff p.yaml p.yaml"]
    {
        let (_, printed, said) = folder.weir(arguments);
        let all = printed + &said;
        assert!(!all.contains(['\x1b', '\u{9b}']) && !all.contains("\nerror: forged"), "{arguments}: {all}");
    }
}

#[cfg(unix)]
#[test]
fn a_live_run_outlasts_a_rotation_and_its_hangup_and_a_stop_completes_its_parquet() {
    let pipeline = "weir: 1
nodes:
  in: {kind: stdin, fields: {v: int}}
  v: {kind: map, from: in, emit: {v: v}}
  text: {kind: file, from: v, path: out.csv}
  table: {kind: file, from: v, path: out.parquet}
";
    let back = "weir: 1\nnodes:\n  s: {kind: file, path: out.parquet}\n  o: {kind: stdout, from: s}\n";
    for flags in ["", "--state state"] {
        let folder = Folder::with(&[("p.yaml", pipeline), ("back.yaml", back)]);
        let at = |name: &str| folder.0.path().join(name);
        let mut child = folder.command(&format!("run p.yaml -q {flags}")).stdin(Stdio::piped()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        let signal =
            |name: &str| std::process::Command::new("kill").args([name, &child.id().to_string()]).status().unwrap();
        for value in 1..=2 {
            writeln!(input, "{{\"v\":{value}}}").unwrap();
            eventually(|| std::fs::read_to_string(at("out.csv")).is_ok_and(|text| text == format!("v\n{value}\n")));
            std::fs::rename(at("out.csv"), at("out.csv.1")).unwrap();
            signal("-HUP");
        }
        signal("-TERM");
        assert_eq!(child.wait().unwrap().code(), Some(0));
        assert_eq!(folder.weir("run back.yaml").1, "{\"v\":1}\n{\"v\":2}\n");
    }
}

#[test]
fn a_large_file_whose_end_is_unlike_its_start_prints_what_a_whole_survey_finds() {
    let pipeline = "weir: 1
nodes:
  events: {kind: file, path: in.csv, time: time}
  ends: {kind: filter, from: events, where: time < 1700000001 or time > 1700019999}
  out: {kind: stdout, from: ends}
";
    let rows: String = (0..20_000).map(|row| format!("{},{row}\n", 1_700_000_000 + row)).collect();
    for (last, printed) in [("7", ["0", "7"]), ("7.5", ["0.0", "7.5"])] {
        let folder = Folder::with(&[("p.yaml", pipeline), ("in.csv", &format!("time,v\n{rows}1700020000,{last}\n"))]);
        let expected =
            format!("{{\"time\":1700000000,\"v\":{}}}\n{{\"time\":1700020000,\"v\":{}}}\n", printed[0], printed[1]);
        assert_eq!(folder.weir("run p.yaml --quiet"), (0, expected, String::new()));
    }
}
