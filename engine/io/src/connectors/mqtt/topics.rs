//! What topic filters mean, and which messages repeat the last of their topic.

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

/// Beyond this many topics the memory of their last messages starts afresh.
const MOST_REMEMBERED: usize = 250_000;

/// A filter without the prefix that makes several clients share its messages.
pub fn unshared(filter: &str) -> &str {
    let in_group = || filter.strip_prefix("$share/")?.split_once('/').map(|(_, rest)| rest);
    // The last two are EMQX's.
    let in_queue = || filter.strip_prefix("$queue/").or_else(|| filter.strip_prefix("$exclusive/"));
    in_group().or_else(in_queue).unwrap_or(filter)
}

pub fn matches(filter: &str, topic: &str) -> bool {
    let filter = unshared(filter);
    // A wildcard at the start does not cover the broker's own topics.
    if topic.starts_with('$') && filter.starts_with(['+', '#']) {
        return false;
    }
    let mut levels = topic.split('/');
    for wanted in filter.split('/') {
        if wanted == "#" {
            return true;
        }
        if levels.next().is_none_or(|level| wanted != "+" && wanted != level) {
            return false;
        }
    }
    levels.next().is_none()
}

/// The filters through which a message of this topic most likely came. MQTT cannot list a session's subscriptions.
pub fn likely_filters(topic: &str) -> Vec<String> {
    let levels: Vec<&str> = topic.split('/').collect();
    let with = |at: usize, wildcard: &str, after: &[&str]| [&levels[..at], &[wildcard], after].concat().join("/");
    let places = 0..levels.len().min(8);
    let wildcards = places.flat_map(|at| [with(at, "#", &[]), with(at, "+", &levels[at + 1..])]);
    [topic.to_owned(), format!("{topic}/#")].into_iter().chain(wildcards).collect()
}

/// The hash of each topic's last payload.
#[derive(Default)]
pub struct LastMessages(HashMap<u64, u64>);

impl LastMessages {
    /// Notes a message, and says whether the last of its topic had the same payload.
    pub fn repeats(&mut self, topic: &str, payload: &[u8]) -> bool {
        if self.0.len() >= MOST_REMEMBERED {
            self.0.clear();
        }
        let hash = xxh3_64(payload);
        self.0.insert(xxh3_64(topic.as_bytes()), hash) == Some(hash)
    }
}

#[test]
fn filters_match_as_the_standard_says() {
    for (filter, topic, expected) in [
        ("a/#", "a", true),
        ("a/#", "a/b/c", true),
        ("a/+", "a", false),
        ("a/+", "a/", true),
        ("a/+", "a/b/c", false),
        ("+/+", "/a", true),
        ("#", "$SYS/up", false),
        ("$SYS/#", "$SYS/up", true),
        ("$share/g/a/+", "a/b", true),
        ("a/b", "a/B", false),
    ] {
        assert_eq!(matches(filter, topic), expected, "{filter} and {topic}");
    }
    assert!(likely_filters("a/b/c").iter().all(|filter| matches(filter, "a/b/c") && rumqttc::valid_filter(filter)));
}
