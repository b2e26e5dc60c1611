//! The templates of a wire's messages, and grok patterns made from a template or from a highlighted part of a line.

use std::{collections::HashMap, net::IpAddr, ops::Range};

use weir_core::{event::Batch, fault::RunError};
use weir_operators::{
    drain::{Message, Template, USUAL_SIMILARITY, VARIABLE, values_in},
    grok,
};

use super::{Replayable, replay::Branch};

/// Messages that would make more templates than this are left out.
const MOST_TEMPLATES: usize = 5_000;
const MOST_EXAMPLES: usize = 40;

/// The messages that share a template.
#[derive(Clone, Debug, PartialEq)]
pub struct TemplateGroup {
    /// With `<*>` for each part that varies.
    pub template: String,
    pub count: u64,
    /// The time of the first.
    pub first: i64,
    pub example: String,
    /// A pattern for `parse` that gives a field for each of those parts.
    pub grok: String,
    /// A regular expression that matches the messages.
    pub regex: String,
}

/// What a part of a message looks like. Each of the numbers is also the next, and everything is text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Look {
    Int,
    Number,
    Address,
    Word,
    Text,
}

impl Look {
    fn of(part: &str) -> Look {
        let digits = part.strip_prefix('-').unwrap_or(part);
        let (whole, fraction) =
            digits.split_once('.').map_or((digits, None), |(whole, fraction)| (whole, Some(fraction)));
        let are_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        // A number would lose the zeros that an id begins with.
        let is_whole = are_digits(whole) && whole.len() < 19 && (whole.len() == 1 || !whole.starts_with('0'));
        match fraction {
            None if is_whole => Look::Int,
            Some(fraction) if is_whole && are_digits(fraction) => Look::Number,
            _ if part.parse::<IpAddr>().is_ok() => Look::Address,
            _ if part.is_empty() || part.contains(char::is_whitespace) => Look::Text,
            _ => Look::Word,
        }
    }

    fn and(self, other: Look) -> Look {
        if self != other && self.max(other) == Look::Address { Look::Word } else { self.max(other) }
    }

    fn grok(self, name: &str, is_last: bool) -> String {
        match self {
            Look::Int => format!("%{{INT:{name}:int}}"),
            Look::Number => format!("%{{NUMBER:{name}:float}}"),
            Look::Address => format!("%{{IP:{name}}}"),
            Look::Word => format!("%{{NOTSPACE:{name}}}"),
            Look::Text if is_last => format!("%{{GREEDYDATA:{name}}}"),
            Look::Text => format!("%{{DATA:{name}}}"),
        }
    }
}

/// Text that a pattern matches as it is. `%{` and `${` cannot come of it, since braces are escaped.
fn escaped(text: &str) -> String {
    text.chars().flat_map(|c| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// A name for a part, from the word before it: `child` in "Found child 12".
fn name_after(before: &str, look: Look, taken: &[String]) -> String {
    let last =
        before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').find(|word| !word.is_empty()).unwrap_or_default();
    let word = last.to_lowercase();
    let is_telling = word.len() > 1 && word.starts_with(char::is_alphabetic) && super::sql_name(&word) == word;
    let is_filler = ["for", "to", "of", "at", "the", "was", "and", "an", "after", "than"].contains(&word.as_str());
    let stem = match look {
        _ if is_telling && !is_filler => &word,
        Look::Address => "address",
        Look::Int | Look::Number => "number",
        _ => "value",
    };
    let numbered = (1..).map(|number| if number == 1 { stem.to_owned() } else { format!("{stem}_{number}") });
    numbered.into_iter().find(|name| !taken.contains(name)).unwrap_or_default()
}

struct Found {
    template: Template,
    count: u64,
    first: i64,
    /// One message for each way in which its variable parts have looked.
    examples: Vec<(Vec<Look>, String)>,
    has_odd_spaces: bool,
}

impl Found {
    /// `fields` are the events' own, which a new field must not replace.
    fn into_group(self, fields: &[String]) -> TemplateGroup {
        let text = self.template.text();
        let messages: Vec<Message<'_>> = self.examples.iter().map(|(_, text)| Message::of(text)).collect();
        let parts: Vec<Vec<&str>> = messages.iter().map(|message| self.template.variables(message)).collect();
        let literals: Vec<&str> = text.split(VARIABLE).collect();
        let spelled = |text: &str| if self.has_odd_spaces { escaped(text).replace(' ', r"\s+") } else { escaped(text) };
        let edge = if self.has_odd_spaces { r"\s*" } else { "" };
        let mut names = fields.to_vec();
        let mut grok = format!("^{edge}{}", spelled(literals[0]));
        let mut regex = grok.clone();
        for (number, pair) in literals.windows(2).enumerate() {
            let looks = parts.iter().filter_map(|parts| parts.get(number)).map(|part| Look::of(part));
            let look = looks.reduce(Look::and).unwrap_or(Look::Word);
            names.push(name_after(pair[0], look, &names));
            grok.extend([look.grok(&names[names.len() - 1], number + 2 == literals.len()), spelled(pair[1])]);
            regex.extend([if look == Look::Text { ".*" } else { r"\S+" }, &spelled(pair[1])]);
        }
        let example = self.examples.first().map(|(_, text)| text.clone()).unwrap_or_default();
        let flags = if self.examples.iter().any(|(_, text)| text.contains('\n')) { "(?s)" } else { "" };
        let [grok, regex] = [grok, regex].map(|pattern| format!("{flags}{pattern}{edge}$"));
        TemplateGroup { template: text, count: self.count, first: self.first, example, grok, regex }
    }
}

#[derive(Default)]
struct Miner {
    leaves: HashMap<String, Vec<Found>>,
    templates: usize,
}

impl Miner {
    fn add(&mut self, text: &str, time: i64) {
        let message = Message::of(text);
        let leaf = self.leaves.entry(message.leaf()).or_default();
        let found = match Template::nearest(leaf.iter().map(|found| &found.template), &message, USUAL_SIMILARITY) {
            Some(place) => &mut leaf[place],
            None if self.templates == MOST_TEMPLATES => return,
            None => {
                self.templates += 1;
                let template = Template::of(&message);
                leaf.push_mut(Found { template, count: 0, first: time, examples: Vec::new(), has_odd_spaces: false })
            }
        };
        found.template.learn(&message);
        found.count += 1;
        found.has_odd_spaces |= text.split(' ').any(|word| word.is_empty() || word.contains(char::is_whitespace));
        let looks: Vec<Look> = found.template.variables(&message).into_iter().map(Look::of).collect();
        if found.examples.len() < MOST_EXAMPLES && found.examples.iter().all(|(known, _)| *known != looks) {
            found.examples.push((looks, text.to_owned()));
        }
    }
}

impl Replayable {
    /// The templates of a text field in the events of a wire that meet a condition, the commonest first.
    pub fn templates(&self, port: &str, condition: Option<&str>, field: &str) -> Result<Vec<TemplateGroup>, RunError> {
        self.ask(|this| {
            let branch = Branch::of(&this.pipeline, port)?.meeting(condition);
            let fields: Vec<String> = branch.schema.names().map(str::to_owned).collect();
            let unknown = || RunError::new(format!("there is no field `{field}`; there are: {}", fields.join(", ")));
            let listed = branch.schema.index_of(field);
            if listed.is_none() && !branch.schema.open {
                return Err(unknown());
            }
            let see = |miner: &mut Miner, events: &Batch| {
                let column = listed.map_or_else(|| events.unlisted_column(field), |index| events.column(index).clone());
                for (row, value) in column.values().enumerate().filter(|(_, value)| !value.is_null()) {
                    miner.add(&value.to_string(), events.time(row));
                }
            };
            let (_, miner) = this.gather_one(branch, Miner::default, see)?;
            let mut groups: Vec<_> =
                miner.leaves.into_values().flatten().map(|found| found.into_group(&fields)).collect();
            groups.sort_by(|a, b| b.count.cmp(&a.count).then_with(|| a.template.cmp(&b.template)));
            Ok(groups)
        })
    }
}

/// A stretch of a line as a pattern, in which its values may be others.
fn loosened(text: &str) -> String {
    let loosen = |word: &str| {
        let mut pattern = String::new();
        let mut copied = 0;
        for value in values_in(word.trim_end()) {
            pattern.extend([&escaped(&word[copied..value.start]), "%{NOTSPACE}"]);
            copied = value.end;
        }
        pattern + &escaped(&word[copied..])
    };
    text.split_inclusive(char::is_whitespace).map(loosen).collect()
}

/// A grok pattern that takes a highlighted part from lines like this one, by as few of the words before it as will do.
pub fn grok_for(line: &str, part: Range<usize>, fields: &[String]) -> Option<String> {
    let marked = line.get(part.clone())?;
    let start = part.start + marked.len() - marked.trim_start().len();
    let end = start + marked.trim().len();
    // A drag seldom ends exactly at the edge of a word.
    let is_inside = |at: usize| {
        start < end && line[..at].ends_with(char::is_alphanumeric) && line[at..].starts_with(char::is_alphanumeric)
    };
    let is_alike = |edge: Option<char>| {
        move |c: char| c.is_alphanumeric() && edge.is_some_and(|edge| edge.is_numeric() == c.is_numeric())
    };
    let [first, last] = [line[start..end].chars().next(), line[start..end].chars().next_back()];
    let start = if is_inside(start) { line[..start].trim_end_matches(is_alike(first)).len() } else { start };
    let part =
        start..if is_inside(end) { line.len() - line[end..].trim_start_matches(is_alike(last)).len() } else { end };
    let look = Some(Look::of(&line[part.clone()])).filter(|_| !part.is_empty())?;
    let (before, after) = (&line[..part.start], &line[part.end..]);
    let ending = match after.chars().next() {
        None if look == Look::Text => String::new(),
        Some(_) if look == Look::Text => {
            let word = after.trim_start().split(char::is_whitespace).next().unwrap_or_default();
            loosened(&after[..after.len() - after.trim_start().len() + word.len()])
        }
        Some(next) if !next.is_whitespace() => escaped(&next.to_string()),
        _ => String::new(),
    };
    let capture = look.grok(&name_after(before, look, fields), after.is_empty());
    let lazy = format!(r"(?<{}>\S+?)", name_after(before, look, fields));
    let starts = before.match_indices(char::is_whitespace).map(|(at, space)| at + space.len()).chain([0]);
    let mut starts: Vec<usize> = starts.filter(|at| before[*at..].contains(char::is_alphabetic)).collect();
    starts.sort_unstable_by(|a, b| b.cmp(a));
    let contexts = starts.into_iter().map(|at| loosened(&before[at..])).chain([format!("^{}", loosened(before))]);
    let exact = format!("^.{{{}}}(?<value>.{{{}}})", before.chars().count(), line[part.clone()].chars().count());
    let takes_it = |pattern: &String| {
        let regex =
            grok::expand(pattern, &Default::default()).ok().and_then(|grok| regex::Regex::new(&grok.regex).ok());
        regex.and_then(|regex| Some(regex.captures(line)?.get(1)?.range())) == Some(part.clone())
    };
    let mut candidates =
        contexts.flat_map(|context| [&capture, &lazy].map(|capture| format!("{context}{capture}{ending}")));
    candidates.find(takes_it).or(Some(exact))
}
