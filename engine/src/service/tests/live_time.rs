//! Live time with default settings, case by case. Times are in seconds from [`NOW`].

use weir_core::event::{Micros, time::SECOND};
use weir_node::{Delivery, Entry, Transcript};

use super::*;

const NOW: i64 = 1_800_000_000;
const COUNTS: &str = "w: {kind: window, from: s, type: tumbling, size: 10s, aggregate: {n: count(*)}}
  late: {kind: file, from: w.late, path: late.jsonl}
  out: {kind: file, from: w, path: out.jsonl}";
const ABSENT: &str =
    "p: {kind: pattern, from: {R: s}, pattern: 'every R -> (timer:interval(4 sec) and not R)', emit: {n: '1'}}
  out: {kind: file, from: p, path: out.jsonl}";

struct Live {
    place: Place,
    run: Supervisor,
    now: i64,
}

impl Live {
    fn new(source: &str, nodes: &str, flags: &[&str]) -> Live {
        let place = Place::with(&format!("weir: 1\nnodes:\n  s: {{kind: stdin, {source}}}\n  {nodes}\n"));
        let run = Supervisor::start(
            &place.pipeline(None),
            SupervisorOptions { has_no_connectors: true, ..place.options(flags) },
        );
        let mut live = Live { run: run.unwrap(), place, now: 0 };
        live.listen();
        live
    }

    fn clock(&self) -> Micros {
        (NOW + self.now) * SECOND
    }

    fn give(&mut self, entry: Entry) {
        self.run.append(0, entry);
        self.run.catch_up(false).unwrap();
    }

    fn listen(&mut self) {
        [false, true].into_iter().for_each(|is_up| self.give(Entry::Listening { now: self.clock(), is_up }));
    }

    fn text(&mut self, json_lines: String) {
        let delivery = Delivery { records: Transcript { json_lines, ..Transcript::default() }, ..Delivery::default() };
        self.give(Entry::Records { arrived: self.clock(), delivery });
    }

    fn post(&mut self, times: impl IntoIterator<Item = i64>) {
        self.text(times.into_iter().map(|time| format!("{{\"t\":{},\"v\":{time}}}\n", NOW + time)).collect());
    }

    /// Each second brings events that are so far ahead of the clock.
    fn beat(&mut self, seconds: i64, leads: &[i64]) {
        for _ in 0..seconds {
            self.now += 1;
            let now = self.now;
            self.post(leads.iter().map(|lead| now + lead));
        }
    }

    fn wait(&mut self, seconds: i64) {
        for _ in 0..seconds {
            self.now += 1;
            self.give(Entry::Silence { now: self.clock(), length: SECOND, others: None });
        }
    }

    fn out(&self, field: &str) -> Vec<Value> {
        self.place.column("out.jsonl", field)
    }

    fn late(&self) -> usize {
        self.place.read("late.jsonl").lines().count()
    }
}

#[test]
fn with_nothing_that_needs_order_every_event_passes_at_once_with_its_own_time() {
    let mut live =
        Live::new("time: t", "out: {kind: file, from: s, path: out.jsonl, time_field: at, time_format: epoch_s}", &[]);
    let times = [0, -40, 2_000_000_000, -1, -1_700_000_000, 1];
    for (sent, time) in (1..).zip(times) {
        live.post([time]);
        assert_eq!(live.out("at").len(), sent);
    }
    assert_eq!(live.out("at"), times.map(|time| NOW + time));
    assert_eq!(live.run.report().nodes[0].displaced, 4);
}

#[test]
fn the_first_events_are_put_in_order() {
    let nodes = "d: {kind: dedup, from: s, by: [v], within: 1h}\n  out: {kind: file, from: d, path: out.jsonl}";
    let mut live = Live::new("time: t", nodes, &[]);
    live.post([-9000, -8997, -8998, -8996]);
    live.give(Entry::End);
    assert_eq!(live.out("v"), [-9000, -8998, -8997, -8996]);
}

#[test]
fn a_wrong_clock_moves_nothing_wherever_it_comes() {
    for lead in [600, 7200, 2_000_000_000, -7200, -NOW + 100] {
        for leads in [[lead, 0, 0], [0, lead, 0], [0, 0, lead]] {
            let mut live = Live::new("time: t", COUNTS, &[]);
            live.beat(31, &leads);
            live.wait(1);
            let counts: Vec<u64> = live.out("n").iter().map(|count| count.as_u64().unwrap()).collect();
            assert_eq!(counts, [18, 20, 20], "{leads:?}");
            let waits = usize::from(leads[2] > 0);
            assert_eq!(live.late() + waits, 31, "{leads:?}");
        }
    }
}

#[test]
fn windows_close_while_only_a_wrong_clock_speaks() {
    let mut live = Live::new("time: t", COUNTS, &[]);
    live.beat(5, &[0, 3600, 0]);
    live.beat(60, &[3600]);
    live.beat(16, &[0]);
    assert_eq!(live.out("n"), [10, 4, 10]);
}

#[test]
fn a_jump_that_the_following_events_confirm_is_real() {
    for (before, after) in [(0, 3600), (-86_400, 0), (-900_000, -800_000), (0, 20)] {
        let mut live = Live::new("time: t", COUNTS, &[]);
        live.beat(9, &[before]);
        live.beat(21, &[after]);
        assert_eq!((live.out("n"), live.late()), (vec![9.into(), 10.into(), 10.into()], 0), "{before} to {after}");
    }
}

#[test]
fn a_sender_that_flushes_every_two_minutes_is_not_late() {
    let mut live = Live::new("time: t", COUNTS, &[]);
    for _ in 0..3 {
        live.wait(120);
        live.post(live.now - 120..live.now);
    }
    assert_eq!((live.out("n"), live.late()), (vec![10.into(); 35], 0));
    live.wait(160);
    assert_eq!(live.out("n").len(), 36);
}

#[test]
fn an_outage_is_no_silence_and_true_silence_after_it_is() {
    for source in ["time: t", "", "time: t, slack: 1s"] {
        let mut live = Live::new(source, ABSENT, &[]);
        live.beat(4, &[0]);
        live.now += 600;
        live.listen();
        live.wait(1);
        live.beat(40, &[0]);
        assert_eq!(live.out("n").len(), 0, "{source}");
        live.wait(8);
        assert_eq!(live.out("n").len(), 1, "{source}");
    }
}

#[test]
fn an_outage_gives_no_empty_window_and_expires_no_match() {
    let nodes =
        "w: {kind: window, from: s, type: tumbling, size: 2s, empty: true, aggregate: {n: count(*)}, having: n = 0}
  p: {kind: pattern, from: {R: s}, pattern: every R -> R, within: 5s, emit: {n: '1'}}
  out: {kind: file, from: [w, p.expired], path: out.jsonl}";
    let mut live = Live::new("", nodes, &[]);
    live.beat(4, &[0]);
    live.now += 60;
    live.listen();
    live.beat(6, &[0]);
    assert_eq!(live.out("n").len(), 0);
    live.wait(6);
    assert_eq!(live.out("n").len(), 3);
}

#[test]
fn backlogs_come_first_whichever_sender_returns_first() {
    let mut live = Live::new("time: t", COUNTS, &[]);
    live.beat(9, &[0, 0]);
    live.now += 90;
    live.listen();
    live.post(10..100);
    live.beat(8, &[0]);
    live.post(10..108);
    live.beat(33, &[0, 0]);
    assert_eq!((&live.out("n")[1..], live.late()), (&vec![Value::from(20); 13][..], 0));
}

#[test]
fn a_late_event_counts_in_those_of_its_windows_that_are_open() {
    let nodes = "w: {kind: window, from: s, type: hopping, size: 400s, every: 100s, aggregate: {n: count(*), low: min(v), mid: median(v)}}
  late: {kind: file, from: w.late, path: late.jsonl}
  out: {kind: file, from: w, path: out.jsonl}";
    let mut live = Live::new("time: t", nodes, &[]);
    let mut expected = std::collections::BTreeMap::<i64, Vec<i64>>::new();
    for step in 0..24 {
        live.now = step * 50;
        for time in
            [live.now, live.now - [130, 260, 390][step as usize % 3]].into_iter().take(if step > 1 { 2 } else { 1 })
        {
            live.post([time]);
            let starts = (0..4).map(|back| time - time.rem_euclid(100) - back * 100);
            starts
                .filter(|start| start + 400 > live.now)
                .for_each(|start| expected.entry(start).or_default().push(time));
        }
    }
    live.give(Entry::End);
    assert_eq!(live.out("n"), expected.values().map(Vec::len).collect::<Vec<_>>());
    assert_eq!(live.out("low"), expected.values().map(|times| *times.iter().min().unwrap()).collect::<Vec<_>>());
    assert_eq!(live.late(), 8);
}

#[test]
fn unreadable_records_leave_at_once_and_start_no_time() {
    for source in ["time: t", "time: t, slack: 0s"] {
        let nodes = "w: {kind: window, from: s, type: tumbling, size: 10s, empty: true, aggregate: {n: count(*)}}
  bad: {kind: file, from: s.errors, path: bad.jsonl, time_field: at, time_format: epoch_s}
  out: {kind: file, from: w, path: out.jsonl}";
        let mut live = Live::new(source, nodes, &[]);
        live.text("{\"tiem\":1}\n".to_owned());
        assert_eq!(live.place.column("bad.jsonl", "at"), [NOW]);
        live.post([-9000, -8975]);
        live.give(Entry::End);
        assert_eq!(live.out("n"), [1, 0, 1]);
    }
}

#[test]
fn a_stop_without_state_delivers_what_is_held_and_raises_no_alert() {
    for source in ["time: t", "time: t, slack: 1m"] {
        let mut live = Live::new(source, &format!("{ABSENT}\n  all: {{kind: file, from: s, path: all.jsonl}}"), &[]);
        live.beat(3, &[0]);
        live.post([40]);
        live.run.stop().unwrap();
        assert_eq!(
            (live.place.column("all.jsonl", "v"), live.out("n")),
            ([1, 2, 3, 40].map(Value::from).to_vec(), vec![])
        );
    }
}

#[test]
fn what_reaches_an_unwired_port_is_reported_at_once_and_kept() {
    let mut live = Live::new("time: t", "out: {kind: file, from: s, path: out.jsonl}", &["state"]);
    (0..3).for_each(|_| live.text("{\"tiem\":1}\n".to_owned()));
    let said = await_notice(&mut live.run, "reached `s.errors`");
    assert!(said.matches("reached").count() == 1 && said.contains("s.errors.jsonl"), "{said}");
    let kept = live.place.column("state/unhandled/s.errors.jsonl", "event");
    assert!(kept.len() == 3 && kept[2]["raw"] == "{\"tiem\":1}", "{kept:?}");
}

#[test]
fn a_fleet_that_is_seconds_ahead_says_nothing_for_a_clock_that_is_hours_ahead() {
    let mut live = Live::new("time: t", COUNTS, &[]);
    live.beat(9, &[4]);
    live.post([7200]);
    live.wait(2);
    live.beat(20, &[4]);
    assert_eq!((live.out("n"), live.late()), ([5, 8, 10].map(Value::from).to_vec(), 1));
}

#[test]
fn a_lone_wrong_clock_that_speaks_first_sets_no_time() {
    let mut live = Live::new("time: t", COUNTS, &[]);
    live.beat(19, &[3600]);
    live.beat(21, &[3600, 0, 0]);
    assert_eq!((live.out("n"), live.late()), ([20, 20].map(Value::from).to_vec(), 40));
}

#[test]
fn a_jump_of_all_clocks_is_no_silence_and_silence_is_noticed_after_they_are_put_right() {
    let mut live = Live::new("time: t", ABSENT, &[]);
    live.beat(9, &[0]);
    live.beat(9, &[3600]);
    live.beat(20, &[0]);
    assert_eq!(live.out("n").len(), 0);
    live.wait(10);
    assert_eq!(live.out("n").len(), 1);
}

#[test]
fn slow_clocks_delay_the_others_by_little_and_a_flush_is_learnt_at_once() {
    let mut live = Live::new("time: t", COUNTS, &[]);
    let wait = |live: &Live| live.run.report().nodes[0].held_back.unwrap().wait / SECOND;
    live.beat(3, &[0]);
    live.beat(20, &[-200, -150, -100, -50, 0, 0, 0, 0, 0]);
    assert_eq!(wait(&live), 62);
    live.post((live.now - 200..live.now).step_by(20));
    assert_eq!(wait(&live), 250);
}

#[test]
fn an_old_message_or_a_slow_clock_on_one_source_holds_back_no_other() {
    for goes_on in [false, true] {
        let mut live = Live::new(
            "time: t",
            "other: {kind: stdin, time: t}\n  once: {kind: dedup, from: [s, other], by: [v], within: 1m}\n  out: {kind: file, from: once, path: out.jsonl}",
            &[],
        );
        // By their ids, `other` is the first source and `s` the second.
        let deliver = |live: &Live, rank, time: i64| {
            let json_lines = format!("{{\"t\":{},\"v\":{time}}}\n", NOW + time);
            let delivery =
                Delivery { records: Transcript { json_lines, ..Transcript::default() }, ..Delivery::default() };
            live.run.append(rank, Entry::Records { arrived: live.clock(), delivery });
        };
        live.run.append(1, Entry::Listening { now: live.clock(), is_up: true });
        for second in 1..=20 {
            live.now = second;
            deliver(&live, 1, second);
            if goes_on || second == 1 {
                deliver(&live, 0, second - 3600);
            }
            let now = live.clock();
            let others = Some(live.clock());
            live.give(if goes_on {
                Entry::Tick { now, others }
            } else {
                Entry::Silence { now, length: SECOND, others }
            });
        }
        assert!(live.out("v").contains(&18.into()), "{:?}", live.out("v"));
    }
}
