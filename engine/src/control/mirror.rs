//! A copy of a state folder on another machine. Its files are fetched when a replay needs them.

use std::{
    collections::{BTreeMap, VecDeque},
    fs, io,
    ops::Range,
    path::{Component, Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tempfile::TempDir;
use weir_core::{
    disk::{self, private},
    fault::RunError,
    pool::lock,
};

use super::{
    Client,
    client::unexpected,
    protocol::{Channel, Reply, Request},
};
use crate::{
    history::{Catalog, Store},
    journal::{ANSWERS, Journals},
};

/// A run that has caught up asks all the time whether there is more.
const LENGTH_INTERVAL: Duration = Duration::from_millis(100);
/// Beyond this many files of journals, the one that was fetched first is deleted.
const MOST_JOURNAL_FILES: usize = 48;

#[derive(Debug)]
pub struct Mirror(Arc<Copies>);

#[derive(Debug)]
struct Copies {
    client: Client,
    folder: TempDir,
    journals: PathBuf,
    /// By rank, a journal's length and when that was asked.
    lengths: Mutex<BTreeMap<u16, (Option<u64>, Instant)>>,
    /// The files of journals that are here, oldest first. It is held while any file is fetched.
    held: Mutex<VecDeque<Held>>,
}

#[derive(Debug)]
struct Held {
    rank: u16,
    path: PathBuf,
    entries: Range<u64>,
}

fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

/// Writes the bytes that follow a reply. A whole file replaces the one that is there, which a replay may be reading.
fn receive(channel: &mut Channel, path: &Path, from: u64, bytes: u64) -> io::Result<()> {
    private::create_folder(disk::folder_of(path))?;
    if from > 0 {
        return channel.receive_bytes(&mut private::options().append(true).open(path)?, bytes);
    }
    let draft = path.with_added_extension("draft");
    channel.receive_bytes(&mut private::create_file(&draft)?, bytes)?;
    fs::rename(draft, path)
}

impl Mirror {
    pub fn of(client: Client) -> Result<Mirror, RunError> {
        let folder = private::scratch_folder().map_err(|error| RunError::io("make a temporary folder", &error))?;
        let journals = folder.path().join("sources");
        Ok(Mirror(Arc::new(Copies { client, folder, journals, lengths: Mutex::default(), held: Mutex::default() })))
    }
}

impl Copies {
    fn fetch_file(&self, name: &Path) -> io::Result<()> {
        if !name.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(unexpected());
        }
        let _turn = lock(&self.held);
        let path = self.folder.path().join(name);
        // The files of the history never change. Those of records and answers grow.
        if path.is_file() && !name.starts_with("records") && !name.starts_with(ANSWERS) {
            return Ok(());
        }
        self.client.ask(&Request::File { name: name.to_owned(), from: length(&path) }, &|| true, |reply, channel| {
            match reply {
                Reply::File { from, bytes, .. } => receive(channel, &path, from, bytes),
                _ => Err(unexpected()),
            }
        })
    }

    fn number(&self, request: &Request) -> io::Result<Option<u64>> {
        self.client.ask(request, &|| true, |reply, _| {
            if let Reply::Number(number) = reply { Ok(number) } else { Err(unexpected()) }
        })
    }
}

impl Store for Mirror {
    fn folder(&self) -> &Path {
        self.0.folder.path()
    }

    fn catalog(&self) -> io::Result<Catalog> {
        let pick =
            |reply, _: &mut Channel| if let Reply::Catalog(catalog) = reply { Ok(catalog) } else { Err(unexpected()) };
        let catalog = self.0.client.ask(&Request::Catalog, &|| true, pick)?;
        // The journals must be known to reach as far as the checkpoints in it.
        lock(&self.0.lengths).clear();
        Ok(catalog)
    }

    fn latest(&self) -> io::Result<u64> {
        self.0.number(&Request::Latest).map(Option::unwrap_or_default)
    }

    fn fetch(&self, name: &Path) -> io::Result<()> {
        self.0.fetch_file(name)
    }

    fn journals(&self) -> Arc<dyn Journals> {
        self.0.clone()
    }
}

impl Journals for Copies {
    fn state_folder(&self) -> &Path {
        self.folder.path()
    }

    fn fetch_answers(&self) -> io::Result<()> {
        let pick = |reply, _: &mut Channel| if let Reply::Names(names) = reply { Ok(names) } else { Err(unexpected()) };
        self.client.ask(&Request::AnswerFiles, &|| true, pick)?.iter().try_for_each(|name| self.fetch_file(name))
    }

    fn length(&self, rank: u16) -> io::Result<Option<u64>> {
        if let Some((length, _)) = lock(&self.lengths).get(&rank).filter(|(_, asked)| asked.elapsed() < LENGTH_INTERVAL)
        {
            return Ok(*length);
        }
        let length = self.number(&Request::JournalLength { rank })?;
        lock(&self.lengths).insert(rank, (length, Instant::now()));
        Ok(length)
    }

    fn fetch(&self, rank: u16, entry: u64, is_retry: bool) -> io::Result<&Path> {
        let mut held = lock(&self.held);
        let nearest = held
            .iter()
            .filter(|file| file.rank == rank && file.entries.start <= entry)
            .max_by_key(|file| file.entries.start);
        let nearest = nearest.filter(|_| !is_retry);
        if nearest.is_some_and(|file| file.entries.contains(&entry)) {
            return Ok(&self.journals);
        }
        let part = nearest
            .map(|file| (file.path.file_name().unwrap_or_default().to_string_lossy().into_owned(), length(&file.path)));
        let fetched =
            self.client.ask(&Request::JournalFile { rank, entry, held: part }, &|| true, |reply, channel| {
                let Reply::File { name, from, bytes, first, end } = reply else { return Err(unexpected()) };
                let path = self
                    .journals
                    .join(format!("{rank}-copy"))
                    .join(Path::new(&name).file_name().ok_or_else(unexpected)?);
                receive(channel, &path, from, bytes).map(|()| Held { rank, path, entries: first..end })
            })?;
        // A plain file is read in preference to its compressed successor, so it must go.
        held.retain(|file| {
            let is_replaced = file.rank == rank && file.entries.start == fetched.entries.start;
            if is_replaced && file.path != fetched.path {
                _ = fs::remove_file(&file.path);
            }
            !is_replaced
        });
        held.push_back(fetched);
        if held.len() > MOST_JOURNAL_FILES {
            held.pop_front().into_iter().for_each(|file| _ = fs::remove_file(file.path));
        }
        Ok(&self.journals)
    }
}
