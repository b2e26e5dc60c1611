//! Checks what an `on` statement does.

use std::collections::BTreeSet;

use weir_core::{
    event::Field,
    expr::{Ast, Expr, unknown_field},
    fault::did_you_mean,
};

use super::{
    Compiler,
    catalog::{Column, fits},
    each,
    join::equalities,
    member_tree,
    names::{Names, side_tree},
    scope::RowScope,
    sound,
};
use crate::epl::{
    plan::{Action, Change, Clause, Reaction},
    syntax::{ActionSyntax, Assignment, On, OnKind},
};

impl Compiler {
    /// With the reaction come the columns that it gives, unless it selects them. `condition` is the `where`.
    pub(super) fn reaction(
        &mut self,
        on: &On,
        (store, condition): (Option<usize>, Option<&Ast>),
        names: &mut Names,
    ) -> Option<(Reaction, Vec<Column>)> {
        let conditions = condition.map(Ast::conjuncts).unwrap_or_default();
        let found = store.map(|store| {
            (
                store,
                self.store_lookup(store, &mut equalities(&conditions, 1, &BTreeSet::from([0]), &mut names.of_row())),
            )
        });
        let own = usize::from(store.is_some());
        if on.kind == OnKind::Amend && names.sides[0].stream.is_none() {
            return self.refuse(&(0..0), "`update istream` changes the events of a plain stream", "");
        }
        let initial = |column: &Column| Field::new(format!("initial.{}", column.field.name), column.field.ty);
        names.facts = names.sides[own].columns.iter().map(initial).collect();
        let clauses = each(&on.clauses, |clause| {
            let scope = &mut RowScope { visible: 0..if clause.is_matched { own + 1 } else { 1 }, ..names.of_row() };
            let condition = clause.condition.as_ref().map(|ast| self.checker.condition(ast, scope));
            let actions = each(&clause.actions, |(action, condition)| {
                let condition = condition.as_ref().map(|ast| self.checker.condition(ast, scope));
                Some((self.action(action, store, scope)?, sound(condition)?))
            });
            Some(Clause { is_matched: clause.is_matched, condition: sound(condition)?, actions: actions? })
        })?;
        names.facts.clear();
        let columns = match clauses.first().map(|clause| &clause.actions[0].0) {
            Some(Action::Set(assignments)) => {
                let variables: indexmap::IndexSet<usize> = assignments.iter().map(|(variable, _)| *variable).collect();
                let column = |variable: usize| Column {
                    field: self.catalog.borrow().plan.variables[variable].field.clone(),
                    record: None,
                };
                variables.into_iter().map(column).collect()
            }
            _ => names.sides[own].columns.iter().filter(|column| !column.is_hidden()).cloned().collect(),
        };
        Some((Reaction { kind: on.kind, store: found, clauses }, columns))
    }

    fn action(&mut self, action: &ActionSyntax, store: Option<usize>, scope: &mut RowScope<'_>) -> Option<Action> {
        Some(match action {
            ActionSyntax::Delete => Action::Delete,
            ActionSyntax::Set(assignments) => Action::Set(self.variable_assignments(assignments, scope)?),
            ActionSyntax::Update(assignments) => Action::Update(
                each(assignments, |one| self.changes(one, store, scope))?.into_iter().flatten().collect(),
            ),
            ActionSyntax::Insert(insert, items) => {
                // A star stands for the fields of the event, and not for those of the row that it has matched.
                let visible = std::mem::replace(&mut scope.visible, 0..1);
                let has_star = items.iter().any(|item| matches!(item, crate::epl::syntax::Item::Star(_)));
                let listed = has_star.then(|| self.listed(items, Some(insert), scope));
                scope.visible = visible;
                let listed = listed.unwrap_or_else(|| self.listed(items, Some(insert), scope))?;
                let values = each(&listed, |one| self.checker.compile(&one.value, scope))?;
                let mut columns: Vec<_> = listed.iter().zip(&values).map(|(one, value)| one.column(value)).collect();
                Action::Insert(self.attempt(|catalog| catalog.target(insert, &mut columns))?, values)
            }
        })
    }

    fn assigned(&mut self, value: &Ast, field: &Field, scope: &mut RowScope<'_>) -> Option<Expr> {
        let compiled = self.checker.compile(value, scope)?;
        if fits(compiled.ty(), field.ty) {
            return Some(compiled);
        }
        self.refuse(
            &value.range,
            format!("`{}` is of type {}, but this is {}", field.name, field.ty, compiled.ty()),
            "",
        )
    }

    pub(super) fn variable_assignments(
        &mut self,
        assignments: &[Assignment],
        scope: &mut RowScope<'_>,
    ) -> Option<Vec<(usize, Expr)>> {
        each(assignments, |Assignment { path, value }| {
            let (name, range) = &path[0];
            let shared = self.catalog.clone();
            let catalog = shared.borrow();
            let known = || catalog.plan.variables.iter().map(|variable| variable.field.name.as_str());
            let index = known().position(|known| known == name).filter(|_| path.len() == 1);
            if catalog.constants.contains_key(name) || index.is_some_and(|index| catalog.read_only.contains(&index)) {
                return self.refuse(range, format!("`{name}` is constant"), "");
            }
            let Some((index, value)) = index.zip(value.as_ref()) else {
                return self.refuse(
                    range,
                    format!("there is no variable `{name}`"),
                    &did_you_mean(name, known()).unwrap_or_default(),
                );
            };
            let variable = &catalog.plan.variables[index];
            catalog.check_reach(variable.home, (name, range)).map_err(|error| self.checker.errors.push(error)).ok()?;
            let field = variable.field.clone();
            drop(catalog);
            Some((index, self.assigned(value, &field, scope)?))
        })
    }

    /// One assignment of an update. Resetting a whole row is a change for each of its aggregates.
    fn changes(
        &mut self,
        Assignment { path, value }: &Assignment,
        store: Option<usize>,
        scope: &mut RowScope<'_>,
    ) -> Option<Vec<Change>> {
        let own = &scope.names.sides[usize::from(store.is_some())];
        let is_qualified = own.qualifier.as_ref() == Some(&path[0].0) && (path.len() > 1 || value.is_none());
        let aggregated: Vec<usize> = store.map_or_else(Vec::new, |store| {
            self.catalog.borrow().plan.stores[store].aggregated.iter().map(|one| one.0).collect()
        });
        let Some(((name, range), inner)) = path[usize::from(is_qualified)..].split_first() else {
            return Some((0..aggregated.len()).map(Change::Reset).collect());
        };
        let Some(index) = own.columns.iter().position(|column| column.field.name == *name) else {
            self.checker.errors.push(unknown_field(name, range.clone(), &own.names()));
            return None;
        };
        let field = own.columns[index].field.clone();
        match (aggregated.iter().position(|field| *field == index), value) {
            (Some(place), None) => Some(vec![Change::Reset(place)]),
            (Some(_), Some(_)) => self.refuse(
                range,
                format!("`{name}` is an aggregate"),
                "`into table` adds to it, and reset() empties it",
            ),
            (None, None) => self.refuse(range, format!("`{name}` is not an aggregate of a table"), ""),
            (None, Some(value)) if inner.is_empty() => {
                Some(vec![Change::Field(index, self.assigned(value, &field, scope)?)])
            }
            (None, Some(value)) => {
                let path =
                    Ast::literal(inner.iter().fold("$".to_owned(), |path, (name, _)| format!("{path}.{name}")), range);
                let whole = member_tree(&side_tree(usize::from(store.is_some()), range), name);
                let changed = Ast::call("json_set", vec![whole, path, value.clone()], &value.range);
                Some(vec![Change::Field(index, self.assigned(&changed, &field, scope)?)])
            }
        }
    }
}
