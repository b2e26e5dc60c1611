//! The `push` source. It reads no clock, so its events depend only on what was pushed, and in which order.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use indexmap::IndexMap;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_core::{
    event::{
        Field, KeptBatch, Key, Micros, Schema, Type,
        time_text::{Calendar, TimeReader},
    },
    fault::RunError,
    pool::lock,
};
use weir_formats::{Placement, ReadOptions, Transcript, TranscriptDecoder, Unreadable};
use weir_node::{
    AtEnd, Behaviour, Build, Category, Feed, Kind, Source, SourceContext, Supply, Takes,
    setting::{Duration, FieldName, Zone},
};

use super::{Exchange, not_embedded};
use crate::sources::{
    ordering::{self, Hold, Progress, Sequencer, TimeFrom},
    reading::stream_schema,
};

/// Pushes are joined into chunks of about this size, each of which is decoded in one go.
const CHUNK_BYTES: usize = 256 << 10;

/// Gives the events that the Rust program which embeds Weir pushes in.
#[derive(Deserialize, JsonSchema)]
pub struct Push {
    /// The field with the event time, dotted if nested. Without it, events are only numbered.
    time: Option<FieldName>,
    /// How the time is written, where detection isn't enough: a strftime string such as `%d/%m/%Y %H:%M`,
    /// `epoch_s`, `epoch_ms`, `epoch_us` or `epoch_ns`.
    time_format: Option<String>,
    /// The zone of times that name none. By default UTC.
    timezone: Option<Zone>,
    /// How far an event may lie behind the newest one before it leaves by `late`. By default 0s.
    slack: Option<Duration>,
    /// The types of fields. An event that doesn't fit goes to `errors`.
    #[serde(default)]
    fields: IndexMap<String, Type>,
    /// What happens to time when the program finishes the run.
    #[serde(default)]
    at_end: AtEnd,
}

impl Kind for Push {
    const NAME: &'static str = "push";
    const CATEGORY: Category = Category::Source;
    const ICON: &'static str = "sign-in";
    const TAKES: Takes = Takes::Nothing;
    const PORTS: &'static [&'static str] = ordering::PORTS;

    fn summary(&self) -> String {
        "Pushed by the program".to_owned()
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let zone = self.timezone.map_or(TimeZone::UTC, |zone| zone.0);
        let times = TimeReader::with_format(self.time_format.as_deref().unwrap_or("auto"), zone);
        let options = ReadOptions {
            fields: self.fields.iter().map(|(name, ty)| Field::new(name, *ty)).collect(),
            time: self.time.into_iter().map(|name| name.0).collect(),
            times: times.map_err(|why| _ = cx.error("time_format", why)).ok()?,
            ..ReadOptions::default()
        };
        let schema = Arc::new(stream_schema(cx, &options));
        ordering::declare_ports(cx, &schema);
        if options.time.is_empty() {
            cx.lacks_event_time();
        }
        let slack = self.slack.map_or(0, |slack| slack.0);
        if slack < 0 {
            cx.error("slack", "`slack` cannot be negative");
            return None;
        }
        let inbox = cx.resource::<Exchange>().map(|exchange| exchange.inboxes.of(cx.id()));
        Some(Behaviour::source(Pushed { schema, options, slack, at_end: self.at_end, inbox }))
    }
}

/// What the program has told a `push` source, and the run has not read yet.
#[derive(Default)]
pub struct Inbox(Mutex<Unread>);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Unread {
    messages: VecDeque<Message>,
    bytes: usize,
    has_ended: bool,
}

#[derive(Clone, Serialize, Deserialize)]
enum Message {
    /// JSON Lines, with every line ended.
    Events(String),
    /// No event before this time will follow.
    Time(Micros),
}

impl Inbox {
    /// Adds JSON Lines. The last line need not be ended.
    pub fn push(&self, lines: &str) {
        let unread = &mut *lock(&self.0);
        for line in lines.lines() {
            if !matches!(unread.messages.back(), Some(Message::Events(chunk)) if chunk.len() < CHUNK_BYTES) {
                unread.messages.push_back(Message::Events(String::new()));
            }
            if let Some(Message::Events(chunk)) = unread.messages.back_mut() {
                chunk.extend([line, "\n"]);
            }
            unread.bytes += line.len() + 1;
        }
    }

    /// Promises that no event before this time will follow.
    pub fn advance_time(&self, time: Micros) {
        lock(&self.0).messages.push_back(Message::Time(time));
    }

    pub fn end(&self) {
        lock(&self.0).has_ended = true;
    }

    pub fn has_ended(&self) -> bool {
        lock(&self.0).has_ended
    }

    /// The size of the events that wait.
    pub fn bytes(&self) -> usize {
        lock(&self.0).bytes
    }

    fn next(&self) -> Option<Message> {
        let unread = &mut *lock(&self.0);
        let message = unread.messages.pop_front()?;
        if let Message::Events(chunk) = &message {
            unread.bytes -= chunk.len();
        }
        Some(message)
    }
}

struct Pushed {
    schema: Arc<Schema>,
    options: ReadOptions,
    slack: Micros,
    at_end: AtEnd,
    /// `None` if no program is there to push.
    inbox: Option<Arc<Inbox>>,
}

/// A program cannot be asked to push again, so a checkpoint holds every event that has not been supplied.
#[derive(Serialize, Deserialize)]
struct Saved {
    unread: Unread,
    lines: u64,
    progress: Progress,
    waiting_for_time: Vec<(u64, Unreadable)>,
    held: Vec<(usize, KeptBatch)>,
    through: Key,
}

impl Source for Pushed {
    fn open(&self, cx: SourceContext, saved: Option<&[u8]>) -> Result<Box<dyn Feed>, RunError> {
        let inbox = self.inbox.clone().ok_or_else(|| not_embedded(Push::NAME))?;
        let place = Placement { rank: cx.rank, base: 0 };
        let saved = match saved {
            Some(bytes) => postcard::from_bytes(bytes).map_err(|_| RunError::new("the saved state is damaged"))?,
            None => Saved {
                unread: Unread::default(),
                lines: 0,
                progress: Progress::new(Calendar::default(), Some(self.slack), None, place),
                waiting_for_time: Vec::new(),
                held: Vec::new(),
                through: Key::MIN,
            },
        };
        *lock(&inbox.0) = saved.unread;
        let mut sequencer = Sequencer::new(saved.progress, place, self.options.times.clone(), None).for_run(&cx);
        sequencer.restore_waiting(saved.waiting_for_time);
        let mut hold = Hold::new(&self.schema, &cx.pool, saved.through).moving_in_silence();
        hold.restore(saved.held);
        Ok(Box::new(PushFeed {
            inbox,
            decoder: TranscriptDecoder::new(&self.schema, &self.options),
            time_from: if self.options.time.is_empty() { TimeFrom::Count } else { TimeFrom::Field },
            place,
            lines: saved.lines,
            sequencer,
            hold,
        }))
    }

    fn at_end(&self) -> AtEnd {
        self.at_end
    }
}

struct PushFeed {
    inbox: Arc<Inbox>,
    decoder: TranscriptDecoder,
    time_from: TimeFrom,
    place: Placement,
    lines: u64,
    sequencer: Sequencer,
    hold: Hold,
}

impl Feed for PushFeed {
    fn poll(&mut self) -> Result<Supply, RunError> {
        loop {
            if let Some(supply) = self.hold.release(self.sequencer.watermark())? {
                return Ok(supply);
            }
            match self.inbox.next() {
                Some(Message::Events(json_lines)) => {
                    let records = Transcript { json_lines, ..Transcript::default() };
                    let decoded = self.decoder.decode(&records, self.lines + 1, self.place);
                    self.lines += records.lines();
                    self.sequencer.add(decoded, self.time_from, &mut self.hold);
                }
                Some(Message::Time(time)) => {
                    self.sequencer.pass_to(time, &mut self.hold);
                    self.sequencer.move_to(time, self.sequencer.progress().newest());
                }
                None if self.inbox.has_ended() => {
                    self.sequencer.finish(&mut self.hold);
                    return Ok(self.hold.release(Key::MAX)?.unwrap_or(Supply::Ended));
                }
                None => return Ok(Supply::Waiting),
            }
        }
    }

    fn save(&self) -> Result<Vec<u8>, RunError> {
        let saved = Saved {
            unread: lock(&self.inbox.0).clone(),
            lines: self.lines,
            progress: self.sequencer.progress(),
            waiting_for_time: self.sequencer.waiting().to_vec(),
            held: self.hold.held().map_err(|error| RunError::io("save the events that are held back", &error))?,
            through: self.hold.through(),
        };
        postcard::to_stdvec(&saved).map_err(|error| RunError::new(format!("cannot save the pushed events: {error}")))
    }
}
