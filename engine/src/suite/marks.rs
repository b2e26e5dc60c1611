//! A pipeline's marks as tests. Unlike written tests, they read its real input, which they are about.

use std::sync::OnceLock;

use weir_core::fault::{RunError, Severity};

use super::{TestOutcome, Tests};
use crate::{
    LoadOptions, Pipeline, Problem,
    explore::{Labels, Replayable, Verdict},
};

/// For each mark what is amiss, unless the pipeline has errors or its run fails.
type Checked = Result<Result<Vec<Option<String>>, RunError>, Vec<Problem>>;

pub struct Marks {
    labels: Labels,
    pub names: Vec<String>,
    /// One replay serves all the marks.
    checked: OnceLock<Checked>,
}

impl Marks {
    pub fn of(text: &str, options: &LoadOptions) -> Result<Marks, RunError> {
        let file = options.path.as_ref().map(|path| path.display().to_string()).unwrap_or_default();
        let labels = Labels::of_pipeline(text, &file)?;
        let mut names: Vec<String> = Vec::new();
        for label in &labels.0 {
            let verb = if label.verdict == Verdict::Wrong { "doesn't give" } else { "finds" };
            let name = format!("{} {verb} {}", label.node.as_deref().unwrap_or("it"), label.describe());
            names.push(if names.contains(&name) { format!("{name} (mark {})", names.len() + 1) } else { name });
        }
        Ok(Marks { labels, names, checked: OnceLock::new() })
    }

    pub fn run(&self, tests: &Tests, name: &str) -> Option<TestOutcome> {
        let place = self.names.iter().position(|own| own == name)?;
        let checked = self.checked.get_or_init(|| {
            let pipeline = Pipeline::parse(&tests.pipeline_text, &tests.options);
            if !pipeline.is_runnable() {
                return Err(pipeline
                    .problems()
                    .iter()
                    .filter(|problem| problem.severity == Severity::Error)
                    .cloned()
                    .collect());
            }
            Ok(match pipeline.nodes().iter().find(|node| node.is_live) {
                Some(live) => {
                    Err(RunError::new("a test never connects, so marks need files or a recording").in_node(&live.id))
                }
                None => Replayable::of(&pipeline).and_then(|input| input.check_labels(&self.labels)),
            })
        });
        let mut outcome = TestOutcome { name: name.to_owned(), ..TestOutcome::default() };
        match checked {
            Err(problems) => outcome.problems.clone_from(problems),
            Ok(Err(failure)) => outcome.failure = Some(failure.clone()),
            Ok(Ok(faults)) => outcome.failure = faults[place].clone().map(RunError::new),
        }
        Some(outcome)
    }
}
