//! A record's key, in the forms that Kafka's own serializers give it.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::event::{Value, bytes, json};

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyFormat {
    /// Text in UTF-8.
    #[default]
    Text,
    /// A whole number in four bytes.
    Int,
    /// A whole number in eight bytes.
    Long,
    /// A float in eight bytes.
    Double,
    /// JSON.
    Json,
    /// Any bytes.
    Bytes,
}

impl KeyFormat {
    /// A key that is not in this format is given as text, or else as bytes.
    pub fn read(self, key: &[u8]) -> Value<'_> {
        let typed = match self {
            KeyFormat::Text => None,
            KeyFormat::Int => key.try_into().ok().map(|key| Value::Int(i32::from_be_bytes(key).into())),
            KeyFormat::Long => key.try_into().ok().map(|key| Value::Int(i64::from_be_bytes(key))),
            KeyFormat::Double => key.try_into().ok().map(|key| Value::Float(f64::from_be_bytes(key))),
            KeyFormat::Bytes => Some(bytes::value(key)),
            KeyFormat::Json => str::from_utf8(key)
                .ok()
                .filter(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok())
                .map(|text| json::value(&json::compact(text.trim())).into_owned()),
        };
        typed.unwrap_or_else(|| Value::String(bytes::text_or_spelled(key)))
    }

    /// `text` is the key's field as a person reads it, and `is_string` says whether JSON would quote that.
    pub fn write(self, text: &str, is_string: bool) -> Result<Cow<'_, [u8]>, String> {
        let written = match self {
            KeyFormat::Json if is_string => Some(json::text_of(&text.into()).into_bytes()),
            KeyFormat::Text | KeyFormat::Json => return Ok(text.as_bytes().into()),
            KeyFormat::Bytes => return Ok(bytes::of_text(text)),
            KeyFormat::Int => text.parse().ok().map(|key: i32| key.to_be_bytes().to_vec()),
            KeyFormat::Long => text.parse().ok().map(|key: i64| key.to_be_bytes().to_vec()),
            KeyFormat::Double => text.parse().ok().map(|key: f64| key.to_be_bytes().to_vec()),
        };
        written.map(Cow::Owned).ok_or_else(|| "its key is not a number that fits `key_format`".to_owned())
    }
}
