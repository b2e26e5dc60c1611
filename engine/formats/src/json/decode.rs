//! Turns JSON Lines into batches that keep each line's text and decode only the fields in demand.

use std::{
    borrow::Cow,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use fearless_simd::Level;
use foldhash::HashMap;
use weir_core::event::{Column, Demand, Field, Schema, Slot, Type, json, time_text::Evidence};

use super::{
    columns::{Gathered, add_ints},
    lines::{Lines, likely_lines},
    scan::{self, ANY, Classes, OBJECT},
    template::{Rule, Token},
    times::{TimeTokens, Times},
    with_valid_numbers,
};
use crate::{
    Guess,
    convert::converted_column,
    decoded::{Decoded, Draft, Findings, Placement, Rejects},
    digits::Numbers,
    stamps::Timing,
    tally::{Tallies, Tally},
    text::{Text, Views},
};

/// Digging a value out of its line later costs about this many times as much as decoding it at once.
const COST_OF_DIGGING: u64 = 50;
/// Nested members only guide completion, so a survey looks for them in this many rows of each chunk.
const ROWS_SEARCHED_FOR_MEMBERS: usize = 200;
const MEMBER_DEPTH: usize = 4;

pub struct JsonDecoder {
    schema: Arc<Schema>,
    timing: Timing,
    places: HashMap<String, usize>,
    /// For each field, how it has been used so far. This changes only how fast a column is made, never what it holds.
    uses: Vec<FieldUsage>,
    rows_decoded: AtomicU64,
    /// If set, each chunk reports the fields and the classes of value that the guess did not foresee.
    guess: Option<Arc<Guess>>,
    /// The vector instructions to use.
    pub(super) level: Level,
}

#[derive(Default)]
struct FieldUsage {
    demand: Demand,
    is_wanted: AtomicBool,
    /// Whether a value of another type has been met, so that each one must be converted or refused.
    needs_converting: AtomicBool,
}

/// How one field's column is made for one chunk. The number in a variant is the index of the field's token in each row.
enum FieldPlan<'a> {
    Later,
    Now(usize, Gathered<'a>),
    /// An `int` that is the event's time, which is read anyway.
    AsTime(usize),
    Converted(usize, Vec<Token>),
}

impl JsonDecoder {
    pub fn new(schema: Arc<Schema>, timing: Timing) -> JsonDecoder {
        let places = schema.names().enumerate().map(|(index, name)| (name.to_owned(), index)).collect();
        let uses = schema.fields.iter().map(|_| FieldUsage::default()).collect();
        JsonDecoder { schema, timing, places, uses, rows_decoded: AtomicU64::new(0), guess: None, level: Level::new() }
    }

    pub fn testing(self, guess: Option<Arc<Guess>>) -> JsonDecoder {
        JsonDecoder { guess, ..self }
    }

    /// Only a chunk with unreadable lines is searched for `NaN` and `Infinity`, so that valid JSON pays nothing.
    pub fn decode(&self, text: Text<'_>, first_line: u64, place: Placement) -> Decoded {
        let decoded = self.decode_strictly(text, first_line, place);
        match (!decoded.unreadable.is_empty()).then(|| with_valid_numbers(text.as_str())) {
            Some(Cow::Owned(valid)) => {
                Text::with(valid.into(), |text, _| self.decode_strictly(text, first_line, place))
            }
            _ => decoded,
        }
    }

    fn decode_strictly(&self, text: Text<'_>, first_line: u64, place: Placement) -> Decoded {
        loop {
            if let Some(decoded) = self.try_decoding(text, first_line, place) {
                return decoded;
            }
        }
    }

    /// `None` if a field has turned out to need converting, so that its values must be found after all.
    fn try_decoding(&self, text: Text<'_>, first_line: u64, place: Placement) -> Option<Decoded> {
        let whole = text.as_str();
        let level = self.level;
        let capacity = likely_lines(text.as_str());
        let time = TimeTokens::new(&self.timing);
        let (mut field_plans, tokens) = self.field_plans(text, &time, capacity);
        let expected: Vec<_> = field_plans.iter().map(FieldPlan::expectation).collect();
        let mut is_complete = true;
        let mut times = Times::new(&time, capacity);
        let mut raw = Views::new(text, capacity);
        let mut unforeseen = Tallies::default();
        let mut rule_of = |name: &str, class| {
            let time_token = time.token_of(name);
            let Some(&index) = self.places.get(name) else { return rule(ANY, time_token) };
            let expects = scan::classes_of(self.schema.fields[index].ty);
            match expected[index] {
                (true, token) => rule(ANY, token),
                _ if class & expects == 0 => {
                    self.uses[index].needs_converting.store(true, Relaxed);
                    is_complete = false;
                    rule(ANY, None)
                }
                (false, token) => rule(expects, token.or(time_token)),
            }
        };
        let rules = &mut |name: &str, class| {
            let rule = rule_of(name, class);
            let Some(guess) = &self.guess else { return rule };
            let seen = match guess.tallies().fields.get(name) {
                Some(Tally::Json { classes, .. }) => *classes,
                _ => 0,
            };
            let seen = seen | if class & seen == 0 { unforeseen.see_json(name, class) } else { 0 };
            Rule { expects: rule.expects & seen, ..rule }
        };
        let mut lines = Lines::scan(level, whole, (first_line, tokens), rules, &mut |block| {
            raw.push_pieces(block.lines().iter().map(|line| line.start as usize..line.end as usize));
            times.add(level, whole, block);
            for making in &mut field_plans {
                match making {
                    FieldPlan::Now(token, gathered) => gathered.extend(level, whole, block.tokens(*token)),
                    FieldPlan::Converted(token, tokens) => tokens.extend_from_slice(block.tokens(*token)),
                    FieldPlan::Later | FieldPlan::AsTime(_) => {}
                }
            }
        });
        if !is_complete {
            return None;
        }
        self.rows_decoded.fetch_add(lines.len() as u64, Relaxed);

        let mut misfits = Vec::new();
        let time_ints = times.ints.take().map(Numbers::finish);
        let slot = |(index, making): (usize, FieldPlan<'_>)| {
            let field = &self.schema.fields[index];
            let demand = self.uses[index].demand.clone();
            let column = match (making, &time_ints) {
                (FieldPlan::Later, _) => return Slot::InRaw { decoded: OnceLock::new(), demand },
                (FieldPlan::Now(_, gathered), _) => gathered.finish(),
                (FieldPlan::AsTime(_), Some(ints)) => Column::Int(ints.clone()),
                (FieldPlan::AsTime(token), None) => {
                    let mut ints = Numbers::new(lines.len());
                    add_ints(level, &mut ints, whole.as_bytes(), &times.tokens[token]);
                    Column::Int(ints.finish())
                }
                (FieldPlan::Converted(_, tokens), _) => {
                    let values = tokens.iter().map(|token| json::value_for(&whole[token.place()], field.ty));
                    return Slot::reading(converted_column(values, field, &self.timing.reader, &mut misfits));
                }
            };
            Slot::InRaw { decoded: column.into(), demand }
        };
        let slots = field_plans.into_iter().enumerate().map(slot).collect();
        let stamps = time_ints.and_then(|ints| self.timing.epoch_stamps(&ints));
        let draft = Draft {
            slots,
            raw: Some(raw.finish()),
            stamps: stamps.unwrap_or_else(|| time.stamps(whole, lines.len(), &times.tokens, None)),
            misfits,
            unreadable: std::mem::take(&mut lines.unreadable),
            text_bytes: whole.len(),
        };
        let mut decoded = draft.finish(&self.schema, &lines, place);
        if self.guess.is_some() {
            decoded.findings().tallies = unforeseen;
        }
        Some(decoded)
    }

    /// The plan for each field, and how many tokens each row needs.
    fn field_plans<'a>(&self, text: Text<'a>, time: &TimeTokens<'_>, capacity: usize) -> (Vec<FieldPlan<'a>>, usize) {
        let mut tokens = time.names.len();
        let rows_decoded = self.rows_decoded.load(Relaxed);
        // Many fields can't all be in very many lines.
        let capacity = capacity.min(text.as_str().len() / self.uses.len().max(1));
        let making = |(field, usage): (&Field, &FieldUsage)| {
            if usage.demand.values_dug_out().saturating_mul(COST_OF_DIGGING) > rows_decoded {
                usage.is_wanted.store(true, Relaxed);
            }
            let needs_converting = usage.needs_converting.load(Relaxed);
            if !needs_converting && !usage.is_wanted.load(Relaxed) {
                return FieldPlan::Later;
            }
            let token = time.token_of(&field.name).unwrap_or_else(|| {
                tokens += 1;
                tokens - 1
            });
            match field.ty {
                _ if needs_converting => FieldPlan::Converted(token, Vec::with_capacity(capacity)),
                Type::Int if time.sole_token() == Some(token) => FieldPlan::AsTime(token),
                ty => FieldPlan::Now(token, Gathered::new(ty, text, capacity)),
            }
        };
        let field_plans = self.schema.fields.iter().zip(&self.uses).map(making).collect();
        (field_plans, tokens)
    }
}

impl FieldPlan<'_> {
    /// Whether the field accepts values of any type, and the index of its token if the value is needed.
    fn expectation(&self) -> (bool, Option<usize>) {
        match self {
            FieldPlan::Later => (false, None),
            FieldPlan::Now(token, _) | FieldPlan::AsTime(token) => (false, Some(*token)),
            FieldPlan::Converted(token, _) => (true, Some(*token)),
        }
    }
}

fn rule(expects: Classes, token: Option<usize>) -> Rule {
    Rule { expects, token: token.map(|token| token as u32) }
}

pub fn survey(text: &str, first_line: u64, timing: &Timing) -> Findings {
    let findings = survey_strictly(text, first_line, timing);
    match (findings.malformed.count > 0).then(|| with_valid_numbers(text)) {
        Some(Cow::Owned(valid)) => survey_strictly(&valid, first_line, timing),
        _ => findings,
    }
}

fn survey_strictly(text: &str, first_line: u64, timing: &Timing) -> Findings {
    let time = TimeTokens::new(timing);
    let mut tallies = Tallies::default();
    let mut has_objects = false;
    let level = Level::new();
    let mut times = Times::new(&time, likely_lines(text));
    let rules = &mut |name: &str, class| {
        has_objects |= class == OBJECT;
        rule(tallies.see_json(name, class), time.token_of(name))
    };
    let mut lines =
        Lines::scan(level, text, (first_line, time.names.len()), rules, &mut |block| times.add_tokens(block));
    if has_objects {
        (0..lines.len().min(ROWS_SEARCHED_FOR_MEMBERS))
            .for_each(|row| tally_members(lines.object(row), 0, &mut tallies));
    }
    let mut evidence = Evidence::default();
    let stamps = time.stamps(text, lines.len(), &times.tokens, Some(&mut evidence));
    let malformed = Rejects::of(std::mem::take(&mut lines.unreadable));
    Findings { malformed, ..Findings::new(tallies, stamps, evidence, &lines) }
}

fn tally_members(object: &str, depth: usize, tallies: &mut Tallies) {
    scan::object(object.as_bytes(), 0, 0, |name, value, class| {
        if let Some((classes, members)) = tallies.json_field(&json::unquote(&object[name.0..name.1])) {
            *classes |= class;
            if class == OBJECT && depth < MEMBER_DEPTH {
                tally_members(&object[value.0..value.1], depth + 1, members);
            }
        }
    });
}
