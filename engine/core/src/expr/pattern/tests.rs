//! The quick ways to match give what the library gives.

use std::convert::Infallible;

use arrow_array::StringViewArray;
use fastrand::Rng;

use super::{Groups, Pattern, Sieve};

fn any_pattern(random: &mut Rng) -> Pattern {
    let atoms = ["a", "b", "ab", "k", "=", "é", ".", r"\d", r"\w", r"\S", "[^=]", "[ab]", "(?-u:\\w)", "(?:a|1=)"];
    let counts = ["", "", "", "+", "*", "?", "+?", "*?", "{2}", "{1,2}", "{0,2}?"];
    let mut text = String::from(if random.u8(..4) == 0 { "^" } else { "" });
    for _ in 0..random.u8(1..5) {
        let part = [random.choice(atoms).unwrap(), random.choice(counts).unwrap()].concat();
        text += &if random.bool() { format!("({part})") } else { part };
    }
    text += if random.u8(..4) == 0 { "$" } else { "" };
    Pattern::new(&text, random.choice(["", "", "s", "i", "m"]).unwrap()).unwrap()
}

fn any_text(random: &mut Rng) -> String {
    let pieces = ["a", "a", "b", "ab", "A", "k", "=", "1", "22", " ", "\n", "é", "\u{212a}"];
    let kinds = if random.bool() { pieces.len() } else { pieces.len() - 2 };
    (0..random.u8(..9)).map(|_| pieces[random.usize(..kinds)]).collect()
}

#[test]
fn matches_and_groups_are_those_of_the_library() {
    let random = &mut Rng::with_seed(1);
    let mut straight = 0;
    for _ in 0..500 {
        let pattern = any_pattern(random);
        straight += usize::from(pattern.straight().is_some());
        for text in (0..40).map(|_| any_text(random)) {
            let numbers = || 0..pattern.group_count();
            let all = pattern.regex().captures_iter(&text);
            let expected: Vec<Vec<_>> =
                all.map(|groups| numbers().map(|group| Some(groups.get(group)?.range())).collect()).collect();
            let mut found: Vec<Vec<_>> = Vec::new();
            let Ok(()) = pattern.each_match::<Infallible>(&text, |_, groups| {
                found.push(numbers().map(|group| groups.get(group)).collect());
                Ok(())
            });
            assert_eq!(found, expected, "{} with {:?} in {text:?}", pattern.regex(), pattern.flags);
            assert_eq!(pattern.is_match(&text), !expected.is_empty(), "{} in {text:?}", pattern.regex());
        }
    }
    assert!(straight > 150);
}

#[test]
fn a_pattern_that_would_backtrack_for_ever_is_left_to_the_library() {
    let pattern = Pattern::new("a(.*)a(.*)a(.*)a(.*)a(.*)b", "").unwrap();
    let text = "a".repeat(5000);
    assert!(pattern.straight().unwrap().find(text.as_bytes(), 0, &mut []).is_err());
    assert!(!pattern.find(&text, 0, &mut Groups::default()));
}

#[test]
fn a_sieve_keeps_every_text_that_matches_and_not_all_others() {
    let random = &mut Rng::with_seed(2);
    let with_needles = |pattern: Pattern| Some((pattern.needles()?, pattern));
    let tests: Vec<_> = (0..200).map(|_| any_pattern(random)).filter_map(with_needles).collect();
    let texts = StringViewArray::from_iter_values((0..103).map(|_| any_text(random)));
    let mut kept = vec![[false; 103]; tests.len()];
    let sieve = Sieve::new(tests.iter().map(|(needles, _)| needles)).unwrap();
    sieve.sift(&texts, &Vec::from_iter(0..103), |test, row| kept[test][row as usize] = true);
    for ((_, pattern), kept) in tests.iter().zip(&kept) {
        for (text, is_kept) in texts.iter().flatten().zip(kept) {
            assert!(*is_kept || !pattern.regex().is_match(text), "{} in {text:?}", pattern.regex());
        }
    }
    assert!(kept.as_flattened().iter().filter(|is_kept| !**is_kept).count() > 2000);
}
