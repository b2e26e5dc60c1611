//! Writes the steps that have two inputs.

use serde_json::{Map, Value, json};
use weir_core::event::time::format_duration;

use super::{Lowering, Place, Stream, free_name};
use crate::{
    Outcome,
    catalog::{Column, Columns},
    relation::{Join, Relation, Style},
    scalar::{Scalar, all_of, spelled},
};

const SIDES: [&str; 2] = ["left", "right"];

impl Lowering<'_> {
    pub(super) fn join(&mut self, relation: &Relation, join: &Join, needed: &Columns) -> Outcome<Stream> {
        let range = &relation.range;
        let condition = all_of(&join.on, range);
        let mut sides = Vec::new();
        for side in 0..2 {
            let given = needed.iter().copied().filter(|_| side == 0 || join.style.gives_right());
            let (stream, columns) = self.input(relation, side, given.chain(condition.columns()))?;
            let columns = columns.into_iter().filter(|column| !self.catalog.is_rest(*column)).collect();
            sides.push((self.with_fields(stream, &columns, range), columns));
        }
        let place = |column: Column| {
            let ((stream, _), side) = sides
                .iter()
                .zip(SIDES)
                .find(|((_, columns), _): &(&(Stream, Columns), _)| columns.contains(&column))?;
            Some(format!("{side}.{}", spelled(stream.field(column)?)))
        };
        let [left, right] = [&sides[0].0, &sides[1].0];
        let is_of_tables = join.between.is_none() && join.style != Style::AsOf;
        let is_changing =
            left.is_changing || right.is_changing || !matches!(join.style, Style::Inner | Style::Semi | Style::AsOf);
        let mut result = Stream::of(left.wire, [], is_changing);
        let mut emit = Map::new();
        for column in needed {
            if let Some(value) =
                if join.style == Style::Mark(*column) { Some("matched()".to_owned()) } else { place(*column) }
            {
                let name = free_name(self.catalog.name(*column), &mut result.fields);
                emit.insert(name.clone(), json!(value));
                result.add(*column, name);
            }
        }
        if emit.is_empty() {
            emit.insert(free_name("one", &mut result.fields), json!("1"));
        }
        let style = match join.style {
            Style::Inner => None,
            Style::Left => Some("left"),
            Style::Full => Some("full"),
            Style::AsOf => Some("asof"),
            Style::Semi => Some("semi"),
            Style::Anti => Some("anti"),
            Style::Mark(_) => Some("mark"),
        };
        let settings = json!({
            "type": style,
            "where": (!join.on.is_empty()).then(|| condition.replaced(place).text),
            "between": join.between.map(|bounds| bounds.map(format_duration)),
            "emit": emit,
            "ttl": if is_of_tables { self.ttl(&[left, right]) } else { Value::Null },
        });
        Ok(Stream { wire: self.node("join", &[(SIDES[0], left), (SIDES[1], right)], settings, range), ..result })
    }

    pub(super) fn set(
        &mut self,
        relation: &Relation,
        (operation, all): (&str, bool),
        columns: &[(Column, [Scalar; 2])],
        needed: &Columns,
    ) -> Outcome<Stream> {
        let keeps_nothing = operation == "union" && all;
        let columns: Vec<_> = columns.iter().filter(|(column, _)| !keeps_nothing || needed.contains(column)).collect();
        let mut taken = Vec::new();
        let named: Vec<_> =
            columns.iter().map(|(column, _)| (free_name(self.catalog.name(*column), &mut taken), *column)).collect();
        let mut sides = Vec::new();
        for side in 0..2 {
            let (mut stream, _) =
                self.input(relation, side, columns.iter().flat_map(|(_, values)| values[side].columns()))?;
            for (column, values) in &columns {
                let same = values[side].as_column().and_then(|other| stream.places.get(&other)).cloned();
                stream.places.insert(*column, same.unwrap_or_else(|| Place::Computed(stream.text(&values[side]))));
            }
            sides.push(self.projected(stream, &named, &relation.range));
        }
        let [left, right] = [&sides[0], &sides[1]];
        let ttl = if keeps_nothing { Value::Null } else { self.ttl(&[left, right]) };
        let settings = json!({"operation": operation, "all": all.then_some(true), "ttl": ttl});
        let wire = self.node("set", &[(SIDES[0], left), (SIDES[1], right)], settings, &relation.range);
        Ok(Stream {
            wire,
            is_changing: left.is_changing || right.is_changing || operation == "except",
            instants: Columns::new(),
            ..left.clone()
        })
    }
}
