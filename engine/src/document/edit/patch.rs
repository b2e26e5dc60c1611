//! Turns the difference between a YAML text and the value that it should have into small changes to the text.
//!
//! A pass either removes members of a collection or adds them. The text is read again after each pass and is only
//! accepted once it has the wanted value, so an unusual layout can make an edit fail but never corrupt a file.

use std::{collections::HashSet, ops::Range};

use serde_json::{Map, Value};

use super::{
    layout::{Lines, is_inline},
    render::{Style, takes_lines},
    value_of,
};
use crate::document::{Content, Entry, Quoting, Yaml, parse};

const MAX_PASSES: usize = 8;

/// `text` changed to have the value `wanted`.
pub fn rewrite(text: &str, wanted: &Value) -> Option<String> {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let lacks_break = !text.is_empty() && !text.ends_with('\n');
    let whole = if lacks_break { format!("{text}{newline}") } else { text.to_owned() };
    // Removing an anchor strands its aliases, so the second try writes them all out.
    let result = [false, true].into_iter().find_map(|expands| converge(whole.clone(), wanted, newline, expands))?;
    match result.strip_suffix(newline) {
        Some(bare) if lacks_break && value_of(bare).as_ref() == Some(wanted) => Some(bare.to_owned()),
        _ => Some(result),
    }
}

fn converge(mut text: String, wanted: &Value, newline: &'static str, expands_aliases: bool) -> Option<String> {
    for _ in 0..MAX_PASSES {
        let tree = parse(&text).0?;
        if tree.to_json() == *wanted {
            return Some(text);
        }
        let style = style_of(&text, &tree, newline);
        let mut pass = Pass { lines: Lines(&text), style, expands_aliases, splices: Vec::new() };
        pass.root(&tree, wanted)?;
        text = pass.apply();
    }
    None
}

fn style_of(text: &str, tree: &Yaml, newline: &'static str) -> Style {
    let column = |entry: &Entry| Lines(text).column(entry.key_span.start);
    let step = tree
        .entries()
        .iter()
        .filter(|entry| !is_inline(&entry.value))
        .find_map(|entry| entry.value.entries().first().and_then(|inner| column(inner).checked_sub(column(entry))));
    let is_json = is_inline(tree) && tree.entries().first().is_some_and(|e| text[e.key_span.start..].starts_with('"'));
    Style { newline, step: step.filter(|step| *step > 0).unwrap_or(2), is_json }
}

struct Pass<'a> {
    lines: Lines<'a>,
    style: Style,
    expands_aliases: bool,
    splices: Vec<(Range<usize>, String)>,
}

/// The entries or items of one collection, as they stand in the text.
struct Members {
    spans: Vec<Range<usize>>,
    is_flow: bool,
}

impl Pass<'_> {
    fn apply(mut self) -> String {
        self.splices.sort_by_key(|(range, _)| (range.start, range.end));
        let mut text = String::new();
        let mut at = 0;
        for (range, new) in &self.splices {
            // An insertion into lines that are being removed waits for the next pass.
            let Some(kept) = self.lines.0.get(at..range.start) else { continue };
            text += kept;
            text += new;
            at = range.end;
        }
        text + &self.lines.0[at..]
    }

    fn splice(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.splices.push((range, text.into()));
    }

    fn root(&mut self, old: &Yaml, new: &Value) -> Option<()> {
        if self.within(old, new).is_none() {
            let end = self.lines.0.len();
            let text = match new {
                Value::Object(map) if !map.is_empty() && !self.style.is_json => self.style.block_map(map, 0),
                _ => self.style.inline(new, false),
            };
            match old.span.is_empty() {
                true => self.splice(end..end, text + self.style.newline),
                false => self.splice(old.span.clone(), text),
            }
        }
        Some(())
    }

    /// Changes a collection member by member. `None` if it has to be written anew.
    fn within(&mut self, old: &Yaml, new: &Value) -> Option<()> {
        let before = self.splices.len();
        let done = match (&old.content, new) {
            (Content::Map { entries, is_flow }, Value::Object(map)) => self.map(old, entries, *is_flow, map),
            (Content::List { items, is_flow }, Value::Array(list)) => self.list(old, items, *is_flow, list),
            _ => None,
        };
        if done.is_none() {
            self.splices.truncate(before);
        }
        done
    }

    fn is_settled(&self, old: &Yaml, new: &Value) -> bool {
        let may_hold_alias = || self.lines.0[old.span.clone()].contains('*') || !is_inline(old);
        old.to_json() == *new && !(self.expands_aliases && old.text().is_none() && may_hold_alias())
    }

    fn map(&mut self, old: &Yaml, entries: &[Entry], is_flow: bool, new: &Map<String, Value>) -> Option<()> {
        let (own, merged): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| entry.key_span.start >= old.span.start);
        let loses_merged = merged.iter().any(|entry| !new.contains_key(&entry.key));
        if loses_merged || self.expands_aliases && (!merged.is_empty() || self.lines.has_merge_key(old)) {
            return None;
        }
        let old_keys: HashSet<&str> = entries.iter().map(|entry| entry.key.as_str()).collect();
        let mut spans = Vec::new();
        let mut removed = Vec::new();
        let mut renames = false;
        for (index, entry) in own.iter().enumerate() {
            spans.push(self.entry_span(entry, is_flow));
            if let Some(value) = new.get(&entry.key) {
                self.entry(entry, is_flow, value)?;
            } else if let Some((key, _)) = (new.iter().nth(index))
                .filter(|(key, value)| !old_keys.contains(key.as_str()) && entry.value.to_json() == **value)
            {
                self.splice(entry.key_span.clone(), self.style.key(key, is_flow));
                renames = true;
            } else {
                removed.push(index);
            }
        }
        let members = Members { spans, is_flow };
        if removed.len() == own.len() {
            return None;
        } else if renames || !removed.is_empty() {
            self.remove(&members, &removed);
            return Some(());
        }
        let mut previous = None;
        let mut added: Vec<(Option<usize>, Vec<String>)> = Vec::new();
        for (key, value) in new {
            if let Some(index) = own.iter().position(|entry| entry.key == *key) {
                previous = Some(index);
            } else if !merged.iter().any(|entry| entry.key == *key && entry.value.to_json() == *value) {
                let text = self.new_entry(key, value, own[previous.unwrap_or(0)], is_flow);
                match added.last_mut() {
                    Some((after, texts)) if *after == previous => texts.push(text),
                    _ => added.push((previous, vec![text])),
                }
            }
        }
        added.iter().for_each(|(after, texts)| self.insert(&members, *after, texts));
        Some(())
    }

    /// The text of a new map entry. A node that is written after a one-line node gets one line too.
    fn new_entry(&self, key: &str, value: &Value, neighbour: &Entry, in_flow: bool) -> String {
        if in_flow || value.get("kind").is_some() && neighbour.value.is_map() && is_inline(&neighbour.value) {
            self.style.flow_entry(key, value)
        } else {
            self.style.block_entry(key, value, self.lines.column(neighbour.key_span.start))
        }
    }

    fn entry_span(&self, entry: &Entry, in_flow: bool) -> Range<usize> {
        let start = entry.key_span.start;
        match self.lines.alias(entry) {
            _ if !in_flow => start..self.lines.block_end(start, &entry.value),
            Some(alias) => start..alias.end,
            None => start..entry.value.span.end,
        }
    }

    fn entry(&mut self, entry: &Entry, in_flow: bool, new: &Value) -> Option<()> {
        let old = &entry.value;
        if let Some(alias) = self.lines.alias(entry) {
            if self.expands_aliases || old.to_json() != *new {
                self.splice(alias, self.style.inline(new, in_flow));
            }
            return Some(());
        }
        if self.is_settled(old, new) || self.within(old, new).is_some() {
            return Some(());
        }
        let colon = self.lines.after_colon(entry)?;
        let stays_flow = is_inline(old) && !old.entries().is_empty();
        let below = || self.style.after_key(&entry.key, new, self.lines.column(entry.key_span.start));
        if !in_flow && !is_inline(old) {
            self.splice(colon..self.entry_span(entry, false).end, below());
        } else if !in_flow && !stays_flow && takes_lines(&entry.key, new) {
            // A comment beside the old value stays on the key's line.
            let below = below();
            let end = self.lines.end(old.span.end);
            let (header, body) = below.split_at(below.find(['\r', '\n'])?);
            self.splice(colon..end, format!("{header}{}{body}", &self.lines.0[old.span.end..end]));
        } else {
            let gap = if old.span.is_empty() { " " } else { "" };
            self.splice(old.span.clone(), format!("{gap}{}", self.in_place_of(old, new, in_flow)));
        }
        Some(())
    }

    fn in_place_of(&self, old: &Yaml, new: &Value, in_flow: bool) -> String {
        match (&old.content, new) {
            // Quotes that the old text could not do without say nothing about the writer's taste.
            (Content::Scalar { text, quoting }, Value::String(new)) => {
                let was_needed = self.style.string(text, in_flow, Quoting::Plain) == self.lines.0[old.span.clone()];
                self.style.string(new, in_flow, if was_needed { Quoting::Plain } else { *quoting })
            }
            _ => self.style.inline(new, in_flow),
        }
    }

    fn list(&mut self, old: &Yaml, items: &[Yaml], is_flow: bool, new: &[Value]) -> Option<()> {
        let span = |item: &Yaml| match is_flow {
            true => Some(item.span.clone()),
            false => self.lines.dash(item).map(|dash| dash..self.lines.block_end(dash, item)),
        };
        let spans: Vec<_> = items.iter().map(span).collect::<Option<_>>()?;
        let has_alias = items.iter().any(|item| item.span.start < old.span.start)
            || spans.windows(2).any(|pair| pair[1].start < pair[0].end);
        if items.is_empty() || new.is_empty() || has_alias {
            return None;
        }
        let same = |(old, new): &(&Yaml, &Value)| old.to_json() == **new;
        let tail = items.iter().rev().zip(new.iter().rev()).take_while(same).count();
        let old_end = items.len() - tail;
        let new_end = new.len() - tail;
        for (old, new) in items[..old_end].iter().zip(&new[..new_end]) {
            if !self.is_settled(old, new) && self.within(old, new).is_none() {
                is_inline(old).then(|| self.splice(old.span.clone(), self.in_place_of(old, new, is_flow)))?;
            }
        }
        let indent = self.lines.column(spans[0].start);
        let members = Members { spans, is_flow };
        if new_end > old_end {
            let render =
                |item| if is_flow { self.style.inline(item, true) } else { self.style.block_item(item, indent) };
            let texts: Vec<_> = new[old_end..new_end].iter().map(render).collect();
            self.insert(&members, old_end.checked_sub(1), &texts);
        } else {
            self.remove(&members, &(new_end..old_end).collect::<Vec<_>>());
        }
        Some(())
    }

    /// Removes some members, but not all. `removed` is in order.
    fn remove(&mut self, Members { spans, is_flow }: &Members, removed: &[usize]) {
        let lines = self.lines;
        let has_own_lines = |span: &Range<usize>| lines.begins_line(span.start) && lines.ends_line(span.end);
        for run in removed.chunk_by(|a, b| a + 1 == *b) {
            let first = run[0];
            let last = run[run.len() - 1];
            let whole = spans[first].start..spans[last].end;
            let next = spans.get(last + 1);
            if has_own_lines(&whole) {
                let mut start = lines.start(whole.start);
                if lines.follows_blank_line(start) && lines.rest(lines.next(whole.end)).trim().is_empty() {
                    start = lines.start(start - 1);
                }
                self.splice(start..lines.next(whole.end), "");
                let ended_list = *is_flow && next.is_none() && lines.comma_after(whole.end).is_none();
                if let Some(comma) = ended_list.then(|| lines.comma_after(spans[first - 1].end)).flatten() {
                    self.splice(comma..comma + 1, "");
                }
            } else {
                let range = next.map_or_else(|| spans[first - 1].end..whole.end, |next| whole.start..next.start);
                self.splice(range, "");
            }
        }
    }

    /// Inserts members after the one at `after`, or else first.
    fn insert(&mut self, Members { spans, is_flow }: &Members, after: Option<usize>, texts: &[String]) {
        let lines = self.lines;
        let neighbour = &spans[after.unwrap_or(0)];
        let mut gap = match *is_flow && !lines.begins_line(neighbour.start) {
            true => " ".to_owned(),
            false if *is_flow => {
                format!("{}{}", self.style.newline, &lines.0[lines.start(neighbour.start)..neighbour.start])
            }
            false => self.style.break_to(lines.column(neighbour.start)),
        };
        if !is_flow && after.is_some_and(|index| index > 0) && lines.follows_blank_line(neighbour.start) {
            gap.insert_str(0, self.style.newline);
        }
        let comma = if *is_flow { "," } else { "" };
        let joined = texts.join(&format!("{comma}{gap}"));
        let end = neighbour.end;
        if after.is_none() {
            self.splice(neighbour.start..neighbour.start, format!("{joined}{comma}{gap}"));
        } else if *is_flow && gap != " " && lines.ends_line(end) {
            let has_comma = lines.comma_after(end).is_some();
            self.splice(end..end, if has_comma { "" } else { "," });
            self.splice(lines.end(end)..lines.end(end), format!("{gap}{joined}{}", if has_comma { "," } else { "" }));
        } else {
            self.splice(end..end, format!("{comma}{gap}{joined}"));
        }
    }
}
