"""Starts the other parties of connectors.py on loopback, and ends them again."""

import ctypes
import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

HOST = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def connect(port: int) -> socket.socket:
    """Waits until something listens on the port."""
    deadline = time.monotonic() + 20
    while True:
        try:
            return socket.create_connection((HOST, port))
        except ConnectionRefusedError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)


@contextmanager
def running(
    command: str, stdout: int | IO[bytes] = subprocess.DEVNULL, user: str | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """The command's words are parted by spaces."""
    with subprocess.Popen(command.split(), stdout=stdout, user=user) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def mosquitto() -> Iterator[int]:
    port = free_port()
    settings = [f"listener {port} {HOST}", "allow_anonymous true", "max_queued_messages 0", "log_dest none"]
    Path("mosquitto.conf").write_text("\n".join(settings) + "\n")
    with running("mosquitto -c mosquitto.conf"):
        connect(port).close()
        yield port


@contextmanager
def nginx() -> Iterator[int]:
    """It answers every request with 200."""
    port = free_port()
    folders = " ".join(f"{kind}_temp_path .;" for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
    server = f"server {{ listen {HOST}:{port}; keepalive_requests 100000000; return 200; }}"
    Path("nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {folders} {server} }}"
    )
    with running(f"nginx -e stderr -p {Path.cwd()} -c nginx.conf"):
        connect(port).close()
        yield port


@contextmanager
def postgres(folder: Path) -> Iterator[str]:
    """A server with its default settings, which sync every commit. It gives the URL."""
    port = free_port()
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    # The server refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    if user:
        Path.cwd().chmod(0o755)
        shutil.chown(folder, user)
    creation = f"{programs}/initdb -D {folder} -U weir -A trust -E UTF8 --no-locale -N"
    subprocess.run(creation.split(), user=user, stdout=subprocess.DEVNULL, check=True)
    quiet = "-c unix_socket_directories= -c log_min_messages=panic"
    with running(f"{programs}/postgres -D {folder} -h {HOST} -p {port} {quiet}", user=user):
        subprocess.run(f"until pg_isready -q -h {HOST} -p {port}; do sleep 0.1; done", shell=True, timeout=30)
        yield f"postgres://weir@{HOST}:{port}/postgres"


@contextmanager
def kafka(topics: list[str], partitions: int) -> Iterator[str]:
    """librdkafka's mock cluster, in this process. It keeps 5 MB of each partition. It gives the broker's address."""
    library = ctypes.CDLL("librdkafka.so.1")
    for name in ["conf_new", "new", "mock_cluster_new"]:
        getattr(library, f"rd_kafka_{name}").restype = ctypes.c_void_p
    library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
    settings = ctypes.c_void_p(library.rd_kafka_conf_new())
    library.rd_kafka_conf_set(settings, b"log_level", b"0", None, 0)
    client = ctypes.c_void_p(library.rd_kafka_new(0, settings, None, 0))
    cluster = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(client, 1))
    try:
        # Debian's mock garbles the later versions of request 2, ListOffsets, for several partitions.
        library.rd_kafka_mock_set_apiversion(cluster, 2, 0, 3)
        for topic in topics:
            library.rd_kafka_mock_topic_create(cluster, topic.encode(), partitions, 1)
        yield library.rd_kafka_mock_cluster_bootstraps(cluster).decode()
    finally:
        library.rd_kafka_mock_cluster_destroy(cluster)
        library.rd_kafka_destroy(client)
