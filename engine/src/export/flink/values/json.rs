//! Values that are held as JSON text.

use super::{Repr, Sql, times};
use crate::export::flink::{
    sql,
    verdict::{FlinkResult, refuse},
};

impl Sql {
    /// A member of an object, in its own type if the survey found it to have just one.
    pub fn member(&self, name: &str) -> FlinkResult<Sql> {
        if name.is_empty() || name.contains(|c: char| c.is_control() || matches!(c, '\'' | '"' | '\\' | ',')) {
            let message = format!("Flink's JSON paths cannot spell the name `{name}`");
            return refuse(message, "rename the field before the data reaches Flink");
        }
        let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let part = self.part(&if is_word { format!(".{name}") } else { format!("['{name}']") });
        match self.members.iter().find(|member| member.name == name) {
            Some(known) if part.repr == Repr::Json => {
                let members = known.members.clone();
                Ok(Sql { members, ..part.read_as(Repr::of(known.ty))?.typed(part.ty) })
            }
            _ => Ok(part),
        }
    }

    pub fn element(&self, index: i64) -> Sql {
        self.part(&format!("[{index}]"))
    }

    fn part(&self, step: &str) -> Sql {
        if self.repr != Repr::Json {
            return Sql::null(Repr::Null);
        }
        let (whole, path) = self.place();
        let path = path + step;
        // Only wrapped in a list does a scalar come with its quotes.
        let wrapped = format!("JSON_QUERY({whole}, {} WITH UNCONDITIONAL ARRAY WRAPPER)", sql::text(&path));
        let text = format!(r"REGEXP_EXTRACT({wrapped}, '(?s)\A\[(.*)\]\z', 1)");
        Sql { origin: Some((whole, path)), ..Sql::new(text, Repr::Json) }
    }

    fn place(&self) -> (String, String) {
        self.origin.clone().unwrap_or_else(|| (self.text.clone(), "lax $".to_owned()))
    }

    /// JSON as Weir's text: a string without its quotes, and anything else as it is written.
    pub(super) fn unquoted(&self) -> Sql {
        let (whole, path) = self.place();
        let path = sql::text(&path);
        Sql::new(format!("COALESCE(JSON_VALUE({whole}, {path}), JSON_QUERY({whole}, {path}))"), Repr::Text)
    }

    /// JSON that is known to hold this type.
    pub fn read_as(&self, repr: Repr) -> FlinkResult<Sql> {
        let (whole, path) = self.place();
        let scalar = format!("JSON_VALUE({whole}, {})", sql::text(&path));
        Ok(match repr {
            Repr::Text => Sql::new(scalar, repr),
            Repr::Bool | Repr::Int | Repr::Float => Sql::new(format!("CAST({scalar} AS {})", repr.sql_type()), repr),
            _ => self.to(repr)?,
        })
    }

    pub fn to_json(&self) -> Sql {
        let text = match self.repr {
            Repr::Json => return self.clone(),
            Repr::Null => self.text.clone(),
            Repr::Bool => format!("LOWER(CAST({self} AS STRING))"),
            Repr::Int => format!("CAST({self} AS STRING)"),
            Repr::Float => {
                let finite = self.unless(&format!("{self} * 0E0 <> 0"), "a float overflows");
                format!("CAST({finite} AS STRING)")
            }
            Repr::Text => format!("CASE WHEN {self} IS NOT NULL THEN JSON_STRING({self}) END"),
            Repr::Time => format!("('\"' || {} || '\"')", times::rfc3339(self)),
        };
        Sql::new(text, Repr::Json)
    }

    /// A value that is equal to another just when Weir puts the two in one group, as it does 1 and 1.0, or 0 and -0.
    pub fn to_key(&self) -> Sql {
        match self.repr {
            Repr::Json => {
                self.at(format!(r"REGEXP_REPLACE({self}, '\A-(?=0(\.0+)?\z)|\.0+\z|(?<=\.\d{{1,30}})0+\z', '')"))
            }
            // Flink would take `+ 0` away.
            Repr::Float => self.at(format!("(0E0 - (0E0 - {self}))")),
            _ => self.at(self.stored()),
        }
    }

    /// As `to_key`, but never null, so that a join pairs null with null.
    pub fn to_group(&self) -> String {
        format!("COALESCE('=' || CAST({} AS STRING), '')", self.to_key())
    }
}
