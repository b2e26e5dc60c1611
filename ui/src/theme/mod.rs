//! How the studio looks: named colours, fonts, and egui's style derived from them.

mod fonts;
mod tokens;

use egui::{Context, CornerRadius, Margin, Shadow, Stroke, Style, TextStyle, Theme, vec2};

pub use fonts::{icon, mono, regular, strong};
pub use tokens::Tokens;

pub const BODY: f32 = 13.0;
pub const SMALL: f32 = 11.5;
pub const CODE: f32 = 12.0;
/// The height of a button, a field or a row of a list.
pub const ROW: f32 = 26.0;
pub const RADIUS: u8 = 5;

pub fn tokens(ctx: &Context) -> &'static Tokens {
    tokens_of(ctx.theme())
}

fn tokens_of(theme: Theme) -> &'static Tokens {
    match theme {
        Theme::Dark => &tokens::DARK,
        Theme::Light => &tokens::LIGHT,
    }
}

pub fn install(ctx: &Context) {
    ctx.set_fonts(fonts::definitions());
    // A field lets go of the keyboard as soon as a drag starts elsewhere.
    ctx.options_mut(|options| options.input_options.surrender_focus_on = egui::SurrenderFocusOn::Presses);
    // Scaling has commands of its own, which remember it.
    ctx.options_mut(|options| options.zoom_with_keyboard = false);
    for theme in [Theme::Dark, Theme::Light] {
        ctx.style_mut_of(theme, |style| {
            set_sizes(style);
            set_colours(style, tokens_of(theme));
        });
    }
}

fn set_sizes(style: &mut Style) {
    style.text_styles = [
        (TextStyle::Small, regular(SMALL)),
        (TextStyle::Body, regular(BODY)),
        (TextStyle::Button, regular(BODY)),
        (TextStyle::Heading, strong(15.0)),
        (TextStyle::Monospace, mono(CODE)),
    ]
    .into();
    style.interaction.selectable_labels = false;
    style.interaction.tooltip_delay = 0.35;
    let spacing = &mut style.spacing;
    spacing.item_spacing = vec2(6.0, 6.0);
    spacing.button_padding = vec2(9.0, 4.0);
    spacing.interact_size = vec2(ROW, ROW);
    spacing.menu_margin = Margin::same(6);
    spacing.window_margin = Margin::same(18);
    spacing.tooltip_width = 340.0;
    spacing.combo_height = 420.0;
    spacing.icon_width = 15.0;
    spacing.icon_spacing = 7.0;
    spacing.scroll.bar_width = 8.0;
    spacing.scroll.dormant_handle_opacity = 0.15;
}

fn set_colours(style: &mut Style, t: &Tokens) {
    let visuals = &mut style.visuals;
    visuals.panel_fill = t.panel;
    visuals.window_fill = t.raised;
    visuals.window_stroke = Stroke::new(1.0, t.strong_line);
    visuals.extreme_bg_color = t.sunken;
    visuals.faint_bg_color = t.panel.lerp_to_gamma(t.hover, 0.4);
    visuals.weak_text_color = Some(t.faint);
    visuals.hyperlink_color = t.accent;
    visuals.error_fg_color = t.error;
    visuals.warn_fg_color = t.late;
    visuals.selection.bg_fill = t.selected.lerp_to_gamma(t.accent, 0.08);
    visuals.selection.stroke = Stroke::new(1.0, t.accent);
    visuals.text_cursor.stroke = Stroke::new(1.5, t.accent);
    // A blinking cursor would redraw an idle window twice a second.
    visuals.text_cursor.blink = false;
    visuals.menu_corner_radius = CornerRadius::same(8);
    visuals.window_corner_radius = CornerRadius::same(10);
    visuals.popup_shadow = Shadow { offset: [0, 6], blur: 18, spread: 0, color: t.shadow };
    visuals.window_shadow = visuals.popup_shadow;
    let widgets = &mut visuals.widgets;
    for (widget, fill, line) in [
        (&mut widgets.noninteractive, t.panel, t.line),
        (&mut widgets.inactive, t.raised, t.strong_line),
        (&mut widgets.hovered, t.hover, t.wire),
        (&mut widgets.active, t.selected, t.accent),
        (&mut widgets.open, t.hover, t.wire),
    ] {
        widget.bg_fill = fill;
        widget.weak_bg_fill = fill;
        widget.bg_stroke = Stroke::new(1.0, line);
        widget.fg_stroke = Stroke::new(1.2, t.text);
        widget.corner_radius = CornerRadius::same(RADIUS);
        widget.expansion = 0.0;
    }
}
