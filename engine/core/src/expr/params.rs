//! A pipeline's parameters.

use std::ops::Range;

use indexmap::IndexMap;

use crate::{
    event::Value,
    fault::{TextError, did_you_mean},
};

/// What a pipeline's expressions can name beside fields. It reads as the map of the values that `${name}` stands for.
/// In an expression each of those is a literal, never syntax.
#[derive(Clone, Debug, Default)]
pub struct Params {
    values: IndexMap<String, Value<'static>>,
    pub functions: super::DeclaredFunctions,
}

impl Params {
    pub fn new() -> Params {
        Params::default()
    }
}

impl std::ops::Deref for Params {
    type Target = IndexMap<String, Value<'static>>;

    fn deref(&self) -> &Self::Target {
        &self.values
    }
}

impl std::ops::DerefMut for Params {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.values
    }
}

impl FromIterator<(String, Value<'static>)> for Params {
    fn from_iter<T: IntoIterator<Item = (String, Value<'static>)>>(values: T) -> Params {
        Params { values: values.into_iter().collect(), ..Params::default() }
    }
}

/// Each `${name}` in a text: where it stands, and the name.
pub fn placeholders(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.match_indices("${").filter_map(|(start, opening)| {
        let inside = &text[start + opening.len()..];
        let (name, after) = inside.split_at(inside.find(|c: char| !c.is_alphanumeric() && !"_-.".contains(c))?);
        (!name.is_empty() && after.starts_with('}')).then(|| (start..start + name.len() + "${}".len(), name))
    })
}

/// Whether a `${name}` that comes after `before` is written `$${name}` to stand for itself. With a parameter of that
/// name it is a dollar sign and the value, as in `'over $${limit}'`.
pub fn is_escaped(before: &str, name: &str, params: &Params) -> bool {
    before.ends_with('$') && !params.contains_key(name)
}

/// The error for a `${name}` that is no parameter.
pub fn unknown_param(name: &str, range: Range<usize>, params: &Params) -> TextError {
    if name.starts_with("env.") {
        return TextError::new(range, "the environment can be read only in paths and connection settings")
            .with_help("make it a parameter, and give it with --set".to_owned());
    }
    let help = did_you_mean(name, params.keys().map(String::as_str));
    TextError::new(range, format!("there is no parameter `{name}`")).with_help(
        help.unwrap_or_else(|| format!("declare it under `params:`, or write $${{{name}}} for this very text")),
    )
}
