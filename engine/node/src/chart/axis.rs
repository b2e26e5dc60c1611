//! An axis: its range, round places for ticks, and numbers and times as labels.

use std::ops::Range;

use jiff::{Timestamp, ToSpan, civil::Date, tz::TimeZone};
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use weir_core::event::{
    Micros,
    time::{DAY, HOUR, MILLISECOND, MINUTE, SECOND},
};

#[derive(Clone, Debug)]
pub struct Axis {
    pub from: f64,
    pub to: f64,
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    /// An axis of numbers with at most about `room` ticks.
    pub fn of_numbers((from, to): (f64, f64), room: f32, least_step: f64) -> Axis {
        let step = round_step((to - from) / f64::from(room.max(2.0))).max(least_step);
        let places = (0..=room as u32 + 2).map(|index| ((from / step).ceil() + f64::from(index)) * step);
        let largest = from.abs().max(to.abs());
        let ticks = places.filter(|at| *at <= to + step * 1e-6).map(|at| (at, tick_label(at, step, largest)));
        Axis { from, to, ticks: ticks.collect() }
    }

    pub fn of_times((from, to): (f64, f64), room: f32, zone: &TimeZone) -> Axis {
        let wanted = ((to - from) / f64::from(room.max(2.0))) as Micros;
        let ticks = time_ticks(from as Micros, to as Micros, wanted, zone).unwrap_or_default();
        Axis { from, to, ticks }
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        let share = ((value - self.from) / (self.to - self.from)).clamp(0.0, 1.0);
        start + (share * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.ticks.iter().map(|(at, _)| *at).filter(|_| !hint.weight().allow_light_points()).collect()
    }

    fn range(&self) -> Range<f64> {
        self.from..self.to
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks.iter().find(|(at, _)| at == value).map(|(_, label)| label.clone()).unwrap_or_default()
    }
}

/// The range, widened about its middle if it is too narrow to divide.
pub fn roomy((from, to): (f64, f64), half_width: f64) -> (f64, f64) {
    let size = from.abs().max(to.abs());
    let margin = half_width.max(size * 1e-9);
    if to - from > (size * 1e-14).max(1e-290) { (from, to) } else { (from - margin, from + margin) }
}

/// The largest power of `base` that is at most `number`, and is not too small to divide by.
pub fn power(base: f64, number: f64) -> f64 {
    libm::pow(base, (libm::log2(number.max(1e-290)) / libm::log2(base) + 1e-9).floor())
}

/// The first of 1, 2, 5, 10, 20… that is at least `least`.
pub fn round_step(least: f64) -> f64 {
    let unit = power(10.0, least);
    [1.0, 2.0, 5.0].into_iter().map(|times| times * unit).find(|step| *step >= least * 0.999_999).unwrap_or(10.0 * unit)
}

fn tick_label(at: f64, step: f64, largest: f64) -> String {
    let decimals = |step: f64| (-libm::log10(step) - 1e-9).ceil().clamp(0.0, 15.0) as usize;
    if at.abs() < step / 2.0 {
        return "0".to_owned();
    } else if !(1e-5..1e15).contains(&largest) {
        return format!("{at:.*e}", decimals(step / power(10.0, at.abs())));
    }
    let units = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let fits = |(size, _): &(f64, &str)| largest >= size.max(1e4) && step >= size / 10.0;
    let (size, unit) = units.into_iter().find(fits).unwrap_or((1.0, ""));
    format!("{:.*}{unit}", decimals(step / size), at / size)
}

/// A value to so many significant digits, though a whole part is never rounded.
pub fn figure(value: f64, digits: usize) -> String {
    if value != 0.0 && !(1e-5..1e15).contains(&value.abs()) {
        return format!("{value:.3e}");
    }
    let whole_digits = if value == 0.0 { 1.0 } else { libm::log10(value.abs()).floor() + 1.0 };
    let text = format!("{:.*}", (digits as f64 - whole_digits).max(0.0) as usize, value.abs());
    let (whole, decimals) = text.split_once('.').unwrap_or((&text, ""));
    let mut shown = String::from(if value < 0.0 { "-" } else { "" });
    for (index, digit) in whole.chars().enumerate() {
        if index > 0 && (whole.len() - index).is_multiple_of(3) {
            shown.push(',');
        }
        shown.push(digit);
    }
    match decimals.trim_end_matches('0') {
        "" => shown,
        decimals => format!("{shown}.{decimals}"),
    }
}

/// A time in a strftime format, or as its microseconds if it is beyond the calendar.
pub fn spell_time(time: Micros, format: &str, zone: &TimeZone) -> String {
    let spelled =
        Timestamp::from_microsecond(time).map(|at| at.to_zoned_datetime(zone.clone()).strftime(format).to_string());
    spelled.unwrap_or_else(|_| time.to_string())
}

/// The format that tells apart times that are `step` apart.
pub fn time_format(step: Micros) -> &'static str {
    match step {
        ..MILLISECOND => "%M:%S%.6f",
        MILLISECOND..SECOND => "%M:%S%.3f",
        SECOND..MINUTE => "%H:%M:%S",
        MINUTE..DAY => "%H:%M",
        _ => "%b %-d",
    }
}

/// Round local times at least `wanted` apart.
fn time_ticks(from: Micros, to: Micros, wanted: Micros, zone: &TimeZone) -> Option<Vec<(f64, String)>> {
    let first_day = Timestamp::from_microsecond(from).ok()?.to_zoned_datetime(zone.clone()).date();
    let midnight = |day: Date| Some(day.to_zoned_datetime(zone.clone()).ok()?.timestamp().as_microsecond());
    let at_least = |steps: &[i64], unit: Micros| steps.iter().copied().find(|step| step * unit >= wanted);
    let sixtieths = |unit| at_least(&[1, 2, 5, 10, 15, 30], unit).map(|step| step * unit);
    let fraction = Some(round_step(wanted.max(1) as f64).round() as Micros).filter(|step| *step < SECOND);
    let hours = at_least(&[1, 2, 3, 6, 12], HOUR).map(|step| step * HOUR);
    let (times, format): (Box<dyn Iterator<Item = Micros>>, _) =
        if let Some(step) = fraction.or(sixtieths(SECOND)).or(sixtieths(MINUTE)).or(hours) {
            let start = from - (from - midnight(first_day)?).rem_euclid(step);
            (Box::new((0..).map(move |index| start + index * step)), time_format(step))
        } else if let Some(days) = at_least(&[1, 2, 7, 14], DAY) {
            (Box::new(first_day.series(days.days()).map_while(midnight)), time_format(DAY))
        } else if let Some(months) = at_least(&[1, 2, 3, 6], 30 * DAY) {
            (Box::new(first_day.first_of_year().series(months.months()).map_while(midnight)), "%b %Y")
        } else {
            let years = (round_step(wanted as f64 / (365 * DAY) as f64).round() as i64).clamp(1, 10_000);
            (Box::new(first_day.first_of_year().series(years.years()).map_while(midnight)), "%Y")
        };
    let label = |time| match spell_time(time, format, zone) {
        label if label == "00:00" => spell_time(time, time_format(DAY), zone),
        label => label,
    };
    let within = times.skip_while(|time| *time < from).take_while(|time| *time <= to).take(200);
    Some(within.map(|time| (time as f64, label(time))).collect())
}
