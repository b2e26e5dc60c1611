//! Keeps text that came from outside from giving orders to a terminal.

use std::borrow::Cow;

/// Whether a terminal would act on the character rather than show it. That includes the characters that change the
/// direction of text.
pub fn is_command(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with such characters escaped as JSON does it, so that JSON stays what it was. Line feeds and tabs stay.
pub fn harmless(text: &str) -> Cow<'_, str> {
    let is_harmful = |character: char| is_command(character) && !matches!(character, '\n' | '\t');
    if !text.contains(is_harmful) {
        return text.into();
    }
    let spelled = |character| match is_harmful(character) {
        true => format!("\\u{:04x}", u32::from(character)),
        false => character.to_string(),
    };
    text.chars().map(spelled).collect()
}
