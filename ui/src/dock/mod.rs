//! The panels below the canvas: the replay bar, and pages of events, problems and changes.

mod changes;
mod events;
pub mod ports;
mod problems;
pub mod replay;
pub mod search;

use egui::{Align, Layout, Ui, vec2};

use crate::{
    debugger::{self, Debugger},
    editor::Editor,
    export::events::EventExporter,
    testing::{self, Testing},
    widgets,
};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Page {
    #[default]
    Events,
    Explore,
    Tune,
    Problems,
    Debugger,
    Tests,
    Changes,
}

#[derive(Default)]
pub struct Dock {
    pub page: Page,
    pub tests: Testing,
    pub export: EventExporter,
    pub tuner: crate::tuning::Tuner,
    explorer: crate::explore::Explorer,
    events: events::EventTable,
}

impl Dock {
    /// A dock that `is_folded` has only its row of titles.
    pub fn show(&mut self, ui: &mut Ui, editor: &Editor, debugger: &mut Debugger, shows_yaml: bool, is_folded: bool) {
        let problems = match editor.checks.problems().len() {
            0 => "Problems".to_owned(),
            count => format!("Problems ({count})"),
        };
        let comparison = editor.run.comparison.as_ref();
        let current = comparison.filter(|_| !editor.is_run_stale());
        let changes = changes::title(current.and_then(|comparison| comparison.changes.as_ref()));
        let changes = (comparison.is_some() || self.page == Page::Changes).then_some((Page::Changes, changes.as_str()));
        let tests = testing::page::title(&self.tests);
        // In a narrow dock, the debugger's buttons go on a second row rather than under the inspector.
        let layout = Layout::left_to_right(Align::Center).with_main_wrap(self.page == Page::Debugger);
        ui.allocate_ui_with_layout(vec2(ui.available_width(), ui.spacing().interact_size.y), layout, |ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            for (page, title) in [
                (Page::Events, "Events"),
                (Page::Explore, "Explore"),
                (Page::Tune, "Tune"),
                (Page::Problems, &problems),
                (Page::Debugger, "Debugger"),
                (Page::Tests, &tests),
            ]
            .into_iter()
            .chain(changes)
            {
                if widgets::chip(ui, title, self.page == page).clicked() {
                    self.page = page;
                    ui.request_repaint();
                }
            }
            if self.page == Page::Events {
                self.events.header(ui, editor, &mut self.export);
            } else if self.page == Page::Explore {
                self.explorer.header(ui, editor);
            } else if matches!(self.page, Page::Tune | Page::Changes) {
                self.tuner.header(ui, editor, self.page == Page::Tune);
            } else if self.page == Page::Debugger {
                debugger::page::header(ui, debugger, editor);
            } else if self.page == Page::Tests {
                testing::page::header(ui, &mut self.tests, editor);
            }
        });
        ui.take_available_space();
        match self.page {
            _ if is_folded => {}
            Page::Events => self.events.show(ui, debugger, editor),
            Page::Explore => self.explorer.show(ui, editor),
            Page::Tune => self.tuner.show(ui, debugger, editor),
            Page::Changes => changes::show(ui, editor),
            Page::Debugger => debugger::page::show(ui, debugger, editor),
            Page::Tests => testing::page::show(ui, &mut self.tests),
            Page::Problems => problems::show(ui, editor, shows_yaml),
        }
    }

    pub fn is_busy(&self) -> bool {
        match self.page {
            Page::Events => self.events.is_busy(),
            Page::Explore => self.explorer.is_busy(),
            Page::Tune | Page::Changes => self.tuner.is_busy(),
            _ => false,
        }
    }
}
