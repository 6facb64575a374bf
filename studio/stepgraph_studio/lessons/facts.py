"""What a run really did, and the expressions with which predictions and tasks ask about it.

Expressions are Jinja's, in its sandbox, over plain data: a lesson runs no code in the studio.
"""

import contextlib
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields
from decimal import Decimal
from typing import Any

from jinja2 import StrictUndefined, TemplateError, Undefined, meta, nodes
from jinja2.environment import TemplateExpression
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from stepgraph.errors import UsageError, suggest
from stepgraph.record.models import Task
from stepgraph_studio.analysis import plain
from stepgraph_studio.analysis.inputs import inputs_of
from stepgraph_studio.analysis.picture import node_key
from stepgraph_studio.analysis.standing import pending
from stepgraph_studio.analysis.trail import Trail


@dataclass(slots=True, frozen=True)
class Facts:
    """One branch of a thread, up to a step. Each field is a name that expressions may use."""

    input: Any
    state: dict[str, Any]
    inner: dict[str, Any]
    next: list[str]
    status: str
    error: str
    path: list[str]
    runs: Counter[str]
    steps: int
    widest: int
    seconds: float
    printed: list[str]
    tokens: list[int]
    answers: list[Any]
    edits: int
    branches: int
    crashes: int


def facts_of(trail: Trail, position: int | None = None) -> Facts:
    """At a position of the trail, or else at its tip."""
    history, runs = trail.timeline.history, trail.timeline.history.runs()
    steps = trail.steps if position is None else trail.steps[: position + 1]
    ran = [step for step in steps if step.kind == "nodes"]
    path = [node_key(*step.scope, task.node) for step in ran for task in step.ran]
    done = [task for step in ran for task in step.ran]
    is_tip = len(steps) == len(trail.steps)
    ahead = pending(history.moment(trail.line)) if is_tip else []
    failed = [task for step in ran for task in trail.failures(step)]
    failed += [item.task for item in ahead if item.task and item.status == "failed"]
    errors = [item.task.error for item in ahead if item.task and item.status == "failed"]
    if is_tip and trail.branch == history.thread.branch:
        errors.append(runs[-1].error)
    error = next((error.type for error in errors if error), "")
    root = next(step.checkpoint for step in reversed(steps) if not step.scope)
    due = [node_key(*steps[-1].scope, due.node) for due in steps[-1].checkpoint.due]
    asked = (q for task in done for q in task.questions if not q.inner)
    return Facts(
        input=next(reversed(inputs_of(history)), {}),
        state=plain.to_plain(history.values(root, inert=True)),
        inner=plain.to_plain(history.values(steps[-1].checkpoint, inert=True)),
        next=due,
        status="failed" if error else "paused" if root.due else "finished",
        error=error,
        path=path,
        runs=Counter(path),
        steps=len(steps) - 1,
        widest=max((len(step.ran) for step in ran), default=0),
        seconds=sum(step.seconds for step in ran if not step.scope),
        printed=_printed([*done, *failed]),
        tokens=[c.input_tokens or 0 for task in done for c in task.calls if c.kind == "model"],
        answers=[plain.to_plain(history.inert(q.answer)) for q in asked if q.answer is not None],
        edits=sum(step.kind == "edit" for step in steps),
        branches=len(trail.timeline.branches) + 1,
        crashes=sum(bool(run.error and run.error.type == "WorkerExited") for run in runs),
    )


def _printed(tasks: list[Task]) -> list[str]:
    ordered = sorted(tasks, key=lambda task: task.n)
    return [line for task in ordered for out in task.output for line in out.text.splitlines()]


class _Environment(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """So that `state.items` is a state key, and not a method of dictionaries."""
        if isinstance(obj, Counter) or (isinstance(obj, dict) and attribute in obj):
            return obj[attribute]
        return super().getattr(obj, attribute)


_environment = _Environment(undefined=StrictUndefined)
_NUMBER = re.compile(r"-?(\d+|\d{1,3}(,\d{3})+)(\.\d+)?")
_NAMES = [field.name for field in fields(Facts)]


class Expression:
    def __init__(self, source: str) -> None:
        try:
            parser = Parser(_environment, source, state="variable")
            tree = parser.parse_expression()
            if not parser.stream.eos:
                raise TemplateError(f"unexpected {parser.stream.current.value!r}")
            self._whole = _compile(tree)
            left = tree.expr if isinstance(tree, nodes.Compare) else None
            self._left = None if left is None or isinstance(left, nodes.Const) else _compile(left)
        except TemplateError as error:
            raise UsageError(f"{source!r} is not a valid expression: {error.message}.") from None

    def value(self, facts: Facts) -> Any:
        """`None` if the run has no such value, as when a key was never written."""
        return _evaluate(self._whole, facts)

    def subject(self, facts: Facts) -> Any:
        """Of a comparison, what is on its left: the thing that the learner got."""
        return _evaluate(self._left, facts) if self._left else None


def _compile(tree: nodes.Expr) -> TemplateExpression:
    template = nodes.Template([nodes.Assign(nodes.Name("result", "store"), tree)])
    template.set_environment(_environment).set_lineno(1)
    for name in meta.find_undeclared_variables(template) - set(_NAMES):
        raise UsageError(f"A run has no fact {name!r}. {suggest(name, _NAMES)}")
    return TemplateExpression(_environment.from_string(template), undefined_to_none=False)


def _evaluate(expression: TemplateExpression, facts: Facts) -> Any:
    with contextlib.suppress(TemplateError, TypeError, ValueError, LookupError, ArithmeticError):
        value = expression({name: getattr(facts, name) for name in _NAMES})
        return None if isinstance(value, Undefined) else value
    return None


def spoken(value: Any) -> str:
    """A value as a learner would type it."""
    if isinstance(value, list) and all(isinstance(item, str | int | float) for item in value):
        return ", ".join(map(spoken, value)) or "nothing"
    if isinstance(value, float):
        return f"{value:.12g}"
    return value if isinstance(value, str) else "nothing" if value is None else plain.to_text(value)


def is_right(guess: str, actual: str) -> bool:
    """Case, spacing, quotes and the way a number is written do not count."""
    return _essence(guess) == _essence(actual)


def _essence(text: str) -> str | Decimal:
    if _NUMBER.fullmatch(text := text.strip()):
        return Decimal(text.replace(",", ""))
    bare = re.sub(r"""[\s"'“”\[\]]""", "", text).casefold()
    return Decimal(bare) if _NUMBER.fullmatch(bare) and "," not in bare else bare


@dataclass(slots=True, frozen=True)
class Verdict:
    claim: str
    holds: bool
    found: str = ""
    """What the run had instead, where the check is a comparison."""


def judge(checks: Mapping[str, str], facts: Facts) -> list[Verdict]:
    verdicts = []
    for claim, source in checks.items():
        expression = Expression(source)
        holds, subject = bool(expression.value(facts)), expression.subject(facts)
        verdicts.append(Verdict(claim, holds, "" if holds or subject is None else spoken(subject)))
    return verdicts
