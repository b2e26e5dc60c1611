//! Each shortcut here is compared with the long way: a count by hand, or a plain run of the edited text.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;
use crate::{
    LoadOptions, Pipeline, Session, SessionOptions,
    testing::{Case, Schedule},
};

const RULES: [&str; 7] = [
    "{kind: window, from: bad, type: sliding, size: 20s, by: [user], aggregate: {n: count(*)}, having: n >= 3}",
    "{kind: window, from: bad, type: tumbling, size: 30s, by: [user], having: count(*) >= 3 and avg(amount) > 50.5}",
    "{kind: window, from: bad, type: session, gap: 9s, by: [user], aggregate: {total: sum(amount)}, having: total > 250}",
    "{kind: pattern, from: {E: bad}, by: [user], pattern: 'every [3] a=E', within: 15s}",
    "{kind: alarm, from: bad, by: [user], raise: amount > 70, for: 5s}",
    "{kind: filter, from: bad, where: amount > 90}",
    "{kind: sql, from: bad, query: 'select \"user\", count(*) as n from input group by 1 having count(*) > 20'}",
];

fn case(rule: &str, seed: u64) -> Case {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut time = 0;
    let mut line = |id| {
        time += random.u64(1..4) * 1000;
        let user = ["ann", "bob", "o'neil", "dee"][random.usize(..4)];
        format!("{}\n", json!({"ts": time, "id": id, "user": user, "amount": random.u8(..100)}))
    };
    let lines: String = (0..120).map(&mut line).collect();
    Case::new(&format!("bad: {{kind: filter, from: events, where: amount > 30}}\nrule: {rule}")).events("events", lines)
}

fn edited(input: &Replayable, text: &str) -> Pipeline {
    Pipeline::parse(text, &LoadOptions { ..input.pipeline().options.clone() })
}

/// The results of `rule` in a plain run of a pipeline's text, each with its time in `_time`.
fn plain_run(input: &Replayable, changes: &[Change]) -> Vec<Value> {
    let sink = "  print: {kind: stdout, from: rule, time_field: _time, time_format: epoch_us}\n";
    let (printed, _) = Schedule::PLAIN.run(&edited(input, &(input.text_with(changes) + sink))).unwrap();
    let mut rows: Vec<Value> = Vec::new();
    for mut row in printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let is_withdrawal = row.as_object_mut().unwrap().shift_remove("_change") == Some(json!(-1));
        rows.retain(|other| !is_withdrawal || other["user"] != row["user"]);
        rows.extend((!is_withdrawal).then_some(row));
    }
    rows
}

#[test]
fn a_sweep_counts_what_a_run_of_each_edition_gives() {
    for (seed, rule) in (0..).zip(RULES) {
        let case = case(rule, seed);
        let input = Replayable::of(&case.pipeline()).unwrap();
        let knobs = input.knobs("rule");
        assert!(knobs.len() >= 2, "{rule}: {knobs:?}");
        for knob in knobs {
            let values: Vec<String> = knob.usual_values().into_iter().step_by(2).collect();
            for trial in input.sweep("rule", &[(knob.clone(), values)], &Labels::default()).unwrap() {
                let change = Change::Set(knob.clone(), trial.values[0].clone());
                assert_eq!(
                    trial.results,
                    Ok(plain_run(&input, std::slice::from_ref(&change)).len() as u64),
                    "{rule}: {change:?}"
                );
            }
        }
    }
}

#[test]
fn a_sweep_takes_combinations_and_says_which_cannot_run() {
    let case = case(RULES[0], 1);
    let input = Replayable::of(&case.pipeline()).unwrap();
    let vary = |name: &str, values: &str| (input.knob("rule", name).unwrap(), values_in(values).unwrap());
    let trials =
        input.sweep("rule", &[vary("size", "0s,1m"), vary("bad.where", "10..20:10")], &Labels::default()).unwrap();
    let tried: Vec<_> = trials.iter().map(|trial| (trial.values.join(" "), trial.results.is_ok())).collect();
    assert_eq!(
        tried,
        [("0s 10", false), ("0s 20", false), ("1m 10", true), ("1m 20", true)].map(|(a, b)| (a.to_owned(), b))
    );
    assert_eq!(values_in("0.1..0.3, 58m..1h").unwrap(), ["0.1", "0.2", "0.3", "58m", "59m", "1h"]);
    assert!(input.knob("rule", "sise").unwrap_err().to_string().contains("did you mean `size`"));
}

#[test]
fn every_proposed_repair_does_what_it_claims() {
    let mut proposed = 0;
    for (seed, rule) in (10..).zip(&RULES[..6]) {
        let case = case(rule, seed);
        let input = Replayable::of(&case.pipeline()).unwrap();
        let session = Session::start(input.pipeline(), SessionOptions::default());
        let misses = session.misses(Some("rule"), None, i64::MIN..i64::MAX, 3).unwrap().remove(0).nearest;
        let miss = &misses[seed as usize % misses.len()];
        let (alerts, _) = input.alerts("rule", 100).unwrap();
        let alert = &alerts[seed as usize * 7 % alerts.len()];
        let before = plain_run(&input, &[]);
        for goal in [input.goal_to_fire(&session, "rule", miss).unwrap(), input.goal_to_silence("rule", alert).unwrap()]
        {
            let repairs = input.repairs(&goal, &Labels::default()).unwrap();
            assert!(goal.is_to_fire || !repairs.is_empty(), "{rule}");
            for repair in repairs {
                let about = format!("{rule}, seed {seed}: {}", repair.describe());
                let after = plain_run(&input, &repair.changes);
                let lacking =
                    |own: &[Value], others: &[Value]| own.iter().filter(|row| !others.contains(row)).count() as u64;
                assert_eq!(
                    (repair.gained + repair.changed, repair.lost + repair.changed),
                    (lacking(&after, &before), lacking(&before, &after)),
                    "{about}"
                );
                let has = |rows: &[Value], alert: &Alert| {
                    let wanted: Value = serde_json::from_str(&alert.json).unwrap();
                    rows.iter().any(|row| row["_time"] == alert.time && row["user"] == wanted["user"])
                };
                let whom =
                    |alert: &Alert| (alert.time, serde_json::from_str::<Value>(&alert.json).unwrap()["user"].clone());
                let is_gained_too = |lost: &Alert| repair.first_gained.iter().any(|gained| whom(gained) == whom(lost));
                assert!(!repair.first_lost.iter().any(is_gained_too), "{about}");
                match &repair.fired {
                    Some(fired) => {
                        assert!(has(&after, fired) && !has(&before, fired) && fired.json.contains(&miss.key), "{about}")
                    }
                    None => assert!(!goal.is_to_fire && has(&before, alert) && !has(&after, alert), "{about}"),
                }
                proposed += 1;
            }
        }
    }
    assert!(proposed > 20, "{proposed}");
}

#[test]
fn a_repair_is_the_smallest_step_and_moves_two_numbers_if_one_will_not_do() {
    let rows = "[{at: 0s, v: 1234, w: 2}, {at: 1s, v: 5, w: 1}]";
    let described = |condition: &str, is_to_fire: bool| {
        let case = Case::new(&format!(
            "e: {{kind: events, rows: {rows}}}\nrule: {{kind: filter, from: e, where: {condition}}}"
        ));
        let input = Replayable::of(&case.pipeline()).unwrap();
        let session = Session::start(input.pipeline(), SessionOptions::default());
        let misses = session.misses(Some("rule"), Some("1234"), i64::MIN..i64::MAX, 1).unwrap().remove(0).nearest;
        let goal = match is_to_fire {
            true => input.goal_to_fire(&session, "rule", &misses[0]),
            false => input.goal_to_silence("rule", &input.alerts("rule", 1).unwrap().0[0]),
        };
        input.repairs(&goal.unwrap(), &Labels::default()).unwrap().iter().map(Repair::describe).collect::<Vec<_>>()
    };
    assert_eq!(described("v > 10", false), ["rule: v > 10 → 1234"]);
    assert_eq!(described("v >= 5000", true), ["rule: v >= 5000 → 1234"]);
    assert_eq!(described("v > 2000 and w > 7", true), ["rule: v > 2000 → 1233, and rule: w > 7 → 1"]);
}

#[test]
fn marks_give_precision_recall_and_time_to_detect() {
    let rows = (0..10).map(|second| json!({"at": format!("{second}s"), "v": second})).collect::<Value>();
    let case = Case::new(&format!("e: {{kind: events, rows: {rows}}}\nrule: {{kind: filter, from: e, where: v > 5}}"));
    let input = Replayable::of(&case.pipeline()).unwrap();
    let (alerts, _) = input.alerts("rule", 10).unwrap();
    let start = alerts[0].time - 6_000_000;
    let mut file = json!({});
    Labels::add(&mut file, &Label::incident(start, start + 1_000_000));
    Labels::add(&mut file, &Label::incident(start + 4_000_000, start + 7_000_000));
    Labels::add(&mut file, &input.label("rule", &alerts[1], Verdict::Wrong).unwrap());
    Labels::add(&mut file, &input.label("rule", &alerts[3], Verdict::Right).unwrap());
    let labels = Labels::of_pipeline(&file.to_string(), "p").unwrap();
    let score = input.sweep("rule", &[], &labels).unwrap().remove(0).score.unwrap();
    assert_eq!(
        (score.precision(), score.recall(), score.time_to_detect),
        (Some(0.5), Some(2.0 / 3.0), Some(2_000_000))
    );
    let faults = input.check_labels(&labels).unwrap();
    assert_eq!(faults.iter().map(Option::is_none).collect::<Vec<_>>(), [false, true, false, true]);
    let error = Labels::of_pipeline("labels:\n  wrong:\n    - {at: soon}", "p").unwrap_err();
    assert!(error.to_string().starts_with("p, line 3: "), "{error}");
}

#[test]
fn a_profile_is_exact_until_it_says_otherwise() {
    let case = case(RULES[0], 3);
    let input = Replayable::of(&case.pipeline()).unwrap();
    let rows = case.rows("bad");
    let profile = input.profile("events", Some("amount > 30")).unwrap();
    assert_eq!(profile.times.unwrap().counts.iter().sum::<u64>(), rows.len() as u64);
    for field in &profile.fields {
        let mut counts = BTreeMap::<String, u64>::new();
        rows.iter().for_each(|row| *counts.entry(row[&field.name].to_string().replace('"', "")).or_default() += 1);
        assert_eq!((field.distinct, field.commonest[0].1), (counts.len() as u64, *counts.values().max().unwrap()));
        for (value, count) in &field.commonest {
            let facet = Facet::of_value(&field.expression, value);
            assert_eq!(counts[&value.to_string()], *count);
            assert_eq!(input.events("bad", Some(facet.condition()), 0).unwrap().total, *count);
        }
    }
    let many = Case::new("g: {kind: generator, count: 140000}\nm: {kind: map, from: g, emit: {id: id}}");
    let field = Replayable::of(&many.pipeline())
        .unwrap()
        .profile("m", None)
        .unwrap()
        .fields
        .into_iter()
        .find(|field| field.name == "id")
        .unwrap();
    assert!(field.is_estimate && field.distinct.abs_diff(140_000) < 2_000, "{}", field.distinct);
    assert_eq!(field.histogram.unwrap().counts.iter().sum::<u64>(), 140_000);
}

#[test]
fn fields_that_no_schema_lists_are_profiled_too() {
    let lines = [json!({"ts": 1, "text": "a=1"}), json!({"ts": 2, "text": "a=2 b=x"})].map(|line| line.to_string());
    let case = Case::new("p: {kind: parse, from: events, field: text, as: logfmt}").events("events", lines.join("\n"));
    let fields = Replayable::of(&case.pipeline()).unwrap().profile("p", None).unwrap().fields;
    let found: Vec<_> = fields[2..].iter().map(|field| (&*field.name, field.nulls, field.distinct)).collect();
    assert_eq!(found, [("a", 0, 2), ("b", 1, 1)]);
}

#[test]
fn a_template_s_pattern_parses_exactly_its_messages() {
    let texts =
        ["Found child 12 in slot 3", "Found child 007 in slot 4", "[client 10.0.0.1] denied: ${x} (a)", "up  50%"];
    let lines: String = texts.iter().map(|text| format!("{}\n", json!({"ts": 1, "text": text}))).collect();
    let case = Case::new("").events("events", lines);
    let input = Replayable::of(&case.pipeline()).unwrap();
    let groups = input.templates("events", None, "text").unwrap();
    assert_eq!(groups[0].grok, "^Found child %{NOTSPACE:child} in slot %{INT:slot:int}$");
    for group in &groups {
        let parse = |from: &str| json!({"kind": "parse", "from": from, "field": "text", "grok": group.grok});
        assert_eq!(input.try_node("events", None, parse, 5).unwrap().total, group.count, "{group:?}");
    }
    assert_eq!(grok_for(texts[2], 8..16, &[]).unwrap(), r"\[client %{IP:client}\]");
    let odd = Facet::of_value("text", &texts[2].into());
    assert_eq!(input.events("events", Some(odd.excluding().condition()), 0).unwrap().total, 3);
}

#[test]
fn a_dashboard_s_filter_goes_before_what_is_summed_up() {
    let case = case("{kind: window, from: bad, type: global, aggregate: {n: count(*)}}", 2)
        .node("shown", json!({"kind": "table", "from": "rule"}));
    let narrowing = Narrowing { field: Some("user".into()), condition: "\"user\" = 'ann'".into() };
    let exhibits = Replayable::of(&case.pipeline()).unwrap().dashboard(&[narrowing]).unwrap();
    let weir_node::DashboardItem::Table(table) = &exhibits[0].1 else { panic!() };
    let count = case.rows("bad").iter().filter(|row| row["user"] == "ann").count();
    assert!(table.rows[0].1.contains(&format!("\"n\":{count}")), "{table:?}");
}

#[test]
fn event_text_stays_text_in_a_report() {
    let nasty = "</td></svg><script>alert(1)</script><img src=x onerror=alert(2)>\"'&";
    let case = Case::new("rule: {kind: filter, from: events, where: ts > 0}\nrows: {kind: table, from: rule}\ntop: {kind: chart, type: top, from: rule, x: text, by: text}")
        .events("events", json!({"ts": 1, "text": nasty, nasty: 1}).to_string());
    let page = case.pipeline().to_report().unwrap();
    assert!(page.contains("&lt;script&gt;alert(1)") && page.contains("events.jsonl, line 1"));
    assert!(!page.contains("<script") && !page.contains("<img src=x"));
}
