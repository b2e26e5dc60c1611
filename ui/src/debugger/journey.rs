//! What became of an event: all that it went into, and where and why it went no further.

use std::sync::Arc;

use egui::Ui;
use weir_engine::{EventId, Happening, Journey, Session, Stage};

use super::{
    Debugger,
    line::{self, Detail, Line},
    marks::Trail,
    menus,
};
use crate::{action::Action, editor::Editor, theme::tokens, widgets};

/// State may hold an event for ever, so the search ends after this many more have been read.
const MOST_EVENTS_SEARCHED: u64 = 500_000;

pub struct Followed {
    journey: Journey,
    trail: Arc<Trail>,
}

pub fn follow(session: &Session, event: EventId) -> Result<Followed, String> {
    let journey = session.follow(event, MOST_EVENTS_SEARCHED).map_err(|error| error.to_string())?;
    let mut trail = Trail::default();
    for stage in &journey.stages {
        match &stage.result {
            Some((port, _)) => trail.add_port(port, stage.time),
            None => trail.add_node(&stage.node, stage.time),
        }
    }
    Ok(Followed { journey, trail: Arc::new(trail) })
}

pub fn show(ui: &mut Ui, debugger: &mut Debugger, editor: &Editor, Followed { journey, trail }: &Followed) {
    debugger.trail = Some(trail.clone());
    let write_time = line::writer_of(journey.stages.iter().map(|stage| stage.time));
    let name = |stage: &Stage| stage.result.as_ref().map_or(stage.node.clone(), |(port, _)| port.to_string());
    let (names, times): (Vec<_>, Vec<_>) =
        journey.stages.iter().map(|stage| (name(stage), write_time(stage.time))).unzip();
    let widths = [
        line::names_width(ui, names.iter().map(|name| (0.0, name.as_str()))),
        line::places_width(times.iter().map(String::len).max().unwrap_or(0)),
    ];
    line::list(ui, line::HEIGHT, journey.stages.len() + usize::from(!journey.is_complete), |ui, index| {
        let Some(stage) = journey.stages.get(index) else {
            return drop(widgets::help(ui, "The search ended here; more may have come of it later."));
        };
        let event = stage.result.as_ref().map(|(_, event)| event);
        let data = event.filter(|_| stage.reason.is_empty()).map(|event| line::summary(&event.json));
        let is_end = matches!(stage.what, Some(Happening::Dropped | Happening::MatchKilled | Happening::MatchExpired));
        let line = Line {
            indent: 0.0,
            mark: if is_end { ("x", tokens(ui).text) } else { line::mark_of(ui, editor, &stage.node) },
            name: &names[index],
            place: &times[index],
            detail: data.as_deref().map_or(Detail::Words(&stage.reason), Detail::Data),
            widths,
        };
        let id = event.map(|event| event.id);
        let response = line.show(ui, id.is_some() && id == editor.current_event());
        id.into_iter().for_each(|id| drop(response.context_menu(|ui| menus::of_event(ui, debugger, editor, id))));
        match id {
            _ if !response.clicked() => {}
            Some(id) => editor.send(Action::GoTo(id)),
            None => editor.send(Action::Seek(stage.time)),
        }
    });
}
