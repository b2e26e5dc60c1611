use std::sync::Arc;

use fastrand::Rng;

use super::{index::RangeIndex, *};
use crate::{
    event::{Field, Schema},
    expr::{Checker, Dialect, EventExpr, Params, parse},
};

#[test]
fn an_index_finds_what_comparing_every_event_does() {
    let mut random = Rng::with_seed(1);
    let mut queue = IndexedQueue::default();
    let mut any = |reach: f64| {
        let point = f64::from(random.i16(-999..999));
        [point - reach, -point - reach, f64::from(random.i8(..)) - 50.0]
    };
    for turn in 0..14_000 {
        queue.push_back(any(0.0));
        for _ in 0..[0, 1, 3, 0, 2][turn / 3_000] {
            queue.pop_front();
        }
        if turn % 1_001 == 0 {
            queue.remove(queue.len() / 2);
        }
        if turn % 37 == 0 {
            let sought = any(30.0);
            let meets = |place: &usize| queue[*place].iter().zip(sought).all(|(own, other)| own + other <= 0.0);
            let places = queue.len() / 9..queue.len() * 7 / 8;
            let seek = [Seek::All, Seek::Oldest, Seek::Newest][turn % 3];
            let mut expected = Vec::from_iter(places.clone().filter(meets));
            if seek == Seek::Newest {
                expected.reverse();
            }
            let measure = |event: &[f64; 3]| Measures::from_slice(event);
            let candidates = Vec::from_iter(queue.candidates(places, seek, || Some((measure(&sought), measure))));
            assert!(candidates.len() < expected.len() + 200, "{turn}");
            assert_eq!(Vec::from_iter(candidates.into_iter().filter(meets)), expected, "{turn}");
        }
    }
}

fn any_value(random: &mut Rng, ty: Type) -> Value<'static> {
    let is_extreme = random.u8(..8) == 0;
    let small = random.i64(-9..9);
    match ty {
        _ if random.u8(..12) == 0 => Value::Null,
        Type::Int if is_extreme => Value::Int([i64::MIN, i64::MAX, (1 << 58) + small][random.usize(..3)]),
        Type::Int => Value::Int(small),
        Type::Float if is_extreme => Value::Float([f64::NAN, f64::INFINITY, f64::MAX, -0.0][random.usize(..4)]),
        Type::Float => Value::Float(small as f64 / 10.0),
        Type::Timestamp if is_extreme => Value::Timestamp(253_402_207_199_000_000),
        Type::Timestamp => Value::Timestamp(1_700_000_000_000_000 + small * 1_000_000),
        _ if is_extreme => ["text", "3", "2024-03-10 12:00:00", "10 Mar 2024 12:00:01"][random.usize(..4)].into(),
        _ => any_value(random, [Type::Int, Type::Float][usize::from(small % 2 == 0)]),
    }
}

#[test]
fn bounds_rule_out_many_pairs_but_none_that_holds_or_fails() {
    let types = [("i", Type::Int), ("f", Type::Float), ("t", Type::Timestamp), ("j", Type::Json)];
    let fields = ["a", "b"].iter().flat_map(|side| types.map(|(name, ty)| Field::new(format!("{side}{name}"), ty)));
    let schema = Arc::new(Schema::closed(fields.collect()));
    let mut random = Rng::with_seed(2);
    for (text, has_bounds) in [
        ("bi between ai - 2 and ai + 2", true),
        ("bi - ai between 1 and 4", true),
        ("ai < bf * 10", true),
        ("abs(af - bf) <= 0.3", true),
        ("0.5 * af > abs(ai - bi + 1)", true),
        ("ai - bi = 3", true),
        ("bt >= at + 2s and bt - at < 5s", true),
        ("af != bf and aj < bi and abs(ai - bi) < 3", true),
        ("aj <= bi + 1", true),
        ("aj < bj", true),
        ("abs(aj - bj) < 2", true),
        ("bj between aj - 1 and aj + 1", true),
        ("ai < bi and ai * bi > 3", true),
        ("sqrt((ai - bi) ^ 2 + (af - bf) ^ 2) <= 2", true),
        ("(ai - bi) * (ai - bi) + (aj - bj) * (aj - bj) <= 9", true),
        ("0.3 >= hypot(af - bf, aj - bi)", true),
        ("distance(ai * 11, aj, bi * 11, bf) < 1300000", true),
        ("(ai - bi) * (ai + bi) < 4", false),
        ("(ai - bi) ^ 2 - (af - bf) ^ 2 < 4", false),
        ("ai * bi > 3 and ai < bi", false),
        ("ai < bi or af < bf", false),
        ("bi - ai not between 1 and 4", false),
        ("abs(ai - bi) > 3", false),
    ] {
        let ast = parse(text, Dialect::Sql, &Params::default()).unwrap();
        let EventExpr { expr, scope } = EventExpr::condition(&ast, &schema, &mut Checker::new(Dialect::Sql)).unwrap();
        let field = |slot: usize| scope.field_in(slot).unwrap();
        let bounds = Bounds::of(&expr, &|slot| Some(field(slot) / types.len()));
        assert_eq!(bounds.is_some(), has_bounds, "{text}");
        let Some(bounds) = bounds else { continue };
        let mut ruled_out = 0;
        for _ in 0..2_000 {
            let values: Vec<_> = schema.fields.iter().map(|field| any_value(&mut random, field.ty)).collect();
            let slots = |slot: usize| values[field(slot)].borrowed();
            let held = random.usize(..2);
            let mut index = RangeIndex::new(bounds.of_nothing().len());
            index.push(&bounds.measure(held, &slots));
            if index.search(index.stretches(), &bounds.measure(1 - held, &slots)).is_empty() {
                assert_eq!(expr.holds(&slots), Ok(false), "{text} on {values:?}");
                ruled_out += 1;
            }
        }
        assert!(ruled_out > 300, "{text}: {ruled_out}");
    }
}
