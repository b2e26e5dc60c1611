//! Checks the `output` clause.

use weir_core::{
    event::{Field, Type},
    expr::Ast,
};

use super::{Compiler, name_tree, names::Names, sound};
use crate::epl::{
    plan::{OUTPUT_FACTS, Period, Rate, When},
    syntax::{self, Amount, OutputSyntax, Timing},
};

impl Compiler {
    pub(super) fn rate(
        &mut self,
        output: &OutputSyntax,
        range: &std::ops::Range<usize>,
        names: &mut Names,
    ) -> Option<Rate> {
        if output.at_end.is_some() && self.catalog().context.is_none() {
            return self.refuse(range, "`when terminated` is for a statement in a context", "");
        }
        let every = match &output.timing {
            Some(Timing::Every(Amount { value, counts_events: true })) if self.varies(value) => {
                let [entered, left] = [0, 1].map(|fact| name_tree(OUTPUT_FACTS[fact], &value.range));
                let holes = [("entered", &entered), ("gone", &left), ("n", value)];
                let condition = Some(Ast::template("entered >= n or gone >= n", &holes, &value.range));
                let when = self.when(&syntax::When { condition, then: Vec::new() }, names)?;
                Period::When(When { watches_variables: false, ..when })
            }
            Some(Timing::Every(Amount { value, .. })) if self.varies(value) => {
                Period::Varying(self.checker.duration(value, &mut names.of_nothing())?)
            }
            Some(Timing::Every(amount)) => self.amount(amount, 1)?,
            Some(Timing::At(calendar)) => Period::At(calendar.clone()),
            Some(Timing::When(when)) => Period::When(self.when(when, names)?),
            None if output.at_end.is_some() => Period::Never,
            None => Period::When(self.when(&syntax::When::default(), names)?),
        };
        let delay = sound(output.after.as_ref().map(|amount| self.amount(amount, 0)))?;
        Some(Rate {
            mode: output.mode,
            every,
            delay,
            at_end: sound(output.at_end.as_ref().map(|when| self.when(when, names)))?,
        })
    }

    fn amount(&mut self, amount: &Amount, least: i64) -> Option<Period> {
        Some(match amount.counts_events {
            true => Period::Events(self.count(&amount.value, least)? as u64),
            false => Period::Time(self.period(&amount.value)?),
        })
    }

    fn when(&mut self, when: &syntax::When, names: &mut Names) -> Option<When> {
        names.facts = OUTPUT_FACTS.map(|name| Field::new(name, Type::Int)).into();
        let condition = when.condition.as_ref().map(|ast| self.checker.condition(ast, &mut names.of_nothing()));
        let then = self.variable_assignments(&when.then, &mut names.of_nothing());
        names.facts.clear();
        let condition = sound(condition)?;
        let watches_variables =
            condition.iter().flat_map(|one| one.slots()).any(|slot| names.sources[*slot].is_shared());
        Some(When { condition, watches_variables, then: then? })
    }
}
