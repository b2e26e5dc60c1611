use serde_json::{Value, json};

use super::*;
use crate::{LoadOptions, testing::Case};

const SECOND: i64 = 1_000_000;
const START: i64 = 1_700_000_000;

fn pipeline(nodes: &str) -> Pipeline {
    let nodes: String = nodes.lines().map(|line| format!("  {}\n", line.trim())).collect();
    Pipeline::parse(&format!("weir: 1\nnodes:\n{nodes}"), &LoadOptions::default())
}

fn start(nodes: &str) -> EmbeddedRun {
    EmbeddedRun::start(&pipeline(nodes), RunOptions::default()).unwrap()
}

#[test]
fn the_same_pushes_give_the_same_bytes_however_results_are_taken_and_the_run_is_resumed() {
    for (seed, at_end) in [(1, "flush"), (2, "hold"), (3, "flush"), (4, "hold")] {
        let pipeline = pipeline(&format!(
            "a: {{kind: push, time: ts, slack: 3s, fields: {{v: int}}, at_end: {at_end}}}
             b: {{kind: push, time: ts, fields: {{v: int}}}}
             sums: {{kind: window, from: [a, b], type: tumbling, size: 5s, aggregate: {{total: sum(v)}}}}
             out: {{kind: pull, from: [sums, a, b, a.late, b.late, a.errors], time_field: at}}"
        ));
        let play = |schedule: Option<u64>| {
            let mut input = fastrand::Rng::with_seed(seed);
            let mut schedule = schedule.map(fastrand::Rng::with_seed);
            let options = |random: &mut Option<fastrand::Rng>| RunOptions {
                threads: random.as_mut().map(|random| random.usize(1..4)),
                batch_size: random.as_mut().map(|random| random.usize(1..9)),
                ..RunOptions::default()
            };
            let mut run = EmbeddedRun::start(&pipeline, options(&mut schedule)).unwrap();
            let mut out = String::new();
            for second in START..START + 150 {
                let source = if input.bool() { "a" } else { "b" };
                match input.u8(..20) {
                    0 => run.advance_time((second + input.i64(-5..5)) * SECOND),
                    1 => run.push(source, &json!({"ts": second, "v": "many"})),
                    _ => run.push(source, &json!({"ts": second - input.i64(0..6), "v": input.i64(0..100)})),
                }
                .unwrap();
                match schedule.as_mut().map(|random| random.u8(..12)) {
                    Some(..4) => out += &run.take_lines("out").unwrap(),
                    Some(4) => {
                        let checkpoint = run.checkpoint().unwrap();
                        run = EmbeddedRun::resume(&pipeline, options(&mut schedule), &checkpoint).unwrap();
                    }
                    _ => {}
                }
            }
            run.advance_time((START + 200) * SECOND).unwrap();
            run.finish().unwrap();
            out + &run.take_lines("out").unwrap()
        };
        let plain = play(None);
        assert!(plain.matches("total").count() >= 25 && plain.contains("\"error\""), "{plain}");
        for schedule in 0..4 {
            let varied = play(Some(schedule));
            let difference = varied.lines().zip(plain.lines()).find(|(varied, plain)| varied != plain);
            assert!(varied == plain, "seed {seed}, schedule {schedule}: {difference:?}");
        }
    }
}

#[test]
fn a_result_comes_as_soon_as_the_pushes_have_settled_it() {
    let mut run = start(
        "in: {kind: push, time: ts}
         counts: {kind: window, from: in, type: tumbling, size: 10s, aggregate: {n: count()}}
         echo: {kind: pull, from: in}
         out: {kind: pull, from: counts}",
    );
    for second in [START, START + 9] {
        run.push("in", &json!({"ts": second})).unwrap();
        assert_eq!(run.take::<Value>("echo").unwrap(), [json!({"ts": second})]);
    }
    run.advance_time((START + 10) * SECOND - 1).unwrap();
    assert_eq!(run.take_lines("out").unwrap(), "");
    run.advance_time((START + 10) * SECOND).unwrap();
    assert_eq!(run.take::<Value>("out").unwrap()[0]["n"], 2);
    run.push("in", &json!({"ts": START + 9})).unwrap();
    let report = run.finish().unwrap();
    assert_eq!(Vec::from_iter(report.unhandled().map(|(_, port)| (&*port.name, port.events))), [("late", 1)]);
}

#[test]
fn a_full_queue_refuses_pushes_until_it_is_attended_to_and_loses_nothing() {
    let mut run = start(
        "a: {kind: push, time: ts}
         b: {kind: push, time: ts}
         out: {kind: pull, from: [a, b]}
         idle: {kind: pull, from: a.errors}",
    );
    let mut pushed = 0;
    let mut fill = |run: &mut EmbeddedRun| loop {
        match run.push("a", &json!({"ts": START, "id": pushed, "padding": "x".repeat(10_000)})) {
            Ok(()) => pushed += 1,
            Err(error) => return (error, pushed),
        }
        assert!(pushed < 2000, "nothing holds the caller back");
    };
    assert!(matches!(fill(&mut run).0, EmbedError::SourceAhead { source } if source == "a"));
    run.push("b", &json!({"ts": START + 1})).unwrap();
    let (error, pushed) = fill(&mut run);
    assert!(matches!(error, EmbedError::ResultsFull { sink } if sink == "out"));
    assert!(matches!(run.take_lines("idle"), Err(EmbedError::ResultsFull { .. })));
    let taken = std::iter::from_fn(|| Some(run.take::<Value>("out").unwrap()).filter(|events| !events.is_empty()));
    assert!(taken.flatten().map(|event| event["id"].as_i64().unwrap()).eq(0..pushed));
    run.push("a", &json!({"ts": START})).unwrap();
}

#[test]
fn a_wrong_call_says_what_is_wrong_and_the_run_goes_on() {
    let nodes = "in: {kind: push}\nout: {kind: pull, from: in}";
    let mut run = start(nodes);
    assert!(run.push("out", &json!({})).unwrap_err().to_string().ends_with("the nodes that can are: in"));
    assert!(run.push("in", &[1, 2]).unwrap_err().to_string().contains("a struct or a map"));
    assert!(matches!(run.advance_time(i64::MAX), Err(EmbedError::TimeOutOfRange)));
    run.push_lines("in", "{\"v\":1}\n{\"v\":\"x\"}").unwrap();
    assert!(matches!(run.take::<BTreeMap<String, i64>>("out"), Err(EmbedError::Json(_))));
    assert_eq!(run.take_lines("out").unwrap(), "{\"v\":1}\n{\"v\":\"x\"}\n");
    run.finish().unwrap();
    assert!(matches!(run.push("in", &json!({})), Err(EmbedError::Finished)));

    let unembedded = Run::start(&pipeline(nodes), RunOptions::default()).err().unwrap();
    assert!(unembedded.to_string().contains("`EmbeddedRun`"), "{unembedded}");
}

#[test]
fn other_sources_and_sinks_work_beside_push_and_pull() {
    let mut run = start("ticks: {kind: generator, count: 50}\nout: {kind: pull, from: ticks}");
    assert_eq!(run.take::<Value>("out").unwrap().len(), 50);
    assert!(run.is_finished());

    let case = Case::new("in: {kind: push}\nlog: {kind: file, from: in, path: log.jsonl}\nout: {kind: pull, from: in}");
    let mut run = EmbeddedRun::start(&case.pipeline(), RunOptions::default()).unwrap();
    run.push("in", &json!({"v": 1})).unwrap();
    let taken = run.take_lines("out").unwrap();
    assert_eq!(std::fs::read_to_string(case.folder().join("log.jsonl")).unwrap(), taken);
}

#[test]
fn a_run_can_move_to_another_thread() {
    let mut run = start("in: {kind: push}\nout: {kind: pull, from: in}");
    run.push("in", &json!({"v": 1})).unwrap();
    assert_eq!(std::thread::spawn(move || run.take_lines("out").unwrap()).join().unwrap(), "{\"v\":1}\n");
}
