//! Works out a table's separator and its way with quotes from its first rows.

use super::{
    Dialect,
    directives::has_directives,
    grid::Grid,
    header::{ROWS_SAMPLED, announced_separator, commonest, named_row, sample},
};
use crate::{Quotes, ReadOptions};

/// The likeliest dialect, and whether the text is clearly a table at all.
pub fn find_dialect(head: &str, options: &ReadOptions) -> (Dialect, bool) {
    let (dialect, is_table) = find_separator(head, options);
    let quotes = options.quotes.unwrap_or_else(|| find_quotes(head, dialect));
    (Dialect { quotes, ..dialect }, is_table || has_directives(head))
}

fn find_separator(head: &str, options: &ReadOptions) -> (Dialect, bool) {
    let plain = |separator| {
        let counts =
            head.lines().take(ROWS_SAMPLED).map(|line| memchr::memchr_iter(separator, line.as_bytes()).count());
        let dialect =
            Dialect { usual_separators: commonest(counts.filter(|count| *count > 0)).0, ..Dialect::guessed(separator) };
        options.quotes.map_or(dialect, |quotes| Dialect { quotes, is_guessed: false, ..dialect })
    };
    if let Some(separator) = options.separator.or_else(|| announced_separator(head)) {
        return (plain(separator), true);
    }
    let rate = |separator| {
        let grid = sample(head, plain(separator));
        let widths = (0..grid.len()).map(|row| grid.row_width(row)).filter(|width| *width > 1);
        let (_, regular) = commonest(widths.clone());
        let is_named = named_row(&grid, options).is_some();
        let is_regular = regular >= 2 && regular * 10 >= grid.len() * 6;
        ((is_named, regular + widths.count()), separator, is_named || is_regular)
    };
    // Commas also stand inside numbers and sentences, so any other separator wins a tie.
    let best = [b',', b'|', b';', b'\t'].map(rate).into_iter().max_by_key(|(score, ..)| *score);
    match best {
        _ if is_quoted_names(head.lines().next().unwrap_or_default()) => (plain(b' '), true),
        Some(((true, _), separator, _)) | Some((_, separator, true)) => (plain(separator), true),
        _ if named_row(&sample(head, plain(b' ')), options) == Some(0) => (plain(b' '), true),
        Some(((_, 1..), separator, _)) => (plain(separator), false),
        _ => (plain(b','), false),
    }
}

/// Whether a line is quoted names with spaces between them, as R's `write.table` begins.
fn is_quoted_names(line: &str) -> bool {
    let names = line.trim_end().strip_prefix('"').and_then(|line| line.strip_suffix('"'));
    names.is_some_and(|names| names.contains("\" \"") && names.split("\" \"").all(|name| !name.contains('"')))
}

/// How well one style of quoting explains a text.
struct Fit {
    quoted_cells: usize,
    /// Cells with a quote that is taken for text.
    bare_quotes: usize,
    usual_rows: usize,
    odd_rows: usize,
}

impl Fit {
    fn flaws(&self) -> usize {
        self.bare_quotes + self.odd_rows
    }

    fn of(head: &str, dialect: Dialect) -> Fit {
        let mut grid = Grid::new(head, 1);
        dialect.split(&mut grid, true, |_, _| true);
        let (_, usual_rows) = commonest((0..grid.len()).map(|row| grid.row_width(row)));
        let cells = || (0..grid.len()).flat_map(|row| (0..grid.row_width(row)).map(move |column| (row, column)));
        let is_quoted = |(row, column): &(usize, usize)| grid.is_quoted(*row, *column);
        Fit {
            quoted_cells: cells().filter(is_quoted).count(),
            bare_quotes: cells().filter(|cell| !is_quoted(cell) && grid.cell(cell.0, cell.1).contains('"')).count(),
            usual_rows,
            odd_rows: grid.len() - usual_rows + grid.unreadable.len(),
        }
    }
}

fn find_quotes(head: &str, dialect: Dialect) -> Quotes {
    if dialect.separator == b'\t' && head.contains('"') {
        let fit = Fit::of(head, dialect);
        if fit.bare_quotes > fit.quoted_cells {
            return Quotes::None;
        }
    }
    if !head.split('\\').skip(1).any(|rest| rest.starts_with(['"', '\n', char::from(dialect.separator)])) {
        return Quotes::Doubled;
    }
    let [doubled, backslash, escaped] = [Quotes::Doubled, Quotes::Backslash, Quotes::Escaped]
        .map(|quotes| Fit::of(head, Dialect { quotes, is_guessed: false, ..dialect }));
    let (quotes, best) =
        if backslash.flaws() < doubled.flaws() { (Quotes::Backslash, backslash) } else { (Quotes::Doubled, doubled) };
    // Joining rows can hide an odd one by chance, but seldom makes more full ones.
    if escaped.flaws() < best.flaws() && escaped.usual_rows > best.usual_rows { Quotes::Escaped } else { quotes }
}
