//! The manual and the list of functions, which can be read and searched in a dialog.

use std::sync::LazyLock;

use egui::{Context, Id, ScrollArea, Sense, Ui, vec2};
use weir_engine::studio::expression;

use super::modal;
use crate::{
    theme::{ROW, tokens},
    widgets::{self, ListRow, draft, markdown, picker::rank},
};

/// Each page's file name and text.
const MANUAL: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/manual.rs"));
/// The pages that a newcomer wants, which come before the rest.
const FIRST_PAGES: [&str; 5] = ["tutorial.md", "studio.md", "tuning.md", "watching.md", "debugging.md"];
const FUNCTIONS: &str = "Functions";

/// A heading and the Markdown from it to the next.
struct Section {
    page: &'static str,
    title: String,
    text: String,
}

static SECTIONS: LazyLock<Vec<Section>> = LazyLock::new(|| {
    let mut pages = MANUAL.to_vec();
    pages.sort_by_key(|(name, _)| FIRST_PAGES.iter().position(|first| first == name).unwrap_or(usize::MAX));
    let (first, rest) = pages.split_at(FIRST_PAGES.len().min(pages.len()));
    let sections = |pages: &[(&str, &'static str)]| pages.iter().flat_map(|(_, text)| sections_of(text)).collect();
    [sections(first), functions(), sections(rest)].into_iter().flatten().collect()
});

fn sections_of(text: &'static str) -> Vec<Section> {
    let page = text.lines().next().unwrap_or_default().trim_start_matches(['#', ' ']);
    let mut sections: Vec<Section> = Vec::new();
    let mut is_code = false;
    for line in text.lines() {
        is_code ^= line.starts_with("```");
        if line.starts_with('#') && !is_code {
            let title = line.trim_start_matches(['#', ' ']).replace('`', "");
            sections.push(Section { page, title, text: String::new() });
        }
        sections.last_mut().into_iter().for_each(|section| section.text.extend([line, "\n"]));
    }
    sections
}

fn functions() -> Vec<Section> {
    let mut group = "";
    let section = |function: &expression::Function| {
        let is_new_group = std::mem::replace(&mut group, function.group) != function.group;
        let heading = if is_new_group { format!("## {group}\n") } else { String::new() };
        let result = function.result.map(|result| format!(" gives `{result}`")).unwrap_or_default();
        let example = format!("For example, `{}`{result}.", function.example);
        let text = format!("{heading}### `{}`\n{} {example}\n", function.signature, function.help);
        Section { page: FUNCTIONS, title: function.name.to_owned(), text }
    };
    expression::functions().iter().map(section).collect()
}

pub struct Help {
    query: String,
    /// The index of the section that is read from, to the end of its page.
    section: usize,
    /// The sections that the query finds, the best first.
    found: Vec<usize>,
}

impl Help {
    pub fn of_manual() -> Help {
        Help { query: String::new(), section: 0, found: Vec::new() }
    }

    pub fn of_functions() -> Help {
        let section = SECTIONS.iter().position(|section| section.page == FUNCTIONS).unwrap_or(0);
        Help { section, ..Help::of_manual() }
    }

    /// Returns whether it stays open.
    pub fn show(&mut self, ctx: &Context) -> bool {
        let height = (ctx.content_rect().height() - 160.0).min(760.0);
        let shown = modal(ctx, "Help", 980.0, |ui| {
            ui.horizontal_top(|ui| {
                ui.spacing_mut().item_spacing.x = 18.0;
                let column = egui::Layout::top_down(egui::Align::Min);
                ui.allocate_ui_with_layout(vec2(250.0, height), column, |ui| self.contents(ui));
                ui.allocate_ui_with_layout(vec2(ui.available_width(), height), column, |ui| self.page(ui));
            });
            widgets::row_from_right(ui, |ui| ui.button("Close").clicked())
        });
        shown == Some(false)
    }

    fn contents(&mut self, ui: &mut Ui) {
        let field = ui.add(draft::line(ui, Id::unique("help search"), &mut self.query, "Search the manual"));
        let field = field.accessible_name("Search the manual");
        if ui.memory(|memory| memory.focused().is_none()) {
            field.request_focus();
        }
        if field.changed() {
            self.search();
        }
        let is_search = !self.query.trim().is_empty();
        let starts_page = |index: &usize| *index == 0 || SECTIONS[index - 1].page != SECTIONS[*index].page;
        let listed = if is_search { self.found.clone() } else { (0..SECTIONS.len()).filter(starts_page).collect() };
        if listed.is_empty() {
            widgets::help(ui, "Nothing matches that.");
        }
        ui.spacing_mut().item_spacing.y = 0.0;
        ScrollArea::vertical().id_salt("contents").auto_shrink(false).show_rows(ui, ROW, listed.len(), |ui, rows| {
            for index in listed[rows].iter().copied() {
                let Section { page, title, .. } = &SECTIONS[index];
                let (name, remark) = if is_search { (title.as_str(), *page) } else { (*page, "") };
                let is_on = if is_search { index == self.section } else { *page == SECTIONS[self.section].page };
                let icon = if *page == FUNCTIONS { "function" } else { "book-open" };
                let row = ListRow { icon, colour: tokens(ui).weak, name, remark };
                if row.show(ui, &format!("Read {name}"), Sense::click(), is_on).clicked() {
                    self.section = index;
                }
            }
        });
    }

    fn search(&mut self) {
        let ranked =
            |(index, section): (usize, &Section)| Some((rank(&self.query, &section.title, "", &section.text)?, index));
        let mut found: Vec<_> = SECTIONS.iter().enumerate().filter_map(ranked).collect();
        found.sort();
        self.found = found.into_iter().map(|(_, index)| index).collect();
        self.section = self.found.first().copied().unwrap_or(self.section);
    }

    fn page(&self, ui: &mut Ui) {
        let sections = &SECTIONS[self.section..];
        ScrollArea::vertical().id_salt(self.section).auto_shrink(false).show(ui, |ui| {
            ui.set_width(ui.available_width() - 14.0);
            for section in sections.iter().take_while(|section| section.page == sections[0].page) {
                markdown::show(ui, &section.text);
            }
        });
    }
}
