//! Compiles `.proto` files and descriptor sets.

use std::{collections::BTreeMap, path::Path};

use protox::{
    Compiler,
    file::{ChainFileResolver, File, FileResolver, GoogleFileResolver, IncludeFileResolver},
    prost::Message as _,
    prost_reflect::{self, DescriptorPool, FieldDescriptor, FileDescriptor, MessageDescriptor},
};
use weir_core::fault::did_you_mean;

use super::{Choice, FIXED32, FIXED64, Kind, Meaning, Member, Message, Schema, Source, VARINT};

/// Larger field numbers are searched for.
const INDEXED_NUMBERS: u32 = 256;
/// What a file is called that a registry gave as text.
const UNNAMED: &str = "registered-schema.proto";

struct Texts(Vec<(String, String)>);

impl FileResolver for Texts {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let found = self.0.iter().find(|(own, _)| own == name);
        found.map_or_else(|| Err(protox::Error::file_not_found(name)), |(_, text)| File::from_source(name, text))
    }
}

pub fn compile(source: Source<'_>, choice: Choice<'_>) -> Result<Schema, String> {
    let mut schema = Schema { messages: Vec::new(), text: None, place: Vec::new() };
    let mut resolver = ChainFileResolver::new();
    let main = match source {
        Source::File(path) if path.extension().is_none_or(|ending| ending != "proto") => descriptor_set(path)?,
        Source::File(path) => {
            schema.text = Some(std::fs::read_to_string(path).map_err(|error| error.to_string())?);
            // Imports are written from the root of a tree of schemas, which is this file's folder or one above it.
            let path = std::path::absolute(path).map_err(|error| error.to_string())?;
            path.ancestors().skip(1).for_each(|folder| resolver.add(IncludeFileResolver::new(folder.to_owned())));
            compiled(resolver, &path.file_name().unwrap_or_default().to_string_lossy())?
        }
        Source::Text(text, imports) => {
            resolver.add(Texts([&[(UNNAMED.to_owned(), text.to_owned())], imports].concat()));
            compiled(resolver, UNNAMED)?
        }
    };
    let root = match choice {
        Choice::Named(name) => named(&main, name)?,
        Choice::At(place) => {
            let first = place.first().and_then(|index| main.messages().nth(*index));
            let inner = |first| {
                place[1..].iter().try_fold(first, |outer: MessageDescriptor, at| outer.child_messages().nth(*at))
            };
            first.and_then(inner).ok_or("the schema has no message at the place that the record names")?
        }
    };
    // The path to a descriptor alternates between the number of a list and a place in that list.
    schema.place = root.path().iter().skip(1).step_by(2).map(|index| *index as usize).collect();
    schema.text.take_if(|_| root.parent_file() != main);
    add(&root, &mut schema.messages, &mut BTreeMap::new());
    schema.messages[0].meaning = Meaning::Object;
    Ok(schema)
}

fn compiled(mut resolver: ChainFileResolver, name: &str) -> Result<FileDescriptor, String> {
    resolver.add(GoogleFileResolver::new());
    let mut compiler = Compiler::with_file_resolver(resolver);
    // This form of the error has the file and the line.
    compiler.include_imports(true).open_file(name).map_err(|error| format!("{error:?}"))?;

    compiler.descriptor_pool().get_file_by_name(name).ok_or_else(|| "it was not compiled".to_owned())
}

/// The set's last file, which is the one that imports the others.
fn descriptor_set(path: &Path) -> Result<FileDescriptor, String> {
    let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
    let set = prost_reflect::prost_types::FileDescriptorSet::decode(&bytes[..]).ok();
    let last = set.and_then(|mut set| set.file.pop()?.name);
    let last = last.ok_or("it is neither an Avro schema, a .proto file nor a descriptor set")?;
    let mut pool = DescriptorPool::global();
    pool.decode_file_descriptor_set(&bytes[..]).map_err(|error| format!("{error}; make it with --include_imports"))?;
    pool.get_file_by_name(&last).ok_or_else(|| "it has no file".to_owned())
}

fn named(main: &FileDescriptor, name: Option<&str>) -> Result<MessageDescriptor, String> {
    let pool = main.parent_pool();
    let holds = |outer: &MessageDescriptor, inner: &MessageDescriptor| {
        outer != inner && outer.fields().any(|field| field.kind().as_message() == Some(inner))
    };
    let found: Vec<MessageDescriptor> = match name {
        Some(name) if let Some(exact) = pool.get_message_by_name(name) => vec![exact],
        Some(name) => pool.all_messages().filter(|one| one.full_name().ends_with(&format!(".{name}"))).collect(),
        None => main.messages().filter(|one| !pool.all_messages().any(|outer| holds(&outer, one))).collect(),
    };
    let candidates = match &found[..] {
        [only] => return Ok(only.clone()),
        [] => main.messages().collect(),
        _ => found.clone(),
    };
    let names: Vec<&str> = candidates.iter().map(MessageDescriptor::full_name).collect();
    Err(match name.filter(|_| found.is_empty()) {
        Some(name) => {
            let help = did_you_mean(name, candidates.iter().map(MessageDescriptor::name));
            format!("it has no message `{name}`; {}", help.unwrap_or_else(|| format!("it has {}", names.join(", "))))
        }
        None => format!("set `message` to one of {}", names.join(", ")),
    })
}

fn add(message: &MessageDescriptor, all: &mut Vec<Message>, known: &mut BTreeMap<String, usize>) -> usize {
    if let Some(index) = known.get(message.full_name()) {
        return *index;
    }
    let index = all.len();
    known.insert(message.full_name().to_owned(), index);
    all.push(Message::default());
    let fields: Vec<FieldDescriptor> = message.fields().collect();
    let member = |field: &FieldDescriptor| {
        let is_rival = |other: &FieldDescriptor| {
            other != field && field.containing_oneof().is_some_and(|oneof| other.containing_oneof() == Some(oneof))
        };
        Member {
            name: field.name().to_owned(),
            json_name: field.json_name().to_owned(),
            number: field.number(),
            kind: kind(field, all, known),
            is_repeated: field.is_list() || field.is_map(),
            is_packed: field.is_packed(),
            has_presence: field.supports_presence() && !message.is_map_entry(),
            rivals: (0..fields.len()).filter(|other| is_rival(&fields[*other])).collect(),
        }
    };
    let members: Vec<Member> = fields.iter().map(member).collect();
    let place_of = |number| members.iter().position(|member| member.number == number)?.try_into().ok();
    let meaning = match (message.full_name().strip_prefix("google.protobuf."), members.len()) {
        (_, 2) if message.is_map_entry() => Meaning::MapEntry,
        (Some("Timestamp"), 2) => Meaning::Timestamp,
        (Some("Duration"), 2) => Meaning::Duration,
        (Some("Value"), 6) => Meaning::AnyValue,
        (Some(name), 1) if name == "Struct" || name.ends_with("Value") => Meaning::Wrapper,
        _ => Meaning::Object,
    };
    all[index] = Message { by_number: (0..INDEXED_NUMBERS).map(place_of).collect(), members, meaning };
    index
}

fn kind(field: &FieldDescriptor, all: &mut Vec<Message>, known: &mut BTreeMap<String, usize>) -> Kind {
    use prost_reflect::Kind::*;
    let own = field.kind();
    let whole = |wire| Kind::Whole {
        wire,
        is_signed: !matches!(own, Uint32 | Uint64 | Fixed32 | Fixed64),
        is_zigzag: matches!(own, Sint32 | Sint64),
        is_long: matches!(own, Int64 | Uint64 | Sint64 | Fixed64 | Sfixed64),
    };
    match &own {
        Double => Kind::Double,
        Float => Kind::Float,
        Bool => Kind::Bool,
        String => Kind::Text,
        Bytes => Kind::Bytes,
        Int32 | Int64 | Uint32 | Uint64 | Sint32 | Sint64 => whole(VARINT),
        Fixed32 | Sfixed32 => whole(FIXED32),
        Fixed64 | Sfixed64 => whole(FIXED64),
        Enum(names) => Kind::Enum(names.values().map(|value| (value.number(), value.name().to_owned())).collect()),
        Message(inner) => Kind::Message(add(inner, all, known)),
    }
}
