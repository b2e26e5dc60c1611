//! The built-in functions. Each is written once, on single values, beside its signature, help and example.

mod arguments;
mod binary;
mod calendar;
mod columns;
mod decimals;
mod epl_lists;
pub(super) mod epl_times;
mod foreign;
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
pub use columns::ColumnArgs;
pub use foreign::Foreign;
pub(super) use places::MEAN_EARTH_RADIUS_METRES;
pub use prepared::{Preparation, Prepared};
pub use signature::{Function, Kind};

use self::columns::Kernel;
use crate::event::Value;

type EvalResult<'a> = Result<Value<'a>, String>;

/// Appends what a text becomes.
type Rewrite = fn(&str, &mut String);

/// Appends the result, and checks its length.
type Write = fn(&Args<'_, '_>, &mut String) -> Result<(), String>;

#[derive(Clone, Copy)]
enum Body {
    Values(for<'a> fn(&mut Args<'a, '_>) -> EvalResult<'a>),
    /// A function that makes text, in a form that needs no allocation for each row of a column.
    Writes(Write),
    /// Likewise, for one that has only a text to go by, and cannot fail.
    Rewrite(Rewrite),
    /// A function of one float. Leaving the finite numbers is an error.
    Real(fn(f64) -> f64),
}

/// What may be assumed about a function, to do less work.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Nature {
    Unknown,
    /// It never fails, once its costly arguments have been read.
    Sure,
    /// It is sure, and is false unless its first argument has the text or the pattern that is its second.
    Seeking,
    /// Its result goes by the parts of a time's date and clock, from the year down to some finest one.
    Stepwise,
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
    kernel: Option<Kernel>,
    nature: Nature,
}

impl Definition {
    const fn new(signature: &'static str, help: &'static str, example: &'static str, body: Body) -> Definition {
        Definition { signature, help, example, body, kernel: None, nature: Nature::Unknown }
    }

    const fn on_columns(self, kernel: Kernel) -> Definition {
        Definition { kernel: Some(kernel), ..self }
    }

    const fn is(self, nature: Nature) -> Definition {
        Definition { nature, ..self }
    }
}

const fn define(
    signature: &'static str,
    help: &'static str,
    example: &'static str,
    body: for<'a> fn(&mut Args<'a, '_>) -> EvalResult<'a>,
) -> Definition {
    Definition::new(signature, help, example, Body::Values(body))
}

const fn writing(signature: &'static str, help: &'static str, example: &'static str, body: Write) -> Definition {
    Definition::new(signature, help, example, Body::Writes(body))
}

const fn rewriting(signature: &'static str, help: &'static str, example: &'static str, body: Rewrite) -> Definition {
    Definition::new(signature, help, example, Body::Rewrite(body)).is(Nature::Sure)
}

const fn of_real(
    signature: &'static str,
    help: &'static str,
    example: &'static str,
    body: fn(f64) -> f64,
) -> Definition {
    Definition::new(signature, help, example, Body::Real(body))
}

/// Every function, under its heading in the reference. Among the overloads of a name, the first that fits is used. An
/// overload without help is left out of the reference.
const GROUPS: &[(&str, &[Definition])] = &[
    ("Lists", lists::OVERLOADS),
    ("Nulls and choices", general::FUNCTIONS),
    ("Nulls and choices", foreign::FUNCTIONS),
    ("Text", text::FUNCTIONS),
    ("Text", formatting::FUNCTIONS),
    ("Text", similarity::OF_TEXT),
    ("Patterns in text", patterns::FUNCTIONS),
    ("Numbers", numbers::FUNCTIONS),
    ("Numbers", decimals::OVERLOADS),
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
    ("Bytes", binary::FUNCTIONS),
    ("Places", places::FUNCTIONS),
    ("Java methods", java::FUNCTIONS),
    ("Java methods", epl_lists::FUNCTIONS),
    ("Java methods", epl_times::FUNCTIONS),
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
