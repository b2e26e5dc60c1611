//! Checks a `from` clause.

use weir_core::expr::{Ast, Checker, Comparison, Dialect, Expr, Node};

use super::{
    Compiler, each,
    scope::{Names, PatternSide, Side},
    sound,
};
use crate::{
    epl::{
        plan::{Feed, Join, Origin, Recognize, Window},
        syntax::{self, From, JoinKind, Query, StreamSyntax},
    },
    pattern::{Draft, Policy, Syntax},
};

/// A feed whose pattern and look-backs still grow with what the rest of the statement reads.
pub struct OpenFeed {
    origin: OpenOrigin,
    window: Option<Window>,
    recognize: Option<Recognize>,
}

enum OpenOrigin {
    Stream { stream: usize, conditions: Vec<Expr> },
    Pattern(Policy),
}

pub fn finish(feeds: Vec<OpenFeed>, sides: Vec<Side>) -> Option<Vec<Feed>> {
    each(feeds.into_iter().zip(sides), |(OpenFeed { origin, window, recognize }, side)| {
        let origin = match origin {
            OpenOrigin::Stream { stream, conditions } => Origin::Stream { stream, conditions },
            OpenOrigin::Pattern(policy) => {
                let PatternSide { draft, read } = side.pattern?;
                Origin::Pattern { plan: draft.finish(policy)?, fields: read.into_iter().map(|(_, one)| one).collect() }
            }
        };
        Some(Feed { origin, window, recognize, looks: side.looks })
    })
}

pub fn streams_read(feeds: &[Feed]) -> Vec<usize> {
    let streams: std::collections::BTreeSet<usize> = feeds.iter().flat_map(Feed::streams).collect();
    streams.into_iter().collect()
}

impl Compiler<'_> {
    pub(super) fn feeds(&mut self, from: &From, names: &mut Names) -> Option<Vec<OpenFeed>> {
        names.sides.resize_with(from.streams.len(), Side::default);
        let feeds = each(from.streams.iter().enumerate(), |(side, stream)| self.feed(stream, side, names))?;
        match &from.streams[..] {
            [only] if only.is_unidirectional => {
                self.refuse(&only.range, "`unidirectional` is for one side of a join", "")
            }
            [left, right] => self.check_sides([left, right]).map(|()| feeds),
            _ => Some(feeds),
        }
    }

    fn check_sides(&mut self, streams: [&StreamSyntax; 2]) -> Option<()> {
        let [left, right] = streams;
        if let Some((alias, range)) = &right.alias
            && left.alias.as_ref().is_some_and(|(other, _)| other == alias)
        {
            return self.refuse(range, format!("both streams are named `{alias}`"), "");
        }
        if left.is_unidirectional && right.is_unidirectional {
            return self.refuse(&right.range, "only one side of a join can be `unidirectional`", "");
        }
        each(streams, |stream| match (stream.is_unidirectional, stream.windows.is_empty()) {
            _ if stream.recognize.is_some() => self.refuse(
                &stream.range,
                "`match_recognize` is not supported in a join",
                "insert its results into a stream",
            ),
            (true, false) => {
                self.refuse(&stream.range, "a `unidirectional` stream keeps nothing, so it takes no window", "")
            }
            (false, true) => {
                let help = "say which events it keeps, as in #time(1 min), #lastevent or #keepall";
                self.refuse(&stream.range, "each side of a join needs a data window", help)
            }
            _ => Some(()),
        })
        .map(drop)
    }

    fn feed(&mut self, syntax: &StreamSyntax, side: usize, names: &mut Names) -> Option<OpenFeed> {
        names.sides[side].qualifier = syntax.alias.as_ref().map(|(alias, _)| alias.clone());
        let origin = match &syntax.origin {
            syntax::Origin::Stream { name: (name, range), conditions } => {
                let found = self.streams.find(name, range);
                // The statement that should have declared it has its own error.
                let stream = found
                    .map_err(|error| self.checker.errors.extend((!self.streams.has_gaps).then_some(error)))
                    .ok()?;
                names.sides[side].fields.clone_from(&self.streams.all[stream].schema.fields);
                names.sides[side].qualifier.get_or_insert_with(|| name.clone());
                let conditions = each(conditions, |ast| self.checker.condition(ast, &mut names.of_event(side)));
                conditions.map(|conditions| OpenOrigin::Stream { stream, conditions })
            }
            syntax::Origin::Pattern { .. } if syntax.recognize.is_some() => {
                let help = "insert the pattern's matches into a stream";
                return self.refuse(&syntax.range, "`match_recognize` is not supported on a pattern", help);
            }
            syntax::Origin::Pattern { syntax, suppresses_overlaps, consumes } => {
                names.sides[side].pattern = Some(self.pattern(syntax));
                Some(OpenOrigin::Pattern(Policy {
                    is_keyed: false,
                    within: None,
                    suppresses_overlaps: *suppresses_overlaps,
                    consumes: *consumes,
                    max_partial_matches: self.max_partial_matches,
                }))
            }
        };
        let window = (!syntax.windows.is_empty()).then(|| self.window(&syntax.windows, &mut names.of_event(side)));
        names.sides[side].has_window = window.is_some() && syntax.recognize.is_none();
        let recognize = syntax.recognize.as_ref().map(|clause| {
            let scope = &mut names.of_event(side);
            let partition_by = each(&clause.partition_by, |ast| self.checker.compile(ast, scope));
            let rule =
                clause.compile(self.text, scope, window.is_some(), self.max_partial_matches, &mut self.checker)?;
            names.sides[side].fields = rule.fields();
            Some(Recognize { rule, partition_by: partition_by? })
        });
        Some(OpenFeed { origin: origin?, window: sound(window)?, recognize: sound(recognize)? })
    }

    fn pattern(&mut self, syntax: &Syntax) -> PatternSide {
        let mut find = |name: &str, range: &_| {
            self.streams.find(name, range).map(|stream| (stream, self.streams.all[stream].schema.clone()))
        };
        let draft = Draft::new(syntax, self.text, &mut find, &mut self.checker);
        self.checker
            .warnings
            .extend(syntax.endless_wait_warning(false, "add `where timer:within(10 min)` to this step"));
        PatternSide { draft, read: Vec::new() }
    }

    pub(super) fn join(&mut self, query: &Query, names: &mut Names) -> Option<Join> {
        let From { streams, join, on } = &query.from;
        // In an outer join `where` comes after the padding, so it can't decide who is whose partner.
        let deciding = on.iter().chain(query.condition.iter().filter(|_| *join == JoinKind::Inner));
        let mut keys = [Vec::new(), Vec::new()];
        for [left, right] in deciding.flat_map(Ast::conjuncts).filter_map(|condition| equality(condition, names)) {
            keys[0].push(left);
            keys[1].push(right);
        }
        Some(Join {
            keys,
            on: sound(on.as_ref().map(|on| self.checker.condition(on, &mut names.of_row())))?,
            is_outer: [JoinKind::Left, JoinKind::Right].map(|side| *join == side || *join == JoinKind::Full),
            unidirectional: streams.iter().position(|stream| stream.is_unidirectional),
        })
    }
}

/// The sides of an `=` between the two streams, the left stream's first.
fn equality(condition: &Ast, names: &mut Names) -> Option<[Expr; 2]> {
    let Node::Compare(Comparison::Equal, left, right) = &condition.node else { return None };
    let [left, right] = [left, right].map(|ast| Checker::new(Dialect::Epl).compile(ast, &mut names.of_row()));
    let left = left?;
    let right = right?;
    let are_alike = left.ty() == right.ty() || (left.ty().is_number() && right.ty().is_number());
    match (names.side_of(&left)?, names.side_of(&right)?) {
        (0, 1) if are_alike => Some([left, right]),
        (1, 0) if are_alike => Some([right, left]),
        _ => None,
    }
}
