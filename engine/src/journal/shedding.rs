//! Decides what an overloaded source drops, and has the journal say so.

use std::collections::VecDeque;

use weir_node::{Entry, LinkError, Transcript};

use super::{
    log::{Log, ROOM_BYTES},
    segments::{Cursors, Summary},
};

#[derive(Default)]
pub struct Shedder {
    /// Records that wait for room in the journal, and are dropped from the front.
    overflow: VecDeque<Entry>,
    overflow_bytes: usize,
    /// What has been dropped since the journal was last told.
    records: u64,
    cursors: Cursors,
    /// When a share of the records is being dropped, the fraction of a record that is still due to be dropped.
    owed: f64,
}

fn is_record(line: &&str) -> bool {
    !line.trim().is_empty()
}

impl Shedder {
    /// Queues the entry, and drops the oldest while more than `room` bytes wait.
    pub fn queue(&mut self, entry: Entry, room: usize, log: &Log) -> Result<(), LinkError> {
        self.overflow_bytes += entry.bytes();
        self.overflow.push_back(entry);
        self.pass_on(log)?;
        while self.overflow_bytes > room
            && let Some(Entry::Records { delivery, .. }) = self.pop()
        {
            let Transcript { json_lines, unreadable, .. } = &delivery.records;
            self.count((json_lines.lines().filter(is_record).count() + unreadable.len()) as u64, log);
            self.cursors.extend(delivery.cursor.map(|cursor| (delivery.lane, cursor)));
        }
        Ok(())
    }

    /// Blanks out a share of the records.
    pub fn thin(&mut self, records: &mut Transcript, share: f64, log: &Log) {
        let mut kept = String::new();
        let mut dropped = 0;
        for line in records.json_lines.split_inclusive('\n') {
            self.owed += if is_record(&line) { share } else { 0.0 };
            if self.owed >= 1.0 {
                self.owed -= 1.0;
                dropped += 1;
                kept.push('\n');
            } else {
                kept.push_str(line);
            }
        }
        records.json_lines = kept;
        self.count(dropped, log);
    }

    /// Journals as much as there is room for.
    pub fn pass_on(&mut self, log: &Log) -> Result<(), LinkError> {
        while !self.is_empty() && log.unread_bytes() < ROOM_BYTES {
            if self.records > 0 || !self.cursors.is_empty() {
                let records = std::mem::take(&mut self.records);
                let cursors = std::mem::take(&mut self.cursors);
                log.append(Entry::Shed { records, cursors })?;
            }
            self.pop().map_or(Ok(()), |entry| log.append(entry))?;
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.overflow.is_empty() && self.records == 0 && self.cursors.is_empty()
    }

    /// Moves the journal's cursors past what is here.
    pub fn advance(&self, summary: &mut Summary) {
        self.cursors.iter().for_each(|(lane, cursor)| summary.note(lane, cursor));
        self.overflow.iter().for_each(|entry| summary.add(entry));
    }

    fn pop(&mut self) -> Option<Entry> {
        self.overflow.pop_front().inspect(|entry| self.overflow_bytes -= entry.bytes())
    }

    fn count(&mut self, records: u64, log: &Log) {
        self.records += records;
        log.count_shed(records);
    }
}
