//! All that the statements so far have declared.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    rc::Rc,
    sync::Arc,
};

use weir_core::{
    event::{Field, Schema, Type},
    expr::{Ast, Call},
    fault::{TextError, did_you_mean},
};

use crate::epl::{
    plan::{FieldSet, Home, Plan, Realm, Store, StoreKind, Stream, Target},
    syntax::{Insert, Named, Query},
};

/// By name, the Java class of the int fields of `create schema`, unless two schemas disagree about it.
pub type IntClasses = BTreeMap<String, Option<&'static str>>;

/// Ends the name of a dynamic property, and that of the hidden field in which an input stream keeps it.
pub const DYNAMIC: char = '?';

/// A field. If it holds an event or a list of events, `record` is their stream.
#[derive(Clone)]
pub struct Column {
    pub field: Field,
    pub record: Option<usize>,
}

/// What only the checker needs to know of a stream.
#[derive(Clone, Default)]
pub struct Facts {
    /// By field; see [`Column::record`].
    pub records: Vec<Option<usize>>,
    /// The fields of `starttimestamp` and `endtimestamp`.
    pub interval: Option<[String; 2]>,
}

/// Something that `context.x` names.
pub struct Property {
    pub level: String,
    pub column: Column,
}

#[derive(Default)]
pub struct Catalog {
    pub text: Rc<str>,
    pub max_partial_matches: u64,
    pub queries: Vec<Rc<Query>>,
    pub dynamic_names: BTreeSet<String>,
    pub plan: Plan,
    /// By stream.
    pub facts: Vec<Facts>,
    /// By statement.
    pub priorities: Vec<i64>,
    /// By context.
    pub properties: Vec<Vec<Property>>,
    /// The context of the statement in hand.
    pub context: Option<usize>,
    /// Whether that statement creates the context, and so stands outside its partitions.
    pub is_defining: bool,
    pub int_classes: IntClasses,
    /// The values of the constant variables.
    pub constants: BTreeMap<String, Ast>,
    /// The constant variables whose values only a run can tell.
    pub read_only: BTreeSet<usize>,
    /// By the number of a subquery in the text, the store of its window.
    pub subquery_stores: BTreeMap<usize, usize>,
    /// By table and field, how an aggregate column was declared.
    pub declared_aggregates: BTreeMap<(usize, usize), Call>,
    /// Whether a statement that may have declared something was wrong.
    pub has_gaps: bool,
    /// The streams that are named inputs, until a `create schema` says otherwise or a statement reads them.
    pub assumed: BTreeSet<usize>,
}

impl Column {
    pub fn plain(name: impl Into<String>, ty: Type) -> Column {
        Column { field: Field::new(name, ty), record: None }
    }

    pub fn is_hidden(&self) -> bool {
        self.field.name.ends_with(DYNAMIC)
    }
}

impl Catalog {
    pub fn add_stream(&mut self, name: &str, columns: Vec<Column>, takes_input: bool) -> usize {
        self.facts.push(Facts::default());
        self.plan.streams.push(Stream {
            name: name.to_owned(),
            schema: Arc::new(Schema::closed(Vec::new())),
            takes_input,
            readers: Vec::new(),
            kept: FieldSet::ALL,
            key: None,
            store: None,
            supertypes: Vec::new(),
            is_local: false,
        });
        let stream = self.facts.len() - 1;
        self.set_columns(stream, columns);
        stream
    }

    fn set_columns(&mut self, stream: usize, mut columns: Vec<Column>) {
        let hidden = self.dynamic_names.iter().filter(|_| self.plan.streams[stream].takes_input);
        columns.extend(hidden.map(|name| Column::plain(name, Type::Json)));
        let (fields, records) = columns.into_iter().map(|column| (column.field, column.record)).unzip();
        self.plan.streams[stream].schema = Arc::new(Schema::closed(fields));
        self.facts[stream].records = records;
    }

    pub fn columns(&self, stream: usize) -> Vec<Column> {
        let fields = self.plan.streams[stream].schema.fields.iter().cloned();
        fields.zip(&self.facts[stream].records).map(|(field, record)| Column { field, record: *record }).collect()
    }

    pub fn declared_columns(&self, stream: usize) -> Vec<Column> {
        self.columns(stream).into_iter().filter(|column| !column.is_hidden()).collect()
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.plan.streams.iter().position(|stream| stream.name == name)
    }

    pub fn create(
        &mut self,
        (name, range): &Named,
        columns: Vec<Column>,
        takes_input: bool,
    ) -> Result<usize, TextError> {
        match self.position(name) {
            Some(stream) if takes_input && self.assumed.remove(&stream) => {
                self.set_columns(stream, columns);
                Ok(stream)
            }
            Some(_) => Err(TextError::new(range.clone(), format!("there is a stream `{name}` already"))),
            None => Ok(self.add_stream(name, columns, takes_input)),
        }
    }

    pub fn find(&mut self, name: &str, range: &Range<usize>) -> Result<usize, TextError> {
        let stream = self.position(name).ok_or_else(|| {
            let help = did_you_mean(name, self.plan.streams.iter().map(|stream| stream.name.as_str()));
            let help =
                help.unwrap_or_else(|| format!("declare it first, as in create schema {name}(id string, n int);"));
            TextError::new(range.clone(), format!("there is no stream `{name}`")).with_help(help)
        })?;
        self.assumed.remove(&stream);
        Ok(stream)
    }

    /// The number and the kind of the named window or table that has this name.
    pub fn store_named(&self, name: &str) -> Option<(usize, StoreKind)> {
        self.plan.streams[self.position(name)?].store.map(|store| (store, self.plan.stores[store].kind))
    }

    /// Refuses what belongs to a context other than that of the statement in hand.
    pub fn check_reach(&self, home: Home, (name, range): (&str, &Range<usize>)) -> Result<(), TextError> {
        let Some(context) = home.context.filter(|own| self.home_context() != Some(*own)) else { return Ok(()) };
        let context = &self.plan.contexts[context].name;
        let error = TextError::new(range.clone(), format!("each partition of `{context}` has its own `{name}`"));
        Err(error.with_help(format!("begin this statement with `context {context}`")))
    }

    /// Like [`Catalog::find`], for a stream whose events or rows the statement in hand reads or writes.
    pub fn find_in_reach(&mut self, name: &str, range: &Range<usize>) -> Result<usize, TextError> {
        let stream = self.find(name, range)?;
        let home = self.plan.streams[stream].store.map(|store| self.plan.stores[store].keeper.home);
        self.check_reach(home.unwrap_or_default(), (name, range)).map(|()| stream)
    }

    fn home_context(&self) -> Option<usize> {
        self.context.filter(|_| !self.is_defining)
    }

    /// Lists something new in the realm of the statement in hand.
    pub fn settle(&mut self, number: usize, list: fn(&mut Realm) -> &mut Vec<usize>) -> Home {
        let context = self.home_context();
        let list = list(context.map_or(&mut self.plan.global, |context| &mut self.plan.contexts[context].realm));
        list.push(number);
        Home { context, place: list.len() - 1 }
    }

    pub fn add_store(&mut self, mut store: Store) -> usize {
        let number = self.plan.stores.len();
        store.keeper.home = self.settle(number, |realm| &mut realm.stores);
        if store.kind != StoreKind::OfSubquery {
            self.plan.streams[store.stream].store = Some(number);
        }
        self.plan.stores.push(store);
        number
    }

    /// Where a statement's columns go, which the list after the stream's name renames.
    pub fn target(&mut self, insert: &Insert, columns: &mut [Column]) -> Result<Target, TextError> {
        let (name, range) = &insert.stream;
        let refuse = |message: String| TextError::new(range.clone(), message);
        if !insert.columns.is_empty() && insert.columns.len() != columns.len() {
            let listed = insert.columns.len();
            let selected = columns.len();
            return Err(refuse(format!("{listed} fields are listed for `{name}`, but {selected} are selected")));
        }
        for (index, (listed, range)) in insert.columns.iter().enumerate() {
            if columns[..index].iter().any(|column| column.field.name == *listed) {
                return Err(TextError::new(range.clone(), format!("`{listed}` is listed twice")));
            }
            columns[index].field.name.clone_from(listed);
        }
        if self.position(name).is_none() {
            self.add_stream(name, columns.to_vec(), false);
        }
        let stream = self.find_in_reach(name, range)?;
        let Stream { schema, store, .. } = &self.plan.streams[stream];
        for Field { name: column, ty, .. } in columns.iter().map(|column| &column.field) {
            let Some(index) = schema.index_of(column) else {
                return Err(
                    refuse(format!("`{name}` has no field `{column}`")).with_help(did_you_mean(column, schema.names()))
                );
            };
            let wanted = schema.fields[index].ty;
            if !fits(*ty, wanted) {
                return Err(refuse(format!(
                    "`{column}` of `{name}` is of type {wanted}, but what is selected is {ty}"
                )));
            }
            if store.is_some_and(|store| self.declared_aggregates.contains_key(&(store, index))) {
                return Err(refuse(format!("`{column}` of `{name}` is an aggregate, which only `into table` fills")));
            }
        }
        let place = |field: &str| columns.iter().position(|one| one.field.name == field);
        let columns =
            schema.names().map(|field| place(field).or_else(|| place(field.strip_suffix(DYNAMIC)?))).collect();
        Ok(Target { stream, columns, streams: insert.streams })
    }
}

/// Whether a value of one type may be put in a field of another.
pub fn fits(given: Type, wanted: Type) -> bool {
    given == wanted || matches!((given, wanted), (Type::Int, Type::Float) | (Type::Json, _) | (_, Type::Json))
}
