//! Writes JSON in Avro's binary encoding.

use weir_core::event::{bytes, decimal};

use super::schema::{Member, Node, Schema, TimeKind};
use crate::records::{
    cursor::{Outcome, check_depth, invalid, put_zigzag},
    values::{as_bool, as_bytes, as_float, as_list, as_object, as_text, as_time, as_whole, misfit},
};

fn put_sized(data: &[u8], size: Option<usize>, out: &mut Vec<u8>) -> Outcome {
    match size {
        Some(size) if size != data.len() => return invalid(format!("{size} bytes are needed, not {}", data.len())),
        Some(_) => {}
        None => put_zigzag(data.len() as i64, out),
    }
    out.extend_from_slice(data);
    Ok(())
}

fn put_decimal(value: &str, (size, digits, scale): (Option<usize>, u64, usize), out: &mut Vec<u8>) -> Outcome {
    let text = as_text(value);
    let plain = if text.contains(['e', 'E']) {
        decimal::parse(&text).map(|exact| exact.to_string().into())
    } else {
        Some(text)
    };
    let units = plain.and_then(|plain| {
        let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
        let fraction = Some(fraction.trim_end_matches('0')).filter(|fraction| fraction.len() <= scale)?;
        format!("{whole}{fraction:0<scale$}").parse::<i128>().ok().filter(|_| !whole.is_empty())
    });
    let Some(units) = units.filter(|units| u64::from(units.unsigned_abs().checked_ilog10().unwrap_or(0)) < digits)
    else {
        return misfit(value, &format!("a decimal of {digits} digits with {scale} after the point"));
    };
    let needed = 16 - ((units ^ units >> 127).leading_zeros() as usize - 1) / 8;
    let mut stored = vec![(units >> 127) as u8; size.unwrap_or(0).min(1024).saturating_sub(needed)];
    stored.extend_from_slice(&units.to_be_bytes()[16 - needed..]);
    put_sized(&stored, size, out)
}

/// Whether a value has the JSON type that a branch of a union would give.
fn is_natural(node: &Node, value: &str) -> bool {
    match (value.as_bytes().first(), node) {
        (Some(b'{'), Node::Record(record)) => as_object(value)
            .is_ok_and(|all| all.iter().all(|(name, _)| record.members.iter().any(|member| member.name == *name))),
        (Some(b'"'), Node::Bytes(_)) => value.starts_with(r#""\\x"#),
        (Some(b'"'), _) => matches!(node, Node::Text | Node::Enum { .. } | Node::Uuid | Node::Time(..)),
        (Some(b'-' | b'0'..=b'9'), Node::Int | Node::Long) => !value.contains('.'),
        (Some(b'-' | b'0'..=b'9'), _) => matches!(node, Node::Double | Node::Decimal { .. }),
        _ => !matches!(node, Node::Text | Node::JsonText | Node::Record(_)),
    }
}

impl Schema {
    /// Appends an event, which is a JSON object. Its fields that the schema lacks are left out.
    pub fn write(&self, event: &str, out: &mut Vec<u8>) -> Outcome {
        self.write_record(&self.members, event, 0, out)
    }

    fn write_record(&self, members: &[Member], object: &str, depth: usize, out: &mut Vec<u8>) -> Outcome {
        let given = as_object(object)?;
        for (index, member) in members.iter().enumerate() {
            let in_order = given.get(index).into_iter();
            let value = in_order.chain(&given).find(|(name, _)| *name == member.name).map(|(_, value)| *value);
            let written = match value {
                None if member.default.is_some() => self.write_default(member, depth, out),
                value => self.write_value(member.node, value.unwrap_or("null"), depth, out),
            };
            written.map_err(|fault| fault.within(&member.name))?;
        }
        Ok(())
    }

    pub(super) fn write_default(&self, member: &Member, depth: usize, out: &mut Vec<u8>) -> Outcome {
        let default = member.default.clone().unwrap_or_default();
        let first = match &self.nodes[member.node] {
            Node::Union(branches) => branches.first().copied().unwrap_or(member.node),
            _ => member.node,
        };
        // A schema writes bytes as a string with one character for each.
        if let (Some(text), Node::Bytes(size) | Node::Decimal { size, .. }) = (default.as_str(), &self.nodes[first]) {
            out.extend((first != member.node).then_some(0));
            return put_sized(&text.chars().map(|letter| letter as u8).collect::<Vec<_>>(), *size, out);
        }
        self.write_value(member.node, &default.to_string(), depth, out)
    }

    fn write_value(&self, node: usize, value: &str, depth: usize, out: &mut Vec<u8>) -> Outcome {
        check_depth(depth)?;
        match &self.nodes[node] {
            Node::Union(branches) => return self.write_union(branches, value, depth, out),
            Node::Null if value == "null" => {}
            Node::Null | Node::Constant(_) => return misfit(value, "null"),
            _ if value == "null" => return invalid("the schema demands a value"),
            Node::Bool => out.push(as_bool(value)?.into()),
            Node::Int => put_zigzag(as_whole::<i32>(value)?.into(), out),
            Node::Long => put_zigzag(as_whole(value)?, out),
            Node::Float => out.extend((as_float(value)? as f32).to_le_bytes()),
            Node::Double => out.extend(as_float(value)?.to_le_bytes()),
            Node::Text => put_sized(as_text(value).as_bytes(), None, out)?,
            Node::JsonText => put_sized(value.as_bytes(), None, out)?,
            Node::Bytes(size) => put_sized(&as_bytes(value)?, *size, out)?,
            Node::Uuid => match bytes::from_hex(&as_text(value).replace('-', "")) {
                Some(id) => put_sized(&id, Some(16), out)?,
                None => return misfit(value, "a UUID"),
            },
            Node::Decimal { size, digits, scale } => put_decimal(value, (*size, *digits, *scale), out)?,
            Node::Time(..) if !value.starts_with('"') => put_zigzag(as_whole(value)?, out),
            Node::Time(kind, nanos) => {
                let date = if *kind == TimeKind::OfDay { "1970-01-01T" } else { "" };
                let time = as_time(&format!("{date}{}", as_text(value)))?;
                let count = (i128::from(time) * 1000).div_euclid(*nanos).try_into();
                put_zigzag(count.or_else(|_| misfit(value, "in the range of its type"))?, out);
            }
            Node::Enum { symbols, .. } => match symbols.iter().position(|symbol| *symbol == as_text(value)) {
                Some(index) => put_zigzag(index as i64, out),
                None => return misfit(value, &format!("one of {}", symbols.join(", "))),
            },
            Node::List(item) => {
                let items = as_list(value)?;
                put_zigzag(items.len() as i64, out);
                items.iter().try_for_each(|value| self.write_value(*item, value, depth + 1, out))?;
                out.extend((!items.is_empty()).then_some(0));
            }
            Node::Map(item) => {
                let entries = as_object(value)?;
                put_zigzag(entries.len() as i64, out);
                for (name, value) in &entries {
                    put_sized(name.as_bytes(), None, out)?;
                    self.write_value(*item, value, depth + 1, out)?;
                }
                out.extend((!entries.is_empty()).then_some(0));
            }
            Node::Record(record) => self.write_record(&record.members, value, depth + 1, out)?,
        }
        Ok(())
    }

    /// Takes the first branch that fits, trying first those of the value's own type.
    fn write_union(&self, branches: &[usize], value: &str, depth: usize, out: &mut Vec<u8>) -> Outcome {
        let start = out.len();
        let mut first_fault = None;
        for wants_natural in [true, false] {
            for (index, branch) in (0..).zip(branches) {
                let node = &self.nodes[*branch];
                if matches!(node, Node::Null) != (value == "null") || is_natural(node, value) != wants_natural {
                    continue;
                }
                put_zigzag(index, out);
                match self.write_value(*branch, value, depth + 1, out) {
                    Ok(()) => return Ok(()),
                    Err(fault) => _ = first_fault.get_or_insert(fault),
                }
                out.truncate(start);
            }
        }
        first_fault.map_or_else(|| misfit(value, "of a type that the schema allows"), Err)
    }
}
