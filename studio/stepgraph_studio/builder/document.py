"""A graph file on disk: reading it, saving it safely, and going back.

- A save replaces the file in one step, and only if it still holds what was last read.
- Undo goes back through this program's own saves, byte for byte. A change from elsewhere ends that
  history, as going back past it would overwrite it.
"""

import io
import os
import shutil
import tempfile
import tokenize
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from stepgraph.errors import UsageError
from stepgraph_studio.builder.code import Code
from stepgraph_studio.builder.draft import Draft


class Version(NamedTuple):
    data: bytes
    edit: str
    """What the step from or to it did."""


class Document:
    def __init__(self, path: Path, root: Path) -> None:
        """`root` is the folder that saves must stay in."""
        self.path, self._root = path, root
        self.past: list[Version] = []
        self.future: list[Version] = []
        self.data: bytes = b""
        self._adopt(self._read())

    def sync(self) -> bool:
        """Takes up what the file holds now, and says whether that had changed."""
        if (data := self._read()) == self.data:
            return False
        self._adopt(data)
        self.past, self.future = [], []
        return True

    def edit(self, key: str, title: str, change: Callable[[Draft], None]) -> list[str]:
        """Applies a change to the graph that `key` names, and returns its notes."""
        draft = Draft(self.code, key)
        change(draft)
        draft.reflow()
        self.save(draft.finish(), title)
        return draft.notes

    def save(self, code: Code, title: str) -> None:
        try:
            data = code.text.encode(self._encoding)
            if _encoding(data) != self._encoding:  # The edit was to the coding comment.
                data = code.text.encode(_encoding(data))
        except UnicodeEncodeError as error:
            raise UsageError(
                f"{self.path.name} is saved as {error.encoding}, which cannot hold "
                f"{error.object[error.start : error.end]!r}. Save it as UTF-8 first."
            ) from None
        except SyntaxError as error:
            raise UsageError(f"The coding comment is wrong: {error.msg}.") from None
        if data != self.data:
            before = Version(self.data, title)
            self._write(data)
            self.code = code  # The same text, already parsed.
            self.past.append(before)
            self.future.clear()

    def undo(self) -> None:
        self._move(self.past, self.future)

    def redo(self) -> None:
        self._move(self.future, self.past)

    def _move(self, source: list[Version], other: list[Version]) -> None:
        if source:
            left = Version(self.data, source[-1].edit)
            self._write(source[-1].data)
            source.pop()
            other.append(left)

    def _read(self) -> bytes:
        try:
            return self.path.read_bytes()
        except OSError as error:
            raise UsageError(f"Cannot read {self.path}: {error.strerror}.") from None

    def _adopt(self, data: bytes) -> None:
        try:
            self._encoding = _encoding(data)
            self.code = Code(data.decode(self._encoding))
        except (SyntaxError, UnicodeDecodeError) as error:
            raise UsageError(f"Python cannot read {self.path} as text: {error}.") from None
        self.data = data

    def _write(self, data: bytes) -> None:
        if self.sync():
            raise UsageError(
                f"{self.path.name} has changed on disk, so nothing was saved. "
                "It is shown as it is now: make your change again."
            )
        replace_file(inside(self.path, self._root), data)
        self._adopt(data)


def inside(path: Path, root: Path) -> Path:
    """Where a path really leads, which must be in `root`."""
    real = path.resolve()
    if not real.is_relative_to(root.resolve()):
        raise UsageError(f"{real} is outside the project, {root}, so it is not written.")
    return real


def replace_file(path: Path, data: bytes) -> None:
    """A reader sees the old content or the new, and the file keeps its permissions."""
    if not os.access(path, os.W_OK):
        raise UsageError(f"{path} is read-only.")
    try:
        with tempfile.TemporaryDirectory(prefix=".stepgraph-", dir=path.parent) as folder:
            with open(spare := Path(folder, "new"), "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            shutil.copymode(path, spare)
            os.replace(spare, path)
    except OSError as error:
        raise UsageError(f"Cannot save {path}: {error.strerror}.") from None


def _encoding(data: bytes) -> str:
    return tokenize.detect_encoding(io.BytesIO(data).readline)[0]
