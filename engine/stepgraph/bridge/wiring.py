"""How a graph's nodes trigger each other: read from the graph, or guessed from channel names."""

import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from langgraph.types import Send

from stepgraph.bridge import values
from stepgraph.bridge.internals import JOIN, PREVIOUS, TO
from stepgraph.graph.describe import label_text
from stepgraph.record.models import END, START, Why

Route = tuple[str, bool, Why]
"""A target, whether a Send leads to it, and why."""


class Wiring:
    """Without a graph it knows only what the names of channels give away."""

    def __init__(self, graph: Any = None) -> None:
        self.known = graph is not None
        self.builder: Any = getattr(graph, "builder", None)
        self.channels: Mapping[str, Any] = graph.channels if self.known else {}
        self.functional = self.builder is None and PREVIOUS in self.channels
        self.triggers: dict[str, list[str]] = {}
        self.listeners: dict[str, list[str]] = {}
        self.edges: dict[str, list[str]] = {}
        self.defaults: dict[str, bytes] = {}
        """The reduced keys that start out with a value, which checkpoints leave out."""
        self.replayed: dict[str, Any] = {}
        """The channels whose value checkpoints leave to be rebuilt from writes."""
        for name, node in graph.nodes.items() if self.known else ():
            for channel in node.triggers:
                self._connect(channel, name)
        if self.builder is not None:
            self._read(self.builder)

    def _read(self, builder: Any) -> None:
        for source, target in sorted(builder.edges):
            self.edges.setdefault(source, []).append(target)
        for key, channel in builder.channels.items():
            if hasattr(channel, "replay_writes"):
                self.replayed[key] = channel
                channel = channel.from_checkpoint(None)
            if channel.is_available():
                self.defaults[key] = values.encode(channel.get(), f"the default of key {key!r}")

    def _connect(self, channel: str, node: str) -> None:
        self.listeners.setdefault(channel, []).append(node)
        self.triggers[node] = sorted([*self.triggers.get(node, ()), channel])

    def learn(self, channels: Iterable[str]) -> None:
        """Takes note of the channels that a checkpoint names."""
        for channel in () if self.known else channels:
            if channel not in self.listeners and (channel == START or is_signal(channel)):
                node = channel.rpartition(":")[2]
                if channel.startswith(JOIN) and TO + node not in self.listeners:
                    self._connect(TO + node, node)
                self._connect(channel, node)

    def needs(self, channel: str) -> list[str]:
        """The nodes that a join waits for."""
        listed = channel.split(":")[1]
        if names := getattr(self.channels.get(channel), "names", None):  # A name may hold a "+".
            return sorted(names, key=lambda name: f"+{listed}+".find(f"+{name}+"))
        return listed.split("+")

    def routers(self, node: str) -> Mapping[str, Any]:
        return self.builder.branches.get(node, {}) if self.builder else {}

    def explain(
        self, node: str, targets: Sequence[tuple[str, bool]], results: Mapping[str, Any]
    ) -> list[Route]:
        """Why a task triggered each target, given what those of its routers that were seen said."""
        rest = list(targets)
        certain = [(to, False, Why("edge", node)) for to in self.edges.get(node, ())]
        for name, result in results.items():
            certain += self.routes(node, name, result)
        routes = []
        for route in certain:
            if route[0] == END or route[:2] in rest:
                routes.append(route)
                if route[0] != END:
                    rest.remove(route[:2])
        unseen = {name: b for name, b in self.routers(node).items() if name not in results}
        routes += [(to, sent, self._guess(node, to, sent, unseen)) for to, sent in rest]
        for name, branch in unseen.items():
            if not any(why.router == name for _, _, why in routes):
                labels = _labels(branch, END)
                if labels or not branch.ends:
                    routes.append((END, False, Why("route", node, " or ".join(labels), name)))
        return routes

    def routes(self, node: str, router: str, result: Any) -> list[Route]:
        """Where a router's result leads."""
        ends = self.routers(node)[router].ends
        routes: list[Route] = []
        for item in result if isinstance(result, list | tuple) else [result]:
            if isinstance(item, Send):
                routes.append((item.node, True, Why("route", node, "", router)))
            else:
                target = str.__str__(ends[item] if ends else item)
                routes.append((target, False, Why("route", node, label_text(item), router)))
        return routes

    def _guess(self, node: str, target: str, sent: bool, routers: Mapping[str, Any]) -> Why:
        if self.builder is None:
            return Why("route" if sent else "edge", node)
        declared = getattr(self.builder.nodes.get(node), "ends", None) or ()
        fitting = [name for name, branch in routers.items() if _labels(branch, target)]
        if not fitting and target not in declared:
            fitting = [name for name, branch in routers.items() if sent or not branch.ends]
        if not fitting:
            return Why("goto", node)
        label = "" if sent else " or ".join(_labels(routers[fitting[0]], target)) or target
        return Why("route", node, label, fitting[0])


def is_signal(channel: str) -> bool:
    return channel.startswith(("branch:", JOIN, "start:"))


def _labels(branch: Any, target: str) -> list[str]:
    return [label_text(label) for label, end in (branch.ends or {}).items() if end == target]


_wirings: weakref.WeakKeyDictionary[Any, Wiring] = weakref.WeakKeyDictionary()


def wiring_of(graph: Any) -> Wiring:
    if graph is None:
        return Wiring()
    if graph not in _wirings:
        _wirings[graph] = Wiring(graph)
    return _wirings[graph]
