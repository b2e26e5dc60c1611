//! Reads an event: one walk over its members finds the values that rules ask about, and sets their marks.

use std::ops::Range;

use foldhash::HashMap;
use smallvec::SmallVec;
use weir_core::event::json;

use super::{
    Anchor, Catalog, FieldId, Mark, Sign, fold,
    literals::{Literals, PADDING},
};
use crate::sigma::read::plain_number;

/// Values inside more objects and lists than this are searched as one text.
const MAX_DEPTH: usize = 64;

/// One value of an event.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub written: &'a str,
    folded: &'a str,
    pub spelling: Spelling,
}

/// How a value came to be text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Spelling {
    /// It was text.
    Text,
    /// This is its JSON.
    Json,
    /// A second way to write a number, as `1` is for `1.0`.
    Alias,
}

impl<'a> Text<'a> {
    pub fn as_compared(self, is_cased: bool) -> &'a str {
        if is_cased { self.written } else { self.folded }
    }
}

/// What has been found in one event. Its buffers serve for the next.
pub struct Scan {
    bits: Vec<u64>,
    marks: Vec<Mark>,
    /// Each value as it is written, and then in lower case.
    texts: String,
    values: Vec<(FieldId, [Range<usize>; 2], Spelling)>,
    /// The names that lead to the member being read, each with a dot after it.
    path: String,
    /// Whether the event is a row of a table, which has a null for each field that it lacks.
    pub(super) is_of_table: bool,
}

impl Scan {
    pub(super) fn new(marks: usize) -> Scan {
        Scan {
            bits: vec![0; marks.div_ceil(64)],
            marks: Vec::new(),
            texts: String::new(),
            values: Vec::new(),
            path: String::new(),
            is_of_table: false,
        }
    }

    #[inline]
    pub fn has(&self, mark: Mark) -> bool {
        self.bits[mark as usize / 64] >> (mark % 64) & 1 == 1
    }

    pub fn marks(&self) -> &[Mark] {
        &self.marks
    }

    pub fn values(&self, field: FieldId) -> impl Iterator<Item = Text<'_>> {
        let own = self.values.iter().filter(move |(own, ..)| *own == field);
        own.map(|(_, [written, folded], spelling)| Text {
            spelling: *spelling,
            written: &self.texts[written.clone()],
            folded: &self.texts[folded.clone()],
        })
    }

    fn clear(&mut self) {
        self.marks.drain(..).for_each(|mark| self.bits[mark as usize / 64] = 0);
        self.texts.clear();
        self.values.clear();
    }
}

#[inline]
fn set(mark: Mark, bits: &mut [u64], marks: &mut Vec<Mark>) {
    let word = &mut bits[mark as usize / 64];
    if *word >> (mark % 64) & 1 == 0 {
        *word |= 1 << (mark % 64);
        marks.push(mark);
    }
}

#[derive(Default)]
struct FieldMarks {
    exists: Option<Mark>,
    has_value: Option<Mark>,
    literals: Literals,
}

/// What the rules want of the member with some name.
#[derive(Default)]
struct Wanted {
    fields: SmallVec<[FieldId; 2]>,
    /// Whether they want one of its own members.
    is_entered: bool,
}

pub struct Reader {
    /// By dotted path.
    members: HashMap<String, Wanted>,
    fields: Vec<FieldMarks>,
    keywords: Option<FieldId>,
    sources: HashMap<usize, Mark>,
}

impl Reader {
    pub fn new(catalog: &Catalog) -> Reader {
        let mut members = HashMap::<String, Wanted>::default();
        for (field, name) in
            (0..).zip(&catalog.fields).flat_map(|(field, names)| names.iter().map(move |name| (field, name)))
        {
            members.entry(name.clone()).or_default().fields.push(field);
            for (dot, _) in name.match_indices('.') {
                members.entry(name[..dot].to_owned()).or_default().is_entered = true;
            }
        }
        let mut fields: Vec<FieldMarks> = catalog.fields.iter().map(|_| FieldMarks::default()).collect();
        let mut literals: Vec<Vec<(Anchor, &str, Mark)>> = vec![Vec::new(); fields.len()];
        let mut sources = HashMap::default();
        for (mark, sign) in (0..).zip(catalog.marks.keys()) {
            match sign {
                Sign::Exists(field) => fields[*field as usize].exists = Some(mark),
                Sign::HasValue(field) => fields[*field as usize].has_value = Some(mark),
                Sign::Text(field, anchor, text) => literals[*field as usize].push((*anchor, text, mark)),
                Sign::Source(source) => _ = sources.insert(*source, mark),
            }
        }
        fields.iter_mut().zip(literals).for_each(|(field, literals)| field.literals = Literals::new(&literals));
        let keywords = catalog.fields.iter().position(Vec::is_empty).map(|field| field as FieldId);
        Reader { members, fields, keywords, sources }
    }

    pub fn read(&self, event: &str, sources: impl Iterator<Item = usize>, scan: &mut Scan) {
        scan.clear();
        for mark in sources.filter_map(|source| self.sources.get(&source)) {
            set(*mark, &mut scan.bits, &mut scan.marks);
        }
        self.read_members(event, 0, scan);
    }

    fn read_members(&self, object: &str, depth: usize, scan: &mut Scan) {
        let unwanted = Wanted::default();
        let outer = scan.path.len();
        for (name, value) in json::members(object) {
            if scan.is_of_table && value == "null" {
                continue;
            }
            scan.path += &json::unquote(name);
            let wanted = self.members.get(scan.path.as_str());
            if wanted.is_some() || self.keywords.is_some() {
                let wanted = wanted.unwrap_or(&unwanted);
                for mark in wanted.fields.iter().filter_map(|field| self.fields[*field as usize].exists) {
                    set(mark, &mut scan.bits, &mut scan.marks);
                }
                scan.path.push('.');
                self.read_value(value, wanted, depth, scan);
            }
            scan.path.truncate(outer);
        }
    }

    fn read_value(&self, value: &str, wanted: &Wanted, depth: usize, scan: &mut Scan) {
        match value.as_bytes().first() {
            None | Some(b'n') => {}
            Some(b'[') if depth < MAX_DEPTH => {
                json::elements(value).for_each(|element| self.read_value(element, wanted, depth + 1, scan));
            }
            Some(b'{') if depth < MAX_DEPTH => {
                self.add_text((value, Spelling::Json), &wanted.fields, None, scan);
                if wanted.is_entered || self.keywords.is_some() {
                    self.read_members(value, depth + 1, scan);
                }
            }
            Some(b'"') => self.add_text((&json::unquote(value), Spelling::Text), &wanted.fields, self.keywords, scan),
            _ => {
                self.add_text((value, Spelling::Json), &wanted.fields, self.keywords, scan);
                // `1.0` is also `1`.
                if !value.bytes().all(|byte| byte.is_ascii_digit())
                    && let Some(plain) = plain_number(&json::value(value)).filter(|plain| plain != value)
                {
                    self.add_text((&plain, Spelling::Alias), &wanted.fields, None, scan);
                }
            }
        }
    }

    fn add_text(
        &self,
        (text, spelling): (&str, Spelling),
        fields: &[FieldId],
        keywords: Option<FieldId>,
        scan: &mut Scan,
    ) {
        if fields.is_empty() && keywords.is_none() {
            return;
        }
        let Scan { bits, marks, texts, values, .. } = scan;
        let written = texts.len()..texts.len() + text.len();
        texts.push_str(text);
        if text.is_ascii() {
            texts.push_str(text);
            texts[written.end..].make_ascii_lowercase();
        } else {
            texts.extend(text.chars().map(fold));
        }
        let folded = written.end..texts.len();
        texts.push_str(PADDING);
        for field in fields.iter().copied().chain(keywords) {
            let FieldMarks { has_value, literals, .. } = &self.fields[field as usize];
            has_value.inspect(|mark| set(*mark, bits, marks));
            literals.find(&texts.as_bytes()[folded.start..], |mark| set(mark, bits, marks));
            values.push((field, [written.clone(), folded.clone()], spelling));
        }
    }
}
