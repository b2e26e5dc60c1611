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
    a == b || matches!((a, b), (Value::Float(a), Value::Float(b)) if (a - b).abs() < 1e-9)
}

#[test]
fn a_queue_agrees_with_folding_its_contents_afresh() {
    let logical = |name: &str| name.starts_with("bool_");
    let own = || AGGREGATES.iter().filter(|definition| !matches!(definition.method, definition::Method::Shorthand));
    let names = || own().map(|definition| definition.name).filter(|name| !logical(name));
    let mut aggregates: Vec<Aggregate> = names().map(|name| bind(name, Type::Int, false)).collect();
    aggregates.extend(["count", "sum", "median", "collect", "last"].map(|name| bind(name, Type::Int, true)));
    let mut random = fastrand::Rng::with_seed(3);
    let mut queue = AggregateQueue::new(&aggregates);
    let mut contents: VecDeque<Vec<[Value<'static>; 2]>> = VecDeque::new();
    for _ in 0..400 {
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
            _ => queue.push((), aggregates.iter().map(|aggregate| summary(aggregate, &mut slice.iter()))),
        }
        contents.push_back(slice);
        while contents.len() > random.usize(0..14) {
            assert_eq!(queue.pop(&aggregates), contents.pop_front().map(drop));
        }
        queue = postcard::from_bytes(&postcard::to_stdvec(&queue).unwrap()).unwrap();
        for (index, aggregate) in aggregates.iter().enumerate() {
            let expected = aggregate.result(&summary(aggregate, &mut contents.iter().flatten())).unwrap();
            let got = queue.result(&aggregates, index).unwrap();
            assert!(agree(&got, &expected), "{aggregate:?}: {got} is not {expected} over {contents:?}");
        }
    }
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
