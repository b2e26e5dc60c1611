//! Checks the statements that declare a schema, a named window, a table, a variable or an index.

use weir_core::{
    event::{Field, Type},
    expr::{Ast, Call, unknown_field},
};

use super::{
    Compiler,
    aggregates::{is_aggregate, measure},
    catalog::{Column, DYNAMIC, fits},
    each, from, name_tree,
    names::Side,
};
use crate::epl::{
    plan::{Measure, Statement, Store, StoreKind, Variable},
    syntax::{ColumnSyntax, Named, NamedWindowSyntax, Origin, SchemaSyntax, StreamSyntax, TypeSyntax, VariableSyntax},
};

/// Stands for any value of the type that an aggregate column is declared with.
const ANY_VALUE: &str = "\0value";

impl Compiler {
    /// A stream whose fields are wanted, and not its events.
    fn model(&mut self, (name, range): &Named) -> Option<usize> {
        self.attempt(|catalog| catalog.find(name, range))
    }

    fn column(&mut self, name: &str, syntax: &TypeSyntax) -> Option<Column> {
        let is_schema = |name: &&Named| syntax.ty.is_none() || self.catalog.borrow().position(&name.0).is_some();
        let record = match syntax.record.as_ref().filter(is_schema) {
            Some((unknown, range)) if self.catalog.borrow().position(unknown).is_none() => {
                let help = "the types are string, int, long, double, boolean, object, and the schemas declared before";
                return self.refuse(range, format!("there is no type `{unknown}`"), help);
            }
            Some(name) => self.model(name),
            None => None,
        };
        let ty = syntax.ty.filter(|_| !syntax.is_list && record.is_none()).unwrap_or(Type::Json);
        if ty == Type::Int {
            let class = Some(if syntax.is_long { "Long" } else { "Integer" });
            let mut catalog = self.catalog();
            let known = catalog.int_classes.entry(name.to_owned()).or_insert(class);
            *known = known.filter(|_| *known == class);
        }
        Some(Column { record, ..Column::plain(name, ty) })
    }

    /// A field that several of the sources have is there once. If their types differ it takes any value.
    pub(super) fn schema(&mut self, syntax: &SchemaSyntax, takes_input: bool) -> Option<usize> {
        let models = each(syntax.inherits.iter().chain(&syntax.copies), |name| self.model(name))?;
        let own = each(&syntax.fields, |((name, _), ty)| self.column(name, ty))?;
        let mut columns: Vec<Column> = Vec::new();
        for column in models.iter().flat_map(|model| self.catalog.borrow().declared_columns(*model)).chain(own) {
            match columns.iter_mut().find(|known| known.field.name == column.field.name) {
                Some(known) if known.field.ty != column.field.ty => {
                    known.field.ty = known.field.ty.union(column.field.ty)
                }
                Some(known) => known.record = column.record,
                None => columns.push(column),
            }
        }
        let place_of = |name: &str| columns.iter().position(|column| column.field.name == name);
        for (name, range) in syntax.start_field.iter().chain(&syntax.end_field) {
            if !place_of(name).is_some_and(|place| matches!(columns[place].field.ty, Type::Int | Type::Timestamp)) {
                return self.refuse(
                    range,
                    format!("`{name}` must be a field of this schema that holds a timestamp"),
                    "",
                );
            }
        }
        let stream = self.attempt(|catalog| catalog.create(&syntax.name, columns.clone(), takes_input))?;
        let mut catalog = self.catalog();
        let inherited = models.iter().find_map(|model| catalog.facts[*model].interval.clone());
        let own = syntax
            .start_field
            .as_ref()
            .map(|start| [start, syntax.end_field.as_ref().unwrap_or(start)].map(|end| end.0.clone()));
        catalog.facts[stream].interval = own.or(inherited);
        let streams = &mut catalog.plan.streams;
        let parents = models[..syntax.inherits.len()].iter().copied();
        let ancestors = parents.flat_map(|parent| streams[parent].supertypes.iter().map(|one| one.0).chain([parent]));
        let ancestors: std::collections::BTreeSet<usize> = ancestors.collect();
        let own = streams[stream].schema.clone();
        let place = |name: &str| own.index_of(name.trim_end_matches(DYNAMIC)).or_else(|| own.index_of(name));
        let places = |ancestor: usize| (ancestor, streams[ancestor].schema.names().filter_map(place).collect());
        streams[stream].supertypes = ancestors.into_iter().map(places).collect();
        Some(stream)
    }

    /// Adds a store that keeps a stream's events in that stream's windows.
    pub(super) fn keeper(&mut self, syntax: &StreamSyntax, kind: StoreKind) -> Option<usize> {
        let mut names = self.names();
        names.sides.push(Side::default());
        let feed = self.feed(syntax, 0, &mut names)?;
        let stream = names.sides[0].stream?;
        let feeds = from::finish(vec![feed], std::mem::take(&mut names.sides))?;
        let label = self.catalog().plan.streams[stream].name.clone();
        let keeper = Statement { feeds, ..names.into_statement(&label, Vec::new()) };
        let store = Store {
            kind,
            stream,
            keeper,
            indexes: vec![Vec::new()],
            unique: Vec::new(),
            aggregated: Vec::new(),
            summaries: Vec::new(),
        };
        Some(self.catalog().add_store(store))
    }

    pub(super) fn named_window(&mut self, syntax: &NamedWindowSyntax) -> Option<()> {
        let name = &syntax.schema.name;
        if let Some((items, model)) = &syntax.model {
            let mut names = self.names();
            names.add_side(self.model(model)?, &model.0);
            let listed = self.listed(items, None, &names.of_row())?;
            let columns =
                each(&listed, |one| Some(one.column(&self.checker.compile(&one.value, &mut names.of_row())?)))?;
            self.attempt(|catalog| catalog.create(name, columns, false))?;
        } else {
            self.schema(&syntax.schema, false)?;
        }
        let windows = || syntax.windows.iter().filter(|window| window.name != "groupwin");
        if let Some(batch) = windows().find(|window| window.name.ends_with("_batch")).filter(|_| windows().count() > 1)
        {
            return self.refuse(&batch.range, "a named window that works in batches takes no second data window", "");
        }
        let stream = StreamSyntax {
            windows: syntax.windows.clone(),
            is_union: syntax.is_union,
            ..StreamSyntax::named(name.clone())
        };
        self.keeper(&stream, StoreKind::Window).map(drop)
    }

    fn aggregate_column(
        &mut self,
        name: &str,
        call: &Call,
        ty: Option<&TypeSyntax>,
    ) -> Option<(Column, Measure, Call)> {
        if !is_aggregate(call) {
            return self.refuse(&call.name_range, format!("there is no aggregate `{}`", call.name), "");
        }
        let given = super::sound(ty.map(|ty| self.column(ANY_VALUE, ty)))?;
        let record = given.as_ref().and_then(|given| given.record);
        let mut call = call.clone();
        call.args.retain(|arg| !arg.as_name().is_some_and(|name| name.eq_ignore_ascii_case("boolean")));
        let declared = call.clone();
        let mut names = self.names();
        match (given, record) {
            (_, Some(record)) => names.add_side(record, ""),
            (Some(given), None) => {
                names.facts.push(given.field);
                call.args.insert(0, name_tree(ANY_VALUE, &call.name_range));
            }
            (None, None) if call.name.starts_with("count") || call.name == "rate" => {}
            (None, None) => {
                return self.refuse(
                    &call.name_range,
                    "say which events this aggregate holds",
                    "write @type(Order) after it",
                );
            }
        }
        let measure = measure(&call, false, &mut names.of_row(), &mut self.checker)?;
        Some((Column { record, ..Column::plain(name, measure.ty) }, measure, declared))
    }

    pub(super) fn table(&mut self, name: &Named, syntax: &[(Named, ColumnSyntax)]) -> Option<()> {
        let mut key = Vec::new();
        let mut aggregates = Vec::new();
        let columns = each(syntax.iter().enumerate(), |(field, ((name, _), column))| match column {
            ColumnSyntax::Plain { ty, is_key } => {
                key.extend(is_key.then_some(field));
                self.column(name, ty)
            }
            ColumnSyntax::Aggregate { call, ty } => {
                let (column, measure, declared) = self.aggregate_column(name, call, ty.as_ref())?;
                aggregates.push((field, measure, declared));
                Some(column)
            }
        })?;
        self.attempt(|catalog| catalog.create(name, columns, false))?;
        let table = self.keeper(&StreamSyntax::named(name.clone()), StoreKind::Table)?;
        let mut catalog = self.catalog();
        for (field, measure, declared) in aggregates {
            catalog.declared_aggregates.insert((table, field), declared);
            catalog.plan.stores[table].aggregated.push((field, measure));
        }
        catalog.plan.stores[table].indexes = vec![key];
        catalog.plan.stores[table].unique.push(0);
        Some(())
    }

    /// Lookups make the indexes that they need, so only a unique index changes anything.
    pub(super) fn index(&mut self, name: &Named, fields: &[Named], is_unique: bool) -> Option<()> {
        let stream = self.model(name)?;
        let Some((store, _)) = self.catalog.borrow().store_named(&name.0) else {
            return self.refuse(&name.1, format!("`{}` is neither a named window nor a table", name.0), "");
        };
        let known: Vec<String> = self.catalog().plan.streams[stream].schema.names().map(str::to_owned).collect();
        let fields = each(fields, |(field, range)| {
            self.attempt(|_| {
                known.iter().position(|one| one == field).ok_or_else(|| unknown_field(field, range.clone(), &known))
            })
        })?;
        if is_unique {
            let store = &mut self.catalog().plan.stores[store];
            store.unique.push(store.indexes.len());
            store.indexes.push(fields);
        }
        Some(())
    }

    pub(super) fn variable(&mut self, syntax: &VariableSyntax) -> Option<()> {
        let (name, range) = &syntax.name;
        let is_taken = self.catalog.borrow().constants.contains_key(name)
            || self.catalog.borrow().plan.variables.iter().any(|one| one.field.name == *name);
        if is_taken {
            return self.refuse(range, format!("there is a variable `{name}` already"), "");
        }
        let ty = self.column(name, &syntax.ty)?.field.ty;
        let mut names = self.names();
        let written = syntax.value.clone().unwrap_or_else(|| Ast::literal(weir_core::event::Value::Null, range));
        let given = self.checker.compile(&written, &mut names.of_nothing())?.ty();
        if !fits(given, ty) && given != Type::String {
            return self.refuse(&written.range, format!("`{name}` is of type {ty}, but this is {given}"), "");
        }
        let value = self
            .checker
            .compile(&if given == ty { written } else { written.cast(ty, false) }, &mut names.of_nothing())?;
        let mut catalog = self.catalog();
        if let Some(constant) = value.as_constant().filter(|_| syntax.is_constant) {
            catalog.constants.insert(name.clone(), Ast::literal(constant.clone(), range));
            return Some(());
        }
        let number = catalog.plan.variables.len();
        catalog.read_only.extend(syntax.is_constant.then_some(number));
        let home = catalog.settle(number, |realm| &mut realm.variables);
        catalog.plan.variables.push(Variable {
            field: Field::new(name, ty),
            home,
            initial: names.into_statement(name, vec![value]),
        });
        Some(())
    }
}

impl StreamSyntax {
    /// What a statement calls its events.
    pub(super) fn qualifier(&self) -> Option<Named> {
        let own = if let Origin::Stream { name, .. } = &self.origin { Some(name) } else { None };
        self.alias.as_ref().or(own).cloned()
    }
}
