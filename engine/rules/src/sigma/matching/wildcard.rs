//! Sigma's text values, in which `*` is any text, `?` is any letter, and a backslash escapes those and itself.

use super::Anchor;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Piece {
    Letter(char),
    AnyLetter,
    AnyText,
}

#[derive(Clone, Default)]
pub struct Wildcard(pub Vec<Piece>);

/// The letter that all cases of this one share. It is always one letter, so that `?` means the same in any case.
pub fn fold(letter: char) -> char {
    fn only(mut letters: impl ExactSizeIterator<Item = char>) -> Option<char> {
        letters.next().filter(|_| letters.len() == 0)
    }
    if letter.is_ascii() {
        return letter.to_ascii_lowercase();
    }
    let upper = only(letter.to_uppercase()).unwrap_or(letter);
    only(upper.to_lowercase()).unwrap_or(upper)
}

fn letters(pieces: &[Piece]) -> Option<String> {
    pieces.iter().map(|piece| if let Piece::Letter(letter) = piece { Some(*letter) } else { None }).collect()
}

impl Wildcard {
    pub fn parse(text: &str) -> Wildcard {
        let mut letters = text.chars().peekable();
        let piece = || {
            Some(match letters.next()? {
                '*' => Piece::AnyText,
                '?' => Piece::AnyLetter,
                '\\' => Piece::Letter(letters.next_if(|next| "*?\\".contains(*next)).unwrap_or('\\')),
                letter => Piece::Letter(letter),
            })
        };
        Wildcard(std::iter::from_fn(piece).collect())
    }

    pub fn plain(text: &str) -> Wildcard {
        Wildcard(text.chars().map(Piece::Letter).collect())
    }

    /// Its text, unless it has a wildcard.
    pub fn as_plain(&self) -> Option<String> {
        letters(&self.0)
    }

    /// The pattern for texts that have a match of this one at that place.
    pub fn anchored(mut self, anchor: Anchor) -> Wildcard {
        if matches!(anchor, Anchor::End | Anchor::Anywhere) {
            self.0.insert(0, Piece::AnyText);
        }
        if matches!(anchor, Anchor::Start | Anchor::Anywhere) {
            self.0.push(Piece::AnyText);
        }
        self
    }

    pub fn folded(&self) -> Wildcard {
        let piece =
            |piece: &Piece| if let Piece::Letter(letter) = piece { Piece::Letter(fold(*letter)) } else { *piece };
        Wildcard(self.0.iter().map(piece).collect())
    }

    /// The literal that it stands for, unless it has a wildcard other than a `*` at either end.
    pub fn as_literal(&self) -> Option<(Anchor, String)> {
        let start = self.0.iter().take_while(|piece| **piece == Piece::AnyText).count();
        let open_end = self.0[start..].iter().rev().take_while(|piece| **piece == Piece::AnyText).count();
        Some((Anchor::new(start == 0, open_end == 0), letters(&self.0[start..self.0.len() - open_end])?))
    }

    /// Its longest stretch without wildcards, which every match must have.
    pub fn longest_literal(&self) -> Option<(Anchor, String)> {
        let stretches: Vec<&[Piece]> = self.0.split(|piece| !matches!(piece, Piece::Letter(_))).collect();
        let (index, longest) = stretches.iter().enumerate().max_by_key(|(_, stretch)| stretch.len())?;
        let literal = letters(longest).filter(|literal| !literal.is_empty())?;
        Some((Anchor::new(index == 0, index + 1 == stretches.len()), literal))
    }

    pub fn matches(&self, text: &str) -> bool {
        let mut pieces = &self.0[..];
        let mut rest = text.chars();
        // After a mismatch the latest `*` takes one more letter. An earlier one never has to.
        let mut after_star = None;
        loop {
            if let [Piece::AnyText, later @ ..] = pieces {
                pieces = later;
                after_star = Some((later, rest.clone()));
                continue;
            }
            match (pieces, rest.next()) {
                ([], None) => return true,
                (_, None) => return false,
                ([Piece::AnyLetter, later @ ..], Some(_)) => pieces = later,
                ([Piece::Letter(wanted), later @ ..], Some(letter)) if *wanted == letter => pieces = later,
                _ => match &mut after_star {
                    None => return false,
                    Some(([], _)) => return true,
                    Some((later, from)) => {
                        from.next();
                        pieces = later;
                        rest = from.clone();
                    }
                },
            }
        }
    }
}
