//! Finds the keys of a logfmt text whose values, such as 1.1 and 1.10, only look like numbers.

use indexmap::IndexMap;

use crate::{
    Diagnostic,
    cells::{Spellings, is_plain_decimal},
    limits::LISTED_FIELDS,
};

/// The spellings of each key's decimals.
#[derive(Clone, Default)]
pub struct Decimals(IndexMap<String, Spellings, foldhash::fast::RandomState>);

impl Decimals {
    /// Takes an unquoted value, and says whether it would be mistaken for another version as a number.
    pub fn see(&mut self, key: &str, value: &str) -> bool {
        let Some(spellings) = is_plain_decimal(value).then(|| self.of_key(key)).flatten() else { return false };
        spellings.see(value);
        spellings.is_another_version(value)
    }

    fn of_key(&mut self, key: &str) -> Option<&mut Spellings> {
        if !self.has(key) && self.0.len() < LISTED_FIELDS {
            self.0.insert(key.to_owned(), Spellings::default());
        }
        self.0.get_mut(key)
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn merge(&mut self, later: Decimals) {
        for (key, later) in later.0 {
            if let Some(spellings) = self.of_key(&key) {
                spellings.merge(later);
            }
        }
    }

    /// The keys that hold versions, each with the warning that says so.
    pub fn versions(&self) -> impl Iterator<Item = (&str, Diagnostic)> {
        self.0.iter().filter_map(|(key, spellings)| {
            let message = format!("the field `{key}` is read as text, because {}", spellings.why_versions()?);
            let help = "declaring it as `float` or `string` in `fields` settles that";
            Some((key.as_str(), Diagnostic::new("fields", message).with_help(help.to_owned())))
        })
    }
}
