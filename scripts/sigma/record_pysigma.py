#!/usr/bin/env python3
"""Writes Sigma rules that use every modifier, events for them, and the hits that pySigma's SQLite backend gives.

It needs `pip install pysigma pysigma-backend-sqlite`. By default it rewrites engine/testdata/sigma, which a test reads.
"""

import argparse
import base64
import json
import random
import re
import sqlite3
from pathlib import Path
from typing import Any

import yaml
from sigma.backends.sqlite import sqliteBackend
from sigma.collection import SigmaCollection
from sigma.processing.pipeline import ProcessingPipeline

PLACEHOLDERS = {"admins": ["root", "adm*"], "drive": ["C:", "D:"]}

# Each entry is a rule of its own, and a selection for the random rules.
ENTRIES = r"""
- User: root
- User: [ROOT, Ann]
- User: ''
- User: null
- User: '*'
- User: 'a?n'
- User: 'a*n*'
- User: '*\**'
- User: 'who\?'
- User|cased: Ann
- User|cased|startswith: adm
- User|contains|cased: 'D?i'
- User|neq: root
- User|neq: [root, ann]
- User|contains|neq: n
- User|exists: true
- User|exists: false
- User|expand: '%admins%'
- User|fieldref: Owner
- User|fieldref|neq: Owner
- User|fieldref|startswith: Owner
- User|fieldref|endswith: Owner
- User|fieldref|contains: Owner
- Image|endswith: ['\cmd.exe', '\PowerShell.exe']
- Image|startswith: 'C:\Windows\'
- Image|startswith: '\\\\server\'
- Image|contains: '\Users\\*\Temp\'
- Image|contains: '\\temp\\'
- Image: 'C:\\*\cmd.exe'
- Image: '?:\Windows\System32\\???.exe'
- Image|expand|startswith: '%drive%\Users'
- Command|contains|all: [' -enc ', hidden]
- Command|all|contains: [net, user, /add]
- Command|contains: ['100%', 'a_b', '%admins%']
- Command|windash|contains: ' -enc '
- Command|contains|windash: ['user /add', 'no-profile']
- Command|windash|contains|all: ['-w hidden', '-enc']
- Command|base64: whoami
- Command|base64|contains: whoami
- Command|base64offset|contains: [whoami, 'http://']
- Command|base64offset|contains: 'café'
- Command|wide|base64: whoami
- Command|wide|base64offset|contains: whoami
- Command|utf16be|base64offset|contains: 'ping'
- Command|utf16|base64: whoami
- Command|re: '-e(nc)?\s+[A-Za-z0-9+/=]{8,}'
- Command|re: '^net (user|group)'
- Command|re: 'HIDDEN'
- Command|re|i: 'HIDDEN|^NET\b'
- Command|re: '(?i)powerSHELL.*-w'
- Command|re: '^second$'
- Command|re|m: '^second$'
- Command|re: 'first.second'
- Command|re|s: 'first.second'
- Command|re|i|m|s: '^FIRST.SECOND$'
- Command|re: '\<a\>|\${env|[[]x[&&]'
- Command|re|all: ['net', '\d{3}']
- Address|cidr: 10.0.0.0/8
- Address|cidr: [192.168.4.0/22, 172.16.0.1/32]
- Port: 443
- Port: [22, '80']
- Port: 0x16
- Port|gt: 443
- Port|gte: 443
- Port|lt: 80
- Port|lte: 80
- Port|neq: 443
- Port|startswith: '44'
- Score: 1.5
- Score|gt: 1.25
- Score|lte: -0.5
- Signed: true
- Signed: 'FALSE'
- When|minute: 30
- When|hour: [3, 23]
- When|hour|gte: 12
- When|day: 29
- When|week: 9
- When|month: 2
- When|year: 2024
- [{User: root, Port: 22}, {Image|endswith: .tmp}]
- [mimikatz, 'net*add']
- '|all': [hidden, ann]
"""

CONDITIONS: list[str | list[str]] = [
    "sel_a and sel_b",
    "sel_a or sel_b and not other",
    "(sel_a or sel_b) and not other",
    "not sel_a and not (sel_b or _own)",
    "not not sel_a or other",
    "1 of sel_*",
    "all of sel_* and not 1 of *her",
    "not all of sel*",
    "1 of them",
    "all of them",
    "any of s*_b or _own",
    "1 of _o* and not 1 of sel_*",
    ["sel_a and other", "sel_b"],
]


def encoded(text: str, encoding: str = "utf-8") -> str:
    return base64.b64encode(text.encode(encoding)).decode()


def commands() -> list[str]:
    plain = [
        *(f"powershell {dash}w hidden {dash}enc AAAABBBBCCCC" for dash in "-/\u2013\u2014\u2015+"),
        *["net user bob /add 100%", "NET user -add", "net group 123", "a_b axb", "no-profile", "no/profile"],
        *["first\nsecond", "HIDDEN", "echo %admins%", "Mimikatz.exe", "<a>", "${env:x}", "[x&"],
    ]
    whole = [encoded("whoami"), encoded("whoami", "utf-16-le"), encoded("\ufeffwhoami", "utf-16-le")]
    inside = [
        ("whoami", "utf-8"),
        ("café", "utf-8"),
        ("whoami", "utf-16-le"),
        ("ping", "utf-16-be"),
        ("whoamx", "utf-8"),
    ]
    return plain + whole + [f"x {encoded('.' * pad + text + '!!', form)}" for text, form in inside for pad in range(3)]


def make_events(dice: random.Random, count: int) -> list[dict[str, Any]]:
    users = ["root", "Root", "ann", "Ann", "admin", "ADmin", "aDmi", "", "a*b", "who?", "whom", "joann", "ann b"]
    pools: dict[str, list[Any]] = {
        "User": users,
        "Owner": ["ann", "ROOT", "adm", "dmi"],
        "Image": [
            *[r"C:\Windows\System32\cmd.exe", r"c:\windows\powershell.EXE", r"C:\Windows\xcmd.exe", r"C:\cmd.exe"],
            *[r"D:\Users\ann\Temp\a.tmp", r"C:\Users\Temp\b.exe", r"\\server\share\cmd.exe", r"\server\a"],
        ],
        "Command": commands(),
        "Address": ["10.1.2.3", "110.1.2.3", "192.168.7.255", "192.168.8.0", "172.16.0.1", "172.16.0.10"],
        "Port": [22, 79, 80, 443, 444, 8080],
        "Score": [1.5, 1.25, -0.5, 0.75],
        "Signed": ["true", "false"],
        "When": ["2024-02-29T03:30:00Z", "2024-03-04T12:00:59Z", "2023-12-29T23:31:00Z", "2024-02-26T01:30:00+01:00"],
    }
    return [
        {"n": n} | {name: dice.choice(pool) for name, pool in pools.items() if dice.random() < 0.85}
        for n in range(count)
    ]


def make_rules(dice: random.Random, count: int) -> list[dict[str, Any]]:
    entries = yaml.safe_load(ENTRIES)
    detections: list[dict[str, Any]] = [{"selection": entry, "condition": "selection"} for entry in entries]
    for number in range(count):
        selections = {name: dice.choice(entries) for name in ["sel_a", "sel_b", "other", "_own"]}
        detections.append(selections | {"condition": CONDITIONS[number % len(CONDITIONS)]})
    return [
        {"title": f"r{number}", "logsource": {"product": "test"}, "detection": detection}
        for number, detection in enumerate(detections)
    ]


def hits(rules: list[dict[str, Any]], events: list[dict[str, Any]]) -> dict[str, list[int]]:
    database = sqlite3.connect(":memory:")
    database.create_function("regexp", 2, lambda pattern, text: text is not None and bool(re.search(pattern, text)))
    names = sorted({name for event in events for name in event})
    numeric = {"n", "Port", "Score"}
    columns = ", ".join(f'"{name}" {"NUMERIC" if name in numeric else "TEXT COLLATE NOCASE"}' for name in names)
    database.execute(f"CREATE TABLE logs ({columns}, everything TEXT)")
    rows = [[*map(event.get, names), " | ".join(map(str, event.values()))] for event in events]
    database.executemany(f"INSERT INTO logs VALUES ({', '.join('?' * len(rows[0]))})", rows)
    pipeline = {"vars": PLACEHOLDERS, "transformations": [{"type": "value_placeholders"}]}
    found = {}
    for rule in rules:
        backend = sqliteBackend(ProcessingPipeline.from_dict(pipeline), fulltext_field="everything")
        queries = backend.convert(SigmaCollection.from_yaml(json.dumps(rule)))
        numbers = {row[names.index("n")] for query in queries for row in database.execute(query)}
        found[rule["title"]] = sorted(numbers)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--into", type=Path, default=Path(__file__).parents[2] / "engine/testdata/sigma")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--events", type=int, default=150)
    parser.add_argument("--random-rules", type=int, default=65)
    options = parser.parse_args()
    dice = random.Random(options.seed)
    rules = make_rules(dice, options.random_rules)
    events = make_events(dice, options.events)
    options.into.mkdir(parents=True, exist_ok=True)
    documents = (json.dumps(rule, ensure_ascii=False) for rule in rules)
    (options.into / "rules.yml").write_text("".join(f"--- {document}\n" for document in documents))
    (options.into / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    answers = (json.dumps([title, found], separators=(",", ":")) for title, found in hits(rules, events).items())
    (options.into / "hits.jsonl").write_text("".join(answer + "\n" for answer in answers))


if __name__ == "__main__":
    main()
