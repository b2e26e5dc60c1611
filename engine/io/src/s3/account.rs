//! Finds a store's address and login where Amazon's own tools do: in the settings, the environment and `~/.aws`.
//!
//! It never asks a machine's metadata service, and never runs a program.

use std::{collections::BTreeMap, path::PathBuf};

use super::Place;

pub struct Account {
    pub endpoint: Option<String>,
    pub region: String,
    pub authorities: Option<PathBuf>,
    /// Without one, requests are anonymous, which is enough for a public bucket.
    pub key: Option<Key>,
}

pub struct Key {
    pub id: String,
    pub secret: String,
    pub session_token: Option<String>,
}

/// The entries of the section with one of these names. `None` if there is no such section.
fn section(text: &str, names: &[&str]) -> Option<BTreeMap<String, String>> {
    let is_heading = |line: &str| line.starts_with('[');
    let is_wanted =
        |line: &str| is_heading(line) && names.contains(&line[1..].split(']').next().unwrap_or_default().trim());
    let mut lines = text.lines().map(|line| line.trim_start_matches('\u{feff}').trim());
    lines.find(|line| is_wanted(line))?;
    let entries = lines.take_while(|line| !is_heading(line)).filter_map(|line| line.split_once('='));
    Some(entries.map(|(name, value)| (name.trim().to_lowercase(), value.trim().to_owned())).collect())
}

impl Account {
    /// The files are read each time, so that a key that another program renews is picked up.
    pub fn of(place: &Place) -> Result<Account, String> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let named = place.profile.clone().or_else(|| variable("AWS_PROFILE"));
        let name = named.as_deref().unwrap_or("default");
        let read = |setting: &str, file: &str| {
            let path =
                variable(setting).map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".aws").join(file)))?;
            section(&std::fs::read_to_string(path).ok()?, &[name, &format!("profile {name}")])
        };
        let sections = [read("AWS_CONFIG_FILE", "config"), read("AWS_SHARED_CREDENTIALS_FILE", "credentials")];
        if named.is_some() && sections.iter().all(Option::is_none) {
            return Err(format!("there is no profile `{name}` in the files of ~/.aws"));
        }
        let profile: BTreeMap<String, String> = sections.into_iter().flatten().flatten().collect();
        let entry = |name: &str| profile.get(&name.to_lowercase()).cloned();
        let key_in = |find: &dyn Fn(&str) -> Option<String>| {
            let session_token = find("AWS_SESSION_TOKEN");
            Some(Key { id: find("AWS_ACCESS_KEY_ID")?, secret: find("AWS_SECRET_ACCESS_KEY")?, session_token })
        };
        let given = place.access_key.clone().map(|(id, secret)| Key { id, secret, session_token: None });
        let key = given.or_else(|| key_in(&variable).filter(|_| place.profile.is_none())).or_else(|| key_in(&entry));
        let is_indirect =
            ["role_arn", "sso_session", "sso_start_url", "credential_process"].map(entry).iter().any(Option::is_some);
        if key.is_none() && is_indirect {
            return Err(format!(
                "the profile `{name}` has no key of its own; `aws configure export-credentials --format env` gives one"
            ));
        }
        let endpoints = [
            place.endpoint.clone(),
            variable("AWS_ENDPOINT_URL_S3"),
            variable("AWS_ENDPOINT_URL"),
            entry("endpoint_url"),
        ];
        let regions = [place.region.clone(), variable("AWS_REGION"), variable("AWS_DEFAULT_REGION"), entry("region")];
        Ok(Account {
            endpoint: endpoints.into_iter().flatten().next(),
            region: regions.into_iter().flatten().next().unwrap_or("us-east-1".to_owned()),
            authorities: variable("AWS_CA_BUNDLE").or(entry("ca_bundle")).map(PathBuf::from),
            key,
        })
    }

    /// The URL that a bucket's keys follow.
    pub fn bucket_url(&self, bucket: &str) -> Result<String, String> {
        let region = &self.region;
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        match &self.endpoint {
            // It becomes a part of the host's name.
            _ if !region.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-') => {
                Err(format!("`{region}` is not a region"))
            }
            Some(endpoint) => Ok(format!("{}/{bucket}", endpoint.trim_end_matches('/'))),
            // Amazon's certificate covers no name that has further dots.
            None if bucket.contains(['.', '_']) => Ok(format!("https://s3.{region}.{domain}/{bucket}")),
            None => Ok(format!("https://{bucket}.s3.{region}.{domain}")),
        }
    }
}
