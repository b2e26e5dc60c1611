//! The session's thread: obeys commands, and between them does a little of the move under way.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use crossbeam::channel::{Receiver, Sender, TryRecvError};
use weir_core::{
    event::{Key, Micros, Moment},
    fault::{RunError, guarded},
    pool::lock,
};

use super::{
    Move, Session, SessionOptions, SessionState, Snapshot, Table,
    opening::{Handover, StartState},
};
use crate::{
    debug::{
        EventId,
        debugger::{Arrival, Debugger, Travel},
        history::History,
        outlet::Outlet,
        position::Position,
        recording::Recording,
        replay::Replays,
        trigger::Trigger,
    },
    runtime::{Checkpoint, Report, Speed},
};

const SNAPSHOT_INTERVAL: Duration = Duration::from_millis(40);
/// Every snapshot is drawn, which takes the processor from a run that goes flat out.
const FLAT_OUT_SNAPSHOT_INTERVAL: Duration = Duration::from_millis(100);
const WARNINGS_KEPT: usize = 50;

pub enum Command {
    Play,
    Pause,
    Go(Move),
    Seek(Micros),
    Stand(Position),
    GoTo(EventId),
    Speed(Option<f64>),
    SkipSilences(bool),
    Loop(Option<(Micros, Micros)>),
    Breakpoints(Vec<Trigger>),
    Watches(Vec<String>),
    Arm(usize, bool),
    State(usize, Sender<Table>),
    Save(Sender<Result<Checkpoint, RunError>>),
    /// The sender is dropped once the session rests.
    ReportRest(Sender<()>),
    /// Its last command.
    HandOver(Sender<Result<Handover, RunError>>),
}

pub struct Player {
    replays: Arc<Replays>,
    history: Arc<Mutex<History>>,
    snapshot: Arc<Mutex<Arc<Snapshot>>>,
    options: SessionOptions,
    /// Made on the first move.
    debugger: Option<Debugger>,
    /// Held here until then.
    breakpoints: Vec<Trigger>,
    travel: Option<Travel>,
    /// Whether the move under way is playing, which heeds the speed and the loop.
    is_playing: bool,
    arrival: Result<Arrival, RunError>,
    skips_silences: bool,
    looped: Option<(Micros, Micros)>,
    watches: Vec<String>,
    played: Duration,
    awaiting_rest: Vec<Sender<()>>,
    start_state: StartState,
}

impl Player {
    pub fn new(session: &Session, mut options: SessionOptions, start_state: StartState) -> Player {
        if !options.run.muted {
            options.armed = session.replays.plan.nodes.iter().map(|node| node.id.clone()).collect();
        }
        Player {
            replays: session.replays.clone(),
            history: session.history.clone(),
            snapshot: session.snapshot.clone(),
            options,
            debugger: None,
            breakpoints: Vec::new(),
            travel: None,
            is_playing: false,
            arrival: Ok(Arrival::Edge),
            skips_silences: false,
            looped: None,
            watches: Vec::new(),
            played: Duration::ZERO,
            awaiting_rest: Vec::new(),
            start_state,
        }
    }

    pub fn serve(mut self, inbox: &Receiver<Command>) {
        let mut published = Instant::now();
        loop {
            let was_moving = self.travel.is_some();
            let command =
                if was_moving { inbox.try_recv() } else { inbox.recv().map_err(|_| TryRecvError::Disconnected) };
            let is_question = matches!(command, Ok(Command::State(..) | Command::ReportRest(_)));
            let is_routine = is_question || command.is_err();
            let done = match command {
                Ok(Command::HandOver(reply)) => return drop(reply.send(guarded(|| self.hand_over()))),
                Ok(command) => guarded(|| self.obey(command)),
                Err(TryRecvError::Empty) => guarded(|| self.advance()),
                Err(TryRecvError::Disconnected) => return,
            };
            if let Err(error) = done {
                self.travel = None;
                self.arrival = Err(error);
            }
            let is_moving = self.travel.is_some();
            // A short move shows only where it ends, so that stepping doesn't flicker.
            if is_moving && !was_moving && !self.is_playing {
                published = Instant::now();
            } else if !is_routine || was_moving != is_moving || is_moving && published.elapsed() >= self.interval() {
                self.publish();
                published = Instant::now();
            }
            if !is_moving {
                self.awaiting_rest.clear();
            }
        }
    }

    /// How often the move under way is shown.
    fn interval(&self) -> Duration {
        let is_flat_out = self.options.run.speed.is_none() && !self.replays.plan.is_live();
        if is_flat_out { FLAT_OUT_SNAPSHOT_INTERVAL } else { SNAPSHOT_INTERVAL }
    }

    fn obey(&mut self, command: Command) -> Result<(), RunError> {
        match command {
            Command::Play => return self.play(),
            Command::Pause => self.halt()?,
            Command::Go(how) => return self.go(how),
            Command::Seek(Micros::MAX) => return self.seek(Key::MAX),
            Command::Seek(time) => return self.seek(Moment::end_of(time).key()),
            Command::Stand(position) => return self.timed(|debugger| debugger.go_to(position)),
            Command::GoTo(event) => return self.timed(|debugger| debugger.go_to_event(event)),
            Command::Speed(speed) => {
                self.options.run.speed = speed;
                self.apply_speed();
            }
            Command::SkipSilences(skips) => {
                self.skips_silences = skips;
                self.apply_speed();
            }
            Command::Loop(range) => return self.between_moves(|player| player.looped = range),
            Command::Breakpoints(triggers) => {
                return self.between_moves(|player| match &mut player.debugger {
                    Some(debugger) => debugger.breakpoints = triggers,
                    None => player.breakpoints = triggers,
                });
            }
            Command::Watches(watches) => self.watches = watches,
            Command::State(node, reply) => {
                if let Some(table) = self.debugger.as_ref().and_then(|debugger| debugger.state(node)) {
                    let rows = table.rows.iter().map(|row| row.iter().map(ToString::to_string).collect());
                    let _ = reply.send(Table { rows: rows.collect(), columns: table.columns });
                }
            }
            Command::Arm(node, is_armed) => return self.arm(node, is_armed),
            Command::Save(reply) => {
                let save = |player: &mut Player| {
                    let debugger = player.debugger.as_mut().ok_or_else(|| RunError::new("the run has not begun"));
                    drop(reply.send(debugger.and_then(Debugger::checkpoint)));
                };
                return self.between_moves(save);
            }
            Command::ReportRest(reply) => self.awaiting_rest.push(reply),
            Command::HandOver(_) => {}
        }
        Ok(())
    }

    fn hand_over(&mut self) -> Result<Handover, RunError> {
        self.halted()?.go_to_front()?;
        let (checkpoint, open_sinks) =
            self.debugger.take().ok_or_else(|| RunError::new("the run has failed"))?.hand_over()?;
        let start_state = StartState { open_sinks, ..std::mem::take(&mut self.start_state) };
        Ok(Handover { checkpoint, start_state })
    }

    /// Steps that are under way reach a sink as it was before, so that it never gets a part of one.
    fn arm(&mut self, node: usize, is_armed: bool) -> Result<(), RunError> {
        let id = self.replays.plan.nodes[node].id.clone();
        if is_armed {
            self.options.armed.insert(id.clone());
        } else {
            self.options.armed.remove(&id);
        }
        let is_playing = self.is_playing && self.travel.is_some();
        let mut unsent = Ok(None);
        self.between_moves(|player| {
            unsent = match &mut player.debugger {
                Some(debugger) if is_armed => {
                    debugger.arm(node, !is_playing || debugger.has_gone_back()).map(|()| None)
                }
                Some(debugger) => debugger.mute(node),
                None => Ok(None),
            }
        })?;
        self.start_state.warnings.extend(unsent?.map(|fate| (id, format!("it was muted, so {fate}"))));
        Ok(())
    }

    /// A move that is made in one go counts as playing time too, or its events would seem to have taken none.
    fn timed(&mut self, go: impl FnOnce(&mut Debugger) -> Result<(), RunError>) -> Result<(), RunError> {
        let began = Instant::now();
        let gone = self.halted().and_then(go);
        self.played += began.elapsed();
        gone
    }

    /// Ends the move under way, if there is one.
    fn halt(&mut self) -> Result<(), RunError> {
        if let (Some(mut travel), Some(debugger)) = (self.travel.take(), &mut self.debugger) {
            self.arrival = Ok(debugger.interrupt(&mut travel)?);
        }
        Ok(())
    }

    /// The debugger, at rest and ready for a new move.
    fn halted(&mut self) -> Result<&mut Debugger, RunError> {
        self.halt()?;
        self.arrival = Ok(Arrival::Edge);
        self.is_playing = false;
        let debugger = match self.debugger.take() {
            Some(debugger) => debugger,
            None => {
                self.start_state.failure.clone().map_or(Ok(()), Err)?;
                let open_sinks = std::mem::take(&mut self.start_state.open_sinks);
                let stdout = self.options.run.stdout.take();
                let is_armed = |id: &str| self.options.armed.contains(id);
                let outlet = Outlet::open(&self.replays.plan, is_armed, stdout, open_sinks)?;
                let mut debugger = Debugger::new(self.replays.clone(), self.history.clone(), outlet)?;
                debugger.breakpoints = std::mem::take(&mut self.breakpoints);
                debugger
            }
        };
        Ok(self.debugger.insert(debugger))
    }

    /// Changes something that a move depends on, and carries on with that move.
    fn between_moves(&mut self, change: impl FnOnce(&mut Player)) -> Result<(), RunError> {
        let (Some(mut travel), Some(debugger)) = (self.travel.take(), &mut self.debugger) else {
            change(self);
            // The breakpoint that stopped the run may have another number now.
            self.arrival = self.arrival.clone().map(|_| Arrival::Edge);
            return Ok(());
        };
        let arrival = debugger.interrupt(&mut travel)?;
        change(self);
        match arrival {
            Arrival::Edge if self.is_playing => return self.play(),
            Arrival::Edge => self.travel = Some(travel.afresh()),
            _ => {}
        }
        Ok(())
    }

    fn speed(&self) -> Option<Speed> {
        self.options.run.speed.map(|times| Speed { times, skips_silences: self.skips_silences })
    }

    fn apply_speed(&mut self) {
        let speed = self.speed();
        if let (Some(travel), Some(debugger), true) = (&mut self.travel, &mut self.debugger, self.is_playing) {
            travel.speed = speed;
            debugger.set_speed(speed);
        }
    }

    fn play(&mut self) -> Result<(), RunError> {
        let looped = self.looped.filter(|_| !self.replays.plan.is_live());
        let failure = self.arrival.clone().err();
        let debugger = self.halted()?;
        let mut travel = Travel::new();
        if let Some((from, to)) = looped {
            travel.limit = Moment::end_of(to).key();
            if debugger.position().key >= travel.limit {
                debugger.go_to(Position::after(Moment::due(from).key().before()))?;
            }
        } else if let Some(failure) = failure.filter(|_| debugger.position() == Position::END) {
            return Err(failure);
        }
        travel.speed = self.speed();
        self.travel = Some(travel);
        self.is_playing = true;
        Ok(())
    }

    fn go(&mut self, how: Move) -> Result<(), RunError> {
        let mut travel = Travel::new();
        travel.is_backwards =
            matches!(how, Move::PreviousNode | Move::PreviousEvent | Move::PreviousFiring | Move::ContinueBackwards);
        travel.goal = match how {
            Move::NextNode | Move::PreviousNode => Some(Trigger::visits(&self.replays.plan)),
            Move::NextEvent | Move::PreviousEvent => Some(Trigger::source_events(&self.replays.plan)),
            Move::NextFiring | Move::PreviousFiring => Some(Trigger::firings(&self.replays.plan)),
            Move::Continue | Move::ContinueBackwards => None,
        };
        self.halted()?;
        self.travel = Some(travel);
        Ok(())
    }

    fn seek(&mut self, key: Key) -> Result<(), RunError> {
        self.travel = Some(self.halted()?.seek(key)?);
        Ok(())
    }

    fn advance(&mut self) -> Result<(), RunError> {
        let (Some(travel), Some(debugger)) = (&mut self.travel, &mut self.debugger) else { return Ok(()) };
        let began = Instant::now();
        let arrival = debugger.travel(travel);
        self.played += began.elapsed();
        match arrival? {
            Some(Arrival::Edge) if self.is_playing && travel.limit != Key::MAX => {
                self.travel = None;
                self.play()
            }
            Some(arrival) => {
                self.travel = None;
                self.arrival = Ok(arrival);
                Ok(())
            }
            None if self.options.pause_after.take_if(|most| debugger.report().events_read >= *most).is_some() => {
                self.halt()
            }
            None => Ok(()),
        }
    }

    /// Keeps the recording up to date, unless it is just being begun, and says if it has failed.
    fn tend_recording(&self) -> Option<(String, String)> {
        let mut recording = self.replays.recording.try_lock().ok()?;
        let recording = recording.as_mut()?;
        let catch_up = if self.travel.is_some() { Recording::catch_up_if_due } else { Recording::catch_up };
        catch_up(recording);
        Some((String::new(), format!("the recording has stopped: {}", recording.failure()?)))
    }

    fn publish(&mut self) {
        let of_recording = self.tend_recording();
        let warnings = &mut self.start_state.warnings;
        // Going over the same events again warns of the same things.
        for warning in self.debugger.iter().flat_map(Debugger::take_warnings).chain(of_recording) {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        warnings.drain(..warnings.len().saturating_sub(WARNINGS_KEPT));
        let position = self.debugger.as_ref().map(Debugger::position);
        let state = match (&self.arrival, position) {
            (Err(error), _) => SessionState::Failed(error.clone()),
            _ if self.travel.is_some() => SessionState::Playing,
            (_, None) => SessionState::Ready,
            (_, Some(Position::END)) => SessionState::Finished,
            _ => SessionState::Paused,
        };
        let report = self.debugger.as_ref().map(Debugger::report).unwrap_or_default();
        let jumps = lock(&self.history).jumps;
        *lock(&self.snapshot) = Arc::new(Snapshot {
            armed: self.debugger.as_ref().map(Debugger::armed).unwrap_or_default(),
            jumps,
            focus: self.debugger.as_ref().and_then(|debugger| debugger.focus(&self.watches)),
            breakpoint: if let Ok(Arrival::Breakpoint(index)) = self.arrival { Some(index) } else { None },
            exhibits: self.debugger.as_ref().map(Debugger::exhibits).unwrap_or_default(),
            report: Report { elapsed: self.played, ..report },
            warnings: self.start_state.warnings.clone(),
            state,
            position,
        });
        (self.options.on_change)();
    }
}
