//! Embeds the two matchers: that of `pattern`, and that of `match_recognize`.

use std::cell::{Cell, OnceCell};

use smallvec::SmallVec;
use weir_core::{
    event::{EventRef, GroupKey, Micros, Moment, Value, json},
    expr::{EventScope, Shortfall},
    fault::RunError,
};
use weir_node::{Happening, Outages};

use super::{
    event::Event,
    provenance::Provenance,
    row::{Item, RowRef, Step},
    turn::Turn,
};
use crate::{
    epl::plan::{FieldSet, Recognize},
    pattern::{Binding, Candidate, Filter, Formula, Found, Lineage, Listener, Plan, Reading},
    row_pattern::{Match, Matcher, RowInfo},
};

/// A stream's event, as a pattern sees it.
pub struct Offered<'a> {
    /// The event as the input that is being read has it, and that input's scope.
    form: Cell<(&'a Event, &'a EventScope)>,
    /// If the event has supertypes, all the inputs that take it, each with the event as that has it.
    forms: &'a [(usize, Event)],
    stream: usize,
    plan: &'a Plan,
    origin: &'a Provenance,
    /// Its origin with the trail unfolded, which is worth the work only once a step takes the event.
    unfolded: OnceCell<Provenance>,
    id: EventRef,
    /// By filter.
    fits: SmallVec<[bool; 16]>,
}

impl<'a> Offered<'a> {
    pub fn new(
        plan: &'a Plan,
        (stream, event, origin): (usize, &'a Event, &'a Provenance),
        (number, forms): (u64, &'a [(usize, Event)]),
        turn: &mut Turn<'_, '_>,
    ) -> Offered<'a> {
        let id = EventRef { key: Moment::due(turn.now).key(), arrival: number };
        let form = Cell::new((event, &plan.inputs[&stream]));
        let mut offered =
            Offered { form, forms, stream, plan, origin, unfolded: OnceCell::new(), id, fits: SmallVec::new() };
        let nothing = Binding::default();
        let reading = Reading { event: Some(&offered), ..Reading::of(&nothing, turn.now) };
        let mut holds = |condition: &Formula| {
            condition.holds(&reading).unwrap_or_else(|reason| {
                turn.fail_with(json::list_of(event.values()), origin, None, &reason);
                None
            })
        };
        let fits = plan.filters.iter().map(|filter| {
            offered.read_as(filter.input);
            offered.has_type_of(filter) && filter.own.iter().all(|own| holds(own) == Some(true))
        });
        offered.fits = fits.collect();
        offered
    }
}

impl Candidate for Offered<'_> {
    fn id(&self) -> EventRef {
        self.id
    }

    fn start(&self) -> Micros {
        self.origin.since.unwrap_or(self.id.key.time)
    }

    fn fits(&self, filter: usize) -> bool {
        self.fits[filter]
    }

    fn has_type_of(&self, filter: &Filter) -> bool {
        filter.input == self.stream || self.forms.iter().any(|(input, _)| *input == filter.input)
    }

    #[inline]
    fn read_as(&self, input: usize) {
        if let Some((_, event)) = self.forms.iter().find(|(own, _)| *own == input) {
            self.form.set((event, &self.plan.inputs[&input]));
        }
    }

    fn field(&self, slot: usize) -> Value<'_> {
        let (event, scope) = self.form.get();
        scope.value(slot, |field| event.get(field), self.start(), self.id.key.time)
    }

    fn lineage(&self) -> Option<&Lineage> {
        let unfolded = self.origin.trail.as_ref().map(|_| self.unfolded.get_or_init(|| self.origin.unfolded()));
        Some(&unfolded.unwrap_or(self.origin).lineage)
    }
}

/// Makes an event of each match of a pattern.
pub struct Matches<'a, 't, 'o> {
    pub plan: &'a Plan,
    pub fields: &'a [Formula],
    pub turn: &'a mut Turn<'t, 'o>,
    pub found: Vec<Event>,
}

impl Matches<'_, '_, '_> {
    fn origin(&self, binding: &Binding) -> Provenance {
        Provenance::of_causes(binding.causes(self.plan), binding.start()).trailed_if(self.turn.out.keeps_trails())
    }
}

impl Listener for Matches<'_, '_, '_> {
    fn outages(&self) -> Option<&Outages> {
        Some(self.turn.out.outages())
    }

    fn matched(&mut self, found: Found<'_>) {
        let reading = Reading::of(found.binding, self.turn.now);
        match self.fields.iter().map(|field| field.value(&reading)).collect::<Result<SmallVec<[_; 8]>, _>>() {
            Ok(values) => self.found.push(Event::new(FieldSet::ALL, values.into_iter(), self.origin(found.binding))),
            Err(reason) => self.failed(found, &reason),
        }
    }

    fn expired(&mut self, _: Found<'_>) {}

    fn failed(&mut self, found: Found<'_>, reason: &str) {
        let values = json::list_of(found.binding.events().flat_map(|event| &event.values).map(Value::borrowed));
        self.turn.fail_with(values, &self.origin(found.binding), None, reason);
    }

    fn is_tracing(&self) -> bool {
        self.turn.out.is_tracing()
    }

    fn note(&mut self, what: Happening, events: Vec<EventRef>, reason: String) {
        self.turn.out.note(what, || (events, format!("{}: {reason}", self.turn.statement.label)));
    }

    fn note_refusal(&mut self, events: Vec<EventRef>, shortfall: Shortfall) {
        let label = &self.turn.statement.label;
        self.turn
            .out
            .note_shortfall(Happening::Dropped, || (events, shortfall.worded(|why| format!("{label}: {why}"))));
    }
}

/// A row pattern's measures, or why they failed, and its origin.
type Recognized = (Result<Vec<Value<'static>>, String>, Provenance);

fn recognized(found: &Match<'_>) -> Recognized {
    let values = found.measures().map(|values| values.into_iter().map(Value::into_owned).collect());
    (values, Provenance::of_causes(found.causes(), Some(found.since())))
}

fn as_events(all: Vec<Recognized>, turn: &mut Turn<'_, '_>) -> Vec<Event> {
    let event = |(values, origin): Recognized| match values {
        Ok(values) => Some(Event::new(FieldSet::ALL, values.into_iter(), origin.trailed_if(turn.out.keeps_trails()))),
        Err(reason) => {
            turn.fail_with(Value::Null, &origin, None, &reason);
            None
        }
    };
    all.into_iter().filter_map(event).collect()
}

/// Takes a step through `match_recognize`, and gives an event for each match.
pub fn push_rows(
    Recognize { rule, partition_by }: &Recognize,
    matcher: &mut Matcher,
    step: &Step<Item>,
    turn: &mut Turn<'_, '_>,
) -> Result<Vec<Event>, RunError> {
    for item in &step.leaving {
        if let Ok(key) = turn.try_key(partition_by, RowRef::of(0, item)) {
            rule.leave(matcher, key.bytes(), item.number, turn.out);
        }
    }
    let mut found = Vec::new();
    for item in &step.entering {
        let event = item.event.last_input().unwrap_or(EventRef { key: Moment::due(turn.now).key(), arrival: 0 });
        let info =
            RowInfo { event, time: turn.now, since: item.event.since().unwrap_or(turn.now), serial: item.number };
        let row = RowRef::of(0, item);
        let mut key = GroupKey::default();
        if !turn.fill_key(&mut key, partition_by, row) {
            continue;
        }
        let inputs = turn.inputs(row);
        let fill = |input: usize, cell: &mut _| *cell = rule.inputs()[input].eval(&inputs).map(Value::into_owned);
        let failure = rule.push(matcher, key.bytes(), (info, fill), turn.out, |one, _| found.push(recognized(one)))?;
        failure.inspect(|reason| turn.fail(row, reason));
    }
    Ok(as_events(found, turn))
}

pub fn fire_rows(recognize: &Recognize, matcher: &mut Matcher, turn: &mut Turn<'_, '_>) -> Vec<Event> {
    let mut found = Vec::new();
    recognize.rule.fire(matcher, Moment::due(turn.now), turn.out, |one, _| found.push(recognized(one)));
    as_events(found, turn)
}
