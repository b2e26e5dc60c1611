//! What the debugger paints on the canvas and the timeline: breakpoints, the current event, and an answer's trail.

use std::collections::HashSet;

use egui::{
    Align2, Color32, CursorIcon, Id, Painter, Pos2, Rect, Role, Sense, Stroke, StrokeKind, Ui, WidgetInfo, pos2, vec2,
};
use weir_engine::{PortName, Target};

use super::{DebugAction, Debugger, breakpoints, line, menus::wire_target};
use crate::{
    canvas::{self, Scene},
    editor::{Editor, inside},
    graph::{Outlet, Wire},
    theme::{self, icon, tokens},
    widgets::{figures, one_line, put},
};

/// Below this zoom, only the breakpoints that are set are drawn, and none is offered.
const OFFER_ZOOM: f32 = 0.55;

/// Where and when the events of an answer were.
#[derive(Default)]
pub struct Trail {
    nodes: HashSet<String>,
    ports: HashSet<PortName>,
    pub times: Vec<i64>,
    /// The stretches of time in which a rule required that some event did not come.
    pub absences: Vec<(i64, i64)>,
}

impl Trail {
    pub fn add_node(&mut self, id: &str, time: i64) {
        self.nodes.insert(id.to_owned());
        self.times.push(time);
    }

    pub fn add_port(&mut self, port: &PortName, time: i64) {
        self.add_node(&port.node, time);
        self.ports.insert(port.clone());
    }

    fn has_node(&self, shown: &str) -> bool {
        self.nodes.iter().any(|id| stands_for(shown, id))
    }

    fn has_wire(&self, wire: &Wire) -> bool {
        self.has_node(&wire.to.node) && self.ports.iter().any(|port| leaves_by(port, &wire.from))
    }
}

/// Whether a node on the canvas is this running one, or the sub-pipeline around it.
fn stands_for(shown: &str, id: &str) -> bool {
    id == shown || inside::within(id, shown).is_some()
}

/// Which of a sub-pipeline's outputs an inner port feeds isn't known here, so it stands for them all.
fn leaves_by(port: &PortName, outlet: &Outlet) -> bool {
    stands_for(&outlet.node, &port.node) && (port.port == outlet.port || port.node != outlet.node)
}

/// Glows, which go beneath the wires and the nodes.
pub fn paint_beneath(painter: &Painter, scene: &Scene<'_>, debugger: &Debugger, editor: &Editor) {
    let t = tokens(painter.ctx());
    let zoom = scene.view.zoom.max(0.5);
    let glow = |colour: Color32, has_node: &dyn Fn(&str) -> bool, has_wire: &dyn Fn(&Wire) -> bool| {
        for (_, line) in scene.wires_near(scene.view.screen).filter(|(link, _)| has_wire(&link.wire)) {
            painter.line(line, Stroke::new(8.0 * zoom, colour.gamma_multiply(0.5)));
        }
        for (_, rect) in scene.graph.nodes.iter().zip(&scene.nodes).filter(|(node, _)| has_node(&node.id)) {
            let outline = Stroke::new(1.5, colour);
            painter.rect(
                rect.expand(5.0 * zoom),
                12.0 * zoom,
                colour.gamma_multiply(0.25),
                outline,
                StrokeKind::Inside,
            );
        }
    };
    let focus = editor.run.focus();
    let is_here = |id: &str| focus.is_some_and(|focus| stands_for(id, &focus.node));
    let came_by = |wire: &Wire| {
        is_here(&wire.to.node)
            && focus.iter().flat_map(|focus| &focus.before).any(|(port, _)| leaves_by(port, &wire.from))
    };
    if let Some(trail) = &debugger.trail {
        glow(t.rule, &|id| trail.has_node(id) && !is_here(id), &|wire| trail.has_wire(wire) && !came_by(wire));
    }
    if focus.is_some() {
        glow(t.late, &is_here, &came_by);
    }
}

/// The breakpoints, which a click sets and removes, and the tag of the current event.
pub fn show(ui: &Ui, painter: &Painter, scene: &Scene<'_>, debugger: &Debugger, editor: &Editor) {
    current_event(painter, scene, editor);
    let set = debugger.setup.stops.iter().map(|stop| stop.breakpoint.on.clone());
    let mut targets: Vec<Target> = Vec::new();
    for target in set.chain(offered(ui, scene, editor)) {
        if !targets.contains(&target) {
            targets.push(target);
        }
    }
    let mut taken: Vec<Pos2> = Vec::new();
    // A node's own breakpoint keeps the corner; those on what happens inside it line up beside that.
    for target in targets {
        let Some(mut at) = place(scene, &target) else { continue };
        while taken.contains(&at) {
            at.x += 16.0;
        }
        taken.push(at);
        if scene.view.screen.contains(at) && dot(ui, painter, debugger, &target, at) {
            editor.send(DebugAction::ToggleBreakpoint(target));
        }
    }
}

/// The node near the pointer and the selected wire show where a click would set a breakpoint.
fn offered(ui: &Ui, scene: &Scene<'_>, editor: &Editor) -> Vec<Target> {
    if scene.view.zoom < OFFER_ZOOM || ui.dragged_id().is_some() {
        return Vec::new();
    }
    let near = scene.nodes.iter().rposition(|rect| ui.rect_contains_pointer(rect.expand(9.0)));
    let node = near.map(|index| Target::Node(scene.graph.nodes[index].id.clone()));
    node.into_iter().chain(editor.selection.wire.iter().map(wire_target)).collect()
}

fn place(scene: &Scene<'_>, target: &Target) -> Option<Pos2> {
    let corner = |id: &str| Some(scene.nodes[scene.graph.holder_of(id)?].left_top());
    match target {
        Target::Node(id) => corner(id),
        Target::Happening { node, .. } => Some(corner(node)? + vec2(16.0, 0.0)),
        Target::Port { node, port } => Some(scene.outlet(&Outlet::new(node, port))? + vec2(10.0, -11.0)),
        Target::Wire { .. } => {
            let (_, line) = scene.wires_near(scene.view.screen).find(|(link, _)| wire_target(&link.wire) == *target)?;
            // Below the middle of the wire, which is where its count is.
            Some(canvas::line::middle(&line) + vec2(0.0, 15.0))
        }
        _ => None,
    }
}

/// Draws a breakpoint's dot, and returns whether it was clicked.
fn dot(ui: &Ui, painter: &Painter, debugger: &Debugger, target: &Target, at: Pos2) -> bool {
    let t = tokens(ui);
    let stops = &debugger.setup.stops;
    let title = breakpoints::title(target);
    let place = stops.iter().position(|stop| stop.breakpoint.on == *target);
    let problem = place.and_then(|place| debugger.problems.get(place)?.as_ref());
    let name = format!("{}: {title}", if place.is_some() { "Breakpoint" } else { "Set a breakpoint" });
    let response = ui.interact(Rect::from_pos(at).expand(7.0), Id::unique(("breakpoint", &title)), Sense::CLICK);
    response.widget_info(|| WidgetInfo::labeled(Role::Button, true, &name));
    let colour = if problem.is_some() { t.error } else { t.late };
    painter.circle_filled(at, 7.5, t.canvas);
    match place.map(|place| &stops[place]) {
        Some(stop) if stop.is_enabled => {
            painter.circle_filled(at, 6.0, colour);
            if stop.breakpoint.condition.is_some() || stop.breakpoint.key.is_some() || stop.breakpoint.hit.is_some() {
                for y in [at.y - 1.5, at.y + 1.5] {
                    painter.hline(at.x - 3.0..=at.x + 3.0, y, (1.3, t.canvas));
                }
            }
        }
        Some(_) => _ = painter.circle_stroke(at, 5.2, (1.6, colour)),
        None => _ = painter.circle_filled(at, 5.0, if response.hovered() { colour } else { t.strong_line }),
    }
    let hint = problem.map_or(name.clone(), |problem| format!("{name}\n{}", problem.replace('`', "")));
    response.on_hover_cursor(CursorIcon::PointingHand).on_hover_text(hint).clicked()
}

fn current_event(painter: &Painter, scene: &Scene<'_>, editor: &Editor) {
    let Some(focus) = editor.run.focus() else { return };
    let Some(rect) = scene.graph.holder_of(&focus.node).map(|index| scene.nodes[index]) else { return };
    let t = tokens(painter.ctx());
    let outcome = match &focus.after {
        Some((port, _)) if port.port.is_empty() => "goes on".to_owned(),
        Some((port, _)) => format!("to {}", port.port),
        None if scene.graph.node(&focus.node).is_some_and(|node| node.ports.is_empty()) => "arrived".to_owned(),
        None => "no output".to_owned(),
    };
    let text = format!("{} {} · {outcome}", icon("pause"), line::time_of_day(focus.time));
    let text = one_line(painter, &text, theme::strong(11.5), t.canvas, 240.0);
    let tag = Align2::CENTER_TOP.anchor_size(rect.center_bottom() + vec2(0.0, 3.0), text.size() + vec2(14.0, 6.0));
    painter.rect_filled(tag, theme::RADIUS, t.late);
    put(painter, tag.center(), Align2::CENTER_CENTER, text);
    if let Some(at) = focus.after.as_ref().and_then(|(port, _)| scene.outlet(&Outlet::new(&port.node, &port.port))) {
        painter.circle(at, 5.0, t.late, (2.0, t.canvas));
    }
}

/// Marks an answer's times, and the breakpoints at event times, on a track where `x` places a time.
pub fn paint_timeline(painter: &Painter, track: Rect, x: impl Fn(i64) -> f32, debugger: &Debugger) {
    let t = tokens(painter.ctx());
    if let Some(trail) = &debugger.trail {
        for (from, to) in &trail.absences {
            let stretch = Rect::from_x_y_ranges(x(*from)..=x(*to), track.y_range());
            painter.rect_filled(stretch, 0, t.rule.gamma_multiply(0.2));
        }
        for time in &trail.times {
            painter.vline(x(*time), track.y_range(), (1.5, t.rule));
        }
    }
    for stop in debugger.setup.stops.iter().filter(|stop| stop.is_enabled) {
        if let Target::Time(time) = stop.breakpoint.on {
            painter.circle(pos2(x(time), track.bottom() - 5.0), 4.5, t.late, (1.0, t.sunken));
        }
    }
}

/// On the corner of a step in the rule builder: how many partial matches wait there.
pub fn waiting_badge(ui: &Ui, chip: Rect, step: usize, count: u64) {
    if count == 0 {
        return;
    }
    let t = tokens(ui);
    let text = one_line(ui.painter(), &figures::compact(count), theme::strong(10.5), t.canvas, 60.0);
    let badge = Rect::from_center_size(chip.right_top() + vec2(-4.0, 1.0), vec2((text.size().x + 8.0).max(15.0), 15.0));
    ui.painter().rect_filled(badge, 8, t.late);
    put(ui.painter(), badge.center(), Align2::CENTER_CENTER, text);
    let name = format!("{} at step {}", figures::counted(count, "match waits", "matches wait"), step + 1);
    let response = ui.interact(badge, Id::unique(("waiting", step)), Sense::hover());
    response.widget_info(|| WidgetInfo::labeled(Role::Label, true, &name));
    response.on_hover_text(name);
}
