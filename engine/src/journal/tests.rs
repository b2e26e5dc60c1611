use std::{fs, path::Path, sync::Arc, time::Duration};

use crossbeam::{
    channel::{Sender, unbounded},
    sync::Parker,
};

use weir_node::{Connector, Delivery, Edge, Entries, Entry, Inlet, LinkError, Shed, Transcript};

use super::{
    log::{Log, ROOM_BYTES},
    *,
};

fn delivery(number: usize, lines: usize) -> Delivery {
    let records = Transcript { json_lines: format!("{{\"n\":{number:<93}}}\n").repeat(lines), ..Transcript::default() };
    Delivery { records, lane: "lane".to_owned(), cursor: Some(number.to_string().into()) }
}

fn entry(number: usize, lines: usize) -> Entry {
    Entry::Records { arrived: 0, delivery: delivery(number, lines) }
}

/// Hands its inlet to the test.
struct Puppet(Sender<Arc<dyn Inlet>>);

impl Connector for Puppet {
    fn receive(&self, inlet: &Arc<dyn Inlet>) -> Result<(), LinkError> {
        self.0.send(inlet.clone()).unwrap();
        inlet.pause(Duration::from_secs(3600))
    }
}

fn tape(streams: &Streams, shed: Shed, entries: u64) -> (Tape, impl FnOnce() -> Arc<dyn Inlet> + use<>) {
    let (sender, inlets) = unbounded();
    let edge = Edge { connector: Arc::new(Puppet(sender)), idle: None, shed, has_time_field: true };
    let name = SourceName { id: "a/b", rank: 0, recorded_rank: None, meaning: 0 };
    let from = TapePosition { entries, shed: 0 };
    let tape = streams.tape(name, &edge, from, Reach::Onwards, Parker::new().unparker().clone()).unwrap();
    (tape, move || inlets.recv().unwrap())
}

fn read_all(folder: &Path, from: u64) -> Result<Vec<Entry>, String> {
    let streams = Streams::new(Storage::Recorded(folder.to_owned()), String::new(), false);
    let tape = tape(&streams, Shed::Nothing, from).0;
    std::iter::from_fn(|| tape.next().transpose())
        .map(|entry| entry.map(|entry| (*entry).clone()).map_err(|error| error.to_string()))
        .collect()
}

#[test]
fn a_journal_cut_anywhere_goes_on_after_its_last_whole_entry() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("0-a%2Fb");
    let log = Log::on_disk(&folder, false).unwrap();
    (0..2).for_each(|number| log.append(entry(number, 1)).unwrap());
    let path = folder.join(format!("{:020}.log", 0));
    let two = fs::read(&path).unwrap().len();
    log.append(entry(2, 1)).unwrap();
    let whole = fs::read(&path).unwrap();
    for cut in (two..whole.len()).step_by(7) {
        // A crash during a write leaves the tally as it was before.
        fs::write(&path, &whole[..cut]).unwrap();
        tally::EntryCount::open(&folder, 2).unwrap();
        let log = Log::on_disk(&folder, false).unwrap();
        assert_eq!((log.summary().cursors["lane"].clone(), log.link.take_warnings()), (b"1".into(), vec![]));
        log.append(Entry::End).unwrap();
        assert_eq!(read_all(root.path(), 0).unwrap(), [entry(0, 1), entry(1, 1), Entry::End]);
    }

    // A wrong length that reaches past the end of the file must not pass for a crash.
    let mut damaged = whole.clone();
    damaged[two + 3] ^= 1;
    fs::write(&path, &damaged).unwrap();
    assert!(read_all(root.path(), 0).unwrap_err().contains(&format!("damaged from byte {two} on")));

    let mut damaged = whole.clone();
    damaged[two + 40] ^= 1;
    fs::write(&path, &damaged).unwrap();
    assert!(read_all(root.path(), 0).unwrap_err().contains(&format!("damaged from byte {two} on")));
    assert_eq!(Log::on_disk(&folder, false).unwrap().link.take_warnings().len(), 1);
    assert_eq!(fs::read(path.with_added_extension("damaged")).unwrap(), damaged);
}

#[test]
fn old_files_are_deleted_and_the_cursors_stay() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("0-a%2Fb");
    let log = Log::on_disk(&folder, false).unwrap();
    log.append(entry(0, 170_000)).unwrap();
    log.append(Entry::Awaiting(Vec::new())).unwrap();
    assert_eq!(read_all(root.path(), 0).unwrap().len(), 2);
    log.delete_before(1).unwrap();
    assert_eq!(read_all(root.path(), 1).unwrap(), [Entry::Awaiting(Vec::new())]);
    assert!(read_all(root.path(), 0).unwrap_err().contains("has lost the file with entry 0"));
    assert_eq!(Log::on_disk(&folder, false).unwrap().summary().cursors["lane"], b"0");
}

#[test]
fn under_overload_every_record_is_either_kept_or_counted_as_shed() {
    const LINES: usize = 1000;
    let fit = ROOM_BYTES / (LINES * 100);
    for (shed, sent) in [(Shed::Newest, 3 * fit), (Shed::Oldest, 3 * fit), (Shed::Share(0.75), 2 * fit)] {
        let streams = Streams::new(Storage::Memory, String::new(), false);
        let (tape, inlet) = tape(&streams, shed, 0);
        let inlet = inlet();
        (0..sent).for_each(|number| inlet.deliver(delivery(number, LINES)).unwrap());
        assert_eq!(inlet.cursors()["lane"], (sent - 1).to_string().as_bytes());
        let shown = tape.shed() as usize;
        let mut kept = 0;
        let mut numbers = Vec::new();
        while kept + (tape.position().shed as usize) < sent * LINES {
            if let Some(Entry::Records { delivery, .. }) = tape.next().unwrap().as_deref() {
                kept += delivery.records.json_lines.matches('}').count();
                numbers.push(String::from_utf8(delivery.cursor.clone().unwrap()).unwrap().parse::<usize>().unwrap());
            }
        }
        assert!(shown > 0 && shown == tape.shed() as usize && kept + shown == sent * LINES, "{shed:?}");
        assert!(numbers.is_sorted());
        assert_eq!(numbers.last() == Some(&(sent - 1)), shed != Shed::Newest);
    }
}

#[test]
fn by_default_a_sender_waits_until_the_run_has_read_or_stopped() {
    let streams = Streams::new(Storage::Memory, String::new(), false);
    let (tape, inlet) = tape(&streams, Shed::Nothing, 0);
    let inlet = inlet();
    let lines = ROOM_BYTES / 100 + 1;
    let sender =
        std::thread::spawn(move || (0..).take_while(|number| inlet.deliver(delivery(*number, lines)).is_ok()).count());
    for _ in 0..3 {
        while !matches!(tape.next().unwrap().as_deref(), Some(Entry::Records { .. })) {
            std::thread::yield_now();
        }
    }
    drop(streams);
    assert!((3..=4).contains(&sender.join().unwrap()));
}

#[test]
fn a_journal_on_disk_takes_what_the_run_cannot_and_keeps_little_of_it_in_memory() {
    let root = tempfile::tempdir().unwrap();
    let streams = Streams::new(Storage::Disk(root.path().to_owned()), String::new(), false);
    let (tape, inlet) = tape(&streams, Shed::Nothing, 0);
    let inlet = inlet();
    let pushed = |number| Delivery { cursor: None, lane: format!("{number}"), ..delivery(number, ROOM_BYTES / 100) };
    (0..10).for_each(|number| inlet.deliver(pushed(number)).unwrap());
    assert!(streams.bytes_in_memory() < 5 * ROOM_BYTES);
    let lanes = std::iter::from_fn(|| tape.next().unwrap()).filter_map(|entry| match &*entry {
        Entry::Records { delivery, .. } => delivery.lane.parse().ok(),
        _ => None,
    });
    assert_eq!(lanes.collect::<Vec<usize>>(), (0..10).collect::<Vec<_>>());
    // A delivery with a cursor waits for room, so this shows that what was read from the disk has made some.
    inlet.deliver(delivery(10, 1)).unwrap();
}

/// An entry of a source that cannot read it again.
fn posted(number: usize) -> Entry {
    Entry::Records { arrived: 0, delivery: Delivery { lane: String::new(), cursor: None, ..delivery(number, 1) } }
}

fn sound_entries(root: &Path) -> Vec<Entry> {
    read_all(root, 0).unwrap().into_iter().filter(|entry| !matches!(entry, Entry::Shed { .. })).collect()
}

#[test]
fn a_flipped_bit_anywhere_is_reported_and_costs_one_entry_at_most() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("0-a%2Fb");
    let log = Log::on_disk(&folder, false).unwrap();
    (0..3).for_each(|number| log.append(posted(number)).unwrap());
    let path = segments::path_of(&folder, 0);
    let journal = Journal::find(root.path(), 0).unwrap();
    let whole = fs::read(&path).unwrap();
    assert!(journal.repair(0, false).unwrap().is_none());
    // The bytes of the version are left out, as a higher one is refused as that of a newer Weir.
    for at in (0..whole.len()).step_by(5).filter(|at| !(12..14).contains(at)) {
        let mut damaged = whole.clone();
        damaged[at] ^= 4;
        fs::write(&path, damaged).unwrap();
        let damage = journal.repair(0, false).unwrap().unwrap();
        let kept = sound_entries(root.path());
        assert_eq!(kept.len(), if damage.changes_events { 2 } else { 3 }, "at {at}");
        assert!(kept.iter().all(|entry| (0..3).any(|number| *entry == posted(number))));
        assert!(journal.repair(0, false).unwrap().is_none());
    }
}

#[test]
fn a_lost_end_or_file_is_never_taken_for_the_end_of_the_journal() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("0-a%2Fb");
    let log = Log::on_disk(&folder, false).unwrap();
    log.append(posted(0)).unwrap();
    let path = segments::path_of(&folder, 0);
    let one = fs::read(&path).unwrap();
    (1..3).for_each(|number| log.append(posted(number)).unwrap());
    fs::write(&path, one).unwrap();
    assert!(read_all(root.path(), 0).unwrap_err().contains("has lost its last 2 entries"));
    let journal = Journal::find(root.path(), 0).unwrap();
    assert!(journal.repair(0, false).unwrap().unwrap().story.contains("2 of its entries are lost"));
    assert_eq!(sound_entries(root.path()), [posted(0)]);
    fs::remove_file(path).unwrap();
    assert!(journal.repair(0, false).is_err());
}

#[test]
fn a_source_that_keeps_its_place_reads_again_what_damage_took() {
    for (needed, cursor, length) in [(0, b"0", 1), (2, b"2", 3)] {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("0-a%2Fb");
        let log = Log::on_disk(&folder, false).unwrap();
        (0..3).for_each(|number| log.append(entry(number, 1)).unwrap());
        let path = segments::path_of(&folder, 0);
        let mut bytes = fs::read(&path).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        fs::write(&path, bytes).unwrap();
        let damage = Journal::find(root.path(), 0).unwrap().repair(needed, false).unwrap().unwrap();
        let summary = Log::on_disk(&folder, false).unwrap().summary();
        assert_eq!(
            (damage.changes_events, &summary.cursors["lane"][..], summary.length),
            (needed == 0, &cursor[..], length)
        );
    }
}

#[test]
fn in_format_1_a_wrong_length_is_told_from_a_torn_end() {
    let frame = |body: Vec<u8>| {
        [&(body.len() as u64).to_le_bytes()[..], &xxhash_rust::xxh3::xxh3_64(&body).to_le_bytes(), &body].concat()
    };
    let mut bytes = [b"weir journal\x01\0\0\0".to_vec(), frame(vec![0])].concat();
    let first = bytes.len();
    bytes.extend((0..3).flat_map(|number| frame(postcard::to_stdvec(&posted(number)).unwrap())));
    let root = tempfile::tempdir().unwrap();
    let path = segments::path_of(&root.path().join("0-a%2Fb"), 0);
    fs::create_dir(path.parent().unwrap()).unwrap();
    let journal = Journal::find(root.path(), 0).unwrap();
    fs::write(&path, &bytes[..bytes.len() - 9]).unwrap();
    assert!(journal.repair(0, true).unwrap().is_none());
    bytes[first + 3] ^= 1;
    fs::write(&path, bytes).unwrap();
    assert!(journal.repair(0, true).unwrap().is_some());
    assert_eq!(sound_entries(root.path()), [posted(1), posted(2)]);
}
