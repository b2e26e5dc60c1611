//! Moving and resizing the cards of a dashboard.

use egui::{CursorIcon, Pos2, Rect, Role, Sense, Ui, Vec2, WidgetInfo, vec2};
use weir_engine::studio::explore::{CARD_COLUMNS, CardPlace, card_places, settle_cards};

use super::GAP;
use crate::{
    editor::{Editor, edits::Edit},
    theme::tokens,
};

pub const HEAD: f32 = 32.0;
const CORNER: f32 = 16.0;

/// The grid on screen.
#[derive(Clone, Copy)]
pub struct Cells {
    pub origin: Pos2,
    pub size: Vec2,
}

impl Cells {
    /// Twelve rows fill the room, as twelve columns do, unless that would leave a chart too low to read.
    pub fn filling(origin: Pos2, room: Vec2) -> Cells {
        Cells {
            origin,
            size: vec2((room.x + GAP) / CARD_COLUMNS as f32, ((room.y + GAP) / 12.0).clamp(34.0, 70.0).floor()),
        }
    }

    pub fn rect(self, [column, row, width, height]: CardPlace) -> Rect {
        let at = |column: u32, row: u32| (self.origin + vec2(column as f32, row as f32) * self.size).round();
        Rect::from_min_max(at(column, row), at(column + width, row + height) - Vec2::splat(GAP))
    }
}

/// A card that is being dragged by its title or its corner.
struct Drag {
    card: usize,
    is_resizing: bool,
    shift: Vec2,
}

#[derive(Default)]
pub struct Arranger(Option<Drag>);

impl Arranger {
    /// The cards' places, as they would be if the drag under way ended now.
    pub fn places(&self, editor: &Editor, ids: &[&str], cells: Cells) -> Vec<CardPlace> {
        let mut places = card_places(editor.document.value(), ids);
        if let Some(Drag { card, is_resizing, shift }) = self.0.as_ref().filter(|drag| drag.card < places.len()) {
            let column = places[*card][0];
            for (axis, cells) in [shift.x / cells.size.x, shift.y / cells.size.y].into_iter().enumerate() {
                let number = &mut places[*card][axis + 2 * usize::from(*is_resizing)];
                *number = number.saturating_add_signed(cells.round() as i32);
            }
            if *is_resizing {
                places[*card][2] = places[*card][2].min(CARD_COLUMNS - column);
            }
            settle_cards(&mut places, Some(*card).filter(|_| !is_resizing));
        }
        places
    }

    /// Lets one of a card's two handles be dragged, and saves all the places when it is let go.
    pub fn handle(
        &mut self,
        ui: &Ui,
        editor: &Editor,
        (ids, places): (&[&str], &[CardPlace]),
        card: usize,
        rect: Rect,
        is_resizing: bool,
    ) {
        let (area, verb, cursor) = match is_resizing {
            true => (Rect::from_min_max(rect.max - Vec2::splat(CORNER), rect.max), "Resize", CursorIcon::ResizeNwSe),
            false => (rect.with_max_y(rect.top() + HEAD), "Move", CursorIcon::Grab),
        };
        let response = ui.interact(area, ui.scope_id().with((ids[card], verb)), Sense::DRAG).on_hover_cursor(cursor);
        response.widget_info(|| WidgetInfo::labeled(Role::Button, true, format!("{verb} {}", ids[card])));
        if is_resizing && (ui.rect_contains_pointer(rect) || response.dragged()) {
            for length in [4.0, 8.0] {
                let corner = rect.max - Vec2::splat(4.0);
                ui.painter()
                    .line_segment([corner - vec2(length, 0.0), corner - vec2(0.0, length)], (1.0, tokens(ui).faint));
            }
        }
        if let Some(shift) = response.total_drag_delta().filter(|_| response.dragged()) {
            self.0 = Some(Drag { card, is_resizing, shift });
            ui.request_repaint();
        } else if response.drag_stopped()
            && self.0.take().is_some()
            && places != card_places(editor.document.value(), ids)
        {
            let value = ids.iter().zip(places).map(|(id, place)| (*id, place.to_vec())).collect();
            editor.send(Edit::SetSetting { node: String::new(), path: vec!["dashboard".to_owned()], value });
        }
    }

    pub fn holds(&self, card: usize) -> bool {
        self.0.as_ref().is_some_and(|drag| drag.card == card)
    }
}
