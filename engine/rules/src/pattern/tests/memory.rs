//! The matcher's state doesn't grow with what is over.

use std::sync::Arc;

use weir_core::{
    event::{EventRef, GroupKey, Key, Micros, Schema, Value, time::SECOND},
    expr::{Checker, Dialect},
};
use weir_node::Happening;

use crate::pattern::{Candidate, Clock, Draft, Found, Listener, Matcher, Plan, Policy, Syntax};

/// Fits the filter of this number.
struct Event(usize, EventRef);

impl Candidate for Event {
    fn id(&self) -> EventRef {
        self.1
    }

    fn start(&self) -> Micros {
        self.1.key.time
    }

    fn fits(&self, filter: usize) -> bool {
        filter == self.0
    }

    fn field(&self, _: usize) -> Value<'_> {
        Value::Int(self.1.key.time)
    }
}

/// Counts the matches, and the partial ones that expire.
struct Tally(u64);

impl Listener for Tally {
    fn matched(&mut self, _: Found<'_>) {
        self.0 += 1;
    }

    fn expired(&mut self, _: Found<'_>) {
        self.0 += 1;
    }

    fn failed(&mut self, _: Found<'_>, reason: &str) {
        panic!("{reason}");
    }

    fn is_tracing(&self) -> bool {
        false
    }

    fn note(&mut self, _: Happening, _: Vec<EventRef>, _: String) {}
}

fn plan(text: &str, within: Micros) -> Plan {
    let find = &mut |_: &str, _: &_| Ok((0, Arc::new(Schema::unknown())));
    let draft = Draft::new(&Syntax::outline(text).unwrap(), text, find, &mut Checker::new(Dialect::Sql));
    let within = Some(within);
    let max_partial_matches = 10;
    draft
        .finish(Policy { is_keyed: true, within, suppresses_overlaps: false, consumes: true, max_partial_matches })
        .unwrap()
}

#[test]
fn keys_and_timers_are_freed_once_their_matches_are_over() {
    const KEYS: u64 = 2000;
    for (plan, filters) in [
        (plan("every a=A -> b=B", 1_000_000 * SECOND), 2),
        (plan("every (a=A -> b=B)", 3 * SECOND), 1),
        (plan("every (a=A and b=B and not C)", 3 * SECOND), 1),
        (plan("every [3] a=A", 3 * SECOND), 1),
        (plan("every-distinct(a.x, 3s) a=A", SECOND), 1),
    ] {
        let mut matcher = Matcher::new(&plan);
        let mut tally = Tally(0);
        for number in 0..KEYS + 5 {
            let now = number as Micros * SECOND;
            let key = GroupKey::of([Value::Int(number as i64)]);
            matcher.fire(&plan, Clock { now, input_has_ended: false }, &mut tally).unwrap();
            for filter in (0..filters).filter(|_| number < KEYS) {
                let id = EventRef { key: Key::of_event(now, 0, 0), arrival: 2 * number + filter as u64 };
                matcher.offer(&plan, key.bytes(), &Event(filter, id), &mut tally).unwrap();
            }
        }
        let text = &plan.node(plan.root).text;
        let saved = postcard::to_stdvec(&matcher).unwrap().len();
        assert!(tally.0 == KEYS && matcher.is_settled() && matcher.partial_matches() == 0, "{text}");
        assert!(saved < 3000, "{text}: {saved} bytes");
    }
}
