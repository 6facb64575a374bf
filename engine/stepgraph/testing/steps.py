"""What happened in a run, as a test tells it."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from stepgraph.graph.commands import Send

ANY: Any = ...


@dataclass(slots=True, frozen=True)
class Input:
    """A call that starts the graph."""

    values: Any
    _: KW_ONLY
    config: Mapping[str, Any] = field(default_factory=dict)
    context: Any = None


@dataclass(slots=True, frozen=True)
class Node:
    """One visit to a node, and what it returned."""

    name: str
    update: Any = None
    """A dict, or a list of pairs if it wrote a key more than once."""
    _: KW_ONLY
    sent: Any = ANY
    """The argument that a Send must bring it."""
    goto: Sequence[str | Send] = ()
    parent: bool = False
    """Whether the update and the goto are for the enclosing graph."""
    handled: bool = False
    """Whether it failed, so that the update and the goto are its error handler's."""
    answers: Sequence[Any] = ()
    """What people answered, which the node is given if it runs for real."""


@dataclass(slots=True, frozen=True)
class Subgraph:
    """One visit to a node that is a graph."""

    name: str
    steps: Sequence[Step]
    _: KW_ONLY
    sent: Any = ANY


@dataclass(slots=True, frozen=True)
class Edit:
    """A person replaces some keys between two steps."""

    values: Mapping[str, Any]
    _: KW_ONLY
    as_node: str | None = None
    """The node that it stands in for, whose edges and routers then say what is next."""
    reduce: bool = False
    """Whether the values pass through the reducers, as those of `Command(update=...)` do."""


type Step = Input | Node | Subgraph | Edit
