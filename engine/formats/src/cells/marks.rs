//! Weighs what a table's numbers show about their decimal mark.

use super::tally::{CellTally, Example, note};
use crate::{
    DecimalMark::{self, Comma, Point},
    Diagnostic,
};

/// A count of some of a column's cells, with the first as an example.
#[derive(Clone, Debug, Default)]
pub(super) struct Counted {
    pub count: u64,
    pub first: Example,
}

impl Counted {
    pub fn add(&mut self, line: u64, text: &str) {
        self.count += 1;
        note(&mut self.first, line, text);
    }

    pub fn merge(&mut self, later: Counted) {
        self.count += later.count;
        self.first = self.first.take().or(later.first);
    }
}

/// The numbers of a column that have a point or a comma. Each pair is indexed by [`DecimalMark`].
#[derive(Clone, Debug, Default)]
pub(super) struct Marked {
    /// For each decimal mark, the cells that only that mark can read.
    pub only: [Counted; 2],
    /// For each mark, the cells such as 1.250, in which it could be either the decimal mark or the thousands separator.
    pub two_way: [Counted; 2],
    /// Whether any cell has both marks. A list or a version number never does, so such a cell is a number.
    pub has_both: bool,
}

impl Marked {
    pub fn merge(&mut self, later: Marked) {
        let own = self.only.iter_mut().chain(&mut self.two_way);
        own.zip(later.only.into_iter().chain(later.two_way)).for_each(|(own, later)| own.merge(later));
        self.has_both |= later.has_both;
    }

    pub fn has_no_commas(&self) -> bool {
        self.count(Comma) == 0 && !self.has_both
    }

    /// The mark that alone can read all the numbers.
    fn needed(&self) -> Option<DecimalMark> {
        match self.only.each_ref().map(|only| only.count > 0) {
            [true, false] => Some(Point),
            [false, true] => Some(Comma),
            _ => None,
        }
    }

    fn count(&self, mark: DecimalMark) -> u64 {
        self.only[mark as usize].count + self.two_way[mark as usize].count
    }
}

/// What is known of a whole table's decimal mark.
#[derive(Clone, Copy, Debug)]
pub struct Convention {
    given: Option<DecimalMark>,
    separator: Option<u8>,
    /// For each mark, whether some column proves that it is the decimal mark, and whether some column's odd cells hint
    /// at it.
    is_proven: [bool; 2],
    is_hinted: [bool; 2],
    has_points: bool,
}

impl Convention {
    pub fn of<'a>(
        columns: impl Iterator<Item = &'a CellTally>,
        given: Option<DecimalMark>,
        separator: Option<u8>,
    ) -> Convention {
        let mut table =
            Convention { given, separator, is_proven: [false; 2], is_hinted: [false; 2], has_points: false };
        for column in columns.filter(|column| column.may_be_numbers()) {
            table.has_points |= column.marked.count(Point) > 0 && column.marked.needed() != Some(Comma);
            match column.marked.needed() {
                Some(mark) if table.is_exception(column, mark) => table.is_hinted[mark as usize] = true,
                Some(mark) => table.is_proven[mark as usize] = true,
                None => {}
            }
        }
        table
    }

    fn has_commas_between_cells(&self) -> bool {
        self.separator == Some(b',')
    }

    pub fn proven(&self) -> Option<DecimalMark> {
        match self.is_proven {
            [true, false] => Some(Point),
            [false, true] => Some(Comma),
            _ => None,
        }
    }

    /// Whether the cells with this mark are too few to decide for the others. Where commas separate cells, a cell with
    /// a comma is more likely a list than a number.
    fn is_exception(&self, column: &CellTally, mark: DecimalMark) -> bool {
        let count = column.marked.count(mark);
        let is_outnumbered = count * 2 < column.numbers && !column.marked.has_both;
        is_outnumbered && (count == 1 || (mark == Comma && self.has_commas_between_cells()))
    }

    /// The mark to read a column with, which may be declared to hold numbers. A doubt goes to `warnings`, and a true ambiguity is an error.
    pub fn mark(
        &self,
        name: &str,
        column: &CellTally,
        is_declared: bool,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<DecimalMark, Diagnostic> {
        match self.given {
            Some(mark) => Ok(mark),
            None if is_declared || column.may_be_numbers() => self.mark_of_numbers(name, column, warnings),
            None => Ok(column.marked.needed().unwrap_or_default()),
        }
    }

    /// The same as [`Convention::mark`], but judging only by the column's numbers and ignoring its other cells.
    pub(super) fn mark_of_numbers(
        &self,
        name: &str,
        column: &CellTally,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<DecimalMark, Diagnostic> {
        let marked = &column.marked;
        let separator = self.separator;
        let remark = |mark: DecimalMark, verdict: &str| {
            let (line, text) = marked.two_way[mark as usize].first.clone().unwrap_or_default();
            Diagnostic::new("decimal", format!("`{text}` in the column `{name}`, line {line}, {verdict}"))
                .with_help("set `decimal` to `point` (1,234.5) or `comma` (1.234,5)".to_owned())
        };
        let unclear = |mark| match mark {
            Point => Err(remark(mark, "could have a decimal point or a thousands separator")),
            Comma => Err(remark(mark, "could have a decimal comma or a thousands separator")),
        };
        let [points, commas] = marked.two_way.each_ref().map(|two_way| two_way.count);
        match marked.needed() {
            Some(mark) if self.proven() == Some(mark) || !self.is_exception(column, mark) => Ok(mark),
            Some(Point) if commas > 0 && separator == Some(b';') => unclear(Comma),
            Some(Point) => Ok(Point),
            // Read with a point, the column is text, which loses nothing.
            Some(Comma) if self.has_commas_between_cells() => {
                Ok(if marked.count(Comma) > 1 && !self.has_points && points == 0 { Comma } else { Point })
            }
            Some(Comma) if points > 0 => unclear(Point),
            Some(Comma) => Ok(Comma),
            None if points + commas == 0 || marked.only[0].count > 0 => Ok(Point),
            None => match (self.proven(), if commas > 0 { Comma } else { Point }) {
                (Some(Comma), Point) if self.has_commas_between_cells() => unclear(Point),
                (Some(mark), _) => Ok(mark),
                (None, Comma) if matches!(separator, Some(b',') | None) => {
                    warnings.push(remark(Comma, "is read as having a thousands separator"));
                    Ok(Point)
                }
                (None, Comma) if self.is_hinted == [false, true] && points == 0 => Ok(Comma),
                (None, Comma) => unclear(Comma),
                (None, Point) if separator != Some(b';') || self.is_hinted == [true, false] => Ok(Point),
                // A program that pads to three decimals does so in every cell.
                (None, Point) if self.is_hinted[Comma as usize] || points < column.numbers => unclear(Point),
                (None, Point) => {
                    warnings.push(remark(Point, "is read as having a decimal point"));
                    Ok(Point)
                }
            },
        }
    }
}
