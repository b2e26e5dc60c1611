"""Records DuckDB's answers to the questions in engine/testdata/duckdb.

Usage: pip install duckdb pytz && python scripts/record_duckdb.py
"""

import json
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from math import isfinite
from pathlib import Path

import duckdb

FOLDER = Path(__file__).resolve().parent.parent / "engine" / "testdata" / "duckdb"
COLUMNS = {
    "id": "integer",
    "i": "bigint",
    "n": "bigint",
    "x": "double",
    "s": "varchar",
    "p": "varchar",
    "g": "varchar",
    "b": "boolean",
    "t": "timestamptz",
    "u": "timestamptz",
    "d": "varchar",
    "l": "bigint[]",
    "w": "varchar[]",
    "j": "json",
    "raw": "varchar",
}
FAILED = {"failed": True}


def questions(name: str) -> Iterator[str]:
    for line in (FOLDER / name).read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("--"):
            yield line.split(" -- ")[0]


def as_weir_writes(value: object) -> object:
    """Weir has no dates, decimals or stored durations: they are instants, floats and seconds."""
    if isinstance(value, datetime):
        instant = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        precision = "microseconds" if instant.microsecond % 1000 else "milliseconds"
        return instant.isoformat(timespec=precision if instant.microsecond else "seconds") + "Z"
    if isinstance(value, date):
        return f"{value}T00:00:00Z"
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, time) or (isinstance(value, float) and not isfinite(value)):
        return str(value)
    if isinstance(value, list):
        return [as_weir_writes(element) for element in value]
    if isinstance(value, dict):
        return {str(name): as_weir_writes(member) for name, member in value.items()}
    return value


def answer(database: duckdb.DuckDBPyConnection, question: str, condition: str) -> object:
    """A question that DuckDB cannot even read is a mistake in the list, and stops the script."""
    result = database.sql(f"select {question} from events where {condition}")
    try:
        value = result.fetchall()[0][0]
    except duckdb.Error:
        return FAILED
    written_type = str(result.types[0])
    if value is not None and written_type == "JSON":
        return json.loads(value)
    if value is not None and written_type == "JSON[]":
        return [json.loads(element) for element in value]
    return as_weir_writes(value)


def main() -> None:
    database = duckdb.connect()
    database.execute("set timezone = 'UTC'; set threads = 1; set lambda_syntax = 'ENABLE_SINGLE_ARROW'")
    source = str(FOLDER / "events.jsonl")
    database.execute(f"create table events as from read_json(?, columns = {COLUMNS})", [source])
    each_event = [f"id = {row[0]}" for row in database.sql("select id from events").fetchall()]
    with (FOLDER / "answers.jsonl").open("w", encoding="utf-8") as out:
        for name, conditions in [("expressions.sql", each_event), ("aggregates.sql", ["true"])]:
            for question in questions(name):
                answers = [answer(database, question, condition) for condition in conditions]
                print(json.dumps([question, answers], ensure_ascii=False, separators=(",", ":")), file=out)


if __name__ == "__main__":
    main()
