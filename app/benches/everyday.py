#!/usr/bin/env python3
"""Times everyday jobs with default settings, beside the faster of DuckDB and Polars, and checks that all agree.

No program is told the types or the order of its input. Weir is timed as a whole process, the others without start-up.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import polars
import yaml
from jobs import parse_arguments

Job = dict[str, Any]

FOLDER = Path(__file__).resolve().parent / "everyday"
INPUTS: dict[str, dict[str, str]] = yaml.safe_load((FOLDER / "inputs.yaml").read_text())
JOBS: dict[str, Job] = yaml.safe_load((FOLDER / "jobs.yaml").read_text())
READINGS = ", ".join(f"(hash(i * 31 + {number}) % 50000) / 100 as r{number}" for number in range(30))
DUCKDB_FORMATS = {".jsonl": "json", ".csv": "csv", ".parquet": "parquet, compression zstd"}


def make_input(name: str, folder: Path, events: int) -> Path:
    """Writes an input on first use. Its query reads `i`, which counts the events, and four random numbers `a` to `d`."""
    path = folder / name
    top = folder / Path(name).parts[0]
    if not top.exists():
        numbers = ", ".join(f"(hash(i * 5 + {place}) >> 33)::bigint as {name}" for place, name in enumerate("abcd"))
        random = f"select i, {events} as events, {numbers} from range({events}) t(i)"
        draft = folder / f"draft-{top.name}"
        query = f"with random as ({random}) from ({INPUTS[name]['query'].replace('READINGS', READINGS)})"
        duckdb.sql(f"copy ({query}) to '{draft}' ({INPUTS[name]['options']})")
        draft.rename(top)
    return path


def run_weir(weir: Path, job: Job, out: Path) -> None:
    time_field = INPUTS[job["input"]].get("time")
    events = {"kind": "file", "path": job["input"]}
    events |= {"time": time_field} if time_field else {}
    sink = {"kind": "file", "from": job.get("from", "out" if job["nodes"] else "events"), "path": out.name}
    pipeline = out.with_name("job.yaml")
    pipeline.write_text(json.dumps({"weir": 1, "nodes": {"events": events, **job["nodes"], "sink": sink}}))
    subprocess.run([weir, "run", pipeline, "--quiet"], check=True)


def run_duckdb(job: Job, source: Path, out: Path) -> None:
    lines = f"read_csv('{source}', columns = {{line: 'varchar'}}, header = false, quote = '', delim = '\t')"
    events = lines if source.suffix == ".log" else f"'{source}'"
    with duckdb.connect() as database:
        database.sql(f"set enable_progress_bar = false; set file_search_path = '{out.parent}'")
        query = f"with events as not materialized (from {events}) from ({job['duckdb']})"
        database.sql(f"copy ({query}) to '{out}' (format {DUCKDB_FORMATS[out.suffix]})")


def run_polars(job: Job, source: Path, out: Path) -> None:
    scans = {".parquet": polars.scan_parquet, ".csv": polars.scan_csv, ".jsonl": polars.scan_ndjson}
    events = scans[source.suffixes[0]](source)
    result = eval(job["polars"], {"events": events, "pl": polars, "c": polars.col, "folder": out.parent})
    {".jsonl": result.sink_ndjson, ".csv": result.sink_csv, ".parquet": result.sink_parquet}[out.suffix](out)


def checksum(out: Path, column: str) -> object:
    rows = f"read_ndjson('{out}', columns = {{{column}: 'bigint'}})" if out.suffix == ".jsonl" else f"'{out}'"
    return duckdb.sql(f"select count(*), sum({column}) from {rows}").fetchall()[0]


def measure(arguments: argparse.Namespace, name: str, folder: Path) -> float | None:
    """Prints a job's line, and gives Weir's speed over the best other program's, unless their results differ."""
    job = JOBS[name]
    source, *_ = (make_input(file, folder, arguments.events) for file in [job["input"], *job.get("also", [])])
    programs: dict[str, Callable[[Job, Path, Path], None]] = {
        "Weir": lambda job, _, out: run_weir(arguments.weir, job, out),
        "DuckDB": run_duckdb,
    }
    programs |= {"Polars": run_polars} if "polars" in job else {}
    outs = {program: folder / f"{program}{job.get('output', '.jsonl')}" for program in programs}
    seconds: dict[str, list[float]] = {program: [] for program in programs}
    for _ in range(arguments.runs):
        for program, run in programs.items():
            outs[program].unlink(missing_ok=True)
            began = time.perf_counter()
            run(job, source, outs[program])
            seconds[program].append(time.perf_counter() - began)
    times = "  ".join(f"{program} {statistics.median(taken):.3f} s" for program, taken in seconds.items())
    ours = seconds.pop("Weir")
    ratio = min(statistics.median(a / b for a, b in zip(theirs, ours, strict=True)) for theirs in seconds.values())
    agrees = len({checksum(out, job["checksum"]) for out in outs.values()}) == 1
    print(f"{name:18} {ratio:5.2f}x  {times}{'' if agrees else '  RESULTS DIFFER'}", flush=True)
    return ratio if agrees else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"by default all of {', '.join(JOBS)}")
    arguments = parse_arguments(parser)
    folder = Path(f"everyday-{arguments.events}").resolve()
    folder.mkdir(exist_ok=True)
    results = [measure(arguments, name, folder) for name in arguments.jobs or JOBS]
    if ratios := [ratio for ratio in results if ratio is not None]:
        print(f"geometric mean {statistics.geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x")
    return int(None in results)


if __name__ == "__main__":
    sys.exit(main())
