//! The `sample` node.

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::event::{Batch, JsonWriter};
use weir_node::{
    Behaviour, Build, Category, Forward, Grouping, Kind, MAIN, Port, Takes, Transform, setting::FieldName,
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::keys::by_text;

/// Keeps a share of the events, the same ones on every run.
///
/// A hash decides, so a larger `fraction` keeps all that a smaller one does. The others leave by the port `rest`.
#[derive(Deserialize, JsonSchema)]
pub struct Sample {
    /// The share to keep, from 0 to 1.
    #[schemars(range(min = 0.0, max = 1.0))]
    fraction: f64,
    /// Keeps or drops together all events that agree in these fields, such as all those of one user.
    #[serde(default)]
    by: Vec<FieldName>,
    /// Another seed picks another sample. Two `sample` nodes in a row need different ones.
    #[serde(default)]
    seed: u64,
}

impl Kind for Sample {
    const NAME: &'static str = "sample";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "dice-five";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Select;
    const SEARCH_WORDS: &'static str = "random fraction percent";
    const TAKES: Takes = Takes::One;
    const TAKES_UNCERTAIN: bool = true;
    const PORTS: &'static [&'static str] = &[MAIN, "rest"];
    const EXAMPLE: &'static str = "tenth: {kind: sample, from: events, fraction: 0.1}\n";

    fn summary(&self) -> String {
        format!("{}{}", percent(self.fraction), by_text(&self.by))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let kept = cx.output_extending(MAIN, &[]);
        let rest = cx.output_extending("rest", &[]);
        let grouping = cx.grouping("by", &self.by, cx.input())?;
        Some(Behaviour::transform(Sampling { fraction: self.fraction, seed: self.seed, grouping, kept, rest }))
    }
}

fn percent(fraction: f64) -> String {
    format!("{}%", (fraction * 1e10).round() / 1e8)
}

struct Sampling {
    fraction: f64,
    seed: u64,
    grouping: Grouping,
    kept: Port,
    rest: Port,
}

impl Sampling {
    fn is_kept(&self, identity: &[u8]) -> bool {
        let bits = f64::MANTISSA_DIGITS;
        ((xxh3_64_with_seed(identity, self.seed) >> (64 - bits)) as f64) < self.fraction * (1_u64 << bits) as f64
    }
}

impl Transform for Sampling {
    fn apply(&self, input: &Batch, out: &mut Forward<'_>) {
        let rows = 0..input.len() as u32;
        let keys = self.grouping.keys(input);
        let (kept, rest): (Vec<u32>, Vec<u32>) = if self.grouping.is_empty() {
            // Repeats differ only in their place, and the results of one window only in their fields.
            let writer = JsonWriter::new(input);
            let mut identity = Vec::new();
            rows.partition(|row| {
                let place = input.keys()[*row as usize];
                identity.clear();
                identity.extend([place.time.to_le_bytes(), place.offset().to_le_bytes()].as_flattened());
                writer.write(*row as usize, &mut identity);
                self.is_kept(&identity)
            })
        } else {
            rows.partition(|row| self.is_kept(keys.get(*row as usize)))
        };
        out.pass(&self.kept, &kept);
        out.pass(&self.rest, &rest);
        out.dropped(&rest, |row| {
            let group = self.grouping.describe_key(keys.get(row));
            format!("the hash{group} is outside the sample of {}", percent(self.fraction))
        });
    }
}

#[cfg(test)]
mod tests {
    use weir_engine::testing::Case;

    /// The `n` of each event kept, of 600 in 60 groups.
    fn kept(settings: &str) -> Vec<i64> {
        let lines: String = (0..600).map(|n| format!("{{\"ts\":0,\"n\":{n},\"k\":{}}}\n", n % 60)).collect();
        let nodes = format!("out: {{kind: sample, from: events, {settings}}}\nprint: {{kind: stdout, from: out}}");
        let (text, _) = Case::new(&nodes).events("events", lines).run().unwrap();
        text.lines().map(|line| line.parse::<serde_json::Value>().unwrap()["n"].as_i64().unwrap()).collect()
    }

    #[test]
    fn shares_are_about_right_and_nest() {
        let tenth = kept("fraction: 0.1");
        let half = kept("fraction: 0.5");
        assert!((35..85).contains(&tenth.len()) && (260..340).contains(&half.len()));
        assert!(tenth.iter().all(|n| half.contains(n)));
        assert_ne!(kept("fraction: 0.5, seed: 1"), half);
        assert_eq!((kept("fraction: 0").len(), kept("fraction: 1").len()), (0, 600));
    }

    #[test]
    fn a_key_is_kept_whole() {
        let rows = kept("fraction: 0.5, by: k");
        assert!((150..450).contains(&rows.len()) && rows.iter().all(|n| rows.contains(&((n + 60) % 600))));
    }
}
