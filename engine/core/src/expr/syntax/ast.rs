//! The syntax tree of an expression.

use std::{cmp::Ordering, ops::Range};

use crate::event::{Micros, Type, Value};

/// An expression's syntax tree, and its range in the text. `==` ignores the range.
#[derive(Clone, Debug)]
pub struct Ast {
    pub node: Node,
    pub range: Range<usize>,
    pub(super) depth: usize,
}

/// Runs of one operator are lists, so that the tree stays shallow however long they are.
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Literal(Value<'static>),
    Duration(Micros),
    Name(String),
    /// `a.b`. In `a.*` the name is `*`.
    Member(Box<Ast>, String),
    /// `a[i]`
    Index(Box<Ast>, Box<Ast>),
    /// `a[]`, which stands for each element.
    Each(Box<Ast>),
    /// `(x, i) -> body`. In the body, a tree that equals a parameter stands for it.
    Lambda(Vec<Ast>, Box<Ast>),
    Call(Call),
    /// `a.countOf()`, `Math.abs(x)`
    Method(Box<Ast>, Call),
    Not(Box<Ast>),
    Negate(Box<Ast>),
    And(Vec<Ast>),
    Or(Vec<Ast>),
    /// A chain of operators, evaluated from left to right.
    Arithmetic(Box<Ast>, Vec<(Arithmetic, Ast)>),
    Concat(Vec<Ast>),
    Compare(Comparison, Box<Ast>, Box<Ast>),
    /// Equality under which null is null: `is null`, `is true`, `is not distinct from`. `is not` is a `Not` around it.
    Is(Box<Ast>, Box<Ast>),
    In(Box<Ast>, Vec<Ast>),
    /// `between`, or `in [low:high)`. `parts` are the value and the two bounds.
    Between {
        parts: Box<[Ast; 3]>,
        includes: [bool; 2],
        is_negated: bool,
    },
    Case {
        subject: Option<Box<Ast>>,
        branches: Vec<(Ast, Ast)>,
        otherwise: Option<Box<Ast>>,
    },
    /// With `or_null`, a value that doesn't convert gives null instead of an error.
    Cast {
        value: Box<Ast>,
        to: Type,
        or_null: bool,
    },
}

/// `name(distinct a, b) filter (where c)`. `like`, `regexp` and `[a, b]` are calls too.
#[derive(Clone, Debug)]
pub struct Call {
    /// The function's name, in lower case.
    pub name: String,
    pub name_range: Range<usize>,
    /// The arguments, not counting a star: `count(*, x > 1)` has one argument.
    pub args: Vec<Ast>,
    pub star: bool,
    pub distinct: bool,
    pub filter: Option<Box<Ast>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Ast {
    /// The name of the call that `ignore nulls` puts around an argument. Its value is that of the argument.
    pub const IGNORE_NULLS: &str = "IgnoreNulls";

    pub fn new(node: Node, range: Range<usize>) -> Ast {
        let mut ast = Ast { node, range, depth: 0 };
        ast.depth = 1 + ast.children().iter().map(|child| child.depth).max().unwrap_or(0);
        ast
    }

    pub fn literal(value: impl Into<Value<'static>>, range: &Range<usize>) -> Ast {
        Ast::new(Node::Literal(value.into()), range.clone())
    }

    pub fn cast(self, to: Type, or_null: bool) -> Ast {
        let range = self.range.clone();
        Ast::new(Node::Cast { value: Box::new(self), to, or_null }, range)
    }

    /// A call that stands for something else in the text. Its name may be one that cannot be typed.
    pub fn call(name: &str, args: Vec<Ast>, range: &Range<usize>) -> Ast {
        Ast::new(Node::Call(Call { name: name.to_owned(), ..Call::plain("", range.clone(), args) }), range.clone())
    }

    /// The list of the values that `body` has when `element` stands for each element of `list`.
    pub fn for_each(list: Ast, element: Ast, body: Ast) -> Ast {
        let range = body.range.clone();
        let lambda = Ast::new(Node::Lambda(vec![element], Box::new(body)), range.clone());
        Ast::call("list_transform", vec![list, lambda], &range)
    }

    /// The part of `text` that this was read from.
    pub fn source<'t>(&self, text: &'t str) -> &'t str {
        text.get(self.range.clone()).unwrap_or_default()
    }

    pub fn as_name(&self) -> Option<&str> {
        match &self.node {
            Node::Name(name) => Some(name),
            _ => None,
        }
    }

    /// The conditions that must all hold for this one to hold, in order.
    pub fn conjuncts(&self) -> Vec<&Ast> {
        match &self.node {
            Node::And(parts) => parts.iter().flat_map(Ast::conjuncts).collect(),
            _ => vec![self],
        }
    }

    /// The `and` of some conditions; `None` if there are none.
    pub fn all_of(mut parts: Vec<Ast>) -> Option<Ast> {
        let range = parts.iter().map(|part| part.range.start).min()?..parts.iter().map(|part| part.range.end).max()?;
        if parts.len() == 1 { parts.pop() } else { Some(Ast::new(Node::And(parts), range)) }
    }

    /// Visits this tree from the top. `visit` says whether to go on into the parts of what it was given.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Ast) -> bool) {
        if visit(self) {
            self.children().into_iter().for_each(|child| child.walk(visit));
        }
    }

    /// Whether `test` holds for this tree or any part of it.
    pub fn any(&self, mut test: impl FnMut(&Ast) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |part| {
            found = found || test(part);
            !found
        });
        found
    }

    /// The direct parts, in the order they are written.
    pub fn children(&self) -> Vec<&Ast> {
        match &self.node {
            Node::Literal(_) | Node::Duration(_) | Node::Name(_) => Vec::new(),
            Node::Member(value, _) | Node::Not(value) | Node::Negate(value) | Node::Cast { value, .. } => vec![value],
            Node::Each(value) | Node::Lambda(_, value) => vec![value],
            Node::Index(left, right) | Node::Compare(_, left, right) | Node::Is(left, right) => vec![left, right],
            Node::Call(call) => call.children().collect(),
            Node::Method(receiver, call) => [&**receiver].into_iter().chain(call.children()).collect(),
            Node::And(parts) | Node::Or(parts) | Node::Concat(parts) => parts.iter().collect(),
            Node::Arithmetic(first, rest) => [&**first].into_iter().chain(rest.iter().map(|(_, ast)| ast)).collect(),
            Node::In(value, list) => [&**value].into_iter().chain(list).collect(),
            Node::Between { parts, .. } => parts.iter().collect(),
            Node::Case { subject, branches, otherwise } => {
                let branches = branches.iter().flat_map(|(when, then)| [when, then]);
                subject.as_deref().into_iter().chain(branches).chain(otherwise.as_deref()).collect()
            }
        }
    }
}

impl PartialEq for Ast {
    fn eq(&self, other: &Ast) -> bool {
        self.node == other.node
    }
}

impl Call {
    /// A call with no `*`, `distinct` or `filter`.
    pub fn plain(name: &str, name_range: Range<usize>, args: Vec<Ast>) -> Call {
        Call { name: name.to_lowercase(), name_range, args, star: false, distinct: false, filter: None }
    }

    pub fn is_plain(&self) -> bool {
        !self.star && !self.distinct && self.filter.is_none()
    }

    fn children(&self) -> impl Iterator<Item = &Ast> {
        self.args.iter().chain(self.filter.as_deref())
    }
}

impl PartialEq for Call {
    fn eq(&self, other: &Call) -> bool {
        (&self.name, &self.args, self.star, self.distinct, &self.filter)
            == (&other.name, &other.args, other.star, other.distinct, &other.filter)
    }
}

impl Arithmetic {
    pub fn symbol(self) -> &'static str {
        match self {
            Arithmetic::Add => "+",
            Arithmetic::Subtract => "-",
            Arithmetic::Multiply => "*",
            Arithmetic::Divide => "/",
            Arithmetic::Remainder => "%",
        }
    }
}

impl Comparison {
    /// Whether it asks which side is the greater.
    pub fn is_ordering(self) -> bool {
        !matches!(self, Comparison::Equal | Comparison::NotEqual)
    }

    #[inline]
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Comparison::Equal => order.is_eq(),
            Comparison::NotEqual => order.is_ne(),
            Comparison::Less => order.is_lt(),
            Comparison::LessOrEqual => order.is_le(),
            Comparison::Greater => order.is_gt(),
            Comparison::GreaterOrEqual => order.is_ge(),
        }
    }

    /// The comparison that holds where this one is false.
    pub fn opposite(self) -> Comparison {
        match self {
            Comparison::Equal => Comparison::NotEqual,
            Comparison::NotEqual => Comparison::Equal,
            Comparison::Less => Comparison::GreaterOrEqual,
            Comparison::LessOrEqual => Comparison::Greater,
            Comparison::Greater => Comparison::LessOrEqual,
            Comparison::GreaterOrEqual => Comparison::Less,
        }
    }

    /// The comparison that says the same with its sides swapped.
    pub fn flipped(self) -> Comparison {
        match self {
            Comparison::Less => Comparison::Greater,
            Comparison::LessOrEqual => Comparison::GreaterOrEqual,
            Comparison::Greater => Comparison::Less,
            Comparison::GreaterOrEqual => Comparison::LessOrEqual,
            symmetric => symmetric,
        }
    }
}
