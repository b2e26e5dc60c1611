//! The files that a query names as tables.

use weir_core::expr::{Comparison, Dialect, Node, Params, Parser, paths::names_of};

use crate::syntax::{self, Body, JoinOn, Source, Table};

/// A file that a query reads, as in `from 'orders.csv'`.
#[derive(Debug, PartialEq, Eq)]
pub struct QueriedFile {
    pub path: String,
    /// The name that the node's input for it must have.
    pub input: String,
    /// The column that a time window or a `match_recognize` takes as the events' time.
    pub time: Option<String>,
}

pub fn input_name(path: &str) -> String {
    let name: String = path.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    // The prefix keeps it from being taken for another node's id, or for a number.
    format!("file_{name}")
}

/// Each file once. Whatever does not parse is skipped, since the node reports that.
pub fn queried_files(query: &str) -> Vec<QueriedFile> {
    let mut parser = Parser::new(query, Dialect::Sql, &Params::default()).in_query();
    let mut starts = vec![0];
    while !parser.is_at_end() {
        starts.extend(parser.is("(").then(|| parser.mark() + 1));
        parser.advance();
    }
    let mut files = Vec::new();
    for start in starts {
        parser.rewind(start);
        if let Ok(query) = syntax::query(&mut parser) {
            add_body(&query.body, &mut files);
        }
    }
    files
}

fn add_body(body: &Body, files: &mut Vec<QueriedFile>) {
    match body {
        Body::Select(select) => select.from.iter().for_each(|table| add_table(table, None, files)),
        Body::Set(set) => set.sides.iter().for_each(|side| add_body(side, files)),
        Body::Bracketed(_) | Body::Values(..) => {}
    }
}

fn add_table(table: &Table, time: Option<&str>, files: &mut Vec<QueriedFile>) {
    match &table.source {
        Source::File(path) => {
            if files.iter().all(|file| file.path != *path) {
                files.push(QueriedFile { path: path.clone(), input: input_name(path), time: None });
            }
            let same = files.iter_mut().filter(|file| file.path == *path && file.time.is_none());
            same.for_each(|file| file.time = time.map(str::to_owned));
        }
        Source::Join(join) => {
            let times = if join.is_as_of { compared_times(&join.on) } else { None };
            (0..2).for_each(|side| add_table(&join.sides[side], times.map(|times| times[side]), files));
        }
        Source::Windowed(window) => add_table(&window.table, window.time.as_name(), files),
        Source::Matched(matching) => {
            add_table(&matching.table, matching.time.as_ref().and_then(|time| time.as_name()), files)
        }
        Source::Named(_) | Source::Query(_) | Source::Elements(..) => {}
    }
}

/// The columns that an `asof` join takes as the time of its first table and of its second.
fn compared_times(on: &JoinOn) -> Option<[&str; 2]> {
    match on {
        JoinOn::Using(names) => names.last().map(|name| [name.text.as_str(); 2]),
        JoinOn::Condition(condition) => condition.conjuncts().into_iter().find_map(|part| match &part.node {
            Node::Compare(Comparison::GreaterOrEqual, later, earlier)
            | Node::Compare(Comparison::LessOrEqual, earlier, later) => {
                Some([names_of(later)?.pop()?, names_of(earlier)?.pop()?])
            }
            _ => None,
        }),
        JoinOn::Nothing | JoinOn::SharedNames => None,
    }
}
