//! Settles how to read a time field from all of its values.

use jiff::tz::TimeZone;

use super::{
    DayOrder, Numbers, TimeReader, either_way_round,
    number::{Decimal, EPOCH_UNITS, date_digits, may_spell_date, spells_month, unit_by_size},
    shortened,
    spelling::{self, Spelling},
    year_at_either_end,
};
use crate::event::Micros;

/// What the values seen so far say about their column.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The smallest and largest number whose size suggests each epoch unit.
    ranges: [Option<(i64, i64)>; 4],
    numbers: u64,
    /// How many of the values spell a date, and how many spell a date with its hour.
    dates: u64,
    hours: u64,
    /// How many spell a year and a month.
    months: u64,
    has_recent_epoch: bool,
    has_day_first: bool,
    has_month_first: bool,
    either_way: Option<String>,
    ends: Ends,
    /// A time that ends like `:05` after its seconds.
    hundredths: Option<String>,
}

/// What dates such as 17/06/09 show about which of their ends is the year.
#[derive(Clone, Debug, Default)]
struct Ends {
    example: Option<String>,
    rules_out_year_first: bool,
    /// For the first and for the last number of the dates, a bit for each value that it has had.
    seen: [u32; 2],
    clocks: Option<(Micros, Micros)>,
}

impl Ends {
    fn merge(&mut self, later: Ends) {
        self.example = self.example.take().or(later.example);
        self.rules_out_year_first |= later.rules_out_year_first;
        self.seen = [0, 1].map(|end| self.seen[end] | later.seen[end]);
        later.clocks.into_iter().for_each(|clocks| widen(&mut self.clocks, clocks));
    }

    /// Days change more often than years, except in a yearly series, which has no times of day.
    fn is_year_first(&self) -> Result<bool, String> {
        let Some(example) = self.example.as_ref().filter(|_| !self.rules_out_year_first) else { return Ok(false) };
        let [firsts, lasts] = self.seen.map(u32::count_ones);
        match self.clocks {
            _ if firsts > lasts => Ok(false),
            Some((earliest, latest)) if lasts > firsts && earliest < latest => Ok(true),
            _ => Err(year_at_either_end(example)),
        }
    }
}

impl Evidence {
    pub fn see(&mut self, text: &str) {
        let text = text.trim();
        if let Some(number) = Decimal::parse(text) {
            if let Some(whole) = number.whole() {
                self.see_int(whole);
                self.months -= u64::from(spells_month(whole) && number.has_fraction());
            }
            return;
        }
        if let [.., b':', _, _, b':', _, _, b':', b'0', b'1'..=b'9'] = text.as_bytes()
            && spelling::parse(&text[..text.len() - 3], &TimeZone::UTC).is_some()
            && text.matches(':').count() == 3
        {
            self.hundredths.get_or_insert_with(|| shortened(text));
        }
        if text.bytes().take_while(u8::is_ascii_digit).count() == 4 {
            return;
        }
        let Some(spelling @ Spelling::Unordered { civil, .. }) = spelling::parse(text, &TimeZone::UTC) else {
            return;
        };
        self.has_day_first |= spelling.proves() == Some(DayOrder::DayFirst);
        self.has_month_first |= spelling.proves() == Some(DayOrder::MonthFirst);
        if spelling.civil(None).is_none() {
            self.either_way.get_or_insert_with(|| text.to_owned());
        }
        match (civil.year, civil.month_and_day) {
            (Some(last), Some((first, _))) if spelling.may_start_with_year() => {
                self.ends.example.get_or_insert_with(|| text.to_owned());
                self.ends.seen[0] |= 1 << (first % 32);
                self.ends.seen[1] |= 1 << (last % 100 % 32);
                widen(&mut self.ends.clocks, (civil.since_midnight, civil.since_midnight));
            }
            _ => self.ends.rules_out_year_first = true,
        }
    }

    #[inline(always)]
    pub fn see_int(&mut self, number: i64) {
        widen(&mut self.ranges[unit_by_size(number)], (number, number));
        self.numbers += 1;
        self.months += u64::from(spells_month(number));
        self.has_recent_epoch = self.has_recent_epoch || (number >= 1_000_000_000 && !may_spell_date(number));
        self.dates += u64::from(may_spell_date(number) && date_digits(number).is_some());
        self.hours += u64::from((1_900_000_000..2_200_000_000).contains(&number) && date_digits(number).is_some());
    }

    /// The evidence of a column of whole numbers.
    pub fn of_ints(numbers: &[i64]) -> Evidence {
        let mut evidence = Evidence::default();
        let ends = numbers.iter().fold((i64::MAX, i64::MIN), |(low, high), n| (low.min(*n), high.max(*n)));
        // Among the epoch times of these decades none spells a date, so the two ends say all that there is to say.
        let is_recent = |scale: i64| ends.0 >= 1_000_000_000 * scale && ends.1 < 1_900_000_000 * scale;
        if !numbers.is_empty() && [1, 1_000, 1_000_000, 1_000_000_000].into_iter().any(is_recent) {
            [ends.0, ends.1].into_iter().for_each(|number| evidence.see_int(number));
            evidence.numbers = numbers.len() as u64;
        } else {
            numbers.iter().for_each(|number| evidence.see_int(*number));
        }
        evidence
    }

    /// Adds the evidence of later values.
    pub fn merge(&mut self, later: Evidence) {
        for (range, later) in self.ranges.iter_mut().zip(later.ranges) {
            later.into_iter().for_each(|later| widen(range, later));
        }
        self.numbers += later.numbers;
        self.dates += later.dates;
        self.hours += later.hours;
        self.months += later.months;
        self.has_recent_epoch |= later.has_recent_epoch;
        self.has_day_first |= later.has_day_first;
        self.has_month_first |= later.has_month_first;
        self.either_way = self.either_way.take().or(later.either_way);
        self.ends.merge(later.ends);
        self.hundredths = self.hundredths.take().or(later.hundredths);
    }

    /// The reader with whatever it left open settled, or why that cannot be done.
    pub fn settle(&self, reader: &TimeReader) -> Result<TimeReader, String> {
        let mut settled = reader.clone();
        if reader.pattern.is_some() {
            return Ok(settled);
        }
        if let Some(example) = &self.hundredths {
            return Err(format!(
                "`{example}` could end in hundredths, frames or milliseconds; for hundredths, set `time_format` like \
                 `%F %T:%f`"
            ));
        }
        if reader.day_order.is_none() {
            settled.day_order = self.day_order()?;
        }
        if reader.numbers == Numbers::BySize {
            settled.numbers = self.numbers();
        }
        Ok(settled)
    }

    /// Whether any date is of the kind whose numbers may stand in several orders.
    pub fn has_ordered_dates(&self) -> bool {
        self.ends.example.is_some() || self.ends.rules_out_year_first
    }

    /// The orders that some date must have.
    pub fn proven_orders(&self) -> Vec<DayOrder> {
        let proofs = [(self.has_day_first, DayOrder::DayFirst), (self.has_month_first, DayOrder::MonthFirst)];
        match self.ends.is_year_first() {
            Ok(true) => vec![DayOrder::YearFirst],
            Ok(false) => proofs.into_iter().filter_map(|(is_proven, order)| is_proven.then_some(order)).collect(),
            Err(_) => Vec::new(),
        }
    }

    fn day_order(&self) -> Result<Option<DayOrder>, String> {
        if self.ends.is_year_first()? {
            return Ok(Some(DayOrder::YearFirst));
        }
        if self.either_way.is_none() && self.ends.example.is_none() {
            return Ok(None);
        }
        match (self.has_day_first, self.has_month_first, &self.either_way) {
            (false, true, _) => Ok(Some(DayOrder::MonthFirst)),
            (true, false, _) | (false, false, None) => Ok(Some(DayOrder::DayFirst)),
            (_, _, Some(example)) => Err(either_way_round(example)),
            (true, true, None) => Err("some dates have the day first and others the month; set `time_format` to \
                                       `day_first` or `month_first`"
                .to_owned()),
        }
    }

    /// Numbers of several sizes are in several units, or in one unit and near 1970: whichever spans less time.
    fn numbers(&self) -> Numbers {
        let Some(largest) = self.ranges.iter().rposition(Option::is_some) else { return Numbers::BySize };
        if self.months == self.numbers {
            return Numbers::Months;
        }
        // A few epoch numbers spell a date by chance, and a few odd values don't make epoch numbers of dates.
        let is_dates = self.dates * 2 > self.numbers && !self.has_recent_epoch;
        if is_dates || (self.hours * 10 > self.numbers * 9 && self.hours > 1) {
            return Numbers::Digits;
        }
        let span = |numbers: Numbers| {
            let ends = self.ranges.iter().flatten().flat_map(|(low, high)| [*low, *high]);
            let times = ends.filter_map(|number| numbers.read_plain(number));
            Some(times.clone().max()? - times.min()?)
        };
        let one_unit = EPOCH_UNITS[largest];
        // One wild number, too large to be a time, says nothing about the others.
        let fits = self.ranges[largest].is_some_and(|(_, high)| one_unit.read_plain(high).is_some());
        let by_size = if self.dates > 0 && self.is_counting() { Numbers::Epochs } else { Numbers::BySize };
        if fits && span(one_unit) < span(by_size) { one_unit } else { by_size }
    }

    /// Whether the numbers are all small enough for a count to pass through those that spell a date.
    fn is_counting(&self) -> bool {
        self.ranges.iter().flatten().all(|(_, high)| *high < 10_i64.pow(13))
    }

    /// A warning, if the values could well mean something other than what `reader` makes of them.
    pub fn doubt(&self, reader: &TimeReader) -> Option<String> {
        let [Some((low, high)), None, None, None] = self.ranges else { return None };
        let (format, meaning) = match (low, high) {
            _ if reader.numbers() != Some(Numbers::BySize) => return None,
            (1_800.., ..=2_100) => ("'%Y'", "years"),
            (30_000.., ..60_000) => ("excel", "a spreadsheet's days"),
            (190_001.., ..220_000) if self.months * 2 > self.numbers => ("'%Y%m'", "months"),
            _ => return None,
        };
        Some(format!(
            "times such as {low} are read as seconds since 1970; set `time_format` to `{format}` if they are \
             {meaning}, or else to `epoch_s`"
        ))
    }
}

#[inline]
fn widen(range: &mut Option<(i64, i64)>, (low, high): (i64, i64)) {
    *range = Some(range.map_or((low, high), |(least, most)| (least.min(low), most.max(high))));
}
