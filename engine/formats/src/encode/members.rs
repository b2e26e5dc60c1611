//! Sorts the members of raw JSON events into the columns of a table, so that none is lost.

use std::sync::Arc;

use weir_core::event::{Schema, json};

/// The columns of a table: a schema's fields and, if it is open, one more for the fields that it doesn't list.
#[derive(Clone)]
pub struct Columns {
    pub schema: Arc<Schema>,
    /// The name of the column that holds the unlisted fields as a JSON object.
    pub extra: Option<String>,
    positions: foldhash::HashMap<String, usize>,
}

impl Columns {
    pub fn new(schema: Arc<Schema>) -> Columns {
        let mut extra = "_extra".to_owned();
        while schema.index_of(&extra).is_some() {
            extra.push('_');
        }
        let positions = schema.names().map(str::to_owned).zip(0..).collect();
        Columns { extra: schema.open.then_some(extra), positions, schema }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.schema.names().chain(self.extra.as_deref())
    }

    /// Gives each listed member's column and text to `listed`, and leaves the others in `unlisted` as an object.
    /// That stays empty if there are none.
    #[inline]
    pub fn sort<'a>(&self, raw: &'a str, mut listed: impl FnMut(usize, &'a str), unlisted: &mut String) {
        unlisted.clear();
        let mut expected = 0;
        let has_escapes = memchr::memchr(b'\\', raw.as_bytes()).is_some();
        for (quoted, text) in json::members(raw) {
            let name = if has_escapes { json::unquote(quoted) } else { quoted[1..quoted.len() - 1].into() };
            let is_in_order = self.schema.fields.get(expected).is_some_and(|field| field.name == name);
            match if is_in_order { Some(expected) } else { self.positions.get(name.as_ref()).copied() } {
                Some(index) => {
                    listed(index, text);
                    expected = index + 1;
                }
                None => unlisted.extend([if unlisted.is_empty() { "{" } else { "," }, quoted, ":", text]),
            }
        }
        if !unlisted.is_empty() {
            unlisted.push('}');
        }
    }
}
