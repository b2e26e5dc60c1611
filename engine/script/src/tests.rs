//! Whole pipelines. `Case` runs each under several schedules, and fails unless all give the same bytes.

use serde_json::{Value, json};
use weir_engine::testing::Case;

fn case_of(settings: Value, events: &str) -> Case {
    let mut node = json!({"kind": "script", "from": "events"});
    node.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    Case::new("").events("events", events).node("s", node)
}

fn counting(count: u32) -> String {
    (1..=count).map(|v| format!("{{\"ts\":{},\"k\":\"{}\",\"v\":{v}}}\n", v * 1000, v % 3)).collect()
}

fn script(code: &str, count: u32) -> Case {
    case_of(json!({"code": code}), &counting(count))
}

fn errors(case: &Case) -> Vec<String> {
    case.rows("s.errors").iter().map(|row| row["error"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_script_returns_an_event_a_list_or_nothing() {
    let case =
        script("function process(e) { if (e.v > 1) return e.v == 2 ? {two: true} : [{n: 1}, null, {n: [2.5]}] }", 3);
    assert_eq!(case.text("s"), "{\"two\":true}\n{\"n\":1}\n{\"n\":[2.5]}\n");
    assert_eq!(
        errors(&script("function process(e) { return 5 }", 1)),
        ["an event must be an object, and the script gave a number"]
    );
    assert!(errors(&script("async function process(e) { return e }", 1))[0].contains("cannot wait"));
    assert!(errors(&script("function process(e) { e.own = e; return e }", 1))[0].contains("contains itself"));
}

#[test]
fn fields_that_a_script_cannot_see_pass_as_if_it_had_them() {
    let event =
        r#"{"ts":1,"id":12345678901234567890,"price":2.50,"7":"x","v":1.0,"a b":"é\n","__proto__":{"n":[1]},"z":null}"#;
    for body in [
        "return e",
        "e.v += 1; e.added = e.price; return e",
        "delete e.price; return e.v > 0 ? e : null",
        "return {...e, z: 1, price: e.v}",
        "return {first: 1, ...e}",
        "return {...e, ['pri' + 'ce']: 1}",
        "return {names: Object.keys(e), has: e.hasOwnProperty('i' + 'd')}",
        "const copy = e.v ? e : null; return {all: Object.values(copy).length}",
        "return {id: e.id + 1n}",
    ] {
        // A script that names `arguments` is given everything.
        let [sparing, whole] = ["", "arguments;"]
            .map(|more| case_of(json!({"code": format!("function process(e) {{ {more} {body} }}")}), event).text("s"));
        assert!(!whole.is_empty(), "{body}");
        assert_eq!(sparing, whole, "{body}");
    }
    let passed = case_of(json!({"code": "function process(e) { return e }"}), event).text("s");
    assert_eq!(passed.trim(), format!("{{\"7\":\"x\",{}", &event.replace("\"7\":\"x\",", "")[1..]));
}

#[test]
fn a_script_that_plainly_keeps_a_global_variable_is_refused() {
    for code in [
        "let n = 0; function process(e) { n += 1; return {n} }",
        "var n = 0\nfunction next() { return ++n }\nfunction process(e) { return {n: next()} }",
        "const n = new Set(); const process = (e) => { n.add(e.v); return {size: n.size} }",
        "const n = {}; function process(e) { n[e.k] = 1; return n }",
    ] {
        assert!(script(code, 1).problems()[0].starts_with("`n` is outside any function"), "{code}");
    }
    let harmless = "const t = {}; function fill() { t.a = 1 } fill(); let n = 5;\n\
        function process(e) { let n = 0; n++; return {a: t.a, n} }";
    assert_eq!(script(harmless, 1).text("s"), "{\"a\":1,\"n\":1}\n");
}

#[test]
fn whatever_a_script_hides_outside_state_starts_afresh_or_is_frozen() {
    let afresh = [
        ("const next = (() => { let n = 0; return () => ++n })();", "next()"),
        ("class C { #n = 0; next() { return ++this.#n } } const c = new C();", "c.next()"),
        ("function* all() { for (let n = 1; ; n++) yield n } const g = all();", "g.next().value"),
        ("const r = /a/g;", "(r.test('aaaa'), r.lastIndex)"),
        ("const d = new Date(0);", "d.setTime(d.getTime() + 1)"),
        ("const a = new Uint8Array(1); function bump(x) { return ++x[0] }", "bump(a)"),
        ("const o = {get n() { const me = this; return me.m = (me.m ?? 0) + 1 }};", "o.n"),
        ("function f() { return 0 }", "(([f] = [((n) => () => n + 1)(f())]), f())"),
        ("{ var n = 0 }", "++n"),
    ];
    for (top, value) in afresh {
        let case = script(&format!("{top}\nfunction process(e) {{ return {{n: {value}}} }}"), 4);
        assert_eq!(case.text("s"), "{\"n\":1}\n".repeat(4), "{top}");
    }
    let frozen = [
        "globalThis.n = 1",
        "n = 1",
        "Object.prototype.n = 1",
        "Array.prototype.push.n = 1",
        "Math.n = 1",
        "params.n = 1",
        "Object.getPrototypeOf([].values()).n = 1",
        "Object.getPrototypeOf(function* () {}).prototype.n = 1",
        "Object.getPrototypeOf(context).emit.n = 1",
        "Error.stackTraceLimit = 1",
        "$load.n = 1",
        "((own) => { own.n = 1 })(process)",
        "Object.assign(table.inner, {n: 1})",
    ];
    for change in frozen {
        let case = script(
            &format!("const table = {{inner: {{}}}};\nfunction process(e, s, context) {{\n{change}; return e }}"),
            1,
        );
        assert!(errors(&case).first().is_some_and(|error| error.starts_with("line 3: ")), "{change}");
    }
    let own = "class Odd extends Error { constructor() { super(); this.name = 'Odd' } }\n\
        function process(e) { const counts = {}; counts.constructor = 1; counts['toString'] = new Odd().name; return counts }";
    assert_eq!(script(own, 1).text("s"), "{\"constructor\":1,\"toString\":\"Odd\"}\n");
}

#[test]
fn the_clock_and_random_numbers_follow_from_the_event() {
    let code = "function process(e) { return {now: Date.now(), date: new Date(), hour: new Date('2024-07-01 12:30').getHours(),\n\
        made: new Date(2024, 0, 2), zoned: +new Date('1970-01-01T01:00:00+01:00'), dice: [Math.random(), Math.random()]} }";
    let rows = script(code, 40).rows("s");
    assert_eq!((&rows[1]["now"], &rows[1]["date"]), (&json!(2000), &json!("1970-01-01T00:00:02.000Z")));
    assert_eq!(
        [&rows[1]["hour"], &rows[1]["made"], &rows[1]["zoned"]],
        [&json!(12), &json!("2024-01-02T00:00:00.000Z"), &json!(0)]
    );
    let mut dice: Vec<f64> =
        rows.iter().flat_map(|row| row["dice"].as_array().unwrap()).map(|one| one.as_f64().unwrap()).collect();
    dice.sort_by(f64::total_cmp);
    dice.dedup();
    assert!(dice.len() == 80 && (0.0..0.1).contains(&dice[0]) && (0.9..1.0).contains(&dice[79]), "{dice:?}");
}

#[test]
fn a_throw_or_a_limit_fails_only_its_event_and_names_the_line() {
    let code = "function process(e, state) {\n  state.n = (state.n ?? 0) + 1;\n  if (e.v == 1) throw 'odd';\n  \
        if (e.v == 2) e.missing.member;\n  if (e.v == 3) for (;;) try { Math.abs(1) } catch {}\n  \
        if (e.v == 4) try { new Array(1e7).fill(1) } catch {}\n  if (e.v == 5) process(e, state);\n  return state }";
    let case = case_of(json!({"code": code, "max_steps": 100_000, "max_memory": "2MB"}), &counting(6));
    let expected = [
        "line 3: odd",
        "line 4: TypeError",
        "line 5: stopped after 100000 steps",
        "more than 2000000 bytes",
        "RangeError",
    ];
    let found = errors(&case);
    assert!(found.len() == 5 && found.iter().zip(expected).all(|(error, part)| error.contains(part)), "{found:#?}");
    assert_eq!(case.text("s"), "{\"n\":1}\n");
}

#[test]
fn an_endless_loop_is_named_by_its_own_line() {
    for endless in ["while (true) {}", "for (let i = 0; ; ) {}", "do {} while (v > 0)"] {
        let code = format!(
            "function process({{v}}) {{\n  for (let i = 0; i < 9; i++) if (v) /[(]/.test(v);\n\n  {endless}\n}}"
        );
        let case = case_of(json!({"code": code, "max_steps": 100_000}), &counting(1));
        assert!(case.pipeline().nodes().iter().any(|node| node.is_slow));
        let found = errors(&case);
        assert!(found[0].starts_with("line 4: stopped"), "{endless}: {found:?}");
    }
}

#[test]
fn the_limits_fall_at_the_same_place_under_any_schedule() {
    let code = "function process(e) { for (let i = 0; i < 30000 + e.v * 500; i++); return {v: e.v} }";
    let passed = case_of(json!({"code": code, "max_steps": 100_000}), &counting(14)).rows("s").len();
    assert!((1..14).contains(&passed), "{passed}");
    let depth = "function dive(n) { try { return dive(n + 1) } catch { return n } } function process(e) { return {n: dive(0)} }";
    assert!(script(depth, 5).rows("s")[4]["n"].as_u64() > Some(20));
}

#[test]
fn state_keeps_what_json_cannot() {
    let code = "function process(e, state) { if (!state.seen) Object.assign(state, {seen: new Set(), least: Infinity, \
        at: new Map(), big: 1n}); const before = state.least === Infinity; state.seen.add(e.v); state.big *= 1000000000000n; \
        state.at.set(e.v, new Date()); return {before, ...state} }";
    let case = case_of(json!({"code": code, "by": "k"}), &counting(4));
    let last = r#"{"before":true,"seen":[1,4],"least":null,"at":{"1":"1970-01-01T00:00:01.000Z","4":"1970-01-01T00:00:04.000Z"},"big":1000000000000000000000000}"#;
    assert_eq!(case.text("s").lines().last(), Some(last));
    assert!(
        errors(&script("function process(e, state) { state.f = () => 1 }", 1))[0].contains("cannot keep this Function")
    );
}

#[test]
fn timers_fire_in_event_time_and_ports_take_what_is_emitted() {
    let code = "function process(e, state, context) { context.setTimer(e.v == 1 ? '1h' : 1500, 'quiet'); \
        if (e.v == 2) context.clearTimer('quiet'); context.emit('seen', {v: e.v}) }\n\
        function onTimer(name, state, context) { context.setTimer(1500, name); return {name, key: context.key, at: context.time} }";
    let case = case_of(json!({"code": code, "by": "k", "ports": ["seen"]}), &counting(4));
    let fired: Vec<String> =
        case.timed_rows("s").iter().map(|row| format!("{} {} {}", row["key"], row["at"], row["_time"])).collect();
    assert_eq!(fired, ["\"0\" 4500 4500", "\"1\" 5500 5500"]);
    assert_eq!(case.rows("s.seen").len(), 4);
    assert!(errors(&script("function process(e, s, context) { context.setTimer(5) }", 1))[0].contains("onTimer"));
    assert!(errors(&script("function process(e, s, context) { context.emit('x', e) }", 1))[0].contains("no port x"));
}

#[test]
fn a_key_is_forgotten_after_its_ttl() {
    let code = "function process(e, state) { state.n = (state.n ?? 0) + 1; return state }";
    let events = [0, 1500, 3000, 5000].map(|ts| format!("{{\"ts\":{ts}}}\n")).concat();
    let counts: Vec<Value> =
        case_of(json!({"code": code, "ttl": "2s"}), &events).rows("s").iter().map(|row| row["n"].clone()).collect();
    assert_eq!(counts, [1, 2, 3, 1]);
}

#[test]
fn fields_are_learnt_from_the_first_events_or_declared() {
    for parameters in ["e", "e, state = {}"] {
        let code = format!(
            "function process({parameters}) {{ if (e.v > 2) return {{n: e.v == 4 ? 'four' : e.v, at: e.ts, late: true}} }}"
        );
        let case = case_of(json!({"code": code, "fields": {"n": "int", "at": "timestamp"}}), &counting(4));
        let printed = case.printed("from: s, format: csv, time_format: epoch_s").0;
        assert!(printed.starts_with("n,at,late,") && printed.ends_with("\n3,3,true,\n"), "{printed}");
        assert_eq!(errors(&case), ["`n` is declared as int, and the script gave \"four\""]);
    }
}

#[test]
fn a_file_imports_from_its_own_folder() {
    let with = |main: &str| {
        script("js/main.js", 2)
            .file("js/main.js", main)
            .file(
                "js/lib/a.js",
                "import table from '../t.json' with {type: 'json'}\nexport * from './b.js'\n\
                export default (v) => table.factor * v\nlet n = 0; const next = () => ++n; export {next as count}",
            )
            .file(
                "js/lib/b.js",
                "export const one = 1, two = 2;\nexport function fail() {\n  throw new Error(`no ${`${one}`}`) }",
            )
            .file("js/t.json", "{\"factor\": 10}")
    };
    let case = with(
        "import scale, {\n two as pair, count } from './lib/a.js';\nimport * as b from './lib/b.js'\n\
        export function process(e) { return e.v == 2 ? b.fail() : {v: scale(e.v) + pair + count(), s: /import '}/.source} }",
    );
    assert_eq!(case.text("s"), "{\"v\":13,\"s\":\"import '}\"}\n");
    assert_eq!(errors(&case), ["line 3 of lib/b.js: Error: no 1"]);
    assert!(case.problems()[0].starts_with("line 4 of lib/a.js: `n` is outside any function"));
    for (import, expected) in [
        ("import '../x.js'", "outside the script's folder"),
        ("import fs from 'fs'", "imports only files"),
        ("import './main.js'", "imports itself"),
        ("import {three} from './lib/b.js'", "lib/b.js does not export three"),
        ("const = 1", "line 1 of main.js: SyntaxError"),
    ] {
        let problems = with(&format!("{import}\nfunction process(e) {{}}")).problems();
        assert!(problems[0].contains(expected), "{problems:?}");
    }
}

#[test]
fn no_part_of_a_script_panics_the_checker() {
    let code = "import a, {b as c} from './x.js'\nexport default class A {}; export {c as d}; export * as n from 'é'\n\
        const {x, y: [z]} = {}, f = (é) => `a${{b: /[/]/}}`; /* c */ function process(e) { throw {...e, k: e.v / 2} }";
    for (cut, _) in code.char_indices().step_by(2) {
        for part in [&code[..cut], &code[cut..]] {
            let mut source = crate::source::Source::default();
            let error = source.read_inline(&format!("process\n{part}")).err();
            assert!(error.is_some() || source.modules.len() == 1, "{part}");
        }
    }
}
