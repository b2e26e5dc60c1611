//! Turns a rule's `detection` into a test.

use weir_core::{
    fault::TextError,
    yaml::{Entry, Yaml},
};

use super::{Environment, condition, mistake, modifiers::Modifiers, required};
use crate::sigma::matching::{Catalog, FieldId, Label, Test};

/// How many of an entry's values an explanation quotes.
const MOST_SHOWN: usize = 4;

pub struct Compiler<'c> {
    pub catalog: &'c mut Catalog,
    pub environment: &'c Environment,
    /// The log source whose names for fields apply.
    pub source: Option<usize>,
}

impl Compiler<'_> {
    /// Every key of the map is a selection, except `condition` and `other_key`.
    pub fn detection(&mut self, detection: &Yaml, other_key: &str) -> Result<Test, TextError> {
        let is_selection = |entry: &&Entry| entry.key != "condition" && entry.key != other_key;
        let selections: Vec<&Entry> = detection.entries().iter().filter(is_selection).collect();
        let names: Vec<&str> = selections.iter().map(|entry| entry.key.as_str()).collect();
        let mut test_of = |index: usize| {
            Ok(self.selection(&selections[index].value)?.labelled(Label::Part(format!("`{}`", names[index]))))
        };
        let conditions = required(detection, "condition")?;
        let tests = conditions.items().iter().map(|condition| condition::read(condition, &names, &mut test_of));
        let tests: Vec<Test> = tests.collect::<Result<_, _>>()?;
        if tests.is_empty() {
            Err(mistake(conditions, "the list of conditions is empty"))
        } else {
            Ok(Test::Any(tests))
        }
    }

    fn selection(&mut self, selection: &Yaml) -> Result<Test, TextError> {
        if selection.is_null() || selection.items().is_empty() || (selection.is_map() && selection.entries().is_empty())
        {
            return Err(mistake(selection, "this selection is empty"));
        }
        if selection.is_map() {
            let items =
                selection.entries().iter().map(|entry| self.item(&entry.key, entry.key_span.start, &entry.value));
            return Ok(Test::All(items.collect::<Result<_, _>>()?));
        }
        if selection.items().iter().all(|item| item.text().is_some()) {
            return self.item("", selection.span.start, selection);
        }
        Ok(Test::Any(selection.items().iter().map(|item| self.selection(item)).collect::<Result<_, _>>()?))
    }

    /// The field that rules call by this name. With no name, all values of an event.
    pub fn field(&mut self, name: &str) -> FieldId {
        self.catalog.field(if name.is_empty() { Vec::new() } else { self.environment.names_of(name, self.source) })
    }

    /// An entry such as `Image|endswith: [a, b]`, whose key stands at `key_at`.
    fn item(&mut self, key: &str, key_at: usize, values: &Yaml) -> Result<Test, TextError> {
        let mut words = key.split('|');
        let name = words.next().unwrap_or_default();
        let modifiers =
            Modifiers::read(words, name.is_empty()).map_err(|error| TextError { range: key_at..key_at, ..error })?;
        let field = self.field(name);
        let listed =
            if values.text().is_some() || values.is_map() { std::slice::from_ref(values) } else { values.items() };
        let tests = listed.iter().map(|value| self.value(field, &modifiers, value)).collect::<Result<Vec<_>, _>>()?;
        let test = match (tests.is_empty(), modifiers.needs_all) {
            (true, _) => self.is_null(field),
            (_, true) => Test::All(tests),
            (_, false) => Test::Any(tests),
        };
        let mut shown: Vec<&str> = listed.iter().filter_map(Yaml::text).take(MOST_SHOWN).collect();
        shown.extend((listed.len() > MOST_SHOWN).then_some("…"));
        let entry = if key.is_empty() { shown.join(", ") } else { format!("{key}: {}", shown.join(", ")) };
        Ok(test.negated_if(modifiers.is_negated).labelled(Label::Item(field, entry)))
    }
}
