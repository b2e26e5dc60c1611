//! The Parquet parts of a live run. Each appears whole, once, and is never changed again.

use std::{
    fs::{self, File},
    io,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use weir_core::{
    clock::wall_clock,
    disk::{self, new_stream_id, private},
    event::{Type, time::SECOND},
};
use weir_formats::encode::ParquetWriter;
use weir_node::SinkContext;

use super::{
    ledger::Ledger,
    spool::{Ending, Head, Spool},
    write_log::{Note, Progress, WriteLog},
};
use crate::sinks::file::{
    Encoding, Plan,
    parts::{Part, Rows},
    place::{self, Draft},
};

/// Nobody can read a part while it is open, so it ends after this many seconds at the latest.
const LONGEST_OPEN: u64 = 6 * 3600;
/// A part whose period has passed without a later event to end it stays open for this many seconds more.
const GRACE: u64 = 60;
/// Unless `roll_size` says otherwise, a part ends at this size, which bounds its spool and the time to recover it.
const LARGEST_PART: u64 = 1 << 30;
const SPOOL_ENDING: &str = "rows";

pub struct Tables {
    plan: Arc<Plan>,
    cx: SinkContext,
    open: Option<Table>,
}

struct Table {
    spool: Spool,
    /// Written as the rows come, so that ending the part takes little time. Without it, that starts from the spool.
    draft: Option<ParquetWriter<File>>,
}

fn now_in_seconds() -> u64 {
    (wall_clock() / SECOND) as u64
}

/// Makes Parquet files, in the folder itself, of the rows that a sink left in its folder before it was removed.
pub fn salvage_rows(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut made = Vec::new();
    for inner in disk::entries(&folder.join("sinks")) {
        made.extend(salvage_rows(&inner)?);
    }
    for path in disk::entries(folder).into_iter().filter(|path| is_spool(path)) {
        let Some((mut spool, Ending::Open)) = Spool::adopt(&path)? else { continue };
        let target = made.push_mut(path.with_extension("parquet"));
        let mut table = ParquetWriter::new(private::create_file(target)?, &spool.head.columns)?;
        spool.read(|rows| table.write(rows, 0..rows.ends.len()))?;
        table.finish()?.sync_data()?;
        drop(spool);
        fs::remove_file(path)?;
    }
    Ok(made)
}

fn is_spool(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == SPOOL_ENDING)
}

impl Tables {
    pub fn new(plan: &Arc<Plan>, cx: &SinkContext) -> Tables {
        Tables { plan: plan.clone(), cx: cx.clone(), open: None }
    }

    /// Empty if the sink now writes text, and has only taken over the spools of one that wrote Parquet.
    fn columns(&self) -> Vec<(String, Type)> {
        match &*self.plan.encoding {
            Encoding::Parquet(layout) => layout.columns(),
            Encoding::Text(_) => Vec::new(),
        }
    }

    pub fn check_writable(&self) -> io::Result<()> {
        Draft::beside(&self.target_of(Part::new(0, 1)).1).map(drop)
    }

    /// The part, or the next one whose file name is free, with the path that it will have.
    fn target_of(&self, mut part: Part) -> (Part, PathBuf) {
        loop {
            let path = match &*self.plan.encoding {
                Encoding::Parquet(_) => self.plan.path(&part),
                Encoding::Text(_) => self.plan.name.as_parquet().with_label(&self.plan.rolling.label(&part)),
            };
            if !place::is_taken(&path) {
                return (part, disk::behind_links(&path));
            }
            part.number += 1;
        }
    }

    /// The start of the spools' file names in a run without state, where they are hidden files beside the parts.
    fn prefix(&self) -> String {
        format!(".{}.", self.plan.location.path.file_name().unwrap_or_default().to_string_lossy())
    }

    fn draft_path(&self, spool: &Spool) -> PathBuf {
        let id = Path::new(spool.path.file_stem().unwrap_or_default()).extension().unwrap_or_default();
        let folder = disk::behind_links(&self.plan.location.path);
        disk::folder_of(&folder).join(format!(".weir-{}.tmp", id.to_string_lossy()))
    }

    /// Takes over the rows that earlier runs left, and corrects the ledger where a part has appeared since.
    pub fn recover(&mut self, ledger: &mut Ledger, write_log: &mut WriteLog) -> io::Result<()> {
        let prefix = self.prefix();
        let beside = disk::entries(disk::folder_of(&self.plan.location.path)).into_iter().filter(|path| is_spool(path));
        for path in
            beside.filter(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&prefix)))
        {
            self.adopt(&path, u64::MAX, ledger, write_log)?;
            self.publish(&mut WriteLog::default())?;
        }

        // Later rows come again. A sink that starts from nothing has only the name of the one that left the spool.
        let is_new = self.cx.saved.is_none() && self.cx.first_event == 0;
        let kept_before = if is_new { u64::MAX } else { self.cx.first_event.max(ledger.written_until) };
        let kept = self.cx.folder.path().filter(|_| self.cx.is_durable).map(|folder| disk::entries(&folder));
        let mut open = None;
        for path in kept.into_iter().flatten().filter(|path| is_spool(path)) {
            self.adopt(&path, kept_before, ledger, write_log)?;
            let is_last = |part: &Part| !part.is_closed && self.open_part().is_some_and(|open| open.is_same_file(part));
            if ledger.part.as_ref().is_some_and(is_last) {
                open = self.open.take();
            }
            self.publish(&mut WriteLog::default())?;
        }
        self.open = open;

        if let Some(part) = ledger.part.as_mut().filter(|part| !part.is_closed && self.plan.is_parquet())
            && self.open_part() != Some(*part)
        {
            self.cx.link.warn(format!(
                "the state folder has lost rows that waited for the next part of {}",
                self.plan.location
            ));
            part.is_closed = self.open.is_none();
        }
        Ok(())
    }

    /// Makes it the open part, unless it has no rows or had become a part already.
    fn adopt(
        &mut self,
        path: &Path,
        kept_before: u64,
        ledger: &mut Ledger,
        write_log: &mut WriteLog,
    ) -> io::Result<()> {
        let Some((mut spool, ending)) = Spool::adopt(path)? else { return Ok(()) };
        let draft = self.draft_path(&spool);
        if ending == Ending::Sealed && !draft.exists() {
            if let Some(mut progress) = spool.progress.clone().filter(|_| spool.head.stream_id == self.cx.stream_id) {
                progress.part.is_closed = true;
                ledger.written_until = ledger.written_until.max(progress.events.end);
                ledger.part = Some(progress.part);
                write_log.note(&Note::Published(progress)).and_then(|()| write_log.sync())?;
            } else if let Some(last) = ledger.part.as_mut().filter(|_| kept_before != u64::MAX) {
                last.is_closed = true;
            }
            return fs::remove_file(path);
        }
        if ending == Ending::Damaged {
            spool.copy_to(&path.with_added_extension("damaged"))?;
            self.cx.link.warn(format!(
                "the rows that waited for the next part of {} are damaged, and only those before the damage are kept",
                self.plan.location
            ));
        }
        spool.keep_before(kept_before)?;
        spool.trim()?;
        _ = fs::remove_file(draft);
        if spool.progress.is_none() {
            return fs::remove_file(path);
        }
        self.open = Some(Table { spool, draft: None });
        Ok(())
    }

    fn open_part(&self) -> Option<Part> {
        Some(self.open.as_ref()?.spool.progress.as_ref()?.part)
    }

    fn start_table(&self) -> io::Result<Table> {
        let (folder, prefix) = match self.cx.is_durable {
            true => (self.cx.folder.make()?, "part.".to_owned()),
            false => (place::made_folder(&self.plan.location.path)?.to_owned(), self.prefix()),
        };
        let head = Head { columns: self.columns(), stream_id: self.cx.stream_id.clone(), began: now_in_seconds() };
        let spool = Spool::create(folder.join(format!("{prefix}{}.{SPOOL_ENDING}", new_stream_id())), head)?;
        disk::sync_folder_of(&spool.path);
        Ok(Table { draft: self.start_draft(&spool).ok(), spool })
    }

    fn start_draft(&self, spool: &Spool) -> io::Result<ParquetWriter<File>> {
        let path = self.draft_path(spool);
        place::made_folder(&path)?;
        ParquetWriter::new(File::create(path)?, &spool.head.columns)
    }

    /// Writes all of the rows or, on failure, none of them.
    pub fn write(
        &mut self,
        taken: &[(&Rows, Range<usize>)],
        progress: Progress,
        write_log: &mut WriteLog,
    ) -> io::Result<()> {
        if self.open_part().is_some_and(|open| !open.is_same_file(&progress.part)) {
            self.publish(write_log)?;
        }
        let table = self.open.take().map_or_else(|| self.start_table(), Ok)?;
        let table = self.open.insert(table);
        let batches = taken.iter().filter_map(|(rows, range)| match rows {
            Rows::Parquet(rows) => Some((rows, range.clone())),
            Rows::Text(_) => None,
        });
        let column = |index| batches.clone().flat_map(|(rows, range)| rows.values(index, range)).collect();
        table.spool.append(progress, (0..table.spool.head.columns.len()).map(column).collect())?;
        table.draft.take_if(|draft| batches.clone().try_for_each(|(rows, range)| draft.write(rows, range)).is_err());
        Ok(())
    }

    /// Whether the open part has been open for long enough, or is large enough.
    pub fn is_due(&self) -> bool {
        let Some((table, part)) = self.open.as_ref().zip(self.open_part()) else { return false };
        let period = self.plan.rolling.period.map_or(LONGEST_OPEN, |period| (period / SECOND) as u64 + GRACE);
        let is_old = now_in_seconds().saturating_sub(table.spool.head.began) >= period.min(LONGEST_OPEN);
        is_old && self.cx.has_live_source || part.bytes >= self.plan.rolling.bytes.unwrap_or(LARGEST_PART)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.open.as_ref().map_or(Ok(()), |table| table.spool.sync())
    }

    /// Puts the open part in its place, and says which it has become. After a failure it is still open.
    pub fn publish(&mut self, write_log: &mut WriteLog) -> io::Result<Option<Part>> {
        let Some(mut table) = self.open.take() else { return Ok(None) };
        let spool = table.spool.path.clone();
        let draft = self.draft_path(&table.spool);
        let Some(mut progress) = table.spool.progress.clone() else {
            drop(table);
            _ = fs::remove_file(draft);
            return fs::remove_file(spool).map(|()| None);
        };
        let (part, target) = self.target_of(progress.part);
        if let Err(error) = self.complete_draft(&mut table).and_then(|()| fs::rename(&draft, &target)) {
            // A sealed spool without its draft would count as published.
            _ = table.spool.trim().and_then(|()| fs::remove_file(draft));
            self.open = Some(table);
            return Err(error);
        }
        disk::sync_folder_of(&target);
        progress.part = Part { is_closed: true, ..part };
        drop(table);
        // Until the write log says that the part is published, the sealed spool is the proof of it.
        _ = write_log
            .note(&Note::Published(progress.clone()))
            .and_then(|()| write_log.sync())
            .and_then(|()| fs::remove_file(spool));
        Ok(Some(progress.part))
    }

    fn complete_draft(&self, table: &mut Table) -> io::Result<()> {
        let draft = match table.draft.take().filter(|_| self.draft_path(&table.spool).exists()) {
            Some(draft) => draft,
            None => {
                let mut draft = self.start_draft(&table.spool)?;
                table.spool.read(|rows| draft.write(rows, 0..rows.ends.len()))?;
                draft
            }
        };
        draft.finish()?.sync_data()?;
        disk::sync_folder_of(&self.draft_path(&table.spool));
        table.spool.seal()
    }

    /// A run that has ended without any event still shows its columns, unless an earlier part does or parts go by time.
    pub fn publish_empty(&self) -> io::Result<()> {
        let (part, target) = self.target_of(Part::new(0, 1));
        if self.plan.rolling.period.is_some() || part.number > 1 {
            return Ok(());
        }
        let (file, draft) = Draft::beside(&target)?;
        ParquetWriter::new(file, &self.columns())?.finish()?;
        draft.publish()
    }
}
