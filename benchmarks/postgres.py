"""Both savers beside langgraph-checkpoint-postgres, on one throw-away server over loopback.

Every run has a new database, every step is committed before the next, and commits wait for the
disk. Sizes are those of all tables with their indexes, after PostgreSQL's own compression.
"""

import contextlib
import gc
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from langgraph.checkpoint.postgres import PostgresSaver

import stepgraph
from benchmarks import engine
from stepgraph.bridge import Saver
from tests.services.postgres import Postgres

ROUNDS = 3
WORKLOADS = (
    ("One-node loop with a router", engine.loop, 1000),
    ("Pause and resume", engine.pause_and_resume, 200),
    ("1,000 steps each adding a 500-byte message", engine.growing, 1000),
)
_SIZE = "select sum(pg_total_relation_size(relid))::bigint from pg_stat_user_tables"


class Setup(NamedTuple):
    name: str
    api: Any
    opener: Callable[[str], contextlib.AbstractContextManager[Any]]


def measure(server: Postgres, setup: Setup, prepare: Any) -> tuple[float, int, Any]:
    """One run's seconds, bytes and result."""
    with server.database() as url, setup.opener(url) as saver:
        getattr(saver, "setup", lambda: None)()
        timed = prepare(setup.api, lambda: saver)
        gc.collect()
        started = time.perf_counter()
        result = timed()
        seconds = time.perf_counter() - started
        return seconds, server.sql(_SIZE, url)[0][0], result


def main(only: str = "") -> None:
    langgraph = engine.langgraph()
    setups = (
        Setup("LangGraph with its PostgresSaver", langgraph, PostgresSaver.from_conn_string),
        Setup("LangGraph with `stepgraph.bridge.Saver`", langgraph, Saver),
        Setup("Stepgraph with its PostgresSaver", stepgraph, stepgraph.PostgresSaver),
    )
    with Postgres(durable=True) as server:
        version = server.sql("show server_version")[0][0].split()[0]
        print(f"PostgreSQL {version}, median of {ROUNDS}, taking turns.\n")
        print("| Workload | On | Steps a second | Faster by | MB | Smaller by |")
        print("|---|---|--:|--:|--:|--:|")
        for name, prepare, steps in (each for each in WORKLOADS if only in each[0]):
            turns = [[measure(server, setup, prepare) for setup in setups] for _ in range(ROUNDS)]
            if any(run[2] != turns[0][0][2] for turn in turns for run in turn):
                raise SystemExit(f"{name}: the results differ.")
            medians = [
                [statistics.median(run[column] for run in runs) for column in (0, 1)]
                for runs in zip(*turns, strict=True)
            ]
            their_seconds, their_size = medians[0]
            for setup, (seconds, size) in zip(setups, medians, strict=True):
                print(
                    f"| {name} | {setup.name} | {steps / seconds:,.0f} "
                    f"| {their_seconds / seconds:.1f}x | {size / 1e6:.1f} "
                    f"| {their_size / size:.1f}x |",
                    flush=True,
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
