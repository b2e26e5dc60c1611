//! What names in an expression mean, and the parts that scopes are built from.
//!
//! Most scopes do the same three things. They take a qualifier such as `order.` off a name ([`split_qualifier`]), hand
//! the rest to the scope of one event, and number what that binds among their own slots ([`Binding::map_slot`]).

use super::{Ast, Checker, Expr, Node};
use crate::event::Type;

/// Says what the names in an expression mean.
pub trait Scope {
    /// Says what one syntax tree means. The checker offers every tree, outermost first: for `a.b` it offers `a.b` and
    /// then, if the scope passes on that, `a`.
    ///
    /// The scope may compile parts of the tree with `checker`, in itself or in another scope.
    fn bind(&mut self, ast: &Ast, checker: &mut Checker) -> Binding;

    /// The names that this scope binds, from which a correction is suggested for a misspelt name.
    fn names(&self) -> Vec<String> {
        Vec::new()
    }

    /// The functions that this scope adds, from which a correction is suggested for a misspelt function.
    fn functions(&self) -> Vec<String> {
        Vec::new()
    }

    /// A slot with the event's time, if its source may be one that learns the order of its dates as it runs.
    fn live_time_slot(&mut self) -> Option<usize> {
        None
    }
}

/// A scope's answer about one tree.
#[derive(Clone)]
pub enum Binding {
    /// The scope gives the tree no special meaning. A name that no scope binds is an error.
    Pass,
    /// The tree's value is read from this slot. Each scope numbers its own slots, and may leave gaps.
    Slot(usize, Type),
    /// The tree stands for this compiled expression, which reads this scope's slots.
    Expr(Expr),
    /// The tree stands for this other tree, which is offered to the scope in turn.
    Rewrite(Ast),
    /// The tree is wrong, and the error has been recorded in the checker.
    Refused,
}

impl Binding {
    /// Binds a new slot. `sources` says, for each of a scope's slots, where its value comes from.
    pub fn new_slot<S>(sources: &mut Vec<S>, source: S, ty: Type) -> Binding {
        sources.push(source);
        Binding::Slot(sources.len() - 1, ty)
    }

    /// Binds the slot that already has this source, or else a new one.
    pub fn shared_slot<S: PartialEq>(sources: &mut Vec<S>, source: S, ty: Type) -> Binding {
        match sources.iter().position(|known| *known == source) {
            Some(slot) => Binding::Slot(slot, ty),
            None => Binding::new_slot(sources, source, ty),
        }
    }

    /// Turns a slot of an inner scope into a binding of the outer one. Any other answer stays as it is.
    pub fn map_slot(self, rebind: impl FnOnce(usize, Type) -> Binding) -> Binding {
        match self {
            Binding::Slot(slot, ty) => rebind(slot, ty),
            other => other,
        }
    }
}

/// The scope of constants, which binds no names.
impl Scope for () {
    fn bind(&mut self, _: &Ast, _: &mut Checker) -> Binding {
        Binding::Pass
    }
}

/// Another scope, in which a name may also be written with a qualifier that changes nothing, as in `order.price`.
pub struct OptionalQualifier<'a, F> {
    pub inner: &'a mut dyn Scope,
    /// Gives a tree without its qualifier, if it has one.
    pub strip: F,
}

impl<F: Fn(&Ast) -> Option<Ast>> Scope for OptionalQualifier<'_, F> {
    fn bind(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        match (self.strip)(ast) {
            Some(bare) => checker.compile(&bare, self.inner).map_or(Binding::Refused, Binding::Expr),
            None => self.inner.bind(ast, checker),
        }
    }

    fn names(&self) -> Vec<String> {
        self.inner.names()
    }
}

/// Splits a path such as `a.x.y` into what `qualifier` makes of `a`, and the tree `x.y`.
///
/// `field` makes the tree for the first name after the qualifier: [`field_name`] or [`field_or_star`].
pub fn split_qualifier<'a, Q>(
    path: &'a Ast,
    qualifier: &impl Fn(&'a Ast) -> Option<Q>,
    field: fn(&str) -> Node,
) -> Option<(Q, Ast)> {
    let Node::Member(object, name) = &path.node else { return None };
    let (found, rest) = match qualifier(object) {
        Some(found) => (found, field(name)),
        None => {
            let (found, inner) = split_qualifier(object, qualifier, field)?;
            (found, Node::Member(Box::new(inner), name.clone()))
        }
    };
    Some((found, Ast::new(rest, path.range.clone())))
}

/// The field with this name.
pub fn field_name(name: &str) -> Node {
    Node::Name(name.to_owned())
}

/// The field with this name, except that `*` gives a value that is never null, so that `count(a.*)` counts events.
pub fn field_or_star(name: &str) -> Node {
    if name == "*" { Node::Literal(true.into()) } else { field_name(name) }
}
