#!/usr/bin/env python3
"""Measures large state through the `weir` program: its memory, its checkpoints, and its speed on disk. Linux only."""

import argparse
import contextlib
import hashlib
import json
import os
import random
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

START_MS = 1_699_920_000_000
SUMS = {"kind": "window", "type": "tumbling", "size": "1d", "by": ["user"]} | {
    "aggregate": {"n": "count(*)", "total": "sum(amount)"}
}
CHECKPOINT_SECONDS = 2
TICK_SECONDS = 0.002


def event(number: int, user: int, more: str = "") -> str:
    return f'{{"ts":{START_MS + number},"user":"u{user}","amount":{number % 97}{more}}}\n'


def write_pipeline(folder: Path, nodes: dict[str, Any]) -> Path:
    path = folder / "p.weir.yaml"
    path.write_text(json.dumps({"weir": 1, "nodes": nodes}))
    return path


def write_events(folder: Path, users: Iterable[int]) -> dict[str, Any]:
    """Gives the source that reads them."""
    with (folder / "in.jsonl").open("w") as file:
        file.writelines(event(number, user) for number, user in enumerate(users))
    return {"kind": "file", "path": "in.jsonl", "time": "ts"}


def run(weir: Path, pipeline: Path, *flags: str) -> tuple[float, int]:
    """Gives the seconds and the peak bytes of memory."""
    began = time.perf_counter()
    process = subprocess.Popen([weir, "run", pipeline, "--quiet", *flags], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"weir ended with the wait status {status}")
    return time.perf_counter() - began, usage.ru_maxrss * 1024


def bytes_per_key(weir: Path, folder: Path, keys: int) -> None:
    source = write_events(folder, range(keys))
    sink = {"kind": "file", "from": "sums", "path": "out.jsonl"}
    for name, at_end in [("while the window is open", "hold"), ("while all its results are written", "flush")]:
        nodes = {"in": source | {"at_end": at_end}, "sums": SUMS | {"from": "in"}, "out": sink}
        seconds, peak = run(weir, write_pipeline(folder, nodes))
        print(f"  {name}: {peak / keys:.0f} bytes a key, {peak / 1e6:.0f} MB in all, {seconds:.1f} s")


def on_disk(weir: Path, folder: Path, keys: int) -> None:
    keys *= 4
    choose = random.Random(1)
    # One event in eleven repeats a key from anywhere before it.
    users = (user for key in range(keys) for user in [key, choose.randint(0, key)][: 1 + (key % 10 == 0)])
    source = write_events(folder, users)
    cases: list[tuple[str, dict[str, str]]] = [("for ever", {}), ("within a day", {"within": "1d"})]
    for name, settings in cases:
        once = {"kind": "dedup", "from": "in", "by": ["user"]} | settings
        sink = {"kind": "file", "from": "once.duplicates", "path": "out.jsonl"}
        pipeline = write_pipeline(folder, {"in": source, "once": once, "out": sink})
        results = []
        for flags in [[], ["--memory", "500MB"]]:
            seconds, peak = run(weir, pipeline, *flags)
            results.append((seconds, peak, hashlib.sha256((folder / "out.jsonl").read_bytes()).digest()))
        (free, free_peak, expected), (bound, bound_peak, output) = results
        if output != expected:
            raise SystemExit("the limit has changed the output")
        print(
            f"  {keys:,} keys {name}: {free:.1f} s and {free_peak / 1e6:.0f} MB without a limit; "
            f"{bound:.1f} s ({bound / free:.1f}x) and {bound_peak / 1e6:.0f} MB within 500 MB"
        )


def connect(port: int) -> socket.socket:
    for _ in range(100):
        try:
            return socket.create_connection(("127.0.0.1", port))
        except ConnectionRefusedError:
            time.sleep(0.1)
    raise SystemExit("weir is not listening")


def checkpoint_sizes(state: Path) -> Iterator[int | None]:
    """At each look, the bytes that a checkpoint has written, if there is a new one."""
    sizes: dict[Path, int] = {}
    newest = None
    while True:
        last = max((path for path in state.glob("checkpoint-*") if not path.suffix), default=None)
        if last is None or last == newest:
            yield None
            continue
        newest = last
        before = sum(sizes.values())
        for path in state.glob("records/*"):
            # The checkpoint may just be deleting the files that it no longer needs.
            with contextlib.suppress(FileNotFoundError):
                sizes[path] = path.stat().st_size
        yield last.stat().st_size + sum(sizes.values()) - before


def note_delays(probes: IO[bytes], delays: list[float]) -> None:
    for line in probes:
        delays.append(time.perf_counter() - json.loads(line)["sent"])


def bytes_per_record(weir: Path, folder: Path) -> float:
    """The room that one key of the window takes in a checkpoint that holds it just once."""
    keys = 100_000
    source = write_events(folder, range(keys)) | {"at_end": "hold"}
    nodes = {"in": source, "sums": SUMS | {"from": "in"}}
    run(weir, write_pipeline(folder, nodes), "--state", str(folder / "sample"))
    shown = json.loads(subprocess.check_output([weir, "state", folder / "sample", "--json"]))
    return float(shown["nodes"][1]["bytes"]) / keys


def checkpoints(weir: Path, folder: Path, keys: int, count: int = 30) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    fields = {"user": "string", "amount": "int", "sent": "float"}
    nodes = {
        "in": {"kind": "tcp", "listen": port, "time": "ts", "slack": "0s", "idle": "off", "fields": fields},
        "sums": SUMS | {"from": "in"},
        "out": {"kind": "file", "from": "sums", "path": "out.jsonl"},
        "probes": {"kind": "filter", "from": "in", "where": "sent is not null"},
        "print": {"kind": "stdout", "from": "probes"},
    }
    state = folder / "state"
    command = [str(part) for part in [weir, "run", write_pipeline(folder, nodes), "--quiet", "--state", state]]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            delays: list[float] = []
            threading.Thread(target=note_delays, args=(process.stdout, delays), daemon=True).start()
            connection = connect(port)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for first in range(0, keys, 10_000):
                connection.sendall("".join(event(key, key) for key in range(first, first + 10_000)).encode())
            connection.sendall(event(keys, 0, f',"sent":{time.perf_counter()}').encode())
            while not delays:
                time.sleep(0.1)
            sizes = checkpoint_sizes(state)
            next(sizes)
            # The next checkpoints still write keys that have only just been loaded.
            change_keys(connection, keys, keys, 2, sizes)
            delays.clear()
            written = change_keys(connection, keys, 2 * keys, count, sizes)
        finally:
            process.kill()
    delays.sort()
    whole = keys * bytes_per_record(weir, folder)
    shares = [100 * size / whole for size in written]
    print(f"  {keys:,} keys take at least {whole / 1e6:.0f} MB on disk")
    print(f"  {count} checkpoints write {statistics.mean(shares):.1f}% of that on average, {max(shares):.1f}% at most")
    median, most, worst = (delays[int(share * (len(delays) - 1))] * 1e3 for share in [0.5, 0.999, 1])
    print(f"  an event takes {median:.1f} ms at the median, {most:.1f} ms at 99.9% and {worst:.1f} ms at worst")


def change_keys(connection: socket.socket, keys: int, start_ms: int, count: int, sizes: Iterator[int | None]) -> list[int]:
    """Sends events for a hundredth of the keys between checkpoints, and gives the bytes that each has written."""
    choose = random.Random(1)
    per_tick = round(keys / 100 / CHECKPOINT_SECONDS * TICK_SECONDS)
    written: list[int] = []
    began = time.perf_counter()
    tick = 0
    while len(written) < count:
        tick += 1
        time.sleep(max(0, began + tick * TICK_SECONDS - time.perf_counter()))
        lines = "".join(event(start_ms + tick, choose.randrange(keys)) for _ in range(per_tick - 1))
        probe = event(start_ms + tick, choose.randrange(keys), f',"sent":{time.perf_counter()}')
        connection.sendall((lines + probe).encode())
        if tick % 50 == 0 and (size := next(sizes)) is not None:
            written.append(size)
    return written


PARTS: dict[str, Callable[[Path, Path, int], None]] = {
    "bytes_per_key": bytes_per_key,
    "checkpoints": checkpoints,
    "on_disk": on_disk,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--weir", type=Path, default=Path("target/release/weir"))
    parser.add_argument("--keys", type=int, default=5_000_000, help="`on_disk` takes four times as many")
    arguments = parser.parse_args()
    for name in arguments.parts or PARTS:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](arguments.weir, Path(folder), arguments.keys)


if __name__ == "__main__":
    main()
