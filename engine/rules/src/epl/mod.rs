//! The `epl` kind: Esper's Event Processing Language without Java, run inside one node.
//!
//! Text is read by `syntax`, checked by `compile` into the types of `plan`, and run by `run`. `spread` finds a key that
//! all statements share.

mod compile;
mod plan;
mod run;
mod spread;
mod syntax;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{event::Micros, fault::did_you_mean};
use weir_node::{
    Behaviour, Build, Category, ERRORS, Kind, Takes,
    setting::{EplText, FieldName},
};

use self::{
    plan::{FieldSet, Plan},
    run::{Program, Typing},
};
use super::pattern::default_max_partial_matches;

/// Runs statements in Esper's Event Processing Language.
///
/// Each statement that has a `@name('x')` gives its results on the port `x`.
#[derive(Deserialize, JsonSchema)]
pub struct Epl {
    /// The statements, with `;` between them.
    statements: EplText,
    /// The field that names an event's type. Events whose type has no `create schema` only move time on. Without it,
    /// each named input in `from` is a stream.
    type_field: Option<FieldName>,
    /// Stops the run with an error when one pattern has more partial matches than this.
    #[serde(default = "default_max_partial_matches")]
    #[schemars(range(min = 1))]
    #[schemars(title = "Most partial matches", extend("x-group" = "Limits"))]
    max_partial_matches: u64,
}

impl Kind for Epl {
    const NAME: &'static str = "epl";
    const CATEGORY: Category = Category::Rule;
    const ICON: &'static str = "code";
    const TAKES: Takes = Takes::OneOrNamed;
    const PORTS: &'static [&'static str] = &[ERRORS];
    const EXAMPLE: &'static str = "\
rules:
  kind: epl
  from: events
  type_field: type
  statements: |
    create schema Order(user string);
    create schema Payment(user string, amount double);
    insert into Paid select a.user as user, b.amount as amount
    from pattern [every a=Order -> b=Payment(user = a.user) where timer:within(10 sec)];
    @name('spent') select user, sum(amount) as total from Paid#time(1 min) group by user;
";

    fn named_ports(settings: &serde_json::Value) -> Vec<String> {
        let mut ports: Vec<String> = Vec::new();
        for statement in syntax::outline(settings["statements"].as_str().unwrap_or_default()) {
            let name = statement.heading.name.clone().filter(|_| statement.gives_rows());
            ports.extend(name.map(|(name, _)| name).filter(|name| !name.is_empty() && !ports.contains(name)));
        }
        ports
    }

    fn summary(&self) -> String {
        let statements = syntax::outline(&self.statements);
        match statements.iter().filter(|statement| statement.gives_rows()).count() {
            1 => "1 statement".to_owned(),
            count => format!("{count} statements"),
        }
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let syntax = syntax::parse(&self.statements, cx.params());
        let compiled = compile::compile(&self.statements, syntax, self.max_partial_matches, cx);
        let typing = self.typing(compiled.as_ref(), cx)?;
        let mut plan = compiled?;
        if self.statements.to_lowercase().contains("reclaim_group_aged") {
            cx.warning("statements", "the hint `reclaim_group_aged` is ignored, so an idle group keeps its aggregates")
                .help("aggregate over a window such as #time(1 hour), or in a context that is `terminated`".to_owned());
        }
        warn_of_misspelt_fields(&plan, cx);
        let Plan { streams, statements, is_basic, .. } = &mut plan;
        // A failure is reported with all the values of its events.
        if *is_basic && !cx.is_wired(ERRORS) {
            for (number, stream) in streams.iter_mut().enumerate() {
                stream.kept = FieldSet::of(stream.readers.iter().flat_map(|at| statements[*at].fields_read(number)));
            }
        }
        if *is_basic {
            spread::set_keys(streams, statements);
        }
        // One statement may read the results of another, so their spans add up.
        let span = statements.iter().try_fold(0, |sum: Micros, one| Some(sum.saturating_add(one.span()?)));
        let withholds = statements.iter().any(|statement| statement.span_needed_whole().is_some());
        let state = cx
            .state()
            .remembers(span.filter(|_| *is_basic))
            .ignores(&["max_partial_matches"])
            .withholds_results(withholds);
        for stream in streams {
            let fields = stream.schema.fields.iter().map(|field| (&field.name, field.ty));
            state.depends_on("row", fields.collect::<Vec<_>>());
        }
        Some(Behaviour::operator(Program { plan, typing }))
    }
}

/// A declared field that the events lack reads as null. That is usual for an optional field, so it is worth a warning
/// only if they have one of a similar name that no schema declares.
fn warn_of_misspelt_fields(plan: &Plan, cx: &mut Build<'_>) {
    let given: Vec<String> = cx.inputs().iter().flat_map(|input| input.schema.names()).map(str::to_owned).collect();
    let streams = || plan.streams.iter().filter(|stream| stream.takes_input);
    let is_undeclared = |name: &&str| streams().all(|stream| stream.schema.index_of(name).is_none());
    for (stream, name) in streams().flat_map(|stream| stream.schema.names().map(move |name| (stream, name))) {
        let similar = did_you_mean(name, given.iter().map(String::as_str).filter(is_undeclared));
        if similar.is_some()
            && name.len() > 2
            && !name.ends_with(compile::DYNAMIC)
            && !given.iter().any(|given| given == name)
        {
            let message = format!("`{}` declares the field `{name}`, which the events don't have", stream.name);
            cx.warning("statements", message).help(similar);
        }
    }
}

impl Epl {
    fn typing(&self, plan: Option<&Plan>, cx: &mut Build<'_>) -> Option<Typing> {
        let inputs = cx.inputs();
        let are_named = !inputs[0].name.is_empty();
        if let Some(field) = &self.type_field {
            if are_named {
                cx.error("type_field", "the inputs in `from` have names, which are the streams already")
                    .help("leave out `type_field`, or give `from` as a list".to_owned());
                return None;
            }
            return cx.field("type_field", field, cx.input()).map(Typing::ByField);
        }
        let streams = &plan?.streams;
        let declared: Vec<usize> = (0..streams.len()).filter(|stream| streams[*stream].takes_input).collect();
        if are_named {
            let stream_of = |name: &str| streams.iter().position(|stream| stream.name == name);
            return Some(Typing::ByInput(inputs.iter().map(|input| stream_of(&input.name)).collect()));
        }
        if declared.len() > 1 {
            cx.error("statements", "there are several schemas, and nothing says which one an event has")
                .help("set `type_field`, or name the inputs, as in `from: {Order: orders}`".to_owned());
            return None;
        }
        Some(Typing::ByInput(vec![declared.first().copied()]))
    }
}
