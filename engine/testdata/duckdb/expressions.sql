-- Text
upper(s)
lower(s)
ucase(s)
lcase(s)
length(s)
len(s)
char_length(s)
strlen(s)
bit_length(s)
trim(s)
ltrim(s)
rtrim(s)
trim(s, ' H')
trim(both ' ' from s)
trim(leading 'H' from s)
trim(trailing 'd' from s)
substring(s, 2)
substring(s, 2, 3)
substr(s, -3)
substr(s, -3, 2)
substring(s from 2)
substring(s from 2 for 3)
substring(s for 2)
substring(s, 0, 3)
substring(s, 100)
left(s, 3)
left(s, -2)
right(s, 3)
right(s, -2)
s[2] -- `s[2:4]`
s[2:4] -- `s[2:4]`
s || '!'
s || i
s || '-' || g
concat(s, i, n)
concat_ws('-', s, n, g)
'x' || x
'b:' || b
contains(s, 'or')
starts_with(s, 'He')
ends_with(s, 'ld')
prefix(s, 'He')
suffix(s, 'ld')
s ^@ 'He'
strpos(s, 'o')
instr(s, 'o')
position('o' in s)
replace(s, 'o', '0')
replace(s, ' ', '')
translate(s, 'lo', '10')
split_part(p, '/', 2)
split_part(p, '/', -1)
split_part(p, '/', 9)
string_split(p, '/')
split(p, '.')
str_split(p, '/')
string_to_array(p, '/')
string_split_regex(s, '[ ,;]+')
regexp_split_to_array(s, '\s+')
len(string_split(p, '/'))
string_split(p, '/')[-1]
string_split(p, '/')[1] -- `list[0]`
lpad(g, 3, '0')
rpad(g, 3, '.')
lpad(cast(i as varchar), 5, '0')
lpad(s, 2, ' ')
repeat(g, 3)
reverse(s)
strip_accents(s)
sha1(s)
hex(s) -- `to_hex`
E'a\nb' || g
parse_dirpath(p)
concat_ws(',', l) -- `concat_ws`
substring(s, 2, -1) -- `substring` with a negative length
s.replace('o', '0').lower()
ascii(s)
unicode(s)
ord(s)
chr(65 + id)
md5(s)
sha256(s)
to_hex(id * 77) -- `to_hex`
hex(id * 77) -- `to_hex`
bin(id)
to_binary(id)
to_base(id * 77, 16)
to_base(id, 2, 8)
url_encode(s)
url_decode('a%20b%2F')
regexp_escape(p) -- `regexp_escape`
parse_filename(p)
parse_filename(p, true)
format_bytes(id * 1000000)
format_bytes(id)
levenshtein(s, 'Hello')
editdist3(s, 'ab')
damerau_levenshtein(s, 'ba')
hamming(g || 'x', 'ax')
jaro_similarity(s, 'Hello')
jaro_winkler_similarity(s, 'Hello')
jaccard(s, 'abc')
printf('%d items', i)
printf('%5d|%-5d|%05d', i, i, i)
printf('%.2f', x)
printf('%8.1f%%', x)
printf('%s=%s', g, s)
printf('%-4s|%4s', g, g)
printf('%x', id * 77)
printf('%+d', i)
printf('%,d', id * 1234567)
printf('%.2e', x)
format('{} and {}', g, id)
format('{1} {0}', g, id)
format('{:.2f}', x) -- `format`
format('{:>6}|{:<6}|{:^6}', g, g, g)
format('{:05d}', i) -- `format`
format('{:,}', id * 1234567)
format('{:,.1f}', x) -- `format`
format('{:*>4}', id)
format('{{{}}}', id) -- `format`
format('{}', s) -- `format`
overlay(s placing 'XX' from 2 for 3)
s like 'H%'
s not like '%o%'
s ilike 'hello%'
s like '_b'
s like '%\_%' escape '\'
s not ilike '%WORLD'
s ~~ 'H%'
s !~~ 'H%'
s ~~* 'h%'
s similar to 'H.*'
s not similar to 'H.*'
s ~ 'ell'
s ~ '.*ell.*'
s !~ 'ab'
p glob '*.log'
p glob '?/[a-c].*'
regexp_matches(s, '\d+')
regexp_matches(s, 'hello', 'i')
regexp_matches(s, 'hello', 'c')
regexp_full_match(s, '[a-z]+')
regexp_extract(s, '\w+')
regexp_extract(s, '(\d+): (\w+)', 2) -- `regexp_extract`
regexp_extract_all(s, '\d+')
regexp_extract_all(s, '(\w)\w', 1) -- `\w`
regexp_replace(s, 'o', '0') -- `regexp_replace`
regexp_replace(s, 'o', '0', 'g')
regexp_replace(s, '(\w+) (\w+)', '\2 \1', 'g')
regexp_replace(s, '^\s+', '')
s = 'ab'
s <> 'ab'
s < 'b'
s between 'a' and 'f'
s in ('ab', 'cd')
s not in ('ab', 'cd')
upper(left(g, 1)) || lower(substr(s, 2))
nullif(trim(s), '')
'it''s'
length(s) - length(replace(s, 'o', ''))

-- Numbers
i + 1
i - n
i * n
i / 2
i / n
i // 2
i // n
x // 2
i % 3
x % 2
mod(i, 4)
-i
+i
i / 0 -- `x / 0`
i // 0 -- `x / 0`
i % 0 -- `x / 0`
1 + 2 * 3 - 4
(i + 1) * 2
100.0 * i / n
i * 10 // 4 * 2
i ^ 2
i ** 2
2 ^ 3 ^ 2
-2 ^ 2
2 * i ^ 2
2 ^ -1
pow(i, 2)
power(2, id)
sqrt(abs(x))
cbrt(i)
exp(id)
ln(id)
log(id)
log10(id)
log2(id)
log(2, id)
sqrt(i) -- `sqrt(-1)`
abs(i)
abs(x)
sign(x)
sign(i)
signbit(x)
round(x)
round(x, 1)
round(x, 2)
round(x, -1)
round(i, -1)
round_even(x, 0)
round_even(x, 2)
floor(x)
ceil(x)
ceiling(x)
trunc(x)
even(x)
floor(i / 10) * 10
greatest(i, n)
least(i, n, 5)
greatest(x, 0)
greatest(s, 'b')
gcd(i, 14)
lcm(id, 6)
factorial(id)
fdiv(i, 3)
fmod(i, 3)
divide(i, 2)
pi()
sin(x)
cos(x)
tan(x)
cot(x)
asin(1 / id)
acos(1 / id)
atan(x)
atan2(i, id)
sinh(id)
cosh(id)
tanh(x)
asinh(x)
round(2.675, 2) -- `0.1 + 0.2`
degrees(x)
radians(i)
gamma(id)
lgamma(id)
isnan(x)
isinf(x)
isfinite(x)
i & 3
i | 8
xor(i, 5)
~i
id << 3
i >> 1
bit_count(id)
i & 4 = 4
1 + id << 2
1e3 + i
1_000 * id
.5 * i
0.1 + 0.2 = 0.3 -- `0.1 + 0.2`
9223372036854775807 + id
i = 7.0
i == 7
i != 7
i >= n
x between 0 and 3
i not between 0 and 10
i in (7, 40)
i not in (7, null)
i = '7'

-- Conditions
b and i > 0
b or i > 0
not b
b is true
b is not true
b is false
b is unknown
b is not unknown
b = true
n is null
n is not null
n isnull
n notnull
i is distinct from n
i is not distinct from 7
coalesce(n, 0)
coalesce(n, i, -1)
coalesce(s, 'none')
coalesce(x, 0)
ifnull(n, 0)
nullif(i, 7)
i / nullif(n - 3, 0)
if(i > 0, 'up', 'down')
if(b, 1, 0.5)
case when i > 10 then 'big' when i > 0 then 'small' else 'other' end
case when b then 1 end
case g when 'a' then 1 when 'b' then 2 else 0 end
case n when null then 1 else 0 end
case when x > 0 then x else i end
case when b then t else u end
i = any(l) -- `x = any(list)`
5 = any(l) -- `x = any(list)`
i = any([7, 8])
3 in l
(i, g) = (7, 'a')
(i, g) in ((7, 'a'), (40, 'b'))
try(sqrt(i)) -- `sqrt(-1)`
try(cast(s as int))
(i > 0) = b
typeof(i) -- `typeof`

-- Casts
cast(i as varchar)
cast(x as varchar)
cast(b as varchar)
cast(t as varchar) -- cast to text
cast(l as varchar) -- cast to text
i::text
i::string
i::varchar(10)
i::char
cast(i as double)
i::double precision
i::float8
i::real
i::float / 2
cast(x as int) -- `cast(2.7 as int)`
cast(round(x) as integer)
floor(x)::bigint
i::int4
i::int8
i::smallint
i::tinyint
i::hugeint
id::uinteger
id::ubigint
b::int
i::boolean
'true'::boolean
't'::bool
'no'::boolean
x::decimal(10, 2)
x::numeric(10, 1)
x::decimal
x::decimal(10)
i::numeric
round(x::numeric, 1)
'12.345'::decimal(5, 1)
try_cast(s as decimal(5, 1))
'42'::int + i
' 42 '::int
'1e3'::double
'0x1f'::int -- `'0x1f'::int`
cast(s as int)
try_cast(s as int)
try_cast(s as double)
try_cast('12' as int)
try_cast(s as date)
try_cast(s as timestamp)
try_cast(s as boolean)
null::int
cast(null as varchar)
d::timestamp
d::timestamptz
d::datetime
cast(d as timestamp with time zone)
cast(d as timestamp without time zone)
d::timestamp(3)
d::timestamp::date
t::date
cast(t as date)
t::date::varchar -- cast to text
t::time -- `t::time`
raw::json
'[1, 2]'::int[]
l::varchar[]
'1 day'::interval + t

-- Dates and times
year(t)
month(t)
day(t)
hour(t)
minute(t)
second(t)
millisecond(t)
microsecond(t)
quarter(t)
week(t)
weekofyear(t)
yearweek(t)
isoyear(t)
dayofweek(t)
weekday(t)
isodow(t)
dayofmonth(t)
dayofyear(t)
decade(t)
century(t)
dayname(t)
monthname(t)
last_day(t)
days_in_month(t)
extract(year from t)
extract(month from t)
extract(day from t)
extract(hour from t)
extract(minute from t)
extract(second from t)
extract(dow from t)
extract(isodow from t)
extract(doy from t)
extract(week from t)
extract(quarter from t)
extract(decade from t)
extract(century from t)
extract(millisecond from t) -- `extract(millisecond from t)`
extract(microseconds from t)
extract(epoch from t)
extract(EPOCH FROM u - t)
extract(epoch from (u - t)) / 3600
extract('year' from t)
extract(day from u - t)
extract(hour from u - t)
extract(minute from u - t)
date_part('epoch', t)
date_part('year', t)
datepart('hour', t)
date_part('weekday', t)
date_part('yearweek', t)
date_part('min', t)
epoch(t)
epoch_ms(t)
epoch_us(t)
epoch_ns(t)
epoch(u - t)
epoch_ms(1700000000000 + id)
to_timestamp(1700000000 + id)
to_timestamp(x)
make_timestamp(1700000000000000 + id)
make_timestamp_ms(1700000000000 + id)
make_date(2024, id, 15)
make_date(year(t), month(t), 1)
make_date(2023, 2, 27 + id)
make_timestamp(2024, id, 1, 8, 30, 1.5)
make_timestamptz(2024, id, 1, 8, 30, 0, 'Europe/Paris')
date_trunc('year', t)
date_trunc('quarter', t)
date_trunc('month', t)
date_trunc('week', t)
date_trunc('day', t)
date_trunc('hour', t)
date_trunc('minute', t)
date_trunc('second', t)
datetrunc('decade', t)
date(t)
date '2024-03-10' + id
timestamp with time zone '2024-01-01 00:00:00+02'
t + to_microseconds(id)
make_timestamp_ns(1700000000000000000)
t + (id || ' days')::interval
time_bucket('1 month', t)
strftime(t, '%c') -- `%c`
t at time zone 'Europe/Paris' at time zone 'Europe/Paris' -- a local time that is repeated
t + interval 1 day
t + interval '1' day
t - interval '90 minutes'
t + interval '1 hour 30 minutes'
t + interval 2 weeks
t + interval '1.5 hours'
t + interval '01:30:00'
t + interval '2 days 01:30'
t + interval '-1 day'
t + interval (id) day
t - interval (id * 2) hour
t + id * interval 1 minute
t + interval 500 milliseconds
t + interval '1' month
t + interval 1 month
t - interval '3 months'
t + interval 1 year
t - interval '1' quarter
t + interval '1 year 2 months 3 days'
t + interval (id) month
t + interval 1 month * id
t + id * interval '1 year'
interval 1 month + t
t + interval 1 month - interval 1 day
t + (interval 1 month - interval 1 day)
t + -interval 1 month
date_trunc('month', t) + interval '1 month' - interval '1 second'
u > t + interval 1 month
t + cast('1 month' as interval)
t + to_days(id)
t + to_hours(id)
t + to_minutes(id)
t + to_seconds(id)
t + to_milliseconds(id)
t + to_weeks(id)
t + to_months(id)
t - to_years(id)
date_add(t, interval 2 hour)
date_add(t, interval 2 month)
u - t
u - t > interval 1 day
u::date - t::date -- `a::date - b::date`
t::date + 1
t::date - id
age(u, t) -- `age(a, b)`
t < u
t > '2024-01-01'
t >= timestamp '2024-03-10 14:35:20'
t between '2024-01-01' and '2024-06-30'
t::date = date '2024-03-10'
t > timestamptz '2024-03-10 15:00:00+01'
greatest(t, u)
least(t, u)
date_diff('day', t, u)
date_diff('hour', t, u)
datediff('minute', t, u)
date_diff('second', t, u)
date_diff('month', t, u)
date_diff('year', t, u)
date_diff('quarter', t, u)
date_diff('week', t, u) -- `date_diff('week', a, b)`
date_diff('millisecond', t, u)
date_sub('day', t, u)
date_sub('month', t, u)
datesub('hour', t, u)
time_bucket(interval 15 minute, t)
time_bucket(interval '1 hour', t)
time_bucket(interval 1 day, t)
time_bucket(interval 1 week, t) -- `time_bucket`
time_bucket(interval 1 month, t)
time_bucket(interval 3 month, t)
time_bucket(interval 1 year, t)
time_bucket(interval 1 day, t, interval 6 hour)
time_bucket(interval 1 week, t, timestamptz '2024-01-01')
time_bucket(interval 1 day, t, 'Asia/Tokyo')
t at time zone 'Europe/Paris'
t at time zone 'UTC'
hour(t at time zone 'America/New_York')
extract(dow from t at time zone 'Asia/Tokyo')
(t at time zone 'Asia/Tokyo')::date
timezone('Europe/Paris', t)
d::timestamp at time zone 'Europe/Paris'
timestamp '2024-07-01 12:00:00' at time zone 'Europe/Paris'
d::timestamp at time zone 'UTC' at time zone 'Asia/Tokyo'
d::timestamp at time zone 'Europe/Paris' at time zone 'Asia/Tokyo'
date_trunc('day', t at time zone 'Europe/Paris') at time zone 'Europe/Paris'
make_timestamp(2024, 7, id, 12, 0, 0) at time zone 'Europe/Paris'
t at time zone 'Europe/Paris' + interval 1 hour
strftime(t, '%Y-%m-%d')
strftime(t, '%H:%M:%S')
strftime(t, '%d/%m/%y %I:%M %p')
strftime(t, '%a %b %-d')
strftime(t, '%A, %B %d')
strftime(t, '%j %U %W %w %u')
strftime(t, '%G-W%V')
strftime(t, '%S.%f')
strftime(t, '%S.%g') -- `%g`
strftime('%Y%m', t)
strftime(t at time zone 'Asia/Tokyo', '%H:%M')
strptime('03/02/2024', '%d/%m/%Y')
strptime('2024-02-03 04:05:06.789', '%Y-%m-%d %H:%M:%S.%f')
strptime('10/Oct/2023:13:55:36 -0700', '%d/%b/%Y:%H:%M:%S %z')
strptime('Mar 5 2024 7:05 PM', '%b %d %Y %I:%M %p')
strptime(d, '%Y-%m-%d')
try_strptime(d, '%Y-%m-%d')
try_strptime(s, '%Y')
strptime(d, ['%Y-%m-%d', '%Y-%m-%d %H:%M:%S'])
try_strptime(d, ['%d/%m/%Y', '%Y-%m-%d'])

-- Lists
[1, 2, i]
array[1, i]
list_value(g, s)
list_pack(i, n)
len(l)
length(l)
array_length(l)
array_length(l, 1)
l[1] -- `list[0]`
l[-1]
l[1:2] -- `s[2:4]`
list_extract(l, 1)
list_element(l, -1)
array_extract(l, 9)
list_first(l)
list_last(l)
list_slice(l, 2, 3)
array_slice(l, -2, -1)
list_contains(l, 5)
array_contains(w, 'a')
list_has(l, 1)
contains(l, 4)
list_has_any(l, [1, 4])
list_has_all(l, [1, 2])
l && [1, 4] -- `a && b`
l @> [5]
[5] <@ l
list_position(l, 5)
list_indexof(w, 'a')
array_position(w, 'q')
list_append(l, 9)
list_prepend(0, l)
array_push_back(l, 9)
array_pop_back(l)
array_pop_front(l)
list_concat(l, [0])
list_cat(w, w)
l || [0]
list_reverse(l)
list_zip(l, w)
array_push_front(l, 1)
list_any_value(l)
list_string_agg(w)
list_histogram(w)
array_value(1, id)
[1, id,]
l || l -- `a \|\| b`
list_sort(l)
list_sort(l, 'desc')
list_reverse_sort(l)
list_sort(list_distinct(w))
list_sort(list_distinct(l)) -- `list_distinct`
list_unique(l)
list_sort(list_intersect(l, [1, 5, 3]))
flatten([l, [0]])
list_min(l)
list_max(l)
list_max(w)
list_sum(l)
list_avg(l)
list_count(l)
list_median(l)
list_product(l)
list_stddev_samp(l)
list_var_pop(l)
list_bool_or([b, false])
list_bool_and([b, true])
list_aggregate(l, 'sum')
list_aggregate(l, 'median')
list_aggr(w, 'min')
list_max([[10], [9]])
l = [4]
l < [10]
array_to_string(w, ', ')
array_to_string(l, '-')
range(id)
range(1, id)
range(0, 10, id)
generate_series(1, id)
generate_series(id, 1, -2)
list_dot_product([1, id], [2, 3])
list_cosine_similarity([1, id], [2, 3])
list_distance([1, id], [2, 3])
list_transform(l, lambda e: e * 2)
list_transform(l, e -> e + i)
list_transform(w, e -> upper(e))
list_transform(l, (e, k) -> e * k)
list_apply(w, e -> e || g)
list_filter(l, e -> e > 2)
list_filter(l, lambda e: e is not null)
list_filter(w, e -> e like 'a%')
len(list_filter(l, e -> e % 2 = 0))
list_reduce(l, (a, e) -> a + e)
list_reduce(l, lambda a, e: a + e, 100)
[e * 2 for e in l]
[e for e in l if e > 2]
list_sum([length(e) for e in w])
list_transform(string_split(p, '/'), e -> length(e))

-- JSON and objects
j->'a'
j->>'a'
j->'b'->>'c'
j->'l'->0
j->'l'->>1
j->'l'->>-1
j->>'$.b.c'
j->'$.l[0]'
j->>'k y'
j->>'none'
j->>'/b/c'
raw->>'a'
raw->'b'->>'c'
(j->>'a')::double + 1
cast(raw->>'a' as int)
(j->>'$.b.c') = 'x'
coalesce(j->'b'->>'c', 'none')
j->>g
j.a
j.b.c
j['a']
json_extract(j, '$.a')
json_extract(j, '$.l[*]')
json_extract(j, '$.l[#-1]')
json_extract(j, '/l/0')
json_extract(j, 'a')
json_extract(j, '$."k y"')
json_extract(raw, '$.b')
json_extract_string(j, '$.b.c')
json_extract_path_text(j, 'a')
json_extract_path(j, 'l')
json_value(j, '$.a')
json_exists(j, '$.b.c')
json_keys(j)
json_keys(raw, '$.b')
json_array_length(j->'l')
json_array_length(j, '$.l')
json_valid(raw)
json_valid(s)
json_type(j)
json_type(j, '$.l')
json_type(j->'a')
json(raw)
map {'a': id}
map(['a'], [id])
map_keys(map {'a': 1})
map_values(map {'a': id})
json_extract_string(j, '$.l[*]') -- `json_extract_string`
json_array_length(j) -- `json_array_length`
to_json({'a': i}) -- `to_json`
json_contains(j, '{"a": 1}')
json_contains(j, '20')
json_object('i', i, 's', s)
json_array(i, g)
json_merge_patch(j, '{"a": null, "b": {"z": 1}}')
to_json(l)::varchar -- `to_json`
json_quote(g)::varchar
{'a': i, 'b': g}
{a: i, b: {c: g}}
({'a': i}).a
struct_pack(a := i, b := g)
struct_extract({'a': i}, 'a')
