//! Explanations as JSON.

use serde_json::{Value, json};
use weir_engine::{Event, Explanation, Journey, Link, Miss, Misses, Probability, Stage, format_instant};

/// An event that `Value` can't hold exactly, for a number beyond 64 bits say, is given as its text.
fn fields(event: &Event) -> Value {
    let has_long_number = event.json.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() > 19);
    serde_json::from_str(&event.json).ok().filter(|_| !has_long_number).unwrap_or_else(|| (*event.json).into())
}

/// Adds a probability to an object, with its interval if it is an estimate.
fn with_probability(mut object: Value, probability: Option<Probability>) -> Value {
    if let Some(probability) = probability {
        object["probability"] = probability.value.into();
        probability.interval.into_iter().for_each(|interval| object["interval"] = json!(interval));
    }
    object
}

pub fn explanation(explanation: &Explanation) -> Value {
    let source = |link: &&Link| json!({"node": link.port.node, "line": link.origin.as_ref().map(|origin| origin.line)});
    let step = |(index, link): (usize, &Link)| {
        let context = link.context.iter().map(|(step, role)| json!({"step": step, "role": role}));
        let mut step = json!({
            "step": index,
            "node": link.port.node,
            "port": link.port.port,
            "time": format_instant(link.event.time),
            "event": fields(&link.event),
            "file": link.origin.as_ref().and_then(|origin| origin.file.as_ref()),
            "line": link.origin.as_ref().map(|origin| origin.line),
            "contributes": link.contributes,
            "inputs": link.inputs,
            "deciding": link.deciding,
            "context": context.collect::<Vec<_>>(),
            "remarks": link.remarks(),
        });
        if !link.factors.is_empty() {
            let factors = link.factors.iter();
            step["factors"] =
                factors.map(|one| with_probability(json!({"what": one.what}), Some(one.probability))).collect();
        }
        with_probability(step, link.event.probability)
    };
    json!({
        "sources": explanation.sources().iter().map(source).collect::<Vec<_>>(),
        "steps": explanation.links.iter().enumerate().map(step).collect::<Vec<_>>(),
    })
}

pub fn journey(journey: &Journey) -> Value {
    let step = |stage: &Stage| {
        json!({
            "node": stage.node,
            "time": format_instant(stage.time),
            "port": stage.result.as_ref().map(|(port, _)| &port.port),
            "event": stage.result.as_ref().map(|(_, event)| fields(event)),
            "what": stage.what,
            "reason": Some(&stage.reason).filter(|reason| !reason.is_empty()),
        })
    };
    json!({"steps": journey.stages.iter().map(step).collect::<Vec<_>>(), "complete": journey.is_complete})
}

pub fn misses(answers: &[Misses]) -> Value {
    let miss = |miss: &Miss| json!({"key": miss.key, "time": format_instant(miss.time), "reason": miss.reason, "waiting": miss.is_open});
    let answer = |answer: &Misses| {
        json!({
            "node": answer.node,
            "events": answer.events,
            "results": answer.results,
            "missed": answer.missed,
            "complete": !answer.is_partial,
            "nearest_misses": answer.nearest.iter().map(miss).collect::<Vec<_>>(),
        })
    };
    json!({"nodes": answers.iter().map(answer).collect::<Vec<_>>()})
}
