//! The bundled font, by which text is measured and PNG files are lettered on every machine alike.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, PxScaleFont, ScaleFont};

static FONT: LazyLock<FontRef<'static>> = LazyLock::new(|| {
    FontRef::try_from_slice(include_bytes!("../../assets/Inter-Regular.otf")).expect("the bundled font is valid")
});

/// How far the baseline is below the middle of a line, as a share of the font's size.
pub const BASELINE: f32 = 0.36;

pub fn sized(size: f32) -> PxScaleFont<&'static FontRef<'static>> {
    FONT.as_scaled(size * FONT.height_unscaled() / FONT.units_per_em().unwrap_or(1.0))
}

/// A character that the font lacks is likely to be a wide one, which a viewer takes from another font.
pub fn advance(character: char, size: f32) -> f32 {
    let glyph = FONT.glyph_id(character);
    if glyph.0 == 0 { size } else { sized(size).h_advance(glyph) }
}

pub fn width(text: &str, size: f32) -> f32 {
    text.chars().map(|character| advance(character, size)).sum()
}

/// The text as one line of characters that XML allows, cut short to fit in `room`.
pub fn fitted(text: &str, size: f32, room: f32) -> String {
    let is_unprintable = |character: char| character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}');
    let mut line: String = text.chars().take(500).map(|c| if is_unprintable(c) { ' ' } else { c }).collect();
    let mut used = width(&line, size);
    if used > room {
        used += advance('…', size);
        while used > room
            && let Some(last) = line.pop()
        {
            used -= advance(last, size);
        }
        line.push('…');
    }
    line
}
