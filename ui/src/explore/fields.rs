//! A wire's profile: its events over time, and a card for each field.

use egui::{Align2, Label, Popup, Rect, RichText, ScrollArea, Sense, Ui, UiBuilder, vec2};
use weir_engine::studio::explore::{Facet, FieldProfile, FieldValue, Histogram, Label as Mark, Profile};

use super::{Request, bars, recipes, titled_row};
use crate::{
    editor::{Editor, edits::Edit},
    inspector::language::type_icon,
    theme::{self, BODY, CODE, SMALL, icon, tokens},
    widgets::{self, figures, menu_item, one_line, put},
};

const GAP: f32 = 8.0;
const NARROWEST_CARD: f32 = 250.0;
const VALUE_ROW: f32 = 20.0;
const VALUES_SHOWN: usize = 5;
const CARD_HEIGHT: f32 = 58.0 + VALUE_ROW * VALUES_SHOWN as f32;
const PERIODS: [(&str, &str); 3] = [("minute", "1m"), ("hour", "1h"), ("day", "1d")];

#[derive(Default)]
pub struct Fields {
    /// The fields whose cards show the other of their histogram and their commonest values.
    flipped: Vec<String>,
}

impl Fields {
    pub(super) fn show(&mut self, ui: &mut Ui, editor: &Editor, profile: &Profile, requests: &mut Vec<Request>) {
        if profile.events == 0 {
            return widgets::empty_state(ui, "binoculars", "No events", "None of the input's events comes this far.");
        }
        ScrollArea::vertical()
            .id_salt("profile")
            .auto_shrink(false)
            .content_margin(egui::Margin { right: 8, ..egui::Margin::ZERO })
            .show(ui, |ui| {
                over_time(ui, editor, profile, requests);
                let columns = (((ui.available_width() + GAP) / (NARROWEST_CARD + GAP)) as usize).max(1);
                ui.spacing_mut().item_spacing.y = GAP;
                for row in profile.fields.chunks(columns) {
                    let (strip, _) = ui.allocate_exact_size(vec2(ui.available_width(), CARD_HEIGHT), Sense::hover());
                    let pitch = ((strip.width() + GAP) / columns as f32).floor();
                    for (column, field) in row.iter().enumerate() {
                        let rect = Rect::from_min_size(
                            strip.min + vec2(pitch * column as f32, 0.0),
                            vec2(pitch - GAP, CARD_HEIGHT),
                        );
                        let t = tokens(ui);
                        ui.painter().rect(rect, 7, t.raised, (1.0, t.line), egui::StrokeKind::Inside);
                        let inner = UiBuilder::new().id_salt(&field.name).max_rect(rect.shrink2(vec2(9.0, 4.0)));
                        self.card(&mut ui.new_child(inner), profile, field, requests);
                    }
                }
            });
    }

    fn card(&mut self, ui: &mut Ui, profile: &Profile, field: &FieldProfile, requests: &mut Vec<Request>) {
        let t = tokens(ui);
        ui.spacing_mut().item_spacing.y = 0.0;
        let shows_values = recipes::is_category(field) != self.flipped.contains(&field.name);
        let controls = |ui: &mut Ui| {
            Popup::menu(&widgets::icon_button(ui, "dots-three", &format!("More about {}", field.name)))
                .show(|ui| self.field_menu(ui, field, profile.times.is_some(), shows_values, requests));
            if widgets::icon_button(ui, "chart-bar-horizontal", &format!("Chart {}", field.name)).clicked() {
                requests.push(Request::Add(recipes::chart(field)));
            }
        };
        titled_row(ui, controls, |ui| {
            ui.label(RichText::new(icon(type_icon(field.ty))).color(t.weak)).on_hover_text(field.ty.to_string());
            ui.add(Label::new(RichText::new(&field.name).font(theme::strong(BODY))).truncate());
        });
        let about = if field.is_estimate { "about " } else { "" };
        let nulls = if field.nulls > 0 { format!(" · {} null", figures::compact(field.nulls)) } else { String::new() };
        let range =
            field.range.as_ref().map(|[low, high]| format!("{} to {}", bars::edge_text(low), bars::edge_text(high)));
        let shown_range = range.as_ref().filter(|_| field.histogram.is_some()).map(|range| format!(" · {range}"));
        let facts =
            format!("{about}{} distinct{nulls}{}", figures::exact(field.distinct), shown_range.unwrap_or_default());
        let facts = ui.add(Label::new(RichText::new(facts).size(SMALL).color(t.weak)).truncate());
        range.into_iter().for_each(|range| drop(facts.clone().on_hover_text(format!("{range:.300}"))));
        ui.add_space(6.0);
        match field.histogram.as_ref().filter(|_| !shows_values) {
            Some(histogram) => bars::show(
                ui,
                &format!("Histogram of {}", field.name),
                histogram,
                ui.available_height() - 3.0,
                |ui, [from, to]| {
                    facet_menu(ui, Facet::of_range(&field.expression, from, to), None, requests);
                },
            ),
            None => values(ui, profile, field, requests),
        }
    }

    fn field_menu(
        &mut self,
        ui: &mut Ui,
        field: &FieldProfile,
        has_time: bool,
        shows_values: bool,
        requests: &mut Vec<Request>,
    ) {
        let mut offer = |ui: &mut Ui, glyph: &str, name: &str, chain: &dyn Fn() -> super::Chain| {
            requests.extend(menu_item(ui, glyph, name).then(|| Request::Add(chain())));
        };
        let amounts = field.histogram.as_ref().filter(|_| field.ty.is_number() && !shows_values);
        if let Some(histogram) = amounts {
            offer(ui, "chart-line", "Draw it over time", &|| recipes::line(field));
            offer(ui, "bell", "Alert when it is high", &|| recipes::high_values(field, histogram));
        } else if has_time {
            offer(ui, "chart-line", "Stack its values over time", &|| recipes::stacked(field, "area"));
            offer(ui, "squares-four", "Heatmap over time", &|| recipes::stacked(field, "heatmap"));
            for period in PERIODS {
                offer(ui, "ranking", &format!("Top five each {}", period.0), &|| recipes::top_five(field, period));
            }
            offer(ui, "bell", "Alert when a value repeats", &|| recipes::repeats(field));
        }
        if field.nulls > 0 && menu_item(ui, "funnel", "Keep its nulls") {
            requests.push(Request::Narrow(Facet::of_value(&field.expression, &FieldValue::Null)));
        }
        if field.nulls > 0 && menu_item(ui, "funnel-x", "Exclude its nulls") {
            requests.push(Request::Narrow(Facet::of_value(&field.expression, &FieldValue::Null).excluding()));
        }
        let other = if shows_values { "Show its histogram" } else { "Show its commonest values" };
        if field.histogram.is_some() && menu_item(ui, "swap", other) {
            match self.flipped.iter().position(|name| *name == field.name) {
                Some(place) => drop(self.flipped.remove(place)),
                None => self.flipped.push(field.name.clone()),
            }
        }
    }
}

/// `everything` is the facet that finds the same thing in any field.
pub(super) fn facet_menu(ui: &mut Ui, facet: Facet, everything: Option<Facet>, requests: &mut Vec<Request>) {
    if menu_item(ui, "funnel", "Keep") {
        requests.push(Request::Narrow(facet));
    } else if menu_item(ui, "funnel-x", "Exclude") {
        requests.push(Request::Narrow(facet.excluding()));
    } else if menu_item(ui, "rows", "Show everything about it") {
        requests.push(Request::ShowOnly(everything.unwrap_or(facet)));
    }
}

fn values(ui: &mut Ui, profile: &Profile, field: &FieldProfile, requests: &mut Vec<Request>) {
    let t = tokens(ui);
    if field.commonest.is_empty() {
        widgets::help(ui, if field.is_estimate { "No value comes often." } else { "It is always null." });
    }
    for (value, count) in field.commonest.iter().take(VALUES_SHOWN) {
        let name = format!("{} {value}", field.name);
        let row = widgets::surface(ui, vec2(ui.available_width(), VALUE_ROW), &name, Sense::click(), false);
        let share = *count as f32 / profile.events as f32;
        let bar = row.rect.shrink2(vec2(0.0, 1.5));
        let painter = ui.painter();
        let filled = *count as f32 / field.commonest[0].1 as f32;
        painter.rect_filled(
            bar.with_max_x(bar.left() + (bar.width() * filled).max(2.0)),
            3,
            t.accent.gamma_multiply(0.16),
        );
        let least = if field.is_estimate { "≥ " } else { "" };
        let number =
            one_line(painter, &format!("{least}{}", figures::compact(*count)), theme::regular(SMALL), t.weak, 80.0);
        let number = put(painter, bar.right_center() - vec2(5.0, 0.0), Align2::RIGHT_CENTER, number);
        let text = one_line(painter, &value.to_string(), theme::mono(CODE), t.text, number.left() - bar.left() - 14.0);
        put(painter, bar.left_center() + vec2(5.0, 0.0), Align2::LEFT_CENTER, text);
        let menu = Popup::menu(&row).show(|ui| {
            // A short value, such as 1 or GET, would be found in too many other fields to mean the same there.
            let is_telling = value.as_str().is_some_and(|text| text.len() > 3);
            let others =
                profile.fields.iter().filter(|other| other.histogram.is_none()).map(|other| other.expression.as_str());
            let everything = (is_telling && field.histogram.is_none()).then(|| Facet::of_mention(others, value));
            facet_menu(ui, Facet::of_value(&field.expression, value), everything, requests);
        });
        if menu.is_none() {
            row.on_hover_text(format!(
                "{:.300}\n{least}{} · {:.1}%",
                value.to_string(),
                figures::exact(*count),
                share * 100.0
            ));
        }
    }
}

fn over_time(ui: &mut Ui, editor: &Editor, profile: &Profile, requests: &mut Vec<Request>) {
    let t = tokens(ui);
    let controls = |ui: &mut Ui| {
        let Some(times) = &profile.times else { return };
        if widgets::quiet_button(ui, "bell", "Alert on spikes").clicked() {
            requests.push(Request::Add(recipes::spikes(times)));
        }
        Popup::menu(&widgets::quiet_button(ui, "chart-line", "Chart the traffic")).show(|ui| {
            let chosen = PERIODS.into_iter().filter(|(period, _)| menu_item(ui, "clock", &format!("Per {period}")));
            requests.extend(chosen.map(|period| Request::Add(recipes::traffic(period))));
        });
    };
    titled_row(ui, controls, |ui| {
        ui.label(RichText::new(figures::counted(profile.events, "event", "events")).font(theme::strong(BODY)));
        let hint = profile
            .times
            .as_ref()
            .map(|times| format!("A bar is {}. Click a value, or drag across bars.", recipes::bin_length(times)));
        ui.add(Label::new(RichText::new(hint.unwrap_or_default()).size(SMALL).color(t.weak)).truncate());
    });
    profile.times.iter().for_each(|times| timeline(ui, editor, times, requests));
}

fn timeline(ui: &mut Ui, editor: &Editor, times: &Histogram, requests: &mut Vec<Request>) {
    bars::show(ui, "Events over time", times, 62.0, |ui, [from, to]| {
        facet_menu(ui, Facet::of_range("event_time()", from, to), None, requests);
        if let (FieldValue::Timestamp(from), FieldValue::Timestamp(to)) = (from, to)
            && menu_item(ui, "flag", "Mark as an incident")
        {
            editor.send(Edit::Mark { added: Some(Mark::incident(*from, *to)), removed: None });
        }
    });
}
