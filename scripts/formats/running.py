"""Runs Weir and the servers that it is checked against."""

import contextlib
import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any


def pipeline(folder: Path, nodes: dict[str, dict[str, Any]]) -> str:
    (folder / "p.yaml").write_text(json.dumps({"weir": 1, "nodes": nodes}))
    return str(folder / "p.yaml")


def run(weir: str, folder: Path, nodes: dict[str, dict[str, Any]], *options: str) -> list[Any]:
    """The events that a run prints. It must succeed."""
    done = subprocess.run([weir, "run", pipeline(folder, nodes), *options], capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr.decode()
    return [json.loads(line) for line in done.stdout.splitlines()]


def wait_for(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.05)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def started(*command: str, **options: Any) -> Iterator[subprocess.Popen[Any]]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()
