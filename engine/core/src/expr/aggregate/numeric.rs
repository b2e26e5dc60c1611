//! Summaries of numbers that keep a fixed size.

use serde::{Deserialize, Serialize};

use crate::event::{
    Plain, Value,
    decimal::{self, Decimal},
};

/// Whole numbers add up exactly, so whether a sum overflows doesn't depend on how its values were sliced.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sum {
    ints: i128,
    floats: f64,
    count: u64,
    has_floats: bool,
}

impl Sum {
    /// The sum of `count` numbers, from the total of the whole ones and that of the floats, if there are any.
    #[inline]
    pub fn of_totals(ints: i128, floats: Option<f64>, count: u64) -> Sum {
        Sum { ints, floats: floats.unwrap_or_default(), count, has_floats: floats.is_some() }
    }

    #[inline]
    pub(super) fn of_ints(total: i64, count: u64) -> Sum {
        Sum { ints: total.into(), count, ..Sum::default() }
    }

    #[inline]
    pub(super) fn of_floats(total: f64, count: u64) -> Sum {
        Sum { ints: 0, floats: total, count, has_floats: true }
    }

    pub(super) fn of_wide_ints(total: i128, count: u64) -> Sum {
        Sum { ints: total, count, ..Sum::default() }
    }

    /// The total and the count, if they say all that it holds.
    #[inline]
    pub(super) fn as_one_number(&self) -> Option<(Value<'static>, u64)> {
        let total = match self.has_floats {
            true => (self.ints == 0).then_some(Value::Float(self.floats))?,
            false => Value::Int(self.ints.try_into().ok()?),
        };
        Some((total, self.count))
    }

    #[inline(always)]
    pub fn add(&mut self, value: &Value<'_>) {
        if let Value::Int(int) = value {
            self.ints += i128::from(*int);
        } else if let Some(float) = value.as_f64() {
            self.floats += float;
            self.has_floats = true;
        } else {
            return;
        }
        self.count += 1;
    }

    #[inline]
    pub(super) fn add_ints(&mut self, ints: impl ExactSizeIterator<Item = i64>) {
        self.count += ints.len() as u64;
        self.ints += ints.map(i128::from).sum::<i128>();
    }

    /// They are added one by one, so that the total doesn't depend on how many come at a time.
    #[inline]
    pub(super) fn add_floats(&mut self, floats: impl ExactSizeIterator<Item = f64>) {
        self.count += floats.len() as u64;
        self.has_floats |= floats.len() > 0;
        self.floats = floats.fold(self.floats, |total, float| total + float);
    }

    #[inline]
    pub fn merge(&mut self, later: &Sum) {
        self.ints += later.ints;
        self.floats += later.floats;
        self.count += later.count;
        self.has_floats |= later.has_floats;
    }

    pub fn total(&self) -> Result<Value<'static>, String> {
        match self.plain_total() {
            total if total.is_other() => {
                Err(format!("the sum {} overflows an int; cast the values to float", self.ints))
            }
            total => Ok(total.value()),
        }
    }

    /// [`Plain::OTHER`] if it overflows.
    #[inline]
    pub(super) fn plain_total(&self) -> Plain {
        match (self.count, self.has_floats) {
            (0, _) => Plain::NULL,
            (_, true) => Plain::float(self.as_float()),
            (_, false) => i64::try_from(self.ints).map_or(Plain::OTHER, Plain::int),
        }
    }

    #[inline]
    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.as_float() / self.count as f64)
    }

    #[inline]
    fn as_float(&self) -> f64 {
        // Converting 128 bits is a slow library call, and seldom needed.
        i64::try_from(self.ints).map_or_else(|_| self.ints as f64, |ints| ints as f64) + self.floats
    }
}

/// The exact sum of decimals.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DecimalSum {
    /// For each number of decimals that some values have: that number, the total of their digits, and their count.
    totals: Vec<(u32, i128, i64)>,
}

impl DecimalSum {
    /// Adds a value with a `sign` of 1, and takes it out with -1.
    pub fn change(&mut self, value: &Value<'_>, sign: i64) {
        if let Some(exact) = decimal::of(value) {
            self.add_total((exact.scale(), exact.mantissa() * i128::from(sign), sign));
        }
    }

    pub fn merge(&mut self, later: &DecimalSum) {
        later.totals.iter().for_each(|total| self.add_total(*total));
    }

    fn add_total(&mut self, added @ (decimals, digits, count): (u32, i128, i64)) {
        match self.totals.binary_search_by_key(&decimals, |(decimals, ..)| *decimals) {
            Ok(place) if self.totals[place].2 + count == 0 => _ = self.totals.remove(place),
            Ok(place) => {
                let (_, total, counted) = &mut self.totals[place];
                *total = total.saturating_add(digits);
                *counted += count;
            }
            Err(place) => self.totals.insert(place, added),
        }
    }

    pub fn total(&self) -> Result<Value<'static>, String> {
        let mut parts =
            self.totals.iter().map(|(decimals, digits, _)| Decimal::try_from_i128_with_scale(*digits, *decimals));
        match parts.try_fold(Decimal::ZERO, |total, part| decimal::add(total, part.ok()?)) {
            _ if self.totals.is_empty() => Ok(Value::Null),
            total => total.map(Value::Decimal).ok_or_else(|| "the sum has more than a decimal's 28 digits".to_owned()),
        }
    }

    pub fn mean(&self) -> Result<Value<'static>, String> {
        let count: i64 = self.totals.iter().map(|(.., count)| count).sum();
        Ok(self.total()?.as_f64().map(|total| total / count as f64).into())
    }
}

/// The mean and the squared distances from it. Unlike a sum of squares, these stay accurate far from zero.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Moments {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Moments {
    pub(super) fn of(count: f64, mean: f64, squares: f64) -> Moments {
        Moments { count, mean, squares }
    }

    #[inline]
    pub fn add(&mut self, value: f64) {
        self.merge(&Moments { count: 1.0, mean: value, squares: 0.0 });
    }

    #[inline]
    pub fn merge(&mut self, later: &Moments) {
        if self.count == 0.0 {
            *self = later.clone();
        } else if later.count > 0.0 {
            let distance = later.mean - self.mean;
            let share = later.count / (self.count + later.count);
            self.squares += later.squares + distance * distance * self.count * share;
            self.mean += distance * share;
            self.count += later.count;
        }
    }

    #[inline]
    pub fn count(&self) -> f64 {
        self.count
    }

    /// 0 for no values.
    #[inline]
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// The sum of the squared distances from the mean.
    #[inline]
    pub fn squares(&self) -> f64 {
        self.squares
    }

    pub fn sample_variance(&self) -> Option<f64> {
        (self.count > 1.0).then(|| self.squares / (self.count - 1.0))
    }

    pub fn standard_error(&self) -> Option<f64> {
        self.population_variance().map(|variance| (variance / self.count).sqrt())
    }

    pub fn population_variance(&self) -> Option<f64> {
        (self.count > 0.0).then(|| self.squares / self.count)
    }
}

/// [`Moments`] of pairs of numbers, and how the two move together.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PairMoments {
    y: Moments,
    x: Moments,
    products: f64,
}

impl PairMoments {
    pub fn add(&mut self, y: f64, x: f64) {
        let one = |mean| Moments { count: 1.0, mean, squares: 0.0 };
        self.merge(&PairMoments { y: one(y), x: one(x), products: 0.0 });
    }

    pub fn merge(&mut self, later: &PairMoments) {
        if self.x.count > 0.0 && later.x.count > 0.0 {
            let weight = self.x.count * later.x.count / (self.x.count + later.x.count);
            self.products += (later.x.mean - self.x.mean) * (later.y.mean - self.y.mean) * weight;
        }
        self.products += later.products;
        self.y.merge(&later.y);
        self.x.merge(&later.x);
    }

    pub fn sample_covariance(&self) -> Option<f64> {
        (self.x.count > 1.0).then(|| self.products / (self.x.count - 1.0))
    }

    pub fn population_covariance(&self) -> Option<f64> {
        (self.x.count > 0.0).then(|| self.products / self.x.count)
    }

    pub fn correlation(&self) -> Option<f64> {
        let x = self.x.squares;
        let y = self.y.squares;
        // One root is exact more often; two are safe from overflow.
        let spread = if (x * y).is_normal() { (x * y).sqrt() } else { x.sqrt() * y.sqrt() };
        (spread != 0.0).then(|| (self.products / spread).clamp(-1.0, 1.0))
    }

    /// The moments of `y`, those of `x` and the sum of the products of their distances, unless there are no pairs.
    pub fn parts(&self) -> Option<(&Moments, &Moments, f64)> {
        (self.x.count > 0.0).then_some((&self.y, &self.x, self.products))
    }

    /// The share of the variance of `y` that the line explains.
    pub fn determination(&self) -> Option<f64> {
        self.slope().map(|_| self.correlation().map_or(1.0, |correlation| correlation * correlation))
    }

    /// The mean of `y`, weighted by `x`.
    pub fn weighted_mean(&self) -> Option<f64> {
        let weight = self.x.mean * self.x.count;
        // Weights that cancel leave a trace of rounding.
        (self.x.mean.abs() > 1e-12 * (self.x.squares / self.x.count).sqrt())
            .then(|| self.y.mean + self.products / weight)
    }

    pub fn slope(&self) -> Option<f64> {
        (self.x.squares != 0.0).then(|| self.products / self.x.squares)
    }

    pub fn intercept(&self) -> Option<f64> {
        self.slope().map(|slope| self.y.mean - slope * self.x.mean)
    }
}
