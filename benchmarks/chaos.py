"""Runs with an approval each, on workers that are killed while PostgreSQL and Redis crash.

Half run on each runtime; half pause before a node, and half ask a question. Every start of a node
leaves a mark in a file, and the same mark in the node's output. So the record shows which start
finished a step, and the file shows whether any came after it.
"""

import collections
import contextlib
import json
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stepgraph.errors import DisconnectedError
from stepgraph.record.queue import Filter
from stepgraph_studio.review.deciding import TooLateError
from stepgraph_studio.review.desk import Desk
from stepgraph_studio.review.requests import Choice
from stepgraph_studio.workspace import Workspace
from stepgraph_studio.workspace.team.broker import BrokerError
from tests.browser.projects import RUNTIMES
from tests.celery.team import Team, marks
from tests.services.postgres import Postgres
from tests.services.redis import Redis
from tests.workspace.projects import PATIENCE, values

NODE_SECONDS = 0.2
"""Long enough that the workers are always busy, and messages wait in Redis."""
OUTAGE_SECONDS = 2
STEPS = {
    "guarded": ["first", "second", "send", "last"],
    "asking": ["first", "answered-yes", "last"],
}
CHOICES = {"guarded": Choice("approve"), "asking": Choice("answer", "yes")}


@dataclass
class Tally:
    kills: int = 0
    restarts: int = 0
    messages_lost: int = 0
    finished: int = 0
    decisions: int = 0
    carried_out: int = 0
    taken_up: int = 0
    in_flight_again: int = 0
    finished_again: int = 0
    wrong_results: int = 0
    seconds: float = 0


LABELS = {
    "kills": "Workers killed",
    "restarts": "Servers crashed and restarted",
    "messages_lost": "Messages that Redis lost",
    "finished": "Runs finished",
    "decisions": "Decisions stored",
    "carried_out": "Decisions carried out",
    "taken_up": "Runs taken up from a checkpoint",
    "in_flight_again": "Nodes cut off in flight, and run again",
    "finished_again": "Finished steps run again",
    "wrong_results": "Runs with a wrong result",
    "seconds": "Seconds",
}


def run(
    team: Team, postgres: Postgres, redis: Redis, *, runs: int, workers: int, slots: int, kills: int
) -> Tally:
    tally, over = Tally(), threading.Event()
    graphs = [f"{runtime}-{name}" for name in STEPS for runtime in RUNTIMES]
    threads = {f"run-{n}": graphs[n % len(graphs)] for n in range(runs)}
    for worker in [team.launch(slots) for _ in range(workers)]:
        team.ready(worker)

    def kill_worker() -> None:
        team.kill(team.workers[0])
        tally.kills += 1
        team.hire(slots)

    def crash(stop: Callable[[], None], start: Callable[[], None]) -> None:
        stop()
        time.sleep(OUTAGE_SECONDS)
        start()
        tally.restarts += 1

    def lose_redis() -> None:
        with redis.client() as client:
            tally.messages_lost = sum(map(client.llen, client.keys("stepgraph.*")))
        redis.stop()

    blows = [kill_worker] * kills
    blows.insert(2 * kills // 3, lambda: crash(lambda: postgres.stop(crash=True), postgres.start))
    blows.insert(kills // 3, lambda: crash(lose_redis, redis.start))
    steps = sum(len(STEPS[_kind(graph)]) for graph in threads.values())
    with team.workspace() as workspace, Desk(workspace) as desk, ThreadPoolExecutor() as pool:
        workspace.wait_loaded()
        started = time.perf_counter()
        people = [pool.submit(_start, workspace, threads, over), pool.submit(_review, desk, over)]
        try:
            for number, blow in enumerate(blows, 1):  # Spread over the work, whatever its pace.
                due = steps * number / (len(blows) + 2)
                _await(team, people, lambda due=due: _starts(team) >= due)
                blow()
            _await(team, people, lambda: _is_done(team, runs))
        finally:
            over.set()
        tally.seconds = time.perf_counter() - started
    count(team, threads, tally)
    return tally


def _kind(graph: str) -> str:
    return graph.partition("-")[2]


def _start(workspace: Workspace, threads: dict[str, str], over: threading.Event) -> None:
    """A call that is refused during an outage is made again. One that was accepted never is."""
    for thread, graph in threads.items():
        while not over.is_set():
            with contextlib.suppress(BrokerError, DisconnectedError):
                given = json.dumps({"case": thread, "seconds": NODE_SECONDS})
                workspace.run(graph, given, thread=thread)
                break
            over.wait(0.2)


def _review(desk: Desk, over: threading.Event) -> None:
    while not over.wait(0.1):
        with contextlib.suppress(DisconnectedError, TooLateError):
            desk.catch_up()
            for entry in desk.inbox.queue.entries(Filter(), 100):
                if item := desk.inbox.item(entry.thread, entry.item):
                    desk.decide("reviewer", item, [CHOICES[_kind(entry.graph)]])


def _starts(team: Team) -> int:
    return (team.folder / "effects.txt").read_text().count("\n")


def _is_done(team: Team, runs: int) -> bool:
    finished = team.record.threads(status="finished", limit=runs)
    return len(finished) == runs and not team.orders.opened()


def _await(team: Team, people: list[Any], holds: Callable[[], bool]) -> None:
    """Gives up once no node has started for a long time, so that the tally shows what is stuck."""
    starts, since = _starts(team), time.monotonic()
    while not holds() and time.monotonic() < since + PATIENCE:
        for person in people:
            if person.done():
                person.result()
        time.sleep(0.1)
        if (now := _starts(team)) != starts:
            starts, since = now, time.monotonic()


def count(team: Team, threads: dict[str, str], tally: Tally) -> None:
    made = marks(team.folder)
    outcomes = collections.Counter(decision.outcome for decision in team.decisions.every())
    tally.decisions, tally.carried_out = outcomes.total(), outcomes["finished"]
    for thread, graph in threads.items():
        if (found := team.record.thread(thread)) is None or found.status != "finished":
            continue
        state, history = values(team, thread), team.record.history(thread)
        tally.finished += 1
        tally.wrong_results += state["log"] != STEPS[_kind(graph)]
        tally.taken_up += len(history.runs()) > 2
        kept = {
            history.inert(write.value)[0]
            for task in history.task_rows()
            for write in task.writes
            if task.status == "done" and write.key == "marks"
        }
        started, done = set(), set()
        for mark in made[thread]:
            node = mark.split()[1]
            tally.finished_again += node in done
            tally.in_flight_again += node in started - done
            started.add(node)
            if mark in kept:
                done.add(node)
        tally.wrong_results += done != started or kept != set(state["marks"])


def main(runs: int = 1000, workers: int = 4, slots: int = 2, kills: int = 12) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(durable=True) as postgres,
        postgres.database() as url,
        Redis() as redis,
        Team(Path(folder), url, redis.url) as team,
    ):
        tally = run(team, postgres, redis, runs=runs, workers=workers, slots=slots, kills=kills)
        print(f"{runs:,} runs on {workers} workers, each with {slots} at once.\n")
        print("| What | Count |\n|---|--:|")
        for name, label in LABELS.items():
            print(f"| {label} | {getattr(tally, name):,.0f} |")
        is_whole = tally.finished == tally.decisions == tally.carried_out == runs
        if not is_whole or tally.finished_again or tally.wrong_results:
            raise SystemExit(f"Work was lost or repeated. The workers' log:\n{team.log()}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
