//! Plans a `select`, in the order in which SQL takes its clauses.

use std::ops::Range;

use weir_core::{
    event::Type,
    expr::{Ast, Node, SortKey, paths::names_of, unknown_field},
    fault::TextError,
};

use super::{
    Binder, Planned, advise, fail,
    names::{Grouping, Level, best},
};
use crate::{
    Outcome,
    catalog::{Column, Columns, Read, Scan},
    relation::{Definitions, Partitioning, Relation, Step, defined},
    scalar::{Key, Scalar, spliced},
    syntax::{Item, Name, Select, Star},
};

/// The columns of a `select`, before any step gives them.
#[derive(Default)]
struct Items {
    values: Vec<(String, Scalar)>,
    types: Vec<Type>,
    /// The open tables that a `*` stands for, each with where that is.
    open: Vec<(Scan, Range<usize>)>,
}

impl Items {
    /// A name that is taken gets a number.
    fn add(&mut self, name: &str, value: Scalar, ty: Type) {
        let is_free = |name: &String| self.values.iter().all(|(taken, _)| taken != name);
        let name =
            (0..).map(|count| if count == 0 { name.to_owned() } else { format!("{name}_{count}") }).find(is_free);
        self.values.push((name.unwrap_or_default(), value));
        self.types.push(ty);
    }
}

impl Binder<'_, '_> {
    pub(super) fn select(&mut self, select: Select, order: &[SortKey]) -> Outcome<Planned> {
        self.levels.push(Level { named_windows: select.windows.clone(), ..Level::default() });
        let mut relation = match &select.from {
            Some(table) => self.table(table)?,
            None => Relation::leaf(Step::One, &select.range),
        };
        let items = self.items(&select.items)?;
        let conditions = self.conditions(select.condition.as_ref())?;
        self.refuse_calls(&conditions, "`where`")?;
        let keys = self.keys(&select, &items)?;
        let has_groups = select.group_by.is_some() || select.having.is_some();
        if has_groups || !self.level().aggregates.is_empty() {
            self.level().keys = Some(keys.iter().filter_map(Scalar::as_column).collect());
        }
        let having = self.conditions(select.having.as_ref())?;
        having.iter().try_for_each(|condition| Self::refuse_window_calls(self.level(), condition, "`having`"))?;
        let qualify = self.conditions(select.qualify.as_ref())?;
        let mut order = self.order(order, &items.values)?;
        let distinct_on = select.distinct_on.iter().flatten().map(|ast| self.item_or_value(ast, &items.values));
        let distinct_on = distinct_on.collect::<Outcome<Vec<_>>>()?;

        self.filter(&mut relation, conditions)?;
        let is_grouped = has_groups || !self.level().aggregates.is_empty();
        if is_grouped {
            self.group(&mut relation, &keys, select.group_range.as_ref().unwrap_or(&select.range))?;
        }
        self.filter(&mut relation, having)?;
        self.add_window_calls(&mut relation)?;
        self.filter(&mut relation, qualify)?;
        for (element, list) in std::mem::take(&mut self.level().unnested) {
            let list = self.resolved(&mut relation, &list)?;
            let range = list.range.clone();
            relation = relation.then(Step::Explode(element, list), &range);
        }
        let mut planned = self.result(relation, &items)?;
        let shown =
            |value: &Scalar| items.values.iter().position(|(_, item)| item == value).map(|at| planned.columns[at].1);
        for key in &mut order {
            key.value = match shown(&key.value) {
                Some(column) => key.value.with(column),
                None => self.resolved(&mut planned.relation, &key.value)?,
            };
        }
        planned.order = order;
        if !distinct_on.is_empty() {
            let by =
                distinct_on.iter().map(|value| self.resolved(&mut planned.relation, value)).collect::<Outcome<_>>()?;
            let partitioning = Partitioning { by, order: planned.order.clone(), frame: None };
            planned.relation =
                self.first_rows(planned.relation, partitioning, distinct_on[0].with("row_number()"), 0, Some(1));
        } else if select.distinct_on.is_some() {
            planned = distinct(planned, &select.range)?;
        }
        // The unlisted fields of an open table pass only as far as its events do.
        if let [(scan, _)] = items.open[..] {
            planned.open = Some(scan).filter(|_| {
                self.level().tables.len() == 1
                    && !is_grouped
                    && select.distinct_on.as_ref().is_none_or(|on| !on.is_empty())
            });
        }
        if let Some((_, range)) = items
            .open
            .iter()
            .find(|(scan, _)| planned.open.is_none() && self.catalog.input(*scan).schema.fields.is_empty())
        {
            return advise(
                range,
                "this table's fields are not known before it runs",
                "name the columns, or list them in its source's `fields`",
            );
        }
        for (scan, range) in items.open.iter().filter(|_| planned.open.is_none()) {
            let input = self.catalog.input(*scan);
            let name = if input.name.is_empty() { "the input".to_owned() } else { format!("`{}`", input.name) };
            let warning = TextError::new(
                range.clone(),
                format!("{name} may have fields that are not known yet, and this drops those"),
            );
            self.catalog.warnings.push(warning.with_help("name the columns to keep".to_owned()));
        }
        self.levels.pop();
        Ok(planned)
    }

    fn items(&mut self, written: &[Item]) -> Outcome<Items> {
        let mut items = Items::default();
        for item in written {
            match item {
                Item::Star(star) => self.star(star, &mut items)?,
                Item::Value(ast, alias) => {
                    let (value, ty) = self.value(ast)?;
                    let name =
                        alias.as_ref().map_or_else(|| self.default_name(ast, &value), |alias| alias.text.clone());
                    self.level().aliases.extend(alias.as_ref().map(|_| (name.clone(), value.clone(), ty)));
                    items.add(&name, value, ty);
                }
            }
        }
        Ok(items)
    }

    /// A column keeps its name as its table spells it, and any other value is called what it is written as.
    fn default_name(&mut self, ast: &Ast, value: &Scalar) -> String {
        let text = ast.source(self.parser.text()).split_whitespace().collect::<Vec<_>>().join(" ");
        let Some(last) = names_of(ast).and_then(|mut names| names.pop()) else {
            return if text.eq_ignore_ascii_case("count(*)") { "count_star()".to_owned() } else { text };
        };
        let mut own = self.levels.iter().flat_map(|level| &level.tables).flat_map(|table| &table.columns);
        let is_it = |named: &&super::names::Named| {
            Some(named.column) == value.as_column() && named.name.to_lowercase().ends_with(&last.to_lowercase())
        };
        own.find(is_it).map_or(last, |named| &named.name).to_owned()
    }

    fn star(&mut self, star: &Star, items: &mut Items) -> Outcome<()> {
        let only = match &star.table {
            Some(name) => {
                Some(self.level().table_named(&name.text).ok_or_else(|| self.unknown_table(&name.text, &name.range))?)
            }
            None if self.level().tables.is_empty() => return fail(&star.range, "`*` needs a table in `from`"),
            None => None,
        };
        let depth = self.levels.len() - 1;
        let table = only.or((self.level().tables.len() == 1).then_some(0));
        if let Some(table) = table.filter(|table| self.level().tables[*table].is_open) {
            for name in star.excluded.iter().chain(star.replaced.iter().map(|(_, name)| name)) {
                let column = self.column_of(depth, table, &name.text, &name.range)?;
                self.catalog.excluded.insert(column);
            }
        }
        let mut columns: Vec<(String, Column)> = Vec::new();
        for (_, table) in
            self.level().tables.iter().enumerate().filter(|(index, _)| only.is_none_or(|only| only == *index))
        {
            columns.extend(table.reached(only.is_some()).map(|(name, column)| (name.to_owned(), column)));
            items.open.extend(table.scan.filter(|_| table.is_open).map(|scan| (scan, star.range.clone())));
        }
        let places = |name: &Name| {
            let found = best(&name.text, columns.iter().map(|(name, _)| &name[..]).zip(0..));
            let names = || columns.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>();
            if found.is_empty() { Err(unknown_field(&name.text, name.range.clone(), &names())) } else { Ok(found) }
        };
        let excluded = star.excluded.iter().map(places).collect::<Outcome<Vec<Vec<usize>>>>()?.concat();
        let replaced =
            star.replaced.iter().map(|(value, name)| Ok((places(name)?, value))).collect::<Outcome<Vec<_>>>()?;
        for (index, (name, column)) in columns.iter().enumerate().filter(|(index, _)| !excluded.contains(index)) {
            let (value, ty) = match replaced.iter().find(|(places, _)| places.contains(&index)) {
                Some((_, value)) => self.value(value)?,
                None => (Scalar::new(column, &star.range), self.catalog.ty(*column)),
            };
            items.add(name, value, ty);
        }
        Ok(())
    }

    fn keys(&mut self, select: &Select, items: &Items) -> Outcome<Vec<Scalar>> {
        let keys = match select.group_by.as_deref() {
            None => Vec::new(),
            Some([]) => {
                let level = self.level();
                let calls: Columns =
                    defined(&level.aggregates).chain(level.window_calls.iter().map(|(column, ..)| *column)).collect();
                let values = items.values.iter().map(|(_, value)| value);
                values.filter(|value| !value.reads_any(&calls) && value.columns().next().is_some()).cloned().collect()
            }
            Some(asts) => asts.iter().map(|ast| self.numbered_or_value(ast, &items.values)).collect::<Outcome<_>>()?,
        };
        self.refuse_calls(&keys, "`group by`").map(|()| keys)
    }

    fn group(&mut self, relation: &mut Relation, written: &[Scalar], range: &Range<usize>) -> Outcome<()> {
        let params = self.catalog.params;
        let (mut keys, mut trees): (Definitions, Vec<(Column, Ast)>) = Default::default();
        for (key, tree) in written.iter().filter_map(|key| Some((key, key.tree(params)?))) {
            if trees.iter().all(|(_, known)| *known != tree) {
                let value = self.resolved(relation, key)?;
                let ty = self.type_of(&value)?;
                let column = value.as_column().unwrap_or_else(|| self.catalog.add("key", ty));
                keys.push((column, value));
                trees.push((column, tree));
            }
        }
        let mut calls = self.level().aggregates.clone();
        for (_, call) in &mut calls {
            *call = self.resolved(relation, call)?;
        }
        let gone = relation
            .columns(&self.catalog)
            .into_iter()
            .filter(|column| !defined(&keys).any(|key| key == *column))
            .collect();
        self.level().grouping = Some(Grouping { keys: trees, gone });
        *relation = relation.take().grouped(keys, calls, range);
        Ok(())
    }

    /// An expression as it reads the groups, if there are any, with the keys' columns in the place of their values.
    pub(super) fn in_groups(&self, scalar: &Scalar) -> Outcome<Scalar> {
        let params = self.catalog.params;
        let Some((grouping, tree)) =
            self.levels.last().and_then(|level| level.grouping.as_ref()).zip(scalar.tree(params))
        else {
            return Ok(scalar.clone());
        };
        let key_for = |part: &Ast| {
            let (column, _) = grouping.keys.iter().find(|(_, key)| key == part)?;
            scalar.part(part, params).map(|_| (part.range.clone(), column.to_string()))
        };
        let mut edits = Vec::new();
        tree.walk(&mut |part| {
            edits.extend(key_for(part));
            // A run of one kind of operator is one tree, and a key may be its beginning.
            if let Node::Arithmetic(first, rest) = &part.node {
                let beginning = |length: usize| {
                    Ast::new(
                        Node::Arithmetic(first.clone(), rest[..length].to_vec()),
                        first.range.start..rest[length - 1].1.range.end,
                    )
                };
                edits.extend((1..rest.len().min(16)).filter_map(|length| key_for(&beginning(length))));
            }
            true
        });
        let grouped = scalar.with(spliced(&scalar.text, 0..scalar.text.len(), edits)).replaced(|column| {
            match self.catalog.read(column) {
                Some((_, Read::Member(root, path)))
                    if grouping.gone.contains(&column) && !grouping.gone.contains(root) =>
                {
                    Some(format!("{root}{path}"))
                }
                _ => None,
            }
        });
        let stray = grouped.columns().find(|column| grouping.gone.contains(column));
        stray.map_or(Ok(grouped), |column| self.ungrouped(column, &scalar.range))
    }

    pub(super) fn ungrouped<T>(&self, column: Column, range: &Range<usize>) -> Outcome<T> {
        let name = self.catalog.name(column);
        advise(
            range,
            format!("`{name}` may differ within a group"),
            format!("add it to `group by`, or use an aggregate such as any_value({name})"),
        )
    }

    fn result(&mut self, mut relation: Relation, items: &Items) -> Outcome<Planned> {
        let (mut columns, mut definitions, mut untyped) = (Vec::new(), Vec::new(), Vec::new());
        for ((name, value), ty) in items.values.iter().zip(&items.types) {
            let value = self.resolved(&mut relation, value)?;
            let own = relation.columns(&self.catalog);
            let column = value.as_column().filter(|column| own.contains(column)).unwrap_or_else(|| {
                let column = self.catalog.add(name, *ty);
                untyped.extend(value.text.eq_ignore_ascii_case("null").then_some(column));
                definitions.push((column, value));
                column
            });
            self.catalog.rename(column, name);
            columns.push((name.clone(), column));
        }
        Ok(Planned { untyped, ..Planned::new(relation.extended(definitions), columns) })
    }
}

fn distinct(mut planned: Planned, range: &Range<usize>) -> Outcome<Planned> {
    let mut keys: Definitions = Vec::new();
    for (_, column) in &planned.columns {
        if !defined(&keys).any(|key| key == *column) {
            keys.push((*column, Scalar::new(column, range)));
        }
    }
    let shown: Columns = defined(&keys).collect();
    if let Some(Key { value, .. }) = planned.order.iter().find(|key| !key.value.reads_only(&shown)) {
        return fail(&value.range, "with `distinct`, only what is selected can be sorted by");
    }
    planned.relation = planned.relation.grouped(keys, Vec::new(), range);
    Ok(planned)
}
