//! Writes whole events as JSON objects.

use arrow_array::Array;
use memchr::memmem::Finder;

use super::{
    Batch, Column, Micros, Slot, Value, json,
    writing::{ShortText, write_first, write_float, write_int},
};

const SHORT_LABEL_BYTES: usize = 32;
/// With more fields than this to add, searching an object for each name costs more than parsing it.
const MOST_NAMES_SEARCHED: usize = 8;

type WriteTime<'a> = &'a dyn Fn(Micros, &mut Vec<u8>);

/// Writes the events of one batch. An event that nothing changed comes out as the text it came in with.
pub struct JsonWriter<'a> {
    batch: &'a Batch,
    own: Vec<OwnField<'a>>,
    /// Searches for the own fields' quoted names, if that is worth it.
    searches: Option<Vec<Finder<'static>>>,
    write_time: Option<WriteTime<'a>>,
}

struct OwnField<'a> {
    name: &'a str,
    /// A comma, the quoted name and a colon, padded to at least [`SHORT_LABEL_BYTES`].
    label: Vec<u8>,
    label_len: usize,
    slot: &'a Slot,
    column: &'a Column,
}

impl<'a> OwnField<'a> {
    fn new(name: &'a str, slot: &'a Slot, column: &'a Column) -> Self {
        let mut label = Vec::with_capacity(SHORT_LABEL_BYTES);
        label.push(b',');
        json::write_string(name, &mut label);
        label.push(b':');
        let label_len = label.len();
        label.resize(label_len.max(SHORT_LABEL_BYTES), 0);
        OwnField { name, label, label_len, slot, column }
    }

    /// `None` if the name may be spelled in another way even without `\u`.
    fn search(&self) -> Option<Finder<'static>> {
        let quoted = &self.label[1..self.label_len - 1];
        (!quoted.contains(&b'\\') && !quoted.contains(&b'/')).then(|| Finder::new(quoted).into_owned())
    }
}

impl<'a> JsonWriter<'a> {
    pub fn new(batch: &'a Batch) -> Self {
        let is_ever_written = |slot: &Slot| match slot {
            Slot::InRaw { .. } => false,
            Slot::Mixed { written, .. } => written.count_set_bits() > 0,
            Slot::Own(_) | Slot::Deferred { .. } => true,
        };
        let fields = batch.slots.iter().zip(batch.schema().names()).enumerate();
        let own: Vec<OwnField<'a>> = fields
            .filter(|(_, (slot, _))| is_ever_written(slot))
            .map(|(index, (slot, name))| OwnField::new(name, slot, batch.column(index)))
            .collect();
        let is_worth_searching = batch.raw.is_some() && own.len() <= MOST_NAMES_SEARCHED;
        let searches = is_worth_searching.then(|| own.iter().map(OwnField::search).collect()).flatten();
        JsonWriter { batch, own, searches, write_time: None }
    }

    /// `write_time` appends a timestamp as a JSON value, in place of RFC 3339.
    pub fn with_times(self, write_time: WriteTime<'a>) -> Self {
        JsonWriter { write_time: Some(write_time), ..self }
    }

    /// Every member is written after a comma, and the first comma then becomes the opening brace.
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        let start = out.len();
        match self.batch.raw(row) {
            Some(raw) if self.written(row).next().is_none() => return out.extend_from_slice(raw.as_bytes()),
            Some(raw) if !self.can_add_to(raw.as_bytes()) => self.write_merged(raw, row, out),
            raw => {
                if let Some([b'{', members @ .., b'}']) = raw.map(str::as_bytes).filter(|raw| raw.len() > 2) {
                    out.push(b',');
                    out.extend_from_slice(members);
                }
                for field in self.written(row) {
                    self.write_field(field, row, out);
                }
            }
        }
        match out.get_mut(start) {
            Some(comma) => *comma = b'{',
            None => out.push(b'{'),
        }
        out.push(b'}');
    }

    #[inline(always)]
    fn written(&self, row: usize) -> impl Iterator<Item = &OwnField<'a>> {
        self.own.iter().filter(move |field| field.slot.is_written(row))
    }

    /// Whether an object surely has none of the own fields' names, and no white space to drop.
    fn can_add_to(&self, object: &[u8]) -> bool {
        let (Some(searches), [b'{', .., b'}']) = (&self.searches, object) else { return false };
        let is_between = |byte: u8| (byte == b',') | (byte == b':');
        let is_doubtful = |(&first, &second): (&u8, &u8)| {
            ((is_between(first) | (first == b'{')) & (second <= b' '))
                | ((first <= b' ') & (is_between(second) | (second == b'}')))
                | ((first == b'\\') & (second == b'u'))
        };
        // No early exit, so that the scan is vectorised.
        !object.iter().zip(&object[1..]).fold(false, |found, pair| found | is_doubtful(pair))
            && searches.iter().all(|search| search.find(object).is_none())
    }

    /// A field that replaces a raw member takes its place; new ones go last.
    fn write_merged(&self, raw: &str, row: usize, out: &mut Vec<u8>) {
        let mut is_placed = smallvec::SmallVec::<[bool; 32]>::from_elem(false, self.own.len());
        let has_escapes = memchr::memchr(b'\\', raw.as_bytes()).is_some();
        for (quoted, text) in json::members(raw) {
            let name = if has_escapes { json::unquote(quoted) } else { quoted[1..quoted.len() - 1].into() };
            match self.own.iter().position(|field| field.name == name && field.slot.is_written(row)) {
                Some(index) if std::mem::replace(&mut is_placed[index], true) => {}
                Some(index) => self.write_field(&self.own[index], row, out),
                None => {
                    out.push(b',');
                    out.extend_from_slice(quoted.as_bytes());
                    out.push(b':');
                    out.extend_from_slice(text.as_bytes());
                }
            }
        }
        for (field, is_placed) in self.own.iter().zip(is_placed) {
            if !is_placed && field.slot.is_written(row) {
                self.write_field(field, row, out);
            }
        }
    }

    #[inline(always)]
    fn write_field(&self, field: &OwnField<'_>, row: usize, out: &mut Vec<u8>) {
        match <&[u8; SHORT_LABEL_BYTES]>::try_from(&field.label[..]) {
            Ok(short) => write_first(short, field.label_len, out),
            Err(_) => out.extend_from_slice(&field.label),
        }
        match field.column {
            Column::Int(ints) if ints.is_valid(row) => write_int(ints.values()[row], out),
            Column::Float(floats) if floats.is_valid(row) && floats.values()[row].is_finite() => {
                write_float(floats.values()[row], out);
            }
            Column::String(texts) | Column::Bytes(texts) if texts.is_valid(row) => match ShortText::of(texts, row) {
                Some(short) if !short.has_control_or(*b"\"\\") => {
                    out.push(b'"');
                    short.write(out);
                    out.push(b'"');
                }
                _ => json::write_string(texts.value(row), out),
            },
            Column::Json(texts) | Column::Decimal(texts) if texts.is_valid(row) => {
                out.extend_from_slice(texts.value(row).as_bytes())
            }
            Column::Timestamp(times) if times.is_valid(row) => match self.write_time {
                Some(write_time) => write_time(times.values()[row], out),
                None => json::write_value(&Value::Timestamp(times.values()[row]), out),
            },
            Column::Bool(bools) if bools.is_valid(row) => {
                let is_true = bools.value(row);
                write_first(if is_true { b"true " } else { b"false" }, 5 - usize::from(is_true), out);
            }
            _ => out.extend_from_slice(b"null"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::StringViewArray;

    use super::*;
    use crate::event::{Field, Key, Schema, Type};

    #[test]
    fn a_field_is_added_or_replaces_a_member_however_the_object_is_spelled() {
        let mut random = fastrand::Rng::with_seed(1);
        let long = "a name that is too long for a short label";
        let names = [r#""a""#, r#""b""#, r#""\u0061""#, r#""a\/b""#, r#""ab""#, r#""c""#];
        let texts = ["1", r#""a""#, r#""x, y""#, r#"{"a":2}"#, "[1, 2]", r#""\"""#];
        let values = [
            Value::Int(-7),
            Value::Float(0.5),
            Value::Bool(true),
            Value::Bool(false),
            Value::Timestamp(1),
            "q\"".into(),
        ];
        for _ in 0..3_000 {
            let members: Vec<_> =
                (0..random.usize(..4)).map(|_| (names[random.usize(..6)], texts[random.usize(..6)])).collect();
            let name = ["a", "a/b", "new", long][random.usize(..4)];
            let value = values[random.usize(..6)].clone();
            let mut gap = || if random.usize(..20) == 0 { " " } else { "" };
            let spaced = members.iter().map(|(name, text)| [gap(), name, gap(), ":", gap(), text, gap()].concat());
            let raw = format!("{{{}{}}}", spaced.collect::<Vec<_>>().join(","), gap());

            let added = format!("\"{name}\":{}", json::text_of(&value));
            let is_replaced = |(quoted, _): &(&str, &str)| json::unquote(quoted) == name;
            let others = members.iter().filter(|member| !is_replaced(member));
            let mut expected: Vec<String> = others.map(|(name, text)| format!("{name}:{text}")).collect();
            expected.insert(members.iter().position(is_replaced).unwrap_or(members.len()), added);

            let ty = value.ty().unwrap_or(Type::Json);
            let schema = Arc::new(Schema::open(vec![Field::new(name, ty)]));
            let slots = vec![Slot::Own(Column::from_values(ty, [value]))];
            let batch =
                Batch::from_slots(schema, vec![Key::MIN], slots, Some(StringViewArray::from_iter_values([&raw])));
            assert_eq!(batch.json(0), format!("{{{}}}", expected.join(",")), "{raw}");
        }
    }
}
