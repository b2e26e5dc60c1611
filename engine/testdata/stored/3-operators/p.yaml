# Edited after a quarter and stopped half way. expected.jsonl is the output of an undisturbed run.
weir: 1
nodes:
  in: {kind: file, path: in.jsonl, time: ts}
  e: {kind: map, from: in, emit: {id: id, type: type, k: k, v: v, x: x, ok: ok}}
  split: {kind: route, from: e, routes: {a: "type = 'A'", b: "type = 'B'"}}
  tumbling:
    kind: window
    from: e
    type: tumbling
    size: 2m
    by: [ok]
    early: 30s
    aggregate: {a: count(*), b: sum(v), c: avg(x), d: min(k), e: max(x), f: first(v), g: last(v), h: "min_by(k, x)", i: "max_by(k, x)", j: median(x), k: "percentile(v, 0.9)", l: mode(k), m: stddev(x), n: stddev_pop(x), o: variance(v), p: var_pop(v), q: "corr(v, x)", r: "covar_samp(v, x)", s: "covar_pop(v, x)", t: "regr_slope(v, x)", u: "regr_intercept(v, x)", v: bool_and(v > 3), w: bool_or(v > 95), x: collect(v), y: "string_agg(k, '')", z: approx_count_distinct(v), aa: approx_median(x), ab: "approx_percentile(x, 0.9)", ac: "approx_top_k(k, 2)", ad: count(distinct v)}
  hopping: {kind: window, from: e, type: hopping, size: 30s, every: 10s, by: [k], empty: true, ttl: 1m, aggregate: {n: count(*), high: max(v), mid: median(x)}}
  counted: {kind: window, from: e, type: hopping, size: 9 events, every: 4 events, by: [k], ttl: 1m, aggregate: {total: sum(v)}}
  session: {kind: window, from: e, type: session, gap: 8s, max_length: 40s, by: [k], aggregate: {all: collect(id)}}
  sliding: {kind: window, from: split.a, type: sliding, size: 20s, on_expiry: true, by: [k], aggregate: {high: max(v), mean: avg(x)}}
  global: {kind: window, from: split.b, type: global, by: [k], ttl: 1m, aggregate: {n: count(*)}}
  top: {kind: top, from: hopping, order: "n desc, k", limit: 1}
  dedup: {kind: dedup, from: e, by: [k, type], within: 30s}
  throttle: {kind: throttle, from: e, by: [k], every: 45s, keep: last, limit: 2}
  state: {kind: state, from: e, by: [k], initial: {n: 0}, update: {n: n + 1}, set: {d: v - lag(v)}, where: d > 30, ttl: 1h}
  interval: {kind: join, from: {l: split.a, r: split.b}, type: full, where: l.k = r.k and r.v > 60, between: [0s, 20s], emit: {l: l.id, r: r.id}}
  asof: {kind: join, from: {l: split.a, r: split.b}, type: asof, within: 1m, where: l.k = r.k, emit: {l: l.id, r: r.id}}
  pattern: {kind: pattern, from: e, type_field: type, by: [k], pattern: "every a=A -> [2] b=B -> (timer:interval(2 sec) and not C)", within: 1m, emit: {a: a.id}}
  match: {kind: match, from: e, by: [k], pattern: "S D+ U", define: {D: v < prev(v), U: v > prev(v)}, emit: {s: S.id, u: U.id, n: count(D.*)}}
  correlate: {kind: correlate, from: {b: split.b, a: split.a}, when: b, by: [k], with: {a: {select: last, where: v > 30, within: 30s}}, consume: [a], emit: {a: a.id, b: b.id}}
  epl:
    kind: epl
    from: {A: split.a, B: split.b}
    statements: |
      @name('sums') select k, sum(v) as s from A#time(40 sec) group by k output last every 30 sec;
      @name('pairs') select a.id as a, b.id as b from A#unique(k) a, B#length(2) b where a.k = b.k and a.v > b.v;
      @name('runs') select a.id as a from pattern [every a=A -> B(k = a.k) where timer:within(20 sec)];
      @name('dips') select * from B match_recognize (partition by k measures H.id as h pattern (H L) define L as L.v < H.v);
  combined: {kind: anomaly, from: e, value: x, warmup: 10, threshold: 1.3, by: [ok], ttl: 1h}
  zscore: {kind: anomaly, from: e, value: x, method: zscore, window: 30s, warmup: 10, threshold: 1.5}
  robust: {kind: anomaly, from: e, value: x, method: robust, warmup: 10, threshold: 1.1}
  ewma: {kind: anomaly, from: e, value: x, method: ewma, warmup: 10, threshold: 1.5}
  seasonal: {kind: anomaly, from: e, value: x, method: seasonal, season: 4 events, warmup: 10, threshold: 1.5}
  half_space: {kind: anomaly, from: e, features: [v, x], method: half_space, window: 30 events, threshold: 1}
  forecast: {kind: forecast, from: split.a, value: x, season: 4 events}
  drift: {kind: drift, from: split.b, value: x}
  classify: {kind: classify, from: split.a, label: v > 50, features: [k, v], grace: 5, delta: 0.5}
  cluster: {kind: cluster, from: split.b, features: [v, x]}
  most_likely: {kind: most_likely, from: e, by: [k], period: 45s}
  lists: {kind: map, from: e, emit: {key: "range(id % 70 * 55, id % 70 * 55 + 55)"}}
  keys: {kind: explode, from: lists, field: key}
  many: {kind: dedup, from: keys, by: [key], within: 1d}
  repeats: {kind: window, from: many.duplicates, type: tumbling, size: 20s, aggregate: {n: count(*)}}
  out:
    kind: file
    path: out.jsonl
    from: [repeats, tumbling, hopping, counted, session, sliding, global, top, dedup, throttle, state, interval, asof, pattern, match, correlate, epl.sums, epl.pairs, epl.runs, epl.dips, combined, zscore, robust, ewma, seasonal, half_space, forecast, drift, drift.rest, classify, cluster, most_likely]
