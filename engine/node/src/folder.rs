//! A private folder in which a sink keeps the events that it could not deliver.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use weir_core::{
    disk::{escape_node_id, private},
    pool::lock,
};

/// A sink's folder, which is in the state folder or, without one, among the system's temporary files. Clones share it.
///
/// It is made only when it is needed. A temporary one is removed again unless files are left in it.
#[derive(Clone, Default)]
pub struct SinkFolder(Arc<Place>);

#[derive(Default)]
struct Place {
    name: String,
    is_temporary: bool,
    path: Mutex<Option<PathBuf>>,
}

impl SinkFolder {
    pub fn of(node: &str, state: Option<&Path>) -> SinkFolder {
        let name = escape_node_id(node);
        let path = state.map(|state| state.join("sinks").join(&name));
        SinkFolder(Arc::new(Place { name, is_temporary: state.is_none(), path: Mutex::new(path) }))
    }

    pub fn is_temporary(&self) -> bool {
        self.0.is_temporary
    }

    /// Where it is or will be. A temporary one has no place until it is made.
    pub fn path(&self) -> Option<PathBuf> {
        lock(&self.0.path).clone()
    }

    pub fn make(&self) -> io::Result<PathBuf> {
        let mut path = lock(&self.0.path);
        if let Some(path) = path.as_ref().filter(|path| !self.0.is_temporary || path.is_dir()) {
            return private::create_folder(path).map(|()| path.clone());
        }
        // A temporary folder that was cleared away gets a new name, since anyone could have taken the old one.
        Ok(path.insert(private::lasting_folder(&format!("weir-{}-", self.0.name))?).clone())
    }

    /// Opens one of its files to add to it, and gives that file's path too.
    pub fn append_to(&self, name: &str) -> io::Result<(File, PathBuf)> {
        let path = self.make()?.join(name);
        Ok((private::options().create(true).append(true).open(&path)?, path))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some(path) = lock(&self.path).as_ref().filter(|_| self.is_temporary) {
            // This fails, as it should, if anything is in it.
            _ = fs::remove_dir(path);
        }
    }
}
