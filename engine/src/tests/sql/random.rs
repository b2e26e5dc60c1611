//! Random queries over random changing inputs, against SQLite's answer to each instant's tables.

use std::collections::BTreeMap;

use fastrand::Rng;
use rusqlite::Connection;
use serde_json::json;

use super::standing;
use crate::testing::Case;

const INSTANTS: i64 = 12;
/// `a` keeps each `x`'s latest row unless that is a deletion, and `b` only grows.
const VIEWS: &str =
    "with a as (select x, y, z from (select *, row_number() over (partition by x order by rowid desc) as n
    from a_events where ts <= ?1) where n = 1 and not gone), b as (select x, y, z from b_events where ts <= ?1)";

fn pick<'t>(random: &mut Rng, choices: &[&'t str]) -> &'t str {
    choices[random.usize(..choices.len())]
}

/// A query with the integer columns `x`, `y` and `z`, in what the two dialects have in common.
fn query(random: &mut Rng, depth: u32) -> String {
    if depth == 0 {
        return format!("select x, y, z from {}", pick(random, &["a", "a", "b"]));
    }
    let (l, r) = (query(random, depth - 1), query(&mut random.fork(), random.u32(..depth)));
    let on = pick(
        random,
        &[
            "l.x = r.x",
            "l.y = r.y",
            "l.y = r.z and l.z < r.y",
            "l.y + 1 = r.y and r.z > 0",
            "l.z > r.z + 2",
            "l.y is not distinct from r.y",
        ],
    );
    let of_z =
        pick(random, &["sum(z)", "min(z)", "max(z)", "count(z)", "count(distinct z)", "count(*) filter (where z > 1)"]);
    let whole = "y desc nulls last, z nulls first, x nulls last";
    match random.u32(..13) {
        0 => format!(
            "select y as x, coalesce(z, x) as y, x + y as z from ({l}) where {}",
            pick(random, &["y > 0", "z is null or z <> 2"])
        ),
        1 => format!(
            "select y as x, count(*) as y, {of_z} as z from ({l}) l group by l.y {}",
            pick(random, &["", "having count(*) > 1"])
        ),
        2 => format!("select count(*) as x, max(y) as y, {of_z} as z from ({l})"),
        3 | 4 => format!(
            "select l.x, r.y, l.z + r.z as z from ({l}) l {} join ({r}) r on {on}",
            pick(random, &["inner", "left", "right", "full"])
        ),
        5 => format!("select distinct y as x, z as y, 1 as z from ({l})"),
        6 => format!(
            "select * from ({l}) {} select * from ({r})",
            pick(random, &["union", "union all", "intersect", "except"])
        ),
        7 => format!("select * from ({l}) order by {whole} limit {} offset {}", random.u32(1..4), random.u32(..2)),
        8 => {
            let ranking = pick(random, &["rank()", "dense_rank()", "row_number()"]);
            let order = if ranking == "row_number()" { whole } else { "z desc nulls last" };
            format!(
                "select x, y, n as z from (select *, {ranking} over (partition by y order by {order}) as n from ({l})) where n <= 2"
            )
        }
        9 => {
            let call =
                pick(random, &[of_z, "lag(z)", "lead(x, 2, -1)", "ntile(2)", "last_value(z)"]).replace("distinct ", "");
            let frame = pick(
                random,
                &["", "rows between 1 preceding and 1 following", "groups between current row and unbounded following"],
            );
            format!("select x, y, {call} over (partition by y % 2 order by {whole} {frame}) as z from ({l})")
        }
        10 => format!(
            "select * from ({l}) l where {} (select 1 from ({r}) r where {on})",
            pick(random, &["exists", "not exists"])
        ),
        11 => {
            let test = format!(
                "l.z {} (select r.y from ({r}) r {})",
                pick(random, &["in", "not in"]),
                pick(random, &["", "where r.x <> l.x"])
            );
            match random.bool() {
                true => format!("select * from ({l}) l where {test}"),
                false => format!("select x, y, case ({test}) when true then 1 when false then 0 end as z from ({l}) l"),
            }
        }
        _ => match pick(random, &[on, "true", "compared"]) {
            "compared" => format!(
                "select * from ({l}) l where l.y {} (select {of_z} from ({r}))",
                pick(random, &[">", "<=", "="])
            ),
            on => format!("select x, y, (select {of_z} from ({r}) r where {on}) as z from ({l}) l"),
        },
    }
}

fn events(random: &mut Rng, table: &str, database: &Connection) -> String {
    database.execute(&format!("create table {table}_events (ts, x, y, z, gone)"), []).unwrap();
    let mut times: Vec<i64> = (0..18).map(|_| random.i64(0..INSTANTS) * 1000).collect();
    times.push(0);
    times.sort();
    let line = |(index, ts): (usize, i64)| {
        let [y, z] = [(); 2].map(|()| Some(random.i64(0..4)).filter(|_| index == 0 || random.u32(..7) > 0));
        let (x, gone) = (random.i64(0..6), random.u32(..4) == 0);
        database
            .execute(&format!("insert into {table}_events values (?1, ?2, ?3, ?4, ?5)"), (ts, x, y, z, gone))
            .unwrap();
        format!("{}\n", json!({"ts": ts, "x": x, "y": y, "z": z, "gone": gone}))
    };
    times.into_iter().enumerate().map(line).collect()
}

fn recomputed(database: &Connection, query: &str, instant: i64) -> BTreeMap<String, i64> {
    let mut statement =
        database.prepare(&format!("{VIEWS} {query}")).unwrap_or_else(|error| panic!("{query}: {error}"));
    let mut counts = BTreeMap::new();
    for row in statement.query_map([instant], |row| <(Option<i64>, Option<i64>, Option<i64>)>::try_from(row)).unwrap() {
        *counts.entry(json!(row.unwrap()).to_string()).or_insert(0) += 1;
    }
    counts
}

fn check(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let database = Connection::open_in_memory().unwrap();
    let query = query(&mut random, 1 + (seed % 3) as u32);
    let case = Case::new("a: {kind: latest, from: a_events, by: [x], delete: gone}")
        .events("a_events", events(&mut random, "a", &database))
        .events("b", events(&mut random, "b", &database))
        .node("q", json!({"kind": "sql", "from": {"a": "a", "b": "b"}, "query": query}));
    assert!(case.pipeline().is_runnable(), "seed {seed}: {query}: {:?}", case.problems());
    // These are the same under every schedule, of which some are restored again and again.
    let changes = case.timed_rows("q");
    for instant in (0..INSTANTS).map(|second| second * 1000) {
        assert_eq!(
            standing(&changes, instant),
            recomputed(&database, &query, instant),
            "seed {seed}, at {instant}: {query}"
        );
    }
    // A run that need not show each change gives the same table at the end.
    let last: Vec<_> = case
        .printed("from: q, final: true, time_field: _time, time_format: epoch_ms")
        .0
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    assert_eq!(standing(&last, i64::MAX), recomputed(&database, &query, i64::MAX), "seed {seed}, at the end: {query}");
}

/// `WEIR_SEEDS` asks for more.
#[test]
fn random_queries_give_at_every_instant_what_a_recomputation_gives() {
    let seeds = std::env::var("WEIR_SEEDS").map_or(90, |count| count.parse().unwrap());
    (0..seeds).for_each(check);
}
