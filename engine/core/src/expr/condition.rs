//! A condition on one event that can say, in plain words, why it did not hold.

use std::sync::{Arc, OnceLock};

use super::{
    Ast, Checker, Dialect, Evaluated, EventExpr, EventScope, Explained, Exprs, Interest, Noisy, Shortfall, SoughtText,
};
use crate::{
    chance::Chance,
    event::{Batch, Schema},
};

pub struct Condition {
    test: EventExpr,
    noisy: Noisy,
    ast: Ast,
    text: String,
    schema: Arc<Schema>,
    /// This is compiled only when someone asks why the condition did not hold.
    explained: OnceLock<Option<(Explained, EventScope)>>,
}

impl Condition {
    /// `ast` was read from `text`. If the condition [`Self::is_noisy`], only [`Self::chances`] gives its answer.
    pub fn compile(ast: Ast, text: &str, schema: &Arc<Schema>, checker: &mut Checker) -> Option<Condition> {
        let (test, noisy) = checker.with_known_noise(|checker| EventExpr::condition(&ast, schema, checker));
        Some(Condition {
            test: test?,
            noisy,
            ast,
            text: text.to_owned(),
            schema: schema.clone(),
            explained: OnceLock::new(),
        })
    }

    pub fn is_noisy(&self) -> bool {
        !self.noisy.is_empty()
    }

    /// For each event, the chance that the condition holds for the event's true values.
    pub fn chances(&self, batch: &Batch) -> Vec<Result<Chance, String>> {
        let columns = self.test.scope.columns(batch);
        let chance = |row| {
            self.noisy.chance(&self.test.expr, &|slot: usize| columns[slot].get(row), &|_| Some(batch.noises(row)))
        };
        (0..batch.len()).map(chance).collect()
    }

    pub fn evaluate(&self, batch: &Batch) -> Evaluated {
        self.test.evaluate(batch)
    }

    /// The values that this condition demands of fields. Each interest's `place` is a field's index in the schema.
    pub fn interests(&self) -> Vec<Interest> {
        let expr = &self.test.expr;
        let scope = &self.test.scope;
        let spans = Vec::from_iter(expr.span().and_then(|span| Some(span.at(scope.field_in(span.place)?))));
        let by_field =
            |one: Interest| Some(Interest { place: scope.field_in(one.place)?, spans: spans.clone(), ..one });
        expr.interests().into_iter().filter(|_| !self.is_noisy()).filter_map(by_field).collect()
    }

    /// What this condition demands of some text, if anything.
    pub fn sought_text(&self) -> Option<SoughtText> {
        self.test.sought_text().filter(|_| !self.is_noisy())
    }

    /// Why the condition is not true for this event, as in "outcome is 'FAILURE', not 'failure'".
    pub fn why_not(&self, batch: &Batch, row: usize) -> String {
        self.shortfall(batch, row).reason
    }

    /// The same reason, with how near the event came.
    pub fn shortfall(&self, batch: &Batch, row: usize) -> Shortfall {
        let compile = || {
            let mut scope = EventScope::new(&self.schema);
            let explained =
                Explained::compile(self.ast.clone(), &self.text, &mut scope, &mut Checker::new(Dialect::Sql));
            Some((explained?, scope))
        };
        match self.explained.get_or_init(compile) {
            Some((explained, scope)) => explained.shortfall_of_event(scope, batch, row),
            None => format!("`{}` is not true", self.text).into(),
        }
    }
}

impl Explained {
    /// Why the condition, which was compiled in `scope`, is not true for one event.
    pub fn shortfall_of_event(&self, scope: &EventScope, batch: &Batch, row: usize) -> Shortfall {
        let columns = scope.columns(&batch.slice(row..row + 1));
        self.shortfall(&|slot: usize| columns[slot].get(0))
    }
}

/// Conditions without noise on the same events, which share the work that they have in common.
pub struct Conditions {
    scope: EventScope,
    tests: Exprs,
    count: usize,
}

impl Conditions {
    /// `None` if there are none, or one is noisy.
    pub fn new(conditions: &[&Condition]) -> Option<Conditions> {
        let mut scope = EventScope::new(&conditions.first()?.schema);
        let compile = |condition: &&Condition| {
            Checker::new(Dialect::Sql).condition(&condition.ast, &mut scope).filter(|_| !condition.is_noisy())
        };
        let tests: Vec<_> = conditions.iter().map(compile).collect::<Option<_>>()?;
        Some(Conditions { scope, tests: Exprs::new(&tests), count: tests.len() })
    }

    /// Each condition's verdicts.
    pub fn evaluate(&self, batch: &Batch) -> Vec<Evaluated> {
        let columns = self.scope.over(batch);
        let mut evaluation = self.tests.on(batch.len(), &columns);
        (0..self.count).map(|number| evaluation.result(number)).collect()
    }
}
