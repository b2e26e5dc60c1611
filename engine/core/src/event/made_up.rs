//! An event to try something on where there is no real one.

use std::sync::Arc;

use super::{Batch, Column, Field, Key, Micros, Schema, Type, Value};

impl Batch {
    /// One event with a value of the right type in each listed field. A text is its field's name.
    #[doc(hidden)]
    pub fn made_up(schema: &Arc<Schema>, time: Micros) -> Batch {
        let column = |field: &Field| {
            let value = match field.ty {
                Type::String => field.name.as_str().into(),
                Type::Bool => true.into(),
                Type::Timestamp => Value::Timestamp(time),
                _ => 1.into(),
            };
            Column::from_values(field.ty, [value])
        };
        Batch::new(schema.clone(), vec![Key::of_event(time, 0, 0)], schema.fields.iter().map(column).collect())
    }
}
