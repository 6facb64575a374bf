"""The command that keeps a record from growing for ever."""

import contextlib
import re
import sys
import time
from typing import Annotated

import typer

from stepgraph.errors import UsageError
from stepgraph_studio.cli.options import Db, existing_record
lazy from stepgraph_studio.workspace import retention

_SECONDS = {"s": 1, "h": 3600, "d": 86_400, "w": 7 * 86_400}


def prune(
    older_than: Annotated[
        str, typer.Option(metavar="AGE", help="Time since the last step, such as 12h, 30d or 8w.")
    ],
    graph: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this graph's threads. Repeatable.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Remove them without asking.")] = False,
    db: Db = None,
) -> None:
    """List the finished threads older than an age, then remove them if you agree."""
    before = time.time() - _seconds(older_than)
    with contextlib.closing(existing_record(db)) as record:
        threads = retention.expired(record, before, graph or ())
        for thread in threads:
            when = time.strftime("%Y-%m-%d %H:%M", time.localtime(thread.updated))
            print(f"{when}  {thread.graph!r}  {thread.id!r}", flush=True)
        found = f"{_count(len(threads))} in {record.db.name} finished over {older_than} ago."
        print(found, file=sys.stderr)
        if threads and (yes or _agrees()):
            removed = sum(retention.remove(record, thread) for thread in threads)
            print(f"Removed {_count(removed)}.", file=sys.stderr)
            if kept := len(threads) - removed:
                print(f"Kept {_count(kept)} in use or changed since.", file=sys.stderr)


def _agrees() -> bool:
    if sys.stdin.isatty():
        return typer.confirm("Remove them for good?", err=True)
    print("Nothing was removed. Add --yes to remove them.", file=sys.stderr)
    return False


def _seconds(age: str) -> float:
    """There is no `m`, which some would take for minutes and others for months."""
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([shdw])", age.strip())):
        raise UsageError(f"--older-than takes a number and s, h, d or w, such as 30d, not {age!r}.")
    return float(found[1]) * _SECONDS[found[2]]


def _count(threads: int) -> str:
    return f"{threads:,} thread{'s' * (threads != 1)}"
