//! Why something didn't happen: a rule's nearest misses, or what became of a line of a source.

use std::{cmp::Reverse, collections::HashSet, sync::Arc};

use egui::Ui;
use weir_engine::{Attempt, Category, Session, parse_time};

use super::{
    DebugAction, Debugger,
    journey::{self, Followed},
    line::{self, Detail, Line},
    marks::Trail,
    menus,
    query::{self, Query},
};
use crate::{
    action::Action,
    editor::Editor,
    graph::Item,
    theme::tokens,
    widgets::{self, figures},
};

const ATTEMPTS_SEARCHED: usize = 100_000;
const MISSES_KEPT: usize = 200;

#[derive(Default)]
pub struct WhyNot {
    is_about_line: bool,
    rule: RuleQuestion,
    source: String,
    line: String,
    /// The number in each question is the debugger's `edition`, so that the question is asked again after an edit.
    misses: Query<(RuleQuestion, u64), Misses>,
    followed: Query<(String, String, u64), Followed>,
}

/// A question about a rule, with its fields as the user typed them.
#[derive(Clone, Default, PartialEq)]
struct RuleQuestion {
    node: String,
    key: String,
    from: String,
    to: String,
}

struct Misses {
    attempts: usize,
    fired: usize,
    /// The furthest first.
    nearest: Vec<Attempt>,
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

    pub fn ask_about_rule(&mut self, id: &str) {
        if self.rule.node != id {
            self.rule = RuleQuestion { node: id.to_owned(), ..RuleQuestion::default() };
        }
        self.is_about_line = false;
    }
}

pub fn show(ui: &mut Ui, debugger: &mut Debugger, editor: &Editor) {
    let [rules, sources] = [Category::Rule, Category::Source].map(|wanted| line::nodes(debugger, |is| is == wanted));
    let Some(session) = debugger.session(editor).filter(|_| !sources.is_empty()) else { return query::cannot_ask(ui) };
    let edition = debugger.edition;
    let view = &mut debugger.why_not;
    view.is_about_line |= rules.is_empty();
    ui.horizontal_wrapped(|ui| form(ui, view, &rules, &sources));
    if !view.is_about_line {
        let answer =
            view.misses.ask(ui, (view.rule.clone(), edition), move |(question, _)| misses(&session, &question));
        query::or_explain(ui, answer).into_iter().for_each(|misses| list(ui, debugger, editor, &misses));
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
        query::or_explain(ui, answer).into_iter().for_each(|followed| journey::show(ui, debugger, editor, &followed));
    }
}

fn form(ui: &mut Ui, view: &mut WhyNot, rules: &[String], sources: &[String]) {
    ui.spacing_mut().item_spacing.x = 2.0;
    for (name, is_about_line) in [("A rule", false), ("A source line", true)].into_iter().filter(|_| !rules.is_empty())
    {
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
        pick(ui, "Rule", &mut view.rule.node, rules);
        // A second row would leave little of a low dock for the answer.
        let width = ((ui.available_size_before_wrap().x - 14.0) / 3.0).floor().clamp(100.0, 156.0);
        field(ui, "Key", &mut view.rule.key, "Any key or value", width);
        field(ui, "From", &mut view.rule.from, "From the start", width);
        field(ui, "To", &mut view.rule.to, "To the end", width);
    }
}

fn misses(session: &Session, RuleQuestion { node, key, from, to }: &RuleQuestion) -> Result<Misses, String> {
    let time = |text: &str, unset: i64| if text.is_empty() { Ok(unset) } else { parse_time(text) };
    let key = Some(key.as_str()).filter(|key| !key.is_empty());
    let times = time(from, i64::MIN)?..time(to, i64::MAX)?;
    if times.is_empty() {
        return Err("the range of time ends before it starts".to_owned());
    }
    let mut nearest = session.attempts(node, key, times, ATTEMPTS_SEARCHED).map_err(|error| error.to_string())?;
    let attempts = nearest.len();
    let fired_keys: HashSet<String> =
        nearest.iter().filter(|attempt| attempt.has_fired()).map(|attempt| attempt.key.clone()).collect();
    nearest.retain(|attempt| !attempt.has_fired());
    let fired = attempts - nearest.len();
    // A key that fired leaves a tail of misses, which are the less likely to be what is looked for.
    nearest.sort_by_cached_key(|attempt| (Reverse(attempt.events), fired_keys.contains(&attempt.key)));
    nearest.truncate(MISSES_KEPT);
    let mut trail = Trail::default();
    nearest.iter().for_each(|miss| trail.add_node(node, miss.first.time));
    Ok(Misses { attempts, fired, nearest, trail: Arc::new(trail) })
}

fn list(ui: &mut Ui, debugger: &mut Debugger, editor: &Editor, misses: &Misses) {
    if misses.attempts == 0 {
        let hint = "To see why an event didn't start one, ask about its source line.";
        return widgets::empty_state(ui, "question", "No match began", hint);
    }
    debugger.trail = Some(misses.trail.clone());
    let attempts = figures::counted(misses.attempts as u64, "attempt", "attempts");
    let part = if misses.attempts >= ATTEMPTS_SEARCHED { "the first " } else { "" };
    let rest = if misses.nearest.is_empty() { "" } else { " Nearest misses:" };
    widgets::caption(ui, &format!("{} of {part}{attempts} fired.{rest}", figures::exact(misses.fired as u64)));
    let times: Vec<_> = misses.nearest.iter().map(|miss| line::moment(miss.first.time)).collect();
    let widths = [
        line::names_width(ui, misses.nearest.iter().map(|miss| (0.0, miss.key.as_str()))),
        line::places_width(times.iter().map(String::len).max().unwrap_or(0)),
    ];
    line::list(ui, line::HEIGHT, misses.nearest.len(), |ui, index| {
        let t = tokens(ui);
        let miss = &misses.nearest[index];
        let Some(last) = miss.marks.last() else { return };
        let mut words = format!("{}{}", if miss.is_open() { "Still waiting: " } else { "" }, last.reason);
        if miss.key.is_empty() {
            words += &format!(". It began with {}", line::summary(&miss.first.json));
        }
        let line = Line {
            indent: 0.0,
            mark: if miss.is_open() { ("hourglass", t.rule) } else { ("x", t.text) },
            name: &miss.key,
            place: &times[index],
            detail: Detail::Words(&words),
            widths,
        };
        let response = line.show(ui, false);
        response.context_menu(|ui| menus::of_event(ui, debugger, editor, miss.first.id));
        if response.clicked() {
            // Go to just before the attempt's end, while the rule still holds it.
            editor.send(Action::Seek(last.time.saturating_sub(i64::from(!miss.is_open()))));
            let rule = Item::Node(super::outer(&debugger.why_not.rule.node).to_owned());
            editor.send(Action::Select([rule].into()));
            editor.send(DebugAction::Open(super::View::State));
        }
    });
}
