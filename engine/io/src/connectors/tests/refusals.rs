//! An event that is refused is set aside alone, and a destination that refuses everything is waited for.

use super::{
    driven::{Driven, Hook},
    *,
};

fn rejected(run: &Driven) -> Vec<i64> {
    run.rejects().iter().map(|reject| reject["event"]["v"].as_i64().unwrap()).collect()
}

#[test]
fn a_refused_event_goes_to_the_state_folder_by_default() {
    let hook = Hook::refusing(|request| request.contains("\"v\":5").then_some("422 No"));
    let case = fed(&format!("out: {{kind: http, from: feed, url: '{}'}}", hook.url));
    feed(&case, 0..9);
    let mut run = Driven::durable(&case, &case.folder().join("state"));
    run.until("the others", |run| run.sending().delivered == 8 && run.warnings().contains("refuses event 6"));
    assert_eq!((hook.values(), rejected(&run)), (vec![0, 1, 2, 3, 4, 6, 7, 8], vec![5]));
    assert_eq!(run.sending().default_rejects.unwrap(), case.folder().join("state/sinks/out/rejects.jsonl"));
}

#[test]
fn a_404_for_every_event_rejects_none() {
    for path in ["/hook", "/users/{v}"] {
        let hook = Hook::failing("404 Not Found");
        let case = fed(&format!("out: {{kind: http, from: feed, url: '{}{path}', body: object}}", hook.url));
        feed(&case, 0..4);
        let mut run = Driven::start(&case);
        run.until("a whole round of tries", |_| hook.requests.lock().unwrap().concat().contains("\"v\":3"));
        hook.recover();
        run.until("all events", |run| run.sending().backlog == 0);
        assert_eq!((hook.values(), run.sending().rejected), (vec![0, 1, 2, 3], 0));
    }
}

#[test]
fn a_404_for_some_events_rejects_those_alone() {
    let unknown = [0, 1, 4, 8];
    for (path, is_live) in [("/hook", true), ("/users/{v}", true), ("/users/{v}", false)] {
        let hook = Hook::refusing(move |request| {
            unknown.iter().any(|value| request.contains(&format!("\"v\":{value}"))).then_some("404 Not Found")
        });
        // Only a later event can tell what a live run's last one was refused for.
        let end = if is_live { 10 } else { 9 };
        let case = Case::new(&format!(
            "feed: {{kind: file, path: feed.jsonl, follow: {is_live}}}\nout: {{kind: http, from: feed, url: '{}{path}'}}",
            hook.url
        ))
        .file("feed.jsonl", numbered(0..end));
        let mut run = Driven::durable(&case, &case.folder().join("state"));
        run.until("all events", |run| run.sending().delivered + run.sending().rejected == end as u64);
        assert_eq!(rejected(&run), unknown);
        assert_eq!(hook.values(), Vec::from_iter((0..end).filter(|value| !unknown.contains(value))));
    }
}

#[test]
fn a_run_whose_input_has_ended_does_not_wait_for_a_destination_that_refuses_everything() {
    for status in ["404 Not Found", "401 Unauthorized"] {
        for source in ["kind: generator, count: 3", "kind: clock, every: 1ms, count: 3"] {
            let hook = Hook::failing(status);
            let case = Case::new(&format!("in: {{{source}}}\nout: {{kind: http, from: in, url: '{}'}}", hook.url));
            let failure = Driven::durable(&case, &case.folder().join("state")).finish().unwrap_err();
            assert!(failure.contains(status), "{failure}");
        }
    }
}

#[test]
fn the_path_of_a_hook_is_in_no_message() {
    let (url, _) = super::http::serving(|number, request| match number {
        0 => "503 Busy".to_owned(),
        _ => format!("400 Bad\n\ncannot {}", request.lines().next().unwrap()),
    });
    let case = fed(&format!("out: {{kind: http, from: feed, url: '{url}/in/hunter7Xq?key=hunter8'}}"));
    feed(&case, [1]);
    let mut run = Driven::durable(&case, &case.folder().join("state"));
    run.until("a refusal", |run| run.warnings().contains("cannot POST /in/…?…"));
    let summaries: String = case.pipeline().nodes().iter().map(|node| &*node.summary).collect();
    let said = format!("{} {summaries} {:?}", run.warnings(), run.rejects());
    assert!(!said.contains("hunter"), "{said}");
}
