//! The socket in a state folder, and the way to one on another machine through `ssh`.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::{
        fd::AsRawFd,
        unix::net::{UnixListener, UnixStream},
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;
use weir_core::disk::private;

use super::protocol::{Channel, FOLDER, PATIENCE, SOCKET};

const TURN: Duration = Duration::from_millis(250);

/// A socket's path may have only about a hundred bytes, so Linux is given a longer one by way of its open folder.
fn at_socket<T>(state: &Path, open: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    let folder = state.join(FOLDER);
    match open(&folder.join(SOCKET)) {
        Err(error) if error.kind() == io::ErrorKind::InvalidInput && cfg!(target_os = "linux") => {
            let folder = File::open(folder)?;
            open(Path::new(&format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd())))
        }
        opened => opened,
    }
}

pub fn channel(stream: UnixStream) -> io::Result<Channel> {
    stream.set_read_timeout(Some(TURN))?;
    stream.set_write_timeout(Some(TURN))?;
    Ok(Channel::new(stream))
}

/// The caller must have the state folder, so any socket that is there is left over from a crash.
pub fn listen(state: &Path) -> io::Result<UnixListener> {
    let folder = state.join(FOLDER);
    private::create_folder(&folder)?;
    fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    remove(state);
    let listener = at_socket(state, |path| UnixListener::bind(path))?;
    fs::set_permissions(folder.join(SOCKET), std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    Ok(listener)
}

pub fn remove(state: &Path) {
    _ = fs::remove_file(state.join(FOLDER).join(SOCKET));
}

pub fn connect(state: &Path) -> io::Result<Channel> {
    at_socket(state, |path| UnixStream::connect(path)).and_then(channel)
}

/// An `ssh` that forwards a socket here to that of a state folder elsewhere. The other machine needs no `weir` on its
/// path. Dropping this ends it, and so does the end of this process, which closes its input.
#[derive(Debug)]
pub struct Tunnel {
    ssh: Child,
    folder: TempDir,
}

impl Tunnel {
    /// `host` may have a user and a port. The variable `WEIR_SSH` can give the command, with its options.
    pub fn open(host: &str, state: &str) -> io::Result<Tunnel> {
        let folder = private::scratch_folder()?;
        private::create_folder(&folder.path().join(FOLDER))?;
        let near: PathBuf = [folder.path(), FOLDER.as_ref(), SOCKET.as_ref()].iter().collect();
        let command = std::env::var("WEIR_SSH").unwrap_or_default();
        let mut words = command.split_whitespace();
        let mut ssh = Command::new(words.next().unwrap_or("ssh"));
        ssh.args(words).args([
            "-T",
            "-o",
            "BatchMode=yes",
            "-o",
            "ExitOnForwardFailure=yes",
            "-o",
            "ServerAliveInterval=10",
            "-L",
        ]);
        ssh.arg(format!("{}:{}/{FOLDER}/{SOCKET}", near.display(), state.trim_end_matches('/')));
        ssh.args(["--", &format!("ssh://{host}"), "cat"]).stdin(Stdio::piped()).stdout(Stdio::null());
        let said = folder.path().join("said");
        let ssh = ssh
            .stderr(private::create_file(&said)?)
            .spawn()
            .map_err(|error| io::Error::other(format!("cannot start ssh: {error}")))?;
        let mut tunnel = Tunnel { ssh, folder };
        let began = Instant::now();
        while !near.exists() {
            if !tunnel.is_up() || began.elapsed() > PATIENCE {
                let mut words = String::new();
                _ = File::open(&said).and_then(|mut file| file.read_to_string(&mut words));
                return Err(io::Error::other(format!("ssh failed: {}", words.trim())));
            }
            thread::sleep(TURN / 10);
        }
        Ok(tunnel)
    }

    pub fn is_up(&mut self) -> bool {
        matches!(self.ssh.try_wait(), Ok(None))
    }

    pub fn connect(&self) -> io::Result<Channel> {
        connect(self.folder.path())
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        _ = self.ssh.kill();
        _ = self.ssh.wait();
    }
}
