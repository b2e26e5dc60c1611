//! Sinks that send a template's text, and not each event's JSON.

use weir_core::event::Batch;
use weir_formats::encode::TimeStyle;
use weir_node::{At, Encoded};

use super::{Parcel, Plan, Sending, parcel};
use crate::{
    connectors::Setup,
    message::{Body, Escape, Message, Target},
};

/// Each text is packed after one of these.
const FILLED: char = '+';
const FAILED: char = '!';

impl Sending {
    fn with_target<T>(
        &self,
        setup: &mut Setup<'_, '_>,
        plain: Escape,
        compile: impl FnOnce(&mut Setup<'_, '_>, Target<'_>) -> T,
    ) -> T {
        let shape = self.spelling().shape(setup.cx);
        // A wrong format is reported when the sink is built.
        let times = TimeStyle::new(self.time_format.as_deref(), self.timezone.clone().map(|zone| zone.0));
        let times = times.unwrap_or(TimeStyle::Rfc3339(None));
        compile(setup, Target { schema: &shape.schema, times: &times, plain, takes_forms: false })
    }

    /// Has each parcel's payload be `body`, if that is set. `plain` is how values are escaped in plain text.
    pub fn with_body(mut self, setup: &mut Setup<'_, '_>, body: &Body, plain: Escape) -> Sending {
        self.add_body(setup, body, plain, false);
        self
    }

    /// The same for a sink that must know what the body is written in.
    pub fn add_body(
        &mut self,
        setup: &mut Setup<'_, '_>,
        body: &Body,
        plain: Escape,
        takes_forms: bool,
    ) -> Option<&Message> {
        let compile =
            |setup: &mut Setup<'_, '_>, target: Target<'_>| body.compile(setup.cx, Target { takes_forms, ..target });
        let message = self.with_target(setup, plain, compile)??;
        if self.id_field.is_some() {
            setup.cx.error("id_field", "an id is added only to an event's own JSON, and not to a `body`");
        }
        Some(self.messages.push_mut(message))
    }

    /// Adds a template, whose text each parcel then has in `texts`.
    pub fn add_text(
        &mut self,
        setup: &mut Setup<'_, '_>,
        at: impl Into<At>,
        text: &str,
        escape: Escape,
    ) -> Option<&Message> {
        let message = self.with_target(setup, escape, |setup, target| Message::of_text(setup.cx, at, text, target))?;
        Some(self.messages.push_mut(message))
    }
}

impl Plan {
    /// Each event's line of JSON, after the texts of its templates. These are packed as labels are.
    pub(super) fn lines(&self, events: &Batch) -> Encoded {
        let lines = self.shape.encode(events, &self.encoder);
        if self.messages.is_empty() {
            return lines;
        }
        let events = self.shape.apply(events);
        let fillings: Vec<_> = self.messages.iter().map(|message| message.over(&events)).collect();
        let mut packed = Encoded::default();
        let mut start = 0;
        for (row, end) in lines.ends.iter().copied().enumerate() {
            for filling in &fillings {
                let text =
                    filling.text(row).map_or_else(|why| format!("{FAILED}{why}"), |text| format!("{FILLED}{text}"));
                packed.bytes.extend_from_slice(format!("{}:{text}", text.len()).as_bytes());
            }
            packed.bytes.extend_from_slice(&lines.bytes[start..end]);
            packed.ends.push(packed.bytes.len());
            start = end;
        }
        packed
    }

    /// Reads what was packed for one event.
    pub(super) fn unpack<'a>(&self, number: u64, packed: &'a str) -> Parcel<'a> {
        let mut parcel = Parcel::unpack(number, packed, self.labels.len() + self.messages.len());
        let texts = parcel.labels.drain(self.labels.len()..);
        for text in texts {
            parcel.failure = parcel.failure.or(text.strip_prefix(FAILED));
            parcel.texts.push(&text[1..]);
        }
        parcel
    }

    /// What would be sent for the first of these events.
    pub(super) fn preview(&self, events: &Batch) -> Option<Result<String, String>> {
        self.messages.first()?;
        let packed = parcel::pack(events, &self.labels, &self.lines(events));
        let parcel = self.unpack(0, str::from_utf8(&packed.bytes[..*packed.ends.first()?]).ok()?);
        let shown = parcel.failure.map_or_else(|| self.destination.preview(&parcel), |why| Err(why.to_owned()));
        Some(shown.map(|text| self.secrets.hide(&text)))
    }
}
