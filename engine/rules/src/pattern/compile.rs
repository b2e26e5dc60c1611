//! Checks a pattern's syntax against its inputs, and makes its plan.

use std::{ops::Range, sync::Arc};

use weir_core::{
    event::{Micros, Schema, Type, Value, time::SECOND},
    expr::{self, Ast, Checker, Comparison, EventScope},
    fault::TextError,
};

use super::{
    formula::Formula,
    plan::{Distinct, Filter, Node, NodeId, Op, Plan, Policy, Tag},
    ranges::Ranges,
    scope::{Place, Tags},
    syntax::{EventSyntax, Form, Marks, Syntax},
};

/// The most that a repetition may be asked for.
const MAX_COUNT: i64 = 1_000_000;

/// Finds where the events of a name come from: a number of the caller's own, and their schema.
pub type FindInput<'a> = &'a mut dyn FnMut(&str, &Range<usize>) -> Result<(usize, Arc<Schema>), TextError>;

/// A pattern that has been checked, and whose tags may still be used by further expressions.
#[derive(Default)]
pub struct Draft {
    pub tags: Tags,
    nodes: Vec<Node>,
    filters: Vec<Filter>,
    /// `None` if the pattern has errors.
    root: Option<NodeId>,
    steps: u64,
    acts_at_start: bool,
    tick: Option<Micros>,
}

impl Draft {
    /// Problems go to `checker`. Even then the tags are known, as far as their events are.
    pub fn new(syntax: &Syntax, text: &str, find_input: FindInput<'_>, checker: &mut Checker) -> Draft {
        Draft::in_epl((syntax, &Marks::default()), Vec::new(), text, find_input, checker)
    }

    /// Like [`Draft::new`]. `outside` has the trees whose values the host gives; see [`super::Matcher::outside`].
    pub fn in_epl(
        (syntax, marks): (&Syntax, &Marks),
        outside: Vec<(Ast, Type)>,
        text: &str,
        find_input: FindInput<'_>,
        checker: &mut Checker,
    ) -> Draft {
        let draft = Draft { tags: Tags { outside, ..Tags::default() }, ..Draft::default() };
        let mut compiler = Compiler { draft, marks, text, find_input, checker, declared: Vec::new() };
        let root = compiler.node(syntax, 0, Context { is_initial: true, is_negated: false, repeats: false });
        let mut draft = Draft { root, ..compiler.draft };
        if let Some(root) = root {
            draft.steps = draft.fewest_steps(root);
            draft.acts_at_start |= draft.matches_at_once(root);
        }
        draft
    }

    pub fn finish(self, policy: Policy) -> Option<Plan> {
        let Draft { tags: Tags { tags, inputs, .. }, nodes, filters, root, steps, acts_at_start, tick } = self;
        let has_conjunctions = nodes.iter().any(|node| matches!(node.op, Op::And));
        Some(Plan { nodes, root: root?, filters, tags, inputs, policy, steps, acts_at_start, has_conjunctions, tick })
    }

    fn fewest_steps(&self, id: NodeId) -> u64 {
        let node = &self.nodes[usize::from(id)];
        let mut parts = node.children.iter().map(|child| self.fewest_steps(*child));
        match node.op {
            Op::Filter(_) | Op::Interval(_) | Op::At(_) => 1,
            Op::Not => 0,
            Op::Or => parts.min().unwrap_or(0),
            Op::Repeat { low, high } => {
                let repeated = parts.next().unwrap_or(0).saturating_mul(low.into());
                if high == Some(low) { repeated } else { parts.fold(repeated, u64::saturating_add) }
            }
            _ => parts.fold(0, u64::saturating_add),
        }
    }

    /// Whether it matches as it starts, with no event and no time gone by.
    fn matches_at_once(&self, id: NodeId) -> bool {
        let node = &self.nodes[usize::from(id)];
        let mut parts = node.children.iter().map(|child| self.matches_at_once(*child));
        match &node.op {
            Op::Filter(_) | Op::At(_) => false,
            Op::Interval(length) => fixed(length).is_some_and(|length| length <= 0),
            Op::Not => true,
            Op::Or => parts.any(|at_once| at_once),
            Op::Repeat { low, .. } => *low == 0 && parts.nth(1) == Some(true),
            _ => parts.all(|at_once| at_once),
        }
    }
}

fn marked(marks: &[(usize, u32)], offset: usize) -> Option<u32> {
    marks.iter().find(|(at, _)| *at == offset).map(|(_, number)| *number)
}

fn fixed(length: &Formula) -> Option<Micros> {
    match length.expr.as_constant()? {
        Value::Int(length) => Some(*length),
        _ => None,
    }
}

/// What surrounds a part of the pattern.
#[derive(Clone, Copy)]
struct Context {
    is_initial: bool,
    is_negated: bool,
    repeats: bool,
}

struct Compiler<'a, 'f> {
    draft: Draft,
    marks: &'a Marks,
    text: &'a str,
    find_input: FindInput<'f>,
    checker: &'a mut Checker,
    /// The tags, each time one is written.
    declared: Vec<u16>,
}

impl Compiler<'_, '_> {
    fn refuse<T>(&mut self, range: &Range<usize>, message: impl Into<String>, help: &str) -> Option<T> {
        let help = (!help.is_empty()).then(|| help.to_owned());
        self.checker.errors.push(TextError::new(range.clone(), message).with_help(help));
        None
    }

    fn node(&mut self, syntax: &Syntax, place: usize, context: Context) -> Option<NodeId> {
        // These are computed as their part starts, and so before its tags exist.
        let length = match &syntax.form {
            Form::Interval(length) | Form::Within { length, .. } => self.length(length, syntax, context),
            _ => None,
        };
        let children = self.children(syntax, context);
        let op = self.op(syntax, length, context)?;
        let children = children?;
        if matches!(op, Op::Every(_) | Op::Repeat { .. }) && self.draft.matches_at_once(children[0]) {
            let message = "this matches at once, without any event, so repeating it would never end";
            return self.refuse(&syntax.parts[0].range, message, "give it a time, as in timer:interval(10s) and not B");
        }
        let text = syntax.source(self.text).split_whitespace().collect::<Vec<_>>().join(" ");
        let most_waiting = marked(&self.marks.limits, syntax.range.start);
        self.draft.nodes.push(Node { op, children, place, most_waiting, is_negated: context.is_negated, text });
        Some(self.draft.nodes.len() as NodeId - 1)
    }

    fn children(&mut self, syntax: &Syntax, mut context: Context) -> Option<Vec<NodeId>> {
        context.is_negated |= matches!(syntax.form, Form::Not);
        context.repeats |= syntax.is_every() || matches!(syntax.form, Form::Repeat { .. });
        let first_tag = self.declared.len();
        let mut children = Vec::new();
        for (place, part) in syntax.parts.iter().enumerate() {
            let child = self.node(part, place, context);
            match syntax.form {
                Form::Sequence => context.is_initial &= child.is_some_and(|child| self.draft.matches_at_once(child)),
                Form::Repeat { .. } if place == 0 => {
                    for tag in &self.declared[first_tag..] {
                        self.draft.tags.tags[usize::from(*tag)].is_repeated = true;
                    }
                }
                _ => {}
            }
            children.push(child);
        }
        children.into_iter().collect()
    }

    fn op(&mut self, syntax: &Syntax, length: Option<Formula>, context: Context) -> Option<Op> {
        Some(match &syntax.form {
            Form::Event(event) => Op::Filter(self.filter(event, context)?),
            Form::Interval(_) => Op::Interval(length?),
            Form::At(calendar) => {
                self.note_timer(Some(SECOND), context);
                Op::At(calendar.clone())
            }
            Form::Every => Op::Every(None),
            Form::Distinct { keys, lapse } => {
                let keys: Vec<_> =
                    keys.iter().map(|key| self.draft.tags.value(key, Place::default(), self.checker)).collect();
                let lapse = lapse.as_ref().map_or(Some(None), |lapse| self.duration(lapse).map(Some))?;
                Op::Every(Some(Distinct { keys: keys.into_iter().collect::<Option<_>>()?, lapse }))
            }
            Form::Sequence => Op::Sequence,
            Form::And => Op::And,
            Form::Or => Op::Or,
            Form::Not => Op::Not,
            Form::Repeat { low, high } => self.repetition(low.as_ref(), high.as_ref(), syntax)?,
            Form::Within { max, .. } => Op::Within { max: self.count(max.as_ref())?, length: length? },
            Form::While(condition) => {
                Op::While(self.draft.tags.formula(condition, Place::default(), Checker::condition, self.checker)?)
            }
        })
    }

    fn duration(&mut self, ast: &Ast) -> Option<Formula> {
        self.draft.tags.formula(ast, Place::default(), Checker::duration, self.checker)
    }

    fn length(&mut self, ast: &Ast, syntax: &Syntax, context: Context) -> Option<Formula> {
        let length = self.duration(ast)?;
        let least = Micros::from(matches!(syntax.form, Form::Within { .. }));
        if length.expr.as_constant().is_some() && fixed(&length).is_none_or(|length| length < least) {
            return self.refuse(&ast.range, "this duration must be more than zero", "");
        }
        self.note_timer(fixed(&length).filter(|_| matches!(syntax.form, Form::Interval(_))), context);
        Some(length)
    }

    fn note_timer(&mut self, period: Option<Micros>, context: Context) {
        self.draft.acts_at_start |= context.is_initial;
        let period = period.filter(|period| context.repeats && *period > 0);
        self.draft.tick = self.draft.tick.into_iter().chain(period).min();
    }

    /// The outer `None` is an error.
    fn count(&mut self, ast: Option<&Ast>) -> Option<Option<u32>> {
        let Some(ast) = ast else { return Some(None) };
        let count = Checker::new(self.checker.dialect).compile(ast, &mut ());
        match count.as_ref().and_then(|count| count.as_constant()) {
            Some(Value::Int(count @ 0..=MAX_COUNT)) => Some(Some(*count as u32)),
            _ => self.refuse(&ast.range, format!("a count must be a fixed whole number up to {MAX_COUNT}"), ""),
        }
    }

    fn repetition(&mut self, low: Option<&Ast>, high: Option<&Ast>, syntax: &Syntax) -> Option<Op> {
        let low = self.count(low)?.unwrap_or(0);
        let high = self.count(high)?;
        match high {
            Some(0) => self.refuse(&syntax.range, "a repetition must allow at least one match", ""),
            Some(high) if high < low => {
                self.refuse(&syntax.range, format!("no count is at least {low} and at most {high}"), "")
            }
            _ if high != Some(low) && syntax.parts.len() == 1 => {
                let help = "write ([2:4] A until B), in brackets if it follows `every`";
                self.refuse(&syntax.range, "a range of counts needs `until` to say when it ends", help)
            }
            _ => Some(Op::Repeat { low, high }),
        }
    }

    fn filter(&mut self, event: &EventSyntax, context: Context) -> Option<usize> {
        let found =
            (self.find_input)(&event.name, &event.name_range).map_err(|error| self.checker.errors.push(error)).ok();
        let is_known = found.is_some();
        // With an open schema standing in, the tag's later uses raise no further errors.
        let (input, schema) = found.unwrap_or_else(|| (usize::MAX, Arc::new(Schema::unknown())));
        self.draft.tags.inputs.entry(input).or_insert_with(|| EventScope::saved(&schema));
        let mut filter = Filter {
            node: self.draft.nodes.len() as NodeId,
            input,
            name: event.name.clone(),
            tag: None,
            level: marked(&self.marks.levels, event.name_range.start).unwrap_or(0),
            awaits_implied_key: false,
            own: Vec::new(),
            equalities: Vec::new(),
            residual: Vec::new(),
            ranges: None,
            noisy: Vec::new(),
            explained: None,
            is_initial: context.is_initial,
        };
        let place = Place { offered: Some((input, event.tag.as_deref())), ..Place::default() };
        let mut wrong = 0;
        let mut residual = Vec::new();
        for condition in event.conditions.iter().flat_map(Ast::conjuncts) {
            wrong += usize::from(self.condition(condition, place, &mut filter).is_none());
            if filter.residual.len() > residual.len() {
                residual.push(condition.clone());
            }
        }
        filter.ranges = Ast::all_of(residual).and_then(|all| {
            Ranges::of(self.draft.tags.formula(
                &all,
                place,
                Checker::condition,
                &mut Checker::new(self.checker.dialect),
            )?)
        });
        let all = Ast::all_of(event.conditions.clone()).filter(|_| filter.noisy.is_empty());
        filter.explained = all.and_then(|all| self.draft.tags.explained(all, self.text, place, self.checker.dialect));
        if let Some(name) = &event.tag {
            filter.tag = Some(self.declare(name, input, event)?);
        }
        self.draft.filters.push(filter);
        (is_known && wrong == 0).then(|| self.draft.filters.len() - 1)
    }

    fn declare(&mut self, name: &str, input: usize, event: &EventSyntax) -> Option<u16> {
        let known = &mut self.draft.tags;
        let tag = known.find(name).unwrap_or_else(|| {
            known.tags.push(Tag { name: name.to_owned(), input, is_repeated: false, is_read: false, kept: Vec::new() });
            known.tags.len() as u16 - 1
        });
        if known.tags[usize::from(tag)].input != input {
            let message = format!("the tag `{name}` already stands for events of another kind");
            return self.refuse(&event.name_range, message, "give this one a tag of its own");
        }
        self.declared.push(tag);
        Some(tag)
    }

    fn condition(&mut self, ast: &Ast, place: Place<'_>, filter: &mut Filter) -> Option<()> {
        let compile = |checker: &mut Checker| self.draft.tags.formula(ast, place, Checker::condition, checker);
        let (condition, noisy) = self.checker.with_known_noise(compile);
        let condition = Formula { noisy, ..condition? };
        if !condition.noisy.is_empty() {
            filter.noisy.push(condition);
            return Some(());
        }
        if condition.reads_only_offered() {
            filter.own.push(condition);
            return Some(());
        }
        if let expr::Node::Compare(Comparison::Equal, left, right) = &ast.node
            && let Some((own, earlier)) = self.equality(left, right, place)
        {
            let types = [own.ty(), earlier.ty()];
            if types[0] == types[1] || types.iter().all(|ty| ty.is_number()) {
                filter.equalities.push((own, earlier));
                return Some(());
            }
            // Values that `=` converts are indexed as converted, and what the index finds is compared again.
            let to = if types.contains(&Type::Timestamp) {
                Type::Timestamp
            } else {
                types[usize::from(types[0] == Type::Json)]
            };
            let to = if to == Type::Int { Type::Float } else { to };
            let cast = |side: &Ast| {
                Ast::new(expr::Node::Cast { value: Box::new(side.clone()), to, or_null: true }, side.range.clone())
            };
            filter.equalities.extend(self.equality(&cast(left), &cast(right), place));
        }
        filter.residual.push(condition);
        Some(())
    }

    /// The two sides of `=`, if one is of the offered event and the other of earlier ones; in that order.
    fn equality(&mut self, left: &Ast, right: &Ast, place: Place<'_>) -> Option<(Formula, Formula)> {
        let mut side = |ast| self.draft.tags.value(ast, place, &mut Checker::new(self.checker.dialect));
        let left = side(left)?;
        let right = side(right)?;
        let (own, earlier) = if left.reads_only_offered() { (left, right) } else { (right, left) };
        (own.reads_only_offered() && earlier.reads_only_earlier()).then_some((own, earlier))
    }
}

impl Syntax {
    /// Points at a part where partial matches can wait for ever, if there is one.
    pub fn endless_wait_warning(&self, is_keyed: bool, help: &str) -> Option<TextError> {
        let message = "partial matches can wait here for ever, and keep their memory";
        self.endless_wait(is_keyed).map(|part| TextError::new(part.range.clone(), message).with_help(help.to_owned()))
    }

    /// `are_many` says that this part may run any number of times.
    fn endless_wait(&self, are_many: bool) -> Option<&Syntax> {
        if self.ends_in_time() {
            return None;
        }
        let are_many = are_many || self.is_every();
        let has_every = |parts: &[Syntax]| parts.iter().any(|part| part.any(&Syntax::is_every));
        let positive = || self.parts.iter().filter(|part| !matches!(part.form, Form::Not));
        match self.form {
            Form::Sequence => self.parts.iter().enumerate().find_map(|(place, part)| {
                let are_many = are_many || has_every(&self.parts[..place]);
                if place > 0 && are_many && !part.ends_in_time() { Some(part) } else { part.endless_wait(are_many) }
            }),
            Form::And if positive().count() > 1 && (are_many || has_every(&self.parts)) => Some(self),
            Form::Repeat { ref high, .. } if are_many || high.is_none() => Some(self),
            _ => positive().find_map(|part| part.endless_wait(are_many)),
        }
    }

    /// Whether it is over some time after it starts, whatever events come.
    fn ends_in_time(&self) -> bool {
        let mut positive = self.parts.iter().filter(|part| !matches!(part.form, Form::Not));
        match self.form {
            Form::Interval(_) | Form::At(_) | Form::Within { .. } => true,
            Form::Event(_) | Form::Every | Form::Distinct { .. } | Form::Not => false,
            Form::Or => positive.any(Syntax::ends_in_time),
            Form::And => positive.all(Syntax::ends_in_time),
            Form::Repeat { .. } => self.parts.last().is_some_and(Syntax::ends_in_time),
            Form::Sequence | Form::While(_) => self.parts.iter().all(Syntax::ends_in_time),
        }
    }
}
