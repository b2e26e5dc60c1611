//! Explanations for a terminal.

use std::collections::HashSet;

use weir_engine::{Attempt, Event, Explanation, Journey, format_instant};

use crate::{console::printable, figures::counted};

const EVENT_CHARS: usize = 240;

/// An event's fields on one line, after its probability if it has one.
pub fn fields(event: &Event) -> String {
    let fields = match event.json.char_indices().nth(EVENT_CHARS) {
        Some((end, _)) => printable(&event.json[..end]) + "…",
        None => printable(&event.json),
    };
    event.probability.iter().fold(fields, |fields, probability| format!("probability {probability}  {fields}"))
}

enum Branch {
    Link(usize, Option<&'static str>),
    Diagnostic(String),
}

/// A tree from the event down to its source lines.
pub fn explanation(explanation: &Explanation) -> String {
    let mut text = String::new();
    let mut shown = HashSet::new();
    let mut pending = vec![(Branch::Link(0, None), String::new(), String::new())];
    while let Some((branch, lead, indent)) = pending.pop() {
        let (index, role) = match branch {
            Branch::Link(index, role) => (index, role),
            Branch::Diagnostic(remark) => {
                text += &format!("{lead}{}\n", printable(&remark));
                continue;
            }
        };
        let link = &explanation.links[index];
        let role = role.map(|role| format!("({role}) ")).unwrap_or_default();
        let place = link.origin.as_ref().map_or(format_instant(link.event.time), |origin| {
            format!("{}line {}", origin.file.as_ref().map(|file| format!("{file}, ")).unwrap_or_default(), origin.line)
        });
        let is_repeat = !shown.insert(index);
        // A node that only passed its one input on needn't show it twice.
        let is_unchanged = matches!(link.inputs[..], [only] if explanation.links[only].event.with_probability() == link.event.with_probability());
        let content = match (is_repeat, is_unchanged && index > 0) {
            (true, _) => "  as above".to_owned(),
            (_, true) => String::new(),
            _ => format!("  {}", fields(&link.event)),
        };
        text += &format!("{lead}{role}{}  {}{content}\n", link.port, printable(&place));
        if is_repeat {
            continue;
        }
        let mut branches: Vec<Branch> = link.inputs.iter().map(|input| Branch::Link(*input, None)).collect();
        branches
            .extend(link.has_more_inputs.then(|| Branch::Diagnostic("… and more; --json lists them all".to_owned())));
        branches.extend(link.context.iter().map(|(context, role)| Branch::Link(*context, Some(role))));
        branches.extend(link.remarks().into_iter().map(Branch::Diagnostic));
        for (from_last, branch) in branches.into_iter().rev().enumerate() {
            let (fork, stem) = if from_last == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            pending.push((branch, format!("{indent}{fork}"), format!("{indent}{stem}")));
        }
    }
    text
}

pub fn journey(journey: &Journey) -> String {
    let mut text = String::new();
    for stage in &journey.stages {
        let place = stage.result.as_ref().map_or(stage.node.clone(), |(port, _)| port.to_string());
        let event = stage.result.as_ref().filter(|_| stage.reason.is_empty()).map(|(_, event)| fields(event));
        text += &format!(
            "{}  {place}: {}\n",
            format_instant(stage.time),
            event.unwrap_or_else(|| printable(&stage.reason))
        );
    }
    if journey.is_complete { text } else { text + "… and perhaps more\n" }
}

pub fn misses(node: &str, attempts: &[Attempt], misses: &[&Attempt]) -> String {
    if attempts.is_empty() {
        return format!("No match of `{node}` began. To see why an event didn't start one, use --why-not --line N.\n");
    }
    let fired = attempts.iter().filter(|attempt| attempt.has_fired()).count();
    let mut text = format!("`{node}` made {}, of which {fired} fired.\n", counted(attempts.len() as u64, "attempt"));
    for miss in misses {
        let key = if miss.key.is_empty() { String::new() } else { format!("{}  ", printable(&miss.key)) };
        text += &format!("\n{key}from {}  {}\n", format_instant(miss.first.time), fields(&miss.first));
        if let Some(mark) = miss.marks.last() {
            let waits = if miss.is_open() { "still waiting: " } else { "" };
            text += &format!("  {}  {waits}{}\n", format_instant(mark.time), printable(&mark.reason));
        }
    }
    text
}
