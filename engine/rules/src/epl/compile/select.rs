//! Checks what a statement gives: its columns, groups and order.

use std::ops::Range;

use weir_core::{
    event::Type,
    expr::{Ast, Call, Expr, Node, Op},
};

use super::{
    Compiler,
    aggregates::{ResultScope, at_levels, is_aggregate},
    catalog::{Column, fits},
    each, member_tree, name_tree,
    names::{Names, side_tree},
    scope::RowScope,
    sound,
};
use crate::epl::{
    plan::{Aggregation, Function, Select, Source, StoreKind},
    syntax::{Insert, Item, Named, Query},
};

/// One column of a select list.
pub struct Listed {
    pub name: String,
    pub value: Ast,
    /// Where to point if the name is taken.
    pub range: Range<usize>,
    pub record: Option<usize>,
}

impl Listed {
    pub fn column(&self, value: &Expr) -> Column {
        Column { record: self.record, ..Column::plain(&self.name, value.ty()) }
    }
}

impl Compiler {
    /// `rows_leave` says whether any of the statement's windows lets rows go.
    pub(super) fn select(
        &mut self,
        query: &Query,
        rows_leave: bool,
        names: &mut Names,
    ) -> Option<(Select, Vec<Column>)> {
        let mut listed = self.listed(&query.items, query.insert.as_ref(), &names.of_row())?;
        let table = sound(query.into_table.as_ref().map(|table| self.filled_table(table, &mut listed)))?;
        let levelled = |ast: &Ast| if query.levels.is_empty() { ast.clone() } else { at_levels(ast, &query.group_by) };
        let group_by = match query.levels.is_empty() {
            true => each(&query.group_by, |ast| self.checker.compile(ast, &mut names.of_row())),
            false => {
                let level = name_tree(super::aggregates::LEVEL, &query.from.streams[0].range);
                let scope = &mut ResultScope::new(names.of_row(), false, false);
                each(query.group_by.iter().map(levelled).chain([level]), |ast| self.checker.compile(&ast, scope))
            }
        };
        let mut scope = ResultScope::new(names.of_row(), table.is_some(), rows_leave);
        scope.written.take_if(|_| table.is_some());
        let columns = each(&listed, |one| self.checker.compile(&levelled(&one.value), &mut scope));
        if table.is_some() {
            // An aggregate that is selected is the table's, wherever else it is written.
            scope.aliases = listed.iter().map(|one| one.value.clone()).zip(columns.iter().flatten().cloned()).collect();
        }
        let having = query.having.as_ref().map(|ast| self.checker.condition(&levelled(ast), &mut scope));
        let columns = columns?;
        let fields: Vec<Column> = listed.iter().zip(&columns).map(|(one, value)| one.column(value)).collect();
        scope.columns = fields.iter().map(|column| column.field.clone()).collect();
        let order_by = each(&query.order_by, |(ast, descends)| {
            Some((self.checker.compile(&levelled(ast), &mut scope)?, *descends))
        });
        let ResultScope { calls, edges, measures, .. } = scope;
        let mut select = Select {
            columns,
            group_by: group_by?,
            calls,
            edges,
            measures,
            levels: query.levels.clone(),
            having: sound(having)?,
            order_by: order_by?,
            is_distinct: query.is_distinct,
            ..Select::default()
        };
        self.limits(query, &mut select, names)?;
        select.shape = shape(&select, names);
        let range = query.items.first().map_or(&(0..0), Item::range);
        let lists = |function: &Function| matches!(function, Function::Window | Function::Sorted(_));
        let is_triggered = query.on.is_some() || query.from.streams.iter().any(|stream| stream.is_unidirectional);
        if !rows_leave && !is_triggered && table.is_none() && select.measures.iter().any(|one| lists(&one.function)) {
            return self.refuse(range, "`window` and `sorted` list the events of a data window, and there is none", "");
        }
        if !select.levels.is_empty() && (query.on.is_some() || select.measures.iter().any(|one| one.keys.is_some())) {
            return self.refuse(range, "levels of groups cannot be combined with `on` or with `group_by:`", "");
        }
        if let Some((table, name)) = table.zip(query.into_table.as_ref()) {
            select.into_table = Some((table, self.table_columns((table, name), &select, &fields, names)?));
        }
        Some((select, fields))
    }

    fn limits(&mut self, query: &Query, select: &mut Select, names: &mut Names) -> Option<()> {
        // As in Esper, a negative limit is none.
        let none = Ast::literal(-1, &(0..0));
        let limit = query.limit.as_ref().unwrap_or(&none);
        let offset = query.offset.clone().unwrap_or_else(|| Ast::literal(0, &(0..0)));
        if self.varies(limit) || self.varies(&offset) {
            let both = each([&offset, limit], |ast| self.checker.compile_as(ast, Type::Int, &mut names.of_nothing()));
            select.varying_limits = both?.try_into().ok();
        } else {
            select.limit = usize::try_from(self.count(limit, i64::MIN)?).unwrap_or(usize::MAX);
            select.offset = self.count(&offset, 0)? as usize;
        }
        Some(())
    }

    /// The columns of a select list, with each star spelled out.
    pub(super) fn listed(
        &mut self,
        items: &[Item],
        insert: Option<&Insert>,
        scope: &RowScope<'_>,
    ) -> Option<Vec<Listed>> {
        let mut columns: Vec<(String, Ast, Range<usize>)> = Vec::new();
        let fields_of = |whole: &Ast| {
            let of_record = || Some(self.catalog.borrow().declared_columns(scope.record_of(whole)?));
            let names = scope.side_named(whole).map(|side| scope.names.sides[side].names());
            let names = names.or_else(|| Some(of_record()?.into_iter().map(|column| column.field.name).collect()))?;
            Some(
                names
                    .into_iter()
                    .map(|name| (name.clone(), member_tree(whole, &name), whole.range.clone()))
                    .collect::<Vec<_>>(),
            )
        };
        let is_lacking = |name: &str| {
            let catalog = self.catalog.borrow();
            let target =
                insert.filter(|insert| insert.columns.is_empty()).and_then(|insert| catalog.position(&insert.stream.0));
            target.is_some_and(|target| catalog.plan.streams[target].schema.index_of(name).is_none())
        };
        // One event that is selected alone is inserted as it is, unless the stream has a field for it.
        let lacks = |name: &str| items.len() == 1 && is_lacking(name);
        // A star gives a stream only the fields that it has. If it has none of them, that is reported as a mistake.
        let fields_of = |whole: &Ast| {
            let mut fields = fields_of(whole)?;
            if !fields.iter().all(|(name, ..)| is_lacking(name)) {
                fields.retain(|(name, ..)| !is_lacking(name));
            }
            Some(fields)
        };
        for item in items {
            match item {
                Item::Value(ast, Some((alias, range))) => columns.push((alias.clone(), ast.clone(), range.clone())),
                Item::Value(ast, None) => {
                    let written = ast.source(&self.text);
                    let name = ast.as_name().filter(|_| written.starts_with('`')).unwrap_or(written);
                    let name = ast.as_name().filter(|_| written.starts_with('(')).unwrap_or(name);
                    let spread = lacks(name).then(|| fields_of(ast)).flatten();
                    columns.extend(spread.unwrap_or_else(|| vec![(name.to_owned(), ast.clone(), ast.range.clone())]));
                }
                Item::FieldsOf(whole) => match fields_of(whole) {
                    Some(fields) => columns.extend(fields),
                    None => {
                        let help = "`.*` follows a stream's name, a tag, or a field that holds an event";
                        return self.refuse(&whole.range, "the fields of this are not known", help);
                    }
                },
                Item::Star(range) if scope.visible.len() == 1 => {
                    columns.extend(fields_of(&side_tree(scope.visible.start, range))?)
                }
                Item::Star(range) => columns.extend(scope.visible.clone().map(|side| {
                    let own = &scope.names.sides[side];
                    let stream = own.stream.map(|stream| self.catalog.borrow().plan.streams[stream].name.clone());
                    let alias = own.qualifier.clone().filter(|alias| Some(alias) != stream.as_ref());
                    // Esper counts the window of an `on` statement first.
                    let number = if scope.names.preferred.is_some() { 1 - side } else { side };
                    (alias.unwrap_or_else(|| format!("stream_{number}")), side_tree(side, range), range.clone())
                })),
            }
        }
        let is_renamed = insert.is_some_and(|insert| !insert.columns.is_empty());
        let mut seen = std::collections::BTreeSet::new();
        if let Some((name, _, range)) = columns.iter().find(|(name, ..)| !is_renamed && !seen.insert(name)) {
            return self.refuse(range, format!("two columns are named `{name}`"), "rename one with `as`");
        }
        let listed = |(name, value, range)| Listed { record: scope.record_of(&value), name, value, range };
        Some(columns.into_iter().map(listed).collect())
    }

    /// The table of `into table`. An aggregate that leaves out what to order by gets that from its column.
    fn filled_table(&mut self, name: &Named, listed: &mut [Listed]) -> Option<usize> {
        let stream = self.stream(name)?;
        let Some((table, StoreKind::Table)) = self.catalog.borrow().store_named(&name.0) else {
            return self.refuse(&name.1, format!("`{}` is not a table", name.0), "");
        };
        each(listed, |one| {
            let Node::Call(call) = &mut one.value.node else { return Some(()) };
            let field = self.catalog.borrow().plan.streams[stream].schema.index_of(&one.name);
            let declared =
                field.and_then(|field| self.catalog.borrow().declared_aggregates.get(&(table, field)).cloned());
            match declared {
                _ if !is_aggregate(call) => {}
                None => {
                    return self.refuse(&one.range, format!("`{}` has no aggregate column `{}`", name.0, one.name), "");
                }
                Some(Call { name, distinct, .. })
                    if (plain_name(&name), distinct) != (plain_name(&call.name), call.distinct) =>
                {
                    let declared = format!("{name}({})", if distinct { "distinct …" } else { "…" });
                    return self.refuse(&one.range, format!("the column `{}` is declared as {declared}", one.name), "");
                }
                Some(declared) if call.args.is_empty() && (call.name == "sorted" || call.name.contains("by")) => {
                    *call = Call { star: false, args: declared.args, ..call.clone() };
                }
                Some(_) => {}
            }
            Some(())
        })?;
        Some(table)
    }

    /// For each measure of a statement that fills a table, which of the table's aggregates it goes to.
    fn table_columns(
        &mut self,
        (table, name): (usize, &Named),
        select: &Select,
        columns: &[Column],
        names: &Names,
    ) -> Option<Vec<usize>> {
        let shared = self.catalog.clone();
        let plan = &mut shared.borrow_mut().plan;
        let store = &mut plan.stores[table];
        let fields = &plan.streams[store.stream].schema.fields;
        let keys: Vec<_> = store.indexes[0].iter().map(|key| &fields[*key]).collect();
        if keys.len() != select.group_by.len()
            || !keys.iter().zip(&select.group_by).all(|(key, own)| fits(own.ty(), key.ty))
        {
            let keys: Vec<_> = keys.iter().map(|key| format!("{} {}", key.name, key.ty)).collect();
            return self.refuse(
                &name.1,
                format!("`group by` must give the table's primary key, which is ({})", keys.join(", ")),
                "",
            );
        }
        if select.measures.is_empty() {
            return self.refuse(&name.1, "`into table` needs an aggregate to select", "`insert into` adds plain rows");
        }
        each(select.measures.iter().enumerate(), |(index, measure)| {
            let is_it = |value: &Expr| matches!(value.term().op, Op::Slot(slot) if names.sources[slot] == Source::Measure(index));
            let column = select
                .columns
                .iter()
                .position(is_it)
                .map(|at| &columns[at].field.name)
                .filter(|_| measure.keys.is_none());
            let Some(place) = store.aggregated.iter().position(|(field, _)| Some(&fields[*field].name) == column)
            else {
                return self.refuse(
                    &name.1,
                    "each aggregate must be selected by itself, under the name of its column",
                    "",
                );
            };
            let (field, declared) = &mut store.aggregated[place];
            if !fits(measure.ty, declared.ty) || measure.values.len() != declared.values.len() {
                return self.refuse(
                    &name.1,
                    format!("what is aggregated doesn't fit the column `{}`", fields[*field].name),
                    "",
                );
            }
            declared.rows_leave |= measure.rows_leave;
            Some(place)
        })
    }
}

/// `fmin` and `fmax` are `min` and `max` with a filter.
fn plain_name(name: &str) -> &str {
    name.strip_prefix('f').filter(|rest| rest.starts_with('m')).unwrap_or(name)
}

pub fn shape(select: &Select, names: &Names) -> Aggregation {
    let has_aggregates =
        !select.calls.aggregates().is_empty() || !select.edges.is_empty() || !select.measures.is_empty();
    if !has_aggregates && select.group_by.is_empty() {
        return Aggregation::Plain;
    }
    let is_of_event = |slot: usize| {
        names.sources[slot].side().is_some() && !select.group_by.iter().any(|key| key.slots().contains(&slot))
    };
    // Esper lets `order by` decide this only for groups.
    let ordering = select.order_by.iter().map(|(key, _)| key).filter(|_| !select.group_by.is_empty());
    let own_keys = select.measures.iter().flat_map(|measure| measure.keys.iter().flatten());
    let read = select.columns.iter().chain(&select.having).chain(ordering).chain(own_keys);
    match (read.flat_map(|expr| names.slots_read(expr)).any(is_of_event), select.group_by.is_empty()) {
        (true, _) if select.levels.is_empty() => Aggregation::PerEvent,
        (_, true) => Aggregation::Total,
        (_, false) => Aggregation::PerGroup,
    }
}
