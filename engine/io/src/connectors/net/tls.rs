//! The settings of TLS. The files are read again for each attempt to connect, so that renewed ones are picked up.

use std::{
    io,
    sync::{Arc, LazyLock},
};

use rustls::{
    ClientConfig, ClientConnection, InconsistentKeys, ServerConfig,
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};
use schemars::JsonSchema;
use serde::Deserialize;
use weir_node::{Location, setting::FilePath};

use super::verifier::{Check, Verifier};
use crate::connectors::Setup;

/// It is named in each configuration, so that an embedder's choice of a default for the process doesn't matter.
#[allow(
    deprecated,
    reason = "`ring` has no post-quantum key exchange, but the provider that has takes minutes to build"
)]
pub(super) static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| Arc::new(ring::default_provider()));

#[derive(Deserialize, JsonSchema)]
#[schemars(transform = weir_node::form::Group("Security"))]
pub struct Tls {
    /// Encrypt the connection, and verify the server. The other `tls_` settings and a secure URL imply it.
    #[serde(default)]
    #[schemars(title = "Use TLS")]
    tls: bool,
    /// A PEM file with the authorities to trust, in place of the system's.
    #[schemars(title = "TLS authority")]
    tls_ca: Option<FilePath>,
    /// A PEM file with Weir's own certificate: a listener's, or a client's for a server that asks for one.
    #[schemars(title = "TLS certificate")]
    tls_certificate: Option<FilePath>,
    /// A PEM file with that certificate's key, without a passphrase.
    #[schemars(title = "TLS key")]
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
        let authorities = file("tls_ca", &self.tls_ca);
        let certificate = file("tls_certificate", &self.tls_certificate);
        let key = file("tls_key", &self.tls_key);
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

    fn read_authorities(&self) -> Result<Option<Vec<CertificateDer<'static>>>, String> {
        self.authorities.as_ref().map(read_certificates).transpose()
    }

    fn read_identity(&self) -> Result<Option<Arc<SingleCertAndKey>>, String> {
        let Some((certificate, key)) = &self.identity else { return Ok(None) };
        let chain = read_certificates(certificate)?;
        let private_key = PrivateKeyDer::from_pem_slice(&Trust::read(key)?)
            .map_err(|_| format!("{key} holds no key in PEM without a passphrase; `openssl pkey` removes one"))?;
        let signing_key = (PROVIDER.key_provider.load_private_key(private_key)).map_err(|_| {
            format!("cannot use {key}: a key must be RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519")
        })?;
        let identity = CertifiedKey::new(chain, signing_key);
        // Other errors only say that the certificate is of an old version, which is for the other side to judge.
        if identity.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
            return Err(format!("cannot use {certificate} with {key}: the key belongs to another certificate"));
        }
        Ok(Some(Arc::new(identity.into())))
    }

    pub fn client_config(&self, check: Check) -> Result<ClientConfig, String> {
        let verifier = Verifier::new(check, self.read_authorities()?, PROVIDER.signature_verification_algorithms);
        let builder = ClientConfig::builder_with_provider(PROVIDER.clone()).with_safe_default_protocol_versions();
        let builder = builder.map_err(unusable)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        Ok(match self.read_identity()? {
            Some(identity) => builder.with_client_cert_resolver(identity),
            None => builder.with_no_client_auth(),
        })
    }

    pub fn server_config(&self) -> Result<Arc<ServerConfig>, String> {
        let identity = self.read_identity()?.ok_or("a listener needs a certificate")?;
        let builder = ServerConfig::builder_with_provider(PROVIDER.clone()).with_safe_default_protocol_versions();
        let mut config = builder.map_err(unusable)?.with_no_client_auth().with_cert_resolver(identity);
        // A sender that closes without having read a ticket resets the connection, which can lose its last events.
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config))
    }
}

/// `host` is a name or an address, which the server's certificate must have.
pub fn client_connection(config: Arc<ClientConfig>, host: &str) -> io::Result<ClientConnection> {
    let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).map_err(io::Error::other)?;
    ClientConnection::new(config, name).map_err(io::Error::other)
}

fn read_certificates(file: &Location) -> Result<Vec<CertificateDer<'static>>, String> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&Trust::read(file)?).collect();
    found.ok().filter(|found| !found.is_empty()).ok_or_else(|| format!("{file} holds no certificate in PEM"))
}

fn unusable(error: rustls::Error) -> String {
    format!("cannot set up TLS: {error}")
}
