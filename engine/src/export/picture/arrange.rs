//! Places nodes in columns. A picture cannot be untangled by hand, so a wire gets a lane in each column that it skips.

use super::{Picture, port_y};
use crate::layout::{self, COLUMN};

const GAP: f32 = 24.0;

#[derive(Clone, Copy)]
enum Occupant {
    Card(usize),
    Lane(usize),
}

pub fn in_columns(picture: &mut Picture) {
    let depths = depths(picture);
    let mut columns = vec![Vec::new(); depths.iter().max().map_or(0, |deepest| deepest + 1)];
    depths.iter().enumerate().for_each(|(card, depth)| columns[*depth].push(Occupant::Card(card)));
    let mut feeds = vec![Vec::new(); depths.len()];
    for (index, link) in picture.links.iter().enumerate() {
        feeds[link.to].push(index);
        (depths[link.from] + 1..depths[link.to]).for_each(|column| columns[column].push(Occupant::Lane(index)));
    }
    for (column, occupants) in columns.into_iter().enumerate() {
        let mut wishes: Vec<(f32, Occupant)> =
            occupants.into_iter().map(|one| (wish(picture, &feeds, one), one)).collect();
        wishes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let x = column as f32 * COLUMN;
        let mut free_from = f32::MIN;
        for (wish, occupant) in wishes {
            let y = wish.round().max(free_from);
            free_from = y + GAP;
            match occupant {
                Occupant::Card(card) => {
                    picture.cards[card].at = [x, y];
                    free_from += picture.cards[card].height();
                }
                Occupant::Lane(link) => picture.links[link].lanes.push([x, y]),
            }
        }
    }
}

/// The height at which its wires would run level.
fn wish(picture: &Picture, feeds: &[Vec<usize>], occupant: Occupant) -> f32 {
    let arrival = |link: usize| {
        let link = &picture.links[link];
        link.lanes.last().copied().unwrap_or_else(|| picture.start_of(link))[1]
    };
    match occupant {
        Occupant::Lane(link) => arrival(link),
        Occupant::Card(card) => {
            let top = |link: &usize| arrival(*link) - port_y(&picture.cards[card].inputs, &picture.links[*link].input);
            feeds[card].iter().map(top).sum::<f32>() / feeds[card].len().max(1) as f32
        }
    }
}

/// Each node's column: after all that feed it, with a source just before the first node that it feeds.
fn depths(picture: &Picture) -> Vec<usize> {
    let columns = layout::columns(picture.cards.len(), picture.links.iter().map(|link| (link.from, link.to)));
    // A pipeline with a cycle has an error, and cannot be exported.
    let mut depths: Vec<usize> = columns.iter().map(|column| column.unwrap_or(0)).collect();
    let mut first_fed = vec![None; depths.len()];
    for link in picture.links.iter().filter(|link| columns[link.from] == Some(0)) {
        first_fed[link.from] = columns[link.to].into_iter().chain(first_fed[link.from]).min();
    }
    for (depth, first_fed) in depths.iter_mut().zip(first_fed) {
        *depth = first_fed.map_or(*depth, |column| column - 1);
    }
    depths
}
