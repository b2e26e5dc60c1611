# Stopped half way. expected.jsonl is the output of an undisturbed run.
weir: 1
nodes:
  in: {kind: file, path: in.jsonl, time: ts}
  template: {kind: template, from: in, field: text, rare: 0.1, learn: 5s}
  out: {kind: file, path: out.jsonl, from: template}
