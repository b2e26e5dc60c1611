//! Mathematics. It goes through `libm`, whose results are the same on every machine.

use std::f64::consts::PI;

use super::{Args, Definition, EvalResult, define, of_real};
use crate::{
    event::Value,
    expr::{
        Arithmetic, Dialect,
        eval::{quoted, scalar},
    },
};

pub const FUNCTIONS: &[Definition] = &[
    define("abs(x: number) -> number", "Without its sign.", "abs(-3) → 3", |args| match args.take(0) {
        Value::Int(int) => int.checked_abs().map(Value::Int).ok_or_else(|| format!("abs({int}) overflows")),
        Value::Json(digits) => Ok(Value::Json(digits.trim_start_matches('-').to_owned().into())),
        other => Ok(other.as_f64().map(f64::abs).into()),
    })
    .on_columns(|args| args.abs()),
    define("sign|signum(x: float) -> int", "-1, 0 or 1.", "sign(-0.5) → -1", |args| {
        Ok(Value::Int(i64::from(args.float(0) > 0.0) - i64::from(args.float(0) < 0.0)))
    }),
    define(
        "round(x: number, [decimals: int]) -> number",
        "Rounded, with halves away from zero. Negative `decimals` round to tens, hundreds and so on.",
        "round(2.25, 1) → 2.3",
        |args| rounded(args, f64::round, |rest, step| rest.abs() * 2 >= step),
    )
    .on_columns(|args| args.rounded(f64::round)),
    define(
        "trunc|truncate(x: number, [decimals: int]) -> number",
        "Rounded towards zero.",
        "trunc(-2.78, 1) → -2.7",
        |args| rounded(args, f64::trunc, |_, _| false),
    )
    .on_columns(|args| args.rounded(f64::trunc)),
    define("floor(x: number) -> number", "Rounded down.", "floor(-2.5) → -3.0", |args| {
        rounded(args, f64::floor, |_, _| false)
    })
    .on_columns(|args| args.rounded(f64::floor)),
    define("ceil|ceiling(x: number) -> number", "Rounded up.", "ceil(2.1) → 3.0", |args| {
        rounded(args, f64::ceil, |_, _| false)
    })
    .on_columns(|args| args.rounded(f64::ceil)),
    define(
        "mod(x: number, y: number) -> number",
        "The same as `x % y`: the remainder, with the sign of `x`.",
        "mod(-7, 3) → -1",
        |args| scalar::arithmetic(Arithmetic::Remainder, &args.values[0], &args.values[1], Dialect::Sql),
    ),
    define("div(x: int, y: int) -> int", "Whole division, towards zero. Null if `y` is 0.", "div(7, 2) → 3", |args| {
        quotient(args.int(0), args.int(1))
    }),
    define(
        "divide(x: number, y: number) -> number",
        "The same as `x // y`: as `div` for two ints, and otherwise as `/`.",
        "divide(-7, 2) → -3",
        |args| match *args.values {
            [Value::Int(x), Value::Int(y)] => quotient(x, y),
            _ => scalar::arithmetic(Arithmetic::Divide, &args.values[0], &args.values[1], Dialect::Sql),
        },
    )
    .on_columns(|args| args.quotients()),
    define("fdiv(x: float, y: float) -> float", "Division, rounded down.", "fdiv(-7, 2) → -4.0", |args| {
        real("fdiv", args, |x| (x / args.float(1)).floor())
    }),
    define("fmod(x: float, y: float) -> float", "The remainder, with the sign of `y`.", "fmod(-7, 3) → 2.0", |args| {
        real("fmod", args, |x| x - args.float(1) * (x / args.float(1)).floor())
    }),
    define(
        "round_even|roundbankers(x: number, [decimals: int]) -> number",
        "Rounded, with halves to the even neighbour.",
        "round_even(2.5) → 2.0",
        |args| {
            let number = i128::from(args.int(0));
            rounded(args, f64::round_ties_even, |rest, step| rest.abs() * 2 + (number / step % 2).abs() > step)
        },
    )
    .on_columns(|args| args.rounded(f64::round_ties_even)),
    define("even(x: float) -> float", "Rounded away from zero to an even number.", "even(2.1) → 4.0", |args| {
        real("even", args, |x| ((x.abs() / 2.0).ceil() * 2.0).copysign(x))
    }),
    define("signbit(x: float) -> bool", "Whether it is negative, or -0.", "signbit(-1) → true", |args| {
        Ok(args.float(0).is_sign_negative().into())
    }),
    define(
        "gcd|greatest_common_divisor(x: int, y: int) -> int",
        "The greatest common divisor.",
        "gcd(12, 18) → 6",
        |args| fitting("gcd", args, Some(common_divisor(args))),
    ),
    define(
        "lcm|least_common_multiple(x: int, y: int) -> int",
        "The least common multiple.",
        "lcm(4, 6) → 12",
        |args| {
            let product = (i128::from(args.int(0)) * i128::from(args.int(1))).abs();
            fitting("lcm", args, Some(product / common_divisor(args).max(1)))
        },
    ),
    define("factorial(n: int) -> int", "The product of 1 to `n`.", "factorial(5) → 120", |args| {
        fitting("factorial", args, (0..=20).contains(&args.int(0)).then(|| (1..=i128::from(args.int(0))).product()))
    }),
    of_real("gamma(x: float) -> float", "The gamma function.", "gamma(5) → 24.0", libm::tgamma),
    of_real("lgamma(x: float) -> float", "The logarithm of the gamma function.", "lgamma(2) → 0.0", libm::lgamma),
    of_real("sqrt(x: float) -> float", "The square root.", "sqrt(16) → 4.0", f64::sqrt),
    of_real("cbrt(x: float) -> float", "The cube root.", "cbrt(-8) → -2.0", libm::cbrt),
    define("power|pow(x: float, y: float) -> float", "`x` to the power of `y`.", "power(2, 10) → 1024.0", |args| {
        real("power", args, |x| libm::pow(x, args.float(1)))
    }),
    of_real("exp(x: float) -> float", "e to the power of `x`.", "exp(0) → 1.0", libm::exp),
    of_real("ln(x: float) -> float", "The natural logarithm.", "ln(1) → 0.0", libm::log),
    of_real("log10|log(x: float) -> float", "The logarithm to base 10.", "log10(1000) → 3.0", libm::log10),
    of_real("log2(x: float) -> float", "The logarithm to base 2.", "log2(8) → 3.0", libm::log2),
    define("log(base: float, x: float) -> float", "The logarithm to any base.", "log(4, 64) → 3.0", |args| {
        real("log", args, |base| if base > 0.0 { libm::log2(args.float(1)) / libm::log2(base) } else { f64::NAN })
    }),
    define("pi() -> float", "π.", "round(pi(), 4) → 3.1416", |_| Ok(PI.into())),
    of_real("sin(radians: float) -> float", "The sine.", "sin(pi() / 2) → 1.0", libm::sin),
    of_real("cos(radians: float) -> float", "The cosine.", "cos(pi()) → -1.0", libm::cos),
    of_real("tan(radians: float) -> float", "The tangent.", "round(tan(pi() / 4), 9) → 1.0", libm::tan),
    of_real("asin(x: float) -> float", "The inverse sine, in radians.", "asin(1) / pi() → 0.5", libm::asin),
    of_real("acos(x: float) -> float", "The inverse cosine, in radians.", "acos(-1) / pi() → 1.0", libm::acos),
    of_real("atan(x: float) -> float", "The inverse tangent, in radians.", "atan(1) / pi() → 0.25", libm::atan),
    define(
        "atan2(y: float, x: float) -> float",
        "The angle of the point (x, y), in radians.",
        "degrees(atan2(1, 0)) → 90.0",
        |args| real("atan2", args, |y| libm::atan2(y, args.float(1))),
    ),
    define("cot(radians: float) -> float", "The cotangent.", "round(cot(pi() / 4), 9) → 1.0", |args| {
        real("cot", args, |x| 1.0 / libm::tan(x))
    }),
    of_real("sinh(x: float) -> float", "The hyperbolic sine.", "sinh(0) → 0.0", libm::sinh),
    of_real("cosh(x: float) -> float", "The hyperbolic cosine.", "cosh(0) → 1.0", libm::cosh),
    of_real("asinh(x: float) -> float", "The inverse hyperbolic sine.", "asinh(0) → 0.0", libm::asinh),
    of_real("acosh(x: float) -> float", "The inverse hyperbolic cosine.", "acosh(1) → 0.0", libm::acosh),
    of_real("atanh(x: float) -> float", "The inverse hyperbolic tangent.", "atanh(0) → 0.0", libm::atanh),
    of_real("tanh(x: float) -> float", "The hyperbolic tangent.", "round(tanh(1), 3) → 0.762", libm::tanh),
    define(
        "hypot(x: float, y: float) -> float",
        "The distance of the point (x, y) from the origin.",
        "hypot(3, 4) → 5.0",
        |args| real("hypot", args, |x| libm::hypot(x, args.float(1))),
    ),
    of_real("degrees(radians: float) -> float", "An angle in degrees.", "degrees(pi()) → 180.0", f64::to_degrees),
    of_real("radians(degrees: float) -> float", "An angle in radians.", "radians(180) = pi() → true", f64::to_radians),
    define("isfinite|is_finite(x: float) -> bool", "False for infinity and NaN.", "isfinite(1.5) → true", |args| {
        Ok(args.float(0).is_finite().into())
    }),
    define(
        "isnan|is_nan(x: float) -> bool",
        "Whether it is NaN, which only some file formats and `epl` can give.",
        "isnan(1.5) → false",
        |args| Ok(args.float(0).is_nan().into()),
    ),
    define("isinf|is_inf(x: float) -> bool", "Whether it is infinite.", "isinf(1.5) → false", |args| {
        Ok(args.float(0).is_infinite().into())
    }),
    define("bit_count(x: int) -> int", "How many of its 64 bits are set.", "bit_count(0x0f) → 4", |args| {
        Ok(Value::Int(args.int(0).count_ones().into()))
    }),
    define("bitand(x: int, y: int) -> int", "The bits set in both.", "bitand(0x1f, 0x12) → 18", |args| {
        Ok((args.int(0) & args.int(1)).into())
    }),
    define("bitor(x: int, y: int) -> int", "The bits set in either.", "bitor(4, 1) → 5", |args| {
        Ok((args.int(0) | args.int(1)).into())
    }),
    define("bitxor|xor(x: int, y: int) -> int", "The bits set in just one.", "bitxor(5, 1) → 4", |args| {
        Ok((args.int(0) ^ args.int(1)).into())
    }),
    define(
        "shift_left|shiftleft(x: int, bits: int) -> int",
        "Shifted left by 0 to 63 bits.",
        "shift_left(1, 4) → 16",
        |args| {
            let x = args.int(0);
            let bits = shift(args)?;
            if (x << bits) >> bits == x {
                Ok((x << bits).into())
            } else {
                Err(format!("shift_left({x}, {bits}) overflows"))
            }
        },
    ),
    define(
        "shift_right|shiftright(x: int, bits: int) -> int",
        "Shifted right by 0 to 63 bits, keeping the sign.",
        "shift_right(16, 4) → 1",
        |args| Ok((args.int(0) >> shift(args)?).into()),
    ),
];

fn quotient(x: i64, y: i64) -> EvalResult<'static> {
    if y == 0 {
        return Ok(Value::Null);
    }
    x.checked_div(y).map(Value::Int).ok_or_else(|| format!("div({x}, {y}) overflows"))
}

fn common_divisor(args: &Args<'_, '_>) -> i128 {
    let [mut a, mut b] = [0, 1].map(|index| i128::from(args.int(index)).abs());
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

fn fitting(name: &str, args: &Args<'_, '_>, result: Option<i128>) -> EvalResult<'static> {
    let int = result.and_then(|result| i64::try_from(result).ok()).map(Value::Int);
    int.ok_or_else(|| format!("{name}({}) is no int", args.values.iter().map(quoted).collect::<Vec<_>>().join(", ")))
}

/// Applies a function to the first argument. Leaving the finite numbers is an error, as in SQL.
pub(super) fn real(name: &str, args: &Args<'_, '_>, function: impl Fn(f64) -> f64) -> EvalResult<'static> {
    let result = function(args.float(0));
    if result.is_finite() || args.values.iter().filter_map(Value::as_f64).any(|given| !given.is_finite()) {
        return Ok(result.into());
    }
    Err(format!("{name}({}) has no finite value", args.values.iter().map(quoted).collect::<Vec<_>>().join(", ")))
}

/// `goes_outwards` is given what an int has beyond a multiple of the step, and the step.
fn rounded<'a>(
    args: &mut Args<'a, '_>,
    whole: fn(f64) -> f64,
    goes_outwards: impl Fn(i128, i128) -> bool,
) -> EvalResult<'a> {
    let decimals = args.int(1).clamp(-308, 308);
    match args.take(0) {
        Value::Float(x) if decimals == 0 => Ok(whole(x).into()),
        Value::Float(x) => Ok(Rounding::to(decimals).apply(x, whole).into()),
        Value::Int(x) if decimals < 0 => {
            let exact = i128::from(x);
            let step = 10_i128.pow(decimals.unsigned_abs().min(30) as u32);
            let result =
                exact - exact % step + if goes_outwards(exact % step, step) { step * exact.signum() } else { 0 };
            i64::try_from(result).map(Value::Int).map_err(|_| format!("rounding {x} overflows"))
        }
        big if decimals < 0 => Err(format!("{} is too large to round", quoted(&big))),
        whole_already => Ok(whole_already),
    }
}

/// Rounds floats to some number of decimals other than zero.
#[derive(Clone, Copy)]
pub(super) struct Rounding {
    scale: f64,
    is_coarse: bool,
}

impl Rounding {
    pub fn to(decimals: i64) -> Rounding {
        Rounding { scale: libm::pow(10.0, decimals.unsigned_abs().min(308) as f64), is_coarse: decimals < 0 }
    }

    #[inline(always)]
    pub fn apply(self, x: f64, whole: impl Fn(f64) -> f64) -> f64 {
        let scale = self.scale;
        let result = if self.is_coarse {
            whole(x / scale) * scale
        } else if (x * scale).round() / scale == x {
            x
        } else {
            whole(scaled_for_rounding(x, scale)) / scale
        };
        if result.is_finite() { result } else { x }
    }
}

/// The product, moved off a half that only the multiplication's own rounding put it on.
#[inline(always)]
fn scaled_for_rounding(x: f64, scale: f64) -> f64 {
    let product = x * scale;
    let is_false_half = product.fract().abs() == 0.5 && x.mul_add(scale, -product) * product < 0.0;
    if is_false_half { product.trunc() } else { product }
}

fn shift(args: &Args<'_, '_>) -> Result<i64, String> {
    Some(args.int(1))
        .filter(|bits| (0..64).contains(bits))
        .ok_or_else(|| format!("cannot shift by {} bits", args.int(1)))
}
