//! One event on its way out.

use std::borrow::Cow;

use weir_core::event::{Batch, json};
use weir_node::Encoded;

use crate::connectors::template::Template;

#[derive(Clone)]
pub struct Parcel<'a> {
    /// Its place among all the events of this sink, from 0.
    pub number: u64,
    /// One for each of the sink's templates.
    pub labels: Vec<&'a str>,
    /// A JSON object, without a line end.
    pub json: Cow<'a, str>,
    /// One for each template of the sink's message.
    pub texts: Vec<&'a str>,
    /// Why one of those could not be filled in. Such a parcel is rejected, and no channel gets it.
    pub failure: Option<&'a str>,
    /// What is sent in its place, if the sink has another `format`.
    pub packed: Option<Vec<u8>>,
}

/// Puts each event's labels before its JSON, each as its length, a colon and its text.
pub fn pack(events: &Batch, templates: &[Template], lines: &Encoded) -> Encoded {
    let columns: Vec<_> = templates.iter().map(|template| template.columns(events)).collect();
    let mut packed = Encoded::default();
    let mut label = String::new();
    let mut start = 0;
    packed.bytes.reserve(lines.bytes.len());
    for (row, end) in lines.ends.iter().copied().enumerate() {
        for (template, columns) in templates.iter().zip(&columns) {
            label.clear();
            template.write(columns, row, &mut label);
            for piece in [itoa::Buffer::new().format(label.len()), ":", &label] {
                packed.bytes.extend_from_slice(piece.as_bytes());
            }
        }
        packed.bytes.extend_from_slice(&lines.bytes[start..end - "\n".len()]);
        packed.ends.push(packed.bytes.len());
        start = end;
    }
    packed
}

impl<'a> Parcel<'a> {
    /// What to send: the text of the sink's `body`, or else the event's JSON.
    pub fn payload(&self) -> &str {
        self.texts.first().copied().unwrap_or(&self.json)
    }

    pub(super) fn unpack(number: u64, mut text: &'a str, labels: usize) -> Parcel<'a> {
        let label = |_| {
            let (length, rest) = text.split_once(':').expect("a label was packed");
            let label;
            (label, text) = rest.split_at(length.parse().expect("a length was packed"));
            label
        };
        let labels = (0..labels).map(label).collect();
        Parcel { number, labels, json: text.into(), texts: Vec::new(), failure: None, packed: None }
    }

    /// The bytes of its `format`, or the text of its `body`.
    pub fn in_place_of_json(&self) -> Option<&[u8]> {
        self.packed.as_deref().or_else(|| Some(self.texts.first()?.as_bytes()))
    }

    /// The event as a message of its own.
    pub fn message(&self) -> &[u8] {
        self.in_place_of_json().unwrap_or(self.json.as_bytes())
    }

    /// The event as a part of a stream.
    pub fn framed(&self) -> Cow<'_, [u8]> {
        self.packed.as_deref().map_or_else(|| [self.message(), b"\n"].concat().into(), Cow::Borrowed)
    }

    pub(super) fn add_id(&mut self, name: &str, id: &str) {
        let others = json::without_members(&self.json, &[name.to_owned()]);
        let comma = if others.len() > "{}".len() { "," } else { "" };
        let name = json::text_of(&name.into());
        let id = json::text_of(&id.into());
        self.json = format!("{}{comma}{name}:{id}}}", &others[..others.len() - 1]).into();
    }
}
