"""A person's Python expressions, evaluated on copies of recorded states.

An expression that can be seen to change nothing shares decoded values from step to step, so a
growing list costs only its new items. Any other gets fresh ones at every step.
"""

import ast
import builtins
import json
import math
import re
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from stepgraph.errors import CodecError, suggest
from stepgraph.record import codec
from stepgraph.record.history import History
from stepgraph.record.models import Checkpoint, Ref
from stepgraph.record.secrets import scrub
from stepgraph.record.series import Series, states
from stepgraph_studio.workspace.models import Reading, Watch
from stepgraph_studio.workspace.watches import parse

_MODULES = {"json": json, "math": math, "re": re}
_HARMLESS = frozenset(
    "len any all sum min max abs round sorted reversed enumerate zip range isinstance "  # noqa: SIM905
    "str repr int float bool list tuple set dict type get keys values items count index "
    "lower upper strip split join startswith endswith find search match isnan dumps".split()
)
_FAILED: Any = object()
_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 80


class _State(Mapping[str, Any]):
    """Decodes a key when it is first asked for, as `state["key"]` or as `state.key`."""

    def __init__(self, refs: Mapping[str, Ref], reader: _Reader) -> None:
        self._refs, self._reader = refs, reader

    def __getitem__(self, key: str) -> Any:
        return self._reader.value(key, self._refs[key])

    def __getattr__(self, key: str) -> Any:
        return self[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._refs)

    def __len__(self) -> int:
        return len(self._refs)


class _Reader:
    def __init__(self, history: History, maps: Sequence[Mapping[str, Ref]]) -> None:
        self._history, self._maps = history, maps
        self._series: dict[str, Series] = {}
        self.last: dict[str, tuple[Ref, Any]] = {}

    def value(self, key: str, ref: Ref) -> Any:
        before, value = self.last.get(key, (b"", None))
        if before != ref:
            if key not in self._series:
                self._series[key] = Series(self._history, (refs.get(key) for refs in self._maps))
            series = self._series[key]
            grown = series.appended(before, ref)
            value = value + _decode(grown.items) if grown else _decode(series.data(ref))
            self.last[key] = ref, value
        return value


def _decode(data: bytes) -> Any:
    try:
        return codec.decode(data)
    except CodecError:  # Its class is not loaded, but the rest of it can still be looked at.
        return codec.decode_inert(data)


class _Evaluator:
    def __init__(self, expression: str, reader: _Reader) -> None:
        tree = parse(expression)
        self._code, self._reader = compile(tree, "<watch>", "eval"), reader
        self._names = sorted({node.id for node in ast.walk(tree) if isinstance(node, ast.Name)})
        self._shares = all(map(_is_harmless, ast.walk(tree)))
        self._last: tuple[object, tuple[Any, Reading]] | None = None

    def at(self, refs: Mapping[str, Ref]) -> tuple[Any, Reading]:
        # The other keys count too, as a fault's message may suggest one of them.
        used = refs if "state" in self._names else [*refs, *map(refs.get, self._names)]
        if self._last is None or self._last[0] != used:
            self._last = used, self._evaluate(refs)
        return self._last[1]

    def _evaluate(self, refs: Mapping[str, Ref]) -> tuple[Any, Reading]:
        if not self._shares:
            self._reader.last.clear()
        state = _State(refs, self._reader)
        try:
            keys = {name: state[name] for name in self._names if name in refs}
            value = eval(self._code, {"__builtins__": builtins, **_MODULES, "state": state, **keys})
            return value, Reading(scrub(_text(value)), _truth(value))
        except NameError as error:
            fault = f"The state has no key {error.name!r} here. {suggest(error.name, refs)}"
        except (Exception, SystemExit) as error:
            fault = f"{type(error).__name__}: {error}"
        return _FAILED, Reading(scrub(fault.strip()[:300]), failed=True)


def _is_harmless(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), keywords=options):
            return name in _HARMLESS and all(option.arg == "reverse" for option in options)
        case ast.Name(name, ast.Store()) | ast.arg(name):
            return name not in _HARMLESS
    return not isinstance(node, ast.Call)


def _text(value: Any) -> str:
    if isinstance(value, list | dict) and len(value) > 6:
        return f"{type(value).__name__} of {len(value):,}"
    return _brief.repr(value)[:120]


def _truth(value: Any) -> bool:
    try:
        return bool(value)
    except ValueError:  # An array of many items.
        return bool(value.any())


def _differs(before: Any, after: Any) -> bool:
    try:
        return (
            before is not after and bool(before != after) and (after == after or before == before)
        )
    except ValueError:  # Arrays.
        return codec.encode(before) != codec.encode(after)


def read(history: History, expression: str, checkpoints: Sequence[Checkpoint]) -> list[Reading]:
    """The expression at each checkpoint, and whether it differs from the one that led there."""
    maps = states(history, [checkpoint.state for checkpoint in checkpoints])
    evaluator = _Evaluator(expression, _Reader(history, maps))
    last: dict[str, tuple[int, tuple[Any, Reading]]] = {}
    readings = []
    for checkpoint, refs in zip(checkpoints, maps, strict=True):
        n, before = last.get(checkpoint.ns, (0, (_FAILED, Reading(""))))
        if n != checkpoint.parent and (earlier := _before(history, checkpoint)) is not None:
            before = evaluator.at(history.refs(earlier))
        value, reading = now = evaluator.at(refs)
        last[checkpoint.ns] = checkpoint.n, now
        changed = not reading.failed and _differs(before[0], value)
        rose = reading.holds and not before[1].holds
        readings.append(Reading(reading.text, reading.holds, reading.failed, changed, rose))
    return readings


def _before(history: History, checkpoint: Checkpoint) -> Checkpoint | None:
    """A subgraph's first state follows that of the graph around it."""
    parent = history.checkpoint(checkpoint.parent) if checkpoint.parent else None
    if checkpoint.outer and (parent is None or parent.source == "input"):
        return history.checkpoint(checkpoint.outer)
    return parent


def tripped(history: History, checkpoint: int, watches: Sequence[Watch]) -> Watch | None:
    """The first watch that asks for a pause at a checkpoint. A run's input is no change."""
    row = history.checkpoint(checkpoint)
    is_input = (before := _before(history, row)) is None or before.source == "input"
    for watch in watches:
        (reading,) = read(history, watch.expression, [row])
        if reading.rose if watch.pause == "true" else reading.changed and not is_input:
            return watch
    return None
