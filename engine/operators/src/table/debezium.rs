//! The `debezium` kind.

use std::sync::Arc;

use arrow_buffer::BooleanBufferBuilder;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{Batch, Field, Schema, Slot, Type, Value, json, time_text::TimeReader},
    expr::Failures,
};
use weir_formats::converted_column;
use weir_node::{
    Behaviour, Build, Category, ERRORS, Kind, MAIN, Takes,
    setting::{Duration, FieldName},
};

use super::{
    latest::{Upserting, Upserts},
    per_key,
    rows::{Gives, RowPort},
};
use crate::keys::by_text;

/// Follows a database's table from Debezium's change events.
///
/// It reads `op`, `before` and `after`, also inside `payload`. An event that comes twice changes nothing, and `before`
/// needs only the key.
#[derive(Deserialize, JsonSchema)]
pub struct Debezium {
    /// The columns of the table's primary key.
    #[schemars(length(min = 1))]
    key: Vec<FieldName>,
    /// The types of columns, which are otherwise `json`. A change that doesn't fit goes to `errors`.
    #[serde(default)]
    fields: IndexMap<String, Type>,
    /// Withdraws and forgets a row that has not changed for this long.
    ttl: Option<Duration>,
}

impl Kind for Debezium {
    const NAME: &'static str = "debezium";
    const SEARCH_WORDS: &'static str = "cdc change data capture database";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "database";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[MAIN, ERRORS];
    const EXAMPLE: &'static str = "\
captured:
  kind: map
  from: events
  emit:
    op: if(ok, 'u', 'd')
    before: json_object('user', user)
    after: if(ok, json_object('user', user, 'amount', amount))
accounts: {kind: debezium, from: captured, key: [user], fields: {user: string, amount: decimal}}
";

    fn summary(&self) -> String {
        format!("the captured table{}", by_text(&self.key))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let input = cx.input();
        if !input.open && ["op", "payload"].iter().all(|name| input.index_of(name).is_none()) {
            cx.error("from", "these events have no field `op` or `payload`, so they are not Debezium's")
                .help("for events that are whole rows, use a `latest` node".to_owned());
        }
        fn members<'f>(fields: &'f [Field], name: &str) -> &'f [Field] {
            fields.iter().find(|field| field.name == name).map_or(&[], |field| &field.members)
        }
        let seen = [&input.fields, members(&input.fields, "payload")].map(|fields| members(fields, "after")).concat();
        // One stream may carry several tables, so what the source has seen is only a guess at this one's columns.
        let seen: Vec<Field> =
            seen.iter().filter(|_| self.fields.is_empty()).map(|field| Field::new(&field.name, Type::Json)).collect();
        let declared: Vec<Field> = self.fields.iter().map(|(name, ty)| Field::new(name, *ty)).collect();
        let schema = Arc::new(Schema::unknown().with(&seen).with(&declared));
        let port = RowPort::declare(cx, &schema, &[], Gives::Changes);
        let grouping = cx.grouping("key", &self.key, &schema);
        // The table is as large as the database's, so it needs no warning.
        let ttl = per_key::checked_ttl(cx, self.ttl, None);
        let envelope = Envelope { schema, key: self.key };
        Some(Upserting::behaviour(cx, grouping?, port?, Box::new(move |batch| envelope.read(batch)), ttl?))
    }
}

struct Envelope {
    schema: Arc<Schema>,
    key: Vec<FieldName>,
}

impl Envelope {
    /// The row that a change event is about, and whether it deletes that row.
    fn unwrap<'e>(&self, event: &'e str) -> Result<(&'e str, bool), String> {
        let member = |object, name: &str| json::member(object, name).filter(|text| *text != "null");
        let change = member(event, "payload").filter(|_| member(event, "op").is_none()).unwrap_or(event);
        let [op, before, after] = ["op", "before", "after"].map(|name| member(change, name));
        let (row, name) = match op.map(json::unquote).as_deref() {
            Some("c" | "r" | "u") => (after, "after"),
            Some("d") => (before, "before"),
            // Kafka's tombstone follows a delete, and says nothing new.
            None if before.is_none() && after.is_none() => return Ok(("{}", true)),
            None => return Err("the change has no `op`".to_owned()),
            Some("t") => {
                return Err("the table was truncated, which cannot be followed; its rows are still here".to_owned());
            }
            Some(other) => return Err(format!("`{other}` is no `op` that changes a row")),
        };
        let row = row.filter(|row| row.starts_with('{')).ok_or_else(|| format!("the change has no row in `{name}`"))?;
        for column in &self.key {
            let value = member(row, column).ok_or_else(|| format!("the row in `{name}` lacks its key `{column}`"))?;
            if let Some(old) = before.and_then(|before| member(before, column)).filter(|old| *old != value) {
                return Err(format!(
                    "the update changes `{column}` from {old} to {value}, so that is not the primary key"
                ));
            }
        }
        Ok((row, name == "before"))
    }

    fn read(&self, batch: &Batch) -> Upserts {
        let mut failed = Vec::new();
        let mut deletes = BooleanBufferBuilder::new(batch.len());
        let events: Vec<String> = (0..batch.len()).map(|row| batch.json(row)).collect();
        let unwrap = |(row, event)| {
            let (object, is_delete) = self.unwrap(event).map_err(|why| failed.push((row, why))).unwrap_or(("{}", true));
            deletes.append(is_delete);
            object
        };
        let objects: Vec<&str> = (0..).zip(events.iter().map(String::as_str)).map(unwrap).collect();
        let slot = |field: &Field| {
            let read = |object: &&'_ str| {
                json::member(object, &field.name)
                    .map_or(Value::Null, |text| json::value_for(text, field.ty).into_owned())
            };
            match field.ty {
                Type::Json => Slot::InRaw { decoded: Default::default(), demand: Default::default() },
                _ => Slot::Own(converted_column(
                    objects.iter().map(read),
                    field,
                    &TimeReader::new(jiff::tz::TimeZone::UTC),
                    &mut failed,
                )),
            }
        };
        let slots = self.schema.fields.iter().map(slot).collect();
        let rows = Batch::from_slots(self.schema.clone(), batch.keys().to_vec(), slots, Some(objects.into()));
        Upserts { rows, deletes: deletes.finish(), failures: Failures::new(failed) }
    }
}
