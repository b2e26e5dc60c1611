use super::*;

fn variable(time: i64) -> Variable {
    Variable::new(time, 0, Subject::Occurrence)
}

fn assert_near(got: f64, wanted: f64, margin: f64) {
    assert!((got - wanted).abs() <= margin, "{got} is not {wanted}");
}

/// Four variables in quarters, and a chain of three readings.
#[test]
fn random_formulas_have_the_probability_of_their_worlds() {
    const READINGS: [(f64, f64); 3] = [(0.6, 0.0), (0.5, 0.75), (0.3, 0.1)];
    let mut chains = vec![Chain::start(2, 1, READINGS[0].0)];
    for (probability, given) in &READINGS[1..] {
        chains.push(chains[chains.len() - 1].next(9, 2, *probability, *given).unwrap());
    }
    let happened = |world: usize, reading: usize| world >> (8 + reading) & 1 == 1;
    let weight = |world: usize| {
        let of_reading = |index: usize| {
            let (probability, given) = READINGS[index];
            let share = match index.checked_sub(1) {
                None => probability,
                Some(previous) if happened(world, previous) => given,
                Some(previous) => (probability - given * READINGS[previous].0) / (1.0 - READINGS[previous].0),
            };
            if happened(world, index) { share } else { 1.0 - share }
        };
        (0..3).map(of_reading).product::<f64>() / 256.0
    };
    let weights: Vec<f64> = (0..1 << 11).map(weight).collect();
    let mut random = fastrand::Rng::with_seed(3);
    let mut covered = 0;
    let mut estimated = 0;
    for _ in 0..20 {
        let mut formulas: Vec<(Chance, Vec<bool>)> = Vec::new();
        for (index, chain) in chains.iter().enumerate() {
            formulas.push((chain.chance(), (0..weights.len()).map(|world| happened(world, index)).collect()));
        }
        for _ in 0..6 {
            let index = random.usize(..4);
            let from = random.usize(..4);
            let quarters = from..random.usize(from..4) + 1;
            let chance = Chance::of(variable(index as i64), from as f64 / 4.0, quarters.len() as f64 / 4.0);
            formulas.push((
                chance,
                (0..weights.len()).map(|world| quarters.contains(&(world >> (2 * index) & 3))).collect(),
            ));
        }
        for _ in 0..25 {
            let [(a, in_a), (b, in_b)] = [(); 2].map(|()| &formulas[random.usize(..formulas.len())]);
            let (chance, connective): (_, fn(bool, bool) -> bool) = match random.u8(..3) {
                0 => (a.and(b), |a, b| a && b),
                1 => (a.or(b), |a, b| a || b),
                _ => (a.and(&b.not()), |a, b| a && !b),
            };
            let truths: Vec<bool> = in_a.iter().zip(in_b).map(|(a, b)| connective(*a, *b)).collect();
            let wanted: f64 = weights.iter().zip(&truths).map(|(weight, is_true)| weight * f64::from(*is_true)).sum();
            assert_near(chance.probability(), wanted, 1e-12);
            assert_eq!(chance.is_impossible(), !truths.contains(&true));
            let [low, high] = chance.estimated().interval();
            estimated += usize::from(low < high);
            covered += usize::from(low < high && (low..=high).contains(&wanted));
            assert_near(chance.estimated().probability(), wanted, 0.04);
            formulas.push((chance, truths));
        }
    }
    assert!(covered * 100 >= estimated * 88, "{covered} of {estimated} intervals hold the answer");
}

#[test]
fn a_formula_too_large_to_keep_stays_exact_until_an_event_comes_back() {
    let event = |time| Chance::of(variable(time), 0.0, 0.001);
    let none = (0..1000).fold(Chance::CERTAIN, |none, time| none.and(&event(time).not()));
    assert!(!none.is_estimate());
    assert_near(none.probability(), 0.999_f64.powi(1000), 1e-12);
    assert!(none.and(&event(5)).is_impossible());
    let again = none.and(&event(5).not());
    assert!(again.is_estimate() && again.interval()[0] < again.probability());
    assert_near(again.probability(), none.probability(), 0.03);
}

#[test]
fn far_readings_of_a_long_chain_keep_their_precision() {
    let next = |chain: &Chain| chain.next(0, 0, 0.5, 0.6).unwrap();
    let late = (0..1000).fold(Chain::start(0, 0, 0.5), |chain, _| next(&chain));
    assert_near(late.chance().and(&next(&next(&late)).chance()).probability(), 0.5 * (0.6 * 0.6 + 0.4 * 0.4), 1e-12);
    assert!(Chain::start(0, 0, 0.9).next(1, 0, 0.2, 0.5).is_none());
}

#[test]
fn closed_forms_agree_with_the_sample() {
    use Distribution::*;
    for distributions in [&[Normal][..], &[Uniform], &[Normal, Normal], &[Uniform, Uniform]] {
        let errors = (1..).zip(distributions).map(|(n, distribution)| Noise::new(variable(n), *distribution, n as f64));
        let noise = errors.fold(Noise::default(), |sum, error| sum.plus(-1.0, &error));
        for limit in [-2.5, -0.7, 0.0, 0.4, 1.5] {
            let chance = noise.below(limit);
            assert!(!chance.is_estimate());
            assert_near(chance.estimated().probability(), chance.probability(), 0.03);
            assert_near(
                noise.mean_given(&chance.estimated()) * chance.probability(),
                noise.mean_given(&chance) * chance.probability(),
                0.05,
            );
            assert!(chance.and(&noise.clone().times(-1.0).below(-limit)).is_impossible());
        }
    }
    let normal = Noise::new(variable(0), Normal, 2.0);
    assert_near(normal.mean_given(&normal.below(0.0)), -2.0 * (2.0 / std::f64::consts::PI).sqrt(), 1e-12);
}

#[test]
fn probabilities_are_shown_briefly() {
    let shown = [0.54, 0.1 + 0.2, 1.0, 0.99999, 1.23456e-7, 0.0].map(format_probability);
    assert_eq!(shown, ["0.54", "0.3", "1", "0.99999", "1.235e-7", "0"]);
}
