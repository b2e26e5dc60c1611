//! The `decide` node.

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    chance::{format_probability, reaches},
    event::{Batch, Noisiness, Schema, Uncertainty},
};
use weir_node::{Behaviour, Build, Category, Forward, Kind, MAIN, Port, Takes, Transform};

/// Takes likely events for certain, and their readings and times for true.
///
/// Any node can then read them. The less likely events leave by the port `rest`, as uncertain as they came.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decide {
    /// The least probability that an event must have.
    #[serde(default = "even_odds")]
    #[schemars(range(min = 0.0, max = 1.0))]
    min_probability: f64,
}

fn even_odds() -> f64 {
    0.5
}

impl Kind for Decide {
    const NAME: &'static str = "decide";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "gavel";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Select;
    const SEARCH_WORDS: &'static str = "probability certain";
    const TAKES: Takes = Takes::One;
    const TAKES_UNCERTAIN: bool = true;
    const PORTS: &'static [&'static str] = &[MAIN, "rest"];
    const EXAMPLE: &'static str = "\
guesses: {kind: file, path: events.jsonl, time: ts, probability: 'coalesce(amount, 0) / 1000'}
likely: {kind: decide, from: guesses, min_probability: 0.8}
";

    fn summary(&self) -> String {
        format!("certain from {}", self.min_probability)
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let mut schema = Schema { uncertainty: Uncertainty::default(), ..Schema::clone(cx.input()) };
        schema.fields.iter_mut().for_each(|field| field.noise = Noisiness::Exact);
        let taken = cx.output(MAIN, schema);
        let rest = cx.output_extending("rest", &[]);
        Some(Behaviour::transform(Deciding { least: self.min_probability, taken, rest }))
    }
}

struct Deciding {
    least: f64,
    taken: Port,
    rest: Port,
}

impl Transform for Deciding {
    fn apply(&self, input: &Batch, out: &mut Forward<'_>) {
        let probability = |row: usize| input.chance(row).probability();
        let (taken, rest): (Vec<u32>, Vec<u32>) =
            (0..input.len() as u32).partition(|row| reaches(probability(*row as usize), self.least));
        out.send(
            &self.taken,
            input.take(&taken).without_doubts().with_columns(self.taken.schema().clone(), []),
            &taken,
        );
        out.pass(&self.rest, &rest);
        out.dropped(&rest, |row| {
            format!("its probability is {}, less than {}", format_probability(probability(row)), self.least)
        });
    }
}
