//! Calls a script's `process` or `onTimer`, and gathers what it gives.

use std::{ops::Range, sync::Arc};

use rquickjs::{Object, Result, Value, convert::List};
use weir_core::{
    event::{self, Batch, Field, GroupKey, JsonWriter, Micros, Type, json, time::MILLISECOND, time_text::shortened},
    expr::read_time,
};

use crate::{
    sandbox::{Call, Fault, Kept, Members, Program},
    source::{ENTRIES, Usage},
};

/// The events of a batch as JSON objects.
pub struct Objects {
    text: String,
    ends: Vec<usize>,
}

impl Objects {
    pub fn of(events: &Batch) -> Objects {
        let writer = JsonWriter::new(events);
        let mut ends = Vec::with_capacity(events.len());
        let text = json::written(|out| {
            for row in 0..events.len() {
                writer.write(row, out);
                ends.push(out.len());
            }
        });
        Objects { text, ends }
    }

    pub fn get(&self, row: usize) -> &str {
        &self.text[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]]
    }
}

/// What one call has given. It is used again for the next, to spare allocations.
#[derive(Default)]
pub struct Outcome<'t> {
    text: Vec<u8>,
    /// Each event's port, where the main one is 0, and its place in `text`.
    events: Vec<(usize, Range<usize>)>,
    /// Each timer that was set, with its delay. A delay of zero clears it.
    pub timers: Vec<(String, Micros)>,
    pub log: String,
    members: Members<'t>,
}

impl Outcome<'_> {
    /// Each event's port and its JSON object.
    pub fn events(&self) -> impl Iterator<Item = (usize, &str)> {
        let text = str::from_utf8(&self.text).expect("JSON is written as UTF-8");
        self.events.iter().map(move |(port, range)| (*port, &text[range.clone()]))
    }

    /// Why the main port got nothing for this event, if it did not.
    pub fn reason_for_silence(&self, event: &str) -> Option<String> {
        let logged = if self.log.is_empty() { String::new() } else { format!(", and logged: {}", self.log) };
        let reason = || format!("`process` returned nothing for '{}'{logged}", shortened(event));
        self.events.iter().all(|(port, _)| *port > 0).then(reason)
    }

    fn clear(&mut self) {
        self.text.clear();
        self.events.clear();
        self.timers.clear();
    }

    /// Adds an event, or each of a list. `null` and `undefined` stand for none.
    fn add<'js>(&mut self, call: &Call<'_, 'js>, port: usize, given: Value<'js>) -> Result<()> {
        let mut add_one = |event: Value<'js>| {
            if !event.is_null() && !event.is_undefined() {
                let start = self.text.len();
                call.write_event(event, &self.members, &mut self.text)?;
                self.events.push((port, start..self.text.len()));
            }
            Ok(())
        };
        match given.as_array() {
            Some(list) => (0..call.length_of(list)?).try_for_each(|index| add_one(list.get(index)?)),
            None => add_one(given),
        }
    }
}

/// What a call is for.
#[derive(Clone, Copy)]
pub enum Occasion<'t> {
    /// An event, as a JSON object.
    Event(&'t str),
    /// The timer of this name.
    Timer(&'t str),
}

pub struct Processor {
    pub program: Arc<Program>,
    pub usage: Usage,
    pub has_timer_handler: bool,
    /// The fields that the node's `fields` gives types to.
    pub declared: Vec<Field>,
}

impl Processor {
    pub fn is_stateless(&self) -> bool {
        self.usage.is_stateless
    }

    /// Handles an event with a script that [is stateless](Self::is_stateless).
    pub fn transform<'t>(
        &self,
        event: &'t str,
        time: Micros,
        outcome: &mut Outcome<'t>,
    ) -> std::result::Result<(), Fault> {
        self.program.call(time, event.as_bytes(), |call| {
            outcome.clear();
            let returned = call.entry(ENTRIES[0])?.call((call.event(event, &self.usage, &mut outcome.members)?,))?;
            outcome.add(call, 0, returned)?;
            self.finish(call, outcome)
        })
    }

    /// Handles an event or a timer of one key, and gives the key's new state.
    pub fn handle<'t>(
        &self,
        occasion: Occasion<'t>,
        time: Micros,
        (key, state): (&[u8], &Kept),
        outcome: &mut Outcome<'t>,
    ) -> std::result::Result<Kept, Fault> {
        let key = match &GroupKey::values_in(key).collect::<Vec<_>>()[..] {
            [] => "null".to_owned(),
            [only] => json::text_of(only),
            several => json::list_of(several.iter().cloned()).to_string(),
        };
        let of_timer;
        let subject = match occasion {
            Occasion::Event(event) => event,
            Occasion::Timer(name) => {
                of_timer = format!("{key} {name}");
                &of_timer
            }
        };
        self.program.call(time, subject.as_bytes(), |call| {
            outcome.clear();
            let (entry, first) = match occasion {
                Occasion::Event(event) => {
                    (ENTRIES[0], call.event(event, &self.usage, &mut outcome.members)?.into_value())
                }
                Occasion::Timer(name) => (ENTRIES[1], rquickjs::String::from_str(call.ctx.clone(), name)?.into_value()),
            };
            let state = call.restore(state)?;
            let millis = time.div_euclid(MILLISECOND) as f64;
            let arguments = (call.entry(entry)?, first, state.clone(), millis, call.read(&key, 0)?);
            let effects: Object<'_> = call.tool("call")?.call(arguments)?;
            for List((port, event)) in effects.get::<_, Vec<List<(usize, Value<'_>)>>>("events")? {
                outcome.add(call, port + 1, event)?;
            }
            outcome.add(call, 0, effects.get("returned")?)?;
            let timers: Vec<List<(String, f64)>> = effects.get("timers")?;
            outcome.timers.extend(timers.into_iter().map(|List((name, delay))| (name, delay as Micros)));
            if !self.has_timer_handler && !outcome.timers.is_empty() {
                return Err(call.refusal("a timer needs a function `onTimer(name, state, context)`"));
            }
            self.finish(call, outcome)?;
            call.keep(state, 0)
        })
    }

    /// Checks the results against the declared fields.
    fn finish(&self, call: &Call<'_, '_>, outcome: &mut Outcome<'_>) -> Result<()> {
        outcome.log = call.log();
        for field in &self.declared {
            let results = outcome.events().filter(|(port, _)| *port == 0);
            let mut values = results.filter_map(|(_, event)| json::member(event, &field.name));
            if let Some(wrong) = values.find(|text| !fits(text, field.ty)) {
                let Field { name, ty, .. } = field;
                return Err(
                    call.refusal(&format!("`{name}` is declared as {ty}, and the script gave {}", shortened(wrong)))
                );
            }
        }
        Ok(())
    }
}

fn fits(text: &str, ty: Type) -> bool {
    let value = json::value(text);
    match ty {
        _ if value.is_null() => true,
        Type::Json => true,
        Type::Int => {
            matches!(value, event::Value::Int(_))
                || value.as_f64().is_some_and(|number| number.fract() == 0.0 && number.abs() < 9e15)
        }
        Type::Float | Type::Decimal => value.as_f64().is_some(),
        Type::Timestamp => !time_of(text).is_null(),
        _ => value.ty() == Some(ty),
    }
}

/// The instant that a script means by a date, by text, or by a number of milliseconds.
pub fn time_of(text: &str) -> event::Value<'static> {
    const FURTHEST_MILLIS: f64 = 2.5e14;
    let value = json::value(text);
    let time = match value.as_f64() {
        Some(millis) => (millis.abs() < FURTHEST_MILLIS).then(|| (millis * MILLISECOND as f64).round() as Micros),
        None => read_time(&value).into_iter().next(),
    };
    time.map_or(event::Value::Null, event::Value::Timestamp)
}
