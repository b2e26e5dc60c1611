//! Puts several batches together, in key order or in any other.

use std::sync::{Arc, OnceLock};

use arrow_array::{StringViewArray, cast::AsArray};

use super::{Batch, Column, Field, Key, Schema, Slot, slot::dig_out};

/// One event among several batches: the index of its batch, and its row in that batch.
pub type Pick = (usize, usize);

/// The order in which ordered runs of keys meet. Equal keys go by part, then by row.
pub fn merge_order(parts: &[&[Key]]) -> Vec<Pick> {
    if let [left, right] = parts {
        return merge_order_of_two(left, right);
    }
    let mut picks: Vec<Pick> =
        parts.iter().enumerate().flat_map(|(part, keys)| (0..keys.len()).map(move |row| (part, row))).collect();
    // The standard stable sort finds the runs and merges them.
    picks.sort_by_key(|(part, row)| parts[*part][*row]);
    picks
}

/// Merges two ordered lists of keys. The processor cannot predict which side comes next, so the side is computed
/// without a branch.
fn merge_order_of_two(left: &[Key], right: &[Key]) -> Vec<Pick> {
    let mut picks = Vec::with_capacity(left.len() + right.len());
    let mut rows = (0, 0);
    while let (Some(a), Some(b)) = (left.get(rows.0), right.get(rows.1)) {
        let part = usize::from((b.time < a.time) | ((b.time == a.time) & (b.tie() < a.tie())));
        picks.push((part, std::hint::select_unpredictable(part == 0, rows.0, rows.1)));
        rows = (rows.0 + 1 - part, rows.1 + part);
    }
    picks.extend((rows.0..left.len()).map(|row| (0, row)).chain((rows.1..right.len()).map(|row| (1, row))));
    picks
}

#[doc(hidden)]
impl Batch {
    /// The events of ordered batches as one ordered batch. `schema` is the [`Schema::union`] of theirs.
    pub fn merge(schema: &Arc<Schema>, parts: &[&Batch]) -> Batch {
        let parts: Vec<&Batch> = parts.iter().copied().filter(|part| !part.is_empty()).collect();
        match parts[..] {
            [only] if only.schema() == schema => only.clone(),
            _ => {
                let keys: Vec<&[Key]> = parts.iter().map(|part| part.keys()).collect();
                Batch::interleave(schema, &parts, &merge_order(&keys))
            }
        }
    }

    /// The picked events as one batch. A field that a part lacks is null in its events, and sinks leave it out.
    pub fn interleave(schema: &Arc<Schema>, parts: &[&Batch], picks: &[Pick]) -> Batch {
        if picks.is_empty() {
            return Batch::empty(schema.clone());
        }
        let keys = picks.iter().map(|(part, row)| parts[*part].keys()[*row]).collect();
        let slots = schema.fields.iter().enumerate().map(|(index, field)| interleave_slot(index, field, parts, picks));
        let mut batch = Batch::from_slots(schema.clone(), keys, slots.collect(), interleave_raw(parts, picks));
        if parts.iter().any(|part| part.has_doubts()) {
            batch = batch.with_doubts(picks.iter().map(|(part, row)| parts[*part].doubt(*row)).collect());
        }
        if parts.iter().any(|part| part.own_times.is_some()) {
            batch = batch.with_own_times(picks.iter().map(|(part, row)| parts[*part].time(*row)));
        }
        if parts.iter().all(|part| part.starts.is_none()) {
            return batch;
        }
        batch.with_starts(picks.iter().map(|(part, row)| parts[*part].start(*row)).collect())
    }
}

fn interleave_raw(parts: &[&Batch], picks: &[Pick]) -> Option<StringViewArray> {
    parts.iter().any(|part| part.raw.is_some()).then(|| {
        let text = |part: &&Batch| part.raw.clone().unwrap_or_else(|| StringViewArray::new_null(part.len()));
        let raws: Vec<Column> = parts.iter().map(text).map(Column::Json).collect();
        Column::interleave(&raws.iter().collect::<Vec<_>>(), picks).array().as_string_view().clone()
    })
}

fn interleave_slot(index: usize, field: &Field, parts: &[&Batch], picks: &[Pick]) -> Slot {
    let find = |part: &&Batch| match part.schema().fields.get(index) {
        Some(same_place) if same_place.name == field.name => Some(index),
        _ => part.schema().index_of(&field.name),
    };
    let places: Vec<Option<usize>> = parts.iter().map(find).collect();
    let slots: Vec<Option<&Slot>> = parts.iter().zip(&places).map(|(part, at)| Some(&part.slots[(*at)?])).collect();
    let column = || {
        let of_part = |(part, place): (&&Batch, &Option<usize>)| match place {
            Some(index) => part.column(*index).widened(field.ty),
            None => dig_out(part.raw.as_ref(), &field.name, field.ty, part.len()),
        };
        let columns: Vec<Column> = parts.iter().zip(&places).map(of_part).collect();
        Column::interleave(&columns.iter().collect::<Vec<_>>(), picks)
    };
    if slots.iter().all(|slot| matches!(slot, Some(Slot::Own(_) | Slot::Deferred { .. }))) {
        return Slot::Own(column());
    }
    let retyped =
        parts.iter().zip(&places).any(|(part, at)| at.is_some_and(|at| part.schema().fields[at].ty != field.ty));
    if retyped || slots.iter().flatten().any(|slot| !matches!(slot, Slot::InRaw { .. })) {
        let written = picks.iter().map(|(part, row)| slots[*part].is_some_and(|slot| slot.is_written(*row)));
        return Slot::Mixed { column: column(), written: written.collect() };
    }
    let in_raw = slots.iter().flatten().filter_map(|slot| match slot {
        Slot::InRaw { decoded, demand } => Some((decoded.get().is_some(), demand)),
        _ => None,
    });
    let (decoded, demands): (Vec<bool>, Vec<_>) = in_raw.unzip();
    Slot::InRaw {
        decoded: if decoded.contains(&true) { OnceLock::from(column()) } else { OnceLock::new() },
        demand: demands.first().map(|demand| (*demand).clone()).unwrap_or_default(),
    }
}
