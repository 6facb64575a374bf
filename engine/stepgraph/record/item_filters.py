"""Which items and namespaces a search of the long-term store selects."""

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from stepgraph.errors import UsageError
from stepgraph.record.items import ListNamespacesOp, MatchCondition, Namespace

Test = Callable[[Any], bool]
_ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def compile_filter(wanted: Any) -> Test:
    """A dict tests the fields it names, or applies `$` operators; other values must be equal."""
    if isinstance(wanted, Mapping):
        if any(str(name).startswith("$") for name in wanted):
            tests = [_operator(name, operand) for name, operand in wanted.items()]
            return lambda value: all(test(value) for test in tests)
        fields = [(name, compile_filter(part)) for name, part in wanted.items()]
        return lambda value: isinstance(value, Mapping) and all(t(value.get(k)) for k, t in fields)
    if isinstance(wanted, list | tuple):
        parts = [compile_filter(part) for part in wanted]
        return lambda value: (
            isinstance(value, list | tuple)
            and len(value) == len(parts)
            and all(map(operator.call, parts, value, strict=True))
        )
    return _operator("$eq", wanted)


def _operator(name: str, operand: Any) -> Test:
    if name in ("$eq", "$ne"):
        return lambda value: bool(value == operand) is (name == "$eq")
    if name not in _ORDERS:
        raise UsageError(f"A filter has no operator {name!r}. Use $eq, $ne, {', '.join(_ORDERS)}.")
    bound = _comparable(operand)

    def test(value: Any) -> bool:
        try:
            return bool(_ORDERS[name](_comparable(value), bound))
        except TypeError:  # The field is missing, or holds another kind of value.
            return False

    return test


def _comparable(value: Any) -> Any:
    """Numbers written as text are ordered as numbers."""
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        return value


def select_namespaces(namespaces: Iterable[Namespace], op: ListNamespacesOp) -> list[Namespace]:
    conditions = op.match_conditions or ()
    kept = {ns[: op.max_depth] for ns in namespaces if all(_fits(ns, c) for c in conditions)}
    return sorted(kept)[op.offset : op.offset + op.limit]


def _fits(namespace: Namespace, condition: MatchCondition) -> bool:
    spare = len(namespace) - len(condition.path)
    labels = namespace if condition.match_type == "prefix" else namespace[spare:]
    pairs = zip(condition.path, labels, strict=False)
    return spare >= 0 and all(wanted in ("*", label) for wanted, label in pairs)
