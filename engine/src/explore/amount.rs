//! A number or a duration that can be stepped up and down, and written back as it was spelled.

use weir_core::event::time::{DAY, HOUR, MILLISECOND, MINUTE, SECOND, parse_duration};

const UNITS: [(i64, &str, &str); 6] = [
    (DAY, "d", "days"),
    (HOUR, "h", "hours"),
    (MINUTE, "m", "minutes"),
    (SECOND, "s", "seconds"),
    (MILLISECOND, "ms", "milliseconds"),
    (1, "us", "microseconds"),
];

/// A number or a duration, as a whole number of its smallest steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amount {
    pub(super) steps: i64,
    unit: Unit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unit {
    Decimals(u32),
    /// A step of this many microseconds, and whether units are written as words.
    Time(i64, bool),
}

impl Amount {
    pub fn parse(text: &str) -> Option<Amount> {
        let text = text.trim();
        if let Ok(number) = text.parse::<f64>() {
            let plain = if text.contains(['e', 'E']) { number.to_string() } else { text.to_owned() };
            let decimals = plain.split_once('.').map_or(0, |(_, decimals)| decimals.len().max(1));
            let steps = plain.replace('.', "").parse().ok().filter(|steps: &i64| steps.unsigned_abs() < 1 << 56)?;
            let steps = if plain.ends_with('.') { steps * 10 } else { steps };
            return (decimals <= 15).then_some(Amount { steps, unit: Unit::Decimals(decimals as u32) });
        }
        let length = parse_duration(text).ok().filter(|length| length.unsigned_abs() < 1 << 56)?;
        let step = [SECOND, MILLISECOND].into_iter().find(|step| length % step == 0 && (length > *step || length == 0));
        let step = step.unwrap_or(1);
        Some(Amount { steps: length / step, unit: Unit::Time(step, text.contains(' ')) })
    }

    pub(super) fn with_steps(self, steps: i64) -> Amount {
        Amount { steps, ..self }
    }

    /// The steps of this amount's unit that come nearest to a number, or to so many microseconds.
    pub(super) fn steps_of(self, number: f64) -> i64 {
        (number / self.with_steps(1).as_f64()).round().clamp(-1e17, 1e17) as i64
    }

    /// The same amount with one more decimal, unless it is whole or a duration.
    pub(super) fn finer(self) -> Amount {
        match self.unit {
            Unit::Decimals(decimals @ 1..4) if self.steps.abs() < 100 => {
                Amount { steps: self.steps * 10, unit: Unit::Decimals(decimals + 1) }
            }
            _ => self,
        }
    }

    /// The same amount in tenths, if it is a whole number.
    pub(super) fn in_tenths(self) -> Option<Amount> {
        (self.unit == Unit::Decimals(0)).then(|| Amount { steps: self.steps * 10, unit: Unit::Decimals(1) })
    }

    /// Its microseconds, if it is a duration.
    pub fn length(self) -> Option<i64> {
        if let Unit::Time(step, _) = self.unit { Some(self.steps.saturating_mul(step)) } else { None }
    }

    /// The number, or the microseconds.
    pub fn as_f64(self) -> f64 {
        match self.unit {
            Unit::Decimals(decimals) => self.steps as f64 / 10_u64.pow(decimals) as f64,
            Unit::Time(step, _) => self.steps as f64 * step as f64,
        }
    }

    pub fn text(self) -> String {
        match self.unit {
            Unit::Decimals(0) => self.steps.to_string(),
            Unit::Decimals(_) if self.as_f64().fract() == 0.0 => format!("{:.1}", self.as_f64()),
            Unit::Decimals(_) => self.as_f64().to_string(),
            Unit::Time(step, has_words) => {
                let length = self.steps.saturating_mul(step);
                let fits = |(unit, ..): &(i64, &str, &str)| length % unit == 0 && (length != 0 || *unit == SECOND);
                let (unit, short, word) = UNITS.into_iter().find(fits).unwrap_or(UNITS[5]);
                if has_words { format!("{} {word}", length / unit) } else { format!("{}{short}", length / unit) }
            }
        }
    }
}
