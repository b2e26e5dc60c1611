//! Paths that begin with `s3://`, in Amazon's S3 or any store that has its interface.

#![cfg_attr(not(feature = "s3"), allow(dead_code))]

#[cfg(feature = "s3")]
mod account;
#[cfg(feature = "s3")]
mod cache;
#[cfg(feature = "s3")]
mod client;
#[cfg(feature = "s3")]
mod signing;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_node::{
    Build, Location,
    setting::{ConnectionText, FilePath, SecretText},
};

use crate::connectors::{Setup, secrets::Secrets};

pub const SCHEME: &str = "s3://";

#[derive(Deserialize, JsonSchema)]
#[schemars(transform = weir_node::form::Group("S3"))]
pub struct Settings {
    /// For an `s3://` path: the URL of a store other than Amazon's. By default `AWS_ENDPOINT_URL`, or the profile's.
    #[schemars(title = "Endpoint")]
    s3_endpoint: Option<ConnectionText>,
    /// The bucket's region. By default `AWS_REGION`, the profile's, or what the store says.
    #[schemars(title = "Region")]
    s3_region: Option<ConnectionText>,
    /// The profile to use in `~/.aws`. By default `AWS_PROFILE`.
    #[schemars(title = "Profile")]
    s3_profile: Option<ConnectionText>,
    /// The id of an access key. By default `AWS_ACCESS_KEY_ID`, or the profile's.
    #[schemars(title = "Access key")]
    s3_access_key: Option<ConnectionText>,
    /// That key's secret, as `${env.NAME}`.
    #[schemars(title = "Secret key")]
    s3_secret_key: Option<SecretText>,
    /// A PEM file with the authorities to trust. By default `AWS_CA_BUNDLE`, or the system's.
    #[schemars(title = "TLS authority")]
    s3_ca: Option<FilePath>,
}

/// An object, or a pattern for several, and how to reach them.
#[derive(Clone)]
pub struct Place {
    pub shown: String,
    pub is_secret: bool,
    bucket: String,
    pub key: String,
    endpoint: Option<String>,
    region: Option<String>,
    profile: Option<String>,
    /// The id and the secret.
    access_key: Option<(String, String)>,
    authorities: Option<Location>,
    secrets: Secrets,
}

/// An object that has been copied to this machine.
#[derive(Serialize, Deserialize)]
pub struct Copy {
    pub name: String,
    pub path: PathBuf,
}

impl Settings {
    /// The outer `None` is for a wrong setting, and the inner for a path on disk.
    pub fn place(&self, cx: &mut Build<'_>, path: &str) -> Option<Option<Place>> {
        let mut setup = Setup::new(cx);
        let filled = setup.text("path", path)?;
        // The settings may stand beside a path on disk, since a parameter may give either kind.
        let Some(rest) = filled.real.strip_prefix(SCHEME) else { return Some(None) };
        if cfg!(not(feature = "s3")) {
            setup.cx.error("path", "this build of Weir has no S3 client").help(crate::connectors::how_to_enable("s3"));
            return None;
        }
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        if bucket.is_empty() || !bucket.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._".contains(letter)) {
            return setup.refuse("path", "a bucket's name has only letters, digits, `.`, `_` and `-`");
        }
        if key.split('/').any(|part| matches!(part, "." | "..")) {
            return setup.refuse("path", "an `s3://` path cannot have `.` or `..` as a folder");
        }
        let mut text =
            |at, text: &Option<ConnectionText>| setup.optional(text, |setup, text| Some(setup.text(at, text)?.real));
        let [endpoint, region, profile, id] = [
            text("s3_endpoint", &self.s3_endpoint),
            text("s3_region", &self.s3_region),
            text("s3_profile", &self.s3_profile),
            text("s3_access_key", &self.s3_access_key),
        ];
        let access_key = match (id?, setup.secret("s3_secret_key", &self.s3_secret_key)?) {
            (Some(_), None) => return setup.refuse("s3_access_key", "an access key needs `s3_secret_key` too"),
            (None, Some(_)) => return setup.refuse("s3_secret_key", "a secret key needs `s3_access_key` too"),
            (id, secret) => id.zip(secret),
        };
        let endpoint = endpoint?;
        if endpoint
            .as_ref()
            .is_some_and(|url| !url.starts_with("http://") && !url.starts_with("https://") || url.contains('@'))
        {
            return setup.refuse("s3_endpoint", "write the endpoint like https://host or http://host:9000");
        }
        Some(Some(Place {
            authorities: setup.optional(&self.s3_ca, |setup, path| setup.path("s3_ca", path))?,
            is_secret: !filled.secrets.is_empty(),
            bucket: bucket.to_owned(),
            key: key.to_owned(),
            shown: filled.shown,
            endpoint,
            region: region?,
            profile: profile?,
            access_key,
            secrets: setup.secrets,
        }))
    }
}

/// Without the client no path passes the check, so these are never called.
#[cfg(not(feature = "s3"))]
impl Place {
    pub fn read(&self) -> Result<Vec<u8>, String> {
        Err(crate::connectors::how_to_enable("s3"))
    }

    pub fn copies(&self) -> Result<Vec<Copy>, String> {
        self.read().map(|_| Vec::new())
    }

    pub fn upload(&self, _key: &str, _file: &std::path::Path) -> Result<(), String> {
        self.read().map(drop)
    }
}
