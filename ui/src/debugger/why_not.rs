//! Why something didn't happen: the nearest misses of a node or of the whole pipeline, or what became of a line.

use std::sync::Arc;

use egui::Ui;
use weir_engine::{Category, Miss, Misses, Session, parse_time};

use super::{
    DebugAction, Debugger, View,
    journey::{self, Followed},
    line::{self, Detail, INDENT, Line},
    marks::Trail,
    menus,
    query::{self, Query},
};
use crate::{
    action::Action,
    editor::Editor,
    theme::tokens,
    widgets::{self, draft, figures},
};

/// How many misses are listed for a node that is asked about, and for each node of the whole pipeline.
const MOST_OF_ONE: usize = 200;
const MOST_OF_EACH: usize = 3;
const WHOLE: &str = "Whole pipeline";

#[derive(Default)]
pub struct WhyNot {
    is_about_line: bool,
    question: Question,
    /// Set when a node was asked about without a key, which is then likely to be typed next.
    wants_key: bool,
    source: String,
    line: String,
    /// The number in each question is the debugger's `edition`, so that the question is asked again after an edit.
    misses: Query<(Question, u64), Answer>,
    followed: Query<(String, String, u64), Followed>,
}

/// A question with its fields as the user typed them.
#[derive(Clone, Default, PartialEq)]
struct Question {
    /// A node's id, or [`WHOLE`].
    node: String,
    key: String,
    from: String,
    to: String,
}

struct Answer {
    nodes: Vec<Misses>,
    trail: Arc<Trail>,
}

impl WhyNot {
    pub fn poll(&mut self) {
        self.misses.poll();
        self.followed.poll();
    }

    pub fn is_busy(&self) -> bool {
        self.misses.is_busy() || self.followed.is_busy()
    }

    pub fn ask(&mut self, node: Option<String>, key: String) {
        let node = node.unwrap_or_else(|| WHOLE.to_owned());
        self.wants_key = key.is_empty();
        if self.question.node != node || !key.is_empty() {
            self.question = Question { node, key, ..Question::default() };
        }
        self.is_about_line = false;
    }
}

pub fn show(ui: &mut Ui, debugger: &mut Debugger, editor: &Editor) {
    let sources = line::nodes(debugger, |category| category == Category::Source);
    let all = debugger.pipeline.iter().flat_map(|pipeline| pipeline.nodes()).filter(|node| !node.is_bypassed);
    let deciders =
        all.filter(|node| node.kind.is_some_and(|kind| matches!(kind.category, Category::Operator | Category::Rule)));
    let nodes: Vec<_> = std::iter::once(WHOLE.to_owned()).chain(deciders.map(|node| node.id.clone())).collect();
    let Some(session) = debugger.session(editor).filter(|_| !sources.is_empty()) else { return query::cannot_ask(ui) };
    let edition = debugger.edition;
    let view = &mut debugger.why_not;
    ui.horizontal_wrapped(|ui| form(ui, view, &nodes, &sources));
    if !view.is_about_line {
        let answer =
            view.misses.ask(ui, (view.question.clone(), edition), move |(question, _)| misses(&session, &question));
        view.misses.or_explain(ui, answer).into_iter().for_each(|answer| list(ui, debugger, editor, &answer));
    } else if view.line.is_empty() {
        widgets::empty_state(ui, "question", "Which line?", "Type a line's number, to see where it stopped and why.");
    } else {
        let answer =
            view.followed.ask(ui, (view.source.clone(), view.line.clone(), edition), move |(source, line, _)| {
                let number = line.replace(',', "").parse().map_err(|_| format!("{line} is not a line number"))?;
                journey::follow(
                    &session,
                    session.event_at_line(Some(&source), number).map_err(|error| error.to_string())?,
                )
            });
        view.followed
            .or_explain(ui, answer)
            .into_iter()
            .for_each(|followed| journey::show(ui, debugger, editor, &followed));
    }
}

fn form(ui: &mut Ui, view: &mut WhyNot, nodes: &[String], sources: &[String]) {
    ui.spacing_mut().item_spacing.x = 2.0;
    for (name, is_about_line) in [("Nearest misses", false), ("A source line", true)] {
        if widgets::chip(ui, name, view.is_about_line == is_about_line).clicked() {
            view.is_about_line = is_about_line;
        }
    }
    ui.add_space(8.0);
    ui.spacing_mut().item_spacing.x = 6.0;
    let pick = |ui: &mut Ui, name: &str, id: &mut String, ids: &[String]| {
        let current = ids.iter().find(|other| *other == id).or(ids.first()).cloned().unwrap_or_default();
        *id = line::pick_node(ui, name, &current, ids).unwrap_or(current);
    };
    let field = |ui: &mut Ui, name: &str, text: &mut String, hint: &str, width: f32| {
        line::field(ui, ui.make_persistent_id(name), name, text, hint, width)
            .into_iter()
            .for_each(|typed| *text = typed);
    };
    if view.is_about_line {
        pick(ui, "Source", &mut view.source, sources);
        field(ui, "Line", &mut view.line, "Line number", 110.0);
    } else {
        pick(ui, "Node", &mut view.question.node, nodes);
        // A second row would leave little of a low dock for the answer.
        let width = ((ui.available_size_before_wrap().x - 14.0) / 3.0).floor().clamp(70.0, 156.0);
        if std::mem::take(&mut view.wants_key) {
            draft::focus(ui, ui.make_persistent_id("Key"), 0..view.question.key.chars().count());
        }
        field(ui, "Key", &mut view.question.key, "Any key", width);
        field(ui, "From", &mut view.question.from, "From", width);
        field(ui, "To", &mut view.question.to, "To", width);
    }
}

fn misses(session: &Session, Question { node, key, from, to }: &Question) -> Result<Answer, String> {
    let time = |text: &str, unset: i64| if text.is_empty() { Ok(unset) } else { parse_time(text) };
    let key = Some(key.as_str()).filter(|key| !key.is_empty());
    let times = time(from, i64::MIN)?..time(to, i64::MAX)?;
    if times.is_empty() {
        return Err("the range of time ends before it starts".to_owned());
    }
    let node = Some(node.as_str()).filter(|node| *node != WHOLE);
    let most = if node.is_some() { MOST_OF_ONE } else { MOST_OF_EACH };
    let nodes = session.misses(node, key, times, most).map_err(|error| error.to_string())?;
    let mut trail = Trail::default();
    for misses in &nodes {
        misses.nearest.iter().for_each(|miss| trail.add_node(&misses.node, miss.time));
    }
    Ok(Answer { nodes, trail: Arc::new(trail) })
}

fn tally(misses: &Misses) -> String {
    let events = figures::counted(misses.events, "event", "events");
    let results = figures::counted(misses.results, "result", "results");
    let missed = figures::counted(misses.missed, "miss", "misses");
    match misses.missed {
        _ if misses.events == 0 => "No such event reached it.".to_owned(),
        0 => format!("{events}, {results}."),
        _ if misses.is_partial => format!("{events}, {results}, {missed}. The nearest of the earliest:"),
        _ => format!("{events}, {results}, {missed}. The nearest:"),
    }
}

fn list(ui: &mut Ui, debugger: &mut Debugger, editor: &Editor, answer: &Answer) {
    if answer.nodes.is_empty() {
        return widgets::empty_state(ui, "question", "No such event", "No event of that key and time was read.");
    }
    debugger.trail = Some(answer.trail.clone());
    let rows = answer.nodes.iter().flat_map(|node| {
        std::iter::once(None).chain(node.nearest.iter().map(Some)).map(move |miss: Option<&Miss>| (node, miss))
    });
    let rows: Vec<_> = rows.collect();
    let times = || rows.iter().filter_map(|(_, miss)| Some((*miss)?.time));
    let write_time = line::writer_of(times());
    let names = rows.iter().map(|(node, miss)| miss.map_or((0.0, node.node.as_str()), |miss| (INDENT, &miss.key)));
    let longest_time = times().map(|time| write_time(time).len()).max().unwrap_or(0);
    let widths = [line::names_width(ui, names), line::places_width(longest_time)];
    line::list(ui, line::HEIGHT, rows.len(), |ui, index| {
        let t = tokens(ui);
        let (node, Some(miss)) = rows[index] else {
            let node = rows[index].0;
            let mark = line::mark_of(ui, editor, &node.node);
            let detail = Detail::Words(&tally(node));
            let line = Line { indent: 0.0, mark, name: &node.node, place: "", detail, widths: [widths[0], 0.0] };
            if line.show(ui, false).clicked() {
                editor.send(Action::ShowNode(node.node.clone()));
            }
            return;
        };
        let words = format!("{}{}", if miss.is_open { "Still waiting: " } else { "" }, miss.reason);
        let line = Line {
            indent: INDENT,
            mark: if miss.is_open { ("hourglass", t.rule) } else { ("x", t.weak) },
            name: &miss.key,
            place: &write_time(miss.time),
            detail: Detail::Words(&words),
            widths,
        };
        let response = line.show(ui, false);
        response.context_menu(|ui| {
            if widgets::menu_item(ui, "wrench", "Make this fire") {
                editor.send(Action::Tune(crate::tuning::TuneAction::Fire(node.node.clone(), miss.clone())));
            }
            miss.event.into_iter().for_each(|event| menus::of_event(ui, debugger, editor, event));
        });
        if response.clicked() {
            // Go to just before the decision, while the node still holds what it decided about.
            editor.send(Action::Seek(miss.time.saturating_sub(i64::from(!miss.is_open))));
            editor.send(Action::ShowNode(node.node.clone()));
            editor.send(DebugAction::Open(View::State));
        }
    });
}
