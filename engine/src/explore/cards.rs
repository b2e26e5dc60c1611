//! Where the cards of a dashboard stand, in a grid that is twelve columns wide.

use serde_json::Value;

pub const CARD_COLUMNS: u32 = 12;
const SMALLEST: u32 = 2;
const TALLEST: u32 = 48;

/// A card's column, row, width and height, as `dashboard` in a pipeline's file has them.
pub type CardPlace = [u32; 4];

fn overlap(a: &CardPlace, b: &CardPlace) -> bool {
    (0..2).all(|axis| a[axis] < b[axis] + b[axis + 2] && b[axis] < a[axis] + a[axis + 2])
}

/// Brings the cards inside the grid, and lets each rise until it meets another. The card that is `held` has its way.
pub fn settle_cards(places: &mut [CardPlace], held: Option<usize>) {
    for [column, row, width, height] in places.iter_mut() {
        *width = (*width).clamp(SMALLEST, CARD_COLUMNS);
        *height = (*height).clamp(SMALLEST, TALLEST);
        *column = (*column).min(CARD_COLUMNS - *width);
        *row = (*row).min(10_000);
    }
    let mut order: Vec<usize> = (0..places.len()).collect();
    // A held card goes before another once it is above that one's middle.
    order.sort_by_key(|card| {
        (
            places[*card][1] * 2 + if held.is_some_and(|held| held != *card) { places[*card][3] } else { 0 },
            Some(*card) != held,
        )
    });
    for (count, card) in order.iter().enumerate() {
        let [column, _, width, _] = places[*card];
        let above = order[..count]
            .iter()
            .map(|other| places[*other])
            .filter(|other| overlap(other, &[column, 0, width, u32::MAX]));
        places[*card][1] = above.map(|other| other[1] + other[3]).max().unwrap_or(0);
    }
}

/// The place of each card: where the file says, or else in rows below those.
pub fn card_places(file: &Value, ids: &[&str]) -> Vec<CardPlace> {
    let saved: Vec<Option<CardPlace>> =
        ids.iter().map(|id| serde_json::from_value(file["dashboard"][id].clone()).ok()).collect();
    let loose = saved.iter().filter(|place| place.is_none()).count() as u32;
    let columns = if loose > 4 { 3 } else { 2 };
    let height = if ids.len() <= 2 { 12 } else { 6 };
    let mut numbers = 0..loose;
    let mut next = || {
        let number = numbers.next().unwrap_or(0);
        let width = CARD_COLUMNS / (loose - number / columns * columns).min(columns);
        [number % columns * width, 9_000 + number / columns, width, height]
    };
    let mut places: Vec<CardPlace> = saved.into_iter().map(|place| place.unwrap_or_else(&mut next)).collect();
    settle_cards(&mut places, None);
    places
}
