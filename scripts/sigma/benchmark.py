#!/usr/bin/env python3
"""Times `sigma` on one thread against the rsigma-eval crate, on generated rules that are shaped like the public ones.

    cargo build --release --ignore-rust-version --manifest-path scripts/sigma/peer/Cargo.toml
    scripts/sigma/benchmark.py target/release/weir scripts/sigma/peer/target/release/sigma-peer

Both read the same JSON Lines and must give the same hits. Times are the processor's, and the least of several runs.
"""

import argparse
import json
import random
import resource
import subprocess
import tempfile
import uuid
from pathlib import Path
from typing import Any

import yaml

PIPELINE = """weir: 1
nodes:
  events: {{kind: file, path: {events}}}
  hits: {{kind: sigma, from: events, rules: {rules}}}
  brief: {{kind: map, from: hits, emit: {{n: n, rule: rule_id}}}}
  out: {{kind: stdout, from: brief, format: csv}}
"""
SYLLABLES = [first + second for first in "bcdfghklmnprstvw" for second in ["a", "e", "i", "o", "u", "er", "in", "et"]]
COMMON_PROGRAMS = [
    "cmd",
    "powershell",
    "svchost",
    "rundll32",
    "explorer",
    "reg",
    "wscript",
    "msiexec",
    "net",
    "conhost",
]
FOLDERS = ["C:\\Windows\\System32\\", "C:\\Program Files\\", "C:\\Users\\ann\\AppData\\Local\\", "C:\\ProgramData\\"]


class Maker:
    """Rules and events draw on one vocabulary, so that events come near to many rules and set off a few."""

    def __init__(self) -> None:
        self.dice = random.Random(1)
        self.words = ["".join(self.dice.choices(SYLLABLES, k=self.dice.randint(2, 5))) for _ in range(60_000)]

    def word(self) -> str:
        return self.dice.choice(self.words)

    def program(self, common: float) -> str:
        return (self.dice.choice(COMMON_PROGRAMS) if self.dice.random() < common else self.word()) + ".exe"

    def argument(self) -> str:
        return self.dice.choice([" -{}", " /{} ", "{}", "\\{}\\", "{}.dll", "{}::{}"]).format(self.word(), self.word())

    def rule(self) -> dict[str, Any]:
        dice = self.dice
        images = [f"\\{self.program(0.2)}" for _ in range(dice.randint(1, 5))]
        arguments = [self.argument() for _ in range(dice.randint(2, 12))]
        field = dice.choice(["CommandLine"] * 4 + ["ParentCommandLine", "TargetFilename", "TargetObject"])
        selection: dict[str, Any] = {f"{field}|contains": arguments}
        form = dice.random()
        if form < 0.15:
            selection = {f"{field}|contains|all": arguments[:3]}
        elif form < 0.18:
            selection = {f"{field}|re": f"{self.word()}\\s+[0-9]{{2,5}}"}
        elif form < 0.22:
            selection = {f"{field}|contains": [f"{self.word()}*{self.word()}" for _ in arguments]}
        detection: dict[str, Any] = {
            "selection_image": [{"Image|endswith": images}, {"OriginalFileName": self.program(0.1)}],
            "selection_text": selection,
            "condition": "all of selection_*",
        }
        if dice.random() < 0.3:
            detection["selection_image"] = {"Image|endswith": [f"\\{self.program(0)}" for _ in images]}
            detection["condition"] = "1 of selection_*"
        if dice.random() < 0.5:
            detection["filter_parent"] = {"ParentImage|endswith": [f"\\{self.program(0.3)}" for _ in range(3)]}
            detection["filter_folder"] = {"Image|startswith": [dice.choice(FOLDERS) + self.word() for _ in range(2)]}
            detection["condition"] += " and not 1 of filter_*"
        identity = str(uuid.UUID(int=dice.getrandbits(128), version=4))
        source = {"product": "windows", "category": "process_creation"}
        return {"title": self.word(), "id": identity, "logsource": source, "detection": detection, "level": "high"}

    def event(self, number: int) -> dict[str, Any]:
        dice = self.dice
        image, parent = (dice.choice(FOLDERS) + self.program(0.7) for _ in range(2))
        event = {
            "n": number,
            "EventID": 1,
            "Computer": f"host{dice.randrange(200)}.example.org",
            "User": f"CORP\\user{dice.randrange(900)}",
            "Image": image,
            "OriginalFileName": image.rsplit("\\", 1)[1],
            "CommandLine": " ".join([image, *(self.argument() for _ in range(dice.randint(0, 7)))]),
            "ParentImage": parent,
            "ParentCommandLine": " ".join([parent, *(self.argument() for _ in range(dice.randint(0, 3)))]),
            "Hashes": f"SHA256={dice.getrandbits(256):064X}",
        }
        other = dice.choice(["TargetFilename", "TargetObject", "CurrentDirectory"])
        return event | {other: f"{dice.choice(FOLDERS)}{self.word()}\\{self.word()}"}


def count_values(value: object) -> int:
    if isinstance(value, dict):
        return sum(count_values(inner) for key, inner in value.items() if key != "condition")
    return sum(map(count_values, value)) if isinstance(value, list) else 1


def timed(command: list[str | Path], runs: int) -> tuple[float, set[str]]:
    """The least processor time of a command, and the hits that it prints."""
    seconds = []
    for _ in range(runs):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return min(seconds), set(printed.splitlines()) - {"n,rule"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("weir", type=Path)
    parser.add_argument("peer", type=Path)
    parser.add_argument("--events", type=int, default=200_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    maker = Maker()
    rules = [maker.rule() for _ in range(3_000)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for count in [1, options.events]:
            (folder / f"{count}.jsonl").write_text("".join(json.dumps(maker.event(n)) + "\n" for n in range(count)))
        for size in [100, len(rules)]:
            kept = folder / f"rules{size}"
            kept.mkdir()
            for number, rule in enumerate(rules[:size]):
                (kept / f"{number}.yml").write_text(yaml.safe_dump(rule))
            print(f"{size} rules with {sum(count_values(rule['detection']) for rule in rules[:size])} values")
            compare(options, kept)


def compare(options: argparse.Namespace, rules: Path) -> None:
    def commands(count: int) -> dict[str, list[str | Path]]:
        events = rules.parent / f"{count}.jsonl"
        pipeline = events.with_suffix(".weir.yaml")
        pipeline.write_text(PIPELINE.format(events=events.name, rules=rules.name))
        return {
            "weir": [options.weir, "run", "--threads", "1", pipeline],
            "rsigma-eval": [options.peer, rules, events],
            "rsigma-eval with its prefilter": [options.peer, rules, events, "prefilter"],
        }

    expected = None
    for (name, whole), start in zip(commands(options.events).items(), commands(1).values(), strict=True):
        loading, _ = timed(start, options.runs)
        seconds, hits = timed(whole, options.runs)
        expected = hits if expected is None else expected
        each = (seconds - loading) / options.events * 1e6
        print(
            f"  {name:32}{seconds:7.2f} s in all, {loading:.2f} s to start, {each:6.2f} µs an event, {len(hits)} hits"
        )
        if hits != expected:
            raise SystemExit(f"the hits differ, as in {sorted(hits ^ expected)[:5]}")


if __name__ == "__main__":
    main()
