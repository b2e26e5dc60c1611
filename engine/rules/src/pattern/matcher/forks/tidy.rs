//! Keeps the branches few: after each turn, drops those that ended, merges those alike, and gives up unlikely ones.

use weir_core::{
    chance::{Chance, format_probability},
    event::GroupKey,
    fault::RunError,
};
use weir_node::Happening;

use super::{Branch, FINISHED, Forks, MOST_BRANCHES, Search, Touched};
use crate::pattern::{
    matcher::{Turn, arena::NO_RUN},
    plan::Plan,
};

impl Forks {
    pub(super) fn tidy(&mut self, mut touched: Touched, search: &mut Search<'_>) -> Result<(), RunError> {
        touched.sort_unstable();
        touched.dedup();
        let mut lanes = Touched::new();
        for family in touched {
            let lane = self.families[family].lane;
            lanes.push(lane);
            self.drop_ended(family, search.plan);
            self.merge_alike(family, search.plan);
            self.sample_if_crowded(family, search.plan);
            self.give_up_if_unlikely(family, search);
            match self.families[family].members[..] {
                [] => {
                    self.families.remove(family);
                    self.lanes[lane].first.take_if(|first| *first == family);
                }
                _ if self.lanes[lane].branches > search.plan.policy.max_partial_matches.saturating_add(1) => {
                    return Err(search.plan.runaway(&self.lanes[lane].key));
                }
                [only] if self.families[family].is_whole => self.branches[only as usize].chance = Chance::CERTAIN,
                _ => {}
            }
        }
        if search.plan.policy.is_keyed {
            lanes.sort_unstable();
            lanes.dedup();
            lanes.into_iter().for_each(|lane| self.release_if_idle(lane, search));
        }
        self.matcher.sweep();
        Ok(())
    }

    /// Ends a branch, which the caller takes out of its family.
    fn end(&mut self, partition: u32, plan: &Plan) -> Chance {
        let root = self.matcher.partitions[partition].root;
        if root != NO_RUN {
            self.matcher.stop(plan, root);
        }
        self.matcher.partitions.remove(partition);
        let Branch { chance, family, .. } = std::mem::take(&mut self.branches[partition as usize]);
        self.lanes[self.families[family].lane].branches -= 1;
        chance
    }

    fn drop_ended(&mut self, family: u32, plan: &Plan) {
        let mut members = std::mem::take(&mut self.families[family].members);
        members.retain(|member| {
            let stands = self.matcher.partitions[*member].root != NO_RUN
                && !self.branches[*member as usize].chance.is_impossible();
            if !stands {
                self.end(*member, plan);
                self.families[family].is_whole = false;
            }
            stands
        });
        self.families[family].members = members;
    }

    fn merge_alike(&mut self, family: u32, plan: &Plan) {
        if self.families[family].members.len() < 2 {
            return;
        }
        let mut members = std::mem::take(&mut self.families[family].members);
        for member in &members {
            self.branches[*member as usize].print.get_or_insert_with(|| self.matcher.print(plan, *member));
        }
        members.sort_by_key(|member| self.branches[*member as usize].print);
        members.dedup_by(|later, earlier| {
            let are_alike = self.branches[*later as usize].print == self.branches[*earlier as usize].print;
            if are_alike {
                let added = self.end(*later, plan);
                let kept = &mut self.branches[*earlier as usize].chance;
                *kept = kept.or_else(&added);
            }
            are_alike
        });
        self.families[family].members = members;
    }

    fn sample_if_crowded(&mut self, family: u32, plan: &Plan) {
        if self.families[family].members.len() > MOST_BRANCHES {
            for member in &self.families[family].members {
                let chance = &mut self.branches[*member as usize].chance;
                if !chance.is_estimate() {
                    *chance = chance.estimated();
                }
            }
            self.families[family].is_whole = false;
            self.drop_ended(family, plan);
        }
        // An estimate may have lost worlds that the sample missed.
        let is_estimate = |member: &u32| self.branches[*member as usize].chance.is_estimate();
        self.families[family].is_whole &= !self.families[family].members.iter().any(is_estimate);
    }

    /// A result may gather the worlds of several branches, so it is their total that bounds its probability.
    fn give_up_if_unlikely(&mut self, family: u32, search: &mut Search<'_>) {
        let members = &self.families[family].members;
        let lane = &self.lanes[self.families[family].lane];
        let yet_to_start = lane.unopened.iter().filter(|_| lane.first == Some(family));
        let chances = members.iter().map(|member| &self.branches[*member as usize].chance).chain(yet_to_start);
        let total: f64 = chances.map(Chance::probability).sum();
        if members.is_empty() || search.belief.admits(total) {
            return;
        }
        if search.listener.is_tracing() {
            let held = members
                .iter()
                .flat_map(|member| self.matcher.events_under(search.plan, self.matcher.partitions[*member].root));
            let mut events: Vec<_> = held.collect();
            events.sort_unstable();
            events.dedup();
            let most = format_probability(total * search.belief.confidence);
            let reason = format!("a match could have the probability {most} at most, which is below `min_probability`");
            search.listener.note(Happening::MatchKilled, events, reason);
        }
        for member in std::mem::take(&mut self.families[family].members) {
            self.end(member, search.plan);
        }
    }

    /// Frees a key whose pattern has ended in every world, or stands as it started in all.
    fn release_if_idle(&mut self, lane: u32, search: &mut Search<'_>) {
        let own = &self.lanes[lane];
        if own.branches == 0 && own.unopened.is_none() {
            let key = self.remove_lane(lane);
            return self.keys.insert(key.bytes(), FINISHED);
        }
        let is_alone = |first: &u32| own.branches == 1 && self.families[*first].is_whole && !search.plan.acts_at_start;
        let Some(family) = own.first.filter(is_alone) else { return };
        let only = self.families[family].members[0];
        let root = self.matcher.partitions[only].root;
        let is_empty = self.matcher.partitions[only].partial_matches == 0;
        if is_empty && Turn::new(&mut self.matcher, search.plan, search.clock, search.listener).is_fresh(root, &mut 0) {
            self.end(only, search.plan);
            self.families.remove(family);
            let key = self.remove_lane(lane);
            self.keys.remove(key.bytes());
        }
    }

    fn remove_lane(&mut self, lane: u32) -> GroupKey {
        let lane = self.lanes.remove(lane);
        self.matcher.index.take_back(lane.line);
        lane.key
    }
}
