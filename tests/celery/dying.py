"""Processes that die part of the way through an order. Run by the tests."""

import os
import runpy
import sys

from stepgraph.record.orders import Orders
from stepgraph.record.store import Record
from stepgraph.runtime.interface import Request
from stepgraph_studio.workspace.team import tickets
from stepgraph_studio.workspace.worker import runtimes, taking_up
from tests.review.racing import _die_after


def main(file, db):
    """For each line, a process takes an order and dies after its nth commit, if it gets so far.

    They are forked, since starting each afresh would take seconds.
    """
    graphs = runpy.run_path(file)
    runtimes.make_runner(graphs["quick"], Record(":memory:"), "warm", None).describe()
    for line in sys.stdin:
        id, nth = line.split()
        if child := os.fork():
            status = os.waitpid(child, 0)[1]
            print("killed" if os.WIFSIGNALED(status) else f"exit {status}", flush=True)
            continue
        try:
            record = Record(db)
            order = tickets.order_of(Orders(record.db).get(id))
            runner = runtimes.make_runner(graphs[order.place.graph], record, "graph", None)
            place = order.place
            request = Request(thread=place.thread, checkpoint=place.checkpoint, origin=place.origin)
            _die_after(int(nth))
            taking_up.carry_out_once(record, order, runner, request)
        except Exception as error:
            print(error, flush=True, end=" ")
        os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
