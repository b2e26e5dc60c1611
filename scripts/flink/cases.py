"""Pipelines to compare: laying one out, running it in Weir, exporting it, and comparing rows."""

from __future__ import annotations

import gzip
import json
import math
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TEST_DATA = Path(__file__).parents[2] / "engine/testdata"
CONFORMANCE = TEST_DATA / "conformance/sql.jsonl"
FURTHER = {"further": TEST_DATA / "flink/cases.yaml", "changing": TEST_DATA / "flink/tables.yaml"}
CHANGE = "_change"
RESULTS = "results.jsonl"
PRINTED = "printed.jsonl"
# Here Weir decides some matches only after their last row. They never count as agreeing; see `beyond_named_times`.
WITH_OTHER_TIMES = {"match-avg-in-define", "match-first-in-define"}
OTHER_TIMES = "has the time of its last row in Flink"


@dataclass
class Case:
    name: str
    topic: str
    # The nodes, and the files that they read.
    nodes: dict[str, Any]
    files: dict[str, str]
    # What the job must stop with, where Weir sends an event to `errors`.
    stops_with: str | None = None

    @property
    def has_match(self) -> bool:
        return any(node["kind"] == "match" for node in self.nodes.values())

    @property
    def is_written_for_flink(self) -> bool:
        return self.topic in FURTHER

    def lay_out(self, folder: Path) -> Path:
        shutil.rmtree(folder, ignore_errors=True)
        for name, text in {**self.files, "pipeline.yaml": json.dumps({"weir": 1, "nodes": self.nodes})}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return folder / "pipeline.yaml"


def conformance_cases() -> list[Case]:
    return [conformance_case(json.loads(line)) for line in CONFORMANCE.read_text().splitlines()]


def conformance_case(recorded: dict[str, Any]) -> Case:
    inputs = recorded["inputs"]
    files = {f"{name}.jsonl": "".join(json.dumps(event) + "\n" for event in inputs[name]) for name in inputs}
    sources = {name: {"kind": "file", "path": f"{name}.jsonl", "time": "ts"} for name in inputs}
    sink = {
        "kind": "file",
        "from": recorded["output"],
        "path": RESULTS,
        "time_field": "_time",
        "time_format": "epoch_us",
    }
    nodes = {**sources, **recorded["nodes"], "results": sink}
    return Case(recorded["name"], recorded["topic"], nodes, {**files, **recorded.get("files", {})})


def further_cases() -> list[Case]:
    """What the conformance cases leave out. Each has the files that its nodes name."""
    import yaml

    documents = {topic: yaml.safe_load(file.read_text()) for topic, file in FURTHER.items()}
    return [
        Case(name, topic, case["nodes"], documents["further"]["files"], case.get("stops_with"))
        for topic, document in documents.items()
        for name, case in document["cases"].items()
    ]


@dataclass
class Export:
    # "exact", "differs" or "refused".
    status: str
    message: str


def export(weir: Path, pipeline: Path) -> Export:
    """Into the folder `job`, allowing differences only if there are any."""
    command = [str(weir), "export", str(pipeline), "--to", "flink", "--out", str(pipeline.parent / "job")]
    for status, flags in [("exact", []), ("differs", ["--allow-differences"])]:
        done = subprocess.run(command + flags, capture_output=True, text=True)
        if done.returncode == 0:
            return Export(status, done.stderr)
    return Export("refused", next((line for line in done.stderr.splitlines() if "is refused" in line), done.stderr))


def run_in_weir(weir: Path, pipeline: Path) -> None:
    done = subprocess.run([str(weir), "run", str(pipeline)], capture_output=True, text=True)
    if done.returncode not in (0, 3):
        raise RuntimeError(f"weir run {pipeline}: {done.stderr}")
    (pipeline.parent / PRINTED).write_text(done.stdout)


def difference(case: Case, folder: Path) -> str | None:
    """How the rows of each sink differ between Weir and Flink, in any order."""
    for sink in (node for node in case.nodes.values() if node["kind"] == "file" and "from" in node):
        ours = lines_of([folder / sink["path"]])
        theirs = lines_of(sorted((folder / f"{sink['path']}.parts").glob("part-*")))
        if sink["path"].endswith(".csv"):
            ours = ours[1:]
        if not ours and case.is_written_for_flink:
            return f"{sink['path']} is empty, so it shows nothing"
        found = unmatched(ours, theirs, are_json=not sink["path"].endswith(".csv"))
        if found:
            return f"{sink['path']}: {found}"
    return None


def printed_difference(case: Case, folder: Path, outputs: list[Path]) -> str | None:
    """The same for the tables that stand after the `stdout` sinks' changes. No other case may use those sinks' names."""
    theirs: list[str] = []
    for name in (name for name, node in case.nodes.items() if node["kind"] == "stdout"):
        found = (re.fullmatch(rf"{name}(?::\d+)?> ([-+])[IUD]\[(.*)\]", line) for line in lines_of(outputs))
        table = standing((line[2], int(f"{line[1]}1")) for line in found if line)
        if not table:
            return f"{name} is empty, so it shows nothing"
        theirs += table
    signed = ((row.pop(CHANGE, 1), row) for row in map(json.loads, lines_of([folder / PRINTED])))
    return unmatched(standing((json.dumps(row), sign) for sign, row in signed), theirs)


def standing(changes: Iterable[tuple[str, int]]) -> list[str]:
    """The rows that remain. One that was withdrawn more often than added is marked, so that it agrees with none."""
    counts: Counter[str] = Counter()
    for row, sign in changes:
        counts[row] += sign
    return [*counts.elements(), *(json.dumps({"never added": row}) for row in -counts)]


def beyond_named_times(folder: Path) -> str | None:
    """What differs, other than that matches have earlier times in Flink, which the export must have said."""
    if OTHER_TIMES not in (folder / "job/job.sql").read_text():
        return "the export does not say that times differ"

    def rows(files: list[Path]) -> list[tuple[int, dict[str, Any]]]:
        timed = [(row.pop("_time"), row) for row in map(json.loads, lines_of(files))]
        return sorted(timed, key=lambda pair: json.dumps(pair[1], sort_keys=True))

    ours, theirs = rows([folder / RESULTS]), rows(list((folder / f"{RESULTS}.parts").glob("part-*")))
    if not agree([fields for _, fields in ours], [fields for _, fields in theirs]):
        return "more than the times differ"
    leads = [time - theirs[index][0] for index, (time, _) in enumerate(ours)]
    return None if min(leads) >= 0 and max(leads) > 0 else "the times do not differ in the way that is named"


def lines_of(files: list[Path]) -> list[str]:
    return [line for file in files for line in file.read_text().split("\n") if line]


def unmatched(ours: list[str], theirs: list[str], are_json: bool = True) -> str | None:
    missing: list[str] = []
    extra = list((Counter(theirs) - Counter(ours)).elements())
    for line in (Counter(ours) - Counter(theirs)).elements():
        twin = next((other for other in extra if are_json and agree(json.loads(line), json.loads(other))), None)
        if twin is None:
            missing.append(line)
        else:
            extra.remove(twin)
    if missing or extra:
        return f"of {len(ours)} rows, Flink lacks {len(missing)} {missing[:2]} and adds {len(extra)} {extra[:2]}"
    return None


def agree(a: Any, b: Any) -> bool:
    """A missing field is null, and floats agree to nine digits."""
    if isinstance(a, dict) and isinstance(b, dict):
        return all(agree(a.get(key), b.get(key)) for key in a.keys() | b.keys())
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(agree, a, b))
    if {type(a), type(b)} in ({float}, {float, int}):
        return math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-9)
    return type(a) is type(b) and bool(a == b)
