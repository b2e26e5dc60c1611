//! Usage: `sigma-peer RULES EVENTS [prefilter]`. Prints a line with the event's `n` and the rule's id for each hit.

use std::{
    error::Error,
    fs::File,
    io::{BufRead, BufReader, BufWriter, Write},
};

use rsigma_eval::{Engine, JsonEvent};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [rules, events, options @ ..] = &arguments[..] else { return Err("give the rules and the events".into()) };
    let mut engine = Engine::new();
    engine.add_collection(&rsigma_parser::parse_sigma_directory(rules.as_ref())?)?;
    engine.set_cross_rule_ac(!options.is_empty());
    let mut out = BufWriter::new(std::io::stdout().lock());
    for line in BufReader::new(File::open(events)?).lines() {
        let event: serde_json::Value = serde_json::from_str(&line?)?;
        for hit in engine.evaluate(&JsonEvent::borrow(&event)) {
            writeln!(out, "{},{}", event["n"], hit.header.rule_id.as_deref().unwrap_or_default())?;
        }
    }
    Ok(out.flush()?)
}
