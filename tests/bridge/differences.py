"""What a user sees of a random program: on any checkpointer, and under the studio's runner."""

import asyncio
import random

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from stepgraph.bridge.internals import NULL_TASK, RESUME
from stepgraph.bridge.runner import LangGraphRunner
from stepgraph.runtime.interface import Halted, Request, Watcher
from tests.bridge import rows
from tests.bridge.apps import App

THREAD = {"configurable": {"thread_id": "t"}, "recursion_limit": 50}
INPUT = {"topic": "first", "trail": []}
MOST_CALLS = 200
TRAVEL = ["replay", "start from", "answer again", "fork", "copy"]


class Reference(InMemorySaver):
    """But for one documented difference: it would give an answer with no id to later questions."""

    def put_writes(self, config, writes, task_id, task_path=""):
        kept = [write for write in writes if (task_id, write[0]) != (NULL_TASK, RESUME)]
        super().put_writes(config, kept, task_id, task_path)


def shown(snapshot):
    """A snapshot without its ids and times."""
    if not hasattr(snapshot, "tasks"):
        return snapshot and "a subgraph"
    tasks = [
        (t.name, t.result, bool(t.error), sorted(i.value for i in t.interrupts), shown(t.state))
        for t in snapshot.tasks
    ]
    about = snapshot.metadata or {}
    return snapshot.values, snapshot.next, about.get("step"), about.get("source"), tasks


def answers(interrupts):
    return {asked.id: f"<{asked.value}>" for asked in interrupts}


def use(seed, saver, moves):
    """Yields each random move of an app with what the app sees after it."""
    chance, app = random.Random(seed), App(seed)
    graph = app.compile(saver)
    durability, is_async = chance.choice(["sync", "async", "exit"]), chance.random() < 0.5

    mode = durability, is_async
    if isinstance(saver, Reference) and durability == "async":
        durability = "sync"  # Or it may save a join as the next step has left it.

    def call(given, config=THREAD):
        if is_async:
            result = asyncio.run(graph.ainvoke(given, config, durability=durability))
        else:
            result = graph.invoke(given, config, durability=durability)
        result = dict(result or {})
        return sorted(asked.value for asked in result.pop("__interrupt__", ())), result

    def make(move, now, old, node):
        asked = sorted(now.interrupts, key=lambda asked: asked.value)
        inner = [t.state.config for t in now.tasks if hasattr(t.state, "config")]
        match move:
            case "start":
                return call(INPUT)
            case "go on":
                return call(Command(resume=answers(asked)) if asked else None)
            case "answer one":
                return call(Command(resume=answers(asked[:1])) if asked else None)
            case "answer plainly":
                return call(Command(resume="plain") if len(asked) == 1 else None)
            case "no answer":
                return call(None)
            case "command":
                return call(Command(update={"trail": ["told"]}, resume=answers(asked) or None))
            case "goto":
                return call(Command(goto=node))
            case "replay":
                return call(None, old.config)
            case "start from":
                return call(INPUT, old.config)
            case "answer again":
                return call(Command(resume=answers(old.interrupts) or "late"), old.config)
            case "update":
                graph.update_state(THREAD, {"trail": ["edited"]}, node)
            case "update inside":
                graph.update_state(inner[0] if inner else THREAD, {"topic": "inside"})
            case "fork":
                return call(None, graph.update_state(old.config, {"topic": "forked"}, node))
            case "copy":
                graph.update_state(old.config, None, "__copy__")
            case "clear":
                graph.update_state(THREAD, None, "__end__")

    now = graph.get_state(THREAD)
    for turn in range(7):
        move, old = chance.choice(moves) if turn else "start", None
        if move in TRAVEL:
            history = list(graph.get_state_history(THREAD, limit=6))
            old = history[int(chance.random() * len(history))]
        try:
            outcome = make(move, now, old, chance.choice(app.names))
        except Exception as error:
            outcome = type(error).__name__
        now = graph.get_state(THREAD, subgraphs=True)
        yield {
            "move": (move, mode, old and old.metadata["step"]),
            "outcome": outcome,
            "ran": sorted(app.ran),
            "state": shown(now),
        }
    some = graph.get_state_history(THREAD, filter={"source": "loop"}, before=now.config, limit=2)
    yield {
        "move": ("read", mode),
        "filtered": [shown(snapshot)[:4] for snapshot in some],
        "history": [shown(snapshot) for snapshot in graph.get_state_history(THREAD)],
    }


def on_langgraph(graph, inputs):
    """The state once each input in turn has been run to its end."""
    graph = graph.copy({"checkpointer": Reference()})
    for given in inputs:
        for _ in range(MOST_CALLS):
            asked = (asyncio.run(graph.ainvoke(given, THREAD)) or {}).get("__interrupt__")
            if not (now := graph.get_state(THREAD)).tasks:
                break
            given = Command(resume=answers(asked)) if asked else None
        else:
            raise AssertionError("It does not end.")
    return now.values


class OneStep(Watcher):
    """Stops the run at its second gate."""

    def __init__(self):
        self.passes = iter([True])

    def gate(self, gate):
        if not gate.reentry and not next(self.passes, False):
            raise Halted


def call_once(graph, record, watcher, given=None):
    """With a new runner, as in a new process."""
    runner = LangGraphRunner(graph, record, name="g")
    request = Request(thread="t", watcher=watcher)
    if given is None:
        runner.resume(request, {id: f"<{q}>" for id, q in rows.questions(record).items()})
    else:
        runner.start(request, given)


def in_the_studio(graph, inputs, record, watcher, call=call_once):
    for given in inputs:
        for _ in range(MOST_CALLS):
            call(graph, record, watcher(), given)
            if rows.status(record)[0] != "paused":
                break
            given = None
        assert rows.status(record)[0] == "finished", record.history("t").runs()[-1].error
    return rows.state(record)
