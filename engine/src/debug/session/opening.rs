//! Starts a session: afresh, or in the place of one whose pipeline has been edited.

use std::{
    sync::{Arc, Mutex, atomic::Ordering},
    thread,
};

use crossbeam::channel::{bounded, unbounded};
use weir_core::{
    disk::new_stream_id,
    event::Key,
    fault::RunError,
    pool::{STACK_BYTES, lock},
};

use super::{
    Session, SessionOptions, SessionState, Snapshot,
    player::{Command, Player},
};
use crate::{
    debug::{
        NodeEdit,
        descent::Descent,
        edition::Edition,
        history::History,
        outlet::OpenSinks,
        preview,
        replay::{End, Replays},
    },
    journal::{Marks, Reach, Storage, Streams},
    plan::Pipeline,
    runtime::{Checkpoint, Fate, InputHistory, Past, Rules, storage_of},
    service::{Edit, EpochStart},
};

/// What a session's thread begins with.
#[derive(Default)]
pub struct StartState {
    pub open_sinks: OpenSinks,
    pub warnings: Vec<(String, String)>,
    /// Why it cannot move at all.
    pub failure: Option<RunError>,
}

/// What a session leaves to the next.
pub struct Handover {
    pub checkpoint: Checkpoint,
    pub start_state: StartState,
}

impl Session {
    /// Sources and sinks are not opened until it is moved. It does wait for the tables of database lookups, and for
    /// files to be copied into a recording.
    pub fn start(pipeline: &Pipeline, options: SessionOptions) -> Session {
        let fetched = Edition::of(pipeline);
        let start_state = StartState { failure: fetched.as_ref().err().cloned(), ..StartState::default() };
        let edition = fetched.unwrap_or_else(|_| Edition::as_it_is(pipeline));
        let storage = pipeline.plan.as_deref().map_or(Storage::Memory, storage_of);
        let keeps = matches!(storage, Storage::Memory);
        let streams = Streams::new(storage, new_stream_id(), keeps);
        // Sinks may be armed at any moment, but a session keeps no state, so it never stands in for a server's run.
        streams.be_guest();
        let replays = Replays::new(&edition.pipeline, &options, streams, Arc::default(), None, InputHistory::default());
        let start = EpochStart::first(&replays.plan);
        Session::open(replays, (edition, start), Vec::new(), options, start_state)
    }

    /// As [`Session::start`], but if the pipeline is a recording's own, questions are answered with the edition that ran
    /// at the time. It waits for a replay up to the last edit, and the session's own moves begin there.
    pub fn start_as_recorded(pipeline: &Pipeline, options: SessionOptions) -> Result<Session, RunError> {
        let replay = pipeline.plan.as_ref().and_then(|plan| plan.replay.as_ref());
        let Some(replay) = replay.filter(|replay| replay.epoch.is_some() && replay.recording.epochs.len() > 1) else {
            return Ok(Session::start(pipeline, options));
        };
        let epochs = &replay.recording.epochs;
        let mut editions = (0..epochs.len()).filter_map(|epoch| pipeline.loaded_from.of_epoch(epoch)).map(Pipeline::of);
        let first = editions.next().unwrap_or_else(|| pipeline.clone());
        let streams = Streams::new(storage_of(&*first.runnable_plan()?), new_stream_id(), false);
        let mut replays =
            Replays::new(&first, &options, streams.clone(), Arc::default(), None, InputHistory::default());
        let end_of = |epoch: usize| epochs[epoch].ended_at.clone().unwrap_or_default();
        for (previous, edited) in editions.enumerate() {
            replays.end_at(End::Edited(end_of(previous)));
            let mut run = replays.run_reaching(Reach::Onwards, Key::MIN, None)?;
            run.run_to(Key::MAX, &mut |_| {})?;
            run.read_ahead()?;
            let history = InputHistory::default();
            let past = Past { history: &history, streams: &streams, options: &options.run, state: None };
            let edit = Edit::repeat(run.checkpoint()?, &edited, epochs[previous + 1].edit.as_ref(), &past)?;
            let (descent, origin) = Descent::of(edit.carried, end_of(previous));
            let mut next = Replays::new(&edited, &options, streams.clone(), Arc::default(), Some(origin), history);
            next.succeed(&Arc::new(replays), descent);
            replays = next;
        }
        replays.end_at(End::Stopped(end_of(epochs.len() - 1)));
        let edition = (Edition::as_it_is(&replays.pipeline), EpochStart::first(&replays.plan));
        Ok(Session::open(replays, edition, Vec::new(), options, StartState::default()))
    }

    /// A session of one edition of a state folder's history. Its timeline has all that is kept.
    #[doc(hidden)]
    pub fn of_history(
        history: &crate::history::History,
        edition: u64,
        start: crate::debug::Start,
        options: SessionOptions,
    ) -> Result<Session, RunError> {
        let (replays, counted) = Replays::for_session(history, edition, start, &options)?;
        let edition = (Edition::as_it_is(&replays.pipeline), EpochStart::first(&replays.plan));
        let session = Session::open(replays, edition, Vec::new(), options, StartState::default());
        // The timeline reaches beyond the last kept checkpoint, though it has no counts there until that is played.
        let present = history.present().map(|start| crate::debug::Bucket { start, ..Default::default() });
        let checkpoints = history.checkpoints().iter().filter(|checkpoint| checkpoint.through <= counted);
        lock(&session.history)
            .count_in(checkpoints.flat_map(|checkpoint| &checkpoint.buckets).chain(&present), counted);
        Ok(session)
    }

    /// What [`Session::reload`] would change, node by node. It changes nothing, and connects to nothing.
    #[doc(hidden)]
    pub fn preview_reload(&self, edited: &Pipeline) -> Result<Vec<NodeEdit>, RunError> {
        let (reply, saved) = bounded(1);
        self.send(Command::Save(reply));
        let checkpoint = saved.recv().map_err(|_| RunError::new("the session has ended"))??;
        preview::edits(&self.edition, edited, &checkpoint, &self.replays.input_history())
    }

    /// A session of the edited pipeline that goes on from the furthest that this one has come, which then obeys no more
    /// commands. Sources stay connected, and each node keeps its state, is rebuilt or starts afresh. It waits for the
    /// replay that rebuilds nodes.
    ///
    /// If the edit cannot run, this session is left as it is. `options` must arm the sinks that are armed now, by their new ids, and its
    /// `record` is not looked at: a recording goes on.
    pub fn reload(&self, edited: &Pipeline, options: SessionOptions) -> Result<Session, RunError> {
        let edition = Edition::of(edited)?;
        let plan = edition.pipeline.runnable_plan()?;
        let folder = lock(&self.replays.recording).as_ref().map(|recording| recording.folder().to_owned());
        let copied = folder.map(|folder| edition.copied_to(&folder)).transpose()?;
        let (reply, handover) = bounded(1);
        self.send(Command::HandOver(reply));
        let Handover { checkpoint, mut start_state } =
            handover.recv().map_err(|_| RunError::new("the session has ended"))??;
        let streams = self.replays.streams.clone();
        let mut history = self.replays.input_history();
        let past = Past { history: &history, streams: &streams, options: &options.run, state: None };
        let edit = Edit::apply(&checkpoint, &edition.pipeline, &past)?;
        let removed = start_state.open_sinks.fit(&edit, &self.replays.plan, &plan)?;
        self.is_succeeded.store(true, Ordering::Relaxed);
        if let Some((recording, copied)) = lock(&self.replays.recording).as_mut().zip(copied) {
            recording.go_on_with(&copied, edit.record.clone());
        }
        // The preview has announced the rest, but it cannot know that a replay will fail to match the run.
        let expected = checkpoint.carried_to(&plan, Rules::Current).expected_fates(&plan, &history);
        for ((id, node), expected) in edit.carried.by_id().zip(expected) {
            if node.fate == Fate::StartsAfresh && expected != Fate::StartsAfresh {
                start_state.warnings.push((id.to_owned(), "it could not be rebuilt, so it starts afresh".to_owned()));
            }
        }
        start_state.warnings.extend(edit.warning.into_iter().chain(removed).map(|warning| (String::new(), warning)));
        streams.be_patient();
        let (descent, origin) = Descent::of(edit.carried, checkpoint.marks());
        let former_ids = descent.former_ids();
        history.follow(&origin, &plan);
        let began_at = origin.marks();
        let recording = self.replays.recording.clone();
        let mut replays = Replays::new(&edition.pipeline, &options, streams, recording, Some(origin), history);
        replays.succeed(&self.replays, descent);
        let earlier = self.earlier.iter().cloned().chain([(self.edition.clone(), self.start.clone())]).collect();
        let options = SessionOptions { record: None, ..options };
        let mut session = Session::open(replays, (edition, edit.record), earlier, options, start_state);
        session.began_at = began_at;
        lock(&session.history).inherit(
            (&session.replays.pipeline, &former_ids),
            &self.replays.pipeline,
            &lock(&self.history),
        );
        Ok(session)
    }

    fn open(
        replays: Replays,
        (edition, start): (Edition, EpochStart),
        earlier: Vec<(Edition, EpochStart)>,
        options: SessionOptions,
        mut start_state: StartState,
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
            start,
            earlier,
            began_at: Marks::new(),
            is_succeeded: false.into(),
        };
        if let Some(folder) = options.record.as_deref().filter(|_| start_state.failure.is_none()) {
            start_state.failure = session.record(folder).err();
        }
        let player = Player::new(&session, options, start_state);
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
