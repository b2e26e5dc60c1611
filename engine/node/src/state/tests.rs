//! Holds tables and queues to plain maps, through flushes, restores, merges and moves to disk.

use std::collections::BTreeMap;

use weir_core::event::Moment;

use super::*;

/// Merges as much as events like those of the last flush pay for.
fn merge(records: &mut Records) {
    records.note_flushed_for(1);
    records.earn_credit(1);
    while records.merge_some() {}
}

/// Does one of the things that the runtime may do between two events.
fn disturb<T: AnyTable + Serialize + DeserializeOwned>(table: &mut T, random: &mut fastrand::Rng) {
    table.flush();
    match random.u8(..6) {
        0 => {
            let stored = postcard::to_stdvec(&table.records()).unwrap();
            *table = postcard::from_bytes(&postcard::to_stdvec(table).unwrap()).unwrap();
            *table.records() = postcard::from_bytes(&stored).unwrap();
        }
        1 => {
            table.records().spill_to(&Spill::new(std::env::temp_dir()));
            table.drop_decoded();
        }
        2 | 3 => merge(table.records()),
        _ => {}
    }
}

fn key_of(number: u32) -> Vec<u8> {
    number.to_string().repeat(1 + number as usize % 9).into_bytes()
}

#[test]
fn a_table_is_a_map_whatever_the_runtime_does_with_it() {
    // Long values fill several chunks with few keys.
    for (seed, keys, length, turns) in [(1, 20, 4, 20), (2, 3_000, 2_000, 150), (3, 2_500, 10, 600)] {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut table = Table::<String>::default();
        let mut plain = BTreeMap::<Vec<u8>, String>::new();
        for round in 0..80 {
            for _ in 0..random.usize(..if round % 30 == 0 { 10 * turns } else { turns }) {
                let key = key_of(random.u32(..keys));
                let value = random.alphabetic().to_string().repeat(random.usize(..length));
                match random.u8(..6) {
                    0 => assert_eq!(table.remove(&key), plain.remove(&key)),
                    1 => assert_eq!(table.get(&key), plain.get(&key)),
                    2 => assert_eq!(table.peek(&key).as_deref(), plain.get(&key)),
                    3 => {
                        table.insert(&key, value.clone());
                        plain.insert(key, value);
                    }
                    _ => {
                        table.get_or_insert_with(&key, || value.clone()).push('+');
                        plain.entry(key).or_insert(value).push('+');
                    }
                }
            }
            if random.u8(..15) == 0 {
                let map = |value: String| (!value.len().is_multiple_of(5)).then(|| value + "!");
                match random.bool() {
                    true => table.retain_map(|_, value| map(value)),
                    false => table.retain(|_, value| map(value.clone()).map(|changed| *value = changed).is_some()),
                }
                plain = plain.into_iter().filter_map(|(key, value)| Some((key, map(value)?))).collect();
            }
            disturb(&mut table, &mut random);
            assert_eq!(table.len(), plain.len() as u64);
        }
        let rows = table.sorted(String::clone).into_iter().map(|(key, value)| (key.bytes().to_vec(), value));
        assert!(rows.eq(plain), "seed {seed}");
    }
}

#[test]
fn removing_very_many_keys_from_disk_takes_little_memory() {
    let mut table = Table::<u32>::default();
    (0..30_000).for_each(|key| table.insert(&key_of(key), key));
    let keys = table.sorted(|value| *value);
    table.records().spill_to(&Spill::new(std::env::temp_dir()));
    table.flush();
    table.drop_decoded();
    for (key, value) in &keys[1..] {
        assert_eq!(table.remove(key.bytes()), Some(*value));
        assert!(table.decoded_rows() < 10_000);
    }
    assert_eq!(table.sorted(|value| *value), keys[..1]);
}

#[test]
fn a_queue_keeps_its_order_whatever_the_runtime_does_with_it() {
    for (seed, spread) in [(1, 1), (2, 50), (3, 5_000)] {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut queue = Queue::<String>::default();
        let mut plain = BTreeMap::new();
        for serial in 0..12_000 {
            let now = serial / 3 - 2_000;
            let time = now + 500 + random.i64(0..spread);
            let moment = if random.bool() { Moment::due(time) } else { Moment::end_of(time) };
            let item = serial.to_string().repeat(10);
            queue.set(moment, item.clone());
            plain.insert((moment, serial), item);
            while let Some(item) = queue.pop(Moment::due(now)) {
                assert_eq!(Some(item), plain.pop_first().map(|(_, item)| item));
            }
            if random.u16(..150) == 0 {
                disturb(&mut queue, &mut random);
            }
            assert_eq!(queue.next(), plain.keys().next().map(|(moment, _)| *moment));
            assert_eq!(queue.len(), plain.len() as u64);
        }
    }
}

#[test]
fn a_snapshot_shares_what_has_not_changed_and_never_changes_itself() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut table = Table::<String>::default();
    (0..20_000).for_each(|key| table.insert(&key_of(key), "x".repeat(400)));
    table.flush();
    let first = table.records().clone();
    let whole: usize = first.segments().map(|segment| segment.bytes()).sum();
    let mut before = first.clone();
    for _ in 0..250 {
        (0..200).for_each(|_| table.insert(&key_of(random.u32(..20_000)), "y".repeat(400)));
        table.flush();
        merge(table.records());
        let now = table.records().clone();
        let is_new =
            |segment: &&std::sync::Arc<Segment>| before.segments().all(|old| !std::sync::Arc::ptr_eq(old, segment));
        let written: usize = now.segments().filter(is_new).map(|segment| segment.bytes()).sum();
        assert!(written < whole / 12, "{written} of {whole}");
        assert!(now.segments().map(|segment| segment.bytes()).sum::<usize>() < 3 * whole);
        before = now;
    }
    table.drop_decoded();
    *table.records() = first;
    assert!(table.sorted(|value| value.starts_with('x')).iter().all(|(_, is_as_at_first)| *is_as_at_first));
}
