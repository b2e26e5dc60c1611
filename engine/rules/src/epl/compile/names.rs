//! The sides of a statement, and the slots that its expressions read.

use std::{cell::RefCell, collections::BTreeSet, ops::Range, rc::Rc};

use weir_core::{
    event::{Field, Type},
    expr::{Ast, Binding, Expr, Op},
};

use super::{
    catalog::{Catalog, Column},
    name_tree,
    scope::RowScope,
};
use crate::{
    epl::plan::{Look, Select, Source, Statement},
    pattern::{Draft, Formula},
};

/// One stream of a `from` clause.
#[derive(Default)]
pub struct Side {
    /// What may stand before a dot to mean this side.
    pub qualifier: Option<String>,
    /// The stream whose fields it has, if it has just those.
    pub stream: Option<usize>,
    pub columns: Vec<Column>,
    pub pattern: Option<PatternSide>,
    pub has_window: bool,
    pub looks: Vec<Look>,
}

/// A pattern's matches have a field for each thing that the statement reads of them.
pub struct PatternSide {
    pub draft: Draft,
    pub read: Vec<(Ast, Formula)>,
    /// Each tag, with its stream.
    pub tags: Vec<(String, usize)>,
}

impl Side {
    /// Its fields, or a pattern's tags.
    pub fn names(&self) -> Vec<String> {
        let tags = self.pattern.iter().flat_map(|pattern| pattern.draft.tags.names()).map(str::to_owned);
        self.columns
            .iter()
            .filter(|column| !column.is_hidden())
            .map(|column| column.field.name.clone())
            .chain(tags)
            .collect()
    }
}

/// A name for a side that cannot be typed.
pub fn side_tree(side: usize, range: &Range<usize>) -> Ast {
    name_tree(format!("\0side {side}"), range)
}

/// All that one statement's expressions have bound.
pub struct Names {
    pub catalog: Rc<RefCell<Catalog>>,
    pub sides: Vec<Side>,
    pub sources: Vec<Source>,
    /// In a [wide join](crate::epl::plan::WideJoin), what its rows have of the sides' events.
    pub joined: Option<Vec<Source>>,
    /// The side that a field's name means if several have it.
    pub preferred: Option<usize>,
    /// The values that only the clause in hand has, which are read as columns.
    pub facts: Vec<Field>,
    /// In a subquery, what it reads of the statement around it.
    pub outer: Vec<(Ast, Expr)>,
    /// Each subquery that has been checked, with the sides that it could see, and its slot.
    pub subqueries: Vec<(Ast, Range<usize>, usize, Type)>,
}

impl Names {
    pub fn new(catalog: &Rc<RefCell<Catalog>>) -> Names {
        Names {
            catalog: catalog.clone(),
            sides: Vec::new(),
            sources: Vec::new(),
            joined: None,
            preferred: None,
            facts: Vec::new(),
            outer: Vec::new(),
            subqueries: Vec::new(),
        }
    }

    /// Adds a side that has a stream's fields.
    pub fn add_side(&mut self, stream: usize, qualifier: &str) {
        let columns = self.catalog.borrow().columns(stream);
        self.sides.push(Side {
            qualifier: Some(qualifier.to_owned()),
            stream: Some(stream),
            columns,
            ..Side::default()
        });
    }

    /// The scope of a whole row.
    pub fn of_row(&mut self) -> RowScope<'_> {
        RowScope { visible: 0..self.sides.len(), names: self, is_row: true, outer: None }
    }

    /// The scope of one side's event, before any window.
    pub fn of_event(&mut self, side: usize) -> RowScope<'_> {
        RowScope { visible: side..side + 1, names: self, is_row: false, outer: None }
    }

    /// The scope of what needs no event.
    pub fn of_nothing(&mut self) -> RowScope<'_> {
        RowScope { visible: 0..0, names: self, is_row: false, outer: None }
    }

    pub fn slot(&mut self, source: Source, ty: Type) -> Binding {
        Binding::shared_slot(&mut self.sources, source, ty)
    }

    pub fn reads_shared(&self) -> bool {
        self.sources.iter().any(|source| source.is_shared())
    }

    /// A statement that has these names' slots and some columns, and so far nothing else.
    pub fn into_statement(self, label: &str, columns: Vec<Expr>) -> Statement {
        let select = Select { columns, gives_entering: true, limit: usize::MAX, ..Select::default() };
        Statement {
            label: label.to_owned(),
            reads_shared: self.reads_shared(),
            sources: self.sources,
            select,
            ..Statement::default()
        }
    }

    /// What a slot of a row's expression holds, in terms of the sides.
    fn source_of(&self, slot: usize) -> Source {
        match (self.sources[slot], &self.joined) {
            (Source::Field { side: 0, index }, Some(joined)) => {
                index.checked_sub(self.sides.len()).map_or(Source::Number(index), |place| joined[place])
            }
            (source, _) => source,
        }
    }

    /// The slots that an expression reads, itself or through its subqueries.
    pub fn slots_read(&self, expr: &Expr) -> Vec<usize> {
        let through = |slot: &usize| match self.sources[*slot] {
            Source::Subquery(index) => {
                self.catalog.borrow().plan.subqueries[index].outer.iter().flat_map(|one| self.slots_read(one)).collect()
            }
            _ => vec![*slot],
        };
        expr.slots().iter().flat_map(through).collect()
    }

    pub fn sides_read(&self, expr: &Expr) -> BTreeSet<usize> {
        self.slots_read(expr).into_iter().filter_map(|slot| self.source_of(slot).side()).collect()
    }

    /// The one side whose events an expression reads, if it reads nothing else.
    pub fn side_of(&self, expr: &Expr) -> Option<usize> {
        let mut sides = expr.slots().iter().map(|slot| match self.source_of(*slot) {
            Source::Field { side, .. } | Source::Number(side) => Some(side),
            _ => None,
        });
        let first = sides.next()??;
        sides.all(|side| side == Some(first)).then_some(first)
    }

    /// The side and the number of the field that an expression is.
    pub fn bare_field(&self, expr: &Expr) -> Option<(usize, usize)> {
        let Op::Slot(slot) = expr.term().op else { return None };
        if let Source::Field { side, index } = self.source_of(slot) { Some((side, index)) } else { None }
    }
}
