//! The page of functions. The scalar examples are run in `expr`, and the aggregates' here.

use weir_core::expr::aggregate::EXAMPLE_EVENTS;

use super::{link, table_head, table_row};
use crate::{
    studio::expression::{AGGREGATES_GROUP, Function, functions},
    testing::Case,
};

const INTRODUCTION: &str = "\
# Functions

[Expressions](../expressions.md) explains the syntax and the types. Names of functions ignore case. A parameter in
brackets may be left out, and one with `...` may be repeated. A null argument gives null unless the entry says otherwise.
A constant pattern, zone, unit, format, path, network or polygon is checked with the pipeline and read only once.
";

fn note(group: &str) -> String {
    match group {
        AGGREGATES_GROUP => format!(
            "Aggregates work in `window` nodes and in rules. They skip nulls, and take `distinct` and \
             `filter (where …)`. The examples are over these events:\n\n```json\n{EXAMPLE_EVENTS}```\n\n"
        ),
        "Text" => "Positions count characters, from 1.\n\n".to_owned(),
        "Times" => "Dates are in UTC unless a zone is given, as `'Europe/Paris'` or `'+05:30'`.\n\n".to_owned(),
        "Intervals" => "Allen's relations between two intervals A and B. In a `pattern`, `during(a, b)` \
                        compares the events named `a` and `b`.\n\n"
            .to_owned(),
        "Lists" => "Elements are counted from 0.\n\n".to_owned(),
        "JSON" => "Where JSON is due, text is read as JSON.\n\n".to_owned(),
        "Java methods" => "For statements brought from Esper. Any other function can be called on its first \
                           argument too, as in `name.trim()`, or after `Math.`.\n\n"
            .to_owned(),
        _ => String::new(),
    }
}

fn entry(function: &Function) -> String {
    let aliases: Vec<String> = function.aliases.iter().map(|alias| format!("`{alias}`")).collect();
    let also = if aliases.is_empty() { String::new() } else { format!(" Also {}.", aliases.join(", ")) };
    let result = function.result.map(|result| format!(" → `{result}`")).unwrap_or_default();
    let example = format!("`{}`{result}", function.example);
    table_row([&format!("`{}`", function.signature), &format!("{}{also}", function.help), &example])
}

pub fn page() -> String {
    let groups = || functions().chunk_by(|a, b| a.group == b.group);
    let contents: Vec<String> = groups().map(|group| link(group[0].group)).collect();
    let mut page = format!("{INTRODUCTION}\n{}\n", contents.join(" · "));
    for group in groups() {
        page += &format!("\n## {}\n\n{}", group[0].group, note(group[0].group));
        page += &table_head(["function", "gives", "example"]);
        page.extend(group.iter().map(entry));
    }
    page
}

#[test]
fn the_examples_that_need_events_are_right() {
    let events = EXAMPLE_EVENTS.replace('{', "{\"ts\":0,\"price\":1,");
    let aggregates = || functions().iter().filter(|function| function.group == AGGREGATES_GROUP);
    let named = |function: &Function| (function.name.to_owned(), function.example.into());
    let aggregate: serde_json::Map<_, _> = aggregates().map(named).collect();
    let set: serde_json::Map<_, _> =
        functions().iter().filter(|function| function.result.is_none()).map(named).collect();
    let case = Case::new("out: {kind: stdout, from: all}")
        .events("events", events)
        .node("all", serde_json::json!({"kind": "window", "from": "events", "type": "tumbling", "size": "1s", "aggregate": aggregate}))
        .node("each", serde_json::json!({"kind": "state", "from": "events", "set": set}));
    let (line, _) = case.run().unwrap();
    for function in aggregates() {
        assert_eq!(weir_core::event::json::member(&line, function.name), function.result, "{}", function.example);
    }
}
