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
