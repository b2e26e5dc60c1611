//! A setting with `{field}` in it. What an event supplies is escaped, so it stays one part of a URL, header or topic.

use weir_core::{
    event::{Batch, Column},
    expr::EventExpr,
};
use weir_node::{At, setting::FieldName};

use super::Setup;

/// Where the text goes.
#[derive(Clone, Copy)]
pub enum Place {
    Url,
    Header,
    Topic,
    /// Any bytes will do there, and a null is nothing.
    Key,
}

impl Place {
    fn write(self, text: &str, out: &mut String) {
        for letter in text.chars() {
            let is_plain = match self {
                Place::Url => letter.is_ascii_alphanumeric() || "-._~".contains(letter),
                Place::Header => matches!(letter, ' '..='~') && letter != '%',
                Place::Topic => !letter.is_control() && !is_noncharacter(letter) && !"/+#$%".contains(letter),
                Place::Key => true,
            };
            match self {
                // Servers take `%2E%2E` for `..` too.
                Place::Url if matches!(text, "." | "..") => out.push_str("%252E"),
                _ if is_plain => out.push(letter),
                _ => out.extend(letter.encode_utf8(&mut [0; 4]).bytes().map(percent_encoding::percent_encode_byte)),
            }
        }
    }
}

/// A broker hangs up on these.
fn is_noncharacter(letter: char) -> bool {
    matches!(u32::from(letter), 0xfdd0..=0xfdef) || u32::from(letter) & 0xfffe == 0xfffe
}

pub struct Template {
    place: Place,
    /// One more than there are fields, which stand between them.
    texts: Vec<String>,
    fields: Vec<EventExpr>,
}

impl Template {
    pub fn parse(setup: &mut Setup<'_, '_>, at: impl Into<At>, written: &str, place: Place) -> Option<Template> {
        let at = at.into();
        setup.text(at.clone(), written)?;
        let mut texts = Vec::new();
        let mut fields = Vec::new();
        let mut copied = 0;
        for (open, _) in written.match_indices('{').filter(|(open, _)| !written[..*open].ends_with('$')) {
            let inside = &written[open + 1..];
            let name = inside.find(['{', '}']).filter(|end| *end > 0 && inside[*end..].starts_with('}'));
            let Some(name) = name.map(|end| &inside[..end]) else {
                setup.cx.error(at, "`{` must be followed by a field's name and `}`").range(open..open + 1);
                return None;
            };
            texts.push(setup.text(at.clone(), &written[copied..open])?.real);
            fields.push(setup.cx.field(at.clone(), &FieldName(name.to_owned()), setup.cx.input())?);
            copied = open + name.len() + "{}".len();
        }
        texts.push(setup.text(at, &written[copied..])?.real);
        Some(Template { place, texts, fields })
    }

    pub fn key(field: EventExpr) -> Template {
        Template { place: Place::Key, texts: vec![String::new(); 2], fields: vec![field] }
    }

    /// The text with `x` for each field, by which to check it.
    pub fn sample(&self) -> String {
        self.texts.join("x")
    }

    /// The text before the first field, if there is a field.
    pub fn before_fields(&self) -> Option<&str> {
        self.fields.first().map(|_| self.texts[0].as_str())
    }

    pub fn columns(&self, events: &Batch) -> Vec<Column> {
        self.fields.iter().map(|field| field.evaluate(events).column).collect()
    }

    pub fn write(&self, columns: &[Column], row: usize, out: &mut String) {
        out.push_str(&self.texts[0]);
        for (value, text) in columns.iter().map(|column| column.get(row)).zip(&self.texts[1..]) {
            if !(value.is_null() && matches!(self.place, Place::Key)) {
                self.place.write(&value.to_string(), out);
            }
            out.push_str(text);
        }
    }
}
