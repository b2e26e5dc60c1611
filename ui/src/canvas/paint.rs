//! Paints the canvas from back to front, skipping what is off screen.

use egui::{Align2, Color32, Mesh, Painter, Pos2, Rect, Shape, Stroke, StrokeKind, pos2, text::LayoutJob, vec2};

use super::{
    flow::{self, Flow},
    gesture::{End, Gesture, Landing, landing},
    line,
    node::{NodePainter, zoomed},
    scene::{FRAME_TITLE_HEIGHT, Hit, Scene},
};
use crate::{
    editor::{Editor, unapplied},
    graph::{GRID, Item, Wire},
    theme::{self, Tokens, icon, tokens},
    widgets::{one_line, put},
};

pub struct Picture<'a> {
    pub painter: &'a Painter,
    pub scene: &'a Scene<'a>,
    pub editor: &'a Editor,
    pub marks: super::Marks<'a>,
    pub gesture: &'a Gesture,
    pub hover: &'a Hit,
    pub pointer: Option<Pos2>,
    /// The wire that the node being dragged would go into.
    pub splice: Option<&'a Wire>,
}

impl Picture<'_> {
    pub fn paint(&self) {
        let scene = self.scene;
        let t = tokens(self.painter.ctx());
        let is_visible = |(_, rect): &(usize, &Rect)| rect.expand(12.0).intersects(scene.view.screen);
        self.grid(t);
        scene.frames.iter().enumerate().filter(is_visible).for_each(|(index, rect)| self.frame(index, *rect, t));
        scene.notes.iter().enumerate().filter(is_visible).for_each(|(index, rect)| self.note(index, *rect, t));
        crate::debugger::marks::paint_beneath(self.painter, scene, self.marks.debugger, self.editor);
        self.wires(t);
        let nodes = NodePainter {
            painter: self.painter,
            scene,
            editor: self.editor,
            flink: self.marks.flink,
            t,
            hover: self.hover,
        };
        for (index, rect) in scene.stacked().map(|index| (index, &scene.nodes[index])).filter(is_visible) {
            nodes.paint(index);
            nodes.paint_unapplied(index);
            nodes.paint_armed(index);
            if let Some(figures) = self.editor.run.figures(&scene.graph.nodes[index].id) {
                flow::paint_badges(self.painter, *rect, figures, scene.view.zoom);
            }
        }
        self.pointer.into_iter().for_each(|pointer| self.gesture(pointer, t));
    }

    fn grid(&self, t: &Tokens) {
        let view = self.scene.view;
        let step = GRID * (18.0 / (GRID * view.zoom)).log2().ceil().max(0.0).exp2();
        let first = view.on_screen((view.visible().min / step).ceil() * step);
        let counts = view.screen.size() / (step * view.zoom);
        let mut dots = Mesh::default();
        for row in 0..=counts.y as usize {
            for column in 0..=counts.x as usize {
                let at = (first + vec2(column as f32, row as f32) * step * view.zoom).round();
                dots.add_colored_rect(Rect::from_center_size(at, vec2(1.6, 1.6)), t.grid);
            }
        }
        self.painter.add(dots);
    }

    fn outline(&self, item: Item, rect: Rect, fill: Color32, t: &Tokens) {
        let is_selected = self.editor.selection.items.contains(&item);
        let stroke = if is_selected { Stroke::new(2.0, t.accent) } else { Stroke::new(1.0, t.line) };
        self.painter.rect(rect, 8.0 * self.scene.view.zoom, fill, stroke, StrokeKind::Outside);
        if is_selected || matches!(self.hover, Hit::Item(hovered) | Hit::Corner(hovered) if *hovered == item) {
            self.painter.text(
                rect.max - vec2(2.0, 2.0),
                Align2::RIGHT_BOTTOM,
                icon("notches"),
                theme::regular(12.0),
                t.weak,
            );
        }
    }

    fn frame(&self, index: usize, rect: Rect, t: &Tokens) {
        let zoom = self.scene.view.zoom;
        self.outline(Item::Frame(index), rect, t.wire.gamma_multiply(0.08), t);
        let font = zoomed(theme::strong, 13.0, zoom.max(0.6));
        let title =
            one_line(self.painter, &self.scene.graph.frames[index].text, font, t.weak, rect.width() - 24.0 * zoom);
        put(self.painter, rect.min + vec2(12.0, FRAME_TITLE_HEIGHT / 2.0 + 2.0) * zoom, Align2::LEFT_CENTER, title);
    }

    fn note(&self, index: usize, rect: Rect, t: &Tokens) {
        let zoom = self.scene.view.zoom;
        let text = &self.scene.graph.notes[index].text;
        self.outline(Item::Note(index), rect, t.panel, t);
        if zoom >= 0.4 {
            let inner = rect.shrink(10.0 * zoom);
            let font = zoomed(theme::regular, 12.0, zoom);
            let line_height = font.size * 1.4;
            let mut job = LayoutJob::simple(text.clone(), font, t.weak, inner.width());
            job.sections.iter_mut().for_each(|section| section.format.line_height = Some(line_height));
            job.wrap.max_rows = ((inner.height() / line_height + 0.3) as usize).max(1);
            put(self.painter, inner.min, Align2::LEFT_TOP, self.painter.layout_job(job));
        }
    }

    fn wire_width(&self) -> f32 {
        (1.8 * self.scene.view.zoom).max(1.0)
    }

    fn wires(&self, t: &Tokens) {
        let lifted = if let Gesture::Connect { lifted, .. } = self.gesture { lifted.as_ref() } else { None };
        let mut lit = Vec::new();
        let mut flows = Vec::new();
        for (link, line) in self.scene.wires_near(self.scene.view.screen).filter(|(link, _)| Some(&link.wire) != lifted)
        {
            let wire = Some(&link.wire);
            let flow = Flow::of(&self.editor.run, &link.wire.from)
                .filter(|_| !unapplied::is_new_wire(self.editor, &link.wire));
            let width = (self.wire_width() * flow.as_ref().map_or(1.0, Flow::width)).max(1.0);
            let is_changing =
                self.editor.checks.output_schema(&link.wire.from).is_some_and(|schema| schema.is_changing);
            // A table's wire is a double line: one for the rows that come, and one for those that go.
            let drawn = |width: f32, colour| match is_changing {
                true => Shape::Vec(vec![
                    Shape::line(line.clone(), Stroke::new(3.0 * width, colour)),
                    Shape::line(line.clone(), Stroke::new(1.3 * width, t.canvas)),
                ]),
                false => Shape::line(line.clone(), Stroke::new(width, colour)),
            };
            if wire == self.editor.selection.wire.as_ref() || wire == self.splice {
                lit.push(drawn(width + if is_changing { 0.4 } else { 1.2 }, t.accent));
            } else if matches!(self.hover, Hit::Wire(hovered) if *hovered == link.wire) {
                lit.push(drawn(width + if is_changing { 0.2 } else { 0.6 }, t.text));
            } else {
                self.painter.add(drawn(width, t.wire));
            }
            flows.extend(flow.map(|flow| (flow, line, width)));
        }
        self.painter.extend(lit);
        flows.iter().for_each(|(flow, line, width)| flow.paint(self.painter, line, *width, self.scene.view.zoom));
    }

    fn gesture(&self, pointer: Pos2, t: &Tokens) {
        let view = self.scene.view;
        match self.gesture {
            Gesture::Select { from, .. } => {
                let area = Rect::from_two_pos(view.on_screen(*from), pointer);
                self.painter.rect(
                    area,
                    2,
                    t.accent.gamma_multiply(0.1),
                    Stroke::new(1.0, t.accent),
                    StrokeKind::Inside,
                );
            }
            Gesture::Cut { stroke } => {
                let line: Vec<_> = stroke.iter().map(|point| view.on_screen(*point)).collect();
                self.painter.extend(Shape::dashed_line(&line, Stroke::new(1.5, t.text), 6.0, 4.0));
            }
            Gesture::Connect { anchor, lifted } => self.loose_wire(anchor, lifted.as_ref(), pointer, t),
            _ => {}
        }
    }

    fn loose_wire(&self, anchor: &End, lifted: Option<&Wire>, pointer: Pos2, t: &Tokens) {
        let scene = self.scene;
        let landing = landing(scene, anchor, lifted, pointer);
        let (from, to) = match (&landing, anchor) {
            (Landing::Connect(wire), _) => (scene.outlet(&wire.from), scene.inlet(&wire.to)),
            (_, End::Outlet(outlet)) => (scene.outlet(outlet), None),
            (_, End::Inlet(inlet)) => (None, scene.inlet(inlet)),
        };
        let (colour, label) = match landing {
            Landing::Connect(_) => (t.accent, None),
            Landing::Refused(reason) => (t.error, Some(format!("{} {reason}", icon("prohibit")))),
            Landing::Loose if lifted.is_some() => (t.weak, Some(format!("{} Let go to disconnect", icon("scissors")))),
            Landing::Loose => (t.accent, Some(format!("{} Let go to add a node", icon("plus")))),
        };
        let from = from.unwrap_or(pointer);
        let to = to.unwrap_or(pointer);
        let line = line::direct(from, to, Rect::from_pos(from), Rect::from_pos(to), scene.view.zoom);
        self.painter.line(line, Stroke::new(self.wire_width() + 0.6, colour));
        if let Some(label) = label {
            let label = one_line(self.painter, &label, theme::regular(12.0), colour, scene.view.screen.width() - 30.0);
            let left = (pointer.x + 18.0).min(scene.view.screen.right() - label.size().x - 12.0);
            let rect = Rect::from_min_size(pos2(left, pointer.y + 20.0), label.size());
            self.painter.rect(
                rect.expand2(vec2(7.0, 5.0)),
                5,
                t.raised,
                Stroke::new(1.0, t.strong_line),
                StrokeKind::Inside,
            );
            put(self.painter, rect.min, Align2::LEFT_TOP, label);
        }
    }
}
