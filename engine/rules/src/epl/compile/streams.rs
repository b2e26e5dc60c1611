//! The streams that statements declare, read and insert into.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use weir_core::{
    event::{Field, Schema, Type},
    fault::{TextError, did_you_mean},
};
use weir_node::Input;

use crate::epl::{
    plan::{FieldSet, Stream, Target},
    syntax::{Insert, Named},
};

#[derive(Default)]
pub struct Streams {
    pub all: Vec<Stream>,
    /// Whether a statement that may have declared a stream was wrong.
    pub has_gaps: bool,
    /// The streams that are named inputs, until a `create schema` says otherwise or a statement reads them.
    assumed: BTreeSet<usize>,
    /// Pairs of a stream that a statement reads and the one it inserts into.
    flows: BTreeSet<(usize, usize)>,
}

impl Streams {
    /// A named input is a stream with its wire's fields.
    pub fn of_inputs(inputs: &[Input]) -> Streams {
        let mut streams = Streams::default();
        for input in inputs.iter().filter(|input| !input.name.is_empty()) {
            let stream = streams.add(&input.name, input.schema.fields.clone(), true);
            streams.assumed.insert(stream);
        }
        streams
    }

    fn add(&mut self, name: &str, fields: Vec<Field>, takes_input: bool) -> usize {
        let schema = Arc::new(Schema::closed(fields));
        self.all.push(Stream {
            name: name.to_owned(),
            schema,
            takes_input,
            readers: Vec::new(),
            kept: FieldSet::ALL,
            key: None,
        });
        self.all.len() - 1
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.all.iter().position(|stream| stream.name == name)
    }

    pub fn create(&mut self, (name, range): Named, fields: Vec<Field>) -> Result<(), TextError> {
        match self.position(&name) {
            Some(stream) if self.assumed.remove(&stream) => self.all[stream].schema = Arc::new(Schema::closed(fields)),
            Some(_) => return Err(TextError::new(range, format!("there is a stream `{name}` already"))),
            None => _ = self.add(&name, fields, true),
        }
        Ok(())
    }

    pub fn find(&mut self, name: &str, range: &Range<usize>) -> Result<usize, TextError> {
        let stream = self.position(name).ok_or_else(|| {
            let help = did_you_mean(name, self.all.iter().map(|stream| stream.name.as_str()));
            let help =
                help.unwrap_or_else(|| format!("declare it first, as in create schema {name}(id string, n int);"));
            TextError::new(range.clone(), format!("there is no stream `{name}`")).with_help(help)
        })?;
        self.assumed.remove(&stream);
        Ok(stream)
    }

    /// Where a statement's columns go, which the list after the stream's name renames. `read` are the streams it reads.
    pub fn target(&mut self, insert: &Insert, columns: &mut [Field], read: &[usize]) -> Result<Target, TextError> {
        let (name, range) = &insert.stream;
        let refuse = |message: String| TextError::new(range.clone(), message);
        if !insert.columns.is_empty() && insert.columns.len() != columns.len() {
            let listed = insert.columns.len();
            let selected = columns.len();
            return Err(refuse(format!("{listed} fields are listed for `{name}`, but {selected} are selected")));
        }
        for (index, (listed, range)) in insert.columns.iter().enumerate() {
            if columns[..index].iter().any(|column| column.name == *listed) {
                return Err(TextError::new(range.clone(), format!("`{listed}` is listed twice")));
            }
            columns[index].name.clone_from(listed);
        }
        let stream = self.position(name).unwrap_or_else(|| self.add(name, columns.to_vec(), false));
        self.assumed.remove(&stream);
        let schema = &self.all[stream].schema;
        for Field { name: column, ty, .. } in &*columns {
            let Some(index) = schema.index_of(column) else {
                return Err(
                    refuse(format!("`{name}` has no field `{column}`")).with_help(did_you_mean(column, schema.names()))
                );
            };
            let wanted = schema.fields[index].ty;
            if *ty != wanted && !matches!((ty, wanted), (Type::Int, Type::Float) | (Type::Json, _) | (_, Type::Json)) {
                return Err(refuse(format!(
                    "`{column}` of `{name}` is of type {wanted}, but what is selected is {ty}"
                )));
            }
        }
        let columns = schema.names().map(|field| columns.iter().position(|column| column.name == field)).collect();
        if self.leads_to(stream, read) {
            let message =
                format!("events inserted into `{name}` would come back to this statement; loops are not supported");
            return Err(refuse(message));
        }
        self.flows.extend(read.iter().map(|from| (*from, stream)));
        Ok(Target { stream, columns })
    }

    fn leads_to(&self, start: usize, ends: &[usize]) -> bool {
        let mut reached = BTreeSet::from([start]);
        let mut pending = vec![start];
        while let Some(stream) = pending.pop() {
            let next = self.flows.range((stream, 0)..(stream + 1, 0)).map(|(_, to)| *to);
            pending.extend(next.filter(|to| reached.insert(*to)));
        }
        ends.iter().any(|end| reached.contains(end))
    }
}
