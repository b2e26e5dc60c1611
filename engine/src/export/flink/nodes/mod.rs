//! One translation for each kind of node that Flink can run.

mod dedup;
mod file;
mod join;
#[cfg(feature = "network")]
mod kafka;
mod lookup;
mod merge;
mod pattern;
mod per_event;
mod reading;
mod row_match;
mod sink;
mod stateless;
mod table;
mod top;
mod window;

pub use merge::merged;

use weir_core::event::{Schema, Type};
#[cfg(feature = "network")]
use weir_io::connectors::{KafkaSink, KafkaSource};
use weir_io::{lookup::Lookup, sinks, sources};
use weir_node::{Category, Kind, MAIN, NodeKind};
use weir_operators::{
    Aggregate, Changelog, Dedup, Distinct, Filter, Final, Join, Latest, Map, Over, Parse, Rank, Route, Sample, Set,
    State, Throttle, Top, Window,
};
use weir_rules::{Correlate, Epl, Pattern, RowMatch};

use super::{
    context::Context,
    stream::Stream,
    values::refuse_decimal,
    verdict::{FlinkResult, KEEP_IN_WEIR, refuse},
};

/// An input of a node, and its key in `from`.
pub struct Input {
    pub name: String,
    pub stream: Stream,
}

/// The ports that a node has in Flink, by name. Those that nothing reads may be missing.
pub type Ports = Vec<(String, Stream)>;

fn main_port(stream: Stream) -> Ports {
    vec![(MAIN.to_owned(), stream)]
}

pub fn translate(cx: &Context<'_>, inputs: &[Input]) -> FlinkResult<Ports> {
    if cx.node.ports.iter().any(|port| port.schema().is_uncertain()) {
        return refuse("Flink has no uncertain events", KEEP_IN_WEIR);
    }
    let decimal =
        |schema: &Schema| schema.fields.iter().find(|field| field.ty == Type::Decimal).map(|field| field.name.clone());
    // The node that brings a decimal in is blamed, and not each one that hands it on.
    if let Some(name) = cx.node.ports.iter().find_map(|port| decimal(port.schema()))
        && cx.node.inputs.iter().all(|input| decimal(&input.schema).is_none())
    {
        return refuse_decimal(&format!("`{name}`"));
    }
    if cx.node.is_retimed {
        return refuse("Flink cannot put a source in the order of a `retime` node's time", "name that time in `time`");
    }
    let first = inputs.first().map(|input| &input.stream);
    match (cx.node.kind.name, first) {
        (sources::File::NAME, None) => file::source(cx),
        #[cfg(feature = "network")]
        (KafkaSource::NAME, None) => kafka::source(cx),
        (sinks::File::NAME, Some(input)) => sink::file(cx, input).map(|()| Ports::new()),
        #[cfg(feature = "network")]
        (KafkaSink::NAME, Some(input)) => kafka::sink(cx, input).map(|()| Ports::new()),
        (sinks::Stdout::NAME, Some(input)) => sink::stdout(cx, input).map(|()| Ports::new()),
        (Filter::NAME, Some(input)) => stateless::filter(cx, input),
        (Route::NAME, Some(input)) => stateless::route(cx, input),
        (Map::NAME, Some(input)) => stateless::map(cx, input).map(main_port),
        (Dedup::NAME, Some(input)) => dedup::dedup(cx, input),
        (Lookup::NAME, Some(input)) => lookup::lookup(cx, input),
        (Window::NAME, Some(input)) => window::window(cx, input).map(main_port),
        (Top::NAME, Some(input)) => top::top(cx, input).map(main_port),
        (Join::NAME, _) if let [left, right] = inputs => join::join(cx, [left, right]).map(main_port),
        (Aggregate::NAME, Some(input)) => table::aggregate(cx, input).map(main_port),
        (Latest::NAME, Some(input)) => table::latest(cx, input).map(main_port),
        (Rank::NAME, Some(input)) => table::rank(cx, input).map(main_port),
        (Distinct::NAME | Set::NAME, Some(_)) => table::set(cx, inputs).map(main_port),
        (Final::NAME, Some(input)) => table::final_table(cx, input).map(main_port),
        #[cfg(feature = "network")]
        (Changelog::NAME, Some(input)) if kafka::is_part_of_sink(cx) => Ok(main_port(input.clone())),
        (Changelog::NAME, _) => refuse(
            "Flink reaches the same table by other changes, so they cannot be taken as events",
            "write the table to Kafka with a `key`, and let Weir read that",
        ),
        (RowMatch::NAME, Some(input)) => row_match::row_match(cx, input).map(main_port),
        (Pattern::NAME, Some(_)) => pattern::pattern(cx, inputs).map(main_port),
        (kind, _) => {
            refuse(format!("Flink SQL has no equal of a `{kind}` node"), instead_of(kind, cx.node.kind.category))
        }
    }
}

/// Whether a kind may become a plain `select`, which hands each row on as it comes.
pub fn is_plain_select(kind: &NodeKind) -> bool {
    matches!(kind.name, Filter::NAME | Route::NAME | Map::NAME | Set::NAME | Final::NAME)
}

fn instead_of(kind: &str, category: Category) -> &'static str {
    match (kind, category) {
        (Parse::NAME, _) => "use a `map` node with `regexp_extract`, or with `cast(x as json)`",
        (State::NAME, _) => "use a `global` or `sliding` window, or a `match` with `prev`",
        (Throttle::NAME, _) => "use `dedup` with `within`, or a tumbling window with `first` or `last`",
        (Sample::NAME, _) => "use a `filter` on a field, as in `id % 10 = 0`",
        (Correlate::NAME, _) => "use a `join` of type `asof` for `select: last`, or with `between` for `select: each`",
        (Over::NAME, _) => "use `rank` for the first few rows, or a `global` or `sliding` window for running totals",
        (Epl::NAME, _) => "write its statements as `filter`, `window`, `join` and `match` nodes",
        (_, Category::Source) => "let Weir write these events to Kafka or a file, and read that here",
        (_, Category::Sink) => "write to Kafka or a file here, and let Weir read that",
        _ => KEEP_IN_WEIR,
    }
}
