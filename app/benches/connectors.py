#!/usr/bin/env python3
"""Times each connector, with `--state`, beside the plain client of its service, on loopback.

It needs Debian's kcat, mosquitto, mosquitto-clients, nginx-light, postgresql, socat, sqlite3 and wrk. A source is timed
until its last event has passed a filter. A sink is timed as a whole process, which reads the events from a file.
"""

import argparse
import contextlib
import functools
import json
import os
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import servers
from servers import HOST, connect, free_port, running

Node = dict[str, object]
# Events a second: of Weir, and of the plain client.
Rates = tuple[float, float]
COLUMNS = "id bigint, type text, account bigint, amount double precision, shop text"
# One event in so many is printed, to tell how far a source has come.
SAMPLED = 100
PATIENCE_SECONDS = 60
LOAD_SECONDS = 2
KAFKA_PARTITIONS = 32


@functools.cache
def rows(count: int) -> list[tuple[int, str, int, float, str]]:
    types = ["Login", "Order", "Payment", "View"]
    return [(n, types[n % 4], n * 7919 % 100_000, n * 31 % 100_000 / 100, f"shop-{n % 500}") for n in range(count)]


@functools.cache
def events(count: int) -> list[bytes]:
    return [('{"id":%d,"type":"%s","account":%d,"amount":%.2f,"shop":"%s"}' % row).encode() for row in rows(count)]


@functools.cache
def lines_file(count: int) -> Path:
    path = Path(f"{count}.jsonl").resolve()
    path.write_bytes(b"\n".join(events(count)) + b"\n")
    return path


@functools.cache
def csv_file(count: int) -> Path:
    path = Path(f"{count}.csv").resolve()
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows(count)))
    return path


def timed(job: Callable[[], object]) -> float:
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def shell(command: str) -> str:
    return subprocess.run(
        f"exec {command}", shell=True, check=True, stdout=subprocess.PIPE, text=True, timeout=PATIENCE_SECONDS
    ).stdout


def weir_command(nodes: dict[str, Node]) -> str:
    folder = Path(tempfile.mkdtemp(dir="."))
    (folder / "job.yaml").write_text(json.dumps({"weir": 1, "nodes": nodes}))
    return f"./weir run {folder}/job.yaml --quiet --state {folder}/state"


def sink_rate(sink: Node, count: int) -> float:
    file: Node = {"kind": "file", "path": str(lines_file(count))}
    command = weir_command({"in": file, "out": sink | {"from": "in"}})
    return count / timed(lambda: shell(command))


@contextlib.contextmanager
def source(node: Node, stdout: int | IO[bytes] = subprocess.PIPE) -> Iterator[subprocess.Popen[bytes]]:
    sample: Node = {"kind": "filter", "from": "in", "where": f"id % {SAMPLED} = {SAMPLED - 1}"}
    out: Node = {"kind": "stdout", "from": "sample"}
    with running(weir_command({"in": node | {"fields": {"id": "int"}}, "sample": sample, "out": out}), stdout) as run:
        yield run


def await_lines(process: subprocess.Popen[bytes], count: int) -> None:
    assert process.stdout
    watchdog = threading.Timer(PATIENCE_SECONDS, process.kill)
    watchdog.start()
    while count > 0 and (piece := os.read(process.stdout.fileno(), 1 << 20)):
        count -= piece.count(b"\n")
    watchdog.cancel()
    if count > 0:
        raise RuntimeError(f"{count} lines are missing")


def flood_seconds(connection: socket.socket, data: bytes, wait: Callable[[], object]) -> float:
    """Sends the data, drops the answers, and takes the time until `wait` returns."""

    def drain() -> None:
        with contextlib.suppress(OSError):
            while connection.recv(1 << 16):
                pass

    with connection:
        threading.Thread(target=drain, daemon=True).start()
        sender = threading.Thread(target=connection.sendall, args=[data], daemon=True)
        sender.start()
        seconds = timed(wait)
        connection.shutdown(socket.SHUT_RDWR)
    return seconds


def socat_receiving_rate(data: bytes, count: int) -> float:
    port = free_port()
    with running(f"socat -u -b 262144 tcp-listen:{port},bind={HOST},readbytes={len(data)} create:received") as socat:
        return count / flood_seconds(connect(port), data, socat.wait)


def tcp_source(count: int = 2_000_000) -> Rates:
    port = free_port()
    data = lines_file(count).read_bytes()
    with source({"kind": "tcp", "listen": port}) as run:
        ours = count / flood_seconds(connect(port), data, lambda: await_lines(run, count // SAMPLED))
    return ours, socat_receiving_rate(data, count)


@contextlib.contextmanager
def tcp_drain() -> Iterator[int]:
    port = free_port()
    with running(f"socat -u -b 262144 tcp-listen:{port},bind={HOST},fork open:/dev/null"):
        connect(port).close()
        yield port


def socat_sending_rate(port: int, count: int) -> float:
    command = f"socat -u -b 262144 open:{lines_file(count)} tcp:{HOST}:{port}"
    return count / timed(lambda: shell(command))


def tcp_sink(count: int = 2_000_000) -> Rates:
    with tcp_drain() as port:
        return sink_rate({"kind": "tcp", "address": f"{HOST}:{port}"}, count), socat_sending_rate(port, count)


def websocket_source(count: int = 1_000_000) -> Rates:
    """Debian has no quick WebSocket client, so socat carries the same frames unread."""
    port = free_port()
    data = b"".join(bytes([0x81, 0x80 | len(event), 0, 0, 0, 0]) + event for event in events(count))
    headers = "Host: weir\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
    with source({"kind": "websocket", "listen": port}) as run:
        connection = connect(port)
        connection.sendall(f"GET / HTTP/1.1\r\n{headers}Sec-WebSocket-Key: {'A' * 22}==\r\n\r\n".encode())
        connection.recv(4096)
        ours = count / flood_seconds(connection, data, lambda: await_lines(run, count // SAMPLED))
    return ours, socat_receiving_rate(data, count)


def websocket_sink(count: int = 1_000_000) -> Rates:
    """The server is Weir's own source, which answers once a batch is in its journal."""
    port = free_port()
    with source({"kind": "websocket", "listen": port}, subprocess.DEVNULL):
        connect(port).close()
        ours = sink_rate({"kind": "websocket", "url": f"ws://{HOST}:{port}/"}, count)
    with tcp_drain() as port:
        return ours, socat_sending_rate(port, count)


def send_datagrams(port: int, datagrams: list[bytes]) -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.connect((HOST, port))
        for datagram in datagrams:
            sender.send(datagram)


def udp_source(count: int = 400_000) -> Rates:
    """A sender cannot be made to wait, so this is the rate of the datagrams that arrive."""
    port = free_port()
    datagrams = [event + b"\n" for event in events(count)]

    def rate(events_per_line: int) -> float:
        time.sleep(0.5)
        seconds = timed(lambda: send_datagrams(port, datagrams))
        time.sleep(0.5)
        return Path("received").read_bytes().count(b"\n") * events_per_line / seconds

    with open("received", "wb") as received, source({"kind": "udp", "listen": port}, received):
        ours = rate(SAMPLED)
    with running(f"socat -u udp-recv:{port},bind={HOST},rcvbuf=8000000 create:received"):
        return ours, rate(1)


def udp_sink(count: int = 400_000) -> Rates:
    size = len(events(count)[-1]) + 1
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind((HOST, 0))
        address = f"{HOST}:{listener.getsockname()[1]}"
        ours = sink_rate({"kind": "udp", "address": address}, count)
        seconds = timed(lambda: shell(f"socat -u -b {size} open:{lines_file(count)} udp:{address}"))
    return ours, lines_file(count).stat().st_size / size / seconds


def wrk_rate(port: int, connections: int, events_per_post: int) -> float:
    body = b"\n".join(events(events_per_post)).decode()
    Path("post.lua").write_text(f'wrk.method = "POST"\nwrk.body = [[{body}\n]]\n')
    report = shell(f"wrk -t 1 -c {connections} -d {LOAD_SECONDS} -s post.lua http://{HOST}:{port}/")
    if "Non-2xx" in report:
        raise RuntimeError(report)
    return float(report.split("Requests/sec:")[1].split()[0]) * events_per_post


def http_source(events_per_post: int) -> Rates:
    """wrk posts on 64 connections, to Weir and to an nginx that drops the bodies."""
    port = free_port()
    with source({"kind": "http", "listen": port}, subprocess.DEVNULL):
        connect(port).close()
        ours = wrk_rate(port, 64, events_per_post)
    with servers.nginx() as port:
        return ours, wrk_rate(port, 64, events_per_post)


def http_sink(count: int = 2_000_000) -> Rates:
    """Events go in order, so wrk too has one request of 100 events under way at a time."""
    with servers.nginx() as port:
        return sink_rate({"kind": "http", "url": f"http://{HOST}:{port}/"}, count), wrk_rate(port, 1, 100)


def mqtt_source(count: int = 100_000) -> Rates:
    """Messages are published with QoS 1, as fast as the broker takes them."""
    hello = b"\x10\x0d\x00\x04MQTT\x04\x02\x00\x00\x00\x01p"
    heads = (
        struct.pack(">BBH1sH", 0x32, 5 + len(event), 1, b"t", 1 + n % 65535) for n, event in enumerate(events(count))
    )
    data = hello + b"".join(head + event for head, event in zip(heads, events(count), strict=True))

    def rate(port: int, subscriber: subprocess.Popen[bytes], lines: int) -> float:
        time.sleep(0.5)
        return count / flood_seconds(connect(port), data, lambda: await_lines(subscriber, lines))

    with servers.mosquitto() as port, source({"kind": "mqtt", "broker": f"{HOST}:{port}", "topic": "t"}) as run:
        ours = rate(port, run, count // SAMPLED)
    with servers.mosquitto() as port, running(f"mosquitto_sub -h {HOST} -p {port} -t t -q 1", subprocess.PIPE) as plain:
        return ours, rate(port, plain, count)


def mqtt_sink(count: int = 60_000) -> Rates:
    with servers.mosquitto() as port:
        ours = sink_rate({"kind": "mqtt", "broker": f"{HOST}:{port}", "topic": "t"}, count)
        return ours, count / timed(
            lambda: shell(f"mosquitto_pub -h {HOST} -p {port} -t t -q 1 -l <{lines_file(count)}")
        )


def kafka_source(count: int = 1_000_000) -> Rates:
    with servers.kafka(["t"], KAFKA_PARTITIONS) as broker:
        shell(f"kcat -P -b {broker} -t t -X sticky.partitioning.linger.ms=0 -l {lines_file(count)}")
        with source({"kind": "kafka", "brokers": broker, "topic": "t"}) as run:
            ours = count / timed(lambda: await_lines(run, count // SAMPLED))
        return ours, count / timed(lambda: shell(f"kcat -C -q -b {broker} -t t -o beginning -c {count} >/dev/null"))


def kafka_sink(count: int = 1_000_000) -> Rates:
    """kcat is told to do as the sink does: to add a header, and to neither repeat nor reorder records."""
    lines = lines_file(count)
    with servers.kafka(["ours", "plain"], 4) as broker:
        ours = sink_rate({"kind": "kafka", "brokers": broker, "topic": "ours"}, count)
        command = f"kcat -P -b {broker} -t plain -H id=1 -X enable.idempotence=true -l {lines}"
        return ours, count / timed(lambda: shell(command))


def postgres_sink(count: int = 1_000_000) -> Rates:
    rows_file = csv_file(count)
    with tempfile.TemporaryDirectory() as folder, servers.postgres(Path(folder)) as url:
        shell(f"psql -q {url} -c 'create table ours ({COLUMNS}); create table plain ({COLUMNS})'")
        ours = sink_rate({"kind": "postgres", "url": url, "table": "ours"}, count)
        plain = count / timed(lambda: shell(f"psql -q {url} -c 'copy plain from stdin (format csv)' <{rows_file}"))
        if shell(f"psql -At {url} -c 'select count(*) from (table ours intersect table plain) t'") != f"{count}\n":
            raise RuntimeError("the tables differ")
    return ours, plain


def sqlite_sink(count: int = 1_000_000) -> Rates:
    rows_file = csv_file(count)
    folder = Path(tempfile.mkdtemp(dir=".")).resolve()
    ours = sink_rate({"kind": "sqlite", "path": f"{folder}/ours.db", "table": "t"}, count)
    command = f"sqlite3 {folder}/plain.db 'create table t ({COLUMNS})' '.import --csv {rows_file} t'"
    return ours, count / timed(lambda: shell(command))


CASES: dict[str, tuple[str, Callable[[], Rates]]] = {
    "mqtt-source": ("mosquitto_sub", mqtt_source),
    "mqtt-sink": ("mosquitto_pub", mqtt_sink),
    "kafka-source": ("kcat", kafka_source),
    "kafka-sink": ("kcat", kafka_sink),
    "postgres-sink": ("psql's COPY", postgres_sink),
    "sqlite-sink": ("sqlite3 .import", sqlite_sink),
    "http-source": ("nginx", lambda: http_source(1)),
    "http-source-100": ("nginx", lambda: http_source(100)),
    "http-sink": ("wrk", http_sink),
    "udp-source": ("socat", udp_source),
    "udp-sink": ("socat", udp_sink),
    "tcp-source": ("socat", tcp_source),
    "tcp-sink": ("socat", tcp_sink),
    "websocket-source": ("socat", websocket_source),
    "websocket-sink": ("socat", websocket_sink),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all: {', '.join(CASES)}")
    parser.add_argument("--weir", type=Path, default=Path("target/release/weir"))
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    weir = arguments.weir.resolve()
    has_failed = False
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("weir").symlink_to(weir)
        for name in arguments.names or CASES:
            client, measure = CASES[name]
            try:
                runs = [measure() for _ in range(arguments.runs)]
            except (RuntimeError, OSError, subprocess.SubprocessError) as error:
                print(f"{name:17} {error}", flush=True)
                has_failed = True
                continue
            ratio = statistics.median(ours / plain for ours, plain in runs)
            ours, plain = (statistics.median(rates) for rates in zip(*runs, strict=True))
            print(f"{name:17} {ratio:5.0%}  Weir {ours:10,.0f}/s  {client} {plain:,.0f}/s", flush=True)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
