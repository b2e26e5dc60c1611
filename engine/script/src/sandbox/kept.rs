//! A script's `state` between calls.

use rquickjs::{Array, Coerced, FromJs, IntoJs, Object, Result, Value};
use serde::{Deserialize, Serialize};
use weir_core::event::{json, time::format_instant};

use super::Call;

/// A value as checkpoints store it. Unlike JSON, it keeps `Infinity`, maps, sets and dates as they were.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kept {
    Undefined,
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    List(Vec<Kept>),
    Object(Vec<(String, Kept)>),
    /// A `Map`, a `Set`, a `Date` or a `BigInt`, with what its constructor takes.
    Other(String, Box<Kept>),
}

impl Kept {
    /// The state of a key that has none.
    pub const EMPTY: Kept = Kept::Object(Vec::new());

    /// As the debugger shows it.
    pub fn shown(&self) -> String {
        match self {
            Kept::Undefined | Kept::Null => "null".to_owned(),
            Kept::Bool(value) => value.to_string(),
            Kept::Number(number) if number.is_finite() => number.to_string(),
            Kept::Number(number) => format!("\"{}\"", number.to_string().replace("inf", "Infinity")),
            Kept::Text(text) => json::text_of(&text.as_str().into()),
            Kept::List(items) => format!("[{}]", items.iter().map(Kept::shown).collect::<Vec<_>>().join(",")),
            Kept::Object(members) => {
                let member =
                    |(name, value): &(String, Kept)| json::text_of(&name.as_str().into()) + ":" + &value.shown();
                format!("{{{}}}", members.iter().map(member).collect::<Vec<_>>().join(","))
            }
            Kept::Other(_, contents) => match **contents {
                Kept::Number(millis) => format!("\"{}\"", format_instant((millis * 1000.0) as i64)),
                _ => contents.shown(),
            },
        }
    }
}

impl<'js> Call<'_, 'js> {
    pub fn restore(&self, kept: &Kept) -> Result<Value<'js>> {
        let ctx = &self.ctx;
        match kept {
            Kept::Undefined => Ok(Value::new_undefined(ctx.clone())),
            Kept::Null => Ok(Value::new_null(ctx.clone())),
            Kept::Bool(value) => value.into_js(ctx),
            Kept::Number(number) => Ok(Value::new_float(ctx.clone(), *number)),
            Kept::Text(text) => text.as_str().into_js(ctx),
            Kept::List(items) => {
                let list = Array::new(ctx.clone())?;
                items.iter().enumerate().try_for_each(|(index, item)| list.set(index, self.restore(item)?))?;
                Ok(list.into_value())
            }
            Kept::Object(members) => {
                let object = Object::new(ctx.clone())?;
                members.iter().try_for_each(|(name, value)| self.define(&object, name, self.restore(value)?))?;
                Ok(object.into_value())
            }
            Kept::Other(kind, contents) => self.tool("unpack")?.call((kind.as_str(), self.restore(contents)?)),
        }
    }

    pub fn keep(&self, value: Value<'js>, depth: usize) -> Result<Kept> {
        self.take_room(size_of::<Kept>(), depth)?;
        let text = |text: &rquickjs::String<'js>| {
            let text = text.to_string_lossy()?;
            self.take_room(text.len(), depth).map(|()| text)
        };
        Ok(match () {
            _ if let Some(number) = value.as_number() => Kept::Number(number),
            _ if let Some(string) = value.as_string() => Kept::Text(text(string)?),
            _ if let Some(truth) = value.as_bool() => Kept::Bool(truth),
            _ if value.is_null() => Kept::Null,
            _ if value.is_undefined() => Kept::Undefined,
            _ if value.is_big_int() => {
                let digits = Coerced::<String>::from_js(&self.ctx, value)?.0;
                Kept::Other("BigInt".to_owned(), Box::new(Kept::Text(digits)))
            }
            _ if let Some(list) = value.as_array() => {
                let items = (0..self.length_of(list)?).map(|index| self.keep(list.get(index)?, depth + 1));
                Kept::List(items.collect::<Result<_>>()?)
            }
            _ if let Some(object) = value.as_object().filter(|object| self.is_plain(object)) => {
                let members = object.props::<rquickjs::String<'js>, Value<'js>>().map(|member| {
                    let (name, value) = member?;
                    Ok((text(&name)?, self.keep(value, depth + 1)?))
                });
                Kept::Object(members.collect::<Result<_>>()?)
            }
            _ => {
                let packed: Array<'js> = self.tool("pack")?.call((value,))?;
                Kept::Other(packed.get(0)?, Box::new(self.keep(packed.get(1)?, depth + 1)?))
            }
        })
    }
}
