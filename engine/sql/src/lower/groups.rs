//! Writes the steps that work group by group.

use serde_json::{Map, Value, json};
use weir_core::event::time::format_duration;

use super::{Lowering, Stream, free_name, read_by};
use crate::{
    Outcome,
    catalog::{Column, Columns},
    relation::{Definitions, Partitioning, Relation, TimeWindow, defined},
    rewrite::ties_of,
    scalar::spelled,
    syntax::WindowShape,
};

/// The names, each once.
fn each_once(names: &[String]) -> Vec<&String> {
    names.iter().enumerate().filter(|(index, name)| !names[..*index].contains(name)).map(|(_, name)| name).collect()
}

impl Lowering<'_> {
    /// A setting with an expression for each call. Their fields are added to `result`.
    fn calls(&self, calls: &Definitions, input: &Stream, result: &mut Stream) -> Map<String, Value> {
        let entry = |(column, call): &(Column, _)| {
            let name = result.new_name(self.catalog.name(*column));
            result.add(*column, name.clone());
            (name, json!(input.text(call)))
        };
        calls.iter().map(entry).collect()
    }

    pub(super) fn aggregate(
        &mut self,
        relation: &Relation,
        keys: &Definitions,
        calls: &Definitions,
        window: Option<&TimeWindow>,
    ) -> Outcome<Stream> {
        let range = &relation.range;
        let (stream, columns) = self.input(relation, 0, read_by(keys).chain(read_by(calls)))?;
        let mut input = self.extended(stream, &columns, keys, range);
        let is_distinct = calls.is_empty() && !keys.is_empty() && window.is_none();
        let kept = defined(keys).chain(read_by(calls)).collect();
        let is_bound = |name: &String| window.is_some() && ["window_start", "window_end"].contains(&name.as_str());
        if is_distinct
            || (input.is_changing && !calls.is_empty())
            || defined(keys).any(|key| input.field(key).is_none())
        {
            input = self.narrowed(input, &kept, range);
        }
        if defined(keys).any(|key| input.field(key).is_some_and(is_bound)) {
            let named: Vec<_> = kept
                .iter()
                .enumerate()
                .map(|(index, column)| (format!("{}_{index}", self.catalog.name(*column)), *column))
                .collect();
            input = self.projected(input, &named, range);
        }
        if is_distinct {
            input.wire = self.node("distinct", &[("", &input)], json!({"ttl": self.ttl(&[&input])}), range);
            return Ok(Stream { instants: Columns::new(), ..input });
        }
        let mut result = Stream::of(
            input.wire,
            defined(keys).filter_map(|key| Some((input.field(key)?.clone(), key))),
            window.is_none(),
        );
        let by = result.fields.clone();
        if let Some(window) = window {
            result.add(window.bounds[0], "window_start".to_owned());
            result.add(window.bounds[1], "window_end".to_owned());
            let has_one_end = matches!(window.shape, WindowShape::Tumbling | WindowShape::Hopping);
            result.instants = window.bounds[usize::from(!has_one_end)..].iter().copied().collect();
        }
        let mut aggregate = self.calls(calls, &input, &mut result);
        if aggregate.is_empty() {
            aggregate.insert(free_name("count", &mut result.fields), json!("count(*)"));
        }
        result.wire = match window {
            Some(window) => self.node("window", &[("", &input)], window_settings(window, &by, aggregate), range),
            None => {
                let ttl = if by.is_empty() { Value::Null } else { self.ttl(&[&input]) };
                self.node("aggregate", &[("", &input)], json!({"by": by, "aggregate": aggregate, "ttl": ttl}), range)
            }
        };
        Ok(result)
    }

    /// The input of a step that keeps whole rows, with no more fields than it needs, and the names of its partition's.
    fn partitioned(
        &mut self,
        relation: &Relation,
        partitioning: &Partitioning,
        needed: impl Iterator<Item = Column>,
    ) -> Outcome<(Stream, Vec<String>)> {
        let mut kept: Columns = needed.chain(partitioning.order.iter().flat_map(|key| key.value.columns())).collect();
        let (stream, own) = self.input(
            relation,
            0,
            kept.iter().copied().chain(partitioning.by.iter().flat_map(|value| value.columns())),
        )?;
        kept.retain(|column| own.contains(column));
        Ok(self.narrowed_with(stream, &kept, &partitioning.by, &relation.range))
    }

    pub(super) fn over(
        &mut self,
        relation: &Relation,
        partitioning: &Partitioning,
        calls: &Definitions,
        needed: &Columns,
    ) -> Outcome<Stream> {
        if calls.is_empty() {
            return Ok(self.input(relation, 0, needed.iter().copied())?.0);
        }
        let (input, by) = self.partitioned(relation, partitioning, needed.iter().copied().chain(read_by(calls)))?;
        let mut result = Stream { instants: Columns::new(), ..input.clone() };
        let mut set = self.calls(calls, &input, &mut result);
        let ttl = self.ttl(&[&input]);
        let is_numbering = calls.iter().all(|(_, call)| ties_of(call, self.catalog.params) == Some("split"));
        // Events in the order in which they came need only be counted.
        let is_as_they_came = match &partitioning.order[..] {
            [] => true,
            [key] => !key.descends && relation.inputs[0].is_timed_by(&key.value, self.catalog),
            _ => false,
        };
        if is_numbering && is_as_they_came && !input.is_changing {
            set.values_mut().for_each(|call| *call = json!("count(*)"));
            let settings = json!({"type": "global", "by": each_once(&by), "aggregate": set, "ttl": if by.is_empty() { Value::Null } else { ttl }});
            return Ok(Stream { wire: self.node("window", &[("", &input)], settings, &relation.range), ..result });
        }
        let settings = json!({"by": each_once(&by), "order": input.order(&partitioning.order), "frame": partitioning.frame, "set": set, "ttl": ttl});
        Ok(Stream { wire: self.node("over", &[("", &input)], settings, &relation.range), is_changing: true, ..result })
    }

    pub(super) fn rank(
        &mut self,
        relation: &Relation,
        partitioning: &Partitioning,
        (limit, ties, rank): (u32, &str, Column),
        needed: &Columns,
    ) -> Outcome<Stream> {
        let (mut stream, by) = self.partitioned(relation, partitioning, needed.iter().copied())?;
        let order = stream.order(&partitioning.order);
        let is_per_instant = partitioning
            .by
            .iter()
            .any(|value| value.as_column().is_some_and(|column| stream.instants.contains(&column)));
        let is_rank_free = !stream.fields.iter().any(|field| spelled(field) == "rank");
        if is_per_instant && is_rank_free && ties == "split" && !order.is_empty() {
            stream.wire = self.node(
                "top",
                &[("", &stream)],
                json!({"by": each_once(&by), "order": order, "limit": limit}),
                &relation.range,
            );
            stream.add(rank, "rank".to_owned());
            return Ok(stream);
        }
        let name = needed.contains(&rank).then(|| stream.new_name(self.catalog.name(rank)));
        let ttl = if by.is_empty() { Value::Null } else { self.ttl(&[&stream]) };
        let settings = json!({"by": each_once(&by), "order": order, "limit": limit, "ties": (ties != "split").then_some(ties), "as": name, "ttl": ttl});
        let wire = self.node("rank", &[("", &stream)], settings, &relation.range);
        name.into_iter().for_each(|name| stream.add(rank, name));
        Ok(Stream { wire, is_changing: true, instants: Columns::new(), ..stream })
    }
}

fn window_settings(window: &TimeWindow, by: &[String], aggregate: Map<String, Value>) -> Value {
    let [size, every] = [window.size, window.every].map(format_duration);
    let mut settings = match window.shape {
        WindowShape::Tumbling => json!({"type": "tumbling", "size": size}),
        WindowShape::Hopping => json!({"type": "hopping", "size": size, "every": every}),
        WindowShape::Cumulating => json!({"type": "cumulating", "size": size, "every": every}),
        WindowShape::Session => json!({"type": "session", "gap": size}),
    };
    settings["offset"] = json!((window.offset != 0).then(|| format_duration(window.offset)));
    settings["by"] = json!(by);
    settings["aggregate"] = json!(aggregate);
    settings
}
