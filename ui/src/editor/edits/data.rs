//! Sources made from data files. The node appears at once, and gets its settings when the file has been read.

use std::path::{Path, PathBuf};

use egui::{Context, Pos2, Rect};
use weir_engine::studio::Inspection;

use super::placing::{TYPICAL_NODE, edit_places, free_place, show_added};
use crate::{
    editor::{Editor, disk},
    graph::{
        Item, edit,
        value::{self, entries},
    },
    job::Job,
    widgets::figures,
};

pub struct NewSource {
    id: String,
    /// The file to inspect. It is taken when the inspection starts.
    path: Option<PathBuf>,
    /// The document's revision just after the node was added.
    revision: u64,
    inspection: Job<Result<Inspection, String>>,
}

pub fn add_data(editor: &mut Editor, path: &Path, place: Pos2) {
    // A file of EPL is no data, and becomes an `epl` node that holds its text.
    let is_epl = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("epl"));
    let (kind, setting, written) = match is_epl.then(|| disk::read(path)) {
        Some(Ok(text)) => ("epl", "statements", text.trim_start_matches('\u{feff}').replace("\r\n", "\n")),
        Some(Err(reason)) => return editor.complain(reason),
        None => ("file", "path", editor.file.written_path(path)),
    };
    let Some(kind) = weir_engine::studio::find_kind(kind, false) else { return };
    let place = free_place(editor, Rect::from_min_size(place, TYPICAL_NODE));
    let name = disk::bare_name(path).to_lowercase();
    let added = edit_places(editor, |file| {
        let id = edit::add_node(file, kind, &name);
        *value::place(edit::node(file, &id), &[setting]) = written.into();
        edit::move_to(file, &Item::Node(id.clone()), place);
        id
    });
    show_added(editor, added.clone().map(|id| [Item::Node(id)]));
    let path = Some(path.to_owned());
    let revision = editor.document.revision();
    editor.new_sources.extend(added.filter(|_| !is_epl).map(|id| NewSource {
        id,
        path,
        revision,
        inspection: Job::default(),
    }));
}

pub fn update_new_sources(editor: &mut Editor, ctx: &Context) {
    for mut source in std::mem::take(&mut editor.new_sources) {
        if let Some(path) = source.path.take() {
            source.inspection.start(ctx, move || weir_engine::studio::glance_at(&path));
        }
        match source.inspection.take() {
            Some(Ok(inspection)) => complete_source(editor, &source, &inspection),
            Some(Err(reason)) => editor.complain(format!("{} cannot read its file: {reason}", source.id)),
            None => editor.new_sources.extend(source.inspection.is_running().then_some(source)),
        }
    }
}

/// Adds the settings that the user hasn't given meanwhile.
fn complete_source(editor: &mut Editor, source: &NewSource, inspection: &Inspection) {
    if editor.document.value()["nodes"].get(&source.id).is_none() {
        return;
    }
    let before = editor.document.revision();
    editor.edit(|file| {
        for (key, found) in entries(&inspection.source) {
            value::map(edit::node(file, &source.id)).entry(key).or_insert(found.clone());
        }
    });
    if before == source.revision && editor.document.revision() != before {
        editor.document.join_last_steps();
    }
    let timing = match &inspection.time[..] {
        [] => String::new(),
        fields => format!(", timed by {}", fields.join(" and ")),
    };
    let counted = inspection.is_whole.then(|| figures::counted(inspection.events, "event", "events"));
    let events = counted.unwrap_or_else(|| "its events".to_owned());
    editor.inform(format!("{} reads {events} as {}{timing}.", source.id, inspection.format));
}
