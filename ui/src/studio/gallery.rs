//! The example pipelines, with their data and tests, built into the program.

pub struct Example {
    pub icon: &'static str,
    pub file_name: &'static str,
    pub text: &'static str,
    pub tests: &'static str,
    /// The files that it reads, by the paths that it gives them.
    pub data: &'static [(&'static str, &'static str)],
}

macro_rules! example {
    ($icon:literal, $name:literal, [$($data:literal),*]) => {
        Example {
            icon: $icon,
            text: include_str!(concat!("../../../pipelines/", $name, ".weir.yaml")),
            file_name: concat!($name, ".weir.yaml"),
            tests: include_str!(concat!("../../../pipelines/", $name, ".tests.yaml")),
            data: &[$(($data, include_str!(concat!("../../../pipelines/", $data)))),*],
        }
    };
}

/// The first is what a new user sees.
pub static EXAMPLES: [Example; 16] = [
    example!("shield-warning", "ssh-guessing", ["data/auth.log"]),
    example!("fire", "fire-detection", ["data/sensors.jsonl"]),
    example!("receipt", "unpaid-orders", ["data/shop.csv"]),
    example!("gauge", "slowest-pages", []),
    example!("credit-card", "card-fraud", ["data/payments.csv"]),
    example!("taxi", "taxi-routes", ["data/trips.csv"]),
    example!("trend-down", "price-dips", []),
    example!("siren", "alert-triage", ["data/network.jsonl", "data/endpoint.csv", "data/hosts.csv"]),
    example!("hash", "trending-words", ["data/posts.csv"]),
    example!("dice-five", "noisy-sensors", ["data/door.csv", "data/fridge.csv"]),
    example!("engine", "machine-anomalies", ["data/vibration.csv"]),
    example!("broadcast", "mqtt-monitor", []),
    example!("megaphone", "ad-campaigns", ["data/ads.csv"]),
    example!("road-horizon", "linear-road", ["data/positions.csv"]),
    example!("database", "open-orders", ["data/changes.jsonl"]),
    example!("arrows-clockwise", "money-rings", ["data/transfers.csv"]),
];
