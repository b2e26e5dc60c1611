//! Writes Arrow's lists, maps and structs as JSON.

use std::ops::Range;

use arrow_array::{Array, builder::StringViewBuilder, cast::AsArray};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, Field};
use jiff::tz::TimeZone;
use weir_core::event::{Column, json};

use super::values::column;

/// A `json` column of what `write` appends for each row of the array that is not null.
pub fn json_rows(array: &dyn Array, write: impl Fn(usize, &mut Vec<u8>)) -> Column {
    let mut ends = Vec::with_capacity(array.len());
    let all = json::written(|out| {
        for row in 0..array.len() {
            if array.is_valid(row) {
                write(row, out);
            }
            ends.push(out.len());
        }
    });
    let mut texts = StringViewBuilder::with_capacity(array.len());
    let mut start = 0;
    for end in ends {
        texts.append_option(Some(&all[start..end]).filter(|text| !text.is_empty()));
        start = end;
    }
    Column::Json(texts.finish())
}

/// `None` if the array is no list, map or struct.
pub fn nested(array: &dyn Array, zone: &TimeZone) -> Option<Column> {
    let lists = |item: &Field, items: &dyn Array, offsets: Offsets| {
        let items = offsets.column(item, items, zone);
        enclosed(array, *b"[]", |row| offsets.of(row), |index, out| json::write_value(&items.get(index), out))
    };
    Some(match array.data_type() {
        DataType::List(item) => {
            let array = array.as_list::<i32>();
            lists(item, array.values(), Offsets::new(array.value_offsets()))
        }
        DataType::LargeList(item) => {
            let array = array.as_list::<i64>();
            lists(item, array.values(), Offsets::new(array.value_offsets()))
        }
        DataType::FixedSizeList(item, size) => {
            let offsets = Offsets((0..=array.len()).map(|row| row * size.as_usize()).collect());
            lists(item, array.as_fixed_size_list().values(), offsets)
        }
        DataType::Map(..) => {
            let entries = array.as_map().entries();
            let offsets = Offsets::new(array.as_map().value_offsets());
            let [names, values] =
                [0, 1].map(|index| offsets.column(&entries.fields()[index], entries.column(index), zone));
            let write_entry = |index, out: &mut Vec<u8>| {
                json::write_string(&names.get(index).to_string(), out);
                out.push(b':');
                json::write_value(&values.get(index), out);
            };
            enclosed(array, *b"{}", |row| offsets.of(row), write_entry)
        }
        DataType::Struct(fields) => {
            let members = fields.iter().zip(array.as_struct().columns());
            let label = |field: &Field| json::text_of(&field.name().as_str().into()) + ":";
            let members: Vec<_> = members.map(|(field, member)| (label(field), column(field, member, zone))).collect();
            json_rows(array, |row, out| {
                out.push(b'{');
                for (label, values) in &members {
                    json::write_separator(out);
                    out.extend_from_slice(label.as_bytes());
                    json::write_value(&values.get(row), out);
                }
                out.push(b'}');
            })
        }
        _ => return None,
    })
}

/// Each row's items, between brackets and parted by commas.
fn enclosed(
    array: &dyn Array,
    [opening, closing]: [u8; 2],
    items: impl Fn(usize) -> Range<usize>,
    write_item: impl Fn(usize, &mut Vec<u8>),
) -> Column {
    json_rows(array, |row, out| {
        out.push(opening);
        for index in items(row) {
            json::write_separator(out);
            write_item(index, out);
        }
        out.push(closing);
    })
}

/// Where each row's items begin among all items, and where those of the last row end.
struct Offsets(Vec<usize>);

impl Offsets {
    fn new(offsets: &[impl ArrowNativeType]) -> Offsets {
        Offsets(offsets.iter().map(|offset| offset.as_usize()).collect())
    }

    /// Only the items of these rows, which may be few of all.
    fn column(&self, field: &Field, items: &dyn Array, zone: &TimeZone) -> Column {
        column(field, &items.slice(self.0[0], self.0[self.0.len() - 1] - self.0[0]), zone)
    }

    /// A row's items within [`Offsets::column`].
    fn of(&self, row: usize) -> Range<usize> {
        self.0[row] - self.0[0]..self.0[row + 1] - self.0[0]
    }
}
