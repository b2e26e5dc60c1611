//! The pipeline file that a run was started with, and the editions that are deployed in its place.
//!
//! A deployed text has no secret in it. It may name one that the run's own file spells out, by the variable that the
//! history shows in its place.

use std::collections::BTreeMap;

use serde_json::Value;
use weir_core::fault::RunError;

use crate::{
    document::Document,
    export::{SpeltSecrets, without_secrets},
    history::{Sources, texts_digest},
    plan::{LoadOptions, LoadedFrom, Pipeline},
};

#[derive(Clone)]
pub struct Launch {
    pub options: LoadOptions,
    /// A hash of the file's text, and those of its sub-pipelines.
    pub digest: u64,
    pub secrets: SpeltSecrets,
}

fn fill_in(value: &mut Value, values: &BTreeMap<String, String>) {
    match value {
        Value::String(text) => {
            values.iter().for_each(|(name, secret)| *text = text.replace(&format!("${{env.{name}}}"), secret))
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fill_in(item, values)),
        Value::Object(members) => members.values_mut().for_each(|member| fill_in(member, values)),
        _ => {}
    }
}

impl Launch {
    pub fn of(pipeline: &Pipeline) -> Result<Launch, RunError> {
        Ok(Launch {
            options: pipeline.options.clone(),
            digest: texts_digest(pipeline),
            secrets: without_secrets(pipeline)?.2,
        })
    }

    /// The same with its file as that is now, which is what a restart will find.
    pub fn as_on_disk(&self) -> Result<Launch, RunError> {
        let file = self.options.path.as_ref().and_then(|path| Pipeline::load(path, &self.options).ok());
        file.map_or_else(|| Ok(self.clone()), |file| Launch::of(&file))
    }

    fn with_secrets(&self, text: &str) -> Result<String, RunError> {
        if !self.secrets.values.keys().any(|name| text.contains(name)) {
            return Ok(text.to_owned());
        }
        let mut document = Document::new(text);
        document.update(|value| fill_in(value, &self.secrets.values)).map_err(RunError::new)?;
        Ok(document.text().to_owned())
    }

    /// Checks a deployed pipeline as if it stood in the file. It may have errors.
    pub fn deployed(&self, sources: &Sources) -> Result<Pipeline, RunError> {
        let text = self.with_secrets(&sources.text)?;
        let mut options = self.options.clone();
        let declared = Document::new(text.as_str()).value()["params"].clone();
        options.params.retain(|(name, _)| declared.get(name).is_some());
        options.params.extend(sources.sets.iter().cloned());
        let sub_pipelines = sources.sub_pipelines.iter().map(|(id, text)| Ok((id.clone(), self.with_secrets(text)?)));
        let sub_pipelines = sub_pipelines.collect::<Result<_, RunError>>()?;
        Ok(Pipeline::of(LoadedFrom { text, options, sub_pipelines, ..LoadedFrom::default() }))
    }
}
