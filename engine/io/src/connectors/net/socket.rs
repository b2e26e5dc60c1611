//! A TCP connection, with or without TLS, whose reads and writes give up after a [`TURN`].

use std::{
    io::{self, ErrorKind, Read, Write},
    net::{Shutdown, TcpStream},
    time::{Duration, Instant},
};

use native_tls::{HandshakeError, TlsAcceptor, TlsStream};
use socket2::{SockRef, TcpKeepalive};
use weir_node::LinkError;

use super::{Address, PATIENCE, TURN, Trust, intake::Intake, unless_stopped};

const CONNECT_TIME: Duration = Duration::from_secs(10);
const LAST_WORDS_TIME: Duration = Duration::from_secs(2);

/// Whether a turn has passed with nothing done. Elsewhere than on Windows, `TimedOut` says that a machine is gone.
pub fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
        || (cfg!(windows) && error.kind() == ErrorKind::TimedOut)
}

/// A server to connect to.
#[derive(Clone)]
pub struct Remote {
    pub address: Address,
    pub trust: Option<Trust>,
}

impl Remote {
    pub fn connect(&self, should_stop: impl Fn() -> bool) -> Result<Socket, LinkError> {
        let remote = self.clone();
        let connected = unless_stopped(should_stop, move || remote.open())?;
        connected.map_err(|error| LinkError::Broken(format!("cannot connect to {}: {error}", self.address)))
    }

    fn open(&self) -> io::Result<Socket> {
        let mut stream = Err(io::Error::other("the name has no address"));
        for address in self.address.resolve()? {
            stream = stream.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIME));
        }
        let stream = prepared(stream?)?;
        let Some(trust) = &self.trust else { return Ok(Socket::of(Wire::Plain(stream))) };
        let connector = trust.builder().map_err(io::Error::other)?.build().map_err(io::Error::other)?;
        shake_hands(connector.connect(&self.address.host, stream), || false)
    }

    pub fn lost(&self, why: impl std::fmt::Display) -> LinkError {
        LinkError::Broken(format!("lost the connection to {}: {why}", self.address))
    }
}

fn prepared(stream: TcpStream) -> io::Result<TcpStream> {
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(TURN))?;
    stream.set_write_timeout(Some(TURN))?;
    // A machine that vanishes says nothing, and would keep its place for ever.
    SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(PATIENCE).with_interval(CONNECT_TIME))?;
    Ok(stream)
}

fn shake_hands(
    mut attempt: Result<TlsStream<TcpStream>, HandshakeError<TcpStream>>,
    should_stop: impl Fn() -> bool,
) -> io::Result<Socket> {
    let began = Instant::now();
    loop {
        attempt = match attempt {
            Ok(stream) => return Ok(Socket::of(Wire::Tls(Box::new(stream)))),
            Err(HandshakeError::WouldBlock(half)) if began.elapsed() < PATIENCE && !should_stop() => half.handshake(),
            Err(HandshakeError::WouldBlock(_)) => return Err(io::Error::other("the TLS handshake takes too long")),
            Err(HandshakeError::Failure(error)) => return Err(io::Error::other(format!("TLS failed: {error}"))),
        };
    }
}

pub struct Socket {
    wire: Wire,
    /// For a listener's connection.
    intake: Option<Intake>,
}

enum Wire {
    Plain(TcpStream),
    Tls(Box<TlsStream<TcpStream>>),
}

impl Wire {
    fn tcp(&self) -> &TcpStream {
        match self {
            Wire::Plain(stream) => stream,
            Wire::Tls(stream) => stream.get_ref(),
        }
    }

    /// Whether a read would give something, be it the end or an error.
    fn has_input(&self) -> bool {
        matches!(self, Wire::Tls(stream) if stream.buffered_read_size().is_ok_and(|size| size > 0))
            || !self.tcp().peek(&mut [0]).is_err_and(|error| is_timeout(&error))
    }
}

impl Socket {
    fn of(wire: Wire) -> Socket {
        Socket { wire, intake: None }
    }

    pub fn accepted(
        stream: TcpStream,
        tls: Option<&TlsAcceptor>,
        intake: Intake,
        should_stop: impl Fn() -> bool,
    ) -> io::Result<Socket> {
        let stream = prepared(stream)?;
        let socket = match tls {
            Some(tls) => shake_hands(tls.accept(stream), should_stop)?,
            None => Socket::of(Wire::Plain(stream)),
        };
        Ok(Socket { intake: Some(intake), ..socket })
    }

    fn tcp(&self) -> &TcpStream {
        self.wire.tcp()
    }

    /// Says that of all the bytes that have been read, no more than these still take memory.
    pub fn holds_only(&mut self, bytes: usize) {
        self.intake.iter_mut().for_each(|intake| intake.hold(intake.held().min(bytes)));
    }

    /// Whether reads wait a turn for something to come, as they do at first.
    pub fn set_waiting(&self, waits: bool) -> io::Result<()> {
        self.tcp().set_nonblocking(!waits)
    }

    /// Reads what comes within a turn. `None` if that is nothing, and 0 at the end.
    pub fn read_turn(&mut self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        match self.read(buffer) {
            Err(error) if is_timeout(&error) => Ok(None),
            read => read.map(Some),
        }
    }

    /// Waits for a slow reader for as long as it takes, unless `should_stop`.
    pub fn send(&mut self, mut bytes: &[u8], should_stop: impl Fn() -> bool) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.write(bytes) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(count) => bytes = &bytes[count..],
                Err(error) if is_timeout(&error) && should_stop() => {
                    return Err(io::Error::other("it reads too slowly"));
                }
                Err(error) if is_timeout(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Closing with input unread resets the connection, which may cost the other side what it was last sent.
    pub fn close_gently(&mut self, should_stop: impl Fn() -> bool) {
        if let Wire::Tls(stream) = &mut self.wire {
            _ = stream.shutdown();
        }
        _ = self.tcp().shutdown(Shutdown::Write);
        let (began, mut unwanted) = (Instant::now(), [0; 16 << 10]);
        while began.elapsed() < LAST_WORDS_TIME && !should_stop() {
            match self.tcp().read(&mut unwanted) {
                Ok(1..) => {}
                Err(error) if is_timeout(&error) => {}
                _ => break,
            }
        }
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let room = self.intake.as_mut().map_or(Ok(usize::MAX), |intake| intake.room(|| self.wire.has_input()))?;
        if room == 0 {
            std::thread::sleep(TURN / 5);
            return Err(ErrorKind::WouldBlock.into());
        }
        let length = buffer.len().min(room);
        let count = match &mut self.wire {
            Wire::Plain(stream) => stream.read(&mut buffer[..length]),
            Wire::Tls(stream) => stream.read(&mut buffer[..length]),
        }?;
        self.intake.iter_mut().for_each(|intake| intake.hold(intake.held() + count));
        Ok(count)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.wire {
            Wire::Plain(stream) => stream.write(bytes),
            Wire::Tls(stream) => stream.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
