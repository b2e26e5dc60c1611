use egui::{Event, Key, Modifiers, OutputCommand, PointerButton, vec2};
use serde_json::json;

use super::{CHAIN, CTRL, User};

/// `CHAIN` with an unwired `map` below it.
fn with_spare() -> User {
    User::editing(&format!(
        "{}  spare: [300, 200]\n",
        CHAIN.replace("layout:", "  spare:\n    kind: map\n    from: []\nlayout:")
    ))
}

#[test]
fn dragging_from_the_palette_adds_a_node_where_it_is_dropped() {
    let mut user = User::editing(CHAIN);
    let spot = user.empty_spot();
    user.drag_between(user.at("Add dedup operator"), spot);
    assert_eq!(*user.node("dedup"), json!({"kind": "dedup", "from": []}));
    assert!(user.rect("Node dedup").contains(spot));
}

#[test]
fn the_palette_is_searched_and_a_click_adds_after_the_selection() {
    let mut user = User::editing(CHAIN);
    user.click("Node big");
    user.click("Search nodes");
    user.type_text("dedup");
    assert!(!user.sees("Add filter operator"));
    user.click("Add dedup operator");
    assert_eq!(user.node("dedup")["from"], "big");
    assert!(!user.rect("Node dedup").intersects(user.rect("Node out")));
}

#[test]
fn tab_and_right_click_search_for_a_node() {
    let mut user = User::editing(CHAIN);
    user.send(Event::PointerMoved(user.empty_spot()));
    user.key(Key::Tab);
    user.enter("file sink");
    assert_eq!(*user.node("file"), json!({"kind": "file", "from": []}));
    user.click_at(user.empty_spot() - vec2(200.0, 0.0), PointerButton::Secondary, Modifiers::NONE);
    user.enter("file");
    assert_eq!(*user.node("file_2"), json!({"kind": "file"}));
}

#[test]
fn typing_goes_on_in_the_first_setting_of_a_node_picked_by_keyboard() {
    let mut user = User::editing(CHAIN);
    user.click("Node big");
    user.key(Key::Tab);
    user.enter("filter");
    user.type_text("amount > 25");
    assert_eq!(user.node("filter")["where"], "amount > 25");
}

#[test]
fn a_wire_dropped_on_empty_canvas_adds_a_connected_node() {
    let mut user = User::editing(CHAIN);
    user.point_at("Node big");
    user.drag_between(user.at("Output big.rest"), user.empty_spot());
    user.enter("pattern");
    assert_eq!(user.node("pattern")["from"], json!({"rest": "big.rest"}));
}

#[test]
fn wires_are_drawn_from_either_end_and_merge() {
    let mut user = with_spare();
    let start = user.at("Input of spare");
    user.send(Event::PointerMoved(start));
    user.button(start, PointerButton::Primary, Modifiers::NONE, true);
    ["Node big", "Output big.rest"].into_iter().for_each(|name| user.point_at(name));
    user.button(user.at("Output big.rest"), PointerButton::Primary, Modifiers::NONE, false);
    assert_eq!(user.node("spare")["from"], "big.rest");
    user.drag("Output spare", "Node out");
    assert_eq!(user.node("out")["from"], json!(["big", "spare"]));
}

#[test]
fn wrong_wires_are_refused_with_the_reason() {
    let mut user = with_spare();
    user.drag("Input of spare", "Node out");
    assert_eq!(user.notice(), "out is a sink, so it has no output");
    user.drag("Output big", "Node events");
    assert_eq!(user.notice(), "events is a source, so it takes no input");
    user.drag("Output big", "Input of out");
    assert_eq!(user.notice(), "These are already connected");
    assert!(!user.editor().document.can_undo());
    user.drag("Output big", "Node spare");
    user.drag("Output spare", "Input of big");
    assert!(user.sees("This would make a cycle: big already feeds spare"));
    assert_eq!(user.node("big")["from"], "events");
}

#[test]
fn a_wire_is_rewired_by_its_end_and_removed_by_dragging_it_away() {
    let mut user = with_spare();
    user.drag("Input of out", "Node spare");
    assert_eq!((&user.node("out")["from"], &user.node("spare")["from"]), (&json!([]), &json!("big")));
    user.drag_between(user.at("Input of big"), user.empty_spot());
    assert_eq!(user.node("big")["from"], json!([]));
}

#[test]
fn wires_are_deleted_and_cut() {
    let mut user = User::editing(CHAIN);
    user.click("Wire from big to out");
    user.key(Key::Delete);
    assert_eq!(user.text(), CHAIN.replace("from: big", "from: []"));
    let wire = user.at("Wire from events to big");
    user.drag_with(wire - vec2(5.0, 70.0), wire + vec2(5.0, 50.0), PointerButton::Secondary, CTRL);
    assert_eq!(user.node("big")["from"], json!([]));
}

#[test]
fn a_node_dropped_on_a_wire_goes_into_it_and_makes_room() {
    let mut user = with_spare();
    user.drag("Node spare", "Wire from big to out");
    assert_eq!((&user.node("spare")["from"], &user.node("out")["from"]), (&json!("big"), &json!("spare")));
    user.key(Key::Home);
    user.drag("Add dedup operator", "Wire from events to big");
    assert_eq!((&user.node("dedup")["from"], &user.node("big")["from"]), (&json!("events"), &json!("dedup")));
    let lefts = ["events", "dedup", "big", "spare", "out"].map(|id| user.file()["layout"][id][0].as_i64().unwrap());
    assert!(lefts.windows(2).all(|pair| pair[0] + 200 < pair[1]), "{lefts:?}");
}

#[test]
fn deleting_unwires_and_dissolving_reconnects() {
    let mut user = User::editing(CHAIN);
    user.click("Node big");
    user.key(Key::Delete);
    assert_eq!(user.node("out")["from"], json!([]));
    assert!(!user.text().contains("big"));
    user.press(CTRL, Key::Z);
    assert_eq!(user.text(), CHAIN);
    user.click_at(user.at("Node big"), PointerButton::Secondary, Modifiers::NONE);
    user.click("Delete and reconnect");
    assert_eq!(user.node("out")["from"], "events");
}

#[test]
fn moving_snaps_unless_ctrl_is_held_and_arrows_nudge() {
    let mut user = User::editing(CHAIN);
    user.drag_by("Node big", vec2(23.0, 95.0));
    assert_eq!(user.text(), CHAIN.replace("[300, 0]", "[320, 100]"));
    user.drag_with(user.at("Node big"), user.at("Node big") + vec2(23.0, 7.0), PointerButton::Primary, CTRL);
    user.key(Key::ArrowLeft);
    assert_eq!(user.file()["layout"]["big"], json!([323, 107]));
}

#[test]
fn a_box_and_shift_select_several_nodes_that_move_together() {
    let mut user = User::editing(CHAIN);
    user.drag_between(user.rect("Node events").left_top() - vec2(20.0, 40.0), user.at("Node big"));
    user.click_at(user.at("Node out"), PointerButton::Primary, Modifiers::SHIFT);
    user.click_at(user.at("Node events"), PointerButton::Primary, Modifiers::SHIFT);
    user.drag_by("Node big", vec2(0.0, 60.0));
    assert_eq!(user.file()["layout"], json!({"events": [0, 0], "big": [300, 60], "out": [600, 60]}));
}

#[test]
fn panning_zooming_the_minimap_and_fitting_change_only_the_view() {
    let mut user = User::editing(CHAIN);
    let fitted = user.rect("Node big");
    let spot = user.empty_spot();
    user.drag_with(spot, spot + vec2(50.0, -30.0), PointerButton::Middle, Modifiers::NONE);
    let panned = user.rect("Node big");
    assert_eq!(panned, fitted.translate(vec2(50.0, -30.0)));
    user.send(Event::PointerMoved(panned.min));
    user.send(Event::Zoom(2.0));
    user.settle();
    assert_eq!((user.rect("Node big").min, user.rect("Node big").width()), (panned.min, panned.width() * 2.0));
    user.click("Map of the pipeline");
    assert!(user.at("Node big").distance(user.at("Pipeline canvas")) < 10.0);
    user.key(Key::Home);
    assert_eq!((user.rect("Node big"), user.text()), (fitted, CHAIN));
}

#[test]
fn nodes_without_places_are_laid_out_and_written_down_only_when_placed() {
    let bare = CHAIN.split("layout:").next().unwrap();
    let mut user = User::editing(bare);
    user.point_at("Node big");
    user.drag("Output big.rest", "Node out");
    assert!(user.file().get("layout").is_none());
    user.drag_by("Node big", vec2(0.0, 200.0));
    assert_eq!(user.file()["layout"], json!({"events": [0, 0], "big": [260, 200], "out": [520, 0]}));
    user.press(CTRL, Key::L);
    assert_eq!(user.file()["layout"]["big"], json!([260, 0]));
}

#[test]
fn bypassing_is_a_switch() {
    let mut user = User::editing(CHAIN);
    user.click("Node big");
    user.press(CTRL, Key::M);
    user.key(Key::Space);
    assert_eq!(user.node("big")["bypass"], true);
    assert_eq!(["big", "out"].map(|id| user.editor().run.figures(id).unwrap().events_in), [4, 4]);
    user.press(CTRL, Key::M);
    assert_eq!(user.text(), CHAIN);
}

#[test]
fn references_follow_a_rename_and_bad_names_are_refused() {
    let mut user = User::editing(&CHAIN.replace("from: big", "from: [big, big.rest]"));
    user.click("Node big");
    user.key(Key::F2);
    user.enter("large");
    assert_eq!(user.text(), CHAIN.replace("from: big", "from: [large, large.rest]").replace("big:", "large:"));
    user.fill("Node name", "out");
    assert_eq!(user.notice(), "There is already a node called out");
    user.fill("Node name", "a.b");
    assert!(user.node("large").is_object());
}

#[test]
fn duplicates_keep_their_input_and_pastes_keep_their_own_wires() {
    let mut user = User::editing(CHAIN);
    user.click("Node big");
    user.press(CTRL, Key::D);
    assert_eq!(user.node("big_2"), user.node("big"));
    user.press(CTRL, Key::Z);
    user.click("Node big");
    user.click_at(user.at("Node out"), PointerButton::Primary, Modifiers::SHIFT);
    user.send(Event::Cut);
    let [OutputCommand::CopyText(copied)] = &user.harness.output().platform_output.commands.clone()[..] else {
        panic!("nothing was copied")
    };
    assert!(copied.starts_with("nodes:\n  big:\n    kind: filter\n") && user.node("big").is_null());
    (0..2).for_each(|_| user.send(Event::Paste(copied.clone())));
    assert_eq!(
        ["big", "out", "big_2", "out_2"].map(|id| user.node(id)["from"].clone()),
        ["events", "big", "events", "big_2"]
    );
    user.send(Event::Paste("first: {kind: dedup, from: elsewhere}".into()));
    assert_eq!(*user.node("first"), json!({"kind": "dedup", "from": []}));
    user.send(Event::Paste("just some words".into()));
    assert!(user.notice().contains("holds no nodes"));
}

#[test]
fn notes_are_written_and_resized_and_frames_carry_their_nodes() {
    let mut user = User::editing(CHAIN);
    user.send(Event::PointerMoved(user.empty_spot()));
    user.press(CTRL | Modifiers::SHIFT, Key::N);
    user.type_text("Ask Ann");
    let corner = user.rect("Note: Ask Ann").max;
    user.drag_between(corner, corner + vec2(60.0, 40.0));
    assert_eq!(user.file()["notes"][0]["size"], json!([260, 120]));
    user.click("Node big");
    user.press(CTRL, Key::J);
    user.enter("Cleaning");
    user.drag_by("Frame: Cleaning", vec2(0.0, -100.0));
    assert_eq!(
        (&user.file()["frames"][0]["at"], &user.file()["layout"]["big"]),
        (&json!([280, -140]), &json!([300, -100]))
    );
}

#[test]
fn a_selection_becomes_a_sub_pipeline_with_its_parameters_and_comments() {
    let text = CHAIN.replace("nodes:", "params: {least: 10}\nnodes:").replace("> 10", "> ${least}");
    let mut user = User::editing(&text);
    user.click("Node big");
    user.press(CTRL, Key::G);
    user.enter("orders");
    let node = json!({"kind": "pipeline", "from": {"events": "events"}, "path": "orders.weir.yaml", "params": {"least": "${least}"}});
    assert_eq!((user.node("orders"), &user.node("out")["from"]), (&node, &json!("orders")));
    let inner = user.on_disk("orders.weir.yaml");
    assert!(inner.contains("# only the big ones") && !inner.contains("# Big orders"), "{inner}");
    user.key(Key::Space);
    assert_eq!(user.editor().run.figures("orders").map(|figures| (figures.events_in, figures.count(""))), Some((4, 3)));
    user.click("Edit its file");
    assert_eq!((&user.file()["inputs"], &user.file()["outputs"]), (&json!(["events"]), &json!({"main": "big"})));
    assert!(user.sees("Wire from events to big"));
}

#[test]
fn a_group_that_events_would_leave_and_reenter_is_refused() {
    let mut user = User::editing(CHAIN);
    user.click("Node events");
    user.click_at(user.at("Node out"), PointerButton::Primary, Modifiers::SHIFT);
    user.press(CTRL, Key::G);
    assert!(user.notice().contains("nodes in between"));
}

#[test]
fn a_dropped_data_file_becomes_a_source_with_a_preview() {
    let mut user = User::editing(CHAIN);
    std::fs::write(
        user.path("Trips 2024.csv"),
        "at,id\n2024-05-01T10:00:00Z,228930314431312345\n2024-05-01T10:00:05Z,2\n",
    )
    .unwrap();
    user.drop_file(user.path("Trips 2024.csv"));
    assert_eq!(*user.node("trips_2024"), json!({"kind": "file", "path": "Trips 2024.csv", "time": "at"}));
    assert!(user.sees("228930314431312345") && user.sees("2024-05-01 10:00:05"));
}

#[test]
fn a_dropped_epl_file_becomes_a_node_with_its_statements() {
    let mut user = User::editing(CHAIN);
    std::fs::write(user.path("Fires.epl"), "create schema A(k int);\r\n@name('out') select k from A;\r\n").unwrap();
    user.drop_file(user.path("Fires.epl"));
    assert_eq!(user.node("fires")["kind"], "epl");
    assert_eq!(user.node("fires")["statements"], "create schema A(k int);\n@name('out') select k from A;\n");
}

#[test]
fn the_command_palette_runs_commands_and_finds_nodes() {
    let mut user = User::editing(CHAIN);
    for query in ["big", "bypass"] {
        user.press(CTRL, Key::K);
        user.enter(query);
    }
    assert_eq!(user.node("big")["bypass"], true);
}

#[test]
fn pasted_nodes_name_the_same_files_from_another_folder() {
    let mut user = User::editing(CHAIN);
    user.click("Node events");
    user.send(Event::Copy);
    let [OutputCommand::CopyText(copied)] = &user.harness.output().platform_output.commands.clone()[..] else {
        panic!("nothing was copied")
    };
    user.send(Event::Paste(copied.clone()));
    assert_eq!(user.node("events_2")["path"], "events.jsonl");
    std::fs::create_dir(user.path("other")).unwrap();
    std::fs::write(user.path("other/next.weir.yaml"), "weir: 1\nnodes: {}\n").unwrap();
    user.drop_file(user.path("other/next.weir.yaml"));
    user.send(Event::Paste(copied.clone()));
    user.settle();
    assert_eq!((&user.node("events")["path"], user.editor().checks.error_count()), (&json!("../events.jsonl"), 0));
}
