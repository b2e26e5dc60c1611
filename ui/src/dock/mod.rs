//! The panels below the canvas: the replay bar, and pages of events, problems and changes.

mod changes;
mod events;
mod ports;
mod problems;
pub mod replay;
pub mod search;

use egui::Ui;

use crate::{debugger, editor::Editor, testing, widgets};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Page {
    #[default]
    Events,
    Problems,
    Debugger,
    Tests,
    Changes,
}

#[derive(Default)]
pub struct Dock {
    pub page: Page,
    events: events::EventTable,
}

impl Dock {
    pub fn show(&mut self, ui: &mut Ui, editor: &mut Editor, shows_yaml: bool) {
        let problems = match editor.checks.problems().len() {
            0 => "Problems".to_owned(),
            count => format!("Problems ({count})"),
        };
        let comparison = editor.run.comparison.as_ref();
        let current = comparison.filter(|_| !editor.is_run_stale());
        let changes = changes::title(current.and_then(|comparison| comparison.changes.as_ref()));
        let changes = (comparison.is_some() || self.page == Page::Changes).then_some((Page::Changes, changes.as_str()));
        let tests = testing::page::title(&editor.testing);
        ui.horizontal(|ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            for (page, title) in [
                (Page::Events, "Events"),
                (Page::Problems, &problems),
                (Page::Debugger, "Debugger"),
                (Page::Tests, &tests),
            ]
            .into_iter()
            .chain(changes)
            {
                if widgets::chip(ui, title, self.page == page).clicked() {
                    self.page = page;
                }
            }
            if self.page == Page::Events {
                self.events.header(ui, editor);
            } else if self.page == Page::Debugger {
                debugger::page::header(ui, editor);
            } else if self.page == Page::Tests {
                testing::page::header(ui, editor);
            }
        });
        ui.take_available_space();
        match self.page {
            Page::Events => self.events.show(ui, editor),
            Page::Changes => changes::show(ui, editor),
            Page::Debugger => debugger::page::show(ui, editor),
            Page::Tests => testing::page::show(ui, editor),
            Page::Problems => problems::show(ui, editor, shows_yaml),
        }
    }

    pub fn is_busy(&self) -> bool {
        self.page == Page::Events && self.events.is_busy()
    }
}
