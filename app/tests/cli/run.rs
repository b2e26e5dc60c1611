use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use super::Folder;

const COPY: &str = "
weir: 1
params: {input: in.jsonl}
nodes:
  events: {kind: file, path: '${input}', time: ts}
  print: {kind: stdout, from: events}
";

const ENDLESS: &str = "weir: 1\nnodes:\n  g: {kind: generator, count: 1000000000}\n  print: {kind: stdout, from: g}\n";

#[test]
fn data_goes_to_stdout_and_the_summary_to_stderr() {
    let folder = Folder::with(&[("p.yaml", COPY), ("in.jsonl", "{\"ts\":1700000002}\n{\"ts\":1700000001}\n")]);
    let (status, printed, said) = folder.weir("run p.yaml --stats stats.json");
    assert_eq!((status, printed.as_str()), (0, "{\"ts\":1700000001}\n{\"ts\":1700000002}\n"));
    assert!(said.lines().any(|line| line.split_whitespace().take(3).eq(["print", "stdout", "2"])), "{said}");
    let stats: serde_json::Value = serde_json::from_str(&folder.read("stats.json")).unwrap();
    assert_eq!(stats["nodes"]["events"]["events_out"], 2);
    assert_eq!(folder.weir("run p.yaml --quiet").2, "");
}

#[test]
fn a_bad_line_is_named_and_the_run_goes_on() {
    let data = "{\"ts\":1700000001}\n{\"ts\":\n{\"ts\":1700000002}\n";
    let wired = format!("{COPY}  keep: {{kind: file, from: events.errors, path: bad.jsonl}}\n");
    let folder = Folder::with(&[("p.yaml", COPY), ("wired.yaml", &wired), ("in.jsonl", data)]);
    let (status, printed, said) = folder.weir("run p.yaml");
    assert_eq!((status, printed.lines().count()), (3, 2));
    assert!(said.contains("1 event reached `events.errors`") && said.contains("line 2"), "{said}");
    assert_eq!(folder.weir("run wired.yaml").0, 0);
    let kept: serde_json::Value = serde_json::from_str(&folder.read("bad.jsonl")).unwrap();
    assert_eq!((&kept["line"], &kept["raw"]), (&2.into(), &"{\"ts\":".into()));
}

#[test]
fn a_path_given_with_set_starts_at_the_working_folder() {
    let files = [("sub/p.yaml", COPY), ("sub/in.jsonl", "{\"ts\":1700000001}"), ("in.jsonl", "{\"ts\":1700000002}")];
    let folder = Folder::with(&files);
    assert_eq!(folder.weir("run sub/p.yaml").1, "{\"ts\":1700000001}\n");
    assert_eq!(folder.weir("run sub/p.yaml --set input=in.jsonl").1, "{\"ts\":1700000002}\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_exits_with_1() {
    let pipeline = "weir: 1\nnodes:\n  g: {kind: generator}\n  save: {kind: file, from: g, path: /dev/full}\n";
    let (status, _, said) = Folder::with(&[("p.yaml", pipeline)]).weir("run p.yaml");
    assert!(status == 1 && said.contains("node `save`"), "{said}");
}

#[test]
fn a_reader_that_leaves_ends_the_run_quietly() {
    let folder = Folder::with(&[("p.yaml", ENDLESS)]);
    let mut child = folder.command("run p.yaml").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert!(BufReader::new(child.stdout.take().unwrap()).lines().next().is_some());
    let done = child.wait_with_output().unwrap();
    assert_eq!((done.status.code(), done.stderr), (Some(0), Vec::new()));
}

#[test]
fn an_event_on_stdin_comes_out_without_waiting_for_more() {
    let pipeline = "weir: 1\nnodes:\n  in: {kind: stdin, time: ts, slack: 0s}\n  print: {kind: stdout, from: in}\n";
    let folder = Folder::with(&[("p.yaml", pipeline)]);
    let mut child = folder.command("run p.yaml -q").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    for event in ["{\"ts\":1700000001}", "{\"ts\":1700000002}"] {
        writeln!(input, "{event}").unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), event);
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}
