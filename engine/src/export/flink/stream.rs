//! What is known of the events in a view.

use indexmap::IndexMap;
use weir_core::{
    event::{Micros, Schema, Type},
    expr::{Ast, Node},
};

use super::{
    sql::{self, CLOCK, LINE, ORDER, TIME},
    values::{Repr, Sql, translate},
    verdict::{FlinkResult, refuse},
};

/// A view with a column for each field, and with whichever columns of the export's own it says.
#[derive(Clone)]
pub struct Stream {
    pub view: String,
    pub fields: IndexMap<String, Sql>,
    pub rows: Rows,
    pub clock: Clock,
    pub order: Order,
    pub unlisted: Unlisted,
    /// The microseconds by which every event time is past a whole millisecond, if that is always the same.
    pub remainder: Option<Micros>,
    /// Whether the events are still in the tasks that read files, each of which ends when it runs out of them.
    pub ends_unevenly: bool,
}

/// What a view's rows are.
#[derive(Clone, PartialEq, Eq)]
pub enum Rows {
    /// Each has its [`TIME`], and is never withdrawn.
    Events,
    /// None is withdrawn, but since this node, Flink cannot tell at which time Weir gives each.
    Untimed(String),
    /// Flink withdraws and adds them in a way of its own, so they have neither a time nor a field for the sign.
    Changing {
        /// Fields in which no two rows of the table agree, if such are known.
        key: Option<Vec<String>>,
    },
}

/// Whether there is a [`CLOCK`].
#[derive(Clone, PartialEq, Eq)]
pub enum Clock {
    Kept,
    Unwanted,
    /// Flink's watermarks cannot follow the times of these events, which are described.
    Lost(String),
}

/// What [`ORDER`] is worth. No two events of one instant have the same.
#[derive(Clone, PartialEq, Eq)]
pub enum Order {
    Unwanted,
    /// It is a source event's place, so it can be compared with that of other streams.
    OfSource,
    /// It is Weir's order within this stream.
    Derived,
    /// It is not Weir's order, since this node.
    Loose(String),
}

/// What becomes of the fields that a source did not see in advance.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unlisted {
    /// There are none.
    Absent,
    /// [`LINE`] is the whole event.
    InWholeLine,
    /// They are in [`LINE`], but the listed fields have changed.
    InOldLine,
    Lost,
}

/// The fields of a view that is being made, each with how it is computed.
pub type Fields = IndexMap<String, Sql>;

impl Stream {
    /// Stands in for the output of a refused node, so that the nodes after it get verdicts of their own.
    pub fn assumed(schema: &Schema) -> Stream {
        let field = |(_, field): (usize, &weir_core::event::Field)| {
            let mut value = Sql::new(sql::name(&field.name), Repr::of(field.ty)).typed(field.ty);
            value.members = field.members.clone();
            (field.name.clone(), value)
        };
        Stream {
            view: String::new(),
            fields: schema.row_fields().map(field).collect(),
            rows: if schema.is_changing { Rows::Changing { key: Some(Vec::new()) } } else { Rows::Events },
            clock: Clock::Kept,
            order: Order::OfSource,
            unlisted: if schema.open { Unlisted::InWholeLine } else { Unlisted::Absent },
            remainder: Some(0),
            ends_unevenly: false,
        }
    }

    /// These fields as the rows of a table, which have no place in time.
    pub fn as_table(&self, rows: Rows) -> Stream {
        Stream { rows, clock: Clock::Unwanted, order: Order::Unwanted, ends_unevenly: false, ..self.clone() }
    }

    pub fn is_changing(&self) -> bool {
        matches!(self.rows, Rows::Changing { .. })
    }

    /// Which of the new `fields` are plain copies of the key's. `of` is empty, or the view's alias with its dot.
    pub fn key_among(&self, fields: &Fields, of: &str) -> Option<Vec<String>> {
        let Rows::Changing { key: Some(key) } = &self.rows else { return None };
        let copy = |name: &String| {
            let column = format!("{of}{}", self.fields.get(name)?);
            fields.iter().find(|(_, value)| value.text == column).map(|(name, _)| name.clone())
        };
        key.iter().map(copy).collect()
    }

    /// Whether two rows that agree in these fields agree in all.
    pub fn is_settled_by(&self, names: &[String]) -> bool {
        let has_key =
            matches!(&self.rows, Rows::Changing { key: Some(key) } if key.iter().all(|name| names.contains(name)));
        has_key || (self.unlisted == Unlisted::Absent && self.fields.keys().all(|name| names.contains(name)))
    }

    /// Refuses rows that have no [`TIME`]. `reader` is what reads it, or goes by it.
    pub fn check_timed(&self, reader: &str) -> FlinkResult<()> {
        match &self.rows {
            Rows::Events => Ok(()),
            Rows::Untimed(node) => refuse(
                format!("{reader} needs each row's time, and Flink's rows have none after `{node}`"),
                "do this before that node, or keep the time in a field",
            ),
            Rows::Changing { .. } => refuse(
                format!("{reader} needs each row's time, and the rows of a changing table have none in Flink"),
                "do this before the table is made",
            ),
        }
    }

    pub fn has_line(&self) -> bool {
        matches!(self.unlisted, Unlisted::InWholeLine | Unlisted::InOldLine)
    }

    /// The export's own columns.
    pub fn hidden(&self) -> Vec<String> {
        let columns = [
            (TIME, self.rows == Rows::Events),
            (CLOCK, self.clock == Clock::Kept),
            (ORDER, self.order != Order::Unwanted),
            (LINE, self.has_line()),
        ];
        columns.into_iter().filter(|(_, is_there)| *is_there).map(|(name, _)| name.to_owned()).collect()
    }

    pub fn columns(&self) -> Vec<String> {
        self.fields.values().map(|value| value.text.clone()).chain(self.hidden()).collect()
    }

    /// Every column but the clock, which cannot be grouped by or passed through a match.
    pub fn plain_columns(&self) -> Vec<String> {
        self.columns().into_iter().filter(|column| column != CLOCK).collect()
    }

    /// The same events with other values in some fields.
    pub fn changed(&self) -> Stream {
        let unlisted = if self.has_line() { Unlisted::InOldLine } else { self.unlisted };
        Stream { unlisted, ..self.clone() }
    }

    /// `of` is empty, or the view's alias with its dot.
    pub fn field(&self, name: &str, of: &str) -> FlinkResult<Sql> {
        match (self.fields.get(name), self.unlisted) {
            (Some(value), _) => Ok(value.at(format!("{of}{value}"))),
            (None, Unlisted::Absent) => Ok(Sql::null(Repr::Null)),
            (None, Unlisted::Lost) => refuse(
                format!("the undeclared field `{name}` does not reach this node in Flink"),
                "declare it in the source's `fields`",
            ),
            (None, _) => Sql::new(format!("{of}{LINE}"), Repr::Json).member(name),
        }
    }

    /// The value of a tree that names a field of the event, or its time.
    pub fn resolve(&self, ast: &Ast, of: &str) -> FlinkResult<Option<Sql>> {
        match &ast.node {
            Node::Name(name) => self.field(name, of).map(Some),
            Node::Member(..) => self.flattened(ast).map(|name| self.field(&name, of)).transpose(),
            Node::Call(call) if call.name == "event_time" && call.args.is_empty() => {
                self.check_timed("`event_time()`")?;
                Ok(Some(Sql::new(format!("{of}{TIME}"), Repr::Time)))
            }
            _ => Ok(None),
        }
    }

    /// The field named `a.b.c` itself, unless there is an `a` to look into.
    fn flattened(&self, ast: &Ast) -> Option<String> {
        let mut steps = Vec::new();
        let mut part = ast;
        while let Node::Member(object, name) = &part.node {
            steps.insert(0, name.as_str());
            part = object;
        }
        steps.insert(0, part.as_name().filter(|root| self.fields.get(*root).is_none_or(|root| root.ty != Type::Json))?);
        Some(steps.join(".")).filter(|name| self.fields.contains_key(name))
    }

    pub fn value(&self, ast: &Ast) -> FlinkResult<Sql> {
        translate(ast, None, &mut |part| self.resolve(part, ""))
    }

    pub fn condition(&self, ast: &Ast) -> FlinkResult<Sql> {
        translate(ast, Some(Type::Bool), &mut |part| self.resolve(part, ""))
    }
}

/// Splits `a.b.c` or `event_time(a)` into the event `a`, if `find` knows it, and the same tree about that event alone.
pub fn of_event<T>(ast: &Ast, find: &impl Fn(&Ast) -> Option<T>) -> Option<(T, Ast)> {
    let (event, node) = match &ast.node {
        Node::Member(object, name) => match find(object) {
            Some(event) => (event, Node::Name(name.clone())),
            None => {
                let (event, inner) = of_event(object, find)?;
                (event, Node::Member(Box::new(inner), name.clone()))
            }
        },
        Node::Call(call) if call.name == "event_time" && call.args.len() == 1 => {
            (find(&call.args[0])?, Node::Call(weir_core::expr::Call { args: Vec::new(), ..call.clone() }))
        }
        _ => return None,
    };
    Some((event, Ast::new(node, ast.range.clone())))
}
