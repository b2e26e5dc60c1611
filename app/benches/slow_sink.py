#!/usr/bin/env python3
"""Floods a live pipeline whose sink is read slowly, and prints Weir's memory and its state folder's size as it goes."""

import argparse
import itertools
import json
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

READ_BYTES_PER_SECOND = 200_000


def flood(port: int) -> None:
    while True:
        try:
            connection = socket.create_connection(("127.0.0.1", port))
            break
        except ConnectionRefusedError:
            time.sleep(0.1)
    for first in itertools.count(step=1000):
        lines = (
            f'{{"ts":{1700000000000 + n},"user":{n % 500},"amount":{n % 97}}}\n' for n in range(first, first + 1000)
        )
        connection.sendall("".join(lines).encode())


def sip(listener: socket.socket, received: list[int]) -> None:
    connection, _ = listener.accept()
    while piece := connection.recv(READ_BYTES_PER_SECOND // 10):
        received[0] += piece.count(b"\n")
        time.sleep(0.1)


def resident_megabytes(process: int) -> float:
    line = next(line for line in Path(f"/proc/{process}/status").read_text().splitlines() if line.startswith("VmRSS"))
    return int(line.split()[1]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", type=Path, default=Path("target/release/weir"))
    parser.add_argument("--minutes", type=int, default=10)
    arguments = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    listener, received = socket.create_server(("127.0.0.1", 0)), [0]
    nodes = {
        "in": {"kind": "tcp", "listen": port, "time": "ts", "slack": "1s"},
        "sums": {
            "kind": "window",
            "from": "in",
            "type": "sliding",
            "size": "10s",
            "by": ["user"],
            "aggregate": {"total": "sum(amount)"},
        },
        "out": {
            "kind": "tcp",
            "from": "sums",
            "address": f"127.0.0.1:{listener.getsockname()[1]}",
            "max_backlog": "500MB",
        },
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.yaml").write_text(json.dumps({"weir": 1, "nodes": nodes}))
        run = subprocess.Popen([arguments.weir.resolve(), "run", "job.yaml", "--quiet", "--state", "state"], cwd=folder)
        try:
            threading.Thread(target=flood, args=(port,), daemon=True).start()
            threading.Thread(target=sip, args=(listener, received), daemon=True).start()
            for minute in range(1, arguments.minutes + 1):
                time.sleep(60)
                disk = int(subprocess.run(["du", "-sm", folder], capture_output=True, check=False).stdout.split()[0])
                memory = resident_megabytes(run.pid)
                print(
                    f"minute {minute:2}: {memory:.0f} MB of memory, {disk} MB of state, {received[0]:,} events out",
                    flush=True,
                )
        finally:
            # The threads lose their connections now, which is no news.
            threading.excepthook = lambda _: None
            run.kill()
            run.wait()


if __name__ == "__main__":
    main()
