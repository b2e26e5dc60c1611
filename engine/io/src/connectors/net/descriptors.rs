//! Keeps senders from taking the file descriptors that the journal, checkpoints and sinks need.

use std::net::TcpStream;

/// The process asks for this many, if its hard limit allows. The usual soft limit of 1,024 is there for `select`.
const WANTED: u64 = 65_536;

/// The descriptors that connections may have: those with numbers below this.
#[derive(Clone, Copy)]
pub struct Descriptors(#[cfg_attr(not(unix), expect(dead_code, reason = "only Unix numbers them in order"))] u64);

impl Descriptors {
    pub fn for_connections() -> Descriptors {
        Descriptors::within(rlimit::increase_nofile_limit(WANTED).unwrap_or(1024))
    }

    /// A new descriptor always gets the lowest free number, so the highest ones stay free for the rest of the run.
    fn within(limit: u64) -> Descriptors {
        Descriptors(limit - (limit / 4).clamp(32, 1024).min(limit / 2))
    }

    /// Whether the connection may stay, after moving it to a lower number if it needs one and one has become free.
    #[cfg(unix)]
    pub fn make_room(self, stream: &mut TcpStream) -> bool {
        let is_low = |stream: &TcpStream| (std::os::fd::AsRawFd::as_raw_fd(stream) as u64) < self.0;
        is_low(stream) || stream.try_clone().ok().filter(is_low).map(|lower| *stream = lower).is_some()
    }

    #[cfg(not(unix))]
    pub fn make_room(self, _: &mut TcpStream) -> bool {
        true
    }
}
