//! The built-in functions. Each is written once, on single values, beside its signature, help and example.

mod arguments;
mod calendar;
mod formatting;
mod general;
mod hashes;
mod intervals;
mod java;
mod lists;
mod nested;
mod network;
mod numbers;
mod objects;
mod ordering;
mod patterns;
mod periods;
mod places;
mod positions;
mod prepared;
mod signature;
mod similarity;
mod summaries;
mod text;
mod times;

use std::sync::LazyLock;

pub use arguments::{Args, Values, check_length};
pub use prepared::{Preparation, Prepared};
pub use signature::{Function, Kind};

use crate::event::Value;

type EvalResult<'a> = Result<Value<'a>, String>;

/// Appends what a text becomes.
pub type Rewrite = fn(&str, &mut String);

enum Body {
    Values(for<'a> fn(&mut Args<'a, '_>) -> EvalResult<'a>),
    /// A function from text to text, in a form that needs no allocation for each row of a column.
    Rewrite(Rewrite),
}

/// A function as it is written down.
pub struct Definition {
    /// `name|alias(a: string, [b: int]) -> string`. `type?` lets null in, where otherwise it makes the result null;
    /// `type...` repeats. A name with a capital can't be typed in a call: it stands for an operator or a method.
    signature: &'static str,
    help: &'static str,
    /// An expression and, after ` → `, its value as JSON.
    example: &'static str,
    body: Body,
}

const fn define(
    signature: &'static str,
    help: &'static str,
    example: &'static str,
    body: for<'a> fn(&mut Args<'a, '_>) -> EvalResult<'a>,
) -> Definition {
    Definition { signature, help, example, body: Body::Values(body) }
}

const fn rewriting(signature: &'static str, help: &'static str, example: &'static str, body: Rewrite) -> Definition {
    Definition { signature, help, example, body: Body::Rewrite(body) }
}

/// Every function, under its heading in the reference. Among the overloads of a name, the first that fits is used. An
/// overload without help is left out of the reference.
const GROUPS: &[(&str, &[Definition])] = &[
    ("Lists", lists::OVERLOADS),
    ("Nulls and choices", general::FUNCTIONS),
    ("Text", text::FUNCTIONS),
    ("Text", formatting::FUNCTIONS),
    ("Text", similarity::OF_TEXT),
    ("Patterns in text", patterns::FUNCTIONS),
    ("Numbers", numbers::FUNCTIONS),
    ("Times", times::FUNCTIONS),
    ("Times", periods::FUNCTIONS),
    (INTERVALS, intervals::FUNCTIONS),
    ("Lists", lists::FUNCTIONS),
    ("Lists", positions::FUNCTIONS),
    ("Lists", summaries::FUNCTIONS),
    ("Lists", similarity::OF_LISTS),
    ("Lists", ordering::FUNCTIONS),
    ("JSON", objects::FUNCTIONS),
    ("JSON", nested::FUNCTIONS),
    ("Addresses", network::FUNCTIONS),
    ("Hashes and encodings", hashes::FUNCTIONS),
    ("Places", places::FUNCTIONS),
    ("Java methods", java::FUNCTIONS),
];
const INTERVALS: &str = "Intervals";

static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(|| {
    let read = |(group, definitions): &(&'static str, &'static [Definition])| {
        let group = *group;
        definitions.iter().map(move |definition| Function::read(group, definition))
    };
    GROUPS.iter().flat_map(read).collect()
});

/// Every function, in the order in which the reference lists them.
pub fn all() -> &'static [Function] {
    &FUNCTIONS
}

/// The overloads of one name.
pub fn named(name: &str) -> impl Iterator<Item = &'static Function> {
    // A call's name is in lower case, and so is a method's after its class.
    let is_it = move |known: &&str| *known == name || (name.contains('.') && known.eq_ignore_ascii_case(name));
    all().iter().filter(move |function| function.names.iter().any(is_it))
}

pub fn is_interval_relation(name: &str) -> bool {
    named(name).any(|function| function.group == INTERVALS)
}

/// Every name that can be typed in a call.
pub fn public_names() -> impl Iterator<Item = &'static str> {
    all().iter().flat_map(|function| function.names.iter().copied()).filter(|name| !name.contains(char::is_uppercase))
}

/// Where to use, or what to use instead of, a function that isn't available everywhere.
pub fn elsewhere(name: &str, arguments: usize) -> Option<&'static str> {
    Some(match name {
        "min" | "max" if arguments > 1 => "least(a, b) and greatest(a, b) compare the values of one event",
        _ if super::aggregate::find_aggregate(name).is_some() => {
            "an aggregate needs many events: use it in a `window` node or a rule, and not inside another aggregate"
        }
        "age" => "subtract the times for a duration, or count whole units with date_sub('month', from, to)",
        "unnest" => "an `explode` node makes an event of each element",
        "lag" => "it needs memory: use it in a `state` node, whose `set` is like a map's",
        "prev" | "prior" => "it works in `match` and `epl` nodes; `state` has lag(x)",
        "now" | "today" | "current_timestamp" | "current_date" => "results never depend on the clock; use event_time()",
        "random" | "rand" | "uuid" => "results never depend on chance; use hash(x), or a `sample` node",
        "event_time" | "event_start" => "there is no single event here to take the time of",
        "probability" | "probability_low" | "probability_high" => {
            "there is no single event here to take the probability of; read it in a `map` after this node"
        }
        _ => return None,
    })
}
