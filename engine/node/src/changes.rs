//! What building and running a node has to do with changing wires and with time that is not its source's.

use std::sync::Arc;

use weir_core::{
    event::{CHANGE, Micros, Schema},
    expr::{Ast, EventExpr, Node},
};

use super::{At, Build, Outputs, Port};

/// How a node that takes changes depends on them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChangeUse {
    /// It matters when each change comes.
    #[default]
    Timed,
    /// Its own table follows from its inputs' tables, however those came about.
    Table,
    /// It reads only the table that stands when the input ends.
    Final,
}

/// The field that events' time was read from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum TimeField {
    #[default]
    Unknown,
    /// Their source only numbers them, or takes the time at which they arrive.
    None,
    Named(String),
}

/// What a node that gives events a new time asks of their source.
#[derive(Clone)]
pub struct Retiming {
    /// The new time of an event that reaches the node.
    pub time: EventExpr,
    pub slack: Option<Micros>,
}

/// What a node that closes a loop tells the planner.
#[derive(Clone, Copy, Debug)]
pub struct Feedback {
    /// No event leaves sooner than this after it came.
    pub delay: Micros,
    /// How many instants the loop may run on after the input has ended.
    pub most_rounds: u64,
}

#[doc(hidden)]
impl Build<'_> {
    pub fn has_changing_input(&self) -> bool {
        self.inputs().iter().any(|input| input.schema.is_changing)
    }

    /// Declares a port of a table's rows. Those of an open schema are [released](super::Output::release) as JSON, with
    /// a value for each listed field.
    pub fn output_rows(&mut self, name: &str, schema: Schema) -> Port {
        if !schema.open {
            return self.output(name, schema);
        }
        let unlisted = Arc::new(Schema { fields: Vec::new(), ..schema });
        self.declare(name, |index| Port::extending(index, unlisted, &schema.fields))
    }

    /// Says that something cannot be done with a changing wire, as in "a node of kind `window`".
    pub fn refuse_changes(&mut self, at: impl Into<At>, what: &str) {
        self.error(at, format!("{what} cannot take a table whose rows change")).help(
            "a `changelog` node before it makes an event of each change, and `aggregate` sums up the table".to_owned(),
        );
    }

    /// Refuses the parts of an expression whose value for a row would differ when the row is withdrawn.
    pub fn check_repeatable(&mut self, at: &At, ast: &Ast) {
        if !self.keeps_rows_changing || !self.has_changing_input() {
            return;
        }
        let inputs = self.inputs();
        let is_plain =
            |ast: &Ast| inputs.iter().any(|input| ast.as_name() == Some(&input.name) && !input.schema.is_changing);
        ast.walk(&mut |part| {
            let (what, help) = match &part.node {
                Node::Name(name) | Node::Member(_, name) if name == CHANGE => {
                    ("`_change`", "put a `changelog` node first, to work on the changes as events")
                }
                Node::Call(call)
                    if matches!(&*call.name, "event_time" | "event_start") && !call.args.iter().any(is_plain) =>
                {
                    ("its event time", "keep the time in a field before the table is made")
                }
                _ => return true,
            };
            self.error(at.clone(), format!("this reads a row of a changing table, and {what} is no part of the row"))
                .range(part.range.clone())
                .help(help.to_owned());
            false
        });
    }

    pub fn uses_changes(&mut self, change_use: ChangeUse) {
        self.declared.change_use = change_use;
    }

    /// Whether the node that this one asked for with [`super::Behaviour::Preceded`] is now before it.
    pub fn is_preceded(&self) -> bool {
        self.is_preceded
    }

    /// Says which field the events that it gives have their time from.
    pub fn takes_time_from(&mut self, field: TimeField) {
        self.declared.time_field = Some(field);
    }

    /// Has the sources of its input put their records in the order of the new time.
    pub fn retimes(&mut self, retiming: Retiming) {
        self.declared.retiming = Some(retiming);
    }

    /// Says how a loop may run through this node.
    pub fn feeds_back(&mut self, feedback: Feedback) {
        self.declared.feedback = Some(feedback);
    }

    /// Says that it counts a late event by the event's own time, so that a source's `late` port must keep that.
    pub fn takes_late_events(&mut self) {
        self.declared.takes_late_events = true;
    }
}

impl Outputs {
    /// Nets each instant's changes on a changing port. They all have one order key, so no step parts them.
    pub(super) fn net_changes(&mut self) {
        for (batch, causes) in self.batches.iter_mut().zip(&mut self.causes) {
            let Some(rows) = batch.as_ref().and_then(|batch| batch.netted_rows()) else { continue };
            *batch = batch.take().map(|batch| batch.take(&rows)).filter(|batch| !batch.is_empty());
            *causes = rows.iter().map_while(|row| causes.get_mut(*row as usize).map(std::mem::take)).collect();
        }
    }
}
