//! The `template` node.

pub mod drain;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Column, Field, Micros, Type, Value, json},
    expr::EventExpr,
    fault::RunError,
};
use weir_node::{
    Arrival, Behaviour, Build, Category, ERRORS, Inputs, Keyed, Kind, MAIN, Operator, Output, Port, Profile,
    StateTable, Takes,
    setting::{Duration, FieldName},
    state::{State, Table, Tables},
};

use self::drain::{Message, Template, USUAL_SIMILARITY};

const ADDED: [(&str, Type); 6] = [
    ("template", Type::String),
    ("template_id", Type::Int),
    ("variables", Type::Json),
    ("template_count", Type::Int),
    ("is_new", Type::Bool),
    ("is_rare", Type::Bool),
];

/// Groups log messages into templates by Drain, and flags those that are new or rare.
///
/// Each event gains `template`, such as `Found child <*> in slot <*>`, the list `variables` with its parts that vary,
/// `template_count`, `is_new` and `is_rare`. A template's text grows more general as messages come, but its
/// `template_id` stays.
#[derive(Deserialize, JsonSchema)]
pub struct Templates {
    /// The field with the message.
    field: FieldName,
    /// A template is rare while it has at most this share of the messages so far.
    #[schemars(title = "Rare below", range(min = 0, max = 1), extend("default" = 0.01))]
    rare: Option<f64>,
    /// Nothing is new or rare for this long after the first event, while the usual messages are learned.
    #[schemars(title = "Learn for")]
    learn: Option<Duration>,
    /// The share of its words that a message must have in common with a template to join it.
    #[schemars(range(min = 0, max = 1), extend("default" = 0.6))]
    similarity: Option<f64>,
    /// A message that would make one more template than this goes to `errors`.
    #[schemars(range(min = 1), extend("default" = 10_000))]
    max_templates: Option<u64>,
}

impl Kind for Templates {
    const NAME: &'static str = "template";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "text-columns";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Learn;
    const SEARCH_WORDS: &'static str = "drain log message cluster rare new";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[MAIN, ERRORS];
    const EXAMPLE: &'static str = "kinds_of_line: {kind: template, from: events, field: line}\n";

    fn summary(&self) -> String {
        format!("templates of {}", self.field)
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let port = cx.output_extending(MAIN, &ADDED.map(|(name, ty)| Field::new(name, ty)));
        let text = cx.field("field", &self.field, cx.input())?;
        if !matches!(text.ty(), Type::String | Type::Json) {
            cx.error("field", format!("`{}` is of type {}, and only text has templates", self.field, text.ty()));
        }
        for (name, _) in ADDED.iter().filter(|(name, _)| cx.input().index_of(name).is_some()).collect::<Vec<_>>() {
            cx.warning("field", format!("the events' own field `{name}` is replaced"));
        }
        cx.state().remembers(None).ignores(&["rare", "learn", "max_templates"]);
        Some(Behaviour::operator(Miner {
            text,
            port,
            rare: self.rare.unwrap_or(0.01),
            learn: self.learn.map_or(0, |length| length.0),
            similarity: self.similarity.unwrap_or(USUAL_SIMILARITY),
            max_templates: self.max_templates.unwrap_or(10_000),
        }))
    }
}

struct Miner {
    text: EventExpr,
    port: Port,
    rare: f64,
    learn: Micros,
    similarity: f64,
    max_templates: u64,
}

struct Texts(Column);

impl Keyed for Texts {}

#[derive(Serialize, Deserialize)]
struct Known {
    template: Template,
    id: u64,
    count: u64,
    first: Micros,
}

#[derive(Default, Serialize, Deserialize)]
struct Learned {
    leaves: Table<Vec<Known>>,
    templates: u64,
    messages: u64,
    began: Option<Micros>,
}

impl State for Learned {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("templates", &mut self.leaves);
    }

    fn entries(&self) -> u64 {
        self.templates
    }
}

impl Operator for Miner {
    type Prepared = Texts;
    type State = Learned;

    fn profile(&self) -> Profile {
        Profile::default()
    }

    fn new_state(&self) -> Learned {
        Learned::default()
    }

    fn prepare(&self, inputs: &Inputs) -> Texts {
        Texts(self.text.evaluate(&inputs.batches()[0]).column)
    }

    fn event(&self, state: &mut Learned, texts: &Texts, event: Arrival, out: &mut Output<'_>) -> Result<(), RunError> {
        let value = texts.0.get(event.row);
        if value.is_null() {
            out.pass(&self.port, [Value::Null, Value::Null, Value::Null, Value::Null, false.into(), false.into()]);
            return Ok(());
        }
        let text = value.to_string();
        let message = Message::of(&text);
        let key = message.leaf();
        let found = state
            .leaves
            .get(key.as_bytes())
            .and_then(|leaf| Template::nearest(leaf.iter().map(|known| &known.template), &message, self.similarity));
        if found.is_none() && state.templates >= self.max_templates {
            out.fail(&format!("it fits none of the {} templates, which `max_templates` allows", state.templates));
            return Ok(());
        }
        let leaf = state.leaves.get_or_insert_with(key.as_bytes(), Vec::new);
        let known = match found {
            Some(place) => &mut leaf[place],
            None => {
                state.templates += 1;
                leaf.push_mut(Known {
                    template: Template::of(&message),
                    id: state.templates,
                    count: 0,
                    first: event.time(),
                })
            }
        };
        known.template.learn(&message);
        known.count += 1;
        state.messages += 1;
        let has_learned = event.time().saturating_sub(*state.began.get_or_insert(event.time())) >= self.learn;
        let is_rare = known.count as f64 <= self.rare * state.messages as f64;
        let variables = json::list_of(known.template.variables(&message).into_iter().map(Value::from));
        let [id, count] = [known.id, known.count].map(|number| Value::Int(number as i64));
        let [is_new, is_rare] = [found.is_none(), is_rare].map(|flag| Value::Bool(flag && has_learned));
        out.pass(&self.port, [known.template.text().into(), id, variables, count, is_new, is_rare]);
        Ok(())
    }

    fn table(&self, state: &Learned) -> StateTable {
        let row = |known: &Known| {
            let [id, count] = [known.id, known.count].map(|number| Value::Int(number as i64));
            vec![id, known.template.text().into(), count, Value::Timestamp(known.first)]
        };
        let leaves = state.leaves.sorted(|leaf| leaf.iter().map(row).collect::<Vec<_>>());
        let mut rows: Vec<_> = leaves.into_iter().flat_map(|(_, rows)| rows).collect();
        rows.sort_by(|a, b| a[0].total_cmp(&b[0]));
        StateTable { columns: ["id", "template", "messages", "first seen"].map(str::to_owned).into(), rows }
    }
}
