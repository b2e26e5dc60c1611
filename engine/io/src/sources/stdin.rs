//! The `stdin` source.

use std::{
    io,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, bounded};
use schemars::JsonSchema;
use serde::Deserialize;
use weir_formats::{Diagnostic, ReadOptions, Transcript, Transcripts};
use weir_node::{Behaviour, Build, Category, Connector, Delivery, Inlet, Kind, LinkError, LinkStatus, Takes};

use super::{
    live::{self, Liveness},
    ordering,
    reading::Reading,
};

/// Reads events from the standard input, as they arrive.
///
/// It takes the text formats of `file`, also compressed. Nothing is read before the run, so any field name is
/// accepted, and only those in `fields` have a fixed type. Without a time field, an event's time is when it arrived.
#[derive(Deserialize, JsonSchema)]
pub struct Stdin {
    #[serde(flatten)]
    reading: Reading,
    #[serde(flatten)]
    liveness: Liveness,
}

impl Kind for Stdin {
    const NAME: &'static str = "stdin";
    const CATEGORY: Category = Category::Source;
    const ICON: &'static str = "terminal-window";
    const TAKES: Takes = Takes::Nothing;
    const PORTS: &'static [&'static str] = ordering::PORTS;
    const EXAMPLE: &'static str = "piped: {kind: stdin, time: ts, slack: 2s}";

    fn summary(&self) -> String {
        self.reading.summary("standard input")
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        live::source(cx, &self.reading, &self.liveness, false, Piped)
    }
}

/// How long a signal that has come with the end of the input may take to stop the run.
const SIGNAL_TIME: Duration = Duration::from_millis(250);

struct Piped(ReadOptions);

/// How long a run that stops waits for the records that have been read and held back.
const PARTING_TIME: Duration = Duration::from_millis(100);

/// The thread that reads.
struct Read {
    records: Receiver<Result<Transcript, Diagnostic>>,
    hurry: Sender<()>,
}

/// A read of the standard input cannot be broken off, so one thread reads for all runs. The lock is held by the source
/// that it serves, as two would each get some of the lines.
static READ: Mutex<Option<Read>> = Mutex::new(None);

impl Piped {
    fn start_reading(&self) -> io::Result<Read> {
        let options = self.0.clone();
        let (sender, read) = bounded(2);
        let (hurry, hurried) = bounded(1);
        let read_all = move || {
            let mut transcripts =
                Transcripts::of_stream(Box::new(io::stdin()), &options).map(|all| all.hurried_by(hurried));
            let mut next = || transcripts.as_mut().map_err(|remark| remark.clone())?.next_records();
            while let Some(records) = next().transpose() {
                let has_failed = records.is_err();
                if sender.send(records).is_err() || has_failed {
                    break;
                }
            }
        };
        thread::Builder::new().name("weir-stdin".to_owned()).spawn(read_all).map(|_| Read { records: read, hurry })
    }
}

impl Connector for Piped {
    fn is_new_in_each_process(&self) -> bool {
        true
    }

    fn receive(&self, inlet: &Arc<dyn Inlet>) -> Result<(), LinkError> {
        let failed = |why: String| LinkError::Fatal(format!("cannot read the standard input: {why}"));
        let taken = |_| failed("another source reads it already; wire both branches to one".to_owned());
        let mut claim = READ.try_lock().map_err(taken)?;
        let read = match claim.take() {
            Some(read) => read,
            None => self.start_reading().map_err(|error| failed(error.to_string()))?,
        };
        let read = claim.insert(read);
        inlet.link().up(LinkStatus::READING);
        let deliver = |records| inlet.deliver_only_copy(Delivery { records, ..Delivery::default() });
        while !inlet.is_closed() {
            match read.records.recv_timeout(Duration::from_millis(50)) {
                Ok(Ok(records)) => deliver(records)?,
                Ok(Err(remark)) => return Err(failed(remark.to_string())),
                Err(RecvTimeoutError::Timeout) => {}
                // Ctrl-C ends the program before this one in a pipe too. That is a stop, and must not close windows.
                Err(RecvTimeoutError::Disconnected) if inlet.is_durable() => return inlet.pause(SIGNAL_TIME),
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        }
        _ = read.hurry.try_send(());
        let deadline = Instant::now() + PARTING_TIME;
        while Instant::now() < deadline
            && let Ok(records) = read.records.recv_deadline(deadline)
        {
            deliver(records.map_err(|remark| failed(remark.to_string()))?)?;
        }
        Err(LinkError::Closed)
    }
}
