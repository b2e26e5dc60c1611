//! The dashboard: a card for each `chart` and `table` sink.

mod chart;

use std::{collections::HashMap, sync::Arc};

use egui::{Align, Label, Layout, Margin, Rect, RichText, ScrollArea, Sense, Ui, UiBuilder, vec2};
use weir_engine::studio::{DashboardItem, LatestEvents};

use self::chart::ChartCard;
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
const SMALLEST_CARD: egui::Vec2 = vec2(350.0, 250.0);
const TALLEST_CARD: f32 = 620.0;

#[derive(Default)]
pub struct Dashboard {
    charts: HashMap<String, ChartCard>,
    tables: HashMap<String, TableCard>,
}

impl Dashboard {
    pub fn show(&mut self, ui: &mut Ui, editor: &Editor) {
        let snapshot = editor.run.snapshot().cloned().unwrap_or_default();
        let exhibits = &snapshot.exhibits;
        if exhibits.is_empty() {
            return empty(ui, editor);
        }
        let room = ui.available_size() - vec2(GAP, GAP);
        let most_columns = ((room.x / (SMALLEST_CARD.x + GAP)) as usize).clamp(1, exhibits.len());
        let rows = exhibits.len().div_ceil(most_columns);
        let columns = exhibits.len().div_ceil(rows);
        let height =
            (room.y / rows as f32 - GAP).clamp(SMALLEST_CARD.y.min(room.y - GAP).max(160.0), TALLEST_CARD).floor();
        ScrollArea::vertical().auto_shrink(false).content_margin(Margin::same(GAP as i8)).show(ui, |ui| {
            ui.spacing_mut().item_spacing.y = GAP;
            for row in exhibits.chunks(columns) {
                let (strip, _) = ui.allocate_exact_size(vec2(ui.available_width(), height), Sense::hover());
                let pitch = ((strip.width() + GAP) / row.len() as f32).floor();
                for (column, (id, exhibit)) in row.iter().enumerate() {
                    let rect =
                        Rect::from_min_size(strip.min + vec2(column as f32 * pitch, 0.0), vec2(pitch - GAP, height));
                    if ui.is_rect_visible(rect) {
                        self.card(&mut ui.new_child(UiBuilder::new().id_salt(id).max_rect(rect)), editor, id, exhibit);
                    }
                }
            }
        });
    }

    pub fn is_busy(&self) -> bool {
        self.tables.values().any(|table| table.job.is_running())
    }

    fn card(&mut self, ui: &mut Ui, editor: &Editor, id: &str, exhibit: &DashboardItem) {
        let t = tokens(ui);
        let rect = ui.max_rect();
        let node = Item::Node(id.split('/').next().unwrap_or_default().to_owned());
        let outline = if editor.selection.items.contains(&node) { t.accent } else { t.line };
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
        let body = rect.with_min_y(rect.top() + 32.0).shrink(1.0);
        let (title, shows_clock) = match exhibit {
            DashboardItem::Chart(chart) => {
                let card = self.charts.entry(id.to_owned()).or_default();
                if card.zoom.is_some() && widgets::quiet_button(&mut head, "corners-out", "Show all").clicked() {
                    card.zoom = None;
                }
                (chart.title(), card.show(ui, body, chart, editor))
            }
            DashboardItem::Table(table) => {
                let mut ui = ui.new_child(UiBuilder::new().max_rect(body.shrink2(vec2(11.0, 6.0))));
                self.tables.entry(id.to_owned()).or_default().show(&mut ui, editor, table);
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
        let title = Label::new(RichText::new(title).font(theme::strong(BODY))).truncate();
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
    fn show(&mut self, ui: &mut Ui, editor: &Editor, table: &Arc<LatestEvents>) {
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
                row.context_menu(|ui| menus::why_not_of_json(ui, editor, None, &self.rows.all[index].1));
            });
        }
    }
}
