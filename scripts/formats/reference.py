#!/usr/bin/env python3
"""Has each format's reference reader read what Weir writes. It takes the path of a `weir` binary."""

import gzip
import sys
import tempfile
import xml.etree.ElementTree as ET
from decimal import Decimal
from pathlib import Path

import cbor2
import fastavro
import msgpack
from Evtx.Evtx import Evtx
from google.protobuf import proto
from running import run
from samples import AVRO_RECORDS, FOLDER, MAPS, orders


def check(weir: str, folder: Path) -> None:
    def copy(name: str, ending: str, reading: dict[str, object], writing: dict[str, object]) -> Path:
        target = folder / f"out.{ending}"
        source = {"kind": "file", "path": str(FOLDER / name), **reading}
        run(weir, folder, {"in": source, "out": {"kind": "file", "from": "in", "path": str(target), **writing}})
        return target

    with copy("avro.snappy.avro", "avro", {}, {"schema": str(FOLDER / "order.avsc")}).open("rb") as written:
        assert list(fastavro.reader(written)) == AVRO_RECORDS
    with copy("avro.null.avro", "avro", {}, {}).open("rb") as written:
        for own, wanted in zip(fastavro.reader(written), AVRO_RECORDS, strict=True):
            assert all(own[name] == wanted[name] for name in ["at", "id", "user", "amount", "weight", "gift", "token"])

    schema: dict[str, object] = {"schema": str(FOLDER / "order.proto")}
    with copy("protobuf.pb", "pb", schema, schema).open("rb") as written:
        for order in orders():
            assert proto.parse_length_prefixed(type(order), written) == order
        assert not written.read()

    with copy("msgpack.bin", "msgpack", {"fields": {"at": "timestamp"}}, {}).open("rb") as written:
        assert list(msgpack.Unpacker(written, timestamp=3)) == MAPS
    with copy("cbor.bin", "cbor", {"fields": {"at": "timestamp", "exact": "decimal"}}, {}).open("rb") as written:
        first = cbor2.load(written)
        assert first.items() >= (MAPS[0] | {"exact": Decimal("-1.25"), "huge": 2**70}).items(), first

    events = ET.parse(copy("xml.xml", "xml", {}, {})).getroot()
    assert [(event.findtext("user"), len(event.findall("tag"))) for event in events] == [("zoë & <co>", 2), ("007", 2)]

    (folder / "log.evtx").write_bytes(gzip.decompress((FOLDER / "evtx.evtx.gz").read_bytes()))
    read = run(weir, folder, {"in": {"kind": "file", "path": "log.evtx"}, "out": {"kind": "stdout", "from": "in"}})
    with Evtx(str(folder / "log.evtx")) as log:
        for record, own in zip(log.records(), read, strict=True):
            event = ET.fromstring(record.xml())
            assert event.findtext("System/EventID") == str(own["EventID"])
            for name in ["SubjectUserSid", "CommandLine"]:
                assert event.findtext(f"EventData/Data[@Name='{name}']") == own[name]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        check(sys.argv[1], Path(scratch))
    print("The reference readers agree.")
