//! The settings of the `script` kind.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::event::{Batch, Field, Schema, Type, json};
use weir_node::{
    Behaviour, Build, Category, ERRORS, Grouping, Kind, MAIN, Takes,
    setting::{Duration, FieldName, FilePath, JavaScriptText, Size},
};

use crate::{
    processor::{Objects, Occasion, Outcome, Processor},
    running::Running,
    sandbox::{Kept, Limits, Program},
    source::{self, INLINE, Source},
};

/// A script that uses its values as names would otherwise list a field for each.
const MOST_LEARNT_FIELDS: usize = 200;

/// Runs your own JavaScript on each event.
///
/// `function process(event, state, context)` returns an event, a list of events, or nothing. `state` is an object that
/// lasts from one event of a key to the next. `context` has `time`, `key`, `emit(port, event)`, `setTimer(delay, name)`
/// and `clearTimer(name)`, and a timer calls `function onTimer(name, state, context)`.
#[derive(Deserialize, JsonSchema)]
pub struct Script {
    /// The JavaScript, or the path of a `.js` file that has it.
    code: JavaScriptText,
    /// The fields that make a key. Each key has its own `state` and timers. With none, all events share them.
    #[serde(default)]
    by: Vec<FieldName>,
    /// Further outputs, for `context.emit(port, event)`.
    #[serde(default)]
    ports: Vec<String>,
    /// The types of fields that the script returns. Other fields are learnt from the first events, and are `json`.
    #[serde(default)]
    fields: IndexMap<String, Type>,
    /// Forget a key's state when it has had no event for this long. By default it is kept until the script empties it.
    #[schemars(title = "Forget a key after")]
    ttl: Option<Duration>,
    /// How many calls, branches and turns of a loop one event may take. By default 10,000,000.
    #[schemars(range(min = 100_000), extend("x-group" = "Limits"))]
    max_steps: Option<u64>,
    /// How much memory one event may take. By default 64MB.
    #[schemars(extend("x-group" = "Limits"))]
    max_memory: Option<Size>,
}

impl Kind for Script {
    const NAME: &'static str = "script";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "code";
    const SEARCH_WORDS: &'static str = "javascript js function custom code program";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[MAIN, ERRORS];
    const EXAMPLE: &'static str = "\
visits:
  kind: script
  from: events
  by: [user]
  code: |
    function process(event, state, context) {
      state.count = (state.count ?? 0) + 1;
      context.setTimer('10s');
      if (event.type === 'Order') return {...event, count: state.count};
    }
    function onTimer(name, state, context) {
      return {user: context.key, type: 'Left', count: state.count};
    }
";

    fn named_ports(settings: &serde_json::Value) -> Vec<String> {
        let listed = settings["ports"].as_array().map_or(std::slice::from_ref(&settings["ports"]), Vec::as_slice);
        let names: indexmap::IndexSet<&str> = listed.iter().filter_map(serde_json::Value::as_str).collect();
        names.into_iter().map(str::to_owned).collect()
    }

    fn summary(&self) -> String {
        let by: Vec<&str> = self.by.iter().map(|name| &**name).collect();
        let name = if source::is_path(&self.code) { self.code.trim() } else { "JavaScript" };
        if by.is_empty() { name.to_owned() } else { format!("{name} by {}", by.join(", ")) }
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let grouping = cx.grouping("by", &self.by, cx.input());
        let ttl = self.ttl.map_or(Some(None), |ttl| cx.positive("ttl", ttl).map(Some));
        self.check_ports(cx)?;
        let processor = self.processor(cx)?;
        let grouping = grouping?;
        let times: Vec<Field> =
            processor.declared.iter().filter(|field| field.ty == Type::Timestamp).cloned().collect();
        let mut ports = Vec::new();
        let names = [MAIN].into_iter().chain(self.ports.iter().map(String::as_str));
        for (name, learnt) in names.zip(learn_fields(cx, &processor, &grouping, self.ports.len())) {
            let input = cx.input();
            let times_of = |name: &str| input.index_of(name).map_or(&input.times, |at| &input.fields[at].times).clone();
            let fields = learnt.iter().map(|name| Field::new(name, Type::Json).with_times(times_of(name))).collect();
            let schema = Schema { times: input.times.clone(), ..Schema::open(fields) };
            ports.push(match name {
                MAIN => cx.output_of_objects(name, schema.with(&processor.declared), &times),
                _ => cx.output_of_objects(name, schema, &[]),
            });
        }
        // Each event may renew a key, so `ttl` is no limit on how long an event matters.
        cx.state()
            .remembers(None)
            .is_tuned_by(&["code", "ttl", "max_steps", "max_memory"])
            .ignores(&["ports", "fields"]);
        let running = Running { processor, grouping, ttl: ttl?, ports };
        Some(if running.processor.is_stateless() {
            Behaviour::transform(running)
        } else {
            Behaviour::operator(running)
        })
    }
}

impl Script {
    fn check_ports(&self, cx: &mut Build<'_>) -> Option<()> {
        let listed = Script::named_ports(&serde_json::json!({"ports": self.ports}));
        for (index, name) in self.ports.iter().enumerate() {
            let is_word = name.starts_with(char::is_alphabetic) && !name.contains(['.', '/']);
            if !is_word || name == ERRORS || listed.get(index) != Some(name) || !cx.has_port(name) {
                cx.error(("ports", index), format!("`{name}` cannot be a port here"))
                    .help("a port is named once, by a word other than `errors`".to_owned());
                return None;
            }
        }
        Some(())
    }

    fn limits(&self, cx: &mut Build<'_>) -> Option<Limits> {
        const LEAST_BYTES: u64 = 1_000_000;
        let bytes = self.max_memory.as_ref().map_or(Some(Limits::USUAL.bytes as u64), Size::bytes);
        let bytes = bytes.filter(|bytes| *bytes >= LEAST_BYTES).and_then(|bytes| usize::try_from(bytes).ok());
        if bytes.is_none() {
            cx.error("max_memory", "write a size of at least 1MB, such as 200MB");
        }
        Some(Limits { steps: self.max_steps.unwrap_or(Limits::USUAL.steps), bytes: bytes? })
    }

    fn processor(&self, cx: &mut Build<'_>) -> Option<Processor> {
        let limits = self.limits(cx)?;
        let mut source = Source::default();
        let is_path = source::is_path(&self.code);
        let read = match is_path {
            true => source.read_file(&cx.path("code", &FilePath(self.code.trim().to_owned()))?.path),
            false => source.read_inline(&self.code),
        };
        source.files.drain(..).for_each(|file| cx.reads_file(file));
        source.warnings.drain(..).for_each(|warning| _ = cx.warning("code", warning));
        if let Err(error) = read {
            cx.error("code", error.message)
                .range(if is_path { 0..self.code.len() } else { error.range })
                .help(error.help);
            return None;
        }
        let made = Program::new(source.modules, cx.params(), self.ports.clone(), limits);
        let (program, has_timer_handler) = made
            .map_err(|fault| match &fault.at {
                Some((file, line)) if file == INLINE => {
                    cx.error("code", &fault.message).range(source::range_of_line(&self.code, *line));
                }
                _ => _ = cx.error("code", fault.to_string()),
            })
            .ok()?;
        let declared = self.fields.iter().map(|(name, ty)| Field::new(name, *ty)).collect();
        Some(Processor { program, usage: source.usage, has_timer_handler, declared })
    }
}

/// The names of the fields that the script gives on each port for the first events, or else for a made-up one.
///
/// A later event may have other fields and types, so the schemas stay open and these fields are `json`.
fn learn_fields(cx: &mut Build<'_>, processor: &Processor, grouping: &Grouping, named: usize) -> Vec<Vec<String>> {
    let mut learnt = vec![Vec::<String>::new(); 1 + named];
    let sample = cx.sample.and_then(|sample| sample());
    let is_real = sample.is_some();
    let sample = sample.unwrap_or_else(|| Batch::made_up(cx.input(), 0));
    let objects = Objects::of(&sample);
    let keys = grouping.keys(&sample);
    let mut states = std::collections::BTreeMap::new();
    let mut learn = |outcome: &Outcome<'_>| {
        for (port, event) in outcome.events() {
            for name in json::members(event).map(|(name, _)| json::unquote(name)) {
                if learnt[port].len() < MOST_LEARNT_FIELDS && !learnt[port].iter().any(|known| *known == name) {
                    learnt[port].push(name.into_owned());
                }
            }
        }
    };
    for row in 0..sample.len() {
        let key = keys.get(row);
        let state = states.entry(key).or_insert(Kept::EMPTY);
        let mut outcome = Outcome::default();
        let handled = processor.handle(Occasion::Event(objects.get(row)), sample.time(row), (key, state), &mut outcome);
        let mut fault = handled.map(|next| *state = next).err();
        if fault.is_none() {
            learn(&outcome);
        }
        for (name, _) in outcome.timers.iter().take(1) {
            let mut of_timer = Outcome::default();
            match processor.handle(Occasion::Timer(name), sample.time(row), (key, state), &mut of_timer) {
                Ok(_) => learn(&of_timer),
                Err(other) => fault = fault.or(Some(other).filter(|other| other.is_limit)),
            }
        }
        if let Some(fault) = fault.filter(|fault| fault.is_limit) {
            cx.is_too_slow_to_sample();
            if is_real {
                cx.warning("code", format!("this fails for one of the first events: {fault}"));
            }
            break;
        }
    }
    learnt
}
