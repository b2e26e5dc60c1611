#!/usr/bin/env python3
"""Times a profile against DuckDB's `summarize`, and a sweep of 20 values against one run. Checks the profile's figures too."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import duckdb

EVENTS = """
select make_timestamp(1700000000000000 + range * 10000) as time,
    'host' || hash(range, 1) % 5000 || '.example' as host,
    '/page/' || hash(range, 2) % 1000000 as url,
    case when hash(range, 3) % 50 = 0 then 404 else 200 end as status,
    case when hash(range, 4) % 20 > 0 then hash(range, 5) % 100000 end as bytes,
    (hash(range, 6) % 1000000) / 1000 as ms
from range({count})
"""
PIPELINE = """
weir: 1
params: {limit: 3}
nodes:
  log: {kind: file, path: events.csv, time: time}
  missing: {kind: filter, from: log, where: status = 404}
"""
COUNTED = "kind: window, by: [host], aggregate: {n: count(*)}, having: 'n >= ${limit}'"
RULES = {
    "a filter's threshold": "kind: filter, from: log, where: 'ms > 990 + ${limit} / 3'",
    "a count of 404s": f"{COUNTED}, from: missing, type: sliding, size: 10m",
    "a count of all events": f"{COUNTED}, from: log, type: tumbling, size: 1m",
    "a pattern of 404s": "kind: pattern, from: {E: missing}, by: [host], pattern: 'every [${limit}] a=E', within: 10m",
}


def seconds(job: Callable[[], object], runs: int) -> float:
    def once() -> float:
        began = time.perf_counter()
        job()
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(runs))


def mistakes(profile: dict[str, Any], path: Path) -> list[str]:
    """The figures that differ from DuckDB's. An estimate may be 2% off. Times are left out, since they stay text."""
    found = []
    duckdb.sql(f"create or replace table events as from '{path}'")
    for field in (field for field in profile["fields"] if field["name"] != "time"):
        name = field["name"]
        query = f"select count(*) - count({name}), min({name}), max({name}), count(distinct {name}) from events"
        *exact, distinct = duckdb.execute(query).fetchall()[0]
        slack = 0.02 * distinct if field["estimates"] else 0
        if exact != [field["nulls"], field["min"], field["max"]] or abs(distinct - field["distinct"]) > slack:
            found.append(name)
        for one in field["histogram"] or []:
            query = f"select count(*) from events where {name} >= {one['from']} and {name} < {one['to']}"
            if duckdb.execute(query).fetchall()[0][0] != one["count"]:
                found.append(f"{name} from {one['from']}")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weir", type=Path)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    duckdb.sql("set enable_progress_bar = false")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "events.csv")
        duckdb.sql(f"copy ({EVENTS.format(count=arguments.events)}) to '{path}'")

        def weir(*words: str) -> str:
            command = [arguments.weir.resolve(), *words]
            return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout

        profile = partial(weir, "inspect", "events.csv", "--json")
        ours = seconds(profile, arguments.runs)
        theirs = seconds(lambda: duckdb.execute(f"summarize from '{path}'").fetchall(), arguments.runs)
        wrong = mistakes(json.loads(profile()), path)
        print(f"profile: Weir {ours:.2f} s, DuckDB {theirs:.2f} s; figures that differ: {', '.join(wrong) or 'none'}")
        for name, rule in RULES.items():
            Path(folder, "p.yaml").write_text(f"{PIPELINE}  rule: {{{rule}}}\n")
            one = seconds(partial(weir, "run", "p.yaml", "--quiet"), arguments.runs)
            sweep = seconds(partial(weir, "tune", "p.yaml", "--node", "rule", "--vary", "limit=2..21"), arguments.runs)
            print(f"{name}: one run {one:.2f} s, 20 values {sweep:.2f} s, which is {sweep / one:.1f} runs", flush=True)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
