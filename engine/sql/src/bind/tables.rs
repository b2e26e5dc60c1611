//! Plans each table in `from`, and makes its columns known.

use std::ops::Range;

use weir_core::{event::Type, expr::Ast, fault::did_you_mean};
use weir_node::{Input, TimeField};

use super::{
    Binder, Planned, advise, fail,
    names::{Named, Reach, Table, best},
};
use crate::{
    Outcome,
    catalog::{Column, Read},
    files::input_name,
    relation::{Relation, Step, TimeWindow},
    scalar::Scalar,
    syntax::{self, Alias, Source, WindowShape, Windowed},
};

/// The names that an input goes by in a query.
fn names_of(input: &Input) -> Vec<&str> {
    match &input.from[..] {
        _ if !input.name.is_empty() => vec![&input.name],
        [only] => vec![only.rsplit(['.', '/']).next().unwrap_or_default(), "input"],
        _ => vec!["input"],
    }
}

impl Binder<'_, '_> {
    /// Adds the table, or those of a join, to the level.
    pub(super) fn table(&mut self, table: &syntax::Table) -> Outcome<Relation> {
        let range = &table.range;
        let (relation, own) = match &table.source {
            Source::Join(join) => {
                if let Some(alias) = &table.alias {
                    return advise(
                        &alias.name.range,
                        "a join cannot have a name",
                        "write `(select * from …)` around it",
                    );
                }
                return self.join(join, range);
            }
            Source::Named(name) => self.named(name, range)?,
            Source::File(path) => {
                let Some(input) = self.catalog.inputs.iter().position(|input| input.name == input_name(path)) else {
                    return advise(
                        range,
                        "a node's query cannot read a file",
                        "read it with a `file` node, and wire that to this one",
                    );
                };
                self.scan(
                    input,
                    std::path::Path::new(path)
                        .file_name()
                        .and_then(|name| name.to_str()?.split('.').next())
                        .unwrap_or_default(),
                    range,
                )
            }
            Source::Query(mark) => {
                let planned = self.query_at(*mark)?;
                let own = Table::of(None, &planned);
                (planned.relation, own)
            }
            Source::Elements(function, list) => {
                let planned = self.elements(function, list, range)?;
                let mut own = Table::of(Some((*function).to_owned()), &planned);
                // As in `unnest(tags) as tag`, a name alone is also the column's.
                let alias = table.alias.as_ref().filter(|alias| alias.columns.is_empty() && *function == "unnest");
                alias.iter().for_each(|alias| own.columns[0].name.clone_from(&alias.name.text));
                (planned.relation, own)
            }
            Source::Windowed(window) => self.windowed(window, range)?,
            Source::Matched(matching) => self.matched(matching, range)?,
        };
        let own = aliased(own, table.alias.as_ref())?;
        if let Some(name) =
            own.name.as_ref().filter(|name| self.level().tables.iter().any(|known| known.name.as_ref() == Some(name)))
        {
            return advise(range, format!("there are two tables `{name}` here"), "give one another name with `as`");
        }
        self.level().tables.push(own);
        Ok(relation)
    }

    fn named(&mut self, name: &str, range: &Range<usize>) -> Outcome<(Relation, Table)> {
        let defined = self.definitions.iter().map(|(definition, _)| &definition.alias.name.text[..]);
        if let Some(index) = best(name, defined.clone().zip(0..)).pop() {
            // It sees neither itself nor what has come into view since it was named.
            let later = self.definitions.split_off(index);
            let (definition, depth) = later[0].clone();
            let inner = self.levels.split_off(depth);
            let planned = self.query_at(definition.mark)?;
            self.levels.extend(inner);
            self.definitions.extend(later);
            let own = aliased(Table::of(None, &planned), Some(&definition.alias))?;
            return Ok((planned.relation, own));
        }
        let inputs = self
            .catalog
            .inputs
            .iter()
            .enumerate()
            .flat_map(|(index, input)| names_of(input).into_iter().map(move |name| (name, index)));
        let Some(input) = best(name, inputs.clone()).pop() else {
            let known: Vec<&str> = inputs.map(|(name, _)| name).chain(defined).collect();
            let help = did_you_mean(name, known.iter().copied());
            let help = help.unwrap_or_else(|| {
                format!(
                    "the tables are {}; the node's `from` names them, as in `from: {{{name}: …}}`",
                    known.join(", ")
                )
            });
            return advise(range, format!("there is no table `{name}`"), help);
        };
        Ok(self.scan(input, name, range))
    }

    fn scan(&mut self, input: usize, name: &str, range: &Range<usize>) -> (Relation, Table) {
        let scan = self.catalog.scan(input);
        let schema = &self.catalog.input(scan).schema;
        let names = schema.row_fields().map(|(_, field)| field.name.clone());
        let columns = names
            .map(|name| Named {
                column: self.catalog.reading(scan, Read::Field(name.clone())),
                name,
                reach: Reach::Both,
            })
            .collect();
        if schema.open {
            self.catalog.reading(scan, Read::Rest);
        }
        (
            Relation::leaf(Step::Scan(scan), range),
            Table { name: Some(name.to_owned()), columns, scan: Some(scan), is_open: schema.open },
        )
    }

    fn elements(&mut self, function: &str, list: &Ast, range: &Range<usize>) -> Outcome<Planned> {
        let list = self.list(list)?;
        self.refuse_calls([&list], "`from`")?;
        let mut one = Relation::leaf(Step::One, range);
        let list = self.resolved(&mut one, &list)?;
        let mut column = self.catalog.add(function, Type::Json);
        let mut relation = one.then(Step::Explode(column, list), range);
        if function != "unnest" {
            let number = Scalar::new(format!("{column}::bigint"), range);
            column = self.catalog.add(function, Type::Int);
            relation = relation.extended(vec![(column, number)]);
        }
        Ok(Planned::new(relation, vec![(function.to_owned(), column)]))
    }

    /// Plans a table that is the argument of something, and reads more with only that table in view.
    pub(super) fn with_table<T>(
        &mut self,
        table: &syntax::Table,
        read: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<(Relation, Table, T)> {
        if matches!(table.source, Source::Join(_)) {
            return advise(&table.range, "a join cannot be used here", "write `(select * from …)` around it");
        }
        self.levels.push(super::Level::default());
        let relation = self.table(table)?;
        let result = read(self)?;
        let own = self.levels.pop().and_then(|mut level| level.tables.pop()).unwrap_or_default();
        Ok((relation, own, result))
    }

    pub(super) fn plain_columns(&mut self, asts: &[Ast]) -> Outcome<Vec<Column>> {
        let values = self.values_of(asts)?;
        self.refuse_calls(&values, "`from`")?;
        values
            .iter()
            .map(|value| value.as_column().map_or_else(|| fail(&value.range, "this must be a column"), Ok))
            .collect()
    }

    fn windowed(&mut self, window: &Windowed, range: &Range<usize>) -> Outcome<(Relation, Table)> {
        let read = |binder: &mut Self| {
            Ok((binder.plain_columns(std::slice::from_ref(&window.time))?[0], binder.plain_columns(&window.by)?))
        };
        let (relation, mut own, (time, by)) = self.with_table(&window.table, read)?;
        let time = Scalar::new(time, &window.time.range);
        let lengths = window.lengths.iter().map(|length| self.duration(length)).collect::<Outcome<Vec<_>>>()?;
        let count = if matches!(window.shape, WindowShape::Hopping | WindowShape::Cumulating) { 2 } else { 1 };
        if let Some(index) = lengths[..count].iter().position(|length| *length <= 0) {
            return fail(&window.lengths[index].range, "this must be longer than no time");
        }
        if window.shape == WindowShape::Session {
            self.check_timed(&relation, &time, "a session")?;
        }
        let bounds = ["window_start", "window_end"].map(|name| self.catalog.add(name, Type::Timestamp));
        own.columns.retain(|named| bounds.iter().all(|bound| self.catalog.name(*bound) != named.name));
        own.columns.extend(bounds.map(|column| Named {
            name: self.catalog.name(column).to_owned(),
            column,
            reach: Reach::Both,
        }));
        let (every, size, offset) = (lengths[0], lengths[count - 1], lengths.get(count).copied().unwrap_or(0));
        let step = Step::Windowed(TimeWindow { shape: window.shape, time, size, every, offset, by, bounds });
        Ok((relation.then(step, range), own))
    }

    /// Refuses rows that are no events, and a time that is not theirs.
    pub(super) fn check_timed(&self, relation: &Relation, time: &Scalar, what: &str) -> Outcome<()> {
        let Some(scan) = relation.events_of(&self.catalog) else {
            let help =
                "make the table in a `sql` node of its own, and put a `changelog` node after it if its rows change";
            return advise(
                &time.range,
                format!("{what} needs the events of an input, in the order of their time"),
                help,
            );
        };
        if relation.is_timed_by(time, &self.catalog) {
            return Ok(());
        }
        let name = time.as_column().map_or("…", |column| self.catalog.name(column));
        let help = match &self.catalog.input(scan).time_field {
            TimeField::Named(own) => format!("write `{own}`, or give their source `time: {name}`"),
            TimeField::None => format!("give their source `time: {name}`"),
            TimeField::Unknown => "write event_time()".to_owned(),
        };
        advise(&time.range, format!("{what} goes by the events' time, and this is not that"), help)
    }
}

fn aliased(mut table: Table, alias: Option<&Alias>) -> Outcome<Table> {
    let Some(alias) = alias else { return Ok(table) };
    if let Some(surplus) = alias.columns.get(table.columns.len()) {
        return fail(&surplus.range, format!("`{}` has only {} columns", alias.name.text, table.columns.len()));
    }
    table.columns.iter_mut().zip(&alias.columns).for_each(|(named, name)| named.name.clone_from(&name.text));
    Ok(Table { name: Some(alias.name.text.clone()), ..table })
}
