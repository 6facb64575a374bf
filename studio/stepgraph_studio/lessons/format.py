"""Reading a lesson: a Markdown file whose `##` sections are cards, beside a graph file.

A card may hold one fenced `lesson` block of TOML, which says what the debugger does. A rule (`---`)
parts what is shown at once from what is shown later: an explanation, or a task's hint.
"""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from markdown_it import MarkdownIt
from markdown_it.token import Token
from msgspec import UNSET, Meta, Struct
from msgspec.structs import replace

from stepgraph.errors import UsageError, suggest
from stepgraph_studio.lessons.facts import Expression

FENCE = "lesson"
_Position = Annotated[int, Meta(ge=0)]


class Cue(Struct, frozen=True):
    """What the debugger does for a card, in the order of these fields."""

    graph: str = ""
    """A variable of the graph file. Naming one, or an input, begins a new run."""
    input: Any = UNSET
    back: _Position | None = None
    edit: dict[str, Any] = {}
    answer: Any = UNSET
    kill: str = ""
    """The worker is killed as soon as a node prints this."""
    step: _Position | Literal["end"] | None = None
    tab: Literal["changes", "state", "node", "output"] = "changes"
    node: str = ""
    predict: str = ""
    choices: list[str | int | float] = []
    code: bool = False
    find: str = ""
    """The editor opens at the first line that has this text."""
    check: dict[str, str] = {}

    @property
    def moves(self) -> bool:
        return (self.step, self.back, self.answer, self.kill) != (None, None, UNSET, "")


@dataclass(slots=True, frozen=True)
class Card:
    title: str
    text: str
    later: str
    cue: Cue
    graph: str
    """The variable that it runs, named here or on an earlier card."""
    begins: int
    """The index of the card that began its run."""

    @property
    def is_task(self) -> bool:
        return bool(self.cue.check)

    @property
    def waits(self) -> bool:
        """Whether the learner acts first: by guessing, or by pressing a button."""
        return bool(self.cue.predict or self.cue.kill or self.cue.code)


@dataclass(slots=True, frozen=True)
class Lesson:
    file: Path
    title: str
    summary: str
    cards: list[Card]

    @property
    def graph_file(self) -> Path:
        return self.file.with_suffix(".py")


def read_lesson(file: Path) -> Lesson:
    try:
        lines = file.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"Cannot read {file}: {error}.") from None
    if not file.with_suffix(".py").is_file():
        raise UsageError(f"{file.name} needs its graph file, {file.stem}.py, beside it.")
    blocks = [t for t in MarkdownIt().disable("lheading").parse("\n".join(lines)) if not t.level]
    spans = [(token, token.map[0], token.map[1]) for token in blocks if token.map]
    titles = [start for token, start, _ in spans if token.tag == "h1"]
    starts = [start for token, start, _ in spans if token.tag == "h2"]
    if not titles or not starts or titles[0] > starts[0]:
        raise UsageError(f"{file.name} needs a title (`# Title`), and then cards (`## Heading`).")
    cards: list[Card] = []
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        inside = [span for span in spans if start < span[1] < end]
        try:
            cards.append(_card(lines, start, end, inside, cards))
        except UsageError as error:
            raise UsageError(f"{file.name}, in the card at line {start + 1}: {error}") from None
    summary = " ".join(" ".join(lines[titles[0] + 1 : starts[0]]).split())
    return Lesson(file, _heading(lines[titles[0]]), summary, cards)


def _heading(line: str) -> str:
    return re.sub(r"^\s*#+|\s#+\s*$", "", line).strip()


def _card(
    lines: list[str],
    start: int,
    end: int,
    spans: Sequence[tuple[Token, int, int]],
    earlier: list[Card],
) -> Card:
    fences = [span for span in spans if span[0].info.strip() == FENCE]
    if len(fences) > 1:
        raise UsageError(f"A card has one `{FENCE}` block at most.")
    cue = _cue(fences[0][0].content) if fences else Cue()
    skipped = range(*fences[0][1:]) if fences else range(0)
    rule = next((at for token, at, _ in spans if token.type == "hr"), end)

    def text(first: int, last: int) -> str:
        return "\n".join(lines[n] for n in range(first, last) if n not in skipped).strip()

    last = earlier[-1] if earlier else None
    is_new = cue.graph or cue.input is not UNSET or cue.code or (last and last.is_task)
    begins = last.begins if last and not is_new else len(earlier)
    graph = cue.graph or (last.graph if last else "graph")
    title = _heading(lines[start])
    return Card(title, text(start + 1, rule), text(rule + 1, end), cue, graph, begins)


def _cue(text: str) -> Cue:
    try:
        given = tomllib.loads(text)
        for name in given.keys() - set(Cue.__struct_fields__):
            raise UsageError(
                f"There is no setting {name!r}. {suggest(name, Cue.__struct_fields__)}"
            )
        cue = msgspec.convert(given, Cue)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise UsageError(f"Its `{FENCE}` block is not valid: {error}.") from None
    if cue.edit and cue.back is None:
        raise UsageError("`edit` needs `back`, the step whose state it changes.")
    if cue.code and not cue.check:
        raise UsageError("`code` belongs to a task, which needs a [check] table.")
    if cue.find and not cue.code:
        raise UsageError("`find` needs `code = true`.")
    if cue.predict and cue.check:
        raise UsageError("A card is a prediction or a task, and not both.")
    if cue.predict and cue.step is None and not cue.kill:
        raise UsageError("`predict` needs `step`, the step that shows the answer.")
    for source in filter(None, [cue.predict, *cue.check.values()]):
        Expression(source)
    return replace(cue, step="end") if cue.code and cue.step is None else cue
