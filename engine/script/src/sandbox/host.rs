//! The few functions by which a script reaches outside the interpreter.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use rquickjs::{
    Coerced, Ctx, Exception, Function, Object, Result, Value,
    function::{Opt, Rest},
};
use weir_core::event::{
    Micros,
    time::{MAX_DURATION, MILLISECOND, parse_duration},
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

const MOST_LOGGED_BYTES: usize = 2000;

/// What the call in progress is about, and what it has said.
#[derive(Default)]
pub struct Host {
    time: Cell<Micros>,
    seed: Cell<u64>,
    draws: Cell<u64>,
    pub log: RefCell<String>,
    /// The file and the line of the last `throw`.
    pub thrown_at: Cell<Option<(String, usize)>>,
}

type Real = fn(f64) -> f64;

/// The system's versions of these differ between machines in the last digit.
const MATHS: [(&str, Real); 19] = [
    ("acos", libm::acos),
    ("acosh", libm::acosh),
    ("asin", libm::asin),
    ("asinh", libm::asinh),
    ("atan", libm::atan),
    ("atanh", libm::atanh),
    ("cbrt", libm::cbrt),
    ("cos", libm::cos),
    ("cosh", libm::cosh),
    ("exp", libm::exp),
    ("expm1", libm::expm1),
    ("log", libm::log),
    ("log10", libm::log10),
    ("log1p", libm::log1p),
    ("log2", libm::log2),
    ("sin", libm::sin),
    ("sinh", libm::sinh),
    ("tan", libm::tan),
    ("tanh", libm::tanh),
];

fn number(argument: Opt<Coerced<f64>>) -> f64 {
    argument.0.map_or(f64::NAN, |number| number.0)
}

/// The functions that take the place of those in `Math`.
pub fn maths<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let maths = Object::new(ctx.clone())?;
    for (name, function) in MATHS {
        maths.set(name, Function::new(ctx.clone(), move |x| function(number(x)))?)?;
    }
    let power = |x: f64, y: f64| if x.abs() == 1.0 && !y.is_finite() { f64::NAN } else { libm::pow(x, y) };
    let length = |sides: Rest<Coerced<f64>>| sides.iter().fold(0.0, |length, side| libm::hypot(length, side.0));
    maths.set("pow", Function::new(ctx.clone(), move |x, y| power(number(x), number(y)))?)?;
    maths.set("atan2", Function::new(ctx.clone(), |y, x| libm::atan2(number(y), number(x)))?)?;
    maths.set("hypot", Function::new(ctx.clone(), length)?)?;
    Ok(maths)
}

impl Host {
    pub fn begin(&self, time: Micros, seed: u64) {
        self.time.set(time);
        self.seed.set(seed);
        self.draws.set(0);
        self.log.borrow_mut().clear();
        self.thrown_at.set(None);
    }

    fn random(&self) -> f64 {
        let draw = self.draws.replace(self.draws.get() + 1);
        (xxh3_64_with_seed(&draw.to_le_bytes(), self.seed.get()) >> 11) as f64 / (1_u64 << 53) as f64
    }

    fn add_to_log(&self, text: &str) {
        let mut log = self.log.borrow_mut();
        if log.len() < MOST_LOGGED_BYTES {
            let separator = if log.is_empty() { "" } else { "; " };
            log.extend([separator, &text[..text.floor_char_boundary(MOST_LOGGED_BYTES)]]);
        }
    }

    /// The object `host` of the prelude.
    pub fn functions<'js>(self: &Rc<Self>, ctx: &Ctx<'js>) -> Result<Object<'js>> {
        let functions = Object::new(ctx.clone())?;
        let [clock, dice, log, throws] = std::array::from_fn(|_| self.clone());
        let line = move |ctx: Ctx<'js>, file: String, line: usize| {
            throws.thrown_at.set(Some((file, line)));
            Object::new(ctx)
        };
        functions.set("now", Function::new(ctx.clone(), move || clock.time.get().div_euclid(MILLISECOND) as f64)?)?;
        functions.set("random", Function::new(ctx.clone(), move || dice.random())?)?;
        functions.set("log", Function::new(ctx.clone(), move |text: String| log.add_to_log(&text))?)?;
        functions.set("line", Function::new(ctx.clone(), line)?)?;
        functions.set("delay", Function::new(ctx.clone(), delay)?)?;
        Ok(functions)
    }
}

/// The microseconds of a timer's delay, which is given as milliseconds or as text such as `5m`.
fn delay<'js>(ctx: Ctx<'js>, given: Value<'js>) -> Result<f64> {
    let micros = match given.as_string() {
        Some(text) => parse_duration(&text.to_string()?).ok().map(|micros| micros as f64),
        None => given.as_number().map(|millis| (millis * MILLISECOND as f64).round()),
    };
    let message = "a timer's delay comes first, as milliseconds or as text such as '5m', and is at least 1ms";
    let allowed = MILLISECOND as f64..=MAX_DURATION as f64;
    micros.filter(|micros| allowed.contains(micros)).ok_or_else(|| Exception::throw_range(&ctx, message))
}
