//! Plans the joins in `from`.

use std::ops::Range;

use weir_core::expr::{Comparison, unknown_field};

use super::{
    Binder, advise, check_size, fail,
    names::{Named, Reach, best},
};
use crate::{
    Outcome,
    catalog::Column,
    relation::{Definitions, Relation, Style},
    rewrite::dependent,
    scalar::Scalar,
    syntax::{Join, JoinOn, JoinType, Name},
};

impl Binder<'_, '_> {
    pub(super) fn join(&mut self, join: &Join, range: &Range<usize>) -> Outcome<Relation> {
        let first = self.level().tables.len();
        let mut left = self.table(&join.sides[0])?;
        let middle = self.level().tables.len();
        let mut right = self.table(&join.sides[1])?;
        let sides = [first..middle, middle..self.level().tables.len()];
        let (on, merged) = match &join.on {
            JoinOn::Nothing => Default::default(),
            JoinOn::Condition(condition) => (self.conditions(Some(condition))?, Vec::new()),
            JoinOn::Using(names) => self.using(names, &sides, join)?,
            JoinOn::SharedNames => {
                let names = self.shared_names(&sides, range)?;
                self.using(&names, &sides, join)?
            }
        };
        self.refuse_calls(&on, "`on`")?;
        let waiting = self.level().subqueries.iter().map(|subquery| subquery.column()).collect();
        let (later, mut on): (Vec<_>, Vec<_>) = on.into_iter().partition(|condition| condition.reads_any(&waiting));
        if let Some(condition) = later.first().filter(|_| join.kind != JoinType::Inner || join.is_as_of) {
            return advise(
                &condition.range,
                "only an inner join can have a subquery in `on`",
                "move it into a subquery in `from`",
            );
        }
        let style = match join.kind {
            JoinType::Inner => Style::Inner,
            JoinType::Left | JoinType::Right => Style::Left,
            JoinType::Full => Style::Full,
            JoinType::Semi => Style::Semi,
            JoinType::Anti => Style::Anti,
        };
        let is_lateral = right.reads_any(&left.columns(&self.catalog));
        if is_lateral && (join.is_as_of || matches!(join.kind, JoinType::Right | JoinType::Full)) {
            return fail(&join.sides[1].range, "in this type of join, the second table cannot read the first");
        }
        if join.kind == JoinType::Right {
            std::mem::swap(&mut left, &mut right);
        }
        let mut joined = if join.is_as_of {
            let time = self.as_of(&mut on, [&left, &right], style, range)?;
            let has_partner = (style == Style::Inner).then(|| time.with(format!("{time} is not null")));
            left.joined(right, Style::AsOf, on, range).filtered(Vec::from_iter(has_partner))
        } else {
            dependent::join(left, right, style, on, range, &mut self.catalog)?
        };
        self.filter(&mut joined, later)?;
        if !style.gives_right() {
            self.level().tables.truncate(middle);
        }
        check_size(&joined).map(|()| joined.extended(merged))
    }

    /// Takes the comparison of times out of the conditions, and gives the right one's time.
    fn as_of(
        &self,
        on: &mut Vec<Scalar>,
        [left, right]: [&Relation; 2],
        style: Style,
        range: &Range<usize>,
    ) -> Outcome<Scalar> {
        let own = left.columns(&self.catalog);
        let times = |condition: &Scalar| match &condition.comparisons(self.catalog.params)[..] {
            [(later, Comparison::GreaterOrEqual, earlier) | (earlier, Comparison::LessOrEqual, later)]
                if later.reads_only(&own) && !earlier.reads_any(&own) =>
            {
                Some((later.clone(), earlier.clone())).filter(|_| earlier.as_column().is_some())
            }
            _ => None,
        };
        let found = on.iter().enumerate().find_map(|(index, condition)| Some((index, times(condition)?)));
        let Some((index, (later, earlier))) = found.filter(|_| matches!(style, Style::Inner | Style::Left)) else {
            return fail(
                range,
                "an `asof` join is inner or left, and compares the times with `>=`, as in `a.ts >= b.ts`",
            );
        };
        self.check_timed(left, &later, "an `asof` join")?;
        self.check_timed(right, &earlier, "an `asof` join")?;
        on.remove(index);
        Ok(earlier)
    }

    fn shared_names(&mut self, [left, right]: &[Range<usize>; 2], range: &Range<usize>) -> Outcome<Vec<Name>> {
        let tables = &self.level().tables;
        let columns = |side: &Range<usize>| tables[side.clone()].iter().flat_map(|table| table.reached(false));
        let shared = columns(left).filter(|(name, _)| !best(name, columns(right)).is_empty());
        let names: Vec<Name> = shared.map(|(name, _)| Name { text: name.to_owned(), range: range.clone() }).collect();
        if names.is_empty() { fail(range, "the two tables have no column of the same name") } else { Ok(names) }
    }

    /// The conditions of `using`, and the columns that stand for both sides' where those may differ.
    fn using(&mut self, names: &[Name], sides: &[Range<usize>; 2], join: &Join) -> Outcome<(Vec<Scalar>, Definitions)> {
        let (mut on, mut merged) = (Vec::new(), Vec::new());
        for (index, name) in names.iter().enumerate() {
            let (table, place, left) = self.hide(name, &sides[0])?;
            let (_, _, right) = self.hide(name, &sides[1])?;
            let comparison = if join.is_as_of && index + 1 == names.len() { ">=" } else { "=" };
            self.type_of(on.push_mut(Scalar::new(format!("{left} {comparison} {right}"), &name.range)))?;
            let column = match join.kind {
                JoinType::Right => right,
                JoinType::Full => {
                    let either = Scalar::new(format!("coalesce({left}, {right})"), &name.range);
                    let column = self.catalog.add(&name.text, self.type_of(&either)?);
                    merged.push((column, either));
                    column
                }
                _ => left,
            };
            let columns = &mut self.level().tables[table].columns;
            columns.insert(place, Named { name: columns[place].name.clone(), column, reach: Reach::Bare });
        }
        Ok((on, merged))
    }

    /// Finds a column on one side, and lets its name alone no longer mean it. Gives its table and its place there.
    fn hide(&mut self, name: &Name, side: &Range<usize>) -> Outcome<(usize, usize, Column)> {
        let depth = self.levels.len() - 1;
        if side.len() == 1 {
            self.column_of(depth, side.start, &name.text, &name.range)?;
        }
        let tables = &mut self.levels[depth].tables;
        let all = side.clone().flat_map(|table| {
            tables[table].columns.iter().enumerate().map(move |(place, named)| (named, (table, place)))
        });
        let visible = all.filter(|(named, _)| named.reach != Reach::Qualified).map(|(named, at)| (&named.name[..], at));
        let (table, place) = match best(&name.text, visible.clone())[..] {
            [only] => only,
            [] => {
                return Err(unknown_field(
                    &name.text,
                    name.range.clone(),
                    &visible.map(|(name, _)| name.to_owned()).collect::<Vec<_>>(),
                ));
            }
            _ => {
                return advise(
                    &name.range,
                    format!("more than one table on one side has `{}`", name.text),
                    "write the condition with `on`",
                );
            }
        };
        let named = &mut tables[table].columns[place];
        // One that an earlier `using` made has no table's name to go by.
        let column = named.column;
        if std::mem::replace(&mut named.reach, Reach::Qualified) == Reach::Bare {
            let same = &named.name.clone();
            tables[table].columns.remove(place);
            let twin = tables[table].columns.iter().position(|named| named.name == *same);
            return Ok((table, twin.unwrap_or(place), column));
        }
        Ok((table, place, column))
    }
}
