//! The statements that act when an event comes: `on … select`, `delete`, `update`, `merge`, `set` and `insert`.
//!
//! All but `on … select` are read as the clauses of a merge, of which they are special cases.

use weir_core::expr::{Ast, Node, Parser};

use super::{
    From, Insert, Item, Named, Query, Read, Streams, from, list,
    query::{self, clause},
    refuse,
};

/// The words that may follow a name or a selected value here.
const KEYWORDS: [&str; 9] = ["set", "delete", "update", "merge", "when", "then", "insert", "where", "output"];

#[derive(Clone)]
pub struct On {
    /// The named window or table, and its alias.
    pub store: Option<(Named, Option<Named>)>,
    pub kind: OnKind,
    pub clauses: Vec<ClauseSyntax>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnKind {
    Select,
    /// It gives the rows that it deletes.
    Delete,
    /// It gives the rows that it writes.
    Merge,
    /// It gives the variables' new values.
    Set,
    /// It gives the events that no clause takes.
    Split {
        takes_all: bool,
    },
    /// `update istream`
    Amend,
}

#[derive(Clone)]
pub struct ClauseSyntax {
    pub is_matched: bool,
    pub condition: Option<Ast>,
    /// Each with its own `where`.
    pub actions: Vec<(ActionSyntax, Option<Ast>)>,
}

#[derive(Clone)]
pub enum ActionSyntax {
    Delete,
    Update(Vec<Assignment>),
    Set(Vec<Assignment>),
    Insert(Insert, Vec<Item>),
}

#[derive(Clone)]
pub struct Assignment {
    /// The names between the dots.
    pub path: Vec<Named>,
    /// `None` for `reset()`.
    pub value: Option<Ast>,
}

pub fn assignments(parser: &mut Parser<'_>) -> Read<Vec<Assignment>> {
    parser.expect("set")?;
    list(parser, |parser| {
        let mut path = vec![parser.name("what is to be set")?];
        while parser.eat(".") {
            if parser.eat_all(&["reset", "(", ")"]) {
                return Ok(Assignment { path, value: None });
            }
            path.push(parser.name("a field's name")?);
        }
        refuse(parser, &[(&["["], "setting one element of an array")])?;
        parser.expect("=")?;
        Ok(Assignment { path, value: Some(parser.expression()?) })
    })
}

fn always(is_matched: bool, action: ActionSyntax) -> ClauseSyntax {
    ClauseSyntax { is_matched, condition: None, actions: vec![(action, None)] }
}

fn store(parser: &mut Parser<'_>) -> Read<Option<(Named, Option<Named>)>> {
    Ok(Some((parser.name("the name of a window or a table")?, from::alias(parser, &KEYWORDS)?)))
}

/// What follows `update istream`.
pub fn amendment(parser: &mut Parser<'_>) -> Read<Query> {
    let mut query = Query::of(From::only(from::stream(parser, &KEYWORDS)?));
    let clauses = vec![always(true, ActionSyntax::Update(assignments(parser)?))];
    query.condition = clause(parser, "where")?;
    query.on = Some(On { store: None, kind: OnKind::Amend, clauses });
    Ok(query)
}

/// What follows `on`.
pub fn read(parser: &mut Parser<'_>) -> Read<Query> {
    let mut query = Query::of(From::only(from::stream(parser, &KEYWORDS)?));
    let mut on = On { store: None, kind: OnKind::Merge, clauses: Vec::new() };
    if parser.is("set") {
        on.kind = OnKind::Set;
        on.clauses.push(always(false, ActionSyntax::Set(assignments(parser)?)));
    } else if parser.eat_all(&["delete", "from"]) {
        on = On { store: store(parser)?, kind: OnKind::Delete, clauses: vec![always(true, ActionSyntax::Delete)] };
        query.condition = clause(parser, "where")?;
    } else if parser.eat("update") {
        on.store = store(parser)?;
        on.clauses.push(always(true, ActionSyntax::Update(assignments(parser)?)));
        query.condition = clause(parser, "where")?;
    } else if parser.eat("merge") {
        parser.eat("into");
        on.store = store(parser)?;
        query.condition = clause(parser, "where")?;
        merge(parser, &mut query, &mut on)?;
    } else {
        select_or_split(parser, &mut query, &mut on)?;
    }
    query.on = Some(on);
    Ok(query)
}

fn merge(parser: &mut Parser<'_>, query: &mut Query, on: &mut On) -> Read<()> {
    let own = on.store.as_ref().map(|(name, _)| name.clone()).unwrap_or_default();
    if parser.is("insert") {
        query.condition = Some(Ast::new(Node::Literal(false.into()), own.1.clone()));
        on.clauses.push(ClauseSyntax { is_matched: false, condition: None, actions: vec![action(parser, &own)?] });
    }
    while on.clauses.is_empty() || parser.is("when") {
        parser.expect("when")?;
        let is_matched = !parser.eat("not");
        parser.expect("matched")?;
        let mut one = ClauseSyntax { is_matched, condition: clause(parser, "and")?, actions: Vec::new() };
        while one.actions.is_empty() || parser.is("then") {
            parser.expect("then")?;
            if !is_matched && !parser.is("insert") {
                return Err(parser.expected("`insert`, since there is no row to change"));
            }
            one.actions.push(action(parser, &own)?);
        }
        on.clauses.push(one);
    }
    Ok(())
}

fn action(parser: &mut Parser<'_>, own: &Named) -> Read<(ActionSyntax, Option<Ast>)> {
    let action = if parser.eat("delete") {
        ActionSyntax::Delete
    } else if parser.eat("update") {
        ActionSyntax::Update(assignments(parser)?)
    } else if parser.eat("insert") {
        let stream = if parser.eat("into") { parser.name("a stream's name")? } else { own.clone() };
        let insert = Insert { stream, columns: query::column_names(parser)?, streams: Streams::ENTERING };
        parser.expect("select")?;
        ActionSyntax::Insert(insert, query::items(parser, &KEYWORDS)?)
    } else {
        return Err(parser.expected("`insert`, `update` or `delete`"));
    };
    Ok((action, clause(parser, "where")?))
}

fn select_or_split(parser: &mut Parser<'_>, query: &mut Query, on: &mut On) -> Read<()> {
    query.insert = parser.eat("insert").then(|| query::insert(parser)).transpose()?;
    if !parser.eat("select") {
        return Err(parser.expected("`select`, `insert into`, `delete from`, `update`, `merge` or `set`"));
    }
    if parser.eat_all(&["and", "delete"]) || parser.eat("delete") {
        on.clauses.push(always(true, ActionSyntax::Delete));
    }
    query.is_distinct = parser.eat("distinct");
    query.items = query::items(parser, &KEYWORDS)?;
    if parser.eat("from") {
        on.kind = OnKind::Select;
        on.store = store(parser)?;
        return query::later_clauses(parser, query);
    }
    let insert = query.insert.take().ok_or_else(|| parser.expected("`,` or `from`"))?;
    let mut branch = (ActionSyntax::Insert(insert, std::mem::take(&mut query.items)), clause(parser, "where")?);
    loop {
        on.clauses.push(ClauseSyntax { condition: branch.1, ..always(false, branch.0) });
        if !parser.is("insert") || !parser.is_ahead(1, "into") {
            break;
        }
        branch = action(parser, &Named::default())?;
    }
    on.kind = OnKind::Split { takes_all: !parser.eat_all(&["output", "first"]) && parser.eat_all(&["output", "all"]) };
    Ok(())
}
