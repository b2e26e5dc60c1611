//! Which columns a table shows, and in what order, as the user has arranged them.

use egui::Ui;

use crate::widgets;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Heading {
    Line,
    Time,
    Field(String),
}

impl Heading {
    pub fn name(&self) -> &str {
        match self {
            Heading::Line => "Line",
            Heading::Time => "Event time (UTC)",
            Heading::Field(name) => name,
        }
    }
}

#[derive(Clone, Default)]
pub struct Arrangement {
    /// The order after the last move. Columns that have come since go after these.
    order: Vec<Heading>,
    hidden: Vec<Heading>,
    /// Those that stay at the left while the others scroll.
    pinned: Vec<Heading>,
}

impl Arrangement {
    /// The pinned columns and the others.
    pub fn apply(&self, mut all: Vec<Heading>) -> (Vec<Heading>, Vec<Heading>) {
        if all.iter().any(|heading| !self.hidden.contains(heading)) {
            all.retain(|heading| !self.hidden.contains(heading));
        }
        all.sort_by_key(|heading| self.order.iter().position(|other| other == heading).unwrap_or(usize::MAX));
        all.into_iter().partition(|heading| self.pinned.contains(heading))
    }

    /// Moves a column to where `target` is among the `shown` ones.
    pub fn move_to(&mut self, shown: &[Heading], heading: &Heading, target: &Heading) {
        let Some(place) = shown.iter().position(|other| other == target).filter(|_| shown.contains(heading)) else {
            return;
        };
        self.order = shown.iter().filter(|other| *other != heading).cloned().collect();
        self.order.insert(place, heading.clone());
    }

    /// The menu of a column's heading.
    pub fn menu(&mut self, ui: &mut Ui, shown: &[Heading], heading: &Heading) {
        let is_pinned = self.pinned.contains(heading);
        if widgets::button(ui, "push-pin", if is_pinned { "Unpin this column" } else { "Pin this column" }).clicked() {
            self.pinned.retain(|other| other != heading);
            self.pinned.extend((!is_pinned).then(|| heading.clone()));
        }
        let place = shown.iter().position(|other| other == heading).unwrap_or(0);
        for (glyph, name, by) in [("arrow-left", "Move left", -1), ("arrow-right", "Move right", 1)] {
            if let Some(target) = place.checked_add_signed(by).and_then(|place| shown.get(place))
                && widgets::button(ui, glyph, name).clicked()
            {
                self.move_to(shown, heading, target);
            }
        }
        if shown.len() > 1 && widgets::button(ui, "eye-slash", "Hide this column").clicked() {
            self.hidden.push(heading.clone());
        }
        self.hidden.retain(|hidden| !widgets::button(ui, "eye", &format!("Show {}", hidden.name())).clicked());
        if widgets::button(ui, "arrow-counter-clockwise", "Reset the columns").clicked() {
            *self = Arrangement::default();
        }
    }
}
