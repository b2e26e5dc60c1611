//! Reads a tests file, and finds all its mistakes at once.

use std::ops::Range;

use indexmap::IndexMap;
use weir_core::{
    event::{Field, Micros, Schema, Type},
    fault::{TextError, did_you_mean},
};

use super::line::{self, Line, When};
use crate::document::{Content, Entry, Yaml, parse};

const VERSION_KEY: &str = "weir_tests";
const FORMAT_VERSION: u64 = 1;
pub const EMPTY: &str = "# Run these with `weir test`.\nweir_tests: 1\n";
/// In a list of a source's fields, this name stands for any fields that aren't listed.
pub const ANY_FIELD: &str = "*";

const FILE_KEYS: [&str; 3] = [VERSION_KEY, "fields", "tests"];
const TEST_KEYS: [&str; 8] = ["description", "params", "fields", "tables", "given", "from", "until", "expect"];

#[derive(Debug)]
pub struct Test {
    pub name: String,
    pub span: Range<usize>,
    pub params: Vec<(String, String)>,
    /// The declared fields of each port, from both the test and its file.
    pub fields: IndexMap<String, Schema>,
    /// For each `lookup` node, the rows that stand in for its table.
    pub tables: Vec<Events>,
    pub given: Vec<Events>,
    /// The time from which results are compared. Earlier results are ignored.
    pub from: Option<Micros>,
    /// Time runs on to here and stops, as if the sources had fallen silent.
    pub until: When,
    pub expect: Vec<Events>,
}

/// The events of one port.
#[derive(Debug)]
pub struct Events {
    pub port: String,
    pub port_span: Range<usize>,
    pub lines: Vec<Line>,
    /// The YAML block that holds the lines, for finding a line's place in the file.
    pub block: Yaml,
}

struct Reader<'a> {
    text: &'a str,
    mistakes: Vec<TextError>,
}

pub fn read(text: &str) -> (Vec<Test>, Vec<TextError>) {
    let (tree, mistakes) = parse(text);
    let mut reader = Reader { text, mistakes };
    let tests = tree.map(|tree| reader.file(&tree)).unwrap_or_default();
    reader.mistakes.sort_by_key(|mistake| mistake.range.start);
    (tests, reader.mistakes)
}

impl Reader<'_> {
    fn wrong(&mut self, span: &Range<usize>, message: impl Into<String>) -> &mut TextError {
        self.mistakes.push_mut(TextError::new(span.clone(), message))
    }

    fn file(&mut self, tree: &Yaml) -> Vec<Test> {
        let version = tree.get(VERSION_KEY);
        let span = version.map_or(0..0, |one| one.span.clone());
        let number = version.and_then(|one| one.text()?.parse().ok());
        let (message, help) = match number {
            Some(FORMAT_VERSION) => {
                self.known_keys(tree, "a tests file", &FILE_KEYS);
                let fields = self.fields(tree);
                return self.map(tree, "tests").iter().map(|test| self.test(test, &fields)).collect();
            }
            Some(newer) if newer > FORMAT_VERSION => (
                format!("these tests are in format {newer}, and this Weir reads format {FORMAT_VERSION}"),
                "install a newer Weir".to_owned(),
            ),
            _ => (
                "the format version is missing or wrong".to_owned(),
                format!("start the file with `{VERSION_KEY}: {FORMAT_VERSION}`"),
            ),
        };
        self.wrong(&span, message).help = Some(help);
        Vec::new()
    }

    fn known_keys(&mut self, map: &Yaml, owner: &str, keys: &[&str]) {
        for Entry { key, key_span, .. } in map.entries().iter().filter(|entry| !keys.contains(&&*entry.key)) {
            self.wrong(key_span, format!("{owner} has no key `{key}`")).help =
                did_you_mean(key, keys.iter().copied()).or_else(|| Some(format!("it has: {}", keys.join(", "))));
        }
    }

    fn map<'y>(&mut self, owner: &'y Yaml, key: &str) -> &'y [Entry] {
        owner.entry(key).map_or(&[], |entry| self.entries(entry))
    }

    fn entries<'y>(&mut self, Entry { key, key_span, value }: &'y Entry) -> &'y [Entry] {
        if !value.is_map() && !value.is_null() {
            self.wrong(key_span, format!("`{key}` must be a map of names to values"));
        }
        value.entries()
    }

    fn test(&mut self, entry: &Entry, shared_fields: &IndexMap<String, Schema>) -> Test {
        let test = &entry.value;
        if !test.is_map() {
            self.wrong(&entry.key_span, "a test is a map, with `given` and `expect`");
        }
        self.known_keys(test, "a test", &TEST_KEYS);
        let mut fields = shared_fields.clone();
        fields.extend(self.fields(test));
        let expect = self.events(test, "expect");
        for events in &expect {
            let is_unsaid = |line: &Line| line.when == When::Unsaid;
            if let Some(odd) = events.lines.iter().find(|line| is_unsaid(line) != is_unsaid(&events.lines[0])) {
                let span = events.block.span_of(odd.range.clone(), self.text);
                self.wrong(&span, "give all of these results a time, or none of them");
            }
        }
        let from = self.time(test, "from");
        Test {
            name: entry.key.clone(),
            span: entry.key_span.clone(),
            params: self.map(test, "params").iter().filter_map(|param| self.param(param)).collect(),
            tables: self.events(test, "tables"),
            given: self.events(test, "given"),
            from: (from != When::Unsaid).then(|| from.after(None)),
            until: self.time(test, "until"),
            fields,
            expect,
        }
    }

    fn param(&mut self, Entry { key, key_span, value }: &Entry) -> Option<(String, String)> {
        if value.text().is_none() {
            self.wrong(key_span, "a parameter takes one value here, as with --set");
        }
        Some((key.clone(), value.text()?.to_owned()))
    }

    fn time(&mut self, test: &Yaml, key: &str) -> When {
        let Some(value) = test.get(key) else { return When::Unsaid };
        let time = value.text().ok_or_else(|| format!("`{key}` must be a time")).and_then(line::when);
        time.map_err(|why| _ = self.wrong(&value.span, why)).unwrap_or(When::Unsaid)
    }

    fn fields(&mut self, owner: &Yaml) -> IndexMap<String, Schema> {
        let mut schemas = IndexMap::new();
        for port in self.map(owner, "fields") {
            let mut schema = Schema::default();
            for Entry { key, key_span, value } in self.entries(port) {
                match serde_json::from_value::<Type>(value.to_json()) {
                    Ok(_) if key == ANY_FIELD => schema.open = true,
                    Ok(ty) => schema.fields.push(Field::new(key, ty)),
                    Err(_) => {
                        self.wrong(key_span, format!("`{key}` needs a type")).help =
                            Some("choose int, float, bool, string, timestamp or json".to_owned());
                    }
                }
            }
            schemas.insert(port.key.clone(), schema);
        }
        schemas
    }

    fn events(&mut self, test: &Yaml, key: &str) -> Vec<Events> {
        let mut all = Vec::new();
        for Entry { key, key_span, value } in self.map(test, key) {
            let lines = match &value.content {
                _ if value.items().is_empty() => Vec::new(),
                Content::Scalar { text, .. } => line::read(text).unwrap_or_else(|mistake| {
                    self.wrong(&value.span_of(mistake.range, self.text), mistake.message);
                    Vec::new()
                }),
                _ => {
                    self.wrong(key_span, "events are lines of text, each a time and a JSON object").help =
                        Some(format!("write `{key}: |`, and the lines indented below it"));
                    Vec::new()
                }
            };
            all.push(Events { port: key.clone(), port_span: key_span.clone(), lines, block: value.clone() });
        }
        all
    }
}
