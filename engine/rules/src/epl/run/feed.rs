//! One side of a statement: from a stream's events or a pattern's matches, through the window, to steps.

use std::{collections::VecDeque, sync::Arc};

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{GroupKey, Moment, Value},
    fault::RunError,
};
use weir_node::state::{State, Tables};

use super::{
    matching::{self, Offered},
    row::{Event, Item, Row, Step, Steps},
    turn::Turn,
    window::WindowState,
};
use crate::{
    epl::plan::{Feed, Look, Origin},
    pattern::{self, Clock, Listener},
    row_pattern,
};

#[derive(Default, Serialize, Deserialize)]
pub struct FeedState {
    side: usize,
    pub pattern: pattern::Matcher,
    pub window: WindowState,
    pub rows: row_pattern::Matcher,
    /// The latest events, newest first, as far back as `prior` looks.
    history: VecDeque<Item>,
}

/// Numbers a statement's events.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Counter(u64);

impl Counter {
    pub fn next(&mut self) -> u64 {
        self.0 += 1;
        self.0
    }
}

impl FeedState {
    pub fn new(feed: &Feed, side: usize) -> FeedState {
        let pattern = match &feed.origin {
            Origin::Pattern { plan, .. } => pattern::Matcher::new(plan),
            Origin::Stream { .. } => pattern::Matcher::default(),
        };
        FeedState { side, pattern, ..FeedState::default() }
    }

    pub fn declare_tables(&mut self, tables: &mut Tables<'_>) {
        self.window.declare_tables(tables);
        self.rows.tables(tables);
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        [self.pattern.next_deadline(), self.window.next_deadline(), self.rows.next_deadline()]
            .into_iter()
            .flatten()
            .min()
    }

    pub fn is_settled(&self) -> bool {
        self.pattern.is_settled() && self.window.next_deadline().is_none() && self.rows.next_deadline().is_none()
    }

    pub fn entries(&self) -> u64 {
        self.pattern.partial_matches() + self.window.len() + self.rows.entries()
    }

    pub fn start(&mut self, counter: &mut Counter, turn: &mut Turn<'_, '_>) -> Result<Steps<Item>, RunError> {
        if let Some(window) = &turn.statement.feeds[self.side].window {
            self.window.start(window, turn.now);
        }
        let clock = Clock { now: turn.now, input_has_ended: false };
        self.run_pattern(counter, turn, |matcher, plan, listener| matcher.start(plan, clock, listener))
    }

    pub fn event(
        &mut self,
        (stream, event): (usize, &Arc<Event>),
        counter: &mut Counter,
        turn: &mut Turn<'_, '_>,
    ) -> Result<Steps<Item>, RunError> {
        let mut steps = Steps::new();
        match &turn.statement.feeds[self.side].origin {
            Origin::Stream { stream: own, conditions } if *own == stream => {
                let item = Item { number: counter.next(), event: event.clone(), looks: None };
                let row = Row::of(self.side, item.clone());
                if conditions.iter().all(|condition| turn.holds(condition, &turn.inputs(&row))) {
                    self.admit(item, &mut steps, counter, turn)?;
                } else {
                    turn.note_dropped(&row, "the stream's filter doesn't hold");
                }
            }
            Origin::Pattern { plan, .. } if plan.inputs.contains_key(&stream) => {
                let offered = Offered::new(plan, stream, event, counter.next(), turn);
                return self.run_pattern(counter, turn, |matcher, plan, listener| {
                    matcher.offer(plan, &[], &offered, listener)
                });
            }
            _ => {}
        }
        Ok(steps)
    }

    pub fn fire(&mut self, counter: &mut Counter, turn: &mut Turn<'_, '_>) -> Result<Steps<Item>, RunError> {
        let feed = &turn.statement.feeds[self.side];
        let mut steps = Steps::new();
        for step in feed.window.as_ref().map(|window| self.window.fire(window, turn)).unwrap_or_default() {
            self.pass_on(step, None, &mut steps, counter, turn)?;
        }
        if let Some(recognize) = &feed.recognize {
            let found = matching::fire_rows(recognize, &mut self.rows, turn);
            self.pass_on_recognized(found, &mut steps, counter, turn);
        }
        let clock = Clock { now: turn.now, input_has_ended: turn.out.input_has_ended() };
        steps.extend(self.run_pattern(counter, turn, |matcher, plan, listener| matcher.fire(plan, clock, listener))?);
        Ok(steps)
    }

    fn run_pattern(
        &mut self,
        counter: &mut Counter,
        turn: &mut Turn<'_, '_>,
        run: impl FnOnce(&mut pattern::Matcher, &pattern::Plan, &mut dyn Listener) -> Result<(), RunError>,
    ) -> Result<Steps<Item>, RunError> {
        let mut steps = Steps::new();
        if let Origin::Pattern { plan, fields } = &turn.statement.feeds[self.side].origin {
            let mut matches = matching::Matches { plan, fields, turn, found: Vec::new() };
            run(&mut self.pattern, plan, &mut matches)?;
            for event in matches.found {
                self.admit(Item { number: counter.next(), event, looks: None }, &mut steps, counter, turn)?;
            }
        }
        Ok(steps)
    }

    fn admit(
        &mut self,
        mut item: Item,
        steps: &mut Steps<Item>,
        counter: &mut Counter,
        turn: &mut Turn<'_, '_>,
    ) -> Result<(), RunError> {
        let feed = &turn.statement.feeds[self.side];
        if feed.recognize.is_none() {
            self.look_prior(&mut item, turn);
        }
        match &feed.window {
            None => self.pass_on(Step::entering(item), None, steps, counter, turn),
            Some(window) => match self.window.insert(window, self.side, item, turn) {
                Some((step, pane)) => self.pass_on(step, window.batch.is_none().then_some(&pane), steps, counter, turn),
                None => Ok(()),
            },
        }
    }

    /// Takes a step on from the window. `pane` is where its event is held, unless it is a batch.
    fn pass_on(
        &mut self,
        mut step: Step<Item>,
        pane: Option<&GroupKey>,
        steps: &mut Steps<Item>,
        counter: &mut Counter,
        turn: &mut Turn<'_, '_>,
    ) -> Result<(), RunError> {
        let feed = &turn.statement.feeds[self.side];
        if let Some(recognize) = &feed.recognize {
            let found = matching::push_rows(recognize, &mut self.rows, step, turn)?;
            self.pass_on_recognized(found, steps, counter, turn);
            return Ok(());
        }
        if feed.looks.iter().any(|look| !look.is_prior) {
            for place in 0..step.entering.len() {
                let earlier = |distance: usize| match pane {
                    Some(pane) => self.window.back(pane, distance),
                    None => step.entering.get(place.checked_sub(distance)?).cloned(),
                };
                step.entering[place].looks = Some(self.look(false, &step.entering[place], earlier, turn));
            }
        }
        steps.push(step);
        Ok(())
    }

    /// The matches that one row or one instant gives are one step.
    fn pass_on_recognized(
        &mut self,
        found: Vec<Arc<Event>>,
        steps: &mut Steps<Item>,
        counter: &mut Counter,
        turn: &mut Turn<'_, '_>,
    ) {
        let mut step = Step::default();
        for event in found {
            let mut item = Item { number: counter.next(), event, looks: None };
            self.look_prior(&mut item, turn);
            step.entering.push(item);
        }
        steps.extend((!step.is_empty()).then_some(step));
    }

    fn look_prior(&mut self, item: &mut Item, turn: &mut Turn<'_, '_>) {
        let priors = turn.statement.feeds[self.side].looks.iter().filter(|look| look.is_prior);
        if let Some(reach) = priors.map(|look| look.distance).max() {
            self.history.truncate(reach);
            self.history.push_front(item.clone());
            item.looks = Some(self.look(true, item, |distance| self.history.get(distance).cloned(), turn));
        }
    }

    /// An item's looks, with those of `prior` or else those of `prev` filled in.
    fn look(
        &self,
        is_prior: bool,
        item: &Item,
        earlier: impl Fn(usize) -> Option<Item>,
        turn: &mut Turn<'_, '_>,
    ) -> Arc<[Value<'static>]> {
        let looks = &turn.statement.feeds[self.side].looks;
        let value = |(index, look): (usize, &Look)| {
            if look.is_prior != is_prior {
                return item.looks.as_ref().map(|known| known[index].clone());
            }
            let row = Row::of(self.side, earlier(look.distance)?);
            turn.value(&look.value, &turn.inputs(&row)).map(Value::into_owned)
        };
        looks.iter().enumerate().map(value).map(Option::unwrap_or_default).collect()
    }
}
