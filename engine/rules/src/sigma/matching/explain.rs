//! Says which of an event's values set a rule off, or which part of a rule they failed.

use indexmap::{IndexMap, IndexSet};
use weir_core::{
    event::{Value, json},
    expr::quoted,
};

use super::{FieldId, Label, Matcher, Scan, Sign, Test, event::Spelling};

/// How many alternatives, or values of one field, a reason spells out.
const MOST_SHOWN: usize = 3;

type Found<'a> = IndexMap<String, IndexSet<(&'a str, Spelling)>>;

impl Matcher {
    fn holds(&self, test: &Test, scan: &Scan) -> bool {
        test.holds(&|leaf| match leaf {
            Test::Check(index) => self.check(*index, scan),
            leaf => matches!(leaf, Test::Mark(mark) if scan.has(*mark)),
        })
    }

    /// An object of the fields that made a rule hold, with their values. Keywords are given as the text that was found.
    pub fn matched(&self, rule: usize, scan: &Scan) -> Value<'static> {
        let mut found = Found::new();
        self.gather(&self.tests[rule], false, scan, &mut found);
        json::object_of(found.iter().map(|(name, values)| {
            let typed = |index: usize| match values[index] {
                (text, Spelling::Json) => json::value(text),
                (text, _) => text.into(),
            };
            (name.as_str(), if values.len() == 1 { typed(0) } else { json::list_of((0..values.len()).map(typed)) })
        }))
    }

    /// Adds what each part that holds has found, even if the whole doesn't hold.
    fn gather<'a>(&'a self, test: &Test, is_keyword: bool, scan: &'a Scan, found: &mut Found<'a>) {
        match test {
            Test::All(parts) | Test::Any(parts) => {
                let holding = parts.iter().filter(|part| self.holds(part, scan));
                holding.for_each(|part| self.gather(part, is_keyword, scan, found));
            }
            Test::Labelled(labelled) => match labelled.0 {
                Label::Item(field, _) if self.is_keywords(field) => self.gather(&labelled.1, true, scan, found),
                Label::Item(field, _) => {
                    for value in scan.values(field).filter(|value| value.spelling != Spelling::Alias) {
                        found.entry(self.name(field)).or_default().insert((value.written, value.spelling));
                    }
                }
                _ => self.gather(&labelled.1, false, scan, found),
            },
            Test::Mark(mark)
                if let (true, Some((Sign::Text(field, _, text), _))) =
                    (is_keyword, self.catalog.marks.get_index(*mark as usize)) =>
            {
                found.entry(self.name(*field)).or_default().insert((text, Spelling::Text));
            }
            Test::Mark(_) | Test::Check(_) | Test::Not(_) => {}
        }
    }

    fn is_keywords(&self, field: FieldId) -> bool {
        self.catalog.fields[field as usize].is_empty()
    }

    fn name(&self, field: FieldId) -> String {
        if self.is_keywords(field) { "keywords".to_owned() } else { self.catalog.fields[field as usize].join(" or ") }
    }

    /// The rules that don't hold, those first that came closest.
    pub fn misses(&self, scan: &Scan) -> Vec<usize> {
        let mut candidates = Vec::new();
        self.find_candidates(scan, &mut candidates);
        let mut missed: Vec<usize> =
            (0..self.tests.len()).filter(|rule| !self.holds(&self.tests[*rule], scan)).collect();
        missed.sort_by_cached_key(|rule| {
            (
                candidates.binary_search(&(*rule as u32)).is_err(),
                std::cmp::Reverse(self.items_held(&self.tests[*rule], scan)),
            )
        });
        missed
    }

    fn items_held(&self, test: &Test, scan: &Scan) -> usize {
        match test {
            Test::All(parts) | Test::Any(parts) => parts.iter().map(|part| self.items_held(part, scan)).sum(),
            Test::Labelled(labelled) if let Label::Part(_) = labelled.0 => self.items_held(&labelled.1, scan),
            Test::Labelled(_) => self.holds(test, scan).into(),
            Test::Mark(_) | Test::Check(_) | Test::Not(_) => 0,
        }
    }

    /// Why a rule doesn't hold, as in "`selection` fails: User is 'ann', which doesn't fit `User: root`".
    pub fn why_not(&self, rule: usize, scan: &Scan) -> String {
        self.why(&self.tests[rule], true, scan)
    }

    /// Why a test doesn't come out as `wanted`.
    fn why(&self, test: &Test, wanted: bool, scan: &Scan) -> String {
        match test {
            Test::Not(part) => self.why(part, !wanted, scan),
            Test::All(parts) | Test::Any(parts) => {
                let one_decides = matches!(test, Test::All(_)) == wanted;
                let at_fault = parts.iter().filter(|part| self.holds(part, scan) != wanted);
                let shown = at_fault.take(if one_decides { 1 } else { MOST_SHOWN });
                let mut reasons: Vec<String> = shown.map(|part| self.why(part, wanted, scan)).collect();
                reasons.extend(
                    (!one_decides && parts.len() > MOST_SHOWN)
                        .then(|| format!("and {} more", parts.len() - MOST_SHOWN)),
                );
                reasons.join("; ")
            }
            Test::Labelled(labelled) => match &labelled.0 {
                Label::Part(name) => {
                    format!(
                        "{name} {}: {}",
                        if wanted { "fails" } else { "rules it out" },
                        self.why(&labelled.1, wanted, scan)
                    )
                }
                Label::Item(field, entry) => {
                    format!("{} {} `{entry}`", self.stated(*field, scan), if wanted { "doesn't fit" } else { "fits" })
                }
                Label::Source(name) => format!("the event is not of the log source {name}"),
            },
            Test::Mark(_) | Test::Check(_) => unreachable!("each stands inside a label"),
        }
    }

    /// The start of a sentence about a field, as in "User is 'ann', which".
    fn stated(&self, field: FieldId, scan: &Scan) -> String {
        let values: Vec<String> =
            scan.values(field).take(MOST_SHOWN).map(|value| quoted(&value.written.into())).collect();
        match (self.is_keywords(field), values.is_empty()) {
            (true, _) => "the event's text".to_owned(),
            (_, true) => format!("{} is null, which", self.name(field)),
            _ => format!("{} is {}, which", self.name(field), values.join(" and ")),
        }
    }
}
