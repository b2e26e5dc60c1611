# Each job reads `input` as the source `events`, and writes the node `out`, or the port named in `from`. `duckdb` and
# `polars` are the same job for those programs. All agree if they give as many rows, and the same sum of `checksum`.

quoted-csv:
  input: trips.csv
  output: .csv
  checksum: id
  nodes: {out: {kind: filter, from: events, where: "street like '%,%' and tip is not null and fare > 60"}}
  duckdb: from events where street like '%,%' and tip is not null and fare > 60
  polars: events.filter(c.street.str.contains(',', literal=True), c.tip.is_not_null(), c.fare > 60)

case-and-math:
  input: trips.parquet
  output: .parquet
  checksum: band
  nodes:
    out:
      kind: map
      from: events
      emit:
        id: id
        band: case when fare < 10 then 1 when fare < 40 then 2 else 3 end
        total: round(fare * 1.08 + coalesce(tip, 0), 2)
        spread: sqrt(abs(lat - 40.5))
  duckdb: >
    select id, case when fare < 10 then 1 when fare < 40 then 2 else 3 end as band,
      round(fare * 1.08 + coalesce(tip, 0), 2) as total, sqrt(abs(lat - 40.5)) as spread from events
  polars: >
    events.select('id', band=pl.when(c.fare < 10).then(1).when(c.fare < 40).then(2).otherwise(3),
      total=(c.fare * 1.08 + c.tip.fill_null(0)).round(2), spread=(c.lat - 40.5).abs().sqrt())

time-parts:
  input: trips.parquet
  checksum: id
  nodes:
    rush: {kind: filter, from: events, where: "hour(started) in (0, 8, 17) and minute(started) < 30 and zone in (1, 5, 77, 132, 138)"}
    out: {kind: map, from: rush, emit: {id: id, day: "strftime(started, '%Y-%m-%d')"}}
  duckdb: >
    select id, strftime(started, '%Y-%m-%d') as day from events
    where hour(started) in (0, 8, 17) and minute(started) < 30 and zone in (1, 5, 77, 132, 138)
  polars: >
    events.filter(c.started.dt.hour().is_in([0, 8, 17]), c.started.dt.minute() < 30, c.zone.is_in([1, 5, 77, 132, 138]))
    .select('id', day=c.started.dt.strftime('%Y-%m-%d'))

small-lookup:
  input: trips.csv
  also: [zones.csv]
  checksum: riders
  nodes:
    placed: {kind: lookup, from: events, path: zones.csv, match: {zone: zone}}
    out: {kind: window, from: placed, type: tumbling, size: 1h, by: [borough], aggregate: {riders: sum(riders), fare: avg(fare), spread: stddev(fare)}}
  duckdb: >
    select time_bucket(interval 1 hour, started) as w, borough, sum(riders) as riders, avg(fare) as fare, stddev(fare) as spread
    from events left join 'zones.csv' using (zone) group by all
  polars: >
    events.join(pl.scan_csv(folder / 'zones.csv'), on='zone', how='left')
    .group_by(c.started.str.to_datetime().dt.truncate('1h'), 'borough').agg(c.riders.sum(), fare=c.fare.mean(), spread=c.fare.std())

top-cabs:
  input: trips.parquet
  checksum: n
  nodes:
    counts: {kind: window, from: events, type: tumbling, size: 2h, by: [cab], aggregate: {n: count(*)}}
    out: {kind: top, from: counts, order: "n desc, cab", limit: 10}
  duckdb: >
    from (select time_bucket(interval 2 hour, started) as w, cab, count(*) as n from events group by all)
    qualify row_number() over (partition by w order by n desc, cab) <= 10
  polars: events.group_by(c.started.dt.truncate('2h'), 'cab').agg(n=pl.len()).sort(['n', 'cab'], descending=[True, False]).group_by('started').head(10)

running-total:
  input: trips.parquet
  checksum: carried
  nodes:
    sums: {kind: state, from: events, by: [cab], initial: {carried: 0}, update: {carried: carried + riders}, where: carried % 100 = 0}
    out: {kind: map, from: sums, emit: {id: id, carried: carried}}
  duckdb: select id, sum(riders) over (partition by cab order by id) as carried from events qualify carried % 100 = 0
  polars: events.select('id', carried=c.riders.cum_sum().over('cab')).filter(c.carried % 100 == 0)

jittered-window:
  input: metrics.jsonl
  checksum: n
  nodes: {out: {kind: window, from: events, type: tumbling, size: 5m, by: [host, metric], aggregate: {n: count(*), low: min(value), high: max(value)}}}
  duckdb: select ts // 300000 as w, host, metric, count(*) as n, min(value) as low, max(value) as high from events group by all
  polars: events.group_by(c.ts // 300000, 'host', 'metric').agg(n=pl.len(), low=c.value.min(), high=c.value.max())

gzip-median:
  input: metrics.csv.gz
  checksum: n
  nodes: {out: {kind: window, from: events, type: tumbling, size: 1m, by: [metric], aggregate: {n: count(*), middle: median(value)}}}
  duckdb: select ts // 60000 as w, metric, count(*) as n, median(value) as middle from events group by all
  polars: events.group_by(c.ts // 60000, 'metric').agg(n=pl.len(), middle=c.value.median())

json-to-csv:
  input: metrics.jsonl
  output: .csv
  checksum: id
  nodes: {}
  duckdb: from events order by ts
  polars: events.sort('ts')

outage-join:
  input: metrics.jsonl
  checksum: id
  nodes:
    split: {kind: route, from: events, routes: {down: not up, high: value > 90}}
    out: {kind: join, from: {d: split.down, h: split.high}, where: d.host = h.host, between: [-5m, 0s], emit: {id: d.id, value: h.value}}
  duckdb: >
    select d.id, h.value from (from events where not up) d join (from events where value > 90) h
    on d.host = h.host and h.ts between d.ts - 300000 and d.ts

order-items:
  input: orders.jsonl
  checksum: sold
  nodes:
    each: {kind: explode, from: events, field: items, as: item}
    flat: {kind: map, from: each, emit: {sku: item.sku, count: item.count}}
    out: {kind: window, from: flat, type: tumbling, size: 1h, by: [sku], aggregate: {sold: sum(count)}}
  duckdb: >
    select w, item.sku, sum(item.count) as sold
    from (select time_bucket(interval 1 hour, placed::timestamp) as w, unnest(items) as item from events) group by all

many-likes:
  input: orders.jsonl
  checksum: id
  nodes:
    odd:
      kind: filter
      from: events
      where: >
        customer.email like '%1234%' or customer.email like '%999%' or customer.email like 'user7%.org'
        or customer.email like '%4242@%' or customer.email like '%0000%' or customer.email like '%31337%'
    out: {kind: map, from: odd, emit: {id: id, domain: "upper(split_part(customer.email, '@', 2))"}}
  duckdb: >
    select id, upper(split_part(customer.email, '@', 2)) as domain from events
    where customer.email like '%1234%' or customer.email like '%999%' or customer.email like 'user7%.org'
      or customer.email like '%4242@%' or customer.email like '%0000%' or customer.email like '%31337%'

daily-files:
  input: days/*/*.csv
  checksum: buyers
  nodes:
    bought: {kind: filter, from: events, where: action = 'buy'}
    out: {kind: window, from: bought, type: tumbling, size: 1h, aggregate: {buyers: count(distinct name), slowest: max(millis)}}
  duckdb: select ts // 3600 as w, count(distinct name) as buyers, max(millis) as slowest from events where action = 'buy' group by all
  polars: events.filter(c.action == 'buy').group_by(c.ts // 3600).agg(buyers=c.name.n_unique(), slowest=c.millis.max())

logfmt-errors:
  input: service.log
  checksum: took
  nodes:
    failed: {kind: filter, from: events, where: level = 'error' and took > 800}
    out: {kind: map, from: failed, emit: {service: service, took: took}}
  duckdb: >
    select f.service, f.took::int as took from (
      select regexp_extract(line, 'level=(\w+) service=(\S+) id=\d+ took=(\d+)', ['level', 'service', 'took']) as f from events)
    where f.level = 'error' and f.took::int > 800

three-rises:
  input: trips.parquet
  checksum: id
  nodes:
    out:
      kind: match
      from: events
      by: [cab]
      pattern: A B C
      define: {A: fare > 70, B: fare > prev(fare), C: fare > prev(fare)}
      after_match: skip to next row
      emit: {id: C.id}
  duckdb: >
    select id from events window w as (partition by cab order by id)
    qualify lag(fare, 2) over w > 70 and lag(fare) over w > lag(fare, 2) over w and fare > lag(fare) over w
  polars: >
    events.select('id', 'fare', b=c.fare.shift().over('cab'), a=c.fare.shift(2).over('cab'))
    .filter(c.a > 70, c.b > c.a, c.fare > c.b).select('id')

wide-csv:
  input: plant.csv
  checksum: id
  nodes:
    high: {kind: filter, from: events, where: r12 > 495}
    out: {kind: map, from: high, emit: {id: id, machine: machine, r12: r12}}
  duckdb: select id, machine, r12 from events where r12 > 495
  polars: events.filter(c.r12 > 495).select('id', 'machine', 'r12')

wide-parquet:
  input: plant.parquet
  checksum: n
  nodes: {out: {kind: window, from: events, type: tumbling, size: 5m, by: [machine], aggregate: {n: count(*), high: max(r20)}}}
  duckdb: select time_bucket(interval 5 minute, taken) as w, machine, count(*) as n, max(r20) as high from events group by all
  polars: events.group_by(c.taken.dt.truncate('5m'), 'machine').agg(n=pl.len(), high=c.r20.max())

csv-to-parquet:
  input: visits.csv
  output: .parquet
  checksum: id
  nodes: {}
  duckdb: from events
  polars: events

parquet-to-csv:
  input: visits.parquet
  output: .csv
  checksum: id
  nodes: {}
  duckdb: from events
  polars: events

json-filter:
  input: visits.jsonl
  checksum: id
  nodes: {out: {kind: filter, from: events, where: action = 'pay' and price > 300}}
  duckdb: from events where action = 'pay' and price > 300
  polars: events.filter(c.action == 'pay', c.price > 300)

sort:
  input: unordered.jsonl
  checksum: id
  nodes: {out: {kind: filter, from: events, where: level = 3}}
  duckdb: from events where level = 3 order by ts
  polars: events.filter(c.level == 3).sort('ts')

large-lookup:
  input: visits.parquet
  also: [pages.csv]
  checksum: id
  nodes:
    placed: {kind: lookup, from: events, path: pages.csv, match: {page: page}}
    out: {kind: filter, from: placed, where: rank = 1 and action = 'pay'}
  duckdb: from events left join 'pages.csv' using (page) where rank = 1 and action = 'pay'
  polars: events.join(pl.scan_csv(folder / 'pages.csv'), on='page', how='left').filter(c.rank == 1, c.action == 'pay')

many-groups:
  input: visits.parquet
  checksum: n
  nodes: {out: {kind: window, from: events, type: tumbling, size: 2h, by: [page], aggregate: {n: count(*), top: max(price)}, having: n > 2}}
  duckdb: select time_bucket(interval 2 hour, seen) as w, page, count(*) as n, max(price) as top from events group by all having n > 2
  polars: events.group_by(c.seen.dt.truncate('2h'), 'page').agg(n=pl.len(), top=c.price.max()).filter(c.n > 2)

sessions:
  input: visits.jsonl
  checksum: n
  nodes: {out: {kind: window, from: events, type: session, gap: 30m, by: [visitor], aggregate: {n: count(*)}}}
  duckdb: >
    with marked as (
      select visitor, id, (id - lag(id, 1, -180000) over (partition by visitor order by id) >= 180000)::int as opens from events),
    numbered as (select *, sum(opens) over (partition by visitor order by id) as session from marked)
    select visitor, min(id), max(id), count(*) as n from numbered group by visitor, session

moving-mean:
  input: visits.csv
  checksum: id
  nodes:
    recent: {kind: window, from: events, type: sliding, size: 20 events, by: [site], aggregate: {mean: avg(price)}, having: mean > 330.0001}
    out: {kind: map, from: recent, emit: {id: id, mean: mean}}
  duckdb: select id, avg(price) over (partition by site order by id rows 19 preceding) as mean from events qualify mean > 330.0001
  polars: events.select('id', mean=c.price.rolling_mean(20, min_samples=1).over('site')).filter(c.mean > 330.0001)

first-seen:
  input: visits.csv
  checksum: id
  nodes: {out: {kind: dedup, from: events, by: [visitor], within: 7d}}
  duckdb: from events qualify row_number() over (partition by visitor order by id) = 1
  polars: events.unique('visitor', keep='first', maintain_order=True)

asof-join:
  input: visits.parquet
  checksum: search
  nodes:
    split: {kind: route, from: events, routes: {paid: action = 'pay', searched: action = 'search'}}
    out: {kind: join, from: {p: split.paid, s: split.searched}, type: asof, within: 7d, where: p.visitor = s.visitor, emit: {id: p.id, search: s.id}}
  duckdb: >
    select p.id, s.id as search from (from events where action = 'pay') p
    asof left join (from events where action = 'search') s on p.visitor = s.visitor and p.seen >= s.seen
  polars: >
    events.filter(c.action == 'pay').join_asof(events.filter(c.action == 'search').select('seen', 'visitor', search='id'),
      on='seen', by='visitor', check_sortedness=False).select('id', 'search')

range-join:
  input: visits.parquet
  checksum: basket
  nodes:
    split: {kind: route, from: events, routes: {searched: action = 'search', added: action = 'basket'}}
    out: {kind: join, from: {s: split.searched, b: split.added}, where: abs(s.page - b.page) <= 10, between: [0s, 2m], emit: {search: s.id, basket: b.id}}
  duckdb: >
    select s.id as search, b.id as basket from (from events where action = 'search') s join (from events where action = 'basket') b
    on b.page between s.page - 10 and s.page + 10 where b.id - s.id between 0 and 12000

absence:
  input: visits.jsonl
  checksum: id
  nodes:
    out:
      kind: pattern
      from: events
      type_field: action
      by: [visitor]
      pattern: every b=basket -> (timer:interval(20 min) and not pay)
      emit: {id: b.id}
  duckdb: >
    select id from events where action in ('basket', 'pay')
    qualify action = 'basket' and coalesce(min(id) filter (action = 'pay') over (partition by visitor order by id desc) - id >= 120000, true)

epl-window:
  input: visits.jsonl
  checksum: id
  from: out.dear
  nodes:
    out:
      kind: epl
      from: {Visit: events}
      statements: "@name('dear') select id, sum(price) as total from Visit#groupwin(site)#length(30) group by site having sum(price) > 9000.005"
  duckdb: select id, sum(price) over (partition by site order by id rows 29 preceding) as total from events qualify total > 9000.005
