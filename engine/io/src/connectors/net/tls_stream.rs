//! TLS over a socket whose reads and writes time out, and can then be tried again.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::TcpStream,
    time::Instant,
};

use rustls::Connection;

use super::{PATIENCE, TURN, explain_tls, is_timeout};

pub struct TlsStream {
    connection: Connection,
    pub tcp: TcpStream,
}

impl TlsStream {
    pub fn shake_hands(
        connection: Connection,
        tcp: TcpStream,
        should_stop: impl Fn() -> bool,
    ) -> io::Result<TlsStream> {
        let mut stream = TlsStream { connection, tcp };
        let began = Instant::now();
        while stream.connection.is_handshaking() || stream.connection.wants_write() {
            let step = match stream.connection.wants_write() {
                true => stream.flush(),
                false => stream.receive().and_then(|count| match count {
                    0 => Err(io::Error::other("the other side has closed the connection")),
                    _ => Ok(()),
                }),
            };
            if let Some(error) = step.err().filter(|error| !is_timeout(error)) {
                return Err(io::Error::other(format!("TLS failed: {}", explain_tls(&error))));
            }
            let is_pending = stream.connection.is_handshaking() || stream.connection.wants_write();
            if is_pending && (began.elapsed() > PATIENCE || should_stop()) {
                return Err(io::Error::other("the TLS handshake takes too long"));
            }
        }
        Ok(stream)
    }

    /// Reads the socket once, and decrypts the records that are whole.
    fn receive(&mut self) -> io::Result<usize> {
        let count = self.connection.read_tls(&mut self.tcp)?;
        if let Err(error) = self.connection.process_new_packets() {
            // An alert tells the other side what was wrong.
            _ = self.flush();
            return Err(io::Error::new(ErrorKind::InvalidData, error));
        }
        Ok(count)
    }

    /// Whether a read would give something without asking the socket.
    pub fn has_buffered_input(&self) -> bool {
        !self.connection.wants_read()
    }

    /// Tells the other side that nothing follows.
    pub fn shut_down(&mut self) -> io::Result<()> {
        self.connection.send_close_notify();
        self.flush()
    }
}

impl Read for TlsStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let began = Instant::now();
        loop {
            match self.connection.reader().read(buffer) {
                // A record that trickles in must not hold the thread for more than a turn.
                Err(error) if error.kind() == ErrorKind::WouldBlock && began.elapsed() < TURN => _ = self.receive()?,
                // Many senders close the socket without a word, which ends their stream as it would without TLS.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(0),
                read => return read,
            }
        }
    }
}

impl Write for TlsStream {
    /// The bytes that it takes may stay in a buffer until the next write or flush.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.flush()?;
        self.connection.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        while self.connection.wants_write() {
            if self.connection.write_tls(&mut self.tcp)? == 0 {
                return Err(ErrorKind::WriteZero.into());
            }
        }
        Ok(())
    }
}
