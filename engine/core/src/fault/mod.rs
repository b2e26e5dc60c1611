//! What can go wrong, in a form that every other part of the engine can report.

mod suggest;
mod terminal;

use std::{
    fmt,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
};

pub use suggest::did_you_mean;
pub use terminal::{harmless, is_command};

/// Whether a problem stops a pipeline from running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The pipeline cannot run.
    Error,
    /// It can run, but probably not as meant.
    Warning,
}

/// A mistake inside one piece of text, such as an expression or a pattern.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct TextError {
    /// The bytes of the text to underline.
    pub range: Range<usize>,
    pub message: String,
    pub help: Option<String>,
}

#[doc(hidden)]
impl TextError {
    pub fn new(range: Range<usize>, message: impl Into<String>) -> Self {
        Self { range, message: message.into(), help: None }
    }

    pub fn with_help(mut self, help: impl Into<Option<String>>) -> Self {
        self.help = help.into();
        self
    }
}

/// Why a run stopped before its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunError {
    node: Option<String>,
    message: String,
    reader_left: bool,
    is_panic: bool,
}

impl RunError {
    /// The message is a clause in lower case, which follows the node's id.
    pub fn new(message: impl Into<String>) -> Self {
        Self { node: None, message: message.into(), reader_left: false, is_panic: false }
    }

    /// `action` completes "cannot …", as in "read data.csv".
    pub fn io(action: impl fmt::Display, error: &std::io::Error) -> Self {
        let reader_left = error.kind() == std::io::ErrorKind::BrokenPipe;
        Self { reader_left, ..Self::new(format!("cannot {action}: {error}")) }
    }

    /// Stops the run from a place that can return no error, such as a table that reads from disk. [`guarded`] catches it.
    #[doc(hidden)]
    pub fn raise(self) -> ! {
        std::panic::resume_unwind(Box::new(self))
    }

    /// Blames this node, unless another is blamed already.
    pub fn in_node(mut self, id: &str) -> Self {
        self.node.get_or_insert_with(|| id.to_owned());
        self
    }

    /// Whether this error is a panic whose place in the input has not been added yet.
    #[doc(hidden)]
    pub fn is_panic(&self) -> bool {
        self.is_panic
    }

    /// Says where a panic happened, as in "at line 7 of `orders`".
    #[doc(hidden)]
    pub fn at(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{}, {place}", self.message), is_panic: false, ..self }
    }

    /// The node that failed, if one is to blame.
    pub fn node(&self) -> Option<&str> {
        self.node.as_deref()
    }

    /// What went wrong, without the node's id.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Whether the program that was reading the output closed it, as `head` does.
    pub fn is_closed_pipe(&self) -> bool {
        self.reader_left
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.node {
            Some(node) => write!(f, "node `{node}`: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for RunError {}

/// Runs `job`, and turns a panic into an error, so that a bug in a node fails its run and not the whole program.
pub fn guarded<T>(job: impl FnOnce() -> Result<T, RunError>) -> Result<T, RunError> {
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|panic| {
        if let Some(raised) = panic.downcast_ref::<RunError>() {
            return Err(raised.clone());
        }
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(RunError {
            is_panic: true,
            ..RunError::new(format!("a fault in Weir stopped it: {}", text.unwrap_or("no message")))
        })
    })
}
