//! The hours of the week in which an alarm holds back its results.

use jiff::{
    ToSpan,
    civil::{DateTime, Time},
    tz::TimeZone,
};
use weir_core::event::{
    Micros,
    zone::{clock_reading, instants_of},
};
use weir_node::Build;

const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const MINUTES_OF_DAY: usize = 24 * 60;
const MINUTES_OF_WEEK: usize = 7 * MINUTES_OF_DAY;

pub struct QuietHours {
    /// For each minute of the week from Monday on, whether it is quiet. Empty if none is.
    minutes: Vec<bool>,
    zone: TimeZone,
}

impl QuietHours {
    pub fn build(cx: &mut Build<'_>, periods: &[String], zone: TimeZone) -> Option<QuietHours> {
        let mut minutes = vec![false; if periods.is_empty() { 0 } else { MINUTES_OF_WEEK }];
        for (index, text) in periods.iter().enumerate() {
            let Some(period) = minutes_of(text) else {
                cx.error(("quiet", index), format!("`{text}` is no time of the day or the week"))
                    .help("write 22:00-07:00, sat-sun or mon-fri 12:00-13:00".to_owned());
                return None;
            };
            period.for_each(|minute| minutes[minute % MINUTES_OF_WEEK] = true);
        }
        if !minutes.is_empty() && !minutes.contains(&false) {
            cx.error("quiet", "these times cover the whole week, so no result would ever come");
            return None;
        }
        Some(QuietHours { minutes, zone })
    }

    /// When the quiet time ends, if `now` lies in one.
    pub fn until(&self, now: Micros) -> Option<Micros> {
        if self.minutes.is_empty() {
            return None;
        }
        let clock = clock_reading(now, &self.zone)?;
        let minute = minute_of_week(clock);
        let left = (0..MINUTES_OF_WEEK).find(|ahead| !self.minutes[(minute + ahead) % MINUTES_OF_WEEK]);
        let left = left.filter(|left| *left > 0)? as i64;
        let whole_minute = clock.with().second(0).subsec_nanosecond(0).build().ok()?;
        // When clocks go back, the end's reading comes twice.
        instants_of(whole_minute.checked_add(left.minutes()).ok()?, &self.zone).into_iter().find(|end| *end > now)
    }
}

fn minute_of_day(time: Time) -> usize {
    time.hour() as usize * 60 + time.minute() as usize
}

fn minute_of_week(clock: DateTime) -> usize {
    clock.weekday().to_monday_zero_offset() as usize * MINUTES_OF_DAY + minute_of_day(clock.time())
}

/// The minutes of the week that a period covers. One that passes midnight belongs to the day on which it begins.
fn minutes_of(text: &str) -> Option<impl Iterator<Item = usize> + use<>> {
    let text = text.to_lowercase().replace('–', "-");
    let (days, hours) = text.split_at(text.find(|letter: char| letter.is_ascii_digit()).unwrap_or(text.len()));
    let (first, last) = match days.trim() {
        "" if hours.is_empty() => return None,
        "" => (0, 6),
        days => match days.split_once('-') {
            Some((first, last)) => (day(first)?, day(last)?),
            None => (day(days)?, day(days)?),
        },
    };
    let (from, to) = match hours.split_once('-') {
        None if hours.is_empty() => (0, MINUTES_OF_DAY),
        times => times.and_then(|(from, to)| minute(from).zip(minute(to))).filter(|(from, to)| from != to)?,
    };
    let to = if to < from { to + MINUTES_OF_DAY } else { to };
    let last = if last < first { last + 7 } else { last };
    Some((first..=last).flat_map(move |day| day * MINUTES_OF_DAY + from..day * MINUTES_OF_DAY + to))
}

fn day(text: &str) -> Option<usize> {
    DAYS.iter().position(|day| text.trim().len() >= 3 && day.starts_with(text.trim()))
}

fn minute(text: &str) -> Option<usize> {
    let (hour, minute) = text.trim().split_once(':')?;
    match (hour.parse().ok()?, minute.parse().ok()?) {
        (24, 0) => Some(MINUTES_OF_DAY),
        (hour, minute) => Time::new(hour, minute, 0, 0).ok().map(minute_of_day),
    }
}
