//! The `classify` node.

mod evidence;
#[cfg(test)]
mod tests;
mod tree;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};
use weir_core::{
    event::{GroupKey, KeyMap, Type, Value},
    expr::quoted,
};
use weir_node::{
    Behaviour, Build, Category, ERRORS, Kind, MAIN, Takes,
    setting::{Expression, FieldName},
};

use self::{
    evidence::{Reading, Test},
    tree::{Growth, Rule, Tree},
};
use super::{
    per_key::{Learner, Shared, Verdict},
    readings::{Observation, Readings, Wanted, listed, one_line, rounded},
};
use crate::keys::by_text;

/// The most classes, and the most categories of one feature.
const MOST_VALUES: usize = 1000;

/// Predicts each event's label from its features, then learns from the true label, with a Hoeffding tree.
///
/// Each event gains `prediction`, its `confidence` from 0 to 1, and `accuracy`: the share of the key's predictions so
/// far that were right. Every prediction is made before its label is seen, so that share is a fair test.
#[derive(Deserialize, JsonSchema)]
pub struct Classify {
    /// The true class, of up to 1,000. An event where it is null gets a prediction and teaches nothing.
    label: Expression,
    /// The fields to predict from. Numbers are compared by size; text and true or false are categories, of which a
    /// field's first 1,000 count. Any may be null.
    features: Vec<FieldName>,
    /// How many events a leaf of the tree takes in between attempts to split.
    #[schemars(range(min = 1), extend("default" = 200))]
    #[schemars(title = "Events between splits", extend("x-group" = "Tuning"))]
    grace: Option<u32>,
    /// The chance allowed that a split is not on the best feature. With a larger one the tree grows sooner.
    #[schemars(range(min = 1e-30, max = 0.5), extend("default" = 1e-7))]
    #[schemars(title = "Chance of a wrong split", extend("x-group" = "Tuning"))]
    delta: Option<f64>,
    /// The tree stops growing at this many leaves, which go on learning.
    #[schemars(range(min = 1), extend("default" = 1000))]
    #[schemars(extend("x-group" = "Tuning"))]
    max_leaves: Option<u32>,
    #[serde(flatten)]
    shared: Shared,
}

impl Kind for Classify {
    const NAME: &'static str = "classify";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "tree-structure";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Learn;
    const SEARCH_WORDS: &'static str = "predict label";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[MAIN, ERRORS];
    const EXAMPLE: &'static str = "will_succeed: {kind: classify, from: events, label: ok, features: [type, amount]}\n";

    fn summary(&self) -> String {
        format!("{} from {}{}", one_line(&self.label), listed(&self.features), by_text(&self.shared.by))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let label = Readings::of_expression("label", &self.label, Wanted::NumbersOrText, cx);
        let mut features = Readings::of_features(&self.features, Wanted::NumbersOrText, cx);
        if let Some(index) = self.features.iter().position(|name| **name == *self.label.trim().trim_matches('"')) {
            cx.error(("features", index), "the label cannot be one of the features that predict it");
            features = None;
        }
        let class_type = label.as_ref().map_or(Type::Json, |label| label.ty(0));
        let growth = Growth {
            grace: self.grace.unwrap_or(200).into(),
            delta: self.delta.unwrap_or(1e-7),
            max_leaves: self.max_leaves.unwrap_or(1000) as usize,
        };
        let learner = Classifier { features: self.features.iter().map(|name| name.0.clone()).collect(), growth };
        let readings = features.zip(label).map(|(features, label)| features.followed_by(label));
        let added = [("prediction", class_type), ("confidence", Type::Float), ("accuracy", Type::Float)];
        self.shared.build(&added, false, readings.zip(Some(learner)), cx)
    }
}

/// Numbers values in the order of their first appearance.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Vocabulary {
    numbers: KeyMap<u32>,
    values: Vec<Value<'static>>,
}

impl Vocabulary {
    /// `None` for a new value, unless it may be added and there is room.
    #[inline]
    fn number(&mut self, value: &Value<'_>, may_add: bool) -> Option<u32> {
        // Comparing with the first few is quicker than hashing, and is all that most labels need.
        let early = self.values.iter().take(4).position(|known| known == value);
        early.map(|number| number as u32).or_else(|| self.look_up(value, may_add))
    }

    fn look_up(&mut self, value: &Value<'_>, may_add: bool) -> Option<u32> {
        let key = GroupKey::of([value.borrowed()]);
        if !may_add || self.values.len() == MOST_VALUES {
            return self.numbers.get(key.bytes()).copied();
        }
        Some(*self.numbers.get_or_insert_with(key.bytes(), || {
            self.values.push(value.clone().into_owned());
            self.values.len() as u32 - 1
        }))
    }
}

struct Classifier {
    features: Vec<String>,
    growth: Growth,
}

#[derive(Serialize, Deserialize)]
struct Model {
    tree: Tree,
    classes: Vocabulary,
    /// The categories seen so far of each feature.
    categories: Vec<Vocabulary>,
    tested: u64,
    right: u64,
}

impl Model {
    fn accuracy(&self) -> Value<'static> {
        (self.tested > 0).then(|| self.right as f64 / self.tested as f64).into()
    }
}

impl Classifier {
    fn describe(&self, model: &Model, rule: &Rule) -> String {
        let condition = |&(feature, test, holds): &(usize, Test, bool)| {
            let name = &self.features[feature];
            match test {
                Test::AtMost(limit) => format!("{name} {} {}", if holds { "<=" } else { ">" }, rounded(limit)),
                Test::Is(category) => {
                    let value = quoted(&model.categories[feature].values[category as usize]);
                    format!("{name} {} {value}", if holds { "=" } else { "!=" })
                }
            }
        };
        let conditions: Vec<String> = rule.conditions.iter().map(condition).collect();
        if conditions.is_empty() { "all events".to_owned() } else { conditions.join(" and ") }
    }
}

impl Learner for Classifier {
    type Model = Model;

    const COLUMNS: &'static [&'static str] = &["leaf", "events learned", "commonest class", "its share", "accuracy"];

    fn new_model(&self) -> Model {
        let tree = Tree::new(self.features.len());
        let classes = Vocabulary::default();
        Model { tree, categories: vec![classes.clone(); self.features.len()], classes, tested: 0, right: 0 }
    }

    #[inline]
    fn observe<'m>(&self, model: &'m mut Model, event: &Observation<'_>) -> Result<Verdict<'m>, String> {
        let mut room: SmallVec<[Reading; 16]> = smallvec![Reading::Missing; self.features.len()];
        let readings = room.as_mut_slice();
        let mut has_others = false;
        for (index, reading) in readings.iter_mut().enumerate() {
            match event.ordinary_number(index) {
                Some(number) => *reading = Reading::Number(number),
                None if event.value(index).as_f64().is_some() => {
                    *reading = event.number(index)?.map_or(Reading::Missing, Reading::Number);
                }
                None => has_others = true,
            }
        }
        let label = event.value(self.features.len());
        let too_many = || format!("the label {} would be one more than {MOST_VALUES} classes", quoted(&label));
        let class = if label.is_null() { None } else { Some(model.classes.number(&label, true).ok_or_else(too_many)?) };
        if has_others {
            for (index, (reading, known)) in readings.iter_mut().zip(&mut model.categories).enumerate() {
                if matches!(reading, Reading::Missing)
                    && let value = event.value(index)
                    && !value.is_null()
                {
                    *reading = known.number(&value, class.is_some()).map_or(Reading::Missing, Reading::Category);
                }
            }
        }

        let opinion = model.tree.predict(readings);
        if let Some(class) = class.map(|class| class as usize) {
            model.tested += u64::from(opinion.guess.is_some());
            model.right += u64::from(opinion.guess.is_some_and(|(guessed, _)| guessed == class));
            model.tree.learn(&self.growth, readings, &opinion, class);
        }
        let (guessed, confidence) = opinion.guess.unzip();
        let prediction = guessed.map(|class| model.classes.values[class].borrowed());
        Ok(Verdict::pass([prediction.into(), confidence.into(), model.accuracy()]))
    }

    fn rows(&self, model: &Model) -> Vec<Vec<Value<'static>>> {
        let row = |rule: &Rule| {
            let (class, share) =
                rule.commonest.map(|(class, share)| (model.classes.values[class].clone(), share)).unzip();
            let events = Value::Int(rule.events as i64);
            vec![self.describe(model, rule).into(), events, class.into(), share.into(), model.accuracy()]
        };
        model.tree.rules().iter().map(row).collect()
    }
}
