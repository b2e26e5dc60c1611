//! One side of a statement: from a stream's events or a pattern's matches, through the window, to steps.

use std::{collections::VecDeque, sync::Arc};

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{GroupKey, Moment, Value, json},
    fault::RunError,
};
use weir_node::state::{State, Tables};

use super::{
    contained,
    event::Event,
    matching::{self, Offered},
    row::{Item, RowRef, Step, Steps},
    screen::Verdict,
    statement::Occasion,
    stored::since_version3,
    turn::Turn,
    views::{Viewed, ViewsState},
    window::WindowState,
};
use crate::{
    epl::plan::{Feed, FieldSet, Look, Origin, Plan, Reach, Stream, Window},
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
    #[serde(deserialize_with = "since_version3")]
    views: Option<Box<ViewsState>>,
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

    pub fn last(&self) -> u64 {
        self.0
    }
}

/// Where a feed's steps go, and what numbers their events.
pub type Flow<'a> = (&'a mut Steps, &'a mut Counter);

impl Stream {
    /// One of its events as each of its supertypes has it.
    fn forms<'a>(&'a self, event: &'a Event) -> impl Iterator<Item = (usize, Event)> + 'a {
        self.supertypes.iter().map(|(stream, fields)| {
            let values = fields.iter().map(|field| event.get(*field));
            (*stream, Event::new(FieldSet::ALL, values, event.origin().into_owned()))
        })
    }
}

impl Feed {
    /// An event as this feed's stream has it, if it is of that stream or of one that inherits from it.
    #[inline]
    pub fn own_form(&self, plan: &Plan, stream: usize, event: &Event) -> Option<Event> {
        match self.origin {
            Origin::Stream { stream: own, .. } if own == stream => Some(event.clone()),
            Origin::Stream { stream: own, .. } if !plan.is_basic => {
                plan.streams[stream].forms(event).find(|(other, _)| *other == own).map(|(_, event)| event)
            }
            _ => None,
        }
    }
}

impl FeedState {
    pub fn new(feed: &Feed, side: usize) -> FeedState {
        let pattern = match &feed.origin {
            Origin::Pattern { plan, .. } => pattern::Matcher::new(plan),
            _ => pattern::Matcher::default(),
        };
        let views = feed.window.as_ref().filter(|window| window.has_views()).map(ViewsState::new).map(Box::new);
        FeedState { side, pattern, views, ..FeedState::default() }
    }

    pub fn declare_tables(&mut self, tables: &mut Tables<'_>) {
        self.window.declare_tables(tables);
        self.rows.tables(tables);
        self.views.iter_mut().for_each(|views| views.declare_tables(tables));
    }

    #[inline]
    pub fn next_deadline(&self) -> Option<Moment> {
        let of_matchers = Moment::earlier(self.pattern.next_deadline(), self.rows.next_deadline());
        Moment::earlier(of_matchers, self.window_deadline())
    }

    #[inline]
    fn window_deadline(&self) -> Option<Moment> {
        let own = self.window.next_deadline();
        self.views.as_ref().map_or(own, |views| Moment::earlier(own, views.next_deadline()))
    }

    #[inline]
    fn viewed<'a>(&'a mut self, window: &'a Window) -> Option<Viewed<'a>> {
        Some(Viewed { window, side: self.side, views: self.views.as_mut()?, panes: &mut self.window })
    }

    pub fn is_settled(&self) -> bool {
        self.pattern.is_settled() && self.window_deadline().is_none() && self.rows.next_deadline().is_none()
    }

    pub fn entries(&self) -> u64 {
        self.pattern.partial_matches() + self.window.len() + self.rows.entries()
    }

    #[inline]
    pub fn handle(&mut self, occasion: Occasion<'_>, flow: Flow<'_>, turn: &mut Turn<'_, '_>) -> Result<(), RunError> {
        match occasion {
            Occasion::Event(stream, event) => self.event((stream, event), flow, turn),
            Occasion::Time => self.fire(flow, turn),
            Occasion::Start => self.start(flow, turn),
            Occasion::Change(stream, step) => self.follow((stream, step), flow, turn),
            Occasion::Variables => {
                let viewed = turn.statement.feeds[self.side].window.as_ref().and_then(|window| self.viewed(window));
                viewed.map(|mut viewed| viewed.reconsider(turn)).into_iter().flatten().try_for_each(|step| {
                    *flow.0.draft() = step;
                    self.pass_on(None, (flow.0, flow.1), turn)
                })
            }
            Occasion::End | Occasion::Finish(_) => Ok(()),
        }
    }

    /// Takes an event out of the window before its time.
    pub fn withdraw(&mut self, item: &Item, turn: &mut Turn<'_, '_>) {
        let Some(window) = &turn.statement.feeds[self.side].window else { return };
        if let Some(mut viewed) = self.viewed(window) {
            viewed.withdraw(item, turn);
        } else if let Ok(pane) = turn.try_key(&window.pane_by, RowRef::of(self.side, item)) {
            self.window.remove(&pane, item.number);
        }
    }

    /// Takes in a step of a named window.
    fn follow(
        &mut self,
        (stream, step): (usize, &Step<Item>),
        (steps, counter): Flow<'_>,
        turn: &mut Turn<'_, '_>,
    ) -> Result<(), RunError> {
        let feed = &turn.statement.feeds[self.side];
        if !feed.streams().any(|own| own == stream) {
            return Ok(());
        }
        if !feed.follows_window {
            return step.entering.iter().try_for_each(|item| self.event((stream, &item.event), (steps, counter), turn));
        }
        for item in &step.entering {
            if self.passes_filter(item, turn) {
                let mut item = item.clone();
                self.look_prior(&mut item, turn);
                match &feed.window {
                    Some(window) => {
                        _ = self.window.insert(
                            window,
                            (self.side, item),
                            (&mut GroupKey::default(), steps.draft()),
                            turn,
                        )
                    }
                    None => steps.draft().entering.push(item),
                }
            }
        }
        let leaving = step.leaving.iter().filter_map(|item| self.window.remove(&GroupKey::default(), item.number));
        steps.draft().leaving.extend(leaving);
        if step.is_empty() || !steps.draft().is_empty() { self.pass_on(None, (steps, counter), turn) } else { Ok(()) }
    }

    #[inline]
    fn passes_filter(&self, item: &Item, turn: &mut Turn<'_, '_>) -> bool {
        let row = RowRef::of(self.side, item);
        let conditions = turn.statement.feeds[self.side].conditions();
        let passes = match turn.known.admitted {
            Some(sides) => sides >> self.side & 1 == 1,
            None if !matches!(turn.known.verdict, Verdict::Unknown | Verdict::Useless) => true,
            None => conditions.iter().all(|condition| turn.holds(condition, &turn.inputs(row))),
        };
        if !passes {
            turn.note_dropped(row, "the stream's filter doesn't hold");
        }
        passes
    }

    fn start(&mut self, flow: Flow<'_>, turn: &mut Turn<'_, '_>) -> Result<(), RunError> {
        if let Some(window) = &turn.statement.feeds[self.side].window {
            self.window.start(window, turn.now);
            self.viewed(window).into_iter().for_each(|mut viewed| viewed.start(turn.now));
        }
        let clock = Clock { now: turn.now, input_has_ended: false };
        self.run_pattern(flow, turn, |matcher, plan, listener| matcher.start(plan, clock, listener))
    }

    #[inline]
    fn event(
        &mut self,
        (stream, event): (usize, &Event),
        (steps, counter): Flow<'_>,
        turn: &mut Turn<'_, '_>,
    ) -> Result<(), RunError> {
        let feed = &turn.statement.feeds[self.side];
        if let Origin::Pattern { plan, .. } = &feed.origin {
            let mut forms: Vec<_> = turn.env.plan.streams[stream].forms(event).collect();
            forms.extend((!forms.is_empty()).then(|| (stream, event.clone())));
            forms.retain(|(stream, _)| plan.inputs.contains_key(stream));
            let (stream, event) = forms.first().map_or((stream, event), |(stream, event)| (*stream, event));
            if !plan.inputs.contains_key(&stream) {
                return Ok(());
            }
            let origin = event.origin();
            let offered = Offered::new(plan, (stream, event, &origin), (counter.next(), &forms), turn);
            let offer = |matcher: &mut pattern::Matcher, plan: &_, listener: &mut dyn Listener| {
                matcher.offer(plan, &[], &offered, listener)
            };
            return self.run_pattern((steps, counter), turn, offer);
        }
        let Some(event) = feed.own_form(turn.env.plan, stream, event) else { return Ok(()) };
        let item = Item { number: counter.next(), event, looks: None };
        if !self.passes_filter(&item, turn) {
            return Ok(());
        }
        let Some(contained) = &feed.contained else { return self.admit(item, (steps, counter), turn) };
        let first = steps.len();
        for event in contained::events(contained, self.side, &item.event, turn) {
            self.admit(Item { number: counter.next(), event, looks: None }, (steps, counter), turn)?;
        }
        steps.merge_from(first);
        Ok(())
    }

    /// The steps that are due: all expiries as one, then each batch, and then the matches.
    fn fire(&mut self, (steps, counter): Flow<'_>, turn: &mut Turn<'_, '_>) -> Result<(), RunError> {
        let feed = &turn.statement.feeds[self.side];
        if let Some(window) = &feed.window {
            while self.viewed(window).is_some_and(|mut viewed| viewed.expire(steps.draft(), turn)) {
                self.pass_on(None, (steps, counter), turn)?;
            }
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
        if let Origin::Pattern { plan, fields, outside } = &turn.statement.feeds[self.side].origin {
            if !outside.is_empty() {
                let inputs = turn.inputs(RowRef::default());
                self.pattern.outside =
                    outside.iter().map(|one| Value::from(turn.value(one, &inputs)).into_owned()).collect();
            }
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
        let is_step = match self.viewed(window) {
            None => self.window.insert(window, (self.side, item), (&mut pane, steps.draft()), turn),
            Some(mut viewed) => viewed.insert(item, (&mut pane, steps.draft()), turn),
        };
        if is_step {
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
            let oldest = |most: usize| match pane {
                Some(pane) => self.window.oldest(pane, most),
                None => (entering.len(), entering.iter().take(most).cloned().collect()),
            };
            entering[place] = self.look(false, &entering[place], (earlier, oldest), turn);
        }
    }

    fn look_prior(&mut self, item: &mut Item, turn: &mut Turn<'_, '_>) {
        let priors = turn.statement.feeds[self.side].looks.iter().filter(|look| look.is_prior);
        if let Some(reach) = priors.map(|look| look.distance).max() {
            self.history.truncate(reach);
            self.history.push_front(item.clone());
            *item = self.look(true, item, (|distance| self.history.get(distance).cloned(), |_| (0, Vec::new())), turn);
        }
    }

    /// An item with its looks of `prior`, or else those of `prev`, filled in.
    fn look(
        &self,
        is_prior: bool,
        item: &Item,
        (earlier, oldest): (impl Fn(usize) -> Option<Item>, impl Fn(usize) -> (usize, Vec<Item>)),
        turn: &mut Turn<'_, '_>,
    ) -> Item {
        let mut read = Vec::new();
        let looks = &turn.statement.feeds[self.side].looks;
        let value = |(index, look): (usize, &Look)| {
            if look.is_prior != is_prior {
                return item.looks.as_ref().map(|known| known[index].clone());
            }
            let mut of = |one: &Item| {
                if turn.out.is_tracing() && one.number != item.number {
                    read.extend(one.event.origin().events());
                }
                turn.value(&look.value, &turn.inputs(RowRef::of(self.side, one))).map(Value::into_owned)
            };
            match look.reach {
                Reach::FromNewest => of(&earlier(look.distance)?),
                Reach::FromOldest => of(oldest(look.distance + 1).1.get(look.distance)?),
                Reach::All => Some(json::list_of(oldest(usize::MAX).1.iter().rev().map(of).map(Value::from))),
                Reach::Count => Some(Value::Int(oldest(0).0 as i64)),
            }
        };
        let looks = Some(Arc::new(looks.iter().enumerate().map(value).map(Option::unwrap_or_default).collect()));
        let role = if is_prior { "read by prior" } else { "read by prev" };
        let event = if read.is_empty() { item.event.clone() } else { item.event.having_read(read, role) };
        Item { number: item.number, event, looks }
    }
}
