//! Random and mangled expressions on awkward values: nothing panics, and the two evaluators agree.
//!
//! `WEIR_FUZZ_ROUNDS` multiplies the number of seeds, for a longer search.

use std::sync::Arc;

use fastrand::Rng;

use super::compile;
use crate::{
    event::{Batch, Column, Field, Key, Schema, Type, Value, json},
    expr::{
        Checker, Dialect, Evaluated, EventExpr, EventScope, Exprs, Params,
        functions::{self, Kind, Preparation},
        parse,
        term::{BOOL, FLOAT, INT, JSON, STRING, TIMESTAMP, Ty},
    },
};

const TYPES: [Ty; 7] = [BOOL, INT, FLOAT, STRING, TIMESTAMP, JSON, Ty::Duration];

fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("WEIR_FUZZ_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

fn pick<T: Clone>(random: &mut Rng, options: &[T]) -> T {
    options[random.usize(..options.len())].clone()
}

fn any_value(random: &mut Rng, ty: Type, is_extreme: bool) -> Value<'static> {
    let texts = ["", "a", "é😀", "12", " -1.5e3", "true", "%_", "(", "10.0.0.1", "2024-03-10 02:30", "[1, {}]", "day"];
    let long_texts = ["a text of some length", "a text of equal size!", "//é?%C3=%"];
    let nested =
        ["[]", "[1,null,\"a\",[2.5]]", "{\"a\":{\"a\":1}}", "99999999999999999999", "1e999", "\"7\"", "true", "3"];
    let objects = [
        r#"{"a":1,"b":"a text of some length","c":1.50}"#,
        r#"{ "b" : "\u0061" , "a" : -0 , "c":2 }"#,
        r#"{"a":7,"\u0061":2,"d":{"a.a":3},"b":null}"#,
        r#"{"d":{"a":{"a":4}},"c":[1],"b":"12"}"#,
        r#"{"d.a":{"a":5},"d":{}}"#,
    ];
    match ty {
        _ if random.u8(..6) == 0 => Value::Null,
        Type::Bool => random.bool().into(),
        Type::Int if is_extreme => pick(random, &[i64::MIN, i64::MAX, -1, 0, 2, (1 << 53) + 1]).into(),
        Type::Int => random.i64(-3..9).into(),
        Type::Float if is_extreme => {
            pick(random, &[f64::NAN, f64::INFINITY, f64::MAX, -0.0, 5e-324, 2_f64.powi(53)]).into()
        }
        Type::Float => (f64::from(random.i8(-8..8)) / 2.0).into(),
        Type::Decimal => Value::Decimal(crate::event::decimal::Decimal::new(random.i64(-800..800), random.u32(..3))),
        Type::Bytes => crate::event::bytes::value(&random.u16(..).to_be_bytes()),
        Type::String => pick(random, &[&texts[..], &long_texts].concat()).into(),
        Type::Timestamp if is_extreme => {
            Value::Timestamp(pick(random, &[i64::MIN, i64::MAX, -377_705_023_201_000_000, 253_402_207_200_000_000, -1]))
        }
        Type::Timestamp => Value::Timestamp(1_710_054_000_000_000 + random.i64(-3..3) * 1_800_000_000),
        Type::Json if is_extreme && random.u8(..4) > 0 => Value::Json(pick(random, &objects).into()),
        Type::Json => Value::Json(pick(random, &nested).into()),
    }
}

/// Two fields of each type, such as `int0` with ordinary values and `int1` with extreme ones.
fn any_batch(random: &mut Rng) -> Batch {
    const ROWS: usize = 27;
    let mut fields = Vec::new();
    let mut columns = Vec::new();
    for (ty, number) in TYPES[..6].iter().flat_map(|ty| [(ty.stored(), 0), (ty.stored(), 1)]) {
        fields.push(Field::new(format!("{ty}{number}"), ty));
        columns.push(Column::from_values(ty, (0..ROWS).map(|_| any_value(random, ty, number == 1))));
    }
    let keys = (0..ROWS as u64).map(|row| Key::of_event(row as i64, 0, row)).collect();
    Batch::new(Arc::new(Schema::closed(fields)), keys, columns).slice(3..ROWS)
}

fn leaf(random: &mut Rng, ty: Ty) -> String {
    let literals: &[&str] = match ty {
        BOOL => &["true", "false", "null"],
        INT => &["0", "1", "-2", "3", "9223372036854775807", "-9223372036854775808", "null"],
        Ty::Of(Type::Bytes) => {
            return pick(random, &["string0::bytes", "encode(string1)", "unhex('00ff80')"]).to_owned();
        }
        FLOAT => &["0.0", "1.5", "-1e308", "2"],
        STRING => &["'a'", "''", "'12'", "'a text of some length'", "'{}é'"],
        TIMESTAMP => &["event_time()", "timestamp '2024-03-10 07:00'"],
        JSON => {
            &["[1, 'a']", "99999999999999999999", "json0.a", "json0[1]", "json1.a", "json1.b", "json1.c", "json1.d.a.a"]
        }
        _ => return format!("interval '{}'", pick(random, &["0s", "1us", "30m", "3000000d"])),
    };
    if random.u8(..3) == 0 { pick(random, literals).to_owned() } else { format!("{}{}", ty.stored(), random.u8(..2)) }
}

/// An expression that mostly has this type.
fn any_expression(random: &mut Rng, ty: Ty, depth: u8) -> String {
    let ty = if random.u8(..12) == 0 { JSON } else { ty };
    if depth == 0 || random.u8(..6) == 0 {
        return leaf(random, ty);
    }
    let other = pick(random, &TYPES);
    let own: &[&str] = match ty {
        BOOL => &[
            "B and B",
            "B or B or B",
            "B and B and B",
            "not B",
            "O = O",
            "O < O",
            "N >= N",
            "N != N",
            "O <= O",
            "O is null",
            "O is not O",
            "O in (O, O)",
            "N between N and N",
            "O not between O and O",
            "O in (1, 2, 3, 4, 5, 6, 7, 8, 9)",
            "O in ('a', 'day', '12')",
            "O in ('a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'a text of some length')",
            "B or S like '%ex_ of%' or S ilike 'true' or contains(S, '2') or S ~ 'a.?y' or starts_with(S, 'é')",
        ],
        INT | JSON => &["T + T - T", "T * T", "T % T", "- T"],
        FLOAT => &["N / N", "N * T + N", "T % N", "T - N", "D / D"],
        STRING => &["T || O", "lower(T)"],
        TIMESTAMP => &["T + D", "D + T - D"],
        _ => &["timestamp0 - timestamp1", "D * N", "D / N", "D % D", "D - D"],
    };
    let shared =
        ["case when B then T else T end", "case O when O then T end", "coalesce(T, T)", "try(T)", "cast(O as #)"];
    let shape = if random.u8(..4) == 0 { pick(random, &shared) } else { pick(random, own) };
    let mut filled = String::new();
    for mark in shape.chars() {
        let number = pick(random, &[INT, FLOAT]);
        let wanted = [('T', ty), ('B', BOOL), ('O', other), ('N', number), ('D', Ty::Duration)];
        match wanted.into_iter().find(|(letter, _)| *letter == mark) {
            Some((_, ty)) => filled += &any_expression(random, ty, depth - 1),
            None if mark == 'S' => filled += "string0",
            None if mark == '#' => filled += &ty.stored().to_string(),
            None => filled.push(mark),
        }
    }
    format!("({filled})")
}

fn any_call(random: &mut Rng, function: &functions::Function) -> String {
    let counts: Vec<usize> = (0..8).filter(|count| function.takes(*count)).collect();
    let count = pick(random, &counts);
    let shared = pick(random, &TYPES);
    let argument = |index| {
        let ty = match function.parameter(index).kind {
            Kind::Of(ty) => ty,
            Kind::Number => pick(random, &[INT, FLOAT, JSON]),
            Kind::List | Kind::ListOrText => JSON,
            Kind::Same | Kind::Comparable => shared,
            Kind::Any => pick(random, &TYPES),
            Kind::Prepared(preparation) => {
                let usual: &[&str] = match preparation {
                    _ if random.u8(..5) == 0 => &["string0"],
                    Preparation::Zone => &["'America/New_York'", "'-23:59'", "'Australia/Lord_Howe'"],
                    Preparation::Unit | Preparation::Part => &["'year'", "'month'", "'week'", "'day'", "'hour'"],
                    Preparation::TimeFormat | Preparation::TimeLayout => &["'%s'", "'%Y-%m-%d %H:%M'", "'%G%V %Z'"],
                    Preparation::Path => &["'$'", "'a.*'", "'[-1][0]'"],
                    Preparation::Networks => &["'10.0.0.0/8'"],
                    Preparation::Polygon => &["[[0, 0], [3, 0], [0, 3]]"],
                    _ => &["''", "'(a)|%'"],
                };
                return pick(random, usual).to_owned();
            }
        };
        any_expression(random, ty, 0)
    };
    format!(
        "{}({})",
        function.name().trim_start_matches("String."),
        (0..count).map(argument).collect::<Vec<_>>().join(", ")
    )
}

/// Whether the text compiles. If it does, columns and rows must give the same values, of its type, and errors.
fn check(text: &str, dialect: Dialect, batch: &Batch) -> bool {
    let compiled = match compile(text, dialect, batch.schema()) {
        Ok(compiled) => compiled,
        Err(errors) => {
            assert!(errors.iter().all(|error| text.get(error.range.clone()).is_some()), "{text}: {errors:?}");
            return false;
        }
    };
    check_values(text, &compiled, &compiled.evaluate(batch), batch);
    true
}

fn check_values(text: &str, compiled: &EventExpr, together: &Evaluated, batch: &Batch) {
    let columns = compiled.scope.columns(batch);
    let ty = compiled.ty();
    assert_eq!((together.column.ty(), together.column.len()), (ty, batch.len()), "{text}");
    for row in 0..batch.len() {
        let slots = |slot: usize| columns[slot].get(row);
        let alone = compiled.expr.eval_generally(&slots);
        let is_spelled = |value: &Value<'_>| value.as_str().and_then(crate::event::bytes::parse).is_some();
        assert!(
            ty == Type::Json
                || alone
                    .iter()
                    .all(|value| value.ty().is_none_or(|own| own == ty || ty == Type::Bytes && is_spelled(value))),
            "{text}: {alone:?}"
        );
        let plain = compiled.expr.eval_plainly(&slots);
        if !plain.is_other() {
            assert_eq!(format!("{alone:?}"), format!("Ok({:?})", plain.value()), "{text} on {}", batch.json(row));
        }
        let shown = |value: Value<'_>| if ty == Type::Json { json::text_of(&value) } else { format!("{value:?}") };
        assert_eq!(
            together.get(row).map(shown).map_err(str::to_owned),
            alone.map(shown),
            "{text} on {}",
            batch.json(row)
        );
        if let (Column::Json(texts), Ok(value), 1..) =
            (&together.column, together.get(row), compiled.expr.term().children().len())
            && matches!(value, Value::String(_) | Value::Int(_))
        {
            assert_eq!(texts.value(row), json::text_of(&value), "{text}");
        }
        assert!(compiled.expr.can_fail() || together.failures.is_empty(), "{text}");
    }
}

fn any_dialect(random: &mut Rng) -> Dialect {
    pick(random, &[Dialect::Sql, Dialect::Sql, Dialect::Epl])
}

#[test]
fn columns_and_rows_agree_on_operators() {
    for seed in seeds(20) {
        let random = &mut Rng::with_seed(seed);
        let batch = any_batch(random);
        let compiles = |_: &_| {
            let ty = pick(random, &[&TYPES[..], &[BOOL, BOOL]].concat());
            let depth = random.u8(1..4);
            check(&any_expression(random, ty, depth), any_dialect(random), &batch)
        };
        assert!((0..100).filter(compiles).count() > 40);
    }
}

#[test]
fn every_function_copes_with_awkward_arguments() {
    for seed in seeds(5) {
        let random = &mut Rng::with_seed(seed);
        let batch = any_batch(random);
        let compiles = |function: &_| check(&any_call(random, function), Dialect::Sql, &batch);
        assert!(
            functions::all().iter().map(compiles).filter(|compiles| *compiles).count() > functions::all().len() / 2
        );
    }
}

/// Many rows that repeat a few, so that functions are called once for each distinct argument.
#[test]
fn functions_give_the_same_where_arguments_repeat() {
    let random = &mut Rng::with_seed(1);
    let rows: Vec<u32> = (0..200).map(|_| random.u32(..24)).collect();
    let batch = any_batch(random).take(&rows);
    let times = (0..200).map(|row| 1_710_028_790_000_000 + row * row * row * 70_001);
    let batch = batch.with_own_times(times);
    for zone in ["", ", 'America/New_York'"] {
        let formats = ["%F", "%H", "%I:%M", "%s", "%S%.f", "%p"]
            .map(|format| format!("strftime(event_time(), '{format}'{zone})"));
        let units = ["month", "day", "hour", "minute", "second", "millisecond"].into_iter();
        let parts = units
            .flat_map(|unit| ["date_trunc", "date_part"].map(|name| format!("{name}('{unit}', event_time(){zone})")));
        parts.chain(formats).for_each(|text| assert!(check(&text, Dialect::Sql, &batch), "{text}"));
    }
    for function in functions::all() {
        check(&any_call(random, function), Dialect::Sql, &batch);
    }
}

#[test]
fn expressions_give_the_same_together_as_alone_on_fields_that_are_decoded_on_demand() {
    for seed in seeds(30) {
        let random = &mut Rng::with_seed(seed);
        let batch = any_batch(random);
        let batch = batch.with_raw(batch.schema().clone(), (0..batch.len()).map(|row| batch.json(row)), |_| true);
        let mut scope = EventScope::new(batch.schema());
        let common = any_expression(random, BOOL, 2);
        let texts = (0..12).map(|number| match any_expression(random, BOOL, 2) {
            other if number % 2 == 0 => format!("{other} and {common}"),
            other => format!("if({common}, {other}, null)"),
        });
        let compile = |text: String| {
            let ast = parse(&text, Dialect::Sql, &Params::default()).ok()?;
            Some((text, Checker::new(Dialect::Sql).compile(&ast, &mut scope)?))
        };
        let compiled: Vec<_> = texts.filter_map(compile).collect();
        let exprs = Exprs::new(compiled.iter().map(|(_, expr)| expr));
        let undecoded = batch.undecoded();
        let columns = scope.over(&undecoded);
        let mut evaluation = exprs.on(batch.len(), &columns);
        for (number, (text, expr)) in compiled.iter().enumerate() {
            let alone = EventExpr { expr: expr.clone(), scope: scope.clone() };
            check_values(text, &alone, &evaluation.result(number), &batch);
        }
    }
}

#[test]
fn mangled_text_never_panics() {
    let pieces: Vec<&str> =
        "( ) [ ] , . ' \" ` \\ ${ } ${ids} ${who} é 😀 \0 -- /* // :: : * - 0x 1e 9999999999999999999 . \
        5m 1L in not is like escape case when end from filter(where distinct interval cast( trim( extract( null \\u00"
            .split(' ')
            .collect();
    for seed in seeds(20) {
        let random = &mut Rng::with_seed(seed);
        let batch = any_batch(random).slice(0..4);
        for _ in 0..200 {
            let ty = pick(random, &TYPES);
            let example = functions::all()[random.usize(..functions::all().len())].example();
            let original = if random.bool() { any_expression(random, ty, 2) } else { example.0.to_owned() };
            let mut text: Vec<char> = original.chars().collect();
            for _ in 0..random.u8(1..4) {
                let start = random.usize(..=text.len());
                let cut = start..(start + random.usize(..3)).min(text.len());
                text.splice(
                    cut,
                    [pick(random, &pieces), pick(random, &["", " "])].concat().chars().take(random.usize(..24)),
                );
            }
            let text = String::from_iter(text);
            check(&text, any_dialect(random), &batch);
            let tokens = crate::expression::tokens(&text, pick(random, &["expression", "epl"]));
            assert!(tokens.iter().all(|(range, _)| text.get(range.clone()).is_some_and(|token| !token.is_empty())));
        }
    }
}
