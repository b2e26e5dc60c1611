mod archives;
mod columnar;
mod comparing;
mod containers;
mod guesses;
mod json;
mod logs;
mod order;
mod programs;
mod samples;
mod sampling;
mod several;
mod tables;

use std::io::Write;

use serde_json::Value;
use weir_engine::testing::Case;

/// A source `data` with these further settings, on a file of this name.
fn source(name: &str, bytes: impl AsRef<[u8]>, settings: &str) -> Case {
    Case::new(&format!("data: {{kind: file, path: '{name}', {settings}}}")).file(name, bytes)
}

/// One field of every row, as a JSON list.
fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

/// The source's fields, as `name:type`.
fn types(case: &Case) -> String {
    let pipeline = case.pipeline();
    let schema = pipeline.nodes()[0].outputs[0].schema.clone();
    schema.fields.iter().map(|field| format!("{}:{}", field.name, field.ty)).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_problem(case: &Case, words: &str) {
    let problems = case.problems();
    assert!(problems.iter().any(|problem| problem.contains(words)), "no `{words}` in {problems:#?}");
}

fn gzip(text: &str) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(text.as_bytes()).unwrap();
    packer.finish().unwrap()
}
