//! The patterns that Flink can match exactly: a sequence, every pair, and an absence.

mod sequence;

use weir_core::{
    event::{Micros, Type, Value},
    expr::{Ast, Checker, Comparison, Dialect, Node},
};
use weir_rules::{EventSyntax, Form, Syntax};

use super::{Input, join::Pairing};
use crate::export::flink::{
    context::{Context, within},
    sql::{self, ORDER, TIME},
    stream::{Clock, Fields, Order, Stream, Unlisted, of_event},
    values::{Repr, Sql, compare, translate},
    verdict::{FlinkReason, FlinkResult, KEEP_IN_WEIR, reason, refuse},
};

const MOST_STEPS: usize = 20;

/// One event of a pattern.
struct Step<'a> {
    event: &'a EventSyntax,
    /// Which repetition of `[n] b=B` it is.
    repetition: Option<i64>,
    /// Its place in `from`.
    input: usize,
    stream: &'a Stream,
}

struct Steps<'a> {
    cx: &'a Context<'a>,
    inputs: &'a [Input],
    list: Vec<Step<'a>>,
}

/// Gives the value of a tree about one step's event.
type Reader<'r> = &'r mut dyn FnMut(usize, &Ast) -> FlinkResult<Option<Sql>>;

fn unsupported() -> FlinkReason {
    let shapes = "`every A -> B -> [2] C`, `every A -> every B` and `every A -> (timer:interval(…) and not B)`";
    reason(
        format!("Flink has exact equals only of patterns like {shapes}"),
        "use one of those with `within`, or a `match` node",
    )
}

pub fn pattern(cx: &Context<'_>, inputs: &[Input]) -> FlinkResult<Stream> {
    cx.knows(&["pattern", "type_field", "by", "within", "emit", "max_partial_matches"])?;
    inputs.iter().try_for_each(|input| cx.needs_clock(&input.stream))?;
    let syntax = Syntax::parse(&cx.text("pattern").unwrap_or_default(), &cx.node.params);
    let syntax = syntax.map_err(|error| reason(error.message, KEEP_IN_WEIR))?;
    let parts = if matches!(syntax.form, Form::Sequence) { &syntax.parts[..] } else { std::slice::from_ref(&syntax) };
    let mut steps = Steps { cx, inputs, list: Vec::new() };
    steps.add_event(inside(&parts[0], |form| matches!(form, Form::Every)).ok_or_else(unsupported)?, None)?;
    if cx.entries("emit").is_empty() {
        return refuse("Flink cannot give whole events as a pattern's result", "name the fields in `emit`");
    }
    let within = cx.duration("within");
    match &parts[1..] {
        [second] if let Some(each) = inside(second, |form| matches!(form, Form::Every)) => {
            steps.add_event(each, None)?;
            steps.pairs(within.ok_or_else(|| reason("Flink would keep every event for ever", "set `within`"))?)
        }
        [second] if let Some((wait, forbidden)) = absence(second) => {
            steps.add_event(forbidden, None)?;
            within.map_or_else(
                || steps.absence(wait),
                |_| refuse("`within` cannot go with an absence in Flink", "remove it"),
            )
        }
        others => {
            others.iter().try_for_each(|part| steps.add(part))?;
            sequence::sequence(&steps, within)
        }
    }
}

fn inside(syntax: &Syntax, is_form: fn(&Form) -> bool) -> Option<&Syntax> {
    syntax.parts.first().filter(|_| is_form(&syntax.form))
}

/// The wait and the event of `timer:interval(…) and not B`.
fn absence(syntax: &Syntax) -> Option<(Micros, &Syntax)> {
    let (Form::And, [a, b]) = (&syntax.form, &syntax.parts[..]) else { return None };
    [(a, b), (b, a)].into_iter().find_map(|(timer, not)| {
        let Form::Interval(length) = &timer.form else { return None };
        let Value::Int(wait @ 1..) = *Checker::new(Dialect::Sql).duration(length, &mut ())?.as_constant()? else {
            return None;
        };
        Some((wait, inside(not, |form| matches!(form, Form::Not))?))
    })
}

fn whole_number(ast: &Ast) -> Option<i64> {
    if let Value::Int(number) = Checker::new(Dialect::Sql).compile(ast, &mut ())?.as_constant()? {
        Some(*number)
    } else {
        None
    }
}

impl<'a> Steps<'a> {
    fn add(&mut self, part: &'a Syntax) -> FlinkResult<()> {
        let Form::Repeat { low, high } = &part.form else { return self.add_event(part, None) };
        let [low, high] = [low, high].map(|bound| bound.as_ref().and_then(whole_number));
        match (low.filter(|count| *count > 0 && low == high), &part.parts[..]) {
            (Some(count), [event]) => (0..count).try_for_each(|repetition| self.add_event(event, Some(repetition))),
            _ => Err(unsupported()),
        }
    }

    fn add_event(&mut self, part: &'a Syntax, repetition: Option<i64>) -> FlinkResult<()> {
        let Form::Event(event) = &part.form else { return Err(unsupported()) };
        if self.list.len() == MOST_STEPS {
            return refuse(
                format!("a pattern may have at most {MOST_STEPS} steps in Flink"),
                "count with a sliding window",
            );
        }
        if event.tag.is_some()
            && repetition.unwrap_or(0) == 0
            && self.list.iter().any(|step| step.event.tag == event.tag)
        {
            return refuse("Flink cannot give two steps one tag", "rename one");
        }
        let input = self.inputs.iter().position(|input| input.name == event.name).unwrap_or(0);
        self.list.push(Step { event, repetition, input, stream: &self.inputs[input].stream });
        Ok(())
    }

    /// The step that `a` or `b[1]` names.
    fn tagged(&self, ast: &Ast, own: Option<usize>) -> Option<usize> {
        let (tag, repetition) = match &ast.node {
            Node::Index(list, index) => (list.as_name()?, Some(whole_number(index)?)),
            _ => (ast.as_name()?, None),
        };
        let has_tag = |step: &Step<'_>| step.event.tag.as_deref() == Some(tag);
        let own = own.filter(|own| has_tag(&self.list[*own]) && repetition.is_none());
        own.or_else(|| self.list.iter().position(|step| has_tag(step) && step.repetition == repetition))
    }

    /// A condition of the step `own`, or a part of one.
    fn of_step(&self, own: usize, ast: &Ast, wanted: Option<Type>, read: Reader<'_>) -> FlinkResult<Sql> {
        let is_tag = |name: &str| self.list.iter().any(|step| step.event.tag.as_deref() == Some(name));
        let is_field = |name: &str| self.list[own].stream.fields.contains_key(name);
        let value = translate(ast, wanted, &mut |part| match (
            of_event(part, &|root| self.tagged(root, Some(own))),
            part.as_name(),
        ) {
            (Some((step, _)), _) if step > own => {
                refuse("Flink cannot read a step that is still to come", KEEP_IN_WEIR)
            }
            (Some((step, bare)), _) => read(step, &bare),
            (_, Some(name)) if is_tag(name) && !is_field(name) => Err(whole_event(name)),
            _ => read(own, part),
        });
        value.map_err(within("pattern"))
    }

    /// `keys` are the `by` fields, and `time` is when the result is decided.
    fn results(&self, keys: &Fields, time: &str, read: Reader<'_>) -> FlinkResult<Fields> {
        self.cx.expressions("emit", |ast| {
            translate(ast, None, &mut |part| match (of_event(part, &|root| self.tagged(root, None)), &part.node) {
                (Some((step, bare)), _) => read(step, &bare),
                (_, Node::Name(name)) => keys.get(name).cloned().map(Some).ok_or_else(|| whole_event(name)),
                (_, Node::Call(call)) if call.name == "event_time" && call.args.is_empty() => {
                    Ok(Some(Sql::new(time, Repr::Time)))
                }
                _ => Ok(None),
            })
        })
    }

    /// Holds for the events that have the step's name.
    fn is_named(&self, step: usize) -> FlinkResult<Option<String>> {
        let (Step { event, stream, .. }, Some(field)) = (&self.list[step], self.cx.text("type_field")) else {
            return Ok(None);
        };
        let name = stream.value(&self.cx.field_path(stream, &field))?.to(Repr::Text)?;
        Ok(Some(compare(Comparison::Equal, &name, &Sql::constant(&event.name.as_str().into()))?.text))
    }

    /// Each step's `by` fields, in forms that are the same for all.
    fn keys(&self) -> FlinkResult<Vec<Fields>> {
        let mut keys = self.list.iter().map(|step| self.cx.by(step.stream)).collect::<FlinkResult<Vec<_>>>()?;
        for index in 0..keys[0].len() {
            let repr = Repr::common(keys.iter().map(|keys| keys[index].repr));
            for key in keys.iter_mut().map(|keys| &mut keys[index]).filter(|key| key.repr != repr) {
                *key = key.widened(repr).to_key();
            }
        }
        Ok(keys)
    }

    /// The order in which the rule sees a step's events. No event serves an earlier step and then a later one.
    fn arrival(&self, step: usize) -> String {
        format!("{ORDER} || ' {:03}{:02}'", self.list[step].input, MOST_STEPS - step)
    }

    /// What the order of all the steps' events is worth.
    fn order(&self) -> Order {
        let streams: Vec<&Stream> = self.inputs.iter().map(|input| &input.stream).collect();
        let order = if let [only] = streams[..] { only.order.clone() } else { self.cx.order_of_merge(&streams) };
        self.cx.needs_order(&Stream { order: order.clone(), ..streams[0].clone() });
        order
    }

    /// Two steps as the sides of a join: their views, the first's `by` fields, and the conditions on a pair.
    fn sides(&self) -> FlinkResult<([Stream; 2], Fields, Vec<String>)> {
        let keys = self.keys()?;
        let order = self.order();
        let mut sides = Vec::new();
        for (index, step) in self.list.iter().enumerate() {
            let mut tests = Vec::from_iter(self.is_named(index)?);
            for condition in step.event.conditions.iter().filter(|_| index == 0) {
                tests.push(
                    self.of_step(0, condition, Some(Type::Bool), &mut |_, ast| step.stream.resolve(ast, ""))?.text,
                );
            }
            let mut columns: Vec<String> = step.stream.columns().into_iter().filter(|column| column != ORDER).collect();
            columns.push(sql::column(&self.arrival(index), ORDER));
            for (place, key) in keys[index].values().enumerate() {
                columns
                    .extend([format!("{key} AS weir_key{place}"), format!("{} AS weir_group{place}", key.to_group())]);
            }
            let tests = if tests.is_empty() { String::new() } else { format!("\nWHERE {}", tests.join(" AND ")) };
            let view =
                self.cx.view(&format!("step{index}"), &sql::select(&columns, &format!("{}{tests}", step.stream.view)));
            sides.push(Stream { view, order: order.clone(), ..step.stream.clone() });
        }
        let mut conditions: Vec<String> =
            (0..keys[0].len()).map(|place| format!("l.weir_group{place} = r.weir_group{place}")).collect();
        for condition in &self.list[1].event.conditions {
            conditions
                .push(self.of_step(1, condition, Some(Type::Bool), &mut |step, ast| self.of_side(step, ast))?.text);
        }
        conditions.push(format!("{} < {}", sql::stamp("l."), sql::stamp("r.")));
        let named =
            keys[0].iter().enumerate().map(|(place, (name, key))| (name.clone(), key.at(format!("l.weir_key{place}"))));
        Ok(([sides[0].clone(), sides[1].clone()], named.collect(), conditions))
    }

    fn of_side(&self, step: usize, ast: &Ast) -> FlinkResult<Option<Sql>> {
        self.list[step].stream.resolve(ast, ["l.", "r."][step])
    }

    /// `every A -> every B`
    fn pairs(&self, within: Micros) -> FlinkResult<Stream> {
        let ([first, second], keys, conditions) = self.sides()?;
        let pairing = Pairing { sides: [&first, &second], style: "inner", reach: (0, within - 1) };
        let fields = self.results(&keys, &pairing.time(), &mut |step, ast| self.of_side(step, ast))?;
        pairing.events(self.cx, &fields, &conditions)
    }

    /// `every A -> (timer:interval(wait) and not B)`
    fn absence(&self, wait: Micros) -> FlinkResult<Stream> {
        let ([first, second], keys, conditions) = self.sides()?;
        // The timer fires before the events of its instant.
        let pairing = Pairing { sides: [&first, &second], style: "left", reach: (0, wait - 1) };
        let time = sql::plus(&format!("l.{TIME}"), wait);
        let fields = self.results(&keys, &time, &mut |step, ast| self.of_side(step, ast))?;
        let like = Stream {
            clock: Clock::Lost(format!("the absences that `{}` reports", self.cx.node.id)),
            order: self.cx.order_after(&[&first]),
            unlisted: Unlisted::Absent,
            ..first.clone()
        };
        let from = format!("{}\nWHERE r.{TIME} IS NULL", pairing.from(&conditions, pairing.reach)?);
        Ok(self.cx.events("", &like, &fields, &[(TIME, time), (ORDER, format!("l.{ORDER}"))], &from))
    }
}

fn whole_event(tag: &str) -> FlinkReason {
    reason(
        format!("Flink cannot read `{tag}` as a whole"),
        format!("read one field of one event, as in `{tag}.id` or `{tag}[0].id`"),
    )
}
