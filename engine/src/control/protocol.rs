//! What crosses a control socket. A message is a line of JSON, and some replies are followed by a file's bytes.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, ErrorKind, Read, Write},
    path::PathBuf,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use crate::{
    debug::NodeEdit,
    history::{Catalog, Comparison, LogLine, Sources},
    service::ProbeReport,
    suite::{Difference, Tally},
};

pub const VERSION: u32 = 1;
/// The socket's folder within the state folder. Only its owner can enter it.
pub const FOLDER: &str = "control";
pub const SOCKET: &str = "socket";
/// How long either side may say or take nothing.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// A client's first message.
#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub weir_control: u32,
    pub token: Option<String>,
    /// The user's name, for the log.
    pub user: String,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    Status,
    Catalog,
    Latest,
    /// The bytes of a file of the history from an offset on.
    File {
        name: PathBuf,
        from: u64,
    },
    /// The names of the files that hold the answers to `request` nodes.
    AnswerFiles,
    JournalLength {
        rank: u16,
    },
    /// The file of a journal that has an entry. Of the one that is `held`, only the bytes after that many are sent.
    JournalFile {
        rank: u16,
        entry: u64,
        held: Option<(String, u64)>,
    },
    Preview(Change),
    /// `over` is the version that the preview was made against.
    Apply {
        change: Change,
        over: u64,
    },
    /// Begins a shadow, or with `None` ends it.
    Shadow(Option<Change>),
}

/// What is to run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change(pub(super) Wanted);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Wanted {
    Pipeline {
        sources: Sources,
        /// By variable that stands for a secret in the texts, the secret's hash. The run must have the same secret.
        secrets: BTreeMap<String, String>,
        /// By node, a hash of the files that it reads on the client's machine.
        files: BTreeMap<String, u64>,
    },
    /// By default, the one before the last deployment.
    Edition(Option<u64>),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Welcome {
        may_deploy: bool,
    },
    Refused(String),
    /// The answer is still being worked out.
    Working,
    Status(Box<RunStatus>),
    Catalog(Catalog),
    Names(Vec<PathBuf>),
    Number(Option<u64>),
    /// `bytes` bytes follow, which belong at `from` in the file. A journal's file has the entries from `first` to `end`.
    File {
        name: String,
        from: u64,
        bytes: u64,
        first: u64,
        end: u64,
    },
    Preview(Box<Preview>),
    Applied(LogLine),
    Done,
}

/// How a run stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunStatus {
    pub name: Option<String>,
    pub edition: u64,
    /// As `--stats` writes them.
    pub figures: serde_json::Value,
    pub probe: Option<ProbeReport>,
    pub shadow: Option<ShadowStatus>,
}

/// How an edition that runs muted beside the real one has differed from it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ShadowStatus {
    pub since: String,
    pub by: String,
    pub tallies: Vec<Tally>,
    /// The latest of them.
    pub differences: Vec<Difference>,
    pub notes: Vec<String>,
    /// Why it cannot go on at the moment.
    pub failure: Option<String>,
}

/// What a change would do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Preview {
    /// The edition that runs, and for a rollback the one that it goes back to.
    pub edition: u64,
    pub goes_back_to: Option<u64>,
    pub(super) over: u64,
    /// Whether the very same texts and tables run already.
    pub is_same: bool,
    pub edits: Vec<NodeEdit>,
    pub comparison: Comparison,
    /// The latest of the results that it would have gained and lost.
    pub differences: Vec<Difference>,
}

pub fn hash_of(secret: &str) -> String {
    Sha256::digest(secret).iter().map(|byte| format!("{byte:02x}")).collect()
}

pub trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

/// Tries the reads and writes of a stream that gives up after a moment again, until a deadline.
struct Patient {
    stream: Box<dyn Stream>,
    /// Set while a whole message must have come by then, however it trickles in.
    deadline: Option<Instant>,
}

impl Patient {
    fn persist<T>(&mut self, mut step: impl FnMut(&mut dyn Stream) -> io::Result<T>) -> io::Result<T> {
        let deadline = self.deadline.unwrap_or_else(|| Instant::now() + PATIENCE);
        while Instant::now() < deadline {
            match step(&mut *self.stream) {
                Err(error)
                    if [ErrorKind::WouldBlock, ErrorKind::TimedOut, ErrorKind::Interrupted].contains(&error.kind()) => {
                }
                done => return done,
            }
        }
        Err(io::Error::other("the other side does not answer"))
    }
}

impl Read for Patient {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.persist(|stream| stream.read(buffer))
    }
}

impl Write for Patient {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.persist(|stream| stream.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.persist(|stream| stream.flush())
    }
}

/// One end of a connection.
pub struct Channel(BufReader<Patient>);

impl Channel {
    pub fn new(stream: impl Stream + 'static) -> Channel {
        Channel(BufReader::with_capacity(64 << 10, Patient { stream: Box::new(stream), deadline: None }))
    }

    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.0.get_mut().deadline = deadline;
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.send_line(serde_json::to_string(message)?)
    }

    pub fn send_line(&mut self, line: String) -> io::Result<()> {
        self.0.get_mut().write_all((line + "\n").as_bytes())?;
        self.0.get_mut().flush()
    }

    pub fn receive<T: DeserializeOwned>(&mut self, most_bytes: u64) -> io::Result<T> {
        let mut line = Vec::new();
        (&mut self.0).take(most_bytes).read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            let why =
                if line.len() as u64 == most_bytes { "the message is too long" } else { "the connection was closed" };
            return Err(io::Error::other(why));
        }
        serde_json::from_slice(&line)
            .map_err(|_| io::Error::new(ErrorKind::InvalidData, "this is not Weir's control protocol"))
    }

    pub fn send_bytes(&mut self, from: impl Read, bytes: u64) -> io::Result<()> {
        copy_exactly(BufReader::with_capacity(256 << 10, from), self.0.get_mut(), bytes)?;
        self.0.get_mut().flush()
    }

    pub fn receive_bytes(&mut self, to: &mut impl Write, bytes: u64) -> io::Result<()> {
        copy_exactly(&mut self.0, to, bytes)
    }
}

fn copy_exactly(from: impl Read, to: &mut impl Write, bytes: u64) -> io::Result<()> {
    let copied = io::copy(&mut from.take(bytes), to)?;
    if copied == bytes { Ok(()) } else { Err(io::Error::other("the file was cut short")) }
}
