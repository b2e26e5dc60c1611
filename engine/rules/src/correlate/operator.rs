//! Runs a `correlate` rule: files events by their equality conditions, drops them as they age, and answers triggers.

use weir_core::{
    event::{Batch, Column, GroupKey, GroupKeys, Micros, Moment, Value, json},
    expr::{Evaluated, Expr},
    fault::RunError,
};
use weir_node::{Arrival, Happening, Inputs, Keyed, Keys, Operator, Output, Profile, StateTable, TimerUse};

use super::{
    plan::{Kept, LookBack, Plan, TRIGGER},
    search::{Findings, Halt, Search},
    store::{Filed, Store, Stores},
};

pub struct Prepared {
    batches: Vec<Batch>,
    /// By input.
    groups: Vec<GroupKeys>,
    /// By party.
    kept: Vec<Vec<Column>>,
    filings: Vec<Filing>,
}

/// Whether and where one party files each event of a batch.
struct Filing {
    guard: Option<Evaluated>,
    equalities: Vec<Evaluated>,
    keys: GroupKeys,
}

impl Filing {
    fn new(look_back: &LookBack, batch: &Batch, by: &[Column]) -> Filing {
        let evaluate = |expr: &Expr| expr.eval_columns(batch.len(), &|slot| look_back.tested.column(batch, slot));
        let equalities: Vec<Evaluated> = look_back.keys.iter().map(evaluate).collect();
        let columns: Vec<Column> = by.iter().chain(equalities.iter().map(|own| &own.column)).cloned().collect();
        Filing { guard: look_back.guard.as_ref().map(evaluate), equalities, keys: GroupKeys::of(&columns, batch.len()) }
    }

    /// The event's key, unless it can never fit.
    fn key(&self, row: usize) -> Result<Option<&[u8]>, &str> {
        if self.guard.as_ref().map(|guard| guard.get(row)).transpose()?.is_some_and(|holds| holds != Value::Bool(true))
        {
            return Ok(None);
        }
        for own in &self.equalities {
            if own.get(row)?.is_null() {
                return Ok(None);
            }
        }
        Ok(Some(self.keys.get(row)))
    }
}

impl Prepared {
    fn keep(&self, party: usize, event: Arrival) -> Kept {
        let values = self.kept[party].iter().map(|column| column.get(event.row).into_owned()).collect();
        Kept { id: event.id, since: self.batches[event.input].start(event.row), values }
    }
}

impl Plan {
    fn runaway(&self, what: String, key: &[u8]) -> RunError {
        let key = if key.is_empty() { String::new() } else { format!(" for key `{}`", GroupKey::from_bytes(key)) };
        RunError::new(format!("{what}{key}; shorten `within`, narrow `where`, or raise `max_partial_matches`"))
    }

    /// Emits a trigger's results, and uses up what they consume.
    fn conclude(&self, stores: &mut [Store], findings: Findings, group: &[u8], event: Arrival, out: &mut Output<'_>) {
        let Findings { mut found, mut consumed, nearest_miss } = findings;
        let is_partial = |span: Micros| out.outages().misses_events_since(event.time().saturating_sub(span - 1));
        if out.outages().missed_until.is_some() && self.span_needed_whole().is_some_and(is_partial) {
            found.clear();
            let reason = "it looks back to before the node started afresh, so its results are withheld";
            out.note(Happening::Dropped, || (vec![event.id], reason.to_owned()));
        }
        match (found.len(), nearest_miss) {
            (0, None) => {}
            (0, Some((_, culprit, reason))) => {
                let what = if culprit.is_some() { Happening::MatchKilled } else { Happening::Dropped };
                out.note(what, || ([event.id].into_iter().chain(culprit).collect(), reason));
            }
            (1, _) => out.note(Happening::MatchFired, || (vec![event.id], "this trigger gave a result".to_owned())),
            (count, _) => {
                out.note(Happening::MatchFired, || (vec![event.id], format!("this trigger gave {count} results")))
            }
        }
        let group = GroupKey::from_bytes(group);
        for result in found {
            let by = group.values().zip(&self.is_key_written).filter_map(|(value, is_on)| is_on.then_some(value));
            match &result.values {
                Ok(values) => {
                    _ = out
                        .emit(&self.port, by.chain(values.iter().map(Value::borrowed)))
                        .since(result.since)
                        .because(|| result.causes)
                }
                Err(reason) => out.fail(reason),
            }
        }
        consumed.dedup();
        for (party, key, arrival) in consumed {
            stores[party - 1].retire(key.bytes(), |events| {
                let index = events.binary_search_by_key(&arrival, |kept| kept.id.arrival);
                if let Some(used) = index.ok().and_then(|index| events.remove(index)) {
                    let reason = || format!("used up as `{}` by a result", self.parties[party].name);
                    out.note(Happening::MatchKilled, || (vec![used.id, event.id], reason()));
                }
            });
        }
    }

    /// Keeps an event for each party that can use it. Gives the reason if a condition failed on it.
    fn file(
        &self,
        stores: &mut [Store],
        prepared: &Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<Option<String>, RunError> {
        let mut failure = None;
        let mut is_used = event.input == self.parties[TRIGGER].input;
        let mut refuser = None;
        for party in (TRIGGER + 1..self.parties.len()).filter(|party| self.parties[*party].input == event.input) {
            let name = &self.parties[party].name;
            let key = match prepared.filings[party - 1].key(event.row) {
                Ok(Some(key)) => key,
                unfit => {
                    failure = failure.or(unfit.err().map(|reason| format!("{name}: {reason}")));
                    refuser = Some(party);
                    continue;
                }
            };
            let store = &mut stores[party - 1];
            let events = &mut store.events.get_or_insert_with(key, Filed::with_room_for_one).events;
            if events.len() as u64 >= self.max_partial_matches {
                return Err(self.runaway(format!("`{name}` holds more than {} events", self.max_partial_matches), key));
            }
            events.push_back(prepared.keep(party, event));
            let expiry = event.time().saturating_add(self.look_back(party).span.horizon);
            store.expiries.set(Moment::due(expiry), GroupKey::from_bytes(key));
            store.held += 1;
            is_used = true;
            out.note(Happening::MatchStarted, || {
                let until = weir_core::event::time::format_instant(expiry);
                (vec![event.id], format!("kept as `{name}` until {until}, for a trigger to find"))
            });
        }
        if !is_used && failure.is_none() {
            out.note(Happening::Dropped, || {
                let condition = refuser.and_then(|party| self.look_back(party).text.as_ref());
                let reason = condition.map(|text| format!("its own fields rule out {text}"));
                (vec![event.id], reason.unwrap_or_else(|| "the rule never looks at this input".to_owned()))
            });
        }
        Ok(failure)
    }
}

impl Keyed for Prepared {
    fn key(&self, input: usize, row: usize) -> &[u8] {
        self.groups[input].get(row)
    }
}

impl Operator for Plan {
    type Prepared = Prepared;
    type State = Stores;

    fn new_state(&self) -> Stores {
        Stores(self.look_backs.iter().map(|_| Store::default()).collect())
    }

    fn prepare(&self, inputs: &Inputs) -> Prepared {
        let batches = inputs.batches();
        let by: Vec<Vec<Column>> = self.groupings.iter().zip(batches).map(|(by, batch)| by.columns(batch)).collect();
        let filings = self.parties[1..].iter().zip(&self.look_backs);
        Prepared {
            batches: batches.to_vec(),
            groups: by.iter().zip(batches).map(|(by, batch)| GroupKeys::of(by, batch.len())).collect(),
            kept: self.parties.iter().map(|party| party.kept.columns(&batches[party.input])).collect(),
            filings: filings.map(|(party, look)| Filing::new(look, &batches[party.input], &by[party.input])).collect(),
        }
    }

    fn profile(&self) -> Profile {
        let keys = if self.is_key_written.is_empty() { Keys::None } else { Keys::Shown };
        Profile { keys, timers: TimerUse::Expire, ..Profile::default() }
    }

    fn event(
        &self,
        Stores(stores): &mut Stores,
        prepared: &Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let mut failure = None;
        if event.input == self.parties[TRIGGER].input {
            let trigger = prepared.keep(TRIGGER, event);
            let group = prepared.groups[event.input].get(event.row);
            match Search::run(self, stores, group, &trigger, out.is_tracing()) {
                Ok(findings) => {
                    let is_used_up = self.parties[TRIGGER].is_consumed && !findings.found.is_empty();
                    self.conclude(stores, findings, group, event, out);
                    if is_used_up {
                        return Ok(());
                    }
                }
                Err(Halt::Failed(reason)) => failure = Some(reason),
                Err(Halt::TooMany) => {
                    let what = format!("one trigger makes more than {} combinations", self.max_partial_matches);
                    return Err(self.runaway(what, group));
                }
            }
        }
        if let Some(reason) = failure.or(self.file(stores, prepared, event, out)?) {
            out.fail(&reason);
        }
        Ok(())
    }

    #[inline]
    fn next_deadline(&self, Stores(stores): &Stores) -> Option<Moment> {
        stores.iter().filter_map(|store| store.expiries.next()).min()
    }

    fn fire(&self, Stores(stores): &mut Stores, moment: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        for ((store, look_back), party) in stores.iter_mut().zip(&self.look_backs).zip(&self.parties[1..]) {
            let is_too_old = |kept: &Kept| kept.time().saturating_add(look_back.span.horizon) <= moment.time;
            while let Some(key) = store.expiries.pop(moment) {
                store.retire(key.bytes(), |events| {
                    if events.front().is_some_and(is_too_old)
                        && let Some(old) = events.pop_front()
                    {
                        let reason = || format!("too old from now on to count as `{}`", party.name);
                        out.note(Happening::MatchExpired, || (vec![old.id], reason()));
                    }
                });
            }
        }
        Ok(())
    }

    fn table(&self, Stores(stores): &Stores) -> StateTable {
        let columns = ["kept as", "key", "time", "until", "fields"].map(str::to_owned).into();
        let mut table = StateTable { columns, rows: Vec::new() };
        for ((store, look_back), party) in stores.iter().zip(&self.look_backs).zip(&self.parties[1..]) {
            for (key, events) in store.events.sorted(|filed| filed.events.clone()) {
                table.rows.extend(events.iter().map(|kept| {
                    let names = (0..kept.values.len()).map(|slot| party.kept.slot_name(slot));
                    vec![
                        party.name.clone().into(),
                        key.to_string().into(),
                        Value::Timestamp(kept.time()),
                        Value::Timestamp(kept.time().saturating_add(look_back.span.horizon)),
                        json::object_of(names.zip(kept.values.iter().map(Value::borrowed))),
                    ]
                }));
            }
        }
        table
    }
}
