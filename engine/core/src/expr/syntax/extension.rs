//! Lets a language that embeds expressions add syntax of its own, and write trees from templates.

use std::{ops::Range, rc::Rc};

use super::{Ast, Call, Dialect, Node, Parser, grammar::Parsed, parse};
use crate::expr::Params;

/// Reads what the usual grammar doesn't have.
pub trait Extension {
    /// Reads a value that needs no operator. `None`, with nothing taken, leaves it to the usual grammar.
    fn primary(&self, parser: &mut Parser<'_>) -> Option<Parsed>;

    /// Reads one argument of a call.
    fn argument(&self, parser: &mut Parser<'_>) -> Parsed;
}

impl Parser<'_> {
    pub fn extend(&mut self, extension: Rc<dyn Extension>) {
        self.extension = Some(extension);
    }

    pub(super) fn extended_primary(&mut self) -> Option<Parsed> {
        let start = self.offset();
        let read = self.extension.clone()?.primary(self)?;
        Some(read.and_then(|ast| self.finish(ast.node, start)))
    }

    pub(super) fn plain_argument(&mut self) -> Parsed {
        match self.extension.clone() {
            Some(extension) => extension.argument(self),
            None => self.expression(),
        }
    }
}

impl Ast {
    /// The tree of a SQL expression that is part of the program, in which each of `holes` stands for a tree.
    ///
    /// `Items.x(…)` and `Time.x(…)` in it call the functions of those names, which cannot be typed elsewhere.
    pub fn template(text: &str, holes: &[(&str, &Ast)], range: &Range<usize>) -> Ast {
        let mut ast = parse(text, Dialect::Sql, &Params::default()).expect("a template is a valid expression");
        ast.fill(holes, range);
        ast
    }

    fn fill(&mut self, holes: &[(&str, &Ast)], range: &Range<usize>) {
        if let Some((_, filling)) = holes.iter().find(|(name, _)| self.as_name() == Some(name)) {
            return self.clone_from(filling);
        }
        if let Node::Method(class, call) = &self.node
            && let Some(class @ ("Items" | "Time")) = class.as_name()
        {
            self.node = Node::Call(Call { name: format!("{class}.{}", call.name), ..call.clone() });
        }
        match &mut self.node {
            Node::Call(call) | Node::Method(_, call) => call.name_range = range.clone(),
            Node::Lambda(parameters, _) => parameters.iter_mut().for_each(|parameter| parameter.fill(holes, range)),
            _ => {}
        }
        self.children_mut().into_iter().for_each(|child| child.fill(holes, range));
        *self = Ast::new(std::mem::replace(&mut self.node, Node::Duration(0)), range.clone());
    }

    /// A copy in which each outermost part that `replacement` has another tree for is replaced.
    pub fn replaced(&self, replacement: &mut impl FnMut(&Ast) -> Option<Ast>) -> Ast {
        replacement(self).unwrap_or_else(|| {
            let mut copy = self.clone();
            copy.children_mut().into_iter().for_each(|child| *child = child.replaced(replacement));
            Ast::new(copy.node, copy.range)
        })
    }

    fn children_mut(&mut self) -> Vec<&mut Ast> {
        fn of_call(call: &mut Call) -> impl Iterator<Item = &mut Ast> {
            call.args.iter_mut().chain(call.filter.as_deref_mut())
        }
        match &mut self.node {
            Node::Literal(_) | Node::Duration(_) | Node::Name(_) => Vec::new(),
            Node::Member(value, _) | Node::Not(value) | Node::Negate(value) | Node::Cast { value, .. } => vec![value],
            Node::Each(value) | Node::Lambda(_, value) => vec![value],
            Node::Index(left, right) | Node::Compare(_, left, right) | Node::Is(left, right) => vec![left, right],
            Node::Call(call) => of_call(call).collect(),
            Node::Method(receiver, call) => [&mut **receiver].into_iter().chain(of_call(call)).collect(),
            Node::And(parts) | Node::Or(parts) | Node::Concat(parts) => parts.iter_mut().collect(),
            Node::Arithmetic(first, rest) => {
                [&mut **first].into_iter().chain(rest.iter_mut().map(|(_, ast)| ast)).collect()
            }
            Node::In(value, list) => [&mut **value].into_iter().chain(list).collect(),
            Node::Between { parts, .. } => parts.iter_mut().collect(),
            Node::Case { subject, branches, otherwise } => {
                let branches = branches.iter_mut().flat_map(|(when, then)| [when, then]);
                subject.as_deref_mut().into_iter().chain(branches).chain(otherwise.as_deref_mut()).collect()
            }
        }
    }
}
