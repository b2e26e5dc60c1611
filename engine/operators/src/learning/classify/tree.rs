//! A Hoeffding tree (Domingos and Hulten, 2000): a leaf splits once it has seen enough events to be sure which
//! feature tells its classes apart best.
//!
//! A leaf answers with its commonest class or by naive Bayes, whichever has been right more often there.

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use super::evidence::{Evidence, Odds, Reading, Split, Test, entry};

/// Once the bound is this tight, features that are still level are equally good, and the first is taken.
const TIE: f64 = 0.05;

/// When and how far a tree grows.
pub struct Growth {
    pub grace: u64,
    pub delta: f64,
    pub max_leaves: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Tree {
    nodes: Vec<Node>,
}

#[derive(Serialize, Deserialize)]
enum Node {
    Leaf(Leaf),
    /// The side where the test holds is the node `sides`, and the other the next. `usual` is the answer for an event
    /// that lacks the feature.
    Branch {
        feature: usize,
        test: Test,
        usual: bool,
        sides: usize,
    },
}

#[derive(Serialize, Deserialize)]
struct Leaf {
    /// Events by class, including this side's share of its parent's.
    classes: Vec<f64>,
    evidence: Vec<Evidence>,
    events: u64,
    /// How many more events naive Bayes got right than the commonest class did.
    bayes_lead: i64,
}

/// A class, and the chance that it is right.
pub type Guess = (usize, f64);

/// What a tree makes of an event, kept so that learning needn't work it out again.
pub struct Prediction {
    leaf: usize,
    commonest: Option<Guess>,
    bayes: Option<Guess>,
    pub guess: Option<Guess>,
}

/// A leaf, for people.
pub struct Rule {
    /// Each feature tested on the way to it, the test, and the answer.
    pub conditions: Vec<(usize, Test, bool)>,
    pub events: u64,
    pub commonest: Option<Guess>,
}

/// The greatest weight's index; of several, the first.
#[inline]
fn greatest(weights: &[f64]) -> Option<usize> {
    (0..weights.len()).reduce(|best, other| if weights[other] > weights[best] { other } else { best })
}

impl Leaf {
    fn node(classes: Vec<f64>, features: usize) -> Node {
        Node::Leaf(Leaf { classes, evidence: vec![Evidence::default(); features], events: 0, bayes_lead: 0 })
    }

    #[inline]
    fn commonest(&self) -> Option<Guess> {
        greatest(&self.classes).map(|class| (class, self.classes[class] / self.classes.iter().sum::<f64>()))
    }

    #[inline]
    fn bayes(&self, readings: &[Reading]) -> Option<Guess> {
        let mut room: SmallVec<[Odds; 4]> = smallvec![Odds { factor: 0.0, distance: 0.0 }; self.classes.len()];
        let classes = room.as_mut_slice();
        classes.iter_mut().zip(&self.classes).for_each(|(odds, count)| odds.factor = count * count);
        for (index, (evidence, reading)) in self.evidence.iter().zip(readings).enumerate() {
            if index > 0 && index.is_multiple_of(Odds::SAFE_FEATURES) {
                classes.iter_mut().for_each(Odds::settle);
            }
            evidence.weigh(*reading, classes);
        }
        let possible = || classes.iter().enumerate().filter(|(_, odds)| odds.factor > 0.0);
        let nearest = possible().fold(f64::INFINITY, |least, (_, odds)| least.min(odds.distance));
        let mut best = 0;
        let mut most = 0.0;
        let mut total = 0.0;
        for (class, Odds { factor, distance }) in possible() {
            let weight = factor.sqrt() * if *distance > nearest { libm::exp((nearest - distance) / 2.0) } else { 1.0 };
            total += weight;
            if weight > most {
                best = class;
                most = weight;
            }
        }
        (total > 0.0).then(|| (best, most / total))
    }

    /// The best split and its feature, if the Hoeffding bound says that more events wouldn't change the choice.
    #[cold]
    fn sure_split(&self, delta: f64) -> Option<(usize, Split)> {
        let events = self.events as f64;
        let classes = self.classes.iter().filter(|count| **count > 0.0).count();
        let splits = self.evidence.iter().enumerate().filter(|_| classes > 1);
        let mut splits: Vec<_> = splits.filter_map(|(at, evidence)| Some((at, evidence.best_split(events)?))).collect();
        splits.sort_by(|a, b| b.1.gain.total_cmp(&a.1.gain));
        let runner_up = splits.get(1).map_or(0.0, |(_, split)| split.gain);
        let bound = libm::log2(classes as f64) * (-libm::log(delta) / (2.0 * events)).sqrt();
        splits.into_iter().next().filter(|(_, best)| best.gain > 0.0 && (best.gain - runner_up > bound || bound < TIE))
    }
}

impl Tree {
    pub fn new(features: usize) -> Tree {
        Tree { nodes: vec![Leaf::node(Vec::new(), features)] }
    }

    #[inline]
    pub fn predict(&self, readings: &[Reading]) -> Prediction {
        let mut index = 0;
        loop {
            match &self.nodes[index] {
                Node::Branch { feature, test, usual, sides } => {
                    index = sides + usize::from(!test.holds(readings[*feature]).unwrap_or(*usual));
                }
                Node::Leaf(leaf) => {
                    let commonest = leaf.commonest();
                    let bayes = leaf.bayes(readings);
                    let guess = if leaf.bayes_lead >= 0 { bayes } else { commonest };
                    return Prediction { leaf: index, commonest, bayes, guess };
                }
            }
        }
    }

    #[inline]
    pub fn learn(&mut self, growth: &Growth, readings: &[Reading], opinion: &Prediction, class: usize) {
        let sides = self.nodes.len();
        let Node::Leaf(leaf) = &mut self.nodes[opinion.leaf] else { return };
        let is_right = |guess: Option<Guess>| i64::from(guess.is_some_and(|(guessed, _)| guessed == class));
        leaf.bayes_lead += is_right(opinion.bayes) - is_right(opinion.commonest);
        leaf.events += 1;
        *entry(&mut leaf.classes, class) += 1.0;
        leaf.evidence.iter_mut().zip(readings).for_each(|(evidence, reading)| evidence.add(*reading, class));
        if leaf.events.is_multiple_of(growth.grace)
            && sides.div_ceil(2) < growth.max_leaves
            && let Some((feature, split)) = leaf.sure_split(growth.delta)
        {
            let [holding, failing] = split.sides.each_ref().map(|side| side.iter().sum::<f64>());
            self.nodes[opinion.leaf] = Node::Branch { feature, test: split.test, usual: holding >= failing, sides };
            self.nodes.extend(split.sides.map(|classes| Leaf::node(classes.into_vec(), readings.len())));
        }
    }

    pub fn rules(&self) -> Vec<Rule> {
        let mut rules = Vec::new();
        let mut ahead = vec![(0, Vec::new())];
        while let Some((index, conditions)) = ahead.pop() {
            match &self.nodes[index] {
                Node::Leaf(leaf) => rules.push(Rule { conditions, events: leaf.events, commonest: leaf.commonest() }),
                Node::Branch { feature, test, sides, .. } => {
                    for (side, holds) in [(sides + 1, false), (*sides, true)] {
                        ahead.push((side, [&conditions[..], &[(*feature, *test, holds)]].concat()));
                    }
                }
            }
        }
        rules
    }
}
