//! Evaluates terms for many rows, an operation at a time.

mod calls;
pub(in crate::expr) mod kernels;
mod listed;
mod members;
mod program;
mod vector;

use std::{collections::BTreeMap, rc::Rc};

use arrow_array::UInt32Array;
use arrow_buffer::BooleanBuffer;

pub(in crate::expr) use self::{
    listed::passing,
    program::Program,
    vector::{Vector, nulls_outside},
};
use self::{
    program::{Call, Id, Node},
    vector::{Gathering, Marks, truths},
};
use super::{Columns, Evaluated, Failures, row, scalar};
use crate::{
    event::{Column, Type, Value},
    expr::{
        Arithmetic, Dialect,
        term::{Op, Term},
    },
};

/// A field is decoded for only the wanted rows if they are no more than one in this many.
const SPARSE: usize = 3;

/// Something that was worked out for some rows, and serves again for any of those.
struct Kept<T> {
    rows: BooleanBuffer,
    value: T,
}

impl<T> Kept<T> {
    fn for_rows(&self, wanted: &BooleanBuffer) -> Option<&T> {
        let words = self.rows.bit_chunks().iter_padded().zip(wanted.bit_chunks().iter_padded());
        (words.fold(0, |beyond, (kept, wanted)| beyond | wanted & !kept) == 0).then_some(&self.value)
    }
}

/// A node's values, and the rows for which it failed.
type Outcome<'p> = (Vector<'p>, Vec<(u32, String)>);

/// One evaluation over columns. Each method is given the rows that are `wanted`; the other rows get any value and never
/// fail.
///
/// A row's failures are recorded in the order that the row evaluator would meet them, and only the first is kept.
pub struct Evaluation<'p> {
    program: &'p Program,
    source: &'p dyn Columns,
    rows: usize,
    failures: Vec<(u32, String)>,
    /// The nodes that are used more than once.
    shared: BTreeMap<Id, Kept<Outcome<'p>>>,
    /// For each node that is looked into, its members.
    members: BTreeMap<Id, Kept<Vec<Vector<'p>>>>,
    /// For each text with a sieve, the rows that may pass each test.
    sifted: BTreeMap<Id, Kept<Rc<[BooleanBuffer]>>>,
}

impl<'p> Evaluation<'p> {
    pub(super) fn new(program: &'p Program, rows: usize, source: &'p dyn Columns) -> Self {
        Evaluation {
            program,
            source,
            rows,
            failures: Vec::new(),
            shared: BTreeMap::new(),
            members: BTreeMap::new(),
            sifted: BTreeMap::new(),
        }
    }

    /// The values of the expression with this number.
    pub fn result(&mut self, number: usize) -> Evaluated {
        let (id, ty) = self.program.results[number];
        let column = match (&self.program.nodes[id], self.without_failed(id, &BooleanBuffer::new_set(self.rows))) {
            (Node::Slot(..), Vector::Column(column)) => column.widened(ty),
            (_, values) => values.stored(ty, self.rows),
        };
        Evaluated { column, failures: Failures::new(std::mem::take(&mut self.failures)) }
    }

    fn vector(&mut self, id: Id, wanted: &BooleanBuffer) -> Vector<'p> {
        let node = &self.program.nodes[id];
        if let Node::Constant(value) = node {
            return Vector::Constant(value);
        }
        if let Some((values, failures)) = self.shared.get(&id).and_then(|kept| kept.for_rows(wanted)) {
            self.failures.extend(failures.iter().filter(|(row, _)| wanted.value(*row as usize)).cloned());
            return values.clone();
        }
        if wanted.count_set_bits() == 0 {
            return Vector::NULL;
        }
        let earlier = self.failures.len();
        let (values, rows) = match node {
            Node::Slot(slot, ty) => self.slot(id, *slot, *ty, wanted),
            _ => (self.compute(id, wanted), wanted.clone()),
        };
        if self.program.uses[id] > 1 || matches!(node, Node::Slot(..)) {
            self.shared.insert(id, Kept { rows, value: (values.clone(), self.failures[earlier..].to_vec()) });
        }
        values
    }

    /// A slot's values, and the rows for which they are right.
    fn slot(&self, id: Id, slot: usize, ty: Type, wanted: &BooleanBuffer) -> (Vector<'p>, BooleanBuffer) {
        let is_first_and_sparse = !self.shared.contains_key(&id) && wanted.count_set_bits() * SPARSE <= self.rows;
        let Some(few) = is_first_and_sparse.then(|| self.source.only_at(slot, wanted)).flatten() else {
            return (self.source.column(slot).widened(ty).into(), BooleanBuffer::new_set(self.rows));
        };
        let mut places = vec![0; self.rows];
        wanted.set_indices().zip(0..).for_each(|(row, place)| places[row] = place);
        (few.widened(ty).take(&places.into()).into(), wanted.clone())
    }

    fn compute(&mut self, id: Id, wanted: &BooleanBuffer) -> Vector<'p> {
        let program = self.program;
        match &program.nodes[id] {
            Node::Constant(_) | Node::Slot(..) => self.vector(id, wanted),
            Node::Settled(texts) => match self.vector(*texts, wanted) {
                Vector::Column(Column::Json(texts)) => vector::settled(&texts, wanted),
                other => other,
            },
            Node::Member(object, place) => {
                let objects = self.vector(*object, wanted);
                if self.members.get(object).and_then(|kept| kept.for_rows(wanted)).is_none() {
                    let value = members::members(&objects, &program.members[object], wanted);
                    self.members.insert(*object, Kept { rows: wanted.clone(), value });
                }
                self.members[object].value[*place].clone()
            }
            Node::Path { nested, root, names } => {
                let nested = self.vector(*nested, wanted);
                members::path(nested, &self.vector(*root, wanted), names, wanted)
            }
            Node::Convert(value, conversion) => {
                let values = self.vector(*value, wanted);
                kernels::converted(&values, *conversion, wanted)
                    .unwrap_or_else(|| self.by_row(wanted, &values, |row| conversion.apply(values.get(row))))
            }
            Node::Not(value) => {
                let values = self.vector(*value, wanted);
                truths(values.having(false, wanted), values.known_among(wanted))
            }
            Node::IsNull(value) => truths(!&self.vector(*value, wanted).known_among(wanted), wanted.clone()),
            Node::Try(value) => {
                let earlier = self.failures.len();
                let values = self.without_failed(*value, wanted);
                self.failures.truncate(earlier);
                values
            }
            Node::Logic { parts, decisive } => self.logic(parts, *decisive, wanted),
            Node::Arithmetic(first, steps, dialect) => {
                let first = self.vector(*first, wanted);
                steps.iter().fold(first, |left, step| self.step(&left, *step, *dialect, wanted))
            }
            Node::Compare(comparison, sides, dialect) => {
                let [left, right] = sides.map(|side| self.vector(side, wanted));
                let known = right.known_among(&left.known_among(wanted));
                match kernels::compare(*comparison, &left, &right, self.rows) {
                    Some(holds) => truths(holds, known),
                    None => self.by_row(&known, &Vector::NULL, |row| {
                        scalar::compare_in(*dialect, *comparison, &left.get(row), &right.get(row)).map(Value::from)
                    }),
                }
            }
            Node::Listed(value, listed) => {
                let values = self.vector(*value, wanted);
                let known = values.known_among(wanted);
                truths(listed.find(&values, &known), known)
            }
            Node::Case(branches, otherwise) => self.case(branches, *otherwise, wanted),
            Node::Coalesce(parts) => self.coalesce(parts, wanted),
            Node::Call(call) => self.call(id, call, wanted),
            Node::ByRow(term, inputs) => self.term_by_row(term, inputs, wanted),
        }
    }

    /// A node's values, with null in the rows for which it fails.
    fn without_failed(&mut self, id: Id, wanted: &BooleanBuffer) -> Vector<'p> {
        let earlier = self.failures.len();
        let values = self.vector(id, wanted);
        if self.failures.len() == earlier {
            return values;
        }
        let mut failed = Marks::none(self.rows);
        self.failures[earlier..].iter().for_each(|(row, _)| failed.mark_if(*row as usize, true));
        self.choose(&[(wanted & &!&failed.finish(), values)])
    }

    fn step(
        &mut self,
        left: &Vector<'_>,
        (operator, operand): (Arithmetic, Id),
        dialect: Dialect,
        wanted: &BooleanBuffer,
    ) -> Vector<'p> {
        let right = self.vector(operand, wanted);
        let known = right.known_among(&left.known_among(wanted));
        kernels::arithmetic(operator, left, &right, &known).map(Vector::Column).unwrap_or_else(|| {
            self.by_row(&known, &Vector::NULL, |row| {
                scalar::arithmetic(operator, &left.get(row), &right.get(row), dialect)
            })
        })
    }

    fn logic(&mut self, parts: &[Id], decisive: bool, wanted: &BooleanBuffer) -> Vector<'p> {
        let mut open = wanted.clone();
        let mut all_known = wanted.clone();
        for part in parts {
            if open.count_set_bits() == 0 {
                break;
            }
            let values = self.vector(*part, &open);
            open = &open ^ &values.having(decisive, &open);
            all_known = values.known_among(&all_known);
        }
        let decided = wanted ^ &open;
        let known = &decided | &all_known;
        truths(if decisive { decided } else { open }, known)
    }

    fn case(&mut self, branches: &[[Id; 2]], otherwise: Id, wanted: &BooleanBuffer) -> Vector<'p> {
        let mut open = wanted.clone();
        let mut choices = Vec::new();
        for [test, result] in branches {
            let rows = self.vector(*test, &open).having(true, &open);
            open = &open ^ &rows;
            choices.push((rows.clone(), self.vector(*result, &rows)));
        }
        choices.push((open.clone(), self.vector(otherwise, &open)));
        self.choose(&choices)
    }

    fn coalesce(&mut self, parts: &[Id], wanted: &BooleanBuffer) -> Vector<'p> {
        let mut open = wanted.clone();
        let mut choices = Vec::new();
        for part in parts {
            let values = self.vector(*part, &open);
            let rows = values.known_among(&open);
            open = &open ^ &rows;
            choices.push((rows, values));
        }
        self.choose(&choices)
    }

    /// Takes each vector's values in its rows, which no other has. The remaining rows are null.
    fn choose(&mut self, choices: &[(BooleanBuffer, Vector<'p>)]) -> Vector<'p> {
        let known = choices.iter().map(|(rows, values)| (values.known_among(rows), values));
        let choices: Vec<_> = known.filter(|(rows, _)| rows.count_set_bits() > 0).collect();
        let Some(covered) = choices.iter().map(|(rows, _)| rows.clone()).reduce(|all, rows| &all | &rows) else {
            return Vector::NULL;
        };
        if let [(_, only)] = choices[..]
            && covered.count_set_bits() == self.rows
        {
            return only.clone();
        }
        let ty = choices[0].1.ty().filter(|ty| choices.iter().all(|(_, values)| values.ty() == Some(*ty)));
        // The vectors are laid end to end, a constant as one value, and each row is taken from there.
        let mut places = vec![0; self.rows];
        let Some(ty) = ty else {
            choices.iter().zip(0..).for_each(|((rows, _), nth)| rows.set_indices().for_each(|row| places[row] = nth));
            return self.by_row(&covered, &Vector::NULL, |row| Ok(choices[places[row] as usize].1.get(row)));
        };
        let mut columns = Vec::new();
        let mut start = 0;
        for (rows, values) in choices {
            let column = if let Vector::Column(column) = values { column.clone() } else { values.stored(ty, 1) };
            let last = column.len() - 1;
            rows.set_indices().for_each(|row| places[row] = (start + row.min(last)) as u32);
            start += column.len();
            columns.push(column);
        }
        Column::concat(&columns).take(&UInt32Array::new(places.into(), nulls_outside(covered))).into()
    }

    fn call(&mut self, id: Id, call: &Call, wanted: &BooleanBuffer) -> Vector<'p> {
        let args: Vec<Vector<'p>> = call.args.iter().map(|arg| self.vector(*arg, wanted)).collect();
        let Some(likely) = self.sifted(id, call, &args, wanted) else {
            return calls::call(call, &args, wanted, &mut self.failures);
        };
        let passed = match likely.count_set_bits() {
            0 => likely,
            _ => calls::call(call, &args, &likely, &mut self.failures).having(true, &likely),
        };
        truths(passed, args[0].known_among(wanted))
    }

    /// The wanted rows that may pass a test of text, if the test has a sieve.
    fn sifted(&mut self, id: Id, call: &Call, args: &[Vector<'_>], wanted: &BooleanBuffer) -> Option<BooleanBuffer> {
        let text = call.args.first()?;
        let (sieve, tests) = self.program.sieves.get(text)?;
        let test = tests.binary_search(&id).ok()?;
        if let Some(kept) = self.sifted.get(text) {
            // Sifting again for each test whose rows are new would take longer than the tests themselves.
            return kept.for_rows(wanted).map(|likely| &likely[test] & wanted);
        }
        let mut likely = vec![Marks::none(self.rows); tests.len()];
        let rows: Vec<u32> = args[0].known_among(wanted).set_indices_u32().collect();
        sieve.sift(args[0].texts()?, &rows, |test, row| likely[test].mark_if(row as usize, true));
        let value: Rc<[BooleanBuffer]> = likely.into_iter().map(Marks::finish).collect();
        self.sifted.insert(*text, Kept { rows: wanted.clone(), value: value.clone() });
        Some(value[test].clone())
    }

    fn term_by_row(&mut self, term: &Term, inputs: &[(usize, Id)], wanted: &BooleanBuffer) -> Vector<'p> {
        let inputs: Vec<_> = inputs.iter().map(|(slot, id)| (*slot, self.vector(*id, wanted))).collect();
        let input = |slot: usize| inputs.iter().find(|(known, _)| *known == slot).map_or(&Vector::NULL, |(_, all)| all);
        if let Op::TimeKey(value, times) = &term.op
            && let Op::Slot(slot) = value.op
            && matches!(input(slot), Vector::Column(column) if !times.may_key(column))
        {
            return input(slot).clone();
        }
        self.by_row(wanted, &Vector::NULL, |row| row::evaluate(term, &|slot| input(slot).get(row)))
    }

    /// A result that is a part of one of the values in `sharing` is not copied.
    #[inline]
    fn by_row<'v>(
        &mut self,
        wanted: &BooleanBuffer,
        sharing: &Vector<'_>,
        value: impl Fn(usize) -> Result<Value<'v>, String>,
    ) -> Vector<'p> {
        let mut values = Gathering::new(self.rows, sharing.buffers());
        for row in wanted.set_indices() {
            match value(row) {
                Ok(ref value) => values.set(row, value),
                Err(reason) => self.failures.push((row as u32, reason)),
            }
        }
        values.finish()
    }
}
