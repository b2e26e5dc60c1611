//! Colours and completions for the code in settings.

use std::{cmp::Reverse, collections::BTreeMap, ops::Range, sync::Arc};

use egui::{Color32, CompletionQuery, RichText, Stroke, Suggestion, TextFormat, text::LayoutJob};
use serde_json::Value;
use weir_engine::{
    Events, Field, Type,
    studio::{
        PatternSteps,
        expression::{self, Token},
    },
};

use crate::{
    editor::Editor,
    graph::{
        Outlet,
        value::{entries, text_of},
    },
    theme::{self, BODY, CODE, Tokens, icon},
    widgets::{figures, grid::rows},
};

const MOST_SUGGESTIONS: usize = 40;
const EVENTS_READ_FOR_FIELDS: usize = 50;

/// Some bytes of a text, and their colour.
pub type ColourRun = (Range<usize>, Color32);

pub fn is_code(format: &str) -> bool {
    matches!(format, "expression" | "pattern" | "row-pattern" | "template") || is_program(format)
}

/// Whether text of this format is whole statements, which run to many lines.
pub fn is_program(format: &str) -> bool {
    matches!(format, "epl" | "sql" | "javascript")
}

pub fn type_icon(ty: Type) -> &'static str {
    match ty {
        Type::Int | Type::Float | Type::Decimal => "hash",
        Type::Bool => "toggle-right",
        Type::Bytes => "binary",
        Type::String => "text-aa",
        Type::Timestamp => "clock",
        _ => "brackets-curly",
    }
}

pub fn highlight(text: &str, format: &str, mistakes: &[ColourRun], t: &Tokens) -> LayoutJob {
    let colour = |token| match token {
        Token::Keyword => t.keyword,
        Token::Function => t.function,
        Token::Number | Token::Parameter => t.number,
        Token::Text => t.string,
        Token::Symbol | Token::Comment => t.weak,
        _ => t.text,
    };
    let runs = match format {
        "prose" => return LayoutJob::simple(text.to_owned(), theme::regular(BODY), t.text, f32::INFINITY),
        "regex" => group_names(text).map(|range| (range, t.function)).collect(),
        "javascript" => super::scripts::tokens(text).into_iter().map(|(range, token)| (range, colour(token))).collect(),
        "template" => super::messages::tokens(text).into_iter().map(|(range, token)| (range, colour(token))).collect(),
        _ if is_code(format) => {
            expression::tokens(text, format).into_iter().map(|(range, token)| (range, colour(token))).collect()
        }
        _ => Vec::new(),
    };
    coloured(text, &runs, mistakes, t)
}

/// The names of a regular expression's groups, which become fields.
fn group_names(regex: &str) -> impl Iterator<Item = Range<usize>> {
    regex.match_indices('<').filter(|(at, _)| regex[..*at].ends_with("(?P") || regex[..*at].ends_with("(?")).map(
        |(at, _)| {
            at + 1
                ..regex[at + 1..]
                    .find(|c: char| !c.is_alphanumeric() && c != '_')
                    .map_or(regex.len(), |length| at + 1 + length)
        },
    )
}

/// Lays out code with its colours and with its mistakes underlined. `runs` are in order, and the mistakes may be out of
/// date.
pub fn coloured(text: &str, runs: &[ColourRun], mistakes: &[ColourRun], t: &Tokens) -> LayoutJob {
    let visible = |range: &Range<usize>| {
        let start = text.floor_char_boundary(range.start.min(text.len().saturating_sub(1)));
        start..text.ceil_char_boundary(range.end.max(start + 1))
    };
    let mistakes: Vec<_> = mistakes.iter().map(|(range, colour)| (visible(range), *colour)).collect();
    let ranges = runs.iter().chain(&mistakes).map(|(range, _)| range);
    let mut cuts: Vec<_> = ranges.flat_map(|range| [range.start, range.end]).chain([0, text.len()]).collect();
    cuts.sort_unstable();
    cuts.dedup();
    let mut job = LayoutJob::default();
    for cut in cuts.windows(2) {
        let run =
            runs.get(runs.partition_point(|(range, _)| range.end <= cut[0])).filter(|(range, _)| range.start <= cut[0]);
        let mut format = TextFormat::simple(theme::mono(CODE), run.map_or(t.text, |(_, colour)| *colour));
        if let Some((_, colour)) = mistakes.iter().find(|(range, _)| range.contains(&cut[0])) {
            format.underline = Stroke::new(1.5, *colour);
            format.background = colour.gamma_multiply(0.12);
        }
        job.append(&text[cut[0]..cut[1]], 0.0, format);
    }
    if text.is_empty() {
        job.append("", 0.0, TextFormat::simple(theme::mono(CODE), t.text));
    }
    job
}

/// The kinds of event that a rule gets: its inputs' names, or the values of its `type_field` in the sample.
pub fn event_names(editor: &Editor, node: &str) -> Vec<String> {
    let settings = &editor.document.value()["nodes"][node];
    let mut names: Vec<_> = entries(&settings["from"]).map(|(name, _)| name.clone()).collect();
    if let Some(field) = settings["type_field"].as_str().filter(|_| names.is_empty()) {
        let feeds = editor.graph.wires().filter(|wire| wire.to.node == node);
        let events =
            feeds.filter_map(|wire| editor.sampler.latest.events(&wire.from)).flat_map(|events| &events.latest);
        let objects = events.filter_map(|event| serde_json::from_str::<Value>(&event.json).ok());
        names = objects
            .map(|object| text_of(field.split('.').fold(&object, |value, key| &value[key])))
            .filter(|name| !name.is_empty())
            .collect();
        names.sort_unstable();
        names.dedup();
    }
    names
}

/// The words that make sense in one node's settings.
#[derive(Default)]
pub struct Vocabulary {
    /// The fields and their types. A nested field has a dotted name.
    pub fields: Vec<(String, Type)>,
    /// What may stand before a dot and a field: names of inputs, and a pattern's tags.
    qualifiers: Vec<String>,
    events: Vec<String>,
    params: Vec<String>,
    /// The values that the setting's schema suggests.
    offers: Vec<String>,
    /// Events that the node gets, from the sample or from a live run.
    samples: Vec<Arc<Events>>,
}

impl Vocabulary {
    pub fn of(editor: &Editor, node: &str) -> Vocabulary {
        let file = editor.document.value();
        let params = entries(&file["params"]).map(|(name, _)| format!("${{{name}}}")).collect();
        let mut words = Vocabulary { params, events: event_names(editor, node), ..Vocabulary::default() };
        let Some(info) = editor.checks.node(node) else { return words };
        info.inputs.iter().for_each(|input| words.add_fields("", &input.schema.fields));
        // A source's settings name its own fields.
        info.outputs
            .iter()
            .take(usize::from(info.inputs.is_empty()))
            .for_each(|port| words.add_fields("", &port.schema.fields));
        let feeds = editor.graph.wires().filter(|wire| wire.to.node == node).map(|wire| wire.from.clone());
        let outlets = feeds.chain(info.inputs.is_empty().then(|| Outlet::new(node, "")));
        words.samples = outlets.filter_map(|outlet| editor.sampler.latest.events(&outlet).cloned()).collect();
        words.add_fields_seen();
        words.qualifiers = match file["nodes"][node]["pattern"].as_str().and_then(PatternSteps::parse) {
            Some(pattern) => pattern.steps.into_iter().flat_map(|step| step.events).map(|event| event.tag).collect(),
            None => info.inputs.iter().map(|input| input.name.clone()).collect(),
        };
        words.qualifiers.retain(|name| !name.is_empty());
        words
    }

    pub fn with_tags(mut self, tags: &[String]) -> Vocabulary {
        self.qualifiers = tags.iter().filter(|tag| !tag.is_empty()).cloned().collect();
        self
    }

    pub fn offering(self, offers: &[String]) -> Vocabulary {
        Vocabulary { offers: offers.to_vec(), ..self }
    }

    /// A live source's fields are known only from the events that it has had.
    fn add_fields_seen(&mut self) {
        let events = self.samples.iter().flat_map(|events| events.latest.iter().take(EVENTS_READ_FOR_FIELDS));
        for (name, json) in events.flat_map(|event| rows::cells(&event.json)) {
            let ty = match serde_json::from_str(json) {
                Ok(Value::String(_)) => Type::String,
                Ok(Value::Bool(_)) => Type::Bool,
                Ok(Value::Number(number)) if number.is_f64() => Type::Float,
                Ok(Value::Number(_)) => Type::Int,
                _ => Type::Json,
            };
            if self.fields.iter().all(|(other, _)| *other != name) {
                self.fields.push((name, ty));
            }
        }
    }

    /// Completes the text in an open quote with the values of the field that it is compared with, the commonest first.
    fn complete_value(&self, before: &str, word: &str, after: &str) -> Vec<Suggestion> {
        let Some((code, begun)) = before.rsplit_once('\'') else { return Vec::new() };
        let code: String = code.split('\'').step_by(2).collect();
        let is_name = |c: char| c.is_alphanumeric() || "_.".contains(c);
        let is_operand = |name: &&str| !["", "in", "not", "like", "ilike"].contains(&name.to_lowercase().as_str());
        let Some(named) = code.rsplit(|c| !is_name(c)).find(is_operand) else { return Vec::new() };
        let unqualified = named.split_once('.').map_or(named, |(_, field)| field);
        let mut counts = BTreeMap::<String, usize>::new();
        for event in self.samples.iter().flat_map(|events| &events.latest) {
            let own = rows::cells(&event.json).into_iter().find(|(name, _)| name == named || name == unqualified);
            if let Some(value) = own.and_then(|(_, json)| serde_json::from_str::<String>(json).ok()) {
                *counts.entry(value.replace('\'', "''")).or_default() += 1;
            }
        }
        let typed = word.to_lowercase();
        let fits = |value: &str| value.strip_prefix(begun).is_some_and(|rest| rest.to_lowercase().starts_with(&typed));
        let is_closed = after.starts_with('\'');
        let mut found: Vec<_> = counts.into_iter().filter(|(value, _)| fits(value)).collect();
        found.retain(|(value, _)| !is_closed || value[begun.len()..] != *word);
        found.sort_by_key(|(_, count)| Reverse(*count));
        let suggest = |(value, count): (String, usize)| {
            let insert = format!("{}{}", &value[begun.len()..], if is_closed { "" } else { "'" });
            let remark = RichText::new(figures::counted(count as u64, "event", "events")).small();
            Suggestion::new(insert).content(RichText::new(value).monospace()).description(remark)
        };
        found.into_iter().take(MOST_SUGGESTIONS).map(suggest).collect()
    }

    fn add_fields(&mut self, prefix: &str, fields: &[Field]) {
        for field in fields {
            let name = format!("{prefix}{}", field.name);
            if self.fields.iter().all(|(other, _)| *other != name) {
                self.fields.push((name.clone(), field.ty));
            }
            self.add_fields(&format!("{name}."), &field.members);
        }
    }

    pub fn complete(&self, query: &CompletionQuery<'_>, format: &str) -> Vec<Suggestion> {
        let before: String = query.text.chars().take(query.word_range.start.0).collect();
        let format = match format {
            "javascript" => return super::scripts::complete(query.word, &self.fields),
            "template" if before.rfind('{') > before.rfind('}') => "expression",
            "template" => "",
            other => other,
        };
        if is_code(format) && before.matches('\'').count() % 2 == 1 {
            return self.complete_value(&before, query.word, &query.text[before.len() + query.word.len()..]);
        }
        if query.word.is_empty() || format == "field" && !query.is_at_start() {
            return Vec::new();
        }
        let word = query.word.to_lowercase();
        // An offer is a whole value, so it can take the place of a word only if that is all there is.
        let is_in_place =
            |(_, insert, _): &(&str, String, String)| query.text == query.word || !self.offers.contains(insert);
        let begins = |name: &str| name.trim_start_matches('"').to_lowercase().starts_with(&word);
        let (mut found, others): (Vec<_>, Vec<_>) =
            self.words(query.word, format).into_iter().filter(is_in_place).partition(|(_, insert, _)| begins(insert));
        // `mag` also finds `a.mag`, unless it is a number that is being typed.
        let is_member = |name: &str| name.rsplit_once(['.', '/']).is_some_and(|(_, member)| begins(member));
        found.extend(
            others.into_iter().filter(|(_, insert, _)| is_member(insert) && !word.starts_with(char::is_numeric)),
        );
        // A word that is already whole needs no list in the way of Tab and Enter.
        if found.iter().any(|(_, insert, _)| insert == query.word)
            || is_code(format)
                && expression::tokens(query.word, format).iter().all(|(_, token)| *token == Token::Keyword)
        {
            return Vec::new();
        }
        found.dedup_by(|a, b| a.1 == b.1);
        let suggest = |(glyph, insert, remark): (&str, String, String)| {
            let content = (RichText::new(icon(glyph)).weak(), RichText::new(insert.trim_end_matches('(')).monospace());
            Suggestion::new(insert).content(content).description(RichText::new(remark).small())
        };
        found.into_iter().take(MOST_SUGGESTIONS).map(suggest).collect()
    }

    /// The completions for what has been typed, each with its icon and a remark.
    fn words(&self, typed: &str, format: &str) -> Vec<(&'static str, String, String)> {
        let mut words: Vec<_> =
            self.params.iter().map(|name| ("brackets-curly", name.clone(), "parameter".into())).collect();
        if !is_code(format) && format != "field" {
            words.extend(self.offers.iter().map(|offer| ("tag", offer.clone(), String::new())));
            return words;
        }
        let qualifier = typed.split_once('.').filter(|(name, _)| self.qualifiers.iter().any(|known| known == name));
        let prefix = qualifier.map(|(name, _)| format!("{name}.")).unwrap_or_default();
        for (name, ty) in &self.fields {
            let is_plain =
                name.chars().all(|c| c.is_alphanumeric() || "_.".contains(c)) && !name.starts_with(char::is_numeric);
            let written =
                if is_plain || format == "field" { name.clone() } else { format!("\"{}\"", name.replace('"', "\"\"")) };
            words.push((type_icon(*ty), format!("{prefix}{written}"), ty.to_string()));
        }
        if format == "field" {
            return words;
        }
        let events = self.events.iter().filter(|_| format != "expression");
        words.extend(events.chain(&self.qualifiers).map(|name| ("lightning", name.clone(), "event".into())));
        let arguments = |signature: &str| {
            let inside =
                signature.split_once('(').and_then(|(_, rest)| rest.rsplit_once(')')).map_or("", |(inside, _)| inside);
            let names: Vec<_> = inside
                .split(", ")
                .filter_map(|argument| argument.split(':').next())
                .filter(|name| !name.starts_with('['))
                .collect();
            format!("({})", names.join(", "))
        };
        words.extend(
            expression::functions()
                .iter()
                .map(|function| ("function", format!("{}(", function.name), arguments(&function.signature))),
        );
        words
    }
}
