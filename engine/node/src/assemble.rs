//! Joins what an operator's key groups emitted into one ordered batch per port.

use std::sync::Arc;

use smallvec::SmallVec;
use weir_core::{
    chance::Doubt,
    event::{Batch, Column, ColumnBuilder, EventRef, Key, Micros, Pick, Record, all_picks, sort_picks},
};

use super::{
    Cause, Note, Port, Work,
    output::{Base, GroupOutput, PortRows, Row, Trigger},
};

const FEWEST_SORTED_BY_NUMBER: usize = 32;

/// What one node gave in one step.
#[derive(Default)]
pub struct Outputs {
    /// A batch for each port, or `None` where the port had no events.
    pub batches: Vec<Option<Batch>>,
    /// The causes of each row of each port. It is empty unless tracing is on.
    pub causes: Vec<Vec<Vec<Cause>>>,
    pub notes: Vec<Note>,
    pub unread: Unread,
}

impl Outputs {
    pub fn none(ports: usize) -> Outputs {
        Outputs { batches: vec![None; ports], causes: vec![Vec::new(); ports], ..Outputs::default() }
    }
}

/// Events that nobody would have looked at, and that were therefore only counted. They are all of one node.
#[derive(Default)]
pub struct Unread {
    /// A count for each port.
    pub counts: SmallVec<[usize; 4]>,
    pub latest: Option<Micros>,
}

impl Unread {
    #[inline]
    pub fn add(&mut self, port: &Port, events: usize, latest: Micros) {
        if self.counts.len() <= port.index {
            self.counts.resize(port.index + 1, 0);
        }
        self.counts[port.index] += events;
        self.latest = self.latest.max(Some(latest));
    }
}

/// What each of an operator's key groups emitted in one step. It is assembled after the node's turn, on any thread.
pub struct Emitted {
    pub groups: Vec<GroupOutput>,
    /// The step's events, if it had any.
    pub work: Option<Arc<Work>>,
}

impl Emitted {
    /// How many results there are, over all ports.
    pub fn rows(&self) -> usize {
        self.groups.iter().flat_map(|group| group.ports.iter().flatten()).map(|port| port.rows.len()).sum()
    }

    /// An operator that isn't keyed keeps the order it emitted in.
    pub fn assemble(self, ports: &[Port]) -> Outputs {
        assemble(ports, self.work.as_ref().map(|work| &work.inputs.batches()[0]), self.groups)
    }
}

fn assemble(ports: &[Port], input: Option<&Batch>, mut groups: Vec<GroupOutput>) -> Outputs {
    let is_keyed = groups.len() > 1;
    let mut outputs = Outputs::none(ports.len());
    if let Some((key, columns)) = groups.first_mut().and_then(|group| group.whole.take()) {
        let keys = vec![key; columns.first().map_or(0, Column::len)];
        outputs.batches[0] = Some(Batch::new(ports[0].schema().clone(), keys, columns));
    }
    for port in ports {
        let taken = groups.iter_mut().filter_map(|group| group.ports.get_mut(port.index)?.take());
        let mut parts: Vec<PortRows> = taken.collect();
        if parts.is_empty() {
            continue;
        }
        let mut picks = all_picks(parts.iter().map(|part| part.rows.len()));
        if is_keyed {
            sort_by_stamp(&mut picks, &parts);
        }
        outputs.causes[port.index] =
            picks.iter().map_while(|(part, row)| parts[*part].causes.get_mut(*row).map(std::mem::take)).collect();
        outputs.batches[port.index] = Some(port_batch(port, input, parts, &picks));
    }
    for Unread { counts, latest } in groups.iter().map(|group| &group.unread) {
        if let Some(latest) = latest {
            ports.iter().zip(counts).for_each(|(port, events)| outputs.unread.add(port, *events, *latest));
        }
    }
    outputs.net_changes();
    outputs.notes = groups.into_iter().flat_map(|group| group.notes).collect();
    if is_keyed {
        // Notes without an event go by their text, so that the order of keys in a table doesn't show.
        fn place(note: &Note) -> (Key, Option<&EventRef>, Option<&String>) {
            (note.at, note.events.first(), Some(&note.reason).filter(|_| note.events.is_empty()))
        }
        outputs.notes.sort_by(|a, b| place(a).cmp(&place(b)));
    }
    outputs
}

/// Sorts by one number where that says as much as the whole stamp, which is several times as fast.
fn sort_by_stamp(picks: &mut [Pick], parts: &[PortRows]) {
    let stamp = |(part, row): Pick| &parts[part].rows[row].stamp;
    let by_stamp = |picks: &mut [Pick]| picks.sort_by_key(|pick| stamp(*pick));
    let by_rank = |picks: &mut [Pick]| sort_picks(picks, |pick| stamp(pick).rank.cast_signed(), by_stamp);
    if picks.len() < FEWEST_SORTED_BY_NUMBER {
        return by_stamp(picks);
    }
    if picks.iter().all(|pick| stamp(*pick).trigger == Trigger::Event) {
        return by_rank(picks);
    }
    let moment = |pick: &Pick| (stamp(*pick).key, stamp(*pick).trigger);
    let within_instant = |tied: &mut [Pick]| {
        let are_of_one_timer = || tied.iter().all(|pick| moment(pick) == moment(&tied[0]));
        if tied.len() >= FEWEST_SORTED_BY_NUMBER && are_of_one_timer() { by_rank(tied) } else { by_stamp(tied) }
    };
    sort_picks(picks, |pick| stamp(pick).key.time, within_instant);
}

fn port_batch(port: &Port, input: Option<&Batch>, mut parts: Vec<PortRows>, picks: &[Pick]) -> Batch {
    let finish = |part: &mut PortRows| part.columns.drain(..).map(ColumnBuilder::finish).collect();
    let finished: Vec<Vec<Column>> = parts.iter_mut().map(finish).collect();
    let column = |index| Column::interleave(&finished.iter().map(|part| &part[index]).collect::<Vec<_>>(), picks);
    let columns = match &finished[..] {
        [only] if picks.is_sorted() => only.clone(),
        _ => (0..port.supplied.len()).map(column).collect(),
    };

    let mut held: Vec<Record> = Vec::new();
    let mut first_held = Vec::new();
    for part in &mut parts {
        first_held.push(held.len());
        held.append(&mut part.held);
    }
    let rows = || picks.iter().map(|(part, row)| -> &Row { &parts[*part].rows[*row] });
    let keys = rows().map(|row| row.stamp.key).collect();
    let batch = match &port.extends {
        None => Batch::new(port.schema().clone(), keys, columns),
        Some(schema) => {
            let bases = picks.iter().zip(rows()).map(|((part, _), row)| match row.base {
                Base::Held(index) => (0, first_held[*part] + index as usize),
                Base::InputRow(row) => (1, row as usize),
                Base::None => unreachable!("a port that extends its input emits no new events"),
            });
            let events = match input {
                Some(input) if held.is_empty() => input.take(&bases.map(|(_, row)| row as u32).collect::<Vec<_>>()),
                _ => {
                    let held = Batch::from_records(schema, &held);
                    // A port that passes on no input row may have other fields than the input.
                    let input = input.filter(|_| rows().any(|row| matches!(row.base, Base::InputRow(_))));
                    let sources: Vec<&Batch> = [&held].into_iter().chain(input).collect();
                    with_times(Batch::interleave(schema, &sources, &bases.collect::<Vec<_>>()), keys)
                }
            };
            port.extend(events, columns)
        }
    };
    let batch = with_own_times(with_doubts(batch, &parts, picks), &parts, picks);
    let batch = match port.belief {
        Some(belief) => belief.weigh_all(batch),
        None => batch,
    };
    if rows().all(|row| row.start.is_none()) {
        return batch;
    }
    // A match that began with an event from a clock that is ahead still doesn't begin after its end.
    let start = |(index, row): (usize, &Row)| {
        row.start.map_or_else(|| batch.start(index), |start| start.min(batch.time(index)))
    };
    let starts = rows().enumerate().map(start).collect();
    batch.with_starts(starts)
}

fn with_doubts(batch: Batch, parts: &[PortRows], picks: &[Pick]) -> Batch {
    if parts.iter().all(|part| part.doubts.is_empty()) {
        return batch;
    }
    let doubt = |(index, (part, row)): (usize, &Pick)| -> Doubt {
        let own = &parts[*part].doubts;
        own.binary_search_by_key(row, |(row, _)| *row).map_or_else(|_| batch.doubt(index), |at| own[at].1.clone())
    };
    let doubts = picks.iter().enumerate().map(doubt).collect();
    batch.with_doubts(doubts)
}

fn with_own_times(batch: Batch, parts: &[PortRows], picks: &[Pick]) -> Batch {
    if parts.iter().all(|part| part.own_times.is_empty()) {
        return batch;
    }
    let time = |(index, (part, row)): (usize, &Pick)| {
        let own = &parts[*part].own_times;
        own.binary_search_by_key(row, |(row, _)| *row).map_or_else(|_| batch.time(index), |at| own[at].1)
    };
    let times: Vec<Micros> = picks.iter().enumerate().map(time).collect();
    batch.with_own_times(times)
}

/// Moves events to later keys, whose times they take. A point stays a point, and an interval keeps its beginning.
fn with_times(events: Batch, keys: Vec<Key>) -> Batch {
    let time = |row: usize| if keys[row] == events.keys()[row] { events.time(row) } else { keys[row].time };
    let times: Vec<Micros> = (0..events.len()).map(time).collect();
    let start = |row: usize| if events.start(row) == events.time(row) { times[row] } else { events.start(row) };
    let starts = (0..events.len()).map(start).collect();
    events.with_keys(keys).with_own_times(times).with_starts(starts)
}
