"""What a check reports."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

type Code = Literal[
    "missing-reducer",
    "unbounded-loop",
    "unreachable",
    "unknown-key",
    "in-place-change",
    "goto-and-edge",
    "uneven-join",
    "stuck-join",
    "doubled-subgraph",
    "growing-context",
]
CODES: tuple[Code, ...] = get_args(Code.__value__)


@dataclass(slots=True, frozen=True)
class Finding:
    """All of its texts hold users' names, and are plain text."""

    code: Code
    path: tuple[str, ...]
    """The node's name, after those of the nodes that enclose it."""
    harm: str
    mend: str
    example: str = ""
    """The mend as code."""
    key: str = ""
    file: str = ""
    line: int = 0

    @property
    def node(self) -> str:
        return "/".join(self.path)

    @property
    def message(self) -> str:
        return f"{self.harm} {self.mend}"


def listed(names: Iterable[str]) -> str:
    """`'a', 'b' and 'c'`, cut short if there are many."""
    shown = [repr(name) for name in names]
    if len(shown) > 6:
        shown[5:] = [f"{len(shown) - 5} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
