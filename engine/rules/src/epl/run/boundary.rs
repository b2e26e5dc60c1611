//! Waits for what starts or ends a partition.

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Micros, Moment, Value, json},
    fault::RunError,
};
use weir_node::state::inline;

use super::{
    dispatch::Dispatch,
    event::Event,
    input::record_values,
    provenance::Provenance,
    row::{Item, RowRef},
    screen::Known,
    shared::Local,
    statement::{Occasion, StatementState},
};
use crate::epl::plan::{Boundary, FieldSet, Plan, Statement};

#[derive(Serialize, Deserialize)]
pub enum Waiting {
    Until(Option<Micros>),
    ForRow(#[serde(with = "inline")] Box<StatementState>),
}

/// One start or end: the events that it names, and where it came from.
#[derive(Default)]
pub struct Crossing {
    pub values: Vec<Value<'static>>,
    pub origin: Provenance,
}

impl Crossing {
    /// The events that it names, each with its stream, which `streams` gives for each name.
    pub fn events(&self, streams: &[usize], plan: &Plan) -> Vec<(usize, Event)> {
        let mut events = Vec::new();
        for (value, stream) in self.values.iter().zip(streams) {
            let Value::Json(text) = value else { continue };
            for record in if text.starts_with('[') { json::elements(text).collect() } else { vec![&**text] } {
                let values = record_values(&plan.streams[*stream], record).unwrap_or_default();
                events.push((*stream, Event::new(FieldSet::ALL, values.into_iter(), self.origin.clone())));
            }
        }
        events
    }
}

impl Boundary {
    /// The next time that its crontabs name.
    pub fn next_after(&self, now: Micros) -> Option<Micros> {
        let Boundary::At(calendars) = self else { return None };
        calendars.iter().filter_map(|calendar| calendar.next_after(now)).min()
    }
}

impl Waiting {
    /// Begins to wait, and gives the crossings that happen at once.
    pub fn begin(
        boundary: &Boundary,
        local: Option<&Local<'_>>,
        dispatch: &mut Dispatch<'_, '_>,
    ) -> Result<(Waiting, Vec<Crossing>), RunError> {
        let now = dispatch.out.time();
        let mut waiting = match boundary {
            Boundary::Row(statement) => Waiting::ForRow(Box::new(StatementState::new(statement))),
            Boundary::At(_) => Waiting::Until(boundary.next_after(now)),
            Boundary::After(length) => {
                Waiting::Until(dispatch.with_turn((length, Known::default()), local, |_, turn| {
                    let length = turn.length(&length.select.columns[0])?;
                    Some(now.saturating_add(length))
                }))
            }
        };
        let crossings = waiting.tell(boundary, local, Occasion::Start, dispatch)?;
        Ok((waiting, crossings))
    }

    /// When the wait ends, if that is known.
    pub fn time(&self) -> Option<Micros> {
        if let Waiting::Until(time) = self { *time } else { None }
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        match self {
            Waiting::Until(time) => time.map(Moment::due),
            Waiting::ForRow(state) => state.next_deadline(),
        }
    }

    pub fn tell(
        &mut self,
        boundary: &Boundary,
        local: Option<&Local<'_>>,
        occasion: Occasion<'_>,
        dispatch: &mut Dispatch<'_, '_>,
    ) -> Result<Vec<Crossing>, RunError> {
        let now = dispatch.out.time();
        match (self, boundary) {
            (Waiting::ForRow(state), Boundary::Row(statement)) => {
                dispatch.with_turn((statement, Known::default()), local, |scratch, turn| {
                    state.handle(occasion, scratch, turn)?;
                    Ok(scratch
                        .results()
                        .drain(..)
                        .map(|row| Crossing { values: row.values, origin: row.origin })
                        .collect())
                })
            }
            (Waiting::Until(time), _) if time.is_some_and(|time| time <= now) => {
                *time = boundary.next_after(now);
                Ok(vec![Crossing::default()])
            }
            _ => Ok(Vec::new()),
        }
    }
}

impl Dispatch<'_, '_> {
    /// The columns that a statement without state selects from an event, if that passes its filter.
    pub fn selected(
        &mut self,
        statement: &Statement,
        (stream, event): (usize, &Event),
        local: Option<&Local<'_>>,
    ) -> Option<Vec<Value<'static>>> {
        let item = Item { number: 0, event: statement.feeds[0].own_form(self.plan, stream, event)?, looks: None };
        (self.admitted(statement, (stream, event), local) != 0).then_some(())?;
        self.with_turn((statement, Known::default()), local, |_, turn| {
            let inputs = turn.inputs(RowRef::of(0, &item));
            statement.select.columns.iter().map(|column| turn.value(column, &inputs).map(Value::into_owned)).collect()
        })
    }
}
