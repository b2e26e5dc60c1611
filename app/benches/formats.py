#!/usr/bin/env python3
"""Times the same jobs on the same events as JSON Lines, Avro and Protobuf. Weir writes the three files itself."""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
import zlib
from pathlib import Path

FIELDS = {"ts": "int64", "user": "string", "page": "string", "status": "int64", "bytes": "int64", "seconds": "double"}
PROTO = "".join(f"{kind} {name} = {number};" for number, (name, kind) in enumerate(FIELDS.items(), 1))
JOBS: dict[str, dict[str, object]] = {
    "filter": {"kind": "filter", "where": "status = 500 and seconds > 0.99"},
    "window": {"kind": "window", "type": "tumbling", "size": "1m", "by": ["page"]}
    | {"aggregate": {"bytes": "sum(bytes)", "slowest": "max(seconds)", "users": "count(user)", "worst": "max(status)"}},
}
INPUTS: dict[str, dict[str, str]] = {
    "JSON Lines": {"path": "events.jsonl"},
    "Avro": {"path": "plain.avro"},
    "Avro, deflate": {"path": "events.avro"},
    "Protobuf": {"path": "events.pb", "schema": "event.proto"},
}


def run(weir: Path, folder: Path, nodes: dict[str, object], threads: int) -> tuple[float, bytes]:
    (folder / "p.yaml").write_text(json.dumps({"weir": 1, "nodes": nodes}))
    began = time.perf_counter()
    done = subprocess.run(
        [weir, "run", "p.yaml", "--threads", str(threads)], cwd=folder, capture_output=True, check=True
    )
    return time.perf_counter() - began, done.stdout


def read_long(data: bytes, at: int) -> tuple[int, int]:
    end = next(place for place in range(at, at + 10) if data[place] < 0x80) + 1
    return sum((byte & 0x7F) << 7 * index for index, byte in enumerate(data[at:end])) // 2, end


def long(number: int) -> bytes:
    digits = [2 * number >> shift & 0x7F for shift in range(0, max((2 * number).bit_length(), 1), 7)]
    return bytes([digit | 0x80 for digit in digits[:-1]] + digits[-1:])


def uncompressed(avro: bytes) -> bytes:
    """The same Avro file without Deflate, which the JSON Lines don't have either."""
    marker = avro[-16:]
    header, *blocks = avro.split(marker)[:-1]
    parts = [header.replace(b"\x0edeflate", b"\x08null")]
    for block in blocks:
        count, at = read_long(block, 0)
        records = zlib.decompress(block[read_long(block, at)[1] :], -15)
        parts.append(long(count) + long(len(records)) + records)
    return marker.join(parts) + marker


def make_files(weir: Path, folder: Path, count: int) -> None:
    chance = random.Random(1)
    with (folder / "events.jsonl").open("w") as out:
        for number in range(count):
            values = [
                1_700_000_000_000 + 10 * number,
                f"user{chance.randrange(10**5)}",
                f"/page/{chance.randrange(50)}",
            ]
            values += [
                chance.choice([200, 200, 200, 404, 500]),
                chance.randrange(10**5),
                chance.randrange(1, 1000) / 1000,
            ]
            out.write(json.dumps(dict(zip(FIELDS, values, strict=True)), separators=(",", ":")) + "\n")
    (folder / "event.proto").write_text(f'syntax = "proto3"; message Event {{{PROTO}}}')
    kinds = {"int64": "long", "string": "string", "double": "double"}
    fields = [{"name": name, "type": kinds[kind]} for name, kind in FIELDS.items()]
    (folder / "event.avsc").write_text(json.dumps({"type": "record", "name": "Event", "fields": fields}))
    nodes: dict[str, object] = {"in": {"kind": "file", "path": "events.jsonl"}}
    nodes["avro"] = {"kind": "file", "from": "in", "path": "events.avro", "schema": "event.avsc"}
    nodes["protobuf"] = {"kind": "file", "from": "in", **INPUTS["Protobuf"]}
    run(weir, folder, nodes, 2)
    (folder / "plain.avro").write_bytes(uncompressed((folder / "events.avro").read_bytes()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weir", type=lambda text: Path(text).resolve())
    parser.add_argument("--events", type=int, default=3_000_000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        make_files(arguments.weir, folder, arguments.events)
        for job, settings in JOBS.items():
            results: list[tuple[float, bytes]] = []
            for name, source in INPUTS.items():
                nodes: dict[str, object] = {
                    "in": {"kind": "file", "time": "ts", **source},
                    "job": settings | {"from": "in"},
                }
                nodes["out"] = {"kind": "stdout", "from": "job"}
                turns = [run(arguments.weir, folder, nodes, arguments.threads) for _ in range(arguments.runs)]
                seconds = statistics.median(seconds for seconds, _ in turns)
                results.append((seconds, turns[0][1]))
                note = "" if turns[0][1] == results[0][1] else "  RESULTS DIFFER"
                print(
                    f"{job:7} {name:14} {arguments.events / seconds / 1e6:6.2f} M/s  {results[0][0] / seconds:.2f}x{note}"
                )


if __name__ == "__main__":
    main()
