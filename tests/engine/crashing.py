"""Programs that the durability tests run in processes of their own, and kill."""

import itertools
import os
import random
import signal
import sys
import threading
from pathlib import Path

from stepgraph import END, SqliteSaver
from stepgraph.record.sqlite import SqliteDatabase
from tests.engine.graphs import THREAD, line

ROUNDS = 6


def build(folder):
    """Each round runs a node, two parallel nodes and a subgraph. Every call leaves a line."""
    log = os.open(folder / "effects", os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def effect(name):
        def node(state):
            os.write(log, f"{name} {state['box']}\n".encode())
            return {"seen": [f"{name} {state['box']}"]}

        return node

    graph = line(a=effect("a"), b=effect("b")).add_node("c", effect("c")).add_edge("a", "c")
    graph.add_node("inner", line(d=effect("d"), e=effect("e")).compile()).add_edge(
        ["b", "c"], "inner"
    )
    graph.add_node("count", lambda state: {"box": state["box"] + 1}).add_edge("inner", "count")
    graph.add_conditional_edges("count", lambda state: "a" if state["box"] < ROUNDS else END)
    return graph.compile(SqliteSaver(folder / "runs.db"))


def finish(graph):
    return graph.invoke(None if graph.get_state(THREAD).metadata else {"box": 0}, THREAD)


def die():
    os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))


def run_until_killed(folder, seed):
    """Dies at a random moment, or just before or after a random commit."""
    dice, commits, rows = random.Random(seed), itertools.count(), SqliteDatabase.rows
    how, fatal = ["timer", "before", "after"][seed % 3], dice.randrange(8 * ROUNDS // 2)

    def fragile(self, sql, *parameters):
        doomed = sql == "commit" and next(commits) == fatal
        if doomed and how == "before":
            die()
        if doomed and how == "timer":
            threading.Timer(dice.random() * 0.002, die).start()
        result = rows(self, sql, *parameters)
        if doomed and how == "after":
            die()
        return result

    SqliteDatabase.rows = fragile
    finish(build(Path(folder)))
    threading.Event().wait()


def share(path, name, runs):
    graph = line(a=lambda state: {"seen": [name]}, b=lambda state: {"box": len(state["seen"])})
    compiled = graph.compile(SqliteSaver(path))
    for _ in range(runs):
        compiled.invoke({}, {"configurable": {"thread_id": name}})


def die_in_router(path):
    graph = line(a=lambda state: {"seen": ["first life"]})
    graph.add_conditional_edges("a", lambda state: die()).compile(SqliteSaver(path)).invoke(
        {}, THREAD
    )
    sys.exit("still alive")
