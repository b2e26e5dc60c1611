//! Turns rows of a block into events, whose fields can stay in the block until something reads them.

use std::{
    ops::Range,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use jiff::tz::TimeZone;
use weir_core::event::{
    Column, Demand, Field, Remainder, Schema, Selection, Slot, Type, Undecoded, Value, json, time_text::Evidence,
    zone::is_writable,
};

use super::{Block, BlockRows};
use crate::{
    convert::converted_column,
    decoded::{Decoded, Draft, Findings, Placement, Rows},
    json::nested_time,
    stamps::{Stamps, Timing},
    tally::Tallies,
};

pub struct ColumnDecoder {
    /// One for each field of the events.
    origins: Vec<Origin>,
    rows_decoded: AtomicU64,
    /// Whether fields may be left in their block.
    pub defers: bool,
}

struct Origin {
    /// The index and the type of the field's column, if the file has one.
    column: Option<(usize, Type)>,
    demand: Demand,
}

impl ColumnDecoder {
    pub fn new(in_file: &[Field], schema: &Schema) -> ColumnDecoder {
        let places: foldhash::HashMap<&str, _> =
            in_file.iter().enumerate().map(|(index, field)| (field.name.as_str(), (index, field.ty))).collect();
        let origin = |name| Origin { column: places.get(name).copied(), demand: Demand::default() };
        ColumnDecoder { origins: schema.names().map(origin).collect(), rows_decoded: AtomicU64::new(0), defers: false }
    }

    pub fn decode(
        &self,
        rows: &BlockRows,
        first: u64,
        schema: &Arc<Schema>,
        timing: &Timing,
        place: Placement,
    ) -> Decoded {
        let numbered = Numbered::new(rows, first);
        let stamps = numbered.stamps(timing, None);
        let zone = timing.reader.zone();
        let piece = Arc::new(Zoned { block: rows.block.clone(), zone: zone.clone() });
        let remainder = Arc::new(Remainder { piece, rows: Selection::Range(rows.rows.clone()) });
        let rows_decoded = self.rows_decoded.fetch_add(numbered.len() as u64, Relaxed);
        let mut misfits = Vec::new();
        let slot = |(field, Origin { column, demand }): (&Field, &Origin)| match *column {
            None => Slot::Own(Column::nulls(field.ty, numbered.len())),
            // A value that doesn't fit sends its event to `errors`, so none can wait.
            Some((index, ty)) if ty != field.ty => {
                Slot::Own(converted_column(numbered.column(index, zone).values(), field, &timing.reader, &mut misfits))
            }
            // A field that several nodes read would be converted by each of them.
            Some((index, _)) if !self.defers || demand.values_dug_out() > rows_decoded => {
                Slot::Own(numbered.column(index, zone))
            }
            Some((field, _)) => {
                Slot::Deferred { from: remainder.clone(), field, decoded: OnceLock::new(), demand: demand.clone() }
            }
        };
        let slots = schema.fields.iter().zip(&self.origins).map(slot).collect();
        let text_bytes = rows.row_bytes * numbered.len();
        Draft { slots, raw: None, stamps, misfits, unreadable: Vec::new(), text_bytes }.finish(schema, &numbered, place)
    }
}

pub fn survey(rows: &BlockRows, first: u64, timing: &Timing) -> Findings {
    let numbered = Numbered::new(rows, first);
    let mut evidence = Evidence::default();
    let stamps = numbered.stamps(timing, Some(&mut evidence));
    Findings::new(Tallies::default(), stamps, evidence, &numbered)
}

/// A block, and the zone whose clocks its timestamps without a zone are readings of.
#[derive(Debug)]
struct Zoned {
    block: Arc<dyn Block>,
    zone: TimeZone,
}

impl Undecoded for Zoned {
    fn column(&self, field: usize, rows: &Selection) -> Column {
        self.block.column(field, rows, &self.zone)
    }
}

struct Numbered<'a> {
    block: &'a dyn Block,
    rows: Range<usize>,
    first: u64,
}

impl<'a> Numbered<'a> {
    fn new(rows: &'a BlockRows, first: u64) -> Self {
        Numbered { block: &*rows.block, rows: rows.rows.clone(), first }
    }

    fn len(&self) -> usize {
        self.rows.len()
    }

    /// A timestamp without a zone is a reading of the clocks in `zone`.
    fn column(&self, index: usize, zone: &TimeZone) -> Column {
        self.block.column(index, &Selection::Range(self.rows.clone()), zone)
    }

    /// Why a row gives no event, and what to show of it.
    fn failure(&self, row: usize) -> Option<(&str, &str)> {
        let row = self.rows.start + row;
        let all = self.block.failures();
        let (rows, reason, raw) = all.get(all.partition_point(|(rows, ..)| rows.end <= row))?;
        rows.contains(&row).then_some((reason, raw))
    }

    fn index_of(&self, name: &str) -> Option<usize> {
        self.block.names().iter().position(|own| *own == name)
    }

    fn stamps(&self, timing: &Timing, evidence: Option<&mut Evidence>) -> Stamps {
        // A damaged footer may claim any number of rows, so some column must bear it out.
        if timing.fields.iter().all(|name| self.index_of(name).is_none()) && !self.block.names().is_empty() {
            self.block.column(0, &Selection::Range(0..self.len().min(1)), &TimeZone::UTC);
        }
        let parts: Vec<Column> = timing.fields.iter().map(|name| self.time_column(name, timing)).collect();
        let at_once = match &parts[..] {
            [only] if only.array().null_count() > 0 => None,
            [Column::Timestamp(times)] if times.values().iter().fold(true, |all, time| all & is_writable(*time)) => {
                Some(Stamps { times: times.values().to_vec(), ..Stamps::default() })
            }
            [Column::Int(numbers)] if evidence.is_none() => timing.epoch_stamps(numbers),
            _ => None,
        };
        let mut stamps =
            at_once.unwrap_or_else(|| timing.stamps(self.len(), |row, part| parts[part].get(row), evidence));
        if !self.block.failures().is_empty() {
            stamps.failed.retain(|(row, _)| self.failure(*row as usize).is_none());
            stamps.failed.extend((0..self.len()).filter_map(|row| Some((row as u32, self.failure(row)?.0.to_owned()))));
            stamps.failed.sort_by_key(|(row, _)| *row);
        }
        stamps
    }

    fn time_column(&self, name: &str, timing: &Timing) -> Column {
        let Some(index) = self.index_of(name) else {
            let (outer, path) = name.split_once('.').unwrap_or_default();
            return match self.index_of(outer).map(|index| self.column(index, timing.reader.zone())) {
                Some(Column::Json(objects)) => Column::from_values(
                    Type::Json,
                    objects.iter().map(|object| nested_time(object.unwrap_or(""), path)),
                ),
                _ => Column::nulls(Type::Json, self.len()),
            };
        };
        let column = self.column(index, &TimeZone::UTC);
        if !self.block.has_no_zone(index) || *timing.reader.zone() == TimeZone::UTC {
            return column;
        }
        // As text, a reading from the hour that repeats is settled by its neighbours.
        let local = |time: Value<'_>| (!time.is_null()).then(|| time.to_string().trim_end_matches('Z').to_owned());
        Column::from_values(Type::String, column.values().map(|time| local(time).into()))
    }
}

impl Rows for Numbered<'_> {
    fn line(&self, row: usize) -> u64 {
        self.first + row as u64
    }

    fn raw(&self, row: usize) -> String {
        if let Some((_, raw)) = self.failure(row) {
            return raw.to_owned();
        }
        let alone = Selection::Range(self.rows.start + row..self.rows.start + row + 1);
        let names = self.block.names();
        let columns: Vec<Column> =
            (0..names.len()).map(|index| self.block.column(index, &alone, &TimeZone::UTC)).collect();

        json::object_of(names.into_iter().zip(columns.iter().map(|column| column.get(0)))).to_string()
    }
}
