//! What the inspector and the tooltips tell about a node: its ports' fields.

use egui::{Align2, Role, Sense, Ui, WidgetInfo, vec2};
use weir_engine::Schema;

use super::language::type_icon;
use crate::{
    theme::{self, CODE, SMALL, icon, tokens},
    widgets::{self, one_line, put},
};

/// A name on the left and a value on the right.
pub fn fact(ui: &mut Ui, name: &str, name_font: egui::FontId, value: &str) {
    let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), 19.0), Sense::hover());
    response.widget_info(|| WidgetInfo::labeled(Role::Label, true, format!("{name}: {value}")));
    if ui.is_rect_visible(rect) {
        let t = tokens(ui);
        let painter = ui.painter();
        let value = put(
            painter,
            rect.right_center(),
            Align2::RIGHT_CENTER,
            one_line(painter, value, theme::regular(SMALL), t.weak, rect.width() * 0.7),
        );
        put(
            painter,
            rect.left_center(),
            Align2::LEFT_CENTER,
            one_line(painter, name, name_font, t.text, value.left() - rect.left() - 6.0),
        );
    }
}

pub fn fields(ui: &mut Ui, schema: Option<&Schema>, most: usize) {
    let fields = schema.map_or(&[][..], |schema| &schema.fields);
    ui.scope(|ui| {
        ui.spacing_mut().item_spacing.y = 0.0;
        for field in fields.iter().take(most) {
            fact(
                ui,
                &format!("{} {}", icon(type_icon(field.ty)), field.name),
                theme::mono(CODE),
                &field.ty.to_string(),
            );
        }
    });
    if fields.is_empty() {
        widgets::help(ui, "The fields are not known yet.");
    } else if fields.len() > most {
        widgets::help(ui, &format!("and {} more", fields.len() - most));
    }
}
