//! The settings about uncertainty that every source and every rule has, whatever its kind.

mod feed;
mod marks;
mod settings;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_node::{Behaviour, Build, Category, Extension, NodeKind};

pub fn extend(kind: NodeKind) -> Result<NodeKind, String> {
    match kind.category {
        Category::Source => kind.extended::<settings::SourceDoubts>(),
        Category::Rule => kind.extended::<RuleDoubts>(),
        _ => Ok(kind),
    }
}

#[derive(Deserialize, JsonSchema)]
#[schemars(transform = weir_node::form::Group("Uncertainty"))]
struct RuleDoubts {
    /// The chance that a match really means what the rule says. By default 1.
    #[schemars(range(min = 0.0, max = 1.0))]
    confidence: Option<f64>,
    /// Drops less likely matches, and gives up partial matches as soon as they cannot reach it.
    #[schemars(range(min = 0.0, max = 1.0))]
    min_probability: Option<f64>,
}

impl Extension for RuleDoubts {
    fn build(self, cx: &mut Build<'_>, kind: &mut dyn FnMut(&mut Build<'_>) -> Option<Behaviour>) -> Option<Behaviour> {
        let confidence = self.confidence.unwrap_or(1.0);
        let least = self.min_probability.unwrap_or(0.0);
        cx.believe(confidence, least);
        // With certain input, these only weigh the results. Otherwise they also decide which partial matches are kept.
        let belief = cx.has_uncertain_input().then_some((confidence, least));
        cx.state().ignores(&["min_probability"]).depends_on("confidence", belief);
        if confidence == 0.0 {
            cx.error("confidence", "with a confidence of 0, no match could ever be true");
        } else if !cx.belief().admits(1.0) {
            cx.error("min_probability", format!("no match can reach {least}, as the confidence is {confidence}"));
        }
        kind(cx)
    }
}
