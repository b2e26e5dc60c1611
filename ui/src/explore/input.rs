//! The input that a page replays to answer its questions.

use std::sync::Arc;

use egui::Ui;
use serde_json::Value;
use weir_engine::studio::explore::Replayable;

use crate::{
    editor::Editor,
    graph::{Outlet, edit},
    widgets,
};

/// While a live run goes on, its questions are asked again at most this often, in seconds.
const LIVE_REFRESH: f64 = 3.0;

/// All that an answer depends on. A question that has it is asked again when that changes.
#[derive(Clone, Default, PartialEq)]
pub struct Edition {
    logic: Arc<Value>,
    file_changes: u64,
    /// How many events a live run had read.
    events_read: u64,
}

#[derive(Default)]
pub struct Input {
    pub edition: Edition,
    /// The whole pipeline and the wire that `replayable` was made for.
    made_for: Option<(Edition, Option<Outlet>)>,
    made_at: f64,
    replayable: Option<Result<Arc<Replayable>, String>>,
    /// False while the checker is behind the document, when what is on show must not be acted on.
    pub is_current: bool,
}

/// The parts of a pipeline that bear on one node, so that adding a chart after it doesn't outdate its profile.
fn leading_to(logic: &Value, id: &str) -> Value {
    let mut ids = vec![id.to_owned()];
    let mut next = 0;
    while let Some(id) = ids.get(next) {
        for outlet in edit::inputs(&logic["nodes"][id]).into_iter().flat_map(|(_, outlets)| outlets) {
            ids.extend((!ids.contains(&outlet.node)).then_some(outlet.node));
        }
        next += 1;
    }
    ids.iter().map(|id| &logic["nodes"][id]).chain([&logic["params"]]).cloned().collect()
}

impl Input {
    /// Follows the editor. With a `wire`, only what leads to that must be sound. Unless `is_idle`, a live run's newer
    /// events wait, so that a slow answer is not cancelled again and again.
    pub fn update(&mut self, ui: &Ui, editor: &Editor, wire: Option<&Outlet>, is_idle: bool) {
        let live = editor.run.session().filter(|_| editor.run.is_live());
        let mut events_read = live.and(editor.run.snapshot()).map_or(0, |snapshot| snapshot.report.events_read + 1);
        let known = self.edition.events_read;
        if known > 1
            && events_read > known
            && editor.run.is_playing()
            && (!is_idle || ui.time() - self.made_at < LIVE_REFRESH)
        {
            ui.request_repaint_after_secs(LIVE_REFRESH as f32);
            events_read = known;
        }
        let whole = Edition { logic: editor.logic().clone(), file_changes: editor.file_changes(), events_read };
        let wanted = Some((whole.clone(), wire.cloned()));
        self.is_current = self.made_for == wanted;
        let Some(checked) = editor.checks.current().filter(|_| !self.is_current) else { return };
        let is_sound = checked.is_runnable() && checked.nodes().iter().all(|node| !node.is_live);
        if !is_sound && live.is_none() && editor.sampler.is_busy() {
            return;
        }
        let sound_part = wire.and_then(|wire| editor.sampler.latest.pipeline_of(wire));
        let replayable = match (live, if is_sound { Some(checked) } else { sound_part }) {
            (Some(_), _) if editor.has_unapplied_edits() => {
                Err("The live run lacks the latest edits. Stop it, and play again.".to_owned())
            }
            (Some(session), _) => session.replayable().map_err(|error| format!("It cannot be replayed: {error}.")),
            (None, Some(pipeline)) => Replayable::of(pipeline).map_err(|error| error.to_string()),
            _ if editor.checks.error_count() > 0 => Err("Fix the problems here and upstream first.".to_owned()),
            _ if editor.checks.is_live() => {
                Err("Press Play. What the live sources receive can then be explored.".to_owned())
            }
            _ => Err("A lookup asks a database, which only playing may do. Use the command line.".to_owned()),
        };
        let logic = wire.map_or(whole.logic.clone(), |wire| Arc::new(leading_to(&whole.logic, &wire.node)));
        *self = Input {
            edition: Edition { logic, ..whole },
            made_for: wanted,
            made_at: ui.time(),
            replayable: Some(replayable.map(Arc::new)),
            is_current: true,
        };
    }

    /// The input or why there is none, once that is known.
    pub fn outcome(&self) -> Option<Result<Arc<Replayable>, String>> {
        self.replayable.clone()
    }

    pub fn get(&self) -> Option<Arc<Replayable>> {
        self.replayable.clone()?.ok()
    }

    /// Gives the input, or else draws why there is none.
    pub fn or_explain(&self, ui: &mut Ui) -> Option<Arc<Replayable>> {
        match &self.replayable {
            None => widgets::empty_state(ui, "binoculars", "Reading…", "The whole input is being surveyed."),
            Some(Err(why)) => widgets::empty_state(ui, "binoculars", "Nothing to replay", why),
            Some(Ok(_)) => {}
        }
        self.get()
    }
}
