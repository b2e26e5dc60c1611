//! Protocol Buffers. A library compiles the schema, which is then kept in a form that is quick to read messages by.

// Without the compiler no schema is ever made, so its parts seem unused.
#![cfg_attr(not(feature = "protobuf"), allow(dead_code))]

#[cfg(feature = "protobuf")]
mod compile;
mod read;
mod write;

use std::sync::Arc;

#[cfg(feature = "protobuf")]
pub use compile::compile;
use weir_core::event::{Field, Type};

/// Where a schema comes from.
pub enum Source<'a> {
    /// A `.proto` file, or a descriptor set.
    File(&'a std::path::Path),
    /// The text of a `.proto` file, and the name and the text of each file that it imports.
    Text(&'a str, &'a [(String, String)]),
}

/// Which message of a schema the records are.
pub enum Choice<'a> {
    /// With `None`, the only one that no other holds.
    Named(Option<&'a str>),
    /// Its place in its file, and then in each message that it is declared in.
    At(&'a [usize]),
}

#[cfg(not(feature = "protobuf"))]
pub fn compile(_: Source<'_>, _: Choice<'_>) -> Result<Schema, String> {
    Err("this build has no Protobuf; build with the Cargo feature `protobuf` of `weir-engine`".to_owned())
}

#[derive(Clone, Debug)]
pub struct Schema {
    /// The records' own message is the first.
    messages: Vec<Message>,

    /// The `.proto` text, and the place of the message in it, which a registry needs.
    pub text: Option<String>,
    pub place: Vec<usize>,
}

#[derive(Clone, Debug, Default)]
struct Message {
    members: Vec<Member>,
    /// For each of the small field numbers, the index of its member.
    by_number: Vec<Option<u16>>,
    meaning: Meaning,
}

/// What one of Google's well-known messages stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Meaning {
    #[default]
    Object,
    Timestamp,
    Duration,
    /// The value of its only field: a wrapper, `Struct` or `ListValue`.
    Wrapper,
    /// `Value`, which is whichever field it has.
    AnyValue,
    MapEntry,
}

#[derive(Clone, Debug)]
struct Member {
    name: String,
    json_name: String,
    number: u32,
    kind: Kind,
    is_repeated: bool,
    is_packed: bool,
    /// Whether its absence is null, as against its type's zero.
    has_presence: bool,
    /// The other members of its `oneof`.
    rivals: Vec<usize>,
}

#[derive(Clone, Debug)]
enum Kind {
    Double,
    Float,
    Bool,
    Whole { wire: u8, is_signed: bool, is_zigzag: bool, is_long: bool },
    Text,
    Bytes,
    Enum(Arc<[(i32, String)]>),
    Message(usize),
}

const VARINT: u8 = 0;
const FIXED64: u8 = 1;
const DELIMITED: u8 = 2;
const FIXED32: u8 = 5;

impl Kind {
    #[inline(always)]
    fn wire(&self) -> u8 {
        match self {
            Kind::Double => FIXED64,
            Kind::Float => FIXED32,
            Kind::Bool | Kind::Enum(_) => VARINT,
            Kind::Whole { wire, .. } => *wire,
            Kind::Text | Kind::Bytes | Kind::Message(_) => DELIMITED,
        }
    }
}

impl Schema {
    pub fn fields(&self) -> Vec<Field> {
        self.messages[0].members.iter().map(|member| Field::new(&member.name, self.type_of(member))).collect()
    }

    fn type_of(&self, member: &Member) -> Type {
        match &member.kind {
            _ if member.is_repeated => Type::Json,
            Kind::Double | Kind::Float => Type::Float,
            Kind::Bool => Type::Bool,
            // As in Parquet, since an int cannot hold all of its values.
            Kind::Whole { is_signed: false, is_long: true, .. } => Type::Json,
            Kind::Whole { .. } => Type::Int,
            Kind::Text | Kind::Enum(_) => Type::String,
            Kind::Bytes => Type::Bytes,
            Kind::Message(inner) => match self.messages[*inner].meaning {
                Meaning::Timestamp => Type::Timestamp,
                Meaning::Duration => Type::Float,
                Meaning::Wrapper => self.type_of(&self.messages[*inner].members[0]),
                _ => Type::Json,
            },
        }
    }

    fn is_map(&self, member: &Member) -> bool {
        matches!(member.kind, Kind::Message(inner) if self.messages[inner].meaning == Meaning::MapEntry)
    }
}
