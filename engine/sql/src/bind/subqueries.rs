//! Turns the subqueries in expressions into joins.

use std::ops::Range;

use weir_core::{
    event::Type,
    expr::{Node, QueryPart},
};

use super::{Binder, Planned, check_size, fail};
use crate::{
    Outcome,
    catalog::Column,
    relation::{Relation, Step, Style},
    rewrite::dependent,
    scalar::{Scalar, all_of, symbol},
};

/// A subquery that has been planned, and is joined in when an expression first needs its column.
pub struct Subquery {
    column: Column,
    rows: Relation,
    asks: Question,
    range: Range<usize>,
}

enum Question {
    Value(Column),
    /// Whether it has a row for which all the tests hold, or with `is_negated` whether it has none.
    Any {
        tests: Vec<Test>,
        is_negated: bool,
    },
}

struct Test {
    value: Scalar,
    comparison: &'static str,
    column: Column,
}

impl Binder<'_, '_> {
    pub(super) fn subquery(&mut self, part: QueryPart<'_>, is_negated: bool, range: &Range<usize>) -> Outcome<Column> {
        let width = |planned: &Planned, wanted: usize| match planned.columns.len() {
            found if found == wanted => Ok(()),
            found => fail(
                range,
                format!("this subquery must have {wanted} column{}, not {found}", if wanted == 1 { "" } else { "s" }),
            ),
        };
        let (planned, asks) = match part {
            QueryPart::Scalar(mark) => {
                let planned = self.query_at(mark)?;
                width(&planned, 1)?;
                let value = Question::Value(planned.columns[0].1);
                (planned, value)
            }
            QueryPart::Exists(mark) => (self.query_at(mark)?, Question::Any { tests: Vec::new(), is_negated }),
            QueryPart::Any(mark, comparison, value) => {
                let planned = self.query_at(mark)?;
                let values = match &value.node {
                    Node::Call(row)
                        if row.name == "list_value" && planned.columns.len() > 1 && symbol(comparison) == "=" =>
                    {
                        &row.args[..]
                    }
                    _ => std::slice::from_ref(value),
                };
                width(&planned, values.len())?;
                let test = |(value, (_, column)): (Scalar, &(String, Column))| Test {
                    value,
                    comparison: symbol(comparison),
                    column: *column,
                };
                let tests: Vec<Test> = self.values_of(values)?.into_iter().zip(&planned.columns).map(test).collect();
                tests.iter().try_for_each(|test| self.type_of(&Scalar::new(test.condition(), range)).map(drop))?;
                self.refuse_calls_in_windows(&tests)?;
                (planned, Question::Any { tests, is_negated })
            }
            QueryPart::Window(_) | QueryPart::Aggregate(_) => return fail(range, "this is no subquery"),
        };
        let column = match asks {
            Question::Value(value) => self.catalog.copy(value),
            Question::Any { .. } => self.catalog.add("holds", Type::Bool),
        };
        self.level().subqueries.push(Subquery { column, rows: planned.relation, asks, range: range.clone() });
        Ok(column)
    }

    fn refuse_calls_in_windows(&mut self, tests: &[Test]) -> Outcome<()> {
        let level = self.level();
        tests.iter().try_for_each(|test| Self::refuse_window_calls(level, &test.value, "a test against a subquery"))
    }

    fn take_subquery(&mut self, column: Column) -> Option<Subquery> {
        let waiting = &mut self.level().subqueries;
        waiting.iter().position(|subquery| subquery.column == column).map(|index| waiting.remove(index))
    }

    /// An expression as it reads the relation, to which the subqueries that it needs are joined.
    pub(super) fn resolved(&mut self, relation: &mut Relation, scalar: &Scalar) -> Outcome<Scalar> {
        let scalar = self.in_groups(scalar)?;
        for column in scalar.columns() {
            if let Some(subquery) = self.take_subquery(column) {
                self.join_subquery(relation, subquery, false)?;
            }
        }
        Ok(scalar)
    }

    /// Tests that need no subquery come first, so that fewer rows are joined.
    pub(super) fn filter(&mut self, relation: &mut Relation, conditions: Vec<Scalar>) -> Outcome<()> {
        let waiting = self.level().subqueries.iter().map(|subquery| subquery.column).collect();
        let (joined, plain): (Vec<_>, Vec<_>) =
            conditions.into_iter().partition(|condition| condition.reads_any(&waiting));
        let plain = plain.iter().map(|condition| self.in_groups(condition)).collect::<Outcome<_>>()?;
        *relation = relation.take().filtered(plain);
        for condition in joined {
            match condition.as_column().and_then(|column| self.take_subquery(column)) {
                Some(subquery) => self.join_subquery(relation, subquery, true)?,
                None => _ = self.resolved(relation, &condition)?,
            }
            *relation = relation.take().filtered(vec![self.in_groups(&condition)?]);
        }
        Ok(())
    }

    /// Adds the subquery's column. With `is_filter`, the rows where that is not true need not be kept.
    fn join_subquery(&mut self, relation: &mut Relation, subquery: Subquery, is_filter: bool) -> Outcome<()> {
        let Subquery { column, rows, asks, range } = subquery;
        let gone = self.level().grouping.as_ref().map(|grouping| grouping.gone.clone()).unwrap_or_default();
        if let Some(stray) = gone.into_iter().find(|column| rows.reads_any(&[*column].into())) {
            return self.ungrouped(stray, &range);
        }
        let value = match asks {
            Question::Value(value) => self.join_value(relation, rows, value, &range)?,
            Question::Any { mut tests, is_negated } => {
                for test in &mut tests {
                    test.value = self.resolved(relation, &test.value)?;
                }
                self.join_any(relation, rows, &tests, (is_negated, is_filter), &range)?
            }
        };
        *relation = relation.take().extended(vec![(column, Scalar::new(value, &range))]);
        check_size(relation)
    }

    fn join_value(
        &mut self,
        relation: &mut Relation,
        mut rows: Relation,
        value: Column,
        range: &Range<usize>,
    ) -> Outcome<String> {
        let mut text = value.to_string();
        if !has_at_most_one_row(&rows) {
            let [count, any] = [self.catalog.add("count", Type::Int), self.catalog.copy(value)];
            let calls =
                vec![(count, Scalar::new("count(*)", range)), (any, Scalar::new(format!("any_value({value})"), range))];
            rows = rows.grouped(Vec::new(), calls, range);
            text = format!(
                "if({count} > 1, error('a subquery that stands for a value has ' || {count} || ' rows'), {any})"
            );
        }
        *relation = dependent::join(relation.take(), rows, Style::Left, Vec::new(), range, &mut self.catalog)?;
        Ok(text)
    }

    /// As in all SQL, the answer is null if no row passes and a test was null for some row.
    fn join_any(
        &mut self,
        relation: &mut Relation,
        rows: Relation,
        tests: &[Test],
        (is_negated, is_filter): (bool, bool),
        range: &Range<usize>,
    ) -> Outcome<String> {
        let on: Vec<Scalar> = tests.iter().map(|test| Scalar::new(test.condition(), range)).collect();
        let is_correlated = rows.reads_any(&relation.columns(&self.catalog));
        let found = self.catalog.add("found", Type::Bool);
        let style = match (is_filter, is_negated) {
            (true, false) => Style::Semi,
            (true, true) => Style::Anti,
            (false, _) => Style::Mark(found),
        };
        *relation = dependent::join(relation.take(), rows.clone(), style, on.clone(), range, &mut self.catalog)?;
        let is_unknown = match tests {
            _ if style == Style::Semi => None,
            [] => None,
            [test] if !is_correlated => {
                let [has_rows, has_nulls] = ["has_rows", "has_nulls"].map(|name| self.catalog.add(name, Type::Bool));
                let calls =
                    [(has_rows, "count(*) > 0".to_owned()), (has_nulls, format!("count(*) > count({})", test.column))];
                let facts = rows.grouped(
                    Vec::new(),
                    calls.map(|(column, call)| (column, Scalar::new(call, range))).into(),
                    range,
                );
                *relation = relation.take().joined(facts, Style::Inner, Vec::new(), range);
                Some(format!("{has_nulls} or ({has_rows} and {} is null)", test.value))
            }
            _ => {
                let doubted = self.catalog.add("unknown", Type::Bool);
                let on = vec![Scalar::new(format!("({}) is null", all_of(&on, range).text), range)];
                *relation = dependent::join(relation.take(), rows, Style::Mark(doubted), on, range, &mut self.catalog)?;
                Some(doubted.to_string())
            }
        };
        Ok(match (is_filter, is_unknown) {
            (true, None) => "true".to_owned(),
            (true, Some(is_unknown)) => format!("not ({is_unknown})"),
            (false, None) => format!("{}{found}", if is_negated { "not " } else { "" }),
            (false, Some(is_unknown)) => {
                format!("case when {found} then {} when {is_unknown} then null else {is_negated} end", !is_negated)
            }
        })
    }
}

impl Subquery {
    pub fn column(&self) -> Column {
        self.column
    }
}

impl Test {
    fn condition(&self) -> String {
        format!("{} {} {}", self.value, self.comparison, self.column)
    }
}

fn has_at_most_one_row(relation: &Relation) -> bool {
    match &relation.step {
        Step::One => true,
        Step::Aggregate { keys, .. } => keys.is_empty(),
        Step::Filter(_) | Step::Extend(_) | Step::Over(..) => has_at_most_one_row(&relation.inputs[0]),
        _ => false,
    }
}
