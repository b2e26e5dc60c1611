//! Puts several batches together, in key order or in any other.

use std::{
    cell::LazyCell,
    sync::{Arc, OnceLock},
};

use arrow_array::{StringViewArray, cast::AsArray};

use super::{Batch, Column, Demand, Field, Key, Remainder, Schema, Selection, Slot, Undecoded, slot::dig_out};

/// One event among several batches: the index of its batch, and its row in that batch.
pub type Pick = (usize, usize);

const FEW_RUNS: usize = 16;

/// The order in which ordered runs of keys meet. Equal keys go by part, then by row.
pub fn merge_order(parts: &[&[Key]]) -> Vec<Pick> {
    if let [left, right] = parts {
        return merge_order_of_two(left, right);
    }
    let key = |(part, row): Pick| parts[part][row];
    let mut picks = all_picks(parts.iter().map(|keys| keys.len()));
    sort_picks(&mut picks, |pick| key(pick).time, |tied| tied.sort_by_key(|pick| key(*pick)));
    picks
}

/// Every row of parts of these lengths, part by part.
pub fn all_picks(lengths: impl Iterator<Item = usize> + Clone) -> Vec<Pick> {
    let mut picks = Vec::with_capacity(lengths.clone().sum());
    for (part, len) in lengths.enumerate() {
        picks.extend((0..len).map(|row| (part, row)));
    }
    picks
}

/// Sorts picks by a number. Those whose numbers are equal or very near stay in order, and `break_ties` sorts them.
pub fn sort_picks(picks: &mut [Pick], number: impl Fn(Pick) -> i64, mut break_ties: impl FnMut(&mut [Pick])) {
    let mut numbers: Vec<u64> = picks.iter().map(|pick| number(*pick).abs_diff(i64::MIN)).collect();
    let least = numbers.iter().copied().min().unwrap_or(0);
    let span = numbers.iter().max().map_or(0, |most| most - least);
    // Plain numbers sort fastest, so each holds its place below as many of its high bits as there is room for.
    let place_bits = usize::BITS - picks.len().leading_zeros();
    let dropped_bits = place_bits.saturating_sub(span.leading_zeros());
    for (place, number) in (0..).zip(&mut numbers) {
        *number = (*number - least) >> dropped_bits << place_bits | place;
    }
    // The stable sort finds the runs and merges them, which pays only while they are few.
    if numbers.array_windows().filter(|[a, b]| a > b).count() < FEW_RUNS {
        numbers.sort();
    } else {
        numbers.sort_unstable();
    }
    let unsorted = picks.to_vec();
    for (pick, number) in picks.iter_mut().zip(&numbers) {
        *pick = unsorted[(number & ((1 << place_bits) - 1)) as usize];
    }
    let mut first = 0;
    for tied in numbers.chunk_by(|a, b| a >> place_bits == b >> place_bits) {
        if tied.len() > 1 {
            break_ties(&mut picks[first..][..tied.len()]);
        }
        first += tied.len();
    }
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
            _ if schema.is_changing && parts.iter().any(|part| !part.schema().is_changing) => {
                let signed =
                    |part: &Batch| if part.schema().is_changing { part.clone() } else { part.clone().into_additions() };
                Batch::merge(schema, &parts.into_iter().map(signed).collect::<Vec<_>>().iter().collect::<Vec<_>>())
            }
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
        let remainder = LazyCell::new(|| {
            let parts = parts.iter().map(|part| (*part).clone()).collect();
            let piece = Arc::new(Interleaved { parts, picks: picks.to_vec() });
            Arc::new(Remainder { piece, rows: Selection::Range(0..picks.len()) })
        });
        let slots = schema.fields.iter().enumerate().map(|(index, field)| match deferred_demand(index, field, parts) {
            Some(demand) => Slot::Deferred { from: remainder.clone(), field: index, decoded: OnceLock::new(), demand },
            None => interleave_slot(index, field, parts, picks),
        });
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

/// Events picked from several batches, some of whose fields nothing has read yet.
#[derive(Debug)]
struct Interleaved {
    parts: Vec<Batch>,
    picks: Vec<Pick>,
}

impl Undecoded for Interleaved {
    fn column(&self, field: usize, rows: &Selection) -> Column {
        let mut wanted = vec![Vec::new(); self.parts.len()];
        let pick = |index| {
            let (part, row) = self.picks[rows.row(index)];
            wanted[part].push(row as u32);
            (part, wanted[part].len() - 1)
        };
        let picks: Vec<Pick> = (0..rows.len()).map(pick).collect();
        let of_part = |(part, rows): (&Batch, Vec<u32>)| match &part.slots[field] {
            Slot::Deferred { from, field, decoded, .. } if decoded.get().is_none() => {
                from.piece.column(*field, &from.rows.take(&rows))
            }
            _ => part.column(field).take(&rows.into()),
        };
        let columns: Vec<Column> = self.parts.iter().zip(wanted).map(of_part).collect();
        Column::interleave(&columns.iter().collect::<Vec<_>>(), &picks)
    }
}

/// The demand for a field that can stay undecoded: all parts have it alike, and some have not decoded it.
fn deferred_demand(index: usize, field: &Field, parts: &[&Batch]) -> Option<Demand> {
    let mut found = None;
    for part in parts {
        part.schema().fields.get(index).filter(|own| own.name == field.name && own.ty == field.ty)?;
        match &part.slots[index] {
            Slot::Deferred { decoded, demand, .. } if decoded.get().is_none() => found = Some(demand),
            Slot::Deferred { .. } | Slot::Own(_) => {}
            Slot::InRaw { .. } | Slot::Mixed { .. } => return None,
        }
    }
    found.cloned()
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::{Type, Value};

    #[test]
    fn any_number_of_runs_merge_as_a_stable_sort_would() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let reach = [3, 1_000, i64::MAX][random.usize(..3)];
            let run_count = random.usize(..40);
            let run = |_| {
                let length = random.usize(..20);
                let key = |_| Key::of_event(random.i64(-reach..reach), 0, random.u64(..3));
                let mut keys: Vec<Key> = (0..length).map(key).collect();
                keys.sort();
                keys
            };
            let runs: Vec<Vec<Key>> = (0..run_count).map(run).collect();
            let rows = |(part, keys): (usize, &Vec<Key>)| (0..keys.len()).map(move |row| (part, row));
            let mut expected: Vec<Pick> = runs.iter().enumerate().flat_map(rows).collect();
            expected.sort_by_key(|(part, row)| runs[*part][*row]);
            assert_eq!(merge_order(&runs.iter().map(Vec::as_slice).collect::<Vec<_>>()), expected);
        }
    }

    /// A piece whose one field is ten times the row's number.
    #[derive(Debug)]
    struct Tens;

    impl Undecoded for Tens {
        fn column(&self, _: usize, rows: &Selection) -> Column {
            Column::from_values(Type::Int, (0..rows.len()).map(|index| Value::Int(rows.row(index) as i64 * 10)))
        }
    }

    #[test]
    fn a_deferred_field_is_decoded_only_for_the_rows_that_are_left_after_a_merge() {
        let schema = Arc::new(Schema::closed(vec![Field::new("n", Type::Int)]));
        let keys = |times: [i64; 3]| times.map(|time| Key::of_event(time, 0, 0)).to_vec();
        let demand = Demand::default();
        let from = Arc::new(Remainder { piece: Arc::new(Tens), rows: Selection::Range(4..7) });
        let slot = Slot::Deferred { from, field: 0, decoded: OnceLock::new(), demand: demand.clone() };
        let deferred = Batch::from_slots(schema.clone(), keys([1, 3, 5]), vec![slot], None);
        let own = Batch::new(schema.clone(), keys([2, 4, 6]), vec![Column::Int(vec![1, 2, 3].into())]);
        let left = Batch::merge(&schema, &[&deferred.slice(1..3), &own]).take(&[3, 0, 1]);
        assert_eq!(left.column(0).values().collect::<Vec<_>>(), [60, 1, 50].map(Value::Int));
        assert_eq!(demand.values_dug_out(), 3);
    }
}
