//! What can be told from a plan alone about the events that matter to it, and those that can meet.

use std::collections::BTreeMap;

use weir_core::expr::{Interest, Span};

use super::{
    formula::{Choice, Formula, Source, Which},
    plan::{Filter, Op, Plan},
};

impl Plan {
    /// By field of the only input, the values without which an event fits no step.
    pub fn interests(&self) -> Vec<Interest> {
        let spans: Option<Vec<Span>> = self.filters.iter().map(|filter| self.span_of(filter)).collect();
        let interests = self.interest_in_key().map_or_else(|| self.shared_interests(), |interest| vec![interest]);
        interests.into_iter().map(|one| Interest { spans: spans.clone().unwrap_or_default(), ..one }).collect()
    }

    fn shared_interests(&self) -> Vec<Interest> {
        let mut steps = self.filters.iter().map(|filter| self.interests_of(filter));
        let first = steps.next().filter(|_| !self.acts_at_start).unwrap_or_default();
        steps.fold(first, |shared, step| {
            let widened = |mut one: Interest| {
                one.values.extend_from_slice(&step.iter().find(|other| other.place == one.place)?.values);
                Some(one)
            };
            shared.into_iter().filter_map(widened).collect()
        })
    }

    /// The values that the first step demands of the implied key, and so of every step's events.
    pub fn interest_in_key(&self) -> Option<Interest> {
        let opener = self.filters.iter().find(|filter| filter.is_initial)?;
        let field = self.inputs[&opener.input].field_in(*self.implied_key()?.get(&opener.input)?)?;
        let mut later = self.filters.iter().filter(|filter| !filter.is_initial).flat_map(|filter| &filter.own);
        let is_safe = !later.any(|condition| condition.expr.can_fail());
        self.interests_of(opener).into_iter().find(|interest| is_safe && interest.place == field)
    }

    fn interests_of(&self, filter: &Filter) -> Vec<Interest> {
        let interests = safe_conditions(filter).flat_map(|condition| {
            let by_field =
                |one: Interest| Some(Interest { place: self.field_of(filter, condition, one.place)?, ..one });
            condition.expr.interests().into_iter().filter_map(by_field)
        });
        interests.collect()
    }

    fn span_of(&self, filter: &Filter) -> Option<Span> {
        Span::of_all(safe_conditions(filter).filter_map(|condition| {
            let span = condition.expr.span()?;
            Some(span.at(self.field_of(filter, condition, span.place)?))
        }))
    }

    /// The field of the offered event that a slot of one of a filter's own conditions reads.
    fn field_of(&self, filter: &Filter, condition: &Formula, slot: usize) -> Option<usize> {
        match condition.sources[slot] {
            Source::Offered(slot) => self.inputs[&filter.input].field_in(slot),
            _ => None,
        }
    }

    /// By input, a slot whose value all the events of a partial match share, as `id` in
    /// `every a=Order -> Payment(id = a.id)`. Events with other values there can then be matched apart.
    ///
    /// Timers of one instant fire in the order they were set, which key groups can't agree on, so there may be none.
    pub fn implied_key(&self) -> Option<BTreeMap<usize, usize>> {
        if self.policy.is_keyed || self.policy.consumes || self.policy.suppresses_overlaps || self.acts_at_start {
            return None;
        }
        let root = self.node(self.root);
        let every = self.node(*root.children.first()?);
        let (Op::Sequence, Op::Every(None)) = (&root.op, &every.op) else { return None };
        let Op::Filter(first) = self.node(every.children[0]).op else { return None };
        let has_timers =
            self.nodes.iter().any(|node| matches!(node.op, Op::Interval(_) | Op::At(_) | Op::Within { .. }));
        let later = || self.filters.iter().enumerate().filter(|(index, _)| *index != first).map(|(_, filter)| filter);
        let opener = &self.filters[first];
        let of_opener = |slot: &usize| {
            let mut key = BTreeMap::from([(opener.input, *slot)]);
            for filter in later() {
                let ties = |(own, input, earlier): &(usize, usize, usize)| {
                    key.get(input) == Some(earlier) && key.get(&filter.input).is_none_or(|known| known == own)
                };
                let (own, ..) = self.links_of(filter).find(ties)?;
                key.insert(filter.input, own);
            }
            Some(key)
        };
        self.tags[usize::from(opener.tag?)].kept.iter().find_map(of_opener).filter(|_| !has_timers)
    }

    /// Where this [implied key](Self::implied_key) is among the values kept of a partial match's first event.
    pub fn place_of_key(&self, key: &BTreeMap<usize, usize>) -> Option<usize> {
        let opener = self.filters.iter().find(|filter| filter.is_initial)?;
        let slot = key.get(&opener.input)?;
        self.tags[usize::from(opener.tag?)].kept.iter().position(|kept| kept == slot)
    }

    /// Says that the matcher will be given each event's value of this [implied key](Self::implied_key).
    pub fn rely_on(&mut self, key: &BTreeMap<usize, usize>) {
        let opener = self.filters.iter().find(|filter| filter.is_initial).and_then(|filter| filter.tag);
        let Some(tag) = opener.filter(|tag| !self.tags[usize::from(*tag)].is_repeated) else { return };
        let first = &self.tags[usize::from(tag)];
        for filter in &mut self.filters {
            let [(own, earlier)] = &filter.equalities[..] else { continue };
            filter.awaits_implied_key = match (own.bare_source(), earlier.bare_source()) {
                (Some(Source::Offered(slot)), Some(Source::Kept(choice, index))) => {
                    choice.tag == tag
                        && matches!(choice.which, Which::Nth(0 | -1))
                        && key.get(&filter.input) == Some(slot)
                        && key.get(&first.input) == Some(&first.kept[*index])
                }
                _ => false,
            };
        }
    }

    /// For each equality of two bare fields: the offered event's slot, and the earlier one's input and slot.
    fn links_of<'a>(&'a self, filter: &'a Filter) -> impl Iterator<Item = (usize, usize, usize)> + 'a {
        // Another equality might fail, and be reported, for events that this one keeps apart.
        let are_plain = filter.equalities.iter().all(|(own, earlier)| own.is_plain() && earlier.is_plain());
        filter.equalities.iter().filter(move |_| are_plain).filter_map(|(own, earlier)| {
            let (Source::Offered(own), Source::Kept(Choice { tag, which: Which::Nth(_) }, index)) =
                (own.bare_source()?, earlier.bare_source()?)
            else {
                return None;
            };
            let tag = &self.tags[usize::from(*tag)];
            Some((*own, tag.input, tag.kept[*index]))
        })
    }
}

/// A filter's own conditions before the first that can fail.
fn safe_conditions(filter: &Filter) -> impl Iterator<Item = &Formula> {
    filter.own.iter().take_while(|condition| !condition.expr.can_fail())
}
