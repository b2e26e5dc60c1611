//! Finds each record's event time.

use std::{borrow::Cow, fmt::Write};

use arrow_array::Int64Array;
use weir_core::event::{
    Micros, Value,
    time_text::{Calendar, Evidence, IsoTimes, Reading, TimeReader},
};

use super::{
    ReadOptions,
    layout::{Body, Layout},
    options::find_name,
};

/// Where the event time is and how it is read.
#[derive(Clone, Debug, PartialEq)]
pub struct Timing {
    /// Fields whose values are joined by spaces. With none, every time is left at 0 for the source to fill in.
    pub fields: Vec<String>,
    pub reader: TimeReader,
    /// Whether a record without a time takes that of the record before it, rather than going to `errors`.
    pub may_be_absent: bool,
    /// For each time field, the value that a folder name such as `date=2024-03-15` gives it. It is used when a record
    /// has no value.
    pub from_folders: Vec<Option<String>>,
    /// Whether [`Stamps::evidence`] is gathered.
    pub gathers_evidence: bool,
}

/// The times of a chunk's rows.
#[derive(Default)]
pub struct Stamps {
    /// Each row's time. It is 0 for a row that is listed in `open` or has failed.
    pub times: Vec<Micros>,
    /// The rows whose times are incomplete, such as a time without a year, and can be settled only from earlier rows.
    pub open: Vec<(u32, Reading)>,
    /// The rows whose time could not be read, in ascending order, each with the reason.
    pub failed: Vec<(u32, String)>,
    /// What the values show about how times are written, if that was asked for.
    pub evidence: Option<Evidence>,
}

impl Timing {
    pub fn of(layout: &Layout, options: &ReadOptions) -> Timing {
        let mut fields = options.time.clone();
        if fields.is_empty() && layout.has_own_time() && !options.is_timeless {
            fields.push("time".to_owned());
        }
        let may_be_absent = fields == ["time"] && layout.has_own_time();
        let from_folders = fields.iter().map(|field| options.labels.get(field).cloned()).collect();
        let reader = options.times.clone();
        let mut timing = Timing { fields, reader, may_be_absent, from_folders, gathers_evidence: false };
        match &layout.body {
            Body::Cells(table) => timing.respell(table.headings.iter().map(|heading| heading.name.as_str())),
            Body::Columns(fields) => timing.respell(fields.iter().map(|field| field.name.as_str())),
            _ => {}
        }
        timing
    }

    /// Spells the fields as the input does, where only letter case or spacing differs.
    pub fn respell<'a>(&mut self, names: impl Iterator<Item = &'a str> + Clone) {
        for field in &mut self.fields {
            if let Some(name) = find_name(field, names.clone()).and_then(|index| names.clone().nth(index)) {
                name.clone_into(field);
            }
        }
    }

    /// The rows' times, if every value of the one time field is clearly a count of units since 1970.
    pub fn epoch_stamps(&self, numbers: &Int64Array) -> Option<Stamps> {
        let mut times = vec![0; numbers.len()];
        for (time, number) in times.iter_mut().zip(numbers.values()) {
            *time = self.reader.read_epoch(*number)?;
        }
        let evidence = self.gathers_evidence.then(|| Evidence::of_ints(numbers.values()));
        Some(Stamps { times, evidence, ..Stamps::default() })
    }

    /// The rows' times, if every value of the one time field is written like `2024-03-15T09:30:00Z`. Such values leave
    /// nothing open, so they give no evidence.
    #[inline]
    pub fn iso_stamps<'a>(&self, texts: impl ExactSizeIterator<Item = &'a [u8]>) -> Option<Stamps> {
        let mut times = vec![0; texts.len()];
        let mut iso = IsoTimes::default();
        for (time, text) in times.iter_mut().zip(texts) {
            *time = self.reader.read_iso(&mut iso, text)?;
        }
        Some(Stamps { times, ..Stamps::default() })
    }

    /// Reads the time of each row. `value` gives a row's value of the time field with that index.
    #[inline]
    pub fn stamps<'a>(
        &self,
        rows: usize,
        value: impl Fn(usize, usize) -> Value<'a>,
        evidence: Option<&mut Evidence>,
    ) -> Stamps {
        let mut own_evidence = self.gathers_evidence.then(Evidence::default);
        let mut evidence = evidence.or(own_evidence.as_mut());
        let mut stamps = Stamps { times: vec![0; rows], ..Stamps::default() };
        let or_folder = |value: Value<'a>, part: usize| match value {
            Value::Null => self.from_folders.get(part).cloned().flatten().into(),
            value => value,
        };
        let mut last: Option<(Cow<'a, str>, Reading)> = None;
        for row in (0..rows).take_while(|_| !self.fields.is_empty()) {
            let mut whole = match self.fields.len() {
                1 => value(row, 0),
                _ => self.joined(|part| or_folder(value(row, part), part)),
            };
            if whole.is_null() && self.fields.len() == 1 {
                whole = or_folder(whole, 0);
            }
            let reading = match whole {
                Value::Int(number) => {
                    evidence.iter_mut().for_each(|evidence| evidence.see_int(number));
                    self.reader.read_int(number)
                }
                Value::Timestamp(time) => self.reader.read_micros(time),
                Value::Null if self.may_be_absent => Ok(Reading::Absent),
                Value::Null => Err("it has no value".to_owned()),
                other => self.read_text(other, &mut last, &mut evidence),
            };
            match reading {
                Ok(Reading::Exact(time)) => stamps.times[row] = time,
                Ok(open) => stamps.open.push((row as u32, open)),
                Err(why) => {
                    stamps.failed.push((row as u32, format!("no time in `{}`: {why}", self.fields.join("`, `"))))
                }
            }
        }
        Stamps { evidence: own_evidence, ..stamps }
    }

    /// Neighbours often have the same time, which is then read once.
    fn read_text<'a>(
        &self,
        value: Value<'a>,
        last: &mut Option<(Cow<'a, str>, Reading)>,
        evidence: &mut Option<&mut Evidence>,
    ) -> Result<Reading, String> {
        let text = match value {
            Value::String(text) => text,
            other => other.to_string().into(),
        };
        if let Some((_, reading)) = last.as_ref().filter(|(same, _)| *same == text) {
            return Ok(*reading);
        }
        evidence.iter_mut().for_each(|evidence| evidence.see(&text));
        Ok(last.insert((text.clone(), self.reader.read(&text)?)).1)
    }

    fn joined<'a>(&self, part: impl Fn(usize) -> Value<'a>) -> Value<'a> {
        let mut text = String::new();
        for value in (0..self.fields.len()).map(part) {
            if value.is_null() {
                return Value::Null;
            }
            // Writing to a string cannot fail.
            let _ = write!(text, "{value} ");
        }
        text.into()
    }
}

impl Stamps {
    /// Forgets these rows, given in ascending order, and numbers the others anew. Gives the rows that stay.
    pub fn remove(&mut self, rows: &[(u32, String)]) -> Vec<u32> {
        let mut removed = rows.iter().map(|(row, _)| *row).peekable();
        let kept: Vec<u32> = (0..self.times.len() as u32).filter(|row| removed.next_if_eq(row).is_none()).collect();
        self.times = kept.iter().map(|row| self.times[*row as usize]).collect();
        self.open.retain_mut(|(row, _)| kept.binary_search(row).map(|place| *row = place as u32).is_ok());
        kept
    }
}

/// Completes the `open` times among an input's next `times`, using the calendar of the times before them.
pub fn settle(times: &mut [Micros], open: &[(u32, Reading)], calendar: &mut Calendar, reader: &TimeReader) {
    let mut open = open.iter().peekable();
    for (row, time) in times.iter_mut().enumerate() {
        match open.next_if(|(open_row, _)| *open_row as usize == row) {
            Some((_, reading)) => *time = calendar.settle(*reading, reader.zone()),
            None => calendar.pass(*time),
        }
    }
}
