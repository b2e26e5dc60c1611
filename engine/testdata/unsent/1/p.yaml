weir: 1
nodes:
  feed: {kind: file, path: feed.jsonl, follow: true, fields: {v: int}}
  out: {kind: http, from: feed, url: 'http://127.0.0.1:0/', id_field: id}
