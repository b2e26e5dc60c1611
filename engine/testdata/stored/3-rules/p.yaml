# Stopped half way. expected.jsonl is the output of an undisturbed run.
weir: 1
nodes:
  in: {kind: file, path: in.jsonl, time: ts}
  e: {kind: map, from: in, emit: {id: id, type: type, k: k, v: v}}
  rare: {kind: filter, from: e, where: id % 23 = 0}
  alarm: {kind: alarm, from: {events: e, mute: rare}, by: [k], raise: v > 40, clear: v < 15, for: 3s, stale: 15s, remind: 30s, mute_for: 30s, escalate: {high: v > 90}}
  sigma: {kind: sigma, from: e, rules: rules.yml}
  match: {kind: match, from: e, by: [k], pattern: "S {- D -} D*", define: {D: v < next(v) or prev(classifier()) = 'S'}, rows: all, emit: {n: match_number()}}
  out: {kind: file, path: out.jsonl, from: [alarm, alarm.muted, sigma, match]}
