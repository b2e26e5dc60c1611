//! Runs an `alarm` node: its three kinds of input, and its timers.

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{
        Batch, EventRef, GroupKey, GroupKeys, Micros, Moment, Value,
        time::{format_duration, format_instant, parse_duration},
    },
    expr::{Condition, Evaluated, EventExpr},
    fault::RunError,
};
use weir_node::{
    Arrival, Grouping, Happening, Inputs, Keyed, Operator, Output, Profile, StateTable,
    state::{Queue, State, Table, Tables},
};

use super::{
    announce::Announcer,
    watch::{Reading, Situation, Status, Timing, Watch},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Watch,
    Acknowledge,
    Mute,
}

/// One of the node's inputs.
pub struct Inlet {
    pub purpose: Purpose,
    pub grouping: Grouping,
    /// The field that says how long a mute lasts.
    pub length: Option<EventExpr>,
}

pub struct Alarming {
    /// The first is that of the events.
    pub inlets: Vec<Inlet>,
    pub raise: Option<Condition>,
    pub clear: Option<Condition>,
    pub escalations: Vec<Condition>,
    pub timing: Timing,
    pub announcer: Announcer,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Alarms {
    watches: Table<Watch>,
    /// The keys that are not normal, so that the dashboard lists them without reading all the others.
    listed: Table<()>,
    timers: Queue<GroupKey>,
}

impl State for Alarms {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("keys", &mut self.watches);
        tables.add("open", &mut self.listed);
        tables.add("deadlines", &mut self.timers);
    }

    fn entries(&self) -> u64 {
        self.watches.len()
    }

    /// The end of a file is no silence, and no evidence that a condition went on holding.
    fn is_settled(&self) -> bool {
        true
    }
}

pub struct Prepared {
    batches: Vec<Batch>,
    keys: Vec<GroupKeys>,
    raise: Option<Evaluated>,
    clear: Option<Evaluated>,
    escalations: Vec<Evaluated>,
}

impl Keyed for Prepared {
    #[inline]
    fn key(&self, input: usize, row: usize) -> &[u8] {
        self.keys[input].get(row)
    }
}

impl Prepared {
    #[inline]
    fn reading(&self, row: usize) -> Reading {
        let level = || self.escalations.iter().rposition(|condition| condition.is_true(row)).map_or(0, |at| at + 1);
        match (self.raise.as_ref().map(|raise| raise.get(row)), &self.clear) {
            (Some(Ok(Value::Bool(true))), _) => Reading::Raising(level()),
            (_, Some(clear)) if clear.is_true(row) => Reading::Clearing,
            (Some(Ok(Value::Bool(false))), None) => Reading::Clearing,
            (Some(Ok(Value::Bool(false))), Some(_)) => Reading::Between,
            _ => Reading::Unknown,
        }
    }

    fn failure(&self, row: usize) -> Option<String> {
        let limits = [("raise", &self.raise), ("clear", &self.clear)].into_iter();
        let limits = limits.filter_map(|(name, verdicts)| Some((name, verdicts.as_ref()?)));
        let mut all = limits.chain(self.escalations.iter().map(|verdicts| ("escalate", verdicts)));
        all.find_map(|(name, verdicts)| Some(format!("{name}: {}", verdicts.failures.get(row)?)))
    }
}

impl Alarming {
    /// Changes a key's watch, tells what that brings about, and sets its timer. Says whether the main port had a result.
    fn update(
        &self,
        state: &mut Alarms,
        key: &[u8],
        trigger: Option<EventRef>,
        out: &mut Output<'_>,
        change: impl FnOnce(&mut Watch, &mut Output<'_>),
    ) -> bool {
        let now = out.time();
        let watch = state.watches.get_or_insert_with(key, Watch::default);
        let was_normal = watch.is_normal();
        let before = watch.situation;
        change(watch, out);
        let has_told = self.tell(watch, &before, trigger, out);
        let deadline = watch.next_deadline(now, &self.timing, out.outages());
        // A deadline that has moved later costs nothing, since a timer that rings early is set again.
        if let Some(deadline) = deadline.filter(|deadline| watch.timer.is_none_or(|timer| *deadline < timer)) {
            watch.timer = Some(deadline);
            state.timers.set(Moment::due(deadline), GroupKey::from_bytes(key));
        }
        let is_normal = watch.is_normal();
        match (was_normal, is_normal) {
            (true, false) => state.listed.insert(key, ()),
            (false, true) => _ = state.listed.remove(key),
            _ => {}
        }
        if is_normal && deadline.is_none() {
            state.watches.remove(key);
        }
        has_told
    }

    fn tell(&self, watch: &mut Watch, before: &Situation, trigger: Option<EventRef>, out: &mut Output<'_>) -> bool {
        let now = out.time();
        let is_reminder_due = watch.reminder_at(&self.timing).is_some_and(|due| due <= now);
        if *before == watch.situation && watch.told == watch.situation && !is_reminder_due {
            return false;
        }
        let news = before.changes_to(&watch.situation);
        watch.is_acknowledged &= news.iter().all(|(status, _)| matches!(status, Status::Cleared | Status::Resumed));
        if watch.silenced_until(now, &self.timing).is_some() {
            news.into_iter().for_each(|change| self.announcer.emit(&self.announcer.muted, watch, change, trigger, out));
            return false;
        }
        let mut changes = watch.told.changes_to(&watch.situation);
        watch.told = watch.situation;
        if changes.is_empty() && is_reminder_due {
            changes.push((Status::Reminder, watch.situation.raised));
        }
        for change in &changes {
            watch.told_at = now;
            self.announcer.emit(&self.announcer.main, watch, *change, trigger, out);
        }
        !changes.is_empty()
    }

    fn watch(&self, state: &mut Alarms, prepared: &Prepared, event: Arrival, out: &mut Output<'_>) {
        let key = prepared.key(0, event.row);
        let reading = prepared.reading(event.row);
        if let Some(reason) = prepared.failure(event.row) {
            out.fail(&reason);
        }
        let is_uneventful =
            self.timing.stale.is_none() && !matches!(reading, Reading::Raising(_)) && state.watches.get(key).is_none();
        let has_told = !is_uneventful
            && self.update(state, key, Some(event.id), out, |watch, _| {
                // An event that says nothing of the limit doesn't replace the one that an alarm is about.
                let has_alarm = watch.pending.is_some() || watch.situation.raised.is_some();
                if reading != Reading::Unknown || !has_alarm || watch.situation.stale.is_some() {
                    watch.event = Some((event.id, prepared.batches[0].record(event.row)));
                }
                watch.read(reading, event.id, &self.timing);
            });
        if !has_told {
            out.note(Happening::Dropped, || {
                (vec![event.id], self.why_nothing(state.watches.get(key), prepared, event))
            });
        }
    }

    fn why_nothing(&self, watch: Option<&Watch>, prepared: &Prepared, event: Arrival) -> String {
        let normal = Watch::default();
        let watch = watch.unwrap_or(&normal);
        let alarm = format!("the alarm{}", self.inlets[0].grouping.describe_key(prepared.key(0, event.row)));
        let why_not = |condition: &Condition| condition.why_not(&prepared.batches[0], event.row);
        let silenced = watch.silenced_until(event.time(), &self.timing);
        let state = match (watch.situation.raised, watch.pending, &self.raise) {
            (Some(episode), ..) => {
                let stays = match (&self.clear, prepared.reading(event.row)) {
                    (_, Reading::Raising(_)) => "`raise` still holds".to_owned(),
                    (clear, _) => clear.as_ref().or(self.raise.as_ref()).map(why_not).unwrap_or_default(),
                };
                format!("{alarm} began at {}, and stays raised: {stays}", format_instant(episode.cause.key.time))
            }
            (_, Some(pending), _) => {
                let held = format_duration(event.time() - pending.cause.key.time);
                format!(
                    "{alarm} waits: `raise` has held for {held} of {}",
                    format_duration(self.timing.hold.unwrap_or(0))
                )
            }
            (.., Some(raise)) => format!("{alarm} is not raised: {}", why_not(raise)),
            (.., None) => {
                let stale = format_instant(event.time() + self.timing.stale.unwrap_or(0));
                format!("{alarm} watches only for silence, and goes stale at {stale} unless another event comes")
            }
        };
        silenced
            .iter()
            .fold(state, |state, until| format!("{state}; results are held back until {}", format_instant(*until)))
    }

    fn acknowledge(&self, state: &mut Alarms, key: &[u8], event: Arrival, out: &mut Output<'_>) {
        let refusal = match state.watches.get_mut(key).filter(|watch| watch.situation.is_open() || watch.told.is_open())
        {
            None => "is not open",
            Some(watch) if watch.is_acknowledged => "has been acknowledged already",
            Some(watch) => {
                watch.is_acknowledged = true;
                let port = if watch.told.is_open() { &self.announcer.main } else { &self.announcer.muted };
                let change = (Status::Acknowledged, watch.situation.raised);
                return self.announcer.emit(port, watch, change, Some(event.id), out);
            }
        };
        let reason = || format!("the alarm{} {refusal}", self.inlets[0].grouping.describe_key(key));
        out.note(Happening::Dropped, || (vec![event.id], reason()));
    }

    fn mute(&self, state: &mut Alarms, prepared: &Prepared, event: Arrival, out: &mut Output<'_>) {
        let key = prepared.key(event.input, event.row);
        let batch = prepared.batches[event.input].slice(event.row..event.row + 1);
        let given = self.inlets[event.input].length.as_ref().map(|length| length.evaluate(&batch).column);
        let length = match given.as_ref().map(|column| column.get(0)) {
            None | Some(Value::Null) => Ok(self.timing.mute),
            Some(text) => parse_duration(&text.to_string()),
        };
        let until = match length {
            Ok(length) => event.time() + length,
            Err(reason) => return out.fail(&format!("for: {reason}")),
        };
        let until_later = Some(until).filter(|until| *until > event.time());
        if !self.update(state, key, Some(event.id), out, |watch, _| watch.muted_until = until_later) {
            let alarm = || self.inlets[0].grouping.describe_key(key);
            let reason = || format!("it only mutes the alarm{} until {}", alarm(), format_instant(until));
            out.note(Happening::Dropped, || (vec![event.id], reason()));
        }
    }

    fn describe(&self, watch: &Watch) -> Vec<Value<'static>> {
        let episode = watch.situation.raised.or(watch.pending);
        let (word, status) = match watch.situation {
            Situation { raised: Some(_), stale: Some(_) } => ("raised and stale", Some(Status::Stale)),
            Situation { raised: Some(_), .. } => ("raised", Some(Status::Raised)),
            Situation { stale: Some(_), .. } => ("stale", Some(Status::Stale)),
            _ if watch.pending.is_some() => ("pending", None),
            _ => ("normal", None),
        };
        let level = episode.map_or(0, |episode| episode.level);
        let since = episode.map(|episode| episode.cause.key.time).or(watch.situation.stale);
        let message = status
            .zip(watch.event.as_ref())
            .and_then(|(status, (_, event))| self.announcer.message(event, status, level));
        vec![
            word.into(),
            status.and(self.announcer.severity(level)).map(str::to_owned).into(),
            since.map(Value::Timestamp).into(),
            watch.is_acknowledged.into(),
            watch.muted_until.map(Value::Timestamp).into(),
            message.into(),
        ]
    }
}

impl Operator for Alarming {
    type Prepared = Prepared;
    type State = Alarms;

    fn profile(&self) -> Profile {
        Profile {
            tick: self.timing.remind,
            dashboard_title: Some("Open alarms"),
            ..Profile::by(&self.inlets[0].grouping)
        }
    }

    fn new_state(&self) -> Alarms {
        Alarms::default()
    }

    fn prepare(&self, inputs: &Inputs) -> Prepared {
        let batches = inputs.batches();
        let evaluate = |condition: &Condition| condition.evaluate(&batches[0]);
        Prepared {
            batches: batches.to_vec(),
            keys: self.inlets.iter().zip(batches).map(|(inlet, batch)| inlet.grouping.keys(batch)).collect(),
            raise: self.raise.as_ref().map(evaluate),
            clear: self.clear.as_ref().map(evaluate),
            escalations: self.escalations.iter().map(evaluate).collect(),
        }
    }

    fn event(
        &self,
        state: &mut Alarms,
        prepared: &Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let key = prepared.key(event.input, event.row);
        let lacks_key = || !key.is_empty() && GroupKey::values_in(key).all(|value| value.is_null());
        match self.inlets[event.input].purpose {
            Purpose::Watch => self.watch(state, prepared, event, out),
            _ if lacks_key() && state.watches.get(key).is_none() => {
                out.fail("this event has none of the fields of `by`, so it names no alarm");
            }
            Purpose::Acknowledge => self.acknowledge(state, key, event, out),
            Purpose::Mute => self.mute(state, prepared, event, out),
        }
        Ok(())
    }

    #[inline]
    fn next_deadline(&self, state: &Alarms) -> Option<Moment> {
        state.timers.next()
    }

    fn fire(&self, state: &mut Alarms, moment: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        let is_due = |timer: Micros| timer <= moment.time;
        while let Some(key) = state.timers.pop(moment) {
            if state.watches.get(key.bytes()).and_then(|watch| watch.timer).is_some_and(is_due) {
                self.update(state, key.bytes(), None, out, |watch, out| {
                    watch.timer = None;
                    watch.wait_until(out.time(), &self.timing, out.outages());
                });
            }
        }
        Ok(())
    }

    fn figures(&self, state: &Alarms) -> Vec<(String, u64)> {
        vec![("open, pending or muted".to_owned(), state.listed.len())]
    }

    fn table(&self, state: &Alarms) -> StateTable {
        let rows = state.listed.sorted(|()| ()).into_iter().filter_map(|(key, ())| {
            let cells = self.describe(&*state.watches.peek(key.bytes())?);
            Some((key, cells))
        });
        self.inlets[0]
            .grouping
            .state_table(["status", "severity", "since", "acknowledged", "muted until", "message"], rows)
    }
}
