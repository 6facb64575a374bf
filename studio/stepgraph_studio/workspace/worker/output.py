"""Giving prints and log entries to the tasks that made them. The rest goes to standard error."""

import contextlib
import io
import logging
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, Literal

from stepgraph.record.models import Output
from stepgraph.record.secrets import safe_length, scrub
from stepgraph.runtime.interface import LiveTask, Runner
from stepgraph_studio.workspace.runs import add_output

MOST_CHARACTERS = 100_000
MOST_ENTRIES = 1_000
_CUT = Output("log", "The rest of this task's output was left out.", "WARNING")

Taker = Callable[[LiveTask, Output], bool]


class Transcript:
    """One task's output, bounded in size."""

    def __init__(self, outputs: list[Output]) -> None:
        self._outputs = outputs
        self._room = MOST_CHARACTERS
        self._full = False
        self._withheld = {"stdout": "", "stderr": ""}
        self._lock = threading.RLock()

    def add(self, output: Output) -> Output | None:
        """Returns what may be shown meanwhile, and stored by others if this process dies."""
        with self._lock:
            if self._full:
                return None
            if self._room <= 0 or len(self._outputs) >= MOST_ENTRIES:
                self._full, kept = True, _CUT
            else:
                kept = Output(output.stream, output.text[: self._room], output.level)
                self._room -= len(output.text)
            add_output(self._outputs, kept)
            return kept if kept.stream == "log" else self._release(kept)

    def _release(self, output: Output) -> Output | None:
        """Withholds what may turn out to be a secret that is printed in pieces."""
        text = scrub(self._withheld[output.stream] + output.text)
        length = safe_length(text)
        self._withheld[output.stream] = text[length:]
        return Output(output.stream, text[:length]) if length else None

    def close(self) -> None:
        with self._lock:
            if self._room < 0:
                self.add(_CUT)
            self._full = True
            for output in self._outputs:  # A secret may have been printed in pieces.
                output.text = scrub(output.text)


class Capture:
    def __init__(self, echo: bool) -> None:
        self._echo = echo
        self._followed: dict[object, tuple[Runner, Taker]] = {}
        self._format = logging.Formatter("%(name)s: %(message)s").format

    def install(self) -> None:
        sys.stdout, sys.stderr = _Stream("stdout", self), _Stream("stderr", self)
        # Unlike a handler, this leaves `basicConfig` working, and sees every logger.
        make = logging.getLogRecordFactory()

        def make_and_take(*arguments: Any, **options: Any) -> logging.LogRecord:
            entry = make(*arguments, **options)
            with contextlib.suppress(Exception):  # Logging reports a bad format string itself.
                self.take(Output("log", scrub(self._format(entry)), entry.levelname))
            return entry

        logging.setLogRecordFactory(make_and_take)
        logging.getLogger().setLevel(logging.INFO)

    @contextlib.contextmanager
    def following(self, runner: Runner, taker: Taker) -> Iterator[None]:
        self._followed[taker] = (runner, taker)
        try:
            yield
        finally:
            del self._followed[taker]

    def take(self, output: Output) -> bool:
        """Whether the output has found its task, and need not be shown here as well."""
        for runner, taker in list(self._followed.values()):
            if (task := runner.current_task()) is not None and taker(task, output):
                return not self._echo
        return False


class _Stream(io.TextIOWrapper):
    """A real text stream, since libraries ask `sys.stdout` for its buffer and its descriptor."""

    def __init__(self, name: Literal["stdout", "stderr"], capture: Capture) -> None:
        raw = io.FileIO(2, "w", closefd=False)
        super().__init__(raw, "utf-8", "backslashreplace", write_through=True)
        self._stream, self._capture = name, capture

    def write(self, text: str) -> int:
        safe = scrub(text)
        is_log = sys._getframe(1).f_globals.get("__name__") == "logging"  # Taken already.
        if safe and (is_log or not self._capture.take(Output(self._stream, safe))):
            super().write(safe)
        return len(text)
