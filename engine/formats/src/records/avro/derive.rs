//! Makes an Avro schema for events that were given none.

use serde_json::json;
use weir_core::event::Type;

use super::Schema;

/// A `decimal` field has one number of decimals. This many leaves 20 digits before the point, as in Parquet.
const DECIMALS: u32 = 18;

impl Schema {
    /// A record of these fields, each of which may be null.
    pub fn derived(fields: &[(String, Type)]) -> Result<Schema, String> {
        let mut names: Vec<String> = Vec::new();
        for (own, _) in fields {
            // Other programs refuse a name that has more than letters, digits and underscores.
            let mut name = own.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
            if !name.starts_with(|letter: char| !letter.is_ascii_digit()) {
                name.insert(0, '_');
            }
            while names.contains(&name) || (name != *own && fields.iter().any(|(other, _)| *other == name)) {
                name.push('_');
            }
            names.push(name);
        }
        let field = |(name, (_, ty)): (&String, &(String, Type))| {
            let ty = match ty {
                Type::Int => json!("long"),
                Type::Float => json!("double"),
                Type::Bool => json!("boolean"),
                Type::String => json!("string"),
                Type::Bytes => json!("bytes"),
                Type::Timestamp => json!({"type": "long", "logicalType": "timestamp-micros"}),
                Type::Json => json!({"type": "string", "logicalType": "json"}),
                Type::Decimal => json!({"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": DECIMALS}),
            };
            json!({"name": name, "type": ["null", ty], "default": null})
        };
        let listed: Vec<_> = names.iter().zip(fields).map(field).collect();
        let mut schema = Schema::parse(&json!({"type": "record", "name": "Event", "fields": listed}).to_string(), &[])?;
        // Values are still looked for under the events' own names.
        schema.members.iter_mut().zip(fields).for_each(|(member, (own, _))| member.name.clone_from(own));
        Ok(schema)
    }
}
