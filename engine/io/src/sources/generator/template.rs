//! Text with random parts: `10.0.0.{1-20}`, `{GET|POST} /item/{001-250}`, `order-{n}`.

use std::fmt::Write;

use weir_core::fault::TextError;

use super::random::Random;

pub struct Template(Vec<Piece>);

enum Piece {
    Fixed(String),
    /// A number from `min` to `max`, padded with zeros to `width`.
    Number {
        min: i64,
        max: i64,
        width: usize,
    },
    OneOf(Vec<String>),
    EventNumber,
}

impl Template {
    pub fn parse(text: &str) -> Result<Template, TextError> {
        let mut pieces = Vec::new();
        let mut rest = text;
        while let Some((fixed, after)) = rest.split_once('{') {
            pieces.push(Piece::Fixed(fixed.replace("}}", "}")));
            let start = text.len() - after.len() - 1;
            if let Some(after) = after.strip_prefix('{') {
                pieces.push(Piece::Fixed("{".to_owned()));
                rest = after;
                continue;
            }
            let wrong = |length: usize, message: &str| {
                let help = "write {1-20} for a number, {a|b} for a choice, {n} for the event's number, {{ for a brace";
                TextError::new(start..start + length, message).with_help(help.to_owned())
            };
            let (inside, after) = after.split_once('}').ok_or_else(|| wrong(1, "this `{` is never closed"))?;
            pieces.push(Piece::parse(inside).ok_or_else(|| wrong(inside.len() + 2, "this is no range or choice"))?);
            rest = after;
        }
        pieces.push(Piece::Fixed(rest.replace("}}", "}")));
        Ok(Template(pieces))
    }

    pub fn fill(&self, random: Random, index: u64, out: &mut String) {
        for (piece, position) in self.0.iter().zip(0..) {
            match piece {
                Piece::Fixed(text) => out.push_str(text),
                Piece::Number { min, max, width } => {
                    let _ = write!(out, "{:0width$}", random.at(position).between(*min, *max));
                }
                Piece::OneOf(texts) => out.push_str(&texts[random.at(position).below(texts.len() as u64) as usize]),
                Piece::EventNumber => out.push_str(itoa::Buffer::new().format(index + 1)),
            }
        }
    }
}

impl Piece {
    fn parse(inside: &str) -> Option<Piece> {
        const WIDEST: usize = 64;
        if inside == "n" {
            return Some(Piece::EventNumber);
        }
        if inside.contains('|') {
            return Some(Piece::OneOf(inside.split('|').map(str::to_owned).collect()));
        }
        let (low, high) = inside.split_once("..").or_else(|| inside.split_once('-'))?;
        let min = low.trim().parse().ok()?;
        let max = high.trim().parse().ok()?;
        let width = if low.starts_with('0') { low.trim().len().min(WIDEST) } else { 0 };
        (min <= max).then_some(Piece::Number { min, max, width })
    }
}
