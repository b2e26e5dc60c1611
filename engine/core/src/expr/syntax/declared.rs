//! The functions that a pipeline declares.
//!
//! The parser puts a function's body in the place of each call. So a declared function works wherever an expression
//! does, and is as fast as if it were written out.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use super::{Ast, Call, Dialect, Node, parse};
use crate::{
    event::Type,
    expr::{
        Params,
        aggregate::find_aggregate,
        check::unknown_field,
        functions::{self, Foreign},
    },
    fault::TextError,
};

/// Functions that each use the one before twice double in size, so the size of a call has a limit.
const MOST_PARTS: usize = 20_000;

/// A pipeline's functions, by their names in lower case. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct DeclaredFunctions(Arc<BTreeMap<String, DeclaredFunction>>);

/// One function of a pipeline.
#[derive(Clone, Debug)]
pub struct DeclaredFunction {
    parameters: Vec<String>,
    body: Ast,
    /// A call names a foreign function only by its id, so this keeps the function itself alive.
    _foreign: Option<Arc<Foreign>>,
}

impl DeclaredFunction {
    /// A function whose body is an expression. That may call the functions which `params` has so far.
    pub fn of_sql(parameters: Vec<String>, text: &str, params: &Params) -> Result<DeclaredFunction, TextError> {
        let mut body = parse(text, Dialect::Sql, params)?;
        hide_lambda_parameters(&mut body);
        let mut mistake = None;
        body.walk(&mut |part| {
            let found = match &part.node {
                Node::Name(name) if !parameters.contains(name) && !name.starts_with(HIDDEN) => {
                    let error = unknown_field(name, part.range.clone(), &parameters);
                    Some(TextError { message: format!("the function has no parameter `{name}`"), ..error })
                }
                Node::Call(call)
                    if find_aggregate(&call.name).is_some() && functions::named(&call.name).count() == 0 =>
                {
                    let message = format!("`{}` is an aggregate, and a function works on single values", call.name);
                    Some(TextError::new(call.name_range.clone(), message))
                }
                _ => None,
            };
            mistake = mistake.take().or(found);
            true
        });
        mistake.map_or(Ok(DeclaredFunction { parameters, body, _foreign: None }), Err)
    }

    /// A function that is written in another language.
    pub fn of_foreign(parameters: Vec<String>, foreign: Arc<Foreign>) -> DeclaredFunction {
        let nowhere = 0..0;
        let names = parameters.iter().map(|name| Ast::new(Node::Name(name.clone()), nowhere.clone()));
        let args = [Ast::literal(foreign.id(), &nowhere)].into_iter().chain(names).collect();
        DeclaredFunction { body: Ast::call(Foreign::CALL, args, &nowhere), parameters, _foreign: Some(foreign) }
    }

    /// The same function, with its result cast to this type.
    pub fn returning(self, ty: Type) -> DeclaredFunction {
        DeclaredFunction { body: self.body.cast(ty, false), ..self }
    }

    /// The expression that a call stands for, in which each parameter is a name.
    pub fn body(&self) -> &Ast {
        &self.body
    }
}

impl DeclaredFunctions {
    /// Adds a function.
    pub fn insert(&mut self, name: &str, function: DeclaredFunction) {
        Arc::make_mut(&mut self.0).insert(name.to_lowercase(), function);
    }

    /// What each function that this text names does, so that an edit to it counts as an edit to the text.
    pub fn meanings_in(&self, text: &str) -> Vec<String> {
        let is_named = |name: &str| text.to_lowercase().contains(name);
        let named = self.0.iter().filter(|(name, _)| is_named(name));
        named.map(|(name, function)| format!("{name}{:?} {}", function.parameters, function.body.canonical())).collect()
    }

    /// The tree that a call stands for, if it calls one of these. `range` is that of the whole call.
    pub(super) fn expand(&self, call: &Call, range: Range<usize>) -> Option<Result<Ast, TextError>> {
        let function = self.0.get(&call.name)?;
        if call.args.len() != function.parameters.len() || !call.is_plain() {
            let usage = format!("write {}({})", call.name, function.parameters.join(", "));
            let message = format!("`{}` does not take these arguments", call.name);
            return Some(Err(TextError::new(range, message).with_help(usage)));
        }
        let argument = |name: &str| Some(&call.args[function.parameters.iter().position(|known| known == name)?]);
        let mut parts = 0;
        function.body.walk(&mut |part| {
            parts += part.as_name().and_then(argument).map_or(1, size_of);
            true
        });
        if parts > MOST_PARTS {
            return Some(Err(TextError::new(range, "this call stands for too long an expression")));
        }
        let mut tree = function.body.clone();
        fill_in(&mut tree, &range, &argument);
        Some(Ok(tree))
    }
}

/// No name that can be typed starts with this.
const HIDDEN: char = '\0';

/// Renames the parameters of lambdas, so that none can be confused with a field in an argument.
fn hide_lambda_parameters(tree: &mut Ast) {
    fn rename(tree: &mut Ast, name: &str) {
        match &mut tree.node {
            Node::Name(own) if own == name => own.insert(0, HIDDEN),
            _ => parts_of(tree).into_iter().for_each(|part| rename(part, name)),
        }
    }
    parts_of(tree).into_iter().for_each(hide_lambda_parameters);
    if let Node::Lambda(parameters, _) = &tree.node {
        let names: Vec<String> = parameters.iter().filter_map(Ast::as_name).map(str::to_owned).collect();
        names.iter().for_each(|name| rename(tree, name));
    }
}

fn size_of(tree: &Ast) -> usize {
    1 + tree.children().into_iter().map(size_of).sum::<usize>()
}

/// Puts the arguments in. All other parts get the range of the call, where their mistakes are then shown.
fn fill_in<'a>(tree: &mut Ast, range: &Range<usize>, argument: &dyn Fn(&str) -> Option<&'a Ast>) {
    if let Some(given) = tree.as_name().and_then(argument) {
        return tree.clone_from(given);
    }
    parts_of(tree).into_iter().for_each(|part| fill_in(part, range, argument));
    if let Node::Call(call) | Node::Method(_, call) = &mut tree.node {
        call.name_range = range.clone();
    }
    tree.range = range.clone();
    tree.depth = 1 + tree.children().iter().map(|part| part.depth).max().unwrap_or(0);
}

/// A tree's direct parts for changing, with the parameters of a lambda.
fn parts_of(tree: &mut Ast) -> Vec<&mut Ast> {
    fn of_call(call: &mut Call) -> impl Iterator<Item = &mut Ast> {
        call.args.iter_mut().chain(call.filter.as_deref_mut())
    }
    match &mut tree.node {
        Node::Literal(_) | Node::Duration(_) | Node::Name(_) => Vec::new(),
        Node::Member(value, _) | Node::Not(value) | Node::Negate(value) | Node::Each(value) => vec![value],
        Node::Cast { value, .. } => vec![value],
        Node::Index(left, right) | Node::Compare(_, left, right) | Node::Is(left, right) => vec![left, right],
        Node::Lambda(others, value) | Node::In(value, others) => others.iter_mut().chain([&mut **value]).collect(),
        Node::Call(call) => of_call(call).collect(),
        Node::Method(receiver, call) => of_call(call).chain([&mut **receiver]).collect(),
        Node::And(parts) | Node::Or(parts) | Node::Concat(parts) => parts.iter_mut().collect(),
        Node::Arithmetic(first, rest) => rest.iter_mut().map(|(_, part)| part).chain([&mut **first]).collect(),
        Node::Between { parts, .. } => parts.iter_mut().collect(),
        Node::Case { subject, branches, otherwise } => {
            let branches = branches.iter_mut().flat_map(|(when, then)| [when, then]);
            branches.chain(subject.as_deref_mut()).chain(otherwise.as_deref_mut()).collect()
        }
    }
}
