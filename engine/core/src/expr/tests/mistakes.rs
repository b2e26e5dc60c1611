//! What the checker says about wrong expressions.

use std::sync::Arc;

use super::{compile, params, sample};
use crate::{
    event::{Field, Schema, Type},
    expr::{Checker, Dialect::Sql, EventExpr, parse},
};

#[test]
fn each_mistake_is_underlined_and_explained() {
    for (text, underlined, words) in [
        ("digts > 1", "digts", "did you mean `digits`?"),
        ("s = \"GET\"", "\"GET\"", "text goes in single quotes"),
        ("uper(s)", "uper", "did you mean `upper`?"),
        ("sum(i) > 1", "sum", "`window`"),
        ("lag(i)", "lag", "`state`"),
        ("now()", "now", "event_time()"),
        ("upper(i)", "i", "expected a string, but this is an int"),
        ("left(s)", "left(s)", "left(text: string, count: int)"),
        ("abs(distinct i)", "abs(distinct i)", "for aggregates"),
        ("s > 1", "1", "cannot compare a string with an int"),
        ("i = 'seven'", "'seven'", "as a number"),
        ("s + 'x'", "s", "||"),
        ("i and b", "i", "expected a condition"),
        ("i + 5m", "i + 5m", "does not work on an int and a duration"),
        ("event_time() > 'soon'", "'soon'", "as a timestamp"),
        ("event_time() - event_start() > 5", "5", "has a unit"),
        ("case when b then 1 else 'x' end", "'x'", "expected an int"),
        ("s.x", "s", "has no fields"),
        ("cast(i as flaot)", "flaot", "did you mean `float`?"),
        ("s regexp '('", "'('", "unclosed group"),
        ("hour(at, 'Europe/Pariss')", "'Europe/Pariss'", "`Europe/Paris`"),
        ("date_trunc('fortnight', at)", "'fortnight'", "not a unit"),
        ("strftime(at, 'yyyy-MM')", "'yyyy-MM'", "%Y-%m-%d"),
        ("ip_in(s, '10.0.0.0/33')", "'10.0.0.0/33'", "not a network"),
        ("in_polygon(x, x, '[[1,2]]')", "'[[1,2]]'", "not a polygon"),
        ("json_value(j, '$.a[')", "'$.a['", "not a path"),
        ("at - at > interval '1' month", "interval '1' month", "cannot stand alone"),
        ("upper(s order by i)", "upper", "for aggregates"),
        ("j[1:2]", ":", "list_slice"),
        ("at::time", "time", "strftime"),
        ("at + 1M", "1M", "write 1m or 1mo"),
        ("s = '${HOME}'", "${HOME}", "$${HOME}"),
        ("list_filter(j, i)", "list_filter(j, i)", "a list and a lambda"),
        ("i > ${limt}", "${limt}", "did you mean `limit`?"),
        ("s = '${env.HOME}'", "${env.HOME}", "only in paths"),
        ("b && b", "&&", "write `and`"),
        ("s = 'open", "'", "never closed"),
        ("s = ‘a’", "‘", "straight quotes"),
        ("(i + 1", "1", "expected `)`"),
        ("", "", "expected a value"),
    ] {
        let errors = compile(text, Sql, sample().schema()).err().unwrap_or_else(|| panic!("{text} compiles"));
        let said = format!("{}; {}", errors[0].message, errors[0].help.as_deref().unwrap_or_default());
        assert!(errors.len() == 1 && said.contains(words), "{text}: {errors:?}");
        assert_eq!(&text[errors[0].range.clone()], underlined, "{text}");
    }
}

#[test]
fn all_mistakes_of_a_text_come_at_once() {
    assert_eq!(compile("nope > 1 and upper(i) = lower(x) or i", Sql, sample().schema()).unwrap_err().len(), 4);
}

#[test]
fn doubtful_expressions_compile_with_a_warning() {
    let schema = Arc::new(Schema::open(vec![Field::new("amount", Type::Int)]));
    for (text, warning) in [
        ("amuont > 1", Some("no field `amuont` is known here")),
        ("colour = 'red'", None),
        (
            "epoch_ms(sent)",
            Some("this value's type is not known in advance, so it is read as a time and gives milliseconds"),
        ),
        ("amount = null", Some("a comparison with null is never true")),
        ("amount > sqrt(-1)", Some("this always fails: sqrt(-1.0) has no finite value")),
    ] {
        let mut checker = Checker::new(Sql);
        assert!(EventExpr::compile(&parse(text, Sql, &params()).unwrap(), &schema, &mut checker).is_some());
        assert_eq!(checker.warnings.first().map(|warning| warning.message.as_str()), warning);
    }
}
