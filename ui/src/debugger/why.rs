//! Why an event exists: a tree from it back to the lines of the sources.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
    sync::Arc,
};

use egui::{Align, Align2, Label, Layout, Rect, RichText, Role, Sense, Ui, WidgetInfo, vec2};
use weir_engine::{EventId, Explanation, Link, Origin};

use super::{
    DebugAction, Debugger,
    journey::{self, Followed},
    line::{self, Detail, INDENT, Line},
    marks::Trail,
    menus,
    query::{self, Query},
};
use crate::{
    action::Action,
    editor::Editor,
    theme::{self, icon, tokens},
    widgets::{self, figures},
};

/// How many of an event's inputs are shown at a time.
const PAGE: usize = 50;
const LINES_NAMED: usize = 12;
/// Widths in characters: the least for the second column, which must fit a factor, and the most for a file's name.
const SHORTEST_PLACE: usize = 13;
const LONGEST_FILE: usize = 16;
/// The extensions of files in which a record's number is its line number.
const TEXT_ENDINGS: [&str; 6] = ["log", "txt", "csv", "tsv", "jsonl", "ndjson"];

#[derive(Default)]
pub struct Why {
    event: Option<EventId>,
    is_forwards: bool,
    page: usize,
    /// Links whose branches are hidden.
    folded: HashSet<usize>,
    back: Query<(EventId, usize), Answer>,
    forwards: Query<EventId, Followed>,
}

struct Answer {
    explanation: Explanation,
    trail: Arc<Trail>,
    /// The text of the source line, by link.
    raw: HashMap<usize, String>,
    /// The first two columns, by link.
    names: Vec<String>,
    places: Vec<String>,
    write_time: fn(i64) -> String,
}

impl Answer {
    fn new(explanation: Explanation, folder: &Path) -> Answer {
        let links = &explanation.links;
        let absences = links.iter().flat_map(|link| &link.absences).flat_map(|(_, from, to)| [*from, *to]);
        let write_time = line::writer_of(links.iter().map(|link| link.event.time).chain(absences));
        let deciding: HashSet<_> =
            links.iter().filter_map(|link| link.deciding.filter(|_| link.summary.is_some())).collect();
        let name = |(index, link): (usize, &Link)| match link.event.probability {
            Some(probability) => format!("{} · {probability}", link.port),
            None if deciding.contains(&index) => format!("{} · deciding", link.port),
            None => link.port.to_string(),
        };
        Answer {
            trail: Arc::new(trail(&explanation)),
            raw: raw_lines(&explanation, folder),
            names: links.iter().enumerate().map(name).collect(),
            places: links.iter().map(|link| place(link).unwrap_or_else(|| write_time(link.event.time))).collect(),
            write_time,
            explanation,
        }
    }

    fn widths(&self, ui: &Ui, branches: &[(usize, Branch)]) -> [f32; 2] {
        let name = |(depth, branch): &(usize, Branch)| match branch {
            Branch::Link(link, _) | Branch::Repeat(link, _) => (indent_of(*depth), self.names[*link].as_str()),
            _ => (indent_of(*depth), "More inputs"),
        };
        let places = self.places.iter().map(|place| place.chars().count()).fold(SHORTEST_PLACE, usize::max);
        [line::names_width(ui, branches.iter().map(name)), line::places_width(places)]
    }
}

fn indent_of(depth: usize) -> f32 {
    (depth + 1) as f32 * INDENT
}

#[derive(Clone, Copy)]
enum Branch {
    /// A link, and its role if it is only context.
    Link(usize, Option<&'static str>),
    /// A link whose own branches are further up.
    Repeat(usize, Option<&'static str>),
    Absence(usize, usize),
    TableRow(usize, usize),
    Factor(usize, usize),
    /// What all of an event's inputs come to.
    Summary(usize),
    MoreInputs(usize),
}

impl Why {
    pub fn ask(&mut self, event: EventId, is_forwards: bool) {
        self.event = Some(event);
        self.is_forwards = is_forwards;
        self.page = 0;
        self.folded.clear();
    }

    pub fn poll(&mut self) {
        self.back.poll();
        self.forwards.poll();
    }

    pub fn is_busy(&self) -> bool {
        self.back.is_busy() || self.forwards.is_busy()
    }
}

pub fn show(ui: &mut Ui, debugger: &mut Debugger, editor: &Editor) {
    let Some(event) = debugger.why.event.or(editor.current_event()) else {
        return widgets::empty_state(
            ui,
            "tree-view",
            "No event chosen",
            "Right-click an event in a table, or step to one.",
        );
    };
    let Some(session) = debugger.session(editor) else { return query::cannot_ask(ui) };
    let why = &mut debugger.why;
    let folder = editor.file.folder.clone();
    why.event = Some(event);
    if why.is_forwards {
        let answer = why.forwards.ask(ui, event, move |event| journey::follow(&session, event));
        ui.horizontal(|ui| directions(ui, why));
        return why
            .forwards
            .or_explain(ui, answer)
            .into_iter()
            .for_each(|followed| journey::show(ui, debugger, editor, &followed));
    }
    let answer = why.back.ask(ui, (event, why.page), move |(event, page)| {
        let explanation = session.why(event, page * PAGE..(page + 1) * PAGE).map_err(|error| error.to_string())?;
        Ok(Answer::new(explanation, &folder))
    });
    ui.horizontal(|ui| {
        directions(ui, why);
        if let Some(Ok(answer)) = &answer {
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| summary(ui, why, &answer.explanation));
        }
    });
    let Some(answer) = why.back.or_explain(ui, answer) else { return };
    let branches = branches(&answer.explanation, &why.folded);
    debugger.trail = Some(answer.trail.clone());
    let widths = answer.widths(ui, &branches);
    line::list(ui, line::HEIGHT, branches.len(), |ui, index| {
        row(ui, debugger, editor, &answer, branches[index], widths)
    });
}

fn directions(ui: &mut Ui, why: &mut Why) {
    ui.spacing_mut().item_spacing.x = 2.0;
    for (name, is_forwards) in [("Where it came from", false), ("What came of it", true)] {
        if widgets::chip(ui, name, why.is_forwards == is_forwards).clicked() {
            why.is_forwards = is_forwards;
            ui.request_repaint();
        }
    }
    ui.add_space(10.0);
}

fn summary(ui: &mut Ui, why: &mut Why, explanation: &Explanation) {
    let has_more = explanation.links.first().is_some_and(|link| link.has_more_inputs);
    if has_more || why.page > 0 {
        let first = why.page * PAGE;
        let count = explanation.links.first().map_or(0, |link| link.inputs.len());
        let mut turn = |ui: &mut Ui, can: bool, glyph: &str, name: &str, by: isize| {
            if ui.add_enabled_ui(can, |ui| widgets::icon_button(ui, glyph, name)).inner.clicked() {
                why.page = why.page.saturating_add_signed(by);
                why.folded = HashSet::new();
                ui.request_repaint();
            }
        };
        turn(ui, has_more, "caret-right", "Earlier inputs", 1);
        ui.label(RichText::new(format!("Inputs {} to {}, counting back", first + 1, first + count)).size(12.0));
        return turn(ui, first > 0, "caret-left", "Later inputs", -1);
    }
    let sources = explanation.sources();
    let lines = sources.iter().filter_map(|link| Some(link.origin.as_ref()?.line.to_string()));
    let mut text = format!("Made from {}", figures::counted(sources.len() as u64, "source event", "source events"));
    if explanation.links.iter().any(|link| link.has_more_inputs) {
        text += " and more";
    } else if (1..=LINES_NAMED).contains(&sources.len()) {
        text +=
            &format!(": line{} {}", if sources.len() == 1 { "" } else { "s" }, lines.collect::<Vec<_>>().join(", "));
    }
    ui.add(Label::new(RichText::new(text).size(12.0).color(tokens(ui).weak)).truncate());
}

fn trail(explanation: &Explanation) -> Trail {
    let mut trail = Trail::default();
    for link in explanation.links.iter().filter(|link| link.contributes) {
        trail.add_port(&link.port, link.event.time);
        trail.absences.extend(link.absences.iter().map(|(_, from, to)| (*from, *to)));
    }
    trail
}

/// Reads each file once, as far as its last wanted line. Events whose line can't be read show their fields instead.
fn raw_lines(explanation: &Explanation, folder: &Path) -> HashMap<usize, String> {
    let mut wanted: BTreeMap<&str, BTreeMap<u64, usize>> = BTreeMap::new();
    for (index, link) in explanation.links.iter().enumerate() {
        if let Some(Origin { file: Some(file), line, .. }) = &link.origin {
            wanted.entry(file).or_default().insert(*line, index);
        }
    }
    let mut raw = HashMap::new();
    for (name, lines) in wanted {
        let path = folder.join(name);
        let is_text =
            path.is_file() && path.extension().is_some_and(|ending| TEXT_ENDINGS.iter().any(|text| ending == *text));
        let Some(Ok(file)) = is_text.then(|| File::open(&path)) else { continue };
        let mut reader = BufReader::with_capacity(1 << 16, file);
        let mut read = 0;
        for (line, link) in lines {
            let mut text = String::new();
            let is_there = (read + 1..line).all(|_| reader.skip_until(b'\n').is_ok_and(|bytes| bytes > 0));
            if !is_there || reader.read_line(&mut text).is_err() || text.contains('\0') {
                break;
            }
            raw.insert(link, text[..text.floor_char_boundary(2000)].trim_end().to_owned());
            read = line;
        }
    }
    raw
}

/// The tree's rows from top to bottom, each with its depth.
fn branches(explanation: &Explanation, folded: &HashSet<usize>) -> Vec<(usize, Branch)> {
    let mut rows = Vec::new();
    let mut shown = HashSet::new();
    let mut pending = Vec::from_iter(explanation.links.first().map(|_| (0, Branch::Link(0, None))));
    while let Some((depth, branch)) = pending.pop() {
        match branch {
            Branch::Link(index, role) if !shown.insert(index) => rows.push((depth, Branch::Repeat(index, role))),
            Branch::Link(index, _) if !folded.contains(&index) => {
                rows.push((depth, branch));
                let own = branches_of(index, &explanation.links[index]);
                pending.extend(own.into_iter().rev().map(|branch| (depth + 1, branch)));
            }
            _ => rows.push((depth, branch)),
        }
    }
    rows
}

fn branches_of(index: usize, link: &Link) -> Vec<Branch> {
    let mut branches: Vec<Branch> =
        link.inputs_by_importance().into_iter().map(|input| Branch::Link(input, None)).collect();
    if link.summary.is_some() {
        branches.insert(usize::from(link.deciding.is_some()).min(branches.len()), Branch::Summary(index));
    }
    branches.extend((link.has_more_inputs && index > 0).then_some(Branch::MoreInputs(index)));
    branches.extend((0..link.absences.len()).map(|absence| Branch::Absence(index, absence)));
    branches.extend((0..link.table_rows.len()).map(|row| Branch::TableRow(index, row)));
    branches.extend((0..link.factors.len()).map(|factor| Branch::Factor(index, factor)));
    branches.extend(link.context.iter().map(|(context, role)| Branch::Link(*context, Some(role))));
    branches
}

fn row(
    ui: &mut Ui,
    debugger: &mut Debugger,
    editor: &Editor,
    answer: &Answer,
    (depth, branch): (usize, Branch),
    widths: [f32; 2],
) {
    let t = tokens(ui);
    let links = &answer.explanation.links;
    let indent = indent_of(depth).min(widths[0] - 60.0).max(INDENT);
    let remark = |ui: &mut Ui, glyph: &str, name: &str, place: &str, words: &str| {
        Line { indent, mark: (glyph, t.weak), name, place, detail: Detail::Words(words), widths }.show(ui, false)
    };
    let (index, role) = match branch {
        Branch::Link(index, role) | Branch::Repeat(index, role) => (index, role),
        Branch::Absence(link, absence) => {
            let (what, from, to) = &links[link].absences[absence];
            let words = format!("No {what} since {}", (answer.write_time)(*from));
            return drop(remark(ui, "prohibit", "Absence", &(answer.write_time)(*to), &words));
        }
        Branch::TableRow(link, row) => {
            let (table, row) = &links[link].table_rows[row];
            return drop(remark(ui, "table", "Lookup", &format!("row {row}"), table));
        }
        Branch::Factor(link, factor) => {
            let factor = &links[link].factors[factor];
            return drop(remark(ui, "percent", "Factor", &format!("× {}", factor.probability), &factor.what));
        }
        Branch::Summary(link) => {
            return drop(remark(ui, "sigma", "In sum", "", links[link].summary.as_deref().unwrap_or_default()));
        }
        Branch::MoreInputs(link) => {
            if remark(ui, "dots-three", "More inputs", "", "Click to page through them.").clicked() {
                editor.send(DebugAction::Why { event: links[link].event.id, is_forwards: false });
            }
            return;
        }
    };
    let link = &links[index];
    // Below the top, a node that made one event of another shows only what it added.
    let earlier = if let ([only], 1..) = (&link.inputs[..], index) { &links[*only].event.json } else { "{}" };
    let data = answer.raw.get(&index).cloned().unwrap_or_else(|| line::new_fields(&link.event.json, earlier));
    let words = match (role, branch) {
        (Some(role), _) => Some(format!("Context only ({role}): {}", line::summary(&link.event.json))),
        (None, Branch::Repeat(..)) => Some("As above".to_owned()),
        _ => data.is_empty().then(|| "Passed on".to_owned()),
    };
    let (glyph, colour) = line::mark_of(ui, editor, &link.port.node);
    let line = Line {
        indent,
        mark: (glyph, if link.contributes { colour } else { t.faint }),
        name: &answer.names[index],
        place: &answer.places[index],
        detail: words.as_deref().map_or(Detail::Data(&data), Detail::Words),
        widths,
    };
    let response = line.show(ui, editor.current_event() == Some(link.event.id));
    response.context_menu(|ui| menus::of_event(ui, debugger, editor, link.event.id));
    if response.clicked() {
        editor.send(Action::GoTo(link.event.id));
    }
    if matches!(branch, Branch::Link(..)) && !branches_of(index, link).is_empty() {
        let spot =
            Rect::from_min_size(response.rect.min + vec2(indent - INDENT, 0.0), vec2(INDENT + 2.0, line::HEIGHT));
        fold_button(ui, &mut debugger.why.folded, index, spot, response.id.with("fold"));
    }
}

/// Where a source's event came from. A long file name gives way, since the line is what tells rows apart.
fn place(link: &Link) -> Option<String> {
    let Origin { file, line, .. } = link.origin.as_ref()?;
    Some(match file.as_ref().and_then(|file| file.rsplit(['/', '\\']).next()) {
        Some(name) if name.chars().count() <= LONGEST_FILE => format!("{name}:{line}"),
        Some(name) => format!("{}…:{line}", name.chars().take(LONGEST_FILE - 1).collect::<String>()),
        None => format!("event {line}"),
    })
}

fn fold_button(ui: &Ui, folded: &mut HashSet<usize>, link: usize, spot: Rect, id: egui::Id) {
    let t = tokens(ui);
    let response = ui.interact(spot, id, Sense::click());
    let (glyph, name) = if folded.contains(&link) { ("caret-right", "Unfold") } else { ("caret-down", "Fold") };
    response.widget_info(|| WidgetInfo::labeled(Role::Button, true, name));
    let colour = if response.hovered() || response.has_focus() { t.accent } else { t.faint };
    ui.painter().text(spot.center(), Align2::CENTER_CENTER, icon(glyph), theme::regular(11.0), colour);
    if response.clicked() && !folded.remove(&link) {
        folded.insert(link);
    }
}
