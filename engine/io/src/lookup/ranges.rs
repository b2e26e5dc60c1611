//! Finds the rows of a table whose networks or intervals hold a value.

use std::{cmp::Ordering, net::IpAddr};

use ipnet::IpNet;
use weir_core::{
    event::{Batch, Column, KeyIndex, Value, json, time_text::parse_time},
    expr::EventExpr,
};

/// A value in the order of its column.
#[derive(Clone, Debug)]
enum Point {
    Lowest,
    /// IPv4 lies inside IPv6, where that maps it.
    Address(u128),
    Plain(Value<'static>),
    Highest,
}

impl Point {
    fn cmp(&self, other: &Point) -> Ordering {
        let rank =
            |point: &Point| u8::from(!matches!(point, Point::Lowest)) + u8::from(matches!(point, Point::Highest));
        match (self, other) {
            (Point::Address(a), Point::Address(b)) => a.cmp(b),
            (Point::Plain(a), Point::Plain(b)) => a.total_cmp(b),
            _ => rank(self).cmp(&rank(other)),
        }
    }

    fn of_address(address: IpAddr) -> Point {
        Point::Address(match address {
            IpAddr::V4(old) => old.to_ipv6_mapped().to_bits(),
            IpAddr::V6(new) => new.to_bits(),
        })
    }
}

/// What the bounds of a table's intervals are. An event's value is read in the same way.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Scale {
    Numbers,
    Addresses,
    Times,
    Texts,
}

impl Scale {
    fn point(self, value: &Value<'_>) -> Option<Point> {
        let text = value.as_str().map(str::trim);
        Some(Point::Plain(match (self, value) {
            (_, Value::Null) => return None,
            (Scale::Addresses, _) => return text?.parse().ok().map(Point::of_address),
            (Scale::Numbers, _) if value.as_f64().is_some() => value.clone().into_owned(),
            // Tables of places have addresses as numbers.
            (Scale::Numbers, _) => match text?.parse().map(|address: IpAddr| address.to_canonical()) {
                Ok(IpAddr::V4(address)) => Value::Int(address.to_bits().into()),
                Ok(IpAddr::V6(address)) => json::value(&address.to_bits().to_string()).into_owned(),
                Err(_) => text?.parse().map(Value::Int).or(text?.parse().map(Value::Float)).ok()?,
            },
            (Scale::Times, Value::Timestamp(time)) => Value::Timestamp(*time),
            (Scale::Times, _) => Value::Timestamp(parse_time(&value.to_string()).ok()?),
            (Scale::Texts, _) => value.to_string().into(),
        }))
    }

    fn of(bounds: [&Column; 2]) -> Scale {
        let values = || bounds.into_iter().flat_map(Column::values).filter(|value| !value.is_null());
        let reads_all = |scale: &Scale| values().all(|value| scale.point(&value).is_some());
        match values().all(|value| value.as_f64().is_some()) {
            true => Scale::Numbers,
            false => {
                [Scale::Addresses, Scale::Numbers, Scale::Times].into_iter().find(reads_all).unwrap_or(Scale::Texts)
            }
        }
    }
}

/// One entry of `within` or `between`.
pub struct Range {
    field: EventExpr,
    /// How the table's side is named in an explanation.
    columns: String,
    scale: Scale,
    /// For each row, its bounds. One without a network has none.
    bounds: Vec<Option<(Point, Point)>>,
    includes_end: bool,
    is_network: bool,
}

impl Range {
    pub fn of_networks(field: EventExpr, name: &str, column: &Column) -> Result<Range, String> {
        let bounds = |(row, value): (usize, Value<'_>)| {
            let text = value.to_string();
            match text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from)) {
                _ if value.is_null() => Ok(None),
                Ok(network) => Ok(Some((Point::of_address(network.network()), Point::of_address(network.broadcast())))),
                Err(_) => {
                    Err(format!("row {} has `{text}` in `{name}`, which is not a network such as 10.0.0.0/8", row + 1))
                }
            }
        };
        let bounds = column.values().enumerate().map(bounds).collect::<Result<_, _>>()?;
        Ok(Range {
            field,
            columns: name.to_owned(),
            scale: Scale::Addresses,
            bounds,
            includes_end: true,
            is_network: true,
        })
    }

    /// An empty bound leaves its side open.
    pub fn of_intervals(
        field: EventExpr,
        names: String,
        [low, high]: [&Column; 2],
        includes_end: bool,
    ) -> Result<Range, String> {
        let scale = Scale::of([low, high]);
        // One odd cell must not make numbers or times compare as text.
        if scale == Scale::Texts {
            let cells = || {
                [low, high]
                    .into_iter()
                    .flat_map(|column| column.values().zip(1..))
                    .filter(|(value, _)| !value.is_null())
            };
            for (likely, noun) in [(Scale::Numbers, "number or address"), (Scale::Times, "time")] {
                let odd = || cells().filter(|(value, _)| likely.point(value).is_none());
                if odd().count() * 2 < cells().count()
                    && let Some((value, row)) = odd().next()
                {
                    return Err(format!(
                        "row {row} has `{value}` in {names}, which is no {noun}; an empty cell leaves a side open"
                    ));
                }
            }
        }
        let bounds = |row| {
            Some((
                scale.point(&low.get(row)).unwrap_or(Point::Lowest),
                scale.point(&high.get(row)).unwrap_or(Point::Highest),
            ))
        };
        Ok(Range {
            field,
            columns: names,
            scale,
            bounds: (0..low.len()).map(bounds).collect(),
            includes_end,
            is_network: false,
        })
    }

    fn of_row(&self, row: u32) -> &(Point, Point) {
        self.bounds[row as usize].as_ref().expect("only rows with bounds are indexed")
    }

    fn holds(&self, row: u32, point: &Point) -> bool {
        let (low, high) = self.of_row(row);
        low.cmp(point).is_le() && if self.includes_end { point.cmp(high).is_le() } else { point.cmp(high).is_lt() }
    }

    fn network_size(&self, row: u32) -> u128 {
        if let (Point::Address(low), Point::Address(high)) = self.of_row(row) { high - low } else { 0 }
    }
}

/// A row, and the one that reaches furthest in the stretch of its list whose middle it is.
#[derive(Clone, Copy)]
struct Entry {
    row: u32,
    furthest: u32,
}

pub struct Ranges {
    ranges: Vec<Range>,
    /// For each key of `match`, as its first row: the rows in the order of their lower bounds, as an interval tree.
    trees: foldhash::HashMap<u32, Vec<Entry>>,
}

impl Ranges {
    /// `groups` has, for each row, the first row that has its key.
    pub fn new(ranges: Vec<Range>, groups: &[u32]) -> Ranges {
        let mut trees = foldhash::HashMap::<u32, Vec<Entry>>::default();
        for (row, group) in (0..).zip(groups) {
            if *group != KeyIndex::NONE && ranges.iter().all(|range| range.bounds[row as usize].is_some()) {
                trees.entry(*group).or_default().push(Entry { row, furthest: row });
            }
        }
        for tree in trees.values_mut() {
            tree.sort_by(|a, b| ranges[0].of_row(a.row).0.cmp(&ranges[0].of_row(b.row).0));
            note_furthest(tree, &ranges[0]);
        }
        Ranges { ranges, trees }
    }

    pub fn values(&self, events: &Batch) -> Vec<Column> {
        self.ranges.iter().map(|range| range.field.evaluate(events).column).collect()
    }

    /// Puts the rows that hold an event's values in `found`, in the table's order. Of networks, the narrowest counts.
    pub fn find(&self, group: u32, values: &[Column], event: usize, found: &mut Vec<u32>) {
        found.clear();
        let points = self.ranges.iter().zip(values).map(|(range, column)| range.scale.point(&column.get(event)));
        let Some((tree, points)) =
            self.trees.get(&group).zip(points.collect::<Option<smallvec::SmallVec<[Point; 2]>>>())
        else {
            return;
        };
        search(tree, &self.ranges[0], &points[0], found);
        found.retain(|row| self.ranges.iter().zip(&points).all(|(range, point)| range.holds(*row, point)));
        for range in self.ranges.iter().filter(|range| range.is_network) {
            let narrowest = found.iter().map(|row| range.network_size(*row)).min();
            found.retain(|row| Some(range.network_size(*row)) == narrowest);
        }
        found.sort_unstable();
    }

    pub fn describe(&self, values: &[Column], event: usize) -> impl Iterator<Item = String> {
        self.ranges
            .iter()
            .zip(values)
            .map(move |(range, column)| format!("{} around {}", range.columns, column.get(event)))
    }
}

fn note_furthest(tree: &mut [Entry], range: &Range) -> Option<u32> {
    let (before, rest) = tree.split_at_mut(tree.len() / 2);
    let (middle, after) = rest.split_first_mut()?;
    let rows = [note_furthest(before, range), Some(middle.row), note_furthest(after, range)];
    middle.furthest = rows.into_iter().flatten().max_by(|a, b| range.of_row(*a).1.cmp(&range.of_row(*b).1))?;
    Some(middle.furthest)
}

fn search(tree: &[Entry], range: &Range, point: &Point, found: &mut Vec<u32>) {
    let (before, rest) = tree.split_at(tree.len() / 2);
    let Some((middle, after)) = rest.split_first() else { return };
    if range.of_row(middle.furthest).1.cmp(point).is_ge() {
        search(before, range, point, found);
        if range.of_row(middle.row).0.cmp(point).is_le() {
            found.push(middle.row);
            search(after, range, point, found);
        }
    }
}
