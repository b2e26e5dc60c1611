//! Brings a sink's files into agreement with a checkpoint.
//!
//! The events since the checkpoint come again. Their earlier copies are taken back, newest first, for as long as the
//! write log proves that Weir wrote the end of the file. The rest stay where they are, and are not written again.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use weir_core::disk::{self, read_at};
use weir_formats::encode::Compression;
use weir_node::SinkContext;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    ledger::{FirstLedger, Ledger, Saved},
    write_log::{LoggedWrite, Note, Stretch, WriteLog},
};
use crate::sinks::file::{Plan, parts::Part, place};

/// How much of a recorded write a file has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Found {
    /// It is the right file, and the write never reached it.
    Missing,
    /// The file ends within the write.
    Torn,
    Last,
    /// The file has the whole write, and other bytes after it.
    Buried,
    /// It is not the file that was written to.
    OtherFile,
}

/// The lengths that files are to be cut to.
type Cuts = BTreeMap<PathBuf, u64>;

/// Whether there may be writes to take back. A sink that has been edited has no ledger, but after a crash the text of
/// its earlier self must still go. The notes' checksums show whether that is in this sink's files.
pub fn is_needed(plan: &Plan, cx: &SinkContext) -> bool {
    cx.saved.is_some() || cx.follows_crash && !plan.is_parquet()
}

/// Brings the sink's files into agreement with its checkpoint, and returns the ledger that the sink continues from.
pub fn recover(
    plan: &Plan,
    cx: &SinkContext,
    write_log: &mut WriteLog,
    writes: Vec<LoggedWrite>,
) -> io::Result<Ledger> {
    let mut ledger = match cx.saved.as_deref().map(Saved::read).transpose()? {
        None if writes.is_empty() => return Ok(Ledger::default()),
        None => Ledger::default(),
        Some(Saved::First(first)) => migrate(plan, cx, &first)?,
        Some(Saved::Current(ledger)) => ledger,
    };
    if ledger.stream_id != cx.stream_id {
        ledger.written_until = 0;
    }
    let floor = cx.first_event.max(ledger.written_until);
    // A Parquet part may appear after a checkpoint without any further event.
    let is_recent = |write: &LoggedWrite| write.progress.events.end + u64::from(write.stretch.is_none()) > floor;
    let mut cuts = Cuts::new();
    let last_kept = writes.into_iter().rev().filter(is_recent).find(|write| !can_go(plan, write, &mut cuts));

    write_log.note(&Note::TakingBack(last_kept.as_ref().map_or(floor, |kept| kept.progress.events.end)))?;
    write_log.sync()?;
    for (path, length) in cuts {
        match length {
            0 if plan.rolling.is_on() => fs::remove_file(path)?,
            _ => disk::cut(&path, length)?,
        }
    }

    // A power cut may have cost the last notes and spared their writes, which would be after the last known one.
    let unclaimed = match last_kept {
        None => {
            let file = ledger.part.and_then(|part| open(&plan.path(&part)));
            let end = Some(ledger.anchor.length).filter(|length| *length > 0 && cx.follows_crash);
            ledger.unclaimed.or(end).filter(|_| file.is_some_and(|file| ledger.anchor.fits(&file)))
        }
        Some(LoggedWrite { progress, stretch, is_of_this_stream, .. }) => {
            ledger.part = Some(progress.part);
            if is_of_this_stream {
                ledger.written_until = progress.events.end;
            } else if progress.events.end > floor {
                let count = progress.events.end - floor;
                let location = &plan.location;
                cx.link
                    .warn(format!("{location} has {count} events that cannot be taken back, and may get them again"));
            }
            let is_buried =
                |kept: &Stretch| find(kept, true, &plan.path(&progress.part), &Cuts::new()) == Found::Buried;
            stretch.filter(is_buried).map(|kept| kept.bytes.end)
        }
    };
    if cx.saved.is_none() {
        // The earlier self's last part may have other columns.
        return Ok(Ledger::new(cx, None, ledger.written_until));
    }
    ledger.unclaimed = unclaimed.filter(|_| plan.name.compression == Compression::None);
    Ok(ledger)
}

fn open(path: &Path) -> Option<File> {
    (!place::is_stream(path)).then(|| File::open(path).ok())?
}

/// Whether no file will have the write's events once `cuts` are made, which it adds to.
fn can_go(plan: &Plan, write: &LoggedWrite, cuts: &mut Cuts) -> bool {
    let Some(stretch) = &write.stretch else { return false };
    let path = plan.path(&write.progress.part);
    match find(stretch, write.is_done, &path, cuts) {
        Found::Missing => return true,
        Found::Torn | Found::Last => {
            cuts.insert(path, stretch.bytes.start);
            return true;
        }
        Found::Buried => return false,
        Found::OtherFile if write.is_done => return false,
        Found::OtherFile => {}
    }
    // The run was killed during this write, and the file has been rotated since.
    for rotated in plan.name.namesakes(&path) {
        let is_the_file = fs::metadata(&rotated).is_ok_and(|found| disk::file_id(&found) == stretch.file_id);
        match find(stretch, false, &rotated, cuts) {
            Found::Last | Found::Buried => return false,
            Found::Torn if is_the_file => _ = cuts.insert(rotated, stretch.bytes.start),
            _ => {}
        }
    }
    true
}

fn find(stretch: &Stretch, is_done: bool, path: &Path, cuts: &Cuts) -> Found {
    let Some(file) = open(path) else { return Found::OtherFile };
    let length = cuts.get(path).copied().or_else(|| Some(file.metadata().ok()?.len())).unwrap_or_default();
    if length < stretch.anchor.length || !stretch.anchor.fits(&file) {
        return Found::OtherFile;
    }
    let end = length.min(stretch.bytes.end);
    let count = end.saturating_sub(stretch.bytes.start) as usize;
    let Ok(bytes) = read_at(&file, stretch.bytes.start, count) else { return Found::OtherFile };
    if end == stretch.bytes.end && xxh3_64(&bytes) == stretch.hash {
        return if length == end { Found::Last } else { Found::Buried };
    }
    let is_torn = end < stretch.bytes.end && std::iter::zip(&bytes, &stretch.opening).all(|(found, own)| found == own);
    match stretch.anchor.length {
        // Its anchor is at most a header, which the next file has too.
        _ if is_done && stretch.is_first => Found::OtherFile,
        _ if is_torn && !bytes.is_empty() => Found::Torn,
        0 => Found::OtherFile,
        _ => Found::Missing,
    }
}

/// Format 1 kept no log, so nothing proves who wrote what came after its checkpoint. Plain text is compared with the
/// events as they come again, and parts that are newer than the checkpoint are renamed.
fn migrate(plan: &Plan, cx: &SinkContext, first: &FirstLedger) -> io::Result<Ledger> {
    let part = first.open_part.map(|(period, number, bytes)| Part { bytes, ..Part::new(period, number) });
    let mut ledger = Ledger::new(cx, part, 0);
    if !cx.follows_crash {
        return Ok(ledger);
    }
    let length_of = |path: &Path| first.lengths.get(&xxh3_64(path.file_name()?.as_encoded_bytes())).copied();
    let open_path = part.map(|part| plan.path(&part));
    if let Some(path) = &open_path
        && let Some((file, length)) = open(path).zip(length_of(path))
        && file.metadata()?.len() > length
    {
        if plan.name.compression.starts_frame(&read_at(&file, length, 4)?) {
            disk::cut(path, length)?;
        }
        ledger.unclaimed = Some(length);
    }
    let is_newer = |path: &PathBuf| length_of(path).is_none() && open_path.as_ref().is_none_or(|open| path > open);
    for path in plan.existing_parts().into_iter().filter(is_newer) {
        fs::rename(&path, path.with_added_extension("unproven"))?;
        cx.link.warn(format!(
            "a part of {} is newer than the checkpoint, so its events are written again; it now ends in .unproven",
            plan.location
        ));
    }
    Ok(ledger)
}
