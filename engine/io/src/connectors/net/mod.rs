//! Addresses, TLS and sockets, for the protocols that have no library to bring their own.

mod address;
mod budget;
mod cleartext;
mod descriptors;
mod intake;
mod line;
mod server;
mod socket;
mod tls;
mod tls_stream;
mod verifier;

use std::{thread, time::Duration};

pub use address::{Address, WebUrl};
pub use budget::{Budget, Metered};
pub use cleartext::{Cleartext, reads_environment};
use crossbeam::channel::{RecvTimeoutError, bounded};
pub use line::{Line, call, serve_lines};
pub use server::{Listener, Listening, Owner, Server, Visit, bind};
pub use socket::{Remote, Socket, is_timeout};
pub use tls::{Tls, Trust, client_connection};
pub use verifier::{Check, explain_tls};
use weir_node::LinkError;

/// The longest that a read or a write blocks before its thread looks whether it should stop.
pub const TURN: Duration = Duration::from_millis(100);
/// How long the other side may take to connect, or to answer.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Does what cannot be interrupted, such as looking up a name, on another thread, which is left behind on `should_stop`.
pub fn unless_stopped<T: Send + 'static>(
    should_stop: impl Fn() -> bool,
    job: impl FnOnce() -> T + Send + 'static,
) -> Result<T, LinkError> {
    let (sender, result) = bounded(1);
    let spawned = thread::Builder::new().name("weir-connect".to_owned()).spawn(move || _ = sender.send(job()));
    spawned.map_err(|error| LinkError::Broken(format!("cannot start a thread: {error}")))?;
    loop {
        match result.recv_timeout(TURN) {
            Ok(result) => return Ok(result),
            Err(RecvTimeoutError::Timeout) if should_stop() => return Err(LinkError::Closed),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Err(LinkError::Fatal("connecting panicked".to_owned())),
        }
    }
}
