//! Leads from a row or a point, which is only values, to the event behind it and to why that exists.

use egui::Context;
use weir_engine::{
    EventId,
    studio::explore::{FieldValue, leaves},
};

use crate::{
    action::Action,
    debugger::{DebugAction, Debugger},
    editor::Editor,
    job::Job,
};

/// What is known of an event into a sink, or out of a port.
#[derive(Clone)]
pub struct Likeness {
    pub end: String,
    pub time: i64,
    pub values: Vec<FieldValue<'static>>,
}

impl Likeness {
    pub fn of_row(end: &str, time: i64, json: &str) -> Likeness {
        let values = leaves(json).into_iter().map(|(_, value)| value.into_owned()).collect();
        Likeness { end: end.to_owned(), time, values }
    }
}

#[derive(Default)]
pub struct EventFinder(Job<Result<EventId, String>>);

impl EventFinder {
    pub fn find(&mut self, ctx: &Context, debugger: &mut Debugger, editor: &Editor, like: Likeness) {
        match debugger.session(editor) {
            Some(session) => self.0.start(ctx, move || {
                session.event_like(&like.end, like.time, &like.values).map_err(|error| error.to_string())
            }),
            None => editor.send(Action::Complain("The pipeline cannot be replayed until its errors are fixed.".into())),
        }
    }

    pub fn update(&mut self, editor: &Editor) {
        match self.0.take() {
            Some(Ok(event)) => editor.send(DebugAction::Why { event, is_forwards: false }),
            Some(Err(why)) => editor.send(Action::Complain(format!("No answer: {why}."))),
            None => {}
        }
    }

    pub fn is_busy(&self) -> bool {
        self.0.is_running()
    }
}
