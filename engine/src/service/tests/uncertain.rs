//! A live source's events keep their doubts while they wait in a checkpoint or a journal.

use super::*;

#[test]
fn a_live_source_keeps_its_doubts_through_stops_and_kills() {
    for (doubts, asking) in sample::DOUBTS {
        let source = "kind: file, path: in.jsonl, follow: true, time: t, slack: 3s, idle: off, fields: {id: int}";
        let pipeline = format!(
            "weir: 1\nnodes:\n  s: {{{source}, {}\n  {}\n  out: {{kind: file, from: p, path: out.jsonl}}
  seen: {{kind: map, from: s, emit: {{t: t}}}}\n  all: {{kind: file, from: seen, path: all.jsonl}}\n",
            &doubts[1..],
            asking.replace('\n', "\n  ")
        );
        let results = [false, true].map(|is_shaken| {
            let place = Place::with(&pipeline);
            let mut run = place.start(&["state"]);
            for round in 1..=4 {
                let event = |id: usize| format!("{{\"t\":{},\"id\":{}}}\n", 1_700_000_000 + id * 2, id / 2);
                place.write("more", &(round * 8 - 8..round * 8).map(event).collect::<String>());
                let mut input = fs::File::options().append(true).open(place.path("in.jsonl")).unwrap();
                input.write_all(place.read("more").as_bytes()).unwrap();
                place.await_lines(&mut run, "all.jsonl", round * 8 - 2);
                if is_shaken {
                    if round % 2 == 0 {
                        run.stop().unwrap();
                    }
                    drop(run);
                    run = place.start(&["state"]);
                }
            }
            run.stop().unwrap();
            place.read("out.jsonl")
        });
        assert!(results[0].contains("\"p\":0."), "{doubts}: {}", results[0]);
        assert_eq!(results[0], results[1], "{doubts}");
    }
}
