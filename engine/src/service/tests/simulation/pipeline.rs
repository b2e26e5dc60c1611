//! Random pipelines whose live sources have default settings.

use super::*;

/// A sender that is silent for this long raises an alert.
pub const ABSENCE: Micros = 20 * SECOND;

pub struct Design {
    pub text: String,
    pub sources: usize,
    /// Whether events state their time.
    pub is_timed: bool,
    pub is_uncertain: bool,
    pub has_state: bool,
    /// The size of the tumbling window `counts`. Without one, no node has state.
    pub window: Option<Micros>,
}

impl Design {
    pub fn random(random: &mut fastrand::Rng) -> Design {
        let sources = if random.u8(..4) == 0 { 2 } else { 1 };
        let is_timed = random.u8(..6) > 0;
        let is_uncertain = random.u8(..3) == 0;
        let window = (random.u8(..8) > 0).then(|| [2, 10, 60][random.usize(..3)]);
        let time = if is_timed { ", time: ts" } else { "" };
        let probability = if is_uncertain { ", probability: p" } else { "" };
        let mut nodes: Vec<String> =
            (0..sources).map(|source| format!("s{source}: {{kind: stdin{time}{probability}}}")).collect();
        let all = ["s0", "s1"][..sources].join(", ");
        nodes.push(format!("shown: {{kind: map, from: [{all}], emit: {{id: id, p: probability()}}}}"));
        nodes.push(
            "passed: {kind: file, from: shown, path: out/passed.jsonl, time_field: at, time_format: epoch_us}".into(),
        );
        if let Some(size) = window {
            nodes.push(match is_uncertain {
                true => format!("all: {{kind: decide, from: [{all}], min_probability: 0.01}}"),
                false => format!("all: {{kind: filter, from: [{all}], where: id > 0}}"),
            });
            nodes.push(format!("counts: {{kind: window, from: all, type: tumbling, size: {size}s, by: [sender], aggregate: {{ids: collect(id)}}}}"));
            nodes.push("counted: {kind: file, from: counts, path: out/counts.jsonl, time_format: epoch_us}".into());
            nodes.push("missed: {kind: file, from: counts.late, path: out/late.jsonl}".into());
            nodes.push("silent: {kind: pattern, from: {R: all}, by: [sender], pattern: 'every a=R -> (timer:interval(20 sec) and not R)', emit: {sender: a.sender}}".into());
            nodes.push(
                "alerts: {kind: file, from: silent, path: out/alerts.jsonl, time_field: at, time_format: epoch_us}"
                    .into(),
            );
            let others = [
                "kind: dedup, from: all, by: [sender], within: 7s".to_owned(),
                "kind: throttle, from: all, by: [sender], every: 9s, keep: last".to_owned(),
                "kind: state, from: all, by: [sender], set: {gap: event_time() - lag(event_time())}, where: gap > 2, ttl: 1m".to_owned(),
                "kind: window, from: all, type: session, gap: 3s, by: [sender], aggregate: {n: count(*)}".to_owned(),
                "kind: window, from: all, type: sliding, size: 5s, aggregate: {n: count(*)}".to_owned(),
                "kind: window, from: all, type: hopping, size: 20s, every: 5s, aggregate: {n: count(*), mid: median(id)}".to_owned(),
                format!("kind: pattern, from: {{R: [{all}]}}, by: [sender], pattern: every a=R -> b=R, within: 3s, emit: {{a: a.id, p: probability()}}"),
            ];
            for (index, other) in others.iter().enumerate().filter(|_| random.u8(..4) == 0) {
                nodes.push(format!("other{index}: {{{other}}}"));
                nodes.push(format!("out{index}: {{kind: file, from: other{index}, path: out/other{index}.jsonl}}"));
            }
        }
        let text = format!("weir: 1\nnodes:\n  {}\n", nodes.join("\n  "));
        Design {
            text,
            sources,
            is_timed,
            is_uncertain,
            has_state: random.u8(..5) > 0,
            window: window.map(|size| size * SECOND),
        }
    }
}
