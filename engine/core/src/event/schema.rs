//! The fields and types of a port, fixed before the run.

use std::{fmt, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Micros, time_text::TimeReader};

/// The type of a field. Any value may also be null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    /// A whole number of 64 bits.
    Int,
    /// A number with decimals.
    Float,
    /// True or false.
    Bool,
    /// Text.
    String,
    /// An instant, in microseconds.
    Timestamp,
    /// An object, a list, or values of mixed types.
    Json,
    /// An exact number of up to 28 digits, for money.
    Decimal,
    /// Binary data, written as `\x` and hexadecimal digits.
    Bytes,
}

impl Type {
    /// Whether it is `int`, `float` or `decimal`.
    pub fn is_number(self) -> bool {
        matches!(self, Type::Int | Type::Float | Type::Decimal)
    }

    /// The type that holds the values of both without loss. Ints and floats meet in `json`, since a float drops digits.
    pub fn union(self, other: Type) -> Type {
        if self == other { self } else { Type::Json }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Type::Int => "int",
            Type::Float => "float",
            Type::Bool => "bool",
            Type::String => "string",
            Type::Timestamp => "timestamp",
            Type::Json => "json",
            Type::Decimal => "decimal",
            Type::Bytes => "bytes",
        })
    }
}

/// One named field of an event.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// As expressions and sinks spell it.
    pub name: String,
    /// The type of its values.
    pub ty: Type,
    /// The members seen inside a `json` object. They guide completion, and need not be all.
    pub members: Vec<Field>,
    #[serde(skip)]
    #[doc(hidden)]
    pub noise: Noisiness,
    /// How its text is read as a time, where its source has a zone or a format of its own.
    #[serde(skip)]
    #[doc(hidden)]
    pub times: Option<Arc<TimeReader>>,
}

/// Whether a field's value may differ from the true value, and whether its error is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[doc(hidden)]
pub enum Noisiness {
    #[default]
    Exact,
    /// Each event carries the distribution of its error.
    Known,
    /// The value was computed from noisy values in a way that loses the distribution of its error.
    Unknown,
}

/// Whether events' times may differ from their true times, and by how much.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[doc(hidden)]
pub enum Timing {
    #[default]
    Exact,
    /// Times are off by at most this much, and each event carries the distribution of its error.
    Within(Micros),
    /// Each time is the moment at which a node decided something about events with imprecise times, so its error is not
    /// known.
    Unknown,
}

/// What may be uncertain about the events of a port, besides their fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[doc(hidden)]
pub struct Uncertainty {
    /// Whether an event may not have happened.
    pub of_occurrence: bool,
    pub timing: Timing,
}

impl Field {
    /// A field whose values are exact.
    pub fn new(name: impl Into<String>, ty: Type) -> Field {
        Field { name: name.into(), ty, members: Vec::new(), noise: Noisiness::Exact, times: None }
    }

    /// This field with a way to read its text as a time, if it can hold text.
    #[doc(hidden)]
    pub fn with_times(self, times: Option<Arc<TimeReader>>) -> Field {
        Field { times: times.filter(|_| matches!(self.ty, Type::String | Type::Json)), ..self }
    }
}

/// The fields of the events on one port.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schema {
    /// In the order that sinks write them.
    pub fields: Vec<Field>,
    /// Whether events may have fields beyond those listed. These are read by name, as `json`.
    pub open: bool,
    /// Whether its events are changes to a table. Each then has the field `_change`: 1 adds a row, and -1 withdraws one.
    #[serde(skip)]
    pub is_changing: bool,
    #[serde(skip)]
    #[doc(hidden)]
    pub uncertainty: Uncertainty,
    /// How to read text as a time in the fields that are not listed. See [`Field::times`].
    #[serde(skip)]
    #[doc(hidden)]
    pub times: Option<Arc<TimeReader>>,
}

impl Schema {
    /// For events that have these fields and no others.
    pub fn closed(fields: Vec<Field>) -> Schema {
        Schema { fields, ..Schema::default() }
    }

    /// For events that may have other fields too.
    pub fn open(fields: Vec<Field>) -> Schema {
        Schema { open: true, ..Schema::closed(fields) }
    }

    /// This schema for a source that reads its event time with `reader`. Text fields are then read as times in the same
    /// way, so that they agree with the event time.
    #[doc(hidden)]
    pub fn with_times_read_by(mut self, reader: &TimeReader) -> Schema {
        self.times = reader.for_other_fields().map(Arc::new);
        for field in self.fields.iter_mut().filter(|field| matches!(field.ty, Type::String | Type::Json)) {
            field.times.clone_from(&self.times);
        }
        self
    }

    /// Whether its events may not have happened, or have a noisy field or an imprecise time.
    pub fn is_uncertain(&self) -> bool {
        self.uncertainty != Uncertainty::default() || self.has_noise()
    }

    #[doc(hidden)]
    pub fn has_noise(&self) -> bool {
        self.fields.iter().any(|field| field.noise != Noisiness::Exact)
    }

    /// This schema for events that may not have happened.
    #[doc(hidden)]
    pub fn doubted(mut self) -> Schema {
        self.uncertainty.of_occurrence = true;
        self
    }

    /// The schema of events that nothing is known about: it is open and lists no fields.
    pub fn unknown() -> Schema {
        Schema::open(Vec::new())
    }

    /// The place of a field in the list, and of its column in a batch.
    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name == name)
    }

    /// The names of the listed fields.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| field.name.as_str())
    }

    /// This schema with `added` fields, each replacing a field of its name or else going last.
    pub fn with(&self, added: &[Field]) -> Schema {
        let mut schema = self.clone();
        for field in added {
            match schema.index_of(&field.name) {
                Some(index) => schema.fields[index] = field.clone(),
                None => schema.fields.push(field.clone()),
            }
        }
        schema
    }

    /// The schema of several wires merged into one.
    pub fn union(schemas: &[&Schema]) -> Schema {
        let uncertainty = Uncertainty {
            of_occurrence: schemas.iter().any(|schema| schema.uncertainty.of_occurrence),
            timing: schemas.iter().map(|schema| schema.uncertainty.timing).max().unwrap_or_default(),
        };
        let times = schemas.first().and_then(|first| first.times.clone());
        let times = times.filter(|first| schemas.iter().all(|schema| schema.times.as_ref() == Some(first)));
        let open = schemas.iter().any(|schema| schema.open);
        let mut union = Schema { open, uncertainty, times, ..Schema::default() };
        for field in schemas.iter().flat_map(|schema| &schema.fields) {
            match union.index_of(&field.name) {
                Some(index) => {
                    let known = &mut union.fields[index];
                    known.ty = known.ty.union(field.ty);
                    known.noise = known.noise.max(field.noise);
                    known.times.take_if(|times| field.times.as_ref() != Some(times));
                }
                None => union.fields.push(field.clone()),
            }
        }
        for field in &mut union.fields {
            if schemas.iter().any(|schema| schema.open && schema.index_of(&field.name).is_none()) {
                field.ty = Type::Json;
            }
        }
        if schemas.iter().any(|schema| schema.is_changing) { union.changing() } else { union }
    }
}
