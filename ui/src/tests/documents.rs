use std::fs;

use egui::{Key, vec2};

use super::{CHAIN, CTRL, User};

const MAIN: &str = "main.weir.yaml";

#[test]
fn the_diff_of_a_save_is_the_one_setting() {
    for text in [CHAIN.to_owned(), format!("\u{feff}{}", CHAIN.replace('\n', "\r\n"))] {
        let mut user = User::editing(&text);
        user.click("Node big");
        user.fill("where", "amount > 25");
        user.press(CTRL, Key::S);
        assert_eq!(user.on_disk(MAIN), text.replace("> 10", "> 25"));
    }
}

#[test]
fn changes_on_disk_appear_and_merge_with_those_on_the_canvas() {
    let mut user = User::editing(CHAIN);
    user.drag_by("Node out", vec2(0.0, 100.0));
    let theirs = CHAIN.replace("> 10", "> 99  # theirs");
    fs::write(user.path(MAIN), &theirs).unwrap();
    user.wait_until(|user| user.node("big")["where"] == "amount > 99");
    // A save looks for itself, and doesn't count on having been told.
    let theirs = theirs.replace("Big orders", "Huge orders");
    fs::write(user.path(MAIN), &theirs).unwrap();
    user.press(CTRL, Key::S);
    assert_eq!(user.on_disk(MAIN), theirs.replace("[600, 0]", "[600, 100]"));
}

#[test]
fn a_conflict_shows_before_anything_is_written() {
    let mut user = User::editing(CHAIN);
    user.click("Node big");
    user.fill("where", "amount > 25");
    let theirs = CHAIN.replace("> 10", "> 99");
    fs::write(user.path(MAIN), &theirs).unwrap();
    user.press(CTRL, Key::S);
    assert!(user.sees("other changes to nodes.big.where"));
    assert_eq!(user.on_disk(MAIN), theirs);
    user.click("Use the disk's");
    assert_eq!(user.text(), theirs);
    user.press(CTRL, Key::Z);
    user.press(CTRL, Key::S);
    assert_eq!(user.on_disk(MAIN), CHAIN.replace("> 10", "> 25"));
}

#[test]
fn the_text_tab_edits_the_same_document_and_broken_text_saves() {
    let text = CHAIN.replace('\n', "\r\n");
    let mut user = User::editing(&text);
    user.drag_by("Node out", vec2(0.0, 100.0));
    user.press(CTRL, Key::E);
    user.click("YAML text");
    user.enter("notes: [");
    user.press(CTRL, Key::S);
    assert_eq!(user.on_disk(MAIN), text.replace("[600, 0]", "[600, 100]") + "notes: [\r\n");
    user.click("Canvas");
    user.click("Node out");
    user.key(Key::Delete);
    assert!(user.notice().contains("syntax error") && user.sees("Node out"));
    while user.editor().document.can_undo() {
        user.press(CTRL, Key::Z);
    }
    assert_eq!(user.text(), text);
}

#[test]
fn any_text_opens_and_can_be_built_on() {
    for text in [
        "",
        "# later\n",
        "[1, 2]",
        "nodes: 5\nlayout: x\nnotes: [7]\ninputs: {}",
        "nodes:\n  a:\n  b: {from: b}\n  c: {kind: 3, from: [b.x, z]}",
    ] {
        let mut user = User::editing(text);
        user.click("Add generator source");
        assert_eq!(user.node("generator")["kind"], "generator", "{text}");
        user.key(Key::Escape);
        user.press(CTRL, Key::L);
        user.press(CTRL, Key::A);
        user.key(Key::Delete);
        assert!(user.editor().graph.bounds().is_none(), "{}", user.text());
    }
}

#[test]
fn unsaved_work_survives_a_crash_but_is_not_taken_from_a_running_studio() {
    let mut user = User::editing(CHAIN);
    user.drag_by("Node out", vec2(0.0, 100.0));
    let folder = user.folder.clone();
    let edited = user.text().to_owned();
    assert_eq!(User::start(folder.clone(), Some(MAIN)).text(), CHAIN);
    drop(user);
    let mut user = User::start(folder.clone(), None);
    assert_eq!((user.text(), &user.on_disk(MAIN)), (edited.as_str(), &CHAIN.to_owned()));
    user.press(CTRL, Key::W);
    user.click("Don't save");
    drop(user);
    assert_eq!(User::start(folder, Some(MAIN)).text(), CHAIN);
}

#[test]
fn tabs_are_separate_and_recent_files_reopen() {
    let mut user = User::editing(CHAIN);
    user.press(CTRL, Key::N);
    user.click("Add generator source");
    user.click("Tab main.weir.yaml");
    user.press(CTRL, Key::W);
    assert!(user.node("generator").is_object());
    user.press(CTRL, Key::Q);
    user.wait_until(|user| user.sees("Save the changes to Untitled?"));
    user.settle();
    user.click("Cancel");
    user.click("Welcome and examples");
    user.click("Open main.weir.yaml");
    assert_eq!((user.text(), user.studio().tabs.len()), (CHAIN, 2));
}

#[test]
fn a_new_pipeline_is_named_after_the_file_that_it_reads() {
    let mut user = User::new();
    user.press(CTRL, Key::N);
    fs::write(user.path("Trips 2024.csv"), "at,id\n2024-05-01T10:00:00Z,1\n").unwrap();
    user.drop_file(user.path("Trips 2024.csv"));
    assert_eq!((user.editor().title(), user.editor().file_stem()), ("Trips 2024".into(), "trips-2024".into()));
}

#[test]
fn saving_elsewhere_keeps_paths_right_and_asks_before_replacing() {
    let mut user = User::editing(CHAIN);
    fs::create_dir(user.path("deep")).unwrap();
    fs::write(user.path("deep/copy.yaml"), "precious").unwrap();
    user.press(CTRL | egui::Modifiers::SHIFT, Key::S);
    user.fill("Path", "deep/copy.yaml");
    assert_eq!(user.on_disk("deep/copy.yaml"), "precious");
    user.click("Replace");
    assert_eq!(user.on_disk("deep/copy.yaml"), CHAIN.replace("path: events", "path: ../events"));
    assert_eq!(user.editor().checks.error_count(), 0);
}

#[cfg(unix)]
#[test]
fn saving_keeps_links_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let real = folder.path().join("real");
    let link = folder.path().join("link");
    fs::write(&real, "old").unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();
    crate::editor::disk::write(&link, "new").unwrap();
    assert!(link.is_symlink() && fs::read(&real).unwrap() == b"new");
    assert_eq!(
        (real.metadata().unwrap().permissions().mode() & 0o777, folder.path().read_dir().unwrap().count()),
        (0o640, 2)
    );
}
