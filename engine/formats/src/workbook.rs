//! Reads an Excel sheet as CSV text, so that titles, headers and types are found as for any table.
//!
//! A text cell that looks like a number or a truth value is quoted, which keeps it text. Every row ends with a line feed.

use std::io::{self, BufReader};

use calamine::{DataRef, ExcelDateTime, Reader, Xlsx};
use weir_core::fault::did_you_mean;

use super::{
    Diagnostic, ReadOptions,
    cells::is_typeable,
    input::{Input, Stored},
    limits::{COLUMNS, SHEET_BYTES},
    options::{find_name, is_alike},
};

/// How much of each sheet is searched for the time field.
const SEARCHED_BYTES: usize = 16 << 10;
const MOST_ROWS: u32 = 1 << 20;

type Workbook = Xlsx<BufReader<Box<dyn Stored>>>;

fn open(input: &Input) -> io::Result<Workbook> {
    Xlsx::new(BufReader::new(input.open()?))
        .map_err(|error| io::Error::other(format!("this is not an Excel workbook that can be read ({error})")))
}

/// The named sheet, or the first that has the time field, or the first with anything in it.
pub fn choose_sheet(input: &Input, options: &ReadOptions) -> Result<(String, Option<Diagnostic>), Diagnostic> {
    let mut workbook = open(input)?;
    let names = workbook.sheet_names();
    if let Some(wanted) = &options.sheet {
        let known = || names.iter().map(String::as_str);
        let help =
            || did_you_mean(wanted, known()).unwrap_or_else(|| format!("the sheets are `{}`", names.join("`, `")));
        let missing = || Diagnostic::new("sheet", format!("there is no sheet `{wanted}`")).with_help(help());
        return Ok((names[find_name(wanted, known()).ok_or_else(missing)?].clone(), None));
    }
    let start = |name: &String| Some((name.clone(), as_csv(&mut workbook, name, SEARCHED_BYTES).ok()?));
    let filled: Vec<(String, String)> = names.iter().filter_map(start).filter(|(_, start)| !start.is_empty()).collect();
    let has_time = |start: &str| {
        options.time.first().is_some_and(|time| start.split([',', '\n', '"']).any(|cell| is_alike(cell, time)))
    };
    let chosen =
        filled.iter().find(|(_, start)| has_time(start)).or(filled.first()).map(|(name, _)| name).or(names.first());
    let chosen = chosen.ok_or_else(|| Diagnostic::new("path", "the workbook has no sheet"))?;
    let warning = (filled.len() > 1).then(|| {
        Diagnostic::new("sheet", format!("only the sheet `{chosen}` is read, of {}", filled.len()))
            .with_help("`sheet` confirms that, or names another".to_owned())
    });
    Ok((chosen.clone(), warning))
}

/// Writes a sheet as CSV, stopping after the row that reaches `enough` bytes.
pub fn sheet_as_csv(input: &Input, sheet: &str, enough: usize) -> io::Result<String> {
    as_csv(&mut open(input)?, sheet, enough)
}

fn as_csv(workbook: &mut Workbook, sheet: &str, enough: usize) -> io::Result<String> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(io::Error::other)?;
    let mut csv = String::new();
    let mut at = (0, 0);
    while let Some(cell) = cells.next_cell().map_err(io::Error::other)? {
        let ((row, column), Some(text)) = (cell.get_position(), text_of(cell.get_value())) else { continue };
        if row >= MOST_ROWS || column as usize >= COLUMNS || (row, column) < at || csv.len() > SHEET_BYTES {
            return Err(io::Error::other(format!(
                "the sheet is damaged or beyond the limits, at row {}",
                u64::from(row) + 1
            )));
        }
        if row > at.0 {
            if csv.len() >= enough {
                break;
            }
            csv.extend(std::iter::repeat_n('\n', (row - at.0) as usize));
            at = (row, 0);
        }
        csv.extend(std::iter::repeat_n(',', (column - at.1) as usize));
        at.1 = column;
        let is_text = matches!(cell.get_value(), DataRef::String(_) | DataRef::SharedString(_));
        if text.contains([',', '"', '\n', '\r']) || (is_text && is_typeable(&text)) {
            csv.extend(["\"", &text.replace('"', "\"\""), "\""]);
        } else {
            csv.push_str(&text);
        }
    }
    csv.extend((!csv.is_empty()).then_some('\n'));
    Ok(csv)
}

fn text_of(cell: &DataRef<'_>) -> Option<String> {
    Some(match cell {
        DataRef::Empty => return None,
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::DateTime(time) => time_text(time),
        DataRef::Error(_) => "#N/A".to_owned(),
    })
}

/// A date alone or a time of day alone where that is all there is, so that two such columns can be joined.
fn time_text(time: &ExcelDateTime) -> String {
    let days = time.as_f64();
    if time.is_duration() && days.abs() < 3_000_000.0 {
        let millis = (days.abs() * 86_400_000.0).round() as u64;
        let sign = if days < 0.0 && millis > 0 { "-" } else { "" };
        return format!("{sign}{}", clock_text(millis));
    }
    if !(0.0..3_000_000.0).contains(&days) {
        return days.to_string();
    }
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    let seconds = (u64::from(hour) * 60 + u64::from(minute)) * 60 + u64::from(second);
    let clock = clock_text(seconds * 1000 + u64::from(milli));
    match days {
        ..1.0 => clock,
        _ if days.fract() == 0.0 => date,
        _ => format!("{date} {clock}"),
    }
}

/// The hours of a duration go on beyond 24.
fn clock_text(millis: u64) -> String {
    let seconds = millis / 1000;
    let milli = millis % 1000;
    let fraction = if milli == 0 { String::new() } else { format!(".{milli:03}") };
    format!("{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}
