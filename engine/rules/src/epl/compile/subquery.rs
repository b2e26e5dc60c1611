//! Checks subqueries, and the reading of tables and named windows by their names, which are subqueries too.

use std::collections::BTreeSet;

use weir_core::{
    event::{Type, Value},
    expr::{Ast, Binding, Checker, Comparison, Expr, Node, Scope, is_enumeration_method},
};

use super::{
    Compiler,
    aggregates::ResultScope,
    catalog::Catalog,
    each,
    join::{Equality, equalities, lookup},
    member_tree,
    names::side_tree,
    scope::{OUTER, RowScope},
    select::shape,
    sound,
};
use crate::epl::{
    plan::{Aggregation, Lookup, Source, StoreKind, Subquery, SubqueryForm},
    syntax::{From, Item, Origin, Query, SUBQUERY, SUBQUERY_ROWS, StreamSyntax, TABLE_ROW, arguments_of},
};

/// A call whose argument names a table or a named window, and which gives all its rows or all its keys.
const ALL_ROWS: &str = "AllRows";

/// A scope in which a subquery may stand.
pub trait Host<'a>: Scope {
    fn row(&mut self) -> &mut RowScope<'a>;
}

/// What is wanted of a subquery's rows.
enum Wanted<'a> {
    Value,
    Exists,
    List,
    Has(&'a Ast),
    /// The value of the row with this primary key.
    At(&'a [Ast]),
}

fn number_in(name: &str, ast: &Ast) -> Option<usize> {
    if let [Ast { node: Node::Literal(Value::Int(number)), .. }] = arguments_of(name, ast)? {
        Some(*number as usize)
    } else {
        None
    }
}

/// `x in (select …)` or `x > all (select …)` as the same test on a list of the rows.
pub fn over_rows(ast: &Ast) -> Option<Ast> {
    let listed = |values: &[Ast]| match values {
        [only] => Some(vec![Ast::call(SUBQUERY_ROWS, arguments_of(SUBQUERY, only)?.to_vec(), &only.range)]),
        _ => None,
    };
    let node = match &ast.node {
        Node::In(left, values) => Node::In(left.clone(), listed(values)?),
        Node::Compare(comparison, left, right) => {
            let name = ["all", "any", "some"].into_iter().find(|name| arguments_of(name, right).is_some())?;
            Node::Compare(
                *comparison,
                left.clone(),
                Box::new(Ast::call(name, listed(arguments_of(name, right)?)?, &right.range)),
            )
        }
        _ => return None,
    };
    Some(Ast::new(node, ast.range.clone()))
}

/// Whether a tree is nothing but a subquery or the reading of a table.
pub fn is_one(ast: &Ast, catalog: &Catalog) -> bool {
    let is_table = |ast: &Ast| {
        ast.as_name().and_then(|name| catalog.store_named(name)).is_some_and(|one| one.1 == StoreKind::Table)
    };
    match &ast.node {
        Node::Call(call) => [SUBQUERY, SUBQUERY_ROWS, TABLE_ROW, "exists"].contains(&call.name.as_str()),
        Node::Member(object, _) => is_table(object) || arguments_of(TABLE_ROW, object).is_some(),
        _ => false,
    }
}

/// The stream whose whole events a tree lists, if it is a named window, a table or a subquery of `*`.
pub fn listed_stream(ast: &Ast, catalog: &Catalog) -> Option<usize> {
    if let Some([store, Ast { node: Node::Name(_), .. }]) = arguments_of(ALL_ROWS, ast) {
        return catalog.position(store.as_name()?);
    }
    let Some(number) = number_in(SUBQUERY_ROWS, ast) else {
        return catalog.store_named(ast.as_name()?).map(|(store, _)| catalog.plan.stores[store].stream);
    };
    let query = &catalog.queries[number];
    match (&query.items[..], &query.from.streams[0].origin) {
        ([Item::Star(_)], Origin::Stream { name, .. }) => catalog.position(&name.0),
        _ => None,
    }
}

/// The name of the table whose row a tree is, and the row's key.
fn table_row<'t>(ast: &'t Ast, row: &RowScope<'_>) -> Option<(String, &'t [Ast])> {
    match arguments_of(TABLE_ROW, ast) {
        Some([Ast { node: Node::Literal(name), .. }, keys @ ..]) => Some((name.to_string(), keys)),
        _ => {
            let name = ast.as_name().filter(|_| !row.is_own(ast))?;
            let (_, kind) = row.names.catalog.borrow().store_named(name)?;
            (kind == StoreKind::Table).then(|| (name.to_owned(), &[][..]))
        }
    }
}

/// `None` if the tree is no subquery.
pub fn bind<'a>(host: &mut impl Host<'a>, ast: &Ast, checker: &mut Checker) -> Option<Binding> {
    let shared = host.row().names.catalog.clone();
    let range = &ast.range;
    let written = |number: usize| (Some(number), (*shared.borrow().queries[number]).clone());
    let of_store = |name: &str, value: Ast| {
        let from = From::only(StreamSyntax::named((name.to_owned(), range.clone())));
        (None, Query { items: vec![Item::Value(value, None)], ..Query::of(from) })
    };
    let whole = side_tree(0, range);
    let only =
        |name: &str, ast: &Ast| if let [only] = arguments_of(name, ast)? { number_in(SUBQUERY, only) } else { None };
    let (query, wanted) = match &ast.node {
        _ if let Some(number) = number_in(SUBQUERY, ast) => (written(number), Wanted::Value),
        _ if let Some(number) = number_in(SUBQUERY_ROWS, ast) => (written(number), Wanted::List),
        _ if let Some(number) = only("exists", ast) => (written(number), Wanted::Exists),
        Node::In(left, values) if let [value] = &values[..] => {
            (written(number_in(SUBQUERY, value)?), Wanted::Has(left))
        }
        Node::Compare(Comparison::Equal, left, right)
            if let Some(number) = only("any", right).or(only("some", right)) =>
        {
            (written(number), Wanted::Has(left))
        }
        Node::Compare(..) => return over_rows(ast).map(Binding::Rewrite),
        _ if let Some((name, keys)) = table_row(ast, host.row()) => (of_store(&name, whole), Wanted::At(keys)),
        Node::Member(object, column) if let Some((name, keys)) = table_row(object, host.row()) => {
            (of_store(&name, member_tree(&whole, column)), Wanted::At(keys))
        }
        _ if let Some([store, value]) = arguments_of(ALL_ROWS, ast) => {
            (of_store(store.as_name()?, value.clone()), Wanted::List)
        }
        Node::Method(receiver, call) if !host.row().is_own(receiver) => {
            let catalog = shared.borrow();
            let store = &catalog.plan.stores[catalog.store_named(receiver.as_name()?)?.0];
            let all = |value| Ast::call(ALL_ROWS, vec![(**receiver).clone(), value], &receiver.range);
            let key =
                |field: &usize| member_tree(&whole, &catalog.plan.streams[store.stream].schema.fields[*field].name);
            return Some(Binding::Rewrite(match &store.indexes[0][..] {
                [only] if call.name == "keys" => all(key(only)),
                keys if call.name == "keys" => all(Ast::call("list_value", keys.iter().map(key).collect(), range)),
                _ if is_enumeration_method(&call.name) => {
                    Ast::new(Node::Method(Box::new(all(whole)), call.clone()), range.clone())
                }
                _ => return None,
            }));
        }
        _ => return None,
    };
    let visible = host.row().visible.clone();
    let known = host
        .row()
        .names
        .subqueries
        .iter()
        .find(|(known, seen, ..)| known == ast && *seen == visible && query.0.is_some());
    if let Some((.., slot, ty)) = known {
        return Some(Binding::Slot(*slot, *ty));
    }
    let mut compiler = Compiler::of(&shared);
    let compiled = compiler.subquery(query, &wanted, ast, host);
    checker.errors.append(&mut compiler.checker.errors);
    checker.warnings.append(&mut compiler.checker.warnings);
    Some(match compiled {
        None => Binding::Refused,
        Some(Err(listed)) => Binding::Rewrite(listed),
        Some(Ok((index, ty))) => {
            let names = &mut host.row().names;
            names.subqueries.push((ast.clone(), visible, names.sources.len(), ty));
            Binding::new_slot(&mut names.sources, Source::Subquery(index), ty)
        }
    })
}

impl Compiler {
    /// The store that a subquery reads, and its stream as the subquery sees it.
    fn subquery_store(&mut self, number: Option<usize>, query: &Query) -> Option<(usize, StreamSyntax)> {
        let mut stream = query.from.streams[0].clone();
        let has_more =
            query.insert.is_some() || query.output.is_some() || query.limit.is_some() || !query.order_by.is_empty();
        if has_more || !query.from.joins.is_empty() || !query.levels.is_empty() || query.streams.leaving {
            return self.refuse(
                &stream.range,
                "a subquery reads one stream, and has only `where`, `group by` and `having`",
                "",
            );
        }
        let (Origin::Stream { name, .. }, None, []) = (&stream.origin, &stream.recognize, &stream.contained[..]) else {
            return self.refuse(
                &stream.range,
                "a subquery reads a plain stream, a named window or a table",
                "insert these events into a stream",
            );
        };
        let own = self.stream(name)?;
        if let Some(store) = self.catalog.borrow().plan.streams[own].store.filter(|_| stream.windows.is_empty()) {
            return Some((store, stream));
        }
        if self.store_kind(&stream).is_some() {
            return self.refuse(&stream.range, "a named window or a table takes no further data window", "");
        }
        let known = self.catalog.borrow().subquery_stores.get(&number?).copied();
        let store = known.or_else(|| {
            let mut lowered = stream.clone();
            self.lower_derived_view(&mut lowered, "a subquery")?;
            self.keeper(&lowered, StoreKind::OfSubquery)
        })?;
        self.catalog().subquery_stores.insert(number?, store);
        if let Origin::Stream { conditions, .. } = &mut stream.origin {
            conditions.clear();
        }
        Some((store, stream))
    }

    /// Gives the subquery's number and type, or else as the error a tree that is to be checked in its place.
    fn subquery(
        &mut self,
        (number, query): (Option<usize>, Query),
        wanted: &Wanted<'_>,
        ast: &Ast,
        outer: &mut dyn Scope,
    ) -> Option<Result<(usize, Type), Ast>> {
        let (store, stream) = self.subquery_store(number, &query)?;
        let Origin::Stream { name, conditions } = &stream.origin else { return None };
        let mut names = self.names();
        let own_stream = self.catalog.borrow().plan.stores[store].stream;
        names.add_side(own_stream, &stream.alias.as_ref().unwrap_or(name).0);
        let mut scope = ResultScope::new(RowScope { outer: Some(outer), ..names.of_row() }, true, true);
        let value = self.selected_value(&query, &scope.row)?;
        let value = self.checker.compile(&value, &mut scope);
        let having = query.having.as_ref().map(|ast| self.checker.condition(ast, &mut scope));
        let ResultScope { mut row, measures, .. } = scope;
        let group_by = each(&query.group_by, |ast| self.checker.compile(ast, &mut row));
        let conjuncts: Vec<&Ast> = conditions.iter().chain(&query.condition).flat_map(Ast::conjuncts).collect();
        let all_of = |parts: Vec<&Ast>| Ast::all_of(parts.into_iter().cloned().collect());
        let condition = sound(all_of(conjuncts.clone()).map(|ast| self.checker.condition(&ast, &mut row)))?;
        let value = value?;
        let is_plain = measures.is_empty() && query.group_by.is_empty() && having.is_none();
        let mut tied = equalities(&conjuncts, 0, &BTreeSet::new(), &mut row);
        let from_outside = |ast: &Ast| Ast::call(OUTER, vec![ast.clone()], &ast.range);
        let lookup = match wanted {
            Wanted::At(keys) => {
                let keys = each(*keys, |key| self.checker.compile(&from_outside(key), &mut row))?;
                self.by_primary_key(store, keys, ast)?
            }
            _ => self.store_lookup(store, &mut tied),
        };
        let (form, ty) = match wanted {
            Wanted::Value | Wanted::At(_) => (SubqueryForm::Value, value.ty()),
            Wanted::Exists => (SubqueryForm::Exists, Type::Bool),
            Wanted::List => (SubqueryForm::List, Type::Json),
            Wanted::Has(left) => {
                let sought = self.checker.compile(&from_outside(left), &mut row)?;
                let is_alike = sought.ty() == value.ty() || (sought.ty().is_number() && value.ty().is_number());
                let Some((_, field)) = row.names.bare_field(&value).filter(|_| is_plain && is_alike) else {
                    return over_rows(ast).map(Err);
                };
                tied.push(Equality { field, value: sought, condition: ast });
                (SubqueryForm::Has(self::lookup(&tied, &mut self.catalog().plan.stores[store].indexes)), Type::Bool)
            }
        };
        let rest =
            conjuncts.iter().copied().filter(|one| !tied.iter().any(|equality| std::ptr::eq(equality.condition, *one)));
        let rest = all_of(rest.collect()).and_then(|ast| Checker::new(self.checker.dialect).condition(&ast, &mut row));
        let outer = std::mem::take(&mut names.outer).into_iter().map(|(_, value)| value).collect();
        let mut select = crate::epl::plan::Select {
            columns: vec![value],
            group_by: group_by?,
            measures,
            having: sound(having)?,
            is_distinct: query.is_distinct,
            ..Default::default()
        };
        select.shape = shape(&select, &names);
        let is_of_row = |expr: &Expr| expr.slots().iter().all(|slot| names.sources[*slot].side().is_some());
        let read = select.measures.iter().flat_map(|measure| measure.values.iter().chain(&measure.filter));
        let is_kept_up = select.shape == Aggregation::Total && read.chain(&rest).all(is_of_row);
        if select.measures.iter().any(|measure| measure.keys.is_some()) {
            return self.refuse(&ast.range, "`group_by:` cannot be used in a subquery", "");
        }
        let shared = self.catalog.clone();
        let plan = &mut shared.borrow_mut().plan;
        let store_plan = &mut plan.stores[store];
        if !store_plan.holds_rows() && !is_kept_up {
            let help = "say which events it keeps, as in #time(1 min), #lastevent or #keepall";
            return self.refuse(
                &stream.range,
                "a subquery needs a data window, unless it selects only aggregates",
                help,
            );
        }
        select.measures.iter_mut().for_each(|measure| measure.rows_leave &= is_kept_up && store_plan.holds_rows());
        let summary = is_kept_up.then_some((store_plan.summaries.len(), rest));
        store_plan.summaries.extend(is_kept_up.then_some(plan.subqueries.len()));
        let statement =
            crate::epl::plan::Statement { condition, select, ..names.into_statement("a subquery", Vec::new()) };
        plan.subqueries.push(Subquery { statement, store, lookup, outer, form, summary });
        Some(Ok((plan.subqueries.len() - 1, ty)))
    }

    /// What a subquery selects, as one value: several columns make an object.
    fn selected_value(&mut self, query: &Query, scope: &RowScope<'_>) -> Option<Ast> {
        Some(match &query.items[..] {
            [Item::Value(value, _)] => value.clone(),
            [Item::Star(range)] => side_tree(0, range),
            items => {
                let range = items[0].range();
                let members = self
                    .listed(items, None, scope)?
                    .into_iter()
                    .flat_map(|one| [Ast::literal(one.name, range), one.value]);
                Ast::call("json_object", members.collect(), range)
            }
        })
    }

    fn by_primary_key(&mut self, store: usize, keys: Vec<Expr>, ast: &Ast) -> Option<Lookup> {
        let shared = self.catalog.clone();
        let plan = &shared.borrow().plan;
        let stream = &plan.streams[plan.stores[store].stream];
        let wanted: Vec<_> = plan.stores[store].indexes[0].iter().map(|field| &stream.schema.fields[*field]).collect();
        let fits = |(key, field): (&Expr, &&weir_core::event::Field)| super::catalog::fits(key.ty(), field.ty);
        if keys.len() != wanted.len() || !keys.iter().zip(&wanted).all(fits) {
            let wanted: Vec<_> = wanted.iter().map(|field| format!("{} {}", field.name, field.ty)).collect();
            let message = format!(
                "a row of `{}` is named by its primary key in brackets, which is [{}]",
                stream.name,
                wanted.join(", ")
            );
            return self.refuse(&ast.range, message, "");
        }
        Some(Lookup { index: 0, keys, matches_null: true })
    }
}
