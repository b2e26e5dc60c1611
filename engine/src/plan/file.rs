//! One pipeline file: its top-level keys, and a place to report its problems.

use std::{ops::Range, sync::Arc};

use weir_core::fault::{Severity, TextError, did_you_mean};
use weir_node::{FileContext, Finding};

use crate::document::{Content, Problem, SourceText, Yaml, parse};

/// The version of the pipeline format that this release reads and writes.
pub const FORMAT_VERSION: u64 = 1;

const TOP_KEYS: [&str; 13] = [
    "weir",
    "name",
    "description",
    "params",
    "functions",
    "inputs",
    "outputs",
    "nodes",
    "layout",
    "notes",
    "frames",
    "dashboard",
    "labels",
];

/// A file as one of its uses sees it: a sub-pipeline used twice is two of these.
pub struct File {
    pub source: Arc<SourceText>,
    pub tree: Yaml,
    pub around: FileContext,
    /// What goes before its nodes' ids: empty, or `parent/`.
    pub prefix: String,
}

/// The problems of all the files of one pipeline.
#[derive(Default)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    pub fn error(&mut self, file: &File, span: Range<usize>, message: impl Into<String>) -> &mut Problem {
        self.0.push_mut(Problem::new(&file.source, Severity::Error, TextError::new(span, message)))
    }

    /// Places a finding about the node `name` of `file`.
    pub fn add(&mut self, file: &File, name: &str, finding: Finding) {
        let Some(node) = file.tree.get("nodes").and_then(|nodes| nodes.entry(name)) else { return };
        let mut label = node.key_span.clone();
        let mut value = Some(&node.value);
        for step in &finding.at.0 {
            let Some(outer) = value else { break };
            value = match (outer.entry(step), step.parse::<usize>()) {
                (Some(entry), _) => {
                    label = entry.key_span.clone();
                    Some(&entry.value)
                }
                (None, Ok(index)) if !outer.is_map() => outer.items().get(index),
                _ => None,
            };
        }
        // A whole map or list underlined says less than its key does.
        let scalar = value.filter(|value| value.text().is_some() && !value.span.is_empty() && !finding.at.0.is_empty());
        let span = match (scalar, finding.range.clone()) {
            (Some(value), Some(range)) => value.span_of(range, &file.source.text),
            (Some(value), None) => value.span.clone(),
            (None, _) => label,
        };
        self.add_at(file, name, span, finding);
    }

    pub fn add_at(&mut self, file: &File, name: &str, span: Range<usize>, finding: Finding) {
        let error = TextError::new(span, finding.message).with_help(finding.help);
        let problem = self.0.push_mut(Problem::new(&file.source, finding.severity, error));
        problem.node = Some(format!("{}{name}", file.prefix));
        problem.setting = finding.at.0;
        problem.range = finding.range;
    }
}

impl File {
    /// `None` if the text is no pipeline that this release can make anything of.
    pub fn read(source: SourceText, around: FileContext, prefix: String, problems: &mut Problems) -> Option<File> {
        let source = Arc::new(source);
        let (tree, mistakes) = parse(&source.text);
        problems.0.extend(mistakes.into_iter().map(|mistake| Problem::new(&source, Severity::Error, mistake)));
        let file = File { source, tree: tree?, around, prefix };
        file.check_top_level(problems).then_some(file)
    }

    fn check_top_level(&self, problems: &mut Problems) -> bool {
        let start = self.tree.span.start..self.tree.span.start;
        if !self.tree.is_map() {
            problems.error(self, start, "this is not a pipeline").help =
                Some(format!("a pipeline starts with `weir: {FORMAT_VERSION}` and lists its `nodes:`"));
            return false;
        }
        match self.tree.get("weir").map(|version| (version, version.text().and_then(|text| text.parse().ok()))) {
            Some((_, Some(FORMAT_VERSION))) => {}
            Some((version, Some(newer))) if newer > FORMAT_VERSION => {
                let message = format!("this file is in format {newer}, and this Weir reads format {FORMAT_VERSION}");
                problems.error(self, version.span.clone(), message).help = Some("install a newer Weir".to_owned());
                return false;
            }
            found => {
                let span = found.map_or(start.clone(), |(version, _)| version.span.clone());
                problems.error(self, span, "the format version is missing or wrong").help =
                    Some(format!("start the file with `weir: {FORMAT_VERSION}`"));
            }
        }
        for entry in self.tree.entries() {
            let wanted = match (entry.key.as_str(), &entry.value.content) {
                (key, _) if !TOP_KEYS.contains(&key) => {
                    problems.error(self, entry.key_span.clone(), format!("a pipeline has no key `{key}`")).help =
                        did_you_mean(key, TOP_KEYS)
                            .or_else(|| entry.value.get("kind").map(|_| "indent it under `nodes:`".to_owned()));
                    continue;
                }
                _ if entry.value.is_null() => continue,
                ("name" | "description", Content::List { .. } | Content::Map { .. }) => "text",
                (
                    "params" | "functions" | "outputs" | "nodes" | "layout",
                    Content::List { .. } | Content::Scalar { .. },
                ) => "a map of names to values",
                ("inputs", Content::Map { .. }) => "a list of names",
                _ => continue,
            };
            problems.error(self, entry.key_span.clone(), format!("`{}` must be {wanted}", entry.key));
        }
        if self.tree.get("nodes").is_none_or(|nodes| nodes.is_null() || nodes.is_map() && nodes.entries().is_empty()) {
            let span = self.tree.entry("nodes").map_or(start, |entry| entry.key_span.clone());
            problems.error(self, span, "the pipeline has no nodes").help = Some("add a source to begin".to_owned());
        }
        true
    }

    /// The names by which its nodes refer to what a parent pipeline feeds it.
    pub fn input_names(&self) -> impl Iterator<Item = &str> {
        self.tree.get("inputs").map_or(&[][..], Yaml::items).iter().filter_map(Yaml::text)
    }

    pub fn entries_of(&self, key: &str) -> &[crate::document::Entry] {
        self.tree.get(key).map_or(&[], Yaml::entries)
    }
}
