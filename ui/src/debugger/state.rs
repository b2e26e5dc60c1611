//! What a node holds where the run stands: as a table, and for a rule also as lanes.

use std::sync::Arc;

use egui::{Align, Align2, Context, Layout, RichText, Role, ScrollArea, Sense, Ui, WidgetInfo};
use egui_extras::{Column, TableBuilder};
use weir_engine::{Category, SessionState, Snapshot, Table, studio::PatternStep};

use super::{Debugger, View, lanes, line, menus, query::Query};
use crate::{
    action::Action,
    editor::Editor,
    theme::{self, CODE, SMALL, tokens},
    widgets::{self, figures, one_line, put},
};

/// The width of a column is judged from this many rows.
const ROWS_MEASURED: usize = 200;

/// A node at one moment of a run.
#[derive(Clone)]
pub struct Moment {
    pub node: String,
    pub snapshot: Arc<Snapshot>,
}

impl PartialEq for Moment {
    fn eq(&self, other: &Moment) -> bool {
        self.node == other.node && Arc::ptr_eq(&self.snapshot, &other.snapshot)
    }
}

#[derive(Default)]
pub struct State {
    shows_table: bool,
    table: Query<Moment, Table>,
    pub lanes: lanes::Lanes,
}

impl State {
    pub fn is_busy(&self) -> bool {
        self.table.is_busy() || self.lanes.is_busy()
    }

    /// The latest state table of a node. It may be from the previous step while the new one is on its way, so that
    /// nothing flickers.
    fn table_of(&self, node: &str) -> Option<(&Moment, &Arc<Table>)> {
        self.table.latest().filter(|(moment, _)| moment.node == node)
    }
}

fn choices(debugger: &Debugger) -> Vec<String> {
    line::nodes(debugger, |category| matches!(category, Category::Operator | Category::Rule))
}

/// The selected node, or else the first rule, or else the node in focus.
fn subject(debugger: &Debugger, editor: &Editor) -> Option<String> {
    let choices = choices(debugger);
    let selected = editor.selection.only_node();
    let rule = line::nodes(debugger, |category| category == Category::Rule).into_iter().next();
    let wanted = [selected, rule.as_deref(), editor.run.focus().map(|focus| focus.node.as_str())];
    wanted
        .into_iter()
        .flatten()
        .find(|id| choices.iter().any(|choice| choice == id))
        .map(str::to_owned)
        .or(choices.first().cloned())
}

/// Asks for the state table of the node in view. That takes the run's own thread, so it waits until the run is at rest
/// and the table is on show.
pub fn update(debugger: &mut Debugger, editor: &Editor, ctx: &Context) {
    debugger.state.table.poll();
    debugger.state.lanes.poll();
    let Some((session, snapshot)) = editor.run.session().cloned().zip(editor.run.snapshot().cloned()) else { return };
    let builds_rule = || {
        let kind = editor.selection.only_node().and_then(|id| editor.graph.node(id)?.kind);
        kind.is_some_and(|kind| kind.has_setting_of_format("pattern"))
    };
    let is_wanted =
        debugger.is_shown && debugger.view == View::State || snapshot.state == SessionState::Paused && builds_rule();
    if is_wanted
        && !editor.run.is_playing()
        && let Some(node) = subject(debugger, editor)
    {
        let work = move |moment: Moment| Ok(session.state(&moment.node).unwrap_or_default());
        debugger.state.table.ask(ctx, Moment { node, snapshot }, work);
    }
}

pub fn show(ui: &mut Ui, debugger: &mut Debugger, editor: &Editor) {
    let Some(node) = subject(debugger, editor) else {
        return widgets::empty_state(
            ui,
            "stack",
            "No state",
            "Rules, windows and joins hold state; none is running here.",
        );
    };
    let is_rule = line::nodes(debugger, |category| category == Category::Rule).contains(&node);
    let is_at_rest = editor.run.snapshot().is_some() && !editor.run.is_playing();
    let held = debugger.state.table_of(&node).filter(|_| is_at_rest);
    let held = held.map(|(moment, table)| (moment.clone(), table.clone()));
    ui.horizontal(|ui| {
        if let Some(id) = line::pick_node(ui, "State of", &node, &choices(debugger)) {
            editor.send(Action::ShowNode(id));
        }
        let state = &mut debugger.state;
        ui.spacing_mut().item_spacing.x = 2.0;
        for (name, is_table) in [("Lanes", false), ("Table", true)].into_iter().filter(|_| is_rule) {
            if widgets::chip(ui, name, state.shows_table == is_table).clicked() {
                state.shows_table = is_table;
            }
        }
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| match &held {
            Some(_) if is_rule && !state.shows_table => state.lanes.zoom_buttons(ui),
            Some((_, table)) => drop(widgets::help(ui, &figures::counted(table.rows.len() as u64, "entry", "entries"))),
            None => {}
        });
    });
    match held {
        None if is_at_rest => ui.request_repaint(),
        None => widgets::empty_state(ui, "stack", "Not paused", "Step, or pause the run, to see what this node holds."),
        Some((moment, table)) if is_rule && !debugger.state.shows_table => {
            lanes::show(ui, debugger, editor, moment, table)
        }
        Some((_, table)) if table.rows.is_empty() => {
            widgets::empty_state(ui, "stack", "Nothing held", "This node holds nothing at this moment.");
        }
        Some((_, table)) => grid(ui, editor, &node, &table),
    }
}

impl Moment {
    /// The event time that the run stood at.
    pub fn time(&self) -> Option<i64> {
        self.snapshot
            .focus
            .as_ref()
            .map(|focus| focus.time)
            .or(self.snapshot.report.event_time)
            .filter(|time| *time > i64::MIN)
    }
}

fn grid(ui: &mut Ui, editor: &Editor, node: &str, table: &Table) {
    let t = tokens(ui);
    let longest = |column: usize| {
        let cells = table.rows.iter().take(ROWS_MEASURED).filter_map(|row| row.get(column));
        cells.chain([&table.columns[column]]).map(|cell| cell.chars().count()).max().unwrap_or(0).clamp(4, 70)
    };
    let widths: Vec<usize> = (0..table.columns.len()).map(longest).collect();
    ui.spacing_mut().item_spacing.y = 0.0;
    ScrollArea::horizontal().auto_shrink(false).show(ui, |ui| {
        let grid = TableBuilder::new(ui).id_salt((node, &widths)).striped(true).resizable(true).sense(Sense::CLICK);
        let grid = grid.auto_shrink(false).min_scrolled_height(0.0).cell_layout(Layout::left_to_right(Align::Center));
        let column = |characters: &usize| Column::initial(*characters as f32 * CODE * 0.6 + 20.0).clip(true);
        let grid = widths.iter().map(column).fold(grid, TableBuilder::column).header(line::HEIGHT, |mut header| {
            for name in &table.columns {
                header.col(|ui| drop(ui.label(RichText::new(name).font(theme::strong(SMALL)).color(t.weak))));
            }
        });
        grid.body(|body| {
            body.rows(line::HEIGHT, table.rows.len(), |mut row| {
                for text in table.rows[row.index()].iter().take(widths.len()) {
                    row.col(|ui| {
                        let (rect, response) = ui.allocate_exact_size(ui.available_size(), Sense::hover());
                        response.widget_info(|| WidgetInfo::labeled(Role::Cell, true, text));
                        let galley = one_line(ui.painter(), text, theme::mono(CODE), t.text, rect.width());
                        if galley.elided {
                            response.on_hover_text(&text[..text.floor_char_boundary(2000)]);
                        }
                        put(ui.painter(), rect.left_center(), Align2::LEFT_CENTER, galley);
                    });
                }
                let values = table.columns.iter().cloned().zip(table.rows[row.index()].iter().cloned());
                row.response().context_menu(|ui| menus::why_not(ui, editor, None, values));
            });
        });
    });
}

/// How many of a pattern's partial matches wait at each of its steps, while the run is paused.
pub fn waiting_at_steps(debugger: &Debugger, editor: &Editor, node: &str, steps: &[PatternStep]) -> Vec<u64> {
    let mut counts = vec![0; steps.len()];
    let is_paused =
        editor.run.snapshot().is_some_and(|now| now.state == SessionState::Paused) && !editor.is_run_stale();
    let Some((_, table)) = debugger.state.table_of(node).filter(|_| is_paused) else { return counts };
    let Some(column) = table.columns.iter().rposition(|name| name == "steps matched") else { return counts };
    for row in &table.rows {
        // Such as "3 of 5", in which a step that repeats counts each time.
        let Some(Ok(matched)) = row[column].split(' ').next().map(str::parse::<u64>) else { continue };
        let mut needed = 0_u64;
        let step = steps.iter().position(|step| {
            needed += if step.events.is_empty() { 1 } else { u64::from(step.times) };
            needed > matched
        });
        step.into_iter().for_each(|step| counts[step] += 1);
    }
    counts
}
