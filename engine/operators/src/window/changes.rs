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
    /// A row of a table has no time of its own, so `event_time()` is the last instant of its window.
    fn result_row<'a, C: Contents>(
        &'a self,
        heading: &'a Heading<'a>,
        contents: &'a C,
    ) -> ResultRow<'a, C, impl Fn(Source) -> Value<'a>> {
        ResultRow::new(self, contents, move |source| match (source, &heading.bounds) {
            (Source::Time, None) => Value::Null,
            (_, bounds) => heading.get(source, bounds.as_ref().map_or(0, |bounds| bounds.end - 1)),
        })
    }

    /// The row of a group, unless `having` refuses it.
    fn row(&self, port: &RowPort, heading: &Heading<'_>, contents: &impl Contents) -> Result<Option<GroupKey>, String> {
        let row = self.result_row(heading, contents);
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
            let group = || self.grouping.describe_key(heading.key);
            return match self.having.as_ref().filter(|_| row.is_none()) {
                Some(having) => out.note_shortfall(Happening::Dropped, || {
                    let shortfall = having.shortfall(&self.result_row(heading, contents));
                    (
                        vec![events[1]],
                        shortfall.worded(|reason| format!("{reason}, so the group{} has no row", group())),
                    )
                }),
                None => out.note(Happening::Dropped, || {
                    let values =
                        self.results.iter().map(|(name, _)| name.as_str()).zip(self.table_cells(contents).split_off(2));
                    (
                        vec![events[1]],
                        format!("the group{} has {}, which it had before", group(), json::object_of(values)),
                    )
                }),
            };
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
