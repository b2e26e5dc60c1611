#!/usr/bin/env python3
"""Measures the flight recorder, an attached client, explaining from a long history, and the standby. Linux only."""

import argparse
import contextlib
import json
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

START_MS = 1_699_920_000_000
SOURCE = {"kind": "file", "path": "in.jsonl", "follow": True, "format": "jsonl", "time": "ts"} | {
    "time_format": "epoch_ms",
    "slack": "0s",
    "idle": "off",
}
ALERTS = {
    "sums": {"kind": "window", "from": "in", "type": "tumbling", "size": "10s", "by": ["user"]}
    | {"aggregate": {"total": "sum(amount)"}},
    "big": {"kind": "filter", "from": "sums", "where": "total > 700"},
    "out": {"kind": "file", "from": "big", "path": "out.jsonl"},
}
FIRSTS = {
    "firsts": {"kind": "dedup", "from": "in", "by": ["user"]},
    "out": {"kind": "file", "from": "firsts", "path": "out.jsonl"},
}


def append_events(folder: Path, numbers: range, users: int) -> None:
    with (folder / "in.jsonl").open("a") as file:
        file.writelines(f'{{"ts":{START_MS + n},"user":"u{n % users}","amount":{n * n % 97}}}\n' for n in numbers)


def wait_until(holds: Callable[[], bool], interval: float = 0.05) -> None:
    while not holds():
        time.sleep(interval)


class Bench:
    def __init__(self, weir: Path, folder: Path, nodes: dict[str, Any]) -> None:
        self.weir = weir
        self.folder = folder
        (folder / "p.weir.yaml").write_text(json.dumps({"weir": 1, "nodes": {"in": SOURCE} | nodes}))

    @contextlib.contextmanager
    def started(self, *arguments: str) -> Iterator["subprocess.Popen[bytes]"]:
        with subprocess.Popen([self.weir, *arguments], cwd=self.folder, stderr=subprocess.DEVNULL) as process:
            try:
                yield process
            finally:
                process.terminate()

    def running(self, state: str, *flags: str) -> "contextlib.AbstractContextManager[subprocess.Popen[bytes]]":
        return self.started("run", "p.weir.yaml", "--quiet", "--state", state, *flags)

    def status(self, state: str) -> dict[str, Any]:
        asked = subprocess.run(
            [self.weir, "status", state, "--json"], cwd=self.folder, capture_output=True, check=False
        )
        return dict(json.loads(asked.stdout or "{}"))

    def await_events(self, state: str, events: int) -> None:
        # The source holds its last event back.
        wait_until(lambda: self.status(state).get("events_read", 0) >= events - 1, 0.1)

    def seconds_for(self, events: int, keep: str, *, attaches: bool = False) -> float:
        (self.folder / "out.jsonl").unlink(missing_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder) as state, self.running(state, "--keep", keep):
            began = time.perf_counter()
            wait_until(lambda: self.status(state).get("running", False), 0.01)
            with self.started(state) if attaches else contextlib.nullcontext():
                self.await_events(state, events)
                return time.perf_counter() - began


def cost(weir: Path, folder: Path, options: argparse.Namespace) -> None:
    """Throughput without a history, with one, and with a studio, which needs a display and a core of its own."""
    bench = Bench(weir, folder, ALERTS)
    append_events(folder, range(options.events), 1000)
    cases = {"--keep off": ("off", False), "with a history": ("7d", False)}
    if options.studio:
        cases["with a studio"] = ("7d", True)
    times: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(options.rounds):
        for name, (keep, attaches) in cases.items():
            times[name].append(bench.seconds_for(options.events, keep, attaches=attaches))
    for name, seconds in times.items():
        print(f"{name}: {options.events / statistics.median(seconds):,.0f} events/s")


def explain(weir: Path, folder: Path, options: argparse.Namespace) -> None:
    """The time to explain an alert from a random moment of the history."""
    bench = Bench(weir, folder, ALERTS)
    append_events(folder, range(options.events), 1000)
    with bench.running("state"):
        bench.await_events("state", options.events)
    size = sum(path.stat().st_size for path in (folder / "state").rglob("*") if path.is_file())
    print(f"{size / 1e6:.0f} MB on disk; the history is {bench.status('state')['history']}")
    moments = random.Random(1)
    seconds = []
    for _ in range(20):
        at = datetime.fromtimestamp((START_MS + moments.randrange(options.events)) / 1000, UTC).isoformat()
        began = time.perf_counter()
        subprocess.run([weir, "explain", "state", "--at", at], cwd=folder, stdout=subprocess.DEVNULL, check=True)
        seconds.append(time.perf_counter() - began)
    print(f"explained in {statistics.median(seconds):.2f} s, at worst {max(seconds):.2f} s")
    with (folder / "out.jsonl").open() as alerts:
        last = json.loads(alerts.readlines()[-1])
    condition = f"user = '{last['user']}' and window_end = '{last['window_end']}'"
    began = time.perf_counter()
    subprocess.run([weir, "explain", "state", "--where", condition], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    print(f"the last was found by a condition alone in {time.perf_counter() - began:.2f} s")


def standby(weir: Path, folder: Path, options: argparse.Namespace) -> None:
    """The time from a kill to the standby's first result, and whether the output is that of an undisturbed run."""
    bench = Bench(weir, folder, FIRSTS)
    keys = options.keys
    append_events(folder, range(keys), keys)
    out = folder / "out.jsonl"
    with bench.running("state") as first:
        bench.await_events("state", keys)
        with bench.running("state", "--standby"):
            time.sleep(3)
            # These keys are known, so only a standby that has the state gives nothing for them.
            append_events(folder, range(keys, keys + 1000), keys)
            bench.await_events("state", keys + 1000)
            length = out.stat().st_size
            first.kill()
            began = time.perf_counter()
            append_events(folder, range(keys + 1000, keys + 1010), 2 * keys)
            wait_until(lambda: out.stat().st_size > length, 0.002)
            print(f"first result {time.perf_counter() - began:.3f} s after the kill")
            bench.await_events("state", keys + 1010)
    disturbed = out.read_bytes()
    out.unlink()
    with bench.running("steady"):
        bench.await_events("steady", keys + 1010)
    print("the output is the same" if out.read_bytes() == disturbed else "THE OUTPUT DIFFERS")


def main() -> None:
    measures = {"cost": cost, "explain": explain, "standby": standby}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weir", type=Path, help="the program")
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--events", type=int, default=50_000_000, help="each takes about 50 bytes of the disk, twice")
    parser.add_argument("--keys", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--studio", action="store_true", help="with `cost`, also attach the studio")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measures[options.measure](options.weir.resolve(), Path(folder), options)


if __name__ == "__main__":
    main()
