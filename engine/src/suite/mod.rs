//! A pipeline's own tests, and the comparison of two pipelines. Both replay, and compare what comes out.
//!
//! In a test no source or sink is built to be run: stand-ins take their places, so nothing connects, writes or reads
//! the environment, whatever the kind.

mod capture;
#[allow(missing_docs, reason = "only the studio and the command line use it")]
mod changes;
mod ends;
mod file;
mod line;
mod marks;
mod mismatch;
mod pairing;
mod stand_in;
#[cfg(test)]
mod tests;
mod trial;

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

pub use capture::Excerpt;
pub use changes::{Changes, Difference, Tally};
pub(crate) use ends::End;
pub use mismatch::Mismatch;
use serde_json::Value;
pub use trial::TestOutcome;
use weir_core::fault::{RunError, Severity, TextError};

use self::file::Test;
use crate::{
    document::{Document, Problem, SourceText},
    plan::{LoadOptions, read_text},
};

const ENDING: &str = ".tests.yaml";

/// The tests kept beside a pipeline: those of `NAME.weir.yaml` are in `NAME.tests.yaml`.
#[derive(Clone)]
pub struct Tests {
    pipeline_text: Arc<str>,
    options: LoadOptions,
    path: PathBuf,
    source: Arc<SourceText>,
    tests: Vec<Arc<Test>>,
    problems: Vec<Problem>,
    marks: Arc<marks::Marks>,
}

impl Tests {
    /// The tests of a pipeline file. There are none if it has no tests file.
    pub fn load(pipeline: impl AsRef<Path>, options: &LoadOptions) -> Result<Tests, RunError> {
        let path = pipeline.as_ref();
        let text = read_text(path).map_err(|error| RunError::io(format_args!("read {}", path.display()), &error))?;
        Tests::of_text(&text, &LoadOptions { path: Some(path.to_owned()), ..options.clone() })
    }

    /// The tests beside `options.path`, to be run on this text in place of that file's.
    pub fn of_text(pipeline_text: &str, options: &LoadOptions) -> Result<Tests, RunError> {
        let pipeline =
            options.path.as_deref().ok_or_else(|| RunError::new("tests are kept beside a pipeline's file"))?;
        let path = Tests::file_of(pipeline);
        let text = match read_text(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => file::EMPTY.to_owned(),
            read => read.map_err(|error| RunError::io(format_args!("read {}", path.display()), &error))?,
        };
        let source = Arc::new(SourceText { name: path.display().to_string(), text: String::new() });
        let pipeline_text: Arc<str> = pipeline_text.into();
        let options = options.clone();
        let marks = Arc::new(marks::Marks::of(&pipeline_text, &options)?);
        Ok(Tests { marks, pipeline_text, options, path, source, tests: Vec::new(), problems: Vec::new() }
            .with_text(text))
    }

    /// Where a pipeline's tests are kept.
    pub fn file_of(pipeline: &Path) -> PathBuf {
        let stem = pipeline.file_stem().unwrap_or_default().to_string_lossy();
        pipeline.with_file_name(format!("{}{ENDING}", stem.strip_suffix(".weir").unwrap_or(&stem)))
    }

    /// The pipeline that a tests file is for, or would be if it were there. `None` for any other file.
    pub fn pipeline_of(file: &Path) -> Option<PathBuf> {
        let stem = file.file_name()?.to_str()?.strip_suffix(ENDING)?;
        let names = ["weir.yaml", "weir.yml", "weir.json", "yaml", "yml", "json"];
        let paths = names.map(|ending| file.with_file_name(format!("{stem}.{ending}")));
        paths.iter().find(|path| path.is_file()).or(paths.first()).cloned()
    }

    /// The tests file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The mistakes in the tests file. While there are any, it has no tests to run.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// The tests' names, in the order of their file, and then one for each of the pipeline's marks.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tests.iter().map(|test| test.name.as_str()).chain(self.marks.names.iter().map(String::as_str))
    }

    /// Runs the test of this name, if there is one.
    pub fn run(&self, name: &str) -> Option<TestOutcome> {
        let written = self.tests.iter().find(|test| test.name == name);
        written.map(|test| trial::run(self, test)).or_else(|| self.marks.run(self, name))
    }

    /// Makes a test expect what it gave. Nothing is written until [`Tests::save`].
    pub fn accept(&mut self, outcome: &TestOutcome) -> Result<(), RunError> {
        *self = self.changed(|file| {
            let Some(Value::Object(test)) = file.get_mut("tests").and_then(|tests| tests.get_mut(&outcome.name)) else {
                return;
            };
            for mismatch in &outcome.mismatches {
                test.entry("expect").or_insert(Value::Null)[&mismatch.port] = line::block(&mismatch.got);
            }
        })?;
        Ok(())
    }

    /// Replaces the tests file, whole or not at all.
    pub fn save(&self) -> Result<(), RunError> {
        let write = || -> io::Result<()> {
            let target = self.path.canonicalize().or_else(|_| std::path::absolute(&self.path))?;
            let folder = target.parent().unwrap_or(&target);
            let mut draft = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
            draft.write_all(self.source.text.as_bytes())?;
            if let Ok(before) = target.metadata() {
                draft.as_file().set_permissions(before.permissions())?;
            }
            draft.persist(&target)?;
            Ok(())
        };
        write().map_err(|error| RunError::io(format_args!("write {}", self.path.display()), &error))
    }

    fn with_text(&self, text: String) -> Tests {
        let source = Arc::new(SourceText { name: self.source.name.clone(), text });
        let (tests, mistakes) = file::read(&source.text);
        let mut changed = Tests { source, tests: Vec::new(), ..self.clone() };
        changed.problems = mistakes.into_iter().map(|mistake| changed.problem(mistake)).collect();
        changed.tests.extend(tests.into_iter().filter(|_| changed.problems.is_empty()).map(Arc::new));
        changed
    }

    /// The file with this change to what it says, and its comments and order as they were.
    fn changed(&self, change: impl FnOnce(&mut Value)) -> Result<Tests, RunError> {
        let sound =
            |tests: &Tests| tests.problems.first().map_or(Ok(()), |problem| Err(RunError::new(problem.to_string())));
        sound(self)?;
        let mut document = Document::new(self.source.text.clone());
        document.update(change).map_err(|why| RunError::new(format!("cannot change {}. {why}", self.source.name)))?;
        let changed = self.with_text(document.text().to_owned());
        sound(&changed).map(|()| changed)
    }

    fn problem(&self, mistake: TextError) -> Problem {
        Problem::new(&self.source, Severity::Error, mistake)
    }
}
