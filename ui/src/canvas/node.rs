//! Paints one node. Text is laid out at its size on screen, so it is sharp at every zoom.

use egui::{Align2, Color32, FontId, Painter, Pos2, Rect, Shadow, Shape, Stroke, StrokeKind, pos2, vec2};
use serde_json::Value;
use weir_engine::{Category, Severity};

use super::scene::{Hit, Scene};
use crate::{
    editor::{ArmState, Editor, Figures, unapplied},
    export::flink,
    graph::{Item, MAIN_PORT_Y, Node, Slot},
    inspector::wording,
    theme::{self, Tokens, icon},
    widgets::{figures, one_line, put},
};

/// Below this zoom a node shows only its name, and below the next only its colour.
pub const DETAIL_ZOOM: f32 = 0.55;
const NAME_ZOOM: f32 = 0.24;
const PAD: f32 = 10.0;

/// Sizes go in half points, or zooming would fill the glyph atlas.
pub fn zoomed(font: fn(f32) -> FontId, size: f32, zoom: f32) -> FontId {
    font(((size * zoom * 2.0).round() / 2.0).max(1.0))
}

/// What is wrong with a connection, which matters more than the node's summary.
fn live_trouble(node: &Figures) -> Option<String> {
    Some(match &node.link {
        Some(link) if !link.is_up => format!("{} {}", icon("plugs"), link.detail),
        _ if let Some(sending) = node.sending.as_ref().filter(|sending| sending.rejected > 0) => {
            format!("{} {} rejected", icon("warning"), figures::compact(sending.rejected))
        }
        _ if node.holds_time_back => format!("{} Holding time back", icon("hourglass")),
        _ if node.shed > 0 => format!("{} {} shed under overload", icon("warning"), figures::compact(node.shed)),
        _ => return None,
    })
}

pub struct NodePainter<'a> {
    pub painter: &'a Painter,
    pub scene: &'a Scene<'a>,
    pub editor: &'a Editor,
    pub flink: &'a flink::Verdicts,
    pub t: &'static Tokens,
    pub hover: &'a Hit,
}

impl NodePainter<'_> {
    pub fn paint(&self, index: usize) {
        let node = &self.scene.graph.nodes[index];
        let rect = self.scene.nodes[index];
        let zoom = self.scene.view.zoom;
        let t = self.t;
        let item = Item::Node(node.id.clone());
        let problem = self.editor.checks.worst_problem(&node.id);
        let has_error = problem.is_some_and(|problem| problem.severity == Severity::Error);
        let accent = if node.is_bypassed { t.faint } else { t.category(node.category()) };
        let outline = match () {
            _ if self.editor.selection.items.contains(&item) => Stroke::new(2.0, t.accent),
            _ if has_error => Stroke::new(1.0, t.error),
            _ if self.is_armed(node) => Stroke::new(2.0, t.sink),
            _ if *self.hover == Hit::Item(item) => Stroke::new(1.0, t.wire),
            _ => Stroke::new(1.0, t.strong_line),
        };
        if zoom < DETAIL_ZOOM {
            return self.paint_far(node, rect, if has_error { t.error } else { accent }, outline);
        }
        let radius = 8.0 * zoom;
        self.painter.add(Shadow { offset: [0, 3], blur: 10, spread: 0, color: t.shadow }.as_shape(rect, radius));
        let fill = match () {
            _ if node.is_bypassed || node.is_entry || node.is_exit() => t.canvas,
            _ if self.is_armed(node) => t.tint(t.sink),
            _ => t.raised,
        };
        self.painter.rect(rect, radius, fill, outline, StrokeKind::Outside);
        self.paint_head(node, rect, accent);
        let figures = self.editor.run.figures(&node.id);
        let (summary, colour) = match problem.filter(|_| has_error) {
            Some(problem) => {
                let properties = node.kind.map_or(&Value::Null, |kind| &kind.settings["properties"]);
                (
                    format!("{} {}", icon("x-circle"), wording::problem_in_form(problem, properties).replace('`', "")),
                    t.error,
                )
            }
            None if node.kind.is_none() && self.editor.inside().is_some() => {
                (if node.is_entry { format!("from {}", node.id) } else { "to the pipeline around".to_owned() }, t.weak)
            }
            None if node.is_bypassed => (format!("{} Bypassed", icon("arrow-arc-right")), t.weak),
            None if let Some(trouble) = figures.and_then(live_trouble) => (trouble, t.late),
            None if let Some(verdict) = self.flink.mark(&node.id) => {
                let (glyph, words) = flink::describe(verdict.status);
                (format!("{} {words}", icon(glyph)), flink::colour(verdict.status, t))
            }
            None if problem.is_some() => {
                (format!("{} {}", icon("warning"), self.editor.checks.summary(&node.id)), t.weak)
            }
            None => (self.editor.checks.summary(&node.id).to_owned(), t.weak),
        };
        let summary = one_line(self.painter, &summary, self.font(11.5), colour, rect.width() - 2.0 * PAD * zoom);
        put(self.painter, rect.min + vec2(PAD, 44.0) * zoom, Align2::LEFT_CENTER, summary);
        self.paint_ports(index, accent, figures);
    }

    fn is_armed(&self, node: &Node) -> bool {
        self.editor.run.sinks_in(&node.id).iter().any(|id| self.editor.run.arm_state(id) != ArmState::Muted)
    }

    /// A solid badge, at any zoom, on a node that writes outside the studio.
    pub fn paint_armed(&self, index: usize) {
        if self.is_armed(&self.scene.graph.nodes[index]) {
            let zoom = self.scene.view.zoom.max(0.8);
            let font = zoomed(theme::strong, 10.5, zoom);
            let text = one_line(self.painter, &format!("{} ARMED", icon("export")), font, self.t.canvas, 200.0);
            let at = self.scene.nodes[index].left_top() + vec2(20.0, -2.0) * self.scene.view.zoom;
            let pill = Align2::LEFT_CENTER.anchor_size(at, text.size() + vec2(12.0, 4.0) * zoom);
            self.painter.rect_filled(pill, 8.0 * zoom, self.t.sink);
            put(self.painter, pill.center(), Align2::CENTER_CENTER, text);
        }
    }

    /// A dashed outline and a badge, at any zoom, on a node that the live run lacks or has in another form.
    pub fn paint_unapplied(&self, index: usize) {
        let Some(words) = unapplied::node_mark(self.editor, &self.scene.graph.nodes[index].id) else { return };
        let zoom = self.scene.view.zoom;
        let t = self.t;
        let rect = self.scene.nodes[index].expand(5.0 * zoom);
        let corners = [rect.left_top(), rect.right_top(), rect.right_bottom(), rect.left_bottom(), rect.left_top()];
        self.painter.extend(Shape::dashed_line(&corners, Stroke::new(1.2, t.accent), 5.0, 4.0));
        if zoom >= DETAIL_ZOOM {
            let text = one_line(
                self.painter,
                &format!("{} {words}", icon("pencil-simple")),
                self.font(10.5),
                t.on_accent,
                200.0,
            );
            let pill = Align2::LEFT_CENTER
                .anchor_size(rect.left_bottom() + vec2(15.0, 2.0) * zoom, text.size() + vec2(10.0, 3.0) * zoom);
            self.painter.rect_filled(pill, 8.0 * zoom, t.accent);
            put(self.painter, pill.center(), Align2::CENTER_CENTER, text);
        }
    }

    fn font(&self, size: f32) -> FontId {
        zoomed(theme::regular, size, self.scene.view.zoom)
    }

    fn paint_far(&self, node: &Node, rect: Rect, accent: Color32, outline: Stroke) {
        let zoom = self.scene.view.zoom;
        if zoom < NAME_ZOOM {
            let is_selected = outline.width > 1.0;
            let fill = if is_selected { self.t.text } else { self.t.raised.lerp_to_gamma(accent, 0.6) };
            self.painter.rect_filled(rect, 0, fill);
            return;
        }
        self.painter.rect(rect, 8.0 * zoom, self.t.tint(accent), outline, StrokeKind::Outside);
        let glyph = icon(if accent == self.t.error { "x-circle" } else { node.icon() });
        let glyph =
            self.painter.text(rect.left_center() + vec2(3.0, 0.0), Align2::LEFT_CENTER, glyph, self.font(28.0), accent);
        let name = one_line(
            self.painter,
            &node.title,
            theme::strong(if zoom < 0.35 { 9.0 } else { 11.0 }),
            self.t.text,
            rect.right() - glyph.right() - 4.0,
        );
        put(self.painter, glyph.right_center() + vec2(3.0, 0.0), Align2::LEFT_CENTER, name);
    }

    fn paint_head(&self, node: &Node, rect: Rect, accent: Color32) {
        let zoom = self.scene.view.zoom;
        let t = self.t;
        let tile = Rect::from_center_size(rect.min + vec2(PAD + 12.0, MAIN_PORT_Y) * zoom, vec2(24.0, 24.0) * zoom);
        self.painter.rect_filled(tile, 6.0 * zoom, t.tint(accent));
        self.painter.text(tile.center(), Align2::CENTER_CENTER, icon(node.icon()), self.font(16.0), accent);
        let left = tile.right() + 7.0 * zoom;
        let right = rect.right() - (PAD + 2.0) * zoom;
        let ink = if node.is_bypassed { t.weak } else { t.text };
        let name = one_line(self.painter, &node.title, zoomed(theme::strong, 13.0, zoom), ink, right - left);
        let name = put(self.painter, pos2(left, tile.center().y), Align2::LEFT_CENTER, name);
        let figures = self.editor.run.figures(&node.id);
        let is_muted = node.category() == Some(Category::Sink) && !self.editor.run.sinks_in(&node.id).is_empty();
        let (tag, colour) = match figures.and_then(|figures| figures.link.as_ref()) {
            Some(link) if !link.is_up => (format!("{} down", icon("plugs")), t.late),
            _ if self.is_armed(node) => (figures.map(|figures| figures.flow(node)).unwrap_or_default(), t.text),
            Some(_) => (format!("{} live", icon("plugs-connected")), t.source),
            _ if is_muted => (format!("{} muted", icon("prohibit")), t.faint),
            _ if node.title == node.kind_name => return,
            _ => (node.kind_name.clone(), t.faint),
        };
        let tag = one_line(self.painter, &tag, self.font(11.0), colour, right - name.right() - 6.0 * zoom);
        if !tag.elided {
            put(self.painter, pos2(right, tile.center().y), Align2::RIGHT_CENTER, tag);
        }
    }

    fn paint_ports(&self, index: usize, accent: Color32, figures: Option<&Figures>) {
        let graph = self.scene.graph;
        let zoom = self.scene.view.zoom;
        let t = self.t;
        let node = &graph.nodes[index];
        let inset = vec2((PAD + 2.0) * zoom, 0.0);
        let room =
            self.scene.nodes[index].width() * if node.slots.contains(&Slot::New) { 0.5 } else { 1.0 } - inset.x * 1.2;
        for (port, name) in self.scene.ports_of(index).map(|port| (port, &node.ports[port])) {
            let at = self.scene.port(index, port);
            let is_wired = graph.links.iter().any(|link| (link.from, link.port) == (index, port));
            self.paint_dot(at, accent, is_wired, node.outlet(port).map(Hit::Outlet));
            let count = figures.map_or(0, |figures| figures.count(name));
            let (label, colour) = match (name.as_str(), figures::compact(count)) {
                ("", _) => continue,
                _ if count == 0 => (name.clone(), if is_wired { t.weak } else { t.faint }),
                ("errors", count) => (format!("{} {count}  errors", icon("x-circle")), t.error),
                ("late", count) => (format!("{} {count}  late", icon("clock-countdown")), t.late),
                (_, count) => (format!("{count}  {name}"), t.weak),
            };
            put(
                self.painter,
                at - inset,
                Align2::RIGHT_CENTER,
                one_line(self.painter, &label, self.font(11.0), colour, room),
            );
        }
        for (slot, name) in self.scene.slots_of(index).map(|slot| (slot, &node.slots[slot])) {
            let at = self.scene.slot(index, slot);
            let is_wired = graph.links.iter().any(|link| (link.to, link.slot) == (index, slot));
            self.paint_dot(at, accent, is_wired, node.inlet(slot).map(Hit::Inlet));
            let (label, colour) = match name {
                Slot::Main => continue,
                Slot::Named(name) => (name.as_str(), t.text),
                Slot::New => ("+ input", t.faint),
            };
            put(
                self.painter,
                at + inset,
                Align2::LEFT_CENTER,
                one_line(self.painter, label, self.font(11.0), colour, room),
            );
        }
    }

    fn paint_dot(&self, at: Pos2, accent: Color32, is_wired: bool, hit: Option<Hit>) {
        let radius = 4.5 * self.scene.view.zoom;
        let t = self.t;
        match () {
            _ if hit.as_ref() == Some(self.hover) => {
                self.painter.circle(at, radius + 2.0, t.accent, Stroke::new(2.0, t.canvas))
            }
            _ if is_wired => self.painter.circle(at, radius, accent, Stroke::new(1.5, t.canvas)),
            _ => self.painter.circle(at, radius - 1.0, t.canvas, Stroke::new(1.3, t.wire)),
        };
    }
}
