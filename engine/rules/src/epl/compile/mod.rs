//! Checks statements one after the other, each against the streams declared before it.

mod from;
mod scope;
mod select;
mod streams;
mod window;

use std::ops::Range;

use weir_core::{
    event::{Field, Micros, Schema, Type, Value},
    expr::{Ast, Checker, Dialect},
    fault::TextError,
};
use weir_node::{Build, ERRORS};

use self::{
    scope::{IntClasses, Names},
    streams::Streams,
};
use super::{
    plan::{Statement, Stream},
    syntax::{Body, Query, StatementSyntax},
};

const SETTING: &str = "statements";

/// The streams and statements of a text; `None` if it has errors. Declares the port of each named statement.
pub fn compile(
    text: &str,
    syntax: Vec<StatementSyntax>,
    max_partial_matches: u64,
    cx: &mut Build<'_>,
) -> Option<(Vec<Stream>, Vec<Statement>)> {
    let streams = Streams::of_inputs(cx.inputs());
    let mut compiler = Compiler {
        text,
        max_partial_matches,
        streams,
        int_classes: IntClasses::new(),
        checker: Checker::new(Dialect::Epl),
    };
    let mut statements = Vec::new();
    let mut names = Vec::new();
    let mut is_sound = true;
    for (number, StatementSyntax { name, range, body }) in (1..).zip(syntax) {
        let query = match body {
            Ok(Body::Query(query)) => query,
            Ok(Body::Schema { name, fields, longs }) => {
                for field in fields.iter().filter(|field| field.ty == Type::Int) {
                    let class = Some(if longs.contains(&field.name) { "Long" } else { "Integer" });
                    let known = compiler.int_classes.entry(field.name.clone()).or_insert(class);
                    *known = known.filter(|_| *known == class);
                }
                compiler.checker.errors.extend(compiler.streams.create(name, fields).err());
                continue;
            }
            Err(error) => {
                compiler.streams.has_gaps = true;
                compiler.checker.errors.push(error);
                continue;
            }
        };
        let name = name.and_then(|(name, range)| compiler.port_name(name, range, &mut names));
        let Some((mut statement, columns)) = compiler.statement(&query, statements.len()) else {
            compiler.streams.has_gaps |= query.insert.is_some();
            is_sound = false;
            continue;
        };
        if name.is_none() && query.insert.is_none() {
            let help = "put @name('x') before it, and read the port `x`".to_owned();
            compiler
                .checker
                .warnings
                .push(TextError::new(range, "this statement's results go nowhere").with_help(help));
        }
        statement.port = name.as_ref().map(|name| cx.output(name, Schema::closed(columns)));
        statement.label = name.unwrap_or_else(|| format!("statement {number}"));
        statements.push(statement);
    }
    is_sound &= compiler.checker.errors.is_empty();
    cx.report(SETTING, compiler.checker);
    if is_sound && statements.is_empty() {
        cx.error(SETTING, "there is no `select` statement").help("write @name('out') select … from …".to_owned());
        return None;
    }
    is_sound.then_some((compiler.streams.all, statements))
}

struct Compiler<'t> {
    text: &'t str,
    max_partial_matches: u64,
    streams: Streams,
    int_classes: IntClasses,
    checker: Checker,
}

impl Compiler<'_> {
    fn refuse<T>(&mut self, range: &Range<usize>, message: impl Into<String>, help: &str) -> Option<T> {
        let help = (!help.is_empty()).then(|| help.to_owned());
        self.checker.errors.push(TextError::new(range.clone(), message).with_help(help));
        None
    }

    fn port_name(&mut self, name: String, range: Range<usize>, taken: &mut Vec<String>) -> Option<String> {
        if name.is_empty() || name == ERRORS {
            return self.refuse(&range, format!("a statement cannot be named `{name}`"), "");
        }
        if taken.contains(&name) {
            return self.refuse(&range, format!("two statements are named `{name}`"), "");
        }
        Some(taken.push_mut(name).clone())
    }

    /// The statement, without its name, and its columns. `index` is its place among the statements.
    fn statement(&mut self, query: &Query, index: usize) -> Option<(Statement, Vec<Field>)> {
        let mut names = Names { int_classes: self.int_classes.clone(), ..Names::default() };
        let feeds = self.feeds(&query.from, &mut names)?;
        let condition = query.condition.as_ref().map(|ast| self.checker.condition(ast, &mut names.of_row()));
        let join = (feeds.len() > 1).then(|| self.join(query, &mut names));
        let rate = query.output.as_ref().map(|output| self.rate(output));
        let (select, mut columns) = self.select(query, &mut names)?;
        let feeds = from::finish(feeds, names.sides)?;
        let read = from::streams_read(&feeds);
        let target = query.insert.as_ref().map(|insert| {
            self.streams.target(insert, &mut columns, &read).map_err(|error| self.checker.errors.push(error)).ok()
        });
        let join = sound(join)?;
        let condition = sound(condition)?;
        let rate = sound(rate)?;
        let target = sound(target)?;
        read.into_iter().for_each(|stream| self.streams.all[stream].readers.push(index));
        let label = String::new();
        let sources = names.sources;
        Some((Statement { label, sources, feeds, join, condition, select, rate, port: None, target }, columns))
    }

    /// A constant whole number of at least `least`.
    fn count(&mut self, ast: &Ast, least: i64) -> Option<i64> {
        match Checker::new(Dialect::Epl).compile(ast, &mut ()).as_ref().and_then(|count| count.as_constant()) {
            Some(Value::Int(count)) if *count >= least => Some(*count),
            _ if least == i64::MIN => self.refuse(&ast.range, "this must be a fixed whole number", ""),
            _ => self.refuse(&ast.range, format!("this must be a fixed whole number, {least} or more"), ""),
        }
    }

    fn period(&mut self, ast: &Ast) -> Option<Micros> {
        match self.checker.duration(ast, &mut ())?.as_constant() {
            Some(Value::Int(length @ 1..=weir_core::event::time::MAX_DURATION)) => Some(*length),
            _ => self.refuse(&ast.range, "this duration must be more than zero, and at most 10,000 years", ""),
        }
    }
}

/// An optional clause that compiled, or wasn't there.
fn sound<T>(clause: Option<Option<T>>) -> Option<Option<T>> {
    clause.map_or(Some(None), |compiled| compiled.map(Some))
}

/// Compiles each, even after an error.
fn each<T, U>(items: impl IntoIterator<Item = T>, compile: impl FnMut(T) -> Option<U>) -> Option<Vec<U>> {
    items.into_iter().map(compile).collect::<Vec<_>>().into_iter().collect()
}
