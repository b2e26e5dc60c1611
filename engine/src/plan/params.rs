//! The values of a file's parameters.

use std::borrow::Cow;

use weir_core::{
    event::{Value, json},
    expr::{Params, is_escaped, placeholders, unknown_param},
    fault::did_you_mean,
};

use super::file::{File, Problems};
use crate::document::plain_value;

/// A value for a parameter, from outside its file.
pub enum Given {
    /// From the command line: text if the default is text, else whatever it reads as.
    Typed(String),
    Value(serde_json::Value),
}

/// The defaults with the given values laid over them, and a message and help for each given name that is unknown.
pub fn resolve(
    file: &File,
    given: &[(String, Given)],
    problems: &mut Problems,
) -> (Params, Vec<(String, Option<String>)>) {
    let mut params = Params::new();
    for entry in file.entries_of("params") {
        let default = entry.value.to_json();
        let value = match given.iter().rfind(|(name, _)| *name == entry.key) {
            Some((_, Given::Typed(text))) if default.is_string() || plain_value(text).is_null() => text.as_str().into(),
            Some((_, Given::Typed(text))) => plain_value(text),
            Some((_, Given::Value(value))) => value.clone(),
            None => default,
        };
        if value.is_null() {
            problems.error(file, entry.key_span.clone(), format!("the parameter `{}` has no value", entry.key)).help =
                Some(format!("give it a default here, or run with --set {}=…", entry.key));
        }
        let text = entry.value.text().unwrap_or_default();
        if let Some((range, name)) = placeholders(text).find(|(_, name)| name.starts_with("env.")) {
            let error = unknown_param(name, range.clone(), &params);
            problems.error(file, entry.value.span_of(range, &file.source.text), error.message).help =
                Some(format!("write ${{{name}}} in the path itself"));
        }
        params.insert(entry.key.clone(), json::value(&value.to_string()).into_owned());
    }
    let unknown = given.iter().filter(|(name, _)| !params.contains_key(name)).map(|(name, _)| {
        let names: Vec<&str> = params.keys().map(String::as_str).collect();
        let listed = if names.is_empty() { "it has none".to_owned() } else { format!("it has: {}", names.join(", ")) };
        (name.clone(), did_you_mean(name, names).or(Some(listed)))
    });
    let unknown = unknown.collect();
    (params, unknown)
}

/// A parameter's value as a setting's.
pub fn to_json(value: &Value<'_>) -> serde_json::Value {
    serde_json::from_str(&json::text_of(value)).unwrap_or_default()
}

/// `text` with each `${name}` filled in by `spell`. An unknown name gives its error.
pub fn fill<'t>(
    text: &'t str,
    params: &Params,
    spell: impl Fn(&Value<'_>) -> String,
) -> Result<Cow<'t, str>, weir_core::fault::TextError> {
    let mut filled = String::new();
    let mut copied = 0;
    for (range, name) in placeholders(text) {
        if is_escaped(&text[..range.start], name, params) {
            filled.push_str(&text[copied..range.start]);
            copied = range.start + 1;
            continue;
        }
        let value = params.get(name).ok_or_else(|| unknown_param(name, range.clone(), params))?;
        filled.extend([&text[copied..range.start], &spell(value)]);
        copied = range.end;
    }
    Ok(if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(filled + &text[copied..]) })
}

/// The parameter that `text` consists of, if it is nothing else.
pub fn whole_name(text: &str) -> Option<&str> {
    placeholders(text).next().filter(|(range, _)| range.len() == text.len()).map(|(_, name)| name)
}
