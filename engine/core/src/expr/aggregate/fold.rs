//! The rarer summaries that keep a fixed size: products, higher moments and bits.

use serde::{Deserialize, Serialize};

use crate::event::Value;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Fold {
    Product(Product),
    Shape(Shape),
    Bits(Bits),
}

impl Fold {
    pub const PRODUCT: Fold = Fold::Product(Product { count: 0.0, fraction: 1.0, exponent: 0, has_negative: false });
    pub const SHAPE: Fold = Fold::Shape(Shape { count: 0.0, mean: 0.0, squares: 0.0, cubes: 0.0, fourths: 0.0 });
    pub const BITS: Fold = Fold::Bits(Bits { is_empty: true, and: -1, or: 0, xor: 0 });

    pub fn add(&mut self, value: &Value<'_>) {
        match (self, value, value.as_f64()) {
            (Fold::Product(product), _, Some(number)) => product.merge(&Product::of(number)),
            (Fold::Shape(shape), _, Some(mean)) => shape.merge(&Shape { count: 1.0, mean, ..Shape::default() }),
            (Fold::Bits(bits), &Value::Int(int), _) => {
                bits.merge(&Bits { is_empty: false, and: int, or: int, xor: int });
            }
            _ => {}
        }
    }

    pub fn merge(&mut self, later: &Fold) {
        match (self, later) {
            (Fold::Product(product), Fold::Product(later)) => product.merge(later),
            (Fold::Shape(shape), Fold::Shape(later)) => shape.merge(later),
            (Fold::Bits(bits), Fold::Bits(later)) => bits.merge(later),
            _ => debug_assert!(false, "summaries of two kinds"),
        }
    }

    pub fn product(&self) -> Option<&Product> {
        if let Fold::Product(product) = self { Some(product).filter(|_| product.count > 0.0) } else { None }
    }

    pub fn shape(&self) -> Option<&Shape> {
        if let Fold::Shape(shape) = self { Some(shape).filter(|_| shape.squares > 0.0) } else { None }
    }

    pub fn bits(&self) -> Option<&Bits> {
        if let Fold::Bits(bits) = self { Some(bits).filter(|_| !bits.is_empty) } else { None }
    }
}

fn finite(number: f64) -> Option<f64> {
    number.is_finite().then_some(number)
}

/// A fraction times a power of two, so that no part of a product overflows unless the whole does.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Product {
    count: f64,
    fraction: f64,
    exponent: i64,
    has_negative: bool,
}

impl Product {
    fn of(number: f64) -> Product {
        let (fraction, exponent) = libm::frexp(number);
        Product { count: 1.0, fraction, exponent: exponent.into(), has_negative: number < 0.0 }
    }

    fn merge(&mut self, later: &Product) {
        let (fraction, exponent) = libm::frexp(self.fraction * later.fraction);
        self.count += later.count;
        self.fraction = fraction;
        self.exponent += later.exponent + i64::from(exponent);
        self.has_negative |= later.has_negative;
    }

    pub fn value(&self) -> f64 {
        libm::ldexp(self.fraction, self.exponent.clamp(i16::MIN.into(), i16::MAX.into()) as i32)
    }

    pub fn geometric_mean(&self) -> Option<f64> {
        let mean = match self.value() {
            product if product.is_normal() => libm::pow(product, self.count.recip()),
            _ => libm::exp2((libm::log2(self.fraction) + self.exponent as f64) / self.count),
        };
        finite(mean).filter(|_| !self.has_negative)
    }
}

/// The mean, and the sums of the second to fourth powers of the distances from it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Shape {
    count: f64,
    mean: f64,
    squares: f64,
    cubes: f64,
    fourths: f64,
}

impl Shape {
    fn merge(&mut self, later: &Shape) {
        if self.count == 0.0 {
            *self = *later;
        } else if later.count > 0.0 {
            let count = self.count + later.count;
            let distance = later.mean - self.mean;
            let shift = distance * later.count / count;
            let [own, other] = [self.about(-shift), later.about(distance * self.count / count)];
            let [squares, cubes, fourths] = [0, 1, 2].map(|power| own[power] + other[power]);
            *self = Shape { count, mean: self.mean + shift, squares, cubes, fourths };
        }
    }

    /// The three sums, when each distance is longer by `shift`. They follow from the binomial theorem.
    fn about(&self, shift: f64) -> [f64; 3] {
        let added = self.count * shift * shift;
        [
            self.squares + added,
            self.cubes + shift * (3.0 * self.squares + added),
            self.fourths + shift * (4.0 * self.cubes + shift * (6.0 * self.squares + added)),
        ]
    }

    pub fn skewness(&self) -> Option<f64> {
        let n = self.count;
        finite(self.cubes / (self.squares * self.squares.sqrt()) * n * (n - 1.0).sqrt() / (n - 2.0))
    }

    pub fn population_kurtosis(&self) -> Option<f64> {
        finite(self.count * self.fourths / (self.squares * self.squares) - 3.0)
    }

    pub fn kurtosis(&self) -> Option<f64> {
        let n = self.count;
        finite((n - 1.0) * ((n + 1.0) * self.population_kurtosis()? + 6.0) / ((n - 2.0) * (n - 3.0)))
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Bits {
    is_empty: bool,
    pub and: i64,
    pub or: i64,
    pub xor: i64,
}

impl Bits {
    fn merge(&mut self, later: &Bits) {
        self.is_empty &= later.is_empty;
        self.and &= later.and;
        self.or |= later.or;
        self.xor ^= later.xor;
    }
}
