//! The canvas: nodes and wires, painted in screen space, and the gestures that edit them.

mod adding;
mod flow;
mod gesture;
pub mod line;
mod node;
mod overlay;
mod paint;
mod routes;
mod scene;
mod tooltip;
mod view;

use egui::{
    Context, CursorIcon, Id, Key, Modifiers, MouseWheelSource, PointerButton, Pos2, Response, Role, Sense, Ui,
    UiBuilder, Vec2, WidgetInfo, vec2,
};

use crate::{
    action::Action,
    command::Command,
    debugger::Debugger,
    editor::{
        Editor, commands,
        edits::{Attach, Edit},
    },
    export::flink::Verdicts,
    graph::{GRID, Item, NODE_WIDTH, Wire, snap},
    studio::Preferences,
    widgets,
};
use adding::Adding;
use gesture::Gesture;
pub use scene::{Hit, Scene};
use view::View;

#[derive(Default)]
pub struct Canvas {
    view: View,
    /// The size of the window in the last frame.
    window: Vec2,
    /// Whether the user has clicked, moved or edited anything. From then on, resizing the window no longer fits the view to the
    /// graph.
    is_placed: bool,
    gesture: Gesture,
    adding: Option<Adding>,
    routes: std::rc::Rc<routes::Routes>,
    /// The node under the pointer, which shows all its ports.
    pointed: Option<String>,
    /// The sub-pipeline that was last drawn, and the view of the whole pipeline to come back to.
    inside: Option<(String, View)>,
    /// The pointer's position on screen, while it is over the canvas.
    pointer: Option<Pos2>,
    /// What the open context menu is about, and where it was opened.
    menu: (Hit, Pos2),
    /// Whether to bring the selection into view the next time that the canvas is drawn.
    pub scrolls_to_selection: bool,
    /// Whether to do the same for the node that the run is paused at.
    pub scrolls_to_focus: bool,
}

/// What [`Canvas::take_pointer`] found, for drawing the same frame.
pub struct PointerInput {
    response: Response,
    /// The wire that a kind being dragged from the palette would go into.
    dropped_into: Option<Wire>,
}

/// The other panels that mark nodes and wires on the canvas.
#[derive(Clone, Copy)]
pub struct Marks<'a> {
    pub debugger: &'a Debugger,
    pub flink: &'a Verdicts,
}

impl Canvas {
    /// Turns this frame's pointer input into actions. They are carried out before [`Canvas::show`], so that a
    /// dropped node is never drawn in its old place.
    pub fn take_pointer(&mut self, ui: &Ui, editor: &Editor, preferences: &Preferences) -> PointerInput {
        let screen = ui.available_rect_before_wrap();
        // A panel or a bar that comes or goes must move nothing from under the pointer.
        let window = ui.ctx().content_rect().size();
        if std::mem::replace(&mut self.window, window) == window && screen != self.view.screen {
            self.view.pan(self.view.screen.center() - screen.center());
            let selected = editor.graph.bounds_of(&editor.selection.items).map(|rect| self.view.rect_on_screen(rect));
            let shift = screen.center() - self.view.screen.center();
            self.scrolls_to_selection |= selected.is_some_and(|rect| !screen.intersects(rect.translate(shift)));
        }
        self.view.screen = screen;
        let response = ui.interact(self.view.screen, Id::unique("canvas"), Sense::CLICK | Sense::DRAG);
        response.widget_info(|| WidgetInfo::labeled(Role::Canvas, true, "Pipeline canvas"));
        self.pointer = ui.pointer_hover_pos().filter(|_| response.contains_pointer());
        self.is_placed |= editor.document.can_undo();
        self.follow_inside(editor);
        self.navigate(ui, editor);
        let graph = editor.graph.clone();
        let scene = Scene::new(&graph, self);
        self.point(ui, &scene);
        self.drag(ui, &response, &scene, editor, preferences.snaps);
        self.click(ui, &response, &scene, editor);
        let dropped_into = self.receive_drag(ui, &scene, editor);
        self.show_adding(ui, editor);
        PointerInput { response, dropped_into }
    }

    pub fn show(
        &mut self,
        ui: &mut Ui,
        input: PointerInput,
        editor: &Editor,
        marks: Marks<'_>,
        preferences: &Preferences,
    ) {
        let PointerInput { response, dropped_into } = input;
        if self.menu.0 != Hit::Nothing {
            response.context_menu(|ui| self.context_menu(ui, marks.debugger, editor));
        }
        let graph = editor.graph.clone();
        let scene = Scene::new(&graph, self);
        let is_resting = matches!(self.gesture, Gesture::Idle) && response.hovered();
        let hover = self.pointer.filter(|_| is_resting).map_or(Hit::Nothing, |pointer| scene.hit(pointer));
        let splice = if let Gesture::Move { onto, .. } = &self.gesture { onto.as_ref() } else { dropped_into.as_ref() };
        let painter = &ui.painter_at(self.view.screen);
        let pointer = ui.pointer_latest_pos();
        paint::Picture {
            painter,
            scene: &scene,
            editor,
            marks,
            gesture: &self.gesture,
            hover: &hover,
            pointer,
            splice,
        }
        .paint();
        crate::debugger::marks::show(ui, painter, &scene, marks.debugger, editor);
        if ui.accesskit_node_builder(response.id, |_| ()).is_some() {
            overlay::describe(ui, &scene);
        }
        self.set_cursor(ui, &hover);
        tooltip::show(&response, &hover, editor, marks.flink);
        self.show_overlays(ui, editor, preferences);
    }

    /// Fits the view to a sub-pipeline that has been opened, and puts it back afterwards.
    fn follow_inside(&mut self, editor: &Editor) {
        if self.inside.as_ref().map(|(id, _)| id.as_str()) == editor.inside() {
            return;
        }
        let outer = self.inside.take().map_or(self.view, |(_, view)| view);
        self.inside = editor.inside().map(|id| (id.to_owned(), outer));
        self.view = View { screen: self.view.screen, ..outer };
        if let Some(bounds) = editor.graph.bounds().filter(|_| self.inside.is_some()) {
            self.view.fit(bounds);
        }
    }

    /// Notes which node is under the pointer. A press keeps the one that it began on, whose ports must stay where they are.
    fn point(&mut self, ui: &Ui, scene: &Scene<'_>) {
        let is_held = ui.input(|input| input.pointer.any_down()) && !matches!(self.gesture, Gesture::Connect { .. });
        let hit = self.pointer.filter(|_| self.view.zoom >= node::DETAIL_ZOOM).map(|pointer| scene.hit(pointer));
        let pointed = match hit {
            _ if is_held => return,
            Some(Hit::Item(Item::Node(id))) => Some(id),
            Some(Hit::Outlet(outlet)) => Some(outlet.node),
            Some(Hit::Inlet(inlet)) => Some(inlet.node),
            _ => None,
        };
        self.pointed = pointed;
    }

    fn show_overlays(&mut self, ui: &mut Ui, editor: &Editor, preferences: &Preferences) {
        if editor.graph.bounds().is_none() {
            let hint = "Drop one here, drag a source from the palette, or press Tab to search.";
            let ui = &mut ui.new_child(UiBuilder::new().max_rect(self.view.screen));
            widgets::empty_state(ui, "flow-arrow", "Start with a data file", hint);
            ui.add_space(4.0);
            if ui.vertical_centered(|ui| widgets::button(ui, "folder-open", "Choose a file…")).inner.clicked() {
                Command::AddData.send(ui);
            }
            return;
        }
        overlay::buttons(ui, &self.view);
        if preferences.shows_minimap
            && let Some(centre) = overlay::minimap(ui, &editor.graph, &self.view)
        {
            self.view.centre = centre;
            self.is_placed = true;
        }
    }

    fn set_cursor(&self, ctx: &Context, hover: &Hit) {
        match (&self.gesture, hover) {
            (Gesture::Pan | Gesture::Move { .. }, _) => ctx.set_cursor_icon(CursorIcon::Grabbing),
            (Gesture::Resize { .. }, _) | (_, Hit::Corner(_)) => ctx.set_cursor_icon(CursorIcon::ResizeNwSe),
            (Gesture::Connect { .. } | Gesture::Cut { .. }, _) | (_, Hit::Inlet(_) | Hit::Outlet(_)) => {
                ctx.set_cursor_icon(CursorIcon::Crosshair);
            }
            _ => {}
        }
    }

    /// A wheel zooms and a trackpad pans, as each does in other editors.
    fn navigate(&mut self, ui: &Ui, editor: &Editor) {
        if let Some(bounds) = editor.graph.bounds().filter(|_| !self.is_placed) {
            self.view.fit(bounds);
        }
        if std::mem::take(&mut self.scrolls_to_selection) {
            editor.graph.bounds_of(&editor.selection.items).into_iter().for_each(|rect| self.view.reveal(rect));
        }
        if std::mem::take(&mut self.scrolls_to_focus)
            && let Some(node) = editor.run.focus().and_then(|focus| editor.graph.holder_of(&focus.node))
        {
            self.view.reveal(editor.graph.nodes[node].rect);
        }
        let Some(pointer) = self.pointer else { return };
        let (scroll, pinch, source) =
            ui.input(|input| (input.smooth_scroll_delta(), input.zoom_delta(), input.scroll_source()));
        if scroll == Vec2::ZERO && pinch == 1.0 {
            return;
        }
        self.is_placed = true;
        if matches!(source, Some(MouseWheelSource::Trackpad | MouseWheelSource::Momentum)) {
            self.view.pan(scroll);
            self.view.zoom_at(pointer, pinch);
        } else {
            self.view.pan(vec2(scroll.x, 0.0));
            self.view.zoom_at(pointer, pinch * (scroll.y / 300.0).exp());
        }
    }

    fn drag(&mut self, ui: &Ui, response: &Response, scene: &Scene<'_>, editor: &Editor, snaps: bool) {
        let (modifiers, origin) = ui.input(|input| (input.modifiers, input.pointer.press_origin()));
        let buttons = [PointerButton::Primary, PointerButton::Secondary, PointerButton::Middle];
        let mut moved = response.drag_delta();
        if let Some((button, origin)) = buttons.into_iter().find(|button| response.drag_started_by(*button)).zip(origin)
        {
            self.gesture = Gesture::start(scene.hit(origin), self.view.in_graph(origin), button, modifiers, editor);
            self.is_placed = true;
            moved = response.total_drag_delta().unwrap_or(moved);
        }
        let pointer = ui.pointer_latest_pos().filter(|_| response.dragged() || response.drag_stopped());
        let Some(pointer) = pointer.filter(|_| !ui.input(|input| input.key_pressed(Key::Escape))) else {
            self.gesture = Gesture::Idle;
            return;
        };
        self.gesture.follow(scene, pointer, snaps != modifiers.command, editor);
        let beyond = pointer - self.view.screen.clamp(pointer);
        match self.gesture {
            _ if response.drag_stopped() => {
                let attach = std::mem::take(&mut self.gesture).finish(scene, pointer, editor);
                attach.into_iter().for_each(|attach| self.start_adding(pointer, attach));
            }
            Gesture::Idle => {}
            Gesture::Pan => self.view.pan(moved),
            _ if beyond != Vec2::ZERO => {
                self.view.pan(-beyond.clamp(Vec2::splat(-60.0), Vec2::splat(60.0)) * 0.2);
                ui.request_repaint();
            }
            _ => {}
        }
    }

    fn click(&mut self, ui: &Ui, response: &Response, scene: &Scene<'_>, editor: &Editor) {
        let is_secondary = response.secondary_clicked();
        if let Some(at) = response.interact_pointer_pos().filter(|_| response.clicked() || is_secondary) {
            let hit = scene.hit(at);
            self.is_placed = true;
            let extends = ui.input(|input| input.modifiers.shift || input.modifiers.command);
            let click = |item| editor.send(Action::Select(editor.selection.after_click(item, extends)));
            match hit.clone() {
                Hit::Item(item) if is_secondary && editor.selection.items.contains(&item) => {}
                Hit::Item(item) if response.double_clicked() && !extends => editor.send(Action::Enter(item)),
                Hit::Item(item) | Hit::Corner(item) => click(item),
                Hit::Inlet(inlet) => click(Item::Node(inlet.node)),
                Hit::Outlet(outlet) => editor.send(Action::Watch(outlet)),
                Hit::Wire(wire) => editor.send(Action::SelectWire(wire)),
                Hit::Nothing if editor.inside().is_some() => editor.send(Action::Select([].into())),
                Hit::Nothing if is_secondary || response.double_clicked() => self.start_adding(at, Attach::Nothing),
                Hit::Nothing if extends => {}
                Hit::Nothing => editor.send(Action::Select([].into())),
            }
            self.menu = (hit, at);
        }
    }

    fn context_menu(&mut self, ui: &mut Ui, debugger: &Debugger, editor: &Editor) {
        use Command::*;
        let commands: &[Command] = match self.menu.clone() {
            _ if editor.inside().is_some() => &[LookInside, LeaveInside],
            (Hit::Wire(wire), at) => {
                if widgets::button(ui, "plus", "Insert a node…").clicked() {
                    self.start_adding(at, Attach::Into(wire));
                }
                &[Delete]
            }
            _ if commands::allows(editor, Expand) => {
                &[LookInside, Expand, Rename, Duplicate, Copy, Bypass, AddFrame, Group, Dissolve, Delete]
            }
            _ if commands::allows(editor, LookInside) => {
                &[LookInside, Ungroup, Rename, Duplicate, Copy, Bypass, AddFrame, Group, Dissolve, Delete]
            }
            _ if commands::allows(editor, ToggleArmed) => {
                &[ToggleArmed, Rename, Duplicate, Copy, Bypass, AddFrame, Group, Dissolve, Delete]
            }
            _ => &[Rename, Duplicate, Copy, Bypass, AddFrame, Group, Dissolve, Delete],
        };
        commands.iter().for_each(|command| command.menu_item(ui, commands::allows(editor, *command), None));
        crate::debugger::menus::of_canvas(ui, debugger, editor, &self.menu.0);
    }

    pub fn has_pointer(&self) -> bool {
        self.pointer.is_some()
    }

    /// Whether it has the pointer, with no list of nodes open.
    pub fn awaits_gesture(&self) -> bool {
        self.has_pointer() && self.adding.is_none()
    }

    /// Where a node's corner goes to put it in the middle of the canvas.
    fn middle(&self) -> Pos2 {
        snap(self.view.centre - vec2(NODE_WIDTH / 2.0, 60.0))
    }

    /// Where in the graph new things go.
    pub fn insertion_point(&self) -> Pos2 {
        self.pointer.map_or(self.middle(), |pointer| snap(self.view.in_graph(pointer)))
    }

    /// Arrows nudge the selection and Escape drops it.
    pub fn take_keys(&self, ctx: &Context, editor: &Editor) {
        let pressed = |key| ctx.input_mut(|input| input.consume_key(Modifiers::NONE, key));
        let arrows = [
            (Key::ArrowLeft, Vec2::LEFT),
            (Key::ArrowRight, Vec2::RIGHT),
            (Key::ArrowUp, Vec2::UP),
            (Key::ArrowDown, Vec2::DOWN),
        ];
        for (_, way) in arrows.into_iter().filter(|(key, _)| pressed(*key)) {
            let items = gesture::with_framed(&editor.graph, &editor.selection.items);
            editor.send(Edit::Move { items, shift: way * GRID, into: None });
        }
        if matches!(self.gesture, Gesture::Idle) && ctx.input(|input| input.key_pressed(Key::Escape)) {
            if editor.selection.items.is_empty() && editor.inside().is_some() {
                Command::LeaveInside.send(ctx);
            }
            editor.send(Action::Select([].into()));
        }
    }

    /// Runs the commands that need to know what is on screen, and ignores the others.
    pub fn run(&mut self, command: Command, editor: &Editor, ctx: &Context) {
        let middle = self.view.screen.center();
        match command {
            Command::AddNode => self.start_adding_next(self.pointer.unwrap_or(middle), editor),
            Command::AddNote => editor.send(Edit::AddNote(self.insertion_point())),
            Command::AddFrame => editor.send(Edit::AddFrame(self.insertion_point())),
            Command::AddData => command.send(ctx),
            Command::Fit | Command::Arrange => {
                editor.graph.bounds().into_iter().for_each(|bounds| self.view.fit(bounds))
            }

            Command::ZoomIn => self.view.zoom_at(middle, 1.25),
            Command::ZoomOut => self.view.zoom_at(middle, 0.8),
            Command::ActualSize => self.view.zoom = 1.0,
            Command::Rename => {}
            _ => return,
        }
        self.is_placed = true;
    }
}
