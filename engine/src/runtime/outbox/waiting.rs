//! The events that a sink has been given and its writer has not: first those on disk, then those in memory.

use std::{
    collections::VecDeque,
    io::{self, BufWriter, ErrorKind, Write},
    ops::Range,
    time::SystemTime,
};

use weir_core::event::{Batch, KeptBatch};
use weir_node::SinkFolder;

use super::spool::{NumberedBatch, Spool};

const UNSENT_FILE: &str = "unsent.jsonl";

#[derive(Default)]
pub struct Waiting {
    /// The number of the next event for the writer.
    next: u64,
    /// The number of the next event to come.
    end: u64,
    pub spool: Spool,
    held: VecDeque<NumberedBatch>,
}

impl Waiting {
    /// Opens the queue. `spooled` are the numbers of the events that are already in the folder.
    pub fn open(folder: SinkFolder, spooled: Range<u64>) -> io::Result<Waiting> {
        let end = spooled.end;
        let (spool, next) = Spool::open(folder, spooled)?;
        Ok(Waiting { next, end, spool, held: VecDeque::new() })
    }

    pub fn numbers(&self) -> Range<u64> {
        self.next..self.end
    }

    pub fn is_empty(&self) -> bool {
        self.next == self.end
    }

    pub fn in_memory(&self) -> u64 {
        self.held.front().map_or(0, |lot| self.end - lot.first)
    }

    pub fn held(&self) -> impl Iterator<Item = &NumberedBatch> {
        self.held.iter()
    }

    /// Counts events that went straight to the writer, as they may while none waits.
    pub fn pass(&mut self, events: usize) {
        self.end += events as u64;
        self.next = self.end;
    }

    pub fn push(&mut self, events: Batch, left_source: SystemTime) {
        if !events.is_empty() {
            self.end = self
                .held
                .push_back_mut(NumberedBatch { first: self.end, left_source, events: KeptBatch(events) })
                .end();
        }
    }

    pub fn pop(&mut self) -> io::Result<Option<NumberedBatch>> {
        let lot = if self.next < self.spool.end() { Some(self.spool.read(self.next)?) } else { self.held.pop_front() };
        self.next = lot.as_ref().map_or(self.next, NumberedBatch::end);
        Ok(lot)
    }

    /// If [`Waiting::pop`] failed for good, goes on after the damage, and gives a sentence about it.
    pub fn pass_over_damage(&mut self, error: &io::Error) -> Option<String> {
        if !matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::NotFound) {
            return None;
        }
        let first = self.next + 1;
        self.next = self.spool.set_aside(self.next);
        let folder = self.spool.folder.path().unwrap_or_default();
        Some(format!(
            "events {first} to {} are lost, since their file in {} is damaged or gone ({error})",
            self.next,
            folder.display()
        ))
    }

    /// Takes back the last events that a writer was given.
    pub fn take_back(&mut self, unsent: Vec<NumberedBatch>) {
        self.next = unsent.first().map_or(self.next, |lot| lot.first);
        let not_on_disk = unsent.iter().rev().filter_map(|lot| lot.starting_at(self.spool.end()));
        not_on_disk.for_each(|lot| self.held.push_front(lot));
    }

    /// Whether the writer may have events that are not on disk.
    pub fn has_passed_the_spool(&self) -> bool {
        self.next > self.spool.end()
    }

    /// Puts on disk whatever is not there yet of the writer's events, and then those that wait in memory.
    pub fn spill(&mut self, unsent: &[NumberedBatch]) -> io::Result<()> {
        for lot in unsent {
            lot.starting_at(self.spool.end()).map_or(Ok(()), |lot| self.spool.append(&lot))?;
        }
        while let Some(lot) = self.held.front() {
            self.spool.append(lot)?;
            self.held.pop_front();
        }
        Ok(())
    }

    /// For events that no run will send: moves them to a file of JSON lines, and gives the end of a sentence about it.
    pub fn salvage(&mut self) -> String {
        let fate = self.write_out().unwrap_or_else(|error| format!("they could not be kept: {error}"));
        self.next = self.end;
        self.held.clear();
        fate
    }

    fn write_out(&mut self) -> io::Result<String> {
        let (file, path) = self.spool.folder.append_to(UNSENT_FILE)?;
        let mut file = BufWriter::new(file);
        let mut fate = format!("they are in {}", path.display());
        while !self.is_empty() {
            match self.pop() {
                Ok(lot) => {
                    for KeptBatch(events) in lot.map(|lot| lot.events).iter() {
                        (0..events.len()).try_for_each(|row| writeln!(file, "{}", events.json(row)))?;
                    }
                }
                Err(error) => fate += &format!(", but {}", self.pass_over_damage(&error).ok_or(error)?),
            }
        }
        file.into_inner()?.sync_data()?;
        self.spool.release(self.end);
        Ok(fate)
    }
}
