//! What all sources that receive have in common: their settings, and the way from a payload to the inlet.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::event::{Value, json::object_of};
use weir_formats::{ReadOptions, StreamTranscriber, Transcript, Unreadable, expanded_limit, transcribe_message};
use weir_node::{Behaviour, Connector, Delivery, Inlet, LinkError, setting::Size};

#[cfg(feature = "network")]
use super::http::registry::{RegistryClient, RegistrySettings};
use super::{Setup, secrets::Secrets};
use crate::sources::{
    live::{self, Liveness},
    reading::Reading,
};

const USUAL_SIZE: usize = 8_000_000;
const LARGEST_SIZE: u64 = 250_000_000;
/// How much is read from a file or a connection at a time.
pub const DELIVERY_BYTES: usize = 256 << 10;
/// What has arrived is delivered at once, up to about this much, since each delivery may cost a sync.
const GATHERED_BYTES: usize = 1 << 20;
/// The events of a large message enter the journal in parts of about this size, as each part is decoded in one go.
const PART_BYTES: usize = 4 << 20;
/// A connection that breaks sooner than this counts as a failed attempt, so the waits between attempts go on growing.
const SHORTEST_SUCCESS: Duration = Duration::from_secs(1);

/// How long a source that gets nothing twice goes on reading what has been sent, once it has to stop.
pub const PARTING_TIME: Duration = Duration::from_millis(100);

/// A field that a source adds to each event, if its setting gives it a name.
pub type Label<'a> = (&'a Option<String>, Value<'a>);

/// The part of a source that knows its protocol.
pub trait Receiver: Send + Sync + 'static {
    /// Whether its fatal errors are a server's refusals. At the start they show a wrong setting and fail the run. Once
    /// the source has worked, it is the server that has changed, so the source goes down and keeps trying.
    const CAN_BE_REFUSED: bool = false;
    /// Whether what it has not delivered comes again. If not, it may deliver for a [`PARTING_TIME`] after the inlet closes.
    const GETS_REPEATS: bool = true;

    /// As [`Connector::receive`], but its errors may hold secrets.
    fn receive(&self, to: &Reception<'_>) -> Result<(), LinkError>;
}

#[derive(Deserialize, JsonSchema)]
pub struct Receiving {
    #[serde(flatten)]
    pub reading: Reading,
    #[serde(flatten)]
    liveness: Liveness,
    #[cfg(feature = "network")]
    #[serde(flatten)]
    registry: RegistrySettings,
    /// The largest line, message or request that a live source takes. By default 8MB.
    #[schemars(title = "Largest record", extend("x-group" = "Limits", "x-when" = {"live": true}))]
    max_size: Option<Size>,
}

impl Receiving {
    /// The settings that only a live source has, and whether each is given.
    pub fn live_settings(&self) -> [(&'static str, bool); 5] {
        let [idle, max_jump, shed] = self.liveness.given();
        [idle, max_jump, shed, ("max_size", self.max_size.is_some()), ("registry", self.has_registry())]
    }

    fn has_registry(&self) -> bool {
        #[cfg(feature = "network")]
        return self.registry.is_given();
        #[cfg(not(feature = "network"))]
        false
    }

    /// `receiver` is `None` if the kind's own settings are wrong.
    pub fn source(&self, mut setup: Setup<'_, '_>, receiver: Option<impl Receiver>) -> Option<Behaviour> {
        let most_bytes = setup.optional(&self.max_size, |setup, size| {
            let bytes = size.bytes().filter(|bytes| *bytes <= LARGEST_SIZE).map(|bytes| bytes as usize);
            bytes.or_else(|| setup.refuse("max_size", format!("`{}` is not a size such as 500kB, up to 250MB", size.0)))
        });
        #[cfg(feature = "network")]
        let registry = self.registry.client(&mut setup)?;
        let is_right = (receiver.is_some() || setup.cx.is_offline()) && most_bytes.is_some();
        let secrets = setup.secrets;
        let most_bytes = most_bytes.flatten().unwrap_or(USUAL_SIZE);
        let has_worked = AtomicBool::new(false);
        let connector = |options| {
            #[cfg(feature = "network")]
            let options = ReadOptions {
                registry: registry
                    .clone()
                    .map(|client| Arc::new(weir_formats::Registry::new(move |id| client.known(id)))),
                ..options
            };
            Guarded {
                receiver,
                options: Arc::new(options),
                most_bytes,
                secrets,
                has_worked,
                #[cfg(feature = "network")]
                registry,
            }
        };
        live::source(setup.cx, &self.reading, &self.liveness, self.has_registry(), connector).filter(|_| is_right)
    }
}

struct Guarded<R> {
    receiver: Option<R>,
    options: Arc<ReadOptions>,
    most_bytes: usize,
    secrets: Secrets,
    has_worked: AtomicBool,
    #[cfg(feature = "network")]
    registry: Option<Arc<RegistryClient>>,
}

impl<R: Receiver> Connector for Guarded<R> {
    fn receive(&self, inlet: &Arc<dyn Inlet>) -> Result<(), LinkError> {
        let Guarded { receiver, options, most_bytes, secrets, has_worked, .. } = self;
        let to = Reception {
            inlet: &**inlet,
            options,
            most_bytes: *most_bytes,
            secrets,
            has_worked,
            gets_repeats: R::GETS_REPEATS,
            #[cfg(feature = "network")]
            registry: self.registry.as_ref(),
        };
        let began = Instant::now();
        let why = match receiver.as_ref().map_or(Ok(()), |receiver| receiver.receive(&to)) {
            Err(LinkError::Broken(why)) => secrets.hide(&why),
            Err(LinkError::Fatal(why)) if R::CAN_BE_REFUSED && has_worked.load(Relaxed) => secrets.hide(&why),
            Err(LinkError::Fatal(why)) => return Err(LinkError::Fatal(secrets.hide(&why))),
            other => return other,
        };
        if began.elapsed() < SHORTEST_SUCCESS {
            inlet.link().down(why.clone());
        }
        Err(LinkError::Broken(why))
    }
}

/// Where a receiver puts what it gets, and says how it is doing.
pub struct Reception<'a> {
    pub inlet: &'a dyn Inlet,
    pub options: &'a Arc<ReadOptions>,
    pub most_bytes: usize,
    secrets: &'a Secrets,
    has_worked: &'a AtomicBool,
    gets_repeats: bool,
    #[cfg(feature = "network")]
    registry: Option<&'a Arc<RegistryClient>>,
}

impl Reception<'_> {
    pub fn up(&self, detail: String) {
        self.has_worked.store(true, Relaxed);
        self.inlet.link().up(self.secrets.hide(&detail));
    }

    pub fn down(&self, why: String) {
        self.inlet.link().down(self.secrets.hide(&why));
    }

    pub fn warn(&self, message: String) {
        self.inlet.link().warn(self.secrets.hide(&message));
    }

    pub fn check_open(&self) -> Result<(), LinkError> {
        if self.inlet.is_closed() { Err(LinkError::Closed) } else { Ok(()) }
    }

    pub fn hide(&self, message: &str) -> String {
        self.secrets.hide(message)
    }

    /// The records of a message, once the registry has given the schema that it names, if it names one.
    pub fn message_as(&self, bytes: &[u8], options: &ReadOptions) -> Transcript {
        #[cfg(feature = "network")]
        if let Some((registry, (id, _))) = self.registry.zip(weir_formats::Registry::id_in(bytes)) {
            registry.await_schema(id, self);
        }
        transcribe_message(bytes, options, self.most_bytes)
    }

    pub fn message(&self, bytes: &[u8]) -> Transcript {
        self.message_as(bytes, self.options)
    }

    /// Adds the labels to a message's events, unless so many copies of them would take too much memory.
    pub fn labelled(&self, records: Transcript, labels: &[Label<'_>]) -> Transcript {
        let named = labels.iter().filter_map(|(name, value)| Some((name.as_deref()?, value.clone())));
        if named.clone().next().is_none() {
            return records;
        }
        let lines = records.lines() as usize;
        let added = if lines > 1 { object_of(named).to_string().len().saturating_mul(lines) } else { 0 };
        if records.json_lines.len().saturating_add(added) > expanded_limit(self.most_bytes) {
            return Transcript::of_too_large(records.json_lines.as_bytes(), self.most_bytes);
        }
        records.labelled(labels.iter().cloned())
    }

    /// `ending` is that of a file.
    pub fn stream(&self, ending: Option<String>) -> StreamTranscriber {
        StreamTranscriber::new(self.options.clone(), self.most_bytes, ending)
    }

    fn deliver(&self, delivery: Delivery) -> Result<(), LinkError> {
        if self.gets_repeats { self.inlet.deliver(delivery) } else { self.inlet.deliver_only_copy(delivery) }
    }

    pub fn set_cursor(&self, lane: &str, cursor: impl Into<Vec<u8>>) -> Result<(), LinkError> {
        self.inlet.deliver(Delivery { lane: lane.to_owned(), cursor: Some(cursor.into()), ..Delivery::default() })
    }
}

/// Messages that are delivered together, since each delivery may cost a sync.
#[derive(Default)]
pub struct Gathered(pub Delivery);

impl Gathered {
    pub fn add(&mut self, records: Transcript, to: &Reception<'_>) -> Result<(), LinkError> {
        if !self.can_take(&records) {
            self.deliver(to)?;
        }
        if self.0.records == Transcript::default() {
            self.0.records = records;
        } else {
            self.0.records.append(records);
        }
        Ok(())
    }

    /// Whether these records can join the others. If not, adding them delivers the others first.
    pub fn can_take(&self, records: &Transcript) -> bool {
        !self.is_full() && self.0.records.goes_with(records)
    }

    pub fn is_full(&self) -> bool {
        self.0.records.json_lines.len() >= GATHERED_BYTES
    }

    pub fn deliver(&mut self, to: &Reception<'_>) -> Result<(), LinkError> {
        let next = Delivery { lane: self.0.lane.clone(), ..Delivery::default() };
        let delivery = std::mem::replace(&mut self.0, next);
        match (&delivery.cursor, delivery.records.json_lines.len()) {
            (None, 0) => Ok(()),
            // A cursor must enter the journal together with all the records that it stands for.
            (Some(_), _) | (None, ..=PART_BYTES) => to.deliver(delivery),
            (None, _) => parts_of(&delivery.records, PART_BYTES)
                .try_for_each(|records| to.deliver(Delivery { records, lane: delivery.lane.clone(), cursor: None })),
        }
    }
}

/// Cuts after the first line end that lies `size` bytes or more into each part.
fn parts_of(whole: &Transcript, size: usize) -> impl Iterator<Item = Transcript> {
    let mut rest = whole.json_lines.as_str();
    let mut lines_before = 0;
    let mut warnings = whole.warnings.clone();
    std::iter::from_fn(move || {
        let beyond = rest.as_bytes().get(size..).and_then(|beyond| memchr::memchr(b'\n', beyond));
        let (text, later) = rest.split_at(beyond.map_or(rest.len(), |feed| size + feed + 1));
        let mut part = Transcript {
            json_lines: text.to_owned(),
            has_own_time: whole.has_own_time,
            warnings: std::mem::take(&mut warnings),
            unreadable: Vec::new(),
        };
        let lines = lines_before + 1..=lines_before + part.lines();
        let own = whole.unreadable.iter().filter(|record| lines.contains(&record.line));
        part.unreadable = own.map(|record| Unreadable { line: record.line - lines_before, ..record.clone() }).collect();
        rest = later;
        lines_before = *lines.end();
        (!part.is_empty()).then_some(part)
    })
}

#[test]
fn the_parts_of_a_transcript_add_up_to_it() {
    let mut whole = Transcript::default();
    for value in 0..20 {
        whole.append(Transcript { json_lines: format!("{{\"v\":{value}}}\n"), ..Transcript::default() });
        whole.append(Transcript::of_unreadable(b"x", value.to_string()));
    }
    for size in [1, 8, 9, 50, 1000] {
        let mut joined = Transcript::default();
        for part in parts_of(&whole, size) {
            assert!(part.json_lines.len() <= size + 10);
            joined.append(part);
        }
        assert_eq!(joined, whole);
    }
}
