//! Checks statements one after the other, each against what was declared before it.

mod aggregates;
mod catalog;
mod context;
mod declare;
mod derived;
mod from;
mod join;
mod names;
mod output;
mod properties;
mod react;
mod realms;
mod scope;
mod select;
mod shared_names;
mod statement;
mod subquery;
mod window;

use std::{
    cell::{RefCell, RefMut},
    ops::Range,
    rc::Rc,
};

use weir_core::{
    event::{Micros, Schema, Value},
    expr::{Ast, Checker, Dialect},
    fault::{TextError, did_you_mean},
};
use weir_node::{Build, ERRORS};

pub use self::catalog::DYNAMIC;
use self::{
    catalog::{Catalog, Column},
    names::Names,
};
use super::{
    plan::Plan,
    syntax::{Body, From, Heading, Item, Module, Named, Query, StatementSyntax, StreamSyntax},
};

const SETTING: &str = "statements";

/// The plan of a text; `None` if it has errors. Declares the port of each named statement.
pub fn compile(text: &str, module: Module, max_partial_matches: u64, cx: &mut Build<'_>) -> Option<Plan> {
    let mut catalog = Catalog {
        text: text.into(),
        max_partial_matches,
        queries: module.subqueries,
        dynamic_names: module.dynamic_names,
        ..Catalog::default()
    };
    for input in cx.inputs().iter().filter(|input| !input.name.is_empty()) {
        let columns = input.schema.fields.iter().map(|field| Column { field: field.clone(), record: None }).collect();
        let stream = catalog.add_stream(&input.name, columns, true);
        catalog.assumed.insert(stream);
    }
    let mut compiler = Compiler::of(&Rc::new(RefCell::new(catalog)));
    let mut names = Vec::new();
    let mut is_sound = true;
    for (number, statement) in (1..).zip(module.statements) {
        let name = statement.heading.name.clone().filter(|_| statement.gives_rows() && statement.body.is_ok());
        let name = name.and_then(|(name, range)| compiler.port_name(name, range, &mut names));
        let label = name.clone().unwrap_or_else(|| format!("statement {number}"));
        let declares =
            !matches!(&statement.body, Ok(Body::Query(query)) if query.insert.is_none() && query.on.is_none());
        match compiler.top_level(statement, label, name.is_some()) {
            None => {
                compiler.catalog().has_gaps |= declares;
                is_sound = false;
            }
            Some(given) => {
                if let Some((name, (index, columns))) = name.zip(given) {
                    let fields = columns.into_iter().map(|column| column.field).collect();
                    compiler.catalog().plan.statements[index].port = Some(cx.output(&name, Schema::closed(fields)));
                }
            }
        }
    }
    is_sound &= compiler.checker.errors.is_empty();
    let catalog = compiler.catalog.take();
    cx.report(SETTING, compiler.checker);
    if is_sound && catalog.plan.statements.is_empty() {
        cx.error(SETTING, "there is no `select` statement").help("write @name('out') select … from …".to_owned());
        return None;
    }
    is_sound.then(|| realms::finish(catalog))
}

/// A subquery is checked from within an expression's scope, by a compiler of its own. So the catalog is shared, and is
/// never borrowed while an expression is checked.
struct Compiler {
    catalog: Rc<RefCell<Catalog>>,
    text: Rc<str>,
    checker: Checker,
}

impl Compiler {
    fn of(catalog: &Rc<RefCell<Catalog>>) -> Compiler {
        Compiler { catalog: catalog.clone(), text: catalog.borrow().text.clone(), checker: Checker::new(Dialect::Epl) }
    }

    fn catalog(&self) -> RefMut<'_, Catalog> {
        self.catalog.borrow_mut()
    }

    fn names(&self) -> Names {
        Names::new(&self.catalog)
    }

    fn refuse<T>(&mut self, range: &Range<usize>, message: impl Into<String>, help: &str) -> Option<T> {
        let help = (!help.is_empty()).then(|| help.to_owned());
        self.checker.errors.push(TextError::new(range.clone(), message).with_help(help));
        None
    }

    /// Does something to the catalog, and records its error.
    fn attempt<T>(&mut self, work: impl FnOnce(&mut Catalog) -> Result<T, TextError>) -> Option<T> {
        let result = work(&mut self.catalog());
        result.map_err(|error| self.checker.errors.push(error)).ok()
    }

    /// A stream that the statement in hand reads or writes.
    fn stream(&mut self, (name, range): &Named) -> Option<usize> {
        // The statement that should have declared it has its own error.
        let is_explained = self.catalog.borrow().has_gaps && self.catalog.borrow().position(name).is_none();
        if is_explained { None } else { self.attempt(|catalog| catalog.find_in_reach(name, range)) }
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

    /// Checks one statement of the text. If it gives rows, the result has its number and its columns.
    fn top_level(
        &mut self,
        syntax: StatementSyntax,
        label: String,
        has_port: bool,
    ) -> Option<Option<(usize, Vec<Column>)>> {
        let StatementSyntax { heading, range, body } = syntax;
        let body = body.map_err(|error| self.checker.errors.push(error)).ok()?;
        self.enter_context(&heading)?;
        let query = match body {
            Body::Query(query) => *query,
            Body::Window(window) => {
                self.named_window(&window)?;
                if !has_port {
                    return Some(None);
                }
                let from = From::only(StreamSyntax::named(window.schema.name));
                Query { items: vec![Item::Star(range.clone())], ..Query::of(from) }
            }
            Body::Schema(schema) => return self.schema(&schema, true).map(|_| None),
            Body::Table(name, columns) => return self.table(&name, &columns).map(|()| None),
            Body::Variable(variable) => return self.variable(&variable).map(|()| None),
            Body::Index { store, fields, is_unique } => return self.index(&store, &fields, is_unique).map(|()| None),
            Body::Context(name, levels) => return self.context(&name, &levels).map(|()| None),
            Body::Nothing => return Some(None),
        };
        let given = self.add_statement(&query, &heading, label, has_port)?;
        let acts = query.on.as_ref().is_some_and(|on| !on.clauses.is_empty()) || query.into_table.is_some();
        if heading.name.is_none() && query.insert.is_none() && !acts && !heading.drops {
            let help = "put @name('x') before it, and read the port `x`".to_owned();
            self.checker.warnings.push(TextError::new(range, "this statement's results go nowhere").with_help(help));
        }
        Some(Some(given))
    }

    fn enter_context(&mut self, heading: &Heading) -> Option<()> {
        let mut catalog = self.catalog.borrow_mut();
        catalog.is_defining = false;
        catalog.context = None;
        let Some((name, range)) = &heading.context else { return Some(()) };
        let known = || catalog.plan.contexts.iter().map(|context| context.name.as_str());
        let found = known().position(|known| known == name);
        if found.is_none() && !catalog.has_gaps {
            let error = TextError::new(range.clone(), format!("there is no context `{name}`"));
            self.checker.errors.push(error.with_help(did_you_mean(name, known())));
        }
        catalog.context = Some(found?);
        Some(())
    }

    /// The value of a tree that is a constant int.
    fn constant_int(&self, ast: &Ast) -> Option<i64> {
        match Checker::new(Dialect::Epl).compile(ast, &mut self.names().of_nothing())?.as_constant()? {
            Value::Int(int) => Some(*int),
            _ => None,
        }
    }

    /// A constant whole number of at least `least`.
    fn count(&mut self, ast: &Ast, least: i64) -> Option<i64> {
        match self.constant_int(ast) {
            Some(count) if count >= least => Some(count),
            _ if least == i64::MIN => self.refuse(&ast.range, "this must be a fixed whole number", ""),
            _ => self.refuse(&ast.range, format!("this must be a fixed whole number, {least} or more"), ""),
        }
    }

    /// Whether a tree reads a variable or the like, and no event.
    fn varies(&self, ast: &Ast) -> bool {
        let mut names = self.names();
        Checker::new(Dialect::Epl).compile(ast, &mut names.of_nothing()).is_some() && names.reads_shared()
    }

    fn period(&mut self, ast: &Ast) -> Option<Micros> {
        match self.checker.duration(ast, &mut Names::new(&self.catalog).of_nothing())?.as_constant() {
            Some(Value::Int(length @ 1..=weir_core::event::time::MAX_DURATION)) => Some(*length),
            None => self.refuse(&ast.range, "this duration must be fixed", ""),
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

fn name_tree(name: impl Into<String>, range: &Range<usize>) -> Ast {
    Ast::new(weir_core::expr::Node::Name(name.into()), range.clone())
}

fn member_tree(object: &Ast, name: &str) -> Ast {
    Ast::new(weir_core::expr::Node::Member(Box::new(object.clone()), name.to_owned()), object.range.clone())
}
