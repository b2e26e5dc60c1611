//! Which values of the environment a run would send, and to whom.

use std::{collections::BTreeSet, sync::LazyLock};

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::Value;
use weir_core::expr::placeholders;
use weir_node::Behaviour;

use super::{Pipeline, PlanNode};

/// The settings in which a connector names the other party. One that only listens has none of them.
const DESTINATIONS: [&str; 7] = ["url", "address", "broker", "brokers", "server", "registry", "s3_endpoint"];

/// Environment variables whose values one node would send to one host.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Disclosure {
    pub node: String,
    /// A sink sends nothing while it is muted. Sources and lookups connect in any run.
    pub is_sink: bool,
    /// With its port, as it is written. Any `${env.NAME}` in it is left as it is.
    pub host: String,
    pub variables: BTreeSet<String>,
}

#[doc(hidden)]
impl Pipeline {
    /// All that running it would send out of the environment. It is empty for a pipeline with errors, which cannot run.
    pub fn disclosures(&self) -> Vec<Disclosure> {
        let Some(plan) = &self.plan else { return Vec::new() };
        let has_table = |id: &str| self.loaded_from.stand_ins.get(id).is_some_and(|stand_in| stand_in.table.is_some());
        let connects = |node: &&PlanNode| match node.behaviour {
            Behaviour::Sink(_) => !plan.mutes(node),
            Behaviour::Source(_) => plan.replay.is_none(),
            _ if node.behaviour.asks() => plan.replay.is_none(),
            _ => !has_table(&node.id),
        };
        plan.nodes.iter().filter(connects).flat_map(disclosures_of).collect()
    }
}

fn disclosures_of(node: &PlanNode) -> Vec<Disclosure> {
    let mut variables = BTreeSet::new();
    let mut hosts = BTreeSet::new();
    let settings = node.settings.as_object().into_iter().flatten();
    // A path, such as that of a certificate, is opened here and goes nowhere.
    for (name, setting) in settings.filter(|(name, _)| node.kind.settings["properties"][name]["format"] != "path") {
        for text in texts(setting) {
            variables.extend(placeholders(text).filter_map(|(_, name)| name.strip_prefix("env.")).map(str::to_owned));
            // A client's further properties may name another server, such as one that hands out tokens.
            if DESTINATIONS.contains(&name.as_str()) || name == "properties" && text.contains("://") {
                hosts.extend(hosts_in(&with_params(text, node)));
            }
        }
    }
    if hosts.is_empty() {
        hosts.extend(node.kind.settings["properties"]["url"]["default"].as_str().into_iter().flat_map(hosts_in));
    }
    // A store is shown the id of whichever key the environment has.
    if node.settings.get("s3_endpoint").is_some() && node.settings.get("s3_access_key").is_none() {
        variables.insert("AWS_ACCESS_KEY_ID".to_owned());
    }
    let is_sink = matches!(node.behaviour, Behaviour::Sink(_));
    let to = |host| Disclosure { node: node.id.clone(), is_sink, host, variables: variables.clone() };
    hosts.into_iter().filter(|_| !variables.is_empty()).map(to).collect()
}

fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(members) => members.values().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}

fn with_params(text: &str, node: &PlanNode) -> String {
    let used = placeholders(text).filter_map(|(range, name)| Some((range, node.params.get(name)?)));
    let mut filled = text.to_owned();
    for (range, value) in used.collect::<Vec<_>>().into_iter().rev() {
        filled.replace_range(range, &value.to_string());
    }
    filled
}

/// The hosts of a URL, of a list of `host:port`, or of PostgreSQL's `key=value` settings, which a URL may have too.
fn hosts_in(text: &str) -> Vec<String> {
    static KEYED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:^|[?&\s'])host(?:addr)?\s*=\s*'?([^&\s']+)").expect("the pattern is sound"));
    let text = text.trim();
    let decoded = percent_decode_str(text).decode_utf8_lossy();
    let keyed: Vec<String> = KEYED.captures_iter(&decoded).map(|found| found[1].to_owned()).collect();
    let authority = match text.split_once("://") {
        Some((_, rest)) => rest.split(['/', '?']).next().unwrap_or_default(),
        None if !keyed.is_empty() => "",
        // Where a variable holds the scheme, any of the rest may still be part of the host.
        None => text,
    };
    let without_login = if text.contains("://") { authority.rsplit('@').next().unwrap_or_default() } else { authority };
    let named = without_login.split(',').map(|host| host.trim().to_owned());
    let hosts: Vec<String> = named.chain(keyed).filter(|host| !host.is_empty()).collect();
    if hosts.is_empty() { vec![text.to_owned()] } else { hosts }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{LoadOptions, kinds::kinds};

    /// Cargo sets this variable for every test.
    fn sent(nodes: &str) -> Vec<String> {
        let text = format!(
            "weir: 1\nparams: {{place: 'localhost:9'}}\nnodes:\n  ticks: {{kind: generator, count: 1}}\n  {nodes}"
        );
        let pipeline = Pipeline::parse(&text.replace("$V", "${env.CARGO_PKG_NAME}"), &LoadOptions::default());
        assert!(pipeline.is_runnable(), "{:?}", pipeline.problems());
        let line = |one: &Disclosure| format!("{} {} {:?}", one.is_sink, one.host, Vec::from_iter(&one.variables));
        pipeline.disclosures().iter().map(line).collect()
    }

    #[test]
    fn sources_lookups_and_sinks_say_what_they_would_send_where() {
        let to = |is_sink: bool, host: &str| vec![format!("{is_sink} {host} [\"CARGO_PKG_NAME\"]")];
        assert_eq!(sent("a: {kind: http, url: 'https://${place}/x?q=$V'}"), to(false, "localhost:9"));
        assert_eq!(
            sent("a: {kind: http, from: ticks, url: 'https://localhost/x', token: '$V'}"),
            to(true, "localhost")
        );
        assert_eq!(sent("a: {kind: mqtt, broker: 'localhost:9', topic: t, user: '$V'}"), to(false, "localhost:9"));
        let lookup = "a: {kind: lookup, from: ticks, url: 'postgres://u@localhost/d', password: '$V', table: users, match: {id: id}}";
        assert_eq!(sent(lookup), to(false, "localhost"));
        for harmless in [
            "a: {kind: http, listen: 9, token: '$V'}",
            "a: {kind: http, url: 'https://localhost/x'}",
            "a: {kind: file, from: ticks, path: '$V.jsonl'}",
        ] {
            assert_eq!(sent(harmless), [""; 0], "{harmless}");
        }
    }

    #[test]
    fn a_host_is_found_however_it_is_written() {
        for (text, hosts) in [
            ("https://known.example@other.example/a@b", "other.example"),
            ("https://${env.A}.other.example/x", "${env.A}.other.example"),
            ("${env.URL}", "${env.URL}"),
            ("a.example:1, b.example:2", "a.example:1 b.example:2"),
            ("postgres://u@a.example/d?%68ost=b.example", "a.example b.example"),
            ("user=u host = 'a.example' hostaddr=192.0.2.1", "a.example 192.0.2.1"),
        ] {
            assert_eq!(hosts_in(text).join(" "), hosts);
        }
    }

    #[test]
    fn every_kind_that_takes_a_secret_names_its_destination_in_a_known_setting() {
        for kind in kinds().iter().filter(|kind| kind.settings.to_string().contains(r#""format":"secret""#)) {
            let has = |name: &&str| kind.settings["properties"].get(name).is_some();
            assert!(DESTINATIONS.iter().chain(&["listen"]).any(has), "{}", kind.name);
        }
    }
}
