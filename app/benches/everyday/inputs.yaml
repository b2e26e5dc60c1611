# Each input is what DuckDB writes for `query`, with these `options`. `time` is the field with the event time.

# Times without a zone, text with commas, missing values, and floats with all their digits.
trips.csv:
  time: started
  options: format csv
  query: &trips >
    select i as id, timestamp '2024-01-01' + to_milliseconds(i * 250) as started, 'cab-' || a % 3000 as cab, b % 260 as zone,
      ['Main St', 'Park Ave, North', 'Airport', 'Harbour Rd', '5th, 6th and 7th'][1 + c % 5] as street,
      40 + (a % 1000003) / 1000003 as lat, (c // 5 % 9000) / 100 as fare, if(d % 4 = 0, null, d // 4 % 20) as tip,
      1 + b // 260 % 6 as riders from random order by i
trips.parquet: {time: started, options: "format parquet, compression zstd", query: *trips}

# Epoch milliseconds, up to two seconds out of order.
metrics.jsonl:
  time: ts
  options: format json
  query: &metrics >
    select 1700000000000 + i * 20 + a % 100 * 20 as ts, i as id, 'host-' || b % 800 || '.example.net' as host,
      ['cpu', 'memory', 'disk', 'network'][1 + c % 4] as metric, (d % 10000) / 100 as value, d % 97 > 0 as up
    from random order by i
metrics.csv.gz: {time: ts, options: "format csv, compression gzip", query: *metrics}

# A list of objects in every event.
orders.jsonl:
  time: placed
  options: format json
  query: >
    select strftime(timestamp '2024-05-01' + to_milliseconds(i * 40), '%Y-%m-%dT%H:%M:%S.%f+00:00') as placed, i as id,
      {name: 'Customer ' || a % 50000, email: 'user' || a % 50000 || '@' || ['mail.test', 'example.org', 'shop.test'][1 + a % 3],
       vip: a % 11 = 0} as customer,
      list_transform(range(1 + b % 3), lambda n: {sku: 'SKU-' || (c + n * 7) % 2000, count: 1 + (d + n) % 4}) as items
    from random order by i

# One file for each tenth of the events.
days/*/*.csv:
  time: ts
  options: format csv, partition_by (part)
  query: >
    select i * 10 // events as part, 1700000000 + i // 10 as ts, i as id, 'user' || a % 20000 as name,
      ['open', 'click', 'buy', 'close'][1 + b % 4] as action, c % 5000 as millis from random order by i

service.log:
  time: time
  options: format csv, header false, quote '', escape '', delimiter '\t'
  query: >
    select 'time=' || strftime(timestamp '2024-02-01' + to_milliseconds(i * 15), '%Y-%m-%dT%H:%M:%S.%gZ')
      || ' level=' || ['info', 'info', 'info', 'warn', 'error'][1 + a % 5] || ' service=api-' || b % 12 || ' id=' || i
      || ' took=' || c % 900 || ' msg="request ' || ['done', 'timed out', 'refused by peer'][1 + d % 3] || '"'
    from random order by i

zones.csv:
  options: format csv
  query: select i as zone, 'borough-' || i % 6 as borough, i % 5 as band from range(260) t(i)

# READINGS stands for thirty columns of numbers, `r0` to `r29`.
plant.csv:
  time: taken
  options: format csv
  query: &plant >
    select timestamp '2024-06-01' + to_milliseconds(i * 20) as taken, i as id, a % 12 as machine,
      READINGS from random order by i
plant.parquet: {time: taken, options: format parquet, query: *plant}

# Events of a hundred thousand visitors on a million pages.
visits.parquet:
  time: seen
  options: format parquet
  query: &visits >
    select timestamp '2024-03-01' + to_milliseconds(i * 10) as seen, i as id, a % 100000 as visitor, b % 1000000 as page,
      ['enter', 'search', 'basket', 'pay'][1 + c % 4] as action, 'site-' || d % 400 as site, (c // 4 % 50000) / 100 as price
    from random order by i
visits.jsonl: {time: seen, options: format json, query: *visits}
visits.csv: {time: seen, options: format csv, query: *visits}

unordered.jsonl:
  time: ts
  options: format json
  query: select 1700000000000 + i * 10 as ts, i as id, 'host-' || a % 800 as host, b % 4 as level, c % 10000 as took from random order by d

pages.csv:
  options: format csv
  query: select i as page, 'section-' || i % 90 as section, i % 9 as rank from range(1000000) t(i)
