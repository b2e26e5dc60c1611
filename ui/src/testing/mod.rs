//! The pipeline's tests: run again after every edit, and added to from a replay.

pub mod draft;
pub mod page;

use std::sync::Arc;

use egui::Context;
use serde_json::Value;
use weir_engine::{RunError, TestOutcome, Tests};

use crate::{
    action::{Action, Reveal},
    editor::Editor,
    job::Job,
};
use draft::Draft;

#[derive(Default)]
pub struct Testing {
    /// A test that the user has asked to save, and has yet to name.
    pub draft: Option<Draft>,
    running: Job<Result<Vec<TestOutcome>, String>>,
    /// A change to the tests file, which gives what to tell the user.
    writing: Job<Result<String, RunError>>,
    /// The pipeline that the tests were last started on.
    logic: Option<Arc<Value>>,
    /// The editor's count of changes to files when it was last seen. The tests are run again when it goes up.
    file_changes: u64,
    /// The marks that were last tested.
    labels: Value,
    outcomes: Vec<TestOutcome>,
    /// Why the tests file cannot be used.
    trouble: Option<String>,
    selected: Option<String>,
}

impl Testing {
    pub fn is_busy(&self) -> bool {
        self.running.is_running() || self.writing.is_running()
    }

    pub fn is_writing(&self) -> bool {
        self.writing.is_running()
    }

    /// Takes in finished work and starts what is due. Called once a frame.
    pub fn update(&mut self, editor: &Editor, ctx: &Context) {
        let logic = editor.logic();
        if self.file_changes != editor.file_changes() {
            self.file_changes = editor.file_changes();
            self.logic = None;
        }
        if self.labels != editor.document.value()["labels"] {
            self.labels = editor.document.value()["labels"].clone();
            self.logic = None;
        }
        if let Some(written) = self.writing.take() {
            self.logic = None;
            match written {
                Ok(words) => {
                    editor.send(Action::Inform(words));
                    editor.send(Reveal::Tests);
                }
                Err(error) => editor.send(Action::Complain(format!("The test was not saved: {error}"))),
            }
        }

        if let Some(result) = self.running.take() {
            self.trouble = result.as_ref().err().cloned();
            self.outcomes = result.unwrap_or_default();
        }
        let is_due = self.logic.as_ref().is_none_or(|tested| !Arc::ptr_eq(tested, logic));
        if is_due && !self.is_busy() && editor.file.may_have_tests() && editor.checks.current().is_some() {
            let open = opener(editor);
            self.logic = Some(logic.clone());
            self.running.start(ctx, move || {
                let tests = open().map_err(|error| error.to_string())?;
                tests.problems().first().map_or(Ok(()), |problem| Err(problem.to_string()))?;
                Ok(tests.names().filter_map(|name| tests.run(name)).collect())
            });
        }
    }

    /// Changes the tests file as it is on disk now, off the UI thread.
    fn write(
        &mut self,
        editor: &Editor,
        ctx: &Context,
        change: impl FnOnce(&mut Tests) -> Result<String, RunError> + Send + 'static,
    ) {
        let open = opener(editor);
        self.writing.start(ctx, move || {
            let mut tests = open()?;
            change(&mut tests).and_then(|words| tests.save().map(|()| words))
        });
    }
}

/// Reads the tests for the pipeline as it stands in the editor, saved or not.
fn opener(editor: &Editor) -> impl FnOnce() -> Result<Tests, RunError> + Send + use<> {
    let text = editor.document.text().to_owned();
    let options = editor.file.load_options();
    move || Tests::of_text(&text, &options)
}
