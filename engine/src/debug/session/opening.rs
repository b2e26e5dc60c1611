//! Starts a session: afresh, or in the place of one whose pipeline has been edited.

use std::{
    sync::{Arc, Mutex, atomic::Ordering},
    thread,
};

use crossbeam::channel::{bounded, unbounded};

use super::{
    Session, SessionOptions, SessionState, Snapshot,
    player::{Command, Player},
};
use crate::{
    debug::{history::History, outlet::Bequest, replay::Replays},
    fault::RunError,
    journal::{Marks, Storage, Streams, new_stream_id},
    plan::Pipeline,
    pool::{STACK_BYTES, lock},
    runtime::{Checkpoint, Legacy, storage_of},
    service::Recorder,
};

/// What a session's thread begins with.
#[derive(Default)]
pub struct Heritage {
    pub recorder: Option<Recorder>,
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
        let (id, mut heritage) = (new_stream_id(), Heritage::default());
        let mut stock = || {
            let Some(folder) = &options.record else { return pipeline.with_tables() };
            let recorder = heritage.recorder.insert(Recorder::open(folder, &id, 0)?);
            let copied = Recorder::with_copies(pipeline, folder)?;
            recorder.begin(&copied, None).map(|()| copied)
        };
        let stocked = stock();
        let pipeline = stocked.map_err(|error| heritage.failure = Some(error)).unwrap_or_else(|()| pipeline.clone());
        let storage = heritage.recorder.as_ref().map(Recorder::storage).or(pipeline.plan.as_deref().map(storage_of));
        let storage = storage.unwrap_or(Storage::Memory);
        let keeps = matches!(storage, Storage::Memory);
        let streams = Streams::new(storage, id, keeps);
        // Sinks may be armed at any moment, but a session keeps no state, so it never stands in for a server's run.
        streams.be_guest();
        Session::open(Replays::new(&pipeline, &options, streams, None), options, heritage)
    }

    /// A session of the edited pipeline that goes on from the furthest that this one has come, which then obeys no more
    /// commands. Sources stay connected, and nodes that have not changed keep their state.
    ///
    /// If the edit cannot run, this session is left as it is. `options` must mute sinks as before, and its `record` is
    /// not looked at: a recording goes on.
    pub fn reload(&self, edited: &Pipeline, options: SessionOptions) -> Result<Session, RunError> {
        let edited = match &self.recording {
            Some(folder) => Recorder::with_copies(edited, folder)?,
            None => edited.with_tables()?,
        };
        let (plan, (reply, estate)) = (edited.runnable_plan()?, bounded(1));
        self.send(Command::Bequeath(reply));
        let Estate { checkpoint, marks, mut heritage } =
            estate.recv().map_err(|_| RunError::new("the session has ended"))??;
        self.is_succeeded.store(true, Ordering::Relaxed);
        heritage.recorder.as_mut().map_or(Ok(()), |recorder| recorder.begin(&edited, Some(marks)))?;
        let carried = checkpoint.carried_to(&plan);
        let removed = Legacy::retire_removed(&mut heritage.bequest.sinks, &plan)?;
        heritage.warnings.extend(removed.into_iter().map(|warning| (String::new(), warning)));
        let streams = self.replays.streams.clone();
        streams.be_patient();
        let options = SessionOptions { record: self.recording.clone(), ..options };
        Ok(Session::open(Replays::new(&edited, &options, streams, Some(carried.checkpoint)), options, heritage))
    }

    fn open(replays: Replays, options: SessionOptions, heritage: Heritage) -> Session {
        let history = Arc::new(Mutex::new(History::new(&replays.plan, options.events_kept)));
        let (commands, inbox) = unbounded();
        let session = Session {
            replays: Arc::new(replays),
            history,
            snapshot: Arc::default(),
            commands,
            recording: options.record.clone(),
            is_succeeded: false.into(),
        };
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
        }
    }
}
