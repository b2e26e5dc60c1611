# Stopped half way. Its recorded journal has silences and late events, under default settings.
# expected.jsonl is the output of the release that wrote it, after resuming.
weir: 1
nodes:
  live: {kind: stdin, time: ts}
  counts: {kind: window, from: live, type: tumbling, size: 10s, by: [k], aggregate: {n: count(*)}}
  out: {kind: file, from: [live, counts], path: out.jsonl, time_field: at}
