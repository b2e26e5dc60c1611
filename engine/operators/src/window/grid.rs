//! Where tumbling and hopping windows begin and end.

use std::ops::{Range, RangeInclusive};

use jiff::{SignedDuration, Timestamp, civil::Date, tz::TimeZone};
use weir_core::event::{
    Micros,
    time::{DAY, HOUR, SECOND},
};

/// Numbered windows along a scale of times or counts: window `n` covers `size` from `n * every + offset`.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub size: i64,
    pub every: i64,
    pub offset: i64,
}

impl Grid {
    pub fn bounds(&self, window: i64) -> Range<i64> {
        let start = window.saturating_mul(self.every).saturating_add(self.offset);
        start..start.saturating_add(self.size)
    }

    /// The windows that hold a position. There are none between windows that hop further than their size.
    pub fn windows_at(&self, position: i64) -> RangeInclusive<i64> {
        let position = position.saturating_sub(self.offset);
        position.saturating_sub(self.size).div_euclid(self.every) + 1..=position.div_euclid(self.every)
    }
}

/// A grid laid on a zone's wall clock.
///
/// When clocks go back, this one waits until they have caught up, so that windows never run backwards.
#[derive(Clone, Debug)]
pub struct Calendar {
    pub grid: Grid,
    pub scale: Scale,
    pub zone: Option<TimeZone>,
}

/// What a calendar's grid counts, from the start of 1970.
#[derive(Clone, Copy, Debug)]
pub enum Scale {
    Microseconds,
    /// Each begins `offset` after the midnight of its first day.
    Months {
        offset: Micros,
    },
}

const EPOCH: Date = Date::constant(1970, 1, 1);
/// The calendar repeats every 400 years, so dates are needed for only that many.
const MONTHS_IN_CYCLE: i64 = 4800;
const DAYS_IN_CYCLE: i64 = 146_097;

impl Scale {
    /// The place on the scale at which a wall clock shows this.
    fn position(self, reading: Micros) -> i64 {
        let Scale::Months { offset } = self else { return reading };
        let days = reading.saturating_sub(offset).div_euclid(DAY);
        let date = EPOCH.saturating_add(SignedDuration::from_hours(days.rem_euclid(DAYS_IN_CYCLE) * 24));
        days.div_euclid(DAYS_IN_CYCLE) * MONTHS_IN_CYCLE
            + i64::from(date.year() - 1970) * 12
            + i64::from(date.month() - 1)
    }

    /// What a wall clock shows where this place on the scale begins.
    fn reading(self, position: i64) -> Micros {
        let Scale::Months { offset } = self else { return position };
        let month = position.rem_euclid(MONTHS_IN_CYCLE);
        let first_day = Date::constant(1970 + (month / 12) as i16, (month % 12) as i8 + 1, 1);
        let cycles = position.div_euclid(MONTHS_IN_CYCLE).saturating_mul(DAYS_IN_CYCLE * DAY);
        cycles.saturating_add(first_day.duration_since(EPOCH).as_hours() * HOUR + offset)
    }
}

/// No clock is this far from UTC, and none jumps this far.
const CLOCK_REACH: Micros = 2 * DAY;

impl Calendar {
    /// The instants of a window. There are none if the clocks skipped it.
    pub fn bounds(&self, window: i64) -> Range<Micros> {
        let Range { start, end } = self.grid.bounds(window);
        self.first_instant_showing(self.scale.reading(start))..self.first_instant_showing(self.scale.reading(end))
    }

    pub fn windows_at(&self, time: Micros) -> RangeInclusive<i64> {
        self.grid.windows_at(self.scale.position(self.reading(time)))
    }

    /// About the least time between the starts of two windows.
    pub fn shortest_step(&self) -> Micros {
        match self.scale {
            Scale::Microseconds => self.grid.every,
            Scale::Months { .. } => self.grid.every * 28 * DAY,
        }
    }

    fn reading(&self, time: Micros) -> Micros {
        let begun = self.stretches_near(time).into_iter().filter(|(stretch, _)| stretch.start <= time);
        begun.map(|(stretch, lead)| time.min(stretch.end - 1).saturating_add(lead)).max().unwrap_or(time)
    }

    fn first_instant_showing(&self, reading: Micros) -> Micros {
        let reached = |(stretch, lead): (Range<Micros>, Micros)| {
            Some(stretch.start.max(reading.saturating_sub(lead))).filter(|time| *time < stretch.end)
        };
        self.stretches_near(reading).into_iter().find_map(reached).unwrap_or(reading)
    }

    /// The stretches between clock changes, in order, each with how far the clock is ahead of UTC.
    fn stretches_near(&self, time: Micros) -> Vec<(Range<Micros>, Micros)> {
        let Some((zone, from)) =
            self.zone.as_ref().zip(Timestamp::from_microsecond(time.saturating_sub(CLOCK_REACH)).ok())
        else {
            return Vec::new();
        };
        let mut stretches = Vec::new();
        let mut start = Micros::MIN;
        let mut offset = zone.to_offset(from);
        for change in zone.following(from) {
            let end = change.timestamp().as_microsecond();
            if end > time + CLOCK_REACH {
                break;
            }
            stretches.push((start..end, self.lead(offset)));
            start = end;
            offset = change.offset();
        }
        stretches.push((start..Micros::MAX, self.lead(offset)));
        stretches
    }

    /// Windows that fit into an hour ignore whole hours, so that a repeated hour gets windows of its own.
    fn lead(&self, offset: jiff::tz::Offset) -> Micros {
        let lead = Micros::from(offset.seconds()) * SECOND;
        if HOUR % self.shortest_step() == 0 { lead.rem_euclid(self.grid.every) } else { lead }
    }
}

#[cfg(test)]
mod tests {
    use weir_core::event::time::{MINUTE, parse_zone};

    use super::*;

    fn tumbling(size: Micros, zone: &str) -> Calendar {
        Calendar {
            grid: Grid { size, every: size, offset: 0 },
            scale: Scale::Microseconds,
            zone: Some(parse_zone(zone).unwrap()),
        }
    }

    fn at(text: &str) -> Micros {
        text.parse::<Timestamp>().unwrap().as_microsecond()
    }

    fn window_at(calendar: &Calendar, text: &str) -> Range<Micros> {
        calendar.bounds(*calendar.windows_at(at(text)).start())
    }

    #[test]
    fn long_windows_follow_the_wall_clock_and_short_ones_keep_their_size() {
        let window = |size, zone, text| window_at(&tumbling(size, zone), text);
        let york = "America/New_York";
        assert_eq!(window(DAY, york, "2024-03-10T12:00Z"), at("2024-03-10T05:00Z")..at("2024-03-11T04:00Z"));
        assert_eq!(window(6 * HOUR, york, "2024-11-03T06:30Z"), at("2024-11-03T04:00Z")..at("2024-11-03T11:00Z"));
        assert_eq!(window(HOUR, york, "2024-11-03T06:30Z"), at("2024-11-03T06:00Z")..at("2024-11-03T07:00Z"));
        assert_eq!(window(HOUR, "+05:30", "2024-01-01T00:00Z"), at("2023-12-31T23:30Z")..at("2024-01-01T00:30Z"));
        // Havana shows midnight twice in November, and not at all in March.
        let havana = "America/Havana";
        assert_eq!(window(DAY, havana, "2024-11-03T05:30Z"), at("2024-11-03T04:00Z")..at("2024-11-04T05:00Z"));
        assert_eq!(window(DAY, havana, "2024-03-10T05:30Z"), at("2024-03-10T05:00Z")..at("2024-03-11T04:00Z"));
    }

    #[test]
    fn months_agree_with_the_calendar_in_any_century() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let zone = ["UTC", "America/Asuncion", "Asia/Kathmandu"][random.usize(..3)];
            let calendar = Calendar { scale: Scale::Months { offset: 0 }, ..tumbling(1, zone) };
            let years = if random.bool() { 1990..2030 } else { 1..9998 };
            let first_day = Date::new(random.i16(years), random.i8(1..=12), 1).unwrap();
            let midnight =
                |day: Date| parse_zone(zone).unwrap().to_timestamp(day.at(0, 0, 0, 0)).unwrap().as_microsecond();
            let month = midnight(first_day)..midnight(first_day.last_of_month().tomorrow().unwrap());
            for time in [month.start, random.i64(month.clone()), month.end - 1] {
                assert_eq!(calendar.bounds(*calendar.windows_at(time).start()), month, "{first_day} in {zone}");
            }
        }
    }

    #[test]
    fn every_instant_is_in_exactly_the_window_named_for_it() {
        for (zone, change) in [
            ("America/New_York", "2024-03-10T07:00Z"),
            ("America/New_York", "2024-11-03T06:00Z"),
            ("Australia/Lord_Howe", "2024-04-06T15:00Z"),
            ("Pacific/Apia", "2011-12-30T10:00Z"),
        ] {
            for size in [7 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, DAY] {
                let calendar = tumbling(size, zone);
                for time in (-30..30).flat_map(|step| [-1, 0].map(|nudge| at(change) + step * 5 * MINUTE + nudge)) {
                    let window = *calendar.windows_at(time).start();
                    assert!(calendar.bounds(window).contains(&time), "{zone} {size} {time}");
                    assert_eq!(calendar.bounds(window).end, calendar.bounds(window + 1).start);
                }
            }
        }
    }
}
