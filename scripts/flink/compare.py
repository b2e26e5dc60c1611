"""Runs exported pipelines on a Flink cluster of two TaskManagers, and compares their rows with Weir's."""

from __future__ import annotations

import argparse
import json
import re
import runpy
import sys
import time
from collections import deque
from dataclasses import asdict, dataclass
from pathlib import Path

import cases
import failover
from cases import Case
from cluster import SLOTS_EACH, Cluster, wait_for

LEAST_SHARE_EXPORTED = 0.85
JOB_SECONDS = 300


@dataclass
class Result:
    topic: str
    has_match: bool
    # The export's, or "unequal" where a difference that it names shows in the rows.
    status: str
    # Why it was refused, or what went wrong in Flink.
    fault: str | None

    @property
    def has_failed(self) -> bool:
        return self.status != "refused" and self.fault is not None


def root_cause(trace: str) -> str:
    causes = re.findall(r"^(?:Caused by|): (.*)", trace, re.MULTILINE)
    return str(causes[-1] if causes else trace)[:400]


def submit(cluster: Cluster, job: Path) -> str:
    """Through the export's own submit.py, but in this process, since starting Java for each takes far longer."""
    script = runpy.run_path(str(job / "submit.py"))
    tables = script["new_tables"](job)
    for key, value in {**cluster.settings, "restart-strategy.type": "none"}.items():
        tables.get_config().set(key, str(value))
    result = script["submit"](job, tables)
    return str(result.get_job_client().get_job_id())


def fault_of(cluster: Cluster, case: Case, folder: Path, job: str) -> str | None:
    def state() -> str:
        return str(cluster.get(f"jobs/{job}/status").get("status"))

    try:
        wait_for("the job's end", lambda: state() in ("FINISHED", "FAILED"), JOB_SECONDS)
    except TimeoutError as error:
        cluster.cancel(job)
        return str(error)
    if state() == "FINISHED":
        if case.stops_with:
            return "the job did not stop"
        if case.name in cases.WITH_OTHER_TIMES:
            return cases.beyond_named_times(folder)
        return cases.difference(case, folder) or cases.printed_difference(case, folder, cluster.outputs())
    trace = cluster.get(f"jobs/{job}/exceptions")["exceptionHistory"]["entries"][0]["stacktrace"]
    return None if case.stops_with and case.stops_with in trace else root_cause(trace)


class Comparison:
    """Keeps each result in a file as it comes, so that a run can be continued."""

    def __init__(self, weir: Path, folder: Path, is_continued: bool) -> None:
        self.weir, self.folder, self.file = weir, folder, folder / "results.json"
        kept = json.loads(self.file.read_text()) if is_continued and self.file.exists() else {}
        self.results = {name: Result(**result) for name, result in kept.items()}

    def record(self, case: Case, status: str, fault: str | None) -> None:
        result = self.results[case.name] = Result(case.topic, case.has_match, status, fault)
        self.file.write_text(json.dumps({name: asdict(result) for name, result in self.results.items()}, indent=1))
        print(f"{'FAILED' if result.has_failed else status:8} {case.name}{f': {fault}' if fault else ''}", flush=True)

    def run(self, cluster: Cluster, chosen: list[Case], deadline: float) -> None:
        running: deque[tuple[Case, str, str]] = deque()

        def finish_oldest() -> None:
            case, status, job = running.popleft()
            status = "unequal" if case.name in cases.WITH_OTHER_TIMES else status
            self.record(case, status, fault_of(cluster, case, self.folder / "cases" / case.name, job))

        for case in (case for case in chosen if time.monotonic() < deadline):
            pipeline = case.lay_out(self.folder / "cases" / case.name)
            export = cases.export(self.weir, pipeline)
            if export.status == "refused":
                self.record(case, "failed" if case.is_written_for_flink else "refused", export.message)
                continue
            cases.run_in_weir(self.weir, pipeline)
            while len(running) >= SLOTS_EACH:
                finish_oldest()
            try:
                running.append((case, export.status, submit(cluster, pipeline.parent / "job")))
            except Exception as error:
                self.record(case, export.status, root_cause(str(error)))
        while running:
            finish_oldest()

    def summarise(self, conformance: list[Case]) -> bool:
        """Whether enough of the conformance cases export. Only those with a `match` may count with differences."""
        is_enough = True
        for has_match, counted in [(False, ["exact"]), (True, ["exact", "differs"])]:
            names = [case.name for case in conformance if case.has_match == has_match]
            results = [self.results[name] for name in names if name in self.results]
            agreeing = [result.status for result in results if result.fault is None]
            print(
                f"{'With' if has_match else 'Without'} match: {len(results)} of {len(names)} tried, "
                f"{agreeing.count('exact')} export and agree, "
                f"{agreeing.count('differs')} more with --allow-differences, "
                f"{agreeing.count('unequal')} differ as the export says, "
                f"{sum(result.status == 'refused' for result in results)} refused"
            )
            share = sum(status in counted for status in agreeing) / len(names)
            is_enough &= share >= LEAST_SHARE_EXPORTED or len(results) < len(names)
        return is_enough


def by_turns(chosen: list[Case]) -> list[Case]:
    """One of each topic at a time, so that a fault anywhere shows early."""
    turns = {case.name: sum(other.topic == case.topic for other in chosen[:index]) for index, case in enumerate(chosen)}
    return sorted(chosen, key=lambda case: turns[case.name])


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/test-flink", description=__doc__)
    parser.add_argument("--weir", type=Path, required=True, help="the program")
    parser.add_argument("--folder", type=Path, required=True, help="for the cases, the logs and the results")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="cases or topics, such as join, further or changing")
    parser.add_argument("--resume", action="store_true", help="run only what has not passed in this folder")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="start no case after this long")
    arguments = parser.parse_args()
    deadline, folder = time.monotonic() + 60 * arguments.minutes, arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    comparison = Comparison(arguments.weir.resolve(), folder, arguments.resume)

    def is_due(case: Case) -> bool:
        is_done = case.name in comparison.results and not comparison.results[case.name].has_failed
        return not is_done and (not arguments.only or bool({case.name, case.topic} & set(arguments.only)))

    conformance, long_job = cases.conformance_cases(), failover.case()
    everything = [*conformance, *cases.further_cases(), long_job]
    with Cluster(folder / "cluster") as cluster:
        comparison.run(cluster, by_turns([case for case in everything[:-1] if is_due(case)]), deadline)
        if is_due(long_job) and time.monotonic() < deadline:
            comparison.record(long_job, "exact", failover.fault(cluster, comparison.weir, folder / "cases/failover"))
        refused_checkpoints = cluster.refused_checkpoints()
    is_enough = comparison.summarise(conformance)
    failed = [name for name, result in comparison.results.items() if result.has_failed]
    not_run = len(everything) - len(comparison.results)
    print(f"{len(failed)} failed, {not_run} not run, {refused_checkpoints} checkpoints refused")
    return int(bool(failed or refused_checkpoints) or not is_enough)


if __name__ == "__main__":
    sys.exit(main())
