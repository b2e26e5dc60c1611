//! Numbers as people read them.

use std::time::Duration;

use indicatif::HumanCount;

/// "1 event", "1,200 events".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

/// Events a second, to three digits: "950", "12.5k", "3.20M".
pub fn rate(events: u64, time: Duration) -> String {
    three_digits(events as f64 / time.as_secs_f64().max(1e-9), &[(1e9, "G"), (1e6, "M"), (1e3, "k"), (1.0, "")])
}

/// "850 µs", "12.5 ms", "3.20 s".
pub fn time(time: Duration) -> String {
    three_digits(time.as_secs_f64(), &[(1.0, " s"), (1e-3, " ms"), (1e-6, " µs")])
}

/// Writes an amount to three digits, in the largest of the units that it fills.
fn three_digits(amount: f64, units: &[(f64, &str)]) -> String {
    let (size, unit) = units.iter().find(|(size, _)| amount >= size * 0.9995).or(units.last()).unwrap_or(&(1.0, ""));
    let scaled = amount / size;
    let decimals = usize::from(scaled < 99.95 && scaled > 0.0) + usize::from(scaled < 9.995 && scaled > 0.0);
    format!("{scaled:.decimals$}{unit}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_have_three_digits() {
        let second = Duration::from_secs(1);
        assert_eq!(
            [0, 950, 12_500, 999_900, 3_200_000].map(|n| rate(n, second)),
            ["0", "950", "12.5k", "1.00M", "3.20M"]
        );
        assert_eq!(time(Duration::from_micros(850)), "850 µs");
        assert_eq!(counted(1200, "event"), "1,200 events");
    }
}
