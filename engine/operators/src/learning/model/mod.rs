//! The `model` node.

#[cfg(feature = "onnx")]
mod onnx;
#[cfg(feature = "onnx")]
mod scoring;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_node::{
    Behaviour, Build, Category, ERRORS, Kind, MAIN, Takes,
    setting::{FieldName, FilePath},
};

use super::readings::{Readings, Wanted, listed};

/// Scores each event with a trained model from an ONNX file.
///
/// Each output of the model becomes a field of its name: a single value, or else a list. It needs a build of Weir
/// with the `onnx` feature.
#[derive(Deserialize, JsonSchema)]
pub struct Model {
    /// The `.onnx` file, with its weights inside.
    path: FilePath,
    /// The numeric fields that fill the model's inputs, in order. Where one is null, so are the outputs.
    features: Vec<FieldName>,
    /// Goes before the name of each added field.
    #[serde(default)]
    #[cfg_attr(not(feature = "onnx"), expect(dead_code))]
    prefix: String,
}

impl Kind for Model {
    const NAME: &'static str = "model";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "brain";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Learn;
    const SEARCH_WORDS: &'static str = "onnx inference predict";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[MAIN, ERRORS];
    const EXAMPLE: &'static str = "scored: {kind: model, from: events, path: risk.onnx, features: [amount, ok]}\n";

    fn summary(&self) -> String {
        format!("{} on {}", self.path, listed(&self.features))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let readings = Readings::of_features(&self.features, Wanted::Numbers, cx);
        let location = cx.path("path", &self.path)?;
        cx.reads_file(location.path.clone());
        #[cfg(feature = "onnx")]
        return scoring::build(&self, &location, readings, cx);
        #[cfg(not(feature = "onnx"))]
        {
            drop(readings);
            cx.error(weir_node::At::NODE, "this build of Weir cannot run ONNX models")
                .help("build it with `cargo build --release --features onnx`".to_owned());
            None
        }
    }
}
