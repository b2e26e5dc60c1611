//! Compiles a node's expression settings, and reports their problems at the right place.

use std::sync::Arc;

use indexmap::IndexMap;
use weir_core::{
    event::{Batch, Column, Field, GroupKey, GroupKeys, Schema, Type, Value},
    expr::{self, Ast, Checker, Condition, Dialect, EventExpr, EventScope, Explained, Expr, Failures, Scope},
};

use super::{
    At, Build, StateTable,
    setting::{Expression, FieldName},
};

impl Build<'_> {
    /// Parses a setting as one SQL expression.
    #[doc(hidden)]
    pub fn parse(&mut self, at: impl Into<At>, text: &str) -> Option<Ast> {
        let at = at.into();
        let ast =
            expr::parse(text, Dialect::Sql, self.params()).map_err(|error| self.text_error(at.clone(), error)).ok()?;
        self.check_repeatable(&at, &ast);
        Some(ast)
    }

    /// Runs `check` with a SQL checker, and reports at this setting whatever that finds.
    #[doc(hidden)]
    pub fn checked<T>(&mut self, at: impl Into<At>, check: impl FnOnce(&mut Checker) -> T) -> T {
        let mut checker = Checker::new(Dialect::Sql);
        let result = check(&mut checker);
        self.report(at, checker);
        result
    }

    /// Reports a checker's errors and warnings, each once.
    #[doc(hidden)]
    pub fn report(&mut self, at: impl Into<At>, mut checker: Checker) {
        if !self.shows_readings {
            checker.refuse_noise();
        }
        let at = at.into();
        let mut seen = std::collections::BTreeSet::new();
        let errors = checker.errors.into_iter().map(|error| (error, true));
        for (found, is_error) in errors.chain(checker.warnings.into_iter().map(|warning| (warning, false))) {
            if seen.insert((found.range.start, found.range.end, found.message.clone())) {
                let at = at.clone();
                let finding = if is_error { self.error(at, found.message) } else { self.warning(at, found.message) };
                finding.range(found.range).help(found.help);
            }
        }
    }

    /// A condition on the first input that can say why it did not hold, and may test noisy fields.
    #[doc(hidden)]
    pub fn explained_condition(&mut self, at: impl Into<At>, text: &str) -> Option<Condition> {
        let at = at.into();
        let schema = self.input();
        let ast = self.parse(at.clone(), text)?;
        self.checked(at, |checker| Condition::compile(ast, text, schema, checker))
    }

    /// A condition in any scope that can say why it did not hold.
    #[doc(hidden)]
    pub fn explained_in(&mut self, at: impl Into<At>, text: &str, scope: &mut dyn Scope) -> Option<Explained> {
        let at = at.into();
        let ast = self.parse(at.clone(), text)?;
        self.checked(at, |checker| Explained::compile(ast, text, scope, checker))
    }

    /// An expression on events of this schema.
    pub fn expression(&mut self, at: impl Into<At>, text: &str, schema: &Arc<Schema>) -> Option<EventExpr> {
        let mut scope = EventScope::new(schema);
        Some(EventExpr { expr: self.expression_in(at, text, &mut scope)?, scope })
    }

    #[doc(hidden)]
    pub fn expression_in(&mut self, at: impl Into<At>, text: &str, scope: &mut dyn Scope) -> Option<Expr> {
        let at = at.into();
        let ast = self.parse(at.clone(), text)?;
        self.checked(at, |checker| checker.compile(&ast, scope))
    }

    #[doc(hidden)]
    pub fn condition_in(&mut self, at: impl Into<At>, text: &str, scope: &mut dyn Scope) -> Option<Expr> {
        let at = at.into();
        let ast = self.parse(at.clone(), text)?;
        self.checked(at, |checker| checker.condition(&ast, scope))
    }

    /// A `name: expression` setting such as `emit`. The fields come even if an expression is wrong (its field is
    /// then `json`), so that the node can still declare its output.
    pub fn named_expressions(
        &mut self,
        key: &str,
        entries: &IndexMap<String, Expression>,
        scope: &mut dyn Scope,
    ) -> (Vec<Field>, Option<Vec<Expr>>) {
        let named = entries.iter().map(|(name, text)| self.named_expression(key, name, text, scope));
        let (fields, exprs): (Vec<_>, Vec<_>) = named.unzip();
        (fields, exprs.into_iter().collect())
    }

    /// One entry of such a setting. Text that it makes of a source's fields is still read as a time in that source's way.
    #[doc(hidden)]
    pub fn named_expression(
        &mut self,
        key: &str,
        name: &String,
        text: &str,
        scope: &mut dyn Scope,
    ) -> (Field, Option<Expr>) {
        let Some(ast) = self.parse((key, name), text) else { return (Field::new(name, Type::Json), None) };
        let (expr, times) =
            self.checked((key, name), |checker| (checker.compile(&ast, scope), checker.times_within(&ast.range)));
        (Field::new(name, expr.as_ref().map_or(Type::Json, Expr::ty)).with_times(times), expr)
    }

    /// A field by its exact name or its dotted path.
    pub fn field(&mut self, at: impl Into<At>, name: &FieldName, schema: &Arc<Schema>) -> Option<EventExpr> {
        let at = at.into();
        let ast = expr::paths::tree_of_field(schema, name);
        self.check_repeatable(&at, &ast);
        self.checked(at, |checker| EventExpr::compile(&ast, schema, checker))
    }

    /// A list of fields to group by, under the setting `key`.
    pub fn grouping(&mut self, key: &str, names: &[FieldName], schema: &Arc<Schema>) -> Option<Grouping> {
        let mut exprs = Vec::new();
        for (index, name) in names.iter().enumerate() {
            if names[..index].contains(name) {
                self.error((key, index), format!("`{name}` is listed twice"));
                exprs.push(None);
            } else {
                exprs.push(self.field((key, index), name, schema));
            }
        }
        let exprs: Vec<EventExpr> = exprs.into_iter().collect::<Option<_>>()?;
        let times = |name: &str| schema.index_of(name).map_or(&schema.times, |at| &schema.fields[at].times).clone();
        let field = |(name, expr): (&FieldName, &EventExpr)| Field::new(&name.0, expr.ty()).with_times(times(name));
        let fields = names.iter().zip(&exprs).map(field).collect();
        Some(Grouping { fields, exprs })
    }
}

/// The `by` of a node.
#[derive(Clone, Debug, Default)]
pub struct Grouping {
    /// The fields that events are grouped by, named as they were written.
    pub fields: Vec<Field>,
    exprs: Vec<EventExpr>,
}

impl Grouping {
    /// Whether there are no fields, so that all events are one group.
    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    /// One column per field. Reading a field cannot fail.
    pub fn columns(&self, batch: &Batch) -> Vec<Column> {
        self.exprs.iter().map(|expr| expr.evaluate(batch).column).collect()
    }

    /// Each event's key.
    pub fn keys(&self, batch: &Batch) -> GroupKeys {
        GroupKeys::of(&self.columns(batch), batch.len())
    }
}

impl super::Forward<'_> {
    /// Sends the rows on which an expression failed to the `errors` port.
    pub fn fail_all(&mut self, failures: &Failures) {
        failures.iter().for_each(|(row, reason)| self.fail(row, reason));
    }
}

impl Grouping {
    /// " for user ann, shop 3", to follow a noun; nothing without `by`.
    pub fn describe_key(&self, key: &[u8]) -> String {
        let key = GroupKey::from_bytes(key);
        let named = self.fields.iter().zip(key.values()).map(|(field, value)| format!("{} {value}", field.name));
        if self.is_empty() { String::new() } else { format!(" for {}", named.collect::<Vec<_>>().join(", ")) }
    }

    /// A table whose rows begin with their keys' fields.
    pub fn state_table<'a>(
        &'a self,
        columns: impl IntoIterator<Item = &'a str>,
        rows: impl IntoIterator<Item = (GroupKey, Vec<Value<'static>>)>,
    ) -> StateTable {
        let names = self.fields.iter().map(|field| field.name.as_str());
        StateTable {
            columns: names.chain(columns).map(str::to_owned).collect(),
            rows: rows
                .into_iter()
                .map(|(key, cells)| key.values().map(Value::into_owned).chain(cells).collect())
                .collect(),
        }
    }
}
