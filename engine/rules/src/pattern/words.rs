//! Says what a pattern means, in a sentence or in a few words.

use weir_core::expr::{Ast, Node};

use super::syntax::{EventSyntax, Form, Syntax};

/// A pattern in plain English; `None` if its text is wrong.
pub fn describe_pattern(text: &str) -> Option<String> {
    let syntax = Syntax::outline(text)?;
    let mut sentence = Wording { text, whole: &syntax }.phrase(&syntax);
    if !syntax.any(&Syntax::is_every) {
        sentence = format!("once only: {sentence}");
    }
    let mut letters = sentence.chars();
    Some(format!("{}{}.", letters.next()?.to_uppercase(), letters.as_str()))
}

struct Wording<'a> {
    text: &'a str,
    whole: &'a Syntax,
}

impl Wording<'_> {
    fn phrase(&self, syntax: &Syntax) -> String {
        let source = |ast: &Ast| ast.source(self.text).to_owned();
        let part = |place: usize| self.part(&syntax.parts[place]);
        let joined = |word: &str| syntax.parts.iter().map(|part| self.part(part)).collect::<Vec<_>>().join(word);
        match &syntax.form {
            Form::Event(event) => self.event(event),
            Form::Interval(length) => format!("a wait of {}", source(length)),
            Form::At(_) => format!("the next time that fits {}", syntax.source(self.text)),
            Form::Every => self.every(&syntax.parts[0]),
            Form::Distinct { keys, lapse } => {
                let keys = keys.iter().map(source).collect::<Vec<_>>().join(" and ");
                let lapse =
                    lapse.as_ref().map_or("before".to_owned(), |lapse| format!("in the last {}", source(lapse)));
                format!("{} with {keys} not seen {lapse}", self.every(&syntax.parts[0]))
            }
            Form::Sequence => {
                let step = |step: &Syntax| {
                    if matches!(step.form, Form::Sequence) { self.part(step) } else { self.phrase(step) }
                };
                syntax.parts.iter().map(step).collect::<Vec<_>>().join(", then ")
            }
            Form::And => self.all_of(&syntax.parts),
            Form::Or => format!("either {}", joined(" or ")),
            Form::Not => format!("no {}", part(0)),
            Form::Repeat { low, high } => {
                let count = match (low.as_ref().map(source), high.as_ref().map(source)) {
                    (Some(low), Some(high)) if low == high => low,
                    (Some(low), Some(high)) => format!("{low} to {high}"),
                    (Some(low), None) => format!("at least {low}"),
                    (None, Some(high)) => format!("up to {high}"),
                    (None, None) => "any number of".to_owned(),
                };
                let until = syntax.parts.get(1).map(|end| format!(" until {}", self.part(end))).unwrap_or_default();
                format!("{count} times {}{until}", part(0))
            }
            Form::Within { length, max } => {
                let max = max.as_ref().map(|max| format!(" and at most {} times", source(max))).unwrap_or_default();
                format!("{} within {}{max}", part(0), source(length))
            }
            Form::While(condition) => format!("{} for as long as {}", part(0), source(condition)),
        }
    }

    /// A phrase inside another, in brackets if its end would be unclear.
    fn part(&self, syntax: &Syntax) -> String {
        let is_list = matches!(syntax.form, Form::Sequence | Form::And | Form::Or) || syntax.parts.len() > 1;
        if is_list { format!("({})", self.phrase(syntax)) } else { self.phrase(syntax) }
    }

    fn every(&self, inner: &Syntax) -> String {
        match &inner.form {
            Form::Event(event) => format!("each {}", self.event(event)),
            Form::Interval(length) => format!("every {}", length.source(self.text)),
            _ => format!("again and again {}", self.part(inner)),
        }
    }

    fn all_of(&self, parts: &[Syntax]) -> String {
        let (nots, others): (Vec<&Syntax>, Vec<_>) = parts.iter().partition(|part| matches!(part.form, Form::Not));
        let list = |parts: &[&Syntax]| parts.iter().map(|part| self.part(part)).collect::<Vec<_>>().join(" and ");
        let wanted = match others[..] {
            [Syntax { form: Form::Interval(length), .. }] => {
                return format!("{} for {}", list(&nots), length.source(self.text));
            }
            [] => return list(&nots),
            [only] => self.part(only),
            _ => format!("{} in any order", list(&others)),
        };
        if nots.is_empty() { wanted } else { format!("{wanted} with {} before that", list(&nots)) }
    }

    /// An event's tag is named only if the pattern itself refers to it.
    fn event(&self, event: &EventSyntax) -> String {
        let mut words = event.name.clone();
        if let Some(tag) = event.tag.as_ref().filter(|tag| self.whole.any(&|part| refers_to(part, tag))) {
            words += &format!(" (call it {tag})");
        }
        let conditions =
            event.conditions.iter().map(|condition| match (&condition.node, condition.source(self.text)) {
                (Node::Or(_), source) => format!("({source})"),
                (_, source) => source.to_owned(),
            });
        let conditions = conditions.collect::<Vec<_>>().join(" and ");
        if conditions.is_empty() { words } else { format!("{words} where {conditions}") }
    }
}

fn refers_to(syntax: &Syntax, tag: &str) -> bool {
    let asts = match &syntax.form {
        Form::Event(EventSyntax { conditions: asts, .. }) | Form::Distinct { keys: asts, .. } => asts,
        Form::Interval(ast) | Form::While(ast) | Form::Within { length: ast, .. } => std::slice::from_ref(ast),
        _ => &[],
    };
    asts.iter().any(|ast| ast.any(|part| part.as_name() == Some(tag)))
}

/// A pattern in a few words, such as "5× Fail" or "Order → no Payment for 10m".
pub fn brief(text: &str) -> String {
    Syntax::outline(text).map_or_else(|| text.split_whitespace().collect::<Vec<_>>().join(" "), |all| short(&all, text))
}

fn short(syntax: &Syntax, text: &str) -> String {
    let parts = || syntax.parts.iter().map(|part| short(part, text)).collect::<Vec<_>>();
    match &syntax.form {
        Form::Event(event) => event.name.clone(),
        Form::Interval(length) => length.source(text).to_owned(),
        Form::At(_) => "a set time".to_owned(),
        Form::Sequence => {
            let mut runs: Vec<(u64, String)> = Vec::new();
            for (times, words) in syntax.parts.iter().map(|part| counted(part, text)) {
                match runs.last_mut() {
                    Some((total, same)) if *same == words => *total = total.saturating_add(times),
                    _ => runs.push((times, words)),
                }
            }
            runs.into_iter().map(with_count).collect::<Vec<_>>().join(" → ")
        }
        Form::And => match &syntax.parts[..] {
            [Syntax { form: Form::Interval(length), .. }, not] | [not, Syntax { form: Form::Interval(length), .. }]
                if matches!(not.form, Form::Not) =>
            {
                format!("{} for {}", short(not, text), length.source(text))
            }
            _ => parts().join(" and "),
        },
        Form::Or => parts().join(" or "),
        Form::Not => format!("no {}", parts().concat()),
        Form::Repeat { .. } if syntax.parts.len() == 1 => with_count(counted(syntax, text)),
        Form::Repeat { .. } => parts().join(" until "),
        Form::Within { length, .. } => format!("{} in {}", parts().concat(), length.source(text)),
        Form::Every | Form::Distinct { .. } | Form::While(_) => parts().concat(),
    }
}

fn counted(syntax: &Syntax, text: &str) -> (u64, String) {
    match &syntax.form {
        Form::Every => counted(&syntax.parts[0], text),
        Form::Repeat { low: Some(low), .. } if syntax.parts.len() == 1 => {
            let times = low.source(text);
            let words = short(&syntax.parts[0], text);
            let words = if syntax.parts[0].parts.len() > 1 { format!("({words})") } else { words };
            times.parse().map_or_else(|_| (1, format!("{times}× {words}")), |times| (times, words.clone()))
        }
        Form::Repeat { low: None, .. } if syntax.parts.len() == 1 => (1, short(&syntax.parts[0], text)),
        _ => (1, short(syntax, text)),
    }
}

fn with_count((times, words): (u64, String)) -> String {
    if times == 1 { words } else { format!("{times}× {words}") }
}
