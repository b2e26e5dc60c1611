//! Online k-means: each point moves its nearest centre towards itself.
//!
//! That alone would keep a bad start for ever, and never notice a new group. So a spare centre waits at a point that
//! fitted badly, and adds up how much it would have saved. Once that exceeds the cost of joining the two closest
//! clusters, they are joined and the spare takes the number that is freed.

use serde::{Deserialize, Serialize};
use weir_core::expr::aggregate::Moments;

use crate::learning::readings::Numbers;

/// A point takes the spare's place if it would save more, supposing that one like it came every this many points.
const RARITY: f64 = 20.0;
/// The spare must have drawn this many points, so that a stray one never gets a cluster.
const LEAST_MEMBERS: u64 = 3;

pub struct Settings {
    pub k: usize,
    /// What a point's weight is multiplied by with each later point.
    pub fading: f64,
    pub scales: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Centre {
    pub place: Vec<f64>,
    /// The points that it stands for, each faded by its age.
    pub weight: f64,
    pub members: u64,
}

impl Centre {
    fn at(point: &[f64]) -> Centre {
        Centre { place: point.to_vec(), weight: 1.0, members: 1 }
    }

    fn absorb(&mut self, point: &[f64], weight: f64, members: u64) {
        self.weight += weight;
        self.members += members;
        let share = weight / self.weight.max(f64::MIN_POSITIVE);
        self.place.iter_mut().zip(point).for_each(|(own, other)| *own += (other - *own) * share);
    }
}

#[derive(Serialize, Deserialize)]
struct Spare {
    centre: Centre,
    /// What this centre would save, as a squared distance.
    saving: f64,
    /// The points since it was placed, faded as the saving is.
    age: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct KMeans {
    pub centres: Vec<Centre>,
    spare: Option<Spare>,
    features: Vec<Moments>,
}

/// Measures with a unit for each feature.
struct FeatureScale(Numbers);

impl FeatureScale {
    fn squared(&self, a: &[f64], b: &[f64]) -> f64 {
        let steps = a.iter().zip(b).zip(&self.0).map(|((a, b), unit)| (a - b) / unit);
        steps.map(|step| step * step).sum()
    }
}

impl KMeans {
    /// The point's cluster, and its distance from that centre as it was.
    pub fn assign(&mut self, settings: &Settings, point: &[f64]) -> (usize, f64) {
        let ruler = self.ruler(settings, point);
        self.centres.iter_mut().for_each(|centre| centre.weight *= settings.fading);
        let distances = self.centres.iter().map(|centre| ruler.squared(&centre.place, point)).enumerate();
        let nearest = distances.min_by(|a, b| a.1.total_cmp(&b.1));
        let Some((index, squared)) = nearest.filter(|(_, squared)| self.centres.len() == settings.k || *squared == 0.0)
        else {
            self.centres.push(Centre::at(point));
            return (self.centres.len() - 1, 0.0);
        };
        self.centres[index].absorb(point, 1.0, 1);
        if self.centres.len() == settings.k && settings.k > 1 {
            self.try_spare(settings, &ruler, point, squared);
        }
        (index, squared.sqrt())
    }

    fn ruler(&mut self, settings: &Settings, point: &[f64]) -> FeatureScale {
        self.features.resize(point.len(), Moments::default());
        self.features.iter_mut().zip(point).for_each(|(feature, value)| feature.add(*value));
        let deviation = |feature: &Moments| feature.population_variance().filter(|v| settings.scales && *v > 0.0);
        FeatureScale(self.features.iter().map(|feature| deviation(feature).map_or(1.0, f64::sqrt)).collect())
    }

    fn try_spare(&mut self, settings: &Settings, ruler: &FeatureScale, point: &[f64], squared: f64) {
        let fresh = || Spare { centre: Centre::at(point), saving: squared, age: 1.0 };
        let Some(spare) = &mut self.spare else { return self.spare = Some(fresh()) };
        spare.centre.weight *= settings.fading;
        spare.saving *= settings.fading;
        spare.age = spare.age * settings.fading + 1.0;
        let saved = squared - ruler.squared(&spare.centre.place, point);
        if saved <= 0.0 {
            if squared / RARITY > spare.saving / spare.age {
                *spare = fresh();
            }
            return;
        }
        spare.saving += saved;
        spare.centre.absorb(point, 1.0, 1);
        // Looking at all pairs only every `k` points keeps the cost per point linear.
        let members = spare.centre.members;
        if members >= LEAST_MEMBERS
            && (members - LEAST_MEMBERS).is_multiple_of(settings.k as u64)
            && let Some((cost, kept, freed)) = cheapest_join(&self.centres, ruler)
            && let Some(spare) = self.spare.take_if(|spare| spare.saving > cost)
        {
            let joined = std::mem::replace(&mut self.centres[freed], spare.centre);
            self.centres[kept].absorb(&joined.place, joined.weight, joined.members);
        }
    }
}

/// What joining two clusters would add to the squared distances at least, the heavier of them, and the lighter.
fn cheapest_join(centres: &[Centre], ruler: &FeatureScale) -> Option<(f64, usize, usize)> {
    let join = |(first, second): (usize, usize)| {
        let a = &centres[first];
        let b = &centres[second];
        let weight = a.weight * b.weight / (a.weight + b.weight).max(f64::MIN_POSITIVE);
        let cost = weight * ruler.squared(&a.place, &b.place);
        if a.weight >= b.weight { (cost, first, second) } else { (cost, second, first) }
    };
    let pairs = (0..centres.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
    pairs.map(join).min_by(|a, b| a.0.total_cmp(&b.0))
}
