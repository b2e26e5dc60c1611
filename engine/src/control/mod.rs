//! The control socket, through which the command line and the studio see a run and deploy to it.
//!
//! Each client has a thread of its own, which answers from the files of the state folder and from figures that the run
//! publishes. Only the swap of an edition is done by the run itself, so no client can hold it up.

mod client;
mod deploy;
mod figures;
mod mirror;
mod protocol;
mod server;
mod shadow;
#[cfg(unix)]
mod socket;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

pub use client::{Client, Credentials};
use crossbeam::channel::{Receiver, Sender, unbounded};
pub use figures::figures_as_json;
pub use protocol::{Change, Preview, RunStatus, ShadowStatus};
use weir_core::{fault::RunError, pool::lock};

use self::shadow::Shadow;
use crate::{
    debug::Edition,
    history::{Arrival, texts_digest},
    plan::Pipeline,
    runtime::Report,
    service::{About, InputStore, Launch, Notice, ProbeReport},
};

const PUBLISH_INTERVAL: Duration = Duration::from_millis(200);
const SHORTEST_TOKEN: usize = 16;

/// Where a run is controlled from, beyond the socket in its state folder.
#[derive(Clone, Default)]
pub struct ControlOptions {
    pub address: Option<SocketAddr>,
    /// The PEM files of a certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// The token that allows everything, and the one that allows only reading.
    pub deploy_token: Option<String>,
    pub read_token: Option<String>,
}

impl ControlOptions {
    /// Fails if the address would be open to anyone, or the token could be overheard.
    pub fn check(&self) -> Result<(), String> {
        let Some(address) = self.address else { return Ok(()) };
        let tokens: Vec<&String> = self.deploy_token.iter().chain(&self.read_token).collect();
        let why = match tokens[..] {
            [] => "--control needs a token in WEIR_CONTROL_TOKEN, or one that can only read in WEIR_CONTROL_READ_TOKEN",
            _ if tokens.iter().any(|token| token.len() < SHORTEST_TOKEN) => {
                "a token needs at least 16 characters; `openssl rand -hex 16` makes one"
            }
            [one, other] if one == other => "the token that can only read must differ from the one that can deploy",
            _ if self.identity.is_none() && !address.ip().to_canonical().is_loopback() => {
                "other machines can reach the address of --control, so it needs --control-certificate and --control-key"
            }
            _ => return Ok(()),
        };
        Err(why.to_owned())
    }
}

/// The edition that runs.
#[derive(Clone)]
pub(crate) struct Running {
    pub number: u64,
    pub edition: Edition,
    pub about: About,
}

impl Running {
    /// Changes with the pipeline's texts and parameters, but not when a table is refreshed.
    pub fn version(&self) -> u64 {
        version_of(&self.edition.pipeline)
    }
}

fn version_of(pipeline: &Pipeline) -> u64 {
    let params: std::collections::BTreeMap<_, _> = pipeline.options.params.iter().cloned().collect();
    texts_digest(pipeline) ^ xxhash_rust::xxh3::xxh3_64(format!("{params:?}").as_bytes())
}

/// An edition that the run is to swap in.
pub(crate) struct Order {
    /// The pipeline as it was checked, and with its tables.
    pub loaded: Pipeline,
    pub fetched: Pipeline,
    pub launch: Launch,
    pub arrival: Arrival,
    /// The [`Running::version`] that it is meant to replace.
    pub over: u64,
    /// Is sent the new edition's number.
    pub done: Sender<Result<u64, RunError>>,
}

/// What the run has said of itself, and when.
type Figures = (Instant, Arc<Report>, Option<ProbeReport>);

/// What the run and the threads of its clients share.
struct Shared {
    state: PathBuf,
    options: ControlOptions,
    launch: Launch,
    input_store: InputStore,
    running: Mutex<Running>,
    figures: Mutex<Option<Figures>>,
    shadow: Mutex<Option<Shadow>>,
    /// Held by the client whose edit is being compared with the history, since that takes a core and memory.
    previewing: Mutex<()>,
    orders: Sender<Order>,
    notices: Mutex<Vec<Notice>>,
    is_closed: AtomicBool,
}

impl Shared {
    fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Relaxed)
    }

    fn tell(&self, notice: Notice) {
        lock(&self.notices).push(notice);
    }
}

/// The run's end of the control socket. Dropping it closes the socket.
pub(crate) struct Control {
    shared: Arc<Shared>,
    orders: Receiver<Order>,
}

impl Control {
    pub fn serve(
        state: &Path,
        options: ControlOptions,
        launch: Launch,
        input_store: InputStore,
        running: Running,
    ) -> Result<Control, RunError> {
        options.check().map_err(RunError::new)?;
        let (sender, orders) = unbounded();
        let shared = Arc::new(Shared {
            state: state.to_owned(),
            options,
            launch,
            input_store,
            running: Mutex::new(running),
            figures: Mutex::default(),
            shadow: Mutex::default(),
            previewing: Mutex::default(),
            orders: sender,
            notices: Mutex::default(),
            is_closed: AtomicBool::new(false),
        });
        let control = Control { shared, orders };
        server::start(&control.shared).map(|()| control)
    }

    /// Takes new figures, if the last are old.
    pub fn publish(&self, figures: impl FnOnce() -> (Report, Option<ProbeReport>)) {
        if lock(&self.shared.figures).as_ref().is_none_or(|(taken, ..)| taken.elapsed() >= PUBLISH_INTERVAL) {
            let (report, probe) = figures();
            *lock(&self.shared.figures) = Some((Instant::now(), Arc::new(report), probe));
        }
    }

    pub fn announce(&self, running: Running) {
        *lock(&self.shared.running) = running;
    }

    pub fn next_order(&self) -> Option<Order> {
        self.orders.try_recv().ok()
    }

    pub fn take_notices(&self) -> Vec<Notice> {
        std::mem::take(&mut lock(&self.shared.notices))
    }
}

impl Drop for Control {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, Ordering::Relaxed);
        lock(&self.shared.shadow).take();
        #[cfg(unix)]
        {
            // Only a connection wakes the thread that accepts them.
            _ = socket::connect(&self.shared.state);
            socket::remove(&self.shared.state);
        }
    }
}
