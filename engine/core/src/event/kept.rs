//! Events that a checkpoint holds whole.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Batch, Field, Record, Schema};

/// A batch that can be written to disk, and given to a pipeline that has been edited since.
#[derive(Clone, Debug)]
pub struct KeptBatch(pub Batch);

impl KeptBatch {
    /// The saved events, converted to `schema`. If the fields have changed since they were saved, the new fields are
    /// read from each event's JSON.
    pub fn fitted_to(&self, schema: &Arc<Schema>) -> Batch {
        let events = &self.0;
        // A stored schema doesn't say what is uncertain, so only names and types can be compared.
        let is_same = |(had, has): (&Field, &Field)| had.name == has.name && had.ty == has.ty;
        let had = &events.schema().fields;
        if had.len() == schema.fields.len() && had.iter().zip(&schema.fields).all(is_same) {
            return events.clone().with_columns(schema.clone(), []);
        }
        let as_json = |row| events.record(row).with_only_json(events.json(row));
        Batch::from_records(schema, &(0..events.len()).map(as_json).collect::<Vec<_>>())
    }
}

impl Serialize for KeptBatch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let records: Vec<Record> = (0..self.0.len()).map(|row| self.0.record(row)).collect();
        (self.0.schema(), records).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for KeptBatch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (schema, records): (Arc<Schema>, Vec<Record>) = Deserialize::deserialize(deserializer)?;
        Ok(KeptBatch(Batch::from_records(&schema, &records)))
    }
}
