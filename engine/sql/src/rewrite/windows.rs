//! Decides how each time window is worked out.
//!
//! Groups by the windows of events' own time become a `window` node, which gives each result once and then forgets it.
//! Anywhere else, a window's bounds are computed as plain columns.

use weir_core::event::{Type, time::format_duration};

use crate::{
    catalog::{Catalog, Columns},
    relation::{Relation, Step, TimeWindow, defined},
    scalar::Scalar,
    syntax::WindowShape,
};

pub fn planned(mut relation: Relation, catalog: &mut Catalog<'_>) -> Relation {
    if let Step::Aggregate { keys, calls, window } = &mut relation.step
        && let Some((rows, found)) = without_window(relation.inputs[0].clone(), catalog)
    {
        let bounds: Columns = found.bounds.into();
        let has = |wanted| defined(keys).any(|key| key == wanted);
        let is_per_window = has(found.bounds[1]) || (has(found.bounds[0]) && found.shape != WindowShape::Cumulating);
        let others = keys.iter().filter(|(key, _)| !bounds.contains(key));
        let is_partition_kept = found.by.iter().all(|column| has(*column))
            && (found.by.is_empty() || others.clone().count() == found.by.len());
        if is_per_window && is_partition_kept && others.chain(&*calls).all(|(_, value)| !value.reads_any(&bounds)) {
            keys.retain(|(key, _)| !bounds.contains(key));
            *window = Some(found);
            relation.inputs[0] = rows;
        }
    }
    relation.inputs = relation.inputs.into_iter().map(|input| planned(input, catalog)).collect();
    match &relation.step {
        Step::Windowed(window) if window.shape != WindowShape::Session => {
            with_bounds(relation.inputs.remove(0), &window.clone(), catalog)
        }
        _ => relation,
    }
}

/// The rows without the window that they are in, if that goes by their own time and nothing on the way reads its bounds.
fn without_window(mut relation: Relation, catalog: &Catalog<'_>) -> Option<(Relation, TimeWindow)> {
    let input = relation.inputs.pop()?;
    match relation.step {
        Step::Windowed(window) => input.is_timed_by(&window.time, catalog).then_some((input, window)),
        Step::Filter(_) | Step::Extend(_) | Step::Explode(..) => {
            let (rows, window) = without_window(input, catalog)?;
            // A row that is left out must still keep its session open.
            let is_free = window.shape != WindowShape::Session || matches!(relation.step, Step::Extend(_));
            relation.inputs.push(rows);
            (is_free && relation.step.columns_read().is_disjoint(&window.bounds.into())).then_some((relation, window))
        }
        _ => None,
    }
}

fn with_bounds(mut rows: Relation, window: &TimeWindow, catalog: &mut Catalog<'_>) -> Relation {
    let TimeWindow { time, bounds: [start, end], .. } = window;
    let length = |micros| format!("interval '{}'", format_duration(micros));
    let (size, every) = (length(window.size), length(window.every));
    let instant = match time.as_column().map(|column| catalog.ty(column)) {
        Some(Type::Timestamp) => time.clone(),
        _ if rows.is_timed_by(time, catalog)
            && let Some(scan) = rows.events_of(catalog) =>
        {
            time.with(catalog.reading(scan, crate::catalog::Read::Time))
        }
        _ => time.with(format!("cast({time} as timestamp)")),
    };
    let offset = if window.offset == 0 { String::new() } else { format!(", {}", length(window.offset)) };
    let bucket = |length: &str| format!("time_bucket({length}, {instant}{offset})");
    let mut steps = String::new();
    if window.shape != WindowShape::Tumbling {
        let step = catalog.add("step", Type::Json);
        let count = (window.size - 1) / window.every + 1;
        rows = rows.then(Step::Explode(step, time.with(format!("range({count})"))), &time.range);
        steps = format!("{step}::bigint * {every}");
    }
    let (first, last) = match window.shape {
        WindowShape::Hopping => (format!("{} - {steps}", bucket(&every)), format!("{start} + {size}")),
        WindowShape::Cumulating => (bucket(&size), format!("{start} + {size} - {steps}")),
        _ => (bucket(&size), format!("{start} + {size}")),
    };
    let holds: Scalar = time.with(if window.shape == WindowShape::Tumbling {
        format!("{time} is not null")
    } else {
        format!("{instant} < {end}")
    });
    rows.extended(vec![(*start, time.with(first))]).extended(vec![(*end, time.with(last))]).filtered(vec![holds])
}
