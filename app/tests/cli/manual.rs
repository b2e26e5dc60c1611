//! Holds the manual to the program: its commands run, its YAML passes the checker, and its links lead somewhere.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::Value;
use weir_engine::{Category, LoadOptions, Pipeline, studio::Document};

use super::Folder;

/// Commands that are not run, by how they begin, and why. Any other must be `weir`.
const NOT_RUN: &[(&str, &str)] = &[
    ("cargo ", "builds, tests or installs Weir"),
    ("WEIR_UPDATE=1 cargo ", "rewrites the checkout"),
    ("scripts/", "builds, tests or packages Weir"),
    ("python", "measures a release build"),
    ("pip ", "needs the network"),
    ("job/submit ", "needs a Flink cluster"),
];

/// Pages whose YAML the engine's own tests cover, and where.
const COVERED: &[(&str, &str)] = &[
    ("docs/reference/nodes.md", "engine/src/tests/harness.rs"),
    ("docs/rules.md", "engine/rules/src/guide.rs"),
    ("docs/writing.md", "engine/rules/src/guide.rs"),
    ("docs/generator.md", "engine/rules/src/guide.rs"),
];

/// Kinds that only some builds have, and whether this one does.
const OPTIONAL_KINDS: &[(&str, bool)] = &[("kafka", cfg!(feature = "kafka")), ("model", cfg!(feature = "onnx"))];

/// A pipeline with any other sink could reach out of its scratch folder, and is only checked.
const LOCAL_SINKS: &[&str] = &["stdout", "file", "chart", "table", "sqlite"];

const READERS_VARIABLES: [(&str, &str); 7] = [
    ("TOKEN", "made-up"),
    ("PGPASSWORD", "made-up"),
    ("DATABASE_URL", "postgres://weir@db.example/shop"),
    ("SMTP_PASSWORD", "made-up"),
    ("SLACK_WEBHOOK", "https://hooks.example/made-up"),
    ("TEAMS_WEBHOOK", "https://hooks.example/made-up"),
    ("PAGERDUTY_KEY", "made-up"),
];

const ALERTS: &str = "weir: 1
nodes:
  sensors: {kind: file, path: sensors.jsonl, time: ts}
  hot: {kind: filter, from: sensors, where: temperature > 50}
  alerts: {kind: stdout, from: hot}
";

/// Files that the manual speaks of as the reader's own.
const READERS_FILES: &[(&str, &str)] = &[
    ("alerts.weir.yaml", ALERTS),
    ("edited.weir.yaml", ALERTS),
    ("sensors.jsonl", r#"{"ts":1700000000,"type":"Heat","sensor":"a","temperature":60.5}"#),
    ("trips.csv.gz", "pickup_time,fare\n2025-01-01T00:00:00Z,12.5\n"),
];

/// `weir` is the program under test, and every file counts as committed.
const SHELL_PRELUDE: &str = r#"set -eo pipefail; weir() { "$WEIR" "$@"; }; git() { cat "${2#HEAD:}"; }"#;

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The files in a folder of the repository and below it, by their paths from its root.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(repository().join(folder)).unwrap().map(|entry| folder.join(entry.unwrap().file_name()));
    paths.flat_map(|path| if repository().join(&path).is_dir() { files_in(&path) } else { vec![path] }).collect()
}

struct Block {
    /// As `page:line`.
    place: String,
    language: String,
    text: String,
}

impl Block {
    /// A YAML block that begins with `# FILE` is that file.
    fn file_name(&self) -> Option<&str> {
        let is_yaml = |name: &&str| self.language == "yaml" && (name.ends_with(".yaml") || name.ends_with(".yml"));
        self.text.lines().next()?.strip_prefix("# ").filter(is_yaml)
    }
}

struct Page {
    path: PathBuf,
    /// The lines outside code blocks.
    prose: Vec<String>,
    blocks: Vec<Block>,
}

impl Page {
    fn read(path: PathBuf) -> Page {
        let text = fs::read_to_string(repository().join(&path)).unwrap();
        let mut prose = Vec::new();
        let mut blocks = Vec::new();
        let mut lines = text.lines().zip(1..);
        while let Some((line, number)) = lines.next() {
            let Some((indent, language)) = line.split_once("```").filter(|(before, _)| before.trim().is_empty()) else {
                prose.push(line.to_owned());
                continue;
            };
            let body = lines.by_ref().map(|(line, _)| line).take_while(|line| line.trim() != "```");
            let text = body.flat_map(|line| [line.strip_prefix(indent).unwrap_or(line), "\n"]).collect();
            blocks.push(Block { place: format!("{}:{number}", path.display()), language: language.to_owned(), text });
        }
        Page { path, prose, blocks }
    }

    fn all() -> Vec<Page> {
        let docs = files_in(Path::new("docs")).into_iter().filter(|path| path.extension() == Some("md".as_ref()));
        ["README.md".into(), "CONTRIBUTING.md".into()].into_iter().chain(docs).map(Page::read).collect()
    }

    /// A scratch folder with the examples, the reader's files, and the files that this page spells out.
    fn folder(&self) -> Folder {
        let spelt_out = self.blocks.iter().filter_map(|block| Some((block.file_name()?, block.text.as_str())));
        let folder = Folder::with(&READERS_FILES.iter().copied().chain(spelt_out).collect::<Vec<_>>());
        for example in files_in(Path::new("pipelines")) {
            let copy = folder.0.path().join(&example);
            if !copy.exists() {
                fs::create_dir_all(copy.parent().unwrap()).unwrap();
                fs::copy(repository().join(example), copy).unwrap();
            }
        }
        folder
    }

    /// The headings' anchors, as GitHub spells them.
    fn anchors(&self) -> Vec<String> {
        let headings = self.prose.iter().filter(|line| line.starts_with('#'));
        let anchor = |heading: &String| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
        };
        headings.map(anchor).collect()
    }

    /// The targets of its links and images.
    fn links(&self) -> Vec<String> {
        let without_code: String = self.prose.join("\n").split('`').step_by(2).collect();
        without_code.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0.to_owned())).collect()
    }
}

/// A shell block's commands, each with its continuation lines and its here-document.
fn commands(script: &str) -> Vec<String> {
    let script = script.replace("\\\n", "");
    let mut commands = Vec::new();
    let mut lines = script.lines();
    while let Some(line) = lines.next() {
        let command = line.split(" #").next().unwrap().trim();
        if let Some((_, end)) = command.split_once("<<") {
            let end = end.trim_matches('\'');
            let input: Vec<&str> = lines.by_ref().take_while(|line| *line != end).collect();
            commands.push(format!("{command}\n{}\n{end}", input.join("\n")));
        } else if !command.is_empty() && !command.starts_with('#') {
            commands.push(command.to_owned());
        }
    }
    commands
}

/// What follows the program's name, if this command starts Weir.
fn weir_arguments(command: &str) -> Option<&str> {
    if let Some(rest) = command.strip_prefix("cargo run") {
        return Some(rest.split_once(" -- ").map_or("", |(_, arguments)| arguments));
    }
    let (program, arguments) = command.split_once(' ').unwrap_or((command, ""));
    ["weir", "scripts/run", "target/release/weir"].contains(&program).then_some(arguments)
}

fn why_not_run(command: &str) -> Option<&'static str> {
    match weir_arguments(command) {
        Some(rest) if rest.is_empty() || (rest.ends_with(".yaml") && !rest.contains(' ')) => Some("opens the window"),
        Some(_) => None,
        None => NOT_RUN.iter().find(|(start, _)| command.starts_with(start)).map(|(_, reason)| *reason),
    }
}

/// Runs `weir` with these arguments through a shell, and gives what it printed.
#[track_caller]
fn run(folder: &Folder, place: &str, arguments: &str) -> String {
    let mut shell = Command::new("bash");
    shell.arg("-c").arg(format!("{SHELL_PRELUDE}\nweir {arguments}")).env("WEIR", env!("CARGO_BIN_EXE_weir"));
    let output = shell.envs(READERS_VARIABLES).current_dir(folder.0.path()).stdin(Stdio::null()).output().unwrap();
    let [printed, said] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{place}: weir {arguments}: {}\n{printed}{said}", output.status);
    printed
}

#[test]
fn every_command_runs_and_prints_what_is_shown() {
    let mut count = 0;
    for page in Page::all().iter().filter(|page| page.blocks.iter().any(|block| block.language == "sh")) {
        let folder = page.folder();
        for (index, block) in page.blocks.iter().enumerate().filter(|(_, block)| block.language == "sh") {
            let place = &block.place;
            let mut printed = String::new();
            for command in commands(&block.text) {
                if let Some(reason) = why_not_run(&command) {
                    println!("{place}: `{command}` is not run: it {reason}");
                    for script in command.split(' ').filter(|word| word.starts_with("scripts/")) {
                        assert!(repository().join(script).exists(), "{place}: there is no {script}");
                    }
                } else {
                    let arguments = weir_arguments(&command);
                    let arguments = arguments.unwrap_or_else(|| panic!("{place}: `{command}` needs a rule in NOT_RUN"));
                    printed += &run(&folder, place, arguments);
                    count += 1;
                }
            }
            if let Some(shown) = page.blocks.get(index + 1).filter(|next| next.language == "json") {
                assert_eq!(printed, shown.text, "{}", shown.place);
            }
        }
    }
    assert!(count >= 15, "only {count} commands were found");
}

/// The nodes that a `from` names.
fn upstream(from: &Value) -> Vec<&str> {
    match from {
        Value::String(wire) => wire.split('.').take(1).collect(),
        Value::Array(wires) => wires.iter().flat_map(upstream).collect(),
        Value::Object(inputs) => inputs.values().flat_map(upstream).collect(),
        _ => Vec::new(),
    }
}

/// Makes a whole pipeline of a part of one. A missing input becomes a live source, since that may have any field.
fn completed(text: &str) -> String {
    let document = Document::new(text);
    let keys = document.value().as_object().cloned().unwrap_or_default();
    if keys.contains_key("weir") {
        return text.to_owned();
    } else if keys.contains_key("nodes") {
        return format!("weir: 1\n{text}");
    } else if let Some(Value::Object(places)) = keys.get("layout") {
        let nodes: Vec<_> = places.keys().map(|id| format!("{id}: {{kind: generator}}")).collect();
        return format!("weir: 1\nnodes: {{{}}}\n{text}", nodes.join(", "));
    }
    let inputs: BTreeSet<&str> = keys.values().flat_map(|node| upstream(&node["from"])).collect();
    let missing = inputs.into_iter().filter(|id| !keys.contains_key(*id)).zip(9000..);
    let sources = missing.map(|(id, port)| format!("{id}: {{kind: udp, listen: {port}}}"));
    let lines: Vec<String> = text.lines().map(str::to_owned).chain(sources).collect();
    format!("weir: 1\nparams: {{limit: 1}}\nnodes:\n  {}\n", lines.join("\n  "))
}

/// Makes those of the reader's files that are not plain text.
fn make_files_named_in(text: &str, folder: &Path) {
    if text.contains("sites.db") {
        let sites = rusqlite::Connection::open(folder.join("sites.db")).unwrap();
        sites.execute_batch("create table if not exists sensors (id text, site text)").unwrap();
    }
    if text.contains("risk.onnx") {
        fs::copy(repository().join("engine/testdata/onnx/risk.onnx"), folder.join("risk.onnx")).unwrap();
    }
    if text.contains("sparkplug.proto") {
        fs::copy(repository().join("engine/testdata/formats/sparkplug.proto"), folder.join("sparkplug.proto")).unwrap();
    }
    if text.contains("cert.pem") {
        let words = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out cert.pem";
        assert!(Command::new("openssl").args(words.split(' ')).current_dir(folder).output().unwrap().status.success());
    }
}

#[test]
fn every_pipeline_passes_the_checker_and_runs_if_it_has_its_input() {
    let mut checked = 0;
    let mut ran = 0;
    for page in Page::all().iter().filter(|page| page.blocks.iter().any(|block| block.language == "yaml")) {
        if let Some((_, test)) = COVERED.iter().find(|(covered, _)| page.path == Path::new(covered)) {
            assert!(repository().join(test).exists(), "there is no {test}");
            continue;
        }
        let folder = page.folder();
        for block in page.blocks.iter().filter(|block| block.language == "yaml") {
            let place = &block.place;
            let name = block.file_name().unwrap_or("shown.weir.yaml");
            // A Sigma rule is no pipeline, and is tested by the one that reads it.
            if name.ends_with(".yml") {
                continue;
            }
            if name.ends_with(".tests.yaml") {
                run(&folder, place, &format!("test {name}"));
                continue;
            }
            let is_lacking =
                |(kind, is_built): &&(&str, bool)| !is_built && block.text.contains(&format!("kind: {kind}"));
            if let Some((kind, _)) = OPTIONAL_KINDS.iter().find(is_lacking) {
                println!("{place} is not checked: this build has no `{kind}` node");
                continue;
            }
            make_files_named_in(&block.text, folder.0.path());
            let path = folder.0.path().join(name);
            fs::write(&path, completed(&block.text)).unwrap();
            run(&folder, place, &format!("check {name}"));
            checked += 1;
            let pipeline = Pipeline::load(&path, &LoadOptions::default()).unwrap();
            let kinds = pipeline.nodes().iter().filter_map(|node| node.kind);
            let is_local =
                kinds.filter(|kind| kind.category == Category::Sink).all(|kind| LOCAL_SINKS.contains(&kind.name));
            if pipeline.is_runnable() && !pipeline.is_live() && is_local && !block.text.contains("s3://") {
                run(&folder, place, &format!("run {name}"));
                ran += 1;
            } else {
                println!("{place} is not run: it needs a service, or its input is not shown");
            }
        }
    }
    assert!(checked >= 20 && ran >= 8, "only {checked} were checked and {ran} run");
}

#[test]
fn every_relative_link_leads_to_a_file_and_its_heading() {
    let mut count = 0;
    let mut broken = Vec::new();
    for page in Page::all() {
        for link in page.links().iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let is_there = repository().join(&target).exists()
                && (anchor.is_empty() || Page::read(target).anchors().iter().any(|known| known == anchor));
            if !is_there {
                broken.push(format!("{}: {link}", page.path.display()));
            }
            count += 1;
        }
    }
    assert_eq!(broken, [""; 0]);
    assert!(count >= 100, "only {count} links were found");
}

#[test]
fn the_kind_that_contributors_are_shown_is_the_real_one() {
    let shown = Page::read("CONTRIBUTING.md".into()).blocks.into_iter().find(|block| block.language == "rust").unwrap();
    let real = fs::read_to_string(repository().join("engine/operators/src/filter.rs")).unwrap();
    assert!(shown.text == real, "{}: copy filter.rs here again", shown.place);
}
