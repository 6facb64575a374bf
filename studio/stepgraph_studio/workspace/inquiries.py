"""Questions to a worker that may take long, since they run a person's code."""

import threading
from collections.abc import Callable

from stepgraph.errors import StepgraphError, UsageError
from stepgraph_studio.workspace import protocol
from stepgraph_studio.workspace.supervisor import Supervisor


class Inquiry[T]:
    """It is asked in the background. The workspace's subscribers hear when it is done."""

    def __init__(
        self,
        supervisor: Supervisor,
        notify: Callable[[], None],
        query: protocol.Query,
        kind: type[T],
        graph: str | None = None,
    ) -> None:
        self._done, self._cancelled = threading.Event(), threading.Event()
        self._answers: list[T] = []
        self._refusal = ""

        def ask() -> None:
            try:
                self._answers.append(supervisor.ask(query, kind, graph, self._cancelled))
            except StepgraphError as error:
                self._refusal = str(error)
            finally:
                self._done.set()
                notify()

        self._notify = notify
        threading.Thread(target=ask, name="stepgraph-inquiry", daemon=True).start()

    def wait(self, timeout: float | None = 0) -> bool:
        """Whether it is done."""
        return self._done.wait(timeout)

    def result(self) -> T:
        """Blocks, and raises a `UsageError` if there is no answer."""
        self._done.wait()
        if not self._answers:
            raise UsageError(self._refusal)
        return self._answers[0]

    def cancel(self) -> None:
        """A worker that is still at it is replaced, since a thread cannot be ended."""
        self._cancelled.set()
        self._notify()
