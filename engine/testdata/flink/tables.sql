-- ==== aggregates ====

-- shop (file)
CREATE TEMPORARY TABLE `shop.table` (
  weir_arrival AS PROCTIME(),
  `ts` BIGINT,
  `n` BIGINT,
  `type` STRING,
  `user` STRING,
  `id` BIGINT,
  `v` BIGINT,
  weir_time AS COALESCE(CAST(CASE WHEN ABS(`ts` - 2.05E13) < 1.5E12 THEN 'Weir node shop: a time is neither an epoch number nor ISO 8601' END AS BIGINT), CASE WHEN ABS(`ts`) < 1E11 THEN (`ts` * 1000000) WHEN ABS(`ts`) < 1E14 THEN (`ts` * 1000) WHEN ABS(`ts`) < 1E17 THEN (`ts`) ELSE (`ts` / 1000) END)
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/shop.jsonl',
  'format' = 'json'
);
CREATE TEMPORARY VIEW `shop.records` AS
SELECT
  *,
  COUNT(*) OVER (ORDER BY weir_arrival ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS weir_number
FROM `shop.table`
WHERE COALESCE(CAST(CASE WHEN weir_time IS NULL THEN 'Weir node shop: an event has no time' END AS BIGINT), 0) = 0;
CREATE TEMPORARY VIEW `shop` AS
SELECT
  `ts`,
  `n`,
  `type`,
  `user`,
  `id`,
  `v`,
  weir_time,
  '0000' || LPAD(CAST(weir_number AS STRING), 16, '0') AS weir_order
FROM `shop.records`;

-- totals (aggregate)
CREATE TEMPORARY VIEW `totals.rows` AS
SELECT
  TRUE AS weir_row,
  `user` AS weir_key0,
  `type` AS weir_key1,
  weir_time AS weir_value0,
  `v` AS weir_value1,
  CAST(`v` AS DOUBLE) AS weir_value2,
  `id` AS weir_value3,
  (CAST(weir_time + 2000000000000000000 AS STRING) || weir_order) || U&'\0001' || CAST(`n` AS STRING) AS weir_value4,
  U&'\0002' || (CAST(weir_time + 2000000000000000000 AS STRING) || weir_order) || U&'\0001' || CAST(CASE WHEN (`v` > 7) THEN `n` END AS STRING) AS weir_value5
FROM `shop`;
CREATE TEMPORARY VIEW `totals.totals` AS
SELECT
  weir_key0,
  weir_key1,
  COUNT(weir_value0) AS weir_total0,
  SUM(weir_value1) AS weir_total1,
  SUM(weir_value2) AS weir_total2,
  COUNT(weir_value1) AS weir_total3,
  COUNT(DISTINCT weir_value3) AS weir_total4,
  VAR_SAMP(weir_value2) AS weir_total5,
  PERCENTILE(weir_value2, 5E-1) AS weir_total6,
  MAX(weir_value4) AS weir_total7,
  ARRAY_AGG(weir_value5) AS weir_total8,
  MAX(weir_value0) AS weir_total9
FROM `totals.rows`
GROUP BY weir_key0, weir_key1;
CREATE TEMPORARY VIEW `totals.values` AS
SELECT
  weir_key0 AS `user`,
  weir_key1 AS `type`,
  weir_total0 AS `rows`,
  COALESCE(CAST(CASE WHEN ABS(weir_total2 - weir_total1) > 1E18 THEN 'Weir node totals: an int overflows' END AS BIGINT), weir_total1) AS `total`,
  (CAST(COALESCE(CAST(CASE WHEN ABS(weir_total2 - weir_total1) > 1E18 THEN 'Weir node totals: an int overflows' END AS BIGINT), weir_total1) AS DOUBLE) / weir_total3) AS `mean`,
  weir_total4 AS `ids`,
  SQRT(CASE WHEN weir_total5 < 0 THEN 0E0 ELSE weir_total5 END) AS `spread`,
  weir_total6 AS `middle`,
  CAST(SUBSTRING(weir_total7, POSITION(U&'\0001' IN weir_total7) + 1) AS BIGINT) AS `newest`,
  NULLIF('[' || REGEXP_REPLACE(ARRAY_JOIN(ARRAY_SORT(weir_total8), ','), '\x02[^\x01]*\x01', '') || ']', '[]') AS `large`,
  weir_total9 AS `seen`
FROM `totals.totals`
WHERE (weir_total0 > 4);
CREATE TEMPORARY VIEW `totals` AS
SELECT `user`, `type`, `rows`, `total`, `mean`, `ids`, `spread`, `middle`, `newest`, `large`, `seen`
FROM (SELECT *, RAND() AS weir_fence FROM `totals.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence, `total`, `mean`) = '';

-- print_totals (stdout)
CREATE TEMPORARY TABLE `print_totals` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_totals'
);

-- counts (aggregate)
CREATE TEMPORARY VIEW `counts.rows` AS
SELECT
  TRUE AS weir_row,
  `user` AS weir_key0,
  `id` AS weir_key1,
  weir_time AS weir_value0,
  `v` AS weir_value1,
  CAST(`v` AS DOUBLE) AS weir_value2
FROM `shop`;
CREATE TEMPORARY VIEW `counts.totals` AS
SELECT
  weir_key0,
  weir_key1,
  COUNT(weir_value0) AS weir_total0,
  SUM(weir_value1) AS weir_total1,
  SUM(weir_value2) AS weir_total2
FROM `counts.rows`
GROUP BY weir_key0, weir_key1;
CREATE TEMPORARY VIEW `counts.values` AS
SELECT
  weir_key0 AS `user`,
  weir_key1 AS `id`,
  weir_total0 AS `times`,
  COALESCE(CAST(CASE WHEN ABS(weir_total2 - weir_total1) > 1E18 THEN 'Weir node counts: an int overflows' END AS BIGINT), weir_total1) AS `total`
FROM `counts.totals`;
CREATE TEMPORARY VIEW `counts` AS
SELECT `user`, `id`, `times`, `total`
FROM (SELECT *, RAND() AS weir_fence FROM `counts.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence, `total`) = '';

-- again (aggregate)
CREATE TEMPORARY VIEW `again.rows` AS
SELECT
  TRUE AS weir_row,
  `times` AS weir_key0,
  CAST(1 AS BIGINT) AS weir_value0,
  `total` AS weir_value1,
  CAST(`total` AS DOUBLE) AS weir_value2,
  `user` AS weir_value3,
  (`total` > 20) AS weir_value4
FROM `counts`;
CREATE TEMPORARY VIEW `again.totals` AS
SELECT
  weir_key0,
  COUNT(weir_value0) AS weir_total0,
  MIN(weir_value1) AS weir_total1,
  MAX(weir_value1) AS weir_total2,
  SUM(weir_value1) AS weir_total3,
  SUM(weir_value2) AS weir_total4,
  COUNT(weir_value1) AS weir_total5,
  COUNT(DISTINCT weir_value3) AS weir_total6,
  PERCENTILE(weir_value2, 5E-1) AS weir_total7,
  MIN(weir_value4) AS weir_total8
FROM `again.rows`
GROUP BY weir_key0;
CREATE TEMPORARY VIEW `again.values` AS
SELECT
  weir_key0 AS `times`,
  weir_total0 AS `groups`,
  weir_total1 AS `least`,
  weir_total2 AS `most`,
  (CAST(COALESCE(CAST(CASE WHEN ABS(weir_total4 - weir_total3) > 1E18 THEN 'Weir node again: an int overflows' END AS BIGINT), weir_total3) AS DOUBLE) / weir_total5) AS `mean`,
  weir_total6 AS `users`,
  weir_total7 AS `middle`,
  weir_total8 AS `all`
FROM `again.totals`;
CREATE TEMPORARY VIEW `again` AS
SELECT `times`, `groups`, `least`, `most`, `mean`, `users`, `middle`, `all`
FROM (SELECT *, RAND() AS weir_fence FROM `again.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence, `mean`) = '';

-- print_again (stdout)
CREATE TEMPORARY TABLE `print_again` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_again'
);

EXECUTE STATEMENT SET BEGIN
INSERT INTO `print_totals`
SELECT
  CONCAT('{',
    '"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"type":', COALESCE(CASE WHEN `type` IS NOT NULL THEN JSON_STRING(`type`) END, 'null'),
    ',"rows":', COALESCE(CAST(`rows` AS STRING), 'null'),
    ',"total":', COALESCE(CAST(`total` AS STRING), 'null'),
    ',"mean":', COALESCE(CAST(COALESCE(CAST(CAST(CASE WHEN `mean` * 0E0 <> 0 THEN 'Weir node print_totals: a float overflows' END AS BIGINT) AS DOUBLE), `mean`) AS STRING), 'null'),
    ',"ids":', COALESCE(CAST(`ids` AS STRING), 'null'),
    ',"spread":', COALESCE(CAST(COALESCE(CAST(CAST(CASE WHEN `spread` * 0E0 <> 0 THEN 'Weir node print_totals: a float overflows' END AS BIGINT) AS DOUBLE), `spread`) AS STRING), 'null'),
    ',"middle":', COALESCE(CAST(COALESCE(CAST(CAST(CASE WHEN `middle` * 0E0 <> 0 THEN 'Weir node print_totals: a float overflows' END AS BIGINT) AS DOUBLE), `middle`) AS STRING), 'null'),
    ',"newest":', COALESCE(CAST(`newest` AS STRING), 'null'),
    ',"large":', COALESCE(`large`, 'null'),
    ',"seen":', COALESCE(CASE WHEN (DATE_FORMAT(CAST(TO_TIMESTAMP_LTZ(((`seen` + 1000000000001000000) / 1000000 - 1000000000001), 0) AS TIMESTAMP(0)), 'yyyy-MM-dd''T''HH:mm:ss') || REGEXP_REPLACE('.' || LPAD(CAST(MOD(MOD(`seen`, 1000000) + 1000000, 1000000) AS STRING), 6, '0'), '\.000000\z|000\z', '') || 'Z') IS NOT NULL THEN JSON_STRING((DATE_FORMAT(CAST(TO_TIMESTAMP_LTZ(((`seen` + 1000000000001000000) / 1000000 - 1000000000001), 0) AS TIMESTAMP(0)), 'yyyy-MM-dd''T''HH:mm:ss') || REGEXP_REPLACE('.' || LPAD(CAST(MOD(MOD(`seen`, 1000000) + 1000000, 1000000) AS STRING), 6, '0'), '\.000000\z|000\z', '') || 'Z')) END, 'null'), '}')
FROM `totals`;
INSERT INTO `print_again`
SELECT
  CONCAT('{',
    '"times":', COALESCE(CAST(`times` AS STRING), 'null'),
    ',"groups":', COALESCE(CAST(`groups` AS STRING), 'null'),
    ',"least":', COALESCE(CAST(`least` AS STRING), 'null'),
    ',"most":', COALESCE(CAST(`most` AS STRING), 'null'),
    ',"mean":', COALESCE(CAST(COALESCE(CAST(CAST(CASE WHEN `mean` * 0E0 <> 0 THEN 'Weir node print_again: a float overflows' END AS BIGINT) AS DOUBLE), `mean`) AS STRING), 'null'),
    ',"users":', COALESCE(CAST(`users` AS STRING), 'null'),
    ',"middle":', COALESCE(CAST(COALESCE(CAST(CAST(CASE WHEN `middle` * 0E0 <> 0 THEN 'Weir node print_again: a float overflows' END AS BIGINT) AS DOUBLE), `middle`) AS STRING), 'null'),
    ',"all":', COALESCE(LOWER(CAST(`all` AS STRING)), 'null'), '}')
FROM `again`;
END;

-- ==== a-row-of-nothing ====

-- shop (file)
CREATE TEMPORARY TABLE `shop.table` (
  weir_arrival AS PROCTIME(),
  `ts` BIGINT,
  `n` BIGINT,
  `type` STRING,
  `user` STRING,
  `id` BIGINT,
  `v` BIGINT,
  weir_time AS COALESCE(CAST(CASE WHEN ABS(`ts` - 2.05E13) < 1.5E12 THEN 'Weir node shop: a time is neither an epoch number nor ISO 8601' END AS BIGINT), CASE WHEN ABS(`ts`) < 1E11 THEN (`ts` * 1000000) WHEN ABS(`ts`) < 1E14 THEN (`ts` * 1000) WHEN ABS(`ts`) < 1E17 THEN (`ts`) ELSE (`ts` / 1000) END)
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/shop.jsonl',
  'format' = 'json'
);
CREATE TEMPORARY VIEW `shop.records` AS
SELECT
  *,
  COUNT(*) OVER (ORDER BY weir_arrival ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS weir_number
FROM `shop.table`
WHERE COALESCE(CAST(CASE WHEN weir_time IS NULL THEN 'Weir node shop: an event has no time' END AS BIGINT), 0) = 0;
CREATE TEMPORARY VIEW `shop` AS
SELECT
  `ts`,
  `n`,
  `type`,
  `user`,
  `id`,
  `v`,
  weir_time,
  '0000' || LPAD(CAST(weir_number AS STRING), 16, '0') AS weir_order
FROM `shop.records`;

-- none (filter)
CREATE TEMPORARY VIEW `none` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time, weir_order
FROM `shop`
WHERE (`n` > 1000);

-- never (aggregate)
CREATE TEMPORARY VIEW `never.rows` AS
SELECT
  TRUE AS weir_row,
  weir_time AS weir_value0,
  `v` AS weir_value1,
  CAST(`v` AS DOUBLE) AS weir_value2,
  `user` AS weir_value3,
  U&'\0002' || (CAST(weir_time + 2000000000000000000 AS STRING) || weir_order) || U&'\0001' || CAST(`n` AS STRING) AS weir_value4
FROM `none`;
CREATE TEMPORARY VIEW `never.standing` AS
SELECT * FROM `never.rows`
UNION ALL
SELECT FALSE, CAST(NULL AS BIGINT), CAST(NULL AS BIGINT), CAST(NULL AS DOUBLE), CAST(NULL AS STRING), CAST(NULL AS STRING);
CREATE TEMPORARY VIEW `never.totals` AS
SELECT
  COUNT(weir_value0) AS weir_total0,
  SUM(weir_value1) AS weir_total1,
  SUM(weir_value2) AS weir_total2,
  MIN(weir_value3) AS weir_total3,
  ARRAY_AGG(weir_value4) AS weir_total4
FROM `never.standing`;
CREATE TEMPORARY VIEW `never.values` AS
SELECT
  weir_total0 AS `never`,
  COALESCE(CAST(CASE WHEN ABS(weir_total2 - weir_total1) > 1E18 THEN 'Weir node never: an int overflows' END AS BIGINT), weir_total1) AS `total`,
  weir_total3 AS `name`,
  NULLIF('[' || REGEXP_REPLACE(ARRAY_JOIN(ARRAY_SORT(weir_total4), ','), '\x02[^\x01]*\x01', '') || ']', '[]') AS `list`
FROM `never.totals`;
CREATE TEMPORARY VIEW `never` AS
SELECT `never`, `total`, `name`, `list`
FROM (SELECT *, RAND() AS weir_fence FROM `never.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence, `total`) = '';

-- print_never (stdout)
CREATE TEMPORARY TABLE `print_never` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_never'
);

-- counts (aggregate)
CREATE TEMPORARY VIEW `counts.rows` AS
SELECT
  TRUE AS weir_row,
  `user` AS weir_key0,
  `id` AS weir_key1,
  weir_time AS weir_value0,
  `v` AS weir_value1,
  CAST(`v` AS DOUBLE) AS weir_value2
FROM `shop`;
CREATE TEMPORARY VIEW `counts.totals` AS
SELECT
  weir_key0,
  weir_key1,
  COUNT(weir_value0) AS weir_total0,
  SUM(weir_value1) AS weir_total1,
  SUM(weir_value2) AS weir_total2
FROM `counts.rows`
GROUP BY weir_key0, weir_key1;
CREATE TEMPORARY VIEW `counts.values` AS
SELECT
  weir_key0 AS `user`,
  weir_key1 AS `id`,
  weir_total0 AS `times`,
  COALESCE(CAST(CASE WHEN ABS(weir_total2 - weir_total1) > 1E18 THEN 'Weir node counts: an int overflows' END AS BIGINT), weir_total1) AS `total`
FROM `counts.totals`;
CREATE TEMPORARY VIEW `counts` AS
SELECT `user`, `id`, `times`, `total`
FROM (SELECT *, RAND() AS weir_fence FROM `counts.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence, `total`) = '';

-- once (filter)
CREATE TEMPORARY VIEW `once` AS
SELECT `user`, `id`, `times`, `total`
FROM `counts`
WHERE (`times` < 2);

-- emptied (aggregate)
CREATE TEMPORARY VIEW `emptied.rows` AS
SELECT TRUE AS weir_row, CAST(1 AS BIGINT) AS weir_value0, `total` AS weir_value1
FROM `once`;
CREATE TEMPORARY VIEW `emptied.standing` AS
SELECT * FROM `emptied.rows`
UNION ALL
SELECT FALSE, CAST(NULL AS BIGINT), CAST(NULL AS BIGINT);
CREATE TEMPORARY VIEW `emptied.totals` AS
SELECT COUNT(weir_value0) AS weir_total0, MAX(weir_value1) AS weir_total1
FROM `emptied.standing`;
CREATE TEMPORARY VIEW `emptied` AS
SELECT weir_total0 AS `emptied`, weir_total1 AS `most`
FROM `emptied.totals`;

-- print_emptied (stdout)
CREATE TEMPORARY TABLE `print_emptied` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_emptied'
);

EXECUTE STATEMENT SET BEGIN
INSERT INTO `print_never`
SELECT
  CONCAT('{',
    '"never":', COALESCE(CAST(`never` AS STRING), 'null'),
    ',"total":', COALESCE(CAST(`total` AS STRING), 'null'),
    ',"name":', COALESCE(CASE WHEN `name` IS NOT NULL THEN JSON_STRING(`name`) END, 'null'),
    ',"list":', COALESCE(`list`, 'null'), '}')
FROM `never`;
INSERT INTO `print_emptied`
SELECT
  CONCAT('{',
    '"emptied":', COALESCE(CAST(`emptied` AS STRING), 'null'),
    ',"most":', COALESCE(CAST(`most` AS STRING), 'null'), '}')
FROM `emptied`;
END;

-- ==== steps-on-changes ====

-- shop (file)
CREATE TEMPORARY TABLE `shop.table` (
  `ts` BIGINT,
  `n` BIGINT,
  `type` STRING,
  `user` STRING,
  `id` BIGINT,
  `v` BIGINT,
  weir_time AS COALESCE(CAST(CASE WHEN ABS(`ts` - 2.05E13) < 1.5E12 THEN 'Weir node shop: a time is neither an epoch number nor ISO 8601' END AS BIGINT), CASE WHEN ABS(`ts`) < 1E11 THEN (`ts` * 1000000) WHEN ABS(`ts`) < 1E14 THEN (`ts` * 1000) WHEN ABS(`ts`) < 1E17 THEN (`ts`) ELSE (`ts` / 1000) END)
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/shop.jsonl',
  'format' = 'json'
);
CREATE TEMPORARY VIEW `shop` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `shop.table`
WHERE COALESCE(CAST(CASE WHEN weir_time IS NULL THEN 'Weir node shop: an event has no time' END AS BIGINT), 0) = 0;

-- counts (aggregate)
CREATE TEMPORARY VIEW `counts.rows` AS
SELECT
  TRUE AS weir_row,
  `user` AS weir_key0,
  `id` AS weir_key1,
  weir_time AS weir_value0,
  `v` AS weir_value1,
  CAST(`v` AS DOUBLE) AS weir_value2
FROM `shop`;
CREATE TEMPORARY VIEW `counts.totals` AS
SELECT
  weir_key0,
  weir_key1,
  COUNT(weir_value0) AS weir_total0,
  SUM(weir_value1) AS weir_total1,
  SUM(weir_value2) AS weir_total2
FROM `counts.rows`
GROUP BY weir_key0, weir_key1;
CREATE TEMPORARY VIEW `counts.values` AS
SELECT
  weir_key0 AS `user`,
  weir_key1 AS `id`,
  weir_total0 AS `times`,
  COALESCE(CAST(CASE WHEN ABS(weir_total2 - weir_total1) > 1E18 THEN 'Weir node counts: an int overflows' END AS BIGINT), weir_total1) AS `total`
FROM `counts.totals`;
CREATE TEMPORARY VIEW `counts` AS
SELECT `user`, `id`, `times`, `total`
FROM (SELECT *, RAND() AS weir_fence FROM `counts.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence, `total`) = '';

-- split (route)
CREATE TEMPORARY VIEW `split.few` AS
SELECT `user`, `id`, `times`, `total`
FROM `counts`
WHERE (`times` < 6);
CREATE TEMPORARY VIEW `split.rest` AS
SELECT `user`, `id`, `times`, `total`
FROM `counts`
WHERE ((`times` < 6) OR (`total` > 40)) IS NOT TRUE;

-- few (map)
CREATE TEMPORARY VIEW `few.values` AS
SELECT
  UPPER(`user`) AS `who`,
  COALESCE(CAST(CASE WHEN ABS((CAST(`total` AS DOUBLE) * 2) - (`total` * 2)) > 1E18 THEN 'Weir node few: an int overflows' END AS BIGINT), (`total` * 2)) AS `score`
FROM `split.few`;
CREATE TEMPORARY VIEW `few` AS
SELECT `who`, `score`
FROM (SELECT *, RAND() AS weir_fence FROM `few.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence, `score`) = '';

-- others (map)
CREATE TEMPORARY VIEW `others.values` AS
SELECT
  `user`,
  `times`,
  `total`,
  COALESCE(CAST(CASE WHEN ABS((CAST(`total` AS DOUBLE) - `times`) - (`total` - `times`)) > 1E18 THEN 'Weir node others: an int overflows' END AS BIGINT), (`total` - `times`)) AS `score`
FROM `split.rest`;
CREATE TEMPORARY VIEW `others` AS
SELECT `user`, `times`, `total`, `score`
FROM (SELECT *, RAND() AS weir_fence FROM `others.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence, `score`) = '';

-- first (filter)
CREATE TEMPORARY VIEW `first` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `shop`
WHERE (`n` < 3);

-- plain (map)
CREATE TEMPORARY VIEW `plain` AS
SELECT `type` AS `who`, `n` AS `score`, weir_time
FROM `first`;

-- print_steps (stdout)
CREATE TEMPORARY VIEW `print_steps.from` AS
SELECT
  `who`,
  `score`,
  CAST(NULL AS STRING) AS `user`,
  CAST(NULL AS BIGINT) AS `times`,
  CAST(NULL AS BIGINT) AS `total`
FROM `few`
UNION ALL
SELECT CAST(NULL AS STRING) AS `who`, `score`, `user`, `times`, `total`
FROM `others`
UNION ALL
SELECT
  `who`,
  `score`,
  CAST(NULL AS STRING) AS `user`,
  CAST(NULL AS BIGINT) AS `times`,
  CAST(NULL AS BIGINT) AS `total`
FROM `plain`;
CREATE TEMPORARY TABLE `print_steps` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_steps'
);

EXECUTE STATEMENT SET BEGIN
INSERT INTO `print_steps`
SELECT
  CONCAT('{',
    '"who":', COALESCE(CASE WHEN `who` IS NOT NULL THEN JSON_STRING(`who`) END, 'null'),
    ',"score":', COALESCE(CAST(`score` AS STRING), 'null'),
    ',"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"times":', COALESCE(CAST(`times` AS STRING), 'null'),
    ',"total":', COALESCE(CAST(`total` AS STRING), 'null'), '}')
FROM `print_steps.from`;
END;

-- ==== latest-and-ranks ====

-- shop (file)
CREATE TEMPORARY TABLE `shop.table` (
  weir_arrival AS PROCTIME(),
  `ts` BIGINT,
  `n` BIGINT,
  `type` STRING,
  `user` STRING,
  `id` BIGINT,
  `v` BIGINT,
  weir_time AS COALESCE(CAST(CASE WHEN ABS(`ts` - 2.05E13) < 1.5E12 THEN 'Weir node shop: a time is neither an epoch number nor ISO 8601' END AS BIGINT), CASE WHEN ABS(`ts`) < 1E11 THEN (`ts` * 1000000) WHEN ABS(`ts`) < 1E14 THEN (`ts` * 1000) WHEN ABS(`ts`) < 1E17 THEN (`ts`) ELSE (`ts` / 1000) END)
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/shop.jsonl',
  'format' = 'json'
);
CREATE TEMPORARY VIEW `shop.records` AS
SELECT
  *,
  COUNT(*) OVER (ORDER BY weir_arrival ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS weir_number
FROM `shop.table`
WHERE COALESCE(CAST(CASE WHEN weir_time IS NULL THEN 'Weir node shop: an event has no time' END AS BIGINT), 0) = 0;
CREATE TEMPORARY VIEW `shop` AS
SELECT
  `ts`,
  `n`,
  `type`,
  `user`,
  `id`,
  `v`,
  weir_time,
  '0000' || LPAD(CAST(weir_number AS STRING), 16, '0') AS weir_order
FROM `shop.records`;

-- present (latest)
CREATE TEMPORARY VIEW `present.keyed` AS
SELECT
  `ts`,
  `n`,
  `type`,
  `user`,
  `id`,
  `v`,
  weir_time,
  weir_order,
  (`type` = 'Ship') AS weir_key0,
  `user` AS weir_key1,
  `id` AS weir_key2
FROM `shop`;
CREATE TEMPORARY VIEW `present.ranked` AS
SELECT
  *,
  ROW_NUMBER() OVER (PARTITION BY weir_key1, weir_key2 ORDER BY weir_time DESC, weir_order DESC) AS weir_rank
FROM `present.keyed`;
CREATE TEMPORARY VIEW `present.values` AS
SELECT *
FROM `present.ranked`
WHERE weir_rank <= 2;
CREATE TEMPORARY VIEW `present.two` AS
SELECT *
FROM (SELECT *, RAND() AS weir_fence FROM `present.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence) = '';
CREATE TEMPORARY VIEW `present` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`
FROM `present.two`
WHERE weir_rank = 1 AND weir_key0 IS NOT TRUE;

-- print_present (stdout)
CREATE TEMPORARY TABLE `print_present` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_present'
);

-- best (rank)
CREATE TEMPORARY VIEW `best.keyed` AS
SELECT
  `ts`,
  `n`,
  `type`,
  `user`,
  `id`,
  `v`,
  weir_time,
  weir_order,
  `v` IS NULL AS weir_key0,
  `v` AS weir_key1,
  `type` AS weir_key2
FROM `shop`;
CREATE TEMPORARY VIEW `best.ranked` AS
SELECT
  *,
  ROW_NUMBER() OVER (PARTITION BY weir_key2 ORDER BY weir_key0 DESC, weir_key1 DESC, weir_time, weir_order) AS weir_rank
FROM `best.keyed`;
CREATE TEMPORARY VIEW `best` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_rank AS `best`
FROM `best.ranked`
WHERE weir_rank <= 4;

-- print_best (stdout)
CREATE TEMPORARY TABLE `print_best` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_best'
);

-- counts (aggregate)
CREATE TEMPORARY VIEW `counts.rows` AS
SELECT
  TRUE AS weir_row,
  `user` AS weir_key0,
  `id` AS weir_key1,
  weir_time AS weir_value0,
  `v` AS weir_value1,
  CAST(`v` AS DOUBLE) AS weir_value2
FROM `shop`;
CREATE TEMPORARY VIEW `counts.totals` AS
SELECT
  weir_key0,
  weir_key1,
  COUNT(weir_value0) AS weir_total0,
  SUM(weir_value1) AS weir_total1,
  SUM(weir_value2) AS weir_total2
FROM `counts.rows`
GROUP BY weir_key0, weir_key1;
CREATE TEMPORARY VIEW `counts.values` AS
SELECT
  weir_key0 AS `user`,
  weir_key1 AS `id`,
  weir_total0 AS `times`,
  COALESCE(CAST(CASE WHEN ABS(weir_total2 - weir_total1) > 1E18 THEN 'Weir node counts: an int overflows' END AS BIGINT), weir_total1) AS `total`
FROM `counts.totals`;
CREATE TEMPORARY VIEW `counts` AS
SELECT `user`, `id`, `times`, `total`
FROM (SELECT *, RAND() AS weir_fence FROM `counts.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence, `total`) = '';

-- leaders (rank)
CREATE TEMPORARY VIEW `leaders.keyed` AS
SELECT
  `user`,
  `id`,
  `times`,
  `total`,
  `times` IS NULL AS weir_key0,
  `times` AS weir_key1,
  `user` IS NULL AS weir_key2,
  `user` AS weir_key3,
  `id` IS NULL AS weir_key4,
  `id` AS weir_key5
FROM `counts`;
CREATE TEMPORARY VIEW `leaders.ranked` AS
SELECT
  *,
  ROW_NUMBER() OVER (ORDER BY weir_key0, weir_key1 DESC, weir_key2, weir_key3, weir_key4, weir_key5) AS weir_rank
FROM `leaders.keyed`;
CREATE TEMPORARY VIEW `leaders` AS
SELECT `user`, `id`, `times`, `total`, weir_rank AS `leader`
FROM `leaders.ranked`
WHERE weir_rank <= 4;

-- print_leaders (stdout)
CREATE TEMPORARY TABLE `print_leaders` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_leaders'
);

-- poorest (rank)
CREATE TEMPORARY VIEW `poorest.keyed` AS
SELECT
  `user`,
  `id`,
  `times`,
  `total`,
  `total` IS NULL AS weir_key0,
  `total` AS weir_key1,
  `id` IS NULL AS weir_key2,
  `id` AS weir_key3,
  `user` AS weir_key4
FROM `counts`;
CREATE TEMPORARY VIEW `poorest.ranked` AS
SELECT
  *,
  ROW_NUMBER() OVER (PARTITION BY weir_key4 ORDER BY weir_key0, weir_key1, weir_key2, weir_key3) AS weir_rank
FROM `poorest.keyed`;
CREATE TEMPORARY VIEW `poorest` AS
SELECT `user`, `id`, `times`, `total`
FROM `poorest.ranked`
WHERE weir_rank <= 2;

-- print_poorest (stdout)
CREATE TEMPORARY TABLE `print_poorest` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_poorest'
);

-- winner (rank)
CREATE TEMPORARY VIEW `winner.keyed` AS
SELECT
  `ts`,
  `n`,
  `type`,
  `user`,
  `id`,
  `v`,
  weir_time,
  weir_order,
  `v` IS NULL AS weir_key0,
  `v` AS weir_key1,
  `user` AS weir_key2
FROM `shop`;
CREATE TEMPORARY VIEW `winner.ranked` AS
SELECT
  *,
  ROW_NUMBER() OVER (PARTITION BY weir_key2 ORDER BY weir_key0, weir_key1 DESC, weir_time, weir_order) AS weir_rank
FROM `winner.keyed`;
CREATE TEMPORARY VIEW `winner.values` AS
SELECT *
FROM `winner.ranked`
WHERE weir_rank <= 2;
CREATE TEMPORARY VIEW `winner.two` AS
SELECT *
FROM (SELECT *, RAND() AS weir_fence FROM `winner.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence) = '';
CREATE TEMPORARY VIEW `winner` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_rank AS `winner`
FROM `winner.two`
WHERE weir_rank = 1;

-- print_winner (stdout)
CREATE TEMPORARY TABLE `print_winner` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_winner'
);

-- richest (rank)
CREATE TEMPORARY VIEW `richest.keyed` AS
SELECT
  `user`,
  `id`,
  `times`,
  `total`,
  `total` IS NULL AS weir_key0,
  `total` AS weir_key1,
  `id` IS NULL AS weir_key2,
  `id` AS weir_key3,
  `user` AS weir_key4
FROM `counts`;
CREATE TEMPORARY VIEW `richest.ranked` AS
SELECT
  *,
  ROW_NUMBER() OVER (PARTITION BY weir_key4 ORDER BY weir_key0, weir_key1 DESC, weir_key2, weir_key3) AS weir_rank
FROM `richest.keyed`;
CREATE TEMPORARY VIEW `richest.values` AS
SELECT *
FROM `richest.ranked`
WHERE weir_rank <= 2;
CREATE TEMPORARY VIEW `richest.two` AS
SELECT *
FROM (SELECT *, RAND() AS weir_fence FROM `richest.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence) = '';
CREATE TEMPORARY VIEW `richest` AS
SELECT `user`, `id`, `times`, `total`, weir_rank AS `richest`
FROM `richest.two`
WHERE weir_rank = 1;

-- print_richest (stdout)
CREATE TEMPORARY TABLE `print_richest` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_richest'
);

EXECUTE STATEMENT SET BEGIN
INSERT INTO `print_present`
SELECT
  CONCAT('{',
    '"ts":', COALESCE(CAST(`ts` AS STRING), 'null'),
    ',"n":', COALESCE(CAST(`n` AS STRING), 'null'),
    ',"type":', COALESCE(CASE WHEN `type` IS NOT NULL THEN JSON_STRING(`type`) END, 'null'),
    ',"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'),
    ',"v":', COALESCE(CAST(`v` AS STRING), 'null'), '}')
FROM `present`;
INSERT INTO `print_best`
SELECT
  CONCAT('{',
    '"ts":', COALESCE(CAST(`ts` AS STRING), 'null'),
    ',"n":', COALESCE(CAST(`n` AS STRING), 'null'),
    ',"type":', COALESCE(CASE WHEN `type` IS NOT NULL THEN JSON_STRING(`type`) END, 'null'),
    ',"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'),
    ',"v":', COALESCE(CAST(`v` AS STRING), 'null'),
    ',"best":', COALESCE(CAST(`best` AS STRING), 'null'), '}')
FROM `best`;
INSERT INTO `print_leaders`
SELECT
  CONCAT('{',
    '"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'),
    ',"times":', COALESCE(CAST(`times` AS STRING), 'null'),
    ',"total":', COALESCE(CAST(`total` AS STRING), 'null'),
    ',"leader":', COALESCE(CAST(`leader` AS STRING), 'null'), '}')
FROM `leaders`;
INSERT INTO `print_poorest`
SELECT
  CONCAT('{',
    '"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'),
    ',"times":', COALESCE(CAST(`times` AS STRING), 'null'),
    ',"total":', COALESCE(CAST(`total` AS STRING), 'null'), '}')
FROM `poorest`;
INSERT INTO `print_winner`
SELECT
  CONCAT('{',
    '"ts":', COALESCE(CAST(`ts` AS STRING), 'null'),
    ',"n":', COALESCE(CAST(`n` AS STRING), 'null'),
    ',"type":', COALESCE(CASE WHEN `type` IS NOT NULL THEN JSON_STRING(`type`) END, 'null'),
    ',"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'),
    ',"v":', COALESCE(CAST(`v` AS STRING), 'null'),
    ',"winner":', COALESCE(CAST(`winner` AS STRING), 'null'), '}')
FROM `winner`;
INSERT INTO `print_richest`
SELECT
  CONCAT('{',
    '"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'),
    ',"times":', COALESCE(CAST(`times` AS STRING), 'null'),
    ',"total":', COALESCE(CAST(`total` AS STRING), 'null'),
    ',"richest":', COALESCE(CAST(`richest` AS STRING), 'null'), '}')
FROM `richest`;
END;

-- ==== table-joins ====

-- shop (file)
CREATE TEMPORARY TABLE `shop.table` (
  `ts` BIGINT,
  `n` BIGINT,
  `type` STRING,
  `user` STRING,
  `id` BIGINT,
  `v` BIGINT,
  weir_time AS COALESCE(CAST(CASE WHEN ABS(`ts` - 2.05E13) < 1.5E12 THEN 'Weir node shop: a time is neither an epoch number nor ISO 8601' END AS BIGINT), CASE WHEN ABS(`ts`) < 1E11 THEN (`ts` * 1000000) WHEN ABS(`ts`) < 1E14 THEN (`ts` * 1000) WHEN ABS(`ts`) < 1E17 THEN (`ts`) ELSE (`ts` / 1000) END)
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/shop.jsonl',
  'format' = 'json'
);
CREATE TEMPORARY VIEW `shop.values` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `shop.table`
WHERE COALESCE(CAST(CASE WHEN weir_time IS NULL THEN 'Weir node shop: an event has no time' END AS BIGINT), 0) = 0;
CREATE TEMPORARY VIEW `shop` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM (SELECT *, RAND() AS weir_fence FROM `shop.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence) = '';

-- counts (aggregate)
CREATE TEMPORARY VIEW `counts.rows` AS
SELECT
  TRUE AS weir_row,
  `user` AS weir_key0,
  `id` AS weir_key1,
  weir_time AS weir_value0,
  `v` AS weir_value1,
  CAST(`v` AS DOUBLE) AS weir_value2
FROM `shop`;
CREATE TEMPORARY VIEW `counts.totals` AS
SELECT
  weir_key0,
  weir_key1,
  COUNT(weir_value0) AS weir_total0,
  SUM(weir_value1) AS weir_total1,
  SUM(weir_value2) AS weir_total2
FROM `counts.rows`
GROUP BY weir_key0, weir_key1;
CREATE TEMPORARY VIEW `counts.values` AS
SELECT
  weir_key0 AS `user`,
  weir_key1 AS `id`,
  weir_total0 AS `times`,
  COALESCE(CAST(CASE WHEN ABS(weir_total2 - weir_total1) > 1E18 THEN 'Weir node counts: an int overflows' END AS BIGINT), weir_total1) AS `total`
FROM `counts.totals`;
CREATE TEMPORARY VIEW `counts` AS
SELECT `user`, `id`, `times`, `total`
FROM (SELECT *, RAND() AS weir_fence FROM `counts.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence, `total`) = '';

-- many (filter)
CREATE TEMPORARY VIEW `many.values` AS
SELECT `user`, `id`, `times`, `total`
FROM `counts`
WHERE (`times` > 6);
CREATE TEMPORARY VIEW `many` AS
SELECT `user`, `id`, `times`, `total`
FROM (SELECT *, RAND() AS weir_fence FROM `many.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence) = '';

-- ships (filter)
CREATE TEMPORARY VIEW `ships.values` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `shop`
WHERE (`type` = 'Ship');
CREATE TEMPORARY VIEW `ships` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM (SELECT *, RAND() AS weir_fence FROM `ships.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence) = '';

-- inner (join)
CREATE TEMPORARY VIEW `inner.left` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `ships`;
CREATE TEMPORARY VIEW `inner.right` AS
SELECT `user`, `id`, `times`, `total`, TRUE AS weir_is_there
FROM `many`;
CREATE TEMPORARY VIEW `inner` AS
SELECT l.`n` AS `inner`, r.`times` AS `times`, l.weir_time AS `at`
FROM `inner.left` AS l
INNER JOIN `inner.right` AS r ON (l.`user` = r.`user`)
  AND (l.`id` = r.`id`);

-- print_inner (stdout)
CREATE TEMPORARY TABLE `print_inner` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_inner'
);

-- left (join)
CREATE TEMPORARY VIEW `left.left` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `ships`;
CREATE TEMPORARY VIEW `left.right` AS
SELECT `user`, `id`, `times`, `total`, TRUE AS weir_is_there
FROM `many`;
CREATE TEMPORARY VIEW `left` AS
SELECT l.`n` AS `left`, r.`total` AS `total`, CAST(1 AS BIGINT) AS `one`
FROM `left.left` AS l
LEFT JOIN `left.right` AS r ON COALESCE('=' || CAST(l.`user` AS STRING), '') = COALESCE('=' || CAST(r.`user` AS STRING), '')
  AND (COALESCE(CAST(CASE WHEN ABS((CAST(l.`v` AS DOUBLE) * 8) - (l.`v` * 8)) > 1E18 THEN 'Weir node left: an int overflows' END AS BIGINT), (l.`v` * 8)) > r.`total`);

-- print_left (stdout)
CREATE TEMPORARY TABLE `print_left` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_left'
);

-- right (join)
CREATE TEMPORARY VIEW `right.left` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `ships`;
CREATE TEMPORARY VIEW `right.right` AS
SELECT `user`, `id`, `times`, `total`, TRUE AS weir_is_there
FROM `many`;
CREATE TEMPORARY VIEW `right` AS
SELECT l.`n` AS `right`, r.`total` AS `total`
FROM `right.left` AS l
RIGHT JOIN `right.right` AS r ON (l.`n` > COALESCE(CAST(CASE WHEN ABS((CAST(r.`total` AS DOUBLE) + 20) - (r.`total` + 20)) > 1E18 THEN 'Weir node right: an int overflows' END AS BIGINT), (r.`total` + 20)));

-- print_right (stdout)
CREATE TEMPORARY TABLE `print_right` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_right'
);

-- full (join)
CREATE TEMPORARY VIEW `full.left` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `ships`;
CREATE TEMPORARY VIEW `full.right` AS
SELECT `user`, `id`, `times`, `total`, TRUE AS weir_is_there
FROM `many`;
CREATE TEMPORARY VIEW `full` AS
SELECT
  l.`ts` AS `ts`,
  l.`n` AS `n`,
  l.`type` AS `type`,
  l.`user` AS `user`,
  l.`id` AS `id`,
  l.`v` AS `v`,
  r.`user` AS `m_user`,
  r.`id` AS `m_id`,
  r.`times` AS `times`,
  r.`total` AS `total`
FROM `full.left` AS l
FULL JOIN `full.right` AS r ON (l.`user` = r.`user`)
  AND (l.`id` = r.`id`)
  AND (l.`v` > 5);

-- print_full (stdout)
CREATE TEMPORARY TABLE `print_full` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_full'
);

EXECUTE STATEMENT SET BEGIN
INSERT INTO `print_inner`
SELECT
  CONCAT('{',
    '"inner":', COALESCE(CAST(`inner` AS STRING), 'null'),
    ',"times":', COALESCE(CAST(`times` AS STRING), 'null'),
    ',"at":', COALESCE(CASE WHEN (DATE_FORMAT(CAST(TO_TIMESTAMP_LTZ(((`at` + 1000000000001000000) / 1000000 - 1000000000001), 0) AS TIMESTAMP(0)), 'yyyy-MM-dd''T''HH:mm:ss') || REGEXP_REPLACE('.' || LPAD(CAST(MOD(MOD(`at`, 1000000) + 1000000, 1000000) AS STRING), 6, '0'), '\.000000\z|000\z', '') || 'Z') IS NOT NULL THEN JSON_STRING((DATE_FORMAT(CAST(TO_TIMESTAMP_LTZ(((`at` + 1000000000001000000) / 1000000 - 1000000000001), 0) AS TIMESTAMP(0)), 'yyyy-MM-dd''T''HH:mm:ss') || REGEXP_REPLACE('.' || LPAD(CAST(MOD(MOD(`at`, 1000000) + 1000000, 1000000) AS STRING), 6, '0'), '\.000000\z|000\z', '') || 'Z')) END, 'null'), '}')
FROM `inner`;
INSERT INTO `print_left`
SELECT
  CONCAT('{',
    '"left":', COALESCE(CAST(`left` AS STRING), 'null'),
    ',"total":', COALESCE(CAST(`total` AS STRING), 'null'),
    ',"one":', COALESCE(CAST(`one` AS STRING), 'null'), '}')
FROM `left`;
INSERT INTO `print_right`
SELECT
  CONCAT('{',
    '"right":', COALESCE(CAST(`right` AS STRING), 'null'),
    ',"total":', COALESCE(CAST(`total` AS STRING), 'null'), '}')
FROM `right`;
INSERT INTO `print_full`
SELECT
  CONCAT('{',
    '"ts":', COALESCE(CAST(`ts` AS STRING), 'null'),
    ',"n":', COALESCE(CAST(`n` AS STRING), 'null'),
    ',"type":', COALESCE(CASE WHEN `type` IS NOT NULL THEN JSON_STRING(`type`) END, 'null'),
    ',"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'),
    ',"v":', COALESCE(CAST(`v` AS STRING), 'null'),
    ',"m_user":', COALESCE(CASE WHEN `m_user` IS NOT NULL THEN JSON_STRING(`m_user`) END, 'null'),
    ',"m_id":', COALESCE(CAST(`m_id` AS STRING), 'null'),
    ',"times":', COALESCE(CAST(`times` AS STRING), 'null'),
    ',"total":', COALESCE(CAST(`total` AS STRING), 'null'), '}')
FROM `full`;
END;

-- ==== semi-joins ====

-- shop (file)
CREATE TEMPORARY TABLE `shop.table` (
  `ts` BIGINT,
  `n` BIGINT,
  `type` STRING,
  `user` STRING,
  `id` BIGINT,
  `v` BIGINT,
  weir_time AS COALESCE(CAST(CASE WHEN ABS(`ts` - 2.05E13) < 1.5E12 THEN 'Weir node shop: a time is neither an epoch number nor ISO 8601' END AS BIGINT), CASE WHEN ABS(`ts`) < 1E11 THEN (`ts` * 1000000) WHEN ABS(`ts`) < 1E14 THEN (`ts` * 1000) WHEN ABS(`ts`) < 1E17 THEN (`ts`) ELSE (`ts` / 1000) END)
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/shop.jsonl',
  'format' = 'json'
);
CREATE TEMPORARY VIEW `shop` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `shop.table`
WHERE COALESCE(CAST(CASE WHEN weir_time IS NULL THEN 'Weir node shop: an event has no time' END AS BIGINT), 0) = 0;

-- counts (aggregate)
CREATE TEMPORARY VIEW `counts.rows` AS
SELECT
  TRUE AS weir_row,
  `user` AS weir_key0,
  `id` AS weir_key1,
  weir_time AS weir_value0,
  `v` AS weir_value1,
  CAST(`v` AS DOUBLE) AS weir_value2
FROM `shop`;
CREATE TEMPORARY VIEW `counts.totals` AS
SELECT
  weir_key0,
  weir_key1,
  COUNT(weir_value0) AS weir_total0,
  SUM(weir_value1) AS weir_total1,
  SUM(weir_value2) AS weir_total2
FROM `counts.rows`
GROUP BY weir_key0, weir_key1;
CREATE TEMPORARY VIEW `counts.values` AS
SELECT
  weir_key0 AS `user`,
  weir_key1 AS `id`,
  weir_total0 AS `times`,
  COALESCE(CAST(CASE WHEN ABS(weir_total2 - weir_total1) > 1E18 THEN 'Weir node counts: an int overflows' END AS BIGINT), weir_total1) AS `total`
FROM `counts.totals`;
CREATE TEMPORARY VIEW `counts` AS
SELECT `user`, `id`, `times`, `total`
FROM (SELECT *, RAND() AS weir_fence FROM `counts.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence, `total`) = '';

-- many (filter)
CREATE TEMPORARY VIEW `many` AS
SELECT `user`, `id`, `times`, `total`
FROM `counts`
WHERE (`times` > 6);

-- ships (filter)
CREATE TEMPORARY VIEW `ships` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `shop`
WHERE (`type` = 'Ship');

-- semi (join)
CREATE TEMPORARY VIEW `semi.left` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `ships`;
CREATE TEMPORARY VIEW `semi.right` AS
SELECT `user`, `id`, `times`, `total`, TRUE AS weir_is_there
FROM `many`;
CREATE TEMPORARY VIEW `semi.lone` AS
SELECT l.*
FROM `semi.left` AS l
LEFT JOIN `semi.right` AS r ON (l.`user` = r.`user`)
  AND (l.`id` = r.`id`)
WHERE r.weir_is_there IS NULL;
CREATE TEMPORARY VIEW `semi.paired` AS
SELECT * FROM `semi.left`
EXCEPT ALL
SELECT * FROM `semi.lone`;
CREATE TEMPORARY VIEW `semi` AS
SELECT l.`n` AS `semi`
FROM `semi.paired` AS l;

-- print_semi (stdout)
CREATE TEMPORARY TABLE `print_semi` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_semi'
);

-- anti (join)
CREATE TEMPORARY VIEW `anti.left` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `ships`;
CREATE TEMPORARY VIEW `anti.right` AS
SELECT `user`, `id`, `times`, `total`, TRUE AS weir_is_there
FROM `many`;
CREATE TEMPORARY VIEW `anti.lone` AS
SELECT l.*
FROM `anti.left` AS l
LEFT JOIN `anti.right` AS r ON (l.`user` = r.`user`)
  AND (l.`v` > 4)
WHERE r.weir_is_there IS NULL;
CREATE TEMPORARY VIEW `anti` AS
SELECT l.`n` AS `anti`
FROM `anti.lone` AS l;

-- print_anti (stdout)
CREATE TEMPORARY TABLE `print_anti` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_anti'
);

-- mark (join)
CREATE TEMPORARY VIEW `mark.left` AS
SELECT `user`, `id`, `times`, `total`
FROM `counts`;
CREATE TEMPORARY VIEW `mark.right` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time, TRUE AS weir_is_there
FROM `ships`;
CREATE TEMPORARY VIEW `mark.lone` AS
SELECT l.*
FROM `mark.left` AS l
LEFT JOIN `mark.right` AS r ON COALESCE('=' || CAST(l.`user` AS STRING), '') = COALESCE('=' || CAST(r.`user` AS STRING), '')
  AND ((l.`total` < r.`n`) OR (r.`v` = l.`times`))
WHERE r.weir_is_there IS NULL;
CREATE TEMPORARY VIEW `mark.paired` AS
SELECT * FROM `mark.left`
EXCEPT ALL
SELECT * FROM `mark.lone`;
CREATE TEMPORARY VIEW `mark.marked` AS
SELECT *, TRUE AS weir_matched FROM `mark.paired`
UNION ALL
SELECT *, FALSE AS weir_matched FROM `mark.lone`;
CREATE TEMPORARY VIEW `mark` AS
SELECT
  l.`user` AS `user`,
  l.`id` AS `id`,
  l.`times` AS `times`,
  l.`total` AS `total`,
  l.weir_matched AS `matched`
FROM `mark.marked` AS l;

-- print_mark (stdout)
CREATE TEMPORARY TABLE `print_mark` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_mark'
);

-- any (join)
CREATE TEMPORARY VIEW `any.left` AS
SELECT `user`, `id`, `times`, `total`
FROM `many`;
CREATE TEMPORARY VIEW `any.right` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time, TRUE AS weir_is_there
FROM `ships`;
CREATE TEMPORARY VIEW `any.lone` AS
SELECT l.*
FROM `any.left` AS l
LEFT JOIN `any.right` AS r ON TRUE
WHERE r.weir_is_there IS NULL;
CREATE TEMPORARY VIEW `any.paired` AS
SELECT * FROM `any.left`
EXCEPT ALL
SELECT * FROM `any.lone`;
CREATE TEMPORARY VIEW `any.marked` AS
SELECT *, TRUE AS weir_matched FROM `any.paired`
UNION ALL
SELECT *, FALSE AS weir_matched FROM `any.lone`;
CREATE TEMPORARY VIEW `any` AS
SELECT CASE WHEN l.weir_matched THEN l.`total` ELSE CAST(0 AS BIGINT) END AS `any`
FROM `any.marked` AS l;

-- print_any (stdout)
CREATE TEMPORARY TABLE `print_any` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_any'
);

EXECUTE STATEMENT SET BEGIN
INSERT INTO `print_semi`
SELECT CONCAT('{',
    '"semi":', COALESCE(CAST(`semi` AS STRING), 'null'), '}')
FROM `semi`;
INSERT INTO `print_anti`
SELECT CONCAT('{',
    '"anti":', COALESCE(CAST(`anti` AS STRING), 'null'), '}')
FROM `anti`;
INSERT INTO `print_mark`
SELECT
  CONCAT('{',
    '"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'),
    ',"times":', COALESCE(CAST(`times` AS STRING), 'null'),
    ',"total":', COALESCE(CAST(`total` AS STRING), 'null'),
    ',"matched":', COALESCE(LOWER(CAST(`matched` AS STRING)), 'null'), '}')
FROM `mark`;
INSERT INTO `print_any`
SELECT CONCAT('{',
    '"any":', COALESCE(CAST(`any` AS STRING), 'null'), '}')
FROM `any`;
END;

-- ==== tables-that-only-grow ====

-- shop (file)
CREATE TEMPORARY TABLE `shop.table` (
  `ts` BIGINT,
  `n` BIGINT,
  `type` STRING,
  `user` STRING,
  `id` BIGINT,
  `v` BIGINT,
  weir_time AS COALESCE(CAST(CASE WHEN ABS(`ts` - 2.05E13) < 1.5E12 THEN 'Weir node shop: a time is neither an epoch number nor ISO 8601' END AS BIGINT), CASE WHEN ABS(`ts`) < 1E11 THEN (`ts` * 1000000) WHEN ABS(`ts`) < 1E14 THEN (`ts` * 1000) WHEN ABS(`ts`) < 1E17 THEN (`ts`) ELSE (`ts` / 1000) END)
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/shop.jsonl',
  'format' = 'json'
);
CREATE TEMPORARY VIEW `shop` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `shop.table`
WHERE COALESCE(CAST(CASE WHEN weir_time IS NULL THEN 'Weir node shop: an event has no time' END AS BIGINT), 0) = 0;

-- ships (filter)
CREATE TEMPORARY VIEW `ships` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `shop`
WHERE (`type` = 'Ship');

-- pays (filter)
CREATE TEMPORARY VIEW `pays` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `shop`
WHERE (`type` = 'Pay');

-- pairs (join)
CREATE TEMPORARY VIEW `pairs.left` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `ships`;
CREATE TEMPORARY VIEW `pairs.right` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time, TRUE AS weir_is_there
FROM `pays`;
CREATE TEMPORARY VIEW `pairs` AS
SELECT l.`n` AS `ship`, r.`n` AS `pay`, GREATEST(l.weir_time, r.weir_time) AS weir_time
FROM `pairs.left` AS l
INNER JOIN `pairs.right` AS r ON (l.`user` = r.`user`)
  AND (l.`v` = r.`v`);

-- write_pairs (file)
CREATE TEMPORARY TABLE `write_pairs` (
  line STRING
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/pairs.jsonl.parts',
  'format' = 'raw'
);

-- paid (join)
CREATE TEMPORARY VIEW `paid.left` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `ships`;
CREATE TEMPORARY VIEW `paid.right` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time, TRUE AS weir_is_there
FROM `pays`;
CREATE TEMPORARY VIEW `paid.arrived` AS
SELECT *, PROCTIME() AS weir_arrival
FROM `paid.left`;
CREATE TEMPORARY VIEW `paid.counted` AS
SELECT *, COUNT(*) OVER (PARTITION BY `ts`, `n`, `type`, `user`, `id`, `v`, weir_time ORDER BY weir_arrival ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS weir_copy
FROM `paid.arrived`;
CREATE TEMPORARY VIEW `paid.numbered` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time, weir_copy
FROM `paid.counted`;
CREATE TEMPORARY VIEW `paid.pairs` AS
SELECT l.`ts`, l.`n`, l.`type`, l.`user`, l.`id`, l.`v`, l.weir_time, l.weir_copy
FROM `paid.numbered` AS l
INNER JOIN `paid.right` AS r ON (l.`user` = r.`user`)
  AND (l.`v` = r.`v`);
CREATE TEMPORARY VIEW `paid.arrived 2` AS
SELECT *, PROCTIME() AS weir_arrival
FROM `paid.pairs`;
CREATE TEMPORARY VIEW `paid.counted 2` AS
SELECT *, COUNT(*) OVER (PARTITION BY `ts`, `n`, `type`, `user`, `id`, `v`, weir_time, weir_copy ORDER BY weir_arrival ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS weir_count
FROM `paid.arrived 2`;
CREATE TEMPORARY VIEW `paid.paired` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `paid.counted 2`
WHERE weir_count = 1;
CREATE TEMPORARY VIEW `paid` AS
SELECT l.`ts` AS `ts`, l.`n` AS `n`, l.`type` AS `type`, l.`user` AS `user`, l.`id` AS `id`, l.`v` AS `v`
FROM `paid.paired` AS l;

-- write_paid (file)
CREATE TEMPORARY TABLE `write_paid` (
  line STRING
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/paid.jsonl.parts',
  'format' = 'raw'
);

-- any (join)
CREATE TEMPORARY VIEW `any.left` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `ships`;
CREATE TEMPORARY VIEW `any.right` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time, TRUE AS weir_is_there
FROM `pays`;
CREATE TEMPORARY VIEW `any.arrived` AS
SELECT *, PROCTIME() AS weir_arrival
FROM `any.left`;
CREATE TEMPORARY VIEW `any.counted` AS
SELECT *, COUNT(*) OVER (PARTITION BY `ts`, `n`, `type`, `user`, `id`, `v`, weir_time ORDER BY weir_arrival ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS weir_copy
FROM `any.arrived`;
CREATE TEMPORARY VIEW `any.numbered` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time, weir_copy
FROM `any.counted`;
CREATE TEMPORARY VIEW `any.pairs` AS
SELECT l.`ts`, l.`n`, l.`type`, l.`user`, l.`id`, l.`v`, l.weir_time, l.weir_copy
FROM `any.numbered` AS l
INNER JOIN `any.right` AS r ON (r.`v` > 7);
CREATE TEMPORARY VIEW `any.arrived 2` AS
SELECT *, PROCTIME() AS weir_arrival
FROM `any.pairs`;
CREATE TEMPORARY VIEW `any.counted 2` AS
SELECT *, COUNT(*) OVER (PARTITION BY `ts`, `n`, `type`, `user`, `id`, `v`, weir_time, weir_copy ORDER BY weir_arrival ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS weir_count
FROM `any.arrived 2`;
CREATE TEMPORARY VIEW `any.paired` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `any.counted 2`
WHERE weir_count = 1;
CREATE TEMPORARY VIEW `any` AS
SELECT l.`ts` AS `ts`, l.`n` AS `n`, l.`type` AS `type`, l.`user` AS `user`, l.`id` AS `id`, l.`v` AS `v`
FROM `any.paired` AS l;

-- write_any (file)
CREATE TEMPORARY TABLE `write_any` (
  line STRING
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/any.jsonl.parts',
  'format' = 'raw'
);

-- a (map)
CREATE TEMPORARY VIEW `a` AS
SELECT `user`, `id`, weir_time
FROM `ships`;

-- b (map)
CREATE TEMPORARY VIEW `b` AS
SELECT `id`, `user`, weir_time
FROM `pays`;

-- known (join)
CREATE TEMPORARY VIEW `known.left` AS
SELECT `user`, `id`, weir_time
FROM `a`;
CREATE TEMPORARY VIEW `known.right` AS
SELECT `id`, `user`, weir_time, TRUE AS weir_is_there
FROM `b`;
CREATE TEMPORARY VIEW `known.arrived` AS
SELECT *, PROCTIME() AS weir_arrival
FROM `known.left`;
CREATE TEMPORARY VIEW `known.counted` AS
SELECT *, COUNT(*) OVER (PARTITION BY `user`, `id`, weir_time ORDER BY weir_arrival ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS weir_copy
FROM `known.arrived`;
CREATE TEMPORARY VIEW `known.numbered` AS
SELECT `user`, `id`, weir_time, weir_copy
FROM `known.counted`;
CREATE TEMPORARY VIEW `known.pairs` AS
SELECT l.`user`, l.`id`, l.weir_time, l.weir_copy
FROM `known.numbered` AS l
INNER JOIN `known.right` AS r ON (l.`id` > r.`id`)
  AND ((l.`user` = r.`user`) OR (l.`user` IS NULL));
CREATE TEMPORARY VIEW `known.arrived 2` AS
SELECT *, PROCTIME() AS weir_arrival
FROM `known.pairs`;
CREATE TEMPORARY VIEW `known.counted 2` AS
SELECT *, COUNT(*) OVER (PARTITION BY `user`, `id`, weir_time, weir_copy ORDER BY weir_arrival ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS weir_count
FROM `known.arrived 2`;
CREATE TEMPORARY VIEW `known.paired` AS
SELECT `user`, `id`, weir_time
FROM `known.counted 2`
WHERE weir_count = 1;
CREATE TEMPORARY VIEW `known` AS
SELECT l.`user` AS `user`, l.`id` AS `id`
FROM `known.paired` AS l;

-- write_known (file)
CREATE TEMPORARY TABLE `write_known` (
  line STRING
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/known.jsonl.parts',
  'format' = 'raw'
);

-- once (distinct)
CREATE TEMPORARY VIEW `once.both` AS
SELECT `user`, `id`, 0 AS weir_side
FROM `a`;
CREATE TEMPORARY VIEW `once.arrived` AS
SELECT *, PROCTIME() AS weir_arrival
FROM `once.both`;
CREATE TEMPORARY VIEW `once.counted` AS
SELECT *, COUNT(*) OVER (PARTITION BY `user`, `id` ORDER BY weir_arrival ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS weir_count, SUM(CAST(weir_side AS BIGINT)) OVER (PARTITION BY `user`, `id` ORDER BY weir_arrival ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS weir_rights
FROM `once.arrived`;
CREATE TEMPORARY VIEW `once.sided` AS
SELECT *, CASE WHEN weir_side = 1 THEN weir_rights ELSE weir_count - weir_rights END AS weir_own
FROM `once.counted`;
CREATE TEMPORARY VIEW `once` AS
SELECT `user`, `id`
FROM `once.sided`
WHERE weir_count = 1;

-- write_once (file)
CREATE TEMPORARY TABLE `write_once` (
  line STRING
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/once.jsonl.parts',
  'format' = 'raw'
);

-- either (set)
CREATE TEMPORARY VIEW `either.both` AS
SELECT `user`, `id`, 0 AS weir_side
FROM `a`
UNION ALL
SELECT `user`, `id`, 1 AS weir_side
FROM `b`;
CREATE TEMPORARY VIEW `either.arrived` AS
SELECT *, PROCTIME() AS weir_arrival
FROM `either.both`;
CREATE TEMPORARY VIEW `either.counted` AS
SELECT *, COUNT(*) OVER (PARTITION BY `user`, `id` ORDER BY weir_arrival ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS weir_count, SUM(CAST(weir_side AS BIGINT)) OVER (PARTITION BY `user`, `id` ORDER BY weir_arrival ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS weir_rights
FROM `either.arrived`;
CREATE TEMPORARY VIEW `either.sided` AS
SELECT *, CASE WHEN weir_side = 1 THEN weir_rights ELSE weir_count - weir_rights END AS weir_own
FROM `either.counted`;
CREATE TEMPORARY VIEW `either` AS
SELECT `user`, `id`
FROM `either.sided`
WHERE weir_count = 1;

-- write_either (file)
CREATE TEMPORARY TABLE `write_either` (
  line STRING
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/either.jsonl.parts',
  'format' = 'raw'
);

-- all (set)
CREATE TEMPORARY VIEW `all.from` AS
SELECT `user`, `id`, weir_time
FROM `a`
UNION ALL
SELECT `user`, `id`, weir_time
FROM `b`;

-- write_all (file)
CREATE TEMPORARY TABLE `write_all` (
  line STRING
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/all.jsonl.parts',
  'format' = 'raw',
  'sink.parallelism' = '1'
);

-- both (set)
CREATE TEMPORARY VIEW `both.both` AS
SELECT `user`, `id`, 0 AS weir_side
FROM `a`
UNION ALL
SELECT `user`, `id`, 1 AS weir_side
FROM `b`;
CREATE TEMPORARY VIEW `both.arrived` AS
SELECT *, PROCTIME() AS weir_arrival
FROM `both.both`;
CREATE TEMPORARY VIEW `both.counted` AS
SELECT *, COUNT(*) OVER (PARTITION BY `user`, `id` ORDER BY weir_arrival ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS weir_count, SUM(CAST(weir_side AS BIGINT)) OVER (PARTITION BY `user`, `id` ORDER BY weir_arrival ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS weir_rights
FROM `both.arrived`;
CREATE TEMPORARY VIEW `both.sided` AS
SELECT *, CASE WHEN weir_side = 1 THEN weir_rights ELSE weir_count - weir_rights END AS weir_own
FROM `both.counted`;
CREATE TEMPORARY VIEW `both` AS
SELECT `user`, `id`
FROM `both.sided`
WHERE weir_own = 1 AND weir_count > 1;

-- write_both (file)
CREATE TEMPORARY TABLE `write_both` (
  line STRING
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/both.jsonl.parts',
  'format' = 'raw'
);

-- shared (set)
CREATE TEMPORARY VIEW `shared.both` AS
SELECT `user`, `id`, 0 AS weir_side
FROM `a`
UNION ALL
SELECT `user`, `id`, 1 AS weir_side
FROM `b`;
CREATE TEMPORARY VIEW `shared.arrived` AS
SELECT *, PROCTIME() AS weir_arrival
FROM `shared.both`;
CREATE TEMPORARY VIEW `shared.counted` AS
SELECT *, COUNT(*) OVER (PARTITION BY `user`, `id` ORDER BY weir_arrival ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS weir_count, SUM(CAST(weir_side AS BIGINT)) OVER (PARTITION BY `user`, `id` ORDER BY weir_arrival ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS weir_rights
FROM `shared.arrived`;
CREATE TEMPORARY VIEW `shared.sided` AS
SELECT *, CASE WHEN weir_side = 1 THEN weir_rights ELSE weir_count - weir_rights END AS weir_own
FROM `shared.counted`;
CREATE TEMPORARY VIEW `shared` AS
SELECT `user`, `id`
FROM `shared.sided`
WHERE weir_own <= weir_count - weir_own;

-- write_shared (file)
CREATE TEMPORARY TABLE `write_shared` (
  line STRING
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/shared.jsonl.parts',
  'format' = 'raw'
);

EXECUTE STATEMENT SET BEGIN
INSERT INTO `write_pairs`
SELECT
  CONCAT('{',
    '"ship":', COALESCE(CAST(`ship` AS STRING), 'null'),
    ',"pay":', COALESCE(CAST(`pay` AS STRING), 'null'),
    ',"at":', COALESCE(CASE WHEN (DATE_FORMAT(CAST(TO_TIMESTAMP_LTZ(((weir_time + 1000000000001000000) / 1000000 - 1000000000001), 0) AS TIMESTAMP(0)), 'yyyy-MM-dd''T''HH:mm:ss') || REGEXP_REPLACE('.' || LPAD(CAST(MOD(MOD(weir_time, 1000000) + 1000000, 1000000) AS STRING), 6, '0'), '\.000000\z|000\z', '') || 'Z') IS NOT NULL THEN JSON_STRING((DATE_FORMAT(CAST(TO_TIMESTAMP_LTZ(((weir_time + 1000000000001000000) / 1000000 - 1000000000001), 0) AS TIMESTAMP(0)), 'yyyy-MM-dd''T''HH:mm:ss') || REGEXP_REPLACE('.' || LPAD(CAST(MOD(MOD(weir_time, 1000000) + 1000000, 1000000) AS STRING), 6, '0'), '\.000000\z|000\z', '') || 'Z')) END, 'null'), '}')
FROM `pairs`;
INSERT INTO `write_paid`
SELECT
  CONCAT('{',
    '"ts":', COALESCE(CAST(`ts` AS STRING), 'null'),
    ',"n":', COALESCE(CAST(`n` AS STRING), 'null'),
    ',"type":', COALESCE(CASE WHEN `type` IS NOT NULL THEN JSON_STRING(`type`) END, 'null'),
    ',"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'),
    ',"v":', COALESCE(CAST(`v` AS STRING), 'null'), '}')
FROM `paid`;
INSERT INTO `write_any`
SELECT
  CONCAT('{',
    '"ts":', COALESCE(CAST(`ts` AS STRING), 'null'),
    ',"n":', COALESCE(CAST(`n` AS STRING), 'null'),
    ',"type":', COALESCE(CASE WHEN `type` IS NOT NULL THEN JSON_STRING(`type`) END, 'null'),
    ',"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'),
    ',"v":', COALESCE(CAST(`v` AS STRING), 'null'), '}')
FROM `any`;
INSERT INTO `write_known`
SELECT
  CONCAT('{',
    '"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'), '}')
FROM `known`;
INSERT INTO `write_once`
SELECT
  CONCAT('{',
    '"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'), '}')
FROM `once`;
INSERT INTO `write_either`
SELECT
  CONCAT('{',
    '"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'), '}')
FROM `either`;
INSERT INTO `write_all`
SELECT
  CONCAT('{',
    '"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'),
    ',"at":', COALESCE(CASE WHEN (DATE_FORMAT(CAST(TO_TIMESTAMP_LTZ(((weir_time + 1000000000001000000) / 1000000 - 1000000000001), 0) AS TIMESTAMP(0)), 'yyyy-MM-dd''T''HH:mm:ss') || REGEXP_REPLACE('.' || LPAD(CAST(MOD(MOD(weir_time, 1000000) + 1000000, 1000000) AS STRING), 6, '0'), '\.000000\z|000\z', '') || 'Z') IS NOT NULL THEN JSON_STRING((DATE_FORMAT(CAST(TO_TIMESTAMP_LTZ(((weir_time + 1000000000001000000) / 1000000 - 1000000000001), 0) AS TIMESTAMP(0)), 'yyyy-MM-dd''T''HH:mm:ss') || REGEXP_REPLACE('.' || LPAD(CAST(MOD(MOD(weir_time, 1000000) + 1000000, 1000000) AS STRING), 6, '0'), '\.000000\z|000\z', '') || 'Z')) END, 'null'), '}')
FROM `all.from`;
INSERT INTO `write_both`
SELECT
  CONCAT('{',
    '"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'), '}')
FROM `both`;
INSERT INTO `write_shared`
SELECT
  CONCAT('{',
    '"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'), '}')
FROM `shared`;
END;

-- ==== sets-that-change ====

-- shop (file)
CREATE TEMPORARY TABLE `shop.table` (
  weir_arrival AS PROCTIME(),
  `ts` BIGINT,
  `n` BIGINT,
  `type` STRING,
  `user` STRING,
  `id` BIGINT,
  `v` BIGINT,
  weir_time AS COALESCE(CAST(CASE WHEN ABS(`ts` - 2.05E13) < 1.5E12 THEN 'Weir node shop: a time is neither an epoch number nor ISO 8601' END AS BIGINT), CASE WHEN ABS(`ts`) < 1E11 THEN (`ts` * 1000000) WHEN ABS(`ts`) < 1E14 THEN (`ts` * 1000) WHEN ABS(`ts`) < 1E17 THEN (`ts`) ELSE (`ts` / 1000) END)
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/shop.jsonl',
  'format' = 'json'
);
CREATE TEMPORARY VIEW `shop.records` AS
SELECT
  *,
  COUNT(*) OVER (ORDER BY weir_arrival ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS weir_number
FROM `shop.table`
WHERE COALESCE(CAST(CASE WHEN weir_time IS NULL THEN 'Weir node shop: an event has no time' END AS BIGINT), 0) = 0;
CREATE TEMPORARY VIEW `shop` AS
SELECT
  `ts`,
  `n`,
  `type`,
  `user`,
  `id`,
  `v`,
  weir_time,
  '0000' || LPAD(CAST(weir_number AS STRING), 16, '0') AS weir_order
FROM `shop.records`;

-- present (latest)
CREATE TEMPORARY VIEW `present.keyed` AS
SELECT
  `ts`,
  `n`,
  `type`,
  `user`,
  `id`,
  `v`,
  weir_time,
  weir_order,
  `user` AS weir_key0,
  `type` AS weir_key1,
  `id` AS weir_key2
FROM `shop`;
CREATE TEMPORARY VIEW `present.ranked` AS
SELECT
  *,
  ROW_NUMBER() OVER (PARTITION BY weir_key0, weir_key1, weir_key2 ORDER BY weir_time DESC, weir_order DESC) AS weir_rank
FROM `present.keyed`;
CREATE TEMPORARY VIEW `present.values` AS
SELECT *
FROM `present.ranked`
WHERE weir_rank <= 2;
CREATE TEMPORARY VIEW `present.two` AS
SELECT *
FROM (SELECT *, RAND() AS weir_fence FROM `present.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence) = '';
CREATE TEMPORARY VIEW `present` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`
FROM `present.two`
WHERE weir_rank = 1;

-- a (map)
CREATE TEMPORARY VIEW `a` AS
SELECT `user`, (CAST(MOD(`v`, 2) AS BIGINT) = 1) AS `odd`
FROM `present`;

-- early (filter)
CREATE TEMPORARY VIEW `early` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time, weir_order
FROM `shop`
WHERE ((9 <= `n`) AND (`n` <= 15));

-- b (map)
CREATE TEMPORARY VIEW `b` AS
SELECT `user`, (CAST(MOD(`v`, 2) AS BIGINT) = 1) AS `odd`, weir_time, weir_order
FROM `early`;

-- once (distinct)
CREATE TEMPORARY VIEW `once` AS
SELECT DISTINCT `user`, `odd`
FROM `a`;

-- union (set)
CREATE TEMPORARY VIEW `union` AS
SELECT `user`, `odd`
FROM `a`
UNION
SELECT `user`, `odd`
FROM `b`;

-- both (set)
CREATE TEMPORARY VIEW `both` AS
SELECT `user`, `odd`
FROM `a`
INTERSECT
SELECT `user`, `odd`
FROM `b`;

-- shared (set)
CREATE TEMPORARY VIEW `shared` AS
SELECT `user`, `odd`
FROM `a`
INTERSECT ALL
SELECT `user`, `odd`
FROM `b`;

-- only (set)
CREATE TEMPORARY VIEW `only` AS
SELECT `user`, `odd`
FROM `a`
EXCEPT
SELECT `user`, `odd`
FROM `b`;

-- more (set)
CREATE TEMPORARY VIEW `more` AS
SELECT `user`, `odd`
FROM `a`
EXCEPT ALL
SELECT `user`, `odd`
FROM `b`;

-- once_named (map)
CREATE TEMPORARY VIEW `once_named` AS
SELECT `user`, `odd`, CAST('once' AS STRING) AS `of`
FROM `once`;

-- union_named (map)
CREATE TEMPORARY VIEW `union_named` AS
SELECT `user`, `odd`, CAST('union' AS STRING) AS `of`
FROM `union`;

-- both_named (map)
CREATE TEMPORARY VIEW `both_named` AS
SELECT `user`, `odd`, CAST('both' AS STRING) AS `of`
FROM `both`;

-- shared_named (map)
CREATE TEMPORARY VIEW `shared_named` AS
SELECT `user`, `odd`, CAST('shared' AS STRING) AS `of`
FROM `shared`;

-- only_named (map)
CREATE TEMPORARY VIEW `only_named` AS
SELECT `user`, `odd`, CAST('only' AS STRING) AS `of`
FROM `only`;

-- more_named (map)
CREATE TEMPORARY VIEW `more_named` AS
SELECT `user`, `odd`, CAST('more' AS STRING) AS `of`
FROM `more`;

-- print_sets (stdout)
CREATE TEMPORARY VIEW `print_sets.from` AS
SELECT `user`, `odd`, `of`
FROM `once_named`
UNION ALL
SELECT `user`, `odd`, `of`
FROM `union_named`
UNION ALL
SELECT `user`, `odd`, `of`
FROM `both_named`
UNION ALL
SELECT `user`, `odd`, `of`
FROM `shared_named`
UNION ALL
SELECT `user`, `odd`, `of`
FROM `only_named`
UNION ALL
SELECT `user`, `odd`, `of`
FROM `more_named`;
CREATE TEMPORARY TABLE `print_sets` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_sets'
);

EXECUTE STATEMENT SET BEGIN
INSERT INTO `print_sets`
SELECT
  CONCAT('{',
    '"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"odd":', COALESCE(LOWER(CAST(`odd` AS STRING)), 'null'),
    ',"of":', COALESCE(CASE WHEN `of` IS NOT NULL THEN JSON_STRING(`of`) END, 'null'), '}')
FROM `print_sets.from`;
END;

-- ==== cumulating ====

-- shop (file)
CREATE TEMPORARY TABLE `shop.table` (
  weir_arrival AS PROCTIME(),
  `ts` BIGINT,
  `n` BIGINT,
  `type` STRING,
  `user` STRING,
  `id` BIGINT,
  `v` BIGINT,
  weir_time AS COALESCE(CAST(CASE WHEN ABS(`ts` - 2.05E13) < 1.5E12 THEN 'Weir node shop: a time is neither an epoch number nor ISO 8601' END AS BIGINT), CASE WHEN ABS(`ts`) < 1E11 THEN (`ts` * 1000000) WHEN ABS(`ts`) < 1E14 THEN (`ts` * 1000) WHEN ABS(`ts`) < 1E17 THEN (`ts`) ELSE (`ts` / 1000) END),
  weir_clock AS CAST(TO_TIMESTAMP_LTZ(COALESCE((COALESCE(CAST(CASE WHEN ABS(`ts` - 2.05E13) < 1.5E12 THEN 'Weir node shop: a time is neither an epoch number nor ISO 8601' END AS BIGINT), CASE WHEN ABS(`ts`) < 1E11 THEN (`ts` * 1000000) WHEN ABS(`ts`) < 1E14 THEN (`ts` * 1000) WHEN ABS(`ts`) < 1E17 THEN (`ts`) ELSE (`ts` / 1000) END) + 172800000000), 0) / 1000, 3) AS TIMESTAMP(3)),
  WATERMARK FOR weir_clock AS weir_clock - INTERVAL '0 00:50:00.001' DAY(3) TO SECOND(3)
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/shop.jsonl',
  'format' = 'json'
);
CREATE TEMPORARY VIEW `shop.records` AS
SELECT
  *,
  COUNT(*) OVER (ORDER BY weir_arrival ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS weir_number
FROM `shop.table`
WHERE COALESCE(CAST(CASE WHEN weir_time IS NULL THEN 'Weir node shop: an event has no time' WHEN weir_clock <= CURRENT_WATERMARK(weir_clock) THEN 'Weir node shop: an event is further out of order than at the export, so export again or set slack' END AS BIGINT), 0) = 0;
CREATE TEMPORARY VIEW `shop` AS
SELECT
  `ts`,
  `n`,
  `type`,
  `user`,
  `id`,
  `v`,
  weir_time,
  weir_clock,
  '0000' || LPAD(CAST(weir_number AS STRING), 16, '0') AS weir_order
FROM `shop.records`;

-- so_far (window)
CREATE TEMPORARY VIEW `so_far.rows` AS
SELECT
  weir_time,
  weir_clock,
  weir_order,
  `user` AS weir_key0,
  weir_time AS weir_value0,
  `v` AS weir_value1,
  CAST(`v` AS DOUBLE) AS weir_value2,
  `id` AS weir_value3,
  (CAST(weir_time + 2000000000000000000 AS STRING) || weir_order) || U&'\0001' || CAST(`n` AS STRING) AS weir_value4
FROM `shop`;
CREATE TEMPORARY VIEW `so_far.totals` AS
SELECT
  ((EXTRACT(EPOCH FROM window_start) * 1000000 + MOD(EXTRACT(MILLISECOND FROM window_start), 1000) * 1000) - 172800000000) AS weir_start,
  ((EXTRACT(EPOCH FROM window_end) * 1000000 + MOD(EXTRACT(MILLISECOND FROM window_end), 1000) * 1000) - 172800000000) AS weir_end,
  ((EXTRACT(EPOCH FROM window_end) * 1000000 + MOD(EXTRACT(MILLISECOND FROM window_end), 1000) * 1000) - 172800000000) - 1 AS weir_time,
  window_time AS weir_clock,
  weir_key0,
  COUNT(weir_value0) AS weir_total0,
  SUM(weir_value1) AS weir_total1,
  SUM(weir_value2) AS weir_total2,
  COUNT(DISTINCT weir_value3) AS weir_total3,
  MAX(weir_value4) AS weir_total4
FROM TABLE(CUMULATE(TABLE `so_far.rows`, DESCRIPTOR(weir_clock), INTERVAL '3' SECOND, INTERVAL '12' SECOND))
GROUP BY window_start, window_end, window_time, weir_key0;
CREATE TEMPORARY VIEW `so_far.values` AS
SELECT
  weir_start AS `window_start_`,
  weir_end AS `window_end_`,
  weir_key0 AS `user`,
  weir_total0 AS `rows`,
  COALESCE(CAST(CASE WHEN ABS(weir_total2 - weir_total1) > 1E18 THEN 'Weir node so_far: an int overflows' END AS BIGINT), weir_total1) AS `total`,
  weir_total3 AS `ids`,
  CAST(SUBSTRING(weir_total4, POSITION(U&'\0001' IN weir_total4) + 1) AS BIGINT) AS `newest`,
  weir_time,
  weir_clock
FROM `so_far.totals`;
CREATE TEMPORARY VIEW `so_far` AS
SELECT `window_start_`, `window_end_`, `user`, `rows`, `total`, `ids`, `newest`, weir_time, weir_clock
FROM (SELECT *, RAND() AS weir_fence FROM `so_far.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence, `total`) = '';

-- write_so_far (file)
CREATE TEMPORARY TABLE `write_so_far` (
  line STRING
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/so_far.jsonl.parts',
  'format' = 'raw'
);

-- moved (window)
CREATE TEMPORARY VIEW `moved.rows` AS
SELECT
  weir_time,
  weir_clock,
  weir_order,
  `v` AS weir_value0,
  U&'\0002' || (CAST(weir_time + 2000000000000000000 AS STRING) || weir_order) || U&'\0001' || CAST(CASE WHEN (`v` > 7) THEN `n` END AS STRING) AS weir_value1,
  weir_time AS weir_value2
FROM `shop`;
CREATE TEMPORARY VIEW `moved.totals` AS
SELECT
  ((EXTRACT(EPOCH FROM window_start) * 1000000 + MOD(EXTRACT(MILLISECOND FROM window_start), 1000) * 1000) - 172800000000) AS weir_start,
  ((EXTRACT(EPOCH FROM window_end) * 1000000 + MOD(EXTRACT(MILLISECOND FROM window_end), 1000) * 1000) - 172800000000) AS weir_end,
  ((EXTRACT(EPOCH FROM window_end) * 1000000 + MOD(EXTRACT(MILLISECOND FROM window_end), 1000) * 1000) - 172800000000) - 1 AS weir_time,
  window_time AS weir_clock,
  MAX(weir_value0) AS weir_total0,
  ARRAY_AGG(weir_value1) AS weir_total1,
  COUNT(weir_value2) AS weir_total2
FROM TABLE(CUMULATE(TABLE `moved.rows`, DESCRIPTOR(weir_clock), INTERVAL '2' SECOND, INTERVAL '14' SECOND, INTERVAL '3' SECOND))
GROUP BY window_start, window_end, window_time;
CREATE TEMPORARY VIEW `moved` AS
SELECT
  weir_start AS `window_start_`,
  weir_end AS `window_end_`,
  weir_total0 AS `most`,
  NULLIF('[' || REGEXP_REPLACE(ARRAY_JOIN(ARRAY_SORT(weir_total1), ','), '\x02[^\x01]*\x01', '') || ']', '[]') AS `list`,
  weir_time,
  weir_clock
FROM `moved.totals`
WHERE (weir_total2 > 2);

-- write_moved (file)
CREATE TEMPORARY TABLE `write_moved` (
  line STRING
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/moved.jsonl.parts',
  'format' = 'raw'
);

EXECUTE STATEMENT SET BEGIN
INSERT INTO `write_so_far`
SELECT
  CONCAT('{',
    '"window_start":', COALESCE(CASE WHEN (DATE_FORMAT(CAST(TO_TIMESTAMP_LTZ(((`window_start_` + 1000000000001000000) / 1000000 - 1000000000001), 0) AS TIMESTAMP(0)), 'yyyy-MM-dd''T''HH:mm:ss') || REGEXP_REPLACE('.' || LPAD(CAST(MOD(MOD(`window_start_`, 1000000) + 1000000, 1000000) AS STRING), 6, '0'), '\.000000\z|000\z', '') || 'Z') IS NOT NULL THEN JSON_STRING((DATE_FORMAT(CAST(TO_TIMESTAMP_LTZ(((`window_start_` + 1000000000001000000) / 1000000 - 1000000000001), 0) AS TIMESTAMP(0)), 'yyyy-MM-dd''T''HH:mm:ss') || REGEXP_REPLACE('.' || LPAD(CAST(MOD(MOD(`window_start_`, 1000000) + 1000000, 1000000) AS STRING), 6, '0'), '\.000000\z|000\z', '') || 'Z')) END, 'null'),
    ',"window_end":', COALESCE(CASE WHEN (DATE_FORMAT(CAST(TO_TIMESTAMP_LTZ(((`window_end_` + 1000000000001000000) / 1000000 - 1000000000001), 0) AS TIMESTAMP(0)), 'yyyy-MM-dd''T''HH:mm:ss') || REGEXP_REPLACE('.' || LPAD(CAST(MOD(MOD(`window_end_`, 1000000) + 1000000, 1000000) AS STRING), 6, '0'), '\.000000\z|000\z', '') || 'Z') IS NOT NULL THEN JSON_STRING((DATE_FORMAT(CAST(TO_TIMESTAMP_LTZ(((`window_end_` + 1000000000001000000) / 1000000 - 1000000000001), 0) AS TIMESTAMP(0)), 'yyyy-MM-dd''T''HH:mm:ss') || REGEXP_REPLACE('.' || LPAD(CAST(MOD(MOD(`window_end_`, 1000000) + 1000000, 1000000) AS STRING), 6, '0'), '\.000000\z|000\z', '') || 'Z')) END, 'null'),
    ',"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"rows":', COALESCE(CAST(`rows` AS STRING), 'null'),
    ',"total":', COALESCE(CAST(`total` AS STRING), 'null'),
    ',"ids":', COALESCE(CAST(`ids` AS STRING), 'null'),
    ',"newest":', COALESCE(CAST(`newest` AS STRING), 'null'),
    ',"at":', COALESCE(CASE WHEN (DATE_FORMAT(CAST(TO_TIMESTAMP_LTZ(((weir_time + 1000000000001000000) / 1000000 - 1000000000001), 0) AS TIMESTAMP(0)), 'yyyy-MM-dd''T''HH:mm:ss') || REGEXP_REPLACE('.' || LPAD(CAST(MOD(MOD(weir_time, 1000000) + 1000000, 1000000) AS STRING), 6, '0'), '\.000000\z|000\z', '') || 'Z') IS NOT NULL THEN JSON_STRING((DATE_FORMAT(CAST(TO_TIMESTAMP_LTZ(((weir_time + 1000000000001000000) / 1000000 - 1000000000001), 0) AS TIMESTAMP(0)), 'yyyy-MM-dd''T''HH:mm:ss') || REGEXP_REPLACE('.' || LPAD(CAST(MOD(MOD(weir_time, 1000000) + 1000000, 1000000) AS STRING), 6, '0'), '\.000000\z|000\z', '') || 'Z')) END, 'null'), '}')
FROM `so_far`;
INSERT INTO `write_moved`
SELECT
  CONCAT('{',
    '"window_start":', COALESCE(CASE WHEN (DATE_FORMAT(CAST(TO_TIMESTAMP_LTZ(((`window_start_` + 1000000000001000000) / 1000000 - 1000000000001), 0) AS TIMESTAMP(0)), 'yyyy-MM-dd''T''HH:mm:ss') || REGEXP_REPLACE('.' || LPAD(CAST(MOD(MOD(`window_start_`, 1000000) + 1000000, 1000000) AS STRING), 6, '0'), '\.000000\z|000\z', '') || 'Z') IS NOT NULL THEN JSON_STRING((DATE_FORMAT(CAST(TO_TIMESTAMP_LTZ(((`window_start_` + 1000000000001000000) / 1000000 - 1000000000001), 0) AS TIMESTAMP(0)), 'yyyy-MM-dd''T''HH:mm:ss') || REGEXP_REPLACE('.' || LPAD(CAST(MOD(MOD(`window_start_`, 1000000) + 1000000, 1000000) AS STRING), 6, '0'), '\.000000\z|000\z', '') || 'Z')) END, 'null'),
    ',"window_end":', COALESCE(CASE WHEN (DATE_FORMAT(CAST(TO_TIMESTAMP_LTZ(((`window_end_` + 1000000000001000000) / 1000000 - 1000000000001), 0) AS TIMESTAMP(0)), 'yyyy-MM-dd''T''HH:mm:ss') || REGEXP_REPLACE('.' || LPAD(CAST(MOD(MOD(`window_end_`, 1000000) + 1000000, 1000000) AS STRING), 6, '0'), '\.000000\z|000\z', '') || 'Z') IS NOT NULL THEN JSON_STRING((DATE_FORMAT(CAST(TO_TIMESTAMP_LTZ(((`window_end_` + 1000000000001000000) / 1000000 - 1000000000001), 0) AS TIMESTAMP(0)), 'yyyy-MM-dd''T''HH:mm:ss') || REGEXP_REPLACE('.' || LPAD(CAST(MOD(MOD(`window_end_`, 1000000) + 1000000, 1000000) AS STRING), 6, '0'), '\.000000\z|000\z', '') || 'Z')) END, 'null'),
    ',"most":', COALESCE(CAST(`most` AS STRING), 'null'),
    ',"list":', COALESCE(`list`, 'null'),
    ',"at":', COALESCE(CASE WHEN (DATE_FORMAT(CAST(TO_TIMESTAMP_LTZ(((weir_time + 1000000000001000000) / 1000000 - 1000000000001), 0) AS TIMESTAMP(0)), 'yyyy-MM-dd''T''HH:mm:ss') || REGEXP_REPLACE('.' || LPAD(CAST(MOD(MOD(weir_time, 1000000) + 1000000, 1000000) AS STRING), 6, '0'), '\.000000\z|000\z', '') || 'Z') IS NOT NULL THEN JSON_STRING((DATE_FORMAT(CAST(TO_TIMESTAMP_LTZ(((weir_time + 1000000000001000000) / 1000000 - 1000000000001), 0) AS TIMESTAMP(0)), 'yyyy-MM-dd''T''HH:mm:ss') || REGEXP_REPLACE('.' || LPAD(CAST(MOD(MOD(weir_time, 1000000) + 1000000, 1000000) AS STRING), 6, '0'), '\.000000\z|000\z', '') || 'Z')) END, 'null'), '}')
FROM `moved`;
END;

-- ==== queries ====

-- shop (file)
CREATE TEMPORARY TABLE `shop.table` (
  `ts` BIGINT,
  `n` BIGINT,
  `type` STRING,
  `user` STRING,
  `id` BIGINT,
  `v` BIGINT,
  weir_time AS COALESCE(CAST(CASE WHEN ABS(`ts` - 2.05E13) < 1.5E12 THEN 'Weir node shop: a time is neither an epoch number nor ISO 8601' END AS BIGINT), CASE WHEN ABS(`ts`) < 1E11 THEN (`ts` * 1000000) WHEN ABS(`ts`) < 1E14 THEN (`ts` * 1000) WHEN ABS(`ts`) < 1E17 THEN (`ts`) ELSE (`ts` / 1000) END)
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/shop.jsonl',
  'format' = 'json'
);
CREATE TEMPORARY VIEW `shop` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `shop.table`
WHERE COALESCE(CAST(CASE WHEN weir_time IS NULL THEN 'Weir node shop: an event has no time' END AS BIGINT), 0) = 0;

-- top/filter (filter)
CREATE TEMPORARY VIEW `top.filter` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `shop`
WHERE (`type` <> 'Ship');

-- top/aggregate (aggregate)
CREATE TEMPORARY VIEW `top.aggregate.rows` AS
SELECT
  TRUE AS weir_row,
  `user` AS weir_key0,
  `id` AS weir_key1,
  `v` AS weir_value0,
  CAST(`v` AS DOUBLE) AS weir_value1
FROM `top.filter`;
CREATE TEMPORARY VIEW `top.aggregate.totals` AS
SELECT weir_key0, weir_key1, SUM(weir_value0) AS weir_total0, SUM(weir_value1) AS weir_total1
FROM `top.aggregate.rows`
GROUP BY weir_key0, weir_key1;
CREATE TEMPORARY VIEW `top.aggregate.values` AS
SELECT
  weir_key0 AS `user`,
  weir_key1 AS `id`,
  COALESCE(CAST(CASE WHEN ABS(weir_total1 - weir_total0) > 1E18 THEN 'Weir node top.aggregate: an int overflows' END AS BIGINT), weir_total0) AS `spent`
FROM `top.aggregate.totals`;
CREATE TEMPORARY VIEW `top.aggregate` AS
SELECT `user`, `id`, `spent`
FROM (SELECT *, RAND() AS weir_fence FROM `top.aggregate.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence, `spent`) = '';

-- top/rank (rank)
CREATE TEMPORARY VIEW `top.rank.keyed` AS
SELECT
  `user`,
  `id`,
  `spent`,
  `spent` IS NULL AS weir_key0,
  `spent` AS weir_key1,
  `user` IS NULL AS weir_key2,
  `user` AS weir_key3,
  `id` IS NULL AS weir_key4,
  `id` AS weir_key5
FROM `top.aggregate`;
CREATE TEMPORARY VIEW `top.rank.ranked` AS
SELECT
  *,
  ROW_NUMBER() OVER (ORDER BY weir_key0, weir_key1 DESC, weir_key2, weir_key3, weir_key4, weir_key5) AS weir_rank
FROM `top.rank.keyed`;
CREATE TEMPORARY VIEW `top.rank` AS
SELECT `user`, `id`, `spent`
FROM `top.rank.ranked`
WHERE weir_rank <= 3;

-- print_top (stdout)
CREATE TEMPORARY TABLE `print_top` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_top'
);

-- above/aggregate (aggregate)
CREATE TEMPORARY VIEW `above.aggregate.rows` AS
SELECT TRUE AS weir_row, `type` AS weir_key0, `v` AS weir_value0, CAST(`v` AS DOUBLE) AS weir_value1
FROM `shop`;
CREATE TEMPORARY VIEW `above.aggregate.totals` AS
SELECT
  weir_key0,
  SUM(weir_value0) AS weir_total0,
  SUM(weir_value1) AS weir_total1,
  COUNT(weir_value0) AS weir_total2
FROM `above.aggregate.rows`
GROUP BY weir_key0;
CREATE TEMPORARY VIEW `above.aggregate.values` AS
SELECT
  weir_key0 AS `type`,
  (CAST(COALESCE(CAST(CASE WHEN ABS(weir_total1 - weir_total0) > 1E18 THEN 'Weir node above.aggregate: an int overflows' END AS BIGINT), weir_total0) AS DOUBLE) / weir_total2) AS `avg`
FROM `above.aggregate.totals`;
CREATE TEMPORARY VIEW `above.aggregate` AS
SELECT `type`, `avg`
FROM (SELECT *, RAND() AS weir_fence FROM `above.aggregate.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence, `avg`) = '';

-- above/join (join)
CREATE TEMPORARY VIEW `above.join.left` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `shop`;
CREATE TEMPORARY VIEW `above.join.right` AS
SELECT `type`, `avg`, TRUE AS weir_is_there
FROM `above.aggregate`;
CREATE TEMPORARY VIEW `above.join` AS
SELECT l.`n` AS `n`, l.`v` AS `v`, r.`avg` AS `avg`
FROM `above.join.left` AS l
LEFT JOIN `above.join.right` AS r ON (l.`type` = r.`type`);

-- above/filter (filter)
CREATE TEMPORARY VIEW `above.filter` AS
SELECT `n`, `v`, `avg`
FROM `above.join`
WHERE (CAST(`v` AS DOUBLE) > (`avg` + 3));

-- above/map (map)
CREATE TEMPORARY VIEW `above.map` AS
SELECT `n` AS `above`
FROM `above.filter`;

-- print_above (stdout)
CREATE TEMPORARY TABLE `print_above` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_above'
);

-- unpaid/filter (filter)
CREATE TEMPORARY VIEW `unpaid.filter` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `shop`
WHERE (`type` = 'Order');

-- unpaid/filter_2 (filter)
CREATE TEMPORARY VIEW `unpaid.filter_2` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `shop`
WHERE (`type` = 'Ship');

-- unpaid/join (join)
CREATE TEMPORARY VIEW `unpaid.join.left` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `unpaid.filter`;
CREATE TEMPORARY VIEW `unpaid.join.right` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time, TRUE AS weir_is_there
FROM `unpaid.filter_2`;
CREATE TEMPORARY VIEW `unpaid.join.lone` AS
SELECT l.*
FROM `unpaid.join.left` AS l
LEFT JOIN `unpaid.join.right` AS r ON (l.`v` = r.`v`)
WHERE r.weir_is_there IS NULL;
CREATE TEMPORARY VIEW `unpaid.join` AS
SELECT l.`n` AS `n`, l.`v` AS `v`
FROM `unpaid.join.lone` AS l;

-- unpaid/aggregate (aggregate)
CREATE TEMPORARY VIEW `unpaid.aggregate.rows` AS
SELECT TRUE AS weir_row, weir_time AS weir_value0, `v` AS weir_value1
FROM `unpaid.filter_2`;
CREATE TEMPORARY VIEW `unpaid.aggregate.standing` AS
SELECT * FROM `unpaid.aggregate.rows`
UNION ALL
SELECT FALSE, CAST(NULL AS BIGINT), CAST(NULL AS BIGINT);
CREATE TEMPORARY VIEW `unpaid.aggregate.totals` AS
SELECT COUNT(weir_value0) AS weir_total0, COUNT(weir_value1) AS weir_total1
FROM `unpaid.aggregate.standing`;
CREATE TEMPORARY VIEW `unpaid.aggregate` AS
SELECT (weir_total0 > 0) AS `has_rows`, (weir_total0 > weir_total1) AS `has_nulls`
FROM `unpaid.aggregate.totals`;

-- unpaid/join_2 (join)
CREATE TEMPORARY VIEW `unpaid.join_2.left` AS
SELECT `n`, `v`
FROM `unpaid.join`;
CREATE TEMPORARY VIEW `unpaid.join_2.right` AS
SELECT `has_rows`, `has_nulls`, TRUE AS weir_is_there
FROM `unpaid.aggregate`;
CREATE TEMPORARY VIEW `unpaid.join_2` AS
SELECT l.`n` AS `n`, l.`v` AS `v`, r.`has_rows` AS `has_rows`, r.`has_nulls` AS `has_nulls`
FROM `unpaid.join_2.left` AS l
INNER JOIN `unpaid.join_2.right` AS r ON TRUE;

-- unpaid/filter_3 (filter)
CREATE TEMPORARY VIEW `unpaid.filter_3` AS
SELECT `n`, `v`, `has_rows`, `has_nulls`
FROM `unpaid.join_2`
WHERE (NOT (`has_nulls` OR (`has_rows` AND (`v` IS NULL))));

-- unpaid/map (map)
CREATE TEMPORARY VIEW `unpaid.map` AS
SELECT `n` AS `unpaid`
FROM `unpaid.filter_3`;

-- print_unpaid (stdout)
CREATE TEMPORARY TABLE `print_unpaid` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_unpaid'
);

EXECUTE STATEMENT SET BEGIN
INSERT INTO `print_top`
SELECT
  CONCAT('{',
    '"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'),
    ',"spent":', COALESCE(CAST(`spent` AS STRING), 'null'), '}')
FROM `top.rank`;
INSERT INTO `print_above`
SELECT CONCAT('{',
    '"above":', COALESCE(CAST(`above` AS STRING), 'null'), '}')
FROM `above.map`;
INSERT INTO `print_unpaid`
SELECT CONCAT('{',
    '"unpaid":', COALESCE(CAST(`unpaid` AS STRING), 'null'), '}')
FROM `unpaid.map`;
END;

-- ==== final-tables ====

-- shop (file)
CREATE TEMPORARY TABLE `shop.table` (
  `ts` BIGINT,
  `n` BIGINT,
  `type` STRING,
  `user` STRING,
  `id` BIGINT,
  `v` BIGINT,
  weir_time AS COALESCE(CAST(CASE WHEN ABS(`ts` - 2.05E13) < 1.5E12 THEN 'Weir node shop: a time is neither an epoch number nor ISO 8601' END AS BIGINT), CASE WHEN ABS(`ts`) < 1E11 THEN (`ts` * 1000000) WHEN ABS(`ts`) < 1E14 THEN (`ts` * 1000) WHEN ABS(`ts`) < 1E17 THEN (`ts`) ELSE (`ts` / 1000) END)
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/shop.jsonl',
  'format' = 'json'
);
CREATE TEMPORARY VIEW `shop` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `shop.table`
WHERE COALESCE(CAST(CASE WHEN weir_time IS NULL THEN 'Weir node shop: an event has no time' END AS BIGINT), 0) = 0;

-- counts (aggregate)
CREATE TEMPORARY VIEW `counts.rows` AS
SELECT
  TRUE AS weir_row,
  `user` AS weir_key0,
  `id` AS weir_key1,
  weir_time AS weir_value0,
  `v` AS weir_value1,
  CAST(`v` AS DOUBLE) AS weir_value2
FROM `shop`;
CREATE TEMPORARY VIEW `counts.totals` AS
SELECT
  weir_key0,
  weir_key1,
  COUNT(weir_value0) AS weir_total0,
  SUM(weir_value1) AS weir_total1,
  SUM(weir_value2) AS weir_total2
FROM `counts.rows`
GROUP BY weir_key0, weir_key1;
CREATE TEMPORARY VIEW `counts.values` AS
SELECT
  weir_key0 AS `user`,
  weir_key1 AS `id`,
  weir_total0 AS `times`,
  COALESCE(CAST(CASE WHEN ABS(weir_total2 - weir_total1) > 1E18 THEN 'Weir node counts: an int overflows' END AS BIGINT), weir_total1) AS `total`
FROM `counts.totals`;
CREATE TEMPORARY VIEW `counts` AS
SELECT `user`, `id`, `times`, `total`
FROM (SELECT *, RAND() AS weir_fence FROM `counts.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence, `total`) = '';

-- write_counts/final (final)

-- write_counts (file)
CREATE TEMPORARY TABLE `write_counts` (
  line STRING
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/counts.jsonl.parts',
  'format' = 'raw'
);

-- shared (rank)
CREATE TEMPORARY VIEW `shared.keyed` AS
SELECT `user`, `id`, `times`, `total`, `times` IS NULL AS weir_key0, `times` AS weir_key1
FROM `counts`;
CREATE TEMPORARY VIEW `shared.ranked` AS
SELECT *, RANK() OVER (ORDER BY weir_key0, weir_key1) AS weir_rank
FROM `shared.keyed`;
CREATE TEMPORARY VIEW `shared` AS
SELECT `user`, `id`, `times`, `total`, weir_rank AS `place`
FROM `shared.ranked`
WHERE weir_rank <= 4;

-- write_shared/final (final)

-- write_shared (file)
CREATE TEMPORARY TABLE `write_shared` (
  line STRING
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/shared.jsonl.parts',
  'format' = 'raw'
);

-- dense (rank)
CREATE TEMPORARY VIEW `dense.keyed` AS
SELECT
  `ts`,
  `n`,
  `type`,
  `user`,
  `id`,
  `v`,
  weir_time,
  `v` IS NULL AS weir_key0,
  `v` AS weir_key1,
  `type` AS weir_key2
FROM `shop`;
CREATE TEMPORARY VIEW `dense.ranked` AS
SELECT *, DENSE_RANK() OVER (PARTITION BY weir_key2 ORDER BY weir_key0, weir_key1 DESC) AS weir_rank
FROM `dense.keyed`;
CREATE TEMPORARY VIEW `dense` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_rank AS `place`
FROM `dense.ranked`
WHERE weir_rank <= 2;

-- write_dense/final (final)

-- write_dense (file)
CREATE TEMPORARY TABLE `write_dense` (
  line STRING
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/dense.jsonl.parts',
  'format' = 'raw'
);

-- cities (file)
CREATE TEMPORARY TABLE `cities.table` (
  `user` STRING,
  `team` STRING,
  `since` STRING,
  weir_time AS CASE WHEN NOT (CONCAT_WS('', `user`, `team`, `since`) IN ('', 'userteamsince', U&'\FEFFuserteamsince')) THEN CAST(0 AS BIGINT) END
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/users.csv',
  'format' = 'csv',
  'csv.field-delimiter' = ','
);
CREATE TEMPORARY VIEW `cities.values` AS
SELECT
  NULLIF(`user`, '') AS `user`,
  NULLIF(`team`, '') AS `team`,
  COALESCE(CAST(CAST(CASE WHEN NOT REGEXP(TRIM(`since`), '\A[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\z') AND NOT REGEXP(`since`, '(?i)\A *(|na|n/a|n\.a\.|nan|null|none|nil|missing|\-|\-\-|–|—|\?|\.|\\n|\#n/a|\#div/0!|\#value!|\#ref!|\#num!) *\z') THEN 'Weir node cities: a value is not a plain float' END AS BIGINT) AS DOUBLE), CASE WHEN REGEXP(TRIM(`since`), '\A[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\z') THEN CAST(TRIM(`since`) AS DOUBLE) END) AS `since`
FROM `cities.table`
WHERE NOT (CONCAT_WS('', `user`, `team`, `since`) IN ('', 'userteamsince', U&'\FEFFuserteamsince')) AND COALESCE(CAST(CASE WHEN NOT (CONCAT_WS('', `user`, `team`, `since`) IN ('', 'userteamsince', U&'\FEFFuserteamsince')) AND weir_time IS NULL THEN 'Weir node cities: an event has no time' END AS BIGINT), 0) = 0;
CREATE TEMPORARY VIEW `cities` AS
SELECT `user`, `team`, `since`
FROM (SELECT *, RAND() AS weir_fence FROM `cities.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence, `since`) = '';

-- teams/join (join)
CREATE TEMPORARY VIEW `teams.join.left` AS
SELECT `user`, `team`, `since`
FROM `cities`;
CREATE TEMPORARY VIEW `teams.join.right` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time, TRUE AS weir_is_there
FROM `shop`;
CREATE TEMPORARY VIEW `teams.join` AS
SELECT l.`team` AS `team`, r.`n` AS `n`, r.`v` AS `v`
FROM `teams.join.left` AS l
LEFT JOIN `teams.join.right` AS r ON (l.`user` = r.`user`);

-- teams/aggregate (aggregate)
CREATE TEMPORARY VIEW `teams.aggregate.rows` AS
SELECT
  TRUE AS weir_row,
  `team` AS weir_key0,
  `n` AS weir_value0,
  `v` AS weir_value1,
  CAST(`v` AS DOUBLE) AS weir_value2
FROM `teams.join`;
CREATE TEMPORARY VIEW `teams.aggregate.totals` AS
SELECT
  weir_key0,
  COUNT(weir_value0) AS weir_total0,
  SUM(weir_value1) AS weir_total1,
  SUM(weir_value2) AS weir_total2,
  COUNT(weir_value1) AS weir_total3,
  PERCENTILE(weir_value2, 5E-1) AS weir_total4,
  VAR_SAMP(weir_value2) AS weir_total5
FROM `teams.aggregate.rows`
GROUP BY weir_key0;
CREATE TEMPORARY VIEW `teams.aggregate.values` AS
SELECT
  weir_key0 AS `team`,
  weir_total0 AS `events`,
  (CAST(COALESCE(CAST(CASE WHEN ABS(weir_total2 - weir_total1) > 1E18 THEN 'Weir node teams.aggregate: an int overflows' END AS BIGINT), weir_total1) AS DOUBLE) / weir_total3) AS `mean`,
  weir_total4 AS `middle`,
  SQRT(CASE WHEN weir_total5 < 0 THEN 0E0 ELSE weir_total5 END) AS `spread`
FROM `teams.aggregate.totals`;
CREATE TEMPORARY VIEW `teams.aggregate` AS
SELECT `team`, `events`, `mean`, `middle`, `spread`
FROM (SELECT *, RAND() AS weir_fence FROM `teams.aggregate.values`)
WHERE weir_fence < 1 OR JSON_ARRAY(weir_fence, `mean`) = '';

-- teams/final (final)

-- write_teams (file)
CREATE TEMPORARY TABLE `write_teams` (
  line STRING
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/teams.jsonl.parts',
  'format' = 'raw'
);

-- ships (filter)
CREATE TEMPORARY VIEW `ships` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `shop`
WHERE (`type` = 'Ship');

-- pays (filter)
CREATE TEMPORARY VIEW `pays` AS
SELECT `ts`, `n`, `type`, `user`, `id`, `v`, weir_time
FROM `shop`
WHERE (`type` = 'Pay');

-- a (map)
CREATE TEMPORARY VIEW `a` AS
SELECT `user`, `id`, weir_time
FROM `ships`;

-- b (map)
CREATE TEMPORARY VIEW `b` AS
SELECT `id`, `user`, weir_time
FROM `pays`;

-- both (set)
CREATE TEMPORARY VIEW `both` AS
SELECT `user`, `id`
FROM `a`
INTERSECT ALL
SELECT `user`, `id`
FROM `b`;

-- write_both (file)
CREATE TEMPORARY TABLE `write_both` (
  line STRING
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/both.jsonl.parts',
  'format' = 'raw'
);

-- marked (join)
CREATE TEMPORARY VIEW `marked.left` AS
SELECT `user`, `id`, weir_time
FROM `a`;
CREATE TEMPORARY VIEW `marked.right` AS
SELECT `id`, `user`, weir_time, TRUE AS weir_is_there
FROM `b`;
CREATE TEMPORARY VIEW `marked.lone` AS
SELECT l.*
FROM `marked.left` AS l
LEFT JOIN `marked.right` AS r ON (l.`id` > r.`id`)
  AND ((l.`user` = r.`user`) OR (l.`user` IS NULL))
WHERE r.weir_is_there IS NULL;
CREATE TEMPORARY VIEW `marked.paired` AS
SELECT * FROM `marked.left`
EXCEPT ALL
SELECT * FROM `marked.lone`;
CREATE TEMPORARY VIEW `marked.marked` AS
SELECT *, TRUE AS weir_matched FROM `marked.paired`
UNION ALL
SELECT *, FALSE AS weir_matched FROM `marked.lone`;
CREATE TEMPORARY VIEW `marked` AS
SELECT l.`user` AS `user`, l.`id` AS `id`, l.weir_matched AS `matched`
FROM `marked.marked` AS l;

-- write_marked/final (final)

-- write_marked (file)
CREATE TEMPORARY TABLE `write_marked` (
  line STRING
) WITH (
  'connector' = 'filesystem',
  'path' = 'file:///data/marked.jsonl.parts',
  'format' = 'raw'
);

-- whole (aggregate)
CREATE TEMPORARY VIEW `whole.rows` AS
SELECT TRUE AS weir_row, CAST(1 AS BIGINT) AS weir_value0, (CAST(`total` AS DOUBLE) / 2) AS weir_value1
FROM `counts`;
CREATE TEMPORARY VIEW `whole.standing` AS
SELECT * FROM `whole.rows`
UNION ALL
SELECT FALSE, CAST(NULL AS BIGINT), CAST(NULL AS DOUBLE);
CREATE TEMPORARY VIEW `whole.totals` AS
SELECT COUNT(weir_value0) AS weir_total0, SUM(weir_value1) AS weir_total1
FROM `whole.standing`;
CREATE TEMPORARY VIEW `whole` AS
SELECT weir_total0 AS `groups`, weir_total1 AS `half`
FROM `whole.totals`;

-- print_whole/final (final)

-- print_whole (stdout)
CREATE TEMPORARY TABLE `print_whole` (
  line STRING
) WITH (
  'connector' = 'print',
  'print-identifier' = 'print_whole'
);

EXECUTE STATEMENT SET BEGIN
INSERT INTO `write_counts`
SELECT
  CONCAT('{',
    '"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'),
    ',"times":', COALESCE(CAST(`times` AS STRING), 'null'),
    ',"total":', COALESCE(CAST(`total` AS STRING), 'null'), '}')
FROM `counts`;
INSERT INTO `write_shared`
SELECT
  CONCAT('{',
    '"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'),
    ',"times":', COALESCE(CAST(`times` AS STRING), 'null'),
    ',"total":', COALESCE(CAST(`total` AS STRING), 'null'),
    ',"place":', COALESCE(CAST(`place` AS STRING), 'null'), '}')
FROM `shared`;
INSERT INTO `write_dense`
SELECT
  CONCAT('{',
    '"ts":', COALESCE(CAST(`ts` AS STRING), 'null'),
    ',"n":', COALESCE(CAST(`n` AS STRING), 'null'),
    ',"type":', COALESCE(CASE WHEN `type` IS NOT NULL THEN JSON_STRING(`type`) END, 'null'),
    ',"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'),
    ',"v":', COALESCE(CAST(`v` AS STRING), 'null'),
    ',"place":', COALESCE(CAST(`place` AS STRING), 'null'), '}')
FROM `dense`;
INSERT INTO `write_teams`
SELECT
  CONCAT('{',
    '"team":', COALESCE(CASE WHEN `team` IS NOT NULL THEN JSON_STRING(`team`) END, 'null'),
    ',"events":', COALESCE(CAST(`events` AS STRING), 'null'),
    ',"mean":', COALESCE(CAST(COALESCE(CAST(CAST(CASE WHEN `mean` * 0E0 <> 0 THEN 'Weir node write_teams: a float overflows' END AS BIGINT) AS DOUBLE), `mean`) AS STRING), 'null'),
    ',"middle":', COALESCE(CAST(COALESCE(CAST(CAST(CASE WHEN `middle` * 0E0 <> 0 THEN 'Weir node write_teams: a float overflows' END AS BIGINT) AS DOUBLE), `middle`) AS STRING), 'null'),
    ',"spread":', COALESCE(CAST(COALESCE(CAST(CAST(CASE WHEN `spread` * 0E0 <> 0 THEN 'Weir node write_teams: a float overflows' END AS BIGINT) AS DOUBLE), `spread`) AS STRING), 'null'), '}')
FROM `teams.aggregate`;
INSERT INTO `write_both`
SELECT
  CONCAT('{',
    '"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'), '}')
FROM `both`;
INSERT INTO `write_marked`
SELECT
  CONCAT('{',
    '"user":', COALESCE(CASE WHEN `user` IS NOT NULL THEN JSON_STRING(`user`) END, 'null'),
    ',"id":', COALESCE(CAST(`id` AS STRING), 'null'),
    ',"matched":', COALESCE(LOWER(CAST(`matched` AS STRING)), 'null'), '}')
FROM `marked`;
INSERT INTO `print_whole`
SELECT
  CONCAT('{',
    '"groups":', COALESCE(CAST(`groups` AS STRING), 'null'),
    ',"half":', COALESCE(CAST(COALESCE(CAST(CAST(CASE WHEN `half` * 0E0 <> 0 THEN 'Weir node print_whole: a float overflows' END AS BIGINT) AS DOUBLE), `half`) AS STRING), 'null'), '}')
FROM `whole`;
END;

