//! A term's values for many rows, and how they are gathered one by one.

use std::{borrow::Cow, rc::Rc};

use arrow_array::{Array, BooleanArray, Float64Array, Int64Array, StringViewArray};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};

use crate::event::{Column, TextViews, Type, Value, json};

/// A term's values. They go by what they turn out to be, as in the row evaluator: a `json` term whose values are all
/// ints has a column of ints.
#[derive(Clone)]
pub enum Vector<'p> {
    Constant(&'p Value<'static>),
    Column(Column),
    /// Values of several types, which a `json` column could not all hold exactly.
    Mixed(Rc<[Value<'static>]>),
}

impl Vector<'_> {
    pub const NULL: Vector<'static> = Vector::Constant(&Value::Null);

    #[inline(always)]
    pub fn get(&self, row: usize) -> Value<'_> {
        match self {
            Vector::Constant(value) => value.borrowed(),
            Vector::Column(column) => column.get(row),
            Vector::Mixed(values) => values[row].borrowed(),
        }
    }

    /// Puts one row's value straight into `place`. Returning the value and then moving it would stall the processor.
    #[inline(always)]
    pub fn copy_into<'v>(&'v self, row: usize, place: &mut Value<'v>) {
        match self {
            Vector::Constant(Value::Int(int)) => *place = Value::Int(*int),
            Vector::Constant(Value::String(text)) => *place = Value::String(Cow::Borrowed(text)),
            Vector::Column(Column::Int(all)) if all.is_valid(row) => *place = Value::Int(all.value(row)),
            Vector::Column(Column::Float(all)) if all.is_valid(row) => *place = Value::Float(all.value(row)),
            Vector::Column(Column::String(all)) if all.is_valid(row) => *place = all.value(row).into(),
            _ => *place = self.get(row),
        }
    }

    pub fn texts(&self) -> Option<&StringViewArray> {
        match self {
            Vector::Column(Column::String(texts)) => Some(texts),
            _ => None,
        }
    }

    /// The buffers that hold its longer texts.
    pub fn buffers(&self) -> &[Buffer] {
        match self {
            Vector::Column(Column::String(texts) | Column::Json(texts)) => texts.data_buffers(),
            _ => &[],
        }
    }

    /// The type that all its values have, if that is known.
    pub fn ty(&self) -> Option<Type> {
        match self {
            Vector::Constant(value) => value.ty(),
            Vector::Column(column) => Some(column.ty()),
            Vector::Mixed(_) => None,
        }
    }

    /// Those of these rows in which it is not null.
    pub fn known_among(&self, rows: &BooleanBuffer) -> BooleanBuffer {
        match self {
            Vector::Constant(Value::Null) => BooleanBuffer::new_unset(rows.len()),
            Vector::Constant(_) => rows.clone(),
            Vector::Column(column) => column.array().nulls().map_or_else(|| rows.clone(), |known| rows & known.inner()),
            Vector::Mixed(values) => rows & &BooleanBuffer::collect_bool(rows.len(), |row| !values[row].is_null()),
        }
    }

    /// Those of these rows in which it has this truth.
    pub fn having(&self, truth: bool, rows: &BooleanBuffer) -> BooleanBuffer {
        match self {
            Vector::Column(Column::Bool(truths)) if truth => &self.known_among(rows) & truths.values(),
            Vector::Column(Column::Bool(truths)) => &self.known_among(rows) & &!truths.values(),
            Vector::Constant(value) if **value == truth.into() => rows.clone(),
            Vector::Constant(_) => BooleanBuffer::new_unset(rows.len()),
            _ => rows & &BooleanBuffer::collect_bool(rows.len(), |row| self.get(row) == truth.into()),
        }
    }

    /// The values as a field of this type holds them.
    pub fn stored(&self, ty: Type, rows: usize) -> Column {
        match self {
            Vector::Column(Column::Json(texts)) if texts.iter().flatten().all(json::is_as_written) => {
                Column::Json(texts.clone()).widened(ty)
            }
            Vector::Constant(value) => Column::from_values(ty, [value.borrowed()]).take(&vec![0; rows].into()),
            _ if ty == Type::Json => self.written(rows),
            Vector::Column(column) => column.widened(ty),
            Vector::Mixed(values) => Column::from_values(ty, values.iter().map(Value::borrowed)),
        }
    }

    /// The values as JSON text.
    fn written(&self, rows: usize) -> Column {
        let mut bytes = Vec::new();
        let write = |row| {
            json::write_value(&self.get(row), &mut bytes);
            bytes.len()
        };
        let ends: Vec<usize> = (0..rows).map(write).collect();
        let shared = [Buffer::from_vec(bytes)];
        let all = str::from_utf8(&shared[0]).expect("JSON text is UTF-8");
        let place = |row: usize| row.checked_sub(1).map_or(0, |before| ends[before])..ends[row];
        let mut texts = TextViews::new(&shared, rows);
        texts.push_pieces(all, (0..rows).map(place));
        let known = BooleanBuffer::collect_bool(rows, |row| !all[place(row)].starts_with('n'));
        Column::Json(texts.finish(nulls_outside(known)))
    }
}

impl From<Column> for Vector<'_> {
    fn from(column: Column) -> Self {
        Vector::Column(column)
    }
}

/// A column of truths, which is null outside the rows that are `known`.
pub fn truths(values: BooleanBuffer, known: BooleanBuffer) -> Vector<'static> {
    Column::Bool(BooleanArray::new(values, nulls_outside(known))).into()
}

pub fn nulls_outside(known: BooleanBuffer) -> Option<NullBuffer> {
    Some(NullBuffer::new(known)).filter(|known| known.null_count() > 0)
}

/// A set of rows that is filled in any order.
#[derive(Clone)]
pub struct Marks(Vec<u64>, usize);

impl Marks {
    pub fn none(rows: usize) -> Marks {
        Marks(vec![0; rows.div_ceil(64)], rows)
    }

    #[inline(always)]
    pub fn mark_if(&mut self, row: usize, is_marked: bool) {
        self.0[row / 64] |= u64::from(is_marked) << (row % 64);
    }

    pub fn finish(self) -> BooleanBuffer {
        BooleanBuffer::new(Buffer::from_vec(self.0), 0, self.1)
    }
}

/// Makes a vector of values that come in ascending order of row. The rows that are left out are null.
pub struct Gathering<'s> {
    rows: usize,
    shared: &'s [Buffer],
    known: Marks,
    held: Held<'s>,
}

enum Held<'s> {
    Nothing,
    Bools(Marks),
    Ints(Vec<i64>),
    Floats(Vec<f64>),
    Times(Vec<i64>),
    Texts(TextViews<'s>),
    Json(TextViews<'s>),
    Mixed(Vec<Value<'static>>),
}

impl<'s> Gathering<'s> {
    /// A text that lies in one of the `shared` buffers is not copied.
    pub fn new(rows: usize, shared: &'s [Buffer]) -> Self {
        Gathering { rows, shared, known: Marks::none(rows), held: Held::Nothing }
    }

    #[inline(always)]
    pub fn set(&mut self, row: usize, value: &Value<'_>) {
        match (&mut self.held, value) {
            (_, Value::Null) => return,
            (Held::Bools(all), Value::Bool(truth)) => all.mark_if(row, *truth),
            (Held::Ints(all), Value::Int(int)) | (Held::Times(all), Value::Timestamp(int)) => all[row] = *int,
            (Held::Floats(all), Value::Float(float)) => all[row] = *float,
            (Held::Texts(all), Value::String(text)) => {
                all.fill_to(row);
                all.push(text);
            }
            _ => self.set_unusual(row, value),
        }
        self.known.mark_if(row, true);
    }

    #[inline(never)]
    fn set_unusual(&mut self, row: usize, value: &Value<'_>) {
        let is_nested = matches!(value, Value::Json(text) if text.starts_with(['[', '{']));
        let rows = self.rows;
        self.held = match (&mut self.held, value) {
            (Held::Json(all), Value::Json(text)) if is_nested => {
                all.fill_to(row);
                return all.push(text);
            }
            (Held::Mixed(all), _) => return all[row] = value.borrowed().into_owned(),
            (Held::Nothing, Value::Bool(_)) => Held::Bools(Marks::none(rows)),
            (Held::Nothing, Value::Int(_)) => Held::Ints(vec![0; rows]),
            (Held::Nothing, Value::Float(_)) => Held::Floats(vec![0.0; rows]),
            (Held::Nothing, Value::Timestamp(_)) => Held::Times(vec![0; rows]),
            (Held::Nothing, Value::String(text)) => {
                let shared = if matches!(text, Cow::Borrowed(_)) { self.shared } else { &[] };
                Held::Texts(TextViews::new(shared, rows))
            }
            (Held::Nothing, _) if is_nested => Held::Json(TextViews::new(self.shared, rows)),
            _ => {
                let held = std::mem::replace(&mut self.held, Held::Nothing);
                let so_far = Gathering { held, known: self.known.clone(), ..*self }.finish();
                Held::Mixed((0..rows).map(|row| so_far.get(row).into_owned()).collect())
            }
        };
        self.set(row, value);
    }

    pub fn finish(self) -> Vector<'static> {
        let nulls = nulls_outside(self.known.finish());
        let texts = |mut all: TextViews<'_>, nulls| {
            all.fill_to(self.rows);
            all.finish(nulls)
        };
        Vector::Column(match self.held {
            Held::Nothing => return Vector::NULL,
            Held::Mixed(all) => return Vector::Mixed(all.into()),
            Held::Bools(all) => Column::Bool(BooleanArray::new(all.finish(), nulls)),
            Held::Ints(all) => Column::Int(Int64Array::new(all.into(), nulls)),
            Held::Floats(all) => Column::Float(Float64Array::new(all.into(), nulls)),
            Held::Times(all) => Column::Timestamp(Int64Array::new(all.into(), nulls)),
            Held::Texts(all) => Column::String(texts(all, nulls)),
            Held::Json(all) => Column::Json(texts(all, nulls)),
        })
    }
}

/// The `wanted` values of a `json` column in a column of their own type, if they have one.
pub fn settled(texts: &StringViewArray, wanted: &BooleanBuffer) -> Vector<'static> {
    let as_text = Vector::Column(Column::Json(texts.clone()));
    let known = as_text.known_among(wanted);
    if known.set_indices().next().is_some_and(|first| texts.value(first).starts_with(['[', '{'])) {
        return as_text;
    }
    if let Some(strings) = plain_strings(texts, &known) {
        return Vector::Column(Column::String(strings));
    }
    let mut values = Gathering::new(texts.len(), texts.data_buffers());
    known.set_indices().for_each(|row| values.set(row, &json::value(texts.value(row))));
    values.finish()
}

/// The contents of these rows, if there are some and all are JSON strings without escapes.
fn plain_strings(texts: &StringViewArray, rows: &BooleanBuffer) -> Option<StringViewArray> {
    rows.set_indices().next().filter(|first| texts.value(*first).starts_with('"'))?;
    let mut contents = TextViews::new(texts.data_buffers(), texts.len());
    for row in rows.set_indices() {
        let text = texts.value(row);
        let content = text.strip_prefix('"')?.strip_suffix('"').filter(|_| json::is_as_written(text))?;
        contents.fill_to(row);
        contents.push(content);
    }
    contents.fill_to(texts.len());
    Some(contents.finish(nulls_outside(rows.clone())))
}
