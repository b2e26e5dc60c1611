#!/usr/bin/env python3
"""Tests `s3://` paths against MinIO on loopback, with boto3 as the other party. It takes the paths of `weir` and `minio`."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import boto3
from running import free_port, is_listening, pipeline, run, started, wait_for

KEY, SECRET = "tester", "a secret/for+tests"
PRINT = {"kind": "stdout", "from": "in"}


def objects(store: Any, prefix: str) -> dict[str, bytes]:
    listed = store.list_objects_v2(Bucket="data", Prefix=prefix).get("Contents", [])
    return {entry["Key"]: store.get_object(Bucket="data", Key=entry["Key"])["Body"].read() for entry in listed}


def check_reading(weir: str, folder: Path, store: Any) -> None:
    # A listing has at most a thousand keys a page.
    for number in range(1003):
        store.put_object(Bucket="data", Key=f"in/site=é +&{number % 2}/{number}.csv", Body=f"ts,v\n{number},1\n")
    store.put_object(Bucket="data", Key="in/_SUCCESS", Body="")
    for path in ["s3://data/in/*/*.csv", "s3://data/in/"]:
        events = run(weir, folder, {"in": {"kind": "file", "path": path, "time": "ts"}, "out": PRINT})
        assert events == [{"ts": number, "v": 1, "site": f"é +&{number % 2}"} for number in range(1003)]

    for team in ["red", "tan"]:
        store.put_object(Bucket="data", Key="teams.csv", Body=f"v,team\n1,{team}\n")
        store.put_object(Bucket="data", Key="one.jsonl", Body=json.dumps({"v": 1, "own": team}))
        lookup = {"kind": "lookup", "from": "one", "path": "s3://data/teams.csv", "match": {"v": "v"}}
        events = run(weir, folder, {"one": {"kind": "file", "path": "s3://data/one.jsonl"}, "in": lookup, "out": PRINT})
        assert events == [{"v": 1, "own": team, "team": team}]


def check_logins(weir: str, folder: Path) -> None:
    def said(variables: dict[str, str], path: str = "s3://data/one.jsonl", **settings: str) -> str:
        nodes: dict[str, dict[str, Any]] = {"in": {"kind": "file", "path": path, **settings}, "out": PRINT}
        without_key = {name: value for name, value in os.environ.items() if "_ACCESS_KEY" not in name}
        done = subprocess.run([weir, "run", pipeline(folder, nodes)], env=without_key | variables, capture_output=True)
        return (done.stdout + done.stderr).decode()

    assert "no key was found" in said({})
    assert "SignatureDoesNotMatch" in said(
        {"S": "wrong"}, "s3://data/in/*", s3_access_key=KEY, s3_secret_key="${env.S}"
    )
    assert "tan" in said({"S": SECRET}, s3_access_key=KEY, s3_secret_key="${env.S}")
    (folder / ".aws").mkdir()
    (folder / ".aws/credentials").write_text(f"[work]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n")
    assert "tan" in said({"AWS_PROFILE": "work"})
    assert "no profile `play`" in said({}, s3_profile="play")
    assert "404" in said({}, "s3://data/missing.csv", s3_profile="work")


def check_writing(weir: str, folder: Path, store: Any) -> None:
    def write(lines: str, path: str) -> None:
        (folder / "in.jsonl").write_text(lines)
        source = {"kind": "file", "path": "in.jsonl", "time": "ts"}
        run(weir, folder, {"in": source, "out": {"kind": "file", "from": "in", "path": path}})

    write('{"ts":1,"who":"a"}\n{"ts":86400,"who":"../b"}\n', "s3://data/out/{who}/{date}.csv")
    wanted = {"out/a/1970-01-01.csv": b"ts,who\n1,a\n", "out/%2E.%2Fb/1970-01-02.csv": b"ts,who\n86400,../b\n"}
    assert objects(store, "out/") == wanted
    # This goes up in two parts.
    large = "".join(f'{{"ts":{number},"text":"{random.randbytes(50_000).hex()}"}}\n' for number in range(180))
    write(large, "s3://data/large.jsonl")
    assert objects(store, "large") == {"large.jsonl": large.encode()}


def check_live(weir: str, folder: Path, store: Any) -> None:
    """A run that is killed again and again stores each event once."""
    source = {"kind": "file", "path": "feed.jsonl", "follow": True}
    sink = {"kind": "file", "from": "in", "path": "s3://data/live/{who}/part.jsonl", "roll_size": "300B"}
    command = [weir, "run", pipeline(folder, {"in": source, "out": sink}), "--state", str(folder / "state")]

    def stored() -> list[int]:
        return sorted(json.loads(line)["v"] for body in objects(store, "live/").values() for line in body.splitlines())

    for turn in range(3):
        with started(*command) as process:
            for count in [30, 3]:
                with (folder / "feed.jsonl").open("a") as feed:
                    first = 33 * turn + (30 if count == 3 else 0)
                    feed.writelines(f'{{"v":{v},"who":"w{v % 3}"}}\n' for v in range(first, first + count))
                wait_for("objects", lambda least=33 * turn + 30: len(stored()) >= least)  # type: ignore[misc]
            time.sleep(2)
            if turn == 2:
                process.terminate()
                process.wait()
    assert stored() == list(range(99)), stored()


def main(weir: str, minio: str, folder: Path) -> None:
    port = free_port()
    endpoint = f"http://127.0.0.1:{port}"
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(HOME=str(folder), XDG_CACHE_HOME=str(folder / "cache"), AWS_ENDPOINT_URL=endpoint)
    os.environ.update(AWS_ACCESS_KEY_ID=KEY, AWS_SECRET_ACCESS_KEY=SECRET, AWS_EC2_METADATA_DISABLED="true")
    os.environ.update(MINIO_ROOT_USER=KEY, MINIO_ROOT_PASSWORD=SECRET, MINIO_UPDATE="off", MINIO_BROWSER="off")
    with started(minio, "server", "--quiet", "--address", f"127.0.0.1:{port}", str(folder / "store")):
        wait_for("MinIO", lambda: is_listening(port))
        store = boto3.client("s3", endpoint_url=endpoint, region_name="us-east-1")
        store.create_bucket(Bucket="data")
        check_reading(weir, folder, store)
        check_logins(weir, folder)
        check_writing(weir, folder, store)
        check_live(weir, folder, store)
    print("S3 works against MinIO.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], sys.argv[2], Path(scratch))
