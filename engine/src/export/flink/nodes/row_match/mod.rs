//! `match`, as MATCH_RECOGNIZE.

mod history;
mod shape;

use weir_core::{
    event::{Micros, Type, time::DAY},
    expr::{Ast, Call, Node},
};
use weir_rules::RowPattern;

use self::{history::History, shape::VariableSequence};
use crate::export::flink::{
    context::{Context, millis, recognize, within},
    sql::{self, CLOCK, Computed, ORDER, TIME},
    stream::{Fields, Stream, Unlisted, of_event},
    values::{
        Repr, Sql,
        aggregate::{Fold, Frame, aggregate, as_aggregate},
        translate,
    },
    verdict::{FlinkResult, KEEP_IN_WEIR, reason, refuse},
};

pub fn row_match(cx: &Context<'_>, input: &Stream) -> FlinkResult<Stream> {
    let rows = if cx.text("rows").as_deref() == Some("one") { "rows" } else { "" };
    cx.knows(&["by", "pattern", "define", "within", "after_match", "emit", "max_partial_matches", rows])?;
    cx.needs_clock(input)?;
    cx.needs_order(input);
    let pattern = RowPattern::parse(&cx.text("pattern").unwrap_or_default(), &cx.node.params);
    let pattern = pattern.map_err(|error| reason(error.message, KEEP_IN_WEIR))?;
    let shape = VariableSequence::of(cx, &pattern)?;
    let mut keys = Computed::new("key");
    let mut fields: Fields =
        cx.by(input)?.into_iter().map(|(name, key)| (name, key.at(keys.add(key.text.clone())))).collect();
    let mut rows = Rows {
        cx,
        input,
        pattern: &pattern,
        history: History::default(),
        cells: Computed::new("cell"),
        measures: Computed::new("measure"),
    };

    let mut conditions = Vec::new();
    for (variable, condition) in shape.conditions() {
        let holds = translate(condition, Some(Type::Bool), &mut |part| rows.resolve(part, Some(variable)));
        let holds = holds.map_err(within(&format!("define.{}", pattern.name(variable))))?;
        conditions.push(format!("{} AS {holds}", label(&pattern, variable)));
    }
    if conditions.is_empty() {
        conditions.push(format!("{} AS TRUE", label(&pattern, 0)));
    }
    let emitted = cx.expressions("emit", |ast| translate(ast, None, &mut |part| rows.resolve(part, None)))?;
    fields.retain(|name, _| !emitted.contains_key(name));
    fields.extend(emitted);

    let limit = match cx.duration("within") {
        Some(within) => {
            cx.measures_millis(input);
            format!(" WITHIN {}", sql::interval(millis("within", within)?))
        }
        None => past_the_end(cx).filter(|_| shape.varies()).unwrap_or_default(),
    };
    let rule = format!(
        "AFTER MATCH {}\n  PATTERN ({}){limit}\n  DEFINE\n    {}",
        shape.skip(cx)?,
        shape.spelled(),
        conditions.join(",\n    ")
    );
    let like = Stream { order: cx.order_after(&[input]), unlisted: Unlisted::Absent, ..input.clone() };
    let mut measures = rows.measures.columns();
    measures.extend([format!("LAST({TIME}) AS {TIME}"), format!("MATCH_ROWTIME() AS {CLOCK}")]);
    measures.push(format!("LAST({ORDER}) || ' ' || FIRST(weir_stamp) AS {ORDER}"));
    let matches = cx.view("matches", &recognize(&rows.view(&keys), &keys.names(), &measures, &rule));
    Ok(cx.events("", &like, &fields, &[], &matches))
}

/// A WITHIN that is longer than the input, if that is known.
///
/// Flink holds a match back while one that began earlier is open, and only a limit closes that at the end.
pub fn past_the_end(cx: &Context<'_>) -> Option<String> {
    let length: Micros = cx.job.span.map(|(first, last)| last - first)?;
    (length < sql::LONGEST_INTERVAL / 2)
        .then(|| format!(" WITHIN {}", sql::interval(sql::LONGEST_INTERVAL / DAY * 86_400_000)))
}

fn label(pattern: &RowPattern, variable: u32) -> String {
    // A variable's name goes into the names of Flink's states, where only letters and digits are safe.
    let letters: String = pattern.name(variable).chars().filter(char::is_ascii_alphanumeric).take(20).collect();
    format!("V{variable}_{letters}")
}

/// What conditions and measures read. Whatever concerns one row is computed before the match.
struct Rows<'a> {
    cx: &'a Context<'a>,
    input: &'a Stream,
    pattern: &'a RowPattern,
    history: History,
    cells: Computed,
    measures: Computed,
}

impl Rows<'_> {
    /// `defined` is the variable whose condition this is, if it is no measure.
    fn resolve(&mut self, ast: &Ast, defined: Option<u32>) -> FlinkResult<Option<Sql>> {
        let (function, value, offset) = match &ast.node {
            Node::Call(call) if matches!(call.name.as_str(), "first" | "last") && call.is_plain() => {
                (call.name.to_uppercase(), &call.args[0], offset(call, 0)?)
            }
            Node::Call(call) if as_aggregate(ast).is_some() => return self.aggregate(call, ast, defined).map(Some),
            Node::Call(call) if matches!(call.name.as_str(), "prev" | "event_time") => ("LAST".to_owned(), ast, 0),
            Node::Name(_) | Node::Member(..) if is_path(ast) => ("LAST".to_owned(), ast, 0),
            _ => return Ok(None),
        };
        let variable = self.variable_of(value);
        let value = self.of_row(value)?;
        let is_newest = function == "LAST" && offset == 0 && (variable.is_none() || variable == defined);
        let cell = self.cells.add(value.stored());
        let read = match defined.filter(|_| is_newest) {
            Some(own) => format!("{}{cell}", self.prefix(Some(own))),
            None if offset == 0 => format!("{function}({}{cell})", self.prefix(variable)),
            None => format!("{function}({}{cell}, {offset})", self.prefix(variable)),
        };
        Ok(Some(value.at(if defined.is_some() { read } else { self.measures.add(read) })))
    }

    fn aggregate(&mut self, call: &Call, ast: &Ast, defined: Option<u32>) -> FlinkResult<Sql> {
        let prefix = self.prefix(self.variable_of(ast));
        let Rows { cx, input, pattern, history, cells, measures } = self;
        let mut place = |fold: Fold| {
            let folded = fold.of(&format!("{prefix}{}", cells.add(fold.argument.clone())));
            if defined.is_some() { folded } else { measures.add(folded) }
        };
        let mut row = Row { input, pattern, history };
        aggregate(cx, input, call, Frame::Match, &mut |part| row.resolve(part), &mut place)
    }

    fn of_row(&mut self, ast: &Ast) -> FlinkResult<Sql> {
        let Rows { input, pattern, history, .. } = self;
        let mut row = Row { input, pattern, history };
        translate(ast, None, &mut |part| row.resolve(part))
    }

    fn prefix(&self, variable: Option<u32>) -> String {
        variable.map(|variable| format!("{}.", label(self.pattern, variable))).unwrap_or_default()
    }

    fn variable_of(&self, ast: &Ast) -> Option<u32> {
        let mut found = None;
        ast.any(|part| {
            found = qualified(self.pattern, part).map(|(variable, _)| variable);
            found.is_some()
        });
        found
    }

    /// The view that is matched.
    fn view(&self, keys: &Computed) -> String {
        let cx = self.cx;
        let history = self.history.view(self.cx, self.input, keys);
        let (from, key_columns) =
            history.map_or_else(|| (self.input.view.clone(), keys.columns()), |view| (view, keys.names()));
        let own = [TIME.to_owned(), CLOCK.to_owned(), ORDER.to_owned(), format!("{} AS weir_stamp", sql::stamp(""))];
        cx.view("rows", &sql::select(&[key_columns, own.to_vec(), self.cells.columns()].concat(), &from))
    }
}

/// The scope of one row, in which a variable before a field is only a label.
struct Row<'a> {
    input: &'a Stream,
    pattern: &'a RowPattern,
    history: &'a mut History,
}

impl Row<'_> {
    fn resolve(&mut self, ast: &Ast) -> FlinkResult<Option<Sql>> {
        match (&ast.node, qualified(self.pattern, ast)) {
            (_, Some((_, own))) if own.as_name() == Some("*") => Ok(Some(Sql::new(TIME, Repr::Int))),
            (_, Some((_, own))) => self.input.resolve(&own, ""),
            (Node::Name(name), _) if self.pattern.variable(name).is_some() && !self.input.fields.contains_key(name) => {
                refuse(format!("Flink cannot read `{name}` as a list of rows"), format!("write first({name}.field, n)"))
            }
            (Node::Call(call), _) if call.name == "prev" => {
                let back = offset(call, 1)?;
                let value = translate(&call.args[0], None, &mut |part| self.resolve(part))?;
                Ok(Some(if back == 0 { value } else { self.history.earlier(&value, back) }))
            }
            (Node::Call(call), _) if matches!(call.name.as_str(), "first" | "last") => refuse(
                format!("Flink cannot use `{}` inside another call", call.name),
                "compare with that row's variable",
            ),
            _ => self.input.resolve(ast, ""),
        }
    }
}

fn qualified(pattern: &RowPattern, ast: &Ast) -> Option<(u32, Ast)> {
    of_event(ast, &|root| pattern.variable(root.as_name()?))
}

fn is_path(ast: &Ast) -> bool {
    match &ast.node {
        Node::Member(object, _) => is_path(object),
        node => matches!(node, Node::Name(_)),
    }
}

fn offset(call: &Call, usual: u32) -> FlinkResult<u32> {
    let given = call.args.get(1).map(|count| translate(count, Some(Type::Int), &mut |_| Ok(None))).transpose()?;
    Ok(given.and_then(|count| count.text.parse().ok()).unwrap_or(usual))
}
