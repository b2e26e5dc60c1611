//! One side of a statement: from a stream's events or a pattern's matches, through the window, to steps.

use std::{collections::VecDeque, sync::Arc};

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{GroupKey, Moment, Value},
    fault::RunError,
};
use weir_node::state::{State, Tables};

use super::{
    event::Event,
    matching::{self, Offered},
    row::{Item, RowRef, Steps},
    screen::Verdict,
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
    #[inline]
    pub fn next(&mut self) -> u64 {
        self.0 += 1;
        self.0
    }
}

/// Where a feed's steps go, and what numbers their events.
pub type Flow<'a> = (&'a mut Steps, &'a mut Counter);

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

    #[inline]
    pub fn next_deadline(&self) -> Option<Moment> {
        let of_matchers = Moment::earlier(self.pattern.next_deadline(), self.rows.next_deadline());
        Moment::earlier(of_matchers, self.window.next_deadline())
    }

    pub fn is_settled(&self) -> bool {
        self.pattern.is_settled() && self.window.next_deadline().is_none() && self.rows.next_deadline().is_none()
    }

    pub fn entries(&self) -> u64 {
        self.pattern.partial_matches() + self.window.len() + self.rows.entries()
    }

    pub fn start(&mut self, flow: Flow<'_>, turn: &mut Turn<'_, '_>) -> Result<(), RunError> {
        if let Some(window) = &turn.statement.feeds[self.side].window {
            self.window.start(window, turn.now);
        }
        let clock = Clock { now: turn.now, input_has_ended: false };
        self.run_pattern(flow, turn, |matcher, plan, listener| matcher.start(plan, clock, listener))
    }

    #[inline]
    pub fn event(
        &mut self,
        (stream, event): (usize, &Event),
        (steps, counter): Flow<'_>,
        turn: &mut Turn<'_, '_>,
    ) -> Result<(), RunError> {
        match &turn.statement.feeds[self.side].origin {
            Origin::Stream { stream: own, conditions } if *own == stream => {
                let item = Item { number: counter.next(), event: event.clone(), looks: None };
                let row = RowRef::of(self.side, &item);
                let is_admitted = !matches!(turn.known.verdict, Verdict::Unknown | Verdict::Useless);
                if is_admitted || conditions.iter().all(|condition| turn.holds(condition, &turn.inputs(row))) {
                    return self.admit(item, (steps, counter), turn);
                }
                turn.note_dropped(row, "the stream's filter doesn't hold");
                Ok(())
            }
            Origin::Pattern { plan, .. } if plan.inputs.contains_key(&stream) => {
                let origin = event.origin();
                let offered = Offered::new(plan, (stream, event, &origin), counter.next(), turn);
                self.run_pattern((steps, counter), turn, |matcher, plan, listener| {
                    matcher.offer(plan, &[], &offered, listener)
                })
            }
            _ => Ok(()),
        }
    }

    /// The steps that are due: all expiries as one, then each batch, and then the matches.
    pub fn fire(&mut self, (steps, counter): Flow<'_>, turn: &mut Turn<'_, '_>) -> Result<(), RunError> {
        let feed = &turn.statement.feeds[self.side];
        if let Some(window) = &feed.window {
            if self.window.expire(window, turn.now, steps.draft()) {
                self.pass_on(None, (steps, counter), turn)?;
            }
            while self.window.end_batch(window, steps.draft(), turn) {
                self.pass_on(None, (steps, counter), turn)?;
            }
        }
        if let Some(recognize) = &feed.recognize {
            let found = matching::fire_rows(recognize, &mut self.rows, turn);
            self.pass_on_recognized(found, (steps, counter), turn);
        }
        let clock = Clock { now: turn.now, input_has_ended: turn.out.input_has_ended() };
        self.run_pattern((steps, counter), turn, |matcher, plan, listener| matcher.fire(plan, clock, listener))
    }

    #[inline]
    fn run_pattern(
        &mut self,
        (steps, counter): Flow<'_>,
        turn: &mut Turn<'_, '_>,
        run: impl FnOnce(&mut pattern::Matcher, &pattern::Plan, &mut dyn Listener) -> Result<(), RunError>,
    ) -> Result<(), RunError> {
        if let Origin::Pattern { plan, fields } = &turn.statement.feeds[self.side].origin {
            let mut matches = matching::Matches { plan, fields, turn, found: Vec::new() };
            run(&mut self.pattern, plan, &mut matches)?;
            for event in matches.found {
                self.admit(Item { number: counter.next(), event, looks: None }, (steps, counter), turn)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn admit(&mut self, mut item: Item, (steps, counter): Flow<'_>, turn: &mut Turn<'_, '_>) -> Result<(), RunError> {
        let feed = &turn.statement.feeds[self.side];
        if feed.recognize.is_none() && !feed.looks.is_empty() {
            self.look_prior(&mut item, turn);
        }
        let Some(window) = &feed.window else {
            steps.draft().entering.push(item);
            return self.pass_on(None, (steps, counter), turn);
        };
        let mut pane = GroupKey::default();
        if self.window.insert(window, (self.side, item), (&mut pane, steps.draft()), turn) {
            self.pass_on(window.batch.is_none().then_some(&pane), (steps, counter), turn)?;
        }
        Ok(())
    }

    /// Takes the drafted step on from the window. `pane` is where its event is held, unless it is a batch.
    #[inline]
    fn pass_on(
        &mut self,
        pane: Option<&GroupKey>,
        (steps, counter): Flow<'_>,
        turn: &mut Turn<'_, '_>,
    ) -> Result<(), RunError> {
        let feed = &turn.statement.feeds[self.side];
        if let Some(recognize) = &feed.recognize {
            let found = matching::push_rows(recognize, &mut self.rows, steps.draft(), turn);
            steps.draft().clear();
            self.pass_on_recognized(found?, (steps, counter), turn);
            return Ok(());
        }
        if feed.looks.iter().any(|look| !look.is_prior) {
            self.look_previous(pane, &mut steps.draft().entering, turn);
        }
        steps.keep();
        Ok(())
    }

    /// The matches that one row or one instant gives are one step.
    fn pass_on_recognized(&mut self, found: Vec<Event>, (steps, counter): Flow<'_>, turn: &mut Turn<'_, '_>) {
        for event in found {
            let mut item = Item { number: counter.next(), event, looks: None };
            self.look_prior(&mut item, turn);
            steps.draft().entering.push(item);
        }
        if !steps.draft().is_empty() {
            steps.keep();
        }
    }

    fn look_previous(&self, pane: Option<&GroupKey>, entering: &mut [Item], turn: &mut Turn<'_, '_>) {
        for place in 0..entering.len() {
            let earlier = |distance: usize| match pane {
                Some(pane) => self.window.back(pane, distance),
                None => entering.get(place.checked_sub(distance)?).cloned(),
            };
            entering[place].looks = Some(self.look(false, &entering[place], earlier, turn));
        }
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
    ) -> Arc<Vec<Value<'static>>> {
        let looks = &turn.statement.feeds[self.side].looks;
        let value = |(index, look): (usize, &Look)| {
            if look.is_prior != is_prior {
                return item.looks.as_ref().map(|known| known[index].clone());
            }
            let earlier = earlier(look.distance)?;
            turn.value(&look.value, &turn.inputs(RowRef::of(self.side, &earlier))).map(Value::into_owned)
        };
        Arc::new(looks.iter().enumerate().map(value).map(Option::unwrap_or_default).collect())
    }
}
