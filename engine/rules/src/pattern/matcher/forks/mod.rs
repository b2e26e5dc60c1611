//! Runs a pattern in every possible world at once.
//!
//! A **branch** is a partition of the matcher with the chance that the pattern stands like that. An uncertain event
//! that a branch would take forks it: a copy takes the event, and the original goes on without it. The branches that
//! exclude one another are a **family**, and those of a family that come to stand alike are merged.
//!
//! What an `every` over one event starts never affects anything else, so it becomes a family of its own. The usual
//! `every a=A -> …` therefore costs a few branches per `a`, and not a branch per combination of them.

mod copy;
mod offer;
mod tidy;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::{
    chance::{Chance, format_probability},
    event::{EventRef, GroupKey, KeyMap, Moment},
    fault::RunError,
};
use weir_node::{Belief, Happening};

use super::{
    Clock, FINISHED, Found, Listener, Matcher, Turn,
    arena::{NO_RUN, Partition, RunId, Slab},
    index::Line,
    inspect::Waiting,
};
use crate::pattern::{
    binding::Binding,
    plan::{NodeId, Plan},
};

/// A family with more branches than this goes on in the sampled worlds only.
const MOST_BRANCHES: usize = 256;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Forks {
    matcher: Matcher,
    /// By partition.
    branches: Vec<Branch>,
    families: Slab<Family>,
    lanes: Slab<Lane>,
    keys: KeyMap<u32>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Branch {
    chance: Chance,
    family: u32,
    /// A hash of how it stands, once that was needed.
    print: Option<u128>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Family {
    lane: u32,
    members: SmallVec<[u32; 4]>,
    /// Whether one of them stands in every world.
    is_whole: bool,
}

/// All the families of one key.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Lane {
    key: GroupKey,
    line: Line,
    opened_by: Option<EventRef>,
    /// The family that the pattern started as.
    first: Option<u32>,
    branches: u64,
    /// That none of the key's events happened, where the first one starts a timer.
    unopened: Option<Chance>,
}

/// A match, or a partial one that expired, and the worlds in which it did.
pub struct UncertainMatch {
    pub has_expired: bool,
    pub key: GroupKey,
    pub key_opened_by: Option<EventRef>,
    pub binding: Binding,
    pub chance: Chance,
    /// Outcomes of one family and of different branches exclude one another.
    pub family: u64,
    pub branch: u32,
}

/// What a search in many worlds is given for one event or one instant, and what it finds.
pub struct Search<'a> {
    pub plan: &'a Plan,
    pub clock: Clock,
    /// Says which partial matches are worth following.
    pub belief: Belief,
    pub wants_expired: bool,
    /// Is told of failures and notes, never of matches.
    pub listener: &'a mut dyn Listener,
    pub outcomes: Vec<UncertainMatch>,
}

/// The families that have changed in this turn.
type Touched = SmallVec<[u32; 4]>;

/// Listens to one branch.
struct Collector<'c, 'a> {
    search: &'c mut Search<'a>,
    branch: &'c Branch,
    partition: u32,
}

impl Collector<'_, '_> {
    fn collect(&mut self, found: Found<'_>, has_expired: bool) {
        self.search.outcomes.push(UncertainMatch {
            has_expired,
            key: found.key.clone(),
            key_opened_by: found.key_opened_by,
            binding: found.binding.clone(),
            chance: self.branch.chance.clone(),
            family: self.branch.family.into(),
            branch: self.partition,
        });
    }
}

impl Listener for Collector<'_, '_> {
    fn outages(&self) -> Option<&weir_node::Outages> {
        self.search.listener.outages()
    }

    fn reports_expiry(&self) -> bool {
        self.search.wants_expired
    }

    fn matched(&mut self, found: Found<'_>) {
        self.collect(found, false);
    }

    fn expired(&mut self, found: Found<'_>) {
        if self.search.wants_expired {
            self.collect(found, true);
        }
    }

    fn failed(&mut self, found: Found<'_>, reason: &str) {
        self.search.listener.failed(found, reason);
    }

    fn wants_expired(&self) -> bool {
        self.search.wants_expired
    }

    fn is_tracing(&self) -> bool {
        self.search.listener.is_tracing()
    }

    fn note(&mut self, what: Happening, events: Vec<EventRef>, reason: String) {
        // Whether a match fires is known only once it is merged with its like.
        if what != Happening::MatchFired {
            let probability = format_probability(self.branch.chance.probability());
            self.search.listener.note(what, events, format!("{reason} (probability {probability})"));
        }
    }
}

impl Forks {
    pub fn new(plan: &Plan) -> Forks {
        Forks { matcher: Matcher::new(plan), ..Forks::default() }
    }

    pub fn has_started(&self) -> bool {
        self.matcher.has_started()
    }

    /// Starts a pattern that has no keys.
    pub fn start(&mut self, search: &mut Search<'_>) -> Result<(), RunError> {
        let lane = self.lanes.insert(Lane::default());
        let mut touched = Touched::new();
        self.open(lane, Chance::CERTAIN, &mut touched, search)?;
        self.tidy(touched, search)
    }

    #[inline]
    pub fn next_deadline(&self) -> Option<Moment> {
        self.matcher.next_deadline()
    }

    /// Handles all that is due by now.
    pub fn fire(&mut self, search: &mut Search<'_>) -> Result<(), RunError> {
        let mut touched = Touched::new();
        let now = search.clock.now;
        while let Some(alarm) = self.matcher.alarms.pop(Moment::due(now)) {
            self.matcher.prefetch_for_alarms(search.plan);
            if self.matcher.is_pending(alarm, now) {
                let partition = self.matcher.runs[alarm.run()].partition;
                self.on_branch(partition, &mut touched, search, |turn| turn.ring(alarm))?;
            }
        }
        // A copy's timers are set later than the original's, so their order says nothing.
        search.outcomes.sort_by_key(|outcome| outcome.binding.first_event().map(|event| event.arrival));
        self.tidy(touched, search)
    }

    pub fn is_settled(&self) -> bool {
        self.matcher.is_settled()
    }

    pub fn partial_matches(&self) -> u64 {
        self.matcher.partial_matches()
    }

    /// Every partial match with its probability, by key and then oldest first.
    pub fn waiting(&self, plan: &Plan) -> Vec<(Waiting, f64)> {
        let members = self.families.iter().flat_map(|family| &family.members);
        let mut all: Vec<(Waiting, f64)> = Vec::new();
        for partition in members {
            let Partition { key, root, .. } = &self.matcher.partitions[*partition];
            let chance = &self.branches[*partition as usize].chance;
            all.extend(self.matcher.waiting_under(plan, key, *root).map(|waiting| (waiting, chance.probability())));
        }
        all.sort_by(|(a, of_a), (b, of_b)| {
            let order = (&a.key, a.since, &a.steps_matched, &a.awaited, a.deadline);
            order.cmp(&(&b.key, b.since, &b.steps_matched, &b.awaited, b.deadline)).then(of_b.total_cmp(of_a))
        });
        all
    }

    /// Lets the matcher act on one branch.
    fn on_branch(
        &mut self,
        partition: u32,
        touched: &mut Touched,
        search: &mut Search<'_>,
        act: impl FnOnce(&mut Turn<'_>),
    ) -> Result<(), RunError> {
        let branch = &mut self.branches[partition as usize];
        branch.print = None;
        touched.push(branch.family);
        let plan = search.plan;
        let clock = search.clock;
        let mut collector = Collector { search, branch, partition };
        let mut turn = Turn::new(&mut self.matcher, plan, clock, &mut collector);
        act(&mut turn);
        turn.deliver();
        // Keys are freed by their families, in `tidy`.
        turn.state.touched.clear();
        turn.overflow.map_or(Ok(()), |partition| Err(plan.runaway(&turn.state.partitions[partition].key)))
    }

    fn add_family(&mut self, lane: u32) -> u32 {
        self.families.insert(Family { lane, ..Family::default() })
    }

    /// Adds a branch without any run.
    fn add_branch(&mut self, family: u32, chance: Chance) -> u32 {
        let lane = self.families[family].lane;
        let Lane { key, line, opened_by, branches, .. } = &mut self.lanes[lane];
        *branches += 1;
        let partition =
            Partition { key: key.clone(), root: NO_RUN, opened_by: *opened_by, partial_matches: 0, line: *line };
        let partition = self.matcher.partitions.insert(partition);
        if self.branches.len() <= partition as usize {
            self.branches.resize_with(partition as usize + 1, Branch::default);
        }
        self.branches[partition as usize] = Branch { chance, family, print: None };
        self.families[family].members.push(partition);
        partition
    }

    fn add_root(&mut self, partition: u32, node: NodeId) -> RunId {
        let root = self.matcher.add_run(node, NO_RUN, partition, Binding::default());
        self.matcher.partitions[partition].root = root;
        root
    }

    /// Starts the pattern in these worlds.
    fn open(
        &mut self,
        lane: u32,
        chance: Chance,
        touched: &mut Touched,
        search: &mut Search<'_>,
    ) -> Result<(), RunError> {
        let family = self.lanes[lane].first.unwrap_or_else(|| self.add_family(lane));
        self.lanes[lane].first = Some(family);
        self.families[family].is_whole = chance.is_certain();
        let partition = self.add_branch(family, chance);
        let root = self.add_root(partition, search.plan.root);
        self.on_branch(partition, touched, search, |turn| turn.begin(root))
    }
}
