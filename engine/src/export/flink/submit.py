"""Runs the statements of job.sql. The `submit` script starts this through `flink run`."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

from pyflink.table import EnvironmentSettings, TableEnvironment, TableResult

# For a cluster that sets none of its own.
DEFAULTS = {
    "execution.checkpointing.interval": "10 s",
    "restart-strategy.type": "failure-rate",
    "restart-strategy.failure-rate.max-failures-per-interval": "5",
    "restart-strategy.failure-rate.failure-rate-interval": "10 min",
    "restart-strategy.failure-rate.delay": "10 s",
}
# Flink 2.3.0 takes failed tasks for finished ones if it checkpoints while only a part of a job restarts (FLINK-40482).
FAILOVER = "jobmanager.execution.failover-strategy"
OPTION = re.compile(r"^  '([\w.-]+)' = '(.*)'(,?)$", re.MULTILINE)
PLACEHOLDER = re.compile(r"\$\{(export|env\.[\w.-]+)\}")
SETTING = re.compile(r"SET '(.*?)' = '(.*)'")


def statements(folder: Path) -> list[str]:
    """Each ends with a semicolon at the end of a line. No constant or name in them has a line break."""
    lines = (folder / "job.sql").read_text(encoding="utf-8").split("\n")
    framing = ("--", "EXECUTE STATEMENT SET BEGIN", "END;")
    text = "\n".join(line for line in lines if not line.startswith(framing))
    return [filled(part.strip(), folder) for part in text.split(";\n") if part.strip()]


def filled(statement: str, folder: Path) -> str:
    """Puts the environment's values and the export's place into a table's options, as text."""

    def value(placeholder: re.Match[str]) -> str:
        if placeholder[1] == "export":
            return f"file://{folder.resolve()}".replace("'", "''")
        name = placeholder[1].removeprefix("env.")
        if name not in os.environ:
            sys.exit(f"The environment variable {name} is not set.")
        return os.environ[name].replace("'", "''")

    def option(line: re.Match[str]) -> str:
        text = PLACEHOLDER.sub(value, line[2])
        if line[1] == "path" and not re.match(r"/|\w+://", text):
            sys.exit(f"The path {line[2]} must be absolute, or a URL.")
        return f"  '{line[1]}' = '{text}'{line[3]}"

    return OPTION.sub(option, statement) if statement.startswith("CREATE TEMPORARY TABLE") else statement


def check_outputs(job: list[str]) -> None:
    """Flink adds to a folder, so a second run would leave every result there twice."""
    for statement in job:
        options = {key: text.replace("''", "'") for key, text, _ in OPTION.findall(statement)}
        folder = Path(options.get("path", "").removeprefix("file://"))
        if folder.suffix == ".parts" and folder.is_dir() and any(folder.glob("part-*")):
            sys.exit(f"The folder {folder.name} has the results of an earlier run; move or remove it.")


def new_tables(folder: Path) -> TableEnvironment:
    """Flink takes the runtime mode only here, and not from a later SET."""
    is_batch = "\nSET 'execution.runtime-mode' = 'batch';\n" in (folder / "job.sql").read_text(encoding="utf-8")
    return TableEnvironment.create(
        EnvironmentSettings.in_batch_mode() if is_batch else EnvironmentSettings.in_streaming_mode()
    )


def submit(folder: Path, tables: TableEnvironment) -> TableResult:
    config, job, inserts = tables.get_config(), statements(folder), tables.create_statement_set()
    for key, default in DEFAULTS.items():
        if config.get(key, "") == "":
            config.set(key, default)
    if config.get(FAILOVER, "").lower() != "full":
        print(
            "warning: after a failure, Flink can end a branch of this job early and report success. "
            f"Make sure that the JobManager's own configuration has `{FAILOVER}: full`; a job cannot set it.",
            file=sys.stderr,
        )
    if config.get("execution.state-recovery.path", "") == "":
        check_outputs(job)
    for statement in job:
        if setting := SETTING.fullmatch(statement):
            config.set(setting[1], setting[2])
        elif statement.startswith("INSERT"):
            inserts.add_insert_sql(statement)
        else:
            tables.execute_sql(statement)
    return inserts.execute()


if __name__ == "__main__":
    environment = new_tables(Path(sys.argv[1]))
    result = submit(Path(sys.argv[1]), environment)
    if environment.get_config().get("execution.attached", "true") == "true":
        result.wait()
