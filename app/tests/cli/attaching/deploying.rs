use weir_engine::{
    Session, SessionOptions,
    studio::{Client, Credentials, Start},
};

use super::*;

fn alerts(folder: &Folder) -> Vec<Value> {
    folder.read("alerts.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn every_alert_is_explained_after_two_deployments_a_rollback_and_a_kill() {
    let folder = Folder::with(&[
        ("p.yaml", &sums("10s", 15)),
        ("lower.yaml", &sums("10s", 10)),
        ("longer.yaml", &sums("20s", 10)),
    ]);
    let server = folder.serve("");
    // Each edit falls in the middle of a window, which then has orders from two editions.
    server.feed(0..25);
    assert!(folder.printed("deploy lower.yaml --to state --yes").contains("Edition 2 runs now"));
    server.feed(25..55);
    assert!(folder.printed("deploy longer.yaml --to state --yes").contains("`sums` is rebuilt"));
    server.feed(55..95);
    assert!(folder.printed("rollback state --yes").contains("back to edition 2"));
    server.feed(95..115);
    drop(server);
    let server = folder.serve("--control 0");
    assert!(server.said().contains("Going on with the deployed edition 4"), "{}", server.said());
    server.feed(115..135);
    eventually(|| folder.read("alerts.jsonl").contains("\"window_end\":\"2023-11-14T22:15:30"));

    let url = server.word_after("Control at ");
    let client =
        Client::new(url.as_ref(), Credentials { token: Some(READ_TOKEN.to_owned()), authorities: None }).unwrap();
    let history = client.history().unwrap();
    let mut editions = Vec::new();
    for (alert, number) in alerts(&folder).iter().zip(1..) {
        let explanation = folder.json(&format!("explain state --node alerts --event {number}"));
        let expected = lines_behind(alert);
        assert_eq!((&explanation["steps"][0]["event"], lines_of(&explanation)), (alert, expected.clone()));
        let edition = 1 + [25, 55, 95].iter().filter(|edit| expected.last().unwrap() > edit).count() as u64;
        assert_eq!(explanation["edition"], edition, "{alert}");

        // This is what an attached studio does.
        let time = weir_engine::parse_time(explanation["steps"][0]["time"].as_str().unwrap()).unwrap();
        let session =
            Session::of_history(&history, history.edition_at(time), Start::Near(time), SessionOptions::default())
                .unwrap();
        session.seek(time + 1);
        session.wait();
        let shown = session
            .events("big", "")
            .latest
            .into_iter()
            .find(|event| serde_json::from_str::<Value>(&event.json).unwrap() == *alert);
        let why = session.why(shown.unwrap().id, 0..100).unwrap();
        assert_eq!(why.sources().iter().map(|link| link.origin.as_ref().unwrap().line).collect::<Vec<_>>(), expected);
        editions.push(edition);
    }
    editions.dedup();
    assert_eq!(editions, [1, 2, 3, 4]);
    let causes: Vec<Value> = folder
        .read("state/history/deployments.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["cause"].clone())
        .collect();
    assert_eq!(causes, ["start", "deploy", "deploy", "rollback"]);
    assert!(folder.printed("rollback state --dry-run").contains("back to edition 1"));

    // A recording of all of it goes through the same editions.
    server.stop();
    let written = folder.read("alerts.jsonl");
    folder.printed("cut state --out whole");
    folder.printed("run --replay whole");
    assert_eq!(folder.read("whole/output/alerts.jsonl"), written);
}

#[test]
fn a_preview_and_a_shadow_count_what_an_edit_gains_and_change_nothing() {
    let folder = Folder::with(&[
        ("p.yaml", &sums("10s", 15)),
        ("lower.yaml", &sums("10s", 10)),
        ("wrong.yaml", &sums("soon", 10)),
    ]);
    let gained_in = |seconds: std::ops::Range<u64>| {
        let total = |start: u64, user: u64| {
            (start..start + 10).filter(|number| number % 3 == user).map(|number| number * 7 % 11).sum::<u64>()
        };
        seconds
            .step_by(10)
            .flat_map(|start| (0..3).map(move |user| total(start, user)))
            .filter(|total| (11..=15).contains(total))
            .count()
    };
    let server = folder.serve("");
    server.feed(0..55);
    let (status, printed, said) = folder.weir("deploy lower.yaml --to state");
    assert!(status == 1 && said.contains("nothing was changed"), "{said}");
    for words in [
        "- where: total > 15",
        "+ where: total > 10",
        "sums: It keeps its state",
        &format!("alerts: {} gained and 0 lost", gained_in(0..50)),
    ] {
        assert!(printed.contains(words), "{words} in {printed}");
    }
    assert_eq!(folder.printed("diff state lower.yaml").lines().count(), gained_in(0..50));
    assert!(folder.weir("deploy wrong.yaml --to state --yes").2.contains("cannot run there"));
    assert!(folder.printed("deploy p.yaml --to state --yes").contains("nothing to do"));
    assert!(folder.weir("rollback state --yes").2.contains("no earlier edition"));

    eventually(|| folder.json("state state")["time"].as_str() > Some("2023-11-14T22:14:11"));
    folder.printed("deploy lower.yaml --to state --shadow");
    server.feed(55..105);
    eventually(|| folder.json("status state")["shadow"]["tallies"][0]["gained"] == gained_in(50..100));
    folder.printed("rollback state --shadow");
    let status = folder.json("status state");
    assert!(status["edition"] == 1 && status["shadow"].is_null(), "{status}");
    assert!(alerts(&folder).iter().all(|alert| alert["total"].as_u64() > Some(15)));
}

#[test]
fn a_deployment_lasts_until_the_file_itself_is_edited() {
    let folder = Folder::with(&[("p.yaml", &sums("10s", 15))]);
    let is_running = |limit| {
        fs::write(folder.0.path().join("asked.yaml"), sums("10s", limit)).unwrap();
        folder.printed("deploy asked.yaml --to state --dry-run").contains("nothing to do")
    };
    let server = folder.serve("");
    fs::write(folder.0.path().join("p.yaml"), sums("10s", 10)).unwrap();
    folder.printed("deploy p.yaml --to state --yes");
    folder.printed("rollback state --yes");
    drop(server);
    let server = folder.serve("--watch");
    server.feed(0..15);
    assert!(is_running(15));
    fs::write(folder.0.path().join("p.yaml"), sums("10s", 5)).unwrap();
    eventually(|| is_running(5));
    drop(server);
    let _server = folder.serve("");
    assert!(is_running(5));
}

#[test]
fn a_running_bundle_is_exported_over_and_keeps_its_state_and_its_output() {
    let folder = Folder::with(&[("p.yaml", &sums("10s", 15)), ("orders.jsonl", "")]);
    let bundle = folder.0.path().join("b");
    folder.printed("export p.yaml --to bundle --out b");
    fs::write(bundle.join("pipeline/orders.jsonl"), (0..35).map(order).collect::<String>()).unwrap();
    let server = folder.spawn(Command::new(bundle.join("run")));
    eventually(|| folder.weir("explain b/state --list").1.lines().count() >= 3);
    fs::write(folder.0.path().join("p.yaml"), sums("10s", 10)).unwrap();
    folder.printed("export p.yaml --to bundle --out b");
    server.stop();
    assert_eq!(folder.read("b/pipeline/orders.jsonl").lines().count(), 35);
    let written = folder.read("b/pipeline/alerts.jsonl");
    let _server = folder.spawn(Command::new(bundle.join("run")));
    eventually(|| folder.weir("status b/state").1.contains("edition 2, running"));
    assert!(!written.is_empty() && folder.read("b/pipeline/alerts.jsonl") == written);
}
