//! Keeps an event's text from being read as anything but text, wherever a template puts it.

use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::event::json;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Escape {
    /// Line ends and other control characters are written as `\n` and the like, so a value stays on its line.
    Line,
    /// Between quotes a value is part of that string. Anywhere else it is a JSON value.
    Json,
    /// Percent-encoded, as in a form that a browser posts.
    Form,
    /// For HTML and XML.
    #[serde(alias = "xml")]
    Html,
    /// In quotes, if the value has a separator, a quote or a line end in it.
    Csv,
    /// As it is.
    None,
    /// Slack reads `<…>` as a link or a mention.
    #[serde(skip)]
    Slack,
}

impl Escape {
    /// What a template is written in, going by its own text. `usual` is for plain text.
    pub fn of_template(text: &str, usual: Escape, may_be_form: bool) -> Escape {
        static SHAPES: LazyLock<[(Regex, Escape); 3]> = LazyLock::new(|| {
            [
                (r#"^\s*(\[\s*)*(\{\s*"(\\.|[^"\\])*"\s*:|\[\s*"|\[\s*\{[^{}]*\}\s*(,(?s:.*))?\]\s*$)"#, Escape::Json),
                (r"(?s)^\s*<[a-zA-Z?!].*(</[a-zA-Z][^<>]*>|/>)\s*$", Escape::Html),
                (r"^[-\w.%\[\]]+=(\{[^{}]*\}|[^\s&])*(&[-\w.%\[\]]+=(\{[^{}]*\}|[^\s&])*)*\s*$", Escape::Form),
            ]
            .map(|(pattern, escape)| (Regex::new(pattern).expect("the pattern is sound"), escape))
        });
        let fits =
            |(shape, escape): &&(Regex, Escape)| shape.is_match(text) && (may_be_form || *escape != Escape::Form);
        SHAPES.iter().find(fits).map_or(usual, |(_, escape)| *escape)
    }

    /// The media type of a body that is written so.
    pub fn content_type(self, body: &str) -> &'static str {
        match self {
            Escape::Json => "application/json",
            Escape::Form => "application/x-www-form-urlencoded",
            Escape::Html if body.contains("<html") || body.contains("<p>") => "text/html; charset=utf-8",
            Escape::Html => "application/xml",
            Escape::Csv => "text/csv; charset=utf-8",
            Escape::Line | Escape::None | Escape::Slack => "text/plain; charset=utf-8",
        }
    }

    /// Appends text. For JSON, that is inside a string.
    pub fn write(self, text: &str, out: &mut String) {
        match self {
            Escape::None => out.push_str(text),
            Escape::Json => {
                let quoted = json::text_of(&text.into());
                out.push_str(&quoted[1..quoted.len() - 1]);
            }
            Escape::Csv if text.contains([',', ';', '|', '\t', '"', '\n', '\r']) => {
                out.extend(["\"", &text.replace('"', "\"\""), "\""]);
            }
            _ => text.chars().for_each(|letter| self.write_letter(letter, out)),
        }
    }

    fn write_letter(self, letter: char, out: &mut String) {
        match (self, letter) {
            (Escape::Html | Escape::Slack, '&') => out.push_str("&amp;"),
            (Escape::Html | Escape::Slack, '<') => out.push_str("&lt;"),
            (Escape::Html | Escape::Slack, '>') => out.push_str("&gt;"),
            (Escape::Html, '"' | '\'' | '\n' | '\r') => out.push_str(&format!("&#{};", u32::from(letter))),
            // XML has no way to write these.
            (Escape::Html, '\0'..='\x1f') if letter != '\t' => out.push(char::REPLACEMENT_CHARACTER),
            (Escape::Form, _) if !letter.is_ascii_alphanumeric() && !"-._~".contains(letter) => {
                out.extend(letter.encode_utf8(&mut [0; 4]).bytes().map(percent_encoding::percent_encode_byte));
            }
            (Escape::Line, _) if letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}') => {
                out.extend(letter.escape_default());
            }
            _ => out.push(letter),
        }
    }
}
