//! Works out, once all statements are checked, who is told of which events.

use std::collections::BTreeSet;

use weir_core::expr::{Comparison, Op, Term};

use super::catalog::Catalog;
use crate::epl::{
    plan::{
        Audience, Context, Division, Feed, Listener, Origin, Period, Plan, Realm, Route, Source, Statement, StoreKind,
        View,
    },
    syntax::OnKind,
};

pub fn finish(catalog: Catalog) -> Plan {
    let Catalog { mut plan, priorities, facts, .. } = catalog;
    for number in 0..plan.contexts.len() {
        let mut realm = std::mem::take(&mut plan.contexts[number].realm);
        fill(&mut realm, &plan, &priorities, &[]);
        plan.contexts[number].realm = realm;
        plan.contexts[number].routes = routes(&plan.contexts[number], &plan);
    }
    let mut global = std::mem::take(&mut plan.global);
    fill(&mut global, &plan, &priorities, &plan.contexts);
    plan.global = global;
    // A schema that only describes a field of another has no events of its own to be told apart.
    for record in facts.iter().flat_map(|facts| facts.records.iter().flatten()) {
        plan.streams[*record].takes_input &= !plan.global.audiences[*record].is_empty();
    }
    plan.is_basic = priorities.iter().all(|priority| *priority == 0) && is_basic(&plan);
    for (stream, audience) in plan.streams.iter_mut().zip(&plan.global.audiences).filter(|_| plan.is_basic) {
        let statement =
            |listener: &Listener| if let Listener::Statement(index) = listener { Some(*index) } else { None };
        stream.readers = audience.listeners.iter().filter_map(statement).collect();
    }
    plan
}

/// Whether a feed takes the events of a stream, as they are or as a supertype's.
fn takes(feed: &Feed, stream: usize, plan: &Plan) -> bool {
    feed.streams().any(|read| read == stream || plan.streams[stream].supertypes.iter().any(|(other, _)| *other == read))
}

fn fill(realm: &mut Realm, plan: &Plan, priorities: &[i64], contexts: &[Context]) {
    let amends = |index: &usize| plan.statements[*index].reaction.as_ref().is_some_and(|one| one.kind == OnKind::Amend);
    // A context takes the turn of its first statement.
    let turn_of = |index: &usize| (std::cmp::Reverse(priorities[*index]), *index);
    let of_statements = realm.statements.iter().map(|index| (Some(turn_of(index)), Listener::Statement(*index)));
    let of_contexts = contexts
        .iter()
        .enumerate()
        .map(|(number, one)| (one.realm.statements.iter().map(turn_of).min(), Listener::Context(number)));
    let mut turns: Vec<_> = of_statements.chain(of_contexts).collect();
    turns.sort_by_key(|(turn, _)| *turn);
    realm.listeners = turns.into_iter().map(|(_, listener)| listener).collect();
    realm.listeners.retain(|listener| !matches!(listener, Listener::Statement(index) if amends(index)));
    let mut amendments: Vec<usize> = realm.statements.iter().copied().filter(amends).collect();
    amendments.sort_by_key(|index| priorities[*index]);
    let audience = |stream: usize| {
        let reads = |statement: &Statement| statement.feeds.iter().any(|feed| takes(feed, stream, plan));
        let hears = |listener: &Listener| match *listener {
            Listener::Statement(index) => reads(&plan.statements[index]),
            Listener::Context(number) => {
                let Context { levels, realm, .. } = &contexts[number];
                !realm.audiences[stream].is_empty() || levels.iter().flat_map(|level| level.statements()).any(reads)
            }
        };
        let is_fed =
            |store: &usize| plan.stores[*store].kind == StoreKind::OfSubquery && reads(&plan.stores[*store].keeper);
        let is_amended = |index: &usize| plan.statements[*index].feeds[0].streams().any(|own| own == stream);
        Audience {
            amendments: amendments.iter().copied().filter(is_amended).collect(),
            stores: realm.stores.iter().copied().filter(is_fed).collect(),
            listeners: realm.listeners.iter().copied().filter(hears).collect(),
        }
    };
    realm.audiences = (0..plan.streams.len()).map(audience).collect();
    let watches = |statement: &Statement| {
        let mut views = statement.feeds.iter().flat_map(|feed| &feed.window).flat_map(|window| &window.views);
        statement.rate.as_ref().is_some_and(|rate| matches!(&rate.every, Period::When(when) if when.watches_variables))
            || views.any(
                |view| matches!(view, View::While(one) | View::BatchWhen { statement: one, .. } if one.reads_shared),
            )
    };
    let watches_variables = members(realm, plan).any(watches);
    realm.watches_variables = watches_variables;
}

/// A realm's statements, and those that keep its stores.
fn members<'p>(realm: &Realm, plan: &'p Plan) -> impl Iterator<Item = &'p Statement> {
    let keepers = realm.stores.iter().map(|store| &plan.stores[*store].keeper);
    realm.statements.iter().map(|index| &plan.statements[*index]).chain(keepers)
}

/// Where partitions overlap, an event goes only to those whose filters ask for one of its values, if all filters do.
fn routes(context: &Context, plan: &Plan) -> Vec<Option<Vec<Route>>> {
    let [level] = &context.levels[..] else { return Vec::new() };
    if !matches!(level.division, Division::Timed { overlaps: true, .. }) {
        return Vec::new();
    }
    let of_stream = |stream: usize| {
        let statements = members(&context.realm, plan).chain(level.end.iter().filter_map(|end| end.statement()));
        let feeds = statements.flat_map(|statement| statement.feeds.iter().map(move |feed| (statement, feed)));
        let is_plain = context.realm.audiences[stream].amendments.is_empty() && plan.streams[stream].store.is_none();
        let routes = feeds.filter(|(_, feed)| takes(feed, stream, plan)).map(|(statement, feed)| match &feed.origin {
            Origin::Stream { stream: own, conditions } if *own == stream => {
                conditions.iter().find_map(|condition| route(condition.term(), &statement.sources))
            }
            _ => None,
        });
        routes.collect::<Option<Vec<_>>>().filter(|_| is_plain)
    };
    (0..plan.streams.len()).map(of_stream).collect()
}

fn route(condition: &Term, sources: &[Source]) -> Option<Route> {
    match &condition.op {
        Op::Logic { parts, decisive: false } => parts.iter().find_map(|part| route(part, sources)),
        Op::Compare(Comparison::Equal, sides, _) => [[0, 1], [1, 0]].into_iter().find_map(|[own, other]| {
            let Op::Slot(slot) = sides[own].op else { return None };
            let Source::Field { index: field, .. } = sources[slot] else { return None };
            let value = weir_core::expr::Expr::of_term(sides[other].clone());
            let is_fixed = value.slots().iter().all(|slot| matches!(sources[*slot], Source::Property(_)));
            let is_alike = sides[0].ty == sides[1].ty && value.ty() != weir_core::event::Type::Json;
            (is_fixed && is_alike && !value.slots().is_empty()).then(|| Route {
                field,
                value,
                sources: sources.to_vec(),
            })
        }),
        _ => None,
    }
}

fn is_basic(plan: &Plan) -> bool {
    let is_basic = |statement: &Statement| {
        let Statement { feeds, select, rate, .. } = statement;
        let is_usual =
            |source: &Source| !source.is_shared() && !matches!(source, Source::Number(_) | Source::IsEntering);
        statement.sources.iter().all(is_usual)
            && statement.wide_join.is_none()
            && statement.reaction.is_none()
            && !statement.drops
            && !statement.has_passing_rows
            && select.levels.is_empty()
            && select.gives_entering != select.gives_leaving
            && feeds.iter().all(|feed| feed.streams().all(|stream| !plan.streams[stream].is_local))
            && rate
                .as_ref()
                .is_none_or(|rate| rate.delay.is_none() && matches!(rate.every, Period::Time(_) | Period::Events(_)))
    };
    plan.stores.is_empty()
        && plan.variables.is_empty()
        && plan.contexts.is_empty()
        && plan.streams.iter().all(|stream| stream.supertypes.is_empty())
        && plan.statements.iter().all(is_basic)
        && !has_loop(plan)
}

/// Whether inserted events can come back to the statement that inserted them.
fn has_loop(plan: &Plan) -> bool {
    let flows = plan.statements.iter().flat_map(|statement| {
        let read = statement.feeds.iter().flat_map(Feed::streams);
        read.filter_map(|from| Some((from, statement.target.as_ref()?.stream)))
    });
    let mut flows: BTreeSet<(usize, usize)> = flows.collect();
    loop {
        let filled: BTreeSet<usize> = flows.iter().map(|(_, to)| *to).collect();
        let before = flows.len();
        flows.retain(|(from, _)| filled.contains(from));
        if flows.len() == before {
            return before > 0;
        }
    }
}
