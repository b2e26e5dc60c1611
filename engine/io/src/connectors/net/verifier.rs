//! Decides whether a client believes a server's certificate.
//!
//! The verifier of rustls knows only the rules of the web. Servers on private networks need two things more: PostgreSQL's
//! lesser checks, and a self-signed certificate that is its own authority, as `openssl req -x509` makes it.

use std::sync::{Arc, OnceLock};

use rustls::{
    CertificateError, DigitallySignedStruct, Error, OtherError, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key},
    pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime},
    server::ParsedCertificate,
};

/// How much of a server's certificate is verified.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Check {
    Nothing,
    Authority,
    AuthorityAndName,
}

#[derive(Debug)]
pub struct Verifier {
    check: Check,
    /// The system's are read at the first handshake, so that a client which never uses TLS doesn't pay for them.
    authorities: OnceLock<Authorities>,
    algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
struct Authorities {
    certificates: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
}

impl Authorities {
    fn of(certificates: Vec<CertificateDer<'static>>) -> Authorities {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        Authorities { certificates, roots }
    }
}

impl Verifier {
    /// Without `authorities`, it trusts the system's.
    pub fn new(
        check: Check,
        authorities: Option<Vec<CertificateDer<'static>>>,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Verifier {
        let authorities = authorities.map(Authorities::of).map_or_else(OnceLock::new, OnceLock::from);
        Verifier { check, authorities, algorithms }
    }

    fn verify(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), Error> {
        if self.check == Check::Nothing {
            return Ok(());
        }
        let trusted = self.authorities.get_or_init(|| Authorities::of(rustls_native_certs::load_native_certs().certs));
        let parsed = ParsedCertificate::try_from(certificate)?;
        let algorithms = self.algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(&parsed, &trusted.roots, intermediates, now, algorithms) {
            // This error comes only once the dates have been found right, which a test below holds the library to.
            Err(error) if cause_of(&error) == Some(&webpki::Error::CaUsedAsEndEntity) => {
                if !trusted.certificates.contains(certificate) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
            }
            verdict => verdict?,
        }
        if self.check == Check::AuthorityAndName { verify_server_name(&parsed, name) } else { Ok(()) }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.verify(certificate, intermediates, name, now).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(certificate)?;
        let key = webpki::RawPublicKeyEntity::try_from(&key).map_err(|_| CertificateError::BadEncoding)?;
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = of_scheme.flat_map(|(_, algorithms)| *algorithms);
        match algorithms.any(|algorithm| key.verify_signature(*algorithm, message, signed.signature()).is_ok()) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature_with_raw_key(message, &public_key(certificate)?, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// The library reads a certificate of X.509 version 1 only as an authority. PostgreSQL servers often have one, and
/// `sslmode=require` must work with them.
fn public_key(certificate: &CertificateDer<'_>) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
    let anchor = webpki::anchor_from_trusted_cert(certificate).map_err(|_| CertificateError::BadEncoding)?;
    let content = &*anchor.subject_public_key_info;
    let length = u16::try_from(content.len()).map_err(|_| CertificateError::BadEncoding)?;
    // An anchor lacks the header of the DER sequence, which gives the length in as few bytes as it can.
    let header = match length.to_be_bytes() {
        [0, short @ ..0x80] => vec![0x30, short],
        [0, low] => vec![0x30, 0x81, low],
        [high, low] => vec![0x30, 0x82, high, low],
    };
    Ok([&header, content].concat().into())
}

fn cause_of(error: &Error) -> Option<&webpki::Error> {
    let Error::InvalidCertificate(CertificateError::Other(OtherError(cause))) = error else { return None };
    Arc::as_ref(cause).downcast_ref()
}

/// An error's text, in plain words where a certificate was refused and rustls would give only a code.
pub fn explain_tls(error: &(dyn std::error::Error + 'static)) -> String {
    let inner = error.downcast_ref::<std::io::Error>().and_then(|error| error.get_ref()?.downcast_ref());
    let Some(refusal @ Error::InvalidCertificate(why)) = inner else { return error.to_string() };
    let why = match why {
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "no trusted authority has signed it".to_owned()
        }
        _ if cause_of(refusal) == Some(&webpki::Error::UnsupportedCertVersion) => {
            "it is of X.509 version 1; issue it again with a subjectAltName".to_owned()
        }
        other => other.to_string(),
    };
    format!("certificate verify failed: {why}")
}

#[cfg(test)]
mod tests {
    use std::{
        net::{TcpListener, TcpStream},
        process::Command,
        time::Duration,
    };

    use rustls::{ServerConfig, ServerConnection, pki_types::pem::PemObject, version};
    use weir_node::Location;

    use super::*;
    use crate::connectors::{
        net::{Trust, client_connection, tls::PROVIDER, tls_stream::TlsStream},
        tests::servers::{Certificate, output},
    };

    #[test]
    fn a_self_signed_certificate_holds_only_if_it_is_trusted_and_only_for_its_name_and_its_dates() {
        let read = |made: Certificate| CertificateDer::from_pem_file(made.folder().join("cert.pem")).unwrap();
        let own = read(Certificate::new());
        let stranger = read(Certificate::new());
        let holds = |check, shown, name: &str, days_later: u64| {
            let algorithms = PROVIDER.signature_verification_algorithms;
            let now = UnixTime::since_unix_epoch(Duration::from_secs(UnixTime::now().as_secs() + days_later * 86_400));
            let verifier = Verifier::new(check, Some(vec![own.clone()]), algorithms);
            verifier.verify(shown, &[], &name.try_into().unwrap(), now).is_ok()
        };
        assert!(holds(Check::AuthorityAndName, &own, "127.0.0.1", 0));
        assert!(!holds(Check::AuthorityAndName, &own, "localhost", 0));
        assert!(holds(Check::Authority, &own, "localhost", 0));
        assert!(!holds(Check::Authority, &own, "127.0.0.1", 3), "it has expired");
        assert!(!holds(Check::Authority, &stranger, "127.0.0.1", 0));
        assert!(holds(Check::Nothing, &stranger, "localhost", 3));
    }

    #[test]
    fn a_certificate_without_extensions_serves_only_where_nothing_is_verified() {
        let authority = Certificate::new();
        let file =
            |name: &str| Location { path: authority.folder().join(name), shown: name.to_owned(), is_secret: false };
        std::fs::write(file("names").path, "subjectAltName=IP:127.0.0.1").unwrap();
        for words in [
            "req -new -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout own.key -out request",
            "x509 -req -in request -CA cert.pem -CAkey key.pem -set_serial 1 -out bare.pem",
            "x509 -req -in request -CA cert.pem -CAkey key.pem -set_serial 2 -extfile names -out named.pem",
        ] {
            output(Command::new("openssl").args(words.split(' ')).current_dir(authority.folder()), "");
        }
        let shake_hands = |certificate: &str, version, check| {
            let own = Trust { authorities: None, identity: Some((file(certificate), file("own.key"))) };
            let builder = ServerConfig::builder_with_provider(PROVIDER.clone()).with_protocol_versions(&[version]);
            let identity = own.server_config().unwrap().cert_resolver.clone();
            let config = builder.unwrap().with_no_client_auth().with_cert_resolver(identity);
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let tcp = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            let server = std::thread::spawn(move || {
                let connection = ServerConnection::new(Arc::new(config)).unwrap();
                TlsStream::shake_hands(connection.into(), listener.accept().unwrap().0, || false)
            });
            let trust = Trust { authorities: Some(file("cert.pem")), identity: None };
            let connection = client_connection(Arc::new(trust.client_config(check).unwrap()), "127.0.0.1").unwrap();
            let client = TlsStream::shake_hands(connection.into(), tcp, || false);
            assert_eq!(server.join().unwrap().is_ok(), client.is_ok());
            client.map(drop).map_err(|error| error.to_string())
        };
        for version in [&version::TLS12, &version::TLS13] {
            assert_eq!(shake_hands("named.pem", version, Check::AuthorityAndName), Ok(()));
            assert_eq!(shake_hands("bare.pem", version, Check::Nothing), Ok(()));
            let refusal = shake_hands("bare.pem", version, Check::AuthorityAndName).unwrap_err();
            assert!(refusal.contains("certificate verify failed"), "{refusal}");
        }
        let mismatched = Trust { authorities: None, identity: Some((file("named.pem"), file("key.pem"))) };
        assert!(mismatched.server_config().unwrap_err().contains("another certificate"));
    }
}
