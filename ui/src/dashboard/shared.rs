//! What all the cards of a dashboard share: filters, a range of time, and how far back a live chart reaches.

use std::sync::Arc;

use egui::{RichText, Ui};
use weir_engine::studio::{
    Colours, DashboardItem,
    explore::{Facet, FieldValue, Label, Narrowing},
};

use crate::{
    debugger::query::Query,
    editor::{Editor, edits::Edit},
    explore::{
        facet_chip,
        input::{Edition, Input},
    },
    theme::{SMALL, tokens},
    widgets::{self, figures},
};

pub type Exhibits = Vec<(String, DashboardItem)>;

const MINUTE: i64 = 60_000_000;
const REACHES: [(&str, i64); 5] =
    [("1m", MINUTE), ("15m", 15 * MINUTE), ("1h", 60 * MINUTE), ("1d", 1440 * MINUTE), ("All", i64::MAX)];

#[derive(Default)]
pub struct Shared {
    /// Each with the field that it is about.
    pub facets: Vec<(String, Facet)>,
    /// The stretch of event time that has been zoomed to.
    pub range: Option<(f64, f64)>,
    pub colours: Colours,
    /// How far back a live chart reaches, if the user has chosen.
    reach: Option<i64>,
    input: Input,
    narrowed: Query<(Edition, Vec<Narrowing>), Exhibits>,
}

impl Shared {
    pub fn is_busy(&self) -> bool {
        self.narrowed.is_busy()
    }

    pub fn narrow(&mut self, field: &str, facet: Facet) {
        self.facets.retain(|(_, known)| known.title != facet.title);
        self.facets.push((field.to_owned(), facet));
    }

    fn reach(&self) -> i64 {
        self.reach.unwrap_or(15 * MINUTE)
    }

    /// The stretch of event time that charts show: the zoom, or the latest stretch of a live run that is longer.
    pub fn times(&self, editor: &Editor) -> Option<(f64, f64)> {
        let span = editor.run.timeline().and_then(|timeline| timeline.span).filter(|_| editor.run.is_live());
        let rolling = span.filter(|(first, last)| last.saturating_sub(*first) > self.reach());
        self.range.or(rolling.map(|(_, last)| ((last - self.reach()) as f64, last as f64)))
    }

    /// Draws the bar above the cards, and gives what they show if that is not the run's own.
    pub fn show(&mut self, ui: &mut Ui, editor: &Editor) -> Option<Arc<Exhibits>> {
        self.narrowed.poll();
        let mut trouble = None;
        let narrowed = self.ask(ui, editor).and_then(|answer| answer.map_err(|why| trouble = Some(why)).ok());
        ui.horizontal(|ui| {
            let t = tokens(ui);
            ui.spacing_mut().item_spacing.x = 4.0;
            ui.set_min_height(crate::theme::ROW);
            if editor.run.is_live() && self.range.is_none() {
                ui.label(RichText::new("The last").size(SMALL).color(t.weak));
                for (name, reach) in REACHES {
                    if widgets::chip(ui, name, reach == self.reach()).clicked() {
                        self.reach = Some(reach);
                    }
                }
            }
            if let Some((from, to)) = self.range.map(|(from, to)| (from as i64, to as i64)) {
                let unit = if to - from > MINUTE { 1_000_000 } else { 1000 };
                let [from, to] = [from, to].map(|time| time / unit * unit);
                ui.label(RichText::new(format!("{} to {}", figures::clock(from), figures::clock(to))).size(12.0));
                if widgets::quiet_button(ui, "corners-out", "Show all").clicked() {
                    self.range = None;
                }
                if widgets::quiet_button(ui, "flag", "Mark as an incident").clicked() {
                    editor.send(Edit::Mark { added: Some(Label::incident(from, to)), removed: None });
                }
            }
            self.facets.retain(|(_, facet)| !facet_chip(ui, facet));
            let (words, colour) = match trouble {
                Some(why) => (format!("Not filtered. {why}"), t.error),
                None if self.is_busy() && !editor.run.is_live() => ("Filtering…".to_owned(), t.weak),
                None if self.facets.is_empty() && self.range.is_none() => {
                    ("Click a bar, or drag across time, to filter every card.".to_owned(), t.faint)
                }
                None => return,
            };
            ui.add(egui::Label::new(RichText::new(words).size(SMALL).color(colour)).truncate());
        });
        narrowed
    }

    fn ask(&mut self, ui: &Ui, editor: &Editor) -> Option<Result<Arc<Exhibits>, String>> {
        let of_facet = |(field, facet): &(String, Facet)| Narrowing {
            field: Some(field.clone()),
            condition: facet.condition().to_owned(),
        };
        let of_range = self.range.map(|(from, to)| {
            let [from, to] = [from, to].map(|time| FieldValue::Timestamp(time as i64));
            Narrowing { field: None, condition: Facet::of_range("event_time()", &from, &to).condition().to_owned() }
        });
        let narrowings: Vec<Narrowing> = self.facets.iter().map(of_facet).chain(of_range).collect();
        if narrowings.is_empty() {
            self.narrowed = Query::default();
            return None;
        }
        self.input.update(ui, editor, None, !self.is_busy());
        let input = match self.input.outcome()? {
            Ok(input) => input,
            Err(why) => return Some(Err(why)),
        };
        let question = (self.input.edition.clone(), narrowings);
        let answer = self
            .narrowed
            .ask(ui, question, move |(_, narrowings)| input.dashboard(&narrowings).map_err(|error| error.to_string()));
        answer.or_else(|| self.narrowed.latest().map(|(_, exhibits)| Ok(exhibits.clone())))
    }
}
