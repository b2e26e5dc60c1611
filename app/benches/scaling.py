#!/usr/bin/env python3
"""Shows how Weir's speed and memory change with threads, skew, the number of rules and the length of the input."""

import argparse
import statistics
import subprocess
import time
from collections.abc import Callable

from jobs import JOBS, Measured, Node, busy_seconds, data_file, parse_arguments, run_weir, source, write_pipeline

Arguments = argparse.Namespace

TUMBLING: Node = {
    "kind": "window",
    "from": "events",
    "type": "tumbling",
    "size": "10s",
    "by": ["symbol"],
    "aggregate": {"n": "count(*)", "volume": "sum(volume)"},
}

SEQUENCE_BY: Node = {
    **JOBS["sequence"]["nodes"]["out"],
    "pattern": "every a=Login(country != 'us') -> b=Order -> c=Payment(amount > 800)",
    "by": ["account"],
}

Trial = Callable[[], Measured]


def trial(
    arguments: Arguments,
    job: str,
    *flags: str,
    form: str = "plain",
    events: int = 0,
    nodes: dict[str, Node] | None = None,
) -> Trial:
    """One run of a job. `nodes` replaces the job's own."""
    data = JOBS[job]["data"]
    events_node = source(data, data_file(data, events or arguments.events, form))

    def run() -> Measured:
        write_pipeline(events_node, nodes or JOBS[job]["nodes"])
        return run_weir(arguments.weir, *flags)

    return run


def by_turns(arguments: Arguments, base: Trial, other: Trial) -> tuple[float, Measured, Measured]:
    """The median ratio of `other`'s time to `base`'s, with those runs. Turns cancel the machine's changes of speed."""
    pairs = [(base(), other()) for _ in range(arguments.runs)]
    ratios = sorted(((second.seconds / first.seconds, first, second) for first, second in pairs), key=lambda at: at[0])
    return ratios[len(ratios) // 2]


def threads(arguments: Arguments) -> None:
    def two_processes() -> Measured:
        command = [arguments.weir, "run", "job.yaml", "--quiet", "--threads", "1"]
        began = time.perf_counter()
        if any([process.wait() for process in [subprocess.Popen(command) for _ in range(2)]]):
            raise RuntimeError("weir failed")
        return Measured(time.perf_counter() - began, 0)

    for job in JOBS:
        one, two = (trial(arguments, job, "--threads", count) for count in "12")
        gain, most = 1 / by_turns(arguments, one, two)[0], 2 / by_turns(arguments, one, two_processes)[0]
        print(f"{job}: two threads give {gain:.2f}x one; two processes that share nothing give {most:.2f}x")


def skew(arguments: Arguments) -> None:
    for job in ["hopping", "dip"]:
        ratio, *_ = by_turns(arguments, trial(arguments, job), trial(arguments, job, form="hot"))
        print(f"{job}: one key with half the events takes {ratio:.2f}x the time")


def nodes_alone(arguments: Arguments) -> None:
    for name, data, nodes in [
        ("keyed tumbling window", "ticks", {"out": TUMBLING}),
        ("sequence", "payments", JOBS["sequence"]["nodes"]),
        ("sequence with `by`", "payments", {"out": SEQUENCE_BY}),
    ]:
        write_pipeline(source(data, data_file(data, arguments.events)), nodes)
        busy = statistics.median(busy_seconds(arguments.weir, "out") for _ in range(arguments.runs))
        print(f"{name}: {arguments.events / busy / 1e6:.1f} M events/s on one core, parsing aside")


def many_rules(arguments: Arguments) -> None:
    def with_rules(job: str, count: int, first: str, second: str) -> Trial:
        rules: dict[str, Node] = {
            f"rule{key}": {
                "kind": "pattern",
                "from": {"E": "events"},
                "pattern": f"every a=E({first}) -> b=E({second})".format(key=key),
                "within": "1m",
                "emit": {"first": "a.id", "second": "b.id"},
            }
            for key in range(count)
        }
        return trial(arguments, job, nodes={**rules, "out": {"kind": "filter", "from": list(rules), "where": "true"}})

    for share, job, first, second in [
        ("a hundredth", "etl", "account = {key} and amount > 500", "account = {key} and amount > a.amount"),
        ("all", "hopping", "symbol = 'SYM{key}' and volume > 495", "symbol = a.symbol and volume < 5"),
    ]:
        ratio, *_ = by_turns(arguments, with_rules(job, 1, first, second), with_rules(job, 1000, first, second))
        print(f"1,000 rules whose keys have {share} of the events take {ratio:.1f}x the time of one")


def length(arguments: Arguments) -> None:
    for job in JOBS:
        counts = [arguments.events // 3, arguments.events // 3 * 10]
        ratio, short, long = by_turns(arguments, *(trial(arguments, job, events=events) for events in counts))
        memory = f"{short.peak_megabytes:.0f} MB, then {long.peak_megabytes:.0f} MB"
        print(f"{job}: ten times the input takes {ratio:.1f}x the time; {memory}")


def start(arguments: Arguments) -> None:
    def seconds() -> float:
        began = time.perf_counter()
        with subprocess.Popen([arguments.weir, "run", "job.yaml", "--quiet"], stdout=subprocess.PIPE) as run:
            if not (run.stdout and run.stdout.readline()):
                raise RuntimeError("weir printed nothing")
            return time.perf_counter() - began

    events = source("payments", data_file("payments", arguments.events))
    write_pipeline(events, JOBS["etl"]["nodes"], {"kind": "stdout", "from": "out"})
    print(f"etl: first result {statistics.median(seconds() for _ in range(9)) * 1000:.0f} ms after the start")


def main() -> None:
    all_parts: list[Callable[[Arguments], None]] = [threads, skew, nodes_alone, many_rules, length, start]
    parts = {part.__name__: part for part in all_parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"by default all of {', '.join(parts)}")
    arguments = parse_arguments(parser)
    for name in arguments.parts or parts:
        parts[name](arguments)


if __name__ == "__main__":
    main()
