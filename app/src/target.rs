//! A run as the command line names it: by its state folder, or by a URL.

use std::path::Path;

use weir_engine::{
    RunError,
    studio::{Client, Credentials, History},
};

use crate::{Exit, console};

pub const HELP: &str = "A run is named by its state folder, by weirs://HOST:PORT or on this machine weir://localhost:PORT \
if it has --control, or by ssh://HOST/STATE/FOLDER. The token is taken from WEIR_TOKEN, and the authorities to trust from \
the PEM file in WEIR_CA.";

pub fn client(target: &Path) -> Result<Client, Exit> {
    Client::new(target, Credentials::from_environment()).map_err(|error| console::fail(Exit::Wrong, error))
}

pub fn history(target: &Path) -> Result<History, Exit> {
    client(target)?.history().map_err(failed)
}

pub fn failed(error: RunError) -> Exit {
    console::fail(Exit::Failed, error)
}
