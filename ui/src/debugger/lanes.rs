//! A rule's recent matches, with one lane for each key on a time axis.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use egui::{Align2, Painter, Pos2, Rect, Sense, Shape, Stroke, Ui, pos2, vec2};
use weir_engine::{Attempt, Happening, Mark, Table, parse_time};

use super::{Debugger, line, query::Query, state::Moment};
use crate::{
    action::Action,
    editor::Editor,
    theme::{self, CODE, SMALL, tokens},
    widgets::{self, figures, one_line, put},
};

const SECOND: i64 = 1_000_000;
/// How far back the axis can reach, in seconds and in words.
const REACHES: [(i64, &str); 10] = [
    (2, "2 seconds"),
    (10, "10 seconds"),
    (30, "30 seconds"),
    (120, "2 minutes"),
    (600, "10 minutes"),
    (1800, "30 minutes"),
    (7200, "2 hours"),
    (86_400, "day"),
    (604_800, "week"),
    (2_592_000, "30 days"),
];
const USUAL_REACH: usize = 4;
const MOST_ATTEMPTS: usize = 5000;
const MOST_DEADLINES: usize = 200;
const LANE_HEIGHT: f32 = 28.0;

#[derive(Default)]
pub struct Lanes {
    /// An index into [`REACHES`], once the user has zoomed.
    chosen_reach: Option<usize>,
    chart: Query<(Moment, Option<usize>), Chart>,
}

struct Chart {
    reach: usize,
    now: i64,
    lanes: Vec<Lane>,
    is_partial: bool,
}

#[derive(Default)]
struct Lane {
    key: String,
    /// Each attempt's marks up to now.
    attempts: Vec<Vec<Mark>>,
    /// The partial matches that are waiting, oldest first.
    waiting: Vec<Waiting>,
}

struct Waiting {
    matched: String,
    awaited: String,
    since: Option<i64>,
    deadline: Option<i64>,
}

impl Lanes {
    pub fn poll(&mut self) {
        self.chart.poll();
    }

    pub fn is_busy(&self) -> bool {
        self.chart.is_busy()
    }

    /// Draws the zoom buttons, in a row that fills from the right.
    pub fn zoom_buttons(&mut self, ui: &mut Ui) {
        let Some((_, chart)) = self.chart.latest() else { return };
        let reach = self.chosen_reach.unwrap_or(chart.reach);
        if widgets::icon_button(ui, "magnifying-glass-plus", "Show less time").clicked() {
            self.chosen_reach = Some(reach.saturating_sub(1));
        }
        if widgets::icon_button(ui, "magnifying-glass-minus", "Show more time").clicked() {
            self.chosen_reach = Some((reach + 1).min(REACHES.len() - 1));
        }
        let part = if chart.is_partial { "Only the earliest attempts of the last" } else { "The last" };
        widgets::help(ui, &format!("{part} {}", REACHES[reach].1));
    }
}

/// The rows of a rule's state table, by key. Its key columns come first.
fn waiting(table: &Table) -> Vec<(String, Waiting)> {
    let column = |name: &str| table.columns.iter().rposition(|column| column == name);
    let (Some(matched), Some(awaited), Some(since), Some(deadline)) =
        (column("steps matched").or(column("matched")), column("waiting for"), column("since"), column("deadline"))
    else {
        return Vec::new();
    };
    let read = |row: &Vec<String>| {
        let [from, deadline] = [since, deadline].map(|column| parse_time(&row[column]).ok());
        let waiting = Waiting { matched: row[matched].clone(), awaited: row[awaited].clone(), since: from, deadline };
        (row[..matched.min(since)].join(", "), waiting)
    };
    table.rows.iter().filter(|row| row.len() == table.columns.len()).map(read).collect()
}

/// The shortest reach that shows the whole life of every waiting match.
fn fitting_reach(waiting: &[(String, Waiting)], now: i64) -> Option<usize> {
    let life = |(_, one): &(String, Waiting)| Some(one.deadline.unwrap_or(now).saturating_sub(one.since?));
    let longest = waiting.iter().filter_map(life).max().filter(|longest| *longest > 0)?;
    Some(REACHES.iter().position(|(reach, _)| reach * SECOND > longest).unwrap_or(REACHES.len() - 1))
}

fn lanes(attempts: Vec<Attempt>, mut waiting: Vec<(String, Waiting)>) -> Vec<Lane> {
    let mut lanes: BTreeMap<String, Lane> = BTreeMap::new();
    for Attempt { key, marks, .. } in attempts {
        lanes.entry(key).or_default().attempts.push(marks);
    }
    waiting.sort_by_key(|(_, one)| one.since);
    waiting.into_iter().for_each(|(key, one)| lanes.entry(key).or_default().waiting.push(one));
    let mut lanes: Vec<Lane> = lanes.into_iter().map(|(key, lane)| Lane { key, ..lane }).collect();
    lanes.sort_by_cached_key(|lane| (lane.waiting.is_empty(), Reverse(lane.last_mark().map(|mark| mark.time))));
    lanes
}

impl Lane {
    fn last_mark(&self) -> Option<&Mark> {
        self.attempts.iter().filter_map(|marks| marks.last()).max_by_key(|mark| mark.time)
    }

    fn standing(&self) -> String {
        let Some(first) = self.waiting.first() else {
            return self.last_mark().map(|mark| mark.reason.replace('`', "")).unwrap_or_default();
        };
        let until = first.deadline.map(|time| format!(" until {}", line::time_of_day(time))).unwrap_or_default();
        let more = if self.waiting.len() > 1 { format!(" (+{} more)", self.waiting.len() - 1) } else { String::new() };
        format!("{}; awaits {}{until}{more}", first.matched, first.awaited)
    }
}

pub fn show(ui: &mut Ui, debugger: &mut Debugger, editor: &Editor, moment: Moment, table: Arc<Table>) {
    let Some((session, now)) = editor.run.session().cloned().zip(moment.time()) else {
        return widgets::empty_state(ui, "stack", "Nothing held", "No event has been read yet.");
    };
    let node = moment.node.clone();
    let view = &mut debugger.state.lanes;
    let last_reach = view.chart.latest().map_or(USUAL_REACH, |(_, chart)| chart.reach);
    let answer = view.chart.ask(ui, (moment, view.chosen_reach), move |(moment, chosen)| {
        let waiting = waiting(&table);
        let reach = chosen.or(fitting_reach(&waiting, now)).unwrap_or(last_reach);
        let since = now.saturating_sub(REACHES[reach].0 * SECOND);
        let attempts = session.attempts_as_of(&moment.snapshot, &moment.node, since, MOST_ATTEMPTS);
        let attempts = attempts.map_err(|error| error.to_string())?;
        Ok(Chart { reach, now, is_partial: attempts.len() >= MOST_ATTEMPTS, lanes: lanes(attempts, waiting) })
    });
    let last = view.chart.latest().filter(|((moment, _), _)| moment.node == node).map(|(_, chart)| Ok(chart.clone()));
    let Some(chart) = view.chart.or_explain(ui, answer.or(last)) else { return };
    if chart.lanes.is_empty() {
        return widgets::empty_state(ui, "stack", "No matches under way", "None began in this stretch of time.");
    }
    ui.spacing_mut().item_spacing.y = 0.0;
    let (head, _) = ui.allocate_exact_size(vec2(ui.available_width(), 16.0), Sense::hover());
    let axis = Axis::new(head, &chart);
    axis.paint_labels(ui.painter(), head);
    line::list(ui, LANE_HEIGHT, chart.lanes.len(), |ui, index| {
        lane(ui, &chart.lanes[index], &axis).into_iter().for_each(|time| editor.send(Action::Seek(time)));
    });
}

/// The time axis of the lanes. The present is two thirds of the way along, which leaves room for deadlines.
struct Axis {
    left: f32,
    right: f32,
    now: i64,
    reach: i64,
}

impl Axis {
    fn new(row: Rect, chart: &Chart) -> Axis {
        let left = row.left() + (row.width() * 0.17).min(170.0);
        let right = row.right() - (row.width() * 0.36).min(360.0);
        Axis { left, right, now: chart.now, reach: REACHES[chart.reach].0 * SECOND }
    }

    fn x(&self, time: i64) -> f32 {
        let share = (1.0 + time.saturating_sub(self.now) as f64 / self.reach as f64) / 1.5;
        self.left + (self.right - self.left) * share.clamp(0.0, 1.0) as f32
    }

    fn ticks(&self) -> [i64; 3] {
        [self.reach, self.reach / 2, 0].map(|before| self.now.saturating_sub(before))
    }

    fn paint_labels(&self, painter: &Painter, row: Rect) {
        let t = tokens(painter.ctx());
        for time in self.ticks() {
            let whole = time.saturating_sub(time.rem_euclid(SECOND));
            let text = if self.reach < 86_400 * SECOND { line::time_of_day(whole) } else { figures::clock(whole) };
            // Three dates have no room for their years and seconds.
            let text = text.get(5..16).unwrap_or(&text);
            let colour = if time == self.now { t.late } else { t.faint };
            painter.text(pos2(self.x(time), row.center().y), Align2::CENTER_CENTER, text, theme::mono(10.5), colour);
        }
    }
}

/// Draws one lane, and returns the time of a mark that was clicked.
fn lane(ui: &mut Ui, lane: &Lane, axis: &Axis) -> Option<i64> {
    let t = tokens(ui);
    let standing = lane.standing();
    let key = if lane.key.is_empty() { "All events" } else { &lane.key };
    let size = vec2(ui.available_width(), LANE_HEIGHT);
    let response = widgets::surface(ui, size, &format!("Lane {key}: {standing}"), Sense::click(), false);
    let rect = response.rect;
    let painter = ui.painter();
    let at = |time: i64| pos2(axis.x(time), rect.center().y);
    let name = one_line(painter, key, theme::mono(CODE), t.text, axis.left - rect.left() - 12.0);
    put(painter, rect.left_center() + vec2(4.0, 0.0), Align2::LEFT_CENTER, name);
    let colour = if lane.waiting.is_empty() { t.weak } else { t.text };
    let words = one_line(painter, &standing, theme::regular(SMALL), colour, rect.right() - axis.right - 16.0);
    put(painter, pos2(axis.right + 12.0, rect.center().y), Align2::LEFT_CENTER, words);
    for time in axis.ticks() {
        painter.vline(axis.x(time), rect.y_range(), (1.0, if time == axis.now { t.late } else { t.line }));
    }
    for (first, last) in lane.attempts.iter().filter_map(|marks| marks.first().zip(marks.last())) {
        painter.line_segment([at(first.time), at(last.time)], (2.0, t.strong_line));
    }
    if let Some(waiting) = lane.waiting.first() {
        painter.line_segment([at(waiting.since.unwrap_or(axis.now)), at(axis.now)], (2.0, t.rule));
        let deadlines = lane.waiting.iter().take(MOST_DEADLINES).map(|one| one.deadline.unwrap_or(i64::MAX));
        let end = at(deadlines.clone().max().unwrap_or(axis.now));
        painter.extend(Shape::dashed_line(&[at(axis.now), end], Stroke::new(1.2, t.rule), 3.0, 3.0));
        for x in deadlines.map(|time| axis.x(time)).filter(|x| *x < axis.right) {
            painter.vline(x, end.y - 5.0..=end.y + 5.0, (1.5, t.rule));
        }
    }
    let marks = || lane.attempts.iter().flatten();
    marks().for_each(|mark| paint_mark(painter, at(mark.time), mark.what));

    let pointer = response.hover_pos().or(response.interact_pointer_pos())?;
    let distance = |mark: &&Mark| (axis.x(mark.time) - pointer.x).abs();
    let nearest = marks().filter(|mark| distance(mark) < 8.0).min_by(|a, b| distance(a).total_cmp(&distance(b)));
    let hint =
        nearest.map_or(standing, |mark| format!("{}\n{}", figures::clock(mark.time), mark.reason.replace('`', "")));
    let is_clicked = response.on_hover_text_at_pointer(hint).clicked();
    nearest.filter(|_| is_clicked).map(|mark| mark.time)
}

/// A dot for a step, a diamond above the lane for a firing, and a cross below it for a death.
fn paint_mark(painter: &Painter, at: Pos2, what: Happening) {
    let t = tokens(painter.ctx());
    match what {
        Happening::MatchFired => {
            let corners = [(0.0, -12.0), (3.5, -8.0), (0.0, -4.0), (-3.5, -8.0)].map(|(x, y)| at + vec2(x, y));
            painter.add(Shape::convex_polygon(corners.into(), t.rule, Stroke::NONE));
        }
        Happening::MatchKilled | Happening::MatchExpired => {
            let at = at + vec2(0.0, 7.0);
            for arm in [vec2(3.0, 3.0), vec2(3.0, -3.0)] {
                painter.line_segment([at - arm, at + arm], (1.6, t.text));
            }
        }
        _ => _ = painter.circle(at, 3.5, t.rule, (1.0, t.panel)),
    }
}
