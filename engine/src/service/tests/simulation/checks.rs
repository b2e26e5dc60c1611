//! What must hold at the end of every simulated run.

use std::collections::{BTreeMap, HashMap};

use super::{pipeline::ABSENCE, *};
use crate::Report;

type Checked<T = ()> = Result<T, String>;

fn require(holds: bool, fault: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(fault()) }
}

fn rows(world: &World, name: &str) -> Vec<Value> {
    world.place.read(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn number(value: &Value) -> i64 {
    value.as_i64().unwrap()
}

/// Gives how many events came from sound clocks once the delays were known, and how many of them their window counted.
pub fn all(world: &World, report: &Report) -> Checked<(usize, usize)> {
    every_event_passes_once(world)?;
    every_node_accounts_for_its_input(world, report)?;
    let mut counts = (0, 0);
    if let Some(size) = world.design.window {
        only_true_silence_raises_an_alert(world)?;
        counts = windows_count_their_own_events(world, size, report)?;
    }
    the_recording_replays(world).map(|()| counts)
}

fn every_event_passes_once(world: &World) -> Checked {
    let read = |row: &Value| (number(&row["id"]) as u64, number(&row["at"]), row["p"].as_f64().unwrap());
    let mut passed: Vec<_> = rows(world, "out/passed.jsonl").iter().map(read).collect();
    let expect = |sent: &Sent| (sent.id, sent.time, if world.design.is_uncertain { sent.probability } else { 1.0 });
    let mut expected: Vec<_> = world.fleet.acknowledged.iter().map(expect).collect();
    passed.sort_by_key(|(id, ..)| *id);
    expected.sort_by_key(|(id, ..)| *id);
    let difference = || passed.iter().zip(&expected).find(|(passed, expected)| passed != expected);
    require(passed == expected, || format!("{} of {} events passed: {:?}", passed.len(), expected.len(), difference()))
}

fn every_node_accounts_for_its_input(world: &World, report: &Report) -> Checked {
    let on_all_ports = |node: &crate::NodeReport| node.ports.iter().map(|port| port.events).sum::<u64>();
    let acknowledged = world.fleet.acknowledged.len() as u64;
    require(report.events_read == acknowledged + world.fleet.garbled, || {
        format!("{} records were read", report.events_read)
    })?;
    for node in report.nodes.iter().filter(|node| node.events_in > 0 && !node.ports.is_empty()) {
        require(node.events_in == acknowledged, || format!("`{}` took {} of {acknowledged}", node.id, node.events_in))?;
        let given = on_all_ports(node);
        let held = node.state_entries.unwrap_or(0);
        let counted = |file: &str| rows(world, file).iter().map(|row| number(&row["n"]) as u64).sum::<u64>();
        let late = given - node.events_out();
        let is_balanced = match node.id.as_str() {
            // `counts` has a check of its own, and a match is not one of the events that make it.
            "counts" | "silent" | "other6" => true,
            // A run that is stopped leaves events in periods and windows that are open.
            "other1" | "other3" | "other5" if !world.design.has_state => held > 0 || given > 0,
            "other3" => counted("out/other3.jsonl") + late == acknowledged,
            // Each event is in four windows, or fewer if some had closed.
            "other5" => (acknowledged - late..=4 * (acknowledged - late)).contains(&counted("out/other5.jsonl")),
            _ => given == acknowledged,
        };
        require(is_balanced, || format!("`{}` took {acknowledged} events and gave {:?}", node.id, node.ports))?;
    }
    let kept: usize = (0..2).map(|source| rows(world, &format!("state/unhandled/s{source}.errors.jsonl")).len()).sum();
    require(!world.design.has_state || kept as u64 == world.fleet.garbled, || {
        format!("{kept} unreadable records were kept")
    })
}

fn only_true_silence_raises_an_alert(world: &World) -> Checked {
    let learnt_at = BEGAN + world.fleet.time_to_learn();
    let alerts = rows(world, "out/alerts.jsonl");
    for (index, sender) in world.fleet.senders.iter().enumerate().filter(|(_, sender)| sender.is_sound()) {
        let last = world.fleet.acknowledged.iter().filter(|sent| sent.sender == index).map(|sent| sent.time).max();
        let times = alerts.iter().filter(|alert| alert["sender"] == index).map(|alert| number(&alert["at"]));
        let (true_ones, false_ones): (Vec<_>, Vec<_>) =
            times.filter(|at| *at > learnt_at).partition(|at| last.is_some_and(|last| *at >= last + ABSENCE));
        require(false_ones.is_empty(), || format!("sender {index} was missed at {false_ones:?}, though it went on"))?;
        let is_missed = true_ones.iter().any(|at| *at < world.now);
        let must_be = sender.dies_at.is_some() && last.is_some_and(|last| last + ABSENCE > learnt_at);
        require(is_missed || !must_be, || format!("sender {index} died after {last:?} and was not missed"))?;
    }
    Ok(())
}

fn windows_count_their_own_events(world: &World, size: Micros, report: &Report) -> Checked<(usize, usize)> {
    let mut fates: HashMap<u64, Vec<Option<Micros>>> = HashMap::new();
    for row in rows(world, "out/counts.jsonl") {
        for id in row["ids"].as_array().unwrap() {
            fates.entry(number(id) as u64).or_default().push(Some(number(&row["window_start"])));
        }
    }
    rows(world, "out/late.jsonl").iter().for_each(|row| fates.entry(number(&row["id"]) as u64).or_default().push(None));
    let mut sound = 0;
    let mut counted = 0;
    for sent in &world.fleet.acknowledged {
        let start = sent.time - sent.time.rem_euclid(size);
        let is_held = !world.design.has_state && report.event_time < Some(start + size);
        let is_counted = match fates.get(&sent.id).map(Vec::as_slice) {
            Some([Some(window)]) if *window == start => true,
            Some([None]) => false,
            None if is_held => true,
            other => return Err(format!("{sent:?} belongs to the window from {start}, and went to {other:?}")),
        };
        if world.fleet.senders[sent.sender].is_sound() && sent.time > BEGAN + world.fleet.time_to_learn() {
            sound += 1;
            counted += usize::from(is_counted);
        }
    }
    require(counted * 100 >= sound * 98, || format!("only {counted} of {sound} events were counted in their window"))?;
    Ok((sound, counted))
}

fn the_recording_replays(world: &World) -> Checked {
    let written = || -> BTreeMap<_, _> { outputs(&world.place.path("out")).into_iter().collect() };
    let live = written();
    fs::remove_dir_all(world.place.path("out")).unwrap();
    world.place.replay();
    let replayed = written();
    let differs = live.iter().find(|(name, bytes)| replayed.get(*name) != Some(bytes));
    require(differs.is_none(), || format!("the replay's {:?} differs", differs.map(|(name, _)| name)))
}
