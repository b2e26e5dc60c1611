//! Moves a sink's finished files to its object store.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use crossbeam::channel::{RecvTimeoutError, Sender, bounded};
use weir_core::{clock::wall_clock, disk};
use weir_node::{Backoff, SinkContext};

use super::{FileName, Spread};

/// How long a run that ends waits for a store that takes nothing.
const PATIENCE: Duration = Duration::from_secs(30);

/// The files below a folder, without the drafts and the rows that wait for a Parquet part.
fn finished_files(folder: &Path) -> Vec<PathBuf> {
    let mut entries = disk::entries(folder);
    entries.sort();
    let is_own = |name: &str| name.starts_with('.') && (name.ends_with(".tmp") || name.contains(".rows"));
    entries.retain(|path| !is_own(&path.file_name().unwrap_or_default().to_string_lossy()));
    entries.into_iter().flat_map(|path| if path.is_dir() { finished_files(&path) } else { vec![path] }).collect()
}

/// Uploads each file below the folder under the same path, and deletes it. Without a store it does nothing.
pub fn upload_all(spread: &Spread, folder: &Path) -> Result<(), String> {
    let Some(store) = &spread.store else { return Ok(()) };
    finished_files(folder).into_iter().try_for_each(|path| {
        let parts = path.strip_prefix(folder).unwrap_or(&path).iter().map(|part| part.to_string_lossy());
        let key = spread.template.root.to_string_lossy().into_owned() + &parts.collect::<Vec<_>>().join("/");
        store.upload(&key, &path).map(|()| _ = fs::remove_file(&path))
    })
}

/// The files of a live run on their way to the store. They wait in the sink's folder, so a later run sends what is left.
pub struct Uploads {
    /// Where the run writes its files.
    pub staging: PathBuf,
    outbox: PathBuf,
    stream_id: String,
    /// Wakes the thread that uploads, which ends when this is dropped.
    wake: Sender<()>,
}

impl Uploads {
    pub fn start(spread: Arc<Spread>, cx: &SinkContext) -> io::Result<Uploads> {
        let folder = cx.folder.make()?;
        let outbox = folder.join("outbox");
        let (wake, woken) = bounded(1);
        let own_outbox = outbox.clone();
        let link = cx.link.clone();
        let upload = move || {
            let mut backoff = Backoff::default();
            loop {
                let wait = match upload_all(&spread, &own_outbox) {
                    Ok(()) => {
                        if std::mem::take(&mut backoff).has_failed() {
                            link.up(format!("writing {}", spread.plan.location));
                        }
                        PATIENCE
                    }
                    Err(why) => {
                        link.down(why);
                        backoff.next_wait()
                    }
                };
                if woken.recv_timeout(wait) == Err(RecvTimeoutError::Disconnected) {
                    break;
                }
            }
        };
        thread::Builder::new().name("weir-upload".to_owned()).spawn(upload)?;
        Ok(Uploads { staging: folder.join("staging"), outbox, stream_id: cx.stream_id.clone(), wake })
    }

    /// Hands over the files that have been written. An object cannot be added to, so each gets a name of its own.
    pub fn ship(&self) -> io::Result<()> {
        let now = jiff::Timestamp::from_microsecond(wall_clock()).unwrap_or_default();
        let label = format!(
            "{}-{:016x}",
            now.strftime("%Y%m%dT%H%M%S%3f"),
            xxhash_rust::xxh3::xxh3_64(format!("{}{now}", self.stream_id).as_bytes())
        );
        for path in finished_files(&self.staging).into_iter().filter(|path| super::place::is_taken(path)) {
            let inside = self.outbox.join(path.strip_prefix(&self.staging).unwrap_or(&path));
            let target =
                FileName::of(&inside).ok_or(io::ErrorKind::InvalidFilename)?.with_label(&label[..label.len() - 8]);
            super::place::made_folder(&target)?;
            fs::rename(&path, &target)?;
            disk::sync_folder_of(&target);
        }
        remove_empty_folders(&self.staging);
        _ = self.wake.try_send(());
        Ok(())
    }

    /// Waits until the store has all files, for as long as it goes on taking them.
    pub fn await_all(&self, cx: &SinkContext) -> io::Result<()> {
        let mut since = Instant::now();
        while !finished_files(&self.outbox).is_empty() {
            match cx.link.status().filter(|status| !status.is_up) {
                Some(status) if since.elapsed() > PATIENCE => {
                    return Err(io::Error::other(format!(
                        "{}; its files wait in {}",
                        status.detail,
                        self.outbox.display()
                    )));
                }
                Some(_) => {}
                None => since = Instant::now(),
            }
            thread::sleep(Duration::from_millis(20));
        }
        remove_empty_folders(&self.outbox);
        Ok(())
    }
}

fn remove_empty_folders(folder: &Path) {
    disk::entries(folder).iter().filter(|path| path.is_dir()).for_each(|inner| remove_empty_folders(inner));
    _ = fs::remove_dir(folder);
}
