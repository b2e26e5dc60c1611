//! Reads and writes instants.

use std::sync::LazyLock;

use regex::Regex;
use weir_core::event::{Micros, time::SECOND, time_text::Numbers};

use super::{Repr, Sql};
use crate::export::flink::{
    sql,
    verdict::{FlinkResult, refuse},
};

const EPOCH_NUMBER: &str = r"\A-?\d+(\.\d+)?(E-?\d+)?\z";
const DATE_AND_TIME: &str = r"\A\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?";
const UNREADABLE: &str = "a time is neither an epoch number nor ISO 8601";
const OFFSET: &str = r"(Z|[-+]\d\d:?\d\d)";

/// How the times of a field are written.
#[derive(Clone, Copy)]
pub struct Spelling {
    pub numbers: Numbers,
    /// Whether a time without a zone is in UTC. If not, Flink cannot read it.
    pub is_utc: bool,
}

impl Spelling {
    pub const ANY: Spelling = Spelling { numbers: Numbers::BySize, is_utc: true };

    /// Whether [`read`] takes this text.
    pub fn reads(self, text: &str) -> bool {
        static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            let pattern = |is_utc| format!("{EPOCH_NUMBER}|{}", Spelling { is_utc, ..Spelling::ANY }.iso());
            [false, true].map(|is_utc| Regex::new(&pattern(is_utc)).expect("the patterns are valid"))
        });
        PATTERNS[usize::from(self.is_utc)].is_match(text)
    }

    fn iso(self) -> String {
        format!(r"{DATE_AND_TIME}{OFFSET}{}\z", if self.is_utc { "?" } else { "" })
    }

    /// Whether a whole number always stands for whole milliseconds.
    pub fn counts_millis(self) -> bool {
        matches!(self.numbers, Numbers::Seconds | Numbers::Millis)
    }
}

/// An epoch number or ISO 8601 text as an instant. Any other spelling stops the job.
pub fn read(value: &Sql, spelling: Spelling) -> FlinkResult<Sql> {
    let decimal = |text: &str| format!("TRY_CAST({text} AS DECIMAL(29, 9))");
    let text = match value.repr {
        Repr::Time | Repr::Null => return value.to(Repr::Time),
        Repr::Json => return read(&value.to(Repr::Text)?, spelling),
        Repr::Int => epoch(&value.stored(), true, spelling.numbers)?,
        Repr::Float => epoch(&decimal(&format!("CAST({value} AS STRING)")), false, spelling.numbers)?,
        Repr::Text | Repr::Bool => {
            let text = value.to(Repr::Text)?;
            let [is_number, is_iso] = [EPOCH_NUMBER, &spelling.iso()].map(|form| format!("REGEXP({text}, '{form}')"));
            let number = epoch(&decimal(&text.text), false, spelling.numbers)?;
            let time = format!("CASE WHEN {is_number} THEN {number} WHEN {is_iso} THEN {} END", iso(&text));
            Sql::new(time, Repr::Time).unless(&format!("NOT {is_number} AND NOT {is_iso}"), UNREADABLE).text
        }
    };
    Ok(Sql::new(text, Repr::Time))
}

fn epoch(number: &str, is_whole: bool, unit: Numbers) -> FlinkResult<String> {
    let whole =
        |micros: String| if is_whole { format!("({micros})") } else { format!("CAST(FLOOR({micros}) AS BIGINT)") };
    let [seconds, millis, micros, nanos] =
        [" * 1000000", " * 1000", "", " / 1000"].map(|by| whole(format!("{number}{by}")));
    Ok(match unit {
        Numbers::Seconds => seconds,
        Numbers::Millis => millis,
        Numbers::Micros => micros,
        Numbers::Nanos => nanos,
        Numbers::BySize | Numbers::Epochs => {
            let by_size = format!(
                "CASE WHEN ABS({number}) < 1E11 THEN {seconds} WHEN ABS({number}) < 1E14 THEN {millis} \
                 WHEN ABS({number}) < 1E17 THEN {micros} ELSE {nanos} END"
            );
            // Weir takes these for the digits of a date.
            Sql::new(by_size, Repr::Time).unless(&format!("ABS({number} - 2.05E13) < 1.5E12"), UNREADABLE).text
        }
        Numbers::SpreadsheetDays | Numbers::Digits | Numbers::Months => {
            return refuse("Flink reads a number only as an epoch time", REWRITE_TIMES);
        }
    })
}

pub const REWRITE_TIMES: &str =
    "rewrite the data first, through a `file` sink with `time_field`, and take the time from that field";

fn iso(text: &Sql) -> String {
    let part = |pattern: &str, absent: &str| format!("COALESCE(REGEXP_EXTRACT({text}, '{pattern}', 1), '{absent}')");
    // The cast refuses the 31st of April.
    let local = format!("CAST(SUBSTRING({text}, 1, 10) || ' ' || SUBSTRING({text}, 12, 8) AS TIMESTAMP(0))");
    let hours = format!("CAST({} AS BIGINT)", part(r"([-+]\d\d):?\d\d\z", "0"));
    let minutes =
        format!("CAST({} || {} AS BIGINT)", part(r"([-+])\d\d:?\d\d\z", ""), part(r"[-+]\d\d:?(\d\d)\z", "0"));
    let fraction = format!("CAST(RPAD({}, 6, '0') AS BIGINT)", part(r"\.(\d+)", "0"));
    format!("((EXTRACT(EPOCH FROM {local}) - {hours} * 3600 - {minutes} * 60) * 1000000 + {fraction})")
}

/// An instant, rounded down to a `unit` of whole seconds, as a Flink timestamp in the session's zone, which is UTC.
pub fn calendar(time: &Sql, unit: Micros) -> String {
    let scale = if unit == SECOND { String::new() } else { format!(" * {}", unit / SECOND) };
    format!("CAST(TO_TIMESTAMP_LTZ({}{scale}, 0) AS TIMESTAMP(0))", sql::floor_div(&time.text, unit))
}

/// With 0, 3 or 6 decimals, as Weir writes it.
pub fn rfc3339(time: &Sql) -> String {
    let micros = format!("LPAD(CAST(MOD(MOD({time}, 1000000) + 1000000, 1000000) AS STRING), 6, '0')");
    let fraction = format!(r"REGEXP_REPLACE('.' || {micros}, '\.000000\z|000\z', '')");
    format!("(DATE_FORMAT({}, 'yyyy-MM-dd''T''HH:mm:ss') || {fraction} || 'Z')", calendar(time, SECOND))
}

/// A Flink timestamp's microseconds since 1970.
pub fn micros_of(timestamp: &str) -> String {
    format!("(EXTRACT(EPOCH FROM {timestamp}) * 1000000 + MOD(EXTRACT(MILLISECOND FROM {timestamp}), 1000) * 1000)")
}
