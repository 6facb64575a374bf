"""Finding lessons, and keeping what is the learner's own apart from them and from the project.

Each lesson has a folder under the user's data folder, with its own record, the learner's copy of
the graph file, and a mark once the task is done.
"""

import contextlib
import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from stepgraph.errors import RecordError, UsageError, suggest
from stepgraph_studio.lessons.format import FENCE, Card, Lesson, read_lesson
from stepgraph_studio.workspace import Project, Workspace
from stepgraph_studio.workspace.process import LocalWorker
from stepgraph_studio.workspace.project import Source
from stepgraph_studio.workspace.protocol import Listener, Worker

PACKAGED = Path(__file__).with_name("packaged")
_PLACES = ("*.md", "*/*.md", "lessons/*/**/*.md")
_HAS_CUE = re.compile(rf"^ *(```|~~~)+ *{FENCE}\s*$".encode(), re.MULTILINE)


@dataclass(slots=True, frozen=True)
class Entry:
    """A lesson that has been found, but not read."""

    id: str
    file: Path
    project: Project | None = None
    """The project that holds it, unless it is packaged."""

    @property
    def folder(self) -> Path:
        name = self.file.stem
        if self.project:
            name += "-" + hashlib.blake2b(bytes(self.file), digest_size=5).hexdigest()
        return platformdirs.user_data_path("stepgraph", appauthor=False) / "lessons" / name

    @property
    def is_done(self) -> bool:
        return (self.folder / "done").exists()


def find_lessons(project: Project) -> list[Entry]:
    """The project's own lessons, then the packaged ones; each in the order of their paths."""
    root = Path(project.root)
    files = sorted({file for place in _PLACES for file in root.glob(place) if _is_lesson(file)})
    own = [Entry(file.relative_to(root).as_posix(), file, project) for file in files]
    return own + [Entry(f.stem.partition("_")[2], f) for f in sorted(PACKAGED.glob("*.md"))]


def find_lesson(project: Project, id: str) -> Entry:
    entries = {entry.id: entry for entry in find_lessons(project)}
    if id not in entries:
        raise UsageError(f"There is no lesson {id!r}. {suggest(id, entries)}")
    return entries[id]


def _is_lesson(file: Path) -> bool:
    """A manual that only shows a `lesson` block has no graph file, and is not in `lessons`."""
    if file.with_suffix(".py").is_file() or file.parent.name == "lessons":
        with contextlib.suppress(OSError):
            return file.parent != PACKAGED and bool(_HAS_CUE.search(file.read_bytes()))
    return False


class Desk:
    """One lesson, opened by a learner: its graphs and their copy, in a workspace of their own."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.lesson: Lesson = read_lesson(entry.file)
        self.copy = entry.folder / f"my_{self.lesson.graph_file.name}"
        self._taken_from = entry.folder / "original.txt"
        original = self.original()
        if not self.copy.exists() or self._is_untouched():  # Then it follows the teacher's file.
            _write(self._taken_from, original)
            _write(self.copy, original)
        self._workers: list[Worker] = []
        db = str(entry.folder / "runs.db")
        self.workspace = Workspace(self._project(), db, start_worker=self._start_worker)

    def close(self) -> None:
        self.workspace.close()

    def kill_workers(self) -> None:
        """With no warning, as a power cut would. The workspace finds out as it does of a crash."""
        for worker in self._workers.copy():
            worker.kill()

    def graph_id(self, card: Card) -> str:
        return f"my {card.graph}" if self.lesson.cards[card.begins].cue.code else card.graph

    def original(self) -> str:
        return _read(self.lesson.graph_file)

    def code(self) -> str:
        return _read(self.copy)

    def save_code(self, text: str) -> None:
        """Refuses what is not Python, so that a slip is shown beside the text that has it."""
        try:
            compile(text, self.copy.name, "exec", dont_inherit=True)
        except (SyntaxError, ValueError) as error:
            line = getattr(error, "lineno", None)
            cause = getattr(error, "msg", error)
            raise UsageError(f"Line {line}: {cause}." if line else f"{cause}.") from None
        if text != self.code():
            _write(self.copy, text)
            self.workspace.reload()

    def mark_done(self) -> None:
        if not self.entry.is_done:
            _write(self.entry.folder / "done", "")

    def _start_worker(self, listener: Listener) -> Worker:
        self._workers.append(worker := LocalWorker(listener))
        return worker

    def _is_untouched(self) -> bool:
        return self._taken_from.exists() and _read(self._taken_from) == self.code()

    def _project(self) -> Project:
        file, around = self.lesson.graph_file, self.entry.project
        sources = {
            (id := self.graph_id(card)): Source(
                id, str(file if id == card.graph else self.copy), name=card.graph
            )
            for card in self.lesson.cards
        }
        if around is None:
            return Project(str(self.entry.folder), tuple(sources.values()))
        paths = (str(file.parent), *around.paths)
        return Project(around.root, tuple(sources.values()), paths, around.config)


def _read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"Cannot read {file}: {error}.") from None


def _write(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not file.exists() or _read(file) != text:  # Another open tab would reload for nothing.
            file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise RecordError(f"Cannot write {file}: {error.strerror}.") from None
