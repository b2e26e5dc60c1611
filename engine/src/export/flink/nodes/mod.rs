//! One translation for each kind of node that Flink can run.

mod dedup;
mod file;
mod join;
mod kafka;
mod lookup;
mod merge;
mod pattern;
mod per_event;
mod reading;
mod row_match;
mod sink;
mod stateless;
mod top;
mod window;

pub use merge::merged;

use weir_node::{Category, MAIN};

use super::{
    context::Context,
    stream::Stream,
    verdict::{KEEP_IN_WEIR, Outcome, refuse},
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

pub fn translate(cx: &Context<'_>, inputs: &[Input]) -> Outcome<Ports> {
    if cx.node.ports.iter().any(|port| port.schema().is_uncertain()) {
        return refuse("Flink has no uncertain events", KEEP_IN_WEIR);
    }
    let first = inputs.first().map(|input| &input.stream);
    match (cx.node.kind.name, first) {
        ("file", None) => file::source(cx),
        ("kafka", None) => kafka::source(cx),
        ("file", Some(input)) => sink::file(cx, input).map(|()| Ports::new()),
        ("kafka", Some(input)) => kafka::sink(cx, input).map(|()| Ports::new()),
        ("stdout", Some(input)) => sink::stdout(cx, input).map(|()| Ports::new()),
        ("filter", Some(input)) => stateless::filter(cx, input),
        ("route", Some(input)) => stateless::route(cx, input),
        ("map", Some(input)) => stateless::map(cx, input).map(main_port),
        ("dedup", Some(input)) => dedup::dedup(cx, input),
        ("lookup", Some(input)) => lookup::lookup(cx, input),
        ("window", Some(input)) => window::window(cx, input).map(main_port),
        ("top", Some(input)) => top::top(cx, input).map(main_port),
        ("join", _) if let [left, right] = inputs => join::join(cx, [left, right]).map(main_port),
        ("match", Some(input)) => row_match::row_match(cx, input).map(main_port),
        ("pattern", Some(_)) => pattern::pattern(cx, inputs).map(main_port),
        (kind, _) => {
            refuse(format!("Flink SQL has no equal of a `{kind}` node"), instead_of(kind, cx.node.kind.category))
        }
    }
}

fn instead_of(kind: &str, category: Category) -> &'static str {
    match (kind, category) {
        ("parse", _) => "use a `map` node with `regexp_extract`, or with `cast(x as json)`",
        ("state", _) => "use a `global` or `sliding` window, or a `match` with `prev`",
        ("throttle", _) => "use `dedup` with `within`, or a tumbling window with `first` or `last`",
        ("sample", _) => "use a `filter` on a field, as in `id % 10 = 0`",
        ("correlate", _) => "use a `join` of type `asof` for `select: last`, or with `between` for `select: each`",
        ("epl", _) => "write its statements as `filter`, `window`, `join` and `match` nodes",
        (_, Category::Source) => "let Weir write these events to Kafka or a file, and read that here",
        (_, Category::Sink) => "write to Kafka or a file here, and let Weir read that",
        _ => KEEP_IN_WEIR,
    }
}
