//! The settings of TLS. The files are read again for each attempt to connect, so that renewed ones are picked up.

use native_tls::{Certificate, Identity, TlsAcceptor, TlsConnector, TlsConnectorBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use weir_node::{Location, setting::FilePath};

use crate::connectors::Setup;

#[derive(Deserialize, JsonSchema)]
pub struct Tls {
    /// Encrypt the connection, and verify the server. The other `tls_` settings and a secure URL imply it.
    #[serde(default)]
    tls: bool,
    /// A PEM file with the authorities to trust, in place of the system's.
    tls_ca: Option<FilePath>,
    /// A PEM file with Weir's own certificate: a listener's, or a client's for a server that asks for one.
    tls_certificate: Option<FilePath>,
    /// A PEM file with that certificate's key, in PKCS #8 and without a passphrase.
    tls_key: Option<FilePath>,
}

/// Whom to trust, and who to be.
#[derive(Clone, Default)]
pub struct Trust {
    pub authorities: Option<Location>,
    /// A certificate and its key.
    pub identity: Option<(Location, Location)>,
}

impl Tls {
    pub fn is_on(&self) -> bool {
        self.tls || self.tls_ca.is_some() || self.tls_certificate.is_some() || self.tls_key.is_some()
    }

    /// The inner `None` is for a connection without TLS.
    pub fn client(&self, setup: &mut Setup<'_, '_>, is_implied: bool) -> Option<Option<Trust>> {
        let mut file = |at: &str, path: &Option<FilePath>| {
            let location = setup.optional(path, |setup, path| setup.path(at, path))?;
            // A file that is said to be read is carried in bundles.
            location.iter().filter(|_| at != "tls_key").for_each(|file| setup.cx.reads_file(file.path.clone()));
            Some(location)
        };
        let (authorities, certificate, key) = (
            file("tls_ca", &self.tls_ca),
            file("tls_certificate", &self.tls_certificate),
            file("tls_key", &self.tls_key),
        );
        let identity = match (certificate?, key?) {
            (Some(_), None) => return setup.refuse("tls_certificate", "a certificate needs `tls_key` too"),
            (None, Some(_)) => return setup.refuse("tls_key", "a key needs `tls_certificate` too"),
            (certificate, key) => certificate.zip(key),
        };
        let trust = Trust { authorities: authorities?, identity };
        match (trust.read_authorities(), trust.read_identity()) {
            (Err(why), _) => setup.refuse("tls_ca", why),
            (_, Err(why)) => setup.refuse("tls_key", why),
            _ => Some((is_implied || self.is_on()).then_some(trust)),
        }
    }

    /// For a URL, whose scheme has the say.
    pub fn for_scheme(&self, setup: &mut Setup<'_, '_>, is_secure: bool) -> Option<Option<Trust>> {
        if self.is_on() && !is_secure {
            return setup.refuse("url", "TLS is asked for, so the URL must start with https:// or wss://");
        }
        self.client(setup, is_secure)
    }

    pub fn server(&self, setup: &mut Setup<'_, '_>) -> Option<Option<Trust>> {
        match self.client(setup, false)? {
            Some(Trust { authorities: Some(_), .. }) => {
                setup.refuse("tls_ca", "a listener cannot check the certificates of its clients")
            }
            Some(Trust { identity: None, .. }) => {
                setup.refuse("tls", "a listener needs `tls_certificate` and `tls_key`")
            }
            trust => Some(trust),
        }
    }
}

impl Trust {
    pub fn read(file: &Location) -> Result<Vec<u8>, String> {
        std::fs::read(&file.path).map_err(|error| format!("cannot read {file}: {error}"))
    }

    fn read_authorities(&self) -> Result<Vec<Certificate>, String> {
        let Some(file) = &self.authorities else { return Ok(Vec::new()) };
        let found = Certificate::stack_from_pem(&Trust::read(file)?).ok().filter(|found| !found.is_empty());
        found.ok_or_else(|| format!("{file} holds no certificate in PEM"))
    }

    fn read_identity(&self) -> Result<Option<Identity>, String> {
        let Some((certificate, key)) = &self.identity else { return Ok(None) };
        Identity::from_pkcs8(&Trust::read(certificate)?, &Trust::read(key)?).map(Some).map_err(|error| {
            format!("cannot use {certificate} with {key}: {error}; `openssl pkcs8 -topk8 -nocrypt` converts a key")
        })
    }

    pub fn builder(&self) -> Result<TlsConnectorBuilder, String> {
        let mut builder = TlsConnector::builder();
        builder.disable_built_in_roots(self.authorities.is_some());
        self.read_authorities()?.into_iter().for_each(|authority| _ = builder.add_root_certificate(authority));
        self.read_identity()?.into_iter().for_each(|identity| _ = builder.identity(identity));
        Ok(builder)
    }

    pub fn acceptor(&self) -> Result<TlsAcceptor, String> {
        let identity = self.read_identity()?.ok_or("a listener needs a certificate")?;
        TlsAcceptor::new(identity).map_err(|error| format!("cannot use the certificate: {error}"))
    }
}
