//! Checks the data windows of one stream.

use weir_core::{
    event::{Field, Type, Value, time::MILLISECOND},
    expr::{Ast, Expr, Node},
};

use super::{
    Compiler,
    aggregates::ResultScope,
    each,
    names::{Side, side_tree},
    scope::RowScope,
};
use crate::epl::{
    plan::{Batching, Statement, Unique, View, WINDOW_FACTS, Window},
    syntax::{DESCENDING, WINDOWS, WindowSyntax, arguments_of},
};

impl Compiler {
    pub(super) fn window(&mut self, all: &[WindowSyntax], is_union: bool, scope: &mut RowScope<'_>) -> Option<Window> {
        let mut window = Window::default();
        let count = all.iter().filter(|one| one.name != "groupwin").count();
        each(all.iter().enumerate(), |(place, one)| {
            if one.name == "groupwin" && (place > 0 || all.len() == 1) {
                return self.refuse(
                    &one.range,
                    "`groupwin` goes first, before the window that each key is to have",
                    "",
                );
            }
            if !is_union || count == 1 || one.name == "groupwin" {
                return self.add_window(one, &mut window, scope);
            }
            let mut member = Window { pane_by: window.pane_by.clone(), ..Window::default() };
            self.add_window(one, &mut member, scope).map(|()| window.union.push(member))
        })?;
        let has_own_rules = window.has_views() && count > 1;
        match all.iter().find(|one| has_own_rules && one.name.ends_with("_batch")) {
            Some(batch) => {
                self.refuse(&batch.range, "this batch window cannot be combined with the other windows here", "")
            }
            None => Some(window),
        }
    }

    pub(super) fn wrong_arguments<T>(&mut self, syntax: &WindowSyntax) -> Option<T> {
        let (_, wanted) = WINDOWS.iter().find(|(name, _)| *name == syntax.name)?;
        self.refuse(&syntax.range, format!("this window takes {wanted}"), "")
    }

    fn add_window(&mut self, syntax: &WindowSyntax, window: &mut Window, scope: &mut RowScope<'_>) -> Option<()> {
        let arguments = &syntax.arguments[..];
        let varies = arguments.len() == 1 && matches!(syntax.name, "time" | "length") && self.varies(&arguments[0]);
        let mut keys = || each(arguments, |key| self.checker.compile(key, scope));
        match (syntax.name, arguments) {
            ("groupwin", [_, ..]) => window.pane_by = keys()?,
            ("unique", [_, ..]) => window.unique.push(Unique { keys: keys()?, keeps_first: false }),
            ("firstunique", [_, ..]) => window.unique.push(Unique { keys: keys()?, keeps_first: true }),
            ("time", [period]) if !varies => window.time = window.time.into_iter().chain([self.period(period)?]).min(),
            ("length", [count]) if !varies => {
                window.length = window.length.into_iter().chain([self.size(count)?]).min()
            }
            ("lastevent", []) => window.length = Some(1),
            ("keepall", []) => {}
            (name, _) if name.ends_with("_batch") && window.batch.is_some() => {
                return self.refuse(&syntax.range, "a stream can have only one batch window", "");
            }
            ("length_batch", [count]) => window.batch = Some(Batching::Length(self.size(count)?)),
            ("time_batch", [period, options @ ..]) if options.len() <= 2 => {
                window.batch = Some(self.time_batch(period, options)?)
            }
            ("rank", _) => {
                let place = arguments.iter().position(|argument| self.constant_int(argument).is_some());
                let Some((keys, sorting @ [_, _, ..])) =
                    place.filter(|place| *place > 0).map(|place| arguments.split_at(place))
                else {
                    return self.wrong_arguments(syntax);
                };
                window
                    .unique
                    .push(Unique { keys: each(keys, |key| self.checker.compile(key, scope))?, keeps_first: false });
                window.views.push(self.sorted(sorting, scope)?);
            }
            (name, _) => {
                window.views.push(self.view(syntax, scope)?);
                window.batch = name.ends_with("_batch").then_some(Batching::ByView).or(window.batch);
            }
        }
        Some(())
    }

    fn view(&mut self, syntax: &WindowSyntax, scope: &mut RowScope<'_>) -> Option<View> {
        Some(match (syntax.name, &syntax.arguments[..]) {
            ("firstevent", []) => View::FirstLength(1),
            ("firstlength", [count]) => View::FirstLength(self.size(count)?),
            ("firsttime", [period]) => View::FirstTime(self.period(period)?),
            ("length", [count]) => View::Length(self.checker.compile_as(count, Type::Int, scope)?),
            ("time", [period]) => View::Lasting { from: None, length: self.checker.duration(period, scope)? },
            ("time_accum", [period]) => View::Accumulating(self.period(period)?),
            ("time_order", [time, period]) => View::Lasting {
                from: Some(self.timestamp(time, scope)?),
                length: self.checker.duration(period, scope)?,
            },
            ("timetolive", [time]) => {
                let length = self.checker.compile(&Ast::literal(0, &time.range), scope)?;
                View::Lasting { from: Some(self.timestamp(time, scope)?), length }
            }
            ("ext_timed", [time, period]) => {
                View::ExternallyTimed { time: self.timestamp(time, scope)?, span: self.millis(period)? }
            }
            ("ext_timed_batch", [time, period, anchor @ ..]) if anchor.len() < 2 => View::ExternallyTimedBatch {
                time: self.timestamp(time, scope)?,
                period: self.millis(period)?,
                anchor: each(anchor, |anchor| self.count(anchor, i64::MIN))?.pop(),
            },
            ("time_length_batch", [period, count, flags @ ..]) if flags.len() < 2 => {
                let Batching::Time { period, anchor: None, forces_update, starts_eagerly } =
                    self.time_batch(period, flags)?
                else {
                    return self.wrong_arguments(syntax);
                };
                View::TimeLengthBatch { period, size: self.size(count)?, forces_update, starts_eagerly }
            }
            ("sort", sorting @ [_, _, ..]) => self.sorted(sorting, scope)?,
            ("expr", [condition]) => View::While(self.window_condition(condition, scope)?),
            ("expr_batch", [condition, flag @ ..])
                if matches!(flag, [] | [Ast { node: Node::Literal(Value::Bool(_)), .. }]) =>
            {
                let has_trigger = flag.iter().all(|flag| flag.node == Node::Literal(true.into()));
                View::BatchWhen { statement: self.window_condition(condition, scope)?, has_trigger }
            }
            ("size" | "uni" | "weighted_avg" | "linest" | "correl", _) => {
                return self.refuse(&syntax.range, "this view gives statistics, so it cannot hold rows", "");
            }
            _ => return self.wrong_arguments(syntax),
        })
    }

    fn timestamp(&mut self, ast: &Ast, scope: &mut RowScope<'_>) -> Option<Expr> {
        let time = self.checker.compile(ast, scope)?;
        match time.ty() {
            Type::Int | Type::Timestamp | Type::Json => Some(time),
            other => self.refuse(&ast.range, format!("this must be a timestamp in milliseconds, but is {other}"), ""),
        }
    }

    fn millis(&mut self, period: &Ast) -> Option<i64> {
        Some((self.period(period)? + MILLISECOND - 1) / MILLISECOND)
    }

    /// From a count and the values to sort by.
    fn sorted(&mut self, arguments: &[Ast], scope: &mut RowScope<'_>) -> Option<View> {
        let keys = each(&arguments[1..], |key| {
            self.checker.compile(arguments_of(DESCENDING, key).map_or(key, |inner| &inner[0]), scope)
        });
        let descends = arguments[1..].iter().map(|key| arguments_of(DESCENDING, key).is_some()).collect();
        Some(View::Sorted { size: self.size(&arguments[0])?, keys: keys?, descends })
    }

    /// The statement of `expr` or `expr_batch`; see [`WINDOW_FACTS`].
    fn window_condition(&mut self, condition: &Ast, scope: &RowScope<'_>) -> Option<Box<Statement>> {
        let own = &scope.names.sides[scope.visible.start];
        let mut names = self.names();
        let side = || Side {
            qualifier: own.qualifier.clone(),
            stream: own.stream,
            columns: own.columns.clone(),
            ..Side::default()
        };
        names.sides = vec![side(), side()];
        names.preferred = Some(0);
        names.facts = WINDOW_FACTS.map(|name| Field::new(name, Type::Int)).into();
        let events = ["newest_event", "oldest_event"];
        let condition = condition.replaced(&mut |part| {
            Some(side_tree(events.iter().position(|name| part.as_name() == Some(name))?, &part.range))
        });
        let mut result = ResultScope::new(names.of_row(), true, true);
        let having = Some(self.checker.condition(&condition, &mut result)?);
        let measures = result.measures;
        let mut statement = names.into_statement("a window", Vec::new());
        statement.select.having = having;
        statement.select.measures = measures;
        Some(Box::new(statement))
    }

    fn size(&mut self, count: &Ast) -> Option<usize> {
        self.count(count, 1).map(|count| count as usize)
    }

    fn time_batch(&mut self, period: &Ast, options: &[Ast]) -> Option<Batching> {
        let period = self.period(period)?;
        let mut anchor = None;
        let mut forces_update = false;
        let mut starts_eagerly = false;
        for option in options {
            let Node::Literal(Value::String(flags)) = &option.node else {
                let point = i128::from(self.count(option, i64::MIN)?) * i128::from(MILLISECOND);
                anchor = Some(point.rem_euclid(period.into()) as i64);
                continue;
            };
            for flag in flags.split(',').map(str::trim).filter(|flag| !flag.is_empty()) {
                match flag.to_uppercase().as_str() {
                    "FORCE_UPDATE" => forces_update = true,
                    "START_EAGER" => (forces_update, starts_eagerly) = (true, true),
                    _ => {
                        let help = "the flags are FORCE_UPDATE and START_EAGER";
                        return self.refuse(&option.range, format!("there is no flag `{flag}`"), help);
                    }
                }
            }
        }
        Some(Batching::Time { period, anchor, forces_update, starts_eagerly })
    }
}
