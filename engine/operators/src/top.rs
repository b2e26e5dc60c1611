//! The `top` kind.

use std::{cmp::Ordering, num::NonZeroU32};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::{
    event::{Batch, Column, Direction, EventRef, Field, GroupKeys, Moment, Record, Type, Value, json},
    expr::{Ast, Dialect, EventExpr, Failures, Parser, without_time_key},
    fault::{RunError, TextError},
};
use weir_node::{
    Arrival, Behaviour, Build, Category, Cause, ERRORS, Grouping, Happening, Inputs, Keyed, Kind, MAIN, Operator,
    Output, Port, Profile, StateTable, Takes,
    setting::{Expression, FieldName},
    state::Table,
    state::{self, Tables},
};

use super::keys::by_text;

/// Keeps the best few events of each instant, such as a window's results, and ranks them.
///
/// It adds `rank`, from 1. Ties go by arrival.
#[derive(Deserialize, JsonSchema)]
pub struct Top {
    /// What to sort by, as in `total desc, route`. Nulls come last, unless `nulls first` is added.
    #[schemars(title = "Order by")]
    order: Expression,
    /// How many events of each instant and group to keep.
    limit: NonZeroU32,
    /// The fields whose values make a group. Each group is ranked on its own.
    #[serde(default)]
    by: Vec<FieldName>,
}

impl Kind for Top {
    const NAME: &'static str = "top";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "ranking";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Summarise;
    const SEARCH_WORDS: &'static str = "sort leaderboard largest";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[MAIN, ERRORS];
    const EXAMPLE: &'static str = "\
spending: {kind: window, from: events, type: tumbling, size: 10s, by: [user], aggregate: {total: sum(amount)}}
best:
  kind: top
  from: spending
  order: total desc, user
  limit: 2
";

    fn summary(&self) -> String {
        let order = self.order.split_whitespace().collect::<Vec<_>>().join(" ");
        format!("first {} in {order}{}", self.limit, by_text(&self.by))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let port = cx.output_extending(MAIN, &[Field::new("rank", Type::Int)]);
        let input = cx.input();
        let grouping = cx.grouping("by", &self.by, input);
        let parsed = parse_order(&mut Parser::new(&self.order, Dialect::Sql, cx.params()));
        let (asts, directions): (Vec<Ast>, Vec<Direction>) =
            parsed.map_err(|error| cx.text_error("order", error)).ok()?;
        let criteria: Vec<_> =
            cx.checked("order", |checker| asts.iter().map(|ast| EventExpr::sort_key(ast, input, checker)).collect());
        let criteria: Vec<EventExpr> = criteria.into_iter().collect::<Option<_>>()?;
        if criteria.iter().any(|criterion| criterion.expr.as_constant().is_some()) {
            cx.warning("order", "a constant puts nothing in order").help("name a field, without quotes".to_owned());
        }
        cx.state().remembers(Some(1)).holds_whole_events(true);
        for (ast, Direction { descends, nulls_first }) in asts.iter().zip(&directions) {
            cx.state().depends_on("order", (ast.canonical(), descends, nulls_first)).reads(ast);
        }
        let limit = self.limit.get() as usize;
        let order = self.order.0;
        Some(Behaviour::operator(Ranking { grouping: grouping?, criteria, directions, order, limit, port }))
    }
}

pub fn parse_order(parser: &mut Parser<'_>) -> Result<(Vec<Ast>, Vec<Direction>), TextError> {
    let keys = parser.sort_keys()?;
    if !parser.is_at_end() {
        return Err(parser.expected("`asc`, `desc`, `nulls first` or a comma"));
    }
    Ok(keys.into_iter().map(|key| (key.direction(), key.value)).map(|(direction, value)| (value, direction)).unzip())
}

struct Ranking {
    grouping: Grouping,
    criteria: Vec<EventExpr>,
    directions: Vec<Direction>,
    order: String,
    limit: usize,
    port: Port,
}

struct Prepared {
    batch: Batch,
    keys: GroupKeys,
    criteria: Vec<Column>,
    failures: Failures,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    due: Option<Moment>,
    /// The groups of this instant.
    groups: Table<Group>,
}

#[derive(Serialize, Deserialize)]
struct Group {
    first: EventRef,
    /// Up to twice the limit. They are sorted and cut back only when there are that many.
    candidates: Vec<Candidate>,
    /// Whether they have been cut back, so that the one at the limit is the one to beat.
    is_full: bool,
}

#[derive(Serialize, Deserialize)]
struct Candidate {
    id: EventRef,
    criteria: SmallVec<[Value<'static>; 2]>,
    record: Record,
}

impl Ranking {
    fn compare(&self, a: &[Value<'_>], b: &[Value<'_>]) -> Ordering {
        let orders = a.iter().zip(b).zip(&self.directions).map(|((a, b), direction)| {
            let is_reversed = if a.is_null() || b.is_null() { direction.nulls_first } else { direction.descends };
            if is_reversed { b.total_cmp(a) } else { a.total_cmp(b) }
        });
        orders.fold(Ordering::Equal, Ordering::then)
    }

    fn cut_back(&self, candidates: &mut Vec<Candidate>, out: &mut Output<'_>) {
        candidates.sort_by(|a, b| self.compare(&a.criteria, &b.criteria));
        candidates
            .drain(self.limit.min(candidates.len())..)
            .for_each(|loser| self.note_dropped(loser.id, &loser.criteria, out));
    }

    fn note_dropped(&self, event: EventRef, criteria: &[Value<'_>], out: &mut Output<'_>) {
        let reason = || {
            let values = criteria.iter().map(weir_core::expr::quoted).collect::<Vec<_>>().join(", ");
            format!("with {values}, it is not among the first {} of its instant in `{}`", self.limit, self.order)
        };
        out.note(Happening::Dropped, || (vec![event], reason()));
    }
}

impl Keyed for Prepared {
    #[inline(always)]
    fn key(&self, _: usize, row: usize) -> &[u8] {
        self.keys.get(row)
    }
}

impl state::State for State {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("groups", &mut self.groups);
    }

    fn entries(&self) -> u64 {
        self.groups.len()
    }
}

impl Operator for Ranking {
    type Prepared = Prepared;
    type State = State;

    fn new_state(&self) -> State {
        State::default()
    }

    fn prepare(&self, inputs: &Inputs) -> Prepared {
        let batch = inputs.batches()[0].clone();
        let mut failures = Failures::default();
        let evaluated = self.criteria.iter().map(|criterion| criterion.evaluate(&batch)).map(|values| {
            failures.merge(values.failures);
            values.column
        });
        Prepared { keys: self.grouping.keys(&batch), criteria: evaluated.collect(), failures, batch }
    }

    fn profile(&self) -> Profile {
        Profile::by(&self.grouping)
    }

    fn event(
        &self,
        state: &mut State,
        prepared: &Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        if let Some(reason) = prepared.failures.get(event.row) {
            out.fail(reason);
            return Ok(());
        }
        state.due = Some(Moment::end_of(event.time()));
        let new_group = || Group { first: event.id, candidates: Vec::new(), is_full: false };
        let group = state.groups.get_or_insert_with(prepared.keys.get(event.row), new_group);
        let criteria: SmallVec<[Value<'_>; 2]> = prepared.criteria.iter().map(|column| column.get(event.row)).collect();
        if group.is_full && self.compare(&criteria, &group.candidates[self.limit - 1].criteria).is_ge() {
            self.note_dropped(event.id, &criteria, out);
            return Ok(());
        }
        let criteria = criteria.into_iter().map(Value::into_owned).collect();
        group.candidates.push(Candidate { id: event.id, criteria, record: prepared.batch.record(event.row) });
        if group.candidates.len() / 2 >= self.limit {
            self.cut_back(&mut group.candidates, out);
            group.is_full = true;
        }
        Ok(())
    }

    fn next_deadline(&self, state: &State) -> Option<Moment> {
        state.due
    }

    fn fire(&self, state: &mut State, _: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        state.due = None;
        state.groups.drain(|_, mut group| {
            self.cut_back(&mut group.candidates, out);
            let mut above = None;
            for (rank, Candidate { id, record, .. }) in (1..).zip(group.candidates) {
                let context =
                    above.replace(id).map(|event| Cause::Context { event, role: "the event ranked above it" });
                out.release(&self.port, record, [Value::Int(rank)])
                    .ranked_by(group.first)
                    .because(|| [Cause::Event(id)].into_iter().chain(context).collect());
            }
        });
        Ok(())
    }

    fn table(&self, state: &State) -> StateTable {
        let rows_of = |group: &Group| -> Vec<_> {
            let mut ranked: Vec<&[Value<'_>]> = group.candidates.iter().map(|held| &held.criteria[..]).collect();
            ranked.sort_by(|a, b| self.compare(a, b));
            let ranked = (1..).zip(ranked.into_iter().take(self.limit));
            let cells = |(rank, criteria): (i64, &[Value<'_>])| {
                vec![Value::Int(rank), json::list_of(criteria.iter().cloned().map(without_time_key))]
            };
            ranked.map(cells).collect()
        };
        let rows = state.groups.sorted(rows_of).into_iter().flat_map(|(key, rows)| std::iter::repeat(key).zip(rows));
        self.grouping.state_table(["rank so far", self.order.as_str()], rows)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use weir_engine::testing::Case;

    #[test]
    fn ranks_agree_with_sorting_each_instant_and_group() {
        let mut random = fastrand::Rng::with_seed(8);
        let event = |id: i64| (id, id / 30, random.u8(..2), (random.u8(..4) > 0).then(|| random.i64(0..5)));
        let events: Vec<_> = (0..100).map(event).collect();
        let lines = events.iter().map(|(id, ts, k, v)| format!("{}\n", json!({"id": id, "ts": ts, "k": k, "v": v})));
        let lines: String = lines.collect();
        for (order, sign, null, limit) in [("v", 1, 9, 1), ("v desc", -1, 9, 3), ("v desc nulls first", -1, -9, 99)] {
            let mut sorted = events.clone();
            sorted.sort_by_key(|(_, ts, k, v)| (*ts, *k, v.map_or(null, |v| v * sign)));
            let groups = sorted.chunk_by(|a, b| (a.1, a.2) == (b.1, b.2));
            let mut expected: Vec<_> = groups.flat_map(|all| all.iter().take(limit).map(|e| e.0).zip(1..)).collect();
            let nodes = format!("out: {{kind: top, from: events, by: k, order: {order}, limit: {limit}}}");
            let rows = Case::new(&nodes).events("events", &lines).rows("out");
            let mut got: Vec<_> = rows.iter().filter_map(|row| row["id"].as_i64().zip(row["rank"].as_i64())).collect();
            got.sort();
            expected.sort();
            assert_eq!(got, expected, "{order}");
        }
    }

    #[test]
    fn a_misspelt_direction_is_refused() {
        let case =
            Case::new("out: {kind: top, from: events, order: ts dsc, limit: 1}").events("events", "{\"ts\":1}\n");
        assert!(case.problems()[0].contains("expected `asc`, `desc`"), "{:?}", case.problems());
    }
}
