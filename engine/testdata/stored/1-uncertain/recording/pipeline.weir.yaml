# Stopped half way, with state in each of its nodes. expected.jsonl is the output of an undisturbed run.
weir: 1
nodes:
  chancy: {kind: file, path: in.jsonl, time: ts, probability: p}
  either: {kind: file, path: in.jsonl, time: ts, probability: p / 2, alternatives: g, related_within: 1m}
  chained: {kind: file, path: in.jsonl, time: ts, probability: p, markov: {by: [k], persistence: 0.5}}
  noisy: {kind: file, path: in.jsonl, time: ts, noise: {x: {normal: 5}}}
  blurred: {kind: file, path: in.jsonl, time: ts, time_error: 1s}
  deferring: {kind: pattern, from: chancy, type_field: type, by: [k], pattern: every a=A -> b=B, within: 20s, emit: {a: a.id, b: b.id, p: probability()}}
  forking: {kind: pattern, from: chained, type_field: type, by: [k], pattern: "every a=A -> (b=B and not C)", within: 20s, confidence: 0.9, emit: {a: a.id, b: b.id, p: probability()}}
  exclusive: {kind: pattern, from: either, type_field: type, pattern: every a=A -> b=B, within: 6s, emit: {a: a.id, b: b.id, p: probability()}}
  rising: {kind: pattern, from: noisy, type_field: type, by: [k], pattern: every a=A -> b=B(x > a.x), within: 20s, emit: {a: a.id, b: b.id, p: probability()}}
  imprecise: {kind: pattern, from: blurred, type_field: type, by: [k], pattern: every a=A -> b=B, within: 20s, emit: {a: a.id, b: b.id, p: probability()}}
  interval: {kind: join, from: {l: chancy, r: chained}, type: left, where: l.k = r.k and l.v < r.v - 50, within: 8s, emit: {l: l.id, r: r.id, p: probability()}}
  asof: {kind: join, from: {l: chancy, r: either}, type: asof, where: l.k = r.k and l.v > 70, within: 8s, emit: {l: l.id, r: r.id, p: probability()}}
  expected: {kind: window, from: chancy, type: tumbling, size: 1m, by: [k], aggregate: {n: count(*), total: sum(v)}}
  likeliest: {kind: most_likely, from: chained, by: [k], period: 1m}
  shown: {kind: map, from: likeliest, emit: {id: id, p: probability()}}
  out: {kind: file, from: [deferring, forking, exclusive, rising, imprecise, interval, asof, expected, shown], path: out.jsonl}
