//! Fields that are named by a path: as trees, in a schema, and in events that write them as keys with dots.

use std::ops::Range;

use memchr::{
    arch::all::packedpair::HeuristicFrequencyRank,
    memmem::{Finder, FinderBuilder},
};

use super::{Ast, Node};
use crate::{
    event::{
        Batch, Column, Field, Schema, Type, Value, json,
        path::{self, PathStep},
    },
    fault::{TextError, did_you_mean},
};

/// The tree that the parser would make of a path. `None` unless it begins with a name.
pub fn tree_of(path: &[PathStep], range: &Range<usize>) -> Option<Ast> {
    let tree = |node| Ast::new(node, range.clone());
    let (first, rest) = path.split_first()?;
    Some(rest.iter().fold(tree(Node::Name(first.name()?.to_owned())), |outer, step| {
        tree(match step {
            PathStep::Member(name) => Node::Member(Box::new(outer), name.clone()),
            PathStep::Index(index) => Node::Index(Box::new(outer), Box::new(tree(Node::Literal((*index).into())))),
            PathStep::Every => Node::Each(Box::new(outer)),
        })
    }))
}

/// The tree for a setting that names a field. Where events may have it in both spellings, the path finds either.
pub fn tree_of_field(schema: &Schema, name: &str) -> Ast {
    let range = 0..name.len();
    let exact = Ast::new(Node::Name(name.to_owned()), range.clone());
    let Some(path) = path::read_field(name).and_then(|path| tree_of(&path, &range)) else { return exact };
    let Some(flat) = schema.index_of(name).map(|index| &schema.fields[index]) else { return path };
    let names = names_of(&path).filter(|names| names.len() > 1 && names.join(".") == name);
    let is_json = |outer: &str| schema.index_of(outer).is_some_and(|index| schema.fields[index].ty == Type::Json);
    let Some(names) = names.filter(|names| is_json(names[0])) else { return exact };
    // Text stays text where it can, since a key's type is part of its node's fingerprint.
    let seen = seen_members(schema, &names[..names.len() - 1]).unwrap_or_default();
    let is_text = seen.iter().all(|member| member.name != names[names.len() - 1] || member.ty == Type::String);
    if flat.ty == Type::String && is_text { path.cast(Type::String, false) } else { path }
}

/// The members that the source saw in the object at this path.
fn seen_members<'s>(schema: &'s Schema, names: &[&str]) -> Option<&'s [Field]> {
    names.iter().try_fold(&schema.fields[..], |fields, name| {
        fields.iter().find(|field| field.name == *name).map(|field| &field.members[..])
    })
}

/// The names of `a.b.c`, if the tree is nothing else.
pub fn names_of(ast: &Ast) -> Option<Vec<&str>> {
    match &ast.node {
        Node::Member(object, name) => names_of(object).map(|names| [names, vec![name]].concat()),
        _ => ast.as_name().map(|name| vec![name]),
    }
}

/// The warning for a path whose last name is a slip for one that the source saw there. A source looks into only some
/// events, so this is no error.
pub fn misspelt_member(schema: &Schema, names: &[&str], range: Range<usize>) -> Option<TextError> {
    let (last, outer) = names.split_last().filter(|(_, outer)| !outer.is_empty())?;
    let seen = seen_members(schema, outer)?;
    let whole = names.join(".");
    let seen_names = || seen.iter().map(|member| member.name.as_str());
    if seen_names().any(|name| is_within(name, last)) || schema.names().any(|name| is_within(name, &whole)) {
        return None;
    }
    let help = did_you_mean(last, seen_names())?;
    Some(TextError::new(range, format!("no field `{last}` is known in `{}`", outer.join("."))).with_help(help))
}

/// What follows `outer.` in a name.
pub(super) fn below<'n>(name: &'n str, outer: &str) -> Option<&'n str> {
    name.strip_prefix(outer)?.strip_prefix('.')
}

fn is_within(name: &str, outer: &str) -> bool {
    name == outer || below(name, outer).is_some()
}

/// Tests quickly whether an event's raw text may have a key that begins with `outer.`.
pub fn flat_key_test(outer: &str) -> impl Fn(&str) -> bool {
    let finder = flat_key_finder(outer);
    move |raw| finder.find(raw.as_bytes()).is_some()
}

fn flat_key_finder(outer: &str) -> Finder<'static> {
    /// Every event has the rest of the key, so the search must go by the dot.
    struct DotIsRare;
    impl HeuristicFrequencyRank for DotIsRare {
        fn rank(&self, byte: u8) -> u8 {
            match byte {
                b'.' => 0,
                b'"' => 2,
                _ => 1,
            }
        }
    }
    let quoted = json::text_of(&outer.into());
    let start = format!("{}.", &quoted[..quoted.len() - 1]);
    FinderBuilder::new().build_forward_with_ranker(DotIsRare, &start).into_owned()
}

/// The values of the field `outer`, in which each key `outer.x` of the event is the member `x`. Where the field is
/// neither an object nor null, those members take its place only if it `may_replace`.
pub(super) fn with_flat_members(batch: &Batch, outer: &str, nested: Column, may_replace: bool) -> Column {
    let schema = batch.schema();
    let listed =
        schema.names().enumerate().filter_map(|(index, name)| Some((below(name, outer)?, batch.column(index))));
    let listed: Vec<(&str, &Column)> = listed.collect();
    let finder = flat_key_finder(outer);
    if listed.is_empty() && (!schema.open || batch.raw_stretches().all(|bytes| finder.find(bytes).is_none())) {
        return nested;
    }
    let raw = |row| batch.raw(row).filter(|raw| schema.open && finder.find(raw.as_bytes()).is_some());
    if listed.is_empty() && (0..batch.len()).all(|row| raw(row).is_none()) {
        return nested;
    }
    let value = |row| {
        let own = nested.get(row);
        let mut flat: Vec<(String, String)> = Vec::new();
        for (key, text) in raw(row).into_iter().flat_map(json::members) {
            let key = json::unquote(key);
            let name = below(&key, outer).filter(|_| schema.index_of(&key).is_none());
            flat.extend(name.map(|name| (name.to_owned(), text.to_owned())));
        }
        for (name, column) in listed.iter().filter(|(_, column)| !column.get(row).is_null()) {
            flat.push(((*name).to_owned(), json::text_of(&column.get(row))));
        }
        let object = match &own {
            _ if flat.is_empty() => return own,
            Value::Json(text) if text.starts_with('{') => text,
            _ if own.is_null() || may_replace => "{}",
            _ => return own,
        };
        Value::Json(path::joined(object, flat.iter().map(|(name, text)| (name.as_str(), text.as_str()))).into())
    };
    Column::from_values(Type::Json, (0..batch.len()).map(value))
}
