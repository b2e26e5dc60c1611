//! As much of Markdown as the manual uses: headings, paragraphs, lists, tables and code.

use egui::{Label, RichText, Ui};

use super::{card, prose};
use crate::theme::{self, BODY, CODE, tokens};

pub fn show(ui: &mut Ui, text: &str) {
    let t = tokens(ui);
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        let line = line.trim_start();
        if line.starts_with("```") {
            let code: Vec<_> = lines.by_ref().take_while(|line| !line.trim_start().starts_with("```")).collect();
            card(ui).fill(t.sunken).show(ui, |ui| {
                ui.set_width(ui.available_width());
                ui.add(Label::new(RichText::new(code.join("\n")).font(theme::mono(CODE))).wrap().selectable(true));
            });
        } else if line.starts_with('#') {
            heading(ui, line);
        } else if line.starts_with('|') {
            let rest = std::iter::from_fn(|| lines.next_if(|line| line.starts_with('|')));
            table(ui, std::iter::once(line).chain(rest.skip(1)));
        } else if !line.is_empty() && !line.starts_with("![") && !line.starts_with('<') {
            let rest = std::iter::from_fn(|| lines.next_if(|line| !starts_block(line.trim_start())));
            let words: Vec<_> = std::iter::once(line).chain(rest).map(str::trim).collect();
            paragraph(ui, &plain(&words.join(" ")));
        }
    }
}

fn starts_block(line: &str) -> bool {
    let is_numbered = line.split_once(". ").is_some_and(|(number, _)| number.parse::<u8>().is_ok());
    line.is_empty() || is_numbered || ["- ", "```", "|", "#"].iter().any(|mark| line.starts_with(mark))
}

fn heading(ui: &mut Ui, line: &str) {
    let title = line.trim_start_matches('#');
    let font = match line.len() - title.len() {
        1 => theme::strong(20.0),
        2 => theme::strong(16.0),
        _ if title.starts_with(" `") => theme::mono(BODY),
        _ => theme::strong(BODY),
    };
    ui.add_space(8.0);
    ui.label(RichText::new(plain(title.trim()).replace('`', "")).font(font).color(tokens(ui).accent));
}

fn paragraph(ui: &mut Ui, text: &str) {
    ui.horizontal_top(|ui| {
        ui.spacing_mut().item_spacing.x = 8.0;
        let item = text.strip_prefix("- ");
        if item.is_some() {
            prose(ui, "•", BODY, tokens(ui).weak);
        }
        prose(ui, item.unwrap_or(text), BODY, tokens(ui).text);
    });
}

fn table<'a>(ui: &mut Ui, rows: impl Iterator<Item = &'a str>) {
    let t = tokens(ui);
    for (index, row) in rows.enumerate() {
        let row = row.replace("\\|", "\u{1}");
        let cells: Vec<_> = row.trim().trim_matches('|').split('|').collect();
        ui.columns(cells.len(), |columns| {
            for (ui, cell) in columns.iter_mut().zip(cells) {
                let colour = if index == 0 { t.weak } else { t.text };
                ui.vertical(|ui| prose(ui, &plain(&cell.replace('\u{1}', "|")), BODY - 0.5, colour));
            }
        });
        ui.add(egui::Separator::default().spacing(0.0));
    }
}

/// Takes out the targets of links and the marks of emphasis, and leaves code as it is.
fn plain(text: &str) -> String {
    let mut text = text.to_owned();
    while let Some((start, middle, end)) = link_in(&text) {
        text.replace_range(middle..=end, "");
        text.remove(start);
    }
    let piece = |(index, piece): (usize, &str)| if index % 2 == 0 { piece.replace('*', "") } else { piece.to_owned() };
    text.split('`').enumerate().map(piece).collect::<Vec<_>>().join("`")
}

/// Where the first link has its `[`, its `]` and its `)`.
fn link_in(text: &str) -> Option<(usize, usize, usize)> {
    let is_prose = |at: &usize| text[..*at].matches('`').count().is_multiple_of(2);
    let middle = text.match_indices("](").map(|(at, _)| at).find(is_prose)?;
    Some((text[..middle].rfind('[')?, middle, middle + text[middle..].find(')')?))
}

#[cfg(test)]
mod tests {
    #[test]
    fn links_and_emphasis_go_and_code_stays() {
        assert_eq!(super::plain("**See** [`a`](b.md#c) and `x[1](2) * 3`"), "See `a` and `x[1](2) * 3`");
    }
}
