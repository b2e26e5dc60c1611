//! Writes a tree of relations as nodes. Each is told which columns are read after it, and gives no more than it must.

mod groups;
mod pairs;
mod stream;

use std::ops::Range;

use serde_json::{Value, json};
use weir_core::{event::time::format_duration, fault::TextError};
use weir_node::{Expansion, InnerNode, InnerWire, setting::Duration};

use self::stream::{Place, Stream, free_name};
use crate::{
    Outcome,
    bind::Planned,
    catalog::{Catalog, Column, Columns, Read, Scan},
    relation::{Definitions, Relation, Step},
    scalar::{Scalar, all_of, spelled},
};

/// A longer expression is worked out by a node before another uses it, which keeps texts short and shallow.
const LONGEST_INLINED: usize = 120;

struct Lowering<'c> {
    catalog: &'c Catalog<'c>,
    nodes: Vec<InnerNode>,
    ttl: Option<Duration>,
}

/// The nodes of a query, and its warnings.
pub fn nodes(
    result: &Planned,
    catalog: &Catalog<'_>,
    ttl: Option<Duration>,
    is_final: bool,
) -> Outcome<(Expansion, Vec<TextError>)> {
    let mut lowering = Lowering { catalog, nodes: Vec::new(), ttl };
    let range = &result.relation.range;
    let mut shown: Columns = result.columns.iter().map(|(_, column)| *column).collect();
    let hidden = result.order.iter().find(|key| !key.value.reads_only(&shown));
    let reads = result.open.into_iter().flat_map(|scan| catalog.reads(scan));
    let rest = reads.map(|(column, _)| column).find(|column| catalog.is_rest(*column));
    shown.extend(rest);
    let sorted: Columns =
        result.order.iter().filter(|_| is_final).flat_map(|key| key.value.columns()).chain(shown).collect();
    let mut stream = lowering.lower(&result.relation, &sorted)?;
    let finished = |lowering: &mut Lowering<'_>, mut stream: Stream| {
        if stream.is_changing || !result.order.is_empty() {
            stream.wire =
                lowering.node("final", &[("", &stream)], json!({"order": stream.order(&result.order)}), range);
        }
        Stream { is_changing: false, ..stream }
    };
    if is_final && hidden.is_some() {
        stream = lowering.narrowed(stream, &sorted, range);
        stream = finished(&mut lowering, stream);
    }
    stream = match rest {
        Some(_) => lowering.amended(stream, &result.columns, rest, range),
        None => lowering.projected(stream, &result.columns, range),
    };
    if is_final && hidden.is_none() {
        stream = finished(&mut lowering, stream);
    }
    if lowering.nodes.is_empty() {
        stream.wire = lowering.node("filter", &[("", &stream)], json!({"where": "true"}), range);
    }
    let order = Some(stream.order(&result.order)).filter(|order| !is_final && hidden.is_none() && !order.is_empty());
    let is_limited = matches!(result.relation.step, Step::Rank { .. });
    let warning = hidden.filter(|_| !is_final && !is_limited).map(|key| {
        TextError::new(
            key.value.range.clone(),
            "rows cannot be sorted by this once they have left the node, since it is not selected",
        )
        .with_help("select it, or give the node `final: true`".to_owned())
    });
    Ok((Expansion { nodes: lowering.nodes, output: vec![stream.wire], order }, Vec::from_iter(warning)))
}

/// The definitions of the columns that are needed.
fn wanted(definitions: &Definitions, needed: &Columns) -> Definitions {
    definitions.iter().filter(|(column, _)| needed.contains(column)).cloned().collect()
}

fn read_by(definitions: &Definitions) -> impl Iterator<Item = Column> {
    definitions.iter().flat_map(|(_, value)| value.columns())
}

impl Lowering<'_> {
    /// One of a relation's inputs, with those of these columns that it has.
    fn input(
        &mut self,
        relation: &Relation,
        side: usize,
        columns: impl IntoIterator<Item = Column>,
    ) -> Outcome<(Stream, Columns)> {
        let own = relation.inputs[side].columns(self.catalog);
        let needed = columns.into_iter().filter(|column| own.contains(column)).collect();
        Ok((self.lower(&relation.inputs[side], &needed)?, needed))
    }

    /// The `ttl` of a node with these inputs. What it forgets leaves the tables after it, so those need none.
    fn ttl(&self, inputs: &[&Stream]) -> Value {
        json!(self.ttl.filter(|_| inputs.iter().any(|input| !input.is_changing)).map(|ttl| format_duration(ttl.0)))
    }

    fn lower(&mut self, relation: &Relation, needed: &Columns) -> Outcome<Stream> {
        let range = &relation.range;
        let all_read = || needed.iter().copied().chain(relation.step.columns_read());
        match &relation.step {
            Step::Scan(scan) => Ok(self.scan(*scan)),
            Step::One => {
                let wire =
                    self.node("events", &[], json!({"start": "1970-01-01T00:00:00Z", "rows": [{"at": "0s"}]}), range);
                Ok(Stream { fields: vec!["ts".to_owned()], ..Stream::of(wire, [], false) })
            }
            Step::Filter(conditions) => {
                let (mut stream, _) = self.input(relation, 0, all_read())?;
                stream.wire = self.node(
                    "filter",
                    &[("", &stream)],
                    json!({"where": stream.text(&all_of(conditions, range))}),
                    range,
                );
                Ok(stream)
            }
            Step::Extend(definitions) => {
                let definitions = wanted(definitions, needed);
                let (stream, columns) = self.input(relation, 0, needed.iter().copied().chain(read_by(&definitions)))?;
                Ok(self.extended(stream, &columns, &definitions, range))
            }
            Step::Explode(element, list) => {
                let (stream, _) = self.input(relation, 0, all_read())?;
                let (mut stream, lists) = self.with_values(stream, needed, std::slice::from_ref(list), range);
                let is_replaced = list
                    .as_column()
                    .is_none_or(|column| !needed.contains(&column) && self.catalog.read(column).is_none());
                let name = if is_replaced { lists[0].clone() } else { stream.new_name(self.catalog.name(*element)) };
                stream.wire = self.node("explode", &[("", &stream)], json!({"field": lists[0], "as": name}), range);
                stream.add(*element, name);
                Ok(stream)
            }
            Step::Join(join) => self.join(relation, join, needed),
            Step::Aggregate { keys, calls, window } => {
                self.aggregate(relation, keys, &wanted(calls, needed), window.as_ref())
            }
            Step::Over(partitioning, calls) => self.over(relation, partitioning, &wanted(calls, needed), needed),
            Step::Rank { partitioning, limit, ties, rank } => {
                self.rank(relation, partitioning, (*limit, ties, *rank), needed)
            }
            Step::Set { operation, keeps_duplicates, columns } => {
                self.set(relation, (operation, *keeps_duplicates), columns, needed)
            }
            Step::Windowed(_) => Err(TextError::new(range.clone(), "sessions must be grouped as they are").with_help(
                "group by window_start, window_end and the session's partition, and put any `where` inside its table"
                    .to_owned(),
            )),
            Step::Match { settings, reads, gives } => {
                let (stream, columns) = self.input(relation, 0, reads.iter().map(|(_, column)| *column))?;
                let named: Vec<_> =
                    reads.iter().filter(|(_, column)| !self.catalog.is_rest(*column)).cloned().collect();
                let rest = columns.into_iter().find(|column| self.catalog.is_rest(*column));
                let is_open = rest.is_some();
                let stream = if is_open {
                    self.amended(stream, &named, rest, range)
                } else {
                    self.projected(stream, &named, range)
                };
                let wire = self.node("match", &[("", &stream)], settings.clone(), range);
                Ok(Stream { is_open, ..Stream::of(wire, gives.iter().cloned(), false) })
            }
        }
    }

    fn scan(&self, scan: Scan) -> Stream {
        let schema = &self.catalog.input(scan).schema;
        let place = |(column, read): (Column, &Read)| {
            let place = match read {
                Read::Field(name) if schema.index_of(name).is_some() || spelled(name) == *name => {
                    Place::Field(name.clone())
                }
                Read::Field(name) => Place::Computed(spelled(name)),
                Read::Member(root, path) => Place::Computed(format!("{}{path}", spelled(self.catalog.name(*root)))),
                Read::Time => Place::Computed("event_time()".to_owned()),
                Read::Rest => return None,
            };
            Some((column, place))
        };
        let unlisted = self
            .catalog
            .reads(scan)
            .filter_map(|(_, read)| if let Read::Field(name) = read { Some(name) } else { None });
        let fields = unlisted.cloned().collect();
        let wire = InnerWire::Input(self.catalog.input_number(scan));
        Stream {
            places: self.catalog.reads(scan).filter_map(place).collect(),
            fields,
            is_open: schema.open,
            ..Stream::of(wire, [], schema.is_changing)
        }
    }

    /// Adds computed columns without a node, unless they would build on long texts.
    fn extended(
        &mut self,
        mut stream: Stream,
        columns: &Columns,
        definitions: &Definitions,
        range: &Range<usize>,
    ) -> Stream {
        let is_long = |column: Column| matches!(stream.places.get(&column), Some(Place::Computed(text)) if text.len() > LONGEST_INLINED);
        if read_by(definitions).any(is_long) {
            stream = self.narrowed(stream, columns, range);
        }
        for (column, value) in definitions {
            let same = value.as_column().and_then(|other| stream.places.get(&other)).cloned();
            stream.places.insert(*column, same.unwrap_or_else(|| Place::Computed(stream.text(value))));
        }
        stream
    }

    /// The stream with each of the values as a field, whose names are returned, and with the kept columns still at hand.
    fn with_values(
        &mut self,
        stream: Stream,
        kept: &Columns,
        values: &[Scalar],
        range: &Range<usize>,
    ) -> (Stream, Vec<String>) {
        let fields: Option<Vec<String>> =
            values.iter().map(|value| stream.field(value.as_column()?).cloned()).collect();
        match fields {
            Some(fields) => (stream, fields),
            None => self.narrowed_with(stream, kept, values, range),
        }
    }

    /// Likewise, but with no other fields.
    fn narrowed_with(
        &mut self,
        mut stream: Stream,
        kept: &Columns,
        values: &[Scalar],
        range: &Range<usize>,
    ) -> (Stream, Vec<String>) {
        let mut columns = kept.clone();
        let mut helpers = self.catalog.helpers();
        let mut own = Vec::new();
        for value in values {
            let column = value.as_column().unwrap_or_else(|| {
                let helper = helpers.next().expect("there is no end to them");
                stream.places.insert(helper, Place::Computed(stream.text(value)));
                helper
            });
            columns.insert(*own.push_mut(column));
        }
        let stream = self.narrowed(stream, &columns, range);
        let names = own.iter().filter_map(|column| stream.field(*column).cloned()).collect();
        (stream, names)
    }
}
