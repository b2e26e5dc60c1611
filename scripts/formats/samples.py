#!/usr/bin/env python3
"""Remakes engine/testdata/formats with each format's reference writer. NAME.jsonl is what Weir must read from NAME.*."""

import importlib.resources
import io
import json
import tempfile
import uuid
import xml.etree.ElementTree as ET
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import cbor2
import fastavro
import msgpack
from event_log import security_log
from google.protobuf import descriptor_pb2, json_format, message_factory, proto
from grpc_tools import protoc
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2

FOLDER = Path(__file__).resolve().parents[2] / "engine/testdata/formats"
AT = datetime(2025, 3, 14, 9, 0, 0, 250000, tzinfo=UTC)
AVRO_CODECS = ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"]


def logical(base: str, name: str, **more: object) -> dict[str, object]:
    return {"type": base, "logicalType": name, **more}


LINE = {
    "type": "record",
    "name": "Line",
    "fields": [{"name": "item", "type": "string"}, {"name": "next", "type": ["null", "Line"], "default": None}],
}
AVRO_FIELDS: dict[str, object] = {
    "at": logical("long", "timestamp-millis"),
    "id": "long",
    "user": ["null", "string"],
    "amount": logical("bytes", "decimal", precision=10, scale=2),
    "weight": "float",
    "gift": "boolean",
    "state": {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]},
    "token": {"type": "fixed", "name": "Token", "size": 2},
    "day": logical("int", "date"),
    "opens": logical("long", "time-micros"),
    "lines": {"type": "array", "items": LINE},
    "notes": {"type": "map", "values": ["long", "double", "string"]},
}
AVRO_SCHEMA = {
    "type": "record",
    "name": "Order",
    "namespace": "shop",
    "fields": [{"name": name, "type": kind} for name, kind in AVRO_FIELDS.items()],
}
AVRO_RECORDS = [
    dict(zip(AVRO_FIELDS, values, strict=True))
    for values in [
        (AT, 1, "zoë", Decimal("12.50"), 0.5, True, "PAID", b"\x00\xff", date(2025, 3, 14), time(9, 30))
        + ([{"item": "tea", "next": {"item": "cup", "next": None}}], {"a": 1, "b": 2.5, "c": "3"}),
        (AT, -(2**63), None, Decimal("-1.28"), -2.0, False, "NEW", b"ab", date(1969, 12, 31), time(0, 0), [], {}),
    ]
]
MAPS: list[dict[str, Any]] = [
    {
        "at": AT,
        "id": 1,
        "user": "zoë",
        "large": 2**64 - 1,
        "raw": b"\x00\xff",
        "deep": {"list": [1.5, None, True, -200]},
    },
    {"at": AT, "id": -(2**63), "user": "x" * 40, "large": 0, "raw": b"", "deep": {}},
]
ORDERS: list[dict[str, Any]] = [
    {
        "at": "2025-03-14T09:00:00.250Z",
        "id": -5,
        "user": "zoë",
        "amount": 12.5,
        "weight": 0.1,
        "gift": True,
        "state": "PAID",
        "token": b"\x00\xff",
        "sizes": [1, -2, 300],
        "lines": [{"item": "tea", "change": -3, "parts": [{"item": "cup", "change": 0, "parts": []}]}],
        "notes": {"7": "ring"},
        "floor": 0,
        "card": None,
        "account": 2**64 - 1,
        "wait": 1.5,
        "coupon": "",
        "more": {"a": [1.0, "b", None, {"c": True}]},
    },
    {"at": "2025-03-14T09:00:01Z", "id": 0, "user": "", "amount": 0.0, "weight": 0.0, "gift": False, "state": "NEW"}
    | {"token": b"", "sizes": [], "lines": [], "notes": {}, "floor": None, "card": "visa", "account": None}
    | {"wait": None, "coupon": None, "more": None},
]


def as_weir_writes(value: object) -> object:
    if isinstance(value, bytes):
        return "\\x" + value.hex()
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return float(value) if isinstance(value, Decimal) else str(value)


def expect(name: str, events: list[dict[str, Any]]) -> None:
    lines = [json.dumps(event, default=as_weir_writes, ensure_ascii=False) + "\n" for event in events]
    (FOLDER / f"{name}.jsonl").write_text("".join(lines))


def descriptor_set(path: Path) -> bytes:
    with tempfile.NamedTemporaryFile() as out:
        known = importlib.resources.files("grpc_tools") / "_proto"
        assert (
            protoc.main(["protoc", f"-I{path.parent}", f"-I{known}", "--include_imports", f"-o{out.name}", path.name])
            == 0
        )
        return Path(out.name).read_bytes()


def message_class(path: Path, name: str) -> Any:
    return message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(descriptor_set(path)).file)[name]


def orders() -> list[Any]:
    order = message_class(FOLDER / "order.proto", "shop.Order")
    messages = []
    for event in ORDERS:
        given = {name: value for name, value in event.items() if value is not None and name != "token"}
        given |= {"wait": f"{given['wait']}s"} if "wait" in given else {}
        messages.append(json_format.ParseDict(given, order(token=event["token"])))
    return messages


def write_avro() -> None:
    (FOLDER / "order.avsc").write_text(json.dumps(AVRO_SCHEMA) + "\n")
    for codec in AVRO_CODECS:
        with (FOLDER / f"avro.{codec}.avro").open("wb") as out:
            fastavro.writer(
                out, AVRO_SCHEMA, AVRO_RECORDS, codec=codec, sync_interval=1, sync_marker=b"0123456789abcdef"
            )
    with (FOLDER / "avro.datum").open("wb") as out:
        fastavro.schemaless_writer(out, AVRO_SCHEMA, AVRO_RECORDS[0])
    expect("avro", AVRO_RECORDS)
    later = {
        "type": "record",
        "name": "Order",
        "fields": [
            {"name": "number", "aliases": ["id"], "type": "long"},
            {
                "name": "state",
                "type": {"type": "enum", "name": "State", "symbols": ["NEW", "OTHER"], "default": "OTHER"},
            },
            {"name": "country", "type": "string", "default": "NO"},
        ],
    }
    (FOLDER / "later.avsc").write_text(json.dumps(later) + "\n")
    with (FOLDER / "avro.null.avro").open("rb") as stored:
        expect("later", list(fastavro.reader(stored, reader_schema=later)))


def write_protobuf() -> None:
    (FOLDER / "order.desc").write_bytes(descriptor_set(FOLDER / "order.proto"))
    framed = io.BytesIO()
    for message in orders():
        proto.serialize_length_prefixed(message, framed)
    (FOLDER / "protobuf.pb").write_bytes(framed.getvalue())
    expect("protobuf", ORDERS)

    payload = {"timestamp": 1741942800250, "seq": 3, "metrics": [{"name": "temp", "datatype": 9, "float_value": 21.5}]}
    kind = message_class(FOLDER / "sparkplug.proto", "org.eclipse.tahu.protobuf.Payload")
    (FOLDER / "sparkplug.pb").write_bytes(kind(**payload).SerializeToString())
    expect("sparkplug", [payload | {"uuid": None, "body": None}])

    record = {"time_unix_nano": 1741942800250000000, "severity_text": "WARN", "body": {"string_value": "slow"}}
    request = logs_service_pb2.ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": [record]}]}])
    (FOLDER / "otlp.pb").write_bytes(request.SerializeToString())
    files: dict[str, Any] = {}

    def add(file: Any) -> None:
        for imported in file.dependencies:
            add(imported)
        files[file.name] = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)

    add(logs_service_pb2.DESCRIPTOR)
    (FOLDER / "otlp.desc").write_bytes(descriptor_pb2.FileDescriptorSet(file=files.values()).SerializeToString())


def write_xml() -> None:
    root = ET.Element("{urn:shop}orders")
    for number, user in [("1", "zoë & <co>"), ("2", "007")]:
        order = ET.SubElement(root, "{urn:shop}order", id=number)
        ET.SubElement(order, "user").text = user
        ET.SubElement(order, "price", currency="EUR").text = "12.5"
        for tag in "ab":
            ET.SubElement(order, "tag").text = tag
    ET.indent(root)
    ET.ElementTree(root).write(FOLDER / "xml.xml", encoding="utf-8", xml_declaration=True)
    rest = {"price": {"currency": "EUR", "text": 12.5}, "tag": ["a", "b"]}
    expect("xml", [{"id": 1, "user": "zoë & <co>"} | rest, {"id": 2, "user": "007"} | rest])


def main() -> None:
    write_avro()
    write_protobuf()
    write_xml()
    (FOLDER / "msgpack.bin").write_bytes(b"".join(msgpack.packb(event, datetime=True) for event in MAPS))
    expect("msgpack", MAPS)
    tagged = [event | {"exact": Decimal("-1.25"), "huge": 2**70, "uuid": uuid.UUID(int=5)} for event in MAPS]
    (FOLDER / "cbor.bin").write_bytes(cbor2.dumps(tagged, datetime_as_timestamp=True, canonical=True))
    expect("cbor", tagged)
    log, events = security_log()
    (FOLDER / "evtx.evtx.gz").write_bytes(log)
    expect("evtx", events)


if __name__ == "__main__":
    main()
