//! The timeline: how dense events are, with marks for firings and trouble. Clicking or dragging goes to a moment.

use egui::{
    Align2, Color32, CursorIcon, Key, Painter, Pos2, Rect, Response, Role, Sense, Shape, Stroke, Ui, WidgetInfo, pos2,
    vec2,
};
use weir_engine::studio::Timeline;

use crate::{
    action::Action,
    debugger::{DebugAction, Debugger},
    editor::{END, Editor},
    theme::{self, SMALL, icon, tokens},
    widgets::{self, figures},
};

const HEIGHT: f32 = 32.0;
const LANE_HEIGHT: f32 = 20.0;
/// The room to the right of the track, for the zoom buttons.
const BUTTONS: f32 = 72.0;
/// Zooming stops when this few buckets are in view.
const FEWEST_BUCKETS: i64 = 8;
/// The width of a bar with its gap.
const PITCH: f32 = 4.0;
const MARK_LANE: f32 = 11.0;

/// Turns event times into places along the track, and back.
struct Scale {
    track: Rect,
    /// The stretch of time in view.
    span: (i64, i64),
    is_to_the_end: bool,
}

impl Scale {
    fn length(&self) -> f64 {
        (self.span.1 as f64 - self.span.0 as f64).max(1.0)
    }

    fn x(&self, time: i64) -> f32 {
        self.track.left()
            + self.track.width() * ((time as f64 - self.span.0 as f64) / self.length()).clamp(0.0, 1.0) as f32
    }

    fn time(&self, x: f32) -> i64 {
        let share = f64::from(((x - self.track.left()) / self.track.width()).clamp(0.0, 1.0));
        self.span.0.saturating_add((share * self.length()).round() as i64)
    }

    /// The span after zooming in by `factor` around `x` and moving by `shift` points, kept within `whole`.
    fn zoomed(&self, factor: f32, x: f32, shift: f32, whole: (i64, i64), shortest: i64) -> (i64, i64) {
        let longest = whole.1 as f64 - whole.0 as f64;
        let length = (self.length() / f64::from(factor)).max(shortest as f64).min(longest);
        let share = f64::from((x - self.track.left() + shift) / self.track.width());
        let start = (self.time(x) as f64 - share * length).min(whole.1 as f64 - length).max(whole.0 as f64);
        if length < longest { (start as i64, (start + length) as i64) } else { whole }
    }

    fn bar_at(&self, x: f32) -> usize {
        ((x - self.track.left()).clamp(0.0, self.track.width()) / PITCH) as usize
    }
}

#[derive(Clone, Copy, Default)]
struct Bar {
    events: u64,
    firings: u64,
    late: u64,
    errors: u64,
    /// The bar's height in events. A bucket that straddles bars is shared between them, so that a steady stream is
    /// level.
    weight: f32,
}

fn bars(timeline: &Timeline, scale: &Scale) -> Vec<Bar> {
    let mut bars = vec![Bar::default(); scale.bar_at(f32::MAX) + 1];
    let is_in_view = |start: i64| start <= scale.span.1 && start.saturating_add(timeline.bucket_length) > scale.span.0;
    for bucket in timeline.buckets.iter().filter(|bucket| is_in_view(bucket.start)) {
        let bar = &mut bars[scale.bar_at(scale.x(bucket.start.saturating_add(timeline.bucket_length / 2)))];
        bar.events += bucket.events;
        bar.firings += bucket.firings;
        bar.late += bucket.late;
        bar.errors += bucket.errors;
        let [from, to] = [0, timeline.bucket_length].map(|offset| scale.x(bucket.start.saturating_add(offset)));
        for (index, bar) in bars.iter_mut().enumerate().take(scale.bar_at(to) + 1).skip(scale.bar_at(from)) {
            let left = scale.track.left() + index as f32 * PITCH;
            let share = if from < to { (to.min(left + PITCH) - from.max(left)) / (to - from) } else { 1.0 };
            bar.weight += bucket.events as f32 * share.max(0.0);
        }
    }
    bars
}

/// The nodes that have a lane, and are still in the pipeline.
fn lanes<'a>(debugger: &'a Debugger, editor: &'a Editor) -> impl Iterator<Item = &'a String> {
    debugger.setup.lanes.iter().filter(|id| editor.checks.node(id).is_some())
}

pub fn height(debugger: &Debugger, editor: &Editor) -> f32 {
    HEIGHT + lanes(debugger, editor).count() as f32 * LANE_HEIGHT
}

/// The part of the run that is in view, after this frame's scrolling and clicks on the zoom buttons.
fn view(ui: &mut Ui, response: &Response, editor: &Editor, timeline: &Timeline, whole: (i64, i64)) -> Scale {
    let id = response.id.with("zoom");
    let kept = ui.data(|data| data.get_temp::<(i64, i64)>(id)).filter(|(from, to)| whole.0 <= *from && *to <= whole.1);
    let track = response.rect.with_max_y(response.rect.top() + HEIGHT).shrink2(vec2(8.0, 2.0));
    let scale = Scale { track, span: kept.unwrap_or(whole), is_to_the_end: true };
    let zoomed =
        |factor, x, shift| scale.zoomed(factor, x, shift, whole, timeline.bucket_length.saturating_mul(FEWEST_BUCKETS));
    let mut span = scale.span;
    if let Some(pointer) = response.hover_pos() {
        let (scroll, pinch) = ui.input(|input| (input.smooth_scroll_delta(), input.zoom_delta()));
        if scroll != egui::Vec2::ZERO || pinch != 1.0 {
            span = zoomed(pinch * (scroll.y / 200.0).exp(), pointer.x, scroll.x);
        }
    }
    let now = editor.run.clock().map_or(track.center().x, |time| scale.x(time));
    let place = Rect::from_min_size(response.rect.right_top() + vec2(6.0, 7.0), vec2(BUTTONS, 18.0));
    let mut buttons =
        ui.new_child(egui::UiBuilder::new().max_rect(place).layout(egui::Layout::left_to_right(egui::Align::Min)));
    buttons.spacing_mut().item_spacing.x = 0.0;
    for (glyph, name, factor) in [
        ("magnifying-glass-plus", "Zoom the timeline in", 3.0),
        ("magnifying-glass-minus", "Zoom the timeline out", 1.0 / 3.0),
        ("arrows-out-line-horizontal", "Show the whole timeline", f32::MIN_POSITIVE),
    ] {
        let button =
            buttons.add_enabled_ui(factor > 1.0 || kept.is_some(), |ui| widgets::small_icon_button(ui, glyph, name));
        if button.inner.on_hover_text(name).clicked() {
            span = zoomed(factor, now, 0.0);
        }
    }
    ui.data_mut(|data| if span == whole { data.remove::<(i64, i64)>(id) } else { _ = data.insert_temp(id, span) });
    Scale { track, span, is_to_the_end: span.1 == whole.1 }
}

/// A lane has a mark wherever its node gave results.
fn lane(ui: &mut Ui, editor: &Editor, id: &str, row: Rect, scale: &Scale) {
    let t = tokens(ui);
    let bars = editor.run.session().map(|session| bars(&session.lane(id), scale)).unwrap_or_default();
    let colour = t.category(editor.checks.node(id).and_then(|node| Some(node.kind?.category)));
    let painter = ui.painter_at(row);
    painter.hline(row.x_range(), row.top() + 0.5, (1.0, t.line));
    let most = bars.iter().map(|bar| bar.weight).fold(f32::MIN_POSITIVE, f32::max);
    for (index, bar) in bars.iter().enumerate().filter(|(_, bar)| bar.weight > 0.0) {
        let centre = pos2(scale.track.left() + (index as f32 + 0.5) * PITCH, row.center().y);
        let size = vec2(PITCH - 1.0, ((bar.weight / most).sqrt() * (LANE_HEIGHT - 8.0)).max(3.0));
        painter.rect_filled(Rect::from_center_size(centre, size), 0, colour);
    }
    let results = figures::counted(bars.iter().map(|bar| bar.events).sum(), "result", "results");
    let label = Rect::from_min_size(row.right_top() + vec2(4.0, 0.0), vec2(BUTTONS - 4.0, LANE_HEIGHT));
    let response = ui.interact(label, ui.make_persistent_id(("lane", id)), Sense::CLICK);
    response.widget_info(|| WidgetInfo::labeled(Role::Button, true, format!("Lane of {id}: {results}")));
    let name = widgets::one_line(ui.painter(), id, theme::regular(SMALL), colour, label.width());
    widgets::put(ui.painter(), label.left_center(), Align2::LEFT_CENTER, name);
    if response.on_hover_text(format!("{id}: {results} in view. Click to remove its lane.")).clicked() {
        editor.send(DebugAction::ToggleLane(id.to_owned()));
    }
}

/// The times at the two ends of a track that is zoomed in.
fn show_span(ui: &Ui, scale: &Scale) {
    let t = tokens(ui);
    for (time, at, anchor, name) in [
        (scale.span.0, scale.track.left_bottom(), Align2::LEFT_BOTTOM, "from"),
        (scale.span.1, scale.track.right_bottom(), Align2::RIGHT_BOTTOM, "to"),
    ] {
        let text = figures::clock(time - time.rem_euclid(1_000_000));
        let galley = widgets::one_line(ui.painter(), &text, theme::mono(10.5), t.weak, 200.0);
        let rect = anchor.anchor_size(at, galley.size());
        ui.painter().rect_filled(rect.expand2(vec2(3.0, 0.0)), 2, t.sunken.gamma_multiply(0.9));
        widgets::put(ui.painter(), at, anchor, galley);
        let label = ui.interact(rect, ui.make_persistent_id(name), Sense::hover());
        label.widget_info(|| WidgetInfo::labeled(Role::Label, true, format!("Timeline {name} {text}")));
    }
}

pub fn show(ui: &mut Ui, debugger: &Debugger, editor: &Editor) {
    let t = tokens(ui);
    let run = &editor.run;
    let size = vec2((ui.available_width() - BUTTONS).max(40.0), height(debugger, editor));
    let (rect, response) = ui.allocate_exact_size(size, Sense::click_and_drag());
    response.widget_info(|| WidgetInfo::labeled(Role::Slider, true, "Timeline"));
    let outline = Stroke::new(1.0, if response.has_focus() { t.accent } else { t.line });
    ui.painter().rect(rect, theme::RADIUS, t.sunken, outline, egui::StrokeKind::Inside);
    let Some((timeline, span)) = run.timeline().and_then(|timeline| Some((timeline, timeline.span?))) else {
        ui.painter().text(rect.center(), Align2::CENTER_CENTER, "No events yet", theme::regular(SMALL), t.faint);
        return;
    };
    let scale = view(ui, &response, editor, timeline, span);
    let bars = bars(timeline, &scale);
    let painter = ui.painter_at(rect);
    let now = run.clock().map_or(scale.track.left(), |time| scale.x(time));
    let dragged_loop = steer(ui, &response, &scale, editor).filter(|_| !run.is_live());
    if let Some((from, to)) = dragged_loop.or(run.looped()) {
        let area = Rect::from_x_y_ranges(scale.x(from)..=scale.x(to), rect.y_range());
        painter.rect(area, 2, t.selected, Stroke::new(1.0, t.accent), egui::StrokeKind::Inside);
    }
    painter.vline(now, rect.y_range(), Stroke::new(2.0, t.text));
    paint_bars(&painter, &bars, &scale, now);
    crate::debugger::marks::paint_timeline(&painter, scale.track, |time| scale.x(time), debugger);
    for (index, id) in lanes(debugger, editor).enumerate() {
        let top = rect.top() + HEIGHT + index as f32 * LANE_HEIGHT;
        lane(ui, editor, id, rect.with_min_y(top).with_max_y(top + LANE_HEIGHT), &scale);
    }
    if scale.span != span {
        show_span(ui, &scale);
    }
    painter.vline(now, rect.top() + MARK_LANE + 2.0..=rect.bottom(), Stroke::new(2.0, t.text));
    if let Some(pointer) = response.hover_pos() {
        painter.vline(pointer.x, rect.y_range(), Stroke::new(1.0, t.wire));
        let response = response.on_hover_cursor(CursorIcon::PointingHand);
        response.on_hover_ui_at_pointer(|ui| {
            describe(ui, bars[scale.bar_at(pointer.x)], scale.time(pointer.x), run.is_live())
        });
    }
}

/// Turns clicks, drags and arrow keys into seeks and loops. Returns the loop that is being dragged out.
fn steer(ui: &Ui, response: &Response, scale: &Scale, editor: &Editor) -> Option<(i64, i64)> {
    if response.has_focus() {
        ui.memory_mut(|memory| {
            memory
                .set_focus_lock_filter(response.id, egui::EventFilter { horizontal_arrows: true, ..Default::default() })
        });
        let steps =
            ui.input(|input| input.num_presses(Key::ArrowRight) as f32 - input.num_presses(Key::ArrowLeft) as f32);
        if steps != 0.0 {
            editor.send(Action::Seek(scale.time(scale.x(editor.run.clock().unwrap_or(scale.span.0)) + steps * PITCH)));
        }
    }
    let pointer = response.interact_pointer_pos()?;
    let time = scale.time(pointer.x);
    if response.drag_started() {
        let start = ui.input(|input| input.pointer.press_origin().filter(|_| input.modifiers.shift));
        ui.data_mut(|data| data.insert_temp(response.id, start.map(|start| scale.time(start.x))));
    }
    let start = ui.data(|data| data.get_temp::<Option<i64>>(response.id)).flatten().filter(|_| !response.clicked());
    let range = start.map(|start| (start.min(time), start.max(time)));
    match range {
        Some(_) if response.drag_stopped() => {
            editor.send(Action::SetLoop(range));
            return range.filter(|(from, to)| from < to);
        }
        None if response.clicked() || response.drag_started() || response.drag_delta().x != 0.0 => {
            // The right edge also closes the last windows.
            editor.send(Action::Seek(if time < scale.span.1 || !scale.is_to_the_end { time } else { END }));
        }
        _ => return range.filter(|_| response.dragged()),
    }
    None
}

fn paint_bars(painter: &Painter, bars: &[Bar], scale: &Scale, now: f32) {
    let t = tokens(painter.ctx());
    let track = scale.track;
    let most = bars.iter().map(|bar| bar.weight).fold(f32::MIN_POSITIVE, f32::max);
    let place = |index: usize| track.left() + (index as f32 + 0.5) * PITCH;
    for (index, bar) in bars.iter().enumerate().filter(|(_, bar)| bar.weight > 0.0) {
        // A square root keeps quiet stretches visible beside a burst.
        let height = ((bar.weight / most).sqrt() * (track.height() - MARK_LANE)).max(2.0);
        let area = Rect::from_min_size(pos2(place(index) - 1.5, track.bottom() - height), vec2(PITCH - 1.0, height));
        painter.rect_filled(
            area,
            0,
            if area.left() <= now { t.sunken.lerp_to_gamma(t.accent, 0.6) } else { t.strong_line },
        );
    }
    // Each kind has its own shape, and trouble goes on top.
    let marked = |count: fn(&Bar) -> u64| {
        bars.iter()
            .enumerate()
            .filter(move |(_, bar)| count(bar) > 0)
            .map(|(index, _)| pos2(place(index), track.top() + MARK_LANE / 2.0))
    };
    marked(|bar| bar.firings)
        .for_each(|at| polygon(painter, at, &[(0.0, -4.0), (3.0, 0.0), (0.0, 4.0), (-3.0, 0.0)], t.rule));
    marked(|bar| bar.late).for_each(|at| polygon(painter, at, &[(0.0, -4.0), (4.0, 3.5), (-4.0, 3.5)], t.late));
    for at in marked(|bar| bar.errors) {
        for arm in [vec2(3.0, 3.0), vec2(3.0, -3.0)] {
            painter.line_segment([at - arm, at + arm], Stroke::new(1.8, t.error));
        }
    }
}

fn polygon(painter: &Painter, at: Pos2, corners: &[(f32, f32)], colour: Color32) {
    painter.add(Shape::convex_polygon(corners.iter().map(|(x, y)| at + vec2(*x, *y)).collect(), colour, Stroke::NONE));
}

fn describe(ui: &mut Ui, bar: Bar, time: i64, is_live: bool) {
    let t = tokens(ui);
    ui.set_min_width(190.0);
    ui.spacing_mut().item_spacing.y = 2.0;
    ui.monospace(figures::clock(time - time.rem_euclid(1000)));
    for (glyph, colour, count, one, many) in [
        ("chart-bar", t.text, bar.events, "event", "events"),
        ("diamond", t.rule, bar.firings, "firing", "firings"),
        ("triangle", t.late, bar.late, "late event", "late events"),
        ("x", t.error, bar.errors, "error", "errors"),
    ] {
        if count > 0 {
            ui.colored_label(colour, format!("{} {}", icon(glyph), figures::counted(count, one, many)));
        }
    }
    widgets::help(
        ui,
        if is_live { "Click to go back to here." } else { "Click to go here. Scroll to zoom. Shift-drag to loop." },
    );
}
