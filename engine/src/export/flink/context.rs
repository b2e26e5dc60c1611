//! What the translation of one node is given, and what it leaves behind.

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    path::PathBuf,
};

use serde_json::Value;
use weir_core::{
    event::{
        Micros,
        time::{MILLISECOND, format_duration, parse_duration},
    },
    expr::{self, Ast, Dialect, Node},
};
use weir_node::PathUse;

use super::{
    sql::{self, CLOCK, NODE_MARK, ORDER, TIME},
    stream::{Clock, Fields, Order, Stream},
    values::Sql,
    verdict::{FlinkReason, FlinkResult, KEEP_IN_WEIR, reason, refuse},
};
use crate::plan::{Plan, PlanNode, Wire};

/// What some nodes need of their input beyond its fields. Each costs Flink work, so it is provided only on demand.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    pub clock: bool,
    pub order: bool,
    /// A condition may stop the job, so it must never see the events that an earlier one has turned away.
    pub fence: bool,
}

/// How Flink runs the job.
#[derive(PartialEq, Eq)]
pub enum Mode {
    Streaming,
    /// Each table is worked out once, from the whole input. That is how Flink gives a final table.
    Batch,
    /// The job streams although a final table is wanted, for this reason.
    BatchBarred(String),
}

/// What holds for the whole job.
pub struct Job<'a> {
    pub plan: &'a Plan,
    /// The first and the last event time of all sources, if all are known.
    pub span: Option<(Micros, Micros)>,
    /// How far the clock is ahead of the event time, since Flink drops rows at or before its first instant of 1970.
    pub clock_lead: Micros,
    pub mode: &'a Mode,
    /// Whether every source is a file that ends.
    pub is_bounded: bool,
    /// The results of queries that have an `order by`.
    pub sorted: Vec<Wire>,
    pub names: RefCell<HashSet<String>>,
}

/// What a node adds to the job.
#[derive(Default)]
pub struct Written {
    pub statements: Vec<String>,
    pub inserts: Vec<String>,
    /// Within the export's folder.
    pub files: Vec<(PathBuf, String)>,
    pub differences: Vec<FlinkReason>,
}

pub struct Context<'a> {
    pub job: &'a Job<'a>,
    pub node: &'a PlanNode,
    pub paths: &'a [PathUse],
    /// The ports that lead to a sink.
    pub used_ports: Vec<&'a str>,
    /// By the nodes after this one.
    pub wanted: Needs,
    pub needs: Cell<Needs>,
    pub written: RefCell<Written>,
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Settings.
impl Context<'_> {
    /// Refuses every other setting, so that one that Weir gains later is never dropped in silence.
    pub fn knows(&self, known: &[&str]) -> FlinkResult<()> {
        let mut given = self.node.settings.as_object().into_iter().flatten();
        match given
            .find(|(key, value)| !known.contains(&key.as_str()) && !matches!(value, Value::Null | Value::Bool(false)))
        {
            Some((key, _)) => {
                refuse(format!("Flink has no equal of `{key}` here"), format!("remove `{key}`, or {KEEP_IN_WEIR}"))
            }
            None => Ok(()),
        }
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.node.settings.get(key).filter(|value| !value.is_null()).map(as_text)
    }

    pub fn list(&self, key: &str) -> Vec<String> {
        match &self.node.settings[key] {
            Value::Array(items) => items.iter().map(as_text).collect(),
            _ => self.text(key).into_iter().collect(),
        }
    }

    pub fn entries(&self, key: &str) -> Vec<(String, String)> {
        let entries = self.node.settings[key].as_object().into_iter().flatten();
        entries.map(|(name, value)| (name.clone(), as_text(value))).collect()
    }

    pub fn duration(&self, key: &str) -> Option<Micros> {
        parse_duration(&self.text(key)?).ok()
    }

    pub fn parse(&self, text: &str) -> FlinkResult<Ast> {
        expr::parse(text, Dialect::Sql, &self.node.params).map_err(|error| reason(error.message, KEEP_IN_WEIR))
    }

    /// A `name: expression` setting.
    pub fn expressions(&self, key: &str, mut translate: impl FnMut(&Ast) -> FlinkResult<Sql>) -> FlinkResult<Fields> {
        let entry = |(name, text): (String, String)| {
            let value = self.parse(&text).and_then(|ast| translate(&ast)).map_err(within(&format!("{key}.{name}")))?;
            Ok((name, value))
        };
        self.entries(key).into_iter().map(entry).collect()
    }

    /// A field by its exact name, or else by its dotted path.
    pub fn field_path(&self, input: &Stream, name: &str) -> Ast {
        let is_step =
            |part: &Ast| matches!(part.node, Node::Name(_) | Node::Member(..) | Node::Index(..) | Node::Literal(_));
        let is_path = |ast: &Ast| !ast.any(|part| !is_step(part)) && !matches!(ast.node, Node::Literal(_));
        let path = self.parse(name).ok().filter(|ast| !input.fields.contains_key(name) && is_path(ast));
        path.unwrap_or_else(|| Ast::new(Node::Name(name.to_owned()), 0..name.len()))
    }

    /// The values of `by`, as keys.
    pub fn by(&self, input: &Stream) -> FlinkResult<Fields> {
        let key = |name: String| Ok((name.clone(), input.value(&self.field_path(input, &name))?.to_key()));
        self.list("by").into_iter().map(key).collect()
    }

    pub fn is_batch(&self) -> bool {
        *self.job.mode == Mode::Batch
    }

    pub fn uses(&self, port: &str) -> bool {
        self.used_ports.contains(&port)
    }
}

/// Says which setting a refusal is about.
pub fn within(setting: &str) -> impl Fn(FlinkReason) -> FlinkReason {
    move |why| reason(format!("{setting}: {}", why.message), why.suggestion)
}

/// A length in the milliseconds that Flink counts in.
pub fn millis(setting: &str, length: Micros) -> FlinkResult<i64> {
    if length.abs() > sql::LONGEST_INTERVAL {
        return refuse(format!("Flink's intervals end at 999 days, and `{setting}` is longer"), "shorten it");
    }
    if length % MILLISECOND != 0 {
        let message = format!("Flink counts whole milliseconds, and `{setting}` is {}", format_duration(length));
        return refuse(message, "round it to milliseconds");
    }
    Ok(length / MILLISECOND)
}

/// Needs and differences.
impl Context<'_> {
    pub fn differs(&self, message: impl Into<String>, suggestion: impl Into<String>) {
        let difference = reason(message, suggestion);
        let known = &mut self.written.borrow_mut().differences;
        if !known.contains(&difference) {
            known.push(difference);
        }
    }

    pub fn needs_clock(&self, input: &Stream) -> FlinkResult<()> {
        self.needs.set(Needs { clock: true, ..self.needs.get() });
        input.check_timed("this node")?;
        match &input.clock {
            Clock::Lost(events) => refuse(
                format!("this node goes by event time, and Flink's watermarks cannot follow {events}"),
                "write those events with `time_field`, and read them again in a second pipeline",
            ),
            _ => Ok(()),
        }
    }

    /// For a node that must tell equal events apart.
    pub fn needs_identity(&self) {
        self.needs.set(Needs { order: true, ..self.needs.get() });
    }

    /// For a node whose results depend on the order of the events of one instant.
    pub fn needs_order(&self, input: &Stream) {
        self.needs_identity();
        if let Order::Loose(node) = &input.order {
            let message = format!("events that have the same time after `{node}` may be taken in another order");
            self.differs(message, "this changes nothing if no group has two such events");
        }
    }

    /// For a node that leaves it to Flink to measure the time between events.
    pub fn measures_millis(&self, input: &Stream) {
        if input.remainder.is_none() {
            let message = "Flink measures the time between events in whole milliseconds";
            self.differs(message, "give the source whole times, and `time_format: epoch_ms`");
        }
    }

    /// The order of results that follow that of these inputs.
    pub fn order_after(&self, inputs: &[&Stream]) -> Order {
        match inputs {
            _ if !self.wanted.order => Order::Unwanted,
            [Stream { order: loose @ Order::Loose(_), .. }] => loose.clone(),
            [_] => Order::Derived,
            _ if inputs.iter().all(|input| input.order == Order::OfSource) => Order::Derived,
            _ => self.loose_order(),
        }
    }

    /// The node itself may need it, so it is kept whenever the wires have it.
    pub fn order_of_merge(&self, wires: &[&Stream]) -> Order {
        match wires.iter().map(|wire| &wire.order).find(|order| **order != Order::OfSource) {
            _ if wires.iter().any(|wire| wire.order == Order::Unwanted) => Order::Unwanted,
            Some(_) => Order::Loose(self.node.id.clone()),
            None => Order::Derived,
        }
    }

    pub fn loose_order(&self) -> Order {
        if self.wanted.order { Order::Loose(self.node.id.clone()) } else { Order::Unwanted }
    }
}

/// Statements.
impl Context<'_> {
    /// A name for a table or view: the node's id, and which port or step of it this is.
    pub fn name(&self, part: &str) -> String {
        let id = self.node.id.replace('/', ".");
        let base = sql::harmless(&if part.is_empty() { id } else { format!("{id}.{part}") });
        let mut names = (1..).map(|count| if count == 1 { base.clone() } else { format!("{base} {count}") });
        format!("`{}`", names.find(|name| self.job.names.borrow_mut().insert(name.clone())).unwrap_or_default())
    }

    fn signed(&self, statement: &str) -> String {
        statement.replace(NODE_MARK, &format!("Weir node {}", sql::harmless(&self.node.id.replace('/', "."))))
    }

    /// The values of `options` are constants already.
    pub fn table(&self, part: &str, columns: &[String], options: &[(&str, String)]) -> String {
        let name = self.name(part);
        let options: Vec<String> = options.iter().map(|(key, value)| format!("'{key}' = {value}")).collect();
        let statement = format!(
            "CREATE TEMPORARY TABLE {name} (\n  {}\n) WITH (\n  {}\n)",
            columns.join(",\n  "),
            options.join(",\n  ")
        );
        self.written.borrow_mut().statements.push(self.signed(&statement));
        name
    }

    pub fn view(&self, part: &str, query: &str) -> String {
        let name = self.name(part);
        let mut clauses = query.split("\nUNION ALL\n").filter_map(|select| select.split_once("\nFROM "));
        if clauses.any(|(_, from)| sql::may_stop(from)) {
            self.needs.set(Needs { fence: true, ..self.needs.get() });
        }
        self.written.borrow_mut().statements.push(self.signed(&format!("CREATE TEMPORARY VIEW {name} AS\n{query}")));
        name
    }

    pub fn insert(&self, table: &str, query: &str) {
        self.written.borrow_mut().inserts.push(self.signed(&format!("INSERT INTO {table}\n{query}")));
    }

    /// A view of `fields`, and of the export's own columns that `like` has. `hidden` says how to compute those that
    /// `from` does not have under their names.
    pub fn events(&self, part: &str, like: &Stream, fields: &Fields, hidden: &[(&str, String)], from: &str) -> Stream {
        self.events_of(part, like, fields, &select(like, fields, hidden, from))
    }

    pub fn events_of(&self, part: &str, like: &Stream, fields: &Fields, query: &str) -> Stream {
        let stored = fields.iter().map(|(name, value)| (name.clone(), value.at(sql::name(name)))).collect();
        let output = Stream { fields: stored, ..like.clone() };
        let fallible = fields.iter().filter(|(_, value)| sql::may_stop(&value.text));
        let fallible: Vec<String> = fallible.map(|(name, _)| sql::name(name)).collect();
        let is_costly = fields.values().any(|value| sql::is_costly(&value.text));
        let is_guard = self.wanted.fence && query.contains("WHERE ");
        let view = match is_costly || is_guard || !fallible.is_empty() {
            true => self.fenced(part, query, &output.columns(), &fallible),
            false => self.view(part, query),
        };
        Stream { view, ..output }
    }

    /// A view of a query's `columns`, behind a fence; see [`sql::fenced`].
    pub fn fenced(&self, part: &str, query: &str, columns: &[String], forced: &[String]) -> String {
        self.view(part, &sql::fenced(&self.view("values", query), columns, forced))
    }

    /// The events for which a condition holds.
    pub fn filtered(&self, part: &str, input: &Stream, condition: &str) -> Stream {
        self.events(part, input, &input.fields, &[], &format!("{}\nWHERE {condition}", input.view))
    }

    /// A view whose rows reach the next operator with these keys in Weir's order.
    ///
    /// OVER sorts by the clock alone, and leaves ties to arrival. A match of single rows can sort by more.
    pub fn sorted(&self, view: &str, columns: &[String], keys: &[String]) -> String {
        let others = columns.iter().filter(|column| !keys.contains(column) && *column != CLOCK);
        let mut measures: Vec<String> = others.map(|column| format!("E.{column} AS {column}")).collect();
        measures.push(format!("MATCH_ROWTIME() AS {CLOCK}"));
        self.view("sorted", &recognize(view, keys, &measures, "PATTERN (E)\n  DEFINE E AS TRUE"))
    }
}

/// A query for events like these.
pub fn select(like: &Stream, fields: &Fields, hidden: &[(&str, String)], from: &str) -> String {
    let own = like.hidden().into_iter().map(|name| match hidden.iter().find(|(given, _)| *given == name) {
        Some((_, value)) => sql::column(value, &name),
        None => name,
    });
    let fields = fields.iter().map(|(name, value)| sql::column(&value.stored(), &sql::name(name)));
    sql::select(&fields.chain(own).collect::<Vec<_>>(), from)
}

/// A MATCH_RECOGNIZE over the rows in Weir's order. `rule` is all that follows the measures.
pub fn recognize(view: &str, keys: &[String], measures: &[String], rule: &str) -> String {
    let partition = sql::partition(keys);
    let measures = measures.join(",\n    ");
    format!(
        "SELECT * FROM {view} MATCH_RECOGNIZE (\n  {partition}ORDER BY {CLOCK}, {TIME}, {ORDER}\n  MEASURES\n    {measures}\n  {rule}\n)"
    )
}
