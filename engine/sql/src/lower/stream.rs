//! A wire among the planned nodes, and where each column is found on it.

use std::{collections::BTreeMap, ops::Range};

use serde_json::{Map, Value, json};
use weir_node::{InnerNode, InnerWire};

use super::Lowering;
use crate::{
    catalog::{Column, Columns},
    scalar::{Key, Scalar, spelled},
};

#[derive(Clone)]
pub struct Stream {
    pub wire: InnerWire,
    pub places: BTreeMap<Column, Place>,
    /// The listed fields of its events, in order.
    pub fields: Vec<String>,
    pub is_open: bool,
    pub is_changing: bool,
    /// Columns of a window's results, such that all rows with one value come at one instant.
    pub instants: Columns,
}

#[derive(Clone, PartialEq)]
pub enum Place {
    Field(String),
    /// It is worked out wherever it is needed, until a node needs it as a field.
    Computed(String),
}

impl Place {
    pub fn text(&self) -> String {
        match self {
            Place::Field(name) => spelled(name),
            Place::Computed(text) => text.clone(),
        }
    }
}

/// The name, or the name with a number if it is taken. It is then taken too.
pub fn free_name(name: &str, taken: &mut Vec<String>) -> String {
    let numbered = |count: usize| if count == 1 { name.to_owned() } else { format!("{name}_{count}") };
    let free = (1..).map(numbered).find(|name| !taken.contains(name)).unwrap_or_default();
    taken.push(free.clone());
    free
}

/// Among unlisted fields, a plain name might be that of one of them.
fn own_name(name: &str, is_open: bool) -> String {
    if is_open { format!("_sql_{name}") } else { name.to_owned() }
}

impl Stream {
    /// A name for a field that a node adds to this stream.
    pub fn new_name(&mut self, name: &str) -> String {
        free_name(&own_name(name, self.is_open), &mut self.fields)
    }

    /// The stream of a node that gives just these fields.
    pub fn of(wire: InnerWire, named: impl IntoIterator<Item = (String, Column)>, is_changing: bool) -> Stream {
        let mut stream = Stream {
            wire,
            places: BTreeMap::new(),
            fields: Vec::new(),
            is_open: false,
            is_changing,
            instants: Columns::new(),
        };
        named.into_iter().for_each(|(name, column)| stream.add(column, name));
        stream
    }

    pub fn add(&mut self, column: Column, name: String) {
        if !self.fields.contains(&name) {
            self.fields.push(name.clone());
        }
        self.places.insert(column, Place::Field(name));
    }

    /// An expression as a node that reads this stream has it.
    pub fn text(&self, scalar: &Scalar) -> String {
        if let Some(place) = scalar.as_column().and_then(|column| self.places.get(&column)) {
            return place.text();
        }
        let is_path = |text: &str| text.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '.');
        let operand = |place: &Place| match place {
            Place::Computed(text) if !is_path(text) => format!("({text})"),
            _ => place.text(),
        };
        scalar.replaced(|column| self.places.get(&column).map(operand)).text
    }

    pub fn order(&self, keys: &[Key]) -> String {
        let key = |key: &Key| {
            format!(
                "{}{}{}",
                self.text(&key.value),
                if key.descends { " desc" } else { "" },
                if key.nulls_first { " nulls first" } else { "" }
            )
        };
        keys.iter().map(key).collect::<Vec<_>>().join(", ")
    }

    pub fn field(&self, column: Column) -> Option<&String> {
        if let Some(Place::Field(name)) = self.places.get(&column) { Some(name) } else { None }
    }
}

impl Lowering<'_> {
    /// Adds a node, unless there is one just like it. Settings that are null or empty are left out.
    pub(super) fn node(
        &mut self,
        kind: &'static str,
        from: &[(&str, &Stream)],
        mut settings: Value,
        range: &Range<usize>,
    ) -> InnerWire {
        let is_set = |value: &Value| !(value.is_null() || *value == "" || *value == json!([]) || *value == json!({}));
        settings.as_object_mut().into_iter().for_each(|settings| settings.retain(|_, value| is_set(value)));
        let from: Vec<_> = from.iter().map(|(name, stream)| ((*name).to_owned(), vec![stream.wire])).collect();
        let known =
            self.nodes.iter().position(|node| node.kind == kind && node.from == from && node.settings == settings);
        InnerWire::Node(known.unwrap_or_else(|| {
            let name = free_name(kind, &mut self.nodes.iter().map(|node| node.name.clone()).collect());
            self.nodes.push(InnerNode { name, kind, from, settings, origin: ("query", Some(range.clone())) });
            self.nodes.len() - 1
        }))
    }

    /// The stream with each of these columns as a field, and with whatever else it costs nothing to keep.
    pub(super) fn with_fields(&mut self, stream: Stream, columns: &Columns, range: &Range<usize>) -> Stream {
        let has_all = columns.iter().all(|column| self.catalog.is_rest(*column) || stream.field(*column).is_some());
        // Changes to fields that nothing reads cancel out once those are dropped.
        if has_all && !stream.is_changing { stream } else { self.narrowed(stream, columns, range) }
    }

    /// The stream with these columns as its only fields.
    pub(super) fn narrowed(&mut self, stream: Stream, columns: &Columns, range: &Range<usize>) -> Stream {
        let keeps_rest = columns.iter().any(|column| self.catalog.is_rest(*column));
        let mut taken = if keeps_rest {
            stream.fields.clone()
        } else {
            columns.iter().filter_map(|column| stream.field(*column).cloned()).collect()
        };
        let mut named: Vec<(String, Column)> = Vec::new();
        for column in columns.iter().filter(|column| stream.places.contains_key(column)) {
            let name = stream
                .field(*column)
                .cloned()
                .unwrap_or_else(|| free_name(&own_name(self.catalog.name(*column), keeps_rest), &mut taken));
            named.push((name, *column));
        }
        named.sort_by_key(|(name, _)| stream.fields.iter().position(|field| field == name).unwrap_or(usize::MAX));
        if keeps_rest { self.amended(stream, &named, None, range) } else { self.projected(stream, &named, range) }
    }

    /// The stream with just these fields, in this order.
    pub(super) fn projected(&mut self, stream: Stream, named: &[(String, Column)], range: &Range<usize>) -> Stream {
        let mut emit: Map<String, Value> = named
            .iter()
            .map(|(name, column)| (name.clone(), json!(stream.text(&Scalar::new(column, range)))))
            .collect();
        let is_so = !stream.is_open
            && emit.keys().eq(&stream.fields)
            && named.iter().all(|(name, column)| stream.field(*column) == Some(name));
        if emit.is_empty() {
            emit.insert("one".to_owned(), json!("1"));
        }
        let fields = emit.keys().cloned().collect();
        let wire = if is_so { stream.wire } else { self.node("map", &[("", &stream)], json!({"emit": emit}), range) };
        Stream { fields, instants: stream.instants, ..Stream::of(wire, named.iter().cloned(), stream.is_changing) }
    }

    /// The stream with these fields set, and with its unlisted ones still there. If the column for those is given, no
    /// other field stays.
    pub(super) fn amended(
        &mut self,
        mut stream: Stream,
        named: &[(String, Column)],
        rest: Option<Column>,
        range: &Range<usize>,
    ) -> Stream {
        let new = named.iter().filter(|(name, column)| stream.field(*column) != Some(name));
        let set: Map<String, Value> =
            new.map(|(name, column)| (spelled(name), json!(stream.text(&Scalar::new(column, range))))).collect();
        let passed = rest.map(|rest| self.catalog.passed_on(rest));
        let is_dropped = |field: &mut String| {
            passed.as_ref().is_some_and(|passed| !passed.contains(&field.as_str()))
                && named.iter().all(|(name, _)| name != field)
        };
        let dropped: Vec<String> = stream.fields.extract_if(.., is_dropped).map(|name| spelled(&name)).collect();
        if !(set.is_empty() && dropped.is_empty()) {
            stream.wire = self.node("map", &[("", &stream)], json!({"set": set, "drop": dropped}), range);
        }
        stream.places.clear();
        named.iter().for_each(|(name, column)| stream.add(*column, name.clone()));
        stream
    }
}
