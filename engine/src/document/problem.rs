//! A problem in a pipeline file, placed and ready to show.

use std::{fmt, ops::Range, sync::Arc};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use weir_core::fault::{Severity, TextError, harmless};

/// A pipeline file's name and text.
#[derive(Debug, PartialEq, Eq)]
pub struct SourceText {
    pub name: String,
    pub text: String,
}

/// Something wrong or doubtful in a pipeline.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// Whether it stops the pipeline from running.
    pub severity: Severity,
    /// What is wrong, in one sentence.
    pub message: String,
    /// What to do about it, such as "did you mean `filter`?".
    pub help: Option<String>,
    /// The bytes of [`Problem::file`] to underline.
    pub span: Range<usize>,
    /// The node's id; inside a sub-pipeline, `parent/child`.
    pub node: Option<String>,
    /// The keys and list positions that lead from the node to the setting; empty for the node as a whole.
    pub setting: Vec<String>,
    /// The bytes of that setting's own text that are wrong, if not all.
    pub range: Option<Range<usize>>,
    source: Arc<SourceText>,
}

impl Problem {
    pub(crate) fn new(source: &Arc<SourceText>, severity: Severity, error: TextError) -> Problem {
        let start = source.text.floor_char_boundary(error.range.start);
        Problem {
            severity,
            message: error.message,
            help: error.help,
            span: start..source.text.ceil_char_boundary(error.range.end.max(start)),
            node: None,
            setting: Vec::new(),
            range: None,
            source: source.clone(),
        }
    }

    /// The problem as one of its setting's own text, for a pipeline that was made around that text.
    #[doc(hidden)]
    pub fn in_setting(&self, name: &str, text: &str) -> Problem {
        let source = Arc::new(SourceText { name: name.to_owned(), text: text.to_owned() });
        let error =
            TextError::new(self.range.clone().unwrap_or(0..text.len()), &self.message).with_help(self.help.clone());
        Problem::new(&source, self.severity, error)
    }

    /// The name of the file that it is in.
    pub fn file(&self) -> &str {
        &self.source.name
    }

    /// Whether all that is wrong is that an environment variable is not set, which it may be on another machine.
    pub fn is_unset_variable(&self) -> bool {
        self.message.starts_with("the environment variable ") && self.message.ends_with(" is not set")
    }

    /// Whether all that is wrong is that a node's state has no bound.
    #[doc(hidden)]
    pub fn is_about_growth(&self) -> bool {
        self.severity == Severity::Warning && self.message.contains("nothing is ever forgotten")
    }

    /// The line on which the problem starts, counted from 1.
    pub fn line(&self) -> usize {
        self.source.text[..self.span.start].matches('\n').count() + 1
    }

    /// The column at which the problem starts, in characters and counted from 1.
    pub fn column(&self) -> usize {
        self.source.text[..self.span.start].chars().rev().take_while(|c| !matches!(c, '\n' | '\u{feff}')).count() + 1
    }

    /// The problem as a compiler shows it: the message, the place, the line with its underline, and the help.
    pub fn render(&self, colours: bool) -> String {
        let level = if self.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let text = self.source.text.trim_start_matches('\u{feff}');
        let skipped = self.source.text.len() - text.len();
        let span = self.span.start.saturating_sub(skipped)..self.span.end.saturating_sub(skipped);
        let snippet = Snippet::source(text).path(self.file()).annotation(AnnotationKind::Primary.span(span));
        let mut group = level.primary_title(harmless(&self.message)).element(snippet);
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(harmless(help)));
        }
        if colours { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}

/// One line: `file:line:column: message; help`.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}: {}", self.file(), self.line(), self.column(), self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "; {help}"))
    }
}
