//! Starts other programs, and ends them again.

use std::{
    io::Write,
    net::{TcpListener, TcpStream, UdpSocket},
    path::Path,
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;

use super::wait_for;

/// A TCP port that no other test takes while its server is down: the system hands out none this low, and tests hold
/// the UDP port of the same number.
pub struct Port(pub u16, #[expect(dead_code, reason = "it is only held")] UdpSocket);

impl Port {
    pub fn free() -> Port {
        let claim = |number| {
            let claim = UdpSocket::bind(("127.0.0.1", number)).ok()?;
            TcpListener::bind(("127.0.0.1", number)).ok().map(|_| Port(number, claim))
        };
        (0..1000).find_map(|_| claim(fastrand::u16(20_000..30_000))).expect("some port is free")
    }
}

pub struct Process(pub Child);

impl Process {
    pub fn listening(command: &mut Command, port: &Port) -> Process {
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let mut process =
            Process(child.unwrap_or_else(|error| panic!("{command:?}: {error}; scripts/test installs it")));
        wait_for(
            || format!("{command:?}"),
            || {
                assert_eq!(process.0.try_wait().unwrap(), None, "{command:?} has ended");
                TcpStream::connect(("127.0.0.1", port.0)).ok()
            },
        );
        process
    }

    pub fn end(&mut self, signal: &str) {
        if self.0.try_wait().is_ok_and(|status| status.is_none()) {
            _ = Command::new("sh").args(["-c", &format!("kill -{signal} {}", self.0.id())]).status();
            _ = self.0.wait();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end("INT");
    }
}

/// What the command prints. It must succeed.
#[track_caller]
pub fn output(command: &mut Command, input: &str) -> String {
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.unwrap_or_else(|error| panic!("{command:?}: {error}; scripts/test installs it"));
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A folder with `cert.pem` and `key.pem`, for 127.0.0.1.
pub struct Certificate(TempDir);

impl Certificate {
    pub fn new() -> Certificate {
        let folder = tempfile::tempdir().unwrap();
        let words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test \
            -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem";
        output(Command::new("openssl").args(words.split_whitespace()).current_dir(&folder), "");
        Certificate(folder)
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn to_trust(&self) -> String {
        format!("tls_ca: {}/cert.pem", self.folder().display())
    }

    pub fn to_show(&self) -> String {
        format!("tls_certificate: {0}/cert.pem, tls_key: {0}/key.pem", self.folder().display())
    }
}
