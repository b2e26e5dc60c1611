use std::{fs, path::Path};

use tempfile::TempDir;

use super::Bundle;
use crate::{LoadOptions, Pipeline, testing::Schedule};

const EVENTS: &str = "{\"ts\":1700000000,\"user\":\"ann\"}\nnot json\n{\"ts\":1700000001,\"user\":\"bob\"}\n";
const ENRICH: &str = "weir: 1
params: {table: none.csv}
inputs: [events]
outputs: {main: teams}
nodes:
  teams: {kind: lookup, from: events, path: '${table}', match: {user: user}}
";

/// `HOME` in a file stands for the folder.
fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in files.iter().chain(&[("weir", "the program")]) {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace("HOME", folder.path().to_str().unwrap())).unwrap();
    }
    folder
}

fn export(home: &TempDir, file: &str, params: &[(&str, &str)]) -> (Bundle, TempDir) {
    let params = params.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let pipeline = Pipeline::load(home.path().join(file), &LoadOptions { params, ..Default::default() }).unwrap();
    let bundle = Bundle::of(&pipeline).unwrap();
    let out = TempDir::new().unwrap();
    bundle.write(out.path(), &home.path().join("weir")).unwrap();
    (bundle, out)
}

fn printed(file: &Path) -> String {
    Schedule::PLAIN.run(&Pipeline::load(file, &LoadOptions::default()).unwrap()).unwrap().0
}

fn all_text(folder: &Path) -> String {
    let read =
        |path: std::path::PathBuf| if path.is_dir() { all_text(&path) } else { fs::read_to_string(path).unwrap() };
    folder.read_dir().unwrap().map(|entry| read(entry.unwrap().path())).collect()
}

#[test]
fn every_way_to_name_a_file_is_carried() {
    for (data, sub, table) in [
        ("../data/*.jsonl", "parts/enrich.yaml", "../tables/users.csv"),
        ("HOME/data/${day}.jsonl", "HOME/work/parts/enrich.yaml", "HOME/tables/users.csv"),
        ("${folder}/1.jsonl", "empty/../parts/enrich.yaml", "${users}"),
    ] {
        let top = format!(
            "weir: 1
params: {{day: 1, folder: HOME/data, users: HOME/tables/users.csv}}
nodes:
  events: {{kind: file, path: '{data}', time: ts}}  # a comment
  enrich: {{kind: pipeline, from: events, path: '{sub}', params: {{table: '{table}'}}}}
  print: {{kind: stdout, from: enrich}}
"
        );
        let home = folder_with(&[
            ("work/top.weir.yaml", &top),
            ("work/parts/enrich.yaml", ENRICH),
            ("work/empty/private.txt", "left behind"),
            ("data/1.jsonl", EVENTS),
            ("tables/users.csv", "user,team\nann,red\n"),
        ]);
        let expected = printed(&home.path().join("work/top.weir.yaml"));
        let (_, out) = export(&home, "work/top.weir.yaml", &[]);
        drop(home);
        assert!(expected.contains("red"));
        assert_eq!(printed(&out.path().join("pipeline/work/top.weir.yaml")), expected, "{data}");
        assert!(all_text(out.path()).contains("# a comment") && !all_text(out.path()).contains("left behind"));
    }
}

#[test]
fn given_values_become_defaults_and_output_stays_inside() {
    let top = "weir: 1
params: {input: , user: ann}
nodes:
  events: {kind: file, path: '${input}', time: ts}
  mine: {kind: filter, from: events, where: 'user = ${user}'}
  print: {kind: stdout, from: mine}
  save: {kind: file, from: mine, path: ../out/mine.csv}
";
    let home = folder_with(&[("a/top.yaml", top), ("a/b/events.jsonl", EVENTS)]);
    let input = home.path().join("a/b/events.jsonl");
    let (_, out) = export(&home, "a/top.yaml", &[("input", input.to_str().unwrap()), ("user", "bob")]);
    drop(home);
    assert_eq!(printed(&out.path().join("pipeline/a/top.yaml")), "{\"ts\":1700000001,\"user\":\"bob\"}\n");
    assert!(out.path().join("pipeline/out/mine.csv").is_file());
}

#[test]
fn variables_are_listed_whether_or_not_they_are_set_and_never_their_values() {
    let top = "weir: 1
nodes:
  piped: {kind: stdin}
  unset: {kind: file, path: '${env.WEIR_NEVER_SET}'}
  set: {kind: file, path: '${env.CARGO_MANIFEST_DIR}/Cargo.toml', format: lines}
  print: {kind: stdout, from: piped}
";
    let (bundle, out) = export(&folder_with(&[("My Pipe's.yaml", top)]), "My Pipe's.yaml", &[]);
    assert_eq!(bundle.variables().collect::<Vec<_>>(), ["CARGO_MANIFEST_DIR", "WEIR_NEVER_SET"]);
    let text = all_text(out.path());
    assert!(
        text.contains("\nWEIR_NEVER_SET=\n")
            && !text.contains(env!("CARGO_MANIFEST_DIR"))
            && !text.contains("[package]")
    );
    for launcher in ["my-pipe-s.service", "Dockerfile"] {
        assert!(fs::read_to_string(out.path().join(launcher)).unwrap().contains("--state"), "{launcher}");
    }
}

#[test]
fn a_folder_in_use_is_left_alone() {
    let home = folder_with(&[("p.yaml", "weir: 1\nnodes: {a: {kind: events}, b: {kind: stdout, from: a}}")]);
    let (bundle, out) = export(&home, "p.yaml", &[]);
    let before = all_text(home.path());
    assert!(bundle.write(home.path(), Path::new("weir")).unwrap_err().message().contains("exists already"));
    assert!(bundle.write(&home.path().join("new"), Path::new("no such program")).is_err());
    assert!(all_text(home.path()) == before && !home.path().join("new").exists());
    assert!(!all_text(out.path()).contains("--state"));
}

#[test]
fn secrets_that_are_spelt_out_become_variables() {
    let top = "weir: 1
params: {hook: 'http://127.0.0.1/in?token=hunter1', port: 8080}
nodes:
  tried: {kind: events, rows: [{token: data, password: stays}]}
  hook:
    kind: http
    from: tried
    url: ${hook}
    headers: {X-Credential: hunter2, X-Team: red}
  plain: {kind: http, from: tried, url: 'http://127.0.0.1:${port}/a@b', token: '${env.WEIR_NEVER_SET}'}
";
    let (bundle, out) = export(&folder_with(&[("p.yaml", top)]), "p.yaml", &[]);
    let variables: Vec<&str> = bundle.variables().collect();
    assert_eq!(variables, ["WEIR_HOOK_HEADERS_X_CREDENTIAL", "WEIR_HOOK_URL", "WEIR_NEVER_SET"]);
    let text = all_text(out.path());
    assert!(!text.contains("hunter") && ["stays", "X-Team: red", "port: 8080"].iter().all(|kept| text.contains(kept)));
}

#[test]
fn a_secret_in_the_path_of_a_hook_stays_out_and_its_fields_stay_in() {
    let top = "weir: 1
nodes:
  tried: {kind: events, rows: [{user: ann}]}
  hook: {kind: http, from: tried, url: 'https://chat.example/in/hunter7Xq'}
  each: {kind: http, from: tried, url: 'https://chat.example/in/hunter8Xq/{user}?key={user}&sig=hunter9'}
";
    let (bundle, out) = export(&folder_with(&[("p.yaml", top)]), "p.yaml", &[]);
    assert_eq!(bundle.variables().collect::<Vec<_>>(), ["WEIR_EACH_URL", "WEIR_EACH_URL_", "WEIR_HOOK_URL"]);
    let text = all_text(out.path());
    assert!(!text.contains("hunter"));
    assert!(text.contains("/in/${env.WEIR_EACH_URL}/{user}?key={user}&sig=${env.WEIR_EACH_URL_}"), "{text}");
}

#[test]
fn the_image_can_be_reached_and_writes_to_its_volume() {
    let top = "weir: 1
params: {port: 8080, name: all}
nodes:
  posted: {kind: http, listen: '${port}'}
  logs: {kind: udp, listen: '0.0.0.0:5140'}
  teams: {kind: lookup, from: posted, path: ../users.db, table: users, match: {user: user}}
  save: {kind: file, from: [teams, logs], path: 'out/${name}.jsonl'}
  users: {kind: sqlite, from: posted, path: ../users.db, table: seen}
";
    let home = folder_with(&[("work/p.yaml", top)]);
    let database = rusqlite::Connection::open(home.path().join("users.db")).unwrap();
    database.execute_batch("create table users (user text, team text)").unwrap();
    let (_, out) = export(&home, "work/p.yaml", &[]);
    let read = |name: &str| fs::read_to_string(out.path().join(name)).unwrap();
    assert_eq!(read("pipeline/work/p.yaml"), top);
    #[cfg(unix)]
    for path in glob::glob(out.path().join("**/*").to_str().unwrap()).unwrap().flatten() {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o077, 0, "{}", path.display());
    }
    for (file, expected) in [
        ("image/pipeline/work/p.yaml", "0.0.0.0:${port}"),
        ("image/pipeline/work/p.yaml", "/var/lib/weir/output/work/out/${name}.jsonl"),
        ("Dockerfile", "image/pipeline /opt/weir/pipeline\nCOPY --chown=weir image/output /var/lib/weir/output\n"),
        ("Dockerfile", "EXPOSE 8080/tcp\nEXPOSE 5140/udp\nVOLUME /var/lib/weir\n"),
        ("README.md", "--volume p:/var/lib/weir --publish 127.0.0.1:8080:8080/tcp --publish 0.0.0.0:5140:5140/udp p\n"),
    ] {
        assert!(read(file).contains(expected), "{expected} in {}", read(file));
    }
    assert_eq!(read("image/pipeline/work/p.yaml").matches("/var/lib/weir/output/work/../users.db").count(), 2);
    assert!(out.path().join("image/output/users.db").is_file() && out.path().join("image/output/work").is_dir());
}

#[test]
fn charts_are_drawn_and_a_pipeline_with_nothing_to_show_is_refused() {
    let top = "weir: 1
nodes:
  readings: {kind: generator, count: 20}
  latest: {kind: table, from: readings}
";
    let with_chart = format!("{top}  trend: {{kind: chart, from: readings, y: temperature}}\n");
    let home = folder_with(&[("table.yaml", top), ("chart.yaml", &with_chart)]);
    let (bundle, out) = export(&home, "chart.yaml", &[]);
    printed(&out.path().join("pipeline/chart.yaml"));
    assert!(fs::read_to_string(out.path().join("pipeline/charts/trend.svg")).unwrap().contains("<svg"));
    assert_eq!(bundle.notes()[1], "Only the studio and `--dashboard` show `latest`.");
    let refusal = Bundle::of(&Pipeline::load(home.path().join("table.yaml"), &LoadOptions::default()).unwrap());
    assert!(refusal.err().unwrap().message().contains("would write nothing"));
}
