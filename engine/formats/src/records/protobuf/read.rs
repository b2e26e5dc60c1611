//! Reads Protobuf's wire format. Fields that the schema lacks are passed over.

use std::borrow::Cow;

use smallvec::SmallVec;
use weir_core::event::{Value, bytes, json, writing::widened};

use super::{DELIMITED, FIXED32, FIXED64, Kind, Meaning, Member, Message, Schema, VARINT};
use crate::records::{
    Indexed,
    cursor::{Cursor, Fault, Outcome, check_depth, check_text, invalid, text, unzigzag},
    values::{float, instant, make_name, whole, write_name},
};

const ABSENT: u32 = u32::MAX;

/// One stored value: a number, or else bytes.
#[derive(Clone, Copy, Default)]
struct Stored<'a> {
    number: u64,
    data: &'a [u8],
}

/// A message's values in the order of its members, each with the index of its member.
type Entries<'a> = SmallVec<[(usize, Stored<'a>); 16]>;

#[inline(always)]
fn stored<'a>(wire: u8, cursor: &mut Cursor<'a>) -> Outcome<Stored<'a>> {
    let number = match wire {
        VARINT => cursor.varint()?,
        DELIMITED => return Ok(Stored { number: 0, data: cursor.delimited()? }),
        FIXED64 => u64::from_le_bytes(cursor.array()?),
        FIXED32 => u32::from_le_bytes(cursor.array()?).into(),
        3 | 4 => return invalid("it has a group, which cannot be read"),
        _ => return invalid("it is not Protobuf"),
    };
    Ok(Stored { number, data: &[] })
}

impl Message {
    /// Gives `take` each value of a known field, with the index of its member and its offset.
    #[inline(always)]
    fn scan<'a>(&self, data: &'a [u8], mut take: impl FnMut(usize, Stored<'a>, usize) -> Outcome) -> Outcome {
        let mut cursor = Cursor::new(data);
        while !cursor.rest.is_empty() {
            let tag = cursor.varint()?;
            let wire = (tag & 7) as u8;
            let offset = data.len() - cursor.rest.len();
            let value = stored(wire, &mut cursor)?;
            let index = match self.by_number.get((tag >> 3) as usize) {
                _ if tag < 8 => return invalid("it has a field with the number 0"),
                Some(index) => index.map(usize::from),
                None => self.members.iter().position(|member| u64::from(member.number) == tag >> 3),
            };
            let Some(index) = index else { continue };
            let member = &self.members[index];
            let taken = if wire == member.kind.wire() {
                take(index, value, offset)
            } else if wire == DELIMITED && member.is_repeated {
                let mut packed = Cursor::new(value.data);
                let mut next = || (!packed.rest.is_empty()).then(|| stored(member.kind.wire(), &mut packed));
                std::iter::from_fn(&mut next).try_for_each(|item| take(index, item?, offset))
            } else {
                invalid("the value is stored as another type than the schema has")
            };
            taken.map_err(|fault| fault.within(&member.name))?;
        }
        Ok(())
    }

    fn entries<'a>(&self, data: &'a [u8]) -> Outcome<Entries<'a>> {
        let mut entries = Entries::new();
        self.scan(data, |index, value, _| {
            let rivals = &self.members[index].rivals;
            if !rivals.is_empty() {
                entries.retain(|(other, _)| !rivals.contains(other));
            }
            entries.push((index, value));
            Ok(())
        })?;
        entries.sort_by_key(|(index, _)| *index);
        Ok(entries)
    }
}

fn of_member<'e, 'a>(entries: &'e [(usize, Stored<'a>)], member: usize) -> &'e [(usize, Stored<'a>)] {
    &entries
        [entries.partition_point(|(index, _)| *index < member)..entries.partition_point(|(index, _)| *index <= member)]
}

#[inline(always)]
fn scalar<'a>(kind: &'a Kind, Stored { number, data }: Stored<'a>) -> Outcome<Value<'a>> {
    Ok(match kind {
        Kind::Double => float(f64::from_bits(number)),
        Kind::Float => float(widened(f32::from_bits(number as u32))),
        Kind::Bool => Value::Bool(number != 0),
        Kind::Whole { is_zigzag: true, .. } => Value::Int(unzigzag(number)),
        Kind::Whole { is_signed: true, is_long: true, .. } => Value::Int(number.cast_signed()),
        Kind::Whole { is_signed: true, .. } => Value::Int((number as i32).into()),
        Kind::Whole { is_long: true, .. } => whole(number.into()),
        Kind::Whole { .. } => Value::Int((number as u32).into()),
        Kind::Text => text(data)?.into(),
        Kind::Enum(names) => match names.iter().find(|(own, _)| *own == number as i32) {
            Some((_, name)) => name.as_str().into(),
            None => (number as i32).to_string().into(),
        },
        Kind::Bytes | Kind::Message(_) => bytes::value(data),
    })
}

/// The value of a `Timestamp` or a `Duration`.
fn time(message: &Message, data: &[u8]) -> Outcome<Value<'static>> {
    let mut parts = [0; 2];
    message.scan(data, |index, value, _| {
        parts[index] = value.number.cast_signed();
        Ok(())
    })?;
    let [seconds, nanos] = parts;
    Ok(match message.meaning {
        Meaning::Timestamp => instant(i128::from(seconds) * 1_000_000 + i128::from(nanos / 1000)),
        _ => float((i128::from(seconds) * 1_000_000_000 + i128::from(nanos)) as f64 / 1e9),
    })
}

impl Schema {
    /// Appends a message as a JSON object.
    pub fn read(&self, data: &[u8], out: &mut Vec<u8>) -> Outcome {
        self.write_message(&self.messages[0], data, 0, out).map_err(Fault::settled)
    }

    fn write_message(&self, message: &Message, data: &[u8], depth: usize, out: &mut Vec<u8>) -> Outcome {
        check_depth(depth)?;
        if matches!(message.meaning, Meaning::Timestamp | Meaning::Duration) {
            return time(message, data).map(|time| json::write_value(&time, out));
        }
        let entries = message.entries(data)?;
        let write = |index: usize, out: &mut Vec<u8>| {
            let member = &message.members[index];
            self.write_member(member, of_member(&entries, index), depth, out)
                .map_err(|fault| fault.within(&member.name))
        };
        match (message.meaning, entries.last()) {
            (Meaning::Wrapper, _) => write(0, out)?,
            (Meaning::AnyValue, Some((index @ 1.., _))) => write(*index, out)?,
            (Meaning::AnyValue, _) => out.extend_from_slice(b"null"),
            (Meaning::MapEntry, _) => {
                let start = out.len();
                write(0, out)?;
                make_name(start, out);
                write(1, out)?;
            }
            _ => {
                out.push(b'{');
                for (index, member) in message.members.iter().enumerate() {
                    // An event has all of its fields, as it has when it comes from a file's columns.
                    if depth == 0 || !member.has_presence || !of_member(&entries, index).is_empty() {
                        write_name(&member.name, out);
                        write(index, out)?;
                    }
                }
                out.push(b'}');
            }
        }
        Ok(())
    }

    fn write_member(&self, member: &Member, all: &[(usize, Stored<'_>)], depth: usize, out: &mut Vec<u8>) -> Outcome {
        let write = |value: Stored<'_>, out: &mut Vec<u8>| match &member.kind {
            Kind::Message(inner) => self.write_message(&self.messages[*inner], value.data, depth + 1, out),
            kind => scalar(kind, value).map(|value| json::write_value(&value, out)),
        };
        match (all, &member.kind) {
            _ if member.is_repeated => {
                let [opening, closing] = if self.is_map(member) { *b"{}" } else { *b"[]" };
                out.push(opening);
                for (_, value) in all {
                    json::write_separator(out);
                    write(*value, out)?;
                }
                out.push(closing);
            }
            ([], _) if member.has_presence => out.extend_from_slice(b"null"),
            // A message that comes in parts is all of them together.
            ([_, _, ..], Kind::Message(_)) => {
                let joined: Vec<u8> = all.iter().flat_map(|(_, part)| part.data).copied().collect();
                write(Stored { number: 0, data: &joined }, out)?;
            }
            _ => write(all.last().map(|(_, value)| *value).unwrap_or_default(), out)?,
        }
        Ok(())
    }

    /// Fails wherever reading the value would.
    #[inline(always)]
    fn check(&self, kind: &Kind, value: Stored<'_>, depth: usize) -> Outcome {
        match kind {
            Kind::Text => check_text(value.data),
            Kind::Message(inner) => self.check_message(&self.messages[*inner], value.data, depth + 1),
            _ => Ok(()),
        }
    }

    #[inline(never)]
    fn check_message(&self, message: &Message, data: &[u8], depth: usize) -> Outcome {
        check_depth(depth)?;
        message.scan(data, |index, value, _| self.check(&message.members[index].kind, value, depth))
    }

    /// Whether the bytes are a message that has a field of this schema, or no field at all.
    pub fn fits(&self, data: &[u8]) -> bool {
        let root = &self.messages[0];
        self.check_message(root, data, 0).is_ok()
            && root.entries(data).is_ok_and(|all| all.is_empty() == data.is_empty())
    }

    #[inline(never)]
    fn nested(&self, index: usize, record: &[u8]) -> Outcome<Value<'static>> {
        let root = &self.messages[0];
        let mut out = Vec::new();
        self.write_member(&root.members[index], of_member(&root.entries(record)?, index), 0, &mut out)?;
        Ok(match text(&out)? {
            nested if nested.starts_with(['{', '[']) => Value::Json(Cow::Owned(nested.to_owned())),
            plain => json::value(plain).into_owned(),
        })
    }
}

impl Indexed for Schema {
    fn width(&self) -> usize {
        self.messages[0].members.len()
    }

    #[inline]
    fn index<'a>(&self, cursor: &mut Cursor<'a>, places: &mut [u32]) -> Outcome<&'a [u8]> {
        let record = cursor.delimited()?;
        let root = &self.messages[0];
        places.fill(ABSENT);
        root.scan(record, |index, value, offset| {
            let member = &root.members[index];
            member.rivals.iter().for_each(|rival| places[*rival] = ABSENT);
            places[index] = offset as u32;
            self.check(&member.kind, value, 0)
        })?;
        Ok(record)
    }

    const GOES_ON_AFTER_FAULT: bool = true;

    #[inline(always)]
    fn value<'a>(&'a self, index: usize, record: &'a [u8], place: u32) -> Outcome<Value<'a>> {
        let member = &self.messages[0].members[index];
        let value = || stored(member.kind.wire(), &mut Cursor::new(&record[place as usize..]));
        match &member.kind {
            _ if member.is_repeated => self.nested(index, record),
            _ if place == ABSENT && member.has_presence => Ok(Value::Null),
            Kind::Message(inner) => match &self.messages[*inner] {
                known @ Message { meaning: Meaning::Timestamp | Meaning::Duration, .. } => time(known, value()?.data),
                _ => self.nested(index, record),
            },
            kind if place == ABSENT => scalar(kind, Stored::default()),
            kind => scalar(kind, value()?),
        }
    }
}
