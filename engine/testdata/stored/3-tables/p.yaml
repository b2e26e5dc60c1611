# Stopped half way. expected.jsonl is the output of an undisturbed run.
weir: 1
nodes:
  in: {kind: file, path: in.jsonl, time: ts}
  e: {kind: map, from: in, emit: {id: id, k: k, v: v, price: "x::decimal(10, 2)"}}
  rare: {kind: filter, from: e, where: id % 9 = 0}
  latest: {kind: latest, from: e, by: [k], delete: v > 90, ttl: 1m}
  captured: {kind: map, from: rare, emit: {op: "if(v > 70, 'd', 'u')", before: "json_object('k', k)", after: "json_object('k', k, 'v', v)"}}
  debezium: {kind: debezium, from: captured, key: [k], fields: {k: string, v: int}}
  growing: {kind: aggregate, from: e, by: [k], aggregate: {n: count(*), total: sum(price)}, ttl: 1m}
  removing: {kind: aggregate, from: latest, aggregate: {low: min(v), mean: avg(v), total: sum(price), kinds: count(distinct v)}}
  rank: {kind: rank, from: latest, order: v desc, limit: 1, as: place}
  over: {kind: over, from: rare, by: [k], order: v, set: {so_far: sum(v)}, ttl: 10m}
  keys: {kind: map, from: e, emit: {k: k}}
  rare_keys: {kind: map, from: rare, emit: {k: k}}
  distinct: {kind: distinct, from: keys, ttl: 10m}
  set: {kind: set, from: {a: keys, b: rare_keys}, operation: intersect, all: true, ttl: 10m}
  pairs: {kind: join, from: {a: rare, b: debezium}, type: full, where: a.k = b.k, emit: {id: a.id, v: b.v}, ttl: 1m}
  semi: {kind: join, from: {a: rare, b: e}, type: semi, where: a.v + 1 = b.v, emit: {id: a.id}, ttl: 10m}
  anti: {kind: join, from: {a: rare, b: e}, type: anti, where: a.v + 1 = b.v, emit: {id: a.id}, ttl: 10m}
  mark: {kind: join, from: {a: rare, b: e}, type: mark, where: a.v + 2 = b.v, emit: {id: a.id, has: matched()}, ttl: 10m}
  revised: {kind: window, from: e, type: tumbling, size: 20s, revise: 1m, aggregate: {n: count(*)}}
  cumulating: {kind: window, from: e, type: cumulating, size: 2m, every: 30s, aggregate: {n: count(*)}}
  sql: {kind: sql, from: rare, query: select id from rare where v > (select avg(v) from rare), ttl: 10m}
  changelog: {kind: changelog, from: debezium, key: [k]}
  final: {kind: final, from: growing}
  delay: {kind: delay, from: rare, for: 30s}
  again: {kind: file, path: in.jsonl, time: ts}
  retime: {kind: retime, from: again, time: ts - id % 3 * 2000, slack: 10s}
  some: {kind: filter, from: retime, where: id % 7 = 0}
  changes: {kind: changelog, from: [removing, rank, over, pairs, anti, mark, revised, sql]}
  out: {kind: file, path: out.jsonl, from: [changes, distinct, set, semi, cumulating, changelog, final, delay, some]}
