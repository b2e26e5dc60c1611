//! Follows files as they grow, are rotated, truncated or replaced. Each file is a lane, whatever it is renamed to.

mod bookmark;
mod changes;
mod followed;
mod listing;
mod packed;
mod tail;
#[cfg(test)]
mod tests;
mod whole;
#[cfg(test)]
mod whole_tests;

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Deserialize;
use weir_node::{LinkError, Location, OwnFiles};

use self::{changes::Changes, followed::FollowedFiles};
use crate::connectors::{Receiver, Reception};

/// How often the files are polled. Network drives send no notice of changes, and other notices may be lost.
const BETWEEN_POLLS: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Start {
    /// At the start of each file.
    Earliest,
    /// After what the files hold when the first run begins.
    Latest,
}

pub struct Follow {
    pub location: Location,
    pub own_files: OwnFiles,
    pub skips_old: bool,
    pub file_field: Option<String>,
    pub sheet: Option<String>,
    pub members: Option<glob::Pattern>,
}

impl Receiver for Follow {
    fn receive(&self, to: &Reception<'_>) -> Result<(), LinkError> {
        let changes = Changes::watch(&self.location.path);
        let mut followed = FollowedFiles::resume(self, to)?;
        let mut polled = Instant::now();
        let mut must_scan = true;
        loop {
            to.check_open()?;
            if must_scan || polled.elapsed() > BETWEEN_POLLS {
                followed.scan()?;
                polled = Instant::now();
            }
            must_scan = followed.read()?;
            followed.hold_time_back()?;
            let is_busy = followed.deliver_earliest()? || must_scan;
            must_scan |= changes.wait(if is_busy { Duration::ZERO } else { LONGEST_WAIT });
        }
    }
}
