//! What expressions give.

use super::{assert_values, compile, sample, value};
use crate::expr::{
    Checker, Condition,
    Dialect::{Epl, Sql},
    Params, Parser, functions, parse,
};

#[test]
fn every_function_gives_what_its_example_says() {
    let is_internal = |function: &&functions::Function| function.help().is_empty() && function.example().0.is_empty();
    for function in functions::all().iter().filter(|function| !is_internal(function)) {
        let (text, expected) = function.example();
        assert_eq!(value(text, if function.name().contains('.') { Epl } else { Sql }), expected, "{text}");
    }
}

#[test]
fn operators_follow_sql() {
    assert_values(
        Sql,
        r#"
        1 + 2 * 3 - 4 → 3
        i - 2 - 1 → 4
        -i % 4 → -3
        i / 2 → 3.5
        i / z → null
        i % z → null
        x % 0 → null
        -9223372036854775808 % -1 → 0
        9223372036854775807 + i → !9223372036854775807 + 7 overflows
        1e308 * x → !1e308 * 2.5 overflows
        9007199254740993 > 9007199254740992.0 → true
        not i = 7 or b and false → false
        n > 1 and false → false
        n > 1 or false → null
        i in (1, null) → null
        i not in (1, 2.5) → true
        i in (z, 7.0) → true
        i between 9 and 1 → false
        i + 0 between n and 3 → false
        i not between n and 9 → null
        i in [1:7) → false
        n is not distinct from null and i is distinct from n → true
        (n > 1) is not true → true
        s || n → null
        s || 1 + 2 → "héllo3"
        'it''s' → "it's"
        s like 'h_l%' and s not like 'H%' and s like '%' and 'a.c' not like 'a\_c' → true
        case i when 1 then 'one' when 7 then 'seven' end → "seven"
        case when b then 1 else x end → 1.0
        case when b then end else 0 end → 3
        "a.b" + a.b /* flattened */ + `end` -- three → 11
        i = '7' → true
        "#,
    );
}

#[test]
fn branches_not_taken_do_not_fail() {
    assert_values(
        Sql,
        "
        z = 0 or cast(s as int) > 1 → true
        z = 1 and cast(s as int) > 1 → false
        coalesce(i, cast(s as int)) → 7
        if(b, 1, cast(s as int)) → 1
        n = 1 and cast(s as int) > 1 → !cannot read 'héllo' as an int
        ",
    );
}

#[test]
fn casts_convert_or_say_why_not() {
    assert_values(
        Sql,
        r#"
        cast(-x as int) → -2
        cast(x * 1e300 as int) → !cannot read 2.5e300 as an int
        cast(' 42 ' as bigint) + '1.9'::int → 43
        cast('9007199254740993' as int) → 9007199254740993
        try_cast(s as float) → null
        try_cast('NaN' as float) → null
        cast('Yes' as bool) → true
        cast(10.0 as string) → "10.0"
        cast('{"a": [1]}' as json).a[0] → 1
        cast(1700000000000 as timestamp) = event_time() → true
        cast(at as date) → "2024-03-10T00:00:00Z"
        "#,
    );
}

#[test]
fn json_values_convert_for_each_event() {
    assert_values(
        Sql,
        r#"
        j.k + 1 → 6
        j.l[2].m * 2 → 7.0
        j['l'][-2] → "two"
        j.l[9] is null and j.k.deeper is null → true
        big + 1 → 123456789012345678901234567891
        big > 123456789012345678901234567889 → true
        -big % 1000 → -890
        digits + 1 → 13
        j.t = 7 and j.t = '007' and j.t != '7' and j.k = '05' → true
        j.l[1] = 2 → false
        j.l[1] > 2 → !cannot compare 'two' with 2
        j.l + 1 → !cannot read [1,"two",{"m":3.5}] as a number
        j.k in ('a', 5) and 'two' in j.l → true
        left(s, j.l[2].m) → !cannot read 3.5 as a whole number
        length(j.l) + length(j.t) → 6
        coalesce(j.none, 'x') → "x"
        "#,
    );
}

#[test]
fn paths_and_lists_mean_what_they_say() {
    assert_values(
        Sql,
        r#"
        json_remove('{"geo": {"ip": 1, "city": 2}}', 'geo.ip') → {"geo":{"city":2}}
        json_remove(j, '$.l[2].m', '/k', 't') → {"l":[1,"two",{}]}
        json_value(j, '/k') || json_value(j, '/l/2/m') → "53.5"
        [list_max([[10], [9]]), list_min([[10], [9]]), list_sort([[10], [9, 1], [9]])] → [[10],[9],[[9],[9,1],[10]]]
        j.l[].m → [null,null,3.5]
        j.k[] → null
        list_transform([1, 2], (x, n) -> list_transform([x, i], y -> y * n)) → [[1,7],[4,14]]
        [s || x for x in j.l if typeof(x) = 'int'] → ["héllo1"]
        j.l.filter(lambda e: e.m > 1) → [{"m":3.5}]
        list_transform(j.l, x -> x + 1) → !cannot read 'two' as a number
        substring(s for 2) || substring(s for 2 from 3) → "héll"
        [cast('20240310' as date), cast(202403101530 as timestamp)] → ["2024-03-10T00:00:00Z","2024-03-10T15:30:00Z"]
        "#,
    );
}

#[test]
fn parameters_are_values_and_never_syntax() {
    assert_values(
        Sql,
        r#"
        ${who} → "x' or '1'='1"
        '<${limit}>' || '${' → "<5>${"
        '$${IFS} $${limit}' → "${IFS} $5"
        i in ${ids} and i in (1, ${ids}) and i > ${limit} → true
        "#,
    );
}

#[test]
fn times_and_durations_mix() {
    assert_values(
        Sql,
        r#"
        event_time() + 1h30m - interval '5' minute → "2023-11-14T23:38:20Z"
        event_time() between '2023-11-14' and '15 Nov 2023 00:00' → true
        at - 1.5 sec → "2024-03-10T06:29:58.500Z"
        at - at < 1ms → true
        (event_time() + i * 1s) - event_start() → 7.0
        (at - event_time()) / 1d > 116 → true
        event_time() + 9000 * 365d → !2023-11-14T22:13:20Z + 2.83824e17 overflows
        date_add('day', 1, at, 'America/New_York') - at → 82800.0
        date_trunc('hour', at, 'Asia/Kolkata') → "2024-03-10T06:30:00Z"
        date_trunc('hour', '2024-11-03T06:30Z', 'America/New_York') → "2024-11-03T06:00:00Z"
        date_trunc('quarter', '2024-06-30') → "2024-04-01T00:00:00Z"
        timestampdiff(month, '2024-01-31', '2024-02-29') → 1
        timestampdiff('year', at, '2022-03-11') → -1
        date_diff('year', '2023-12-31', '2024-01-01') → 1
        extract(hour from at) → 6
        [to_timestamp(j.k), to_timestamp([at][0])] → ["1970-01-01T00:00:05Z","2024-03-10T06:30:00Z"]
        epoch_ms(timestamp '1969-12-31 23:59:59.9995') → -1
        strptime('1/7/2024 12', '%d/%m/%Y %H', 'Europe/Paris') → "2024-07-01T10:00:00Z"
        "#,
    );
}

#[test]
fn functions_hold_at_their_edges() {
    assert_values(
        Sql,
        r#"
        substring(s from 2 for 2) || substring(s, 0, 2) || substring(s, -2) || substring(s, 99) → "élhlo"
        left(s, -3) || right(s, -3) || right(s, 0) || lpad(s, 2) → "hélohé"
        trim(leading 'h' from s) || position('l' in s) → "éllo3"
        repeat(s, 9223372036854775807) → !the result would be longer than 16 MiB
        lpad(s, 9223372036854775807) → !the result would be longer than 16 MiB
        [round(-x), round(1250, -2), round(-1249, -2), round(x, 400), floor(i)] → [-3.0,1300,-1200,2.5,7]
        [round(-208.785, 2), round(0.125, 2), trunc(0.29, 2)] → [-208.78,0.13,0.29]
        sqrt(-x) → !sqrt(-2.5) has no finite value
        regexp_extract(s, s) → "héllo"
        regexp_matches(s, s || '(') → !'héllo(' is not a regular expression: unclosed group
        ip_in('::ffff:10.0.0.9', '192.0.2.0/24, 10.0.0.1-10.0.0.9, 10.0.0.2') → true
        ip_in('11.0.0.0', '10.0.0.0/8') or ip_in('::1', '0.0.0.0/0') → false
        ip_in(s, '10.0.0.0/8') → !'héllo' is not an IP address
        [url_host('http://u:p@[2001:db8::1]:80/'), url_host('/a//b'), url_decode('%é%4')] → ["2001:db8::1",null,"%é%4"]
        json_extract(j, 'l[-1]."m"') → 3.5
        in_polygon(2, 2, 'POLYGON((0 0, 4 0, 4 4, 0 4, 0 0), (1 1, 3 1, 3 3, 1 3, 1 1))') → false
        in_polygon(4, 2, [[0, 0], [4, 0], [4, 4], [0, 4]]) → true
        in_polygon(5.2, 5.5, '{"type":"MultiPolygon","coordinates":[[[[0,0],[1,0],[1,1]]],[[[5,5],[6,5],[6,6]]]]}') → true
        round(distance(0, 179.5, 0, -179.5)) → 111195.0
        "#,
    );
}

#[test]
fn exactly_one_of_allens_relations_holds() {
    let relations = functions::all().iter().map(|function| function.name());
    let relations: Vec<_> = relations.filter(|name| functions::is_interval_relation(name)).collect();
    assert_eq!(relations.len(), 13);
    for (start, end) in (0..8).flat_map(|start| (start + 1..8).map(move |end| (start, end))) {
        let each: Vec<_> = relations.iter().map(|name| format!("{name}({start}, {end}, 2, 5)::int")).collect();
        assert_eq!(value(&each.join(" + "), Sql), "1", "{start} to {end}");
    }
}

#[test]
fn epl_follows_esper() {
    assert_values(
        Epl,
        r#"
        "a\tb" || 'c\d' // note → "a\tbc\\d"
        5L + 2d → 7.0
        i / z > 1e308 → true
        i between 9 and 1 → true
        n between 1 and 9 or n not between 1 and 9 → false
        i in (1:7] and i not in (7:9) → true
        n is null and i is not n and i is 7 → true
        s regexp 'l+' → false
        cast(x, string) || cast(x, long) → "2.52"
        max(i, x, 1) → 7.0
        min(i, n) → null
        Math.abs(-i) + Math.round(-x) → 5
        s.toUpperCase().substring(1).contains("LL") → true
        "#,
    );
}

#[test]
fn the_parser_stops_where_another_grammar_goes_on() {
    let mut parser = Parser::new("a.v > 1 -> x[0].y sec 500 msec; count(*, ok) as n", Epl, &Params::new());
    let text = parser.text();
    assert_eq!(parser.expression().unwrap().source(text), "a.v > 1");
    assert!(parser.eat("->"));
    assert_eq!(parser.period().unwrap().source(text), "x[0].y sec 500 msec");
    assert!(parser.eat(";"));
    assert_eq!(parser.expression().unwrap().source(text), "count(*, ok)");
    assert!(parser.eat_all(&["AS", "n"]) && parser.is_at_end());
    for (text, dialect) in [("0.1 min 500 msec", Epl), ("6.5", Epl), ("6s 500ms", Sql), ("'6500ms'", Sql)] {
        let period = Parser::new(text, dialect, &Params::new()).period().unwrap();
        let micros = Checker::new(dialect).duration(&period, &mut ()).unwrap();
        assert_eq!(micros.as_constant(), Some(&6_500_000.into()), "{text}");
    }
}

#[test]
fn long_runs_need_no_deep_stack() {
    let run = |part: &str, between: &str| vec![part; 10_000].join(between);
    assert_eq!(value(&run("i", " + "), Sql), "70000");
    assert_eq!(value(&run("i = 1", " or "), Sql), "false");
    assert_eq!(value(&format!("i in ({}, 7)", run("1", ",")), Sql), "true");
}

#[test]
fn nesting_works_up_to_its_limit_and_is_refused_beyond() {
    let batch = sample();
    let wrappers = [("(", ")"), ("abs(", ")"), ("- ", ""), ("", "::float"), ("coalesce(j.k + ", ", 1)"), ("[", "]")];
    for (before, after) in wrappers.into_iter().chain([
        ("case when b then ", " end"),
        ("", "[]"),
        ("list_transform([1], x -> ", ")"),
        ("{a: ", "}"),
        ("1 // (", ")"),
    ]) {
        let nested = |depth: usize| format!("{}i{}", before.repeat(depth), after.repeat(depth));
        let deepest = (1..70).rev().find_map(|depth| compile(&nested(depth), Sql, batch.schema()).ok());
        assert!(deepest.unwrap().evaluate(&batch).failures.is_empty());
        assert!(compile(&nested(5_000), Sql, batch.schema()).unwrap_err()[0].message.contains("levels deep"));
    }
}

#[test]
fn a_condition_says_why_it_did_not_hold() {
    let batch = sample();
    for (text, reason) in [
        ("b and s = 'Héllo' and i > 9", "s is 'héllo', not 'Héllo'; i is 7, not more than 9 (2 short)"),
        ("x * 0.1 * 3 between 1 and 2", "x * 0.1 * 3 is 0.75, not at least 1 (0.25 short)"),
        ("9 < i or x >= j.k", "i is 7, not more than 9 (2 short); x is 2.5, not at least j.k (5) (2.5 short)"),
        ("not (i > ${limit})", "i is 7, not at most 5 (2 over)"),
        ("n != 1", "n is null"),
        ("not b", "b is true"),
        ("i not in (7, z)", "i is 7 and z is 0, so `i not in (7, z)` is false"),
        ("event_time() - event_start() > 5m", "event_time() - event_start() is 0s, not more than 5m (5m short)"),
    ] {
        let ast = parse(text, Sql, &super::params()).unwrap();
        let condition = Condition::compile(ast, text, batch.schema(), &mut Checker::new(Sql)).unwrap();
        assert_eq!(condition.why_not(&batch, 0), reason);
    }
}
