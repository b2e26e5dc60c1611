//! Takes members out of a column of JSON objects, as pieces of their text.

use arrow_array::StringViewArray;
use arrow_buffer::BooleanBuffer;

use super::vector::{Marks, Vector, nulls_outside};
use crate::event::{Column, TextViews, Type, Value, json, path};

/// A `json` column that is made of pieces of another, in ascending order of row.
struct Pieces<'s> {
    texts: TextViews<'s>,
    known: Marks,
}

impl<'s> Pieces<'s> {
    fn of(whole: &'s StringViewArray, rows: usize) -> Self {
        Pieces { texts: TextViews::new(whole.data_buffers(), rows), known: Marks::none(rows) }
    }

    #[inline(always)]
    fn set(&mut self, row: usize, text: &str) {
        self.texts.fill_to(row);
        self.texts.push(text);
        self.known.mark_if(row, !text.starts_with('n'));
    }

    fn finish(mut self, rows: usize) -> Vector<'static> {
        self.texts.fill_to(rows);
        Column::Json(self.texts.finish(nulls_outside(self.known.finish()))).into()
    }
}

/// The texts of the objects among some values. Other values may be left out.
fn objects(values: &Vector<'_>, rows: usize) -> Option<StringViewArray> {
    let column = match values {
        Vector::Column(column) => column.clone(),
        Vector::Constant(Value::Null) => return None,
        other => other.stored(Type::Json, rows),
    };
    if let Column::Json(texts) = column { Some(texts) } else { None }
}

/// The member with each of these names, found in one walk through each object.
pub fn members(values: &Vector<'_>, names: &[String], wanted: &BooleanBuffer) -> Vec<Vector<'static>> {
    let rows = wanted.len();
    let Some(objects) = objects(values, rows) else { return vec![Vector::NULL; names.len()] };
    let mut columns: Vec<Pieces<'_>> = names.iter().map(|_| Pieces::of(&objects, rows)).collect();
    let mut found = vec![None; names.len()];
    for row in values.known_among(wanted).set_indices() {
        json::find_members(objects.value(row), names, &mut found);
        for (column, text) in columns.iter_mut().zip(&mut found) {
            if let Some(text) = text.take() {
                column.set(row, text);
            }
        }
    }
    columns.into_iter().map(|column| column.finish(rows)).collect()
}

/// What the names lead to in `root`, given what they lead to without any key that has dots.
pub fn path<'p>(nested: Vector<'p>, root: &Vector<'_>, names: &[String], wanted: &BooleanBuffer) -> Vector<'p> {
    let rows = wanted.len();
    let Some(objects) = objects(root, rows) else { return nested };
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let known = root.known_among(wanted);
    let find = |row: usize| path::find(objects.value(row), &names);
    let missing = &known & &!&nested.known_among(wanted);
    if missing.set_indices().all(|row| find(row).is_none()) {
        return nested;
    }
    let mut column = Pieces::of(&objects, rows);
    known.set_indices().filter_map(|row| Some((row, find(row)?))).for_each(|(row, text)| column.set(row, text));
    column.finish(rows)
}
