//! Runs pipelines in a scratch folder, under every schedule that must not matter.

mod case;
pub mod sample;
pub mod storage;
pub mod traced;

use std::path::{Path, PathBuf};

pub use case::{Case, Schedule};

/// The path of a file or folder in `engine/testdata`.
pub fn data(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata").join(path)
}
