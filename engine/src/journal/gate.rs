//! Keeps a connector going, and journals what it receives and the silences between.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, TryRecvError, bounded};
use weir_core::{
    clock::wall_clock,
    fault::{RunError, guarded},
    pool::{STACK_BYTES, lock},
};
use weir_node::{Backoff, Delivery, Edge, Entry, Inlet, Link, LinkError, LinkStatus, Shed};

use super::{
    log::{Log, ROOM_BYTES},
    shedding::Shedder,
    watch::{Look, Watch},
};

/// How often a silent source moves time on.
const TICK: Duration = Duration::from_millis(100);
/// This many bytes may wait in a journal on disk before the senders are made to wait too.
const DISK_ROOM_BYTES: usize = 2_000_000_000;
/// A connector that is stuck in a call to the system is left behind after this long.
const CLOSING_PATIENCE: Duration = Duration::from_secs(2);

/// A running connector. Dropping this closes it.
pub struct OpenGate {
    keep_open: Option<Sender<()>>,
    threads_ended: Receiver<()>,
}

struct Gate {
    edge: Edge,
    log: Arc<Log>,
    stream_id: String,
    is_patient: bool,
    is_guest: bool,
    /// A channel that never gets a message. It disconnects when the gate closes, which tells the threads to end.
    open: Receiver<()>,
    shedder: Mutex<Shedder>,
    /// The lock is held while the watch's entries are appended, so that they are in the order of their times.
    watch: Mutex<Watch>,
    deliveries_under_way: AtomicUsize,
    /// Whether anything was delivered since the last tick.
    has_heard: AtomicBool,
    has_own_time: AtomicBool,
    others: Arc<AtomicI64>,
}

impl OpenGate {
    /// `others` is kept at how far the sources that share its clock have come, or at `i64::MIN`.
    /// A patient one tries again after any failure.
    pub fn start(
        edge: &Edge,
        log: Arc<Log>,
        stream_id: String,
        others: Arc<AtomicI64>,
        is_patient: bool,
        is_guest: bool,
    ) -> Result<OpenGate, RunError> {
        let (keep_open, open) = bounded(0);
        let (alive, threads_ended) = bounded(0);
        log.link.down(LinkStatus::CONNECTING);
        let (watch, first_entry) = Watch::start(edge.idle, wall_clock());
        // A journal that cannot be written fails the run that reads it.
        let _ = log.append(first_entry);
        let gate = Arc::new(Gate {
            watch: Mutex::new(watch),
            edge: edge.clone(),
            log,
            stream_id,
            is_patient,
            is_guest,
            open,
            shedder: Mutex::default(),
            deliveries_under_way: AtomicUsize::new(0),
            has_heard: AtomicBool::new(false),
            // Until a record shows otherwise, its time may be its own.
            has_own_time: AtomicBool::new(true),
            others,
        });
        type Task = fn(Arc<Gate>) -> Result<(), LinkError>;
        for (name, task) in [("weir-source", Gate::keep_receiving as Task), ("weir-silence", Gate::keep_time)] {
            let gate = gate.clone();
            let alive: Sender<()> = alive.clone();
            let thread = thread::Builder::new().name(name.to_owned()).stack_size(STACK_BYTES);
            thread.spawn(move || drop((task(gate), alive))).map_err(|error| RunError::io("start a thread", &error))?;
        }
        Ok(OpenGate { keep_open: Some(keep_open), threads_ended })
    }

    /// Lets several gates close at the same time.
    pub fn begin_closing(&mut self) {
        self.keep_open = None;
    }
}

impl Drop for OpenGate {
    fn drop(&mut self) {
        self.begin_closing();
        let _ = self.threads_ended.recv_timeout(CLOSING_PATIENCE);
    }
}

impl Gate {
    fn keep_receiving(self: Arc<Self>) -> Result<(), LinkError> {
        let inlet: Arc<dyn Inlet> = self.clone();
        let mut backoff = Backoff::default();
        loop {
            let received = guarded(|| Ok(self.edge.connector.receive(&inlet)));
            match received.unwrap_or_else(|panic| Err(LinkError::Fatal(panic.message().to_owned()))) {
                _ if self.is_closed() => return Ok(()),
                Ok(()) => return self.end(),
                Err(LinkError::Closed) => return Ok(()),
                Err(LinkError::Fatal(why)) if !self.is_patient => {
                    self.log.fail(RunError::new(why));
                    return Ok(());
                }
                Err(LinkError::Broken(why) | LinkError::Fatal(why)) => {
                    if self.is_up() {
                        backoff.reset();
                    }
                    self.log.link.down(why);
                    self.note_link(false)?;
                    self.pause(backoff.next_wait())?;
                }
            }
        }
    }

    fn end(&self) -> Result<(), LinkError> {
        // This count is never taken back, so that no silence is recorded after the end.
        self.deliveries_under_way.fetch_add(1, SeqCst);
        while !lock(&self.shedder).is_empty() {
            self.await_room(ROOM_BYTES)?;
            lock(&self.shedder).pass_on(&self.log)?;
        }
        self.log.link.up(LinkStatus::ENDED);
        self.log.append(Entry::End)
    }

    fn keep_time(self: Arc<Self>) -> Result<(), LinkError> {
        loop {
            self.pause(TICK)?;
            lock(&self.shedder).pass_on(&self.log)?;
            let mut watch = lock(&self.watch);
            let is_held_back = self.deliveries_under_way.load(SeqCst) > 0 || self.log.unread_bytes() >= ROOM_BYTES;
            let entries = watch.look(Look {
                now: wall_clock(),
                is_up: self.is_up(),
                has_heard: self.has_heard.swap(false, SeqCst),
                is_held_back,
                goes_by_arrival: !self.edge.has_time_field && !self.has_own_time.load(SeqCst),
                others: Some(self.others.load(SeqCst)).filter(|time| *time != i64::MIN),
            });
            entries.into_iter().try_for_each(|entry| self.log.append(entry))?;
        }
    }

    fn note_link(&self, is_up: bool) -> Result<(), LinkError> {
        let mut watch = lock(&self.watch);
        watch.link(wall_clock(), is_up).map_or(Ok(()), |entry| self.log.append(entry))
    }

    fn is_up(&self) -> bool {
        self.log.link.status().is_some_and(|status| status.is_up)
    }

    fn await_room(&self, room: usize) -> Result<(), LinkError> {
        while !self.is_closed() {
            if self.log.await_room(room, TICK) {
                return Ok(());
            }
        }
        Err(LinkError::Closed)
    }

    fn take(&self, deliveries: Vec<Delivery>, is_only_copy: bool) -> Result<(), LinkError> {
        for remark in deliveries.iter().flat_map(|delivery| &delivery.records.warnings) {
            self.link().warn_once(remark.setting, remark.to_string());
        }
        let last_records = deliveries.iter().map(|delivery| &delivery.records).rfind(|records| !records.is_empty());
        let has_records = last_records.is_some();
        if let Some(records) = last_records {
            self.has_own_time.store(records.has_own_time, SeqCst);
            // The end of an outage must be in the journal before the backlog is.
            if self.is_up() {
                self.note_link(true)?;
            }
        }
        self.deliveries_under_way.fetch_add(1, SeqCst);
        let admitted = self.admit(deliveries, is_only_copy);
        self.has_heard.fetch_or(has_records, SeqCst);
        self.deliveries_under_way.fetch_sub(1, SeqCst);
        admitted
    }

    fn admit(&self, mut deliveries: Vec<Delivery>, is_only_copy: bool) -> Result<(), LinkError> {
        let arrived = wall_clock();
        let room = match self.edge.shed {
            Shed::Newest => 0,
            Shed::Oldest => ROOM_BYTES,
            Shed::Share(share) if self.log.unread_bytes() >= ROOM_BYTES / 2 => {
                for delivery in &mut deliveries {
                    lock(&self.shedder).thin(&mut delivery.records, share, &self.log);
                }
                usize::MAX
            }
            Shed::Share(_) | Shed::Nothing => usize::MAX,
        };
        // A file or a partition keeps what has not been read. Other senders may drop what they cannot pass on.
        let has_cursor = deliveries.iter().any(|delivery| delivery.cursor.is_some());
        let spills = self.is_durable() && self.edge.shed == Shed::Nothing && !has_cursor;
        let room_for_waiting = if spills { DISK_ROOM_BYTES } else { ROOM_BYTES };
        let mut entries = deliveries.into_iter().map(|delivery| Entry::Records { arrived, delivery });
        if room == usize::MAX {
            self.await_room(room_for_waiting).or_else(|closed| if is_only_copy { Ok(()) } else { Err(closed) })?;
            lock(&self.shedder).pass_on(&self.log)?;
            return self.log.append_all(entries.collect());
        }
        entries.try_for_each(|entry| lock(&self.shedder).queue(entry, room, &self.log))
    }
}

impl Inlet for Gate {
    fn deliver(&self, delivery: Delivery) -> Result<(), LinkError> {
        self.deliver_together(vec![delivery])
    }

    fn deliver_together(&self, deliveries: Vec<Delivery>) -> Result<(), LinkError> {
        if self.is_closed() {
            return Err(LinkError::Closed);
        }
        if deliveries.is_empty() { Ok(()) } else { self.take(deliveries, false) }
    }

    fn deliver_only_copy(&self, delivery: Delivery) -> Result<(), LinkError> {
        self.take(vec![delivery], true)
    }

    fn cursors(&self) -> BTreeMap<String, Vec<u8>> {
        let shedder = lock(&self.shedder);
        let mut summary = self.log.summary();
        shedder.advance(&mut summary);
        summary.cursors
    }

    fn await_lanes(&self, lanes: Vec<String>) -> Result<(), LinkError> {
        self.await_room(ROOM_BYTES).and_then(|()| self.log.append(Entry::Awaiting(lanes)))
    }

    fn pause(&self, length: Duration) -> Result<(), LinkError> {
        match self.open.recv_timeout(length) {
            Err(RecvTimeoutError::Timeout) => Ok(()),
            _ => Err(LinkError::Closed),
        }
    }

    fn is_closed(&self) -> bool {
        self.open.try_recv() == Err(TryRecvError::Disconnected)
    }

    fn link(&self) -> &Link {
        &self.log.link
    }

    fn stream_id(&self) -> &str {
        &self.stream_id
    }

    fn is_durable(&self) -> bool {
        self.log.folder.is_some()
    }

    fn is_guest(&self) -> bool {
        self.is_guest
    }
}
