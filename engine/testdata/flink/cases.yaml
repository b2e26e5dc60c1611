# Pipelines for what the conformance cases leave out. scripts/test-flink runs each in Weir and in Flink, and compares
# every sink's rows; engine/src/export/flink/tests holds their SQL to snapshots.
files:
  # Times near 1970, out of order, and many of them equal within a key.
  shop.jsonl: |
    {"ts":0,"n":0,"type":"Order","user":null,"id":2,"v":null}
    {"ts":0,"n":1,"type":"Ship","user":"ann","id":1,"v":9}
    {"ts":0,"n":2,"type":"Ship","user":"ann","id":0,"v":1}
    {"ts":500,"n":3,"type":"Pay","user":"ann","id":0,"v":1}
    {"ts":1500,"n":4,"type":"Pay","user":"ann","id":2,"v":1}
    {"ts":-1500,"n":5,"type":"Ship","user":"ann","id":2,"v":9}
    {"ts":2000,"n":6,"type":"Order","user":"ann","id":2,"v":2}
    {"ts":2000,"n":7,"type":"Order","user":"ann","id":2,"v":4}
    {"ts":0,"n":8,"type":"Order","user":"ann","id":2,"v":9}
    {"ts":4000,"n":9,"type":"Pay","user":"ann","id":2,"v":1}
    {"ts":5000,"n":10,"type":"Ship","user":"ann","id":1,"v":8}
    {"ts":5500,"n":11,"type":"Pay","user":null,"id":1,"v":4}
    {"ts":5500,"n":12,"type":"Order","user":"ann","id":2,"v":4}
    {"ts":6500,"n":13,"type":"Pay","user":null,"id":1,"v":9}
    {"ts":6500,"n":14,"type":"Ship","user":null,"id":0,"v":5}
    {"ts":6500,"n":15,"type":"Pay","user":"ann","id":2,"v":1}
    {"ts":7500,"n":16,"type":"Ship","user":"bob","id":1,"v":5}
    {"ts":9500,"n":17,"type":"Ship","user":null,"id":0,"v":1}
    {"ts":9500,"n":18,"type":"Order","user":"ann","id":2,"v":4}
    {"ts":9500,"n":19,"type":"Pay","user":"bob","id":2,"v":6}
    {"ts":11500,"n":20,"type":"Order","user":null,"id":1,"v":2}
    {"ts":12500,"n":21,"type":"Pay","user":"ann","id":0,"v":4}
    {"ts":9500,"n":22,"type":"Order","user":null,"id":1,"v":7}
    {"ts":12500,"n":23,"type":"Pay","user":null,"id":2,"v":4}
    {"ts":12500,"n":24,"type":"Ship","user":"bob","id":2,"v":6}
    {"ts":9500,"n":25,"type":"Pay","user":"ann","id":0,"v":1}
    {"ts":12500,"n":26,"type":"Order","user":"ann","id":0,"v":7}
    {"ts":13500,"n":27,"type":"Order","user":"bob","id":1,"v":null}
    {"ts":14500,"n":28,"type":"Ship","user":"bob","id":2,"v":9}
    {"ts":14500,"n":29,"type":"Ship","user":"ann","id":1,"v":8}
    {"ts":15000,"n":30,"type":"Pay","user":null,"id":0,"v":7}
    {"ts":16000,"n":31,"type":"Order","user":"ann","id":0,"v":3}
    {"ts":16500,"n":32,"type":"Order","user":"bob","id":2,"v":null}
    {"ts":16500,"n":33,"type":"Ship","user":"ann","id":2,"v":1}
    {"ts":15500,"n":34,"type":"Order","user":"ann","id":0,"v":9}
    {"ts":17000,"n":35,"type":"Pay","user":"bob","id":2,"v":5}
    {"ts":17500,"n":36,"type":"Order","user":null,"id":1,"v":7}
    {"ts":18000,"n":37,"type":"Order","user":"ann","id":0,"v":5}
    {"ts":19000,"n":38,"type":"Pay","user":"ann","id":2,"v":null}
    {"ts":18000,"n":39,"type":"Pay","user":"ann","id":2,"v":8}
    {"ts":18000,"n":40,"type":"Pay","user":"ann","id":2,"v":4}
    {"ts":20000,"n":41,"type":"Order","user":"bob","id":0,"v":8}
    {"ts":20000,"n":42,"type":"Pay","user":"ann","id":2,"v":3}
    {"ts":23000,"n":43,"type":"Pay","user":"ann","id":0,"v":8}
    {"ts":23500,"n":44,"type":"Order","user":"ann","id":1,"v":7}
    {"ts":23500,"n":45,"type":"Ship","user":"bob","id":1,"v":5}
    {"ts":23500,"n":46,"type":"Order","user":"ann","id":0,"v":7}
    {"ts":23500,"n":47,"type":"Order","user":null,"id":2,"v":9}
    {"ts":25500,"n":48,"type":"Pay","user":"bob","id":2,"v":1}
    {"ts":24500,"n":49,"type":"Order","user":null,"id":2,"v":3}
    {"ts":28000,"n":50,"type":"Pay","user":"bob","id":0,"v":6}
    {"ts":28500,"n":51,"type":"Order","user":"ann","id":0,"v":2}
    {"ts":28500,"n":52,"type":"Ship","user":null,"id":2,"v":2}
    {"ts":28500,"n":53,"type":"Pay","user":"bob","id":0,"v":8}
    {"ts":30500,"n":54,"type":"Order","user":"ann","id":2,"v":1}
    {"ts":28500,"n":55,"type":"Order","user":null,"id":0,"v":3}
    {"ts":31500,"n":56,"type":"Order","user":"bob","id":2,"v":3}
    {"ts":32500,"n":57,"type":"Pay","user":"bob","id":2,"v":6}
    {"ts":35500,"n":58,"type":"Order","user":"bob","id":1,"v":9}
    {"ts":36500,"n":59,"type":"Pay","user":"ann","id":2,"v":2}
    {"ts":37500,"n":60,"type":"Order","user":null,"id":0,"v":9}
    {"ts":38500,"n":61,"type":"Order","user":"ann","id":1,"v":9}
    {"ts":39500,"n":62,"type":"Ship","user":"ann","id":1,"v":8}
    {"ts":39500,"n":63,"type":"Pay","user":"ann","id":2,"v":null}
    {"ts":40500,"n":64,"type":"Pay","user":"ann","id":0,"v":8}
    {"ts":40000,"n":65,"type":"Order","user":"ann","id":1,"v":5}
    {"ts":41000,"n":66,"type":"Ship","user":"ann","id":2,"v":4}
    {"ts":41500,"n":67,"type":"Ship","user":null,"id":2,"v":3}
    {"ts":42500,"n":68,"type":"Pay","user":"ann","id":1,"v":2}
    {"ts":44000,"n":69,"type":"Pay","user":null,"id":1,"v":1}
  odd.jsonl: |
    {"at":"2024-03-10T14:35:20.25+01:00","it`s; -- $x":"a'b\";\nDROP","window_start":1,"weir_time":"  Straße\u00a0","x":1.005,"o":{"k":1,"s":"x","l":[1,2.5,"z"]},"mixed":7}
    {"at":"2024-03-10 13:35:21.000001","it`s; -- $x":"${env.HOME}\\","window_start":2,"weir_time":"=1+😀_b","x":-2.675,"o":{"k":2,"s":null,"l":[]},"mixed":"007"}

    {"at":"2024-03-10T08:05:22-0530","it`s; -- $x":"","window_start":-3,"weir_time":null,"x":0.125,"o":{"k":1,"s":"y\"","l":[4,5]},"mixed":7.0}
    {"at":"1969-12-31T23:59:59.5Z","it`s; -- $x":"-5","window_start":null,"weir_time":"a,b","x":null,"o":null,"mixed":[true]}
  table.csv: |
    when,city,temp,ok,count
    2024-01-01 00:00:00,"Oslo, NO",-1.5,true,3
    2024-01-01 00:00:30,Rome,NA,FALSE,
    2024-01-01 00:00:10,,12,,7
    when,city,temp,ok,count
    2024-01-01 00:01:10,Rome,1e1,true,-2
  tabs.tsv: "ts\tname\n1700000000.25\ta b\n1700000001.5\tc\n"
  parts/a.jsonl.gz: |
    {"ts":1700000005000,"v":1}
    {"ts":1700000001000,"v":2}
  parts/a2.jsonl.gz: |
    {"ts":1700000001000,"v":10}
    {"ts":1700000000000,"v":20}
    {"ts":1700000005000,"v":30}
  parts/other.txt: not data
  users.csv: |
    user,team,since
    ann,red,1.5
    ann,it's blue,
    cyd,green,3
  big.jsonl: |
    {"ts":1700000000000,"v":1,"s":"1"}
    {"ts":1700000001000,"v":9223372036854775807,"s":"one"}
  kinds.jsonl: |
    {"ts":1700000000000,"kind":"number","s":"1"}
    {"ts":1700000001000,"kind":"word","s":"one"}
    {"ts":1700000002000,"kind":null,"s":"none"}
    {"ts":1700000003000,"kind":"number","s":"3"}
  dates.csv: |
    day,price
    1900-02-28T23:59:59.999Z, 1.50
    1965-01-03T12:30:45Z,n/a
    1968-12-30T00:00:00Z,-
    2000-02-29T00:00:01Z,
    2021-01-03T23:00:00Z,2
  floats.jsonl: |
    {"ts":1700000000000,"i":0,"x":0.0,"big":null,"same":0.1,"k":0}
    {"ts":1700000001000,"i":1,"x":-0.0,"big":1000000000.25,"same":0.1,"k":1}
    {"ts":1700000002000,"i":2,"x":0.5,"big":1000000000.5,"same":0.1,"k":0}
    {"ts":1700000003000,"i":3,"x":-0.5,"big":1000000000.75,"same":0.1,"k":1}
    {"ts":1700000004000,"i":4,"x":2.5,"big":null,"same":0.1,"k":0}
    {"ts":1700000005000,"i":5,"x":null,"big":1000000001.25,"same":0.1,"k":1}
    {"ts":1700000006000,"i":6,"x":-0.0,"big":1000000001.5,"same":0.1,"k":0}
    {"ts":1700000007000,"i":7,"x":1e+300,"big":1000000001.75,"same":0.1,"k":1}

cases:
  text-and-names:
    nodes:
      "odd `source'; --": {kind: file, path: odd.jsonl, time: at}
      shaped:
        kind: map
        from: "odd `source'; --"
        set:
          "new\nline'`": "\"it`s; -- $x\" || ';\n-- ' || '$' || '{env.HOME}\\'"
          trimmed: trim(weir_time) || '|' || rtrim(weir_time, 'b_')
          chars: length(weir_time)
          loud: upper(weir_time)
          parts: "concat_ws('/', left(weir_time, 4), right(weir_time, 3), substring(weir_time, 4, 1), window_start, x > 0)"
          found: "strpos(weir_time, '_') + if(contains(weir_time, ','), 10, 0)"
          edges: "starts_with(weir_time, '=') or ends_with(weir_time, ',b')"
          swapped: "replace(weir_time, '', 'x') || replace(weir_time, 'b', '$1')"
          alike: weir_time like '=_+_!_%' escape '!'
          caseless: weir_time ilike '%STRAßE_'
          word: regexp_extract(weir_time, '(\w+)\s$', 1)
          digest: md5(weir_time)
      results: {kind: file, from: shaped, path: results.jsonl, time_field: event}
      cells: {kind: map, from: shaped, emit: {a: '"it`s; -- $x"', b: weir_time, c: window_start, d: o.l, e: x > 0, f: event_time()}}
      table: {kind: file, from: cells, path: results.csv}
  numbers-and-times:
    nodes:
      odd: {kind: file, path: odd.jsonl, time: at}
      shaped:
        kind: map
        from: odd
        emit:
          rounded: round(x, 2)
          whole: cast(x * 10 as int) + sign(x) + div(window_start, 2) + abs(window_start)
          cut: trunc(x)
          nothing: x / (window_start - window_start)
          best: greatest(x, window_start, null)
          same: window_start is distinct from 2
          tried: try_cast("it`s; -- $x" as int)
          later: event_time() + 90m
          bucket: time_bucket(15m, event_time())
          millis: epoch_ms(event_time())
          age: event_time() - cast(at as timestamp) + 2s
          calendar: "concat_ws(' ', year(at), month(at), day(at), hour(at), minute(at), second(at), week(at), dayofweek(at), isodow(at), dayofyear(at), quarter(at))"
      results: {kind: file, from: shaped, path: results.jsonl}
  nested-values:
    nodes:
      odd: {kind: file, path: odd.jsonl, time: at}
      shaped: {kind: map, from: odd, set: {k: o.k * 2, s: o.s, last: "o.l[-1]", sum: "o.l[0] + o.l[1]", is_x: "o['s'] = 'x'", text: "mixed || '!'"}}
      results: {kind: file, from: shaped, path: results.jsonl}
      grouped: {kind: window, from: odd, type: tumbling, size: 1h, by: [mixed, o.k], aggregate: {n: count(*), all: collect(o), first: first(o.l), none: collect(o.s)}}
      groups: {kind: file, from: grouped, path: groups.jsonl}
  declared-fields-and-slack:
    nodes:
      shop: {kind: file, path: shop.jsonl, time: ts, time_format: epoch_ms, slack: 1s, fields: {ts: int, v: float}}
      orders: {kind: filter, from: shop, where: type = 'Order' and id < 2}
      results: {kind: file, from: orders, path: results.jsonl}
      missed: {kind: map, from: shop.late, emit: {n: n}}
      late: {kind: file, from: missed, path: late.jsonl, time_field: at}
      sums: {kind: window, from: shop, type: tumbling, size: 5s, by: user, aggregate: {v: sum(v), n: sum(n)}}
      totals: {kind: file, from: sums, path: totals.jsonl}
  tables:
    nodes:
      csv: {kind: file, path: table.csv, time: when}
      running: {kind: window, from: csv, type: global, aggregate: {total: sum(count), all_ok: bool_and(ok), city_before: first(city)}}
      results: {kind: file, from: running, path: results.jsonl}
      tsv: {kind: file, path: tabs.tsv, time: ts}
      tabs: {kind: file, from: tsv, path: tabs.jsonl, time_field: at, time_format: epoch_ms}
  several-files:
    nodes:
      parts: {kind: file, path: parts/a*.jsonl.gz, time: ts}
      running: {kind: window, from: parts, type: global, aggregate: {total: sum(v)}}
      results: {kind: file, from: running, path: results.jsonl}
  no-event-time:
    nodes:
      shop: {kind: file, path: shop.jsonl}
      fours: {kind: window, from: shop, type: hopping, size: 2 events, every: 3 events, by: user, aggregate: {ns: collect(n), v: avg(v), first: first(v)}}
      results: {kind: file, from: fours, path: results.jsonl, time_field: at}
  ties-in-windows:
    nodes:
      shop: &shop {kind: file, path: shop.jsonl, time: ts, time_format: epoch_ms}
      recent: {kind: window, from: shop, type: sliding, size: 3s, by: user, aggregate: {ns: collect(n), middle: median(v), above: v - avg(v)}}
      results: {kind: file, from: recent, path: results.jsonl}
      visits: {kind: window, from: shop, type: session, gap: 1s, by: user, aggregate: {first: first(n), last: last(v), ns: collect(n), middle: median(v)}}
      sessions: {kind: file, from: visits, path: sessions.jsonl, time_field: at}
      hops: {kind: window, from: shop, type: hopping, size: 6s, every: 4s, offset: 1s, by: [user, id], aggregate: {n: count(*), last: last(n), spread: var_pop(v)}}
      best: {kind: top, from: hops, order: "n desc, spread nulls first", limit: 3}
      ranked: {kind: window, from: best, type: global, aggregate: {so_far: sum(last)}}
      ranks: {kind: file, from: ranked, path: ranks.jsonl, time_field: at}
  ties-in-dedup-and-lookup:
    nodes:
      shop: *shop
      teams: {kind: lookup, from: shop, path: users.csv, match: {user: user}}
      once: {kind: dedup, from: teams, by: [user, type]}
      results: {kind: file, from: once, path: results.jsonl}
      again: {kind: file, from: once.duplicates, path: again.jsonl}
      known: {kind: lookup, from: shop, path: users.csv, match: {user: user}, type: inner}
      red: {kind: filter, from: known, where: user = 'ann' and since > 1}
      reds: {kind: file, from: red, path: reds.jsonl}
      calm: {kind: dedup, from: known.rest, by: user, within: 2s}
      unknown: {kind: file, from: calm, path: unknown.jsonl}
  ties-in-joins:
    nodes:
      shop: *shop
      split: {kind: route, from: shop, routes: {order: type = 'Order', pay: type = 'Pay'}}
      latest: {kind: join, from: {p: split.pay, o: split.order}, type: asof, where: o.user = p.user and o.id < 2 and p.id > 0, within: 4s}
      results: {kind: file, from: latest, path: results.jsonl, time_field: at}
      near: {kind: join, from: {o: split.order, p: split.pay}, where: o.id = p.id, within: 2s, emit: {o: o.n, p: p.n}}
      running: {kind: window, from: near, type: global, aggregate: {count: count(*)}}
      pairs: {kind: file, from: running, path: pairs.jsonl, time_field: at}
  sequences:
    nodes:
      shop: *shop
      paid:
        kind: pattern
        from: shop
        type_field: type
        pattern: every a=Order(v > 2) -> b=Pay(id = a.id) -> c=Ship(id = b.id)
        within: 20s
        emit: {a: a.n, b: b.n, c: c.n, took: event_time() - event_time(a)}
      counted: {kind: window, from: paid, type: global, aggregate: {count: count(*)}}
      results: {kind: file, from: counted, path: results.jsonl, time_field: at}
      repeated: {kind: pattern, from: {E: shop}, by: user, pattern: "every a=E -> [2] b=E", within: 2s, emit: {user: user, a: a.n, b: "b[1].n"}}
      repeats: {kind: file, from: repeated, path: repeats.jsonl, time_field: at}
      raised: {kind: pattern, from: shop, type_field: type, by: user, pattern: every a=Order -> b=Order(v > a.v), emit: {a: a.n, b: b.n}}
      raises: {kind: file, from: raised, path: raises.jsonl, time_field: at}
  pairs-and-absences:
    nodes:
      shop: *shop
      split: {kind: route, from: shop, routes: {order: type = 'Order', small: v < 5}}
      pairs: {kind: pattern, from: {A: split.order, B: split.small}, by: user, pattern: every a=A -> every b=B(id >= a.id), within: 3s, emit: {user: user, a: a.n, b: b.n}}
      results: {kind: file, from: pairs, path: results.jsonl, time_field: at}
      unpaid: {kind: pattern, from: shop, type_field: type, by: user, pattern: every a=Order -> (timer:interval(3s) and not Pay(id = a.id)), emit: {a: a.n}}
      absent: {kind: file, from: unpaid, path: absent.jsonl, time_field: at}
  overflow-stops:
    stops_with: "Weir node more: an int overflows"
    nodes:
      big: &big {kind: file, path: big.jsonl, time: ts}
      more: {kind: filter, from: big, where: v * 2 + 1 > 0}
      results: {kind: file, from: more, path: results.jsonl}
  failed-cast-stops:
    stops_with: "Weir node read: a value cannot be read as int"
    nodes:
      big: *big
      read: {kind: map, from: big, emit: {n: cast(s as int)}}
      results: {kind: file, from: read, path: results.jsonl}
  guarded-cast-goes-on:
    nodes:
      big: *big
      digits: {kind: filter, from: big, where: s regexp '^\d+$'}
      read: {kind: map, from: digits, set: {n: cast(s as int) + v}}
      large: {kind: filter, from: read, where: n > 1}
      results: {kind: file, from: large, path: results.jsonl}
  guards-come-first:
    nodes:
      kinds: {kind: file, path: kinds.jsonl, time: ts}
      numbers: {kind: filter, from: kinds, where: kind = 'number'}
      large: {kind: filter, from: numbers, where: cast(s as int) > 1}
      results: {kind: file, from: large, path: results.jsonl}
      words: {kind: filter, from: kinds, where: "s regexp '[a-z]'"}
      small: {kind: filter, from: words.rest, where: cast(s as int) < 2}
      others: {kind: file, from: small, path: others.jsonl}
      paired: {kind: join, from: {a: numbers, b: kinds}, within: 1s, where: cast(a.s as int) > 1, emit: {a: a.s, b: b.s}}
      pairs: {kind: file, from: paired, path: pairs.jsonl}
      csv: {kind: file, path: table.csv, time: when}
      warm: {kind: filter, from: csv, where: temp > 0}
      days: {kind: file, from: warm, path: days.jsonl}
  unread-field-stops:
    stops_with: "Weir node read: a value cannot be read as int"
    nodes:
      big: *big
      read: {kind: map, from: big, set: {n: cast(s as int)}}
      only: {kind: map, from: read, emit: {s: s}}
      results: {kind: file, from: only, path: results.jsonl}
  unread-declared-field-stops:
    stops_with: "Weir node big: a value is not a plain int"
    nodes:
      big: {kind: file, path: big.jsonl, time: ts, fields: {s: int}}
      only: {kind: map, from: big, emit: {ts: ts}}
      results: {kind: file, from: only, path: results.jsonl}
  unread-route-stops:
    stops_with: "Weir node split: a value cannot be read as int"
    nodes:
      big: *big
      split: {kind: route, from: big, routes: {all: v > 0, one: cast(s as int) = 1}}
      results: {kind: file, from: split.all, path: results.jsonl}
  unread-aggregate-stops:
    stops_with: "Weir node totals: a value cannot be read as int"
    nodes:
      big: *big
      totals: {kind: window, from: big, type: tumbling, size: 1m, aggregate: {n: count(*), most: max(cast(s as int))}}
      only: {kind: map, from: totals, emit: {n: n}}
      results: {kind: file, from: only, path: results.jsonl}
  chain-of-maps:
    nodes:
      shop: *shop
      a: {kind: map, from: shop, set: {v: v * v + v}}
      b: {kind: map, from: a, set: {v: v * 3 - v + n}}
      c: {kind: map, from: b, set: {v: "greatest(v, n, id) + v"}}
      d: {kind: map, from: c, set: {v: v * v - v}}
      e: {kind: map, from: d, set: {v: "coalesce(v, n) + v % 7"}}
      f: {kind: map, from: e, set: {v: "round(v / 7, 2)"}}
      results: {kind: file, from: f, path: results.jsonl}
  printed:
    nodes:
      shop: *shop
      orders: {kind: filter, from: shop, where: type = 'Order'}
      printer: {kind: stdout, from: orders, time_field: at}
  calendar:
    nodes:
      dates: {kind: file, path: dates.csv, time: day}
      timed: {kind: map, from: dates, emit: {t: event_time(), price: price}}
      parts:
        kind: map
        from: timed
        set:
          date: "concat_ws(' ', year(t), quarter(t), month(t), week(t), day(t), dayofyear(t), dayofweek(t), isodow(t))"
          clock: "concat_ws(' ', hour(t), minute(t), second(t))"
          bucket: time_bucket(7d, t)
      results: {kind: file, from: parts, path: results.jsonl, time_field: at, time_format: epoch_s}
  spread-far-from-zero:
    nodes:
      floats: &floats {kind: file, path: floats.jsonl, time: ts}
      running: {kind: window, from: floats, type: global, by: k, aggregate: &spreads {a: stddev(big), b: var_pop(big), c: stddev_pop(same), d: variance(same)}}
      results: {kind: file, from: running, path: results.jsonl}
      hourly: {kind: window, from: floats, type: tumbling, size: 1h, aggregate: *spreads}
      hours: {kind: file, from: hourly, path: hours.jsonl}
      visits: {kind: window, from: floats, type: session, gap: 5s, aggregate: *spreads}
      sessions: {kind: file, from: visits, path: sessions.jsonl}
      recent: {kind: window, from: floats, type: sliding, size: 3s, aggregate: *spreads}
      slides: {kind: file, from: recent, path: slides.jsonl}
      threes: {kind: window, from: floats, type: hopping, size: 3 events, every: 1 events, aggregate: *spreads}
      counts: {kind: file, from: threes, path: counts.jsonl}
  negative-zero:
    nodes:
      floats: *floats
      tested: {kind: map, from: floats, set: {listed: "x in (0, 2.5)", unlisted: x != 0 and x != 0.5, up: ceil(x)}}
      grouped: {kind: window, from: tested, type: global, by: up, aggregate: {n: count(*), kinds: count(distinct x)}}
      results: {kind: file, from: grouped, path: results.jsonl}
      equal: {kind: join, from: {a: floats, b: floats}, within: 1m, where: a.x = b.x, emit: {a: a.i, b: b.i}}
      pairs: {kind: file, from: equal, path: pairs.jsonl}
  no-number-stops:
    stops_with: "Weir node results: a float overflows"
    nodes:
      floats: *floats
      lost: {kind: map, from: floats, emit: {x: x * x - x * x}}
      results: {kind: file, from: lost, path: results.jsonl}
