//! Patterns as a flat list of steps, for editors that build rules without their text.

use std::fmt;

use weir_core::expr::Node;

use super::syntax::{Form, Syntax, is_plain_name};

/// A pattern that is a plain list of steps, one after the other. `Display` writes its text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PatternSteps {
    pub start: PatternStart,
    pub steps: Vec<PatternStep>,
}

/// When a pattern begins a new match.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PatternStart {
    /// Whenever the first step matches, so that matches may overlap: `every A -> B`.
    #[default]
    EveryFirstStep,
    /// Once the previous match is over: `every (A -> B)`.
    AfterEachMatch,
    /// Only once: `A -> B`.
    Once,
}

/// One step. With no `events` it is a wait of length `within`, and with `unless` as well an absence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PatternStep {
    /// Any one of these events.
    pub events: Vec<PatternEvent>,
    /// How many times one must come; at least 1.
    pub times: u32,
    /// A duration, counted from the previous step: this step's time limit, or the length of a wait.
    pub within: Option<String>,
    /// Events that end the match if they come during this step.
    pub unless: Vec<PatternEvent>,
}

impl Default for PatternStep {
    fn default() -> Self {
        PatternStep { events: Vec::new(), times: 1, within: None, unless: Vec::new() }
    }
}

/// `tag=name(condition)`. The tag and the condition may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PatternEvent {
    pub tag: String,
    pub name: String,
    pub condition: String,
}

impl PatternEvent {
    pub fn new(tag: impl Into<String>, name: impl Into<String>, condition: impl Into<String>) -> PatternEvent {
        PatternEvent { tag: tag.into(), name: name.into(), condition: condition.into() }
    }
}

impl PatternSteps {
    /// The steps of a pattern; `None` if it is wrong, or says more than a list of steps can.
    pub fn parse(text: &str) -> Option<PatternSteps> {
        let syntax = Syntax::outline(text)?;
        let (start, mut parts) = match (&syntax.form, syntax.parts.first()) {
            (Form::Every, Some(inner)) if matches!(inner.form, Form::Sequence) => {
                (PatternStart::AfterEachMatch, inner.parts.iter().collect())
            }
            (Form::Every, _) => (PatternStart::EveryFirstStep, vec![&syntax]),
            (Form::Sequence, Some(Syntax { form: Form::Every, .. })) => {
                (PatternStart::EveryFirstStep, syntax.parts.iter().collect())
            }
            (Form::Sequence, _) => (PatternStart::Once, syntax.parts.iter().collect()),
            _ => (PatternStart::Once, vec![&syntax]),
        };
        if start == PatternStart::EveryFirstStep {
            parts[0] = &parts[0].parts[0];
        }
        Some(PatternSteps { start, steps: parts.into_iter().map(|part| step(part, text)).collect::<Option<_>>()? })
    }
}

fn step(mut syntax: &Syntax, text: &str) -> Option<PatternStep> {
    let mut step = PatternStep::default();
    // A time limit and an `and not` say the same whichever encloses the other.
    loop {
        match &syntax.form {
            Form::Within { length, max: None } if step.within.is_none() => {
                step.within = Some(length.source(text).to_owned());
                syntax = &syntax.parts[0];
            }
            Form::And => {
                let (nots, others): (Vec<_>, Vec<_>) =
                    syntax.parts.iter().partition(|part| matches!(part.form, Form::Not));
                for not in nots {
                    step.unless.extend(alternatives(&not.parts[0], text)?);
                }
                [syntax] = others.try_into().ok()?;
            }
            Form::Interval(length) if step.within.is_none() => {
                return Some(PatternStep { within: Some(length.source(text).to_owned()), ..step });
            }
            Form::Repeat { low: Some(low), high } if high.as_ref() == Some(low) && syntax.parts.len() == 1 => {
                let times = low.source(text).parse().ok().filter(|times| *times > 1)?;
                return Some(PatternStep { events: alternatives(&syntax.parts[0], text)?, times, ..step });
            }
            _ => return Some(PatternStep { events: alternatives(syntax, text)?, ..step }),
        }
    }
}

fn alternatives(syntax: &Syntax, text: &str) -> Option<Vec<PatternEvent>> {
    let event = |syntax: &Syntax| {
        let Form::Event(event) = &syntax.form else { return None };
        let conditions = event.conditions.iter().map(|condition| match (&condition.node, condition.source(text)) {
            (Node::Or(_), source) if event.conditions.len() > 1 => format!("({source})"),
            (_, source) => source.to_owned(),
        });
        let condition = conditions.collect::<Vec<_>>().join(" and ");
        let is_parameter = text[event.name_range.clone()].contains("${");
        (!is_parameter).then(|| PatternEvent::new(event.tag.clone().unwrap_or_default(), &event.name, condition))
    };
    match syntax.form {
        Form::Or => syntax.parts.iter().map(event).collect(),
        _ => Some(vec![event(syntax)?]),
    }
}

fn quoted(name: &str) -> String {
    if is_plain_name(name) { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

impl fmt::Display for PatternEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.tag.is_empty() {
            write!(f, "{}=", quoted(&self.tag))?;
        }
        f.write_str(&quoted(&self.name))?;
        if self.condition.trim().is_empty() { Ok(()) } else { write!(f, "({})", self.condition.trim()) }
    }
}

/// Written so that it can follow `every` or stand between arrows as it is.
impl fmt::Display for PatternStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let events: Vec<String> = self.events.iter().map(PatternEvent::to_string).collect();
        let mut text = match &events[..] {
            [] => format!("timer:interval({})", self.within.as_deref().unwrap_or_default()),
            [only] => only.clone(),
            _ => format!("({})", events.join(" or ")),
        };
        let repeats = self.times > 1 && !events.is_empty();
        if repeats {
            text = format!("[{}] {text}", self.times);
        }
        if !self.unless.is_empty() {
            text =
                format!("({text}{})", self.unless.iter().map(|event| format!(" and not {event}")).collect::<String>());
        }
        match self.within.as_ref().filter(|_| !events.is_empty()) {
            Some(within) if repeats && self.unless.is_empty() => write!(f, "({text}) where timer:within({within})"),
            Some(within) => write!(f, "{text} where timer:within({within})"),
            None => f.write_str(&text),
        }
    }
}

impl fmt::Display for PatternSteps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = self.steps.iter().map(PatternStep::to_string).collect::<Vec<_>>().join(" -> ");
        match self.start {
            PatternStart::AfterEachMatch if self.steps.len() > 1 => write!(f, "every ({steps})"),
            PatternStart::AfterEachMatch | PatternStart::EveryFirstStep if !self.steps.is_empty() => {
                write!(f, "every {steps}")
            }
            _ => f.write_str(&steps),
        }
    }
}
