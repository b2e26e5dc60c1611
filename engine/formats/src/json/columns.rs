//! Turns one member's tokens into a column, block by block.

use arrow_array::{
    builder::BooleanBuilder,
    types::{Float64Type, Int64Type},
};
use fearless_simd::{Level, Simd, dispatch};
use weir_core::event::{Column, Type, json};

use super::{
    scan::{INT, NULL, PLAIN},
    template::Token,
};
use crate::{
    digits::{Numbers, any_float_at, decimal_at, int_at},
    text::{Text, Views},
};

/// The values of one member, all of which are of its type or null.
pub enum Gathered<'a> {
    Bools(BooleanBuilder),
    Ints(Numbers<Int64Type>),
    Floats(Numbers<Float64Type>),
    Strings(Views<'a>),
    Json(Views<'a>),
    /// A column of this many nulls, since no JSON value has this type without being converted.
    Nulls(Type, usize),
}

impl<'a> Gathered<'a> {
    pub fn new(ty: Type, text: Text<'a>, capacity: usize) -> Self {
        match ty {
            Type::Bool => Gathered::Bools(BooleanBuilder::with_capacity(capacity)),
            Type::Int => Gathered::Ints(Numbers::new(capacity)),
            Type::Float => Gathered::Floats(Numbers::new(capacity)),
            Type::String => Gathered::Strings(Views::new(text, capacity)),
            Type::Json => Gathered::Json(Views::new(text, capacity)),
            Type::Timestamp | Type::Decimal | Type::Bytes => Gathered::Nulls(ty, 0),
        }
    }

    #[inline(never)]
    pub fn extend(&mut self, level: Level, text: &str, tokens: &[Token]) {
        let bytes = text.as_bytes();
        let all = tokens.iter();
        match self {
            Gathered::Bools(bools) => {
                bools.extend(all.map(|token| (token.class != NULL).then(|| bytes[token.start as usize] == b't')));
            }
            Gathered::Ints(ints) => add_ints(level, ints, bytes, tokens),
            Gathered::Floats(floats) => {
                dispatch!(level, simd => floats.extend(all, #[inline(always)] |token| float_of(simd, bytes, *token)));
            }
            Gathered::Strings(views) if tokens.iter().fold(0, |classes, token| classes | token.class) == PLAIN => {
                views.push_pieces(all.map(|token| token.without_quotes().place()));
            }
            Gathered::Strings(views) => all.for_each(|token| match token.class {
                NULL => views.push_null(),
                PLAIN => views.push(&text[token.without_quotes().place()]),
                _ => views.push(&json::unquote(&text[token.place()])),
            }),
            Gathered::Json(views) => all.for_each(|token| match token.class {
                NULL => views.push_null(),
                _ => views.push(&text[token.place()]),
            }),
            Gathered::Nulls(_, count) => *count += tokens.len(),
        }
    }

    pub fn finish(self) -> Column {
        match self {
            Gathered::Bools(mut bools) => Column::Bool(bools.finish()),
            Gathered::Ints(ints) => Column::Int(ints.finish()),
            Gathered::Floats(floats) => Column::Float(floats.finish()),
            Gathered::Strings(views) => Column::String(views.finish()),
            Gathered::Json(views) => Column::Json(views.finish()),
            Gathered::Nulls(ty, count) => Column::nulls(ty, count),
        }
    }
}

/// Appends tokens as ints. Anything but a whole number that fits 64 bits becomes null.
pub fn add_ints(level: Level, ints: &mut Numbers<Int64Type>, bytes: &[u8], tokens: &[Token]) {
    dispatch!(level, simd => ints.extend(tokens.iter(), #[inline(always)] |token| {
        if token.is_int() { Some(int_at(simd, bytes, token.place())) } else { None }
    }));
}

#[inline(always)]
fn float_of<S: Simd>(simd: S, bytes: &[u8], token: Token) -> Option<f64> {
    match token.class {
        _ if token.decimals > 0 => Some(decimal_at(simd, bytes, token.place(), token.decimals)),
        INT => Some(int_at(simd, bytes, token.place()) as f64),
        NULL => None,
        _ => Some(any_float_at(bytes, token.place())),
    }
}
