//! An Avro schema as a graph of nodes, and how a reader's schema changes what a writer's records give.

use std::collections::BTreeMap;

use serde_json::Value as Json;
use weir_core::event::{Field, Type};

use crate::records::cursor::Cursor;

/// A `decimal` field holds up to this many digits.
const DECIMAL_DIGITS: u64 = 28;

#[derive(Clone, Debug)]
pub enum Node {
    Null,
    Bool,
    Int,
    Long,
    Float,
    Double,
    Text,
    /// A string that holds JSON, which is how Weir writes a `json` field.
    JsonText,
    /// Bytes, with their size if it is fixed.
    Bytes(Option<usize>),
    Uuid,
    Decimal {
        size: Option<usize>,
        digits: u64,
        scale: usize,
    },
    /// A count of units of so many nanoseconds.
    Time(TimeKind, i128),
    Enum {
        name: String,
        symbols: Vec<String>,
        default: Option<String>,
    },
    List(usize),
    Map(usize),
    Union(Vec<usize>),
    Record(Record),
    /// JSON that takes no bytes: the default of a field that the writer lacks.
    Constant(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeKind {
    Instant,
    Local,
    Date,
    OfDay,
}

#[derive(Clone, Debug, Default)]
pub struct Record {
    /// Its name and its aliases, without their namespaces.
    names: Vec<String>,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    aliases: Vec<String>,
    pub node: usize,
    pub default: Option<Json>,
    /// Whether it is read past, since the reader's schema lacks it.
    pub is_dropped: bool,
}

impl Member {
    pub fn new(name: &str, node: usize) -> Member {
        Member { name: name.to_owned(), aliases: Vec::new(), node, default: None, is_dropped: false }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Schema {
    /// As it was written.
    pub text: String,
    pub(super) nodes: Vec<Node>,
    pub(super) root: usize,
    /// The root's fields. A root that is no record has the one field `value`.
    pub(super) members: Vec<Member>,
    named: BTreeMap<String, usize>,
}

fn short(name: &str) -> String {
    name.rsplit('.').next().unwrap_or(name).to_owned()
}

fn texts(list: &Json) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Json::as_str).map(str::to_owned).collect()
}

impl Schema {
    /// `referenced` are schemas whose names this one may use, each after those that it uses itself.
    pub fn parse(text: &str, referenced: &[&str]) -> Result<Schema, String> {
        let mut schema = Schema { text: text.to_owned(), ..Schema::default() };
        for text in referenced.iter().chain([&text]) {
            let json = serde_json::from_str(text).map_err(|error| format!("the Avro schema is not JSON: {error}"))?;
            schema.root = schema.add(&json, "").map_err(|why| format!("the Avro schema {why}"))?;
        }
        Ok(schema.with_members())
    }

    fn with_members(mut self) -> Schema {
        self.members = match &self.nodes[self.root] {
            Node::Record(record) => record.members.clone(),
            _ => vec![Member::new("value", self.root)],
        };
        self
    }

    fn push(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn add(&mut self, json: &Json, space: &str) -> Result<usize, String> {
        let name = match json {
            Json::Array(branches) => {
                let branches = branches.iter().map(|branch| self.add(branch, space)).collect::<Result<_, _>>()?;
                return Ok(self.push(Node::Union(branches)));
            }
            Json::String(name) => name,
            _ => match &json["type"] {
                Json::String(name) => name,
                Json::Null => return Err(format!("has no `type` in {json}")),
                inner => return self.add(inner, space),
            },
        };
        let logical = json["logicalType"].as_str().unwrap_or_default();
        let node = match (name.as_str(), logical) {
            ("record" | "error" | "enum" | "fixed", _) if json.is_object() => return self.add_named(json, name, space),
            ("array", _) if json.is_object() => Node::List(self.add(&json["items"], space)?),
            ("map", _) if json.is_object() => Node::Map(self.add(&json["values"], space)?),
            ("int" | "long", _) if let Some(time) = time_node(logical) => time,
            ("bytes", _) => binary_node(json, None),
            ("string", "json") => Node::JsonText,
            ("string", _) => Node::Text,
            ("null", _) => Node::Null,
            ("boolean", _) => Node::Bool,
            ("int", _) => Node::Int,
            ("long", _) => Node::Long,
            ("float", _) => Node::Float,
            ("double", _) => Node::Double,
            _ => {
                let known = self.named.get(&format!("{space}.{name}")).or(self.named.get(name));
                return known.copied().ok_or_else(|| format!("uses the type `{name}`, which it doesn't define"));
            }
        };
        Ok(self.push(node))
    }

    fn add_named(&mut self, json: &Json, kind: &str, space: &str) -> Result<usize, String> {
        let name = json["name"].as_str().ok_or_else(|| format!("has a {kind} without a `name`"))?;
        let (space, name) = name.rsplit_once('.').unwrap_or((json["namespace"].as_str().unwrap_or(space), name));
        let lacks = |what: &str| format!("has no `{what}` in `{name}`");
        // A record may hold itself, so its name is known before its fields are.
        let index = self.push(Node::Null);
        self.named.insert(if space.is_empty() { name.to_owned() } else { format!("{space}.{name}") }, index);
        self.nodes[index] = match kind {
            "fixed" => binary_node(json, Some(json["size"].as_u64().ok_or_else(|| lacks("size"))? as usize)),
            "enum" => {
                let default = json["default"].as_str().map(str::to_owned);
                Node::Enum { name: name.to_owned(), symbols: texts(&json["symbols"]), default }
            }
            _ => {
                let aliases = texts(&json["aliases"]).into_iter().map(|alias| short(&alias));
                let mut record =
                    Record { names: [name.to_owned()].into_iter().chain(aliases).collect(), members: Vec::new() };
                let mut seen = foldhash::HashSet::default();
                for field in json["fields"].as_array().ok_or_else(|| lacks("fields"))? {
                    let own =
                        field["name"].as_str().ok_or_else(|| format!("has a field without a name in `{name}`"))?;
                    if !seen.insert(own) {
                        return Err(format!("has the field `{own}` twice in `{name}`"));
                    }
                    let plain = Member::new(own, self.add(&field["type"], space)?);
                    let default = field.get("default").cloned();
                    record.members.push(Member { aliases: texts(&field["aliases"]), default, ..plain });
                }
                Node::Record(record)
            }
        };
        Ok(index)
    }

    /// The one branch of a union that isn't null, or the node itself.
    pub(super) fn unless_null(&self, node: usize) -> usize {
        let Node::Union(branches) = &self.nodes[node] else { return node };
        let mut others = branches.iter().filter(|branch| !matches!(self.nodes[**branch], Node::Null));
        others.next().filter(|_| others.next().is_none()).copied().unwrap_or(node)
    }

    /// The fields of its events, each with the index of its member.
    pub fn fields(&self) -> Vec<(usize, Field)> {
        let kept = self.members.iter().enumerate().filter(|(_, member)| !member.is_dropped);
        kept.map(|(index, member)| (index, Field::new(&member.name, self.type_of(member.node)))).collect()
    }

    fn type_of(&self, node: usize) -> Type {
        match &self.nodes[self.unless_null(node)] {
            Node::Bool => Type::Bool,
            Node::Int | Node::Long => Type::Int,
            Node::Float | Node::Double => Type::Float,
            Node::Time(TimeKind::Instant, _) => Type::Timestamp,
            Node::Text | Node::Uuid | Node::Time(..) | Node::Enum { .. } => Type::String,
            Node::Bytes(_) => Type::Bytes,
            Node::Decimal { digits: ..=DECIMAL_DIGITS, .. } => Type::Decimal,
            _ => Type::Json,
        }
    }

    /// This writer's schema, changed to give what the `reader` expects: its names, its defaults and no other fields.
    pub fn read_as(mut self, reader: &Schema) -> Result<Schema, String> {
        for index in 0..self.nodes.len() {
            match self.nodes[index].clone() {
                Node::Record(mut own) => {
                    let is_it = |(at, node): &(usize, &Node)| match node {
                        Node::Record(_) if index == self.root => *at == reader.root,
                        Node::Record(wanted) => wanted.names.contains(&own.names[0]),
                        _ => false,
                    };
                    if let Some((_, Node::Record(wanted))) = reader.nodes.iter().enumerate().find(is_it) {
                        self.adapt(&mut own, wanted, reader)?;
                        self.nodes[index] = Node::Record(own);
                    }
                }
                Node::Enum { name, mut symbols, default } => {
                    for node in &reader.nodes {
                        if let Node::Enum { name: other, symbols: known, default: Some(fallback) } = node
                            && *other == name
                        {
                            let unknown = symbols.iter_mut().filter(|symbol| !known.contains(symbol));
                            unknown.for_each(|symbol| symbol.clone_from(fallback));
                        }
                    }
                    self.nodes[index] = Node::Enum { name, symbols, default };
                }
                _ => {}
            }
        }
        Ok(self.with_members())
    }

    fn adapt(&mut self, own: &mut Record, wanted: &Record, reader: &Schema) -> Result<(), String> {
        own.members.iter_mut().for_each(|member| member.is_dropped = true);
        for field in &wanted.members {
            let find = |name: &String| own.members.iter().position(|own| own.is_dropped && own.name == *name);
            match [&field.name].into_iter().chain(&field.aliases).find_map(find) {
                Some(at) => own.members[at] = Member::new(&field.name, own.members[at].node),
                None => {
                    let constant = Node::Constant(reader.default_as_json(field)?);
                    own.members.push(Member::new(&field.name, self.push(constant)));
                }
            }
        }
        Ok(())
    }

    /// A default is written as the stored value is, so it is stored and read to get, say, a time from a number.
    fn default_as_json(&self, field: &Member) -> Result<String, String> {
        if field.default.is_none() {
            return Err(format!("the record lacks the field `{}`, which has no default in `schema`", field.name));
        }
        let mut stored = Vec::new();
        let mut json = Vec::new();
        self.write_default(field, 0, &mut stored)
            .and_then(|()| self.write_json(field.node, &mut Cursor::new(&stored), 0, &mut json))
            .map_err(|fault| format!("the default of `{}` is wrong: {fault}", field.name))?;
        Ok(String::from_utf8_lossy(&json).into_owned())
    }
}

fn time_node(logical: &str) -> Option<Node> {
    if logical == "date" {
        return Some(Node::Time(TimeKind::Date, 86_400_000_000_000));
    }
    let (kind, unit) = logical.rsplit_once('-')?;
    let kinds = [("timestamp", TimeKind::Instant), ("local-timestamp", TimeKind::Local), ("time", TimeKind::OfDay)];
    let units = [("millis", 1_000_000), ("micros", 1_000), ("nanos", 1)];
    Some(Node::Time(kinds.iter().find(|(name, _)| *name == kind)?.1, units.iter().find(|(name, _)| *name == unit)?.1))
}

/// A logical type that makes no sense is ignored, as the specification demands.
fn binary_node(json: &Json, size: Option<usize>) -> Node {
    match (json["logicalType"].as_str(), json["precision"].as_u64(), json["scale"].as_u64().unwrap_or(0)) {
        (Some("decimal"), Some(digits), scale @ ..=1000) => Node::Decimal { size, digits, scale: scale as usize },
        (Some("uuid"), ..) if size == Some(16) => Node::Uuid,
        _ => Node::Bytes(size),
    }
}
