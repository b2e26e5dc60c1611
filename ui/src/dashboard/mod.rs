//! The dashboard: a card for each `chart` and `table` sink.

mod arranging;
mod chart;
mod shared;

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use egui::{Align, Label, Layout, Margin, Rect, RichText, ScrollArea, Ui, UiBuilder, vec2};
use weir_engine::studio::{Chart, DashboardItem, LatestEvents};

use self::{
    arranging::{Arranger, Cells},
    chart::ChartCard,
    shared::{Exhibits, Shared},
};
use crate::{
    action::Action,
    command::Command,
    debugger::menus,
    editor::Editor,
    graph::{Item, Node},
    job::Job,
    theme::{self, BODY, SMALL, tokens},
    widgets::{
        self, figures,
        grid::{
            Grid,
            rows::{Rows, Sort},
        },
    },
};

const GAP: f32 = 10.0;

#[derive(Default)]
pub struct Dashboard {
    charts: HashMap<String, ChartCard>,
    tables: HashMap<String, TableCard>,
    shared: Shared,
    arranger: Arranger,
    maximised: Option<String>,
    /// The charts that the shared colours were last chosen for.
    coloured: Vec<Weak<Chart>>,
}

impl Dashboard {
    pub fn show(&mut self, ui: &mut Ui, editor: &Editor) {
        let snapshot = editor.run.snapshot().cloned().unwrap_or_default();
        let exhibits = &snapshot.exhibits;
        if exhibits.is_empty() {
            return empty(ui, editor);
        }
        egui::Frame::new().inner_margin(Margin { top: 6, bottom: 0, ..Margin::same(GAP as i8) }).show(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 4.0;
            let narrowed = self.shared.show(ui, editor);
            let shown = |(id, own): &'_ (String, DashboardItem)| {
                let narrowed = narrowed.iter().flat_map(|all| all.iter()).find(|(other, _)| other == id);
                (id.clone(), narrowed.map_or(own, |(_, item)| item).clone())
            };
            let exhibits: Exhibits = exhibits.iter().map(shown).collect();
            self.colour(&exhibits, &snapshot.exhibits);
            self.cards(ui, editor, &exhibits);
        });
    }

    /// The run's own charts count too, so that a series which is filtered out gets its colour back.
    fn colour(&mut self, shown: &Exhibits, own: &Exhibits) {
        let charts = own
            .iter()
            .chain(shown)
            .filter_map(|(_, item)| if let DashboardItem::Chart(chart) = item { Some(chart) } else { None });
        if !charts.clone().map(Arc::as_ptr).eq(self.coloured.iter().map(Weak::as_ptr)) {
            self.coloured = charts.clone().map(Arc::downgrade).collect();
            self.shared.colours.cover(charts.map(|chart| &**chart));
        }
    }

    fn cards(&mut self, ui: &mut Ui, editor: &Editor, exhibits: &Exhibits) {
        let room = ui.available_size() - vec2(0.0, GAP);
        if let Some((id, exhibit)) = exhibits.iter().find(|(id, _)| Some(id) == self.maximised.as_ref()) {
            let rect = Rect::from_min_size(ui.cursor().min, room);
            return self.card(
                &mut ui.new_child(UiBuilder::new().id_salt(id).max_rect(rect)),
                editor,
                id,
                exhibit,
                false,
            );
        }
        ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            let ids: Vec<&str> = exhibits.iter().map(|(id, _)| id.as_str()).collect();
            let cells = Cells::filling(ui.cursor().min, room);
            let places = self.arranger.places(editor, &ids, cells);
            let whole = places.iter().map(|place| cells.rect(*place)).fold(Rect::from_pos(cells.origin), Rect::union);
            ui.allocate_space(whole.size());
            for (card, (id, exhibit)) in exhibits.iter().enumerate() {
                let rect = cells.rect(places[card]);
                let is_held = self.arranger.holds(card);
                self.arranger.handle(ui, editor, (&ids, &places), card, rect, false);
                if ui.is_rect_visible(rect) {
                    self.card(
                        &mut ui.new_child(UiBuilder::new().id_salt(id).max_rect(rect)),
                        editor,
                        id,
                        exhibit,
                        is_held,
                    );
                }
                self.arranger.handle(ui, editor, (&ids, &places), card, rect, true);
            }
        });
    }

    pub fn is_busy(&self) -> bool {
        self.shared.is_busy() || self.tables.values().any(|table| table.job.is_running())
    }

    fn card(&mut self, ui: &mut Ui, editor: &Editor, id: &str, exhibit: &DashboardItem, is_held: bool) {
        let t = tokens(ui);
        let rect = ui.max_rect();
        let node = Item::Node(id.split('/').next().unwrap_or_default().to_owned());
        let outline = if is_held || editor.selection.items.contains(&node) { t.accent } else { t.line };
        ui.painter().rect(rect, 8, t.raised, (1.0, outline), egui::StrokeKind::Inside);
        let mut head = ui.new_child(
            UiBuilder::new()
                .max_rect(rect.shrink2(vec2(12.0, 6.0)).with_max_y(rect.top() + 32.0))
                .layout(Layout::right_to_left(Align::Center)),
        );
        head.spacing_mut().item_spacing.x = 2.0;
        if widgets::icon_button(&mut head, "sliders-horizontal", &format!("Settings of {id}")).clicked() {
            editor.send(Action::Select([node].into()));
        }
        let is_maximised = self.maximised.as_deref() == Some(id);
        let (glyph, verb) =
            if is_maximised { ("arrows-in-simple", "Restore") } else { ("arrows-out-simple", "Maximise") };
        if widgets::icon_button(&mut head, glyph, &format!("{verb} {id}")).clicked() {
            self.maximised = (!is_maximised).then(|| id.to_owned());
            ui.request_repaint();
        }
        let body = rect.with_min_y(rect.top() + 32.0).shrink(1.0);
        let (title, shows_clock) = match exhibit {
            DashboardItem::Chart(chart) => {
                let card = self.charts.entry(id.to_owned()).or_default();
                if card.zoom.is_some() && widgets::quiet_button(&mut head, "corners-out", "Show all").clicked() {
                    card.zoom = None;
                }
                (chart.title(), card.show(ui, body, (id, chart), editor, &mut self.shared))
            }
            DashboardItem::Table(table) => {
                let mut ui = ui.new_child(UiBuilder::new().max_rect(body.shrink2(vec2(11.0, 6.0))));
                self.tables.entry(id.to_owned()).or_default().show(&mut ui, editor, id, table);
                if table.is_partial {
                    remark(
                        &mut head,
                        &format!(
                            "{} rows of {} events",
                            figures::exact(table.rows.len() as u64),
                            figures::compact(table.total)
                        ),
                    );
                }
                (table.title.as_str(), false)
            }
        };
        if editor.run.has_gone_back() && !shows_clock {
            remark(&mut head, "with later events")
                .on_hover_text("It shows all that has been played, even after going back.");
        }
        let title = Label::new(RichText::new(title).font(theme::strong(BODY))).truncate().selectable(false);
        head.with_layout(Layout::left_to_right(Align::Center), |ui| ui.add(title));
    }
}

fn remark(ui: &mut Ui, text: &str) -> egui::Response {
    let response = ui.label(RichText::new(text).size(SMALL).color(tokens(ui).faint));
    ui.add_space(6.0);
    response
}

fn empty(ui: &mut Ui, editor: &Editor) {
    let has_any = editor.graph.nodes.iter().any(Node::is_on_dashboard);
    if !has_any {
        return widgets::empty_state(
            ui,
            "chart-line",
            "No charts or tables",
            "Wire a chart or a table from the palette's sinks, and it appears here.",
        );
    } else if editor.run.is_playing() {
        return;
    }
    widgets::empty_state(ui, "chart-line", "Nothing to draw yet", "Charts and tables fill as the pipeline plays.");
    if ui.vertical_centered(|ui| widgets::button(ui, "play", "Play the pipeline")).inner.clicked() {
        Command::Play.send(ui);
    }
}

#[derive(Default)]
struct TableCard {
    sort: Option<Sort>,
    asked: Option<(Arc<LatestEvents>, Option<Sort>)>,
    job: Job<Rows>,
    rows: Rows,
}

impl TableCard {
    fn show(&mut self, ui: &mut Ui, editor: &Editor, id: &str, table: &Arc<LatestEvents>) {
        if let Some(rows) = self.job.take() {
            self.rows = rows;
        }
        let is_current =
            self.asked.as_ref().is_some_and(|(asked, sort)| Arc::ptr_eq(asked, table) && *sort == self.sort);
        if !is_current && !self.job.is_running() {
            let (table, sort) = self.asked.insert((table.clone(), self.sort.clone())).clone();
            self.job.start(ui, move || Rows::new(table.rows.clone()).sort(sort.as_ref()));
        }
        if table.rows.is_empty() {
            ui.centered_and_justified(|ui| ui.colored_label(tokens(ui).weak, "No events yet"));
        } else {
            Grid {
                id: ui.make_persistent_id("columns"),
                rows: &self.rows,
                sort: &mut self.sort,
                selected: None,
                time_is_last: true,
                follows_end: false,
            }
            .show(ui, |index, row| {
                let (time, json) = &self.rows.all[index];
                row.context_menu(|ui| {
                    if widgets::menu_item(ui, "tree-view", "Why is it here?") {
                        editor.send(Action::WhyLike(crate::explore::why::Likeness::of_row(id, *time, json)));
                    }
                    menus::why_not_of_json(ui, editor, None, json);
                });
            });
        }
    }
}
