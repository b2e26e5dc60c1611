//! Aggregates, window functions and `unnest`.

use std::ops::Range;

use serde_json::json;
use weir_core::{
    event::{Field, Schema, Type},
    expr::{Ast, Expr, Node, aggregate::AggregateCalls},
    fault::did_you_mean,
};
use weir_operators::Over;

use super::{Binder, advise, expressions::Aggregating, fail, names::best};
use crate::{
    Outcome,
    catalog::Column,
    relation::{Definitions, Partitioning, Relation, Step},
    rewrite::ties_of,
    scalar::{Key, Scalar},
    syntax::{self, WindowSpec},
};

pub fn needs_over(function: &str) -> bool {
    ["row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile", "lag", "lead", "nth_value"]
        .contains(&function)
}

/// The function's name, by which a field for its result is called until it gets an alias.
fn function_of(call: &Scalar) -> String {
    call.text
        .trim_start_matches('(')
        .chars()
        .take_while(|c| c.is_alphanumeric() || *c == '_')
        .collect::<String>()
        .to_lowercase()
}

impl Binder<'_, '_> {
    /// The call of an aggregate, in whose arguments a column always wins over an alias.
    fn aggregating(&mut self, call: &Ast) -> Outcome<(Scalar, Type)> {
        self.checked(&call.range, |checker, scope| {
            checker.compile(call, &mut Aggregating(scope, AggregateCalls::default())).as_ref().map(Expr::ty)
        })
    }

    pub(super) fn aggregate(&mut self, call: &Ast) -> Outcome<Column> {
        let keys = self.level().keys.take();
        let (call, ty) = self.aggregating(call)?;
        self.level().keys = keys;
        self.refuse_calls([&call], "another aggregate")?;
        let params = self.catalog.params;
        let tree = call.tree(params);
        if let Some((known, _)) = self.level().aggregates.iter().find(|(_, known)| known.tree(params) == tree) {
            return Ok(*known);
        }
        let column = self.catalog.add(&function_of(&call), ty);
        self.level().aggregates.push((column, call));
        Ok(column)
    }

    pub(super) fn unnest(&mut self, list: &Ast) -> Outcome<Column> {
        let list = self.list(list)?;
        match &self.level().unnested[..] {
            [] => {}
            [(column, known)] if *known == list => return Ok(*column),
            _ => {
                return advise(
                    &list.range,
                    "a `select` can unnest one list",
                    "unnest list_zip(a, b), or each list in `from`",
                );
            }
        }
        let column = self.catalog.add("element", Type::Json);
        self.level().unnested.push((column, list));
        Ok(column)
    }

    pub(super) fn list(&mut self, ast: &Ast) -> Outcome<Scalar> {
        match self.value(ast)? {
            (list, Type::Json) => Ok(list),
            (_, ty) => advise(
                &ast.range,
                format!("this has the type {ty}, so it is never a list"),
                "make one with split(x, ',') or cast(x as json)",
            ),
        }
    }

    pub(super) fn window_call(&mut self, mark: usize, range: &Range<usize>) -> Outcome<Column> {
        self.parser.rewind(mark);
        let call = self.parser.window_call()?;
        self.parser.expect("over")?;
        let spec = syntax::window_spec(&mut self.parser)?;
        let mut partitioning = self.partitioning(spec)?;
        let is_aggregate = call.any(AggregateCalls::is_call)
            && !matches!(&call.node, Node::Call(call) if needs_over(&call.name) || call.name.ends_with("_value"));
        let (call, ty) = if is_aggregate { self.aggregating(&call)? } else { self.navigation(&call)? };
        let level = self.level();
        partitioning.scalars().try_for_each(|scalar| Self::refuse_window_calls(level, scalar, "a window"))?;
        Self::refuse_window_calls(level, &call, "another")?;
        if let Some((known, ..)) =
            level.window_calls.iter().find(|(_, own, known)| *own == partitioning && *known == call)
        {
            return Ok(*known);
        }
        let column = self.catalog.add(&function_of(&call), ty);
        self.level().window_calls.push((column, partitioning, Scalar { range: range.clone(), ..call }));
        Ok(column)
    }

    /// A call such as `lag(x)`, whose type is what an `over` node makes of it.
    fn navigation(&mut self, call: &Ast) -> Outcome<(Scalar, Type)> {
        let (text, ()) = self.checked(&call.range, |checker, scope| {
            call.children().into_iter().try_for_each(|part| checker.compile(part, scope).map(drop))
        })?;
        let columns = text.columns().collect::<crate::catalog::Columns>();
        let fields =
            columns.iter().map(|column| Field::new(column.to_string().trim_matches('"'), self.catalog.ty(*column)));
        match self.cx.trial::<Over>(&json!({"set": {"result": text.text}}), Schema::closed(fields.collect())) {
            Ok(schema) => Ok((text, schema.index_of("result").map_or(Type::Json, |at| schema.fields[at].ty))),
            Err(finding) => {
                Err(weir_core::fault::TextError::new(call.range.clone(), finding.message).with_help(finding.help))
            }
        }
    }

    fn partitioning(&mut self, mut spec: WindowSpec) -> Outcome<Partitioning> {
        let mut visible = self.level().named_windows.len();
        while let Some(name) = spec.base.take() {
            let windows = &self.level().named_windows[..visible];
            let names = || windows.iter().map(|(name, _)| &name.text[..]);
            let Some(index) = best(&name.text, names().zip(0..)).pop() else {
                let help = did_you_mean(&name.text, names())
                    .unwrap_or_else(|| "name it with `window w as (…)` before `qualify`".to_owned());
                return advise(&name.range, format!("there is no window `{}`", name.text), help);
            };
            let base = windows[index].1.clone();
            if !spec.by.is_empty() || !(spec.order.is_empty() || base.order.is_empty()) {
                return fail(&name.range, "this window's partition and order cannot be replaced");
            }
            let order = if spec.order.is_empty() { base.order } else { spec.order };
            spec = WindowSpec { order, frame: spec.frame.or(base.frame), ..base };
            visible = index;
        }
        let by = self.values_of(&spec.by)?;
        let key = |key: &weir_core::expr::SortKey| {
            Ok(Key { value: self.value(&key.value)?.0, descends: key.descends, nulls_first: key.nulls_first })
        };
        let order = spec.order.iter().map(key).collect::<Outcome<_>>()?;
        Ok(Partitioning { by, order, frame: spec.frame.map(|range| self.parser.text()[range].to_owned()) })
    }

    /// Adds a step for each window. Each ranking gets one of its own at the top, where a limit on it can be found.
    pub(super) fn add_window_calls(&mut self, relation: &mut Relation) -> Outcome<()> {
        let mut steps: Vec<(bool, Partitioning, Definitions)> = Vec::new();
        for (column, mut partitioning, call) in std::mem::take(&mut self.level().window_calls) {
            for scalar in partitioning.scalars() {
                *scalar = self.resolved(relation, scalar)?;
            }
            let call = self.resolved(relation, &call)?;
            let is_ranking = ties_of(&call, self.catalog.params).is_some();
            match steps.iter_mut().find(|(is_alone, known, _)| !is_ranking && !is_alone && *known == partitioning) {
                Some((_, _, calls)) => calls.push((column, call)),
                None => steps.push((is_ranking, partitioning, vec![(column, call)])),
            }
        }
        steps.sort_by_key(|(is_ranking, partitioning, _)| (!partitioning.order.is_empty(), *is_ranking));
        for (_, partitioning, calls) in steps {
            let range = calls[0].1.range.clone();
            *relation = relation.take().then(Step::Over(partitioning, calls), &range);
        }
        Ok(())
    }
}
