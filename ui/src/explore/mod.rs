//! The page that explores a wire over its whole input: its profile, its events, a query, and its text's templates.
//!
//! Pointing at a value adds a facet, which narrows all of these. Nothing in the pipeline changes until it is made a node.

mod bars;
mod fields;
pub mod input;
mod recipes;
mod templates;
pub mod why;

use std::sync::Arc;

use egui::{Align, Id, Key, Label, Layout, RichText, Ui};
use serde_json::json;
use weir_engine::studio::explore::{Answer, Facet, Profile, Replayable, all_of, query_node};

use self::{
    input::{Edition, Input},
    why::Likeness,
};
use crate::{
    action::Action,
    debugger::query::Query,
    editor::{
        Editor,
        edits::{
            Edit,
            chain::{Chain, Then},
        },
        selection,
    },
    graph::Outlet,
    theme::{self, CODE, SMALL, icon, tokens},
    widgets::{
        self, draft, figures,
        grid::{
            Grid,
            rows::{Rows, Sort},
        },
    },
};

const MOST_ROWS: usize = 2_000;

#[derive(Clone, Copy, Default, PartialEq)]
enum View {
    #[default]
    Fields,
    Rows,
    Templates,
}

/// The events that a question is about.
#[derive(Clone, PartialEq)]
struct Scope {
    edition: Edition,
    port: String,
    condition: Option<String>,
}

/// What a click in one of the views asks for.
enum Request {
    Narrow(Facet),
    /// Drops the other facets, and shows the events of this one.
    ShowOnly(Facet),
    Add(Chain),
}

#[derive(Default)]
pub struct Explorer {
    outlet: Option<Outlet>,
    input: Input,
    view: View,
    facets: Vec<Facet>,
    /// The query as it is being typed, and as it was last run.
    typed: String,
    query: String,
    profile: Query<Scope, Profile>,
    answer: Query<(Scope, String), Answer>,
    table: Table,
    fields: fields::Fields,
    templates: templates::Templates,
}

/// An answer's rows in a grid.
#[derive(Default)]
struct Table {
    sort: Option<Sort>,
    made: Option<(Arc<Answer>, Option<Sort>, Rows)>,
}

impl Table {
    fn show(
        &mut self,
        ui: &mut Ui,
        answer: &Arc<Answer>,
        arrange: impl Fn(Rows) -> Rows,
        on_row: impl FnMut(usize, egui::Response),
    ) {
        self.made.take_if(|(made_of, sort, _)| !Arc::ptr_eq(made_of, answer) || *sort != self.sort);
        let rows = || arrange(Rows::new(answer.rows.clone())).sort(self.sort.as_ref());
        let (.., rows) = self.made.get_or_insert_with(|| (answer.clone(), self.sort.clone(), rows()));
        let id = ui.make_persistent_id(rows.columns.iter().map(|column| &column.name).collect::<Vec<_>>());
        Grid { id, rows, sort: &mut self.sort, selected: None, time_is_last: true, follows_end: false }
            .show(ui, on_row);
    }
}

impl Explorer {
    pub fn is_busy(&self) -> bool {
        self.profile.is_busy() || self.answer.is_busy() || self.templates.is_busy()
    }

    pub fn header(&mut self, ui: &mut Ui, editor: &Editor) {
        self.profile.poll();
        self.answer.poll();
        self.templates.poll();
        let first_source = || editor.graph.nodes.iter().find(|node| node.slots.is_empty())?.outlet(0);
        let outlet = selection::watched_outlet(editor).or_else(first_source);
        if outlet != self.outlet {
            *self = Explorer { outlet, ..Explorer::default() };
        }
        let Some(outlet) = self.outlet.clone() else { return };
        self.input.update(ui, editor, Some(&outlet), !self.is_busy());
        ui.add(egui::Separator::default().spacing(14.0).shrink(5.0));
        for (view, name) in [(View::Fields, "Fields"), (View::Rows, "Rows"), (View::Templates, "Templates")] {
            if widgets::chip(ui, name, self.view == view).clicked() {
                self.view = view;
            }
        }
        ui.add(egui::Separator::default().spacing(14.0).shrink(5.0));
        crate::dock::ports::show(ui, editor, &outlet);
    }

    pub fn show(&mut self, ui: &mut Ui, editor: &Editor) {
        let Some(outlet) = self.outlet.clone() else {
            return widgets::empty_state(
                ui,
                "binoculars",
                "Nothing to explore",
                "Drop a data file on the canvas, or select a wire.",
            );
        };
        let Some(input) = self.input.or_explain(ui) else { return };
        let mut requests = Vec::new();
        self.query_box(ui, &outlet, &mut requests);
        self.facet_row(ui, &mut requests);
        let scope =
            Scope { edition: self.input.edition.clone(), port: outlet.to_string(), condition: all_of(&self.facets) };
        match self.view {
            View::Fields => {
                let ask = move |scope: Scope| {
                    input.profile(&scope.port, scope.condition.as_deref()).map_err(|error| error.to_string())
                };
                let answer = self.profile.ask(ui, scope, ask);
                if let Some(profile) = self.profile.or_latest(ui, answer) {
                    self.fields.show(ui, editor, &profile, &mut requests);
                }
            }
            View::Rows => self.rows(ui, editor, input, scope),
            View::Templates => {
                // The profile knows the fields that a live source's schema doesn't list.
                let schema = editor.checks.output_schema(&outlet).cloned().unwrap_or_default();
                let seen = self.profile.latest().into_iter().flat_map(|(_, profile)| &profile.fields);
                let unlisted = seen.filter(|field| !field.name.contains('.') && schema.index_of(&field.name).is_none());
                let unlisted: Vec<_> = unlisted.map(|field| weir_engine::Field::new(&field.name, field.ty)).collect();
                self.templates.show(ui, &schema.with(&unlisted), input, scope, &mut requests);
            }
        }
        for request in requests {
            self.carry_out(ui, request, editor, &outlet);
            ui.request_repaint();
        }
    }

    fn carry_out(&mut self, ui: &Ui, request: Request, editor: &Editor, outlet: &Outlet) {
        match request {
            Request::Narrow(facet) => {
                self.facets.retain(|known| known.title != facet.title);
                self.facets.push(facet);
            }
            Request::ShowOnly(facet) => {
                self.facets = vec![facet];
                self.query.clear();
                self.view = View::Rows;
            }
            Request::Add(mut chain) => {
                let filter = all_of(&self.facets)
                    .map(|condition| ("selected".to_owned(), json!({"kind": "filter", "where": condition})));
                chain.nodes.splice(0..0, filter);
                editor.send(Edit::AddChain { from: outlet.clone(), chain });
                crate::command::Command::Fit.send(ui);
            }
        }
    }

    fn query_box(&mut self, ui: &mut Ui, outlet: &Outlet, requests: &mut Vec<Request>) {
        widgets::row_from_right(ui, |ui| {
            if !self.typed.trim().is_empty() && widgets::button(ui, "plus", "Make the query a node").clicked() {
                let settings = query_node(self.typed.trim(), "", &outlet.node, false);
                requests.push(Request::Add(Chain { nodes: vec![("query".to_owned(), settings)], then: Then::Select }));
            }
            let hint = format!(
                "SQL, then Enter: select count(*) from {}",
                weir_engine::studio::explore::sql_name(&outlet.node)
            );
            let field = draft::line(ui, Id::unique("wire query"), &mut self.typed, &hint).font(theme::mono(CODE));
            let field = ui.add(field.desired_width(ui.available_width())).accessible_name("Query");
            if field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter)) {
                self.query = self.typed.trim().to_owned();
                self.view = View::Rows;
                field.request_focus();
            }
        });
    }

    fn facet_row(&mut self, ui: &mut Ui, requests: &mut Vec<Request>) {
        if self.facets.is_empty() {
            return ui.skip_ahead_auto_ids(1);
        }
        ui.horizontal_wrapped(|ui| {
            self.facets.retain(|facet| !facet_chip(ui, facet));
            if widgets::quiet_button(ui, "funnel", "Make this a filter node").clicked() {
                requests.push(Request::Add(Chain { nodes: Vec::new(), then: Then::Select }));
            }
        });
    }

    fn rows(&mut self, ui: &mut Ui, editor: &Editor, input: Arc<Replayable>, scope: Scope) {
        let port = scope.port.clone();
        let answer = self.answer.ask(ui, (scope, self.query.clone()), move |(Scope { port, condition, .. }, query)| {
            let table = port.split('.').next().unwrap_or_default();
            let answer = match query.is_empty() {
                true => input.events(&port, condition.as_deref(), MOST_ROWS),
                // A live run has no end at which a final table would come.
                false => input.try_node(
                    &port,
                    condition.as_deref(),
                    |from| query_node(&query, from, table, !input.pipeline().is_live()),
                    MOST_ROWS,
                ),
            };
            answer.map_err(|error| error.message().to_owned())
        });
        let Some(answer) = self.answer.or_latest(ui, answer) else { return };
        let (one, many) = if self.query.is_empty() { ("event", "events") } else { ("row", "rows") };
        let first = if answer.total > MOST_ROWS as u64 {
            format!("The first {} of ", figures::exact(MOST_ROWS as u64))
        } else {
            String::new()
        };
        let failed = if answer.failed > 0 {
            format!("; {} failed", figures::counted(answer.failed, "event", "events"))
        } else {
            String::new()
        };
        let count = format!("{first}{}{failed}", figures::counted(answer.total, one, many));
        ui.add(Label::new(RichText::new(count).size(SMALL).color(tokens(ui).weak)).truncate());
        let are_events = self.query.is_empty();
        self.table.show(
            ui,
            &answer,
            |rows| rows,
            |index, row| {
                let Some((time, json)) = answer.rows.get(index).filter(|_| are_events) else { return };
                row.context_menu(|ui| {
                    if widgets::menu_item(ui, "tree-view", "Why is it here?") {
                        editor.send(Action::WhyLike(Likeness::of_row(&port, *time, json)));
                    }
                });
            },
        );
    }
}

/// Draws a facet, and says whether the user has removed it.
pub fn facet_chip(ui: &mut Ui, facet: &Facet) -> bool {
    let title = format!("{}{}", if facet.is_excluded { "not " } else { "" }, facet.title);
    let chip = widgets::chip(ui, &format!("{}  {title}", icon("x")), true);
    chip.accessible_name(format!("Remove {title}")).on_hover_text(facet.condition()).clicked()
}

/// A row whose controls stand at the right, and whose text takes the rest.
pub fn titled_row(ui: &mut Ui, controls: impl FnOnce(&mut Ui), title: impl FnOnce(&mut Ui)) {
    ui.allocate_ui_with_layout(
        egui::vec2(ui.available_width(), theme::ROW),
        Layout::right_to_left(Align::Center),
        |ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            controls(ui);
            ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                ui.spacing_mut().item_spacing.x = 7.0;
                title(ui);
            });
        },
    );
}
