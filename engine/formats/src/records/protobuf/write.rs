//! Writes JSON in Protobuf's wire format.

use weir_core::event::{json, time::SECOND};

use super::{DELIMITED, FIXED32, FIXED64, Kind, Meaning, Member, Message, Schema};
use crate::records::{
    cursor::{Outcome, check_depth, invalid, put_delimited, put_varint, put_zigzag},
    values::{as_bool, as_bytes, as_float, as_list, as_object, as_text, as_time, as_whole, misfit},
};

fn put_tag(member: &Member, wire: u8, out: &mut Vec<u8>) {
    put_varint(u64::from(member.number) << 3 | u64::from(wire), out);
}

impl Schema {
    /// Appends an event, which is a JSON object. Its fields that the schema lacks are left out.
    pub fn write(&self, event: &str, out: &mut Vec<u8>) -> Outcome {
        self.put_message(&self.messages[0], event, 0, out)
    }

    fn put_message(&self, message: &Message, value: &str, depth: usize, out: &mut Vec<u8>) -> Outcome {
        check_depth(depth)?;
        let mut put = |index: usize, value: &str| self.put_member(&message.members[index], value, depth, out);
        let mut put_time = |seconds: i64, nanos: i64| put(0, &seconds.to_string()).and(put(1, &nanos.to_string()));
        match message.meaning {
            Meaning::Timestamp => {
                let time = as_time(value)?;
                put_time(time.div_euclid(SECOND), time.rem_euclid(SECOND) * 1000)
            }
            Meaning::Duration => {
                let seconds = as_float(value)?;
                put_time(seconds as i64, (seconds.fract() * 1e9).round().clamp(-999_999_999.0, 999_999_999.0) as i64)
            }
            Meaning::Wrapper => put(0, value),
            Meaning::AnyValue => match value.as_bytes().first() {
                Some(b'n') => put(0, "0"),
                Some(b'"') => put(2, value),
                Some(b't' | b'f') => put(3, value),
                Some(b'{') => put(4, value),
                Some(b'[') => put(5, value),
                _ => put(1, value),
            },
            Meaning::Object | Meaning::MapEntry => {
                let given = as_object(value)?;
                let value_of = |member: &Member| {
                    let found = given.iter().find(|(name, _)| *name == member.name || *name == member.json_name);
                    // A number that cannot be absent would be read as zero, so its null is written as NaN.
                    let takes_nan = matches!(member.kind, Kind::Double | Kind::Float)
                        && !(member.has_presence || member.is_repeated);
                    let value = found.map(|(_, value)| *value)?;
                    if value == "null" { takes_nan.then_some("NaN") } else { Some(value) }
                };
                for (index, member) in message.members.iter().enumerate() {
                    let Some(value) = value_of(member) else { continue };
                    let mut rivals = member.rivals.iter().map(|rival| &message.members[*rival]);
                    if let Some(rival) = rivals.find(|rival| value_of(rival).is_some()) {
                        return invalid(format!("only one of `{}` and `{}` may have a value", member.name, rival.name));
                    }
                    put(index, value).map_err(|fault| fault.within(&member.name))?;
                }
                Ok(())
            }
        }
    }

    fn put_member(&self, member: &Member, value: &str, depth: usize, out: &mut Vec<u8>) -> Outcome {
        let mut inner = Vec::new();
        match &member.kind {
            Kind::Message(entry) if self.is_map(member) => {
                for (key, value) in as_object(value)? {
                    let parts = &self.messages[*entry].members;
                    let is_bool = matches!(parts[0].kind, Kind::Bool);
                    let key = if is_bool { key.into_owned() } else { json::text_of(&key.as_ref().into()) };
                    inner.clear();
                    self.put_one(&parts[0], &key, depth, &mut inner)?;
                    self.put_one(&parts[1], value, depth, &mut inner)?;
                    put_tag(member, DELIMITED, out);
                    put_delimited(&inner, out);
                }
            }
            kind if member.is_packed => {
                as_list(value)?.into_iter().try_for_each(|item| self.put_value(kind, item, depth, &mut inner))?;
                if !inner.is_empty() {
                    put_tag(member, DELIMITED, out);
                    put_delimited(&inner, out);
                }
            }
            _ if member.is_repeated => {
                as_list(value)?.into_iter().try_for_each(|item| self.put_one(member, item, depth, out))?
            }
            kind => {
                let start = out.len();
                put_tag(member, kind.wire(), out);
                let stored = out.len();
                self.put_value(kind, value, depth, out)?;
                // Readers take an absent field for zero, and writers therefore leave a zero out.
                if !member.has_presence && out[stored..].iter().all(|byte| *byte == 0) {
                    out.truncate(start);
                }
            }
        }
        Ok(())
    }

    fn put_one(&self, member: &Member, value: &str, depth: usize, out: &mut Vec<u8>) -> Outcome {
        put_tag(member, member.kind.wire(), out);
        self.put_value(&member.kind, value, depth, out)
    }

    fn put_value(&self, kind: &Kind, value: &str, depth: usize, out: &mut Vec<u8>) -> Outcome {
        match kind {
            Kind::Double => out.extend(as_float(value)?.to_le_bytes()),
            Kind::Float => out.extend((as_float(value)? as f32).to_le_bytes()),
            Kind::Bool => out.push(as_bool(value)?.into()),
            Kind::Text => put_delimited(as_text(value).as_bytes(), out),
            Kind::Bytes => put_delimited(&as_bytes(value)?, out),
            Kind::Whole { wire, is_signed, is_zigzag, is_long } => {
                let number: i64 = match (is_signed, is_long) {
                    (true, true) => as_whole(value)?,
                    (true, false) => as_whole::<i32>(value)?.into(),
                    (false, true) => as_whole::<u64>(value)?.cast_signed(),
                    (false, false) => as_whole::<u32>(value)?.into(),
                };
                match *wire {
                    FIXED64 => out.extend(number.to_le_bytes()),
                    FIXED32 => out.extend((number as u32).to_le_bytes()),
                    _ if *is_zigzag => put_zigzag(number, out),
                    _ => put_varint(number.cast_unsigned(), out),
                }
            }
            Kind::Enum(names) => {
                let named = names.iter().find(|(_, name)| *name == as_text(value)).map(|(number, _)| *number);
                let Some(number) = named.or_else(|| as_whole(value).ok()) else {
                    let names: Vec<&str> = names.iter().map(|(_, name)| name.as_str()).collect();
                    return misfit(value, &format!("one of {}", names.join(", ")));
                };
                put_varint(i64::from(number).cast_unsigned(), out);
            }
            Kind::Message(inner) => {
                let mut data = Vec::new();
                self.put_message(&self.messages[*inner], value, depth + 1, &mut data)?;
                put_delimited(&data, out);
            }
        }
        Ok(())
    }
}
