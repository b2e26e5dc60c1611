//! `sslmode` and its companions, with the meanings that libpq gives them.

use std::{net::IpAddr, path::PathBuf, sync::LazyLock};

use percent_encoding::percent_decode_str;
use postgres::{
    Config,
    config::{Host, SslMode},
};
use regex::{Captures, Regex};
use tokio_postgres_rustls::MakeRustlsConnect;
use weir_node::Location;

use crate::connectors::net::{Check, Trust};

/// The parameters that the client library lacks, each with the variable that stands in for it.
const PARAMETERS: [(&str, &str); 4] =
    [("sslmode", "PGSSLMODE"), ("sslrootcert", "PGSSLROOTCERT"), ("sslcert", "PGSSLCERT"), ("sslkey", "PGSSLKEY")];

static PAIR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\w+)\s*=\s*('(?:\\.|[^'])*'|(?:\\.|\S)*)").expect("valid"));
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\(.)|^'|'$").expect("valid"));

/// The values of [`PARAMETERS`].
#[derive(Debug, Default, PartialEq)]
pub struct Parameters([Option<String>; 4]);

impl Parameters {
    /// Takes them out of a URL or a list of `key=value`, and gives the rest of it too.
    pub fn take_from(text: &str) -> (Parameters, String) {
        let mut taken = Parameters::default();
        let mut take = |name: &str, value: &str| {
            let place = PARAMETERS.iter().position(|(known, _)| *known == name);
            place.map(|place| taken.0[place] = Some(value.to_owned())).is_some()
        };
        let rest = if text.starts_with("postgres://") || text.starts_with("postgresql://") {
            let (start, query) = text.split_once('?').unwrap_or((text, ""));
            let stays = |pair: &&str| {
                let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
                !take(name, &percent_decode_str(value).decode_utf8_lossy())
            };
            format!("{start}?{}", query.split('&').filter(stays).collect::<Vec<_>>().join("&"))
        } else {
            let unless_taken = |pair: &Captures<'_>| match take(&pair[1], &ESCAPE.replace_all(&pair[2], "$1")) {
                true => String::new(),
                false => pair[0].to_owned(),
            };
            PAIR.replace_all(text, unless_taken).into_owned()
        };
        (taken, rest)
    }

    /// Fills in what is missing from the variables, and from the file in the home folder.
    pub fn or_defaults(mut self) -> Parameters {
        for (value, (_, variable)) in self.0.iter_mut().zip(PARAMETERS) {
            *value = value.take().or_else(|| std::env::var(variable).ok()).filter(|value| !value.is_empty());
        }
        let usual_root =
            std::env::home_dir().map(|home| home.join(".postgresql/root.crt")).filter(|file| file.is_file());
        self.0[1] = self.0[1].take().or(usual_root.map(|file| file.display().to_string()));
        self
    }
}

/// How to secure a connection.
#[derive(Clone)]
pub struct Ssl {
    /// Each is tried if the server turns the one before down.
    pub attempts: &'static [SslMode],
    /// Whether TLS is demanded only so that a password doesn't cross a network in the clear.
    pub guards_password: bool,
    check: Check,
    trust: Trust,
}

impl Ssl {
    /// `own` is from Weir's `tls` settings, which demand a verified server whatever the URL says.
    pub fn of(parameters: Parameters, own: Option<Trust>, config: &Config) -> Result<Ssl, String> {
        let [mode, root, certificate, key] = parameters.0;
        let is_system = root.as_deref() == Some("system");
        let file = |name: &str, path: String| Location {
            path: PathBuf::from(path),
            shown: format!("the file of `{name}`"),
            is_secret: true,
        };
        let root = root.filter(|_| !is_system).map(|path| file("sslrootcert", path));
        let identity = match (certificate, key) {
            (Some(certificate), Some(key)) => Some((file("sslcert", certificate), file("sslkey", key))),
            (None, None) => None,
            _ => return Err("`sslcert` and `sslkey` go together".to_owned()),
        };
        // Short of `verify-ca`, libpq checks the authority if there is a file of authorities.
        let has_root = root.as_ref().is_some_and(|root| root.path.exists());
        let lenient = if has_root { Check::Authority } else { Check::Nothing };
        let names_root = root.is_some() || own.as_ref().is_some_and(|own| own.authorities.is_some());
        let guards_password = mode.is_none() && config.get_password().is_some() && !is_local(config);
        const REQUIRE: &[SslMode] = &[SslMode::Require];
        let (attempts, check) = match mode.as_deref() {
            // Anyone can get a certificate from the system's authorities, so only its name tells anything.
            Some("verify-ca") if names_root => (REQUIRE, Check::Authority),
            Some("disable" | "allow" | "prefer" | "require" | "verify-ca") if is_system => {
                return Err("`sslrootcert=system` goes only with `sslmode=verify-full`".to_owned());
            }
            Some("verify-ca" | "verify-full") => (REQUIRE, Check::AuthorityAndName),
            None | Some("disable" | "allow" | "prefer" | "require") if own.is_some() || is_system => {
                (REQUIRE, Check::AuthorityAndName)
            }
            Some("require") => (REQUIRE, lenient),
            None if guards_password => (REQUIRE, lenient),
            None | Some("prefer") => (&[SslMode::Prefer, SslMode::Disable][..], lenient),
            Some("allow") => (&[SslMode::Disable, SslMode::Prefer][..], lenient),
            Some("disable") => (&[SslMode::Disable][..], Check::Nothing),
            Some(_) => {
                return Err("`sslmode` is one of disable, allow, prefer, require, verify-ca and verify-full".to_owned());
            }
        };
        let is_socket =
            config.get_hostaddrs().is_empty() && !config.get_hosts().iter().any(|host| matches!(host, Host::Tcp(_)));
        let own = own.unwrap_or_default();
        Ok(Ssl {
            attempts: if is_socket { &[SslMode::Disable] } else { attempts },
            guards_password: guards_password && check != Check::AuthorityAndName,
            trust: Trust {
                authorities: own.authorities.or(root).filter(|_| check != Check::Nothing),
                identity: own.identity.or(identity),
            },
            check,
        })
    }

    pub fn connector(&self) -> Result<MakeRustlsConnect, String> {
        self.trust.client_config(self.check).map(MakeRustlsConnect::new)
    }
}

/// Whether every server that it may connect to is on this machine.
fn is_local(config: &Config) -> bool {
    let is_remote = |host: &Host| matches!(host, Host::Tcp(name) if name != "localhost" && !name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()));
    match config.get_hostaddrs() {
        [] => !config.get_hosts().iter().any(is_remote),
        addresses => addresses.iter().all(IpAddr::is_loopback),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_taken_from_either_spelling() {
        let expected = Parameters([Some("verify-ca".to_owned()), Some("it's here".to_owned()), None, None]);
        for text in [
            "postgres://db.example/shop?sslmode=verify-ca&user=sslkey%3Dx&sslrootcert=it%27s%20here",
            r"host=db.example sslmode = verify-ca user='sslkey=x' sslrootcert='it\'s here' dbname=shop",
        ] {
            let (parameters, rest) = Parameters::take_from(text);
            let config: Config = rest.parse().unwrap();
            assert_eq!(
                (&parameters, config.get_user(), config.get_dbname()),
                (&expected, Some("sslkey=x"), Some("shop"))
            );
        }
    }

    #[test]
    fn a_password_leaves_this_machine_in_the_clear_only_if_sslmode_says_so() {
        let may_be_clear = |text: &str| {
            let (parameters, rest) = Parameters::take_from(text);
            Ssl::of(parameters, None, &rest.parse().unwrap()).unwrap().attempts != [SslMode::Require]
        };
        for guarded in ["host=db.example", "host=localhost,db.example", "host=localhost hostaddr=192.0.2.1"] {
            assert!(!may_be_clear(&format!("{guarded} password=x")), "{guarded}");
            assert!(may_be_clear(guarded) && may_be_clear(&format!("{guarded} password=x sslmode=prefer")));
        }
        assert!(may_be_clear("host=localhost password=x") && may_be_clear("postgres://ann:x@[::1]/shop"));
    }
}
