//! Gives `ureq` the TLS of the other connectors, so that all of them believe the same certificates.

use std::{
    io::{Read, Write},
    sync::Arc,
};

use rustls::{ClientConfig, ClientConnection, StreamOwned};
use ureq::{
    Error,
    unversioned::transport::{
        Buffers, ConnectProxyConnector, ConnectionDetails, Connector, LazyBuffers, NextTimeout, TcpConnector,
        Transport, TransportAdapter,
    },
};

use crate::connectors::net::client_connection;

/// Connects directly or through a proxy's tunnel, and adds TLS for an `https://` URL.
pub fn connector(config: ClientConfig) -> impl Connector<Out = Box<dyn Transport>> {
    ConnectProxyConnector::default().chain(TcpConnector::default()).chain(Encrypting(Arc::new(config)))
}

#[derive(Debug)]
struct Encrypting(Arc<ClientConfig>);

impl<In: Transport> Connector<In> for Encrypting {
    type Out = Box<dyn Transport>;

    fn connect(&self, target: &ConnectionDetails<'_>, plain: Option<In>) -> Result<Option<Self::Out>, Error> {
        let plain: Box<dyn Transport> = Box::new(plain.ok_or(Error::ConnectionFailed)?);
        if !target.needs_tls() {
            return Ok(Some(plain));
        }
        let mut connection = client_connection(self.0.clone(), target.uri.host().ok_or(Error::HostNotFound)?)?;
        let mut socket = TransportAdapter::new(plain, target.current_time.clone());
        socket.set_timeout(target.timeout);
        connection.complete_io(&mut socket)?;
        let buffers = LazyBuffers::new(target.config.input_buffer_size(), target.config.output_buffer_size());
        Ok(Some(Box::new(Encrypted { stream: StreamOwned::new(connection, socket), buffers })))
    }
}

struct Encrypted {
    stream: StreamOwned<ClientConnection, TransportAdapter>,
    buffers: LazyBuffers,
}

impl std::fmt::Debug for Encrypted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Encrypted").finish_non_exhaustive()
    }
}

impl Transport for Encrypted {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.stream.sock.set_timeout(timeout);
        self.stream.write_all(&self.buffers.output()[..amount])?;
        Ok(self.stream.flush()?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.stream.sock.set_timeout(timeout);
        let count = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(count);
        Ok(count > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}
