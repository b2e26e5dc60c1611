//! `Stream[list]`: makes an event of each element of a list.

use weir_core::event::{Value, json};

use super::{
    event::Event,
    input::record_values,
    row::{Item, RowRef},
    turn::Turn,
};
use crate::epl::plan::{Contained, FieldSet};

/// The events that one event holds. Between levels, an event has the element's fields, the element as a whole, all that
/// the level before had, and what the level selects.
pub fn events(contained: &Contained, side: usize, parent: &Event, turn: &mut Turn<'_, '_>) -> Vec<Event> {
    let event_of = |values: &[Value<'_>]| {
        Event::new(FieldSet::ALL, values.iter().map(Value::borrowed), parent.origin().into_owned())
    };
    let item_of = |values: &[Value<'_>]| Item { number: 0, event: event_of(values), looks: None };
    let mut all = vec![parent.values().map(Value::into_owned).collect::<Vec<_>>()];
    for level in &contained.levels {
        for outer in std::mem::take(&mut all) {
            let holder = item_of(&outer);
            let row = RowRef::of(side, &holder);
            let Some(Value::Json(list)) = turn.value(&level.list, &turn.inputs(row)) else { continue };
            for element in if list.starts_with('[') { json::elements(&list).collect() } else { vec![&*list] } {
                let fields = level.record.map(|record| record_values(&turn.env.plan.streams[record], element));
                let Ok(fields) = fields.transpose().map_err(|reason| turn.fail(row, &reason)) else { continue };
                let mut values =
                    [fields.unwrap_or_default(), vec![json::value(element).into_owned()], outer.clone()].concat();
                let item = item_of(&values);
                let inputs = turn.inputs(RowRef::of(side, &item));
                if level.condition.as_ref().is_none_or(|condition| turn.holds(condition, &inputs)) {
                    values.extend(level.columns.iter().map(|one| Value::from(turn.value(one, &inputs)).into_owned()));
                    all.push(values);
                }
            }
        }
    }
    let picked =
        |values: &Vec<Value<'static>>| contained.fields.iter().map(|at| values[*at].clone()).collect::<Vec<_>>();
    all.iter().map(|values| event_of(&picked(values))).collect()
}
