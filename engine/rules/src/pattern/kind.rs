//! The settings of a `pattern` node.

use std::{ops::Range, sync::Arc};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    chance::Chance,
    event::{Field, Schema, Timing, Type},
    expr::{Ast, EventScope, Node},
    fault::{TextError, did_you_mean},
};
use weir_node::{
    Behaviour, Build, Category, ERRORS, EXPIRED, Grouping, Input, Kind, MAIN, Takes,
    setting::{Duration, Expression, FieldName, PatternText},
};

use super::{Draft, Formula, Place, Policy, Syntax, operator::PatternOperator, uncertain, words::brief};

/// Finds events that follow one another, repeat or fail to come.
///
/// The pattern is in Esper's grammar, as in `every a=Order -> (timer:interval(10m) and not Payment(id = a.id))`.
/// Partial matches that run out of time leave by the port `expired`, with null for what they lack.
#[derive(Deserialize, JsonSchema)]
pub struct Pattern {
    /// What to look for. Without `every` it matches once at most.
    pattern: PatternText,
    /// The field that names an event's kind. Without it, the pattern uses the names of the inputs in `from`.
    type_field: Option<FieldName>,
    /// Runs the pattern on its own for each value of these fields.
    #[serde(default)]
    by: Vec<FieldName>,
    /// A match's last event comes less than this after its first.
    within: Option<Duration>,
    /// The fields of a result, such as `a.id`, `b[0].id` or `sum(b.amount)`. By default, the `by` fields and each
    /// tag's event as an object.
    #[serde(default)]
    emit: IndexMap<String, Expression>,
    /// Of the matches that one event completes, drops those that share a tagged event with an older one.
    #[serde(default)]
    #[schemars(extend("x-group" = "Overlaps"))]
    suppress_overlaps: bool,
    /// After a match, ends every partial match that holds one of its tagged events.
    #[serde(default)]
    #[schemars(extend("x-group" = "Overlaps"))]
    consume: bool,
    /// Stops the run with an error when one key has more partial matches than this.
    #[serde(default = "default_max_partial_matches")]
    #[schemars(range(min = 1))]
    #[schemars(title = "Most partial matches", extend("x-group" = "Limits"))]
    max_partial_matches: u64,
}

pub fn default_max_partial_matches() -> u64 {
    2_000_000
}

impl Kind for Pattern {
    const NAME: &'static str = "pattern";
    const CATEGORY: Category = Category::Rule;
    const ICON: &'static str = "flow-arrow";
    const SEARCH_WORDS: &'static str = "sequence absence missing timeout alert";
    const TAKES: Takes = Takes::OneOrNamed;
    const TAKES_UNCERTAIN: bool = true;
    const PORTS: &'static [&'static str] = &[MAIN, EXPIRED, ERRORS];
    const EXAMPLE: &'static str = "\
paid:
  kind: pattern
  from: events
  type_field: type
  by: [user]
  pattern: every a=Order -> b=Payment(amount > 10)
  within: 10s
  emit: {user: user, order: a.id, payment: b.id}
";

    fn summary(&self) -> String {
        let mut summary = brief(&self.pattern);
        if !self.by.is_empty() {
            summary += &format!(" by {}", self.by.iter().map(|name| &**name).collect::<Vec<_>>().join(", "));
        }
        summary + &self.within.map(|within| format!(" within {within}")).unwrap_or_default()
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let inputs = cx.inputs();
        let groupings: Vec<_> = inputs.iter().map(|input| cx.grouping("by", &self.by, &input.schema)).collect();
        let groupings: Option<Vec<Grouping>> = groupings.into_iter().collect();
        let type_fields = self.type_field.iter().flat_map(|name| inputs.iter().map(move |input| (name, input)));
        let type_fields: Vec<_> =
            type_fields.map(|(name, input)| cx.field("type_field", name, &input.schema)).collect();
        let within = self.within.map_or(Some(None), |within| cx.positive("within", within).map(Some));
        if self.type_field.is_some() && !inputs[0].name.is_empty() {
            cx.error("type_field", "the inputs in `from` have names, which are the kinds of event already")
                .help("leave out `type_field`, or give `from` as a list".to_owned());
        }

        let syntax = Syntax::parse(&self.pattern, cx.params()).map_err(|error| cx.text_error("pattern", error)).ok()?;
        let mut names = EventNames { inputs, has_type_field: self.type_field.is_some(), only: None };
        let mut draft = cx.checked("pattern", |checker| {
            let help = "set `within`, or add `where timer:within(10m)` to this step";
            let endless = syntax.endless_wait_warning(!self.by.is_empty(), help);
            checker.warnings.extend(endless.filter(|_| self.within.is_none()));
            Draft::new(&syntax, &self.pattern, &mut |name, range| names.find(name, range), checker)
        });

        let keys = self.key_fields(groupings.as_deref());
        let (fields, emit) = self.results(&mut draft, &keys, cx);
        let belief = cx.belief();
        let schema = cx.combined(fields);
        if cx.has_uncertain_input() {
            // The node then weighs its matches itself, since it must know their probabilities.
            cx.believe(1.0, 0.0);
        }
        let matches = cx.output(MAIN, schema.clone());
        let expired = cx.output(EXPIRED, schema);
        let mut plan = draft.finish(Policy {
            is_keyed: !self.by.is_empty(),
            within: within?,
            suppresses_overlaps: self.suppress_overlaps,
            consumes: self.consume,
            max_partial_matches: self.max_partial_matches,
        })?;
        let type_field = type_fields.into_iter().collect::<Option<Vec<_>>>()?.pop();
        let groupings = groupings?;
        let confidence = belief.weigh(&Chance::CERTAIN, 0, 0, 0);
        // Each key group counts its own partial matches, so a limit that the user chose needs them all in one.
        let may_spread = self.max_partial_matches == default_max_partial_matches() && cx.timing() == Timing::Exact;
        let implied_key = plan.implied_key().filter(|_| may_spread && plan.interest_in_key().is_none());
        implied_key.iter().for_each(|key| plan.rely_on(key));
        let operator = PatternOperator {
            implied_key,
            is_expired_wired: cx.is_wired(EXPIRED),
            emit: emit?,
            plan,
            type_field,
            groupings,
            confidence,
            matches,
            expired,
        };
        describe_state(&operator, cx);
        if cx.has_uncertain_input() {
            uncertain::build(operator, belief, cx)
        } else {
            Some(Behaviour::operator(operator))
        }
    }
}

impl Pattern {
    /// The `by` fields, in types that hold every input's values.
    fn key_fields(&self, groupings: Option<&[Grouping]>) -> Vec<Field> {
        let field = |(index, name): (usize, &FieldName)| {
            let types = groupings.unwrap_or_default().iter().map(|grouping| grouping.fields[index].ty);
            Field::new(&name.0, types.reduce(Type::union).unwrap_or(Type::Json))
        };
        self.by.iter().enumerate().map(field).collect()
    }

    /// The fields come even if an expression is wrong, so that the node can still declare its outputs.
    fn results(&self, draft: &mut Draft, keys: &[Field], cx: &mut Build<'_>) -> (Vec<Field>, Option<Vec<Formula>>) {
        let mut asts: Vec<(String, Option<Ast>)> =
            self.emit.iter().map(|(name, text)| (name.clone(), cx.parse(("emit", name), text))).collect();
        if self.emit.is_empty() {
            let unshadowed = keys.iter().map(|key| key.name.as_str()).filter(|key| draft.tags.find(key).is_none());
            let names = unshadowed.chain(draft.tags.names());
            asts.extend(names.map(|name| (name.to_owned(), Some(Ast::new(Node::Name(name.to_owned()), 0..0)))));
        }
        let place = Place { keys, is_result: true, ..Place::default() };
        let results = asts.into_iter().map(|(name, ast)| {
            let (formula, noisy) = cx.checked(("emit", &name), |checker| {
                checker.with_noise(|checker| draft.tags.value(&ast?, place, checker))
            });
            let formula = formula.map(|formula| Formula { noisy, ..formula });
            let mut field = Field::new(name, formula.as_ref().map_or(Type::Json, Formula::ty));
            field.noise = formula.as_ref().map(|formula| formula.noisy.of_value(&formula.expr)).unwrap_or_default();
            let tag = draft.tags.find(&field.name).map(|tag| &draft.tags.tags[usize::from(tag)]);
            if let Some(input) =
                tag.filter(|tag| self.emit.is_empty() && !tag.is_repeated).and_then(|tag| cx.inputs().get(tag.input))
            {
                field.members = input.schema.fields.clone();
            }
            (field, formula)
        });
        let (fields, formulas): (Vec<Field>, Vec<Option<Formula>>) = results.unzip();
        (fields, formulas.into_iter().collect())
    }
}

/// `emit` counts only through the fields that it makes a partial match keep of its events.
fn describe_state(operator: &PatternOperator, cx: &mut Build<'_>) {
    let plan = &operator.plan;
    let is_uncertain = cx.has_uncertain_input();
    let state = cx.state().remembers(plan.policy.within).ignores(&["emit", "max_partial_matches"]);
    // An implied key spreads the partial matches over the key groups.
    state.depends_on("is spread", operator.implied_key.is_some());
    for tag in &plan.tags {
        let slots = plan.inputs.get(&tag.input).map(EventScope::layout).unwrap_or_default();
        state.depends_on("tag", (tag.is_read, tag.kept.iter().map(|slot| &slots[*slot]).collect::<Vec<_>>()));
    }
    if is_uncertain {
        // Uncertain events may wait with all that is read of them, and expiries are tracked only if they are wanted.
        state.depends_on("waiting", plan.inputs.values().map(EventScope::layout).collect::<Vec<_>>());
        state.depends_on("expired", operator.is_expired_wired);
    }
}

/// Says which input the events of a name come from.
struct EventNames<'a> {
    inputs: &'a [Input],
    has_type_field: bool,
    /// The name given to all events, if nothing tells them apart.
    only: Option<String>,
}

impl EventNames<'_> {
    fn find(&mut self, wanted: &str, range: &Range<usize>) -> Result<(usize, Arc<Schema>), TextError> {
        let refuse = |message: String, help: String| TextError::new(range.clone(), message).with_help(help);
        let names = || self.inputs.iter().map(|input| input.name.as_str());
        let input = if !self.inputs[0].name.is_empty() {
            names().position(|name| name == wanted).ok_or_else(|| {
                let all = || format!("the inputs in `from` are {}", names().collect::<Vec<_>>().join(", "));
                refuse(format!("there is no input `{wanted}`"), did_you_mean(wanted, names()).unwrap_or_else(all))
            })?
        } else if self.has_type_field || *self.only.get_or_insert_with(|| wanted.to_owned()) == wanted {
            0
        } else {
            let help = format!("set `type_field`, or name the inputs, as in `from: {{{wanted}: some_node}}`");
            return Err(refuse(format!("nothing says which events are `{wanted}`"), help));
        };
        Ok((input, self.inputs[input].schema.clone()))
    }
}
