//! `join`.

use weir_core::{
    event::{
        Micros, Type,
        time::{MILLISECOND, parse_duration},
    },
    expr::{Ast, Comparison, Node},
};

use super::{Input, table};
use crate::export::flink::{
    context::{Context, millis, select, within},
    sql::{self, CLOCK, Computed, ORDER, TIME},
    stream::{Clock, Fields, Order, Stream, Unlisted, of_event},
    values::{Repr, Sql, translate},
    verdict::{FlinkResult, refuse},
};

pub const ALIASES: [&str; 2] = ["l.", "r."];

/// Gives the value of a tree about one side's event.
pub type Reader<'a> = &'a mut dyn FnMut(usize, &Ast) -> FlinkResult<Option<Sql>>;

/// The function that tells something of a result as a whole, and its value.
pub type Own = (&'static str, Sql);

pub fn join(cx: &Context<'_>, sides: [&Input; 2]) -> FlinkResult<Stream> {
    let style = cx.text("type").unwrap_or_else(|| "inner".to_owned());
    if style != "asof" && cx.text("within").is_none() && cx.text("between").is_none() {
        return table::join(cx, sides, &style);
    }
    cx.knows(&["type", "where", "within", "between", "emit"])?;
    sides.iter().try_for_each(|side| cx.needs_clock(&side.stream))?;
    let between: Vec<Micros> = cx.list("between").iter().filter_map(|bound| parse_duration(bound).ok()).collect();
    let reach = match (cx.duration("within"), &between[..]) {
        (Some(within), _) => Some((-within, if style == "asof" { 0 } else { within })),
        (_, [least, most]) => Some((*least, *most)),
        _ => None,
    };
    let condition = cx.text("where").map(|text| cx.parse(&text)).transpose()?;
    let ("inner" | "left" | "right" | "full", Some(reach)) = (style.as_str(), reach) else {
        return asof(cx, sides, condition.as_ref(), reach);
    };
    let pairing = Pairing { sides: sides.map(|side| &side.stream), style: &style, reach };
    let mut read = |side: usize, ast: &Ast| sides[side].stream.resolve(ast, ALIASES[side]);
    let time = time_of_pair(pairing.time());
    let holds = condition.map(|ast| of_pair(sides, &ast, Some(Type::Bool), &time, &mut read)).transpose();
    let conditions = Vec::from_iter(holds.map_err(within("where"))?.map(|holds| holds.text));
    pairing.events(cx, &results(cx, sides, 2, &time, &mut read)?, &conditions)
}

fn time_of_pair(time: impl Into<String>) -> Own {
    ("event_time", Sql::new(time, Repr::Time))
}

pub fn of_pair(sides: [&Input; 2], ast: &Ast, wanted: Option<Type>, own: &Own, read: Reader<'_>) -> FlinkResult<Sql> {
    translate(ast, wanted, &mut |part| match (of_side(sides, part), &part.node) {
        (Some((side, part)), _) => read(side, &part),
        (_, Node::Call(call)) if call.name == own.0 => Ok(Some(own.1.clone())),
        _ => Ok(None),
    })
}

/// The side that a tree names a field of, and the tree without that side's name.
fn of_side(sides: [&Input; 2], ast: &Ast) -> Option<(usize, Ast)> {
    of_event(ast, &|root| sides.iter().position(|side| root.as_name() == Some(&side.name))).or_else(|| {
        let side =
            sides.iter().position(|side| ast.as_name().is_some_and(|name| side.stream.fields.contains_key(name)))?;
        Some((side, ast.clone()))
    })
}

/// `emit`, or else the fields of so many sides.
pub fn results(cx: &Context<'_>, sides: [&Input; 2], shown: usize, own: &Own, read: Reader<'_>) -> FlinkResult<Fields> {
    let mut fields = cx.expressions("emit", |ast| of_pair(sides, ast, None, own, read))?;
    for (index, side) in sides[..shown].iter().enumerate().filter(|_| cx.entries("emit").is_empty()) {
        for own in side.stream.fields.keys() {
            let mut name = own.clone();
            while fields.contains_key(&name) {
                name = format!("{}_{name}", side.name);
            }
            fields.extend(read(index, &Ast::new(Node::Name(own.clone()), 0..0))?.map(|value| (name, value)));
        }
    }
    Ok(fields)
}

/// Holds where the time of `r` minus that of `l` lies between the two, inclusive.
///
/// The clocks' bounds make it an interval join, and the exact times decide.
pub fn within_reach(setting: &str, least: Micros, most: Micros) -> FlinkResult<String> {
    let bound = |length: Micros| {
        Ok(sql::moved(&format!("l.{CLOCK}"), millis(setting, length - length.rem_euclid(MILLISECOND))?))
    };
    let low = bound(least)?;
    let high = bound(most + MILLISECOND - 1)?;
    Ok(format!("r.{CLOCK} BETWEEN {low} AND {high}\n  AND r.{TIME} - l.{TIME} BETWEEN {least} AND {most}"))
}

/// The [`ORDER`] of a result of `l` and `r`. Only in an inner join are both sure to be there.
pub fn order_of_pair(is_inner: bool) -> String {
    let [l, r] = ALIASES.map(sql::stamp);
    match is_inner {
        true => format!("CASE WHEN {l} > {r} THEN l.{ORDER} || ' 0' || {r} ELSE r.{ORDER} || ' 1' || {l} END"),
        false => format!("COALESCE({l}, '') || ' ' || COALESCE({r}, '')"),
    }
}

/// An interval join of `l` and `r`.
pub struct Pairing<'a> {
    pub sides: [&'a Stream; 2],
    pub style: &'a str,
    /// The least and the most that the right time minus the left may be.
    pub reach: (Micros, Micros),
}

impl Pairing<'_> {
    /// A pair comes with its later event, and a lone event when its last chance has passed.
    pub fn time(&self) -> String {
        let left = format!("l.{TIME}");
        let right = format!("r.{TIME}");
        let later = format!("GREATEST({left}, {right})");
        let alone = [sql::plus(&left, self.reach.1.max(0)), sql::plus(&right, (-self.reach.0).max(0))];
        if self.style == "inner" { later } else { format!("COALESCE({later}, {})", alone.join(", ")) }
    }

    pub fn from(&self, conditions: &[String], (least, most): (Micros, Micros)) -> FlinkResult<String> {
        let [left, right] = self.sides.map(|side| &side.view);
        let conditions = [conditions, &[within_reach("between", least, most)?]].concat().join("\n  AND ");
        Ok(format!("{left} AS l\n{} JOIN {right} AS r ON {conditions}", self.style.to_uppercase()))
    }

    pub fn events(&self, cx: &Context<'_>, fields: &Fields, conditions: &[String]) -> FlinkResult<Stream> {
        let [left, right] = self.sides;
        let (least, most) = self.reach;
        let is_inner = self.style == "inner";
        let like = Stream {
            clock: match (is_inner, cx.wanted.clock) {
                (false, _) => Clock::Lost(format!("the lone events of the outer join `{}`", cx.node.id)),
                (true, true) => Clock::Kept,
                (true, false) => Clock::Unwanted,
            },
            order: if is_inner { cx.order_after(&self.sides) } else { cx.loose_order() },
            unlisted: Unlisted::Absent,
            remainder: left.remainder.filter(|_| left.remainder == right.remainder),
            ..left.clone()
        };
        let order = order_of_pair(is_inner);
        let part = |later: &str, reach| {
            let hidden = [(TIME, self.time()), (CLOCK, format!("{later}{CLOCK}")), (ORDER, order.clone())];
            Ok(select(&like, fields, &hidden, &self.from(conditions, reach)?))
        };
        // A result can have only one side's clock, so pairs are joined apart by which event is the later.
        let parts = match (least, most) {
            (0.., _) => vec![part("r.", self.reach)?],
            (_, 1..) if like.clock == Clock::Kept => vec![part("l.", (least, -1))?, part("r.", (0, most))?],
            _ => vec![part("l.", self.reach)?],
        };
        Ok(cx.events_of("", &like, fields, &sql::union(&parts)))
    }
}

/// Both sides go into one stream, in which each left row reads the last right one of its key.
fn asof(
    cx: &Context<'_>,
    sides: [&Input; 2],
    condition: Option<&Ast>,
    reach: Option<(Micros, Micros)>,
) -> FlinkResult<Stream> {
    let [left, right] = sides.map(|side| &side.stream);
    if reach.is_some_and(|(_, most)| most < 0) {
        return refuse(
            "Flink keeps only the latest right event, so it cannot pass over recent ones",
            "end `between` at 0s",
        );
    }
    cx.needs_order(right);
    let Division { keys, guards } = Division::of(sides, condition).map_err(within("where"))?;
    let key_names: Vec<String> = (0..keys.len()).map(|index| format!("weir_key{index}")).collect();

    // A null would let an older row's value through, so each comes with a mark of whether it is there.
    let mut cells = Computed::new("right");
    let mut own = Computed::new("left");
    let mut blanks = [Vec::new(), Vec::new()];
    let is_recent = reach.map(|(least, _)| format!(" AND weir_seen >= {}", sql::plus(TIME, least))).unwrap_or_default();
    let mut read = |side: usize, ast: &Ast| {
        let Some(value) = sides[side].stream.resolve(ast, "")? else { return Ok(None) };
        let name = if side == 0 { own.add(value.text.clone()) } else { cells.add(value.text.clone()) };
        let blank = sql::column(&Sql::null(value.repr).text, &name);
        if !blanks[side].contains(&blank) {
            blanks[side].push(blank);
        }
        let found = format!("CASE WHEN {name}_there AND weir_fits{is_recent} THEN {name}_last END");
        Ok(Some(value.at(if side == 0 { name } else { found })))
    };
    let fields = results(cx, sides, 2, &time_of_pair(TIME), &mut read)?;

    let rows = |side: usize, cells: [Vec<String>; 2], from: String| {
        let keys = keys.iter().zip(&key_names).map(|(key, name)| sql::column(&key[side].stored(), name));
        let fits = if side == 0 { guards[0].join(" AND ") } else { "FALSE".to_owned() };
        // Every right event of an instant comes before the left ones.
        let order = format!("'{}' || {ORDER} AS {ORDER}", 1 - side);
        let marks = [
            format!("{} AS weir_is_right", side == 1),
            format!("{fits} AS weir_fits"),
            TIME.to_owned(),
            CLOCK.to_owned(),
            order,
        ];
        sql::select(&keys.chain(cells.concat()).chain(marks).collect::<Vec<_>>(), &from)
    };
    let known = keys.iter().map(|key| format!("{} IS NOT NULL", key[1])).chain(guards[1].iter().cloned());
    let partners = format!("{}\nWHERE {}", right.view, known.collect::<Vec<_>>().join(" AND "));
    let [left_blanks, right_blanks] = blanks;
    let both =
        [rows(0, [own.columns(), right_blanks], left.view.clone()), rows(1, [left_blanks, cells.columns()], partners)];
    let marks = ["weir_is_right", "weir_fits", TIME, ORDER].map(str::to_owned).to_vec();
    let sorted =
        cx.sorted(&cx.view("both", &sql::union(&both)), &[own.names(), cells.names(), marks].concat(), &key_names);

    let so_far = sql::over_rows(&key_names, None);
    let last =
        |value: &str, name: &str| format!("LAST_VALUE(CASE WHEN weir_is_right THEN {value} END) {so_far} AS {name}");
    let mut columns = vec!["*".to_owned(), last(TIME, "weir_seen")];
    for name in cells.names() {
        columns.extend([
            last(&name, &format!("{name}_last")),
            last(&format!("{name} IS NOT NULL"), &format!("{name}_there")),
        ]);
    }
    let latest = cx.view("latest", &sql::select(&columns, &sorted));
    let order = if left.order == Order::OfSource { Order::Derived } else { left.order.clone() };
    let like = Stream { order, unlisted: Unlisted::Absent, ..left.clone() };
    Ok(cx.events("", &like, &fields, &[], &format!("{latest}\nWHERE NOT weir_is_right")))
}

/// A condition, as equalities between the sides and conditions on one side.
struct Division {
    keys: Vec<[Sql; 2]>,
    guards: [Vec<String>; 2],
}

impl Division {
    fn of(sides: [&Input; 2], condition: Option<&Ast>) -> FlinkResult<Division> {
        let alone = |ast: &Ast, wanted| {
            let mut is_read = [false; 2];
            let mut read = |side: usize, own: &Ast| {
                is_read[side] = true;
                sides[side].stream.resolve(own, "")
            };
            let value = of_pair(sides, ast, wanted, &time_of_pair(TIME), &mut read)?;
            let reads_time = ast.any(
                |part| matches!(&part.node, Node::Call(call) if call.name == "event_time" && call.args.is_empty()),
            );
            is_read[0] |= reads_time;
            Ok((is_read != [true; 2]).then_some((usize::from(is_read[1]), value)))
        };
        let mut division = Division { keys: Vec::new(), guards: [vec!["TRUE".to_owned()], vec!["TRUE".to_owned()]] };
        for part in condition.map(Ast::conjuncts).unwrap_or_default() {
            if let Some((side, guard)) = alone(part, Some(Type::Bool))? {
                division.guards[side].push(guard.text);
                continue;
            }
            let operands = match &part.node {
                Node::Compare(Comparison::Equal, a, b) => alone(a, None)?.zip(alone(b, None)?),
                _ => None,
            };
            let Some(((0, left), (1, right)) | ((1, right), (0, left))) = operands else {
                let message =
                    "Flink keeps only the latest right event of a key, so it can compare the sides only by `=`";
                return refuse(message, "test the rest in a `filter` after the join, if the latest partner will do");
            };
            division.keys.push(match (left.repr, right.repr) {
                (a, b) if a == b => [left.to_key(), right.to_key()],
                (a, b) if a.is_number() && b.is_number() => [left.to(Repr::Float)?, right.to(Repr::Float)?],
                _ => return refuse("the two sides of an `=` differ in type", "cast one of them"),
            });
        }
        Ok(division)
    }
}
