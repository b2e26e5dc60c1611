//! A group's result as a row of a changing table.

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{EventRef, GroupKey, Value, json},
    expr::RowValues,
};
use weir_node::{Cause, Happening, Output};

use super::{
    contents::{Contents, Span},
    report::{Heading, Report, Source},
    result_row::ResultRow,
};
use crate::table::{per_key::Flush, rows::RowPort};

/// The row that a group has in the table, if it has one, and the last event that was in it.
#[derive(Default, Serialize, Deserialize)]
pub struct Shown(Option<(GroupKey, Option<EventRef>)>);

impl Report {
    /// The row of a group, unless `having` refuses it.
    fn row(&self, port: &RowPort, heading: &Heading<'_>, contents: &impl Contents) -> Result<Option<GroupKey>, String> {
        let time = heading.bounds.as_ref().map_or(Value::Null, |bounds| Value::Timestamp(bounds.end - 1));
        let row =
            ResultRow::new(
                self,
                contents,
                |source| if let Source::Time = source { time.clone() } else { heading.get(source) },
            );
        row.check_aggregates()?;
        if !self.admits(&row)? {
            return Ok(None);
        }
        let mut values = RowValues::default();
        heading.add_to(&mut values);
        self.compute(&row, &mut values)?;
        Ok(Some(port.layout.encode_values(values.iter())))
    }

    /// Withdraws the row that a group had and adds the one that it has now, if they differ. Without `contents` it has none.
    pub fn update(
        &self,
        port: &RowPort,
        shown: &mut Shown,
        (heading, contents): (&Heading<'_>, Option<&impl Contents>),
        flush: &Flush<'_>,
        out: &mut Output<'_>,
    ) {
        let span = contents.and_then(Contents::span);
        let causes = || vec![span.map_or_else(|| flush.reason(), |Span { first, last }| flush.stretch([first, last]))];
        let row = contents.map_or(Ok(None), |contents| self.row(port, heading, contents)).unwrap_or_else(|reason| {
            let names = self.grouping.fields.iter().map(|field| field.name.as_str());
            let group = json::object_of(names.zip(GroupKey::values_in(heading.key))).to_string();
            flush.explain(out.fail_result(group, &reason), causes);
            None
        });
        if row.as_ref() == shown.0.as_ref().map(|(row, _)| row) {
            let Some((events, contents)) = flush.events.zip(contents) else { return };
            return out.note(Happening::Dropped, || {
                let values =
                    self.results.iter().map(|(name, _)| name.as_str()).zip(self.table_cells(contents).split_off(2));
                let outcome = self.having.as_ref().filter(|_| row.is_none());
                let outcome =
                    outcome.map_or("which it had before".to_owned(), |(text, _)| format!("so `{text}` does not hold"));
                let group = self.grouping.describe_key(heading.key);
                (vec![events[1]], format!("the group{group} has {}, {outcome}", json::object_of(values)))
            });
        }
        if let Some((old, last)) = std::mem::replace(&mut shown.0, row.map(|row| (row, span.map(|span| span.last)))) {
            let context = last.map(|event| Cause::Context { event, role: "the last event in the withdrawn row" });
            flush
                .explain(port.emit(out, old.bytes(), [], -1), || [flush.reason()].into_iter().chain(context).collect());
        }
        if let Some((row, _)) = &shown.0 {
            flush.explain(port.emit(out, row.bytes(), [], 1), causes);
        }
    }
}
