//! The `request` kind, against a mock that never gives the same answer twice.

use serde_json::json;
use weir_engine::{LoadOptions, Pipeline, Session, SessionOptions, testing::Schedule};

use super::{
    http::{body, serving},
    *,
};

fn counting() -> (String, Arc<Mutex<Vec<String>>>) {
    serving(|number, request| match request.split(' ').nth(1).unwrap_or_default() {
        "/gone" => "404 Not Found".to_owned(),
        "/bad" => "400 Bad Request\n\nno such thing".to_owned(),
        "/text" => "200 OK\n\nplain\n".to_owned(),
        _ if number == 0 => "503 Busy".to_owned(),
        _ => format!("200 OK\n\n{{\n \"n\": {number}\n}}"),
    })
}

fn asking(url: &str, settings: &str, users: &[(i64, Value)]) -> Case {
    let lines: String =
        users.iter().map(|(seconds, user)| format!("{}\n", json!({"ts": seconds * 1000, "user": user}))).collect();
    let nodes = format!(
        "r: {{kind: request, from: events, url: '{url}/{{user}}', {settings}}}\nout: {{kind: stdout, from: [r, r.errors]}}"
    );
    Case::new(&nodes).events("events", lines)
}

fn answers(text: &str) -> Vec<Value> {
    let answer = |row: Value| row.get("response").unwrap_or(&row["error"]).clone();
    text.lines().map(|line| answer(line.parse().unwrap())).collect()
}

#[test]
fn events_share_an_answer_within_a_stretch_of_time_under_any_schedule() {
    let users = [
        (0, json!("a/b")),
        (1, json!("a/b")),
        (2, json!("gone")),
        (3, Value::Null),
        (4, json!("bad")),
        (5, json!("text")),
        (10, json!("a/b")),
    ];
    for schedule in [Schedule::PLAIN, Schedule { threads: 4, batch_size: 1, restore_every: None, memory: None }] {
        let (url, requests) = counting();
        let found = answers(&schedule.run(&asking(&url, "cache: 10s, concurrency: 1", &users).pipeline()).unwrap().0);
        assert!(
            found[0]["n"].is_u64() && found[0] == found[1] && found[6]["n"].is_u64() && found[6] != found[0],
            "{found:?}"
        );
        assert_eq!(
            found[2..6],
            [Value::Null, Value::Null, json!(format!("{url} answers 400 Bad Request no such thing")), json!("plain")]
        );
        let requests = requests.lock().unwrap();
        assert!(
            requests.len() <= 6 && requests.iter().any(|request| request.starts_with("GET /a%2Fb ")),
            "{requests:?}"
        );
    }
}

#[test]
fn a_body_is_posted_and_is_part_of_the_question() {
    let (url, requests) = counting();
    let case = asking(&url, "body: {at: '{ts}'}, concurrency: 1", &[(1, json!("a")), (2, json!("a"))]);
    assert_eq!(answers(&case.run().unwrap().0), [json!({"n": 1}), json!({"n": 2})]);
    let last = requests.lock().unwrap()[2].clone();
    assert!(last.starts_with("POST /a ") && body(&last) == r#"{"at":2000}"#, "{last}");
}

#[test]
fn the_debugger_and_a_replay_ask_nothing_again() {
    let (url, requests) = counting();
    let case = asking(&url, "cache: 0s", &[(1, json!("a")), (2, json!("bad")), (3, json!("a"))]);
    let recording = case.folder().join("recording");
    let session = Session::start(&case.pipeline(), SessionOptions::default());
    session.record(&recording).unwrap();
    session.play();
    session.wait();
    let asked = requests.lock().unwrap().len();
    let results = session.events("r", "").latest;
    assert_eq!(session.why(results[1].id, 0..10).unwrap().links[0].event.json, results[1].json);
    session.end_recording().unwrap();

    let replay = Pipeline::load(recording.join("pipeline.weir.yaml"), &LoadOptions::default()).unwrap();
    let replayed = Schedule::PLAIN.run(&replay).unwrap().0;
    assert!(
        results.iter().all(|event| replayed.contains(&*event.json)) && replayed.contains("answers 400"),
        "{replayed}"
    );
    std::fs::remove_dir_all(recording.join("answers")).unwrap();
    assert_eq!(Schedule::PLAIN.run(&replay).unwrap().0.matches("the recording has no answer").count(), 3);
    assert_eq!(requests.lock().unwrap().len(), asked);
}

#[test]
fn a_recovery_gets_the_answers_of_the_run_that_crashed() {
    let (url, requests) = counting();
    let case = fed(&format!("in: {{kind: request, from: feed, url: '{url}/{{v}}'}}\n{OUT}"));
    let run = Running::durable(&case);
    feed(&case, 1..=3);
    let before = run.events(3);
    let asked = requests.lock().unwrap().len();
    drop(run);
    let run = Running::durable(&case);
    feed(&case, [4]);
    assert_eq!(run.events(4)[..3], before);
    assert_eq!(requests.lock().unwrap().len(), asked + 1);
}
