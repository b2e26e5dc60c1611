//! The `explode` node.

use arrow_array::Array;
use arrow_buffer::NullBufferBuilder;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{
        Batch, Column, Field, TextViews, Type, json,
        path::{self, PathStep},
    },
    expr::{EventExpr, quoted},
};
use weir_node::{Behaviour, Build, Category, ERRORS, Forward, Kind, MAIN, Port, Takes, Transform, setting::FieldName};

/// Makes one event for each element of a list.
///
/// Each keeps the event's time and its other fields. An event whose list is empty or null leaves by the port `rest`.
#[derive(Deserialize, JsonSchema)]
pub struct Explode {
    /// The field that holds the list.
    #[schemars(title = "List field")]
    field: FieldName,
    /// The field that gets the element. By default it takes the list's place, or for a nested list its last name.
    #[serde(rename = "as")]
    #[schemars(title = "Element field")]
    name: Option<String>,
    /// A field to add for the element's place in the list, from 0.
    #[schemars(title = "Index field")]
    index: Option<String>,
}

impl Kind for Explode {
    const NAME: &'static str = "explode";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "list-bullets";
    const SEARCH_WORDS: &'static str = "unnest flatten split array";
    const TAKES: Takes = Takes::One;
    const TAKES_UNCERTAIN: bool = true;
    const TAKES_CHANGES: bool = true;
    const PORTS: &'static [&'static str] = &[MAIN, "rest", ERRORS];
    const EXAMPLE: &'static str = "each_tag: {kind: explode, from: events, field: tags, as: tag, index: place}\n";

    fn summary(&self) -> String {
        format!("each of {}", self.field)
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let rest = cx.output_extending("rest", &[]);
        let is_whole_name = cx.input().index_of(&self.field).is_some();
        let own_name = if is_whole_name { &self.field } else { self.field.rsplit('.').next().unwrap_or_default() };
        let mut added = vec![Field::new(self.name.as_deref().unwrap_or(own_name), Type::Json)];
        if self.index.as_ref() == Some(&added[0].name) {
            cx.error("index", format!("`{}` is the element's name already", added[0].name));
            return None;
        }
        added.extend(self.index.iter().map(|name| Field::new(name, Type::Int)));
        let elements = cx.output_extending(MAIN, &added);
        let list = cx.field("field", &self.field, cx.input())?;
        if list.ty() != Type::Json {
            cx.error("field", format!("`{}` has the type {}, so it is never a list", self.field, list.ty()))
                .help("make a list first, in a `map` with split(x, ',') or cast(x as json)".to_owned());
            return None;
        }
        Some(Behaviour::transform(Exploding {
            list,
            name: self.field,
            element: [PathStep::Member(added.swap_remove(0).name)],
            has_index: self.index.is_some(),
            elements,
            rest,
        }))
    }
}

struct Exploding {
    list: EventExpr,
    name: FieldName,
    /// The field that gets the element.
    element: [PathStep; 1],
    has_index: bool,
    elements: Port,
    rest: Port,
}

/// Up to this length, reading past a list for each of its elements costs less than taking it out of the event's text.
const SHORT_LIST_BYTES: usize = 256;

impl Exploding {
    /// The events with null in place of the raw member that the element replaces.
    fn without_replaced(&self, input: &Batch) -> Batch {
        let name = self.element[0].name().unwrap_or_default();
        let emptied = |row| match input.raw(row) {
            Some(raw) if json::member(raw, name).is_some() => {
                path::set(raw, &self.element, "null").map_or_else(|_| raw.to_owned(), String::from)
            }
            raw => raw.unwrap_or("{}").to_owned(),
        };
        input.with_raw(input.schema().clone(), (0..input.len()).map(emptied), |_| false)
    }
}

impl Transform for Exploding {
    fn apply(&self, input: &Batch, out: &mut Forward<'_>) {
        let Column::Json(lists) = &self.list.evaluate(input).column else { return };
        let mut rows = Vec::with_capacity(lists.len());
        let mut empty = Vec::new();
        let mut places = Vec::new();
        let mut elements = TextViews::new(lists.data_buffers(), lists.len());
        let mut nulls = NullBufferBuilder::new(0);
        for (row, list) in (0..).zip(lists) {
            let count_before = rows.len();
            let list = list.unwrap_or("[]");
            if !list.starts_with('[') {
                out.fail(row, format!("{} is {}, not a list", self.name, quoted(&json::value(list))));
                continue;
            }
            for text in json::elements(list) {
                elements.push(text);
                nulls.append(!text.starts_with('n'));
                rows.push(row);
            }
            match rows.len() - count_before {
                0 => empty.push(row),
                count if self.has_index => places.extend(0..count as i64),
                _ => {}
            }
        }
        let is_long = |length: u32| length as usize > SHORT_LIST_BYTES;
        let has_long_raw = (0..).zip(lists.lengths()).any(|(row, length)| is_long(length) && input.raw(row).is_some());
        let emptied = has_long_raw.then(|| self.without_replaced(input));
        let added = [Column::Json(elements.finish(nulls.finish()))]
            .into_iter()
            .chain(self.has_index.then(|| Column::Int(places.into())));
        let events = emptied.as_ref().unwrap_or(input).take(&rows);
        out.send(&self.elements, self.elements.extend(events, added.collect()), &rows);
        out.pass(&self.rest, &empty);
        let state = |row| if lists.is_null(row) { "null" } else { "an empty list" };
        out.dropped(&empty, |row| format!("{} is {}", self.name, state(row)));
    }
}

#[cfg(test)]
mod tests {
    use weir_engine::testing::Case;

    const EVENTS: &str = r#"
        {"ts":1,"a":[1.50,null,{"b":[]}],"o":{"l":["x"]}}
        {"ts":2,"a":[]}
        {"ts":3}
        {"ts":4,"a":"oops"}"#;

    fn case(settings: &str) -> Case {
        Case::new(&format!("out: {{kind: explode, from: events, {settings}}}")).events("events", EVENTS)
    }

    #[test]
    fn elements_keep_their_text_and_no_event_is_lost() {
        let case = case("field: a, index: i");
        let line = |(i, a)| format!("{{\"ts\":1,\"a\":{a},\"o\":{{\"l\":[\"x\"]}},\"i\":{i}}}\n");
        assert_eq!(case.text("out"), [(0, "1.50"), (1, "null"), (2, r#"{"b":[]}"#)].map(line).concat());
        assert_eq!(case.text("out.rest"), "{\"ts\":2,\"a\":[]}\n{\"ts\":3}\n");
        assert_eq!(case.rows("out.errors")[0]["error"], "a is 'oops', not a list");
    }

    #[test]
    fn an_element_of_a_long_list_takes_the_place_of_the_list() {
        let numbers: Vec<u32> = (1000..1100).collect();
        let events = format!("{{\"ts\":1,\"a\":{numbers:?},\"z\":1.50}}\n{{\"ts\":2, \"a\":[]}}\n");
        let case = Case::new("out: {kind: explode, from: events, field: a}").events("events", events);
        let line = |number| format!("{{\"ts\":1,\"a\":{number},\"z\":1.50}}\n");
        assert_eq!(case.text("out"), numbers.iter().map(line).collect::<String>());
        assert_eq!(case.text("out.rest"), "{\"ts\":2, \"a\":[]}\n");
    }

    #[test]
    fn a_nested_list_gives_its_last_name() {
        assert_eq!(case("field: o.l").rows("out")[0]["l"], "x");
        assert!(case("field: ts").problems()[0].contains("never a list"));
        assert!(case("field: a, index: a").problems()[0].contains("the element's name"));
    }
}
