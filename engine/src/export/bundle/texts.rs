//! The pipeline's own files, as they are changed on their way into a bundle.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde_json::Value;
use weir_core::{event::json, expr::placeholders, fault::RunError};

use super::places::lexical;
use crate::{
    document::Document,
    plan::{NodeInfo, Pipeline},
};

/// A value in one of the pipeline's files: which use of a file, and the keys that lead to it.
#[derive(Clone, Debug, PartialEq)]
pub struct Spot {
    pub file: usize,
    pub keys: Vec<String>,
}

impl Spot {
    pub fn of_setting(node: &NodeInfo, setting: &[String]) -> Spot {
        Spot { file: node.files.file, keys: [&["nodes".to_owned(), node.files.name.clone()], setting].concat() }
    }

    pub fn of_param(file: usize, name: &str) -> Spot {
        Spot { file, keys: vec!["params".to_owned(), name.to_owned()] }
    }

    /// A key into a single value is dropped, since one value may stand for a list of one.
    fn pointer(&self, root: &Value) -> String {
        let mut pointer = String::new();
        for key in &self.keys {
            if root.pointer(&pointer).is_some_and(|value| value.is_object() || value.is_array()) {
                pointer += &format!("/{}", key.replace('~', "~0").replace('/', "~1"));
            }
        }
        pointer
    }
}

#[derive(Clone)]
pub struct Texts<'a> {
    pipeline: &'a Pipeline,
    /// By use of a file. `None` for one that is found through the environment, and so stays outside.
    places: Vec<Option<PathBuf>>,
    /// By use of a file: what it says, with given parameters as the defaults.
    originals: Vec<Value>,
    /// By place: the text as it was, and what it is to say.
    edited: BTreeMap<PathBuf, (Document, Value)>,
}

impl<'a> Texts<'a> {
    pub fn of(pipeline: &'a Pipeline) -> Texts<'a> {
        Texts::with_places(pipeline, false)
    }

    /// Each use of a file has a text of its own, wherever the file is. Its place is its number among the uses.
    pub fn by_use(pipeline: &'a Pipeline) -> Texts<'a> {
        Texts::with_places(pipeline, true)
    }

    fn with_places(pipeline: &'a Pipeline, is_by_use: bool) -> Texts<'a> {
        let mut texts = Texts { pipeline, places: Vec::new(), originals: Vec::new(), edited: BTreeMap::new() };
        for file in &pipeline.files {
            let place = match file.parent.map(|node| &pipeline.nodes()[node].files) {
                _ if is_by_use => Some(texts.places.len().to_string().into()),
                None => Some(lexical(pipeline.options.path.as_deref().unwrap_or(Path::new("pipeline.weir.yaml")))),
                Some(user) => (user.paths.first())
                    .filter(|path| !path.location.is_secret && texts.places[user.file].is_some())
                    .map(|path| lexical(&path.location.path)),
            };
            let document = Document::new(file.source.text.clone());
            let mut value = document.value().clone();
            for (name, _) in pipeline.options.params.iter().filter(|_| file.parent.is_none()) {
                let given = file.params.get(name).and_then(|given| serde_json::from_str(&json::text_of(given)).ok());
                value["params"][name] = given.unwrap_or_default();
            }
            texts.edited.extend(place.clone().map(|place| (place, (document, value.clone()))));
            texts.places.push(place);
            texts.originals.push(value);
        }
        texts
    }

    pub fn top_file(&self) -> PathBuf {
        self.places.first().cloned().flatten().unwrap_or_default()
    }

    pub fn places(&self) -> impl Iterator<Item = &Path> {
        self.edited.keys().map(PathBuf::as_path)
    }

    /// Whether the node's file goes into the bundle.
    pub fn holds(&self, node: &NodeInfo) -> bool {
        self.places[node.files.file].is_some()
    }

    /// Whether it does, and is used only once.
    pub fn has_own_text(&self, node: &NodeInfo) -> bool {
        self.holds(node) && self.places.iter().filter(|place| **place == self.places[node.files.file]).count() == 1
    }

    /// What stood there before any change.
    pub fn original(&self, spot: &Spot) -> &Value {
        let root = &self.originals[spot.file];
        root.pointer(&spot.pointer(root)).unwrap_or(&Value::Null)
    }

    pub fn current(&self, spot: &Spot) -> &Value {
        let root = self.places[spot.file].as_ref().map_or(&self.originals[spot.file], |place| &self.edited[place].1);
        root.pointer(&spot.pointer(root)).unwrap_or(&Value::Null)
    }

    /// A single value as text; empty if there is none.
    pub fn current_text(&self, spot: &Spot) -> String {
        match self.current(spot) {
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            _ => String::new(),
        }
    }

    /// Gives a node a setting that it lacks.
    pub fn add(&mut self, spot: &Spot, text: String) {
        if let Some((_, root)) = self.places[spot.file].as_ref().and_then(|place| self.edited.get_mut(place)) {
            *spot.keys.iter().fold(root, |value, key| &mut value[key]) = text.into();
        }
    }

    pub fn set(&mut self, spot: &Spot, text: String) {
        let root = self.places[spot.file].as_ref().and_then(|place| self.edited.get_mut(place));
        if let Some(value) = root.and_then(|(_, root)| root.pointer_mut(&spot.pointer(root))) {
            *value = text.into();
        }
    }

    /// Where a parameter gets its value: from the node that uses its file, or else from its default.
    pub fn giver(&self, file: usize, param: &str) -> Spot {
        let user = self.pipeline.files[file].parent.map(|node| &self.pipeline.nodes()[node]);
        let given = user.map(|user| Spot::of_setting(user, &["params".to_owned(), param.to_owned()]));
        given.filter(|spot| !self.original(spot).is_null()).unwrap_or_else(|| Spot::of_param(file, param))
    }

    /// Where the beginning of a setting's text is spelt out, past any parameters that hand it down.
    pub fn origin(&self, spot: Spot) -> Spot {
        let text = self.original(&spot).as_str().filter(|_| spot.keys[0] != "params").unwrap_or_default();
        match placeholders(text).next().filter(|(range, _)| range.start == 0) {
            Some((_, param)) => self.origin(self.giver(spot.file, param)),
            None => spot,
        }
    }

    /// Each file's text, with its comments and order as they were.
    pub fn finish(self) -> Result<BTreeMap<PathBuf, String>, RunError> {
        let rewrite = |(place, (mut document, wanted)): (PathBuf, (Document, Value))| {
            let cannot = |why| RunError::new(format!("cannot adapt {} to the bundle. {why}", place.display()));
            document.update(|value| *value = wanted).map_err(cannot)?;
            Ok((place, document.text().to_owned()))
        };
        self.edited.into_iter().map(rewrite).collect()
    }
}
