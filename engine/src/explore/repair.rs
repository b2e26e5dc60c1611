//! Finds the smallest edits that make a near miss fire, or an alert not fire.
//!
//! Each number that bears on the rule is moved in widening steps, both ways, until the goal is met. The last step is
//! then narrowed down. These replays stop soon after the moment in question. What they find is replayed once more over
//! the whole input, beside the pipeline as it is, and is only proposed if it meets the goal there too.

use std::{collections::HashMap, hash::Hash};

use weir_core::{
    event::{Batch, Micros, Moment, Value},
    fault::RunError,
};
use weir_node::Category;

use super::{
    Alert, Amount, Change, Facet, Goal, Knob, Labels, Replayable, Score,
    knobs::Place,
    replay::{Branch, Extent},
    results::{AlertKey, leaves},
    score::Judge,
    sql_name,
    sweep::MOST_AT_ONCE,
};

const MOST_KNOBS: usize = 12;
/// Pairs are made of this many of the nearest knobs.
const MOST_PAIRED: usize = 4;
/// How many values a round of narrowing tries in each stretch.
const PROBES: i64 = 7;
const MOST_PROPOSED: usize = 8;
const MOST_LISTED: usize = 100;
const MOST_NAME_WORDS: usize = 4;
/// The settings whose condition an exclusion can be added to.
const CONDITIONS: [&str; 3] = ["where", "having", "raise"];

/// An edit that meets a goal, and all that it does to the node's results.
#[derive(Clone, Debug, PartialEq)]
pub struct Repair {
    pub changes: Vec<Change>,
    /// The result that the near miss has become.
    pub fired: Option<Alert>,
    /// How many results it gains and loses, the one in question included.
    pub gained: u64,
    pub lost: u64,
    /// How many results come at the same time and for the same key as before, but with other values.
    pub changed: u64,
    /// The first hundred of each.
    pub first_gained: Vec<Alert>,
    pub first_lost: Vec<Alert>,
    pub score: Option<Score>,
}

impl Repair {
    pub fn describe(&self) -> String {
        self.changes.iter().map(Change::describe).collect::<Vec<_>>().join(", and ")
    }

    /// What it does to the results, in words.
    pub fn effect(&self) -> String {
        let changed =
            if self.changed > 0 { format!(", and changes values in {}", self.changed) } else { String::new() };
        format!("gains {} and loses {}{changed}", self.gained, self.lost)
    }
}

/// The alerts of each list that have no twin in the other. Twins are those with the same `mark`.
fn unpaired<'a, M: Eq + Hash>([a, b]: &[Vec<&'a Alert>; 2], mark: impl Fn(&'a Alert) -> M) -> [Vec<&'a Alert>; 2] {
    [(a, b), (b, a)].map(|(own, others)| {
        let mut twins = HashMap::<M, usize>::new();
        others.iter().for_each(|alert| *twins.entry(mark(alert)).or_default() += 1);
        let mut takes_twin =
            |alert| twins.get_mut(&mark(alert)).filter(|left| **left > 0).map(|left| *left -= 1).is_some();
        own.iter().copied().filter(|alert| !takes_twin(*alert)).collect()
    })
}

/// One knob's way from a value that fails to one that meets the goal, while the other changes stay as they are.
#[derive(Clone)]
struct Stretch {
    knob: Knob,
    unit: Amount,
    fails: i64,
    meets: i64,
    others: Vec<Change>,
}

impl Stretch {
    fn at(&self, steps: i64) -> Vec<Change> {
        [&self.others[..], &[Change::Set(self.knob.clone(), self.unit.with_steps(steps).text())]].concat()
    }
}

/// The values to try on one side of a knob's own, the nearest first.
fn ladder(own: Amount, direction: i64, goal: &Goal) -> Vec<i64> {
    let size = own.steps.abs();
    let mut offsets: Vec<i64> = match own.length() {
        Some(_) => (0..10)
            .map(|power| (size.max(16) / 16).saturating_mul(1 << power))
            .chain([size - 1, size * 3 / 4])
            .collect(),
        None => (0..57)
            .map(|power| 1 << power)
            .filter(|offset| (size / 64..=size.max(16) * 64).contains(offset))
            .chain([1, 3, size])
            .collect(),
    };
    let seen =
        leaves(&goal.json).into_iter().filter_map(|(_, value)| value.as_f64()).filter(|_| own.length().is_none());
    offsets.extend(seen.take(12).map(|number| (own.steps_of(number) - own.steps) * direction + 1));
    offsets.retain(|offset| *offset > 0);
    offsets.sort_unstable();
    offsets.dedup();
    let values = offsets.into_iter().map(|offset| own.steps.saturating_add(offset * direction));
    values.filter(|steps| own.length().is_none() || *steps > 0).collect()
}

struct Search<'a> {
    input: &'a Replayable,
    goal: &'a Goal,
}

impl Search<'_> {
    /// The branches of the pipeline as it is and of each edition that can run, with the places of the latter.
    fn branches(&self, candidates: &[Vec<Change>]) -> Result<(Vec<Branch>, Vec<usize>), RunError> {
        let edited = |(place, changes): (usize, &Vec<Change>)| {
            Some((Branch::of(&self.input.edition(changes, |_| {}), &self.goal.port).ok()?, place))
        };
        let (mut branches, places): (Vec<_>, Vec<_>) = candidates.iter().enumerate().filter_map(edited).unzip();
        branches.insert(0, Branch::of(&self.input.pipeline, &self.goal.port)?);
        Ok((branches, places))
    }

    /// Which of the candidates meet the goal.
    fn test(&self, candidates: &[Vec<Change>]) -> Result<Vec<bool>, RunError> {
        let mut verdicts = Vec::new();
        for candidates in candidates.chunks(MOST_AT_ONCE) {
            let stretches = || candidates.iter().map(|changes| self.goal.stretch(changes));
            let times =
                stretches().map(|[from, _]| from).min().unwrap_or(0)..=stretches().map(|[_, to]| to).max().unwrap_or(0);
            let see = |found: &mut Vec<Micros>, events: &Batch| {
                let is_it = |row: &usize| times.contains(&events.time(*row)) && self.goal.is_about(&events.json(*row));
                found.extend((0..events.len()).filter(is_it).map(|row| events.time(row)));
            };
            let (branches, places) = self.branches(candidates)?;
            // A table's rows are only known at the end.
            let until =
                if branches[0].schema.is_changing { Extent::WHOLE.until } else { Moment::end_of(*times.end()).key() };
            let mut gathered =
                self.input.gather(&branches, Extent { until, reads_events: true }, &Vec::new, &see)?.into_iter();
            let (_, before) = gathered.next().transpose()?.unwrap_or_default();
            let first = verdicts.len();
            verdicts.resize(first + candidates.len(), false);
            for (place, after) in places.into_iter().zip(gathered) {
                verdicts[first + place] =
                    after.is_ok_and(|(_, after)| self.goal.is_met(&candidates[place], &before, &after));
            }
        }
        Ok(verdicts)
    }

    /// For each list of candidates, the place of the first that meets the goal.
    fn first_of_each(&self, lists: &[Vec<Vec<Change>>]) -> Result<Vec<Option<usize>>, RunError> {
        let mut verdicts = self.test(&lists.concat())?.into_iter();
        Ok(lists
            .iter()
            .map(|list| verdicts.by_ref().take(list.len()).collect::<Vec<_>>().iter().position(|meets| *meets))
            .collect())
    }

    /// Narrows each stretch until its two ends are one step apart.
    fn narrow(&self, stretches: &mut [Stretch]) -> Result<(), RunError> {
        loop {
            let probes_of = |Stretch { fails, meets, .. }: &Stretch| {
                let count = PROBES.min((meets - fails).abs() - 1);
                (1..=count)
                    .map(|probe| fails + (i128::from(meets - fails) * i128::from(probe) / i128::from(count + 1)) as i64)
                    .collect()
            };
            let probes: Vec<Vec<i64>> = stretches.iter().map(probes_of).collect();
            if probes.iter().all(Vec::is_empty) {
                return Ok(());
            }
            let lists: Vec<Vec<_>> = stretches
                .iter()
                .zip(&probes)
                .map(|(stretch, probes)| probes.iter().map(|steps| stretch.at(*steps)).collect())
                .collect();
            for ((stretch, probes), first) in stretches.iter_mut().zip(&probes).zip(self.first_of_each(&lists)?) {
                stretch.meets = first.map_or(stretch.meets, |first| probes[first]);
                stretch.fails = probes[..first.unwrap_or(probes.len())].last().copied().unwrap_or(stretch.fails);
            }
        }
    }

    /// Each knob's nearest value that meets the goal, on either side. If none does alone, pairs are tried.
    fn moves(&self) -> Result<Vec<Vec<Change>>, RunError> {
        let knobs = self.input.knobs(&self.goal.port).into_iter().filter(|knob| !knob.is_code).take(MOST_KNOBS);
        let mut ways = Vec::new();
        for (knob, unit) in knobs.filter_map(|knob| Some((knob.clone(), knob.amount?.finer()))) {
            let stretch = Stretch { knob, unit, fails: unit.steps, meets: unit.steps, others: Vec::new() };
            ways.extend([-1, 1].map(|direction| (stretch.clone(), ladder(unit, direction, self.goal))));
        }
        let lists: Vec<Vec<_>> =
            ways.iter().map(|(stretch, ladder)| ladder.iter().map(|steps| stretch.at(*steps)).collect()).collect();
        let bracket = |((stretch, ladder), first): (&(Stretch, Vec<i64>), Option<usize>)| {
            Some(Stretch {
                fails: ladder[..first?].last().copied().unwrap_or(stretch.fails),
                meets: ladder[first?],
                ..stretch.clone()
            })
        };
        let mut found: Vec<Stretch> = ways.iter().zip(self.first_of_each(&lists)?).filter_map(bracket).collect();
        if found.is_empty() {
            found = self.pairs(&ways[..ways.len().min(2 * MOST_PAIRED)])?;
        }
        self.narrow(&mut found)?;
        // A whole step is a large one for a setting such as `threshold: 6`, and for a factor that would become zero.
        let in_tenths = |stretch: &Stretch| {
            let is_coarse = stretch.meets == 0 || stretch.knob.place == Place::Setting && stretch.meets.abs() < 20;
            let unit = stretch.unit.in_tenths().filter(|_| is_coarse)?;
            Some(Stretch { unit, fails: stretch.fails * 10, meets: stretch.meets * 10, ..stretch.clone() })
        };
        let (places, mut finer): (Vec<usize>, Vec<Stretch>) =
            found.iter().enumerate().filter_map(|(place, stretch)| Some((place, in_tenths(stretch)?))).unzip();
        self.narrow(&mut finer)?;
        places
            .into_iter()
            .zip(finer)
            .filter(|(_, finer)| finer.meets % 10 != 0)
            .for_each(|(place, finer)| found[place] = finer);
        Ok(found.iter().map(|stretch| stretch.at(stretch.meets)).collect())
    }

    /// Moves two knobs together. The first of a pair that meets the goal is narrowed here, and the second is left to be.
    fn pairs(&self, ways: &[(Stretch, Vec<i64>)]) -> Result<Vec<Stretch>, RunError> {
        let mut pairs = Vec::new();
        for (place, (first, near)) in ways.iter().enumerate() {
            for (second, far) in ways[place / 2 * 2 + 2..].iter().filter(|(_, far)| !near.is_empty() && !far.is_empty())
            {
                let rung = |ladder: &[i64], rung: usize| ladder[((ladder.len() * rung).div_ceil(5)).max(1) - 1];
                let both = |at| {
                    (
                        Stretch { meets: rung(near, at), others: second.at(rung(far, at)), ..first.clone() },
                        Stretch { meets: rung(far, at), ..second.clone() },
                    )
                };
                pairs.push((0..=5).map(both).collect::<Vec<_>>());
            }
        }
        let lists: Vec<Vec<_>> =
            pairs.iter().map(|rungs| rungs.iter().map(|(first, _)| first.at(first.meets)).collect()).collect();
        let found =
            pairs.iter().zip(self.first_of_each(&lists)?).filter_map(|(rungs, first)| Some(rungs[first?].clone()));
        let (mut firsts, seconds): (Vec<Stretch>, Vec<Stretch>) = found.unzip();
        self.narrow(&mut firsts)?;
        let settled = |(first, second): (Stretch, Stretch)| Stretch {
            others: Stretch { others: Vec::new(), ..first.clone() }.at(first.meets),
            ..second
        };
        Ok(firsts.into_iter().zip(seconds).map(settled).collect())
    }

    /// For each field that says whom the alert is about, the nearest place where that value can be left out.
    fn exclusions(&self) -> Result<Vec<Vec<Change>>, RunError> {
        let lineage = self.input.lineage(&self.goal.port);
        let file = self.input.file();
        let is_name = |value: &Value<'_>| {
            // A sentence, such as a log's line, names one event and nobody.
            let is_short = |text: &str| text.len() <= 200 && text.split_whitespace().count() <= MOST_NAME_WORDS;
            value.as_str().is_some_and(|text| is_short(text) && crate::parse_time(text).is_err())
        };
        let own = leaves(&self.goal.json).into_iter().filter(|(name, value)| !name.contains('.') && is_name(value));
        let is_whole_event = Branch::of(&self.input.pipeline, &self.goal.port)?.is_stateless();
        let key = self.goal.key.iter().filter(|_| !is_whole_event).cloned();
        let mut fields: AlertKey = key.collect();
        for (name, value) in own.take(6) {
            fields.extend(fields.iter().all(|(known, _)| *known != name).then(|| (name.clone(), value.into_owned())));
        }
        let mut lists = Vec::new();
        for (name, value) in &fields {
            let condition = || Facet::of_value(&sql_name(name), value).excluding().condition().to_owned();
            let deciders = || {
                lineage.iter().filter(|node| {
                    node.kind.is_some_and(|kind| matches!(kind.category, Category::Operator | Category::Rule))
                })
            };
            let settings = CONDITIONS
                .iter()
                .flat_map(|setting| deciders().map(move |node| (node.id.clone(), (*setting).to_owned())));
            let narrowed = settings.filter(|(node, setting)| file["nodes"][node][setting].is_string());
            let mut ids =
                (1..).map(|number| if number == 1 { "excluded".to_owned() } else { format!("excluded_{number}") });
            let id = ids.find(|id| file["nodes"].get(id).is_none()).unwrap_or_default();
            let filters = deciders().map(|node| Change::FilterBefore {
                node: node.id.clone(),
                id: id.clone(),
                condition: condition(),
            });
            let changes =
                narrowed.map(|(node, setting)| Change::Narrow { node, setting, condition: condition() }).chain(filters);
            lists.push(changes.map(|change| vec![change]).collect::<Vec<_>>());
        }
        Ok(lists
            .iter()
            .zip(self.first_of_each(&lists)?)
            .filter_map(|(list, first)| Some(list[first?].clone()))
            .collect())
    }

    /// Replays the candidates over the whole input, and keeps those that meet the goal there.
    fn prove(&self, candidates: Vec<Vec<Change>>, labels: &Labels) -> Result<Vec<Repair>, RunError> {
        let (branches, places) = self.branches(&candidates)?;
        let see = |(alerts, judge): &mut (Vec<Alert>, Judge<'_>), events: &Batch| {
            alerts.extend((0..events.len()).map(|row| Alert::of(events, row)));
            judge.see(events);
        };
        let mut gathered =
            self.input.gather(&branches, Extent::WHOLE, &|| (Vec::new(), Judge::new(labels)), &see)?.into_iter();
        let before = gathered.next().transpose()?.map(|(_, (alerts, _))| alerts).unwrap_or_default();
        let mut repairs = Vec::new();
        for (place, (_, (after, judge))) in
            places.into_iter().zip(gathered).filter_map(|(place, after)| Some((place, after.ok()?)))
        {
            let changes = candidates[place].clone();
            let [from, to] = self.goal.stretch(&changes);
            let is_it = |alert: &&Alert| (from..=to).contains(&alert.time) && self.goal.is_about(&alert.json);
            let [old, new] =
                [&before, &after].map(|alerts| alerts.iter().filter(is_it).map(|alert| alert.time).collect::<Vec<_>>());
            if self.goal.is_met(&changes, &old, &new) {
                let differing = unpaired(&[after.iter().collect(), before.iter().collect()], |alert| alert);
                let whom = |alert: &Alert| -> Vec<String> {
                    branches[0].key_of(&alert.json).iter().map(|(_, value)| value.to_string()).collect()
                };
                let [gained, lost] = unpaired(&differing, |alert| (alert.time, whom(alert)));
                let fired = differing[0].iter().copied().filter(is_it).min_by_key(|alert| old.contains(&alert.time));
                let [first_gained, first_lost] =
                    [&gained, &lost].map(|alerts| alerts.iter().copied().take(MOST_LISTED).cloned().collect());
                repairs.push(Repair {
                    changes,
                    fired: fired.filter(|_| self.goal.is_to_fire).cloned(),
                    gained: gained.len() as u64,
                    lost: lost.len() as u64,
                    changed: (differing[0].len() - gained.len()) as u64,
                    first_gained,
                    first_lost,
                    score: (!labels.0.is_empty()).then(|| judge.finish()),
                });
            }
        }
        // An edit that silences the whole rule is a last resort.
        let leaves_some = |repair: &Repair| repair.gained > 0 || repair.lost < before.len() as u64;
        if repairs.iter().any(leaves_some) {
            repairs.retain(leaves_some);
        }
        Ok(repairs)
    }
}

impl Replayable {
    /// The edits that meet a goal, each as small as it can be. Those that change the fewest results come first.
    pub fn repairs(&self, goal: &Goal, labels: &Labels) -> Result<Vec<Repair>, RunError> {
        let labels = self.labels_about(&goal.port, labels);
        self.ask(|input| {
            let search = Search { input, goal };
            let mut candidates = search.moves()?;
            if !goal.is_to_fire {
                candidates.extend(search.exclusions()?);
            }
            let mut repairs = search.prove(candidates, &labels)?;
            repairs.sort_by_key(|repair| (repair.gained + repair.lost, repair.changed));
            repairs.truncate(MOST_PROPOSED);
            Ok(repairs)
        })
    }
}
