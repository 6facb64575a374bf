"""From an order's JSON to a call of a runner."""

import contextlib
from collections.abc import Iterator
from typing import Any

from stepgraph.record.store import Record
from stepgraph.runtime.interface import Request, Runner
from stepgraph_studio.analysis import plain
from stepgraph_studio.workspace import protocol, recorded
from stepgraph_studio.workspace.worker import typed
from stepgraph_studio.workspace.worker.loading import Loader


@contextlib.contextmanager
def opened(loader: Loader, place: protocol.Place) -> Iterator[tuple[Runner, Request]]:
    """The graph's runner, and a request with the thread's settings."""
    config, context = _settings(loader.record, place)
    graph = loader.graphs[place.graph]
    takes_context = bool(context) or bool(graph.shape.context_schema.get("properties"))
    request = Request(
        thread=place.thread,
        checkpoint=place.checkpoint,
        config=config,
        context=context if takes_context else None,
        origin=place.origin,
    )
    for_factory = config | {"configurable": config["configurable"] | {"thread_id": place.thread}}
    with graph.runner(for_factory) as runner:
        yield runner, request


def carry_out(order: protocol.Order, runner: Runner, request: Request) -> None:
    request.afresh = order.afresh
    if order.input is None:
        answers = {id: plain.parse(text, "The answer") for id, text in order.answers.items()}
        runner.resume(request, answers or None)
    else:
        given = plain.parse(order.input, "The input")
        runner.start(request, typed.fit_input(given, runner.describe(), runner.state_types()))


def _settings(record: Record, place: protocol.Place) -> tuple[dict[str, Any], dict[str, Any]]:
    """What was given, laid over what the thread last ran with."""
    config, context = recorded.parse_settings(place.settings)
    if record.thread(place.thread) is not None:
        history = record.history(place.thread)
        if (run := recorded.run_to_follow(history, place.checkpoint)) is not None:
            for name in run.omitted:  # Given as null, it is left to its default.
                section, _, key = name.partition(".")
                given = context if section == "context" else config["configurable"]
                if key in given and given[key] is None:
                    del given[key]
            before = history.value(run.config)
            configurable = before.get("configurable", {}) | config["configurable"]
            config = before | config | {"configurable": configurable}
            if run.context is not None:
                context = history.value(run.context) | context
    return config, context
