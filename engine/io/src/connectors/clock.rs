//! The `clock` source.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    clock::wall_clock,
    event::{
        Micros,
        time::{MILLISECOND, SECOND, format_instant},
    },
};
use weir_node::{Behaviour, Build, Category, Delivery, Kind, LinkError, Takes, setting};

use super::{
    Setup,
    receiving::{DELIVERY_BYTES, Receiver, Receiving, Reception},
};
use crate::sources::ordering;

/// Gives an event at each beat of the wall clock.
///
/// The fields are `tick`, which counts from 1, and `time`, when the beat was due. The event time is when it was given,
/// which is just after that. Beats that fall while no run is going are left out.
#[derive(Deserialize, JsonSchema)]
pub struct Clock {
    /// The time between beats. They fall on its multiples, so `1m` beats on the minute.
    every: setting::Duration,
    /// End after this many. By default it never ends.
    count: Option<u64>,
}

impl Kind for Clock {
    const NAME: &'static str = "clock";
    const CATEGORY: Category = Category::Source;
    const ICON: &'static str = "clock";
    const SEARCH_WORDS: &'static str = "timer schedule heartbeat";
    const TAKES: Takes = Takes::Nothing;
    const PORTS: &'static [&'static str] = ordering::PORTS;
    const EXAMPLE: &'static str = "beats: {kind: clock, every: 1m}";

    fn summary(&self) -> String {
        format!("Every {}", self.every)
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let shared = serde_json::json!({"fields": {"tick": "int", "time": "timestamp"}});
        let mut setup = Setup::new(cx);
        let beats = match self.every.0 {
            ..MILLISECOND => setup.refuse("every", "a clock beats at most once a millisecond"),
            _ => Some(self),
        };
        Receiving::deserialize(shared).ok()?.source(setup, beats)
    }
}

impl Receiver for Clock {
    fn receive(&self, to: &Reception<'_>) -> Result<(), LinkError> {
        let every = self.every.0;
        let count = self.count.unwrap_or(u64::MAX);
        let saved = to.inlet.cursors().remove("").and_then(|cursor| serde_json::from_slice(&cursor).ok());
        let (mut ticks, last): (u64, Micros) = saved.unwrap_or_default();
        let mut due = (wall_clock().max(last) / every + 1).saturating_mul(every);
        to.up(format!("beating every {}", self.every));
        while ticks < count {
            // The wall clock may be set meanwhile.
            to.inlet.pause(Duration::from_micros((due - wall_clock()).clamp(0, SECOND) as u64))?;
            let mut delivery = Delivery::default();
            while due <= wall_clock() && ticks < count && delivery.records.json_lines.len() < DELIVERY_BYTES {
                ticks += 1;
                delivery.records.json_lines += &format!("{{\"tick\":{ticks},\"time\":\"{}\"}}\n", format_instant(due));
                delivery.cursor = Some(format!("[{ticks},{due}]").into());
                due = due.saturating_add(every);
            }
            if delivery.cursor.is_some() {
                to.inlet.deliver(delivery)?;
            }
        }
        Ok(())
    }
}
