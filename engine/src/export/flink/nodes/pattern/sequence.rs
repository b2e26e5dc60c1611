//! `every A -> B -> …`, as a MATCH_RECOGNIZE over one row for each event and step that it may serve.

use weir_core::{
    event::{Micros, Type},
    expr::{Ast, Comparison, Node},
};

use super::Steps;
use crate::export::flink::{
    context::{millis, recognize},
    nodes::row_match::past_the_end,
    sql::{self, CLOCK, ORDER, TIME},
    stream::{Clock, Fields, Stream, Unlisted},
    values::{Repr, Sql},
    verdict::{FlinkResult, reason},
};

/// The values that are read from the steps' events, each with its step.
#[derive(Default)]
struct Cells(Vec<(usize, Sql)>);

impl Cells {
    fn name_of(&mut self, step: usize, value: &Sql) -> String {
        let known = self.0.iter().position(|(own, known)| *own == step && known.text == value.text);
        let index = known.unwrap_or(self.0.len());
        if known.is_none() {
            self.0.push((step, value.clone()));
        }
        format!("weir_cell{index}")
    }

    fn columns(&self, step: usize) -> impl Iterator<Item = String> {
        self.0.iter().enumerate().map(move |(index, (own, value))| {
            format!(
                "{} AS weir_cell{index}",
                if *own == step { value.text.clone() } else { Sql::null(value.repr).text }
            )
        })
    }
}

/// A step's conditions, by what they read.
#[derive(Default)]
struct Conditions<'a> {
    own: Vec<String>,
    /// Those that read earlier steps.
    linked: Vec<&'a Ast>,
}

pub(super) fn sequence(steps: &Steps<'_>, within: Option<Micros>) -> FlinkResult<Stream> {
    let cx = steps.cx;
    let last = steps.list.len() - 1;
    let mut conditions = (0..=last).map(|step| conditions_of(steps, step)).collect::<FlinkResult<Vec<_>>>()?;
    let by = steps.keys()?;
    let mut keys: Vec<Vec<Sql>> = by.iter().map(|keys| keys.values().cloned().collect()).collect();
    share_equalities(steps, &mut conditions, &mut keys)?;
    let key_names: Vec<String> = (0..keys[0].len()).map(|index| format!("weir_key{index}")).collect();

    let mut cells = Cells::default();
    let mut pattern = Vec::new();
    let mut defined = Vec::new();
    for (step, conditions) in conditions.iter().enumerate() {
        let mut fits = |row: &str| {
            let mut tests = vec![format!("{row}.weir_step = {step}")];
            for condition in &conditions.linked {
                let mut read = |of: usize, ast: &Ast| {
                    let label = if of == step { row.to_owned() } else { format!("S{of}") };
                    let value = steps.list[of].stream.resolve(ast, "")?;
                    Ok(value.map(|value| value.at(format!("{label}.{}", cells.name_of(of, &value)))))
                };
                tests.push(steps.of_step(step, condition, Some(Type::Bool), &mut read)?.text);
            }
            Ok(tests.join(" AND "))
        };
        if step > 0 {
            pattern.push(format!("BEFORE{step}*?"));
            defined.push(format!("BEFORE{step} AS ({}) IS NOT TRUE", fits(&format!("BEFORE{step}"))?));
        }
        pattern.push(format!("S{step}"));
        defined.push(format!("S{step} AS {}", fits(&format!("S{step}"))?));
    }

    let mut measures = sql::Computed::new("measure");
    let named: Fields =
        by[0].iter().zip(&key_names).map(|((name, key), column)| (name.clone(), key.at(column))).collect();
    let fields = steps.results(&named, TIME, &mut |step, ast| {
        let value = steps.list[step].stream.resolve(ast, "")?;
        Ok(value.map(|value| value.at(measures.add(format!("S{step}.{}", cells.name_of(step, &value))))))
    })?;
    let mut measures = measures.columns();
    measures.extend([format!("S{last}.{TIME} AS {TIME}"), format!("MATCH_ROWTIME() AS {CLOCK}")]);
    measures.push(format!("S{last}.{ORDER} || {} AS {ORDER}", sql::stamp("S0.")));

    let rows = |step: usize| {
        let keys = keys[step].iter().zip(&key_names).map(|(key, name)| sql::column(&key.text, name));
        let own = [
            format!("{step} AS weir_step"),
            TIME.to_owned(),
            CLOCK.to_owned(),
            sql::column(&steps.arrival(step), ORDER),
        ];
        let tests = &conditions[step].own;
        let tests = if tests.is_empty() { String::new() } else { format!("\nWHERE {}", tests.join(" AND ")) };
        sql::select(
            &keys.chain(own).chain(cells.columns(step)).collect::<Vec<_>>(),
            &format!("{}{tests}", steps.list[step].stream.view),
        )
    };
    let rows = cx.view("steps", &sql::union(&(0..=last).map(rows).collect::<Vec<_>>()));

    // Unless a condition tells attempts apart, they end in the order they began, and Flink holds none back.
    let overtakes = conditions.iter().any(|conditions| !conditions.linked.is_empty());
    let first = steps.list[0].stream;
    let remainder = first.remainder.filter(|_| steps.list.iter().all(|step| step.stream.remainder == first.remainder));
    let mut like = Stream { order: steps.order(), unlisted: Unlisted::Absent, remainder, ..first.clone() };
    like.order = cx.order_after(&[&like]);
    let limit = match within {
        Some(within) => {
            cx.measures_millis(&like);
            format!(" WITHIN {}", sql::interval(millis("within", within)?))
        }
        None if overtakes => past_the_end(cx).ok_or_else(|| {
            reason("in Flink, an attempt that never ends holds back all later matches", "set `within`")
        })?,
        None => String::new(),
    };
    if overtakes {
        like.clock = Clock::Lost(format!("the matches of `{}`, which it reports in the order they began", cx.node.id));
    }
    let rule = format!(
        "AFTER MATCH SKIP TO NEXT ROW\n  PATTERN ({}){limit}\n  DEFINE\n    {}",
        pattern.join(" "),
        defined.join(",\n    ")
    );
    Ok(cx.events("", &like, &fields, &[], &cx.view("matches", &recognize(&rows, &key_names, &measures, &rule))))
}

/// The value of a tree that reads at most one step's event, with that step.
fn of_one_step(steps: &Steps<'_>, own: usize, ast: &Ast, wanted: Option<Type>) -> FlinkResult<Option<(usize, Sql)>> {
    let mut read_from = Vec::new();
    let value = steps.of_step(own, ast, wanted, &mut |step, part| {
        let value = steps.list[step].stream.resolve(part, "")?;
        read_from.extend(value.as_ref().map(|_| step));
        Ok(value)
    })?;
    let step = read_from.first().copied().unwrap_or(own);
    Ok(read_from.iter().all(|other| *other == step).then_some((step, value)))
}

fn conditions_of<'a>(steps: &Steps<'a>, step: usize) -> FlinkResult<Conditions<'a>> {
    let mut conditions = Conditions { own: Vec::from_iter(steps.is_named(step)?), ..Conditions::default() };
    for part in steps.list[step].event.conditions.iter().flat_map(Ast::conjuncts) {
        match of_one_step(steps, step, part, Some(Type::Bool))? {
            Some((read, holds)) if read == step => conditions.own.push(holds.text),
            _ => conditions.linked.push(part),
        }
    }
    Ok(conditions)
}

/// Turns each chain of equalities that links all the steps, as in `B(id = a.id)`, into a key.
fn share_equalities(steps: &Steps<'_>, conditions: &mut [Conditions<'_>], keys: &mut [Vec<Sql>]) -> FlinkResult<()> {
    let seeds = conditions.get(1).map_or(0, |second| second.linked.len());
    for seed in (0..seeds).rev() {
        let Some((_, start, _)) = equality(steps, 1, conditions[1].linked[seed])? else { continue };
        let mut chain = vec![start];
        let mut used = Vec::new();
        for (step, conditions) in conditions.iter().enumerate().skip(1) {
            for (place, part) in conditions.linked.iter().enumerate().filter(|(place, _)| step > 1 || *place == seed) {
                let link = equality(steps, step, part)?.filter(|_| chain.len() == step);
                if let Some((_, _, own)) = link.filter(|(earlier, theirs, _)| chain[*earlier].text == theirs.text) {
                    chain.push(own);
                    used.push(place);
                }
            }
        }
        for (step, key) in chain.iter().enumerate().filter(|_| chain.len() == keys.len()).collect::<Vec<_>>() {
            conditions[step].own.push(format!("{key} IS NOT NULL"));
            keys[step].push(key.to_key());
            if step > 0 {
                conditions[step].linked.remove(used[step - 1]);
            }
        }
    }
    Ok(())
}

/// For `x = a.y`: the earlier step, its value and this step's.
fn equality(steps: &Steps<'_>, own: usize, ast: &Ast) -> FlinkResult<Option<(usize, Sql, Sql)>> {
    let Node::Compare(Comparison::Equal, left, right) = &ast.node else { return Ok(None) };
    let Some((a, b)) = of_one_step(steps, own, left, None)?.zip(of_one_step(steps, own, right, None)?) else {
        return Ok(None);
    };
    let ((earlier, theirs), (later, mine)) = if a.0 < b.0 { (a, b) } else { (b, a) };
    let is_link = earlier < own && later == own && theirs.repr == mine.repr && mine.repr != Repr::Null;
    Ok(is_link.then_some((earlier, theirs, mine)))
}
