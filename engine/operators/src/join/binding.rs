//! Compiles a join's `where` and `emit`, taking the condition apart so that most of it runs on single events.

use weir_core::{
    event::{Field, Noisiness, Timing, Type},
    expr::{
        Ast, Binding, Bounds, Call, Checker, Comparison, Estimate, EventScope, Explained, Expr, Node, Noisy, Scope,
        scope::{field_name, split_qualifier},
    },
    fault::{TextError, did_you_mean},
};
use weir_node::{Build, Input, MAIN, NoisyResults};

use super::{
    Join, Style,
    doubt::PairDoubts,
    pairing::{LEFT, Pairing, RIGHT, Side, Source},
};
use crate::table::rows::check_names;

const MATCHED: &str = "matched";

pub fn bind(join: &Join, cx: &mut Build<'_>) -> Option<Pairing> {
    let inputs = cx.inputs();
    let mut scope = PairScope::new(inputs);
    scope.marks = join.style == Style::Mark;
    let shown = if join.style.gives_left_alone() { &inputs[..1] } else { inputs };
    let (mut fields, mut emit, results) = match join.emit.is_empty() {
        true => cx.checked("from", |checker| every_field(shown, checker, &mut scope)),
        false => cx.noisy_expressions("emit", &join.emit, &mut scope),
    };
    if scope.marks && join.emit.is_empty() {
        fields.push(Field::new(MATCHED, Type::Bool));
        emit =
            emit.zip(cx.expression_in("type", "matched()", &mut scope)).map(|(emit, mark)| [emit, vec![mark]].concat());
    }
    if join.style.gives_left_alone() && scope.sources.iter().any(|source| source.side() == Some(RIGHT)) {
        cx.error("emit", format!("this type of join gives only rows of `{}`", inputs[LEFT].name));
    }
    scope.marks = false;
    let schema = cx.combined(fields);
    let are_names_free = !join.is_changing(cx) || check_names(cx, schema.fields.iter()).is_some();
    let port = cx.output(MAIN, if join.is_changing(cx) { schema.changing() } else { schema });
    let emit = emit.filter(|_| are_names_free);
    let mut parts = Parts {
        sides: [LEFT, RIGHT].map(|side| Side::new(&inputs[side])),
        between_sides: None,
        compared: None,
        noisy: Noisy::default(),
        is_of_tables: join.is_of_tables(),
    };
    if let Some(text) = &join.condition {
        let ast = cx.parse("where", text)?;
        cx.checked("where", |checker| {
            checker.with_noise(|checker| checker.condition(&ast, &mut PairScope::new(inputs))).0
        })?;
        cx.checked("where", |checker| parts.divide(&ast, text, checker, &mut scope))?;
    }
    let Parts { mut sides, between_sides, compared, noisy, .. } = parts;
    let doubts = cx.has_uncertain_input().then_some(PairDoubts { condition: noisy, results, between: None });
    let PairScope { kept, sources, .. } = scope;
    sides.iter_mut().zip(kept).for_each(|(side, kept)| side.kept = kept);
    let text = join.condition.as_ref().map(|text| text.0.clone());
    let bounded = between_sides.as_ref().filter(|_| doubts.is_none());
    let bounds = bounded.and_then(|condition| Bounds::of(&condition.expr, &|slot| sources[slot].side()));
    let shows_left_only = emit.iter().flatten().flat_map(Expr::slots).all(|slot| sources[*slot].side() == Some(LEFT));
    let threshold = compared.filter(|_| shows_left_only && join.style == Style::Inner).map(super::threshold::Threshold);
    Some(Pairing { sides, sources, between_sides, bounds, threshold, text, emit: emit?, doubts, port })
}

/// The known fields of both sides. A name that is taken gets its input's name in front.
fn every_field(
    inputs: &[Input],
    checker: &mut Checker,
    scope: &mut PairScope<'_>,
) -> (Vec<Field>, Option<Vec<Expr>>, NoisyResults) {
    let mut fields = Vec::<Field>::new();
    let mut exprs = Vec::new();
    let mut results = NoisyResults::default();
    for input in inputs {
        if input.schema.open {
            let message = format!("`{}` may have fields that are not known yet, and the join drops those", input.name);
            checker.warnings.push(TextError::new(0..0, message).with_help("list what to keep in `emit`".to_owned()));
        }
        for (_, field) in input.schema.row_fields() {
            let mut name = field.name.clone();
            while fields.iter().any(|taken| taken.name == name) {
                name = format!("{}_{name}", input.name);
            }
            let event = Box::new(Ast::new(Node::Name(input.name.clone()), 0..0));
            let member = Ast::new(Node::Member(event, field.name.clone()), 0..0);
            let (expr, noisy) = checker.with_noise(|checker| checker.compile(&member, scope));
            let own = fields.push_mut(Field { name, ty: expr.as_ref().map_or(field.ty, Expr::ty), ..field.clone() });
            if let Some(expr) = &expr {
                results.add(exprs.len(), own, expr, noisy);
            }
            exprs.push(expr);
        }
    }
    (fields, exprs.into_iter().collect(), results)
}

struct Parts {
    sides: [Side; 2],
    between_sides: Option<Explained>,
    /// Its operands, the left input's first, if it asks which of two numbers or times is the greater.
    compared: Option<[Expr; 2]>,
    noisy: Noisy,
    /// Whether `is not distinct from` makes a key too.
    is_of_tables: bool,
}

impl Parts {
    /// Sorts the conditions joined by `and` into those on one side, equalities between the sides, and the rest.
    fn divide(&mut self, condition: &Ast, text: &str, checker: &mut Checker, pair: &mut PairScope<'_>) -> Option<()> {
        let inputs = pair.inputs;
        let only_side = |ast: &Ast| {
            let mut scope = PairScope::new(inputs);
            let (_, noisy) = Checker::new(checker.dialect).with_noise(|scratch| scratch.compile(ast, &mut scope));
            let first = scope.sources.first().filter(|_| noisy.is_empty())?.side()?;
            scope.sources.iter().all(|source| source.side() == Some(first)).then_some(first)
        };
        let mut guards = [Vec::new(), Vec::new()];
        let mut equalities = Vec::new();
        let mut rest = Vec::new();
        for part in condition.conjuncts() {
            let operands = match &part.node {
                Node::Compare(Comparison::Equal, a, b) => Some([a, b]),
                Node::Is(a, b) if self.is_of_tables => Some([a, b]),
                _ => None,
            };
            match (only_side(part), operands.map(|operands| (operands, operands.map(|ast| only_side(ast))))) {
                (Some(side), _) => guards[side].push(part.clone()),
                (_, Some(([left, right], [Some(LEFT), Some(RIGHT)]) | ([right, left], [Some(RIGHT), Some(LEFT)]))) => {
                    let is_null_safe = matches!(part.node, Node::Is(..));
                    self.sides
                        .iter_mut()
                        .for_each(|side| side.null_safe.extend(is_null_safe.then_some(equalities.len())));
                    equalities.push((left, right));
                }
                _ => rest.push(part.clone()),
            }
        }
        let compared = match &rest[..] {
            [Ast { node: Node::Compare(comparison, a, b), .. }] if comparison.is_ordering() && self.is_of_tables => {
                [[a, b], [b, a]]
                    .into_iter()
                    .find(|[left, right]| only_side(left) == Some(LEFT) && only_side(right) == Some(RIGHT))
            }
            _ => None,
        };
        if let Some([Some(left), Some(right)]) =
            compared.map(|sides| sides.map(|ast| Checker::new(checker.dialect).compile(ast, pair)))
        {
            let types = [left.ty(), right.ty()];
            self.compared =
                Some([left, right]).filter(|_| types.iter().all(|ty| ty.is_number()) || types == [Type::Timestamp; 2]);
        }
        let [mut left, mut right] =
            [LEFT, RIGHT].map(|side| SideScope { inputs, side, fields: EventScope::new(&inputs[side].schema) });
        for (of_left, of_right) in equalities {
            let keys = checker.comparable_sides([(of_left, &mut left), (of_right, &mut right)])?;
            self.sides.iter_mut().zip(keys).for_each(|(side, key)| side.keys.push(key));
        }
        for ((side, guards), mut scope) in self.sides.iter_mut().zip(guards).zip([left, right]) {
            if let Some(guard) = Ast::all_of(guards) {
                side.guard = Some(Explained::compile(guard, text, &mut scope, checker)?);
            }
            side.tested = scope.fields;
        }
        if let Some(rest) = Ast::all_of(rest) {
            let (condition, noisy) = checker.with_known_noise(|checker| Explained::compile(rest, text, pair, checker));
            self.between_sides = Some(condition?);
            self.noisy = noisy;
        }
        Some(())
    }
}

/// Binds a reference to one input's event in that input's scope. `None` if the tree is no such reference.
fn bind_field(
    inputs: &[Input],
    side: usize,
    fields: &mut EventScope,
    ast: &Ast,
    checker: &mut Checker,
) -> Option<Binding> {
    let is_input = |ast: &Ast| ast.as_name() == Some(&inputs[side].name);
    let has = |input: &Input, name: &str| input.schema.index_of(name).is_some();
    let own = match &ast.node {
        Node::Member(..) => split_qualifier(ast, &|root| is_input(root).then_some(()), field_name)?.1,
        Node::Call(call)
            if (call.name == "event_time" || Estimate::named(&call.name).is_some())
                && matches!(&call.args[..], [only] if is_input(only)) =>
        {
            Ast::new(Node::Call(Call { args: Vec::new(), ..call.clone() }), ast.range.clone())
        }
        Node::Name(name) if has(&inputs[side], name) && !has(&inputs[1 - side], name) => ast.clone(),
        _ => return None,
    };
    Some(fields.bind(&own, checker))
}

/// The scope of an expression that is known to read one side only.
struct SideScope<'a> {
    inputs: &'a [Input],
    side: usize,
    fields: EventScope,
}

impl Scope for SideScope<'_> {
    fn bind(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        bind_field(self.inputs, self.side, &mut self.fields, ast, checker).unwrap_or(Binding::Pass)
    }
}

/// The scope of an expression on a pair. Whatever it binds is kept with each held event.
struct PairScope<'a> {
    inputs: &'a [Input],
    kept: [EventScope; 2],
    sources: Vec<Source>,
    /// Whether `matched()` can be called.
    marks: bool,
}

impl<'a> PairScope<'a> {
    fn new(inputs: &'a [Input]) -> PairScope<'a> {
        PairScope {
            inputs,
            kept: [LEFT, RIGHT].map(|side| EventScope::saved(&inputs[side].schema)),
            sources: Vec::new(),
            marks: false,
        }
    }

    fn slot(&mut self, source: Source, ty: Type) -> Binding {
        Binding::new_slot(&mut self.sources, source, ty)
    }

    fn unbound_name(&self, name: &str, ast: &Ast) -> TextError {
        let [left, right] = [LEFT, RIGHT].map(|side| &self.inputs[side].name);
        let error = |message: String| TextError::new(ast.range.clone(), message);
        if name == left || name == right {
            return error(format!("`{name}` is a whole event; name one of its fields, as in `{name}.id`"));
        }
        if self.inputs[LEFT].schema.index_of(name).is_some() {
            return error(format!("both inputs have `{name}`; write `{left}.{name}` or `{right}.{name}`"));
        }
        let known = self.inputs.iter().flat_map(|input| input.schema.names().chain([input.name.as_str()]));
        let help = did_you_mean(name, known).unwrap_or_else(|| format!("the inputs are `{left}` and `{right}`"));
        error(format!("there is no input or field `{name}`")).with_help(help)
    }
}

impl Scope for PairScope<'_> {
    fn bind(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        for side in [LEFT, RIGHT] {
            if let Some(binding) = bind_field(self.inputs, side, &mut self.kept[side], ast, checker) {
                return binding.map_slot(|slot, ty| self.slot(Source::Kept { side, slot }, ty));
            }
        }
        match &ast.node {
            Node::Name(name) => checker.refuse(self.unbound_name(name, ast)),
            Node::Call(call) if self.marks && call.name == MATCHED && call.args.is_empty() => {
                self.slot(Source::Matched, Type::Bool)
            }
            Node::Call(call) if call.name == "event_time" && call.args.is_empty() => {
                if self.inputs.iter().any(|input| input.schema.uncertainty.timing != Timing::Exact) {
                    checker.note_noise("event_time()", Noisiness::Unknown, ast.range.clone());
                }
                self.slot(Source::Time, Type::Timestamp)
            }
            Node::Call(call)
                if call.args.is_empty()
                    && let Some(estimate) = Estimate::named(&call.name) =>
            {
                self.slot(Source::Probability(estimate), Type::Float)
            }
            _ => Binding::Pass,
        }
    }
}
