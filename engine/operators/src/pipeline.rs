//! A sub-pipeline: another file's nodes, used as one.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_node::{Behaviour, Build, Category, Kind, Takes, setting::FilePath};

/// Runs another pipeline file as one node.
///
/// That file lists its `inputs`, which its nodes use in `from`, and maps port names to wires in `outputs`, where
/// `main` is the main port. Its nodes get ids of the form `parent/child`.
#[derive(Deserialize, JsonSchema)]
pub struct SubPipeline {
    /// The pipeline file.
    #[schemars(title = "File")]
    path: FilePath,
    /// Values for that file's parameters.
    #[serde(default)]
    #[schemars(extend("x-role" = "parameters"))]
    params: IndexMap<String, serde_json::Value>,
}

impl Kind for SubPipeline {
    const NAME: &'static str = "pipeline";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "package";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Combine;
    const SEARCH_WORDS: &'static str = "subflow reuse module";
    const TAKES: Takes = Takes::OneOrNamed;
    const IS_SUB_PIPELINE: bool = true;
    const PORTS: &'static [&'static str] = &[];
    const EXAMPLE: &'static str = "large: {kind: pipeline, from: events, path: above.weir.yaml, params: {limit: 50}}";

    fn summary(&self) -> String {
        self.path.to_string()
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        Some(Behaviour::SubPipeline { file: cx.path("path", &self.path)?, params: self.params })
    }
}
