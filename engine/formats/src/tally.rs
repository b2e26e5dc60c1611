//! What has been seen of each field's values, and the type that follows from it.

use indexmap::IndexMap;
use weir_core::event::{Field, Type};

use super::{
    cells::CellTally,
    json::{self, Classes},
    layout::{Body, Layout},
    limits::LISTED_FIELDS,
};

#[derive(Clone, Debug, Default)]
pub struct Tallies {
    /// A tally for each field, in the order in which the fields first appear.
    pub fields: IndexMap<String, Tally, foldhash::fast::RandomState>,
    pub has_unlisted: bool,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a table has one for each column, and all are of the large kind")]
pub enum Tally {
    Json {
        classes: Classes,
        members: Tallies,
    },
    Cells(CellTally),
    /// The format itself fixes the field's type.
    Known(Type),
}

impl Tallies {
    /// The fields that are known before any record is read.
    pub fn of_layout(layout: &Layout) -> Tallies {
        let fields = match &layout.body {
            Body::Cells(table) => table
                .headings
                .iter()
                .map(|heading| (heading.name.clone(), Tally::Cells(CellTally::default())))
                .collect(),
            Body::Columns(fields) => fields.iter().map(|field| (field.name.clone(), Tally::Known(field.ty))).collect(),
            _ => IndexMap::default(),
        };
        Tallies { fields, has_unlisted: false }
    }

    /// The classes and members seen in a JSON field. `None` if there are too many fields to list this one.
    pub fn json_field(&mut self, name: &str) -> Option<(&mut Classes, &mut Tallies)> {
        if !self.fields.contains_key(name) {
            if self.fields.len() >= LISTED_FIELDS {
                self.has_unlisted = true;
                return None;
            }
            self.fields.insert(name.to_owned(), Tally::Json { classes: 0, members: Tallies::default() });
        }
        match self.fields.get_mut(name)? {
            Tally::Json { classes, members } => Some((classes, members)),
            _ => None,
        }
    }

    /// Notes a value of a JSON field, and gives the classes that need not be reported again.
    pub fn see_json(&mut self, name: &str, class: Classes) -> Classes {
        self.json_field(name).map_or(Classes::MAX, |(classes, _)| {
            *classes |= class;
            *classes
        })
    }

    /// Adds what a later chunk of the same file showed.
    pub fn merge(&mut self, later: Tallies) {
        self.has_unlisted |= later.has_unlisted;
        for (name, tally) in later.fields {
            match (tally, self.fields.get_mut(&name)) {
                (Tally::Json { classes, members }, _) => {
                    if let Some((known_classes, known_members)) = self.json_field(&name) {
                        *known_classes |= classes;
                        known_members.merge(members);
                    }
                }
                (Tally::Cells(cells), Some(Tally::Cells(known))) => known.merge(cells),
                (tally, _) => drop(self.fields.insert(name, tally)),
            }
        }
    }

    /// The fields of a nested JSON object.
    pub fn as_members(&self) -> Vec<Field> {
        let member = |(name, tally): (&String, &Tally)| match tally {
            Tally::Json { classes, members } => Some(Found::of_json(name, *classes, members).into_field()),
            _ => None,
        };
        self.fields.iter().filter_map(member).collect()
    }
}

/// What one file shows about a field's type.
#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    pub name: String,
    /// The field's type, or `None` if the field never has a value.
    pub ty: Option<Type>,
    /// The type that all of a column's cells were found to have, whatever type it was given.
    pub cell_type: Option<Type>,
    /// Whether its values are written as text, so that a string holds any of them unchanged.
    pub is_text: bool,
    /// Whether it has whole numbers that a float would round.
    pub has_long_ints: bool,
    pub members: Vec<Field>,
}

impl Found {
    pub fn new(name: &str, ty: Option<Type>) -> Found {
        Found { name: name.to_owned(), ty, cell_type: None, is_text: false, has_long_ints: false, members: Vec::new() }
    }

    pub fn of_json(name: &str, classes: Classes, members: &Tallies) -> Found {
        let has_long_ints = classes & json::LONG != 0;
        Found { has_long_ints, members: members.as_members(), ..Found::new(name, json::type_of(classes)) }
    }

    /// Widens the type so that it holds another file's values too.
    pub fn join(&mut self, other: Found) {
        self.has_long_ints |= other.has_long_ints;
        self.is_text &= other.is_text;
        self.ty = match (self.ty, other.ty) {
            (None, ty) | (ty, None) => ty,
            (Some(a), Some(b)) if a == b => Some(a),
            (Some(a), Some(b)) if a.is_number() && b.is_number() && !self.has_long_ints => Some(Type::Float),
            (Some(Type::String), _) | (_, Some(Type::String)) if self.is_text => Some(Type::String),
            _ => Some(Type::Json),
        };
        for member in other.members {
            match self.members.iter_mut().find(|known| known.name == member.name) {
                Some(known) => known.ty = known.ty.union(member.ty),
                None => self.members.push(member),
            }
        }
    }

    /// A field that never has a value is `json`, which any expression accepts.
    pub fn into_field(self) -> Field {
        Field { members: self.members, ..Field::new(self.name, self.ty.unwrap_or(Type::Json)) }
    }
}
