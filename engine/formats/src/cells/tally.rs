//! Finds the type of a column of cells.

use std::ops::Range;

use fearless_simd::Simd;
use weir_core::event::{Type, time_text::shortened};

use super::{
    grid::Grid,
    marks::{Counted, Marked},
    number::{Number, fits_float, is_missing, is_plain_decimal, number, plain_int, truth},
    plain_numbers::Plain,
    spellings::Spellings,
};
use crate::{DecimalMark, Diagnostic, decoded::Rows, tally::Found};

pub(super) const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];

/// A line and the start of a cell on it.
pub(super) type Example = Option<(u64, String)>;

pub(super) fn note(example: &mut Example, line: u64, text: &str) {
    example.get_or_insert_with(|| (line, shortened(text)));
}

/// Whether the point of a plain decimal could separate thousands, as in 1.250.
#[inline]
fn may_be_thousands(decimal: &[u8]) -> bool {
    matches!(
        decimal.strip_prefix(b"-").unwrap_or(decimal),
        [b'1'..=b'9', b'.', _, _, _] | [_, _, b'.', _, _, _] | [_, _, _, b'.', _, _, _]
    )
}

/// What a column's cells would be under one decimal mark.
#[derive(Clone, Copy, Debug, Default)]
struct TypeEvidence {
    has_misfit: bool,
    has_floats: bool,
    has_long_ints: bool,
    has_long_numbers: bool,
}

/// How closely a survey looks at a column's cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scrutiny {
    /// No cell can change what is known.
    None,
    /// No cell of this set can change what is known. Others are skimmed.
    Beyond(Plain),
    /// The spellings of decimals are not compared, but the tally finds out whether a second look must.
    Skim,
    Full,
}

#[derive(Clone, Debug, Default)]
pub struct CellTally {
    pub(super) numbers: u64,
    truths: u64,
    missing: u64,
    others: Counted,
    /// How many of the numbers are spelled like codes, and how many like words.
    codes: u64,
    words: Counted,
    infinities: u64,
    /// Cells that a workbook holds as text, though they are plain numbers.
    numbers_as_text: u64,
    under: [TypeEvidence; 2],
    pub(super) marked: Marked,
    pub(super) spellings: Spellings,
}

impl CellTally {
    pub fn new(scrutiny: Scrutiny) -> CellTally {
        let spellings = if scrutiny == Scrutiny::Full { Spellings::default() } else { Spellings::skimming() };
        CellTally { spellings, ..CellTally::default() }
    }

    /// Makes the tally of a sample the one that a survey of the whole column starts from, and says how closely that
    /// survey must look. `fixed` is the column's type, if the format or the user gives it.
    pub fn restart(&mut self, fixed: Option<Type>) -> Scrutiny {
        if self.is_settled() && fixed.is_none_or(|ty| !ty.is_number()) {
            return Scrutiny::None;
        }
        // Where all numbers are plain, their count decides nothing, so it need not be kept true.
        let is_plain = self.may_be_numbers() && self.numbers > 1 && self.marked.has_no_commas();
        if is_plain && !self.under[0].has_floats {
            return Scrutiny::Beyond(Plain::Ints);
        } else if is_plain && self.has_points() && self.spellings.are_many() {
            return Scrutiny::Beyond(Plain::Decimals);
        } else if is_plain && self.has_points() && !self.spellings.has_padding() {
            self.spellings.suppose_all_lengths();
            return Scrutiny::Beyond(Plain::Unpadded);
        }
        let scrutiny = if self.spellings.need_comparing() { Scrutiny::Full } else { Scrutiny::Skim };
        let spellings = if self.spellings.are_many() { self.spellings.clone() } else { Spellings::default() };
        *self = CellTally { spellings, ..CellTally::default() };
        scrutiny
    }

    pub fn needs_second_look(&self) -> bool {
        self.spellings.need_comparing() && self.may_be_numbers()
    }

    /// Whether further cells can no longer change the verdict.
    #[inline]
    pub fn is_settled(&self) -> bool {
        self.others.count > 100 || self.codes > 0
    }

    #[inline]
    pub fn see(&mut self, cell: &str, line: impl Fn() -> u64) {
        if plain_int(cell).is_some() {
            self.numbers += 1;
        } else if is_plain_decimal(cell) && fits_float(cell) {
            self.see_decimal(cell, line);
        } else if truth(cell).is_some() {
            self.truths += 1;
        } else if !cell.is_empty() {
            self.see_unusual(cell.trim(), line());
        }
    }

    /// Whether enough cells have proved the decimal point for one such as 1.250 to count as further proof.
    #[inline]
    fn has_points(&self) -> bool {
        self.marked.only[0].count > 1 && self.under[0].has_floats
    }

    #[inline]
    fn see_decimal(&mut self, decimal: &str, line: impl Fn() -> u64) {
        let is_two_way = may_be_thousands(decimal.as_bytes()) && !self.has_points();
        let cells = if is_two_way { &mut self.marked.two_way[0] } else { &mut self.marked.only[0] };
        if cells.first.is_none() {
            note(&mut cells.first, line(), decimal);
        }
        cells.count += 1;
        self.numbers += 1;
        self.under[0].has_floats = true;
        self.under[1].has_misfit |= !is_two_way;
        self.spellings.see(decimal);
    }

    /// Records some rows of a column. It has the effect of [`CellTally::see`] on each, but only counts plain numbers.
    #[inline(always)]
    pub(super) fn see_rows<S: Simd>(&mut self, simd: S, grid: &Grid<'_>, rows: Range<usize>, column: usize) {
        let mut rows = rows;
        while !rows.is_empty() && !self.is_settled() {
            let has_points = self.has_points();
            let counted = if has_points { &mut self.marked.only[0] } else { &mut self.marked.two_way[0] };
            let takes_decimals = self.spellings.is_skimming() && counted.count > 0;
            let is_counted = |number: &[u8]| takes_decimals && (has_points || may_be_thousands(number));
            let plain = grid.leading_numbers(simd, rows.clone(), column, is_counted);
            self.numbers += plain.numbers;
            counted.count += plain.decimals;
            self.spellings.skim(plain.lengths, plain.has_padding);
            rows.start += plain.rows;
            match rows.next() {
                Some(row) if grid.is_typed && grid.is_quoted(row, column) => {
                    self.see_text(grid.cell(row, column), grid.line(row));
                }
                Some(row) => self.see(grid.cell(row, column), || grid.line(row)),
                None => {}
            }
        }
    }

    /// Records a cell that its file marks as text. It counts as a number only in a column of numbers, and only if it is
    /// spelled as a plain number.
    pub fn see_text(&mut self, cell: &str, line: u64) {
        let is_decimal = is_plain_decimal(cell) && fits_float(cell) && !cell.ends_with(['0', '.']);
        if is_decimal || plain_int(cell).is_some() {
            self.numbers_as_text += 1;
            self.under[0].has_floats |= is_decimal;
        } else {
            self.others.add(line, cell);
        }
    }

    fn see_unusual(&mut self, text: &str, line: u64) {
        let readings = MARKS.map(|mark| number(text, mark));
        match &readings {
            _ if text.is_empty() => return,
            _ if is_missing(text) => return self.missing += 1,
            [None, None] if truth(text).is_some() => return self.truths += 1,
            // Four groups of digits are more likely an IP address than a number in the billions.
            [None, Some(_)] if text.matches('.').count() == 3 && !text.contains(',') => {
                return self.others.add(line, text);
            }
            [None, None] => return self.others.add(line, text),
            [Some(_), None] => self.marked.only[0].add(line, text),
            [None, Some(_)] => self.marked.only[1].add(line, text),
            [a, b] if a != b => self.marked.two_way[usize::from(text.contains(','))].add(line, text),
            _ => {}
        }
        self.numbers += 1;
        self.marked.has_both |= text.contains('.') && text.contains(',');
        self.codes += u64::from(readings.iter().flatten().any(|written| written.is_like_code));
        if readings.iter().flatten().any(|written| written.is_like_word) {
            self.infinities += u64::from(!text.contains(|c: char| c.is_ascii_digit()));
            self.words.add(line, text);
        }
        if is_plain_decimal(text) {
            self.spellings.see(text);
        }
        for (under, reading) in self.under.iter_mut().zip(readings) {
            match reading.map(|written| written.number) {
                None => under.has_misfit = true,
                Some(Number::Int(int)) => under.has_long_ints |= int.unsigned_abs() > 1 << 53,
                Some(Number::Long(_)) => under.has_long_numbers = true,
                Some(Number::Float(_)) => under.has_floats = true,
            }
        }
    }

    /// Adds what later cells showed.
    pub fn merge(&mut self, later: CellTally) {
        self.numbers += later.numbers;
        self.truths += later.truths;
        self.missing += later.missing;
        self.others.merge(later.others);
        self.codes += later.codes;
        self.words.merge(later.words);
        self.infinities += later.infinities;
        self.numbers_as_text += later.numbers_as_text;
        for (under, later) in self.under.iter_mut().zip(later.under) {
            under.has_misfit |= later.has_misfit;
            under.has_floats |= later.has_floats;
            under.has_long_ints |= later.has_long_ints;
            under.has_long_numbers |= later.has_long_numbers;
        }
        self.marked.merge(later.marked);
        self.spellings.merge(later.spellings);
    }

    fn values(&self) -> u64 {
        self.numbers + self.numbers_as_text + self.truths + self.missing
    }

    /// Whether it holds anything but stray separators.
    pub fn has_content(&self) -> bool {
        let is_stray = |(_, text): &(u64, String)| text.chars().all(|c| matches!(c, ',' | ';'));
        self.values() > 0 || self.others.first.as_ref().is_some_and(|first| !is_stray(first))
    }

    /// Whether no cell makes the column text by itself.
    pub(super) fn may_be_numbers(&self) -> bool {
        self.others.count == 0 && self.codes == 0 && !self.has_words()
    }

    /// 32E01 is a number only beside numbers with decimals, and INF beside any.
    fn has_words(&self) -> bool {
        let has_decimals = self.marked.only.iter().chain(&self.marked.two_way).any(|cells| cells.count > 0);
        let has_digits = self.words.count > self.infinities;
        (has_digits && !has_decimals) || (self.infinities > 0 && self.infinities == self.numbers)
    }

    /// Whether most cells so far suggest a column of text. A stream goes by this, since it cannot wait for all of its
    /// cells.
    pub(super) fn is_mostly_text(&self) -> bool {
        self.others.count > self.numbers + self.truths || (self.codes > 0 && self.codes * 20 >= self.numbers)
    }

    pub(super) fn has_typed_cells(&self) -> bool {
        self.numbers + self.truths > 0
    }

    pub fn verdict(&self, name: &str, mark: DecimalMark) -> Found {
        let under = self.under[mark as usize];
        let is_versions = mark == DecimalMark::Point && self.spellings.are_versions();
        let ty = match (self.numbers, self.truths) {
            _ if self.values() + self.others.count == 0 => None,
            _ if !self.may_be_numbers() || under.has_misfit || is_versions => Some(Type::String),
            (0, 1..) if self.numbers_as_text == 0 => Some(Type::Bool),
            (1.., 0) if under.has_long_numbers || (under.has_long_ints && under.has_floats) => Some(Type::Json),
            (1.., 0) => Some(if under.has_floats { Type::Float } else { Type::Int }),
            _ => Some(Type::String),
        };
        Found { is_text: true, has_long_ints: under.has_long_ints, ..Found::new(name, ty) }
    }

    /// A warning, if the verdict is not what a glance at the column would suggest.
    pub fn surprise(&self, name: &str, mark: DecimalMark) -> Option<Diagnostic> {
        let remark = |verdict: String, help: &str| {
            Some(
                Diagnostic::new("fields", format!("the column `{name}` is read as {verdict}"))
                    .with_help(help.to_owned()),
            )
        };
        let settles = "declaring it as `float` or `string` in `fields` settles that";
        let of_other_mark = &self.marked.only[usize::from(mark == DecimalMark::Point)];
        let words = self.words.first.as_ref().filter(|_| self.has_words() && self.numbers > 2 * self.words.count);
        let odd = self.others.first.as_ref().or(of_other_mark.first.as_ref()).or(words);
        match (odd, self.spellings.twins().filter(|_| mark == DecimalMark::Point)) {
            _ if self.is_settled() || self.numbers < 2 * self.others.count => None,
            (Some((line, text)), _) => remark(
                format!("text, because line {line} has `{text}`"),
                "declare its type in `fields`; rows that don't fit then go to `errors`",
            ),
            _ if let Some(why) = self.spellings.why_versions().filter(|_| mark == DecimalMark::Point) => {
                remark(format!("text, because {why}"), settles)
            }
            (None, Some([a, b])) => remark(format!("numbers, so `{a}` and `{b}` are the same"), settles),
            _ if self.numbers == 0 && self.numbers_as_text > 0 => {
                remark("text, because the workbook holds its numbers as text".to_owned(), settles)
            }
            _ => None,
        }
    }
}
