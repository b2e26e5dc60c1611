//! Makes a test out of a part of a session's run.
//!
//! A test starts with no state, while the run had its past. So each draft is run, and is given more of that past until
//! it gives what the run gave.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};

use serde_json::{Map, Value as Json, json};
use weir_core::{
    event::{Batch, Key, Micros, Moment, Schema, Type, Value, json, time::format_instant},
    fault::RunError,
};

use super::{
    Mismatch, Tests,
    ends::{End, Row, put_in_order},
    file::ANY_FIELD,
    line::{self, READ_AS, canonical},
    stand_in::read_as,
    trial::MOST_RESULTS,
};
use crate::{
    debug::{EventId, Session},
    plan::{Pipeline, Plan, Wire},
};

/// The most source events that a saved test holds.
const MOST_EVENTS: usize = 10_000;

/// What to make a test of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Excerpt {
    /// All results from one event time to another, both included. `i64::MAX` runs to the end of the input.
    Stretch(i64, i64),
    /// One event, and the source events that it was made from.
    Firing(EventId),
}

/// A source event, as a line of a test.
type SourceEvent = (Key, Wire, String);

/// What the run did in the excerpt, and just before.
struct Capture {
    from: Micros,
    until: Micros,
    ends: Vec<End>,
    results: Vec<Vec<Row>>,
    /// A firing's JSON, and the keys of the source events behind it.
    firing: Option<(String, BTreeSet<Key>)>,
    causes: Vec<SourceEvent>,
    /// The answer to each lookup that asks a database: a line of types, then the rows.
    tables: Vec<(String, Vec<String>)>,
    /// The latest source events up to `until`, in order.
    latest: Vec<SourceEvent>,
}

impl Tests {
    /// Adds a test that expects what the session gives. Nothing is written until [`Tests::save`].
    ///
    /// It says in a sentence what the test holds. The session must be of the same pipeline, and doesn't move.
    pub fn add(&mut self, name: &str, session: &Session, excerpt: Excerpt) -> Result<String, RunError> {
        if name.trim().is_empty() || self.names().any(|known| known == name) {
            return Err(RunError::new("give the test a name that no other has"));
        }
        let captured = Capture::of(session, excerpt)?;
        let draft = |given: &[SourceEvent], from: Option<Micros>| {
            let mut tests = self.changed(|file| captured.write(file, name, session.pipeline(), given, from))?;
            let outcome = tests.run(name).unwrap_or_default();
            outcome.problems.first().map_or(Ok(()), |problem| Err(RunError::new(problem.to_string())))?;
            outcome.failure.clone().map_or(Ok(()), Err)?;
            let is_faithful = captured.is_matched_by(&outcome.mismatches);
            tests.accept(&outcome)?;
            Ok::<_, RunError>((tests, is_faithful))
        };
        let events = |count: usize| format!("{count} source event{}", if count == 1 { "" } else { "s" });
        if captured.firing.is_some()
            && let (tests, true) = draft(&captured.causes, None)?
        {
            *self = tests;
            return Ok(format!("It holds {}.", events(captured.causes.len())));
        }
        let start = captured.causes.first().map_or(captured.from, |(key, ..)| key.time);
        let first = captured.latest.partition_point(|(key, ..)| key.time < start);
        let mut lead = 0;
        loop {
            let given = &captured.latest[first - lead..];
            let has_past = given.first().is_some_and(|(key, ..)| key.time < captured.from);
            if let (tests, true) = draft(given, has_past.then_some(captured.from))? {
                *self = tests;
                let past = if lead > 0 {
                    format!(", {lead} of them earlier ones that its results depend on")
                } else {
                    String::new()
                };
                return Ok(format!("It holds {}{past}.", events(given.len())));
            } else if lead == first {
                break;
            }
            lead = (lead * 2).max(4).min(first);
        }
        if captured.firing.is_some() {
            return Err(RunError::new(format!(
                "this firing depends on more than the {MOST_EVENTS} events that a test holds"
            )));
        }
        *self = draft(&captured.latest[first..], None)?.0;
        Ok("The replay's results depend on more of the past than a test holds, so it expects those of a fresh start."
            .into())
    }
}

impl Capture {
    fn of(session: &Session, excerpt: Excerpt) -> Result<Capture, RunError> {
        let pipeline = session.pipeline();
        let plan = pipeline.plan.as_deref().ok_or_else(|| RunError::new("the pipeline has errors"))?;
        let (from, until, ends, firing) = match excerpt {
            Excerpt::Stretch(from, until) => (from, until, End::all(pipeline), None),
            Excerpt::Firing(id) => {
                let links = session.why(id, 0..MOST_EVENTS)?.links;
                let fired = links.first().ok_or_else(|| RunError::new("this run has no such event"))?;
                let port = End::named(pipeline, &fired.port.to_string());
                let sink = End::all(pipeline)
                    .into_iter()
                    .find(|end| port.as_ref().is_some_and(|port| port.wires == end.wires));
                let keys = links.iter().filter(|link| link.origin.is_some()).map(|link| link.event.id.key());
                let firing = (canonical(&fired.event.json), keys.take(MOST_EVENTS).collect());
                (fired.event.time, fired.event.time, Vec::from_iter(sink.or(port)), Some(firing))
            }
        };
        let results = vec![Vec::new(); ends.len()];
        let tables = tables(pipeline, plan)?;
        let mut captured =
            Capture { from, until, ends, results, firing, tables, causes: Vec::new(), latest: Vec::new() };
        captured.replay(session, plan)?;
        if captured.latest.is_empty() {
            return Err(RunError::new("no event has been read by then"));
        }
        Ok(captured)
    }

    fn replay(&mut self, session: &Session, plan: &Plan) -> Result<(), RunError> {
        let limit = if self.until == Micros::MAX { Key::MAX } else { Moment::end_of(self.until).key() };
        // Events stay batches until it is known that they are among the latest.
        let mut kept: BTreeMap<Wire, (usize, VecDeque<Batch>)> =
            sources_of(plan, &self.ends).into_iter().map(|wire| (wire, Default::default())).collect();
        let from = self.from;
        let mut within = 0;
        let is_too_long = session.scan(limit, |step| {
            for (wire, (count, batches)) in &mut kept {
                let Some(batch) = step.batch(*wire).filter(|batch| !batch.is_empty()) else { continue };
                let keys = batch.keys();
                let causes = self.firing.iter().flat_map(|(_, causes)| causes.range(keys[0]..=keys[keys.len() - 1]));
                self.causes.extend(causes.filter_map(|key| Some(given(*wire, batch, keys.binary_search(key).ok()?))));
                within += keys.len() - keys.partition_point(|key| key.time < from);
                *count += batches.push_back_mut(batch.clone()).len();
                while let Some(oldest) = batches.pop_front_if(|oldest| *count - oldest.len() >= MOST_EVENTS) {
                    *count -= oldest.len();
                }
            }
            self.ends
                .iter()
                .zip(&mut self.results)
                .for_each(|(end, rows)| end.gather(step, |key| key.time >= from, rows));
            within > MOST_EVENTS && self.firing.is_none()
                || self.results.iter().map(Vec::len).sum::<usize>() > MOST_RESULTS
        })?;
        if is_too_long {
            let limits = format!("{MOST_EVENTS} source events and {MOST_RESULTS} results");
            return Err(RunError::new(format!("a test holds at most {limits}; choose a shorter stretch")));
        }
        for (wire, batch) in kept.iter().flat_map(|(wire, (_, batches))| batches.iter().map(move |batch| (wire, batch)))
        {
            self.latest.extend((0..batch.len()).map(|row| given(*wire, batch, row)));
        }
        [&mut self.latest, &mut self.causes].into_iter().for_each(|events| events.sort());
        self.latest.drain(..self.latest.len().saturating_sub(MOST_EVENTS));
        self.results.iter_mut().for_each(|rows| put_in_order(rows));
        Ok(())
    }

    /// `mismatches` are those of a draft that expects nothing, and so hold all that it gave.
    fn is_matched_by(&self, mismatches: &[Mismatch]) -> bool {
        self.ends.iter().zip(&self.results).all(|(end, seen)| {
            let got = mismatches.iter().find(|mismatch| mismatch.port == end.name).map(|found| found.got.join("\n"));
            let got = line::read(&got.unwrap_or_default()).unwrap_or_default();
            match &self.firing {
                Some((fired, _)) => {
                    got.iter().any(|line| line.when == line::When::At(self.until) && canonical(&line.json) == *fired)
                }
                None => Mismatch::between(&end.name, &got, seen).is_none(),
            }
        })
    }

    /// Puts a test into a tests file, expecting nothing so far.
    fn write(&self, file: &mut Json, name: &str, pipeline: &Pipeline, given: &[SourceEvent], from: Option<Micros>) {
        let (Some(plan), mut test) = (pipeline.plan.as_deref(), json!({})) else { return };
        pipeline.options.params.iter().for_each(|(name, value)| test["params"][name] = value.as_str().into());
        let wired: HashSet<Wire> = plan.nodes.iter().flat_map(|node| node.wires()).collect();
        let sources = (0..plan.nodes.len()).filter(|node| plan.nodes[*node].source().is_some());
        let ports: Vec<Wire> = sources
            .flat_map(|node| plan.ports_of(node))
            .filter(|wire| wire.port == 0 || wired.contains(wire))
            .collect();
        for wire in &ports {
            let port = plan.name_of(*wire).to_string();
            let fields = fields(plan.nodes[wire.node].ports[wire.port].schema());
            // The file's other tests may count on the fields that it lists, or on its listing none.
            match &file["fields"][&port] {
                Json::Null if file["tests"].as_object().is_none_or(Map::is_empty) => file["fields"][&port] = fields,
                listed if *listed != fields => test["fields"][&port] = fields,
                _ => {}
            }
        }
        for (id, (types, rows)) in self.tables.iter().filter_map(|(id, lines)| Some((id, lines.split_first()?))) {
            test["fields"][id] = serde_json::from_str(types).unwrap_or_default();
            test["tables"][id] = line::block(rows);
        }
        for wire in ports {
            let lines: Vec<String> =
                given.iter().filter(|(_, from, _)| *from == wire).map(|(.., line)| line.clone()).collect();
            if !lines.is_empty() {
                test["given"][plan.name_of(wire).to_string()] = line::block(&lines);
            }
        }
        from.into_iter().for_each(|from| test["from"] = format_instant(from).into());
        if self.until < Micros::MAX {
            test["until"] = format_instant(self.until).into();
        }
        self.ends.iter().for_each(|end| test["expect"][&end.name] = line::block(&[]));
        file["tests"][name] = test;
    }
}

/// A run doesn't keep a database's answer unless it is recorded, so the database may have to be asked again.
fn tables(pipeline: &Pipeline, plan: &Plan) -> Result<Vec<(String, Vec<String>)>, RunError> {
    let mut tables = Vec::new();
    for (id, fetch) in plan.nodes.iter().filter_map(|node| Some((&node.id, node.fetch.as_ref()?))) {
        let kept =
            pipeline.loaded_from.stand_ins.get(id).and_then(|stand_in| std::fs::read(stand_in.table.as_ref()?).ok());
        let rows = kept.map_or_else(|| (fetch.query)(), Ok).map_err(|why| RunError::new(why).in_node(id))?;
        let rows: Vec<String> =
            String::from_utf8_lossy(&rows).lines().take(MOST_EVENTS + 2).map(str::to_owned).collect();
        if rows.len() > MOST_EVENTS + 1 {
            return Err(
                RunError::new(format!("its table has more than the {MOST_EVENTS} rows that a test holds")).in_node(id)
            );
        }
        tables.push((id.clone(), rows));
    }
    Ok(tables)
}

/// The ports of sources whose events can reach these ends.
fn sources_of(plan: &Plan, ends: &[End]) -> Vec<Wire> {
    let mut pending: Vec<Wire> = ends.iter().flat_map(|end| end.wires.clone()).collect();
    let mut reached = BTreeSet::new();
    while let Some(wire) = pending.pop() {
        if reached.insert(wire) {
            pending.extend(plan.nodes[wire.node].wires());
        }
    }
    reached.into_iter().filter(|wire| plan.nodes[wire.node].source().is_some()).collect()
}

fn fields(schema: &Schema) -> Json {
    let listed = schema.fields.iter().map(|field| (field.name.as_str(), field.ty));
    listed.chain(schema.open.then_some((ANY_FIELD, Type::Json))).map(|(name, ty)| (name, ty.to_string())).collect()
}

/// The event as it came, followed by any values that a stand-in would not read out of that as the source did.
fn given(wire: Wire, batch: &Batch, row: usize) -> SourceEvent {
    let event = batch.json(row);
    let fields = batch.schema().fields.iter().enumerate().filter(|(_, field)| field.ty != Type::Json);
    let readings = fields.map(|(index, field)| (field, batch.column(index).get(row))).filter(|(field, value)| {
        let plain = json::member(&event, &field.name).map_or(Some(Value::Null), |text| read_as(field.ty, text));
        plain.is_none_or(|plain| json::text_of(&plain) != json::text_of(value))
    });
    let readings: Vec<_> = readings.map(|(field, value)| (field.name.as_str(), value)).collect();
    let mut line = line::written(Some(batch.time(row)), &event);
    if !readings.is_empty() {
        line += &format!(" {READ_AS} {}", json::text_of(&json::object_of(readings)));
    }
    (batch.keys()[row], wire, line)
}
