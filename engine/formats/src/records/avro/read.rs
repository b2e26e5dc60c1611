//! Reads Avro's binary encoding: past a value, as a value of Weir's, or as JSON.

use weir_core::event::{Value, bytes, json, writing::widened};

use super::schema::{Member, Node, Schema, TimeKind};
use crate::records::{
    Indexed,
    cursor::{Cursor, Outcome, check_depth, check_text, invalid, text},
    values::{float, instant, scaled, uuid, write_name},
};

#[inline(always)]
fn sized<'a>(size: Option<usize>, cursor: &mut Cursor<'a>) -> Outcome<&'a [u8]> {
    match size.map_or_else(|| cursor.zigzag(), |size| Ok(size as i64))? {
        ..0 => invalid("a length is negative"),
        length => cursor.take(length as usize),
    }
}

#[inline(always)]
fn chosen<'c, T>(choices: &'c [T], cursor: &mut Cursor<'_>) -> Outcome<&'c T> {
    let index = cursor.zigzag()?;
    choices.get(index as usize).map_or_else(|| invalid(format!("there is no choice number {index}")), Ok)
}

/// Calls `item` for each item of a list or a map, which come in counted blocks.
fn each_item<'a>(cursor: &mut Cursor<'a>, mut item: impl FnMut(&mut Cursor<'a>) -> Outcome) -> Outcome {
    loop {
        let count = cursor.zigzag()?;
        match count {
            0 => return Ok(()),
            // The block's size in bytes follows.
            ..0 => drop(cursor.varint()?),
            _ => {}
        }
        (0..count.unsigned_abs()).try_for_each(|_| cursor.spend().and_then(|()| item(cursor)))?;
    }
}

fn decimal_units(stored: &[u8]) -> Outcome<i128> {
    let sign = -i128::from(stored.first().is_some_and(|byte| *byte >= 0x80));
    let units = stored.iter().try_fold(sign, |units, byte| Some(units.checked_mul(256)? | i128::from(*byte)));
    units.map_or_else(|| invalid("a decimal has more than 38 digits"), Ok)
}

fn time(kind: TimeKind, count: i64, nanos: i128) -> Value<'static> {
    let time = instant(match nanos {
        1 => count.div_euclid(1000).into(),
        _ => i128::from(count) * i128::from(nanos as i64 / 1000),
    });
    if kind == TimeKind::Instant || time.is_null() {
        return time;
    }
    let text = time.to_string();
    let local = text.trim_end_matches('Z');
    let (date, of_day) = local.split_once('T').unwrap_or_default();
    let part = match kind {
        TimeKind::Date => date,
        TimeKind::OfDay => of_day,
        _ => local,
    };
    part.to_owned().into()
}

impl Schema {
    /// Goes past a value, and fails wherever reading it would.
    #[inline(always)]
    fn skip(&self, node: usize, cursor: &mut Cursor<'_>, depth: usize) -> Outcome {
        let node = match &self.nodes[node] {
            Node::Union(branches) => &self.nodes[*chosen(branches, cursor)?],
            plain => plain,
        };
        match node {
            Node::Null => Ok(()),
            Node::Int | Node::Long | Node::Time(..) => cursor.varint().map(drop),
            Node::Double => cursor.take(8).map(drop),
            Node::Text | Node::JsonText => check_text(sized(None, cursor)?),
            other => self.skip_other(other, cursor, depth + 1),
        }
    }

    #[inline(never)]
    fn skip_other(&self, node: &Node, cursor: &mut Cursor<'_>, depth: usize) -> Outcome {
        check_depth(depth)?;
        match node {
            Node::Float => cursor.take(4).map(drop),
            Node::Bytes(size) => sized(*size, cursor).map(drop),
            Node::List(item) => each_item(cursor, |cursor| self.skip(*item, cursor, depth)),
            Node::Map(item) => each_item(cursor, |cursor| {
                check_text(sized(None, cursor)?)?;
                self.skip(*item, cursor, depth)
            }),
            Node::Record(record) => record.members.iter().try_for_each(|member| {
                cursor.spend()?;
                self.skip(member.node, cursor, depth).map_err(|fault| fault.within(&member.name))
            }),
            other => scalar(other, cursor).map(drop),
        }
    }

    pub(super) fn write_json(&self, node: usize, cursor: &mut Cursor<'_>, depth: usize, out: &mut Vec<u8>) -> Outcome {
        check_depth(depth)?;
        let node = match &self.nodes[node] {
            Node::Union(branches) => &self.nodes[*chosen(branches, cursor)?],
            plain => plain,
        };
        match node {
            Node::List(item) => {
                out.push(b'[');
                each_item(cursor, |cursor| {
                    json::write_separator(out);
                    self.write_json(*item, cursor, depth + 1, out)
                })?;
                out.push(b']');
            }
            Node::Map(item) => {
                out.push(b'{');
                each_item(cursor, |cursor| {
                    write_name(text(sized(None, cursor)?)?, out);
                    self.write_json(*item, cursor, depth + 1, out)
                })?;
                out.push(b'}');
            }
            Node::Record(record) => self.write_members(&record.members, cursor, depth + 1, out)?,
            other => json::write_value(&scalar(other, cursor)?, out),
        }
        Ok(())
    }

    fn write_members(&self, members: &[Member], cursor: &mut Cursor<'_>, depth: usize, out: &mut Vec<u8>) -> Outcome {
        out.push(b'{');
        for member in members {
            cursor.spend()?;
            let read = if member.is_dropped {
                self.skip(member.node, cursor, depth)
            } else {
                write_name(&member.name, out);
                self.write_json(member.node, cursor, depth, out)
            };
            read.map_err(|fault| fault.within(&member.name))?;
        }
        out.push(b'}');
        Ok(())
    }

    /// Appends the next record as a JSON object.
    pub fn read(&self, cursor: &mut Cursor<'_>, out: &mut Vec<u8>) -> Outcome {
        self.write_members(&self.members, cursor, 0, out)
    }
}

#[inline(always)]
fn scalar<'a: 'v, 'n: 'v, 'v>(node: &'n Node, cursor: &mut Cursor<'a>) -> Outcome<Value<'v>> {
    Ok(match node {
        Node::Null => Value::Null,
        Node::Int | Node::Long => Value::Int(cursor.zigzag()?),
        Node::Double => float(f64::from_le_bytes(cursor.array()?)),
        Node::Text => text(sized(None, cursor)?)?.into(),
        Node::Time(kind, nanos) => time(*kind, cursor.zigzag()?, *nanos),
        Node::Bool => match cursor.byte()? {
            byte @ (0 | 1) => Value::Bool(byte == 1),
            other => return invalid(format!("{other} is not a boolean")),
        },
        Node::Float => float(widened(f32::from_le_bytes(cursor.array()?))),
        Node::Enum { symbols, .. } => chosen(symbols, cursor)?.as_str().into(),
        Node::JsonText => crate::columnar::parsed(text(sized(None, cursor)?)?.into()),
        Node::Bytes(size) => bytes::value(sized(*size, cursor)?),
        Node::Uuid => uuid(cursor.take(16)?).into(),
        Node::Decimal { size, scale, .. } => scaled(decimal_units(sized(*size, cursor)?)?, *scale),
        Node::Constant(text) => json::value(text),
        Node::List(_) | Node::Map(_) | Node::Record(_) | Node::Union(_) => return invalid("a union lies in a union"),
    })
}

impl Indexed for Schema {
    fn width(&self) -> usize {
        self.members.len()
    }

    #[inline]
    fn index<'a>(&self, cursor: &mut Cursor<'a>, places: &mut [u32]) -> Outcome<&'a [u8]> {
        let record = cursor.rest;
        for (member, place) in self.members.iter().zip(places) {
            *place = (record.len() - cursor.rest.len()) as u32;
            self.skip(member.node, cursor, 0).map_err(|fault| fault.within(&member.name))?;
        }
        Ok(&record[..record.len() - cursor.rest.len()])
    }

    #[inline(always)]
    fn value<'a>(&'a self, member: usize, record: &'a [u8], place: u32) -> Outcome<Value<'a>> {
        let mut cursor = Cursor::new(&record[place as usize..]);
        let mut node = self.members[member].node;
        if let Node::Union(branches) = &self.nodes[node] {
            node = *chosen(branches, &mut cursor)?;
        }
        match &self.nodes[node] {
            Node::List(_) | Node::Map(_) | Node::Record(_) => {
                let mut out = Vec::new();
                self.write_json(node, &mut cursor, 0, &mut out)?;
                Ok(Value::Json(text(&out)?.to_owned().into()))
            }
            other => scalar(other, &mut cursor),
        }
    }
}
