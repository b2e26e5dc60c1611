//! Functions on whole columns: the loop that serves any function, and kernels for the cheapest ones, where even that
//! loop would take most of the time. A kernel that meets anything unusual gives `None`, and the loop takes over.

use std::borrow::Cow;

use arrow_array::{BooleanArray, Int64Array};
use arrow_buffer::BooleanBuffer;

use super::{Args, Body, EvalResult, Function, Prepared, Values, numbers::Rounding, text::characters};
use crate::{
    event::{Column, Type, Value},
    expr::{
        Comparison,
        eval::columns::{
            Vector,
            kernels::{self, NO_INT, Numbers},
            nulls_outside, passing,
        },
    },
};

/// The arguments of many calls.
pub struct ColumnArgs<'c> {
    pub values: &'c [Vector<'c>],
    pub prepared: &'c [(usize, Prepared)],
    /// The rows that need a call. The result is null in the others.
    pub live: &'c BooleanBuffer,
}

pub type Kernel = fn(&ColumnArgs<'_>) -> Option<Column>;

impl Function {
    /// The results, if the function has a kernel that can take these arguments.
    pub fn on_columns(&self, given: &ColumnArgs<'_>) -> Option<Column> {
        match self.definition.body {
            Body::Real(function) if given.is_dense() => {
                let Numbers::Each(floats) = given.values[0].floats()? else { return None };
                kernels::finite(floats.iter().map(|x| function(*x)).collect(), given.live)
            }
            _ => self.definition.kernel?(given),
        }
    }

    /// Calls the function for each live row, and hands `each` the result.
    #[inline]
    pub fn for_each_row(&self, given: &ColumnArgs<'_>, mut each: impl FnMut(usize, &EvalResult<'_>)) {
        let mut values: Values<'_> = given.values.iter().map(|_| Value::Null).collect();
        let values = &mut values[..];
        let is_prepared = self.is_prepared_by(given.prepared);
        let mut text = String::new();
        for row in given.live.set_indices() {
            values.iter_mut().zip(given.values).for_each(|(value, all)| all.copy_into(row, value));
            let mut args = Args { values, prepared: [given.prepared, &[]] };
            text.clear();
            let result = match self.definition.body {
                Body::Values(body) if is_prepared => body(&mut args),
                Body::Writes(write) if is_prepared => write(&args, &mut text).map(|()| text.as_str().into()),
                Body::Rewrite(rewrite) => {
                    rewrite(args.text(0), &mut text);
                    Ok(text.as_str().into())
                }
                _ => self.call(values, given.prepared),
            };
            match &result {
                Ok(Value::String(Cow::Owned(text)) | Value::Json(Cow::Owned(text)))
                    if let Err(why) = super::check_length(text.len()) =>
                {
                    each(row, &Err(why));
                }
                _ => each(row, &result),
            }
        }
    }
}

impl ColumnArgs<'_> {
    /// Whether so many rows are live that a costly function may as well be applied to all.
    fn is_dense(&self) -> bool {
        self.live.count_set_bits() * 2 > self.live.len()
    }

    fn constant(&self, index: usize) -> Option<&Value<'static>> {
        if let Vector::Constant(value) = self.values.get(index)? { Some(value) } else { None }
    }

    fn truths(&self, values: BooleanBuffer) -> Column {
        Column::Bool(BooleanArray::new(values, nulls_outside(self.live.clone())))
    }

    /// Tests a column of text.
    #[inline]
    pub(super) fn test(&self, test: impl Fn(&str) -> bool) -> Option<Column> {
        let texts = self.values[0].texts()?;
        Some(self.truths(passing(self.live, |row| test(texts.value(row)))))
    }

    /// The second argument, if it is constant text.
    pub(super) fn sought(&self) -> Option<&str> {
        self.constant(1)?.as_str()
    }

    /// Maps a column of ints or timestamps. `each` gives `None` where the function has no int to give.
    #[inline]
    pub(super) fn of_ints(&self, each: impl Fn(i64) -> Option<i64>) -> Option<Column> {
        let Numbers::Each(ints) = self.values[0].ints()? else { return None };
        kernels::exact(kernels::map(&ints, |int| each(int).unwrap_or(NO_INT)), self.live).map(Column::Int)
    }

    /// Divides a column of ints by a constant int above zero.
    pub(super) fn quotients(&self) -> Option<Column> {
        let (Vector::Column(Column::Int(_)), Value::Int(divisor @ 1..)) = (&self.values[0], self.constant(1)?) else {
            return None;
        };
        self.of_ints(|int| Some(int / divisor))
    }

    #[inline(always)]
    fn of_floats(&self, each: impl Fn(f64) -> f64) -> Option<Column> {
        let Vector::Column(Column::Float(floats)) = &self.values[0] else { return None };
        kernels::finite(kernels::map(floats.values(), each), self.live)
    }

    pub(super) fn abs(&self) -> Option<Column> {
        self.of_floats(f64::abs).or_else(|| self.of_ints(i64::checked_abs))
    }

    #[inline(always)]
    pub(super) fn rounded(&self, whole: impl Fn(f64) -> f64 + Copy) -> Option<Column> {
        let decimals = match self.values.get(1) {
            None | Some(Vector::Constant(Value::Int(0))) => return self.of_floats(whole),
            Some(Vector::Constant(Value::Int(decimals))) => Rounding::to(*decimals),
            Some(_) => return None,
        };
        self.of_floats(
            #[inline(always)]
            move |x| decimals.apply(x, whole),
        )
    }

    pub(super) fn length(&self) -> Option<Column> {
        let texts = self.values[0].texts()?;
        let mut lengths = vec![0; self.live.len()];
        self.live.set_indices().for_each(|row| lengths[row] = characters(texts.value(row)) as i64);
        Some(Column::Int(Int64Array::new(lengths.into(), nulls_outside(self.live.clone()))))
    }

    pub(super) fn contains(&self) -> Option<Column> {
        let finder = memchr::memmem::Finder::new(self.sought()?);
        self.test(|text| finder.find(text.as_bytes()).is_some())
    }

    pub(super) fn matches(&self) -> Option<Column> {
        let [(_, Prepared::Regex(pattern))] = self.prepared else { return None };
        self.test(|text| pattern.is_match(text))
    }

    /// `between`, where the bounds keep their order.
    pub(super) fn between(&self) -> Option<Column> {
        let flag = |index| self.constant(index) == Some(&Value::Bool(true));
        let [value, low, high, ..] = self.values else { return None };
        if flag(6) || ![low, high].iter().all(|bound| bound.known_among(self.live) == *self.live) {
            return None;
        }
        let below = |index, left, right| {
            let comparison = if flag(index) { Comparison::LessOrEqual } else { Comparison::Less };
            kernels::compare(comparison, left, right, self.live.len())
        };
        let inside = &below(3, low, value)? & &below(4, value, high)?;
        let known = value.known_among(self.live);
        Some(ColumnArgs { live: &known, ..*self }.truths(if flag(5) { !&inside } else { inside }))
    }

    /// `greatest` or `least` of two numbers that are not null.
    pub(super) fn extreme(&self, is_greatest: bool) -> Option<Column> {
        let [first, second] = self.values else { return None };
        if first.ty() != second.ty() || first.known_among(&second.known_among(self.live)) != *self.live {
            return None;
        }
        fn better<T: PartialOrd>(is_greatest: bool) -> impl Fn(T, T) -> T {
            move |a, b| if (is_greatest && b > a) || (!is_greatest && b < a) { b } else { a }
        }
        let rows = self.live.len();
        match first.ty()? {
            Type::Int => kernels::exact(first.ints()?.combine(&second.ints()?, rows, better(is_greatest)), self.live)
                .map(Column::Int),
            _ => {
                let values = first.plain_floats()?.combine(&second.plain_floats()?, rows, better(is_greatest));
                kernels::finite(values, self.live)
            }
        }
    }
}
