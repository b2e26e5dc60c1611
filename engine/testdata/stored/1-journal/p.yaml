# Killed half way. Its journal is in the state folder, and goes on past the checkpoint, with silences and late events.
# expected.jsonl is the output of the release that wrote it, after resuming.
weir: 1
nodes:
  live: {kind: stdin, time: ts}
  counts: {kind: window, from: live, type: tumbling, size: 10s, by: [k], aggregate: {n: count(*)}}
  out: {kind: file, from: [live, counts], path: out.jsonl, time_field: at}
