//! What a panel asks for when it wants to change anything but its own state.
//!
//! A [`Command`](crate::command::Command) is what the user can pick from a menu, and has no arguments. An [`Action`]
//! carries its arguments. Panels send actions through the editor, and the tab carries them out in order.

use std::ops::Range;

use egui::Id;
use weir_engine::{EventId, Move, Problem};

use crate::{
    debugger::DebugAction,
    editor::edits::Edit,
    graph::{Item, Items, Outlet, Wire},
};

pub enum Action {
    Edit(Edit),
    /// An edit made by a key press in `field`. A run of these is one step of the undo history.
    Typed {
        field: Id,
        now: f64,
        edit: Edit,
    },
    /// Renames a node, both in the document and in the breakpoints.
    RenameNode {
        old: String,
        new: String,
    },

    Select(Items),
    SelectWire(Wire),
    /// Shows the events of an output.
    Watch(Outlet),
    /// A double click: opens a sub-pipeline, and renames anything else.
    Enter(Item),
    /// Opens this sub-pipeline in place, or with `None` goes back to the pipeline.
    LookInside(Option<String>),
    /// Selects a running node, which may be inside a sub-pipeline.
    ShowNode(String),
    ShowProblem {
        problem: Problem,
        in_text: bool,
    },
    ScrollToSelection,
    /// Scrolls the canvas to the node that the run is paused at.
    ScrollToFocus,
    Reveal(Reveal),

    /// Takes the run to just after everything of this event time.
    Seek(i64),
    Step(Move),
    /// Takes the run to where this event leaves its node, in a new run if an edit has outdated this one.
    GoTo(EventId),
    SetSpeed(Option<f64>),
    SetLoop(Option<(i64, i64)>),
    /// Arms this sink if it is muted, and mutes it if it is armed.
    ToggleSink(String),
    MuteAll,
    /// Checks the pipeline again, although the document has not changed.
    Check,

    Debug(DebugAction),
    Tune(crate::tuning::TuneAction),
    /// Asks why the event exists that a row or a point stands for.
    WhyLike(crate::explore::why::Likeness),
    /// Opens the dialog that saves this event as a test.
    SaveAsTest(EventId),

    /// Puts a message in the status bar.
    Inform(String),
    /// Puts an error in the status bar.
    Complain(String),
}

/// Something that a panel is asked to show and give the keyboard to.
#[derive(Clone, Debug, PartialEq)]
pub enum Reveal {
    /// The name or text of what is selected.
    Name,
    /// A setting of the selected node, and the bytes to select in it.
    Setting(Vec<String>, Option<Range<usize>>),
    /// Bytes of the YAML text.
    Text(Range<usize>),
    Problems,
    Debugger,
    Tests,
    Exploring,
    Tuning,
    /// The results that the latest edits gained and lost.
    Changes,
    /// A file dialog for saving the events that the dock has ready to export, with the name to propose.
    Export(String),
    /// The pipeline at this path.
    File(std::path::PathBuf),
    /// A file dialog for this setting of this node.
    Browse(String, Vec<String>),
}

impl From<Edit> for Action {
    fn from(edit: Edit) -> Action {
        Action::Edit(edit)
    }
}

impl From<Reveal> for Action {
    fn from(reveal: Reveal) -> Action {
        Action::Reveal(reveal)
    }
}

impl From<DebugAction> for Action {
    fn from(action: DebugAction) -> Action {
        Action::Debug(action)
    }
}
