# Pipelines with changing tables, which read the files of cases.yaml. scripts/test-flink compares the tables that stand
# at the end. It pools what a case prints, so each table has a field name of its own, and each sink a name of its own.
cases:
  aggregates:
    nodes:
      shop: &shop {kind: file, path: shop.jsonl, time: ts}
      totals:
        kind: aggregate
        from: shop
        by: [user, type]
        aggregate:
          rows: count(*)
          total: sum(v)
          mean: avg(v)
          ids: count(distinct id)
          spread: stddev(v)
          middle: median(v)
          newest: last(n)
          large: collect(n) filter (where v > 7)
          seen: max(event_time())
        having: rows > 4
      print_totals: {kind: stdout, from: totals}
      counts: &counts {kind: aggregate, from: shop, by: [user, id], aggregate: {times: count(*), total: sum(v)}}
      again: {kind: aggregate, from: counts, by: times, aggregate: {groups: count(*), least: min(total), most: max(total), mean: avg(total), users: count(distinct user), middle: median(total), all: bool_and(total > 20)}}
      print_again: {kind: stdout, from: again}
  a-row-of-nothing:
    nodes:
      shop: *shop
      none: {kind: filter, from: shop, where: n > 1000}
      never: {kind: aggregate, from: none, aggregate: {never: count(*), total: sum(v), name: min(user), list: collect(n)}}
      print_never: {kind: stdout, from: never}
      counts: *counts
      once: {kind: filter, from: counts, where: times < 2}
      emptied: {kind: aggregate, from: once, aggregate: {emptied: count(*), most: max(total)}}
      print_emptied: {kind: stdout, from: emptied}
  steps-on-changes:
    nodes:
      shop: *shop
      counts: *counts
      split: {kind: route, from: counts, routes: {few: times < 6, rich: total > 40}}
      few: {kind: map, from: split.few, emit: {who: upper(user), score: total * 2}}
      others: {kind: map, from: split.rest, set: {score: total - times}, drop: [id]}
      first: {kind: filter, from: shop, where: n < 3}
      plain: {kind: map, from: first, emit: {who: type, score: n}}
      print_steps: {kind: stdout, from: [few, others, plain]}
  latest-and-ranks:
    nodes:
      shop: *shop
      present: {kind: latest, from: shop, by: [user, id], delete: type = 'Ship'}
      print_present: {kind: stdout, from: present}
      best: {kind: rank, from: shop, by: type, order: v desc nulls first, limit: 4, as: best}
      print_best: {kind: stdout, from: best}
      counts: *counts
      leaders: {kind: rank, from: counts, order: "times desc, user, id", limit: 4, as: leader}
      print_leaders: {kind: stdout, from: leaders}
      poorest: {kind: rank, from: counts, by: user, order: "total, id", limit: 2}
      print_poorest: {kind: stdout, from: poorest}
      winner: {kind: rank, from: shop, by: user, order: v desc, limit: 1, as: winner}
      print_winner: {kind: stdout, from: winner}
      richest: {kind: rank, from: counts, by: user, order: "total desc, id", limit: 1, as: richest}
      print_richest: {kind: stdout, from: richest}
  table-joins:
    nodes:
      shop: *shop
      counts: *counts
      many: &many {kind: filter, from: counts, where: times > 6}
      ships: &ships {kind: filter, from: shop, where: type = 'Ship'}
      inner: {kind: join, from: {s: ships, m: many}, where: s.user = m.user and s.id = m.id, emit: {inner: s.n, times: times, at: event_time(s)}}
      print_inner: {kind: stdout, from: inner}
      left: {kind: join, from: {s: ships, m: many}, type: left, where: s.user is not distinct from m.user and s.v * 8 > m.total, emit: {left: s.n, total: total, one: 1}}
      print_left: {kind: stdout, from: left}
      right: {kind: join, from: {s: ships, m: many}, type: right, where: s.n > m.total + 20, emit: {right: s.n, total: total}}
      print_right: {kind: stdout, from: right}
      full: {kind: join, from: {s: ships, m: many}, type: full, where: s.user = m.user and s.id = m.id and s.v > 5}
      print_full: {kind: stdout, from: full}
  semi-joins:
    nodes:
      shop: *shop
      counts: *counts
      many: *many
      ships: *ships
      semi: {kind: join, from: {s: ships, m: many}, type: semi, where: s.user = m.user and s.id = m.id, emit: {semi: s.n}}
      print_semi: {kind: stdout, from: semi}
      anti: {kind: join, from: {s: ships, m: many}, type: anti, where: s.user = m.user and s.v > 4, emit: {anti: s.n}}
      print_anti: {kind: stdout, from: anti}
      mark: {kind: join, from: {c: counts, s: ships}, type: mark, where: c.user is not distinct from s.user and (c.total < s.n or s.v = c.times)}
      print_mark: {kind: stdout, from: mark}
      any: {kind: join, from: {m: many, s: ships}, type: mark, emit: {any: "if(matched(), m.total, 0)"}}
      print_any: {kind: stdout, from: any}
  tables-that-only-grow:
    nodes:
      shop: *shop
      ships: *ships
      pays: &pays {kind: filter, from: shop, where: type = 'Pay'}
      pairs: {kind: join, from: {s: ships, p: pays}, where: s.user = p.user and s.v = p.v, emit: {ship: s.n, pay: p.n}}
      write_pairs: {kind: file, from: pairs, path: pairs.jsonl, time_field: at}
      paid: {kind: join, from: {s: ships, p: pays}, type: semi, where: s.user = p.user and s.v = p.v}
      write_paid: {kind: file, from: paid, path: paid.jsonl}
      any: {kind: join, from: {s: ships, p: pays}, type: semi, where: p.v > 7}
      write_any: {kind: file, from: any, path: any.jsonl}
      a: &a {kind: map, from: ships, emit: {user: user, id: id}}
      b: &b {kind: map, from: pays, emit: {id: id, user: user}}
      known: {kind: join, from: {a: a, b: b}, type: semi, where: a.id > b.id and (a.user = b.user or a.user is null)}
      write_known: {kind: file, from: known, path: known.jsonl}
      once: {kind: distinct, from: a}
      write_once: {kind: file, from: once, path: once.jsonl}
      either: {kind: set, from: {a: a, b: b}, operation: union}
      write_either: {kind: file, from: either, path: either.jsonl}
      all: {kind: set, from: {a: a, b: b}, operation: union, all: true}
      write_all: {kind: file, from: all, path: all.jsonl, time_field: at}
      both: {kind: set, from: {a: a, b: b}, operation: intersect}
      write_both: {kind: file, from: both, path: both.jsonl}
      shared: {kind: set, from: {a: a, b: b}, operation: intersect, all: true}
      write_shared: {kind: file, from: shared, path: shared.jsonl}
  sets-that-change:
    nodes:
      shop: *shop
      present: {kind: latest, from: shop, by: [user, type, id]}
      a: {kind: map, from: present, emit: {user: user, odd: v % 2 = 1}}
      early: {kind: filter, from: shop, where: n between 9 and 15}
      b: {kind: map, from: early, emit: {user: user, odd: v % 2 = 1}}
      once: {kind: distinct, from: a}
      union: {kind: set, from: {a: a, b: b}, operation: union}
      both: {kind: set, from: {a: a, b: b}, operation: intersect}
      shared: {kind: set, from: {a: a, b: b}, operation: intersect, all: true}
      only: {kind: set, from: {a: a, b: b}, operation: except}
      more: {kind: set, from: {a: a, b: b}, operation: except, all: true}
      once_named: {kind: map, from: once, set: {of: "'once'"}}
      union_named: {kind: map, from: union, set: {of: "'union'"}}
      both_named: {kind: map, from: both, set: {of: "'both'"}}
      shared_named: {kind: map, from: shared, set: {of: "'shared'"}}
      only_named: {kind: map, from: only, set: {of: "'only'"}}
      more_named: {kind: map, from: more, set: {of: "'more'"}}
      print_sets: {kind: stdout, from: [once_named, union_named, both_named, shared_named, only_named, more_named]}
  cumulating:
    nodes:
      shop: *shop
      so_far: {kind: window, from: shop, type: cumulating, size: 12s, every: 3s, by: user, aggregate: {rows: count(*), total: sum(v), ids: count(distinct id), newest: last(n)}}
      write_so_far: {kind: file, from: so_far, path: so_far.jsonl, time_field: at}
      moved: {kind: window, from: shop, type: cumulating, size: 14s, every: 2s, offset: 5s, aggregate: {most: max(v), list: collect(n) filter (where v > 7)}, having: count(*) > 2}
      write_moved: {kind: file, from: moved, path: moved.jsonl, time_field: at}
  queries:
    nodes:
      shop: *shop
      top:
        kind: sql
        from: shop
        query: select user, id, sum(v) as spent from shop where type <> 'Ship' group by user, id order by spent desc, user, id limit 3
      print_top: {kind: stdout, from: top}
      above:
        kind: sql
        from: shop
        query: select n as above from shop s where v > (select avg(v) + 3 from shop o where o.type = s.type)
      print_above: {kind: stdout, from: above}
      unpaid:
        kind: sql
        from: shop
        query: select n as unpaid from shop where type = 'Order' and v not in (select v from shop where type = 'Ship')
      print_unpaid: {kind: stdout, from: unpaid}
  final-tables:
    nodes:
      shop: *shop
      counts: *counts
      write_counts: {kind: file, from: counts, path: counts.jsonl, final: true}
      shared: {kind: rank, from: counts, order: times, limit: 4, ties: share, as: place}
      write_shared: {kind: file, from: shared, path: shared.jsonl, final: true}
      dense: {kind: rank, from: shop, by: type, order: v desc, limit: 2, ties: dense, as: place}
      write_dense: {kind: file, from: dense, path: dense.jsonl, final: true}
      cities: {kind: file, path: users.csv}
      teams:
        kind: sql
        from: {shop: shop, users: cities}
        final: true
        query: |
          select team, count(n) as events, avg(v) as mean, median(v) as middle, stddev(v) as spread
          from users left join shop using (user) group by team
      write_teams: {kind: file, from: teams, path: teams.jsonl}
      ships: *ships
      pays: *pays
      a: *a
      b: *b
      both: {kind: set, from: {a: a, b: b}, operation: intersect, all: true}
      write_both: {kind: file, from: both, path: both.jsonl}
      marked: {kind: join, from: {a: a, b: b}, type: mark, where: a.id > b.id and (a.user = b.user or a.user is null)}
      write_marked: {kind: file, from: marked, path: marked.jsonl, final: true}
      whole: {kind: aggregate, from: counts, aggregate: {groups: count(*), half: sum(total / 2)}}
      print_whole: {kind: stdout, from: whole, final: true}
