//! Plans how some terms are evaluated over columns: equal parts become one node, and conditions are put in order.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::listed::Listed;
use crate::{
    event::{Type, Value},
    expr::{
        Arithmetic, Comparison, Dialect,
        eval::Conversion,
        functions::{Function, Prepared},
        pattern::{Needles, Sieve},
        term::{JSON, Op, Term},
    },
};

/// A node's place in its program. A node's operands come before it.
pub type Id = usize;

/// The slots from here up stand for paths that have been taken out of a term. No scope has so many slots.
const FIRST_SPARE_SLOT: usize = usize::MAX / 2;

#[derive(Debug)]
pub enum Node {
    Constant(Value<'static>),
    Slot(usize, Type),
    /// The values that the texts in a `json` column stand for.
    Settled(Id),
    /// The text of a member. The number is its place among the names that [`Program::members`] has for the object.
    Member(Id, usize),
    /// What several names lead to in `root`. It is `nested` unless that is null, when a key may have dots.
    Path {
        nested: Id,
        root: Id,
        names: Vec<String>,
    },
    Convert(Id, Conversion),
    Not(Id),
    IsNull(Id),
    Try(Id),
    Logic {
        parts: Vec<Id>,
        decisive: bool,
    },
    Arithmetic(Id, Vec<(Arithmetic, Id)>, Dialect),
    Compare(Comparison, [Id; 2], Dialect),
    Listed(Id, Listed),
    /// Each branch is a condition and a result.
    Case(Vec<[Id; 2]>, Id),
    Coalesce(Vec<Id>),
    Call(Call),
    /// A term for the row evaluator, with the node that gives each of its slots.
    ByRow(Term, Vec<(usize, Id)>),
}

#[derive(Debug)]
pub struct Call {
    pub function: &'static Function,
    pub args: Vec<Id>,
    pub prepared: Vec<(usize, Prepared)>,
}

/// Some terms over the same slots.
#[derive(Debug, Default)]
pub struct Program {
    pub nodes: Vec<Node>,
    /// Each term's node, and the type of its column.
    pub results: Vec<(Id, Type)>,
    /// How often each node is an operand or a result.
    pub uses: Vec<usize>,
    /// For each node that is looked into, all the names that are sought in it.
    pub members: BTreeMap<Id, Vec<String>>,
    /// For each text that is tested in many ways, a sieve and the calls that make its tests, ascending.
    pub sieves: BTreeMap<Id, (Sieve, Vec<Id>)>,
}

impl Program {
    pub fn new<'t>(terms: impl IntoIterator<Item = &'t Term>) -> Program {
        let mut planner = Planner::default();
        for term in terms {
            let id = planner.unsettled(term);
            // A field by itself keeps its exact text, which nothing that is computed from it does.
            let id = match planner.program.nodes[id] {
                Node::Slot(..) if !matches!(term.op, Op::Slot(_)) => planner.add(term),
                _ => id,
            };
            planner.program.uses[id] += 1;
            planner.program.results.push((id, term.ty.stored()));
        }
        planner.add_sieves();
        planner.program
    }
}

#[derive(Default)]
struct Planner {
    program: Program,
    /// Each node by what it does.
    known: HashMap<String, Id>,
    /// Roughly how long each node takes with its operands, where a comparison of numbers takes 1.
    costs: Vec<usize>,
    /// By the text that they test, the calls that have needles.
    tests: BTreeMap<Id, BTreeMap<Id, Needles>>,
}

impl Planner {
    /// The node for a term that is an operand.
    fn add(&mut self, term: &Term) -> Id {
        let id = self.unsettled(term);
        match self.program.nodes[id] {
            Node::Slot(_, Type::Json) | Node::Member(..) | Node::Path { .. } => self.intern(Node::Settled(id)),
            _ => id,
        }
    }

    fn add_all<'t>(&mut self, terms: impl IntoIterator<Item = &'t Term>) -> Vec<Id> {
        terms.into_iter().map(|term| self.add(term)).collect()
    }

    /// The node for a term, which may leave the values as pieces of JSON text.
    fn unsettled(&mut self, term: &Term) -> Id {
        let node = match &term.op {
            Op::Constant(value) => Node::Constant(value.clone()),
            Op::Slot(slot) => Node::Slot(*slot, term.ty.stored()),
            Op::Member(..) => return self.path(term),
            Op::Convert(value, conversion) => Node::Convert(self.add(value), *conversion),
            Op::Not(value) => Node::Not(self.add(value)),
            Op::IsNull(value) => Node::IsNull(self.add(value)),
            Op::Try(value) => Node::Try(self.add(value)),
            Op::Logic { parts, decisive } => Node::Logic { parts: self.cheapest_first(parts), decisive: *decisive },
            Op::Arithmetic(first, steps, dialect) => {
                let first = self.add(first);
                let steps = steps.iter().map(|step| (step.operator, self.add(&step.operand))).collect();
                Node::Arithmetic(first, steps, *dialect)
            }
            Op::Compare(comparison, sides, dialect) => {
                Node::Compare(*comparison, sides.each_ref().map(|side| self.add(side)), *dialect)
            }
            Op::In { value, sorted, others } => return self.membership(value, sorted, others),
            Op::Case { subject, branches, otherwise, dialect } if subject.is_none() || *dialect == Dialect::Sql => {
                let subject = subject.as_ref().map(|subject| self.add(subject));
                let branch = |(when, then): &(Term, Term)| {
                    let test = match subject {
                        Some(subject) => self.equality(subject, when),
                        None => self.add(when),
                    };
                    [test, self.add(then)]
                };
                Node::Case(branches.iter().map(branch).collect(), self.add(otherwise))
            }
            Op::Coalesce(parts) if let [only] = &parts[..] => return self.unsettled(only),
            Op::Coalesce(parts) => Node::Coalesce(self.add_all(parts)),
            Op::Call { function, args, prepared } => {
                let operands = self.add_all(args);
                let subject = operands.first().copied();
                let id = self.intern(Node::Call(Call { function, args: operands, prepared: prepared.clone() }));
                if let Some((subject, (_, needles))) = subject.zip(term.needles()) {
                    self.tests.entry(subject).or_default().insert(id, needles);
                }
                return id;
            }
            Op::Case { .. }
            | Op::Local(_)
            | Op::Walk { .. }
            | Op::SourceTime(..)
            | Op::OfText(..)
            | Op::TimeKey(..) => self.by_row(term),
        };
        self.intern(node)
    }

    fn path(&mut self, mut term: &Term) -> Id {
        let mut names = Vec::new();
        while let Op::Member(outer, name) = &term.op {
            names.insert(0, name.clone());
            term = outer;
        }
        let root = self.unsettled(term);
        let nested = names.iter().fold(root, |object, name| {
            let sought = self.program.members.entry(object).or_default();
            let place = sought.iter().position(|known| known == name).unwrap_or(sought.len());
            sought.extend((place == sought.len()).then(|| name.clone()));
            self.intern(Node::Member(object, place))
        });
        if names.len() > 1 { self.intern(Node::Path { nested, root, names }) } else { nested }
    }

    fn equality(&mut self, value: Id, other: &Term) -> Id {
        let other = self.add(other);
        self.intern(Node::Compare(Comparison::Equal, [value, other], Dialect::Sql))
    }

    fn membership(&mut self, value: &Term, sorted: &[Value<'static>], others: &[Term]) -> Id {
        let value = self.add(value);
        let listed = self.intern(Node::Listed(value, Listed::new(sorted)));
        if others.is_empty() {
            return listed;
        }
        let parts = [listed].into_iter().chain(others.iter().map(|other| self.equality(value, other))).collect();
        let any = self.intern(Node::Logic { parts, decisive: true });
        // The others are not evaluated for null, so they cannot fail there.
        let if_null = [Node::IsNull(value), Node::Constant(Value::Null)].map(|node| self.intern(node));
        self.intern(Node::Case(vec![if_null], any))
    }

    /// The parts of an `and` or an `or`. None moves past one that can fail, which keeps the errors the same.
    fn cheapest_first(&mut self, parts: &[Term]) -> Vec<Id> {
        let mut parts: Vec<(Id, bool)> = parts.iter().map(|part| (self.add(part), part.can_fail())).collect();
        parts.split_mut(|(_, can_fail)| *can_fail).for_each(|safe| safe.sort_by_key(|(id, _)| self.costs[*id]));
        parts.into_iter().map(|(id, _)| id).collect()
    }

    fn by_row(&mut self, term: &Term) -> Node {
        let mut term = term.clone();
        let mut inputs = Vec::new();
        self.take_out_paths(&mut term, &mut inputs);
        let mut pending = vec![&term];
        while let Some(part) = pending.pop() {
            match part.op {
                Op::Slot(slot) if inputs.iter().all(|(known, _)| *known != slot) => {
                    inputs.push((slot, self.unsettled(part)));
                }
                _ => pending.extend(part.children()),
            }
        }
        Node::ByRow(term, inputs)
    }

    /// Replaces the paths into fields by slots, so that they are followed with the others. A path cannot fail.
    fn take_out_paths(&mut self, term: &mut Term, inputs: &mut Vec<(usize, Id)>) {
        let mut root = &*term;
        while let Op::Member(outer, _) = &root.op {
            root = outer;
        }
        let starts_at_slot = matches!(root.op, Op::Slot(_));
        let operands = match &mut term.op {
            Op::Member(..) if starts_at_slot => {
                let slot = FIRST_SPARE_SLOT + inputs.len();
                inputs.push((slot, self.add(term)));
                return *term = Term { op: Op::Slot(slot), ty: JSON };
            }
            Op::OfText(value, _) | Op::TimeKey(value, _) | Op::SourceTime(value, ..) | Op::Convert(value, _) => {
                vec![&mut **value]
            }
            Op::Compare(_, sides, _) => sides.iter_mut().collect(),
            Op::Arithmetic(first, steps, _) => {
                [&mut **first].into_iter().chain(steps.iter_mut().map(|step| &mut step.operand)).collect()
            }
            _ => Vec::new(),
        };
        operands.into_iter().for_each(|operand| self.take_out_paths(operand, inputs));
    }

    fn intern(&mut self, node: Node) -> Id {
        let meaning = match &node {
            // Overloads share a name, and what is prepared follows from the arguments.
            Node::Call(call) => format!("{:p}{:?}", call.function, call.args),
            Node::Listed(value, listed) => format!("{value} in {:?}", listed.sorted),
            Node::ByRow(term, inputs) if let Op::SourceTime(value, conversion, reader) = &term.op => {
                format!("{conversion:?}{:p}{value:?}{inputs:?}", *reader)
            }
            Node::ByRow(..) => self.program.nodes.len().to_string(),
            other => format!("{other:?}"),
        };
        *self.known.entry(meaning).or_insert_with(|| {
            let (own_cost, operands) = node.cost_and_operands();
            operands.iter().for_each(|operand| self.program.uses[*operand] += 1);
            self.costs.push(operands.iter().fold(own_cost, |cost, id| cost.saturating_add(self.costs[*id])));
            self.program.uses.push(0);
            self.program.nodes.push(node);
            self.program.nodes.len() - 1
        })
    }

    fn add_sieves(&mut self) {
        for (text, tests) in self.tests.iter().filter(|(_, tests)| tests.len() >= Sieve::FEWEST_TESTS) {
            let calls = tests.keys().copied().collect();
            self.program.sieves.extend(Sieve::new(tests.values()).map(|sieve| (*text, (sieve, calls))));
        }
    }
}

impl Node {
    fn cost_and_operands(&self) -> (usize, Vec<Id>) {
        match self {
            Node::Constant(_) | Node::Slot(..) => (0, Vec::new()),
            Node::Convert(value, _) | Node::Not(value) | Node::IsNull(value) | Node::Try(value) => (0, vec![*value]),
            Node::Listed(value, _) => (2, vec![*value]),
            Node::Settled(value) => (5, vec![*value]),
            Node::Member(object, _) => (20, vec![*object]),
            Node::Path { nested, root, .. } => (0, vec![*nested, *root]),
            Node::Logic { parts, .. } | Node::Coalesce(parts) => (0, parts.clone()),
            Node::Arithmetic(first, steps, _) => (1, steps.iter().map(|(_, id)| *id).chain([*first]).collect()),
            Node::Compare(_, sides, _) => (1, sides.to_vec()),
            Node::Case(branches, otherwise) => (3, [branches.as_flattened(), &[*otherwise]].concat()),
            Node::Call(call) => (if call.prepared.is_empty() { 10 } else { 30 }, call.args.clone()),
            Node::ByRow(_, inputs) => (50, inputs.iter().map(|(_, id)| *id).collect()),
        }
    }
}
