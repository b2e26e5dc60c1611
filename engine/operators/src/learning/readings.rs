//! What a learning node reads from each event, and the fields that it adds.

use arrow_array::Array;
use smallvec::SmallVec;
use weir_core::{
    event::{Batch, Column, EventRef, Field, Type, Value},
    expr::{EventExpr, Failures, quoted},
};
use weir_node::{
    At, Build,
    setting::{Expression, FieldName},
};

/// Squares of larger numbers would overflow, and spoil a model for good.
const LARGEST: f64 = 1e100;

pub type Numbers = SmallVec<[f64; 8]>;

/// Named expressions on the input's events.
#[derive(Default)]
pub struct Readings {
    pub names: Vec<String>,
    exprs: Vec<EventExpr>,
}

/// What a setting may read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// True and false count as 1 and 0.
    Numbers,
    NumbersOrText,
}

impl Wanted {
    fn check(self, at: At, name: &str, expr: EventExpr, cx: &mut Build<'_>) -> Option<EventExpr> {
        let (what, help) = match expr.ty() {
            Type::Timestamp => ("a timestamp", "make a number of it first, with `epoch_ms` or `hour`"),
            Type::String if self == Wanted::Numbers => ("text", "make a number of it first, with `cast`"),
            _ => return Some(expr),
        };
        cx.error(at, format!("`{name}` is {what}, and a number is needed")).help(help.to_owned());
        None
    }
}

impl Readings {
    /// The expression under the setting `key`.
    pub fn of_expression(key: &str, text: &Expression, wanted: Wanted, cx: &mut Build<'_>) -> Option<Readings> {
        let name = one_line(text);
        let expr = cx.expression(key, text, cx.input())?;
        Some(Readings { exprs: vec![wanted.check(key.into(), &name, expr, cx)?], names: vec![name] })
    }

    /// The fields under the setting `features`.
    pub fn of_features(features: &[FieldName], wanted: Wanted, cx: &mut Build<'_>) -> Option<Readings> {
        if features.is_empty() {
            cx.error("features", "`features` needs at least one field, as in `features: [price, size]`");
            return None;
        }
        let compile = |(index, name): (usize, &FieldName)| {
            if features[..index].contains(name) {
                cx.error(("features", index), format!("`{name}` is listed twice"));
                return None;
            }
            let expr = cx.field(("features", index), name, cx.input())?;
            wanted.check(("features", index).into(), name, expr, cx)
        };
        let exprs: Vec<_> = features.iter().enumerate().map(compile).collect();
        let names = features.iter().map(|name| name.0.clone()).collect();
        Some(Readings { names, exprs: exprs.into_iter().collect::<Option<_>>()? })
    }

    pub fn followed_by(mut self, later: Readings) -> Readings {
        self.names.extend(later.names);
        self.exprs.extend(later.exprs);
        self
    }

    pub fn ty(&self, index: usize) -> Type {
        self.exprs[index].ty()
    }

    pub fn evaluate(&self, batch: &Batch) -> (Vec<Column>, Failures) {
        let mut failures = Failures::default();
        let column = |(name, expr): (&String, &EventExpr)| {
            let evaluated = expr.evaluate(batch);
            failures.merge(evaluated.failures.of_setting(name));
            evaluated.column
        };
        (self.names.iter().zip(&self.exprs).map(column).collect(), failures)
    }
}

/// The readings of one event.
pub struct Observation<'a> {
    pub id: EventRef,
    pub is_tracing: bool,
    pub names: &'a [String],
    pub columns: &'a [Column],
    pub row: usize,
}

impl Observation<'_> {
    #[inline]
    pub fn value(&self, index: usize) -> Value<'_> {
        self.columns[index].get(self.row)
    }

    /// The reading, in the usual case that it is a number in a numeric column and can be computed with.
    #[inline]
    pub fn ordinary_number(&self, index: usize) -> Option<f64> {
        match &self.columns[index] {
            Column::Float(array) if array.is_valid(self.row) => {
                Some(array.value(self.row)).filter(|x| x.abs() <= LARGEST)
            }
            Column::Int(array) if array.is_valid(self.row) => Some(array.value(self.row) as f64),
            _ => None,
        }
    }

    /// `None` for null.
    #[inline]
    pub fn number(&self, index: usize) -> Result<Option<f64>, String> {
        match self.ordinary_number(index) {
            None => number(&self.names[index], &self.value(index)),
            ordinary => Ok(ordinary),
        }
    }

    /// Every reading, unless one is null.
    pub fn numbers(&self) -> Result<Option<Numbers>, String> {
        let mut numbers = Numbers::new();
        for index in 0..self.columns.len() {
            numbers.extend(self.number(index)?);
        }
        Ok((numbers.len() == self.columns.len()).then_some(numbers))
    }

    /// Says which reading is null.
    pub fn lack(&self) -> String {
        let index = (0..self.columns.len()).find(|index| self.value(*index).is_null());
        format!("`{}` is null", self.names[index.unwrap_or(0)])
    }
}

/// A value as a number that can be computed with; `None` for null.
fn number(name: &str, value: &Value<'_>) -> Result<Option<f64>, String> {
    match (value, value.as_f64()) {
        (_, Some(number)) if number.abs() <= LARGEST => Ok(Some(number)),
        (Value::Null, _) => Ok(None),
        (Value::Bool(holds), _) => Ok(Some(f64::from(*holds))),
        (_, Some(_)) => Err(format!("`{name}` is {value}, and a number from -{LARGEST:e} to {LARGEST:e} is needed")),
        (_, None) => Err(format!("`{name}` is {}, and a number is needed", quoted(value))),
    }
}

/// The fields that a node adds, with a warning for each that replaces one of the input's.
pub fn added_fields(prefix: &str, fields: &[(&str, Type)], cx: &mut Build<'_>) -> Vec<Field> {
    let fields: Vec<Field> = fields.iter().map(|(name, ty)| Field::new(format!("{prefix}{name}"), *ty)).collect();
    for Field { name, .. } in &fields {
        if cx.input().index_of(name).is_some() {
            cx.warning(At::NODE, format!("the added field `{name}` replaces the input's field of that name"))
                .help("to keep both, set a `prefix`".to_owned());
        }
    }
    fields
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn listed(names: &[FieldName]) -> String {
    names.iter().map(|name| &**name).collect::<Vec<_>>().join(", ")
}

/// A number to six digits, for explanations.
pub fn rounded(number: f64) -> Value<'static> {
    Value::Float(format!("{number:.5e}").parse().unwrap_or(number))
}
