//! Explanations for a terminal.

use std::collections::HashSet;

use weir_engine::{Event, Explanation, Journey, Misses, format_instant};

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
        let role = |input| (link.deciding == Some(input) && link.summary.is_some()).then_some("deciding");
        let mut branches: Vec<Branch> =
            link.inputs_by_importance().into_iter().map(|input| Branch::Link(input, role(input))).collect();
        if link.has_more_inputs {
            let all = link.summary.as_deref().unwrap_or("and more");
            branches.push(Branch::Diagnostic(format!("… {all}; --json lists them all")));
        }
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

pub fn misses(answers: &[Misses], key: Option<&str>) -> String {
    let of_key = key.map(|key| format!(" with the key {}", printable(key))).unwrap_or_default();
    if answers.is_empty() {
        return format!("There is no event{of_key}.\n");
    }
    let mut text = String::new();
    for answer in answers {
        let events = counted(answer.events, "event");
        text += &format!("`{}` had {events}{of_key}, and gave {}.", answer.node, counted(answer.results, "result"));
        text += match (answer.nearest.is_empty(), answer.is_partial) {
            (true, _) => "\n",
            (false, true) => " The nearest of the earliest misses:\n",
            (false, false) => " Nearest misses:\n",
        };
        for miss in &answer.nearest {
            let key = if miss.key.is_empty() { String::new() } else { format!("{}  ", printable(&miss.key)) };
            let waits = if miss.is_open { "still waiting: " } else { "" };
            text += &format!("  {}  {key}{waits}{}\n", format_instant(miss.time), printable(&miss.reason));
        }
    }
    text
}
