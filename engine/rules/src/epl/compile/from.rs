//! Checks the streams of a `from` clause.

use weir_core::{
    event::Type,
    expr::{Ast, Checker, Dialect, Node},
};

use super::{
    Compiler,
    catalog::Column,
    each,
    names::{Names, PatternSide, Side},
    scope::with_intervals,
    sound, subquery,
};
use crate::{
    epl::{
        plan::{Contained, ContainedLevel, Feed, Origin, Recognize, StoreKind, View, Window},
        syntax::{self, ContainedSyntax, From, Item, Named, Query, StreamSyntax},
    },
    pattern::{Draft, Marks, Policy, Syntax},
};

/// A feed whose pattern and look-backs still grow with what the rest of the statement reads.
pub struct OpenFeed {
    /// For a pattern, its origin has only a stand-in.
    feed: Feed,
    pattern: Option<(Policy, Vec<weir_core::expr::Expr>)>,
}

impl std::ops::Deref for OpenFeed {
    type Target = Feed;

    fn deref(&self) -> &Feed {
        &self.feed
    }
}

pub fn finish(feeds: Vec<OpenFeed>, sides: Vec<Side>) -> Option<Vec<Feed>> {
    each(feeds.into_iter().zip(sides), |(OpenFeed { mut feed, pattern }, side)| {
        if let Some((policy, outside)) = pattern {
            let PatternSide { draft, read, .. } = side.pattern?;
            let fields = read.into_iter().map(|(_, one)| one).collect();
            feed.origin = Origin::Pattern { plan: draft.finish(policy)?, fields, outside };
        }
        Some(Feed { looks: side.looks, ..feed })
    })
}

impl Compiler {
    /// Whether a side of a join gives no steps, so that its rows are read where they are kept.
    pub(super) fn is_looked_up(&self, stream: &StreamSyntax, from: &From) -> bool {
        let is_passive = !stream.is_unidirectional && from.streams.iter().any(|other| other.is_unidirectional);
        self.store_kind(stream)
            .is_some_and(|kind| kind == StoreKind::Table || (is_passive && stream.contained.is_empty()))
    }

    pub(super) fn feeds(&mut self, query: &Query, names: &mut Names) -> Option<Vec<OpenFeed>> {
        let from = &query.from;
        names.sides.resize_with(from.streams.len(), Side::default);
        let feeds = each(from.streams.iter().enumerate(), |(side, stream)| {
            let mut open = self.feed(stream, side, names)?;
            let own = open.streams().next().filter(|_| open.pattern.is_none());
            let store = own.and_then(|stream| self.catalog.borrow().plan.streams[stream].store);
            match store {
                Some(_) if !stream.windows.is_empty() => {
                    return self.refuse(&stream.range, "a named window or a table takes no further data window", "");
                }
                Some(store) if self.is_looked_up(stream, from) => open.feed.origin = Origin::Store(store),
                Some(_) if stream.contained.is_empty() => {
                    open.feed.follows_window = true;
                    open.feed.window = (query.on.is_none() && !stream.is_unidirectional).then(Window::default);
                }
                _ => {}
            }
            Some(open)
        })?;
        match &from.streams[..] {
            [only, ..] if feeds.iter().all(|feed| matches!(feed.origin, Origin::Store(_))) => self.refuse(
                &only.range,
                "a table triggers nothing",
                "read it with `on … select`, in a join or in a subquery",
            ),
            [only] if only.is_unidirectional => {
                self.refuse(&only.range, "`unidirectional` is for one side of a join", "")
            }
            [only] if query.on.is_some() && (!only.windows.is_empty() || only.recognize.is_some()) => {
                self.refuse(&only.range, "the event of an `on` statement takes no data window", "")
            }
            [_] => Some(feeds),
            streams => self.check_sides(streams, &feeds).map(|()| feeds),
        }
    }

    /// Adds the named window or the table of an `on` statement as its second side.
    pub(super) fn add_store_side(
        &mut self,
        (name, alias): &(Named, Option<Named>),
        feeds: &mut Vec<OpenFeed>,
        names: &mut Names,
    ) -> Option<usize> {
        let stream = self.stream(name)?;
        let Some(store) = self.catalog.borrow().plan.streams[stream].store else {
            return self.refuse(&name.1, format!("`{}` is neither a named window nor a table", name.0), "");
        };
        names.add_side(stream, &alias.as_ref().unwrap_or(name).0);
        names.preferred = Some(1);
        feeds.push(OpenFeed { feed: Feed::of(Origin::Store(store)), pattern: None });
        Some(store)
    }

    fn check_sides(&mut self, streams: &[StreamSyntax], feeds: &[OpenFeed]) -> Option<()> {
        let is_store = |feed: &&OpenFeed| matches!(feed.origin, Origin::Store(_));
        let is_alone = feeds.iter().filter(is_store).count() + 1 == feeds.len();
        let checked = each(streams.iter().zip(feeds).enumerate(), |(side, (stream, feed))| {
            let earlier = || streams[..side].iter();
            let (message, help) = match (stream.is_unidirectional, feed.window.is_some()) {
                _ if let Some((alias, range)) = &stream.alias
                    && earlier().any(|other| other.alias.as_ref().is_some_and(|(other, _)| other == alias)) =>
                {
                    return self.refuse(range, format!("both streams are named `{alias}`"), "");
                }
                (true, _) if earlier().any(|other| other.is_unidirectional) => {
                    ("only one side of a join can be `unidirectional`", "")
                }
                _ if stream.recognize.is_some() => {
                    ("`match_recognize` is not supported in a join", "insert its results into a stream")
                }
                (true, true) => ("a `unidirectional` stream keeps nothing, so it takes no window", ""),
                (false, false) if !is_alone && !is_store(&feed) => (
                    "each side of a join needs a data window",
                    "say which events it keeps, as in #time(1 min), #lastevent or #keepall",
                ),
                _ => return Some(()),
            };
            self.refuse(&stream.range, message, help)
        });
        checked.map(drop)
    }

    pub(super) fn feed(&mut self, syntax: &StreamSyntax, side: usize, names: &mut Names) -> Option<OpenFeed> {
        names.sides[side].qualifier = syntax.alias.as_ref().map(|(alias, _)| alias.clone());
        let max_partial_matches = self.catalog().max_partial_matches;
        let mut pattern = None;
        let origin = match &syntax.origin {
            syntax::Origin::Stream { name, conditions } => {
                let stream = self.stream(name)?;
                names.sides[side].stream = Some(stream);
                names.sides[side].columns = self.catalog().columns(stream);
                names.sides[side].qualifier.get_or_insert_with(|| name.0.clone());
                let conditions = each(conditions, |ast| self.checker.condition(ast, &mut names.of_event(side)));
                conditions.map(|conditions| Origin::Stream { stream, conditions })
            }
            syntax::Origin::Pattern { .. } if syntax.recognize.is_some() || !syntax.contained.is_empty() => {
                let what = if syntax.recognize.is_some() { "`match_recognize`" } else { "selecting contained events" };
                return self.refuse(
                    &syntax.range,
                    format!("{what} is not supported on a pattern"),
                    "insert the pattern's matches into a stream",
                );
            }
            syntax::Origin::Pattern { syntax, marks, suppresses_overlaps, consumes } => {
                let outside = self.pattern((syntax, marks), side, names)?;
                let policy = Policy {
                    is_keyed: false,
                    within: None,
                    suppresses_overlaps: *suppresses_overlaps,
                    consumes: *consumes,
                    max_partial_matches,
                };
                pattern = Some((policy, outside));
                Some(Origin::Stream { stream: 0, conditions: Vec::new() })
            }
        };
        let contained = sound((!syntax.contained.is_empty()).then(|| self.contained(&syntax.contained, side, names)))?;
        let window = (!syntax.windows.is_empty())
            .then(|| self.window(&syntax.windows, syntax.is_union, &mut names.of_event(side)));
        let is_sorted =
            window.iter().flatten().flat_map(|window| &window.views).any(|view| matches!(view, View::Sorted { .. }));
        names.sides[side].has_window = window.is_some() && syntax.recognize.is_none() && !is_sorted;
        let recognize = syntax.recognize.as_ref().map(|clause| {
            let rows_leave = window.is_some() || self.store_kind(syntax).is_some();
            let scope = &mut names.of_event(side);
            let partition_by = each(&clause.partition_by, |ast| self.checker.compile(ast, scope));
            let rule = clause.compile(&self.text, scope, rows_leave, max_partial_matches, &mut self.checker)?;
            names.sides[side].stream = None;
            names.sides[side].columns = rule.fields().into_iter().map(|field| Column { field, record: None }).collect();
            Some(Recognize { rule, partition_by: partition_by? })
        });
        let feed = Feed { window: sound(window)?, recognize: sound(recognize)?, contained, ..Feed::of(origin?) };
        Some(OpenFeed { feed, pattern })
    }

    /// Gives the values that the pattern reads from outside itself.
    fn pattern(
        &mut self,
        (syntax, marks): (&Syntax, &Marks),
        side: usize,
        names: &mut Names,
    ) -> Option<Vec<weir_core::expr::Expr>> {
        let shared = self.catalog.clone();
        let streams: Vec<_> = syntax
            .events()
            .into_iter()
            .filter_map(|event| Some((event, shared.borrow().position(&event.name)?)))
            .collect();
        let tags: Vec<_> = streams.iter().filter_map(|(event, stream)| Some((event.tag.clone()?, *stream))).collect();
        let is_own = |ast: &Ast| {
            let has = |stream: usize, name: &str| shared.borrow().plan.streams[stream].schema.index_of(name).is_some();
            ast.as_name().is_some_and(|name| {
                streams.iter().any(|(event, stream)| event.tag.as_deref() == Some(name) || has(*stream, name))
            })
        };
        let stream_of = |ast: &Ast| tags.iter().find(|(tag, _)| ast.as_name() == Some(tag)).map(|(_, stream)| *stream);
        let mut outside: Vec<Ast> = Vec::new();
        let mut syntax = syntax.clone();
        syntax.change_expressions(&mut |ast| {
            let catalog = shared.borrow();
            let constant = |part: &Ast| catalog.constants.get(part.as_name().filter(|_| !is_own(part))?).cloned();
            let ast = ast.replaced(&mut |part| with_intervals(part, &catalog, &stream_of));
            let ast = ast.replaced(&mut |part| subquery::over_rows(part)).replaced(&mut |part| constant(part));
            ast.walk(&mut |part| {
                let root = std::iter::successors(Some(part), |one| {
                    if let Node::Member(object, _) = &one.node { Some(&**object) } else { None }
                });
                let is_outside = !root.last().is_some_and(is_own)
                    && (names.of_nothing().is_shared_name(part) || subquery::is_one(part, &catalog));
                outside.extend((is_outside && !outside.contains(part)).then(|| part.clone()));
                !is_outside
            });
            ast
        });
        let values = each(&outside, |ast| {
            let mut checker = Checker::new(Dialect::Epl);
            let value = checker.compile(ast, &mut names.of_nothing());
            let help = "in a pattern, a subquery or a table's key cannot read the pattern's events";
            let is_lookup = subquery::is_one(ast, &shared.borrow());
            self.checker.errors.extend(
                checker
                    .errors
                    .into_iter()
                    .map(|error| if is_lookup { error.with_help(help.to_owned()) } else { error }),
            );
            value
        })?;
        let mut find = |name: &str, range: &std::ops::Range<usize>| {
            let mut catalog = shared.borrow_mut();
            if catalog.store_named(name).is_some_and(|(_, kind)| kind == StoreKind::Table) {
                return Err(weir_core::fault::TextError::new(range.clone(), "a table triggers nothing"));
            }
            catalog.find_in_reach(name, range).map(|stream| (stream, catalog.plan.streams[stream].schema.clone()))
        };
        let outside = outside.into_iter().zip(values.iter().map(|value| value.ty())).collect();
        let draft = Draft::in_epl((&syntax, marks), outside, &self.text, &mut find, &mut self.checker);
        self.checker
            .warnings
            .extend(syntax.endless_wait_warning(false, "add `where timer:within(10 min)` to this step"));
        names.sides[side].pattern = Some(PatternSide { draft, read: Vec::new(), tags });
        Some(values)
    }

    /// `Stream[list][list]`. The side then has the fields of the last list's elements, or else what is selected.
    fn contained(&mut self, syntax: &[ContainedSyntax], side: usize, names: &mut Names) -> Option<Contained> {
        let mut contained = Contained { levels: Vec::new(), fields: Vec::new() };
        let selects = syntax.iter().any(|level| !level.items.is_empty());
        let mut width = 0;
        for (depth, level) in syntax.iter().enumerate() {
            let list = self.checker.compile_as(&level.list, Type::Json, &mut names.of_event(side))?;
            let record = sound(level.record.as_ref().map(|name| self.stream(name)))?
                .or(names.of_event(side).record_of(&level.list));
            let mut own = record.map_or_else(Vec::new, |record| self.catalog().columns(record));
            width = own.len();
            let unnamed = if record.is_some() { "\0element" } else { "value" };
            own.push(Column {
                record,
                ..Column::plain(level.alias.as_ref().map_or(unnamed, |(alias, _)| alias), Type::Json)
            });
            contained.fields.iter_mut().for_each(|place| *place += own.len());
            names.sides[side].columns.splice(..0, own);
            names.sides[side].stream = record;
            let scope = &mut names.of_event(side);
            let condition = sound(level.condition.as_ref().map(|ast| self.checker.condition(ast, scope)))?;
            let is_star = |item: &Item| matches!(item, Item::Star(_));
            let has_all = level.items.iter().any(is_star) || (level.items.is_empty() && depth + 1 == syntax.len());
            contained.fields.extend((0..width.max(1)).filter(|_| has_all));
            let items: Vec<Item> = level.items.iter().filter(|item| !is_star(item)).cloned().collect();
            let listed = self.listed(&items, None, scope)?;
            let columns = each(&listed, |one| self.checker.compile(&one.value, scope))?;
            let all = &mut names.sides[side].columns;
            contained.fields.extend(all.len()..all.len() + columns.len());
            all.extend(listed.iter().zip(&columns).map(|(one, value)| one.column(value)));
            contained.levels.push(ContainedLevel { list, record, condition, columns });
        }
        let own = &mut names.sides[side];
        own.columns = contained.fields.iter().map(|place| own.columns[*place].clone()).collect();
        own.stream.take_if(|_| selects || width == 0);
        Some(contained)
    }
}
