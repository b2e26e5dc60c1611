//! The data windows that decide by rules of their own. The pane holds the events, and each view says which must go.

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{GroupKey, Micros, Moment, Value, time::MILLISECOND},
    expr::Expr,
};
use weir_node::state::{Queue, Table, Tables};

use super::{
    ordered::{Numbered, Ordered},
    row::{Item, RowRef, Step},
    tally::{self, Ranking, Tally},
    turn::{Inputs, Turn},
    window::{WindowState, next_on_grid},
};
use crate::epl::plan::{Batching, Statement, View, Window};

#[derive(Default, Serialize, Deserialize)]
pub struct ViewsState {
    /// By view, by pane.
    shelves: Vec<Table<Shelf>>,
    /// A view and a pane, with the number of the event that is due unless the whole pane is.
    timers: Queue<(usize, GroupKey, Option<u64>)>,
    started_at: Micros,
    /// By window of a union.
    members: Vec<(WindowState, ViewsState)>,
    /// By the number of an event, how many windows of the union hold it.
    holders: Table<usize>,
}

/// What one view knows of one pane.
#[derive(Default, Serialize, Deserialize)]
struct Shelf {
    entries: Ordered<Entry>,
    ranking: Ranking,
    tallies: Vec<Tally>,
    /// When the pane or its batch is due, or the timestamp at which its batch ends.
    due: Option<i64>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    item: Item,
    /// Its own timestamp or else when it came, in milliseconds.
    time: i64,
    /// What it is sorted by.
    keys: Vec<Value<'static>>,
}

impl Numbered for Entry {
    type Number = u64;

    fn number(&self) -> u64 {
        self.item.number
    }
}

impl Shelf {
    fn add(&mut self, view: &View, entry: Entry, turn: &mut Turn<'_, '_>) {
        match view {
            View::Sorted { descends, .. } => self.ranking.insert(entry.keys.clone(), entry.item.clone(), descends),
            View::While(statement) | View::BatchWhen { statement, .. } => {
                let inputs = Inputs::new(statement, RowRef::of(0, &entry.item), turn.now, turn.env);
                let added = tally::add_to_all(&mut self.tallies, &statement.select.measures, &inputs);
                added.unwrap_or_else(|reason| turn.fail(inputs.row, &reason));
            }
            _ => {}
        }
        self.entries.insert(entry);
    }

    fn remove(&mut self, view: &View, number: u64) -> Option<Entry> {
        let entry = self.entries.remove(number)?;
        match view {
            View::Sorted { descends, .. } => self.ranking.remove(&entry.keys, number, descends),
            View::While(statement) | View::BatchWhen { statement, .. } => {
                for (tally, measure) in self.tallies.iter_mut().zip(&statement.select.measures) {
                    tally.remove(measure, (0, RowRef::of(0, &entry.item).id()));
                }
            }
            _ => {}
        }
        Some(entry)
    }

    /// The truth of the condition of `expr` or `expr_batch`; `None` if it is null or the window is empty.
    fn truth(&self, statement: &Statement, expired: usize, turn: &mut Turn<'_, '_>) -> Option<bool> {
        let (oldest, newest) = self.entries.first().zip(self.entries.last())?;
        let row = RowRef([Some(&newest.item), Some(&oldest.item)]);
        let aggregates = tally::read_all(&self.tallies, &statement.select.measures, turn.now);
        let aggregates = aggregates.map_err(|reason| turn.fail(row, &reason)).ok()?;
        let facts = [self.entries.len() as i64, expired as i64, newest.time, oldest.time].map(Value::Int);
        let inputs =
            Inputs { aggregates: &aggregates, columns: &facts, ..Inputs::new(statement, row, turn.now, turn.env) };
        let truth = turn.value(statement.select.having.as_ref()?, &inputs)?;
        (!truth.is_null()).then(|| truth == Value::Bool(true))
    }

    /// The next event that the view lets go, of `expired` so far.
    fn expelled(&self, view: &View, expired: usize, side: usize, turn: &mut Turn<'_, '_>) -> Option<u64> {
        let (oldest, newest) = self.entries.first().zip(self.entries.last())?;
        let is_over = match view {
            View::Length(count) => whole(count, RowRef::of(side, &newest.item), turn)? < self.entries.len() as i64,
            View::ExternallyTimed { span, .. } => oldest.time <= newest.time.saturating_sub(*span),
            View::While(statement) => self.truth(statement, expired, turn) != Some(true),
            View::Sorted { size, descends, .. } if self.entries.len() > *size => {
                return self.ranking.worst(descends).map(|item| item.number);
            }
            _ => false,
        };
        is_over.then_some(oldest.item.number)
    }
}

/// A whole number or a timestamp's milliseconds. Anything else is reported.
fn whole(expr: &Expr, row: RowRef<'_>, turn: &mut Turn<'_, '_>) -> Option<i64> {
    match turn.value(expr, &turn.inputs(row))? {
        Value::Int(number) => return Some(number),
        Value::Timestamp(time) => return Some(time.div_euclid(MILLISECOND)),
        other => turn.fail(row, &format!("a data window needs a whole number, but is given {other}")),
    }
    None
}

fn number_key(item: &Item) -> GroupKey {
    GroupKey::of([Value::Int(item.number as i64)])
}

impl ViewsState {
    pub fn new(window: &Window) -> ViewsState {
        ViewsState {
            shelves: window.views.iter().map(|_| Table::default()).collect(),
            members: window.union.iter().map(|member| (WindowState::default(), ViewsState::new(member))).collect(),
            ..ViewsState::default()
        }
    }

    pub fn declare_tables(&mut self, tables: &mut Tables<'_>) {
        self.shelves.iter_mut().for_each(|shelves| tables.add("windows", shelves));
        tables.add("deadlines", &mut self.timers);
        tables.add("holders", &mut self.holders);
        for (panes, views) in &mut self.members {
            panes.declare_tables(tables);
            views.declare_tables(tables);
        }
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        let of_members = self.members.iter().flat_map(|(panes, views)| [panes.next_deadline(), views.next_deadline()]);
        of_members.fold(self.timers.next(), Moment::earlier)
    }
}

/// A window with all its state, for one turn.
pub struct Viewed<'a> {
    pub window: &'a Window,
    pub side: usize,
    pub panes: &'a mut WindowState,
    pub views: &'a mut ViewsState,
}

impl Viewed<'_> {
    fn members(&mut self) -> impl Iterator<Item = Viewed<'_>> {
        let side = self.side;
        let members = self.window.union.iter().zip(&mut self.views.members);
        members.map(move |(window, (panes, views))| Viewed { window, side, panes, views })
    }

    fn shelf(&mut self, view: usize, pane: &GroupKey) -> &mut Shelf {
        self.views.shelves[view].get_or_insert_with(pane.bytes(), Shelf::default)
    }

    fn set_due(&mut self, view: usize, pane: &GroupKey, due: Micros) {
        self.shelf(view, pane).due = Some(due);
        self.views.timers.set(Moment::due(due), (view, pane.clone(), None));
    }

    pub fn start(&mut self, now: Micros) {
        self.views.started_at = now;
        self.members().for_each(|mut member| member.start(now));
        if let ([View::TimeLengthBatch { period, starts_eagerly: true, .. }], []) =
            (&self.window.views[..], &self.window.pane_by[..])
        {
            self.set_due(0, &GroupKey::default(), now.saturating_add(*period));
        }
    }

    /// Takes an event out of the pane and of every view.
    fn take_out(&mut self, pane: &GroupKey, number: u64) -> Option<Item> {
        for (view, shelves) in self.window.views.iter().zip(&mut self.views.shelves) {
            let Some(shelf) = shelves.get_mut(pane.bytes()) else { continue };
            shelf.remove(view, number);
            if shelf.entries.is_empty() && (shelf.due.is_none() || matches!(view, View::Accumulating(_))) {
                shelves.remove(pane.bytes());
            }
        }
        self.panes.remove(pane, number)
    }

    pub fn withdraw(&mut self, item: &Item, turn: &Turn<'_, '_>) {
        if let Ok(pane) = turn.try_key(&self.window.pane_by, RowRef::of(self.side, item)) {
            self.take_out(&pane, item.number);
        }
        self.members().for_each(|mut member| member.withdraw(item, turn));
        self.views.holders.remove(number_key(item).bytes());
    }

    /// What each view needs to know of an arrival; `None` if one of them turns it away.
    fn entries(&mut self, item: &Item, pane: &GroupKey, turn: &mut Turn<'_, '_>) -> Option<Vec<Entry>> {
        let row = RowRef::of(self.side, item);
        let mut entries = Vec::new();
        for (view, shelves) in self.window.views.iter().zip(&mut self.views.shelves) {
            let entry =
                entries.push_mut(Entry { item: item.clone(), time: turn.now.div_euclid(1000), keys: Vec::new() });
            let mut is_closed = false;
            match view {
                View::FirstLength(size) => {
                    is_closed = shelves.get(pane.bytes()).is_some_and(|shelf| shelf.entries.len() >= *size)
                }
                View::FirstTime(span) => is_closed = turn.now.saturating_sub(self.views.started_at) >= *span,
                View::ExternallyTimed { time, .. } | View::ExternallyTimedBatch { time, .. } => {
                    entry.time = whole(time, row, turn)?
                }
                // Here the time is when the event leaves, in microseconds.
                View::Lasting { from, length } => {
                    let from =
                        from.as_ref().map_or(Some(turn.now), |from| Some(whole(from, row, turn)?.saturating_mul(1000)));
                    entry.time = from?.saturating_add(whole(length, row, turn)?);
                }
                View::Sorted { keys, .. } => {
                    let values = keys.iter().map(|key| turn.value(key, &turn.inputs(row)).map(Value::into_owned));
                    entry.keys = values.collect::<Option<_>>()?;
                }
                _ => {}
            }
            if is_closed {
                turn.note_dropped(row, "the window takes no more events");
                return None;
            }
        }
        Some(entries)
    }

    /// Like [`WindowState::insert`].
    pub fn insert(
        &mut self,
        item: Item,
        (pane, step): (&mut GroupKey, &mut Step<Item>),
        turn: &mut Turn<'_, '_>,
    ) -> bool {
        let mut own = GroupKey::default();
        if !turn.fill_key(&mut own, &self.window.pane_by, RowRef::of(self.side, &item)) {
            return false;
        }
        let Some(mut entries) = self.entries(&item, &own, turn) else { return false };
        if let Some(entry) = entries.pop_if(|_| matches!(self.window.batch, Some(Batching::ByView))) {
            return self.add_to_batch(entry, (&own, step), turn);
        }
        let mut of_members = Step::default();
        self.members().for_each(|mut member| {
            let mut own = Step::default();
            member.insert(item.clone(), (&mut GroupKey::default(), &mut own), turn);
            of_members.entering.append(&mut own.entering);
            of_members.leaving.append(&mut own.leaving);
        });
        if !self.window.union.is_empty() {
            if of_members.entering.is_empty() {
                return false;
            }
            self.views.holders.insert(number_key(&item).bytes(), of_members.entering.len());
        }
        if !self.panes.insert(self.window, (self.side, item), (pane, step), turn) {
            return false;
        }
        step.leaving.iter().for_each(|gone| _ = self.take_out(pane, gone.number));
        self.let_go(of_members.leaving, step, turn);
        let mut overdue = None;
        for (index, (view, entry)) in self.window.views.iter().zip(entries).enumerate() {
            match view {
                View::Accumulating(span) => self.set_due(index, pane, turn.now.saturating_add(*span)),
                View::Lasting { .. } if entry.time <= turn.now => overdue = Some(entry.item.number),
                View::Lasting { .. } => {
                    self.views.timers.set(Moment::due(entry.time), (index, pane.clone(), Some(entry.item.number)))
                }
                _ => {}
            }
            if !matches!(view, View::Lasting { .. } | View::FirstTime(_)) {
                self.shelf(index, pane).add(view, entry, turn);
            }
        }
        step.leaving.extend(overdue.and_then(|number| self.take_out(pane, number)));
        self.expel(pane, step, turn);
        true
    }

    fn expel(&mut self, pane: &GroupKey, step: &mut Step<Item>, turn: &mut Turn<'_, '_>) {
        for (index, view) in self.window.views.iter().enumerate() {
            let before = step.leaving.len();
            while let Some(shelf) = self.views.shelves[index].get(pane.bytes())
                && let Some(number) = shelf.expelled(view, step.leaving.len() - before, self.side, turn)
            {
                step.leaving.extend(self.take_out(pane, number));
            }
        }
    }

    /// Each of these has left one window of a union, and leaves the union if that was the last to hold it.
    fn let_go(&mut self, left: Vec<Item>, step: &mut Step<Item>, turn: &Turn<'_, '_>) {
        for item in left {
            let Some(holders) = self.views.holders.get_mut(number_key(&item).bytes()) else { continue };
            *holders -= 1;
            if *holders == 0 {
                self.withdraw(&item, turn);
                step.leaving.push(item);
            }
        }
    }

    fn release(&mut self, pane: &GroupKey, step: &mut Step<Item>) {
        self.panes.release(pane, step);
        self.views.shelves[0].remove(pane.bytes());
    }

    fn add_to_batch(
        &mut self,
        entry: Entry,
        (pane, step): (&GroupKey, &mut Step<Item>),
        turn: &mut Turn<'_, '_>,
    ) -> bool {
        let view = &self.window.views[0];
        let item = entry.item.clone();
        let time = entry.time;
        let shelf = self.shelf(0, pane);
        shelf.add(view, entry, turn);
        let due = shelf.due;
        let (is_over, has_trigger) = match view {
            View::TimeLengthBatch { size, .. } => (shelf.entries.len() >= *size, true),
            View::BatchWhen { statement, has_trigger } => (shelf.truth(statement, 0, turn) == Some(true), *has_trigger),
            _ => (due.is_some_and(|due| time >= due), false),
        };
        if let Some(entry) = (is_over && !has_trigger).then(|| shelf.remove(view, item.number)).flatten() {
            self.release(pane, step);
            self.shelf(0, pane).add(view, entry, turn);
        }
        self.panes.insert(self.window, (self.side, item), (&mut GroupKey::default(), &mut Step::default()), turn);
        if is_over && has_trigger {
            self.release(pane, step);
        }
        match view {
            _ if due.is_some() && !is_over => {}
            View::TimeLengthBatch { period, .. } => self.set_due(0, pane, turn.now.saturating_add(*period)),
            View::ExternallyTimedBatch { period, anchor, .. } => {
                self.shelf(0, pane).due = Some(next_on_grid(due.or(*anchor).unwrap_or(time), *period, time));
            }
            _ => {}
        }
        !step.is_empty()
    }

    /// Says whether what is due causes another step, and fills it in. All expiries make one, and each batch its own.
    pub fn expire(&mut self, step: &mut Step<Item>, turn: &mut Turn<'_, '_>) -> bool {
        self.panes.expire(self.window, turn.now, step);
        step.leaving.iter().for_each(|item| self.withdraw(item, turn));
        let mut left = Vec::new();
        self.members().for_each(|mut member| {
            let mut own = Step::default();
            member.expire(&mut own, turn);
            left.append(&mut own.leaving);
        });
        self.let_go(left, step, turn);
        while let Some((index, pane, number)) = self.views.timers.pop(Moment::due(turn.now)) {
            let shelf = self.views.shelves[index]
                .get(pane.bytes())
                .filter(|shelf| shelf.due.is_some_and(|due| due <= turn.now));
            let numbers = shelf.map(|shelf| shelf.entries.iter().map(Entry::number).collect::<Vec<_>>());
            if let (View::TimeLengthBatch { period, forces_update, .. }, Some(_)) =
                (&self.window.views[index], &numbers)
            {
                self.release(&pane, step);
                let goes_on = !step.entering.is_empty() || (*forces_update && !turn.out.input_has_ended());
                if goes_on && turn.now < Micros::MAX {
                    self.set_due(0, &pane, turn.now.saturating_add(*period));
                }
                if *forces_update || !step.is_empty() {
                    return true;
                }
            } else {
                let numbers = numbers.into_iter().flatten().chain(number);
                step.leaving.extend(numbers.filter_map(|number| self.take_out(&pane, number)));
            }
        }
        !step.is_empty()
    }

    /// A variable has changed, which the condition of `expr` or `expr_batch` may read. Gives the steps that follow.
    pub fn reconsider(&mut self, turn: &mut Turn<'_, '_>) -> Vec<Step<Item>> {
        let mut steps = Vec::new();
        for (index, view) in self.window.views.iter().enumerate() {
            let (View::While(statement) | View::BatchWhen { statement, .. }) = view else { continue };
            let panes = if statement.reads_shared { self.views.shelves[index].sorted(|_| ()) } else { Vec::new() };
            for (pane, ()) in panes {
                let step = steps.push_mut(Step::default());
                if matches!(view, View::While(_)) {
                    self.expel(&pane, step, turn);
                } else if self.shelf(index, &pane).truth(statement, 0, turn) == Some(true) {
                    self.release(&pane, step);
                }
            }
        }
        steps.retain(|step| !step.is_empty());
        steps
    }
}
