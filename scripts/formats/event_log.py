"""Lays out a small EVTX file. Only Windows has a real writer, so reference.py has python-evtx vouch for this one."""

import gzip
import struct
import zlib
from typing import Any

TEXT, UINT16, UINT64, FILE_TIME, SID, HEX64, BINARY_XML = 0x01, 0x06, 0x0A, 0x11, 0x13, 0x15, 0x21
FRAGMENT = b"\x0f\x01\x01\x00"
# A name, attributes, and either children or the index and type of the value that fills it.
Element = tuple[str, dict[str, Any], Any]

SYSTEM: list[Element] = [
    ("Provider", {"Name": "Microsoft-Windows-Security-Auditing"}, []),
    ("EventID", {}, (0, UINT16)),
    ("TimeCreated", {"SystemTime": (1, FILE_TIME)}, []),
    ("EventRecordID", {}, (2, UINT64)),
]
EVENT: Element = ("Event", {}, [("System", {}, SYSTEM), (3, BINARY_XML)])
FIELDS = [("SubjectUserSid", SID), ("SubjectLogonId", HEX64), ("CommandLine", TEXT)]
DATA: Element = (
    "EventData",
    {},
    [("Data", {"Name": name}, (index, kind)) for index, (name, kind) in enumerate(FIELDS)],
)


class Chunk:
    def __init__(self) -> None:
        self.data = bytearray(512)
        self.names: dict[str, int] = {}
        self.templates: dict[str, int] = {}

    def put(self, layout: str, *values: object) -> int:
        self.data += struct.pack("<" + layout, *values)
        return len(self.data)

    def close_size(self, start: int) -> None:
        struct.pack_into("<I", self.data, start - 4, len(self.data) - start)

    def name(self, name: str) -> None:
        is_new = name not in self.names
        self.put("I", self.names.setdefault(name, len(self.data) + 4))
        if is_new:
            self.put("IHH", 0, 0, len(name))
            self.data += (name + "\0").encode("utf-16le")

    def content(self, part: Any) -> None:
        if isinstance(part, str):
            self.put("BBH", 0x05, TEXT, len(part))
            self.data += part.encode("utf-16le")
        elif len(part) == 2:
            self.put("BHB", 0x0E, *part)
        else:
            self.element(part)

    def element(self, element: Element) -> None:
        name, attributes, inside = element
        start = self.put("BHI", 0x41 if attributes else 0x01, 0xFFFF, 0)
        self.name(name)
        for attribute, value in attributes.items():
            listed = self.put("I", 0)
            self.put("B", 0x06)
            self.name(attribute)
            self.content(value)
            self.close_size(listed)
        self.put("B", 0x02 if inside else 0x03)
        if inside:
            for part in inside if isinstance(inside, list) else [inside]:
                self.content(part)
            self.put("B", 0x04)
        self.close_size(start)

    def instance(self, template: Element, values: list[tuple[int, Any]]) -> None:
        self.data += FRAGMENT
        is_new = template[0] not in self.templates
        offset = self.templates.setdefault(template[0], len(self.data) + 10)
        self.put("BBII", 0x0C, 1, offset, offset)
        if is_new:
            start = self.put("II12xI", 0, offset, 0)
            self.data += FRAGMENT
            self.element(template)
            self.put("B", 0)
            self.close_size(start)
        listed = self.put("I", len(values))
        self.data += bytes(4 * len(values))
        for index, (kind, value) in enumerate(values):
            start = len(self.data)
            if kind == BINARY_XML:
                self.instance(DATA, value)
            else:
                self.data += value
            struct.pack_into("<HB", self.data, listed + 4 * index, len(self.data) - start, kind)
        self.put("B", 0)


def security_log() -> tuple[bytes, list[dict[str, Any]]]:
    """The file, compressed, and its events."""
    chunk = Chunk()
    events = []
    start = 0
    for number, command in enumerate(["whoami /all", 'cmd /c "é & <x>"'], 1):
        time = struct.pack("<Q", (1741942800 + number + 11644473600) * 10**7)
        start = len(chunk.data)
        chunk.put("4sIQ8s", b"**\0\0", 0, number, time)
        data = [
            (SID, b"\x01\x01\0\0\0\0\0\x05\x12\0\0\0"),
            (HEX64, struct.pack("<Q", 999)),
            (TEXT, command.encode("utf-16le")),
        ]
        system = [(UINT16, struct.pack("<H", 4688)), (FILE_TIME, time), (UINT64, struct.pack("<Q", number))]
        chunk.instance(EVENT, [*system, (BINARY_XML, data)])
        size = len(chunk.data) + 4 - start
        chunk.put("I", size)
        struct.pack_into("<I", chunk.data, start + 4, size)
        events.append(
            {"Provider_Name": SYSTEM[0][1]["Name"], "EventID": 4688, "time": f"2025-03-14T09:00:0{number}Z"}
            | {"EventRecordID": number, "SubjectUserSid": "S-1-5-18", "SubjectLogonId": "0x3e7", "CommandLine": command}
        )
    data_bytes = chunk.data
    head = (b"ElfChnk\0", 1, 2, 1, 2, 128, start, len(data_bytes), zlib.crc32(data_bytes[512:]))
    struct.pack_into("<8s4Q4I", data_bytes, 0, *head)
    struct.pack_into("<I", data_bytes, 124, zlib.crc32(data_bytes[:120] + data_bytes[128:512]))
    header = struct.pack("<8s3QI4H76x", b"ElfFile\0", 0, 0, 3, 128, 1, 3, 4096, 1)
    header += struct.pack("<II", 0, zlib.crc32(header))
    return gzip.compress(header.ljust(4096, b"\0") + data_bytes.ljust(65536, b"\0"), mtime=0), events
