//! Spells Flink SQL. Users' text reaches a statement only through [`text`], [`name`] and [`comment`].
//!
//! None of them writes a line break or `${`, since the submit script cuts statements at line ends and fills in
//! `${env.NAME}`.

use std::fmt::Write;

use indexmap::IndexSet;
use weir_core::event::{
    Micros,
    time::{DAY, HOUR, MILLISECOND, MINUTE, SECOND},
};

/// The event time, in microseconds since 1970.
pub const TIME: &str = "weir_time";
/// The same in milliseconds, as the time attribute that watermarks follow.
pub const CLOCK: &str = "weir_clock";
/// Text that sorts the events of one instant as Weir does.
pub const ORDER: &str = "weir_order";
/// The JSON that an event was read from.
pub const LINE: &str = "weir_line";

/// Stands for the node's name in the message of a [`stop`].
pub const NODE_MARK: char = '\0';
/// Flink's parser takes names of up to 256 characters.
const LONGEST_NAME: usize = 200;

/// A text constant.
pub fn text(text: &str) -> String {
    let is_special = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}');
    if !text.contains(is_special) && !text.contains("${") {
        return format!("'{}'", text.replace('\'', "''"));
    }
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            '\'' => escaped += "''",
            _ if is_special(c) || matches!(c, '$' | '\\') => _ = write!(escaped, "\\{:04X}", u32::from(c)),
            _ => escaped.push(c),
        }
    }
    format!("U&'{escaped}'")
}

/// A name made of harmless characters, and unlike those that Flink and the export use. No two names give the same.
pub fn harmless(name: &str) -> String {
    let mut spelled = String::new();
    for c in name.chars() {
        match c {
            _ if c.is_alphanumeric() || matches!(c, '_' | ' ' | '-' | '.') => spelled.push(c),
            _ => _ = write!(spelled, "${:x}$", u32::from(c)),
        }
    }
    if spelled.is_empty() || spelled.len() > LONGEST_NAME {
        return format!("${:x}", xxhash_rust::xxh3::xxh3_64(name.as_bytes()));
    }
    if ["weir_", "window_"].iter().any(|prefix| spelled.to_lowercase().starts_with(prefix)) {
        spelled.push('_');
    }
    spelled
}

/// The column that holds a field.
pub fn name(name: &str) -> String {
    format!("`{}`", harmless(name))
}

pub fn comment(text: &str) -> String {
    format!("-- {}", text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " "))
}

/// A null BIGINT, unless one of the faults holds. That ends the job with its message, where Weir would send the event
/// to `errors`.
///
/// Flink SQL has no `error()`, but a failed cast quotes its text. The test is inside the cast, since Flink may also
/// evaluate a branch that is not taken.
pub fn stop(faults: &[(&str, &str)]) -> String {
    let faults: String = faults.iter().map(|(fault, why)| format!("WHEN {fault} THEN '{NODE_MARK}: {why}' ")).collect();
    format!("CAST(CASE {faults}END AS BIGINT)")
}

/// Whether working out this SQL may [`stop`] the job.
pub fn may_stop(sql: &str) -> bool {
    sql.contains(NODE_MARK)
}

/// Whether this SQL is better worked out once than wherever its value is read.
pub fn is_costly(sql: &str) -> bool {
    sql.len() > 500 || sql.contains("JSON_VALUE(") || sql.contains("JSON_QUERY(")
}

/// The `columns` of a view, worked out before anything that reads them. Those in `forced` are, even if nothing does.
///
/// Flink copies a column's expression to each place that reads it, drops it if there is none, and reorders the
/// conditions of successive views. It does none of that across a random number that is read twice.
pub fn fenced(view: &str, columns: &[String], forced: &[String]) -> String {
    let forced: String = forced.iter().map(|column| format!(", {column}")).collect();
    let always = format!("weir_fence < 1 OR JSON_ARRAY(weir_fence{forced}) = ''");
    select(columns, &format!("(SELECT *, RAND() AS weir_fence FROM {view})\nWHERE {always}"))
}

pub fn interval(millis: i64) -> String {
    let length = millis * MILLISECOND;
    let units = [(DAY, "DAY"), (HOUR, "HOUR"), (MINUTE, "MINUTE"), (SECOND, "SECOND")];
    if let Some((unit, name)) = units.into_iter().find(|(unit, _)| length % unit == 0 && length / unit < 100) {
        return format!("INTERVAL '{}' {name}", length / unit);
    }
    let [days, hours, minutes, seconds] =
        [length / DAY, length % DAY / HOUR, length % HOUR / MINUTE, millis / 1000 % 60];
    match length {
        ..MINUTE => format!("INTERVAL '{seconds}.{:03}' SECOND", millis % 1000),
        _ => format!("INTERVAL '{days} {hours:02}:{minutes:02}:{seconds:02}.{:03}' DAY(3) TO SECOND(3)", millis % 1000),
    }
}

/// The longest length that an interval can spell.
pub const LONGEST_INTERVAL: Micros = 999 * DAY;

/// A time attribute, moved by so many milliseconds.
pub fn moved(clock: &str, millis: i64) -> String {
    match millis {
        0 => clock.to_owned(),
        ..0 => format!("{clock} - {}", interval(-millis)),
        _ => format!("{clock} + {}", interval(millis)),
    }
}

/// A number plus a constant.
pub fn plus(number: &str, amount: i64) -> String {
    match amount {
        0 => number.to_owned(),
        ..0 => format!("({number} - {})", -amount),
        _ => format!("({number} + {amount})"),
    }
}

/// A time's whole division that rounds down, also below zero. It spells the time only once, since that may be long.
pub fn floor_div(time: &str, by: i64) -> String {
    let lift = 1_000_000_000_000_000_000 / by + 1;
    format!("(({time} + {}) / {by} - {lift})", lift * by)
}

/// Text that sorts events as Weir does. `of` is empty, or a table's alias with its dot.
pub fn stamp(of: &str) -> String {
    // The sum has 19 digits for every time that Weir can hold.
    format!("(CAST({of}{TIME} + 2000000000000000000 AS STRING) || {of}{ORDER})")
}

/// An entry of a select list.
pub fn column(value: &str, alias: &str) -> String {
    if value == alias { value.to_owned() } else { format!("{value} AS {alias}") }
}

pub fn select(columns: &[String], from: &str) -> String {
    let line = columns.join(", ");
    match line.len() {
        ..100 => format!("SELECT {line}\nFROM {from}"),
        _ => format!("SELECT\n  {}\nFROM {from}", columns.join(",\n  ")),
    }
}

pub fn union(selects: &[String]) -> String {
    selects.join("\nUNION ALL\n")
}

/// `PARTITION BY` and a space, unless there are no keys.
pub fn partition(keys: &[String]) -> String {
    if keys.is_empty() { String::new() } else { format!("PARTITION BY {} ", keys.join(", ")) }
}

/// A window of the rows so far, or of so many before the current one.
pub fn over_rows(keys: &[String], preceding: Option<u64>) -> String {
    let start = preceding.map_or("UNBOUNDED".to_owned(), |rows| rows.to_string());
    format!("OVER ({}ORDER BY {CLOCK} ROWS BETWEEN {start} PRECEDING AND CURRENT ROW)", partition(keys))
}

/// A window of the rows that have arrived so far, by a column `weir_arrival` that is `PROCTIME()`.
pub fn over_arrivals(keys: &[String]) -> String {
    format!("OVER ({}ORDER BY weir_arrival ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)", partition(keys))
}

/// A window for each millisecond, which gathers the rows of an instant.
pub fn instants(view: &str) -> String {
    format!("TABLE(TUMBLE(TABLE {view}, DESCRIPTOR({CLOCK}), {}))", interval(1))
}

/// Values that one view computes for the next, each under a name of its own.
pub struct Computed {
    prefix: &'static str,
    values: IndexSet<String>,
}

impl Computed {
    pub fn new(prefix: &'static str) -> Computed {
        Computed { prefix, values: IndexSet::new() }
    }

    /// The name of the value's column.
    pub fn add(&mut self, value: String) -> String {
        format!("weir_{}{}", self.prefix, self.values.insert_full(value).0)
    }

    pub fn names(&self) -> Vec<String> {
        (0..self.values.len()).map(|index| format!("weir_{}{index}", self.prefix)).collect()
    }

    pub fn columns(&self) -> Vec<String> {
        self.values.iter().zip(self.names()).map(|(value, name)| column(value, &name)).collect()
    }
}
