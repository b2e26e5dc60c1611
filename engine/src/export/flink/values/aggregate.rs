//! Aggregates, made of those of Flink's that work in every kind of window.

use weir_core::{
    event::Type,
    expr::{
        Ast, Call, Node,
        aggregate::{AggregateCalls, find_aggregate},
    },
};

use super::{Repr, Resolver, Sql, expression::Operand, translate};
use crate::export::flink::{
    context::Context,
    sql,
    stream::{Rows, Stream},
    verdict::{FlinkResult, KEEP_IN_WEIR, refuse},
};

/// Ends an event's stamp where a value follows it. It sorts before all else.
const STAMP_END: &str = r"U&'\0001'";

/// What the rows of an aggregate are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Frame {
    /// Rows are only added.
    Growing,
    /// Rows are also taken out again.
    Moving,
    /// The rows of a match.
    Match,
}

/// One call of a Flink aggregate: `argument` is computed for each row, and stands between the other two.
pub struct Fold {
    opening: String,
    pub argument: String,
    pub repr: Repr,
    closing: String,
}

impl Fold {
    /// Whether the result stays the same if one number is taken from every value.
    pub fn is_spread(&self) -> bool {
        self.opening.starts_with("VAR_")
    }

    pub fn of(&self, column: &str) -> String {
        format!("{}{column}{}", self.opening, self.closing)
    }
}

pub fn as_aggregate(ast: &Ast) -> Option<&Call> {
    match &ast.node {
        Node::Call(call) if AggregateCalls::is_call(ast) => Some(call),
        _ => None,
    }
}

/// `row` resolves names in the arguments. `place` puts a fold into the query, and gives the SQL of its result.
pub fn aggregate(
    cx: &Context<'_>,
    input: &Stream,
    call: &Call,
    frame: Frame,
    row: Resolver<'_>,
    place: &mut dyn FnMut(Fold) -> String,
) -> FlinkResult<Sql> {
    let name = find_aggregate(&call.name).map_or("", |definition| definition.name);
    let mut value = match call.args.first() {
        Some(argument) => translate(argument, name.starts_with("bool_").then_some(Type::Bool), row)?,
        None => Sql::new(if input.rows == Rows::Events { sql::TIME } else { "1" }, Repr::Int),
    };
    if let Some(filter) = &call.filter {
        value =
            value.at(format!("CASE WHEN {} THEN {} END", translate(filter, Some(Type::Bool), row)?, value.stored()));
    }
    let is_simple = matches!(name, "count" | "sum" | "avg" | "min" | "max" | "bool_and" | "bool_or") && !call.distinct;
    if (frame == Frame::Match && !is_simple) || (call.distinct && !matches!(name, "count" | "min" | "max")) {
        let distinct = if call.distinct { "distinct " } else { "" };
        return refuse(format!("Flink has no `{name}({distinct}…)` for this kind of node"), KEEP_IN_WEIR);
    }
    let mut fold_with = |opening: &str, argument: &Sql, closing: &str| {
        place(Fold {
            opening: opening.to_owned(),
            argument: argument.stored(),
            repr: argument.repr,
            closing: closing.to_owned(),
        })
    };
    let mut fold = |function: &str, argument: &Sql| fold_with(&format!("{function}("), argument, ")");
    let float = |text: String| Sql::new(text, Repr::Float);
    let drifts = || {
        if frame == Frame::Moving {
            let whole = if input.is_changing() { "table" } else { "window" };
            let message =
                format!("Flink subtracts the values that leave the {whole}, so rounding errors pile up in `{name}`");
            cx.differs(message, "add up ints, such as cents");
        }
    };
    Ok(match name {
        "count" if call.distinct => Sql::new(fold_with("COUNT(DISTINCT ", &value.to_key(), ")"), Repr::Int),
        "count" => Sql::new(fold("COUNT", &value), Repr::Int),
        "sum" | "avg" => {
            let number = value.to_number()?;
            let mut total = number.at(fold("SUM", &number));
            if number.repr == Repr::Int {
                let estimate = fold("SUM", &number.to(Repr::Float)?);
                total = Operand { value: total, estimate: Some(estimate) }.checked();
            } else {
                drifts();
            }
            match name {
                "sum" if number.ty == Type::Json && number.repr == Repr::Float => total.kept_exact(),
                "sum" => total.typed(value.ty),
                _ => float(format!("({} / {})", total.to(Repr::Float)?, fold("COUNT", &number))),
            }
        }
        "min" | "max" | "bool_and" | "bool_or" if value.repr != Repr::Json => {
            value.at(fold(if matches!(name, "min" | "bool_and") { "MIN" } else { "MAX" }, &value))
        }
        "min" | "max" => {
            return refuse(
                "Flink cannot order values whose type is unknown",
                format!("cast the value, as in `{name}(x::float)`"),
            );
        }
        "stddev" | "stddev_pop" | "variance" | "var_pop" => {
            drifts();
            let variance = fold(if name.ends_with("_pop") { "VAR_POP" } else { "VAR_SAMP" }, &value.to(Repr::Float)?);
            // Rounding can leave Flink's below zero.
            let variance = format!("CASE WHEN {variance} < 0 THEN 0E0 ELSE {variance} END");
            float(if name.starts_with("stddev") { format!("SQRT({variance})") } else { variance })
        }
        "median" | "percentile" => {
            let fraction = call.args.get(1).map(|fraction| translate(fraction, Some(Type::Float), row)).transpose()?;
            let fraction = fraction.map_or("5E-1".to_owned(), |fraction| fraction.text);
            float(fold_with("PERCENTILE(", &value.to(Repr::Float)?, &format!(", {fraction})")))
        }
        // Flink's FIRST_VALUE goes by arrival, and fails in windows that merge.
        "first" | "last" => {
            input.check_timed(&format!("`{name}`"))?;
            cx.needs_order(input);
            let stamped = format!("{} || {STAMP_END} || CAST({value} AS STRING)", sql::stamp(""));
            let kept = fold(if name == "first" { "MIN" } else { "MAX" }, &Sql::new(stamped, Repr::Text));
            value.at(format!(
                "CAST(SUBSTRING({kept}, POSITION({STAMP_END} IN {kept}) + 1) AS {})",
                value.repr.sql_type()
            ))
        }
        "collect" => {
            input.check_timed("`collect`")?;
            cx.needs_order(input);
            // JSON text has no control characters of its own.
            let stamped = format!(r"U&'\0002' || {} || {STAMP_END} || {}", sql::stamp(""), value.to_json());
            let joined = format!("ARRAY_JOIN(ARRAY_SORT({}), ',')", fold("ARRAY_AGG", &Sql::new(stamped, Repr::Text)));
            Sql::new(
                format!(r"NULLIF('[' || REGEXP_REPLACE({joined}, '\x02[^\x01]*\x01', '') || ']', '[]')"),
                Repr::Json,
            )
        }
        _ => return refuse(format!("Flink has no aggregate that answers as `{}` does", call.name), KEEP_IN_WEIR),
    })
}
