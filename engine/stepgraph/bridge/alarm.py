"""Work that is put off, and is done in the background unless it has been called off."""

import threading
import time
from collections.abc import Callable


class Alarm:
    """Its owner makes one call at a time."""

    def __init__(self) -> None:
        self._timer: threading.Timer | None = None
        self._due = 0.0

    def set(self, seconds: float, work: Callable[[], None]) -> None:
        """An alarm that is set already stays if it rings sooner. `work` must call `clear`."""
        due = time.monotonic() + seconds
        if self._timer is None or due < self._due:
            self.clear()
            timer = threading.Timer(seconds, work)
            timer.start()
            self._timer, self._due = timer, due

    def clear(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
