//! Numbers as people read them.

/// 1,234,567
pub fn exact(count: u64) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// 1 event, 2 events
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", exact(count), if count == 1 { one } else { many })
}

/// Writes a count exactly up to 9,999, and beyond that in at most five characters.
pub fn compact(count: u64) -> String {
    if count < 10_000 { exact(count) } else { scaled(count as f64, &["", "k", "M", "G", "T"]) }
}

pub fn rate(per_second: f64) -> String {
    format!("{}/s", scaled(per_second, &["", "k", "M", "G"]))
}

pub fn duration(duration: std::time::Duration) -> String {
    scaled(duration.as_nanos() as f64, &[" ns", " µs", " ms", " s"])
}

/// A stretch of event time, which may be days long.
pub fn span(length: std::time::Duration) -> String {
    let units = [(86_400.0, "d"), (3600.0, "h"), (60.0, "min")];
    match units.into_iter().find(|(seconds, _)| length.as_secs_f64() >= 2.0 * seconds) {
        Some((seconds, unit)) => format!("{:.1} {unit}", length.as_secs_f64() / seconds),
        None if length.is_zero() => "0 s".to_owned(),
        None => duration(length),
    }
}

/// An event time for tables and the clock, in UTC.
pub fn clock(time: i64) -> String {
    weir_engine::format_instant(time).replace('T', " ").replace('Z', "")
}

fn scaled(mut number: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while number >= 999.5 && unit + 1 < units.len() {
        number /= 1000.0;
        unit += 1;
    }
    let decimals = usize::from(number > 0.0 && number < 9.95);
    format!("{number:.decimals$}{}", units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_moves_up_a_unit() {
        assert_eq!([0, 9_999, 10_400, 999_600, 1_250_001].map(compact), ["0", "9,999", "10k", "1.0M", "1.3M"]);
        assert_eq!(duration(std::time::Duration::from_nanos(999_700)), "1.0 ms");
        assert_eq!([rate(0.0), rate(0.26), rate(4200.0)], ["0/s", "0.3/s", "4.2k/s"]);
    }
}
