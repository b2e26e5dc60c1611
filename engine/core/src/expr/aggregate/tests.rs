use std::collections::VecDeque;

use super::*;
use crate::event::{Type, Value};

fn bind(name: &str, ty: Type, is_distinct: bool) -> Aggregate {
    let definition = find_aggregate(name).unwrap();
    let first = Argument { ty, constant: None };
    let second = Argument { ty: Type::Float, constant: Some(0.3.into()) };
    let bound = definition.bind(std::slice::from_ref(&first), is_distinct);
    bound.or_else(|_| definition.bind(&[first, second], is_distinct)).unwrap()
}

fn fold(aggregate: &Aggregate, values: impl IntoIterator<Item = Value<'static>>) -> Accumulator {
    let mut summary = aggregate.empty();
    values.into_iter().for_each(|value| summary.add(&value));
    summary
}

fn agree(a: &Value<'_>, b: &Value<'_>) -> bool {
    a == b || matches!((a, b), (Value::Float(a), Value::Float(b)) if (a - b).abs() < 1e-9 * a.abs().max(1.0))
}

#[test]
fn a_queue_agrees_with_folding_its_contents_afresh() {
    let logical = |name: &str| name.starts_with("bool_");
    let own = || AGGREGATES.iter().filter(|definition| !matches!(definition.method, definition::Method::Shorthand));
    let names = || own().map(|definition| definition.name).filter(|name| !logical(name));
    let mut aggregates: Vec<Aggregate> = names().map(|name| bind(name, Type::Int, false)).collect();
    aggregates.extend(
        ["count", "sum", "stddev", "product", "median", "collect", "last"].map(|name| bind(name, Type::Int, true)),
    );
    let mut random = fastrand::Rng::with_seed(3);
    let mut queue = AggregateQueue::new(&aggregates);
    let mut contents: VecDeque<Vec<[Value<'static>; 2]>> = VecDeque::new();
    for turn in 0..400 {
        let size = random.usize(0..4);
        let mut value = || Value::from((random.u8(0..6) > 0).then(|| random.i64(-4..5)));
        let slice: Vec<_> = (0..size).map(|_| [value(), value()]).collect();
        let summary = |aggregate: &Aggregate, pairs: &mut dyn Iterator<Item = &[Value<'static>; 2]>| {
            let mut summary = aggregate.empty();
            pairs.for_each(|[value, second]| summary.add_pair(value, second));
            summary
        };
        match &slice[..] {
            [[value, second]] => queue.push_event(&aggregates, (), |_, summary| summary.add_pair(value, second)),
            _ => queue.push(&aggregates, (), aggregates.iter().map(|aggregate| summary(aggregate, &mut slice.iter()))),
        }
        contents.push_back(slice);
        while contents.len() > random.usize(0..14) + turn / 300 * 20 {
            assert_eq!(queue.pop(&aggregates), contents.pop_front().map(drop));
        }
        queue = postcard::from_bytes(&postcard::to_stdvec(&queue).unwrap()).unwrap();
        for (index, aggregate) in aggregates.iter().enumerate() {
            let expected = aggregate.result(&summary(aggregate, &mut contents.iter().flatten())).unwrap();
            let got = queue.result(&aggregates, index).unwrap();
            assert!(agree(&got, &expected), "{aggregate:?}: {got} is not {expected} over {contents:?}");
            let plain = queue.plain_result(&aggregates, index);
            assert!(plain.is_other() || plain.value() == got, "{aggregate:?}");
        }
    }
}

#[test]
fn summaries_that_are_read_again_and_again_agree_with_those_read_once() {
    let mut random = fastrand::Rng::with_seed(5);
    let top = [(Type::Int, None), (Type::Int, Some(3.into())), (Type::Float, Some(0.1.into()))];
    let top = find_aggregate("approx_top_k").unwrap().bind(&top.map(|(ty, constant)| Argument { ty, constant }), false);
    let mut exact_top = top.clone().unwrap();
    exact_top.replace_sketch_by_values();
    let plain = ["mode", "median", "mad", "entropy", "quantile_disc"].map(|name| bind(name, Type::Int, false));
    let distinct = ["sum", "avg"].map(|name| bind(name, Type::Int, true));
    for aggregate in plain.into_iter().chain(distinct).chain([exact_top, top.unwrap()]) {
        let aggregates = std::slice::from_ref(&aggregate);
        let values: Vec<Value<'_>> = (0..900).map(|_| random.i64(0..300).into()).collect();
        let mut so_far = aggregate.empty();
        let mut latest = AggregateQueue::new(aggregates);
        for (count, value) in (1_usize..).zip(&values) {
            so_far.add(value);
            latest.push_event(aggregates, count, |_, summary| summary.add(value));
            latest.pop_while(aggregates, |label| label + 250 <= count);
            // A pause in the readings makes a summary drop what it keeps for them.
            if (500..600).contains(&count) {
                continue;
            }
            let got = [aggregate.result(&so_far), latest.result(aggregates, 0)];
            let afresh = |first: usize| aggregate.result(&fold(&aggregate, values[first..count].iter().cloned()));
            if count % 23 == 0 {
                assert_eq!(got[0], afresh(0), "{aggregate:?}");
                assert!(!aggregate.grows() || got[1] == afresh(count.saturating_sub(250)), "{aggregate:?}");
            }
        }
    }
}

#[test]
fn the_mode_is_the_smallest_of_the_commonest_values_of_any_type() {
    let mode = bind("mode", Type::Json, false);
    let values = [2.5.into(), 3.into(), "a".into(), 3.0.into(), "a".into(), 2.5.into(), 1.into()];
    assert_eq!(mode.result(&fold(&mode, values.clone())), Ok(2.5.into()));
    assert_eq!(mode.result(&fold(&mode, values.into_iter().skip(1))), Ok(3.into()));
}

#[test]
fn a_percentile_of_many_numbers_is_the_same_after_it_has_been_stored() {
    let mut random = fastrand::Rng::with_seed(6);
    let percentile = bind("percentile", Type::Float, false);
    let mut numbers: Vec<f64> = (0..20_001).map(|_| f64::from(random.i16(-3_000..3_000))).collect();
    let summary = fold(&percentile, numbers.iter().map(|number| (*number).into()));
    let stored = postcard::from_bytes(&postcard::to_stdvec(&summary).unwrap()).unwrap();
    numbers.sort_by(f64::total_cmp);
    [summary, stored].iter().for_each(|one| assert_eq!(percentile.result(one), Ok(numbers[6_000].into())));
}

#[test]
fn percentiles_agree_with_sorting() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..200 {
        let fraction = f64::from(random.u8(0..=10)) / 10.0;
        let arguments = [None, Some(fraction.into())].map(|constant| Argument { ty: Type::Float, constant });
        let percentile = find_aggregate("percentile").unwrap().bind(&arguments, false).unwrap();
        let mut numbers: Vec<f64> = (0..random.usize(1..20)).map(|_| f64::from(random.i8(-9..9)) / 2.0).collect();
        let got = percentile.result(&fold(&percentile, numbers.iter().map(|number| (*number).into()))).unwrap();
        numbers.sort_by(f64::total_cmp);
        let position = fraction * (numbers.len() - 1) as f64;
        let below = numbers[position.floor() as usize];
        let above = numbers[position.ceil() as usize];
        assert!(agree(&got, &(below + (above - below) * position.fract()).into()), "{fraction} of {numbers:?}");
    }
}

#[test]
fn a_huge_value_leaves_no_trace_once_it_has_left() {
    let mean = [bind("avg", Type::Float, false)];
    let mut queue = AggregateQueue::new(&mean);
    for value in [2f64.powi(54), 1.0, 1.0] {
        queue.push_event(&mean, (), |_, summary| summary.add(&value.into()));
    }
    queue.pop(&mean);
    assert_eq!(queue.result(&mean, 0), Ok(Value::Float(1.0)));
}

#[test]
fn only_the_whole_sum_can_overflow() {
    let sum = bind("sum", Type::Int, false);
    let mut summary = fold(&sum, [i64::MAX.into(), 5.into()]);
    assert!(sum.result(&summary).unwrap_err().contains("9223372036854775812 overflows"));
    summary.merge(&fold(&sum, [(-6).into()]));
    assert_eq!(sum.result(&summary), Ok(Value::Int(i64::MAX - 1)));
}

#[test]
fn a_deviation_stays_accurate_far_from_zero() {
    let stddev = bind("stddev", Type::Float, false);
    let summary = fold(&stddev, [1.0, 2.0, 3.0].map(|value| (1e12 + value).into()));
    assert_eq!(stddev.result(&summary), Ok(Value::Float(1.0)));
}

#[test]
fn wrong_arguments_are_refused() {
    let of = |ty| Argument { ty, constant: None };
    let refusal = |name, arguments: &[Argument]| find_aggregate(name).unwrap().bind(arguments, false).unwrap_err();
    assert_eq!(refusal("SUM", &[of(Type::String)]), "`sum` needs numbers, not string");
    assert_eq!(refusal("max", &[]), "`max` takes one argument: max(x)");
    let hundredth = Argument { ty: Type::Int, constant: Some(99.into()) };
    assert!(refusal("percentile", &[of(Type::Int), hundredth]).contains("from 0 to 1"));
    assert_eq!(bind("avg", Type::Json, false).check(&"x".into()), Err("`avg` needs numbers, not \"x\"".to_owned()));
}

#[test]
fn ranked_aggregates_agree_with_sorting_while_values_come_and_go() {
    let mut random = fastrand::Rng::with_seed(7);
    let aggregates = ["mad", "quantile_disc"].map(|name| bind(name, Type::Float, false));
    let mut queue = AggregateQueue::new(&aggregates);
    let median = |numbers: &mut [f64]| {
        numbers.sort_by(f64::total_cmp);
        numbers[(numbers.len() - 1) / 2].midpoint(numbers[numbers.len() / 2])
    };
    for turn in 0..2_000 {
        let number = f64::from(random.i32(0..150).pow(2) / 60 + turn / 3) / 4.0;
        queue.push_event(&aggregates, (turn, number), |_, summary| summary.add(&number.into()));
        queue.pop_while(&aggregates, |(first, _)| first + if turn < 1_900 { 500 } else { 3 } <= turn);
        let got = [0, 1].map(|index| queue.result(&aggregates, index).unwrap());
        if turn % 7 == 0 {
            let mut numbers = Vec::from_iter(queue.labels().iter().map(|(_, number)| *number));
            let centre = median(&mut numbers);
            let deviation = median(&mut Vec::from_iter(numbers.iter().map(|number| (number - centre).abs())));
            assert_eq!(got, [deviation.into(), numbers[(numbers.len() * 3).div_ceil(10) - 1].into()], "{turn}");
        }
    }
}

#[test]
fn distinct_floats_give_the_same_bits_whether_or_not_the_queue_was_stored() {
    let mut random = fastrand::Rng::with_seed(8);
    let aggregates = ["sum", "stddev"].map(|name| bind(name, Type::Float, true));
    let mut queue = AggregateQueue::new(&aggregates);
    for turn in 0..600 {
        let number = f64::from(random.i16(-200..200)) / 10.0;
        queue.push_event(&aggregates, (turn, number), |_, summary| summary.add(&number.into()));
        queue.pop_while(&aggregates, |(first, _)| first + 150 <= turn);
        let got = [0, 1].map(|index| queue.result(&aggregates, index).unwrap());
        if turn % 19 == 0 {
            let stored: AggregateQueue<(i32, f64)> =
                postcard::from_bytes(&postcard::to_stdvec(&queue).unwrap()).unwrap();
            for (index, aggregate) in aggregates.iter().enumerate() {
                let afresh = fold(aggregate, queue.labels().iter().map(|(_, number)| (*number).into()));
                assert!(agree(&got[index], &aggregate.result(&afresh).unwrap()), "{turn}");
                assert_eq!(stored.result(&aggregates, index).unwrap(), got[index]);
            }
        }
    }
}

#[test]
fn only_the_whole_product_can_overflow() {
    let values = [1e300, 1e300, 1e-300, 1e-300, 1e-300, 3e300].map(Value::Float);
    let [product, mean] = ["product", "geomean"].map(|name| bind(name, Type::Float, false));
    assert!(agree(&product.result(&fold(&product, values.clone())).unwrap(), &3.0.into()));
    assert!(agree(&mean.result(&fold(&mean, values.into_iter().take(2))).unwrap(), &1e300.into()));
}
