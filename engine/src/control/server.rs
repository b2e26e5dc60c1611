//! Accepts clients, finds out what each may do, and answers what it asks.

use std::{
    fs::File,
    io::{self, Seek, SeekFrom},
    ops::Range,
    path::{Component, Path},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use crossbeam::channel::{RecvTimeoutError, bounded};
use weir_core::{
    fault::{RunError, guarded},
    pool::{STACK_BYTES, lock},
};

use super::{
    RunStatus, Shared, figures_as_json,
    protocol::{Channel, Hello, Reply, Request, VERSION, hash_of},
};
use crate::{
    history::{Catalog, HISTORY, journals_of},
    journal::{ANSWERS, AnswerLog, Journal},
    service::Notice,
};

/// A client that has yet to show its token gets this little of the run's time and memory.
const HELLO_TIME: Duration = Duration::from_secs(5);
const HELLO_BYTES: u64 = 4 << 10;
const REQUEST_BYTES: u64 = 64 << 20;
/// How often a client that waits is told so, which is also how the run learns that it has gone.
const HEARTBEAT: Duration = Duration::from_millis(500);

pub fn start(shared: &Arc<Shared>) -> Result<(), RunError> {
    #[cfg(unix)]
    if let Err(error) = listen_in_folder(shared) {
        shared.tell(Notice::Warning(format!("cannot serve the control socket in {}: {error}", shared.state.display())));
    }
    let Some(address) = shared.options.address else { return Ok(()) };
    let bound = listen_at(address, shared)
        .map_err(|error| RunError::io(format_args!("serve the control socket at {address}"), &error))?;
    let scheme = if shared.options.identity.is_some() { "weirs" } else { "weir" };
    shared.tell(Notice::Info(format!("Control at {scheme}://{bound}")));
    Ok(())
}

#[cfg(unix)]
fn listen_in_folder(shared: &Arc<Shared>) -> io::Result<()> {
    let listener = super::socket::listen(&shared.state)?;
    let shared = shared.clone();
    let accept = move || {
        for stream in listener.incoming().take_while(|_| !shared.is_closed()) {
            let shared = shared.clone();
            let serve = |channel| {
                thread::Builder::new().name("weir-client".to_owned()).spawn(move || _ = serve(channel, None, &shared))
            };
            if stream.and_then(super::socket::channel).and_then(serve).is_err() {
                // The system has no descriptor or thread to spare just now.
                thread::sleep(HEARTBEAT);
            }
        }
    };
    thread::Builder::new().name("weir-control".to_owned()).spawn(accept).map(drop)
}

#[cfg(feature = "network")]
fn listen_at(address: std::net::SocketAddr, shared: &Arc<Shared>) -> io::Result<std::net::SocketAddr> {
    let identity = shared.options.identity.as_ref().map(|(certificate, key)| (certificate.as_path(), key.as_path()));
    // The run that this one follows may not have let go of the address yet.
    let began = Instant::now();
    loop {
        let [own, other] = [shared.clone(), shared.clone()];
        let talk =
            move |line, peer: std::net::SocketAddr| _ = serve(Channel::new(line), Some(peer.ip().to_string()), &own);
        match weir_io::connectors::serve_lines(address, identity, Arc::new(move || other.is_closed()), talk) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse && began.elapsed() < 4 * HEARTBEAT => {
                thread::sleep(HEARTBEAT / 25)
            }
            served => return served,
        }
    }
}

#[cfg(not(feature = "network"))]
fn listen_at(_: std::net::SocketAddr, _: &Arc<Shared>) -> io::Result<std::net::SocketAddr> {
    Err(io::Error::other(weir_io::connectors::how_to_enable("network")))
}

/// `peer` is `None` on the socket in the state folder, which only its owner can reach.
fn serve(mut channel: Channel, peer: Option<String>, shared: &Arc<Shared>) -> io::Result<()> {
    channel.set_deadline(Some(Instant::now() + HELLO_TIME));
    let hello: Hello = channel.receive(HELLO_BYTES)?;
    // Hashes are compared, so that the time which that takes says nothing about the token.
    let has = |token: &Option<String>| {
        token.as_deref().zip(hello.token.as_deref()).is_some_and(|(a, b)| hash_of(a) == hash_of(b))
    };
    let may_deploy = peer.is_none() || has(&shared.options.deploy_token);
    if !may_deploy && !has(&shared.options.read_token) {
        let why = if hello.token.is_some() {
            "the token is wrong"
        } else {
            "it needs a token, which is taken from WEIR_TOKEN"
        };
        return channel.send(&Reply::Refused(why.to_owned()));
    } else if hello.weir_control != VERSION {
        return channel.send(&Reply::Refused(format!("it is Weir {}; use that version", env!("CARGO_PKG_VERSION"))));
    }
    channel.send(&Reply::Welcome { may_deploy })?;
    channel.set_deadline(None);
    let user: String = hello.user.chars().filter(|c| c.is_alphanumeric() || "-_.@".contains(*c)).take(64).collect();
    let by = peer.map_or_else(|| user.clone(), |peer| format!("{user} from {peer}"));
    loop {
        let request = channel.receive(REQUEST_BYTES)?;
        if shared.is_closed() {
            return Ok(());
        }
        match request {
            Request::Preview(_) | Request::Apply { .. } | Request::Shadow(_) if !may_deploy => {
                channel.send(&Reply::Refused("this token can only read".to_owned()))?
            }
            Request::Preview(_) | Request::Apply { .. } | Request::Shadow(_) => {
                work(&mut channel, request, &by, shared)?
            }
            Request::File { name, from } => send_file(&mut channel, open_file(shared, &name, from))?,
            Request::JournalFile { rank, entry, held } => {
                send_file(&mut channel, open_journal(shared, rank, entry, held))?
            }
            request => {
                channel.send(&answer(&request, shared).unwrap_or_else(|error| Reply::Refused(error.to_string())))?
            }
        }
    }
}

fn answer(request: &Request, shared: &Shared) -> io::Result<Reply> {
    Ok(match request {
        Request::Catalog => Reply::Catalog(Catalog::read_whole(&shared.state)?),
        Request::AnswerFiles => Reply::Names(AnswerLog::files_in(&shared.state)),
        Request::Latest => Reply::Number(Some(lock(&shared.running).number)),
        Request::JournalLength { rank } => Reply::Number(
            Journal::find(&journals_of(&shared.state), *rank).map(|journal| journal.length()).transpose()?,
        ),
        _ => {
            let figures = lock(&shared.figures).clone();
            let (_, report, probe) = figures.ok_or_else(|| io::Error::other("the run is still starting"))?;
            let running = lock(&shared.running).clone();
            let shadow = lock(&shared.shadow).as_ref().map(|shadow| shadow.status());
            let name = running.edition.pipeline.name().map(str::to_owned);
            Reply::Status(Box::new(RunStatus {
                name,
                edition: running.number,
                figures: figures_as_json(&report),
                probe,
                shadow,
            }))
        }
    })
}

/// Does what may take long on another thread, and gives it up if the client goes away.
fn work(channel: &mut Channel, request: Request, by: &str, shared: &Arc<Shared>) -> io::Result<()> {
    let (sender, result) = bounded(1);
    let asker = Arc::new(());
    let is_asked = Arc::downgrade(&asker);
    let own = shared.clone();
    let by = by.to_owned();
    let job = move || {
        let is_wanted = || is_asked.strong_count() > 0 && !own.is_closed();
        _ = sender.send(guarded(|| super::deploy::reply(request, by, &own, &is_wanted)));
    };
    thread::Builder::new().name("weir-deploy".to_owned()).stack_size(STACK_BYTES).spawn(job)?;
    loop {
        match result.recv_timeout(HEARTBEAT) {
            Ok(Ok(line)) => return channel.send_line(line),
            Ok(Err(error)) => return channel.send(&Reply::Refused(error.to_string())),
            Err(RecvTimeoutError::Timeout) => channel.send(&Reply::Working)?,
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}

/// A file that is about to be sent: its name, where to begin, and for a journal's its entries.
type Opened = (File, String, u64, Range<u64>);

fn open_file(shared: &Shared, name: &Path, from: u64) -> io::Result<Opened> {
    let is_plain = name.components().all(|part| matches!(part, Component::Normal(_)));
    if !is_plain || ![HISTORY, "records", ANSWERS].iter().any(|folder| name.starts_with(folder)) {
        return Err(io::Error::other("that is no file of the history"));
    }
    Ok((File::open(shared.state.join(name))?, String::new(), from, 0..0))
}

fn open_journal(shared: &Shared, rank: u16, entry: u64, held: Option<(String, u64)>) -> io::Result<Opened> {
    let gone = || io::Error::other("that part of it is no longer kept");
    let journal = Journal::find(&journals_of(&shared.state), rank).ok_or_else(gone)?;
    let (path, entries) = journal.files()?.into_iter().rfind(|(_, entries)| entries.start <= entry).ok_or_else(gone)?;
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let from = held.filter(|(own, _)| *own == name).map_or(0, |(_, bytes)| bytes);
    Ok((File::open(path)?, name, from, entries))
}

fn send_file(channel: &mut Channel, opened: io::Result<Opened>) -> io::Result<()> {
    let (mut file, name, from, entries) = match opened {
        Ok(opened) => opened,
        Err(error) => return channel.send(&Reply::Refused(error.to_string())),
    };
    let length = file.metadata()?.len();
    let from = if from > length { 0 } else { from };
    file.seek(SeekFrom::Start(from))?;
    channel.send(&Reply::File { name, from, bytes: length - from, first: entries.start, end: entries.end })?;
    channel.send_bytes(file, length - from)
}
