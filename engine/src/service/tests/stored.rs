//! `testdata/stored` holds what each released format wrote. A sample is never made anew: only a migration may mend one.

use std::collections::BTreeSet;

use weir_node::Behaviour;

use super::*;
use crate::kinds;

fn samples() -> Vec<PathBuf> {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/stored");
    fs::read_dir(stored).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn copy_of(sample: &Path) -> Place {
    let place = Place::with("");
    for file in glob::glob(sample.join("**/*").to_str().unwrap()).unwrap().flatten().filter(|path| path.is_file()) {
        let copy = place.0.path().join(file.strip_prefix(sample).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
    place
}

#[test]
fn the_state_and_the_recording_of_every_release_still_open() {
    for sample in samples() {
        let place = copy_of(&sample);
        let is_recorded = place.path("recording").is_dir();
        if is_recorded {
            let so_far = place.read("out.jsonl");
            place.replay();
            assert_eq!(place.read("out.jsonl"), so_far, "{sample:?}");
        }
        let mut run = place.start(if is_recorded { &["state", "record"] } else { &["state"] });
        while run.advance().unwrap() == Status::Running {}
        let said = said(&mut run);
        assert!(!said.contains("afresh") && !said.contains("damaged"), "{sample:?}: {said}");
        assert_eq!(place.read("out.jsonl"), place.read("expected.jsonl"), "{sample:?}");
    }
}

/// The settings that choose between different states of one kind.
const CHOICES: [&str; 2] = ["type", "method"];

#[test]
fn every_stateful_kind_has_a_stored_sample() {
    let mut sampled = BTreeSet::new();
    for sample in samples() {
        let text = fs::read_to_string(sample.join("p.yaml")).unwrap();
        let pipeline: Value = serde_yaml::from_str(&text).unwrap();
        for node in pipeline["nodes"].as_object().unwrap().values() {
            let kind = node["kind"].as_str().unwrap();
            sampled.insert(kind.to_owned());
            sampled.extend(CHOICES.iter().filter_map(|name| Some(format!("{kind} {}", node[name].as_str()?))));
        }
    }
    // These have the same state as a sampled choice, or are the default that a sample gets by naming none.
    sampled.extend(["join inner", "join right", "anomaly combined"].map(str::to_owned));

    for kind in kinds() {
        let case = sample::case(kind.example, 0);
        let Some(plan) = case.pipeline().plan.clone() else { continue };
        let mut own = plan.nodes.iter().filter(|node| std::ptr::eq(node.kind, kind));
        if !own.any(|node| matches!(node.behaviour, Behaviour::Operator(_))) {
            continue;
        }
        assert!(sampled.contains(kind.name), "`{}` has no stored sample", kind.name);
        let choices = CHOICES.iter().filter_map(|name| kind.settings["properties"][name]["oneOf"].as_array());
        for choice in choices.flatten().filter_map(|choice| choice["const"].as_str()) {
            assert!(sampled.contains(&format!("{} {choice}", kind.name)), "no sample of `{}` as {choice}", kind.name);
        }
    }
}
