//! The file of events that the other side refused.

use std::{
    fs::{self, File},
    io::{self, Write},
};

use weir_core::event::{Value, json};
use weir_node::Location;

use super::{Dispatch, Parcel};

const DEFAULT_NAME: &str = "rejects.jsonl";

/// Returns once the event is on disk, since it then leaves the backlog. Gives the file as messages name it.
pub fn append(named: Option<&Location>, parcel: &Parcel<'_>, why: &str, dispatch: &Dispatch) -> Result<String, String> {
    let event = Value::Json(parcel.json.as_ref().into());
    let line = json::object_of([("id", dispatch.id(parcel).into()), ("error", why.into()), ("event", event)]);
    let write = |mut file: File| file.write_all(format!("{line}\n").as_bytes()).and_then(|()| file.sync_data());
    if let Some(file) = named {
        return open(file)
            .and_then(write)
            .map(|()| file.to_string())
            .map_err(|error| format!("cannot write {file}: {error}"));
    }
    let written = dispatch.cx.folder.append_to(DEFAULT_NAME).and_then(|(file, path)| write(file).map(|()| path));
    let path = written.map_err(|error| format!("cannot keep an event that was refused: {error}"))?;
    dispatch.cx.link.tally(|tally| tally.default_rejects = Some(path.clone()));
    Ok(path.display().to_string())
}

fn open(file: &Location) -> io::Result<File> {
    file.path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::options().create(true).append(true).open(&file.path)
}
