//! What all sinks that send have in common: a queue, a thread that works it off, retries and refusals.
//!
//! A kind supplies only a [`Destination`], which connects, and its [`Channel`], which tries once to send.

mod dispatch;
mod doubts;
mod hang_ups;
mod messages;
mod parcel;
mod queue;
mod rejects;
mod worker;

use std::{sync::Arc, time::Duration};

pub use dispatch::Dispatch;
pub use parcel::Parcel;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{Batch, Field, Schema, Type},
    fault::RunError,
};
use weir_formats::encode::TextEncoder;
use weir_node::{
    Behaviour, Encoded, LinkError, Location, Sink, SinkContext, SinkWriter,
    setting::{self, FilePath, Size, Zone},
};

use super::{Setup, secrets::Secrets, template::Template};
use crate::sinks::spelling::{OutputFields, Spelling};

const BATCH_BYTES: usize = 1 << 20;
const BULK_BATCH: usize = 20_000;
const BULK_BATCH_BYTES: usize = 4 << 20;

pub trait Destination: Send + Sync + 'static {
    /// How messages name it.
    fn name(&self) -> String;

    fn connect(&self, dispatch: &Dispatch) -> Result<Box<dyn Channel + '_>, Failure>;

    /// The message that it would send, for people to read.
    fn preview(&self, parcel: &Parcel<'_>) -> Result<String, String> {
        Ok(parcel.payload().to_owned())
    }

    /// Whether closing the connection may be its way to refuse an event.
    fn refuses_by_hanging_up(&self) -> bool {
        false
    }

    /// Called when every event has been sent and the input has ended, and again after a failure that may pass.
    fn commit(&self, _dispatch: &Dispatch) -> Result<(), Failure> {
        Ok(())
    }

    /// Called instead when the run has failed or was stopped.
    fn roll_back(&self, _dispatch: &Dispatch) {}

    fn is_remote(&self) -> bool {
        true
    }
}

/// One connection. It is dropped after any failure but a refusal or a doubt.
pub trait Channel {
    /// Sends the first of the parcels, or more, and says how many the other side now has.
    fn send(&mut self, parcels: &[Parcel<'_>], dispatch: &Dispatch) -> Result<usize, Failure>;

    /// Called about once a second while there is nothing to send.
    fn tend(&mut self, _dispatch: &Dispatch) -> Result<(), Failure> {
        Ok(())
    }

    fn close(&mut self, _dispatch: &Dispatch) {}

    /// Whether having it shows that the other side is there.
    fn is_connected(&self) -> bool {
        true
    }
}

pub enum Failure {
    /// Trying again may help, though not before the other side asks for it.
    Broken(String, Option<Duration>),
    /// One of so many first parcels will never be taken. None of them was.
    Refused(String, usize),
    /// Either that is so, for the reason `why`, or no event is taken just now, as `story` has it.
    Doubtful { story: String, why: String, count: usize },
    /// No event will be taken until the settings or the other side change. Only a live run waits for that.
    Fatal(String),
}

impl Failure {
    pub fn broken(why: impl Into<String>) -> Failure {
        Failure::Broken(why.into(), None)
    }

    pub fn into_story(self) -> String {
        match self {
            Failure::Broken(story, _) | Failure::Refused(story, _) | Failure::Fatal(story) => story,
            Failure::Doubtful { story, .. } => story,
        }
    }
}

impl From<LinkError> for Failure {
    fn from(error: LinkError) -> Failure {
        match error {
            LinkError::Fatal(why) => Failure::Fatal(why),
            other => Failure::broken(other.to_string()),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[schemars(transform = weir_node::form::Group("Delivery"))]
pub struct Sending {
    /// The most events that are sent at once. By default 1,000; 100 for `http` and `mqtt`; 20,000 for `kafka` and the databases.
    #[schemars(range(min = 1, max = 100_000))]
    #[schemars(title = "Batch size")]
    batch: Option<usize>,
    /// How long an event may wait for its batch to fill. By default, whatever is waiting goes at once.
    #[schemars(title = "Wait to fill a batch")]
    linger: Option<setting::Duration>,
    /// Fail the run when events have waited this long in vain. By default 30s, or never in a live run.
    give_up_after: Option<setting::Duration>,
    /// A file for the events that the other side refuses for good, with the reason. By default a private one in the
    /// state folder or, without that, among the temporary files.
    #[schemars(title = "File for rejected events")]
    rejects: Option<FilePath>,
    /// How much room events may take on disk while they wait in a live run. Beyond it the sources wait. By default 10GB.
    #[schemars(title = "Largest backlog")]
    max_backlog: Option<Size>,
    /// Also write, under this name, an id that is the same whenever the event is sent again.
    #[schemars(extend("x-group" = "Times and ids"))]
    id_field: Option<String>,
    /// Also write each event's time, under this name.
    #[schemars(extend("x-group" = "Times and ids"))]
    time_field: Option<String>,
    /// How timestamps are written, as for `stdout`.
    #[schemars(extend("x-group" = "Times and ids", "examples" = ["rfc3339", "epoch_s", "epoch_ms", "epoch_us"]))]
    time_format: Option<String>,
    /// The zone that times are written in. UTC by default.
    #[schemars(extend("x-group" = "Times and ids"))]
    timezone: Option<Zone>,
    #[serde(skip)]
    is_bulk: bool,
    #[serde(skip)]
    messages: Vec<crate::message::Message>,
}

struct Plan {
    destination: Box<dyn Destination>,
    /// What is worked out for each event beside its JSON, such as its topic.
    labels: Vec<Template>,
    /// The templates of what is sent in place of its JSON.
    messages: Vec<crate::message::Message>,
    shape: OutputFields,
    encoder: TextEncoder,
    id_field: Option<String>,
    batch: usize,
    batch_bytes: usize,
    linger: Duration,
    give_up_after: Option<Duration>,
    rejects: Option<Location>,
    backlog_limit: u64,
    secrets: Secrets,
}

impl Sending {
    fn spelling(&self) -> Spelling {
        Spelling::of_json(self.time_field.clone(), self.time_format.clone(), self.timezone.clone())
    }

    pub fn or_batches_of(self, usual: usize) -> Sending {
        Sending { batch: self.batch.or(Some(usual)), ..self }
    }

    /// For a destination at which each batch costs a commit or a long wait, however small it is.
    pub fn in_bulk(self) -> Sending {
        Sending { is_bulk: true, ..self.or_batches_of(BULK_BATCH) }
    }

    /// The fields that are sent, with the types that they are spelled in.
    pub fn schema(&self, setup: &mut Setup<'_, '_>) -> Schema {
        let id: Vec<Field> = self.id_field.iter().map(|name| Field::new(name, Type::String)).collect();
        self.spelling().as_spelled(self.spelling().shape(setup.cx).schema.with(&id))
    }

    /// `target` is `None` if the kind's own settings are wrong.
    pub fn sink(
        self,
        mut setup: Setup<'_, '_>,
        target: Option<(impl Destination, Vec<Template>)>,
    ) -> Option<Behaviour> {
        let shape = self.spelling().shape(setup.cx);
        let encoder = self.spelling().json_lines(setup.cx);
        let linger = self.linger.filter(|linger| linger.0 != 0);
        let linger = setup.optional(&linger, |setup, linger| setup.duration("linger", *linger));
        let give_up_after = setup.optional(&self.give_up_after, |setup, time| setup.duration("give_up_after", *time));
        let backlog_limit = setup.optional(&self.max_backlog, |setup, size| {
            size.bytes().or_else(|| setup.refuse("max_backlog", format!("`{}` is not a size such as 2GB", size.0)))
        });
        let rejects = setup.optional(&self.rejects, |setup, path| setup.path("rejects", path))?;
        rejects.iter().for_each(|file| setup.cx.writes_file("rejects", file.path.clone()));
        let (destination, labels) = target?;
        Some(Behaviour::sink(Sender(Arc::new(Plan {
            destination: Box::new(destination),
            labels,
            messages: self.messages,
            shape,
            encoder: encoder?,
            id_field: self.id_field,
            batch: self.batch.unwrap_or(1000),
            batch_bytes: if self.is_bulk { BULK_BATCH_BYTES } else { BATCH_BYTES },
            linger: linger?.unwrap_or_default(),
            give_up_after: give_up_after?,
            rejects,
            backlog_limit: backlog_limit?.unwrap_or(SinkContext::USUAL_BACKLOG_LIMIT),
            secrets: setup.secrets,
        }))))
    }
}

struct Sender(Arc<Plan>);

impl Sink for Sender {
    fn encode(&self, events: &Batch) -> Result<Encoded, RunError> {
        Ok(parcel::pack(events, &self.0.labels, &self.0.lines(events)))
    }

    fn preview(&self, events: &Batch) -> Option<Result<String, String>> {
        self.0.preview(events)
    }

    fn open(&self, cx: SinkContext) -> Result<Option<Box<dyn SinkWriter>>, RunError> {
        Ok(Some(Box::new(queue::Writer::start(self.0.clone(), cx)?)))
    }

    fn is_remote(&self) -> bool {
        self.0.destination.is_remote()
    }

    fn backlog_limit(&self) -> Option<u64> {
        Some(self.0.backlog_limit)
    }
}
