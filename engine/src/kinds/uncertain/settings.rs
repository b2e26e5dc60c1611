//! What a source can say about how far its events are to be trusted.

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    chance::Distribution,
    event::{Noisiness, Schema, Timing, Type},
    expr::{Ast, EventExpr, EventScope, Node, unknown_field},
};
use weir_node::{
    At, Behaviour, Build, ERRORS, Extension,
    setting::{Duration, Expression, FieldName},
};

use super::{
    feed::DoubtfulSource,
    marks::{Dependence, Marking, NoisyField, Strength},
};

#[derive(Deserialize, JsonSchema)]
#[schemars(transform = weir_node::form::Group("Uncertainty"))]
pub struct SourceDoubts {
    /// The field with each event's chance of having happened, from 0 to 1, or an expression that gives it.
    probability: Option<Expression>,
    /// Events with the same value in this field exclude one another.
    alternatives: Option<FieldName>,
    /// Makes an event's chance depend on whether the one before it happened.
    #[schemars(title = "Markov chain")]
    markov: Option<Markov>,
    /// How long after an event its alternatives, or the next event of its `markov` key, may come. By default for ever.
    related_within: Option<Duration>,
    /// The fields whose true value is the reading plus an error, as in `temperature: {normal: 0.5}`.
    #[serde(default)]
    noise: IndexMap<String, Spread>,
    /// An event's true time is anywhere up to this much before or after the recorded one.
    time_error: Option<Duration>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Spread {
    /// The standard deviation of a normal error.
    #[schemars(range(min = 0.0))]
    normal: Option<f64>,
    /// The half-width of a uniform error.
    #[schemars(range(min = 0.0))]
    uniform: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Markov {
    /// The fields whose values make a key. Each key's events are a chain of their own.
    #[serde(default)]
    by: Vec<FieldName>,
    /// The field with an event's chance if the one before it happened, or an expression. Null starts a new chain.
    given: Option<Expression>,
    /// Instead of `given`: from 0 for independent events, to 1 for events that agree as often as their chances allow.
    #[schemars(range(min = 0.0, max = 1.0))]
    persistence: Option<f64>,
}

impl Extension for SourceDoubts {
    fn build(self, cx: &mut Build<'_>, kind: &mut dyn FnMut(&mut Build<'_>) -> Option<Behaviour>) -> Option<Behaviour> {
        cx.named_fields = self.noise.keys().cloned().collect();
        let built = kind(cx);
        let are_settings_right = self.check(cx);
        if self.probability.is_none() && self.noise.is_empty() && self.time_error.is_none() {
            return built.filter(|_| are_settings_right);
        }
        let Some(Behaviour::Source(source)) = built else { return built };
        let ports: Vec<_> = cx.outputs().map(|(name, port)| (name, port.schema().clone())).collect();
        let events = ports.first()?.1.clone();
        let marking = self.marking(&events, cx);
        if source.edge().is_some()
            && self.related_within.is_none()
            && (self.alternatives.is_some() || self.markov.is_some())
        {
            let setting = if self.markov.is_some() { "markov" } else { "alternatives" };
            cx.warning(setting, "every value is remembered for ever, so memory can grow without bound")
                .help("set `related_within` to forget a value after that long".to_owned());
        }
        let errors = ports.iter().position(|(name, _)| *name == ERRORS);
        let redeclare = |(name, schema): (&str, Arc<Schema>)| match name {
            ERRORS => schema,
            _ => cx.output(name, self.doubted(&schema)).schema().clone(),
        };
        let schemas = ports.into_iter().map(redeclare).collect();
        let marking = marking.filter(|_| are_settings_right)?;
        Some(Behaviour::source(DoubtfulSource::new(source, marking, schemas, errors)))
    }
}

impl SourceDoubts {
    fn check(&self, cx: &mut Build<'_>) -> bool {
        let has_alternatives = self.alternatives.is_some();
        let has_markov = self.markov.is_some();
        let strengths = |markov: &Markov| markov.given.is_some() == markov.persistence.is_some();
        let faults = [
            ("alternatives", has_alternatives && self.probability.is_none(), "alternatives need a `probability` each"),
            ("markov", has_markov && self.probability.is_none(), "`markov` needs a `probability` for each event"),
            ("markov", has_markov && has_alternatives, "`markov` cannot go with `alternatives`"),
            ("markov", self.markov.as_ref().is_some_and(strengths), "`markov` needs either `given` or `persistence`"),
            (
                "related_within",
                self.related_within.is_some() && !has_alternatives && !has_markov,
                "`related_within` is for `alternatives` and `markov`",
            ),
            ("related_within", self.related_within.is_some_and(|within| within.0 < 0), "this cannot be negative"),
        ];
        let faults = faults.into_iter().filter(|(_, applies, _)| *applies);
        let count = faults.map(|(at, _, message)| _ = cx.error(at, message)).count();
        self.time_error.is_none_or(|error| cx.positive("time_error", error).is_some()) && count == 0
    }

    fn doubted(&self, schema: &Schema) -> Schema {
        let mut schema = schema.clone();
        schema.uncertainty.of_occurrence = self.probability.is_some();
        schema.uncertainty.timing = self.time_error.map_or(Timing::Exact, |error| Timing::Within(error.0));
        let noisy = schema.fields.iter_mut().filter(|field| self.noise.contains_key(&field.name));
        noisy.for_each(|field| field.noise = Noisiness::Known);
        schema
    }

    fn marking(&self, schema: &Arc<Schema>, cx: &mut Build<'_>) -> Option<Marking> {
        let probability = self.probability.as_ref().map(|text| number("probability".into(), text, schema, cx));
        let noise: Vec<_> = self.noise.iter().map(|(name, spread)| spread.of(name, schema, cx)).collect();
        let dependence = match (&self.alternatives, &self.markov) {
            (Some(name), _) => Dependence::Alternatives(cx.field("alternatives", name, schema)?),
            (_, Some(markov)) => markov.dependence(schema, cx)?,
            _ => Dependence::None,
        };
        Some(Marking {
            probability: probability.map_or(Some(None), |expr| expr.map(Some))?,
            dependence,
            related_within: self.related_within.map(|within| within.0),
            noise: noise.into_iter().collect::<Option<_>>()?,
            time_error: self.time_error.map(|error| error.0),
        })
    }
}

/// A field by its exact name, or else an expression.
fn number(at: At, text: &str, schema: &Arc<Schema>, cx: &mut Build<'_>) -> Option<EventExpr> {
    let ast = match schema.index_of(text) {
        Some(_) => Ast::new(Node::Name(text.to_owned()), 0..text.len()),
        None => cx.parse(at.clone(), text)?,
    };
    let mut scope = EventScope::new(schema);
    Some(EventExpr { expr: cx.checked(at, |checker| checker.compile_number(&ast, &mut scope))?, scope })
}

impl Markov {
    fn dependence(&self, schema: &Arc<Schema>, cx: &mut Build<'_>) -> Option<Dependence> {
        let at = |setting| At::from(("markov", setting));
        let by: Vec<_> = (0..).zip(&self.by).map(|(index, name)| cx.field(at("by").and(index), name, schema)).collect();
        let strength = match &self.given {
            Some(text) => Strength::Given(number(at("given"), text, schema, cx)?),
            None => Strength::Persistence(self.persistence?),
        };
        Some(Dependence::Markov(by.into_iter().collect::<Option<_>>()?, strength))
    }
}

impl Spread {
    fn of(&self, name: &str, schema: &Schema, cx: &mut Build<'_>) -> Option<NoisyField> {
        let at = ("noise", name);
        let Some(index) = schema.index_of(name) else {
            let unknown = unknown_field(name, 0..0, &schema.names().map(str::to_owned).collect::<Vec<_>>());
            let help = if schema.open { Some("give its type in `fields`".to_owned()) } else { unknown.help };
            cx.error(at, unknown.message).help(help);
            return None;
        };
        let ty = schema.fields[index].ty;
        let fault = match (self.normal, self.uniform) {
            _ if !ty.is_number() && ty != Type::Json => {
                format!("`{name}` is of type {ty}, and only numbers have noise")
            }
            (Some(scale), None) => {
                return Some(NoisyField { index, name: name.into(), shape: Distribution::Normal, scale });
            }
            (None, Some(scale)) => {
                return Some(NoisyField { index, name: name.into(), shape: Distribution::Uniform, scale });
            }
            _ => "give either `normal` or `uniform`, as in `{normal: 0.5}`".to_owned(),
        };
        cx.error(at, fault);
        None
    }
}
