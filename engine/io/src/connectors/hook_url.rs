//! Finds the secret in the path of a URL. Most webhooks have no other login.
//!
//! Nothing marks such a secret, so whatever doesn't read as plain words counts as one.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

/// Longer runs of letters are taken for random ones.
const LONGEST_WORD: usize = 15;

/// A word, a few in camel case, a small number or a version.
static PLAIN_WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^([A-Za-z]?[a-z]*([A-Z][a-z]{2,}){0,2}|v?[0-9]{1,4})$").expect("valid"));
/// What follows such a step of a path is a secret, however plain it reads.
static ANNOUNCES_SECRET: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)(^|[-_.]|web)(hook|token|key|secret)s?$").expect("valid"));
/// The text between the `{field}` and `${name}` in one step of a path.
static LITERAL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$?\{[^}]*\}|((?:[^{$]|\$[^{$])+)").expect("valid"));

/// Where the path of a web URL is, with its first `/`. A placeholder may stand for the server.
pub fn path_of(url: &str) -> Option<Range<usize>> {
    let server = match url.split_once("://") {
        Some((scheme, _)) if matches!(scheme.trim(), "http" | "https" | "ws" | "wss") => scheme.len() + "://".len(),
        None if url.starts_with("${") => 0,
        _ => return None,
    };
    let end = url.find('?').unwrap_or(url.len());
    Some(server + url.get(server..end)?.find('/')?..end)
}

/// The stretches of a web URL's path that may be secret, in order.
pub fn secrets_in_path(url: &str) -> Vec<Range<usize>> {
    let Some(path) = path_of(url) else { return Vec::new() };
    let mut secrets = Vec::new();
    let mut start = path.start;
    let mut is_announced = false;
    for step in url[path].split('/') {
        let literals = LITERAL.captures_iter(step).filter_map(|found| found.get(1));
        let secret = literals.filter(|text| is_announced || !is_plain(text.as_str()));
        secrets.extend(secret.map(|text| start + text.start()..start + text.end()));
        is_announced = ANNOUNCES_SECRET.is_match(step);
        start += step.len() + "/".len();
    }
    secrets
}

fn is_plain(text: &str) -> bool {
    let is_plain = |word: &str| word.len() <= LONGEST_WORD && PLAIN_WORD.is_match(word);
    text.split(|letter: char| !letter.is_alphanumeric()).all(is_plain) && !text.to_lowercase().contains("secret")
}

#[test]
fn a_token_in_a_path_is_told_from_plain_words() {
    for (url, expected) in [
        ("https://chat.example/services/T024BE7LD/B0XY12/aB3dE6gH9jK2mN5pQ8", "T024BE7LD B0XY12 aB3dE6gH9jK2mN5pQ8"),
        ("https://api.example/bot1234567:AAEhBP0av/sendMessage?text=hi", "bot1234567:AAEhBP0av"),
        ("http://home.example/api/webhook/front-door", "front-door"),
        ("${env.BASE}/in/qwertyuiopasdfghjklz/{user}", "qwertyuiopasdfghjklz"),
        ("wss://ping.example/5f1c9d2e-aaaa-4bbb{kind}", "5f1c9d2e-aaaa-4bbb"),
        ("https://logs.example:9200/api/v2/logs-2024.05/_bulk/{Id7x}/hooks/${env.KEY_1}", ""),
        ("postgres://db.example/x7Kq91", ""),
    ] {
        let found: Vec<&str> = secrets_in_path(url).into_iter().map(|range| &url[range]).collect();
        assert_eq!(found.join(" "), expected);
    }
}
