//! The commands that need nothing but the editor: when each is allowed, and what it does.

use egui::Context;
use weir_engine::studio::Document;

use super::{
    ArmState, Editor, disk,
    edits::{
        excerpts::{duplicate, expand, selection_as_yaml, ungroup},
        nodes::{delete, toggle_bypass},
        placing::arrange,
    },
    inside,
};
use crate::{action::Reveal, command::Command, widgets::figures};

/// Whether the editor's state allows `command`. A panel that is busy with it may still refuse it.
pub fn allows(editor: &Editor, command: Command) -> bool {
    let has_nodes = editor.selection.nodes().next().is_some();
    let only_node = editor.selection.only_node();
    match command {
        _ if editor.inside().is_some() && changes_the_canvas(command) => false,
        Command::Record | Command::SaveAsTest | Command::ExportBundle | Command::ExportFlink
            if editor.run.attached.is_some() =>
        {
            false
        }
        Command::Apply | Command::Rollback
            if editor.run.attached.as_ref().is_some_and(|attached| !attached.can_deploy()) =>
        {
            false
        }
        Command::Rollback | Command::GoLive => editor.run.attached.is_some(),
        Command::LookInside => only_node.is_some_and(|id| inside::can_open(editor, id)),
        Command::LeaveInside => editor.inside().is_some(),
        Command::Ungroup => only_node.is_some_and(|id| inside::file_of(editor, id).is_some()),
        Command::Expand => only_node.and_then(|id| editor.checks.node(id)).is_some_and(|node| node.expansion.is_some()),
        Command::Undo => editor.document.can_undo(),
        Command::Redo => editor.document.can_redo(),
        Command::Cut | Command::Copy | Command::Duplicate => !editor.selection.items.is_empty(),
        Command::Delete => !editor.selection.items.is_empty() || editor.selection.wire.is_some(),
        Command::Dissolve | Command::Bypass | Command::Group => has_nodes,
        Command::Rename => editor.selection.only_item().is_some(),
        Command::Stop => editor.run.logic().is_some(),
        Command::SaveAsTest => {
            let is_runnable = editor.checks.current().is_some_and(|pipeline| pipeline.is_runnable());
            is_runnable && !editor.has_unapplied_edits()
        }
        Command::ExportBundle | Command::ExportFlink | Command::ExportPicture => !editor.graph.nodes.is_empty(),
        Command::Record => editor.checks.is_live() || editor.run.is_live_and_under_way() || editor.run.is_recording(),
        Command::Apply => editor.has_unapplied_edits() && editor.obstacle_to_applying().is_none(),
        Command::ToggleArmed => !selected_sinks(editor).is_empty(),
        Command::MuteAll => editor.run.armed_count() > 0,
        Command::ForgetHosts => editor.run.consent.allows_any(),
        Command::PreviousFiring => editor.run.timeline().is_some(),
        Command::Loop => editor.run.timeline().is_some() && !editor.run.is_live(),
        Command::PreviousNode | Command::PreviousEvent | Command::ContinueBackwards => editor.run.session().is_some(),
        Command::ToggleBreakpoint => has_nodes || editor.selection.wire.is_some(),
        Command::Why => editor.current_event().is_some(),
        _ => true,
    }
}

fn changes_the_canvas(command: Command) -> bool {
    use Command::*;
    let of_selection =
        matches!(command, Cut | Copy | Duplicate | Delete | Dissolve | Rename | Bypass | Group | Ungroup | Expand);
    of_selection || matches!(command, Paste | AddNode | AddData | AddNote | AddFrame | Arrange)
}

/// Does nothing for a command that belongs to a panel.
pub fn run(editor: &mut Editor, command: Command, ctx: &Context) {
    // These commands change the run, which outdates whatever the status bar says about it.
    if matches!(command, Command::Play | Command::Restart | Command::Stop | Command::Record | Command::MuteAll) {
        editor.notice = None;
    }
    match command {
        Command::Undo => editor.change(Document::undo),
        Command::Redo => editor.change(Document::redo),
        Command::Copy => selection_as_yaml(editor).into_iter().for_each(|text| ctx.copy_text(text)),
        Command::Cut => [Command::Copy, Command::Delete].into_iter().for_each(|part| run(editor, part, ctx)),
        Command::Paste => ctx.send_viewport_cmd(egui::ViewportCommand::RequestPaste),
        Command::Duplicate => duplicate(editor),
        Command::Delete | Command::Dissolve => delete(editor, command == Command::Dissolve),
        Command::SelectAll => editor.select(editor.graph.clone().items().map(|(item, _)| item)),
        Command::Bypass => toggle_bypass(editor),
        Command::Play if editor.is_run_stale() && !editor.run.is_playing() => run(editor, Command::Restart, ctx),
        Command::Play => editor.run.toggle(),
        Command::Restart if editor.has_unapplied_edits() => {
            editor
                .complain("The edits have not been applied. Apply them, or stop the run to play them from the start.");
        }
        Command::Restart => editor.run.restart(),
        Command::Stop => stop(editor),
        Command::NextFiring => editor.run.go(weir_engine::Move::NextFiring),
        Command::PreviousFiring => editor.run.go(weir_engine::Move::PreviousFiring),
        Command::SkipSilences => editor.run.toggle_silences(),
        Command::Loop => editor.run.toggle_loop(),
        Command::Arrange => arrange(editor),
        Command::LookInside => editor.look_inside(editor.selection.only_node().map(str::to_owned)),
        Command::LeaveInside => {
            editor.look_inside(editor.inside().and_then(|id| id.rsplit_once('/')).map(|(around, _)| around.to_owned()));
        }
        Command::Expand => expand(editor).unwrap_or_else(|reason| editor.complain(reason)),
        Command::Ungroup => ungroup(editor).unwrap_or_else(|reason| editor.complain(reason)),
        Command::Rename => editor.send(Reveal::Name),
        Command::ShowTests => editor.send(Reveal::Tests),
        Command::Explore => editor.send(Reveal::Exploring),
        Command::Tune => editor.send(Reveal::Tuning),
        Command::Record => toggle_recording(editor),

        Command::Apply | Command::Rollback if let Some(attached) = &mut editor.run.attached => {
            let edited = || weir_engine::Pipeline::parse(editor.document.text(), &editor.file.load_options());
            attached.review(ctx, (command == Command::Apply).then(edited));
        }
        Command::GoLive => editor.go_live(ctx),
        Command::Apply => editor.run.begin_review(),
        Command::ToggleArmed => toggle_armed(editor),
        Command::MuteAll => editor.run.mute_all(),
        Command::ForgetHosts => {
            editor.run.consent.withdraw();
            editor.inform("The studio will ask again before this pipeline next sends anything from the environment.");
        }
        _ => {}
    }
}

/// Stops the run. Nothing more is sent after that, so the status bar says how many events were still waiting.
fn stop(editor: &mut Editor) {
    let nodes = editor.run.snapshot().into_iter().flat_map(|snapshot| &snapshot.report.nodes);
    let unsent: u64 = nodes.filter_map(|node| node.sending.as_ref()).map(|sending| sending.backlog).sum();
    if let Some(place) = editor.run.recording_place() {
        editor.inform(format!("The recording has ended. It is in {place}."));
    }
    editor.run.stop();
    if unsent > 0 {
        editor.complain(format!(
            "Stopped with {} still waiting to be sent.",
            figures::counted(unsent, "event", "events")
        ));
    }
}

/// The list of sinks is not in view, so the status line says what it would.
fn toggle_armed(editor: &mut Editor) {
    let selected = selected_sinks(editor);
    editor.run.toggle_sinks(selected.clone());
    let sinks = editor.run.sinks().iter().filter(|sink| selected.contains(&sink.id));
    let told = sinks.filter(|sink| !sink.can_be_armed() || editor.run.arm_state(&sink.id) != ArmState::Muted);
    let remarks: Vec<String> = told.map(|sink| format!("{}: {}", sink.id, sink.remark())).collect();
    editor.notice = None;
    if !remarks.is_empty() {
        editor.inform(remarks.join("; "));
    }
}

fn selected_sinks(editor: &Editor) -> Vec<String> {
    editor.selection.nodes().flat_map(|id| editor.run.sinks_in(id)).collect()
}

/// The run goes on either way. A recording that ends is opened in another tab, ready to replay.
fn toggle_recording(editor: &mut Editor) {
    if editor.run.is_recording() {
        match editor.run.end_recording() {
            Ok(recorded) => recorded.into_iter().for_each(|path| editor.send(Reveal::File(path))),
            Err(reason) => editor.complain(format!("The recording is not complete: {reason}")),
        }
        return;
    }
    let name = editor.file.path.as_deref().map_or("untitled".to_owned(), disk::bare_name);
    if let Err(reason) = editor.run.record(&editor.file.folder, &name) {
        editor.complain(format!("Not recording: {reason}"));
    }
}
