//! The system's notices of changed files, which only make following quicker.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use crossbeam::sync::Parker;
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher, event::ModifyKind};

pub struct Changes {
    _watcher: Option<RecommendedWatcher>,
    parker: Parker,
    have_names_changed: Arc<AtomicBool>,
}

impl Changes {
    pub fn watch(path: &Path) -> Changes {
        let parker = Parker::new();
        let have_names_changed = Arc::new(AtomicBool::new(false));
        let waker = parker.unparker().clone();
        let flag = have_names_changed.clone();
        let watcher =
            notify::recommended_watcher(move |event: notify::Result<Event>| match event.map(|event| event.kind) {
                Ok(EventKind::Access(_)) => {}
                kind => {
                    flag.fetch_or(!matches!(kind, Ok(EventKind::Modify(ModifyKind::Data(_)))), Relaxed);
                    waker.unpark();
                }
            });
        let mut watcher = watcher.ok();
        let path = std::path::absolute(path).unwrap_or_default();
        // What lies deeper is left to polling, since watching a whole tree may cost far more.
        if let Some((watcher, folder)) = watcher.as_mut().zip(path.ancestors().find(|folder| folder.is_dir())) {
            _ = watcher.watch(folder, RecursiveMode::NonRecursive);
        }
        Changes { _watcher: watcher, parker, have_names_changed }
    }

    /// Waits for any change. True if files have come, gone or been renamed.
    pub fn wait(&self, longest: Duration) -> bool {
        self.parker.park_timeout(longest);
        self.have_names_changed.swap(false, Relaxed)
    }
}
