//! Settles what a time leaves open from the times before it.

use jiff::{civil::Date, tz::TimeZone};
use serde::{Deserialize, Serialize};

use super::{Civil, Reading, pace::Pace};
use crate::event::{
    Key, Micros,
    time::{DAY, HOUR},
    zone::clock_reading,
};

/// Follows the times of one input in their written order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Calendar {
    first_year: i16,
    last: Option<Micros>,
    pace: Pace,
    /// The first year found to have a 29 February that the calendar doesn't give it.
    false_leap_year: Option<i16>,
}

impl Default for Calendar {
    fn default() -> Self {
        Calendar::starting_in(Calendar::USUAL_YEAR)
    }
}

impl Calendar {
    /// The year of times that are written without one. It is fixed, so that a run never depends on the clock, and as
    /// far as possible from a leap year.
    pub const USUAL_YEAR: i16 = 2001;

    pub fn starting_in(first_year: i16) -> Calendar {
        Calendar { first_year, last: None, pace: Pace::default(), false_leap_year: None }
    }

    /// If a 29 February fell in a year that has none, how many years later the calendar would have to start to make it
    /// real.
    pub fn years_to_real_leap_day(&self) -> Option<i16> {
        self.false_leap_year.map(|year| 4 - year.rem_euclid(4))
    }

    /// Notes a time that needed no settling.
    #[inline]
    pub fn pass(&mut self, time: Micros) {
        self.pass_rows(time, 1);
    }

    /// Has the effect of calling [`Calendar::pass`] with each key's time. Only the last three different times matter,
    /// so it looks at no more.
    pub fn pass_all(&mut self, keys: &[Key]) {
        let mut runs = keys.chunk_by(|a, b| a.time == b.time);
        for run in [runs.next_back(), runs.next_back(), runs.next_back()].into_iter().rev().flatten() {
            self.pass_rows(run[0].time, run.len());
        }
    }

    #[inline]
    fn pass_rows(&mut self, time: Micros, rows: usize) {
        self.pace.advance(self.last.map_or(0, |last| time - last), rows);
        self.last = Some(time);
    }

    pub fn settle(&mut self, reading: Reading, zone: &TimeZone) -> Micros {
        let time = match reading {
            Reading::Exact(time) => time,
            Reading::Absent => return self.last.or_else(|| self.with_date(Civil::default(), zone)).unwrap_or(0),
            Reading::Repeated { earlier, later } => self.nearer(earlier, later),
            Reading::Partial(civil) => {
                let completed = match civil.month_and_day {
                    Some((month, day)) => self.with_year(civil, month, day, zone),
                    None => self.with_date(civil, zone),
                };
                // Only thousands of roll-overs lead off the calendar's end; time stands still there.
                completed.or(self.last).unwrap_or(0)
            }
        };
        self.pass(time);
        time
    }

    fn nearer(&self, earlier: Micros, later: Micros) -> Micros {
        let Some(last) = self.last else { return earlier };
        let shift = later - earlier;
        let expected = last + self.pace.next_step(shift);
        let to_later = (later - expected).abs();
        if to_later < (earlier - expected).abs() && to_later <= 2 * shift { later } else { earlier }
    }

    fn on(&self, civil: Civil, date: Date, zone: &TimeZone) -> Option<Micros> {
        match civil.on(date, zone)? {
            Reading::Exact(time) => Some(time),
            Reading::Repeated { earlier, later } => Some(self.nearer(earlier, later)),
            Reading::Partial(_) | Reading::Absent => None,
        }
    }

    /// The first date that puts the time at most three months before the last one.
    fn with_year(&mut self, civil: Civil, month: i8, day: i8, zone: &TimeZone) -> Option<Micros> {
        let floor = self.last.map(|last| last - 92 * DAY);
        let first = floor.map_or(Some(self.first_year), |floor| Some(date_at(floor, zone)?.year()))?;
        let (year, time) = (first..=first + 1).find_map(|year| {
            let date = Date::new(year, month, day).or_else(|_| Date::new(year, 3, 1)).ok()?;
            // The days after a leap day that the year lacks all move up by one, which keeps durations right.
            let is_moved = self.false_leap_year.is_some_and(|leap| (year, month) > (leap, 2));
            let time = self.on(civil, if is_moved { date.tomorrow().ok()? } else { date }, zone)?;
            floor.is_none_or(|floor| time >= floor).then_some((year, time))
        })?;
        if Date::new(year, month, day).is_err() {
            self.false_leap_year.get_or_insert(year);
        }
        Some(time)
    }

    /// The first date that puts the time at most six hours before the last one.
    fn with_date(&self, civil: Civil, zone: &TimeZone) -> Option<Micros> {
        let Some(floor) = self.last.map(|last| last - 6 * HOUR) else {
            return self.on(civil, Date::new(self.first_year, 1, 1).ok()?, zone);
        };
        let dates = std::iter::successors(date_at(floor - DAY, zone), |date| date.tomorrow().ok());
        dates.take(4).filter_map(|date| self.on(civil, date, zone)).find(|time| *time >= floor)
    }
}

fn date_at(time: Micros, zone: &TimeZone) -> Option<Date> {
    Some(clock_reading(time, zone)?.date())
}
