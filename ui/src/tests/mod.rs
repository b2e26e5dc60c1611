//! The studio driven as a user drives it, with no window: by pointer and keys, finding controls by their names.

mod alarms;
#[cfg(unix)]
mod attached;
mod consent;
mod debugging;
mod documents;
mod exploring;
mod exporting;
mod forms;
mod gestures;
mod inside;
mod inspector;
mod live;
mod messages;
mod playing;
mod queries;
mod questions;
mod tables;
mod testing;
mod watching;
mod workspace;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use egui::{Event, Key, Modifiers, PointerButton, Pos2, Rect, Vec2, vec2};
use egui_kittest::{
    Harness,
    kittest::{NodeT, Queryable},
};
use serde_json::Value;
use tempfile::TempDir;

use crate::{Studio, command::Command, editor::Editor, studio::Tab};

const CTRL: Modifiers = Modifiers::COMMAND;

const EVENTS: &str = r#"{"ts":1700000000000,"type":"Login","user":"ann","amount":5}
{"ts":1700000001000,"type":"Order","user":"ann","amount":20}
{"ts":1700000002000,"type":"Order","user":"bob","amount":30}
{"ts":1700000003000,"type":"Payment","user":"ann","amount":20}
"#;

const CHAIN: &str = "\
# Big orders
weir: 1
nodes:
  events: {kind: file, path: events.jsonl, time: ts}
  big:
    kind: filter  # only the big ones
    from: events
    where: amount > 10
  out:
    kind: stdout
    from: big
layout:
  events: [0, 0]
  big: [300, 0]
  out: [600, 0]
";

struct User {
    harness: Harness<'static, Option<Studio>>,
    folder: Arc<TempDir>,
}

#[derive(Debug)]
struct Dropped(PathBuf);

impl egui::DroppedFile for Dropped {
    fn path(&self) -> &Path {
        &self.0
    }

    fn bytes(&self) -> Result<Vec<u8>, String> {
        fs::read(&self.0).map_err(|error| error.to_string())
    }
}

impl User {
    /// Starts the studio in a folder that may have been used before, on one of its files if named.
    fn start(folder: Arc<TempDir>, file: Option<&str>) -> User {
        User::start_sized(folder, file, vec2(1700.0, 1300.0))
    }

    fn start_sized(folder: Arc<TempDir>, file: Option<&str>, size: Vec2) -> User {
        let home = folder.path().join("home");
        let file = file.map(|name| folder.path().join(name));
        let draw = move |ui: &mut egui::Ui, studio: &mut Option<Studio>| match studio {
            Some(studio) => studio.show(ui),
            // Its fonts are there from the next frame on.
            None => studio.insert(Studio::new(ui, Some(home.clone()))).start(file.as_deref()),
        };
        let builder = Harness::builder().with_size(size).with_step_dt(0.2).with_max_steps(40);
        let mut user = User { harness: builder.build_ui_state(draw, None), folder };
        user.settle();
        user
    }

    fn new() -> User {
        User::start(Arc::new(TempDir::new().unwrap()), None)
    }

    /// With a pipeline open, beside `events.jsonl`.
    fn editing(text: &str) -> User {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("events.jsonl"), EVENTS).unwrap();
        fs::write(folder.path().join("main.weir.yaml"), text).unwrap();
        User::start(Arc::new(folder), Some("main.weir.yaml"))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn on_disk(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn studio(&self) -> &Studio {
        self.harness.state().as_ref().unwrap()
    }

    fn tab(&self) -> &Tab {
        self.studio().tab().unwrap()
    }

    fn editor(&self) -> &Editor {
        &self.tab().editor
    }

    fn text(&self) -> &str {
        self.editor().document.text()
    }

    fn file(&self) -> &Value {
        self.editor().document.value()
    }

    fn node(&self, id: &str) -> &Value {
        &self.file()["nodes"][id]
    }

    fn notice(&self) -> &str {
        self.editor().notice.as_ref().map_or("", |notice| &notice.text)
    }

    #[track_caller]
    fn wait_until(&mut self, is_done: impl Fn(&User) -> bool) {
        for _ in 0..6000 {
            self.harness.step();
            if is_done(self) {
                return;
            }
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        panic!("the studio never got there");
    }

    /// Draws frames until the background work is done and shown.
    fn settle(&mut self) {
        self.harness.step();
        while self.studio().is_busy() || self.run_has_news() {
            let ctx = self.harness.ctx.clone();
            let studio = self.harness.state_mut().as_mut().unwrap();
            let tab = studio.tab_mut().unwrap();
            // Frames are slow in a debug build, so the waiting is done between them.
            let has_finished = |_| {
                std::thread::sleep(std::time::Duration::from_millis(2));
                tab.update(&ctx);
                !tab.is_busy()
            };
            assert!((0..30_000).any(has_finished), "the background work never finished");
            self.harness.step();
        }
        self.harness.step();
    }

    /// A short move shows nothing until it ends, so a run that looks at rest may not have obeyed yet.
    fn run_has_news(&self) -> bool {
        let run = self.studio().tab().and_then(|tab| tab.editor.run.session().zip(tab.editor.run.snapshot()));
        run.is_some_and(|(session, shown)| !Arc::ptr_eq(&session.wait(), shown))
    }

    fn sees(&self, name: &str) -> bool {
        self.harness.query_all_by_label_contains(name).next().is_some()
    }

    #[track_caller]
    fn expect(&self, text: &str) {
        assert!(self.sees(text), "{text:?} is not among {:?}", self.names());
    }

    /// The names of all that is on screen.
    fn names(&self) -> Vec<String> {
        let all = self.harness.query_all_by_label_contains("");
        all.filter_map(|node| node.accesskit_node().label().or(node.accesskit_node().value())).collect()
    }

    #[track_caller]
    fn rect(&self, name: &str) -> Rect {
        let Some(found) = self.harness.query_all_by_label(name).last() else {
            panic!("{name:?} is not among {:?}", self.names())
        };
        found.rect()
    }

    #[track_caller]
    fn at(&self, name: &str) -> Pos2 {
        self.rect(name).center()
    }

    /// A spot of the canvas well below what is on it.
    fn empty_spot(&self) -> Pos2 {
        self.rect("Pipeline canvas").center_bottom() - vec2(0.0, 150.0)
    }

    fn send(&mut self, event: Event) {
        self.harness.event(event);
        self.harness.step();
    }

    fn button(&mut self, pos: Pos2, button: PointerButton, modifiers: Modifiers, pressed: bool) {
        self.send(Event::PointerButton { pos, button, pressed, modifiers });
    }

    /// Takes effect in the next frame.
    fn hold(&mut self, modifiers: Modifiers) {
        self.harness.input_mut().events.push(Event::ModifiersChanged(modifiers));
    }

    fn click_at(&mut self, at: Pos2, button: PointerButton, modifiers: Modifiers) {
        self.hold(modifiers);
        self.harness.input_mut().events.push(Event::PointerMoved(at));
        [true, false].into_iter().for_each(|pressed| self.button(at, button, modifiers, pressed));
        self.hold(Modifiers::NONE);
        self.settle();
    }

    #[track_caller]
    fn click(&mut self, name: &str) {
        if !self.harness.ctx.content_rect().shrink(40.0).y_range().contains(self.at(name).y) {
            self.harness.get_all_by_label(name).last().unwrap().scroll_to_me();
            self.harness.run_steps(5);
        }
        self.click_at(self.at(name), PointerButton::Primary, Modifiers::NONE);
    }

    #[track_caller]
    fn point_at(&mut self, name: &str) {
        self.send(Event::PointerMoved(self.at(name)));
        self.settle();
    }

    /// Picks an item from a context menu.
    #[track_caller]
    fn choose(&mut self, on: &str, item: &str) {
        self.click_at(self.at(on), PointerButton::Secondary, Modifiers::NONE);
        self.click(item);
    }

    /// Waits until the run has obeyed, since a short move shows nothing until it ends.
    fn rest(&mut self) {
        self.editor().run.session().unwrap().wait();
        self.settle();
        self.settle();
    }

    fn resize(&mut self, width: f32, height: f32) {
        self.harness.set_size(vec2(width, height));
        self.harness.run_steps(3);
        self.settle();
    }

    /// Replaces the events of `events.jsonl`.
    fn feed(&mut self, lines: impl Iterator<Item = String>) {
        fs::write(self.path("events.jsonl"), lines.map(|line| line + "\n").collect::<String>()).unwrap();
        self.send(Event::WindowFocused(true));
        self.settle();
    }

    fn drag_with(&mut self, from: Pos2, to: Pos2, button: PointerButton, modifiers: Modifiers) {
        self.hold(modifiers);
        self.harness.input_mut().events.push(Event::PointerMoved(from));
        self.button(from, button, modifiers, true);
        [0.5, 1.0].into_iter().for_each(|share| self.send(Event::PointerMoved(from.lerp(to, share))));
        self.button(to, button, modifiers, false);
        self.hold(Modifiers::NONE);
        self.settle();
    }

    fn drag_between(&mut self, from: Pos2, to: Pos2) {
        self.drag_with(from, to, PointerButton::Primary, Modifiers::NONE);
    }

    #[track_caller]
    fn drag(&mut self, from: &str, to: &str) {
        self.drag_between(self.at(from), self.at(to));
    }

    #[track_caller]
    fn drag_by(&mut self, name: &str, shift: Vec2) {
        self.drag_between(self.at(name), self.at(name) + shift);
    }

    fn press(&mut self, modifiers: Modifiers, key: Key) {
        self.tap(modifiers, key);
        self.settle();
    }

    fn tap(&mut self, modifiers: Modifiers, key: Key) {
        let event = |pressed| Event::Key { key, physical_key: None, pressed, repeat: false, modifiers };
        self.harness.input_mut().events.extend([event(true), event(false)]);
    }

    fn key(&mut self, key: Key) {
        self.press(Modifiers::NONE, key);
    }

    fn type_text(&mut self, text: &str) {
        self.harness.input_mut().events.push(Event::Text(text.to_owned()));
        self.settle();
    }

    fn enter(&mut self, text: &str) {
        self.type_text(text);
        self.key(Key::Enter);
    }

    /// Replaces what a field holds.
    #[track_caller]
    fn fill(&mut self, name: &str, text: &str) {
        self.click(name);
        self.tap(CTRL, Key::A);
        self.enter(text);
    }

    fn arm(&mut self, sink: &str) {
        self.click("Sinks muted");
        self.click(&format!("Arm {sink}"));
        self.key(Key::Escape);
    }

    /// A live run never rests, so this and the next don't wait for it to.
    fn order(&mut self, command: Command) {
        command.send(&self.harness.ctx);
        self.harness.step();
    }

    /// Clicks a control once it is there.
    #[track_caller]
    fn poke(&mut self, name: &str) {
        self.wait_until(|user| user.harness.query_all_by_label(name).next().is_some());
        self.harness.run_steps(3);
        let at = self.at(name);
        self.harness.input_mut().events.push(Event::PointerMoved(at));
        [true, false].into_iter().for_each(|pressed| self.button(at, PointerButton::Primary, Modifiers::NONE, pressed));
        self.harness.step();
    }

    fn drop_file(&mut self, path: PathBuf) {
        self.harness.input_mut().dropped_files.push(Arc::new(Dropped(path)));
        self.settle();
    }
}
