use std::{fs, path::Path, process::Command};

use weir_engine::{LoadOptions, Pipeline, Session, SessionOptions, SessionState};

use crate::Folder;

const TOP: &str = "weir: 1
nodes:
  orders: {kind: file, path: ../data/*.csv, time: ts}
  enrich: {kind: pipeline, from: orders, path: parts/enrich.yaml}
  totals: {kind: window, from: enrich, type: tumbling, size: 1m, by: [team], aggregate: {total: sum(amount)}}
  print: {kind: stdout, from: totals}
  save: {kind: file, from: totals, path: out/totals.parquet}
";

const ENRICH: &str = "weir: 1
inputs: [events]
outputs: {main: teams}
nodes:
  teams: {kind: lookup, from: events, path: users.csv, match: {user: user}}
";

fn project() -> Folder {
    Folder::with(&[
        ("work/it's.weir.yaml", TOP),
        ("work/parts/enrich.yaml", ENRICH),
        ("work/parts/users.csv", "user,team\nann,red\nbob,blue\n"),
        ("data/1.csv", "ts,user,amount\n2025-01-01 10:00:05,ann,0.1\n2025-01-01 10:01:00,bob,7\n"),
        ("data/2.csv", "ts,user,amount\n2025-01-01 10:00:30,ann,0.2\n"),
    ])
}

/// Plays the pipeline as the studio does when it lets sinks write.
fn play(file: &Path, printed: &Path) {
    let mut options = SessionOptions::default();
    options.run.muted = false;
    options.run.stdout = Some(Box::new(fs::File::create(printed).unwrap()));
    let session = Session::start(&Pipeline::load(file, &LoadOptions::default()).unwrap(), options);
    session.play();
    assert_eq!(session.wait().state, SessionState::Finished);
}

#[cfg(unix)]
#[test]
fn a_moved_bundle_with_an_empty_environment_gives_the_studios_bytes() {
    let home = project();
    let elsewhere = Folder::with(&[]);
    let (status, _, said) = home.weir("export work/it's.weir.yaml --to bundle --out made/here");
    assert_eq!(status, 0, "{said}");
    play(&home.0.path().join("work/it's.weir.yaml"), &home.0.path().join("printed"));
    let printed = home.read("printed");
    let saved = fs::read(home.0.path().join("work/out/totals.parquet")).unwrap();
    let moved = elsewhere.0.path().join("a new $place");
    fs::rename(home.0.path().join("made/here"), &moved).unwrap();
    drop(home);

    let output = Command::new(moved.join("run")).env_clear().current_dir("/").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(printed.contains(r#""team":"red","total":0.30000000000000004"#), "{printed}");
    assert_eq!(String::from_utf8(output.stdout).unwrap(), printed);
    assert_eq!(fs::read(moved.join("pipeline/work/out/totals.parquet")).unwrap(), saved);
}

#[test]
fn a_picture_goes_to_a_file_or_the_output_and_replaces_only_a_picture() {
    let home = project();
    assert_eq!(home.weir("export work/it's.weir.yaml --to svg --out docs/graph.svg").0, 0);
    assert!(home.read("docs/graph.svg").contains(">totals<"));
    assert_eq!(home.weir("export work/it's.weir.yaml --to svg --out -").1, home.read("docs/graph.svg"));
    assert_eq!(home.weir("export work/it's.weir.yaml --to svg --out work/it's.weir.yaml").0, 2);
    assert_eq!(home.read("work/it's.weir.yaml"), TOP);
}

#[test]
fn a_wrong_pipeline_is_not_exported() {
    let home = Folder::with(&[("p.yaml", "weir: 1\nnodes: {a: {kind: file, path: gone.csv}}")]);
    let (status, _, said) = home.weir("export p.yaml --to bundle --out b");
    assert!(status == 2 && said.contains("gone.csv") && !home.0.path().join("b").exists(), "{said}");
}

#[test]
fn flink_gets_nothing_that_it_would_answer_otherwise_unless_that_is_allowed() {
    let home = project();
    let export = |more: &str| home.weir(&format!("export work/it's.weir.yaml --to flink --out job{more}"));
    let (status, _, said) = export(" --allow-differences");
    assert!(status == 2 && said.contains("`save` is refused") && said.contains("help: write JSON Lines"), "{said}");

    fs::write(home.0.path().join("work/it's.weir.yaml"), TOP.replace(".parquet", ".csv")).unwrap();
    let (status, _, said) = export("");
    assert!(status == 2 && said.contains("`save` differs") && said.contains("--allow-differences"), "{said}");
    assert!(!home.0.path().join("job").exists());

    let (status, _, said) = export(" --allow-differences");
    assert!(status == 0 && said.contains("without a header"), "{said}");
    assert!(home.read("job/job.sql").contains("CREATE TEMPORARY VIEW `enrich.teams` AS"));
}
