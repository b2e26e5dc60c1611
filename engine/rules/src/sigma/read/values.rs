//! Turns one value of a selection into a test.

use std::net::IpAddr;

use ipnet::IpNet;
use weir_core::{event::json, expr::Comparison, fault::TextError, yaml::Yaml};

use super::{
    detection::Compiler,
    is_null, mistake,
    modifiers::{Form, MAX_VARIANTS, Modifiers, too_many_variants},
    number, plain_number, regexes, scalar,
};
use crate::sigma::matching::{Anchor, Check, FieldId, Sign, Test, Wildcard};

impl Compiler<'_> {
    pub fn is_null(&mut self, field: FieldId) -> Test {
        self.catalog.mark(Sign::HasValue(field)).negated_if(true)
    }

    pub fn value(&mut self, field: FieldId, modifiers: &Modifiers, value: &Yaml) -> Result<Test, TextError> {
        let text = scalar(value)?;
        if is_null(value) {
            let is_plain = modifiers.form == Form::Text && modifiers.anchor() == Anchor::Whole;
            return if is_plain { Ok(self.is_null(field)) } else { Err(mistake(value, "a value is missing")) };
        }
        let mut spellings = if modifiers.expands {
            self.expanded(text).map_err(|why| mistake(value, why))?
        } else {
            vec![text.to_owned()]
        };
        // YAML reads `0x17` as 23, and an event may have either.
        let typed = (!text.starts_with(char::is_alphabetic)).then(|| value.to_json()).filter(|typed| typed.is_number());
        let plain = typed.and_then(|number| plain_number(&json::value(&number.to_string())));
        match (plain.filter(|plain| plain != text), modifiers.form) {
            (Some(plain), Form::Number) => spellings = vec![plain],
            (Some(plain), Form::Text) if modifiers.anchor() == Anchor::Whole => spellings.push(plain),
            _ => {}
        }
        let tests =
            spellings.iter().map(|text| self.spelling(field, modifiers, text).map_err(|why| mistake(value, why)));
        let mut tests: Vec<Test> = tests.collect::<Result<_, _>>()?;
        Ok(if tests.len() == 1 { tests.remove(0) } else { Test::Any(tests) })
    }

    fn spelling(&mut self, field: FieldId, modifiers: &Modifiers, text: &str) -> Result<Test, String> {
        let Modifiers { is_cased, .. } = *modifiers;
        let check = match modifiers.form {
            Form::Text => {
                let patterns = modifiers.patterns(Wildcard::parse(text))?;
                return Ok(Test::Any(
                    patterns.into_iter().map(|pattern| self.pattern(field, pattern, is_cased)).collect(),
                ));
            }
            Form::Regex => {
                let (regex, clues) = regexes::compile(text, &modifiers.flags)?;
                let clues = clues.into_iter().map(|clue| (Anchor::Anywhere, clue)).collect();
                return Ok(self.catalog.check(field, clues, Check::Regex(regex)));
            }
            Form::Exists => {
                let must_exist = match text.to_lowercase().as_str() {
                    "true" | "yes" => true,
                    "false" | "no" => false,
                    _ => return Err(format!("`exists` takes true or false, not `{text}`")),
                };
                return Ok(self.catalog.mark(Sign::Exists(field)).negated_if(!must_exist));
            }
            Form::Network => {
                let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
                Check::Network(network.map_err(|_| format!("`{text}` is no network such as 10.0.0.0/8"))?)
            }
            Form::Number => {
                let limit = number(text).ok_or_else(|| format!("`{text}` is no number"))?;
                Check::Compare(modifiers.time_part, modifiers.comparison.unwrap_or(Comparison::Equal), limit)
            }
            Form::Reference => {
                let name = Wildcard::parse(text).as_plain().filter(|name| !name.is_empty());
                let other = self.field(&name.ok_or_else(|| format!("`{text}` is no field's name"))?);
                Check::Reference { other, anchor: modifiers.anchor(), is_cased }
            }
        };
        Ok(self.catalog.check(field, Vec::new(), check))
    }

    fn pattern(&mut self, field: FieldId, pattern: Wildcard, is_cased: bool) -> Test {
        let folded = pattern.folded();
        match folded.as_literal() {
            Some((anchor, text)) if text.is_empty() && anchor != Anchor::Whole => {
                self.catalog.mark(Sign::HasValue(field))
            }
            Some((anchor, text)) if !is_cased => self.catalog.mark(Sign::Text(field, anchor, text)),
            _ => {
                let clues = Vec::from_iter(folded.longest_literal());
                self.catalog.check(
                    field,
                    clues,
                    Check::Wildcard { pattern: if is_cased { pattern } else { folded }, is_cased },
                )
            }
        }
    }

    /// The texts that a value with `%placeholders%` stands for.
    fn expanded(&self, mut rest: &str) -> Result<Vec<String>, String> {
        let mut texts = vec![String::new()];
        while let Some(letter) = rest.chars().next() {
            let placeholder =
                rest.strip_prefix('%').and_then(|after| after.split_once('%')).filter(|(name, _)| !name.is_empty());
            let (length, choices) = match placeholder {
                Some((name, _)) => {
                    let values = self.environment.placeholders.get(name).filter(|values| !values.is_empty());
                    let values =
                        values.ok_or_else(|| format!("the node's `placeholders` give no values for `%{name}%`"))?;
                    (name.len() + 2, values.iter().map(|value| value.0.as_str()).collect())
                }
                None if rest.starts_with("\\%") => (2, vec!["%"]),
                None if rest.starts_with("\\\\") => (2, vec![&rest[..2]]),
                None => (letter.len_utf8(), vec![&rest[..letter.len_utf8()]]),
            };
            if texts.len() * choices.len() > MAX_VARIANTS {
                return Err(too_many_variants());
            }
            texts = texts.iter().flat_map(|text| choices.iter().map(move |choice| format!("{text}{choice}"))).collect();
            rest = &rest[length..];
        }
        Ok(texts)
    }
}
