//! What the checker and editors make of a pattern's text.

use weir_core::event::time::{DAY, HOUR};

use super::case;
use crate::{
    PatternEvent, PatternStart, PatternSteps, describe_pattern,
    pattern::{Syntax, syntax::Form, words::brief},
};

fn problems(pattern: &str, settings: &str) -> String {
    case(&format!("pattern: '{pattern}', {settings}"), "A1@0").problems().join("\n")
}

#[test]
fn mistakes_are_refused_with_their_cause() {
    let deep = format!("{}A{}", "(".repeat(99), ")".repeat(99));
    let long = ["A"; 300].join(" -> ");
    for (pattern, message) in [
        ("every not A", "repeating it would never end"),
        ("every (timer:interval(0s) or A)", "repeating it would never end"),
        ("(not A) until B", "repeating it would never end"),
        ("every (A where timer:within(0s))", "must be more than zero"),
        ("[2:4] A", "needs `until`"),
        ("[4:2] A until B", "no count is at least 4 and at most 2"),
        ("a=A -> B(vv = a.v)", "did you mean `v`?"),
        ("[2] a=A -> B(v = a.v)", "`a` repeats"),
        ("A where v > 1", "goes in brackets after its name"),
        ("timer:intervall(5s)", "did you mean `interval`?"),
        ("timer:at(0, 0, 30, 2, *)", "no date fits"),
        ("timer:at(60, *, *, *, *)", "from 0 to 59 for the minute"),
        ("A ->", "the text ends here"),
        (&deep, "more than 32 levels deep"),
        (&long, "at most 256 parts"),
    ] {
        let found = problems(pattern, "within: 1s");
        assert!(found.contains(message), "{pattern}: {found}");
    }
    assert!(problems("a=A", "emit: {x: v}").contains("as in a.v"));
}

#[test]
fn rules_that_can_hold_matches_for_ever_get_a_warning() {
    let warns = |pattern| problems(pattern, "").contains("for ever");
    assert!(
        ["every A -> B", "every A and B", "every A -> every timer:interval(1s)", "A until B"].into_iter().all(warns)
    );
    for bounded in [
        "every A",
        "A -> B",
        "every A -> B where timer:within(1s)",
        "every A -> (timer:interval(1s) and not B)",
        "every A -> (B or timer:interval(1s))",
        "every ((A -> B) where timer:within(1s))",
    ] {
        assert_eq!(problems(bounded, ""), "", "{bounded}");
    }
    assert_eq!(problems("every A -> B", "within: 1s"), "");
}

#[test]
fn calendars_follow_their_time_zone() {
    let next = |text: &str, now| match Syntax::outline(text).unwrap().form {
        Form::At(calendar) => calendar.next_after(now).unwrap(),
        _ => unreachable!(),
    };
    assert_eq!(next("timer:at(0, 0, *, *, *)", 0), DAY);
    assert_eq!(next("timer:at(0, 9, *, *, 1, 0, 'Asia/Tokyo')", 0), 4 * DAY);
    assert_eq!(next("timer:at(0, 6, 29, 2, *)", 0), (2 * 365 + 59) * DAY + 6 * HOUR);
}

#[test]
fn steps_are_written_as_they_were_read() {
    for text in [
        "every a=Fail -> [4] b=Fail",
        "every a=Order(amount > ${least}) -> (timer:interval(10m) and not Payment(id = a.id))",
        "every (a=A -> (b=B or c=C) where timer:within(2 sec))",
        "a=\"page view\" -> ([3] b=B and not C and not D) where timer:within(1m) -> timer:interval(5s)",
        "every ([2] (A or B)) where timer:within(5s)",
    ] {
        assert_eq!(PatternSteps::parse(text).unwrap().to_string(), text);
    }
    let steps = PatternSteps::parse("every (a=A(x or y, z) -> (not C and B where timer:within(1s)))").unwrap();
    assert_eq!(steps.start, PatternStart::AfterEachMatch);
    assert_eq!(steps.steps[0].events, [PatternEvent::new("a", "A", "(x or y) and z")]);
    assert_eq!(steps.steps[1].to_string(), "(B and not C) where timer:within(1s)");
    for text in ["A and B", "A -> every B", "A until B", "every-distinct(a.k) a=A", "[2] (A -> B)", "not A", "A ->"] {
        assert_eq!(PatternSteps::parse(text), None, "{text}");
    }
}

#[test]
fn patterns_are_read_back_in_words() {
    for (text, short, sentence) in [
        ("every a=Fail -> [4] b=Fail", "5× Fail", "Each Fail, then 4 times Fail."),
        (
            "every a=Order -> (timer:interval(10m) and not Paid(id = a.id))",
            "Order → no Paid for 10m",
            "Each Order (call it a), then no Paid where id = a.id for 10m.",
        ),
        ("A and B and not C", "A and B and no C", "Once only: A and B in any order with no C before that."),
        (
            "every ([2:] A until B or C) where timer:within(1h)",
            "A until B or C in 1h",
            "Again and again (either (at least 2 times A until B) or C) within 1h.",
        ),
    ] {
        assert_eq!((brief(text).as_str(), describe_pattern(text).as_deref()), (short, Some(sentence)));
    }
    assert_eq!(describe_pattern("every ("), None);
}
