//! Starts a session: afresh, or in the place of one whose pipeline has been edited.

use std::{
    sync::{Arc, Mutex, atomic::Ordering},
    thread,
};

use crossbeam::channel::{bounded, unbounded};
use weir_core::{
    disk::new_stream_id,
    fault::RunError,
    pool::{STACK_BYTES, lock},
};

use super::{
    Session, SessionOptions, SessionState, Snapshot,
    player::{Command, Player},
};
use crate::{
    debug::{NodeEdit, edition::Edition, history::History, outlet::Bequest, preview, replay::Replays},
    journal::{Marks, Storage, Streams},
    plan::Pipeline,
    runtime::{Checkpoint, Legacy, storage_of},
};

/// What a session's thread begins with.
#[derive(Default)]
pub struct Heritage {
    pub bequest: Bequest,
    pub warnings: Vec<(String, String)>,
    /// Why it cannot move at all.
    pub failure: Option<RunError>,
}

/// What a session leaves to the next.
pub struct Estate {
    pub checkpoint: Checkpoint,
    pub marks: Marks,
    pub heritage: Heritage,
}

impl Session {
    /// Sources and sinks are not opened until it is moved. It does wait for the tables of database lookups, and for
    /// files to be copied into a recording.
    pub fn start(pipeline: &Pipeline, options: SessionOptions) -> Session {
        let fetched = Edition::of(pipeline);
        let heritage = Heritage { failure: fetched.as_ref().err().cloned(), ..Heritage::default() };
        let edition = fetched.unwrap_or_else(|_| Edition::as_it_is(pipeline));
        let storage = pipeline.plan.as_deref().map_or(Storage::Memory, storage_of);
        let keeps = matches!(storage, Storage::Memory);
        let streams = Streams::new(storage, new_stream_id(), keeps);
        // Sinks may be armed at any moment, but a session keeps no state, so it never stands in for a server's run.
        streams.be_guest();
        let replays = Replays::new(&edition.pipeline, &options, streams, Arc::default(), None);
        Session::open(replays, edition, Vec::new(), options, heritage)
    }

    /// What [`Session::reload`] would change, node by node. It changes nothing, and connects to nothing.
    #[doc(hidden)]
    pub fn preview_reload(&self, edited: &Pipeline) -> Result<Vec<NodeEdit>, RunError> {
        let (reply, saved) = bounded(1);
        self.send(Command::Save(reply));
        let checkpoint = saved.recv().map_err(|_| RunError::new("the session has ended"))??;
        preview::edits(&self.edition, edited, &checkpoint)
    }

    /// A session of the edited pipeline that goes on from the furthest that this one has come, which then obeys no more
    /// commands. Sources stay connected, and nodes that have not changed keep their state.
    ///
    /// If the edit cannot run, this session is left as it is. `options` must arm the sinks that are armed now, and its
    /// `record` is not looked at: a recording goes on.
    pub fn reload(&self, edited: &Pipeline, options: SessionOptions) -> Result<Session, RunError> {
        let edition = Edition::of(edited)?;
        let plan = edition.pipeline.runnable_plan()?;
        let folder = lock(&self.replays.recording).as_ref().map(|recording| recording.folder().to_owned());
        let copied = folder.map(|folder| edition.copied_to(&folder)).transpose()?;
        let (reply, estate) = bounded(1);
        self.send(Command::Bequeath(reply));
        let Estate { checkpoint, marks, mut heritage } =
            estate.recv().map_err(|_| RunError::new("the session has ended"))??;
        let removed = Legacy::retire_removed(&mut heritage.bequest.sinks, &plan)?;
        self.is_succeeded.store(true, Ordering::Relaxed);
        if let Some((recording, copied)) = lock(&self.replays.recording).as_mut().zip(copied) {
            recording.go_on_with(&copied, marks.clone());
        }
        heritage.warnings.extend(removed.into_iter().map(|warning| (String::new(), warning)));
        heritage.bequest.fit(&self.replays.plan, &plan);
        let streams = self.replays.streams.clone();
        streams.be_patient();
        let origin = Some(checkpoint.carried_to(&plan).checkpoint);
        let replays = Replays::new(&edition.pipeline, &options, streams, self.replays.recording.clone(), origin);
        let earlier = self.earlier.iter().cloned().chain([(self.edition.clone(), marks)]).collect();
        Ok(Session::open(replays, edition, earlier, SessionOptions { record: None, ..options }, heritage))
    }

    fn open(
        replays: Replays,
        edition: Edition,
        earlier: Vec<(Edition, Marks)>,
        options: SessionOptions,
        mut heritage: Heritage,
    ) -> Session {
        let mut history = History::new(&replays.plan, options.events_kept);
        // After a reload, the counts don't start from nothing.
        history.jumps = earlier.len() as u64;
        let (commands, inbox) = unbounded();
        let session = Session {
            replays: Arc::new(replays),
            history: Arc::new(Mutex::new(history)),
            snapshot: Arc::default(),
            commands,
            edition,
            earlier,
            is_succeeded: false.into(),
        };
        if let Some(folder) = options.record.as_deref().filter(|_| heritage.failure.is_none()) {
            heritage.failure = session.record(folder).err();
        }
        let player = Player::new(&session, options, heritage);
        let thread = thread::Builder::new().name("weir-session".to_owned()).stack_size(STACK_BYTES);
        if let Err(error) = thread.spawn(move || player.serve(&inbox)) {
            let state = SessionState::Failed(RunError::io("start a thread", &error));
            *lock(&session.snapshot) = Arc::new(Snapshot { state, ..Snapshot::default() });
        }
        session
    }
}

impl Drop for Session {
    /// Lets go of ports here and now, as the next session may want them.
    fn drop(&mut self) {
        if !*self.is_succeeded.get_mut() {
            self.replays.streams.close_for_good();
            // Nobody is left to be told of a failure.
            let _ = self.end_recording();
        }
    }
}
