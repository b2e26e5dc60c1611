//! Keeps passwords, tokens and keys out of a bundle, and lists the environment variables that it reads.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::LazyLock,
};

use regex::Regex;
use serde_json::Value;
use weir_core::{
    expr::{Params, placeholders},
    fault::RunError,
};
use weir_io::connectors::secrets_in_path;

use super::texts::{Spot, Texts};
use crate::plan::{NodeInfo, Pipeline};

/// A setting, a header or a client's option that holds a secret, or the path to one.
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let names = r"(?i)passw(or)?d|passphrase|secret|token|credential|authorization|cookie|identity|jaas";
    Regex::new(&format!(r"{names}|(api|access|private|client|ssl|tls)[-_.]?key|^key[-_.](file|path)$")).expect("valid")
});

/// A secret inside an address: after the user's name, or as a named part.
static SECRET_PART: LazyLock<Regex> = LazyLock::new(|| {
    let named = r"(?:^|[?&; ])[\w.-]*(?:passw(?:or)?d|pwd|secret|token|key|sig|signature)=([^&; ]+)";
    Regex::new(&format!(r"(?i)://[^/:@\s]*:([^\s/]+)@|{named}")).expect("valid")
});

/// Maps whose keys are the other end's names for its settings. In any other map, they are the names of fields.
const OPEN_SETTINGS: [&str; 4] = ["headers", "options", "properties", "config"];
/// The formats of settings that can read the environment.
const FORMATS_OF_CONNECTING: [&str; 3] = ["connection", "secret", "path"];

/// A setting that spells out secrets.
#[derive(Debug, PartialEq)]
struct Found {
    keys: Vec<String>,
    /// With its parameters filled in.
    text: String,
    /// In order, and apart from one another.
    secrets: Vec<Range<usize>>,
}

/// The secrets that a pipeline spells out.
#[derive(Clone, Default)]
pub struct SpeltSecrets {
    /// By variable that has taken the place of one, the value that it must have.
    pub values: BTreeMap<String, String>,
    /// The secrets themselves, which may be only parts of those values.
    pub parts: BTreeSet<String>,
}

/// A pipeline's text and those of its sub-pipelines, by their nodes, with a variable in the place of each secret.
pub fn without_secrets(pipeline: &Pipeline) -> Result<(String, BTreeMap<String, String>, SpeltSecrets), RunError> {
    let mut text = pipeline.loaded_from.text.clone();
    let mut sub_pipelines = pipeline.loaded_from.sub_pipelines.clone();
    let mut spelt = SpeltSecrets::default();
    let mut texts = Texts::by_use(pipeline);
    move_to_environment(pipeline, &mut texts, &mut spelt);
    if !spelt.parts.is_empty() {
        let edited = texts.finish()?;
        for (number, file) in pipeline.files.iter().enumerate() {
            let edited = edited[std::path::Path::new(&number.to_string())].clone();
            match file.parent {
                Some(node) => _ = sub_pipelines.insert(pipeline.nodes()[node].id.clone(), edited),
                None => text = edited,
            }
        }
    }
    Ok((text, sub_pipelines, spelt))
}

/// Replaces each setting that spells out a secret with a variable, and says so.
pub fn move_to_environment(pipeline: &Pipeline, texts: &mut Texts<'_>, spelt: &mut SpeltSecrets) -> Vec<String> {
    let mut notes = Vec::new();
    let mut taken = variables(pipeline, texts).into_keys().collect::<BTreeSet<_>>();
    for node in pipeline.nodes() {
        let (Some(kind), true) = (node.kind, texts.holds(node)) else { continue };
        let params = &pipeline.files[node.files.file].params;
        let mut found = Vec::new();
        find(texts.original(&Spot::of_setting(node, &[])), &kind.settings, params, &mut Vec::new(), &mut found);
        for Found { keys, mut text, secrets } in found {
            let spot = Spot::of_setting(node, &keys);
            spelt.parts.extend(secrets.iter().map(|secret| text[secret.clone()].to_owned()));
            secrets.iter().for_each(|secret| blank_params(pipeline, texts, &spot, &text[secret.clone()]));
            // Two uses of one sub-pipeline share its text, but need not share a secret.
            if texts.current(&spot) != texts.original(&spot) {
                let setting = keys.join(".");
                let variable = texts.current(&spot).as_str().unwrap_or_default();
                notes.push(format!("`{setting}` of `{}` is a secret too, and is also read from {variable}.", node.id));
                continue;
            }
            // A variable's value is taken as it is, so a `{field}` or another variable must stay in the setting.
            let is_whole = !text.contains('{') || secrets[0].len() == text.len();
            let (what, secrets) =
                if is_whole { ("", Vec::from_iter(Some(0..text.len()))) } else { ("A part of ", secrets) };
            let mut variables = Vec::new();
            for _ in &secrets {
                let mut variable = variable_for(node, &keys);
                while !taken.insert(variable.clone()) {
                    variable.push('_');
                }
                variables.push(variable);
            }
            for (secret, variable) in secrets.into_iter().zip(&variables).rev() {
                spelt.values.insert(variable.clone(), text[secret.clone()].to_owned());
                text.replace_range(secret, &format!("${{env.{variable}}}"));
            }
            let setting = keys.join(".");
            let variables = variables.join(" and ");
            notes.push(format!(
                "{what}`{setting}` of `{}` is a secret, so the bundle reads it from {variables}.",
                node.id
            ));
            texts.set(&spot, text);
        }
    }
    notes
}

fn variable_for(node: &NodeInfo, keys: &[String]) -> String {
    let words = format!("WEIR_{}_{}", node.id, keys.join("_"));
    words.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' }).collect()
}

/// Adds each setting below `value` that holds a secret.
fn find(value: &Value, schema: &Value, params: &Params, keys: &mut Vec<String>, found: &mut Vec<Found>) {
    let inner: Vec<(String, &Value, &Value)> = match value {
        Value::Object(entries) => {
            let is_open = keys.last().is_some_and(|key| OPEN_SETTINGS.contains(&key.as_str()));
            let schema_of = |key: &str| property(schema, key).or(is_open.then_some(&Value::Null));
            entries.iter().filter_map(|(key, value)| Some((key.clone(), value, schema_of(key)?))).collect()
        }
        Value::Array(items) => {
            (0..).zip(items).map(|(at, item): (usize, _)| (at.to_string(), item, &schema["items"])).collect()
        }
        Value::Null | Value::Bool(_) => return,
        _ if !schema.is_null() && FORMATS_OF_CONNECTING.iter().all(|format| schema["format"] != *format) => return,
        _ => {
            let text = filled(&value.as_str().map_or_else(|| value.to_string(), str::to_owned), params);
            let is_named = keys.last().is_some_and(|key| SECRET_NAME.is_match(key));
            let is_secret = |part: &Range<usize>| !part.is_empty() && !text[part.clone()].contains("${env.");
            let mut secrets = Vec::from_iter(Some(0..text.len()).filter(|whole| is_named && is_secret(whole)));
            if secrets.is_empty() && schema["format"] != "path" {
                let parts = SECRET_PART.captures_iter(&text).filter_map(|found| found.iter().skip(1).flatten().next());
                // A value that an event fills in is no secret.
                secrets.extend(parts.filter(|part| !part.as_str().starts_with('{')).map(|part| part.range()));
                secrets
                    .extend(secrets_in_path(&text).into_iter().filter(|_| keys.last().is_some_and(|key| key == "url")));
                secrets.retain(is_secret);
                secrets.sort_by_key(|secret| secret.start);
                secrets.dedup_by(|later, earlier| later.start < earlier.end);
            }
            return found.extend((!secrets.is_empty()).then(|| Found { keys: keys.clone(), text, secrets }));
        }
    };
    for (key, value, schema) in inner {
        keys.push(key);
        find(value, schema, params, keys, found);
        keys.pop();
    }
}

fn property<'s>(schema: &'s Value, key: &str) -> Option<&'s Value> {
    let mut alternatives = ["anyOf", "oneOf", "allOf"].iter().filter_map(|list| schema[list].as_array()).flatten();
    schema["properties"].get(key).or_else(|| alternatives.find_map(|alternative| property(alternative, key)))
}

pub fn filled(text: &str, params: &Params) -> String {
    let known = placeholders(text).filter_map(|(range, name)| Some((&text[range], params.get(name)?.to_string())));
    known.fold(text.to_owned(), |text, (placeholder, value)| text.replace(placeholder, &value))
}

/// Empties the parameters through which the secret reached this spot.
fn blank_params(pipeline: &Pipeline, texts: &mut Texts<'_>, spot: &Spot, secret: &str) {
    let text = texts.original(spot).as_str().unwrap_or_default().to_owned();
    for (_, name) in placeholders(&text) {
        let value = pipeline.files[spot.file].params.get(name).map(ToString::to_string).unwrap_or_default();
        if !value.is_empty() && (value.contains(secret) || secret.contains(&value)) {
            let giver = texts.giver(spot.file, name);
            if giver.file != spot.file {
                blank_params(pipeline, texts, &giver, secret);
            }
            [giver, Spot::of_param(spot.file, name)].iter().for_each(|spot| texts.set(spot, String::new()));
        }
    }
}

/// Each variable that a node reads, with the nodes that do.
pub fn variables(pipeline: &Pipeline, texts: &Texts<'_>) -> BTreeMap<String, BTreeSet<String>> {
    let mut variables = BTreeMap::<String, BTreeSet<String>>::new();
    for node in pipeline.nodes().iter().filter(|node| !node.is_bypassed) {
        let settings = texts.current(&Spot::of_setting(node, &[])).as_object().into_iter().flatten();
        for (key, value) in settings.filter(|(key, _)| *key != "description") {
            for name in placeholders(&value.to_string()).filter_map(|(_, name)| name.strip_prefix("env.")) {
                variables.entry(name.to_owned()).or_default().insert(format!("`{key}` of `{}`", node.id));
            }
        }
    }
    variables
}

/// A source that lacks a variable was not built, so it hasn't said whether it is live.
pub fn may_hide_live_source(pipeline: &Pipeline) -> bool {
    let texts = Texts::of(pipeline);
    let unbuilt = pipeline.problems().iter().filter(|problem| problem.is_unset_variable());
    let mut nodes =
        unbuilt.filter_map(|problem| pipeline.nodes().iter().find(|node| Some(&node.id) == problem.node.as_ref()));
    nodes.any(|node| node.kind.is_some_and(|kind| kind.may_be_live(texts.original(&Spot::of_setting(node, &[])))))
}

#[test]
fn two_uses_of_a_sub_pipeline_each_hide_their_own_secret() {
    let folder = tempfile::tempdir().unwrap();
    let inner =
        "weir: 1\nparams: {url: none}\ninputs: [input]\nnodes:\n  hook: {kind: http, from: input, url: '${url}'}\n";
    std::fs::write(folder.path().join("send.yaml"), inner).unwrap();
    let sender = |id: &str| {
        format!(
            "  {id}: {{kind: pipeline, from: in, path: send.yaml, params: {{url: 'https://x.example/?token=hidden-{id}'}}}}\n"
        )
    };
    let text = format!("weir: 1\nnodes:\n  in: {{kind: stdin}}\n{}{}", sender("a"), sender("b"));
    let options = crate::LoadOptions { path: Some(folder.path().join("p.yaml")), ..Default::default() };
    let (text, inner, secrets) = without_secrets(&Pipeline::parse(&text, &options)).unwrap();
    assert!(
        !format!("{text}{inner:?}").contains("hidden-") && inner["b"].contains("${env.WEIR_B_HOOK_URL}"),
        "{text}{inner:?}"
    );
    assert!(
        secrets.values["WEIR_A_HOOK_URL"].ends_with("hidden-a")
            && secrets.values["WEIR_B_HOOK_URL"].ends_with("hidden-b")
    );
}

#[test]
fn the_path_of_a_private_key_is_a_secret_and_that_of_a_certificate_is_not() {
    let node = serde_json::json!({"tls_ca": "key=1/ca.pem", "tls_certificate": "me.pem", "tls_key": "me.key"});
    let kind = crate::kinds::find_kind("tcp", true).unwrap();
    let mut found = Vec::new();
    find(&node, &kind.settings, &Params::new(), &mut Vec::new(), &mut found);
    assert!(matches!(&found[..], [only] if only.keys == ["tls_key"] && only.text == "me.key"), "{found:?}");
}
