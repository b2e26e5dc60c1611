//! What floats over the canvas, and what describes it to screen readers.

use egui::{Align, Id, Layout, Pos2, Rect, Role, Sense, Stroke, StrokeKind, Ui, UiBuilder, Vec2, WidgetInfo, vec2};

use super::{scene::Scene, view::View};
use crate::{
    command::Command,
    graph::{Graph, Slot},
    theme::tokens,
    widgets,
};

const MINIMAP: Vec2 = vec2(150.0, 96.0);

pub fn buttons(ui: &mut Ui, view: &View) {
    let corner = Rect::from_min_size(view.screen.left_bottom() + vec2(10.0, -42.0), vec2(260.0, 32.0));
    let mut ui = ui.new_child(UiBuilder::new().max_rect(corner).layout(Layout::left_to_right(Align::Center)));
    widgets::card(&ui).inner_margin(2).show(&mut ui, |ui| {
        ui.spacing_mut().item_spacing.x = 0.0;
        widgets::command_button(ui, Command::ZoomOut, false);
        let zoom = widgets::chip(ui, &format!("{:.0}%", view.zoom * 100.0), false);
        if widgets::explain(zoom.accessible_name(Command::ActualSize.label()), Command::ActualSize).clicked() {
            Command::ActualSize.send(ui);
        }
        for command in [Command::ZoomIn, Command::Fit, Command::Arrange] {
            widgets::command_button(ui, command, false);
        }
    });
}

/// Draws the minimap while some of the graph is off screen. Returns the point of the graph that was clicked or dragged
/// to.
pub fn minimap(ui: &Ui, graph: &Graph, view: &View) -> Option<Pos2> {
    let id = Id::unique("minimap");
    let bounds = graph.bounds().filter(|bounds| !view.visible().contains_rect(*bounds) || ui.is_being_dragged(id))?;
    let area = Rect::from_min_size(view.screen.max - MINIMAP - vec2(10.0, 10.0), MINIMAP);
    let response = ui.interact(area, id, Sense::CLICK | Sense::DRAG);
    response.widget_info(|| WidgetInfo::labeled(Role::Image, true, "Map of the pipeline"));
    let small = View {
        centre: bounds.center(),
        zoom: (area.shrink(10.0).size() / bounds.size()).min_elem().min(0.12),
        screen: area,
    };
    let t = tokens(ui);
    let painter = ui.painter_at(area);
    painter.rect(area, 7, t.panel, Stroke::new(1.0, t.strong_line), StrokeKind::Inside);
    let mut nodes = egui::Mesh::default();
    for node in &graph.nodes {
        nodes.add_colored_rect(
            small.rect_on_screen(node.rect).expand(0.3),
            t.category(node.category()).gamma_multiply(0.7),
        );
    }
    painter.add(nodes);
    let seen = small.rect_on_screen(view.visible()).intersect(area.shrink(3.0));
    if seen.is_positive() {
        painter.rect(seen, 3, t.accent.gamma_multiply(0.08), Stroke::new(1.0, t.accent), StrokeKind::Inside);
    }
    response.interact_pointer_pos().map(|at| small.in_graph(area.clamp(at)))
}

/// Names what is painted, so that screen readers and tests can find it.
pub fn describe(ui: &Ui, scene: &Scene<'_>) {
    let mut count = 0;
    let mut name = |rect: Rect, role: Role, label: &dyn Fn() -> String| {
        count += 1;
        if rect.intersects(scene.view.screen) {
            let response = ui.interact(rect, Id::unique(("canvas part", label(), count)), Sense::hover());
            response.widget_info(|| WidgetInfo::labeled(role, true, label()));
        }
    };
    let spot = |at: Pos2| Rect::from_pos(at).expand(4.0);
    for (index, node) in scene.graph.nodes.iter().enumerate() {
        name(scene.nodes[index], Role::Group, &|| format!("Node {}", node.id));
        for (port, outlet) in scene.ports_of(index).filter_map(|port| Some((port, node.outlet(port)?))) {
            name(spot(scene.port(index, port)), Role::GraphicsSymbol, &|| format!("Output {outlet}"));
        }
        for (place, slot) in scene.slots_of(index).map(|place| (place, &node.slots[place])) {
            name(spot(scene.slot(index, place)), Role::GraphicsSymbol, &|| match slot {
                Slot::Main => format!("Input of {}", node.id),
                Slot::Named(name) => format!("Input {name} of {}", node.id),
                Slot::New => format!("New input of {}", node.id),
            });
        }
    }
    for (link, line) in scene.wires_near(scene.view.screen) {
        let middle = super::line::middle(&line);
        name(spot(middle), Role::GraphicsSymbol, &|| format!("Wire from {} to {}", link.wire.from, link.wire.to.node));
    }
    for (rect, note) in scene.notes.iter().zip(&scene.graph.notes) {
        name(*rect, Role::Note, &|| format!("Note: {}", note.text));
    }
    for (rect, frame) in scene.frames.iter().zip(&scene.graph.frames) {
        name(rect.with_max_y(rect.top() + 10.0), Role::Group, &|| format!("Frame: {}", frame.text));
    }
}
