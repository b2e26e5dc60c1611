//! A TCP connection, with or without TLS, whose reads and writes give up after a [`TURN`].

use std::{
    cell::Cell,
    io::{self, ErrorKind, Read, Write},
    net::{Shutdown, TcpStream},
    sync::Arc,
    time::{Duration, Instant},
};

use rustls::{ServerConfig, ServerConnection};
use socket2::{SockRef, TcpKeepalive};
use weir_node::LinkError;

use super::{
    Address, Check, PATIENCE, TURN, Trust, client_connection, intake::Intake, tls_stream::TlsStream, unless_stopped,
};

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
        let socket = Socket::of(Wire::Plain(prepared(stream?)?));
        let Some(trust) = &self.trust else { return Ok(socket) };
        socket.start_tls(trust, &self.address.host, || false)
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

pub struct Socket {
    wire: Wire,
    /// For a listener's connection.
    intake: Option<Intake>,
    waits: Cell<bool>,
}

enum Wire {
    Plain(TcpStream),
    Tls(Box<TlsStream>),
}

impl Wire {
    fn tcp(&self) -> &TcpStream {
        match self {
            Wire::Plain(stream) => stream,
            Wire::Tls(stream) => &stream.tcp,
        }
    }

    /// Whether a read would give something, be it the end or an error.
    fn has_input(&self) -> bool {
        matches!(self, Wire::Tls(stream) if stream.has_buffered_input())
            || !self.tcp().peek(&mut [0]).is_err_and(|error| is_timeout(&error))
    }
}

impl Socket {
    fn of(wire: Wire) -> Socket {
        Socket { wire, intake: None, waits: Cell::new(true) }
    }

    /// Encrypts a client's connection from here on.
    pub fn start_tls(self, trust: &Trust, host: &str, should_stop: impl Fn() -> bool) -> io::Result<Socket> {
        let Wire::Plain(stream) = self.wire else { return Ok(self) };
        let config = trust.client_config(Check::AuthorityAndName).map_err(io::Error::other)?;
        let connection = client_connection(Arc::new(config), host)?;
        Ok(Socket::of(Wire::Tls(Box::new(TlsStream::shake_hands(connection.into(), stream, should_stop)?))))
    }

    pub fn accepted(
        stream: TcpStream,
        tls: Option<&Arc<ServerConfig>>,
        intake: Intake,
        should_stop: impl Fn() -> bool,
    ) -> io::Result<Socket> {
        let stream = prepared(stream)?;
        let socket = match tls {
            Some(config) => {
                let connection = ServerConnection::new(config.clone()).map_err(io::Error::other)?;
                Socket::of(Wire::Tls(Box::new(TlsStream::shake_hands(connection.into(), stream, should_stop)?)))
            }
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
        if self.waits.get() != waits {
            self.tcp().set_nonblocking(!waits)?;
            self.waits.set(waits);
        }
        Ok(())
    }

    /// Has TCP acknowledge what has come without its usual delay of 40 ms, where the system allows that.
    pub fn acknowledge_now(&self) {
        #[cfg(target_os = "linux")]
        let _ = SockRef::from(self.tcp()).set_tcp_quickack(true);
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
        loop {
            let step = match bytes {
                [] => self.flush().map(|()| None),
                _ => self.write(bytes).map(Some),
            };
            match step {
                Ok(None) => return Ok(()),
                Ok(Some(0)) => return Err(ErrorKind::WriteZero.into()),
                Ok(Some(count)) => bytes = &bytes[count..],
                Err(error) if is_timeout(&error) && should_stop() => {
                    return Err(io::Error::other("it reads too slowly"));
                }
                Err(error) if is_timeout(&error) => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Closing with input unread resets the connection, which may cost the other side what it was last sent.
    pub fn close_gently(&mut self, should_stop: impl Fn() -> bool) {
        if let Wire::Tls(stream) = &mut self.wire {
            _ = stream.shut_down();
        }
        _ = self.tcp().shutdown(Shutdown::Write);
        let began = Instant::now();
        let mut unwanted = [0; 16 << 10];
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
        match &mut self.wire {
            Wire::Plain(_) => Ok(()),
            Wire::Tls(stream) => stream.flush(),
        }
    }
}
