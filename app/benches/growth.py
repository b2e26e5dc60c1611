#!/usr/bin/env python3
"""Checks that no stateful kind and no aggregate grows much faster than its input. Unix only.

Each case of growth.toml runs on ten times the events: alone, with ten times the keys, and with windows ten times as
long. It fails if that takes over 15 times the processor time, or 1.5 times the growth of its output if that is more.
The kinds and aggregates come from docs/reference, which a test keeps equal to their definitions.
"""

import argparse
import json
import math
import os
import re
import resource
import signal
import subprocess
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
REFERENCE = HERE.parent.parent / "docs" / "reference"
FACTOR = 10
TOLERANCE = 1.5

Node = dict[str, Any]


@dataclass(frozen=True)
class Size:
    events: int = 10_000
    keys: int = 4
    window_ms: int = 2_000


@dataclass(frozen=True)
class Cost:
    seconds: float
    output_bytes: int


BASE = Size()
GROWN = {
    "events": Size(events=BASE.events * FACTOR),
    "keys": Size(events=BASE.events * FACTOR, keys=BASE.keys * FACTOR),
    "window": Size(events=BASE.events * FACTOR, window_ms=BASE.window_ms * FACTOR),
}


def listed_kinds() -> list[str]:
    """The kinds that are neither sources nor sinks."""
    return re.findall(r"^\| \[(\w+)\]\S* \| (?:operator|rule) \|", (REFERENCE / "nodes.md").read_text(), re.MULTILINE)


def listed_aggregates() -> list[tuple[str, bool]]:
    """An example of each, and whether its result is a list, an object or a text that holds many values."""
    section = (REFERENCE / "functions.md").read_text().split("\n## Aggregates\n")[1].split("\n## ")[0]
    examples = re.findall(r"\| `([^`]+)` → `([^`]+)` \|$", section, re.MULTILINE)
    if len(examples) != section.count("\n| `"):
        raise SystemExit("the reference has an aggregate without an example")
    return [(call, result[0] in "[{" or call.startswith("string_agg")) for call, result in examples]


def cases() -> Iterator[tuple[str, Node]]:
    listed = tomllib.loads((HERE / "growth.toml").read_text())
    kinds = [kind for kind in listed_kinds() if kind not in listed["stateless"]]
    if missing := [kind for kind in kinds if kind not in listed]:
        raise SystemExit(f"growth.toml has no case for {', '.join(missing)}")
    for kind in kinds:
        for name, settings in listed[kind].items():
            if kind == "epl":
                inputs = {"E": "events", "A": "events_a", "B": "events_b"}
                read = {stream: wire for stream, wire in inputs.items() if re.search(rf"\b{stream}[#(]|={stream}", settings)}
                yield f"epl {name}", {"kind": kind, "from": read, "statements": f"@name('out') {settings}"}
            else:
                yield f"{kind} {name}", {"kind": kind, "from": "events"} | settings
    for call, is_long in listed_aggregates() + [(call, False) for call in listed["more_aggregates"]]:
        for name, settings in listed["aggregating"].items():
            node = settings | {"from": "events", "aggregate": {"a": call}}
            # Such a result for every event would fill the disk.
            yield f"{name} {call}", node | ({"having": "y < 5"} if is_long and name == "sliding" else {})


def pipeline(node: Node, size: Size) -> str:
    fields = {
        "k": {"min": 1, "max": size.keys},
        "type": {"values": ["A", "B"]},
        "x": {"min": 1, "max": 1_000_000},
        "y": {"min": 1, "max": 5_000},
        "amount": {"type": "float", "min": 1, "max": 999},
        "name": {"template": "n{1-1000000}"},
    }
    source = {"kind": "generator", "count": size.events, "every": "1ms", "fields": fields}
    inputs: dict[str, Node] = {
        "events_a": {"kind": "filter", "from": "events", "where": "type = 'A'"},
        "events_b": {"kind": "filter", "from": "events", "where": "type = 'B'"},
    }
    wires = json.dumps(node["from"])
    nodes = {"guesses": source | {"probability": "amount / 1000"}} if "guesses" in wires else {"events": source}
    nodes |= {name: settings for name, settings in inputs.items() if name in wires}
    sink = {"kind": "file", "from": "case.out" if node["kind"] == "epl" else "case", "path": "out.jsonl"}
    text = json.dumps({"weir": 1, "nodes": nodes | {"case": node, "out": sink}})
    return text.replace("WINDOW", f"{size.window_ms // 1000} sec").replace("COUNT", str(size.window_ms // BASE.keys))


def measure(weir: Path, folder: Path, text: str, most_seconds: float) -> Cost:
    """A run that is stopped for taking too long costs infinitely much."""
    (folder / "p.weir.yaml").write_text(text)
    output = folder / "out.jsonl"
    output.unlink(missing_ok=True)

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (math.ceil(most_seconds),) * 2)

    command = [str(weir), "run", "p.weir.yaml", "--quiet", "--threads", "1"]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stderr=log, preexec_fn=limit)
        _, status, usage = os.wait4(process.pid, 0)
    if os.WIFSIGNALED(status) and os.WTERMSIG(status) in (signal.SIGKILL, signal.SIGXCPU):
        return Cost(math.inf, 0)
    if status != 0:
        raise SystemExit(f"{text}\n{(folder / 'log').read_text()}")
    return Cost(usage.ru_utime + usage.ru_stime, output.stat().st_size)


def growth(weir: Path, folder: Path, node: Node, base: Cost, size: Size) -> tuple[float, bool]:
    """How many times as long a case takes at this size, and whether that is allowed."""
    # The output of a small case may be long enough to grow as the square of the size.
    most = FACTOR * TOLERANCE * (FACTOR if base.output_bytes > 50 * BASE.events else 2)
    # Other work on the machine can slow one run down.
    for _ in range(3):
        cost = measure(weir, folder, pipeline(node, size), base.seconds * most)
        ratio = cost.seconds / base.seconds
        allowed = TOLERANCE * max(FACTOR, cost.output_bytes / max(base.output_bytes, BASE.events))
        if not allowed < ratio < 2 * allowed:
            break
    return ratio, ratio <= allowed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose names contain one of these")
    parser.add_argument("--weir", type=Path, default=Path("target/release/weir"))
    arguments = parser.parse_args()
    weir = arguments.weir.resolve()
    failed = []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name, node in cases():
            if arguments.words and not any(word in name for word in arguments.words):
                continue
            base = measure(weir, folder, pipeline(node, BASE), 60)
            ratios = {what: growth(weir, folder, node, base, size) for what, size in GROWN.items()}
            shown = [f"{what} {ratio:5.1f}x{' ' if is_fine else '!'}" for what, (ratio, is_fine) in ratios.items()]
            print(f"{name[:56]:56} {base.seconds * 1000:5.0f} ms  {' '.join(shown)}", flush=True)
            if not all(is_fine for _, is_fine in ratios.values()):
                failed.append(name)
    if failed:
        raise SystemExit("these grow too fast:\n  " + "\n  ".join(failed))


if __name__ == "__main__":
    main()
