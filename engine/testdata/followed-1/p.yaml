weir: 1
nodes:
  log: {kind: file, follow: true, path: in}
  out: {kind: file, from: log, path: out/out.jsonl}
