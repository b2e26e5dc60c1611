//! Compiles the expressions of an `over` node.

use weir_core::{
    event::Type,
    expr::{
        Ast, Binding, Call, Checker, EventScope, Expr, Node, Scope,
        aggregate::{AGGREGATES, AggregateCalls},
    },
    fault::TextError,
};

const FUNCTIONS: [(&str, &str); 11] = [
    ("row_number", "row_number()"),
    ("rank", "rank()"),
    ("dense_rank", "dense_rank()"),
    ("percent_rank", "percent_rank()"),
    ("cume_dist", "cume_dist()"),
    ("ntile", "ntile(n), with a constant n from 1"),
    ("lag", "lag(x), lag(x, n) or lag(x, n, default), with a constant n"),
    ("lead", "lead(x), lead(x, n) or lead(x, n, default), with a constant n"),
    ("first_value", "first_value(x)"),
    ("last_value", "last_value(x)"),
    ("nth_value", "nth_value(x, n), with a constant n from 1"),
];

/// What one slot of a result's expression holds.
#[derive(Clone)]
pub enum Source {
    /// A slot of the current row's fields.
    Own(usize),
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumulativeShare,
    Tile(usize),
    /// The value so many rows later, or else the default.
    Shifted {
        skips_nulls: bool,
        value: Expr,
        by: isize,
        default: Option<Expr>,
    },
    /// The value in the frame's row of this number, from 0, or in its last.
    InFrame {
        skips_nulls: bool,
        value: Expr,
        number: Option<usize>,
    },
    Aggregate(usize),
}

pub struct OverScope {
    pub fields: EventScope,
    pub calls: AggregateCalls,
    pub sources: Vec<Source>,
}

fn is_marked_to_skip_nulls(argument: &Ast) -> bool {
    matches!(&argument.node, Node::Call(call) if call.name == Ast::IGNORE_NULLS)
}

impl OverScope {
    /// `Err` if the call has the wrong form, and `Ok(None)` if an argument has been refused.
    fn function(&mut self, call: &Call, checker: &mut Checker) -> Result<Option<(Source, Type)>, ()> {
        let dialect = checker.dialect;
        let constant =
            |ast: &Ast| Checker::constant_int(dialect, ast).and_then(|int| i32::try_from(int).ok()).ok_or(());
        let positive = |ast: &Ast| usize::try_from(constant(ast)?).ok().filter(|count| *count > 0).ok_or(());
        let skips_nulls = call.args.first().is_some_and(is_marked_to_skip_nulls);
        let mut in_frame = |value, number| {
            checker
                .compile(value, &mut self.fields)
                .map(|value| (value.ty(), value))
                .map(|(ty, value)| (Source::InFrame { value, number, skips_nulls }, ty))
        };
        Ok(match (call.name.as_str(), &call.args[..]) {
            _ if !call.is_plain() => return Err(()),
            ("row_number", []) => Some((Source::RowNumber, Type::Int)),
            ("rank", []) => Some((Source::Rank, Type::Int)),
            ("dense_rank", []) => Some((Source::DenseRank, Type::Int)),
            ("percent_rank", []) => Some((Source::PercentRank, Type::Float)),
            ("cume_dist", []) => Some((Source::CumulativeShare, Type::Float)),
            ("ntile", [count]) => Some((Source::Tile(positive(count)?), Type::Int)),
            ("first_value", [value]) => in_frame(value, Some(0)),
            ("last_value", [value]) => in_frame(value, None),
            ("nth_value", [value, number]) => in_frame(value, Some(positive(number)? - 1)),
            (name @ ("lag" | "lead"), [value, rest @ ..]) if rest.len() <= 2 => {
                let by = rest.first().map_or(Ok(1), constant)? as isize;
                self.shifted(value, if name == "lag" { -by } else { by }, rest.get(1), checker)
            }
            _ => return Err(()),
        })
    }

    fn shifted(
        &mut self,
        value: &Ast,
        by: isize,
        default: Option<&Ast>,
        checker: &mut Checker,
    ) -> Option<(Source, Type)> {
        let either = Ast::call("coalesce", [value].into_iter().chain(default).cloned().collect(), &value.range);
        let ty = checker.compile(if default.is_some() { &either } else { value }, &mut self.fields)?.ty();
        let mut compile = |ast| checker.compile_as(ast, ty, &mut self.fields);
        Some((
            Source::Shifted {
                skips_nulls: is_marked_to_skip_nulls(value),
                value: compile(value)?,
                by,
                default: default.and_then(compile),
            },
            ty,
        ))
    }
}

impl Scope for OverScope {
    fn bind(&mut self, ast: &Ast, checker: &mut Checker) -> Binding {
        if let Node::Call(call) = &ast.node
            && let Some((name, usage)) = FUNCTIONS.iter().find(|(name, _)| *name == call.name)
        {
            return match self.function(call, checker) {
                Ok(Some((source, ty))) => Binding::new_slot(&mut self.sources, source, ty),
                Ok(None) => Binding::Refused,
                Err(()) => checker.refuse(TextError::new(ast.range.clone(), format!("`{name}` is written {usage}"))),
            };
        }
        let (binding, source): (_, fn(usize) -> Source) = match AggregateCalls::is_call(ast) {
            true => (self.calls.bind(ast, checker, &mut self.fields), Source::Aggregate),
            false => (self.fields.bind(ast, checker), Source::Own),
        };
        binding.map_slot(|slot, ty| Binding::new_slot(&mut self.sources, source(slot), ty))
    }

    fn names(&self) -> Vec<String> {
        self.fields.names()
    }

    fn functions(&self) -> Vec<String> {
        let aggregates = AGGREGATES.iter().map(|aggregate| aggregate.name);
        FUNCTIONS.iter().map(|(name, _)| *name).chain(aggregates).map(str::to_owned).collect()
    }
}
