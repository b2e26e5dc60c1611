//! Checks joins, and finds the equalities by which rows are looked up.

use std::collections::BTreeSet;

use weir_core::expr::{Ast, Checker, Comparison, Dialect, Expr, Node};

use super::{Compiler, each, from::OpenFeed, names::Names, scope::RowScope, sound};
use crate::epl::{
    plan::{Join, Lookup, Origin, Probe, StoreKind, WideJoin},
    syntax::{self, JoinKind, Query},
};

/// A field of one side that must equal a value, and the condition that says so.
pub struct Equality<'a> {
    pub field: usize,
    pub value: Expr,
    pub condition: &'a Ast,
}

/// The two sides of an `=`, if their values have equal keys whenever it holds.
fn sides_of(condition: &Ast, scope: &mut RowScope<'_>) -> Option<[Expr; 2]> {
    let Node::Compare(Comparison::Equal, left, right) = &condition.node else { return None };
    let [left, right] = [left, right].map(|ast| Checker::new(Dialect::Epl).compile(ast, scope));
    let left = left?;
    let right = right?;
    (left.ty() == right.ty() || (left.ty().is_number() && right.ty().is_number())).then_some([left, right])
}

/// Those of some conditions that tie a field of `side` to the sides that are `known`, one for each field, in order.
pub fn equalities<'a>(
    conditions: &[&'a Ast],
    side: usize,
    known: &BTreeSet<usize>,
    scope: &mut RowScope<'_>,
) -> Vec<Equality<'a>> {
    let mut found = Vec::new();
    for condition in conditions {
        let Some([left, right]) = sides_of(condition, scope) else { continue };
        found.extend([(&left, &right), (&right, &left)].into_iter().find_map(|(own, value)| {
            let (_, field) = scope.names.bare_field(own).filter(|(of, _)| *of == side)?;
            scope.names.sides_read(value).is_subset(known).then(|| Equality { field, value: value.clone(), condition })
        }));
    }
    found.sort_by_key(|equality| equality.field);
    found.dedup_by_key(|equality| equality.field);
    found
}

/// The lookup by some equalities, for which an index is added if there is none yet.
pub fn lookup(equalities: &[Equality<'_>], indexes: &mut Vec<Vec<usize>>) -> Lookup {
    let fields: Vec<usize> = equalities.iter().map(|equality| equality.field).collect();
    let index = indexes.iter().position(|known| *known == fields).unwrap_or(indexes.len());
    indexes.extend((index == indexes.len()).then_some(fields));
    Lookup { index, keys: equalities.iter().map(|equality| equality.value.clone()).collect(), matches_null: false }
}

/// How one side is joined to an earlier one.
struct Edge<'q> {
    sides: [usize; 2],
    kind: JoinKind,
    conditions: Vec<&'q Ast>,
    on: Option<Expr>,
}

/// What the probes of one wide join are made from.
struct Planning<'q> {
    edges: Vec<Edge<'q>>,
    /// By side, its store if it is looked up there, and its filter in that case.
    stores: Vec<Option<(usize, Vec<Expr>)>>,
    indexes: Vec<Vec<Vec<usize>>>,
}

impl Compiler {
    /// A lookup in a store. The equalities that a table's primary key doesn't need are taken out of the list.
    pub(super) fn store_lookup(&self, store: usize, equalities: &mut Vec<Equality<'_>>) -> Lookup {
        let store = &mut self.catalog().plan.stores[store];
        let key = &store.indexes[0];
        if store.kind == StoreKind::Table && key.iter().all(|field| equalities.iter().any(|one| one.field == *field)) {
            equalities.retain(|equality| key.contains(&equality.field));
        }
        lookup(equalities, &mut store.indexes)
    }

    pub(super) fn join(&mut self, query: &Query, names: &mut Names) -> Option<Join> {
        let (join, on) = &query.from.joins[0];
        // In an outer join `where` comes after the padding, so it can't decide who is whose partner.
        let deciding = on.iter().chain(query.condition.iter().filter(|_| *join == JoinKind::Inner));
        let mut keys = [Vec::new(), Vec::new()];
        for condition in deciding.flat_map(Ast::conjuncts) {
            let Some(sides) = sides_of(condition, &mut names.of_row()) else { continue };
            if let [Some(first @ 0..=1), Some(second @ 0..=1)] = sides.each_ref().map(|side| names.side_of(side))
                && first != second
            {
                [first, second].into_iter().zip(sides).for_each(|(side, key)| keys[side].push(key));
            }
        }
        Some(Join {
            keys,
            on: sound(on.as_ref().map(|on| self.checker.condition(on, &mut names.of_row())))?,
            is_outer: [JoinKind::Left, JoinKind::Right].map(|side| *join == side || *join == JoinKind::Full),
            unidirectional: query.from.streams.iter().position(|stream| stream.is_unidirectional),
        })
    }

    /// The `on` conditions of an inner join must have been moved to `where`.
    pub(super) fn wide_join(&mut self, query: &Query, feeds: &[OpenFeed], names: &mut Names) -> Option<WideJoin> {
        let streams = &query.from.streams;
        let is_outer = query.from.joins.iter().any(|(kind, _)| *kind != JoinKind::Inner);
        let edges =
            each((1..).zip(&query.from.joins), |(side, (kind, on))| self.edge(side, *kind, on.as_ref(), names))?;
        let stores = each(feeds.iter().zip(streams).enumerate(), |(side, (feed, stream))| {
            match (&feed.origin, &stream.origin) {
                (Origin::Store(store), syntax::Origin::Stream { conditions, .. }) => {
                    let scope = &mut RowScope { visible: side..side + 1, ..names.of_row() };
                    Some(Some((*store, each(conditions, |ast| self.checker.condition(ast, scope))?)))
                }
                _ => Some(None),
            }
        })?;
        let mut planning = Planning { edges, stores, indexes: vec![Vec::new(); streams.len()] };
        let only = streams.iter().position(|stream| stream.is_unidirectional);
        let conditions: Vec<&Ast> = query.condition.iter().flat_map(Ast::conjuncts).collect();
        let probes = (0..streams.len()).map(|side| {
            let known = BTreeSet::from([side]);
            (planning.stores[side].is_none() && only.is_none_or(|only| only == side)).then(|| match is_outer {
                true => self.along_edges(side, &known, &mut planning, names),
                false => self.by_equalities(&conditions, known, &mut planning, names),
            })
        });
        let probes = probes.collect();
        Some(WideJoin {
            values: Vec::new(),
            probes,
            indexes: planning.indexes,
            is_outer,
            is_unidirectional: only.is_some(),
        })
    }

    fn edge<'q>(&mut self, side: usize, kind: JoinKind, on: Option<&'q Ast>, names: &mut Names) -> Option<Edge<'q>> {
        let compiled =
            sound(on.map(|on| self.checker.condition(on, &mut RowScope { visible: 0..side + 1, ..names.of_row() })))?;
        let mut others = compiled.as_ref().map(|on| names.sides_read(on)).unwrap_or_default();
        others.remove(&side);
        if let Some(on) = on.filter(|_| others.len() > 1) {
            return self.refuse(&on.range, "in an outer join, `on` ties its stream to just one of those before it", "");
        }
        Some(Edge {
            sides: [others.pop_first().unwrap_or(0), side],
            kind,
            conditions: on.map(Ast::conjuncts).unwrap_or_default(),
            on: compiled,
        })
    }

    fn probe(&self, side: usize, mut equalities: Vec<Equality<'_>>, planning: &mut Planning<'_>) -> Probe {
        let (lookup, conditions) = match &planning.stores[side] {
            Some((store, filter)) => (self.store_lookup(*store, &mut equalities), filter.clone()),
            None => (lookup(&equalities, &mut planning.indexes[side]), Vec::new()),
        };
        Probe { side, lookup, conditions, is_optional: false, further: Vec::new() }
    }

    /// The probes of an inner join, each of the side that most equalities tie to those before it.
    fn by_equalities(
        &self,
        conditions: &[&Ast],
        mut known: BTreeSet<usize>,
        planning: &mut Planning<'_>,
        names: &mut Names,
    ) -> Vec<Probe> {
        let mut probes = Vec::new();
        loop {
            let others = (0..names.sides.len()).rev().filter(|side| !known.contains(side));
            let tied = others.map(|side| (side, equalities(conditions, side, &known, &mut names.of_row())));
            let Some((side, equalities)) = tied.max_by_key(|(_, equalities)| equalities.len()) else { return probes };
            probes.push(self.probe(side, equalities, planning));
            known.insert(side);
        }
    }

    /// The probes of an outer join, which go from a side to each that an `on` ties it to.
    fn along_edges(
        &self,
        from: usize,
        known: &BTreeSet<usize>,
        planning: &mut Planning<'_>,
        names: &mut Names,
    ) -> Vec<Probe> {
        let mut probes = Vec::new();
        for index in 0..planning.edges.len() {
            let Edge { sides, kind, conditions, on } = &planning.edges[index];
            let (side, keeping) = match *sides {
                [left, right] if left == from && !known.contains(&right) => (right, JoinKind::Left),
                [left, right] if right == from && !known.contains(&left) => (left, JoinKind::Right),
                _ => continue,
            };
            let is_optional = *kind == keeping || *kind == JoinKind::Full;
            let on = on.clone();
            let scope = &mut RowScope { visible: 0..sides[1] + 1, ..names.of_row() };
            let mut probe = self.probe(side, equalities(&conditions.clone(), side, known, scope), planning);
            probe.conditions.extend(on);
            let further = self.along_edges(side, &known.iter().copied().chain([side]).collect(), planning, names);
            probes.push(Probe { is_optional, further, ..probe });
        }
        probes
    }
}
