#!/usr/bin/env python3
"""Measures scripts on one core, from reading JSON Lines to writing them, in events per second of processor time."""

import argparse
import json
import resource
import statistics
import subprocess
from pathlib import Path

from jobs import data_file, parse_arguments

SCRIPTS = {
    "add a field": "function process(event) { event.fee = event.amount * 0.02; return event }",
    "spread": "function process(event) { return {...event, fee: event.amount * 0.02} }",
    "reshape": "function process(event) { return {id: event.id, country: event.country.toUpperCase()} }",
    "filter": "function process(event) { if (event.amount > 500) return event }",
    "every field": "function process(event) { return Object.assign({fee: event.amount * 0.02}, event) }",
    "with state": "function process(event, state) { state.n = (state.n ?? 0) + 1; return {n: state.n} }",
}


def processor_seconds(weir: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([weir, "run", "script.weir.yaml", "--threads", "1"], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    arguments = parse_arguments(argparse.ArgumentParser(description=__doc__))
    path = data_file("payments", arguments.events)
    for name, code in SCRIPTS.items():
        nodes = {
            "events": {"kind": "file", "path": str(path), "time": "ts"},
            "script": {"kind": "script", "from": "events", "by": ["account"], "code": code},
            "out": {"kind": "file", "from": "script", "path": "script.jsonl"},
        }
        Path("script.weir.yaml").write_text(json.dumps({"weir": 1, "nodes": nodes}))
        seconds = statistics.median(processor_seconds(arguments.weir) for _ in range(arguments.runs))
        print(f"{name:12} {arguments.events / seconds:11,.0f} events/s", flush=True)


if __name__ == "__main__":
    main()
