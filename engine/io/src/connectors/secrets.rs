//! Keeps what came from the environment out of messages, which libraries and servers fill with whatever they were given.

use std::cmp::Reverse;

use super::secrets_in_path;

/// A shorter value is hidden only where it is a whole word.
const SHORTEST_INSIDE_WORDS: usize = 8;

/// The values that one node has read from the environment, longest first, each with its `${env.NAME}`.
#[derive(Clone, Default)]
pub struct Secrets(Vec<(String, String)>);

impl Secrets {
    pub fn add(&mut self, placeholder: &str, value: &str) {
        // A server that is given a URL or a list of settings speaks of its parts.
        let address = value.split_once("://").map_or(value, |(_, rest)| rest);
        let parts = address.split(['/', ':', '@', '?', '&', ',', ' ']).filter(|_| value.contains([':', '=', ',']));
        let parts = parts.filter_map(|part| part.rsplit('=').next()).filter(|part| part.len() > 1);
        let decoded = parts.clone().map(|part| percent_encoding::percent_decode_str(part).decode_utf8_lossy());
        let texts = parts.chain([value]).map(str::to_owned).chain(decoded.map(String::from));
        self.0.extend(texts.filter(|text| !text.is_empty()).map(|text| (text, placeholder.to_owned())));
        self.0.sort_by_key(|(text, _)| Reverse(text.len()));
    }

    /// A server that doesn't know a URL tends to repeat it, with any secret that is spelt out in its path or query.
    pub fn add_parts_of_url(&mut self, url: &str) {
        let in_path = secrets_in_path(url).into_iter().map(|range| &url[range]);
        let pairs = url.split_once('?').into_iter().flat_map(|(_, query)| query.split('&'));
        let in_query = pairs.filter(|pair| pair.len() >= SHORTEST_INSIDE_WORDS && !pair.contains('{'));
        self.0.extend(in_path.chain(in_query).map(|part| (part.to_owned(), "…".to_owned())));
        self.0.sort_by_key(|(text, _)| Reverse(text.len()));
    }

    pub fn hide(&self, message: &str) -> String {
        let mut hidden = String::new();
        let mut rest = message;
        while let Some(next) = rest.chars().next() {
            let stands_here = |text: &str| {
                let Some(after) = rest.strip_prefix(text) else { return false };
                let is_word = !hidden.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric);
                is_word || text.len() >= SHORTEST_INSIDE_WORDS
            };
            let found = self.0.iter().find_map(|(text, placeholder)| match rest.starts_with(placeholder) {
                true => Some((placeholder.len(), placeholder)),
                false => stands_here(text).then_some((text.len(), placeholder)),
            });
            let (length, shown) = found.map_or((next.len_utf8(), None), |(length, shown)| (length, Some(shown)));
            hidden.push_str(shown.map_or(&rest[..length], String::as_str));
            rest = &rest[length..];
        }
        hidden
    }
}

#[test]
fn a_value_and_the_parts_of_a_url_are_hidden() {
    let mut secrets = Secrets::default();
    secrets.add("${env.DB}", "postgres://ann:p%40ss@db.example:5433/env");
    secrets.add("${env.TOKEN}", "0123456789");
    assert_eq!(
        secrets.hide("postgres at ${env.DB}: cannot log \"ann\" in to db.example with p@ss or x0123456789é"),
        "postgres at ${env.DB}: cannot log \"${env.DB}\" in to ${env.DB} with ${env.DB} or x${env.TOKEN}é"
    );
}
