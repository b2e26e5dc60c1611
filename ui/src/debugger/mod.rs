//! The debugger: breakpoints, stepping both ways, state, and the questions "why?" and "why not?".
//!
//! Questions replay the input, so they are asked off the UI thread, and need no run: until there is one, they go to a
//! session that is never moved.

mod breakpoints;
mod current;
mod journey;
mod lanes;
mod line;
pub mod marks;
pub mod menus;
pub mod page;
pub mod query;
mod setup;
mod state;
mod why;
mod why_not;

use std::sync::Arc;

use egui::Context;
use serde_json::Value;
use weir_engine::{EventId, Move, Pipeline, Session, SessionOptions, Snapshot, Target};

pub use line::summary;
pub use setup::{DebugSetup, SavedDebugSetups};
pub use state::waiting_at_steps;

use crate::{
    action::{Action, Reveal},
    command::Command,
    editor::Editor,
};
use marks::Trail;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum View {
    #[default]
    Current,
    State,
    Why,
    WhyNot,
    Breakpoints,
}

/// What the debugger's menus and marks ask of it, from whichever panel they are drawn in.
pub enum DebugAction {
    Open(View),
    ToggleBreakpoint(Target),
    /// Asks where an event came from or, with `is_forwards`, what came of it.
    Why {
        event: EventId,
        is_forwards: bool,
    },
    /// Asks why nothing came of a key, or of any key if it is empty, at a node or in the whole pipeline.
    WhyNot {
        node: Option<String>,
        key: String,
    },
    /// Gives a node a lane on the timeline, or takes it away.
    ToggleLane(String),
}

#[derive(Default)]
pub struct Debugger {
    pub setup: DebugSetup,
    view: View,
    /// Whether the page was drawn in the last frame.
    is_shown: bool,
    /// The pipeline as it is now, unless it is wrong or the checker is behind.
    pipeline: Option<Pipeline>,
    logic: Arc<Value>,
    /// Goes up whenever an edit changes the results, which outdates every answer.
    edition: u64,
    idle: Option<Arc<Session>>,
    /// The setup that was last checked, and what is wrong with each of its breakpoints.
    checked: Option<(DebugSetup, u64)>,
    problems: Vec<Option<String>>,
    /// The path under which the setup is remembered.
    remembered_as: Option<String>,
    seen: Arc<Snapshot>,
    /// Whether a test is being saved, during which an event's menu does not offer to save another.
    is_saving_test: bool,
    /// What the answer on show lights up on the canvas and the timeline.
    trail: Option<Arc<Trail>>,
    state: state::State,
    why: why::Why,
    why_not: why_not::WhyNot,
}

impl Debugger {
    /// Takes in edits, finished answers, and where the run has stopped. Called once a frame, before anything is drawn.
    pub fn update(&mut self, ctx: &Context, editor: &Editor, is_saving_test: bool) {
        self.follow_edits(editor.checks.current(), editor.logic());
        breakpoints::check(self);
        if let Some(snapshot) = editor.run.snapshot().filter(|now| !Arc::ptr_eq(now, &self.seen)) {
            let last = std::mem::replace(&mut self.seen, snapshot.clone());
            if last.focus != snapshot.focus {
                editor.send(Action::ScrollToFocus);
            }
            let has_moved = last.breakpoint.is_none() || last.focus != snapshot.focus;
            if snapshot.breakpoint.is_some() && has_moved {
                self.show_stop(editor);
            }
        }
        state::update(self, editor, ctx);
        self.why.poll();
        self.why_not.poll();
        self.is_saving_test = is_saving_test;
        self.is_shown = false;
        self.trail = None;
    }

    /// Does nothing for a command that isn't the debugger's.
    pub fn run(&mut self, command: Command, editor: &Editor) {
        match command {
            _ if let Some(how) = move_of(command) => {
                editor.send(Action::Step(how));
                self.show_stop(editor);
            }
            Command::ToggleBreakpoint => {
                menus::selected_targets(editor).into_iter().for_each(|target| self.setup.toggle(target));
            }
            Command::Why if let Some(event) = editor.current_event() => {
                self.apply(DebugAction::Why { event, is_forwards: false }, editor);
            }
            Command::WhyNot => self.open(View::WhyNot, editor),
            Command::ShowState => self.open(View::State, editor),
            Command::ShowBreakpoints => self.open(View::Breakpoints, editor),
            _ => {}
        }
    }

    pub fn apply(&mut self, action: DebugAction, editor: &Editor) {
        match action {
            DebugAction::Open(view) => self.open(view, editor),
            DebugAction::ToggleBreakpoint(target) => self.setup.toggle(target),
            DebugAction::Why { event, is_forwards } => {
                self.why.ask(event, is_forwards);
                self.open(View::Why, editor);
            }
            DebugAction::ToggleLane(id) => self.setup.toggle_lane(id),
            DebugAction::WhyNot { node, key } => {
                self.why_not.ask(node, key);
                self.open(View::WhyNot, editor);
            }
        }
    }

    fn open(&mut self, view: View, editor: &Editor) {
        self.view = view;
        editor.send(Reveal::Debugger);
    }

    /// Shows the event that the run has stopped at, unless the user is watching a node's state.
    fn show_stop(&mut self, editor: &Editor) {
        if !(self.is_shown && self.view == View::State) {
            self.open(View::Current, editor);
        }
    }

    /// The session to put questions to. The run's own has the checkpoints, so it answers sooner than the idle one.
    pub fn session(&mut self, editor: &Editor) -> Option<Arc<Session>> {
        let playing = editor.run.session().filter(|_| !editor.is_run_stale()).cloned();
        playing.or_else(|| self.idle_session())
    }

    /// `pipeline` is `None` while the checker is behind the document.
    fn follow_edits(&mut self, pipeline: Option<&Pipeline>, logic: &Arc<Value>) {
        if !Arc::ptr_eq(logic, &self.logic) {
            self.logic = logic.clone();
            self.edition += 1;
            self.why = why::Why::default();
            self.pipeline = None;
            self.idle = None;
        }
        match pipeline.filter(|pipeline| pipeline.is_runnable()) {
            Some(pipeline) => _ = self.pipeline.get_or_insert_with(|| pipeline.clone()),
            None => (self.pipeline, self.idle) = (None, None),
        }
    }

    pub fn is_busy(&self) -> bool {
        self.state.is_busy() || self.why.is_busy() || self.why_not.is_busy()
    }

    fn idle_session(&mut self) -> Option<Arc<Session>> {
        // Starting a session asks the databases of lookups, which only playing may do.
        let asks_database =
            |pipeline: &&Pipeline| pipeline.nodes().iter().any(|node| node.is_live && !node.inputs.is_empty());
        let pipeline = self.pipeline.as_ref().filter(|pipeline| !asks_database(pipeline))?;
        Some(self.idle.get_or_insert_with(|| Arc::new(Session::start(pipeline, SessionOptions::default()))).clone())
    }

    /// Whether the pipeline can be run again and again.
    fn can_replay(&self) -> bool {
        self.pipeline.as_ref().is_some_and(|pipeline| pipeline.nodes().iter().all(|node| !node.is_live))
    }
}

fn move_of(command: Command) -> Option<Move> {
    Some(match command {
        Command::NextNode => Move::NextNode,
        Command::NextEvent => Move::NextEvent,
        Command::Continue => Move::Continue,
        Command::PreviousNode => Move::PreviousNode,
        Command::PreviousEvent => Move::PreviousEvent,
        Command::ContinueBackwards => Move::ContinueBackwards,
        _ => return None,
    })
}
