//! The timeline: how dense events are, with marks for firings and trouble. Clicking or dragging goes to a moment.

use egui::{
    Align2, Color32, CursorIcon, Key, Painter, Pos2, Rect, Response, Role, Sense, Shape, Stroke, Ui, WidgetInfo, pos2,
    vec2,
};
use weir_engine::studio::Timeline;

use crate::{
    action::Action,
    debugger::Debugger,
    editor::{END, Editor},
    theme::{self, SMALL, icon, tokens},
    widgets::{self, figures},
};

pub const HEIGHT: f32 = 32.0;
/// The width of a bar with its gap.
const PITCH: f32 = 4.0;
const MARK_LANE: f32 = 11.0;

/// Turns event times into places along the track, and back.
struct Scale {
    track: Rect,
    span: (i64, i64),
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
    /// The bar's height in events. A bucket that straddles two bars is shared between them, so that a steady stream is
    /// level.
    weight: f32,
}

fn bars(timeline: &Timeline, scale: &Scale) -> Vec<Bar> {
    let mut bars = vec![Bar::default(); scale.bar_at(f32::MAX) + 1];
    for bucket in &timeline.buckets {
        let bar = &mut bars[scale.bar_at(scale.x(bucket.start.saturating_add(timeline.bucket_length / 2)))];
        bar.events += bucket.events;
        bar.firings += bucket.firings;
        bar.late += bucket.late;
        bar.errors += bucket.errors;
        let [from, to] = [0, timeline.bucket_length].map(|offset| scale.x(bucket.start.saturating_add(offset)));
        let first = scale.bar_at(from);
        let last = scale.bar_at(to);
        let edge = scale.track.left() + last as f32 * PITCH;
        let in_last = if first < last { ((to - edge) / (to - from)).clamp(0.0, 1.0) } else { 1.0 };
        bars[first].weight += bucket.events as f32 * (1.0 - in_last);
        bars[last].weight += bucket.events as f32 * in_last;
    }
    bars
}

pub fn show(ui: &mut Ui, debugger: &Debugger, editor: &Editor) {
    let t = tokens(ui);
    let run = &editor.run;
    let (rect, response) =
        ui.allocate_exact_size(vec2(ui.available_width().max(40.0), HEIGHT), Sense::click_and_drag());
    response.widget_info(|| WidgetInfo::labeled(Role::Slider, true, "Timeline"));
    let outline = Stroke::new(1.0, if response.has_focus() { t.accent } else { t.line });
    ui.painter().rect(rect, theme::RADIUS, t.sunken, outline, egui::StrokeKind::Inside);
    let Some((timeline, span)) = run.timeline().and_then(|timeline| Some((timeline, timeline.span?))) else {
        let hint = if run.snapshot().is_some() {
            "No events yet"
        } else {
            "Play to see when things happened, then click to go there"
        };
        ui.painter().text(rect.center(), Align2::CENTER_CENTER, hint, theme::regular(SMALL), t.faint);
        return;
    };
    let scale = Scale { track: rect.shrink2(vec2(8.0, 2.0)), span };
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
            editor.send(Action::Seek(if time < scale.span.1 { time } else { END }));
        }
        _ => return range.filter(|_| response.dragged()),
    }
    None
}

fn paint_bars(painter: &Painter, bars: &[Bar], scale: &Scale, now: f32) {
    let t = tokens(painter.ctx());
    let track = scale.track;
    let most = bars.iter().map(|bar| bar.weight).fold(1.0, f32::max);
    let place = |index: usize| track.left() + (index as f32 + 0.5) * PITCH;
    for (index, bar) in bars.iter().enumerate().filter(|(_, bar)| bar.events > 0) {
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
    widgets::help(ui, if is_live { "Click to go back to here." } else { "Click to go here. Shift-drag to loop." });
}
