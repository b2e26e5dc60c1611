//! Turns JSON into JavaScript's values, and back.

use rquickjs::{Array, Coerced, FromJs, IntoJs, Object, Persistent, Result, Type, Value, object::Property};
use weir_core::event::{self, json};

use super::Call;
use crate::source::Usage;

/// Whole numbers beyond this lose digits as floats, so a script gets them as `BigInt`.
const LARGEST_EXACT: u64 = 1 << 53;
/// Starts the name of a member that stands for fields which the script cannot see, and passes on as they are.
const UNSEEN: char = '\u{1}';

/// The members of the event in hand: each quoted name, its value's text, and whether the script has it.
#[derive(Default)]
pub struct Members<'t> {
    all: Vec<(&'t str, &'t str, bool)>,
    has_unseen: bool,
}

impl<'js> Call<'_, 'js> {
    /// The event as an object. Making values is most of the cost of a short script, so it gets only those it can see.
    pub fn event<'t>(&self, text: &'t str, usage: &Usage, members: &mut Members<'t>) -> Result<Object<'js>> {
        let object = Object::new(self.ctx.clone())?;
        members.all.clear();
        members.has_unseen = usage.fields.is_some() && usage.passes_event_on;
        for (quoted, value) in json::members(text) {
            let name = json::unquote(quoted);
            // JavaScript puts names that are numbers first, which would part a stretch of unseen fields.
            let is_odd = name.starts_with(|first: char| first.is_ascii_digit() || first == UNSEEN);
            let is_seen = is_odd || usage.fields.as_ref().is_none_or(|fields| fields.contains(&*name));
            if is_seen {
                self.define(&object, &name, self.read(value, 1)?)?;
            } else if usage.passes_event_on && members.all.last().is_none_or(|(.., is_seen)| *is_seen) {
                let mut name = String::from(UNSEEN);
                name.push_str(itoa::Buffer::new().format(members.all.len()));
                object.set(name, members.all.len() as i32)?;
            }
            members.all.push((quoted, value, is_seen));
        }
        self.interpreter.last_event.set(Some(Persistent::save(&self.ctx, object.clone())));
        Ok(object)
    }

    pub(super) fn define(&self, object: &Object<'js>, name: &str, value: Value<'js>) -> Result<()> {
        match name {
            "__proto__" => object.prop(name, Property::from(value).writable().enumerable().configurable()),
            _ => object.set(name, value),
        }
    }

    /// The value of a piece of JSON.
    pub fn read(&self, text: &str, depth: usize) -> Result<Value<'js>> {
        let ctx = &self.ctx;
        self.take_room(0, depth)?;
        match json::value(text) {
            event::Value::Bool(value) => value.into_js(ctx),
            event::Value::Int(int) if int.unsigned_abs() <= LARGEST_EXACT => {
                Ok(Value::new_number(ctx.clone(), int as f64))
            }
            event::Value::Float(float) => Ok(Value::new_float(ctx.clone(), float)),
            event::Value::String(text) => text.as_ref().into_js(ctx),
            event::Value::Null => Ok(Value::new_null(ctx.clone())),
            _ if text.starts_with('{') => {
                let object = Object::new(ctx.clone())?;
                for (name, value) in json::members(text) {
                    self.define(&object, &json::unquote(name), self.read(value, depth + 1)?)?;
                }
                Ok(object.into_value())
            }
            _ if text.starts_with('[') => {
                let list = Array::new(ctx.clone())?;
                for (index, element) in json::elements(text).enumerate() {
                    list.set(index, self.read(element, depth + 1)?)?;
                }
                Ok(list.into_value())
            }
            _ => self.tool("unpack")?.call(("BigInt", text)),
        }
    }

    /// Appends one result as a JSON object. A number that is as it was in `members` keeps its spelling.
    pub fn write_event(&self, value: Value<'js>, members: &Members<'_>, out: &mut Vec<u8>) -> Result<()> {
        let value = match value.as_object() {
            Some(object) if !self.is_plain(object) && !value.is_function() => self.tool("plain")?.call((value,))?,
            _ => value,
        };
        match value.as_object().filter(|_| value.type_of() == Type::Object) {
            Some(object) => self.write_object(object, members, 0, out),
            None => Err(self.refusal(&format!("an event must be an object, and the script gave {}", kind_of(&value)))),
        }
    }

    fn write_object(&self, object: &Object<'js>, members: &Members<'_>, depth: usize, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        for member in object.props::<rquickjs::String<'js>, Value<'js>>() {
            let (name, value) = member?;
            let name = name.to_cstring()?;
            let name = String::from_utf8_lossy(name.as_bytes());
            let first_unseen = value.as_int().filter(|_| members.has_unseen && name.starts_with(UNSEEN));
            let unseen = first_unseen.and_then(|first| members.all.get(first as usize..)).unwrap_or_default();
            if unseen.first().is_some_and(|(.., is_seen)| !is_seen) {
                for (quoted, text, _) in unseen.iter().take_while(|(.., is_seen)| !is_seen) {
                    [",", quoted, ":", text].into_iter().for_each(|piece| out.extend_from_slice(piece.as_bytes()));
                }
            } else if !is_left_out(&value) {
                self.take_room(name.len(), depth)?;
                out.push(b',');
                let label = out.len();
                json::write_string(&name, out);
                let is_same = |(quoted, text, _): &&(&str, &str, bool)| {
                    quoted.as_bytes() == &out[label..] && json::value(text).as_f64() == value.as_number()
                };
                let spelled = if value.is_number() { members.all.iter().find(is_same) } else { None };
                out.push(b':');
                match spelled {
                    Some((_, text, _)) => out.extend_from_slice(text.as_bytes()),
                    None => self.write(value, depth + 1, out)?,
                }
            }
        }
        close(b"{}", start, out);
        Ok(())
    }

    /// Appends any value as JSON.
    pub fn write(&self, value: Value<'js>, depth: usize, out: &mut Vec<u8>) -> Result<()> {
        self.take_room(size_of::<f64>(), depth)?;
        if let Some(number) = value.as_number() {
            let is_whole = number.fract() == 0.0 && number.abs() <= LARGEST_EXACT as f64;
            json::write_value(&if is_whole { (number as i64).into() } else { number.into() }, out);
        } else if let Some(text) = value.as_string() {
            let text = text.clone().to_cstring()?;
            self.take_room(text.len(), depth)?;
            json::write_string(&String::from_utf8_lossy(text.as_bytes()), out);
        } else if value.is_null() || is_left_out(&value) {
            out.extend_from_slice(b"null");
        } else if let Some(list) = value.as_array() {
            let start = out.len();
            for index in 0..self.length_of(list)? {
                out.push(b',');
                self.write(list.get(index)?, depth + 1, out)?;
            }
            close(b"[]", start, out);
        } else if let Some(object) = value.as_object() {
            return match self.is_plain(object) {
                true => self.write_object(object, &Members::default(), depth, out),
                false => self.write(self.tool("plain")?.call((value,))?, depth + 1, out),
            };
        } else {
            // What is left is a boolean or a `BigInt`.
            out.extend_from_slice(Coerced::<String>::from_js(&self.ctx, value)?.as_bytes());
        }
        Ok(())
    }

    /// `Array::len` panics on a list that a script has made very long.
    pub fn length_of(&self, list: &Array<'js>) -> Result<usize> {
        let length = list.as_object().get::<_, f64>("length")? as usize;
        self.take_room(length, 0).map(|()| length)
    }
}

/// Whether JSON has no way to write it.
fn is_left_out(value: &Value<'_>) -> bool {
    value.is_undefined() || value.is_symbol() || value.is_object() && value.is_function()
}

/// Each item was written after a comma, and the first comma becomes the opening bracket.
fn close(brackets: &[u8; 2], start: usize, out: &mut Vec<u8>) {
    match out.get_mut(start) {
        Some(comma) => *comma = brackets[0],
        None => out.push(brackets[0]),
    }
    out.push(brackets[1]);
}

fn kind_of(value: &Value<'_>) -> &'static str {
    match value.type_of() {
        Type::Bool => "true or false",
        Type::Int | Type::Float | Type::BigInt => "a number",
        Type::String => "text",
        Type::Array => "a list inside a list",
        _ => value.type_name(),
    }
}
