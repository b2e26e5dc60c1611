//! The `explode` node.

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{Batch, Column, ColumnBuilder, Field, Type, Value, json},
    expr::{EventExpr, quoted},
};
use weir_node::{Behaviour, Build, Category, ERRORS, Forward, Kind, MAIN, Port, Takes, Transform, setting::FieldName};

/// Makes one event for each element of a list.
///
/// Each keeps the event's time and its other fields. An event whose list is empty or null leaves by the port `rest`.
#[derive(Deserialize, JsonSchema)]
pub struct Explode {
    /// The field that holds the list.
    field: FieldName,
    /// The field that gets the element. By default it takes the list's place, or for a nested list its last name.
    #[serde(rename = "as")]
    name: Option<String>,
    /// A field to add for the element's place in the list, from 0.
    index: Option<String>,
}

impl Kind for Explode {
    const NAME: &'static str = "explode";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "list-bullets";
    const TAKES: Takes = Takes::One;
    const TAKES_UNCERTAIN: bool = true;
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
            has_index: self.index.is_some(),
            elements,
            rest,
        }))
    }
}

struct Exploding {
    list: EventExpr,
    name: FieldName,
    has_index: bool,
    elements: Port,
    rest: Port,
}

impl Transform for Exploding {
    fn apply(&self, input: &Batch, out: &mut Forward<'_>) {
        let lists = self.list.evaluate(input).column;
        let mut rows = Vec::new();
        let mut empty = Vec::new();
        let mut places = Vec::new();
        let mut elements = ColumnBuilder::new(Type::Json, input.len());
        for (row, list) in (0..).zip(lists.values()) {
            let count_before = rows.len();
            match &list {
                Value::Null => {}
                Value::Json(text) if text.starts_with('[') => {
                    for (place, text) in (0..).zip(json::elements(text)) {
                        elements.push(&if text == "null" { Value::Null } else { Value::Json(text.into()) });
                        rows.push(row);
                        places.push(place);
                    }
                }
                other => {
                    out.fail(row, format!("{} is {}, not a list", self.name, quoted(other)));
                    continue;
                }
            }
            if rows.len() == count_before {
                empty.push(row);
            }
        }
        let added = [elements.finish()].into_iter().chain(self.has_index.then(|| Column::Int(places.into())));
        out.send(&self.elements, self.elements.extend(input.take(&rows), added.collect()), &rows);
        out.pass(&self.rest, &empty);
        let state = |row| if lists.array().is_null(row) { "null" } else { "an empty list" };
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
    fn a_nested_list_gives_its_last_name() {
        assert_eq!(case("field: o.l").rows("out")[0]["l"], "x");
        assert!(case("field: ts").problems()[0].contains("never a list"));
        assert!(case("field: a, index: a").problems()[0].contains("the element's name"));
    }
}
