//! The names that belong to no event: variables, and the properties of a context.

use weir_core::{
    expr::{Ast, Binding, Checker, Node},
    fault::{TextError, did_you_mean},
};

use super::{catalog::Column, scope::RowScope};
use crate::epl::plan::Source;

fn is_context(ast: &Ast) -> bool {
    ast.as_name().is_some_and(|name| name.eq_ignore_ascii_case("context"))
}

impl RowScope<'_> {
    /// The number and the column of `context.x` or `context.Level.x`. Where the context is created, an event that it
    /// has named needs no `context.` before it.
    pub fn property(&self, ast: &Ast) -> Option<(usize, Column)> {
        let catalog = self.names.catalog.borrow();
        let properties = &catalog.properties[catalog.context?];
        let (level, name) = match &ast.node {
            Node::Member(object, name) if is_context(object) => (None, name),
            Node::Member(object, name)
                if let Node::Member(outer, level) = &object.node
                    && is_context(outer) =>
            {
                (Some(level), name)
            }
            Node::Name(name) if catalog.is_defining => (None, name),
            _ => return None,
        };
        let index = properties.iter().rposition(|property| {
            let is_visible = ast.as_name().is_none() || property.column.record.is_some();
            is_visible && property.column.field.name == *name && level.is_none_or(|level| *level == property.level)
        })?;
        Some((index, properties[index].column.clone()))
    }

    /// Whether a tree is a variable, or begins with something that a context has.
    pub fn is_shared_name(&self, ast: &Ast) -> bool {
        let is_variable =
            |name: &str| self.names.catalog.borrow().plan.variables.iter().any(|one| one.field.name == name);
        match &ast.node {
            Node::Member(object, _) => is_context(object) || self.is_shared_name(object),
            Node::Name(name) => is_variable(name) || self.property(ast).is_some(),
            _ => false,
        }
    }

    pub fn shared_name(&mut self, ast: &Ast, checker: &mut Checker) -> Option<Binding> {
        if let Some((index, column)) = self.property(ast) {
            return Some(self.names.slot(Source::Property(index), column.field.ty));
        }
        let shared = self.names.catalog.clone();
        let catalog = shared.borrow();
        let refuse = |message: String| TextError::new(ast.range.clone(), message);
        Some(match &ast.node {
            Node::Name(name) if let Some(value) = catalog.constants.get(name) => Binding::Rewrite(value.clone()),
            Node::Name(name) => {
                let index = catalog.plan.variables.iter().position(|variable| variable.field.name == *name)?;
                let variable = &catalog.plan.variables[index];
                match catalog.check_reach(variable.home, (name, &ast.range)) {
                    Ok(()) => self.names.slot(Source::Variable(index), variable.field.ty),
                    Err(error) => checker.refuse(error),
                }
            }
            Node::Member(object, name) if is_context(object) && !self.is_own(object) => match catalog.context {
                None => checker.refuse(refuse("this statement has no context".to_owned())),
                Some(context) if name == "name" => {
                    Binding::Rewrite(Ast::literal(catalog.plan.contexts[context].name.clone(), &ast.range))
                }
                Some(context) => {
                    let known: Vec<&str> =
                        catalog.properties[context].iter().map(|one| one.column.field.name.as_str()).collect();
                    let help = did_you_mean(name, known.iter().copied())
                        .unwrap_or_else(|| format!("it has name, {}", known.join(", ")));
                    checker.refuse(refuse(format!("the context has no property `{name}`")).with_help(help))
                }
            },
            _ => return None,
        })
    }
}
