use egui::{Event, Key};
use serde_json::json;

use super::{CHAIN, CTRL, User};

pub(super) fn with_big(settings: &str) -> User {
    let old = "    kind: filter  # only the big ones\n    from: events\n    where: amount > 10\n";
    let lines: String = settings.lines().map(|line| format!("    {line}\n")).collect();
    let mut user = User::editing(&CHAIN.replace(old, &lines));
    user.click("Node big");
    user
}

#[test]
fn settings_of_the_wrong_shape_are_shown_and_left_alone() {
    let odd = "kind: window\nfrom: {a: [1, {b: 2}]}\ntype: [x]\nsize: {a: 1}\nby: 7\naggregate: text\nempty: maybe\ncolour: red";
    let mut user = with_big(odd);
    assert!(user.sees("has no setting colour") && !user.editor().document.can_undo());
    user.click("Options for colour");
    user.click("Clear");
    assert!(user.node("big").get("colour").is_none());
}

#[test]
fn an_expression_shows_its_result_its_errors_and_completions() {
    let mut user = with_big("kind: filter\nfrom: events\nwhere: amount > 10");
    assert!(user.sees("Result: true for 3 of 4 events"));
    user.fill("where", "user + ");
    assert_eq!(user.editor().checks.error_count(), 1);
    user.expect(user.editor().checks.problems()[0].message.replace('`', "").split_at(1).1);
    user.click("where");
    user.press(CTRL, Key::A);
    user.enter("uppe");
    user.enter("us");
    user.type_text(") = 'BOB'");
    assert_eq!(user.node("big")["where"], "upper(user) = 'BOB'");
    assert!(user.sees("Result: true for 1 of 4 events"));
}

#[test]
fn choices_durations_field_lists_maps_and_switches_write_their_settings() {
    let mut user = with_big("kind: window\nfrom: events");
    user.click("type");
    user.click("tumbling");
    user.fill("size", "2");
    user.click("Choose size");
    user.click("Use 2m");
    user.click("Choose by 1");
    user.click("Use user");
    user.fill("by 2", "type");
    user.click("Remove by 2");
    user.click("Add to aggregate");
    user.type_text("total");
    user.key(Key::Tab);
    user.enter("sum(amount)");
    assert!(user.sees("Result: 45, 30"));
    user.click("Group Extra results");
    user.click("empty");
    let settings =
        "    type: tumbling\n    size: 2m\n    by: [user]\n    aggregate:\n      total: sum(amount)\n    empty: true\n";
    assert!(user.text().contains(settings), "{}", user.text());
}

#[test]
fn a_run_of_typing_is_undone_at_once_even_from_inside_the_field() {
    let mut user = User::editing(CHAIN);
    user.click("Node big");
    user.click("where");
    ["0", "0"].into_iter().for_each(|digit| user.send(Event::Text(digit.into())));
    assert_eq!(user.node("big")["where"], "amount > 1000");
    user.press(CTRL, Key::Z);
    assert_eq!(user.text(), CHAIN);
    user.press(CTRL, Key::Y);
    assert_eq!(user.node("big")["where"], "amount > 1000");
}

#[test]
fn wires_follow_a_renamed_route() {
    let mut user = with_big("kind: route\nfrom: events\nroutes: {high: amount > 10}");
    user.drag("Output big.high", "Node out");
    user.fill("routes name 1", "large");
    assert_eq!(user.node("out")["from"], json!(["big", "big.large"]));
}

#[test]
fn a_setting_becomes_a_parameter_whose_uses_follow_its_name() {
    let mut user = with_big("kind: dedup\nfrom: events\nwithin: 5m");
    user.click("Options for within");
    user.click("Make it a parameter");
    user.key(Key::Escape);
    user.fill("params name 1", "quiet");
    assert_eq!((&user.file()["params"], &user.node("big")["within"]), (&json!({"quiet": "5m"}), &json!("${quiet}")));
}

#[test]
fn inputs_are_wired_and_renamed_without_the_canvas() {
    let mut user =
        with_big("kind: join\nfrom: {l: events}\nwhere: l.user = events.user and l.type = 'l.x'\nwithin: 1m");
    user.click("Add an input");
    user.click("Connect events");
    user.fill("Name of input 1", "order");
    assert_eq!(user.node("big")["from"], json!({"order": "events", "events": "events"}));
    assert_eq!(user.node("big")["where"], "order.user = events.user and order.type = 'l.x'");
}

#[test]
fn the_rule_builder_and_the_text_stay_in_step() {
    let mut user = with_big("kind: pattern\nfrom: events\ntype_field: type\nby: [user]");
    user.click("One event, then another");
    assert_eq!(user.node("big")["pattern"], "every a=Login -> b=Order");
    assert!(user.sees("1 match in 4 events") && user.sees("Separately for each user"));
    user.fill("Event 1 condition", "amount >");
    user.fill("Event 1 condition", "amount > 25");
    assert!(user.sees("0 matches in 4 events"));
    user.drag("Step 2", "Step 1");
    assert_eq!(user.node("big")["pattern"], "every b=Order(amount > 25) -> a=Login");
    user.fill("pattern", "every x=Order ");
    user.click("Add a step");
    user.click("No event for a while");
    user.fill("Step time limit", "30s");
    assert_eq!(user.node("big")["pattern"], "every x=Order -> (timer:interval(30s) and not Payment)");
    assert!(user.sees("1 match in 4 events"));
}

#[test]
fn a_problem_in_the_list_leads_to_its_field() {
    let mut user = User::editing(&CHAIN.replace("amount > 10", "amuont > 10 and 1"));
    user.click("Play");
    assert!(user.notice().contains("cannot play") && user.editor().run.snapshot().is_none());
    let first = egui_kittest::kittest::Queryable::get_all_by_label_contains(&user.harness, "Problem: big › Condition")
        .next()
        .unwrap()
        .rect();
    user.click_at(first.center(), egui::PointerButton::Primary, egui::Modifiers::NONE);
    user.type_text("amount");
    assert_eq!(user.node("big")["where"], "amount > 10 and 1");
}

#[test]
fn tab_adds_a_node_from_a_field_only_after_pointing_at_the_canvas() {
    let mut user = with_big("kind: filter\nfrom: events");
    // Enter takes the completion, so the field keeps the keyboard.
    user.fill("where", "10 < amo");
    user.send(Event::PointerMoved(user.empty_spot()));
    user.key(Key::Tab);
    user.settle();
    assert!(user.sees("Add a node after big"));
    assert_eq!(user.node("big")["where"], "10 < amount");
    user.key(Key::Escape);

    user.key(Key::F2);
    user.send(Event::PointerMoved(user.empty_spot()));
    user.type_text("large");
    user.key(Key::Tab);
    user.settle();
    assert!(!user.sees("Add a node after"), "a pointer that only rests there leaves Tab to the form");
    user.click("Node name");
    user.tap(CTRL, Key::A);
    user.type_text("huge");
    user.send(Event::PointerMoved(user.empty_spot()));
    user.key(Key::Tab);
    user.settle();
    assert!(user.sees("Add a node after huge"));
    user.type_text("not followed");
    assert!(user.sees("pattern rule") && !user.sees("Nothing matches"));
}

#[test]
fn a_type_field_takes_the_place_of_the_name_that_wiring_gave() {
    let mut user = with_big("kind: pattern\nfrom: {events: events}\nwithin: 1m");
    user.click("One event, then another");
    user.fill("type_field", "type");
    assert_eq!((&user.node("big")["from"], user.editor().checks.error_count()), (&json!("events"), 0));
    assert!(user.sees("No sample event has events as its type"));
    user.click("Name each input");
    assert!(user.node("big").get("type_field").is_none() && user.editor().checks.error_count() == 0);
}

#[test]
fn a_step_completes_earlier_events_and_explains_the_function_being_typed() {
    let mut user = with_big("kind: pattern\nfrom: {E: events}\nwithin: 1m");
    user.click("One event, then another");
    user.fill("Event 1 condition", "dista");
    user.type_text("1, 2, 3, ");
    assert!(user.sees("in metres"));
    user.enter("a.amo");
    user.enter(") < 9");
    assert_eq!(user.node("big")["pattern"], "every a=E -> b=E(distance(1, 2, 3, a.amount) < 9)");
    assert!(!user.sees("in metres"));

    let editor = &mut user.harness.state_mut().as_mut().unwrap().tab_mut().unwrap().editor;
    editor.edit(|file| file["nodes"]["out"] = json!({"kind": "filter", "from": "big"}));
    user.settle();
    user.click("Node out");
    user.fill("where", "amo");
    assert_eq!(user.node("out")["where"], "a.amount");
}

#[test]
fn an_unfinished_node_shows_the_events_that_it_will_take() {
    let mut user = with_big("kind: filter\nfrom: events");
    assert!(user.sees("Preview: 4 events"));
    user.fill("where", "amount > 10");
    assert!(user.sees("Preview: 3 events"));
}
