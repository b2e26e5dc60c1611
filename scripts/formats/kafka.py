#!/usr/bin/env python3
"""Tests the `kafka` source and sink against a real broker. It takes the paths of `weir` and `tansu`."""

import json
import struct
import sys
import tempfile
import uuid
from pathlib import Path
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from running import free_port, is_listening, pipeline, started, wait_for

PARTITIONS = 3
ROUND = 300


def check(weir: str, broker: str, folder: Path) -> None:
    first, second, out = (f"weir-{uuid.uuid4().hex[:8]}" for _ in range(3))
    reach = {"bootstrap.servers": broker}
    admin = AdminClient(reach)
    for made in admin.create_topics([NewTopic(name, PARTITIONS, 1) for name in [first, second, out]]).values():
        made.result()
    source = {"kind": "kafka", "brokers": broker, "topic": [first, second], "key_field": "key", "key_format": "long"}
    source |= {"topic_field": "topic", "headers_field": "headers"}
    sink = {"kind": "kafka", "from": "in", "brokers": broker, "topic": out, "key": "key", "key_format": "int"}
    nodes: dict[str, dict[str, Any]] = {"in": source, "file": {"kind": "file", "from": "in", "path": "out.jsonl"}}
    nodes["out"] = sink | {"headers": {"origin": "{topic}"}}
    producer = Producer(reach)
    consumer = Consumer(reach | {"group.id": out, "enable.auto.commit": False})
    consumer.assign([TopicPartition(out, partition, OFFSET_BEGINNING) for partition in range(PARTITIONS)])
    sent: dict[int, Any] = {}

    def has_sent(count: int) -> bool:
        for record in consumer.consume(1000, 0.2):
            assert not record.error(), record.error()
            sent[struct.unpack(">i", record.key())[0]] = (
                json.loads(record.value())["v"],
                dict(record.headers())["origin"],
            )
        return len(sent) >= count

    # The first run is killed, so the second goes on from its journal.
    for turn in range(2):
        for v in range(turn * ROUND, (turn + 1) * ROUND):
            producer.produce([first, second][v % 2], json.dumps({"v": v}), struct.pack(">q", v), headers={"n": str(v)})
        assert producer.flush(60) == 0
        with started(weir, "run", pipeline(folder, nodes), "--state", str(folder / "state")) as process:
            wait_for("the sink's records", lambda count=(turn + 1) * ROUND: has_sent(count))  # type: ignore[misc]
            if turn == 1:
                process.terminate()
                process.wait()
    events = sorted(map(json.loads, (folder / "out.jsonl").read_text().splitlines()), key=lambda event: event["v"])
    topics = [[first, second][v % 2] for v in range(2 * ROUND)]
    assert events == [{"v": v, "key": v, "topic": topic, "headers": {"n": str(v)}} for v, topic in enumerate(topics)]
    assert sent == {v: (v, topic.encode()) for v, topic in enumerate(topics)}
    consumer.close()


def main(weir: str, tansu: str, folder: Path) -> None:
    port = free_port()
    url = f"tcp://127.0.0.1:{port}"
    places = ["--listener-url", url, "--advertised-listener-url", url, "--storage-engine", "memory://tansu/"]
    with started(tansu, "broker", *places, cwd=folder):
        wait_for("the broker", lambda: is_listening(port))
        check(weir, f"127.0.0.1:{port}", folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], sys.argv[2], Path(scratch))
    print("Kafka works against Tansu.")
