//! The signature and help of the function being typed, shown above its field.

use egui::{Align2, Area, Frame, Order, Response, RichText, Ui, vec2};
use weir_engine::studio::expression::{self, Function};

use crate::{
    theme::{self, SMALL, tokens},
    widgets,
};

/// Shows the signature in a floating box, so that the form does not jump when the field is left.
pub fn show(ui: &Ui, field: &Response, before_cursor: &str) {
    let Some(function) = function_at(before_cursor) else { return };
    let area = Area::new(field.id.with("signature")).order(Order::Tooltip).interactable(false).fade_in(false);
    area.pivot(Align2::LEFT_BOTTOM).fixed_pos(field.rect.left_top() - vec2(0.0, 3.0)).show(ui, |ui| {
        let frame = Frame::popup(ui.style());
        frame.show(ui, |ui| {
            ui.set_width((field.rect.width() - frame.total_margin().sum().x).max(160.0));
            ui.label(RichText::new(&function.signature).font(theme::mono(SMALL)).color(tokens(ui).function));
            widgets::help(ui, function.help);
        });
    });
}

/// The innermost call that is open at the end of the text, or else the last to close, whose unit still matters.
fn function_at(text: &str) -> Option<&'static Function> {
    let mut open = Vec::new();
    let mut closed = None;
    let mut is_quoted = false;
    for (at, character) in text.char_indices() {
        match character {
            '\'' => is_quoted = !is_quoted,
            '(' if !is_quoted => open.push(&text[..at]),
            ')' if !is_quoted => closed = open.pop(),
            _ => {}
        }
    }
    open.into_iter().rev().chain(closed).find_map(|before| {
        let name = before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next()?.to_lowercase();
        expression::functions().iter().find(|function| function.name == name || function.aliases.contains(&&*name))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_open_call_comes_before_the_closed_one() {
        let texts = ["round(abs(x), ", "(abs(x) + ", "upper('é)(', ", "UPPER(x) = ", "x > 1)", "nothing(x"];
        let names = texts.map(|text| function_at(text).map_or("", |function| function.name));
        assert_eq!(names, ["round", "abs", "upper", "upper", "", ""]);
    }
}
