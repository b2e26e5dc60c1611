//! A `file` source on an object store. Checking never connects, so its fields are known only once a run has begun.

use std::path::PathBuf;

use weir_core::fault::RunError;
use weir_formats::ReadOptions;
use weir_node::{Behaviour, Build, Feed, Source, SourceContext};

use crate::{
    s3::{Copy, Place},
    sources::{ordering, reading::stream_schema},
};

pub enum Objects {
    /// The paths of their copies, and their names.
    Copied(Vec<PathBuf>, Vec<String>),
    /// What stands in for the source until then.
    Unfetched(Behaviour),
}

pub fn fetched(place: Place, options: &ReadOptions, cx: &mut Build<'_>) -> Option<Objects> {
    let shown = place.shown.clone();
    let query = move || serde_json::to_vec(&place.copies()?).map_err(|error| error.to_string());
    let Some(list) = cx.fetched(query, None) else {
        ordering::declare_ports(cx, &stream_schema(cx, options));
        return Some(Objects::Unfetched(Behaviour::source(Unfetched)));
    };
    let copies = std::fs::read(list).ok().and_then(|list| serde_json::from_slice::<Vec<Copy>>(&list).ok());
    let Some(copies) = copies.filter(|copies| copies.iter().all(|copy| copy.path.is_file())) else {
        cx.error("path", format!("this machine no longer has the copies of {shown} that the run began with"));
        return None;
    };
    let (paths, names) = copies.into_iter().map(|copy| (copy.path, copy.name)).unzip();
    Some(Objects::Copied(paths, names))
}

struct Unfetched;

impl Source for Unfetched {
    fn open(&self, _: SourceContext, _: Option<&[u8]>) -> Result<Box<dyn Feed>, RunError> {
        Err(RunError::new("its objects have not been fetched"))
    }
}
