//! The Export menu.

use super::*;

impl User {
    fn export(&mut self, what: &str) {
        self.click("Export");
        self.click(what);
    }
}

#[test]
fn the_picture_shows_unsaved_edits_where_the_canvas_has_them() {
    let mut user = User::editing(CHAIN);
    let edited = CHAIN.replace("amount > 10", "amount > 99").replace("  out: [600, 0]\n", "");
    user.harness.state_mut().as_mut().unwrap().tab_mut().unwrap().editor.set_text(edited);
    user.settle();
    user.export("Export a picture…");
    user.key(Key::Enter);
    let svg = user.on_disk("main.svg");
    let place = user.editor().graph.node("out").unwrap().rect.min;
    assert!(svg.contains("amount &gt; 99") && svg.contains(&format!(r#"<rect x="{}" y="{}""#, place.x, place.y)));
}

#[test]
fn a_bundle_is_written_and_says_what_it_needs() {
    let mut user = User::editing(&CHAIN.replace("kind: stdout", "kind: file\n    path: ${env.WEIR_NEVER_SET}"));
    user.export("Export a bundle…");
    user.key(Key::Enter);
    assert_eq!(user.on_disk("main-bundle/pipeline/events.jsonl"), EVENTS);
    user.wait_until(|user| user.sees("It needs 1 environment variable: WEIR_NEVER_SET"));
}

#[test]
fn a_bundle_says_where_its_charts_go_or_is_refused_if_it_would_write_nothing() {
    let source = "weir: 1\nnodes:\n  events: {kind: file, path: events.jsonl, time: ts}\n";
    for (sink, words, is_written) in [
        ("", "The bundle would write nothing", false),
        ("  trend: {kind: chart, from: events, y: amount}\n", "trend is drawn in charts/trend.svg", true),
    ] {
        let mut user = User::editing(&format!("{source}{sink}"));
        user.export("Export a bundle…");
        user.key(Key::Enter);
        user.wait_until(|user| user.sees(words));
        assert_eq!(user.path("main-bundle").exists(), is_written);
    }
}

#[test]
fn a_wrong_pipeline_shows_its_problems_instead() {
    let mut user = User::editing(&CHAIN.replace("amount > 10", "amount >"));
    user.export("Export a bundle…");
    assert!(user.notice().contains("errors are fixed") && user.sees("Problem: big"));
}

#[test]
fn flink_gets_a_node_that_differs_only_once_that_is_allowed() {
    let mut user = User::editing(&CHAIN.replace("kind: stdout", "kind: stdout\n    format: csv"));
    user.export("Export to Flink…");
    user.wait_until(|user| user.sees("Flink would answer differently in 1 node."));
    assert!(user.sees("without a header"));
    user.click("Export…");
    assert!(user.sees("Allow differences"));
    user.click("Allow differences");
    user.click("Export…");
    user.key(Key::Enter);
    assert!(user.on_disk("main-flink/job.sql").contains("-- Differs: Flink writes CSV without a header"));
}

#[test]
fn the_marks_for_flink_follow_edits() {
    let mut user = User::editing(CHAIN);
    let status = |user: &User| user.tab().flink.mark("big").map(|verdict| verdict.status);
    assert_eq!(status(&user), None);
    user.export("Show what exports to Flink");
    user.wait_until(|user| status(user) == Some(weir_engine::studio::FlinkStatus::Exact));
    let edited = CHAIN.replace("amount > 10", "hash(amount) > 10");
    user.harness.state_mut().as_mut().unwrap().tab_mut().unwrap().editor.set_text(edited);
    user.wait_until(|user| status(user) == Some(weir_engine::studio::FlinkStatus::Refused));
}
