//! Allen's thirteen relations between two intervals. For intervals of some length, exactly one holds.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use super::{Args, Definition, EvalResult, define};
use crate::expr::eval::quoted;

/// The positions of the two intervals' ends among the arguments.
const A_START: usize = 0;
const A_END: usize = 1;
const B_START: usize = 2;
const B_END: usize = 3;

macro_rules! relation {
    ($names:literal, $help:literal, $example:literal, $(($left:expr, $order:expr, $right:expr)),+) => {
        define(
            concat!($names, "(a_start: comparable, a_end: comparable, b_start: comparable, b_end: comparable) -> bool"),
            $help,
            concat!($example, " → true"),
            |args| holds(args, &[$(($left, $order, $right)),+]),
        )
    };
}

pub const FUNCTIONS: &[Definition] = &[
    relation!("before", "A ends before B starts.", "before(1, 2, 3, 4)", (A_END, Less, B_START)),
    relation!("after", "A starts after B ends.", "after(3, 4, 1, 2)", (A_START, Greater, B_END)),
    relation!("meets", "A ends as B starts.", "meets(1, 2, 2, 4)", (A_END, Equal, B_START)),
    relation!("met_by|metby", "A starts as B ends.", "met_by(2, 4, 1, 2)", (A_START, Equal, B_END)),
    relation!(
        "overlaps",
        "A starts first, and ends inside B.",
        "overlaps(1, 3, 2, 4)",
        (A_START, Less, B_START),
        (A_END, Greater, B_START),
        (A_END, Less, B_END)
    ),
    relation!(
        "overlapped_by|overlappedby",
        "A starts inside B, and ends last.",
        "overlapped_by(2, 4, 1, 3)",
        (A_START, Greater, B_START),
        (A_START, Less, B_END),
        (A_END, Greater, B_END)
    ),
    relation!(
        "starts",
        "They start together, and A ends first.",
        "starts(1, 2, 1, 4)",
        (A_START, Equal, B_START),
        (A_END, Less, B_END)
    ),
    relation!(
        "started_by|startedby",
        "They start together, and B ends first.",
        "started_by(1, 4, 1, 2)",
        (A_START, Equal, B_START),
        (A_END, Greater, B_END)
    ),
    relation!("during", "A lies inside B.", "during(2, 3, 1, 4)", (A_START, Greater, B_START), (A_END, Less, B_END)),
    relation!(
        "includes",
        "B lies inside A.",
        "includes(1, 4, 2, 3)",
        (A_START, Less, B_START),
        (A_END, Greater, B_END)
    ),
    relation!(
        "finishes",
        "They end together, and A starts last.",
        "finishes(3, 4, 1, 4)",
        (A_START, Greater, B_START),
        (A_END, Equal, B_END)
    ),
    relation!(
        "finished_by|finishedby",
        "They end together, and B starts last.",
        "finished_by(1, 4, 3, 4)",
        (A_START, Less, B_START),
        (A_END, Equal, B_END)
    ),
    relation!(
        "coincides|equals",
        "They start together and end together.",
        "coincides(1, 4, 1, 4)",
        (A_START, Equal, B_START),
        (A_END, Equal, B_END)
    ),
];

fn holds(args: &Args<'_, '_>, conditions: &[(usize, Ordering, usize)]) -> EvalResult<'static> {
    for (left, wanted, right) in conditions {
        let left = &args.values[*left];
        let right = &args.values[*right];
        if left.compare(right).ok_or_else(|| format!("cannot compare {} with {}", quoted(left), quoted(right)))?
            != *wanted
        {
            return Ok(false.into());
        }
    }
    Ok(true.into())
}
