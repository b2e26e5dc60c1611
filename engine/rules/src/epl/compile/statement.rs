//! Checks one statement that reads events.

use weir_core::expr::Ast;

use super::{Compiler, catalog::Column, from, names::Names, sound};
use crate::epl::{
    plan::{Feed, Statement, StoreKind},
    syntax::{Heading, JoinKind, OnKind, Origin, Query, StreamSyntax},
};

impl Compiler {
    /// Checks a statement and adds it to the plan. Gives its number and its columns.
    pub(super) fn add_statement(
        &mut self,
        query: &Query,
        heading: &Heading,
        label: String,
        has_port: bool,
    ) -> Option<(usize, Vec<Column>)> {
        let (mut statement, columns) = self.statement(query, &label, has_port)?;
        if heading.drops && statement.feeds.iter().any(|feed| feed.is_pattern() || feed.follows_window) {
            return self.refuse(
                &query.from.streams[0].range,
                "`@Drop` is for a statement that reads plain streams",
                "",
            );
        }
        statement.drops = heading.drops;
        let mut catalog = self.catalog();
        let number = catalog.plan.statements.len();
        statement.home = catalog.settle(number, |realm| &mut realm.statements);
        catalog.plan.statements.push(statement);
        catalog.priorities.push(heading.priority.unwrap_or(heading.drops.into()));
        Some((number, columns))
    }

    pub(super) fn store_kind(&self, stream: &StreamSyntax) -> Option<StoreKind> {
        let Origin::Stream { name: (name, _), .. } = &stream.origin else { return None };
        self.catalog.borrow().store_named(name).map(|(_, kind)| kind)
    }

    /// Whether a join needs more than two streams' windows.
    fn is_wide(&self, query: &Query) -> bool {
        let streams = &query.from.streams;
        let looks_up = |stream: &StreamSyntax| self.is_looked_up(stream, &query.from);
        streams.len() > 2 || (streams.len() == 2 && (!query.levels.is_empty() || streams.iter().any(looks_up)))
    }

    pub(super) fn statement(&mut self, query: &Query, label: &str, has_port: bool) -> Option<(Statement, Vec<Column>)> {
        let mut query = query.clone();
        query.from.streams.iter_mut().try_for_each(|stream| self.lower_derived_view(stream, label))?;
        let is_wide = self.is_wide(&query);
        if is_wide && query.from.joins.iter().all(|(kind, _)| *kind == JoinKind::Inner) {
            let conditions = query.from.joins.iter_mut().filter_map(|(_, on)| on.take());
            query.condition = Ast::all_of(conditions.chain(query.condition.take()).collect());
        }
        let query = &query;
        let mut names = Names { joined: is_wide.then(Vec::new), ..self.names() };
        let mut feeds = self.feeds(query, &mut names)?;
        let store = sound(
            query
                .on
                .as_ref()
                .and_then(|on| on.store.as_ref())
                .map(|store| self.add_store_side(store, &mut feeds, &mut names)),
        )?;
        let condition = query.condition.as_ref().map(|ast| self.checker.condition(ast, &mut names.of_row()));
        let join = (!is_wide && query.from.streams.len() == 2).then(|| self.join(query, &mut names));
        let wide_join = is_wide.then(|| self.wide_join(query, &feeds, &mut names));
        let reaction = query.on.as_ref().map(|on| self.reaction(on, (store, query.condition.as_ref()), &mut names));
        let range = &query.from.streams[0].range;
        let rate = query.output.as_ref().map(|output| self.rate(output, range, &mut names));
        if query.on.is_some() && rate.is_some() {
            return self.refuse(range, "an `on` statement takes no `output` clause", "");
        }
        let rows_leave = feeds.iter().any(|feed| feed.retires_rows());
        let (mut select, mut columns) = self.select(query, rows_leave, &mut names)?;
        let mut reaction = sound(reaction)?;
        if let Some((_, given)) = reaction.as_mut().filter(|(reaction, _)| reaction.kind != OnKind::Select) {
            columns = std::mem::take(given);
        }
        let target = query.insert.as_ref().map(|insert| self.attempt(|catalog| catalog.target(insert, &mut columns)));
        let wanted = query
            .insert
            .iter()
            .map(|insert| insert.streams)
            .chain((has_port || target.is_none()).then_some(query.streams));
        select.gives_entering = wanted.clone().any(|streams| streams.entering);
        select.gives_leaving = wanted.clone().any(|streams| streams.leaving);
        let mut wide_join = sound(wide_join)?;
        wide_join.iter_mut().for_each(|join| join.values = names.joined.take().unwrap_or_default());
        let feeds = from::finish(feeds, std::mem::take(&mut names.sides))?;
        let passes = |feed: &Feed| {
            feed.follows_window
                || feed.contained.is_some()
                || feed.window.as_ref().is_some_and(|window| window.has_views())
        };
        let statement = Statement {
            has_passing_rows: feeds.iter().any(passes),
            feeds,
            join: sound(join)?,
            wide_join,
            reaction: reaction.map(|(reaction, _)| reaction),
            condition: sound(condition)?,
            select,
            rate: sound(rate)?,
            selected: query.streams,
            target: sound(target)?,
            ..names.into_statement(label, Vec::new())
        };
        Some((statement, columns))
    }
}
