use super::*;

#[test]
fn the_history_is_compressed_and_stays_within_its_limit() {
    const LIMIT: u64 = 300_000;
    let folder = Folder::with(&[("p.yaml", &sums("10s", 15))]);
    let server = folder.serve("--keep 300kB");
    (0..30).for_each(|round| server.feed(round * 3000..(round + 1) * 3000));
    server.stop();
    let files = files_in(&folder.0.path().join("state"));
    let kept = files.iter().filter(|path| path.iter().any(|part| part == "sources" || part == "history"));
    let bytes: u64 = kept.map(|path| path.metadata().unwrap().len()).sum();
    assert!((LIMIT / 3..=LIMIT).contains(&bytes), "{bytes}");
    assert!(files.iter().any(|path| path.extension() == Some("zst".as_ref())));

    let (status, _, said) = folder.weir("explain state --node alerts --event 1");
    assert!(status == 2 && said.contains("which begins with event"), "{said}");
    let listed = folder.printed("explain state --list --json");
    let listed: Vec<Value> =
        listed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["event"].clone()).collect();
    let written: Vec<Value> =
        folder.read("alerts.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(listed.len() > 1000 && written.ends_with(&listed));
    let last = &listed[listed.len() - 300];
    let condition = format!("window_end='{}'", last["window_end"].as_str().unwrap());
    assert_eq!(
        folder.json(&format!("explain state --where {condition}"))["steps"][0]["event"]["window_end"],
        last["window_end"]
    );
    let middle = written.len() - listed.len() / 2;
    assert_eq!(
        lines_of(&folder.json(&format!("explain state --node alerts --event {middle}"))),
        lines_behind(&written[middle - 1])
    );
}

#[test]
fn a_result_is_found_by_time_or_condition_and_cut_out_with_the_state_before_it() {
    let folder = Folder::with(&[("p.yaml", &sums("10s", 0))]);
    let server = folder.serve("");
    server.feed(0..65);
    drop(server);
    assert!(folder.printed("explain state --at 2023-11-14T22:13:52Z").contains("3 results have this time"));
    let found = folder.json("explain state --at 2023-11-14T22:13:52Z --where user='u1'");
    assert_eq!(lines_of(&found), [23, 26, 29]);
    assert_eq!(lines_of(&folder.json("explain state --from 2023-11-14T22:13:52Z --event 2")).len(), 3);
    assert!(folder.weir("explain state --where total>1000").2.contains("no such result"));
    assert!(folder.weir("explain state --node alarts").2.contains("alerts"));
    assert!(folder.printed("explain state --why-not --line 5").contains("sums"));
    assert_eq!(folder.weir("status state").0, 1);

    // The stretch begins in the middle of a window.
    let stretch = "--from 2023-11-14T22:13:45Z --to 2023-11-14T22:14:01Z";
    let written: Vec<String> = folder.read("alerts.jsonl").lines().map(str::to_owned).collect();
    folder.printed(&format!("cut state {stretch} --test night --out p.yaml"));
    folder.printed("test p.yaml");
    assert!(folder.read("p.tests.yaml").contains(&written[6]));
    folder.printed(&format!("cut state {stretch} --out night"));
    fs::remove_dir_all(folder.0.path().join("state")).unwrap();
    folder.printed("run --replay night");
    assert_eq!(folder.read("night/output/alerts.jsonl").lines().collect::<Vec<_>>(), written[6..12]);
    assert_eq!(folder.read("alerts.jsonl").lines().collect::<Vec<_>>(), written);
}

#[test]
fn the_debugger_steps_from_one_edition_into_the_next() {
    let folder =
        Folder::with(&[("p.yaml", &sums("10s", 1000)), ("lower.yaml", &sums("10s", 0)), ("commands", "firing\nwhy\n")]);
    let server = folder.serve("");
    server.feed(0..25);
    folder.printed("deploy lower.yaml --to state --yes");
    server.feed(25..35);
    let output =
        folder.command("debug state").stdin(File::open(folder.0.path().join("commands")).unwrap()).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(printed.contains("edition 2\n") && printed.contains("line 21"), "{printed}");
}

#[test]
fn a_standby_that_takes_over_after_a_kill_writes_what_an_undisturbed_run_does() {
    let [steady, killed] = [(); 2].map(|()| Folder::with(&[("p.yaml", &sums("1h", 0).replace("[user]", "[id]"))]));
    let server = steady.serve("");
    server.feed(0..12_000);
    server.stop();

    let first = killed.serve("");
    let second = killed.spawn(killed.command("run p.yaml --state state --standby"));
    second.word_after("Standing by");
    (0..3).for_each(|round| first.feed(round * 2000..(round + 1) * 2000));
    killed.add_orders(6000..8000);
    drop(first);
    let second = second.answering();
    second.feed(8000..12_000);
    second.stop();
    // The window is in the state of several checkpoints, and its order came before the kill.
    assert_eq!(lines_of(&killed.json("explain state --where id=5000")), [5001]);
    assert!(
        killed.read("alerts.jsonl") == steady.read("alerts.jsonl")
            && killed.read("alerts.jsonl").lines().count() > 8000
    );
}
