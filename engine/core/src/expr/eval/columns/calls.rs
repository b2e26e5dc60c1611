//! Calls a function for many rows: by its kernel, once for each distinct argument, or else in a loop.

use arrow_array::{Int64Array, StringViewArray, UInt32Array};
use arrow_buffer::BooleanBuffer;

use super::{
    program::Call,
    vector::{Gathering, Vector, nulls_outside},
};
use crate::{
    event::{
        Column, INLINE_BYTES, Micros, Value,
        time::{DAY, HOUR, MINUTE, SECOND},
    },
    expr::functions::{ColumnArgs, Prepared, Values},
};

/// Among fewer rows than this, looking for repeats doesn't pay.
const FEWEST_FOR_REPEATS: usize = 128;

/// The call's results for the `wanted` rows. The rows for which it fails are added to `failures`.
pub fn call(
    call: &Call,
    args: &[Vector<'_>],
    wanted: &BooleanBuffer,
    failures: &mut Vec<(u32, String)>,
) -> Vector<'static> {
    let strict = args.iter().enumerate().filter(|(index, _)| !call.function.parameter(*index).takes_null);
    let live = strict.fold(wanted.clone(), |live, (_, arg)| arg.known_among(&live));
    let given = ColumnArgs { values: args, prepared: &call.prepared, live: &live };
    let shortcut = call.function.on_columns(&given).map(Vector::Column).or_else(|| by_repeats(call, &given));
    shortcut.unwrap_or_else(|| in_a_loop(call, &given, failures))
}

fn in_a_loop(call: &Call, given: &ColumnArgs<'_>, failures: &mut Vec<(u32, String)>) -> Vector<'static> {
    let shared = given.values.first().filter(|_| !call.function.writes_text()).map_or(&[][..], Vector::buffers);
    let mut results = Gathering::new(given.live.len(), shared);
    call.function.for_each_row(given, |row, result| match result {
        Ok(value) => results.set(row, value),
        Err(reason) => failures.push((row as u32, reason.clone())),
    });
    results.finish()
}

/// The rows of a column, sorted into classes for which a function gives the same.
struct Repeats {
    /// One row of each class.
    samples: Vec<u32>,
    /// Each row's place among the samples.
    classes: Vec<u32>,
}

/// Where just one argument varies and its values repeat, calls the function for one row of each kind.
fn by_repeats(call: &Call, given: &ColumnArgs<'_>) -> Option<Vector<'static>> {
    let mut varying = given.values.iter().enumerate().filter(|(_, arg)| !matches!(arg, Vector::Constant(_)));
    let (Some((place, Vector::Column(column))), None) = (varying.next(), varying.next()) else { return None };
    let live = given.live;
    let count = live.count_set_bits();
    if count < FEWEST_FOR_REPEATS || (call.function.parameter(place).takes_null && column.array().null_count() > 0) {
        return None;
    }
    let repeats = match column {
        Column::String(texts) | Column::Json(texts) => equal_views(texts, live, count / 4)?,
        Column::Timestamp(times) => equal_steps(times, live, step_of(call, given, place)?)?,
        _ => return None,
    };
    let mut args = given.values.to_vec();
    let all = BooleanBuffer::new_set(repeats.samples.len());
    args[place] = column.take(&repeats.samples.into()).into();
    let mut failures = Vec::new();
    match in_a_loop(call, &ColumnArgs { values: &args, live: &all, ..*given }, &mut failures) {
        Vector::Column(results) if failures.is_empty() => {
            Some(results.take(&UInt32Array::new(repeats.classes.into(), nulls_outside(live.clone()))).into())
        }
        _ => None,
    }
}

/// Equal short texts have equal views, and so have the longer ones that come from one entry of a dictionary.
/// `None` if there are more than `most` classes.
fn equal_views(texts: &StringViewArray, live: &BooleanBuffer, most: usize) -> Option<Repeats> {
    const PLACES: usize = 1 << 11;
    /// If almost all of this many rows differ, the others are not looked at.
    const TRIAL: usize = 256;
    let views = &texts.views()[..];
    let mut repeats = Repeats { samples: Vec::new(), classes: vec![0; views.len()] };
    let mut recent = vec![(u128::MAX, 0); PLACES];
    for (seen, row) in live.set_indices().enumerate() {
        let view = views[row];
        let hash = (view as u64 ^ ((view >> 64) as u64).rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let place = (hash >> (64 - PLACES.ilog2())) as usize;
        // A view may lie in either of two places, so that two common ones seldom take turns in one.
        let place = place ^ usize::from(recent[place].0 != view && recent[place].0 != u128::MAX);
        if recent[place].0 != view {
            let classes = repeats.samples.len();
            let trial = if view as u32 as usize > INLINE_BYTES { TRIAL / 4 } else { TRIAL };
            if classes > most || (seen >= trial && classes * 16 > seen * 15) {
                return None;
            }
            recent[place] = (view, classes as u32);
            repeats.samples.push(row as u32);
        }
        repeats.classes[row] = recent[place].1;
    }
    Some(repeats)
}

/// The longest of a day, an hour, a minute and a second within which the result cannot change.
fn step_of(call: &Call, given: &ColumnArgs<'_>, place: usize) -> Option<Micros> {
    if !call.function.is_stepwise() {
        return None;
    }
    let at = |time: Micros| {
        let mut values: Values<'_> = given.values.iter().map(|arg| arg.get(0)).collect();
        values[place] = Value::Timestamp(time);
        call.function.call(&mut values, given.prepared).ok()
    };
    // A zone's offset may be any number of seconds.
    let has_zone = given.prepared.iter().any(|(_, prepared)| matches!(prepared, Prepared::Zone(_)));
    let steps: &[Micros] = if has_zone { &[SECOND] } else { &[DAY, HOUR, MINUTE, SECOND] };
    // Every finer part of a time differs between the first and the last instant of a step.
    let first = at(DAY)?;
    steps.iter().copied().find(|step| at(DAY + step - 1).as_ref() == Some(&first))
}

/// Events come in order of time, so neighbours mostly lie in the same step.
fn equal_steps(times: &Int64Array, live: &BooleanBuffer, step: Micros) -> Option<Repeats> {
    /// Near the ends of the calendar, an error may begin within a step.
    const FURTHEST: u64 = 2_000_000 * DAY as u64;
    let times = &times.values()[..];
    let mut repeats = Repeats { samples: Vec::new(), classes: vec![0; times.len()] };
    let mut current = 0..0;
    for row in live.set_indices() {
        if !current.contains(&times[row]) {
            let time = Some(times[row]).filter(|time| time.unsigned_abs() < FURTHEST)?;
            let start = time - time.rem_euclid(step);
            current = start..start + step;
            repeats.samples.push(row as u32);
        }
        repeats.classes[row] = repeats.samples.len() as u32 - 1;
    }
    Some(repeats)
}
