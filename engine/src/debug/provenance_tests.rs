//! Holds explanations to naive versions of the operators, over the conformance pipelines.

use std::{collections::BTreeSet, time::Duration};

use serde_json::Value;
use weir_core::event::{time::parse_duration, time_text::parse_time};

use super::{Event, Explanation, Session, SessionOptions};
use crate::{PortName, tests::conformance};

const OUTPUTS_PER_NODE: usize = 3;

fn fields(event: &Event) -> Value {
    event.json.parse().unwrap()
}

fn listed(setting: &Value) -> Vec<&str> {
    let items = setting.as_array().map_or(std::slice::from_ref(setting), Vec::as_slice);
    items.iter().filter_map(Value::as_str).collect()
}

/// Whether `output` is `input`, passed on with perhaps more fields.
fn passes_on(input: &Event, output: &Event) -> bool {
    let all = fields(output);
    input.id.key == output.id.key && fields(input).as_object().unwrap().iter().all(|(name, value)| all[name] == *value)
}

/// The events that a window's result is over, found by looking at every input.
fn in_window<'a>(node: &Value, inputs: &'a [Event], output: &Event) -> Vec<&'a Event> {
    let result = fields(output);
    let is_in_group = |input: &&Event| listed(&node["by"]).iter().all(|name| fields(input)[name] == result[name]);
    let group: Vec<&Event> = inputs.iter().filter(is_in_group).collect();
    let is_per_event = matches!(node["type"].as_str(), Some("sliding" | "global"));
    if let Some((start, end)) =
        result["window_start"].as_str().zip(result["window_end"].as_str()).filter(|_| !is_per_event)
    {
        let span = parse_time(start).unwrap()..parse_time(end).unwrap();
        return group.into_iter().filter(|input| span.contains(&input.time)).collect();
    }
    let is_last = |input: &&Event| if is_per_event { passes_on(input, output) } else { input.id.key == output.id.key };
    let so_far = &group[..=group.iter().position(is_last).unwrap()];
    match node["size"].as_str().map(|size| (size, size.strip_suffix(" events"))) {
        None => so_far.to_vec(),
        Some((_, Some(count))) => so_far[so_far.len().saturating_sub(count.parse().unwrap())..].to_vec(),
        Some((size, None)) => {
            so_far.iter().copied().filter(|input| input.time > output.time - parse_duration(size).unwrap()).collect()
        }
    }
}

/// Has joins and rules put the tags of the events that they matched into their results, which takes no tracing.
fn add_witnesses(case: &mut Value) {
    for (source, events) in case["inputs"].as_object_mut().unwrap() {
        (1..)
            .zip(events.as_array_mut().unwrap())
            .for_each(|(line, event)| event["tag"] = format!("{source} {line}").into());
    }
    let nodes = case["nodes"].clone();
    let has_tags = |wire: &Value| {
        let feeder = &nodes[PortName::from(wire.as_str().unwrap()).node];
        feeder.is_null()
            || matches!(feeder["kind"].as_str(), Some("route" | "filter"))
                && nodes[feeder["from"].as_str().unwrap()].is_null()
    };
    for node in case["nodes"].as_object_mut().unwrap().values_mut() {
        let named =
            node["from"].as_object().filter(|inputs| inputs.values().all(has_tags)).cloned().unwrap_or_default();
        let matched = named.keys().filter(|name| node["unless"][name].is_null());
        let mut witnesses: Vec<String> = matched.map(|name| format!("{name}.tag")).collect();
        if node["kind"] == "match" && has_tags(&node["from"]) {
            witnesses.push("collect(tag)".to_owned());
        }
        for (number, witness) in witnesses.into_iter().enumerate() {
            node["emit"][format!("witness{number}")] = witness.into();
        }
    }
}

fn check(session: &Session, node: &Value, output: &Event, why: &Explanation) -> Option<bool> {
    let result = fields(output);
    if result.get("witness0").is_some() && node["emit"].get("witness0").is_some() {
        let witnessed: BTreeSet<String> =
            ["witness0", "witness1"].iter().flat_map(|name| listed(&result[name])).map(str::to_owned).collect();
        let tag = |link: &&super::Link| format!("{} {}", link.port.node, link.origin.as_ref().unwrap().line);
        return Some(why.sources().iter().map(tag).collect::<BTreeSet<_>>() == witnessed);
    }
    let wires = listed(&node["from"]).into_iter().map(PortName::from);
    let mut inputs: Vec<Event> = wires.flat_map(|wire| session.events(&wire.node, &wire.port).latest).collect();
    inputs.sort_by_key(|input| input.id.key);
    let given: Vec<&Event> = why.links[0].inputs.iter().map(|link| &why.links[*link].event).collect();
    let ids = |events: &[&Event]| events.iter().map(|event| event.id).collect::<BTreeSet<_>>();
    Some(match node["kind"].as_str()? {
        "window" => ids(&given) == ids(&in_window(node, &inputs, output)),
        "map" => {
            matches!(given[..], [only] if inputs.contains(only) && (only.id.key, only.id.ordinal) == (output.id.key, output.id.ordinal))
        }
        "filter" | "dedup" | "lookup" => {
            matches!(given[..], [only] if inputs.contains(only) && passes_on(only, output))
        }
        "top" => {
            matches!(given[..], [only] if only.time == output.time && passes_on(&Event { id: output.id, ..only.clone() }, output))
        }
        _ => return None,
    })
}

#[test]
fn an_output_is_explained_by_exactly_the_events_that_a_naive_operator_uses() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut checked = 0;
    let mut wrong = Vec::new();
    for mut case in conformance::pipeline_cases().filter(|case| case["topic"] != "uncertainty") {
        add_witnesses(&mut case);
        let pipeline = conformance::lay_out(&case);
        let options = SessionOptions { checkpoint_interval: Duration::from_secs(1), ..SessionOptions::default() };
        let session = Session::start(&pipeline.pipeline(), options);
        session.play();
        assert_eq!(session.wait().state, super::SessionState::Finished, "{}", case["name"]);
        for (id, node) in case["nodes"].as_object().unwrap() {
            for output in random.choose_multiple(session.events(id, "").latest, OUTPUTS_PER_NODE) {
                let verdict = check(&session, node, &output, &session.why(output.id, 0..10_000).unwrap());
                checked += usize::from(verdict.is_some());
                wrong.extend((verdict == Some(false)).then(|| format!("{} {id} {}", case["name"], output.json)));
            }
        }
    }
    assert!(wrong.is_empty() && checked > 400, "{checked} checked; wrong: {wrong:#?}");
}

#[test]
fn an_epl_result_names_every_event_behind_the_values_it_read_and_no_other() {
    // The last of these is on line 120, and has the key 2, as every third line has.
    let events = (0..120).map(|line| format!(r#"{{"ts":{line},"k":{},"v":1}}"#, line % 3)).collect::<Vec<_>>();
    let totals = "insert into Totals select k, sum(v) as n from A group by k;";
    let table = "create table T(k int primary key, n sum(int));";
    let read_table = "insert into Later select k from A; @name('out') select T[k].n as n from Later";
    for (statements, first_line) in [
        ("@name('out') select k, sum(v) from A group by k".to_owned(), 3),
        (format!("{totals} @name('out') select n from Totals"), 3),
        (format!("{totals} @name('out') select t.n as n from pattern [every t=Totals(n > 30)]"), 3),
        (
            "insert into S select k, sum(v) as n from A#length(60) group by k; @name('out') select n from S".to_owned(),
            63,
        ),
        (format!("{table} into table T select sum(v) as n from A group by k; {read_table}"), 3),
        (format!("{table} into table T select sum(v) as n from A#length(60) group by k; {read_table}"), 63),
        ("create variable int x = 0; @name('out') on A(k = 2) set x = x + v".to_owned(), 3),
        (
            "create window W#keepall(k int, n int); @name('out') on A merge W where W.k = A.k \
             when matched then update set n = n + v when not matched then insert select k, v as n"
                .to_owned(),
            3,
        ),
        ("create context C partition by k from A; @name('out') context C select count(*) from A".to_owned(), 3),
    ] {
        let statements = format!("create schema A(k int, v int); {statements}");
        let node = serde_json::json!({"kind": "epl", "from": "events", "statements": statements});
        let case = crate::testing::Case::new("").events("events", events.join("\n")).node("rules", node);
        let mut options = SessionOptions { checkpoint_interval: Duration::ZERO, ..SessionOptions::default() };
        options.run.batch_size = Some(7);
        let session = Session::start(&case.pipeline(), options);
        session.play();
        assert_eq!(session.wait().state, super::SessionState::Finished, "{statements}");
        let last = session.events("rules", "out").latest.pop().unwrap();
        let why = session.why(last.id, 0..1000).unwrap();
        let lines: Vec<u64> = why.sources().iter().map(|link| link.origin.as_ref().unwrap().line).collect();
        assert_eq!(lines, (first_line..=120).step_by(3).collect::<Vec<u64>>(), "{statements}");
        assert!(!why.links[0].has_forgotten_inputs, "{statements}");

        let leads_there = |line| {
            let journey = session.follow(session.event_at_line(None, line).unwrap(), 1000).unwrap();
            journey.stages.iter().any(|stage| stage.result.as_ref().is_some_and(|(_, event)| event.id == last.id))
        };
        assert!(leads_there(90) && !leads_there(91), "{statements}");
    }
}
