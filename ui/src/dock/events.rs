//! The events on the selected wire or port: the run's, or before any run the sample's.

use std::sync::Arc;

use egui::{Align, Frame, Id, Label, Layout, Margin, Panel, RichText, ScrollArea, Ui};
use weir_engine::{Event, Events, Snapshot, studio::Stopped};

use super::{ports, search::Search};
use crate::{
    action::Action,
    debugger::Debugger,
    editor::{Editor, selection, unapplied},
    export::events::{EventExporter, Export, Source},
    graph::Outlet,
    job::Job,
    theme::{self, CODE, tokens},
    widgets::{
        self, draft, figures,
        grid::{
            Grid,
            rows::{Rows, Sort},
            tree,
        },
    },
};

/// While playing, the table is made anew at most this often, in seconds.
const REFRESH: f64 = 0.3;

/// Where events are taken from.
#[derive(Clone)]
enum Origin {
    Run(Arc<Snapshot>),
    Sample(Arc<Events>),
    Stopped(Arc<Stopped>),
}

impl PartialEq for Origin {
    fn eq(&self, other: &Origin) -> bool {
        match (self, other) {
            (Origin::Run(a), Origin::Run(b)) => Arc::ptr_eq(a, b),
            (Origin::Sample(a), Origin::Sample(b)) => Arc::ptr_eq(a, b),
            (Origin::Stopped(a), Origin::Stopped(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

type Made = (Arc<Events>, Rows, Option<(u64, u64)>, bool);

#[derive(Default)]
pub struct EventTable {
    outlet: Option<Outlet>,
    search: String,
    sort: Option<Sort>,
    selected: Option<Event>,
    /// What the rows were last asked for with, and when.
    asked: Option<(Origin, String, Option<Sort>)>,
    asked_at: f64,
    is_behind: bool,
    /// A token that is present while what was asked for is still wanted. Dropping it cancels a replay.
    asker: Option<Arc<()>>,
    /// How many events a replay found and how many it searched, if `events` are its findings rather than the latest.
    found: Option<(u64, u64)>,
    /// For a changing table: whether its changes are asked for, and whether `events` are its rows as they stand.
    wants_changes: bool,
    has_standing_rows: bool,
    job: Job<Made>,
    events: Arc<Events>,
    rows: Rows,
}

impl EventTable {
    fn update(&mut self, ui: &Ui, editor: &Editor) {
        let outlet = selection::watched_outlet(editor);
        let sample = outlet.as_ref().and_then(|outlet| editor.sampler.latest.preview(outlet)).cloned();
        // Live events cannot be had again, so they stay in view after an edit or a stop.
        let is_shown = !editor.is_run_stale() || editor.run.is_playing() || editor.run.is_live() && sample.is_none();
        let run = editor.run.snapshot().filter(|_| is_shown).cloned().map(Origin::Run);
        let origin = run.or(sample.map(Origin::Sample)).or(editor.run.stopped.clone().map(Origin::Stopped));
        if outlet != self.outlet {
            *self = EventTable { outlet: outlet.clone(), ..EventTable::default() };
        }
        let Some((outlet, origin)) = outlet.zip(origin) else {
            *self = EventTable {
                outlet: self.outlet.take(),
                search: std::mem::take(&mut self.search),
                ..EventTable::default()
            };
            return;
        };
        if let Some(made) = self.job.take() {
            (self.events, self.rows, self.found, self.has_standing_rows) = made;
        }
        let wanted = (origin, self.search.clone(), self.sort.clone());
        if self.asked.as_ref() != Some(&wanted) {
            self.asker = None;
        }
        self.is_behind = self.asker.is_none();
        if self.is_behind && editor.run.is_playing() && ui.time() - self.asked_at < REFRESH {
            ui.request_repaint_after_secs(REFRESH as f32);
        } else if self.is_behind && !self.job.is_running() {
            self.ask(ui, editor, outlet, wanted);
        }
    }

    fn ask(&mut self, ui: &Ui, editor: &Editor, outlet: Outlet, wanted: (Origin, String, Option<Sort>)) {
        self.asked = Some(wanted.clone());
        self.asked_at = ui.time();
        let (origin, text, sort) = wanted;
        let session = editor.run.session().cloned();
        let search = search_of(editor, &outlet, text);
        let asker = Arc::downgrade(self.asker.insert(Arc::default()));
        // While it plays there is no end to search up to, so the table has the latest events.
        let wants_all = (!search.text.trim().is_empty() || sort.is_some()) && !editor.run.is_playing();
        let previewed = editor.sampler.latest.pipeline_of(&outlet).cloned();
        let inputs = editor.checks.node(&outlet.node).map_or(&[][..], |node| &node.inputs);
        let input = inputs.first().map(|input| input.schema.clone());
        let wants_rows = search.schema.is_changing && !self.wants_changes;
        let may_replay = !editor.run.is_playing();
        self.job.start(ui, move || {
            let mut found = None;
            let mut problem = None;
            let standing = match (&origin, &session) {
                _ if !wants_rows => None,
                (Origin::Sample(events), _) => events.standing_rows(),
                (Origin::Stopped(stopped), _) => stopped.events(&outlet.node, &outlet.port).standing_rows(),
                (Origin::Run(_), Some(session)) if may_replay => {
                    session.standing_rows(&outlet.node, &outlet.port, || asker.strong_count() > 0).ok()
                }
                (Origin::Run(_), _) => {
                    session.as_ref().and_then(|session| session.events(&outlet.node, &outlet.port).standing_rows())
                }
            };
            let has_standing_rows = standing.is_some();
            let events = match (&origin, &session) {
                _ if let Some(rows) = standing => Arc::new(rows),
                (Origin::Sample(events), _) => events.clone(),
                (Origin::Stopped(stopped), _) => Arc::new(stopped.events(&outlet.node, &outlet.port)),
                (Origin::Run(_), None) => Arc::default(),
                (Origin::Run(_), Some(session)) => {
                    let mut events = session.events(&outlet.node, &outlet.port);
                    let is_part = (events.latest.len() as u64) < events.total;
                    if wants_all && is_part && search.among(&events.latest).problem.is_none() {
                        match search.replay(session, &outlet, sort.as_ref(), &asker) {
                            Ok(all) => (events.latest, found) = (all.events, Some((all.count, all.searched))),
                            Err(reason) => problem = Some(reason),
                        }
                    }
                    Arc::new(events)
                }
            };
            let mut rows = search.among(&events.latest).sort(sort.as_ref());
            rows.problem = problem.or(rows.problem);
            let line_of = |event: &Event| match origin {
                Origin::Sample(_) => previewed.as_ref()?.line_of(event.id),
                _ => session.as_ref()?.line_of(event.id),
            };
            rows.lines = events.latest.iter().map(line_of).collect::<Option<_>>().unwrap_or_default();
            (events, input.iter().fold(rows, |rows, input| rows.with_new_fields_first(input)), found, has_standing_rows)
        });
    }

    pub fn is_busy(&self) -> bool {
        self.is_behind || self.job.is_running()
    }

    fn is_of_run(&self) -> bool {
        matches!(self.asked, Some((Origin::Run(_), ..)))
    }

    fn is_of_preview(&self) -> bool {
        matches!(self.asked, Some((Origin::Sample(_), ..)))
    }

    /// The choice of port, the search, and what can be done with the rows.
    pub fn header(&mut self, ui: &mut Ui, editor: &Editor, exporter: &mut EventExporter) {
        self.update(ui, editor);
        let Some(watched) = self.outlet.clone() else { return };
        ui.add(egui::Separator::default().spacing(14.0).shrink(5.0));
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            let can_export = self.events.total > 0 && self.rows.problem.is_none() && !exporter.is_busy();
            let export = ui.add_enabled_ui(can_export, |ui| {
                widgets::icon_button(ui, "download-simple", "Export all these events…")
            });
            if export.inner.clicked() {
                exporter.offer(editor, self.export(editor, &watched));
            }
            ui.add_enabled_ui(!self.rows.shown.is_empty(), |ui| {
                if widgets::icon_button(ui, "copy", "Copy these events as JSON Lines").clicked() {
                    ui.copy_text(self.rows.lines());
                    let copied = figures::counted(self.rows.shown.len() as u64, "event", "events");
                    let is_all = self.events.latest.len() as u64
                        == self.found.map_or(self.events.total, |(count, _)| count)
                        && (!self.is_of_preview() || editor.sampler.latest.is_whole);
                    editor.send(Action::Inform(if is_all {
                        format!("Copied {copied}.")
                    } else {
                        format!("Copied the {copied} in the table. Export them to get all.")
                    }));
                }
            });
            ui.add_space(4.0);
            let width = (ui.available_width() * 0.4).clamp(90.0, 340.0);
            let hint = if width < 190.0 { "Search" } else { "Search: text, or a condition" };
            let field = draft::line(ui, Id::unique("event search"), &mut self.search, hint);
            if ui.add(field.font(theme::mono(CODE)).desired_width(width)).accessible_name("Search events").changed() {
                ui.request_repaint();
            }
            if is_changing(editor, &watched)
                && widgets::chip(ui, "Changes", self.wants_changes)
                    .on_hover_text("Show each addition and withdrawal, in place of the rows as they stand")
                    .clicked()
            {
                self.wants_changes = !self.wants_changes;
                (self.asked, self.selected) = (None, None);
                ui.request_repaint();
            }
            ui.add_space(8.0);
            ui.with_layout(Layout::left_to_right(Align::Center), |ui| ports::show(ui, editor, &watched));
        });
    }

    fn export(&self, editor: &Editor, outlet: &Outlet) -> Export {
        let of_run = editor.run.session().filter(|_| self.is_of_run()).cloned().map(Source::Run);
        let of_preview = || editor.sampler.latest.pipeline_of(outlet).cloned().map(Box::new).map(Source::Preview);
        Export {
            outlet: outlet.clone(),
            source: of_run
                .or_else(of_preview)
                .filter(|_| !self.has_standing_rows)
                .unwrap_or_else(|| Source::Kept(self.events.clone())),
            search: search_of(editor, outlet, self.search.clone()),
            sort: self.sort.clone(),
            columns: self.rows.columns.iter().map(|column| column.name.clone()).collect(),
        }
    }

    /// How much of the wire the table holds.
    fn extent(&self, editor: &Editor) -> String {
        let kept = self.events.latest.len() as u64;
        let total = self.events.total;
        if let Some((count, searched)) = self.found {
            let first = if kept < count { format!("the first {} of ", figures::exact(kept)) } else { String::new() };
            let found = if self.search.trim().is_empty() {
                String::new()
            } else {
                format!("{} found in ", figures::exact(count))
            };
            let all = if searched < total { "the last" } else { "all" };
            return format!("{first}{found}{all} {} events", figures::exact(searched));
        }
        let part = if kept < total { format!("last {} of ", figures::exact(kept)) } else { String::new() };
        let mut count = match self.outlet.as_ref().is_some_and(|outlet| is_changing(editor, outlet)) {
            true if self.has_standing_rows => format!("{} at the clock", figures::counted(total, "row", "rows")),
            true if self.wants_changes || !editor.run.is_playing() => {
                format!("{part}{}", figures::counted(total, "change", "changes"))
            }
            true => format!("{part}{}; pause to see the rows", figures::counted(total, "change", "changes")),
            false => format!("{part}{}", figures::counted(total, "event", "events")),
        };
        if (self.rows.shown.len() as u64) < kept {
            count = format!("{} found in the {count}", figures::exact(self.rows.shown.len() as u64));
        }
        match &editor.sampler.latest {
            _ if self.is_of_run() => count,
            _ if !self.is_of_preview() => format!("Stopped live run: {count}"),
            sample if sample.is_whole || total == 0 => format!("Preview: {count}"),
            sample => format!("Preview of the first {} read: {count}", figures::compact(sample.events_read)),
        }
    }

    pub fn show(&mut self, ui: &mut Ui, debugger: &Debugger, editor: &Editor) {
        let (title, hint) = match &self.outlet {
            None => ("No wire selected", "Select a wire, a port or a node to see its events."),
            Some(_) if self.found.is_some() || !self.events.latest.is_empty() => {
                return self.table(ui, debugger, editor);
            }
            Some(_) if self.job.is_running() && !editor.run.is_playing() => return,
            Some(outlet)
                if unapplied::node_mark(editor, &outlet.node).is_some()
                    && editor.run.figures(&outlet.node).is_none() =>
            {
                ("Not running", "This node gets events once the edits are applied.")
            }
            Some(_) if self.has_standing_rows => {
                ("No rows", "This table is empty at the clock. Its Changes show what it had.")
            }
            Some(_) if self.events.total > 0 => {
                ("Not kept", "This port's events up to here are no longer in memory. Play on to see more.")
            }
            Some(_) if self.is_of_run() => ("No events here", "None has left by this port in this run."),
            Some(_) if self.is_of_preview() => ("No events here", "None left by this port in the preview."),
            Some(_) if editor.checks.error_count() > 0 => {
                ("No preview", "Fix the problems here and upstream to see events.")
            }
            Some(_) if editor.is_busy() => ("Reading…", "A preview is on its way."),
            Some(_) => ("No preview", "Live sources are only read when you press Play."),
        };
        widgets::empty_state(ui, "table", title, hint);
    }

    fn footer(&mut self, ui: &mut Ui, editor: &Editor) {
        let t = tokens(ui);
        let has_search = !self.search.trim().is_empty();
        let is_waiting = (has_search || self.sort.is_some()) && self.is_busy() && !editor.run.is_playing();
        let (text, colour) = match &self.rows.problem {
            Some(problem) => {
                (format!("{} Not searched: {}", theme::icon("x-circle"), problem.replace('`', "")), t.error)
            }
            None if is_waiting => (if has_search { "Searching…" } else { "Sorting…" }.to_owned(), t.weak),
            None => (self.extent(editor), t.weak),
        };
        ui.add(Label::new(RichText::new(text).size(theme::SMALL).color(colour)).truncate());
    }

    fn table(&mut self, ui: &mut Ui, debugger: &Debugger, editor: &Editor) {
        let is_of_run = self.is_of_run();
        let footer = Panel::bottom("extent").frame(Frame::new().inner_margin(Margin { top: 3, ..Margin::ZERO }));
        footer.show_separator_line(false).show(ui, |ui| {
            ui.spacing_mut().interact_size.y = 0.0;
            ui.horizontal(|ui| self.footer(ui, editor));
        });
        if let Some(event) = self.selected.clone() {
            let frame = Frame::new().inner_margin(Margin { left: 10, ..Margin::ZERO });
            let room = ui.available_width();
            let panel = Panel::right("event").frame(frame).default_size((room * 0.36).min(420.0));
            panel.size_range(200.0..=(room * 0.7).max(200.0)).show(ui, |ui| self.detail(ui, debugger, editor, &event));
        }
        let follows_end = is_of_run && self.sort.is_none() && self.selected.is_none();
        let events = &self.events.latest;
        let selected = self.selected.as_ref().and_then(|selected| events.iter().position(|event| event == selected));
        Grid {
            id: ui.make_persistent_id(self.outlet.as_ref().map(Outlet::to_string)),
            rows: &self.rows,
            sort: &mut self.sort,
            selected,
            time_is_last: false,
            follows_end,
        }
        .show(ui, |index, row| {
            if row.clicked() {
                self.selected = Some(events[index].clone()).filter(|_| selected != Some(index));
            }
            row.context_menu(|ui| {
                let Event { time, json, .. } = &events[index];
                event_menu(ui, debugger, editor, &events[index], is_of_run);
                let is_decided =
                    |outlet: &&Outlet| editor.graph.node(&outlet.node).is_some_and(|node| !node.slots.is_empty());
                if let Some(outlet) = self.outlet.as_ref().filter(is_decided) {
                    ui.separator();
                    crate::tuning::event_menu(ui, editor, outlet, || weir_engine::studio::explore::Alert {
                        time: *time,
                        json: json.clone(),
                    });
                }
            });
        });
    }

    fn detail(&mut self, ui: &mut Ui, debugger: &Debugger, editor: &Editor, event: &Event) {
        widgets::row_from_right(ui, |ui| {
            ui.spacing_mut().item_spacing.x = 0.0;
            if widgets::icon_button(ui, "x", "Close the event").clicked() {
                self.selected = None;
            }
            if widgets::icon_button(ui, "copy", "Copy as JSON").clicked() {
                ui.copy_text(event.json.to_string());
            }
            crate::debugger::menus::buttons(ui, debugger, editor, event.id);
            let time = RichText::new(figures::clock(event.time)).font(theme::strong(12.0));
            ui.with_layout(Layout::left_to_right(Align::Center), |ui| ui.add(Label::new(time).truncate()));
        });
        ScrollArea::vertical()
            .id_salt("event")
            .auto_shrink(false)
            .min_scrolled_height(0.0)
            .show(ui, |ui| tree::show(ui, &event.with_probability()));
    }
}

fn is_changing(editor: &Editor, outlet: &Outlet) -> bool {
    editor.checks.output_schema(outlet).is_some_and(|schema| schema.is_changing)
}

fn search_of(editor: &Editor, outlet: &Outlet, text: String) -> Search {
    Search {
        text,
        schema: editor.checks.output_schema(outlet).cloned().unwrap_or_default(),
        params: editor.document.value()["params"].as_object().cloned().unwrap_or_default(),
    }
}

fn event_menu(ui: &mut Ui, debugger: &Debugger, editor: &Editor, event: &Event, is_of_run: bool) {
    crate::debugger::menus::of_event(ui, debugger, editor, event.id);
    crate::debugger::menus::why_not_of_json(ui, editor, Some(event.id), &event.json);
    if widgets::button(ui, "copy", "Copy as JSON").clicked() {
        ui.copy_text(event.json.to_string());
    }
    if is_of_run && widgets::button(ui, "clock", "Go to this moment").clicked() {
        editor.send(Action::Seek(event.id.place()));
    }
}
