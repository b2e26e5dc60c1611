//! Listens, and serves each connection on a thread of its own.

use std::{
    io::{self, ErrorKind},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    thread::{self, Scope},
    time::{Duration, Instant},
};

use rustls::ServerConfig;
use schemars::JsonSchema;
use serde::Deserialize;
use socket2::SockRef;
use weir_core::pool::lock;
use weir_node::LinkError;

use super::{
    Address, Budget, Socket, TURN, Tls, Trust,
    descriptors::Descriptors,
    intake::{Intake, Intakes},
};
use crate::connectors::{Setup, receiving::Reception};

/// How long an address may stay taken by the run that this one replaces.
const HANDOVER_TIME: Duration = Duration::from_secs(2);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(60);
/// How many connections the system keeps waiting until they are taken.
const BACKLOG: i32 = 4096;
/// After all of `max_connections` have been in use for this long, newcomers are turned away.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// How long a client may take to introduce itself while others wait for a place.
const HASTY_HANDSHAKE: Duration = Duration::from_secs(2);

#[derive(Deserialize, JsonSchema)]
pub struct Listening {
    /// For `listen`: the most connections served at once. A further one waits up to 10s for a place, and is then refused.
    #[serde(default = "usual_connections")]
    #[schemars(range(min = 1, max = 10_000))]
    #[schemars(title = "Most connections", extend("x-group" = "Limits"))]
    max_connections: usize,
    #[serde(flatten)]
    pub tls: Tls,
}

fn usual_connections() -> usize {
    1000
}

impl Listening {
    pub fn server(&self, setup: &mut Setup<'_, '_>, listen: &str) -> Option<Server> {
        let address = Address::of(setup, "listen", listen);
        let trust = self.tls.server(setup);
        Some(Server { address: address?, trust: trust?, most_connections: self.max_connections })
    }
}

pub struct Server {
    pub address: Address,
    trust: Option<Trust>,
    most_connections: usize,
}

/// What a server works for. It says when to stop, and is told how the server is doing.
pub trait Owner: Sync {
    fn is_closed(&self) -> bool;

    /// Sleeps, unless it closes first.
    fn pause(&self, length: Duration) -> Result<(), LinkError>;

    fn up(&self, _detail: String) {}

    fn down(&self, _why: String) {}

    fn warn(&self, _message: String) {}
}

impl Owner for Reception<'_> {
    fn is_closed(&self) -> bool {
        self.inlet.is_closed()
    }

    fn pause(&self, length: Duration) -> Result<(), LinkError> {
        self.inlet.pause(length)
    }

    fn up(&self, detail: String) {
        Reception::up(self, detail);
    }

    fn down(&self, why: String) {
        Reception::down(self, why);
    }

    fn warn(&self, message: String) {
        Reception::warn(self, message);
    }
}

/// Takes the address, and says so.
pub fn bind<T>(
    address: &Address,
    to: &Reception<'_>,
    open: impl Fn(&[SocketAddr]) -> io::Result<(SocketAddr, T)>,
) -> Result<(SocketAddr, T), LinkError> {
    let began = Instant::now();
    loop {
        match address.resolve().and_then(|addresses| open(&addresses)) {
            Ok((own, socket)) => {
                to.up(format!("listening on {own}"));
                return Ok((own, socket));
            }
            Err(error) if error.kind() == ErrorKind::AddrInUse && began.elapsed() < HANDOVER_TIME => {
                to.inlet.pause(TURN)?
            }
            Err(error) => return Err(LinkError::Fatal(format!("cannot listen on {address}: {error}"))),
        }
    }
}

/// One connection, as its protocol sees it.
pub struct Visit<'a> {
    pub peer: SocketAddr,
    /// Whether there is no place for it, so that it must be ended at once, losing as little as the protocol allows.
    pub is_turned_away: bool,
    /// For the records of all connections.
    pub budget: &'a Arc<Budget>,
    pub owner: &'a dyn Owner,
    began: Instant,
    is_crowded: &'a AtomicBool,
}

impl Visit<'_> {
    /// Whether a newcomer waits for a place, which a connection that has nothing to lose should give up.
    pub fn is_crowded(&self) -> bool {
        self.is_crowded.load(Relaxed)
    }

    /// Whether a client that has yet to finish its handshake has had its chance.
    pub fn has_overstayed(&self) -> bool {
        self.is_crowded() && self.began.elapsed() > HASTY_HANDSHAKE
    }
}

impl Server {
    /// Serves until the inlet closes. A connection that is `Broken` costs only a warning.
    pub fn serve(
        &self,
        to: &Reception<'_>,
        talk: impl Fn(Socket, &Visit<'_>) -> Result<(), LinkError> + Sync,
    ) -> Result<(), LinkError> {
        let tls = self.trust.as_ref().map(Trust::server_config).transpose().map_err(LinkError::Fatal)?;
        let (_, listener) = bind(&self.address, to, |addresses| {
            Listener::bind(addresses, tls.clone(), self.most_connections).map(|listener| (listener.address, listener))
        })?;
        listener.serve(to, &talk);
        Err(LinkError::Closed)
    }
}

/// A server that has its address.
pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
    tls: Option<Arc<ServerConfig>>,
    most_connections: usize,
}

impl Listener {
    pub fn bind(
        addresses: &[SocketAddr],
        tls: Option<Arc<ServerConfig>>,
        most_connections: usize,
    ) -> io::Result<Listener> {
        let socket = TcpListener::bind(addresses)?;
        _ = SockRef::from(&socket).listen(BACKLOG);
        Ok(Listener { address: socket.local_addr()?, socket, tls, most_connections })
    }

    /// Serves until the owner closes.
    pub fn serve(self, owner: &dyn Owner, talk: Talk<'_>) {
        let serving = Serving {
            owner,
            talk,
            own: self.address,
            tls: self.tls,
            descriptors: Descriptors::for_connections(),
            most_connections: self.most_connections,
            connections: AtomicUsize::new(0),
            is_crowded: AtomicBool::new(false),
            intakes: Arc::default(),
            budget: Arc::default(),
            last_drop: Mutex::default(),
            last_crowd: Mutex::default(),
        };
        thread::scope(|scope| {
            let accepting = scope.spawn(|| serving.accept(&self.socket, scope));
            while owner.pause(BETWEEN_WARNINGS).is_ok() {}
            // Only a connection wakes `accept`.
            while !accepting.is_finished() {
                _ = TcpStream::connect_timeout(&reachable(self.address), TURN);
                thread::sleep(TURN / 20);
            }
        });
    }
}

type Talk<'a> = &'a (dyn Fn(Socket, &Visit<'_>) -> Result<(), LinkError> + Sync);

struct Serving<'a> {
    owner: &'a dyn Owner,
    talk: Talk<'a>,
    own: SocketAddr,
    tls: Option<Arc<ServerConfig>>,
    descriptors: Descriptors,
    most_connections: usize,
    connections: AtomicUsize,
    is_crowded: AtomicBool,
    intakes: Arc<Intakes>,
    budget: Arc<Budget>,
    /// When each kind of warning was last given.
    last_drop: Mutex<Option<Instant>>,
    last_crowd: Mutex<Option<Instant>>,
}

impl Serving<'_> {
    fn warn(&self, last: &Mutex<Option<Instant>>, message: impl FnOnce() -> String) {
        let mut last = lock(last);
        if last.is_none_or(|last| last.elapsed() > BETWEEN_WARNINGS) && !self.owner.is_closed() {
            *last = Some(Instant::now());
            self.owner.warn(message());
        }
    }

    fn accept<'s>(&'s self, listener: &TcpListener, scope: &'s Scope<'s, '_>) -> Result<(), LinkError> {
        let mut full_since = None;
        loop {
            let (mut stream, peer) = self.persist(|| match listener.accept() {
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => Ok(None),
                accepted => accepted.map(Some),
            })?;
            if !self.await_place(&mut full_since)? {
                self.serve_one(stream, peer, true);
                self.is_crowded.store(false, Relaxed);
                continue;
            }
            self.persist(|| match self.descriptors.make_room(&mut stream) {
                true => Ok(Some(())),
                false => Err(io::Error::other("the file descriptors are used up; `ulimit -n` raises their limit")),
            })?;
            // A thread that fails to start drops what it was given, so the connection is handed over afterwards.
            let handover = self.persist(|| {
                let (handover, connection) = crossbeam::channel::bounded(1);
                let thread = thread::Builder::new().name("weir-client".to_owned());
                let serve = move || {
                    connection.recv().into_iter().for_each(|stream| self.serve_one(stream, peer, false));
                    self.connections.fetch_sub(1, Relaxed);
                };
                thread.spawn_scoped(scope, serve).map(|_| Some(handover))
            })?;
            self.connections.fetch_add(1, Relaxed);
            _ = handover.send(stream);
            self.is_crowded.store(false, Relaxed);
        }
    }

    /// Tries a step until the system has the means for it. Senders wait meanwhile, and the link says why.
    fn persist<T>(&self, mut step: impl FnMut() -> io::Result<Option<T>>) -> Result<T, LinkError> {
        let mut failures = 0;
        let mut is_down = false;
        loop {
            if self.owner.is_closed() {
                return Err(LinkError::Closed);
            }
            match step() {
                Ok(Some(done)) if is_down => {
                    self.owner.up(format!("listening on {}", self.own));
                    return Ok(done);
                }
                Ok(Some(done)) => return Ok(done),
                Ok(None) => {}
                Err(error) => {
                    self.is_crowded.store(true, Relaxed);
                    failures += 1;
                    // An idle connection may give way within a second.
                    if failures == 100 {
                        self.owner.down(format!("new senders wait, as {} can take no more: {error}", self.own));
                        is_down = true;
                    }
                    self.owner.pause(TURN / 10)?;
                }
            }
        }
    }

    /// False if all places have been taken for too long.
    fn await_place(&self, full_since: &mut Option<Instant>) -> Result<bool, LinkError> {
        let most = self.most_connections;
        let began = Instant::now();
        while self.connections.load(Relaxed) >= most {
            self.is_crowded.store(true, Relaxed);
            self.warn(&self.last_crowd, || format!("all {most} of `max_connections` are in use, so others wait"));
            // Even when the queue is being turned away, idle connections get two turns to notice each newcomer.
            if full_since.get_or_insert(began).elapsed() > LONGEST_WAIT && began.elapsed() > 2 * TURN {
                return Ok(false);
            }
            self.owner.pause(TURN / 10)?;
        }
        *full_since = None;
        Ok(true)
    }

    fn serve_one(&self, stream: TcpStream, peer: SocketAddr, is_turned_away: bool) {
        let budget = &self.budget;
        let is_crowded = &self.is_crowded;
        let visit = Visit { peer, is_turned_away, budget, owner: self.owner, began: Instant::now(), is_crowded };
        let should_stop = || self.owner.is_closed() || visit.has_overstayed();
        let socket = Socket::accepted(stream, self.tls.as_ref(), Intake::among(&self.intakes), should_stop);
        let ending =
            socket.map_err(|error| LinkError::Broken(error.to_string())).and_then(|socket| (self.talk)(socket, &visit));
        match ending {
            _ if is_turned_away => self.warn(&self.last_drop, || {
                format!(
                    "refused the connection from {peer}, as all {} of `max_connections` stay in use",
                    self.most_connections
                )
            }),
            Ok(()) | Err(LinkError::Closed) => {}
            Err(error) => self.warn(&self.last_drop, || format!("dropped the connection from {peer}: {error}")),
        }
    }
}

fn reachable(own: SocketAddr) -> SocketAddr {
    match own {
        SocketAddr::V4(_) if own.ip().is_unspecified() => (Ipv4Addr::LOCALHOST, own.port()).into(),
        SocketAddr::V6(_) if own.ip().is_unspecified() => (Ipv6Addr::LOCALHOST, own.port()).into(),
        _ => own,
    }
}
