//! The edits that commands and gestures ask for, each one step of the history.

use std::path::Path;

use egui::{Context, Pos2, Rect, Vec2, vec2};
use serde_json::Value;
use weir_engine::{Category, Document, NodeKind};

use super::{Editor, Reveal, Standing, disk, shipping::Shipment};
use crate::{
    command::Command,
    graph::{
        Graph, Inlet, Item, Items, NODE_WIDTH, Outlet, Wire,
        arrange::{self, COLUMN},
        edit,
        excerpt::{self, Group},
        kind_of, snap,
        value::{self, text_of},
    },
    widgets::figures,
};

/// How a new node is wired.
pub enum Attach {
    Nothing,
    After(Outlet),
    Before(Inlet),
    Into(Wire),
}

pub(super) const TYPICAL_NODE: Vec2 = vec2(NODE_WIDTH, 110.0);

impl Editor {
    pub fn allows(&self, command: Command) -> bool {
        let has_nodes = self.selection.iter().any(|item| matches!(item, Item::Node(_)));
        match command {
            Command::Undo => self.document.can_undo(),
            Command::Redo => self.document.can_redo(),
            Command::Cut | Command::Copy | Command::Duplicate => !self.selection.is_empty(),
            Command::Delete => !self.selection.is_empty() || self.wire.is_some(),
            Command::Dissolve | Command::Bypass | Command::Group => has_nodes,
            Command::Rename => self.only_selected().is_some(),
            Command::Stop => self.run.logic().is_some(),
            Command::SaveAsTest => {
                let is_runnable = self.checks.current().is_some_and(|pipeline| pipeline.is_runnable());
                is_runnable && !self.testing.is_writing() && !self.has_unapplied_edits()
            }
            _ if Shipment::of(command).is_some() => !self.graph.nodes.is_empty() && !self.shipping.is_busy(),
            Command::Record => self.checks.is_live() || self.run.is_live_and_under_way() || self.run.is_recording(),
            Command::Apply => self.has_unapplied_edits() && self.obstacle_to_applying().is_none(),
            Command::ToggleArmed => !self.selected_sinks().is_empty(),
            Command::MuteAll => self.run.armed_count() > 0,
            Command::ForgetHosts => self.run.consent.allows_any(),
            Command::PreviousFiring => self.run.timeline().is_some(),
            Command::Loop => self.run.timeline().is_some() && !self.run.is_live(),
            _ => crate::debugger::allows(self, command),
        }
    }

    pub fn run_command(&mut self, command: Command, ctx: &Context) {
        // What was said of the run no longer holds.
        if matches!(command, Command::Play | Command::Restart | Command::Stop | Command::Record | Command::MuteAll) {
            self.notice = None;
        }
        match command {
            Command::Undo => self.change(Document::undo),
            Command::Redo => self.change(Document::redo),
            Command::Copy => self.selection_as_yaml().into_iter().for_each(|text| ctx.copy_text(text)),
            Command::Cut => [Command::Copy, Command::Delete].into_iter().for_each(|part| self.run_command(part, ctx)),
            Command::Paste => ctx.send_viewport_cmd(egui::ViewportCommand::RequestPaste),
            Command::Duplicate => self.duplicate(),
            Command::Delete | Command::Dissolve => self.delete(command == Command::Dissolve),
            Command::SelectAll => self.select(self.graph.clone().items().map(|(item, _)| item)),
            Command::Bypass => self.toggle_bypass(),
            Command::Play if self.is_run_stale() && !self.run.is_playing() => self.run_command(Command::Restart, ctx),
            Command::Play => self.run.toggle(),
            Command::Restart if self.has_unapplied_edits() => {
                self.complain(
                    "The edits have not been applied. Apply them, or stop the run to play them from the start.",
                );
            }
            Command::Restart => self.run.restart(),
            Command::Stop => self.stop(),
            Command::NextFiring => self.run.go(weir_engine::Move::NextFiring),
            Command::PreviousFiring => self.run.go(weir_engine::Move::PreviousFiring),
            Command::SkipSilences => self.run.toggle_silences(),
            Command::Loop => self.run.toggle_loop(),
            Command::SaveAsTest => crate::testing::draft::begin(self, None),
            Command::ShowTests => self.reveal = Some(Reveal::Tests),
            Command::Record => self.toggle_recording(),
            Command::ToggleFlink => self.flink.are_on_canvas = !self.flink.are_on_canvas,
            Command::Apply => self.run.begin_review(),
            Command::ToggleArmed => self.toggle_armed(),
            Command::MuteAll => self.run.mute_all(),
            Command::ForgetHosts => {
                self.run.consent.withdraw();
                self.inform("The studio will ask again before this pipeline next sends anything from the environment.");
            }
            _ => crate::debugger::run_command(self, command),
        }
    }

    /// Nothing more goes out after a stop, so it says what was still waiting to.
    fn stop(&mut self) {
        let nodes = self.run.snapshot().into_iter().flat_map(|snapshot| &snapshot.report.nodes);
        let unsent: u64 = nodes.filter_map(|node| node.sending.as_ref()).map(|sending| sending.backlog).sum();
        if let Some(place) = self.run.recording_place() {
            self.inform(format!("The recording has ended. It is in {place}."));
        }
        self.run.stop();
        if unsent > 0 {
            self.complain(format!(
                "Stopped with {} still waiting to be sent.",
                figures::counted(unsent, "event", "events")
            ));
        }
    }

    /// The list of sinks is not in view, so the status line says what it would.
    fn toggle_armed(&mut self) {
        let selected = self.selected_sinks();
        self.run.toggle_sinks(selected.clone());
        let sinks = self.run.sinks().iter().filter(|sink| selected.contains(&sink.id));
        let told = sinks.filter(|sink| !sink.can_be_armed() || self.run.standing(&sink.id) != Standing::Muted);
        let remarks: Vec<String> = told.map(|sink| format!("{}: {}", sink.id, sink.remark())).collect();
        self.notice = None;
        if !remarks.is_empty() {
            self.inform(remarks.join("; "));
        }
    }

    fn selected_sinks(&self) -> Vec<String> {
        let ids = self.selection.iter().filter_map(|item| if let Item::Node(id) = item { Some(id) } else { None });
        ids.flat_map(|id| self.run.sinks_in(id)).collect()
    }

    /// The run goes on either way. A recording that ends is opened in another tab, ready to replay.
    fn toggle_recording(&mut self) {
        if self.run.is_recording() {
            match self.run.end_recording() {
                Ok(recorded) => self.reveal = recorded.map(Reveal::File),
                Err(reason) => self.complain(format!("The recording is not complete: {reason}")),
            }
            return;
        }
        let name = self.file.path.as_deref().map_or("untitled".to_owned(), disk::bare_name);
        if let Err(reason) = self.run.record(&self.file.folder, &name) {
            self.complain(format!("Not recording: {reason}"));
        }
    }

    /// An edit that places something, and so writes down where everything else is too.
    pub(super) fn edit_places<T>(&mut self, change: impl FnOnce(&mut Value) -> T) -> Option<T> {
        let graph = self.graph.clone();
        self.edit(|file| {
            edit::pin_places(file, &graph);
            change(file)
        })
    }

    pub(super) fn free_place(&self, rect: Rect) -> Pos2 {
        let taken = self.graph.items().filter(|(item, _)| !matches!(item, Item::Frame(_)));
        arrange::first_free(rect, &taken.map(|(_, rect)| rect).collect::<Vec<_>>()).min
    }

    pub(super) fn show_added(&mut self, added: Option<impl IntoIterator<Item = Item>>) {
        if let Some(items) = added {
            self.select(items);
            self.wants_selection_seen = true;
        }
    }

    pub fn add_node(&mut self, kind: &NodeKind, place: Pos2, attach: &Attach) {
        let is_spliced = matches!(attach, Attach::Into(_));
        let place = if is_spliced { place } else { self.free_place(Rect::from_min_size(place, TYPICAL_NODE)) };
        let graph = self.graph.clone();
        let added = self.edit_places(|file| {
            let id = edit::add_node(file, kind, kind.name);
            edit::move_to(file, &Item::Node(id.clone()), place);
            match (attach, edit::ends(file, &id)) {
                (Attach::After(from), (Some(to), _)) => edit::connect(file, &Wire { from: from.clone(), to }),
                (Attach::Before(to), (_, Some(from))) => edit::connect(file, &Wire { from, to: to.clone() }),
                (Attach::Into(wire), _) => splice(file, &graph, &id, place, wire),
                _ => {}
            }
            [Item::Node(id)]
        });
        self.show_added(added);
    }

    pub fn add_note(&mut self, place: Pos2) {
        let rect = Rect::from_min_size(place, vec2(NODE_WIDTH, 80.0));
        let added = self.edit_places(|file| [Item::Note(edit::add_annotation(file, "notes", "Note", rect))]);
        self.show_added(added);
        self.reveal = Some(Reveal::Name);
    }

    /// Frames the selection, if there is one.
    pub fn add_frame(&mut self, place: Pos2) {
        let around =
            |rect: Rect| Rect::from_min_max(snap(rect.min - vec2(20.0, 40.0)), snap(rect.max + vec2(25.0, 25.0)));
        let rect = self.graph.bounds_of(&self.selection).map_or(Rect::from_min_size(place, vec2(500.0, 200.0)), around);
        let added = self.edit_places(|file| [Item::Frame(edit::add_annotation(file, "frames", "Frame", rect))]);
        self.show_added(added);
        self.reveal = Some(Reveal::Name);
    }

    /// With `into`, the one node that is moved goes into the middle of that wire.
    pub fn move_items(&mut self, items: &Items, shift: Vec2, into: Option<&Wire>) {
        if items.is_empty() || shift == Vec2::ZERO && into.is_none() {
            return;
        }
        let graph = self.graph.clone();
        self.edit_places(|file| {
            for (item, place) in items.iter().filter_map(|item| Some((item, graph.rect(item)?.min + shift))) {
                edit::move_to(file, item, place);
                if let (Item::Node(id), Some(wire)) = (item, into) {
                    splice(file, &graph, id, place, wire);
                }
            }
        });
    }

    pub fn arrange(&mut self) {
        let graph = self.graph.clone();
        let mut places = vec![None; graph.nodes.len()];
        arrange::place_missing(&graph, &mut places);
        let rects: Vec<_> = graph
            .nodes
            .iter()
            .zip(places)
            .map(|(node, place)| Rect::from_min_size(place.unwrap_or_default(), node.rect.size()))
            .collect();
        self.edit(|file| {
            for (node, rect) in graph.nodes.iter().zip(&rects) {
                edit::move_to(file, &Item::Node(node.id.clone()), rect.min);
            }
            // Frames go with the nodes that they hold, and notes get out of the way.
            for (index, frame) in graph.frames.iter().enumerate() {
                let held = graph.nodes.iter().zip(&rects).filter(|(node, _)| frame.rect.contains_rect(node.rect));
                if let Some(held) = held.map(|(_, rect)| *rect).reduce(Rect::union) {
                    edit::move_to(file, &Item::Frame(index), held.min - vec2(20.0, 40.0));
                    edit::set_annotation(
                        file,
                        &Item::Frame(index),
                        "size",
                        edit::pair(snap(held.size().to_pos2() + vec2(45.0, 65.0))),
                    );
                }
            }
            let mut taken = rects.clone();
            for (index, note) in graph.notes.iter().enumerate() {
                taken.push(arrange::first_free(note.rect, &taken));
                edit::move_to(file, &Item::Note(index), taken[taken.len() - 1].min);
            }
        });
    }

    pub fn rewire(&mut self, removed: &[Wire], added: Option<&Wire>) {
        self.edit(|file| {
            removed.iter().for_each(|wire| edit::disconnect(file, wire));
            added.into_iter().for_each(|wire| edit::connect(file, wire));
        });
    }

    fn delete(&mut self, reconnects: bool) {
        let (items, wire) = (std::mem::take(&mut self.selection), self.wire.take());
        self.edit(|file| {
            wire.iter().for_each(|wire| edit::disconnect(file, wire));
            edit::delete(file, &items, reconnects);
        });
    }

    fn toggle_bypass(&mut self) {
        let graph = self.graph.clone();
        let is_selected =
            |node: &&crate::graph::Node| !node.is_entry && self.selection.contains(&Item::Node(node.id.clone()));
        let nodes: Vec<_> = graph.nodes.iter().filter(is_selected).collect();
        let bypasses = !nodes.iter().all(|node| node.is_bypassed);
        self.edit(|file| {
            for node in nodes {
                match bypasses {
                    true => *value::place(edit::node(file, &node.id), &["bypass"]) = true.into(),
                    false => value::remove(edit::node(file, &node.id), "bypass"),
                }
            }
        });
    }

    pub fn rename(&mut self, old: &str, new: &str) {
        if let Some(reason) = edit::name_refusal(self.document.value(), new) {
            return self.complain(reason);
        }
        let was_selected = self.selected_node() == Some(old);
        self.automatic_places.extend(self.automatic_places.get(old).map(|place| (new.to_owned(), *place)));
        if self.edit(|file| edit::rename(file, old, new)).is_none() {
            return;
        }
        self.run.setup.rename(old, new);
        if was_selected {
            self.select([Item::Node(new.to_owned())]);
        }
    }

    /// What a double click does: opens a sub-pipeline, and renames anything else.
    pub fn enter(&mut self, item: Item) {
        self.select([item]);
        let node = self.selected_node().map_or(&Value::Null, |id| &self.document.value()["nodes"][id]);
        let is_sub_pipeline = kind_of(node).is_some_and(|kind| kind.is_sub_pipeline);
        self.reveal = Some(match node["path"].as_str().filter(|_| is_sub_pipeline) {
            Some(path) => Reveal::File(self.file.folder.join(path)),
            None => Reveal::Name,
        });
    }

    fn selection_as_yaml(&mut self) -> Option<String> {
        let copied =
            excerpt::copy(self.document.value(), &self.graph, &self.selection, &disk::absolute(&self.file.folder));
        copied.map_err(|reason| self.complain(reason)).ok()
    }

    fn duplicate(&mut self) {
        if let Some((text, bounds)) = self.selection_as_yaml().zip(self.graph.bounds_of(&self.selection)) {
            self.paste(&text, bounds.min);
        }
    }

    pub fn paste(&mut self, text: &str, place: Pos2) {
        let Some(mut part) = excerpt::read_clipboard(text) else {
            return self.complain("The clipboard holds no nodes. Copy some here, or YAML from any pipeline file.");
        };
        excerpt::folder_of(text).into_iter().for_each(|from| self.file.adopt_paths(&mut part, &from));
        let bounds = Graph::read(&part, |_| Vec::new(), &mut Default::default()).bounds();
        let place = self.free_place(Rect::from_min_size(place, bounds.map_or(Vec2::ZERO, |bounds| bounds.size())));
        let added = self.edit_places(|file| excerpt::paste(file, part, place));
        self.show_added(added);
    }

    pub fn group_refusal(&self) -> Option<String> {
        Group::of(self.document.value(), &self.graph, &self.selection).err()
    }

    /// Moves the selected nodes to a new file at `path`, and uses that file in their place.
    pub fn group(&mut self, path: &Path) -> Result<(), String> {
        if self.file.path.as_deref() == Some(path) {
            return Err("A sub-pipeline needs a file of its own.".into());
        }
        let (graph, name) = (self.graph.clone(), disk::bare_name(path));
        let group = Group::of(self.document.value(), &graph, &self.selection)?;
        let (mut inner, mut outer) = (self.document.clone(), self.document.clone());
        inner.update(|file| {
            group.make_inner(file, &graph, &name);
            self.file.move_paths(file, path);
        })?;
        let mut id = String::new();
        outer.update(|file| id = group.make_outer(file, &graph, &name, &self.file.written_path(path)))?;
        let stays_outside = |line: &str| line.trim_start().starts_with('#') && outer.text().contains(line);
        let text: String = inner.text().split_inclusive('\n').filter(|line| !stays_outside(line)).collect();
        let is_same = Document::new(text.as_str()).value() == inner.value();
        disk::write(path, if is_same { &text } else { inner.text() })?;
        self.set_text(outer.text().to_owned());
        self.select([Item::Node(id)]);
        Ok(())
    }

    pub fn title(&self) -> String {
        let name = text_of(&self.document.value()["name"]);
        match &self.file.path {
            Some(path) => path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            None if name.is_empty() => self.first_file_read().unwrap_or_else(|| "Untitled".into()),
            None => name,
        }
    }

    /// That file's name, unless it starts like a glob or a variable.
    fn first_file_read(&self) -> Option<String> {
        let nodes = value::entries(&self.document.value()["nodes"]).map(|(_, node)| node);
        let is_source = |node: &&Value| kind_of(node).is_some_and(|kind| kind.category == Category::Source);
        let path = nodes.filter(is_source).find_map(|node| node["path"].as_str())?;
        let name = disk::bare_name(Path::new(path));
        name.starts_with(char::is_alphanumeric).then_some(name)
    }
}

/// Puts a node into a wire, and pushes what follows to the right if there is no room.
fn splice(file: &mut Value, graph: &Graph, id: &str, mut place: Pos2, wire: &Wire) {
    edit::splice(file, id, wire);
    let (Some(before), Some(after)) = (graph.node(&wire.from.node), graph.index_of(&wire.to.node)) else { return };
    let target = graph.nodes[after].rect;
    if target.left() < before.rect.right() {
        return;
    }
    if place.x < before.rect.right() + 20.0 {
        place.x = before.rect.left() + COLUMN;
        edit::move_to(file, &Item::Node(id.to_owned()), place);
    }
    if target.left() < place.x + NODE_WIDTH + 20.0 {
        for node in graph.downstream([after]).into_iter().map(|node| &graph.nodes[node]) {
            edit::move_to(
                file,
                &Item::Node(node.id.clone()),
                node.rect.min + vec2(place.x + COLUMN - target.left(), 0.0),
            );
        }
    }
}
