//! Which nodes Flink can run. It is worked out in the background after each check, while anything shows it.

use egui::Context;
use weir_engine::studio::{FlinkExport, FlinkStatus, FlinkVerdict};

use crate::{editor::Editor, job::Job};

#[derive(Default)]
pub struct Verdicts {
    /// Whether the canvas marks each node.
    pub are_on_canvas: bool,
    pub allows_differences: bool,
    /// Whether a dialog showed the verdicts in the last frame.
    is_asked: bool,
    is_current: bool,
    /// The number of the latest check that has been seen.
    check: u64,
    job: Job<FlinkExport>,
    latest: Option<FlinkExport>,
}

impl Verdicts {
    pub fn update(&mut self, ctx: &Context, editor: &Editor) {
        self.is_current &= self.check == editor.checks.finished;
        self.check = editor.checks.finished;
        let pipeline = editor.checks.current();
        self.latest = self.job.take().or(self.latest.take());
        let is_wanted = std::mem::take(&mut self.is_asked) || self.are_on_canvas;
        if let Some(pipeline) = pipeline.filter(|_| is_wanted && !self.is_current).cloned() {
            self.is_current = true;
            self.job.start(ctx, move || FlinkExport::of(&pipeline, true));
        }
    }

    pub fn is_busy(&self) -> bool {
        self.job.is_running()
    }

    /// The verdicts on the pipeline as it stands, once they are known.
    pub fn ask(&mut self, ctx: &Context) -> Option<&FlinkExport> {
        self.is_asked = true;
        if !self.is_current {
            ctx.request_repaint();
        }
        self.latest.as_ref().filter(|_| self.is_current && !self.is_busy())
    }

    /// What the canvas shows on a node. A sub-pipeline has the worst verdict of its nodes.
    pub fn mark(&self, id: &str) -> Option<&FlinkVerdict> {
        let verdicts = self.latest.as_ref().filter(|_| self.are_on_canvas)?.verdicts().iter();
        verdicts.filter(|verdict| verdict.node.split('/').next() == Some(id)).max_by_key(|verdict| verdict.status)
    }
}

/// An icon and a few words.
pub fn describe(status: FlinkStatus) -> (&'static str, &'static str) {
    match status {
        FlinkStatus::Exact => ("check-circle", "Exports to Flink"),
        FlinkStatus::Differs => ("warning", "Differs in Flink"),
        FlinkStatus::LeftOut => ("minus-circle", "Not needed in Flink"),
        _ => ("x-circle", "Does not export to Flink"),
    }
}

pub fn colour(status: FlinkStatus, t: &crate::theme::Tokens) -> egui::Color32 {
    match status {
        FlinkStatus::Exact => t.accent,
        FlinkStatus::Differs => t.text,
        FlinkStatus::LeftOut => t.faint,
        _ => t.error,
    }
}
