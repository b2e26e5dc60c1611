//! The Export menu's work: the pipeline as it stands, saved or not, made into something for elsewhere.

use std::path::{Path, PathBuf};

use egui::Context;
use weir_engine::{
    Pipeline, Severity,
    studio::{Bundle, FlinkExport},
};

use crate::{
    action::{Action, Reveal},
    command::Command,
    editor::{Editor, disk},
    graph::edit,
    job::Job,
    widgets::figures,
};

/// What a pipeline can be exported as.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExportFormat {
    Bundle,
    Flink { allows_differences: bool },
    Picture,
}

/// What an export has to say beyond the status bar.
pub struct Receipt {
    pub title: String,
    pub lines: Vec<String>,
}

/// The export under way, which may copy large files, and the receipt of the last.
#[derive(Default)]
pub struct PipelineExporter {
    job: Job<Result<(PathBuf, Vec<String>), String>>,
    pub receipt: Option<Receipt>,
}

impl ExportFormat {
    pub fn of(command: Command) -> Option<ExportFormat> {
        match command {
            Command::ExportBundle => Some(ExportFormat::Bundle),
            Command::ExportFlink => Some(ExportFormat::Flink { allows_differences: false }),
            Command::ExportPicture => Some(ExportFormat::Picture),
            _ => None,
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            ExportFormat::Bundle => "Export a bundle into a new folder",
            ExportFormat::Flink { .. } => "Export a Flink job into a new folder",
            ExportFormat::Picture => "Export the graph as an SVG picture",
        }
    }

    /// What follows the pipeline's name in the name that is proposed.
    pub fn ending(self) -> &'static str {
        match self {
            ExportFormat::Bundle => "-bundle",
            ExportFormat::Flink { .. } => "-flink",
            ExportFormat::Picture => ".svg",
        }
    }

    pub fn is_folder(self) -> bool {
        self != ExportFormat::Picture
    }

    /// Gives what the user should know about the result.
    fn write(self, pipeline: &Pipeline, path: &Path) -> Result<Vec<String>, String> {
        match self {
            ExportFormat::Picture => {
                disk::write(path, &pipeline.to_svg().map_err(|error| error.to_string())?).map(|()| vec![])
            }
            ExportFormat::Flink { allows_differences } => {
                FlinkExport::of(pipeline, allows_differences).write(path).map_err(|error| error.to_string())?;
                Ok(vec!["Start the job with the script `submit` in that folder.".to_owned()])
            }
            ExportFormat::Bundle => {
                let program = std::env::current_exe().map_err(|error| format!("cannot find this program: {error}"))?;
                let bundle = Bundle::of(pipeline).and_then(|bundle| bundle.write(path, &program).map(|()| bundle));
                let bundle = bundle.map_err(|error| error.to_string())?;
                let variables: Vec<String> = bundle.variables().map(|name| format!("`{name}`")).collect();
                let count = figures::counted(variables.len() as u64, "environment variable", "environment variables");
                let needs = (!variables.is_empty()).then(|| format!("It needs {count}: {}.", variables.join(", ")));
                Ok(bundle.notes().iter().cloned().chain(needs).collect())
            }
        }
    }
}

/// Whether the pipeline is free of errors that stop an export. If it isn't, this says so and shows the problems.
pub fn can_export(editor: &Editor) -> bool {
    let mut errors = editor.checks.problems().iter().filter(|problem| problem.severity == Severity::Error);
    let can_export = errors.all(|error| error.is_unset_variable());
    if !can_export {
        editor.send(Action::Complain("The pipeline cannot be exported until its errors are fixed.".to_owned()));
        editor.send(Reveal::Problems);
    }
    can_export
}

/// The engine's messages have no capital and no full stop.
fn as_sentence(message: &str) -> String {
    let (first, rest) = message.split_at(message.ceil_char_boundary(1));
    format!("{}{rest}.", first.to_uppercase())
}

impl PipelineExporter {
    pub fn start(&mut self, editor: &Editor, ctx: &Context, format: ExportFormat, path: &Path) {
        let mut document = editor.document.clone();
        let mut options = editor.file.load_options();
        let path = path.to_owned();
        // What is exported runs elsewhere, with its paths as they are written.
        options.writes_into_recording = false;
        if format == ExportFormat::Picture {
            // If the places can't be written down, the picture is arranged by itself.
            let _ = document.update(|file| edit::pin_places(file, &editor.graph));
        }
        if editor.file.path.is_none() {
            options.path = Some(editor.file.folder.join(editor.file_stem() + disk::ENDING));
        }
        editor.send(Action::Inform("Exporting…".to_owned()));
        self.job.start(ctx, move || {
            format.write(&Pipeline::parse(document.text(), &options), &path).map(|lines| (path, lines))
        });
    }

    /// Reports an export that has finished. Called once a frame.
    pub fn update(&mut self, editor: &Editor) {
        match self.job.take() {
            Some(Ok((path, lines))) => {
                editor.send(Action::Inform(format!("Exported to {}", path.display())));
                let title = format!("Exported {}", path.file_name().unwrap_or_default().display());
                self.receipt = (!lines.is_empty()).then_some(Receipt { title, lines });
            }
            Some(Err(reason)) => {
                editor.send(Action::Complain(format!("Not exported: {reason}")));
                self.receipt = Some(Receipt { title: "Not exported".to_owned(), lines: vec![as_sentence(&reason)] });
            }
            None => {}
        }
    }

    pub fn is_busy(&self) -> bool {
        self.job.is_running()
    }
}
