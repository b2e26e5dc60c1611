//! Finds a field of each stream such that events with different values in it never meet, in any statement.
//!
//! Each key group then runs all the statements on its own events.

use std::collections::BTreeSet;

use weir_core::{
    event::Type,
    expr::{Expr, Op},
};

use super::plan::{Aggregation, Batching, Feed, Origin, Source, Statement, Stream};

/// A stream, and one of its fields.
type KeyField = (usize, usize);

/// The ways in which one statement can be spread. Each names a field of every stream that the statement is tied to.
type Ways = Vec<Vec<KeyField>>;

/// Gives a key to each stream that needs one, or to none if the statements share none.
pub fn set_keys(streams: &mut [Stream], statements: &[Statement]) {
    let analysis = Analysis::new(streams, statements);
    let demanding = statements.iter().filter(|statement| analysis.needs_key(statement));
    let keys = demanding.map(|statement| analysis.ways(statement)).collect::<Option<Vec<Ways>>>().and_then(agree);
    for (stream, field) in keys.into_iter().flatten() {
        streams[stream].key = Some(field);
    }
}

/// One way for each statement, such that no two name different fields of a stream.
fn agree(mut all: Vec<Ways>) -> Option<Vec<KeyField>> {
    for chosen in 0..all.len() {
        while narrow(&mut all) {}
        all[chosen].truncate(1);
    }
    while narrow(&mut all) {}
    all.into_iter().map(|ways| ways.into_iter().next()).collect::<Option<Vec<_>>>().map(|ways| ways.concat())
}

/// Drops the ways that name a field which some other statement cannot use. Says whether there were any.
fn narrow(all: &mut [Ways]) -> bool {
    let named: BTreeSet<KeyField> = all.iter().flatten().flatten().copied().collect();
    let rules_out = |ways: &Ways, key: &KeyField| {
        let mut of_stream = ways.iter().flatten().filter(|(stream, _)| *stream == key.0).peekable();
        of_stream.peek().is_some() && of_stream.all(|own| own != key)
    };
    let unusable: BTreeSet<KeyField> =
        named.into_iter().filter(|key| all.iter().any(|ways| rules_out(ways, key))).collect();
    all.iter_mut().for_each(|ways| ways.retain(|way| !way.iter().any(|key| unusable.contains(key))));
    !unusable.is_empty()
}

struct Analysis<'a> {
    streams: &'a [Stream],
    /// By stream, whether its events reach a statement that remembers anything.
    are_keyed: Vec<bool>,
    /// By stream, whether each of its events stands for one input event of its own instant, by which it can be ranked.
    are_direct: Vec<bool>,
}

impl<'a> Analysis<'a> {
    fn new(streams: &'a [Stream], statements: &[Statement]) -> Analysis<'a> {
        let mut analysis =
            Analysis { streams, are_keyed: vec![false; streams.len()], are_direct: vec![true; streams.len()] };
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for statement in statements {
                let read = || statement.feeds.iter().flat_map(Feed::streams);
                for stream in read().filter(|_| analysis.needs_key(statement)).collect::<Vec<_>>() {
                    has_changed |= !std::mem::replace(&mut analysis.are_keyed[stream], true);
                }
                let is_direct = !remembers(statement) && read().all(|stream| analysis.are_direct[stream]);
                if let Some(target) = statement.target.as_ref().filter(|_| !is_direct) {
                    has_changed |= std::mem::take(&mut analysis.are_direct[target.stream]);
                }
            }
        }
        analysis
    }

    fn needs_key(&self, statement: &Statement) -> bool {
        remembers(statement) || statement.target.as_ref().is_some_and(|target| self.are_keyed[target.stream])
    }

    /// `None` if the statement must see all events.
    fn ways(&self, statement: &Statement) -> Option<Ways> {
        let streams: Vec<usize> = statement.feeds.iter().map(plain_stream).collect::<Option<_>>()?;
        let is_ordered = statement.rate.is_none() && self.can_rank_timers(statement, streams[0]);
        // The rows of such a join have nulls for keys, or groups that last for one step.
        let is_padded = statement.join.as_ref().is_some_and(|join| join.is_outer.contains(&true));
        let is_odd = is_padded || statement.join.as_ref().is_some_and(|join| join.unidirectional.is_some());
        let target = statement.target.as_ref().filter(|target| self.are_keyed[target.stream]);
        if !is_ordered || (is_odd && statement.select.shape != Aggregation::Plain) || (is_padded && target.is_some()) {
            return None;
        }
        // By side, the field that is to be the key.
        let candidates: Vec<Vec<usize>> = match &statement.join {
            None => (0..self.streams[streams[0]].schema.fields.len()).map(|field| vec![field]).collect(),
            Some(join) => {
                let pair = |(left, right)| Some(vec![bare_field(statement, left)?.1, bare_field(statement, right)?.1]);
                join.keys[0].iter().zip(&join.keys[1]).filter_map(pair).collect()
            }
        };
        let type_of = |(stream, field): KeyField| self.streams[stream].schema.fields[field].ty;
        let mut ways = Ways::new();
        for fields in candidates.iter().filter(|fields| keeps_apart(statement, fields)) {
            let way: Vec<KeyField> = streams.iter().copied().zip(fields.iter().copied()).collect();
            if way.iter().any(|key| type_of(*key) == Type::Json || (key.0 == way[0].0 && *key != way[0])) {
                continue;
            }
            let Some(target) = target else {
                ways.push(way);
                continue;
            };
            for (field, column) in target.columns.iter().enumerate() {
                let copied = column.and_then(|column| bare_field(statement, &statement.select.columns[column]));
                let key = (target.stream, field);
                if copied.is_some_and(|(side, index)| fields[side] == index && type_of(way[side]) == type_of(key)) {
                    ways.push([&way[..], &[key]].concat());
                }
            }
        }
        Some(ways)
    }

    /// Whether the results of one instant's expiries come in the order of their events, if there are any.
    fn can_rank_timers(&self, statement: &Statement, stream: usize) -> bool {
        let Statement { feeds, join, select, target, .. } = statement;
        let expires = feeds.iter().any(|feed| feed.window.as_ref().is_some_and(|window| window.time.is_some()));
        let is_arranged =
            !select.order_by.is_empty() || select.is_distinct || select.offset > 0 || select.limit < usize::MAX;
        !expires
            || (!select.gives_leaving && matches!(select.shape, Aggregation::Plain | Aggregation::PerEvent))
            || (join.is_none() && target.is_none() && !is_arranged && self.are_direct[stream])
    }
}

/// Whether what it gives for one event may depend on another.
fn remembers(statement: &Statement) -> bool {
    statement.rate.is_some()
        || statement.select.shape != Aggregation::Plain
        || statement.feeds.iter().any(|feed| plain_stream(feed).is_none() || feed.window.is_some())
}

/// A feed's stream, unless it has a matcher, `prior` or batches of time, which all go by the events of every key.
fn plain_stream(feed: &Feed) -> Option<usize> {
    let Origin::Stream { stream, .. } = feed.origin else { return None };
    let is_timed = feed.window.as_ref().is_some_and(|window| matches!(window.batch, Some(Batching::Time { .. })));
    (feed.recognize.is_none() && !is_timed && !feed.looks.iter().any(|look| look.is_prior)).then_some(stream)
}

/// The side and the number of the field that an expression is.
fn bare_field(statement: &Statement, expr: &Expr) -> Option<(usize, usize)> {
    let Op::Slot(slot) = expr.term().op else { return None };
    let Source::Field { side, index } = statement.sources[slot] else { return None };
    Some((side, index))
}

/// Whether no window and no group mixes events that differ in these fields, of which there is one for each side.
fn keeps_apart(statement: &Statement, fields: &[usize]) -> bool {
    let has_key = |exprs: &[Expr]| {
        exprs.iter().filter_map(|expr| bare_field(statement, expr)).any(|(side, index)| fields[side] == index)
    };
    let is_apart = |feed: &Feed| {
        feed.window.as_ref().is_none_or(|window| {
            let counts = window.length.is_some() || window.batch.is_some() || !feed.looks.is_empty();
            has_key(&window.pane_by) || (!counts && window.unique.iter().all(|unique| has_key(&unique.keys)))
        })
    };
    statement.feeds.iter().all(is_apart)
        && (statement.select.shape == Aggregation::Plain || has_key(&statement.select.group_by))
}
