//! Checks what is done to each element of a list: lambdas, and paths with `[]`.

use super::{Checker, Scope, SpannedTerm};
use crate::expr::{
    Ast, Call, Node,
    eval::Conversion,
    functions,
    term::{BOOL, INT, JSON, Op, STRING, Term, Ty, Walk},
};

/// The way in which the function of this name goes through a list, if it takes a lambda.
pub(in crate::expr) fn walk_of(name: &str) -> Option<Walk> {
    match functions::named(name).next()?.name() {
        "list_transform" => Some(Walk::Transform),
        "list_filter" => Some(Walk::Filter),
        "list_reduce" => Some(Walk::Reduce),
        _ => None,
    }
}

impl Checker {
    /// The value of a tree that is a parameter of a lambda around it.
    pub(super) fn local(&self, ast: &Ast) -> Option<Term> {
        let index = self.locals.iter().rposition(|(parameter, _)| parameter == ast)?;
        Some(Term { op: Op::Local(index), ty: self.locals[index].1 })
    }

    pub(super) fn reads_local(&self, ast: &Ast) -> bool {
        !self.locals.is_empty() && ast.any(|part| self.local(part).is_some())
    }

    pub(super) fn lambda_call(
        &mut self,
        walk: Walk,
        call: &Call,
        ast: &Ast,
        scope: &mut dyn Scope,
    ) -> Option<SpannedTerm> {
        let is_reduction = walk == Walk::Reduce;
        let (list, parameters, body, initial) = match &call.args[..] {
            [list, Ast { node: Node::Lambda(parameters, body), .. }, initial @ ..]
                if call.is_plain()
                    && initial.len() <= usize::from(is_reduction)
                    && (1 + usize::from(is_reduction)..=2).contains(&parameters.len()) =>
            {
                (list, parameters, body, initial.first())
            }
            _ => {
                let help =
                    functions::named(&call.name).next().map(|function| format!("write {}", function.example().0));
                return self.fail(ast.range.clone(), format!("`{}` takes a list and a lambda", call.name), help);
            }
        };
        let list = self.check(list, scope).and_then(|list| self.list(list));
        let first_local = self.locals.len();
        self.locals.extend(parameters.iter().cloned().zip([JSON, if is_reduction { JSON } else { INT }]));
        let body = self.check(body, scope);
        self.locals.truncate(first_local);
        let body = self.storable(body?);
        let mut parts = vec![list?.term, self.coerce(body, if walk == Walk::Filter { BOOL } else { JSON })?.term];
        if let Some(initial) = initial {
            let initial = self.check(initial, scope)?;
            let initial = self.storable(initial);
            parts.push(self.coerce(initial, JSON)?.term);
        }
        let locals = first_local..first_local + parameters.len();
        Some(self.place(Op::Walk { walk, parts, locals }, JSON, ast.range.clone()))
    }

    pub(super) fn list(&mut self, value: SpannedTerm) -> Option<SpannedTerm> {
        match value.term.ty {
            JSON | STRING | Ty::Null => self.required(value, Conversion::List, JSON),
            other => self.fail(value.range, format!("expected a list, but this is {other}"), None),
        }
    }

    /// `items[].card` as `list_transform(items, item -> item.card)`. With several `[]` the lists are joined into one.
    pub(super) fn spread(&self, ast: &Ast) -> Option<Ast> {
        let mut unbound = Vec::new();
        let mut part = ast;
        while self.local(part).is_none()
            && let Node::Member(outer, _) | Node::Index(outer, _) | Node::Each(outer) = &part.node
        {
            unbound.extend(matches!(part.node, Node::Each(_)).then_some((part, outer)));
            part = outer;
        }
        let (each, list) = unbound.pop()?;
        let call = |name, args| Ast::call(name, args, &ast.range);
        // Like any other path, this one gives null where the event has something else than it expects.
        let mapped = Ast::for_each(call("AsList", vec![(**list).clone()]), each.clone(), ast.clone());
        Some(if unbound.is_empty() { mapped } else { call("flatten", vec![mapped]) })
    }
}
