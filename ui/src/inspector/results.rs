//! What an expression gives for real events, shown under its field.

use std::sync::Arc;

use egui::Ui;
use weir_engine::{Events, Field, Type, studio::expression};

use super::form::{Form, Place};
use crate::{
    graph::{Outlet, value::entries},
    widgets::{
        figures,
        grid::rows::{members, without_noise},
    },
};

const VALUES_SHOWN: usize = 6;

/// A result, with what it was worked out from.
#[derive(Clone)]
struct Worked {
    text: String,
    samples: [Option<Arc<Events>>; 2],
    result: Option<Outcome>,
}

#[derive(Clone)]
pub enum Outcome {
    Values(String),
    /// A name that no event of a live source has had, though they have one that is like it.
    Misspelling(String),
}

impl Form<'_> {
    pub fn results(&self, ui: &Ui, place: &Place, text: &str) -> Option<Outcome> {
        let sample = &self.editor.sampler.latest;
        let id = place.id.with("results");
        let input =
            self.editor.graph.wires().find(|wire| wire.to.node == self.node).and_then(|wire| sample.events(&wire.from));
        let samples = [input.cloned(), sample.events(&Outlet::new(self.node, "")).cloned()];
        let addresses =
            |samples: &[Option<Arc<Events>>; 2]| samples.each_ref().map(|events| events.as_ref().map(Arc::as_ptr));
        let kept = ui
            .data(|data| data.get_temp::<Worked>(id))
            .filter(|kept| kept.text == text && addresses(&kept.samples) == addresses(&samples));
        let worked = kept.unwrap_or_else(|| {
            let from_output = || output_values(samples[1].as_ref()?, place.path.last()?).map(Outcome::Values);
            let result = samples[0].as_ref().and_then(|events| self.evaluate(text, events)).or_else(from_output);
            Worked { text: text.to_owned(), samples, result }
        });
        ui.data_mut(|data| data.insert_temp(id, worked.clone()));
        worked.result
    }

    /// The expression's values for sample events. It is `None` for an expression that needs more than one event, such
    /// as an aggregate or a join's condition.
    fn evaluate(&self, text: &str, events: &Events) -> Option<Outcome> {
        let input = self.editor.checks.node(self.node)?.inputs.first().filter(|input| input.name.is_empty())?;
        let params = self.editor.document.value()["params"].as_object().cloned().unwrap_or_default();
        let mut schema = (*input.schema).clone();
        // A live source's fields are known only from its events. Any other name is one that the node itself defines.
        let is_open = std::mem::take(&mut schema.open);
        for (name, _) in events.latest.iter().filter(|_| is_open).flat_map(|event| members(&event.json)) {
            if schema.index_of(&name).is_none() {
                schema.fields.push(Field::new(name, Type::Json));
            }
        }
        let rows: Vec<_> = events.latest.iter().map(|event| (event.time, event.with_probability())).collect();
        let preview =
            match expression::preview(text, &schema, &params, rows.iter().map(|(time, json)| (*time, &**json))) {
                Ok(preview) => preview,
                Err(mistake) => return self.misspelling(&mistake).filter(|_| is_open),
            };
        let all = figures::counted(preview.values.len() as u64, "event", "events");
        let failures: Vec<_> = preview.values.iter().filter_map(|value| value.as_ref().err()).collect();
        if let Some(reason) = failures.first() {
            return Some(Outcome::Values(format!("fails for {} of {all}: {reason}", failures.len())));
        }
        let values = preview.values.iter().flatten().map(String::as_str);
        let shown = match preview.ty {
            Type::Bool => Some(format!("true for {} of {all}", values.filter(|value| *value == "true").count())),
            _ => first_distinct(values),
        };
        shown.map(Outcome::Values)
    }

    fn misspelling(&self, mistake: &str) -> Option<Outcome> {
        let (name, help) = mistake.strip_prefix("there is no field `")?.split_once("`; ")?;
        let is_own = entries(self.settings()).any(|(_, setting)| setting.get(name).is_some());
        (!is_own && help.starts_with("did you mean"))
            .then(|| Outcome::Misspelling(format!("No event so far has `{name}`; {help}")))
    }
}

/// The values that the node's own sample has for a field.
fn output_values(events: &Events, field: &str) -> Option<String> {
    first_distinct(
        events
            .latest
            .iter()
            .filter_map(|event| Some(members(&event.json).into_iter().find(|(name, _)| name == field)?.1)),
    )
}

fn first_distinct<'a>(values: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut distinct = Vec::new();
    for value in values.map(without_noise) {
        if distinct.len() < VALUES_SHOWN && !distinct.contains(&value) {
            distinct.push(value);
        }
    }
    (!distinct.is_empty()).then(|| distinct.join(", "))
}
