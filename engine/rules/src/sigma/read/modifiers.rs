//! The modifiers after a field's name, as in `CommandLine|wide|base64offset|contains`.

use base64::{Engine, engine::general_purpose::STANDARD};
use weir_core::{
    expr::Comparison,
    fault::{TextError, did_you_mean},
};

use super::numbers::comparison;
use crate::sigma::matching::{Anchor, Piece, TimePart, Wildcard};

const NAMES: &str = "all base64 base64offset cased cidr contains day endswith exists expand fieldref gt gte hour i lt lte \
    m minute month neq re s startswith utf16 utf16be utf16le week wide windash year";

/// The most spellings that `windash` and `expand` may make of one value.
pub const MAX_VARIANTS: usize = 100_000;

/// What an entry's values are.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Form {
    #[default]
    Text,
    Regex,
    Network,
    Exists,
    Reference,
    Number,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rewrite {
    Base64,
    Base64Offset,
    Utf16(Utf16),
    Windash,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Utf16 {
    Little,
    Big,
    LittleWithMark,
}

#[derive(Default)]
pub struct Modifiers {
    pub form: Form,
    pub needs_all: bool,
    pub is_negated: bool,
    pub is_cased: bool,
    pub expands: bool,
    pub comparison: Option<Comparison>,
    pub time_part: Option<TimePart>,
    /// Those of a regular expression, such as `im`.
    pub flags: String,
    is_open_before: bool,
    is_open_after: bool,
    rewrites: Vec<Rewrite>,
}

impl Modifiers {
    pub fn read<'w>(words: impl Iterator<Item = &'w str>, is_keyword: bool) -> Result<Modifiers, TextError> {
        let refuse = |message: String| TextError::new(0..0, message);
        let mut all = Modifiers::default();
        for word in words {
            let form = all.add(word).ok_or_else(|| {
                refuse(format!("`{word}` is no modifier")).with_help(did_you_mean(word, NAMES.split_whitespace()))
            })?;
            all.form = if form == Form::Text || all.form != Form::Text { all.form } else { form };
            let is_of_text = all.is_open_before || all.is_open_after || all.is_cased || all.expands;
            let fits = match all.form {
                _ if form != Form::Text && form != all.form => false,
                Form::Text => all.flags.is_empty(),
                Form::Regex => all.rewrites.is_empty(),
                Form::Reference => all.rewrites.is_empty() && all.flags.is_empty() && !is_keyword,
                _ => all.rewrites.is_empty() && all.flags.is_empty() && !is_of_text && !is_keyword,
            };
            if !fits {
                let others = if is_keyword { "keywords" } else { "the modifiers before it" };
                let message = if all.form == Form::Text {
                    format!("`{word}` must follow `re`")
                } else {
                    format!("`{word}` doesn't go with {others}")
                };
                return Err(refuse(message));
            }
        }
        if is_keyword && all.anchor() == Anchor::Whole {
            all.add("contains");
        }
        Ok(all)
    }

    /// Gives the form that the modifier demands, unless it is unknown.
    fn add(&mut self, word: &str) -> Option<Form> {
        match word {
            "all" => self.needs_all = true,
            "neq" => self.is_negated = true,
            "cased" => self.is_cased = true,
            "expand" => self.expands = true,
            "contains" | "startswith" | "endswith" => {
                self.is_open_before |= word != "startswith";
                self.is_open_after |= word != "endswith";
            }
            "base64" => self.rewrites.push(Rewrite::Base64),
            "base64offset" => self.rewrites.push(Rewrite::Base64Offset),
            "wide" | "utf16le" => self.rewrites.push(Rewrite::Utf16(Utf16::Little)),
            "utf16be" => self.rewrites.push(Rewrite::Utf16(Utf16::Big)),
            "utf16" => self.rewrites.push(Rewrite::Utf16(Utf16::LittleWithMark)),
            "windash" => self.rewrites.push(Rewrite::Windash),
            "i" | "ignorecase" => self.flags.push('i'),
            "m" | "multiline" => self.flags.push('m'),
            "s" | "dotall" => self.flags.push('s'),
            "re" => return Some(Form::Regex),
            "cidr" => return Some(Form::Network),
            "exists" => return Some(Form::Exists),
            "fieldref" => return Some(Form::Reference),
            "lt" | "lte" | "gt" | "gte" => {
                self.comparison = comparison(word);
                return Some(Form::Number);
            }
            _ => {
                self.time_part = Some(time_part(word)?);
                return Some(Form::Number);
            }
        }
        Some(Form::Text)
    }

    pub fn anchor(&self) -> Anchor {
        Anchor::new(!self.is_open_before, !self.is_open_after)
    }

    /// The patterns of which a text must match one, for this value.
    pub fn patterns(&self, value: Wildcard) -> Result<Vec<Wildcard>, String> {
        let mut patterns = vec![value];
        // Bytes of UTF-16 are no text, so the encoding waits for the Base64 that mostly follows it.
        let mut encoding = None;
        for rewrite in &self.rewrites {
            let mut rewritten = Vec::new();
            for pattern in patterns {
                match rewrite {
                    Rewrite::Utf16(_) => rewritten.push(pattern),
                    Rewrite::Windash => rewritten.extend(with_each_dash(&pattern)?),
                    Rewrite::Base64 | Rewrite::Base64Offset => {
                        let text = pattern.as_plain().ok_or("a value with a wildcard cannot be encoded in Base64")?;
                        let bytes = encoding.map_or_else(|| text.clone().into_bytes(), |form: Utf16| form.bytes(&text));
                        let texts = if *rewrite == Rewrite::Base64 {
                            vec![STANDARD.encode(bytes)]
                        } else {
                            at_each_offset(&bytes)
                        };
                        rewritten.extend(texts.iter().map(|text| Wildcard::plain(text)));
                    }
                }
                if rewritten.len() > MAX_VARIANTS {
                    return Err(too_many_variants());
                }
            }
            patterns = rewritten;
            encoding = match rewrite {
                Rewrite::Utf16(form) => Some(*form),
                Rewrite::Windash => encoding,
                Rewrite::Base64 | Rewrite::Base64Offset => None,
            };
        }
        let encoded =
            patterns.into_iter().map(|pattern| encoding.iter().fold(pattern, |pattern, form| form.letters(&pattern)));
        Ok(encoded.map(|pattern| pattern.anchored(self.anchor())).collect())
    }
}

pub fn too_many_variants() -> String {
    format!("this value stands for more than {MAX_VARIANTS} others")
}

fn time_part(word: &str) -> Option<TimePart> {
    Some(match word {
        "minute" => TimePart::Minute,
        "hour" => TimePart::Hour,
        "day" => TimePart::Day,
        "week" => TimePart::Week,
        "month" => TimePart::Month,
        "year" => TimePart::Year,
        _ => return None,
    })
}

const BYTE_ORDER_MARK: char = '\u{feff}';

impl Utf16 {
    fn bytes(self, text: &str) -> Vec<u8> {
        let mark = (self == Utf16::LittleWithMark).then_some(BYTE_ORDER_MARK as u16);
        let units = mark.into_iter().chain(text.encode_utf16());
        units.flat_map(if self == Utf16::Big { u16::to_be_bytes } else { u16::to_le_bytes }).collect()
    }

    /// The pattern for text in this encoding that has been read a byte at a time.
    fn letters(self, pattern: &Wildcard) -> Wildcard {
        let mut pieces = Vec::from_iter((self == Utf16::LittleWithMark).then_some(Piece::Letter(BYTE_ORDER_MARK)));
        let order = if self == Utf16::Big { self } else { Utf16::Little };
        for piece in &pattern.0 {
            match piece {
                Piece::Letter(letter) => {
                    pieces.extend(order.bytes(&letter.to_string()).into_iter().map(|byte| Piece::Letter(byte.into())))
                }
                wildcard => pieces.push(*wildcard),
            }
        }
        Wildcard(pieces)
    }
}

/// The letters of Base64 that these bytes alone decide, after 0, 1 and 2 other bytes.
fn at_each_offset(bytes: &[u8]) -> Vec<String> {
    let after = |others: usize| {
        let encoded = STANDARD.encode([&[0; 2][..others], bytes].concat());
        let bits = 8 * others..8 * (others + bytes.len());
        encoded.get(bits.start.div_ceil(6)..bits.end / 6).unwrap_or_default().to_owned()
    };
    (0..3).map(after).collect()
}

/// The pattern with each `-` or `/` that begins an option in every form that Windows takes.
fn with_each_dash(pattern: &Wildcard) -> Result<Vec<Wildcard>, String> {
    let is_word = |at: usize| matches!(pattern.0.get(at), Some(Piece::Letter(letter)) if letter.is_alphanumeric() || *letter == '_');
    let begins_option = |at: &usize| {
        matches!(pattern.0[*at], Piece::Letter('-' | '/')) && !is_word(at.wrapping_sub(1)) && is_word(at + 1)
    };
    let mut variants = vec![pattern.clone()];
    for at in (0..pattern.0.len()).filter(begins_option) {
        let with = |variant: &Wildcard, dash| {
            let mut variant = variant.clone();
            variant.0[at] = Piece::Letter(dash);
            variant
        };
        variants =
            variants.iter().flat_map(|variant| ['-', '/', '–', '—', '―'].map(|dash| with(variant, dash))).collect();
        if variants.len() > MAX_VARIANTS {
            return Err(too_many_variants());
        }
    }
    Ok(variants)
}
