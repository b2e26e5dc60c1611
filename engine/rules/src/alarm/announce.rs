//! Turns an alarm's changes into events.

use std::sync::Arc;

use weir_core::event::{Batch, Column, EventRef, Field, Record, Schema, Type, Value, json};
use weir_node::{Build, Cause, MAIN, Output, Port};

use super::{
    MUTED,
    message::Message,
    watch::{Change, Status, Watch},
};

pub struct Announcer {
    input: Arc<Schema>,
    /// The names of the fields that the alarm sets, of which `message` is the last.
    own: Vec<&'static str>,
    /// The input's fields that have one of those names, and so move to another.
    moved: Vec<usize>,
    /// What a message reads: the event with all that the alarm adds before it.
    described: Arc<Schema>,
    /// From the lowest up; none if results have no severity.
    severities: Vec<String>,
    message: Option<Message>,
    pub main: Port,
    pub muted: Port,
}

/// The name under which a result keeps the event's own value of a field that the alarm sets.
fn moved_name(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut moved = format!("event_{name}");
    while is_taken(&moved) {
        moved.insert_str(0, "event_");
    }
    moved
}

impl Announcer {
    pub fn build(cx: &mut Build<'_>, severities: Vec<String>, message: Option<&str>) -> Option<Announcer> {
        let input = cx.input().clone();
        let own = [Some("status"), severities.first().map(|_| "severity"), message.map(|_| "message")];
        let own: Vec<&str> = own.into_iter().flatten().collect();
        let moved: Vec<usize> = own.iter().filter_map(|name| input.index_of(name)).collect();
        let renamed = moved.iter().map(|index| &input.fields[*index]).map(|field| Field {
            name: moved_name(&field.name, |name| input.index_of(name).is_some()),
            ..field.clone()
        });
        let added: Vec<Field> = renamed.chain(own.iter().map(|name| Field::new(*name, Type::String))).collect();
        let [main, muted] = [MAIN, MUTED].map(|port| cx.output_of_rule(port, &added));
        let described = Arc::new(input.with(&added[..added.len() - usize::from(message.is_some())]));
        let message = super::optional(&message, |text| Message::build(cx, text, &described))?;
        Some(Announcer { input, own, moved, described, severities, message, main, muted })
    }

    pub fn severity(&self, level: usize) -> Option<&str> {
        self.severities.get(level).map(String::as_str)
    }

    /// The message of such a result, if results have one.
    pub fn message(&self, event: &Record, status: Status, level: usize) -> Option<Value<'static>> {
        self.message.as_ref().and_then(|_| self.result(event, status, level).1.pop())
    }

    /// The event to pass on, and the values to add to it.
    fn result(&self, event: &Record, status: Status, level: usize) -> (Record, Vec<Value<'static>>) {
        let batch = self.with_unlisted_moved(Batch::from_records(&self.input, std::slice::from_ref(event)));
        let mut added: Vec<Value<'static>> =
            self.moved.iter().map(|index| batch.column(*index).get(0).into_owned()).collect();
        added.push(status.word().into());
        added.extend(self.severity(level).map(|severity| Value::from(severity.to_owned())));
        if let Some(message) = &self.message {
            let fields = &self.main.schema().fields;
            let moved = (self.input.fields.len()..).take(self.moved.len());
            let places = moved.chain(self.own.iter().filter_map(|name| self.described.index_of(name)));
            let columns =
                places.zip(&added).map(|(at, value)| (at, Column::from_values(fields[at].ty, [value.borrowed()])));
            let text = message.write(&batch.clone().with_columns(self.described.clone(), columns));
            added.push(text.into());
        }
        (batch.record(0), added)
    }

    /// A live source doesn't list every field, so the event may have one of the alarm's that the schema lacks.
    fn with_unlisted_moved(&self, event: Batch) -> Batch {
        let Some(raw) = event.raw(0) else { return event };
        let unlisted = self.own.iter().filter(|name| self.input.index_of(name).is_none());
        let moved = unlisted.filter_map(|name| {
            let value = json::member(raw, name)?;
            Some(format!(",\"{}\":{value}", moved_name(name, |name| json::member(raw, name).is_some())))
        });
        match (moved.collect::<String>(), raw.trim_end().strip_suffix('}')) {
            (moved, Some(members)) if !moved.is_empty() => {
                event.with_raw(self.input.clone(), [format!("{members}{moved}}}")].into_iter(), |_| false)
            }
            _ => event,
        }
    }

    /// `trigger` is the event being handled, if there is one.
    pub fn emit(
        &self,
        port: &Port,
        watch: &Watch,
        (status, episode): Change,
        trigger: Option<EventRef>,
        out: &mut Output<'_>,
    ) {
        let Some((id, event)) = &watch.event else { return };
        let now = out.time();
        let (event, added) = self.result(event, status, episode.map_or(0, |episode| episode.level));
        out.release(port, event, added).ranked_by(*id).because(|| {
            let began = episode.map(|episode| episode.cause).filter(|cause| cause != id).map(|event| match status {
                Status::Raised => Cause::Event(event),
                _ => Cause::Context { event, role: "the event with which the alarm began" },
            });
            let trigger = trigger.filter(|trigger| trigger != id).map(Cause::Event);
            let silence = watch.situation.stale.map(|from| Cause::Absence { what: "event".to_owned(), from, to: now });
            [began, Some(Cause::Event(*id)), trigger, silence].into_iter().flatten().collect()
        });
    }
}
